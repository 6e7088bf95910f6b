//! Reductions of a vector to a scalar.

use crate::description::{Cond, Op, Ty};
use crate::ir::Reduction;
use crate::select::Builder;
use crate::select::graph::Value;

impl Builder<'_> {
    /// A floating-point sum or product that must keep its order.
    pub(in crate::select) fn reduce_in_order(&mut self, kind: Reduction, start: Value, vector: Value) -> Value {
        self.lanes(vector).into_iter().fold(start, |result, lane| self.reduction_step(kind, result, lane))
    }

    /// Folds the upper half onto the lower for as long as that is a vector operation.
    pub(in crate::select) fn reduce(&mut self, kind: Reduction, mut vector: Value) -> Value {
        if self.is_mask(self[vector].ty) {
            return self.reduce_mask(kind, vector);
        }
        while let ty = self[vector].ty
            && ty.lanes() > 2
            && ty.lanes().is_multiple_of(2)
            && self.held_in(ty).is_some()
        {
            let (places, half) = (self.places(vector), ty.vector(ty.lanes() / 2));
            let (low, high) = places.split_at(places.len() / 2);
            let (low, high) = (self.gather(half, low), self.gather(half, high));
            vector = self.reduction_step(kind, low, high);
        }
        let lanes = self.lanes(vector);
        lanes[1..].iter().fold(lanes[0], |result, &lane| self.reduction_step(kind, result, lane))
    }

    fn reduce_mask(&mut self, kind: Reduction, mask: Value) -> Value {
        use Reduction::*;
        let bits = self.cast(Ty::int(self[mask].ty.lanes()), mask);
        match kind {
            And | Mul | UMin | SMax => self.compare_with(Cond::Eq, bits, -1),
            Or | UMax | SMin => self.compare_with(Cond::Ne, bits, 0),
            _ => {
                let count = self.unary(Op::Popcount, bits);
                self.convert(Op::Trunc, Ty::I1, count)
            }
        }
    }

    pub(in crate::select) fn reduction_step(&mut self, kind: Reduction, a: Value, b: Value) -> Value {
        match reducing_operator(kind) {
            Some(op) => self.binary(op, a, b),
            None => self.float_extreme(if kind == Reduction::FMinimum { Cond::FOlt } else { Cond::FOgt }, true, a, b),
        }
    }
}

/// `None` for the extremes that pass a NaN on, which are no single operator.
pub(crate) fn reducing_operator(kind: Reduction) -> Option<Op> {
    Some(match kind {
        Reduction::Add => Op::Add,
        Reduction::Mul => Op::Mul,
        Reduction::And => Op::And,
        Reduction::Or => Op::Or,
        Reduction::Xor => Op::Xor,
        Reduction::SMin => Op::SMin,
        Reduction::SMax => Op::SMax,
        Reduction::UMin => Op::UMin,
        Reduction::UMax => Op::UMax,
        Reduction::FAdd => Op::FAdd,
        Reduction::FMul => Op::FMul,
        Reduction::FMin => Op::FMinNum,
        Reduction::FMax => Op::FMaxNum,
        Reduction::FMinimum | Reduction::FMaximum => return None,
    })
}
