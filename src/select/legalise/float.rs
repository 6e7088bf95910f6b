//! Floating-point operations as integer ones, as other conversions, or as library calls.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};
use smallvec::smallvec;

/// How the names of the compiler's support routines spell a type.
pub(super) fn mode_name(ty: Ty) -> String {
    let size = match ty.bits() {
        32 => "s",
        64 => "d",
        128 => "t",
        _ => return ty.to_string(),
    };
    format!("{size}{}", if ty.is_float() { 'f' } else { 'i' })
}

impl Builder<'_> {
    pub(in crate::select) fn float_constant(&mut self, ty: Ty, number: f64) -> Value {
        if ty.element() == Ty::F128 {
            let narrow = self.float_constant(ty.with_element(Ty::F64), number);
            return self.convert(Op::FExt, ty, narrow);
        }
        let bits = if ty.element() == Ty::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
        self.constant(ty, bits as i64)
    }

    /// Calls the C library's function for the type of the first argument: `sin`, `sinf` or `sinl`.
    pub(in crate::select) fn call_maths(&mut self, stem: &str, result: Ty, arguments: &[Value]) -> Value {
        let suffix = match self[arguments[0]].ty {
            Ty::F32 => "f",
            Ty::F128 => "l",
            _ => "",
        };
        self.call_routine(&format!("{stem}{suffix}"), result, arguments)
    }

    pub(super) fn expand_float(&mut self, operation: Operation) -> Option<Value> {
        use Op::*;
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        let (from, to) = (mode_name(self[a].ty), mode_name(ty));
        let stem = match op {
            FNeg | FAbs | FCopySign => return Some(self.change_sign(op, a, b)),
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
                let wrap = builder.float_constant(to, 2f64.powi(bits as i32));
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
            let (limit, top) = (self.float_constant(from, 2f64.powi(to.bits() as i32 - 1)), self.sign_bit(to));
            let excess = self.binary(Op::FSub, a, limit);
            let (small, rest) = (self.convert(Op::FloatToSInt, to, a), self.convert(Op::FloatToSInt, to, excess));
            let (large, is_small) = (self.binary(Op::Xor, rest, top), self.compare(Cond::FOlt, a, limit));
            return self.select(is_small, small, large);
        }
        let wide = Self::routine_int(to);
        let routine = format!("__fix{}{}{}", if is_signed { "" } else { "uns" }, mode_name(from), mode_name(wide));
        let result = self.call_routine(&routine, wide, &[a]);
        self.convert(Op::Trunc, to, result)
    }

    /// A comparison by the support routines. Each gives a number to compare with zero, false for unordered operands.
    pub(super) fn compare_soft(&mut self, cond: Cond, a: Value, b: Value) -> Value {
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
