//! Flattens a variable's initialiser as it is read. No tree is built: only one scalar or vector is held at a time.

use super::Parser;
use super::literal::{sign_extend, truncate};
use super::locals::Pending;
use crate::ir::{AggregateId, BinaryOp, CastOp, ConstantKind, Initializer, Op, Piece, Relocation, Symbol, Type, Value};
use crate::support::{Result, Slice};
use smallvec::SmallVec;

/// Fewer zeros than this stay within the bytes before them.
const LEAST_ZERO_RUN: u64 = 32;

/// Takes contents at rising offsets; what lies between them is zero.
#[derive(Default)]
struct Writer {
    initializer: Initializer,
    written: u64,
}

impl Writer {
    #[inline]
    fn pad_to(&mut self, offset: u64) {
        let gap = offset - std::mem::replace(&mut self.written, offset);
        let Initializer { pieces, bytes } = &mut self.initializer;
        match pieces.last_mut() {
            _ if gap == 0 => {}
            Some(Piece::Bytes(run)) if gap < LEAST_ZERO_RUN => {
                bytes.resize(bytes.len() + gap as usize, 0);
                run.length += gap as u32;
            }
            _ => pieces.push(Piece::Zeros(gap)),
        }
    }

    fn bytes(&mut self, offset: u64, new: &[u8]) {
        if new.iter().all(|&byte| byte == 0) {
            return;
        }
        self.pad_to(offset);
        self.written += new.len() as u64;
        let added = Slice::append(&mut self.initializer.bytes, new.iter().copied());
        match self.initializer.pieces.last_mut() {
            Some(Piece::Bytes(run)) => run.length += added.length,
            _ => self.initializer.pieces.push(Piece::Bytes(added)),
        }
    }

    fn relocation(&mut self, offset: u64, relocation: Relocation) {
        self.pad_to(offset);
        self.written += u64::from(relocation.size);
        self.initializer.pieces.push(Piece::Relocation(relocation));
    }
}

/// `plus - minus + addend`: all that a linker can compute.
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<Symbol>,
    minus: Option<Symbol>,
    addend: i64,
}

impl Sum {
    fn negated(self) -> Self {
        Self { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn add(self, other: Self) -> Option<Self> {
        let only = |a: Option<Symbol>, b: Option<Symbol>| a.and(b).is_none().then_some(a.or(b));
        let (plus, minus) = (only(self.plus, other.plus)?, only(self.minus, other.minus)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if plus == minus { Self { addend, ..Self::default() } } else { Self { plus, minus, addend } })
    }
}

impl Parser<'_> {
    pub(super) fn initializer(&mut self, ty: Type) -> Result<Initializer> {
        let mut writer = Writer::default();
        self.flatten(ty, 0, &mut writer)?;
        writer.pad_to(self.types().size(ty));
        Ok(writer.initializer)
    }

    fn flatten(&mut self, ty: Type, offset: u64, writer: &mut Writer) -> Result<()> {
        let at = self.input.at;
        match ty {
            Type::Aggregate(id) if self.input.eat_word(b"c") => writer.bytes(offset, &self.string_of(id, at)?),
            Type::Aggregate(id) if self.usual_numbers(id, offset, writer).is_some() => {}
            Type::Aggregate(id) if self.input.peek_word().is_empty() => self.nested(|parser| {
                parser.members(id, |parser, field| parser.flatten(field.ty, offset + field.offset, writer))
            })?,
            _ => {
                let value = self.value(ty)?;
                if self.write_value(value, ty, offset, writer).is_none() {
                    let error = self.input.error_at(at, "this constant cannot be written into an object file");
                    return Err(error.with_note("it may be a number, or `symbol - symbol + number` in up to 8 bytes"));
                }
                self.body.clear_constants();
                self.scratch.hoisted.clear();
            }
        }
        if writer.initializer.bytes.len() > i32::MAX as usize {
            return Err(self.input.error_at(at, "an initialiser may hold at most 2 GiB that are not zero"));
        }
        Ok(())
    }

    /// Writes an aggregate of nothing but integers, if it is spelled as usual.
    fn usual_numbers(&mut self, id: AggregateId, offset: u64, writer: &mut Writer) -> Option<()> {
        let is_big_endian = self.module.layout.big_endian;
        for (at, bits, word) in self.usual_members(id)? {
            let bytes = if is_big_endian { (word << (64 - bits)).to_be_bytes() } else { word.to_le_bytes() };
            writer.bytes(offset + at, &bytes[..usize::from(bits / 8)]);
        }
        Some(())
    }

    fn write_value(&self, value: Value, ty: Type, offset: u64, writer: &mut Writer) -> Option<()> {
        match self.known(value) {
            Some(ConstantKind::Undef | ConstantKind::Zero) => {}
            Some(ConstantKind::Bits(bits)) => self.write_words(&[bits], ty, offset, writer),
            Some(ConstantKind::Wide(words)) => self.write_words(self.body.words(words), ty, offset, writer),
            Some(ConstantKind::Elements(lanes)) => self.write_lanes(self.body.elements(lanes), ty, offset, writer)?,
            Some(ConstantKind::Address(_)) | None => {
                let (Type::Int(_) | Type::Ptr(_), bits @ ..=64) = (ty, self.module.layout.bits(ty)) else {
                    return None;
                };
                match self.sum(value, bits)? {
                    Sum { plus: None, minus: None, addend } => {
                        self.write_words(&[truncate(addend as u64, bits)], ty, offset, writer);
                    }
                    Sum { plus: Some(symbol), minus, addend } if matches!(bits, 8 | 16 | 32 | 64) => {
                        writer.relocation(offset, Relocation { symbol, minus, addend, size: (bits / 8) as u8 });
                    }
                    _ => return None,
                }
            }
        }
        Some(())
    }

    fn write_words(&self, words: &[u64], ty: Type, offset: u64, writer: &mut Writer) {
        let mut bytes = SmallVec::<[u8; 16]>::new();
        words.iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
        bytes.truncate(self.types().store_size(ty) as usize);
        if self.module.layout.big_endian {
            bytes.reverse();
        }
        writer.bytes(offset, &bytes);
    }

    /// Lanes have no padding between them, even if they are not whole bytes.
    fn write_lanes(&self, lanes: &[Value], ty: Type, offset: u64, writer: &mut Writer) -> Option<()> {
        let lane_type = ty.scalar()?.into();
        let bits = self.module.layout.bits(lane_type) as usize;
        if bits.is_multiple_of(8) {
            let mut placed = lanes.iter().zip((offset..).step_by(bits / 8));
            return placed.try_for_each(|(&lane, offset)| self.write_value(lane, lane_type, offset, writer));
        }
        let mut words = vec![0u64; (lanes.len() * bits).div_ceil(64)];
        for (index, &lane) in lanes.iter().enumerate() {
            let start = bits * if self.module.layout.big_endian { lanes.len() - 1 - index } else { index };
            let lane = match self.known(lane)? {
                ConstantKind::Bits(word) => &[word],
                ConstantKind::Wide(words) => self.body.words(words),
                _ => continue,
            };
            for bit in 0..bits {
                words[(start + bit) / 64] |= (lane[bit / 64] >> (bit % 64) & 1) << ((start + bit) % 64);
            }
        }
        self.write_words(&words, ty, offset, writer);
        Some(())
    }

    /// The value of an integer or pointer constant, of which the lowest `needed` bits are right.
    fn sum(&self, value: Value, needed: u32) -> Option<Sum> {
        let bits = |ty| self.module.layout.bits(ty);
        let Some(Pending::Hoisted(index)) = Pending::of(value) else {
            return match self.known(value)? {
                ConstantKind::Address(address) => {
                    Some(Sum { plus: Some(address.symbol), minus: None, addend: address.offset })
                }
                ConstantKind::Bits(word) => {
                    Some(Sum { addend: sign_extend(word, bits(self.body.type_of(value))), ..Sum::default() })
                }
                ConstantKind::Undef => Some(Sum::default()),
                _ => None,
            };
        };
        let expression = &self.scratch.hoisted[index];
        match (expression.op, &self.body.operands[expression.operands.range()]) {
            (Op::Binary(BinaryOp::Add), &[a, b]) => self.sum(a, needed)?.add(self.sum(b, needed)?),
            (Op::Binary(BinaryOp::Sub), &[a, b]) => self.sum(a, needed)?.add(self.sum(b, needed)?.negated()),
            (Op::Gep { offset, .. }, &[base]) => self.sum(base, needed)?.add(Sum { addend: offset, ..Sum::default() }),
            (Op::Cast(CastOp::Trunc | CastOp::PtrToInt | CastOp::IntToPtr), &[from]) => {
                let from_type = match Pending::of(from) {
                    Some(Pending::Hoisted(index)) => self.scratch.hoisted[index].ty,
                    _ => self.body.type_of(from),
                };
                // A sum that has wrapped cannot be widened.
                self.sum(from, needed).filter(|_| bits(from_type) >= bits(expression.ty).min(needed))
            }
            _ => None,
        }
    }
}
