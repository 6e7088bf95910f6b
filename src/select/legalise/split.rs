//! Does an operation on an integer wider than any register in two halves.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};

/// Low, then high.
type Pair = (Value, Value);

impl Builder<'_> {
    /// `None` for an operation that is better expanded whole.
    pub(super) fn split(&mut self, operation: Operation) -> Option<Value> {
        use Op::*;
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        let half = Ty::int(ty.bits() / 2);
        let (x, y) = (self.halves(a, half), self.halves(b, half));
        let (low, high) = match op {
            And | Or | Xor => (self.binary(op, x.0, y.0), self.binary(op, x.1, y.1)),
            Add | Sub => self.add_halves(op, x, y),
            Mul => self.multiply_halves(x, y),
            Shl | LShr | AShr => match self.graph.number(y.0) {
                Some(amount) => self.shift_halves_by(op, x, amount as u32 % ty.bits()),
                None => self.shift_halves(op, x, y.0),
            },
            SExtIn if operation.narrow.bits() > half.bits() => {
                (x.0, self.extend_in(SExt, x.1, operation.narrow.bits() - half.bits()))
            }
            SExtIn => {
                let low = self.extend_in(SExt, x.0, operation.narrow.bits());
                (low, self.sign_fill(low))
            }
            Bswap | BitReverse => (self.unary(op, x.1), self.unary(op, x.0)),
            Popcount => {
                let (low, high) = (self.unary(op, x.0), self.unary(op, x.1));
                (self.binary(Add, low, high), self.constant(half, 0))
            }
            Clz | ClzNonzero => (self.count_halves(op, ClzNonzero, x.1, x.0), self.constant(half, 0)),
            Ctz | CtzNonzero => (self.count_halves(op, CtzNonzero, x.0, x.1), self.constant(half, 0)),
            UDiv | URem if self.graph.number(x.1) == Some(0) && self.graph.number(y.1) == Some(0) => {
                (self.binary(op, x.0, y.0), x.1)
            }
            _ => return None,
        };
        Some(self.assemble(ty, &[low, high]))
    }

    /// All ones if `a` is negative, else zero.
    pub(in crate::select) fn sign_fill(&mut self, a: Value) -> Value {
        self.immediate(Op::AShr, a, (self[a].ty.element_bits() - 1).into())
    }

    fn add_halves(&mut self, op: Op, x: Pair, y: Pair) -> Pair {
        let low = self.binary(op, x.0, y.0);
        let carry = match op {
            Op::Add if low == x.0 || low == y.0 => self.truth(false),
            Op::Add => self.compare(Cond::Ult, low, x.0),
            _ => self.compare(Cond::Ult, x.0, y.0),
        };
        let (high, carry) = (self.binary(op, x.1, y.1), self.convert(Op::ZExt, self[low].ty, carry));
        (low, self.binary(op, high, carry))
    }

    fn multiply_halves(&mut self, x: Pair, y: Pair) -> Pair {
        let low = self.binary(Op::Mul, x.0, y.0);
        if self.is_sign_extended(x) && self.is_sign_extended(y) {
            return (low, self.binary(Op::SMulHigh, x.0, y.0));
        }
        let mut high = self.binary(Op::UMulHigh, x.0, y.0);
        for (a, b) in [(x.0, y.1), (x.1, y.0)] {
            let product = self.binary(Op::Mul, a, b);
            high = self.binary(Op::Add, high, product);
        }
        (low, high)
    }

    fn is_sign_extended(&self, (low, high): Pair) -> bool {
        let top = i64::from(self[low].ty.bits() - 1);
        self[high].op == Op::AShr && self[high].args[0] == low && self.graph.number(self[high].args[1]) == Some(top)
    }

    /// What a shift leaves in the half that it empties.
    fn shifted_in(&mut self, op: Op, high: Value) -> Value {
        if op == Op::AShr { self.sign_fill(high) } else { self.constant(self[high].ty, 0) }
    }

    fn shift_halves_by(&mut self, op: Op, x: Pair, amount: u32) -> Pair {
        let bits = self[x.0].ty.bits();
        let rest = self.constant(self[x.0].ty, (amount % bits).into());
        let (carried, shifted) = self.shift_within(op, x, rest, amount < bits);
        let (first, second) = if amount < bits { (carried, shifted) } else { (shifted, self.shifted_in(op, x.1)) };
        if op == Op::Shl { (second, first) } else { (first, second) }
    }

    fn shift_halves(&mut self, op: Op, x: Pair, amount: Value) -> Pair {
        let bits = i64::from(self[amount].ty.bits());
        let (rest, whole) = (self.immediate(Op::And, amount, bits - 1), self.immediate(Op::And, amount, bits));
        let (carried, shifted) = self.shift_within(op, x, rest, true);
        let (is_long, fill) = (self.compare_with(Cond::Ne, whole, 0), self.shifted_in(op, x.1));
        let (first, second) = (self.select(is_long, shifted, carried), self.select(is_long, fill, shifted));
        if op == Op::Shl { (second, first) } else { (first, second) }
    }

    /// For an amount below the half's width: the half that bits move into, if wanted, and the half that they leave.
    fn shift_within(&mut self, op: Op, x: Pair, amount: Value, wants_carried: bool) -> Pair {
        let (funnel, source) = if op == Op::Shl { (Op::FunnelL, x.0) } else { (Op::FunnelR, x.1) };
        let carried = if wants_carried { self.ternary(funnel, x.1, x.0, amount) } else { Value::NONE };
        (carried, self.binary(op, source, amount))
    }

    fn count_halves(&mut self, op: Op, nonzero_op: Op, first: Value, second: Value) -> Value {
        let (near, far) = (self.unary(nonzero_op, first), self.unary(op, second));
        let far = self.immediate(Op::Add, far, self[first].ty.bits().into());
        let is_near = self.compare_with(Cond::Ne, first, 0);
        self.select(is_near, near, far)
    }

    pub(super) fn compare_halves(&mut self, cond: Cond, a: Value, b: Value, half: Ty) -> Value {
        let (x, y) = (self.halves(a, half), self.halves(b, half));
        if cond.is_equality() {
            let (low, high) = (self.binary(Op::Xor, x.0, y.0), self.binary(Op::Xor, x.1, y.1));
            let difference = self.binary(Op::Or, low, high);
            return self.compare_with(cond, difference, 0);
        }
        let by_high = self.compare(cond, x.1, y.1);
        let low_cond = match (cond, self.graph.number(y.0)) {
            (Cond::Slt | Cond::Sge | Cond::Ult | Cond::Uge, Some(0)) => return by_high,
            (Cond::Sgt | Cond::Sle | Cond::Ugt | Cond::Ule, Some(-1)) => return by_high,
            _ => cond.unsigned(),
        };
        let (is_tied, by_low) = (self.compare(Cond::Eq, x.1, y.1), self.compare(low_cond, x.0, y.0));
        self.select(is_tied, by_low, by_high)
    }
}
