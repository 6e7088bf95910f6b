//! Replaces stack slots by addresses, and the brackets of calls by what they do to the stack pointer.

use super::layout::round_up;
use super::prologue::Writer;
use super::survey::{Site, argument_bytes, offset_field};
use super::{Layout, Survey};
use crate::description::{ActionKind, Description, ImmediateId, Kind, Opcode, PhysReg, Traits};
use crate::mir::{At, Cfi, Env, Function, Inst, InstFlags, Operand, StackSlot};
use crate::passes::act;
use crate::support::Result;

pub(super) fn resolve_all(function: &mut Function, env: &Env, layout: &Layout, survey: &Survey) -> Result<()> {
    let target = env.target;
    let mut is_done_until = None;
    for &Site { inst, address } in &survey.sites {
        if let Some(end) = is_done_until {
            is_done_until = (inst != end).then_some(end);
        } else if address.is_some_and(|address| resolve_usual(function, target, layout, inst, address)) {
            continue;
        } else if target.is(function[inst].opcode, Traits::CALL_START | Traits::CALL_END) {
            is_done_until = lower_bracket(function, env, layout, inst)?;
        } else if matches!(function[inst].opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END) {
            function.remove(inst);
        } else {
            resolve(function, env, inst, |function, slot| layout.address(function, target, slot, layout.depth))?;
        }
    }
    Ok(())
}

/// Returns false, having changed nothing, if the instruction cannot hold the offset.
#[inline]
fn resolve_usual(
    function: &mut Function,
    target: &Description,
    layout: &Layout,
    inst: Inst,
    (base, field, range): (u8, u8, ImmediateId),
) -> bool {
    let (operands, base, field) = (function.operands(inst), usize::from(base), usize::from(field));
    let (Operand::Frame(slot), Operand::Imm(own)) = (operands[base], operands[field]) else { return false };
    let (register, offset) = layout.address(function, target, slot, layout.depth);
    let is_held = target[range].holds(own.wrapping_add(offset));
    if is_held {
        let operands = function.operands_mut(inst);
        (operands[base], operands[field]) = (Operand::read(register), Operand::Imm(own.wrapping_add(offset)));
    }
    is_held
}

/// Gives an instruction a base register and an offset for each of its slots. An offset that it cannot hold is added in
/// a new virtual register.
pub(in crate::passes) fn resolve(
    function: &mut Function,
    env: &Env,
    inst: Inst,
    address: impl Fn(&Function, StackSlot) -> (PhysReg, i64),
) -> Result<()> {
    let target = env.target;
    let info = &target[function[inst].opcode];
    let next_slot = |function: &Function, from: usize| {
        let slot_of = |(at, operand): (usize, &Operand)| {
            if let Operand::Frame(slot) = *operand { Some((at, slot)) } else { None }
        };
        (from..).zip(&function.operands(inst)[from..]).find_map(slot_of)
    };
    let mut from = 0;
    while let Some((at, slot)) = next_slot(function, from) {
        from = at + 1;
        let (base, offset) = address(function, slot);
        let field = offset_field(function, target, inst, at)
            .filter(|field| target[field.range].holds(field.value.wrapping_add(offset)));
        function.operands_mut(inst)[at] = if info.is(Traits::DEBUG) {
            Operand::NO_REG
        } else if let Some(field) = field {
            function.operands_mut(inst)[field.at] = Operand::Imm(field.value.wrapping_add(offset));
            Operand::read(base)
        } else {
            let class = match info.operands.get(at).map(|operand| operand.kind) {
                Some(Kind::Register(class)) => class,
                _ => target.class_for(target.pointer, function.options.features).unwrap_or_default(),
            };
            let sum = Operand::read(function.new_vreg(class));
            let operands = [sum, Operand::read(base), Operand::Imm(offset)];
            act(function, env, At::Before(inst), ActionKind::AddOffset, &operands, function[inst].origin)?;
            env.log.count("frame offsets out of range");
            sum
        };
    }
    Ok(())
}

/// Returns the closing bracket if all up to it has been lowered too.
fn lower_bracket(function: &mut Function, env: &Env, layout: &Layout, bracket: Inst) -> Result<Option<Inst>> {
    let target = env.target;
    let bytes = round_up(argument_bytes(function, bracket), target.frame.alignment.into());
    let is_start = target.is(function[bracket].opcode, Traits::CALL_START);
    if is_start
        && bytes > 0
        && let Some((pushes, end)) = count_pushes(function, target, bracket)
    {
        lower_pushing_call(writer(function, env, layout, bracket), layout, bytes - pushes * layout.word, bracket, end)?;
        return Ok(Some(end));
    }
    if layout.is_variable {
        let depth = layout.depth + if is_start { bytes } else { -bytes };
        writer(function, env, layout, bracket).move_stack_pointer(depth)?;
    }
    function.remove(bracket);
    Ok(None)
}

fn writer<'a>(function: &'a mut Function, env: &'a Env, layout: &Layout, before: Inst) -> Writer<'a> {
    let (at, origin, flags) = (At::Before(before), function[before].origin, InstFlags::empty());
    Writer {
        function,
        env,
        at,
        origin,
        flags,
        depth: layout.depth,
        cfa_follows_stack_pointer: layout.frame_pointer.is_none(),
    }
}

fn adjusts_cfa(function: &Function, inst: Inst) -> bool {
    matches!(function.operands(inst), &[Operand::Cfi(id)] if matches!(function.cfi[id], Cfi::AdjustCfaOffset(_)))
}

fn is_push(function: &Function, target: &Description, inst: Inst) -> bool {
    let info = &target[function[inst].opcode];
    info.is(Traits::STORES) && !info.is(Traits::CALL) && info.writes.contains(&target.frame.stack_pointer)
}

/// If a call's arguments are pushed, as llc's may be: how many, and the closing bracket.
pub(super) fn count_pushes(function: &Function, target: &Description, start: Inst) -> Option<(i64, Inst)> {
    let mut pushes = 0;
    for inst in std::iter::successors(Some(start), |&inst| function.next(inst)) {
        if target.is(function[inst].opcode, Traits::CALL_END) {
            return (pushes > 0).then_some((pushes, inst));
        }
        pushes += i64::from(is_push(function, target, inst));
    }
    None
}

fn lower_pushing_call(mut writer: Writer, layout: &Layout, padding: i64, start: Inst, end: Inst) -> Result<()> {
    let target = writer.env.target;
    writer.move_stack_pointer(layout.depth + padding)?;
    let mut next = writer.function.next(start);
    while let Some(inst) = next.filter(|&inst| inst != end) {
        next = writer.function.next(inst);
        let depth = writer.depth;
        resolve(writer.function, writer.env, inst, |function, slot| layout.address(function, target, slot, depth))?;
        if is_push(writer.function, target, inst) {
            writer.at = writer.function.after(inst);
            writer.record_depth(depth + layout.word);
        } else if adjusts_cfa(writer.function, inst) {
            // llc describes its own pushes, which would then count twice.
            writer.function.remove(inst);
        }
    }
    writer.at = At::Before(end);
    writer.move_stack_pointer(layout.depth)?;
    writer.function.remove(start);
    writer.function.remove(end);
    Ok(())
}
