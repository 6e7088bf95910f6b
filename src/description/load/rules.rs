//! Written rules and actions, the normal form of patterns, and the order in which rules are tried.

use super::Loader;
use super::lexer::Token;
use super::recipes::Goal;
use super::terms::{Fallback, Head};
use super::words::Word;
use crate::description::{
    Action, ActionKind, CompositeId, ExprId, ExprKind, Kind, Op, Place, Recipe, Rule, RuleId, Traits, Ty, Variable,
};
use crate::support::Result;
use std::cmp::Reverse;

/// Rules are tried in ascending order of this, and then as written.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    operators: Reverse<u32>,
    constants: Reverse<u32>,
    is_derived: bool,
}

/// Who tries a rule.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Root {
        is_derived: bool,
    },
    Composite(CompositeId),
    /// Whoever calls it by name.
    Intrinsic,
}

fn operand_count(kind: ActionKind) -> usize {
    use ActionKind::*;
    match kind {
        Nop | Leave | LeaveAndReturn | BranchTarget => 0,
        Push | Pop | Enter | Jump | CallStart | CallEnd | GlobalBase => 1,
        Copy | Spill | Reload | Anchor | Probe | ProbeByCall => 2,
        AddOffset | AlignDown => 3,
    }
}

impl Loader<'_> {
    pub(super) fn rule(&mut self, keyword: Token, composite: Option<CompositeId>) -> Result<()> {
        self.locals.clear();
        let pattern = self.pattern(composite)?;
        if composite.is_none() && self.root_of(pattern).is_none() {
            return Err(self.error(keyword, "a rule matches an operator, a constant, a symbol or a frame address"));
        }
        let goal = composite.map_or(Goal::Value(self.target.exprs.nodes[pattern].ty), Goal::Fields);
        let recipe = self.recipe(goal)?;
        self.add_rule(
            keyword.place(),
            pattern,
            recipe,
            composite.map_or(Owner::Root { is_derived: false }, Owner::Composite),
        );
        Ok(())
    }

    pub(super) fn fallback(&mut self, keyword: Token) -> Result<()> {
        self.expect(Word::RULE)?;
        self.rule(keyword, None)?;
        self.target.fallbacks.push(keyword.place());
        Ok(())
    }

    /// Reads `"name"(a: v4i32, n: imm8): i32 => recipe`.
    pub(super) fn intrinsic(&mut self, keyword: Token) -> Result<()> {
        let name: Box<str> = self.string()?.into();
        self.parenthesised(Self::intrinsic_parameter)?;
        if self.locals.len() > 3 {
            return Err(self.error(keyword, "an intrinsic has at most three parameters"));
        }
        let mut result = Ty::VOID;
        if self.eat(Word::COLON) {
            let token = self.next();
            result = self.type_of(token.word).ok_or_else(|| self.expected(token, "a type"))?;
        }
        let exprs = &mut self.target.exprs;
        let parameters: Vec<_> =
            self.locals.iter().map(|local| exprs.push(ExprKind::Var(local.slot), local.ty, &[])).collect();
        let pattern = exprs.push(ExprKind::Op(Op::Intrinsic), result, &parameters);
        let recipe = self.recipe(Goal::Value(result))?;
        self.target.intrinsics.push((name, self.target.rules.next_id()));
        self.add_rule(keyword.place(), pattern, recipe, Owner::Intrinsic);
        Ok(())
    }

    fn intrinsic_parameter(&mut self) -> Result<()> {
        let name = self.name()?;
        self.expect(Word::COLON)?;
        let token = self.next();
        let (kind, ty) = match self.words[token.word].kind {
            Some(kind @ Kind::Immediate(_)) => (kind, Ty::VOID),
            Some(kind @ Kind::Composite(id)) if self.target[id].address.is_some() => (kind, self.target.pointer),
            _ => {
                let ty = self.type_of(token.word);
                (Kind::Any, ty.ok_or_else(|| self.expected(token, "a type, an immediate or an address"))?)
            }
        };
        self.add_local(name, kind, ty).map(drop)
    }

    fn pattern(&mut self, composite: Option<CompositeId>) -> Result<ExprId> {
        let node = self.expression()?;
        let node = self.write_out(node)?;
        self.terms.reset(true);
        let root = self.term_of(node)?;
        match (composite, self.terms.list[root].head) {
            (Some(composite), _) if self.target[composite].address.is_some() => {
                self.terms.suggest(root, self.target.pointer);
            }
            (Some(_), Head::Plain(ExprKind::Var(_) | ExprKind::Const(_))) => {
                self.terms.list[root].fallback = Fallback::Type(Ty::VOID);
            }
            _ => {}
        }
        self.solve()?;
        for local in &mut self.locals {
            let first = self.terms.variables[usize::from(local.slot)];
            local.ty = first.and_then(|term| self.terms.ty(term)).unwrap_or_default();
        }
        Ok(self.emit(root))
    }

    /// The type that all of a composite's rules match, or `Ty::VOID` if they differ.
    pub(super) fn composite_type(&self, composite: CompositeId) -> Ty {
        let types =
            self.target[composite].rules.iter().map(|&rule| self.target.exprs.nodes[self.target[rule].pattern].ty);
        types.reduce(|a, b| if a == b { a } else { Ty::VOID }).unwrap_or_default()
    }

    /// Builds one node of a pattern in the generic form's spelling, from arguments that are in it already.
    pub(super) fn normalised(&mut self, op: Op, ty: Ty, arguments: &mut [ExprId]) -> ExprId {
        if op.is_commutative() && self.is_constant(arguments[0]) && !self.is_constant(arguments[1]) {
            arguments.swap(0, 1);
        }
        let exprs = &mut self.target.exprs;
        let Some(&last) = arguments.last() else { return exprs.push(ExprKind::Op(op), ty, &[]) };
        let (inner, source) = (exprs.nodes[last], exprs.arguments(last).first().copied().unwrap_or(last));
        let returns_to_source = exprs.nodes[source].ty == ty;
        let mut narrow = |op: Op, narrow: Ty, arguments: &[ExprId]| {
            let expr = exprs.push(ExprKind::Op(op), ty, arguments);
            exprs.nodes[expr].narrow = narrow;
            expr
        };
        match (op, inner.kind) {
            (Op::ZExt, ExprKind::Op(Op::Load)) => narrow(Op::LoadZExt, inner.ty, &[source]),
            (Op::SExt, ExprKind::Op(Op::Load)) => narrow(Op::LoadSExt, inner.ty, &[source]),
            (Op::ZExt, ExprKind::Op(load @ Op::LoadZExt)) | (Op::SExt, ExprKind::Op(load @ Op::LoadSExt)) => {
                narrow(load, inner.narrow, &[source])
            }
            (Op::Store, ExprKind::Op(Op::Trunc)) => narrow(op, inner.ty, &[arguments[0], source]),
            (Op::SExt, ExprKind::Op(Op::Trunc)) if returns_to_source => narrow(Op::SExtIn, inner.ty, &[source]),
            (Op::ZExt, ExprKind::Op(Op::Trunc))
                if returns_to_source && inner.ty.element_bits() < ty.element_bits().min(64) =>
            {
                let mask = exprs.push(ExprKind::Const(!(-1 << inner.ty.element_bits())), ty, &[]);
                exprs.push(ExprKind::Op(Op::And), ty, &[source, mask])
            }
            _ => exprs.push(ExprKind::Op(op), ty, arguments),
        }
    }

    fn variable_kind(&self, expr: ExprId) -> Option<Kind> {
        let ExprKind::Var(slot) = self.target.exprs.nodes[expr].kind else { return None };
        self.locals.iter().find(|local| local.slot == slot).map(|local| local.kind)
    }

    fn is_constant(&self, expr: ExprId) -> bool {
        matches!(self.target.exprs.nodes[expr].kind, ExprKind::Const(_))
            || matches!(self.variable_kind(expr), Some(Kind::Immediate(_)))
    }

    /// The key of a pattern in `rules_by_root`.
    pub(super) fn root_of(&self, pattern: ExprId) -> Option<(Op, Ty)> {
        let exprs = &self.target.exprs;
        let op = match (exprs.nodes[pattern].kind, self.variable_kind(pattern)) {
            (ExprKind::Op(Op::Store), _) => return Some((Op::Store, exprs.nodes[exprs.arguments(pattern)[1]].ty)),
            (ExprKind::Op(op), _) => op,
            (ExprKind::Const(_), _) | (_, Some(Kind::Immediate(_))) => Op::Const,
            (_, Some(Kind::Symbol)) => Op::Symbol,
            (_, Some(Kind::Frame)) => Op::Frame,
            (_, Some(Kind::Block)) => Op::Block,
            _ => return None,
        };
        Some((op, exprs.nodes[pattern].ty))
    }

    fn measure(&self, expr: ExprId, rank: &mut Rank) {
        let is_address = matches!(self.variable_kind(expr), Some(Kind::Symbol | Kind::Frame));
        rank.operators.0 += u32::from(matches!(self.target.exprs.nodes[expr].kind, ExprKind::Op(_)));
        rank.constants.0 += u32::from(is_address || self.is_constant(expr));
        self.target.exprs.arguments(expr).iter().for_each(|&argument| self.measure(argument, rank));
    }

    /// The rule's variables are the current locals.
    pub(super) fn add_rule(&mut self, place: Place, pattern: ExprId, recipe: Recipe, owner: Owner) {
        let mut rank = Rank { is_derived: matches!(owner, Owner::Root { is_derived: true }), ..Rank::default() };
        self.measure(pattern, &mut rank);
        let rule = self.ranks.push(rank);
        match (owner, self.root_of(pattern)) {
            (Owner::Composite(composite), _) => self.target.composites[composite].rules.push(rule),
            (Owner::Intrinsic, _) => {}
            (_, root) => {
                root.into_iter().for_each(|root| self.target.rules_by_root.entry(root).or_default().push(rule))
            }
        }
        let mut variables = self.variables();
        for variable in variables.iter_mut().filter(|variable| matches!(variable.kind, Kind::Register(_))) {
            variable.kind = Kind::Any;
        }
        self.target.rules.push(Rule { place, pattern, variables, recipe }.into());
    }

    pub(super) fn order_rules(&mut self) {
        let of_composites = self.target.composites.iter_mut().map(|composite| &mut composite.rules);
        for rules in self.target.rules_by_root.values_mut().chain(of_composites) {
            rules.sort_unstable_by_key(|&rule: &RuleId| (self.ranks[rule], rule));
        }
    }

    pub(super) fn action(&mut self) -> Result<()> {
        let name = self.name()?;
        let kinds = ActionKind::ALL.iter().copied();
        let kind = kinds.clone().find(|kind| kind.name() == self.text(name));
        let kind = kind.ok_or_else(|| self.unknown(name, "action", kinds.map(ActionKind::name)))?;
        self.parenthesised(Self::action_operand)?;
        if self.slot_count() != operand_count(kind) {
            return Err(self.error(name, format!("`{}` has {} operands", kind.name(), operand_count(kind))));
        }
        let variables: Vec<Variable> = self.variables();
        let recipe = self.recipe(Goal::Effect)?;
        let bracket = match kind {
            ActionKind::CallStart => Traits::CALL_START,
            ActionKind::CallEnd => Traits::CALL_END,
            _ => Traits::empty(),
        };
        match &recipe.steps[..] {
            [only] => self.target.instructions[only.opcode].traits |= bracket,
            _ if bracket.is_empty() => {}
            _ => return Err(self.error(name, "this action is one pseudo-instruction")),
        }
        self.target.actions[kind as usize].push(Action { variables, recipe });
        Ok(())
    }

    /// An operand with no kind accepts anything.
    fn action_operand(&mut self) -> Result<()> {
        if self.peek_past(1) == Word::COLON {
            return self.declare_operand().map(drop);
        }
        let name = self.name()?;
        self.add_local(name, Kind::Any, Ty::VOID).map(drop)
    }
}
