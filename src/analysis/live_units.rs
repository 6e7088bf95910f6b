//! Which units of physical registers hold a value that may still be read.
//!
//! Reserved registers are always defined, so they are never live into a block. Once the frame is lowered, every
//! callee-saved register is live at a return.

use super::Cfg;
use crate::description::{Description, PhysReg, Traits, UnitSet};
use crate::mir::{Block, Function, Inst, InstFlags, Operand, Properties};
use crate::support::IndexVec;
use std::collections::VecDeque;

pub(crate) struct LiveUnits {
    live_in: IndexVec<Block, UnitSet>,
    reserved: UnitSet,
    at_return: UnitSet,
}

/// The live units at one point, for a backward walk through a block.
#[derive(Clone, Default)]
pub(crate) struct LiveSet {
    pub units: UnitSet,
}

impl LiveUnits {
    pub fn new(function: &Function, target: &Description, cfg: &Cfg) -> LiveUnits {
        let reserved = function.reserved_units(target);
        let mut at_return = UnitSet::default();
        if function.properties.contains(Properties::FRAME_LOWERED) {
            let mask = target.conventions[usize::from(function.options.convention)].preserves;
            at_return.extend(target[mask].saved.iter().flat_map(|&register| target.units(register)));
        }
        let live_in = IndexVec::filled(function.blocks.len(), UnitSet::default());
        let mut liveness = LiveUnits { live_in, reserved, at_return };
        let written = liveness.summarise_blocks(function, target);
        liveness.propagate(function, cfg, &written);
        liveness
    }

    #[inline]
    pub fn live_in(&self, block: Block) -> &UnitSet {
        &self.live_in[block]
    }

    #[inline]
    pub fn reserved(&self) -> &UnitSet {
        &self.reserved
    }

    /// What is live after a block's last instruction.
    pub fn at_end(&self, function: &Function, target: &Description, block: Block) -> LiveSet {
        let mut live = self.for_caller(function, target, block);
        for next in function.successors(block) {
            live.units.union(&self.live_in[next]);
        }
        live
    }

    fn for_caller(&self, function: &Function, target: &Description, block: Block) -> LiveSet {
        let returns = function.terminators(target, block).any(|inst| target.is(function[inst].opcode, Traits::RETURN));
        LiveSet { units: if returns { self.at_return.clone() } else { UnitSet::default() } }
    }

    /// Finds what each block reads before writing it, and returns what it writes.
    fn summarise_blocks(&mut self, function: &Function, target: &Description) -> IndexVec<Block, UnitSet> {
        let mut written: IndexVec<Block, UnitSet> = IndexVec::filled(function.blocks.len(), UnitSet::default());
        for &block in &function.layout {
            let mut live = self.for_caller(function, target, block);
            for inst in function.insts_backward(block) {
                live.step_back(function, target, inst);
                add_written_units(&mut written[block], function, target, inst);
            }
            live.units.subtract(&self.reserved);
            self.live_in[block] = live.units;
        }
        written
    }

    /// A block is queued again only when it gains a unit, which bounds the work by edges times units.
    fn propagate(&mut self, function: &Function, cfg: &Cfg, written: &IndexVec<Block, UnitSet>) {
        let unreachable = function.layout.iter().filter(|&&block| !cfg.is_reachable(block));
        let mut queue: VecDeque<Block> = cfg.reverse_post_order().iter().rev().chain(unreachable).copied().collect();
        let mut is_queued: IndexVec<Block, bool> = IndexVec::filled(function.blocks.len(), true);
        while let Some(block) = queue.pop_front() {
            is_queued[block] = false;
            for &from in cfg.predecessors(block) {
                let mut through = self.live_in[block].clone();
                through.subtract(&written[from]);
                if self.live_in[from].union(&through) && !std::mem::replace(&mut is_queued[from], true) {
                    queue.push_back(from);
                }
            }
        }
    }
}

impl LiveSet {
    /// Whether any part of the register is live.
    #[inline]
    pub fn contains(&self, target: &Description, register: PhysReg) -> bool {
        target.units(register).any(|unit| self.units.contains(unit))
    }

    /// Moves from after an instruction to before it. A bundle reads, then writes, all at its first instruction.
    #[inline]
    pub fn step_back(&mut self, function: &Function, target: &Description, inst: Inst) {
        let is_bundled = |inst: &Inst| function[*inst].flags.contains(InstFlags::BUNDLED);
        if is_bundled(&inst) {
            return;
        }
        let bundle = || std::iter::successors(Some(inst), |&inst| function.next(inst).filter(is_bundled));
        if let Some(slot) = function.next(inst).filter(|&next| function.is_in_delay_slot(target, next)) {
            // The slot runs before the callee, and writes nothing that the branch itself reads.
            for inst in [inst, slot] {
                self.remove_writes(target, function.operands(inst));
                self.add_reads(target, function.operands(inst));
            }
            return;
        }
        bundle().for_each(|inst| self.remove_writes(target, function.operands(inst)));
        bundle().for_each(|inst| self.add_reads(target, function.operands(inst)));
    }

    #[inline]
    fn remove_writes(&mut self, target: &Description, operands: &[Operand]) {
        for operand in operands {
            match *operand {
                Operand::Reg(written) if written.is_def() => {
                    if let Some(register) = written.reg.phys() {
                        target.units(register).for_each(|unit| self.units.remove(unit));
                    }
                }
                Operand::Mask(mask) => self.units.subtract(&target[mask].clobbered_units),
                _ => {}
            }
        }
    }

    #[inline]
    fn add_reads(&mut self, target: &Description, operands: &[Operand]) {
        for read in operands.iter().filter_map(Operand::as_reg).filter(|operand| operand.reads()) {
            if let Some(register) = read.reg.phys() {
                self.units.extend(target.units(register));
            }
        }
    }
}

/// Adds the units that an instruction defines or clobbers.
#[inline]
pub(crate) fn add_written_units(units: &mut UnitSet, function: &Function, target: &Description, inst: Inst) {
    for operand in function.operands(inst) {
        if let Operand::Reg(written) = *operand {
            if let Some(register) = written.reg.phys().filter(|_| written.is_def()) {
                units.extend(target.units(register));
            }
        } else if let Operand::Mask(mask) = *operand {
            units.union(&target[mask].clobbered_units);
        }
    }
}
