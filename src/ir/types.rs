//! Types, and the view that knows their sizes.

use super::{Align, DataLayout};
use crate::support::{Idx, index_type};
use rustc_hash::FxHashMap;

pub(crate) type AddressSpace = u16;

index_type!(
    /// An array or structure. Those that a body met first are valid only with that body's [`Types`].
    pub(crate) AggregateId
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatKind {
    Half,
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 => 128,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Half => "half",
            Self::BFloat => "bfloat",
            Self::Float => "float",
            Self::Double => "double",
            Self::X86Fp80 => "x86_fp80",
            Self::Fp128 => "fp128",
        }
    }
}

/// What a vector can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Int(u16),
    Float(FloatKind),
    Ptr(AddressSpace),
}

/// Two types are the same exactly if they are equal. Structures are compared by their fields, never by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    #[default]
    Void,
    /// From 1 to 4096 bits.
    Int(u16),
    Float(FloatKind),
    Ptr(AddressSpace),
    /// From 1 to 1024 lanes.
    Vector(u16, Scalar),
    Aggregate(AggregateId),
}

impl From<Scalar> for Type {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Int(bits) => Self::Int(bits),
            Scalar::Float(kind) => Self::Float(kind),
            Scalar::Ptr(space) => Self::Ptr(space),
        }
    }
}

impl Type {
    pub const BOOL: Self = Self::Int(1);

    /// The type itself, or that of a vector's lanes.
    #[inline]
    pub fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Int(bits) => Some(Scalar::Int(bits)),
            Self::Float(kind) => Some(Scalar::Float(kind)),
            Self::Ptr(space) => Some(Scalar::Ptr(space)),
            Self::Vector(_, scalar) => Some(scalar),
            Self::Void | Self::Aggregate(_) => None,
        }
    }

    #[inline]
    pub fn lanes(self) -> Option<u16> {
        if let Self::Vector(lanes, _) = self { Some(lanes) } else { None }
    }

    /// `scalar`, or a vector of it with as many lanes as `self`.
    #[inline]
    pub fn with_scalar(self, scalar: Scalar) -> Self {
        self.lanes().map_or(scalar.into(), |lanes| Self::Vector(lanes, scalar))
    }
}

/// A member of an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub ty: Type,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Array {
        length: u64,
        element: Type,
    },
    Struct {
        fields: Box<[Field]>,
        packed: bool,
    },
    /// Has no size: only a declared variable can be of this type.
    Opaque,
}

#[derive(Debug)]
pub(super) struct Aggregate {
    pub shape: Shape,
    pub size: u64,
    pub align: Align,
    /// How many scalars it holds, and how deep it nests. Both are limited.
    pub scalars: u64,
    pub depth: u32,
}

/// Interned aggregates. A body's table continues the numbering of its module's.
#[derive(Debug, Default)]
pub(super) struct Aggregates {
    pub list: Vec<Aggregate>,
    pub ids: FxHashMap<Shape, AggregateId>,
}

/// Sizes, alignments and members of types. Get one from `Module::types` or `Body::types`.
#[derive(Clone, Copy)]
pub(crate) struct Types<'a> {
    pub layout: &'a DataLayout,
    pub(super) shared: &'a [Aggregate],
    pub(super) local: &'a [Aggregate],
}

impl<'a> Types<'a> {
    #[inline]
    pub(super) fn aggregate(self, id: AggregateId) -> &'a Aggregate {
        self.shared.get(id.index()).unwrap_or_else(|| &self.local[id.index() - self.shared.len()])
    }

    #[inline]
    pub fn shape(self, id: AggregateId) -> &'a Shape {
        &self.aggregate(id).shape
    }

    /// The number of members of an aggregate.
    pub fn field_count(self, id: AggregateId) -> u64 {
        match self.shape(id) {
            Shape::Array { length, .. } => *length,
            Shape::Struct { fields, .. } => fields.len() as u64,
            Shape::Opaque => 0,
        }
    }

    /// A member of an array or structure, if there is one at `index`.
    pub fn field(self, id: AggregateId, index: u64) -> Option<Field> {
        match *self.shape(id) {
            Shape::Array { length, element } => {
                (index < length).then(|| Field { ty: element, offset: index * self.size(element) })
            }
            Shape::Struct { ref fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            Shape::Opaque => None,
        }
    }

    /// The bytes that a load or store touches.
    #[inline]
    pub fn store_size(self, ty: Type) -> u64 {
        match ty {
            Type::Aggregate(id) => self.aggregate(id).size,
            _ => u64::from(self.layout.bits(ty).div_ceil(8)),
        }
    }

    /// The distance between the elements of an array of `ty`: the store size, padded to the alignment.
    #[inline]
    pub fn size(self, ty: Type) -> u64 {
        self.align(ty).round_up(self.store_size(ty))
    }

    /// The alignment that the ABI requires.
    #[inline]
    pub fn align(self, ty: Type) -> Align {
        match ty {
            Type::Aggregate(id) => self.aggregate(id).align,
            _ => self.layout.alignments(ty).abi,
        }
    }

    /// The alignment of a variable or `alloca` that states none.
    pub fn preferred_align(self, ty: Type) -> Align {
        match ty {
            Type::Aggregate(id) => match *self.shape(id) {
                Shape::Array { element, .. } => self.preferred_align(element),
                _ => self.align(ty).max(self.layout.alignments(ty).preferred),
            },
            _ => self.layout.alignments(ty).preferred,
        }
    }

    /// The type as IR spells it, for messages. Long aggregates are abridged.
    pub fn name(self, ty: Type) -> String {
        self.abridged_name(ty, 3)
    }

    fn abridged_name(self, ty: Type, depth: u32) -> String {
        const MOST_FIELDS: usize = 8;
        let inner = |ty| self.abridged_name(ty, depth.saturating_sub(1));
        match ty {
            Type::Void => "void".into(),
            Type::Int(bits) => format!("i{bits}"),
            Type::Float(kind) => kind.name().into(),
            Type::Ptr(0) => "ptr".into(),
            Type::Ptr(space) => format!("ptr addrspace({space})"),
            Type::Vector(lanes, scalar) => format!("<{lanes} x {}>", inner(scalar.into())),
            Type::Aggregate(_) if depth == 0 => "...".into(),
            Type::Aggregate(id) => match self.shape(id) {
                Shape::Array { length, element } => format!("[{length} x {}]", inner(*element)),
                Shape::Struct { fields, packed } => {
                    let mut names: Vec<_> = fields.iter().take(MOST_FIELDS).map(|field| inner(field.ty)).collect();
                    names.extend((fields.len() > MOST_FIELDS).then(|| "...".into()));
                    let (open, close) = if *packed { ("<{", "}>") } else { ("{", "}") };
                    format!("{open} {} {close}", names.join(", "))
                }
                Shape::Opaque => "opaque".into(),
            },
        }
    }
}
