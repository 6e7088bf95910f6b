//! Removes jumps to the next block, inverting a conditional branch where that makes one.

use crate::analysis::Analyses;
use crate::description::Description;
use crate::mir::{Block, Changed, Env, Function, note};
use crate::support::Result;

pub(crate) fn use_fall_through(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let mut changed = Changed::Nothing;
    for at in 1..function.layout.len() {
        let (block, next) = (function.layout[at - 1], function.layout[at]);
        if fall_into(function, env.target, block, next).is_some() {
            note!(env, "bb.{} falls through to bb.{}", block.0, next.0);
            env.log.count("jumps removed");
            changed = Changed::Instructions;
        }
    }
    Ok(changed)
}

fn fall_into(function: &mut Function, target: &Description, block: Block, next: Block) -> Option<()> {
    let branches = function.branches(target, block)?;
    let (jump, to) = branches.jump?;
    if to != next {
        let &(last, taken) = branches.conditional.last()?;
        (taken == next && function.invert_branch(target, last, to)).then_some(())?;
    }
    function.remove(jump);
    Some(())
}
