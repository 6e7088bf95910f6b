//! Replaces copies and the target's pseudo-instructions by real ones, after allocation.

use super::act;
use super::scavenger::scavenge;
use crate::analysis::Analyses;
use crate::description::{ActionKind, FormKind, Opcode, SubIndex};
use crate::mir::{At, Changed, Env, Function, Inst, Made, Operand, RegFlags, note};
use crate::support::Result;
use smallvec::SmallVec;

/// Expansions of one instruction, counting those of what it expands into. It stops a description that loops.
const MOST_EXPANSIONS: usize = 256;

pub(crate) fn expand_pseudos(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let (mut changed, vregs) = (Changed::Nothing, function.vregs.len());
    for at in 0..function.layout.len() {
        let mut next = function.first(function.layout[at]);
        while let Some(inst) = next {
            next = function.next(inst);
            let opcode = function[inst].opcode;
            let may_expand = matches!(opcode, Opcode::COPY | Opcode::SUBREG_TO_REG)
                || env.target.brief(opcode).has_form(FormKind::Expands);
            if may_expand && let Some(made) = expand(function, env, inst)? {
                expand_again(function, env, made)?;
                changed = Changed::Instructions;
            }
        }
    }
    if function.vregs.len() > vregs {
        analyses.invalidate(changed);
        scavenge(function, env, analyses, None)?;
        function.vregs.truncate(vregs);
    }
    Ok(changed)
}

fn expand_again(function: &mut Function, env: &Env, mut pending: Made) -> Result<()> {
    let mut expansions = 0;
    while let Some(inst) = pending.pop() {
        let Some(made) = expand(function, env, inst)? else { continue };
        pending.extend(made);
        expansions += 1;
        if expansions == MOST_EXPANSIONS {
            let name = &env.target[function[inst].opcode].name;
            return Err(env.error_at(function[inst].origin, format!("the expansion of `{name}` never ends")));
        }
    }
    Ok(())
}

/// `None` for an instruction that stays.
#[inline(always)]
fn expand(function: &mut Function, env: &Env, inst: Inst) -> Result<Option<Made>> {
    match function[inst].opcode {
        Opcode::COPY => expand_copy(function, env, inst).map(Some),
        Opcode::SUBREG_TO_REG => Ok(widening_as_copy(function, env, inst)),
        opcode => Ok(function.find_form(env.target, inst, FormKind::Expands).map(|recipe| {
            note!(env, "expanded {}", env.target[opcode].name);
            env.log.count("pseudo-instructions expanded");
            function.apply_form(env.target, inst, recipe)
        })),
    }
}

fn expand_copy(function: &mut Function, env: &Env, inst: Inst) -> Result<Made> {
    let &[Operand::Reg(to), Operand::Reg(from), ref rest @ ..] = function.operands(inst) else {
        return Err(env.error_at(function[inst].origin, "a COPY takes two registers"));
    };
    let rest = SmallVec::<[Operand; 2]>::from_slice(rest);
    if to.reg == from.reg && from.reads() && rest.is_empty() {
        function.remove(inst);
        return Ok(Made::new());
    }
    // Nothing moves, but liveness must still see what the copy defines.
    if to.reg == from.reg || !from.reads() {
        function[inst].opcode = Opcode::KILL;
        return Ok(Made::new());
    }
    let operands =
        [to, from].map(|operand| Operand::register(operand.reg, operand.sub, operand.flags & RegFlags::RENAMABLE));
    let made = act(function, env, At::Before(inst), ActionKind::Copy, &operands, function[inst].origin)?;
    made.iter().for_each(|&new| function[new].flags = function[inst].flags);
    if let Some(&last) = made.last() {
        rest.into_iter().for_each(|operand| function.push_operand(last, operand));
    }
    function.remove(inst);
    env.log.count("copies expanded");
    Ok(made)
}

/// `SUBREG_TO_REG` is a copy into the sub-register that also defines the whole.
fn widening_as_copy(function: &mut Function, env: &Env, inst: Inst) -> Option<Made> {
    let mut registers = function.registers(inst);
    let (whole, source) = (registers.next()?.reg.phys()?, registers.next()?);
    drop(registers);
    let index = function.operands(inst).iter().rev().find_map(Operand::as_imm)?;
    let part = env.target.sub_register(whole, SubIndex(index as u8))?;
    function[inst].opcode = Opcode::COPY;
    function.set_operands(inst, &[Operand::def(part), Operand::Reg(source), Operand::implicit_def(whole)]);
    Some(Made::from_slice(&[inst]))
}
