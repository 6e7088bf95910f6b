//! The world of a proof: one chain of effects, which both functions must perform.
//!
//! Whichever function gets to an effect first adds it to the chain, and it stays *open* until the other has matched it.
//! Plain stores to different bytes may be matched out of order. A load is named by its address and the last effect that
//! can have written there.

use super::execute::{Effect, EffectKind, World};
use super::frame::{self, Frames, Home};
use super::machine::{Machine, Place};
use super::program::{AFTER, BEFORE, Name, Named, Step};
use super::terms::{Kind, Term, Terms};
use super::{Failure, Pair};
use crate::description::{ModifierId, PhysReg};
use crate::mir::{Inst, Object, SlotKind, StackSlot};
use crate::support::Slice;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;

const NONE: Term = Term::NONE;
/// How many stores a load, or another store, is seen to pass.
const MOST_PASSED: usize = 128;
/// How far back a load is looked for that was moved to a later block.
const MOST_RECALLED: usize = 1 << 14;

#[derive(Clone)]
pub(super) struct Open<'a> {
    pub effect: Effect<'a>,
    /// Memory after it.
    memory: Term,
    writes: bool,
    pub is_done: [bool; 2],
    /// What the function before risked only after this, which might not have returned.
    then_risked: Vec<Term>,
}

/// All that is known on one path, apart from the cells.
#[derive(Clone, Default)]
pub(super) struct Path<'a> {
    /// Memory after the effects that both have performed.
    pub memory: Term,
    pub open: VecDeque<Open<'a>>,
    /// For each side: how many of the open effects it has performed, and how many reach up to the last of those.
    done: [usize; 2],
    reach: [usize; 2],
    /// What can fault, and the function after has done while the one before has not yet.
    pub owed: Vec<(Term, Option<Inst>)>,
    /// Conditions that hold.
    pub facts: Vec<Term>,
    /// Into `Symbolic::history`.
    pub stretch: u32,
}

impl Path<'_> {
    pub fn is_level(&self) -> bool {
        self.open.is_empty() && self.owed.is_empty()
    }

    /// Whether a side has yet to match some effect.
    pub fn lags(&self, side: usize) -> bool {
        self.done[side] < self.open.len()
    }

    fn head(&self) -> Term {
        self.open.back().map_or(self.memory, |open| open.memory)
    }
}

/// What the function before did that can fault, in one stretch of code. Each path there also ran the parent.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub parent: u32,
    risks: Slice,
}

pub(super) struct Symbolic<'a> {
    pair: &'a Pair<'a>,
    frames: &'a Frames,
    pub side: usize,
    pub path: Path<'a>,
    pub failure: Option<Failure>,
    pub top: Term,
    /// The addresses and contents of the places where a new frame saves registers.
    save_addresses: Vec<Term>,
    pub saves: Vec<Term>,
    pub history: Vec<Stretch>,
    risks: Vec<Term>,
    /// For each term, the last stretch in which the function before risked it.
    risked_in: Vec<u32>,
    /// The object that an address is in, if memory operands are to be believed about that.
    objects: Option<FxHashMap<Term, Object>>,
    /// Only matches effects: one that would be new sets `is_blocked` instead.
    pub is_probing: bool,
    pub is_blocked: bool,
    /// A fact has decided something.
    pub has_consulted: bool,
    /// The guards that nothing decided.
    pub guards: SmallVec<[Term; 4]>,
    /// The addresses that the current step has accessed, other than of constants.
    pub accessed: SmallVec<[Term; 2]>,
}

impl<'a> Symbolic<'a> {
    pub fn new(pair: &'a Pair<'a>, terms: &mut Terms, believes_objects: bool) -> Self {
        let (frames, top) = (&pair.frames, terms.leaf(Kind::FrameTop, pair.machine.word, 0));
        let saves = frames.lowering.iter().flat_map(|lowering| &lowering.saves);
        let save_addresses: Vec<Term> = saves.filter_map(|&home| frames.address(terms, top, home)).collect();
        Symbolic {
            pair,
            frames,
            side: BEFORE,
            path: Path { memory: terms.fresh(0, false), ..Path::default() },
            failure: None,
            top,
            saves: vec![NONE; save_addresses.len()],
            save_addresses,
            history: vec![Stretch { parent: 0, risks: Slice::default() }],
            risks: Vec::new(),
            risked_in: Vec::new(),
            objects: believes_objects.then(FxHashMap::default),
            is_probing: false,
            is_blocked: false,
            has_consulted: false,
            guards: SmallVec::new(),
            accessed: SmallVec::new(),
        }
    }

    /// Takes up a path, in a stretch of its own.
    pub fn resume(&mut self, path: Path<'a>) {
        self.history.push(Stretch { parent: path.stretch, risks: Slice::since(&self.risks, self.risks.len()) });
        self.path = Path { stretch: self.history.len() as u32 - 1, ..path };
        (self.failure, self.is_probing, self.is_blocked) = (None, false, false);
    }

    /// The last stretch that lies on every path to both. A parent has a lower number than its children.
    pub fn common_stretch(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            (a, b) = (self.history[a.max(b) as usize].parent, a.min(b));
        }
        a
    }

    /// What a register holds when the function is entered, before any frame is made.
    pub fn entry_value(&self, terms: &mut Terms, register: PhysReg) -> Term {
        let (machine, word) = (self.pair.machine, self.pair.machine.word);
        if register == machine.target.frame.stack_pointer {
            return terms.offset(self.top, -self.frames.entry_depth);
        }
        machine.seats[register].place.pieces(word).fold(NONE, |low, piece| {
            let whole = terms.leaf(Kind::Entry, word, piece.cell);
            let part = terms.extract(whole, piece.offset.into(), piece.bits.into());
            if low == NONE { part } else { terms.concat(part, low) }
        })
    }

    fn fail(&mut self, reason: String, before: Option<Inst>, after: Option<Inst>) {
        self.failure.get_or_insert_with(|| Failure::new(reason, [before, after]));
    }

    /// The places among the saves that an access of the function after takes up, the lowest address first.
    fn saves_at(&self, terms: &Terms, address: Term, bits: u32) -> Option<std::ops::Range<usize>> {
        let first = self.save_addresses.iter().position(|&own| own == address).filter(|_| self.side == AFTER)?;
        let (word, (base, offset)) = (self.pair.machine.word, terms.split(address));
        let follows = |at: u32| {
            let wanted = (base, offset + i64::from(at * word / 8));
            self.save_addresses.get(first + at as usize).is_some_and(|&own| terms.split(own) == wanted)
        };
        let is_whole = bits.is_multiple_of(word) || bits < word && !self.pair.is_big_endian;
        (is_whole && (1..bits.div_ceil(word)).all(follows)).then(|| first..first + bits.div_ceil(word) as usize)
    }

    /// The saves in the order of a value's bits.
    fn save_order(&self, range: std::ops::Range<usize>) -> SmallVec<[usize; 2]> {
        if self.pair.is_big_endian { range.rev().collect() } else { range.collect() }
    }

    fn note_access(&mut self, terms: &Terms, step: &Step, address: Term) {
        self.accessed.push(address);
        let object = match step.promises.object {
            object @ (Object::Slot(_) | Object::Global(_) | Object::CallStack) => object,
            _ => return,
        };
        // An instruction that also pushes has two addresses, and one object.
        let is_plain =
            self.side == BEFORE && !terms.is_loose(address) && self.accessed.iter().all(|&own| own == address);
        if let Some(objects) = self.objects.as_mut().filter(|_| is_plain) {
            objects.insert(address, object);
        }
    }

    fn are_apart(&self, terms: &Terms, (a, a_bits): (Term, u32), (b, b_bits): (Term, u32)) -> bool {
        let ((x, from), (y, to)) = (terms.split(a), terms.split(b));
        if x == y {
            let spare = 64 - terms.bits(a).clamp(1, 64);
            let distance = to.wrapping_sub(from) << spare >> spare;
            let are_clear = distance >= i64::from(a_bits.div_ceil(8)) || distance <= -i64::from(b_bits.div_ceil(8));
            return are_clear && (x == NONE || !terms.is_loose(x));
        }
        let kinds = [x, y].map(|base| terms.node(base).kind);
        let is_object = |kind: &Kind| matches!(kind, Kind::Slot | Kind::FrameTop | Kind::Symbol);
        if kinds.iter().all(is_object) && kinds != [Kind::Symbol; 2] {
            return true;
        }
        let Some(objects) = &self.objects else { return false };
        let (function, module) = (self.pair.sides[BEFORE].function, self.pair.sides[BEFORE].env.module);
        let is_private = |object: Object| match object {
            Object::Slot(slot) => {
                function.frame.objects.get(slot.0 as usize).is_some_and(|o| o.kind == SlotKind::Spill)
            }
            other => other == Object::CallStack,
        };
        let is_named_once = |object: Object| match object {
            Object::Global(global) => !matches!(module.globals[global].kind, crate::ir::GlobalKind::Alias { .. }),
            Object::Slot(slot) => function.frame.objects.get(slot.0 as usize).is_some_and(|o| !o.is_fixed),
            _ => true,
        };
        match [a, b].map(|address| objects.get(&address).copied()) {
            [Some(a), Some(b)] if is_private(a) || is_private(b) => a != b,
            [Some(a), Some(b)] => {
                let are_alike = std::mem::discriminant(&a) == std::mem::discriminant(&b);
                a != b && (!are_alike || is_named_once(a) && is_named_once(b))
            }
            [Some(only), None] | [None, Some(only)] => is_private(only),
            [None, None] => false,
        }
    }

    /// Whether a load need not look at the effect that made this memory.
    fn passes(&self, terms: &Terms, memory: Term, access: (Term, u32), guard: Term) -> bool {
        let node = terms.node(memory);
        node.kind == Kind::Store && {
            let value = terms.node(node.arguments[2]);
            let own_guard = if node.extra == 1 { value.arguments[0] } else { NONE };
            exclude(terms, guard, own_guard) || self.are_apart(terms, access, (node.arguments[1], value.bits.into()))
        }
    }

    /// The memory that a load sees. `None` if it has overtaken a store that it depends on.
    fn visible(&self, terms: &Terms, access: (Term, u32), guard: Term) -> Option<Term> {
        let (path, side) = (&self.path, self.side);
        let mut memory = path.reach[side].checked_sub(1).map_or(path.memory, |last| path.open[last].memory);
        if path.done[side] < path.reach[side] {
            let earlier = path.open.range(..path.reach[side]).rev();
            let mut conflicts = earlier.filter(|open| open.writes && !self.passes(terms, open.memory, access, guard));
            match conflicts.find(|open| open.is_done[side]) {
                Some(last) => return conflicts.all(|open| open.is_done[side]).then_some(last.memory),
                None => memory = path.memory,
            }
        }
        for _ in 0..MOST_PASSED {
            if !self.passes(terms, memory, access, guard) {
                break;
            }
            memory = terms.node(memory).arguments[0];
        }
        Some(memory)
    }

    /// What a load from the constant pool gives.
    fn pooled(&self, terms: &mut Terms, address: Term, bits: u32) -> Option<Term> {
        let (base, offset) = terms.split(address);
        let name = Some(terms.node(base))
            .filter(|node| node.kind == Kind::Symbol && bits <= 128 && bits.is_multiple_of(8))?
            .extra;
        let Named::Constant(bytes) = &self.pair.names.list[Name(name)] else { return None };
        let bytes = bytes.get(usize::try_from(offset).ok()?..)?.get(..bits as usize / 8)?.iter();
        let append = |value: u128, &byte: &u8| value << 8 | u128::from(byte);
        Some(
            terms.constant(
                bits,
                if self.pair.is_big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) },
            ),
        )
    }

    fn record(&mut self, risk: Term) {
        if self.risked_in.len() <= risk.0 as usize {
            self.risked_in.resize(2 * risk.0 as usize + 2, 0);
        }
        self.risked_in[risk.0 as usize] = self.path.stretch;
        self.risks.push(risk);
        self.history[self.path.stretch as usize].risks.length += 1;
        self.path.owed.retain(|owed| owed.0 != risk);
    }

    fn was_risked(&self, risk: Term) -> bool {
        let Some(&latest) = self.risked_in.get(risk.0 as usize).filter(|&&latest| latest != 0) else { return false };
        let (mut stretch, mut work) = (self.path.stretch, 0);
        while stretch != 0 && work < MOST_RECALLED {
            let Stretch { parent, risks } = self.history[stretch as usize];
            if stretch == latest || stretch < latest && self.risks[risks.range()].contains(&risk) {
                return true;
            }
            (stretch, work) = (parent, work + 1 + risks.length as usize);
        }
        false
    }

    /// Why the function after, in doing `after`, does not do `before`.
    fn difference(&self, terms: &mut Terms, before: &Effect, after: &Effect) -> Option<String> {
        let target = self.pair.machine.target;
        let positional = |effect: &Effect| effect.operands.iter().take_while(|own| own.0 == PhysReg::NONE).count();
        if (before.kind, before.tag, positional(before)) != (after.kind, after.tag, positional(after)) {
            return Some("the two functions have different effects here".into());
        }
        if !terms.refines(before.guard, after.guard) {
            return Some("the conditions of this effect were not shown to be equal".into());
        }
        for (at, &(register, wanted)) in before.operands.iter().enumerate() {
            let found = operand_for(self.pair.machine, terms, after, at, register);
            if found.map_or(terms.node(wanted).kind == Kind::Undefined, |found| terms.refines(wanted, found)) {
                continue;
            }
            let what = operand_name(target, before, at);
            return Some(match found {
                Some(_) => format!("{what} was not shown to be the same"),
                None => format!("{what} is no longer an operand"),
            });
        }
        None
    }

    /// Returns the open effect that this one is, or `None` if it is new.
    fn find_match(&mut self, terms: &mut Terms, effect: &Effect<'a>) -> Result<Option<usize>, Failure> {
        let side = self.side;
        if !self.path.lags(side) {
            return Ok(None);
        }
        let (mut first, mut passed) = (None, 0);
        for (at, open) in self.path.open.iter().enumerate().filter(|(_, open)| !open.is_done[side]) {
            let (before, after) = if side == AFTER { (&open.effect, effect) } else { (effect, &open.effect) };
            let Some(reason) = self.difference(terms, before, after) else { return Ok(Some(at)) };
            let failure = first.take().unwrap_or_else(|| Failure::new(reason, [before.step.inst, after.step.inst]));
            passed += 1;
            let access = || (effect.operands[0].1, effect.tag);
            if effect.kind != EffectKind::Store
                || open.effect.kind != EffectKind::Store
                || passed > MOST_PASSED
                || !self.passes(terms, open.memory, access(), effect.guard)
            {
                return Err(failure);
            }
            first = Some(failure);
        }
        Ok(None)
    }

    fn append(&mut self, terms: &mut Terms, effect: Effect<'a>) -> usize {
        let head = self.path.head();
        let memory = match effect.kind {
            EffectKind::Store => {
                let (address, value) = (effect.operands[0].1, effect.operands[1].1);
                let is_guarded = effect.guard != NONE;
                let value = if is_guarded {
                    terms.make(Kind::Opaque, effect.tag, 0, [effect.guard, value, NONE])
                } else {
                    value
                };
                terms.make(Kind::Store, 0, is_guarded.into(), [head, address, value])
            }
            EffectKind::Bracket | EffectKind::Lifetime => head,
            _ => terms.make(Kind::Event, 0, effect.step.inst.map_or(0, |inst| inst.0), [head, NONE, NONE]),
        };
        self.path.open.push_back(Open {
            effect,
            memory,
            writes: memory != head,
            is_done: [false; 2],
            then_risked: Vec::new(),
        });
        self.path.open.len() - 1
    }

    fn complete(&mut self, at: usize) -> Term {
        let (open, side) = (&mut self.path.open[at], self.side);
        let (is_late, risks) =
            (open.is_done[1 - side] && open.effect.kind.can_end(), std::mem::take(&mut open.then_risked));
        if let Some(&(_, inst)) = self.path.owed.first().filter(|_| is_late) {
            self.fail(MAY_FAULT.into(), None, inst);
        }
        risks.into_iter().for_each(|risk| self.record(risk));
        let path = &mut self.path;
        path.open[at].is_done[side] = true;
        (path.done[side], path.reach[side]) = (path.done[side] + 1, path.reach[side].max(at + 1));
        let memory = path.open[at].memory;
        while let Some(closed) = path.open.pop_front_if(|open| open.is_done == [true; 2]) {
            path.memory = closed.memory;
            (path.done, path.reach) = (path.done.map(|count| count - 1), path.reach.map(|count| count - 1));
        }
        memory
    }
}

/// Whether two guards never both hold.
fn exclude(terms: &Terms, a: Term, b: Term) -> bool {
    a != NONE && b != NONE && a != b && terms.unflipped(a).0 == terms.unflipped(b).0 && !terms.is_loose(a)
}

/// What an effect has for another's operand: that at the same position, or in the same register or one around it.
pub(super) fn operand_for(
    machine: &Machine,
    terms: &mut Terms,
    effect: &Effect,
    at: usize,
    register: PhysReg,
) -> Option<Term> {
    let same_place = effect.operands.get(at).filter(|own| own.0 == register).map(|own| own.1);
    if same_place.is_some() || register == PhysReg::NONE {
        return same_place;
    }
    let (seats, word, place) = (&machine.seats, machine.word, machine.seats[register].place);
    let &(wide, value) =
        effect.operands.iter().find(|own| own.0 != PhysReg::NONE && seats[own.0].place.covers(place, word))?;
    let start = |place: Place| place.cell * word + u32::from(place.offset);
    Some(terms.part(value, start(place) - start(seats[wide].place), place.bits.into()))
}

/// What a message calls an operand of an effect.
pub(super) fn operand_name(target: &crate::description::Description, effect: &Effect, at: usize) -> String {
    let is_last = effect.operands.get(at + 1).is_none_or(|next| next.0 != PhysReg::NONE);
    match (effect.kind, at, effect.operands[at].0) {
        (.., register) if register != PhysReg::NONE => format!("${}", target[register].name),
        (EffectKind::Store | EffectKind::Ordered(_), 0, _) => "the address".into(),
        (EffectKind::Store | EffectKind::Ordered(_), ..) => "the value".into(),
        (EffectKind::Call | EffectKind::TailCall, 0, _) => "the callee".into(),
        (EffectKind::Return | EffectKind::TailCall, ..) if is_last => "the return address".into(),
        _ => "an operand".into(),
    }
}

impl<'a> World<'a> for Symbolic<'a> {
    #[inline]
    fn decide(&mut self, terms: &Terms, condition: Term, is_guard: bool) -> Option<bool> {
        let plain = terms.unflipped(condition).0;
        let fact = self.path.facts.iter().find(|&&fact| terms.unflipped(fact).0 == plain);
        self.has_consulted |= fact.is_some();
        self.guards.extend((is_guard && fact.is_none()).then_some(plain));
        fact.map(|&fact| fact == condition)
    }

    fn slot(&mut self, terms: &mut Terms, slot: StackSlot) -> Term {
        match self.frames.homes[self.side][slot] {
            Home::Slot(host) => terms.leaf(Kind::Slot, self.pair.machine.word, host.0),
            home => self.frames.address(terms, self.top, home).unwrap_or(self.top),
        }
    }

    fn symbol(&mut self, terms: &mut Terms, name: Name, offset: i32, modifier: ModifierId) -> Term {
        let word = self.pair.machine.word;
        if modifier == ModifierId::NONE {
            let address = terms.leaf(Kind::Symbol, word, name.0);
            return terms.offset(address, offset.into());
        }
        // It is no address, so it must not be taken for that of an object.
        let field = terms.make(Kind::Symbol, word, name.0, [Term(offset as u32), Term(modifier.0.into()), NONE]);
        terms.make(Kind::Opaque, word, 0, [field, NONE, NONE])
    }

    fn load(&mut self, terms: &mut Terms, step: &'a Step, address: Term, bits: u32, guard: Term) -> Term {
        if let Some(value) = self.pooled(terms, address, bits) {
            return value;
        }
        let is_constant = step.promises.is_invariant;
        if !is_constant {
            self.note_access(terms, step, address);
        }
        if let Some(range) = self.saves_at(terms, address, bits).filter(|_| guard == NONE) {
            return self.save_order(range).into_iter().fold(NONE, |low, at| {
                let part = terms.part(self.saves[at], 0, bits.min(self.pair.machine.word));
                if low == NONE { part } else { terms.concat(part, low) }
            });
        }
        let Some(memory) = (if is_constant { Some(NONE) } else { self.visible(terms, (address, bits), guard) }) else {
            return terms.fresh(bits, false);
        };
        let last = terms.node(memory);
        let [_, written, value] = last.arguments;
        let is_same_place = last.kind == Kind::Store && last.extra == 0 && terms.are_one(written, address);
        if is_same_place && terms.bits(value) == bits && !terms.is_loose(value) {
            return value;
        }
        let value = terms.make(Kind::Load, bits, 0, [memory, address, NONE]);
        let is_in_frame = matches!(terms.node(terms.split(address).0).kind, Kind::Slot | Kind::FrameTop);
        if self.side == BEFORE || !step.promises.cannot_fault && !is_in_frame {
            self.risk(terms, step, value, guard);
        }
        value
    }

    fn effect(&mut self, terms: &mut Terms, mut effect: Effect<'a>) -> Term {
        match effect.kind {
            EffectKind::Bracket if self.frames.is_lowered[AFTER] => return NONE,
            EffectKind::Lifetime if !self.frames.keeps_lifetimes => return NONE,
            EffectKind::Return | EffectKind::TailCall if self.side == BEFORE && self.frames.lowering.is_some() => {
                frame::add_promises(self.pair, &mut effect, |register| self.entry_value(terms, register));
            }
            EffectKind::Ordered(_) if !effect.operands.is_empty() => self.accessed.push(effect.operands[0].1),
            EffectKind::Store => {
                let (address, value, word) = (effect.operands[0].1, effect.operands[1].1, self.pair.machine.word);
                self.note_access(terms, effect.step, address);
                if let Some(range) = self.saves_at(terms, address, effect.tag).filter(|_| effect.guard == NONE) {
                    for (part, at) in (0..).zip(self.save_order(range)) {
                        self.saves[at] = terms.extract(value, part * word, effect.tag.min(word));
                    }
                    return NONE;
                }
            }
            _ => {}
        }
        match self.find_match(terms, &effect) {
            Ok(Some(at)) => self.complete(at),
            Ok(None) if !self.is_probing => {
                let at = self.append(terms, effect);
                self.complete(at)
            }
            Ok(None) => {
                self.is_blocked = true;
                self.path.memory
            }
            Err(failure) => {
                self.failure.get_or_insert(failure);
                self.path.memory
            }
        }
    }

    fn result(&mut self, terms: &mut Terms, event: Term, number: u32, bits: u32) -> Term {
        let event = if event == NONE { self.path.head() } else { event };
        terms.make(Kind::Result, bits, number, [event, NONE, NONE])
    }

    fn risk(&mut self, terms: &mut Terms, step: &'a Step, result: Term, guard: Term) {
        if terms.value(result).is_some() {
            return;
        }
        let risk = if guard == NONE { result } else { terms.make(Kind::Opaque, 1, 0, [guard, result, NONE]) };
        if self.side == AFTER {
            if !self.was_risked(risk) && !self.was_risked(result) {
                self.path.owed.push((risk, step.inst));
            }
            if self.path.owed.len() > MOST_PASSED {
                self.fail(MAY_FAULT.into(), None, self.path.owed[0].1);
            }
            return;
        }
        // A load that depends on memory is told from one before a call by its term.
        let node = terms.node(result);
        let is_timeless = node.kind != Kind::Load || node.arguments[0] == NONE;
        let mut unmatched =
            self.path.open.iter_mut().rev().take_while(|_| is_timeless).filter(|open| !open.is_done[AFTER]);
        match unmatched.find(|open| open.effect.kind.can_end()) {
            Some(open) => open.then_risked.push(risk),
            None => self.record(risk),
        }
    }
}

pub(super) const MAY_FAULT: &str = "this can fault, and the function before was not shown to do the same";
