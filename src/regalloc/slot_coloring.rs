//! Lets spill slots of one size share space when they are never live together.

use crate::analysis::{Analyses, Numbering, Point, Role, Segment, Sweep, UseLog};
use crate::description::Traits;
use crate::mir::{Access, Changed, Env, Function, Inst, MemoryOperand, Object, Operand, SlotKind, StackSlot, note};
use crate::support::{BitSet, Idx, IndexVec, Result};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The slots that one slot tries to share with: this many of the first, and as many of the latest.
const NEIGHBOURS: usize = 24;

/// A slot that stays, and where those that use its space are live: the end of each segment, by its start.
struct Host {
    slot: StackSlot,
    taken: BTreeMap<Point, Point>,
}

pub(crate) fn color_stack_slots(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    if function.frame.objects.ids().filter(|&slot| is_spill(function, slot)).count() < 2 {
        return Ok(Changed::Nothing);
    }
    if function.exposes_returns_twice {
        note!(env, "no slot is shared: a second return may read one that looks dead");
        return Ok(Changed::Nothing);
    }
    let mut log = UseLog::new(function.frame.objects.len(), 0);
    let (mut users, mut opaque) = (Vec::new(), BitSet::default());
    let numbering = Numbering::new(function, env.target, analyses.cfg(function), |inst, point| {
        for operand in function.operands(inst) {
            let Operand::Frame(slot) = *operand else { continue };
            if is_spill(function, slot) {
                users.push(inst);
                match role(function, env, inst, slot) {
                    Some(role) => log.add(slot.index(), point, role),
                    None => _ = opaque.insert(slot),
                }
            }
        }
    });
    let (uses, slices) = log.sort();

    let mut homes: IndexVec<StackSlot, StackSlot> = function.frame.objects.ids().collect();
    let spills = homes.ids().filter(|&slot| is_spill(function, slot) && !opaque.contains(slot));
    let spills: Vec<_> = spills.map(|slot| (slot, slices[slot.index()])).collect();
    let (mut hosts, mut segments, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
    Sweep::new(&numbering).trace(&spills, &uses, &mut segments, |slot, range| ranges.push((slot, range)));
    for (slot, range) in ranges {
        let segments = &segments[range.range()];
        homes[slot] = find_home(function, &mut hosts, slot, segments);
        note!(env, "spill slot {} {} takes the space of {}", slot.0, Segment::show(segments), homes[slot].0);
    }
    let mut changed = Changed::Nothing;
    for (slot, _) in homes.entries().filter(|&(slot, &home)| home != slot) {
        function.frame.objects[slot].kind = SlotKind::Dead;
        env.log.count("spill slots shared");
        changed = Changed::Instructions;
    }
    let debug = numbering.debug.iter().map(|&(inst, _)| inst);
    users.into_iter().chain(debug).for_each(|inst| move_slots(function, inst, &homes));
    Ok(changed)
}

fn is_spill(function: &Function, slot: StackSlot) -> bool {
    let object = &function.frame.objects[slot];
    object.kind == SlotKind::Spill && !object.is_fixed
}

/// What an instruction does to a slot that it names, or `None` if it may keep the address.
fn role(function: &Function, env: &Env, inst: Inst, slot: StackSlot) -> Option<Role> {
    let info = &env.target[function[inst].opcode];
    let Some(access) = function.memory(inst).iter().find(|access| access.object == Object::Slot(slot)) else {
        let role = if info.is(Traits::STORES) { Role::READS | Role::WRITES } else { Role::READS };
        return info.is(Traits::LOADS | Traits::STORES).then_some(role);
    };
    let is_whole = u64::from(access.size) == function.frame.objects[slot].size;
    let mut role = if access.access.contains(Access::STORE) { Role::WRITES } else { Role::empty() };
    role.set(Role::READS, access.access.contains(Access::LOAD) || !is_whole);
    Some(role)
}

fn find_home(function: &Function, hosts: &mut Vec<Host>, slot: StackSlot, segments: &[Segment]) -> StackSlot {
    let shape = |slot: StackSlot| (function.frame.objects[slot].size, function.frame.objects[slot].alignment);
    let has_room = |host: &Host| {
        let is_free = |own: &Segment| host.taken.range(..own.end).next_back().is_none_or(|(_, &end)| end <= own.start);
        shape(host.slot) == shape(slot) && segments.iter().all(is_free)
    };
    let first = hosts.len().min(NEIGHBOURS);
    let mut nearby = (0..first).chain(hosts.len().saturating_sub(NEIGHBOURS).max(first)..hosts.len());
    let at = nearby.find(|&at| has_room(&hosts[at])).unwrap_or_else(|| {
        hosts.push(Host { slot, taken: BTreeMap::new() });
        hosts.len() - 1
    });
    hosts[at].taken.extend(segments.iter().map(|segment| (segment.start, segment.end)));
    hosts[at].slot
}

fn move_slots(function: &mut Function, inst: Inst, homes: &IndexVec<StackSlot, StackSlot>) {
    let mut has_moved = false;
    for operand in function.operands_mut(inst) {
        if let Operand::Frame(slot) = operand {
            has_moved |= std::mem::replace(slot, homes[*slot]) != *slot;
        }
    }
    let moved = |access: &MemoryOperand| match access.object {
        Object::Slot(slot) => MemoryOperand { object: Object::Slot(homes[slot]), ..*access },
        _ => *access,
    };
    if has_moved {
        let accesses: SmallVec<[MemoryOperand; 1]> = function.memory(inst).iter().map(moved).collect();
        function.set_memory(inst, &accesses);
    }
}
