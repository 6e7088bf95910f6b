//! Settles a rule's guard for all nodes of a shape, where the features and the alignment decide it.

use super::program::Program;
use crate::description::{Description, Features, Question, Scope, Slot};
use std::cell::Cell;

struct Foresight {
    features: Features,
    alignment: u16,
    /// A question was asked that only a match can answer.
    has_guessed: Cell<bool>,
}

/// Whether the guard holds, given that all the accesses which the rule covers have at least `alignment`.
pub(super) fn foresee(target: &Description, program: &Program, features: Features, alignment: u16) -> Option<bool> {
    let Some(guard) = program.guard else { return Some(true) };
    let foresight = Foresight { features, alignment, has_guessed: Cell::new(false) };
    target.evaluate(guard, &foresight).filter(|_| !foresight.has_guessed.get()).map(|truth| truth != 0)
}

impl Scope for Foresight {
    fn features(&self) -> Features {
        self.features
    }

    fn number(&self, _: Slot) -> Option<i64> {
        None
    }

    fn answer(&self, question: Question, _: Slot, number: i64) -> bool {
        if question != Question::Aligned || number > self.alignment.into() {
            self.has_guessed.set(true);
        }
        true
    }
}
