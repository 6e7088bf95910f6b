//! The intrinsics that need memory or several results. The plain ones are in `intrinsics.target`.

use super::x87::ROUNDING;
use crate::description::{Cond, Op, Ty};
use crate::select::{Builder, Value, Values};
use smallvec::{SmallVec, smallvec};

pub(super) fn intrinsic(builder: &mut Builder, name: &str, arguments: &[Value]) -> Option<Values> {
    let types: SmallVec<[Ty; 3]> = arguments.iter().map(|&argument| builder[argument].ty).collect();
    Some(match (name, &types[..]) {
        ("llvm.x86.addcarry.32", [Ty::I8, Ty::I32, Ty::I32]) | ("llvm.x86.addcarry.64", [Ty::I8, Ty::I64, Ty::I64]) => {
            with_carry(builder, Op::Add, arguments)
        }
        ("llvm.x86.subborrow.32", [Ty::I8, Ty::I32, Ty::I32])
        | ("llvm.x86.subborrow.64", [Ty::I8, Ty::I64, Ty::I64]) => with_carry(builder, Op::Sub, arguments),
        ("llvm.x86.rdtscp", []) => {
            let processor = builder.scratch();
            let count = builder.described("rdtscp", Ty::I64, &[processor]);
            smallvec![count, builder.load_aligned(Ty::I32, processor)]
        }
        ("llvm.get.rounding" | "llvm.flt.rounds", []) => smallvec![rounding(builder)],
        ("llvm.set.rounding", [Ty::I32]) => {
            set_rounding(builder, arguments[0]);
            smallvec![]
        }
        ("llvm.eh.sjlj.setjmp", [Ty::I64]) => smallvec![set_jump(builder, arguments[0])],
        _ => return None,
    })
}

/// Gives the carry out, and then the sum or difference.
fn with_carry(builder: &mut Builder, op: Op, arguments: &[Value]) -> Values {
    let carries = builder.compare_with(Cond::Ne, arguments[0], 0);
    let carry_in = builder.convert(Op::ZExt, builder[arguments[1]].ty, carries);
    let (mut result, mut carry_out) = (arguments[1], builder.constant(Ty::I8, 0));
    for term in [arguments[2], carry_in] {
        let next = builder.binary(op, result, term);
        let wraps = builder.compare(Cond::Ult, if op == Op::Add { next } else { result }, term);
        let wraps = builder.convert(Op::ZExt, Ty::I8, wraps);
        (result, carry_out) = (next, builder.binary(Op::Or, carry_out, wraps));
    }
    smallvec![carry_out, result]
}

/// `FLT_ROUNDS` for each value of the processor's rounding field, and the reverse, at two bits each from the lowest.
const MODES: i64 = 0b00_10_11_01;
const FIELDS: i64 = 0b01_10_00_11;

fn look_up(builder: &mut Builder, table: i64, key: Value) -> Value {
    let (table, key) = (builder.constant(Ty::I32, table), builder.immediate(Op::And, key, 3));
    let position = builder.immediate(Op::Shl, key, 1);
    let entry = builder.binary(Op::LShr, table, position);
    builder.immediate(Op::And, entry, 3)
}

fn rounding(builder: &mut Builder) -> Value {
    let scratch = builder.scratch();
    builder.described("x87.save_control", Ty::VOID, &[scratch]);
    let control = builder.load_aligned(Ty::I16, scratch);
    let control = builder.convert(Op::ZExt, Ty::I32, control);
    let field = builder.immediate(Op::LShr, control, ROUNDING.trailing_zeros().into());
    look_up(builder, MODES, field)
}

/// The x87 and SSE each have the field, in places of their own.
fn set_rounding(builder: &mut Builder, mode: Value) {
    let (scratch, field) = (builder.scratch(), look_up(builder, FIELDS, mode));
    let units = [
        ("x87.save_control", "x87.set_control", Ty::I16, 10),
        ("llvm.x86.sse.stmxcsr", "llvm.x86.sse.ldmxcsr", Ty::I32, 13),
    ];
    for (save, set, ty, position) in units {
        builder.described(save, Ty::VOID, &[scratch]);
        let (old, field) = (builder.load_aligned(ty, scratch), builder.convert(Op::Trunc, ty, field));
        let (rest, placed) =
            (builder.immediate(Op::And, old, !(3 << position)), builder.immediate(Op::Shl, field, position));
        let new = builder.binary(Op::Or, rest, placed);
        builder.store_aligned(scratch, new);
        builder.described(set, Ty::VOID, &[scratch]);
    }
}

/// `__builtin_setjmp`, after the front end has put the frame and stack pointers in the buffer's first and third words.
/// No register survives the jump back, so a word of the frame tells the second arrival from the first.
fn set_jump(builder: &mut Builder, buffer: Value) -> Value {
    builder.function.exposes_returns_twice = true;
    builder.function.frame.is_address_taken = true;
    let (has_passed, place) = (builder.temporary(4, 4), builder.immediate(Op::Add, buffer, 8));
    let [no, yes] = [0, 1].map(|truth| builder.constant(Ty::I32, truth));
    builder.store_aligned(has_passed, no);
    let here = builder.described("resume_point", Ty::I64, &[buffer]);
    let result = builder.load_aligned(Ty::I32, has_passed);
    builder.store_aligned(has_passed, yes);
    builder.store_aligned(place, here);
    result
}
