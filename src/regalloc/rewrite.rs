//! Replaces each virtual register by the physical one that it was assigned.

use crate::analysis::Analyses;
use crate::description::{Opcode, PhysReg, SubIndex};
use crate::mir::{Changed, Env, Function, Inst, InstFlags, Operand, Properties, Reg, RegFlags, note};
use crate::mir_text::{show, show_reg};
use crate::support::Result;
use smallvec::SmallVec;

pub(crate) fn rewrite_virtual_registers(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    function.try_for_each_inst(|function, inst| rewrite_instruction(function, env, inst))?;
    forget_virtual_registers(function);
    Ok(Changed::Instructions)
}

pub(super) fn forget_virtual_registers(function: &mut Function) {
    function.vregs.clear();
    function.properties.remove(Properties::SSA);
    function.properties.insert(Properties::NO_VREGS);
}

/// Applies `VRegData::assignment`, and removes the instruction if that leaves a copy with nothing to do.
#[inline]
pub(super) fn rewrite_instruction(function: &mut Function, env: &Env, inst: Inst) -> Result<()> {
    let (operands, vregs) = function.operands_and_vregs_mut(inst);
    let mut are_all_plain = true;
    for operand in operands.iter_mut().filter_map(Operand::as_reg_mut) {
        let Some(register) = operand.reg.virt() else { continue };
        if operand.sub == SubIndex::WHOLE && vregs[register].assignment != PhysReg::NONE {
            operand.reg = vregs[register].assignment.into();
            operand.flags |= RegFlags::RENAMABLE;
        } else {
            are_all_plain = false;
        }
    }
    if !are_all_plain {
        rewrite_parts(function, env, inst)?;
    }
    if function[inst].opcode == Opcode::COPY {
        remove_if_idle(function, env, inst);
    }
    Ok(())
}

/// The operands that name a sub-register, or a register that has no assignment.
fn rewrite_parts(function: &mut Function, env: &Env, inst: Inst) -> Result<()> {
    let mut wholes = SmallVec::<[Operand; 2]>::new();
    for at in 0..function.operands(inst).len() {
        let Operand::Reg(operand) = function.operands(inst)[at] else { continue };
        let Some(register) = operand.reg.virt() else { continue };
        let whole = function[register].assignment;
        let part = if whole == PhysReg::NONE { None } else { env.target.sub_register(whole, operand.sub) };
        let mut flags = operand.flags | RegFlags::RENAMABLE;
        let Some(part) = part else {
            if !flags.contains(RegFlags::DEBUG) {
                let (name, text) = (show_reg(env, register), show(function, env, inst));
                return Err(env.error_at(function[inst].origin, format!("{name} has no physical register in `{text}`")));
            }
            function.operands_mut(inst)[at] = Operand::register(Reg::NONE, SubIndex::WHOLE, RegFlags::DEBUG);
            continue;
        };
        if operand.is_def() && operand.sub != SubIndex::WHOLE {
            flags.remove(RegFlags::UNDEF);
            if !env.target.tracks_lanes {
                wholes.extend(operand.reads().then(|| Operand::implicit_read(whole)));
                wholes.push(Operand::implicit_def(whole));
            }
        }
        function.operands_mut(inst)[at] = Operand::register(part, SubIndex::WHOLE, flags);
    }
    for whole in wholes {
        function.push_operand(inst, whole);
    }
    Ok(())
}

/// A copy to itself stays as a `KILL` if it is what makes some register defined.
#[inline]
pub(super) fn remove_if_idle(function: &mut Function, env: &Env, copy: Inst) {
    let [Operand::Reg(to), Operand::Reg(from), ref implicit @ ..] = *function.operands(copy) else { return };
    if to.reg != from.reg && from.reads() {
        return;
    }
    let defines = !from.reads() || !implicit.is_empty();
    note!(env, "nothing is left to do for {}", show(function, env, copy));
    env.log.count("identity copies removed");
    if defines || function[copy].flags.contains(InstFlags::BUNDLED) {
        function[copy].opcode = Opcode::KILL;
    } else {
        function.remove(copy);
    }
}
