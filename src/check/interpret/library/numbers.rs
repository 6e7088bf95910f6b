//! The routines that compute a number: libgcc's, known by the pattern of their names, and the common ones of libm.

use super::{Call, Done};
use crate::check::arithmetic::{Types, Value, apply, float, float_bits};
use crate::description::{Op, Ty};
use std::cmp::Ordering;

#[derive(Clone, Copy)]
pub(super) enum Routine {
    /// An operator, with the types of its result and its first argument.
    Operator(Op, Ty, Ty),
    /// Gives -1, 0 or 1, and this number if the floats have no order.
    Order(Ty, i32),
    Unordered(Ty),
    Maths(Ty, usize, fn(f64, f64) -> f64),
}

/// libgcc's two letters for a type.
fn mode(letters: &str) -> Option<Ty> {
    let modes = [("si", Ty::I32), ("di", Ty::I64), ("ti", Ty::int(128)), ("sf", Ty::F32), ("df", Ty::F64)];
    modes.iter().find(|mode| mode.0 == letters).map(|mode| mode.1)
}

/// Splits the letters of a type off the end of a name.
fn last_mode(name: &str) -> Option<(&str, Ty)> {
    let (stem, letters) = name.split_at_checked(name.len().checked_sub(2)?)?;
    Some((stem, mode(letters)?))
}

fn of_libgcc(name: &str) -> Option<Routine> {
    let (stem, ty) = last_mode(name.trim_end_matches(['2', '3']))?;
    if let Some((stem, from)) = last_mode(stem) {
        let op = match stem {
            "extend" => Op::FExt,
            "trunc" => Op::FNarrow,
            "float" => Op::SIntToFloat,
            "floatun" => Op::UIntToFloat,
            "fix" => Op::FloatToSInt,
            "fixuns" => Op::FloatToUInt,
            _ => return None,
        };
        return Some(Routine::Operator(op, ty, from));
    }
    let op = match (stem, ty.is_float()) {
        ("eq" | "ne" | "lt" | "le", true) => return Some(Routine::Order(ty, 1)),
        ("gt" | "ge", true) => return Some(Routine::Order(ty, -1)),
        ("unord", true) => return Some(Routine::Unordered(ty)),
        ("add", true) => Op::FAdd,
        ("sub", true) => Op::FSub,
        ("mul", true) => Op::FMul,
        ("div", true) => Op::FDiv,
        ("mul", false) => Op::Mul,
        ("div", false) => Op::SDiv,
        ("udiv", false) => Op::UDiv,
        ("mod", false) => Op::SRem,
        ("umod", false) => Op::URem,
        ("ashl", false) => Op::Shl,
        ("lshr", false) => Op::LShr,
        ("ashr", false) => Op::AShr,
        _ => return None,
    };
    Some(Routine::Operator(op, ty, ty))
}

fn of_libm(name: &str, ty: Ty) -> Option<Routine> {
    let (count, function): (usize, fn(f64, f64) -> f64) = match name {
        "fma" => return Some(Routine::Operator(Op::Fma, ty, ty)),
        "sqrt" => (1, |a, _| a.sqrt()),
        "floor" => (1, |a, _| a.floor()),
        "ceil" => (1, |a, _| a.ceil()),
        "trunc" => (1, |a, _| a.trunc()),
        "round" => (1, |a, _| a.round()),
        "rint" | "nearbyint" | "roundeven" => (1, |a, _| a.round_ties_even()),
        "sin" => (1, |a, _| a.sin()),
        "cos" => (1, |a, _| a.cos()),
        "tan" => (1, |a, _| a.tan()),
        "exp" => (1, |a, _| a.exp()),
        "log" => (1, |a, _| a.ln()),
        "pow" => (2, f64::powf),
        "atan2" => (2, f64::atan2),
        "fmod" => (2, |a, b| a % b),
        "fmin" => (2, f64::min),
        "fmax" => (2, f64::max),
        _ => return None,
    };
    Some(Routine::Maths(ty, count, function))
}

pub(super) fn routine(name: &str) -> Option<Routine> {
    match name.strip_prefix("__") {
        Some(name) => of_libgcc(name),
        None => of_libm(name, Ty::F64).or_else(|| of_libm(name.strip_suffix('f')?, Ty::F32)),
    }
}

impl Call<'_, '_> {
    pub(super) fn compute(&mut self, routine: Routine) -> Done {
        let (ty, count) = match routine {
            Routine::Operator(op, _, from) => (from, op.arity()),
            Routine::Order(ty, _) | Routine::Unordered(ty) => (ty, 2),
            Routine::Maths(ty, count, _) => (ty, count),
        };
        let is_shift = matches!(routine, Routine::Operator(Op::Shl | Op::LShr | Op::AShr, ..));
        let mut arguments = [Value::default(); 3];
        for (at, argument) in arguments.iter_mut().enumerate().take(count) {
            *argument = self.value(if is_shift && at == 1 { Ty::I32 } else { ty }, false)?;
        }
        let [a, b, _] = arguments.map(|argument| float(argument.bits, ty.bits()).unwrap_or_default());
        let (result, bits) = match routine {
            Routine::Operator(op, result, first) => {
                let value = apply(op, Types { result, first, second: first, narrow: Ty::VOID }, arguments);
                return self.give(result, value.unwrap_or(Value::UNDEFINED));
            }
            Routine::Order(_, unordered) => {
                (Ty::I32, a.partial_cmp(&b).map_or(unordered, |order: Ordering| order as i32) as u128)
            }
            Routine::Unordered(_) => (Ty::I32, a.partial_cmp(&b).is_none().into()),
            Routine::Maths(_, _, function) => (ty, float_bits(function(a, b), ty.bits()).unwrap_or_default()),
        };
        let is_defined = arguments.iter().all(|argument| argument.undefined == 0);
        self.give(result, Value { bits, undefined: if is_defined { 0 } else { u128::MAX } })
    }
}
