//! A MIR file: its IR module, and where each function stands.

use super::cursor::Cursor;
use super::yaml::{self, Entry};
use super::{Names, Reader, slice, unsupported};
use crate::ir::{self, BlockAddress, GlobalId, Module};
use crate::mir::{Env, Function, FunctionOptions};
use crate::mir_text::spelling::{quoted, text_at, unquoted};
use crate::support::{BitSet, Diagnostic, Result, Source, Span};
use rustc_hash::FxHashSet;
use std::sync::{Arc, OnceLock};

pub(crate) struct MirFile {
    /// The embedded module, or one made up from the names in the file. Its source is the MIR file.
    pub module: Module,
    /// The text of the embedded module, for `print_module`; empty if there is none.
    pub ir: String,
    /// In the file's order. An error here, or from `FunctionText::read`, concerns only its own function.
    pub functions: Vec<Result<FunctionText>>,
}

/// A function that has been found but not read.
#[derive(Debug)]
pub(crate) struct FunctionText {
    pub global: GlobalId,
    outline: Outline,
    /// Shared by the file's functions, which are all read for one target.
    names: Arc<OnceLock<Names>>,
}

#[derive(Debug)]
struct Outline {
    name: String,
    name_span: Span,
    entries: Vec<Entry>,
    body: Span,
}

impl MirFile {
    /// `target_layout` is as for `ir::read_module`.
    pub fn open<Layout: AsRef<str>>(
        source: Arc<Source>,
        target_layout: impl FnOnce(Option<&str>) -> Result<Layout>,
    ) -> Result<MirFile> {
        Self::index(&source, |ir| ir::read_module(ir, target_layout)).map_err(|error| error.in_source(&source))
    }

    fn index(source: &Arc<Source>, read_ir: impl FnOnce(Arc<Source>) -> Result<Module>) -> Result<MirFile> {
        let text = source.text.as_str();
        if u32::try_from(text.len()).is_err() {
            return Err(Diagnostic::error("a MIR file must be smaller than 4 GiB"));
        }
        let documents = yaml::documents(text)?;
        let ir = documents.first().filter(|first| first.is_literal).map(|first| literal_lines(text, first.span));
        let outlines: Vec<_> = documents[usize::from(ir.is_some())..].iter().map(|d| outline(text, d.span)).collect();
        let mut module = match ir {
            Some(span) => read_ir(embedded_ir(source, span))?,
            None => made_up_module(source, &outlines, read_ir)?,
        };
        module.source = Arc::clone(source);
        let (names, mut seen) = (Arc::default(), BitSet::default());
        let mut find = |outline: Result<Outline>| {
            let outline = outline?;
            let global = defined_function(&module, &outline, &mut seen)?;
            declare_labels(&mut module, global, outline.body);
            Ok(FunctionText { global, outline, names: Arc::clone(&names) })
        };
        let functions = outlines.into_iter().map(|o| find(o).map_err(|e: Diagnostic| e.in_source(source))).collect();
        Ok(MirFile { module, ir: ir.map_or_else(String::new, |span| dedented(text, span)), functions })
    }
}

impl FunctionText {
    /// From its first key to the last character of its body.
    pub fn span(&self) -> Span {
        Span {
            start: self.outline.entries[0].key.start,
            end: self.outline.body.end.saturating_sub(1).max(self.outline.entries[0].key.start),
        }
    }

    /// Replaces `function`. Options that the text states take the place of those in `options`.
    pub fn read(&self, env: &Env, options: FunctionOptions, function: &mut Function) -> Result<()> {
        function.reset(self.global, options);
        let (text, body) = (env.module.source.text.as_str(), self.outline.body);
        let mut reader = Reader {
            target: env.target,
            module: env.module,
            names: self.names.get_or_init(|| Names::new(env.target)),
            text,
            body,
            cursor: Cursor::new(text, body),
            function,
            marks: Default::default(),
            carried: Default::default(),
            stated: Default::default(),
            state: Default::default(),
            registers: Default::default(),
            block_mentions: Default::default(),
            slots: Default::default(),
            texts: Default::default(),
        };
        reader.marks.name = self.outline.name_span;
        reader.read_function(&self.outline.entries).map_err(|error| error.in_source(&env.module.source))?;
        let Reader { marks, carried, .. } = reader;
        (function.marks, function.carried) = (Some(Box::new(marks)), Some(Box::new(carried)));
        Ok(())
    }
}

impl Reader<'_> {
    fn read_function(&mut self, entries: &[Entry]) -> Result<()> {
        self.read_state()?;
        self.read_header(entries)?;
        self.read_blocks()?;
        self.check_mentions()?;
        self.infer_the_unstated();
        Ok(())
    }
}

fn outline(text: &str, document: Span) -> Result<Outline> {
    let entries = yaml::entries(text, document)?;
    let mut keys = FxHashSet::default();
    if let Some(again) = entries.iter().find(|entry| !keys.insert(slice(text, entry.key))) {
        let error = Diagnostic::error(format!("`{}` is given twice", slice(text, again.key))).at(again.key);
        return Err(error.with_help("start each function with a line `---`"));
    }
    let required = |key: &str| {
        let missing = || Diagnostic::error(format!("this function has no `{key}`")).at(entries[0].key);
        entries.iter().find(|entry| slice(text, entry.key) == key).ok_or_else(missing)
    };
    let name = required("name")?.parse(text)?;
    if name.string()?.is_empty() {
        return Err(unsupported("a function without a name", required("name")?.key));
    }
    let body = required("body")?.literal(text)?;
    Ok(Outline { name: name.string()?.to_owned(), name_span: name.span, entries, body })
}

fn defined_function(module: &Module, outline: &Outline, seen: &mut BitSet<GlobalId>) -> Result<GlobalId> {
    let Outline { name, name_span, .. } = outline;
    let is_defined = |&global: &GlobalId| module.globals[global].function().is_some_and(|f| f.body.is_some());
    let global = module.lookup(name.as_bytes()).filter(is_defined);
    let fault = |problem: &str| Diagnostic::error(format!("function `{name}` {problem}")).at(*name_span);
    let global = global.ok_or_else(|| fault("is not defined in the file's IR module"))?;
    if seen.insert(global) { Ok(global) } else { Err(fault("is defined twice")) }
}

/// A literal ends at the first comment that is not indented.
fn literal_lines(text: &str, span: Span) -> Span {
    let comments = yaml::lines(text, span).filter(|(_, line)| line.starts_with('#')).map(|(at, _)| at);
    let last_text =
        yaml::lines(text, span).filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty()).last();
    let end = comments.filter(|&at| last_text.is_none_or(|(last, _)| at > last)).min();
    Span::new(span.start as usize, end.unwrap_or(span.end as usize))
}

fn dedented(text: &str, span: Span) -> String {
    let lines = || yaml::lines(text, span).map(|(_, line)| line);
    let margin = lines().filter(|line| !line.trim().is_empty()).map(yaml::indentation).min().unwrap_or(0);
    lines().map(|line| &line[margin.min(yaml::indentation(line))..]).collect()
}

/// The IR with blanks in place of what precedes it, so that its offsets and lines are those of the file.
fn embedded_ir(source: &Source, span: Span) -> Arc<Source> {
    let before = source.text[..span.start as usize].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
    let text = before.collect::<String>() + slice(&source.text, span);
    Source::new(&source.name, text)
}

/// Defines each function, and declares each other global that a body names.
fn made_up_module(
    source: &Source,
    outlines: &[Result<Outline>],
    read_ir: impl FnOnce(Arc<Source>) -> Result<Module>,
) -> Result<Module> {
    let outlines = || outlines.iter().flatten();
    let functions = outlines().map(|outline| (outline.name.as_bytes().into(), outline.name_span, true));
    let mentions = outlines().flat_map(|outline| names_after(&source.text, outline.body, "@"));
    let others = mentions.map(|span| (unquoted(&slice(&source.text, span)[1..]), span, false));
    let mut seen = FxHashSet::default();
    let is_symbol = |name: &[u8]| !name.is_empty() && !name.starts_with(b"llvm.") && !name.contains(&0);
    let globals: Vec<_> =
        functions.chain(others).filter(|(name, ..)| is_symbol(name) && seen.insert(name.clone())).collect();
    let lines = globals.iter().map(|(name, _, is_function)| match is_function {
        true => format!("define void @{}() {{\n  unreachable\n}}\n", quoted(name)),
        false => format!("@{} = external global i8\n", quoted(name)),
    });
    let mut module = read_ir(Source::new(format!("the IR made up for {}", source.name), lines.collect()))?;
    for (name, span, _) in globals {
        if let Some(global) = module.lookup(&name) {
            module.globals[global].span = span;
        }
    }
    Ok(module)
}

/// Gives an address to each block whose address is taken, where the IR does not.
fn declare_labels(module: &mut Module, function: GlobalId, body: Span) {
    let source = Arc::clone(&module.source);
    let mut labels = names_after(&source.text, body, "address-taken %ir-block.").peekable();
    if labels.peek().is_none() {
        return;
    }
    let own = module.block_addresses.iter().filter(|address| address.function == function);
    let mut known: FxHashSet<_> =
        own.map(|address| unquoted(&text_at(module, address.label)[1..]).into_owned()).collect();
    for label in labels {
        if known.insert(unquoted(&slice(&source.text, label)[1..]).into_owned()) {
            module.block_addresses.push(BlockAddress { function, label });
        }
    }
}

/// The names that follow `prefix` in a body, each with the prefix's last character.
fn names_after(text: &str, body: Span, prefix: &str) -> impl Iterator<Item = Span> {
    memchr::memmem::find_iter(slice(text, body).as_bytes(), prefix).filter_map(move |at| {
        let start = body.start as usize + at + prefix.len();
        let mut cursor = Cursor::new(text, Span { start: start as u32, ..body });
        (cursor.position() == start && cursor.name().is_ok()).then(|| cursor.since(start - 1))
    })
}
