//! Runs both functions on one choice of numbers, from event to event, until they end or are seen to differ.
//!
//! An event is a call, a return or an ordered access. At each one the operands are compared, and so is the memory that
//! anyone else can see. Whenever it is unclear whether a difference counts, it does not.

use super::Pair;
use super::concrete::{Choices, Concrete, Key, Map};
use super::execute::{Effect, EffectKind, Run};
use super::frame::{self, Home};
use super::program::{AFTER, Action, BEFORE, BlockId, Exit, Program, Step};
use super::stretch::Position;
use super::symbolic::{operand_for, operand_name};
use super::terms::{Kind, Term, Terms};
use crate::description::PhysReg;
use crate::mir::{Inst, Object, SlotKind};
use crate::support::Slice;
use rustc_hash::FxHashSet;
use std::ops::Range;

const NONE: Term = Term::NONE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Difference {
    /// Reads on with "is".
    pub what: String,
    pub expected: String,
    pub found: String,
    pub insts: [Option<Inst>; 2],
    /// How many events were alike.
    pub event: u32,
}

/// A decision of the function before.
pub(super) struct Turn {
    pub block: BlockId,
    pub next: BlockId,
    /// Into `Terms::compared`: what it has compared since the last one.
    pub compared: Range<usize>,
    /// How many inputs had been drawn.
    pub draws: usize,
}

enum Halt {
    Lost,
    RunsOff,
    Traps,
}

#[derive(Default)]
pub(super) struct Thread {
    position: Position,
    cells: Vec<Term>,
    pub path: Vec<BlockId>,
    /// Each step that it has run, with its first result.
    pub log: Vec<(u32, Term)>,
}

pub(super) struct Trial<'a> {
    pair: &'a Pair<'a>,
    pub terms: &'a mut Terms,
    pub world: Concrete<'a>,
    pub threads: [Thread; 2],
    pub turns: Vec<Turn>,
    pub fuel: usize,
    /// The locals whose addresses have been handed to a callee.
    escaped: FxHashSet<Object>,
}

/// The bits of a term that are constant, and a mask of them.
fn known(terms: &Terms, term: Term) -> (u128, u128) {
    let node = terms.node(term);
    match node.kind {
        Kind::Constant => (terms.value(term).unwrap_or(0), crate::check::arithmetic::ones(node.bits.into())),
        Kind::Concat if node.bits <= 128 => {
            let [high, low, _] = node.arguments;
            let (upper, lower, split) = (known(terms, high), known(terms, low), terms.bits(low));
            (upper.0 << split | lower.0, upper.1 << split | lower.1)
        }
        _ => (0, 0),
    }
}

pub(super) fn number(value: u128) -> String {
    if value < 1024 { value.to_string() } else { format!("{value:#x}") }
}

fn deed(kind: EffectKind) -> String {
    match kind {
        EffectKind::Ordered(op) => format!("an ordered `{}`", op.name()),
        EffectKind::Call | EffectKind::TailCall => "a call".into(),
        EffectKind::Return => "a return".into(),
        _ => "an instruction with an effect".into(),
    }
}

impl<'a> Trial<'a> {
    pub fn new(pair: &'a Pair<'a>, terms: &'a mut Terms, map: &'a Map, choices: &'a Choices, fuel: usize) -> Self {
        terms.reset(256);
        terms.compared = Some(Vec::new());
        let (world, (threads, turns, escaped)) = (Concrete::new(pair, map, choices), Default::default());
        let mut trial = Trial { pair, terms, world, threads, turns, fuel, escaped };
        [BEFORE, AFTER].into_iter().for_each(|side| trial.enter(side));
        trial
    }

    fn enter(&mut self, side: usize) {
        let (machine, frames, program) = (self.pair.machine, &self.pair.frames, self.pair.programs[side]);
        let (mut cells, rules, top) = (vec![NONE; program.cells as usize], &machine.target.frame, self.world.map.top);
        for live in program.live_in(Program::ENTRY).iter().filter(|live| live.cell < machine.cells) {
            let value = self.world.draw(Key::Entry { cell: live.cell }, machine.word);
            cells[live.cell as usize] = self.terms.constant(machine.word, value.into());
        }
        let pointer = match frames.stack_pointer(side) {
            Some(Home::Top(offset)) => top.wrapping_add_signed(offset),
            _ => top - self.world.map.shift,
        };
        let pointer = self.terms.constant(machine.word, pointer.wrapping_sub(self.world.shift(side)).into());
        cells[machine.seats[rules.stack_pointer].place.cell as usize] = pointer;
        // Only the frame that has yet to be made says where its frame pointer points.
        if side == BEFORE
            && frames.lowering.is_some()
            && self.pair.sides[side].function.uses_frame_pointer(machine.target)
        {
            cells[machine.seats[rules.frame_pointer].place.cell as usize] = self.terms.fresh(machine.word, false);
        }
        self.threads[side] =
            Thread { position: Position::start_of(program, Program::ENTRY), cells, ..Thread::default() };
    }

    pub fn run(&mut self) -> Option<Difference> {
        loop {
            let before = self.advance(BEFORE).ok()?;
            let after = match self.advance(AFTER) {
                Ok(after) => after,
                Err(Halt::Lost) => return None,
                Err(halt) => {
                    let found = if matches!(halt, Halt::Traps) {
                        "a division by zero"
                    } else {
                        "to run off the end of a block"
                    };
                    let last = self.threads[AFTER]
                        .log
                        .last()
                        .and_then(|entry| self.pair.programs[AFTER].steps[entry.0 as usize].inst);
                    return self.differ("what happens next", deed(before.kind), found.into(), [before.step.inst, last]);
                }
            };
            let insts = [before.step.inst, after.step.inst];
            if before.kind != after.kind || before.kind == EffectKind::Opaque && before.tag != after.tag {
                let is_clear = ![before.kind, after.kind]
                    .iter()
                    .any(|kind| matches!(kind, EffectKind::Opaque | EffectKind::TailCall));
                return self
                    .differ("what happens next", deed(before.kind), deed(after.kind), insts)
                    .filter(|_| is_clear);
            }
            if let Some(difference) =
                self.compare_operands(&before, &after).or_else(|| self.compare_memory(&before, &after))
            {
                return Some(difference);
            }
            match before.kind {
                EffectKind::Return => {
                    let (address, inst) = self.world.stray()?;
                    let found = format!("a load from {}, which can fault", number(address.into()));
                    return self.differ("what happens here", "no such access".into(), found, [None, inst]);
                }
                EffectKind::TailCall | EffectKind::Ordered(crate::description::Op::Trap) => return None,
                EffectKind::Call => self.world.pass_call(),
                _ => {}
            }
            self.world.events += 1;
        }
    }

    fn differ(&self, what: &str, expected: String, found: String, insts: [Option<Inst>; 2]) -> Option<Difference> {
        Some(Difference { what: what.into(), expected, found, insts, event: self.world.events })
    }

    /// Runs one function up to and including its next event.
    fn advance(&mut self, side: usize) -> Result<Effect<'a>, Halt> {
        let program = self.pair.programs[side];
        (self.world.side, self.world.has_trapped) = (side, false);
        let mut compared = self.terms.compared.as_ref().map_or(0, Vec::len);
        loop {
            self.fuel = self.fuel.checked_sub(1).ok_or(Halt::Lost)?;
            let Position { block: current, step: at } = self.threads[side].position;
            let block = &program.blocks[current];
            if at < block.end || block.exit == Exit::Return {
                let value = self.at(side, &program.steps[at as usize]).execute();
                self.threads[side].log.push((at, value));
                self.threads[side].position.step += 1;
                match self.world.doings[side].event.take() {
                    _ if self.world.is_lost => return Err(Halt::Lost),
                    _ if self.world.has_trapped => return Err(Halt::Traps),
                    Some(event) => return Ok(event),
                    None => continue,
                }
            }
            let next = match block.exit {
                Exit::Jump(next) | Exit::Unwind { normal: next, .. } => next,
                Exit::Unreachable => return Err(Halt::RunsOff),
                Exit::Unsupported(..) | Exit::Return => return Err(Halt::Lost),
                exit => {
                    let next = self.decide(side, at, exit).filter(|_| !self.world.is_lost).ok_or(Halt::Lost)?;
                    let end = self.terms.compared.as_ref().map_or(0, Vec::len);
                    let (compared, draws) = (std::mem::replace(&mut compared, end)..end, self.world.draws.len());
                    self.turns.extend((side == BEFORE).then_some(Turn { block: current, next, compared, draws }));
                    next
                }
            };
            self.threads[side].position = Position::start_of(program, next);
            self.threads[side].path.push(next);
        }
    }

    fn at(&mut self, side: usize, step: &'a Step) -> Run<'a, '_, Concrete<'a>> {
        let state = (&mut *self.terms, &mut self.threads[side].cells[..], &mut self.world);
        Run::new(self.pair.machine, self.pair.programs[side], step, state)
    }

    fn decide(&mut self, side: usize, at: u32, exit: Exit) -> Option<BlockId> {
        let step = &self.pair.programs[side].steps[at as usize];
        let decision = self.at(side, step).decision();
        self.at(side, step).leave();
        self.threads[side].log.push((at, decision));
        match exit {
            Exit::Branch { taken, other } => Some(if self.terms.value(decision)? != 0 { taken } else { other }),
            Exit::Indirect(destinations) => self.table_entry(side, destinations),
            _ => None,
        }
    }

    /// Blocks have no addresses here, so a jump through a table goes by the entry that was loaded for it.
    fn table_entry(&mut self, side: usize, destinations: Slice) -> Option<BlockId> {
        let (program, entry) = (self.pair.programs[side], self.world.doings[side].entry.take()?);
        let leads_here = |table: &&Vec<_>| {
            !table.is_empty() && table.iter().all(|&to| program.destination(destinations, to).is_some())
        };
        let mut tables = self.pair.sides[side].function.jump_tables.iter().filter(leads_here);
        let table = tables.next().filter(|_| tables.next().is_none())?;
        program.destination(destinations, *table.get(entry)?)
    }

    /// The two values, if they differ in a bit that is known on both sides.
    fn contrast(&self, expected: Term, found: Term) -> Option<(String, String)> {
        let (own, other) = (known(self.terms, expected), known(self.terms, found));
        let differs = (own.0 ^ other.0) & own.1 & other.1 != 0 && self.terms.bits(expected) == self.terms.bits(found);
        differs.then(|| (number(own.0), number(other.0 & own.1)))
    }

    fn compare_operands(&mut self, before: &Effect, after: &Effect) -> Option<Difference> {
        let (machine, mut wanted) = (self.pair.machine, before.clone());
        if self.pair.frames.lowering.is_some() && matches!(before.kind, EffectKind::Return | EffectKind::TailCall) {
            frame::add_promises(self.pair, &mut wanted, |register| self.entry_value(register));
        }
        let is_return = before.kind == EffectKind::Return;
        wanted.operands.iter().enumerate().find_map(|(at, &(register, expected))| {
            let is_promised = is_return && register == machine.target.frame.stack_pointer;
            let found = operand_for(machine, self.terms, after, at, register);
            let found = found.filter(|_| is_promised || !self.world.is_placed(self.terms, expected))?;
            let (expected, found) = self.contrast(expected, found)?;
            self.differ(
                &operand_name(machine.target, &wanted, at),
                expected,
                found,
                [before.step.inst, after.step.inst],
            )
        })
    }

    fn entry_value(&mut self, register: PhysReg) -> Term {
        let (machine, word) = (self.pair.machine, self.pair.machine.word);
        if register == machine.target.frame.stack_pointer {
            return self
                .terms
                .constant(word, self.world.map.top.wrapping_add_signed(-self.pair.frames.entry_depth).into());
        }
        machine.seats[register].place.pieces(word).fold(NONE, |low, piece| {
            let value = self.world.draw(Key::Entry { cell: piece.cell }, word);
            let part = self.terms.constant(piece.bits.into(), (value >> piece.offset).into());
            if low == NONE { part } else { self.terms.concat(part, low) }
        })
    }

    fn compare_memory(&mut self, before: &Effect, after: &Effect) -> Option<Difference> {
        let objects = &self.pair.sides[BEFORE].function.frame.objects;
        // Plain stores may pass a volatile access, so they are compared at the next call or return.
        if !matches!(before.kind, EffectKind::Call | EffectKind::TailCall | EffectKind::Return) {
            return None;
        }
        for address in before.operands.iter().filter_map(|operand| self.terms.value(operand.1)) {
            let object = self.world.doings[BEFORE].written.get(&(0, address as u64)).map(|byte| byte.object);
            let is_local = |object: &Object| matches!(*object, Object::Slot(slot) if objects.get(slot.0 as usize).is_some_and(|own| own.kind == SlotKind::Local));
            self.escaped.extend(object.filter(is_local));
        }
        let mut places = self.world.doings.each_mut().map(|own| std::mem::take(&mut own.dirty)).concat();
        places.sort_unstable();
        places.dedup();
        let pointer = |effect: &Effect| {
            effect.operands.iter().find(|own| own.0 == self.pair.machine.target.frame.stack_pointer).map(|own| own.1)
        };
        let shows_arguments = before.kind == EffectKind::Call && pointer(before) == pointer(after);
        let shows_locals = before.kind == EffectKind::Call && !self.world.map.is_free;
        places.into_iter().find_map(|place| {
            let bytes = self.world.doings.each_ref().map(|own| own.written.get(&place).copied());
            let is_seen = match bytes[BEFORE] {
                Some(byte) if byte.is_placed => false,
                _ if !self.world.map.stack.contains(&place.1) => true,
                Some(byte) if byte.object == Object::CallStack => shows_arguments,
                byte => shows_locals && byte.is_some_and(|byte| self.escaped.contains(&byte.object)),
            };
            is_seen.then_some(())?;
            let [expected, found] = [BEFORE, AFTER].map(|side| self.world.byte(self.terms, side, place));
            let found = super::execute::World::settle(&mut self.world, self.terms, found);
            let (expected, found) = self.contrast(expected, found)?;
            let insts = [(BEFORE, before), (AFTER, after)]
                .map(|(side, event)| bytes[side].map_or(event.step.inst, |byte| byte.inst));
            self.differ(&format!("the byte at {}", number(place.1.into())), expected, found, insts)
        })
    }

    /// The first instruction of the function after that leads to `culprit`, and computes what the one before never did.
    pub fn parting(&self, culprit: Inst) -> Option<Inst> {
        let (program, word) = (self.pair.programs[AFTER], self.pair.machine.word);
        let computed: FxHashSet<u128> =
            self.threads[BEFORE].log.iter().filter_map(|entry| self.terms.value(entry.1)).collect();
        let steps = self.threads[AFTER].log.iter().rev().map(|&(at, value)| (&program.steps[at as usize], value));
        let (mut needed, mut first) = (FxHashSet::default(), None);
        for (step, value) in steps.skip_while(|entry| entry.0.inst != Some(culprit)) {
            let cells = program.outputs(step).iter().flat_map(|output| output.place.pieces(word));
            let is_needed = cells.filter(|piece| needed.remove(&piece.cell)).count() > 0;
            if is_needed || step.inst == Some(culprit) {
                needed.extend(program.reads(step).flat_map(|place| place.pieces(word)).map(|piece| piece.cell));
                let is_new = self.terms.value(value).is_some_and(|value| !computed.contains(&value));
                first = if step.action == Action::Compute && is_new { step.inst } else { first };
            }
        }
        first
    }
}
