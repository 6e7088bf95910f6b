//! Integer arithmetic in terms of simpler arithmetic. The formulas hold for any width, and lane by lane.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};
use smallvec::smallvec;

impl Builder<'_> {
    pub(in crate::select) fn expand_arithmetic(&mut self, operation: Operation) -> Option<Value> {
        use Op::*;
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        Some(match op {
            Add if self.has(Sub, ty) => {
                let negated = self.negate(b);
                self.add_pure(Operation::new(Sub, ty, &[a, negated]))
            }
            Sub if self.has(Add, ty) => {
                let inverted = self.not(b);
                let sum = self.binary(Add, a, inverted);
                self.immediate(Add, sum, 1)
            }
            Abs => {
                let (negated, is_negative) = (self.negate(a), self.compare_with(Cond::Slt, a, 0));
                self.select(is_negative, negated, a)
            }
            SMin => self.choose(Cond::Slt, a, b),
            SMax => self.choose(Cond::Sgt, a, b),
            UMin => self.choose(Cond::Ult, a, b),
            UMax => self.choose(Cond::Ugt, a, b),
            UAddSat => {
                let (sum, all) = (self.binary(Add, a, b), self.constant(ty, -1));
                let wraps = self.compare(Cond::Ult, sum, a);
                self.select(wraps, all, sum)
            }
            USubSat => {
                let (difference, zero) = (self.binary(Sub, a, b), self.constant(ty, 0));
                let wraps = self.compare(Cond::Ult, a, b);
                self.select(wraps, zero, difference)
            }
            SAddSat => self.saturate(Add, Cond::SAddOverflows, a, b),
            SSubSat => self.saturate(Sub, Cond::SSubOverflows, a, b),
            UMulHigh | SMulHigh => self.expand_high_product(op, a, b),
            URem | SRem if self.has(if op == URem { UDiv } else { SDiv }, ty) => {
                let quotient = self.binary(if op == URem { UDiv } else { SDiv }, a, b);
                self.remainder_from(quotient, a, b)
            }
            Mul | UDiv | URem | SDiv | SRem if !ty.is_vector() => self.multiply_or_divide_in_software(op, a, b),
            _ => return None,
        })
    }

    fn choose(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let is_first = self.compare(cond, a, b);
        self.select(is_first, a, b)
    }

    fn saturate(&mut self, op: Op, overflow: Cond, a: Value, b: Value) -> Value {
        let (result, limit) = (self.binary(op, a, b), self.limit_toward(a));
        let overflows = self.compare(overflow, a, b);
        self.select(overflows, limit, result)
    }

    /// The least signed number if `a` is negative, else the greatest.
    pub(in crate::select) fn limit_toward(&mut self, a: Value) -> Value {
        let ty = self[a].ty;
        let (sign, greatest) = (self.sign_fill(a), self.low_mask(ty, ty.element_bits() - 1));
        self.binary(Op::Xor, sign, greatest)
    }

    pub(super) fn expand_overflow(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        match cond {
            Cond::SAddOverflows | Cond::SSubOverflows => {
                // The result's sign is not `a`'s, though the operands' signs say that it must be.
                let is_sum = cond == Cond::SAddOverflows;
                let result = self.binary(if is_sum { Op::Add } else { Op::Sub }, a, b);
                let (changed, other) =
                    (self.binary(Op::Xor, result, a), self.binary(Op::Xor, if is_sum { result } else { a }, b));
                let both = self.binary(Op::And, changed, other);
                self.compare_with(Cond::Slt, both, 0)
            }
            Cond::UMulOverflows => {
                let high = self.binary(Op::UMulHigh, a, b);
                self.compare_with(Cond::Ne, high, 0)
            }
            Cond::SMulOverflows => {
                let (high, low) = (self.binary(Op::SMulHigh, a, b), self.binary(Op::Mul, a, b));
                let expected = self.sign_fill(low);
                self.compare(Cond::Ne, high, expected)
            }
            fits => {
                let overflows = self.compare(fits.inverse(), a, b);
                self.not(overflows)
            }
        }
    }

    fn expand_high_product(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (ty, bits) = (self[a].ty, self[a].ty.element_bits());
        let is_widening_cheap =
            if ty.is_vector() { !self.has(Op::UMulHigh, ty) } else { 2 * bits <= self.legality.widest_int.bits() };
        if !bits.is_power_of_two() || is_widening_cheap {
            let (wide, extension) =
                (ty.with_element(Ty::int(2 * bits)), if op == Op::SMulHigh { Op::SExt } else { Op::ZExt });
            let (a, b) = (self.convert(extension, wide, a), self.convert(extension, wide, b));
            let product = self.binary(Op::Mul, a, b);
            let high = self.immediate(Op::LShr, product, bits.into());
            return self.convert(Op::Trunc, ty, high);
        }
        if op == Op::UMulHigh && !self.has(Op::SMulHigh, ty) {
            return self.high_product_by_halves(a, b);
        }
        // Read as unsigned, a negative factor is 2^bits greater, which adds the other factor to the high half.
        let (other, correct) = if op == Op::SMulHigh { (Op::UMulHigh, Op::Sub) } else { (Op::SMulHigh, Op::Add) };
        [(a, b), (b, a)].into_iter().fold(self.binary(other, a, b), |high, (factor, rest)| {
            let sign = self.sign_fill(factor);
            let correction = self.binary(Op::And, sign, rest);
            self.binary(correct, high, correction)
        })
    }

    /// Long multiplication with two digits each; no partial sum overflows.
    fn high_product_by_halves(&mut self, a: Value, b: Value) -> Value {
        let half = self[a].ty.element_bits() / 2;
        let digits =
            |builder: &mut Self, x| (builder.extend_in(Op::ZExt, x, half), builder.immediate(Op::LShr, x, half.into()));
        let product_plus = |builder: &mut Self, x, y, carry| {
            let product = builder.binary(Op::Mul, x, y);
            builder.binary(Op::Add, product, carry)
        };
        let (x, y) = (digits(self, a), digits(self, b));
        let lowest = self.binary(Op::Mul, x.0, y.0);
        let carry = digits(self, lowest).1;
        let first = product_plus(self, x.1, y.0, carry);
        let first = digits(self, first);
        let second = product_plus(self, x.0, y.1, first.0);
        let (high, carry) = (product_plus(self, x.1, y.1, first.1), digits(self, second).1);
        self.binary(Op::Add, high, carry)
    }

    fn multiply_or_divide_in_software(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self[a].ty;
        let stem = match op {
            Op::Mul => "mul",
            Op::UDiv => "udiv",
            Op::URem => "umod",
            Op::SDiv => "div",
            _ => "mod",
        };
        let routine = format!("__{stem}{}3", super::float::mode_name(ty));
        let helper = format!("{}{}_{ty}", crate::select::HELPER_PREFIX, op.name());
        let is_helper = *self.env.module.globals[self.function.global].name == *helper.as_bytes();
        let is_shared = !is_helper && ty.bits() <= 2 * self.legality.widest_int.bits();
        match op {
            _ if self.target.routines.contains(routine.as_str()) => self.call_routine(&routine, ty, &[a, b]),
            _ if is_shared => self.call_by_name(&helper, ty, &[a, b]),
            Op::Mul => self.multiply_by_loop(a, b),
            Op::UDiv | Op::URem => self.divide_by_loop(op, a, b),
            _ => self.divide_magnitudes(op, a, b),
        }
    }

    fn multiply_by_loop(&mut self, a: Value, b: Value) -> Value {
        let zero = self.constant(self[a].ty, 0);
        self.repeat(&[zero, a, b], |builder, state| {
            let bit = builder.immediate(Op::And, state[2], 1);
            let mask = builder.negate(bit);
            let term = builder.binary(Op::And, state[1], mask);
            let (sum, doubled) = (builder.binary(Op::Add, state[0], term), builder.binary(Op::Add, state[1], state[1]));
            let rest = builder.immediate(Op::LShr, state[2], 1);
            (builder.compare_with(Cond::Ne, rest, 0), smallvec![sum, doubled, rest])
        })[0]
    }

    /// Long division, a bit at a time. The quotient's bits take the place of the dividend's as those are shifted out.
    fn divide_by_loop(&mut self, op: Op, a: Value, divisor: Value) -> Value {
        let (ty, bits) = (self[a].ty, i64::from(self[a].ty.bits()));
        let (zero, count) = (self.constant(ty, 0), self.constant(self.legality.widest_int, bits));
        let state = self.repeat(&[a, zero, count], |builder, state| {
            // The remainder cannot overflow: it never has more bits than have been shifted in.
            let (next_bit, doubled) =
                (builder.immediate(Op::LShr, state[0], bits - 1), builder.immediate(Op::Shl, state[1], 1));
            let (quotient, remainder) =
                (builder.immediate(Op::Shl, state[0], 1), builder.binary(Op::Or, doubled, next_bit));
            let fits = builder.compare(Cond::Uge, remainder, divisor);
            let mut next = builder.when(fits, &[quotient, remainder], |builder| {
                smallvec![builder.immediate(Op::Or, quotient, 1), builder.binary(Op::Sub, remainder, divisor)]
            });
            next.push(builder.immediate(Op::Add, state[2], -1));
            (builder.compare_with(Cond::Ne, next[2], 0), next)
        });
        state[usize::from(op == Op::URem)]
    }

    fn divide_magnitudes(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (sign_a, sign_b) = (self.sign_fill(a), self.sign_fill(b));
        let (a, b) = (self.negate_if(sign_a, a), self.negate_if(sign_b, b));
        let magnitude = self.binary(if op == Op::SDiv { Op::UDiv } else { Op::URem }, a, b);
        let sign = if op == Op::SDiv { self.binary(Op::Xor, sign_a, sign_b) } else { sign_a };
        self.negate_if(sign, magnitude)
    }

    /// `mask` is all ones or zero.
    fn negate_if(&mut self, mask: Value, a: Value) -> Value {
        let inverted = self.binary(Op::Xor, a, mask);
        self.binary(Op::Sub, inverted, mask)
    }
}
