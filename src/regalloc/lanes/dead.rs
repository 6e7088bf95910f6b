//! Marks as `undef` the operands that bring no lane which both has a value and is needed.
//!
//! Lanes with a value spread forward through the instructions that only move them, and needed lanes spread backward. Each
//! register's sets only grow, so an instruction is visited at most once for each lane of its operands.

use crate::analysis::Analyses;
use crate::description::{Description, Lanes, Opcode, SubIndex};
use crate::mir::{Changed, Env, Function, Inst, Operand, RegFlags, VReg, note};
use crate::mir_text::show;
use crate::support::{IndexVec, Result};

/// One source of an instruction that only moves lanes.
#[derive(Clone, Copy)]
struct Move {
    inst: Inst,
    operand: usize,
    from: VReg,
    to: VReg,
    /// The lanes of `to` that it gives.
    lanes: Lanes,
    /// A lane's number in `to`, less its number in `from`.
    shift: i32,
}

fn shifted(lanes: Lanes, by: i32) -> Lanes {
    if by >= 0 { lanes << by } else { lanes >> -by }
}

/// `None` for any other instruction, and for one with a physical register.
fn moves_of(function: &Function, target: &Description, inst: Inst) -> Option<Vec<Move>> {
    let operands = function.operands(inst);
    let to = operands.first()?.as_reg()?.reg.virt()?;
    let index = |at: usize| Some(SubIndex(u8::try_from(operands.get(at)?.as_imm()?).ok()?));
    let first = |index: SubIndex| target[index].lanes.trailing_zeros() as i32;
    let one = |operand: usize, into: SubIndex, out_of: SubIndex, except: Lanes| {
        let source = operands.get(operand)?.as_reg()?;
        let lanes = target[into].lanes & target[function[to].class].lanes & !except;
        let shift = first(into) - first(source.sub) - first(out_of);
        Some(Move { inst, operand, from: source.reg.virt()?, to, lanes: if source.reads() { lanes } else { 0 }, shift })
    };
    let (whole, sources) = (SubIndex::WHOLE, (1..operands.len()).step_by(2));
    match function[inst].opcode {
        Opcode::COPY if operands.len() == 2 => Some(vec![one(1, whole, whole, 0)?]),
        Opcode::PHI => sources.map(|at| one(at, whole, whole, 0)).collect(),
        Opcode::REG_SEQUENCE => sources.map(|at| one(at, index(at + 1)?, whole, 0)).collect(),
        Opcode::EXTRACT_SUBREG => Some(vec![one(1, whole, index(2)?, 0)?]),
        Opcode::INSERT_SUBREG => {
            Some(vec![one(1, whole, whole, target[index(3)?].lanes)?, one(2, index(3)?, whole, 0)?])
        }
        _ => None,
    }
}

/// Adds to each register's lanes what `carry` brings along the moves, until nothing grows.
fn spread(
    lanes: &mut IndexVec<VReg, Lanes>,
    moves: &[Move],
    ends: impl Fn(&Move) -> (VReg, VReg),
    carry: impl Fn(&Move, Lanes) -> Lanes,
) {
    let mut leaving: IndexVec<VReg, Vec<&Move>> = IndexVec::filled(lanes.len(), Vec::new());
    moves.iter().for_each(|one| leaving[ends(one).0].push(one));
    let mut pending: Vec<VReg> = lanes.ids().collect();
    while let Some(register) = pending.pop() {
        for one in &leaving[register] {
            let (other, brought) = (ends(one).1, carry(one, lanes[register]));
            if brought & !lanes[other] != 0 {
                lanes[other] |= brought;
                pending.push(other);
            }
        }
    }
}

pub(crate) fn detect_dead_lanes(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let target = env.target;
    if !target.has_tuples {
        return Ok(Changed::Nothing);
    }
    let (mut defined, mut needed) =
        (IndexVec::filled(function.vregs.len(), 0), IndexVec::filled(function.vregs.len(), 0));
    let (mut moves, mut reads) = (Vec::new(), Vec::new());
    for inst in function.all_insts().filter(|&inst| function[inst].opcode != Opcode::IMPLICIT_DEF) {
        if let Some(own) = moves_of(function, target, inst) {
            moves.extend(own.into_iter().filter(|one| one.lanes != 0));
            continue;
        }
        for (at, operand) in function.operands(inst).iter().enumerate() {
            let Some((operand, register)) = operand.as_reg().and_then(|operand| Some((operand, operand.reg.virt()?)))
            else {
                continue;
            };
            if operand.is_def() {
                defined[register] = Lanes::MAX;
            } else if operand.reads() {
                needed[register] |= target[operand.sub].lanes;
                reads.push((inst, at, register, target[operand.sub].lanes));
            }
        }
    }
    let forward = |one: &Move, lanes: Lanes| shifted(lanes, one.shift) & one.lanes;
    spread(&mut defined, &moves, |one| (one.from, one.to), forward);
    spread(&mut needed, &moves, |one| (one.to, one.from), |one, lanes| shifted(lanes & one.lanes, -one.shift));
    let idle_moves = moves.iter().filter(|one| forward(one, defined[one.from]) & needed[one.to] == 0);
    let empty_reads = reads.iter().filter(|&&(_, _, register, lanes)| defined[register] & lanes == 0);
    let idle: Vec<_> =
        idle_moves.map(|one| (one.inst, one.operand)).chain(empty_reads.map(|read| (read.0, read.1))).collect();
    for &(inst, at) in &idle {
        note!(env, "operand {at} of {} has no lane that matters", show(function, env, inst));
        env.log.count("operands marked undefined");
        if let Operand::Reg(operand) = &mut function.operands_mut(inst)[at] {
            operand.flags.insert(RegFlags::UNDEF);
        }
    }
    Ok(if idle.is_empty() { Changed::Nothing } else { Changed::Instructions })
}
