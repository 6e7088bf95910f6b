//! Turns the tree of a meaning or a pattern into terms, joining those whose types must be equal.

use super::Loader;
use super::lexer::Token;
use super::operands::Local;
use super::tree::{Node, NodeId, Syntax};
use super::words::{Callee, Word};
use crate::description::{
    ClassId, Cond, ExprKind, Features, Kind, MAX_SLOTS, Op, OperandInfo, PhysReg, Shape, Statement, Ty,
};
use crate::support::{IndexVec, Result, Slice, index_type};
use smallvec::SmallVec;

index_type!(pub(super) TermId);

pub(super) type TermIds = SmallVec<[TermId; 4]>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Head {
    Plain(ExprKind),
    Float(f64),
    /// The nth `define`, before it is known at which types.
    Definition(usize),
}

/// Where a type comes from when the context gives none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Fallback {
    #[default]
    None,
    Class(ClassId),
    Type(Ty),
    /// A number is as wide as any, unless it stands beside something whose width matters.
    Number,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub head: Head,
    pub token: Token,
    pub fallback: Fallback,
    arguments: Slice,
    /// Terms of one type form a tree, and its root holds the last three fields.
    parent: TermId,
    ty: Option<Ty>,
    /// No number may decide the type: it is that of a load, a stored value or a conversion.
    pub must_be_stated: bool,
    /// The class of a register among them.
    pub class: Option<ClassId>,
}

#[derive(Default)]
pub(super) struct Terms {
    /// Arguments stand before their users.
    pub list: IndexVec<TermId, Term>,
    arguments: Vec<TermId>,
    /// The first mention of each variable that has one type throughout.
    pub variables: [Option<TermId>; MAX_SLOTS],
    /// In a pattern, a new name declares a variable.
    pub is_pattern: bool,
}

impl Terms {
    pub fn reset(&mut self, is_pattern: bool) {
        self.list.clear();
        self.arguments.clear();
        (self.variables, self.is_pattern) = ([None; MAX_SLOTS], is_pattern);
    }

    pub fn push(&mut self, head: Head, token: Token, arguments: &[TermId]) -> TermId {
        let (arguments, parent) = (Slice::append(&mut self.arguments, arguments.iter().copied()), self.list.next_id());
        let fallback = Fallback::None;
        self.list.push(Term { head, token, fallback, arguments, parent, ty: None, must_be_stated: false, class: None })
    }

    pub fn arguments(&self, term: TermId) -> &[TermId] {
        &self.arguments[self.list[term].arguments.range()]
    }

    pub fn op(&self, term: TermId) -> Option<Op> {
        if let Head::Plain(ExprKind::Op(op)) = self.list[term].head { Some(op) } else { None }
    }

    pub fn root(&self, mut term: TermId) -> TermId {
        while self.list[term].parent != term {
            term = self.list[term].parent;
        }
        term
    }

    pub fn ty(&self, term: TermId) -> Option<Ty> {
        self.list[self.root(term)].ty
    }

    pub fn is_settled(&self) -> bool {
        self.list.entries().all(|(id, term)| term.parent != id || term.ty.is_some())
    }

    /// Gives a term a type unless it has one, and says whether it did.
    pub fn suggest(&mut self, term: TermId, ty: Ty) -> bool {
        let root = self.root(term);
        let is_new = self.list[root].ty.is_none();
        self.list[root].ty.get_or_insert(ty);
        is_new
    }

    /// Makes two types equal, unless both are known and differ.
    pub fn try_join(&mut self, a: TermId, b: TermId) -> Result<(), (Ty, Ty)> {
        let (a, b) = (self.root(a), self.root(b));
        let (root, other) = (a.min(b), self.list[a.max(b)]);
        if let (Some(a), Some(b)) = (self.list[a].ty, self.list[b].ty) {
            return if a == b { Ok(()) } else { Err((a, b)) };
        }
        self.list[a.max(b)].parent = root;
        let root = &mut self.list[root];
        (root.ty, root.class) = (root.ty.or(other.ty), root.class.or(other.class));
        root.must_be_stated |= other.must_be_stated;
        Ok(())
    }

    fn require_statement(&mut self, term: TermId) {
        let root = self.root(term);
        self.list[root].must_be_stated = true;
    }
}

/// What an operator's mark stands for.
pub(super) enum Marked {
    Op(Op),
    Cond(Cond),
}

pub(super) fn marked(mark: Word) -> Marked {
    Marked::Op(match mark {
        Word::PLUS => Op::Add,
        Word::MINUS => Op::Sub,
        Word::STAR => Op::Mul,
        Word::SLASH => Op::SDiv,
        Word::PERCENT => Op::SRem,
        Word::AMPERSAND | Word::AND => Op::And,
        Word::BAR | Word::OR => Op::Or,
        Word::CARET | Word::TILDE => Op::Xor,
        Word::SHIFT_LEFT => Op::Shl,
        Word::SHIFT_RIGHT => Op::AShr,
        Word::UNEQUAL => return Marked::Cond(Cond::Ne),
        Word::LESS => return Marked::Cond(Cond::Slt),
        Word::AT_MOST => return Marked::Cond(Cond::Sle),
        Word::GREATER => return Marked::Cond(Cond::Sgt),
        Word::AT_LEAST => return Marked::Cond(Cond::Sge),
        _ => return Marked::Cond(Cond::Eq),
    })
}

/// Writes `-a` as `0 - a`, `~a` as `a ^ -1` and `!a` as `a == 0`.
pub(super) fn both_sides<T: Copy>(mark: Word, operands: &[T], mut number: impl FnMut(i64) -> T) -> [T; 2] {
    match (mark, operands) {
        (_, &[left, right]) => [left, right],
        (Word::MINUS, _) => [number(0), operands[0]],
        (Word::TILDE, _) => [operands[0], number(-1)],
        _ => [operands[0], number(0)],
    }
}

pub(super) fn arity(op: Op) -> usize {
    match op.shape() {
        Shape::Same(count) | Shape::Mixed(count) | Shape::Effect(count) => count.into(),
        Shape::Access(count) => usize::from(count) + 1,
        Shape::Convert => 1,
        Shape::Compare | Shape::Select => 3,
        Shape::Internal => 0,
    }
}

/// Whether the operator's last argument is an amount to shift or rotate by.
pub(super) fn is_shift(op: Op) -> bool {
    matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::RotL | Op::RotR | Op::FunnelL | Op::FunnelR)
}

impl Loader<'_> {
    /// Reads one assignment or effect.
    pub(super) fn meaning(&mut self, operands: &[OperandInfo]) -> Result<Statement> {
        let first = self.expression()?;
        let (destination, value) =
            if self.eat(Word::ASSIGN) { (Some(first), self.expression()?) } else { (None, first) };
        self.terms.reset(false);
        let value = self.term_of(value)?;
        let destination = destination.map(|destination| self.term_of(destination)).transpose()?;
        if let Some(destination) = destination {
            match self.terms.list[destination].head {
                Head::Plain(ExprKind::Var(slot)) if operands[usize::from(slot)].is_def => {}
                Head::Plain(ExprKind::Register(_)) => {}
                _ => return Err(self.error(self.nodes[first].token, "only a `def` operand or a register is assigned")),
            }
            self.join(destination, value)?;
        }
        self.solve()?;
        let is_effect = self.terms.ty(value) == Some(Ty::VOID) || self.terms.op(value).is_some_and(Op::is_atomic);
        if destination.is_none() && !is_effect {
            return Err(self.error(self.nodes[first].token, "this value goes nowhere; assign it to a register"));
        }
        Ok(Statement { destination: destination.map(|term| self.emit(term)), value: self.emit(value) })
    }

    pub(super) fn term_of(&mut self, node: NodeId) -> Result<TermId> {
        let Node { syntax, token, .. } = self.nodes[node];
        if let Some(variable) = self.variable_at(node) {
            return self.variable_term(token, variable);
        }
        match syntax {
            Syntax::Number(number) => Ok(self.number_term(token, number)),
            Syntax::Float(number) => Ok(self.terms.push(Head::Float(number), token, &[])),
            Syntax::Name => self.name_term(node),
            Syntax::Declaration(kind) if self.terms.is_pattern => self.declared_term(token, token.with_word(kind)),
            Syntax::Call => self.call_term(node),
            Syntax::Operator => {
                let operands = self.terms_of(&self.children(node))?;
                let sides = both_sides(token.word, &operands, |number| self.number_term(token, number));
                match marked(token.word) {
                    Marked::Op(op) => self.op_term(token, op, &sides),
                    Marked::Cond(cond) => self.comparison_term(token, cond, &sides),
                }
            }
            Syntax::Dot | Syntax::As => self.suffixed_term(node),
            _ => Err(self.error(token, "this has no meaning outside a pattern or a recipe")),
        }
    }

    fn terms_of(&mut self, nodes: &[NodeId]) -> Result<TermIds> {
        let mut terms = TermIds::new();
        for &node in nodes {
            terms.push(self.term_of(node)?);
        }
        Ok(terms)
    }

    fn leaf(&mut self, token: Token, kind: ExprKind, fallback: Fallback) -> TermId {
        let term = self.terms.push(Head::Plain(kind), token, &[]);
        self.terms.list[term].fallback = fallback;
        term
    }

    fn number_term(&mut self, token: Token, number: i64) -> TermId {
        self.leaf(token, ExprKind::Const(number), Fallback::Number)
    }

    pub(super) fn variable_term(&mut self, token: Token, variable: Local) -> Result<TermId> {
        let pointer = self.target.pointer;
        let (fallback, ty) = match variable.kind {
            Kind::Register(class) => match self.target[class].types[..] {
                [only] => (Fallback::Class(class), Some(only)),
                _ => (Fallback::Class(class), None),
            },
            Kind::Composite(id) if self.target[id].address.is_some() => (Fallback::Type(pointer), None),
            Kind::Composite(id) if self.terms.is_pattern => (Fallback::Type(self.composite_type(id)), None),
            Kind::Immediate(_) | Kind::Composite(_) => (Fallback::Number, None),
            Kind::Symbol | Kind::Frame => (Fallback::None, Some(pointer)),
            Kind::Block => (Fallback::Type(Ty::VOID), None),
            Kind::Any => (Fallback::None, Some(variable.ty).filter(|&ty| ty != Ty::VOID)),
        };
        let term = self.leaf(token, ExprKind::Var(variable.slot), fallback);
        self.terms.list[term].ty = ty;
        self.terms.list[term].class = if let Kind::Register(class) = variable.kind { Some(class) } else { None };
        if self.terms.is_pattern || variable.kind == Kind::Any {
            let first = *self.terms.variables[usize::from(variable.slot)].get_or_insert(term);
            self.join(term, first)?;
        }
        Ok(term)
    }

    fn declared_term(&mut self, name: Token, kind: Token) -> Result<TermId> {
        let (kind, ty) = match self.type_of(kind.word).filter(|_| self.words[kind.word].kind.is_none()) {
            Some(ty) => (Kind::Any, ty),
            None => (self.kind_named(kind)?, Ty::VOID),
        };
        let variable = match self.local(name.word) {
            Some(same) if same.kind == kind => Local { ty, ..same },
            _ => self.add_local(name, kind, ty)?,
        };
        self.variable_term(name, variable)
    }

    fn name_term(&mut self, node: NodeId) -> Result<TermId> {
        let token = self.nodes[node].token;
        let entry = &self.words[token.word];
        if let Some(number) = self.words.constant(token.word) {
            Ok(self.number_term(token, number))
        } else if matches!(entry.callee, Some(Callee::Op(op)) if arity(op) == 0) || self.defined_by(node).is_some() {
            self.call_term(node)
        } else if self.terms.is_pattern {
            let variable = self.add_local(token, Kind::Any, Ty::VOID)?;
            self.variable_term(token, variable)
        } else if let Some(register) = entry.register.filter(|&register| register != PhysReg::NONE) {
            let own = Ty::int(self.target[register].bits.min(4096));
            let term = self.leaf(token, ExprKind::Register(register), Fallback::Type(own));
            self.terms.list[term].ty = Some(own).filter(|_| !self.untyped_registers.contains(register));
            Ok(term)
        } else if let Some(bit) = entry.feature {
            Ok(self.leaf(token, ExprKind::Feature(Features(1 << bit)), Fallback::Type(Ty::I1)))
        } else {
            Err(self.unknown_name(token))
        }
    }

    pub(super) fn unknown_name(&self, name: Token) -> crate::support::Diagnostic {
        let locals = self.locals.iter().map(|local| self.words.text(local.word));
        self.unknown(
            name,
            "name",
            locals.chain(self.words.all(|entry| entry.register.is_some() || entry.feature.is_some())),
        )
    }

    fn call_term(&mut self, node: NodeId) -> Result<TermId> {
        let token = self.nodes[node].token;
        let (callee, count) = self.callee(token)?;
        let arguments = self.terms_of(&self.exactly(node, count)?)?;
        match callee {
            Callee::Op(op) => self.op_term(token, op, &arguments),
            Callee::Cond(cond) => self.comparison_term(token, cond, &arguments),
            Callee::Define(index) => self.definition_term(token, index as usize, &arguments),
            Callee::Table(table) if !self.terms.is_pattern => {
                let term = self.terms.push(Head::Plain(ExprKind::Table(table)), token, &arguments);
                self.terms.list[term].fallback = Fallback::Number;
                Ok(term)
            }
            _ => Err(self.error(token, format!("`{}` belongs in a guard", self.text(token)))),
        }
    }

    /// What a name calls, and how many arguments that takes.
    pub(super) fn callee(&self, name: Token) -> Result<(Callee, usize)> {
        use crate::description::Question;
        let callee = self.find(name, "function", |entry| entry.callee)?;
        let count = match callee {
            Callee::Op(op) => arity(op),
            Callee::Define(index) => self.definitions[index as usize].parameters.len(),
            Callee::Question(Question::Unused) => 0,
            Callee::Cond(_) | Callee::Question(Question::Signed | Question::Unsigned) => 2,
            Callee::Table(_) | Callee::Question(_) => 1,
        };
        Ok((callee, count))
    }

    /// A suffix on a comparison is the type of its sides, and on a store that of its value.
    fn suffixed_term(&mut self, node: NodeId) -> Result<TermId> {
        let suffix = self.nodes[node].token;
        let ty = self.type_of(suffix.word).ok_or_else(|| self.expected(suffix, "a type or a field"))?;
        let term = self.term_of(self.child(node))?;
        let subject = match self.terms.op(term) {
            Some(Op::Compare) if ty.element() == Ty::I1 => term,
            Some(Op::Compare | Op::Store) => self.terms.arguments(term)[1],
            _ => term,
        };
        self.fix(subject, ty).map(|()| term)
    }

    fn comparison_term(&mut self, token: Token, cond: Cond, sides: &[TermId]) -> Result<TermId> {
        let cond = self.number_term(token, cond as i64);
        self.op_term(token, Op::Compare, &[cond, sides[0], sides[1]])
    }

    fn op_term(&mut self, token: Token, op: Op, arguments: &[TermId]) -> Result<TermId> {
        let term = self.terms.push(Head::Plain(ExprKind::Op(op)), token, arguments);
        match op.shape() {
            Shape::Effect(_) => self.fix(term, Ty::VOID)?,
            Shape::Access(_) | Shape::Convert => self.terms.require_statement(term),
            Shape::Compare => self.join(arguments[2], arguments[1])?,
            _ => {}
        }
        for (at, &argument) in arguments.iter().enumerate() {
            match role(op, at) {
                // In a meaning an amount may have a type of its own, as a count register does.
                Role::Amount if !self.terms.is_pattern && self.terms.ty(argument).is_some() => {}
                Role::Alike | Role::Amount => self.join(argument, term)?,
                Role::Address => drop(self.terms.suggest(argument, self.target.pointer)),
                Role::Truth => self.terms.list[argument].fallback = Fallback::Type(Ty::I1),
                Role::Stored => self.terms.require_statement(argument),
                Role::Block => self.destination(argument),
                Role::Choice if self.terms.is_pattern => drop(self.terms.suggest(argument, Ty::VOID)),
                Role::Choice | Role::Free => {}
            }
        }
        Ok(term)
    }

    /// A plain name where a branch goes is a block.
    fn destination(&mut self, term: TermId) {
        if let Head::Plain(ExprKind::Var(slot)) = self.terms.list[term].head
            && let Some(local) = self.locals.iter_mut().find(|local| local.slot == slot && local.kind == Kind::Any)
            && self.terms.is_pattern
        {
            local.kind = Kind::Block;
        }
        self.terms.suggest(term, Ty::VOID);
    }

    pub(super) fn join(&mut self, term: TermId, context: TermId) -> Result<()> {
        self.terms.try_join(term, context).map_err(|(own, wanted)| self.mismatch(term, own, wanted))
    }

    pub(super) fn fix(&mut self, term: TermId, ty: Ty) -> Result<()> {
        self.terms.suggest(term, ty);
        self.terms.ty(term).filter(|&own| own != ty).map_or(Ok(()), |own| Err(self.mismatch(term, own, ty)))
    }

    fn mismatch(&self, term: TermId, own: Ty, wanted: Ty) -> crate::support::Diagnostic {
        self.error(self.terms.list[term].token, format!("this has the type {own}, where its context has {wanted}"))
    }
}

/// What an argument is to its operator.
enum Role {
    /// Of the result's type.
    Alike,
    Amount,
    Address,
    Truth,
    Stored,
    Block,
    /// A condition, lane or kind, which a pattern matches at any type.
    Choice,
    Free,
}

fn role(op: Op, at: usize) -> Role {
    match (op, op.shape(), at) {
        _ if is_shift(op) && at + 1 == arity(op) => Role::Amount,
        (Op::Select | Op::Branch, _, 0) => Role::Truth,
        (Op::Store | Op::Prefetch | Op::JumpIndirect | Op::Call | Op::TailCall, _, 0) | (_, Shape::Access(_), 0) => {
            Role::Address
        }
        (Op::Compare | Op::Fence, _, 0) | (Op::Extract | Op::Prefetch, _, 1) | (Op::Insert | Op::Shuffle, _, 2) => {
            Role::Choice
        }
        (Op::Store, ..) => Role::Stored,
        (Op::Jump | Op::Branch, ..) => Role::Block,
        (Op::Insert, _, 0) | (Op::Shuffle | Op::Select, ..) | (_, Shape::Same(_) | Shape::Access(_), _) => Role::Alike,
        _ => Role::Free,
    }
}
