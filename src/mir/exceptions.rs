//! What a function's landing pads catch, and which calls unwind to them.
//!
//! A block that has a landing pad among its successors unwinds there from its last call. No label or operand says so,
//! so passes have nothing to keep in step.

use super::{Block, Function, Inst};
use crate::description::{Description, Traits};
use crate::ir::GlobalId;
use std::collections::BTreeMap;

/// Types are numbered from 1, as in `Handlers::types`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Clause {
    Catch(u32),
    /// Takes every exception that has none of these types.
    Filter(Vec<u32>),
    Cleanup,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Handlers {
    /// `None` matches any exception.
    pub types: Vec<Option<GlobalId>>,
    /// In the order to try them. A pad that is not here only cleans up.
    pub clauses: BTreeMap<Block, Vec<Clause>>,
}

impl Function {
    pub fn landing_pad_of(&self, block: Block) -> Option<Block> {
        self.successors(block).find(|&to| self[to].is_landing_pad)
    }

    pub fn last_call(&self, target: &Description, block: Block) -> Option<Inst> {
        self.insts_backward(block).find(|&inst| target.is(self[inst].opcode, Traits::CALL))
    }
}
