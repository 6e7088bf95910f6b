//! `x86_fp80` on the x87.
//!
//! A value lives in two integer registers, like any float without a class. An operation passes its operands through
//! memory onto the x87's stack and pops its result, so the stack is empty between operations and the register allocator
//! never sees it. Pushing and popping all 80 bits changes none of them and raises no exception.

use crate::description::{Cond, Op, Ty};
use crate::select::{Builder, Value};
use smallvec::smallvec;

/// The control word's rounding field, which says toward zero when it is all ones.
pub(super) const ROUNDING: i64 = 0xc00;
/// Where in the scratch memory two control words can lie beside a value.
const CONTROL_WORDS: [i64; 2] = [12, 14];

pub(super) fn push(builder: &mut Builder, value: Value) {
    let scratch = builder.scratch();
    builder.store_aligned(scratch, value);
    builder.described(&format!("x87.push.{}", builder[value].ty), Ty::VOID, &[scratch]);
}

pub(super) fn pop(builder: &mut Builder, ty: Ty) -> Value {
    let scratch = builder.scratch();
    builder.described(&format!("x87.pop.{ty}"), Ty::VOID, &[scratch]);
    builder.load_aligned(ty, scratch)
}

pub(super) fn operation(builder: &mut Builder, op: Op, to: Ty, arguments: &[Value]) -> Option<Value> {
    use Op::*;
    let (a, from) = (arguments[0], builder[arguments[0]].ty);
    if from != Ty::F80 && to != Ty::F80 || from.bits().max(to.bits()) > 80 {
        return None;
    }
    Some(match op {
        FAdd | FSub | FMul | FDiv | FSqrt | FRint => {
            arguments.iter().for_each(|&argument| push(builder, argument));
            builder.described(&format!("x87.{}", op.name()), Ty::VOID, &[]);
            pop(builder, to)
        }
        FExt | FNarrow => {
            push(builder, a);
            pop(builder, to)
        }
        SIntToFloat | UIntToFloat if from.bits() <= 64 => from_integer(builder, op == SIntToFloat, a),
        FloatToUInt if to == Ty::I64 => builder.float_to_unsigned_exactly(to, a),
        FloatToSInt | FloatToUInt if to.bits() <= 64 => {
            let whole = truncate(builder, a);
            builder.convert(Trunc, to, whole)
        }
        _ => return None,
    })
}

/// Every 64-bit integer is exact.
fn from_integer(builder: &mut Builder, is_signed: bool, a: Value) -> Value {
    let whole = builder.convert(if is_signed { Op::SExt } else { Op::ZExt }, Ty::I64, a);
    push(builder, whole);
    let as_signed = pop(builder, Ty::F80);
    if is_signed || whole != a {
        return as_signed;
    }
    let is_large = builder.compare_with(Cond::Slt, a, 0);
    builder.when(is_large, &[as_signed], |builder| {
        let wrap = builder.scaled_constant(Ty::F80, 1.0, 64);
        smallvec![builder.binary(Op::FAdd, as_signed, wrap)]
    })[0]
}

/// The x87 converts only by its rounding mode, so that is changed for a moment.
fn truncate(builder: &mut Builder, a: Value) -> Value {
    let scratch = builder.scratch();
    let [usual, changed] = CONTROL_WORDS.map(|offset| builder.immediate(Op::Add, scratch, offset));
    builder.described("x87.save_control", Ty::VOID, &[usual]);
    let control = builder.load_aligned(Ty::I16, usual);
    let control = builder.immediate(Op::Or, control, ROUNDING);
    builder.store_aligned(changed, control);
    push(builder, a);
    builder.described("x87.set_control", Ty::VOID, &[changed]);
    let whole = pop(builder, Ty::I64);
    builder.described("x87.set_control", Ty::VOID, &[usual]);
    whole
}

pub(super) fn comparison(builder: &mut Builder, cond: Cond, a: Value, b: Value) -> Option<Value> {
    if builder[a].ty != Ty::F80 {
        return None;
    }
    if matches!(cond, Cond::FOlt | Cond::FOle | Cond::FUgt | Cond::FUge) {
        return comparison(builder, cond.swapped()?, b, a);
    }
    push(builder, b);
    push(builder, a);
    let answer = builder.described(&format!("x87.{}", cond.name()), Ty::I8, &[]);
    Some(builder.compare_with(Cond::Ne, answer, 0))
}
