//! Reads a copy's source in place of its destination, and drops a copy between registers that are already equal.
//!
//! A bundle's members are taken one by one. So none comes to read a register that an earlier one writes, and it does not
//! matter whether the machine runs them together or in turn.

use super::{Copies, Move};
use crate::description::{Opcode, PhysReg, Traits};
use crate::mir::{Block, Inst, RegOperand, note};
use crate::mir_text::{show, show_reg};
use crate::passes::effects::{is, writes, written_bits};
use smallvec::SmallVec;

/// The most copies that are remembered at once.
const MOST_KNOWN: usize = 8;

impl Copies<'_> {
    /// Lists the copies that stay.
    pub(super) fn forward(&mut self, block: Block, remaining: &mut Vec<Inst>) {
        let mut known = SmallVec::<[Move; MOST_KNOWN]>::new();
        let mut next = self.function.first(block);
        while let Some(inst) = next {
            next = self.function.next(inst);
            let opcode = self.function[inst].opcode;
            if known.is_empty() && opcode != Opcode::COPY || opcode == Opcode::BUNDLE {
                continue;
            }
            if !known.is_empty() && !is(self.function, self.target, inst, Traits::META) {
                self.read_sources(inst, &known);
            }
            let copy = self.as_move(inst);
            if copy.is_some_and(|copy| copy.to == copy.from || known.iter().any(|other| other.equates(copy))) {
                note!(self.env, "{} changes nothing", show(self.function, self.env, inst));
                self.function.remove(inst);
                self.record("redundant copies deleted");
                continue;
            }
            let written = if known.is_empty() { 0 } else { written_bits(self.function, self.target, inst) };
            let is_kept = |register: PhysReg| {
                self.target[register].unit_bits & written == 0
                    || !writes(self.function, self.target, inst, register.into())
            };
            known.retain(|other| is_kept(other.to) && is_kept(other.from));
            if known.len() == MOST_KNOWN {
                known.remove(0);
            }
            if let Some(copy) = copy {
                known.push(copy);
                remaining.push(inst);
            }
        }
    }

    fn read_sources(&mut self, inst: Inst, known: &[Move]) {
        let copied = known.iter().fold(0, |bits, copy| bits | self.target[copy.to].unit_bits);
        let is_copied =
            |operand: RegOperand| operand.reg.phys().is_some_and(|own| self.target[own].unit_bits & copied != 0);
        if !self.function.registers(inst).any(|operand| is_copied(operand) && operand.reads()) {
            return;
        }
        for at in 0..self.function.operands(inst).len() {
            let read = self.function.operands(inst)[at].as_reg().filter(|operand| operand.reads());
            let Some(old) = read.and_then(|operand| operand.reg.phys()) else { continue };
            let source = known.iter().find_map(|&copy| self.source_of(copy, old));
            if let Some(new) = source.filter(|&new| self.can_rename(inst, at, new)) {
                note!(self.env, "{} reads {} instead", show(self.function, self.env, inst), show_reg(self.env, new));
                self.rename(inst, at, new);
                self.record("reads forwarded");
            }
        }
    }

    /// Where a copy took this register from, if it is the destination or a part of it.
    fn source_of(&self, copy: Move, register: PhysReg) -> Option<PhysReg> {
        if copy.to == register {
            return Some(copy.from);
        }
        let &(index, _) = self.target[copy.to].subs.iter().find(|&&(_, part)| part == register)?;
        self.target.sub_register(copy.from, index)
    }
}

impl Move {
    fn equates(self, other: Move) -> bool {
        (self.to, self.from) == (other.to, other.from) || (self.to, self.from) == (other.from, other.to)
    }
}
