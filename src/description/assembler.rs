//! What inline assembly needs to know of a machine, besides the syntax and encodings of its instructions.

use super::{ClassId, Description, Kind, PhysReg, SubIndex};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct AssemblerRules {
    /// What each constraint code allows: classes, ranges of numbers, or an address operand.
    pub constraints: Vec<(Box<str>, Vec<Kind>)>,
    /// Codes for memory whose address must be a bare register.
    pub bare_addresses: Vec<Box<str>>,
    /// The class that receives `@ccNAME`, and the mnemonic that does so once `NAME` is appended.
    pub condition_output: Option<(ClassId, Box<str>)>,
    pub stack: Option<RegisterStack>,
    pub letters: Vec<(Box<str>, Letter)>,
    /// Tried on a mnemonic that matches no instruction by itself.
    pub suffixes: Vec<Box<str>>,
    pub settings: Vec<(Box<str>, Setting)>,
    /// The statements before and after each piece of inline assembly.
    pub around: [Box<str>; 2],
    /// Lines of `pattern\0replacement`, and of `spelling\0register`. Each list is one string, so that it costs nothing
    /// to load for the modules that have no assembly.
    pub aliases: String,
    pub register_names: String,
}

/// Registers that instructions push and pop, and in which the allocator keeps nothing.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RegisterStack {
    /// The constraint code for any of them.
    pub code: Box<str>,
    /// Lists them from the top.
    pub class: ClassId,
    /// The instruction that pops a value and keeps it nowhere.
    pub drop: Box<str>,
    /// For floats of this many bits, the mnemonics that push from memory and pop into it.
    pub accesses: Vec<(u32, [Box<str>; 2])>,
}

/// What a letter in `${0:letter}` does. The empty letter is for operands that have none.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Letter {
    /// Names the register of this class that has the same low bits.
    View(ClassId),
    Part(SubIndex),
    /// Prints an operand of one sort in the place of `{}`.
    Prints(Sort, Box<str>),
}

super::named_constants! {
    Sort { Register "register" Zero "zero" Number "number" Symbol "symbol" Memory "memory" }
}

super::named_constants! {
    /// What one of the target's own directives does.
    Setting {
        Nothing "nothing" Push "push" Pop "pop" PadSlots "pad_slots" KeepSlots "keep_slots" Shorten "shorten"
        KeepSizes "keep_sizes"
    }
}

fn pairs(lines: &str) -> impl Iterator<Item = (&str, &str)> {
    lines.lines().filter_map(|line| line.split_once('\0'))
}

impl AssemblerRules {
    pub fn aliases(&self) -> impl Iterator<Item = (&str, &str)> {
        pairs(&self.aliases)
    }

    pub fn constraint(&self, code: &str) -> &[Kind] {
        self.constraints.iter().find(|(known, _)| **known == *code).map_or(&[], |(_, kinds)| kinds)
    }
}

impl Description {
    /// Every way to write each register: its syntax, and the other names that the description gives it.
    pub fn register_spellings(&self) -> impl Iterator<Item = (&str, PhysReg)> {
        let own = self.registers.entries().filter(|(_, register)| !register.syntax.is_empty());
        let others = pairs(&self.assembler.register_names);
        let others = others.filter_map(|(name, number)| Some((name, PhysReg(number.parse().ok()?))));
        own.map(|(id, register)| (&*register.syntax, id)).chain(others)
    }
}
