//! Computes a constant in the place of a copy of it.

use super::{Affinity, Coalescer};
use crate::analysis::Point;
use crate::description::{Opcode, SubIndex, Traits};
use crate::mir::{VReg, note};
use crate::mir_text::show;
use crate::regalloc::remat::{Remat, is_constant};
use crate::regalloc::tidy::writes_live_unit;

impl Coalescer<'_> {
    /// The instruction, no dearer than a copy, that computed what the copy at `point` reads, and the part it wrote.
    pub(super) fn constant_source(&self, point: Point) -> Option<(Point, SubIndex)> {
        let (_, from) = self.function.as_copy(self.inst(point))?;
        self.values().producer(from, point).filter(|&(source, _)| {
            let inst = self.inst(source);
            !self.target.is(self.function[inst].opcode, Traits::LOADS)
                && is_constant(self.function, self.target, &self.reserved, inst)
        })
    }

    /// Whether the constant would run less often in the copy's place than where it is.
    pub(super) fn is_better_recomputed(&self, affinity: &Affinity) -> bool {
        let source = self.constant_source(affinity.point);
        source.is_some_and(|(source, _)| self.frequency(affinity.point) < self.frequency(source))
            && self.place(affinity.to) != self.place(affinity.from)
    }

    /// Returns whether the copy at `point` has become a constant.
    pub(super) fn rematerialise(&mut self, point: Point) -> bool {
        let copy = self.inst(point);
        let (Some((source, part)), Some((_, from))) = (self.constant_source(point), self.function.as_copy(copy)) else {
            return false;
        };
        let remat = Remat::at(self.function, self.target, self.live, self.inst(source), point);
        if !remat.is_some_and(|remat| remat.replace_copy(self.function, self.target, copy, part)) {
            return false;
        }
        note!(self.env, "{point}: rematerialised as {}", show(self.function, self.env, copy));
        self.env.log.count("copies rematerialised");
        let mut source = from.reg.virt();
        while let Some(register) = source {
            source = self.lose_read(register);
        }
        true
    }

    /// Removes a register's one write along with its last read. Returns the register that this leaves a read short.
    fn lose_read(&mut self, register: VReg) -> Option<VReg> {
        self.lost_reads[register] += 1;
        let uses = self.live.uses_of(register);
        if self.live.intervals[register].writes != 1 || self.lost_reads[register] as usize != uses.len() - 1 {
            return None;
        }
        let point = uses.iter().find(|entry| entry.writes())?.point;
        if writes_live_unit(self.function, self.env, self.live, point) {
            return None;
        }
        let inst = self.inst(point);
        let source = self.function.as_copy(inst).and_then(|(_, from)| from.reg.virt());
        self.function.remove(inst);
        // Its point is still in the live ranges, where it must now count as writing nothing.
        self.function[inst].opcode = Opcode::IMPLICIT_DEF;
        self.function.set_operands(inst, &[]);
        source
    }
}
