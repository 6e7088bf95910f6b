//! The statements about objects and assembly files: `elf`, `relocation` and `directive`.

use super::Loader;
use super::lexer::Token;
use super::words::Word;
use crate::description::{
    Attribute, AttributeSection, AttributeValue, Base, DataRelocation, Directive, FieldRelocation, ModifierId, Position,
};
use crate::support::Result;

impl Loader<'_> {
    pub(super) fn elf(&mut self) -> Result<()> {
        const CLAUSES: &str =
            "flags system implicit_addends absolute relative attributes attribute from_global_base section field";
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "flags" => {
                    let (flags, requires) = (loader.long_number()?, loader.optional_requirement()?);
                    loader.target.output.flags.push((requires, flags));
                }
                "system" => {
                    let (system, version) = (loader.number_in(0..=255)? as u8, loader.number_in(0..=255)? as u8);
                    let requires = loader.optional_requirement()?;
                    loader.target.output.systems.push((requires, system, version));
                }
                "implicit_addends" => loader.target.output.has_implicit_addends = true,
                "absolute" => loader.data_relocation(keyword, false)?,
                "relative" => loader.data_relocation(keyword, true)?,
                "attributes" => {
                    let (name, kind) = (loader.plain_string()?.into(), loader.long_number()?);
                    let vendor = loader.plain_string()?.into();
                    loader.target.output.attribute_section = Some(AttributeSection { name, kind, vendor });
                }
                "from_global_base" => {
                    loader.target.output.from_global_base =
                        Some((loader.long_number()?, loader.plain_string()?.into()));
                }
                "section" => {
                    let (name, kind, alignment) =
                        (loader.plain_string()?.into(), loader.long_number()?, loader.power_of_two()?);
                    let requires = loader.optional_requirement()?;
                    loader.target.output.sections.push(crate::description::FixedSection {
                        name,
                        kind,
                        alignment,
                        requires,
                        fields: Vec::new(),
                    });
                }
                "field" => loader.section_field(keyword)?,
                "attribute" => loader.attribute(keyword)?,
                _ => return Err(loader.unknown(keyword, "clause", CLAUSES.split(' '))),
            }
            Ok(())
        })
    }

    fn long_number(&mut self) -> Result<u32> {
        self.number_in(0..=u32::MAX)
    }

    /// A string that can stand in an ELF file, which ends strings with a zero.
    fn plain_string(&mut self) -> Result<String> {
        let (token, text) = (self.token(), self.string()?.to_owned());
        if text.contains('\0') { Err(self.error(token, "this string cannot hold a zero byte")) } else { Ok(text) }
    }

    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        let word = self.words.intern(text);
        self.eat(word)
    }

    fn data_relocation(&mut self, keyword: Token, is_relative: bool) -> Result<()> {
        let bits @ (8 | 16 | 32 | 64) = self.long_number()? else {
            return Err(self.error(keyword, "a relocation of data has 8, 16, 32 or 64 bits"));
        };
        self.expect(Word::ASSIGN)?;
        let relocation = DataRelocation { bytes: bits as u8 / 8, is_relative, number: self.long_number()? };
        self.target.output.data_relocations.push(relocation);
        Ok(())
    }

    fn section_field(&mut self, keyword: Token) -> Result<()> {
        let (bits, value, requires) = (self.long_number()?, self.number()?, self.optional_requirement()?);
        match self.target.output.sections.last_mut() {
            Some(section) if matches!(bits, 8 | 16 | 32 | 64) => section.fields.push((bits as u8 / 8, value, requires)),
            _ => return Err(self.error(keyword, "a `field` has 8, 16, 32 or 64 bits, and comes after its `section`")),
        }
        Ok(())
    }

    fn attribute(&mut self, keyword: Token) -> Result<()> {
        if self.target.output.attribute_section.is_none() {
            return Err(self.error(keyword, "an `attribute` comes after `attributes`, which names their section"));
        }
        let tag = self.long_number()?;
        let value = if self.text(self.token()).starts_with('"') {
            AttributeValue::Text(self.plain_string()?)
        } else {
            AttributeValue::Number(self.long_number()?.into())
        };
        let requires = self.optional_requirement()?;
        self.target.output.attributes.push(Attribute { requires, tag, value });
        Ok(())
    }

    /// `relocation NUMBER in FORMAT [for MODIFIER] [relative | paired] [addend N] [above BITS with NUMBER]`
    pub(super) fn relocation(&mut self) -> Result<()> {
        let number = self.long_number()?;
        self.expect(Word::IN)?;
        let format = self.name()?;
        if !self.formats.contains_key(&format.word) && self.words[format.word].kind.is_none() {
            return Err(self.unknown(format, "format", self.formats.keys().map(|&word| self.words.text(word))));
        }
        let modifier = if self.eat_text("for") { self.modifier_name()? } else { ModifierId::NONE };
        let mut relocation = FieldRelocation { modifier, number, ..FieldRelocation::default() };
        if self.eat_text("relative") {
            relocation.base = Base::Relative;
        } else if self.eat_text("paired") {
            relocation.base = Base::Paired;
        }
        if self.eat_text("addend") {
            let token = self.token();
            relocation.addend = self.number()?.try_into().map_err(|_| self.expected(token, "a 32-bit number"))?;
        }
        if self.eat_text("above") {
            let (bits, with) = (self.number_in(1..=32)? as u8, self.words.intern("with"));
            self.expect(with)?;
            relocation.low_part = Some((bits, self.long_number()?));
        }
        self.relocations.entry(format.word).or_default().push(relocation);
        Ok(())
    }

    fn modifier_name(&mut self) -> Result<ModifierId> {
        let (name, modifiers) = (self.name()?, &self.target.modifiers);
        let found = modifiers.ids().find(|&id| *modifiers[id].name == *self.text(name));
        found.ok_or_else(|| self.unknown(name, "modifier", modifiers.iter().map(|modifier| &*modifier.name)))
    }

    pub(super) fn directive(&mut self) -> Result<()> {
        let name = self.name()?;
        let position = Position::ALL.iter().copied().find(|position| position.name() == self.text(name));
        let position =
            position.ok_or_else(|| self.unknown(name, "position", Position::ALL.iter().map(|one| one.name())))?;
        let (text, requires) = (self.string()?.into(), self.optional_requirement()?);
        self.target.output.directives.push(Directive { requires, position, text });
        Ok(())
    }
}
