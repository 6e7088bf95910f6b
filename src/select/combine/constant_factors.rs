//! Multiplication and division by constants.
//!
//! Division multiplies by a rounded-up reciprocal, as in Granlund and Montgomery, "Division by Invariant Integers using
//! Multiplication" (1994): `m = ceil(2^p / d)` is exact for all `x < 2^n` when `m * d - 2^p <= 2^(p - n)`.

use crate::description::{Cond, Features, Op, Ty};
use crate::select::Builder;
use crate::select::builder::low_bits;
use crate::select::graph::{Operation, Value};

/// The multiplier and the least power `p >= least` that divide every `n`-bit number by `divisor`.
fn reciprocal(divisor: u64, n: u32, least: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let multiplier = |power: u32| (u128::MAX >> (128 - power)) / divisor + 1;
    let error = |power: u32| divisor - 1 - (u128::MAX >> (128 - power)) % divisor;
    let power = (least.max(n)..128).find(|&power| error(power) <= 1 << (power - n)).unwrap_or(128);
    (multiplier(power), power)
}

impl Builder<'_> {
    pub(super) fn multiply_by_constant(&mut self, a: Value, factor: i64) -> Option<Value> {
        let ty = self[a].ty;
        if factor > 0 && factor.count_ones() == 1 {
            return Some(self.immediate(Op::Shl, a, factor.trailing_zeros().into()));
        }
        if factor == -1 {
            return Some(self.negate(a));
        }
        // Few machines multiply vectors as fast as they shift and add them once.
        if ty.is_vector() {
            return (factor > 0 && (factor.count_ones() == 2 || factor.trailing_ones() == factor.count_ones()))
                .then(|| self.sum_of_shifts(a, factor));
        }
        // Without a multiplier, a short sum of shifts beats a loop or a call.
        let product = Operation::new(Op::Mul, ty, &[a, self.constant(ty, factor)]);
        let lacks_multiplier = ty == self.legality.widest_int && !self.is_selectable(product);
        (lacks_multiplier && (factor ^ factor << 1).count_ones() <= 8).then(|| self.sum_of_shifts(a, factor))
    }

    /// Writes `factor` with the digits -1, 0 and 1, no two neighbours both non-zero.
    fn sum_of_shifts(&mut self, a: Value, factor: i64) -> Value {
        let mut sum = self.constant(self[a].ty, 0);
        let mut rest = i128::from(factor);
        while rest != 0 && rest.trailing_zeros() < self[a].ty.element_bits() {
            let position = rest.trailing_zeros();
            let digit = 2 - (rest >> position & 3);
            let term = self.immediate(Op::Shl, a, position.into());
            sum = self.binary(if digit == 1 { Op::Add } else { Op::Sub }, sum, term);
            rest -= digit << position;
        }
        sum
    }

    pub(super) fn divide_by_constant(&mut self, op: Op, a: Value, divisor: i64) -> Option<Value> {
        let (ty, bits) = (self[a].ty, self[a].ty.element_bits());
        let is_signed = matches!(op, Op::SDiv | Op::SRem) && !(divisor > 0 && self.is_non_negative(a));
        let magnitude = if is_signed { divisor.unsigned_abs() } else { divisor as u64 & low_bits(bits) };
        let is_remainder = matches!(op, Op::URem | Op::SRem);
        if magnitude == 0 || bits < 2 || bits > 64 && divisor < 0 {
            return None;
        }
        let quotient = match (is_signed, magnitude.is_power_of_two()) {
            (false, true) if is_remainder => return Some(self.extend_in(Op::ZExt, a, magnitude.ilog2())),
            (false, true) => self.immediate(Op::LShr, a, magnitude.ilog2().into()),
            (true, true) => self.divide_by_power_of_two(a, magnitude.ilog2()),
            _ if !self.should_use_reciprocal(op, ty) => return None,
            (false, false) => self.divide_unsigned(a, magnitude),
            (true, false) => self.divide_signed(a, magnitude),
        };
        let quotient = if is_signed && divisor < 0 { self.negate(quotient) } else { quotient };
        let divisor = self.constant(ty, divisor);
        Some(if is_remainder { self.remainder_from(quotient, a, divisor) } else { quotient })
    }

    /// A division that leaves no remainder is a shift, and a product with the inverse of the divisor's odd part.
    pub(in crate::select) fn divide_exactly(&mut self, is_signed: bool, a: Value, b: Value) -> Value {
        let Some(divisor) = self.graph.number(b).filter(|&divisor| divisor > 0 && self[a].ty.element_bits() <= 64)
        else {
            return self.binary(if is_signed { Op::SDiv } else { Op::UDiv }, a, b);
        };
        let odd = divisor >> divisor.trailing_zeros();
        // Newton's method doubles the correct low bits each time, from the 3 that an odd number has as its own inverse.
        let inverse = (0..5).fold(odd, |guess: i64, _| guess.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(guess))));
        let shifted = self.immediate(if is_signed { Op::AShr } else { Op::LShr }, a, divisor.trailing_zeros().into());
        self.immediate(Op::Mul, shifted, inverse)
    }

    fn should_use_reciprocal(&mut self, op: Op, ty: Ty) -> bool {
        if ty.is_vector() {
            return self.has(Op::UMulHigh, ty) || self.is_legal(ty) && ty.element() == Ty::I8;
        }
        let wants_size = !self.optimise || self.has_feature(Features::OPTSIZE);
        let can_multiply =
            self.has(Op::UMulHigh, self.legality.widest_int) || self.has(Op::Mul, Ty::int(2 * ty.bits()));
        ty.is_scalar_int() && self.is_legal(ty) && can_multiply && !(wants_size && self.has(op, ty))
    }

    /// Rounds toward zero by adding `2^power - 1` to a negative dividend.
    fn divide_by_power_of_two(&mut self, a: Value, power: u32) -> Value {
        if power == 0 {
            return a;
        }
        let bits = i64::from(self[a].ty.element_bits());
        let sign = if power == 1 { a } else { self.immediate(Op::AShr, a, bits - 1) };
        let bias = self.immediate(Op::LShr, sign, bits - i64::from(power));
        let biased = self.binary(Op::Add, a, bias);
        self.immediate(Op::AShr, biased, power.into())
    }

    fn divide_unsigned(&mut self, a: Value, divisor: u64) -> Value {
        let (ty, bits) = (self[a].ty, self[a].ty.element_bits());
        if divisor >> (bits - 1) != 0 {
            let is_at_least = self.compare_with(Cond::Uge, a, divisor as i64);
            return self.convert(Op::ZExt, ty, is_at_least);
        }
        let (multiplier, power) = reciprocal(divisor, self.width(a), bits);
        if multiplier >> bits == 0 {
            return self.scale(Op::ZExt, a, multiplier as u64, power - bits);
        }
        if divisor.is_multiple_of(2) {
            let odd_part = self.immediate(Op::LShr, a, divisor.trailing_zeros().into());
            return self.divide_unsigned(odd_part, divisor >> divisor.trailing_zeros());
        }
        // The multiplier has one bit too many: add the dividend for it, halving first so that the sum cannot overflow.
        let high = self.scale(Op::ZExt, a, multiplier as u64 & low_bits(bits), 0);
        let rest = self.binary(Op::Sub, a, high);
        let half = self.immediate(Op::LShr, rest, 1);
        let sum = self.binary(Op::Add, half, high);
        self.immediate(Op::LShr, sum, (power - bits - 1).into())
    }

    fn divide_signed(&mut self, a: Value, divisor: u64) -> Value {
        let bits = self[a].ty.element_bits();
        let (multiplier, power) = reciprocal(divisor, bits - 1, bits);
        let rounded_down = self.scale(Op::SExt, a, multiplier as u64, power - bits);
        let is_negative = self.immediate(Op::LShr, a, (bits - 1).into());
        self.binary(Op::Add, rounded_down, is_negative)
    }

    /// The high half of `a`, extended as given, times an unsigned `multiplier` of `a`'s width, shifted right.
    fn scale(&mut self, extension: Op, a: Value, multiplier: u64, shift: u32) -> Value {
        let (ty, bits) = (self[a].ty, self[a].ty.element_bits());
        let (high_product, shift_right) =
            if extension == Op::SExt { (Op::SMulHigh, Op::AShr) } else { (Op::UMulHigh, Op::LShr) };
        let wide = Ty::int((2 * bits).max(32));
        let takes_a_pair = wide.bits() > self.pointer.bits() && self.has(high_product, ty);
        if !ty.is_vector() && !takes_a_pair && self.has(Op::Mul, wide) {
            let extended = self.convert(extension, wide, a);
            let product = self.immediate(Op::Mul, extended, multiplier as i64);
            let shifted = self.immediate(shift_right, product, (bits + shift).into());
            return self.convert(Op::Trunc, ty, shifted);
        }
        let mut high = self.immediate(high_product, a, multiplier as i64);
        if extension == Op::SExt && multiplier >> (bits - 1) != 0 {
            high = self.binary(Op::Add, high, a);
        }
        self.immediate(shift_right, high, shift.into())
    }
}
