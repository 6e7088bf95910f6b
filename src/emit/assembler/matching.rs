//! Reads a line as one instruction's `syntax`.

use super::lines::{first_operand, is_word};
use super::{Assembler, Value};
use crate::description::{ClassId, CompositeId, Encoding, Kind, Opcode, PhysReg, Piece};
use crate::emit::forms::Machine;
use crate::mir::Operand;

/// What has been read of an instruction's operands.
type Found = [Option<Operand>];

/// Reads `expected`, in which blanks only matter between words.
fn literal<'t>(expected: &str, line: &'t str, mut text: &'t str) -> Option<&'t str> {
    for letter in expected.chars() {
        if letter == ' ' {
            let is_in_word = line[..line.len() - text.len()].ends_with(is_word) && text.starts_with(is_word);
            text = Some(text.trim_start()).filter(|_| !is_in_word)?;
        } else if is_word(letter) && letter != '$' {
            text = text.strip_prefix(|found: char| found.eq_ignore_ascii_case(&letter))?;
        } else {
            // An address that has no offset may be written with a zero.
            let start = text.trim_start();
            text = start.strip_prefix('0').filter(|_| letter == '(').unwrap_or(start).strip_prefix(letter)?;
        }
    }
    Some(text)
}

impl Assembler<'_> {
    pub(super) fn match_syntax(&mut self, opcode: Opcode, line: &str) -> Option<Machine> {
        let info = &self.emitter.target[opcode];
        let mut found = vec![None; info.operands.len()];
        self.match_pieces(opcode, &info.syntax, (line, line), &mut found, 0, true)?;
        let operand = |(at, own): (usize, &crate::description::OperandInfo)| match (found[at], own.tied) {
            (Some(operand), Some(other)) => {
                found[usize::from(other)].is_none_or(|tied| tied == operand).then_some(operand)
            }
            (Some(operand), None) => Some(operand),
            (None, Some(other)) => found[usize::from(other)],
            (None, None) => matches!(own.kind, Kind::Immediate(_)).then_some(Operand::Imm(0)),
        };
        Some(Machine { opcode, operands: info.operands.iter().enumerate().map(operand).collect::<Option<_>>()? })
    }

    /// Gives what is left of `text`, the rest of `line`. The pieces' slots count from `first`.
    fn match_pieces<'t>(
        &mut self,
        opcode: Opcode,
        pieces: &[Piece],
        (line, mut text): (&'t str, &'t str),
        found: &mut Found,
        first: usize,
        must_end: bool,
    ) -> Option<&'t str> {
        let target = self.emitter.target;
        for (at, piece) in pieces.iter().enumerate() {
            match *piece {
                Piece::Text(ref expected) => text = literal(expected, line, text)?,
                Piece::Operand(slot) => {
                    let slot = first + usize::from(slot);
                    let has_base = matches!(pieces.get(at + 1), Some(Piece::Text(next)) if next.starts_with('('));
                    let operand = match self.operand(opcode, slot, &mut text) {
                        None if has_base && text.starts_with('(') => Operand::Imm(0),
                        operand => operand?,
                    };
                    found[slot].replace(operand).is_none_or(|earlier| earlier == operand).then_some(())?;
                }
                Piece::Composite(id, slot) if target[id].syntax.is_empty() => {
                    text = self.match_by_hook(opcode, id, text, found, first + usize::from(slot))?;
                }
                Piece::Composite(id, slot) => {
                    text = self.match_pieces(
                        opcode,
                        &target[id].syntax,
                        (line, text),
                        found,
                        first + usize::from(slot),
                        false,
                    )?;
                }
                Piece::Word(table, slot) => {
                    return target[table].words.iter().find_map(|(number, word)| {
                        let (rest, mut attempt) = (literal(word, line, text)?, found.to_vec());
                        attempt[first + usize::from(slot)] = Some(Operand::Imm(*number));
                        let rest =
                            self.match_pieces(opcode, &pieces[at + 1..], (line, rest), &mut attempt, first, must_end)?;
                        found.copy_from_slice(&attempt);
                        Some(rest)
                    });
                }
            }
        }
        (!must_end || text.trim().is_empty()).then_some(text)
    }

    fn match_by_hook<'t>(
        &mut self,
        opcode: Opcode,
        id: CompositeId,
        text: &'t str,
        found: &mut Found,
        first: usize,
    ) -> Option<&'t str> {
        let ((own, rest), target) = (first_operand(text), self.emitter.target);
        let fields = self.emitter.syntax()?.split_composite(own)?;
        for ((slot, mut text), field) in (first..).zip(fields).zip(&target[id].fields) {
            found[slot] = Some(match field.kind {
                Kind::Register(_) if text.is_empty() => Operand::NO_REG,
                _ => self.operand(opcode, slot, &mut text).filter(|_| text.trim().is_empty())?,
            });
        }
        Some(rest)
    }

    /// Leaves `text` alone if it does not start with such an operand.
    fn operand(&mut self, opcode: Opcode, slot: usize, text: &mut &str) -> Option<Operand> {
        let (target, mut rest) = (self.emitter.target, text.trim_start());
        let operand = match target[opcode].operands[slot].kind {
            Kind::Register(class) => Operand::read(self.register(&mut rest, |own| self.is_nameable(class, own))?),
            kind => match (self.expression(&mut rest, 0)?, kind) {
                (Value { plus: None, minus: None, number, .. }, Kind::Immediate(range)) => {
                    Operand::Imm(Some(number).filter(|&number| target[range].holds(number))?)
                }
                (Value { plus: Some(symbol), minus: None, number, modifier }, _) => {
                    // A target's own encoder would put an address into any field, however narrow.
                    let is_narrow = matches!(kind, Kind::Immediate(range) if target[range].bits < 32);
                    (!is_narrow || !matches!(target[opcode].encoding, Encoding::Words(_))).then_some(())?;
                    Operand::Symbol { symbol, offset: number.try_into().ok()?, modifier }
                }
                _ => return None,
            },
        };
        *text = rest;
        Some(operand)
    }

    /// A class leaves out what is never allocated, though a smaller class may list that.
    fn is_nameable(&self, class: ClassId, register: PhysReg) -> bool {
        let (target, wanted) = (self.emitter.target, &self.emitter.target[class]);
        let is_within = |other: &crate::description::Class| {
            other.bits == wanted.bits && other.registers.iter().all(|&own| wanted.members.contains(own))
        };
        wanted.members.contains(register)
            || target.classes.iter().all(|other| !other.registers.contains(&register))
                && target.classes.iter().any(|other| other.members.contains(register) && is_within(other))
    }

    pub(super) fn register(&self, text: &mut &str, is_wanted: impl Fn(PhysReg) -> bool) -> Option<PhysReg> {
        let name = text.strip_prefix('%').unwrap_or(text).trim_start_matches(is_word);
        // Some names hold brackets, as in `%st(1)`.
        let ends = [name.find(')').filter(|_| name.starts_with('(')).map(|close| &name[close + 1..]), Some(name)];
        let (register, rest) = ends.into_iter().flatten().find_map(|rest| {
            let known = self.catalogue.registers.get(&*text[..text.len() - rest.len()].to_ascii_lowercase())?;
            Some((known.iter().copied().find(|&own| is_wanted(own))?, rest))
        })?;
        *text = rest;
        Some(register)
    }
}
