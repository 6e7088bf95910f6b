//! Numbers the points of a function in layout order.
//!
//! Each block takes one step for its label, one for each instruction or bundle, and, if it has no terminator, one for
//! its end. `DBG_*` instructions take none. A step has four points:
//!
//! | Point | What happens there |
//! |---|---|
//! | gap | Inserted copies and reloads write their registers |
//! | early | The instruction reads its sources, and writes its early-clobber results |
//! | clobber | A call destroys what its mask does not preserve |
//! | def | The instruction writes its results |

use super::corridors::Corridors;
use super::{Cfg, Segment};
use crate::description::{Description, Traits};
use crate::mir::{At, Block, Function, Inst, InstFlags};
use crate::support::{IndexVec, Slice, index_type};
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point(pub u32);

impl Point {
    #[inline]
    pub fn step(self) -> usize {
        self.0 as usize / 4
    }

    #[inline]
    pub fn gap(self) -> Point {
        Point(self.0 & !3)
    }

    #[inline]
    pub fn early(self) -> Point {
        Point(self.gap().0 + 1)
    }

    #[inline]
    pub fn clobber(self) -> Point {
        Point(self.gap().0 + 2)
    }

    #[inline]
    pub fn def(self) -> Point {
        Point(self.0 | 3)
    }

    #[inline]
    pub fn next_gap(self) -> Point {
        Point(self.def().0 + 1)
    }

    #[inline]
    pub fn is_gap(self) -> bool {
        self.0.is_multiple_of(4)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.step(), ["", "e", "c", "d"][self.0 as usize % 4])
    }
}

index_type!(
    /// A block's position in the layout.
    pub(crate) Rank
);

#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub block: Block,
    pub start: Point,
    /// The last gap that can take an instruction: the one before the terminators.
    pub exit: Point,
    pub end: Point,
    predecessors: Slice,
}

#[derive(Clone, Copy)]
struct Step {
    /// `NO_INST` for a label or an end.
    inst: Inst,
    rank: Rank,
}

const NO_INST: Inst = Inst(u32::MAX);

#[derive(Default)]
pub(crate) struct Numbering {
    pub extents: IndexVec<Rank, Extent>,
    /// Each `DBG_*` instruction, with the gap that follows it.
    pub debug: Vec<(Inst, Point)>,
    pub(super) corridors: Corridors,
    steps: Vec<Step>,
    predecessors: Vec<Rank>,
}

impl Numbering {
    /// Calls `visit` with each instruction that counts, and its gap.
    #[inline]
    pub fn new(function: &Function, target: &Description, cfg: &Cfg, mut visit: impl FnMut(Inst, Point)) -> Numbering {
        let mut numbering = Numbering::default();
        numbering.steps.reserve(function.inst_count() + 2 * function.layout.len());
        numbering.extents.reserve(function.layout.len());
        numbering.predecessors.reserve(2 * function.layout.len());
        let mut ranks = IndexVec::<Block, Rank>::filled(function.blocks.len(), Rank(0));
        for &block in &function.layout {
            ranks[block] = numbering.extents.next_id();
            numbering.number_block(function, target, block, &mut visit);
        }
        for extent in numbering.extents.iter_mut() {
            let predecessors = cfg.predecessors(extent.block).iter().map(|&block| ranks[block]);
            extent.predecessors = Slice::append(&mut numbering.predecessors, predecessors);
        }
        numbering.corridors = Corridors::new(&numbering, |rank| function[numbering.extents[rank].block].is_landing_pad);
        numbering
    }

    #[inline]
    fn number_block(
        &mut self,
        function: &Function,
        target: &Description,
        block: Block,
        visit: &mut impl FnMut(Inst, Point),
    ) {
        let start = self.add_step(NO_INST);
        let (mut point, mut exit) = (start, None);
        for inst in function.insts(block) {
            let traits = target.brief(function[inst].opcode).traits;
            if traits.contains(Traits::DEBUG) {
                self.debug.push((inst, self.end()));
                continue;
            }
            if !function[inst].flags.contains(InstFlags::BUNDLED) || point == start {
                point = self.add_step(inst);
            }
            if traits.contains(Traits::TERMINATOR) {
                exit.get_or_insert(point);
            }
            visit(inst, point);
        }
        let exit = exit.unwrap_or_else(|| self.add_step(NO_INST));
        self.extents.push(Extent { block, start, exit, end: self.end(), predecessors: Slice::default() });
    }

    #[inline]
    fn add_step(&mut self, inst: Inst) -> Point {
        let point = self.end();
        self.steps.push(Step { inst, rank: self.extents.next_id() });
        point
    }

    /// The point just past the function.
    #[inline]
    pub fn end(&self) -> Point {
        Point(self.steps.len() as u32 * 4)
    }

    /// The instruction, or the first of the bundle, at a point that has one.
    #[inline]
    pub fn inst(&self, point: Point) -> Inst {
        self.steps[point.step()].inst
    }

    #[inline]
    pub fn rank(&self, point: Point) -> Rank {
        self.steps[point.step()].rank
    }

    #[inline]
    pub fn extent(&self, point: Point) -> &Extent {
        &self.extents[self.rank(point)]
    }

    #[inline]
    pub fn predecessors(&self, rank: Rank) -> &[Rank] {
        &self.predecessors[self.extents[rank].predecessors.range()]
    }

    /// The part of a segment that lies in each block.
    #[inline]
    pub fn cut_at_labels(&self, segment: Segment) -> impl Iterator<Item = (Rank, Segment)> {
        (self.rank(segment.start).0..self.rank(Point(segment.end.0 - 1)).0 + 1).map(Rank).map(move |rank| {
            let extent = &self.extents[rank];
            (rank, Segment { start: segment.start.max(extent.start), end: segment.end.min(extent.end) })
        })
    }

    /// Where code for a gap is inserted.
    pub fn place(&self, gap: Point) -> At {
        match self.inst(gap) {
            NO_INST => At::End(self.extent(gap).block),
            inst => At::Before(inst),
        }
    }

    /// Each numbered instruction with its gap.
    pub fn insts(&self) -> impl Iterator<Item = (Point, Inst)> {
        (0..).step_by(4).map(Point).zip(self.steps.iter().map(|step| step.inst)).filter(|&(_, inst)| inst != NO_INST)
    }
}
