//! The table of values, and the text of the constants among them. It is made at the first use, as one may refer to
//! later ones.

use super::attributes::skip_range;
use super::spelling::{self, ADDRESSING, CASTS, INTEGER_OPERATIONS, quoted, word};
use super::stream::{Block, Record, padded, signed};
use super::types::{Shape, Type, TypeEntry};
use super::{Outcome, Translator, check_nesting, entry};
use std::fmt::{self, Display};
use std::rc::Rc;

/// More than the reader's widest integer has.
const MOST_WORDS: usize = 1 << 10;

/// It prints with its type.
#[derive(Clone)]
pub(super) struct Value {
    pub ty: Type,
    pub bare: Bare,
}

#[derive(Clone)]
pub(super) enum Bare {
    Text(Rc<str>),
    Local(u64),
    /// A constant's code and fields.
    Unread(u64, Rc<[u64]>),
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.ty.text)?;
        out.write_str(" ")?;
        self.bare.fmt(out)
    }
}

impl Display for Bare {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Bare::Text(text) => out.write_str(text),
            Bare::Local(number) => out.write_str("%").and_then(|()| out.write_str(itoa::Buffer::new().format(*number))),
            Bare::Unread(..) => unreachable!("`value` reads a constant before it hands it out"),
        }
    }
}

impl Translator<'_> {
    pub(super) fn read_constants(&mut self, block: Block) -> Outcome {
        const SET_TYPE: u64 = 1;
        let (mut stream, mut ty) = (self.info.open(block), self.type_spelled("i32"));
        while let Some(mut record) = stream.record()? {
            match record.code {
                SET_TYPE => ty = self.ty(record.next()?),
                code => self.values.push(Value { ty: ty.clone()?, bare: Bare::Unread(code, record.fields.into()) }),
            }
        }
        Ok(())
    }

    pub(super) fn value(&mut self, id: u64) -> Outcome<Value> {
        let mut value = entry(&self.values, id, "value")?.clone();
        if let Bare::Unread(code, fields) = &value.bare {
            self.depth += 1;
            check_nesting(self.depth)?;
            let text = self.constant(&value.ty, Record { code: *code, fields, blob: &[] })?;
            self.depth -= 1;
            self.spend(text.len())?;
            value.bare = Bare::Text(text.into());
            self.values[id as usize].bare = value.bare.clone();
        }
        Ok(value)
    }

    fn value_list<'f>(&mut self, ids: impl Iterator<Item = &'f u64>) -> Outcome<String> {
        let values: Vec<_> = ids.map(|&id| self.value(id)).collect();
        self.joined(values.into_iter())
    }

    fn constant(&mut self, ty: &Type, mut record: Record) -> Outcome<String> {
        let (fields, (open, close)) = (record.fields, ty.brackets());
        let splat = |text| if ty.lanes().is_some() { format!("splat ({} {text})", ty.scalar()) } else { text };
        Ok(match record.code {
            2 => zero(ty).into(),
            3 => "undef".into(),
            26 => "poison".into(),
            4 => splat(signed(record.next()?).to_string()),
            5 => splat(wide_integer(fields)?),
            6 => splat(float(ty.scalar(), padded(fields))),
            7 => format!("{open}{}{close}", self.value_list(fields.iter())?),
            8 => format!("c{}", quoted(&spelling::bytes(fields))),
            9 => format!("c{}", quoted(&[spelling::bytes(fields), vec![0]].concat())),
            22 => {
                let element = ty.member(0)?;
                let number = |&bits: &u64| match element.shape {
                    Shape::Float => Ok(format!("{element} {}", float(&element, [bits, 0]))),
                    _ => Ok(format!("{element} {bits}")),
                };
                format!("{open}{}{close}", self.joined(fields.iter().map(number))?)
            }
            10 => {
                let opcode = word(INTEGER_OPERATIONS, record.next()?)?;
                format!("{opcode} ({})", self.value_list(record.slice(2)?.iter())?)
            }
            11 => {
                let [opcode, _, source] = record.take()?;
                format!("{} ({} to {ty})", word(CASTS, opcode)?, self.value(source)?)
            }
            12 | 20 | 24 | 31 | 32 => self.element_address(record)?,
            13 => format!("select ({})", self.value_list(record.slice(3)?.iter())?),
            17 => {
                let [_, left, right, predicate] = record.take()?;
                let (opcode, predicate) = spelling::comparison(predicate)?;
                format!("{opcode} {predicate} ({})", self.value_list([left, right].iter())?)
            }
            21 => {
                let [_, function, block] = record.take()?;
                format!("blockaddress({}, %b{block})", self.value(function)?.bare)
            }
            27 => format!("dso_local_equivalent {}", self.value(record.take::<2>()?[1])?.bare),
            29 => format!("no_cfi {}", self.value(record.take::<2>()?[1])?.bare),
            30 => {
                let flags = [" sideeffect", " alignstack", " inteldialect", " unwind"];
                let flags = spelling::flags(&flags, record.take::<2>()?[1]);
                let mut string = || record.next().and_then(|length| record.slice(length)).map(spelling::bytes);
                format!("asm{flags} {}, {}", quoted(&string()?), quoted(&string()?))
            }
            code => return Err(format!("constants of kind {code} are not supported")),
        })
    }

    fn element_address(&mut self, mut record: Record) -> Outcome<String> {
        let pointee = self.ty(record.next()?)?;
        let flags = match record.code {
            12 => 0,
            20 => 1,
            24 => record.next()? & 1,
            _ => record.next()?,
        };
        if record.code == 31 {
            record.next().and_then(|bits| skip_range(&mut record, bits))?;
        }
        let operands = self.value_list(record.fields.iter().skip(1).step_by(2))?;
        Ok(format!("getelementptr{} ({pointee}, {operands})", spelling::flags(ADDRESSING, flags)))
    }
}

fn zero(ty: &TypeEntry) -> &'static str {
    match ty.shape {
        Shape::Plain if ty.text.starts_with('i') => "0",
        Shape::Plain if ty.text.starts_with("ptr") => "null",
        Shape::Plain if ty.text == "token" => "none",
        _ => "zeroinitializer",
    }
}

/// In decimal, without a sign.
fn wide_integer(fields: &[u64]) -> Outcome<String> {
    const CHUNK: u128 = 10u128.pow(19);
    if fields.len() > MOST_WORDS {
        return Err(format!("an integer has more than {} bits", MOST_WORDS * 64));
    }
    let (mut words, mut chunks): (Vec<_>, _) = (fields.iter().map(|&field| signed(field) as u64).collect(), Vec::new());
    while words.iter().any(|&word| word != 0) {
        let divide = |remainder: u128, word: &mut u64| {
            let both = remainder << 64 | u128::from(*word);
            *word = (both / CHUNK) as u64;
            both % CHUNK
        };
        chunks.push(words.iter_mut().rev().fold(0, divide));
    }
    let first = chunks.pop().unwrap_or(0).to_string();
    Ok(chunks.iter().rev().fold(first, |text, chunk| text + &format!("{chunk:019}")))
}

fn float(ty: &TypeEntry, [first, second]: [u64; 2]) -> String {
    match &*ty.text {
        "half" => format!("0xH{first:04X}"),
        "bfloat" => format!("0xR{first:04X}"),
        "x86_fp80" => format!("0xK{first:016X}{second:04X}"),
        "fp128" => format!("0xL{first:016X}{second:016X}"),
        "float" => {
            // A conversion need not keep the payload of a NaN.
            let (single, as_nan) =
                (f32::from_bits(first as u32), first >> 31 << 63 | 0x7ff << 52 | (first & 0x7f_ffff) << 29);
            format!("0x{:016X}", if single.is_nan() { as_nan } else { f64::from(single).to_bits() })
        }
        _ => format!("0x{first:016X}"),
    }
}
