//! The first pass: cuts the text into top-level entities without parsing them.
//!
//! A definition ends at the brace that closes its body. Any other entity ends where a line starts a new one.

use super::cursor::Cursor;
use crate::support::{Diagnostic, Result, Span};
use memchr::{memchr, memchr2, memchr3, memrchr};

/// Each span starts at the entity's first token.
#[derive(Default)]
pub(super) struct Index {
    /// `target ...`, `source_filename` and `module asm`.
    pub headers: Vec<Span>,
    pub types: Vec<Span>,
    pub comdats: Vec<Span>,
    pub globals: Vec<GlobalText>,
    pub attribute_groups: Vec<Span>,
    pub named_metadata: Vec<Span>,
    /// The number of each metadata node and the offset of its contents.
    pub metadata: Vec<(u32, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct GlobalText {
    /// All but a function's body.
    pub span: Span,
    /// The offset of the `@`.
    pub name: usize,
    pub body: Option<Span>,
}

impl GlobalText {
    pub fn is_function(self) -> bool {
        self.name != self.span.start as usize
    }
}

pub(super) fn index(text: &str) -> Result<Index> {
    let mut index = Index::default();
    let mut input = Cursor::new(text, Span::new(0, text.len()));
    while !input.is_done() {
        if !starts_entity(input) {
            return Err(input.expected("a function, a global, a type, attributes or metadata"));
        }
        if input.peek_word() == b"define" {
            index.globals.push(definition(&mut input)?);
            continue;
        }
        let start = input.at;
        skip_entity(&mut input)?;
        index.add(text, Span::new(start, input.at))?;
    }
    index.metadata.sort_unstable();
    Ok(index)
}

impl Index {
    fn add(&mut self, text: &str, span: Span) -> Result<()> {
        let mut entity = Cursor::new(text, span);
        match (entity.peek(), entity.peek_word()) {
            (b'!', _) => match entity.name(b'!')?.number {
                Some(number) => {
                    entity.expect(b'=')?;
                    self.metadata.push((number, entity.at as u32));
                }
                None => self.named_metadata.push(span),
            },
            (b'%', _) => self.types.push(span),
            (b'$', _) => self.comdats.push(span),
            (b'@', _) | (_, b"declare") => {
                skip_to_name(&mut entity)?;
                self.globals.push(GlobalText { span, name: entity.at, body: None });
            }
            (_, b"attributes") => self.attribute_groups.push(span),
            (_, b"target" | b"source_filename" | b"module") => self.headers.push(span),
            // Summaries for link-time optimisation and the order of use lists mean nothing to a code generator.
            _ => {}
        }
        Ok(())
    }
}

fn starts_entity(mut input: Cursor) -> bool {
    match input.peek() {
        b'^' => true,
        b'!' | b'%' | b'$' | b'@' => {
            input.skip_token();
            input.peek() == b'='
        }
        _ => matches!(
            input.peek_word(),
            b"define"
                | b"declare"
                | b"attributes"
                | b"target"
                | b"source_filename"
                | b"module"
                | b"uselistorder"
                | b"uselistorder_bb"
        ),
    }
}

fn skip_entity(input: &mut Cursor) -> Result<()> {
    let mut at = input.at;
    while let Some(distance) = memchr3(b'\n', b'"', b';', &input.text[at..]) {
        at += distance;
        if input.byte(at) == b'"' {
            at = input.end_of_string_or_comment(at)?;
            continue;
        }
        input.move_to(at);
        if starts_entity(*input) {
            return Ok(());
        }
        at = input.at;
    }
    input.at = input.text.len();
    Ok(())
}

fn skip_to_name(input: &mut Cursor) -> Result<()> {
    let start = input.at;
    while input.peek() != b'@' {
        if input.is_done() {
            return Err(input.error_at(start, "this function has no `@name`"));
        }
        input.skip_group()?;
    }
    Ok(())
}

fn definition(input: &mut Cursor) -> Result<GlobalText> {
    let start = input.at;
    skip_to_name(input)?;
    let name = input.at;
    while input.peek() != b'{' {
        if input.is_done() || starts_entity(*input) {
            return Err(input.token_error(name, "is defined without a body").with_help("use `declare`"));
        }
        input.eat(b'!');
        input.skip_group()?;
    }
    let body = Span::new(input.at, end_of_body(input)?);
    input.move_to(body.end as usize);
    Ok(GlobalText { span: Span::new(start, body.start as usize), name, body: Some(body) })
}

/// Goes from brace to brace, passing over those in strings and comments.
fn end_of_body(input: &Cursor) -> Result<usize> {
    let (mut at, mut depth) = (input.at, 0usize);
    while let Some(distance) = memchr2(b'{', b'}', &input.text[at..]) {
        let brace = at + distance;
        while at <= brace {
            let next = memchr2(b'"', b'/', &input.text[at..brace]).map_or(brace, |distance| at + distance);
            // A `;` matters only on the line of something else that does, and most stand on lines of their own.
            let line = memrchr(b'\n', &input.text[at..next]).map_or(at, |distance| at + distance);
            let first = memchr(b';', &input.text[line..next]).map_or(next, |distance| line + distance);
            at = input.end_of_string_or_comment(first)?;
            if first == brace {
                depth = if input.byte(brace) == b'{' { depth + 1 } else { depth - 1 };
            }
        }
        if depth == 0 {
            return Ok(at);
        }
    }
    Err(Diagnostic::error("this function's body is never closed").at(input.token_at(input.at)))
}
