//! Instructions: their operands and clauses, and what follows from a meaning.

use super::Loader;
use super::lexer::Token;
use super::operands::Local;
use super::recipes::Goal;
use super::words::Word;
use crate::description::{
    Description, ExprId, ExprKind, Form, FormKind, Instruction, Kind, Op, Opcode, OperandInfo, PhysReg, Slot, Traits,
};
use crate::support::{Result, Slice};
use smallvec::SmallVec;

/// Forms and folds, kept until every instruction is known.
#[derive(Default)]
pub(super) struct Later {
    tokens: Vec<Token>,
    locals: Vec<Local>,
    /// The instruction, its operands in `locals`, and where its clause starts in `tokens`.
    clauses: Vec<(Opcode, Slice, usize)>,
}

/// What evaluating an expression does besides giving a value.
#[derive(Clone, Debug, Default)]
pub(super) struct Footprint {
    pub traits: Traits,
    pub reads: SmallVec<[PhysReg; 4]>,
}

const UNKNOWN_EFFECTS: Traits = Traits::ORDERED.union(Traits::LOADS).union(Traits::STORES);

const NAMED_TRAITS: &[(&str, Traits)] = &[
    ("likely", Traits::LIKELY),
    ("delayed", Traits::DELAYED),
    ("pinned", Traits::PINNED),
    ("loads", Traits::LOADS),
    ("stores", Traits::STORES),
    ("ordered", Traits::ORDERED),
    ("call", Traits::CALL),
    ("return", Traits::RETURN.union(Traits::TERMINATOR)),
    ("branch", Traits::BRANCH.union(Traits::TERMINATOR)),
    ("barrier", Traits::BARRIER),
    ("terminator", Traits::TERMINATOR),
    ("variadic", Traits::VARIADIC),
    ("cheap", Traits::CHEAP),
    ("traps", Traits::TRAPS),
    ("assembly_only", Traits::ASSEMBLY_ONLY.union(UNKNOWN_EFFECTS)),
];

fn traits_of(op: Op) -> Traits {
    let leaves = Traits::TERMINATOR | Traits::BARRIER;
    match op {
        Op::Load => Traits::LOADS,
        Op::Store => Traits::STORES,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => Traits::TRAPS,
        Op::Trap | Op::DebugTrap | Op::Prefetch => Traits::ORDERED,
        Op::Branch => Traits::BRANCH | Traits::TERMINATOR,
        Op::Jump | Op::JumpIndirect => Traits::BRANCH | leaves,
        Op::Call => Traits::CALL,
        Op::Return => Traits::RETURN | leaves,
        Op::TailCall => Traits::CALL | Traits::RETURN | leaves,
        _ if op == Op::Fence || op.is_atomic() => Traits::LOADS | Traits::STORES | Traits::ORDERED,
        _ => Traits::empty(),
    }
}

/// The operands of a shared opcode, a letter each (`d` for a definition, `t` for a source tied to it), and its traits.
fn shared_opcode(opcode: Opcode) -> (&'static str, Traits) {
    match opcode {
        Opcode::PHI | Opcode::REG_SEQUENCE => ("d", Traits::VARIADIC),
        Opcode::COPY => ("ds", Traits::CHEAP),
        Opcode::IMPLICIT_DEF => ("d", Traits::META | Traits::CHEAP),
        Opcode::KILL => ("", Traits::META | Traits::VARIADIC),
        Opcode::INSERT_SUBREG => ("dtss", Traits::empty()),
        Opcode::EXTRACT_SUBREG => ("dss", Traits::empty()),
        Opcode::SUBREG_TO_REG => ("dsss", Traits::empty()),
        Opcode::INLINEASM => ("", Traits::ASSEMBLY | Traits::VARIADIC | UNKNOWN_EFFECTS),
        Opcode::INLINEASM_BR => ("", Traits::ASSEMBLY | Traits::VARIADIC | Traits::TERMINATOR | UNKNOWN_EFFECTS),
        Opcode::BUNDLE => ("", Traits::VARIADIC),
        Opcode::MEMBARRIER => ("", Traits::META | Traits::ORDERED | Traits::LOADS | Traits::STORES),
        Opcode::CFI_INSTRUCTION | Opcode::LIFETIME_START | Opcode::LIFETIME_END => {
            ("s", Traits::META | Traits::ORDERED)
        }
        Opcode::DBG_VALUE | Opcode::DBG_VALUE_LIST | Opcode::DBG_INSTR_REF | Opcode::DBG_PHI | Opcode::DBG_LABEL => {
            ("", Traits::META | Traits::DEBUG | Traits::VARIADIC)
        }
        _ => unreachable!("every shared opcode is listed"),
    }
}

fn add_new(list: &mut SmallVec<[PhysReg; 4]>, registers: impl IntoIterator<Item = PhysReg>) {
    for register in registers {
        if !list.contains(&register) {
            list.push(register);
        }
    }
}

impl Loader<'_> {
    pub(super) fn declare_shared_opcodes(&mut self) {
        for &name in Opcode::SHARED {
            let (letters, traits) = shared_opcode(self.target.instructions.next_id());
            let operand = |letter| {
                let tied =
                    if letter == 'd' { letters.find('t').map(|at| at as Slot) } else { (letter == 't').then_some(0) };
                OperandInfo { kind: Kind::Any, is_def: letter == 'd', is_early: false, tied }
            };
            let operands = letters.chars().map(operand).collect();
            let instruction = Instruction { name: name.into(), traits, operands, ..Instruction::default() };
            let opcode = self.target.instructions.push(instruction.into());
            self.target.opcodes.insert(name.into(), opcode);
            self.words.entry(name).opcode = Some(opcode);
        }
    }

    pub(super) fn opcode_named(&self, name: Token) -> Result<Opcode> {
        self.find(name, "instruction", |entry| entry.opcode)
    }

    pub(super) fn instruction(&mut self) -> Result<()> {
        let name = self.name()?;
        self.check_room(name, self.target.instructions.len(), u16::MAX.into(), "instructions")?;
        let opcode = self.target.instructions.next_id();
        self.declare(name, "instruction", |entry| &mut entry.opcode, opcode)?;
        let mut instruction =
            Instruction { name: self.text(name).into(), place: name.place(), ..Instruction::default() };
        if self.peek() == Word::OPEN {
            self.parenthesised(|loader| loader.explicit_operand(&mut instruction))?;
        }
        instruction.variables = self.variables();
        let mut is_manual = false;
        self.block(|loader, keyword| {
            is_manual |= keyword.word == Word::MANUAL;
            loader.clause(keyword, opcode, &mut instruction)
        })?;
        let reads_state = self.apply_meaning(&mut instruction);
        self.target.opcodes.insert(instruction.name.clone(), opcode);
        self.target.instructions.push(instruction.into());
        self.finish_instruction(opcode, !is_manual && !reads_state);
        Ok(())
    }

    pub(super) fn finish_instruction(&mut self, opcode: Opcode, may_be_rule: bool) {
        self.target.has_delay_slots |= self.target[opcode].is(Traits::DELAYED);
        if may_be_rule && self.target[opcode].predicate.is_none() && self.target[opcode].new_values.is_empty() {
            self.derive_rules(opcode);
        }
    }

    fn explicit_operand(&mut self, instruction: &mut Instruction) -> Result<()> {
        let is_early = self.peek_past(1) == Word::DEF && self.eat(Word::EARLY);
        let is_def = self.peek_past(1) != Word::COLON && self.eat(Word::DEF);
        let (name, operand) = (self.token(), self.declare_operand()?);
        let is_register = matches!(operand.kind, Kind::Register(_));
        if is_def
            && (!is_register && operand.kind != Kind::Any || instruction.operands.iter().any(|earlier| !earlier.is_def))
        {
            return Err(self.error(name, "a definition is a register, and stands before the sources"));
        }
        if let Kind::Composite(composite) = operand.kind
            && self.target[composite].address.is_some()
        {
            instruction.address.get_or_insert((composite, operand.slot));
        }
        let mut tied = None;
        if self.eat(Word::TIED) {
            let other = self.operand()?.slot;
            match instruction.operands.get_mut(usize::from(other)) {
                Some(def @ OperandInfo { is_def: true, tied: None, .. }) if is_register && !is_def => {
                    (def.tied, tied) = (Some(operand.slot), Some(other));
                }
                _ => return Err(self.error(name, "a tie joins one source register to one definition")),
            }
        }
        instruction.operands.extend(self.slot_kinds(operand.kind).map(|kind| OperandInfo {
            kind,
            is_def,
            is_early,
            tied,
        }));
        Ok(())
    }

    pub(super) fn clause(&mut self, keyword: Token, opcode: Opcode, instruction: &mut Instruction) -> Result<()> {
        match keyword.word {
            Word::SYNTAX => instruction.syntax = self.syntax()?,
            Word::ENCODING if self.text(self.token()).starts_with('"') => self.bit_pattern(instruction)?,
            Word::ENCODING => {
                instruction.relocations = self.relocations.get(&self.peek()).cloned().unwrap_or_default();
                instruction.encoding = self.encoding()?;
            }
            Word::MEANING => {
                while self.has_more() {
                    instruction.meaning.push(self.meaning(&instruction.operands)?);
                    if self.peek() != Word::COMMA {
                        break;
                    }
                }
            }
            Word::READS => add_new(&mut instruction.reads, self.register_list()?),
            Word::WRITES => add_new(&mut instruction.writes, self.register_list()?),
            Word::IS => {
                while self.has_more() {
                    let name = self.name()?;
                    let found = NAMED_TRAITS.iter().find(|(known, _)| *known == self.text(name));
                    let known = NAMED_TRAITS.iter().map(|&(known, _)| known);
                    instruction.traits |= found.ok_or_else(|| self.unknown(name, "property", known))?.1;
                }
            }
            Word::REQUIRES => instruction.requires = instruction.requires.and(self.requirement()?),
            Word::MANUAL => {}
            word if word == Word::FOLDS || self.words[word].form.is_some() => self.keep_for_later(keyword, opcode),
            _ if self.issue_clause(keyword, opcode, instruction)? => {}
            _ => {
                let known = self.words.between(Word::CLAUSES).chain(self.words.all(|entry| entry.form.is_some()));
                return Err(self.unknown(keyword, "clause", known));
            }
        }
        Ok(())
    }

    /// Adds the traits and implicit registers that the meaning shows. Returns whether it reads an implicit register.
    pub(super) fn apply_meaning(&self, instruction: &mut Instruction) -> bool {
        let mut footprint = Footprint::default();
        for statement in &instruction.meaning {
            self.trace(statement.value, &mut footprint);
            if let Some(ExprKind::Register(register)) = statement.destination.map(|to| self.target.exprs.nodes[to].kind)
            {
                add_new(&mut instruction.writes, [register]);
            }
        }
        instruction.traits |= footprint.traits;
        let is_listed =
            |register: &PhysReg| instruction.reads.iter().any(|listed| self.target[*register].supers.contains(listed));
        let unlisted: SmallVec<[_; 4]> = footprint.reads.iter().copied().filter(|read| !is_listed(read)).collect();
        add_new(&mut instruction.reads, unlisted);
        !footprint.reads.is_empty()
    }

    pub(super) fn trace(&self, expr: ExprId, footprint: &mut Footprint) {
        match self.target.exprs.nodes[expr].kind {
            ExprKind::Op(op) => footprint.traits |= traits_of(op),
            ExprKind::Register(register) => add_new(&mut footprint.reads, [register]),
            ExprKind::Define(define) => {
                footprint.traits |= self.footprints[define].traits;
                add_new(&mut footprint.reads, self.footprints[define].reads.iter().copied());
            }
            _ => {}
        }
        self.target.exprs.arguments(expr).iter().for_each(|&argument| self.trace(argument, footprint));
    }

    fn keep_for_later(&mut self, keyword: Token, opcode: Opcode) {
        let start = self.at - 1;
        while !self.peek().ends_statement() || keyword.word != Word::FOLDS && self.has_next_step() {
            self.at += 1;
        }
        let later = &mut self.later;
        let locals = match later.clauses.last() {
            Some(&(same, locals, _)) if same == opcode => locals,
            _ => Slice::append(&mut later.locals, self.locals.iter().copied()),
        };
        later.clauses.push((opcode, locals, later.tokens.len()));
        later.tokens.extend(&self.line[start..self.at]);
        later.tokens.push(self.line[self.at - 1].with_word(Word::NEWLINE));
    }

    pub(super) fn read_forms(&mut self) -> Result<()> {
        let later = std::mem::take(&mut self.later);
        self.line = later.tokens;
        for (opcode, locals, start) in later.clauses {
            self.at = start;
            self.locals.clear();
            self.locals.extend(&later.locals[locals.range()]);
            let keyword = self.next();
            match self.words[keyword.word].form {
                Some(kind) => {
                    if kind == FormKind::Moves {
                        self.moved_operands(keyword)?;
                    }
                    let recipe = self.recipe(Goal::Form(opcode))?;
                    self.target.instructions[opcode].forms.push(Form { kind, recipe });
                }
                None => self.fold(opcode)?,
            }
            self.end_statement()?;
            self.forget_nodes();
        }
        Ok(())
    }

    /// Reads `(to: class, from: class)`, which follow the branch's own operands.
    fn moved_operands(&mut self, keyword: Token) -> Result<()> {
        let own = self.locals.len();
        self.parenthesised(|loader| loader.declare_operand().map(drop))?;
        match self.locals[own..] {
            [to, from] if matches!(to.kind, Kind::Register(_)) && to.kind == from.kind => Ok(()),
            _ => Err(self.error(keyword, "`moves` takes a destination and a source of one class")),
        }
    }

    fn fold(&mut self, opcode: Opcode) -> Result<()> {
        let slot = self.operand()?.slot;
        self.expect(Word::INTO)?;
        let name = self.name()?;
        let folded = self.opcode_named(name)?;
        if !is_folded_form(&self.target, &self.target[opcode], slot, &self.target[folded]) {
            return Err(self.error(name, "this instruction does not have the same operands with that one in memory"));
        }
        self.target.instructions[opcode].folds.push((slot, folded));
        Ok(())
    }
}

fn is_folded_form(target: &Description, plain: &Instruction, slot: Slot, folded: &Instruction) -> bool {
    let operand = plain.operands[usize::from(slot)];
    let kept = plain.operands.len() - 1 - usize::from(operand.tied.is_some());
    matches!(operand.kind, Kind::Register(_))
        && folded.address.is_some_and(|(address, _)| folded.operands.len() == kept + target[address].fields.len())
}
