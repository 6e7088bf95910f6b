//! Metadata. A node is written only if something that is written refers to it, and of debug information only what line
//! tables need.

use super::spelling::{self, quoted};
use super::stream::{Bits, Block, Record, padded};
use super::{Outcome, Translator, entry};
use rustc_hash::FxHashMap;
use std::rc::Rc;

const VALUE: u64 = 2;
const TUPLE: u64 = 3;
const DISTINCT_TUPLE: u64 = 5;
const LOCATION: u64 = 7;
const FILE: u64 = 16;
const UNIT: u64 = 20;
const SUBPROGRAM: u64 = 21;
const LEXICAL_BLOCK: u64 = 22;
const LEXICAL_BLOCK_FILE: u64 = 23;

/// Common attachments that only the optimiser reads.
const LEFT_OUT: [&str; 8] =
    ["tbaa", "tbaa.struct", "alias.scope", "noalias", "llvm.loop", "noundef", "DIAssignID", "heapallocsite"];

#[derive(Default)]
pub(super) struct Metadata<'a> {
    /// The module's, and then those of the present function.
    pub entries: Vec<Entry<'a>>,
    /// Those that have a number but have not been written.
    pending: Vec<(u32, u64, Rc<[u64]>)>,
    numbered: u32,
    /// `None` for those that are left out.
    kinds: FxHashMap<u64, Option<String>>,
    named: Vec<(String, Vec<u64>)>,
    /// By value.
    pub of_globals: FxHashMap<u64, Vec<u64>>,
}

#[derive(Clone)]
pub(super) enum Entry<'a> {
    String(&'a [u8]),
    Value(u64),
    Node(u64, Rc<[u64]>),
    Numbered(u32),
    LeftOut,
}

/// Kinds and names cannot be quoted, so what is odd in them becomes an underscore.
fn plain_name(fields: &[u64]) -> String {
    let plain = |byte: u8| if byte.is_ascii_alphanumeric() || b".-".contains(&byte) { char::from(byte) } else { '_' };
    spelling::bytes(fields).into_iter().map(plain).collect()
}

impl<'a> Metadata<'a> {
    fn add_strings(&mut self, mut record: Record<'_, 'a>) -> Outcome {
        let ([count, offset], damaged) = (record.take()?, "the strings of its metadata are damaged");
        let (lengths, mut text) = record.blob.split_at_checked(offset as usize).ok_or(damaged)?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            self.entries.push(Entry::String(text.split_off(..lengths.variable(6)? as usize).ok_or(damaged)?));
        }
        Ok(())
    }
}

impl<'a> Translator<'a> {
    pub(super) fn read_metadata(&mut self, block: Block<'a>) -> Outcome {
        let (mut stream, metadata, mut name) = (self.info.open(block), &mut self.metadata, String::new());
        while let Some(mut record) = stream.record()? {
            match record.code {
                35 => metadata.add_strings(record)?,
                4 => name = plain_name(record.fields),
                10 => metadata.named.push((std::mem::take(&mut name), record.fields.into())),
                6 => {
                    let (id, name) = (record.next()?, plain_name(record.fields));
                    metadata.kinds.insert(id, Some(name).filter(|name| !LEFT_OUT.contains(&&**name)));
                }
                36 => _ = metadata.of_globals.insert(record.next()?, record.fields.into()),
                // An index for lazy readers.
                38 | 39 => {}
                VALUE => metadata.entries.push(Entry::Value(record.take::<2>()?[1])),
                TUPLE | DISTINCT_TUPLE | LOCATION | FILE | UNIT | SUBPROGRAM | LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => {
                    metadata.entries.push(Entry::Node(record.code, record.fields.into()));
                }
                _ => metadata.entries.push(Entry::LeftOut),
            }
        }
        Ok(())
    }

    pub(super) fn reference(&mut self, id: u64) -> Outcome<String> {
        Ok(match entry(&self.metadata.entries, id, "metadata node")?.clone() {
            Entry::String(text) => format!("!{}", quoted(text)),
            Entry::Value(value) => self.value(value)?.to_string(),
            Entry::Numbered(number) => format!("!{number}"),
            Entry::LeftOut => "!{}".into(),
            Entry::Node(code, fields) => {
                let number = self.metadata.numbered;
                self.metadata.numbered += 1;
                self.metadata.entries[id as usize] = Entry::Numbered(number);
                self.metadata.pending.push((number, code, fields));
                format!("!{number}")
            }
        })
    }

    /// Most fields count from 1, so that 0 can be `null`.
    fn or_null(&mut self, field: u64) -> Outcome<String> {
        field.checked_sub(1).map_or(Ok("null".into()), |id| self.reference(id))
    }

    fn string(&self, field: u64) -> String {
        match self.metadata.entries.get((field as usize).wrapping_sub(1)) {
            Some(Entry::String(text)) => quoted(text),
            _ => quoted(b""),
        }
    }

    /// Pairs of a kind and a node. `keeps_debug` is false where `!dbg` describes no code.
    pub(super) fn attachments(&mut self, before: &str, fields: &[u64], keeps_debug: bool) -> Outcome<String> {
        let mut text = String::new();
        for &[kind, node] in fields.as_chunks().0 {
            let kind = self.metadata.kinds.get(&kind).ok_or("a kind of metadata is missing")?;
            if let Some(kind) = kind.clone().filter(|kind| keeps_debug || kind != "dbg") {
                let attachment = format!("{before} !{kind} {}", self.reference(node)?);
                self.spend(attachment.len())?;
                text += &attachment;
            }
        }
        Ok(text)
    }

    pub(super) fn location(&mut self, [line, column, scope, inlined_at]: [u64; 4]) -> Outcome<String> {
        let caller =
            if inlined_at == 0 { String::new() } else { format!(", inlinedAt: {}", self.or_null(inlined_at)?) };
        Ok(format!("!DILocation(line: {line}, column: {column}, scope: {}{caller})", self.or_null(scope)?))
    }

    pub(super) fn write_named_metadata(&mut self) -> Outcome {
        for (name, nodes) in std::mem::take(&mut self.metadata.named) {
            let mut list = Vec::new();
            for node in nodes {
                list.push(self.reference(node).and_then(|text| self.spend(text.len()).map(|()| text))?);
            }
            self.line(format_args!("!{name} = !{{{}}}", list.join(", ")))?;
        }
        self.write_pending_nodes()
    }

    pub(super) fn write_pending_nodes(&mut self) -> Outcome {
        while let Some((number, code, fields)) = self.metadata.pending.pop() {
            let text = self.node(code, &fields)?;
            self.line(format_args!("!{number} = {text}"))?;
        }
        Ok(())
    }

    fn node(&mut self, code: u64, fields: &[u64]) -> Outcome<String> {
        Ok(match code {
            LOCATION => {
                let [distinct, line, column, scope, inlined_at] = padded(fields);
                let location = self.location([line, column, scope.wrapping_add(1), inlined_at])?;
                format!("{}{location}", spelling::word_if(distinct, "distinct "))
            }
            FILE => {
                let [_, name, directory] = padded(fields);
                format!("!DIFile(filename: {}, directory: {})", self.string(name), self.string(directory))
            }
            UNIT => {
                let [_, language, file, producer, _, _, _, _, kind] = padded(fields);
                format!(
                    "distinct !DICompileUnit(language: {}, file: {}, producer: {}, emissionKind: {})",
                    gimli::DwLang(language as u16).static_string().map_or(language.to_string(), String::from),
                    self.or_null(file)?,
                    self.string(producer),
                    if kind == 0 { "NoDebug" } else { "LineTablesOnly" }
                )
            }
            SUBPROGRAM => {
                let [_, _, name, linkage_name, file, line, _, body_line, _, flags, _, _, unit] = padded(fields);
                format!(
                    "distinct !DISubprogram(name: {}, linkageName: {}, file: {}, line: {line}, scopeLine: {body_line}, \
                    type: !DISubroutineType(types: null), spFlags: {}DISPFlagDefinition, unit: {})",
                    self.string(name),
                    self.string(linkage_name),
                    self.or_null(file)?,
                    spelling::word_if(flags & 4, "DISPFlagLocalToUnit | "),
                    self.or_null(unit)?
                )
            }
            LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => {
                let [_, scope, file] = padded(fields);
                format!("distinct !DILexicalBlock(scope: {}, file: {})", self.or_null(scope)?, self.or_null(file)?)
            }
            _ => {
                let mut items = Vec::new();
                for &field in fields {
                    items.push(self.or_null(field).and_then(|text| self.spend(text.len()).map(|()| text))?);
                }
                format!("{}!{{{}}}", if code == DISTINCT_TUPLE { "distinct " } else { "" }, items.join(", "))
            }
        })
    }
}
