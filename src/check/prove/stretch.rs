//! Runs both functions from one node to the next ones.
//!
//! The function before leads: it runs to its next decision or join, and the function after catches up. Where it stops is
//! a guess that only decides whether the proof succeeds, since every step and effect is checked wherever it falls.

use super::execute::Run;
use super::program::{AFTER, Action, BEFORE, BlockId, Exit, Named, Program, Step};
use super::symbolic::{Path, Symbolic};
use super::terms::{Kind, Term, Terms};
use super::walk::{Strategy, unevenness};
use super::{Failure, Pair};
use crate::mir::{self, Inst};
use crate::support::Slice;
use smallvec::{SmallVec, smallvec};
use std::collections::VecDeque;

const NONE: Term = Term::NONE;
/// The most branches of one function that the other may lack in a row.
const MOST_FACTS: usize = 24;
/// How many steps past the last one that fitted the function after is tried.
const LOOKAHEAD: u32 = 32;
/// The work allowed for any function, and for each of its steps, in cells copied.
const BUDGET: (usize, usize) = (1 << 22, 8192);
const STEP_COST: usize = 16;

/// How the function after finds its place when the one before reaches a join.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alignment {
    /// It goes to its own next join. This serves passes that keep the control flow.
    Joins,
    /// It goes on until it has computed what the other has. This serves passes that keep the instructions.
    Values,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub block: BlockId,
    pub step: u32,
}

impl Position {
    pub fn start_of(program: &Program, block: BlockId) -> Position {
        Position { block, step: program.blocks[block].start }
    }
}

/// For each side, the values that it has computed and the other has not.
#[derive(Clone, Default)]
pub(super) struct Ledger([VecDeque<Term>; 2]);

impl Ledger {
    /// Returns whether the other side had computed the value.
    fn enter(&mut self, side: usize, value: Term) -> bool {
        let found = self.0[1 - side].iter().take(2 * LOOKAHEAD as usize).position(|&other| other == value);
        match found {
            Some(at) => _ = self.0[1 - side].remove(at),
            None => self.0[side].push_back(value),
        }
        found.is_some()
    }
}

/// A block of the function before, the position in the function after, and whether that must still catch up.
type Edges = SmallVec<[(BlockId, Position, bool); 2]>;

pub(super) enum Ending {
    Onward(Edges),
    /// Start again twice: knowing that this condition holds, and that it does not.
    Split(Term),
    /// Start again, and let the function after take just so many steps to catch up.
    Again(u32),
}

pub(super) struct Runner<'a> {
    pair: &'a Pair<'a>,
    alignment: Alignment,
    pub terms: &'a mut Terms,
    pub world: Symbolic<'a>,
    pub cells: [Vec<Term>; 2],
    pub ledger: Ledger,
    block: BlockId,
    position: Position,
    pub has_moved: bool,
    budget: usize,
    /// The function before uses the stack below its pointer, so the one after may too.
    strays: bool,
}

impl<'a> Runner<'a> {
    pub fn new(pair: &'a Pair<'a>, terms: &'a mut Terms, strategy: Strategy) -> Self {
        Runner {
            pair,
            alignment: strategy.alignment,
            world: Symbolic::new(pair, terms, strategy.believes_objects),
            terms,
            cells: pair.programs.map(|program| vec![NONE; program.cells as usize]),
            ledger: Ledger::default(),
            block: Program::ENTRY,
            position: Position::default(),
            has_moved: false,
            budget: BUDGET.0
                + BUDGET.1 * pair.programs.iter().map(|program| program.steps.len()).sum::<usize>().min(1 << 15),
            strays: false,
        }
    }

    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<(), Failure> {
        self.budget = self.budget.checked_sub(work).ok_or_else(|| fail("the proof is over its budget", [None; 2]))?;
        Ok(())
    }

    pub fn begin(&mut self, path: Path<'a>, ledger: Ledger, block: BlockId, position: Position) {
        self.world.resume(path);
        (self.ledger, self.block, self.position, self.has_moved) = (ledger, block, position, false);
    }

    pub fn run(&mut self, is_transit: bool, limit: Option<u32>) -> Result<Ending, Failure> {
        let before = self.pair.programs[BEFORE];
        // A PHI's moves stand in a block on its edge, so the function after can reach a join first.
        let is_ahead = !before.blocks[self.block].is_join && self.is_at_join();
        let mut has_arrived = is_transit;
        while !has_arrived {
            let block = &before.blocks[self.block];
            self.spend(STEP_COST * (1 + block.end - block.start) as usize)?;
            for step in &before.steps[block.start as usize..block.end as usize] {
                self.step(BEFORE, step)?;
            }
            let next = match block.exit {
                Exit::Jump(next) => next,
                Exit::Branch { taken, other } => match self.known_way(BEFORE, self.block) {
                    Some(holds) => {
                        if holds {
                            taken
                        } else {
                            other
                        }
                    }
                    None => return self.branch([taken, other]),
                },
                Exit::Unsupported(inst, reason) => return Err(fail(reason, [Some(inst), None])),
                exit => return self.leave(exit),
            };
            (self.block, has_arrived) = (next, before.blocks[next].is_join);
        }
        match self.alignment {
            Alignment::Joins if is_ahead => Ok(self.arrived()),
            Alignment::Joins => self.reach_join(),
            Alignment::Values => self.catch_up(limit),
        }
    }

    fn at(&mut self, side: usize, step: &'a Step) -> Run<'a, '_, Symbolic<'a>> {
        self.world.side = side;
        Run::new(
            self.pair.machine,
            self.pair.programs[side],
            step,
            (self.terms, &mut self.cells[side], &mut self.world),
        )
    }

    /// Returns whether the step computed a value, and if so whether the other side had.
    #[inline]
    fn step(&mut self, side: usize, step: &'a Step) -> Result<Option<bool>, Failure> {
        let stack_pointer = self.stack_pointer(side);
        self.world.accessed.clear();
        let value = self.at(side, step).execute();
        if let Some(failure) = self.world.failure.take() {
            return Err(failure);
        }
        if self.pair.frames.is_lowered[side]
            && !self.world.accessed.is_empty()
            && !self.keeps_to_stack(side, stack_pointer)
        {
            self.strays |= side == BEFORE;
            if !self.strays {
                return Err(fail("this may access a part of the stack that is not allocated", [None, step.inst]));
            }
        }
        let counts = self.alignment == Alignment::Values && self.terms.node(value).kind != Kind::Undefined;
        Ok(counts.then(|| self.ledger.enter(side, value)))
    }

    #[inline]
    fn stack_pointer(&self, side: usize) -> Term {
        let machine = self.pair.machine;
        self.cells[side][machine.seats[machine.target.frame.stack_pointer].place.cell as usize]
    }

    /// Whether the last step's accesses stayed above the stack pointer, which was `earlier` before it.
    fn keeps_to_stack(&self, side: usize, earlier: Term) -> bool {
        let (frames, terms, top) = (&self.pair.frames, &*self.terms, self.world.top);
        let (old, new) = (terms.split(earlier), terms.split(self.stack_pointer(side)));
        let (base, floor) = (old.0, if old.0 == new.0 { old.1.min(new.1) } else { old.1 } - frames.red_zone);
        self.world.accessed.iter().map(|&address| terms.split(address)).all(|(own, offset)| match &frames.lowering {
            _ if own == base => offset >= floor,
            None => true,
            Some(lowering) if base != top => lowering.is_variable || lowering.realignment.is_some(),
            // With the frame gone, a pointer of unknown origin might still lead into it.
            Some(lowering) => {
                let is_gone =
                    lowering.realignment.is_some() || lowering.lowest_exposed.is_some_and(|lowest| lowest < floor);
                !is_gone || lowering.realignment.is_none() && !lowering.exposed_in.contains(self.block)
            }
        })
    }

    fn deciding_step(&self, side: usize, block: BlockId) -> &'a Step {
        let program = self.pair.programs[side];
        &program.steps[program.blocks[block].end as usize]
    }

    fn deciding_steps(&self) -> [&'a Step; 2] {
        [self.deciding_step(BEFORE, self.block), self.deciding_step(AFTER, self.position.block)]
    }

    fn condition(&mut self, side: usize, block: BlockId) -> Term {
        self.at(side, self.deciding_step(side, block)).decision()
    }

    /// Takes a block's branch, if a fact says which way it goes.
    fn known_way(&mut self, side: usize, block: BlockId) -> Option<bool> {
        (!self.world.path.facts.is_empty()).then_some(())?;
        let condition = self.condition(side, block);
        let holds = super::execute::World::decide(&mut self.world, self.terms, condition, false);
        let holds = holds.or(self.terms.value(condition).map(|bit| bit != 0))?;
        self.at(side, self.deciding_step(side, block)).leave();
        Some(holds)
    }

    fn go_to(&mut self, block: BlockId) -> Result<(), Failure> {
        (self.position, self.has_moved) = (Position::start_of(self.pair.programs[AFTER], block), true);
        self.spend(STEP_COST)
    }

    /// Runs the function after to the end of its block, and returns how that ends.
    fn finish_block(&mut self) -> Result<Exit, Failure> {
        let after = self.pair.programs[AFTER];
        let block = &after.blocks[self.position.block];
        let steps = &after.steps[self.position.step as usize..block.end as usize];
        self.spend(STEP_COST * steps.len())?;
        for step in steps {
            self.step(AFTER, step)?;
        }
        (self.position.step, self.has_moved) = (block.end, self.has_moved || !steps.is_empty());
        Ok(block.exit)
    }

    /// Runs the function after to its next decision that no fact makes.
    fn reach_decision(&mut self) -> Result<Exit, Failure> {
        for _ in 0..=self.pair.programs[AFTER].blocks.len() {
            let next = match self.finish_block()? {
                Exit::Jump(next) => next,
                exit @ Exit::Branch { taken, other } => match self.known_way(AFTER, self.position.block) {
                    Some(holds) => {
                        if holds {
                            taken
                        } else {
                            other
                        }
                    }
                    None => return Ok(exit),
                },
                Exit::Unsupported(inst, reason) => return Err(fail(reason, [None, Some(inst)])),
                exit => return Ok(exit),
            };
            self.go_to(next)?;
        }
        Err(fail("the function after loops here, and the one before does not", [None, self.last_inst(AFTER)]))
    }

    /// The instruction that a side has stopped at, or else the one just before.
    fn last_inst(&self, side: usize) -> Option<Inst> {
        let (program, block) =
            (self.pair.programs[side], if side == BEFORE { self.block } else { self.position.block });
        program.steps[program.blocks[block].all_steps()].last()?.inst
    }

    fn parting(&self, reason: &str) -> Failure {
        fail(reason, [BEFORE, AFTER].map(|side| self.last_inst(side)))
    }

    /// Goes on by cases, for a branch that the other function has no match for.
    fn split(&mut self, side: usize, block: BlockId, otherwise: Failure) -> Result<Ending, Failure> {
        let condition = self.condition(side, block);
        let can_split = self.alignment == Alignment::Values && self.world.path.facts.len() < MOST_FACTS;
        if can_split && !self.terms.is_loose(condition) { Ok(Ending::Split(condition)) } else { Err(otherwise) }
    }

    fn branch(&mut self, [taken, other]: [BlockId; 2]) -> Result<Ending, Failure> {
        self.world.guards.clear();
        let ways = match self.reach_decision() {
            Ok(Exit::Branch { taken, other }) => match self.compare_conditions() {
                Some(true) => Ok([taken, other]),
                Some(false) => Ok([other, taken]),
                None => Err(self.parting("the conditions of these branches were not shown to be equal")),
            },
            Ok(_) => Err(self.parting("no counterpart was found for this branch")),
            Err(failure) => Err(failure),
        };
        let ways = match ways {
            Ok(ways) => ways,
            Err(failure) => return self.split(BEFORE, self.block, failure),
        };
        // What is predicated on this condition may stand for code that follows the branch.
        if self.alignment == Alignment::Values && !self.world.guards.is_empty() {
            let condition = self.condition(BEFORE, self.block);
            if self.world.guards.contains(&self.terms.unflipped(condition).0)
                && let Ok(split) = self.split(BEFORE, self.block, fail("", [None; 2]))
            {
                return Ok(split);
            }
        }
        self.pass_decision();
        Ok(self.onward([(taken, ways[0]), (other, ways[1])]))
    }

    /// Whether two branches go the same way, or opposite ways.
    fn compare_conditions(&mut self) -> Option<bool> {
        let steps = self.deciding_steps();
        let form = |step: &Step| (step.opcode, step.action, step.twin);
        if form(steps[BEFORE]) == form(steps[AFTER]) {
            let inputs = self.at(BEFORE, steps[BEFORE]).raw_inputs();
            if inputs == self.at(AFTER, steps[AFTER]).raw_inputs() {
                return Some(true);
            }
        }
        let [before, after] = [BEFORE, AFTER].map(|side| self.at(side, steps[side]).decision());
        let opposite = self.terms.not(after);
        [(after, true), (opposite, false)].into_iter().find(|way| self.terms.refines(before, way.0)).map(|way| way.1)
    }

    fn pass_decision(&mut self) {
        for (side, step) in self.deciding_steps().into_iter().enumerate() {
            self.at(side, step).leave();
        }
    }

    /// Both functions have made the same decision.
    fn onward(&mut self, ways: impl IntoIterator<Item = (BlockId, BlockId)>) -> Ending {
        let [before, after] = self.pair.programs;
        self.world.path.facts.clear();
        // What was hoisted above the decision is still to come in the function before.
        self.ledger.0[BEFORE].clear();
        let stale = self.ledger.0[AFTER].len().saturating_sub(LOOKAHEAD as usize);
        self.ledger.0[AFTER].drain(..stale);
        self.has_moved = true;
        let edge = |(own, other): (BlockId, BlockId)| {
            let (position, is_there) = match self.alignment {
                Alignment::Joins => (Position::start_of(after, other), after.blocks[other].is_join),
                Alignment::Values => (skip_jumps(after, Position::start_of(after, other)), self.world.path.is_level()),
            };
            (own, position, before.blocks[own].is_join && !is_there)
        };
        Ending::Onward(ways.into_iter().map(edge).collect())
    }

    /// The function before has come to an exit that is neither a jump nor a branch.
    fn leave(&mut self, exit: Exit) -> Result<Ending, Failure> {
        if exit == Exit::Unreachable {
            return self.match_rest();
        }
        if exit == Exit::Return {
            self.step(BEFORE, self.deciding_step(BEFORE, self.block))?;
        }
        match (exit, self.reach_decision()?) {
            (Exit::Return, Exit::Return) => {
                self.step(AFTER, self.deciding_step(AFTER, self.position.block))?;
                if self.world.path.is_level() {
                    Ok(Ending::Onward(Edges::new()))
                } else {
                    Err(unevenness(&self.world.path))
                }
            }
            (Exit::Unwind { normal, pad }, Exit::Unwind { normal: other_normal, pad: other_pad }) => {
                if !self.world.path.open.is_empty() {
                    return Err(unevenness(&self.world.path));
                }
                Ok(self.onward([(normal, other_normal), (pad, other_pad)]))
            }
            (Exit::Indirect(own), Exit::Indirect(other)) => self.jump_indirectly([own, other]),
            (_, Exit::Branch { .. }) => {
                self.split(AFTER, self.position.block, self.parting("the function before was not shown to branch here"))
            }
            _ => Err(self.parting("the two functions go on in different ways here")),
        }
    }

    /// Nothing is asked of the function after once it has done all that the one before did.
    fn match_rest(&mut self) -> Result<Ending, Failure> {
        let after = self.pair.programs[AFTER];
        while self.world.path.lags(AFTER) {
            let block = &after.blocks[self.position.block];
            match block.exit {
                _ if self.position.step < block.end => {
                    self.step(AFTER, &after.steps[self.position.step as usize])?;
                    self.position.step += 1;
                }
                Exit::Jump(next) => self.go_to(next)?,
                Exit::Branch { taken, other } => match self.known_way(AFTER, self.position.block) {
                    Some(holds) => self.go_to(if holds { taken } else { other })?,
                    None => return self.split(AFTER, self.position.block, unevenness(&self.world.path)),
                },
                _ => return Err(unevenness(&self.world.path)),
            }
        }
        // The last effect may be a call that never returns, and nothing may come before it that should not.
        if self.world.path.is_level() { Ok(Ending::Onward(Edges::new())) } else { Err(unevenness(&self.world.path)) }
    }

    /// Equal destinations are the same entry of a jump table, or the same `blockaddress`.
    fn jump_indirectly(&mut self, destinations: [Slice; 2]) -> Result<Ending, Failure> {
        let steps = self.deciding_steps();
        let [own, other] = [BEFORE, AFTER].map(|side| self.at(side, steps[side]).decision());
        if !self.terms.refines(own, other) {
            return Err(self.parting("the destinations of these jumps were not shown to be equal"));
        }
        let ([before, after], programs) = (self.pair.sides.map(|side| side.function), self.pair.programs);
        let target = |side: usize, block: mir::Block| programs[side].destination(destinations[side], block);
        let is_possible = |table: &[mir::Block]| table.iter().all(|&block| target(BEFORE, block).is_some());
        let mut tables: Vec<_> = before.jump_tables.entries().filter(|(_, table)| is_possible(table)).collect();
        if let Some(named) = self.table_in(own).filter(|&named| tables.iter().any(|table| table.0.0 == named)) {
            tables.retain(|table| table.0.0 == named);
        }
        let mut pairs = Vec::new();
        for (id, table) in tables.into_iter().filter(|table| !table.1.is_empty()) {
            let counterpart = after.jump_tables.get(id.0 as usize).filter(|other| other.len() == table.len());
            let counterpart =
                counterpart.filter(|_| before.has_relative_jump_tables() == after.has_relative_jump_tables());
            let counterpart =
                counterpart.ok_or_else(|| self.parting("the jump table has changed its size or its kind"))?;
            pairs.extend(
                table.iter().zip(counterpart).map(|(&own, &other)| (target(BEFORE, own), target(AFTER, other))),
            );
        }
        let listed = |side: usize| &programs[side].destinations[destinations[side].range()];
        for &(block, own) in listed(BEFORE).iter().filter(|entry| before[entry.0].address_taken.is_some()) {
            let twin = listed(AFTER).iter().find(|entry| after[entry.0].address_taken == before[block].address_taken);
            pairs.push((Some(own), twin.map(|entry| entry.1)));
        }
        self.spend(pairs.len())?;
        pairs.sort_unstable();
        pairs.dedup();
        let ways: Option<Vec<_>> = pairs.iter().map(|&(own, other)| own.zip(other)).collect();
        let is_covered =
            |entry: &(mir::Block, BlockId)| pairs.binary_search_by_key(&Some(entry.1), |pair| pair.0).is_ok();
        let ways = ways.filter(|_| listed(BEFORE).iter().all(is_covered));
        let ways = ways.ok_or_else(|| self.parting("the successors of these jumps could not be paired"))?;
        self.pass_decision();
        Ok(self.onward(ways))
    }

    /// The jump table that a destination is computed from, if only one is named near the top of its term.
    fn table_in(&self, destination: Term) -> Option<u32> {
        let (mut level, mut found): (SmallVec<[Term; 16]>, _) = (smallvec![destination], None);
        for _ in 0..8 {
            for node in std::mem::take(&mut level).into_iter().take(64).map(|term| self.terms.node(term)) {
                match node.kind {
                    Kind::Symbol => match self.pair.names.list[super::program::Name(node.extra)] {
                        Named::JumpTable(table) if *found.get_or_insert(table) != table => return None,
                        _ => {}
                    },
                    kind if (Kind::Extract..=Kind::Load).contains(&kind) => level.extend(node.arguments),
                    _ => {}
                }
            }
        }
        found
    }

    fn arrived(&self) -> Ending {
        Ending::Onward(smallvec![(self.block, self.position, false)])
    }

    fn is_at_join(&self) -> bool {
        let block = &self.pair.programs[AFTER].blocks[self.position.block];
        block.is_join && self.position.step == block.start
    }

    fn reach_join(&mut self) -> Result<Ending, Failure> {
        while let Exit::Jump(next) = self.finish_block()? {
            self.go_to(next)?;
            if self.pair.programs[AFTER].blocks[next].is_join {
                break;
            }
        }
        Ok(self.arrived())
    }

    /// Runs the function after up to the last step that does what the one before has done.
    fn catch_up(&mut self, limit: Option<u32>) -> Result<Ending, Failure> {
        let (after, mut taken, mut fitted) = (self.pair.programs[AFTER], 0, 0);
        self.world.is_probing = true;
        loop {
            let position = skip_jumps(after, self.position);
            (self.has_moved, self.position) = (self.has_moved || position != self.position, position);
            let (block, path) = (&after.blocks[position.block], &self.world.path);
            let step = after.steps.get(position.step as usize).filter(|_| position.step < block.end);
            let is_behind = path.lags(AFTER) || !self.ledger.0[BEFORE].is_empty();
            let only_undefines = step.is_some_and(|step| step.action == Action::Move && step.inputs.length == 0);
            let is_done = !is_behind && !only_undefines && path.facts.is_empty();
            if limit.map_or(is_done || taken > fitted + LOOKAHEAD && !path.lags(AFTER), |limit| taken == limit) {
                break;
            }
            let (open, lags) = (path.open.len(), path.lags(AFTER));
            self.spend(STEP_COST)?;
            self.world.has_consulted = false;
            let fits = match (step, block.exit) {
                (Some(step), _) => {
                    self.position.step += 1;
                    match self.step(AFTER, step) {
                        Err(failure) if lags => return Err(failure),
                        Ok(Some(false)) if !is_behind && limit.is_none() => return Ok(Ending::Again(fitted)),
                        Ok(_) if self.world.is_blocked && lags => return Err(unevenness(&self.world.path)),
                        Ok(matched) if !self.world.is_blocked => {
                            matched.unwrap_or(self.world.has_consulted || only_undefines && taken == fitted)
                                || self.world.path.open.len() < open
                        }
                        _ => return Ok(Ending::Again(fitted)),
                    }
                }
                (None, Exit::Branch { taken, other }) => match self.known_way(AFTER, position.block) {
                    Some(holds) => self.go_to(if holds { taken } else { other }).map(|()| true)?,
                    None if lags => return self.split(AFTER, position.block, unevenness(&self.world.path)),
                    None => break,
                },
                _ => break,
            };
            (taken, self.has_moved) = (taken + 1, true);
            fitted = if fits { taken } else { fitted };
        }
        if taken > fitted && limit.is_none() {
            return Ok(Ending::Again(fitted));
        }
        self.ledger = Ledger::default();
        Ok(self.arrived())
    }
}

/// The first position from this one that is not a plain jump.
fn skip_jumps(program: &Program, mut position: Position) -> Position {
    for _ in 0..64 {
        match &program.blocks[position.block] {
            &super::program::Block { end, exit: Exit::Jump(next), .. } if end == position.step => {
                position = Position::start_of(program, next);
            }
            _ => break,
        }
    }
    position
}

#[cold]
fn fail(reason: &str, insts: [Option<Inst>; 2]) -> Failure {
    Failure::new(reason.into(), insts)
}
