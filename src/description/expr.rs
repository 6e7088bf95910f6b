//! Expressions: the one language of meanings, patterns and guards.

use super::lazy::LazyVec;
use super::{Features, Op, PhysReg, Ty};
use crate::support::{Slice, index_type};
use serde::{Deserialize, Serialize};

index_type!(pub(crate) ExprId);
index_type!(pub(crate) TableId(u16));
index_type!(pub(crate) DefineId(u16));

/// A variable of an instruction, rule or action: the number of its first MIR operand. A composite takes one slot for
/// each field.
pub(crate) type Slot = u8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ExprKind {
    /// Sign-extended from its type. With a float type, the bits; with a vector type, every lane.
    Const(i64),
    Var(Slot),
    Register(PhysReg),
    /// For `Op::Compare` the arguments are the condition (a `Const` or a `Var`) and the two sides.
    Op(Op),
    Feature(Features),
    Table(TableId),
    Define(DefineId),
    Question(Question),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    /// `Ty::VOID` for an effect, and in a pattern for what matches at any type: a block, a lane, a condition.
    pub ty: Ty,
    /// In patterns only: the type in memory of a store or an extending load, or the type that `SExtIn` keeps.
    pub narrow: Ty,
    pub arguments: Slice,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(crate) struct Exprs {
    pub nodes: LazyVec<ExprId, Expr>,
    pub arguments: Vec<ExprId>,
}

impl Exprs {
    pub fn push(&mut self, kind: ExprKind, ty: Ty, arguments: &[ExprId]) -> ExprId {
        let arguments = Slice::append(&mut self.arguments, arguments.iter().copied());
        self.nodes.push(Expr { kind, ty, narrow: Ty::VOID, arguments })
    }

    #[inline]
    pub fn arguments(&self, expr: ExprId) -> &[ExprId] {
        &self.arguments[self.nodes[expr].arguments.range()]
    }
}

super::named_constants! {
    /// What a guard can ask the selector about a match.
    Question { Local "local" Computed "computed" Unsigned "unsigned" Signed "signed" Aligned "aligned" Unused "unused" Constant "constant" }
}

/// Maps numbers to numbers or, for assembly syntax, to words. A rule that looks up a missing key does not apply.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Table {
    pub numbers: Vec<(i64, i64)>,
    pub words: Vec<(i64, Box<str>)>,
}

/// A `define` at the types of one of its uses in a meaning. In the body, `Var(n)` is the nth argument.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Define {
    pub body: ExprId,
}

/// What a guard or a computed immediate can see.
pub(crate) trait Scope {
    fn features(&self) -> Features;
    /// The constant bound to a variable.
    fn number(&self, slot: Slot) -> Option<i64>;
    fn register(&self, _slot: Slot) -> Option<PhysReg> {
        None
    }
    /// `subject` is the question's variable and `number` its numeric argument, where it has them.
    fn answer(&self, _question: Question, _subject: Slot, _number: i64) -> bool {
        false
    }
}
