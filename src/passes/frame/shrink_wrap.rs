//! Keeps the prologue off paths that need no frame.
//!
//! The frame exists in the blocks that one block, the start, dominates. The start dominates every block that needs the
//! frame and lies on no cycle, so control enters the region at most once. Every way out of it gets an epilogue, so nothing
//! that follows may use a pointer which could lead to a local.

use super::{Layout, Survey};
use crate::analysis::{Analyses, Cfg};
use crate::description::{Description, Traits, UnitSet};
use crate::mir::{Block, Env, Function, Inst, Level, Object, SlotKind, note};
use crate::support::{BitSet, IndexVec};

/// Each block that the region leaves for costs one more epilogue.
const MOST_DESTINATIONS: usize = 3;

pub(super) struct Region {
    pub start: Block,
    /// The blocks whose terminators an epilogue precedes.
    pub ends: Vec<Block>,
}

pub(super) fn find_region(
    function: &mut Function,
    env: &Env,
    analyses: &Analyses,
    layout: &Layout,
    survey: &Survey,
) -> Region {
    let is_plain = !layout.is_variable
        && layout.realignment.is_none()
        && layout.emergency.is_none()
        && layout.probe_interval.is_none()
        && !function.frame.is_address_taken
        && !function.exposes_returns_twice;
    let start = (is_plain && function.options.level != Level::None)
        .then(|| find_start(function, env.target, analyses, layout, survey));
    let region = start.flatten().and_then(|start| enclose(function, env, analyses, survey, start));
    region.unwrap_or_else(|| Region { start: function.entry(), ends: survey.returns.clone() })
}

/// `None` when nothing is better than the entry.
fn find_start(
    function: &Function,
    target: &Description,
    analyses: &Analyses,
    layout: &Layout,
    survey: &Survey,
) -> Option<Block> {
    let entry = function.entry();
    let units: UnitSet =
        layout.saved().chain([target.frame.stack_pointer]).flat_map(|saved| target.units(saved)).collect();
    let needs_frame = |block: &Block| survey.users.contains(*block) || touches(function, target, *block, &units);
    if needs_frame(&entry) {
        return None;
    }
    let (cfg, dominators) = (analyses.cfg(function), analyses.dominators(function));
    let mut start = None;
    for &block in cfg.reverse_post_order() {
        if !start.is_some_and(|start| dominators.dominates(start, block)) && needs_frame(&block) {
            start = Some(dominators.common(start.unwrap_or(block), block).filter(|&start| start != entry)?);
        }
    }
    let cyclic = on_cycles(function, cfg);
    let is_suitable = |block: &Block| !cyclic.contains(*block) && !function[*block].is_landing_pad;
    let start = std::iter::successors(start, |&block| dominators.parent(block)).find(is_suitable)?;
    let frequencies = analyses.frequencies(function);
    (frequencies[start] < 0.99 * frequencies[entry]).then_some(start)
}

fn touches(function: &Function, target: &Description, block: Block, units: &UnitSet) -> bool {
    let insts = function.insts(block).filter(|&inst| !target.is(function[inst].opcode, Traits::RETURN | Traits::DEBUG));
    let mut registers = insts.flat_map(|inst| function.registers(inst)).filter_map(|operand| operand.reg.phys());
    registers.any(|register| target.units(register).any(|unit| units.contains(unit)))
}

/// The blocks that can reach themselves, by Kosaraju's algorithm, which also sees cycles with several entries.
fn on_cycles(function: &Function, cfg: &Cfg) -> BitSet<Block> {
    let (mut seen, mut cyclic, mut pending) = (BitSet::default(), BitSet::default(), Vec::new());
    for &root in cfg.reverse_post_order() {
        if !seen.insert(root) {
            continue;
        }
        if function.successors(root).any(|next| next == root) {
            cyclic.insert(root);
        }
        pending.push(root);
        while let Some(block) = pending.pop() {
            for &from in cfg.predecessors(block).iter().filter(|&&from| cfg.is_reachable(from) && seen.insert(from)) {
                cyclic.extend([root, from]);
                pending.push(from);
            }
        }
    }
    cyclic
}

/// Whether some access or tail call from these blocks on may go through a pointer to a local.
fn may_reach_a_local(function: &Function, target: &Description, from: &BitSet<Block>) -> bool {
    if !function.frame.objects.iter().any(|object| object.kind == SlotKind::Local && !object.is_fixed) {
        return false;
    }
    let is_elsewhere = |inst: Inst| {
        let memory = function.memory(inst);
        !memory.is_empty()
            && memory.iter().all(|access| !matches!(access.object, Object::Unknown | Object::Slot(_) | Object::Text(_)))
    };
    let may_reach = |inst: Inst| {
        let info = &target[function[inst].opcode];
        info.is(Traits::CALL | Traits::ASSEMBLY) || info.is(Traits::LOADS | Traits::STORES) && !is_elsewhere(inst)
    };
    let (mut seen, mut pending): (_, Vec<_>) = (from.clone(), from.iter().collect());
    while let Some(block) = pending.pop() {
        if function.insts(block).any(may_reach) {
            return true;
        }
        pending.extend(function.successors(block).filter(|&next| seen.insert(next)));
    }
    false
}

/// Leads the edges that leave the region through new blocks, one for each destination.
fn enclose(function: &mut Function, env: &Env, analyses: &Analyses, survey: &Survey, start: Block) -> Option<Region> {
    let (target, dominators) = (env.target, analyses.dominators(function));
    let is_inside = |block: &Block| dominators.dominates(start, *block);
    let leaves = |block: &Block| function.successors(*block).any(|to| !is_inside(&to));
    let leavers: Vec<Block> = function.layout.iter().copied().filter(is_inside).filter(leaves).collect();
    let destinations: BitSet<Block> =
        leavers.iter().flat_map(|&block| function.successors(block)).filter(|to| !is_inside(to)).collect();
    if destinations.len() > MOST_DESTINATIONS
        || destinations.iter().any(|block| function[block].is_landing_pad)
        || leavers.iter().any(|&block| function.branches(target, block).is_none())
    {
        note!(
            env,
            "the prologue stays in the entry: too many edges, or indirect ones, leave the region of bb.{}",
            start.0
        );
        return None;
    }
    if may_reach_a_local(function, target, &destinations) {
        note!(env, "the prologue stays in the entry: a pointer to a local may outlive the region of bb.{}", start.0);
        return None;
    }
    let mut ends: Vec<Block> = survey.returns.iter().copied().filter(is_inside).collect();
    let mut detours: IndexVec<Block, Block> = function.blocks.ids().collect();
    leavers.iter().for_each(|&block| _ = function.make_jump_explicit(target, block));
    for to in destinations.iter() {
        detours[to] = function.new_block();
        function.end_with_jump(target, detours[to], to, function.origin_at_end(to));
        function.layout.push(detours[to]);
        ends.push(detours[to]);
    }
    leavers.iter().for_each(|&block| function.retarget(target, block, |to| detours[to]));
    note!(env, "the prologue moves to bb.{}", start.0);
    env.log.count("prologues moved out of the entry");
    Some(Region { start, ends })
}
