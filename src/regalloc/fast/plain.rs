//! Short ways for the usual instructions. Each does just what `allocate_instruction` would.

use super::Allocator;
use super::units::Units;
use crate::description::{PhysReg, SubIndex};
use crate::mir::{Inst, Operand, RegFlags, VReg};
use crate::regalloc::rewrite::remove_if_idle;
use crate::support::Result;

/// The positions of the bits that are set.
#[inline]
fn positions(mut bits: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

impl<U: Units> Allocator<'_, U> {
    /// See `Shape::Plain`.
    #[inline]
    pub(super) fn allocate_plain(&mut self, inst: Inst, writes: bool, reads: u8) -> Result<()> {
        if writes {
            let value = self.value_at(inst, 0);
            self.locked = U::default();
            let register = self.place(value, inst, PhysReg::NONE)?;
            self.store_if_needed(value, inst)?;
            self.rewrite_plain(inst, 0, register);
            if positions(reads).all(|at| self.value_at(inst, at) != value) {
                self.release(value);
            }
        }
        self.locked = U::default();
        if reads & reads.wrapping_sub(1) != 0 {
            positions(reads).for_each(|at| self.lock(self.values[self.value_at(inst, at)].register));
        }
        for at in positions(reads) {
            let register = self.place(self.value_at(inst, at), inst, PhysReg::NONE)?;
            self.rewrite_plain(inst, at, register);
        }
        Ok(())
    }

    /// Returns false, having done nothing, unless it copies one whole register to another and a physical one is free.
    #[inline]
    pub(super) fn allocate_copy(&mut self, inst: Inst) -> Result<bool> {
        let Some((to, from)) = self.function.as_copy(inst) else { return Ok(false) };
        let is_whole = (to.sub, from.sub, to.flags) == (SubIndex::WHOLE, SubIndex::WHOLE, RegFlags::DEF);
        if !is_whole || !from.flags.is_empty() || to.reg == from.reg {
            return Ok(false);
        }
        self.locked = U::default();
        let destination = match (to.reg.virt(), self.competing(to), self.competing(from)) {
            (Some(value), _, source) if source.is_some() || from.reg.virt().is_some() => {
                let partner = from.reg.virt().map_or(from.reg.phys(), |from| Some(self.function[from].assignment));
                let register = self.place(value, inst, partner.unwrap_or_default())?;
                self.store_if_needed(value, inst)?;
                self.release(value);
                self.rewrite_plain(inst, 0, register);
                self.locked = U::default();
                if let Some((source, units)) = from.reg.phys().zip(source) {
                    self.clear(source)?;
                    self.physical.add(&units);
                }
                register
            }
            (None, Some(units), _) if from.reg.virt().is_some() && !self.taken.meets(&units) => {
                self.physical.remove(&units);
                to.reg.phys().unwrap_or_default()
            }
            _ => return Ok(false),
        };
        if let Some(value) = from.reg.virt() {
            let register = self.place(value, inst, destination)?;
            self.rewrite_plain(inst, 1, register);
        }
        remove_if_idle(self.function, self.env, inst);
        Ok(true)
    }

    #[inline]
    fn value_at(&self, inst: Inst, at: usize) -> VReg {
        self.function.operands(inst)[at].as_reg().and_then(|operand| operand.reg.virt()).unwrap_or_default()
    }

    #[inline]
    fn rewrite_plain(&mut self, inst: Inst, at: usize, register: PhysReg) {
        if let Operand::Reg(operand) = &mut self.function.operands_mut(inst)[at] {
            operand.reg = register.into();
            operand.flags |= RegFlags::RENAMABLE;
        }
    }
}
