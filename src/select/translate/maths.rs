//! The floating-point intrinsics.

use super::Translator;
use crate::description::{Cond, Op, Ty};
use crate::ir::{Math, Type};
use crate::select::Builder;
use crate::select::builder::low_bits;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};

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
    pub(super) fn maths(&mut self, function: Math, result: Type, arguments: &[Value]) -> Value {
        let (leaves, builder) = (self.leaves_of(result), &mut self.builder);
        let (ty, a) = (leaves[0].0, arguments[0]);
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
                let both = ["sin", "cos"].map(|name| {
                    builder.lane_by_lane(ty, &[a], |builder, lane| builder.call_maths(name, ty.element(), lane))
                });
                builder.assemble(Ty::VOID, &both)
            }
            Math::Frexp | Math::Modf => {
                let (other, mut others) = (leaves[1].0, Values::new());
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

/// The bits of the exponent, and the highest bit of the fraction.
fn exponent_and_quiet_bit(ty: Ty) -> (i64, i64) {
    let fraction = if ty.element() == Ty::F32 { 23 } else { 52 };
    ((low_bits(ty.element_bits() - 1) & !low_bits(fraction)) as i64, 1 << (fraction - 1))
}

impl Builder<'_> {
    /// The C library has each of these under the intrinsic's own name.
    fn call_library(&mut self, function: Math, ty: Ty, arguments: &[Value]) -> Value {
        let (name, a) = (format!("{function:?}").to_lowercase(), arguments[0]);
        match function {
            Math::Powi | Math::Ldexp => {
                let arguments = [a, self.resize(Op::SExt, Ty::I32, arguments[1])];
                let power = match ty {
                    Ty::F32 => "__powisf2",
                    Ty::F128 => "__powitf2",
                    _ => "__powidf2",
                };
                if function == Math::Powi {
                    self.call_routine(power, ty, &arguments)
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
        let (name, stored) = if function == Math::Frexp { ("frexp", Ty::I32) } else { ("modf", second) };
        let address = self.temporary(stored.bytes(), stored.bytes());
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
        let bound = 2f64.powi(value_bits as i32);
        let (greatest, zero) = (self.low_mask(to, value_bits), self.constant(to, 0));
        let (least, converted) =
            (self.not(greatest), self.convert(if is_signed { Op::FloatToSInt } else { Op::FloatToUInt }, to, a));
        let (upper, lower) =
            (self.float_constant(from, bound), self.float_constant(from, if is_signed { -bound } else { 0.0 }));
        [(Cond::FOge, upper, greatest), (Cond::FOle, lower, least), (Cond::FUno, a, zero)].into_iter().fold(
            converted,
            |otherwise, (cond, limit, value)| {
                let holds = self.compare(cond, a, limit);
                self.select(holds, value, otherwise)
            },
        )
    }

    /// `llvm.is.fpclass`. Each class is a range of bit patterns, of the magnitude for a NaN and of the whole otherwise.
    pub(super) fn is_in_classes(&mut self, a: Value, classes: u64) -> Value {
        let int = self[a].ty.as_int();
        if int.element_bits() > 64 {
            return self.refuse(int.with_element(Ty::I1), "`llvm.is.fpclass` is not supported for `fp128`".into());
        }
        let ((infinity, quiet), sign) = (exponent_and_quiet_bit(self[a].ty), 1i64 << (int.element_bits() - 1));
        let bits = self.convert(Op::Bitcast, int, a);
        let magnitude = self.extend_in(Op::ZExt, bits, int.element_bits() - 1);
        let mut tests = vec![(0, magnitude, infinity + 1, quiet - 1), (1, magnitude, infinity + quiet, quiet)];
        let by_size = [(0, 1), (1, 2 * quiet - 1), (2 * quiet, infinity - 2 * quiet), (infinity, 1)];
        for (rank, (start, count)) in by_size.into_iter().enumerate() {
            tests.extend([(6 + rank, bits, start, count), (5 - rank, bits, start | sign, count)]);
        }
        let none = self.constant(int.with_element(Ty::I1), 0);
        tests.into_iter().filter(|test| classes >> test.0 & 1 != 0).fold(none, |found, (_, subject, start, count)| {
            let offset = self.immediate(Op::Sub, subject, start);
            let is_inside = self.compare_with(Cond::Ult, offset, count);
            self.binary(Op::Or, found, is_inside)
        })
    }
}
