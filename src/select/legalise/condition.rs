//! Comparisons, and their three uses: to branch, to select and as a number.
//!
//! A comparison is not legalised until its use is known, because most machines can branch on more conditions than they
//! can turn into numbers, or the reverse.

use super::Form;
use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::builder::low_bits;
use crate::select::control::Values;
use crate::select::graph::{Detail, Operation, Value};
use smallvec::smallvec;

impl Builder<'_> {
    pub fn compare_with(&mut self, cond: Cond, a: Value, number: i64) -> Value {
        let b = self.constant(self[a].ty, number);
        self.compare(cond, a, b)
    }

    /// Gives an `i1`, or a vector of them.
    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let ty = self[a].ty;
        if ty.is_scalar_int()
            && let Some(simpler) = self.simplify_comparison(cond, a, b)
        {
            return simpler;
        }
        let comparison = Operation::new(Op::Compare, ty.with_element(Ty::I1), &[a, b]).with(Detail::Cond(cond));
        let form = self.form(ty);
        if form == Form::Legal && !ty.is_vector() {
            let node = self.add_floating(comparison);
            if !cond.is_about_overflow() || self.is_selectable(Operation::new(Op::ZExt, self.legality.ints[0], &[node]))
            {
                return node;
            }
        }
        self.expanding(comparison, |builder| match form {
            _ if cond.is_about_overflow() => Some(builder.expand_overflow(cond, a, b)),
            _ if ty.is_vector() => Some(builder.legalise_vector(comparison)),
            Form::Promoted(wide) => Some(builder.compare_promoted(cond, a, b, wide)),
            Form::Halves(half) => Some(builder.compare_halves(cond, a, b, half)),
            _ => Some(builder.compare_unheld(cond, a, b)),
        })
    }

    /// Sign extension keeps both orders, so it serves any condition when it is free.
    fn compare_promoted(&mut self, cond: Cond, a: Value, b: Value, wide: Ty) -> Value {
        let (inner, bits) = (self.part(a, 0, wide), self[a].ty.bits());
        let is_signed = cond.is_signed() || self.fits_signed(inner, bits) && self.width(inner) > bits;
        let extension = if is_signed { Op::SExt } else { Op::ZExt };
        let (a, b) = (self.convert(extension, wide, a), self.convert(extension, wide, b));
        self.compare(cond, a, b)
    }

    /// Any `i1` as a comparison node or a constant.
    fn as_comparison(&mut self, condition: Value) -> Value {
        match self[condition].op {
            Op::Compare | Op::Const => condition,
            Op::Undef => self.truth(false),
            _ => {
                let number = self.convert(Op::ZExt, self.legality.ints[0], condition);
                self.compare_with(Cond::Ne, number, 0)
            }
        }
    }

    /// A spelling of `comparison` with which `user` is selectable, and whether it says the opposite.
    fn respell(&mut self, comparison: Value, user: &impl Fn(Value, bool) -> Operation) -> Option<(Value, bool)> {
        if self.is_selectable(user(comparison, false)) {
            return Some((comparison, false));
        }
        let neighbour = self.neighbouring_bound(comparison);
        let opposite = self.invert(comparison);
        let spellings = [(neighbour, false), (Some(opposite), true), (neighbour.map(|other| self.invert(other)), true)];
        let mut spellings = spellings.into_iter().filter_map(|(test, is_inverted)| Some((test?, is_inverted)));
        spellings.find(|&(test, is_inverted)| self.is_selectable(user(test, is_inverted)))
    }

    /// `a < n + 1` for `a <= n`, and `a >= n + 1` for `a > n`.
    fn neighbouring_bound(&mut self, comparison: Value) -> Option<Value> {
        let node = self[comparison].operation;
        let (bound, ty) = (self.graph.number(node.args[1])?, self[node.args[1]].ty);
        let (cond, limit) = match node.cond()? {
            Cond::Sle => (Cond::Slt, low_bits(ty.bits() - 1) as i64),
            Cond::Sgt => (Cond::Sge, low_bits(ty.bits() - 1) as i64),
            Cond::Ule => (Cond::Ult, -1),
            Cond::Ugt => (Cond::Uge, -1),
            _ => return None,
        };
        let sides = [node.args[0], self.constant(ty, bound.wrapping_add(1))];
        (bound != limit)
            .then(|| self.add_floating(Operation::new(Op::Compare, Ty::I1, &sides).with(Detail::Cond(cond))))
    }

    /// Whether a number is not zero, as a node that no combine has looked through.
    fn is_not_zero(&mut self, number: Value) -> Value {
        let sides = [number, self.constant(self[number].ty, 0)];
        self.add_floating(Operation::new(Op::Compare, Ty::I1, &sides).with(Detail::Cond(Cond::Ne)))
    }

    /// A constant, or a comparison with which the branch `user` is selectable; and whether it says the opposite.
    pub(in crate::select) fn testable(
        &mut self,
        condition: Value,
        user: impl Fn(Value, bool) -> Operation,
    ) -> (Value, bool) {
        let comparison = self.as_comparison(condition);
        if self[comparison].op != Op::Compare {
            return (comparison, false);
        }
        self.respell(comparison, &user).unwrap_or_else(|| {
            let number = self.comparison_as_integer(comparison, self.legality.ints[0]);
            let tests = [self.is_not_zero(number), self.compare_with(Cond::Sgt, number, 0)];
            let found = tests.into_iter().find_map(|test| match self[test].op {
                Op::Compare => self.respell(test, &user),
                _ => Some((test, false)),
            });
            found.unwrap_or_else(|| (self.cannot_select(user(comparison, false)), false))
        })
    }

    /// 1 or 0, in the legal or illegal integer type `ty`.
    pub(in crate::select) fn comparison_as_integer(&mut self, comparison: Value, ty: Ty) -> Value {
        let narrowest = self.legality.ints[0];
        for ty_tried in [ty, narrowest, self.legality.widest_int] {
            let extension = |test, _| Operation::new(Op::ZExt, ty_tried, &[test]);
            if let Some((test, is_inverted)) = self.respell(comparison, &extension) {
                let number = self.add_pure(extension(test, false));
                let number = self.immediate(Op::Xor, number, is_inverted.into());
                return self.resize(Op::ZExt, ty, number);
            }
        }
        let operation = self[comparison].operation;
        self.expanding(Operation::new(Op::ZExt, ty, &[comparison]), |builder| {
            let number =
                builder.expand_comparison(comparison, operation.cond()?, operation.args[0], operation.args[1])?;
            Some(builder.resize(Op::ZExt, ty, number))
        })
    }

    /// 1 or 0 in any integer type, for a comparison that no rule turns into a number.
    fn expand_comparison(&mut self, comparison: Value, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let (ty, narrowest) = (self[a].ty, self.legality.ints[0]);
        if cond.is_equality() && self.has_comparison(Cond::Ult, a) {
            let difference = self.binary(if self[b].op == Op::Const { Op::Sub } else { Op::Xor }, a, b);
            let sides =
                if cond == Cond::Eq { [difference, self.constant(ty, 1)] } else { [self.constant(ty, 0), difference] };
            let test = self.add_floating(Operation::new(Op::Compare, Ty::I1, &sides).with(Detail::Cond(Cond::Ult)));
            return Some(self.comparison_as_integer(test, narrowest));
        }
        let label = self.label(self.block);
        if self.respell(comparison, &|test, _| Operation::new(Op::Branch, Ty::VOID, &[test, label])).is_some() {
            let (one, zero) = (self.constant(narrowest, 1), self.constant(narrowest, 0));
            return Some(self.select(comparison, one, zero));
        }
        if ty.is_float() {
            self.expand_float_comparison(cond, a, b)
        } else {
            Some(self.compare_by_arithmetic(cond, a, b))
        }
    }

    fn has_comparison(&mut self, cond: Cond, example: Value) -> bool {
        let test = self.graph.float(Operation::new(Op::Compare, Ty::I1, &[example, example]).with(Detail::Cond(cond)));
        self.is_selectable(Operation::new(Op::ZExt, self.legality.ints[0], &[test]))
    }

    /// Reads the answer from the top bit of a formula, for a machine that cannot compare.
    fn compare_by_arithmetic(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let top = match cond {
            Cond::Sgt | Cond::Ugt => return self.compare_by_arithmetic(cond.swapped().unwrap_or(cond), b, a),
            Cond::Ne => {
                let difference = self.binary(Op::Xor, a, b);
                let negated = self.negate(difference);
                self.binary(Op::Or, difference, negated)
            }
            Cond::Slt | Cond::Ult => {
                // Where the top bits differ one side decides; elsewhere the difference cannot wrap.
                let (differ, difference) = (self.binary(Op::Xor, a, b), self.binary(Op::Sub, a, b));
                self.blend(differ, if cond == Cond::Slt { a } else { b }, difference)
            }
            _ => {
                let opposite = self.compare_by_arithmetic(cond.inverse(), a, b);
                return self.immediate(Op::Xor, opposite, 1);
            }
        };
        self.immediate(Op::LShr, top, (self[a].ty.bits() - 1).into())
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let ty = self[yes].ty;
        let operation = Operation::new(Op::Select, ty, &[condition, yes, no]);
        if self[condition].ty.is_vector() {
            return self.expanding(operation, |builder| Some(builder.legalise_vector(operation)));
        }
        let test = self.as_comparison(condition);
        match (self.graph.number(test), self.graph.number(yes), self.graph.number(no)) {
            (Some(truth), ..) => {
                if truth != 0 {
                    yes
                } else {
                    no
                }
            }
            _ if yes == no || self[no].op == Op::Undef => yes,
            (_, Some(first), Some(second)) if first == second => yes,
            (_, _, Some(0)) if ty == Ty::I1 => self.binary(Op::And, condition, yes),
            (_, Some(-1), _) if ty == Ty::I1 => self.binary(Op::Or, condition, no),
            _ => self.expanding(operation, |builder| Some(builder.legalise_select(test, yes, no))),
        }
    }

    fn legalise_select(&mut self, test: Value, yes: Value, no: Value) -> Value {
        let ty = self[yes].ty;
        if let Some(selected) = self.select_by_rule(test, yes, no) {
            return selected;
        }
        let can_select_words = self.has_select(self.legality.widest_int);
        if let Some((part, count)) = self.part_types(ty).filter(|&(_, count)| count == 1 || can_select_words) {
            let select_part = |index| {
                let (yes, no) = (self.part(yes, index, part), self.part(no, index, part));
                self.select(test, yes, no)
            };
            let parts: Values = (0..count).map(select_part).collect();
            return self.assemble(ty, &parts);
        }
        let wider = self.wider_ints(ty).into_iter().filter(|wide| ty.is_scalar_int() && wide.bits() >= 32);
        if let Some(wide) = wider.into_iter().find(|&wide| self.has_select(wide)) {
            let (yes, no) = (self.convert(Op::AnyExt, wide, yes), self.convert(Op::AnyExt, wide, no));
            let selected = self.select(test, yes, no);
            return self.convert(Op::Trunc, ty, selected);
        }
        self.when(test, &[no], |_| smallvec![yes])[0]
    }

    fn select_by_rule(&mut self, test: Value, yes: Value, no: Value) -> Option<Value> {
        let ty = Some(self[yes].ty).filter(|&ty| self.is_legal(ty))?;
        let user = |test, is_inverted| {
            Operation::new(Op::Select, ty, &if is_inverted { [test, no, yes] } else { [test, yes, no] })
        };
        let (test, is_inverted) = self.respell(test, &user).or_else(|| {
            self.has_select(ty).then_some(())?;
            let number = self.comparison_as_integer(test, self.legality.ints[0]);
            let test = self.is_not_zero(number);
            self.respell(test, &user)
        })?;
        Some(self.add_pure(user(test, is_inverted)))
    }

    /// Whether values of this type can be selected without a branch.
    fn has_select(&mut self, ty: Ty) -> bool {
        let [number, yes, no] = [self.legality.ints[0], ty, ty].map(|ty| self.undefined(ty));
        let user = |test, _| Operation::new(Op::Select, ty, &[test, yes, no]);
        let test = self.is_not_zero(number);
        self.respell(test, &user).is_some()
    }

    /// `a` where `mask` has ones and `b` where it has zeros.
    pub(in crate::select) fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let difference = self.binary(Op::Xor, a, b);
        let change = self.binary(Op::And, difference, mask);
        self.binary(Op::Xor, b, change)
    }
}
