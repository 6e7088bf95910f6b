//! Reads terminators and phis.

use super::{Operation, Parser};
use crate::ir::{ConstantKind, Flags, Op, Type};
use crate::support::Result;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

impl Parser<'_> {
    pub(super) fn ret(&mut self, expected: Type) -> Result<Operation> {
        let (at, ty) = (self.input.at, self.any_type()?);
        if ty != expected {
            return Err(self.wrong_type(at, &format!("the function's result type {}", self.quoted(expected)), ty));
        }
        if ty != Type::Void {
            self.operand(ty)?;
        }
        Ok(Operation::new(Op::Ret, Type::Void))
    }

    pub(super) fn branch(&mut self) -> Result<Operation> {
        if self.input.peek() == b'l' {
            self.successor()?;
            return Ok(Operation::new(Op::Jump, Type::Void));
        }
        self.operand_repeating(Type::BOOL)?;
        for _ in 0..2 {
            self.input.expect(b',')?;
            self.successor()?;
        }
        Ok(Operation::new(Op::Branch, Type::Void))
    }

    pub(super) fn switch(&mut self) -> Result<Operation> {
        let ty = self.operand_such_that("an integer type", |ty| matches!(ty, Type::Int(_)))?;
        self.input.expect(b',')?;
        self.successor()?;
        self.input.expect(b'[')?;
        let mut seen = FxHashMap::default();
        while !self.input.eat(b']') {
            self.expect_type(ty)?;
            let (at, case) = (self.input.at, self.value(ty)?);
            let words: SmallVec<[u64; 2]> = match self.known(case) {
                Some(ConstantKind::Bits(bits)) => smallvec![bits],
                Some(ConstantKind::Wide(words)) => self.body.words(words).into(),
                _ => return Err(self.input.error_at(at, "a case must be a number")),
            };
            if let Some(first) = seen.insert(words, at) {
                let error = self.input.token_error(at, "is a case of this `switch` twice");
                return Err(error.with_label(self.input.token_at(first), "first here"));
            }
            self.scratch.stack.push(case);
            self.input.expect(b',')?;
            self.successor()?;
        }
        Ok(Operation::new(Op::Switch, Type::Void))
    }

    pub(super) fn indirect_branch(&mut self) -> Result<Operation> {
        self.address()?;
        self.input.expect(b',')?;
        self.input.expect(b'[')?;
        self.list(b']', Self::successor)?;
        Ok(Operation::new(Op::IndirectBr, Type::Void))
    }

    #[inline]
    pub(super) fn successor(&mut self) -> Result<()> {
        self.input.expect_word(b"label")?;
        let target = self.mention()?;
        self.scratch.locals.successors.push(target);
        Ok(())
    }

    pub(super) fn phi(&mut self) -> Result<Operation> {
        let flags = self.flags(Flags::FAST);
        let ty = self.value_type()?;
        // In a block without predecessors a phi has no entries.
        let mut more = self.input.peek() == b'[';
        while more {
            self.input.expect(b'[')?;
            self.operand(ty)?;
            self.input.expect(b',')?;
            let block = self.mention()?;
            self.scratch.locals.incoming.push(block);
            self.input.expect(b']')?;
            more = self.input.more();
        }
        Ok(Operation { op: Op::Phi, ty, flags })
    }
}
