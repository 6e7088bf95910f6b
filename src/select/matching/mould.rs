//! A short way to run a recipe that makes at most one instruction, as most do.
//!
//! The instruction's operands are laid out beforehand, the implicit ones too, and a match only fills the holes.

use super::Walk;
use super::matcher::{Binding, Bindings, Match};
use crate::description::{
    ClassId, Description, Features, Input, Kind, Opcode, PhysReg, Recipe, Scope, Slot, Step, SubIndex,
};
use crate::mir::{Cook, Inst, Made, Operand, Reg, VReg};
use smallvec::SmallVec;

const MOST_OPERANDS: usize = 8;

pub(super) type Operands = [Operand; MOST_OPERANDS];

#[derive(Clone)]
pub(super) struct Mould {
    opcode: Opcode,
    pub operands: Operands,
    count: usize,
    /// The class of the result, which is the first operand, and whether that is tied.
    result: Option<(ClassId, bool)>,
    /// The holes that may get a register, the result's included, with the class that it must be in.
    pub registers: SmallVec<[(u8, ClassId); 4]>,
}

/// How to run a recipe.
pub(super) struct Casting {
    pub mould: Option<Mould>,
    /// The operands that depend on the match.
    pub holes: Vec<(usize, Input)>,
}

impl Casting {
    /// The rule's variables take the first `slots`.
    pub fn new(target: &Description, recipe: &Recipe, slots: usize) -> Option<Casting> {
        let is_known = |input: &Input| match *input {
            Input::Slot(slot) | Input::Modified(slot, _) => usize::from(slot) < slots,
            Input::Number(_) | Input::Register(_) | Input::Computed(_) => true,
            Input::Undef(_) | Input::Part(..) | Input::View(..) => false,
        };
        let step = match &recipe.steps[..] {
            [] => return recipe.results.iter().all(is_known).then(|| Casting { mould: None, holes: Vec::new() }),
            [only] => only,
            _ => return None,
        };
        let is_made = |result: &Input| matches!(result, Input::Slot(_)) && !is_known(result);
        let has_result =
            matches!(&recipe.results[..], [result] if is_made(result) && step.operands.first() == Some(result));
        (step.operands[has_result.into()..].iter().all(is_known) && (has_result || recipe.results.iter().all(is_known)))
            .then(|| Casting::of_step(target, step, has_result))?
    }

    fn of_step(target: &Description, step: &Step, has_result: bool) -> Option<Casting> {
        let (info, mut holes) = (&target[step.opcode], Vec::new());
        let count = info.operands.len() + info.writes.len() + info.reads.len();
        (step.operands.len() == info.operands.len() && count <= MOST_OPERANDS).then_some(())?;
        let (operands, registers) = ([Operand::NO_REG; MOST_OPERANDS], SmallVec::new());
        let mut mould = Mould { opcode: step.opcode, operands, count, result: None, registers };
        for (at, (&input, declared)) in step.operands.iter().zip(&info.operands).enumerate() {
            let class = if let Kind::Register(class) = declared.kind { Some(class) } else { None };
            match input {
                Input::Number(number) => mould.operands[at] = Operand::Imm(number),
                Input::Register(register) => {
                    let lacks = |class: ClassId| register != PhysReg::NONE && !target[class].members.contains(register);
                    (register != target.zero || !class.is_some_and(lacks)).then_some(())?;
                    mould.operands[at] = Operand::read(register);
                }
                _ if has_result && at == 0 => mould.result = Some((class?, declared.tied.is_some())),
                _ if declared.is_def => return None,
                _ => holes.push((at, input)),
            }
            mould.operands[at].mark_as(declared);
            mould.registers.extend(class.filter(|_| matches!(input, Input::Slot(_))).map(|class| (at as u8, class)));
        }
        let writes = info.writes.iter().map(|&register| Operand::implicit_def(register));
        let implicit = writes.chain(info.reads.iter().map(|&register| Operand::implicit_read(register)));
        mould.operands[info.operands.len()..].iter_mut().zip(implicit).for_each(|(place, operand)| *place = operand);
        Some(Casting { mould: Some(mould), holes })
    }

    /// Whether it can leave the rule's value in `result`.
    #[inline]
    pub fn serves(&self, target: &Description, result: Reg) -> bool {
        self.mould.as_ref().is_some_and(|mould| mould.serves(target, result))
    }

    /// Whether it can give the fields of a composite.
    #[inline]
    pub fn gives_fields(&self) -> bool {
        self.mould.as_ref().is_none_or(|mould| mould.result.is_none())
    }
}

impl Mould {
    #[inline]
    pub fn serves(&self, target: &Description, result: Reg) -> bool {
        match (self.result, result.phys()) {
            (None, _) => result == Reg::NONE,
            (Some(_), None) => result != Reg::NONE,
            (Some((class, is_tied)), Some(register)) => !is_tied && target[class].members.contains(register),
        }
    }
}

/// The variables of a rule that has been resolved.
struct Resolved<'a>(&'a [Binding], Features);

impl Resolved<'_> {
    fn operand(&self, slot: Slot) -> Option<Operand> {
        if let Binding::Operand(operand) = *self.0.get(usize::from(slot))? { Some(operand) } else { None }
    }
}

impl Scope for Resolved<'_> {
    fn features(&self) -> Features {
        self.1
    }

    fn number(&self, slot: Slot) -> Option<i64> {
        self.operand(slot)?.as_imm()
    }

    fn register(&self, slot: Slot) -> Option<PhysReg> {
        self.operand(slot)?.as_reg()?.reg.phys()
    }
}

impl Walk<'_> {
    /// Makes the instruction, if there is one, of a rule that has been resolved.
    #[inline]
    pub(super) fn run_casting(&mut self, casting: &Casting, found: Match, result: Reg, made: &mut Made) {
        let Some(mould) = &casting.mould else { return };
        let mut operands = mould.operands;
        casting.holes.iter().for_each(|&(at, input)| operands[at] = self.input(found, input));
        self.cast(mould, &mut operands, result, made).into_iter().for_each(|inst| made.push(inst));
    }

    #[inline]
    pub(super) fn input(&self, found: Match, input: Input) -> Operand {
        let (bindings, start): (&Bindings, _) = (&self.buffers.bindings, found.start as usize);
        match input {
            Input::Slot(slot) => bindings.operand(start + usize::from(slot)),
            Input::Number(number) => Operand::Imm(number),
            Input::Register(register) => Operand::read(register),
            Input::Modified(slot, modifier) => match bindings.operand(start + usize::from(slot)) {
                Operand::Symbol { symbol, offset, .. } => Operand::Symbol { symbol, offset, modifier },
                other => other,
            },
            Input::Computed(expr) => {
                let scope = Resolved(&bindings.slots[start..][..found.slots.into()], self.function.options.features);
                Operand::Imm(self.target.evaluate(expr, &scope).expect("the guard covers the recipe's numbers"))
            }
            Input::Undef(_) | Input::Part(..) | Input::View(..) => unreachable!("a casting has no such input"),
        }
    }

    /// Inserts the instruction and gives it. If a register needs a copy into its class, all goes to `made` instead.
    #[inline(always)]
    pub(super) fn cast(
        &mut self,
        mould: &Mould,
        operands: &mut Operands,
        result: Reg,
        made: &mut Made,
    ) -> Option<Inst> {
        if let (Some(_), Operand::Reg(first)) = (mould.result, &mut operands[0]) {
            first.reg = result;
        }
        for &(at, class) in &mould.registers {
            let Operand::Reg(operand) = operands[usize::from(at)] else { continue };
            let is_in_class = |register: VReg| self.function[register].class == class && operand.sub == SubIndex::WHOLE;
            if !operand.reg.virt().map_or(operand.reg == Reg::NONE, is_in_class)
                && !self.function.narrow(self.target, operand, class)
            {
                let explicit = &mut operands[..self.target.brief(mould.opcode).operands.into()];
                Cook::new(self.function, self.target, self.at, self.origin, made).instruction(mould.opcode, explicit);
                return None;
            }
        }
        Some(self.function.insert_some(self.at, mould.opcode, (operands, mould.count), self.origin))
    }
}
