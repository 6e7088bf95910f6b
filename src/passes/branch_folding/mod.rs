//! Simplifies control flow after allocation, and shares code that neighbouring blocks have in common.
//!
//! Every step works on explicit jumps; those to the next block are removed again at the end.

mod blocks;
mod heads;
mod sameness;
mod tails;

use super::use_fall_through;
use crate::analysis::Analyses;
use crate::mir::{Changed, Env, Function};
use crate::support::Result;
pub(super) use blocks::{join, simplify};

pub(crate) fn fold_branches(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    if function.layout.len() == 1 {
        return Ok(Changed::Nothing);
    }
    for at in 0..function.layout.len() {
        function.make_jump_explicit(env.target, function.layout[at]);
    }
    simplify(function, env);
    analyses.invalidate(Changed::ControlFlow);
    heads::hoist_common_heads(function, env, analyses.cfg(function));
    tails::merge_tails(function, env, analyses.cfg(function));
    simplify(function, env);
    use_fall_through(function, env, analyses)?;
    Ok(Changed::ControlFlow)
}
