//! The syntax of expressions. Meanings, patterns, guards and recipes all start as these untyped trees.

use super::Loader;
use super::inference::Instances;
use super::lexer::Token;
use super::words::{Callee, Spelling, Word};
use crate::support::{Result, Slice, index_type};
use smallvec::SmallVec;

index_type!(pub(super) NodeId);

pub(super) type Nodes = SmallVec<[NodeId; 4]>;

// These bound every walk over an expression, with its defines written out.
const MAX_HEIGHT: u32 = 64;
const MAX_SIZE: u32 = 2048;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Syntax {
    Name,
    Number(i64),
    Float(f64),
    /// `name: kind`
    Declaration(Word),
    /// A name with its arguments.
    Call,
    /// A mark with one or two operands.
    Operator,
    /// `a as word`
    As,
    /// `a.word`, and `f.word(a)` around the call.
    Dot,
    Undef,
    Tuple,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub syntax: Syntax,
    /// The name, the mark, or the word after `as` or `.`.
    pub token: Token,
    arguments: Slice,
    height: u32,
    size: u32,
}

/// `define name(parameters) = body`, with the defines that the body calls written out.
pub(super) struct Definition {
    pub parameters: Vec<Word>,
    pub body: NodeId,
    pub instances: Instances,
}

fn precedence(mark: Word) -> Option<u8> {
    Some(match mark {
        Word::OR => 1,
        Word::AND => 2,
        Word::EQUAL | Word::UNEQUAL | Word::LESS | Word::AT_MOST | Word::GREATER | Word::AT_LEAST => 3,
        Word::BAR => 4,
        Word::CARET => 5,
        Word::AMPERSAND => 6,
        Word::SHIFT_LEFT | Word::SHIFT_RIGHT => 7,
        Word::PLUS | Word::MINUS => 8,
        Word::STAR | Word::SLASH | Word::PERCENT => 9,
        _ => return None,
    })
}

impl Loader<'_> {
    pub(super) fn children(&self, node: NodeId) -> Nodes {
        Nodes::from_slice(&self.node_arguments[self.nodes[node].arguments.range()])
    }

    /// The operand of `as`, `.` or `undef`.
    pub(super) fn child(&self, node: NodeId) -> NodeId {
        self.node_arguments[self.nodes[node].arguments.start as usize]
    }

    pub(super) fn exactly(&self, node: NodeId, count: usize) -> Result<Nodes> {
        let (arguments, token) = (self.children(node), self.nodes[node].token);
        if arguments.len() != count {
            let message = format!("`{}` takes {count} arguments, not {}", self.text(token), arguments.len());
            return Err(self.error(token, message));
        }
        Ok(arguments)
    }

    fn node(&mut self, syntax: Syntax, token: Token, arguments: &[NodeId]) -> Result<NodeId> {
        let (mut height, mut size) = (1, 1u32);
        for &argument in arguments {
            height = height.max(self.nodes[argument].height + 1);
            size = size.saturating_add(self.nodes[argument].size);
        }
        if height > MAX_HEIGHT || size > MAX_SIZE {
            return Err(self.too_large(token));
        }
        let arguments = Slice::append(&mut self.node_arguments, arguments.iter().copied());
        Ok(self.nodes.push(Node { syntax, token, arguments, height, size }))
    }

    fn too_large(&self, at: Token) -> crate::support::Diagnostic {
        self.error(at, format!("an expression has at most {MAX_SIZE} parts, nested at most {MAX_HEIGHT} deep"))
    }

    pub(super) fn expression(&mut self) -> Result<NodeId> {
        self.operation(0, 0)
    }

    fn operation(&mut self, weakest: u8, depth: u32) -> Result<NodeId> {
        let mut left = self.term(depth)?;
        while let Some(strength) = precedence(self.peek()).filter(|&strength| strength > weakest) {
            let mark = self.next();
            let right = self.operation(strength, depth + 1)?;
            left = self.node(Syntax::Operator, mark, &[left, right])?;
        }
        Ok(left)
    }

    fn term(&mut self, depth: u32) -> Result<NodeId> {
        if depth > MAX_HEIGHT {
            return Err(self.too_large(self.token()));
        }
        let mut node = self.primary(depth)?;
        loop {
            let syntax = match self.peek() {
                Word::DOT => Syntax::Dot,
                Word::AS => Syntax::As,
                _ => return Ok(node),
            };
            self.at += 1;
            let word = self.name()?;
            node = self.node(syntax, word, &[node])?;
        }
    }

    fn primary(&mut self, depth: u32) -> Result<NodeId> {
        let token = self.token();
        let is_negative = token.word == Word::MINUS;
        let literal = match self.words[self.peek_past(is_negative.into())].spelling {
            Spelling::Number(number) => Syntax::Number(if is_negative { number.wrapping_neg() } else { number }),
            Spelling::Float(number) => Syntax::Float(if is_negative { -number } else { number }),
            _ => return self.compound(token, depth),
        };
        self.at += 1 + usize::from(is_negative);
        self.node(literal, token, &[])
    }

    fn compound(&mut self, token: Token, depth: u32) -> Result<NodeId> {
        match token.word {
            Word::MINUS | Word::TILDE | Word::NOT | Word::UNDEF => {
                self.at += 1;
                let operand = self.term(depth + 1)?;
                self.node(if token.word == Word::UNDEF { Syntax::Undef } else { Syntax::Operator }, token, &[operand])
            }
            Word::OPEN => match self.arguments(depth)?[..] {
                [only] => Ok(only),
                ref items => self.node(Syntax::Tuple, token, items),
            },
            _ if self.as_name(token).is_ok() => self.named(depth),
            _ => Err(self.expected(token, "an expression")),
        }
    }

    fn named(&mut self, depth: u32) -> Result<NodeId> {
        let name = self.next();
        match self.peek() {
            Word::OPEN => self.call_of(name, depth),
            Word::DOT if self.peek_past(2) == Word::OPEN => {
                self.at += 1;
                let suffix = self.name()?;
                let call = self.call_of(name, depth)?;
                self.node(Syntax::Dot, suffix, &[call])
            }
            // A feature such as `sse4.1`.
            Word::DOT if matches!(self.words[self.peek_past(1)].spelling, Spelling::Number(_)) => {
                self.at -= 1;
                let name = self.long_name()?;
                self.node(Syntax::Name, name, &[])
            }
            Word::COLON => {
                self.at += 1;
                let kind = self.name()?;
                self.node(Syntax::Declaration(kind.word), name, &[])
            }
            _ => self.node(Syntax::Name, name, &[]),
        }
    }

    fn call_of(&mut self, name: Token, depth: u32) -> Result<NodeId> {
        let arguments = self.arguments(depth)?;
        self.node(Syntax::Call, name, &arguments)
    }

    fn arguments(&mut self, depth: u32) -> Result<Nodes> {
        let mut arguments = Nodes::new();
        self.parenthesised(|loader| loader.operation(0, depth + 1).map(|node| arguments.push(node)))?;
        Ok(arguments)
    }

    pub(super) fn define(&mut self) -> Result<()> {
        let name = self.name()?;
        let mut parameters = Vec::new();
        if self.peek() == Word::OPEN {
            self.parenthesised(|loader| loader.name().map(|name| parameters.push(name.word)))?;
        }
        self.check_slots(name, parameters.len())?;
        self.expect(Word::ASSIGN)?;
        let body = self.expression()?;
        let body = self.write_out(body)?;
        self.declare(name, "function", |entry| &mut entry.callee, Callee::Define(self.definitions.len() as u32))?;
        self.definitions.push(Definition { parameters, body, instances: Instances::default() });
        self.kept_nodes = (self.nodes.len(), self.node_arguments.len());
        Ok(())
    }

    /// The define that a node calls; one without parameters needs no parentheses.
    pub(super) fn defined_by(&self, node: NodeId) -> Option<usize> {
        let Node { syntax, token, .. } = self.nodes[node];
        let Some(Callee::Define(index)) = self.words[token.word].callee else { return None };
        let is_constant = self.definitions[index as usize].parameters.is_empty();
        (syntax == Syntax::Call || syntax == Syntax::Name && is_constant).then_some(index as usize)
    }

    /// Replaces each call of a define by its body.
    pub(super) fn write_out(&mut self, node: NodeId) -> Result<NodeId> {
        let node = self.map_children(node, |loader, child| loader.write_out(child))?;
        let Some(index) = self.defined_by(node) else { return Ok(node) };
        let arguments = self.exactly(node, self.definitions[index].parameters.len())?;
        let body = self.instantiate(self.definitions[index].body, index, &arguments)?;
        self.spend(self.nodes[node].token, self.nodes[body].size as usize)?;
        Ok(body)
    }

    fn instantiate(&mut self, node: NodeId, definition: usize, arguments: &[NodeId]) -> Result<NodeId> {
        let Node { syntax, token, .. } = self.nodes[node];
        match self.definitions[definition].parameters.iter().position(|&word| word == token.word) {
            Some(parameter) if syntax == Syntax::Name => Ok(arguments[parameter]),
            _ => self.map_children(node, |loader, child| loader.instantiate(child, definition, arguments)),
        }
    }

    fn map_children(&mut self, node: NodeId, map: impl Fn(&mut Self, NodeId) -> Result<NodeId>) -> Result<NodeId> {
        let (mut children, mut is_changed) = (self.children(node), false);
        for child in &mut children {
            let mapped = map(self, *child)?;
            is_changed |= std::mem::replace(child, mapped) != mapped;
        }
        if is_changed { self.node(self.nodes[node].syntax, self.nodes[node].token, &children) } else { Ok(node) }
    }
}
