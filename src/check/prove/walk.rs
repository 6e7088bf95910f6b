//! Walks the pairs of places that the two functions can be at together, until what it assumes of each loop holds.
//!
//! A *node* is a block of the function before and a position in the function after. Nodes are taken in the order of
//! their blocks, so a node has seen all the states that reach it, except those that come round a loop. Those are checked
//! against the state that the node started from. If one does not fit, the node remembers it, and the loop is walked again.

use super::merge::{self, Lap, Location, Merged};
use super::program::{AFTER, BEFORE, BlockId, Live, Program};
use super::stretch::{Alignment, Ending, Ledger, Position, Runner};
use super::symbolic::{MAY_FAULT, Path};
use super::terms::{Kind, Term, Terms};
use super::{Failure, Pair, liveness};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

/// How often one loop nest is walked.
const MOST_ROUNDS: u32 = 64;

#[derive(Clone, Copy)]
pub(super) struct Strategy {
    pub alignment: Alignment,
    /// Whether to ask memory operands if two accesses are apart.
    pub believes_objects: bool,
    /// Whether to forget at joins which constant a register holds. Constants coincide, which misleads the alignment.
    pub forgets_constants: bool,
}

/// A state on its way to a node.
struct Arrival<'a> {
    /// Where its cells start in `Walk::values`.
    values: usize,
    path: Path<'a>,
    ledger: Ledger,
}

struct Node {
    block: BlockId,
    position: Position,
    /// The function after has yet to catch up with a join, so nothing else comes here.
    is_transit: bool,
    arrivals: SmallVec<[u32; 2]>,
    /// What it started from in this round, once it has run.
    start: Option<Start>,
    laps: Vec<Lap>,
    memory_varies: bool,
    forgets: bool,
}

struct Start {
    /// `None` if it started from its only arrival.
    merged: Option<Box<Merged>>,
    memory: Term,
    has_facts: bool,
    stretch: u32,
}

pub(super) struct Walk<'a> {
    pair: &'a Pair<'a>,
    runner: Runner<'a>,
    nodes: Vec<Node>,
    /// The nodes that other paths may share.
    by_block: Vec<SmallVec<[u32; 1]>>,
    queue: BinaryHeap<Reverse<(u32, u32)>>,
    arrivals: Vec<Arrival<'a>>,
    values: Vec<Term>,
    /// The cells that are live in the middle of a block of the function after.
    middles: FxHashMap<u32, Rc<[Live]>>,
    /// The nodes that have gained an arrival in this round.
    touched: Vec<u32>,
    /// The lowest block order of a node whose start has failed to cover a loop.
    lowest_refined: Option<u32>,
    /// The edges on which the function after does not move.
    idle: Vec<(u32, u32)>,
    forgets_constants: bool,
}

pub(super) fn prove<'a>(pair: &'a Pair<'a>, terms: &'a mut Terms, strategy: Strategy) -> Result<(), Failure> {
    let steps = pair.programs.iter().map(|program| program.steps.len()).max().unwrap_or(0);
    terms.reset(2 * steps);
    let mut walk = Walk {
        pair,
        runner: Runner::new(pair, terms, strategy),
        nodes: Vec::new(),
        by_block: vec![SmallVec::new(); pair.programs[BEFORE].blocks.len()],
        queue: BinaryHeap::new(),
        arrivals: Vec::new(),
        values: Vec::new(),
        middles: FxHashMap::default(),
        touched: Vec::new(),
        lowest_refined: None,
        idle: Vec::new(),
        forgets_constants: strategy.forgets_constants,
    };
    walk.enter();
    let entry = Position::start_of(pair.programs[AFTER], Program::ENTRY);
    walk.arrive(0, Program::ENTRY, entry, false)?;
    for (first, last) in regions(pair.programs[BEFORE]) {
        walk.settle(first, last)?;
    }
    walk.check_progress()
}

/// Cuts the order of the blocks into ranges such that no edge leads back from one into another.
fn regions(program: &Program) -> Vec<(u32, u32)> {
    let mut reach: Vec<u32> = (0..program.order.len() as u32).collect();
    for (order, &block) in (0..).zip(&program.order) {
        for next in program.successors(block).map(|next| program.blocks[next].order as usize) {
            reach[next] = reach[next].max(order);
        }
    }
    let (mut regions, mut first, mut last) = (Vec::new(), 0, 0);
    for (order, reach) in (0..).zip(reach) {
        last = last.max(reach);
        if last == order {
            regions.push((std::mem::replace(&mut first, order + 1), order));
        }
    }
    regions
}

impl<'a> Walk<'a> {
    fn enter(&mut self) {
        let Runner { terms, world, cells, .. } = &mut self.runner;
        let (machine, frames, rules) = (self.pair.machine, &self.pair.frames, &self.pair.machine.target.frame);
        for (side, cells) in cells.iter_mut().enumerate() {
            for live in self.pair.programs[side].live_in(Program::ENTRY).iter().filter(|live| live.cell < machine.cells)
            {
                cells[live.cell as usize] = terms.leaf(Kind::Entry, machine.word, live.cell);
            }
            let frame_pointer = frames.lowering.as_ref().and_then(|lowering| lowering.frame_pointer);
            let reads_frame = side == BEFORE && self.pair.sides[BEFORE].function.uses_frame_pointer(machine.target);
            for (register, home) in [
                (rules.stack_pointer, frames.stack_pointer(side)),
                (rules.frame_pointer, frame_pointer.filter(|_| reads_frame)),
            ] {
                if let Some(address) = home.and_then(|home| frames.address(terms, world.top, home)) {
                    cells[machine.seats[register].place.cell as usize] = address;
                }
            }
        }
    }

    fn order(&self, node: u32) -> u32 {
        self.pair.programs[BEFORE].blocks[self.nodes[node as usize].block].order
    }

    /// Runs the nodes of a range of blocks, again and again if it holds a loop whose start had to be widened.
    fn settle(&mut self, first: u32, last: u32) -> Result<(), Failure> {
        let (arrivals, values) = (self.arrivals.len(), self.values.len());
        for round in 1.. {
            while let Some(&Reverse((order, node))) = self.queue.peek().filter(|entry| entry.0.0 <= last) {
                self.queue.pop();
                let Node { block, start, arrivals, .. } = &self.nodes[node as usize];
                let block = *block;
                if start.is_none() && !arrivals.is_empty() {
                    self.touched.push(node);
                    self.visit(node, order).map_err(|failure| failure.near(block))?;
                }
            }
            match self.lowest_refined.take() {
                None => break,
                Some(lowest) if lowest < first || round == MOST_ROUNDS => {
                    let failure = Failure::new("no invariant was found for this loop".into(), [None; 2]);
                    return Err(failure.near(self.pair.programs[BEFORE].order[lowest as usize]));
                }
                Some(_) => self.forget_round(arrivals, values),
            }
        }
        self.touched.clear();
        Ok(())
    }

    fn forget_round(&mut self, arrivals: usize, values: usize) {
        self.arrivals.truncate(arrivals);
        self.values.truncate(values);
        for at in std::mem::take(&mut self.touched) {
            let node = &mut self.nodes[at as usize];
            node.arrivals.retain(|arrival| (*arrival as usize) < arrivals);
            let has_run = node.start.take().is_some();
            if has_run && !node.arrivals.is_empty() {
                self.queue.push(Reverse((self.order(at), at)));
            }
        }
    }

    /// The cells of a node's state: those of the function before, and those of the function after.
    fn with_live<T>(
        &mut self,
        block: BlockId,
        position: Position,
        work: impl FnOnce(&mut Self, [&[Live]; 2]) -> T,
    ) -> T {
        let ([before, after], machine) = (self.pair.programs, self.pair.machine);
        if position.step == after.blocks[position.block].start {
            return work(self, [before.live_in(block), after.live_in(position.block)]);
        }
        let find = || liveness::live_at(after, machine, position.block, position.step).into();
        // The end of one block can be the start of the next, but that is never looked up here.
        let live = self.middles.entry(position.step).or_insert_with(find).clone();
        work(self, [before.live_in(block), &live])
    }

    fn locations(&self, live: [&[Live]; 2]) -> Vec<Location> {
        let side = |side: usize| {
            live[side].iter().map(move |live| Location { bits: live.bits.into(), is_after: side == AFTER })
        };
        let saves = self.runner.world.saves.iter().map(|_| Location { bits: self.pair.machine.word, is_after: true });
        side(BEFORE).chain(side(AFTER)).chain(saves).collect()
    }

    fn visit(&mut self, at: u32, order: u32) -> Result<(), Failure> {
        let Node { block, position, is_transit, .. } = self.nodes[at as usize];
        self.with_live(block, position, |walk, live| {
            if walk.forgets_constants && !is_transit && walk.pair.programs[BEFORE].blocks[block].is_join {
                walk.forget_constants(at, live);
            }
            let (path, ledger) = walk.join(at, live)?;
            let mut attempts: SmallVec<[(Path, Option<u32>); 1]> = smallvec::smallvec![(path, None)];
            while let Some((path, limit)) = attempts.pop() {
                walk.load(at, live);
                let runner = &mut walk.runner;
                runner.begin(path.clone(), ledger.clone(), block, position);
                match runner.run(is_transit, limit)? {
                    Ending::Again(limit) => attempts.push((path, Some(limit))),
                    Ending::Split(condition) => {
                        for fact in [condition, runner.terms.not(condition)] {
                            let mut path = path.clone();
                            path.facts.push(fact);
                            attempts.push((path, None));
                        }
                    }
                    Ending::Onward(edges) => {
                        for (block, position, is_transit) in edges {
                            let next = walk.arrive(order, block, position, is_transit)?;
                            walk.idle.extend((!walk.runner.has_moved).then_some((at, next)));
                        }
                    }
                }
            }
            Ok(())
        })
    }

    /// Makes up a lap in which each cell that holds one constant in both functions has changed, alike in both.
    fn forget_constants(&mut self, at: u32, live: [&[Live]; 2]) {
        let (node, terms) = (&mut self.nodes[at as usize], &mut *self.runner.terms);
        if !node.laps.is_empty() {
            return;
        }
        let count = live[BEFORE].len() + live[AFTER].len() + self.runner.world.saves.len();
        let started = self.values[self.arrivals[node.arrivals[0] as usize].values..][..count].to_vec();
        let places: FxHashMap<u32, usize> = live[AFTER].iter().map(|own| own.cell).zip(live[BEFORE].len()..).collect();
        let mut values = started.clone();
        for (own, other) in live[BEFORE].iter().enumerate().filter_map(|(at, own)| Some((at, *places.get(&own.cell)?)))
        {
            if started[own] == started[other] && terms.value(started[own]).is_some() {
                let any = terms.fresh(terms.bits(started[own]), false);
                (values[own], values[other]) = (any, any);
            }
        }
        node.laps.extend((values != started).then_some(Lap { values, started }));
    }

    /// Works out the state that a node starts from.
    fn join(&mut self, at: u32, live: [&[Live]; 2]) -> Result<(Path<'a>, Ledger), Failure> {
        let node = &self.nodes[at as usize];
        let (first, others) = (&self.arrivals[node.arrivals[0] as usize], &node.arrivals[1..]);
        let (mut path, mut ledger, mut merged) = (first.path.clone(), first.ledger.clone(), None);
        let mut memory_varies = node.memory_varies;
        for other in others.iter().map(|&other| &self.arrivals[other as usize].path) {
            memory_varies |= other.memory != path.memory;
            path.facts.retain(|fact| other.facts.contains(fact));
            path.stretch = self.runner.world.common_stretch(path.stretch, other.stretch);
        }
        if !others.is_empty() || !node.laps.is_empty() {
            let (locations, has_lanes) = (self.locations(live), self.pair.machine.target.tracks_lanes);
            let state = |&arrival: &u32| &self.values[self.arrivals[arrival as usize].values..][..locations.len()];
            let (states, terms) =
                (node.arrivals.iter().map(state).collect::<SmallVec<[_; 4]>>(), &mut *self.runner.terms);
            let joined = merge::merge(terms, &locations, &states, &node.laps, has_lanes);
            if joined.is_guess && !states.iter().all(|state| joined.admits(terms, &locations, state)) {
                return Err(Failure::new("the undefined values that meet here could not be matched".into(), [None; 2]));
            }
            self.runner.spend(locations.len() * (states.len() + node.laps.len()))?;
            (merged, ledger) = (Some(Box::new(joined)), Ledger::default());
        }
        if memory_varies {
            path.memory = self.runner.terms.fresh(0, false);
        }
        if node.forgets {
            (path.facts, path.stretch) = (Vec::new(), 0);
        }
        let (memory, has_facts, stretch) = (path.memory, !path.facts.is_empty(), path.stretch);
        let node = &mut self.nodes[at as usize];
        node.start =
            Some(Start { merged, memory: if memory_varies { Term::NONE } else { memory }, has_facts, stretch });
        Ok((path, ledger))
    }

    fn start_values(&self, at: u32) -> &[Term] {
        let node = &self.nodes[at as usize];
        match node.start.as_ref().and_then(|start| start.merged.as_ref()) {
            Some(merged) => &merged.values,
            None => &self.values[self.arrivals[node.arrivals[0] as usize].values..],
        }
    }

    fn load(&mut self, at: u32, live: [&[Live]; 2]) {
        let (mut cells, mut saves) =
            (std::mem::take(&mut self.runner.cells), std::mem::take(&mut self.runner.world.saves));
        let mut values = self.start_values(at);
        for (cells, live) in cells.iter_mut().zip(live) {
            live.iter().zip(values).for_each(|(live, &value)| cells[live.cell as usize] = value);
            values = &values[live.len()..];
        }
        saves.iter_mut().zip(values).for_each(|(save, &value)| *save = value);
        (self.runner.cells, self.runner.world.saves) = (cells, saves);
    }

    /// Sends the runner's state to a node, and returns that. `order` is that of the node which it comes from.
    fn arrive(&mut self, order: u32, block: BlockId, position: Position, is_transit: bool) -> Result<u32, Failure> {
        let (path, start) = (&self.runner.world.path, self.values.len());
        let (is_shared, target) = (!is_transit && path.is_level(), &self.pair.programs[BEFORE].blocks[block]);
        if target.is_join && !is_transit && !is_shared {
            return Err(unevenness(path));
        }
        self.with_live(block, position, |walk, live| {
            for (cells, live) in walk.runner.cells.iter().zip(live) {
                walk.values.extend(live.iter().map(|live| cells[live.cell as usize]));
            }
        });
        self.values.extend_from_slice(&self.runner.world.saves);
        let peers = &mut self.by_block[block.0 as usize];
        self.runner.spend(self.values.len() - start + peers.len())?;
        let known = peers.iter().copied().find(|&node| is_shared && self.nodes[node as usize].position == position);
        let at = known.unwrap_or_else(|| {
            peers.extend(is_shared.then_some(self.nodes.len() as u32));
            let (arrivals, start, laps, memory_varies, forgets) = Default::default();
            self.nodes.push(Node { block, position, is_transit, arrivals, start, laps, memory_varies, forgets });
            self.nodes.len() as u32 - 1
        });
        let node = &mut self.nodes[at as usize];
        if node.start.is_some() {
            self.come_round(at, start);
            self.values.truncate(start);
            return Ok(at);
        }
        if node.arrivals.is_empty() {
            self.queue.push(Reverse((if is_transit { order } else { target.order }, at)));
        }
        node.arrivals.push(self.arrivals.len() as u32);
        self.touched.push(at);
        self.arrivals.push(Arrival {
            values: start,
            path: self.runner.world.path.clone(),
            ledger: self.runner.ledger.clone(),
        });
        Ok(at)
    }

    /// Checks a state, which is the last in `values`, against the start of a node that has already run.
    fn come_round(&mut self, at: u32, values: usize) {
        let Node { block, position, .. } = self.nodes[at as usize];
        let locations = self.with_live(block, position, |walk, live| walk.locations(live));
        let started = self.start_values(at)[..locations.len()].to_vec();
        let (node, state, Runner { terms, world, .. }) =
            (&mut self.nodes[at as usize], &self.values[values..], &mut self.runner);
        let Some(start) = &node.start else { return };
        let fits = match &start.merged {
            Some(merged) => merged.admits(terms, &locations, state),
            None => Merged::of(started.clone()).admits(terms, &locations, state),
        };
        let memory_varies = start.memory != Term::NONE && start.memory != world.path.memory;
        let forgets = start.has_facts || world.common_stretch(start.stretch, world.path.stretch) != start.stretch;
        (node.memory_varies, node.forgets) = (node.memory_varies | memory_varies, node.forgets | forgets);
        if !fits {
            node.laps.push(Lap { values: state.to_vec(), started });
        }
        if !fits || memory_varies || forgets {
            let order = self.order(at);
            self.lowest_refined = Some(self.lowest_refined.map_or(order, |lowest| lowest.min(order)));
        }
    }

    /// A loop of the function before in which the function after never moves might run forever in only one of them.
    fn check_progress(&mut self) -> Result<(), Failure> {
        if self.idle.is_empty() {
            return Ok(());
        }
        let edges = super::program::Buckets::new(self.nodes.len(), &self.idle);
        let mut incoming = vec![0u32; self.nodes.len()];
        self.idle.iter().for_each(|edge| incoming[edge.1 as usize] += 1);
        let mut free: Vec<u32> = (0..self.nodes.len() as u32).filter(|&node| incoming[node as usize] == 0).collect();
        while let Some(node) = free.pop() {
            for &next in edges.get(node) {
                incoming[next as usize] -= 1;
                free.extend((incoming[next as usize] == 0).then_some(next));
            }
        }
        incoming.iter().position(|&count| count > 0).map_or(Ok(()), |node| {
            Err(Failure::new("this loop has no counterpart".into(), [None; 2]).near(self.nodes[node].block))
        })
    }
}

/// Why the functions are not level where they have to be.
pub(super) fn unevenness(path: &Path) -> Failure {
    match (path.open.front(), path.owed.first()) {
        (Some(open), _) if open.is_done[BEFORE] => {
            Failure::new("no counterpart was found for this effect".into(), [open.effect.step.inst, None])
        }
        (Some(open), _) => {
            Failure::new("the function before was not shown to have this effect".into(), [None, open.effect.step.inst])
        }
        (None, owed) => Failure::new(MAY_FAULT.into(), [None, owed.and_then(|owed| owed.1)]),
    }
}
