//! Lays encoded functions and variables out in sections, and turns their references into relocations.

mod assembled;
mod debug;

use super::elf::{Home, Relocation, SectionData, SymbolData, SymbolId, Tables};
use super::encode::{Encoder, Hole, Reference, Referent, fits_signed};
use super::fragments::Code;
use super::names::Label;
use super::sections::{Section, SectionId, definitions, is_common};
use super::unwind::{Handler, Unwinding};
use super::{Emitter, Record, RecordSection, error_in};
use crate::description::Features;
use crate::ir::{self, BlockAddressId, GlobalId, GlobalKind, Initializer, Linkage, Piece, Visibility};
use crate::mir::Symbol;
use crate::support::{Diagnostic, IndexVec, Result};
use object::{Endian, elf};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// No section's contents may be larger, as they are held in memory.
const MOST_BYTES: u64 = 1 << 31;

/// An offset in a section.
pub(super) type Location = (SectionId, u64);

/// Where a function's own data went, in the order of the lists in its `Code`.
#[derive(Default)]
struct Pools {
    constants: Vec<SymbolId>,
    jump_tables: Vec<Location>,
}

struct Builder<'a> {
    emitter: &'a Emitter<'a>,
    features: Features,
    tables: Tables<'a>,
    /// Each definition's place and size.
    extents: IndexVec<GlobalId, Option<(Location, u64)>>,
    block_addresses: IndexVec<BlockAddressId, Option<Location>>,
    symbols: IndexVec<GlobalId, Option<SymbolId>>,
    local_names: FxHashMap<GlobalId, SymbolId>,
    externals: FxHashMap<Vec<u8>, SymbolId>,
}

impl Emitter<'_> {
    pub(super) fn write_object(
        &self,
        features: Features,
        mut functions: Vec<Code>,
        records: Vec<Record>,
    ) -> Result<Vec<u8>> {
        let module = self.module;
        let fail_in =
            |global| move |fault: String| error_in(module, global, format!("this cannot be emitted: {fault}"));
        let mut builder = Builder::new(self, features);
        // Everything is placed before anything is relocated, as a difference may be of addresses that come later.
        for code in &functions {
            builder.place_function(code).map_err(fail_in(code.global))?;
        }
        for (id, _, initializer) in definitions(module).filter(|&(id, ..)| !is_common(&module.globals[id])) {
            builder.place_variable(id, initializer).map_err(fail_in(id))?;
        }
        builder.define_symbols();
        let assembly = builder.place_assembly(&functions)?;
        for code in &functions {
            builder.relocate_function(code).map_err(fail_in(code.global))?;
        }
        for (id, _, initializer) in definitions(module) {
            builder.relocate_variable(id, initializer).map_err(fail_in(id))?;
        }
        for &(section, function) in &self.sections.structors {
            builder.add_pointer(section, function).map_err(fail_in(function))?;
        }
        builder.finish_assembly(&assembly)?;
        let (frames, has_assembly) = (assembled::frames(&assembly), !assembly.is_empty());
        builder.add_unwind_table(&mut functions, frames).map_err(Diagnostic::error)?;
        builder.add_debug_sections(&functions).map_err(Diagnostic::error)?;
        records.iter().try_for_each(|record| builder.add_record(record)).map_err(Diagnostic::error)?;
        builder.add_notes();
        builder.name_groups();
        if has_assembly {
            builder.tables.drop_unused_labels();
        }
        self.write_elf(builder.tables, features).map_err(|error| Diagnostic::error(error.to_string()))
    }

    pub(super) fn file_name(&self) -> Option<&[u8]> {
        let path = self.module.source_filename.as_deref()?;
        path.rsplit(|&byte| byte == b'/').next().filter(|name| !name.is_empty() && !name.contains(&0))
    }
}

impl<'a> Builder<'a> {
    fn new(emitter: &'a Emitter<'a>, features: Features) -> Self {
        let module = emitter.module;
        let empty = |(section, _): &(Section, u32)| SectionData {
            link: section.linked_to.map(|global| emitter.section_of(global)),
            ..SectionData::new(section.clone())
        };
        let sections = emitter.sections.all.iter().map(empty).collect();
        let mut tables = Tables { sections, ..Tables::default() };
        if let Some(name) = emitter.file_name() {
            tables.symbols.push(SymbolData::local(name.into(), elf::STT_FILE, Home::Absolute, 0));
        }
        Builder {
            emitter,
            features,
            tables,
            extents: IndexVec::filled(module.globals.len(), None),
            block_addresses: IndexVec::filled(module.block_addresses.len(), None),
            symbols: IndexVec::filled(module.globals.len(), None),
            local_names: FxHashMap::default(),
            externals: FxHashMap::default(),
        }
    }

    /// Makes room for `size` zeros at the end of a section.
    fn allocate(&mut self, id: SectionId, alignment: u64, size: u64) -> Result<Location, String> {
        let data = &mut self.tables.sections[id];
        let has_bytes = data.section.kind != elf::SHT_NOBITS;
        let limit = if has_bytes { MOST_BYTES } else { 1 << (self.emitter.target.pointer.bits() - 1) };
        let start = data.size.next_multiple_of(alignment);
        if start.saturating_add(size).max(alignment) > limit {
            let name = String::from_utf8_lossy(&data.section.name);
            return Err(format!("the section `{name}` would be larger than {limit} bytes"));
        }
        (data.size, data.alignment) = (start + size, data.alignment.max(alignment));
        if has_bytes {
            super::zeros::grow(&mut data.bytes, data.size as usize);
        }
        Ok((id, start))
    }

    fn bytes_at(&mut self, (section, offset): Location) -> &mut [u8] {
        &mut self.tables.sections[section].bytes[offset as usize..]
    }

    fn append(&mut self, section: SectionId, alignment: u64, bytes: &[u8]) -> Result<Location, String> {
        let location = self.allocate(section, alignment, bytes.len() as u64)?;
        self.bytes_at(location).copy_from_slice(bytes);
        Ok(location)
    }

    fn place_function(&mut self, code: &Code) -> Result<(), String> {
        let section = self.emitter.section_of(code.global);
        let end = self.tables.sections[section].size;
        let prefix = self.emitter.prefix(code.global, code.alignment);
        if let Some((size, words)) = prefix {
            let start = self.allocate(section, code.alignment, size)?.1 + size - 8;
            let bytes = words.map(|word| self.emitter.endianness().write_u32(word));
            self.bytes_at((section, start)).copy_from_slice(bytes.as_flattened());
        }
        let (_, start) = self.append(section, code.alignment, &code.bytes)?;
        if prefix.is_none() {
            self.fill_with_nops(section, end..start)?;
        }
        self.extents[code.global] = Some(((section, start), code.bytes.len() as u64));
        for &(id, offset) in &code.block_addresses {
            self.block_addresses[id] = Some((section, start + u64::from(offset)));
        }
        Ok(())
    }

    fn fill_with_nops(&mut self, section: SectionId, gap: std::ops::Range<u64>) -> Result<(), String> {
        if !gap.is_empty() {
            let mut padding = Encoder::new(self.emitter, self.features);
            padding.pad((gap.end - gap.start) as usize)?;
            self.bytes_at((section, gap.start))[..padding.bytes.len()].copy_from_slice(&padding.bytes);
        }
        Ok(())
    }

    fn place_variable(&mut self, id: GlobalId, initializer: &Initializer) -> Result<(), String> {
        let size = initializer.pieces.iter().map(size_of_piece).sum();
        let alignment = self.emitter.module.globals[id].align.map_or(1, |align| align.bytes());
        let (section, start) = self.allocate(self.emitter.section_of(id), alignment, size)?;
        self.extents[id] = Some(((section, start), size));
        for (offset, piece) in with_offsets(start, initializer) {
            if let Piece::Bytes(part) = piece {
                self.bytes_at((section, offset))[..part.range().len()]
                    .copy_from_slice(&initializer.bytes[part.range()]);
            }
        }
        Ok(())
    }

    /// Private and undefined symbols are left until something refers to them.
    fn define_symbols(&mut self) {
        let globals = &self.emitter.module.globals;
        for (id, global) in globals.entries() {
            if let GlobalKind::Alias { target, offset, size } = global.kind {
                let shifted = |((section, start), whole): (Location, u64)| {
                    ((section, start.wrapping_add_signed(offset)), size.unwrap_or(whole))
                };
                self.extents[id] = self.extents[target].map(shifted);
            }
            if global.is_definition() && global.linkage != Linkage::Private {
                self.symbol(id);
            }
        }
    }

    fn symbol(&mut self, id: GlobalId) -> SymbolId {
        if let Some(symbol) = self.symbols[id] {
            return symbol;
        }
        let symbol = self.tables.symbols.push(self.describe(id));
        *self.symbols[id].insert(symbol)
    }

    fn describe(&self, id: GlobalId) -> SymbolData<'a> {
        let module = self.emitter.module;
        let global = &module.globals[id];
        let (home, value, size) = match (self.extents[id], &global.kind) {
            (Some(((section, offset), size)), _) => (Home::Section(section), offset, size),
            (None, GlobalKind::Variable(variable)) if is_common(global) => {
                (Home::Common, global.align.map_or(1, |align| align.bytes()), module.types().size(variable.ty).max(1))
            }
            (None, _) => (Home::Undefined, 0, 0),
        };
        let object = if let GlobalKind::Alias { target, .. } = global.kind { &module.globals[target] } else { global };
        let kind = match home {
            _ if object.thread_local.is_some() => elf::STT_TLS,
            Home::Undefined => elf::STT_NOTYPE,
            _ if global.is_ifunc => elf::STT_GNU_IFUNC,
            _ if object.function().is_some() => elf::STT_FUNC,
            _ => elf::STT_OBJECT,
        };
        let binding = match (global.linkage, home) {
            (Linkage::ExternWeak, _) => elf::STB_WEAK,
            (Linkage::External, _) | (_, Home::Undefined | Home::Common) => elf::STB_GLOBAL,
            (Linkage::Private | Linkage::Internal, _) => elf::STB_LOCAL,
            _ => elf::STB_WEAK,
        };
        let visibility = match global.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        SymbolData { name: self.emitter.names.symbol(id).into(), binding, kind, visibility, home, value, size }
    }

    fn label(&mut self, name: Cow<'a, [u8]>, (section, offset): Location) -> SymbolId {
        self.tables.symbols.push(SymbolData::local(name, elf::STT_NOTYPE, Home::Section(section), offset))
    }

    /// A place as its section's symbol and an addend.
    fn by_section(&mut self, (section, offset): Location) -> (SymbolId, i64) {
        let new =
            || self.tables.symbols.push(SymbolData::local(Cow::default(), elf::STT_SECTION, Home::Section(section), 0));
        (*self.tables.sections[section].symbol.get_or_insert_with(new), offset as i64)
    }

    /// The symbol by which code refers to a global.
    fn symbol_for_code(&mut self, id: GlobalId) -> SymbolId {
        if !self.emitter.names.has_local_name(id) || self.extents[id].is_none() {
            return self.symbol(id);
        }
        if let Some(&symbol) = self.local_names.get(&id) {
            return symbol;
        }
        let mut name = Vec::new();
        self.emitter.names.write_label(&mut name, Label::Local, id.0);
        let local = SymbolData { name: name.into(), binding: elf::STB_LOCAL, ..self.describe(id) };
        *self.local_names.entry(id).or_insert(self.tables.symbols.push(local))
    }

    /// A routine that the code names. The module may declare or define it too.
    fn external(&mut self, name: &[u8]) -> SymbolId {
        let mut spellings = [Some(name), name.strip_prefix(b".L")].into_iter().flatten();
        let named = |own| self.emitter.module.lookup(own).filter(|&id| self.emitter.names.symbol(id) == name);
        if let Some(global) = spellings.find_map(named) {
            return self.symbol(global);
        }
        if let Some(&symbol) = self.externals.get(name) {
            return symbol;
        }
        let undefined = SymbolData::local(name.to_vec().into(), elf::STT_NOTYPE, Home::Undefined, 0);
        let symbol = self.tables.symbols.push(SymbolData { binding: elf::STB_GLOBAL, ..undefined });
        *self.externals.entry(name.into()).or_insert(symbol)
    }

    fn locate(&self, symbol: ir::Symbol) -> Result<Location, String> {
        let location = match symbol {
            ir::Symbol::Global(global) => self.extents[global].map(|(location, _)| location),
            ir::Symbol::Block(address) => self.block_addresses[address],
        };
        location.ok_or_else(|| "it needs an address within a function that the module does not define".into())
    }

    fn relocate_function(&mut self, code: &Code) -> Result<(), String> {
        let (section, start) = self.locate(ir::Symbol::Global(code.global))?;
        let pools = self.place_pools(code, (section, start))?;
        for &Reference { at, hole, to, addend, relocation, low_part, .. } in &code.references {
            let offset = start + u64::from(at);
            let (symbol, base) = match to {
                Referent::Symbol(Symbol::Global(global)) => (self.symbol_for_code(global), 0),
                Referent::Symbol(Symbol::External(name)) => (self.external(code.names[name].as_bytes()), 0),
                Referent::Symbol(Symbol::Constant(id)) => {
                    (pools.constants[code.constants.partition_point(|(other, _)| *other < id)], 0)
                }
                Referent::Symbol(Symbol::JumpTable(id)) => {
                    self.by_section(pools.jump_tables[code.jump_tables.partition_point(|(other, _)| *other < id)])
                }
                Referent::Symbol(Symbol::BlockAddress(id)) => self.by_section(self.locate(ir::Symbol::Block(id))?),
                Referent::Behind(bytes) => (self.label(b".Lpair".into(), (section, offset - u64::from(bytes))), 0),
                Referent::Start => self.by_section((section, start)),
                Referent::Block(_) => unreachable!("a function resolves its own blocks"),
            };
            self.relocate(
                section,
                hole,
                Relocation { offset, symbol, number: relocation, addend: base + addend, low_part },
            );
        }
        Ok(())
    }

    fn place_pools(&mut self, code: &Code, (text, start): Location) -> Result<Pools, String> {
        let (emitter, mut pools) = (self.emitter, Pools::default());
        for (id, constant) in &code.constants {
            let section = emitter.sections.of_constant(constant);
            let location = self.append(section, constant.alignment.into(), &constant.bytes)?;
            // The linker moves merged constants one by one, so each needs a symbol of its own.
            let mut name = Vec::new();
            emitter.names.write_inner_label(&mut name, Label::Constant, code.global, id.0);
            pools.constants.push(self.label(name.into(), location));
        }
        let size = if code.has_relative_tables { 4 } else { emitter.pointer_bytes() };
        for (_, entries) in &code.jump_tables {
            let section = emitter.sections.of_jump_tables(code.global);
            let (_, table) = self.allocate(section, size.into(), entries.len() as u64 * u64::from(size))?;
            for (offset, &entry) in (table..).step_by(size.into()).zip(entries) {
                let to = self.by_section((text, start + u64::from(entry)));
                match emitter.target.output.from_global_base.as_ref().filter(|_| code.has_relative_tables) {
                    Some(&(number, _)) => {
                        self.relocate(
                            section,
                            Hole::Bytes(size),
                            Relocation { offset, symbol: to.0, number, addend: to.1, low_part: None },
                        );
                    }
                    None => {
                        self.refer_from_data((section, offset), size, to, code.has_relative_tables.then_some(table))?
                    }
                }
            }
            pools.jump_tables.push((section, table));
        }
        Ok(pools)
    }

    fn relocate(&mut self, section: SectionId, hole: Hole, relocation: Relocation) {
        let Emitter { target, module, .. } = *self.emitter;
        if target.output.has_implicit_addends {
            // The low part is signed, so the high part is rounded.
            let high = |(bits, _): (u8, u32)| (relocation.addend + (1 << bits >> 1)) >> bits;
            let value = relocation.low_part.map_or(relocation.addend, high);
            hole.fill(target, module.layout.big_endian, self.bytes_at((section, relocation.offset)), value);
        }
        self.tables.sections[section].relocations.push(relocation);
    }

    /// Has the linker write an address, or its distance from the offset `base` of the section that holds it.
    fn refer_from_data(
        &mut self,
        at: Location,
        size: u8,
        to: (SymbolId, i64),
        base: Option<u64>,
    ) -> Result<(), String> {
        let ((section, offset), (symbol, addend)) = (at, to);
        let number = self.emitter.target.output.data_relocation(size, base.is_some()).ok_or_else(|| {
            let kind = if base.is_some() { "relative" } else { "absolute" };
            format!("the target has no {kind} relocation of {} bits", size * 8)
        })?;
        let addend = addend.wrapping_add(base.map_or(0, |base| offset.wrapping_sub(base) as i64));
        self.relocate(section, Hole::Bytes(size), Relocation { offset, symbol, number, addend, low_part: None });
        Ok(())
    }

    fn relocate_variable(&mut self, id: GlobalId, initializer: &Initializer) -> Result<(), String> {
        let Some(((section, start), _)) = self.extents[id] else { return Ok(()) };
        for (offset, piece) in with_offsets(start, initializer) {
            if let Piece::Relocation(relocation) = piece {
                self.relocate_datum((section, offset), relocation)?;
            }
        }
        Ok(())
    }

    fn relocate_datum(&mut self, at: Location, relocation: ir::Relocation) -> Result<(), String> {
        let ir::Relocation { symbol, minus, addend, size } = relocation;
        let base = minus.map(|minus| self.locate(minus)).transpose()?;
        if let Some((_, base)) = base.filter(|&(section, _)| section != at.0) {
            let distance = (self.locate(symbol)?.1.wrapping_sub(base) as i64).wrapping_add(addend);
            if !fits_signed(distance, u32::from(size) * 8 + 1) {
                return Err(format!("the distance {distance} does not fit in {} bits", size * 8));
            }
            let Emitter { target, module, .. } = *self.emitter;
            Hole::Bytes(size).fill(target, module.layout.big_endian, self.bytes_at(at), distance);
            return Ok(());
        }
        let (symbol, start) = match symbol {
            ir::Symbol::Global(global) if base.is_some() => (self.symbol_for_code(global), 0),
            ir::Symbol::Global(global) => (self.symbol(global), 0),
            ir::Symbol::Block(_) => self.by_section(self.locate(symbol)?),
        };
        self.refer_from_data(at, size, (symbol, start.wrapping_add(addend)), base.map(|(_, offset)| offset))
    }

    fn add_pointer(&mut self, section: SectionId, global: GlobalId) -> Result<Location, String> {
        let size = self.emitter.pointer_bytes();
        let (at, symbol) = (self.allocate(section, size.into(), size.into())?, self.symbol(global));
        self.refer_from_data(at, size, (symbol, 0), None).map(|()| at)
    }

    fn add_section(&mut self, name: &str, kind: elf::SectionType, flags: elf::SectionFlags) -> SectionId {
        let section = Section { name: name.into(), kind, flags, entry_size: 0, group: None, linked_to: None };
        self.tables.sections.push(SectionData { alignment: 1, ..SectionData::new(section) })
    }

    /// Has the linker write the 32-bit distance from `at` to a place. That is not named by a symbol, which another
    /// definition may take over.
    fn refer_by_distance(&mut self, at: Location, to: Location) -> Result<(), String> {
        let to = self.by_section(to);
        self.refer_from_data(at, 4, to, Some(at.1))
    }

    fn add_unwind_table(&mut self, functions: &mut [Code], frames: Vec<assembled::Frame>) -> Result<(), String> {
        let (emitter, mut pointers, mut entries) = (self.emitter, FxHashMap::default(), Vec::new());
        for global in emitter.names.with_pointers() {
            pointers.insert(global, self.add_pointer(emitter.sections.of_pointers, global)?);
        }
        for code in functions {
            let Some(steps) = code.unwinding.take() else { continue };
            let mut handler = None;
            if let Some(encoded) = &code.exceptions {
                let table = self.append(emitter.sections.of_exception_table(code.global), 1, &encoded.bytes)?;
                for &(hole, ty) in &encoded.types {
                    self.refer_by_distance((table.0, table.1 + hole), pointers[&ty])?;
                }
                handler = Some(Handler { personality: pointers[&encoded.personality], table });
            }
            let start = self.locate(ir::Symbol::Global(code.global))?;
            entries.push(Unwinding { start, size: code.bytes.len() as u32, steps, handler });
        }
        entries.extend(frames.into_iter().map(|(start, size, steps)| Unwinding { start, size, steps, handler: None }));
        if entries.is_empty() {
            return Ok(());
        }
        let (bytes, holes) = emitter.eh_frame(entries)?;
        let section = self.add_section(".eh_frame", elf::SHT_PROGBITS, elf::SHF_ALLOC);
        self.append(section, emitter.pointer_bytes().into(), &bytes)?;
        holes.into_iter().try_for_each(|(hole, to)| self.refer_by_distance((section, hole), to))
    }

    fn add_record(&mut self, record: &Record) -> Result<(), String> {
        let section = match record.section {
            RecordSection::Code(function) => self.emitter.section_of(function),
            RecordSection::Notes => self.add_section(".note", elf::SHT_NOTE, elf::SHF_ALLOC),
            RecordSection::Descriptor { .. } => {
                let sections = self.tables.sections.entries();
                let known =
                    sections.rev().find(|(_, data)| data.section.name == b".rodata" && data.section.group.is_none());
                known
                    .map(|(id, _)| id)
                    .unwrap_or_else(|| self.add_section(".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC))
            }
        };
        let end = self.tables.sections[section].size;
        let (_, start) = self.append(section, record.alignment, &record.bytes)?;
        if let RecordSection::Code(_) = record.section {
            self.fill_with_nops(section, end..start)?;
        }
        let RecordSection::Descriptor { function, suffix, link } = record.section else { return Ok(()) };
        let (code, size) = (self.describe(function), record.bytes.len() as u64);
        let (name, home) = ([&code.name[..], suffix.as_bytes()].concat().into(), Home::Section(section));
        self.tables.symbols.push(SymbolData { name, kind: elf::STT_OBJECT, home, value: start, size, ..code });
        let to = self.symbol(function);
        self.refer_from_data((section, start + link), 8, (to, 0), Some(start))
    }

    fn add_notes(&mut self) {
        let none = elf::SectionFlags(0);
        self.add_section(".note.GNU-stack", elf::SHT_PROGBITS, none);
        let Emitter { target, module, .. } = *self.emitter;
        let features = self.features;
        for fixed in target.output.sections.iter().filter(|fixed| fixed.requires.is_met(features)) {
            let section = self.add_section(&fixed.name, elf::SectionType(fixed.kind), elf::SHF_ALLOC);
            let data = &mut self.tables.sections[section];
            for &(size, value, _) in fixed.fields.iter().filter(|(.., requires)| requires.is_met(self.features)) {
                let start = data.bytes.len();
                data.bytes.resize(start + usize::from(size), 0);
                Hole::Bytes(size).fill(target, module.layout.big_endian, &mut data.bytes[start..], value);
            }
            (data.size, data.alignment) = (data.bytes.len() as u64, fixed.alignment.into());
            data.section.entry_size = if data.section.kind == elf::SHT_NOTE { 0 } else { data.size };
        }
        if let Some(attributes) = &target.output.attribute_section {
            let section = self.add_section(&attributes.name, elf::SectionType(attributes.kind), none);
            let data = &mut self.tables.sections[section];
            data.bytes = self.emitter.encode_attributes(&attributes.vendor, self.features);
            data.size = data.bytes.len() as u64;
        }
    }

    /// A group's name is that of a symbol, which is made up unless the module defines one.
    fn name_groups(&mut self) {
        let module = self.emitter.module;
        for id in self.tables.sections.ids() {
            let data = &self.tables.sections[id];
            let Some(group) = data.section.group.filter(|_| data.is_used()) else { continue };
            if !self.tables.groups.contains_key(&group) {
                let name = &module.comdats[group].name[..];
                let own = module.lookup(name).filter(|&global| self.emitter.names.symbol(global) == name);
                let symbol = match own.filter(|&global| self.extents[global].is_some()) {
                    Some(global) => self.symbol(global),
                    None => self.label(name.into(), (id, 0)),
                };
                self.tables.groups.insert(group, symbol);
            }
        }
    }
}

fn size_of_piece(piece: &Piece) -> u64 {
    match *piece {
        Piece::Bytes(part) => part.length.into(),
        Piece::Zeros(count) => count,
        Piece::Relocation(relocation) => relocation.size.into(),
    }
}

fn with_offsets(start: u64, initializer: &Initializer) -> impl Iterator<Item = (u64, Piece)> {
    let advance = |next: &mut u64, piece: &Piece| Some((std::mem::replace(next, *next + size_of_piece(piece)), *piece));
    initializer.pieces.iter().scan(start, advance)
}
