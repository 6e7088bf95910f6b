//! Encodings: bit-field formats, and words for a target's own encoder.

use super::Loader;
use super::lexer::Token;
use super::tree::{NodeId, Syntax};
use super::words::Word;
use crate::description::{Argument, Encoding, Field};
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
pub(crate) fn lasting(text: &str) -> &'static str {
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
