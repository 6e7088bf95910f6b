//! Operands.

use super::{Reader, unsupported};
use crate::description::{ModifierId, SubIndex};
use crate::ir::{BlockAddressId, GlobalId};
use crate::mir::{ConstantId, JumpTableId, Operand, OperandMarks, RegFlags, StackSlot, Symbol};
use crate::mir_text::spelling::{meaning_of, text_at, unquoted};
use crate::support::{Diagnostic, Result, Span};

const REGISTER_FLAGS: &[(&str, RegFlags)] = &[
    ("implicit", RegFlags::IMPLICIT),
    ("implicit-def", RegFlags::IMPLICIT.union(RegFlags::DEF)),
    ("renamable", RegFlags::RENAMABLE),
    ("killed", RegFlags::empty()),
    ("dead", RegFlags::empty()),
    ("undef", RegFlags::UNDEF),
    ("def", RegFlags::DEF),
    ("early-clobber", RegFlags::EARLY_CLOBBER),
    ("internal", RegFlags::INTERNAL),
    // The opcode decides this one.
    ("debug-use", RegFlags::empty()),
];

/// What can follow `%` and a dot without being a register.
const NOT_REGISTERS: &[&str] = &["bb", "stack", "fixed-stack", "const", "jump-table", "subreg", "ir", "ir-block"];

impl Reader<'_> {
    pub(super) fn is_at_register(&self) -> bool {
        let mut name = self.cursor;
        match self.cursor.peek() {
            b'%' => !(name.eat("%") && NOT_REGISTERS.contains(&name.simple_word()) && name.touches(b'.')),
            // In the old spelling, `$memcpy` is a symbol.
            b'$' => !self.registers.is_old_spelling || self.names.registers.contains_key(&name.simple_word()[1..]),
            _ => self.cursor.peek_word() == "_" || meaning_of(REGISTER_FLAGS, self.cursor.peek_word()).is_some(),
        }
    }

    pub(super) fn register_operand(&mut self, mut flags: RegFlags) -> Result<(Operand, OperandMarks)> {
        let (start, mut marks) = (self.cursor.position(), OperandMarks::default());
        while let Some(flag) = meaning_of(REGISTER_FLAGS, self.cursor.peek_word()) {
            let word = self.cursor.word();
            marks.is_killed |= word == "killed";
            marks.is_dead |= word == "dead";
            flags |= flag;
        }
        let reg = self.register()?;
        let has_sub = self.cursor.touches(b'.') && self.cursor.eat(".");
        let sub = if has_sub { self.sub_index()? } else { SubIndex::WHOLE };
        if let Some(register) = reg.virt()
            && !self.cursor.rest().starts_with("::")
            && self.cursor.eat(":")
        {
            self.read_class(register)?;
        }
        // The description says what is tied.
        if self.cursor.rest().starts_with("(tied-def") {
            self.cursor.skip_brackets()?;
        }
        marks.span = self.cursor.since(start);
        if has_sub && reg.virt().is_none() {
            let error = Diagnostic::error("only a virtual register takes a sub-register index").at(marks.span);
            return Err(error.with_help("name the physical sub-register itself"));
        }
        Ok((Operand::register(reg, sub, flags), marks))
    }

    /// Any operand but a register.
    pub(super) fn other_operand(&mut self, is_debug: bool) -> Result<Operand> {
        let (start, word) = (self.cursor.position(), self.cursor.peek_word());
        if self.cursor.rest().starts_with("%bb.") {
            return self.block_reference().map(Operand::Block);
        }
        if let Some(slot) = self.stack_slot()? {
            return Ok(Operand::Frame(slot));
        }
        if self.cursor.eat("%subreg.") {
            return Ok(Operand::Imm(self.sub_index()?.0.into()));
        }
        if matches!(self.cursor.peek(), b'-' | b'0'..=b'9') {
            let mut unsigned = self.cursor;
            let value = self.cursor.integer::<i64>().or_else(|e| unsigned.integer().map(u64::cast_signed).or(Err(e)));
            return value.map(Operand::Imm);
        }
        if self.target.is_imported && self.is_at_unknown_flags() {
            return self.flagged_operand();
        }
        let modifier = self.target_flags()?;
        if let Some(symbol) = self.symbol()? {
            let (start, offset) = (self.cursor.position(), self.offset()?);
            let too_far = |_| unsupported("an offset from a symbol that exceeds 32 bits", self.cursor.since(start));
            return Ok(Operand::Symbol { symbol, offset: offset.try_into().map_err(too_far)?, modifier });
        }
        if modifier != ModifierId::NONE {
            return Err(unsupported("target flags on anything but a symbol", self.cursor.since(start)));
        }
        if let Some(mask) = self.target.masks.ids().find(|&mask| *self.target[mask].name == *word) {
            self.cursor.word();
            return Ok(Operand::Mask(mask));
        }
        if is_debug { self.debug_operand() } else { Err(self.unknown_operand()) }
    }

    fn unknown_operand(&self) -> Diagnostic {
        let (word, span) = (self.cursor.peek_word(), self.cursor.token_span());
        let after = &self.cursor.rest()[word.len()..];
        match self.cursor.peek() {
            b'!' => unsupported("metadata as an operand of this instruction", span),
            b'<' if after.starts_with("<mcsymbol") => unsupported("`mcsymbol` operands", span),
            _ if word.is_empty() => self.cursor.expected("an operand"),
            _ if after.starts_with('(') => unsupported(format_args!("`{word}` operands"), span),
            _ => {
                let masks = self.target.masks.iter().map(|mask| &*mask.name);
                let known = masks.chain(REGISTER_FLAGS.iter().map(|&(flag, _)| flag));
                Diagnostic::error(format!("`{word}` is no flag or register mask")).at(span).suggesting(word, known)
            }
        }
    }

    /// Metadata, `dbg-instr-ref(1, 0)` or a typed constant such as `double 1.5`.
    fn debug_operand(&mut self) -> Result<Operand> {
        let start = self.cursor.position();
        if self.cursor.peek() == b'!' {
            self.metadata()?;
        } else if self.cursor.word().is_empty() {
            return Err(self.cursor.expected("an operand"));
        } else if self.cursor.touches(b'(') {
            self.cursor.skip_brackets()?;
        } else {
            self.cursor.advance(self.cursor.length_of(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)));
        }
        Ok(Operand::Text(self.intern(self.cursor.text_since(start))))
    }

    /// `!12`, `!DIExpression(...)` or `!{...}`.
    pub(super) fn metadata(&mut self) -> Result<Span> {
        let start = self.cursor.position();
        self.cursor.expect("!")?;
        if !self.cursor.touches(b'{') {
            self.cursor.name()?;
        }
        if self.cursor.touches(b'(') || self.cursor.touches(b'{') {
            self.cursor.skip_brackets()?;
        }
        Ok(self.cursor.since(start))
    }

    fn is_at_unknown_flags(&self) -> bool {
        let flags = self.cursor.rest().strip_prefix("target-flags(").and_then(|rest| rest.split_once(')'));
        flags.is_some_and(|(flags, _)| self.target.modifiers.iter().all(|known| *known.mir_name != *flags))
    }

    /// A symbol or a number under flags that only the target's C++ knows, which is kept as it is spelled.
    fn flagged_operand(&mut self) -> Result<Operand> {
        let start = self.cursor.position();
        self.cursor.word();
        self.cursor.skip_brackets()?;
        if self.symbol()?.is_some() {
            self.offset()?;
        } else if self.cursor.integer::<i64>().is_err() {
            return Err(unsupported(
                "unknown target flags on anything but a symbol or a number",
                self.cursor.since(start),
            ));
        }
        Ok(Operand::Text(self.intern(self.cursor.text_since(start))))
    }

    fn target_flags(&mut self) -> Result<ModifierId> {
        if !self.cursor.eat("target-flags(") {
            return Ok(ModifierId::NONE);
        }
        let (start, name) = (self.cursor.position(), self.cursor.name()?);
        let modifiers = || self.target.modifiers.entries().skip(1);
        let found = modifiers().find(|(_, modifier)| *modifier.mir_name == *name).map(|(id, _)| id);
        let modifier = found.ok_or_else(|| {
            let error = Diagnostic::error(format!("{} has no target flag `{name}`", self.target.name));
            error.at(self.cursor.since(start)).suggesting(name, modifiers().map(|(_, modifier)| &*modifier.mir_name))
        })?;
        self.cursor.expect(")")?;
        Ok(modifier)
    }

    fn symbol(&mut self) -> Result<Option<Symbol>> {
        let start = self.cursor.position();
        Ok(Some(if self.cursor.peek() == b'@' {
            Symbol::Global(self.global()?)
        } else if self.cursor.eat("&") || self.registers.is_old_spelling && self.cursor.eat("$") {
            let name = String::from_utf8(unquoted(self.cursor.name()?).into_owned());
            let name = name.map_err(|_| unsupported("an external name that is not UTF-8", self.cursor.since(start)))?;
            Symbol::External(self.intern(&name))
        } else if self.cursor.eat("%const.") {
            Symbol::Constant(ConstantId(self.listed(start, self.function.constants.len(), "constants")?))
        } else if self.cursor.eat("%jump-table.") {
            Symbol::JumpTable(JumpTableId(self.listed(start, self.function.jump_tables.len(), "jumpTable")?))
        } else if self.cursor.eat("blockaddress(") {
            let function = self.global()?;
            self.cursor.expect(",")?;
            let address = self.ir_block(function)?;
            self.cursor.expect(")")?;
            Symbol::BlockAddress(address)
        } else {
            return Ok(None);
        }))
    }

    fn listed(&mut self, start: usize, count: usize, list: &str) -> Result<u32> {
        let number: u32 = self.cursor.integer()?;
        if (number as usize) < count { Ok(number) } else { Err(self.not_listed(start, list)) }
    }

    fn not_listed(&self, start: usize, list: &str) -> Diagnostic {
        let message = format!("{} is not listed under `{list}`", self.cursor.text_since(start));
        Diagnostic::error(message).at(self.cursor.since(start))
    }

    pub(super) fn global(&mut self) -> Result<GlobalId> {
        let start = self.cursor.position();
        self.cursor.expect("@")?;
        let name = self.cursor.name()?;
        self.module.lookup(&unquoted(name)).ok_or_else(|| {
            Diagnostic::error(format!("@{name} is not declared in the file's IR module")).at(self.cursor.since(start))
        })
    }

    /// A `%ir-block.` whose address is taken.
    pub(super) fn ir_block(&mut self, function: GlobalId) -> Result<BlockAddressId> {
        let start = self.cursor.position();
        self.cursor.expect("%ir-block.")?;
        let name = unquoted(self.cursor.name()?);
        let mut own = self.module.block_addresses.entries().filter(|(_, address)| address.function == function);
        let found = own.find(|(_, address)| unquoted(&text_at(self.module, address.label)[1..]) == name);
        found.map(|(id, _)| id).ok_or_else(|| {
            let error = Diagnostic::error("no block has this address").at(self.cursor.since(start));
            error.with_help(format!("mark one `(ir-block-address-taken {})`", self.cursor.text_since(start)))
        })
    }

    pub(super) fn stack_slot(&mut self) -> Result<Option<StackSlot>> {
        let start = self.cursor.position();
        let is_fixed = self.cursor.eat("%fixed-stack.");
        if !is_fixed && !self.cursor.eat("%stack.") {
            return Ok(None);
        }
        let slot = self.slots.get(&(is_fixed, self.cursor.integer()?)).copied();
        if self.cursor.touches(b'.') {
            self.cursor.word();
        }
        slot.map(Some).ok_or_else(|| self.not_listed(start, if is_fixed { "fixedStack" } else { "stack" }))
    }

    pub(super) fn offset(&mut self) -> Result<i64> {
        let is_negative = self.cursor.eat("-");
        if !is_negative && !self.cursor.eat("+") {
            return Ok(0);
        }
        self.cursor.integer().map(|offset: i64| if is_negative { offset.wrapping_neg() } else { offset })
    }
}
