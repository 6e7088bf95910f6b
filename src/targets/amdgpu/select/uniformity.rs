//! Finds which values, guards and loops can differ between the threads of a wave.
//!
//! A value is divergent if an operand is, if it is a thread's own, or if control makes it so: threads bring it to a phi
//! by different edges, or take it out of a loop in different rounds.

use super::structure::{Item, ScopeId, Structure};
use crate::ir::{BlockId, Body, InstructionId, Intrinsic, Module, Op, ParameterFlags, Type, Value, ValueKind};
use crate::support::{BitSet, IndexVec};

/// Divergence moves back along one edge in each round. Past these, all is taken as divergent, which is always right.
const MOST_ROUNDS: usize = 32;

pub(super) struct Uniformity<'a> {
    body: &'a Body,
    module: &'a Module,
    structure: &'a Structure,
    is_kernel: bool,
    values: BitSet<InstructionId>,
    scopes: BitSet<ScopeId>,
    /// For a value that is used after its loop, the scope that holds it and all its uses.
    pub outer_scopes: IndexVec<InstructionId, Option<ScopeId>>,
}

impl<'a> Uniformity<'a> {
    pub fn new(module: &'a Module, body: &'a Body, structure: &'a Structure, is_kernel: bool) -> Self {
        let (values, scopes, outer_scopes) = (BitSet::default(), BitSet::default(), outer_scopes(body, structure));
        let mut uniformity = Uniformity { body, module, structure, is_kernel, values, scopes, outer_scopes };
        if (0..MOST_ROUNDS).all(|_| uniformity.spread()) {
            uniformity.values = body.instructions.ids().collect();
            uniformity.scopes = structure.scopes.ids().skip(1).collect();
        }
        uniformity
    }

    /// Returns whether it found anything new.
    fn spread(&mut self) -> bool {
        let (structure, mut changed) = (self.structure, false);
        for &item in &structure.items {
            match item {
                Item::Block(block) => {
                    for id in self.body.instructions_of(block) {
                        changed |= !self.values.contains(id) && self.diverges(id) && self.values.insert(id);
                    }
                }
                Item::Open(id) | Item::Close(id) => changed |= self.splits_threads(id) && self.scopes.insert(id),
            }
        }
        changed
    }

    fn splits_threads(&self, id: ScopeId) -> bool {
        let scope = self.structure.scopes[id];
        let head = &self.structure.blocks[scope.head];
        let (sources, meeting) = if scope.is_loop { (&head.backward, id) } else { (&head.forward, head.arrival) };
        sources.iter().any(|&from| self.values.contains(self.body.terminator(from)) || self.is_partial(from, meeting))
    }

    fn diverges(&self, id: InstructionId) -> bool {
        let (instruction, operands) = (&self.body.instructions[id], self.body.operands(id));
        match instruction.op {
            Op::Phi => return self.phi_diverges(id),
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => return true,
            Op::Load(_) if self.body.type_of(operands[0]) == Type::Ptr(super::memory::PRIVATE) => return true,
            Op::Intrinsic(Intrinsic::Other(index), _) => {
                let name = &self.body.other_intrinsics[usize::from(index)];
                if name.contains(".workitem.") || name.contains(".buffer.") {
                    return true;
                }
            }
            _ => {}
        }
        operands.iter().any(|&operand| self.is_divergent(operand, instruction.block))
    }

    fn phi_diverges(&self, phi: InstructionId) -> bool {
        let placed = &self.structure.blocks[self.body.instructions[phi].block];
        let parts = |sources: &[BlockId], meeting: ScopeId| match *sources {
            [only] => self.leaves_divergent_loop(only, meeting),
            _ => sources.iter().any(|&from| self.is_partial(from, meeting)),
        };
        let mut incoming = self.body.incoming(phi).filter(|&(from, _)| self.body.blocks[from].reachable);
        incoming.any(|(from, value)| self.is_divergent(value, from))
            || parts(&placed.forward, placed.arrival)
            || parts(&placed.backward, placed.scope)
    }

    /// Whether a block may run for only some of the threads of a scope that is around it.
    pub fn is_partial(&self, block: BlockId, scope: ScopeId) -> bool {
        self.structure.left_between(self.structure.blocks[block].scope, scope).any(|left| self.scopes.contains(left))
    }

    fn leaves_divergent_loop(&self, block: BlockId, scope: ScopeId) -> bool {
        let mut left = self.structure.left_between(self.structure.blocks[block].scope, scope);
        left.any(|left| self.structure.scopes[left].is_loop && self.scopes.contains(left))
    }

    /// As an operand in the block `user`.
    pub fn is_divergent(&self, value: Value, user: BlockId) -> bool {
        match value.kind() {
            ValueKind::Constant(_) => false,
            ValueKind::Argument(at) => {
                let signature = self.module.globals[self.body.function].function().map(|function| &function.signature);
                !self.is_kernel
                    && signature.is_some_and(|own| !own.parameters[at as usize].flags.contains(ParameterFlags::INREG))
            }
            ValueKind::Instruction(id) => {
                let scope_of = |block: BlockId| self.structure.blocks[block].scope;
                let has_left = !self.structure.contains(scope_of(self.body.instructions[id].block), scope_of(user));
                if has_left { self.diverges_after_loop(id) } else { self.values.contains(id) }
            }
        }
    }

    pub fn diverges_after_loop(&self, id: InstructionId) -> bool {
        let home = self.body.instructions[id].block;
        self.values.contains(id) || self.outer_scopes[id].is_some_and(|outer| self.leaves_divergent_loop(home, outer))
    }

    pub fn value_diverges(&self, id: InstructionId) -> bool {
        self.values.contains(id)
    }

    pub fn scope_diverges(&self, scope: ScopeId) -> bool {
        self.scopes.contains(scope)
    }
}

fn outer_scopes(body: &Body, structure: &Structure) -> IndexVec<InstructionId, Option<ScopeId>> {
    let mut outer: IndexVec<InstructionId, Option<ScopeId>> = IndexVec::filled(body.instructions.len(), None);
    let mut note = |(user, value): (BlockId, Value)| {
        let Some(id) = value.instruction().filter(|_| body.blocks[user].reachable) else { return };
        let from = outer[id].unwrap_or(structure.blocks[body.instructions[id].block].scope);
        if let Some(last) = structure.left_between(from, structure.blocks[user].scope).last() {
            outer[id] = Some(structure.scopes[last].parent);
        }
    };
    for &block in &body.order {
        for id in body.instructions_of(block) {
            match body.instructions[id].op {
                Op::Phi => body.incoming(id).for_each(&mut note),
                _ => body.operands(id).iter().for_each(|&operand| note((block, operand))),
            }
        }
    }
    outer
}
