//! DWARF 4 for breakpoints, backtraces and profilers: a line table, and entries for functions and inlined calls.
//!
//! The sections are the same bytes for both kinds of output. An address in them is a function and a number: an offset
//! in an object, and in assembly the number of a row, which has a label. There the assembler makes the line table.

mod lines;
mod text;

pub(super) use lines::{Lines, Row};

use super::Emitter;
use crate::ir::{DebugInfo, DebugNode};
use gimli::write::{
    Address, AttributeValue as Value, DwarfUnit, EndianVec, FileId, LineProgram, LineString, Range, RangeList,
    RelocateWriter, Relocation, Sections, UnitEntryId,
};
use gimli::{DwAt, DwLang, DwTag, Encoding, LineEncoding, RunTimeEndian, SectionId};
use rustc_hash::FxHashMap;

/// A relocation's symbol is the number of a global.
#[derive(Clone)]
pub(super) struct DebugSection {
    pub bytes: EndianVec<RunTimeEndian>,
    pub relocations: Vec<Relocation>,
}

impl RelocateWriter for DebugSection {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

struct Describer<'a> {
    info: &'a DebugInfo<'a>,
    dwarf: DwarfUnit,
    files: Vec<FileId>,
    /// The entry that all inlined calls of a function refer to.
    origins: FxHashMap<DebugNode, UnitEntryId>,
}

impl Lines {
    /// Of a row, or of the end after the last.
    fn address(&self, row: usize) -> Address {
        let addend = self.offsets.get(row).map_or(row as i64, |&offset| offset.into());
        Address::Symbol { symbol: self.global.0 as usize, addend }
    }

    fn range(&self, rows: std::ops::Range<usize>) -> Option<Range> {
        let (begin, end) = (self.address(rows.start), self.address(rows.end));
        (begin != end).then_some(Range::StartEnd { begin, end })
    }
}

impl Emitter<'_> {
    /// The sections that are not empty.
    pub(super) fn debug_sections(&self, functions: &[&Lines]) -> Result<Vec<(SectionId, DebugSection)>, String> {
        let Some(info) = self.debug.as_ref().filter(|_| !functions.is_empty()) else { return Ok(Vec::new()) };
        let encoding = Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: self.pointer_bytes() };
        let mut describer = Describer::new(info, encoding);
        describer.unit(functions);
        for lines in functions {
            describer.function(lines);
            describer.line_table(lines);
        }
        let endian = if self.module.layout.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let mut sections = Sections::new(DebugSection { bytes: EndianVec::new(endian), relocations: Vec::new() });
        describer.dwarf.write(&mut sections).map_err(|error| format!("cannot write debug information: {error}"))?;
        let mut written = Vec::new();
        sections.for_each_mut(|id, section| {
            let empty = DebugSection { bytes: EndianVec::new(endian), relocations: Vec::new() };
            written
                .extend(Some((id, std::mem::replace(section, empty))).filter(|(_, it)| !it.bytes.slice().is_empty()));
            Ok::<_, String>(())
        })?;
        Ok(written)
    }
}

impl<'a> Describer<'a> {
    fn new(info: &'a DebugInfo<'a>, encoding: Encoding) -> Self {
        let string = |text: &Vec<u8>| LineString::String(text.clone());
        let (directory, main) = (string(&info.directory), string(&info.paths[0]));
        let mut program = LineProgram::new(encoding, LineEncoding::default(), directory, None, main, None);
        let here = program.default_directory();
        let files = info.paths.iter().map(|path| program.add_file(string(path), here, None)).collect();
        let mut dwarf = DwarfUnit::new(encoding);
        dwarf.unit.line_program = program;
        Describer { info, dwarf, files, origins: FxHashMap::default() }
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: Value) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &[u8]) {
        if !text.is_empty() {
            let id = self.dwarf.strings.add(text);
            self.set(entry, name, Value::StringRef(id));
        }
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: Vec<Range>) {
        if let [Range::StartEnd { begin, end }] = ranges[..] {
            self.set(entry, gimli::DW_AT_low_pc, Value::Address(begin));
            self.set(entry, gimli::DW_AT_high_pc, Value::Address(end));
        } else {
            let list = self.dwarf.unit.ranges.add(RangeList(ranges));
            self.set(entry, gimli::DW_AT_ranges, Value::RangeListRef(list));
        }
    }

    fn unit(&mut self, functions: &[&Lines]) {
        let (info, root) = (self.info, self.dwarf.unit.root());
        self.set_text(root, gimli::DW_AT_producer, &info.producer);
        let is_it = |language: &DwLang| language.static_string().is_some_and(|name| name.as_bytes() == info.language);
        if let Some(language) = (0..0x100).map(DwLang).find(is_it) {
            self.set(root, gimli::DW_AT_language, Value::Language(language));
        }
        self.set_text(root, gimli::DW_AT_name, &info.paths[0]);
        self.set_text(root, gimli::DW_AT_comp_dir, &info.directory);
        // The base of all lists of ranges. A unit's own `low_pc` would move it, so the unit always has a list.
        self.set(root, gimli::DW_AT_low_pc, Value::Address(Address::Constant(0)));
        let ranges = functions.iter().filter_map(|lines| lines.range(0..lines.rows.len())).collect();
        let list = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.set(root, gimli::DW_AT_ranges, Value::RangeListRef(list));
    }

    fn add(&mut self, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        self.dwarf.unit.add(parent, tag)
    }

    fn declare(&mut self, node: DebugNode) -> UnitEntryId {
        let (function, entry) = (self.info.function(node), self.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram));
        self.set_text(entry, gimli::DW_AT_name, &function.name);
        self.set_text(entry, gimli::DW_AT_linkage_name, &function.linkage_name);
        self.set(entry, gimli::DW_AT_decl_file, Value::FileIndex(Some(self.files[function.file as usize])));
        self.set(entry, gimli::DW_AT_decl_line, Value::Udata(function.line.into()));
        if !function.is_local {
            self.set(entry, gimli::DW_AT_external, Value::FlagPresent);
        }
        entry
    }

    fn origin(&mut self, node: DebugNode) -> UnitEntryId {
        if let Some(&known) = self.origins.get(&node) {
            return known;
        }
        let entry = self.declare(node);
        self.set(entry, gimli::DW_AT_inline, Value::Inline(gimli::DW_INL_inlined));
        *self.origins.entry(node).or_insert(entry)
    }

    fn function(&mut self, lines: &Lines) {
        let mut entries = vec![self.declare(lines.frames[0].function)];
        self.set_ranges(entries[0], lines.range(0..lines.rows.len()).into_iter().collect());
        for frame in &lines.frames[1..] {
            let (entry, origin) =
                (self.add(entries[frame.caller], gimli::DW_TAG_inlined_subroutine), self.origin(frame.function));
            self.set(entry, gimli::DW_AT_abstract_origin, Value::UnitRef(origin));
            self.set_ranges(entry, frame.rows.iter().filter_map(|rows| lines.range(rows.clone())).collect());
            self.set(entry, gimli::DW_AT_call_file, Value::FileIndex(Some(self.files[frame.call.file as usize])));
            self.set(entry, gimli::DW_AT_call_line, Value::Udata(frame.call.line.into()));
            self.set(entry, gimli::DW_AT_call_column, Value::Udata(frame.call.column.into()));
            entries.push(entry);
        }
    }

    fn line_table(&mut self, lines: &Lines) {
        let (program, Some(&size)) = (&mut self.dwarf.unit.line_program, lines.offsets.last()) else { return };
        program.begin_sequence(Some(Address::Symbol { symbol: lines.global.0 as usize, addend: 0 }));
        for (row, &offset) in lines.rows.iter().zip(&lines.offsets) {
            let next = program.row();
            (next.address_offset, next.file) = (offset.into(), self.files[row.point.file as usize]);
            (next.line, next.column) = (row.point.line.into(), row.point.column.into());
            (next.is_statement, next.prologue_end) = (row.is_statement, row.ends_prologue);
            program.generate_row();
        }
        program.end_sequence(size.into());
    }
}
