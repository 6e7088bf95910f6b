//! Removes the copies that allocation left, or moves them out of the way.
//!
//! Each block is walked forward, so that readers use a copy's source. The copies that remain are then taken from the last
//! to the first. They are few, so a short search for readers serves instead of liveness.

mod forward;
mod remaining;
mod virtuals;

use super::effects::is_in_bundle;
use crate::analysis::Analyses;
use crate::description::{Description, Kind, Opcode, PhysReg, RegSet};
use crate::mir::{Changed, Env, Function, Inst, Operand, Properties, RegFlags};
use crate::support::Result;

/// A `COPY` between two unreserved registers that does nothing else.
#[derive(Clone, Copy)]
struct Move {
    to: PhysReg,
    from: PhysReg,
}

struct Copies<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    reserved: RegSet,
    changed: Changed,
}

pub(crate) fn propagate_copies(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    if !function.properties.contains(Properties::NO_VREGS) {
        return Ok(virtuals::propagate(function, env, analyses));
    }
    let (target, cfg) = (env.target, analyses.cfg(function));
    let reserved = function.reserved_registers(target);
    let mut copies = Copies { function, env, target, reserved, changed: Changed::Nothing };
    let mut remaining = Vec::new();
    for &block in cfg.reverse_post_order() {
        copies.forward(block, &mut remaining);
        while let Some(inst) = remaining.pop() {
            copies.improve(inst, cfg);
        }
    }
    Ok(copies.changed)
}

impl Copies<'_> {
    #[inline]
    fn as_move(&self, inst: Inst) -> Option<Move> {
        let (Opcode::COPY, &[Operand::Reg(to), Operand::Reg(from)]) =
            (self.function[inst].opcode, self.function.operands(inst))
        else {
            return None;
        };
        let (is_defined, to, from) = (from.reads(), to.reg.phys()?, from.reg.phys()?);
        let is_reserved = |register| self.reserved.contains(register);
        let is_plain =
            is_defined && !is_reserved(to) && !is_reserved(from) && self.target[to].bits == self.target[from].bits;
        (is_plain && (to == from || !self.target.overlap(to, from)) && !is_in_bundle(self.function, inst))
            .then_some(Move { to, from })
    }

    /// Whether an explicit operand could name another register instead.
    fn can_rename(&self, inst: Inst, at: usize, new: PhysReg) -> bool {
        let (function, target) = (&*self.function, self.target);
        let Some(operand) = function.operands(inst)[at].as_reg() else { return false };
        let fits = match (function[inst].opcode, target[function[inst].opcode].operands.get(at)) {
            // Any register of a class that holds the old one can be copied in the same ways.
            (Opcode::COPY, _) => operand.reg.phys().is_some_and(|old| share_a_class(target, old, new)),
            (_, Some(info)) => {
                info.tied.is_none() && matches!(info.kind, Kind::Register(class) if target[class].members.contains(new))
            }
            _ => false,
        };
        fits && operand.flags.contains(RegFlags::RENAMABLE) && !operand.is_implicit() && !function.writes_early(inst)
    }

    fn rename(&mut self, inst: Inst, at: usize, new: PhysReg) {
        if let Some(operand) = self.function.operands_mut(inst)[at].as_reg_mut() {
            operand.reg = new.into();
        }
        self.function.refresh_header(inst);
    }

    fn record(&mut self, what: &'static str) {
        self.env.log.count(what);
        self.changed = Changed::Instructions;
    }
}

fn share_a_class(target: &Description, old: PhysReg, new: PhysReg) -> bool {
    target.classes.iter().find(|class| class.members.contains(old)).is_some_and(|class| class.members.contains(new))
}
