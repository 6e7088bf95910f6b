//! Completes a body once all its names are known: links the blocks, patches pending operands, counts uses, and puts
//! the entries of each phi in the order of its block's predecessors.

use super::Parser;
use super::cursor::Cursor;
use super::locals::{Mention, Pending};
use crate::ir::{BlockId, Body, ConstantKind, InstructionId, Op, Value, ValueKind};
use crate::support::{Idx, IndexVec, Result, Slice};

#[derive(Default)]
pub(super) struct Resolver {
    /// For each block, the last block that was found to be its successor.
    leads_to: IndexVec<BlockId, BlockId>,
    /// For each block, the last phi that had an entry for it, and that entry's value.
    entries: IndexVec<BlockId, Option<(InstructionId, Value)>>,
}

impl Resolver {
    pub fn resolve(&mut self, parser: &mut Parser) -> Result<()> {
        parser.link_successors()?;
        link_predecessors(parser.body);
        parser.mark_addressed_blocks()?;
        parser.place_hoisted();
        parser.patch_operands()?;
        self.order_phis(parser)?;
        let body = &mut *parser.body;
        for id in body.operands.iter().filter_map(|operand| operand.instruction()) {
            body.instructions[id].uses += 1;
        }
        Ok(())
    }

    fn order_phis(&mut self, parser: &mut Parser) -> Result<()> {
        if parser.body.blocks.len() == 1 {
            return Ok(());
        }
        self.leads_to.reset(parser.body.blocks.len(), BlockId::ENTRY);
        self.entries.reset(parser.body.blocks.len(), None);
        let mut next_mention = 0;
        for block in parser.body.blocks.ids() {
            for &predecessor in parser.body.predecessors(block) {
                self.leads_to[predecessor] = block;
            }
            for phi in parser.body.instructions_of(block) {
                if !matches!(parser.body.instructions[phi].op, Op::Phi) {
                    break;
                }
                self.note_entries(parser, phi, &parser.scratch.locals.incoming[next_mention..])?;
                next_mention += parser.body.operands(phi).len();
                self.order_entries(parser.body, phi, parser.input)?;
            }
        }
        Ok(())
    }

    fn note_entries(&mut self, parser: &Parser, phi: InstructionId, mentions: &[Mention]) -> Result<()> {
        let body = &*parser.body;
        for (&value, &mention) in body.operands(phi).iter().zip(mentions) {
            let (from, at) = (parser.defined_block(mention)?, mention.at as usize);
            if self.leads_to[from] != body.instructions[phi].block {
                return Err(parser.input.token_error(at, "is not a predecessor of this phi's block"));
            }
            if let Some((other_phi, other)) = self.entries[from].replace((phi, value))
                && other_phi == phi
                && !are_equal(body, parser.scratch.hoisted.len(), value, other)
            {
                return Err(parser.input.token_error(at, "has two different values in this phi"));
            }
        }
        Ok(())
    }

    fn order_entries(&self, body: &mut Body, phi: InstructionId, input: Cursor) -> Result<()> {
        let instruction = body.instructions[phi];
        let (at, edges) = (instruction.offset as usize, body.blocks[instruction.block].predecessors);
        let entry = |from: BlockId| self.entries[from].filter(|entry| entry.0 == phi).map(|entry| entry.1);
        if let Some(&missing) = body.edges[edges.range()].iter().find(|&&from| entry(from).is_none()) {
            let branch = input.token_at(body.instructions[body.terminator(missing)].offset as usize);
            let error = input.error_at(at, "this phi has no value for one of its block's predecessors");
            return Err(error.with_label(branch, "the edge that it lacks starts here"));
        }
        if instruction.operands.length != edges.length {
            let (entries, edges) = (instruction.operands.length, edges.length);
            return Err(
                input.error_at(at, format!("this phi needs one entry for each of {edges} edges, not {entries}"))
            );
        }
        let values = body.edges[edges.range()].iter().filter_map(|&from| entry(from));
        body.operands[instruction.operands.range()].iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        Ok(())
    }
}

/// Whether two values are the same as written. The first `hoisted` instructions are constant expressions.
fn are_equal(body: &Body, hoisted: usize, a: Value, b: Value) -> bool {
    let all_equal =
        |a: &[Value], b: &[Value]| a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| are_equal(body, hoisted, a, b));
    match (a.kind(), b.kind()) {
        (ValueKind::Constant(a), ValueKind::Constant(b)) => match (body.constants[a].kind, body.constants[b].kind) {
            (ConstantKind::Wide(a), ConstantKind::Wide(b)) => body.words(a) == body.words(b),
            (ConstantKind::Elements(a), ConstantKind::Elements(b)) => all_equal(body.elements(a), body.elements(b)),
            (a, b) => a == b,
        },
        // Expressions are not compared: either is a value that the text gives for this edge.
        (ValueKind::Instruction(a), ValueKind::Instruction(b)) => a == b || a.max(b).index() < hoisted,
        _ => a == b,
    }
}

/// Fills in the predecessors by a counting sort of the edges.
fn link_predecessors(body: &mut Body) {
    let count = body.edges.len();
    for &to in &body.edges {
        body.blocks[to].predecessors.length += 1;
    }
    let mut start = count as u32;
    for block in body.blocks.iter_mut() {
        let length = std::mem::replace(&mut block.predecessors, Slice { start, length: 0 }).length;
        start += length;
    }
    body.edges.resize(2 * count, BlockId::ENTRY);
    for from in body.blocks.ids() {
        for edge in body.blocks[from].successors.range() {
            let predecessors = &mut body.blocks[body.edges[edge]].predecessors;
            body.edges[predecessors.range().end] = from;
            predecessors.length += 1;
        }
    }
}

impl Parser<'_> {
    fn link_successors(&mut self) -> Result<()> {
        for &mention in &self.scratch.locals.successors {
            let target = self.jump_target(mention)?;
            self.body.edges.push(target);
        }
        Ok(())
    }

    #[inline]
    fn jump_target(&self, mention: Mention) -> Result<BlockId> {
        match self.defined_block(mention)? {
            BlockId::ENTRY => {
                Err(self.input.token_error(mention.at as usize, "is the entry, so nothing may jump to it"))
            }
            block => Ok(block),
        }
    }

    fn mark_addressed_blocks(&mut self) -> Result<()> {
        let module = self.module;
        let Some(labels) = module.tables.block_addresses.get(&self.body.function) else { return Ok(()) };
        // The labels stand anywhere in the module.
        self.input.text = module.source.text.as_bytes();
        for &id in labels.values() {
            self.input.at = module.block_addresses[id].label.start as usize;
            let mention = self.mention()?;
            let block = self.jump_target(mention)?;
            self.body.blocks[block].address = Some(id);
        }
        Ok(())
    }

    /// Puts the hoisted instructions first. Operands still have the old numbers afterwards.
    fn place_hoisted(&mut self) {
        let (body, count) = (&mut *self.body, self.scratch.hoisted.len() as u32);
        if count == 0 {
            return;
        }
        for &instruction in &self.scratch.hoisted {
            body.instructions.push(instruction);
        }
        body.instructions.rotate_right(count as usize);
        body.blocks[BlockId::ENTRY].instructions.length += count;
        body.blocks.iter_mut().skip(1).for_each(|block| block.instructions.start += count);
        body.weights.iter_mut().for_each(|(id, _)| id.0 += count);
    }

    fn patch_operands(&mut self) -> Result<()> {
        // Checked apart from the operands, because a dropped hint has left uses but no operands.
        for &(mention, ty) in &self.scratch.locals.forward {
            self.defined_value(mention, ty)?;
        }
        let hoisted = self.scratch.hoisted.len();
        if hoisted == 0 && self.scratch.locals.forward.is_empty() {
            return Ok(());
        }
        let moved =
            |value: Value| value.instruction().map_or(value, |id| InstructionId::new(id.index() + hoisted).into());
        for place in 0..self.body.operands.len() {
            let operand = self.body.operands[place];
            self.body.operands[place] = match Pending::of(operand) {
                None => moved(operand),
                Some(Pending::Hoisted(index)) => InstructionId::new(index).into(),
                Some(Pending::Forward(index)) => {
                    let (mention, ty) = self.scratch.locals.forward[index];
                    moved(self.defined_value(mention, ty)?)
                }
            };
        }
        Ok(())
    }
}
