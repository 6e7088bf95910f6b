//! The target language: its loader, and the tables that every stage reads. See `docs/descriptions.md`.

mod abi;
mod assembler;
mod briefs;
mod evaluate;
mod expr;
mod extents;
mod features;
mod instructions;
mod issue;
mod lazy;
mod load;
mod memo;
mod op;
mod output;
mod registers;
mod removal;
mod rules;
mod ty;

pub(crate) use abi::*;
pub(crate) use assembler::*;
pub(crate) use briefs::*;
pub(crate) use expr::*;
pub(crate) use extents::Extent;
pub(crate) use features::*;
pub(crate) use instructions::*;
pub(crate) use issue::*;
pub(crate) use load::{load, try_statements};
pub(crate) use op::*;
pub(crate) use output::*;
pub(crate) use registers::*;
pub(crate) use rules::*;
pub(crate) use ty::*;

use crate::support::{IndexVec, Source, Span};
use lazy::Lazy;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::ops::Index;
use std::sync::Arc;

/// Where in a description's files something was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub file: u16,
    pub span: Span,
}

/// One machine. Index it by any of its ids: `target[opcode]`, `target[class]`, `target[register]`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(crate) struct Description {
    pub files: Lazy<Vec<Arc<Source>>>,
    pub name: String,
    pub triples: Vec<String>,
    pub layout: String,
    pub pointer: Ty,
    pub elf_machine: u16,
    pub output: OutputRules,
    pub assembler: AssemblerRules,
    pub comment: String,
    pub function_alignment: u32,
    pub loop_alignment: u32,
    /// Whether a module with no flags at all gets position-independent code.
    pub prefers_pic: bool,
    /// Whether liveness follows sub-registers separately. If not, a partial write reads the rest of its register,
    /// unless it is `undef`, and defines all of it: instructions may rely on how the machine fills the other bits.
    pub tracks_lanes: bool,
    /// Whether position-independent code reaches even the module's own global symbols through the GOT.
    pub only_internal_is_local: bool,
    /// Whether it has a `tuples` statement. The lanes of such a machine are all of one size.
    pub has_tuples: bool,
    /// It was made from TableGen's records, which leave to C++ the target flags and much of what an operand may be.
    pub is_imported: bool,
    pub quotes_register_names: bool,
    pub has_delay_slots: bool,
    pub has_predicates: bool,
    pub packets: Option<Packets>,
    /// Entry 0 is for instructions that name no class: they have a latency of 1, and packets to themselves.
    pub issues: IndexVec<IssueId, Issue>,
    pub disabled_passes: Vec<String>,
    pub features: FeatureTable,

    /// Entry 0 is `PhysReg::NONE`.
    pub registers: IndexVec<PhysReg, Register>,
    pub unit_count: usize,
    /// Entry 0 is `SubIndex::WHOLE`.
    pub sub_indices: IndexVec<SubIndex, SubRegister>,
    pub classes: IndexVec<ClassId, Class>,
    /// Those that `subclass_with_part` has found, once loading is over.
    #[serde(skip)]
    classes_with_parts: memo::Memo,
    pub masks: IndexVec<MaskId, Mask>,
    pub reserved: RegSet,
    /// The members of classes that have types. The others, such as flags, never hold a virtual register.
    pub value_registers: RegSet,
    pub reserved_by_features: Vec<(Requirement, RegSet)>,
    /// On a machine whose threads run in step, the register that says which of them are active.
    pub thread_mask: Option<PhysReg>,
    /// A reserved register that always reads as 0, or `PhysReg::NONE`.
    pub zero: PhysReg,

    pub immediates: IndexVec<ImmediateId, Immediate>,
    /// Entry 0 is `ModifierId::NONE`.
    pub modifiers: IndexVec<ModifierId, Modifier>,
    pub composites: IndexVec<CompositeId, Composite>,
    pub tables: IndexVec<TableId, Table>,
    /// Starts with the opcodes that all targets share.
    pub instructions: IndexVec<Opcode, Lazy<Instruction>>,
    briefs: IndexVec<Opcode, Brief>,
    #[serde(skip)]
    extents: extents::Known,
    pub opcodes: Lazy<FxHashMap<Box<str>, Opcode>>,

    pub exprs: Exprs,
    pub defines: IndexVec<DefineId, Define>,
    /// Written and derived rules, those of composite operands too.
    pub rules: IndexVec<RuleId, Lazy<Rule>>,
    /// The first two arguments of each rule's pattern.
    pub sketches: IndexVec<RuleId, [Sketch; 2]>,
    /// The rules for each root operator and type, in the order to try them. The type of an effect is that of its
    /// stored value, or `Ty::VOID`.
    pub rules_by_root: FxHashMap<(Op, Ty), Vec<RuleId>>,
    /// Where rules stand that are hidden on purpose, until an instruction is removed.
    pub fallbacks: Vec<Place>,
    /// The rule of each `intrinsic` statement. Those of one name are tried as written.
    pub intrinsics: Vec<(Box<str>, RuleId)>,
    pub actions: [Vec<Action>; ActionKind::COUNT],

    pub conventions: Vec<Convention>,
    pub frame: FrameRules,
    pub routines: FxHashSet<Box<str>>,
    /// The symbols of those routines that the system does not know by their usual names.
    pub routine_symbols: FxHashMap<Box<str>, Box<str>>,
}

macro_rules! index_tables {
    ($($id:ty => $table:ident: $item:ty),*) => {$(
        impl Index<$id> for Description {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id]
            }
        }
    )*};
}

index_tables!(
    PhysReg => registers: Register, SubIndex => sub_indices: SubRegister, ClassId => classes: Class,
    MaskId => masks: Mask, ImmediateId => immediates: Immediate, ModifierId => modifiers: Modifier,
    CompositeId => composites: Composite, TableId => tables: Table, Opcode => instructions: Instruction,
    RuleId => rules: Rule, DefineId => defines: Define
);
