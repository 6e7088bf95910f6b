//! The world of a trial: every input is a number, drawn when it is first asked for.
//!
//! The function before keeps its undefined bits, so all that it is seen to do is certain. The function after has them
//! filled with junk, so all that it is seen to do is possible.

use super::Pair;
use super::execute::{Effect, EffectKind, World};
use super::frame::Home;
use super::program::{AFTER, BEFORE, Input, Name, Named, Step};
use super::terms::{Kind, Term, Terms};
use crate::description::{ModifierId, Op, Traits};
use crate::mir::{Inst, Object, SlotKind, StackSlot};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

const NONE: Term = Term::NONE;
const PAGE: u64 = 4096;

/// Names one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Entry {
        cell: u32,
    },
    /// After so many calls have changed memory.
    Memory {
        calls: u32,
        address: u64,
    },
    Result {
        event: u32,
        number: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Draw {
    pub key: Key,
    pub bits: u32,
    pub value: u64,
}

/// All that decides a trial.
#[derive(Clone, Default)]
pub(super) struct Choices {
    pub seed: u64,
    /// The inputs that do not come from the seed.
    pub fixed: FxHashMap<Key, u64>,
    /// Seeds what the function after finds in undefined bits.
    pub junk: u64,
    /// The function before has its stack somewhere else, if it is free to.
    pub is_moved: bool,
    /// Accesses through different IR values see different memory.
    pub is_partitioned: bool,
}

pub(super) fn scramble(value: impl Hash) -> u64 {
    let mix = |word: u64| (word ^ word >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = mix(mix(FxBuildHasher.hash_one(value).wrapping_add(1)));
    mixed ^ mixed >> 32
}

/// Small numbers end loops and read well; large ones tell values and pointers apart.
pub(super) fn typical(style: u64, random: u64) -> u64 {
    let pointer = 0x2000_0000 | random >> 8 & 0x0fff_fff0;
    match (style % 4, random % 16) {
        (0, _) => 1 + (random >> 8) % 100,
        (1, _) | (_, 10..=13) => pointer,
        (_, 0..=5) => random >> 8 & 3,
        (_, 6..=8) => random >> 8 & 63,
        (_, 9) => u64::MAX,
        _ => random.rotate_right(4),
    }
}

/// Where things are, in both functions.
pub(super) struct Map {
    pub top: u64,
    pub stack: Range<u64>,
    /// The objects that have no offset yet, and the part of the stack that is set aside for them.
    slots: Vec<u64>,
    slot_area: Range<u64>,
    /// How far the function before has its stack moved, when it has.
    pub shift: u64,
    /// The two functions place their objects independently.
    pub is_free: bool,
    symbols: u64,
    symbol_room: u64,
}

impl Map {
    /// `None` if the stack objects do not fit.
    pub fn new(pair: &Pair) -> Option<Map> {
        let (unit, objects) =
            (1u64 << (pair.machine.word.min(32) - 8), pair.sides.map(|side| &side.function.frame.objects));
        let (start, gap, mut slots) = (0x7e * unit, (unit / 64).clamp(1, PAGE), Vec::new());
        let mut next = start;
        for at in 0..objects[BEFORE].len().max(objects[AFTER].len()) {
            let size = objects.iter().filter_map(|own| own.get(at)).map(|object| object.size).max().unwrap_or(0);
            slots.push(next);
            next = next.checked_add(size)?.checked_add(gap)?.checked_next_multiple_of(gap)?;
        }
        (next <= start + unit / 4).then(|| Map {
            top: 0x7f * unit,
            stack: start..0x7f * unit + gap,
            slots,
            slot_area: start..start + unit / 2,
            shift: 3 * gap,
            is_free: pair.frames.fault.is_some() || pair.frames.lowering.is_some(),
            symbols: 0x10 * unit,
            symbol_room: (unit / 256).max(16),
        })
    }

    fn symbol(&self, name: Name) -> u64 {
        self.symbols + u64::from(name.0) * self.symbol_room
    }
}

#[derive(Clone, Copy)]
pub(super) struct Byte {
    pub value: Term,
    pub inst: Option<Inst>,
    pub object: Object,
    /// It is part of an address on the stack.
    pub is_placed: bool,
}

/// What one function has done.
#[derive(Default)]
pub(super) struct Doings<'a> {
    /// By partition and address.
    pub written: FxHashMap<(u64, u64), Byte>,
    /// What it has written since the last event.
    pub dirty: Vec<(u64, u64)>,
    pub event: Option<Effect<'a>>,
    /// The index of the jump table entry that it loaded last.
    pub entry: Option<usize>,
}

pub(super) struct Concrete<'a> {
    pair: &'a Pair<'a>,
    pub map: &'a Map,
    choices: &'a Choices,
    pub side: usize,
    pub doings: [Doings<'a>; 2],
    pub draws: Vec<Draw>,
    drawn: FxHashSet<Key>,
    /// The bytes that neither function has written, and those of them that never change.
    initial: FxHashMap<u64, u8>,
    constants: FxHashSet<u64>,
    /// What the function before has said that each byte belongs to.
    owners: FxHashMap<u64, Object>,
    pages: FxHashSet<u64>,
    /// Loads of the function after from pages that the one before had not touched.
    strays: Vec<(u64, Option<Inst>)>,
    pub events: u32,
    calls: u32,
    junk: u64,
    /// Nothing can be concluded from here on.
    pub is_lost: bool,
    pub has_trapped: bool,
}

impl<'a> Concrete<'a> {
    pub fn new(pair: &'a Pair<'a>, map: &'a Map, choices: &'a Choices) -> Self {
        let (doings, draws, drawn, initial, constants, owners, pages, strays) = Default::default();
        let (events, calls, junk, is_lost, has_trapped) = Default::default();
        #[rustfmt::skip]
        let mut world = Concrete {
            pair, map, choices, side: BEFORE, doings, draws, drawn, initial, constants, owners, pages, strays, events,
            calls, junk, is_lost, has_trapped,
        };
        for (name, named) in pair.names.list.entries() {
            if let Named::Constant(bytes) = named {
                world.initial.extend((map.symbol(name)..).zip(bytes.iter().copied()));
                world.constants.extend((map.symbol(name)..).take(bytes.len()));
            }
        }
        world
    }

    pub fn draw(&mut self, key: Key, bits: u32) -> u64 {
        let random = || typical(self.choices.seed, scramble((self.choices.seed, key)));
        let value = self.choices.fixed.get(&key).copied().unwrap_or_else(random) & u64::MAX >> (64 - bits);
        if self.drawn.insert(key) {
            self.draws.push(Draw { key, bits, value });
        }
        value
    }

    /// In half of the trials, a callee changes all memory but the stack and constants.
    pub fn pass_call(&mut self) {
        if self.choices.seed / 4 % 2 == 1 {
            let stack = &self.map.stack;
            self.calls += 1;
            self.initial.retain(|address, _| stack.contains(address) || self.constants.contains(address));
            self.doings.iter_mut().for_each(|own| own.written.retain(|place, _| stack.contains(&place.1)));
        }
    }

    /// A load that only the function after has made, from a page that need not exist.
    pub fn stray(&self) -> Option<(u64, Option<Inst>)> {
        self.strays.iter().copied().find(|stray| !self.pages.contains(&(stray.0 / PAGE)))
    }

    pub fn byte(&mut self, terms: &mut Terms, side: usize, place: (u64, u64)) -> Term {
        if let Some(byte) = self.doings[side].written.get(&place) {
            return byte.value;
        }
        if self.is_uninitialised(place.1) {
            return terms.undefined(8);
        }
        self.initialise(place.1, 1, false);
        terms.constant(8, self.initial[&place.1].into())
    }

    fn is_uninitialised(&self, address: u64) -> bool {
        (self.map.stack.start..self.map.top.saturating_add_signed(-self.pair.frames.entry_depth)).contains(&address)
    }

    /// Draws one number for some bytes, if none of them has a value yet.
    fn initialise(&mut self, address: u64, count: u64, is_page: bool) {
        let bytes = (0..count).map(|at| address.wrapping_add(at));
        if !self.is_uninitialised(address) && bytes.clone().all(|own| !self.initial.contains_key(&own)) {
            let key = Key::Memory { calls: self.calls, address };
            let value =
                if is_page { (0x4000 | scramble(address) & 0xfff) << 16 } else { self.draw(key, 8 * count as u32) };
            let significance = |at: u64| if self.pair.is_big_endian { count - 1 - at } else { at };
            self.initial.extend(bytes.zip((0..count).map(|at| (value >> (8 * significance(at))) as u8)));
        }
    }

    /// The partition and address of an access, unless the trial is lost by it.
    fn locate(&mut self, terms: &Terms, step: &Step, address: Term, bits: u32, stores: bool) -> Option<(u64, u64)> {
        let (address, object) = (terms.value(address).filter(|_| bits.is_multiple_of(8)), step.promises.object);
        self.is_lost |= address.is_none();
        let (address, count) = (address? as u64, u64::from(bits / 8));
        for byte in (0..count).map(|at| address.wrapping_add(at)) {
            if self.side == BEFORE {
                self.pages.insert(byte / PAGE);
                self.is_lost |= !self.may_own(object, byte) || stores && self.constants.contains(&byte);
            }
            if step.promises.is_invariant && !stores {
                self.is_lost |= self.doings[BEFORE].written.contains_key(&(0, byte));
                self.constants.insert(byte);
            }
        }
        self.is_lost |= self.side == BEFORE && !self.is_in_bounds(address, count);
        let partition = match object {
            Object::Text(name) if self.choices.is_partitioned => {
                scramble(&self.pair.sides[self.side].function.names[name])
            }
            _ => 0,
        };
        Some((partition, address))
    }

    /// Numbers can make an access stray from the object that its memory operand promises.
    fn may_own(&mut self, object: Object, byte: u64) -> bool {
        let objects = &self.pair.sides[BEFORE].function.frame.objects;
        let is_spill = |object| matches!(object, Object::Slot(slot) if objects.get(slot.0 as usize).is_some_and(|own| own.kind == SlotKind::Spill));
        let known = self.owners.entry(byte).or_insert(object);
        match (std::mem::replace(known, object), object) {
            (Object::Global(a), Object::Global(b)) => a == b,
            (Object::Slot(_), Object::Slot(_)) => true,
            (a, b) => !is_spill(a) && !is_spill(b),
        }
    }

    fn is_in_bounds(&self, address: u64, count: u64) -> bool {
        let holds = |(slot, object): (StackSlot, &crate::mir::StackObject)| {
            address.checked_sub(self.slot_address(BEFORE, slot)).is_some_and(|offset| offset + count <= object.size)
        };
        !self.map.slot_area.contains(&address) || self.pair.sides[BEFORE].function.frame.objects.entries().any(holds)
    }

    /// How far from its usual place a side has its stack.
    pub fn shift(&self, side: usize) -> u64 {
        if side == BEFORE && self.map.is_free && self.choices.is_moved { self.map.shift } else { 0 }
    }

    fn slot_address(&self, side: usize, slot: StackSlot) -> u64 {
        let object = &self.pair.sides[side].function.frame.objects[slot];
        match self.pair.frames.homes[side][slot] {
            _ if object.is_fixed => self.map.top.wrapping_add_signed(object.offset),
            Home::Slot(host) if !self.map.is_free => self.map.slots[host.0 as usize],
            _ => self.map.slots[slot.0 as usize] + self.shift(side),
        }
    }

    fn store(&mut self, terms: &mut Terms, step: &Step, address: Term, value: Term) {
        let (bits, Step { inst, promises, .. }) = (terms.bits(value), *step);
        let Some((partition, address)) = self.locate(terms, step, address, bits, true) else { return };
        let is_placed = self.is_placed(terms, value);
        for at in 0..bits / 8 {
            let value = terms.extract(value, if self.pair.is_big_endian { bits - 8 - 8 * at } else { 8 * at }, 8);
            let (place, own) = ((partition, address.wrapping_add(at.into())), &mut self.doings[self.side]);
            own.written.insert(place, Byte { value, inst, object: promises.object, is_placed });
            own.dirty.push(place);
        }
    }

    /// Whether a value is an address that the two functions need not agree on.
    pub fn is_placed(&self, terms: &Terms, value: Term) -> bool {
        self.map.is_free && terms.value(value).is_some_and(|value| self.map.stack.contains(&(value as u64)))
    }
}

impl<'a> World<'a> for Concrete<'a> {
    fn settle(&mut self, terms: &mut Terms, value: Term) -> Term {
        let node = terms.node(value);
        match node.kind {
            _ if self.side == BEFORE || !terms.is_loose(value) || value == NONE => value,
            Kind::Undefined if node.bits <= 128 => {
                self.junk += 1;
                let half = |which: u8| u128::from(scramble((self.choices.junk, self.junk, which)));
                terms.constant(node.bits.into(), half(0) << 64 | half(1))
            }
            Kind::Concat => {
                let (high, low) = (self.settle(terms, node.arguments[0]), self.settle(terms, node.arguments[1]));
                terms.concat(high, low)
            }
            _ => value,
        }
    }

    fn decide(&mut self, _: &Terms, _: Term, is_guard: bool) -> Option<bool> {
        self.is_lost |= is_guard;
        None
    }

    fn slot(&mut self, terms: &mut Terms, slot: StackSlot) -> Term {
        terms.constant(self.pair.machine.word, self.slot_address(self.side, slot).into())
    }

    fn symbol(&mut self, terms: &mut Terms, name: Name, offset: i32, modifier: ModifierId) -> Term {
        // What a modifier does is not known, so only the very same operand can be said to have the same value.
        let is_known = || self.pair.programs[BEFORE].inputs.contains(&Input::Symbol(name, offset, modifier));
        self.is_lost |= self.side == AFTER && modifier != ModifierId::NONE && !is_known();
        let base = match self.pair.names.list[name] {
            Named::JumpTable(_) if modifier != ModifierId::NONE => 0,
            _ if modifier != ModifierId::NONE => scramble((name, modifier)) & 0x0fff_fff8,
            _ => self.map.symbol(name),
        };
        terms.constant(self.pair.machine.word, base.wrapping_add_signed(offset.into()).into())
    }

    fn load(&mut self, terms: &mut Terms, step: &'a Step, address: Term, bits: u32, _: Term) -> Term {
        let Some((partition, address)) = self.locate(terms, step, address, bits, false) else {
            return terms.fresh(bits, false);
        };
        let (count, word, promises) = (u64::from(bits / 8), u64::from(self.pair.machine.word / 8), step.promises);
        if promises.object == Object::JumpTable {
            // Tables, and the addresses in the GOT that lead to them, have their low bits clear.
            self.doings[self.side].entry = Some((address % self.map.symbol_room / count) as usize);
        }
        let is_safe = promises.cannot_fault || self.map.stack.contains(&address) || self.constants.contains(&address);
        if self.side == AFTER && !is_safe && !self.pages.contains(&(address / PAGE)) {
            self.strays.push((address, step.inst));
        }
        for at in (0..count).step_by(word as usize) {
            if !self.doings[self.side].written.contains_key(&(partition, address.wrapping_add(at))) {
                self.initialise(address.wrapping_add(at), word.min(count - at), promises.object == Object::Got);
            }
        }
        (0..count).fold(NONE, |low, at| {
            let at = if self.pair.is_big_endian { count - 1 - at } else { at };
            let byte = self.byte(terms, self.side, (partition, address.wrapping_add(at)));
            if low == NONE { byte } else { terms.concat(byte, low) }
        })
    }

    fn effect(&mut self, terms: &mut Terms, effect: Effect<'a>) -> Term {
        match effect.kind {
            EffectKind::Bracket | EffectKind::Lifetime | EffectKind::Ordered(Op::Prefetch) => {}
            EffectKind::Store => self.store(terms, effect.step, effect.operands[0].1, effect.operands[1].1),
            _ => self.is_lost |= self.doings[self.side].event.replace(effect).is_some(),
        }
        NONE
    }

    fn result(&mut self, terms: &mut Terms, _: Term, number: u32, bits: u32) -> Term {
        // What an instruction without a meaning can give is not known, so no number can be chosen for it.
        if bits > 64 || self.doings[self.side].event.as_ref().is_some_and(|event| event.kind == EffectKind::Opaque) {
            return terms.fresh(bits, false);
        }
        let value = self.draw(Key::Result { event: self.events, number }, bits);
        terms.constant(bits, value.into())
    }

    fn risk(&mut self, terms: &mut Terms, step: &'a Step, result: Term, _: Term) {
        let node = terms.node(result);
        if terms.value(result).is_none() && self.pair.machine.target[step.opcode].is(Traits::TRAPS) {
            self.has_trapped |= node.kind == Kind::Apply && terms.value(node.arguments[1]) == Some(0);
            self.is_lost |= self.side == BEFORE && node.kind == Kind::Apply;
        }
    }
}
