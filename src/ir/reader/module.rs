//! Reads the indexed entities of a module, each kind before those that refer to it.

use super::cursor::{Cursor, Name};
use super::index::{GlobalText, Index, index};
use super::metadata::named_metadata;
use super::signature::AttributeSet;
use super::types::Definition;
use super::{NameMap, Parser, Scratch};
use crate::ir::{
    BlockAddress, Body, Comdat, ComdatId, DataLayout, Global, GlobalId, GlobalKind, Module, ModuleFlags, attributes,
    intrinsic_table,
};
use crate::support::{Diagnostic, IndexVec, Result, Source, Span};
use memchr::memmem;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Reads all but the function bodies.
///
/// `target_layout` is called once, with the module's triple if it has one. It returns the layout string to use if
/// the module has none.
pub(crate) fn read_module<Layout: AsRef<str>>(
    source: Arc<Source>,
    target_layout: impl FnOnce(Option<&str>) -> Result<Layout>,
) -> Result<Module> {
    let mut reader = ModuleReader::default();
    reader.module.source = Arc::clone(&source);
    let in_source = |error: Diagnostic| error.in_source(&source);
    if u32::try_from(source.text.len()).is_err() {
        return Err(Diagnostic::error(format!("{} is larger than 4 GiB", source.name)));
    }
    let index = index(&source.text).map_err(in_source)?;
    let stated_layout = reader.headers(&source.text, &index.headers).map_err(in_source)?;
    let default_layout = target_layout(reader.module.triple.as_deref())?;
    reader.module.layout = stated_layout.map_or_else(|| parse_layout(default_layout.as_ref()), Ok)?;
    reader.entities(&source.text, index).map_err(|error| super::outdated::explained(error, &source))?;
    let warnings = std::mem::take(&mut reader.module.warnings).into_iter().map(in_source).collect();
    Ok(Module { warnings, aggregates: reader.pool.aggregates, ..reader.module })
}

fn parse_layout(text: &str) -> Result<DataLayout> {
    DataLayout::parse(text).map_err(|part| Diagnostic::error(format!("`{part}` is not valid in a data layout")))
}

#[derive(Default)]
struct ModuleReader {
    module: Module,
    /// Holds the module's aggregates until the end, since a parser cannot change the module that it looks at.
    pool: Body,
    scratch: Scratch,
    comdats: NameMap<ComdatId>,
    texts: IndexVec<GlobalId, GlobalText>,
    /// The attributes that there is a warning for.
    unknown_attributes: FxHashSet<String>,
}

impl ModuleReader {
    fn parser(&mut self, span: Span) -> Parser<'_> {
        Parser::new(&self.module, &mut self.pool, &mut self.scratch, span)
    }

    /// Returns the layout, if the module states one.
    fn headers(&mut self, text: &str, spans: &[Span]) -> Result<Option<DataLayout>> {
        let mut layout = None;
        for &span in spans {
            let mut input = Cursor::new(text, span);
            let words = (input.word(), input.word());
            input.eat(b'=');
            let place = input.token_at(input.at);
            match words {
                (b"source_filename", b"") => self.module.source_filename = Some(input.string()?.into()),
                (b"module", b"asm") => self.module.assembly.push((input.assembly()?, place)),
                (b"target", b"triple") => self.module.triple = Some(input.utf8_string()?).filter(|it| !it.is_empty()),
                (b"target", b"datalayout") => {
                    let string = Some(input.utf8_string()?).filter(|it| !it.is_empty());
                    layout = string.as_deref().map(parse_layout).transpose().map_err(|error| error.at(place))?;
                }
                _ => {
                    return Err(
                        Cursor::new(text, span).expected("`target triple`, `target datalayout` or `module asm`")
                    );
                }
            }
            input.expect_end()?;
        }
        Ok(layout)
    }

    fn entities(&mut self, text: &str, index: Index) -> Result<()> {
        self.module.tables.metadata = index.metadata;
        self.named_types(text, &index.types)?;
        index.comdats.iter().try_for_each(|&span| self.comdat(Cursor::new(text, span)))?;
        index.attribute_groups.iter().try_for_each(|&span| self.attribute_group(Cursor::new(text, span)))?;
        let special = self.name_globals(text, &index.globals)?;
        self.number_block_addresses(text)?;
        self.texts.ids().try_for_each(|id| self.global(id))?;
        self.resolve_aliases(text)?;
        special.into_iter().try_for_each(|span| self.special_variable(Cursor::new(text, span), span))?;
        let (mut flags, mut warnings) = (ModuleFlags::default(), Vec::new());
        for &span in &index.named_metadata {
            named_metadata(&self.module, span, &mut flags, &mut warnings)?;
        }
        self.module.flags = flags;
        self.module.warnings.append(&mut warnings);
        Ok(())
    }

    fn named_types(&mut self, text: &str, spans: &[Span]) -> Result<()> {
        for &span in spans {
            let mut input = Cursor::new(text, span);
            let name = input.name(b'%')?.text.into();
            input.expect(b'=')?;
            input.expect_word(b"type")?;
            let definition = Definition::Unread(Span::new(input.at, span.end as usize));
            if self.scratch.type_definitions.insert(name, definition).is_some() {
                return Err(input.token_error(span.start as usize, "is defined twice"));
            }
        }
        for &span in spans {
            let ty = self.parser(span).named_type()?;
            self.module.tables.types.insert(Cursor::new(text, span).name(b'%')?.text.into(), ty);
        }
        Ok(())
    }

    fn comdat(&mut self, mut input: Cursor) -> Result<()> {
        let (at, name) = (input.at, input.name(b'$')?.text);
        input.expect(b'=')?;
        input.expect_word(b"comdat")?;
        let deduplicate = input.eat_word(b"any");
        if !deduplicate && !input.eat_word(b"nodeduplicate") {
            return Err(input.expected("`any` or `nodeduplicate`, the kinds of comdat that ELF has"));
        }
        let id = self.module.comdats.push(Comdat { name: literal_name(&name).into(), deduplicate });
        match self.comdats.insert(name.into(), id) {
            Some(_) => Err(input.token_error(at, "is defined twice")),
            None => input.expect_end(),
        }
    }

    fn attribute_group(&mut self, mut input: Cursor) -> Result<()> {
        input.word();
        input.expect(b'#')?;
        let number = input.number()?;
        input.expect(b'=')?;
        input.expect(b'{')?;
        let mut set: AttributeSet = self.module.tables.attribute_groups.remove(&number).unwrap_or_default();
        while !input.eat(b'}') {
            input.function_attribute(&mut set)?;
        }
        self.warn_of(std::mem::take(&mut set.unknown));
        self.module.tables.attribute_groups.insert(number, set);
        input.expect_end()
    }

    fn warn_of(&mut self, unknown: Vec<(String, Span)>) {
        for (name, place) in unknown {
            if self.unknown_attributes.insert(name.clone()) {
                self.module.warnings.push(attributes::unknown("attribute", &name).at(place));
            }
        }
    }

    /// Gives each global its id, name and address space, which is all that a mention of it needs.
    /// Returns the `llvm.*` variables, which get none.
    fn name_globals(&mut self, text: &str, entities: &[GlobalText]) -> Result<Vec<Span>> {
        let (mut special, mut symbols) = (Vec::new(), NameMap::<GlobalId>::default());
        for &entity in entities {
            let mut input = Cursor::new(text, Span::new(entity.name, entity.span.end as usize));
            let (span, name) = (input.token_at(entity.name), input.name(b'@')?);
            if name.text.starts_with(b"llvm.") {
                if entity.body.is_some() {
                    return Err(input.token_error(entity.name, "cannot be defined: `llvm.` starts an intrinsic"));
                } else if !entity.is_function() {
                    special.push(entity.span);
                } else if let Some(entry) = intrinsic_table::find(&name.text) {
                    self.module.tables.intrinsics.insert(name.text.into(), entry);
                }
                continue;
            }
            let mut global = Global { name: symbol_name(&name), span, ..Global::default() };
            if input.eat(b'=') {
                input.qualifiers(&mut global)?;
            }
            let id = self.texts.push(entity);
            // Two names in the IR may stand for one symbol.
            if let Some(first) = symbols.insert(global.name.clone(), id) {
                let error = input.token_error(entity.name, "is defined or declared twice");
                return Err(error.with_label(self.module.globals[first].span, "first here"));
            }
            self.module.names.insert(name.text.into(), id);
            self.module.globals.push(global);
        }
        Ok(special)
    }

    /// A block's address may be taken in any variable or function, so all mentions are found before a body is read.
    fn number_block_addresses(&mut self, text: &str) -> Result<()> {
        let finder = memmem::Finder::new(b"blockaddress");
        for id in self.texts.ids() {
            let span = self.texts[id].body.unwrap_or(self.texts[id].span);
            if finder.find(&text.as_bytes()[span.start as usize..span.end as usize]).is_none() {
                continue;
            }
            let mut input = Cursor::new(text, span);
            while !input.is_done() {
                if !input.eat_word(b"blockaddress") {
                    input.skip_token();
                } else if input.peek() == b'(' {
                    self.number_block_address(Span::new(input.at, span.end as usize))?;
                }
            }
        }
        Ok(())
    }

    fn number_block_address(&mut self, rest: Span) -> Result<()> {
        let mut parser = self.parser(rest);
        let (function, name, at) = parser.block_reference()?;
        let (name, label) = (name.into(), parser.input.token_at(at));
        if self.texts[function].body.is_none() {
            return Err(Diagnostic::error("`blockaddress` needs a function that is defined here").at(label));
        }
        let labels = self.module.tables.block_addresses.entry(function).or_default();
        labels.entry(name).or_insert_with(|| self.module.block_addresses.push(BlockAddress { function, label }));
        Ok(())
    }

    fn global(&mut self, id: GlobalId) -> Result<()> {
        let (text, named) = (self.texts[id], &mut self.module.globals[id]);
        let mut global = Global { name: std::mem::take(&mut named.name), span: named.span, ..Global::default() };
        let mut parser = Parser::new(&self.module, &mut self.pool, &mut self.scratch, text.span);
        if text.is_function() {
            let unknown = parser.function(text, &mut global, &self.comdats)?;
            self.warn_of(unknown);
        } else {
            parser.variable_or_alias(&mut global, &self.comdats)?;
        }
        self.module.globals[id] = global;
        Ok(())
    }

    /// Makes every alias point at a definition. Each chain is walked once, since all its links are settled together.
    fn resolve_aliases(&mut self, text: &str) -> Result<()> {
        let (globals, mut chain) = (&mut self.module.globals, Vec::new());
        for id in globals.ids() {
            let mut end = id;
            while let GlobalKind::Alias { target, .. } = globals[end].kind
                && chain.len() <= globals.len()
            {
                chain.push(std::mem::replace(&mut end, target));
            }
            if !chain.is_empty() && (chain.len() > globals.len() || !globals[end].is_definition()) {
                let input = Cursor::new(text, globals[id].span);
                return Err(input.token_error(input.at, "does not lead to a definition in this module"));
            }
            let (mut total, mut is_ifunc) = (0i64, false);
            while let Some(link) = chain.pop() {
                // Only the loader knows where an ifunc leads, so it is reached as a symbol of another module is.
                is_ifunc |= globals[link].is_ifunc;
                globals[link].is_ifunc = is_ifunc;
                globals[link].dso_local &= !is_ifunc;
                if let GlobalKind::Alias { target, offset, .. } = &mut globals[link].kind {
                    total = total.wrapping_add(*offset);
                    (*target, *offset) = (end, total);
                }
            }
        }
        Ok(())
    }

    fn special_variable(&mut self, mut input: Cursor, span: Span) -> Result<()> {
        match &*input.name(b'@')?.text {
            b"llvm.global_ctors" => self.module.constructors = self.parser(span).structors()?,
            b"llvm.global_dtors" => self.module.destructors = self.parser(span).structors()?,
            b"llvm.used" => {
                for id in self.parser(span).used_list()? {
                    self.module.globals[id].retained = true;
                }
            }
            // lowr removes no global, and annotations are for tools that read the IR.
            b"llvm.compiler.used" | b"llvm.global.annotations" => {}
            _ => return Err(input.unsupported(span.start as usize)),
        }
        Ok(())
    }
}

/// A name without the mark that exempts it from mangling, of which ELF has none.
fn literal_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"\x01").filter(|rest| !rest.is_empty()).unwrap_or(name)
}

fn symbol_name(name: &Name) -> Box<[u8]> {
    match name.number {
        Some(number) => format!("__unnamed_{number}").into_bytes().into(),
        None => literal_name(&name.text).into(),
    }
}
