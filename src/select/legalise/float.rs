//! Floating-point operations as integer ones, as other conversions, or as library calls.

use super::short_floats::is_short;
use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};
use smallvec::smallvec;

/// How the names of the compiler's support routines spell a type.
pub(in crate::select) fn mode_name(ty: Ty) -> String {
    let size = match ty.bits() {
        16 if ty == Ty::F16 => "h",
        16 if ty == Ty::BF16 => "b",
        80 if ty.is_float() => "x",
        32 => "s",
        64 => "d",
        128 => "t",
        _ => return ty.to_string(),
    };
    format!("{size}{}", if ty.is_float() { 'f' } else { 'i' })
}

impl Builder<'_> {
    /// Calls the C library's function for the type of the first argument: `sin`, `sinf`, `sinl` or `sinf128`.
    pub(in crate::select) fn call_maths(&mut self, stem: &str, result: Ty, arguments: &[Value]) -> Value {
        let suffix = match self[arguments[0]].ty {
            Ty::F32 => "f",
            Ty::F64 => "",
            Ty::F128 if self.target.routines.contains("sqrtf128") => "f128",
            _ => "l",
        };
        self.call_routine(&format!("{stem}{suffix}"), result, arguments)
    }

    pub(super) fn expand_float(&mut self, operation: Operation) -> Option<Value> {
        use Op::*;
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        if matches!(op, FNeg | FAbs | FCopySign) {
            return Some(self.change_sign(op, a, b));
        }
        if is_short(ty) || is_short(self[a].ty) {
            return Some(self.expand_short_float(operation));
        }
        if let Some(result) = self.hooks.float_operation(self, op, ty, operation.arguments()) {
            return Some(result);
        }
        let (from, to) = (mode_name(self[a].ty), mode_name(ty));
        let stem = match op {
            // Optimisers make these out of comparisons, in programs that are not linked with the maths library.
            FMinNum | FMaxNum if self.is_legal(ty) || ty.bits() > 64 => {
                let is_second = self.compare(if op == FMinNum { Cond::FOlt } else { Cond::FOgt }, b, a);
                let (extreme, is_missing) = (self.select(is_second, b, a), self.compare(Cond::FUno, a, a));
                return Some(self.select(is_missing, b, extreme));
            }
            SIntToFloat | UIntToFloat => return Some(self.integer_to_float(op, ty, a)),
            FloatToSInt | FloatToUInt => return Some(self.float_to_integer(op, ty, a)),
            FAdd | FSub | FMul | FDiv => {
                return Some(self.call_routine(&format!("__{}{to}3", &op.name()[1..]), ty, &[a, b]));
            }
            FExt => return Some(self.call_routine(&format!("__extend{from}{to}2"), ty, &[a])),
            FNarrow => return Some(self.call_routine(&format!("__trunc{from}{to}2"), ty, &[a])),
            FSqrt | FFloor | FCeil | FTrunc | FRint => &op.name()[1..],
            FRem => "fmod",
            FMinNum => "fmin",
            FMaxNum => "fmax",
            Fma => "fma",
            _ => return None,
        };
        Some(self.call_maths(stem, ty, operation.arguments()))
    }

    /// `FNeg`, `FAbs` or `FCopySign` on the bits. Works on vectors too.
    pub(in crate::select) fn change_sign(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (ty, int) = (self[a].ty, self[a].ty.as_int());
        let (bits, sign) = (self.convert(Op::Bitcast, int, a), self.sign_bit(int));
        let changed = match op {
            Op::FNeg => self.binary(Op::Xor, bits, sign),
            Op::FAbs => self.extend_in(Op::ZExt, bits, int.element_bits() - 1),
            _ => {
                let donor = self.convert(Op::Bitcast, int, b);
                self.blend(sign, donor, bits)
            }
        };
        self.convert(Op::Bitcast, ty, changed)
    }

    /// The integer type that a routine converts from or to in place of `ty`.
    fn routine_int(ty: Ty) -> Ty {
        Ty::int(ty.bits().next_power_of_two().max(32))
    }

    fn integer_to_float(&mut self, op: Op, to: Ty, a: Value) -> Value {
        let (from, is_signed) = (self[a].ty, op == Op::SIntToFloat);
        let extension = if is_signed { Op::SExt } else { Op::ZExt };
        for wide in self.wider_ints(from) {
            if self.has_for(Op::SIntToFloat, to, &[wide]) {
                let extended = self.convert(extension, wide, a);
                return self.convert(Op::SIntToFloat, to, extended);
            }
        }
        if !is_signed && self.has_for(Op::SIntToFloat, to, &[from]) {
            return self.unsigned_to_float(to, a);
        }
        let wide = Self::routine_int(from);
        let routine = format!("__float{}{}{}", if is_signed { "" } else { "un" }, mode_name(wide), mode_name(to));
        if from.bits() > 64 && !self.target.routines.contains(routine.as_str()) {
            return self.integer_to_float_by_bits(is_signed, to, a);
        }
        let extended = self.convert(extension, wide, a);
        self.call_routine(&routine, to, &[extended])
    }

    /// By the signed conversion.
    fn unsigned_to_float(&mut self, to: Ty, a: Value) -> Value {
        let bits = self[a].ty.bits();
        let (small, is_large) = (self.convert(Op::SIntToFloat, to, a), self.compare_with(Cond::Slt, a, 0));
        if self.is_non_negative(a) {
            return small;
        }
        self.when(is_large, &[small], |builder| {
            if bits < to.bits() {
                // The signed conversion was exact.
                let wrap = builder.scaled_constant(to, 1.0, bits);
                return smallvec![builder.binary(Op::FAdd, small, wrap)];
            }
            // Halve, keeping the lost bit where it still decides the rounding.
            let (half, lost) = (builder.immediate(Op::LShr, a, 1), builder.immediate(Op::And, a, 1));
            let sticky = builder.binary(Op::Or, half, lost);
            let half = builder.convert(Op::SIntToFloat, to, sticky);
            smallvec![builder.binary(Op::FAdd, half, half)]
        })[0]
    }

    fn float_to_integer(&mut self, op: Op, to: Ty, a: Value) -> Value {
        let (from, is_signed) = (self[a].ty, op == Op::FloatToSInt);
        for wide in self.wider_ints(to) {
            if self.has_for(Op::FloatToSInt, wide, &[from]) {
                let result = self.convert(Op::FloatToSInt, wide, a);
                return self.convert(Op::Trunc, to, result);
            }
        }
        if !is_signed && self.has_for(Op::FloatToSInt, to, &[from]) {
            let (limit, top) = (self.scaled_constant(from, 1.0, to.bits() - 1), self.sign_bit(to));
            let excess = self.binary(Op::FSub, a, limit);
            let (small, rest) = (self.convert(Op::FloatToSInt, to, a), self.convert(Op::FloatToSInt, to, excess));
            let (large, is_small) = (self.binary(Op::Xor, rest, top), self.compare(Cond::FOlt, a, limit));
            return self.select(is_small, small, large);
        }
        let wide = Self::routine_int(to);
        let routine = format!("__fix{}{}{}", if is_signed { "" } else { "uns" }, mode_name(from), mode_name(wide));
        if to.bits() > 64 && !self.target.routines.contains(routine.as_str()) {
            return self.float_to_integer_by_bits(is_signed, to, a);
        }
        let result = self.call_routine(&routine, wide, &[a]);
        self.convert(Op::Trunc, to, result)
    }

    /// Converts to an unsigned integer by the signed conversion, and raises no exception that it should not.
    pub fn float_to_unsigned_exactly(&mut self, to: Ty, a: Value) -> Value {
        let limit = self.scaled_constant(self[a].ty, 1.0, to.bits() - 1);
        let (is_large, zero) = (self.compare(Cond::FOge, a, limit), self.constant(to, 0));
        let parts = self
            .when(is_large, &[a, zero], |builder| smallvec![builder.binary(Op::FSub, a, limit), builder.sign_bit(to)]);
        let rest = self.convert(Op::FloatToSInt, to, parts[0]);
        self.binary(Op::Xor, rest, parts[1])
    }

    /// A comparison of floats that no register holds.
    pub(super) fn compare_unheld(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        if is_short(self[a].ty) {
            let [a, b] = [a, b].map(|side| self.convert(Op::FExt, Ty::F32, side));
            return self.compare(cond, a, b);
        }
        self.hooks.float_comparison(self, cond, a, b).unwrap_or_else(|| self.compare_soft(cond, a, b))
    }

    /// A comparison by the support routines. Each gives a number to compare with zero, false for unordered operands.
    fn compare_soft(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let (stem, with_zero) = match cond {
            Cond::FOeq => ("eq", Cond::Eq),
            Cond::FOlt => ("lt", Cond::Slt),
            Cond::FOle => ("le", Cond::Sle),
            Cond::FOgt => ("gt", Cond::Sgt),
            Cond::FOge => ("ge", Cond::Sge),
            Cond::FUno => ("unord", Cond::Ne),
            Cond::FUeq => return self.either(Op::Or, (Cond::FUno, a, b), (Cond::FOeq, a, b)),
            _ => {
                let opposite = self.compare_soft(cond.inverse(), a, b);
                return self.not(opposite);
            }
        };
        let answer = self.call_routine(&format!("__{stem}{}2", mode_name(self[a].ty)), Ty::I32, &[a, b]);
        self.compare_with(with_zero, answer, 0)
    }

    /// For hardware that has only the ordered comparisons, or none.
    pub(super) fn expand_float_comparison(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        Some(match cond {
            Cond::FOne => self.either(Op::Or, (Cond::FOlt, a, b), (Cond::FOgt, a, b)),
            Cond::FOrd => self.either(Op::And, (Cond::FOeq, a, a), (Cond::FOeq, b, b)),
            Cond::FUeq | Cond::FUno => {
                let opposite = self.expand_float_comparison(cond.inverse(), a, b)?;
                self.not(opposite)
            }
            _ => self.compare_soft(cond, a, b),
        })
    }

    fn either(&mut self, op: Op, first: (Cond, Value, Value), second: (Cond, Value, Value)) -> Value {
        let (first, second) = (self.compare(first.0, first.1, first.2), self.compare(second.0, second.1, second.2));
        self.binary(op, first, second)
    }
}
