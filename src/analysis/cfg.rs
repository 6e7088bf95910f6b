//! Predecessors and depth-first orders.

use crate::mir::{Block, Function, Probability};
use crate::support::{IndexVec, Slice};

const UNREACHED: u32 = u32::MAX;

pub(crate) struct Cfg {
    incoming: IndexVec<Block, Slice>,
    sources: Vec<Block>,
    probabilities: Vec<Probability>,
    /// Each reachable block with its parent in the depth-first tree, the entry being its own.
    pub(super) pre_order: Vec<(Block, Block)>,
    reverse_post_order: Vec<Block>,
    positions: IndexVec<Block, u32>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut cfg = Cfg {
            incoming: IndexVec::default(),
            sources: Vec::new(),
            probabilities: Vec::new(),
            pre_order: Vec::with_capacity(function.layout.len()),
            reverse_post_order: Vec::with_capacity(function.layout.len()),
            positions: IndexVec::filled(function.blocks.len(), UNREACHED),
        };
        cfg.collect_predecessors(function);
        cfg.search(function);
        cfg
    }

    /// In layout order, unreachable ones included.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.sources[self.incoming[block].range()]
    }

    /// Each predecessor, with the probability that it goes on to `block`.
    #[inline]
    pub fn incoming(&self, block: Block) -> impl Iterator<Item = (Block, Probability)> {
        let probabilities = &self.probabilities[self.incoming[block].range()];
        self.predecessors(block).iter().copied().zip(probabilities.iter().copied())
    }

    /// The reachable blocks.
    #[inline]
    pub fn reverse_post_order(&self) -> &[Block] {
        &self.reverse_post_order
    }

    /// Where a block stands in the reverse post-order; past the end if it is unreachable.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block]
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions[block] != UNREACHED
    }

    pub(super) fn collect_predecessors(&mut self, function: &Function) {
        self.incoming.reset(function.blocks.len(), Slice::default());
        for &from in &function.layout {
            function[from].successors.iter().for_each(|edge| self.incoming[edge.to].length += 1);
        }
        let mut total = 0;
        for slice in self.incoming.iter_mut() {
            slice.start = total;
            total += std::mem::take(&mut slice.length);
        }
        self.sources.resize(total as usize, Block::default());
        self.probabilities.resize(total as usize, Probability::default());
        for &from in &function.layout {
            for edge in &function[from].successors {
                let slice = &mut self.incoming[edge.to];
                (self.sources[slice.range().end], self.probabilities[slice.range().end]) = (from, edge.probability);
                slice.length += 1;
            }
        }
    }

    fn search(&mut self, function: &Function) {
        let Some(&entry) = function.layout.first() else { return };
        // Going to the last successor first leaves the first one earliest in the reverse post-order.
        let mut stack = Vec::with_capacity(function.layout.len().min(256));
        stack.push((entry, function.successors(entry).rev()));
        self.positions[entry] = 0;
        self.pre_order.push((entry, entry));
        while let Some((block, successors)) = stack.last_mut() {
            if let Some(next) = successors.find(|&next| !self.is_reachable(next)) {
                self.positions[next] = 0;
                self.pre_order.push((next, *block));
                stack.push((next, function.successors(next).rev()));
            } else {
                self.reverse_post_order.push(*block);
                stack.pop();
            }
        }
        self.reverse_post_order.reverse();
        for (position, &block) in self.reverse_post_order.iter().enumerate() {
            self.positions[block] = position as u32;
        }
    }
}
