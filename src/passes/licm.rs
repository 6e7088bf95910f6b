//! Moves what does not change in a loop to the block that dominates its header.
//!
//! A hoisted value holds a register for the whole loop, so each loop has a budget: the registers that an estimate of its
//! own values leaves free, which around a frequent call are only the callee-saved ones. The most frequent blocks spend it
//! first. Only instructions that cannot fault are moved, so they may run even when the loop does not.

use super::effects::{clobbers_nothing_at, compare_before_branch, is, is_copy_like, loads_only, writes};
use super::values::{self, Renames};
use crate::analysis::{Analyses, Frequencies, LoopId, Loops};
use crate::description::{ClassId, Description, Opcode, PhysReg, Traits};
use crate::mir::{Access, At, Block, Changed, Env, Function, Inst, VReg, note};
use crate::mir_text::show;
use crate::support::{IndexVec, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A block is visited once for each loop around it, so only this many levels of a nest are optimised.
const MOST_LEVELS: u32 = 6;
/// Registers left for the values that live within one iteration.
const TEMPORARIES: i32 = 3;

struct Hoister<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    loops: &'a Loops,
    frequencies: &'a Frequencies,
    homes: IndexVec<VReg, Block>,
    uses: IndexVec<VReg, u32>,
    counted_in: IndexVec<VReg, Option<LoopId>>,
    renames: Renames,
    hoisted: FxHashMap<(LoopId, u64), Inst>,
}

pub(crate) fn hoist_invariants(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let loops = analyses.loops(function);
    if loops.ids().len() == 0 {
        return Ok(Changed::Nothing);
    }
    let (dominators, frequencies) = (analyses.dominators(function), analyses.frequencies(function));
    let mut hoister = Hoister::new(function, env, loops, frequencies);
    let mut heights: IndexVec<LoopId, u32> = IndexVec::filled(loops.ids().len(), 1);
    for id in loops.ids() {
        if let Some(parent) = loops[id].parent {
            heights[parent] = heights[parent].max(heights[id] + 1);
        }
        if let Some(above) = dominators.parent(loops[id].header).filter(|_| heights[id] <= MOST_LEVELS) {
            hoister.hoist_from(id, above);
        }
    }
    hoister.renames.apply_everywhere(hoister.function, dominators);
    Ok(if hoister.hoisted.is_empty() { Changed::Nothing } else { Changed::Instructions })
}

impl<'a> Hoister<'a> {
    fn new(function: &'a mut Function, env: &'a Env<'a>, loops: &'a Loops, frequencies: &'a Frequencies) -> Self {
        let count = function.vregs.len();
        let (mut homes, mut uses) = (IndexVec::filled(count, function.entry()), IndexVec::filled(count, 0));
        for inst in function.all_insts() {
            for operand in function.registers(inst) {
                match operand.reg.virt() {
                    Some(register) if operand.is_def() => homes[register] = function.block_of(inst),
                    Some(register) => uses[register] += u32::from(operand.reads()),
                    None => {}
                }
            }
        }
        let (counted_in, renames) = (IndexVec::filled(count, None), Renames::new(function));
        Hoister { function, env, loops, frequencies, homes, uses, counted_in, renames, hoisted: FxHashMap::default() }
    }

    fn hoist_from(&mut self, id: LoopId, above: Block) {
        let (frequencies, header) = (self.frequencies, self.loops[id].header);
        let mut room = None;
        let mut blocks = self.loops.blocks(id).to_vec();
        blocks.retain(|&block| frequencies[block] > 2.0 * frequencies[above]);
        let share = |block: &Block| (frequencies[*block] / frequencies[header]).min(0.9);
        blocks.sort_by(|a, b| share(b).total_cmp(&share(a)));
        for block in blocks {
            let mut next = self.function.first(block);
            while let Some(inst) = next {
                next = self.function.next(inst);
                if let Some(result) = self.invariant_result(id, inst) {
                    let room = room.get_or_insert_with(|| self.measure(id));
                    self.try_hoist(id, inst, result, above, room);
                }
            }
        }
    }

    /// Estimates the registers that the loop leaves free.
    fn measure(&mut self, id: LoopId) -> Room {
        let (function, target, header) = (&*self.function, self.env.target, self.loops[id].header);
        let (mut room, mut calls) = (Room::default(), 0.0);
        for &block in self.loops.blocks(id) {
            for inst in function.insts(block) {
                if is(function, target, inst, Traits::CALL) {
                    calls += self.frequencies[block];
                } else if block == header && function[inst].opcode == Opcode::PHI {
                    let carried = function.registers(inst).take(1).filter_map(|operand| operand.reg.virt());
                    carried.for_each(|register| *room.taken(target, function[register].class) += 1);
                    continue;
                }
                for input in values::inputs(function, inst) {
                    let is_outside = self.homes[input] != block && !self.loops.contains(id, self.homes[input]);
                    if is_outside && self.counted_in[input].replace(id) != Some(id) {
                        *room.taken(target, function[input].class) += 1;
                    }
                }
            }
        }
        Room { has_calls: calls > 0.1 * self.frequencies[header], ..room }
    }

    fn invariant_result(&mut self, id: LoopId, inst: Inst) -> Option<VReg> {
        self.renames.apply(self.function, inst);
        let (function, target) = (&*self.function, self.env.target);
        let is_outside = |home: Block| home != function.block_of(inst) && !self.loops.contains(id, home);
        let is_invariant = values::inputs(function, inst).all(|input| is_outside(self.homes[input]))
            && !is(function, target, inst, Traits::TRAPS)
            && loads_only(function, target, inst, Access::INVARIANT | Access::DEREFERENCEABLE);
        is_invariant.then(|| values::result(function, target, inst))?
    }

    fn try_hoist(&mut self, id: LoopId, inst: Inst, result: VReg, above: Block, room: &mut Room) {
        let (env, target) = (self.env, self.env.target);
        if !clobbers_nothing_at(self.function, target, inst, self.function.after(inst)) {
            return;
        }
        let key = (id, values::hash(self.function, inst));
        if self.hoisted.get(&key).is_some_and(|&twin| self.renames.replace(self.function, target, inst, twin)) {
            return;
        }
        let (function, class) = (&*self.function, self.function[result].class);
        let is_free = is_copy_like(function[inst].opcode)
            || function[inst].opcode == Opcode::IMPLICIT_DEF
            || values::inputs(function, inst).any(|input| self.uses[input] == 1);
        if !is_free && !room.has_space(function, target, class) {
            return note!(env, "{} stays: its loop has no register to spare", show(function, env, inst));
        }
        let Some(at) = self.place_in(above, inst) else {
            return note!(env, "{} stays: it would clobber a live register", show(function, env, inst));
        };
        note!(env, "{} moves to bb.{}", show(function, env, inst), above.0);
        env.log.count("instructions hoisted");
        *room.taken(target, class) += i32::from(!is_free);
        self.function.move_to(inst, at);
        self.homes[result] = above;
        self.hoisted.insert(key, inst);
    }

    fn place_in(&self, block: Block, inst: Inst) -> Option<At> {
        let (function, target) = (&*self.function, self.env.target);
        // The end of such a block does not run on the way to its landing pad.
        if function.landing_pad_of(block).is_some() {
            return None;
        }
        let feeds =
            |source: Inst| values::inputs(function, inst).any(|input| writes(function, target, source, input.into()));
        let compare = compare_before_branch(function, target, block).filter(|&compare| !feeds(compare));
        let at = compare.map_or_else(|| function.before_terminators(target, block), At::Before);
        (!function.terminators(target, block).any(feeds) && clobbers_nothing_at(function, target, inst, at))
            .then_some(at)
    }
}

/// Registers in use throughout a loop, for each register file: the widest register that holds a class's first one.
#[derive(Default)]
struct Room {
    files: SmallVec<[(PhysReg, i32); 4]>,
    has_calls: bool,
}

impl Room {
    fn taken(&mut self, target: &Description, class: ClassId) -> &mut i32 {
        let first = target[class].registers.first().copied().unwrap_or_default();
        let file = target[first].supers.last().copied().unwrap_or(first);
        let at = self.files.iter().position(|&(other, _)| other == file).unwrap_or_else(|| {
            self.files.push((file, 0));
            self.files.len() - 1
        });
        &mut self.files[at].1
    }

    fn has_space(&mut self, function: &Function, target: &Description, class: ClassId) -> bool {
        let mask = &target[target.conventions[usize::from(function.options.convention)].preserves];
        let is_usable = |register: &&PhysReg| {
            !target.reserved.contains(**register) && (!self.has_calls || mask.preserved.contains(**register))
        };
        let usable = target[class].registers.iter().filter(is_usable).count() as i32;
        let temporaries = if self.has_calls { 0 } else { TEMPORARIES };
        *self.taken(target, class) + temporaries < usable
    }
}
