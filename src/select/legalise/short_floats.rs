//! `half` and `bfloat`, which are computed in single precision.
//!
//! That has more than twice their digits, so rounding twice gives the same result as rounding once. Many libraries lack
//! the conversions, so those that the description does not list are done in line.

use super::float::mode_name;
use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};

pub(in crate::select) fn is_short(ty: Ty) -> bool {
    matches!(ty, Ty::F16 | Ty::BF16)
}

/// What turns the exponent of a `half`, in the place of a single's, into that single's.
const REBIAS: i64 = (127 - 15) << 23;
const SINGLE_INFINITY: i64 = 0xff << 23;

impl Builder<'_> {
    pub(super) fn expand_short_float(&mut self, operation: Operation) -> Value {
        use Op::*;
        let Operation { op, ty, args: [a, ..], .. } = operation;
        match op {
            FExt if ty == Ty::F32 => self.extend_short(a),
            FNarrow => self.narrow_to_short(ty, a),
            // A single holds every integer that does not overflow a `half`.
            SIntToFloat | UIntToFloat if ty == Ty::BF16 && self[a].ty.bits() > 24 => {
                self.integer_to_float_by_bits(op == SIntToFloat, ty, a)
            }
            SIntToFloat | UIntToFloat => {
                let single = self.convert(op, Ty::F32, a);
                self.convert(FNarrow, ty, single)
            }
            FExt | FloatToSInt | FloatToUInt => {
                let single = self.convert(FExt, Ty::F32, a);
                self.convert(op, ty, single)
            }
            _ => {
                let wide = if op == Fma { Ty::F64 } else { Ty::F32 };
                let arguments: Values = operation.arguments().iter().map(|&a| self.convert(FExt, wide, a)).collect();
                let result = self.make(Operation::new(op, wide, &arguments));
                self.convert(FNarrow, ty, result)
            }
        }
    }

    fn call_if_listed(&mut self, routine: &str, result: Ty, a: Value) -> Option<Value> {
        self.target.routines.contains(routine).then(|| self.call_routine(routine, result, &[a]))
    }

    fn extend_short(&mut self, a: Value) -> Value {
        let from = self[a].ty;
        if let Some(single) = self.call_if_listed(&format!("__extend{}sf2", mode_name(from)), Ty::F32, a) {
            return single;
        }
        let bits = self.convert(Op::Bitcast, Ty::I16, a);
        let bits = self.convert(Op::ZExt, Ty::I32, bits);
        let single = if from == Ty::BF16 { self.immediate(Op::Shl, bits, 16) } else { self.half_to_single(bits) };
        self.convert(Op::Bitcast, Ty::F32, single)
    }

    /// From bits to bits, both in an `i32`.
    fn half_to_single(&mut self, bits: Value) -> Value {
        let (size, sign) = (self.immediate(Op::And, bits, 0x7fff), self.immediate(Op::And, bits, 0x8000));
        let raised = self.immediate(Op::Shl, size, 13);
        let (normal, special) =
            (self.immediate(Op::Add, raised, REBIAS), self.immediate(Op::Or, raised, SINGLE_INFINITY));
        let (count, unit) =
            (self.convert(Op::SIntToFloat, Ty::F32, size), self.float_constant(Ty::F32, 2f64.powi(-24)));
        let small = self.binary(Op::FMul, count, unit);
        let small = self.convert(Op::Bitcast, Ty::I32, small);
        let magnitude = self.by_size(size, small, &[(0x400, normal), (0x7c00, special)]);
        let sign = self.immediate(Op::Shl, sign, 16);
        self.binary(Op::Or, magnitude, sign)
    }

    /// The value of the last bound that `size` reaches, or else `first`.
    fn by_size(&mut self, size: Value, first: Value, bounds: &[(i64, Value)]) -> Value {
        bounds.iter().fold(first, |below, &(bound, value)| {
            let reaches = self.compare_with(Cond::Uge, size, bound);
            self.select(reaches, value, below)
        })
    }

    fn narrow_to_short(&mut self, to: Ty, a: Value) -> Value {
        let routine = format!("__trunc{}{}2", mode_name(self[a].ty), mode_name(to));
        if let Some(short) = self.call_if_listed(&routine, to, a) {
            return short;
        }
        let bits = self.single_rounded_to_odd(a);
        let size = self.extend_in(Op::ZExt, bits, 31);
        let magnitude = if to == Ty::BF16 { self.single_to_bfloat(size) } else { self.single_to_half(size) };
        let sign = self.immediate(Op::LShr, bits, 16);
        let sign = self.immediate(Op::And, sign, 0x8000);
        let short = self.binary(Op::Or, magnitude, sign);
        let short = self.convert(Op::Trunc, Ty::I16, short);
        self.convert(Op::Bitcast, to, short)
    }

    /// The bits of a single that is `a`, or else the odd one of its two neighbours, which later rounds as `a` would.
    fn single_rounded_to_odd(&mut self, a: Value) -> Value {
        let (from, single) = (self[a].ty, self.convert(Op::FNarrow, Ty::F32, a));
        let bits = self.convert(Op::Bitcast, Ty::I32, single);
        if from == Ty::F32 {
            return bits;
        }
        let back = self.convert(Op::FExt, from, single);
        let [exact, rounded] = [a, back].map(|number| self.unary(Op::FAbs, number));
        let [is_above, is_inexact] = [Cond::FOgt, Cond::FOne].map(|cond| {
            let holds = self.compare(cond, rounded, exact);
            self.convert(Op::ZExt, Ty::I32, holds)
        });
        let truncated = self.binary(Op::Sub, bits, is_above);
        self.binary(Op::Or, truncated, is_inexact)
    }

    /// Drops the low `bits`, rounding to the nearest and to even on a tie.
    fn round_off(&mut self, a: Value, bits: i64) -> Value {
        let kept = self.immediate(Op::LShr, a, bits);
        let (odd, nearly_half) = (self.immediate(Op::And, kept, 1), self.immediate(Op::Add, a, (1 << (bits - 1)) - 1));
        let sum = self.binary(Op::Add, nearly_half, odd);
        self.immediate(Op::LShr, sum, bits)
    }

    fn single_to_bfloat(&mut self, size: Value) -> Value {
        let (rounded, payload) = (self.round_off(size, 16), self.immediate(Op::LShr, size, 16));
        let quiet = self.immediate(Op::Or, payload, 0x40);
        self.by_size(size, rounded, &[(SINGLE_INFINITY + 1, quiet)])
    }

    fn single_to_half(&mut self, size: Value) -> Value {
        // The last place of a single just above one half is that of a subnormal `half`, so the sum does the rounding.
        let (number, half) = (self.convert(Op::Bitcast, Ty::F32, size), self.float_constant(Ty::F32, 0.5));
        let sum = self.binary(Op::FAdd, number, half);
        let sum = self.convert(Op::Bitcast, Ty::I32, sum);
        let (small, rebiased) = (self.immediate(Op::And, sum, 0x7ff), self.immediate(Op::Sub, size, REBIAS));
        let (normal, infinity) = (self.round_off(rebiased, 13), self.constant(Ty::I32, 0x7c00));
        let payload = self.immediate(Op::LShr, size, 13);
        let payload = self.immediate(Op::And, payload, 0x3ff);
        let quiet = self.immediate(Op::Or, payload, 0x7e00);
        let bounds = [(REBIAS + (1 << 23), normal), (REBIAS + (31 << 23), infinity), (SINGLE_INFINITY + 1, quiet)];
        self.by_size(size, small, &bounds)
    }
}
