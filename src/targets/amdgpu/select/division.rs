//! Integer division, which the machine lacks.
//!
//! A constant divisor becomes a multiplication (Granlund and Montgomery). Any other gets a reciprocal from the float
//! unit, a little too small, which Newton's method refines until the quotient is short by at most two (Rodeheffer).

use super::code::{Bank, Code, Pair, Word, ZERO, constant, pair};
use crate::description::{Cond, Op};

impl Code<'_> {
    /// The quotient and the remainder of numbers of one or two words.
    pub fn divide(&mut self, is_signed: bool, is_wide: bool, a: Pair, b: Pair) -> (Pair, Pair) {
        if !is_signed {
            return self.divide_pairs(a, b);
        }
        let top = usize::from(is_wide);
        let (a_sign, b_sign) = (self.sign(a[top]), self.sign(b[top]));
        let sign = self.binary(Op::Xor, a_sign, b_sign);
        if is_wide {
            let (a, b) = (self.with_sign(a, a_sign), self.with_sign(b, b_sign));
            let (quotient, remainder) = self.divide_pairs(a, b);
            return (self.with_sign(quotient, sign), self.with_sign(remainder, a_sign));
        }
        let (a, b) = (self.absolute(a[0]), self.absolute(b[0]));
        let (quotient, remainder) = self.divide_words(a, self.largest(a).min(1 << 31), b);
        let [quotient, remainder] = [(quotient, sign), (remainder, a_sign)].map(|(word, sign)| {
            let flipped = self.binary(Op::Xor, word, sign);
            [self.binary(Op::Sub, flipped, sign), ZERO]
        });
        (quotient, remainder)
    }

    fn divide_words(&mut self, a: Word, largest: u32, b: Word) -> (Word, Word) {
        let mut quotient = match b {
            Word::Number(divisor) if divisor.is_power_of_two() => {
                return (self.with_number(Op::LShr, a, divisor.ilog2()), self.cut(a, divisor.ilog2()));
            }
            Word::Number(divisor @ 1..) => self.divide_by_constant(a, largest, divisor),
            _ => {
                let reciprocal = self.reciprocal(b);
                self.binary(Op::UMulHigh, a, reciprocal)
            }
        };
        let product = self.binary(Op::Mul, quotient, b);
        let mut remainder = self.binary(Op::Sub, a, product);
        if let Word::Number(divisor @ 1..) = b {
            return (quotient, self.with_zeros(remainder, !super::integer::low_bits(divisor.ilog2() + 1)));
        }
        for _ in 0..2 {
            let is_short = self.compare(Cond::Uge, &[remainder], &[b]);
            let (more, less) = (self.with_number(Op::Add, quotient, 1), self.binary(Op::Sub, remainder, b));
            (quotient, remainder) = (self.select(is_short, more, quotient), self.select(is_short, less, remainder));
        }
        (quotient, remainder)
    }

    fn divide_by_constant(&mut self, a: Word, largest: u32, divisor: u32) -> Word {
        let (shift, divisor) = (divisor.ilog2(), u128::from(divisor));
        let power = 1u128 << (32 + shift);
        let factor = power / divisor + 1;
        if (factor * divisor - power) * u128::from(largest) < power {
            let high = self.with_number(Op::UMulHigh, a, factor as u32);
            return self.with_number(Op::LShr, high, shift);
        }
        // The factor has 33 bits, and the top one is added separately.
        let high = self.with_number(Op::UMulHigh, a, (2 * power / divisor + 1) as u32);
        let rest = self.binary(Op::Sub, a, high);
        let half = self.with_number(Op::LShr, rest, 1);
        let sum = self.binary(Op::Add, half, high);
        self.with_number(Op::LShr, sum, shift)
    }

    /// Nearly 2^32 / `b`.
    fn reciprocal(&mut self, b: Word) -> Word {
        let float = self.compute("V_CVT_F32_U32_e32", &[b]);
        let inverse = self.compute("V_RCP_IFLAG_F32_e64", &[float]);
        let scaled = self.compute("V_MUL_F32_e64", &[inverse, Word::Number(0x4f7f_fffe)]);
        let estimate = self.compute("V_CVT_U32_F32_e64", &[scaled]);
        let estimate = self.in_bank(estimate, self.bank(&[b]));
        let negated = self.binary(Op::Sub, ZERO, b);
        let error = self.binary(Op::Mul, negated, estimate);
        let step = self.binary(Op::UMulHigh, estimate, error);
        self.binary(Op::Add, estimate, step)
    }

    fn divide_pairs(&mut self, a: Pair, b: Pair) -> (Pair, Pair) {
        if [a[1], b[1]] == [ZERO; 2] {
            let (quotient, remainder) = self.divide_words(a[0], self.largest(a[0]), b[0]);
            return ([quotient, ZERO], [remainder, ZERO]);
        }
        let divisor = constant(&b).map(|divisor| divisor as u64).filter(|&divisor| divisor != 0);
        let mut quotient = match divisor {
            Some(divisor) if divisor.is_power_of_two() => {
                return (
                    self.shift(Op::LShr, a, Word::Number(divisor.ilog2())),
                    self.wide(Op::And, a, pair(divisor - 1)),
                );
            }
            Some(divisor) => self.divide_pair_by_constant(a, divisor),
            None => {
                let reciprocal = self.wide_reciprocal(b);
                self.wide(Op::UMulHigh, a, reciprocal)
            }
        };
        let product = self.wide(Op::Mul, quotient, b);
        let mut remainder = self.wide(Op::Sub, a, product);
        for _ in 0..if divisor.is_some() { 0 } else { 2 } {
            let is_short = self.compare(Cond::Uge, &remainder, &b);
            let (more, less) = (self.wide(Op::Add, quotient, pair(1)), self.wide(Op::Sub, remainder, b));
            quotient = self.select_pair(is_short, more, quotient);
            remainder = self.select_pair(is_short, less, remainder);
        }
        (quotient, remainder)
    }

    fn divide_pair_by_constant(&mut self, a: Pair, divisor: u64) -> Pair {
        let (shift, divisor) = (divisor.ilog2(), u128::from(divisor));
        let factor = (((2 << shift) - divisor) << 64) / divisor + 1;
        let high = self.wide(Op::UMulHigh, a, pair(factor as u64));
        let rest = self.wide(Op::Sub, a, high);
        let half = self.shift(Op::LShr, rest, Word::Number(1));
        let sum = self.wide(Op::Add, half, high);
        self.shift(Op::LShr, sum, Word::Number(shift))
    }

    /// Nearly 2^64 / `b`.
    fn wide_reciprocal(&mut self, b: Pair) -> Pair {
        let [low, high] = b.map(|word| self.compute("V_CVT_F32_U32_e32", &[word]));
        let float = self.compute("V_FMA_F32_e64", &[high, super::float::number(4_294_967_296.0), low]);
        let inverse = self.compute("V_RCP_F32_e64", &[float]);
        let scaled = self.compute("V_MUL_F32_e64", &[inverse, Word::Number(0x5f7f_fffc)]);
        let bank: Bank = self.bank(&b);
        let mut estimate = self.float_to_pair(scaled).map(|word| self.in_bank(word, bank));
        let negated = self.wide(Op::Sub, [ZERO; 2], b);
        for _ in 0..2 {
            let error = self.wide(Op::Mul, negated, estimate);
            let step = self.wide(Op::UMulHigh, estimate, error);
            estimate = self.wide(Op::Add, estimate, step);
        }
        estimate
    }
}
