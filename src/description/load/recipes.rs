//! Recipes: flattens nested calls into steps, and checks all that making the instructions later relies on.

use super::Loader;
use super::lexer::Token;
use super::tree::{Node, NodeId, Nodes, Syntax};
use super::words::Word;
use crate::description::{
    ClassId, CompositeId, Cond, ExprKind, Input, Kind, MAX_SLOTS, Opcode, PhysReg, Question, Recipe, Slot, Step,
    SubIndex, Traits, Ty,
};
use crate::support::{Diagnostic, Result};
use smallvec::SmallVec;

/// What a recipe is for.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// A rule's value, if the type is not `Ty::VOID`.
    Value(Ty),
    Fields(CompositeId),
    /// Another form of this instruction.
    Form(Opcode),
    Effect,
}

type Inputs = SmallVec<[Input; 8]>;

struct Draft {
    goal: Goal,
    recipe: Recipe,
    /// What each slot holds; a value has the class in which its type usually lives.
    kinds: SmallVec<[Kind; MAX_SLOTS]>,
    /// What `name =` has bound, the latest last.
    names: SmallVec<[(Word, Input); 4]>,
}

impl Draft {
    fn named(&self, word: Word) -> Option<Input> {
        self.names.iter().rfind(|(name, _)| *name == word).map(|&(_, input)| input)
    }
}

fn as_class(kind: Kind) -> Option<ClassId> {
    if let Kind::Register(class) = kind { Some(class) } else { None }
}

impl Loader<'_> {
    /// Whether the `;` ahead separates two steps, and not two statements.
    pub(super) fn has_next_step(&self) -> bool {
        let next = self.peek_past(1);
        let is_statement =
            next.ends_statement() || self.words.starts_statement(next) && self.peek_past(2) != Word::ASSIGN;
        self.peek() == Word::SEMICOLON && !is_statement
    }

    /// Reads `if guard => step; step`.
    pub(super) fn recipe(&mut self, goal: Goal) -> Result<Recipe> {
        let mut draft = Draft { goal, recipe: Recipe::default(), kinds: SmallVec::new(), names: SmallVec::new() };
        for local in &self.locals {
            let home = self.home_of(local.ty).filter(|_| local.kind == Kind::Any).map(Kind::Register);
            draft.kinds.extend(self.slot_kinds(home.unwrap_or(local.kind)));
        }
        if self.eat(Word::IF) {
            self.guard(&mut draft.recipe)?;
        }
        self.expect(Word::ARROW)?;
        loop {
            let first = self.expression()?;
            let value = if self.eat(Word::ASSIGN) { Some(self.expression()?) } else { None };
            let is_last = !self.has_next_step();
            match value {
                Some(value) => self.assign(first, value, &mut draft)?,
                None if !is_last => self.run(first, &[], &mut draft)?,
                None => {}
            }
            if is_last {
                return self.conclude(first, value.is_some(), draft);
            }
            self.at += 1;
        }
    }

    fn home_of(&self, ty: Ty) -> Option<ClassId> {
        self.target.classes.ids().find(|&class| ty != Ty::VOID && self.target[class].types.contains(&ty))
    }

    /// Takes the last step, or the name that it assigned, as the recipe's result.
    fn conclude(&mut self, last: NodeId, is_done: bool, mut draft: Draft) -> Result<Recipe> {
        let token = self.nodes[last].token;
        let is_unused = |kind| kind == ExprKind::Question(Question::Unused);
        let may_be_empty = draft.recipe.guard.is_some_and(|guard| self.mentions(guard, &is_unused));
        match draft.goal {
            Goal::Fields(composite) => {
                let kinds: SmallVec<[_; 8]> = self.slot_kinds(Kind::Composite(composite)).collect();
                let fields = self.sources(token, &[last], &kinds, false, &mut draft)?;
                draft.recipe.results.extend(fields);
            }
            Goal::Value(ty) if ty != Ty::VOID && !(may_be_empty && self.defines_nothing(last)) => {
                let result = self.source(last, self.home_of(ty), &mut draft)?;
                self.check_input(token, result, self.home_of(ty).map_or(Kind::Any, Kind::Register), &draft)?;
                draft.recipe.results.push(result);
            }
            _ if is_done => {}
            Goal::Form(opcode) if !self.defines_nothing(last) => {
                let defs = self.target[opcode].operands.iter().take_while(|operand| operand.is_def);
                let defs: Inputs = (0..defs.count() as Slot).map(Input::Slot).collect();
                self.run(last, &defs, &mut draft)?;
            }
            _ => self.run(last, &[], &mut draft)?,
        }
        Ok(draft.recipe)
    }

    fn called_opcode(&self, node: NodeId) -> Option<Opcode> {
        self.words[self.nodes[node].token.word].opcode.filter(|_| self.nodes[node].syntax == Syntax::Call)
    }

    fn defines_nothing(&self, node: NodeId) -> bool {
        self.called_opcode(node)
            .is_some_and(|opcode| self.target[opcode].operands.iter().all(|operand| !operand.is_def))
    }

    /// A step that stands for its effect; `()` does nothing.
    fn run(&mut self, node: NodeId, defs: &[Input], draft: &mut Draft) -> Result<()> {
        match self.nodes[node].syntax {
            Syntax::Tuple if self.children(node).is_empty() => Ok(()),
            Syntax::Call => {
                let defs: SmallVec<[_; 2]> = defs.iter().copied().map(Some).collect();
                self.step(node, &defs, None, draft).map(drop)
            }
            _ => Err(self.expected(self.nodes[node].token, "an instruction or an assignment")),
        }
    }

    fn assign(&mut self, destination: NodeId, value: NodeId, draft: &mut Draft) -> Result<()> {
        let is_several = self.nodes[destination].syntax == Syntax::Tuple;
        let names = if is_several { self.children(destination) } else { Nodes::from_slice(&[destination]) };
        let mut places = SmallVec::<[Option<Input>; 2]>::new();
        for &name in &names {
            places.push(self.place(name, draft)?);
        }
        let token = self.nodes[value].token;
        let made = match (self.called_opcode(value), &places[..]) {
            (Some(_), _) => self.step(value, &places, None, draft)?,
            (None, &[place]) => {
                let source = self.source(value, place.and_then(|place| self.class_of(place, draft)), draft)?;
                let is_alias = place.is_none() && !matches!(source, Input::View(..) | Input::Register(_));
                Inputs::from_slice(&[if is_alias { source } else { self.copy(token, place, source, draft)? }])
            }
            _ => return Err(self.error(token, "only an instruction can define several registers")),
        };
        let fresh = names.iter().zip(made).zip(places).filter(|(_, place)| place.is_none());
        draft.names.extend(fresh.map(|((&name, input), _)| (self.nodes[name].token.word, input)));
        Ok(())
    }

    /// Where an assignment goes; `None` for a new value under this name. A pattern's variables are never written.
    fn place(&mut self, node: NodeId, draft: &mut Draft) -> Result<Option<Input>> {
        let Node { syntax, token, .. } = self.nodes[node];
        let is_rule = matches!(draft.goal, Goal::Value(_) | Goal::Fields(_));
        let is_fixed = match self.local(token.word) {
            Some(_) => !is_rule,
            None => self.words[token.word].register.is_some(),
        };
        if syntax == Syntax::Name && !is_fixed {
            return Ok(None);
        }
        let place = self.source(node, None, draft)?;
        let is_register = self.class_of(place, draft).is_some() || matches!(place, Input::Register(_));
        if !is_register || place == Input::Register(PhysReg::NONE) || is_rule && syntax != Syntax::Name {
            return Err(self.error(token, "only a register or a new name can be assigned"));
        }
        Ok(Some(place))
    }

    fn temporary(&self, at: Token, class: Option<ClassId>, draft: &mut Draft) -> Result<Slot> {
        let class = class.ok_or_else(|| self.error(at, "nothing says which class this is in; add `as CLASS`"))?;
        draft.kinds.push(Kind::Register(class));
        self.check_slots(at, draft.kinds.len())?;
        Ok(draft.kinds.len() as Slot - 1)
    }

    fn copy(&mut self, at: Token, to: Option<Input>, from: Input, draft: &mut Draft) -> Result<Input> {
        if !self.is_register(from, draft) {
            return Err(self.error(at, "expected a register; an instruction must put a constant in one"));
        }
        let class = self.class_of(from, draft);
        let to = to.map_or_else(|| self.temporary(at, class, draft).map(Input::Slot), Ok)?;
        draft.recipe.steps.push(Step {
            opcode: Opcode::COPY,
            operands: vec![to, from],
            class: class.unwrap_or_default(),
        });
        Ok(to)
    }

    /// Adds an instruction's step and returns its definitions. Those that `places` lacks are new temporaries.
    fn step(
        &mut self,
        node: NodeId,
        places: &[Option<Input>],
        wanted: Option<ClassId>,
        draft: &mut Draft,
    ) -> Result<Inputs> {
        let token = self.nodes[node].token;
        let opcode = self.opcode_named(token)?;
        let info = &self.target[opcode];
        let (defs, is_variadic) =
            (info.operands.iter().filter(|operand| operand.is_def).count(), info.is(Traits::VARIADIC));
        let mut kinds: SmallVec<[_; 8]> = info.operands.iter().map(|operand| operand.kind).collect();
        draft.recipe.requires = draft.recipe.requires.and(info.requires);
        if places.len() > defs {
            return Err(
                self.error(token, format!("`{}` has {defs} definitions, not {}", self.text(token), places.len()))
            );
        }
        let wanted = wanted.or_else(|| self.class_of((*places.first()?)?, draft));
        if let (Opcode::INSERT_SUBREG, Some(class)) = (opcode, wanted) {
            kinds[1] = Kind::Register(class);
        }
        let sources = self.sources(token, &self.children(node), &kinds[defs..], is_variadic, draft)?;
        let class = self.shared_result(opcode, &sources, wanted, draft);
        let mut made = Inputs::new();
        for (at, &kind) in kinds[..defs].iter().enumerate() {
            made.push(match places.get(at).copied().flatten() {
                Some(place) => self.check_input(token, place, kind, draft).map(|()| place)?,
                None => Input::Slot(self.temporary(token, as_class(kind).or(class), draft)?),
            });
        }
        draft.recipe.steps.push(Step {
            opcode,
            operands: [&made[..], &sources].concat(),
            class: class.unwrap_or_default(),
        });
        Ok(made)
    }

    /// The class of what a shared opcode defines.
    fn shared_result(
        &self,
        opcode: Opcode,
        sources: &[Input],
        wanted: Option<ClassId>,
        draft: &Draft,
    ) -> Option<ClassId> {
        let index = |number: i64| self.target.sub_indices.ids().nth(usize::try_from(number).ok()?);
        match (opcode, sources) {
            (Opcode::COPY, &[source]) => wanted.or_else(|| self.class_of(source, draft)),
            (Opcode::INSERT_SUBREG, &[whole, ..]) => self.class_of(whole, draft),
            (Opcode::EXTRACT_SUBREG, &[whole, Input::Number(number)]) => {
                self.part_class(self.class_of(whole, draft)?, index(number)?)
            }
            (Opcode::SUBREG_TO_REG | Opcode::REG_SEQUENCE, &[.., Input::Number(number)]) => {
                let index = index(number)?;
                let has_part = |&class: &ClassId| {
                    self.target.subclass_with_part(class, index, None) == Some(class)
                        && self.part_class(class, index).is_some()
                        && self.target[class].bits > self.target[index].bits
                };
                wanted.into_iter().chain(self.target.classes.ids()).find(has_part)
            }
            _ => wanted,
        }
    }

    /// Reads arguments for operands of these kinds. A composite is one variable, a list, or its fields in line.
    fn sources(
        &mut self,
        at: Token,
        nodes: &[NodeId],
        kinds: &[Kind],
        is_variadic: bool,
        draft: &mut Draft,
    ) -> Result<Inputs> {
        let mut inputs = Inputs::new();
        for &node in nodes {
            self.add_sources(node, kinds, &mut inputs, draft)?;
        }
        if inputs.len() < kinds.len() || inputs.len() > kinds.len() && !is_variadic {
            return Err(self.error(at, format!("expected {} operands here, found {}", kinds.len(), inputs.len())));
        }
        Ok(inputs)
    }

    fn add_sources(&mut self, node: NodeId, kinds: &[Kind], inputs: &mut Inputs, draft: &mut Draft) -> Result<()> {
        let Node { syntax, token, .. } = self.nodes[node];
        if syntax == Syntax::Tuple {
            return self.children(node).into_iter().try_for_each(|item| self.add_sources(item, kinds, inputs, draft));
        }
        let composite = self.variable_at(node).filter(|variable| matches!(variable.kind, Kind::Composite(_)));
        for field in 0..composite.map_or(1, |composite| self.width(composite.kind)) {
            let kind = kinds.get(inputs.len()).copied().unwrap_or(Kind::Any);
            let input = match composite {
                Some(composite) => Input::Slot(composite.slot + field as Slot),
                None => self.source(node, as_class(kind), draft)?,
            };
            self.check_input(token, input, kind, draft)?;
            inputs.push(input);
        }
        Ok(())
    }

    fn source(&mut self, node: NodeId, wanted: Option<ClassId>, draft: &mut Draft) -> Result<Input> {
        let Node { syntax, token, .. } = self.nodes[node];
        let entry = &self.words[token.word];
        let (register, sub_index, modifier) = (entry.register, entry.sub_index, entry.modifier);
        match (syntax, draft.named(token.word), self.variable_at(node)) {
            (Syntax::Number(number), ..) => Ok(Input::Number(number)),
            (Syntax::Name, Some(input), _) => Ok(input),
            (_, _, Some(variable)) => Ok(Input::Slot(variable.slot)),
            (Syntax::Name, ..) if let Some(register) = register => Ok(Input::Register(register)),
            (Syntax::Name, ..) if let Some(index) = sub_index => Ok(Input::Number(index.0.into())),
            (Syntax::Dot, ..) if let Some(index) = sub_index => self.part(node, index, draft),
            (Syntax::As, ..) if self.type_of(token.word).is_none() => self.view(node, draft),
            (Syntax::Undef, ..) => self.undefined(node, wanted, draft),
            (Syntax::Call, ..) if let Some(modifier) = modifier => {
                let symbol = self.variable_at(self.exactly(node, 1)?[0]);
                let symbol =
                    symbol.ok_or_else(|| self.error(token, "a modifier takes a variable that holds a symbol"))?;
                Ok(Input::Modified(symbol.slot, modifier))
            }
            (Syntax::Call, ..) if entry.callee.is_none() || entry.opcode.is_some() => {
                let made = self.step(node, &[], wanted, draft)?;
                made.first().copied().ok_or_else(|| self.error(token, "this instruction defines no operand"))
            }
            _ => self.number_source(node, draft),
        }
    }

    fn number_source(&mut self, node: NodeId, draft: &mut Draft) -> Result<Input> {
        let (expr, constant) = self.computed(node)?;
        if let Some(number) = constant {
            return Ok(Input::Number(number));
        }
        let is_unknown = |kind| match kind {
            ExprKind::Var(slot) => !matches!(draft.kinds[usize::from(slot)], Kind::Immediate(_) | Kind::Any),
            other => matches!(other, ExprKind::Question(_)),
        };
        if self.mentions(expr, &is_unknown) {
            return Err(self.error(self.nodes[node].token, "a number is computed only from constants and conditions"));
        }
        // Fails exactly when the number cannot be computed.
        let has_value = self.comparison(Cond::Eq, expr, expr);
        self.add_test(&mut draft.recipe, has_value);
        self.check_room(self.nodes[node].token, self.guard_height(&draft.recipe), 256, "tests in a guard")?;
        Ok(Input::Computed(expr))
    }

    fn guard_height(&self, recipe: &Recipe) -> usize {
        std::iter::successors(recipe.guard, |&test| self.target.exprs.arguments(test).first().copied()).count()
    }

    /// A slot that holds the register which a node stands for.
    fn slot_for(&mut self, node: NodeId, wanted: Option<ClassId>, draft: &mut Draft) -> Result<Slot> {
        let (token, mut input) = (self.nodes[node].token, self.source(node, wanted, draft)?);
        loop {
            match input {
                Input::Slot(slot) => return Ok(slot),
                _ => input = self.copy(token, None, input, draft)?,
            }
        }
    }

    fn part(&mut self, node: NodeId, index: SubIndex, draft: &mut Draft) -> Result<Input> {
        let (token, whole) = (self.nodes[node].token, self.child(node));
        let slot = self.slot_for(whole, None, draft)?;
        match as_class(draft.kinds[usize::from(slot)]).and_then(|class| self.part_class(class, index)) {
            Some(_) => Ok(Input::Part(slot, index)),
            None => Err(self.error(token, format!("no class of this value's registers has `{}`", self.text(token)))),
        }
    }

    fn view(&mut self, node: NodeId, draft: &mut Draft) -> Result<Input> {
        let class = self.find(self.nodes[node].token, "class", |entry| entry.kind.and_then(as_class))?;
        let slot = self.slot_for(self.child(node), Some(class), draft)?;
        if !self.is_register(Input::Slot(slot), draft) {
            return Err(self.error(self.nodes[node].token, "only a register can be viewed in a class"));
        }
        Ok(Input::View(slot, class))
    }

    /// `undef` before a new name makes a register that nothing has written.
    fn undefined(&mut self, node: NodeId, wanted: Option<ClassId>, draft: &mut Draft) -> Result<Input> {
        let operand = self.child(node);
        let Node { syntax, token, .. } = self.nodes[operand];
        let is_known = draft.named(token.word).is_some() || self.local(token.word).is_some();
        if syntax == Syntax::Name && !is_known && self.words[token.word].register.is_none() {
            let slot = self.temporary(token, wanted, draft)?;
            draft.names.push((token.word, Input::Slot(slot)));
            return Ok(Input::Undef(slot));
        }
        match self.source(operand, wanted, draft)? {
            Input::Slot(slot) => Ok(Input::Undef(slot)),
            _ => Err(self.error(token, "`undef` takes a plain name")),
        }
    }

    fn part_class(&self, whole: ClassId, index: SubIndex) -> Option<ClassId> {
        let target = &self.target;
        let registers = &target[target.subclass_with_part(whole, index, None)?].registers;
        let part = registers.iter().find_map(|&register| target.sub_register(register, index))?;
        target.classes.ids().find(|&class| target[class].members.contains(part))
    }

    fn class_of(&self, input: Input, draft: &Draft) -> Option<ClassId> {
        match input {
            Input::Slot(slot) | Input::Undef(slot) => as_class(draft.kinds[usize::from(slot)]),
            Input::Part(slot, index) => self.part_class(self.class_of(Input::Slot(slot), draft)?, index),
            Input::View(_, class) => Some(class),
            Input::Register(register) => {
                self.target.classes.ids().find(|&class| self.target[class].members.contains(register))
            }
            _ => None,
        }
    }

    /// A frame address counts, since frame lowering puts a register in its place.
    fn is_register(&self, input: Input, draft: &Draft) -> bool {
        match input {
            Input::Slot(slot) => matches!(draft.kinds[usize::from(slot)], Kind::Register(_) | Kind::Frame | Kind::Any),
            _ => !matches!(input, Input::Number(_) | Input::Computed(_) | Input::Modified(..)),
        }
    }

    fn check_input(&self, at: Token, input: Input, kind: Kind, draft: &Draft) -> Result<()> {
        let target = &self.target;
        let refuse = |what: String| -> Result<(), Diagnostic> { Err(self.error(at, format!("expected {what}"))) };
        let own = self.class_of(input, draft);
        match (kind, input) {
            (Kind::Register(class), _) if target[class].takes_constants && own.is_none() => Ok(()),
            (Kind::Register(class), _) => {
                let fits = match input {
                    Input::Register(register) => register == PhysReg::NONE || target[class].members.contains(register),
                    _ => own.is_none_or(|own| {
                        target[own].bits == target[class].bits || target[own].members.overlaps(&target[class].members)
                    }),
                };
                if fits && self.is_register(input, draft) {
                    Ok(())
                } else {
                    refuse(format!("a register of `{}`", target[class].name))
                }
            }
            (Kind::Immediate(range), Input::Number(number)) if !target[range].holds(number) => {
                refuse(format!("a number in the range of `{}`, found {number}", target[range].name))
            }
            (Kind::Immediate(_) | Kind::Block | Kind::Symbol, _)
                if own.is_some() || matches!(input, Input::Register(_)) =>
            {
                refuse("a constant, a symbol or a block, found a register".into())
            }
            _ => Ok(()),
        }
    }
}
