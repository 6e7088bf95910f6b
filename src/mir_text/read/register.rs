//! Registers and their classes.
//!
//! Until 2018 physical registers were spelled `%eax`, as a named virtual register is now. A named virtual register has
//! to state its class somewhere, so a name that never does and that the target knows is physical.

use super::{Reader, slice, unsupported};
use crate::description::{ClassId, PhysReg, SubIndex};
use crate::mir::{Reg, VReg};
use crate::mir_text::spelling::is_name_byte;
use crate::support::{Diagnostic, Idx, IndexVec, Result, Span};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Registers<'a> {
    places: IndexVec<VReg, Places>,
    by_name: FxHashMap<&'a str, VReg>,
    /// The names that state a class, once a name has been met.
    with_class: Option<FxHashSet<&'a str>>,
    pub is_old_spelling: bool,
}

#[derive(Clone, Copy, Default)]
struct Places {
    first_mention: Option<Span>,
    class: Option<Span>,
}

impl<'a> Reader<'a> {
    pub(super) fn grow_registers(&mut self, count: usize) {
        while self.function.vregs.len() < count {
            self.function.new_vreg(ClassId(0));
            self.registers.places.push(Places::default());
        }
    }

    /// A register without its sub-register and class.
    pub(super) fn register(&mut self) -> Result<Reg> {
        let start = self.cursor.position();
        if self.cursor.eat_word("_") || self.cursor.eat_word("$noreg") || self.cursor.eat("%noreg") {
            return Ok(Reg::NONE);
        }
        if self.cursor.peek() != b'%' {
            return self.physical_register().map(Reg::from);
        }
        let before = self.cursor;
        self.cursor.advance(1);
        let register = if self.cursor.peek().is_ascii_digit() {
            let number = self.cursor.integer()?;
            self.virtual_register(number, self.cursor.since(start))?
        } else if let Some(register) = self.named_register()? {
            register
        } else {
            self.cursor = before;
            return self.physical_register().map(Reg::from);
        };
        self.registers.places[register].first_mention.get_or_insert(self.cursor.since(start));
        Ok(register.into())
    }

    /// Returns `None` for the old spelling of a physical register.
    fn named_register(&mut self) -> Result<Option<VReg>> {
        let before = self.cursor;
        let name = self.cursor.simple_word();
        if name.is_empty() {
            return Err(self.cursor.expected("the name or number of a register"));
        }
        if let Some(&register) = self.registers.by_name.get(name) {
            return Ok(Some(register));
        }
        if self.registers.with_class.is_none() {
            self.survey_registers()?;
        }
        let has_class = self.registers.with_class.as_ref().is_some_and(|names| names.contains(name));
        if !has_class && self.names.registers.contains_key(name) {
            return Ok(None);
        }
        let register = self.function.vregs.next_id();
        self.grow_registers(register.index() + 1);
        self.cursor = before;
        self.name_register(register);
        Ok(Some(register))
    }

    /// Gives a register the name at the cursor.
    pub(super) fn name_register(&mut self, register: VReg) {
        let start = self.cursor.position();
        self.registers.by_name.insert(self.cursor.simple_word(), register);
        self.carried.register_names.insert(register, self.cursor.since(start));
    }

    /// Finds the names that state a class, and makes room for all numbered registers, so that named ones follow them.
    fn survey_registers(&mut self) -> Result<()> {
        let mut with_class = FxHashSet::default();
        for (at, line) in super::yaml::lines(self.text, self.body) {
            for rest in line.split(';').next().unwrap_or_default().split('%').skip(1) {
                let (word, after) = rest.split_at(rest.bytes().take_while(|&byte| is_name_byte(byte)).count());
                let name = word.split('.').next().unwrap_or_default();
                if let Ok(number) = name.parse() {
                    self.virtual_register(number, Span::new(at, at + line.trim_end().len()))?;
                } else if after.starts_with(':') && !after.starts_with(":0x") {
                    with_class.insert(name);
                }
            }
        }
        self.registers.with_class = Some(with_class);
        Ok(())
    }

    pub(super) fn physical_register(&mut self) -> Result<PhysReg> {
        let start = self.cursor.position();
        if !matches!(self.cursor.peek(), b'$' | b'%') {
            return Err(self.cursor.expected("a register"));
        }
        self.registers.is_old_spelling |= self.cursor.advance(1) == "%";
        let name = self.cursor.simple_word();
        self.names.registers.get(name).copied().ok_or_else(|| {
            let error = Diagnostic::error(format!("{} has no register `{name}`", self.target.name));
            let known = self.target.registers.iter().map(|register| &*register.name);
            error.at(self.cursor.since(start)).suggesting(&name.to_ascii_lowercase(), known)
        })
    }

    /// The name after `.` or `%subreg.`.
    pub(super) fn sub_index(&mut self) -> Result<SubIndex> {
        let (start, name) = (self.cursor.position(), self.cursor.word());
        let indices = || self.target.sub_indices.entries().skip(1);
        indices().find(|(_, index)| *index.name == *name).map(|(id, _)| id).ok_or_else(|| {
            let error = Diagnostic::error(format!("{} has no sub-register index `{name}`", self.target.name));
            error.at(self.cursor.since(start)).suggesting(name, indices().map(|(_, index)| &*index.name))
        })
    }

    pub(super) fn read_class(&mut self, register: VReg) -> Result<()> {
        let (start, name) = (self.cursor.position(), self.cursor.simple_word());
        let span = self.cursor.since(start);
        if name == "_" || self.cursor.touches(b'(') && !self.cursor.rest().starts_with("(tied-def") {
            return Err(unsupported("GlobalISel's generic registers", span));
        }
        let class = self.names.classes.get(name).copied().ok_or_else(|| {
            let error = Diagnostic::error(format!("{} has no register class `{name}`", self.target.name));
            error.at(span).suggesting(name, self.target.classes.iter().map(|class| &*class.name))
        })?;
        match self.registers.places[register].class {
            None => (self.registers.places[register].class, self.function[register].class) = (Some(span), class),
            Some(earlier) if self.function[register].class != class => {
                let error = Diagnostic::error("this register already has another class").at(span);
                return Err(error.with_label(earlier, "stated here"));
            }
            Some(_) => {}
        }
        Ok(())
    }

    pub(super) fn check_classes(&self) -> Result<()> {
        let without_class = self.registers.places.iter().filter(|places| places.class.is_none());
        let Some(span) = without_class.filter_map(|places| places.first_mention).min() else { return Ok(()) };
        let name = slice(self.text, span);
        let error = Diagnostic::error(format!("{name} has no register class")).at(span);
        Err(error.with_help(format!("state it where the register is defined, as in `{name}:CLASS`")))
    }
}
