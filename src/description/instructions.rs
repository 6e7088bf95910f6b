//! Instructions and their operands.

use super::{
    ClassId, ExprId, Extension, IssueId, NewValue, PhysReg, Place, Predicate, Recipe, Requirement, RuleId, Slot,
    TableId,
};
use crate::support::index_type;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::OnceLock;

index_type!(pub(crate) Opcode(u16));
index_type!(pub(crate) ImmediateId(u16));
index_type!(pub(crate) ModifierId(u8));
index_type!(pub(crate) CompositeId(u16));

impl ModifierId {
    pub const NONE: ModifierId = ModifierId(0);
}

macro_rules! shared_opcodes {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Shared { $($name),* }

        /// The opcodes that every target has, with LLVM's names and operands.
        impl Opcode {
            pub const SHARED: &[&str] = &[$(stringify!($name)),*];
            $(pub const $name: Opcode = Opcode(Shared::$name as u16);)*
        }
    };
}

shared_opcodes!(
    PHI COPY IMPLICIT_DEF KILL INSERT_SUBREG EXTRACT_SUBREG SUBREG_TO_REG REG_SEQUENCE BUNDLE MEMBARRIER
    INLINEASM INLINEASM_BR
    CFI_INSTRUCTION LIFETIME_START LIFETIME_END DBG_VALUE DBG_VALUE_LIST DBG_INSTR_REF DBG_PHI DBG_LABEL
);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub(crate) struct Traits: u32 {
        const LOADS = 1;
        const STORES = 1 << 1;
        /// Has an effect that operands and memory do not show, so it is never moved, merged or deleted.
        const ORDERED = 1 << 2;
        const CALL = 1 << 3;
        /// A tail call is both a call and a return.
        const RETURN = 1 << 4;
        /// Goes to another block; it is indirect if it has no block operand.
        const BRANCH = 1 << 5;
        /// Control never reaches the next instruction.
        const BARRIER = 1 << 6;
        const TERMINATOR = 1 << 7;
        /// Takes explicit operands past those declared.
        const VARIADIC = 1 << 8;
        /// Costs no more than a copy.
        const CHEAP = 1 << 9;
        /// Emits no bytes.
        const META = 1 << 10;
        /// `DBG_*`: its operands are not uses, and it never changes a decision.
        const DEBUG = 1 << 11;
        /// Can fault on some operands, as a division does, so it is never run speculatively.
        const TRAPS = 1 << 12;
        /// Opens or closes a call sequence; the first operand is the size of the stack arguments.
        const CALL_START = 1 << 13;
        const CALL_END = 1 << 14;
        /// `INLINEASM` and `INLINEASM_BR`.
        const ASSEMBLY = 1 << 30;
        /// Only inline assembly uses it, so the description need not say what it reads and writes.
        const ASSEMBLY_ONLY = 1 << 31;
        /// The next instruction runs before control moves.
        const DELAYED = 1 << 20;
        /// Never moved into a delay slot; if it has one itself, nothing is moved there.
        const PINNED = 1 << 21;
        /// A branch that tells the processor to expect it to be taken.
        const LIKELY = 1 << 28;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Register(ClassId),
    Immediate(ImmediateId),
    Block,
    /// Only in declarations and patterns; `Instruction::operands` has the fields in its place.
    Composite(CompositeId),
    /// A pattern's variable for any value, a condition's variable, or an untyped operand of a shared opcode.
    Any,
    Symbol,
    Frame,
}

/// A named operand as declared, or a variable of a rule or action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub name: Box<str>,
    pub kind: Kind,
    pub slot: Slot,
}

/// One explicit MIR operand.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct OperandInfo {
    pub kind: Kind,
    pub is_def: bool,
    pub is_early: bool,
    /// The other operand of a tie, on both of them.
    pub tied: Option<Slot>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(crate) struct Instruction {
    pub name: Box<str>,
    pub place: Place,
    pub traits: Traits,
    pub requires: Requirement,
    pub variables: Vec<Variable>,
    /// Definitions come first.
    pub operands: Vec<OperandInfo>,
    /// The address operand, if any, and the slot of its first field.
    pub address: Option<(CompositeId, Slot)>,
    /// In MIR the implicit writes follow the explicit operands, and the implicit reads follow them.
    pub writes: SmallVec<[PhysReg; 4]>,
    pub reads: SmallVec<[PhysReg; 4]>,
    pub syntax: Vec<Piece>,
    pub encoding: Encoding,
    /// What the target's own encoder has made of the encoding's words, once it has met the instruction.
    #[serde(skip)]
    pub prepared: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Those of its format.
    pub relocations: Vec<super::FieldRelocation>,
    pub meaning: Vec<Statement>,
    pub forms: Vec<Form>,
    /// Each operand that can be in memory, with the opcode that has it there. That opcode has the other operands in
    /// the same order, less any tied to the folded one.
    pub folds: SmallVec<[(Slot, Opcode); 2]>,
    pub issue: IssueId,
    /// The meaning holds only under it. Otherwise the definitions keep their old values, which MIR shows by implicit
    /// reads, and no memory is touched.
    pub predicate: Option<Predicate>,
    pub new_values: Vec<NewValue>,
    /// Those that do the same, but under a predicate, from a new value or with a hint.
    pub variants: Vec<Opcode>,
}

impl Instruction {
    /// Whether it has any of these traits.
    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Statement {
    /// A `Var` or a `Register`; `None` for an effect.
    pub destination: Option<ExprId>,
    pub value: ExprId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Piece {
    Text(Box<str>),
    Operand(Slot),
    Composite(CompositeId, Slot),
    Word(TableId, Slot),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(crate) enum Encoding {
    /// A pseudo-instruction.
    #[default]
    None,
    /// Bit fields, the most significant first.
    Fields(Vec<Field>),
    /// For the target's own encoder: each word with its optional argument, such as `opcode(0x01)`, `rm(dst)` or `w`.
    Words(Vec<(&'static str, Option<Argument>)>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Field {
    pub value: Argument,
    /// The lowest of the value's bits that the field holds.
    pub low: u8,
    pub bits: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Argument {
    Number(i64),
    Operand(Slot),
}

super::named_constants! {
    FormKind {
        Commuted "commuted" Inverse "inverse" Untied "untied" Long "long" Short "short" Expands "expands" Emits "emits"
        Implies "implies" Implied "implied" Moves "moves"
    }
}

/// Another way to write an instruction. The recipe's first slots are the instruction's explicit operands.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Form {
    pub kind: FormKind,
    pub recipe: Recipe,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Immediate {
    pub name: Box<str>,
    pub bits: u32,
    pub is_signed: bool,
    /// It is signed, but also takes the unsigned spelling of the same bits.
    pub is_either: bool,
    pub is_nonzero: bool,
    pub alignment: u32,
    pub extension: Extension,
}

impl Immediate {
    #[inline]
    pub fn holds(&self, value: i64) -> bool {
        let above = if self.is_signed { value >> (self.bits - 1) } else { value.checked_shr(self.bits).unwrap_or(0) };
        (above == 0 || self.is_signed && above == -1 || self.is_either && above == 1)
            && value & i64::from(self.alignment - 1) == 0
            && (value != 0 || !self.is_nonzero)
    }
}

/// A way to refer to a symbol: one of MIR's target flags.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Modifier {
    pub name: Box<str>,
    pub mir_name: Box<str>,
    /// The assembly text before and after the symbol.
    pub syntax: (Box<str>, Box<str>),
    /// What the linker makes of the symbol, whose address is slot 0. Only the interpreter needs it.
    pub value: Option<ExprId>,
    /// The operand is not that value but the place of a GOT entry that holds it.
    pub is_entry: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Composite {
    pub name: Box<str>,
    pub fields: Vec<Variable>,
    pub address: Option<AddressMode>,
    /// Slots count from the first field. If empty, the target's hook prints it.
    pub syntax: Vec<Piece>,
    /// In the order to try them.
    pub rules: Vec<RuleId>,
}

/// Which fields of a composite play which part in `base + index * scale + offset`. A register field with no part in
/// an address holds `PhysReg::NONE`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct AddressMode {
    pub base: Slot,
    pub offset: Slot,
    pub index: Option<Slot>,
    pub scale: Option<Slot>,
    pub scales: Vec<i64>,
    /// When the offset can be a local symbol, with or without a base.
    pub symbols: Option<Requirement>,
}
