//! Terminators, and how likely each of their edges is.

use super::Translator;
use crate::description::{Op, Ty};
use crate::ir::{self, BinaryOp, BlockId, FunctionFlags, InstructionId, IntPredicate, Type};
use crate::mir::Probability;
use crate::select::Builder;
use crate::select::control::{Destination, EVEN, Values, complement};
use crate::select::graph::{Operation, Placement};

/// How many `and`s and `or`s deep a condition is turned into branches.
const MAX_CHAIN: u32 = 8;

/// The weight of an edge against the 1 of an edge into a cold block.
const WARM: u64 = 2048;

impl Translator<'_> {
    pub(super) fn terminator(&mut self, block: BlockId, id: InstructionId) {
        let (successors, operands) = (self.body.successors(block), self.body.operands(id));
        match self.body.instructions[id].op {
            ir::Op::Ret => self.translate_return(id),
            ir::Op::Jump => {
                let to = self.destination(block, successors[0]);
                self.falling_through(block, |builder| builder.jump(to));
            }
            ir::Op::Branch => {
                let (yes, no) = (self.destination(block, successors[0]), self.destination(block, successors[1]));
                self.branch_on(block, operands[0], (yes, no), self.known_probability(block), MAX_CHAIN);
            }
            ir::Op::AsmGoto(asm, call) => self.asm_goto(block, id, asm, call),
            ir::Op::Switch => self.switch(block, id),
            ir::Op::Invoke(site) => self.invoke(block, id, site),
            ir::Op::Resume => self.resume(operands[0]),
            ir::Op::IndirectBr => {
                let (address, mut targets) = (self.value(operands[0]), successors.to_vec());
                targets.sort_unstable();
                targets.dedup();
                let destinations: Vec<_> = targets.iter().map(|&to| self.destination(block, to)).collect();
                destinations
                    .iter()
                    .for_each(|&to| self.builder.add_edge(to, Probability::ratio(1, targets.len() as u64)));
                self.builder.place(Operation::new(Op::JumpIndirect, Ty::VOID, &[address]), Placement::Effect);
            }
            _ => {}
        }
    }

    /// Ends a block. Unoptimised code keeps its order, so it needs no jump to the next one.
    #[inline]
    fn falling_through(&mut self, block: BlockId, end: impl FnOnce(&mut Builder)) {
        let next = self.buffers.blocks.get(block.0 as usize + 1).copied();
        self.builder.next_block = next.filter(|_| !self.builder.optimise);
        end(&mut self.builder);
        self.builder.next_block = None;
    }

    pub(super) fn edge_index(&self, from: BlockId, to: BlockId) -> usize {
        self.body.predecessors(to).partition_point(|&other| other < from)
    }

    pub(super) fn destination(&mut self, from: BlockId, to: BlockId) -> Destination {
        let mut values = Values::new();
        for phi in self.phis(to) {
            self.flatten(self.body.operands(phi)[self.edge_index(from, to)], &mut values);
        }
        self.builder.destination(self.buffers.blocks[to], &values)
    }

    /// A block is cold if it cannot go on, makes a cold call, or leads only to cold blocks.
    pub(super) fn find_cold_blocks(&mut self) {
        let (body, cold) = (self.body, &mut self.buffers.cold);
        cold.clear();
        for &block in body.order.iter().rev().filter(|_| self.builder.optimise) {
            let is_cold = |id: InstructionId| match body.instructions[id].op {
                ir::Op::Call(call) => body.calls[call].flags.contains(FunctionFlags::COLD),
                op => matches!(op, ir::Op::Unreachable | ir::Op::LandingPad { .. } | ir::Op::Resume),
            };
            let successors = body.successors(block);
            if body.instructions_of(block).any(is_cold)
                || !successors.is_empty() && successors.iter().all(|&next| cold.contains(next))
            {
                cold.insert(block);
            }
        }
    }

    /// One for each of a block's edges, if the input or a cold successor says which are rare.
    pub(super) fn edge_weights(&self, block: BlockId) -> Option<Vec<u64>> {
        let successors = self.body.successors(block);
        if let Some(weights) = self.body.branch_weights(self.body.terminator(block)) {
            return Some(weights.iter().map(|&weight| u64::from(weight).max(1)).collect());
        }
        let is_cold = |&next: &BlockId| self.buffers.cold.contains(next);
        (successors.iter().any(is_cold) && !successors.iter().all(is_cold))
            .then(|| successors.iter().map(|next| if is_cold(next) { 1 } else { WARM }).collect())
    }

    /// That of the first of a branch's two edges, if they have weights.
    pub(super) fn known_probability(&self, block: BlockId) -> Option<Probability> {
        self.edge_weights(block).map(|weights| Probability::ratio(weights[0], weights[0] + weights[1]))
    }

    /// Branches on `a && b` and `a || b` one side at a time.
    fn branch_on(
        &mut self,
        block: BlockId,
        condition: ir::Value,
        to: (Destination, Destination),
        known: Option<Probability>,
        depth: u32,
    ) {
        let Some((is_and, first, second)) =
            self.as_logic(block, condition).filter(|_| depth > 0 && to.0.block != to.1.block)
        else {
            let (test, probability) = (self.value(condition), known.unwrap_or_else(|| self.guess(condition)));
            self.falling_through(block, |builder| builder.branch(test, to.0, to.1, probability));
            self.builder.graph.blocks[self.builder.block].is_weighted = known.is_some();
            return;
        };
        // The edge that both sides can take gets half of its probability from each.
        let shared = known.map(|yes| if is_and { complement(yes) } else { yes }).map(|shared| u64::from(shared.0 / 2));
        let whole = u64::from(Probability::CERTAIN.0);
        let as_yes = |shared: Probability| if is_and { complement(shared) } else { shared };
        let next = self.builder.new_block();
        let early = if is_and { (next.into(), to.1) } else { (to.0, next.into()) };
        self.branch_on(block, first, early, shared.map(|half| as_yes(Probability::ratio(half, whole))), depth - 1);
        self.builder.enter(next);
        self.branch_on(block, second, to, shared.map(|half| as_yes(Probability::ratio(half, whole - half))), depth - 1);
    }

    /// Whether a condition that only this block's branch uses is a conjunction or a disjunction, and its sides.
    fn as_logic(&self, block: BlockId, condition: ir::Value) -> Option<(bool, ir::Value, ir::Value)> {
        let id = condition.instruction().filter(|_| self.builder.optimise)?;
        let instruction = Some(&self.body.instructions[id])
            .filter(|instruction| instruction.uses == 1 && instruction.block == block)?;
        match (instruction.op, self.body.operands(id)) {
            (ir::Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[a, b]) => Some((op == BinaryOp::And, a, b)),
            (ir::Op::Select, &[a, b, no]) if self.body.bits(no) == Some(0) => Some((true, a, b)),
            (ir::Op::Select, &[a, yes, b]) if self.body.bits(yes) == Some(1) => Some((false, a, b)),
            _ => None,
        }
    }

    /// Pointers are seldom equal, and integers seldom zero or negative (Ball and Larus, "Branch Prediction for Free").
    pub(super) fn guess(&self, condition: ir::Value) -> Probability {
        let likely = Probability::ratio(5, 8);
        let Some(id) = condition.instruction() else { return EVEN };
        let (ir::Op::ICmp(predicate), &[left, right]) = (self.body.instructions[id].op, self.body.operands(id)) else {
            return EVEN;
        };
        let is_bit_test =
            left.instruction().is_some_and(|id| matches!(self.body.instructions[id].op, ir::Op::Binary(BinaryOp::And)));
        let bound = match self.body.type_of(right) {
            Type::Int(bits) if !is_bit_test => {
                self.body.bits(right).map(|n| crate::select::builder::sign_extend(n as i64, bits.into()))
            }
            Type::Ptr(_) => Some(0),
            _ => None,
        };
        match (predicate, bound) {
            (IntPredicate::Ne | IntPredicate::Sgt, Some(-1 | 0)) => likely,
            (IntPredicate::Eq, Some(-1 | 0)) | (IntPredicate::Slt, Some(0 | 1)) => complement(likely),
            _ => EVEN,
        }
    }
}
