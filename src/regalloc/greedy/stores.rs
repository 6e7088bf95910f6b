//! Chooses where a value is stored.
//!
//! The slot must be up to date wherever the value leaves its registers. So every path from a write in a register to
//! such an exit needs a store, and the cheapest set of them is a minimum cut.

use super::Allocator;
use super::cut::MinCut;
use super::graph::SIZE_COST;
use super::rewrite::Stay;
use crate::analysis::{Point, Rank};
use crate::mir::VReg;
use crate::support::IndexVec;

/// More than any sum of frequencies.
const CERTAIN: f32 = 1e30;

/// A place for a store, and the register that holds the value there.
#[derive(Clone, Copy)]
pub(super) struct Store {
    pub gap: Point,
    pub from: VReg,
}

/// Buffers that one function's values share.
pub(super) struct StorePlacer<'a> {
    cut: &'a mut MinCut,
    /// Each place for a store, with the nodes before and after it.
    places: Vec<(u32, u32, Store)>,
    entries: Vec<(Rank, u32)>,
    exits: IndexVec<Rank, u32>,
}

impl<'a> StorePlacer<'a> {
    pub fn new(cut: &'a mut MinCut) -> Self {
        StorePlacer { cut, places: Vec::new(), entries: Vec::new(), exits: IndexVec::default() }
    }

    /// `stays` are in program order.
    pub fn place(&mut self, allocator: &Allocator, value: VReg, stays: &[Stay], mut add: impl FnMut(Store)) {
        let exits = stays.iter().filter(|stay| stay.exits);
        let Some(rarest) = exits.map(|stay| allocator.frequency(stay.segment.end)).reduce(f32::min) else { return };
        if allocator.live.intervals[value].writes == 1
            && let Some(write) = allocator.first_write(value).filter(|&write| allocator.frequency(write) <= rarest)
        {
            let holds = |stay: &&Stay| (stay.segment.start..stay.segment.end).contains(&write.def());
            return stays.iter().filter(holds).for_each(|stay| add(Store { gap: write.next_gap(), from: stay.name }));
        }
        self.build(allocator, value, stays);
        self.cut.solve();
        let cuts = self.places.iter().filter(|&&(from, to, _)| self.cut.is_inside(from) && !self.cut.is_inside(to));
        cuts.for_each(|&(.., store)| add(store));
    }

    /// A node is inside if the slot may be out of date there.
    fn build(&mut self, allocator: &Allocator, value: VReg, stays: &[Stay]) {
        let numbering = &allocator.live.numbering;
        self.cut.clear();
        self.places.clear();
        self.entries.clear();
        self.exits.resize(numbering.extents.len(), 0);
        let memory = self.cut.add_node(-f32::INFINITY);
        let mut writes = allocator.live.uses_of(value).iter().filter(|entry| entry.writes()).peekable();
        // The last node in this block that may be out of date, and the place just after it.
        let mut open = None;
        for stay in stays {
            open = open.filter(|_| stay.source.is_some());
            for (rank, part) in numbering.cut_at_labels(stay.segment) {
                let extent = &numbering.extents[rank];
                if part.start == extent.start {
                    let entry = self.cut.add_node(0.0);
                    self.entries.push((rank, entry));
                    open = Some((entry, Store { gap: part.start.next_gap(), from: stay.name }));
                }
                while let Some(write) = writes.next_if(|write| write.def() < part.end) {
                    if write.def() >= part.start {
                        open =
                            Some((self.cut.add_node(CERTAIN), Store { gap: write.point.next_gap(), from: stay.name }));
                    }
                }
                let to = if part.end == extent.end {
                    self.exits[rank] = self.cut.add_node(0.0);
                    self.exits[rank]
                } else if stay.exits {
                    memory
                } else {
                    continue;
                };
                if let Some((from, store)) = open.take() {
                    self.cut.add_edge(from, to, allocator.frequencies[rank] + SIZE_COST, 0.0);
                    self.places.push((from, to, store));
                }
            }
        }
        for &(rank, entry) in &self.entries {
            numbering
                .predecessors(rank)
                .iter()
                .for_each(|&from| self.cut.add_edge(self.exits[from], entry, CERTAIN, 0.0));
        }
    }
}
