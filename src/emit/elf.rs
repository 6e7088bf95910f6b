//! Writes finished sections, symbols and relocations as an ELF file of either width and byte order.

use super::Emitter;
use super::sections::{Section, SectionId};
use crate::description::Features;
use crate::ir::ComdatId;
use crate::support::{BitSet, IndexVec, index_type};
use object::write::StringId;
use object::write::elf::{Encoder, FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endian, Endianness, elf};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeMap;

index_type!(pub(super) SymbolId);

#[derive(Default)]
pub(super) struct Tables<'a> {
    pub sections: IndexVec<SectionId, SectionData>,
    pub symbols: IndexVec<SymbolId, SymbolData<'a>>,
    /// The symbol that names each group.
    pub groups: BTreeMap<ComdatId, SymbolId>,
    /// Symbols that stay out of the file.
    pub dropped: BitSet<SymbolId>,
}

impl Tables<'_> {
    /// As assemblers do, so that profilers and disassemblers do not take such labels for functions.
    pub fn drop_unused_labels(&mut self) {
        let is_label = |symbol: &SymbolData| symbol.binding == elf::STB_LOCAL && symbol.name.starts_with(b".L");
        let relocated = self.sections.iter().flat_map(|data| &data.relocations).map(|relocation| relocation.symbol);
        let used: BitSet<SymbolId> = relocated.chain(self.groups.values().copied()).collect();
        self.dropped = self.symbols.ids().filter(|&id| is_label(&self.symbols[id]) && !used.contains(id)).collect();
    }
}

pub(super) struct SectionData {
    pub section: Section,
    /// Empty if the section takes no space in the file.
    pub bytes: Vec<u8>,
    pub size: u64,
    /// 0 until something is put in the section.
    pub alignment: u64,
    pub relocations: Vec<Relocation>,
    pub symbol: Option<SymbolId>,
    /// The section of `Section::linked_to`.
    pub link: Option<SectionId>,
}

pub(super) struct SymbolData<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: elf::SymbolBind,
    pub kind: elf::SymbolType,
    pub visibility: elf::SymbolVisibility,
    pub home: Home,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    Undefined,
    Absolute,
    Common,
    Section(SectionId),
}

#[derive(Clone, Copy)]
pub(super) struct Relocation {
    pub offset: u64,
    pub symbol: SymbolId,
    pub number: u32,
    pub addend: i64,
    /// As in `FieldRelocation`.
    pub low_part: Option<(u8, u32)>,
}

impl SectionData {
    pub fn new(section: Section) -> Self {
        SectionData {
            section,
            bytes: Vec::new(),
            size: 0,
            alignment: 0,
            relocations: Vec::new(),
            symbol: None,
            link: None,
        }
    }

    pub fn is_used(&self) -> bool {
        self.alignment != 0
    }

    /// A linker finds the rest of a split addend in the next low part, so each high part goes just before its own.
    fn pair_relocations(&mut self) {
        let key = |one: &Relocation, number| (one.symbol, one.addend, number);
        let places: FxHashMap<_, _> = self.relocations.iter().map(|one| (key(one, one.number), one.offset)).collect();
        self.relocations.sort_by_key(|one| {
            let partner = one.low_part.and_then(|(_, number)| places.get(&key(one, number)));
            partner.map_or((one.offset, true), |&offset| (offset, false))
        });
    }
}

impl<'a> SymbolData<'a> {
    pub fn local(name: Cow<'a, [u8]>, kind: elf::SymbolType, home: Home, value: u64) -> Self {
        SymbolData { name, binding: elf::STB_LOCAL, kind, visibility: elf::STV_DEFAULT, home, value, size: 0 }
    }
}

/// A section's header, and so its place in the file.
struct Header {
    index: SectionIndex,
    name: StringId,
    offset: u64,
}

/// Where everything goes in the file.
#[derive(Default)]
struct Plan {
    groups: Vec<(ComdatId, Header, Vec<SectionIndex>)>,
    /// The sections in use, each with its table of relocations if it has any.
    sections: Vec<(SectionId, Header, Option<Header>)>,
    section_indices: IndexVec<SectionId, SectionIndex>,
    /// In the file's order, the locals first.
    symbols: Vec<(SymbolId, Option<StringId>)>,
    symbol_indices: IndexVec<SymbolId, SymbolIndex>,
    first_global: u32,
}

impl Emitter<'_> {
    pub(super) fn endianness(&self) -> Endianness {
        if self.module.layout.big_endian { Endianness::Big } else { Endianness::Little }
    }

    pub(super) fn write_elf(&self, mut tables: Tables, features: Features) -> object::write::Result<Vec<u8>> {
        let is_rela = !self.target.output.has_implicit_addends;
        if !is_rela {
            tables.sections.iter_mut().for_each(SectionData::pair_relocations);
        }
        let prefix: &[u8] = if is_rela { b".rela" } else { b".rel" };
        let table_names = tables.sections.iter().map(|data| [prefix, &data.section.name].concat()).collect();
        let mut file = super::zeros::File::default();
        let mut writer = Writer::new(self.endianness(), self.pointer_bytes() == 8, &mut file);
        let plan = Plan::new(&mut writer, &tables, &table_names, is_rela)?;
        writer.write_file_header(&self.file_header(&tables, features))?;
        self.write_contents(&mut writer, &tables, &plan, is_rela);
        let encoder = Encoder::new(self.endianness(), self.pointer_bytes() == 8, elf::Machine(self.target.elf_machine));
        plan.write_headers(&mut writer, &tables, &encoder.relocation_section_header(is_rela));
        Ok(file.bytes)
    }

    fn file_header(&self, tables: &Tables, features: Features) -> FileHeader {
        let flags = self.target.output.flags.iter().filter(|(requires, _)| requires.is_met(features));
        // GNU's tools honour retained sections and ifuncs only in files that say they are GNU's.
        let is_gnu = tables.sections.iter().any(|data| data.section.has(elf::SHF_GNU_RETAIN))
            || tables.symbols.iter().any(|symbol| symbol.kind == elf::STT_GNU_IFUNC);
        let stated = self.target.output.systems.iter().find(|(requires, ..)| requires.is_met(features));
        let usual = if is_gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        FileHeader {
            os_abi: stated.map_or(usual, |&(_, system, _)| elf::OsAbi(system)),
            abi_version: stated.map_or(0, |&(.., version)| version),
            e_type: elf::ET_REL,
            e_machine: elf::Machine(self.target.elf_machine),
            e_entry: 0,
            e_flags: elf::FileFlags(flags.fold(0, |all, (_, flag)| all | flag)),
        }
    }

    fn write_contents(&self, writer: &mut Writer, tables: &Tables, plan: &Plan, is_rela: bool) {
        for (group, header, members) in &plan.groups {
            writer.pad_until(header.offset);
            let flags = if self.module.comdats[*group].deduplicate { elf::GRP_COMDAT.0 } else { 0 };
            writer.write(&self.endianness().write_u32(flags));
            members.iter().for_each(|&member| writer.write_comdat_entry(member));
        }
        for (id, header, table) in &plan.sections {
            writer.pad_until(header.offset);
            writer.write(&tables.sections[*id].bytes);
            if let Some(table) = table {
                writer.pad_until(table.offset);
            }
            for one in &tables.sections[*id].relocations {
                let (r_sym, r_type) = (plan.symbol_indices[one.symbol].0, elf::RelocationType(one.number));
                writer.write_relocation(is_rela, &Rel { r_offset: one.offset, r_sym, r_type, r_addend: one.addend });
            }
        }
        writer.write_null_symbol();
        for &(id, name) in &plan.symbols {
            let symbol = &tables.symbols[id];
            writer.write_symbol(&Sym {
                section: plan.section_of(symbol).map(|index| index.0),
                st_name: writer.string_offset(name),
                st_info: elf::SymbolInfo::new(symbol.binding, symbol.kind),
                st_other: symbol.visibility.into(),
                st_shndx: match symbol.home {
                    Home::Absolute => elf::SHN_ABS,
                    Home::Common => elf::SHN_COMMON,
                    Home::Undefined | Home::Section(_) => elf::SHN_UNDEF,
                },
                st_value: symbol.value,
                st_size: symbol.size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();
    }
}

impl Plan {
    fn new<'a>(
        writer: &mut Writer<'a>,
        tables: &'a Tables,
        table_names: &'a IndexVec<SectionId, Vec<u8>>,
        is_rela: bool,
    ) -> object::write::Result<Plan> {
        let mut plan = Plan::default();
        writer.reserve_file_header();
        plan.reserve_sections(writer, tables, table_names, is_rela);
        plan.reserve_symbols(writer, tables);
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(plan)
    }

    fn reserve_sections<'a>(
        &mut self,
        writer: &mut Writer<'a>,
        tables: &'a Tables,
        table_names: &'a IndexVec<SectionId, Vec<u8>>,
        is_rela: bool,
    ) {
        let header = |writer: &mut Writer<'a>, name: &'a [u8], offset| Header {
            index: writer.reserve_section_index(),
            name: writer.add_section_name(name),
            offset,
        };
        let used = || tables.sections.entries().filter(|(_, data)| data.is_used());
        let mut member_counts = BTreeMap::<ComdatId, usize>::new();
        for (group, data) in used().filter_map(|(_, data)| Some((data.section.group?, data))) {
            *member_counts.entry(group).or_default() += 1 + usize::from(!data.relocations.is_empty());
        }
        // A group comes before its members.
        for (group, count) in member_counts {
            let offset = writer.reserve_comdat(count);
            self.groups.push((group, header(writer, b".group", offset), Vec::new()));
        }
        self.section_indices = IndexVec::filled(tables.sections.len(), SectionIndex(0));
        for (id, data) in used() {
            // A linker does not need a page's alignment in the file to give it in memory.
            let offset = writer.reserve(data.bytes.len() as u64, data.alignment.min(64));
            let own = header(writer, &data.section.name, offset);
            let table = (!data.relocations.is_empty()).then(|| {
                let offset = writer.reserve_relocations(data.relocations.len(), is_rela);
                header(writer, &table_names[id], offset)
            });
            if let Some(group) = data.section.group {
                let at = self.groups.partition_point(|(other, ..)| *other < group);
                self.groups[at].2.extend([&own].into_iter().chain(&table).map(|member| member.index));
            }
            self.section_indices[id] = own.index;
            self.sections.push((id, own, table));
        }
    }

    fn reserve_symbols<'a>(&mut self, writer: &mut Writer<'a>, tables: &'a Tables) {
        self.symbol_indices = IndexVec::filled(tables.symbols.len(), writer.reserve_null_symbol_index());
        let kept = || tables.symbols.entries().filter(|&(id, _)| !tables.dropped.contains(id));
        for is_local in [true, false] {
            self.first_global = writer.symbol_count();
            for (id, symbol) in kept().filter(|(_, one)| (one.binding == elf::STB_LOCAL) == is_local) {
                self.symbol_indices[id] = writer.reserve_symbol_index(self.section_of(symbol));
                self.symbols.push((id, (!symbol.name.is_empty()).then(|| writer.add_string(&symbol.name))));
            }
        }
    }

    fn section_of(&self, symbol: &SymbolData) -> Option<SectionIndex> {
        if let Home::Section(section) = symbol.home { Some(self.section_indices[section]) } else { None }
    }

    /// `plain` is what the headers of all relocation tables have in common.
    fn write_headers(&self, writer: &mut Writer, tables: &Tables, plain: &SectionHeader) {
        writer.write_null_section_header();
        let symbols = writer.symtab_index();
        for (group, header, members) in &self.groups {
            let signature = self.symbol_indices[tables.groups[group]];
            writer.write_comdat_section_header(header.name, symbols, signature, header.offset, members.len());
        }
        for (id, header, table) in &self.sections {
            let SectionData { section, size, alignment, relocations, link, .. } = &tables.sections[*id];
            let membership = if section.group.is_some() { elf::SHF_GROUP } else { elf::SectionFlags(0) };
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(header.name)),
                sh_type: section.kind,
                sh_flags: section.flags | membership,
                sh_offset: header.offset,
                sh_size: *size,
                sh_link: link.map_or(0, |other| self.section_indices[other].0),
                sh_addralign: *alignment,
                sh_entsize: section.entry_size,
                ..SectionHeader::default()
            });
            if let Some(table) = table {
                writer.write_section_header(&SectionHeader {
                    sh_name: writer.section_name_offset(Some(table.name)),
                    sh_flags: plain.sh_flags | membership,
                    sh_offset: table.offset,
                    sh_size: relocations.len() as u64 * plain.sh_entsize,
                    sh_link: symbols.0,
                    sh_info: header.index.0,
                    ..plain.clone()
                });
            }
        }
        writer.write_symtab_section_header(self.first_global);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}
