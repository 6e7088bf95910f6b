//! Kinds of operand, tables and assembly syntax, and the names that an instruction, rule or action binds.

use super::Loader;
use super::lexer::Token;
use super::tree::{NodeId, Syntax};
use super::words::{Callee, Word};
use crate::description::{
    AddressMode, Composite, CompositeId, Immediate, Kind, MAX_SLOTS, Modifier, Piece, Slot, Table, Ty, Variable,
};
use crate::support::Result;
use std::rc::Rc;

#[derive(Clone, Copy, Debug)]
pub(super) struct Local {
    pub word: Word,
    pub kind: Kind,
    pub slot: Slot,
    /// The type that a pattern or an action gives it, if any.
    pub ty: Ty,
}

const MAX_NAMES: usize = u16::MAX as usize;

impl Loader<'_> {
    pub(super) fn local(&self, word: Word) -> Option<Local> {
        self.locals.iter().find(|local| local.word == word).copied()
    }

    /// The variable, or the field of a composite variable, that a node names.
    pub(super) fn variable_at(&self, node: NodeId) -> Option<Local> {
        let word = self.nodes[node].token.word;
        match self.nodes[node].syntax {
            Syntax::Name => self.local(word),
            Syntax::Dot => self.field(self.variable_at(self.child(node))?, self.words.text(word)),
            _ => None,
        }
    }

    fn field(&self, whole: Local, name: &str) -> Option<Local> {
        let Kind::Composite(composite) = whole.kind else { return None };
        let field = self.target[composite].fields.iter().find(|field| *field.name == *name)?;
        Some(Local { kind: field.kind, slot: whole.slot + field.slot, ty: Ty::VOID, ..whole })
    }

    /// The operand that `name` or `name.field` spells.
    pub(super) fn operand_named(&self, at: Token, path: &str) -> Result<Local> {
        let (name, field) = path.split_once('.').map_or((path, None), |(name, field)| (name, Some(field)));
        let whole = self.locals.iter().copied().find(|local| self.words.text(local.word) == name);
        whole.and_then(|whole| field.map_or(Some(whole), |field| self.field(whole, field))).ok_or_else(|| {
            let known = self.locals.iter().map(|local| self.words.text(local.word));
            self.error(at, format!("unknown operand `{path}`")).suggesting(path, known)
        })
    }

    pub(super) fn operand(&mut self) -> Result<Local> {
        let name = self.long_name()?;
        self.operand_named(name, self.text(name))
    }

    pub(super) fn width(&self, kind: Kind) -> usize {
        if let Kind::Composite(composite) = kind { self.target[composite].fields.len() } else { 1 }
    }

    /// The kind of each slot that a variable takes.
    pub(super) fn slot_kinds(&self, kind: Kind) -> impl Iterator<Item = Kind> {
        (0..self.width(kind)).map(move |field| match kind {
            Kind::Composite(composite) => self.target[composite].fields[field].kind,
            single => single,
        })
    }

    pub(super) fn slot_count(&self) -> usize {
        self.locals.last().map_or(0, |last| usize::from(last.slot) + self.width(last.kind))
    }

    pub(super) fn check_slots(&self, at: Token, count: usize) -> Result<()> {
        if count <= MAX_SLOTS {
            return Ok(());
        }
        Err(self.error(at, format!("there can be at most {MAX_SLOTS} operands, fields and temporaries here")))
    }

    pub(super) fn add_local(&mut self, name: Token, kind: Kind, ty: Ty) -> Result<Local> {
        if self.local(name.word).is_some() {
            return Err(self.twice(name, "variable"));
        }
        let slot = self.slot_count();
        self.check_slots(name, slot + self.width(kind))?;
        let local = Local { word: name.word, kind, slot: slot as Slot, ty };
        self.locals.push(local);
        Ok(local)
    }

    pub(super) fn variables(&self) -> Vec<Variable> {
        let variable =
            |local: &Local| Variable { name: self.words.text(local.word).into(), kind: local.kind, slot: local.slot };
        self.locals.iter().map(variable).collect()
    }

    pub(super) fn kind_named(&self, name: Token) -> Result<Kind> {
        self.find(name, "class, immediate or operand", |entry| entry.kind)
    }

    /// Reads `name: kind`.
    pub(super) fn declare_operand(&mut self) -> Result<Local> {
        let name = self.name()?;
        self.expect(Word::COLON)?;
        let kind = self.name()?;
        self.add_local(name, self.kind_named(kind)?, Ty::VOID)
    }

    pub(super) fn immediate(&mut self) -> Result<()> {
        let name = self.name()?;
        self.check_room(name, self.target.immediates.len(), MAX_NAMES - 1, "kinds of immediate")?;
        let range = self.immediate_range(name)?;
        let id = self.target.immediates.push(range);
        self.declare(name, "kind of operand", |entry| &mut entry.kind, Kind::Immediate(id))
    }

    pub(super) fn immediate_range(&mut self, name: Token) -> Result<Immediate> {
        self.expect(Word::ASSIGN)?;
        let is_either = self.eat(Word::EITHER);
        let is_signed = is_either || self.eat(Word::SIGNED);
        if !is_signed && !self.eat(Word::UNSIGNED) {
            return Err(self.expected(self.token(), "`signed`, `unsigned` or `either`"));
        }
        let bits = self.number_in(1..=64)?;
        let alignment = if self.eat(Word::ALIGNED) { self.power_of_two()? } else { 1 };
        let is_nonzero = self.eat(Word::NONZERO);
        let (text, extension) = (self.text(name).into(), Default::default());
        let range = Immediate { name: text, bits, is_signed, is_either, is_nonzero, alignment, extension };
        self.extension(range)
    }

    pub(super) fn modifier(&mut self) -> Result<()> {
        let name = self.name()?;
        self.check_room(name, self.target.modifiers.len(), 256, "modifiers")?;
        let mut modifier =
            Modifier { name: self.text(name).into(), mir_name: self.text(name).into(), ..Modifier::default() };
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "mir" => modifier.mir_name = loader.string()?.into(),
                "syntax" => match loader.string()?.split_once("{}") {
                    Some((before, after)) => modifier.syntax = (before.into(), after.into()),
                    None => return Err(loader.error(keyword, "a modifier's syntax needs `{}` for the symbol")),
                },
                clause @ ("value" | "entry") => {
                    modifier.is_entry = clause == "entry";
                    loader.add_local(keyword.with_word(Word::ADDRESS), Kind::Symbol, Ty::VOID)?;
                    let node = loader.expression()?;
                    modifier.value = Some(loader.computed(node)?.0);
                }
                _ => return Err(loader.unknown(keyword, "clause", ["mir", "syntax", "value", "entry"])),
            }
            Ok(())
        })?;
        let id = self.target.modifiers.push(modifier);
        self.declare(name, "modifier", |entry| &mut entry.modifier, id)
    }

    pub(super) fn table(&mut self) -> Result<()> {
        let name = self.name()?;
        self.check_room(name, self.target.tables.len(), MAX_NAMES, "tables")?;
        let mut table = Table::default();
        self.expect(Word::OPEN_BRACE)?;
        self.statements(Word::CLOSE_BRACE, |loader| {
            while loader.has_more() {
                loader.table_entry(&mut table)?;
            }
            Ok(())
        })?;
        let id = self.target.tables.push(table);
        self.declare(name, "function", |entry| &mut entry.callee, Callee::Table(id))
    }

    fn table_entry(&mut self, table: &mut Table) -> Result<()> {
        let (at, key) = (self.token(), self.number()?);
        self.check_room(at, table.numbers.len() + table.words.len(), 4096, "entries in a table")?;
        let is_repeated = if self.words.text(self.peek()).starts_with('"') {
            table.words.push((key, self.string()?.into()));
            table.words.iter().rev().skip(1).any(|entry| entry.0 == key)
        } else {
            table.numbers.push((key, self.number()?));
            table.numbers.iter().rev().skip(1).any(|entry| entry.0 == key)
        };
        if is_repeated { Err(self.error(at, "the table has this key already")) } else { Ok(()) }
    }

    /// Without a list of fields, this adds to an operand declared earlier.
    pub(super) fn composite(&mut self) -> Result<()> {
        let name = self.name()?;
        if self.peek() == Word::OPEN {
            self.declare_composite(name)?;
        }
        let composite = self.find(name, "operand", |entry| match entry.kind {
            Some(Kind::Composite(composite)) => Some(composite),
            _ => None,
        })?;
        self.block(|loader, keyword| {
            match keyword.word {
                Word::RULE => loader.rule(keyword, Some(composite))?,
                Word::ADDRESS => {
                    loader.target.composites[composite].address = Some(loader.address(keyword, composite)?)
                }
                Word::SYNTAX => {
                    loader.locals.clear();
                    for field in &loader.target[composite].fields {
                        let word = loader.words.intern(&field.name);
                        loader.locals.push(Local { word, kind: field.kind, slot: field.slot, ty: Ty::VOID });
                    }
                    loader.target.composites[composite].syntax = loader.syntax()?;
                }
                _ => return Err(loader.unknown(keyword, "clause", ["rule", "address", "syntax"])),
            }
            Ok(())
        })
    }

    fn declare_composite(&mut self, name: Token) -> Result<()> {
        self.check_room(name, self.target.composites.len(), MAX_NAMES, "composite operands")?;
        self.parenthesised(|loader| loader.declare_operand().map(drop))?;
        if self.locals.is_empty() || self.locals.iter().any(|field| matches!(field.kind, Kind::Composite(_))) {
            return Err(self.error(name, "an operand has one or more fields, and none is itself composite"));
        }
        let composite = Composite { name: self.text(name).into(), fields: self.variables(), ..Composite::default() };
        let id = self.target.composites.push(composite);
        self.declare(name, "kind of operand", |entry| &mut entry.kind, Kind::Composite(id))
    }

    fn address(&mut self, keyword: Token, composite: CompositeId) -> Result<AddressMode> {
        let slot = |name: &str, is_register: bool| {
            let fits =
                |kind| if is_register { matches!(kind, Kind::Register(_)) } else { matches!(kind, Kind::Immediate(_)) };
            let mut fields = self.target[composite].fields.iter();
            fields.find(|field| *field.name == *name && fits(field.kind)).map(|field| field.slot)
        };
        let (Some(base), Some(offset)) = (slot("base", true), slot("offset", false)) else {
            return Err(self.error(keyword, "an address needs a register `base` and an immediate `offset`"));
        };
        let (index, scale) = (slot("index", true), slot("scale", false));
        let mut mode = AddressMode { base, offset, index, scale, ..AddressMode::default() };
        if self.eat(Word::SCALES) {
            while self.has_word_before(&[Word::SYMBOLS]) {
                mode.scales.push(self.short_number()?.into());
            }
        } else if index.is_some() {
            mode.scales.push(1);
        }
        if self.eat(Word::SYMBOLS) {
            mode.symbols = Some(self.optional_requirement()?);
        }
        Ok(mode)
    }

    /// Reads a string such as `"j{names(code)} {to}"`. `{{` and `}}` are plain braces.
    pub(super) fn syntax(&mut self) -> Result<Vec<Piece>> {
        let token = self.token();
        self.string()?;
        let text = Rc::clone(&self.words[token.word].text);
        let (mut rest, mut pieces) = (&text[1..], Vec::with_capacity(4));
        while let Some(brace) = rest.bytes().position(|byte| byte == b'{' || byte == b'}') {
            let (before, from_brace) = rest.split_at(brace);
            if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
                pieces.push(Piece::Text(rest[..=brace].into()));
                rest = &from_brace[2..];
                continue;
            }
            let Some((inside, after)) = from_brace.strip_prefix('{').and_then(|inside| inside.split_once('}')) else {
                return Err(self.error(token, "a brace has no partner; write `{{` or `}}` for a plain one"));
            };
            pieces.extend((!before.is_empty()).then(|| Piece::Text(before.into())));
            pieces.push(self.piece(token, inside)?);
            rest = after;
        }
        pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.into())));
        Ok(pieces)
    }

    fn piece(&self, at: Token, inside: &str) -> Result<Piece> {
        if let Some((table, name)) = inside.strip_suffix(')').and_then(|call| call.split_once('(')) {
            return match self.words.find(table).and_then(|word| self.words[word].callee) {
                Some(Callee::Table(id)) if !self.target[id].words.is_empty() => {
                    Ok(Piece::Word(id, self.operand_named(at, name)?.slot))
                }
                _ => Err(self.error(at, format!("`{table}` is not a table of strings"))),
            };
        }
        let Local { kind, slot, .. } = self.operand_named(at, inside)?;
        Ok(if let Kind::Composite(composite) = kind { Piece::Composite(composite, slot) } else { Piece::Operand(slot) })
    }
}
