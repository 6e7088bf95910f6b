//! Truth values: comparisons, masks, and choices.

use super::code::{Bank, Code, ONES, Pair, Word, ZERO, constant};
use crate::description::{Cond, Op};
use smallvec::smallvec;

#[derive(Clone, Copy)]
pub(super) struct Test {
    cond: Cond,
    a: Pair,
    b: Pair,
    /// Of each side's words.
    count: usize,
}

fn is_float(cond: Cond) -> bool {
    cond.name().starts_with('f')
}

/// As an opcode spells it, up to the width.
fn spelling(cond: Cond) -> &'static str {
    const ALL: &str = "EQ_U NE_U LT_I GE_I GT_I LE_I LT_U GE_U GT_U LE_U EQ_F NEQ_F LG_F NLG_F O_F U_F LT_F NLT_F GT_F NGT_F \
        LE_F NLE_F GE_F NGE_F";
    ALL.split(' ').nth(cond as usize).expect("no comparison here is about overflow")
}

fn holds(cond: Cond, a: i64, b: i64) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Slt => a < b,
        Cond::Sgt => a > b,
        Cond::Ult => (a as u64) < b as u64,
        Cond::Ugt => a as u64 > b as u64,
        _ => !holds(cond.inverse(), a, b),
    }
}

impl Code<'_> {
    pub fn compare(&mut self, cond: Cond, a: &[Word], b: &[Word]) -> Word {
        if let Some((a, b)) = constant(a).zip(constant(b)).filter(|_| !is_float(cond)) {
            return if holds(cond, a, b) { ONES } else { ZERO };
        }
        if let ([a, ZERO], [b, ZERO]) = (a, b) {
            return self.compare(cond.unsigned(), &[*a], &[*b]);
        }
        let widen = |side: &[Word]| [side[0], side[side.len() - 1]];
        let test = Test { cond, a: widen(a), b: widen(b), count: a.len() };
        self.once(cond.name(), &[a, b].concat(), |code| {
            code.tests.push(test);
            smallvec![Word::Test(code.tests.len() as u32 - 1)]
        })[0]
    }

    fn test(&self, word: Word) -> Option<Test> {
        if let Word::Test(at) = word { Some(self.tests[at as usize]) } else { None }
    }

    fn is_scalar_test(&self, test: Test) -> bool {
        !is_float(test.cond) && (test.count == 1 || test.cond.is_equality()) && self.bank(&sides(test)) == Bank::Scalar
    }

    /// Whether the scalar unit can tell a truth value without the exec mask.
    pub fn is_whole(&self, word: Word) -> bool {
        self.test(word).map_or(self.facts(word).is_whole, |test| self.is_scalar_test(test))
    }

    /// Makes a comparison into a mask.
    pub fn mask(&mut self, word: Word) -> Word {
        let Some(test) = self.test(word) else { return word };
        if self.is_scalar_test(test) {
            return self.whole_mask(word);
        }
        self.once("mask", &[word], |code| {
            let name = format!("V_CMP_{}{}_e64", spelling(test.cond), 32 * test.count);
            let mask = code.emit(&name, &sides(test), &[]);
            code.facts_mut(mask[0]).within = Some(code.active);
            mask
        })[0]
    }

    /// A uniform truth value as a mask whose bits are all alike.
    pub fn whole_mask(&mut self, word: Word) -> Word {
        if self.facts(word).is_whole || word == Word::Undefined {
            return word;
        }
        let mask = self.scalar_select(word, ONES, ZERO);
        self.facts_mut(mask).is_whole = true;
        mask
    }

    /// Puts a uniform truth value in `scc`.
    pub fn set_scc(&mut self, word: Word) {
        match self.test(word).filter(|&test| self.is_scalar_test(test)) {
            Some(test) => {
                let name = format!("S_CMP_{}{}", spelling(test.cond).replace("NE", "LG"), 32 * test.count);
                self.emit(&name, &sides(test), &[])
            }
            None if self.facts(word).is_whole => self.emit("S_CMP_LG_U32", &[word, ZERO], &[]),
            None => {
                let mask = self.mask(word);
                self.emit("S_AND_B32", &[mask, Word::Active(self.active)], &[])
            }
        };
    }

    fn scalar_select(&mut self, condition: Word, a: Word, b: Word) -> Word {
        self.once("select", &[condition, a, b], |code| {
            code.set_scc(condition);
            code.emit("S_CSELECT_B32", &[a, b], &[])
        })[0]
    }

    pub fn select(&mut self, condition: Word, a: Word, b: Word) -> Word {
        if condition == ONES || a == b || b == Word::Undefined {
            return a;
        } else if condition == ZERO || condition == Word::Undefined || a == Word::Undefined {
            return b;
        }
        let chosen = if self.is_whole(condition) && self.bank(&[a, b]) == Bank::Scalar {
            self.scalar_select(condition, a, b)
        } else {
            let mask = self.mask(condition);
            self.compute("V_CNDMASK_B32_e64", &[b, a, mask])
        };
        self.with_zeros(chosen, self.facts(a).zeros & self.facts(b).zeros)
    }

    pub fn select_pair(&mut self, condition: Word, a: Pair, b: Pair) -> Pair {
        [0, 1].map(|at| self.select(condition, a[at], b[at]))
    }

    pub fn select_truth(&mut self, condition: Word, a: Word, b: Word) -> Word {
        match (a, b) {
            (ONES, _) => self.logic(Op::Or, condition, b),
            (_, ZERO) => self.logic(Op::And, condition, a),
            _ => {
                let otherwise = self.not(condition);
                let (first, second) = (self.logic(Op::And, condition, a), self.logic(Op::And, otherwise, b));
                self.logic(Op::Or, first, second)
            }
        }
    }

    pub fn not(&mut self, word: Word) -> Word {
        match (self.test(word), self.facts(word).made) {
            (Some(Test { cond, a, b, count }), _) => self.compare(cond.inverse(), &a[..count], &b[..count]),
            (_, Some((Op::Xor, plain, ONES))) => plain,
            _ => self.logic(Op::Xor, word, ONES),
        }
    }

    /// `And`, `Or` or `Xor` of truth values.
    pub fn logic(&mut self, op: Op, a: Word, b: Word) -> Word {
        let [a, b] = [a, b].map(|word| if word == Word::Undefined { ZERO } else { word });
        let (a, b) = if matches!(a, Word::Number(_)) { (b, a) } else { (a, b) };
        match (op, a, b) {
            (Op::And, _, ONES) | (Op::Or | Op::Xor, _, ZERO) => return a,
            (Op::And, _, ZERO) | (Op::Or, _, ONES) => return b,
            (Op::Xor, Word::Number(number), ONES) => return Word::Number(!number),
            (Op::Xor, Word::Test(_), ONES) => return self.not(a),
            _ => {}
        }
        let (a, b) = (self.mask(a), self.mask(b));
        let (first, second) = (self.facts(a), self.facts(b));
        if op == Op::And && matches!(b, Word::Active(_)) && first.within == second.within {
            return a;
        }
        let result = match (op, first.made, second.made) {
            (Op::And, _, Some((Op::Xor, plain, ONES))) => self.compute("S_ANDN2_B32", &[a, plain]),
            (Op::And, Some((Op::Xor, plain, ONES)), _) => self.compute("S_ANDN2_B32", &[b, plain]),
            (Op::Or, _, Some((Op::Xor, plain, ONES))) => self.compute("S_ORN2_B32", &[a, plain]),
            (Op::And, ..) => self.compute("S_AND_B32", &[a, b]),
            (Op::Or, ..) => self.compute("S_OR_B32", &[a, b]),
            _ => self.compute("S_XOR_B32", &[a, b]),
        };
        let (here, is_about_exec) = (Some(self.active), [a, b].iter().any(|word| matches!(word, Word::Active(_))));
        let within = [first.within == here, second.within == here];
        let facts = self.facts_mut(result);
        facts.is_whole = first.is_whole && second.is_whole;
        facts.within = here.filter(|_| if op == Op::And { within.contains(&true) } else { within == [true; 2] });
        // The exec mask will have changed by the time that anything looks at this.
        facts.made = (!is_about_exec).then_some((op, a, b));
        result
    }

    /// `new` for the active threads, and `old` for the others.
    pub fn merge_masks(&mut self, old: Word, new: Word) -> Word {
        let active = Word::Active(self.active);
        let kept = if old == ZERO || new == ONES { old } else { self.compute("S_ANDN2_B32", &[old, active]) };
        let added = self.logic(Op::And, new, active);
        self.logic(Op::Or, kept, added)
    }
}

fn sides(test: Test) -> Vec<Word> {
    [&test.a[..test.count], &test.b[..test.count]].concat()
}
