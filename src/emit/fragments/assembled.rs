//! Lays out what the assembler made of a function's inline assembly, or of a module's.
//!
//! Each label becomes a block of the layout, so a branch to one in the same part is settled like any other. All other
//! references are left to the object.

use super::{FragmentKind, Layout, Place};
use crate::description::{Encoding, Features, FormKind, Kind, ModifierId};
use crate::emit::Emitter;
use crate::emit::assembler::{Assembler, Catalogue, Definitions, Fact, Part, Statement, Value};
use crate::emit::encode::{Reference, Referent};
use crate::emit::forms::{MOST_REWRITES, Machine};
use crate::emit::sections::Section;
use crate::emit::survey::Survey;
use crate::emit::templates::{Stamp, Templates};
use crate::mir::{Block, Function, NameId, Operand, Symbol};
use crate::support::{Diagnostic, IndexVec, Result};
use gimli::write::CallFrameInstruction;
use object::elf;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

pub(in crate::emit) struct Assembled {
    pub names: IndexVec<NameId, Cow<'static, str>>,
    /// A function holds the bytes and references of its first part itself.
    pub parts: Vec<EncodedPart>,
    pub facts: Vec<(NameId, Fact)>,
    pub definitions: Definitions,
}

/// Offsets count from its start.
pub(in crate::emit) struct EncodedPart {
    pub section: Section,
    pub alignment: u64,
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
    pub labels: Vec<(NameId, u32)>,
    pub data: Vec<(u32, u8, Value)>,
    pub frames: Vec<(Range<u32>, UnwindSteps)>,
}

/// Each with the offset from which it holds.
type UnwindSteps = Vec<(u32, CallFrameInstruction)>;

/// What has no address until a part's layout is settled.
#[derive(Default)]
struct Marks {
    is_code: bool,
    alignment: u32,
    labels: FxHashMap<NameId, Block>,
    data: Vec<(Place, u8, Value)>,
    /// Where each starts and ends, with the number of unwinding directives before that place.
    frames: Vec<[(Place, usize); 2]>,
    open_frame: Option<(Place, usize)>,
}

/// A function's inline assembly on its way into the function's layout.
pub(super) struct Inline<'a> {
    assembler: Assembler<'a>,
    /// What each instruction that is still to come adds to the function.
    pending: VecDeque<Vec<Statement>>,
    marks: Marks,
}

impl Emitter<'_> {
    fn assembler(&self, features: Features, unit: u32, first: Section) -> Assembler<'_> {
        Assembler::new(self, self.catalogue.get_or_init(|| Catalogue::new(self.target)), features, unit, first)
    }

    pub(in crate::emit) fn assemble_module(&self, text: &str) -> Result<Assembled, String> {
        let mut assembler =
            self.assembler(self.options.features, u32::MAX - 1, self.sections.all[Default::default()].0.clone());
        assembler.assemble(text)?;
        self.encode_parts(assembler, self.options.features, Vec::new())
    }

    /// All is assembled first, since a branch must know whether a later label is in the function.
    pub(super) fn assemble_inline(
        &self,
        function: &Function,
        survey: &Survey,
        layout: &mut Layout,
    ) -> Result<Inline<'_>> {
        let section = self.sections.all[self.section_of(function.global)].0.clone();
        let mut assembler = self.assembler(function.options.features, function.global.0, section);
        assembler.names = function.names.clone();
        assembler.definitions = self.module_assembly.as_ref().map(|own| own.definitions.clone()).unwrap_or_default();
        let (mut pending, mut marks) = (VecDeque::new(), Marks { is_code: true, ..Marks::default() });
        for (inst, expansion) in &survey.assembly {
            for (spelling, operand) in &expansion.spellings {
                assembler.bind(spelling, *operand);
                marks.labels.extend(operand.as_block().map(|block| (assembler.name(spelling), block)));
            }
            let fail = |fault: String| self.assembly_error(function, *inst, &fault);
            assembler.assemble(&expansion.text).map_err(fail)?;
            if !assembler.is_in_first_part() {
                return Err(fail("it does not return to the function's section".into()));
            }
            let statements = std::mem::take(&mut assembler.parts[0].statements);
            marks.declare_labels(layout, &statements);
            pending.push_back(statements);
        }
        Ok(Inline { assembler, pending, marks })
    }

    /// `done` holds the first parts, if they are encoded already.
    fn encode_parts(
        &self,
        assembler: Assembler,
        features: Features,
        mut done: Vec<EncodedPart>,
    ) -> Result<Assembled, String> {
        let Assembler { names, parts, facts, definitions, .. } = assembler;
        let (mut host, mut templates) = (Function::default(), Templates::default());
        host.options.features = features;
        for Part { section, statements, .. } in parts.into_iter().skip(done.len()) {
            let (mut layout, is_code) = (Layout::new(self, &host, &mut templates), section.has(elf::SHF_EXECINSTR));
            let alignment = if is_code && self.hooks.is_none() { self.target.function_alignment } else { 1 };
            let mut marks = Marks { is_code, alignment, ..Marks::default() };
            marks.declare_labels(&mut layout, &statements);
            statements.into_iter().try_for_each(|statement| marks.add(&mut layout, statement))?;
            layout.settle()?;
            let (bytes, references) = layout.join(self, &host)?;
            done.push(EncodedPart { bytes, references, ..marks.finish(self, &layout, section)? });
        }
        Ok(Assembled { names, parts: done, facts, definitions })
    }

    pub(in crate::emit) fn assembly_error(
        &self,
        function: &Function,
        inst: crate::mir::Inst,
        fault: &str,
    ) -> Diagnostic {
        self.error_at(function[inst].origin, format!("this inline assembly cannot be emitted: {fault}"))
    }
}

impl Inline<'_> {
    pub fn add_next(&mut self, layout: &mut Layout) -> Result<(), String> {
        self.pending.pop_front().into_iter().flatten().try_for_each(|statement| self.marks.add(layout, statement))
    }

    pub fn finish(self, emitter: &Emitter, layout: &Layout) -> Result<Box<Assembled>, String> {
        let own = self.marks.finish(emitter, layout, self.assembler.parts[0].section.clone())?;
        emitter.encode_parts(self.assembler, layout.fixed.forms.features, vec![own]).map(Box::new)
    }
}

impl Marks {
    fn declare_labels(&mut self, layout: &mut Layout, statements: &[Statement]) {
        for statement in statements {
            if let Statement::Label(name) = statement {
                self.labels.insert(*name, layout.blocks.push(Place::default()));
            }
        }
    }

    fn add(&mut self, layout: &mut Layout, statement: Statement) -> Result<(), String> {
        let (here, size) = (layout.here(), layout.fixed.bytes.len());
        match statement {
            Statement::Label(name) => layout.blocks[self.labels[&name]] = here,
            Statement::Instruction(machine, may_shrink) => self.instruction(layout, machine, may_shrink)?,
            Statement::Bytes(bytes) => layout.fixed.bytes.extend(bytes),
            Statement::Datum(bytes, value) => {
                self.data.push((here, bytes, value));
                layout.fixed.bytes.resize(size + usize::from(bytes), 0);
            }
            Statement::Align(alignment) => {
                self.alignment = self.alignment.max(alignment);
                if self.is_code || !layout.fragments.is_empty() {
                    layout.push(FragmentKind::Align(alignment));
                } else {
                    layout.fixed.bytes.resize(size.next_multiple_of(alignment as usize), 0);
                }
            }
            Statement::StartFrame => self.open_frame = Some((here, layout.directives.len())),
            Statement::Cfi(cfi) => layout.directives.push((here, cfi)),
            Statement::EndFrame => {
                let start = self.open_frame.take().ok_or("`.cfi_endproc` has no `.cfi_startproc`")?;
                self.frames.push([start, (here, layout.directives.len())]);
            }
        }
        Ok(())
    }

    fn instruction(&self, layout: &mut Layout, mut machine: Machine, may_shrink: bool) -> Result<(), String> {
        let forms = layout.fixed.forms;
        for (operand, info) in machine.operands.iter_mut().zip(&forms.target[machine.opcode].operands) {
            if let Operand::Symbol { symbol: Symbol::External(name), offset: 0, modifier: ModifierId::NONE } = *operand
                && let Some(&block) = self.labels.get(&name).filter(|_| info.kind == Kind::Block)
            {
                *operand = Operand::Block(block);
            }
        }
        let symbol = machine
            .operands
            .iter()
            .find_map(|own| if let Operand::Symbol { symbol, .. } = *own { Some(symbol) } else { None });
        let short = forms.shortest(machine.opcode, &machine.operands).filter(|_| may_shrink && symbol.is_none());
        let mut steps = vec![short.unwrap_or(machine)];
        let longer = |steps: &[Machine]| {
            if let [only] = steps { forms.steps(FormKind::Long, only.opcode, &only.operands) } else { None }
        };
        if symbol.is_none() && longer(&steps).is_some() {
            let template = layout.templates.make(&mut layout.fixed, &steps, true)?;
            layout.push(FragmentKind::Branch(Stamp { template, to: None }));
            return Ok(());
        }
        // Only the linker knows how far a symbol is.
        for _ in 0..MOST_REWRITES {
            steps = longer(&steps).map_or(steps, |longer| longer.into_vec());
        }
        let (first, is_single) =
            (layout.fixed.references.len(), !matches!(forms.target[steps[0].opcode].encoding, Encoding::None));
        steps.iter().try_for_each(|step| layout.fixed.encode(step.opcode, &step.operands))?;
        // Written by itself, the second half of a pair names the label of the first.
        for reference in layout.fixed.references[first..].iter_mut().filter(|_| is_single) {
            if let (Referent::Behind(_), Some(symbol)) = (reference.to, symbol) {
                reference.to = Referent::Symbol(symbol);
            }
        }
        Ok(())
    }

    fn finish(self, emitter: &Emitter, layout: &Layout, section: Section) -> Result<EncodedPart, String> {
        let frame = |&[(start, first), (end, last)]: &[(Place, usize); 2]| {
            let directives = layout.directives[first..last].iter();
            let steps =
                emitter.unwind_steps(directives.map(|&(at, cfi)| (layout.address(at) - layout.address(start), cfi)));
            steps.map(|steps| (layout.address(start)..layout.address(end), steps))
        };
        let mut labels: Vec<_> =
            self.labels.iter().map(|(&name, &block)| (name, layout.address(layout.blocks[block]))).collect();
        labels.sort_unstable();
        Ok(EncodedPart {
            section,
            alignment: self.alignment.max(1).into(),
            bytes: Vec::new(),
            references: Vec::new(),
            labels,
            data: self.data.iter().map(|&(place, size, value)| (layout.address(place), size, value)).collect(),
            frames: self.frames.iter().map(frame).collect::<Result<_, _>>()?,
        })
    }
}
