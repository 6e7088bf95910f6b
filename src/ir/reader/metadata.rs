//! Reads the little metadata that bears on code, and skips the rest.

use super::Parser;
use super::cursor::{Cursor, shown};
use crate::ir::attributes::{self, Class};
use crate::ir::{Module, ModuleFlags, Op};
use crate::support::{Diagnostic, Result, Slice, Span};

impl Cursor<'_> {
    /// Skips `!7`, `!"text"`, `!{...}` or `!Kind(...)`.
    #[inline]
    pub fn skip_metadata(&mut self) -> Result<()> {
        self.expect(b'!')?;
        if self.word().is_empty() { self.skip_group() } else { self.skip_arguments() }
    }

    /// Skips up to the `,` or closing bracket after an item of a list.
    pub fn skip_item(&mut self) -> Result<()> {
        while !self.is_done() && !matches!(self.peek(), b',' | b')' | b'}') {
            self.skip_group()?;
        }
        Ok(())
    }
}

/// A cursor at the node that `reference` is or names. Reduced IR often lacks it.
pub(super) fn definition<'a>(module: &'a Module, mut reference: Cursor<'a>) -> Option<Cursor<'a>> {
    if reference.byte(reference.at + 1).is_ascii_digit() {
        let (nodes, text) = (&module.tables.metadata, &module.source.text);
        let number = reference.name(b'!').ok()?.number?;
        let in_sequence = nodes.get(number as usize).filter(|node| node.0 == number);
        let node = in_sequence.or_else(|| nodes.get(nodes.binary_search_by_key(&number, |node| node.0).ok()?))?;
        reference = Cursor::new(text, Span::new(node.1 as usize, text.len()));
    }
    reference.eat_word(b"distinct");
    Some(reference)
}

/// A cursor after the `!{` of a tuple.
pub(super) fn tuple<'a>(module: &'a Module, reference: Cursor<'a>) -> Option<Cursor<'a>> {
    let mut node = definition(module, reference)?;
    (node.eat(b'!') && node.eat(b'{')).then_some(node)
}

impl Parser<'_> {
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let at = self.input.at;
        if !self.input.name(b'#')?.text.starts_with(b"dbg_") {
            return Err(Cursor { at, ..self.input }.expected("an instruction"));
        }
        self.input.skip_arguments()
    }

    /// Reads the `, !kind !node` pairs of the instruction that is about to be added, whose text is at `start`.
    #[inline]
    pub(super) fn attachments(&mut self, op: &mut Op, successors: usize, start: usize) -> Result<()> {
        let mut weights = None;
        while self.input.eat(b',') {
            self.input.expect(b'!')?;
            let (kind, node) = (self.input.word(), self.input.at);
            match (kind, &mut *op) {
                (b"invariant.load", Op::Load(access)) => access.invariant = true,
                (b"prof", Op::Select) => weights = self.branch_weights(2),
                (b"prof", Op::Branch | Op::Switch | Op::IndirectBr) => weights = self.branch_weights(successors),
                _ => {}
            }
            self.input.skip_metadata()?;
            if kind == b"dbg" {
                let length = self.input.text[node..self.input.at].trim_ascii_end().len();
                let is_number = self.input.byte(node + 1).is_ascii_digit();
                let span = if is_number { self.input.token_at(node) } else { Span::new(node, node + length) };
                self.body.locations.push((start as u32, span));
            }
        }
        self.body.weights.extend(weights.map(|weights| (self.body.instructions.next_id(), weights)));
        Ok(())
    }

    /// The string at `at`, or the first in the tuple there.
    pub(super) fn metadata_string(&self, at: usize) -> Option<Vec<u8>> {
        let reference = Cursor { at, ..self.input };
        let mut input = tuple(self.module, reference).unwrap_or(reference);
        input.eat(b'!').then(|| input.string().ok()).flatten().map(Into::into)
    }

    /// Weights are only a hint, so a node that does not hold `count` of them is passed over.
    fn branch_weights(&mut self, count: usize) -> Option<Slice> {
        let mut node = tuple(self.module, self.input)?;
        (node.eat(b'!') && *node.string().ok()? == *b"branch_weights").then_some(())?;
        let mut after_origin = node;
        if after_origin.eat(b',') && after_origin.eat(b'!') && after_origin.string().is_ok() {
            node = after_origin;
        }
        let start = self.body.numbers.len();
        for _ in 0..count {
            (node.eat(b',') && node.eat_word(b"i32")).then_some(())?;
            // Weights are unsigned, but large ones are printed as negative numbers.
            let weight: i64 = str::from_utf8(node.word()).ok()?.parse().ok()?;
            self.body.numbers.push(weight as u32);
        }
        node.eat(b'}').then(|| Slice::since(&self.body.numbers, start))
    }
}

/// Reads `!name = !{...}`.
pub(super) fn named_metadata(
    module: &Module,
    span: Span,
    flags: &mut ModuleFlags,
    warnings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let mut input = Cursor::new(&module.source.text, span);
    let name = input.name(b'!')?.text;
    for byte in *b"=!{" {
        input.expect(byte)?;
    }
    match &*name {
        b"llvm.module.flags" => {
            while input.peek() == b'!' {
                if let Some(node) = tuple(module, input) {
                    module_flag(node, flags, warnings)?;
                }
                input.skip_metadata()?;
                input.eat(b',');
            }
            input.expect(b'}')?;
        }
        b"llvm.linker.options" | b"llvm.dependent-libraries" if input.peek() != b'}' => {
            let message = format!("`!{}` is ignored, so the linker will not see it", shown(&name));
            warnings.push(Diagnostic::warning(message).at(input.token_at(span.start as usize)));
        }
        _ => {}
    }
    Ok(())
}

/// Reads `i32 BEHAVIOUR, !"name", VALUE`.
fn module_flag(mut node: Cursor, flags: &mut ModuleFlags, warnings: &mut Vec<Diagnostic>) -> Result<()> {
    node.skip_item()?;
    node.expect(b',')?;
    let place = node.token_at(node.at);
    node.expect(b'!')?;
    let name = node.utf8_string()?;
    node.expect(b',')?;
    let value = if node.eat(b'!') {
        node.utf8_string().unwrap_or_default()
    } else {
        node.word();
        shown(node.word()).into_owned()
    };
    flags.are_stated = true;
    match attributes::apply_module_flag(flags, &name, &value) {
        Class::Honoured | Class::Harmless => {}
        Class::Refused => return Err(attributes::refusal("module flag", &name).at(place)),
        Class::Unknown => warnings.push(attributes::unknown("module flag", &name).at(place)),
    }
    Ok(())
}
