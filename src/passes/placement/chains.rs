//! Runs of blocks that fall into one another.

use crate::analysis::Analyses;
use crate::description::Description;
use crate::mir::{Block, Function};
use crate::support::IndexVec;

/// Falling through saves a block with one successor a whole instruction, and one with two only a taken branch.
const JUMP_WEIGHT: f32 = 3.0;
/// A conditional branch back to a header is already the cheapest way to close a loop.
const LATCH_WEIGHT: f32 = 1.0 / 64.0;

#[derive(Clone, Copy)]
struct Link {
    next: Option<Block>,
    is_first: bool,
    /// For the first and the last block of a chain, the other one.
    other_end: Block,
}

pub(super) struct Chains {
    links: IndexVec<Block, Link>,
}

impl Chains {
    pub fn new(function: &Function) -> Chains {
        Chains {
            links: function.blocks.ids().map(|other_end| Link { next: None, is_first: true, other_end }).collect(),
        }
    }

    pub fn starts_with(&self, block: Block) -> bool {
        self.links[block].is_first
    }

    pub fn next(&self, block: Block) -> Option<Block> {
        self.links[block].next
    }

    pub fn from(&self, first: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(first), |&block| self.next(block))
    }

    /// Joins chains along the edges that leave `sources`, the most valuable first.
    pub fn link(&mut self, function: &Function, target: &Description, sources: &[Block], analyses: &Analyses) {
        let (loops, frequencies) = (analyses.loops(function), analyses.frequencies(function));
        let mut edges = Vec::with_capacity(2 * sources.len());
        for &from in sources.iter().filter(|&&from| function.branches(target, from).is_some()) {
            let successors = &function[from].successors;
            for edge in
                successors.iter().filter(|edge| edge.to != function.entry() && !function[edge.to].is_landing_pad)
            {
                let is_latch = || loops.headed_by(edge.to).is_some_and(|id| loops.contains(id, from));
                let weight = if successors.len() == 1 {
                    JUMP_WEIGHT
                } else if is_latch() {
                    LATCH_WEIGHT
                } else {
                    1.0
                };
                edges.push((frequencies[from] * edge.probability.as_f32() * weight, from, edge.to));
            }
        }
        edges.sort_by_key(|&(value, ..)| std::cmp::Reverse(value.to_bits()));
        for (_, from, to) in edges {
            let (first, last) = (self.links[from].other_end, self.links[to].other_end);
            if self.next(from).is_none() && self.starts_with(to) && first != to {
                (self.links[from].next, self.links[to].is_first) = (Some(to), false);
                (self.links[first].other_end, self.links[last].other_end) = (last, first);
            }
        }
    }
}
