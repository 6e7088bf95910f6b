//! The decision tree over the rules, grown as nodes of new shapes are met.
//!
//! A node's shape is its operator and type with those of its arguments. Few rules can match a given shape, and a program
//! has few shapes, so the rules are sifted once for each and a node costs one look-up and a match or two.

use super::program::Program;
use crate::description::{CompositeId, Description, ExprId, ExprKind, Features, Kind, Op, Rule, RuleId, Ty};
use crate::select::graph::{Graph, Value};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// For one set of features.
#[derive(Default)]
pub(in crate::select) struct Shortlists {
    by_shape: RefCell<FxHashMap<Key, Rc<[Program]>>>,
}

/// The types of a shape, and its operators with the composite.
type Key = (u64, u64, u64);

/// The node first, then its arguments.
type Shape = [(Op, Ty); 4];

/// All the rules for a node: its own, or those of a composite operand.
pub(super) fn all_rules<'t>(
    target: &'t Description,
    graph: &Graph,
    value: Value,
    composite: Option<CompositeId>,
) -> &'t [RuleId] {
    match composite {
        Some(composite) => &target[composite].rules,
        None => target.rules_by_root.get(&(graph[value].op, graph[value].ty)).map_or(&[], Vec::as_slice),
    }
}

impl Shortlists {
    /// The rules that might match, in the order to try them.
    #[inline]
    pub(super) fn find(
        &self,
        target: &Description,
        features: Features,
        graph: &Graph,
        value: Value,
        composite: Option<CompositeId>,
    ) -> Rc<[Program]> {
        let [a, b, c] = graph[value].args;
        let shape: Shape = [value, a, b, c].map(|node| (graph[node].op, graph[node].ty));
        let types = |at: usize| u64::from(shape[at].1.code()) << 32 | u64::from(shape[at + 1].1.code());
        let ops =
            shape.iter().fold(composite.map_or(0, |id| u64::from(id.0) + 1), |all, &(op, _)| all << 8 | op as u64);
        let key = (types(0), types(2), ops);
        if let Some(known) = self.by_shape.borrow().get(&key) {
            return known.clone();
        }
        let list = sift(target, features, all_rules(target, graph, value, composite), shape);
        self.by_shape.borrow_mut().insert(key, list.clone());
        list
    }
}

#[cold]
fn sift(target: &Description, features: Features, rules: &[RuleId], shape: Shape) -> Rc<[Program]> {
    let is_possible =
        |&&id: &&RuleId| target[id].recipe.requires.is_met(features) && may_match(target, &target[id], shape);
    rules.iter().filter(is_possible).map(|&id| Program::new(target, id)).collect()
}

fn may_match(target: &Description, rule: &Rule, [node, a, b, c]: Shape) -> bool {
    let skipped = usize::from(target.exprs.nodes[rule.pattern].kind == ExprKind::Op(Op::Compare));
    let patterns = &target.exprs.arguments(rule.pattern)[skipped..];
    let in_order = |arguments: [(Op, Ty); 3]| {
        patterns.iter().zip(arguments).all(|(&pattern, argument)| admits(target, rule, pattern, argument))
    };
    // A constant may stand for the load that fetches it, whose arguments are others.
    admits(target, rule, rule.pattern, node)
        && (node.0 == Op::Const
            || in_order([a, b, c])
            || (node.0.is_commutative() || node.0 == Op::Compare) && in_order([b, a, c]))
}

#[inline]
pub(super) fn admits(target: &Description, rule: &Rule, pattern: ExprId, (op, ty): (Op, Ty)) -> bool {
    let expr = &target.exprs.nodes[pattern];
    (expr.ty == Ty::VOID || expr.ty == ty)
        && match expr.kind {
            ExprKind::Op(wanted) => op == wanted || (wanted, op) == (Op::Load, Op::Const),
            ExprKind::Var(slot) => match rule.variable(slot).kind {
                Kind::Immediate(_) => op == Op::Const,
                Kind::Symbol => op == Op::Symbol,
                Kind::Frame => op == Op::Frame,
                _ => true,
            },
            _ => op == Op::Const,
        }
}
