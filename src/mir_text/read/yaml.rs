//! The YAML around the bodies. Documents and their entries are found by their indentation and parsed one at a time,
//! so that a fault stays in its function and a body is never copied.

use super::slice;
use crate::support::{Diagnostic, Result, Span};
use saphyr_parser::{Event, Marker, Parser};
use std::str::FromStr;

/// MIR nests four deep. A limit keeps dropping a tree from overflowing the stack.
const DEPTH_LIMIT: usize = 32;

/// Each line with its offset and its terminator.
pub(super) fn lines(text: &str, span: Span) -> impl Iterator<Item = (usize, &str)> {
    slice(text, span).split_inclusive('\n').scan(span.start as usize, |next, line| {
        *next += line.len();
        Some((*next - line.len(), line))
    })
}

fn is_blank(line: &str) -> bool {
    matches!(line.trim_start().bytes().next(), None | Some(b'#'))
}

pub(super) fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

pub(super) struct Document {
    /// The lines between its markers.
    pub span: Span,
    /// It starts with `--- |`.
    pub is_literal: bool,
}

/// The documents that hold more than comments.
pub(super) fn documents(text: &str) -> Result<Vec<Document>> {
    let mut documents = vec![Document { span: Span::new(0, text.len()), is_literal: false }];
    for (at, line) in lines(text, Span::new(0, text.len())) {
        let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace)) else { continue };
        let is_literal = rest.trim_start().starts_with('|');
        if !is_literal && !is_blank(rest) {
            let error = Diagnostic::error("expected `|` or the end of the line after a document marker");
            return Err(error.at(Span::new(at, at + line.trim_end().len())));
        }
        if let Some(previous) = documents.last_mut() {
            previous.span.end = at as u32;
        }
        documents.push(Document { span: Span::new(at + line.len(), text.len()), is_literal });
    }
    documents.retain(|document| !lines(text, document.span).all(|(_, line)| is_blank(line)));
    Ok(documents)
}

/// One `key: value` of a document, not yet parsed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub key: Span,
    /// Its lines, from the indentation of the first.
    pub span: Span,
}

pub(super) fn entries(text: &str, document: Span) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut margin = None;
    for (at, line) in lines(text, document).filter(|(_, line)| !is_blank(line)) {
        let (indent, end) = (indentation(line), at + line.trim_end().len());
        let continues = indent > *margin.get_or_insert(indent) || line[indent..].starts_with(['-', '}', ']']);
        if let Some(entry) = entries.last_mut().filter(|_| continues) {
            entry.span.end = end as u32;
            continue;
        }
        let length = line[indent..].bytes().take_while(u8::is_ascii_alphanumeric).count();
        let key = line[indent..].split_once(':').map(|(key, _)| key.trim_end());
        let Some(key) = key.filter(|key| length > 0 && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_'))
        else {
            let error = Diagnostic::error("expected an entry such as `name: f`").at(Span::new(at + indent, end));
            return Err(error.with_note("the lines of `body` are indented further than its key"));
        };
        entries.push(Entry { key: Span::new(at + indent, at + indent + key.len()), span: Span::new(at, end) });
    }
    Ok(entries)
}

#[derive(Debug)]
pub(super) struct Node {
    pub span: Span,
    value: Value,
}

#[derive(Debug)]
enum Value {
    Scalar(String),
    List(Vec<Node>),
    /// Keys and values by turns.
    Map(Vec<Node>),
}

impl Entry {
    /// The lines below `key: |`.
    pub fn literal(&self, text: &str) -> Result<Span> {
        let rest = slice(text, Span { start: self.key.end, ..self.span });
        let (first, below) = rest.split_once('\n').unwrap_or((rest, ""));
        if !first.trim_start_matches([':', ' ', '\t']).starts_with('|') {
            return Err(Diagnostic::error("expected `|` and indented lines after this key").at(self.key));
        }
        Ok(Span { start: self.span.end - below.len() as u32, ..self.span })
    }

    pub fn parse(&self, text: &str) -> Result<Node> {
        let places = Places::new(text, self.span);
        let mut open = vec![Node { span: self.span, value: Value::List(Vec::new()) }];
        for event in Parser::new_from_str(slice(text, self.span)) {
            let (event, marks) = event.map_err(|error| {
                let at = places.offset(*error.marker());
                Diagnostic::error(format!("malformed YAML: {}", error.info())).at(Span::new(at, at))
            })?;
            let span = Span::new(places.offset(marks.start), places.offset(marks.end).max(places.offset(marks.start)));
            let finished = match event {
                Event::Scalar(scalar, ..) => Some(Node { span, value: Value::Scalar(scalar.into_owned()) }),
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() > DEPTH_LIMIT => {
                    return Err(super::unsupported(format_args!("YAML nested over {DEPTH_LIMIT} deep"), span));
                }
                Event::SequenceStart(..) | Event::MappingStart(..) => {
                    let container = if matches!(event, Event::MappingStart(..)) { Value::Map } else { Value::List };
                    open.push(Node { span, value: container(Vec::new()) });
                    None
                }
                Event::SequenceEnd | Event::MappingEnd => open.pop(),
                Event::Alias(_) => return Err(super::unsupported("YAML aliases", span)),
                _ => None,
            };
            if let Some(node) = finished
                && let Some(Node { value: Value::List(items) | Value::Map(items), .. }) = open.last_mut()
            {
                items.push(node);
            }
        }
        let value = open.pop().and_then(Node::into_last).and_then(Node::into_last);
        value.ok_or_else(|| Diagnostic::error("expected a space after this key's colon").at(self.key))
    }
}

/// Turns the parser's lines and columns into offsets in the file.
struct Places<'a> {
    lines: Vec<(usize, &'a str, bool)>,
    end: usize,
}

impl<'a> Places<'a> {
    fn new(text: &'a str, span: Span) -> Self {
        Places {
            lines: lines(text, span).map(|(at, line)| (at, line, line.is_ascii())).collect(),
            end: span.end as usize,
        }
    }

    fn offset(&self, marker: Marker) -> usize {
        match self.lines.get(marker.line().saturating_sub(1)) {
            Some(&(at, line, true)) => at + marker.col().min(line.len()),
            Some(&(at, line, false)) => at + line.char_indices().nth(marker.col()).map_or(line.len(), |(at, _)| at),
            None => self.end,
        }
    }
}

impl Node {
    fn into_last(self) -> Option<Node> {
        match self.value {
            Value::List(mut items) | Value::Map(mut items) => items.pop(),
            Value::Scalar(_) => None,
        }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::error(format!("expected {what}")).at(self.span)
    }

    /// Whether it is nothing, `false`, zero or an empty collection.
    pub fn is_default(&self) -> bool {
        match &self.value {
            Value::Scalar(scalar) => matches!(scalar.as_str(), "" | "~" | "false" | "0"),
            Value::List(items) | Value::Map(items) => items.is_empty(),
        }
    }

    pub fn string(&self) -> Result<&str> {
        if let Value::Scalar(scalar) = &self.value { Ok(scalar) } else { Err(self.expected("a single value")) }
    }

    /// Where a string stands without its quotes.
    pub fn inner_span(&self, text: &str) -> Result<Span> {
        let string = self.string()?;
        let start = slice(text, self.span).find(string).ok_or_else(|| self.expected("a value without escapes"))?;
        Ok(Span::new(self.span.start as usize + start, self.span.start as usize + start + string.len()))
    }

    pub fn boolean(&self) -> Result<bool> {
        self.string()?.to_ascii_lowercase().parse().map_err(|_| self.expected("`true` or `false`"))
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        self.string()?.parse().map_err(|_| self.expected("a number in this field's range"))
    }

    /// A power of two; 0 stands for 1.
    pub fn alignment(&self) -> Result<u32> {
        Some(self.number::<u32>()?.max(1))
            .filter(|n| n.is_power_of_two())
            .ok_or_else(|| self.expected("a power of two"))
    }

    pub fn items(&self) -> Result<&[Node]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ if self.is_default() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    /// Each key's text, its place and its value.
    pub fn fields(&self) -> Result<Vec<(&str, Span, &Node)>> {
        match &self.value {
            Value::Map(items) => {
                items.chunks_exact(2).map(|pair| Ok((pair[0].string()?, pair[0].span, &pair[1]))).collect()
            }
            _ if self.is_default() => Ok(Vec::new()),
            _ => Err(self.expected("a mapping")),
        }
    }

    pub fn field(&self, name: &str) -> Result<&Node> {
        let found = self.fields()?.into_iter().find(|(key, ..)| *key == name);
        found.map(|(.., value)| value).ok_or_else(|| self.expected(&format!("a mapping with `{name}`")))
    }
}

pub(super) fn unknown_key<'a>(key: &str, span: Span, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    Diagnostic::error(format!("unknown key `{key}`")).at(span).suggesting(key, known)
}
