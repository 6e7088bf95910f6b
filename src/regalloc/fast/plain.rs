//! A short way for the usual instruction: one that stands alone and names no physical register that could be in the way.

use super::Allocator;
use crate::description::{Opcode, SubIndex};
use crate::mir::{Inst, InstFlags, Operand, RegFlags, VReg};
use crate::support::Result;

/// The virtual registers of an instruction that has nothing else to do with allocation, each with its operand's index.
/// All are whole and have no flags.
pub(super) struct Plain {
    write: Option<(VReg, usize)>,
    reads: [(VReg, usize); 3],
    read_count: usize,
}

impl Allocator<'_> {
    #[inline]
    pub(super) fn as_plain(&self, inst: Inst) -> Option<Plain> {
        let data = &self.function[inst];
        if usize::from(data.opcode.0) < Opcode::SHARED.len() || data.flags.contains(InstFlags::BUNDLED) {
            return None;
        }
        let mut plain = Plain { write: None, reads: Default::default(), read_count: 0 };
        for (at, operand) in self.function.operands(inst).iter().enumerate() {
            let Operand::Reg(operand) = operand else {
                (!matches!(operand, Operand::Mask(_))).then_some(())?;
                continue;
            };
            match (operand.reg.virt(), operand.sub, operand.flags) {
                (None, ..) if operand.reg.phys().is_some_and(|register| self.allocatable.competes(register)) => {
                    return None;
                }
                (None, ..) => {}
                (Some(value), SubIndex::WHOLE, RegFlags::DEF) if plain.write.is_none() => {
                    plain.write = Some((value, at))
                }
                (Some(value), SubIndex::WHOLE, flags) if flags.is_empty() => {
                    *plain.reads.get_mut(plain.read_count)? = (value, at);
                    plain.read_count += 1;
                }
                _ => return None,
            }
        }
        Some(plain)
    }

    /// Does what `allocate_instruction` would, with no further look at the operands.
    #[inline]
    pub(super) fn allocate_plain(&mut self, inst: Inst, Plain { write, reads, read_count }: Plain) -> Result<()> {
        (self.after, self.origin) = (self.function.after(inst), self.function[inst].origin);
        let reads = &reads[..read_count];
        self.step += 1;
        if let Some((value, at)) = write {
            self.place(value, inst)?;
            self.store_if_needed(value, inst)?;
            self.rewrite_plain(inst, at, value);
            if reads.iter().all(|&(read, _)| read != value) {
                self.release(value);
            }
            self.step += 1;
        }
        if reads.len() > 1 {
            reads.iter().for_each(|&(value, _)| self.lock(self.values[value].register));
        }
        for &(value, at) in reads {
            self.place(value, inst)?;
            self.rewrite_plain(inst, at, value);
        }
        Ok(())
    }

    #[inline]
    fn rewrite_plain(&mut self, inst: Inst, at: usize, value: VReg) {
        if let Operand::Reg(operand) = &mut self.function.operands_mut(inst)[at] {
            operand.reg = self.values[value].register.into();
            operand.flags |= RegFlags::RENAMABLE;
        }
    }
}
