//! Deletes a comparison whose answer is already in the register that it would write.
//!
//! The last writer of that register is either the same comparison, or arithmetic whose `implies` form is that
//! comparison. An implied comparison answers only some questions, so each reader must have an `implied` form. This runs
//! after allocation, which then need not keep the register intact from one block to the next.

use super::effects::{is, is_dead, is_in_bundle, reads, writes};
use crate::analysis::{Analyses, Cfg};
use crate::description::{Description, FormKind, Input, Opcode, PhysReg, Recipe, Traits};
use crate::mir::{At, Changed, Env, Function, Inst, Operand, RegOperand, note};
use crate::mir_text::show;
use crate::support::Result;
use smallvec::SmallVec;

/// How many instructions back the earlier writer can be.
const WINDOW: usize = 8;

pub(crate) fn remove_compares(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let (cfg, mut changed) = (analyses.cfg(function), Changed::Nothing);
    for &block in cfg.reverse_post_order() {
        let mut next = function.first(block);
        while let Some(inst) = next {
            let after = function.previous(inst);
            if let Some(earlier) = remove_if_known(function, env.target, cfg, inst) {
                note!(env, "{} already did {}", show(function, env, earlier), show(function, env, inst));
                env.log.count("comparisons deleted");
                changed = Changed::Instructions;
                next = after.map_or(function.first(block), |after| function.next(after));
            } else {
                next = function.next(inst);
            }
        }
    }
    Ok(changed)
}

/// Returns the instruction that made the comparison needless.
fn remove_if_known(function: &mut Function, target: &Description, cfg: &Cfg, compare: Inst) -> Option<Inst> {
    let flags = compares_into(function, target, compare)?;
    let earlier = last_writer(function, target, cfg, compare, flags)?;
    let is_repeat = function[earlier].opcode == function[compare].opcode
        && function.operands(earlier).iter().zip(function.operands(compare)).all(|(&a, &b)| name_the_same(a, b));
    if !is_repeat {
        implies(function, target, earlier, compare).then_some(())?;
        for (reader, recipe) in implied_readers(function, target, compare, flags)? {
            function.apply_form(target, reader, recipe);
        }
    }
    function.remove(compare);
    Some(earlier)
}

/// The implicit register that an instruction computes from its explicit operands, if that is all it does.
#[inline]
fn compares_into(function: &Function, target: &Description, inst: Inst) -> Option<PhysReg> {
    let is_def = |first: &Operand| first.as_reg().is_some_and(RegOperand::is_def);
    if !target.brief(function[inst].opcode).traits.is_empty() || function.operands(inst).first().is_some_and(is_def) {
        return None;
    }
    let info = &target[function[inst].opcode];
    let [flags] = info.writes[..] else { return None };
    let is_compare = info.operands.first().is_some_and(|first| !first.is_def)
        && info.reads.iter().all(|&register| target.reserved.contains(register))
        && !target.reserved.contains(flags);
    (is_compare && !is_in_bundle(function, inst)).then_some(flags)
}

/// The last writer of `flags` on the only path to a comparison, unless its operands have changed since.
fn last_writer(function: &Function, target: &Description, cfg: &Cfg, compare: Inst, flags: PhysReg) -> Option<Inst> {
    let step = |&inst: &Inst| {
        let block = function.block_of(inst);
        function.previous(inst).or_else(|| match cfg.predecessors(block) {
            &[from] if block != function.entry() && !function[block].is_landing_pad => function.last(from),
            _ => None,
        })
    };
    let earlier =
        std::iter::successors(step(&compare), step).filter(|&inst| !is(function, target, inst, Traits::DEBUG));
    let mut earlier = earlier.take(WINDOW);
    let found =
        earlier.find(|&inst| function.registers(compare).any(|operand| writes(function, target, inst, operand.reg)))?;
    (target[function[found].opcode].writes.contains(&flags) && !is_in_bundle(function, found)).then_some(found)
}

fn name_the_same(a: Operand, b: Operand) -> bool {
    match (a, b) {
        (Operand::Reg(a), Operand::Reg(b)) => (a.reg, a.sub) == (b.reg, b.sub) && (a.is_def() || a.reads()),
        _ => a == b,
    }
}

fn implies(function: &Function, target: &Description, earlier: Inst, compare: Inst) -> bool {
    let is_match = |opcode: Opcode, inputs: &[Input]| {
        opcode == function[compare].opcode
            && inputs.iter().zip(function.operands(compare)).all(|(&input, &operand)| match input {
                Input::Slot(slot) => name_the_same(function.operands(earlier)[usize::from(slot)], operand),
                Input::Number(number) => operand == Operand::Imm(number),
                _ => false,
            })
    };
    let recipe = function.find_form(target, earlier, FormKind::Implies);
    recipe.is_some_and(|recipe| matches!(&recipe.steps[..], [step] if is_match(step.opcode, &step.operands)))
}

/// Each reader of a comparison with its `implied` form. `None` if one has none or lies in another block.
fn implied_readers<'t>(
    function: &Function,
    target: &'t Description,
    compare: Inst,
    flags: PhysReg,
) -> Option<SmallVec<[(Inst, &'t Recipe); 2]>> {
    let mut readers = SmallVec::new();
    for inst in std::iter::successors(function.next(compare), |&inst| function.next(inst)) {
        if reads(function, target, inst, flags.into()) {
            readers.push((inst, function.find_form(target, inst, FormKind::Implied)?));
        }
        if writes(function, target, inst, flags.into()) {
            return Some(readers);
        }
    }
    is_dead(function, target, At::End(function.block_of(compare)), flags)?.then_some(readers)
}
