//! Logic, shifts and bit counts in terms of one another.

use super::Location;
use crate::description::{Cond, Op, Ty};
use crate::mir::{Constant, MemoryOperand, Object};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};
use smallvec::smallvec;

/// Every other run of `width` bits set, starting with the lowest.
fn stripes(width: u32) -> i64 {
    (u64::MAX / ((1 << width) + 1)) as i64
}

impl Builder<'_> {
    pub(in crate::select) fn expand_bits(&mut self, operation: Operation) -> Option<Value> {
        use Op::*;
        let Operation { op, ty, args: [a, b, c], .. } = operation;
        let bits = ty.element_bits();
        Some(match op {
            And | Or | Xor => self.expand_logic(op, a, b)?,
            Shl | LShr | AShr if !ty.is_vector() => self.expand_shift(op, a, b)?,
            SExtIn => {
                let rest = i64::from(bits - operation.narrow.bits());
                let raised = self.immediate(Shl, a, rest);
                self.immediate(AShr, raised, rest)
            }
            RotL | RotR if self.has(if op == RotL { RotR } else { RotL }, ty) => {
                let negated = self.negate(b);
                let amount = self.immediate(And, negated, (bits - 1).into());
                self.binary(if op == RotL { RotR } else { RotL }, a, amount)
            }
            RotL => self.expand_funnel(Shl, a, a, b),
            RotR => self.expand_funnel(LShr, a, a, b),
            FunnelL => self.expand_funnel(Shl, a, b, c),
            FunnelR => self.expand_funnel(LShr, b, a, c),
            Clz | Ctz if self.has(if op == Clz { ClzNonzero } else { CtzNonzero }, ty) => {
                let (count, all) =
                    (self.unary(if op == Clz { ClzNonzero } else { CtzNonzero }, a), self.constant(ty, bits.into()));
                let is_zero = self.compare_with(Cond::Eq, a, 0);
                self.select(is_zero, all, count)
            }
            _ if !bits.is_power_of_two() || bits > 64 => return None,
            ClzNonzero => self.unary(Clz, a),
            CtzNonzero => self.unary(Ctz, a),
            Clz => self.expand_leading_zeros(a),
            Ctz => self.expand_trailing_zeros(a),
            Popcount => self.expand_popcount(a),
            Bswap => self.swap_runs(a, 8, bits),
            BitReverse => {
                let bytes_reversed = if bits > 8 { self.unary(Bswap, a) } else { a };
                self.swap_runs(bytes_reversed, 1, bits.min(8))
            }
            _ => return None,
        })
    }

    /// Any two of the three give the third, since `a | b` is `(a & b) + (a ^ b)` with no carries.
    fn expand_logic(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ty = self[a].ty;
        let other = [Op::And, Op::Or, Op::Xor].into_iter().find(|&other| other != op && self.has(other, ty))?;
        if op == Op::Xor && self.graph.number(b) == Some(-1) && self.has(Op::Sub, ty) {
            return Some(self.binary(Op::Sub, b, a));
        }
        let (sum, known) = (self.binary(Op::Add, a, b), self.binary(other, a, b));
        // a + b = (a | b) + (a & b) = (a ^ b) + 2 * (a & b)
        let rest = self.binary(Op::Sub, sum, known);
        match (op, other) {
            (Op::Xor, Op::And) => Some(self.binary(Op::Sub, rest, known)),
            (Op::Xor, _) => Some(self.binary(Op::Sub, known, rest)),
            (_, Op::Xor) => None,
            _ => Some(rest),
        }
    }

    fn expand_shift(&mut self, op: Op, a: Value, amount: Value) -> Option<Value> {
        let ty = self[a].ty;
        let Some(count) = self.graph.number(amount) else { return Some(self.shift_by_loop(op, a, amount)) };
        // A machine may shift by a few fixed amounts only.
        let step = (1..count).rev().find(|&step| {
            let step = self.constant(ty, step);
            self.is_selectable(Operation::new(op, ty, &[a, step]))
        });
        match (op, step) {
            (Op::AShr, None) => {
                let (shifted, top) = (self.binary(Op::LShr, a, amount), self.sign_bit(ty));
                let sign = self.binary(Op::LShr, top, amount);
                let flipped = self.binary(Op::Xor, shifted, sign);
                Some(self.binary(Op::Sub, flipped, sign))
            }
            (Op::LShr, None) => {
                let shifted = Operation::new(Op::AShr, ty, &[a, amount]);
                let shifted = self.is_selectable(shifted).then(|| self.add_pure(shifted))?;
                Some(self.extend_in(Op::ZExt, shifted, ty.bits() - count as u32))
            }
            (_, None) => Some((0..count).fold(a, |value, _| self.binary(Op::Add, value, value))),
            (_, Some(step)) => {
                let partly = self.immediate(op, a, step);
                Some(self.immediate(op, partly, count - step))
            }
        }
    }

    fn shift_by_loop(&mut self, op: Op, a: Value, amount: Value) -> Value {
        // A shift too far has no defined result, but it must still end.
        let amount = self.immediate(Op::And, amount, (self[a].ty.bits().next_power_of_two() - 1).into());
        let is_needed = self.compare_with(Cond::Ne, amount, 0);
        self.when(is_needed, &[a], |builder| {
            let state = builder.repeat(&[a, amount], |builder, state| {
                let (shifted, left) = (builder.immediate(op, state[0], 1), builder.immediate(Op::Add, state[1], -1));
                (builder.compare_with(Cond::Ne, left, 0), smallvec![shifted, left])
            });
            smallvec![state[0]]
        })[0]
    }

    /// Shifts `kept`, filling the vacated bits from `filler`.
    fn expand_funnel(&mut self, shift: Op, kept: Value, filler: Value, amount: Value) -> Value {
        let (ty, bits) = (self[kept].ty, i64::from(self[kept].ty.element_bits()));
        if bits == 1 {
            return kept;
        }
        let back = if shift == Op::Shl { Op::LShr } else { Op::Shl };
        let amount = self.immediate(Op::URem, amount, bits);
        let fill = match self.graph.number(amount) {
            Some(0) => return kept,
            Some(amount) => self.immediate(back, filler, bits - amount),
            None => {
                // Two steps, so that neither is by the whole width.
                let (first, top) = (self.immediate(back, filler, 1), self.constant(ty, bits - 1));
                let rest = self.binary(if bits.count_ones() == 1 { Op::Xor } else { Op::Sub }, top, amount);
                self.binary(back, first, rest)
            }
        };
        let shifted = self.binary(shift, kept, amount);
        self.binary(Op::Or, shifted, fill)
    }

    fn expand_leading_zeros(&mut self, a: Value) -> Value {
        let smeared = (0..self[a].ty.element_bits().ilog2()).fold(a, |value, step| {
            let lower = self.immediate(Op::LShr, value, 1 << step);
            self.binary(Op::Or, value, lower)
        });
        let above = self.not(smeared);
        self.unary(Op::Popcount, above)
    }

    fn expand_trailing_zeros(&mut self, a: Value) -> Value {
        let ty = self[a].ty;
        if matches!(ty, Ty::I32 | Ty::I64)
            && self.has(Op::Mul, ty)
            && !self.has(Op::Clz, ty)
            && !self.has(Op::Popcount, ty)
        {
            return self.look_up_trailing_zeros(a);
        }
        let (inverted, less) = (self.not(a), self.immediate(Op::Add, a, -1));
        let below = self.binary(Op::And, inverted, less);
        if !self.has(Op::Clz, ty) {
            return self.unary(Op::Popcount, below);
        }
        let (all, rest) = (self.constant(ty, ty.element_bits().into()), self.unary(Op::Clz, below));
        self.binary(Op::Sub, all, rest)
    }

    /// Multiplying by the lowest set bit shifts a de Bruijn sequence, whose top bits then say how far. The table takes
    /// one more of them than that needs, which keeps zero apart from the rest.
    fn look_up_trailing_zeros(&mut self, a: Value) -> Value {
        let (ty, bits) = (self[a].ty, self[a].ty.bits());
        let sequence: u64 = if bits == 32 { 0x077c_b531 << 32 } else { 0x022f_dd63_cc95_386d };
        let index_bits = bits.ilog2() + 1;
        let mut table = smallvec![bits as u8; 1 << index_bits];
        (0..bits).for_each(|count| table[(sequence << count >> (64 - index_bits)) as usize] = count as u8);
        let (table, negated) = (self.pool_address(Constant { bytes: table, alignment: 1 }), self.negate(a));
        let lowest = self.binary(Op::And, a, negated);
        let shifted = self.immediate(Op::Mul, lowest, (sequence >> (64 - bits)) as i64);
        let index = self.immediate(Op::LShr, shifted, (bits - index_bits).into());
        let index = self.resize(Op::ZExt, self.pointer, index);
        let (address, access) =
            (self.binary(Op::Add, table, index), MemoryOperand::constant(Object::ConstantPool, 1, 1));
        let count = self.load(Ty::I8, Location { address, access });
        self.convert(Op::ZExt, ty, count)
    }

    /// Adds neighbouring fields of 1, 2, 4... bits; from bytes on, no sum can spill into the next field.
    fn expand_popcount(&mut self, a: Value) -> Value {
        let bits = self[a].ty.element_bits();
        let sums = (0..bits.ilog2()).map(|step| 1 << step).fold(a, |value, width| {
            let upper = self.immediate(Op::LShr, value, width.into());
            if width >= 8 {
                return self.binary(Op::Add, value, upper);
            }
            let (low, high) =
                (self.immediate(Op::And, value, stripes(width)), self.immediate(Op::And, upper, stripes(width)));
            self.binary(Op::Add, low, high)
        });
        self.immediate(Op::And, sums, (2 * bits - 1).into())
    }

    /// Exchanges neighbouring runs of `from` bits, then of twice as many, until runs of `to` bits are reversed.
    fn swap_runs(&mut self, a: Value, from: u32, to: u32) -> Value {
        (from.ilog2()..to.ilog2()).map(|step| 1 << step).fold(a, |value, width| {
            if 2 * width == self[a].ty.element_bits() {
                return self.immediate(Op::RotL, value, width.into());
            }
            let (low, upper) =
                (self.immediate(Op::And, value, stripes(width)), self.immediate(Op::LShr, value, width.into()));
            let (raised, lowered) =
                (self.immediate(Op::Shl, low, width.into()), self.immediate(Op::And, upper, stripes(width)));
            self.binary(Op::Or, raised, lowered)
        })
    }
}
