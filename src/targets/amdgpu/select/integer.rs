//! Arithmetic on single words: folding, known bits, and the choice of unit and of fused instructions.

use super::code::{Bank, Code, ONES, Word, ZERO};
use crate::description::Op;

/// The low `bits` set.
pub(super) fn low_bits(bits: u32) -> u32 {
    u32::MAX.checked_shr(32 - bits.min(32)).unwrap_or(0)
}

fn fold(op: Op, a: u32, b: u32) -> u32 {
    match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHigh => ((u64::from(a) * u64::from(b)) >> 32) as u32,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a.wrapping_shl(b),
        Op::LShr => a.wrapping_shr(b),
        Op::AShr => (a as i32).wrapping_shr(b) as u32,
        Op::SMin => (a as i32).min(b as i32) as u32,
        Op::SMax => (a as i32).max(b as i32) as u32,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        _ => unreachable!("{op:?} is not an operation on words"),
    }
}

/// The scalar instruction and the vector one.
fn opcodes(op: Op) -> (&'static str, &'static str) {
    match op {
        Op::Add => ("S_ADD_I32", "V_ADD_U32_e64"),
        Op::Sub => ("S_SUB_I32", "V_SUB_U32_e64"),
        Op::Mul => ("S_MUL_I32", "V_MUL_LO_U32_e64"),
        Op::UMulHigh => ("S_MUL_HI_U32", "V_MUL_HI_U32_e64"),
        Op::And => ("S_AND_B32", "V_AND_B32_e64"),
        Op::Or => ("S_OR_B32", "V_OR_B32_e64"),
        Op::Xor => ("S_XOR_B32", "V_XOR_B32_e64"),
        Op::Shl => ("S_LSHL_B32", "V_LSHLREV_B32_e64"),
        Op::LShr => ("S_LSHR_B32", "V_LSHRREV_B32_e64"),
        Op::AShr => ("S_ASHR_I32", "V_ASHRREV_I32_e64"),
        Op::SMin => ("S_MIN_I32", "V_MIN_I32_e64"),
        Op::SMax => ("S_MAX_I32", "V_MAX_I32_e64"),
        Op::UMin => ("S_MIN_U32", "V_MIN_U32_e64"),
        Op::UMax => ("S_MAX_U32", "V_MAX_U32_e64"),
        _ => unreachable!("{op:?} is not an operation on words"),
    }
}

/// The zeros of a number that is at most `largest` and has `trailing` low zeros.
fn zeros_within(largest: u64, trailing: u32) -> u32 {
    !low_bits(64 - largest.leading_zeros()) | low_bits(trailing)
}

impl Code<'_> {
    /// Shifts take their amount modulo 32.
    pub fn binary(&mut self, op: Op, a: Word, b: Word) -> Word {
        let [a, b] = [a, b].map(|word| if word == Word::Undefined { ZERO } else { word });
        let (a, b) = match (a, b) {
            (Word::Number(a), Word::Number(b)) => return Word::Number(fold(op, a, b)),
            (Word::Number(_), _) if op.is_commutative() => (b, a),
            _ => (a, b),
        };
        let zeros = self.known_zeros(op, a, b);
        if zeros == u32::MAX {
            return ZERO;
        }
        if let Some(simpler) = self.simplify(op, a, b) {
            return simpler;
        }
        let result = match (self.bank(&[a, b]), opcodes(op)) {
            (Bank::Scalar, (name, _)) => self.compute(name, &[a, b]),
            _ if let Some((name, sources)) = self.fused(op, a, b) => self.compute(name, &sources),
            _ if op == Op::Mul && self.fit_24_bits(a, b) => self.compute("V_MUL_U32_U24_e64", &[a, b]),
            (_, (_, name)) if matches!(op, Op::Shl | Op::LShr | Op::AShr) => self.compute(name, &[b, a]),
            (_, (_, name)) => self.compute(name, &[a, b]),
        };
        self.facts_mut(result).made = Some((op, a, b));
        self.with_zeros(result, zeros)
    }

    pub fn with_number(&mut self, op: Op, a: Word, number: u32) -> Word {
        self.binary(op, a, Word::Number(number))
    }

    fn known_zeros(&self, op: Op, a: Word, b: Word) -> u32 {
        let (x, y) = (self.largest(a), self.largest(b));
        let (wide_x, wide_y) = (u64::from(x), u64::from(y));
        match (op, b) {
            (Op::And, _) => !(x & y),
            (Op::Or | Op::Xor | Op::UMax | Op::SMin | Op::SMax, _) => !(x | y),
            (Op::UMin, _) => zeros_within(x.min(y).into(), (x | y).trailing_zeros()),
            (Op::Add, _) => zeros_within(wide_x + wide_y, (x | y).trailing_zeros()),
            (Op::Sub, _) => low_bits((x | y).trailing_zeros()),
            (Op::Mul, _) => zeros_within(wide_x * wide_y, x.trailing_zeros() + y.trailing_zeros()),
            (Op::UMulHigh, _) => zeros_within((wide_x * wide_y) >> 32, 0),
            (Op::Shl | Op::LShr | Op::AShr, Word::Number(amount)) => !fold(op, x, amount),
            (Op::Shl, _) => low_bits(x.trailing_zeros()),
            (Op::LShr, _) => zeros_within(wide_x, 0),
            _ => 0,
        }
    }

    fn simplify(&mut self, op: Op, a: Word, b: Word) -> Option<Word> {
        let inner = self.facts(a).made;
        Some(match (op, b) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr, ZERO) => a,
            (Op::And, Word::Number(mask)) if self.largest(a) & !mask == 0 => a,
            (Op::Or, ONES) => ONES,
            (Op::Sub, Word::Number(number)) => self.with_number(Op::Add, a, number.wrapping_neg()),
            (Op::Mul, Word::Number(number)) if number.is_power_of_two() => self.with_number(Op::Shl, a, number.ilog2()),
            (Op::AShr, _) if self.largest(a) >> 31 == 0 => self.binary(Op::LShr, a, b),
            (Op::Add | Op::And | Op::Xor, Word::Number(second))
                if let Some((_, plain, Word::Number(first))) = inner.filter(|inner| inner.0 == op) =>
            {
                self.with_number(op, plain, fold(op, first, second))
            }
            (Op::Shl, Word::Number(second @ 0..32))
                if let Some((Op::Shl, plain, Word::Number(first @ 0..32))) = inner
                    && first + second < 32 =>
            {
                self.with_number(op, plain, first + second)
            }
            (Op::Shl | Op::LShr | Op::AShr, _)
                if let Some((Op::And, amount, Word::Number(31))) = self.facts(b).made =>
            {
                self.binary(op, a, amount)
            }
            _ => return None,
        })
    }

    fn fit_24_bits(&self, a: Word, b: Word) -> bool {
        (self.largest(a) | self.largest(b)) >> 24 == 0
    }

    /// A vector instruction that also does what computed one side.
    fn fused(&self, op: Op, a: Word, b: Word) -> Option<(&'static str, [Word; 3])> {
        let with = |side: Word, other: Word| {
            let facts = self.facts(side);
            let (inner, x, y) = facts.made.filter(|_| !facts.is_shared && self.is_vector(side))?;
            let name = match (op, inner, other) {
                (Op::Add, Op::Shl, _) => "V_LSHL_ADD_U32_e64",
                (Op::Add, Op::Add, _) => "V_ADD3_U32_e64",
                (Op::Add, Op::Xor, _) => "V_XAD_U32_e64",
                (Op::Add, Op::Mul, _) if self.fit_24_bits(x, y) => "V_MAD_U32_U24_e64",
                (Op::Shl, Op::Add, _) => "V_ADD_LSHL_U32_e64",
                (Op::Or, Op::Shl, _) => "V_LSHL_OR_B32_e64",
                (Op::Or, Op::And, _) => "V_AND_OR_B32_e64",
                (Op::Or, Op::Or, _) => "V_OR3_B32_e64",
                (Op::Xor, Op::Xor, _) => "V_XOR3_B32_e64",
                (Op::And, Op::LShr, Word::Number(mask)) if mask.wrapping_add(1).is_power_of_two() => {
                    return Some(("V_BFE_U32_e64", [x, y, Word::Number(mask.count_ones())]));
                }
                _ => return None,
            };
            Some((name, [x, y, other]))
        };
        with(a, b).or_else(|| with(b, a).filter(|_| op.is_commutative()))
    }

    /// Clears all but the low `bits`.
    pub fn cut(&mut self, word: Word, bits: u32) -> Word {
        if word == Word::Undefined { word } else { self.with_number(Op::And, word, low_bits(bits)) }
    }

    /// A word with the same low `bits`, and any others.
    pub fn uncut(&self, word: Word, bits: u32) -> Word {
        match self.facts(word).made {
            Some((Op::And, plain, Word::Number(mask))) if mask == low_bits(bits) => plain,
            _ => word,
        }
    }

    pub fn sign_extend(&mut self, word: Word, bits: u32) -> Word {
        if bits == 32 || self.largest(word) >> (bits - 1) == 0 {
            return word;
        }
        match (self.uncut(word, bits), bits) {
            (word, _) if self.is_vector(word) => self.compute("V_BFE_I32_e64", &[word, ZERO, Word::Number(bits)]),
            (word @ Word::Part(..), 8) => self.compute("S_SEXT_I32_I8", &[word]),
            (word @ Word::Part(..), 16) => self.compute("S_SEXT_I32_I16", &[word]),
            (word, _) => {
                let high = self.with_number(Op::Shl, word, 32 - bits);
                self.with_number(Op::AShr, high, 32 - bits)
            }
        }
    }

    /// All ones if the word is negative.
    pub fn sign(&mut self, word: Word) -> Word {
        self.with_number(Op::AShr, word, 31)
    }

    pub fn absolute(&mut self, word: Word) -> Word {
        if self.largest(word) >> 31 == 0 {
            return word;
        }
        let negated = self.binary(Op::Sub, ZERO, word);
        self.binary(Op::SMax, word, negated)
    }

    /// The low word of `high:low`, shifted right by `amount` modulo 32.
    pub fn funnel_right(&mut self, high: Word, low: Word, amount: Word) -> Word {
        match amount {
            Word::Number(amount) if amount % 32 == 0 => low,
            _ if high == ZERO => self.binary(Op::LShr, low, amount),
            Word::Number(amount) if low == ZERO => self.with_number(Op::Shl, high, 32 - amount % 32),
            _ if self.bank(&[high, low, amount]) == Bank::Vector => {
                let amount = if let Word::Number(amount) = amount { Word::Number(amount % 32) } else { amount };
                self.compute("V_ALIGNBIT_B32_e64", &[high, low, amount])
            }
            _ => {
                let amount = self.cut(amount, 5);
                self.compute("S_LSHR_B64", &[low, high, amount])
            }
        }
    }

    /// `Popcount`, `BitReverse`, `Clz` or `Ctz`. The last two give all ones for 0.
    pub fn unary(&mut self, op: Op, word: Word) -> Word {
        let (scalar, vector) = match op {
            Op::Popcount => ("S_BCNT1_I32_B32", "V_BCNT_U32_B32_e64"),
            Op::BitReverse => ("S_BREV_B32", "V_BFREV_B32_e32"),
            Op::Clz => ("S_FLBIT_I32_B32", "V_FFBH_U32_e32"),
            _ => ("S_FF1_I32_B32", "V_FFBL_B32_e32"),
        };
        self.compute(if self.is_vector(word) { vector } else { scalar }, &[word, ZERO])
    }

    /// `Clz` or `Ctz`, which give 32 for 0.
    pub fn count_zeros(&mut self, op: Op, word: Word) -> Word {
        let found = self.unary(op, word);
        self.with_number(Op::UMin, found, 32)
    }
}
