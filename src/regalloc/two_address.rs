//! Gives tied operands one register, and lowers the sub-register pseudo-instructions to copies.
//!
//! `d = ADD a, b` becomes `d = COPY a; d = ADD d, b`. The sources are exchanged first if that plainly lets the copy
//! go. The coalescer, which knows liveness, may exchange them again. Where `a` is made only for this, it is made in
//! `d`, and needs no copy. Blocks are walked backward so that a chain of such values follows its last.

use super::commute::Commutation;
use super::lives::Lives;
use crate::analysis::Analyses;
use crate::description::{Kind, Opcode, SubIndex};
use crate::mir::{At, Changed, Env, Function, Inst, Level, Operand, Properties, RegFlags, RegOperand, note};
use crate::mir_text::show;
use crate::support::Result;
use smallvec::SmallVec;

pub(crate) fn lower_ties(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let mut lives = None;
    for at in (0..function.layout.len()).rev() {
        let mut next = function.last(function.layout[at]);
        while let Some(inst) = next {
            next = function.previous(inst);
            lower(function, env, inst, &mut lives)?;
        }
    }
    function.properties.remove(Properties::SSA);
    function.properties.insert(Properties::TWO_ADDRESS);
    Ok(Changed::Instructions)
}

#[inline]
fn lower(function: &mut Function, env: &Env, inst: Inst, lives: &mut Option<Lives>) -> Result<()> {
    match function[inst].opcode {
        Opcode::INSERT_SUBREG | Opcode::EXTRACT_SUBREG | Opcode::SUBREG_TO_REG | Opcode::REG_SEQUENCE => {
            lives.iter_mut().for_each(|lives| _ = lives.pass_on_wish(function, inst));
            lower_to_copies(function, env, inst).ok_or_else(|| {
                let message = format!("the sub-registers of `{}` do not exist", show(function, env, inst));
                env.error_at(function[inst].origin, message)
            })?;
        }
        Opcode::INLINEASM | Opcode::INLINEASM_BR => tie_assembly(function, inst),
        opcode if env.target.brief(opcode).has_tie => {
            commute_if_better(function, env, inst, lives);
            if !lives.as_mut().is_some_and(|lives| lives.compute_in_place(function, env, inst)) {
                tie_operands(function, env, inst)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn commute_if_better(function: &mut Function, env: &Env, inst: Inst, lives: &mut Option<Lives>) {
    let Some(commutation) = Commutation::of(function, env.target, inst) else { return };
    let Some((tied, other)) = commutation.sources(function, inst) else { return };
    // Where ties are rare, so are commutable ones, and the walk would not pay.
    let lives = (function.options.level != Level::None).then(|| &*lives.get_or_insert_with(|| Lives::new(function)));
    let writes = |source: RegOperand| function.operands(inst)[0].as_reg().is_some_and(|d| d.reg == source.reg);
    let saves_copy = |lives: &Lives| !lives.dies_at(tied, inst) && lives.dies_at(other, inst);
    if writes(tied) || !(writes(other) || lives.is_some_and(saves_copy)) {
        return;
    }
    note!(env, "commuting {}: only its other source ends here", show(function, env, inst));
    env.log.count("instructions commuted");
    commutation.apply(function, env.target, inst);
}

fn tie_operands(function: &mut Function, env: &Env, inst: Inst) -> Result<()> {
    let (infos, origin) = (&env.target[function[inst].opcode].operands, function[inst].origin);
    for (def_at, info) in infos.iter().enumerate().filter(|(_, info)| info.is_def) {
        let Some(use_at) = info.tied.map(usize::from) else { continue };
        let operands = function.operands(inst);
        let Some((mut result, source)) = operands[def_at].as_reg().zip(operands[use_at].as_reg()) else { continue };
        if (result.reg, result.sub) == (source.reg, source.sub) {
            continue;
        }
        note!(env, "tying {}", show(function, env, inst));
        let is_other_source = |(at, operand): (usize, &Operand)| {
            at != use_at && operand.as_reg().is_some_and(|read| !read.is_def() && read.reg == result.reg)
        };
        if source.flags.contains(RegFlags::INTERNAL) {
            return Err(env.error_at(origin, "a tied operand that is `internal` must name its result's register"));
        }
        let first = function.bundle_start(inst);
        let reads_result = |other: Inst| function.registers(other).any(|read| read.reads() && read.reg == result.reg);
        let is_member = |&other: &Inst| other != inst && function[other].opcode != Opcode::BUNDLE;
        if operands.iter().enumerate().any(is_other_source)
            || function.bundle(first).filter(is_member).any(reads_result)
        {
            // The copy would overwrite a source, so the result takes a detour.
            let Kind::Register(class) = info.kind else {
                return Err(env.error_at(origin, "a tied operand needs a register class"));
            };
            let detour = function.new_vreg(class);
            let end = function.after(function.bundle(inst).last().unwrap_or(inst));
            function.insert(end, Opcode::COPY, &[plain_def(result), Operand::read(detour)], origin);
            result = RegOperand { reg: detour.into(), sub: SubIndex::WHOLE, flags: result.flags - RegFlags::UNDEF };
        }
        if source.reads() {
            function.insert(At::Before(first), Opcode::COPY, &[plain_def(result), Operand::Reg(source)], origin);
            result.flags.remove(RegFlags::UNDEF);
            env.log.count("copies made for ties");
        }
        let tied = Operand::Reg(RegOperand { flags: source.flags, ..result });
        let operands = function.operands_mut(inst);
        for (operand, other) in operands.iter_mut().zip(infos).filter(|_| !info.is_early) {
            if *operand == Operand::Reg(source) && other.kind == infos[use_at].kind && other.tied.is_none() {
                *operand = tied;
            }
        }
        (operands[def_at], operands[use_at]) = (Operand::Reg(result), tied);
        function.refresh_header(inst);
    }
    Ok(())
}

/// Inline assembly has registers of its own, so no copy can overwrite a source.
fn tie_assembly(function: &mut Function, inst: Inst) {
    for (def_at, use_at) in function.asm_ties(inst).collect::<Vec<_>>() {
        let operands = function.operands(inst);
        let Some((result, source)) = operands[def_at].as_reg().zip(operands[use_at].as_reg()) else { continue };
        if source.reads() && (result.reg, result.sub) != (source.reg, source.sub) {
            let copied = [plain_def(result), Operand::Reg(source)];
            function.insert(At::Before(inst), Opcode::COPY, &copied, function[inst].origin);
        }
        function.operands_mut(inst)[use_at] = Operand::Reg(RegOperand { flags: source.flags, ..result });
    }
}

fn plain_def(result: RegOperand) -> Operand {
    Operand::Reg(RegOperand { flags: result.flags & (RegFlags::DEF | RegFlags::UNDEF), ..result })
}

/// `None` if an operand is malformed.
fn lower_to_copies(function: &mut Function, env: &Env, inst: Inst) -> Option<()> {
    let target = env.target;
    let index = |operand: &Operand| {
        let index = u8::try_from(operand.as_imm()?).ok()?;
        (usize::from(index) < target.sub_indices.len()).then_some(SubIndex(index))
    };
    let part = |whole: RegOperand, index: SubIndex| match whole.reg.phys() {
        Some(register) => Some(RegOperand { reg: target.sub_register(register, index)?.into(), ..whole }),
        None => Some(RegOperand { sub: target.compose(whole.sub, index)?, ..whole }),
    };
    let (result, sources) = function.operands(inst).split_first()?;
    let result = result.as_reg()?;
    let mut parts = SmallVec::<[(SubIndex, RegOperand); 4]>::new();
    match (function[inst].opcode, sources) {
        (Opcode::EXTRACT_SUBREG, [whole, at]) => parts.push((SubIndex::WHOLE, part(whole.as_reg()?, index(at)?)?)),
        (Opcode::SUBREG_TO_REG, [.., value, at]) => parts.push((index(at)?, value.as_reg()?)),
        (Opcode::INSERT_SUBREG, [base, value, at]) => {
            parts.extend([(SubIndex::WHOLE, base.as_reg()?), (index(at)?, value.as_reg()?)]);
        }
        (Opcode::REG_SEQUENCE, _) => {
            for pair in sources.chunks(2) {
                parts.push((index(pair.get(1)?)?, pair[0].as_reg()?));
            }
        }
        _ => return None,
    }
    parts.retain(|(_, source)| source.reads());

    note!(env, "lowering {}", show(function, env, inst));
    let (at, origin) = (At::Before(inst), function[inst].origin);
    for (number, &(index, source)) in parts.iter().enumerate() {
        let mut written = part(result, index)?;
        if result.sub == SubIndex::WHOLE || number > 0 {
            written.flags.set(RegFlags::UNDEF, number == 0 && written.sub != SubIndex::WHOLE);
        }
        function.insert(at, Opcode::COPY, &[Operand::Reg(written), Operand::Reg(source)], origin);
    }
    if parts.is_empty() {
        function.insert(at, Opcode::IMPLICIT_DEF, &[Operand::Reg(result)], origin);
    }
    function.remove(inst);
    Some(())
}
