//! Matches rules' patterns against nodes, deciding what may fold into its user.
//!
//! A failed test exchanges the sides of the nearest operator around it that commutes, so no rule is written twice.
//! A pure node folds if it has no other user, and a load only if, besides, no effect lies between it and the root.

use super::explain::Mismatch;
use super::program::{Name, Program, Test, Want};
use super::shortlist::Shortlists;
use super::usage::Usage;
use crate::description::{
    CompositeId, Cond, Description, Features, Immediate, Kind, Op, Question, RuleId, Scope, Slot,
};
use crate::mir::{Env, Operand, Symbol};
use crate::select::builder::low_bits;
use crate::select::graph::{Detail, Graph, Placement, Value};
use crate::select::legalise::Legality;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Value(Value),
    Operand(Operand),
    /// A composite operand.
    Nested(Match),
}

/// A rule that matched, and where in `Bindings::slots` its variables are.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::select) struct Match {
    pub(super) rule: RuleId,
    pub(super) start: u32,
    pub(super) slots: u8,
}

/// Stacks that all matches share. Matches nest, as a constant is selected while its user is.
#[derive(Default)]
pub(in crate::select) struct Bindings {
    pub(super) slots: Vec<Binding>,
    /// The loads and stores that the patterns cover.
    pub(super) accesses: Vec<Value>,
}

/// The heights of `Bindings::slots` and `Bindings::accesses`.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    slots: u32,
    pub accesses: u32,
}

impl Bindings {
    pub fn clear(&mut self) {
        self.go_back(Mark { slots: 0, accesses: 0 });
    }

    #[inline]
    pub(super) fn mark(&self) -> Mark {
        Mark { slots: self.slots.len() as u32, accesses: self.accesses.len() as u32 }
    }

    /// Of a slot that has been resolved.
    #[inline]
    pub(super) fn operand(&self, slot: usize) -> Operand {
        if let Binding::Operand(operand) = self.slots[slot] { operand } else { Operand::NO_REG }
    }

    #[inline]
    pub(super) fn go_back(&mut self, mark: Mark) {
        self.slots.truncate(mark.slots as usize);
        self.accesses.truncate(mark.accesses as usize);
    }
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
    /// The accesses before this one belong to other roots.
    first_access: usize,
    shortlists: &'a Shortlists,
    bindings: &'a mut Bindings,
    /// The first reason that `match_root` met for failing.
    pub(super) mismatch: Option<Mismatch>,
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

/// The value of a constant, as an operand with this range spells it.
#[inline]
pub(super) fn number_in_range(graph: &Graph, value: Value, range: &Immediate) -> Option<i64> {
    let number = graph.number(value)?;
    let written = if range.is_signed { number } else { number & low_bits(graph[value].ty.element_bits()) as i64 };
    range.holds(written).then_some(written)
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
            first_access: bindings.accesses.len(),
            bindings,
            mismatch: Some(Mismatch::Features),
        }
    }

    #[inline]
    pub(super) fn folding(self, usage: &'a Usage) -> Self {
        Matcher { usage: Some(usage), ..self }
    }

    /// The first rule that matches, of the node's own or of a composite operand's.
    #[inline]
    pub fn best_rule(&mut self, root: Value, composite: Option<CompositeId>) -> Option<Match> {
        if let (Detail::Rule(rule), None) = (self.graph[root].detail, composite) {
            return self.match_root(rule, root);
        }
        self.root = root;
        self.first_match(root, composite, Path::ROOT)
    }

    #[inline(never)]
    fn first_match(&mut self, value: Value, composite: Option<CompositeId>, path: Path) -> Option<Match> {
        let candidates = self.shortlists.find(self.target, self.features, self.graph, value, composite);
        candidates.iter().find_map(|candidate| self.match_rule(&candidate.program, value, path))
    }

    #[inline]
    pub(super) fn match_program(&mut self, program: &Program, root: Value) -> Option<Match> {
        self.root = root;
        self.match_rule(program, root, Path::ROOT)
    }

    /// Tries one rule, shortlisted or not.
    pub(super) fn match_root(&mut self, rule: RuleId, root: Value) -> Option<Match> {
        self.mismatch = None;
        (self.target[rule].recipe.requires.is_met(self.features) || self.fail(Mismatch::Features)).then_some(())?;
        self.match_program(self.shortlists.program(self.target, rule), root)
    }

    #[inline]
    fn fail(&mut self, reason: Mismatch) -> bool {
        self.mismatch.get_or_insert(reason);
        false
    }

    #[inline]
    fn match_rule(&mut self, program: &Program, value: Value, path: Path) -> Option<Match> {
        let mark = self.bindings.mark();
        let start = mark.slots as usize;
        self.bindings.slots.resize(start + program.slots, Binding::Value(Value::NONE));
        let is_match = self.test(&program.tests, 0, value, path, start)
            && program.guard.is_none_or(|guard| {
                self.target.evaluate(guard, &Guard(self, start)).is_some_and(|truth| truth != 0)
                    || self.fail(Mismatch::Guard)
            });
        if !is_match {
            self.bindings.go_back(mark);
        }
        is_match.then_some(Match { rule: program.rule, start: mark.slots, slots: program.slots as u8 })
    }

    /// Runs `tests[at]` and those under it. The rule's slots begin at `start`.
    #[inline(always)]
    fn test(&mut self, tests: &[Test], at: usize, value: Value, path: Path, start: usize) -> bool {
        let test = &tests[at];
        if !test.admits_type(self.graph[value].ty) {
            return self.fail(Mismatch::Type(value, test.ty));
        }
        match test.want {
            Want::Operator { op, narrow } => {
                let value = self.fetched(value, op);
                match (op, narrow) == (self.graph[value].op, self.graph[value].narrow) {
                    true => self.operator(tests, at, value, path, start),
                    false => self.fail(Mismatch::Shape(value)),
                }
            }
            Want::Variable(name, kind) => match self.binding(kind, value, path) {
                Ok(binding) => self.bind(start, name, binding),
                Err(reason) => self.fail(reason),
            },
            Want::Constant(number) => self.graph.number(value) == Some(number) || self.fail(Mismatch::Constant(value)),
            Want::Nothing | Want::Cond(_) | Want::AnyCond(_) => self.fail(Mismatch::Shape(value)),
        }
    }

    /// A constant that no rule can make stands for its load, where a pattern wants one.
    #[inline]
    fn fetched(&self, value: Value, wanted: Op) -> Value {
        let node = &self.graph[value];
        if (wanted, node.op) == (Op::Load, Op::Const) && node.args[0] != Value::NONE { node.args[0] } else { value }
    }

    /// Goes on from an operator that has matched to its arguments: in order, and then exchanged if it allows that.
    #[inline(never)]
    fn operator(&mut self, tests: &[Test], at: usize, value: Value, path: Path, start: usize) -> bool {
        let node = &self.graph[value];
        let Some(path) = self.fold(value, path) else { return self.fail(Mismatch::Unfoldable(value)) };
        if let Detail::Memory(_) = node.detail {
            self.bindings.accesses.push(value);
        }
        let (mark, end, mut args, mut cond) =
            (self.bindings.mark(), usize::from(tests[at].end), node.args, node.cond());
        let (mut next, mut is_swapped) = (at + 1, false);
        while next < end {
            let test = &tests[next];
            let passes = match (test.want, cond) {
                (Want::AnyCond(name), Some(cond)) => {
                    self.bind(start, name, Binding::Operand(Operand::Imm(cond as i64)))
                }
                (Want::Cond(wanted), Some(cond)) if cond as i64 == wanted => true,
                (Want::AnyCond(_) | Want::Cond(_), _) => self.fail(Mismatch::Shape(value)),
                _ => self.test(tests, next, args[usize::from(test.argument)], path, start),
            };
            next = test.end.into();
            if !passes {
                cond = cond.and_then(Cond::swapped);
                if is_swapped || !node.op.is_commutative() && cond.is_none() {
                    return false;
                }
                args.swap(0, 1);
                self.bindings.go_back(mark);
                (next, is_swapped) = (at + 1, true);
            }
        }
        true
    }

    /// The path on to a node's arguments, if the node may be covered by the root's rule.
    #[inline(always)]
    fn fold(&self, value: Value, path: Path) -> Option<Path> {
        if path.is_root {
            return Some(Path { is_root: false, ..path });
        }
        let (node, root) = (&self.graph[value], &self.graph[self.root]);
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

    #[inline(always)]
    fn binding(&mut self, kind: Kind, value: Value, path: Path) -> Result<Binding, Mismatch> {
        let node = &self.graph[value];
        match kind {
            Kind::Immediate(range) => {
                let number = number_in_range(self.graph, value, &self.target[range]);
                number.map(|number| Binding::Operand(Operand::Imm(number))).ok_or(Mismatch::Constant(value))
            }
            Kind::Composite(composite) if self.target[composite].address.is_none() => {
                let reason = self.mismatch;
                let nested = self.first_match(value, Some(composite), path);
                self.mismatch = reason;
                nested.map(Binding::Nested).ok_or(Mismatch::Composite(value, composite))
            }
            Kind::Symbol if node.op != Op::Symbol => Err(Mismatch::Shape(value)),
            Kind::Frame if node.op != Op::Frame => Err(Mismatch::Shape(value)),
            // A comparison has no register.
            _ if node.op == Op::Compare => Err(Mismatch::Shape(value)),
            _ => Ok(Binding::Value(value)),
        }
    }

    #[inline(always)]
    fn bind(&mut self, start: usize, name: Name, binding: Binding) -> bool {
        let place = &mut self.bindings.slots[start + usize::from(name.slot)];
        if name.is_repeat {
            return *place == binding || self.fail(Mismatch::Repeat);
        }
        *place = binding;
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
            Binding::Nested(_) => None,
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
                let mut accesses =
                    bindings.accesses[self.0.first_access..].iter().filter_map(|&node| graph.access(&graph[node]));
                accesses.all(|access| 1 << access.alignment_log2 >= number)
            }
            Question::Unused => self.0.usage.is_some_and(|usage| usage[self.0.root].count == 0),
        }
    }
}
