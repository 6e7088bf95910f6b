//! Reads debug metadata on demand: files, functions and locations.
//!
//! It never bears on the code, and reduced IR often lacks parts of it, so what is missing or ill-formed is passed over.

use super::cursor::{Cursor, decimal};
use super::metadata::definition;
use crate::ir::Module;
use crate::support::Span;
use rustc_hash::FxHashMap;

/// Ends a chain of scopes that goes round in a circle.
const MOST_SCOPES: usize = 1 << 12;

/// A node like `!DIFile(...)`, by where it stands in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DebugNode(u32);

pub(crate) struct DebugInfo<'a> {
    module: &'a Module,
    pub producer: Vec<u8>,
    /// Like `DW_LANG_C11`.
    pub language: &'a [u8],
    pub directory: Vec<u8>,
    /// Distinct, and absolute or relative to `directory`. The first is the main file.
    pub paths: Vec<Vec<u8>>,
    files: FxHashMap<DebugNode, u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct DebugLocation {
    pub line: u32,
    pub column: u16,
    pub scope: DebugNode,
    /// The location of the call, if this code was inlined.
    pub inlined_at: Option<DebugNode>,
}

#[derive(Clone, Copy)]
pub(crate) struct DebugScope {
    /// An index into `DebugInfo::paths`.
    pub file: u32,
    pub function: DebugNode,
}

pub(crate) struct DebugFunction {
    pub name: Vec<u8>,
    pub linkage_name: Vec<u8>,
    pub file: u32,
    pub line: u32,
    /// The line of its opening brace.
    pub body_line: u32,
    pub is_local: bool,
}

impl<'a> DebugInfo<'a> {
    /// `None` if the module asks for no debug information. Several units, as linked IR has, become one.
    pub fn of(module: &'a Module) -> Option<Self> {
        module.flags.has_debug_info.then_some(())?;
        let (producer, directory, paths, files) = Default::default();
        let mut info = DebugInfo { module, producer, language: b"", directory, paths, files };
        let nodes = || module.tables.metadata.iter().filter_map(|&(_, start)| info.node_at(info.cursor(start)));
        let files: Vec<_> = nodes().filter(|&node| info.kind(node) == b"DIFile").collect();
        let is_wanted = |unit| info.word(unit, b"emissionKind") != b"NoDebug";
        let unit = nodes().find(|&node| info.kind(node) == b"DICompileUnit" && is_wanted(node))?;
        let main = info.child(unit, b"file")?;
        (info.producer, info.language) = (info.text(unit, b"producer"), info.word(unit, b"language"));
        info.directory = info.text(main, b"directory");
        let mut numbers = FxHashMap::default();
        for file in [main].into_iter().chain(files) {
            let number = *numbers.entry(info.path(file)).or_insert_with_key(|path| {
                info.paths.push(path.clone());
                info.paths.len() as u32 - 1
            });
            info.files.insert(file, number);
        }
        Some(info)
    }

    fn path(&self, file: DebugNode) -> Vec<u8> {
        let (directory, name) = (self.text(file, b"directory"), self.text(file, b"filename"));
        match name.first() {
            None => b"<unknown>".into(),
            Some(&first) if first == b'/' || directory.is_empty() || directory == self.directory => name,
            Some(_) => [directory, name].join(&b'/'),
        }
    }

    /// The node that the text at `reference` is or names.
    pub fn node(&self, reference: Span) -> Option<DebugNode> {
        self.node_at(self.cursor(reference.start))
    }

    pub fn location(&self, node: DebugNode) -> Option<DebugLocation> {
        let (mut line, mut column, mut scope, mut inlined_at) = (0, 0, None, None);
        for (name, value) in self.fields(node) {
            match name {
                b"line" => line = number(value),
                b"column" => column = number(value),
                b"scope" => scope = self.node_at(value),
                b"inlinedAt" => inlined_at = self.node_at(value),
                _ => {}
            }
        }
        Some(DebugLocation { line, column, scope: scope?, inlined_at })
    }

    pub fn scope(&self, node: DebugNode) -> Option<DebugScope> {
        let mut outwards = std::iter::successors(Some(node), |&inner| self.child(inner, b"scope")).take(MOST_SCOPES);
        Some(DebugScope { file: self.file(node), function: outwards.find(|&it| self.kind(it) == b"DISubprogram")? })
    }

    pub fn function(&self, node: DebugNode) -> DebugFunction {
        let line = |name| self.field(node, name).map(number);
        DebugFunction {
            name: self.text(node, b"name"),
            linkage_name: self.text(node, b"linkageName"),
            file: self.file(node),
            line: line(b"line").unwrap_or(0),
            body_line: line(b"scopeLine").or_else(|| line(b"line")).unwrap_or(0),
            // It is the first of the flags that a local function can have.
            is_local: self.word(node, b"spFlags") == b"DISPFlagLocalToUnit",
        }
    }

    fn file(&self, node: DebugNode) -> u32 {
        self.child(node, b"file").and_then(|file| self.files.get(&file).copied()).unwrap_or(0)
    }

    fn cursor(&self, start: u32) -> Cursor<'a> {
        Cursor { text: self.module.source.text.as_bytes(), at: start as usize }
    }

    fn node_at(&self, reference: Cursor<'a>) -> Option<DebugNode> {
        let node = definition(self.module, reference)?;
        (node.peek() == b'!' && node.byte(node.at + 1) == b'D').then_some(DebugNode(node.at as u32 + 1))
    }

    fn kind(&self, node: DebugNode) -> &'a [u8] {
        self.cursor(node.0).peek_word()
    }

    fn fields(&self, node: DebugNode) -> impl Iterator<Item = (&'a [u8], Cursor<'a>)> {
        let mut input = self.cursor(node.0);
        input.word();
        std::iter::from_fn(move || {
            (input.eat(b'(') || input.eat(b',')).then_some(())?;
            let name = input.word();
            let value = input.eat(b':').then_some(input)?;
            input.skip_item().ok().map(|()| (name, value))
        })
    }

    fn field(&self, node: DebugNode, wanted: &[u8]) -> Option<Cursor<'a>> {
        self.fields(node).find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    fn child(&self, node: DebugNode, name: &[u8]) -> Option<DebugNode> {
        self.node_at(self.field(node, name)?)
    }

    fn word(&self, node: DebugNode, name: &[u8]) -> &'a [u8] {
        self.field(node, name).map_or(b"", |value| value.peek_word())
    }

    /// Up to its first zero byte, since DWARF's strings end there.
    fn text(&self, node: DebugNode, name: &[u8]) -> Vec<u8> {
        let text = self.field(node, name).and_then(|mut value| value.string().ok()).unwrap_or_default();
        text.iter().copied().take_while(|&byte| byte != 0).collect()
    }
}

/// DWARF's zero stands for a line or column that is not known.
fn number<T: TryFrom<u64> + Default>(value: Cursor) -> T {
    decimal(value.peek_word()).and_then(|number| number.try_into().ok()).unwrap_or_default()
}
