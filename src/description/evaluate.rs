//! Evaluates guards and computed immediates.

use super::{Cond, Description, Expr, ExprId, ExprKind, Op, PhysReg, Question, Scope};

/// The number that stands for a register in a comparison.
fn identity(register: PhysReg) -> i64 {
    i64::MIN + i64::from(register.0)
}

pub(crate) fn sign_extend(value: i64, bits: u32) -> i64 {
    let spare = 64 - bits.clamp(1, 64);
    value << spare >> spare
}

fn zero_extend(value: i64, bits: u32) -> u64 {
    value as u64 & u64::MAX >> (64 - bits.clamp(1, 64))
}

impl Description {
    /// Evaluates a guard or an immediate on 64-bit numbers, with truth as 1 and 0. Registers compare by identity.
    /// `None` when it needs what the scope or a table lacks, or divides by zero.
    #[inline]
    pub fn evaluate(&self, expr: ExprId, scope: &dyn Scope) -> Option<i64> {
        let node = &self.exprs.nodes[expr];
        match node.kind {
            ExprKind::Const(value) => Some(value),
            ExprKind::Var(slot) => scope.number(slot).or_else(|| scope.register(slot).map(identity)),
            _ => self.evaluate_node(node, scope),
        }
    }

    #[inline(never)]
    fn evaluate_node(&self, node: &Expr, scope: &dyn Scope) -> Option<i64> {
        let arguments = &self.exprs.arguments[node.arguments.range()];
        match node.kind {
            ExprKind::Register(register) => Some(identity(register)),
            ExprKind::Feature(feature) => Some(scope.features().has(feature).into()),
            ExprKind::Table(table) => {
                let key = self.evaluate(arguments[0], scope)?;
                self[table].numbers.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
            }
            ExprKind::Question(question) => self.ask(question, arguments, scope),
            ExprKind::Op(op) => self.operate(op, node.ty.bits(), arguments, scope),
            ExprKind::Const(_) | ExprKind::Var(_) | ExprKind::Define(_) => None,
        }
    }

    fn ask(&self, question: Question, arguments: &[ExprId], scope: &dyn Scope) -> Option<i64> {
        let (subject, rest) = match arguments.first().map(|&first| self.exprs.nodes[first].kind) {
            Some(ExprKind::Var(slot)) if question != Question::Aligned => (slot, &arguments[1..]),
            _ => (0, arguments),
        };
        let number = rest.first().map_or(Some(0), |&number| self.evaluate(number, scope))?;
        Some(scope.answer(question, subject, number).into())
    }

    fn operate(&self, op: Op, bits: u32, arguments: &[ExprId], scope: &dyn Scope) -> Option<i64> {
        let value = |at: usize| self.evaluate(*arguments.get(at)?, scope);
        let a = value(0)?;
        let result = match op {
            Op::Select => return value(if a != 0 { 1 } else { 2 }),
            Op::Compare => return Cond::ALL.get(a as usize)?.holds(value(1)?, value(2)?).map(i64::from),
            Op::ZExt => zero_extend(a, self.exprs.nodes[arguments[0]].ty.bits()) as i64,
            Op::SExt => sign_extend(a, self.exprs.nodes[arguments[0]].ty.bits()),
            Op::Trunc => a,
            Op::Abs => a.wrapping_abs(),
            Op::Popcount => zero_extend(a, bits).count_ones().into(),
            Op::Ctz => a.trailing_zeros().min(bits).into(),
            Op::Clz => (zero_extend(a, bits).leading_zeros() + bits - 64).into(),
            _ => binary(op, a, value(1)?, bits)?,
        };
        Some(sign_extend(result, bits))
    }
}

/// Whether `evaluate` knows the operator.
pub(super) fn is_computable(op: Op) -> bool {
    use Op::*;
    matches!(op, Select | Compare | ZExt | SExt | Trunc | Abs | Popcount | Ctz | Clz) || binary(op, 1, 1, 64).is_some()
}

fn binary(op: Op, a: i64, b: i64, bits: u32) -> Option<i64> {
    let (unsigned_a, unsigned_b) = (zero_extend(a, bits), zero_extend(b, bits));
    let amount = u32::try_from(b).ok();
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::SDiv => a.checked_div(b)?,
        Op::SRem => a.checked_rem(b)?,
        Op::UDiv => unsigned_a.checked_div(unsigned_b)? as i64,
        Op::URem => unsigned_a.checked_rem(unsigned_b)? as i64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a.checked_shl(amount?)?,
        Op::AShr => a.checked_shr(amount?)?,
        Op::LShr => unsigned_a.checked_shr(amount?)? as i64,
        Op::SMin => a.min(b),
        Op::SMax => a.max(b),
        Op::UMin => unsigned_a.min(unsigned_b) as i64,
        Op::UMax => unsigned_a.max(unsigned_b) as i64,
        _ => return None,
    })
}
