//! Reads a description's text into its tables, in one pass.
//!
//! The lexer interns every word. The expander runs loops and templates on the tokens and hands over a line at a time,
//! and each statement goes straight into the tables. Only an instruction's forms and folds wait for the end, because
//! opposite branches name each other.

mod assembler;
mod cursor;
mod derive;
mod encoding;
mod expand;
mod extend;
mod guards;
mod inference;
mod instructions;
mod issue;
mod lexer;
mod machine;
mod operands;
mod output;
mod recipes;
mod registers;
mod rules;
mod terms;
#[cfg(test)]
mod tests;
mod tree;
mod tuples;
mod words;

use super::{DefineId, Description, RegSet, RuleId};
use crate::support::{Diagnostic, IndexVec, Result, Source};
use lexer::Token;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;
use words::{Word, Words};

/// Finds the file that an `include` names.
type ReadInclude<'a> = &'a dyn Fn(&str) -> Result<Arc<Source>>;

struct Includes<'a>(ReadInclude<'a>);

impl Default for Includes<'_> {
    fn default() -> Self {
        Includes(&|name| Err(Diagnostic::error(format!("there is no file `{name}` to include"))))
    }
}

pub(crate) fn load(source: Arc<Source>, read_include: ReadInclude<'_>) -> Result<Description> {
    let mut loader = Loader::new(Includes(read_include));
    loader.read_file(Arc::clone(&source), &mut Vec::new())?;
    loader.read_forms()?;
    loader.finish_registers().and_then(|()| loader.check_machine()).map_err(|message| {
        Diagnostic::error(message).at(crate::support::Span::rest_of_line(&source, 0)).in_source(&source)
    })?;
    loader.order_rules();
    loader.target.remove(&loader.removed);
    loader.target.write_briefs();
    Ok(loader.target)
}

/// For text that a program wrote: goes on after a statement that is wrong, and gives what was wrong with each.
pub(crate) fn try_statements(source: Arc<Source>) -> Result<Vec<Diagnostic>> {
    let mut loader = Loader { passed_over: Some(Vec::new()), ..Loader::new(Includes::default()) };
    loader.read_file(source, &mut Vec::new())?;
    Ok(loader.passed_over.unwrap_or_default())
}

#[derive(Default)]
struct Loader<'a> {
    target: Description,
    words: Words,

    includes: Includes<'a>,
    templates: FxHashMap<Word, Rc<expand::Template>>,
    depth: u32,
    open_braces: u32,
    work: usize,
    pasted: String,

    /// The top-level line being read, with any blocks in it.
    line: Vec<Token>,
    at: usize,
    nodes: IndexVec<tree::NodeId, tree::Node>,
    node_arguments: Vec<tree::NodeId>,
    /// How much of those two holds the bodies of defines, and outlives the line.
    kept_nodes: (usize, usize),
    /// The names that the current instruction, rule or action has bound.
    locals: Vec<operands::Local>,
    terms: terms::Terms,

    definitions: Vec<tree::Definition>,
    footprints: IndexVec<DefineId, instructions::Footprint>,
    formats: FxHashMap<Word, Rc<encoding::Format>>,
    /// By format.
    relocations: FxHashMap<Word, Vec<super::FieldRelocation>>,
    encoding_words: FxHashMap<Word, &'static str>,
    later: instructions::Later,
    removed: Vec<super::Opcode>,
    /// Registers in a class of floats or vectors, whose type in a meaning comes from the context.
    untyped_registers: RegSet,
    ranks: IndexVec<RuleId, rules::Rank>,
    /// For `try_statements`.
    passed_over: Option<Vec<Diagnostic>>,
}

impl<'a> Loader<'a> {
    fn new(includes: Includes<'a>) -> Self {
        let mut loader = Loader { includes, ..Loader::default() };
        loader.declare_shared_opcodes();
        loader.declare_null_entries();
        loader
    }

    fn read_line(&mut self) -> Result<()> {
        self.at = 0;
        if let Err(fault) = self.statements(Word::END, Self::statement) {
            let Some(passed_over) = &mut self.passed_over else { return Err(fault) };
            passed_over.push(fault);
        }
        self.line.clear();
        self.forget_nodes();
        Ok(())
    }

    fn forget_nodes(&mut self) {
        self.nodes.truncate(self.kept_nodes.0);
        self.node_arguments.truncate(self.kept_nodes.1);
    }

    fn statement(&mut self) -> Result<()> {
        let keyword = self.name()?;
        self.locals.clear();
        match keyword.word {
            Word::TARGET => self.machine(),
            Word::FEATURE | Word::HARMLESS | Word::REFUSED => self.features(keyword),
            Word::CPU => self.processor(),
            Word::SUBREGISTER => self.subregister(),
            Word::REGISTER => self.register(),
            Word::CLASS => self.class(),
            Word::TUPLES => self.tuples(),
            Word::THREAD_MASK => self.thread_mask(),
            Word::RESERVED => self.reserve(),
            Word::MASK => self.mask(),
            Word::IMMEDIATE => self.immediate(),
            Word::MODIFIER => self.modifier(),
            Word::OPERAND => self.composite(),
            Word::TABLE => self.table(),
            Word::INSTRUCTION => self.instruction(),
            Word::EXTEND => self.extend(),
            Word::FORMAT => self.format(),
            Word::DEFINE => self.define(),
            Word::RULE => self.rule(keyword, None),
            Word::FALLBACK => self.fallback(keyword),
            Word::INTRINSIC => self.intrinsic(keyword),
            Word::ACTION => self.action(),
            Word::CONVENTION => self.convention(keyword),
            Word::FRAME => self.frame(),
            Word::ASSEMBLER => self.assembler(),
            Word::ELF => self.elf(),
            Word::RELOCATION => self.relocation(),
            Word::DIRECTIVE => self.directive(),
            Word::ABI => self.abi(),
            Word::ZERO_REGISTER => self.zero_register(),
            Word::REMOVE => self.remove(),
            Word::DISABLE => self.disable(),
            Word::PACKETS => self.packets(),
            Word::ISSUE => self.issue_class(),
            Word::ROUTINES => self.routines(),
            _ => {
                let known = self.words.between(Word::STATEMENTS).chain(self.words.all(|entry| entry.is_template));
                Err(self.unknown(keyword, "statement or template", known))
            }
        }
    }
}
