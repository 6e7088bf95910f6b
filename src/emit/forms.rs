//! Applies the `short`, `long` and `emits` forms to instructions that have their final registers, outside the function.

use crate::description::{
    Description, Features, FormKind, Input, Kind, Opcode, OperandInfo, PhysReg, Recipe, Slot, Step, SubIndex,
};
use crate::mir::{Given, Operand, RegFlags};
use smallvec::SmallVec;

/// Ends a description's cycle of forms.
pub(super) const MOST_REWRITES: usize = 8;

/// An opcode with its explicit operands.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub opcode: Opcode,
    pub operands: SmallVec<[Operand; 8]>,
}

#[derive(Clone, Copy)]
pub(super) struct Forms<'a> {
    pub target: &'a Description,
    pub features: Features,
}

/// `PhysReg::NONE` for an absent register, and `None` for an operand of another kind.
pub(super) fn physical(operand: &Operand) -> Option<PhysReg> {
    Some(operand.as_reg()?.reg.phys().unwrap_or(PhysReg::NONE))
}

impl<'a> Forms<'a> {
    /// Follows `short` forms, and `emits` forms of one step, to their end. `None` if none applies.
    #[inline]
    pub fn shortest(self, opcode: Opcode, operands: &[Operand]) -> Option<Machine> {
        let mut machine = self.shorter(opcode, operands)?;
        for _ in 0..MOST_REWRITES {
            let Some(next) = self.shorter(machine.opcode, &machine.operands) else { break };
            machine = next;
        }
        Some(machine)
    }

    #[inline]
    fn shorter(self, opcode: Opcode, operands: &[Operand]) -> Option<Machine> {
        let brief = self.target.brief(opcode);
        (brief.has_form(FormKind::Short) || brief.has_form(FormKind::Emits)).then_some(())?;
        let forms = self.target[opcode].forms.iter();
        forms.filter(|form| matches!(form.kind, FormKind::Short | FormKind::Emits)).find_map(|form| {
            let [step] = &form.recipe.steps[..] else { return None };
            let applies = self.fits(opcode, operands, step) && self.allows(&form.recipe, operands);
            applies.then(|| self.make(step, operands))?
        })
    }

    /// The steps of the first form of this kind whose guard holds.
    pub fn steps(self, kind: FormKind, opcode: Opcode, operands: &[Operand]) -> Option<SmallVec<[Machine; 2]>> {
        self.find(kind, opcode, operands)?.steps.iter().map(|step| self.make(step, operands)).collect()
    }

    pub fn find(self, kind: FormKind, opcode: Opcode, operands: &[Operand]) -> Option<&'a Recipe> {
        let forms = self.target[opcode].forms.iter().filter(|form| form.kind == kind);
        forms.map(|form| &form.recipe).find(|recipe| self.allows(recipe, operands))
    }

    fn allows(self, recipe: &Recipe, operands: &[Operand]) -> bool {
        let holds = |guard| self.target.evaluate(guard, &Given(operands, self.features)).is_some_and(|n| n != 0);
        recipe.requires.is_met(self.features) && recipe.guard.is_none_or(holds)
    }

    /// Whether the operands are in the classes and ranges that the step's instruction takes, and meet its ties.
    fn fits(self, opcode: Opcode, operands: &[Operand], step: &Step) -> bool {
        let (old, new) = (&self.target[opcode], &self.target[step.opcode]);
        let fits = |(&input, info): (&Input, &OperandInfo)| {
            let is_as_before = |slot: Slot| old.operands.get(usize::from(slot)).is_some_and(|at| at.kind == info.kind);
            if info.tied.is_none() && matches!(input, Input::Slot(slot) if is_as_before(slot)) {
                return true;
            }
            match (self.operand(input, operands), info.kind) {
                (Some(Operand::Imm(value)), Kind::Immediate(range)) => self.target[range].holds(value),
                (Some(Operand::Imm(_)), Kind::Register(class)) => self.target[class].takes_constants,
                (Some(Operand::Symbol { .. }), _) => matches!(input, Input::Modified(..)),
                (Some(operand @ Operand::Reg(_)), Kind::Register(class)) => {
                    let register = physical(&operand).unwrap_or_default();
                    let partner = |slot: Slot| physical(&self.operand(step.operands[usize::from(slot)], operands)?);
                    (register == PhysReg::NONE || self.target[class].members.contains(register))
                        && info.tied.is_none_or(|slot| partner(slot) == Some(register))
                }
                (operand, _) => operand.is_some(),
            }
        };
        new.requires.is_met(self.features) && step.operands.iter().zip(&new.operands).all(fits)
    }

    pub fn make(self, step: &Step, operands: &[Operand]) -> Option<Machine> {
        let mut machine = Machine { opcode: step.opcode, operands: SmallVec::new() };
        for &input in &step.operands {
            machine.operands.push(self.operand(input, operands)?);
        }
        Some(machine)
    }

    #[inline]
    fn operand(self, input: Input, operands: &[Operand]) -> Option<Operand> {
        let bound = |slot: Slot| operands.get(usize::from(slot));
        let register = |register: PhysReg| Operand::register(register, SubIndex::WHOLE, RegFlags::empty());
        match input {
            Input::Slot(slot) | Input::Undef(slot) => bound(slot).copied(),
            Input::Part(slot, index) => self.target.sub_register(physical(bound(slot)?)?, index).map(register),
            Input::View(slot, class) => self.target.view(physical(bound(slot)?)?, class).map(register),
            Input::Modified(slot, modifier) => Some(match *bound(slot)? {
                Operand::Symbol { symbol, offset, .. } => Operand::Symbol { symbol, offset, modifier },
                other => other,
            }),
            Input::Register(fixed) => Some(register(fixed)),
            Input::Number(number) => Some(Operand::Imm(number)),
            Input::Computed(expr) => self.target.evaluate(expr, &Given(operands, self.features)).map(Operand::Imm),
        }
    }
}
