//! Conversions between vectors with the same number of lanes.
//!
//! Integers widen by zipping with a filler, and narrow by packing two registers into one, a factor of two at a time.

use super::shuffle::{Picks, Place};
use crate::description::{Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Placement, Value};

/// An odd one out stands with itself.
fn pairs(registers: &[Value]) -> impl Iterator<Item = [Value; 2]> {
    registers.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1]])
}

impl Builder<'_> {
    pub(super) fn convert_lanes(&mut self, op: Op, to: Ty, a: Value) -> Option<Value> {
        use Op::*;
        let from = self[a].ty;
        if op == Trunc && self.is_mask(to) {
            let filled = self.held_in(from).map(|_| self.fill_from_lowest_bit(a))?;
            return Some(self.mask_from(filled));
        }
        if self.is_mask(from) && matches!(op, SExt | AnyExt | ZExt) {
            // As a negation, a sum of these becomes a difference.
            let filled = self.held_in(to).map(|_| self.mask_as(to, a))?;
            return Some(if op == ZExt { self.negate(filled) } else { filled });
        }
        if let Some(scalar) = self.repeated_lane(a) {
            let converted = self.convert(op, to.element(), scalar);
            return Some(self.convert(Splat, to, converted));
        }
        let word = to.with_element(Ty::I32);
        match op {
            SIntToFloat | UIntToFloat if from.element_bits() < 32 => {
                let wide = self.convert(if op == SIntToFloat { SExt } else { ZExt }, word, a);
                Some(self.convert(SIntToFloat, to, wide))
            }
            FloatToSInt | FloatToUInt if to.element_bits() < 32 => {
                let wide = self.convert(FloatToSInt, word, a);
                Some(self.convert(Trunc, to, wide))
            }
            _ if self.held_in(from).is_none() || self.is_constant(a) && !from.is_float() && !to.is_float() => None,
            Trunc => self.truncate(to, a, false),
            SExt => self.extend_signed(to, a),
            ZExt => self.widen(to, a, |builder, register| builder.constant(builder[register].ty, 0)),
            AnyExt => self.widen(to, a, |_, register| register),
            UIntToFloat if from == word => self.convert_by_rule(op, to, a).or_else(|| self.unsigned_by_halves(to, a)),
            _ => self.convert_by_rule(op, to, a),
        }
    }

    fn is_constant(&mut self, vector: Value) -> bool {
        self.registers(vector).iter().all(|&register| self[register].placement == Placement::Floating)
    }

    /// Changes the width of lanes that are all ones or all zeros.
    pub(super) fn resize_filled(&mut self, to: Ty, a: Value) -> Option<Value> {
        if to.bits() < self[a].ty.bits() {
            self.truncate(to, a, true)
        } else {
            self.widen(to, a, |_, register| register)
        }
    }

    /// `filler` gives the upper halves of a register's lanes.
    fn widen(&mut self, to: Ty, a: Value, filler: impl Fn(&mut Self, Value) -> Value) -> Option<Value> {
        let (mut ty, last) = (self.held_in(self[a].ty)?, self.held_in(to)?);
        let mut registers = self.registers(a);
        while ty != last {
            let (wide, mut halves) = (self.with_lanes_of(ty, 2 * ty.element_bits())?, Values::new());
            for at in 0..to.lanes().div_ceil(wide.lanes()) as usize {
                let (register, op) = (registers[at / 2], if at % 2 == 0 { Op::ZipLow } else { Op::ZipHigh });
                let upper = filler(self, register);
                let zipped = self.attempt(op, ty, &[register, upper])?;
                halves.push(self.cast(wide, zipped));
            }
            (ty, registers) = (wide, halves);
        }
        Some(self.row(to, &registers))
    }

    fn extend_signed(&mut self, to: Ty, a: Value) -> Option<Value> {
        let (register, extra) = (self.held_in(to)?, to.element_bits() - self[a].ty.element_bits());
        if self.has_for(Op::AShrAll, register, &[register, Ty::I32]) {
            let repeated = self.widen(to, a, |_, register| register)?;
            return Some(self.immediate(Op::AShr, repeated, extra.into()));
        }
        let halfway = self.convert(Op::SExt, to.with_element(Ty::int(to.element_bits() / 2)), a);
        self.widen(to, halfway, |builder, register| builder.sign_fill(register))
    }

    fn truncate(&mut self, to: Ty, a: Value, is_filled: bool) -> Option<Value> {
        let (last, registers) = (self.held_in(to)?, self.registers(a));
        let registers = self.truncate_registers(last, &registers, is_filled)?;
        Some(self.row(to, &registers))
    }

    /// Packing saturates, so lanes are first brought into the range of `last`'s, unless they `fit` as signed numbers.
    pub(super) fn truncate_registers(&mut self, last: Ty, registers: &[Value], mut fit: bool) -> Option<Values> {
        let (mut registers, bits) = (Values::from_slice(registers), last.element_bits());
        let before_last = self.with_lanes_of(last, 2 * bits)?;
        let is_unsigned = !fit && self.has_for(Op::PackUnsigned, last, &[before_last; 2]);
        while let wide = self[registers[0]].ty
            && wide != last
        {
            let narrow = self.with_lanes_of(wide, wide.element_bits() / 2)?;
            let shuffled = pairs(&registers).map(|pair| self.even_lanes(narrow, pair));
            if let Some(shuffled) = shuffled.collect() {
                registers = shuffled;
                continue;
            }
            for register in registers.iter_mut().filter(|_| !fit) {
                if !is_unsigned || !self.lanes_fit(*register, bits) {
                    *register = self.extend_in(if is_unsigned { Op::ZExt } else { Op::SExt }, *register, bits);
                }
            }
            fit = true;
            registers =
                self.pack_registers(&registers, last, if is_unsigned { Op::PackUnsigned } else { Op::PackSigned })?;
        }
        Some(registers)
    }

    /// Halves the width of the lanes with signed saturation, or with `final_pack` if that makes a `last`.
    pub(super) fn pack_registers(&mut self, registers: &[Value], last: Ty, final_pack: Op) -> Option<Values> {
        let wide = self[registers[0]].ty;
        let narrow = self.with_lanes_of(wide, wide.element_bits() / 2)?;
        let op = if narrow == last { final_pack } else { Op::PackSigned };
        pairs(registers).map(|pair| self.attempt(op, narrow, &pair)).collect()
    }

    fn even_lanes(&mut self, narrow: Ty, pair: [Value; 2]) -> Option<Value> {
        let count = narrow.lanes() as usize;
        let picks: Picks = (0..count).map(|at| (pair[0] != pair[1] || at < count / 2).then_some(2 * at)).collect();
        let sources = pair.map(|register| self.cast(narrow, register));
        self.shuffle_by_rule(sources, &picks)
    }

    /// Between registers with different numbers of lanes, a rule converts the first lanes.
    fn convert_by_rule(&mut self, op: Op, to: Ty, a: Value) -> Option<Value> {
        let (source, result) = (self.held_in(self[a].ty)?, self.held_in(to)?);
        let mut places = Vec::<Place>::new();
        for chunk in self.places(a).chunks(source.lanes().min(result.lanes()) as usize) {
            let lowered = self.gather_register(source, chunk);
            let converted = self.attempt(op, result, &[lowered])?;
            places.extend((0..chunk.len()).map(|lane| Some((converted, lane))));
        }
        Some(self.gather(to, &places))
    }

    /// Both 16-bit halves convert exactly, so only their sum rounds.
    fn unsigned_by_halves(&mut self, to: Ty, a: Value) -> Option<Value> {
        let (high, low) = (self.immediate(Op::LShr, a, 16), self.extend_in(Op::ZExt, a, 16));
        let (high, low) =
            (self.convert_by_rule(Op::SIntToFloat, to, high)?, self.convert_by_rule(Op::SIntToFloat, to, low)?);
        let weight = self.float_constant(to, 65536.0);
        let weighted = self.binary(Op::FMul, high, weight);
        Some(self.binary(Op::FAdd, weighted, low))
    }
}
