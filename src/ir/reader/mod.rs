//! The text reader.
//!
//! `index` finds the top-level entities, `module` reads them in the order of their dependencies, and `body` reads one
//! function on demand. All share one recursive-descent [`Parser`], whose depth is limited.

mod body;
mod call;
mod constant;
mod control;
mod cursor;
mod debug;
mod dominance;
mod exceptions;
mod global;
mod index;
mod initializer;
mod literal;
mod locals;
mod memory;
mod metadata;
mod module;
mod operation;
mod outdated;
mod resolve;
mod signature;
#[cfg(test)]
mod tests;
mod types;
mod usual;

pub(crate) use body::BodyReader;
pub(crate) use debug::{DebugInfo, DebugLocation, DebugNode, DebugScope};
pub(crate) use module::read_module;

use super::intrinsic_table::Entry;
use super::{BlockAddressId, Body, Flags, GlobalId, Instruction, Module, Op, Type, Types, Value};
use crate::support::{Diagnostic, Result, Span};
use cursor::Cursor;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Of types and constants.
pub(super) const MOST_NESTING: u32 = 128;

type NameMap<T> = FxHashMap<Box<[u8]>, T>;

/// What reading a body needs to know about its module, and no later stage does.
#[derive(Debug, Default)]
pub(super) struct Tables {
    types: NameMap<Type>,
    intrinsics: NameMap<&'static Entry>,
    attribute_groups: FxHashMap<u64, signature::AttributeSet>,
    /// The number of each metadata node and the offset of its contents, sorted.
    metadata: Vec<(u32, u32)>,
    /// By function, then by label.
    block_addresses: FxHashMap<GlobalId, NameMap<BlockAddressId>>,
}

/// Buffers that outlive a [`Parser`].
#[derive(Default)]
struct Scratch {
    /// The operands of the operations being read; those of a nested constant lie on top.
    stack: Vec<Value>,
    /// Constant expressions that do not fold.
    hoisted: Vec<Instruction>,
    locals: locals::Locals,
    /// Only while a module's types are read.
    type_definitions: NameMap<types::Definition>,
}

struct Parser<'a> {
    input: Cursor<'a>,
    module: &'a Module,
    /// Takes the constants and new types. Outside functions it is only a pool for them.
    body: &'a mut Body,
    scratch: &'a mut Scratch,
    /// Indices into the named locals.
    local_names: FxHashMap<Cow<'a, [u8]>, u32>,
    depth: u32,
    /// Whether `%name` may be an operand here.
    sees_locals: bool,
    next: usual::Next,
}

/// An instruction or constant expression whose operands are on top of the stack.
#[derive(Clone, Copy)]
struct Operation {
    op: Op,
    ty: Type,
    flags: Flags,
}

impl Operation {
    fn new(op: Op, ty: Type) -> Self {
        Self { op, ty, flags: Flags::empty() }
    }
}

impl<'a> Parser<'a> {
    fn new(module: &'a Module, body: &'a mut Body, scratch: &'a mut Scratch, span: Span) -> Self {
        let input = Cursor::new(&module.source.text, span);
        Self {
            input,
            module,
            body,
            scratch,
            local_names: FxHashMap::default(),
            depth: 0,
            sees_locals: false,
            next: usual::Next::default(),
        }
    }

    #[inline]
    fn types(&self) -> Types<'_> {
        self.body.types(self.module)
    }

    /// Every recursion of the parser goes through here.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MOST_NESTING {
            return Err(self.too_deep(self.input.at));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn too_deep(&self, at: usize) -> Diagnostic {
        self.input.error_at(at, format!("types and constants may nest at most {MOST_NESTING} deep"))
    }

    /// Reads items separated by commas, and the bracket that closes them.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while self.input.peek() != close {
            item(self)?;
            if !self.input.eat(b',') {
                break;
            }
        }
        self.input.expect(close)
    }
}
