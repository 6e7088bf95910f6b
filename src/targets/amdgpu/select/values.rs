//! The words of the IR's types and constants, and how they lie in memory.

use super::Selector;
use super::code::{ONES, Pair, Word, Words, ZERO, pair};
use crate::description::{Cond, Op};
use crate::ir::{self, ConstantKind, Scalar, Type, ValueKind};
use crate::support::Result;
use smallvec::{SmallVec, smallvec};

const MOST_BYTES: u64 = 1024;

pub(super) fn as_pair(words: &[Word]) -> Pair {
    [words[0], words.get(1).copied().unwrap_or(ZERO)]
}

impl Selector<'_> {
    /// Of a scalar, or of each lane.
    pub(super) fn bits(&self, ty: Type) -> u32 {
        ty.scalar().map_or(0, |scalar| self.env.module.layout.scalar_bits(scalar))
    }

    pub(super) fn words_per_lane(&self, ty: Type) -> usize {
        self.bits(ty).div_ceil(32) as usize
    }

    pub(super) fn fields(&self, ty: Type) -> Vec<ir::Field> {
        let Type::Aggregate(id) = ty else { return Vec::new() };
        (0..self.types.field_count(id)).filter_map(|at| self.types.field(id, at)).collect()
    }

    /// For each word of a value, the scalar that it is part of.
    pub(super) fn word_types(&self, ty: Type) -> SmallVec<[Scalar; 4]> {
        match ty.scalar() {
            Some(scalar) => smallvec![scalar; self.words_per_lane(ty) * usize::from(ty.lanes().unwrap_or(1))],
            None if self.check_type(ty).is_err() => SmallVec::new(),
            None => self.fields(ty).into_iter().flat_map(|field| self.word_types(field.ty)).collect(),
        }
    }

    pub(super) fn check_type(&self, ty: Type) -> Result<()> {
        let is_empty = matches!(ty, Type::Aggregate(_)) && self.types.size(ty) == 0;
        if ty != Type::Void && (self.bits(ty) > 64 || self.types.size(ty) > MOST_BYTES || is_empty) {
            return self.refuse(format_args!("values of type `{}`", self.types.name(ty)));
        }
        self.fields(ty).into_iter().try_for_each(|field| self.check_type(field.ty))
    }

    pub(super) fn value(&mut self, value: ir::Value) -> Result<Words> {
        let ir::Constant { ty, kind } = match value.kind() {
            ValueKind::Instruction(id) => return Ok(self.values[id].clone()),
            ValueKind::Argument(at) => return Ok(self.inputs.arguments[at as usize].clone()),
            ValueKind::Constant(id) => self.body.constants[id],
        };
        self.check_type(ty)?;
        let count = self.word_types(ty).len();
        Ok(match kind {
            ConstantKind::Bits(1) if ty == Type::Int(1) => smallvec![ONES],
            ConstantKind::Bits(bits) => pair(bits)[..count].into(),
            ConstantKind::Zero => smallvec![ZERO; count],
            ConstantKind::Undef | ConstantKind::Wide(_) => smallvec![Word::Undefined; count],
            ConstantKind::Address(_) => {
                let address = self.address(value)?;
                self.pointer(address, count).into_iter().chain([ZERO]).take(count).collect()
            }
            ConstantKind::Elements(elements) => {
                let elements = self.body.elements(elements).iter().map(|&element| self.value(element));
                elements.collect::<Result<Vec<_>>>()?.concat().into()
            }
        })
    }

    /// The bits of a scalar or a vector, 32 to a word.
    pub(super) fn pack(&mut self, ty: Type, words: &[Word]) -> Result<Words> {
        let bits = self.packed_bits(ty)?;
        let pack = |lanes: &[Word]| {
            lanes.iter().zip((0..).step_by(bits as usize)).fold(Word::Undefined, |all, (&lane, shift)| {
                let lane = if bits == 1 { self.code.select(lane, Word::Number(1), ZERO) } else { lane };
                let lane = self.code.with_number(Op::Shl, lane, shift);
                self.code.binary(Op::Or, all, lane)
            })
        };
        Ok(if bits == 32 { words.into() } else { words.chunks(32 / bits as usize).map(pack).collect() })
    }

    /// The reverse. Bits beyond the type may hold anything.
    pub(super) fn unpack(&mut self, ty: Type, packed: &[Word]) -> Result<Words> {
        let (bits, count) = (self.packed_bits(ty)?, self.word_types(ty).len() as u32);
        if bits == 32 {
            return Ok(if ty.lanes().is_some() { packed.into() } else { self.cut(as_pair(packed), self.bits(ty)) });
        }
        let lane = |at: u32| {
            let lane = self.code.with_number(Op::LShr, packed[(at * bits / 32) as usize], at * bits % 32);
            let lane = self.code.cut(lane, bits);
            if bits == 1 { self.code.compare(Cond::Ne, &[lane], &[ZERO]) } else { lane }
        };
        Ok((0..count).map(lane).collect())
    }

    /// How many bits each word of a value takes when it is packed.
    fn packed_bits(&self, ty: Type) -> Result<u32> {
        match self.bits(ty) {
            bits @ (1 | 8 | 16) => Ok(bits),
            32 | 64 => Ok(32),
            1.. if ty.lanes().is_none() => Ok(32),
            _ => self.refuse(format_args!("storing, loading or reinterpreting `{}`", self.types.name(ty))),
        }
    }

    /// The words of an integer of `bits`, from a pair that may have more.
    pub(super) fn cut(&mut self, [low, high]: Pair, bits: u32) -> Words {
        if bits <= 32 { smallvec![self.code.cut(low, bits)] } else { smallvec![low, self.code.cut(high, bits - 32)] }
    }

    /// An integer of `bits` as 64.
    pub(super) fn extend(&mut self, words: &[Word], bits: u32, is_signed: bool) -> Pair {
        match (bits, is_signed) {
            (1, false) => [self.code.select(words[0], Word::Number(1), ZERO), ZERO],
            (1, true) => [self.code.select(words[0], ONES, ZERO); 2],
            (_, false) => as_pair(words),
            (..=32, true) => {
                let low = self.code.sign_extend(words[0], bits);
                [low, self.code.sign(low)]
            }
            _ => [words[0], self.code.sign_extend(words[1], bits - 32)],
        }
    }

    /// Like `cut`, but one bit is a truth value.
    pub(super) fn truncate(&mut self, value: Pair, bits: u32) -> Words {
        let words = self.cut(value, bits);
        if bits == 1 { smallvec![self.code.compare(Cond::Ne, &words, &[ZERO])] } else { words }
    }
}
