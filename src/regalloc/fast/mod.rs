//! The fast allocator: one backward walk through each block.
//!
//! No virtual register stays in a physical one from block to block. Walking backward, a read takes a register and the
//! write gives it back, so a copy's destination is known by the time its source is chosen. A register that is needed
//! for something else is reloaded just after that point, and its write then stores it.

mod plain;
mod survey;
mod units;

use super::registers::{Allocatable, out_of_registers};
use super::rewrite::{forget_virtual_registers, rewrite_instruction};
use super::slots::{Transfer, new_spill_slot};
use crate::analysis::Analyses;
use crate::description::{Description, MaskId, Opcode, PhysReg, SubIndex, Traits, UnitSet};
use crate::mir::{
    At, Block, Changed, Env, Function, Inst, InstFlags, Operand, Origin, RegFlags, RegOperand, StackSlot, VReg,
    VRegData, note,
};
use crate::mir_text::{show, show_reg};
use crate::support::{IndexVec, Result};
use smallvec::SmallVec;
use survey::Shape;
use units::Units;

pub(crate) fn allocate_fast(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    match env.target.has_few_units() {
        true => allocate::<u128>(function, env, analyses),
        false => allocate::<UnitSet>(function, env, analyses),
    }
}

fn allocate<U: Units>(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let mut allocator = Allocator::<U>::new(function, env);
    let crosses_blocks = allocator.survey();
    let live_units = crosses_blocks.then(|| analyses.live_units(allocator.function, env.target));
    for at in 0..allocator.function.layout.len() {
        let block = allocator.function.layout[at];
        let live_out = live_units.map(|live| U::from_set(&live.at_end(allocator.function, env.target, block).units));
        allocator.allocate_block(block, live_out.unwrap_or_default())?;
    }
    forget_virtual_registers(allocator.function);
    Ok(Changed::Instructions)
}

const NOWHERE: Block = Block(u32::MAX);

#[derive(Clone, Copy)]
struct Value {
    /// Where it is at the current point, if in any register.
    register: PhysReg,
    /// The physical register that it is copied from.
    hint: PhysReg,
    /// The block of the latest write.
    home: Block,
    /// Some block reads what another block, or an earlier run of the same one, wrote.
    is_global: bool,
    /// Later code reads its slot.
    needs_store: bool,
    /// The block whose last write of a global value has been passed.
    stored_in: Block,
    slot: Option<StackSlot>,
}

impl Value {
    const UNSEEN: Value = Value {
        register: PhysReg::NONE,
        hint: PhysReg::NONE,
        home: NOWHERE,
        is_global: false,
        needs_store: false,
        stored_in: NOWHERE,
        slot: None,
    };
}

/// The units of the physical operands of an instruction or bundle that could be in a value's way.
#[derive(Default)]
struct Named<U> {
    written: U,
    written_early: U,
    read: U,
}

struct Allocator<'a, U> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    allocatable: Allocatable<'a>,
    values: IndexVec<VReg, Value>,
    shapes: IndexVec<Inst, Shape>,
    /// The units that any value could take.
    wanted: U,
    /// Those that hold values, those that later code reads by name, and those that the current step needs.
    taken: U,
    physical: U,
    locked: U,
    /// The values that are in registers, oldest first.
    resident: Vec<VReg>,
    /// The register operands of the current instruction or bundle.
    writes: Vec<(VReg, RegOperand)>,
    reads: Vec<VReg>,
    undefined: Vec<VReg>,
    /// Where a reload goes.
    after: At,
    origin: Origin,
}

impl<'a, U: Units> Allocator<'a, U> {
    fn new(function: &'a mut Function, env: &'a Env<'a>) -> Self {
        let allocatable = Allocatable::new(function, env.target);
        Allocator {
            env,
            target: env.target,
            values: IndexVec::filled(function.vregs.len(), Value::UNSEEN),
            shapes: IndexVec::filled(function.inst_count(), Shape::General),
            wanted: U::from_set(&allocatable.units),
            taken: U::default(),
            physical: U::default(),
            locked: U::default(),
            resident: Vec::with_capacity(16),
            writes: Vec::new(),
            reads: Vec::new(),
            undefined: Vec::new(),
            after: At::End(Block::default()),
            origin: Origin::default(),
            allocatable,
            function,
        }
    }

    /// The units of a physical operand that can be in the way of any virtual register.
    #[inline(always)]
    fn competing(&self, operand: RegOperand) -> Option<U> {
        let register = operand.reg.phys()?;
        let units = U::of(self.target, register);
        (units.meets(&self.wanted) && !self.allocatable.reserved.contains(register)).then_some(units)
    }

    fn allocate_block(&mut self, block: Block, live_out: U) -> Result<()> {
        self.physical = live_out;
        let mut next = self.function.last(block);
        while let Some(last) = next {
            (self.after, self.origin) = (self.function.after(last), self.function[last].origin);
            next = self.function.previous(last);
            if let Shape::Plain { writes, reads } = self.shapes[last] {
                self.allocate_plain(last, writes, reads)?;
                continue;
            } else if self.allocate_copy(last)? {
                continue;
            }
            let mut first = last;
            while self.function[first].flags.contains(InstFlags::BUNDLED)
                && let Some(previous) = self.function.previous(first)
            {
                first = previous;
            }
            next = self.function.previous(first);
            if self.target.is(self.function[first].opcode, Traits::DEBUG) {
                self.rewrite_debug_operands(first);
            } else {
                self.allocate_instruction(first, last)?;
            }
        }
        self.after = self.function.start_of(block);
        while let Some(&value) = self.resident.last() {
            self.displace(value)?;
        }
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
    #[inline(never)]
    fn allocate_instruction(&mut self, first: Inst, last: Inst) -> Result<()> {
        self.origin = self.function[first].origin;
        self.writes.clear();
        self.reads.clear();
        self.undefined.clear();
        let (mut inst, mut named) = (first, Named::default());
        loop {
            self.gather_operands(inst, &mut named)?;
            let Some(next) = self.function.next(inst).filter(|_| inst != last) else { break };
            inst = next;
        }
        self.allocate_writes(first, last, &named)?;
        self.allocate_reads(first, &named)?;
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
    fn gather_operands(&mut self, inst: Inst, named: &mut Named<U>) -> Result<()> {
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
            } else if let Some(units) = self.competing(operand) {
                if operand.is_def() {
                    named.written.add(&units);
                }
                if operand.flags.contains(RegFlags::EARLY_CLOBBER) {
                    named.written_early.add(&units);
                }
                if operand.reads() {
                    named.read.add(&units);
                }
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
    fn allocate_writes(&mut self, first: Inst, last: Inst, named: &Named<U>) -> Result<()> {
        self.reserve_physicals(first, named)?;
        if self.writes.len() > 1 {
            (0..self.writes.len()).for_each(|at| self.lock(self.values[self.writes[at].0].register));
        }
        for at in 0..self.writes.len() {
            let (value, _) = self.writes[at];
            self.place(value, first, self.copy_partner(value, first).unwrap_or_default())?;
            self.store_if_needed(value, last)?;
        }

        self.physical.remove(&named.written);
        self.locked = named.written_early.clone();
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
    fn reserve_physicals(&mut self, first: Inst, named: &Named<U>) -> Result<()> {
        let outlasts_reads = |(value, operand): &(VReg, RegOperand)| {
            operand.flags.contains(RegFlags::EARLY_CLOBBER) || self.reads.contains(value)
        };
        let overlaps_reads = self.writes.iter().any(outlasts_reads);
        self.locked = named.written.clone();
        if overlaps_reads {
            self.locked.add(&named.read);
        }
        match self.taken.meets(&self.locked) {
            true => self.clear_operands(first, |operand| operand.is_def() || overlaps_reads && operand.reads()),
            false => Ok(()),
        }
    }

    /// Moves all values out of some of the physical operands of an instruction or bundle.
    fn clear_operands(&mut self, first: Inst, is_meant: impl Fn(RegOperand) -> bool) -> Result<()> {
        let operands = self.function.bundle(first).flat_map(|inst| self.function.registers(inst));
        let operands = operands.filter(|&operand| is_meant(operand) && self.competing(operand).is_some());
        let registers: SmallVec<[PhysReg; 8]> = operands.filter_map(|operand| operand.reg.phys()).collect();
        registers.into_iter().try_for_each(|register| self.clear(register))
    }

    #[inline]
    fn allocate_reads(&mut self, inst: Inst, named: &Named<U>) -> Result<()> {
        if self.taken.meets(&named.read) {
            self.clear_operands(inst, RegOperand::reads)?;
        }
        self.physical.add(&named.read);
        if self.reads.len() > 1 {
            (0..self.reads.len()).for_each(|at| self.lock(self.values[self.reads[at]].register));
        }
        for at in 0..self.reads.len() {
            self.place(self.reads[at], inst, self.copy_partner(self.reads[at], inst).unwrap_or_default())?;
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

    /// Makes sure that a value is in a register at the current instruction, and in `partner` if that is still open.
    #[inline(always)]
    fn place(&mut self, value: VReg, inst: Inst, partner: PhysReg) -> Result<PhysReg> {
        match self.values[value].register {
            PhysReg::NONE => self.bring_in(value, inst, partner),
            register => Ok(register),
        }
    }

    #[inline]
    fn bring_in(&mut self, value: VReg, inst: Inst, partner: PhysReg) -> Result<PhysReg> {
        let register = self.find_free(value, partner).map_or_else(|| self.make_room(value, inst), Ok)?;
        note!(self.env, "{} takes {} at {}", show_reg(self.env, value), show_reg(self.env, register), {
            show(self.function, self.env, inst)
        });
        let units = U::of(self.target, register);
        self.taken.add(&units);
        self.locked.add(&units);
        (self.values[value].register, self.function[value].assignment) = (register, register);
        self.resident.push(value);
        Ok(register)
    }

    #[inline]
    fn find_free(&self, value: VReg, partner: PhysReg) -> Option<PhysReg> {
        let (class, mut busy) = (self.function[value].class, self.taken.clone());
        busy.add(&self.physical);
        busy.add(&self.locked);
        let is_free = |&register: &PhysReg| !busy.meets(&U::of(self.target, register));
        let suits = |hint: &PhysReg| *hint != PhysReg::NONE && is_free(hint) && self.allocatable.allows(class, *hint);
        (Some(partner).filter(suits))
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
            .find(|&register| {
                [&self.locked, &self.physical].iter().all(|set| !set.meets(&U::of(self.target, register)))
            })
            .ok_or_else(|| out_of_registers(self.function, self.env, inst, class))?;
        self.clear(register).map(|()| register)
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

    #[inline(always)]
    fn store_if_needed(&mut self, value: VReg, inst: Inst) -> Result<()> {
        let state = &self.values[value];
        if state.is_global || state.needs_store { self.store(value, inst) } else { Ok(()) }
    }

    #[inline(never)]
    fn store(&mut self, value: VReg, inst: Inst) -> Result<()> {
        let (state, opcode, block) =
            (&mut self.values[value], self.function[inst].opcode, self.function.block_of(inst));
        let is_live_out = state.is_global && std::mem::replace(&mut state.stored_in, block) != block;
        if !(std::mem::take(&mut state.needs_store) || is_live_out) || opcode == Opcode::IMPLICIT_DEF {
            return Ok(());
        }
        if self.target.is(opcode, Traits::TERMINATOR) {
            return Err(self.env.error_at(self.origin, "the fast allocator cannot keep the result of a terminator"));
        }
        let at = self.function.after(inst);
        self.transfer(value).spill(self.function, self.env, at)
    }

    /// Moves all values out of a register.
    #[inline]
    fn clear(&mut self, register: PhysReg) -> Result<()> {
        let target = self.target;
        for unit in target.units(register) {
            let holds = |value: &&VReg| target.units(self.values[**value].register).any(|own| own == unit);
            if let Some(&value) = self.resident.iter().find(holds) {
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

    #[inline(always)]
    fn release(&mut self, value: VReg) {
        let register = std::mem::take(&mut self.values[value].register);
        self.taken.remove(&U::of(self.target, register));
        if let Some(at) = self.resident.iter().rposition(|&other| other == value) {
            if at + 1 < self.resident.len() {
                self.resident.copy_within(at + 1.., at);
            }
            self.resident.pop();
        }
    }

    #[inline]
    fn lock(&mut self, register: PhysReg) {
        self.locked.add(&U::of(self.target, register));
    }
}
