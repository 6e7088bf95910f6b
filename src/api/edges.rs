//! Keeps successors and PHIs in step with a pass's edits of branches, and settles what is left when the pass ends.

use super::{Function, variables};
use crate::description::{Description, Opcode, Traits};
use crate::mir::{self, At, Block, Changed, Edge, Env, Inst, Operand, Probability, VReg};
use crate::support::{BitSet, Diagnostic, Result};

/// What a pass has done so far.
pub(super) struct Edits {
    pub changed: Changed,
    pub removed: BitSet<Inst>,
    /// The blocks whose terminators it has changed. They never fall through, so their branches name all their edges.
    pub rewired: BitSet<Block>,
    pub variables: BitSet<VReg>,
}

impl Edits {
    pub fn new() -> Edits {
        let (removed, rewired, variables) = Default::default();
        Edits { changed: Changed::Nothing, removed, rewired, variables }
    }

    pub fn is_unfinished(&self, function: &mir::Function, target: &Description, block: Block) -> bool {
        self.rewired.contains(block) && barrier(function, target, block).is_none()
    }

    pub fn finish(&self, function: &mut mir::Function, env: &Env) -> Result<()> {
        if let Some(block) = self.rewired.iter().find(|&block| self.is_unfinished(function, env.target, block)) {
            return Err(Diagnostic::error(format!("the pass left bb.{} without an end", block.0))
                .with_help("give it a jump or a return; a block that a pass makes or rewires never falls through"));
        }
        variables::place_phis(function, env, &self.variables)
    }
}

/// The terminator that control never passes.
pub(super) fn barrier(function: &mir::Function, target: &Description, block: Block) -> Option<Inst> {
    function.terminators(target, block).find(|&inst| target[function[inst].opcode].is(Traits::BARRIER))
}

impl Function<'_> {
    /// Lets `edit` change a block's terminators, and makes the successors agree.
    pub(super) fn rewire<T>(&mut self, block: Block, edit: impl FnOnce(&mut Self) -> T) -> T {
        if self.edits.rewired.insert(block) {
            self.mir.make_jump_explicit(self.env.target, block);
        }
        self.touch(Changed::ControlFlow);
        let result = edit(self);
        update_successors(self.mir, self.env.target, block);
        result
    }

    /// Removes the jump that ends a block, and returns the place for what replaces it.
    pub(super) fn reopen(&mut self, block: Block) -> At {
        if let Some(old) = barrier(self.mir, self.env.target, block) {
            self.edits.removed.insert(old);
            self.mir.remove(old);
        }
        At::End(block)
    }
}

fn update_successors(function: &mut mir::Function, target: &Description, block: Block) {
    let mut named: Vec<_> = function.terminators(target, block).filter_map(|inst| function.destination(inst)).collect();
    let is_indirect = function.branches_indirectly(target, block);
    let stays = |edge: &Edge| is_indirect || function[edge.to].is_landing_pad || named.contains(&edge.to);
    let (mut edges, gone): (Vec<Edge>, Vec<Edge>) = function[block].successors.iter().copied().partition(stays);
    while let Some(to) = named.pop() {
        if edges.iter().all(|edge| edge.to != to) {
            edges.push(Edge { to, probability: gone.first().map_or(Probability(0), |edge| edge.probability) });
        }
    }
    // An edge that replaces another inherits its probability. Of any other change nothing is known.
    if edges.len() != function[block].successors.len() || gone.len() > 1 {
        let even = Probability::ratio(1, edges.len() as u64);
        edges.iter_mut().for_each(|edge| edge.probability = even);
    }
    function[block].successors = edges.into();
    for edge in gone {
        let phis: Vec<_> = function.insts(edge.to).take_while(|&inst| function[inst].opcode == Opcode::PHI).collect();
        phis.into_iter().for_each(|phi| remove_phi_input(function, phi, block));
    }
}

pub(super) fn remove_phi_input(function: &mut mir::Function, phi: Inst, from: Block) {
    let (result, pairs) = function.operands(phi).split_at(1);
    let others = pairs.chunks(2).filter(|pair| pair.last() != Some(&Operand::Block(from))).flatten();
    let operands: Vec<_> = result.iter().chain(others).copied().collect();
    function.set_operands(phi, &operands);
}
