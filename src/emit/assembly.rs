//! Writes an assembly file around the listings of its functions: directives, variables, aliases and constructors.

use super::Emitter;
use super::debug::Lines;
use super::names::{Label, write_number, write_offset};
use super::sections::{SectionId, definitions, is_common};
use crate::description::{AttributeValue, Features, Position};
use crate::ir::{
    Global, GlobalId, GlobalKind, Initializer, Linkage, Piece, Relocation, Shape, Symbol, Type, Variable, Visibility,
};
use crate::support::{Diagnostic, Result};
use object::elf;

/// Assembly text in the making.
pub(super) struct Text<'a> {
    emitter: &'a Emitter<'a>,
    section: Option<SectionId>,
    pub out: Vec<u8>,
}

impl Emitter<'_> {
    pub(super) fn write_assembly(
        &self,
        features: Features,
        functions: Vec<Vec<u8>>,
        lines: &[Lines],
    ) -> Result<Vec<u8>> {
        let mut text = Text::new(self, functions.iter().map(Vec::len).sum());
        text.header(features);
        if !lines.is_empty() {
            self.list_files(&mut text);
        }
        if let Some(own) = self.module_assembly_text() {
            text.line("\t.text").put(&own);
        }
        functions.into_iter().for_each(|function| text.out.extend_from_slice(&function));
        for (global, variable, initializer) in definitions(self.module) {
            text.variable(global, variable, initializer);
        }
        for &(section, function) in &self.sections.structors {
            text.switch(section);
            text.align(self.pointer_bytes().into());
            text.word(self.pointer_bytes()).symbol(Symbol::Global(function)).line("");
        }
        for global in self.names.with_pointers() {
            text.switch(self.sections.of_pointers);
            text.align(self.pointer_bytes().into());
            text.label(Label::Pointer, global.0).line(":");
            text.word(self.pointer_bytes()).symbol(Symbol::Global(global)).line("");
        }
        text.line("");
        for (id, global) in self.module.globals.entries() {
            match global.kind {
                GlobalKind::Alias { target, offset, size } => text.alias(id, target, offset, size),
                _ if !global.is_definition() && self.names.is_used(id) => text.import(id, global),
                _ => {}
            }
        }
        self.list_debug_sections(&mut text, &lines.iter().collect::<Vec<_>>()).map_err(Diagnostic::error)?;
        text.line("\t.section\t\".note.GNU-stack\",\"\",@progbits");
        Ok(text.out)
    }

    /// The room to leave before a function so that it stays aligned, and the words that end that room.
    pub(super) fn prefix(&self, function: GlobalId, alignment: u64) -> Option<(u64, [u32; 2])> {
        self.module.globals[function].prefix.map(|words| (alignment.max(8), words))
    }

    /// Of a global that the module defines and that is not common.
    pub(super) fn section_of(&self, global: GlobalId) -> SectionId {
        self.sections.of_global[global].unwrap_or_default()
    }
}

impl<'a> Text<'a> {
    pub fn new(emitter: &'a Emitter<'a>, capacity: usize) -> Self {
        Text { emitter, section: None, out: Vec::with_capacity(capacity) }
    }

    pub fn put(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    /// Ends a line with this text.
    pub fn line(&mut self, text: &str) -> &mut Self {
        self.put(text).put("\n")
    }

    pub fn number(&mut self, number: i64) -> &mut Self {
        write_number(&mut self.out, number);
        self
    }

    pub fn global(&mut self, global: GlobalId) -> &mut Self {
        self.emitter.names.write_global(&mut self.out, global);
        self
    }

    pub fn label(&mut self, label: Label, number: u32) -> &mut Self {
        self.emitter.names.write_label(&mut self.out, label, number);
        self
    }

    pub fn inner_label(&mut self, label: Label, function: GlobalId, number: u32) -> &mut Self {
        self.emitter.names.write_inner_label(&mut self.out, label, function, number);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        for (at, &byte) in bytes.iter().enumerate() {
            self.put(if at == 0 { "\t.byte\t" } else { ", " }).number(byte.into());
        }
        self.put(if bytes.is_empty() { "" } else { "\n" });
    }

    fn name(&mut self, name: &[u8]) -> &mut Self {
        self.emitter.names.write_name(&mut self.out, name);
        self
    }

    fn symbol(&mut self, symbol: Symbol) -> &mut Self {
        match symbol {
            Symbol::Global(global) => {
                self.emitter.names.mark_used(global);
                self.global(global)
            }
            Symbol::Block(address) => self.label(Label::BlockAddress, address.0),
        }
    }

    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.out.extend([b'\\', byte]),
                b'\n' => self.out.extend(b"\\n"),
                b' '..=b'~' => self.out.push(byte),
                _ => self.out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.put("\"")
    }

    /// Begins a directive for a number of `size` bytes.
    pub fn word(&mut self, size: u8) -> &mut Self {
        self.put(["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][size.ilog2() as usize])
    }

    /// Writes bytes as numbers of up to `widest` bytes each.
    pub fn words(&mut self, mut bytes: &[u8], widest: usize) {
        while !bytes.is_empty() {
            let word;
            (word, bytes) = bytes.split_at(1 << widest.min(bytes.len()).ilog2());
            let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
            let is_big_endian = self.emitter.module.layout.big_endian;
            let value = if is_big_endian { word.iter().fold(0, append) } else { word.iter().rev().fold(0, append) };
            self.word(word.len() as u8).number(value as i64).line("");
        }
    }

    pub fn align(&mut self, alignment: u64) {
        if alignment > 1 {
            self.put("\t.p2align\t").number(alignment.ilog2().into()).line("");
        }
    }

    pub fn switch(&mut self, id: SectionId) {
        if self.section.replace(id) == Some(id) {
            return;
        }
        let (section, namesakes) = &self.emitter.sections.all[id];
        if *namesakes == 0 && section.group.is_none() && matches!(&section.name[..], b".text" | b".data" | b".bss") {
            self.put("\t").name(&section.name).line("");
            return;
        }
        self.put("\t.section\t").name(&section.name).put(",\"");
        let letters = [
            (elf::SHF_ALLOC, b'a'),
            (elf::SHF_EXECINSTR, b'x'),
            (elf::SHF_WRITE, b'w'),
            (elf::SHF_MERGE, b'M'),
            (elf::SHF_STRINGS, b'S'),
            (elf::SHF_TLS, b'T'),
            (elf::SHF_GNU_RETAIN, b'R'),
            (elf::SHF_LINK_ORDER, b'o'),
        ];
        self.out.extend(letters.into_iter().filter(|&(flag, _)| section.has(flag)).map(|(_, letter)| letter));
        self.put(if section.group.is_some() { "G\",@" } else { "\",@" }).put(match section.kind {
            elf::SHT_NOBITS => "nobits",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            elf::SHT_PREINIT_ARRAY => "preinit_array",
            elf::SHT_NOTE => "note",
            _ => "progbits",
        });
        if section.entry_size != 0 {
            self.put(",").number(section.entry_size as i64);
        }
        if let Some(global) = section.linked_to {
            self.put(",").global(global);
        }
        if let Some(comdat) = section.group.map(|group| &self.emitter.module.comdats[group]) {
            self.put(",").name(&comdat.name).put(if comdat.deduplicate { ",comdat" } else { "" });
        }
        if *namesakes != 0 {
            self.put(",unique,").number((*namesakes).into());
        }
        self.line("");
    }

    /// The description's own lines for this position.
    pub fn directives(&mut self, position: Position, features: Features, function: Option<GlobalId>) {
        for directive in &self.emitter.target.output.directives {
            if directive.position == position && directive.requires.is_met(features) {
                match directive.text.split_once("{}").zip(function) {
                    Some(((before, after), function)) => self.put("\t").put(before).global(function).line(after),
                    None => self.put("\t").line(&directive.text),
                };
            }
        }
    }

    fn header(&mut self, features: Features) {
        for (tag, value) in self.emitter.attributes(features) {
            self.put("\t.attribute\t").number(tag.into()).put(", ");
            match value {
                AttributeValue::Number(number) => self.number(number as i64).line(""),
                AttributeValue::Text(text) => self.string(text.as_bytes()).line(""),
            };
        }
        self.directives(Position::File, features, None);
        if let Some(name) = self.emitter.file_name() {
            self.put("\t.file\t").string(name).line("");
        }
    }

    /// States a definition's binding, visibility and type.
    pub fn declare(&mut self, id: GlobalId, kind: &str) {
        let global = &self.emitter.module.globals[id];
        match global.linkage {
            Linkage::Private | Linkage::Internal => {}
            Linkage::External => _ = self.put("\t.globl\t").global(id).line(""),
            _ if is_common(global) => {}
            _ => _ = self.put("\t.weak\t").global(id).line(""),
        }
        self.visibility(id, global);
        self.put("\t.type\t").global(id).put(",@").line(kind);
    }

    fn visibility(&mut self, id: GlobalId, global: &Global) {
        match global.visibility {
            Visibility::Default => {}
            Visibility::Hidden => _ = self.put("\t.hidden\t").global(id).line(""),
            Visibility::Protected => _ = self.put("\t.protected\t").global(id).line(""),
        }
    }

    pub fn define(&mut self, global: GlobalId) {
        self.global(global).line(":");
        if self.emitter.names.has_local_name(global) {
            self.label(Label::Local, global.0).line(":");
        }
    }

    fn import(&mut self, id: GlobalId, global: &Global) {
        if global.linkage == Linkage::ExternWeak {
            self.put("\t.weak\t").global(id).line("");
        }
        self.visibility(id, global);
    }

    fn alias(&mut self, id: GlobalId, target: GlobalId, offset: i64, size: Option<u64>) {
        let is_function = self.emitter.module.globals[target].function().is_some();
        let kind = if is_function { "function" } else { "object" };
        self.declare(id, if self.emitter.module.globals[id].is_ifunc { "gnu_indirect_function" } else { kind });
        write_offset(&mut self.put("\t.set\t").global(id).put(", ").global(target).out, offset);
        self.line("");
        if self.emitter.names.has_local_name(id) {
            self.put("\t.set\t").label(Label::Local, id.0).put(", ").global(id).line("");
        }
        if let Some(size) = size {
            self.put("\t.size\t").global(id).put(", ").number(size as i64).line("");
        }
    }

    fn variable(&mut self, id: GlobalId, variable: &Variable, initializer: &Initializer) {
        let module = self.emitter.module;
        let global = &module.globals[id];
        let (size, alignment) = (module.types().size(variable.ty), global.align.map_or(1, |align| align.bytes()));
        self.line("");
        if is_common(global) {
            self.declare(id, "object");
            self.put("\t.comm\t").global(id).put(",").number(size.max(1) as i64);
            self.put(",").number(alignment as i64).line("");
            return;
        }
        self.switch(self.emitter.section_of(id));
        self.declare(id, "object");
        self.align(alignment);
        self.define(id);
        self.contents(variable.ty, initializer);
        self.put("\t.size\t").global(id).put(", ").number(size as i64).line("");
    }

    fn contents(&mut self, mut ty: Type, initializer: &Initializer) {
        let types = self.emitter.module.types();
        while let Type::Aggregate(id) = ty
            && let Shape::Array { element, .. } = *types.shape(id)
        {
            ty = element;
        }
        let width = types.align(ty).bytes().min(8) as usize;
        for piece in &initializer.pieces {
            match *piece {
                Piece::Bytes(part) if width > 1 => self.words(&initializer.bytes[part.range()], width),
                Piece::Bytes(part) => match &initializer.bytes[part.range()] {
                    [text @ .., 0] => _ = self.put("\t.asciz\t").string(text).line(""),
                    text => _ = self.put("\t.ascii\t").string(text).line(""),
                },
                Piece::Zeros(count) => _ = self.put("\t.zero\t").number(count as i64).line(""),
                Piece::Relocation(Relocation { symbol, minus, addend, size }) => {
                    self.word(size).symbol(symbol);
                    if let Some(minus) = minus {
                        self.put("-").symbol(minus);
                    }
                    write_offset(&mut self.out, addend);
                    self.line("");
                }
            }
        }
    }
}
