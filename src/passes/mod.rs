//! The machine passes other than register allocation. `pipeline.rs` gives their order.

mod anchor;
mod branch_folding;
mod branch_targets;
mod callee;
mod cfi_fixup;
mod compares;
mod copies;
mod cse;
mod dead_code;
mod delay_slots;
mod effects;
mod fall_through;
mod far_branches;
mod frame;
mod if_conversion;
mod licm;
mod placement;
mod pseudos;
mod scavenger;
mod scheduling;
mod sink;
mod stack_coloring;
mod values;

pub(crate) use anchor::set_anchor;
pub(crate) use branch_folding::fold_branches;
pub(crate) use branch_targets::mark_branch_targets;
pub(crate) use callee::fix_callee_register;
pub(crate) use cfi_fixup::fix_cfi;
pub(crate) use compares::remove_compares;
pub(crate) use copies::propagate_copies;
pub(crate) use cse::share_values;
pub(crate) use dead_code::remove_dead_code;
pub(crate) use delay_slots::{fill_delay_slots, pad_delay_slots};
pub(crate) use fall_through::use_fall_through;
pub(crate) use far_branches::relax_branches;
pub(crate) use frame::lower_frame;
pub(crate) use if_conversion::convert_ifs;
pub(crate) use licm::hoist_invariants;
pub(crate) use placement::place_blocks;
pub(crate) use pseudos::expand_pseudos;
pub(crate) use scheduling::{form_packets, schedule};
pub(crate) use sink::sink_values;
pub(crate) use stack_coloring::share_stack_slots;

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
