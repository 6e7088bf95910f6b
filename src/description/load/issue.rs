//! The `packets` and `issue` statements, and the clauses that relate an instruction to its packet and its predicate.

use super::Loader;
use super::lexer::Token;
use super::words::Word;
use crate::description::{
    Encoding, Extension, Immediate, Instruction, Issue, Kind, MAX_RESOURCES, NewValue, Opcode, Predicate, Slot,
};
use crate::support::Result;

const MAX_SLOT: u32 = 7;

impl Loader<'_> {
    pub(super) fn packets(&mut self) -> Result<()> {
        let mut packets = self.target.packets.take().unwrap_or_default();
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "words" => packets.words = loader.number_in(1..=MAX_SLOT + 1)? as u8,
                "more" => packets.more = loader.number_in(0..=u32::MAX)?,
                "last" => packets.last = loader.number_in(0..=u32::MAX)?,
                "resource" => {
                    let name = loader.name()?;
                    loader.check_room(name, packets.resources.len(), MAX_RESOURCES, "resources")?;
                    packets.resources.push((loader.text(name).into(), loader.number_in(1..=MAX_SLOT + 1)? as u8));
                }
                "extender" => packets.extender = Some((loader.extender()?, loader.string()?.into())),
                _ => return Err(loader.unknown(keyword, "clause", ["words", "more", "last", "resource", "extender"])),
            }
            Ok(())
        })?;
        packets.words = packets.words.max(1);
        self.target.packets = Some(packets);
        Ok(())
    }

    fn extender(&mut self) -> Result<Opcode> {
        let name = self.name()?;
        let opcode = self.opcode_named(name)?;
        match (&self.target[opcode].operands[..], &self.target[opcode].encoding) {
            ([only], Encoding::Fields(_)) if matches!(only.kind, Kind::Immediate(_)) => Ok(opcode),
            _ => Err(self.error(name, "an extender has bit fields and one operand, an immediate")),
        }
    }

    pub(super) fn issue_class(&mut self) -> Result<()> {
        let (name, mut issue) = (self.name()?, Issue::default());
        self.check_room(name, self.target.issues.len(), 256, "issue classes")?;
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "latency" => issue.latency = loader.number_in(1..=255)? as u8,
                "late" => issue.is_late = true,
                "slots" => {
                    while loader.has_more() {
                        issue.slots |= 1 << loader.number_in(0..=MAX_SLOT)?;
                    }
                }
                "takes" => {
                    while loader.has_more() {
                        let taken = &mut issue.takes[loader.resource()?];
                        *taken = taken.saturating_add(1);
                    }
                }
                _ => return Err(loader.unknown(keyword, "clause", ["slots", "takes", "latency", "late"])),
            }
            Ok(())
        })?;
        let id = self.target.issues.push(issue);
        self.declare(name, "class of issue", |entry| &mut entry.issue, id)
    }

    fn resource(&mut self) -> Result<usize> {
        let name = self.name()?;
        let known = self.target.packets.iter().flat_map(|packets| &packets.resources).map(|(name, _)| &**name);
        known.clone().position(|known| known == self.text(name)).ok_or_else(|| self.unknown(name, "resource", known))
    }

    /// After `extended` or `always extended`, the range that was read is what fits without an extender.
    pub(super) fn extension(&mut self, plain: Immediate) -> Result<Immediate> {
        let (token, name) = (self.token(), plain.name.clone());
        let extension = match self.eat_text("always") {
            true if self.eat_text("extended") => Extension::Always,
            true => return Err(self.expected(self.token(), "`extended`")),
            false if self.eat_text("extended") => Extension::Beyond(self.target.immediates.push(plain)),
            false => return Ok(plain),
        };
        if self.target.packets.as_ref().is_none_or(|packets| packets.extender.is_none()) {
            return Err(self.error(token, "name the `extender` in a `packets` block first"));
        }
        let bits = self.target.pointer.bits().clamp(1, 64);
        Ok(Immediate { name, bits, is_signed: true, is_either: true, is_nonzero: false, alignment: 1, extension })
    }

    /// Reads the clause if it is `issue`, `only`, `new` or `like`.
    pub(super) fn issue_clause(&mut self, keyword: Token, opcode: Opcode, info: &mut Instruction) -> Result<bool> {
        match keyword.word {
            Word::ISSUE => {
                let name = self.name()?;
                info.issue = self.find(name, "class of issue", |entry| entry.issue)?;
            }
            Word::ONLY => {
                self.expect(Word::IF)?;
                let sense = !self.eat(Word::NOT);
                info.predicate = Some(Predicate { slot: self.source_register(info)?, sense });
                self.target.has_predicates = true;
            }
            Word::NEW => {
                let slot = self.source_register(info)?;
                info.new_values.push(NewValue { slot, is_by_distance: self.eat_text("by_distance") });
            }
            Word::LIKE => {
                let name = self.name()?;
                let plain = self.opcode_named(name)?;
                if plain == opcode || !is_variant(info, &self.target[plain]) {
                    return Err(self.error(name, "a variant has the same operands, and at most a predicate besides"));
                }
                self.target.instructions[plain].variants.push(opcode);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn source_register(&mut self, info: &Instruction) -> Result<Slot> {
        let (name, operand) = (self.token(), self.operand()?);
        match operand.kind {
            Kind::Register(_) if !info.operands[usize::from(operand.slot)].is_def => Ok(operand.slot),
            _ => Err(self.expected(name, "a source register")),
        }
    }
}

fn is_variant(variant: &Instruction, plain: &Instruction) -> bool {
    let added = variant.predicate.filter(|_| plain.predicate.is_none()).map(|predicate| usize::from(predicate.slot));
    let shape = |info: &Instruction, skipped: Option<usize>| -> Vec<_> {
        let kept = info.operands.iter().enumerate().filter(|&(at, _)| Some(at) != skipped);
        kept.map(|(_, operand)| (operand.is_def, std::mem::discriminant(&operand.kind))).collect()
    };
    shape(variant, added) == shape(plain, None)
}
