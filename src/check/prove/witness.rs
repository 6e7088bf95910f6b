//! Looks for numbers on which the two functions differ, where a proof has failed.
//!
//! Each trial changes one input of the best so far, to turn a branch toward the place of the failure. The sides of the
//! comparisons that the branch made say by how much.

use super::concrete::{Choices, Draw, Key, Map, scramble, typical};
use super::program::{AFTER, BEFORE, BlockId};
use super::terms::Terms;
use super::trial::{Difference, Trial, Turn, number};
use super::{Failure, Pair};
use crate::mir::{Block, Inst, Object};
use crate::support::IndexVec;

/// The steps that all trials may take: for any function, for each of its steps, and at most.
const BUDGET: (usize, usize, usize) = (40_000, 100, 1_000_000);
/// How many trials in a row may get no nearer before the search starts afresh.
const PATIENCE: u32 = 48;
const FAR: u32 = u32::MAX;

pub(super) struct Witness {
    pub difference: Difference,
    /// What was found depends on undefined bits.
    pub is_undefined: bool,
    pub paths: [Vec<Block>; 2],
    /// In the function after.
    pub parting: Option<Inst>,
    /// Each as `NAME = VALUE`.
    pub inputs: Vec<String>,
}

struct Search<'a> {
    pair: &'a Pair<'a>,
    map: Map,
    /// The steps that one trial may take.
    fuel: usize,
    /// How many edges lead from each block of the function before to the failure.
    distances: IndexVec<BlockId, u32>,
    rolls: u64,
}

/// What a trial leaves to steer by.
struct Lead {
    choices: Choices,
    distance: u32,
    turns: Vec<Turn>,
    draws: Vec<Draw>,
    compared: Vec<(u64, u64, u32)>,
}

pub(super) fn search(pair: &Pair, terms: &mut Terms, failure: &Failure) -> Option<Witness> {
    let (steps, cells) = (pair.programs[BEFORE].steps.len(), pair.programs[BEFORE].cells as usize);
    let mut search =
        Search { pair, map: Map::new(pair)?, fuel: 4000 + 4 * steps, distances: distances(pair, failure), rolls: 0 };
    let (mut budget, mut seeds) = ((BUDGET.0 + BUDGET.1 * steps).min(BUDGET.2), 0..);
    let (mut best, mut waited): (Option<Lead>, u32) = (None, 0);
    while budget > 0 {
        // The first trials go through the styles of numbers.
        let parent = best.take().filter(|_| waited < PATIENCE && seeds.start >= 8);
        let choices = match &parent {
            Some(parent) => search.vary(parent),
            None => Choices { seed: seeds.next()?, ..Choices::default() },
        };
        let mut trial = Trial::new(pair, terms, &search.map, &choices, search.fuel);
        let difference = trial.run();
        budget = budget.saturating_sub(search.fuel - trial.fuel + 32 + cells / 32);
        let distance = trial.threads[BEFORE].path.iter().map(|&block| search.distances[block]).min().unwrap_or(FAR);
        let (turns, draws) = (std::mem::take(&mut trial.turns), std::mem::take(&mut trial.world.draws));
        drop(trial);
        let compared = terms.compared.take().unwrap_or_default();
        if let Some(witness) = difference.and_then(|difference| search.confirm(terms, &choices, difference)) {
            return Some(witness);
        }
        waited = if parent.as_ref().is_some_and(|parent| parent.distance <= distance) { waited + 1 } else { 0 };
        best = parent.filter(|parent| parent.distance < distance).or(Some(Lead {
            choices,
            distance,
            turns,
            draws,
            compared,
        }));
    }
    None
}

fn distances(pair: &Pair, failure: &Failure) -> IndexVec<BlockId, u32> {
    let program = pair.programs[BEFORE];
    let holds = |block: &BlockId| {
        program.steps[program.blocks[*block].all_steps()].iter().any(|step| step.inst == failure.insts[BEFORE])
    };
    let goal = failure.insts[BEFORE].and_then(|_| program.order.iter().copied().find(holds)).or(failure.block);
    let mut distances = IndexVec::filled(program.blocks.len(), if goal.is_some() { FAR } else { 0 });
    let (predecessors, mut queue) =
        (program.predecessors(), std::collections::VecDeque::from_iter(goal.map(|goal| (goal, 0))));
    while let Some((block, distance)) = queue.pop_front() {
        if distances[block] == FAR {
            distances[block] = distance;
            queue.extend(predecessors.get(block.0).iter().map(|&earlier| (earlier, distance + 1)));
        }
    }
    distances
}

impl Search<'_> {
    fn roll(&mut self, sides: usize) -> usize {
        self.rolls += 1;
        scramble(self.rolls) as usize % sides.max(1)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.roll(items.len())).copied()
    }

    fn vary(&mut self, lead: &Lead) -> Choices {
        let (program, mut choices) = (self.pair.programs[BEFORE], lead.choices.clone());
        let missed = |turn: &Turn| {
            program.successors(turn.block).filter(|&next| next != turn.next).map(|next| self.distances[next]).min()
        };
        let promising: Vec<&Turn> =
            lead.turns.iter().filter(|turn| missed(turn).is_some_and(|own| own < lead.distance)).collect();
        let turn = match self.roll(4) {
            0 => None,
            1 => lead.turns.get(self.roll(lead.turns.len())),
            _ => self.pick(&promising).or_else(|| lead.turns.get(self.roll(lead.turns.len()))),
        };
        let draws = &lead.draws[..turn.map_or(lead.draws.len(), |turn| turn.draws)];
        let compared = turn.map_or(&[][..], |turn| &lead.compared[turn.compared.clone()]);
        let comparison = self.pick(&compared[compared.len().saturating_sub(8)..]).filter(|_| self.roll(5) > 0);
        let is_side =
            |draw: &Draw| compared.iter().any(|&(x, y, bits)| [x, y].contains(&(draw.value & u64::MAX >> (64 - bits))));
        let suspects: Vec<Draw> = draws.iter().rev().copied().filter(is_side).take(4).collect();
        let recent = if self.roll(2) == 0 { &draws[draws.len().saturating_sub(4)..] } else { draws };
        if let Some(draw) = self.pick(&suspects).filter(|_| self.roll(4) > 0).or_else(|| self.pick(recent)) {
            let value = match comparison {
                Some((x, y, _)) => {
                    let gap = if draw.value == y || draw.value != x && self.roll(2) == 0 {
                        x.wrapping_sub(y)
                    } else {
                        y.wrapping_sub(x)
                    };
                    draw.value.wrapping_add(gap).wrapping_add_signed([0, 0, 1, -1][self.roll(4)])
                }
                None => typical(2, scramble((self.roll(usize::MAX), draw.key))),
            };
            choices.fixed.insert(draw.key, value);
        }
        choices
    }

    /// A difference counts only if it does not rest on what the prover made up: the places of stack objects, and that
    /// pointers may be equal which the IR might know are not.
    fn confirm(&self, terms: &mut Terms, choices: &Choices, difference: Difference) -> Option<Witness> {
        let mut again = |choices: Choices| Trial::new(self.pair, terms, &self.map, &choices, self.fuel).run();
        if self.map.is_free && again(Choices { is_moved: true, ..choices.clone() }).as_ref() != Some(&difference) {
            return None;
        }
        let names_ir =
            self.pair.programs[BEFORE].steps.iter().any(|step| matches!(step.promises.object, Object::Text(_)));
        if names_ir && again(Choices { is_partitioned: true, ..choices.clone() }).is_none() {
            return None;
        }
        let is_undefined = (1..4).any(|junk| again(Choices { junk, ..choices.clone() }).as_ref() != Some(&difference));
        let mut trial = Trial::new(self.pair, terms, &self.map, choices, self.fuel);
        trial.run();
        let paths = [BEFORE, AFTER].map(|side| {
            let (blocks, count) = (&self.pair.programs[side].blocks, self.pair.sides[side].function.layout.len());
            // The first block and one for each of the function's come before those that lowering adds.
            trial.threads[side]
                .path
                .iter()
                .filter(|block| block.0 as usize <= count)
                .map(|&block| blocks[block].origin)
                .collect()
        });
        let parting = difference.insts[AFTER].and_then(|culprit| trial.parting(culprit));
        let inputs = trial.world.draws.iter().filter_map(|draw| self.describe(draw)).collect();
        Some(Witness { difference, is_undefined, paths, parting, inputs })
    }

    fn describe(&self, draw: &Draw) -> Option<String> {
        let (machine, value) = (self.pair.machine, number(draw.value.into()));
        let register = |cell: u32| {
            let seats =
                machine.seats.entries().skip(1).filter(|(_, seat)| seat.place.cell == cell && seat.place.offset == 0);
            seats
                .min_by_key(|(_, seat)| u32::from(seat.place.bits).abs_diff(machine.word))
                .map(|(register, _)| register)
        };
        Some(match draw.key {
            Key::Entry { cell } => {
                let is_argument =
                    |own: &_| machine.seats[*own].place.pieces(machine.word).any(|piece| piece.cell == cell);
                self.pair.sides[BEFORE].function.live_ins.iter().any(is_argument).then_some(())?;
                match register(cell) {
                    Some(register) => format!("${} = {value}", machine.target[register].name),
                    None => format!("the upper part of the last = {value}"),
                }
            }
            Key::Memory { calls: 0, address } => format!("{} bits at {} = {value}", draw.bits, number(address.into())),
            Key::Memory { calls, address } => {
                format!("{} bits at {} after call {calls} = {value}", draw.bits, number(address.into()))
            }
            Key::Result { event, .. } => format!("a result of event {} = {value}", event + 1),
        })
    }
}
