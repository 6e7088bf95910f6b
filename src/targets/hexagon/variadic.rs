//! Variadic functions as musl's ABI has them: the arguments travel like named ones.
//!
//! A `va_list` is `{ ptr next, ptr end, ptr stack }`. The first two bound what is left of the area where the function has
//! stored its argument registers. A pair is aligned there as it is on the stack.

use super::Hooks;
use crate::description::{Cond, Op, PhysReg, Ty};
use crate::select::{ArgumentsUsed, Builder, SelectHooks, Value};
use smallvec::smallvec;

const SAVED_BYTES: i64 = 24;
const END: i64 = 4;
const STACK: i64 = 8;

/// The registers that no named argument took, each with its offset in the save area.
fn unused(builder: &Builder, used: &ArgumentsUsed) -> Vec<(i64, PhysReg)> {
    let target = builder.target;
    let registers = (0..).step_by(4).zip(target.conventions[0].arguments[0].registers.iter().copied());
    registers.filter(|&(_, register)| !target.units(register).any(|unit| used.units.contains(unit))).collect()
}

fn store_field(builder: &mut Builder, base: Value, offset: i64, value: Value) {
    let address = builder.immediate(Op::Add, base, offset);
    builder.store_aligned(address, value);
}

/// Other systems pass every variadic argument on the stack.
fn require_musl(builder: &mut Builder) {
    if builder.module_triple().is_some_and(|triple| triple.contains('-') && !triple.contains("musl")) {
        builder.refuse(Ty::I32, "on Hexagon, variadic functions are supported only for `linux-musl`".into());
    }
}

impl SelectHooks for Hooks {
    fn variadic_marker(&self, builder: &mut Builder, _used: &ArgumentsUsed) -> Option<(PhysReg, Value)> {
        require_musl(builder);
        None
    }

    fn save_variadic_registers(&self, builder: &mut Builder, used: &ArgumentsUsed) -> Value {
        require_musl(builder);
        let registers = unused(builder, used).into_iter();
        let values: Vec<_> = registers.map(|(offset, register)| (offset, builder.live_in(Ty::I32, register))).collect();
        let saved = builder.temporary(SAVED_BYTES as u32, 8);
        values.into_iter().for_each(|(offset, value)| store_field(builder, saved, offset, value));
        saved
    }

    fn va_start(&self, builder: &mut Builder, list: Value, used: &ArgumentsUsed, saved: Value) {
        let first = unused(builder, used).first().map_or(SAVED_BYTES, |&(offset, _)| offset);
        let [next, end] = [first, SAVED_BYTES].map(|offset| builder.immediate(Op::Add, saved, offset));
        let stack = builder.stack_argument(used.stack, 0, 4, false);
        for (offset, value) in [(0, next), (END, end), (STACK, stack)] {
            store_field(builder, list, offset, value);
        }
    }

    fn va_arg(&self, builder: &mut Builder, list: Value, ty: Ty) -> Value {
        if ty.bits() > 64 || ty.is_vector() {
            return builder.refuse(ty, format!("`va_arg` of {ty} is not supported"));
        }
        let size = i64::from(ty.bytes().next_multiple_of(4));
        let [end, stack] = [END, STACK].map(|field| builder.immediate(Op::Add, list, field));
        let [next, end] = [list, end].map(|field| builder.load_aligned(Ty::I32, field));
        // The end is aligned for a pair, so a pair that starts before it unaligned fits exactly when it does aligned.
        let (left, undefined) = (builder.binary(Op::Sub, end, next), builder.undefined(ty));
        let [is_saved, is_on_stack] = [Cond::Sge, Cond::Slt].map(|cond| builder.compare_with(cond, left, size));
        let saved = builder.when(is_saved, &[undefined], |builder| smallvec![builder.next_stack_argument(list, ty)]);
        builder.when(is_on_stack, &saved, |builder| {
            builder.store_aligned(list, end);
            smallvec![builder.next_stack_argument(stack, ty)]
        })[0]
    }

    fn va_list_size(&self, _pointer: Ty) -> u32 {
        12
    }
}
