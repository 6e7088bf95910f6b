//! Debug information in assembly text.

use super::Lines;
use crate::emit::Emitter;
use crate::emit::assembly::Text;
use crate::emit::names::{Label, write_offset};
use crate::ir::GlobalId;
use gimli::SectionId;
use gimli::write::RelocationTarget;

impl Emitter<'_> {
    pub(in crate::emit) fn list_files(&self, text: &mut Text) {
        for (number, path) in (1..).zip(self.debug.iter().flat_map(|info| &info.paths)) {
            text.put("\t.file\t").number(number).put(" ").string(path).line("");
        }
    }

    /// Begins a row, or with the number after the last ends the function.
    pub(in crate::emit) fn list_row(&self, text: &mut Text, lines: &Lines, number: usize) {
        self.names.write_inner_label(&mut text.out, Label::Row, lines.global, number as u32);
        text.line(":");
        if let Some(row) = lines.rows.get(number) {
            text.put("\t.loc\t").number(i64::from(row.point.file) + 1).put(" ").number(row.point.line.into());
            text.put(" ").number(row.point.column.into()).put(if row.ends_prologue { " prologue_end" } else { "" });
            text.put(" is_stmt ").number(row.is_statement.into()).line("");
        }
    }

    pub(in crate::emit) fn list_debug_sections(&self, text: &mut Text, functions: &[&Lines]) -> Result<(), String> {
        for (id, mut section) in self.debug_sections(functions)? {
            let flags = if id == SectionId::DebugStr { ",\"MS\",@progbits,1" } else { ",\"\",@progbits" };
            text.put("\t.section\t").put(id.name()).line(flags).label(Label::DebugSection, id as u32).line(":");
            if id == SectionId::DebugLine {
                continue;
            }
            section.relocations.sort_unstable_by_key(|relocation| relocation.offset);
            let (bytes, mut done) = (section.bytes.slice(), 0);
            for relocation in &section.relocations {
                list_bytes(text, &bytes[done..relocation.offset]);
                done = relocation.offset + usize::from(relocation.size);
                text.put("\t.").number(relocation.size.into()).put("byte\t");
                match relocation.target {
                    RelocationTarget::Symbol(global) => {
                        let (function, row) = (GlobalId(global as u32), relocation.addend as u32);
                        self.names.write_inner_label(&mut text.out, Label::Row, function, row);
                    }
                    RelocationTarget::Section(id) => {
                        write_offset(&mut text.label(Label::DebugSection, id as u32).out, relocation.addend);
                    }
                }
                text.line("");
            }
            list_bytes(text, &bytes[done..]);
        }
        Ok(())
    }
}

fn list_bytes(text: &mut Text, bytes: &[u8]) {
    for line in bytes.chunks(64) {
        text.put("\t.ascii\t").string(line).line("");
    }
}
