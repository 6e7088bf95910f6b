//! Prints a function's YAML entries, apart from its body.

use super::instruction::Printer;
use crate::description::{PhysReg, Traits};
use crate::mir::{Constant, Properties, SlotKind, StackObject, StackSlot};
use crate::mir_text::spelling::{PROPERTIES, SLOT_KINDS, ir_name, text_at, unquoted, word_for, yaml_string};
use crate::support::Span;
use std::fmt::{self, Display, Write};

/// Writes `key: value` lines with their values in one column, as llc does.
struct Entries<'a> {
    out: &'a mut String,
    indent: &'static str,
    simplify: bool,
}

impl Entries<'_> {
    fn always(&mut self, key: &str, value: impl Display) -> fmt::Result {
        writeln!(self.out, "{}{key}:{:width$} {value}", self.indent, "", width = 15usize.saturating_sub(key.len()))
    }

    fn unless_default<T: Display + Default + PartialEq>(&mut self, key: &str, value: T) -> fmt::Result {
        if self.simplify && value == T::default() { Ok(()) } else { self.always(key, value) }
    }

    fn list(&mut self, key: &str, items: impl Iterator<Item = impl Display>) -> fmt::Result {
        let mut items = items.peekable();
        match items.peek() {
            None if self.simplify => return Ok(()),
            None => return self.always(key, "[]"),
            Some(_) => writeln!(self.out, "{}{key}:", self.indent)?,
        }
        items.try_for_each(|item| writeln!(self.out, "{}  - {{ {item} }}", self.indent))
    }
}

impl Printer<'_> {
    pub fn header(self, out: &mut String, simplify: bool) -> fmt::Result {
        let (function, entries) = (self.function, &mut Entries { out, indent: "", simplify });
        let name = ir_name(self.module, function.global);
        let start = entries.out.len();
        entries.always("name", yaml_string(&String::from_utf8_lossy(&unquoted(&name))))?;
        self.place(entries.out.trim_end(), start, |marks, span| marks.name = span);
        if function.alignment > 0 {
            entries.always("alignment", function.alignment)?;
        }
        entries.unless_default("exposesReturnsTwice", function.exposes_returns_twice)?;
        if function.saves_every_register {
            entries.always("callsUnwindInit", true)?;
        }
        entries
            .unless_default("tracksRegLiveness", function.marks.as_ref().is_none_or(|marks| marks.tracks_liveness))?;
        for &(key, property) in PROPERTIES {
            entries.always(key, function.properties.contains(property))?;
        }
        self.registers(entries)?;
        self.frame_info(entries)?;
        for (key, is_fixed) in [("fixedStack", true), ("stack", false)] {
            let objects = function.frame.objects.entries();
            let objects = objects.filter(|(_, object)| object.is_fixed == is_fixed && object.kind != SlotKind::Dead);
            entries.list(key, objects.map(|(slot, object)| self.stack_object(slot, object)))?;
        }
        self.constants(entries)?;
        self.jump_tables(entries.out)?;
        let carried = self.carried.iter().flat_map(|carried| &carried.entries);
        let positional = function.marks.iter().flat_map(|marks| &marks.entries);
        carried.chain(positional).try_for_each(|&entry| self.entry_as_written(entries.out, entry))
    }

    fn entry_as_written(self, out: &mut String, entry: Span) -> fmt::Result {
        let text = text_at(self.module, entry);
        let margin = &text[..text.len() - text.trim_start().len()];
        text.lines().try_for_each(|line| writeln!(out, "{}", line.strip_prefix(margin).unwrap_or(line)))
    }

    fn registers(self, entries: &mut Entries) -> fmt::Result {
        let is_listed = |register| {
            !self.function.properties.contains(Properties::NO_VREGS)
                && self.carried.is_none_or(|carried| !carried.register_names.contains_key(&register))
        };
        let registers = self.function.vregs.entries().filter(|&(register, _)| is_listed(register));
        let registers = registers.map(|(register, data)| {
            fmt::from_fn(move |out| {
                write!(out, "id: {}, class: {}", register.0, self.target[data.class].name)?;
                let Some(&other) = self.carried.and_then(|c| c.preferred.get(&register)) else { return Ok(()) };
                write!(out, ", preferred-register: {}", yaml_string(text_at(self.module, other)))
            })
        });
        entries.list("registers", registers)?;
        entries.list("liveins", self.function.live_ins.iter().map(|&r| format!("reg: '${}'", self.target[r].name)))
    }

    fn frame_info(self, entries: &mut Entries) -> fmt::Result {
        let (function, frame) = (self.function, &self.function.frame);
        let has = |all| function.all_insts().any(|inst| self.target[function[inst].opcode].traits.contains(all));
        let objects = frame.objects.iter().filter(|object| !object.is_fixed && object.kind != SlotKind::Dead);
        writeln!(entries.out, "frameInfo:")?;
        let entries = &mut Entries { out: entries.out, indent: "  ", simplify: entries.simplify };
        entries.unless_default("isFrameAddressTaken", frame.is_address_taken)?;
        entries.unless_default("stackSize", frame.size)?;
        entries.always("maxAlignment", objects.map(|object| object.alignment).max().unwrap_or(1))?;
        entries.unless_default("adjustsStack", frame.has_calls || has(Traits::CALL_START))?;
        entries.unless_default("hasCalls", frame.has_calls)?;
        if let Some(slot) = frame.protector {
            entries.always("stackProtector", format_args!("'%stack.{}'", slot.0))?;
        }
        entries.unless_default("hasTailCall", has(Traits::CALL | Traits::RETURN))?;
        entries.unless_default("isCalleeSavedInfoValid", function.properties.contains(Properties::FRAME_LOWERED))?;
        let mut carried = self.carried.iter().flat_map(|carried| &carried.frame_entries);
        carried.try_for_each(|entry| writeln!(entries.out, "  {entry}"))
    }

    fn stack_object(self, slot: StackSlot, object: &StackObject) -> impl Display {
        let StackObject { kind, is_fixed, is_immutable, size, alignment, offset, saves } = *object;
        let carried = self.carried.and_then(|carried| carried.slots.get(&slot));
        fmt::from_fn(move |out| {
            write!(out, "id: {}", self.slot_number(slot, is_fixed))?;
            if let Some(carried) = carried.filter(|carried| !carried.name.is_empty()) {
                write!(out, ", name: {}", yaml_string(&carried.name))?;
            }
            write!(out, ", type: {}, offset: {offset}", word_for(SLOT_KINDS, kind).unwrap_or_default())?;
            if kind != SlotKind::VariableSized {
                write!(out, ", size: {size}")?;
            }
            write!(out, ", alignment: {alignment}")?;
            if is_fixed && kind == SlotKind::Local {
                write!(out, ", isImmutable: {is_immutable}, isAliased: {}", !is_immutable)?;
            }
            if saves != PhysReg::NONE {
                write!(out, ", callee-saved-register: '${}'", self.target[saves].name)?;
            }
            carried.iter().flat_map(|carried| &carried.entries).try_for_each(|entry| write!(out, ", {entry}"))
        })
    }

    fn constants(self, entries: &mut Entries) -> fmt::Result {
        let constants = self.function.constants.entries().map(|(id, constant)| {
            let written = self.carried.and_then(|carried| carried.constants.get(&id));
            let value = written.cloned().unwrap_or_else(|| constant_as_ir(constant, self.module.layout.big_endian));
            format!("id: {}, value: {}, alignment: {}", id.0, yaml_string(&value), constant.alignment)
        });
        entries.list("constants", constants)
    }

    fn jump_tables(self, out: &mut String) -> fmt::Result {
        if self.function.jump_tables.is_empty() {
            return Ok(());
        }
        let kind = if self.function.has_relative_jump_tables() {
            super::super::spelling::relative_tables(self.target)
        } else {
            "block-address"
        };
        writeln!(out, "jumpTable:\n  kind:            {kind}\n  entries:")?;
        for (id, blocks) in self.function.jump_tables.entries() {
            let blocks: Vec<_> = blocks.iter().map(|block| format!("'%bb.{}'", block.0)).collect();
            writeln!(out, "    - {{ id: {}, blocks: [ {} ] }}", id.0, blocks.join(", "))?;
        }
        Ok(())
    }
}

/// A constant is only bytes, whatever type it had. They print as an integer or a vector, since llc crashes on an array.
fn constant_as_ir(constant: &Constant, is_big_endian: bool) -> String {
    let width = match constant.bytes.len() {
        size @ (2 | 8) => size,
        size if size.is_multiple_of(4) => 4,
        _ => 1,
    };
    let lane = |bytes: &[u8]| {
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        let value = if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        format!("i{} {value}", 8 * width)
    };
    match &constant.bytes.chunks(width).map(lane).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        lanes => format!("<{} x i{}> <{}>", lanes.len(), 8 * width, lanes.join(", ")),
    }
}
