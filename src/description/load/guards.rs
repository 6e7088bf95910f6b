//! Guards and computed immediates: expressions on 64-bit numbers, for `Description::evaluate`.

use super::Loader;
use super::lexer::Token;
use super::terms::{Marked, both_sides, marked};
use super::tree::{Node, NodeId, Syntax};
use super::words::{Callee, Word};
use crate::description::evaluate::{is_computable, sign_extend};
use crate::description::{Cond, ExprId, ExprKind, Features, Op, Question, Recipe, Requirement, Scope, Slot, Ty};
use crate::support::Result;
use smallvec::SmallVec;

struct NoVariables;

impl Scope for NoVariables {
    fn features(&self) -> Features {
        Features::default()
    }

    fn number(&self, _: Slot) -> Option<i64> {
        None
    }
}

impl Loader<'_> {
    /// Reads `sse2 && !pic`.
    pub(super) fn requirement(&mut self) -> Result<Requirement> {
        let (start, mut recipe) = (self.token(), Recipe::default());
        self.guard(&mut recipe)?;
        match recipe.guard {
            Some(_) => Err(self.error(start, "expected only features, each perhaps with `!`, joined by `&&`")),
            None => Ok(recipe.requires),
        }
    }

    pub(super) fn optional_requirement(&mut self) -> Result<Requirement> {
        if self.eat(Word::IF) { self.requirement() } else { Ok(Requirement::default()) }
    }

    /// Reads a guard into the features that it plainly tests and the rest.
    pub(super) fn guard(&mut self, recipe: &mut Recipe) -> Result<()> {
        let node = self.expression()?;
        let node = self.write_out(node)?;
        self.add_conjuncts(node, recipe)
    }

    fn add_conjuncts(&mut self, node: NodeId, recipe: &mut Recipe) -> Result<()> {
        let mark = Some(self.nodes[node].token.word).filter(|_| self.nodes[node].syntax == Syntax::Operator);
        if mark == Some(Word::AND) {
            return self.children(node).into_iter().try_for_each(|side| self.add_conjuncts(side, recipe));
        }
        let is_negated = mark == Some(Word::NOT);
        match (self.feature_at(if is_negated { self.child(node) } else { node }), is_negated) {
            (Some(feature), false) => recipe.requires.on.0 |= feature.0,
            (Some(feature), true) => recipe.requires.off.0 |= feature.0,
            (None, _) if self.nodes[node].syntax == Syntax::Number(1) => {}
            (None, _) => {
                let test = self.arithmetic(node)?;
                self.add_test(recipe, test);
            }
        }
        Ok(())
    }

    pub(super) fn add_test(&mut self, recipe: &mut Recipe, test: ExprId) {
        recipe.guard = Some(recipe.guard.map_or(test, |earlier| self.logic(Word::AND, earlier, test)));
    }

    fn feature_at(&self, node: NodeId) -> Option<Features> {
        let Node { syntax, token, .. } = self.nodes[node];
        let is_free_name = syntax == Syntax::Name && self.local(token.word).is_none();
        self.words[token.word].feature.filter(|_| is_free_name).map(|bit| Features(1 << bit))
    }

    /// An expression and, if nothing can change it, its value.
    pub(super) fn computed(&mut self, node: NodeId) -> Result<(ExprId, Option<i64>)> {
        let node = self.write_out(node)?;
        let expr = self.arithmetic(node)?;
        let varies = |kind| matches!(kind, ExprKind::Var(_) | ExprKind::Feature(_) | ExprKind::Question(_));
        if self.mentions(expr, &varies) {
            return Ok((expr, None));
        }
        let value = self.target.evaluate(expr, &NoVariables);
        Ok((expr, Some(value.ok_or_else(|| self.error(self.nodes[node].token, "this has no value"))?)))
    }

    pub(super) fn constant(&mut self, node: NodeId) -> Result<i64> {
        let sizes = (self.target.exprs.nodes.len(), self.target.exprs.arguments.len());
        let (_, value) = self.computed(node)?;
        self.target.exprs.nodes.truncate(sizes.0);
        self.target.exprs.arguments.truncate(sizes.1);
        value.ok_or_else(|| self.error(self.nodes[node].token, "expected a constant or one operand"))
    }

    pub(super) fn mentions(&self, expr: ExprId, is_sought: &impl Fn(ExprKind) -> bool) -> bool {
        let exprs = &self.target.exprs;
        is_sought(exprs.nodes[expr].kind) || exprs.arguments(expr).iter().any(|&part| self.mentions(part, is_sought))
    }

    pub(super) fn wide(&mut self, kind: ExprKind, arguments: &[ExprId]) -> ExprId {
        self.target.exprs.push(kind, Ty::I64, arguments)
    }

    pub(super) fn comparison(&mut self, cond: Cond, left: ExprId, right: ExprId) -> ExprId {
        let cond = self.wide(ExprKind::Const(cond as i64), &[]);
        self.wide(ExprKind::Op(Op::Compare), &[cond, left, right])
    }

    /// `&&` and `||` are selections, so that the right side is evaluated only when it matters.
    fn logic(&mut self, mark: Word, left: ExprId, mut right: ExprId) -> ExprId {
        let settled = self.wide(ExprKind::Const((mark == Word::OR).into()), &[]);
        if !matches!(self.target.exprs.nodes[right].kind, ExprKind::Op(Op::Compare) | ExprKind::Question(_)) {
            let zero = self.wide(ExprKind::Const(0), &[]);
            right = self.comparison(Cond::Ne, right, zero);
        }
        let arguments = if mark == Word::OR { [left, settled, right] } else { [left, right, settled] };
        self.wide(ExprKind::Op(Op::Select), &arguments)
    }

    fn arithmetic(&mut self, node: NodeId) -> Result<ExprId> {
        let Node { syntax, token, .. } = self.nodes[node];
        if let Some(variable) = self.variable_at(node) {
            return Ok(self.wide(ExprKind::Var(variable.slot), &[]));
        }
        match syntax {
            Syntax::Number(number) => Ok(self.wide(ExprKind::Const(number), &[])),
            Syntax::Name => {
                let kind = (self.feature_at(node).map(ExprKind::Feature))
                    .or(self.words.constant(token.word).map(ExprKind::Const))
                    .or(self.words[token.word].register.map(ExprKind::Register));
                Ok(self.wide(kind.ok_or_else(|| self.unknown_name(token))?, &[]))
            }
            Syntax::Operator => {
                let operands = self.arithmetic_of(&self.children(node))?;
                let [left, right] = both_sides(token.word, &operands, |number| self.wide(ExprKind::Const(number), &[]));
                Ok(match marked(token.word) {
                    _ if matches!(token.word, Word::AND | Word::OR) => self.logic(token.word, left, right),
                    Marked::Op(op) => self.wide(ExprKind::Op(op), &[left, right]),
                    Marked::Cond(cond) => self.comparison(cond, left, right),
                })
            }
            Syntax::Call => self.arithmetic_call(node),
            Syntax::Dot | Syntax::As => self.narrowed(token, self.child(node)),
            _ => Err(self.error(token, "expected a whole number or a test")),
        }
    }

    fn arithmetic_of(&mut self, nodes: &[NodeId]) -> Result<SmallVec<[ExprId; 4]>> {
        nodes.iter().map(|&node| self.arithmetic(node)).collect()
    }

    /// A suffix makes an operator work on fewer bits, and cuts anything else to them.
    fn narrowed(&mut self, suffix: Token, node: NodeId) -> Result<ExprId> {
        let ty = self.type_of(suffix.word).filter(|ty| ty.is_scalar_int() && ty.bits() <= 64);
        let ty = ty.ok_or_else(|| self.expected(suffix, "an integer type of up to 64 bits"))?;
        let expr = self.arithmetic(node)?;
        let exprs = &mut self.target.exprs;
        match &mut exprs.nodes[expr].kind {
            ExprKind::Const(number) => *number = sign_extend(*number, ty.bits()),
            ExprKind::Op(op) if !matches!(op, Op::Compare | Op::Select) => {}
            _ => return Ok(exprs.push(ExprKind::Op(Op::Trunc), ty, &[expr])),
        }
        exprs.nodes[expr].ty = ty;
        Ok(expr)
    }

    fn arithmetic_call(&mut self, node: NodeId) -> Result<ExprId> {
        let token = self.nodes[node].token;
        let (callee, count) = self.callee(token)?;
        let nodes = self.exactly(node, count)?;
        let arguments = self.arithmetic_of(&nodes)?;
        let kind = match callee {
            Callee::Cond(cond) if cond as u8 <= Cond::Ule as u8 => {
                return Ok(self.comparison(cond, arguments[0], arguments[1]));
            }
            Callee::Op(op) if is_computable(op) => ExprKind::Op(op),
            Callee::Table(table) => ExprKind::Table(table),
            Callee::Question(question) => {
                if !matches!(question, Question::Aligned | Question::Unused) && self.variable_at(nodes[0]).is_none() {
                    return Err(self.error(token, format!("`{}` asks about a variable", self.text(token))));
                }
                ExprKind::Question(question)
            }
            _ => return Err(self.error(token, format!("a guard or an immediate cannot use `{}`", self.text(token)))),
        };
        Ok(self.wide(kind, &arguments))
    }
}
