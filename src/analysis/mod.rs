//! Facts derived from a function, each computed on first use and kept until a pass makes it stale.

mod cfg;
mod corridors;
mod dominators;
mod frequencies;
mod intervals;
mod live_ranges;
mod live_units;
mod loops;
mod numbering;
mod rank_set;
mod sweep;
#[cfg(test)]
mod tests;

pub(crate) use cfg::*;
pub(crate) use dominators::*;
pub(crate) use frequencies::*;
pub(crate) use intervals::*;
pub(crate) use live_ranges::*;
pub(crate) use live_units::*;
pub(crate) use loops::*;
pub(crate) use numbering::*;
pub(crate) use sweep::*;

use crate::description::Description;
use crate::mir::{Changed, Function};
use std::cell::OnceCell;

#[derive(Default)]
pub(crate) struct Analyses {
    cfg: OnceCell<Cfg>,
    dominators: OnceCell<Dominators>,
    loops: OnceCell<Loops>,
    frequencies: OnceCell<Frequencies>,
    live_units: OnceCell<LiveUnits>,
    intervals: Option<LiveIntervals>,
}

impl Analyses {
    pub fn cfg(&self, function: &Function) -> &Cfg {
        self.cfg.get_or_init(|| Cfg::new(function))
    }

    pub fn dominators(&self, function: &Function) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(function, self.cfg(function)))
    }

    pub fn loops(&self, function: &Function) -> &Loops {
        self.loops.get_or_init(|| Loops::new(function, self.cfg(function), || self.dominators(function)))
    }

    pub fn frequencies(&self, function: &Function) -> &Frequencies {
        self.frequencies.get_or_init(|| estimate_frequencies(function, self.cfg(function), self.loops(function)))
    }

    pub fn live_units(&self, function: &Function, target: &Description) -> &LiveUnits {
        self.live_units.get_or_init(|| LiveUnits::new(function, target, self.cfg(function)))
    }

    /// The allocator changes the intervals, so it takes them out of the cache.
    pub fn take_intervals(&mut self, function: &Function, target: &Description) -> LiveIntervals {
        self.intervals
            .take()
            .unwrap_or_else(|| LiveIntervals::new(function, target, self.cfg(function), Scope::Everything))
    }

    /// For a pass that returns `Changed::KeepingIntervals`.
    pub fn keep_intervals(&mut self, intervals: LiveIntervals) {
        self.intervals = Some(intervals);
    }

    /// For when the edges are as they were, but for their probabilities.
    pub fn reweigh(&mut self, function: &Function) {
        self.cfg.get_mut().into_iter().for_each(|cfg| cfg.collect_predecessors(function));
        self.frequencies = OnceCell::new();
    }

    #[inline]
    pub fn invalidate(&mut self, changed: Changed) {
        match changed {
            Changed::Nothing => {}
            Changed::KeepingIntervals => self.live_units = OnceCell::new(),
            Changed::Instructions => (self.live_units, self.intervals) = (OnceCell::new(), None),
            Changed::ControlFlow => *self = Analyses::default(),
        }
    }
}
