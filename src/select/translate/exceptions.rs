//! `invoke`, landing pads and `resume`.

use super::Translator;
use crate::description::{Op, Ty};
use crate::ir::{
    self, Address, BlockId, CallId, ConstantKind, FunctionFlags, GlobalId, InstructionId, ParameterFlags, Symbol, Type,
};
use crate::mir::Clause;
use crate::select::calls::MAX_INLINE_COPY;
use crate::select::control::Values;
use crate::select::graph::Value;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Exceptions {
    type_numbers: FxHashMap<Option<GlobalId>, u32>,
    /// Settled at the first `invoke`: where the stack pointer is kept for the landing pads, if they need it.
    saved_stack: Option<Option<Value>>,
}

impl Translator<'_> {
    pub(super) fn invoke(&mut self, block: BlockId, id: InstructionId, site: CallId) {
        let (body, details) = (self.body, &self.body.calls[site]);
        let &[next, pad] = body.successors(block) else { unreachable!("the reader reads two successors") };
        if let Some(fault) = self.fault_of_invoke(pad) {
            self.builder.refuse(Ty::VOID, fault);
            return;
        }
        self.builder.function[self.buffers.blocks[pad]].is_landing_pad = true;
        self.builder.function.exposes_returns_twice |= details.flags.contains(FunctionFlags::RETURNS_TWICE);
        if let Some(slot) = self.stack_slot_for_pads() {
            let pointer = self.builder.stack_pointer();
            self.builder.store_aligned(slot, pointer);
        }
        let pad = self.destination(block, pad);
        let results = self.with_call(id, site, |translator, call| translator.builder.call_unwinding(call, Some(pad)));
        self.buffers.values[id] = self.regroup(details.result.ty, &mut results.into_iter());
        let next = self.destination(block, next);
        self.builder.jump(next);
    }

    fn fault_of_invoke(&self, pad: BlockId) -> Option<String> {
        let (body, target) = (self.body, self.builder.target);
        if target.frame.exception_registers.is_empty() {
            Some(format!("`invoke` is not supported: {} has no `exception_registers`", target.name))
        } else if self.builder.env.module.globals[body.function].personality.is_none() {
            Some("a function with an `invoke` needs a `personality`".into())
        } else if !matches!(
            self.first_past_phis(pad).map(|id| body.instructions[id].op),
            Some(ir::Op::LandingPad { .. })
        ) {
            Some("an `invoke` must unwind to a block that starts with a `landingpad`".into())
        } else {
            None
        }
    }

    /// The search is short, but for the phis that each edge has to look at anyway.
    fn first_past_phis(&self, block: BlockId) -> Option<InstructionId> {
        self.body.instructions_of(block).find(|&id| self.body.instructions[id].op != ir::Op::Phi)
    }

    /// In a frame of variable size each call makes room for its own arguments, which unwinding does not give back.
    fn stack_slot_for_pads(&mut self) -> Option<Value> {
        if let Some(settled) = self.exceptions.saved_stack {
            return settled;
        }
        let (body, pointer, alignment) = (self.body, self.builder.pointer, self.builder.target.frame.alignment);
        let is_large = |passed: &ir::Parameter| {
            passed.flags.contains(ParameterFlags::BYVAL)
                && (self.types.size(passed.pointee) > MAX_INLINE_COPY
                    || passed.align.is_some_and(|align| align.bytes() > alignment.into()))
        };
        let is_variable = body.instructions.ids().any(|id| self.is_dynamic_alloca(id))
            || body.calls.ids().any(|call| body.call_parameters(call).iter().any(is_large));
        let slot = is_variable.then(|| self.builder.temporary(pointer.bytes(), pointer.bytes()));
        *self.exceptions.saved_stack.insert(slot)
    }

    pub(super) fn is_dynamic_alloca(&self, id: InstructionId) -> bool {
        let instruction = &self.body.instructions[id];
        matches!(instruction.op, ir::Op::Alloca { .. })
            && (instruction.block != BlockId::ENTRY || !self.body.operands(id).is_empty())
    }

    pub(super) fn landing_pad(&mut self, id: InstructionId, is_cleanup: bool) -> Value {
        let (body, registers) = (self.body, &self.builder.target.frame.exception_registers);
        let ir::Instruction { block, ty, .. } = body.instructions[id];
        let unwinds_here = |&from: &BlockId| {
            matches!(body.instructions[body.terminator(from)].op, ir::Op::Invoke(_))
                && body.successors(from)[0] != block
        };
        let is_pad =
            self.first_past_phis(block) == Some(id) && self.builder.function[self.builder.block].is_landing_pad;
        if !is_pad || !body.predecessors(block).iter().all(unwinds_here) {
            return self
                .builder
                .refuse(Ty::VOID, "a `landingpad` must start a block that only unwinding reaches".into());
        }
        let leaves = self.leaves_of(ty);
        if leaves.len() > registers.len() || !leaves.iter().all(|(ty, _)| ty.is_scalar_int()) {
            return self.builder.refuse(Ty::VOID, "a `landingpad` gives at most two pointers or integers".into());
        }
        let pointer = self.builder.pointer;
        let found: Values = registers.iter().map(|&register| self.builder.read_register(pointer, register)).collect();
        if let Some(slot) = self.stack_slot_for_pads() {
            let saved = self.builder.load_aligned(pointer, slot);
            self.builder.set_stack_pointer(saved);
        }
        let mut clauses: Vec<Clause> = body.operands(id).iter().map(|&clause| self.clause(clause)).collect();
        if !clauses.is_empty() {
            clauses.extend(is_cleanup.then_some(Clause::Cleanup));
            self.builder.function.handlers.clauses.insert(self.buffers.blocks[block], clauses);
        }
        let resized = leaves.iter().zip(found).map(|(&(ty, _), value)| self.builder.resize(Op::ZExt, ty, value));
        let values: Values = resized.collect();
        self.regroup(ty, &mut values.into_iter())
    }

    fn clause(&mut self, clause: ir::Value) -> Clause {
        let (body, Type::Aggregate(array)) = (self.body, self.body.type_of(clause)) else {
            return Clause::Catch(self.type_number(clause));
        };
        Clause::Filter(match body.constant(clause) {
            Some(ConstantKind::Elements(types)) => {
                body.elements(types).iter().map(|&ty| self.type_number(ty)).collect()
            }
            _ if self.types.field_count(array) == 0 => Vec::new(),
            _ => vec![self.type_number(clause)],
        })
    }

    /// What a landing pad is told when an exception has this type.
    pub(super) fn type_number(&mut self, type_info: ir::Value) -> u32 {
        let ty = match self.body.constant(type_info) {
            Some(ConstantKind::Address(Address { symbol: Symbol::Global(global), offset: 0 })) => Some(global),
            Some(ConstantKind::Bits(0) | ConstantKind::Zero) => None,
            _ => {
                self.builder.refuse(Ty::VOID, "the type of an exception must be a global or `null`".into());
                None
            }
        };
        let types = &mut self.builder.function.handlers.types;
        *self.exceptions.type_numbers.entry(ty).or_insert_with(|| {
            types.push(ty);
            types.len() as u32
        })
    }

    pub(super) fn resume(&mut self, exception: ir::Value) {
        let mut leaves = Values::new();
        self.flatten(exception, &mut leaves);
        self.check_stack();
        self.builder.call_routine("_Unwind_Resume", Ty::VOID, &leaves[..leaves.len().min(1)]);
    }
}
