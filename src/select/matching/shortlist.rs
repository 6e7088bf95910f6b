//! The decision tree over the rules, grown as nodes of new shapes are met.
//!
//! A node's shape is its outline with those of its arguments. Few rules can match a given shape, and a program has few
//! shapes, so the rules are sifted once for each and a node costs one look-up and a match or two.

use super::direct::Direct;
use super::foresee::foresee;
use super::program::Program;
use crate::description::{CompositeId, Cond, Description, ExprId, ExprKind, Features, Kind, Op, Rule, RuleId, Ty};
use crate::select::graph::{Detail, Graph, Node, Value};
use crate::support::{IndexVec, place_among};
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::rc::Rc;

const BUCKETS: usize = 2048;

/// For one set of features.
#[derive(Default)]
pub(in crate::select) struct Shortlists {
    /// A table that only grows, so that a list can be in use while a composite operand's is added.
    by_shape: Vec<Chain>,
    programs: IndexVec<RuleId, OnceCell<Rc<Program>>>,
}

type Chain = OnceCell<Box<Shortlist>>;

// In this order, so that a search touches one cache line of each.
#[repr(C)]
struct Shortlist {
    key: Key,
    next: Chain,
    /// The first, which mostly wins, lies beside the key.
    candidates: SmallVec<[Candidate; 1]>,
}

#[repr(C)]
pub(super) struct Candidate {
    pub program: Rc<Program>,
    pub direct: Option<Direct>,
}

/// The outlines of a shape, and the node's narrow type and alignment with the composite.
#[derive(Clone, Copy)]
struct Key([u64; 5]);

impl Key {
    /// A word at a time: a comparison of arrays reads two at once, and stalls on a key that has only just been written.
    #[inline]
    fn is(&self, other: Key) -> bool {
        self.0.iter().zip(other.0).fold(0, |differences, (ours, theirs)| differences | ours ^ theirs) == 0
    }

    #[inline]
    fn bucket(self) -> usize {
        let Key([node, a, b, c, rest]) = self;
        let mixed = node ^ a.rotate_left(11) ^ b.rotate_left(22) ^ c.rotate_left(17) ^ rest.rotate_left(7);
        place_among(BUCKETS, mixed ^ mixed >> 29)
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
        let by_shape = std::iter::repeat_with(Chain::new).take(BUCKETS).collect();
        Shortlists { by_shape, programs: IndexVec::filled(target.rules.len(), OnceCell::new()) }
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
    ) -> &[Candidate] {
        let node = &graph[value];
        let code = |argument: Value| if argument == Value::NONE { 0 } else { Outline::of(&graph[argument]).code() };
        let [a, b, c] = node.args;
        let details = u64::from(node.narrow.code()) << 32 | u64::from(graph.useful_alignment(node)) << 16;
        let rest = details | composite.map_or(0, |id| u64::from(id.0) + 1);
        let key = Key([Outline::of(node).code(), code(a), code(b), code(c), rest]);
        let mut chain = &self.by_shape[key.bucket()];
        while let Some(list) = chain.get() {
            if list.key.is(key) {
                return &list.candidates;
            }
            chain = &list.next;
        }
        let candidates = self.sift(target, features, all_rules(target, graph, value, composite), graph, node);
        &chain.get_or_init(|| Box::new(Shortlist { key, next: Chain::new(), candidates })).candidates
    }

    #[cold]
    fn sift(
        &self,
        target: &Description,
        features: Features,
        rules: &[RuleId],
        graph: &Graph,
        node: &Node,
    ) -> SmallVec<[Candidate; 1]> {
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
                && foresee(target, self.program(target, id), features, 1) != Some(false)
        };
        let candidate = |&id: &RuleId| {
            let program = self.program(target, id).clone();
            // A direct rule covers no access but the node's own.
            let is_certain = foresee(target, &program, features, graph.useful_alignment(node)) == Some(true);
            Candidate { direct: is_certain.then(|| Direct::new(target, &program, root, arguments)).flatten(), program }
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
