//! Simplifications that the builder tries on each operation before it asks whether the target has it.
//!
//! Each looks at a bounded number of nodes, and none makes an operation that an expansion would turn back.

mod compare;
mod constant_factors;
mod extend;
mod fold;
mod known;

use super::Builder;
use super::builder::low_bits;
use super::graph::{Detail, Operation, Value};
use super::matching::is_local;
use crate::description::{Op, Shape};

/// Offsets that stay inside the object, or near it, cannot overflow a relocation.
const MAX_SYMBOL_OFFSET: i64 = 1 << 24;

impl Builder<'_> {
    pub(super) fn simplify(&mut self, operation: Operation) -> Option<Value> {
        let Operation { op, ty, args: [a, b, c], .. } = operation;
        if ty.is_vector()
            && let Some(narrowed) = self.vector_idiom(operation)
        {
            return Some(narrowed);
        }
        match op.shape() {
            Shape::Convert => self.simplify_conversion(op, ty, a),
            _ if ty.is_float() => None,
            Shape::Same(1) => {
                let folded = fold::unary(op, self.graph.number(a)?, ty.element_bits())?;
                Some(self.constant(ty, folded))
            }
            Shape::Same(2) => match self.graph.number(b) {
                Some(number) => self.simplify_with_constant(op, a, number),
                None => self.simplify_binary(operation),
            },
            _ => match op {
                Op::SExtIn => self.simplify_sign_extension(a, operation.narrow),
                Op::FunnelL if a == b => Some(self.binary(Op::RotL, a, c)),
                Op::FunnelR if a == b => Some(self.binary(Op::RotR, a, c)),
                _ => None,
            },
        }
    }

    fn simplify_binary(&mut self, operation: Operation) -> Option<Value> {
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        match op {
            Op::And | Op::Or if a == b => Some(a),
            Op::Xor | Op::Sub if a == b => Some(self.constant(ty, 0)),
            Op::Shl | Op::LShr | Op::AShr if self.graph.number(a) == Some(0) => Some(a),
            Op::Add if self.is_negation(b) => Some(self.binary(Op::Sub, a, self[b].args[1])),
            Op::URem | Op::SRem => {
                let division = if op == Op::URem { Op::UDiv } else { Op::SDiv };
                let quotient = self.available(&Operation { op: division, ..operation })?;
                Some(self.remainder_from(quotient, a, b))
            }
            _ => None,
        }
    }

    fn is_negation(&self, value: Value) -> bool {
        self[value].op == Op::Sub && self.graph.number(self[value].args[0]) == Some(0)
    }

    pub(super) fn remainder_from(&mut self, quotient: Value, dividend: Value, divisor: Value) -> Value {
        let product = self.binary(Op::Mul, quotient, divisor);
        self.binary(Op::Sub, dividend, product)
    }

    fn simplify_with_constant(&mut self, op: Op, a: Value, number: i64) -> Option<Value> {
        use Op::*;
        let (ty, bits) = (self[a].ty, self[a].ty.element_bits());
        if let Some(folded) = self.graph.number(a).and_then(|left| fold::binary(op, left, number, bits)) {
            return Some(self.constant(ty, folded));
        }
        match (op, number) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotL | RotR, 0) | (Mul | UDiv | SDiv, 1) | (And, -1) => Some(a),
            (Mul | And | UMulHigh | SMulHigh, 0) | (URem | SRem | UMulHigh, 1) => Some(self.constant(ty, 0)),
            (Or, -1) => Some(self.constant(ty, -1)),
            (Shl | LShr | AShr, _) if number as u64 >= bits.into() => Some(self.undefined(ty)),
            (Sub, _) if number != i64::MIN => Some(self.immediate(Add, a, -number)),
            (Add, _) => self.add_to_address(a, number),
            (Xor, -1) if self[a].op == Compare => Some(self.invert(a)),
            (And, _) if ty.is_scalar_int() && bits <= 64 => self.simplify_mask(a, number as u64 & low_bits(bits)),
            (Shl | LShr | AShr, _) if ty.is_scalar_int() && bits <= 64 => self.simplify_shift(op, a, number as u32),
            (Mul, _) => self.multiply_by_constant(a, number),
            (UDiv | SDiv | URem | SRem, _) => self.divide_by_constant(op, a, number),
            _ => None,
        }
    }

    fn add_to_address(&mut self, address: Value, number: i64) -> Option<Value> {
        let node = self[address].operation;
        match node.detail {
            Detail::Symbol(symbol, offset) if is_local(self.env, self.function.options.features, symbol) => {
                let sum = number.checked_add(offset.into()).filter(|sum| (0..MAX_SYMBOL_OFFSET).contains(sum))?;
                Some(self.symbol(symbol, sum as i32))
            }
            _ if node.op == Op::Add && self[node.args[0]].op == Op::Frame => {
                let sum = self.graph.number(node.args[1])?.wrapping_add(number);
                Some(self.immediate(Op::Add, node.args[0], sum))
            }
            _ => None,
        }
    }

    fn simplify_mask(&mut self, a: Value, mask: u64) -> Option<Value> {
        let (node, all) = (self[a], low_bits(self[a].ty.bits()));
        if mask | node.known.zeros == all {
            Some(a)
        } else if mask & !node.known.zeros == 0 {
            Some(self.constant(node.ty, 0))
        } else if node.op == Op::SExtIn && mask & !low_bits(node.narrow.bits()) == 0 {
            Some(self.immediate(Op::And, node.args[0], mask as i64))
        } else {
            let inner = self.graph.number(node.args[1]).filter(|_| node.op == Op::And)?;
            (mask & !(inner as u64) == 0).then(|| self.immediate(Op::And, node.args[0], mask as i64))
        }
    }

    fn simplify_shift(&mut self, op: Op, a: Value, amount: u32) -> Option<Value> {
        let (node, bits) = (self[a], self[a].ty.bits());
        if op != Op::Shl && (!node.known.zeros & low_bits(bits)) >> amount == 0 {
            return Some(self.constant(node.ty, 0));
        }
        if op == Op::AShr && u32::from(node.known.signs) == bits - 1 {
            return Some(a);
        }
        let total = self.graph.number(node.args[1]).filter(|_| node.op == op && op == Op::Shl)? + i64::from(amount);
        let merged = Operation::new(op, node.ty, &[node.args[0], self.constant(node.ty, total)]);
        (total < bits.into() && self.is_selectable(merged)).then(|| self.add_pure(merged))
    }
}
