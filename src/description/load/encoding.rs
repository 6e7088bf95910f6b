//! Encodings: bit-field formats, and words for a target's own encoder.

use super::Loader;
use super::lexer::Token;
use super::tree::{NodeId, Syntax};
use super::words::Word;
use crate::description::{Argument, Encoding, Extension, Field, Instruction, Kind, Slot};
use crate::support::Result;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

pub(super) struct Format {
    parameters: Vec<Word>,
    /// Each number, parameter or operand, with the lowest bit and the width of its field.
    fields: Vec<(Token, u8, u8)>,
}

/// Encoders match on `&'static str`. Each spelling is kept once, however many descriptions a process loads.
fn lasting(text: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let word = kept.get(text).copied().unwrap_or_else(|| String::from(text).leak());
    kept.insert(word);
    word
}

impl Loader<'_> {
    pub(super) fn format(&mut self) -> Result<()> {
        let name = self.name()?;
        let mut format = Format { parameters: Vec::new(), fields: Vec::new() };
        if self.peek() == Word::OPEN {
            self.parenthesised(|loader| loader.name().map(|name| format.parameters.push(name.word)))?;
        }
        self.expect(Word::ASSIGN)?;
        while self.has_more() {
            format.fields.push(self.bit_field()?);
        }
        let bits: usize = format.fields.iter().map(|&(_, _, bits)| usize::from(bits)).sum();
        if !(8..=128).contains(&bits) || !bits.is_multiple_of(8) {
            return Err(self.error(name, format!("a format is 1 to 16 whole bytes, but this one has {bits} bits")));
        }
        if self.formats.insert(name.word, Rc::new(format)).is_some() { Err(self.twice(name, "format")) } else { Ok(()) }
    }

    /// `value:bits` or `value[low..end]`.
    fn bit_field(&mut self) -> Result<(Token, u8, u8)> {
        let value = self.long_name()?;
        if self.eat(Word::OPEN_SQUARE) {
            let low = self.number_in(0..=63)?;
            self.expect(Word::RANGE)?;
            let end = self.number_in(low + 1..=64)?;
            self.expect(Word::CLOSE_SQUARE)?;
            return Ok((value, low as u8, (end - low) as u8));
        }
        self.expect(Word::COLON)?;
        Ok((value, 0, self.number_in(1..=64)? as u8))
    }

    pub(super) fn encoding(&mut self) -> Result<Encoding> {
        if let Some(format) = self.formats.get(&self.peek()).cloned() {
            return self.fields(&format).map(Encoding::Fields);
        }
        let mut words = Vec::with_capacity(4);
        while self.has_more() {
            let name = self.name()?;
            let argument = if self.eat(Word::OPEN) { Some(self.only_argument()?) } else { None };
            let word = self.encoding_words.entry(name.word).or_insert_with(|| lasting(self.words.text(name.word)));
            words.push((*word, argument));
        }
        Ok(Encoding::Words(words))
    }

    /// Reads a string with a character for each bit, as manuals draw them. The operands' kinds give the relocations.
    pub(super) fn bit_pattern(&mut self, instruction: &mut Instruction) -> Result<()> {
        let token = self.token();
        let pattern: Vec<char> = self.string()?.chars().filter(|&mark| mark != ' ').collect();
        if !(8..=64).contains(&pattern.len()) || !pattern.len().is_multiple_of(8) {
            let message = format!("a pattern is 1 to 8 whole bytes, but this one has {} bits", pattern.len());
            return Err(self.error(token, message));
        }
        let (mut fields, mut rest) = (Vec::new(), &pattern[..]);
        for run in pattern.chunk_by(|a, b| a == b || !a.is_alphabetic() && !b.is_alphabetic()) {
            rest = &rest[run.len()..];
            let (value, low) = if run[0].is_alphabetic() {
                let (slot, kind) = self.operand_with_initial(token, run[0])?;
                let later = rest.iter().filter(|&&mark| mark == run[0]).count();
                (Argument::Operand(slot), self.implied_zeros(kind, pattern.len() / 8) + later as u32)
            } else {
                let digits: String = run.iter().map(|&mark| if mark == '-' { '0' } else { mark }).collect();
                let number = u64::from_str_radix(&digits, 2).ok().filter(|_| run[0] != '+');
                let number = number.ok_or_else(|| self.error(token, "a pattern has only letters, `0`, `1` and `-`"))?;
                (Argument::Number(number as i64), 0)
            };
            fields.push(Field { value, low: low.min(64 - run.len() as u32) as u8, bits: run.len() as u8 });
        }
        for operand in &instruction.operands {
            let Kind::Immediate(range) = operand.kind else { continue };
            let stated = self.words.find(&self.target[range].name).and_then(|word| self.relocations.get(&word));
            instruction.relocations.extend(stated.into_iter().flatten());
        }
        instruction.encoding = Encoding::Fields(fields);
        Ok(())
    }

    /// The first operand, or field of a composite, whose name starts with this letter.
    fn operand_with_initial(&self, at: Token, letter: char) -> Result<(Slot, Kind)> {
        let found = self.locals.iter().find_map(|local| match local.kind {
            Kind::Composite(id) => {
                let field = self.target[id].fields.iter().find(|field| field.name.starts_with(letter))?;
                Some((local.slot + field.slot, field.kind))
            }
            kind => self.words.text(local.word).starts_with(letter).then_some((local.slot, kind)),
        });
        found.ok_or_else(|| self.error(at, format!("no operand's name starts with `{letter}`")))
    }

    /// How many low bits a pattern leaves out: an immediate's alignment, and for a block the size of the word.
    fn implied_zeros(&self, kind: Kind, word_bytes: usize) -> u32 {
        match kind {
            Kind::Immediate(range) => match self.target[range].extension {
                Extension::Beyond(plain) => self.target[plain].alignment.trailing_zeros(),
                _ => self.target[range].alignment.trailing_zeros(),
            },
            Kind::Block => word_bytes.trailing_zeros(),
            _ => 0,
        }
    }

    fn only_argument(&mut self) -> Result<Argument> {
        let node = self.expression()?;
        self.expect(Word::CLOSE)?;
        self.encoding_argument(node)
    }

    fn encoding_argument(&mut self, node: NodeId) -> Result<Argument> {
        if let Syntax::Number(number) = self.nodes[node].syntax {
            return Ok(Argument::Number(number));
        }
        match self.variable_at(node) {
            Some(operand) => Ok(Argument::Operand(operand.slot)),
            None => self.constant(node).map(Argument::Number),
        }
    }

    fn fields(&mut self, format: &Format) -> Result<Vec<Field>> {
        let (name, mut arguments) = (self.next(), Vec::new());
        if self.peek() == Word::OPEN {
            self.parenthesised(|loader| {
                let node = loader.expression()?;
                loader.encoding_argument(node).map(|argument| arguments.push(argument))
            })?;
        }
        if arguments.len() != format.parameters.len() {
            return Err(self.error(name, format!("this format takes {} arguments", format.parameters.len())));
        }
        let field =
            |&(token, low, bits): &(Token, u8, u8)| {
                let parameter = format.parameters.iter().position(|&word| word == token.word);
                let value =
                    match parameter.map(|at| arguments[at]).or(self.words.constant(token.word).map(Argument::Number)) {
                        Some(value) => value,
                        None => Argument::Operand(self.operand_named(name, self.text(token))?.slot),
                    };
                let parts = format.fields.iter().filter(|field| field.0.word == token.word);
                let reach = parts.map(|&(_, low, bits)| u32::from(low + bits)).max().unwrap_or(0);
                match value {
                    Argument::Number(number) if !matches!(number.checked_shr(reach), None | Some(0 | -1)) => Err(self
                        .error(name, format!("{number:#x} does not fit the {reach} bits of `{}`", self.text(token)))),
                    _ => Ok(Field { value, low, bits }),
                }
            };
        format.fields.iter().map(field).collect()
    }
}
