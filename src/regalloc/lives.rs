//! What one walk can tell of each virtual register's life, which is enough to do without most copies for ties.

use crate::description::{Opcode, SubIndex};
use crate::mir::{Block, Env, Function, Inst, Operand, RegFlags, RegOperand, VReg, note};
use crate::mir_text::show;
use crate::support::IndexVec;

const NOWHERE: Block = Block(u32::MAX);

#[derive(Clone, Copy)]
struct Life {
    /// The block that last names it, and the instruction there.
    block: Block,
    last: Inst,
    write: Inst,
    /// Each stops at 2. A write that follows a read in its block counts twice, since the value may go round a loop.
    writes: u8,
    reads: u8,
    /// It is named in one block, and first by a write.
    is_local: bool,
    /// It, or a result that is tied to it, is copied to another, and so the coalescer has a choice to make.
    has_wish: bool,
}

pub(super) struct Lives(IndexVec<VReg, Life>);

impl Life {
    #[inline]
    fn note(&mut self, block: Block, inst: Inst, operand: RegOperand) {
        self.is_local &= self.block == block || self.block == NOWHERE && operand.is_def();
        if operand.is_def() {
            (self.write, self.writes) = (inst, if self.block == block { 2 } else { (self.writes + 1).min(2) });
        } else {
            self.reads = (self.reads + 1).min(2);
        }
        (self.block, self.last) = (block, inst);
    }
}

impl Lives {
    pub fn new(function: &Function) -> Lives {
        let (last, write) = Default::default();
        let unseen = Life { block: NOWHERE, last, write, writes: 0, reads: 0, is_local: true, has_wish: false };
        let mut lives = IndexVec::filled(function.vregs.len(), unseen);
        for &block in &function.layout {
            for inst in function.insts(block) {
                let mut is_copied = false;
                for operand in function.registers(inst) {
                    let Some(register) = operand.reg.virt() else { continue };
                    let life: &mut Life = &mut lives[register];
                    if operand.flags.contains(RegFlags::DEBUG) {
                        life.reads = 2;
                        continue;
                    }
                    life.note(block, inst, operand);
                    life.has_wish |= is_copied;
                    is_copied = function[inst].opcode == Opcode::COPY;
                }
            }
        }
        Lives(lives)
    }

    #[inline]
    fn of(&self, operand: RegOperand) -> Option<&Life> {
        self.0.get(operand.reg.virt()?.0 as usize)
    }

    pub fn dies_at(&self, operand: RegOperand, inst: Inst) -> bool {
        !operand.reads() || self.of(operand).is_some_and(|life| life.is_local && life.last == inst)
    }

    /// Gives the sources of an instruction the wish of its result. Returns whether that has one.
    pub fn pass_on_wish(&mut self, function: &Function, inst: Inst) -> bool {
        let has_wish =
            function.registers(inst).next().and_then(|result| self.of(result)).is_none_or(|life| life.has_wish);
        for register in function.registers(inst).filter_map(|operand| operand.reg.virt()).filter(|_| has_wish) {
            self.0.get_mut(register.0 as usize).into_iter().for_each(|life| life.has_wish = true);
        }
        has_wish
    }

    /// Makes the instruction that computes a tied source write the result's register instead, if nothing is lost by it.
    pub fn compute_in_place(&mut self, function: &mut Function, env: &Env, inst: Inst) -> bool {
        if self.pass_on_wish(function, inst) {
            return false;
        }
        let Some((at, result, write)) = self.source_to_replace(function, env, inst) else { return false };
        note!(env, "the tied source of {} is computed in its result", show(function, env, inst));
        env.log.count("sources computed in place");
        function.operands_mut(write)[0] = Operand::def(result);
        function.operands_mut(inst)[at] = Operand::read(result);
        true
    }

    /// The place of the tied source, the result, and the source's only write.
    fn source_to_replace(&self, function: &Function, env: &Env, inst: Inst) -> Option<(usize, VReg, Inst)> {
        let (infos, operands) = (&env.target[function[inst].opcode].operands, function.operands(inst));
        let at = usize::from(infos[0].tied.filter(|_| infos.get(1).is_some_and(|second| !second.is_def))?);
        let (result, source) = (operands.first()?.as_reg()?, operands.get(at)?.as_reg()?);
        let (&Life { write, writes, reads, is_local, .. }, to, from) =
            (self.of(source)?, result.reg.virt()?, source.reg.virt()?);
        let is_private = is_local && (writes, reads) == (1, 1) && self.of(result)?.writes == 1 && to != from;
        let is_plain = (result.flags, result.sub, source.sub) == (RegFlags::DEF, SubIndex::WHOLE, SubIndex::WHOLE)
            && source.flags.is_empty()
            && operands[1..].iter().filter_map(Operand::as_reg).all(|other| other.reg != result.reg);
        let is_computed = || {
            usize::from(function[write].opcode.0) >= Opcode::SHARED.len()
                && function.operands(write)[0] == Operand::def(from)
                && !function.is_in_bundle(write)
                && !function.is_in_bundle(inst)
        };
        (is_private && is_plain && is_computed() && env.target.is_subclass(function[to].class, function[from].class))
            .then_some((at, to, write))
    }
}
