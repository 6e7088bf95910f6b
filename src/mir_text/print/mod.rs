//! The printer. It accepts ill-formed functions, since those are the ones that people most need to see.

mod instruction;

use crate::description::Description;
use crate::mir::{Env, Function, Inst, Operand, Reg};
use instruction::{Hints, Printer};
use std::fmt::{self, Display};

/// One instruction, without the flags that are derived from its surroundings.
pub(crate) fn show(function: &Function, env: &Env, inst: Inst) -> impl Display {
    fmt::from_fn(move |out| Printer::new(function, env).instruction(out, inst, Hints::default()))
}

/// One operand without its flags, such as `%3.sub_8bit` or `%stack.0`.
pub(crate) fn show_operand(function: &Function, env: &Env, operand: Operand) -> impl Display {
    fmt::from_fn(move |out| Printer::new(function, env).value(out, operand))
}

/// `%3`, `$eax` or `$noreg`.
pub(crate) fn show_reg(env: &Env, reg: impl Into<Reg>) -> impl Display {
    register(env.target, reg.into())
}

fn register(target: &Description, reg: Reg) -> impl Display {
    fmt::from_fn(move |out| match (reg.virt(), reg.phys()) {
        (Some(register), _) => write!(out, "%{}", register.0),
        (_, Some(register)) => write!(out, "${}", target[register].name),
        _ => out.write_str("$noreg"),
    })
}
