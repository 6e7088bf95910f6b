//! A first look at a function: whether it is ready to be written, and which labels and tables its code needs.

use super::debug::{Lines, Row};
use super::encode::Referent;
use super::listing::Expansion;
use super::{Emitter, error_in};
use crate::description::{Description, Instruction, Kind, Opcode, Traits};
use crate::ir::BlockAddressId;
use crate::mir::{Block, ConstantId, Function, Inst, JumpTableId, Operand, Symbol};
use crate::support::{Diagnostic, IndexVec, Result};

const WRONG_KIND: &str = "an operand is of the wrong kind";

pub(super) struct Survey {
    pub is_named: IndexVec<Block, bool>,
    pub constants: Vec<ConstantId>,
    pub jump_tables: Vec<JumpTableId>,
    /// Whether jump tables hold 32-bit distances from their start instead of addresses.
    pub has_relative_tables: bool,
    /// Every `blockaddress` of the function. One whose block was unreachable stands at the entry.
    pub block_addresses: Vec<(BlockAddressId, Block)>,
    /// In bytes.
    pub alignment: u64,
    pub lines: Option<Lines>,
    /// The inline assembly, in order.
    pub assembly: Vec<(Inst, Expansion)>,
    pub exceptions: Option<Box<super::exceptions::Table>>,
}

/// Whether it leaves nothing in the code. A bundle's members follow its header.
#[inline]
pub(super) fn is_silent(target: &Description, opcode: Opcode) -> bool {
    target.is(opcode, Traits::META | Traits::DEBUG) || opcode == Opcode::BUNDLE
}

impl Survey {
    #[inline]
    pub fn rows(&self) -> &[Row] {
        self.lines.as_ref().map_or(&[], |lines| &lines.rows)
    }

    /// The calls at which the sites of the exception table start, in order.
    pub fn sites(&self) -> impl Iterator<Item = Inst> {
        self.exceptions.iter().flat_map(|table| &table.sites).map(|site| site.call)
    }
}

impl Emitter<'_> {
    pub(super) fn survey(&self, function: &Function) -> Result<Survey> {
        let mut survey = self.begin_survey(function)?;
        for inst in function.all_insts() {
            let opcode = function[inst].opcode;
            if !is_silent(self.target, opcode) && !self.target.is(opcode, Traits::ASSEMBLY) {
                self.note_instruction(function, inst, &mut survey)?;
            }
        }
        self.end_survey(function, &mut survey).map(|()| survey)
    }

    /// Looks at all but the ordinary instructions, which the caller must note.
    pub(super) fn begin_survey(&self, function: &Function) -> Result<Survey> {
        if function.layout.is_empty() {
            return Err(error_in(self.module, function.global, "a function without blocks cannot be emitted"));
        }
        let mut survey = Survey {
            is_named: IndexVec::filled(function.blocks.len(), false),
            assembly: Vec::new(),
            lines: self.debug.as_ref().and_then(|info| Lines::of(info, self.target, function)),
            constants: Vec::new(),
            jump_tables: Vec::new(),
            has_relative_tables: function.has_relative_jump_tables(),
            block_addresses: self.block_addresses_of(function),
            alignment: self.function_alignment(function),
            exceptions: self
                .exception_table(function)
                .map_err(|fault| error_in(self.module, function.global, fault))?,
        };
        for pad in survey.exceptions.iter().flat_map(|table| &table.sites).filter_map(|site| site.pad) {
            survey.is_named[pad] = true;
        }
        if function.may_have(&[Opcode::INLINEASM, Opcode::INLINEASM_BR]) {
            let mut assembly =
                function.all_insts().filter(|&inst| self.target.is(function[inst].opcode, Traits::ASSEMBLY));
            assembly.try_for_each(|inst| self.note_assembly(function, inst, &mut survey))?;
        }
        Ok(survey)
    }

    pub(super) fn note_instruction(&self, function: &Function, inst: Inst, survey: &mut Survey) -> Result<()> {
        let (opcode, operands) = (function[inst].opcode, function.operands(inst));
        let noted = self.note_operands(function, &self.target[opcode], operands, survey);
        let limits = |()| self.limits.map_or(Ok(()), |check| check(self.target, opcode, operands));
        noted.and_then(limits).map_err(|fault| self.cannot_emit(function, inst, fault))
    }

    #[cold]
    pub(super) fn cannot_emit(&self, function: &Function, inst: Inst, fault: &str) -> Diagnostic {
        let name = &self.target[function[inst].opcode].name;
        self.error_at(function[inst].origin, format!("`{name}` cannot be emitted: {fault}"))
    }

    pub(super) fn end_survey(&self, function: &Function, survey: &mut Survey) -> Result<()> {
        survey.constants.sort_unstable();
        survey.constants.dedup();
        survey.jump_tables.sort_unstable();
        survey.jump_tables.dedup();
        for &block in survey.jump_tables.iter().flat_map(|&table| &function.jump_tables[table]) {
            survey.is_named[block] = true;
        }
        let placed = function.layout.iter().filter(|&&block| survey.is_named[block]).count();
        if placed != survey.is_named.iter().filter(|&&is_named| is_named).count() {
            return Err(error_in(self.module, function.global, "this function jumps to a block that was deleted"));
        }
        Ok(())
    }

    fn note_assembly(&self, function: &Function, inst: Inst, survey: &mut Survey) -> Result<()> {
        let expansion = self.expand(function, inst, survey.assembly.len());
        let expansion = expansion.map_err(|fault| self.assembly_error(function, inst, &fault))?;
        for (_, operand) in &expansion.spellings {
            match *operand {
                Operand::Block(block) => survey.is_named[block] = true,
                Operand::Symbol { symbol: Symbol::Global(global), .. } => self.names.mark_used(global),
                Operand::Symbol { symbol: Symbol::Constant(constant), .. } => survey.constants.push(constant),
                _ => {}
            }
        }
        survey.assembly.push((inst, expansion));
        Ok(())
    }

    fn note_operands(
        &self,
        function: &Function,
        info: &Instruction,
        operands: &[Operand],
        survey: &mut Survey,
    ) -> Result<(), &'static str> {
        if operands.len() < info.operands.len() {
            return Err("it lacks operands");
        }
        for (operand, expected) in operands.iter().zip(&info.operands) {
            let is_plain = match operand {
                Operand::Reg(register) => matches!(expected.kind, Kind::Register(_)) && register.reg.virt().is_none(),
                other => matches!((other, expected.kind), (Operand::Imm(_), Kind::Immediate(_))),
            };
            if is_plain {
                continue;
            }
            match (*operand, expected.kind) {
                (Operand::Reg(register), _) if register.reg.virt().is_some() => {
                    return Err("it still has a virtual register");
                }
                (Operand::Frame(_), _) => return Err("it still refers to a stack slot"),
                (Operand::Reg(_), Kind::Register(_) | Kind::Any) => {}
                (Operand::Reg(_) | Operand::Mask(_) | Operand::Cfi(_) | Operand::Text(_), _) => return Err(WRONG_KIND),
                (_, Kind::Register(class)) if !self.target[class].takes_constants => return Err(WRONG_KIND),
                (Operand::Imm(_), _) => {}
                (Operand::Block(block), _) => self.note_referent(function, Referent::Block(block), survey),
                (Operand::Symbol { symbol, .. }, _) => self.note_referent(function, Referent::Symbol(symbol), survey),
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn note_referent(&self, function: &Function, referent: Referent, survey: &mut Survey) {
        match referent {
            Referent::Block(block) => survey.is_named[block] = true,
            Referent::Symbol(Symbol::Constant(constant)) => survey.constants.push(constant),
            Referent::Symbol(Symbol::JumpTable(table)) => survey.jump_tables.push(table),
            Referent::Symbol(Symbol::Global(global)) => self.names.mark_used(global),
            Referent::Symbol(Symbol::External(name)) => {
                let declared = self.module.lookup(function.names[name].as_bytes());
                declared.into_iter().for_each(|global| self.names.mark_used(global));
            }
            Referent::Symbol(Symbol::BlockAddress(_)) | Referent::Start | Referent::Behind(_) => {}
        }
    }

    fn block_addresses_of(&self, function: &Function) -> Vec<(BlockAddressId, Block)> {
        let Some(ids) = self.block_addresses.get(&function.global) else { return Vec::new() };
        let mut addresses: Vec<_> = ids.iter().map(|&id| (id, function.entry())).collect();
        for &block in &function.layout {
            if let Some(Ok(at)) = function[block].address_taken.map(|id| ids.binary_search(&id)) {
                addresses[at].1 = block;
            }
        }
        addresses
    }

    /// Blocks are aligned from the function's start, so that is aligned as much as any of them.
    fn function_alignment(&self, function: &Function) -> u64 {
        let stated = self.module.globals[function.global].align.map_or(1, |align| align.bytes());
        let blocks = function.layout.iter().map(|&block| function[block].alignment);
        stated.max(blocks.fold(self.target.function_alignment.max(function.alignment), u32::max).into())
    }
}
