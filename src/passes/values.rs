//! Instructions as values in SSA form: which can move, and when two compute the same.

use super::effects::{is_pure, never_changes};
use crate::description::{Description, Opcode, Traits};
use crate::mir::{Function, Inst, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::support::IndexVec;
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

/// The one virtual register that an instruction computes from nothing but its virtual registers and memory. It may
/// also write physical registers.
#[inline]
pub(super) fn result(function: &Function, target: &Description, inst: Inst) -> Option<VReg> {
    let (first, rest) = function.operands(inst).split_first()?;
    let result = first.as_reg().filter(|operand| operand.is_def())?.reg.virt()?;
    let is_harmless = |operand: RegOperand| match operand.reg.phys() {
        Some(register) => operand.is_def() || never_changes(target, register),
        None => !operand.is_def() || operand.reg == Reg::NONE,
    };
    let is_value = function[inst].opcode != Opcode::PHI && is_pure(function, target, inst);
    (is_value && rest.iter().filter_map(Operand::as_reg).all(is_harmless)).then_some(result)
}

#[inline]
pub(super) fn inputs(function: &Function, inst: Inst) -> impl Iterator<Item = VReg> {
    function.operands(inst).iter().filter_map(|operand| {
        let operand = operand.as_reg()?;
        operand.reg.virt().filter(|_| !operand.flags.intersects(RegFlags::DEF | RegFlags::DEBUG))
    })
}

/// Whether the allocator can compute it again anywhere, for the price of a copy.
pub(super) fn is_constant(function: &Function, target: &Description, inst: Inst) -> bool {
    inputs(function, inst).next().is_none() && !target.is(function[inst].opcode, Traits::LOADS)
}

/// Of an instruction that has a `result`.
pub(super) fn hash(function: &Function, inst: Inst) -> u64 {
    let mut hasher = FxHasher::default();
    (function[inst].opcode, &function.operands(inst)[1..]).hash(&mut hasher);
    hasher.finish()
}

pub(super) fn are_equal(function: &Function, a: Inst, b: Inst) -> bool {
    function[a].opcode == function[b].opcode && function.operands(a)[1..] == function.operands(b)[1..]
}

/// Virtual registers that others stand in for.
pub(super) struct Renames {
    to: IndexVec<VReg, VReg>,
    is_used: bool,
}

impl Renames {
    pub fn new(function: &Function) -> Renames {
        Renames { to: function.vregs.ids().collect(), is_used: false }
    }

    /// Deletes `inst` in favour of an equal instruction that dominates it, if one class can serve both results.
    pub fn replace(&mut self, function: &mut Function, target: &Description, inst: Inst, by: Inst) -> bool {
        let defined = |inst: Inst| function.operands(inst)[0].as_reg().and_then(|operand| operand.reg.virt());
        let (Some(old), Some(new)) = (defined(inst), defined(by)) else { return false };
        let is_replaced = are_equal(function, inst, by) && function.constrain(target, new, function[old].class);
        if is_replaced {
            (self.to[old], self.is_used) = (new, true);
            function.remove(inst);
        }
        is_replaced
    }

    #[inline]
    pub fn apply(&self, function: &mut Function, inst: Inst) {
        if !self.is_used {
            return;
        }
        for operand in function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            while let Some(register) = operand.reg.virt().filter(|&register| self.to[register] != register) {
                operand.reg = self.to[register].into();
            }
        }
    }

    /// Returns whether anything was replaced.
    pub fn apply_everywhere(&self, function: &mut Function) -> bool {
        for at in 0..if self.is_used { function.layout.len() } else { 0 } {
            let mut next = function.first(function.layout[at]);
            while let Some(inst) = next {
                self.apply(function, inst);
                next = function.next(inst);
            }
        }
        self.is_used
    }
}

/// Makes debug instructions forget the virtual registers that are no longer defined where they stand.
pub(super) fn forget_in_debug(function: &mut Function, debug: &[Inst], is_lost: impl Fn(VReg) -> bool) {
    for &inst in debug {
        for operand in function.operands_mut(inst) {
            if operand.as_reg().and_then(|operand| operand.reg.virt()).is_some_and(&is_lost) {
                *operand = Operand::NO_REG;
            }
        }
    }
}
