//! Keeps vector instructions from reading a result of the transcendental unit too early.
//!
//! gfx1100 does not interlock on such a result until six other vector instructions, or two more transcendental ones, have
//! followed. A reader that comes sooner gets a wait for all vector results before it. With waves of 32 threads, no other
//! hazard concerns the instructions that the description has, but for the early clobber of the wide multiplications.

use crate::analysis::Analyses;
use crate::description::{Description, PhysReg};
use crate::mir::{At, Block, Changed, Env, Function, Inst, Operand};
use crate::support::{IndexVec, Result};
use std::collections::BTreeSet;

/// `s_waitcnt_depctr` with `va_vdst(0)`.
const VECTOR_RESULTS_DONE: i64 = 0x0fff;
const SAFE_DISTANCE: u8 = 6;

/// Each recent result, with how many vector instructions have followed it.
type Recent = BTreeSet<(PhysReg, u8)>;

fn is_transcendental(name: &str) -> bool {
    name.starts_with("V_RCP_") || name.starts_with("V_SQRT_")
}

fn walk(
    function: &Function,
    target: &Description,
    block: Block,
    recent: &mut Recent,
    mut wait_before: impl FnMut(Inst),
) {
    for inst in function.insts(block) {
        let name = &*target[function[inst].opcode].name;
        if name == "S_WAITCNT_DEPCTR" && function.operands(inst)[0].as_imm().is_some_and(|counts| counts >> 12 == 0) {
            recent.clear();
        }
        if !name.starts_with("V_") {
            continue;
        }
        let mut sources =
            function.registers(inst).filter(|operand| operand.reads()).filter_map(|operand| operand.reg.phys());
        if !recent.is_empty() && sources.any(|source| recent.iter().any(|&(result, _)| target.overlap(result, source)))
        {
            wait_before(inst);
            recent.clear();
        }
        *recent =
            recent.iter().map(|&(result, age)| (result, age + 1)).filter(|&(_, age)| age < SAFE_DISTANCE).collect();
        if is_transcendental(name) {
            recent
                .extend(function.registers(inst).next().and_then(|result| result.reg.phys()).map(|result| (result, 0)));
        }
    }
}

pub(super) fn avoid_hazards(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let target = env.target;
    let mut entering = IndexVec::filled(function.blocks.len(), Recent::new());
    let mut pending: Vec<Block> = function.layout.iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        let mut recent = entering[block].clone();
        walk(function, target, block, &mut recent, |_| {});
        for to in function.successors(block).filter(|&to| !recent.is_subset(&entering[to])).collect::<Vec<_>>() {
            entering[to].extend(&recent);
            pending.push(to);
        }
    }
    let mut readers = Vec::new();
    for &block in &function.layout {
        walk(function, target, block, &mut entering[block], |inst| readers.push(inst));
    }
    for &inst in &readers {
        let (opcode, origin) = (target.opcodes["S_WAITCNT_DEPCTR"], function[inst].origin);
        function.build(target, At::Before(inst), opcode, &[Operand::Imm(VECTOR_RESULTS_DONE)], origin);
        env.log.count("hazards avoided");
    }
    Ok(if readers.is_empty() { Changed::Nothing } else { Changed::Instructions })
}
