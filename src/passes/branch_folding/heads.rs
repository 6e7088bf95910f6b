//! Hoists what both successors of a branch start with to before the branch and its comparison.
//!
//! A hoisted operand is `undef` only if it was in both. If either read it, it was defined before the branch.

use super::sameness::{absorb, are_same};
use crate::analysis::Cfg;
use crate::description::Traits;
use crate::mir::{At, Block, Env, Function, Inst, note};
use crate::mir_text::show;
use crate::passes::effects::{commute, compare_before_branch, is, is_pure};

pub(super) fn hoist_common_heads(function: &mut Function, env: &Env, cfg: &Cfg) {
    for &block in cfg.reverse_post_order() {
        while let Some((kept, twin, at)) = common_head(function, env, cfg, block) {
            absorb(function, kept, twin);
            function.move_to(kept, at);
            note!(env, "{} moves up to bb.{}", show(function, env, kept), block.0);
            env.log.count("instructions hoisted");
        }
    }
}

fn common_head(function: &Function, env: &Env, cfg: &Cfg, block: Block) -> Option<(Inst, Inst, At)> {
    let target = env.target;
    let [left, right] = function[block].successors[..] else { return None };
    let head = |next: Block| {
        let is_private =
            cfg.predecessors(next) == [block] && !function[next].is_landing_pad && next != function.entry();
        is_private.then(|| function.insts(next).find(|&inst| !is(function, target, inst, Traits::DEBUG)))?
    };
    let (kept, twin) = (head(left.to)?, head(right.to)?);
    if !are_same(function, kept, twin) || !function[kept].flags.is_empty() {
        return None;
    }
    let compare = compare_before_branch(function, target, block);
    let writes_reserved = function.registers(kept).any(|operand| {
        operand.is_def() && operand.reg.phys().is_some_and(|register| target.reserved.contains(register))
    });
    let can_move = [kept, twin].iter().all(|&inst| is_pure(function, target, inst))
        && !writes_reserved
        && function.terminators(target, block).chain(compare).all(|other| commute(function, target, kept, other));
    can_move.then(|| (kept, twin, compare.map_or_else(|| function.before_terminators(target, block), At::Before)))
}
