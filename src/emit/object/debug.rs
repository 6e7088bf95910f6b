//! Adds the debug sections to an object.

use super::Builder;
use crate::emit::fragments::Code;
use crate::ir::{self, GlobalId};
use gimli::write::RelocationTarget;
use object::elf;
use rustc_hash::FxHashMap;

impl Builder<'_> {
    pub(super) fn add_debug_sections(&mut self, functions: &[Code]) -> Result<(), String> {
        let lines: Vec<_> = functions.iter().filter_map(|code| code.lines.as_ref()).collect();
        let (sections, mut ids) = (self.emitter.debug_sections(&lines)?, FxHashMap::default());
        for (id, contents) in &sections {
            let is_strings = *id == gimli::SectionId::DebugStr;
            let flags = if is_strings { elf::SHF_MERGE | elf::SHF_STRINGS } else { elf::SectionFlags(0) };
            let section = self.add_section(id.name(), elf::SHT_PROGBITS, flags);
            self.tables.sections[section].section.entry_size = is_strings.into();
            self.append(section, 1, contents.bytes.slice())?;
            ids.insert(*id, section);
        }
        for (id, contents) in &sections {
            for relocation in &contents.relocations {
                let (section, start) = match relocation.target {
                    RelocationTarget::Symbol(global) => self.locate(ir::Symbol::Global(GlobalId(global as u32)))?,
                    RelocationTarget::Section(other) => (ids[&other], 0),
                };
                let to = self.by_section((section, start.wrapping_add_signed(relocation.addend)));
                self.refer_from_data((ids[id], relocation.offset as u64), relocation.size, to, None)?;
            }
        }
        Ok(())
    }
}
