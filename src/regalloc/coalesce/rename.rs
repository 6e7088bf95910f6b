//! Carries out the joins: renames each register to a part of its set, and removes the copies that this leaves idle.

use super::sets::Place;
use super::{Affinity, Coalescer};
use crate::analysis::{Point, Segment};
use crate::description::{Lanes, Opcode, SubIndex};
use crate::mir::{Inst, InstFlags, Operand, RegFlags, VReg, note};
use crate::mir_text::show;
use crate::regalloc::commute::Commutation;
use crate::regalloc::tidy::rename_debug_operands;
use crate::support::IndexVec;

impl Coalescer<'_> {
    pub(super) fn finish(mut self, affinities: &[Affinity]) {
        for affinity in affinities.iter().filter(|affinity| !affinity.is_settled || affinity.other.is_some()) {
            let to = self.place(affinity.to);
            if to == self.place(affinity.from) {
                continue;
            }
            match affinity.other {
                Some(other) if to == self.place(other) => self.exchange_sources(affinity),
                _ => _ = self.rematerialise(affinity.point),
            }
        }
        let places: IndexVec<VReg, Place> = self.function.vregs.ids().map(|member| self.sets.place(member)).collect();
        for register in places.ids() {
            self.function[register].class = self.sets.class(register);
        }
        self.rename_all(&places);
        rename_debug_operands(self.function, self.env, self.live, |register, point| {
            let segments = self.live.segments_of(register);
            let is_intact = segments.is_empty() || Segment::find(segments, Point(point.0 - 1)).is_some();
            is_intact.then_some((places[register].root, places[register].part))
        });
    }

    /// Turns `d = COPY a; d = ADD d, b` into `d = COPY b; d = ADD d, a`.
    fn exchange_sources(&mut self, affinity: &Affinity) {
        const FOUND: &str = "the affinity was made for this instruction";
        let (copy, user) = (self.inst(affinity.point), self.inst(affinity.point.next_gap()));
        let commutation = Commutation::of(self.function, self.target, user).expect(FOUND);
        let operands = self.function.operands_mut(user);
        let other = operands[commutation.other];
        operands[commutation.other] = operands[commutation.tied];
        operands[commutation.tied] = Operand::Reg(affinity.from);
        self.function.operands_mut(copy)[1] = other;
        commutation.apply(self.function, self.target, user);
        note!(self.env, "{}: commuted to {}", affinity.point.next_gap(), show(self.function, self.env, user));
        self.env.log.count("instructions commuted");
    }

    fn rename_all(&mut self, places: &IndexVec<VReg, Place>) {
        for (point, first) in self.live.numbering.insts() {
            let mut next = Some(first);
            while let Some(inst) = next {
                next = self.function.next(inst).filter(|&next| self.function[next].flags.contains(InstFlags::BUNDLED));
                self.rename(inst, point, places);
            }
        }
    }

    #[inline]
    fn rename(&mut self, inst: Inst, point: Point, places: &IndexVec<VReg, Place>) {
        for operand in self.function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            let Some(register) = operand.reg.virt() else { continue };
            if !self.target.tracks_lanes && places[register].part == SubIndex::WHOLE {
                operand.reg = places[register].root.into();
                continue;
            }
            let is_fresh = operand.is_def() && !operand.reads();
            let place = self.sets.within(places[register], operand.sub);
            (operand.reg, operand.sub) = (place.root.into(), place.part);
            if is_fresh && place.part != SubIndex::WHOLE {
                let keeps_others = self.target.tracks_lanes && self.sets.lanes_live_through(place.root, point) != 0;
                operand.flags.set(RegFlags::UNDEF, !keeps_others);
            }
        }
        if matches!(self.function[inst].opcode, Opcode::COPY | Opcode::IMPLICIT_DEF) && self.is_idle(inst, point) {
            self.env.log.count("copies coalesced");
            self.function.remove(inst);
        }
    }

    fn is_idle(&self, inst: Inst, point: Point) -> bool {
        match (self.function[inst].opcode, self.function.operands(inst)) {
            (Opcode::COPY, _) => self
                .function
                .as_copy(inst)
                .is_some_and(|(to, from)| (to.reg, to.sub) == (from.reg, from.sub) && to.reg.virt().is_some()),
            // Any value will do, and another member needs the one that is there.
            (Opcode::IMPLICIT_DEF, &[Operand::Reg(result)]) => result.reg.virt().is_some_and(|root| {
                let lanes = if self.target.tracks_lanes { self.target[result.sub].lanes } else { Lanes::MAX };
                self.sets.lanes_live_through(root, point) & lanes != 0
            }),
            _ => false,
        }
    }
}
