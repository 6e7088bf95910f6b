//! What can be done with a copy that forwarding leaves: deleting it, folding it into a neighbour, or sinking it.

use super::{Copies, Move};
use crate::analysis::Cfg;
use crate::description::{FormKind, PhysReg, Traits};
use crate::mir::{At, Block, Function, Inst, Operand, note};
use crate::mir_text::show;
use crate::passes::effects::{Touch, commute, is, is_dead, is_in_bundle, overlap, reads, touch, writes};

/// How far apart a copy and the instruction that absorbs it can be, and how far a copy sinks within its block.
const WINDOW: usize = 12;

/// Each step gives `None` when it does not apply.
impl Copies<'_> {
    pub(super) fn improve(&mut self, inst: Inst, cfg: &Cfg) -> Option<()> {
        let copy = self.as_move(inst)?;
        let user = self.nearby(inst, Function::next).find(|&other| self.names(other, copy.to));
        match user {
            Some(user) if reads(self.function, self.target, user, copy.to.into()) => self.untie(inst, copy, user),
            _ => self.delete_if_dead(inst, copy).or_else(|| self.sink(inst, copy, cfg)),
        }
        .or_else(|| self.write_directly(inst, copy))
    }

    fn delete_if_dead(&mut self, inst: Inst, copy: Move) -> Option<()> {
        self.is_dead(self.function.after(inst), copy.to).then(|| {
            note!(self.env, "nothing reads {}", show(self.function, self.env, inst));
            self.function.remove(inst);
            self.record("dead copies deleted");
        })
    }

    /// `a = OP ...; b = COPY a` becomes `b = OP ...` when that is the only use of `a`.
    fn write_directly(&mut self, inst: Inst, copy: Move) -> Option<()> {
        let (function, target) = (&*self.function, self.target);
        let before = self.nearby(inst, Function::previous).take(2);
        let is_source = |other: Inst| {
            function
                .operands(other)
                .first()
                .and_then(Operand::as_reg)
                .is_some_and(|first| first.reg == copy.from.into())
        };
        before.into_iter().any(is_source).then_some(())?;
        let names_either = |&other: &Inst| self.names(other, copy.from) || self.names(other, copy.to);
        let source = self.nearby(inst, Function::previous).take(2).find(names_either)?;
        let (first, rest) = function.operands(source).split_first()?;
        let is_involved = |reg| overlap(target, reg, copy.from.into()) || overlap(target, reg, copy.to.into());
        let is_direct = first.as_reg().is_some_and(|first| first.is_def() && first.reg == copy.from.into())
            && rest.iter().filter_map(|other| other.as_reg()).all(|other| !other.is_def() || !is_involved(other.reg))
            && !is(function, target, source, Traits::CALL | Traits::META)
            && !is_in_bundle(function, source)
            && self.can_rename(source, 0, copy.to)
            && self.is_dead(function.after(inst), copy.from);
        is_direct.then(|| {
            self.rename(source, 0, copy.to);
            self.function.remove(inst);
            note!(self.env, "{} needs no copy after it", show(self.function, self.env, source));
            self.record("copies folded into their sources");
        })
    }

    /// `d = COPY a; d = OP d, b` becomes the form of `OP` that reads `a` and writes `d`.
    fn untie(&mut self, inst: Inst, copy: Move, user: Inst) -> Option<()> {
        let (function, target) = (&*self.function, self.target);
        target.brief(function[user].opcode).has_form(FormKind::Untied).then_some(())?;
        let info = &target[function[user].opcode];
        let tied = usize::from(info.operands.first()?.tied?);
        let readers =
            || function.registers(user).filter(|read| read.reads() && overlap(target, read.reg, copy.to.into()));
        let between = || self.nearby(inst, Function::next).take_while(|&other| other != user);
        let can_untie = function.operands(user)[tied].as_reg()?.reg == copy.to.into()
            && readers().count() == 1
            && between().all(|other| !writes(function, target, other, copy.from.into()))
            && !is_in_bundle(function, user)
            && info.writes.iter().all(|&implicit| self.is_dead(function.after(user), implicit));
        can_untie.then(|| self.rename(user, tied, copy.from))?;
        let form = self.function.find_form(target, user, FormKind::Untied);
        let Some(recipe) = form.filter(|recipe| recipe.steps.len() == 1) else {
            self.rename(user, tied, copy.to);
            return None;
        };
        note!(self.env, "{} absorbs the copy before it", show(self.function, self.env, user));
        self.function.remove(inst);
        self.function.apply_form(target, user, recipe);
        self.record("copies folded into untied forms");
        Some(())
    }

    /// Moves a copy into the one successor that needs it. That also keeps callee-saved registers, and so the prologue,
    /// off early exits.
    fn sink(&mut self, inst: Inst, copy: Move, cfg: &Cfg) -> Option<()> {
        let (function, target, block) = (&*self.function, self.target, self.function.block_of(inst));
        let [left, right] = function[block].successors[..] else { return None };
        let last = self.nearby(inst, Function::next).last()?;
        let reaches_end = function.terminators(target, block).next() == Some(last)
            && self.nearby(inst, Function::next).all(|other| commute(function, target, inst, other));
        let alone_needs = |&(next, other): &(Block, Block)| {
            cfg.predecessors(next) == [block]
                && !function[next].is_landing_pad
                && self.is_dead(function.start_of(other), copy.to)
        };
        let (next, _) =
            reaches_end.then(|| [(left.to, right.to), (right.to, left.to)].into_iter().find(alone_needs))??;
        note!(self.env, "{} moves to bb.{}", show(function, self.env, inst), next.0);
        self.function.move_to(inst, self.function.start_of(next));
        self.record("copies sunk");
        Some(())
    }

    fn nearby(&self, inst: Inst, step: impl Fn(&Function, Inst) -> Option<Inst>) -> impl Iterator<Item = Inst> {
        let others = std::iter::successors(step(self.function, inst), move |&other| step(self.function, other));
        others.filter(|&other| !is(self.function, self.target, other, Traits::DEBUG)).take(WINDOW)
    }

    fn names(&self, inst: Inst, register: PhysReg) -> bool {
        let Touch { reads, writes } = touch(self.function, self.target, inst, register);
        reads || writes
    }

    fn is_dead(&self, at: At, register: PhysReg) -> bool {
        is_dead(self.function, self.target, at, register) == Some(true)
    }
}
