//! The table of types.

use super::spelling::{self, address_space};
use super::stream::{Block, Record};
use super::{Outcome, Translator, entry};
use std::fmt::{self, Display};
use std::rc::Rc;

pub(super) type Type = Rc<TypeEntry>;

pub(super) struct TypeEntry {
    pub text: String,
    pub shape: Shape,
    depth: u32,
}

pub(super) enum Shape {
    /// Its text says all.
    Plain,
    Float,
    Array(Type),
    Vector(u64, Type),
    Struct {
        packed: bool,
        members: Vec<Type>,
    },
    Function {
        variadic: bool,
        result: Type,
        parameters: Vec<Type>,
    },
}

impl Display for TypeEntry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl TypeEntry {
    pub fn lanes(&self) -> Option<u64> {
        if let Shape::Vector(lanes, _) = self.shape { Some(lanes) } else { None }
    }

    pub fn scalar(&self) -> &TypeEntry {
        if let Shape::Vector(_, element) = &self.shape { element } else { self }
    }

    pub fn member(&self, index: u64) -> Outcome<Type> {
        match &self.shape {
            Shape::Array(element) | Shape::Vector(_, element) => Ok(element.clone()),
            Shape::Struct { members, .. } => entry(members, index, "member").cloned(),
            _ => Err(format!("`{self}` has no members")),
        }
    }

    /// Those around a constant of this type.
    pub fn brackets(&self) -> (&'static str, &'static str) {
        match self.shape {
            Shape::Struct { packed: true, .. } => ("<{ ", " }>"),
            Shape::Struct { .. } => ("{ ", " }"),
            Shape::Vector(..) => ("<", ">"),
            _ => ("[", "]"),
        }
    }
}

impl Translator<'_> {
    pub(super) fn ty(&self, id: u64) -> Outcome<Type> {
        entry(&self.types, id, "type").cloned()
    }

    /// The type of a result that its record does not state. The table holds those too.
    pub(super) fn type_spelled(&self, text: &str) -> Outcome<Type> {
        self.types_by_text.get(text).cloned().ok_or_else(|| format!("the type `{text}` is missing"))
    }

    pub(super) fn pointer(&self, space: u64) -> Outcome<Type> {
        self.type_spelled(&format!("ptr{}", address_space(space)))
    }

    /// `scalar`, or a vector of it.
    pub(super) fn with_lanes(&self, lanes: Option<u64>, scalar: &str) -> Outcome<Type> {
        lanes.map_or_else(|| self.type_spelled(scalar), |lanes| self.type_spelled(&format!("<{lanes} x {scalar}>")))
    }

    pub(super) fn read_types(&mut self, block: Block) -> Outcome {
        const COUNT: u64 = 1;
        const OPAQUE: u64 = 6;
        const NAME: u64 = 19;
        const NAMED_STRUCT: u64 = 20;
        let (mut stream, mut name) = (self.info.open(block), None);
        while let Some(record) = stream.record()? {
            let ty = match record.code {
                COUNT => continue,
                NAME => {
                    name = Some(spelling::name('%', &spelling::bytes(record.fields)));
                    continue;
                }
                OPAQUE | NAMED_STRUCT => {
                    let (mut ty, name) = (self.type_entry(record)?, name.take());
                    let name = name.unwrap_or_else(|| format!("%{}", self.types.len()));
                    self.line(format_args!("{name} = type {ty}"))?;
                    ty.text = name;
                    ty
                }
                _ => self.type_entry(record)?,
            };
            let ty = Rc::new(ty);
            self.types_by_text.insert(ty.text.clone(), ty.clone());
            self.types.push(ty);
        }
        Ok(())
    }

    fn type_entry(&mut self, mut record: Record) -> Outcome<TypeEntry> {
        let plain = |text: &str| (text.to_owned(), Shape::Plain);
        let float = |text: &str| (text.to_owned(), Shape::Float);
        let (text, shape) = match record.code {
            2 => plain("void"),
            3 => float("float"),
            4 => float("double"),
            5 => plain("label"),
            6 => plain("opaque"),
            7 => plain(&format!("i{}", record.next()?)),
            8 => return Err("it has typed pointers".into()),
            10 => float("half"),
            11 => {
                let (length, element) = (record.next()?, self.ty(record.next()?)?);
                (format!("[{length} x {element}]"), Shape::Array(element))
            }
            12 => {
                let (lanes, element) = (record.next()?, self.ty(record.next()?)?);
                let scale = spelling::word_if(record.optional(), "vscale x ");
                (format!("<{scale}{lanes} x {element}>"), Shape::Vector(lanes, element))
            }
            13 => float("x86_fp80"),
            14 => float("fp128"),
            15 => float("ppc_fp128"),
            16 => plain("metadata"),
            17 => plain("x86_mmx"),
            18 | 20 => {
                let (packed, members) = (record.next()? != 0, self.type_list(record.fields)?);
                let list = self.joined(members.iter().map(Ok))?;
                (
                    if packed { format!("<{{ {list} }}>") } else { format!("{{ {list} }}") },
                    Shape::Struct { packed, members },
                )
            }
            21 => {
                let (variadic, result) = (record.next()? != 0, self.ty(record.next()?)?);
                let parameters = self.type_list(record.fields)?;
                let list =
                    self.joined(parameters.iter().map(|ty| &*ty.text).chain(variadic.then_some("...")).map(Ok))?;
                (format!("{result} ({list})"), Shape::Function { variadic, result, parameters })
            }
            22 => plain("token"),
            23 => float("bfloat"),
            24 => plain("x86_amx"),
            25 => plain(&format!("ptr{}", address_space(record.next()?))),
            26 => return Err("`target(...)` types are not supported".into()),
            code => return Err(format!("a type is of the unknown kind {code}")),
        };
        let deepest = |types: &[Type]| types.iter().map(|ty| ty.depth).max().unwrap_or(0);
        let depth = 1 + match &shape {
            Shape::Plain | Shape::Float => 0,
            Shape::Array(element) | Shape::Vector(_, element) => element.depth,
            Shape::Struct { members, .. } => deepest(members),
            Shape::Function { result, parameters, .. } => deepest(parameters).max(result.depth),
        };
        self.spend(text.len())?;
        super::check_nesting(depth).map(|()| TypeEntry { text, shape, depth })
    }

    fn type_list(&self, ids: &[u64]) -> Outcome<Vec<Type>> {
        ids.iter().map(|&id| self.ty(id)).collect()
    }
}
