//! The assembler for inline assembly: text in; instructions, data and facts about symbols out.
//!
//! It knows an instruction by the `syntax` in the description. What it gives is laid out by the same code that lays out
//! a function, so a branch in it is relaxed like any other.

mod blocks;
mod directives;
mod expression;
mod instructions;
mod lines;
mod matching;

pub(super) use expression::Value;
pub(super) use instructions::Catalogue;

use super::Emitter;
use super::forms::Machine;
use super::sections::Section;
use crate::description::Features;
use crate::mir::{Cfi, NameId, Operand, Symbol};
use crate::support::IndexVec;
use object::elf;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// Of macros, repetitions, conditions and parentheses.
const MOST_NESTING: u32 = 64;
/// Bytes of text after expansion, and of data, in one function or in a module's own assembly.
const MOST_BYTES: usize = 64 << 20;

type Outcome<T = ()> = Result<T, String>;

pub(super) enum Statement {
    Label(NameId),
    /// With whether a shorter form may replace it.
    Instruction(Machine, bool),
    Bytes(Vec<u8>),
    /// This many bytes that hold an address or a distance.
    Datum(u8, Value),
    Align(u32),
    StartFrame,
    Cfi(Cfi),
    EndFrame,
}

/// What a directive says of a symbol.
pub(super) enum Fact {
    Binding(elf::SymbolBind),
    Visibility(elf::SymbolVisibility),
    Kind(elf::SymbolType),
    Size(Value),
    Equals(Value),
    Common {
        size: u64,
        alignment: u64,
    },
    /// Its name with a version.
    Version(String),
}

/// All that goes into one subsection.
pub(super) struct Part {
    pub section: Section,
    subsection: i64,
    pub statements: Vec<Statement>,
}

/// What a module's own assembly leaves for that of its functions.
#[derive(Clone, Default)]
pub(super) struct Definitions {
    constants: FxHashMap<String, i64>,
    macros: FxHashMap<String, blocks::Macro>,
    labels: FxHashSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Settings {
    pads_slots: bool,
    keeps_sizes: bool,
}

pub(super) struct Assembler<'a> {
    emitter: &'a Emitter<'a>,
    catalogue: &'a Catalogue,
    features: Features,
    /// Tells its numbered labels from those of other functions.
    unit: u32,
    pub names: IndexVec<NameId, Cow<'static, str>>,
    ids: FxHashMap<String, NameId>,
    /// The first is where it starts: the function, or `.text`.
    pub parts: Vec<Part>,
    pub facts: Vec<(NameId, Fact)>,
    pub definitions: Definitions,
    /// The symbols that the operands of inline assembly stand for.
    operands: FxHashMap<String, Symbol>,
    /// How often each numbered label has been defined.
    numbered: FxHashMap<String, u32>,
    /// The current part and the one before it, as they are now and as `.pushsection` found them.
    place: (usize, usize),
    pushed_places: Vec<(usize, usize)>,
    settings: Settings,
    pushed_settings: Vec<Settings>,
    is_other_dialect: bool,
    /// The aliases that are being replaced.
    open_aliases: Vec<&'a str>,
    depth: u32,
    work: usize,
    serial: u32,
}

impl<'a> Assembler<'a> {
    pub fn new(
        emitter: &'a Emitter<'a>,
        catalogue: &'a Catalogue,
        features: Features,
        unit: u32,
        first: Section,
    ) -> Self {
        Assembler {
            emitter,
            catalogue,
            features,
            unit,
            names: IndexVec::default(),
            ids: FxHashMap::default(),
            parts: vec![Part { section: first, subsection: 0, statements: Vec::new() }],
            facts: Vec::new(),
            definitions: Definitions::default(),
            operands: FxHashMap::default(),
            numbered: FxHashMap::default(),
            place: (0, 0),
            pushed_places: Vec::new(),
            settings: Settings::default(),
            pushed_settings: Vec::new(),
            is_other_dialect: false,
            open_aliases: Vec::new(),
            depth: 0,
            work: 0,
            serial: 0,
        }
    }

    pub fn bind(&mut self, spelling: &str, operand: Operand) {
        if let Operand::Symbol { symbol, .. } = operand {
            self.operands.insert(spelling.into(), symbol);
        }
    }

    pub fn is_in_first_part(&self) -> bool {
        self.place.0 == 0
    }

    pub fn assemble(&mut self, text: &str) -> Outcome {
        self.spend(text.len())?;
        self.run(&lines::statements(text, &self.emitter.target.comment))
    }

    fn spend(&mut self, bytes: usize) -> Outcome {
        self.work = self.work.saturating_add(bytes).saturating_add(1);
        if self.work <= MOST_BYTES { Ok(()) } else { Err(format!("it expands to more than {} MiB", MOST_BYTES >> 20)) }
    }

    /// Every recursion of the assembler goes through here.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MOST_NESTING {
            return Err(format!("it nests more than {MOST_NESTING} deep"));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub fn name(&mut self, text: &str) -> NameId {
        *self.ids.entry(text.into()).or_insert_with(|| self.names.push(text.to_owned().into()))
    }

    fn statements(&mut self) -> &mut Vec<Statement> {
        &mut self.parts[self.place.0].statements
    }

    fn push(&mut self, statement: Statement) {
        self.statements().push(statement);
    }

    /// The name of one of the places that are labelled `number:`, counted from 1.
    fn numbered_label(&mut self, number: &str, count: u32) -> NameId {
        self.name(&format!(".L{number}~{}.{count}", self.unit))
    }

    fn define_label(&mut self, text: &str) -> Outcome {
        let name = if text.bytes().all(|byte| byte.is_ascii_digit()) {
            let count = *self.numbered.entry(text.into()).and_modify(|count| *count += 1).or_insert(1);
            self.numbered_label(text, count)
        } else if self.definitions.labels.insert(text.into()) {
            self.name(text)
        } else {
            return Err(format!("`{text}` is defined twice"));
        };
        self.push(Statement::Label(name));
        Ok(())
    }

    /// A label for `.`.
    fn here(&mut self) -> NameId {
        self.serial += 1;
        let name = self.numbered_label("here", self.serial);
        self.push(Statement::Label(name));
        name
    }

    fn statement(&mut self, line: &str) -> Outcome {
        let (word, rest) = lines::first_word(line);
        if let Some(value) = rest.strip_prefix('=') {
            self.equate(word, value)
        } else if let Some(definition) = self.definitions.macros.get(word).cloned() {
            self.call_macro(&definition, rest)
        } else if word.starts_with('.') {
            self.directive(&word.to_ascii_lowercase(), rest)
        } else {
            self.instruction_in_any_dialect(line)
        }
    }
}
