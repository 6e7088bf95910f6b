//! Adds inline assembly's own sections, labels and symbols to an object.

use super::{Builder, Location};
use crate::emit::assembler::{Fact, Value};
use crate::emit::elf::{Home, Relocation, SectionData, SymbolData, SymbolId};
use crate::emit::encode::{Hole, Reference, Referent, fits_signed};
use crate::emit::error_in;
use crate::emit::fragments::{Assembled, Code, EncodedPart};
use crate::emit::sections::{Section, SectionId};
use crate::ir::{self, GlobalId};
use crate::mir::{NameId, Symbol};
use crate::support::{Diagnostic, Result};
use object::elf;
use rustc_hash::FxHashMap;

type Outcome<T = ()> = Result<T, String>;

/// The assembly of a function, or the module's own, with where each of its parts went.
pub(super) struct Unit<'c> {
    function: Option<GlobalId>,
    assembled: &'c Assembled,
    starts: Vec<Location>,
}

impl Unit<'_> {
    fn name(&self, name: NameId) -> &str {
        &self.assembled.names[name]
    }

    fn parts(&self) -> impl Iterator<Item = (&EncodedPart, Location)> {
        self.assembled.parts.iter().zip(self.starts.iter().copied())
    }
}

impl<'a> Builder<'a> {
    /// Runs once the module's own symbols are defined, and before anything refers to a symbol.
    pub(super) fn place_assembly<'c>(&mut self, functions: &'c [Code]) -> Result<Vec<Unit<'c>>>
    where
        'a: 'c,
    {
        let inline = functions.iter().filter_map(|code| Some((Some(code.global), code.assembled.as_deref()?)));
        let all = self.emitter.module_assembly.iter().map(|own| (None, own)).chain(inline);
        let mut units: Vec<_> =
            all.map(|(function, assembled)| Unit { function, assembled, starts: Vec::new() }).collect();
        let mut sections = FxHashMap::default();
        for unit in &mut units {
            self.place_parts(unit, &mut sections).map_err(|fault| self.blame(unit, &fault))?;
        }
        // Twice, as a symbol may equal one that is given its value later.
        for is_last in [false, true] {
            self.for_each_unit(&units, |builder, unit| {
                unit.assembled.facts.iter().try_for_each(|(name, fact)| builder.apply(unit, *name, fact, is_last))
            })?;
        }
        self.for_each_unit(&units, |builder, unit| {
            unit.parts().try_for_each(|(part, at)| builder.relocate_part(unit, part, at))
        })?;
        Ok(units)
    }

    /// Runs once all references are made.
    pub(super) fn finish_assembly(&mut self, units: &[Unit]) -> Result<()> {
        self.for_each_unit(units, |builder, unit| {
            for (name, fact) in &unit.assembled.facts {
                if let Fact::Version(versioned) = fact {
                    builder.add_version(unit.name(*name), versioned);
                }
            }
            let is_missing = |name: &&str| {
                let symbol = builder.externals.get(name.as_bytes()).filter(|_| name.starts_with(".L"));
                symbol.is_some_and(|&symbol| matches!(builder.tables.symbols[symbol].home, Home::Undefined))
            };
            match unit.assembled.names.iter().map(|name| &**name).find(is_missing) {
                Some(name) => Err(format!(
                    "the label `{}` is never defined",
                    name.split_once('~').map_or(name, |(own, _)| &own[2..])
                )),
                None => Ok(()),
            }
        })
    }

    fn for_each_unit(&mut self, units: &[Unit], work: impl Fn(&mut Self, &Unit) -> Outcome) -> Result<()> {
        units.iter().try_for_each(|unit| work(self, unit).map_err(|fault| self.blame(unit, &fault)))
    }

    fn blame(&self, unit: &Unit, fault: &str) -> Diagnostic {
        match unit.function {
            Some(global) => {
                error_in(self.emitter.module, global, format!("its inline assembly cannot be emitted: {fault}"))
            }
            None => self.emitter.module_assembly_error(fault),
        }
    }

    fn place_parts(&mut self, unit: &mut Unit, sections: &mut FxHashMap<Section, SectionId>) -> Outcome {
        for (at, part) in unit.assembled.parts.iter().enumerate() {
            let start = match unit.function.filter(|_| at == 0) {
                Some(global) => self.locate(ir::Symbol::Global(global))?,
                None => {
                    let section =
                        *sections.entry(part.section.clone()).or_insert_with(|| self.section_like(&part.section));
                    if self.tables.sections[section].section.kind != elf::SHT_NOBITS {
                        self.append(section, part.alignment, &part.bytes)?
                    } else if part.bytes.iter().all(|&byte| byte == 0)
                        && part.data.is_empty()
                        && part.references.is_empty()
                    {
                        self.allocate(section, part.alignment, part.bytes.len() as u64)?
                    } else {
                        return Err(format!("the section `{}` can hold only zeros", part.section.name.escape_ascii()));
                    }
                }
            };
            unit.starts.push(start);
            for &(name, offset) in &part.labels {
                let symbol = self.external(unit.name(name).as_bytes());
                let symbol = &mut self.tables.symbols[symbol];
                if !matches!(symbol.home, Home::Undefined) {
                    return Err(format!("`{}` is defined twice", unit.name(name)));
                }
                (symbol.home, symbol.value) = (Home::Section(start.0), start.1 + u64::from(offset));
                symbol.binding = elf::STB_LOCAL;
                symbol.kind = if part.section.has(elf::SHF_TLS) { elf::STT_TLS } else { symbol.kind };
            }
        }
        Ok(())
    }

    /// One that was named without flags is any section of that name.
    fn section_like(&mut self, wanted: &Section) -> SectionId {
        let is_it =
            |own: &Section| own == wanted || own.name == wanted.name && wanted.flags.0 == 0 && own.group.is_none();
        let known = self.tables.sections.entries().find(|(_, data)| is_it(&data.section)).map(|(id, _)| id);
        known.unwrap_or_else(|| self.tables.sections.push(SectionData::new(wanted.clone())))
    }

    /// As a symbol of the object and an addend.
    fn symbol_of(&mut self, unit: &Unit, symbol: Symbol) -> Outcome<(SymbolId, i64)> {
        Ok(match symbol {
            Symbol::Global(global) => (self.symbol_for_code(global), 0),
            Symbol::External(name) => (self.external(unit.name(name).as_bytes()), 0),
            Symbol::BlockAddress(block) => self.by_section(self.locate(ir::Symbol::Block(block))?),
            Symbol::Constant(_) | Symbol::JumpTable(_) => {
                return Err("its data cannot name a constant or a table".into());
            }
        })
    }

    fn location_of(&self, (symbol, addend): (SymbolId, i64)) -> Option<Location> {
        let SymbolData { home: Home::Section(section), value, .. } = self.tables.symbols[symbol] else { return None };
        Some((section, value.wrapping_add_signed(addend)))
    }

    /// The value, if it is a number or a distance within one section.
    fn number_of(&mut self, unit: &Unit, value: Value) -> Outcome<Option<i64>> {
        let (Some(plus), Some(minus)) = (value.plus, value.minus) else { return Ok(value.as_number()) };
        let (plus, minus) = (self.symbol_of(unit, plus)?, self.symbol_of(unit, minus)?);
        let both = self.location_of(plus).zip(self.location_of(minus)).filter(|(plus, minus)| plus.0 == minus.0);
        Ok(both.map(|(plus, minus)| (plus.1.wrapping_sub(minus.1) as i64).wrapping_add(value.number)))
    }

    fn apply(&mut self, unit: &Unit, name: NameId, fact: &Fact, is_last: bool) -> Outcome {
        let (name, id) = (unit.name(name), self.external(unit.name(name).as_bytes()));
        let symbol = &mut self.tables.symbols[id];
        match *fact {
            Fact::Binding(binding) => symbol.binding = binding,
            Fact::Visibility(visibility) => symbol.visibility = visibility,
            Fact::Kind(kind) => symbol.kind = kind,
            Fact::Common { size, alignment } if matches!(symbol.home, Home::Undefined) => {
                (symbol.home, symbol.value, symbol.size, symbol.kind) =
                    (Home::Common, alignment, size, elf::STT_OBJECT);
                if symbol.binding == elf::STB_LOCAL {
                    let section =
                        Section { flags: elf::SHF_ALLOC | elf::SHF_WRITE, ..Section::plain(".bss", elf::SHT_NOBITS) };
                    let section = self.section_like(&section);
                    let (section, offset) = self.allocate(section, alignment.max(1), size)?;
                    (self.tables.symbols[id].home, self.tables.symbols[id].value) = (Home::Section(section), offset);
                }
            }
            Fact::Size(size) if is_last => {
                let size = self.number_of(unit, size)?.ok_or_else(|| format!("the size of `{name}` is no number"))?;
                self.tables.symbols[id].size = size as u64;
            }
            Fact::Equals(value) => {
                if !self.equate(unit, id, value)? && is_last {
                    return Err(format!("`{name}` must equal a number, or an address in this module"));
                }
            }
            Fact::Common { .. } | Fact::Size(_) | Fact::Version(_) => {}
        }
        Ok(())
    }

    fn equate(&mut self, unit: &Unit, id: SymbolId, value: Value) -> Outcome<bool> {
        let (home, offset, like) = match (self.number_of(unit, value)?, value.plus.filter(|_| value.minus.is_none())) {
            (Some(number), _) => (Home::Absolute, number as u64, id),
            (None, Some(plus)) => {
                let (other, addend) = self.symbol_of(unit, plus)?;
                let Some((section, offset)) = self.location_of((other, addend.wrapping_add(value.number))) else {
                    return Ok(false);
                };
                (Home::Section(section), offset, other)
            }
            (None, None) => return Ok(false),
        };
        let SymbolData { kind, size, .. } = self.tables.symbols[like];
        let symbol = &mut self.tables.symbols[id];
        if matches!(symbol.home, Home::Undefined) {
            let is_bound = |(name, fact): &(NameId, Fact)| {
                matches!(fact, Fact::Binding(_)) && unit.name(*name).as_bytes() == &*symbol.name
            };
            symbol.binding = if unit.assembled.facts.iter().any(is_bound) { symbol.binding } else { elf::STB_LOCAL };
            (symbol.kind, symbol.size) = (if kind == elf::STT_SECTION { symbol.kind } else { kind }, size);
        }
        (symbol.home, symbol.value) = (home, offset);
        Ok(true)
    }

    /// A definition gains the versioned name, and a reference takes it.
    fn add_version(&mut self, name: &str, versioned: &str) {
        let id = self.external(name.as_bytes());
        let symbol = &mut self.tables.symbols[id];
        if matches!(symbol.home, Home::Undefined) {
            symbol.name = versioned.replace("@@@", "@").into_bytes().into();
        } else {
            let twin = SymbolData { name: versioned.replace("@@@", "@@").into_bytes().into(), ..*symbol };
            self.tables.symbols.push(twin);
        }
    }

    fn relocate_part(&mut self, unit: &Unit, part: &EncodedPart, (section, start): Location) -> Outcome {
        for &Reference { at, hole, to, addend, relocation: number, low_part, .. } in &part.references {
            let offset = start + u64::from(at);
            let (symbol, base) = match to {
                Referent::Symbol(symbol) => self.symbol_of(unit, symbol)?,
                Referent::Behind(bytes) => (self.label(b".Lpair".into(), (section, offset - u64::from(bytes))), 0),
                Referent::Start | Referent::Block(_) => self.by_section((section, start)),
            };
            self.relocate(section, hole, Relocation { offset, symbol, number, addend: base + addend, low_part });
        }
        part.data
            .iter()
            .try_for_each(|&(at, size, value)| self.fill_datum(unit, (section, start + u64::from(at)), size, value))
    }

    fn fill_datum(&mut self, unit: &Unit, at: Location, size: u8, value: Value) -> Outcome {
        if let Some(number) = self.number_of(unit, value)? {
            let (target, is_big_endian) = (self.emitter.target, self.emitter.module.layout.big_endian);
            let fits = fits_signed(number, u32::from(size) * 8 + 1);
            let fill = || Hole::Bytes(size).fill(target, is_big_endian, self.bytes_at(at), number);
            return fits.then(fill).ok_or_else(|| format!("the distance {number} does not fit in {} bits", size * 8));
        }
        let inexpressible = || "its data subtracts an address in another section, which ELF cannot express".to_owned();
        let (symbol, addend) = self.symbol_of(unit, value.plus.ok_or_else(inexpressible)?)?;
        let minus = value.minus.map(|minus| self.symbol_of(unit, minus)).transpose()?;
        let base = minus.map(|minus| self.location_of(minus).filter(|base| base.0 == at.0).ok_or_else(inexpressible));
        self.refer_from_data(
            at,
            size,
            (symbol, addend.wrapping_add(value.number)),
            base.transpose()?.map(|base| base.1),
        )
    }
}

/// What `.cfi_startproc` began: its place, its size and the steps that unwind it.
pub(super) type Frame = (Location, u32, Vec<(u32, gimli::write::CallFrameInstruction)>);

pub(super) fn frames(units: &[Unit]) -> Vec<Frame> {
    let parts = units.iter().flat_map(Unit::parts);
    let frames = parts.flat_map(|(part, start)| part.frames.iter().map(move |frame| (start, frame)));
    frames
        .map(|((section, start), (own, steps))| {
            ((section, start + u64::from(own.start)), own.len() as u32, steps.clone())
        })
        .collect()
}
