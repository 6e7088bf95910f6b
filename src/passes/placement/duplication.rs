//! Replaces a jump by a copy of the block that it leads to.

use super::Chains;
use crate::analysis::{Cfg, Frequencies};
use crate::description::{Description, Traits};
use crate::mir::{At, Block, Env, Function, Inst, note};
use crate::passes::effects::is;

/// The most instructions to copy so that an indirect branch is predicted separately for each way of reaching it.
const LONGEST_DISPATCHER: usize = 20;
/// Each copy of an indirect branch repeats all its edges.
const MOST_NEW_EDGES: usize = 1 << 16;
/// The most instructions to copy to save a jump, and how often in a call each must save one.
const LONGEST_DESTINATION: usize = 8;
const LEAST_SAVING: f32 = 0.04;

/// Gives each handler of an interpreter its own copy of the indirect branch. One handler keeps the original.
pub(super) fn copy_dispatchers(function: &mut Function, env: &Env, cfg: &Cfg) {
    let mut budget = MOST_NEW_EDGES;
    for &block in cfg.reverse_post_order() {
        let sources = cfg.predecessors(block);
        if sources.len() < 2
            || !function.branches_indirectly(env.target, block)
            || size(function, env.target, block, LONGEST_DISPATCHER).is_none()
        {
            continue;
        }
        let Some(rest) = budget.checked_sub(sources.len() * function.successors(block).len()) else {
            note!(env, "bb.{} is not copied: it has too many edges", block.0);
            continue;
        };
        budget = rest;
        for &from in &sources[1..] {
            if let Some((jump, _)) = sole_jump(function, env.target, from).filter(|&(_, to)| to == block) {
                copy_into(function, env, jump, block);
            }
        }
    }
}

/// Returns the blocks that gained a copy.
pub(super) fn copy_short_destinations(
    function: &mut Function,
    env: &Env,
    chains: &Chains,
    frequencies: &Frequencies,
) -> Vec<Block> {
    let mut extended = Vec::new();
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        let Some((jump, to)) = chains.next(block).is_none().then(|| sole_jump(function, env.target, block)).flatten()
        else {
            continue;
        };
        // A copy that branches still needs a jump for its less likely way out.
        let saved = match function[to].successors[..] {
            [] => 1.0,
            [a, b] => a.probability.max(b.probability).as_f32(),
            _ => continue,
        };
        let pays = |size: usize| frequencies[block] * saved >= LEAST_SAVING * (size * size) as f32;
        if !chains.starts_with(to) && size(function, env.target, to, LONGEST_DESTINATION).is_some_and(pays) {
            copy_into(function, env, jump, to);
            extended.push(block);
        }
    }
    extended
}

fn sole_jump(function: &Function, target: &Description, block: Block) -> Option<(Inst, Block)> {
    let branches = (function.successors(block).len() == 1).then(|| function.branches(target, block))??;
    branches.jump.filter(|&(_, to)| branches.conditional.is_empty() && to != block)
}

/// `None` if a block has more than `limit` instructions, a call, which might return twice, or assembly, which might
/// have a label.
fn size(function: &Function, target: &Description, block: Block, limit: usize) -> Option<usize> {
    let real = || function.insts(block).filter(|&inst| !is(function, target, inst, Traits::META | Traits::DEBUG));
    let size = real().take(limit + 1).count();
    (size <= limit && real().all(|inst| !is(function, target, inst, Traits::CALL | Traits::ASSEMBLY))).then_some(size)
}

fn copy_into(function: &mut Function, env: &Env, jump: Inst, original: Block) {
    let block = function.block_of(jump);
    function.remove(jump);
    let mut next = function.first(original);
    while let Some(inst) = next {
        function.duplicate(inst, At::End(block));
        next = function.next(inst);
    }
    function[block].successors = function[original].successors.clone();
    note!(env, "bb.{} gets a copy of bb.{}", block.0, original.0);
    env.log.count("blocks copied");
}
