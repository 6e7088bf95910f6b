//! Vectors of `i1`: comparisons, selects and the logic between them.
//!
//! A mask wraps a vector of integers with as many lanes. Their width is that of whatever was compared, and changes only
//! when a user needs another. A mask is *filled* if each lane is known to be all ones or all zeros; otherwise only the
//! lowest bit counts. Across phis and calls a mask has the one usual width for its length.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Detail, Operation, Value};
use crate::select::legalise::Form;

impl Builder<'_> {
    /// The widest lanes that fit in one register, or else the narrowest.
    pub(super) fn usual_mask(&self, lanes: u32) -> Option<Ty> {
        let integers = || self.legal_vectors().filter(|register| !register.is_float());
        integers().find(|register| register.lanes() >= lanes).or(integers().last()).map(|found| found.vector(lanes))
    }

    pub(super) fn is_mask(&self, ty: Ty) -> bool {
        ty.element() == Ty::I1 && matches!(self.form(ty), Form::Mask(_))
    }

    /// Wraps lanes that are all ones or all zeros.
    pub(super) fn mask_from(&mut self, filled: Value) -> Value {
        self.graph.float(Operation::new(Op::Parts, self[filled].ty.with_element(Ty::I1), &[filled]).narrowed(Ty::I1))
    }

    /// The wrapped vector, filled or not.
    pub(super) fn mask_bits(&mut self, mask: Value) -> Value {
        match self.form(self[mask].ty) {
            Form::Mask(usual) if self[mask].op != Op::Parts => self.mask_as(usual, mask),
            _ => self[mask].args[0],
        }
    }

    /// The wrapped vector, filled.
    pub(super) fn own_mask(&mut self, mask: Value) -> Value {
        let bits = self.mask_bits(mask);
        // The inputs of a phi were filled on their way in.
        let (is_wrapped, first) = (self[mask].op == Op::Parts, self.registers(bits)[0]);
        if is_wrapped && self[mask].narrow != Ty::I1 && self[first].op != Op::Phi {
            self.fill_from_lowest_bit(bits)
        } else {
            bits
        }
    }

    pub(super) fn fill_from_lowest_bit(&mut self, bits: Value) -> Value {
        let lowest = self.immediate(Op::And, bits, 1);
        self.negate(lowest)
    }

    /// A mask as filled lanes of type `to`.
    pub(in crate::select) fn mask_as(&mut self, to: Ty, mask: Value) -> Value {
        if self[mask].op != Op::Parts {
            // Even an undefined mask must choose whole lanes.
            return self.constant(to, self.graph.number(mask).unwrap_or(0));
        }
        let filled = self.own_mask(mask);
        self.resize_filled(to, filled).unwrap_or_else(|| self.resize(Op::SExt, to, filled))
    }

    /// Filled, at the narrower of their widths. A constant takes any.
    pub(super) fn alike_masks(&mut self, masks: [Value; 2]) -> [Value; 2] {
        let wrapped = masks.iter().filter(|&&mask| self[mask].op == Op::Parts).map(|&mask| self[self[mask].args[0]].ty);
        let narrowest = wrapped.min();
        masks.map(|mask| match narrowest {
            Some(ty) => self.mask_as(ty, mask),
            None => self.own_mask(mask),
        })
    }

    pub(super) fn combine_masks(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let op = match op {
            Op::And | Op::Mul | Op::UMin | Op::SMax => Op::And,
            Op::Or | Op::UMax | Op::SMin => Op::Or,
            Op::Xor | Op::Add | Op::Sub => Op::Xor,
            _ => return None,
        };
        let [a, b] = self.alike_masks([a, b]);
        let filled = self.binary(op, a, b);
        Some(self.mask_from(filled))
    }

    pub(super) fn compare_lanes(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let (a, b) = if self.is_mask(self[a].ty) { self.alike_masks([a, b]).into() } else { (a, b) };
        let compare = |builder: &mut Self, sides: &[Value]| builder.compare_registers(cond, sides[0], sides[1]);
        let filled = self.map_registers(self[a].ty.as_int(), &[a, b], compare)?;
        Some(self.mask_from(filled))
    }

    fn compare_by_rule(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let ty = self[a].ty;
        let test =
            self.add_floating(Operation::new(Op::Compare, ty.with_element(Ty::I1), &[a, b]).with(Detail::Cond(cond)));
        self.attempt(Op::SExt, ty.as_int(), &[test])
    }

    /// Gives filled lanes.
    pub(super) fn compare_registers(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        use Cond::*;
        if let Some(filled) = self.compare_by_rule(cond, a, b) {
            return Some(filled);
        }
        if let Some(opposite) = self.compare_by_rule(cond.inverse(), a, b) {
            return Some(self.not(opposite));
        }
        let ty = self[a].ty;
        match cond {
            Uge | Ugt => self.compare_registers(cond.swapped()?, b, a),
            Ule if self.has(Op::USubSat, ty) => {
                let (excess, zero) = (self.binary(Op::USubSat, a, b), self.constant(ty, 0));
                self.compare_registers(Eq, excess, zero)
            }
            Ule | Ult => {
                let sign = self.sign_bit(ty);
                let (a, b) = (self.binary(Op::Xor, a, sign), self.binary(Op::Xor, b, sign));
                self.compare_registers(if cond == Ule { Sle } else { Slt }, a, b)
            }
            FOne | FUeq => {
                let [first, second] = if cond == FOne { [FOlt, FOgt] } else { [FUno, FOeq] };
                let (first, second) = (self.compare_by_rule(first, a, b)?, self.compare_by_rule(second, a, b)?);
                Some(self.binary(Op::Or, first, second))
            }
            _ => None,
        }
    }

    pub(super) fn select_lanes(&mut self, mask: Value, yes: Value, no: Value) -> Option<Value> {
        let ty = self[yes].ty;
        if self.is_mask(ty) {
            let [yes, no] = self.alike_masks([yes, no]);
            let filled = self.select(mask, yes, no);
            return Some(self.mask_from(filled));
        }
        self.held_in(ty.as_int()).filter(|_| self.is_mask(self[mask].ty))?;
        let filled = self.mask_as(ty.as_int(), mask);
        self.map_registers(ty, &[filled, yes, no], |builder, row| Some(builder.select_bits(row[0], row[1], row[2])))
    }

    /// Selects within one register by filled lanes.
    pub(super) fn select_bits(&mut self, filled: Value, yes: Value, no: Value) -> Value {
        let (ty, node) = (self[yes].ty, self[filled].operation);
        if node.op == Op::Xor && self.graph.number(node.args[1]) == Some(-1) {
            return self.select_bits(node.args[0], no, yes);
        }
        if node.op == Op::SExt
            && let Some(selected) = self.attempt(Op::Select, ty, &[node.args[0], yes, no])
        {
            return selected;
        }
        // For these operators a zero changes nothing.
        let change = self[yes].operation;
        if matches!(change.op, Op::Add | Op::Sub | Op::Or | Op::Xor)
            && let Some(amount) = match change.args {
                [base, amount, _] if base == no => Some(amount),
                [amount, base, _] if base == no && change.op.is_commutative() => Some(amount),
                _ => None,
            }
        {
            let masked = self.binary(Op::And, filled, amount);
            return self.binary(change.op, no, masked);
        }
        let (yes, no, opposite) = (self.cast(node.ty, yes), self.cast(node.ty, no), self.not(filled));
        let (kept, others) = (self.binary(Op::And, filled, yes), self.binary(Op::And, opposite, no));
        let both = self.binary(Op::Or, kept, others);
        self.cast(ty, both)
    }

    /// An integer with one bit for each lane.
    pub(super) fn mask_to_integer(&mut self, mask: Value) -> Option<Value> {
        let (ty, own) = (self[mask].ty, self.own_mask(mask));
        let filled = match self.held_in(self[own].ty)? {
            one if one.lanes() >= ty.lanes() && self.has_for(Op::SignBits, Ty::I32, &[one]) => own,
            _ => self.mask_as(ty.with_element(Ty::I8), mask),
        };
        let (each, int) = (self.held_in(self[filled].ty)?.lanes(), Ty::int(ty.lanes()));
        let mut all = self.constant(int, 0);
        for (at, register) in (0..).zip(self.registers(filled)) {
            let signs = self.attempt(Op::SignBits, Ty::I32, &[register]).filter(|_| !self.is_big_endian())?;
            let signs = self.resize(Op::ZExt, int, signs);
            let placed = self.immediate(Op::Shl, signs, at * i64::from(each));
            all = self.binary(Op::Or, all, placed);
        }
        Some(all)
    }
}
