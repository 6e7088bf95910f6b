//! Lets locals whose lifetimes never meet share one stack slot, and removes the lifetime markers.
//!
//! A local may be alive wherever some path has passed its start and no end since. Of two that are alive at once, one
//! started while the other was alive, so looking at the starts finds every conflict.

use crate::analysis::{Analyses, Cfg};
use crate::description::Opcode;
use crate::mir::{Block, Changed, Env, Function, Inst, Object, Operand, SlotKind, StackSlot, note};
use crate::support::{BitSet, IndexVec, Result, index_type};
use smallvec::SmallVec;
use std::collections::VecDeque;

index_type!(
    /// A local's place among the candidates, the largest first.
    Rank
);

/// Only this many of the largest locals take part, which keeps every set small.
const MOST_CANDIDATES: usize = 256;

/// For each block, in order, the locals that start (true) and end there.
type Events = IndexVec<Block, SmallVec<[(Rank, bool); 2]>>;

pub(crate) fn share_stack_slots(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let is_marker = |inst: &Inst| matches!(function[*inst].opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END);
    let markers = if function.frame.objects.is_empty() { Vec::new() } else { function.find_all(is_marker) };
    if markers.is_empty() {
        return Ok(Changed::Nothing);
    }
    markers.iter().for_each(|&marker| function.remove(marker));
    let (candidates, events) = candidates_and_events(function, &markers);
    if candidates.len() > 1 && !function.exposes_returns_twice {
        let conflicts = find_conflicts(function, analyses.cfg(function), &events, candidates.len());
        let hosts = merge(function, env, &candidates, &conflicts);
        if hosts.entries().any(|(slot, &host)| slot != host) {
            rename(function, &hosts);
        }
    }
    Ok(Changed::Instructions)
}

fn candidates_and_events(function: &Function, markers: &[Inst]) -> (IndexVec<Rank, StackSlot>, Events) {
    let objects = &function.frame.objects;
    let read = |&marker: &Inst| match function.operands(marker) {
        &[Operand::Frame(slot)] => {
            Some((function.block_of(marker), slot, function[marker].opcode == Opcode::LIFETIME_START))
        }
        _ => None,
    };
    let started: BitSet<StackSlot> =
        markers.iter().filter_map(read).filter(|marker| marker.2).map(|marker| marker.1).collect();
    let mut candidates: IndexVec<Rank, StackSlot> =
        started.iter().filter(|&slot| objects[slot].kind == SlotKind::Local && !objects[slot].is_fixed).collect();
    candidates.sort_by_key(|&slot| std::cmp::Reverse(objects[slot].size));
    candidates.truncate(MOST_CANDIDATES);
    let mut ranks: IndexVec<StackSlot, Option<Rank>> = IndexVec::filled(objects.len(), None);
    candidates.entries().for_each(|(rank, &slot)| ranks[slot] = Some(rank));
    let mut events = Events::filled(function.blocks.len(), SmallVec::new());
    for (block, slot, is_start) in markers.iter().filter_map(read) {
        events[block].extend(ranks[slot].map(|rank| (rank, is_start)));
    }
    (candidates, events)
}

/// For each local, those that may be alive when it starts.
fn find_conflicts(function: &Function, cfg: &Cfg, events: &Events, count: usize) -> IndexVec<Rank, BitSet<Rank>> {
    let mut conflicts: IndexVec<Rank, BitSet<Rank>> = IndexVec::filled(count, BitSet::default());
    let mut alive_in: IndexVec<Block, BitSet<Rank>> = IndexVec::filled(function.blocks.len(), BitSet::default());
    let mut queue: VecDeque<Block> = cfg.reverse_post_order().iter().copied().collect();
    let mut queued: BitSet<Block> = queue.iter().copied().collect();
    while let Some(block) = queue.pop_front() {
        queued.remove(block);
        let mut alive = alive_in[block].clone();
        for &(rank, is_start) in &events[block] {
            if is_start {
                conflicts[rank].union(&alive);
                alive.insert(rank);
            } else {
                alive.remove(rank);
            }
        }
        queue.extend(function.successors(block).filter(|&next| alive_in[next].union(&alive) && queued.insert(next)));
    }
    conflicts
}

/// Puts each local into the first larger one whose guests it never meets, and returns where each slot went.
fn merge(
    function: &mut Function,
    env: &Env,
    candidates: &IndexVec<Rank, StackSlot>,
    conflicts: &IndexVec<Rank, BitSet<Rank>>,
) -> IndexVec<StackSlot, StackSlot> {
    let objects = &mut function.frame.objects;
    let mut hosts: IndexVec<StackSlot, StackSlot> = objects.ids().collect();
    let mut groups: Vec<(StackSlot, BitSet<Rank>, BitSet<Rank>)> = Vec::new();
    for (rank, &slot) in candidates.entries() {
        let group = groups
            .iter_mut()
            .find(|(_, guests, enemies)| !enemies.contains(rank) && !guests.overlaps(&conflicts[rank]));
        let Some((host, guests, enemies)) = group else {
            groups.push((slot, BitSet::from_iter([rank]), conflicts[rank].clone()));
            continue;
        };
        guests.insert(rank);
        enemies.union(&conflicts[rank]);
        hosts[slot] = *host;
        objects[*host].alignment = objects[*host].alignment.max(objects[slot].alignment);
        objects[slot].kind = SlotKind::Dead;
        note!(env, "%stack.{} shares the place of %stack.{}", slot.0, host.0);
        env.log.count("stack slots merged");
    }
    hosts
}

fn rename(function: &mut Function, hosts: &IndexVec<StackSlot, StackSlot>) {
    for inst in function.all_insts().collect::<Vec<_>>() {
        for operand in function.operands_mut(inst) {
            if let Operand::Frame(slot) = operand {
                *slot = hosts[*slot];
            }
        }
        if function.memory(inst).iter().any(|access| matches!(access.object, Object::Slot(slot) if hosts[slot] != slot))
        {
            let mut accesses = SmallVec::<[_; 2]>::from_slice(function.memory(inst));
            for access in &mut accesses {
                if let Object::Slot(slot) = &mut access.object {
                    *slot = hosts[*slot];
                }
            }
            function.set_memory(inst, &accesses);
        }
    }
}
