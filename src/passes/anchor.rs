//! Sets the register from which position-independent code works out its global base.
//!
//! A linker takes the anchor's symbol to mean a distance from the function's first instruction, so it must be made
//! there, ahead of the prologue. Until now the register has passed for one that the caller sets.

use crate::analysis::Analyses;
use crate::description::ActionKind;
use crate::mir::{Changed, Env, Function, InstFlags, Operand, Symbol, note};
use crate::support::Result;

pub(crate) fn set_anchor(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let anchor = env.target.frame.anchors.iter().find(|(register, _, requires)| {
        requires.is_met(function.options.features) && function.live_ins.contains(register)
    });
    let Some((register, name, _)) = anchor else { return Ok(Changed::Nothing) };
    function.live_ins.retain(|other| other != register);
    let symbol = Operand::symbol(Symbol::External(function.intern_name(name.to_string().into())), 0);
    let (at, origin) = (function.start_of(function.entry()), function.origin_at_end(function.entry()));
    for inst in super::act(function, env, at, ActionKind::Anchor, &[Operand::read(*register), symbol], origin)? {
        function[inst].flags |= InstFlags::FRAME_SETUP;
    }
    note!(env, "${} is set from {name}", env.target[*register].name);
    Ok(Changed::Instructions)
}
