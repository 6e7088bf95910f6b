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
use super::{Emitter, error_in};
use crate::description::{FormKind, Opcode, Traits};
use crate::ir::{BlockAddressId, GlobalId};
use crate::mir::{Block, Cfi, Constant, ConstantId, Function, Inst, InstFlags, JumpTableId, NameId, Operand};
use crate::support::{IndexVec, Result, Slice};
use gimli::write::CallFrameInstruction;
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
    Branch(Branch),
}

struct Branch {
    /// Its present form, if that has a longer one.
    growing: Option<Machine>,
    /// In `Layout::branches`, as are its references.
    bytes: Slice,
    references: Slice,
}

struct Layout<'a> {
    fixed: Encoder<'a>,
    branches: Encoder<'a>,
    fragments: Vec<Fragment>,
    /// For each `n`, the size of the first `n` fragments.
    inserted: Vec<u32>,
    blocks: IndexVec<Block, Place>,
    directives: Vec<(Place, Cfi)>,
}

impl Emitter<'_> {
    pub(super) fn encode_function(&self, function: &Function, survey: &Survey) -> Result<Code> {
        let mut layout = Layout::new(self, function);
        let has_assembly = !survey.assembly.is_empty();
        let mut inline = has_assembly.then(|| self.assemble_inline(function, survey, &mut layout)).transpose()?;
        let (rows, mut row_places) = (survey.rows(), Vec::new());
        let (mut sites, mut starts) = (survey.sites(), Vec::new());
        let mut next_site = sites.next();
        for &block in &function.layout {
            layout.begin_block(block, function[block].alignment);
            for inst in function.insts(block) {
                if next_site == Some(inst) {
                    starts.push(layout.here());
                    next_site = sites.next();
                }
                while rows.get(row_places.len()).is_some_and(|row| row.inst == inst) {
                    row_places.push(layout.here());
                }
                if let Some(inline) =
                    inline.as_mut().filter(|_| self.target[function[inst].opcode].is(Traits::ASSEMBLY))
                {
                    inline.add_next(&mut layout).map_err(|fault| self.assembly_error(function, inst, &fault))?;
                    continue;
                }
                layout.add(function, inst).map_err(|fault| {
                    let name = &self.target[function[inst].opcode].name;
                    self.error_at(function[inst].origin, format!("`{name}` cannot be emitted: {fault}"))
                })?;
            }
        }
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
}

impl<'a> Layout<'a> {
    fn new(emitter: &Emitter<'a>, function: &Function) -> Self {
        let mut fixed = Encoder::new(emitter, function.options.features);
        fixed.bytes.reserve(function.inst_count() * 2);
        Layout {
            fixed,
            branches: Encoder::new(emitter, function.options.features),
            fragments: Vec::with_capacity(function.layout.len()),
            inserted: Vec::new(),
            blocks: IndexVec::filled(function.blocks.len(), Place::default()),
            directives: Vec::new(),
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
    fn add(&mut self, function: &Function, inst: Inst) -> Result<(), String> {
        let (forms, opcode, operands) = (self.fixed.forms, function[inst].opcode, function.operands(inst));
        if let (Opcode::CFI_INSTRUCTION, &[Operand::Cfi(cfi), ..]) = (opcode, operands) {
            self.directives.push((self.here(), function.cfi[cfi]));
        }
        if forms.target.packets.is_some() && function.is_in_bundle(inst) {
            let is_first = !function[inst].flags.contains(InstFlags::BUNDLED);
            return if is_first { self.fixed.encode_packet(&members(forms, function, inst)?) } else { Ok(()) };
        }
        let info = &forms.target[opcode];
        if is_silent(forms.target, opcode) {
            return Ok(());
        }
        let operands = &operands[..info.operands.len()];
        let short = forms.shortest(opcode, operands);
        let (opcode, operands) = short.as_ref().map_or((opcode, operands), |short| (short.opcode, &short.operands));
        if !info.is(Traits::BRANCH) || forms.find(FormKind::Long, opcode, operands).is_none() {
            return self.fixed.encode(opcode, operands);
        }
        let branch = encode_branch(&mut self.branches, &[Machine { opcode, operands: operands.into() }])?;
        self.push(FragmentKind::Branch(branch));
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
        self.inserted.push(0);
        for fragment in &self.fragments {
            let address = u64::from(fragment.offset) + total;
            total += match &fragment.kind {
                FragmentKind::Align(alignment) => address.next_multiple_of((*alignment).into()) - address,
                FragmentKind::Branch(branch) => branch.bytes.length.into(),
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
            let Fragment { offset, kind: FragmentKind::Branch(branch) } = &self.fragments[at] else { continue };
            let Some(machine) = &branch.growing else { continue };
            let shift = i64::from(offset + self.inserted[at]) - i64::from(branch.bytes.start);
            let reaches = |reference: &Reference| {
                let Referent::Block(block) = reference.to else { return false };
                let distance = i64::from(self.address(self.blocks[block])) - (i64::from(reference.at) + shift);
                let bits = reference.hole.bits(forms.target).saturating_sub(spare_bits).max(1);
                !reference.is_relative || fits_signed(distance + reference.addend, bits)
            };
            if !self.branches.references[branch.references.range()].iter().all(reaches) {
                let steps = forms.steps(FormKind::Long, machine.opcode, &machine.operands);
                let longer = encode_branch(&mut self.branches, &steps.ok_or("a `long` form needs a register")?)?;
                self.fragments[at].kind = FragmentKind::Branch(longer);
                has_grown = true;
            }
        }
        Ok(has_grown)
    }

    /// The final bytes, and the references that are left when those to blocks are resolved.
    fn join(&self, emitter: &Emitter<'a>, function: &Function) -> Result<(Vec<u8>, Vec<Reference>), String> {
        let mut out = Encoder::new(emitter, function.options.features);
        out.bytes.reserve_exact(self.address(self.here()) as usize);
        let (mut copied, mut pending) = (0, &self.fixed.references[..]);
        let mut copy_fixed = |out: &mut Encoder, end: u32| {
            let references;
            (references, pending) = pending.split_at(pending.iter().take_while(|one| one.at < end).count());
            append(out, &self.fixed.bytes, Slice { start: copied, length: end - copied }, references);
            copied = end;
        };
        for (fragment, sizes) in self.fragments.iter().zip(self.inserted.windows(2)) {
            copy_fixed(&mut out, fragment.offset);
            match &fragment.kind {
                FragmentKind::Align(_) => out.pad((sizes[1] - sizes[0]) as usize)?,
                FragmentKind::Branch(Branch { bytes, references, .. }) => {
                    append(&mut out, &self.branches.bytes, *bytes, &self.branches.references[references.range()]);
                }
            }
        }
        copy_fixed(&mut out, self.here().offset);
        let mut left = Vec::new();
        for reference in out.references {
            left.extend(self.resolve(emitter, reference, &mut out.bytes)?);
        }
        Ok((out.bytes, left))
    }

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

fn encode_branch(encoder: &mut Encoder, steps: &[Machine]) -> Result<Branch, String> {
    let (bytes, references) = (encoder.bytes.len(), encoder.references.len());
    steps.iter().try_for_each(|step| encoder.encode(step.opcode, &step.operands))?;
    let growing = match steps {
        [only] => encoder.forms.find(FormKind::Long, only.opcode, &only.operands).map(|_| only.clone()),
        _ => None,
    };
    let references = Slice::since(&encoder.references, references);
    Ok(Branch { growing, bytes: Slice::since(&encoder.bytes, bytes), references })
}

fn append(out: &mut Encoder, source: &[u8], part: Slice, references: &[Reference]) {
    let start = out.bytes.len() as u32;
    out.bytes.extend_from_slice(&source[part.range()]);
    out.references.extend(references.iter().map(|one| Reference { at: one.at - part.start + start, ..*one }));
}
