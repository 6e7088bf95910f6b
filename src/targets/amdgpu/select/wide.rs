//! Arithmetic on pairs of words.

use super::code::{Bank, Code, Pair, Word, ZERO, constant, pair};
use crate::description::{Cond, Op};
use smallvec::smallvec;

impl Code<'_> {
    /// Shifts take their amount modulo 64.
    pub fn wide(&mut self, op: Op, a: Pair, b: Pair) -> Pair {
        match op {
            Op::Add | Op::Sub => self.add_or_subtract(op, a, b),
            Op::Mul => self.multiply_add(a, b, [ZERO; 2]),
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, a, b[0]),
            Op::And | Op::Or | Op::Xor => [0, 1].map(|at| self.binary(op, a[at], b[at])),
            Op::UMulHigh => self.high_product(a, b),
            _ => {
                let cond = match op {
                    Op::SMin => Cond::Slt,
                    Op::SMax => Cond::Sgt,
                    Op::UMin => Cond::Ult,
                    _ => Cond::Ugt,
                };
                let is_first = self.compare(cond, &a, &b);
                self.select_pair(is_first, a, b)
            }
        }
    }

    fn add_or_subtract(&mut self, op: Op, a: Pair, b: Pair) -> Pair {
        if let Some((a, b)) = constant(&a).zip(constant(&b)) {
            return pair(if op == Op::Add { a.wrapping_add(b) } else { a.wrapping_sub(b) } as u64);
        }
        if b[0] == ZERO || op == Op::Add && self.largest(a[0]).checked_add(self.largest(b[0])).is_some() {
            return [0, 1].map(|at| self.binary(op, a[at], b[at]));
        }
        let names = match (self.bank(&[a, b].concat()), op) {
            (Bank::Scalar, Op::Add) => ["S_ADD_U32", "S_ADDC_U32"],
            (Bank::Scalar, _) => ["S_SUB_U32", "S_SUBB_U32"],
            (Bank::Vector, Op::Add) => ["V_ADD_CO_U32_e64", "V_ADDC_U32_e64"],
            (Bank::Vector, _) => ["V_SUB_CO_U32_e64", "V_SUBB_U32_e64"],
        };
        let sum = self.once(names[1], &[a, b].concat(), |code| {
            let low = code.emit(names[0], &[a[0], b[0]], &[]);
            smallvec![low[0], code.emit(names[1], &[a[1], b[1], low[low.len() - 1]], &[])[0]]
        });
        let trailing = (self.largest(a[0]) | self.largest(b[0])).trailing_zeros();
        [self.with_zeros(sum[0], super::integer::low_bits(trailing)), sum[1]]
    }

    fn is_sign_extended(&self, [low, high]: Pair) -> bool {
        match (low, high) {
            (Word::Number(low), Word::Number(high)) => high as i32 == low as i32 >> 31,
            (_, ZERO) => self.largest(low) >> 31 == 0,
            _ => self.facts(high).made == Some((Op::AShr, low, Word::Number(31))),
        }
    }

    /// `a * b + c`
    pub fn multiply_add(&mut self, a: Pair, b: Pair, c: Pair) -> Pair {
        let (a, b) = if constant(&a).is_some() { (b, a) } else { (a, b) };
        let is_vector = self.bank(&[a, b].concat()) == Bank::Vector;
        let is_signed = self.is_sign_extended(a) && self.is_sign_extended(b);
        let is_narrow = is_signed || [a[1], b[1]] == [ZERO; 2];
        let has_small_product = self.largest(a[0]).checked_mul(self.largest(b[0])).is_some();
        let product = match constant(&b).map(|factor| factor as u64).filter(|factor| factor.is_power_of_two()) {
            Some(factor) if !is_vector || !is_narrow || c == [ZERO; 2] || factor == 1 => {
                self.shift(Op::Shl, a, Word::Number(factor.ilog2()))
            }
            _ if is_vector && is_signed && !has_small_product => {
                let sum = self.compute_all("V_MAD_I64_I32_gfx11_e64", &[a[0], b[0], c[0], c[1]]);
                return [sum[0], sum[1]];
            }
            _ if is_vector && (c != [ZERO; 2] || !has_small_product) => {
                let sum = self.compute_all("V_MAD_U64_U32_gfx11_e64", &[a[0], b[0], c[0], c[1]]);
                return [sum[0], self.add_cross_terms(sum[1], a, b)];
            }
            _ => {
                let high = self.binary(Op::UMulHigh, a[0], b[0]);
                [self.binary(Op::Mul, a[0], b[0]), self.add_cross_terms(high, a, b)]
            }
        };
        self.wide(Op::Add, c, product)
    }

    fn add_cross_terms(&mut self, high: Word, a: Pair, b: Pair) -> Word {
        [(a[0], b[1]), (a[1], b[0])].into_iter().fold(high, |sum, (x, y)| {
            let term = self.binary(Op::Mul, x, y);
            self.binary(Op::Add, sum, term)
        })
    }

    /// No partial sum here can overflow: a product of two words leaves room for two more words.
    fn high_product(&mut self, a: Pair, b: Pair) -> Pair {
        let carry = self.binary(Op::UMulHigh, a[0], b[0]);
        let first = self.multiply_add([a[1], ZERO], [b[0], ZERO], [carry, ZERO]);
        let second = self.multiply_add([a[0], ZERO], [b[1], ZERO], [first[0], ZERO]);
        let top = self.multiply_add([a[1], ZERO], [b[1], ZERO], [first[1], ZERO]);
        self.wide(Op::Add, top, [second[1], ZERO])
    }

    pub fn shift(&mut self, op: Op, [low, high]: Pair, amount: Word) -> Pair {
        let is_constant = |word: Word| constant(&[word]).is_some();
        match (op, amount) {
            (_, ZERO) => [low, high],
            (Op::Shl, Word::Number(32..)) => [ZERO, self.binary(op, low, amount)],
            (Op::LShr, Word::Number(32..)) => [self.binary(op, high, amount), ZERO],
            (_, Word::Number(32..)) => [self.binary(op, high, amount), self.sign(high)],
            (Op::Shl, Word::Number(bits)) if is_constant(high) => {
                let (carried, own) = (self.with_number(Op::LShr, low, 32 - bits), self.binary(op, high, amount));
                [self.binary(op, low, amount), self.binary(Op::Or, carried, own)]
            }
            (Op::LShr | Op::AShr, Word::Number(_)) if high == ZERO || self.bank(&[low, high]) == Bank::Vector => {
                [self.funnel_right(high, low, amount), self.binary(op, high, amount)]
            }
            _ => {
                let (scalar, vector) = match op {
                    Op::Shl => ("S_LSHL_B64", "V_LSHLREV_B64_e64"),
                    Op::LShr => ("S_LSHR_B64", "V_LSHRREV_B64_e64"),
                    _ => ("S_ASHR_I64", "V_ASHRREV_I64_e64"),
                };
                let shifted = match self.bank(&[low, high, amount]) {
                    Bank::Scalar => self.compute_all(scalar, &[low, high, amount]),
                    Bank::Vector => self.compute_all(vector, &[amount, low, high]),
                };
                [shifted[0], shifted[1]]
            }
        }
    }

    /// Negates a pair if `sign` is all ones.
    pub fn with_sign(&mut self, value: Pair, sign: Word) -> Pair {
        let flipped = self.wide(Op::Xor, value, [sign; 2]);
        self.wide(Op::Sub, flipped, [sign; 2])
    }

    /// `Clz` or `Ctz`, which give 64 for 0.
    pub fn count_wide_zeros(&mut self, op: Op, [low, high]: Pair) -> Word {
        let (near, far) = if op == Op::Clz { (high, low) } else { (low, high) };
        let (near, far) = (self.unary(op, near), self.count_zeros(op, far));
        let far = self.with_number(Op::Add, far, 32);
        self.binary(Op::UMin, near, far)
    }
}
