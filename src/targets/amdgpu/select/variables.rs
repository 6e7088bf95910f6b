//! What threads carry along edges: the inputs of phis, whether they go to a guard or round a loop, and values that
//! outlive their loop. Each is a variable that a block assigns for its own threads; `control` joins them into SSA form.
//!
//! A vector register needs no more, since a write leaves inactive threads alone. A mask is one scalar register for all
//! threads, so a block that runs for only some of them merges its bits with the others.

use super::Selector;
use super::code::{Bank, ONES, Word, Words, ZERO};
use super::structure::ScopeId;
use crate::description::Op;
use crate::ir::{BlockId, InstructionId, Scalar};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    /// Whether a thread enters this guard, or repeats this loop.
    Takes(ScopeId),
    /// A phi's input from before its block.
    Entering(InstructionId),
    /// A phi's input from within the loop that its block heads.
    Returning(InstructionId),
    /// A value that is used after its loop.
    Leaving(InstructionId),
}

#[derive(Default)]
pub(super) struct Variables {
    current: FxHashMap<Variable, Words>,
    /// Each assignment with the value that it replaced, the oldest first.
    history: Vec<(Variable, Option<Words>)>,
}

impl Variables {
    pub fn set(&mut self, variable: Variable, words: Words) {
        self.history.push((variable, self.current.insert(variable, words)));
    }

    pub fn checkpoint(&self) -> usize {
        self.history.len()
    }

    /// Undoes the assignments since a checkpoint. Gives each variable that is yet to be read, with its last value.
    pub fn roll_back(&mut self, checkpoint: usize) -> Vec<(Variable, Words)> {
        let (mut seen, mut changed) = (rustc_hash::FxHashSet::default(), Vec::new());
        for (variable, old) in self.history.drain(checkpoint..).filter(|entry| seen.insert(entry.0)) {
            if let Some(last) = self.current.remove(&variable) {
                self.current.extend(old.map(|old| (variable, old)));
                changed.push((variable, last));
            }
        }
        changed
    }
}

/// What is fixed about a variable.
pub(super) struct Nature {
    /// The type that each word is part of.
    pub words: SmallVec<[Scalar; 4]>,
    pub is_divergent: bool,
    /// Where it is read.
    pub home: ScopeId,
    /// The blocks that assign it.
    pub sources: SmallVec<[BlockId; 2]>,
}

pub(super) const TRUTH: Scalar = Scalar::Int(1);

impl Selector<'_> {
    pub(super) fn nature(&self, variable: Variable) -> Nature {
        let (structure, uniformity) = (self.structure, self.uniformity);
        let edges = |block: BlockId, are_back: bool| match (&structure.blocks[block], are_back) {
            (placed, true) => (placed.scope, placed.backward.clone()),
            (placed, false) => (placed.arrival, placed.forward.clone()),
        };
        let (words, is_divergent, (home, sources)) = match variable {
            Variable::Takes(id) => {
                let scope = structure.scopes[id];
                (smallvec![TRUTH], uniformity.scope_diverges(id), edges(scope.head, scope.is_loop))
            }
            Variable::Entering(phi) | Variable::Returning(phi) => {
                let instruction = &self.body.instructions[phi];
                let edges = edges(instruction.block, variable == Variable::Returning(phi));
                (self.word_types(instruction.ty), uniformity.value_diverges(phi), edges)
            }
            Variable::Leaving(id) => {
                let instruction = &self.body.instructions[id];
                let edges = (uniformity.outer_scopes[id].unwrap_or_default(), smallvec![instruction.block]);
                (self.word_types(instruction.ty), uniformity.diverges_after_loop(id), edges)
            }
        };
        Nature { words, is_divergent, home, sources }
    }

    pub(super) fn value_of(&self, variable: Variable) -> Words {
        self.variables.current.get(&variable).cloned().unwrap_or_else(|| match variable {
            Variable::Takes(_) => smallvec![ZERO],
            Variable::Entering(id) | Variable::Returning(id) | Variable::Leaving(id) => {
                smallvec![Word::Undefined; self.word_types(self.body.instructions[id].ty).len()]
            }
        })
    }

    /// Reads a variable for the last time.
    pub(super) fn take(&mut self, variable: Variable) -> Words {
        let words = self.value_of(variable);
        self.variables.current.remove(&variable);
        words
    }

    pub(super) fn assign(&mut self, variable: Variable, from: BlockId, mut words: Words) {
        let (nature, old) = (self.nature(variable), self.value_of(variable));
        let is_partial = nature.is_divergent && self.uniformity.is_partial(from, nature.home);
        for (at, word) in words.iter_mut().enumerate().filter(|&(at, _)| nature.words[at] == TRUTH) {
            *word = match variable {
                _ if !is_partial || old[at] == Word::Undefined => *word,
                // A thread that is here has taken no other edge to the same place, so its bit is clear.
                Variable::Takes(_) => {
                    let taken = self.code.logic(Op::And, *word, Word::Active(self.code.active));
                    self.code.logic(Op::Or, old[at], taken)
                }
                _ => self.code.merge_masks(old[at], *word),
            };
            if nature.sources.len() > 1 || matches!(word, Word::Active(_)) {
                *word = self.settled_mask(*word, nature.is_divergent);
            }
        }
        self.variables.set(variable, words);
    }

    /// A truth value as a constant or a register, which needs no instruction that would change `scc`.
    pub(super) fn settled_mask(&mut self, word: Word, is_divergent: bool) -> Word {
        match word {
            ZERO | ONES | Word::Undefined => word,
            _ if is_divergent => self.code.in_bank(word, Bank::Scalar),
            _ => self.code.whole_mask(word),
        }
    }
}
