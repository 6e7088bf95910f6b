//! Exchanging the tied source of an instruction with another, through its `commuted` form.

use crate::description::{Description, FormKind, Input, Recipe};
use crate::mir::{At, Function, Inst, Operand, RegOperand};
use smallvec::SmallVec;

/// A way to tie an instruction's result to its other source.
#[derive(Clone, Copy)]
pub(super) struct Commutation<'t> {
    recipe: &'t Recipe,
    /// The places of the two sources among the operands.
    pub tied: usize,
    pub other: usize,
}

impl<'t> Commutation<'t> {
    #[inline]
    pub fn of(function: &Function, target: &'t Description, inst: Inst) -> Option<Self> {
        target.brief(function[inst].opcode).has_form(FormKind::Commuted).then_some(())?;
        let infos = &target[function[inst].opcode].operands;
        let tied = usize::from(infos.first().filter(|result| !result.is_early)?.tied?);
        let recipe = function.find_form(target, inst, FormKind::Commuted)?;
        let [step] = &recipe.steps[..] else { return None };
        let &Input::Slot(other) = step.operands.get(tied)? else { return None };
        let other = usize::from(other);
        let is_exchange = other != tied
            && step.operands.get(other) == Some(&Input::Slot(tied as u8))
            && infos.get(other)?.kind == infos[tied].kind
            && target[step.opcode].operands[0].tied == infos[0].tied;
        is_exchange.then_some(Commutation { recipe, tied, other })
    }

    /// The tied source and the other one.
    pub fn sources(&self, function: &Function, inst: Inst) -> Option<(RegOperand, RegOperand)> {
        let operands = function.operands(inst);
        operands[self.tied].as_reg().zip(operands[self.other].as_reg())
    }

    /// Changes the instruction in place.
    pub fn apply(&self, function: &mut Function, target: &Description, inst: Inst) {
        let step = &self.recipe.steps[0];
        let stays =
            |(at, input): (usize, &Input)| at == self.tied || at == self.other || *input == Input::Slot(at as u8);
        if step.opcode == function[inst].opcode && step.operands.iter().enumerate().all(stays) {
            return function.operands_mut(inst).swap(self.tied, self.other);
        }
        let twin = function.duplicate(inst, At::Before(inst));
        for made in function.apply_form(target, twin, self.recipe) {
            let operands: SmallVec<[Operand; 8]> = function.operands(made).into();
            function[inst].opcode = function[made].opcode;
            function.set_operands(inst, &operands);
            function.remove(made);
        }
    }
}
