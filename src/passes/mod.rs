//! The machine passes other than register allocation. `pipeline.rs` gives their order.

mod cfi_fixup;
mod fall_through;
mod frame;
mod pseudos;
mod scavenger;

pub(crate) use cfi_fixup::fix_cfi;
pub(crate) use fall_through::use_fall_through;
pub(crate) use frame::lower_frame;
pub(crate) use pseudos::expand_pseudos;

use crate::description::ActionKind;
use crate::mir::{At, Env, Function, Made, Operand, Origin};
use crate::support::Result;

/// Does an action that the function cannot do without.
fn act(
    function: &mut Function,
    env: &Env,
    at: At,
    kind: ActionKind,
    operands: &[Operand],
    origin: Origin,
) -> Result<Made> {
    function.act(env.target, at, kind, operands, origin).ok_or_else(|| {
        let registers = operands.iter().filter_map(|operand| operand.as_reg()?.reg.phys());
        let names: Vec<_> = registers.map(|register| format!("${}", env.target[register].name)).collect();
        let (target, action) = (&env.target.name, kind.name());
        env.error_at(origin, format!("{target} has no `{action}` action for {}", names.join(" and ")))
            .with_help(format!("add an `action {action}(...)` that takes these operands to the target's description"))
    })
}
