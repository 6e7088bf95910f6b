//! What liveness allows: deleting a dead copy, folding one into a neighbour, or sinking it into one successor.

use super::{Copies, Move};
use crate::analysis::{Cfg, LiveSet, LiveUnits};
use crate::description::{FormKind, PhysReg, Traits};
use crate::mir::{Block, Function, Inst, Made, note};
use crate::mir_text::show;
use crate::passes::effects::{commute, is, is_in_bundle, overlap, reads, writes};

/// How far apart a copy and the instruction that absorbs it can be, and how far a copy sinks within its block.
const WINDOW: usize = 12;

impl Copies<'_> {
    pub(super) fn backward(&mut self, block: Block, cfg: &Cfg, liveness: &mut LiveUnits) {
        let mut live = liveness.at_end(self.function, self.target, block);
        let mut next = self.function.last(block);
        while let Some(inst) = next {
            let after = self.function.after(inst);
            let is_replaced = match self.as_move(inst) {
                Some(copy) if self.sink(inst, copy, cfg, liveness) => {
                    // The source is now live to the end of the block.
                    live.units.extend(self.target.units(copy.from));
                    true
                }
                Some(copy) => self.delete_if_dead(inst, copy, &live) || self.write_directly(inst, copy, &live),
                None => self.untie(inst, &live).is_some(),
            };
            if is_replaced {
                next = self.function.before(after);
            } else {
                live.step_back(self.function, self.target, inst);
                next = self.function.previous(inst);
            }
        }
    }

    fn delete_if_dead(&mut self, inst: Inst, copy: Move, live: &LiveSet) -> bool {
        let is_dead = !live.contains(self.target, copy.to);
        if is_dead {
            note!(self.env, "nothing reads {}", show(self.function, self.env, inst));
            self.function.remove(inst);
            self.record("dead copies deleted");
        }
        is_dead
    }

    /// `a = OP ...; b = COPY a` becomes `b = OP ...` when that is the only use of `a`.
    fn write_directly(&mut self, inst: Inst, copy: Move, live: &LiveSet) -> bool {
        let (function, target) = (&*self.function, self.target);
        if live.contains(target, copy.from) {
            return false;
        }
        let Some(source) = self.nearest_naming(inst, copy.to, copy.from) else { return false };
        let mut written = function.registers(source).filter(|operand| operand.is_def());
        let is_sole_write = written.next().is_some_and(|first| first.reg == copy.from.into())
            && written.all(|other| {
                !overlap(target, other.reg, copy.from.into()) && !overlap(target, other.reg, copy.to.into())
            });
        drop(written);
        let is_direct = is_sole_write
            && function.operands(source)[0].as_reg().is_some_and(|first| first.is_def())
            && !is(function, target, source, Traits::CALL | Traits::META)
            && self.can_rename(source, 0, copy.to);
        if is_direct {
            self.rename(source, 0, copy.to);
            self.function.remove(inst);
            note!(self.env, "{} needs no copy after it", show(self.function, self.env, source));
            self.record("copies folded into their sources");
        }
        is_direct
    }

    /// `d = COPY a; d = OP d, b` becomes the form of `OP` that reads `a` and writes `d`.
    fn untie(&mut self, inst: Inst, live: &LiveSet) -> Option<Made> {
        let (function, target) = (&*self.function, self.target);
        let info = &target[function[inst].opcode];
        let tied = usize::from(info.operands.first()?.tied?);
        let result = function.operands(inst)[0].as_reg()?.reg.phys()?;
        let has_form = info.forms.iter().any(|form| form.kind == FormKind::Untied);
        let source = has_form.then(|| self.nearest_naming(inst, result, result))??;
        let copy = self.as_move(source).filter(|copy| copy.to == result)?;
        let is_only_reader = function
            .registers(inst)
            .filter(|operand| operand.reads() && overlap(target, operand.reg, result.into()))
            .count()
            == 1;
        let keeps_source =
            between(function, source, inst).all(|other| !writes(function, target, other, copy.from.into()));
        if !is_only_reader
            || !keeps_source
            || is_in_bundle(function, inst)
            || info.writes.iter().any(|&other| live.contains(target, other))
        {
            return None;
        }
        self.rename(inst, tied, copy.from);
        let Some(recipe) =
            self.function.find_form(target, inst, FormKind::Untied).filter(|recipe| recipe.steps.len() == 1)
        else {
            self.rename(inst, tied, result);
            return None;
        };
        note!(self.env, "{} absorbs the copy before it", show(self.function, self.env, inst));
        self.function.remove(source);
        self.record("copies folded into untied forms");
        Some(self.function.apply_form(target, inst, recipe))
    }

    /// Moves a copy into the one successor that needs it. That also keeps callee-saved registers, and so the prologue,
    /// off early exits.
    fn sink(&mut self, inst: Inst, copy: Move, cfg: &Cfg, liveness: &mut LiveUnits) -> bool {
        let (function, target, block) = (&*self.function, self.target, self.function.block_of(inst));
        if function.successors(block).len() != 2 {
            return false;
        }
        let needs = |next: &Block| target.units(copy.to).any(|unit| liveness.live_in(*next).contains(unit));
        let (first, last) = (function.successors(block).find(needs), function.successors(block).rev().find(needs));
        let Some(next) =
            first.filter(|&next| first == last && cfg.predecessors(next) == [block] && !function[next].is_landing_pad)
        else {
            return false;
        };
        let later = std::iter::successors(function.next(inst), |&other| function.next(other));
        let mut later = later.filter(|&other| !is(function, target, other, Traits::DEBUG));
        if !later.by_ref().take(WINDOW).all(|other| commute(function, target, inst, other)) || later.next().is_some() {
            return false;
        }
        note!(self.env, "{} moves to bb.{}", show(function, self.env, inst), next.0);
        self.function.move_to(inst, self.function.start_of(next));
        liveness.prepend(self.function, target, inst);
        self.record("copies sunk");
        true
    }

    /// The nearest instruction before `inst` that reads or writes either register.
    fn nearest_naming(&self, inst: Inst, a: PhysReg, b: PhysReg) -> Option<Inst> {
        let (function, target) = (&*self.function, self.target);
        let names = |other: Inst, register: PhysReg| {
            reads(function, target, other, register.into()) || writes(function, target, other, register.into())
        };
        let earlier = std::iter::successors(function.previous(inst), |&other| function.previous(other));
        let mut earlier = earlier.filter(|&other| !is(function, target, other, Traits::DEBUG)).take(WINDOW);
        earlier
            .find(|&other| names(other, a) || a != b && names(other, b))
            .filter(|&other| !is_in_bundle(function, other))
    }
}

fn between(function: &Function, first: Inst, last: Inst) -> impl Iterator<Item = Inst> {
    std::iter::successors(function.next(first), |&inst| function.next(inst)).take_while(move |&inst| inst != last)
}
