//! `extend`, which changes an immediate or an instruction that an included file declared.

use super::Loader;
use super::operands::Local;
use super::words::Word;
use crate::description::{Kind, Requirement, Ty};
use crate::support::Result;

impl Loader<'_> {
    pub(super) fn extend(&mut self) -> Result<()> {
        if self.eat(Word::IMMEDIATE) {
            return self.extend_immediate();
        }
        self.expect(Word::INSTRUCTION)?;
        let name = self.name()?;
        let opcode = self.opcode_named(name)?;
        let mut instruction = std::mem::take(&mut self.target.instructions[opcode]);
        for variable in &instruction.variables {
            let word = self.words.intern(&variable.name);
            self.locals.push(Local { word, kind: variable.kind, slot: variable.slot, ty: Ty::VOID });
        }
        let (mut is_manual, mut has_new_meaning) = (false, false);
        let read = self.block(|loader, keyword| {
            is_manual |= keyword.word == Word::MANUAL;
            if keyword.word == Word::MEANING && !std::mem::replace(&mut has_new_meaning, true) {
                instruction.meaning.clear();
            }
            loader.clause(keyword, opcode, &mut instruction)
        });
        let (reads_state, place) = (self.apply_meaning(&mut instruction), instruction.place);
        self.target.instructions[opcode] = instruction;
        read?;
        if has_new_meaning || is_manual {
            let derived = self.target.rules.iter_mut().filter(|rule| rule.place == place);
            derived.for_each(|rule| rule.recipe.requires = Requirement::NEVER);
        }
        self.finish_instruction(opcode, has_new_meaning && !is_manual && !reads_state);
        Ok(())
    }

    fn extend_immediate(&mut self) -> Result<()> {
        let name = self.name()?;
        let id = self.find(name, "immediate", |entry| match entry.kind {
            Some(Kind::Immediate(id)) => Some(id),
            _ => None,
        })?;
        self.target.immediates[id] = self.immediate_range(name)?;
        Ok(())
    }
}
