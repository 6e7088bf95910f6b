//! The shared opcodes that move values. They name no class, so what they move must be checked to fit where it goes.

use super::operands::check_has_part;
use super::{Code, Finding, Site, Verifier};
use crate::description::{ActionKind, Opcode, PhysReg, SubIndex};
use crate::mir::{Inst, Operand, RegOperand};

pub(super) fn check(v: &Verifier, inst: Inst) {
    let operands = v.function.operands(inst);
    let whole = SubIndex::WHOLE;
    let index_at = |at: usize| {
        let index = operands.get(at)?.as_imm()?;
        (1..v.target.sub_indices.len() as i64).contains(&index).then_some(SubIndex(index as u8))
    };
    // Operand `source` goes to the part of the result that the operand after it names.
    let check_insertion = |source: usize| {
        index_at(source + 1).into_iter().for_each(|part| check_move(v, inst, part, source, whole));
    };
    match v.function[inst].opcode {
        Opcode::COPY => check_move(v, inst, whole, 1, whole),
        Opcode::PHI => (1..operands.len()).step_by(2).for_each(|source| check_move(v, inst, whole, source, whole)),
        Opcode::EXTRACT_SUBREG => index_at(2).into_iter().for_each(|part| check_move(v, inst, whole, 1, part)),
        Opcode::SUBREG_TO_REG => check_insertion(2),
        Opcode::REG_SEQUENCE => (1..operands.len()).step_by(2).for_each(check_insertion),
        Opcode::INSERT_SUBREG => {
            check_move(v, inst, whole, 1, whole);
            check_insertion(2);
        }
        _ => {}
    }
}

fn check_move(v: &Verifier, inst: Inst, to_part: SubIndex, source: usize, from_part: SubIndex) {
    let (result, source) = (Site { inst, index: 0 }, Site { inst, index: source });
    let (Some(to), Some(from)) = (sample(v, result, to_part), sample(v, source, from_part)) else { return };
    let (to_bits, from_bits) = (v.target[to].bits, v.target[from].bits);
    let operands = [Operand::def(to), Operand::read(from)];
    if to_bits != from_bits && v.function.find_action(v.target, ActionKind::Copy, &operands).is_none() {
        let message = format!("{} cannot move a {from_bits}-bit register to a {to_bits}-bit one", v.info(inst).name);
        let help = if to_bits < from_bits {
            "read a sub-register of the source"
        } else {
            "extend the value with an instruction, or write a sub-register of the result"
        };
        Finding::new(Code::CopySize, source, message).related(result, format!("{to_bits} bits")).report(v, help);
    }
}

/// A physical register that `part` of an operand could be.
fn sample(v: &Verifier, site: Site, part: SubIndex) -> Option<PhysReg> {
    let target = v.target;
    let RegOperand { reg, sub, .. } = v.function.operands(site.inst).get(site.index)?.as_reg()?;
    let register = match reg.virt() {
        Some(register) => *target[v.function[register].class].registers.first()?,
        None => reg.phys()?,
    };
    let sample = target.sub_register(target.sub_register(register, sub)?, part);
    if reg.virt().is_some() && part != SubIndex::WHOLE && sub == SubIndex::WHOLE {
        check_has_part(v, site, reg, part);
    } else if sample.is_none() {
        let message = format!("{} has no {}", v.name(reg), target[part].name);
        Finding::new(Code::SubRegister, site, message).report(v, "name a part that the register has");
    }
    sample
}
