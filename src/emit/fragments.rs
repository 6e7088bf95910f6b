//! Encodes a function and settles the sizes of its branches.
//!
//! Instructions of a fixed size are encoded once, back to back. Alignments and branches that have a `long` form are
//! fragments between those bytes. Branches start short and only grow, a round at a time. A contrived chain can need a
//! round for each branch, so after a few rounds a branch must reach twice as far with each, which soon ends them.

mod assembled;

pub(super) use assembled::{Assembled, EncodedPart};

use super::debug::Lines;
use super::encode::{Encoder, Reference, Referent, fits_signed};
use super::forms::Machine;
use super::packets::members;
use super::survey::{Survey, is_silent};
use super::templates::{Key, Stamp, Templates};
use super::{Emitter, error_in};
use crate::description::{Opcode, Traits};
use crate::ir::{BlockAddressId, GlobalId};
use crate::mir::{Block, Cfi, Constant, ConstantId, Function, Inst, InstFlags, JumpTableId, NameId, Operand};
use crate::support::{IndexVec, Result};
use gimli::write::CallFrameInstruction;
use smallvec::SmallVec;
use std::borrow::Cow;

const EXACT_ROUNDS: u32 = 12;

/// An encoded function with all that it owns. Offsets count from its start.
pub(super) struct Code {
    pub global: GlobalId,
    pub alignment: u64,
    pub bytes: Vec<u8>,
    /// Those that only the module or the linker can resolve.
    pub references: Vec<Reference>,
    pub names: IndexVec<NameId, Cow<'static, str>>,
    /// Those in use, in ascending order, as are the jump tables.
    pub constants: Vec<(ConstantId, Constant)>,
    pub jump_tables: Vec<(JumpTableId, Vec<u32>)>,
    pub has_relative_tables: bool,
    pub assembled: Option<Box<Assembled>>,
    pub block_addresses: Vec<(BlockAddressId, u32)>,
    pub lines: Option<Lines>,
    pub unwinding: Option<Vec<(u32, CallFrameInstruction)>>,
    pub exceptions: Option<Box<super::exceptions::Encoded>>,
}

/// A place among the fixed bytes, after this many fragments.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: u32,
    fragments: u32,
}

struct Fragment {
    /// Where it stands among the fixed bytes.
    offset: u32,
    kind: FragmentKind,
}

enum FragmentKind {
    Align(u32),
    Branch(Stamp),
}

struct Layout<'a> {
    fixed: Encoder<'a>,
    templates: &'a mut Templates,
    fragments: Vec<Fragment>,
    /// For each `n`, the size of the first `n` fragments.
    inserted: Vec<u32>,
    blocks: IndexVec<Block, Place>,
    directives: Vec<(Place, Cfi)>,
}

impl Emitter<'_> {
    pub(super) fn encode_function(&self, function: &Function, templates: &mut Templates) -> Result<Code> {
        let (mut survey, mut layout) = (self.begin_survey(function)?, Layout::new(self, function, templates));
        let has_assembly = !survey.assembly.is_empty();
        let mut inline = has_assembly.then(|| self.assemble_inline(function, &survey, &mut layout)).transpose()?;
        let (sites, mut starts, mut row_places) = (survey.sites().collect::<Vec<_>>(), Vec::new(), Vec::new());
        let has_marks = !sites.is_empty() || !survey.rows().is_empty();
        for &block in &function.layout {
            layout.begin_block(block, function[block].alignment);
            for inst in function.insts(block) {
                if has_marks {
                    starts.extend((sites.get(starts.len()) == Some(&inst)).then(|| layout.here()));
                    while survey.rows().get(row_places.len()).is_some_and(|row| row.inst == inst) {
                        row_places.push(layout.here());
                    }
                }
                match inline.as_mut().filter(|_| self.target.is(function[inst].opcode, Traits::ASSEMBLY)) {
                    Some(inline) => {
                        inline.add_next(&mut layout).map_err(|fault| self.assembly_error(function, inst, &fault))?
                    }
                    None => self.add(function, inst, &mut layout, &mut survey)?,
                }
            }
        }
        self.end_survey(function, &mut survey)?;
        let fail = |fault| error_in(self.module, function.global, format!("this function cannot be emitted: {fault}"));
        layout.settle().map_err(fail)?;
        let (bytes, references) = layout.join(self, function).map_err(fail)?;
        let directives = layout.directives.iter().map(|&(place, cfi)| (layout.address(place), cfi));
        let unwinding = function.options.needs_unwind_table.then(|| self.unwind_steps(directives));
        let address = |block: Block| layout.address(layout.blocks[block]);
        let entries = |table| function.jump_tables[table].iter().copied().map(address).collect();
        let bounds = || starts.iter().chain([&layout.here()]).map(|&place| layout.address(place)).collect::<Vec<_>>();
        let assembled = inline.map(|inline| inline.finish(self, &layout)).transpose().map_err(fail)?;
        let offsets = row_places.into_iter().chain([layout.here()]).map(|place| layout.address(place));
        Ok(Code {
            lines: survey.lines.clone().map(|lines| lines.at(offsets.collect())),
            exceptions: survey.exceptions.as_ref().map(|table| table.encode(&bounds(), address).into()),
            global: function.global,
            alignment: assembled.as_ref().map_or(1, |own| own.parts[0].alignment).max(survey.alignment),
            bytes,
            references,
            names: assembled.as_ref().map_or(&function.names, |own| &own.names).clone(),
            assembled,
            constants: survey.constants.iter().map(|&id| (id, function.constants[id].clone())).collect(),
            jump_tables: survey.jump_tables.iter().map(|&id| (id, entries(id))).collect(),
            has_relative_tables: survey.has_relative_tables,
            block_addresses: survey.block_addresses.iter().map(|&(id, block)| (id, address(block))).collect(),
            unwinding: unwinding.transpose().map_err(fail)?,
        })
    }

    #[inline]
    fn add(&self, function: &Function, inst: Inst, layout: &mut Layout, survey: &mut Survey) -> Result<()> {
        let (target, opcode, operands) = (self.target, function[inst].opcode, function.operands(inst));
        if let (Opcode::CFI_INSTRUCTION, &[Operand::Cfi(cfi), ..]) = (opcode, operands) {
            layout.directives.push((layout.here(), function.cfi[cfi]));
        }
        if target.packets.is_some() && function.is_in_bundle(inst) {
            return self.add_packet(function, inst, layout, survey);
        } else if is_silent(target, opcode) {
            return Ok(());
        }
        let explicit = operands.get(..target.brief(opcode).operands.into()).filter(|_| self.limits.is_none());
        let key = explicit.and_then(|explicit| Key::new(opcode, explicit));
        if let Some((entry, to)) = key.as_ref().and_then(|key| Some((layout.templates.find(key)?, key.to))) {
            if !entry.append_to(&mut layout.fixed.bytes) {
                to.into_iter().for_each(|to| self.note_referent(function, to, survey));
                layout.add_stamp(Stamp { template: entry.template, to });
            }
            return Ok(());
        }
        self.note_instruction(function, inst, survey)?;
        layout.add_new(opcode, operands, key).map_err(|fault| self.cannot_emit(function, inst, &fault))
    }

    /// A packet is encoded at its first instruction.
    fn add_packet(&self, function: &Function, first: Inst, layout: &mut Layout, survey: &mut Survey) -> Result<()> {
        if function[first].flags.contains(InstFlags::BUNDLED) {
            return Ok(());
        }
        let mut audible = function.bundle(first).filter(|&inst| !is_silent(self.target, function[inst].opcode));
        audible.try_for_each(|inst| self.note_instruction(function, inst, survey))?;
        let encoded = members(layout.fixed.forms, function, first).and_then(|all| layout.fixed.encode_packet(&all));
        encoded.map_err(|fault| self.cannot_emit(function, first, &fault))
    }
}

impl<'a> Layout<'a> {
    fn new(emitter: &Emitter<'a>, function: &Function, templates: &'a mut Templates) -> Self {
        templates.prepare(function.options.features);
        let mut fixed = Encoder::new(emitter, function.options.features);
        fixed.bytes.reserve(function.inst_count() * 4);
        Layout {
            fixed,
            templates,
            fragments: Vec::with_capacity(function.layout.len()),
            inserted: Vec::new(),
            blocks: IndexVec::filled(function.blocks.len(), Place::default()),
            directives: Vec::with_capacity(function.cfi.len()),
        }
    }

    fn here(&self) -> Place {
        Place { offset: self.fixed.bytes.len() as u32, fragments: self.fragments.len() as u32 }
    }

    fn address(&self, place: Place) -> u32 {
        place.offset + self.inserted[place.fragments as usize]
    }

    fn push(&mut self, kind: FragmentKind) {
        self.fragments.push(Fragment { offset: self.here().offset, kind });
    }

    fn begin_block(&mut self, block: Block, alignment: u32) {
        if alignment > 1 {
            self.push(FragmentKind::Align(alignment));
        }
        self.blocks[block] = self.here();
    }

    #[inline]
    fn add_stamp(&mut self, stamp: Stamp) {
        match self.templates.can_grow(stamp.template) {
            true => self.push(FragmentKind::Branch(stamp)),
            false => self.templates.press(stamp, &mut self.fixed),
        }
    }

    /// For an instruction that has no template yet.
    #[inline(never)]
    fn add_new(&mut self, opcode: Opcode, operands: &[Operand], key: Option<Key>) -> Result<(), String> {
        let (forms, brief) = (self.fixed.forms, self.fixed.forms.target.brief(opcode));
        let (operands, is_branch) = (&operands[..brief.operands.into()], brief.traits.contains(Traits::BRANCH));
        let short = forms.shortest(opcode, operands);
        let (opcode, operands) = short.as_ref().map_or((opcode, operands), |short| (short.opcode, &short.operands));
        if !is_branch && key.as_ref().is_none_or(|key| key.to.is_none()) {
            let start = self.fixed.bytes.len();
            self.fixed.encode(opcode, operands)?;
            key.iter().for_each(|key| self.templates.remember_bytes(key, &self.fixed.bytes[start..]));
            return Ok(());
        }
        let machine = Machine { opcode, operands: SmallVec::from_slice(operands) };
        let template = self.templates.make(&mut self.fixed, std::slice::from_ref(&machine), is_branch)?;
        key.iter().for_each(|key| self.templates.remember(key, template));
        self.add_stamp(Stamp { template, to: key.and_then(|key| key.to) });
        Ok(())
    }

    fn settle(&mut self) -> Result<(), String> {
        for round in 0_u32.. {
            self.measure()?;
            if !self.grow(round.saturating_sub(EXACT_ROUNDS))? {
                break;
            }
            if round > EXACT_ROUNDS + u64::BITS {
                return Err("the target's `long` forms go round in a circle".into());
            }
        }
        Ok(())
    }

    fn measure(&mut self) -> Result<(), String> {
        let mut total = 0_u64;
        self.inserted.clear();
        self.inserted.reserve(self.fragments.len() + 1);
        self.inserted.push(0);
        for fragment in &self.fragments {
            let address = u64::from(fragment.offset) + total;
            total += match &fragment.kind {
                FragmentKind::Align(alignment) => address.next_multiple_of((*alignment).into()) - address,
                FragmentKind::Branch(branch) => self.templates.size(branch.template).into(),
            };
            self.inserted.push(total as u32);
        }
        if total + self.fixed.bytes.len() as u64 > i32::MAX as u64 {
            return Err("it is larger than 2 GiB".into());
        }
        Ok(())
    }

    /// Lengthens each branch that does not reach its block with `spare_bits` to spare. Returns whether there were any.
    fn grow(&mut self, spare_bits: u32) -> Result<bool, String> {
        let (forms, mut has_grown) = (self.fixed.forms, false);
        for at in 0..self.fragments.len() {
            let Fragment { offset, kind: FragmentKind::Branch(branch) } = self.fragments[at] else { continue };
            if !self.templates.can_grow(branch.template) {
                continue;
            }
            let reaches = |reference: Reference| {
                let Referent::Block(block) = reference.to else { return false };
                let distance = i64::from(self.address(self.blocks[block])) - i64::from(reference.at);
                let bits = reference.hole.bits(forms.target).saturating_sub(spare_bits).max(1);
                !reference.is_relative || fits_signed(distance + reference.addend, bits)
            };
            if !self.templates.references(branch, offset + self.inserted[at]).all(reaches) {
                let template = self.templates.longer(&mut self.fixed, branch.template)?;
                self.fragments[at].kind = FragmentKind::Branch(Stamp { template, ..branch });
                has_grown = true;
            }
        }
        Ok(has_grown)
    }

    /// The final bytes, and the references that are left when those to blocks are resolved.
    fn join(&self, emitter: &Emitter<'a>, function: &Function) -> Result<(Vec<u8>, Vec<Reference>), String> {
        let mut out = Encoder::new(emitter, function.options.features);
        out.bytes.reserve_exact(self.address(self.here()) as usize);
        out.references.reserve(self.fixed.references.len() + self.fragments.len());
        let (mut copied, mut pending) = (0, &self.fixed.references[..]);
        let mut copy_fixed = |out: &mut Encoder, end: u32| {
            let references;
            (references, pending) = pending.split_at(pending.iter().take_while(|one| one.at < end).count());
            let shift = out.bytes.len() as u32 - copied;
            references.iter().for_each(|one| out.references.push(Reference { at: one.at + shift, ..*one }));
            out.bytes.extend_from_slice(&self.fixed.bytes[copied as usize..end as usize]);
            copied = end;
        };
        for (fragment, sizes) in self.fragments.iter().zip(self.inserted.windows(2)) {
            copy_fixed(&mut out, fragment.offset);
            match &fragment.kind {
                FragmentKind::Align(_) => out.pad((sizes[1] - sizes[0]) as usize)?,
                FragmentKind::Branch(branch) => self.templates.press(*branch, &mut out),
            }
        }
        copy_fixed(&mut out, self.here().offset);
        let mut left = Vec::with_capacity(self.fixed.references.len());
        for reference in out.references {
            self.resolve(emitter, reference, &mut out.bytes)?.into_iter().for_each(|open| left.push(open));
        }
        Ok((out.bytes, left))
    }

    #[inline]
    fn resolve(&self, emitter: &Emitter, reference: Reference, bytes: &mut [u8]) -> Result<Option<Reference>, String> {
        let Referent::Block(block) = reference.to else { return Ok(Some(reference)) };
        let address = i64::from(self.address(self.blocks[block])) + reference.addend;
        if !reference.is_relative {
            return Ok(Some(Reference { to: Referent::Start, addend: address, ..reference }));
        }
        let (target, distance) = (emitter.target, address - i64::from(reference.at));
        if !fits_signed(distance, reference.hole.bits(target)) {
            return Err(format!("a branch cannot reach bb.{}, which is {distance} bytes away", block.0));
        }
        reference.hole.fill(target, emitter.module.layout.big_endian, &mut bytes[reference.at as usize..], distance);
        Ok(None)
    }
}
