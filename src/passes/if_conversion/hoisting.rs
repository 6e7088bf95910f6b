//! How one instruction can move from a side of a branch to before it.

use crate::analysis::LiveUnits;
use crate::description::{Description, Kind, Opcode, PhysReg, Traits};
use crate::mir::{At, Block, Function, Inst, Operand, RegFlags, RegOperand};
use crate::passes::effects::{is, is_pure, writes};
use smallvec::SmallVec;

/// The predicate on which a branch is taken.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    register: RegOperand,
    sense: bool,
}

pub(super) enum Plan {
    /// It may run on both ways.
    Move(Inst),
    /// It gives any value to a register that has one already, or only describes a variable.
    Drop,
    Predicate(Inst, Opcode, SmallVec<[Operand; 8]>),
}

impl Guard {
    pub fn of(function: &Function, target: &Description, branch: Inst) -> Option<Guard> {
        let predicate = target[function[branch].opcode].predicate.filter(|_| !function.is_in_bundle(branch))?;
        Some(Guard {
            register: function.operands(branch)[usize::from(predicate.slot)].as_reg()?,
            sense: predicate.sense,
        })
    }

    /// `other` is where control goes when it does not take the side.
    pub fn plan(
        self,
        function: &Function,
        target: &Description,
        inst: Inst,
        is_taken: bool,
        liveness: &LiveUnits,
        other: Block,
    ) -> Option<Plan> {
        let is_needed = |unit| liveness.live_in(other).contains(unit) || liveness.reserved().contains(unit);
        let written = || function.registers(inst).filter(|operand| operand.is_def()).filter_map(|def| def.reg.phys());
        let units = || written().flat_map(|register| target.units(register));
        if writes(function, target, inst, self.register.reg) || function.is_in_bundle(inst) {
            return None;
        }
        if is(function, target, inst, Traits::DEBUG)
            || function[inst].opcode == Opcode::IMPLICIT_DEF && units().all(is_needed)
        {
            return Some(Plan::Drop);
        }
        let is_safe = is_pure(function, target, inst) && !is(function, target, inst, Traits::LOADS | Traits::TRAPS);
        if is_safe && !units().any(is_needed) {
            return Some(Plan::Move(inst));
        }
        let (opcode, mut operands) = self.predicated(function, target, inst, self.sense == is_taken)?;
        for register in written() {
            let is_whole = |register: PhysReg| target.units(register).all(is_needed);
            let kept = if is_whole(register) { RegFlags::empty() } else { RegFlags::UNDEF };
            operands.push(Operand::register(register, Default::default(), RegFlags::IMPLICIT | kept));
            let parts = target[register].subs.iter().filter(|&&(_, part)| !is_whole(register) && is_whole(part));
            operands.extend(parts.map(|&(_, part)| Operand::implicit_read(part)));
        }
        Some(Plan::Predicate(inst, opcode, operands))
    }

    /// The variant for this sense, if it can hold the operands.
    fn predicated(
        self,
        function: &Function,
        target: &Description,
        inst: Inst,
        sense: bool,
    ) -> Option<(Opcode, SmallVec<[Operand; 8]>)> {
        let plain = Some(function[inst].opcode).filter(|&plain| target[plain].predicate.is_none())?;
        let opcode = target.variant(plain, |variant| {
            variant.predicate.is_some_and(|own| own.sense == sense)
                && variant.requires.is_met(function.options.features)
        })?;
        let (info, mut operands) = (&target[opcode], SmallVec::<[Operand; 8]>::from_slice(function.operands(inst)));
        operands.insert(info.predicate?.slot.into(), Operand::Reg(self.register));
        let fits = |(operand, kind): (&Operand, Kind)| match *operand {
            Operand::Symbol { modifier, .. } => info.relocations.iter().any(|stated| stated.modifier == modifier),
            _ => function.fits(target, operand, kind),
        };
        let kinds = info.operands.iter().map(|operand| operand.kind);
        operands.iter().zip(kinds).all(fits).then_some((opcode, operands))
    }
}

impl Plan {
    pub fn apply(&self, function: &mut Function, at: At) {
        match *self {
            Plan::Move(inst) => function.move_to(inst, at),
            Plan::Drop => {}
            Plan::Predicate(inst, opcode, ref operands) => {
                function[inst].opcode = opcode;
                function.set_operands(inst, operands);
                function.move_to(inst, at);
            }
        }
    }
}
