//! Directives for data, alignment, sections, symbols and unwinding.

use super::expression::strip_ignoring_case;
use super::lines::{first_word, operands, unescape};
use super::{Assembler, Fact, Outcome, Part, Statement};
use crate::description::{ModifierId, PhysReg, Setting};
use crate::emit::encode::fits_signed;
use crate::emit::sections::Section;
use crate::mir::Cfi;
use object::elf;

/// They mean nothing to the object.
const IGNORED: [&str; 6] = [".file", ".ident", ".addrsig", ".addrsig_sym", ".cfi_sections", ".code64"];

const SECTION_FLAGS: [(char, elf::SectionFlags); 8] = [
    ('a', elf::SHF_ALLOC),
    ('w', elf::SHF_WRITE),
    ('x', elf::SHF_EXECINSTR),
    ('M', elf::SHF_MERGE),
    ('S', elf::SHF_STRINGS),
    ('T', elf::SHF_TLS),
    ('R', elf::SHF_GNU_RETAIN),
    ('e', elf::SHF_EXCLUDE),
];

/// The sections whose names, or the starts of whose names, imply a type and flags.
const KNOWN_SECTIONS: [(&str, elf::SectionType, &str); 13] = [
    (".text", elf::SHT_PROGBITS, "ax"),
    (".init", elf::SHT_PROGBITS, "ax"),
    (".fini", elf::SHT_PROGBITS, "ax"),
    (".rodata", elf::SHT_PROGBITS, "a"),
    (".data", elf::SHT_PROGBITS, "aw"),
    (".sdata", elf::SHT_PROGBITS, "aw"),
    (".bss", elf::SHT_NOBITS, "aw"),
    (".tdata", elf::SHT_PROGBITS, "awT"),
    (".tbss", elf::SHT_NOBITS, "awT"),
    (".init_array", elf::SHT_INIT_ARRAY, "aw"),
    (".fini_array", elf::SHT_FINI_ARRAY, "aw"),
    (".preinit_array", elf::SHT_PREINIT_ARRAY, "aw"),
    (".note", elf::SHT_NOTE, ""),
];

fn bare(word: &str) -> &str {
    word.trim_matches(['"', '@', '%'])
}

impl Assembler<'_> {
    pub(super) fn directive(&mut self, word: &str, rest: &str) -> Outcome {
        if self.try_setting(word, rest)? || IGNORED.contains(&word) {
            return Ok(());
        }
        let (items, target) = (operands(rest), self.emitter.target);
        // On a machine whose instructions are words of 32 bits, so are its `.word`s.
        let word_size = if self.emitter.hooks.is_some() { 2 } else { 4 };
        match (word, &items[..]) {
            (".byte", _) => self.data(1, &items),
            (".short" | ".hword" | ".half" | ".2byte" | ".value", _) => self.data(2, &items),
            (".word", _) => self.data(word_size, &items),
            (".long" | ".int" | ".4byte", _) => self.data(4, &items),
            (".quad" | ".dword" | ".8byte", _) => self.data(8, &items),
            (".dc.a", _) => self.data(target.pointer.bytes() as u8, &items),
            (".float" | ".single" | ".double", _) => {
                items.iter().try_for_each(|item| self.float(word == ".double", item))
            }
            (".uleb128" | ".sleb128", _) => items.iter().try_for_each(|item| self.leb128(word == ".sleb128", item)),
            (".ascii" | ".asciz" | ".string", _) => {
                items.iter().try_for_each(|item| self.string(word != ".ascii", item))
            }
            (".zero" | ".skip" | ".space", [count, value @ ..]) => self.fill(count, "1", value.first().unwrap_or(&"0")),
            (".fill", [count, more @ ..]) => {
                self.fill(count, more.first().unwrap_or(&"1"), more.get(1).unwrap_or(&"0"))
            }
            (".incbin", [name]) => self.include_bytes(bare(name)),
            (".balign", [bytes, ..]) => self.align(bytes, false),
            (".p2align", [power, ..]) => self.align(power, true),
            (".align", [amount, ..]) => self.align(amount, word_size == 4),
            (".text" | ".data" | ".bss", _) => {
                self.section(&[word]).and_then(|()| items.iter().try_for_each(|own| self.subsection(own)))
            }
            (".section", [_, ..]) => self.section(&items),
            (".subsection", [number]) => self.subsection(number),
            (".pushsection", [_, ..]) => {
                self.pushed_places.push(self.place);
                self.section(&items)
            }
            (".popsection", []) => self
                .pushed_places
                .pop()
                .map(|place| self.place = place)
                .ok_or("`.popsection` has no `.pushsection`".into()),
            (".previous", []) => {
                self.place = (self.place.1, self.place.0);
                Ok(())
            }
            (".purgem", [name]) => {
                self.definitions.macros.remove(*name).map(drop).ok_or(format!("`{name}` is no macro"))
            }
            (".error" | ".err", _) => Err(format!("it says `{word} {rest}`")),
            _ if word.starts_with(".cfi_") => self.unwinding(word, &items),
            _ => self.symbol_directive(word, &items),
        }
    }

    /// The target's own directives.
    fn try_setting(&mut self, word: &str, rest: &str) -> Outcome<bool> {
        let dialects = self.emitter.syntax().map(|syntax| syntax.dialect_directives());
        if let Some(at) = dialects.and_then(|both| both.iter().position(|directive| first_word(directive).0 == word)) {
            self.is_other_dialect = at == 0;
            return Ok(true);
        }
        let fits = |directive: &str| {
            let (own, argument) = first_word(directive);
            own == word
                && (argument.is_empty()
                    || strip_ignoring_case(rest, argument).is_some_and(|end| first_word(end).0.is_empty()))
        };
        let Some((_, setting)) = self.emitter.target.assembler.settings.iter().find(|(directive, _)| fits(directive))
        else {
            return Ok(false);
        };
        match setting {
            Setting::Nothing => {}
            Setting::Push => self.pushed_settings.push(self.settings),
            Setting::Pop => {
                self.settings = self.pushed_settings.pop().ok_or(format!("nothing is saved for `{word} {rest}`"))?
            }
            Setting::PadSlots | Setting::KeepSlots => self.settings.pads_slots = *setting == Setting::PadSlots,
            Setting::Shorten | Setting::KeepSizes => self.settings.keeps_sizes = *setting == Setting::KeepSizes,
        }
        Ok(true)
    }

    fn bytes(&mut self, bytes: Vec<u8>) -> Outcome {
        self.spend(bytes.len()).map(|()| self.push(Statement::Bytes(bytes)))
    }

    fn in_byte_order(&self, number: i64, size: usize) -> Vec<u8> {
        let low_first = number.to_le_bytes().into_iter().take(size);
        if self.emitter.module.layout.big_endian { low_first.rev().collect() } else { low_first.collect() }
    }

    fn data(&mut self, size: u8, items: &[&str]) -> Outcome {
        for item in items {
            let value = self.value(item)?;
            match value.as_number() {
                Some(number) if fits_signed(number, u32::from(size) * 8 + 1) => {
                    self.bytes(self.in_byte_order(number, size.into()))?
                }
                Some(number) => return Err(format!("{number} does not fit in {} bits", size * 8)),
                None if value.modifier == ModifierId::NONE => self.push(Statement::Datum(size, value)),
                None => return Err(format!("the assembler cannot put `{item}` in data")),
            }
        }
        Ok(())
    }

    fn float(&mut self, is_double: bool, text: &str) -> Outcome {
        let bits =
            if is_double { text.parse().map(f64::to_bits) } else { text.parse().map(|own: f32| own.to_bits().into()) };
        let bits = bits.map_err(|_| format!("`{text}` is no floating-point number"))?;
        self.bytes(self.in_byte_order(bits as i64, if is_double { 8 } else { 4 }))
    }

    fn leb128(&mut self, is_signed: bool, text: &str) -> Outcome {
        use gimli::leb128::write::Leb128;
        let number = self.number(text)?;
        self.bytes(if is_signed { Leb128::signed(number) } else { Leb128::unsigned(number as u64) }.bytes().into())
    }

    fn string(&mut self, ends_in_zero: bool, text: &str) -> Outcome {
        let inside = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let mut bytes = unescape(inside.ok_or_else(|| format!("`{text}` is no string"))?);
        bytes.extend(ends_in_zero.then_some(0));
        self.bytes(bytes)
    }

    fn fill(&mut self, count: &str, size: &str, value: &str) -> Outcome {
        let (count, size, value) =
            (self.number(count)?.max(0) as usize, self.number(size)?.clamp(0, 8), self.number(value)?);
        self.spend(count.saturating_mul(size as usize))?;
        self.push(Statement::Bytes(self.in_byte_order(value & 0xffff_ffff, size as usize).repeat(count)));
        Ok(())
    }

    fn include_bytes(&mut self, name: &str) -> Outcome {
        use std::io::Read;
        let (mut bytes, most) = (Vec::new(), super::MOST_BYTES as u64);
        let read = std::fs::File::open(name).and_then(|file| file.take(most).read_to_end(&mut bytes));
        read.map_err(|error| format!("cannot read {name}: {error}")).and_then(|_| self.bytes(bytes))
    }

    fn align(&mut self, amount: &str, is_power: bool) -> Outcome {
        let number = u32::try_from(self.number(amount)?).ok();
        let bytes = number.and_then(|number| if is_power { 1u32.checked_shl(number) } else { Some(number.max(1)) });
        let bytes =
            bytes.filter(|bytes| bytes.is_power_of_two()).ok_or_else(|| format!("`{amount}` is no alignment"))?;
        self.spend(bytes as usize).map(|()| self.push(Statement::Align(bytes)))
    }

    fn section(&mut self, items: &[&str]) -> Outcome {
        let (name, mut details) = (bare(items[0]), items[1..].iter().map(|item| bare(item)));
        let is = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let (_, kind, implied) =
            KNOWN_SECTIONS.into_iter().find(|(stem, ..)| is(stem)).unwrap_or(("", elf::SHT_PROGBITS, ""));
        let letters = details.next();
        if let Some(known) = self.parts.iter().find(|part| part.section.name == name.as_bytes() && letters.is_none()) {
            self.enter(known.section.clone(), 0);
            return Ok(());
        }
        let kind = match details.next() {
            None => kind,
            Some("progbits") => elf::SHT_PROGBITS,
            Some("nobits") => elf::SHT_NOBITS,
            Some("note") => elf::SHT_NOTE,
            Some("init_array") => elf::SHT_INIT_ARRAY,
            Some("fini_array") => elf::SHT_FINI_ARRAY,
            Some("preinit_array") => elf::SHT_PREINIT_ARRAY,
            Some(other) => return Err(format!("the assembler does not know the section type `{other}`")),
        };
        let (letters, mut section) = (format!("{implied}{}", letters.unwrap_or_default()), Section::plain(name, kind));
        for letter in letters.chars().filter(|letter| !matches!(letter, 'G' | '?')) {
            let flag = SECTION_FLAGS.iter().find(|(known, _)| *known == letter);
            section.flags |= flag.ok_or_else(|| format!("the assembler does not know the section flag `{letter}`"))?.1;
        }
        if letters.contains('M') {
            section.entry_size = self.number(details.next().unwrap_or_default())? as u64;
        }
        if letters.contains('G') {
            let (group, mut comdats) = (details.next().unwrap_or_default(), self.emitter.module.comdats.entries());
            let comdat = comdats.find(|(_, comdat)| *comdat.name == *group.as_bytes());
            section.group =
                Some(comdat.ok_or_else(|| format!("the section group `{group}` is no comdat of the module"))?.0);
        } else if letters.contains('?') {
            section.group = self.parts[self.place.0].section.group;
        }
        self.enter(section, 0);
        Ok(())
    }

    fn subsection(&mut self, number: &str) -> Outcome {
        self.number(number).map(|number| self.enter(self.parts[self.place.0].section.clone(), number))
    }

    fn enter(&mut self, section: Section, subsection: i64) {
        let known = self.parts.iter().position(|part| part.section == section && part.subsection == subsection);
        self.place = (known.unwrap_or(self.parts.len()), self.place.0);
        self.parts.extend(known.is_none().then(|| Part { section, subsection, statements: Vec::new() }));
    }

    fn state(&mut self, name: &str, fact: Fact) {
        let name = self.name(name.trim_matches('"'));
        self.facts.push((name, fact));
    }

    pub(super) fn equate(&mut self, name: &str, text: &str) -> Outcome {
        let value = self.value(text)?;
        match value.as_number() {
            Some(number) => _ = self.definitions.constants.insert(name.into(), number),
            None => _ = self.definitions.constants.remove(name),
        }
        self.state(name, Fact::Equals(value));
        Ok(())
    }

    fn symbol_directive(&mut self, word: &str, items: &[&str]) -> Outcome {
        let mut each = |fact: fn() -> Fact| items.iter().for_each(|name| self.state(name, fact()));
        match (word, items) {
            (".globl" | ".global", _) => each(|| Fact::Binding(elf::STB_GLOBAL)),
            (".weak", _) => each(|| Fact::Binding(elf::STB_WEAK)),
            (".local", _) => each(|| Fact::Binding(elf::STB_LOCAL)),
            (".hidden", _) => each(|| Fact::Visibility(elf::STV_HIDDEN)),
            (".protected", _) => each(|| Fact::Visibility(elf::STV_PROTECTED)),
            (".internal", _) => each(|| Fact::Visibility(elf::STV_INTERNAL)),
            (".extern", _) => {}
            (".set" | ".equ" | ".equiv", [name, value]) => self.equate(name.trim_matches('"'), value)?,
            (".symver", [name, versioned, ..]) => self.state(name, Fact::Version(versioned.trim_matches('"').into())),
            (".size", [name, size]) => self.value(size).map(|size| self.state(name, Fact::Size(size)))?,
            (".type", [first, more @ ..]) => {
                let (name, after) = first_word(first);
                let kind = match bare(more.first().unwrap_or(&after)) {
                    "function" | "STT_FUNC" => elf::STT_FUNC,
                    "object" | "STT_OBJECT" => elf::STT_OBJECT,
                    "tls_object" | "STT_TLS" => elf::STT_TLS,
                    "notype" | "STT_NOTYPE" => elf::STT_NOTYPE,
                    "gnu_indirect_function" | "STT_GNU_IFUNC" => elf::STT_GNU_IFUNC,
                    other => return Err(format!("the assembler does not know the symbol type `{other}`")),
                };
                self.state(name, Fact::Kind(kind));
            }
            (".comm", [name, size, alignment @ ..]) => {
                let (size, alignment) =
                    (self.number(size)? as u64, self.number(alignment.first().unwrap_or(&"1"))? as u64);
                self.state(name, Fact::Common { size, alignment });
            }
            (".lcomm", [name, size, ..]) => {
                self.assemble(&format!(".pushsection .bss; .balign 16; {name}: .zero {size}; .popsection"))?
            }
            _ => {
                return Err(format!(
                    "the assembler does not know the directive `{word}` with {} operands",
                    items.len()
                ));
            }
        }
        Ok(())
    }

    fn dwarf_register(&mut self, text: &str) -> Outcome<PhysReg> {
        let registers = &self.emitter.target.registers;
        let by_number =
            || registers.ids().find(|&id| registers[id].dwarf.is_some() && registers[id].dwarf == text.parse().ok());
        let named = |mut text: &str| self.register(&mut text, |_| true);
        named(text)
            .or_else(|| named(&format!("%{text}")))
            .or_else(by_number)
            .ok_or_else(|| format!("`{text}` is no register"))
    }

    fn unwinding(&mut self, word: &str, items: &[&str]) -> Outcome {
        let statement = match (&word[".cfi_".len()..], items) {
            ("startproc", []) => Statement::StartFrame,
            ("endproc", []) => Statement::EndFrame,
            ("def_cfa", [base, offset]) => {
                Statement::Cfi(Cfi::DefCfa(self.dwarf_register(base)?, self.number(offset)?))
            }
            ("def_cfa_offset", [offset]) => Statement::Cfi(Cfi::DefCfaOffset(self.number(offset)?)),
            ("def_cfa_register", [base]) => Statement::Cfi(Cfi::DefCfaRegister(self.dwarf_register(base)?)),
            ("adjust_cfa_offset", [offset]) => Statement::Cfi(Cfi::AdjustCfaOffset(self.number(offset)?)),
            ("offset", [saved, offset]) => {
                Statement::Cfi(Cfi::Offset(self.dwarf_register(saved)?, self.number(offset)?))
            }
            ("restore", [saved]) => Statement::Cfi(Cfi::Restore(self.dwarf_register(saved)?)),
            ("remember_state", []) => Statement::Cfi(Cfi::RememberState),
            ("restore_state", []) => Statement::Cfi(Cfi::RestoreState),
            _ => {
                return Err(format!(
                    "the assembler does not know the directive `{word}` with {} operands",
                    items.len()
                ));
            }
        };
        self.push(statement);
        Ok(())
    }
}
