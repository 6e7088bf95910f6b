//! Live ranges of any numbered things, such as registers, lanes or stack slots, from their reads and writes.
//!
//! Each thing is traced on its own, backward from its reads to its writes, so the work is at most the number
//! of blocks where it is live. `Sweep` finds the same ranges for many things at once.

use super::{Numbering, Point, Rank};
use crate::support::{IndexVec, Slice, UnionFind};
use std::fmt;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Role: u8 {
        const READS = 1;
        const WRITES = 1 << 1;
        /// Writes before the instruction has read its sources.
        const EARLY = 1 << 2;
        /// What is written must share a register with what is read: a tie or a partial write.
        const JOINS = 1 << 3;
        /// The instruction is a plain `COPY`.
        const COPIES = 1 << 4;
        /// The write only makes the thing undefined, so it takes no room unless something reads it.
        const VOIDS = 1 << 5;
        /// The instruction is a plain `COPY` between virtual registers, or has a tie and comes just after a copy.
        const MAY_MERGE = 1 << 6;
    }
}

/// All that one instruction does to one thing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Use {
    /// The instruction's gap.
    pub point: Point,
    pub role: Role,
}

impl Use {
    #[inline]
    pub fn reads(self) -> bool {
        self.role.contains(Role::READS)
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.role.contains(Role::WRITES)
    }

    /// Where the written value starts.
    #[inline]
    pub fn def(self) -> Point {
        if self.role.contains(Role::EARLY) { self.point.early() } else { self.point.def() }
    }
}

/// From `start` up to but not including `end`. Every write starts a new one; any other starts at a block's label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Segment {
    pub start: Point,
    pub end: Point,
}

impl Segment {
    /// The segment of a sorted list that holds `point`.
    #[inline]
    pub fn find(segments: &[Segment], point: Point) -> Option<Segment> {
        segments.get(segments.partition_point(|segment| segment.end <= point)).copied().filter(|s| s.start <= point)
    }

    /// A write that nothing reads.
    #[inline]
    pub fn is_dead_write(self) -> bool {
        !self.start.is_gap() && self.end == self.start.next_gap()
    }

    pub fn show(segments: &[Segment]) -> impl fmt::Display {
        fmt::from_fn(|out| segments.iter().try_for_each(|segment| write!(out, "[{},{})", segment.start, segment.end)))
    }
}

/// Collects uses in program order, and then sorts them by thing.
pub(crate) struct UseLog {
    entries: Vec<(u32, Use)>,
    /// For each thing, the number of its entries and where the last one is.
    tallies: Vec<(u32, u32)>,
}

impl UseLog {
    pub fn new(things: usize, expected_uses: usize) -> UseLog {
        UseLog { entries: Vec::with_capacity(expected_uses), tallies: vec![(0, u32::MAX); things] }
    }

    #[inline(always)]
    pub fn add(&mut self, thing: usize, point: Point, role: Role) {
        let (count, last) = &mut self.tallies[thing];
        match self.entries.get_mut(*last as usize) {
            Some((_, earlier)) if earlier.point == point => earlier.role |= role,
            _ => {
                (*count, *last) = (*count + 1, self.entries.len() as u32);
                self.entries.push((thing as u32, Use { point, role }));
            }
        }
    }

    /// All the uses, and which of them belong to each thing.
    pub fn sort(self) -> (Vec<Use>, Vec<Slice>) {
        let mut total = 0;
        let reserve = |&(count, _): &(u32, u32)| {
            total += count;
            Slice { start: total - count, length: 0 }
        };
        let mut slices: Vec<Slice> = self.tallies.iter().map(reserve).collect();
        let mut uses = vec![Use::default(); self.entries.len()];
        for (thing, entry) in self.entries {
            let slice = &mut slices[thing as usize];
            uses[slice.range().end] = entry;
            slice.length += 1;
        }
        (uses, slices)
    }
}

/// What is known of one block; each field holds for the trace whose stamp it has.
#[derive(Clone, Copy, Default)]
struct Mark {
    live_in: u32,
    live_out: u32,
    written: u32,
    /// The trace leapt from here to the start of a corridor.
    leapt: u32,
    /// A read or write of the value that is live out, or else live in, as a member of `Tracer::values`.
    value: u32,
    value_in: u32,
}

pub(crate) struct Tracer<'a> {
    numbering: &'a Numbering,
    marks: IndexVec<Rank, Mark>,
    stamp: u32,
    /// The blocks where the thing is live in or used.
    blocks: Vec<Rank>,
    /// A bit for each block, all clear except while `blocks` is sorted.
    members: Vec<u64>,
    /// Members `2n` and `2n + 1` are what use `n` reads and writes.
    values: Pieces,
}

/// Sets of reads and writes, with a count of those that hold a write.
#[derive(Default)]
struct Pieces {
    sets: UnionFind,
    /// Of the least member of each set.
    has_write: Vec<bool>,
    count: usize,
}

impl Pieces {
    fn reset(&mut self, uses: &[Use]) {
        self.sets.reset(2 * uses.len());
        self.has_write.clear();
        self.has_write.extend(uses.iter().flat_map(|entry| [false, entry.writes()]));
        self.count = uses.iter().filter(|entry| entry.writes()).count();
    }

    #[inline]
    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.sets.find(a) as usize, self.sets.find(b) as usize);
        if a != b {
            self.count -= usize::from(self.has_write[a] && self.has_write[b]);
            self.has_write[a.min(b)] |= self.has_write[a.max(b)];
            self.sets.join(a as u32, b as u32);
        }
    }
}

impl<'a> Tracer<'a> {
    pub fn new(numbering: &'a Numbering) -> Self {
        let (marks, members) = (IndexVec::default(), Vec::new());
        Tracer { numbering, marks, stamp: 0, blocks: Vec::new(), members, values: Pieces::default() }
    }

    /// Appends the segments of the thing that has these uses. Nothing flows into a block that `is_source`, which
    /// only a landing pad may be.
    #[inline]
    pub fn trace(&mut self, uses: &[Use], segments: &mut Vec<Segment>, is_source: impl Fn(Rank) -> bool) -> Slice {
        self.trace_local(uses, segments).unwrap_or_else(|| {
            let start = segments.len();
            self.find_blocks::<false>(uses, is_source);
            self.emit(uses, segments);
            Slice::since(segments, start)
        })
    }

    /// Like `trace`, if each read follows a write in its own block.
    #[inline(always)]
    pub fn trace_local(&self, uses: &[Use], segments: &mut Vec<Segment>) -> Option<Slice> {
        let (start, mut block_end) = (segments.len(), Point(0));
        for &entry in uses {
            if entry.point >= block_end {
                if entry.reads() {
                    segments.truncate(start);
                    return None;
                }
                block_end = self.numbering.extent(entry.point).end;
            }
            apply(entry, segments);
        }
        Some(Slice::since(segments, start))
    }

    /// Finds a thing's connected pieces. If there are several, returns the piece that each use reads and the one that
    /// it writes, numbered from 0.
    pub fn find_pieces(&mut self, uses: &[Use]) -> Option<Vec<[u32; 2]>> {
        self.values.reset(uses);
        self.find_blocks::<true>(uses, |_| false);
        (self.values.count > 1).then(|| self.number_pieces(uses))
    }

    fn find_blocks<const CONNECT: bool>(&mut self, uses: &[Use], is_source: impl Fn(Rank) -> bool) {
        if self.stamp == 0 {
            self.marks.resize(self.numbering.extents.len(), Mark::default());
            self.members.resize(self.marks.len().div_ceil(64), 0);
            self.blocks.reserve(self.marks.len());
        }
        self.stamp += 1;
        self.mark_uses::<CONNECT>(uses);
        let (stamp, used) = (self.stamp, self.blocks.len());
        let mut next = 0;
        // The writes mostly meet near a read, and then the rest of the range cannot part them.
        while let Some(&rank) = self.blocks.get(next).filter(|_| !CONNECT || self.values.count > 1) {
            next += 1;
            let Mark { live_in, value_in, .. } = self.marks[rank];
            if live_in != stamp || is_source(rank) {
                continue;
            }
            let start = self.numbering.corridors.leap(rank, &self.blocks[..used]);
            if start.is_some() {
                self.marks[rank].leapt = stamp;
            }
            for &from in if start.is_some() { start.as_slice() } else { self.numbering.predecessors(rank) } {
                let mark = &mut self.marks[from];
                mark.live_out = stamp;
                if mark.written != stamp && mark.live_in != stamp {
                    (mark.live_in, mark.value, mark.value_in) = (stamp, value_in, value_in);
                    self.blocks.push(from);
                } else if CONNECT && mark.value != value_in {
                    self.values.join(mark.value, value_in);
                }
            }
        }
    }

    fn mark_uses<const CONNECT: bool>(&mut self, uses: &[Use]) {
        self.blocks.clear();
        for (read, entry) in (0..).step_by(2).zip(uses) {
            let rank = self.numbering.rank(entry.point);
            let mark = &mut self.marks[rank];
            if self.blocks.last() != Some(&rank) {
                self.blocks.push(rank);
                if entry.reads() {
                    (mark.live_in, mark.value, mark.value_in) = (self.stamp, read, read);
                }
            } else if CONNECT && entry.reads() {
                self.values.join(mark.value, read);
            }
            if entry.writes() {
                (mark.written, mark.value) = (self.stamp, read + 1);
            }
            if CONNECT && entry.role.contains(Role::READS | Role::JOINS) {
                self.values.join(read, read + 1);
            }
        }
    }

    fn emit(&mut self, mut uses: &[Use], segments: &mut Vec<Segment>) {
        self.sort_blocks();
        let first = segments.len();
        for &rank in &self.blocks {
            let (mark, extent) = (self.marks[rank], self.numbering.extents[rank]);
            let is_live_in = mark.live_in == self.stamp && mark.leapt != self.stamp;
            if is_live_in && segments[first..].last().is_none_or(|last| last.end != extent.start) {
                segments.push(Segment { start: extent.start, end: extent.start });
            }
            while let Some((&entry, rest)) = uses.split_first().filter(|(entry, _)| entry.point < extent.end) {
                apply(entry, segments);
                uses = rest;
            }
            if let Some(last) = segments.last_mut().filter(|_| mark.live_out == self.stamp) {
                last.end = extent.end;
            }
        }
    }

    fn sort_blocks(&mut self) {
        if self.blocks.len() < 8 + self.members.len() / 8 {
            return self.blocks.sort_unstable();
        }
        self.blocks.drain(..).for_each(|rank| self.members[rank.0 as usize / 64] |= 1 << (rank.0 % 64));
        for (first, word) in (0..).step_by(64).zip(&mut self.members) {
            while *word != 0 {
                self.blocks.push(Rank(first + word.trailing_zeros()));
                *word &= *word - 1;
            }
        }
    }

    fn number_pieces(&mut self, uses: &[Use]) -> Vec<[u32; 2]> {
        let (mut numbers, mut count) = (vec![None; 2 * uses.len()], 0);
        let mut number = |member: u32, is_used: bool| {
            let slot = &mut numbers[self.values.sets.find(member) as usize];
            if is_used && slot.is_none() {
                (*slot, count) = (Some(count), count + 1);
            }
            slot.unwrap_or(0)
        };
        let pieces = (0..).step_by(2).zip(uses);
        pieces.map(|(read, entry)| [number(read, entry.reads()), number(read + 1, entry.writes())]).collect()
    }
}

/// A read extends the last segment, and a write starts a new one.
#[inline(always)]
pub(super) fn apply(entry: Use, segments: &mut Vec<Segment>) {
    if let Some(last) = segments.last_mut().filter(|_| entry.reads()) {
        last.end = if entry.role.contains(Role::EARLY) { entry.def() } else { entry.point.clobber() };
    }
    if entry.writes() {
        segments.push(Segment { start: entry.def(), end: entry.point.next_gap() });
    }
}
