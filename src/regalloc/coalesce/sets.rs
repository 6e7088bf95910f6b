//! Sets of virtual registers that are to share one, and the union of their live ranges.
//!
//! A set's range is a few sorted runs of spans. Runs of like size are merged, as in a log-structured tree, so a set that
//! grows one member at a time costs n log n in all.

use crate::analysis::{LiveIntervals, Point, Segment};
use crate::description::{ClassId, Description, Lanes, SubIndex};
use crate::mir::{Function, VReg};
use crate::support::{IndexVec, Slice};
use smallvec::SmallVec;

/// Runs this short are always merged.
const SHORT_RUN: u32 = 24;
/// The spans that are passed one by one before a binary search.
const NEAR: usize = 6;

/// A stretch in which `member` is live, and in which no member is written except at the start.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Point,
    pub end: Point,
    pub member: VReg,
}

#[derive(Clone, Copy)]
struct Run {
    lanes: Lanes,
    spans: Slice,
}

/// A part of the register that stands for a set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub root: VReg,
    pub part: SubIndex,
}

/// Makes the set of `narrow` the part `part` of the set of `wide`, which takes the class `class`.
#[derive(Clone, Copy)]
pub(super) struct Join {
    pub wide: VReg,
    pub narrow: VReg,
    pub part: SubIndex,
    pub class: ClassId,
}

/// A write, to a member of one set, at a point where a member of the other is live in `lanes`.
#[derive(Clone, Copy)]
pub(super) struct Overlap {
    pub write: Point,
    pub live: VReg,
    pub lanes: Lanes,
    /// Both sets are written there.
    pub is_mutual: bool,
}

#[derive(Clone)]
struct Member {
    parent: Place,
    /// The class of the set, if this is its root.
    class: ClassId,
    /// Empty until it is first needed.
    runs: SmallVec<[Run; 1]>,
}

pub(super) struct Sets<'a> {
    target: &'a Description,
    live: &'a LiveIntervals,
    members: IndexVec<VReg, Member>,
    spans: Vec<Span>,
    /// Overlaps left to examine; it keeps failed joins with a large set from being quadratic.
    budget: usize,
}

impl<'a> Sets<'a> {
    pub fn new(function: &Function, target: &'a Description, live: &'a LiveIntervals) -> Self {
        let alone = |root| Member {
            parent: Place { root, part: SubIndex::WHOLE },
            class: function[root].class,
            runs: SmallVec::new(),
        };
        let members = function.vregs.ids().map(alone).collect();
        let (spans, budget) = (Vec::with_capacity(3 * live.segments.len()), 64 * live.segments.len());
        Sets { target, live, members, spans, budget }
    }

    /// Where a register is in its set.
    #[inline]
    pub fn place(&self, register: VReg) -> Place {
        let mut place = self.members[register].parent;
        loop {
            let above = self.members[place.root].parent;
            if above.root == place.root {
                return place;
            }
            place = self.within(above, place.part);
        }
    }

    #[inline]
    pub fn within(&self, place: Place, part: SubIndex) -> Place {
        let part = self.target.compose(place.part, part).expect("a join checks that its parts compose");
        Place { part, ..place }
    }

    pub fn class(&self, root: VReg) -> ClassId {
        self.members[root].class
    }

    /// Gathers a register's range, without the segment that starts at `omitted`, unless that has been done.
    #[inline]
    pub fn load(&mut self, member: VReg, omitted: Option<Point>) {
        if !self.members[member].runs.is_empty() {
            return;
        }
        let live = self.live;
        let mut add = |lanes: Lanes, segments: &[Segment]| {
            let kept = segments.iter().filter(|segment| Some(segment.start) != omitted);
            let spans = Slice::append(&mut self.spans, kept.map(|&Segment { start, end }| Span { start, end, member }));
            self.members[member].runs.push(Run { lanes, spans });
        };
        match live.lanes_of(member) {
            [] => add(Lanes::MAX, live.segments_of(member)),
            ranges => ranges.iter().for_each(|range| add(range.lanes, &live.segments[range.segments.range()])),
        }
    }

    #[inline]
    pub fn span_count(&self, root: VReg) -> u32 {
        self.members[root].runs.iter().map(|run| run.spans.length).sum()
    }

    /// Whether a loaded set lies within one block.
    pub fn is_local(&self, root: VReg) -> bool {
        let runs = self.members[root].runs.iter().map(|run| &self.spans[run.spans.range()]);
        let ends = runs.filter_map(|spans| Some([spans.first()?.start, Point(spans.last()?.end.0 - 1)])).flatten();
        let mut blocks = ends.map(|point| self.live.numbering.rank(point));
        blocks.next().is_none_or(|first| blocks.all(|other| other == first))
    }

    /// The lanes of a set whose values pass through the instruction at `point`.
    pub fn lanes_live_through(&self, root: VReg, point: Point) -> Lanes {
        let covers = |run: &&Run| {
            let spans = &self.spans[run.spans.range()];
            spans.get(spans.partition_point(|span| span.end <= point.clobber())).is_some_and(|s| s.start <= point.gap())
        };
        self.members[root].runs.iter().filter(covers).fold(0, |lanes, run| lanes | run.lanes)
    }

    /// The first write that keeps the two sets apart. `work` counts the overlaps examined.
    pub fn find_conflict(
        &self,
        join: Join,
        work: &mut usize,
        is_harmless: impl Fn(Overlap) -> bool,
    ) -> Option<Overlap> {
        for narrow in &self.members[join.narrow].runs {
            let placed = self.shift(narrow.lanes, join.part);
            for wide in self.members[join.wide].runs.iter().filter(|wide| wide.lanes & placed != 0) {
                let (a, b) = (&self.spans[narrow.spans.range()], &self.spans[wide.spans.range()]);
                let (few, many) = if a.len() <= b.len() { (a, b) } else { (b, a) };
                let conflict = first_overlap(few, many, wide.lanes & placed, |overlap| {
                    *work += 1;
                    *work > self.budget || !is_harmless(overlap)
                });
                if conflict.is_some() {
                    return conflict;
                }
            }
        }
        None
    }

    pub fn join(&mut self, join: Join) {
        let Join { mut wide, mut narrow, part, class } = join;
        if part == SubIndex::WHOLE && self.span_count(wide) < self.span_count(narrow) {
            (wide, narrow) = (narrow, wide);
        }
        self.members[narrow].parent = Place { root: wide, part };
        self.members[wide].class = class;
        for run in std::mem::take(&mut self.members[narrow].runs) {
            self.add_run(wide, Run { lanes: self.shift(run.lanes, part), ..run });
        }
    }

    fn add_run(&mut self, root: VReg, mut run: Run) {
        loop {
            let is_alike = |other: &Run| {
                let (a, b) = (other.spans.length, run.spans.length);
                other.lanes == run.lanes && a.max(b) <= SHORT_RUN.max(4 * a.min(b))
            };
            let Some(at) = self.members[root].runs.iter().position(is_alike) else { break };
            let other = self.members[root].runs.swap_remove(at);
            run.spans = self.merge(run.spans, other.spans);
        }
        self.members[root].runs.push(run);
    }

    /// Where spans overlap, the later one cuts the earlier short, so that no write is hidden.
    fn merge(&mut self, a: Slice, b: Slice) -> Slice {
        let first = self.spans.len();
        self.spans.extend_from_within(a.range());
        self.spans.extend_from_within(b.range());
        let (old, new) = self.spans.split_at_mut(first);
        let (mut a, mut b, mut count) = (&old[a.range()], &old[b.range()], 0usize);
        loop {
            let mut span = match (a, b) {
                ([next, rest @ ..], others) if others.first().is_none_or(|other| next.start <= other.start) => {
                    a = rest;
                    *next
                }
                (_, [next, rest @ ..]) => {
                    b = rest;
                    *next
                }
                _ => break,
            };
            if let Some(last) = new.get_mut(count.wrapping_sub(1)).filter(|last| last.end > span.start) {
                if last.end > span.end {
                    (span.end, span.member) = (last.end, last.member);
                }
                last.end = span.start;
                count -= usize::from(last.start == span.start);
            }
            new[count] = span;
            count += 1;
        }
        self.spans.truncate(first + count);
        Slice::since(&self.spans, first)
    }

    /// The lanes that `lanes` of a register become when it is the part `part` of another.
    #[inline]
    pub fn shift(&self, lanes: Lanes, part: SubIndex) -> Lanes {
        let target = self.target;
        if !target.tracks_lanes || part == SubIndex::WHOLE {
            return lanes;
        }
        let outside = target.sub_indices.ids().skip(1).filter(|&inner| target[inner].lanes & lanes == 0);
        let outside = outside.filter_map(|inner| target.compose(part, inner));
        outside.fold(target[part].lanes, |kept, index| kept & !target[index].lanes)
    }
}

/// If two ranges overlap anywhere, one is written where the other is live. So spans that start at a label need no look.
#[inline]
fn first_overlap(
    few: &[Span],
    mut many: &[Span],
    lanes: Lanes,
    mut accept: impl FnMut(Overlap) -> bool,
) -> Option<Overlap> {
    for own in few {
        // The next one is mostly near.
        let is_past = |other: &Span| other.end <= own.start;
        let near = many.iter().take(NEAR).take_while(|other| is_past(other)).count();
        many = &many[if near < NEAR { near } else { many.partition_point(is_past) }..];
        for other in many.iter().take_while(|other| other.start < own.end) {
            let (earlier, later) = if other.start <= own.start { (other, own) } else { (own, other) };
            let overlap =
                Overlap { write: later.start, live: earlier.member, lanes, is_mutual: own.start == other.start };
            if !later.start.is_gap() && accept(overlap) {
                return Some(overlap);
            }
        }
    }
    None
}
