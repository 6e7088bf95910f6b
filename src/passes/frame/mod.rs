//! Lays out the stack frame, adds the prologue and epilogues, and turns stack slots into addresses.
//!
//! ```text
//! incoming arguments
//! ------------------  the caller's stack pointer: the CFA, from which offsets and depths count
//! return address      if calls push it
//! pushed registers    the frame pointer first; it then points at its own saved value
//! spilled registers   the callee-saved ones that cannot be pushed; without pushes the frame pointer is the CFA
//! locals and spills
//! outgoing arguments  unless each call makes its own room
//! ------------------  the stack pointer, or above it by the red zone
//! ```

mod layout;
mod probes;
mod prologue;
mod shrink_wrap;
mod slots;
mod survey;

use super::scavenger::scavenge;
use crate::analysis::Analyses;
use crate::ir::FunctionFlags;
use crate::mir::{Changed, Env, Function, Properties, note};
use crate::support::Result;
use layout::Layout;
pub(super) use slots::resolve;
use survey::Survey;

pub(crate) fn lower_frame(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let survey = Survey::new(function, env.target);
    let own = env.module.globals[function.global].function();
    let layout = if own.is_some_and(|own| own.attributes.flags.contains(FunctionFlags::NAKED)) {
        Layout::naked(function, env, &survey)?
    } else {
        Layout::new(function, env, &survey)?
    };
    note!(env, "the frame takes {} bytes and saves {} registers", function.frame.size, layout.saved().count());
    let (blocks, vregs) = (function.layout.len(), function.vregs.len());
    slots::resolve_all(function, env, &layout, &survey)?;
    if !layout.is_empty() {
        let region = shrink_wrap::find_region(function, env, analyses, &layout, &survey);
        prologue::insert_prologue(function, env, &layout, region.start)?;
        for block in region.ends {
            prologue::insert_epilogue(function, env, &layout, block)?;
        }
    }
    function.properties |= Properties::FRAME_LOWERED;
    let changed = if function.layout.len() == blocks { Changed::Instructions } else { Changed::ControlFlow };
    if function.vregs.len() > vregs {
        analyses.invalidate(changed);
        scavenge(function, env, analyses, layout.emergency)?;
        function.vregs.truncate(vregs);
    }
    Ok(changed)
}
