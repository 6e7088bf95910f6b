//! Delta debugging: tries each kind of simplification on all its places at once, then on ever smaller runs of them.
//!
//! Of the candidates that run together, the first in order that passes is kept, so the result does not depend on the
//! number of threads. Every step makes its subject strictly simpler, so the search ends.

use crate::support::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::fmt::Display;
use std::hash::BuildHasher;
use std::ops::Range;

/// Counts the places that a step could simplify, and tells it which of them to.
pub(super) struct Pick {
    chosen: Range<usize>,
    asked: usize,
}

impl Pick {
    /// To be asked once for each place, in the order of the text.
    pub fn this(&mut self) -> bool {
        self.asked += 1;
        self.chosen.contains(&(self.asked - 1))
    }

    /// Offers `simpler` in the place of `text`, if it differs.
    pub fn replace(&mut self, text: &mut String, simpler: String) {
        if *text != simpler && self.this() {
            *text = simpler;
        }
    }
}

/// What it removes, and how.
pub(super) type Step<T> = (&'static str, fn(&mut T, &mut Pick));

/// A file that is being reduced.
pub(super) trait Subject: Clone + Display + Send + Sync + 'static {
    /// Those that remove most come first.
    const STEPS: &'static [Step<Self>];

    fn instruction_count(&self) -> usize;
}

pub(super) struct Search<'a, T> {
    pub best: T,
    pub threads: usize,
    /// Whether a text is still interesting. An error ends the search.
    pub passes: &'a (dyn Fn(&str) -> Result<bool> + Sync),
    /// Is told of each new best, and of the step that made it.
    pub improved: &'a mut dyn FnMut(&T, &str) -> Result<()>,
    /// The hashes of texts that are no improvement.
    pub settled: FxHashSet<u64>,
}

fn apply<T: Subject>(subject: &T, step: &Step<T>, chosen: Range<usize>) -> (T, usize) {
    let (mut candidate, mut pick) = (subject.clone(), Pick { chosen, asked: 0 });
    step.1(&mut candidate, &mut pick);
    (candidate, pick.asked)
}

/// Runs of `size` places, from `end` backwards: uses go before their definitions, and a success leaves the numbers of
/// the untried places alone. Pairs overlap, since some things can only go together with their neighbour.
fn runs(end: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (1..=end).rev().step_by(if size == 2 { 1 } else { size }).map(move |end| end.saturating_sub(size)..end)
}

impl<T: Subject> Search<'_, T> {
    /// Goes on until no step changes anything.
    pub fn run(&mut self) -> Result<()> {
        self.settled.insert(FxBuildHasher.hash_one(self.best.to_string()));
        let (mut steps, mut fruitless) = (T::STEPS.iter().cycle(), 0);
        while let Some(step) = steps.next().filter(|_| fruitless < T::STEPS.len()) {
            fruitless = if self.exhaust(step)? { 0 } else { fruitless + 1 };
        }
        Ok(())
    }

    /// Returns whether it got anywhere.
    fn exhaust(&mut self, step: &Step<T>) -> Result<bool> {
        let places = |best: &T| apply(best, step, 0..0).1;
        let (mut count, mut has_improved) = (places(&self.best), false);
        let mut size = count;
        while size > 0 {
            let mut end = count;
            while let Some(removed) = self.first_success(step, runs(end, size))? {
                count = places(&self.best);
                (end, has_improved) = (removed.start.min(count), true);
            }
            size = if size == 1 { 0 } else { size.div_ceil(2).min(count) };
        }
        Ok(has_improved)
    }

    fn first_success(
        &mut self,
        step: &Step<T>,
        mut runs: impl Iterator<Item = Range<usize>>,
    ) -> Result<Option<Range<usize>>> {
        loop {
            let make = |run: Range<usize>| {
                let candidate = apply(&self.best, step, run.clone()).0;
                let text = candidate.to_string();
                let hash = FxBuildHasher.hash_one(&text);
                (!self.settled.contains(&hash)).then_some((run, candidate, text, hash))
            };
            let batch: Vec<_> = runs.by_ref().filter_map(make).take(self.threads).collect();
            if batch.is_empty() {
                return Ok(None);
            }
            let passes = self.passes;
            let verdicts: Vec<_> = std::thread::scope(|scope| {
                let tests: Vec<_> = batch.iter().map(|(.., text, _)| scope.spawn(move || passes(text))).collect();
                tests.into_iter().map(|test| test.join().expect("a test does not panic")).collect()
            });
            for ((run, candidate, _, hash), verdict) in batch.into_iter().zip(verdicts) {
                self.settled.insert(hash);
                if verdict? {
                    self.best = candidate;
                    return (self.improved)(&self.best, step.0).map(|()| Some(run));
                }
            }
        }
    }
}
