//! The fast allocator: one backward walk through each block.
//!
//! No virtual register stays in a physical one from block to block. Walking backward, a read takes a register and the
//! write gives it back, so a copy's destination is known by the time its source is chosen. A register that is needed
//! for something else is reloaded just after that point, and its write then stores it.

mod plain;

use super::registers::{Allocatable, out_of_registers};
use super::rewrite::{forget_virtual_registers, rewrite_instruction};
use super::slots::{Transfer, new_spill_slot};
use crate::analysis::Analyses;
use crate::description::{Description, MaskId, Opcode, PhysReg, SubIndex, Traits, Unit, UnitSet};
use crate::mir::{
    At, Block, Changed, Env, Function, Inst, InstFlags, Operand, Origin, RegFlags, RegOperand, StackSlot, VReg,
    VRegData, note,
};
use crate::mir_text::{show, show_reg};
use crate::support::{IndexVec, Result};

pub(crate) fn allocate_fast(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let mut allocator = Allocator::new(function, env);
    let crosses_blocks = allocator.survey();
    let live_units = crosses_blocks.then(|| analyses.live_units(allocator.function, env.target));
    for at in 0..allocator.function.layout.len() {
        let block = allocator.function.layout[at];
        let live_out = live_units.map(|live| live.at_end(allocator.function, env.target, block).units);
        allocator.allocate_block(block, &live_out.unwrap_or_default())?;
    }
    forget_virtual_registers(allocator.function);
    Ok(Changed::Instructions)
}

#[derive(Clone, Copy, Default)]
struct Value {
    /// Where it is at the current point, if in any register.
    register: PhysReg,
    /// The physical register that it is copied from.
    hint: PhysReg,
    home: Option<Block>,
    /// Some block reads what another block, or an earlier run of the same one, wrote.
    is_global: bool,
    /// Later code reads its slot.
    needs_store: bool,
    /// The block whose last write of a global value has been passed.
    stored_in: Option<Block>,
    slot: Option<StackSlot>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Holder {
    #[default]
    Free,
    Physical,
    Virtual(VReg),
}

#[derive(Clone, Copy, Default)]
struct UnitState {
    holder: Holder,
    /// The last step whose instruction needed it.
    locked_at: u32,
}

struct Allocator<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    allocatable: Allocatable<'a>,
    values: IndexVec<VReg, Value>,
    units: IndexVec<Unit, UnitState>,
    /// The values that are in registers, oldest first.
    resident: Vec<VReg>,
    /// The register operands of the current instruction or bundle.
    writes: Vec<(VReg, RegOperand)>,
    reads: Vec<VReg>,
    undefined: Vec<VReg>,
    physicals: Vec<(PhysReg, RegOperand)>,
    step: u32,
    /// Where a reload goes.
    after: At,
    origin: Origin,
}

impl<'a> Allocator<'a> {
    fn new(function: &'a mut Function, env: &'a Env<'a>) -> Self {
        Allocator {
            env,
            target: env.target,
            allocatable: Allocatable::new(function, env.target),
            values: IndexVec::filled(function.vregs.len(), Value::default()),
            units: IndexVec::filled(env.target.unit_count, UnitState::default()),
            resident: Vec::new(),
            writes: Vec::new(),
            reads: Vec::new(),
            undefined: Vec::new(),
            physicals: Vec::new(),
            step: 0,
            after: At::End(Block::default()),
            origin: Origin::default(),
            function,
        }
    }

    /// Finds the global values and the hints. Returns whether a physical register may be live between blocks.
    fn survey(&mut self) -> bool {
        let function = &*self.function;
        let mut written_in = IndexVec::<Unit, _>::filled(self.target.unit_count, function.layout.first().copied());
        let mut crosses_blocks = false;
        for &block in &function.layout {
            for inst in function.insts(block) {
                // Definitions stand first and act last.
                for operand in function.operands(inst).iter().rev() {
                    let Operand::Reg(operand) = operand else { continue };
                    if let Some(register) = operand.reg.virt() {
                        let value = &mut self.values[register];
                        value.is_global |= operand.reads() && value.home != Some(block);
                        value.home = if operand.is_def() { Some(block) } else { value.home };
                    } else if let Some(register) = operand.reg.phys().filter(|&r| self.allocatable.competes(r)) {
                        for unit in self.target.units(register) {
                            crosses_blocks |= operand.reads() && written_in[unit] != Some(block);
                            written_in[unit] = if operand.is_def() { Some(block) } else { written_in[unit] };
                        }
                    }
                }
                if let Some((to, from)) = function.as_copy(inst)
                    && let (Some(to), Some(from)) = (to.reg.virt(), from.reg.phys())
                {
                    self.values[to].hint = from;
                }
            }
        }
        crosses_blocks
            || function.layout.iter().any(|&block| function.successors(block).any(|to| to == function.entry()))
    }

    fn allocate_block(&mut self, block: Block, live_out: &UnitSet) -> Result<()> {
        live_out.iter().for_each(|unit| self.units[unit].holder = Holder::Physical);
        let mut next = self.function.last(block);
        while let Some(last) = next {
            if let Some(plain) = self.as_plain(last) {
                next = self.function.previous(last);
                self.allocate_plain(last, plain)?;
                continue;
            }
            let mut first = last;
            while self.function[first].flags.contains(InstFlags::BUNDLED)
                && let Some(previous) = self.function.previous(first)
            {
                first = previous;
            }
            next = self.function.previous(first);
            if self.target[self.function[first].opcode].is(Traits::DEBUG) {
                self.rewrite_debug_operands(first);
            } else {
                self.allocate_instruction(first, last)?;
            }
        }
        self.after = self.function.start_of(block);
        while let Some(&value) = self.resident.last() {
            self.displace(value)?;
        }
        self.units.fill(UnitState::default());
        Ok(())
    }

    fn rewrite_debug_operands(&mut self, inst: Inst) {
        for operand in self.function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            let Some(value) = operand.reg.virt() else { continue };
            let part = self.target.sub_register(self.values[value].register, operand.sub);
            (operand.reg, operand.sub) = (part.unwrap_or(PhysReg::NONE).into(), SubIndex::WHOLE);
        }
    }

    /// `first` and `last` differ for a bundle, which reads all its sources and then writes all its results.
    fn allocate_instruction(&mut self, first: Inst, last: Inst) -> Result<()> {
        (self.after, self.origin) = (self.function.after(last), self.function[first].origin);
        self.writes.clear();
        self.reads.clear();
        self.undefined.clear();
        self.physicals.clear();
        let mut inst = first;
        loop {
            self.gather_operands(inst)?;
            let Some(next) = self.function.next(inst).filter(|_| inst != last) else { break };
            inst = next;
        }
        self.allocate_writes(first, last)?;
        self.allocate_reads(first)?;
        let has_virtuals = self.writes.len() + self.reads.len() + self.undefined.len() > 0;
        let mut inst = first;
        loop {
            if has_virtuals || self.function[inst].opcode == Opcode::COPY {
                rewrite_instruction(self.function, self.env, inst)?;
            }
            let Some(next) = self.function.next(inst).filter(|_| inst != last) else { return Ok(()) };
            inst = next;
        }
    }

    #[inline]
    fn gather_operands(&mut self, inst: Inst) -> Result<()> {
        let mut mask = None;
        for operand in self.function.operands(inst) {
            let Operand::Reg(operand) = *operand else {
                if let Operand::Mask(id) = *operand {
                    mask = Some(id);
                }
                continue;
            };
            if let Some(value) = operand.reg.virt() {
                if operand.is_def() {
                    self.writes.push((value, operand));
                }
                if operand.reads() {
                    self.reads.push(value);
                } else if !operand.is_def() {
                    self.undefined.push(value);
                }
            } else if let Some(register) = operand.reg.phys().filter(|&register| self.allocatable.competes(register)) {
                self.physicals.push((register, operand));
            }
        }
        mask.map_or(Ok(()), |mask| self.displace_clobbered(mask))
    }

    fn displace_clobbered(&mut self, mask: MaskId) -> Result<()> {
        for at in (0..self.resident.len()).rev() {
            let value = self.resident[at];
            let is_result = self.writes.iter().any(|&(other, _)| other == value);
            if !is_result && !self.target[mask].preserved.contains(self.values[value].register) {
                self.displace(value)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn allocate_writes(&mut self, first: Inst, last: Inst) -> Result<()> {
        self.step += 1;
        if !self.physicals.is_empty() {
            self.reserve_physicals()?;
        }
        if self.writes.len() > 1 {
            (0..self.writes.len()).for_each(|at| self.lock(self.values[self.writes[at].0].register));
        }
        for at in 0..self.writes.len() {
            let (value, _) = self.writes[at];
            self.place(value, first)?;
            self.store_if_needed(value, last)?;
        }

        self.step += 1;
        for at in 0..self.physicals.len() {
            let (register, operand) = self.physicals[at];
            if operand.is_def() {
                self.hand_over(register, Holder::Free);
            }
            if operand.flags.contains(RegFlags::EARLY_CLOBBER) {
                self.lock(register);
            }
        }
        for at in 0..self.writes.len() {
            let (value, operand) = self.writes[at];
            if operand.flags.contains(RegFlags::EARLY_CLOBBER) {
                self.lock(self.values[value].register);
            }
            if !self.reads.contains(&value) {
                self.release(value);
            }
        }
        Ok(())
    }

    /// Keeps the results out of the physical registers that the instruction writes. A result that is early or tied
    /// overlaps the sources, so it also stays out of those that are read.
    fn reserve_physicals(&mut self) -> Result<()> {
        let outlasts_reads = |(value, operand): &(VReg, RegOperand)| {
            operand.flags.contains(RegFlags::EARLY_CLOBBER) || self.reads.contains(value)
        };
        let overlaps_reads = self.writes.iter().any(outlasts_reads);
        for at in 0..self.physicals.len() {
            let (register, operand) = self.physicals[at];
            if operand.is_def() || overlaps_reads && operand.reads() {
                self.clear(register)?;
                self.lock(register);
            }
        }
        Ok(())
    }

    #[inline]
    fn allocate_reads(&mut self, inst: Inst) -> Result<()> {
        for at in 0..self.physicals.len() {
            let (register, operand) = self.physicals[at];
            if operand.reads() {
                self.clear(register)?;
                self.hand_over(register, Holder::Physical);
            }
        }
        if self.reads.len() > 1 {
            (0..self.reads.len()).for_each(|at| self.lock(self.values[self.reads[at]].register));
        }
        for at in 0..self.reads.len() {
            self.place(self.reads[at], inst)?;
        }
        for &value in &self.undefined {
            let VRegData { class, assignment } = self.function[value];
            if assignment == PhysReg::NONE {
                let any = self.allocatable.order(class).first();
                self.function[value].assignment =
                    *any.ok_or_else(|| out_of_registers(self.function, self.env, inst, class))?;
            }
        }
        Ok(())
    }

    /// Makes sure that a value is in a register at the current instruction.
    #[inline]
    fn place(&mut self, value: VReg, inst: Inst) -> Result<()> {
        if self.values[value].register == PhysReg::NONE {
            let register = self.find_free(value, inst).map_or_else(|| self.make_room(value, inst), Ok)?;
            note!(self.env, "{} takes {} at {}", show_reg(self.env, value), show_reg(self.env, register), {
                show(self.function, self.env, inst)
            });
            let state = UnitState { holder: Holder::Virtual(value), locked_at: self.step };
            self.target.units(register).for_each(|unit| self.units[unit] = state);
            self.values[value].register = register;
            self.resident.push(value);
        }
        self.function[value].assignment = self.values[value].register;
        Ok(())
    }

    #[inline]
    fn find_free(&self, value: VReg, inst: Inst) -> Option<PhysReg> {
        let class = self.function[value].class;
        let is_free = |&register: &PhysReg| self.can_take(register, |holder| holder == Holder::Free);
        let suits = |hint: &PhysReg| *hint != PhysReg::NONE && self.allocatable.allows(class, *hint) && is_free(hint);
        (self.copy_partner(value, inst).filter(suits))
            .or_else(|| Some(self.values[value].hint).filter(suits))
            .or_else(|| self.allocatable.order(class).iter().copied().find(is_free))
    }

    /// Empties a register. The oldest resident is the one whose next read is furthest away.
    #[cold]
    fn make_room(&mut self, value: VReg, inst: Inst) -> Result<PhysReg> {
        let class = self.function[value].class;
        let taken = self.resident.iter().filter_map(|&other| self.target.view(self.values[other].register, class));
        let taken = taken.filter(|&register| self.allocatable.allows(class, register));
        let register = (taken.chain(self.allocatable.order(class).iter().copied()))
            .find(|&register| self.can_take(register, |holder| holder != Holder::Physical))
            .ok_or_else(|| out_of_registers(self.function, self.env, inst, class))?;
        self.clear(register).map(|()| register)
    }

    #[inline]
    fn can_take(&self, register: PhysReg, yields: impl Fn(Holder) -> bool) -> bool {
        self.target
            .units(register)
            .all(|unit| self.units[unit].locked_at != self.step && yields(self.units[unit].holder))
    }

    /// The register for `value` that would leave a copy with nothing to do.
    fn copy_partner(&self, value: VReg, inst: Inst) -> Option<PhysReg> {
        let (to, from) = self.function.as_copy(inst)?;
        let (own, other) = if to.reg == value.into() { (to, from) } else { (from, to) };
        let whole = other.reg.virt().map_or(other.reg.phys(), |other| Some(self.function[other].assignment))?;
        let part = self.target.sub_register(whole, other.sub)?;
        match own.sub {
            SubIndex::WHOLE => Some(part),
            index => self.target.super_register(part, index, self.function[value].class),
        }
    }

    #[inline]
    fn store_if_needed(&mut self, value: VReg, inst: Inst) -> Result<()> {
        let state = &mut self.values[value];
        if !state.is_global && !state.needs_store {
            return Ok(());
        }
        let opcode = self.function[inst].opcode;
        let block = Some(self.function.block_of(inst));
        let is_live_out = state.is_global && std::mem::replace(&mut state.stored_in, block) != block;
        if !(std::mem::take(&mut state.needs_store) || is_live_out) || opcode == Opcode::IMPLICIT_DEF {
            return Ok(());
        }
        if self.target[opcode].is(Traits::TERMINATOR) {
            return Err(self.env.error_at(self.origin, "the fast allocator cannot keep the result of a terminator"));
        }
        let at = self.function.after(inst);
        self.transfer(value).spill(self.function, self.env, at)
    }

    /// Moves all values out of a register.
    #[inline]
    fn clear(&mut self, register: PhysReg) -> Result<()> {
        for unit in self.target.units(register) {
            if let Holder::Virtual(value) = self.units[unit].holder {
                self.displace(value)?;
            }
        }
        Ok(())
    }

    /// Takes a value's register from it; later code gets it back by a reload.
    fn displace(&mut self, value: VReg) -> Result<()> {
        let transfer = self.transfer(value);
        note!(self.env, "{} is reloaded into {}", show_reg(self.env, value), show_reg(self.env, transfer.register.reg));
        self.values[value].needs_store = true;
        self.release(value);
        transfer.reload(self.function, self.env, self.after)
    }

    fn transfer(&mut self, value: VReg) -> Transfer {
        let (state, class) = (&mut self.values[value], self.function[value].class);
        let slot = *state.slot.get_or_insert_with(|| new_spill_slot(self.function, self.target, class));
        Transfer::of(state.register.into(), class, slot, self.origin)
    }

    fn release(&mut self, value: VReg) {
        let register = std::mem::take(&mut self.values[value].register);
        self.hand_over(register, Holder::Free);
        if let Some(at) = self.resident.iter().rposition(|&other| other == value) {
            if at + 1 < self.resident.len() {
                self.resident.copy_within(at + 1.., at);
            }
            self.resident.pop();
        }
    }

    #[inline]
    fn hand_over(&mut self, register: PhysReg, holder: Holder) {
        self.target.units(register).for_each(|unit| self.units[unit].holder = holder);
    }

    #[inline]
    fn lock(&mut self, register: PhysReg) {
        self.target.units(register).for_each(|unit| self.units[unit].locked_at = self.step);
    }
}
