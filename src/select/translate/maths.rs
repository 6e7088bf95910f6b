//! The floating-point intrinsics.

use super::Translator;
use crate::description::{Cond, Op, Ty};
use crate::ir::Math;
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};
use crate::select::legalise::{Format, is_short, mode_name};

fn as_operator(function: Math) -> Option<Op> {
    Some(match function {
        Math::Sqrt => Op::FSqrt,
        Math::Fabs => Op::FAbs,
        Math::Copysign => Op::FCopySign,
        Math::Floor => Op::FFloor,
        Math::Ceil => Op::FCeil,
        Math::Trunc => Op::FTrunc,
        Math::Rint => Op::FRint,
        Math::Fma => Op::Fma,
        Math::Minnum => Op::FMinNum,
        Math::Maxnum => Op::FMaxNum,
        _ => return None,
    })
}

impl Translator<'_> {
    /// `results` are the types of the one or two results.
    pub(super) fn maths(&mut self, function: Math, results: &[(Ty, u64)], arguments: &[Value]) -> Value {
        let (builder, ty, a) = (&mut self.builder, results[0].0, arguments[0]);
        let fuses = function == Math::Fmuladd && builder.has(Op::Fma, ty);
        if let Some(op) = as_operator(function).or(fuses.then_some(Op::Fma)) {
            return builder.make(Operation::new(op, ty, arguments));
        }
        match function {
            Math::Fmuladd => {
                let product = builder.binary(Op::FMul, a, arguments[1]);
                builder.binary(Op::FAdd, product, arguments[2])
            }
            Math::Canonicalize => {
                let one = builder.float_constant(ty, 1.0);
                builder.binary(Op::FMul, a, one)
            }
            Math::Minimum | Math::Minimumnum => {
                builder.float_extreme(Cond::FOlt, function == Math::Minimum, a, arguments[1])
            }
            Math::Maximum | Math::Maximumnum => {
                builder.float_extreme(Cond::FOgt, function == Math::Maximum, a, arguments[1])
            }
            Math::Sincos => {
                let both = [Math::Sin, Math::Cos].map(|part| {
                    builder.lane_by_lane(ty, &[a], |builder, lane| builder.call_library(part, ty.element(), lane))
                });
                builder.assemble(Ty::VOID, &both)
            }
            Math::Frexp | Math::Modf => {
                let (other, mut others) = (results[1].0, Values::new());
                let first = builder.lane_by_lane(ty, &[a], |builder, lane| {
                    let (first, second) = builder.call_with_two_results(function, other.element(), lane[0]);
                    others.push(second);
                    first
                });
                let second = if other.is_vector() { builder.build_vector(other, &others) } else { others[0] };
                builder.assemble(Ty::VOID, &[first, second])
            }
            _ => {
                builder.lane_by_lane(ty, arguments, |builder, lane| builder.call_library(function, ty.element(), lane))
            }
        }
    }
}

impl Builder<'_> {
    /// The C library has each of these under the intrinsic's own name.
    fn call_library(&mut self, function: Math, ty: Ty, arguments: &[Value]) -> Value {
        let (name, a) = (format!("{function:?}").to_lowercase(), arguments[0]);
        if is_short(self[a].ty) {
            let widen = |&a: &Value| if is_short(self[a].ty) { self.convert(Op::FExt, Ty::F32, a) } else { a };
            let singles: Values = arguments.iter().map(widen).collect();
            let result = self.call_library(function, if is_short(ty) { Ty::F32 } else { ty }, &singles);
            return self.convert(Op::FNarrow, ty, result);
        }
        match function {
            Math::Powi | Math::Ldexp => {
                let arguments = [a, self.resize(Op::SExt, Ty::I32, arguments[1])];
                if function == Math::Powi {
                    self.call_routine(&format!("__powi{}2", mode_name(ty)), ty, &arguments)
                } else {
                    self.call_maths(&name, ty, &arguments)
                }
            }
            Math::Lround | Math::Lrint | Math::Llround | Math::Llrint => {
                let is_long = ty.bits() <= self.pointer.bits() && matches!(function, Math::Lround | Math::Lrint);
                let name = format!("{}{}", if is_long { "l" } else { "ll" }, name.trim_start_matches('l'));
                let rounded = self.call_maths(&name, if is_long { self.pointer } else { Ty::I64 }, &[a]);
                self.resize(Op::SExt, ty, rounded)
            }
            _ => self.call_maths(&name, ty, arguments),
        }
    }

    fn call_with_two_results(&mut self, function: Math, second: Ty, a: Value) -> (Value, Value) {
        if let ty @ (Ty::F16 | Ty::BF16) = self[a].ty {
            let (single, wide) = (self.convert(Op::FExt, Ty::F32, a), if is_short(second) { Ty::F32 } else { second });
            let results = self.call_with_two_results(function, wide, single);
            return (self.convert(Op::FNarrow, ty, results.0), self.convert(Op::FNarrow, second, results.1));
        }
        let (name, stored) = if function == Math::Frexp { ("frexp", Ty::I32) } else { ("modf", second) };
        let address = self.temporary(stored.bytes().next_power_of_two(), self.natural_alignment(stored));
        let first = self.call_maths(name, self[a].ty, &[a, address]);
        let loaded = self.load_aligned(stored, address);
        (first, self.resize(Op::SExt, second, loaded))
    }

    /// IEEE 754's minimum (`FOlt`) or maximum (`FOgt`), for which -0 is less than +0.
    pub(in crate::select) fn float_extreme(&mut self, cond: Cond, keeps_nan: bool, a: Value, b: Value) -> Value {
        let (ty, int) = (self[a].ty, self[a].ty.as_int());
        // Equal numbers differ at most in the sign of zero.
        let bits = [a, b].map(|number| self.convert(Op::Bitcast, int, number));
        let merged = self.binary(if cond == Cond::FOlt { Op::Or } else { Op::And }, bits[0], bits[1]);
        let (merged, sum) = (self.convert(Op::Bitcast, ty, merged), self.binary(Op::FAdd, a, b));
        let on_nan: &[_] = if keeps_nan { &[(Cond::FUno, a, b, sum)] } else { &[(Cond::FUno, b, b, a)] };
        [(cond, a, b, a), (Cond::FOeq, a, b, merged)].iter().chain(on_nan).fold(b, |otherwise, &(cond, x, y, value)| {
            let holds = self.compare(cond, x, y);
            self.select(holds, value, otherwise)
        })
    }

    pub(super) fn convert_saturating(&mut self, is_signed: bool, to: Ty, a: Value) -> Value {
        let (from, value_bits) = (self[a].ty, to.bits() - u32::from(is_signed));
        let (greatest, zero) = (self.low_mask(to, value_bits), self.constant(to, 0));
        let (least, converted) =
            (self.not(greatest), self.convert(if is_signed { Op::FloatToSInt } else { Op::FloatToUInt }, to, a));
        let upper = self.scaled_constant(from, 1.0, value_bits);
        let lower = if is_signed { self.scaled_constant(from, -1.0, value_bits) } else { self.constant(from, 0) };
        [(Cond::FOge, upper, greatest), (Cond::FOle, lower, least), (Cond::FUno, a, zero)].into_iter().fold(
            converted,
            |otherwise, (cond, limit, value)| {
                let holds = self.compare(cond, a, limit);
                self.select(holds, value, otherwise)
            },
        )
    }

    /// `llvm.is.fpclass`. Each class is a range of magnitudes, for one sign or both.
    pub(super) fn is_in_classes(&mut self, a: Value, classes: u64) -> Value {
        let (int, format) = (self[a].ty.as_int(), Format::of(self[a].ty));
        let (infinity, quiet) = (format.infinity(), 1u128 << (format.fraction - 1));
        let (is_negative, magnitude) = self.sign_and_magnitude(a);
        // The first magnitude, how many there are, and the class's bit for positive and for negative numbers.
        let ranges = [
            (infinity + 1, quiet - 1, 0, 0),
            (infinity + quiet, quiet, 1, 1),
            (0, 1, 6, 5),
            (1, 2 * quiet - 1, 7, 4),
            (2 * quiet, infinity - 2 * quiet, 8, 3),
            (infinity, 1, 9, 2),
        ];
        let mut found = self.constant(int.with_element(Ty::I1), 0);
        for (start, count, positive, negative) in ranges {
            let has_sign = match (classes >> positive & 1, classes >> negative & 1) {
                (0, 0) => continue,
                (0, _) => is_negative,
                (_, 0) => self.not(is_negative),
                _ => self.constant(int.with_element(Ty::I1), -1),
            };
            let [start, count] = [start, count].map(|bits| self.constant_bits(int, bits));
            let offset = self.binary(Op::Sub, magnitude, start);
            let is_inside = self.compare(Cond::Ult, offset, count);
            let is_in_class = self.binary(Op::And, is_inside, has_sign);
            found = self.binary(Op::Or, found, is_in_class);
        }
        if self[a].ty.element() != Ty::F80 {
            return found;
        }
        // Such a value counts as a NaN, but as neither kind of one.
        let (is_malformed, wants_any_nan) = (self.contradicts_exponent(a), classes & 3 == 3);
        let answer = self.constant(int.with_element(Ty::I1), if wants_any_nan { -1 } else { 0 });
        self.select(is_malformed, answer, found)
    }

    /// Whether the x87's explicit leading bit is not the one that the exponent implies.
    fn contradicts_exponent(&mut self, a: Value) -> Value {
        let ty = self[a].ty;
        let bits = self.convert(Op::Bitcast, ty.as_int(), a);
        let (high, significand) =
            (self.immediate(Op::LShr, bits, 64), self.convert(Op::Trunc, ty.with_element(Ty::I64), bits));
        let exponent = self.immediate(Op::And, high, 0x7fff);
        let (is_implied, is_set) =
            (self.compare_with(Cond::Ne, exponent, 0), self.compare_with(Cond::Slt, significand, 0));
        self.binary(Op::Xor, is_implied, is_set)
    }
}
