//! Variadic functions in the System V ABI.
//!
//! A `va_list` is `{ u32 next_integer, u32 next_vector, ptr stack, ptr saved }`. The first two are offsets into the
//! area at `saved`, where the function has stored its six integer and eight vector argument registers.
//! In an `ms_abi` function it is a pointer that walks over the arguments.

use super::Hooks;
use crate::description::{Cond, Op, Passing, PhysReg, Ty};
use crate::select::{ArgumentsUsed, Builder, SelectHooks, Value, Values};
use smallvec::smallvec;

/// One of the two kinds of argument register.
struct Bank {
    ty: Ty,
    /// Where in the `va_list` its cursor is.
    cursor: i64,
    /// Where in the save area its registers start and end.
    start: i64,
    end: i64,
}

const INTEGERS: Bank = Bank { ty: Ty::I64, cursor: 0, start: 0, end: 48 };
const VECTORS: Bank = Bank { ty: Ty::I64.vector(2), cursor: 4, start: 48, end: 176 };
const STACK_CURSOR: i64 = 8;
const SAVED_POINTER: i64 = 16;

impl Bank {
    /// The registers that no named argument took, each with its offset in the save area.
    fn unused(&self, builder: &Builder, used: &ArgumentsUsed) -> Vec<(i64, PhysReg)> {
        let target = builder.target;
        let lists = target.conventions[0].arguments.iter().filter(|list| list.types.contains(&self.ty));
        let registers =
            (self.start..).step_by(self.ty.bytes() as usize).zip(lists.flat_map(|list| list.registers.iter().copied()));
        registers.filter(|&(_, register)| !target.units(register).any(|unit| used.units.contains(unit))).collect()
    }

    fn first_unused(&self, builder: &Builder, used: &ArgumentsUsed) -> i64 {
        self.unused(builder, used).first().map_or(self.end, |&(offset, _)| offset)
    }

    fn read_unused(&self, builder: &mut Builder, used: &ArgumentsUsed) -> Vec<(i64, Value)> {
        let registers = if builder.is_legal(self.ty) { self.unused(builder, used) } else { Vec::new() };
        registers.into_iter().map(|(offset, register)| (offset, builder.live_in(self.ty, register))).collect()
    }
}

/// `al`, in which a caller says how many vector registers it passes.
fn vector_count_register(builder: &Builder) -> Option<PhysReg> {
    builder.target.registers.entries().find(|(_, register)| &*register.name == "al").map(|(id, _)| id)
}

fn store_fields(builder: &mut Builder, base: Value, fields: &[(i64, Value)]) {
    for &(offset, value) in fields {
        let address = builder.immediate(Op::Add, base, offset);
        builder.store_aligned(address, value);
    }
}

impl SelectHooks for Hooks {
    fn variadic_marker(&self, builder: &mut Builder, used: &ArgumentsUsed) -> Option<(PhysReg, Value)> {
        let count = (VECTORS.first_unused(builder, used) - VECTORS.start) / 16;
        Some((vector_count_register(builder)?, builder.constant(Ty::I8, count)))
    }

    fn save_variadic_registers(&self, builder: &mut Builder, used: &ArgumentsUsed) -> Value {
        if builder.passes(Passing::BY_POSITION) {
            return builder.save_argument_registers(used);
        }
        let own = &builder.target.conventions[usize::from(builder.function.options.convention)];
        if own.arguments[0].registers != builder.target.conventions[0].arguments[0].registers {
            builder.refuse(Ty::VOID, format!("a `{}cc` function cannot be variadic", own.names[0]));
        }
        let (integers, vectors) = (INTEGERS.read_unused(builder, used), VECTORS.read_unused(builder, used));
        let count =
            vector_count_register(builder).filter(|_| !vectors.is_empty()).map(|al| builder.live_in(Ty::I8, al));
        let saved = builder.temporary(VECTORS.end as u32, 16);
        store_fields(builder, saved, &integers);
        if let Some(count) = count {
            let has_vectors = builder.compare_with(Cond::Ne, count, 0);
            builder.when(has_vectors, &[], |builder| {
                store_fields(builder, saved, &vectors);
                smallvec![]
            });
        }
        saved
    }

    fn va_start(&self, builder: &mut Builder, list: Value, used: &ArgumentsUsed, saved: Value) {
        if builder.passes(Passing::BY_POSITION) {
            return builder.store_aligned(list, saved);
        }
        let cursors =
            [INTEGERS, VECTORS].map(|bank| (bank.cursor, builder.constant(Ty::I32, bank.first_unused(builder, used))));
        let stack = builder.stack_argument(used.stack, 0, 8, false);
        store_fields(builder, list, &[cursors[0], cursors[1], (STACK_CURSOR, stack), (SAVED_POINTER, saved)]);
    }

    fn va_arg(&self, builder: &mut Builder, list: Value, ty: Ty) -> Value {
        if ty.bits() > 128 {
            return builder.refuse(ty, format!("`va_arg` of {ty} is not supported"));
        }
        if builder.passes(Passing::BY_POSITION) {
            return builder.next_stack_argument(list, ty);
        }
        if ty == Ty::F80 {
            let stack = builder.immediate(Op::Add, list, STACK_CURSOR);
            return builder.next_stack_argument(stack, ty);
        }
        let bank = if ty.is_scalar_int() { INTEGERS } else { VECTORS };
        let size = i64::from(ty.bytes().next_multiple_of(bank.ty.bytes()));
        let [cursor, stack, saved] =
            [bank.cursor, STACK_CURSOR, SAVED_POINTER].map(|field| builder.immediate(Op::Add, list, field));
        let (offset, undefined) = (builder.load_aligned(Ty::I32, cursor), builder.undefined(ty));
        let [is_saved, is_on_stack] =
            [Cond::Ule, Cond::Ugt].map(|cond| builder.compare_with(cond, offset, bank.end - size));
        let from_register = builder.when(is_saved, &[undefined], |builder| {
            let (start, wide) = (builder.load_aligned(Ty::I64, saved), builder.convert(Op::ZExt, Ty::I64, offset));
            let (address, next) = (builder.binary(Op::Add, start, wide), builder.immediate(Op::Add, offset, size));
            builder.store_aligned(cursor, next);
            smallvec![builder.load_aligned(ty, address)]
        });
        builder.when(is_on_stack, &from_register, |builder| smallvec![builder.next_stack_argument(stack, ty)])[0]
    }

    fn float_operation(&self, builder: &mut Builder, op: Op, ty: Ty, arguments: &[Value]) -> Option<Value> {
        super::x87::operation(builder, op, ty, arguments)
    }

    fn float_comparison(&self, builder: &mut Builder, cond: Cond, a: Value, b: Value) -> Option<Value> {
        super::x87::comparison(builder, cond, a, b)
    }

    fn push_result(&self, builder: &mut Builder, value: Value, earlier: u8) {
        super::x87::push(builder, value);
        if earlier > 0 {
            builder.described("x87.exchange", Ty::VOID, &[]);
        }
    }

    fn pop_result(&self, builder: &mut Builder, ty: Ty) -> Value {
        super::x87::pop(builder, ty)
    }

    fn intrinsic(&self, builder: &mut Builder, name: &str, arguments: &[Value]) -> Option<Values> {
        super::intrinsics::intrinsic(builder, name, arguments)
    }

    fn va_list_size(&self, _pointer: Ty) -> u32 {
        24
    }
}
