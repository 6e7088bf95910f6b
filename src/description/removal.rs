//! Takes instructions out of a loaded description, with all that would have used them.
//!
//! Nothing else needs to know: the selector finds no rule and expands the operation, and passes find another action.

use super::{Description, Encoding, FormKind, Instruction, Opcode, Piece, Recipe, Requirement};
use crate::support::{BitSet, Diagnostic, Result};

impl Instruction {
    /// The first word of its syntax.
    fn mnemonic(&self) -> Option<&str> {
        if let Some(Piece::Text(text)) = self.syntax.first() { text.split(' ').next() } else { None }
    }
}

fn uses(recipe: &Recipe, removed: &BitSet<Opcode>) -> bool {
    recipe.steps.iter().any(|step| removed.contains(step.opcode))
}

impl Description {
    /// The instructions that have this mnemonic or this opcode name.
    pub fn instructions_called(&self, name: &str) -> Result<Vec<Opcode>> {
        let own = || self.instructions.entries().skip(Opcode::SHARED.len());
        let found: Vec<_> =
            own().filter(|(_, info)| *info.name == *name || info.mnemonic() == Some(name)).map(|(id, _)| id).collect();
        if found.is_empty() {
            let names = own().flat_map(|(_, info)| info.mnemonic().into_iter().chain([&*info.name]));
            return Err(Diagnostic::error(format!("{} has no instruction `{name}`", self.name)).suggesting(name, names));
        }
        Ok(found)
    }

    pub fn remove(&mut self, opcodes: &[Opcode]) {
        if opcodes.is_empty() {
            return;
        }
        let mut removed: BitSet<Opcode> = opcodes.iter().copied().collect();
        while let Some(pseudo) =
            self.instructions.ids().find(|&id| !removed.contains(id) && self.rests_on(id, &removed))
        {
            removed.insert(pseudo);
        }
        removed.iter().for_each(|opcode| self.instructions[opcode].requires = Requirement::NEVER);
        let forms = self.instructions.iter_mut().flat_map(|info| &mut info.forms).map(|form| &mut form.recipe);
        let actions = self.actions.iter_mut().flatten().map(|action| &mut action.recipe);
        let recipes = self.rules.iter_mut().map(|rule| &mut rule.recipe).chain(actions).chain(forms);
        recipes.filter(|recipe| uses(recipe, &removed)).for_each(|recipe| recipe.requires = Requirement::NEVER);
        // The system's own routines for integers may well use what has been removed.
        let is_for_integers =
            |name: &str| name.starts_with("__") && ["si3", "di3", "ti3"].iter().any(|mode| name.ends_with(mode));
        self.routines.retain(|name| !is_for_integers(name));
    }

    /// Whether it is a pseudo-instruction that can only become removed ones.
    fn rests_on(&self, opcode: Opcode, removed: &BitSet<Opcode>) -> bool {
        let info = &self[opcode];
        let mut meanings =
            info.forms.iter().filter(|form| matches!(form.kind, FormKind::Expands | FormKind::Emits)).peekable();
        matches!(info.encoding, Encoding::None)
            && meanings.peek().is_some()
            && meanings.all(|form| uses(&form.recipe, removed))
    }
}
