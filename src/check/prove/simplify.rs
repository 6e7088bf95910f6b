//! Builds terms in a normal form, so that what computes the same thing in another way mostly is the same term.
//!
//! Every rule holds for all values. One that needs two mentions of a term to agree, such as `a - a = 0`, asks `are_one`.

use super::terms::{Kind, Node, Term, Terms};
use crate::check::arithmetic::{self, Types, Value, ones};
use crate::description::{Cond, Op};
use smallvec::SmallVec;

const NONE: Term = Term::NONE;
/// The most parts of a sum that is kept sorted.
const LONGEST_SUM: usize = 6;

type Multiples = SmallVec<[(Term, u64); 2 * LONGEST_SUM]>;

/// Whether the first two arguments can change places.
pub(super) fn commutes(node: Node) -> bool {
    match node.kind {
        Kind::Add | Kind::LongAdd | Kind::Mul | Kind::And | Kind::Or | Kind::Xor => true,
        Kind::Compare => Cond::ALL[usize::from(node.op)].swapped() == Some(Cond::ALL[usize::from(node.op)]),
        Kind::Apply => Op::ALL[usize::from(node.op)].is_commutative(),
        _ => false,
    }
}

/// Constants and slices.
impl Terms {
    #[inline]
    pub fn constant(&mut self, bits: u32, value: u128) -> Term {
        if bits > 64 {
            let (high, low) = (self.constant(bits - 64, value >> 64), self.constant(64, value));
            return self.make(Kind::Concat, bits, 0, [high, low, NONE]);
        }
        let value = value as u64 & u64::MAX.checked_shr(64 - bits).unwrap_or(0);
        self.make(Kind::Constant, bits, 0, [Term(value as u32), Term((value >> 32) as u32), NONE])
    }

    #[inline]
    fn small_value(&self, term: Term) -> Option<u64> {
        let Node { kind, arguments: [low, high, _], .. } = self.node(term);
        (kind == Kind::Constant).then_some(u64::from(low.0) | u64::from(high.0) << 32)
    }

    #[inline]
    pub fn value(&self, term: Term) -> Option<u128> {
        match self.node(term) {
            Node { kind: Kind::Concat, bits: 65..=128, arguments: [high, low, _], .. } => {
                let rest = self.small_value(low)?;
                Some(self.value(high)? << self.bits(low) | u128::from(rest))
            }
            _ => self.small_value(term).map(u128::from),
        }
    }

    #[inline]
    pub fn extract(&mut self, term: Term, low: u32, bits: u32) -> Term {
        if bits == self.bits(term) { term } else { self.slice(term, low, bits) }
    }

    fn slice(&mut self, term: Term, low: u32, bits: u32) -> Term {
        let node = self.node(term);
        let [a, b, _] = node.arguments;
        match node.kind {
            Kind::Undefined => self.undefined(bits),
            Kind::Constant => self.constant(bits, self.value(term).unwrap_or(0) >> low),
            Kind::Extract => self.extract(a, node.extra + low, bits),
            Kind::Concat => match self.bits(b) {
                split if low + bits <= split => self.extract(b, low, bits),
                split if low >= split => self.extract(a, low - split, bits),
                split => {
                    let (high, rest) = (self.extract(a, 0, low + bits - split), self.extract(b, low, split - low));
                    self.concat(high, rest)
                }
            },
            _ if self.can_narrow(term) && node.bits <= 64 && (low == 0 || bits == 1) => {
                let key = (term, low as u16, bits as u16);
                if let Some(&known) = self.slices.get(&key) {
                    return known;
                }
                let narrowed = self.narrow(node, low, bits);
                let slice = narrowed.unwrap_or_else(|| self.make(Kind::Extract, bits, low, [term, NONE, NONE]));
                self.slices.insert(key, slice);
                slice
            }
            // The middle of a wide sum is the top of a narrow one.
            _ if self.can_narrow(term) && node.bits <= 64 && low + bits < node.bits.into() => {
                match self.extract(term, 0, low + bits) {
                    narrow if self.node(narrow).kind == Kind::Extract => {
                        self.make(Kind::Extract, bits, low, [term, NONE, NONE])
                    }
                    narrow => self.extract(narrow, low, bits),
                }
            }
            _ => self.make(Kind::Extract, bits, low, [term, NONE, NONE]),
        }
    }

    /// A slice of arithmetic as arithmetic on slices.
    fn narrow(&mut self, node: Node, low: u32, bits: u32) -> Option<Term> {
        let [a, b, _] = node.arguments;
        if low > 0 && matches!(node.kind, Kind::Add | Kind::LongAdd | Kind::Mul) {
            let factor = self.small_value(b).filter(|factor| node.kind == Kind::Mul && factor.is_power_of_two())?;
            return Some(match low.checked_sub(factor.trailing_zeros()) {
                Some(from) => self.extract(a, from, bits),
                None => self.constant(bits, 0),
            });
        }
        let (a, b) = (self.extract(a, low, bits), self.extract(b, low, bits));
        // The parts were not read from one register, whatever the current instruction reads.
        let pinned = std::mem::take(&mut self.pinned);
        let narrowed = match node.kind {
            Kind::Add | Kind::LongAdd => self.add(a, b),
            Kind::Mul => self.mul(a, b),
            kind => self.bitwise(kind, a, b),
        };
        self.pinned = pinned;
        Some(narrowed)
    }

    /// The lower part is never a concatenation itself, and neighbours that fit together are joined.
    pub fn concat(&mut self, high: Term, low: Term) -> Term {
        let (upper, lower) = (self.node(high), self.node(low));
        if lower.kind == Kind::Concat {
            let high = self.concat(high, lower.arguments[0]);
            return self.concat(high, lower.arguments[1]);
        }
        if upper.kind == Kind::Concat {
            if let Some(joined) = self.join(upper.arguments[1], low) {
                return self.concat(upper.arguments[0], joined);
            }
        } else if let Some(joined) = self.join(high, low) {
            return joined;
        }
        self.make(Kind::Concat, u32::from(upper.bits + lower.bits), 0, [high, low, NONE])
    }

    fn join(&mut self, high: Term, low: Term) -> Option<Term> {
        let (upper, lower) = (self.node(high), self.node(low));
        let (split, bits) = (u32::from(lower.bits), u32::from(upper.bits + lower.bits));
        match (upper.kind, lower.kind) {
            (Kind::Undefined, Kind::Undefined) => Some(self.undefined(bits)),
            (Kind::Constant, Kind::Constant) if bits <= 64 => {
                Some(self.constant(bits, self.value(high)? << split | self.value(low)?))
            }
            (Kind::Extract, _) => {
                let (whole, from) = (upper.arguments[0], upper.extra.checked_sub(split)?);
                (self.extract(whole, from, split) == low).then(|| self.extract(whole, from, bits))
            }
            _ => None,
        }
    }

    /// Cuts a term, or pads it with zeros.
    pub fn zero_extend(&mut self, term: Term, bits: u32) -> Term {
        match self.bits(term) {
            own if own >= bits => self.extract(term, 0, bits),
            own => {
                let zeros = self.constant(bits - own, 0);
                self.concat(zeros, term)
            }
        }
    }

    /// Some bits of a cell's contents, which are undefined above the term that it holds.
    pub fn part(&mut self, cell: Term, low: u32, bits: u32) -> Term {
        match self.bits(cell) {
            own if own >= low + bits => self.extract(cell, low, bits),
            own if own <= low => self.undefined(bits),
            own => {
                let (padding, rest) = (self.undefined(low + bits - own), self.extract(cell, low, own - low));
                self.concat(padding, rest)
            }
        }
    }
}

/// Integer arithmetic of up to 64 bits, and logic of any width.
impl Terms {
    /// A term as a base, which is `NONE` for a constant, and a signed offset.
    #[inline]
    pub fn split(&self, term: Term) -> (Term, i64) {
        let node = self.node(term);
        let (base, offset) = match node.kind {
            Kind::Constant => (NONE, self.small_value(term)),
            Kind::Add => (node.arguments[0], self.small_value(node.arguments[1])),
            _ => (term, None),
        };
        let spare = 64 - u32::from(node.bits).clamp(1, 64);
        offset.map_or((term, 0), |offset| (base, (offset as i64) << spare >> spare))
    }

    #[inline]
    pub fn offset(&mut self, term: Term, more: i64) -> Term {
        if more == 0 {
            return term;
        }
        let (base, offset) = self.split(term);
        self.based(base, offset.wrapping_add(more), self.bits(term))
    }

    fn based(&mut self, base: Term, offset: i64, bits: u32) -> Term {
        if base != NONE && (offset << (64 - bits) == 0 || self.node(base).kind == Kind::Undefined) {
            return base;
        }
        let offset = self.constant(bits, offset as u128);
        if base == NONE { offset } else { self.make(Kind::Add, bits, 0, [base, offset, NONE]) }
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        if self.are_one(a, b) {
            return self.scale(a, 2);
        }
        let ((x, first), (y, second), bits) = (self.split(a), self.split(b), self.bits(a));
        let base = if x == NONE || y == NONE { x.max(y) } else { self.sum(x, y, bits) };
        self.based(base, first.wrapping_add(second), bits)
    }

    fn sum(&mut self, x: Term, y: Term, bits: u32) -> Term {
        let mut parts = Multiples::new();
        self.collect(x, &mut parts);
        self.collect(y, &mut parts);
        if parts.iter().any(|part| self.node(part.0).kind == Kind::Undefined && part.1 & 1 != 0) {
            return self.undefined(bits);
        }
        if parts.len() > LONGEST_SUM {
            return self.make(Kind::LongAdd, bits, 0, [x.min(y), x.max(y), NONE]);
        }
        parts.sort_unstable();
        parts.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0 && !self.is_loose(kept.0);
            kept.1 = kept.1.wrapping_add(if is_same { later.1 } else { 0 });
            is_same
        });
        self.assemble(&parts, bits)
    }

    fn collect(&self, mut sum: Term, parts: &mut Multiples) {
        while sum != NONE {
            let node = self.node(sum);
            let last;
            (sum, last) = if node.kind == Kind::Add { (node.arguments[0], node.arguments[1]) } else { (NONE, sum) };
            let Node { kind, arguments: [atom, factor, _], .. } = self.node(last);
            let factor = if kind == Kind::Mul { self.small_value(factor) } else { None };
            parts.push(factor.map_or((last, 1), |factor| (atom, factor)));
        }
    }

    fn assemble(&mut self, parts: &[(Term, u64)], bits: u32) -> Term {
        let mut sum = NONE;
        for &(atom, factor) in parts {
            let part = match factor & u64::MAX >> (64 - bits) {
                0 => continue,
                1 => atom,
                factor => {
                    let factor = self.constant(bits, factor.into());
                    self.make(Kind::Mul, bits, 0, [atom, factor, NONE])
                }
            };
            sum = if sum == NONE { part } else { self.make(Kind::Add, bits, 0, [sum, part, NONE]) };
        }
        sum
    }

    pub fn scale(&mut self, term: Term, factor: u64) -> Term {
        if factor == 1 {
            return term;
        }
        let ((base, offset), bits, mut parts) = (self.split(term), self.bits(term), Multiples::new());
        self.collect(base, &mut parts);
        parts.iter_mut().for_each(|part| part.1 = part.1.wrapping_mul(factor));
        parts.reverse();
        let base = self.assemble(&parts, bits);
        self.based(base, offset.wrapping_mul(factor as i64), bits)
    }

    fn mul(&mut self, a: Term, b: Term) -> Term {
        match (self.small_value(a), self.small_value(b)) {
            (_, Some(factor)) => self.scale(a, factor),
            (Some(factor), _) => self.scale(b, factor),
            _ => self.make(Kind::Mul, self.bits(a), 0, [a.min(b), a.max(b), NONE]),
        }
    }

    pub fn not(&mut self, condition: Term) -> Term {
        let one = self.constant(1, 1);
        self.bitwise(Kind::Xor, condition, one)
    }

    /// A term without the constant that is `xor`ed onto it, and that constant.
    pub fn unflipped(&self, term: Term) -> (Term, u128) {
        let Node { kind, arguments: [rest, last, _], .. } = self.node(term);
        if kind == Kind::Xor { self.value(last).map_or((term, 0), |flips| (rest, flips)) } else { (term, 0) }
    }

    /// `And`, `Or` or `Xor`, with any constant last.
    pub fn bitwise(&mut self, kind: Kind, a: Term, b: Term) -> Term {
        let bits = self.bits(a);
        match (self.value(a), self.value(b)) {
            (_, Some(constant)) => self.with_constant(kind, a, constant),
            (Some(constant), _) => self.with_constant(kind, b, constant),
            _ if self.are_one(a, b) && kind == Kind::Xor => self.constant(bits, 0),
            _ if self.are_one(a, b) => a,
            _ if kind == Kind::Xor && bits <= 128 => {
                let ((a, first), (b, second)) = (self.unflipped(a), self.unflipped(b));
                let is_zero = a == b && !self.is_loose(a);
                let rest =
                    if is_zero { self.constant(bits, 0) } else { self.make(kind, bits, 0, [a.min(b), a.max(b), NONE]) };
                self.with_constant(kind, rest, first ^ second)
            }
            _ => self.make(kind, bits, 0, [a.min(b), a.max(b), NONE]),
        }
    }

    fn with_constant(&mut self, kind: Kind, term: Term, constant: u128) -> Term {
        let (bits, own) = (self.bits(term), self.value(term));
        let (term, constant) = match (kind, own) {
            (Kind::And, Some(own)) => return self.constant(bits, own & constant),
            (Kind::Or, Some(own)) => return self.constant(bits, own | constant),
            (_, Some(own)) => return self.constant(bits, own ^ constant),
            (Kind::Xor, None) => (self.unflipped(term).0, self.unflipped(term).1 ^ constant),
            _ => (term, constant),
        };
        match kind {
            Kind::And if constant == 0 => self.constant(bits, 0),
            Kind::And if constant & constant.wrapping_add(1) == 0 => {
                let kept = self.extract(term, 0, constant.count_ones());
                self.zero_extend(kept, bits)
            }
            Kind::Or if constant == ones(bits) => self.constant(bits, constant),
            Kind::Or | Kind::Xor if constant == 0 => term,
            _ => {
                let constant = self.constant(bits, constant);
                self.make(kind, bits, 0, [term, constant, NONE])
            }
        }
    }

    /// Of two opposite conditions only the first is built, and of two mirrored ones only the "less".
    pub fn compare(&mut self, cond: Cond, a: Term, b: Term) -> Term {
        if cond as u8 & 1 != 0 {
            let opposite = self.compare(cond.inverse(), a, b);
            return self.not(opposite);
        }
        let bits = self.bits(a);
        if let (Some(x), Some(y)) = (self.value(a), self.value(b))
            && let Ok(holds) = arithmetic::holds(cond, bits, x, y)
        {
            if let Some(log) = self.compared.as_mut().filter(|_| bits > 1 && !cond.is_about_overflow()) {
                log.push((x as u64, y as u64, bits.min(64)));
            }
            return self.constant(1, holds.into());
        }
        let (cond, a, b) = match (cond, cond.swapped()) {
            (Cond::Eq | Cond::Slt | Cond::Sgt | Cond::Ult | Cond::Ugt, _) if self.are_one(a, b) => {
                return self.constant(1, (cond == Cond::Eq).into());
            }
            (Cond::Sgt | Cond::Ugt | Cond::FOgt | Cond::FOge, Some(mirrored)) => (mirrored, b, a),
            (_, Some(same)) if same == cond && (self.value(a).is_some(), a) > (self.value(b).is_some(), b) => {
                (cond, b, a)
            }
            _ => (cond, a, b),
        };
        let simpler = self.value(b).filter(|_| cond == Cond::Eq).and_then(|constant| self.equals(a, constant));
        simpler.unwrap_or_else(|| {
            self.intern(Node { kind: Kind::Compare, op: cond as u8, bits: 1, extra: 0, arguments: [a, b, NONE] })
        })
    }

    fn equals(&mut self, term: Term, constant: u128) -> Option<Term> {
        let Node { kind, bits, arguments: [a, b, _], .. } = self.node(term);
        match kind {
            _ if bits == 1 => Some(if constant == 1 { term } else { self.not(term) }),
            Kind::And if constant == 0 => {
                let mask = self.value(b).filter(|mask| mask.is_power_of_two())?;
                let bit = self.extract(a, mask.trailing_zeros(), 1);
                Some(self.not(bit))
            }
            Kind::Concat if self.value(a)? != constant >> self.bits(b) => Some(self.constant(1, 0)),
            Kind::Concat => {
                let rest = self.constant(self.bits(b), constant);
                Some(self.compare(Cond::Eq, b, rest))
            }
            _ => None,
        }
    }

    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        if let Some(holds) = self.value(condition) {
            return if holds != 0 { a } else { b };
        }
        let (condition, flipped) = self.unflipped(condition);
        let (a, b) = if flipped != 0 { (b, a) } else { (a, b) };
        let arm = |term: Term, side: usize| match self.node(term) {
            Node { kind: Kind::Select, arguments, .. } if arguments[0] == condition && !self.is_loose(condition) => {
                arguments[side]
            }
            _ => term,
        };
        let (a, b) = (arm(a, 1), arm(b, 2));
        if a == b { a } else { self.make(Kind::Select, self.bits(a), 0, [condition, a, b]) }
    }

    /// Any operator that touches neither memory nor control, and makes no undefined bits.
    pub fn apply(&mut self, op: Op, types: Types, arguments: [Term; 3]) -> Term {
        self.normal_form(op, types, arguments).or_else(|| self.fold(op, types, arguments)).unwrap_or_else(|| {
            let [a, b, c] = arguments;
            let arguments = if op.is_commutative() { [a.min(b), a.max(b), c] } else { arguments };
            let source = if op == Op::Compare { types.second } else { types.first };
            let extra = types.result.element_bits() << 16 | source.element_bits();
            self.intern(Node { kind: Kind::Apply, op: op as u8, bits: types.result.bits() as u16, extra, arguments })
        })
    }

    fn fold(&mut self, op: Op, types: Types, arguments: [Term; 3]) -> Option<Term> {
        let known = |term: Term| if term == NONE { Some(Value::known(0)) } else { self.value(term).map(Value::known) };
        let values = [known(arguments[0])?, known(arguments[1])?, known(arguments[2])?];
        let result = arithmetic::apply(op, types, values).filter(|result| result.undefined == 0)?;
        Some(self.constant(types.result.bits(), result.bits))
    }

    fn normal_form(&mut self, op: Op, types: Types, [a, b, c]: [Term; 3]) -> Option<Term> {
        let (ty, bits) = (types.result, types.result.bits());
        let is_word = !ty.is_vector() && bits <= 64;
        let amount = |terms: &Terms, term| terms.small_value(term).filter(|&n| n < bits.into()).map(|n| n as u32);
        Some(match op {
            Op::Add if is_word => self.add(a, b),
            Op::Sub if self.are_one(a, b) => self.constant(bits, 0),
            Op::Sub if is_word => {
                let negated = self.scale(b, u64::MAX);
                self.add(a, negated)
            }
            Op::Mul if is_word => self.mul(a, b),
            Op::And => self.bitwise(Kind::And, a, b),
            Op::Or => self.bitwise(Kind::Or, a, b),
            Op::Xor => self.bitwise(Kind::Xor, a, b),
            Op::Shl if is_word => self.scale(a, 1 << amount(self, b)?),
            Op::LShr if !ty.is_vector() => {
                let low = amount(self, b)?;
                let kept = self.extract(a, low, bits - low);
                self.zero_extend(kept, bits)
            }
            Op::FunnelR if is_word => {
                let left = self.constant(bits, (bits - amount(self, c).filter(|&n| n > 0)?).into());
                self.apply(Op::FunnelL, types, [a, b, left])
            }
            Op::Bitcast if self.bits(a) == bits => a,
            Op::FCopySign if self.are_one(a, b) => a,
            Op::ZExt | Op::Trunc if !ty.is_vector() => self.zero_extend(a, bits),
            Op::SExt if is_word && self.bits(a) == 1 => {
                let one = self.zero_extend(a, bits);
                self.scale(one, u64::MAX)
            }
            Op::Concat if self.bits(a) + self.bits(b) == bits => self.concat(a, b),
            Op::Extract => {
                let lane = self.small_value(b).filter(|&lane| lane < (self.bits(a) / bits).into())?;
                (!types.first.is_vector() || types.first.element_bits() == bits).then_some(())?;
                self.extract(a, lane as u32 * bits, bits)
            }
            Op::Insert if self.bits(b) == ty.element_bits() => {
                let low = self.small_value(c).filter(|&lane| lane < ty.lanes().into())? as u32 * self.bits(b);
                self.insert(a, low, b)
            }
            Op::Compare if !ty.is_vector() => self.compare(*Cond::ALL.get(self.small_value(a)? as usize)?, b, c),
            Op::Compare if self.are_one(b, c) && self.small_value(a)? == Cond::Eq as u64 && bits <= 128 => {
                self.constant(bits, u128::MAX)
            }
            Op::Select if self.bits(a) == 1 => self.select(a, b, c),
            _ => return None,
        })
    }

    /// A cell's contents, or a vector, with some bits replaced.
    pub fn insert(&mut self, whole: Term, low: u32, value: Term) -> Term {
        let (end, own, mut result) = (low + self.bits(value), self.bits(whole), value);
        if low > 0 {
            let below = self.part(whole, 0, low);
            result = self.concat(result, below);
        }
        if own > end {
            let above = self.extract(whole, end, own - end);
            result = self.concat(above, result);
        }
        result
    }
}
