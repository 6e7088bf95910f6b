//! The greedy allocator.
//!
//! It works on pieces of live ranges, and changes no instruction until all is decided. A piece takes a free register,
//! or evicts lighter pieces, or waits until the rest have had their turn. It is then split, so that the part which
//! gains most fits where some register is free. A piece that no split helps is spilled: each use folds the stack slot
//! or gets a minimal piece, which can evict any other. Wherever a value is live and no piece covers it, it is in its
//! stack slot, or can be computed again.
//!
//! A piece that is live into a block is live out of all its predecessors, so no edge ever needs code. `rewrite` then
//! names the pieces, and puts copies, stores and reloads between them.

mod assign;
mod carve;
mod cut;
mod estimate;
mod fold;
mod graph;
mod matrix;
mod rewrite;
mod spill;
mod split;
mod stores;

use super::registers::{Allocatable, out_of_registers};
use crate::analysis::{Analyses, LiveIntervals, Point, Rank, Scope, Segment, Use};
use crate::description::{Description, PhysReg, UnitSet};
use crate::mir::{Changed, Env, Function, Inst, Properties, VReg, note};
use crate::mir_text::show_reg;
use crate::support::{BitSet, IndexVec, Result, Slice, index_type};
use matrix::Matrix;
use std::collections::BinaryHeap;
use std::fmt;

index_type!(
    /// The first pieces are the whole registers, with their numbers.
    PieceId
);

/// The matrix words that a function may visit for each instruction. Past that, a piece that finds no free register is
/// spilled at once, and a long one does not even look.
const WORK_PER_STEP: usize = 700;
/// Added to a piece's length, so that a few more instructions matter little among short ones.
const LENGTH_BIAS: f32 = 25.0;
/// The weight of a piece that spilling would hardly shorten. It is above any that frequencies give.
const HEAVY: f32 = 1e30;
/// Divided by the size of the class, so that of two minimal pieces the one with fewer choices wins.
const UNSPILLABLE: f32 = 1e36;

pub(crate) fn allocate_greedy(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let live = analyses.take_intervals(function, env.target);
    super::explain_numbering(function, env, &live);
    let frequencies = analyses.frequencies(function);
    let frequencies = live.numbering.extents.iter().map(|extent| frequencies[extent.block]).collect();
    let first_new = function.vregs.next_id();

    let mut allocator = Allocator::new(function, env, live, frequencies);
    let mut splitter = split::Splitter::default();
    while let Some(entry) = allocator.queue.pop() {
        allocator.allocate(PieceId(!(entry as u32)), &mut splitter)?;
    }
    allocator.mend_hints();
    allocator.rewrite(&mut splitter.cut)?;

    function.properties.remove(Properties::SSA);
    // Without lanes, tidying only renames parts of a register, and all of them still get the same physical one.
    if function.vregs.next_id() > first_new && (env.target.tracks_lanes || !env.log.is_unseen) {
        super::tidy::tidy(function, env, analyses.cfg(function), Scope::From(first_new));
    }
    Ok(Changed::Instructions)
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Fresh,
    /// It found no register, and will be split when all fresh pieces are done.
    Deferred,
    /// It cannot be made smaller.
    Minimal,
    /// Other pieces, or none, have taken its place.
    Replaced,
}

#[derive(Clone, Copy, Default)]
struct Piece {
    value: VReg,
    /// In `live.segments`. Besides at writes and labels, these can start at gaps.
    segments: Slice,
    /// In `Allocator::members`.
    uses: Slice,
    /// The sum of the frequencies of its reads and writes.
    traffic: f32,
    /// What it saves for each instruction that it is live at.
    weight: f32,
    /// In points.
    length: u32,
    register: PhysReg,
    stage: Stage,
    /// How many splits made it or, once it is minimal, how often it has forced out its like.
    depth: u8,
    /// How many times it has evicted others.
    evictions: u8,
}

/// What serves one use of a value that has been split or spilled.
#[derive(Clone, Copy, PartialEq)]
enum Server {
    Piece(PieceId),
    Memory,
}

struct Allocator<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    live: LiveIntervals,
    frequencies: IndexVec<Rank, f32>,
    /// Over all instructions.
    mean_frequency: f32,
    allocatable: Allocatable<'a>,
    matrix: Matrix,
    pieces: IndexVec<PieceId, Piece>,
    /// Indices into `live.uses` and `servers`.
    members: Vec<u32>,
    servers: Vec<Server>,
    /// The physical register that each value is most often copied to or from, if any.
    wishes: IndexVec<VReg, (PhysReg, f32)>,
    /// The values that need no stack slot.
    constants: BitSet<VReg>,
    /// The instructions that have a memory operand to come.
    folded: BitSet<Inst>,
    /// Those that the function already pays for, if they are callee-saved.
    used_units: UnitSet,
    has_landing_pads: bool,
    /// A priority, then the complement of a `PieceId`.
    queue: BinaryHeap<u64>,
}

impl<'a> Allocator<'a> {
    fn new(function: &'a mut Function, env: &'a Env, live: LiveIntervals, frequencies: IndexVec<Rank, f32>) -> Self {
        let blocks = live.numbering.extents.iter().zip(frequencies.iter());
        let total: f32 = blocks.map(|(extent, frequency)| (extent.end.0 - extent.start.0) as f32 * frequency).sum();
        let allocatable = Allocatable::new(function, env.target);
        let mut allocator = Allocator {
            mean_frequency: total / live.numbering.end().0 as f32,
            env,
            target: env.target,
            frequencies,
            matrix: Matrix::new(env.target, &live, allocatable.unit_bound()),
            allocatable,
            pieces: Vec::with_capacity(function.vregs.len() * 5 / 4).into(),
            members: (0..live.uses.len() as u32).collect(),
            servers: vec![Server::Memory; live.uses.len()],
            wishes: IndexVec::filled(function.vregs.len(), (PhysReg::NONE, 0.0)),
            constants: BitSet::default(),
            folded: BitSet::default(),
            used_units: live
                .units
                .entries()
                .filter(|(_, segments)| segments.length > 0)
                .map(|(unit, _)| unit)
                .collect(),
            has_landing_pads: function.layout.iter().any(|&block| function[block].is_landing_pad),
            queue: BinaryHeap::new(),
            live,
            function,
        };
        allocator.find_wishes();
        let mut queue = Vec::with_capacity(allocator.function.vregs.len());
        for value in allocator.function.vregs.ids() {
            queue.extend(allocator.add_value(value).map(|id| allocator.queue_entry(id)));
        }
        allocator.queue = queue.into();
        allocator
    }

    /// Returns the value's first piece, if it needs a register.
    fn add_value(&mut self, value: VReg) -> Option<PieceId> {
        let interval = self.live.intervals[value];
        // The coalescer leaves most names unused.
        if interval.uses.length == 0 {
            self.pieces.push(Piece { value, ..Piece::default() });
            return None;
        }
        if interval.writes == 1 && self.is_constant(value) {
            self.constants.insert(value);
        }
        let segments = self.close_holes(interval.segments);
        self.live.intervals[value].segments = segments;
        Some(self.add_piece(value, segments, interval.uses, 0))
    }

    /// Joins the two segments around an instruction that reads and writes the value: it keeps its register there.
    #[inline]
    fn close_holes(&mut self, slice: Slice) -> Slice {
        let segments = &mut self.live.segments[slice.range()];
        let mut last = 0;
        for at in 1..segments.len() {
            if !segments[last].end.is_gap() && segments[last].end.step() == segments[at].start.step() {
                segments[last].end = segments[at].end;
            } else {
                last += 1;
                segments[last] = segments[at];
            }
        }
        Slice { length: slice.length.min(last as u32 + 1), ..slice }
    }

    #[inline]
    fn add_piece(&mut self, value: VReg, segments: Slice, uses: Slice, depth: u8) -> PieceId {
        let length = self.live.segments[segments.range()].iter().map(|segment| segment.end.0 - segment.start.0).sum();
        let (mut traffic, mut stage) = (0.0, Stage::Fresh);
        for &member in &self.members[uses.range()] {
            let entry = self.live.uses[member as usize];
            traffic += self.frequency(entry.point) * f32::from(u8::from(entry.reads()) + u8::from(entry.writes()));
            // There is no place for a store after a terminator.
            if entry.writes() && entry.point >= self.live.numbering.extent(entry.point).exit {
                stage = Stage::Minimal;
            }
        }
        let weight = match stage {
            Stage::Minimal => self.unspillable_weight(value),
            _ if length <= 4 => HEAVY,
            _ if self.constants.contains(value) => 0.5 * traffic / (length as f32 / 4.0 + LENGTH_BIAS),
            _ => traffic / (length as f32 / 4.0 + LENGTH_BIAS),
        };
        let register = PhysReg::NONE;
        self.pieces.push(Piece { value, segments, uses, traffic, weight, length, register, stage, depth, evictions: 0 })
    }

    fn unspillable_weight(&self, value: VReg) -> f32 {
        UNSPILLABLE / self.order(value).len().max(1) as f32
    }

    /// Minimal pieces go first. Then long ones, which are hardest to fit, before those within one block, which pack
    /// best in program order. Deferred ones come last, the busiest first.
    fn queue_entry(&self, id: PieceId) -> u64 {
        const LARGEST: u32 = (1 << 29) - 1;
        let piece = &self.pieces[id];
        let has_wish = u32::from(self.wishes[piece.value].0 != PhysReg::NONE);
        let (tier, within) = match piece.stage {
            Stage::Minimal => (7, 0),
            Stage::Fresh if self.is_local(id) => {
                (1 + 2 * has_wish, LARGEST - self.segments(id)[0].start.0.min(LARGEST))
            }
            Stage::Fresh => (2 + 2 * has_wish, piece.length.min(LARGEST)),
            Stage::Deferred | Stage::Replaced => (0, piece.traffic.to_bits() >> 2),
        };
        u64::from(tier << 29 | within) << 32 | u64::from(!id.0)
    }

    fn enqueue(&mut self, id: PieceId) {
        self.queue.push(self.queue_entry(id));
    }

    fn allocate(&mut self, id: PieceId, splitter: &mut split::Splitter) -> Result<()> {
        let Piece { value, stage, length, .. } = self.pieces[id];
        let is_tired = self.matrix.work() > WORK_PER_STEP * self.live.numbering.end().step() && stage != Stage::Minimal;
        if !is_tired || length < 1024 {
            if let Some(register) = self.find_free(id) {
                if is_tired || !self.avoid_saving(id, register, splitter) {
                    self.assign(id, register, "it is free");
                }
                return Ok(());
            }
            if stage != Stage::Deferred && self.evict_for(id) {
                return Ok(());
            }
        }
        match stage {
            Stage::Minimal if self.force_out_for(id) => {}
            Stage::Minimal => {
                let first = self.uses(id).next().map_or(Point(0), |entry| entry.point);
                let inst = self.live.numbering.inst(first);
                return Err(out_of_registers(self.function, self.env, inst, self.function[value].class));
            }
            _ if is_tired => self.spill(id, "the function's work budget is used up"),
            Stage::Fresh => {
                note!(self.env, "{} waits: no register is free, or held only by lighter pieces", self.describe(id));
                self.pieces[id].stage = Stage::Deferred;
                self.enqueue(id);
            }
            _ if self.split(id, splitter) => {}
            _ => self.spill(id, "no split would gain anything"),
        }
        Ok(())
    }

    #[inline]
    fn order(&self, value: VReg) -> &[PhysReg] {
        self.allocatable.order(self.function[value].class)
    }

    #[inline]
    fn frequency(&self, point: Point) -> f32 {
        self.frequencies[self.live.numbering.rank(point)]
    }

    #[inline]
    fn segments(&self, id: PieceId) -> &[Segment] {
        &self.live.segments[self.pieces[id].segments.range()]
    }

    #[inline]
    fn uses(&self, id: PieceId) -> impl Iterator<Item = Use> {
        self.members[self.pieces[id].uses.range()].iter().map(|&member| self.live.uses[member as usize])
    }

    fn is_local(&self, id: PieceId) -> bool {
        let segments = self.segments(id);
        let extent = self.live.numbering.extent(segments[0].start);
        segments[0].start > extent.start && segments[segments.len() - 1].end < extent.end
    }

    fn is_split(&self, value: VReg) -> bool {
        self.pieces[PieceId(value.0)].stage == Stage::Replaced
    }

    /// `%7` for a whole register, and `%7/92` for a piece of it.
    fn name(&self, id: PieceId) -> impl fmt::Display {
        let value = self.pieces[id].value;
        fmt::from_fn(move |out| {
            write!(out, "{}", show_reg(self.env, value))?;
            if id.0 == value.0 { Ok(()) } else { write!(out, "/{}", id.0) }
        })
    }

    fn describe(&self, id: PieceId) -> impl fmt::Display {
        let (name, segments, weight) = (self.name(id), Segment::show(self.segments(id)), self.pieces[id].weight);
        fmt::from_fn(move |out| match weight {
            HEAVY.. => write!(out, "{name} {segments} minimal"),
            _ => write!(out, "{name} {segments} weight {weight:.3e}"),
        })
    }
}
