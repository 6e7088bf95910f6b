//! What a function's text may leave out: successors, properties, and whether it calls.

use super::Reader;
use crate::analysis::{Cfg, LiveUnits};
use crate::description::{Opcode, PhysReg, SubIndex, Traits};
use crate::mir::{Function, Inst, InstFlags, Operand, Properties};
use crate::mir_text::spelling::guess_successors;
use crate::support::BitSet;

impl Reader<'_> {
    pub(super) fn infer_the_unstated(&mut self) {
        for position in 0..self.function.layout.len() {
            let block = self.function.layout[position];
            if self.marks.blocks[block].successors.is_none() {
                let guessed = guess_successors(self.function, self.target, position);
                self.set_successors(block, &guessed.into_iter().map(|to| (to, None)).collect::<Vec<_>>());
            }
        }
        let has_calls = self.function.all_insts().any(|inst| {
            let info = &self.target[self.function[inst].opcode];
            info.is(Traits::CALL) && !info.is(Traits::RETURN)
        });
        self.function.frame.has_calls |= has_calls;
        self.infer_properties();
        self.set_arguments();
        if !self.state.is_present {
            self.allow_for_tail_call_arguments();
        }
    }

    /// llc marks the incoming stack arguments immutable even when those of a tail call overwrite them.
    fn allow_for_tail_call_arguments(&mut self) {
        let function = &*self.function;
        let is = |inst: Inst, traits| self.target[function[inst].opcode].traits.contains(traits);
        let is_fixed =
            |operand: &Operand| matches!(*operand, Operand::Frame(slot) if function.frame.objects[slot].is_fixed);
        if function.all_insts().any(|inst| is(inst, Traits::CALL | Traits::RETURN))
            && function.all_insts().any(|inst| is(inst, Traits::STORES) && function.operands(inst).iter().any(is_fixed))
        {
            self.function.frame.objects.iter_mut().for_each(|object| object.is_immutable = false);
        }
    }

    fn infer_properties(&mut self) {
        let function = &*self.function;
        let has_phis = function.all_insts().any(|inst| function[inst].opcode == Opcode::PHI);
        let has_vregs = function.all_insts().any(|inst| function.registers(inst).any(|r| r.reg.virt().is_some()));
        let has_prologue = function.all_insts().any(|inst| function[inst].flags.contains(InstFlags::FRAME_SETUP));
        let mut inferred = Properties::empty();
        inferred.set(Properties::NO_PHIS, !has_phis);
        inferred.set(Properties::NO_VREGS, !has_vregs);
        inferred.set(Properties::SSA, has_phis || has_vregs && defines_each_register_once(function));
        inferred.set(Properties::FRAME_LOWERED, has_prologue || function.frame.size > 0);
        let mut properties = function.properties | inferred.difference(self.stated.properties);
        let is_two_address = self.state.is_two_address.unwrap_or_else(|| {
            let is_past_ssa = !has_phis && !properties.contains(Properties::SSA);
            !has_vregs || is_past_ssa && function.all_insts().all(|inst| self.is_two_address(inst))
        });
        properties.set(Properties::TWO_ADDRESS, is_two_address);
        self.function.properties = properties;
    }

    fn is_two_address(&self, inst: Inst) -> bool {
        let opcode = self.function[inst].opcode;
        let register = |at: usize| self.function.operands(inst).get(at)?.as_reg().map(|r| (r.reg, r.sub));
        let mut operands = self.target[opcode].operands.iter().enumerate();
        !matches!(opcode, Opcode::INSERT_SUBREG | Opcode::REG_SEQUENCE)
            && self
                .function
                .asm_ties(inst)
                .all(|(def, tied)| !self.target[opcode].is(Traits::ASSEMBLY) || register(def) == register(tied))
            && operands.all(|(at, info)| info.tied.is_none_or(|other| register(at) == register(other.into())))
    }

    /// After frame lowering the entry block also lists the registers that the prologue saves.
    fn set_arguments(&mut self) {
        let is_lowered = self.function.properties.contains(Properties::FRAME_LOWERED);
        let convention = &self.target.conventions[usize::from(self.function.options.convention)];
        let preserved = &self.target[convention.preserves].preserved;
        let listed = self.marks.blocks[self.function.entry()].live_ins.iter().map(|&(register, ..)| register);
        self.function.live_ins =
            listed.filter(|&r| !is_lowered || !preserved.contains(r) || self.stated.arguments.contains(&r)).collect();
        if !self.marks.tracks_liveness && self.function.live_ins.is_empty() {
            self.function.live_ins = self.read_before_written();
        }
    }

    /// A function that does not track liveness need not list its arguments.
    fn read_before_written(&self) -> Vec<PhysReg> {
        let (function, target) = (&*self.function, self.target);
        let live = LiveUnits::new(function, target, &Cfg::new(function));
        let is_incoming = |unit| live.live_in(function.entry()).contains(unit) && !live.reserved().contains(unit);
        let reads = function.all_insts().flat_map(|inst| function.registers(inst)).filter(|operand| operand.reads());
        let incoming = reads.filter_map(|operand| operand.reg.phys()).filter(|&r| target.units(r).all(is_incoming));
        BitSet::from_iter(incoming).iter().collect()
    }
}

fn defines_each_register_once(function: &Function) -> bool {
    let mut defined = BitSet::default();
    let mut definitions = function.all_insts().flat_map(|inst| function.registers(inst)).filter(|r| r.is_def());
    definitions.all(|def| def.reg.virt().is_none_or(|register| def.sub == SubIndex::WHOLE && defined.insert(register)))
}
