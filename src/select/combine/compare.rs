//! Comparisons that are constant, or that have a plainer spelling.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Detail, Value};

impl Builder<'_> {
    pub(in crate::select) fn truth(&mut self, truth: bool) -> Value {
        self.constant(Ty::I1, truth.into())
    }

    /// The opposite of a comparison node.
    pub(in crate::select) fn invert(&mut self, comparison: Value) -> Value {
        let operation = self[comparison].operation;
        let inverse = operation.cond().map_or(Detail::None, |cond| Detail::Cond(cond.inverse()));
        self.add_floating(operation.with(inverse))
    }

    /// `a` is a scalar integer.
    pub(in crate::select) fn simplify_comparison(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        use Cond::*;
        let number = match (self.graph.number(a), self.graph.number(b)) {
            (Some(left), Some(right)) => return cond.holds(left, right).map(|truth| self.truth(truth)),
            (Some(_), None) => return cond.swapped().map(|swapped| self.compare(swapped, b, a)),
            (None, right) => right?,
        };
        let node = self[a].operation;
        let with_zero = match (cond, number) {
            (Ult | Uge, 0) => return Some(self.truth(cond == Uge)),
            (Eq | Ne, 0) if node.op == Op::ZExt && self[node.args[0]].op == Op::Compare => {
                return Some(if cond == Ne { node.args[0] } else { self.invert(node.args[0]) });
            }
            (Sgt, -1) => Sge,
            (Slt, 1) => Sle,
            (Ult, 1) | (Ule, 0) => Eq,
            (Uge, 1) | (Ugt, 0) => Ne,
            _ => return None,
        };
        Some(self.compare_with(with_zero, a, 0))
    }
}
