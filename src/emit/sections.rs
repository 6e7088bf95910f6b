//! Chooses the section of every function, variable, table and constructor, as LLVM does for ELF.

use super::{EmitOptions, error_in};
use crate::description::Features;
use crate::ir::{
    ComdatId, Global, GlobalId, GlobalKind, Initializer, Linkage, Module, Piece, Shape, Structor, Symbol, Type,
    UnnamedAddr, Variable,
};
use crate::mir::Constant;
use crate::support::{IndexVec, Result, index_type};
use object::elf::{self, SectionFlags, SectionType};
use rustc_hash::FxHashMap;

index_type!(pub(super) SectionId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Section {
    pub name: Vec<u8>,
    pub kind: SectionType,
    pub flags: SectionFlags,
    /// The size of what the linker may merge, or 0.
    pub entry_size: u64,
    pub group: Option<ComdatId>,
    /// The linker keeps it only with the section of this global.
    pub linked_to: Option<GlobalId>,
}

#[derive(Default)]
pub(super) struct Sections {
    /// Each with the number of earlier ones that have its name and group. Some stay empty.
    pub all: IndexVec<SectionId, (Section, u32)>,
    /// `None` for what is undefined or common. An alias is where its target is.
    pub of_global: IndexVec<GlobalId, Option<SectionId>>,
    /// The pointers to constructors and destructors, in the order to write them.
    pub structors: Vec<(SectionId, GlobalId)>,
    of_jump_tables: FxHashMap<GlobalId, SectionId>,
    of_exception_tables: FxHashMap<GlobalId, SectionId>,
    /// For the pointers that exception tables use.
    pub of_pointers: SectionId,
    read_only: SectionId,
    mergeable: [SectionId; MERGEABLE_SIZES.len()],
    ids: FxHashMap<Section, SectionId>,
    namesakes: FxHashMap<(Vec<u8>, Option<ComdatId>), u32>,
}

const MERGEABLE_SIZES: [u64; 4] = [4, 8, 16, 32];
const DEFAULT_PRIORITY: u16 = u16::MAX;

impl Section {
    fn new(name: impl Into<Vec<u8>>, kind: SectionType, flags: SectionFlags) -> Section {
        Section { name: name.into(), kind, flags: flags | elf::SHF_ALLOC, entry_size: 0, group: None, linked_to: None }
    }

    /// With no flags.
    pub fn plain(name: &str, kind: SectionType) -> Section {
        Section { flags: SectionFlags(0), ..Section::new(name, kind, elf::SHF_ALLOC) }
    }

    fn text() -> Section {
        Section::new(".text", elf::SHT_PROGBITS, elf::SHF_EXECINSTR)
    }

    fn read_only() -> Section {
        Section::new(".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC)
    }

    fn constants(size: u64) -> Section {
        Section { entry_size: size, ..Section::new(format!(".rodata.cst{size}"), elf::SHT_PROGBITS, elf::SHF_MERGE) }
    }

    fn strings(width: u64, alignment: u64) -> Section {
        let name = format!(".rodata.str{width}.{alignment}");
        Section { entry_size: width, ..Section::new(name, elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS) }
    }

    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// The section of this kind that holds only `global`, and is kept or dropped with it.
    fn only_for(mut self, global: &Global) -> Section {
        self.name.push(b'.');
        self.name.extend_from_slice(&global.name);
        Section { group: global.comdat, ..self }
    }

    /// A section that the user named. Linkers go by some names, so those set the type.
    fn renamed(self, name: &[u8]) -> Section {
        let is = |stem: &str| matches!(name.strip_prefix(stem.as_bytes()), Some([] | [b'.', ..]));
        let kinds = [
            (".bss", elf::SHT_NOBITS),
            (".sbss", elf::SHT_NOBITS),
            (".tbss", elf::SHT_NOBITS),
            (".init_array", elf::SHT_INIT_ARRAY),
            (".fini_array", elf::SHT_FINI_ARRAY),
            (".preinit_array", elf::SHT_PREINIT_ARRAY),
            (".note", elf::SHT_NOTE),
        ];
        let kind = kinds.into_iter().find(|(stem, _)| is(stem)).map_or(elf::SHT_PROGBITS, |(_, kind)| kind);
        let is_written = is(".data") || ![elf::SHT_PROGBITS, elf::SHT_NOTE].contains(&kind);
        Section {
            name: name.into(),
            kind,
            flags: if is_written { self.flags | elf::SHF_WRITE } else { self.flags },
            ..self
        }
    }
}

impl Sections {
    pub fn new(module: &Module, options: EmitOptions) -> Result<Sections> {
        let mut sections = Sections::default();
        // The assembler knows these already, so they must come before any of their names with other flags.
        sections.intern(Section::text());
        sections.intern(Section::new(".data", elf::SHT_PROGBITS, elf::SHF_WRITE));
        sections.intern(Section::new(".bss", elf::SHT_NOBITS, elf::SHF_WRITE));
        sections.read_only = sections.intern(Section::read_only());
        sections.mergeable = MERGEABLE_SIZES.map(|size| sections.intern(Section::constants(size)));
        for (id, global) in module.globals.entries() {
            let section = choose(module, id, options)?.map(|section| sections.intern(section));
            sections.of_global.push(section);
            let is_apart = options.function_sections || global.comdat.is_some();
            if is_apart && section.is_some() && global.function().is_some() {
                let tables = sections.intern(Section::read_only().only_for(global));
                sections.of_jump_tables.insert(id, tables);
            }
            if global.personality.is_some() && section.is_some() {
                sections.add_exception_table(id, global, is_apart);
            }
        }
        for (id, global) in module.globals.entries() {
            if let GlobalKind::Alias { target, .. } = global.kind {
                let section = sections.of_global[target];
                let refusal = || error_in(module, id, "an alias of a `common` variable is not supported");
                sections.of_global[id] = Some(section.ok_or_else(refusal)?);
            }
        }
        sections.add_structors(module, &module.constructors, ".init_array", elf::SHT_INIT_ARRAY);
        sections.add_structors(module, &module.destructors, ".fini_array", elf::SHT_FINI_ARRAY);
        sections.check_differences(module)?;
        Ok(sections)
    }

    pub fn of_jump_tables(&self, function: GlobalId) -> SectionId {
        self.of_jump_tables.get(&function).copied().unwrap_or(self.read_only)
    }

    pub fn of_exception_table(&self, function: GlobalId) -> SectionId {
        self.of_exception_tables[&function]
    }

    fn add_exception_table(&mut self, id: GlobalId, function: &Global, is_apart: bool) {
        if self.of_exception_tables.is_empty() {
            self.of_pointers = self.intern(Section::new(".data.rel.ro.DW.ref", elf::SHT_PROGBITS, elf::SHF_WRITE));
        }
        let shared = Section::new(".gcc_except_table", elf::SHT_PROGBITS, elf::SHF_ALLOC);
        let section = self.intern(if is_apart { shared.only_for(function) } else { shared });
        self.of_exception_tables.insert(id, section);
    }

    pub fn of_constant(&self, constant: &Constant) -> SectionId {
        let size = constant.bytes.len() as u64;
        let at = MERGEABLE_SIZES.iter().position(|&entry| entry == size && u64::from(constant.alignment) <= size);
        at.map_or(self.read_only, |at| self.mergeable[at])
    }

    fn intern(&mut self, section: Section) -> SectionId {
        if let Some(&id) = self.ids.get(&section) {
            return id;
        }
        let namesakes = self.namesakes.entry((section.name.clone(), section.group)).or_default();
        let id = self.all.push((section.clone(), *namesakes));
        *namesakes += 1;
        self.ids.insert(section, id);
        id
    }

    fn add_structors(&mut self, module: &Module, structors: &[Structor], stem: &str, kind: SectionType) {
        let mut structors = structors.to_vec();
        // An entry goes with its key, so the module that defines the key has it.
        structors.retain(|entry| entry.key.is_none_or(|key| module.globals[key].is_definition()));
        structors.sort_by_key(|entry| entry.priority);
        for Structor { priority, function, key } in structors {
            let name = if priority == DEFAULT_PRIORITY { stem.into() } else { format!("{stem}.{priority}") };
            let group = key.and_then(|key| module.globals[key].comdat);
            let section = self.intern(Section { group, ..Section::new(name, kind, elf::SHF_WRITE) });
            self.structors.push((section, function));
        }
    }

    /// ELF can subtract only an address in the section of the other address, or in that of the difference itself.
    fn check_differences(&self, module: &Module) -> Result<()> {
        let section_of = |symbol| match symbol {
            Symbol::Global(global) => self.of_global[global],
            Symbol::Block(address) => self.of_global[module.block_addresses[address].function],
        };
        for (id, _, initializer) in definitions(module) {
            for piece in &initializer.pieces {
                if let Piece::Relocation(relocation) = piece
                    && let Some(base) = relocation.minus.map(section_of)
                    && (base.is_none() || base != self.of_global[id] && base != section_of(relocation.symbol))
                {
                    let message = "this initializer subtracts an address in another section, which ELF cannot express";
                    return Err(error_in(module, id, message));
                }
            }
        }
        Ok(())
    }
}

/// The variables that the module defines.
pub(super) fn definitions(module: &Module) -> impl Iterator<Item = (GlobalId, &Variable, &Initializer)> {
    module.globals.entries().filter(|(_, global)| global.is_definition()).filter_map(|(id, global)| {
        let GlobalKind::Variable(variable) = &global.kind else { return None };
        Some((id, variable, variable.initializer.as_ref()?))
    })
}

fn choose(module: &Module, id: GlobalId, options: EmitOptions) -> Result<Option<Section>> {
    let global = &module.globals[id];
    if !global.is_definition() || is_common(global) {
        return Ok(None);
    }
    let (mut section, is_apart, is_zero) = match &global.kind {
        GlobalKind::Function(_) => (Section::text(), options.function_sections, false),
        GlobalKind::Variable(variable @ Variable { initializer: Some(initializer), .. }) => {
            let section = for_variable(module, global, variable, initializer, options.features.has(Features::PIC));
            let is_apart = options.data_sections && section.entry_size == 0;
            (section, is_apart, initializer.is_zero())
        }
        GlobalKind::Variable(_) | GlobalKind::Alias { .. } => return Ok(None),
    };
    if global.retained {
        section.flags |= elf::SHF_GNU_RETAIN;
    }
    // An assembler must already know the section of the other global.
    section.linked_to = global.associated.filter(|&other| {
        let known = &module.globals[other];
        let is_earlier = known.function().is_some() && global.function().is_none()
            || other < id && matches!(known.kind, GlobalKind::Variable(_)) && global.function().is_none();
        is_earlier && known.is_definition() && !is_common(known)
    });
    if section.linked_to.is_some() {
        section.flags |= elf::SHF_LINK_ORDER;
    }
    let section = match &global.section {
        Some(name) => Section { group: global.comdat, ..section.renamed(name) },
        None if is_apart || global.retained || global.comdat.is_some() => section.only_for(global),
        None => section,
    };
    if section.kind == elf::SHT_NOBITS && !is_zero {
        let name = String::from_utf8_lossy(&section.name);
        return Err(error_in(module, id, format!("the section `{name}` can hold only zeros")));
    }
    Ok(Some(section))
}

/// Whether the linker allocates it. One that has to be in a certain section is a weak definition instead.
pub(super) fn is_common(global: &Global) -> bool {
    global.linkage == Linkage::Common && global.section.is_none() && global.thread_local.is_none()
}

fn for_variable(module: &Module, global: &Global, variable: &Variable, data: &Initializer, is_pic: bool) -> Section {
    let writable = |name, kind| Section::new(name, kind, elf::SHF_WRITE);
    if global.thread_local.is_some() {
        let (name, kind) = if data.is_zero() { (".tbss", elf::SHT_NOBITS) } else { (".tdata", elf::SHT_PROGBITS) };
        return Section::new(name, kind, elf::SHF_WRITE | elf::SHF_TLS);
    }
    if !variable.constant {
        return if data.is_zero() { writable(".bss", elf::SHT_NOBITS) } else { writable(".data", elf::SHT_PROGBITS) };
    }
    let stays = |symbol| if let Symbol::Global(other) = symbol { module.globals[other].dso_local } else { true };
    let mut relocations = data.pieces.iter().filter_map(|piece| match piece {
        Piece::Relocation(relocation) => Some(relocation),
        Piece::Bytes(_) | Piece::Zeros(_) => None,
    });
    if relocations.clone().next().is_some() {
        let is_settled_by_linker = !is_pic || relocations.all(|one| one.minus.is_some() && stays(one.symbol));
        return if is_settled_by_linker { Section::read_only() } else { writable(".data.rel.ro", elf::SHT_PROGBITS) };
    }
    let has_own_place = global.section.is_some() || global.comdat.is_some() || global.retained;
    if global.unnamed_addr != UnnamedAddr::Global || has_own_place {
        return Section::read_only();
    }
    let (size, alignment) = (module.types().size(variable.ty), global.align.map_or(1, |align| align.bytes()));
    match string_width(module, variable.ty, data) {
        Some(width) if alignment >= width => Section::strings(width, alignment),
        _ if MERGEABLE_SIZES.contains(&size) && alignment <= size => Section::constants(size),
        _ => Section::read_only(),
    }
}

/// The size of the characters, if this is a string whose only zero is its last character.
fn string_width(module: &Module, ty: Type, data: &Initializer) -> Option<u64> {
    let Type::Aggregate(array) = ty else { return None };
    let Shape::Array { element: Type::Int(bits @ (8 | 16 | 32)), .. } = *module.types().shape(array) else {
        return None;
    };
    let width = usize::from(bits / 8);
    let mut bytes = Vec::new();
    for piece in &data.pieces {
        match *piece {
            Piece::Bytes(part) => bytes.extend_from_slice(&data.bytes[part.range()]),
            Piece::Zeros(count @ ..8) => bytes.resize(bytes.len() + count as usize, 0),
            Piece::Zeros(_) | Piece::Relocation(_) => return None,
        }
    }
    let first_zero = bytes.chunks(width).position(|character| character.iter().all(|&byte| byte == 0))?;
    ((first_zero + 1) * width == bytes.len()).then_some(width as u64)
}
