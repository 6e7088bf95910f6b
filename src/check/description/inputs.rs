//! Invents inputs that a rule matches: seeded values, mostly from the edges of their types, that pass its guard.

use super::reachability::has_same_shape;
use super::state::{Checkable, State};
use crate::check::arithmetic::{float_bits, from_lanes, ones, signed};
use crate::description::{
    Composite, Cond, Description, ExprId, ExprKind, Features, Immediate, Kind, MAX_SLOTS, Op, Question, RuleId, Scope,
    Slot, Ty,
};

/// The source of test values. It remembers the last, as equal and neighbouring values tell comparisons apart.
pub(in crate::check) struct Dice {
    pub random: fastrand::Rng,
    last: u128,
}

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice { random: fastrand::Rng::with_seed(seed), last: 0 }
    }

    pub fn noise(&mut self) -> u128 {
        self.random.u128(..)
    }

    pub fn value(&mut self, ty: Ty) -> u128 {
        let bits = ty.element_bits();
        from_lanes(ty, |_| {
            self.last = if ty.is_float() && self.random.bool() { self.float(bits) } else { self.integer(bits) };
            self.last
        })
    }

    fn integer(&mut self, bits: u32) -> u128 {
        let (some, other, noise) = (self.random.u32(..bits), self.random.u32(..bits), self.noise());
        match self.random.u8(..16) {
            0 => 0,
            1 => self.random.i128(-2..=2) as u128,
            2 => (1u128 << (bits - 1)) - self.random.u128(0..=1),
            3 => 1 << some,
            4 => ones(some + 1),
            5 => !ones(some),
            6 | 7 => some.into(),
            8 => self.last,
            9 => self.last.wrapping_add(self.random.i128(-1..=1) as u128),
            10 | 11 => signed(noise, some + 1) as u128,
            12 => (signed(noise, some + 1) as u128) << other,
            13 => ((signed(noise, some + 1) as u128) << other).wrapping_add(self.random.i128(-128..128) as u128),
            _ => noise,
        }
    }

    fn float(&mut self, bits: u32) -> u128 {
        let edges = [0.0, 0.5, 1.0, 2.5, f64::INFINITY, f64::NAN, 2f64.powi(31), 2f64.powi(32), 2f64.powi(63)];
        let size = edges.get(self.random.usize(..2 * edges.len())).copied().unwrap_or(self.random.f64() * 1000.0);
        float_bits(if self.random.bool() { size } else { -size }, bits).unwrap_or_else(|_| self.noise())
    }

    pub fn immediate(&mut self, range: &Immediate) -> i64 {
        let bits = self.value(Ty::int(range.bits));
        (if range.is_signed { signed(bits, range.bits) as i64 } else { bits as i64 }) & -i64::from(range.alignment)
    }
}

/// What one slot holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Bound {
    /// As a register holds it: with noise above its width.
    pub bits: u128,
    /// If it is a constant or a condition.
    pub number: Option<i64>,
    /// `Ty::VOID` unless a pattern gave it a type.
    pub ty: Ty,
}

impl Bound {
    pub fn number(number: i64) -> Bound {
        Bound { bits: number as u128, number: Some(number), ty: Ty::VOID }
    }
}

/// A rule with values for its variables.
pub(super) struct Sample {
    pub rule: RuleId,
    pub features: Features,
    /// A bit for each question whose answer no value decides.
    pub answers: u8,
    pub slots: [Bound; MAX_SLOTS],
    /// The composite operands that one of their own rules matched.
    pub nested: Vec<(Slot, Sample)>,
}

impl Scope for Sample {
    fn features(&self) -> Features {
        self.features
    }

    fn number(&self, slot: Slot) -> Option<i64> {
        self.slots[usize::from(slot)].number
    }

    fn answer(&self, question: Question, subject: Slot, width: i64) -> bool {
        let Bound { bits, ty, .. } = self.slots[usize::from(subject)];
        match (question, u32::try_from(width)) {
            (Question::Unsigned, Ok(width)) => bits & ones(ty.bits()) <= ones(width),
            (Question::Signed, Ok(width @ 1..)) => signed(bits, width.min(ty.bits())) == signed(bits, ty.bits()),
            (Question::Unsigned | Question::Signed, _) => false,
            // The rest are about where a value comes from or goes to, which no meaning can see.
            _ => self.answers >> question as u8 & 1 != 0,
        }
    }
}

/// The width to which a value is sign-extended: an integer fills its class's registers.
pub(super) fn held_bits(target: &Description, ty: Ty, features: Features) -> u32 {
    let class = target.class_for(ty, features).filter(|_| ty.is_scalar_int());
    class.map_or(ty.bits(), |class| target[class].bits)
}

pub(super) const NEEDS_LINKER: &str = "the linker supplies a symbol's value";

pub(super) fn names_symbol(target: &Description, rule: RuleId) -> bool {
    target[rule].variables.iter().any(|variable| variable.kind == Kind::Symbol)
}

impl State<'_> {
    /// `None` if the values drawn fail a guard, or one of `rivals` that is tried earlier would take them.
    pub fn sample(&mut self, rule: RuleId, rivals: &[RuleId], ty: Ty, features: Features) -> Checkable<Option<Sample>> {
        let target = self.target;
        let answers = self.dice.random.u8(..);
        let mut sample = Sample { rule, features, answers, slots: [Bound::default(); MAX_SLOTS], nested: Vec::new() };
        if !self.bind(&mut sample, target[rule].pattern, ty, &mut 0)? || !accepts(target, rule, &sample) {
            return Ok(None);
        }
        let takes = |&rival: &RuleId| has_same_shape(target, rival, rule) && accepts(target, rival, &sample);
        let is_taken = rivals.iter().take_while(|&&rival| rival != rule).any(takes);
        Ok((!is_taken).then_some(sample))
    }

    /// Gives values to the variables in `pattern` that are not among `done`. `outer` is its type if it has none.
    fn bind(&mut self, sample: &mut Sample, pattern: ExprId, outer: Ty, done: &mut u32) -> Checkable<bool> {
        let (target, node) = (self.target, self.target.exprs.nodes[pattern]);
        let arguments = target.exprs.arguments(pattern);
        if node.ty.bits() > 128 {
            return Err("a value has more than 128 bits".into());
        }
        if let ExprKind::Var(slot) = node.kind {
            let is_new = *done >> slot & 1 == 0;
            *done |= 1 << slot;
            return Ok(!is_new || self.bind_variable(sample, slot, if node.ty == Ty::VOID { outer } else { node.ty })?);
        }
        if node.kind == ExprKind::Op(Op::Compare)
            && let ExprKind::Var(slot) = target.exprs.nodes[arguments[0]].kind
        {
            let is_float = target.exprs.nodes[arguments[1]].ty.is_float();
            let conds: Vec<_> = Cond::ALL.iter().filter(|cond| cond.name().starts_with('f') == is_float).collect();
            sample.slots[usize::from(slot)] = Bound::number(*conds[self.dice.random.usize(..conds.len())] as i64);
            *done |= 1 << slot;
        }
        arguments.iter().try_fold(true, |so_far, &argument| Ok(so_far && self.bind(sample, argument, Ty::VOID, done)?))
    }

    fn bind_variable(&mut self, sample: &mut Sample, slot: Slot, ty: Ty) -> Checkable<bool> {
        let target = self.target;
        sample.slots[usize::from(slot)] = match target[sample.rule].variable(slot).kind {
            Kind::Composite(composite) => return self.bind_composite(sample, slot, ty, &target[composite]),
            Kind::Symbol => return Err(NEEDS_LINKER.into()),
            Kind::Block | Kind::Frame => Bound { bits: self.dice.random.u128(1..0x100) << 4, number: None, ty },
            Kind::Immediate(range) if ty == Ty::VOID => Bound::number(self.dice.immediate(&target[range])),
            Kind::Immediate(range) => {
                let (drawn, bits) = (self.dice.immediate(&target[range]) as u128, ty.element_bits().min(64));
                let number =
                    if target[range].is_signed { signed(drawn, bits) as i64 } else { (drawn & ones(bits)) as i64 };
                Bound { ty, ..Bound::number(number) }
            }
            _ if ty == Ty::VOID => Bound::number(self.dice.random.i64(0..16)),
            _ => {
                let value = signed(self.dice.value(ty), ty.bits()) as u128;
                Bound { bits: self.padded(value, held_bits(target, ty, sample.features)), number: None, ty }
            }
        };
        Ok(true)
    }

    fn bind_composite(&mut self, sample: &mut Sample, slot: Slot, ty: Ty, composite: &Composite) -> Checkable<bool> {
        let target = self.target;
        let fits = |&rule: &RuleId| {
            let own = target.exprs.nodes[target[rule].pattern].ty;
            !names_symbol(target, rule) && (own == ty || own == Ty::VOID || ty == Ty::VOID)
        };
        let rules: Vec<_> = composite.rules.iter().copied().filter(fits).collect();
        let choices = rules.len() + usize::from(composite.address.is_some());
        if let Some(&rule) = rules.get(self.dice.random.usize(..choices.max(1))) {
            let nested = self.sample(rule, &composite.rules, ty, sample.features)?;
            return Ok(nested.map(|nested| sample.nested.push((slot, nested))).is_some());
        }
        let Some(mode) = &composite.address else { return Err(NEEDS_LINKER.into()) };
        for (at, field) in (0..).zip(&composite.fields) {
            sample.slots[usize::from(slot + at)] = match field.kind {
                Kind::Immediate(range) if at == mode.offset => Bound::number(self.dice.immediate(&target[range])),
                _ if Some(at) == mode.scale => Bound::number(self.dice.random.choice(&mode.scales).map_or(1, |&n| n)),
                _ if at == mode.base || Some(at) == mode.index => {
                    Bound { bits: self.dice.value(target.pointer), number: None, ty: target.pointer }
                }
                _ => Bound::default(),
            };
        }
        Ok(true)
    }
}

fn accepts(target: &Description, rule: RuleId, sample: &Sample) -> bool {
    let rule = &target[rule];
    let in_range = rule.variables.iter().all(|variable| match variable.kind {
        Kind::Immediate(range) => sample.number(variable.slot).is_some_and(|number| target[range].holds(number)),
        _ => true,
    });
    in_range
        && rule.recipe.requires.is_met(sample.features)
        && rule.recipe.guard.is_none_or(|guard| target.evaluate(guard, sample).is_some_and(|truth| truth != 0))
}
