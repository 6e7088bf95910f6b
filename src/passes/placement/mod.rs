//! Orders the blocks so that the frequent paths fall through.
//!
//! Edges join blocks into chains, the most valuable first. That rotates a loop whose test is at its top, as the edge
//! that would close the cycle is left out. Where a jump remains, a short destination is copied in its place. Chains then
//! stand in the order of the program, with the rare ones last.

mod chains;
mod duplication;

use super::use_fall_through;
use crate::analysis::{Analyses, Frequencies, Loops};
use crate::description::Features;
use crate::mir::{Block, Changed, Env, Function, note};
use crate::support::{IndexVec, Result};
use chains::Chains;

/// A chain is rare if none of its blocks runs in this share of calls.
const RARE: f32 = 1.0 / 1024.0;

pub(crate) fn place_blocks(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    if function.layout.len() == 1 {
        return Ok(Changed::Nothing);
    }
    let (cfg, loops, frequencies) = (analyses.cfg(function), analyses.loops(function), analyses.frequencies(function));
    for at in 0..function.layout.len() {
        function.make_jump_explicit(env.target, function.layout[at]);
    }
    let favours_speed = !function.options.features.has(Features::OPTSIZE);
    let mut chains = Chains::new(function);
    if favours_speed {
        duplication::copy_dispatchers(function, env, cfg);
    }
    chains.link(function, env.target, &function.layout, analyses);
    if favours_speed {
        let extended = duplication::copy_short_destinations(function, env, &chains, frequencies);
        chains.link(function, env.target, &extended, analyses);
    }
    function.layout = arrange(function, &chains, analyses);
    note!(env, "the order is {:?}", function.layout.iter().map(|block| block.0).collect::<Vec<_>>());
    if favours_speed {
        align_loops(function, env, loops, frequencies);
    }
    use_fall_through(function, env, analyses)?;
    Ok(Changed::ControlFlow)
}

fn arrange(function: &Function, chains: &Chains, analyses: &Analyses) -> Vec<Block> {
    let frequencies = analyses.frequencies(function);
    let mut positions: IndexVec<Block, u32> = IndexVec::filled(function.blocks.len(), 0);
    (0..).zip(&function.layout).for_each(|(at, &block)| positions[block] = at);
    let mut heads: Vec<Block> = function.layout.iter().copied().filter(|&block| chains.starts_with(block)).collect();
    heads.sort_by_cached_key(|&head| {
        let is_rare = chains.from(head).all(|block| frequencies[block] < RARE);
        (is_rare, chains.from(head).map(|block| positions[block]).min())
    });
    heads.into_iter().flat_map(|head| chains.from(head)).collect()
}

/// Aligns the first block of each frequent loop, unless the padding would run on many of its trips.
fn align_loops(function: &mut Function, env: &Env, loops: &Loops, frequencies: &Frequencies) {
    let mut is_seen = IndexVec::filled(loops.ids().len(), false);
    for at in 1..function.layout.len() {
        let (before, block) = (function.layout[at - 1], function.layout[at]);
        let Some(id) = loops.innermost(block).filter(|&id| !std::mem::replace(&mut is_seen[id], true)) else {
            continue;
        };
        let edge = function[before].successors.iter().find(|edge| edge.to == block);
        let through_padding = edge.map_or(0.0, |edge| edge.probability.as_f32() * frequencies[before]);
        if frequencies[block] >= (12.0 * through_padding).max(1.0).max(0.2 * frequencies[loops[id].header]) {
            function[block].alignment = function[block].alignment.max(env.target.loop_alignment);
            env.log.count("loops aligned");
        }
    }
}
