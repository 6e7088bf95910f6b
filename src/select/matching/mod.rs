//! Covers the generic form with the description's rules, in one backward walk.
//!
//! Users come before what they use, so when the walk reaches a node it knows whether anything wants the node's
//! register. If nothing does, the node was dead or has been folded into its users, and is passed over.

mod address;
mod assembly;
mod direct;
mod emit;
mod explain;
mod foresee;
mod matcher;
mod mould;
mod program;
mod shortlist;
mod usage;

pub(super) use explain::{describe_operation, nearest_rules};
pub(super) use matcher::{Bindings, Matcher, is_local};
pub(super) use shortlist::Shortlists;

use super::graph::{Detail, Graph, Placement, Value};
use super::legalise::Legality;
use crate::description::{ActionKind, ClassId, Description, Op, Opcode};
use crate::mir::{At, Block, ConstantId, Env, Function, Operand, Origin, Reg, Symbol, VReg};
use crate::support::{BitSet, Result};
use usage::Usage;

#[derive(Default)]
pub(super) struct Buffers {
    usage: Usage,
    reachable: BitSet<Block>,
    /// Where each of the graph's constants is in the function's pool, once it is used.
    constants: Vec<Option<ConstantId>>,
    operands: Vec<Operand>,
    /// The latest inline assembly.
    assembly: crate::mir::Inst,
    bindings: Bindings,
}

struct Walk<'a> {
    env: &'a Env<'a>,
    target: &'a Description,
    graph: &'a Graph,
    legality: &'a Legality,
    function: &'a mut Function,
    buffers: &'a mut Buffers,
    at: At,
    origin: Origin,
}

pub(super) fn cover(
    env: &Env,
    graph: &Graph,
    legality: &Legality,
    function: &mut Function,
    buffers: &mut Buffers,
) -> Result<()> {
    cover_nodes(env, graph, legality, function, buffers)?;
    define_global_base(env, legality, function)
}

/// Leaves the description's stand-in for the global base as it is.
pub(super) fn cover_nodes(
    env: &Env,
    graph: &Graph,
    legality: &Legality,
    function: &mut Function,
    buffers: &mut Buffers,
) -> Result<()> {
    drop_unreachable_blocks(function, &mut buffers.reachable);
    buffers.usage.count(graph, &buffers.reachable);
    buffers.constants.clear();
    buffers.constants.resize(graph.constants.len(), None);
    let at = At::End(function.entry());
    Walk { env, target: env.target, graph, legality, function, buffers, at, origin: Origin::default() }.run()
}

/// Puts a virtual register, set on entry, in the place of the description's stand-in for the global base.
fn define_global_base(env: &Env, legality: &Legality, function: &mut Function) -> Result<()> {
    let (stand_in, target) = (Reg::from(env.target.frame.global_base), env.target);
    let is_named = stand_in != Reg::NONE && function.may_name(stand_in);
    let Some(class) = legality.class(target.pointer).filter(|_| is_named) else { return Ok(()) };
    let base = function.new_vreg(class);
    function.rename_everywhere(stand_in, base.into());
    let (at, origin) = (function.start_of(function.entry()), Origin(env.module.globals[function.global].span.start));
    let made = function.act(target, at, ActionKind::GlobalBase, &[Operand::read(base)], origin);
    for inst in made.ok_or_else(|| env.error_at(origin, format!("{} has no action `global_base`", target.name)))? {
        let read = function.registers(inst).filter(|operand| operand.reads()).filter_map(|operand| operand.reg.phys());
        let read: Vec<_> = read.collect();
        function.live_ins.extend(read);
    }
    Ok(())
}

/// Branches on constants and tail calls can leave blocks that nothing reaches. One whose address is taken stays, empty.
fn drop_unreachable_blocks(function: &mut Function, reachable: &mut BitSet<Block>) {
    reachable.clear();
    let mut pending = Vec::with_capacity(function.layout.len());
    pending.push(function.entry());
    reachable.insert(function.entry());
    while let Some(block) = pending.pop() {
        function.successors(block).filter(|&next| reachable.insert(next)).for_each(|next| pending.push(next));
    }
    if reachable.len() == function.blocks.len() {
        return;
    }
    let Function { layout, blocks, jump_tables, handlers, .. } = function;
    handlers.clauses.retain(|&pad, _| reachable.contains(pad));
    layout.retain(|&block| reachable.contains(block) || blocks[block].address_taken.is_some());
    jump_tables.iter_mut().filter(|table| !table.iter().all(|&block| reachable.contains(block))).for_each(Vec::clear);
    for block in layout.iter().copied().filter(|&block| !reachable.contains(block)).collect::<Vec<_>>() {
        function[block].successors.clear();
        while let Some(inst) = function.first(block) {
            function.remove(inst);
        }
    }
}

impl Walk<'_> {
    fn run(&mut self) -> Result<()> {
        let (graph, mut gaps) = (self.graph, &self.graph.gaps[..]);
        // Phis go first: their inputs along back edges are defined in blocks that the walk reaches earlier.
        for &block in &graph.order {
            if graph.blocks[block].phis.length > 0 && self.buffers.reachable.contains(block) {
                self.emit_phis(block);
            }
        }
        for &block in graph.order.iter().rev() {
            if graph.blocks[block].last == Value::NONE || !self.buffers.reachable.contains(block) {
                continue;
            }
            let last_phi =
                self.function.insts(block).take_while(|&inst| self.function[inst].opcode == Opcode::PHI).last();
            for node in graph.nodes_backward(block) {
                let register = self.buffers.usage[node].register;
                if register.is_some() || graph[node].placement == Placement::Effect {
                    while gaps.last().is_some_and(|gap| gap.first > node) {
                        gaps = &gaps[..gaps.len() - 1];
                    }
                    let after = gaps.last().map(|gap| gap.after).filter(|&inst| self.function.block_of(inst) == block);
                    self.at =
                        after.or(last_phi).map_or(self.function.start_of(block), |inst| self.function.after(inst));
                    self.origin = graph[node].origin;
                    let register = register.or_else(|| self.has_result(node).then(|| self.register_of(node)));
                    self.select(node, register.map_or(Reg::NONE, Reg::from))?;
                }
            }
        }
        Ok(())
    }

    fn emit_phis(&mut self, block: Block) {
        self.at = self.function.start_of(block);
        for &phi in self.graph.phis(block) {
            if self.buffers.usage[phi].count > 0 {
                self.emit_phi(phi);
            }
        }
    }

    fn has_result(&self, node: Value) -> bool {
        self.graph[node].op.is_load() || self.graph[node].op.is_atomic() || self.graph[node].op == Op::StackGuard
    }

    fn emit_phi(&mut self, phi: Value) {
        let (graph, mut operands) = (self.graph, std::mem::take(&mut self.buffers.operands));
        operands.clear();
        for input in graph.inputs(&graph[phi]) {
            if self.buffers.reachable.contains(input.from) {
                operands.extend([Operand::Block(input.from), Operand::read(self.register_of(input.value))]);
            }
        }
        operands.push(Operand::def(self.register_of(phi)));
        operands.reverse();
        self.function.insert(self.at, Opcode::PHI, &operands, graph[phi].origin);
        self.buffers.operands = operands;
    }

    #[inline]
    fn new_register(&mut self, value: Value) -> VReg {
        self.function.new_vreg(self.legality.class(self.graph[value].ty).expect("the builder leaves only legal types"))
    }

    /// The register of a node that stands in a block. Asking for it is what makes the walk select the node.
    #[inline]
    fn register_of(&mut self, value: Value) -> VReg {
        let register = self.buffers.usage[value].register.unwrap_or_else(|| self.new_register(value));
        self.buffers.usage[value].register = Some(register);
        register
    }

    /// A register with the value, which is made here if it floats.
    #[inline]
    fn demand(&mut self, value: Value) -> Result<Reg> {
        if self.graph[value].placement != Placement::Floating {
            return Ok(self.register_of(value).into());
        }
        self.make_anew(value)
    }

    fn make_anew(&mut self, value: Value) -> Result<Reg> {
        let has_zero = |class: ClassId| self.target[class].members.contains(self.target.zero);
        if self.graph.number(value) == Some(0) && self.legality.class(self.graph[value].ty).is_some_and(has_zero) {
            return Ok(self.target.zero.into());
        }
        let register = self.new_register(value);
        self.select(value, register.into())?;
        Ok(register.into())
    }

    /// The operand that a symbol, a stack slot or a block is by itself.
    #[inline(always)]
    fn leaf(&mut self, value: Value) -> Option<Operand> {
        Some(match self.graph[value].detail {
            Detail::Symbol(symbol, offset) => Operand::symbol(symbol, offset),
            Detail::Slot(slot) => Operand::Frame(slot),
            Detail::Block(block) => Operand::Block(block),
            Detail::Pool(at) => {
                let (pool, entry) = (&mut self.function.constants, &self.graph.constants[at as usize]);
                let id = *self.buffers.constants[at as usize].get_or_insert_with(|| pool.push(entry.clone()));
                Operand::symbol(Symbol::Constant(id), 0)
            }
            _ => return None,
        })
    }

    /// Emits the instructions for `value`, leaving its result in `result`.
    fn select(&mut self, value: Value, result: Reg) -> Result<()> {
        let node = &self.graph[value];
        let first = node.args[0];
        match (node.op, node.detail) {
            (Op::ReadRegister, Detail::Register(register)) => {
                self.emit(Opcode::COPY, &[Operand::def(result), Operand::read(register)])
            }
            (Op::WriteRegister, Detail::Register(register)) => self.copy_value(first, register.into())?,
            (Op::Freeze, _) => self.copy_value(first, result)?,
            (Op::Const, _) if first != Value::NONE => self.select(first, result)?,
            (Op::Bitcast, _) if self.legality.is_free(node.op, node.ty, self.graph[first].ty) => {
                self.copy_value(first, result)?
            }
            (Op::Undef, _) => self.emit(Opcode::IMPLICIT_DEF, &[Operand::def(result)]),
            (Op::ReadRegister, Detail::Virtual(register)) => {
                self.emit(Opcode::COPY, &[Operand::def(result), Operand::read(register)])
            }
            (Op::WriteRegister, Detail::Virtual(register)) => self.copy_value(first, register.into())?,
            (Op::Barrier, Detail::Assembly(index)) => self.emit_assembly(index),
            (Op::Barrier, Detail::AssemblyAddress(composite, at)) => {
                self.fill_assembly_address(composite, at, first)?
            }
            (Op::Barrier, _) => self.emit(Opcode::MEMBARRIER, &[]),
            (Op::LifetimeStart, Detail::Slot(slot)) => self.emit(Opcode::LIFETIME_START, &[Operand::Frame(slot)]),
            (Op::LifetimeEnd, Detail::Slot(slot)) => self.emit(Opcode::LIFETIME_END, &[Operand::Frame(slot)]),
            (Op::CallStart | Op::CallEnd, Detail::Number(size)) => {
                let kind = if node.op == Op::CallStart { ActionKind::CallStart } else { ActionKind::CallEnd };
                if self.function.act(self.target, self.at, kind, &[Operand::Imm(size)], self.origin).is_none() {
                    let message = format!("{} has no action `{}` for {size} bytes", self.target.name, kind.name());
                    return Err(self.env.error_at(self.origin, message));
                }
            }
            _ => self.select_by_rule(value, result)?,
        }
        Ok(())
    }

    fn copy_value(&mut self, value: Value, to: Reg) -> Result<()> {
        if self.graph[value].placement == Placement::Floating {
            return self.select(value, to);
        }
        let from = self.demand(value)?;
        self.emit(Opcode::COPY, &[Operand::def(to), Operand::read(from)]);
        Ok(())
    }

    #[inline]
    fn emit(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.function.insert(self.at, opcode, operands, self.origin);
    }
}
