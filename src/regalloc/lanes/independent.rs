//! Gives lanes that no operand ties together registers of their own, so that each is allocated and spilled by itself.
//!
//! First, a lane that is live without a value gets an `IMPLICIT_DEF`. From then on every live lane has a value on every
//! path, so the allocator can move live lanes one at a time.

use super::cover;
use crate::analysis::{Analyses, Cfg, LiveIntervals, Point, Rank, Scope, Segment, operands_of};
use crate::description::{Description, Opcode};
use crate::mir::{Block, Changed, Env, Function, Operand, RegFlags, RegOperand, VReg, note};
use crate::mir_text::show_reg;
use crate::regalloc::tidy::{rename_debug_operands, tidy};
use crate::support::{BitSet, IndexVec, Result};

pub(crate) fn rename_independent_lanes(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let mut live = analyses.take_intervals(function, env.target);
    let cfg = analyses.cfg(function);
    let has_defined = define_live_lanes(function, env, &live);
    if has_defined {
        live = LiveIntervals::new(function, env.target, cfg, Scope::Everything);
    }
    let mut ranks = IndexVec::filled(function.blocks.len(), None);
    live.numbering.extents.entries().for_each(|(rank, extent)| ranks[extent.block] = Some(rank));
    let mut renamed = BitSet::default();
    for register in live.intervals.ids().filter(|&register| !live.lanes_of(register).is_empty()) {
        let mut pieces = Pieces::new(env.target, &live, register);
        pieces.join_across_edges(cfg, &ranks);
        pieces.join_by_operands(function);
        if pieces.rename(function) {
            note!(env, "the lanes of {} fall into independent pieces", show_reg(env, register));
            env.log.count("registers with independent lanes");
            renamed.insert(register);
        }
    }
    if !has_defined && renamed.is_empty() {
        return Ok(Changed::Nothing);
    }
    rename_debug_operands(function, env, &live, |register, _| {
        (!renamed.contains(register)).then_some((register, Default::default()))
    });
    tidy(function, env, cfg, Scope::Everything);
    Ok(Changed::Instructions)
}

/// An `undef` write to some lanes starts the ranges of the others too, without writing them.
fn define_live_lanes(function: &mut Function, env: &Env, live: &LiveIntervals) -> bool {
    let (target, mut changed) = (env.target, false);
    for register in live.intervals.ids() {
        for range in live.lanes_of(register) {
            for segment in live.segments[range.segments.range()].iter().filter(|segment| !segment.start.is_gap()) {
                let inst = live.numbering.inst(segment.start);
                if operands_of(function, inst, register)
                    .any(|own| own.is_def() && target[own.sub].lanes & range.lanes != 0)
                {
                    continue;
                }
                let class = function[register].class;
                let is_in_all = |index| target.subclass_with_part(class, index, None) == Some(class);
                for part in cover(target, class, range.lanes, is_in_all).into_iter().flatten() {
                    let result = Operand::register(register, part, RegFlags::DEF);
                    function.insert(function.after(inst), Opcode::IMPLICIT_DEF, &[result], function[inst].origin);
                    changed = true;
                }
            }
        }
    }
    changed
}

/// The segments of all of one register's lane ranges, as a union-find forest.
struct Pieces<'a> {
    target: &'a Description,
    live: &'a LiveIntervals,
    register: VReg,
    /// The number of each range's first segment.
    firsts: Vec<usize>,
    parents: Vec<usize>,
}

impl<'a> Pieces<'a> {
    fn new(target: &'a Description, live: &'a LiveIntervals, register: VReg) -> Self {
        let (mut firsts, mut count) = (Vec::new(), 0);
        for range in live.lanes_of(register) {
            firsts.push(count);
            count += range.segments.length as usize;
        }
        Pieces { target, live, register, firsts, parents: (0..count).collect() }
    }

    fn segments(&self, range: usize) -> &'a [Segment] {
        &self.live.segments[self.live.lanes_of(self.register)[range].segments.range()]
    }

    fn at(&self, range: usize, point: Point) -> Option<usize> {
        let segments = self.segments(range);
        let at = segments.partition_point(|segment| segment.end <= point);
        segments.get(at).filter(|segment| segment.start <= point).map(|_| self.firsts[range] + at)
    }

    fn root(&mut self, mut segment: usize) -> usize {
        while self.parents[segment] != segment {
            self.parents[segment] = self.parents[self.parents[segment]];
            segment = self.parents[segment];
        }
        segment
    }

    fn join(&mut self, segments: impl IntoIterator<Item = usize>) {
        segments.into_iter().reduce(|first, other| {
            let (first, other) = (self.root(first), self.root(other));
            self.parents[other] = first;
            first
        });
    }

    fn join_across_edges(&mut self, cfg: &Cfg, ranks: &IndexVec<Block, Option<Rank>>) {
        let numbering = &self.live.numbering;
        for range in 0..self.firsts.len() {
            for (at, segment) in self.segments(range).iter().enumerate() {
                let touched = numbering.rank(segment.start).0..=numbering.rank(Point(segment.end.0 - 1)).0;
                for extent in
                    touched.map(|rank| &numbering.extents[Rank(rank)]).filter(|extent| extent.start >= segment.start)
                {
                    let ends = cfg.predecessors(extent.block).iter().filter_map(|&from| ranks[from]);
                    let leaving: Vec<_> =
                        ends.filter_map(|rank| self.at(range, Point(numbering.extents[rank].end.0 - 1))).collect();
                    self.join(leaving.into_iter().chain([self.firsts[range] + at]));
                }
            }
        }
    }

    /// The segments that an operand of the instruction at `point` reads or starts.
    fn touched(&self, operand: RegOperand, point: Point) -> Vec<usize> {
        let ranges = self.live.lanes_of(self.register).iter().enumerate();
        let named = ranges.filter(|(_, range)| range.lanes & self.target[operand.sub].lanes != 0);
        let point = if operand.is_def() { point.def() } else { point.gap() };
        named.filter_map(|(range, _)| self.at(range, point)).filter(|_| operand.is_def() || operand.reads()).collect()
    }

    /// All operands of an instruction that has a tie, or of a bundle, stay together.
    fn join_by_operands(&mut self, function: &Function) {
        for entry in self.live.uses_of(self.register) {
            let inst = self.live.numbering.inst(entry.point);
            let is_tied = self.target[function[inst].opcode].operands.iter().any(|info| info.tied.is_some());
            let groups: Vec<_> =
                operands_of(function, inst, self.register).map(|own| self.touched(own, entry.point)).collect();
            if is_tied || function.is_in_bundle(inst) {
                self.join(groups.concat());
            }
            groups.into_iter().for_each(|group| self.join(group));
        }
    }

    /// Returns whether there are several pieces.
    fn rename(&mut self, function: &mut Function) -> bool {
        let (mut names, register) = (vec![None; self.parents.len()], self.register);
        let (data, first_new, mut is_taken) = (function[register], function.vregs.len(), false);
        let mut next = function.vregs.next_id();
        for entry in self.live.uses_of(register) {
            function.for_each_register_mut(self.live.numbering.inst(entry.point), |operand| {
                let touched =
                    if operand.reg == register.into() { self.touched(*operand, entry.point) } else { Vec::new() };
                let Some(&segment) = touched.first() else { return };
                let name =
                    names[self.root(segment)].get_or_insert_with(|| match std::mem::replace(&mut is_taken, true) {
                        true => {
                            next.0 += 1;
                            VReg(next.0 - 1)
                        }
                        false => register,
                    });
                operand.reg = (*name).into();
            });
        }
        function.vregs.resize(next.0 as usize, data);
        function.vregs.len() > first_new
    }
}
