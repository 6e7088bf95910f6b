//! Blocks, edges and the values that edges carry.

use super::Builder;
use super::graph::{BlockNodes, Detail, Incoming, Operation, Placement, Value};
use crate::description::{Op, Ty};
use crate::mir::{Block, Edge, Probability};
use crate::support::Slice;
use smallvec::SmallVec;

pub(crate) type Values = SmallVec<[Value; 4]>;

pub(super) const EVEN: Probability = Probability(Probability::CERTAIN.0 / 2);
pub(super) const EXCEPTIONAL: Probability = Probability(Probability::CERTAIN.0 >> 20);

/// A block with a legal value for each of its phis, in `Graph::lists`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Destination {
    pub block: Block,
    pub inputs: Slice,
}

impl From<Block> for Destination {
    fn from(block: Block) -> Self {
        Destination { block, inputs: Slice::default() }
    }
}

pub(super) fn complement(probability: Probability) -> Probability {
    Probability(Probability::CERTAIN.0 - probability.0)
}

impl Builder<'_> {
    pub(super) fn new_block(&mut self) -> Block {
        self.graph.blocks.push(BlockNodes::default());
        self.function.new_block()
    }

    /// Gives a block its phis, of any types, and returns their values.
    pub(super) fn add_phis(&mut self, block: Block, types: &[Ty]) -> Values {
        let mut phis = Values::new();
        let mut new_phi = |builder: &mut Self, ty| {
            let phi = builder.graph.float(Operation::new(Op::Phi, ty, &[]));
            (builder.graph[phi].placement, builder.graph[phi].block) = (Placement::Pure, block);
            builder.graph[phi].origin = builder.origin;
            phis.push(phi);
            phi
        };
        let values = types.iter().map(|&ty| self.join_registers(ty, &mut new_phi)).collect();
        self.graph.blocks[block].phis = Slice::append(&mut self.graph.lists, phis);
        values
    }

    /// Continues in `block`, which all the blocks that dominate it have been before.
    pub(super) fn enter(&mut self, block: Block) {
        self.block = block;
        self.epoch += 1;
        self.graph.order.push(block);
        super::graph::clear_map(&mut self.graph.local);
    }

    /// `block`, given `values` for its phis.
    #[inline]
    pub(super) fn destination(&mut self, block: Block, values: &[Value]) -> Destination {
        if values.is_empty() {
            return block.into();
        }
        let mut inputs = Values::new();
        values.iter().for_each(|&value| self.split_registers(value, &mut inputs));
        Destination { block, inputs: Slice::append(&mut self.graph.lists, inputs) }
    }

    /// Adds an edge from the current block, ahead of the terminator that takes it.
    pub(super) fn add_edge(&mut self, to: Destination, probability: Probability) {
        self.function[self.block].successors.push(Edge { to: to.block, probability });
        for (phi, input) in self.graph.blocks[to.block].phis.range().zip(to.inputs.range()) {
            let (phi, value) = (self.graph.lists[phi], self.pin(self.graph.lists[input]));
            let earlier = if let Detail::Incoming(at) = self[phi].detail { Some(at) } else { None };
            self.graph[phi].operation.detail = Detail::Incoming(self.graph.incoming.len() as u32);
            self.graph.incoming.push(Incoming { from: self.block, value, earlier });
        }
    }

    /// Gives a floating value a place, and so a register, in the current block.
    pub(super) fn pin(&mut self, value: Value) -> Value {
        if self[value].placement == Placement::Floating { self.copy(value) } else { value }
    }

    pub(super) fn copy(&mut self, value: Value) -> Value {
        self.place(Operation::new(Op::Freeze, self[value].ty, &[value]), Placement::Pure)
    }

    pub(super) fn label(&mut self, block: Block) -> Value {
        self.graph.float(Operation::new(Op::Block, Ty::VOID, &[]).with(Detail::Block(block)))
    }

    pub(super) fn jump(&mut self, to: impl Into<Destination>) {
        let to = to.into();
        self.add_edge(to, Probability::CERTAIN);
        self.end_with_jump(to.block);
    }

    /// Ends a block whose last call unwinds, and continues where the call returns to.
    pub(super) fn continue_after_unwinding_call(&mut self) {
        let next = self.new_block();
        self.graph.blocks[self.block].is_weighted = true;
        self.add_edge(next.into(), complement(EXCEPTIONAL));
        self.end_with_jump(next);
        self.enter(next);
    }

    fn end_with_jump(&mut self, block: Block) {
        if self.next_block != Some(block) {
            let label = self.label(block);
            self.place(Operation::new(Op::Jump, Ty::VOID, &[label]), Placement::Effect);
        }
    }

    /// Ends the block by going to `yes`, with the probability given, or else to `no`.
    pub(super) fn branch(&mut self, condition: Value, yes: Destination, no: Destination, probability: Probability) {
        if yes.block == no.block {
            return self.jump(yes);
        }
        let (label, next) = (self.label(yes.block), self.next_block.take());
        let branch = |test| Operation::new(Op::Branch, Ty::VOID, &[test, label]);
        let (mut test, mut is_inverted) = self.testable(condition, |test, _| branch(test));
        if next == Some(if is_inverted { no.block } else { yes.block }) && self[test].op == Op::Compare {
            let opposite = self.invert(test);
            if self.is_selectable(branch(opposite)) {
                (test, is_inverted) = (opposite, !is_inverted);
            }
        }
        self.next_block = next;
        let (yes, no, probability) =
            if is_inverted { (no, yes, complement(probability)) } else { (yes, no, probability) };
        if self[test].op != Op::Compare {
            return self.jump(if self.graph.number(test).is_some_and(|truth| truth != 0) { yes } else { no });
        }
        self.add_edge(yes, probability);
        self.add_edge(no, complement(probability));
        self.graph[label].operation.detail = Detail::Block(yes.block);
        self.place(Operation::new(Op::Branch, Ty::VOID, &[test, label]), Placement::Effect);
        self.end_with_jump(no.block);
    }

    /// Runs `then` only if `condition` holds. Gives its values if so, and `otherwise` if not.
    pub fn when(&mut self, condition: Value, otherwise: &[Value], then: impl FnOnce(&mut Self) -> Values) -> Values {
        let (inside, after) = (self.new_block(), self.new_block());
        let results = self.add_phis_like(after, otherwise);
        let skip = self.destination(after, otherwise);
        self.branch(condition, inside.into(), skip, EVEN);
        self.enter(inside);
        let values = then(self);
        let done = self.destination(after, &values);
        self.jump(done);
        self.enter(after);
        results
    }

    /// A loop that runs at least once. `body` maps the state to whether to go round again and the next state, which is
    /// also the result.
    pub(super) fn repeat(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Values),
    ) -> Values {
        let (top, after) = (self.new_block(), self.new_block());
        let state = self.add_phis_like(top, initial);
        let first = self.destination(top, initial);
        self.jump(first);
        self.enter(top);
        let (again, next) = body(self, &state);
        let back = self.destination(top, &next);
        self.branch(again, back, after.into(), EVEN);
        self.enter(after);
        next
    }

    fn add_phis_like(&mut self, block: Block, values: &[Value]) -> Values {
        let types: SmallVec<[Ty; 4]> = values.iter().map(|&value| self[value].ty).collect();
        self.add_phis(block, &types)
    }
}
