//! The names of a function's values and blocks.
//!
//! Each name has a slot. A use before the definition is recorded with its slot, and `resolve` patches it later.

use super::Parser;
use super::cursor::Name;
use crate::ir::{BlockId, Type, Value};
use crate::support::Result;

#[derive(Clone, Copy)]
pub(super) enum Local {
    Undefined,
    /// The type is here so that checking a use touches nothing else.
    Value(Value, Type),
    Block(BlockId),
}

#[derive(Clone, Copy)]
pub(super) enum Slot {
    Numbered(u32),
    Named(u32),
}

/// A name, and the offset at which it is used.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub slot: Slot,
    pub at: u32,
}

/// An operand whose final value is known only at the end of the body. It takes the tag that `ValueKind` leaves free.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    /// An index into `Locals::forward`.
    Forward(usize),
    /// An index into `Scratch::hoisted`.
    Hoisted(usize),
}

impl Pending {
    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        let index = (value.0 >> 3) as usize;
        match value.0 & 7 {
            3 => Some(Self::Forward(index)),
            7 => Some(Self::Hoisted(index)),
            _ => None,
        }
    }
}

impl From<Pending> for Value {
    fn from(pending: Pending) -> Self {
        match pending {
            Pending::Forward(index) => Self((index as u32) << 3 | 3),
            Pending::Hoisted(index) => Self((index as u32) << 3 | 7),
        }
    }
}

#[derive(Default)]
pub(super) struct Locals {
    numbered: Vec<Local>,
    named: Vec<Local>,
    /// Numbers from here up are treated as names, so that a stray large one costs no memory. They do not move
    /// `next_number`.
    dense_numbers: u32,
    /// What the next value or block without a name is called.
    next_number: u32,
    /// Values used before their definition, each with the type that the use expects.
    pub forward: Vec<(Mention, Type)>,
    /// The targets of all terminators.
    pub successors: Vec<Mention>,
    /// The blocks of all phis.
    pub incoming: Vec<Mention>,
}

impl Locals {
    pub fn reset(&mut self, dense_numbers: u32) {
        self.numbered.clear();
        self.named.clear();
        self.forward.clear();
        self.successors.clear();
        self.incoming.clear();
        (self.dense_numbers, self.next_number) = (dense_numbers, 0);
    }

    /// The slot of a number, unless it is treated as a name.
    #[inline]
    pub fn dense(&self, number: u32) -> Option<Slot> {
        (number < self.dense_numbers).then_some(Slot::Numbered(number))
    }

    #[inline]
    pub fn numbered(&self, number: u32) -> Option<&Local> {
        self.numbered.get(number as usize)
    }

    /// Whether a number follows all that have been defined, with no gap.
    #[inline]
    pub fn is_next(&self, number: u32) -> bool {
        number as usize == self.numbered.len() && number < self.dense_numbers
    }

    /// Defines the number that `is_next`.
    #[inline]
    pub fn define_next(&mut self, local: Local) {
        self.numbered.push(local);
        self.next_number = self.next_number.max(self.numbered.len() as u32);
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Local {
        match slot {
            Slot::Numbered(number) => self.numbered.get(number as usize).copied().unwrap_or(Local::Undefined),
            Slot::Named(index) => self.named[index as usize],
        }
    }

    #[inline]
    fn set(&mut self, slot: Slot, local: Local) {
        match slot {
            Slot::Numbered(number) if (number as usize) < self.numbered.len() => self.numbered[number as usize] = local,
            Slot::Numbered(number) => {
                if number as usize > self.numbered.len() {
                    self.numbered.resize(number as usize, Local::Undefined);
                }
                self.numbered.push(local);
            }
            Slot::Named(index) => self.named[index as usize] = local,
        }
    }
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn slot(&mut self, name: Name<'a>) -> Slot {
        let locals = &mut self.scratch.locals;
        match name.number {
            Some(number) if number < locals.dense_numbers => Slot::Numbered(number),
            _ => Slot::Named(*self.local_names.entry(name.text).or_insert_with(|| {
                locals.named.push(Local::Undefined);
                locals.named.len() as u32 - 1
            })),
        }
    }

    /// Reads `%name`.
    #[inline(always)]
    pub(super) fn mention(&mut self) -> Result<Mention> {
        let (at, mut after) = (self.input.at, self.input);
        let slot = match after.small_number(at + 1) {
            Some(number) if self.input.peek() == b'%' && number < self.scratch.locals.dense_numbers => {
                self.input.at = after.at;
                Slot::Numbered(number)
            }
            _ => self.slot_by_name()?,
        };
        Ok(Mention { slot, at: at as u32 })
    }

    #[inline(never)]
    fn slot_by_name(&mut self) -> Result<Slot> {
        self.input.name(b'%').map(|name| self.slot(name))
    }

    /// Reads the `%name =` before an instruction.
    #[inline]
    pub(super) fn result_name(&mut self) -> Result<Slot> {
        let slot = self.mention()?.slot;
        self.input.expect(b'=').map(|()| slot)
    }

    /// Gives `local` the slot of the name that stood at `at`, or else that of the next number.
    #[inline(always)]
    pub(super) fn define(&mut self, slot: Option<Slot>, local: Local, at: usize) -> Result<()> {
        let locals = &mut self.scratch.locals;
        if matches!(slot, Some(Slot::Numbered(number)) if number as usize == locals.numbered.len()) {
            locals.define_next(local);
            return Ok(());
        }
        self.define_out_of_turn(slot, local, at)
    }

    fn define_out_of_turn(&mut self, slot: Option<Slot>, local: Local, at: usize) -> Result<()> {
        let slot = slot.unwrap_or(Slot::Numbered(self.scratch.locals.next_number));
        if let Slot::Numbered(number) = slot {
            self.scratch.locals.next_number = self.scratch.locals.next_number.max(number + 1);
        }
        if !matches!(self.scratch.locals.get(slot), Local::Undefined) {
            return Err(self.input.token_error(at, "is defined twice"));
        }
        self.scratch.locals.set(slot, local);
        Ok(())
    }

    #[inline]
    pub(super) fn local_value(&mut self, ty: Type) -> Result<Value> {
        let mention = self.mention()?;
        let locals = &mut self.scratch.locals;
        if let Local::Undefined = locals.get(mention.slot) {
            locals.forward.push((mention, ty));
            return Ok(Pending::Forward(locals.forward.len() - 1).into());
        }
        self.defined_value(mention, ty)
    }

    #[inline(always)]
    pub(super) fn defined_value(&self, mention: Mention, expected: Type) -> Result<Value> {
        let at = mention.at as usize;
        match self.scratch.locals.get(mention.slot) {
            Local::Value(value, ty) if ty == expected => Ok(value),
            Local::Value(_, ty) => Err(self.used_as(at, ty, expected)),
            Local::Block(_) => Err(self.input.token_error(at, "is a block, not a value")),
            Local::Undefined => Err(self.input.token_error(at, "is never defined")),
        }
    }

    #[inline]
    pub(super) fn defined_block(&self, mention: Mention) -> Result<BlockId> {
        let at = mention.at as usize;
        match self.scratch.locals.get(mention.slot) {
            Local::Block(block) => Ok(block),
            Local::Value(..) => Err(self.input.token_error(at, "is a value, not a block")),
            Local::Undefined => Err(self.input.token_error(at, "is not a block of this function")),
        }
    }
}
