//! Fills the slot after each `delayed` instruction, which runs before control has moved, and bundles the two.
//!
//! An earlier instruction of the block moves there if it commutes with all that it passes. The branch itself reads its
//! explicit operands before the slot runs, but a callee or a caller sees its registers only after.

use super::effects::{commute, is, is_in_bundle, overlap, reads, writes};
use crate::analysis::Analyses;
use crate::description::{ActionKind, Description, Encoding, FormKind, Opcode, Traits};
use crate::mir::{Changed, Env, Function, Inst, InstFlags, note};
use crate::mir_text::show;
use crate::support::Result;
use smallvec::SmallVec;

/// How many instructions back a search looks.
const WINDOW: usize = 12;

pub(crate) fn fill_delay_slots(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let (mut changed, mut unfilled) = (Changed::Nothing, Vec::new());
    for branch in with_empty_slots(function, env.target) {
        let Some(filler) = find_filler(function, env, branch) else {
            note!(env, "nothing can move into the slot of `{}`", show(function, env, branch));
            unfilled.push(branch);
            continue;
        };
        note!(env, "`{}` moves into the slot of `{}`", show(function, env, filler), show(function, env, branch));
        env.log.count("slots filled");
        // Directives about the end of an epilogue would now come too early, and after the return they come too late.
        while let Some(directive) =
            function.next(filler).filter(|&next| function[next].opcode == Opcode::CFI_INSTRUCTION)
        {
            function.remove(directive);
        }
        function.move_to(filler, function.after(branch));
        function[filler].flags |= InstFlags::BUNDLED;
        changed = Changed::Instructions;
    }
    Ok(changed.max(pad(function, env, &unfilled)?))
}

/// Puts a `nop` into each slot that is still empty.
pub(crate) fn pad_delay_slots(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let branches = with_empty_slots(function, env.target);
    pad(function, env, &branches)
}

fn pad(function: &mut Function, env: &Env, branches: &[Inst]) -> Result<Changed> {
    for &branch in branches {
        for nop in super::act(function, env, function.after(branch), ActionKind::Nop, &[], function[branch].origin)? {
            function[nop].flags |= InstFlags::BUNDLED;
        }
        env.log.count("slots left to a nop");
    }
    Ok(if branches.is_empty() { Changed::Nothing } else { Changed::Instructions })
}

fn with_empty_slots(function: &Function, target: &Description) -> Vec<Inst> {
    let is_empty = |&inst: &Inst| is(function, target, inst, Traits::DELAYED) && !is_in_bundle(function, inst);
    if target.has_delay_slots { function.find_all(is_empty) } else { Vec::new() }
}

fn is_pinned(function: &Function, target: &Description, inst: Inst) -> bool {
    is(function, target, inst, Traits::PINNED) || function[inst].flags.contains(InstFlags::PINNED)
}

fn find_filler(function: &Function, env: &Env, branch: Inst) -> Option<Inst> {
    let target = env.target;
    let mut passed = SmallVec::<[Inst; WINDOW]>::new();
    // Set while only an epilogue's directives have been passed since the last instruction.
    let mut owes_directives = false;
    let earlier = std::iter::successors(function.previous(branch), |&inst| function.previous(inst));
    for inst in earlier.filter(|&inst| !is(function, target, inst, Traits::DEBUG)).take(WINDOW) {
        if function[inst].opcode == Opcode::CFI_INSTRUCTION
            && is(function, target, branch, Traits::RETURN)
            && passed.is_empty()
        {
            owes_directives = function[inst].flags.contains(InstFlags::FRAME_DESTROY);
            if owes_directives {
                continue;
            }
        }
        let stops = Traits::ORDERED | Traits::DELAYED | Traits::CALL | Traits::TERMINATOR;
        if is(function, target, inst, stops) || is_in_bundle(function, inst) || is_pinned(function, target, branch) {
            return None;
        }
        if fits_slot(function, target, inst, branch)
            && passed.iter().all(|&other| can_pass(function, target, inst, other))
        {
            return Some(inst);
        }
        if owes_directives {
            return None;
        }
        passed.push(inst);
    }
    None
}

/// Whether an instruction is one word of code that the branch neither waits for nor disturbs.
fn fits_slot(function: &Function, target: &Description, inst: Inst, branch: Inst) -> bool {
    let info = &target[function[inst].opcode];
    let is_single = !matches!(info.encoding, Encoding::None)
        || info.forms.iter().any(|form| form.kind == FormKind::Emits)
            && info.forms.iter().all(|form| form.kind != FormKind::Emits || form.recipe.steps.len() == 1);
    let own = &target[function[branch].opcode];
    let is_disturbed = function.registers(branch).any(|operand| {
        let is_own = !operand.is_implicit()
            || own.writes.iter().chain(&own.reads).any(|&known| overlap(target, known.into(), operand.reg));
        // A plain branch is said to write a scratch register only so that it could be made longer.
        let is_written = operand.is_def() && own.is(Traits::CALL);
        is_own && (!operand.is_def() || is_written) && writes(function, target, inst, operand.reg)
            || is_own && is_written && reads(function, target, inst, operand.reg)
    });
    is_single
        && !is_disturbed
        && !is_pinned(function, target, inst)
        && !function[inst].flags.contains(InstFlags::FRAME_SETUP)
}

fn can_pass(function: &Function, target: &Description, moved: Inst, other: Inst) -> bool {
    let touches = |inst| is(function, target, inst, Traits::LOADS | Traits::STORES);
    let is_plain_load = |inst| {
        let memory = function.memory(inst);
        !is(function, target, inst, Traits::STORES)
            && !memory.is_empty()
            && memory.iter().all(|access| !access.is_ordered())
    };
    // What lies below the stack pointer may be overwritten at any time.
    let outlives_frame = touches(moved) && writes(function, target, other, target.frame.stack_pointer.into());
    commute(function, target, moved, other)
        && !outlives_frame
        && (!touches(moved) || !touches(other) || is_plain_load(moved) && is_plain_load(other))
}
