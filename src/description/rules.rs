//! Selection rules, actions, and the recipes that say which instructions they make.

use super::{ClassId, ExprId, ModifierId, Opcode, PhysReg, Place, Requirement, Slot, SubIndex, Variable};
use crate::support::index_type;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

index_type!(pub(crate) RuleId);

/// The most slots, temporaries included, that one recipe can use.
pub(crate) const MAX_SLOTS: usize = 32;

/// A pattern is normalised to the generic form's spelling: `zext(load(a))` is `LoadZExt`, `sext(load(a))` is
/// `LoadSExt`, `store(a, trunc(v))` is a narrow `Store`, `sext(trunc(a))` back to `a`'s type is `SExtIn` and
/// `zext(trunc(a))` an `And`. Constants stand on the right of commutative operators.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub place: Place,
    pub pattern: ExprId,
    /// In slot order.
    pub variables: Vec<Variable>,
    pub recipe: Recipe,
}

impl Rule {
    #[inline]
    pub fn variable(&self, slot: Slot) -> &Variable {
        &self.variables[self.variables.partition_point(|variable| variable.slot < slot)]
    }
}

impl super::Description {
    /// `file:line: text`
    pub fn cite(&self, rule: RuleId) -> String {
        let place = self[rule].place;
        let source = &self.files[usize::from(place.file)];
        let text =
            source.text.get(place.span.start as usize..).and_then(|rest| rest.lines().next()).unwrap_or_default();
        format!("{}:{}: {}", source.name, source.position(place.span.start).0, text.trim_end_matches(['{', ' ']))
    }
}

super::named_constants! {
    ActionKind {
        Copy "copy" Spill "spill" Reload "reload" AddOffset "add_offset" AlignDown "align_down" Push "push" Pop "pop"
        Jump "jump" Nop "nop" CallStart "call_start" CallEnd "call_end"
        Enter "enter" Leave "leave" LeaveAndReturn "leave_and_return"
        GlobalBase "global_base" Anchor "anchor"
        Probe "probe" ProbeByCall "probe_by_call" BranchTarget "branch_target"
    }
}

impl ActionKind {
    pub const COUNT: usize = ActionKind::ALL.len();
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Action {
    /// The kind of each slot.
    pub variables: Vec<Variable>,
    pub recipe: Recipe,
}

/// Instructions to make from bound variables. Nested calls are flattened into steps; a slot past the variables is a
/// temporary, which the step that defines it creates.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// What its instructions require, and the features that its guard plainly tests.
    pub requires: Requirement,
    /// The rest of the guard. It also fails when a table that the steps use lacks its key.
    pub guard: Option<ExprId>,
    pub steps: Vec<Step>,
    /// A rule's value, or one source for each field of a composite.
    pub results: SmallVec<[Input; 1]>,
    /// Of a form or an action: it is one step, which takes each register as it is.
    pub is_plain: bool,
}

/// One instruction with all its explicit operands in MIR order. `register = source` is a `COPY`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub opcode: Opcode,
    pub operands: Vec<Input>,
    /// The class of a temporary that a shared opcode defines.
    pub class: ClassId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Input {
    Slot(Slot),
    /// `undef a`: the register is named but its value does not matter.
    Undef(Slot),
    /// `a.sub_8bit`
    Part(Slot, SubIndex),
    /// `a as class`
    View(Slot, ClassId),
    /// `plt(s)`
    Modified(Slot, ModifierId),
    /// `none` is `PhysReg::NONE`.
    Register(PhysReg),
    /// A literal, a condition's name or a sub-register index.
    Number(i64),
    Computed(ExprId),
}
