//! Touches each page of a large frame from the top, so that the stack pointer cannot jump over a guard page.

use super::Layout;
use super::prologue::Writer;
use crate::description::{ActionKind, Input};
use crate::mir::{Cfi, Operand, Symbol};
use crate::support::Result;

impl Writer<'_> {
    /// Leaves less than `interval` bytes of the frame untouched.
    pub fn probe(&mut self, layout: &Layout, interval: i64) -> Result<()> {
        let bytes = layout.depth - self.depth;
        let reach = bytes + layout.realignment.unwrap_or(0);
        if reach < interval || self.probe_by_call(reach)? {
            return Ok(());
        }
        let rules = &self.env.target.frame;
        let (limit, pointer) = (rules.probe_limit, rules.stack_pointer);
        if self.function.live_ins.iter().any(|&live| self.env.target.overlap(live, limit)) {
            let message = format!("`probe-stack` needs ${}, which holds an argument", self.env.target[limit].name);
            return Err(self.env.error_at(self.origin, message));
        }
        let operands = |step| [Operand::read(limit), Operand::Imm(step)];
        let mut steps = (8..=interval.ilog2()).rev().map(|bits| 1 << bits);
        let step = steps
            .find(|&step| self.function.find_action(self.env.target, ActionKind::Probe, &operands(step)).is_some());
        let Some(step) = step else {
            let message = format!("`probe-stack` is not supported: {} has no `probe` action", self.env.target.name);
            return Err(self.env.error_at(self.origin, message));
        };
        if let Some(alignment) = layout.realignment {
            // Where the frame will end is known only now, and the frame pointer keeps the way back.
            self.add(limit, pointer, -bytes)?;
            self.act(ActionKind::AlignDown, &[Operand::read(limit), Operand::read(limit), Operand::Imm(alignment)])?;
            self.act(ActionKind::Probe, &operands(step))?;
            self.add(pointer, limit, 0)?;
            self.depth = layout.depth;
            return Ok(());
        }
        let probed = bytes / step * step;
        self.add(limit, pointer, -probed)?;
        self.depth += probed;
        if self.cfa_follows_stack_pointer {
            self.cfi(Cfi::DefCfa(limit, self.depth));
        }
        self.act(ActionKind::Probe, &operands(step))?;
        if self.cfa_follows_stack_pointer {
            self.cfi(Cfi::DefCfaRegister(pointer));
        }
        Ok(())
    }

    /// Returns false if the function names no routine, or if calling it would overwrite an argument.
    fn probe_by_call(&mut self, bytes: i64) -> Result<bool> {
        let (target, own) = (self.env.target, self.env.module.globals[self.function.global].function());
        let routine = own.and_then(|own| own.attributes.probe_stack.as_deref()).filter(|&name| name != "inline-asm");
        let Some(routine) = routine else { return Ok(false) };
        let routine = Symbol::External(self.function.intern_name(routine.to_owned().into()));
        let operands = [Operand::Imm(bytes), Operand::symbol(routine, 0)];
        let Some(action) = self.function.find_action(target, ActionKind::ProbeByCall, &operands) else {
            return Ok(false);
        };
        let preserved = &target[target.conventions[usize::from(self.function.options.convention)].preserves].preserved;
        let is_in_use = |input: &Input| match *input {
            Input::Register(named) => {
                preserved.contains(named) || self.function.live_ins.iter().any(|&live| target.overlap(live, named))
            }
            _ => false,
        };
        if action.recipe.steps.iter().flat_map(|step| &step.operands).any(is_in_use) {
            return Ok(false);
        }
        self.act(ActionKind::ProbeByCall, &operands).map(|_| true)
    }
}
