//! Memory operands. What lowr leaves out of one only ever permits optimisations: alias metadata, value ranges, a
//! target's own flags, and a scope narrower than the whole system.

use super::{Reader, unsupported};
use crate::ir::Ordering;
use crate::mir::{Access, Inst, MemoryOperand, Object};
use crate::mir_text::spelling::{
    ACCESSES, ALIGN_COMMENT, OBJECTS, ORDERINGS, alignment_at, meaning_of, natural_alignment,
};
use crate::support::{Diagnostic, Result, Span};

impl Reader<'_> {
    /// Returns where they stand, if llc would read them as they are.
    pub(super) fn read_memory_operands(&mut self, inst: Inst) -> Result<Span> {
        if !self.cursor.eat("::") {
            return Ok(Span::default());
        }
        let (start, mut is_outdated) = (self.cursor.position(), false);
        let mut accesses = vec![self.memory_operand(&mut is_outdated)?];
        while self.cursor.eat(",") {
            accesses.push(self.memory_operand(&mut is_outdated)?);
        }
        self.function.set_memory(inst, &accesses);
        Ok(if is_outdated { Span::default() } else { self.cursor.since(start) })
    }

    fn memory_operand(&mut self, is_outdated: &mut bool) -> Result<MemoryOperand> {
        self.cursor.expect("(")?;
        let mut memory = MemoryOperand::new(self.access()?, Object::Unknown, 0, 1);
        memory.ordering = self.ordering()?;
        if self.cursor.peek().is_ascii_digit() {
            (memory.size, *is_outdated) = (self.cursor.integer()?, true);
        } else if !self.cursor.eat_word("unknown-size") {
            self.cursor.expect("(")?;
            memory.size = self.type_bits()?.div_ceil(8).try_into().unwrap_or(0);
            self.cursor.expect(")")?;
        }
        if ["from", "into", "on"].iter().any(|word| self.cursor.eat_word(word)) {
            memory.object = self.memory_object()?;
            match self.offset()?.try_into() {
                Ok(offset) => memory.offset = offset,
                Err(_) => memory.object = Object::Unknown,
            }
        }
        self.memory_attributes(&mut memory)?;
        self.cursor.expect(")")?;
        Ok(memory)
    }

    fn access(&mut self) -> Result<Access> {
        let mut access = Access::empty();
        loop {
            match meaning_of(ACCESSES, self.cursor.peek_word()) {
                Some(flag) => access |= flag,
                None if self.cursor.peek() == b'"' => {}
                None if access.intersects(Access::LOAD | Access::STORE) => return Ok(access),
                None => return Err(self.cursor.expected("`load` or `store`")),
            }
            self.cursor.name()?;
        }
    }

    /// A compare-and-exchange states two; this is one that implies both.
    fn ordering(&mut self) -> Result<Ordering> {
        if self.cursor.eat_word("syncscope") && self.cursor.peek() == b'(' {
            self.cursor.skip_brackets()?;
        }
        let mut ordering = Ordering::NotAtomic;
        while let Some(next) = meaning_of(ORDERINGS, self.cursor.peek_word()) {
            self.cursor.word();
            ordering = match (ordering, next) {
                (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
                _ => std::cmp::max_by_key(ordering, next, |&ordering| ordering as u8),
            };
        }
        Ok(ordering)
    }

    /// `s32`, `p0` or `<4 x s32>`.
    fn type_bits(&mut self) -> Result<u64> {
        let mut count = 1;
        let is_vector = self.cursor.eat("<");
        if is_vector {
            if self.cursor.peek_word() == "vscale" {
                return Err(unsupported("scalable vectors", self.cursor.token_span()));
            }
            count = self.cursor.integer::<u32>()?;
            self.cursor.expect("x")?;
        }
        let bits = if self.cursor.eat("p") {
            self.module.layout.pointer_bits(self.cursor.integer()?)
        } else if self.cursor.eat("s") {
            self.cursor.integer()?
        } else {
            return Err(self.cursor.expected("a type such as `s32`"));
        };
        if is_vector {
            self.cursor.expect(">")?;
        }
        Ok(u64::from(count) * u64::from(bits))
    }

    fn memory_object(&mut self) -> Result<Object> {
        let start = self.cursor.position();
        if let Some(slot) = self.stack_slot()? {
            return Ok(Object::Slot(slot));
        }
        if self.cursor.peek() == b'@' {
            return self.global().map(Object::Global);
        }
        if let Some(object) = meaning_of(OBJECTS, self.cursor.peek_word()) {
            self.cursor.word();
            return Ok(object);
        }
        if let Some(end) = self.cursor.rest().strip_prefix('`').and_then(|rest| rest.find(['`', '\n'])) {
            self.cursor.advance(end + 1);
            self.cursor.expect("`")?;
        } else if self.cursor.eat("%ir.")
            || self.cursor.eat_word("custom")
            || self.cursor.eat_word("call-entry") && (self.cursor.eat("@") || self.cursor.eat("&"))
        {
            self.cursor.name()?;
        } else {
            return Err(self.cursor.expected("what is accessed, such as `%stack.0` or `%ir.p`"));
        }
        Ok(Object::Text(self.intern(self.cursor.text_since(start))))
    }

    fn memory_attributes(&mut self, memory: &mut MemoryOperand) -> Result<()> {
        let mut alignment = natural_alignment(memory.size);
        while self.cursor.eat(",") {
            if self.cursor.eat_word("align") || self.cursor.eat_word("basealign") {
                alignment = 1 << self.alignment_log2()?;
            } else if self.cursor.eat_word("addrspace") {
                memory.address_space = self.cursor.integer()?;
            } else if self.cursor.eat("!") {
                self.cursor.name()?;
                self.metadata()?;
            } else {
                return Err(self.cursor.expected("`align`, `addrspace` or metadata"));
            }
        }
        memory.alignment_log2 = alignment_at(alignment, memory.offset).trailing_zeros() as u8;
        if self.cursor.eat(ALIGN_COMMENT) {
            memory.alignment_log2 = self.alignment_log2()?;
            self.cursor.expect("*/")?;
        }
        Ok(())
    }

    pub(super) fn alignment_log2(&mut self) -> Result<u8> {
        let (start, alignment) = (self.cursor.position(), self.cursor.integer::<u64>()?);
        if !alignment.is_power_of_two() {
            return Err(Diagnostic::error("an alignment is a power of two").at(self.cursor.since(start)));
        }
        Ok(alignment.trailing_zeros().min(31) as u8)
    }
}
