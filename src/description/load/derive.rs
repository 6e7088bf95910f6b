//! Derives selection rules from an instruction's meaning.
//!
//! A meaning says exactly what the machine does, and a pattern may say less: an operator has no defined result for a
//! shift by its width or more, so whatever the machine does to such an amount can be left out.

use super::Loader;
use super::operands::Local;
use super::rules::Owner;
use super::terms::is_shift;
use crate::description::{
    ClassId, Cond, ExprId, ExprKind, Input, Kind, MAX_SLOTS, Op, Opcode, Question, Recipe, Slot, Step, Ty,
};
use smallvec::SmallVec;

/// No selector would meet a larger pattern.
const MAX_NODES: u32 = 64;

#[derive(Default)]
struct Draft {
    /// A rule's slots are the instruction's, less its definitions.
    defs: Slot,
    keeps_masks: bool,
    /// Whether a register's mask was dropped, so that a second rule can match it too.
    has_mask: bool,
    nodes: u32,
    used_slots: u32,
    /// Amounts that the pattern matches at a type which their class does not hold.
    views: SmallVec<[(Slot, ClassId); 1]>,
    recipe: Recipe,
}

impl Loader<'_> {
    pub(super) fn derive_rules(&mut self, opcode: Opcode) {
        let (instruction, nodes) = (&self.target[opcode], &self.target.exprs.nodes);
        let defs = instruction.operands.iter().filter(|operand| operand.is_def).count();
        let is_implicit = |to: ExprId| matches!(nodes[to].kind, ExprKind::Register(_));
        let mut results =
            instruction.meaning.iter().filter(|statement| !statement.destination.is_some_and(is_implicit));
        let (Some(&result), None) = (results.next(), results.next()) else { return };
        if defs != usize::from(result.destination.is_some()) || instruction.operands.len() >= MAX_SLOTS {
            return;
        }
        let defs = defs as Slot;
        self.locals.drain(..usize::from(defs));
        self.locals.iter_mut().for_each(|local| local.slot -= defs);
        if self.derive_rule(opcode, result.value, Draft { defs, ..Draft::default() }) == Some(true) {
            self.derive_rule(opcode, result.value, Draft { defs, keeps_masks: true, ..Draft::default() });
        }
    }

    /// Returns whether there was a mask to drop.
    fn derive_rule(&mut self, opcode: Opcode, value: ExprId, mut draft: Draft) -> Option<bool> {
        let pattern = self.plain(value, None, &mut draft)?;
        let (root, ty) = self.root_of(pattern)?;
        if !self.locals.iter().all(|local| draft.used_slots >> local.slot & 1 != 0) {
            return None;
        }
        let sources = self.slot_count() as Slot;
        let source = |slot| match draft.views.iter().find(|view| view.0 == slot) {
            Some(&(_, class)) => Input::View(slot, class),
            None => Input::Slot(slot),
        };
        let result = (draft.defs == 1).then_some(Input::Slot(sources));
        let operands = result.into_iter().chain((0..sources).map(source)).collect();
        let mut recipe = draft.recipe;
        recipe.steps = vec![Step { opcode, operands, class: ClassId::default() }];
        recipe.results.extend(result);
        recipe.requires = self.target[opcode].requires;
        if result.is_none() && root.is_atomic() && ty != Ty::VOID {
            let unused = self.wide(ExprKind::Question(Question::Unused), &[]);
            self.add_test(&mut recipe, unused);
        }
        self.add_rule(self.target[opcode].place, pattern, recipe, Owner::Root { is_derived: true });
        Some(draft.has_mask)
    }

    /// The pattern for part of a meaning, or for part of a define's body if `parameters` are given.
    fn plain(&mut self, expr: ExprId, parameters: Option<&[ExprId]>, draft: &mut Draft) -> Option<ExprId> {
        draft.nodes += 1;
        let node = Some(self.target.exprs.nodes[expr]).filter(|_| draft.nodes <= MAX_NODES)?;
        let mut arguments = SmallVec::<[ExprId; 4]>::from_slice(self.target.exprs.arguments(expr));
        match (node.kind, parameters) {
            (ExprKind::Const(_), _) => Some(self.target.exprs.push(node.kind, node.ty, &[])),
            (ExprKind::Var(parameter), Some(given)) => self.plain(given[usize::from(parameter)], None, draft),
            (ExprKind::Var(slot), None) => {
                let slot = slot.checked_sub(draft.defs)?;
                draft.used_slots |= 1 << self.locals.iter().find(|local| local.slot == slot)?.slot;
                Some(self.target.exprs.push(ExprKind::Var(slot), node.ty, &[]))
            }
            (ExprKind::Define(define), _) => self.plain(self.target[define].body, Some(&arguments), draft),
            (ExprKind::Op(op), _) if op != Op::Concat => {
                for argument in &mut arguments {
                    *argument = self.plain(*argument, parameters, draft)?;
                }
                self.plain_operation(op, node.ty, &mut arguments, draft)
            }
            _ => None,
        }
    }

    fn plain_operation(&mut self, op: Op, ty: Ty, arguments: &mut [ExprId], draft: &mut Draft) -> Option<ExprId> {
        match (op, &mut *arguments) {
            (Op::ZExt | Op::SExt | Op::AnyExt | Op::Trunc, &mut [only]) => {
                if self.target.exprs.nodes[only].ty == ty {
                    return Some(only);
                }
                if let Some(Local { kind: Kind::Immediate(range), slot, .. }) = self.local_of(only) {
                    // Only the numbers that this extension leaves as they are.
                    let (range, bits) = (&self.target[range], self.target.exprs.nodes[only].ty.bits().min(63));
                    match op {
                        Op::ZExt if range.is_signed => self.limit(slot, Cond::Sge, 0, draft),
                        Op::SExt if !range.is_signed => self.limit(slot, Cond::Slt, 1 << (bits - 1), draft),
                        _ => {}
                    }
                    self.target.exprs.nodes[only].ty = ty;
                    return Some(only);
                }
            }
            (_, [.., amount]) if is_shift(op) => *amount = self.plain_amount(*amount, ty, draft)?,
            (Op::Compare | Op::Fence, [choice, ..])
            | (Op::Extract | Op::Insert | Op::Shuffle | Op::Prefetch, [.., choice]) => {
                self.target.exprs.nodes[*choice].ty = Ty::VOID;
            }
            _ => {}
        }
        Some(self.normalised(op, ty, arguments))
    }

    fn local_of(&self, expr: ExprId) -> Option<Local> {
        self.locals.iter().copied().find(|local| self.target.exprs.nodes[expr].kind == ExprKind::Var(local.slot))
    }

    fn limit(&mut self, slot: Slot, cond: Cond, bound: i64, draft: &mut Draft) {
        let (number, bound) = (self.wide(ExprKind::Var(slot), &[]), self.wide(ExprKind::Const(bound), &[]));
        let test = self.comparison(cond, number, bound);
        self.add_test(&mut draft.recipe, test);
    }

    /// Takes from an amount the conversions and masks that leave every amount below the width as it is.
    fn plain_amount(&mut self, amount: ExprId, ty: Ty, draft: &mut Draft) -> Option<ExprId> {
        let (exprs, width) = (&self.target.exprs, i64::from(ty.element_bits()));
        let (mut leaf, mut mask) = (amount, None);
        while exprs.nodes[leaf].ty.element_bits() >= 8 && width.count_ones() == 1 && width <= 128 {
            let arguments = exprs.arguments(leaf);
            match (exprs.nodes[leaf].kind, arguments.last().map(|&last| exprs.nodes[last].kind)) {
                (ExprKind::Op(Op::ZExt | Op::SExt | Op::Trunc), _) if !ty.is_vector() => {}
                (ExprKind::Op(Op::And), Some(ExprKind::Const(kept))) if !kept & (width - 1) == 0 => mask = Some(kept),
                (ExprKind::Op(Op::URem), Some(ExprKind::Const(period))) if period > 0 && period % width == 0 => {}
                _ => break,
            }
            leaf = arguments[0];
        }
        let own = exprs.nodes[leaf].ty;
        match self.local_of(leaf) {
            Some(Local { kind: Kind::Immediate(_), .. }) => mask = None,
            Some(Local { kind: Kind::Register(class), slot, .. })
                if own == ty || own.is_scalar_int() && ty.is_scalar_int() =>
            {
                draft.views.extend((own != ty).then_some((slot, class)));
            }
            _ => return Some(amount).filter(|&amount| exprs.nodes[amount].ty == ty),
        }
        self.target.exprs.nodes[leaf].ty = ty;
        draft.has_mask |= mask.is_some();
        let Some(mask) = mask.filter(|_| draft.keeps_masks) else { return Some(leaf) };
        let mask = self.target.exprs.push(ExprKind::Const(mask), ty, &[]);
        Some(self.target.exprs.push(ExprKind::Op(Op::And), ty, &[leaf, mask]))
    }
}
