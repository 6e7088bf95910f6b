//! Traces the live ranges of up to 64 things at once, each in one bit of a word.
//!
//! Things that are numbered close together are live in much the same blocks, so a batch costs little more than its
//! longest member. A block is visited again only when it gains a thing, which bounds the work by that of tracing each.

use super::live_ranges::apply;
use super::rank_set::RankSet;
use super::{Numbering, Point, Rank, Segment, Use};
use crate::support::{IndexVec, Slice};

const BATCH: usize = u64::BITS as usize;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Mark {
    live_in: u64,
    live_out: u64,
    written: u64,
    /// The trace leapt from here to the start of a corridor.
    has_leapt: bool,
}

/// Where a thing becomes live at a block's label, or ceases to be at a block's end.
#[derive(Clone, Copy)]
struct Boundary {
    point: Point,
    is_start: bool,
    /// The thing's next one.
    next: u32,
}

pub(crate) struct Sweep<'a> {
    numbering: &'a Numbering,
    /// All clear between batches.
    marks: IndexVec<Rank, Mark>,
    /// The blocks that have marks, and those of them that must be visited.
    marked: RankSet,
    queue: RankSet,
    /// The blocks where a thing is used, in order.
    used: Vec<Rank>,
    boundaries: Vec<Boundary>,
    firsts: [u32; BATCH],
}

impl<'a> Sweep<'a> {
    pub fn new(numbering: &'a Numbering) -> Self {
        let (marks, used, boundaries) = (IndexVec::default(), Vec::new(), Vec::new());
        let (marked, queue) = Default::default();
        Sweep { numbering, marks, marked, queue, used, boundaries, firsts: [NONE; BATCH] }
    }

    /// Appends the segments of each thing, whose uses are a slice of `uses`, and tells `found` where they are.
    pub fn trace<T: Copy>(
        &mut self,
        things: &[(T, Slice)],
        uses: &[Use],
        segments: &mut Vec<Segment>,
        mut found: impl FnMut(T, Slice),
    ) {
        if !things.is_empty() {
            self.marks.resize(self.numbering.extents.len(), Mark::default());
            (self.marked, self.queue) = (RankSet::new(self.marks.len()), RankSet::new(self.marks.len()));
            self.boundaries.reserve(2 * BATCH);
        }
        for batch in things.chunks(BATCH) {
            batch.iter().enumerate().for_each(|(bit, &(_, own))| self.mark_uses(1 << bit, &uses[own.range()]));
            self.spread();
            self.find_boundaries();
            for (bit, &(thing, own)) in batch.iter().enumerate() {
                found(thing, self.emit(bit, &uses[own.range()], segments));
            }
        }
    }

    fn mark_uses(&mut self, bit: u64, uses: &[Use]) {
        for entry in uses {
            let rank = self.numbering.rank(entry.point);
            self.queue.insert(rank);
            let mark = &mut self.marks[rank];
            mark.live_in |= if entry.reads() { bit & !mark.written } else { 0 };
            mark.written |= if entry.writes() { bit } else { 0 };
        }
    }

    /// Goes backward from the reads, the last block first.
    fn spread(&mut self) {
        let numbering = self.numbering;
        if numbering.corridors.are_known() {
            self.used.clear();
            self.used.extend(std::iter::from_fn(|| self.queue.pop_last()));
            self.used.reverse();
            self.used.iter().for_each(|&rank| self.queue.insert(rank));
        }
        while let Some(rank) = self.queue.pop_last() {
            let (start, mark) = (numbering.corridors.leap(rank, &self.used), &mut self.marks[rank]);
            self.marked.insert(rank);
            mark.has_leapt = start.is_some();
            let live = mark.live_in;
            if live != 0 {
                let sources = if start.is_some() { start.as_slice() } else { numbering.predecessors(rank) };
                sources.iter().for_each(|&from| self.flow_out_of(from, live));
            }
        }
    }

    #[inline]
    fn flow_out_of(&mut self, rank: Rank, live: u64) {
        let mark = &mut self.marks[rank];
        let gained = live & !mark.written & !mark.live_in;
        mark.live_out |= live;
        mark.live_in |= gained;
        // A block that gains nothing has a use or has gained before, so it is marked either way.
        if gained != 0 {
            self.queue.insert(rank);
        }
    }

    /// Goes backward, so that each thing's list comes out in order. Clears the marks.
    fn find_boundaries(&mut self) {
        self.boundaries.clear();
        self.firsts = [NONE; BATCH];
        let mut later = (Rank(0), Mark::default());
        while let Some(rank) = self.marked.pop_last() {
            let mark = std::mem::take(&mut self.marks[rank]);
            let adjoins = later.1.has_leapt || later.0.0 == rank.0 + 1;
            let through = if adjoins { mark.live_out & later.1.live_in } else { 0 };
            self.add_boundaries(later.1.live_in & !through, later.0, true);
            self.add_boundaries(mark.live_out & !through, rank, false);
            later = (rank, mark);
        }
        self.add_boundaries(later.1.live_in, later.0, true);
    }

    #[inline]
    fn add_boundaries(&mut self, mut things: u64, rank: Rank, is_start: bool) {
        while things != 0 {
            let (extent, first) = (&self.numbering.extents[rank], &mut self.firsts[things.trailing_zeros() as usize]);
            let next = std::mem::replace(first, self.boundaries.len() as u32);
            self.boundaries.push(Boundary { point: if is_start { extent.start } else { extent.end }, is_start, next });
            things &= things - 1;
        }
    }

    #[inline]
    fn emit(&self, bit: usize, mut uses: &[Use], segments: &mut Vec<Segment>) -> Slice {
        let (first, mut next) = (segments.len(), self.firsts[bit]);
        while let Some(&Boundary { point, is_start, next: after }) = self.boundaries.get(next as usize) {
            while let Some((&entry, rest)) = uses.split_first().filter(|(entry, _)| entry.point < point) {
                apply(entry, segments);
                uses = rest;
            }
            match segments[first..].last_mut() {
                Some(last) if !is_start || last.end == point => last.end = point,
                _ => segments.push(Segment { start: point, end: point }),
            }
            next = after;
        }
        uses.iter().for_each(|&entry| apply(entry, segments));
        Slice::since(segments, first)
    }
}
