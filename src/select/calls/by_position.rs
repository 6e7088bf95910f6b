//! Conventions that lay all arguments out as if on the stack, and then pass the first words in registers.
//!
//! The caller leaves room for those words too, so a callee can store them back and find its arguments contiguous.

use super::plan::{ArgumentsUsed, Home, Passed, Plan, Route, carrier, registers_for};
use crate::description::{Convention, Op, Passing, PhysReg};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use smallvec::SmallVec;

impl Builder<'_> {
    /// Each register with the offset of the word that it carries.
    pub(super) fn carried_words(&self, convention: &Convention) -> SmallVec<[(PhysReg, u64); 8]> {
        registers_for(&convention.arguments, self.pointer)
            .iter()
            .copied()
            .zip((0..).step_by(convention.slot as usize))
            .collect()
    }

    /// The bytes that stand for the registers.
    pub(super) fn home_area(&self, convention: &Convention) -> u64 {
        self.carried_words(convention).len() as u64 * u64::from(convention.slot)
    }

    pub(super) fn place_by_position(&mut self, plan: &mut Plan, convention: &Convention, passed: Passed) {
        if convention.passing.contains(Passing::ONE_SLOT_EACH) {
            return self.place_in_one_slot(plan, convention, passed);
        }
        let (lists, words, slot) = (&convention.arguments, self.carried_words(convention), convention.slot);
        if let Some((size, alignment)) = passed.copy {
            plan.routes.push(Route::AsItIs);
            plan.take_stack(passed.ty, size, alignment.min(self.target.frame.alignment), slot);
            let start = plan.used.stack.saturating_sub(size.next_multiple_of(slot.into()));
            return plan.mirrored.extend(words.into_iter().filter(|(_, at)| (start..plan.used.stack).contains(at)));
        }
        // Only floats that no other argument precedes travel in float registers.
        let is_float = passed.ty.is_float() && !passed.ty.is_vector();
        let floats = registers_for(lists, passed.ty);
        let leads = plan.homes.iter().all(|&(home, ty)| ty.is_float() && matches!(home, Home::Register(_)));
        let own = floats.get(plan.homes.len()).filter(|_| is_float && leads && !passed.is_variadic);
        let alignment = self.natural_alignment(passed.ty).max(slot);
        let is_carried = plan.used.stack.next_multiple_of(alignment.into()) < self.home_area(convention);
        let is_narrow = passed.ty.is_scalar_int() && passed.ty.bits() < self.pointer.bits();
        let route = match is_float && own.is_none() && is_carried {
            true => Route::AsInteger,
            false if passed.is_as_in_memory && is_narrow && self.is_big_endian() => Route::AtTop,
            false => Route::AsItIs,
        };
        plan.routes.push(route);
        let mut parts = SmallVec::new();
        self.register_types(carrier(lists, self.travelling(passed, route).ty), &mut parts);
        for (at, part) in parts.into_iter().map(|part| carrier(lists, part)).enumerate() {
            plan.take_stack(part, part.bytes().into(), if at == 0 { alignment } else { slot }, slot);
            let Some((home, _)) = plan.homes.last_mut() else { continue };
            let Home::Stack(offset) = *home else { continue };
            let word =
                words.iter().find(|&&(_, at)| at == offset && part == self.pointer).map(|(register, _)| register);
            if let Some(&register) = own.or(word) {
                let view = self.legality.class(part).and_then(|class| self.target.view(register, class));
                *home = Home::Register(view.unwrap_or(register));
            }
        }
    }

    fn place_in_one_slot(&mut self, plan: &mut Plan, convention: &Convention, passed: Passed) {
        let (lists, slot, ty) = (&convention.arguments, convention.slot, passed.ty);
        let is_large = passed.copy.is_some() || ty.is_vector() || ty.is_float() && ty.bytes() > slot;
        let route = if is_large { Route::ByAddress } else { self.route(convention, lists, &plan.used, passed) };
        plan.routes.push(route);
        let mut parts = SmallVec::new();
        self.register_types(carrier(lists, self.travelling(passed, route).ty), &mut parts);
        for part in parts.into_iter().map(|part| carrier(lists, part)) {
            let position = plan.homes.len();
            plan.take_stack(part, slot.into(), slot, slot);
            let Some(&register) = registers_for(lists, part).get(position) else { continue };
            let view = self.legality.class(part).and_then(|class| self.target.view(register, class));
            plan.homes[position].0 = Home::Register(view.unwrap_or(register));
            let word = registers_for(lists, self.pointer).get(position);
            plan.doubled.extend(word.filter(|_| part.is_float() && passed.is_variadic).map(|&word| (word, position)));
        }
    }

    /// The bits of a float, for the integer register that carries them too.
    pub(super) fn as_word(&mut self, float: Value) -> Value {
        let bits = self.convert(Op::Bitcast, self[float].ty.as_int(), float);
        self.convert(Op::AnyExt, self.pointer, bits)
    }

    /// Stores registers that hold arguments in the room that the caller has left for them.
    pub(super) fn store_home(&mut self, words: &[(PhysReg, u64)]) {
        let values: Values = words.iter().map(|&(register, _)| self.live_in(self.pointer, register)).collect();
        let Some(&(_, start)) = words.first() else { return };
        let size = words[words.len() - 1].1 + u64::from(self.pointer.bytes()) - start;
        let area = self.stack_argument(start, size, self.pointer.bytes(), false);
        for (&(_, offset), value) in words.iter().zip(values) {
            let address = self.immediate(Op::Add, area, (offset - start) as i64);
            self.store_aligned(address, value);
        }
    }

    /// Gives the address of the first variable argument.
    pub(super) fn home_variadic_registers(&mut self, convention: &Convention, used: &ArgumentsUsed) -> Value {
        let mut words = self.carried_words(convention);
        words.retain(|&mut (_, offset)| offset >= used.stack);
        self.store_home(&words);
        self.stack_argument(used.stack, 0, self.pointer.bytes(), false)
    }
}
