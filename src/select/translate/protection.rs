//! What attributes add to a function's entry and exits: a stack protector, and calls to a profiler.

use super::Translator;
use crate::description::{ActionKind, Cond, Op, Ty};
use crate::ir::{self, Arrays, BlockId, FunctionFlags, InstructionId, Intrinsic};
use crate::mir::{Access, SlotKind, Symbol};
use crate::select::control::EXCEPTIONAL;
use crate::select::graph::{Operation, Value};
use crate::select::legalise::Location;
use crate::support::{BitSet, IndexVec};

impl Translator<'_> {
    pub(super) fn is_profiled(&self) -> bool {
        let attributes = &self.definition.attributes;
        !(attributes.on_entry.is_empty() && attributes.on_exit.is_empty() || self.is_naked())
    }

    fn is_naked(&self) -> bool {
        self.definition.attributes.flags.contains(FunctionFlags::NAKED)
    }

    pub(super) fn has_work_at_exit(&self) -> bool {
        self.builder.function.frame.protector.is_some() || !self.definition.attributes.on_exit.is_empty()
    }

    pub(super) fn protect_entry(&mut self) {
        let attributes = &self.definition.attributes;
        if self.is_naked() {
            return;
        }
        if attributes.flags.intersects(FunctionFlags::ANY_SSP) {
            self.add_protector();
        }
        attributes.on_entry.iter().for_each(|routine| self.call_profiler(routine));
    }

    pub(super) fn protect_exit(&mut self) {
        self.definition.attributes.on_exit.iter().for_each(|routine| self.call_profiler(routine));
        self.check_stack();
    }

    fn call_profiler(&mut self, routine: &str) {
        let mut arguments = Vec::new();
        match routine {
            "__cyg_profile_func_enter" | "__cyg_profile_func_exit" => {
                arguments.push(self.builder.symbol(Symbol::Global(self.body.function), 0));
                arguments.push(self.walk_frames(Intrinsic::ReturnAddress, 0));
            }
            "__cyg_profile_func_enter_bare" => {}
            // `mcount` finds a pushed return address through the frame pointer.
            _ if self.builder.target.frame.return_address_is_pushed => {
                self.builder.function.frame.is_address_taken = true;
                self.builder.call_routine(routine, Ty::VOID, &[]);
                return;
            }
            _ => {
                self.builder.call_routine(routine, Ty::VOID, &[self.return_address]);
                return;
            }
        }
        self.builder.call_by_name(routine, Ty::VOID, &arguments);
    }

    /// Gives the locals their slots, those that could be overrun nearest to the protector and so past all the others.
    fn add_protector(&mut self) {
        let (body, flags) = (self.body, self.definition.attributes.flags);
        let is_strong = flags.intersects(FunctionFlags::SSP_STRONG | FunctionFlags::SSP_REQUIRED);
        let exposed = if is_strong { self.exposed_locals() } else { BitSet::default() };
        let local = |id: InstructionId| match body.instructions[id].op {
            ir::Op::Alloca { size, align, arrays } if !self.is_dynamic_alloca(id) => {
                Some(((arrays, !exposed.contains(id)), id, size, align))
            }
            _ => None,
        };
        let mut locals: Vec<_> = body.instructions_of(BlockId::ENTRY).filter_map(local).collect();
        locals.sort_by_key(|&(risk, ..)| risk);
        let is_at_risk = locals.first().is_some_and(|&((arrays, is_hidden), ..)| {
            arrays == Arrays::LongOfCharacters || is_strong && (arrays != Arrays::None || !is_hidden)
        });
        let is_variable = || body.instructions.ids().any(|id| self.is_dynamic_alloca(id));
        if !(flags.contains(FunctionFlags::SSP_REQUIRED) || is_at_risk || is_variable()) {
            return;
        }
        let (bytes, frame) = (self.builder.pointer.bytes(), &mut self.builder.function.frame);
        frame.protector = Some(frame.allocate(SlotKind::Local, bytes.into(), bytes));
        for (_, id, size, align) in locals {
            self.buffers.values[id] = self.alloca(BlockId::ENTRY, size, align, Value::NONE);
        }
        if let Some(slot) = self.protector() {
            let guard = self.guard();
            self.builder.store(slot, guard);
        }
    }

    /// The locals whose addresses serve for more than loads and stores at fixed offsets within them.
    fn exposed_locals(&self) -> BitSet<InstructionId> {
        let (body, mut exposed) = (self.body, BitSet::default());
        // For each address, the local that it is in and the bytes from there to its end.
        let mut places: IndexVec<InstructionId, Option<(InstructionId, u64)>> =
            IndexVec::filled(body.instructions.len(), None);
        let instructions = || body.order.iter().flat_map(|&block| body.instructions_of(block));
        for id in instructions() {
            places[id] = match (body.instructions[id].op, body.operands(id)) {
                (ir::Op::Alloca { size, .. }, _) => Some((id, size)),
                (ir::Op::Gep { offset, .. }, &[base]) => (base.instruction().and_then(|base| places[base]))
                    .and_then(|(local, room)| Some((local, room.checked_sub(offset.try_into().ok()?)?))),
                _ => None,
            };
        }
        for id in instructions() {
            let (instruction, operands) = (&body.instructions[id], body.operands(id));
            for (at, operand) in operands.iter().enumerate() {
                let Some((local, room)) = operand.instruction().and_then(|address| places[address]) else { continue };
                let is_safe = match instruction.op {
                    ir::Op::Load(_) => self.types.size(instruction.ty) <= room,
                    ir::Op::Store(_) => at == 1 && self.types.size(body.type_of(operands[0])) <= room,
                    ir::Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => true,
                    _ => places[id].is_some(),
                };
                if !is_safe {
                    exposed.insert(local);
                }
            }
        }
        exposed
    }

    fn protector(&mut self) -> Option<Location> {
        let address = self.builder.slot_address(self.builder.function.frame.protector?);
        Some(self.volatile_word(address))
    }

    fn volatile_word(&self, address: Value) -> Location {
        let mut location = self.builder.location(address, self.builder.pointer.bytes());
        location.access.access = Access::VOLATILE;
        location
    }

    /// Read anew each time: a copy that lasted could be spilled to the stack that it guards.
    fn guard(&mut self) -> Value {
        let (stated, builder) = (self.builder.env.module.flags.stack_guard.as_deref(), &mut self.builder);
        let own = Operation::new(Op::StackGuard, builder.pointer, &[]);
        if stated.is_none() && builder.is_selectable(own) {
            return builder.effect(own);
        }
        let name = builder.function.intern_name(stated.unwrap_or("__stack_chk_guard").to_owned().into());
        let address = builder.symbol(Symbol::External(name), 0);
        self.builder.load(self.builder.pointer, self.volatile_word(address))
    }

    pub(super) fn check_stack(&mut self) {
        let Some(slot) = self.protector() else { return };
        let (guard, builder) = (self.guard(), &mut self.builder);
        let found = builder.load(builder.pointer, slot);
        let is_overrun = builder.compare(Cond::Ne, guard, found);
        let (failure, next) = (builder.new_block(), builder.new_block());
        builder.branch(is_overrun, failure.into(), next.into(), EXCEPTIONAL);
        builder.graph.blocks[builder.block].is_weighted = true;
        builder.enter(failure);
        builder.call_routine("__stack_chk_fail", Ty::VOID, &[]);
        builder.enter(next);
    }

    /// The callee of a `nocf_check` call.
    pub(super) fn untracked(&mut self, callee: Value) -> Value {
        let builder = &mut self.builder;
        let is_tracked = builder.env.module.flags.tracks_branches()
            && builder.function.find_action(builder.target, ActionKind::BranchTarget, &[]).is_some();
        if !is_tracked || matches!(builder[callee].op, Op::Symbol | Op::FromGot) {
            return callee;
        }
        builder.add_floating(Operation::new(Op::Untracked, builder.pointer, &[callee]))
    }
}
