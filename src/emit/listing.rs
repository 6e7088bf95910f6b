//! Prints one function as assembly text, with its constants and jump tables.

mod template;

pub(super) use template::Expansion;

use super::Emitter;
use super::assembly::Text;
use super::encode::Encoder;
use super::exceptions::{DIRECT, INDIRECT};
use super::forms::{Forms, MOST_REWRITES, physical};
use super::names::{Label, write_number, write_offset};
use super::packets::members;
use super::survey::{Survey, is_silent};
use crate::description::{Encoding, FormKind, ModifierId, Opcode, Piece, Position};
use crate::mir::{Block, Cfi, Function, Inst, InstFlags, Operand, Symbol, extended_operand};
use crate::support::Result;
use std::ops::Range;

struct Listing<'a> {
    emitter: &'a Emitter<'a>,
    function: &'a Function,
    forms: Forms<'a>,
}

impl Emitter<'_> {
    /// `note` is told which bytes each instruction gives.
    pub(super) fn list_function(
        &self,
        function: &Function,
        survey: &Survey,
        note: impl FnMut(Inst, Range<usize>),
    ) -> Result<Vec<u8>> {
        let (global, features) = (function.global, function.options.features);
        let listing = Listing { emitter: self, function, forms: Forms { target: self.target, features } };
        let mut text = Text::new(self, function.inst_count() * 12);
        text.line("");
        listing.constants(&mut text, survey);
        text.switch(self.section_of(global));
        text.directives(Position::BeforeFunction, features, Some(global));
        text.declare(global, "function");
        text.align(survey.alignment);
        if let Some((size, words)) = self.prefix(global, survey.alignment) {
            text.put("\t.zero\t").number(size as i64 - 8).line("");
            words.into_iter().for_each(|word| _ = text.word(4).number(word.into()).line(""));
        }
        text.define(global);
        listing.blocks(&mut text, survey, note)?;
        if let Some(lines) = &survey.lines {
            self.list_row(&mut text, lines, lines.rows.len());
        }
        text.directives(Position::AfterFunction, features, Some(global));
        text.label(Label::FunctionEnd, global.0).line(":");
        text.put("\t.size\t").global(global).put(", ").label(Label::FunctionEnd, global.0);
        text.put("-").global(global).line("");
        listing.jump_tables(&mut text, survey);
        if let Some(table) = &survey.exceptions {
            text.switch(self.sections.of_exception_table(global));
            table.list(&mut text, global);
        }
        Ok(text.out)
    }
}

impl Listing<'_> {
    fn constants(&self, text: &mut Text, survey: &Survey) {
        for &id in &survey.constants {
            let constant = &self.function.constants[id];
            text.switch(self.emitter.sections.of_constant(constant));
            text.align(constant.alignment.into());
            self.write_label(&mut text.out, Label::Constant, id.0);
            text.line(":").words(&constant.bytes, 8);
        }
    }

    fn jump_tables(&self, text: &mut Text, survey: &Survey) {
        let size = if survey.has_relative_tables { 4 } else { self.emitter.pointer_bytes() };
        for &table in &survey.jump_tables {
            text.switch(self.emitter.sections.of_jump_tables(self.function.global));
            text.align(size.into());
            self.write_label(&mut text.out, Label::JumpTable, table.0);
            text.line(":");
            for block in &self.function.jump_tables[table] {
                let from_base =
                    self.emitter.target.output.from_global_base.as_ref().filter(|_| survey.has_relative_tables);
                let started = if let Some((_, directive)) = from_base {
                    text.put("\t").put(directive).put("\t")
                } else {
                    text.word(size)
                };
                self.write_label(&mut started.out, Label::Block, block.0);
                if survey.has_relative_tables && from_base.is_none() {
                    self.write_label(&mut text.put("-").out, Label::JumpTable, table.0);
                }
                text.line("");
            }
        }
    }

    fn blocks(&self, text: &mut Text, survey: &Survey, mut note: impl FnMut(Inst, Range<usize>)) -> Result<()> {
        let (emitter, function) = (self.emitter, self.function);
        let mut addresses: Vec<(Block, u32)> = survey.block_addresses.iter().map(|&(id, at)| (at, id.0)).collect();
        addresses.sort_unstable();
        let mut assembly = survey.assembly.iter().peekable();
        let mut rows = survey.rows().iter().enumerate().peekable();
        if function.options.needs_unwind_table {
            text.line("\t.cfi_startproc");
        }
        if let Some(table) = &survey.exceptions {
            text.label(Label::FunctionStart, function.global.0).line(":");
            text.put("\t.cfi_personality ").number(INDIRECT.0.into()).put(", ");
            text.label(Label::Pointer, table.personality.0).line("");
            text.put("\t.cfi_lsda ").number(DIRECT.0.into()).put(", ");
            text.label(Label::ExceptionTable, function.global.0).line("");
        }
        let mut sites = (0..).zip(survey.sites()).peekable();
        for &block in &function.layout {
            text.align(function[block].alignment.into());
            let own = addresses[addresses.partition_point(|&(at, _)| at < block)..].iter();
            for &(_, address) in own.take_while(|&&(at, _)| at == block) {
                text.label(Label::BlockAddress, address).line(":");
            }
            if survey.is_named[block] {
                self.write_label(&mut text.out, Label::Block, block.0);
                text.line(":");
            } else if block != function.entry() && !emitter.options.is_terse {
                text.put(&emitter.target.comment).put(" %bb.").number(block.0.into()).line(":");
            }
            for inst in function.insts(block) {
                if let Some((number, _)) = sites.next_if(|&(_, call)| call == inst) {
                    text.inner_label(Label::Site, function.global, number).line(":");
                }
                while let Some(((number, _), lines)) =
                    rows.next_if(|(_, row)| row.inst == inst).zip(survey.lines.as_ref())
                {
                    emitter.list_row(text, lines, number);
                }
                let start = text.out.len();
                if let Some((_, expansion)) = assembly.next_if(|(own, _)| *own == inst) {
                    let comment = &emitter.target.comment;
                    text.put("\t").put(comment).line("APP").put(&expansion.text).put("\t").put(comment).line("NO_APP");
                    note(inst, start..text.out.len());
                    continue;
                }
                self.inst(text, inst).map_err(|fault| {
                    let name = &emitter.target[function[inst].opcode].name;
                    emitter.error_at(function[inst].origin, format!("`{name}` cannot be emitted: {fault}"))
                })?;
                note(inst, start..text.out.len());
            }
        }
        if function.options.needs_unwind_table {
            text.line("\t.cfi_endproc");
        }
        Ok(())
    }

    fn inst(&self, text: &mut Text, inst: Inst) -> Result<(), String> {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let info = &self.forms.target[opcode];
        match (opcode, operands) {
            (Opcode::CFI_INSTRUCTION, &[Operand::Cfi(cfi), ..]) if self.function.options.needs_unwind_table => {
                self.unwind_directive(text, self.function.cfi[cfi])
            }
            _ if self.forms.target.packets.is_some() => self.packet(text, inst),
            _ if is_silent(self.forms.target, opcode) => Ok(()),
            _ => {
                self.instruction(&mut text.out, opcode, &operands[..info.operands.len()], MOST_REWRITES)?;
                if self.function.is_in_delay_slot(self.forms.target, inst) && !self.emitter.options.is_terse {
                    text.out.pop();
                    text.put("\t").put(&self.forms.target.comment).line(" in the delay slot");
                }
                Ok(())
            }
        }
    }

    /// Prints the packet that starts at `first`, if one does.
    fn packet(&self, text: &mut Text, first: Inst) -> Result<(), String> {
        if self.function[first].flags.contains(InstFlags::BUNDLED) {
            return Ok(());
        }
        let (target, members) = (self.forms.target, members(self.forms, self.function, first)?);
        match &members[..] {
            [] => {}
            // Its steps are packets of their own, which its syntax shows.
            [only] if matches!(target[only.opcode].encoding, Encoding::None) => {
                self.instruction(&mut text.out, only.opcode, &only.operands, MOST_REWRITES)?;
            }
            _ => {
                text.line("\t{");
                for member in &members {
                    self.write_member(&mut text.put("\t\t").out, member.opcode, &member.operands)?;
                    text.line("");
                }
                text.line("\t}");
            }
        }
        Ok(())
    }

    /// Puts the extender's mark before the operand that needs one.
    fn write_member(&self, out: &mut Vec<u8>, opcode: Opcode, operands: &[Operand]) -> Result<(), String> {
        let target = self.forms.target;
        let extended = extended_operand(target, opcode, operands);
        let mark = target.packets.iter().flat_map(|packets| &packets.extender).map(|(_, mark)| mark).next();
        for piece in &target[opcode].syntax {
            if let (&Piece::Operand(slot), Some(mark)) = (piece, mark)
                && Some(slot) == extended
            {
                out.extend_from_slice(mark.as_bytes());
            }
            self.write_pieces(out, std::slice::from_ref(piece), operands)?;
        }
        if target[opcode].syntax.is_empty() { Err("it is a pseudo-instruction".into()) } else { Ok(()) }
    }

    fn instruction(&self, out: &mut Vec<u8>, opcode: Opcode, operands: &[Operand], depth: usize) -> Result<(), String> {
        let target = self.forms.target;
        // An assembler's own macro reads better than what it stands for.
        let is_macro =
            !target[opcode].syntax.is_empty() && self.forms.find(FormKind::Emits, opcode, operands).is_some();
        let short = if is_macro { None } else { self.forms.shortest(opcode, operands) };
        let (opcode, operands) = short.as_ref().map_or((opcode, operands), |short| (short.opcode, &short.operands));
        if target[opcode].syntax.is_empty() {
            let steps = self.forms.steps(FormKind::Emits, opcode, operands).filter(|_| depth > 0);
            let steps = steps.ok_or("it is a pseudo-instruction")?;
            return steps.iter().try_for_each(|step| self.instruction(out, step.opcode, &step.operands, depth - 1));
        }
        let start = out.len();
        out.push(b'\t');
        self.write_pieces(out, &target[opcode].syntax, operands)?;
        if let Some(gap) = out[start..].iter_mut().find(|byte| **byte == b' ') {
            *gap = b'\t';
        }
        if self.emitter.options.show_encoding {
            self.write_encoding(out, opcode, operands)?;
        }
        out.push(b'\n');
        Ok(())
    }

    /// As in llc's listings, a letter stands for each byte that waits for an address.
    fn write_encoding(&self, out: &mut Vec<u8>, opcode: Opcode, operands: &[Operand]) -> Result<(), String> {
        let (target, mut encoder) = (self.forms.target, Encoder::new(self.emitter, self.forms.features));
        encoder.encode(opcode, operands)?;
        let mut shown: Vec<String> = encoder.bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
        for (letter, reference) in ('A'..).zip(&encoder.references) {
            let mut mask = vec![0; shown.len()];
            reference.hole.fill(target, self.emitter.module.layout.big_endian, &mut mask[reference.at as usize..], -1);
            for (at, bits) in mask.into_iter().enumerate().filter(|&(_, bits)| bits != 0) {
                shown[at] = match encoder.bytes[at] {
                    0 if bits == u8::MAX => letter.into(),
                    fixed => format!("{fixed:#04x}'{letter}'"),
                };
            }
        }
        out.extend_from_slice(format!("\t{} encoding: [{}]", target.comment, shown.join(",")).as_bytes());
        Ok(())
    }

    fn write_pieces(&self, out: &mut Vec<u8>, pieces: &[Piece], operands: &[Operand]) -> Result<(), String> {
        let target = self.forms.target;
        for piece in pieces {
            match *piece {
                Piece::Text(ref text) => out.extend_from_slice(text.as_bytes()),
                Piece::Operand(slot) => self.write_operand(out, &operands[usize::from(slot)]),
                Piece::Word(table, slot) => {
                    let key = operands[usize::from(slot)].as_imm();
                    let entry = target[table].words.iter().find(|(number, _)| Some(*number) == key);
                    out.extend_from_slice(entry.ok_or("an operand has no spelling")?.1.as_bytes());
                }
                Piece::Composite(id, slot) => {
                    let fields = &operands[usize::from(slot)..][..target[id].fields.len()];
                    if target[id].syntax.is_empty() {
                        let hooks = self.emitter.hooks.ok_or_else(|| format!("`{}` has no syntax", target[id].name))?;
                        hooks
                            .write_composite(target, id, fields, out, &mut |field, out| self.write_operand(out, field));
                    } else {
                        self.write_pieces(out, &target[id].syntax, fields)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn write_operand(&self, out: &mut Vec<u8>, operand: &Operand) {
        match *operand {
            Operand::Imm(number) => write_number(out, number),
            Operand::Block(block) => self.write_label(out, Label::Block, block.0),
            Operand::Symbol { symbol, offset, modifier } => self.write_reference(out, symbol, offset.into(), modifier),
            _ => out.extend_from_slice(self.forms.target[physical(operand).unwrap_or_default()].syntax.as_bytes()),
        }
    }

    /// The offset goes inside a modifier that surrounds the symbol, and after one that only follows it.
    fn write_reference(&self, out: &mut Vec<u8>, symbol: Symbol, offset: i64, modifier: ModifierId) {
        let (before, after) = &self.forms.target[modifier].syntax;
        let (inside, outside) = if before.is_empty() { (0, offset) } else { (offset, 0) };
        let names = &self.emitter.names;
        out.extend_from_slice(before.as_bytes());
        match symbol {
            Symbol::Global(global) if names.has_local_name(global) => names.write_label(out, Label::Local, global.0),
            Symbol::Global(global) => names.write_global(out, global),
            Symbol::External(name) => names.write_name(out, self.function.names[name].as_bytes()),
            Symbol::Constant(constant) => self.write_label(out, Label::Constant, constant.0),
            Symbol::JumpTable(table) => self.write_label(out, Label::JumpTable, table.0),
            Symbol::BlockAddress(address) => names.write_label(out, Label::BlockAddress, address.0),
        }
        write_offset(out, inside);
        out.extend_from_slice(after.as_bytes());
        write_offset(out, outside);
    }

    fn write_label(&self, out: &mut Vec<u8>, label: Label, number: u32) {
        self.emitter.names.write_inner_label(out, label, self.function.global, number);
    }

    fn unwind_directive(&self, text: &mut Text, directive: Cfi) -> Result<(), String> {
        let (name, register, offset) = match directive {
            Cfi::DefCfa(register, offset) => ("def_cfa", Some(register), Some(offset)),
            Cfi::DefCfaOffset(offset) => ("def_cfa_offset", None, Some(offset)),
            Cfi::DefCfaRegister(register) => ("def_cfa_register", Some(register), None),
            Cfi::AdjustCfaOffset(offset) => ("adjust_cfa_offset", None, Some(offset)),
            Cfi::Offset(register, offset) => ("offset", Some(register), Some(offset)),
            Cfi::Restore(register) => ("restore", Some(register), None),
            Cfi::RememberState => ("remember_state", None, None),
            Cfi::RestoreState => ("restore_state", None, None),
        };
        text.put("\t.cfi_").put(name);
        if let Some(register) = register {
            text.put(" ").put(&self.forms.target[register].syntax);
        }
        if let Some(offset) = offset {
            text.put(if register.is_some() { ", " } else { " " }).number(offset);
        }
        text.line("");
        Ok(())
    }
}
