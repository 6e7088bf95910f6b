//! Reads `invoke`, `landingpad` and `resume`.

use super::{Operation, Parser};
use crate::ir::{Op, Type};
use crate::support::Result;

impl Parser<'_> {
    pub(super) fn invoke(&mut self, at: usize) -> Result<Operation> {
        let (operation @ Operation { op: Op::Call(site), .. }, true) = self.call(b"invoke")? else {
            return Err(self.input.error_at(at, "`invoke` of an intrinsic or of inline assembly is not supported"));
        };
        for word in [&b"to"[..], b"unwind"] {
            self.input.expect_word(word)?;
            self.successor()?;
        }
        Ok(Operation { op: Op::Invoke(site), ..operation })
    }

    pub(super) fn landing_pad(&mut self) -> Result<Operation> {
        let (ty, is_cleanup) = (self.value_type()?, self.input.eat_word(b"cleanup"));
        loop {
            if self.input.eat_word(b"catch") {
                self.operand_such_that("a pointer type", |ty| matches!(ty, Type::Ptr(_)))?;
            } else if self.input.eat_word(b"filter") {
                self.operand_such_that("an array type", |ty| matches!(ty, Type::Aggregate(_)))?;
            } else if is_cleanup || !self.scratch.stack.is_empty() {
                return Ok(Operation::new(Op::LandingPad { is_cleanup }, ty));
            } else {
                return Err(self.input.expected("`cleanup`, `catch` or `filter`"));
            }
        }
    }

    pub(super) fn resume(&mut self) -> Result<Operation> {
        self.typed_operand().map(|_| Operation::new(Op::Resume, Type::Void))
    }
}
