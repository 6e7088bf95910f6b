//! Matches rules' patterns against nodes, deciding what may fold into its user.
//!
//! A pure node folds if it has no other user, and a load only if, besides, no effect lies between it and the root.

use super::explain::Mismatch;
use super::shortlist::Shortlists;
use super::usage::Usage;
use crate::description::{
    CompositeId, Cond, Description, ExprId, ExprKind, Features, Kind, Op, Question, Rule, RuleId, Scope, Slot, Ty,
};
use crate::mir::{Env, Operand, Symbol};
use crate::select::builder::low_bits;
use crate::select::graph::{Detail, Graph, Placement, Value};
use crate::select::legalise::Legality;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Value(Value),
    Operand(Operand),
    /// A composite operand: the rule that matched, and where its own bindings start.
    Nested(RuleId, usize),
}

/// The bindings of a rule that matched, by slot from 0, followed by those of the rules nested in it.
#[derive(Default)]
pub(in crate::select) struct Bindings {
    pub(super) slots: Vec<Binding>,
    /// The loads and stores that the pattern covers.
    pub(super) accesses: Vec<Value>,
}

/// One rule being matched.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    rule: &'a Rule,
    start: usize,
    /// One bit for each slot.
    bound: u32,
}

/// What lies between the root and a node.
#[derive(Clone, Copy)]
struct Path {
    is_root: bool,
    /// Nothing on the way has another user, so what folds here is not done twice.
    is_exclusive: bool,
    is_compared: bool,
}

impl Path {
    const ROOT: Path = Path { is_root: true, is_exclusive: true, is_compared: false };
}

pub(in crate::select) struct Matcher<'a> {
    env: &'a Env<'a>,
    target: &'a Description,
    graph: &'a Graph,
    features: Features,
    /// Without it, only floating nodes fold.
    usage: Option<&'a Usage>,
    root: Value,
    shortlists: &'a Shortlists,
    bindings: &'a mut Bindings,
    /// Why the last match failed.
    pub(super) mismatch: Mismatch,
}

/// Whether a symbol's address is known without the dynamic linker's help.
pub(in crate::select) fn is_local(env: &Env, features: Features, symbol: Symbol) -> bool {
    let module = env.module;
    match symbol {
        _ if !features.has(Features::PIC) => true,
        Symbol::Global(id) if env.target.only_internal_is_local => module.globals[id].linkage.is_local(),
        Symbol::Global(id) => {
            module.globals[id].dso_local && module.globals[id].linkage != crate::ir::Linkage::ExternWeak
        }
        Symbol::External(_) => false,
        _ => true,
    }
}

/// The slots that a rule's variables take.
pub(super) fn slot_count(target: &Description, rule: &Rule) -> usize {
    rule.variables.last().map_or(0, |last| {
        usize::from(last.slot)
            + if let Kind::Composite(composite) = last.kind { target[composite].fields.len().max(1) } else { 1 }
    })
}

impl<'a> Matcher<'a> {
    #[inline]
    pub fn plain(env: &'a Env<'a>, graph: &'a Graph, legality: &'a Legality, bindings: &'a mut Bindings) -> Self {
        let (target, features, shortlists) = (env.target, legality.features(), &legality.shortlists);
        Matcher {
            env,
            target,
            graph,
            features,
            shortlists,
            usage: None,
            root: Value::NONE,
            bindings,
            mismatch: Mismatch::Features,
        }
    }

    #[inline]
    pub(super) fn folding(self, usage: &'a Usage) -> Self {
        Matcher { usage: Some(usage), ..self }
    }

    /// The first rule that matches, of the node's own or of a composite operand's.
    #[inline]
    pub fn best_rule(&mut self, root: Value, composite: Option<CompositeId>) -> Option<RuleId> {
        if let (Detail::Rule(rule), None) = (self.graph[root].detail, composite) {
            return self.matches_root(rule, root).then_some(rule);
        }
        self.root = root;
        self.first_match(root, composite, Path::ROOT)
    }

    fn first_match(&mut self, value: Value, composite: Option<CompositeId>, path: Path) -> Option<RuleId> {
        let shortlists = self.shortlists;
        let positions = shortlists.find(self.target, self.features, self.graph, value, composite).range();
        positions.map(|position| shortlists.rule(position)).find(|&rule| self.matches_rule(rule, value, path))
    }

    /// Tries one rule, shortlisted or not.
    pub(super) fn matches_root(&mut self, rule: RuleId, root: Value) -> bool {
        self.root = root;
        (self.target[rule].recipe.requires.is_met(self.features) || self.fail(Mismatch::Features))
            && self.matches_rule(rule, root, Path::ROOT)
    }

    #[inline]
    fn fail(&mut self, mismatch: Mismatch) -> bool {
        self.mismatch = mismatch;
        false
    }

    fn matches_rule(&mut self, id: RuleId, value: Value, path: Path) -> bool {
        let rule = &self.target[id];
        let (start, accesses) = (self.bindings.slots.len(), self.bindings.accesses.len());
        self.bindings.slots.resize(start + slot_count(self.target, rule), Binding::Operand(Operand::NO_REG));
        let holds = |matcher: &Self, guard| {
            matcher.target.evaluate(guard, &Guard(matcher, start)).is_some_and(|truth| truth != 0)
        };
        let is_match = self.matches(&mut Attempt { rule, start, bound: 0 }, rule.pattern, value, path)
            && (rule.recipe.guard.is_none_or(|guard| holds(self, guard)) || self.fail(Mismatch::Guard));
        if !is_match {
            self.bindings.slots.truncate(start);
            self.bindings.accesses.truncate(accesses);
        }
        is_match
    }

    fn matches(&mut self, attempt: &mut Attempt, pattern: ExprId, value: Value, path: Path) -> bool {
        let (expr, node) = (&self.target.exprs.nodes[pattern], &self.graph[value]);
        if expr.ty != Ty::VOID && expr.ty != node.ty {
            return self.fail(Mismatch::Type(value, expr.ty));
        }
        match expr.kind {
            ExprKind::Const(number) => self.graph.number(value) == Some(number) || self.fail(Mismatch::Constant(value)),
            ExprKind::Var(slot) => self.matches_variable(attempt, slot, value, path),
            ExprKind::Op(Op::Load) if node.op == Op::Const && node.args[0] != Value::NONE => {
                self.matches(attempt, pattern, node.args[0], path)
            }
            ExprKind::Op(op) if op == node.op && expr.narrow == node.narrow => match self.fold(value, path) {
                Some(path) => self.matches_arguments(attempt, self.target.exprs.arguments(pattern), value, path),
                None => self.fail(Mismatch::Unfoldable(value)),
            },
            _ => self.fail(Mismatch::Shape(value)),
        }
    }

    /// The path on to a node's arguments, if the node may be covered by the root's rule.
    fn fold(&self, value: Value, path: Path) -> Option<Path> {
        let (node, root) = (&self.graph[value], &self.graph[self.root]);
        if path.is_root {
            return Some(Path { is_root: false, ..path });
        }
        let is_only_use = self.usage.is_some_and(|usage| usage[value].count == 1 && usage[value].register.is_none());
        let may_fold = match (node.placement, node.op) {
            // Most vector constants serve loops, and only a load of their own can be hoisted.
            (Placement::Floating, Op::Load) => !node.ty.is_vector(),
            (Placement::Floating, _) => true,
            (Placement::Effect, _) => false,
            (_, Op::Trunc | Op::AnyExt) => self.usage.is_some(),
            _ if node.op.is_load() => is_only_use && path.is_exclusive && node.epoch == root.epoch,
            // In another block it might run more often, but a test of a result costs what the operation does.
            _ => is_only_use && (node.block == root.block || path.is_compared),
        };
        may_fold.then_some(Path {
            is_root: false,
            is_exclusive: path.is_exclusive && is_only_use,
            is_compared: node.op == Op::Compare,
        })
    }

    fn matches_arguments(&mut self, attempt: &mut Attempt, patterns: &[ExprId], value: Value, path: Path) -> bool {
        let node = &self.graph[value];
        if let Detail::Memory(_) = node.detail {
            self.bindings.accesses.push(value);
        }
        let (before, slots, accesses) = (*attempt, self.bindings.slots.len(), self.bindings.accesses.len());
        let ([a, b, c], cond) = (node.args, node.cond());
        let in_order = |matcher: &mut Self, attempt: &mut Attempt, cond: Option<Cond>, values: [Value; 3]| {
            cond.is_none_or(|cond| matcher.matches_cond(attempt, patterns[0], cond, value))
                && (patterns.iter().skip(cond.is_some().into()).zip(values))
                    .all(|(&pattern, value)| matcher.matches(attempt, pattern, value, path))
        };
        if in_order(self, attempt, cond, [a, b, c]) {
            return true;
        }
        *attempt = before;
        self.bindings.slots.truncate(slots);
        self.bindings.accesses.truncate(accesses);
        let (swapped, first_reason) = (cond.and_then(Cond::swapped), self.mismatch);
        (swapped.is_some() || node.op.is_commutative()) && in_order(self, attempt, swapped, [b, a, c])
            || self.fail(first_reason)
    }

    fn matches_cond(&mut self, attempt: &mut Attempt, pattern: ExprId, cond: Cond, comparison: Value) -> bool {
        match self.target.exprs.nodes[pattern].kind {
            ExprKind::Var(slot) => self.bind(attempt, slot, Binding::Operand(Operand::Imm(cond as i64))),
            kind => kind == ExprKind::Const(cond as i64) || self.fail(Mismatch::Shape(comparison)),
        }
    }

    fn matches_variable(&mut self, attempt: &mut Attempt, slot: Slot, value: Value, path: Path) -> bool {
        let node = &self.graph[value];
        let binding = match attempt.rule.variable(slot).kind {
            Kind::Immediate(range) => {
                let range = &self.target[range];
                let as_written =
                    |number| if range.is_signed { number } else { number & low_bits(node.ty.element_bits()) as i64 };
                match self.graph.number(value).map(as_written).filter(|&number| range.holds(number)) {
                    Some(number) => Binding::Operand(Operand::Imm(number)),
                    None => return self.fail(Mismatch::Constant(value)),
                }
            }
            Kind::Composite(composite) if self.target[composite].address.is_none() => {
                let start = self.bindings.slots.len();
                match self.first_match(value, Some(composite), path) {
                    Some(rule) => Binding::Nested(rule, start),
                    None => return self.fail(Mismatch::Composite(value, composite)),
                }
            }
            Kind::Symbol if node.op != Op::Symbol => return self.fail(Mismatch::Shape(value)),
            Kind::Frame if node.op != Op::Frame => return self.fail(Mismatch::Shape(value)),
            // A comparison has no register.
            _ if node.op == Op::Compare => return self.fail(Mismatch::Shape(value)),
            _ => Binding::Value(value),
        };
        self.bind(attempt, slot, binding)
    }

    fn bind(&mut self, attempt: &mut Attempt, slot: Slot, binding: Binding) -> bool {
        let place = &mut self.bindings.slots[attempt.start + usize::from(slot)];
        if attempt.bound >> slot & 1 != 0 {
            return *place == binding || self.fail(Mismatch::Repeat);
        }
        *place = binding;
        attempt.bound |= 1 << slot;
        true
    }
}

/// A matcher with the start of one rule's bindings.
struct Guard<'a>(&'a Matcher<'a>, usize);

impl Scope for Guard<'_> {
    fn features(&self) -> Features {
        self.0.features
    }

    fn number(&self, slot: Slot) -> Option<i64> {
        match *self.0.bindings.slots.get(self.1 + usize::from(slot))? {
            Binding::Operand(operand) => operand.as_imm(),
            Binding::Value(value) => self.0.graph.number(value),
            Binding::Nested(..) => None,
        }
    }

    fn answer(&self, question: Question, subject: Slot, number: i64) -> bool {
        let Matcher { graph, bindings, .. } = self.0;
        let node = match bindings.slots.get(self.1 + usize::from(subject)) {
            Some(&Binding::Value(value)) => &graph[value],
            _ => &graph[Value::NONE],
        };
        match question {
            Question::Local => match node.detail {
                Detail::Symbol(symbol, _) => is_local(self.0.env, self.0.features, symbol),
                _ => true,
            },
            Question::Computed => {
                !matches!(
                    node.op,
                    Op::Phi | Op::Undef | Op::Freeze | Op::ReadRegister | Op::Trunc | Op::AnyExt | Op::Bitcast
                ) && !matches!(node.op, Op::Extract | Op::CompareSwap | Op::Intrinsic)
            }
            Question::Constant => node.op == Op::Const,
            Question::Unsigned => i64::from(node.known.width(node.ty.bits())) <= number,
            Question::Signed => i64::from(node.ty.bits() - u32::from(node.known.signs)) <= number,
            Question::Aligned => {
                let mut accesses = bindings.accesses.iter().filter_map(|&access| graph.access(&graph[access]));
                accesses.all(|access| 1 << access.alignment_log2 >= number)
            }
            Question::Unused => self.0.usage.is_some_and(|usage| usage[self.0.root].count == 0),
        }
    }
}
