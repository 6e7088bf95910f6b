//! Makes a stencil of a selected sample, with a hole wherever the sample has a stand-in.

use super::case::MAX_NAMES;
use super::sample::{DISPLACEMENT, Sample};
use super::{Action, Base, Case, Hole, Names, Stencil, Step, USUAL_OPERANDS};
use crate::description::ImmediateId;
use crate::mir::{Inst, Object, Operand, Symbol, VReg};
use smallvec::SmallVec;

/// The offset in an instruction's address.
#[derive(Clone, Copy)]
struct Field {
    inst: Inst,
    operand: u8,
    range: ImmediateId,
}

impl Sample<'_> {
    /// Where the displacement is, if one address has it and nothing else names its base. Then no other instruction can
    /// depend on where the memory is, so the sample is right for any displacement that the field holds.
    fn displacement(&self, base: u32) -> Option<Field> {
        let (function, target) = (self.function, self.target);
        let is_base = |operand: &Operand| match *operand {
            Operand::Frame(slot) => slot.0 == base,
            _ => operand.as_reg().is_some_and(|operand| operand.reg == VReg(base).into()),
        };
        let mut mentions = function.all_insts().flat_map(|inst| {
            function
                .operands(inst)
                .iter()
                .enumerate()
                .filter(|(_, operand)| is_base(operand))
                .map(move |(at, _)| (inst, at))
        });
        let (inst, at) = mentions.next().filter(|_| mentions.next().is_none())?;
        let address = target.brief(function[inst].opcode).address.filter(|address| usize::from(address.base) == at)?;
        let (operand, range) = (address.offset, address.range);
        let is_access = function.operands(inst)[usize::from(operand)] == Operand::Imm(DISPLACEMENT)
            && !function.memory(inst).is_empty()
            && target[range].bits <= i32::BITS;
        is_access.then_some(Field { inst, operand, range })
    }

    /// `None` if the sample is too large, or names what the case does not.
    pub(super) fn cut(&self, case: &Case, names: &Names) -> Option<Stencil> {
        let function = self.function;
        (function.vregs.len() <= MAX_NAMES).then_some(())?;
        let field = case.open_input().map_or(Some(None), |name| self.displacement(name as u32).map(Some))?;
        let step = |inst| self.cut_step(inst, case, names, field.filter(|field| field.inst == inst));
        let is_register = |&name: &usize| match case.inputs.get(name) {
            Some(input) => input.shape.base == Base::Register,
            None => matches!(case.action, Action::Call(_)),
        };
        let class = |name: usize| function[VReg(name as u32)].class;
        Some(Stencil {
            range: field.map(|field| field.range),
            given: (0..names.given).filter(is_register).map(|name| (name as u8, class(name))).collect(),
            made: (names.given..function.vregs.len()).map(class).collect(),
            steps: function.all_insts().map(step).collect::<Option<_>>()?,
        })
    }

    fn cut_step(&self, inst: Inst, case: &Case, names: &Names, field: Option<Field>) -> Option<Step> {
        let (function, operand_count) = (self.function, self.function.operands(inst).len());
        let mut step = Step {
            opcode: function[inst].opcode,
            flags: function[inst].flags,
            is_fetch: case.fetches() && function[inst].origin == names.fetch_origin,
            is_displaced: field.is_some(),
            rule: self.rules.iter().find(|&&(made, _)| made == inst).map(|&(_, rule)| rule),
            operands: SmallVec::from_slice(function.operands(inst)),
            operand_count,
            holes: field.iter().map(|field| Hole { operand: field.operand, name: 0 }).collect(),
            memory: SmallVec::new(),
        };
        step.operands.resize(operand_count.max(USUAL_OPERANDS), Operand::NO_REG);
        let name_of = |global: u32| (0..2).find(|&at| case.inputs[at].is_symbol() && names.all[at] == global);
        for (at, &operand) in function.operands(inst).iter().enumerate() {
            let name = match operand {
                Operand::Reg(operand) if let Some(register) = operand.reg.virt() => register.0 as u8,
                Operand::Frame(slot) => slot.0 as u8,
                Operand::Block(block) => block.0 as u8,
                Operand::Symbol { symbol: Symbol::Global(global), .. } => name_of(global.0)? as u8,
                Operand::Reg(_) | Operand::Imm(_) | Operand::Mask(_) => continue,
                Operand::Symbol { .. } | Operand::Cfi(_) | Operand::Text(_) => return None,
            };
            step.holes.push(Hole { operand: u8::try_from(at).ok()?, name });
        }
        for &access in function.memory(inst) {
            let name = match access.object {
                Object::Slot(slot) => slot.0 as u8,
                Object::Global(global) => name_of(global.0)? as u8,
                _ => 0,
            };
            step.memory.push((access, name));
        }
        Some(step)
    }
}
