//! The reader. It refuses what it cannot represent and leaves all other judgement to the verifier.
//!
//! Text is read where it stands in the file, the embedded IR too, so every span is one of the `.mir` file.

mod body;
mod cursor;
mod file;
mod frame;
mod header;
mod infer;
mod instruction;
mod memory;
mod operand;
mod register;
mod yaml;

pub(crate) use file::{FunctionText, MirFile};

use super::state::State;
use crate::description::{ClassId, Description, PhysReg};
use crate::ir::Module;
use crate::mir::{Block, Carried, Function, NameId, StackSlot, TextMarks, VReg};
use crate::support::{Diagnostic, IndexVec, Result, Span};
use cursor::Cursor;
use rustc_hash::FxHashMap;

/// Numbers index tables, so they may exceed the length of the file by no more than this.
const NUMBER_ALLOWANCE: usize = 1 << 20;

/// The target's names that stand in most lines.
#[derive(Debug)]
struct Names {
    registers: FxHashMap<Box<str>, PhysReg>,
    classes: FxHashMap<Box<str>, ClassId>,
}

impl Names {
    fn new(target: &Description) -> Names {
        Names {
            registers: target.registers.entries().skip(1).map(|(id, register)| (register.name.clone(), id)).collect(),
            classes: target.classes.entries().map(|(id, class)| (class.name.clone(), id)).collect(),
        }
    }
}

/// Reads one function.
struct Reader<'a> {
    target: &'a Description,
    module: &'a Module,
    names: &'a Names,
    /// The whole file.
    text: &'a str,
    body: Span,
    cursor: Cursor<'a>,
    function: &'a mut Function,
    marks: TextMarks,
    carried: Carried,
    stated: header::Stated,
    state: State,
    registers: register::Registers<'a>,
    /// The first mention of each block as an operand or successor.
    block_mentions: IndexVec<Block, Option<Span>>,
    /// By whether it is fixed and by its number.
    slots: FxHashMap<(bool, u32), StackSlot>,
    texts: FxHashMap<Box<str>, NameId>,
}

impl<'a> Reader<'a> {
    /// Checks the number of a block, register or stack object.
    fn table_index(&self, number: u64, span: Span) -> Result<u32> {
        let limit = (self.text.len() + NUMBER_ALLOWANCE).min(i32::MAX as usize);
        if number < limit as u64 {
            return Ok(number as u32);
        }
        let error = Diagnostic::error(format!("the number {number} is too large")).at(span);
        Err(error.with_note(format!("in this file, blocks, registers and stack objects are numbered below {limit}")))
    }

    fn intern(&mut self, text: &str) -> NameId {
        if let Some(&known) = self.texts.get(text) {
            return known;
        }
        let id = self.function.names.push(text.to_owned().into());
        self.texts.insert(text.into(), id);
        id
    }

    fn grow_blocks(&mut self, count: usize) {
        while self.function.blocks.len() < count {
            self.function.new_block();
            self.marks.blocks.push(Default::default());
            self.block_mentions.push(None);
        }
    }

    /// Runs `read` on the text of a YAML value, which it must use up.
    fn within<T>(&mut self, node: &yaml::Node, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.cursor, Cursor::new(self.text, node.inner_span(self.text)?));
        let value = read(self)?;
        self.cursor.expect_line_end()?;
        self.cursor = outer;
        Ok(value)
    }

    fn virtual_register(&mut self, number: u64, span: Span) -> Result<VReg> {
        let register = VReg(self.table_index(number, span)?);
        self.grow_registers(register.0 as usize + 1);
        Ok(register)
    }
}

fn unsupported(what: impl std::fmt::Display, span: Span) -> Diagnostic {
    Diagnostic::error(format!("lowr does not support {what}")).at(span)
}

fn slice(text: &str, span: Span) -> &str {
    &text[span.start as usize..span.end as usize]
}
