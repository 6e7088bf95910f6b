//! Finds written rules that the selector can never choose.
//!
//! Larger patterns are tried first, so only a rule of the same shape can hide another. A line of a template is reported
//! when none of the rules that it makes can be chosen.

use super::{cite, fault};
use crate::description::{Description, ExprId, ExprKind, Immediate, Kind, Place, Rule, RuleId, Ty};
use crate::support::Diagnostic;
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn check(target: &Description) -> Vec<Diagnostic> {
    let key = |place: Place| (place.file, place.span.start);
    // An instruction's own rule may be hidden on purpose, by a better one.
    let mut fine: BTreeSet<_> = target.instructions.iter().map(|instruction| key(instruction.place)).collect();
    fine.extend(target.fallbacks.iter().copied().map(key));
    let mut hidden = BTreeMap::new();
    for rivals in target.rules_by_root.values().chain(target.composites.iter().map(|composite| &composite.rules)) {
        for (at, &rule) in rivals.iter().enumerate() {
            match obstacle(target, rule, &rivals[..at]) {
                Some(reason) => hidden.entry(key(target[rule].place)).or_insert_with(Vec::new).push((rule, reason)),
                None => _ = fine.insert(key(target[rule].place)),
            }
        }
    }
    let never_fine = hidden.into_iter().filter(|(place, _)| !fine.contains(place));
    let report = |(rule, reason): (RuleId, String)| {
        fault(target, target[rule].place, "unreachable-rule", "this rule is never chosen".into()).with_note(reason)
    };
    never_fine.filter_map(|(_, rules)| rules.into_iter().min()).map(report).collect()
}

fn obstacle(target: &Description, id: RuleId, earlier: &[RuleId]) -> Option<String> {
    if let Some(ty) = homeless_type(target, &target[id], target[id].pattern) {
        return Some(format!("no class holds {ty}"));
    }
    let hiding = earlier.iter().find(|&&other| has_same_shape(target, other, id) && takes_all(target, other, id))?;
    Some(format!(
        "the rule at {} is tried first, and matches all that this one does",
        cite(target, target[*hiding].place)
    ))
}

fn homeless_type(target: &Description, rule: &Rule, pattern: ExprId) -> Option<Ty> {
    let node = target.exprs.nodes[pattern];
    match node.kind {
        ExprKind::Var(slot) if rule.variable(slot).kind == Kind::Any && node.ty != Ty::VOID => {
            Some(node.ty).filter(|ty| !target.classes.iter().any(|class| class.types.contains(ty)))
        }
        _ => target.exprs.arguments(pattern).iter().find_map(|&argument| homeless_type(target, rule, argument)),
    }
}

/// Whether two rules' patterns differ at most in the ranges of their constants.
pub(super) fn has_same_shape(target: &Description, a: RuleId, b: RuleId) -> bool {
    let (a, b) = (&target[a], &target[b]);
    let is_alike = |a: Kind, b: Kind| a == b || matches!((a, b), (Kind::Immediate(_), Kind::Immediate(_)));
    is_same(target, a.pattern, b.pattern) && a.variables.iter().zip(&b.variables).all(|(a, b)| is_alike(a.kind, b.kind))
}

fn is_same(target: &Description, a: ExprId, b: ExprId) -> bool {
    let (exprs, head) = (&target.exprs, |expr: ExprId| target.exprs.nodes[expr]);
    (head(a).kind, head(a).ty, head(a).narrow) == (head(b).kind, head(b).ty, head(b).narrow)
        && exprs.arguments(a).iter().zip(exprs.arguments(b)).all(|(&a, &b)| is_same(target, a, b))
}

/// For rules of the same shape: whether `wide` applies wherever `narrow` does.
fn takes_all(target: &Description, wide: RuleId, narrow: RuleId) -> bool {
    let (wide, narrow) = (&target[wide], &target[narrow]);
    let covers_ranges = wide.variables.iter().zip(&narrow.variables).all(|(a, b)| match (a.kind, b.kind) {
        (Kind::Immediate(a), Kind::Immediate(b)) => includes(&target[a], &target[b]),
        _ => true,
    });
    let (needs, has) = (wide.recipe.requires, narrow.recipe.requires);
    let covers_guard =
        wide.recipe.guard.is_none_or(|guard| narrow.recipe.guard.is_some_and(|other| is_same(target, guard, other)));
    covers_ranges && covers_guard && has.is_met(has.on) && has.on.has(needs.on) && has.off.has(needs.off)
}

fn includes(wide: &Immediate, narrow: &Immediate) -> bool {
    let ends = |range: &Immediate| {
        let half = 1i128 << (range.bits - 1);
        (if range.is_signed { -half } else { 0 }, if range.is_signed && !range.is_either { half } else { 2 * half })
    };
    ends(wide).0 <= ends(narrow).0
        && ends(wide).1 >= ends(narrow).1
        && wide.alignment <= narrow.alignment
        && (narrow.is_nonzero || !wide.is_nonzero)
}
