//! Replaces each PHI by copies.
//!
//! A PHI gets a register of its own, which its predecessors write and which is read once, where the PHI stood. No copy
//! can then overwrite what another still needs, whatever cycles the PHIs form and whichever edges stay critical. The
//! coalescer removes the copies that were not needed.
//!
//! In SSA form a result is live only where its block dominates. So if no edge leads back to that block, the
//! predecessors write the result itself.

use crate::analysis::{Analyses, Cfg};
use crate::description::{Opcode, SubIndex};
use crate::mir::{
    At, Block, Changed, Env, Function, Inst, Level, Operand, Probability, Properties, RegFlags, RegOperand, VReg, note,
};
use crate::mir_text::show;
use crate::support::{BitSet, IndexVec, Result};

/// A block on an edge costs a jump each time the edge is taken, and saves a copy each time it is not.
const LIKELIEST_EDGE_TO_SPLIT: f32 = 0.65;

#[derive(Clone, Copy, Default)]
struct Facts {
    is_read: bool,
    /// From other virtual registers, and not by a copy.
    is_computed: bool,
}

pub(crate) fn eliminate_phis(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let mut changed = Changed::Instructions;
    if function.properties.contains(Properties::SSA) && function.may_have(&[Opcode::IMPLICIT_DEF]) {
        mark_undefined_reads(function);
    }
    // Threads that skip a block take an edge that their wave may not, so code on that edge might never run for them.
    let optimise = function.options.level != Level::None && env.target.thread_mask.is_none();
    let mut direct = BitSet::default();
    if optimise && blocks_with_phis(function).next().is_some() {
        let (facts, cfg) = (survey(function), analyses.cfg(function));
        direct = direct_results(function, cfg, &facts);
        if split(function, env, &edges_to_split(function, cfg, &facts)) {
            changed = Changed::ControlFlow;
        }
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

fn phis(function: &Function, block: Block) -> impl Iterator<Item = Inst> {
    function.insts(block).take_while(|&inst| function[inst].opcode == Opcode::PHI)
}

fn survey(function: &Function) -> IndexVec<VReg, Facts> {
    let mut facts = IndexVec::filled(function.vregs.len(), Facts::default());
    function.all_insts().for_each(|inst| {
        let (mut result, mut is_computed) = (None, false);
        for operand in function.registers(inst) {
            match operand.reg.virt() {
                Some(register) if operand.is_def() => result = Some(register),
                Some(register) if operand.reads() => (facts[register].is_read, is_computed) = (true, true),
                _ => {}
            }
        }
        if let Some(result) = result {
            facts[result].is_computed = is_computed && function[inst].opcode != Opcode::COPY;
        }
    });
    facts
}

/// The results of PHIs that the predecessors can write: they are live in none of those, and a read connects the writes.
fn direct_results(function: &Function, cfg: &Cfg, facts: &IndexVec<VReg, Facts>) -> BitSet<VReg> {
    if !function.properties.contains(Properties::SSA) || cfg.reverse_post_order().len() < function.layout.len() {
        return BitSet::default();
    }
    let is_join = |&to: &Block| cfg.predecessors(to).iter().all(|&from| cfg.position(from) < cfg.position(to));
    let phis = blocks_with_phis(function).filter(is_join).flat_map(|block| phis(function, block));
    phis.filter_map(|phi| function.registers(phi).next()?.reg.virt()).filter(|&result| facts[result].is_read).collect()
}

/// The unlikely critical edges on which a copy will probably stay. That of a computed value is nearly always coalesced,
/// and an empty block would only slow the passes down to `branch-folder`.
fn edges_to_split(function: &Function, cfg: &Cfg, facts: &IndexVec<VReg, Facts>) -> Vec<(Block, Block)> {
    let (mut edges, mut keeps_copy_for) = (Vec::new(), IndexVec::filled(function.blocks.len(), None));
    for to in blocks_with_phis(function).filter(|&to| cfg.predecessors(to).len() > 1) {
        for pair in phis(function, to).flat_map(|phi| function.operands(phi)[1..].chunks_exact(2)) {
            if let [Operand::Reg(source), Operand::Block(from)] = *pair
                && source.reads()
                && source.reg.virt().is_none_or(|source| !facts[source].is_computed)
            {
                keeps_copy_for[from] = Some(to);
            }
        }
        let pays = |&(from, probability): &(Block, Probability)| {
            let goes_back = cfg.position(to) <= cfg.position(from);
            keeps_copy_for[from] == Some(to)
                && function.successors(from).len() > 1
                && probability.as_f32() < if goes_back { 0.5 } else { LIKELIEST_EDGE_TO_SPLIT }
        };
        edges.extend(cfg.incoming(to).filter(pays).map(|(from, _)| (from, to)));
    }
    edges
}

/// Returns whether any could be split.
fn split(function: &mut Function, env: &Env, edges: &[(Block, Block)]) -> bool {
    if edges.is_empty() {
        return false;
    }
    let middles = function.split_edges(env.target, edges);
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
