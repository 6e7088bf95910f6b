//! Finds the stretches of a long function that a live range crosses whole, so that tracing it can leap over them.
//!
//! A *gate* is a block that no edge jumps over, forward or back, and that no edge leads back to. A *corridor* runs from
//! one gate to a later one through blocks that each have a successor further on. All of them reach the later gate, and
//! only through it anything beyond. So a thing that is live into that gate and unused in the corridor is live all along.

use super::{Numbering, Rank};
use crate::support::{Idx, IndexVec};

/// A shorter function has little to leap over, so it is spared the search.
const FEWEST_BLOCKS: usize = 256;

#[derive(Default)]
pub(super) struct Corridors {
    /// Where the longest corridor that ends at each block starts; the block itself if there is none.
    starts: IndexVec<Rank, Rank>,
    /// The first gate after each block, or the end of the function.
    next_gates: IndexVec<Rank, Rank>,
}

impl Corridors {
    /// No corridor holds a block that `is_source`.
    pub fn new(numbering: &Numbering, is_source: impl Fn(Rank) -> bool) -> Corridors {
        let mut corridors = Corridors::default();
        if numbering.extents.len() < FEWEST_BLOCKS {
            return corridors;
        }
        let (crossings, leads_on) = survey_edges(numbering);
        let (mut crossing, mut start) = (0, None);
        for rank in numbering.extents.ids() {
            crossing += crossings[rank.index()];
            if crossing == 0 {
                corridors.next_gates.resize(rank.index(), rank);
            }
            corridors.starts.push(if crossing == 0 { *start.get_or_insert(rank) } else { rank });
            start = start.filter(|_| leads_on[rank] && !is_source(rank));
        }
        corridors.next_gates.resize(numbering.extents.len(), numbering.extents.next_id());
        corridors
    }

    pub fn are_known(&self) -> bool {
        !self.starts.is_empty()
    }

    /// The start of the longest corridor that ends at `end` and holds none of the sorted blocks `avoided`.
    #[inline]
    pub fn leap(&self, end: Rank, avoided: &[Rank]) -> Option<Rank> {
        let start = self.starts.get(end.index()).copied().filter(|&start| start != end)?;
        let last_avoided = avoided[..avoided.partition_point(|&rank| rank < end)].last();
        Some(last_avoided.map_or(start, |&rank| start.max(self.next_gates[rank]))).filter(|&start| start != end)
    }
}

/// How the number of edges that cross changes at each block, and whether each has a successor further on.
fn survey_edges(numbering: &Numbering) -> (Vec<i32>, IndexVec<Rank, bool>) {
    let mut crossings = vec![0; numbering.extents.len() + 1];
    let mut leads_on = IndexVec::filled(numbering.extents.len(), false);
    for to in numbering.extents.ids() {
        for &from in numbering.predecessors(to) {
            let step = if from < to { 1 } else { -1 };
            crossings[from.index() + 1] += step;
            crossings[to.index()] -= step;
            leads_on[from] |= from < to;
        }
    }
    (crossings, leads_on)
}
