//! Estimates how often each block runs, from the probabilities of edges.
//!
//! Loops are solved from the inside out. One pass over a loop's own blocks gives their frequencies relative to its
//! header, and so the chance of going round again. A union-find forest that multiplies along its paths keeps exits from
//! deep nests cheap. An edge that closes a cycle with several entries carries no flow; its share goes to the edges that
//! lead onward, so that what follows the cycle is as frequent as what precedes it.

use super::{Cfg, Loops};
use crate::mir::{Block, Function, Probability};
use crate::support::IndexVec;

/// Runs for each call of the function: 1 for the entry, and positive and finite for every block.
pub(crate) type Frequencies = IndexVec<Block, f32>;

const MOST_TRIPS: f64 = 4096.0;
const LEAST: f64 = 1e-15;
const MOST: f64 = 1e15;

#[derive(Clone, Copy)]
struct Node {
    /// A header of a loop around the block, or the block itself until it is solved.
    anchor: Block,
    /// Runs for each run of `anchor`.
    ratio: f64,
    /// Runs of a header for each entry into its loop.
    trips: f64,
    /// The total weight of the edges that lead onward.
    onward: f64,
}

struct Solver<'a> {
    cfg: &'a Cfg,
    nodes: IndexVec<Block, Node>,
}

pub(super) fn estimate_frequencies(function: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
    let nodes = function.blocks.ids().map(|anchor| Node { anchor, ratio: 1.0, trips: 1.0, onward: 0.0 }).collect();
    let mut solver = Solver { cfg, nodes };
    solver.weigh_onward_edges(function, loops);
    for id in loops.ids() {
        let header = loops[id].header;
        let mut rest = &loops.blocks(id)[1..];
        while let Some(&block) = rest.first() {
            solver.solve(block, header);
            rest = &rest[loops.headed_by(block).map_or(1, |inner| loops.blocks(inner).len())..];
        }
        let again = solver.inflow(header, |from| loops.contains(id, from));
        solver.nodes[header].trips = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
    }
    let mut frequencies = Frequencies::filled(function.blocks.len(), LEAST as f32);
    for &block in cfg.reverse_post_order() {
        if solver.nodes[block].anchor == block && block != function.entry() {
            solver.solve(block, function.entry());
        }
        frequencies[block] = solver.relative_to_root(block) as f32;
    }
    frequencies
}

/// No edge is impossible, so a block whose probabilities are all zero shares its flow evenly.
fn weight(probability: Probability) -> f64 {
    probability.0.max(1).into()
}

impl Solver<'_> {
    fn weigh_onward_edges(&mut self, function: &Function, loops: &Loops) {
        for &block in self.cfg.reverse_post_order().iter().rev() {
            let leads_on = |to: Block| {
                if self.cfg.position(to) > self.cfg.position(block) {
                    self.nodes[to].onward > 0.0 || function[to].successors.is_empty()
                } else {
                    loops.headed_by(to).is_some_and(|id| loops.contains(id, block))
                }
            };
            let edges = function[block].successors.iter().filter(|edge| leads_on(edge.to));
            self.nodes[block].onward = edges.map(|edge| weight(edge.probability)).sum();
        }
    }

    fn solve(&mut self, block: Block, anchor: Block) {
        let cfg = self.cfg;
        let entries = self.inflow(block, |from| cfg.position(from) < cfg.position(block));
        let node = &mut self.nodes[block];
        (node.anchor, node.ratio) = (anchor, (entries * node.trips).clamp(LEAST, MOST));
    }

    fn inflow(&mut self, block: Block, counts: impl Fn(Block) -> bool) -> f64 {
        let mut flow = 0.0;
        for (from, probability) in self.cfg.incoming(block).filter(|&(from, _)| counts(from)) {
            let onward = self.nodes[from].onward;
            let whole = if onward > 0.0 { onward } else { weight(Probability::CERTAIN) };
            flow += self.relative_to_root(from) * (weight(probability) / whole).min(MOST_TRIPS);
        }
        flow
    }

    fn relative_to_root(&mut self, mut block: Block) -> f64 {
        let mut ratio = 1.0;
        while self.nodes[block].anchor != block {
            let above = self.nodes[self.nodes[block].anchor];
            let node = &mut self.nodes[block];
            (node.anchor, node.ratio) = (above.anchor, (node.ratio * above.ratio).clamp(LEAST, MOST));
            ratio = (ratio * node.ratio).clamp(LEAST, MOST);
            block = node.anchor;
        }
        ratio
    }
}
