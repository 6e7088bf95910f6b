//! The decision tree over the rules, grown as nodes of new shapes are met.
//!
//! A node's shape is its outline with those of its arguments. Few rules can match a given shape, and a program has few
//! shapes, so the rules are sifted once for each and a node costs one look-up and a match or two.

use super::direct::Direct;
use super::program::Program;
use crate::description::{CompositeId, Cond, Description, ExprId, ExprKind, Features, Kind, Op, Rule, RuleId, Ty};
use crate::select::graph::{Detail, Graph, Node, Value};
use crate::support::IndexVec;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// For one set of features.
#[derive(Default)]
pub(in crate::select) struct Shortlists {
    by_shape: RefCell<FxHashMap<Key, Rc<[Candidate]>>>,
    programs: IndexVec<RuleId, OnceCell<Rc<Program>>>,
}

pub(super) struct Candidate {
    pub program: Rc<Program>,
    pub direct: Option<Box<Direct>>,
}

/// The outlines of a shape, and the node's narrow type with the composite.
#[derive(Clone, Copy, Eq)]
struct Key([u64; 5]);

/// A word at a time: the derived comparison reads two at once, and stalls on a key that has only just been written.
impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Key) -> bool {
        let (Key([a, b, c, d, e]), Key([f, g, h, i, j])) = (*self, *other);
        a == f && b == g && c == h && d == i && e == j
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Key([node, a, b, c, rest]) = *self;
        hasher.write_u64(node ^ a.rotate_left(11) ^ rest.rotate_left(22));
        hasher.write_u64(b ^ c.rotate_left(11));
    }
}

/// What a pattern can tell of a node without a look at its arguments.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub op: Op,
    pub ty: Ty,
    family: Family,
}

/// Patterns that ask for one number or one condition are many, and most ask for zero or for an unusual condition.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Other,
    Zero,
    FloatTest,
    OverflowTest,
}

impl Family {
    #[inline]
    fn of_number(number: i64) -> Family {
        if number == 0 { Family::Zero } else { Family::Other }
    }

    /// Exchanging a comparison's sides keeps it in its family.
    #[inline]
    fn of_cond(cond: Cond) -> Family {
        match cond {
            _ if cond.is_about_overflow() => Family::OverflowTest,
            _ if cond as u8 >= Cond::FOeq as u8 => Family::FloatTest,
            _ => Family::Other,
        }
    }
}

impl Outline {
    #[inline]
    pub fn of(node: &Node) -> Outline {
        let family = match node.detail {
            Detail::Number(number) => Family::of_number(number),
            Detail::Cond(cond) => Family::of_cond(cond),
            _ => Family::Other,
        };
        Outline { op: node.op, ty: node.ty, family }
    }

    #[inline]
    fn code(self) -> u64 {
        u64::from(self.ty.code()) << 32 | (self.family as u64) << 8 | self.op as u64
    }
}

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
    pub fn new(target: &Description) -> Shortlists {
        Shortlists { programs: IndexVec::filled(target.rules.len(), OnceCell::new()), ..Shortlists::default() }
    }

    #[inline]
    pub(super) fn program(&self, target: &Description, rule: RuleId) -> &Rc<Program> {
        self.programs[rule].get_or_init(|| Program::new(target, rule).into())
    }

    /// The rules that might match, in the order to try them.
    #[inline]
    pub(super) fn find(
        &self,
        target: &Description,
        features: Features,
        graph: &Graph,
        value: Value,
        composite: Option<CompositeId>,
    ) -> Rc<[Candidate]> {
        let node = &graph[value];
        let code = |argument: Value| if argument == Value::NONE { 0 } else { Outline::of(&graph[argument]).code() };
        let [a, b, c] = node.args;
        let rest = u64::from(node.narrow.code()) << 32 | composite.map_or(0, |id| u64::from(id.0) + 1);
        let key = Key([Outline::of(node).code(), code(a), code(b), code(c), rest]);
        if let Some(known) = self.by_shape.borrow().get(&key) {
            return known.clone();
        }
        let list = self.sift(target, features, all_rules(target, graph, value, composite), graph, node);
        self.by_shape.borrow_mut().insert(key, list.clone());
        list
    }

    #[cold]
    fn sift(
        &self,
        target: &Description,
        features: Features,
        rules: &[RuleId],
        graph: &Graph,
        node: &Node,
    ) -> Rc<[Candidate]> {
        let (root, arguments) = (Outline::of(node), node.args.map(|argument| Outline::of(&graph[argument])));
        let is_sketched = |&&id: &&RuleId| {
            let ([first, second], [a, b, _]) = (target.sketches[id], arguments);
            let in_order = |a: Outline, b: Outline| first.admits(a.op, a.ty) && second.admits(b.op, b.ty);
            node.op == Op::Const || in_order(a, b) || in_order(b, a)
        };
        let is_possible = |&&id: &&RuleId| {
            let (rule, pattern) = (&target[id], &target.exprs.nodes[target[id].pattern]);
            rule.recipe.requires.is_met(features)
                && (pattern.kind != ExprKind::Op(node.op) || pattern.narrow == node.narrow)
                && may_match(target, rule, root, arguments)
        };
        let candidate = |&id: &RuleId| {
            let program = self.program(target, id).clone();
            Candidate { direct: Direct::new(target, &program, root, arguments).map(Box::new), program }
        };
        rules.iter().filter(is_sketched).filter(is_possible).map(candidate).collect()
    }
}

fn may_match(target: &Description, rule: &Rule, node: Outline, [a, b, c]: [Outline; 3]) -> bool {
    let skipped = usize::from(target.exprs.nodes[rule.pattern].kind == ExprKind::Op(Op::Compare));
    let patterns = &target.exprs.arguments(rule.pattern)[skipped..];
    let in_order = |arguments: [Outline; 3]| {
        patterns.iter().zip(arguments).all(|(&pattern, argument)| admits(target, rule, pattern, argument))
    };
    // A constant may stand for the load that fetches it, whose arguments are others.
    admits(target, rule, rule.pattern, node)
        && (node.op == Op::Const
            || in_order([a, b, c])
            || (node.op.is_commutative() || node.op == Op::Compare) && in_order([b, a, c]))
}

#[inline]
pub(super) fn admits(target: &Description, rule: &Rule, pattern: ExprId, Outline { op, ty, family }: Outline) -> bool {
    let expr = &target.exprs.nodes[pattern];
    (expr.ty == Ty::VOID || expr.ty == ty)
        && match expr.kind {
            ExprKind::Op(Op::Compare) if op == Op::Compare => {
                let cond = target.exprs.arguments(pattern).first().map(|&cond| target.exprs.nodes[cond].kind);
                let Some(ExprKind::Const(cond)) = cond else { return true };
                Cond::ALL.get(cond as usize).is_some_and(|&cond| Family::of_cond(cond) == family)
            }
            ExprKind::Op(wanted) => op == wanted || (wanted, op) == (Op::Load, Op::Const),
            ExprKind::Var(slot) => match rule.variable(slot).kind {
                Kind::Immediate(_) => op == Op::Const,
                Kind::Symbol => op == Op::Symbol,
                Kind::Frame => op == Op::Frame,
                _ => true,
            },
            ExprKind::Const(number) => op == Op::Const && Family::of_number(number) == family,
            _ => op == Op::Const,
        }
}
