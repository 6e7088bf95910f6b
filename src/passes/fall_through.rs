//! Removes jumps to the next block, inverting a conditional branch where that makes one. Where a jump must stay after a
//! conditional branch, it takes the less likely edge.

use crate::analysis::Analyses;
use crate::mir::{Block, Changed, Env, Function, note};
use crate::support::Result;

pub(crate) fn use_fall_through(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let mut changed = Changed::Nothing;
    for at in 0..function.layout.len() {
        if straighten(function, env, function.layout[at], function.layout.get(at + 1).copied()).is_some() {
            changed = Changed::Instructions;
        }
    }
    Ok(changed)
}

/// `None` if nothing changed.
fn straighten(function: &mut Function, env: &Env, block: Block, next: Option<Block>) -> Option<()> {
    let branches = function.branches(env.target, block)?;
    let (jump, mut to) = branches.jump?;
    if Some(to) != next {
        let &(last, taken) = branches.conditional.last()?;
        let chance =
            |to: Block| function[block].successors.iter().find(|edge| edge.to == to).map(|edge| edge.probability);
        let is_better = Some(taken) == next || chance(to) > chance(taken);
        (is_better && function.invert_branch(env.target, last, to)).then_some(())?;
        to = taken;
    }
    function.remove(jump);
    if Some(to) == next {
        note!(env, "bb.{} falls through to bb.{}", block.0, to.0);
        env.log.count("jumps removed");
    } else {
        function.append_jump(env.target, block, to, function[jump].origin);
    }
    Some(())
}
