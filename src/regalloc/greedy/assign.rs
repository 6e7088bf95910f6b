//! Giving a piece a register: hints, free registers and eviction.

use super::{Allocator, Piece, PieceId, Server, Stage};
use crate::analysis::{LiveIntervals, Point, Role, Segment};
use crate::description::{Description, PhysReg, SubIndex, Unit};
use crate::mir::{RegOperand, VReg, note};
use crate::mir_text::show_reg;
use crate::support::BitSet;
use smallvec::SmallVec;

/// Weights alone end every chain of evictions, but only this keeps the chains few.
const MOST_EVICTIONS: u8 = 4;

const MOST_FORCINGS: u8 = 2;

/// Registers that would make copies idle, each with the frequency of those copies, the best first.
pub(super) type Hints = SmallVec<[(PhysReg, f32); 4]>;

/// Whether `accept` accepts each unit that a piece would hold in `register`, with where it would hold it.
#[inline]
fn all_units(
    target: &Description,
    live: &LiveIntervals,
    (id, piece): (PieceId, &Piece),
    register: PhysReg,
    mut accept: impl FnMut(Unit, &[Segment]) -> bool,
) -> bool {
    let units = &target[register].units;
    // The lanes of a register that has been split are no longer told apart.
    let ranges = if target.tracks_lanes && id.0 == piece.value.0 { live.lanes_of(piece.value) } else { &[] };
    if ranges.is_empty() {
        return units.iter().all(|&(unit, _)| accept(unit, &live.segments[piece.segments.range()]));
    }
    units.iter().all(|&(unit, lanes)| {
        let mut ranges = ranges.iter().filter(|range| range.lanes & lanes != 0);
        ranges.all(|range| accept(unit, &live.segments[range.segments.range()]))
    })
}

impl Allocator<'_> {
    #[inline]
    fn all_units(&self, id: PieceId, register: PhysReg, accept: impl FnMut(Unit, &[Segment]) -> bool) -> bool {
        all_units(self.target, &self.live, (id, &self.pieces[id]), register, accept)
    }

    #[inline]
    fn fits(&self, id: PieceId, register: PhysReg) -> bool {
        self.all_units(id, register, |unit, segments| self.matrix.is_free(unit, segments))
    }

    pub(super) fn assign(&mut self, id: PieceId, register: PhysReg, why: &str) {
        note!(self.env, "{} is assigned {}: {why}", self.describe(id), show_reg(self.env, register));
        all_units(self.target, &self.live, (id, &self.pieces[id]), register, |unit, segments| {
            self.matrix.claim(unit, segments, id);
            self.used_units.insert(unit);
            true
        });
        self.pieces[id].register = register;
    }

    fn unassign(&mut self, id: PieceId) {
        let register = std::mem::take(&mut self.pieces[id].register);
        all_units(self.target, &self.live, (id, &self.pieces[id]), register, |unit, segments| {
            self.matrix.release(unit, segments, id);
            true
        });
    }

    /// Whether taking the register would make the prologue save one more.
    #[inline]
    pub(super) fn needs_saving(&self, register: PhysReg) -> bool {
        self.allocatable.is_callee_saved(register) && self.target.units(register).any(|u| !self.used_units.contains(u))
    }

    pub(super) fn find_free(&self, id: PieceId) -> Option<PhysReg> {
        if let Some(&(hint, _)) = self.hints(id).iter().find(|&&(hint, _)| self.fits(id, hint)) {
            return Some(hint);
        }
        let (value, mut first) = (self.pieces[id].value, None);
        let starts_free = self.matrix.starts_free(self.segments(id)[0]);
        let has_lanes = self.target.tracks_lanes && !self.live.lanes_of(value).is_empty();
        for &register in self.order(value) {
            if has_lanes || self.target.units(register).next().is_none_or(&starts_free) {
                let needs_saving = self.needs_saving(register);
                if !(needs_saving && first.is_some()) && self.fits(id, register) {
                    if !needs_saving {
                        return Some(register);
                    }
                    first = Some(register);
                }
            }
        }
        first
    }

    pub(super) fn find_wishes(&mut self) {
        for &point in &self.live.copies {
            let Some((to, from)) = self.function.as_copy(self.live.numbering.inst(point)) else { continue };
            let (own, other) = if to.reg.virt().is_some() { (to, from) } else { (from, to) };
            let (Some(value), Some(register)) = (own.reg.virt(), other.reg.phys()) else { continue };
            let frequency = self.frequency(point);
            if let Some(wish) =
                self.register_around(value, own.sub, register).filter(|_| frequency > self.wishes[value].1)
            {
                self.wishes[value] = (wish, frequency);
            }
        }
    }

    /// The register that `value` may have whose part `sub` is `part`.
    #[inline]
    fn register_around(&self, value: VReg, sub: SubIndex, part: PhysReg) -> Option<PhysReg> {
        let class = self.function[value].class;
        let whole = if sub == SubIndex::WHOLE { part } else { self.target.super_register(part, sub, class)? };
        self.allocatable.allows(class, whole).then_some(whole)
    }

    /// The piece that serves a value's use at `point`.
    fn piece_at(&self, value: VReg, point: Point) -> Option<PieceId> {
        if !self.is_split(value) {
            return Some(PieceId(value.0));
        }
        let at = self.live.uses_of(value).binary_search_by_key(&point, |entry| entry.point).ok()?;
        match self.servers[self.live.intervals[value].uses.start as usize + at] {
            Server::Piece(id) => Some(id),
            Server::Memory => None,
        }
    }

    /// The physical register of a copy's operand and how sure that is: a piece that has none yet may get its wish.
    #[inline]
    fn register_of(&self, operand: RegOperand, point: Point) -> Option<(PhysReg, f32)> {
        let Some(value) = operand.reg.virt() else { return Some((operand.reg.phys()?, 1.0)) };
        let (whole, sureness) = match self.pieces[self.piece_at(value, point)?].register {
            PhysReg::NONE => (self.wishes[value].0, 0.25),
            register => (register, 1.0),
        };
        Some((self.target.sub_register(whole, operand.sub)?, sureness))
    }

    #[inline]
    pub(super) fn hints(&self, id: PieceId) -> Hints {
        let value = self.pieces[id].value;
        let mut hints = Hints::new();
        for entry in self.uses(id).filter(|entry| entry.role.contains(Role::COPIES)) {
            let Some((to, from)) = self.function.as_copy(self.live.numbering.inst(entry.point)) else { continue };
            let (own, other) = if entry.writes() { (to, from) } else { (from, to) };
            let Some((part, sureness)) = self.register_of(other, entry.point) else { continue };
            let Some(hint) = self.register_around(value, own.sub, part) else { continue };
            let gain = self.frequency(entry.point) * sureness;
            match hints.iter_mut().find(|(known, _)| *known == hint) {
                Some((_, total)) => *total += gain,
                None => hints.push((hint, gain)),
            }
        }
        if hints.len() > 1 {
            hints.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        hints
    }

    /// Takes the register whose heaviest holder is lightest, if that one is lighter than this piece.
    pub(super) fn evict_for(&mut self, id: PieceId) -> bool {
        let piece = self.pieces[id];
        if piece.evictions == MOST_EVICTIONS && piece.stage != Stage::Minimal {
            return false;
        }
        let (mut best, mut limit) = (None, piece.weight);
        let hints = self.hints(id);
        for &register in hints.iter().map(|(hint, _)| hint).chain(self.order(piece.value)) {
            let mut heaviest = 0f32;
            let mut is_lighter = |holder: PieceId| {
                heaviest = heaviest.max(self.pieces[holder].weight);
                heaviest < limit
            };
            if self.all_units(id, register, |unit, at| self.matrix.can_be_evicted(unit, at, &mut is_lighter)) {
                (best, limit) = (Some(register), heaviest);
            }
        }
        let Some(register) = best else { return false };
        self.evict_holders(id, register);
        self.pieces[id].evictions = MOST_EVICTIONS.min(piece.evictions + 1);
        self.assign(id, register, "its holders were the lightest");
        true
    }

    /// A minimal tuple may find its room cut up by other minimal pieces. It then takes the first register that only
    /// pieces hold, which leaves the rest in one stretch, and they look again. It spares those that came the same way.
    pub(super) fn force_out_for(&mut self, id: PieceId) -> bool {
        let can_be_freed =
            |&register: &PhysReg| self.all_units(id, register, |unit, at| self.matrix.can_be_freed(unit, at));
        let has_forced =
            |&holder: &PieceId| self.pieces[holder].stage == Stage::Minimal && self.pieces[holder].depth > 0;
        let choices = || self.order(self.pieces[id].value).iter().copied().filter(can_be_freed);
        let first =
            choices().find(|&register| !self.holders(id, register).iter().any(has_forced)).or_else(|| choices().next());
        let Some(register) = first.filter(|_| self.pieces[id].depth < MOST_FORCINGS) else { return false };
        self.pieces[id].depth += 1;
        self.evict_holders(id, register);
        self.assign(id, register, "nothing else is left to try");
        true
    }

    fn holders(&self, id: PieceId, register: PhysReg) -> SmallVec<[PieceId; 8]> {
        let mut holders = SmallVec::<[PieceId; 8]>::new();
        self.all_units(id, register, |unit, segments| {
            self.matrix.all_holders(unit, segments, |holder| {
                holders.extend(Some(holder).filter(|holder| holders.last() != Some(holder)));
                true
            })
        });
        holders.sort_unstable();
        holders.dedup();
        holders
    }

    fn evict_holders(&mut self, id: PieceId, register: PhysReg) {
        for victim in self.holders(id, register) {
            let from = show_reg(self.env, self.pieces[victim].register);
            note!(self.env, "{} is evicted from {from} by the heavier {}", self.describe(victim), self.name(id));
            self.env.log.count("live ranges evicted");
            self.unassign(victim);
            self.enqueue(victim);
        }
    }

    /// Moves pieces to registers that have become better hints since they were assigned.
    pub(super) fn mend_hints(&mut self) {
        let mut tried = BitSet::default();
        for at in 0..self.live.copies.len() {
            let point = self.live.copies[at];
            let Some((to, from)) = self.function.as_copy(self.live.numbering.inst(point)) else { continue };
            for operand in [from, to] {
                if self.register_of(to, point) != self.register_of(from, point)
                    && let Some(id) = operand.reg.virt().and_then(|value| self.piece_at(value, point))
                    && self.pieces[id].register != PhysReg::NONE
                    && tried.insert(id)
                {
                    self.move_to_better_hint(id);
                }
            }
        }
    }

    fn move_to_better_hint(&mut self, id: PieceId) {
        let (hints, register) = (self.hints(id), self.pieces[id].register);
        let present = hints.iter().find(|&&(hint, _)| hint == register).map_or(0.0, |&(_, gain)| gain);
        let mut better = hints.iter().take_while(|&&(_, gain)| gain > present);
        if let Some(&(hint, _)) = better.find(|&&(hint, _)| !self.needs_saving(hint) && self.fits(id, hint)) {
            self.unassign(id);
            self.assign(id, hint, "that saves a copy");
        }
    }
}
