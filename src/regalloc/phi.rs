//! Replaces each PHI by copies.
//!
//! A PHI gets a register of its own, which its predecessors write and which is read once, where the PHI stood. No copy
//! can then overwrite what another still needs, whatever cycles the PHIs form and whichever edges stay critical. The
//! coalescer removes the copies that were not needed.
//!
//! In SSA form a result is live only where its block dominates. So if no edge leads back to that block, the
//! predecessors write the result itself.

use crate::analysis::Analyses;
use crate::description::{Opcode, SubIndex};
use crate::mir::{
    At, Block, Changed, Env, Function, Inst, Level, Operand, Probability, Properties, RegFlags, RegOperand, VReg, note,
};
use crate::mir_text::show;
use crate::support::{BitSet, IndexVec, Result};

/// A block on an edge costs a jump each time the edge is taken, and saves a copy each time it is not.
const LIKELIEST_EDGE_TO_SPLIT: f32 = 0.65;

pub(crate) fn eliminate_phis(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let mut changed = Changed::Instructions;
    if function.properties.contains(Properties::SSA) && function.may_have(&[Opcode::IMPLICIT_DEF]) {
        mark_undefined_reads(function);
    }
    // Threads that skip a block take an edge that their wave may not, so code on that edge might never run for them.
    let optimise = function.options.level != Level::None && env.target.thread_mask.is_none();
    let direct = if optimise { direct_results(function, analyses) } else { BitSet::default() };
    if optimise && split_critical_edges(function, env, analyses) {
        changed = Changed::ControlFlow;
    }
    let mut last_writer = IndexVec::filled(function.blocks.len(), None);
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        let mut next = function.first(block);
        while let Some(phi) = next.filter(|&inst| function[inst].opcode == Opcode::PHI) {
            lower_phi(function, env, phi, &direct, &mut last_writer)?;
            next = function.next(phi);
        }
    }
    function.properties.remove(Properties::SSA);
    function.properties.insert(Properties::NO_PHIS);
    Ok(changed)
}

/// Turns reads of an `IMPLICIT_DEF` into `undef` operands, so that nothing is allocated or copied for them.
fn mark_undefined_reads(function: &mut Function) {
    let written = |inst: Inst| function.operands(inst).first()?.as_reg()?.reg.virt().map(|register| (inst, register));
    let markers = function.all_insts().filter(|&inst| function[inst].opcode == Opcode::IMPLICIT_DEF);
    let markers: Vec<(Inst, VReg)> = markers.filter_map(written).collect();
    if markers.is_empty() {
        return;
    }
    let undefined: BitSet<VReg> = markers.iter().map(|&(_, register)| register).collect();
    markers.iter().for_each(|&(inst, _)| function.remove(inst));
    function.for_each_inst(|function, inst| {
        for operand in function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            if operand.reg.virt().is_some_and(|register| undefined.contains(register)) {
                operand.flags.insert(RegFlags::UNDEF);
            }
        }
    });
}

fn blocks_with_phis(function: &Function) -> impl Iterator<Item = Block> {
    let has_phis = |block: &Block| function.first(*block).is_some_and(|inst| function[inst].opcode == Opcode::PHI);
    function.layout.iter().copied().filter(has_phis)
}

/// The results of PHIs that the predecessors can write: they are live in none of those, and a read connects the writes.
fn direct_results(function: &Function, analyses: &Analyses) -> BitSet<VReg> {
    let mut blocks = blocks_with_phis(function).filter(|_| function.properties.contains(Properties::SSA)).peekable();
    let cfg = blocks.peek().map(|_| analyses.cfg(function));
    let Some(cfg) = cfg.filter(|cfg| cfg.reverse_post_order().len() == function.layout.len()) else {
        return BitSet::default();
    };
    let mut is_read = IndexVec::filled(function.vregs.len(), false);
    function.all_insts().for_each(|inst| {
        for operand in function.registers(inst) {
            operand.reg.virt().into_iter().for_each(|register| is_read[register] |= operand.reads());
        }
    });
    let joins = blocks.filter(|&to| cfg.predecessors(to).iter().all(|&from| cfg.position(from) < cfg.position(to)));
    let phis = joins.flat_map(|block| function.insts(block).take_while(|&inst| function[inst].opcode == Opcode::PHI));
    phis.filter_map(|phi| function.registers(phi).next()?.reg.virt()).filter(|&result| is_read[result]).collect()
}

fn split_critical_edges(function: &mut Function, env: &Env, analyses: &Analyses) -> bool {
    let mut edges = Vec::new();
    for to in blocks_with_phis(function) {
        let cfg = analyses.cfg(function);
        let pays = |&(from, probability): &(Block, Probability)| {
            let goes_back = cfg.position(to) <= cfg.position(from);
            function.successors(from).len() > 1
                && cfg.predecessors(to).len() > 1
                && probability.as_f32() < if goes_back { 0.5 } else { LIKELIEST_EDGE_TO_SPLIT }
        };
        edges.extend(cfg.incoming(to).filter(pays).map(|(from, _)| (from, to)));
    }
    if edges.is_empty() {
        return false;
    }
    let middles = function.split_edges(env.target, &edges);
    for ((from, to), middle) in edges.iter().zip(&middles) {
        if let Some(middle) = middle {
            note!(env, "bb.{} holds the copies of the critical edge from bb.{} to bb.{}", middle.0, from.0, to.0);
            env.log.count("critical edges split");
        } else {
            note!(env, "the edge from bb.{} to bb.{} cannot be split, so its copies run on every path", from.0, to.0);
        }
    }
    middles.iter().any(Option::is_some)
}

/// `last_writer` holds the PHI that each block last wrote for, since a PHI may name a predecessor twice.
fn lower_phi(
    function: &mut Function,
    env: &Env,
    phi: Inst,
    direct: &BitSet<VReg>,
    last_writer: &mut IndexVec<Block, Option<Inst>>,
) -> Result<()> {
    let origin = function[phi].origin;
    let result = function.operands(phi)[0];
    let Some(own) = result.as_reg().and_then(|result| result.reg.virt()) else {
        return Err(env.error_at(origin, "a PHI must define a virtual register"));
    };
    note!(env, "lowering {}", show(function, env, phi));
    env.log.count("PHIs lowered");
    let is_written = function.operands(phi).len() > 2;
    let incoming = if direct.contains(own) && is_written { own } else { function.new_vreg(function[own].class) };
    for pair in (1..function.operands(phi).len() - 1).step_by(2) {
        let [Operand::Reg(source), Operand::Block(from), ..] = function.operands(phi)[pair..] else { continue };
        if last_writer[from].replace(phi) == Some(phi) {
            continue;
        }
        let at = place_for_copy(function, env, from, function.block_of(phi), source)?;
        if source.flags.contains(RegFlags::UNDEF) {
            function.insert(at, Opcode::IMPLICIT_DEF, &[Operand::def(incoming)], origin);
        } else {
            function.insert(at, Opcode::COPY, &[Operand::def(incoming), Operand::Reg(source)], origin);
        }
    }
    if incoming == own {
        function.remove(phi);
        return Ok(());
    }
    let flags = if is_written { RegFlags::empty() } else { RegFlags::UNDEF };
    function[phi].opcode = Opcode::COPY;
    function.set_operands(phi, &[result, Operand::register(incoming, SubIndex::WHOLE, flags)]);
    Ok(())
}

/// Just before the instruction that leaves `from` for `to`.
fn place_for_copy(function: &Function, env: &Env, from: Block, to: Block, source: RegOperand) -> Result<At> {
    if let Some(call) = function[to].is_landing_pad.then(|| function.last_call(env.target, from)).flatten() {
        return Ok(At::Before(call));
    }
    let mut at = At::End(from);
    for inst in function.terminators(env.target, from) {
        if function.registers(inst).any(|operand| operand.is_def() && operand.reg == source.reg) {
            return Err(env.error_at(function[inst].origin, "a PHI cannot read a register that a terminator defines"));
        }
        at = At::Before(inst);
    }
    Ok(at)
}
