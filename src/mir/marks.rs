//! What MIR text claimed and where it said so. Passes never read this; the verifier checks it.

use super::{Block, Inst};
use crate::description::{Lanes, PhysReg};
use crate::support::{IndexVec, Span};

#[derive(Clone, Debug, Default)]
pub(crate) struct TextMarks {
    pub name: Span,
    pub tracks_liveness: bool,
    /// Entries of the YAML mapping that count instructions, such as `callSites`.
    pub entries: Vec<Span>,
    pub blocks: IndexVec<Block, BlockMarks>,
    pub instructions: IndexVec<Inst, InstMarks>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockMarks {
    pub label: Span,
    /// The `successors:` line, unless they were inferred.
    pub successors: Option<Span>,
    pub live_ins: Vec<(PhysReg, Lanes, Span)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct InstMarks {
    pub span: Span,
    pub operands: Vec<OperandMarks>,
    /// Promises such as `nsw`, which a pass could break: bit N stands for the Nth that `mir_text` knows.
    pub promises: u32,
    /// The memory operands with their alias metadata; empty if there are none or their spelling is outdated.
    pub memory: Span,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OperandMarks {
    pub span: Span,
    pub is_killed: bool,
    pub is_dead: bool,
}
