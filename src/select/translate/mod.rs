//! Walks a function's IR in reverse post-order and builds each instruction's generic operations.
//!
//! An aggregate is the flat list of the scalars and vectors in it.

mod assembly;
mod branches;
mod call_sites;
mod constraints;
mod exceptions;
mod instructions;
mod intrinsics;
mod machine;
mod masked;
mod maths;
mod protection;
mod stencilled;
mod strict;
mod switch;
mod values;
mod vectors;

use super::calls::Inherited;
use super::control::Values;
use super::graph::Value;
use super::stencil::{Input, Scalar, Stencils};
use super::{ArgumentsUsed, Builder};
use crate::ir::{self, BlockId, Body, FunctionFlags, InstructionId, ParameterFlags, Types};
use crate::mir::{Block, Origin};
use crate::support::{BitSet, IndexVec, Result};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Buffers {
    /// `Value::NONE` until translated.
    values: IndexVec<InstructionId, Value>,
    blocks: IndexVec<BlockId, Block>,
    /// Blocks that seldom run.
    cold: BitSet<BlockId>,
    /// Instructions of the current block that wait for their first use.
    deferred: Vec<InstructionId>,
    /// Each value as stencils know it, once one has made or used it. Empty in a function that uses none.
    held: IndexVec<InstructionId, Input>,
    stencils: Stencils,
    pub may_use_stencils: bool,
}

struct Translator<'a> {
    builder: Builder<'a>,
    body: &'a Body,
    types: Types<'a>,
    definition: &'a ir::Function,
    buffers: &'a mut Buffers,
    arguments: Vec<Value>,
    /// Where results too large for registers go.
    result_pointer: Option<Value>,
    /// For a variadic function: what its named arguments took, and where the other registers were saved.
    variadic: Option<(ArgumentsUsed, Value)>,
    /// The return address register's value on entry, if the function asks for it.
    return_address: Value,
    /// The stack slots of the outputs of each `asm goto`.
    goto_outputs: BTreeMap<InstructionId, Vec<(crate::description::Ty, Value)>>,
    /// Only in a function that has a `musttail` call.
    inherited: Option<Inherited>,
    exceptions: exceptions::Exceptions,
    /// A pointer, as stencils know it.
    pointer: Option<Scalar>,
}

pub(super) fn translate<'a>(mut builder: Builder<'a>, body: &'a Body, buffers: &'a mut Buffers) -> Result<()> {
    let module = builder.env.module;
    let global = &module.globals[body.function];
    let definition = global.function().expect("only functions have bodies");
    builder.origin = Origin(global.span.start);
    builder.may_use_vectors = !definition.attributes.flags.contains(FunctionFlags::NO_IMPLICIT_FLOAT);
    builder.reuses_arguments = body.calls.iter().any(|call| call.tail == ir::Tail::Must);
    buffers.values.reset(body.instructions.len(), Value::NONE);
    buffers.held.clear();
    if buffers.may_use_stencils && !builder.optimise && builder.may_use_vectors && !builder.reuses_arguments {
        buffers.held.resize(body.instructions.len(), Input::default());
        buffers.stencils.prepare(builder.function.options.features);
    }
    let (types, arguments, return_address) = (body.types(module), Vec::new(), Value::NONE);
    Translator {
        pointer: Scalar::new(builder.pointer),
        builder,
        body,
        types,
        definition,
        buffers,
        arguments,
        result_pointer: None,
        variadic: None,
        goto_outputs: BTreeMap::new(),
        return_address,
        inherited: None,
        exceptions: Default::default(),
    }
    .run()
}

impl Translator<'_> {
    fn run(&mut self) -> Result<()> {
        let start = self.builder.origin;
        self.create_blocks();
        self.find_cold_blocks();
        let mut runs = IndexVec::filled(self.body.blocks.len(), 0..0);
        for &block in &self.body.order {
            let first = self.builder.graph.order.len();
            self.builder.enter(self.buffers.blocks[block]);
            if block == BlockId::ENTRY {
                self.builder.origin = start;
                self.receive_arguments();
                self.protect_entry();
            }
            self.translate_block(block)?;
            runs[block] = first..self.builder.graph.order.len();
        }
        // Blocks are laid out as they were written, each followed by those that its expansions made.
        let (layout, order) = (&mut self.builder.function.layout, &self.builder.graph.order);
        layout.reserve(order.len());
        runs.iter().for_each(|run| order[run.clone()].iter().for_each(|&block| layout.push(block)));
        let unreachable = self.body.blocks.entries().filter(|(_, block)| !block.reachable && block.address.is_some());
        self.builder.function.layout.extend(unreachable.map(|(id, _)| self.buffers.blocks[id]));
        Ok(())
    }

    fn create_blocks(&mut self) {
        self.buffers.blocks.clear();
        for (id, source) in self.body.blocks.entries() {
            let block = self.builder.new_block();
            self.buffers.blocks.push(block);
            self.builder.function[block].address_taken = source.address;
            let mut leaves = Default::default();
            for phi in self.phis(id).filter(|_| source.reachable) {
                self.builder.origin = Origin(self.body.instructions[phi].offset);
                self.leaves(self.body.instructions[phi].ty, 0, &mut leaves);
            }
            if !leaves.is_empty() {
                let types: Vec<_> = leaves.iter().map(|&(ty, _)| ty).collect();
                let mut values = self.builder.add_phis(block, &types).into_iter();
                for phi in self.phis(id) {
                    self.buffers.values[phi] = self.regroup(self.body.instructions[phi].ty, &mut values);
                }
            }
        }
    }

    fn receive_arguments(&mut self) {
        let signature = &self.definition.signature;
        let mut parameters: Vec<_> = signature.parameters.iter().flat_map(|parameter| self.passed(parameter)).collect();
        // Passed by position, the named arguments of a variadic function travel as the others do.
        let is_variadic = signature.variadic && self.builder.passes(crate::description::Passing::BY_POSITION);
        parameters.iter_mut().for_each(|passed| passed.is_variadic = is_variadic);
        self.realign_stack();
        let results = self.passed(&signature.result);
        let (result_pointer, values, used) = self.builder.receive(&parameters, &results);
        let mut values = values.into_iter();
        self.arguments = signature.parameters.iter().map(|parameter| self.regroup(parameter.ty, &mut values)).collect();
        self.result_pointer = result_pointer;
        let frame = &self.builder.target.frame;
        if !frame.return_address_is_pushed && (self.is_profiled() || self.calls(ir::Intrinsic::ReturnAddress)) {
            self.return_address = self.builder.live_in(self.builder.pointer, frame.return_address);
        }
        if self.builder.reuses_arguments {
            let variadic = if signature.variadic { self.builder.unnamed_argument_registers(&used) } else { Vec::new() };
            self.inherited = Some(Inherited { stack: used.stack, result_pointer, variadic });
        }
        if signature.variadic && self.calls(ir::Intrinsic::VaStart) {
            let saved = self.builder.hooks.save_variadic_registers(&mut self.builder, &used);
            self.variadic = Some((used, saved));
        }
    }

    /// An object that is aligned beyond the stack makes the prologue realign it.
    fn realign_stack(&mut self) {
        let (attributes, usual) = (&self.definition.attributes, self.builder.target.frame.alignment);
        let distrusts_caller = attributes.flags.contains(FunctionFlags::STACKREALIGN);
        if distrusts_caller || attributes.stack_align.is_some() {
            let wanted = attributes.stack_align.map_or(0, |align| align.bytes().min(1 << 16) as u32);
            self.builder.function.frame.allocate(crate::mir::SlotKind::Local, 1, wanted.max(2 * usual));
        }
    }

    fn calls(&self, wanted: ir::Intrinsic) -> bool {
        self.body
            .instructions
            .iter()
            .any(|instruction| matches!(instruction.op, ir::Op::Intrinsic(called, _) if called == wanted))
    }

    fn translate_block(&mut self, block: BlockId) -> Result<()> {
        let (tail_call, uses_stencils) = (self.tail_call_in(block), !self.buffers.held.is_empty());
        for id in self.body.instructions_of(block) {
            let op = self.body.instructions[id].op;
            self.builder.origin = Origin(self.body.instructions[id].offset);
            if uses_stencils {
                if self.by_stencil(block, id).is_some() {
                    continue;
                }
                self.builder.follow_instructions();
            }
            if tail_call == Some(id) && self.try_tail_call(id) {
                self.buffers.deferred.clear();
                return self.builder.check();
            } else if op.is_terminator() {
                self.flush_deferred();
                self.terminator(block, id);
            } else if self.is_induction_step(id) {
                self.buffers.deferred.push(id);
            } else if !matches!(op, ir::Op::Phi) {
                self.buffers.values[id] = self.instruction(id);
            }
            self.builder.check()?;
        }
        Ok(())
    }

    /// Whether an instruction adds a constant to a phi. Done as late as possible, it can overwrite the phi's register.
    fn is_induction_step(&self, id: InstructionId) -> bool {
        let is_phi = |value: ir::Value| {
            value.instruction().is_some_and(|id| matches!(self.body.instructions[id].op, ir::Op::Phi))
        };
        self.builder.optimise
            && match (self.body.instructions[id].op, self.body.operands(id)) {
                (ir::Op::Gep { .. }, &[base]) => is_phi(base),
                (ir::Op::Binary(ir::BinaryOp::Add), &[base, step]) => is_phi(base) && self.body.bits(step).is_some(),
                _ => false,
            }
    }

    fn flush_deferred(&mut self) {
        for at in 0..self.buffers.deferred.len() {
            self.value(self.buffers.deferred[at].into());
        }
        self.buffers.deferred.clear();
    }

    fn translate_return(&mut self, id: InstructionId) {
        self.protect_exit();
        let signature = &self.definition.signature;
        let (mut results, mut values) = (self.passed(&signature.result), Values::new());
        self.body.operands(id).iter().for_each(|&result| self.flatten(result, &mut values));
        let sret = signature.parameters.iter().position(|parameter| parameter.flags.contains(ParameterFlags::SRET));
        if let Some(at) =
            sret.filter(|_| results.is_empty() && self.builder.passes(crate::description::Passing::SRET_BACK))
        {
            results = self.passed(&signature.parameters[at]);
            values.push(self.arguments[at]);
        }
        self.builder.leave(&results, &values, self.result_pointer);
    }
}
