//! Matches rules' patterns against nodes, deciding what may fold into its user.
//!
//! A failed test exchanges the sides of the nearest operator around it that commutes, so no rule is written twice.
//! A pure node folds if it has no other user, and a load only if, besides, no effect lies between it and the root.

use super::explain::Mismatch;
use super::program::{Name, Program, Test, Want};
use super::shortlist::Shortlists;
use super::usage::Usage;
use crate::description::{
    CompositeId, Cond, Description, Features, Immediate, Kind, Op, Question, RuleId, Scope, Slot, Ty,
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
    visits: Vec<Visit>,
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

/// A node whose operator has matched.
#[derive(Clone, Copy)]
struct Visit {
    node: Value,
    args: [Value; 3],
    path: Path,
    is_swapped: bool,
    /// The tests of its arguments.
    first: u16,
    end: u16,
    mark: Mark,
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
            mismatch: Mismatch::Features,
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
        self.mismatch = Mismatch::Features;
        self.target[rule].recipe.requires.is_met(self.features).then_some(())?;
        self.match_program(&Program::new(self.target, rule), root)
    }

    #[inline]
    fn match_rule(&mut self, program: &Program, value: Value, path: Path) -> Option<Match> {
        let mark = self.bindings.mark();
        let start = mark.slots as usize;
        self.bindings.slots.resize(start + program.slots, Binding::Operand(Operand::NO_REG));
        let mut outcome = match program.flat {
            Some(op) if op == self.graph[value].op => self.run_flat(&program.tests, start, value, path),
            _ => self.run(&program.tests, start, value, path),
        };
        if let (Ok(()), Some(guard)) = (outcome, program.guard)
            && self.target.evaluate(guard, &Guard(self, start)).is_none_or(|truth| truth == 0)
        {
            outcome = Err(Mismatch::Guard);
        }
        if let Err(mismatch) = outcome {
            self.mismatch = mismatch;
            self.bindings.go_back(mark);
            return None;
        }
        Some(Match { rule: program.rule, start: mark.slots, slots: program.slots as u8 })
    }

    /// Most patterns are one operator over different variables, and need no record of where the match has been.
    #[inline]
    fn run_flat(&mut self, tests: &[Test], start: usize, value: Value, path: Path) -> Result<(), Mismatch> {
        let node = &self.graph[value];
        self.check_type(&tests[0], value)?;
        if !matches!(tests[0].want, Want::Operator { narrow, .. } if narrow == node.narrow) {
            return Err(Mismatch::Shape(value));
        }
        let inner = self.fold(value, path).ok_or(Mismatch::Unfoldable(value))?;
        let mark = self.bindings.mark();
        if let Detail::Memory(_) = node.detail {
            self.bindings.accesses.push(value);
        }
        for (test, argument) in tests[1..].iter().zip(node.args) {
            let Want::Variable(name, kind) = test.want else { unreachable!("a flat pattern has only variables") };
            match self.check_type(test, argument).and_then(|()| self.binding(kind, argument, inner)) {
                Ok(binding) => self.bindings.slots[start + usize::from(name.slot)] = binding,
                Err(mismatch) if !node.op.is_commutative() => return Err(mismatch),
                Err(_) => {
                    self.bindings.go_back(mark);
                    return self.run(tests, start, value, path);
                }
            }
        }
        Ok(())
    }

    /// The rule's slots begin at `start`. The error is the first reason met.
    #[inline(never)]
    fn run(&mut self, tests: &[Test], start: usize, value: Value, path: Path) -> Result<(), Mismatch> {
        let (base, mark, args) = (self.bindings.visits.len(), self.bindings.mark(), [value; 3]);
        self.bindings.visits.push(Visit { node: Value::NONE, args, path, is_swapped: true, first: 0, end: 0, mark });
        let (mut at, mut first_reason) = (0, None);
        while let Some(test) = tests.get(at) {
            at += 1;
            if let Err(mismatch) = self.test(test, at as u16, start, base) {
                let reason = *first_reason.get_or_insert(mismatch);
                at = self.swap_sides(at as u16 - 1, base).ok_or(reason)?;
            }
        }
        self.bindings.visits.truncate(base);
        Ok(())
    }

    #[inline]
    fn check_type(&self, test: &Test, value: Value) -> Result<(), Mismatch> {
        if test.admits_type(self.graph[value].ty) { Ok(()) } else { Err(Mismatch::Type(value, test.ty)) }
    }

    /// Exchanges the arguments of the innermost operator around a failed test that allows it, and has not had them
    /// exchanged yet. Returns the test to go on from.
    fn swap_sides(&mut self, failed: u16, base: usize) -> Option<usize> {
        while self.bindings.visits.len() > base {
            let visit = self.bindings.visits.last_mut()?;
            let node = &self.graph[visit.node];
            let may_swap = || node.op.is_commutative() || node.cond().and_then(Cond::swapped).is_some();
            if failed < visit.end && !visit.is_swapped && may_swap() {
                visit.args.swap(0, 1);
                visit.is_swapped = true;
                let (mark, first) = (visit.mark, visit.first);
                self.bindings.go_back(mark);
                return Some(first.into());
            }
            self.bindings.visits.pop();
        }
        None
    }

    #[inline]
    fn test(&mut self, test: &Test, next: u16, start: usize, base: usize) -> Result<(), Mismatch> {
        let parent = &self.bindings.visits[base + usize::from(test.parent)];
        let (value, path) = (parent.args[usize::from(test.argument)], parent.path);
        self.check_type(test, value)?;
        let cond = || {
            let cond = self.graph[parent.node].cond();
            let seen = if parent.is_swapped { cond.and_then(Cond::swapped) } else { cond };
            seen.map(|cond| cond as i64).ok_or(Mismatch::Shape(parent.node))
        };
        match test.want {
            Want::Operator { op, narrow, end } => self.visit(value, path, (op, narrow), next..end),
            Want::Variable(name, kind) => {
                let binding = self.binding(kind, value, path)?;
                self.bind(start, name, binding)
            }
            Want::Constant(number) if self.graph.number(value) == Some(number) => Ok(()),
            Want::Constant(_) => Err(Mismatch::Constant(value)),
            Want::AnyCond(name) => {
                let binding = Binding::Operand(Operand::Imm(cond()?));
                self.bind(start, name, binding)
            }
            Want::Cond(wanted) if cond()? == wanted => Ok(()),
            Want::Cond(_) => Err(Mismatch::Shape(parent.node)),
            Want::Nothing => Err(Mismatch::Shape(value)),
        }
    }

    #[inline]
    fn visit(
        &mut self,
        mut value: Value,
        path: Path,
        (op, narrow): (Op, Ty),
        tests: std::ops::Range<u16>,
    ) -> Result<(), Mismatch> {
        let mut node = &self.graph[value];
        if (op, node.op) == (Op::Load, Op::Const) && node.args[0] != Value::NONE {
            value = node.args[0];
            node = &self.graph[value];
        }
        if (op, narrow) != (node.op, node.narrow) {
            return Err(Mismatch::Shape(value));
        }
        let path = self.fold(value, path).ok_or(Mismatch::Unfoldable(value))?;
        if let Detail::Memory(_) = node.detail {
            self.bindings.accesses.push(value);
        }
        let (mark, first, end) = (self.bindings.mark(), tests.start, tests.end);
        self.bindings.visits.push(Visit { node: value, args: node.args, path, is_swapped: false, first, end, mark });
        Ok(())
    }

    /// The path on to a node's arguments, if the node may be covered by the root's rule.
    #[inline]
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
                let nested = self.first_match(value, Some(composite), path);
                nested.map(Binding::Nested).ok_or(Mismatch::Composite(value, composite))
            }
            Kind::Symbol if node.op != Op::Symbol => Err(Mismatch::Shape(value)),
            Kind::Frame if node.op != Op::Frame => Err(Mismatch::Shape(value)),
            // A comparison has no register.
            _ if node.op == Op::Compare => Err(Mismatch::Shape(value)),
            _ => Ok(Binding::Value(value)),
        }
    }

    #[inline]
    fn bind(&mut self, start: usize, name: Name, binding: Binding) -> Result<(), Mismatch> {
        let place = &mut self.bindings.slots[start + usize::from(name.slot)];
        if name.is_repeat && *place != binding {
            return Err(Mismatch::Repeat);
        }
        *place = binding;
        Ok(())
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
