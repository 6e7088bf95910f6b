//! The live-ins and the kill and dead flags that LLVM's format expects, worked out from the function.
//!
//! A missing flag is always true to LLVM. Virtual registers get theirs only when they live within one block, which is
//! also what llc prints after selection.

use crate::analysis::{Cfg, LiveSet, LiveUnits};
use crate::description::{Description, Opcode, PhysReg, RegSet, Traits, Unit, UnitSet};
use crate::mir::{Block, Function, Inst, InstFlags, OperandMarks, Properties, Reg, RegOperand, VReg};
use crate::support::{BitSet, IndexVec, Slice};
use std::cmp::Reverse;

pub(super) struct Derived<'a> {
    function: &'a Function,
    target: &'a Description,
    units: LiveUnits,
    /// For each unit, the registers that have it: first those that the function names, and then the widest first.
    holders: IndexVec<Unit, Vec<PhysReg>>,
    flags: IndexVec<Inst, Slice>,
    pool: Vec<OperandMarks>,
}

impl<'a> Derived<'a> {
    pub fn new(function: &'a Function, target: &'a Description) -> Self {
        let units = LiveUnits::new(function, target, &Cfg::new(function));
        let mut holders: IndexVec<Unit, Vec<PhysReg>> = IndexVec::filled(target.unit_count, Vec::new());
        let mut registers: Vec<_> = target.registers.ids().collect();
        let operands = function.all_insts().flat_map(|inst| function.registers(inst));
        let named: RegSet = operands.filter_map(|operand| operand.reg.phys()).collect();
        registers.sort_by_key(|&register| Reverse((named.contains(register), target[register].bits)));
        for register in registers {
            target.units(register).for_each(|unit| holders[unit].push(register));
        }
        let flags = IndexVec::filled(function.inst_count(), Slice::default());
        let mut derived = Derived { function, target, units, holders, flags, pool: Vec::new() };
        let mut live = read_before_written(function);
        let crossing = live.clone();
        for &block in &function.layout {
            derived.flag_block(block, &crossing, &mut live);
        }
        derived
    }

    pub fn flags(&self, inst: Inst) -> &[OperandMarks] {
        &self.pool[self.flags[inst].range()]
    }

    /// The entry lists its arguments and what the prologue saves. Anything else that is live there has no value, and
    /// listing it would hide the fault.
    pub fn live_ins(&self, block: Block) -> Vec<PhysReg> {
        let (function, target) = (self.function, self.target);
        let live = self.units.live_in(block);
        if block != function.entry() {
            return self.cover(live.clone());
        }
        let mut saved = self.cover(live.clone());
        let preserved = &target[target.conventions[usize::from(function.options.convention)].preserves].preserved;
        let is_lowered = function.properties.contains(Properties::FRAME_LOWERED);
        saved.retain(|&register| is_lowered && preserved.contains(register) && !function.live_ins.contains(&register));
        [function.live_ins.as_slice(), &saved].concat()
    }

    /// Few registers that have exactly these units, or more where no register has a unit alone.
    fn cover(&self, mut left: UnitSet) -> Vec<PhysReg> {
        let live = left.clone();
        let mut registers: Vec<PhysReg> = Vec::new();
        for unit in live.iter() {
            let holders = &self.holders[unit];
            let fitting = holders.iter().find(|&&register| self.target.units(register).all(|unit| live.contains(unit)));
            if let Some(&register) = fitting
                .or(holders.iter().min_by_key(|&&register| self.target[register].bits))
                .filter(|_| left.contains(unit))
            {
                self.target.units(register).for_each(|unit| left.remove(unit));
                registers.retain(|&earlier| !self.target[earlier].supers.contains(&register));
                registers.push(register);
            }
        }
        registers
    }

    /// `live` holds the registers of `crossing` before and after.
    fn flag_block(&mut self, block: Block, crossing: &BitSet<VReg>, live: &mut BitSet<VReg>) {
        let (function, target) = (self.function, self.target);
        let mut units = self.units.at_end(function, target, block);
        for inst in function.insts_backward(block) {
            if target[function[inst].opcode].is(Traits::DEBUG) {
                continue;
            }
            self.flags[inst] =
                Slice::append(&mut self.pool, function.operands(inst).iter().map(|_| Default::default()));
            let is_bundled = |inst: Inst| function[inst].flags.contains(InstFlags::BUNDLED);
            let is_alone = !is_bundled(inst) && !function.next(inst).is_some_and(is_bundled);
            let mut step = Step { derived: self, units: &mut units, crossing, live, inst };
            if is_alone {
                step.flag_dead_definitions();
                step.flag_last_reads();
            }
            units.step_back(function, target, inst);
        }
    }
}

/// The backward step over one instruction.
struct Step<'a, 'b> {
    derived: &'a mut Derived<'b>,
    units: &'a mut LiveSet,
    crossing: &'a BitSet<VReg>,
    live: &'a mut BitSet<VReg>,
    inst: Inst,
}

impl<'b> Step<'_, 'b> {
    fn registers(&self) -> impl Iterator<Item = (usize, RegOperand)> + use<'b> {
        let operands = self.derived.function.operands(self.inst).iter().enumerate();
        let start = self.derived.flags[self.inst].start as usize;
        operands.filter_map(move |(at, operand)| Some((start + at, operand.as_reg()?)))
    }

    fn is_live(&self, reg: Reg) -> bool {
        let Derived { target, units, .. } = &*self.derived;
        match (reg.virt(), reg.phys()) {
            (Some(register), _) => self.live.contains(register),
            (_, Some(register)) => {
                self.units.contains(target, register) || target.units(register).any(|u| units.reserved().contains(u))
            }
            _ => true,
        }
    }

    fn flag_dead_definitions(&mut self) {
        let target = self.derived.target;
        for (at, written) in self.registers().filter(|(_, operand)| operand.is_def()) {
            self.derived.pool[at].is_dead = !self.is_live(written.reg);
        }
        for (_, written) in self.registers().filter(|(_, operand)| operand.is_def()) {
            match (written.reg.virt(), written.reg.phys()) {
                (Some(register), _) if written.reads() => _ = self.live.insert(register),
                (Some(register), _) if !self.crossing.contains(register) => self.live.remove(register),
                (_, Some(register)) => target.units(register).for_each(|unit| self.units.units.remove(unit)),
                _ => {}
            }
        }
    }

    fn flag_last_reads(&mut self) {
        for (at, read) in self.registers().filter(|(_, operand)| operand.reads() && !operand.is_def()) {
            // llc's SSA passes lengthen the lives of physical registers without clearing their flags.
            // Members of packets have no flags, and on such a machine the instructions between them match that.
            let is_final = !self.derived.function.properties.contains(Properties::SSA);
            let may_flag = read.reg.virt().is_some() || is_final && self.derived.target.packets.is_none();
            self.derived.pool[at].is_killed = may_flag && !self.is_live(read.reg);
            self.live.extend(read.reg.virt());
        }
    }
}

/// The virtual registers that a PHI or a bundle names, or that some block reads before it writes them.
fn read_before_written(function: &Function) -> BitSet<VReg> {
    let mut crossing = BitSet::default();
    let mut written_in: IndexVec<VReg, Option<Block>> = IndexVec::filled(function.vregs.len(), None);
    for inst in function.all_insts() {
        let (block, data) = (function.block_of(inst), &function[inst]);
        let is_bundled = |inst: Inst| function[inst].flags.contains(InstFlags::BUNDLED);
        let in_bundle = is_bundled(inst) || function.next(inst).is_some_and(is_bundled);
        let is_phi = data.opcode == Opcode::PHI;
        let registers = || function.registers(inst).filter_map(|operand| Some((operand.reg.virt()?, operand)));
        for (register, operand) in registers() {
            if in_bundle || operand.reads() && (is_phi || written_in[register] != Some(block)) {
                crossing.insert(register);
            }
        }
        registers()
            .filter(|(_, operand)| operand.is_def())
            .for_each(|(register, _)| written_in[register] = Some(block));
    }
    crossing
}
