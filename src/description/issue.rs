//! How instructions issue: latencies, slots and packets, and their predicated and forwarding variants.

use super::{Description, ImmediateId, Instruction, Kind, Opcode, Slot};
use crate::support::index_type;
use serde::{Deserialize, Serialize};

index_type!(pub(crate) IssueId(u8));

/// The most kinds of resource that instructions can take.
pub(crate) const MAX_RESOURCES: usize = 4;

/// What a family of instructions needs in order to start, and how long it takes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Issue {
    /// One bit for each slot that can run it.
    pub slots: u8,
    /// How much it takes of each of the packet's resources.
    pub takes: [u8; MAX_RESOURCES],
    /// Cycles until its results can be read.
    pub latency: u8,
    /// Its results cannot be read within its packet.
    pub is_late: bool,
}

impl Default for Issue {
    fn default() -> Issue {
        Issue { slots: 0, takes: [0; MAX_RESOURCES], latency: 1, is_late: false }
    }
}

/// A machine that runs groups of instructions at once. They are encoded in the order of their slots, the highest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Packets {
    /// The most words in one, extenders included.
    pub words: u8,
    /// The names and amounts of what members share.
    pub resources: Vec<(Box<str>, u8)>,
    /// The bits that are set in a word that is not the last of its packet, and in one that is.
    pub more: u32,
    pub last: u32,
    /// The word that carries the upper bits of the next one's immediate, and the assembler's mark for that immediate.
    pub extender: Option<(Opcode, Box<str>)>,
}

/// The instruction does nothing at all unless bit 0 of this register operand equals `sense`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Predicate {
    pub slot: Slot,
    pub sense: bool,
}

/// A source that an earlier member of the packet writes. MIR marks it `internal`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NewValue {
    pub slot: Slot,
    /// Its field holds how many instructions earlier the writer is encoded, instead of the register's number.
    pub is_by_distance: bool,
}

/// When an immediate takes an extender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Extension {
    #[default]
    Never,
    /// For a symbol, and for a number outside this range.
    Beyond(ImmediateId),
    Always,
}

impl Description {
    #[inline]
    pub fn issue(&self, opcode: Opcode) -> &Issue {
        &self.issues[self[opcode].issue]
    }

    /// The first of an instruction's variants that is `wanted`.
    pub fn variant(&self, opcode: Opcode, wanted: impl Fn(&Instruction) -> bool) -> Option<Opcode> {
        self[opcode].variants.iter().copied().find(|&variant| wanted(&self[variant]))
    }

    /// Whether an operand of this kind takes an extender to hold a number, or a symbol if there is none.
    pub fn extends(&self, kind: Kind, number: Option<i64>) -> bool {
        let Kind::Immediate(range) = kind else { return false };
        match self[range].extension {
            Extension::Never => false,
            Extension::Beyond(plain) => number.is_none_or(|number| !self[plain].holds(number)),
            Extension::Always => true,
        }
    }
}
