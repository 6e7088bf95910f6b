//! The small passes between register allocation and the waits.

use super::{kernel, register_named, vector_number};
use crate::analysis::Analyses;
use crate::description::{Description, Opcode, PhysReg};
use crate::mir::{At, Changed, Env, Function, Inst, Operand, RegFlags, SlotKind, StackSlot};
use crate::support::Result;
use rustc_hash::FxHashMap;

/// The vector registers that the description keeps from the allocator, for spilled scalars.
const SPILL_REGISTERS: u32 = 4;

fn changed_if(has_changed: bool) -> Result<Changed> {
    Ok(if has_changed { Changed::Instructions } else { Changed::Nothing })
}

/// Whether an instruction lets back in the threads that a guard or a loop shut out.
fn widens_mask(function: &Function, target: &Description, inst: Inst) -> bool {
    let is_mask = |register: PhysReg| &*target[register].name == "exec_lo";
    &*target[function[inst].opcode].name == "S_MOV_B32"
        && function.registers(inst).next().and_then(|result| result.reg.phys()).is_some_and(is_mask)
}

/// Selection put each widening first in its block. The copies and reloads that have come before it since are meant for all
/// the block's threads, so it goes first again. It reads a register that was live into the block.
pub(super) fn widen_masks_first(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let mut has_changed = false;
    for block in function.layout.clone() {
        let Some(widening) = function.insts(block).find(|&inst| widens_mask(function, env.target, inst)) else {
            continue;
        };
        let source = function.registers(widening).nth(1).and_then(|source| source.reg.phys()).unwrap_or_default();
        let writes_source = |inst: Inst| {
            let mut written =
                function.registers(inst).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys());
            written.any(|register| env.target.overlap(register, source))
        };
        let is_saved_mask =
            source != PhysReg::NONE && !function.insts(block).take_while(|&inst| inst != widening).any(writes_source);
        if is_saved_mask && function.previous(widening).is_some() {
            function.move_to(widening, function.start_of(block));
            has_changed = true;
        }
    }
    changed_if(has_changed)
}

/// Removes a widening that another follows at once.
pub(super) fn remove_idle_widenings(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let widens = |inst: &Inst| widens_mask(function, env.target, *inst);
    let insts: Vec<Inst> = function.all_insts().collect();
    let idle: Vec<Inst> = insts.windows(2).filter(|pair| pair.iter().all(widens)).map(|pair| pair[0]).collect();
    idle.iter().for_each(|&inst| function.remove(inst));
    changed_if(!idle.is_empty())
}

/// Keeps each spilled scalar in one lane of a vector register that nothing else uses. Those moves ignore the exec mask.
pub(super) fn spill_scalars_to_lanes(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let target = env.target;
    let [spill, reload] = ["LOWR_SPILL_SCALAR", "LOWR_RELOAD_SCALAR"].map(|name| target.opcodes[name]);
    let moves: Vec<Inst> =
        function.all_insts().filter(|&inst| [spill, reload].contains(&function[inst].opcode)).collect();
    if moves.is_empty() {
        return Ok(Changed::Nothing);
    }
    let is_large = function.options.features.has(kernel::feature(target, "large_groups"));
    let (first, end) = (kernel::register_counts(target, function).1, if is_large { 192 } else { 256 });
    let holder = |lane: u32| register_named(target, &format!("vgpr{}", first + lane / 32));
    let mut lanes = FxHashMap::<(StackSlot, i64), u32>::default();
    for inst in moves {
        let (&[scalar, Operand::Frame(slot), Operand::Imm(offset), ..], origin) =
            (function.operands(inst), function[inst].origin)
        else {
            return Err(env.error_at(function[inst].origin, "a scalar can be spilled only to a stack slot"));
        };
        let next = lanes.len() as u32;
        let lane = *lanes.entry((slot, offset)).or_insert(next);
        if first + lane / 32 >= end {
            let message = format!("amdgcn has no room for more than {lane} spilled scalars in this function");
            return Err(env
                .error_at(origin, message)
                .with_note(format!("there is always room for {}", 32 * SPILL_REGISTERS)));
        }
        let (vector, index) = (Operand::read(holder(lane)), Operand::Imm((lane % 32).into()));
        let (name, operands) = match function[inst].opcode == spill {
            true => ("V_WRITELANE_B32", vec![vector, scalar, index, vector]),
            false => ("V_READLANE_B32", vec![scalar, vector, index]),
        };
        function.build(target, At::Before(inst), target.opcodes[name], &operands, origin);
        function.remove(inst);
    }
    let (start, origin) = (function.start_of(function.entry()), function.origin_at_end(function.entry()));
    for lane in (0..lanes.len() as u32).step_by(32) {
        function.insert(start, Opcode::IMPLICIT_DEF, &[Operand::def(holder(lane))], origin);
    }
    let operands = function.all_insts().flat_map(|inst| function.operands(inst));
    let in_use: Vec<_> = operands.filter(|operand| matches!(operand, Operand::Frame(_))).copied().collect();
    for (slot, _) in lanes.into_keys().filter(|&(slot, _)| !in_use.contains(&Operand::Frame(slot))) {
        function.frame.objects[slot].kind = SlotKind::Dead;
    }
    Ok(Changed::Instructions)
}

/// Copies a tuple a word at a time, in the order that overwrites no word before it is read. Words that nothing reads later
/// are left out.
pub(super) fn split_tuple_copies(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let (target, mut copies) = (env.target, Vec::new());
    let words = |whole: PhysReg| {
        let mut parts: Vec<_> = target[whole].subs.iter().filter(|&&(index, _)| target[index].bits == 32).collect();
        parts.sort_by_key(|&&(index, _)| target[index].offset);
        parts.into_iter().map(|&(_, part)| part)
    };
    let tuples = |inst: Inst| {
        let (to, from) = function.as_copy(inst).filter(|(_, from)| from.reads())?;
        let (to, from) = (to.reg.phys()?, from.reg.phys()?);
        let is_scalar_pair =
            target[to].bits == 64 && [to, from].iter().all(|&pair| vector_number(target, pair).is_none());
        (target[to].bits > 32 && target[to].bits == target[from].bits && !is_scalar_pair).then_some((to, from))
    };
    for &block in function.layout.iter().filter(|&&block| function.insts(block).any(|inst| tuples(inst).is_some())) {
        let mut live = analyses.live_units(function, target).at_end(function, target, block);
        for inst in function.insts_backward(block) {
            if let Some((to, from)) = tuples(inst) {
                let mut moves: Vec<_> =
                    words(to).zip(words(from)).filter(|&(to, _)| live.contains(target, to)).collect();
                if target[to].number > target[from].number {
                    moves.reverse();
                }
                copies.push((inst, moves));
            }
            live.step_back(function, target, inst);
        }
    }
    for (inst, moves) in &copies {
        let (flags, origin) = (RegFlags::RENAMABLE, function[*inst].origin);
        for &(to, from) in moves {
            let operands = [(to, flags | RegFlags::DEF), (from, flags)]
                .map(|(word, flags)| Operand::register(word, Default::default(), flags));
            function.insert(At::Before(*inst), Opcode::COPY, &operands, origin);
        }
        function.remove(*inst);
    }
    changed_if(!copies.is_empty())
}
