//! Bypasses empty blocks, drops unreachable ones and needless branches, and joins blocks that always run together.

use crate::description::Traits;
use crate::mir::{At, Block, Env, Function, note};
use crate::passes::effects::is;
use crate::support::IndexVec;

pub(in crate::passes) fn simplify(function: &mut Function, env: &Env) {
    bypass_empty_blocks(function, env);
    let (mut predecessors, reached) = count_predecessors(function);
    // A chain's first block is reached first, so no instruction moves twice.
    for block in reached {
        while predecessors[block] > 0
            && let Some(next) = sole_successor(function, env, block)
        {
            if predecessors[next] > 1 || function[next].is_landing_pad {
                break;
            }
            join(function, env, block, next);
            predecessors[next] = 0;
        }
    }
    function.layout.retain(|&block| predecessors[block] > 0);
    // Only a switch that has itself gone can still name a block that has.
    function.jump_tables.iter_mut().filter(|table| table.iter().any(|&to| predecessors[to] == 0)).for_each(Vec::clear);
}

fn bypass_empty_blocks(function: &mut Function, env: &Env) {
    let mut onward: IndexVec<Block, Block> = function.blocks.ids().collect();
    let mut is_any_empty = false;
    for &block in &function.layout[1..] {
        let first = function.insts(block).find(|&inst| !is(function, env.target, inst, Traits::DEBUG));
        let jump = first.filter(|&inst| is(function, env.target, inst, Traits::BARRIER));
        let Some(to) = jump.and_then(|jump| function.destination(jump)) else { continue };
        if function[block].address_taken.is_none() && !function[block].is_landing_pad {
            // In a cycle of empty blocks, the last one seen comes to stand for itself.
            onward[block] = follow(&mut onward, to);
            is_any_empty = true;
            note!(env, "bb.{} only jumps to bb.{}", block.0, to.0);
            env.log.count("empty blocks bypassed");
        }
    }
    if is_any_empty {
        onward.ids().for_each(|block| onward[block] = follow(&mut onward, block));
        function.jump_tables.iter_mut().flatten().for_each(|to| *to = onward[*to]);
        for at in 0..function.layout.len() {
            function.retarget(env.target, function.layout[at], |to| onward[to]);
        }
    }
}

fn follow(onward: &mut IndexVec<Block, Block>, mut block: Block) -> Block {
    while onward[block] != block {
        onward[block] = onward[onward[block]];
        block = onward[block];
    }
    block
}

/// Counts only reachable predecessors, and lists the blocks as they are reached. The entry and a block whose address is
/// taken have one more.
fn count_predecessors(function: &Function) -> (IndexVec<Block, u32>, Vec<Block>) {
    let mut counts: IndexVec<Block, u32> = IndexVec::filled(function.blocks.len(), 0);
    let is_root = |block: &Block| *block == function.entry() || function[*block].address_taken.is_some();
    let mut reached: Vec<Block> = function.layout.iter().copied().filter(is_root).collect();
    reached.iter().for_each(|&root| counts[root] = 1);
    let mut visited = 0;
    while let Some(&block) = reached.get(visited) {
        visited += 1;
        for next in function.successors(block) {
            counts[next] += 1;
            if counts[next] == 1 {
                reached.push(next);
            }
        }
    }
    (counts, reached)
}

/// Where a block always jumps. Conditional branches that go there too are removed.
fn sole_successor(function: &mut Function, env: &Env, block: Block) -> Option<Block> {
    let branches = (function.successors(block).len() == 1).then(|| function.branches(env.target, block))??;
    let (_, to) = branches.jump?;
    for (branch, _) in branches.conditional {
        note!(env, "both ways out of bb.{} lead to bb.{}", block.0, to.0);
        function.remove(branch);
    }
    Some(to)
}

/// `block` ends with a jump to `next`, which nothing else leads to.
pub(in crate::passes) fn join(function: &mut Function, env: &Env, block: Block, next: Block) {
    if let Some(jump) = function.first_terminator(env.target, block) {
        function.remove(jump);
    }
    while let Some(inst) = function.first(next) {
        function.move_to(inst, At::End(block));
    }
    function[block].successors = std::mem::take(&mut function[next].successors);
    note!(env, "bb.{} joins bb.{}", next.0, block.0);
    env.log.count("blocks joined");
}
