//! Instructions as values in SSA form: which can move, and when two compute the same.

use super::effects::{is_pure, never_changes};
use crate::analysis::Dominators;
use crate::description::{Description, Opcode, Traits};
use crate::mir::{Block, Function, Inst, Operand, Reg, RegFlags, RegOperand, VReg};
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
    /// Where the instructions stood that were deleted.
    homes: Vec<Block>,
}

impl Renames {
    pub fn new(function: &Function) -> Renames {
        Renames { to: function.vregs.ids().collect(), homes: Vec::new() }
    }

    /// Deletes `inst` in favour of an equal instruction that dominates it, if one class can serve both results.
    pub fn replace(&mut self, function: &mut Function, target: &Description, inst: Inst, by: Inst) -> bool {
        let defined = |inst: Inst| function.operands(inst)[0].as_reg().and_then(|operand| operand.reg.virt());
        let (Some(old), Some(new)) = (defined(inst), defined(by)) else { return false };
        let is_replaced = are_equal(function, inst, by) && function.constrain(target, new, function[old].class);
        if is_replaced {
            self.to[old] = new;
            self.homes.push(function.block_of(inst));
            function.remove(inst);
        }
        is_replaced
    }

    #[inline]
    pub fn apply(&self, function: &mut Function, inst: Inst) {
        if self.homes.is_empty() {
            return;
        }
        for operand in function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            while let Some(register) = operand.reg.virt().filter(|&register| self.to[register] != register) {
                operand.reg = self.to[register].into();
            }
        }
    }

    /// Returns whether anything was replaced.
    pub fn apply_everywhere(&self, function: &mut Function, dominators: &Dominators) -> bool {
        if self.homes.is_empty() {
            return false;
        }
        let is_clear = self.clear_blocks(function, dominators);
        for at in 0..function.layout.len() {
            let block = function.layout[at];
            let mut next = function.first(block);
            while let Some(inst) = next.filter(|&inst| !is_clear[block] || function[inst].opcode == Opcode::PHI) {
                self.apply(function, inst);
                next = function.next(inst);
            }
        }
        true
    }

    /// Where only a PHI can name a deleted value: no deleted instruction dominated them, and there is no debug info.
    fn clear_blocks(&self, function: &Function, dominators: &Dominators) -> IndexVec<Block, bool> {
        let mut is_clear = IndexVec::filled(function.blocks.len(), false);
        if !function.may_have(&[Opcode::DBG_VALUE, Opcode::DBG_VALUE_LIST, Opcode::DBG_INSTR_REF, Opcode::DBG_PHI]) {
            dominators.pre_order().iter().for_each(|&block| is_clear[block] = true);
            self.homes.iter().for_each(|&home| is_clear[home] = false);
            for &block in dominators.pre_order() {
                is_clear[block] &= dominators.parent(block).is_none_or(|parent| is_clear[parent]);
            }
        }
        is_clear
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
