//! The constrained intrinsics, for programs that change the rounding mode or test the exception flags.
//!
//! Passes take floating-point instructions to be pure. So the first operand and the result each go through volatile
//! memory, and the operation between them can be neither moved, shared nor deleted.

use super::Translator;
use super::instructions::{binary_op, float_cond};
use crate::description::{Cond, Op, Ty};
use crate::ir::{CastOp, FloatPredicate, Strict};
use crate::mir::Access;
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use smallvec::smallvec;

impl Translator<'_> {
    /// Lanes go one by one, since the unused lanes of a register could raise exceptions of their own.
    pub(super) fn strict(&mut self, kind: Strict, ty: Ty, arguments: &[Value]) -> Value {
        let columns: Vec<Values> = arguments.iter().map(|&argument| self.builder.lanes(argument)).collect();
        let lane = |at: usize| {
            let mut row: Values = columns.iter().map(|column| column[at % column.len()]).collect();
            row[0] = self.builder.through_volatile(row[0]);
            let result = self.strict_scalar(kind, ty.element(), &row);
            self.builder.through_volatile(result)
        };
        let results: Values = (0..ty.lanes() as usize).map(lane).collect();
        if ty.is_vector() { self.builder.build_vector(ty, &results) } else { results[0] }
    }

    fn strict_scalar(&mut self, kind: Strict, ty: Ty, row: &[Value]) -> Value {
        let (builder, a) = (&mut self.builder, row[0]);
        match kind {
            Strict::Binary(op) => builder.binary(binary_op(op), a, row[1]),
            Strict::Cast(CastOp::FpToUi) if builder.converts_both_ways(ty, a) => {
                builder.float_to_unsigned_exactly(ty, a)
            }
            Strict::Cast(cast) => self.builder.apply_cast(cast, false, ty, a),
            Strict::Math(function) => self.maths(function, &[(ty, 0)], row),
            Strict::Compare(predicate) => builder.compare_strictly(predicate, false, a, row[1]),
            Strict::CompareSignalling(predicate) => builder.compare_strictly(predicate, true, a, row[1]),
        }
    }
}

impl Builder<'_> {
    fn through_volatile(&mut self, value: Value) -> Value {
        let ty = self[value].ty;
        let address = if ty.bytes() <= 16 { self.scratch() } else { self.temporary(ty.bytes(), 16) };
        let mut at = self.location(address, self.natural_alignment(ty));
        at.access.access |= Access::VOLATILE;
        self.store(at, value);
        self.load(ty, at)
    }

    /// Whether the usual conversion to an unsigned `to` computes two results and picks one.
    fn converts_both_ways(&mut self, to: Ty, a: Value) -> bool {
        let from = [self[a].ty];
        self.has_for(Op::FloatToSInt, to, &from)
            && !self.has_for(Op::FloatToUInt, to, &from)
            && self.wider_ints(to).is_empty()
    }

    /// Machines differ in which comparisons signal, so only ordered operands get to one that might.
    fn compare_strictly(&mut self, predicate: FloatPredicate, signals: bool, a: Value, b: Value) -> Value {
        let (is_ordered, if_unordered) = (self.compare(Cond::FOrd, a, b), self.truth(predicate as u8 & 8 != 0));
        let is_ordered = self.through_volatile(is_ordered);
        if signals {
            let is_unordered = self.not(is_ordered);
            self.when(is_unordered, &[], |builder| {
                builder.raise_invalid(builder[a].ty);
                smallvec![]
            });
        }
        self.when(is_ordered, &[if_unordered], |builder| match float_cond(predicate) {
            Some(cond) => {
                let a = builder.through_volatile(a);
                smallvec![builder.compare(cond, a, b)]
            }
            None => smallvec![builder.truth(predicate == FloatPredicate::True)],
        })[0]
    }

    fn raise_invalid(&mut self, ty: Ty) {
        let zero = self.constant(ty, 0);
        let zero = self.through_volatile(zero);
        let quotient = self.binary(Op::FDiv, zero, zero);
        self.through_volatile(quotient);
    }
}
