//! Finds physical registers for the temporaries that recipes make after allocation.
//!
//! A temporary lives for a few instructions of one block. If no register is free there, one that those instructions do
//! not name is kept in the emergency slot meanwhile.

use super::act;
use super::frame::resolve;
use crate::analysis::{Analyses, LiveSet, add_written_units};
use crate::description::{ActionKind, Description, PhysReg, SubIndex, UnitSet};
use crate::mir::{At, Env, Function, Inst, Operand, Reg, RegFlags, RegOperand, StackSlot, VReg};
use crate::support::Result;

/// A slot that holds a pointer, with an address that any spill can reach.
#[derive(Clone, Copy)]
pub(super) struct Emergency {
    pub slot: StackSlot,
    pub address: (PhysReg, i64),
}

struct Scavenger<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    reserved: &'a UnitSet,
    /// Those that the prologue did not save still hold the caller's values, so none counts as free.
    callee_saved: UnitSet,
    emergency: Option<Emergency>,
    /// The register that is in the emergency slot, back to this instruction.
    evicted: Option<(PhysReg, Inst)>,
    live: LiveSet,
}

pub(super) fn scavenge(
    function: &mut Function,
    env: &Env,
    analyses: &Analyses,
    emergency: Option<Emergency>,
) -> Result<()> {
    let target = env.target;
    let liveness = analyses.live_units(function, target);
    let mask = target.conventions[usize::from(function.options.convention)].preserves;
    let callee_saved = target[mask].saved.iter().flat_map(|&register| target.units(register)).collect();
    let (reserved, live) = (liveness.reserved(), LiveSet::default());
    let mut scavenger = Scavenger { function, env, reserved, callee_saved, emergency, evicted: None, live };
    for block in scavenger.function.layout.clone() {
        scavenger.live = liveness.at_end(scavenger.function, target, block);
        let mut next = scavenger.function.last(block);
        while let Some(inst) = next {
            while let Some(temporary) = first_temporary(scavenger.function, inst) {
                scavenger.assign(temporary, inst)?;
            }
            scavenger.live.step_back(scavenger.function, target, inst);
            scavenger.evicted.take_if(|&mut (_, first)| first == inst);
            next = scavenger.function.previous(inst);
        }
    }
    Ok(())
}

fn first_temporary(function: &Function, inst: Inst) -> Option<VReg> {
    function.registers(inst).find_map(|operand| operand.reg.virt())
}

impl Scavenger<'_> {
    /// `last` is the last instruction to name the temporary, and `live` holds after it.
    fn assign(&mut self, temporary: VReg, last: Inst) -> Result<()> {
        let (function, target) = (&*self.function, self.env.target);
        let range = self.range(last, |other| other == temporary);
        let mut busy = self.callee_saved.clone();
        if let Some((victim, _)) = self.evicted {
            target.units(victim).for_each(|unit| busy.remove(unit));
        }
        busy.union(&self.live.units);
        self.add_conflicts(&mut busy, &range, temporary);
        let register = match self.pick(temporary, &busy) {
            Some(register) => register,
            None => {
                let origin = function[last].origin;
                let class = &target[function[temporary].class].name;
                self.evict(temporary, last)?.ok_or_else(|| {
                    self.env.error_at(origin, format!("no register of class `{class}` is free for a temporary here"))
                })?
            }
        };
        for inst in range {
            let operands = self.function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut);
            operands
                .filter(|operand| operand.reg == temporary.into())
                .for_each(|operand| rewrite(target, operand, register));
        }
        self.env.log.count("registers scavenged");
        Ok(())
    }

    /// The instructions from `last` back to the definitions of the wanted temporaries that they read.
    fn range(&self, last: Inst, is_wanted: impl Fn(VReg) -> bool) -> Vec<Inst> {
        let (mut range, mut open) = (Vec::new(), Vec::new());
        for inst in std::iter::successors(Some(last), |&inst| self.function.previous(inst)) {
            range.push(inst);
            let named = || self.function.registers(inst).filter(|operand| operand.reg.virt().is_some_and(&is_wanted));
            open.retain(|&reg| !named().any(|operand| operand.is_def() && operand.reg == reg));
            open.extend(named().filter(|operand| operand.reads()).map(|operand| operand.reg));
            if open.is_empty() {
                break;
            }
        }
        range
    }

    /// Adds all that the range names, but for what its last instruction writes after it has read the temporary.
    fn add_conflicts(&self, busy: &mut UnitSet, range: &[Inst], temporary: VReg) {
        let (function, target) = (&*self.function, self.env.target);
        let is_late = |operand: RegOperand| operand.is_def() && !operand.flags.contains(RegFlags::EARLY_CLOBBER);
        let only_reads =
            function.registers(range[0]).all(|operand| operand.reg != temporary.into() || !operand.is_def());
        let overwritten = function.registers(range[0]).filter(|&operand| only_reads && is_late(operand));
        for register in overwritten.filter_map(|operand| operand.reg.phys()) {
            target.units(register).for_each(|unit| busy.remove(unit));
        }
        for (at, &inst) in range.iter().enumerate() {
            let named = function.registers(inst).filter(|&operand| at > 0 || !only_reads || !is_late(operand));
            busy.extend(named.filter_map(|operand| operand.reg.phys()).flat_map(|register| target.units(register)));
            if at > 0 {
                add_written_units(busy, function, target, inst);
            }
        }
    }

    fn pick(&self, temporary: VReg, busy: &UnitSet) -> Option<PhysReg> {
        let target = self.env.target;
        let is_free = |register: &PhysReg| {
            target.units(*register).all(|unit| !busy.contains(unit) && !self.reserved.contains(unit))
        };
        target[self.function[temporary].class].registers.iter().copied().find(is_free)
    }

    /// Frees a register for the temporary and for those that it is computed from.
    fn evict(&mut self, temporary: VReg, last: Inst) -> Result<Option<PhysReg>> {
        let target = self.env.target;
        let range = self.range(last, |_| true);
        let mut busy = UnitSet::default();
        for &inst in &range {
            add_written_units(&mut busy, self.function, target, inst);
            let named = self.function.registers(inst).filter_map(|operand| operand.reg.phys());
            busy.extend(named.flat_map(|register| target.units(register)));
        }
        let fits = target[self.function[temporary].class].bits == target.pointer.bits();
        let (Some(victim), Some(emergency)) =
            (self.pick(temporary, &busy), self.emergency.filter(|_| fits && self.evicted.is_none()))
        else {
            return Ok(None);
        };
        let (operands, origin) = ([Operand::read(victim), Operand::Frame(emergency.slot)], self.function[last].origin);
        let places =
            [(ActionKind::Spill, At::Before(range[range.len() - 1])), (ActionKind::Reload, self.function.after(last))];
        for (kind, at) in places {
            for inst in act(self.function, self.env, at, kind, &operands, origin)? {
                resolve(self.function, self.env, inst, |_, _| emergency.address)?;
            }
        }
        target.units(victim).for_each(|unit| self.live.units.remove(unit));
        self.evicted = Some((victim, range[range.len() - 1]));
        self.env.log.count("emergency spills");
        Ok(Some(victim))
    }
}

fn rewrite(target: &Description, operand: &mut RegOperand, register: PhysReg) {
    operand.reg = target.sub_register(register, operand.sub).map_or(Reg::NONE, Reg::from);
    operand.sub = SubIndex::WHOLE;
    if operand.is_def() {
        operand.flags -= RegFlags::UNDEF;
    }
}
