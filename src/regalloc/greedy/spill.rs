//! Gives up on a piece: its value stays in memory, or is computed again, between its uses.

use super::graph::{SIZE_COST, room_for};
use super::{Allocator, PieceId, Server, Stage};
use crate::analysis::{Point, Segment};
use crate::mir::{VReg, note};
use crate::regalloc::remat::{Remat, is_constant};
use crate::regalloc::tidy::writes_live_unit;
use crate::support::Slice;

impl Allocator<'_> {
    /// Where a value is first written.
    pub(super) fn first_write(&self, value: VReg) -> Option<Point> {
        self.live.uses_of(value).iter().find(|entry| entry.writes()).map(|entry| entry.point)
    }

    /// Whether a value that has one write can be computed again at any point.
    #[inline]
    pub(super) fn is_constant(&self, value: VReg) -> bool {
        self.first_write(value).is_some_and(|point| {
            let (function, inst) = (&*self.function, self.live.numbering.inst(point));
            is_constant(function, self.target, &self.allocatable.reserved, inst)
                && !writes_live_unit(function, self.env, &self.live, point)
                && Remat::without_side_writes(function, self.target, inst).is_some()
        })
    }

    /// The cost of storing a value after each of its writes.
    pub(super) fn store_limit(&self, value: VReg) -> f32 {
        const MOST_USES: usize = 4096;
        let uses = self.live.uses_of(value);
        if self.constants.contains(value) {
            0.0
        } else if uses.len() > MOST_USES {
            f32::INFINITY
        } else {
            uses.iter().filter(|entry| entry.writes()).map(|entry| self.frequency(entry.point) + SIZE_COST).sum()
        }
    }

    pub(super) fn spill(&mut self, id: PieceId, why: &str) {
        let (value, mut rest) = (self.pieces[id].value, self.pieces[id].uses.range());
        let verb = if self.constants.contains(value) { "rematerialised" } else { "spilled" };
        note!(self.env, "{} is {verb}: {why}", self.describe(id));
        self.env.log.count("live ranges spilled");
        self.pieces[id].stage = Stage::Replaced;
        while let Some(at) = rest.next() {
            let member = self.members[at] as usize;
            let entry = self.live.uses[member];
            let (inst, extent) = (self.live.numbering.inst(entry.point), *self.live.numbering.extent(entry.point));
            let needs_no_register = entry.writes() && self.constants.contains(value)
                || !self.folded.contains(inst) && self.plan_fold(value, entry).is_some();
            if needs_no_register {
                self.folded.insert(inst);
                self.servers[member] = Server::Memory;
                continue;
            }
            // No reload can stand between terminators, so one piece serves them all.
            let mut room = room_for(entry);
            if entry.point >= extent.exit {
                room.start = extent.exit;
                while let Some(next) = rest.clone().next().map(|next| self.live.uses[self.members[next] as usize])
                    && next.point < extent.end
                {
                    room.end = room_for(next).end;
                    rest.next();
                }
            }
            self.add_minimal_piece(value, room, Slice { start: at as u32, length: (rest.start - at) as u32 });
        }
    }

    fn add_minimal_piece(&mut self, value: VReg, room: Segment, uses: Slice) {
        let segments = Slice::append(&mut self.live.segments, [room]);
        let id = self.add_piece(value, segments, uses, 0);
        (self.pieces[id].stage, self.pieces[id].weight) = (Stage::Minimal, self.unspillable_weight(value));
        self.members[uses.range()].iter().for_each(|&member| self.servers[member as usize] = Server::Piece(id));
        self.enqueue(id);
    }
}
