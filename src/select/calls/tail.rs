//! Calls that reuse the caller's frame.

use super::plan::{ArgumentsUsed, Home, Plan, Route};
use super::plans::Side;
use super::{Call, MAX_INLINE_COPY};
use crate::description::{Op, Passing, PhysReg, Ty};
use crate::mir::SlotKind;
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Detail, Operation, Transfer, Value};
use crate::select::legalise::Bulk;
use crate::support::Slice;

/// What a function was given that a `musttail` call hands on.
#[derive(Default)]
pub(in crate::select) struct Inherited {
    /// The bytes of its stack arguments.
    pub stack: u64,
    pub result_pointer: Option<Value>,
    /// The registers in which its `...` may have come.
    pub variadic: Vec<(PhysReg, Value)>,
}

impl Builder<'_> {
    /// Reads, on entry, every argument register that the named arguments leave.
    pub(in crate::select) fn unnamed_argument_registers(&mut self, used: &ArgumentsUsed) -> Vec<(PhysReg, Value)> {
        let (convention, mut registers) = (self.own_convention(), Vec::new());
        if convention.passing.contains(Passing::BY_POSITION) {
            let words = self.carried_words(convention).into_iter().filter(|&(_, offset)| offset >= used.stack);
            registers.extend(words.map(|(register, _)| (register, self.pointer)));
        } else {
            for list in &convention.arguments {
                let widest = list.types.iter().copied().filter(|&ty| self.is_legal(ty)).max_by_key(|ty| ty.bits());
                let Some(ty) = widest else { continue };
                registers.extend(self.free_registers(used, &list.registers).map(|register| (register, ty)));
            }
        }
        let marker = self.hooks.variadic_marker(self, used);
        registers.extend(marker.map(|(register, value)| (register, self[value].ty)));
        registers.into_iter().map(|(register, ty)| (register, self.live_in(ty, register))).collect()
    }

    /// Ends the block with a jump to the callee, if it needs nothing of this function's stack but what is `inherited`.
    pub(in crate::select) fn try_tail_call(&mut self, call: &Call, inherited: Option<&Inherited>) -> bool {
        let convention = self.convention(call.convention);
        let result_pointer = inherited.and_then(|inherited| inherited.result_pointer);
        let arguments = call.arguments.iter().map(|argument| argument.0);
        let plan = self.plan(call.convention, Side::Arguments, result_pointer.is_some(), arguments);
        let is_in_registers = plan.homes.iter().all(|(home, _)| matches!(home, Home::Register(_)));
        // The epilogue would restore such a register over an argument, or over the callee's address, which may be in any
        // that the usual convention leaves free.
        let preserves_arguments = [convention, self.convention(0)].iter().any(|either| {
            let first = either.arguments.first().and_then(|list| list.registers.first());
            first.is_some_and(|&first| self.target[convention.preserves].preserved.contains(first))
        });
        let is_possible = (is_in_registers || inherited.is_some_and(|inherited| plan.used.stack <= inherited.stack))
            && !plan.routes.contains(&Route::ByAddress)
            && std::ptr::eq(convention, self.own_convention())
            && !preserves_arguments
            && (result_pointer.is_some()
                || self
                    .plan_results(call.convention, call.results)
                    .is_some_and(|results| !results.is_stacked() || inherited.is_some()))
            && self.is_selectable(Operation::new(Op::TailCall, Ty::VOID, &[call.callee]));
        if is_possible {
            let mut parts = self.outgoing_parts(call, &plan, result_pointer);
            let mirrored = if is_in_registers { Values::new() } else { self.overwrite_arguments(&plan, &mut parts) };
            let forwarded = inherited.map_or(&[][..], |inherited| &inherited.variadic);
            let reads = self.pass_in_registers(call, &plan, &parts, &mirrored, forwarded);
            let transfer = Transfer { reads, writes: Slice::default(), preserves: Some(convention.preserves) };
            self.transfer(Op::TailCall, call.callee, transfer);
        }
        is_possible
    }

    /// Stores the stack arguments where this function's own are, and gives the words that the plan mirrors in registers.
    /// What is passed `byval` may lie there itself, so it is first copied aside unless it is in place.
    fn overwrite_arguments(&mut self, plan: &Plan, parts: &mut [(Value, Option<(u64, u32)>)]) -> Values {
        let mut moves = Vec::new();
        for (&(home, _), &mut (mut value, copy)) in plan.homes.iter().zip(parts) {
            let Home::Stack(offset) = home else { continue };
            if let Some((size, alignment)) = copy {
                if self.is_stack_argument(value, offset) {
                    continue;
                }
                let slot = self.function.frame.allocate(SlotKind::Local, size.max(1), alignment);
                let aside = self.slot_address(slot);
                self.copy_bytes(aside, value, size, alignment);
                value = aside;
            }
            moves.push((offset, value, copy));
        }
        let area = self.stack_argument(0, plan.used.stack, self.target.frame.alignment, false);
        let start = self.location(area, self.target.frame.alignment);
        for (offset, value, copy) in moves {
            let to = self.advance(start, offset);
            match copy {
                Some((size, alignment)) => self.copy_bytes(to.address, value, size, alignment),
                None => self.store(to, value),
            }
        }
        let read_back = |&(_, offset): &(PhysReg, u64)| {
            let at = self.advance(start, offset);
            self.load(self.pointer, at)
        };
        plan.mirrored.iter().map(read_back).collect()
    }

    fn is_stack_argument(&self, address: Value, offset: u64) -> bool {
        let Detail::Slot(slot) = self[address].detail else { return false };
        let object = &self.function.frame.objects[slot];
        object.is_fixed && object.offset == offset as i64
    }

    fn copy_bytes(&mut self, to: Value, from: Value, size: u64, alignment: u32) {
        let (length, alignment) =
            (self.constant(self.pointer, size as i64), alignment.min(self.target.frame.alignment));
        self.bulk(
            Bulk::Copy,
            self.location(to, alignment),
            self.location(from, alignment),
            length,
            size > MAX_INLINE_COPY,
        );
    }
}
