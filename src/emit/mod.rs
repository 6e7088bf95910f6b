//! Assembly text, encoding, ELF, and unwind and line tables.
//!
//! Workers turn finished functions into self-contained [`Piece`]s, in any order and on any thread. [`Emitter::finish`]
//! then joins the pieces with the module's variables, so the output does not depend on how the work was shared.

#[cfg(test)]
mod against_llvm;
mod assembler;
mod assembly;
mod attributes;
mod debug;
mod elf;
mod encode;
mod exceptions;
mod forms;
mod fragments;
mod hooks;
mod listing;
mod names;
mod object;
mod packets;
mod sections;
mod survey;
mod templates;
mod unwind;
mod zeros;

pub(crate) use hooks::{EmitHooks, Fixup, Limits, Record, RecordSection, Summary, Syntax};
pub(crate) use templates::Templates;

use crate::description::{Description, Features};
use crate::ir::{BlockAddressId, DebugInfo, GlobalId, Module};
use crate::mir::{Function, Inst, Origin};
use crate::support::{Diagnostic, Result, Span};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Format {
    #[default]
    Assembly,
    Object,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EmitOptions {
    pub format: Format,
    /// Those of the module as a whole, `Features::PIC` among them. The file's header adds those of its functions.
    pub features: Features,
    pub function_sections: bool,
    pub data_sections: bool,
    /// For assembly text: no comments, and each instruction's bytes.
    pub is_terse: bool,
    pub show_encoding: bool,
}

/// Shared by all workers.
pub(crate) struct Emitter<'a> {
    module: &'a Module,
    target: &'a Description,
    hooks: Option<&'a dyn EmitHooks>,
    limits: Option<Limits>,
    options: EmitOptions,
    names: names::Names,
    sections: sections::Sections,
    block_addresses: FxHashMap<GlobalId, Vec<BlockAddressId>>,
    debug: Option<DebugInfo<'a>>,
    /// Made when the first inline assembly needs it.
    catalogue: OnceLock<assembler::Catalogue>,
    /// Only for an object.
    module_assembly: Option<fragments::Assembled>,
}

/// One function's part of the output.
pub(crate) struct Piece {
    features: Features,
    contents: Contents,
    summary: Option<Summary>,
}

/// Assembly text, and the bytes of it that each instruction gave, in order.
pub(crate) struct Listed {
    pub text: Vec<u8>,
    pub places: Vec<(Inst, Range<usize>)>,
}

enum Contents {
    Text(Vec<u8>, Option<debug::Lines>),
    Code(Box<fragments::Code>),
}

impl<'a> Emitter<'a> {
    /// Refuses a module that has something which cannot be written.
    pub fn new(
        module: &'a Module,
        target: &'a Description,
        hooks: Option<&'a dyn EmitHooks>,
        options: EmitOptions,
    ) -> Result<Self> {
        let names = names::Names::new(module, target, options)?;
        let sections = sections::Sections::new(module, options)?;
        let mut block_addresses = FxHashMap::<_, Vec<_>>::default();
        for (id, address) in module.block_addresses.entries() {
            block_addresses.entry(address.function).or_default().push(id);
        }
        let (catalogue, module_assembly) = (OnceLock::new(), None);
        let mut emitter = Emitter {
            module,
            target,
            hooks,
            limits: hooks.and_then(EmitHooks::limits),
            options,
            names,
            sections,
            block_addresses,
            debug: DebugInfo::of(module),
            catalogue,
            module_assembly,
        };
        if let Some(text) = emitter.module_assembly_text().filter(|_| options.format == Format::Object) {
            emitter.module_assembly =
                Some(emitter.assemble_module(&text).map_err(|fault| emitter.module_assembly_error(&fault))?);
        }
        Ok(emitter)
    }

    fn module_assembly_text(&self) -> Option<String> {
        let lines: Vec<_> = self.module.assembly.iter().map(|(line, _)| &**line).collect();
        (!lines.is_empty()).then(|| self.bracketed(&lines.join("\n")))
    }

    /// It cites the first line that holds what the fault quotes.
    fn module_assembly_error(&self, fault: &str) -> Diagnostic {
        let (lines, quoted) = (&self.module.assembly, fault.split('`').nth(1).unwrap_or_default());
        let (_, span) = lines.iter().find(|(line, _)| line.contains(quoted)).unwrap_or(&lines[0]);
        Diagnostic::error(format!("`module asm` cannot be emitted: {fault}")).at(*span).in_source(&self.module.source)
    }

    fn syntax(&self) -> Option<&dyn Syntax> {
        self.hooks?.syntax()
    }

    /// Prints or encodes a function that has been through every pass.
    pub fn function(&self, function: &Function, templates: &mut Templates) -> Result<Piece> {
        let contents = match self.options.format {
            Format::Assembly => {
                let survey = self.survey(function)?;
                Contents::Text(self.list_function(function, &survey, |_, _| ())?, survey.lines)
            }
            Format::Object => Contents::Code(Box::new(self.encode_function(function, templates)?)),
        };
        let summary = self.hooks.and_then(|hooks| hooks.summarise(self.target, function));
        Ok(Piece { features: function.options.features, summary, contents })
    }

    /// A function's assembly, whatever the format.
    pub fn listed(&self, function: &Function) -> Result<Listed> {
        let mut places = Vec::new();
        let text = self.list_function(function, &self.survey(function)?, |inst, bytes| places.push((inst, bytes)))?;
        Ok(Listed { text, places })
    }

    /// The whole file, from the pieces of the functions in their order.
    pub fn finish(&self, pieces: Vec<Piece>) -> Result<Vec<u8>> {
        let features = pieces.iter().fold(self.options.features, |all, piece| all.with(piece.features, true));
        let mut summaries = Vec::new();
        let (mut texts, mut lines, mut codes) = (Vec::new(), Vec::new(), Vec::new());
        for piece in pieces {
            summaries.extend(piece.summary);
            match piece.contents {
                Contents::Text(text, own) => {
                    texts.push(text);
                    lines.extend(own);
                }
                Contents::Code(code) => codes.push(*code),
            }
        }
        match self.options.format {
            Format::Assembly => {
                let closing = self.hooks.map(|hooks| hooks.closing_text(self.module, &summaries)).transpose();
                texts.extend(closing.map_err(Diagnostic::error)?.map(String::into_bytes));
                self.write_assembly(features, texts, &lines)
            }
            Format::Object => {
                let records = self.hooks.map_or(Ok(Vec::new()), |hooks| hooks.records(self.module, &summaries));
                self.write_object(features, codes, records.map_err(Diagnostic::error)?)
            }
        }
    }

    fn pointer_bytes(&self) -> u8 {
        self.target.pointer.bytes() as u8
    }

    fn error_at(&self, origin: Origin, message: String) -> Diagnostic {
        let source = &self.module.source;
        Diagnostic::error(message).at(Span::rest_of_line(source, origin.0)).in_source(source)
    }
}

/// An error that cites a global's definition.
fn error_in(module: &Module, global: GlobalId, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).at(module.globals[global].span).in_source(&module.source)
}
