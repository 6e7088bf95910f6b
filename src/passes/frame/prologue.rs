//! Writes the prologue and the epilogues. Each step that changes how to unwind is followed at once by its directive.

use super::{Layout, slots};
use crate::description::{ActionKind, Opcode, PhysReg, Traits};
use crate::mir::{
    Access, At, Block, Cfi, Env, Function, Inst, InstFlags, Made, MemoryOperand, Object, Operand, Origin, StackObject,
    StackSlot,
};
use crate::passes::act;
use crate::support::Result;

/// Inserts instructions at one place, following the stack pointer.
pub(super) struct Writer<'a> {
    pub function: &'a mut Function,
    pub env: &'a Env<'a>,
    pub at: At,
    pub origin: Origin,
    pub flags: InstFlags,
    pub depth: i64,
    pub cfa_follows_stack_pointer: bool,
}

pub(super) fn insert_prologue(function: &mut Function, env: &Env, layout: &Layout, block: Block) -> Result<()> {
    let rules = &env.target.frame;
    let origin = function.first(block).map_or(Origin::default(), |inst| function[inst].origin);
    let (at, flags, depth) = (function.start_of(block), InstFlags::FRAME_SETUP, layout.entry_depth);
    let mut writer = Writer { function, env, at, origin, flags, depth, cfa_follows_stack_pointer: true };
    if layout.is_entered {
        writer.enter(layout)?;
    }
    for &register in layout.pushed.iter().filter(|_| !layout.is_entered) {
        writer.act(ActionKind::Push, &[Operand::read(register)])?;
        writer.record_depth(writer.depth + layout.word);
        writer.cfi(Cfi::Offset(register, -writer.depth));
        writer.establish_frame_pointer(layout, register)?;
    }
    writer.move_stack_pointer(writer.depth.max(layout.spill_depth))?;
    for &(register, slot) in &layout.spilled {
        writer.access(ActionKind::Spill, register, slot)?;
        for (part, within) in numbered_parts(env, register) {
            writer.cfi(Cfi::Offset(part, writer.function.frame.objects[slot].offset + within));
        }
        writer.establish_frame_pointer(layout, register)?;
    }
    if let Some(interval) = layout.probe_interval {
        writer.probe(layout, interval)?;
    }
    writer.move_stack_pointer(layout.depth)?;
    if let Some(alignment) = layout.realignment {
        let pointer = Operand::read(rules.stack_pointer);
        writer.act(ActionKind::AlignDown, &[pointer, pointer, Operand::Imm(alignment)])?;
    }
    if layout.has_base_pointer {
        writer.add(rules.base_pointer, rules.stack_pointer, 0)?;
    }
    Ok(())
}

pub(super) fn insert_epilogue(function: &mut Function, env: &Env, layout: &Layout, block: Block) -> Result<()> {
    let target = env.target;
    let returns = function.terminators(target, block).any(|inst| target.is(function[inst].opcode, Traits::RETURN));
    // Until the return, a saved value that lies in the red zone is as good as its register.
    let stay_saved = returns && function.options.may_use_red_zone && layout.spill_depth <= target.frame.red_zone.into();
    let has_strayed = layout.is_variable || layout.realignment.is_some() || function.frame.is_address_taken;
    let (at, origin) = (function.before_terminators(target, block), function.origin_at_end(block));
    let (flags, cfa_follows_stack_pointer) = (InstFlags::FRAME_DESTROY, layout.frame_pointer.is_none());
    let mut writer = Writer { function, env, at, origin, flags, depth: layout.depth, cfa_follows_stack_pointer };
    if layout.is_entered && layout.spilled.is_empty() {
        return writer.leave(layout, block);
    }
    if let Some(pointer) = layout.frame_pointer.filter(|_| has_strayed) {
        writer.add(target.frame.stack_pointer, target.frame.frame_pointer, pointer - layout.spill_depth)?;
        writer.depth = layout.spill_depth;
    }
    writer.move_stack_pointer(layout.spill_depth)?;
    for &(register, slot) in layout.spilled.iter().rev() {
        writer.access(ActionKind::Reload, register, slot)?;
        writer.record_restored(register, stay_saved);
    }
    if layout.is_entered {
        return writer.leave(layout, block);
    }
    writer.move_stack_pointer(layout.push_depth)?;
    for &register in layout.pushed.iter().rev() {
        writer.act(ActionKind::Pop, &[Operand::read(register)])?;
        writer.record_depth(writer.depth - layout.word);
        writer.record_restored(register, stay_saved);
    }
    Ok(())
}

/// The register or, if an unwinder has no number for it, its parts; each with its place in memory.
fn numbered_parts<'a>(env: &'a Env, register: PhysReg) -> impl Iterator<Item = (PhysReg, i64)> + use<'a> {
    let (target, is_big_endian) = (env.target, env.module.layout.big_endian);
    let whole = &target[register];
    let is_whole = whole.dwarf.is_some() || whole.subs.is_empty();
    let parts = whole.subs.iter().filter(move |_| !is_whole).map(move |&(index, part)| {
        let (low, bits) = (target[index].offset, target[index].bits);
        (part, i64::from(if is_big_endian { whole.bits - low - bits } else { low } / 8))
    });
    is_whole.then_some((register, 0)).into_iter().chain(parts)
}

impl Writer<'_> {
    pub fn move_stack_pointer(&mut self, depth: i64) -> Result<()> {
        if depth != self.depth {
            let pointer = self.env.target.frame.stack_pointer;
            self.add(pointer, pointer, self.depth - depth)?;
            self.record_depth(depth);
        }
        Ok(())
    }

    pub fn record_depth(&mut self, depth: i64) {
        self.depth = depth;
        if self.cfa_follows_stack_pointer {
            self.cfi(Cfi::DefCfaOffset(depth));
        }
    }

    /// Makes as much of the frame as the action `enter` can.
    fn enter(&mut self, layout: &Layout) -> Result<()> {
        let (target, first) =
            (self.env.target, if layout.spilled.is_empty() { layout.depth } else { layout.spill_depth });
        let bytes = Some(first - layout.push_depth)
            .filter(|&bytes| self.function.find_action(target, ActionKind::Enter, &[Operand::Imm(bytes)]).is_some())
            .unwrap_or(0);
        let made = self.act(ActionKind::Enter, &[Operand::Imm(bytes)])?;
        self.describe_link(&made, Access::STORE, layout);
        (self.depth, self.cfa_follows_stack_pointer) = (layout.push_depth + bytes, false);
        self.cfi(Cfi::DefCfa(target.frame.frame_pointer, layout.push_depth));
        for (&register, words) in layout.pushed.iter().zip(1..) {
            self.cfi(Cfi::Offset(register, -layout.entry_depth - words * layout.word));
        }
        Ok(())
    }

    /// Undoes `enter`, and returns with the same instruction if it can.
    fn leave(&mut self, layout: &Layout, block: Block) -> Result<()> {
        let target = self.env.target;
        let is_plain_return = |inst: &Inst| {
            let info = &target[self.function[*inst].opcode];
            info.is(Traits::RETURN) && info.is(Traits::BARRIER) && !info.is(Traits::CALL)
        };
        let plain = self.function.first_terminator(target, block).filter(is_plain_return);
        let Some(old) = plain.filter(|_| self.function.find_action(target, ActionKind::LeaveAndReturn, &[]).is_some())
        else {
            let made = self.act(ActionKind::Leave, &[])?;
            self.describe_link(&made, Access::LOAD, layout);
            self.depth = layout.entry_depth;
            layout.pushed.iter().rev().for_each(|&register| self.record_restored(register, false));
            return Ok(());
        };
        let made = self.act(ActionKind::LeaveAndReturn, &[])?;
        self.describe_link(&made, Access::LOAD, layout);
        let results: Vec<_> =
            self.function.registers(old).filter(|read| read.is_implicit() && !read.is_def()).collect();
        for (result, &last) in results.into_iter().zip(made.last().into_iter().cycle()) {
            self.function.push_operand(last, Operand::Reg(result));
        }
        self.function.remove(old);
        Ok(())
    }

    /// Gives the instructions of `enter` or `leave` the slots that they access.
    fn describe_link(&mut self, made: &[Inst], access: Access, layout: &Layout) {
        let saves_link = |(_, object): &(StackSlot, &StackObject)| layout.pushed.contains(&object.saves);
        let slots = self.function.frame.objects.entries().filter(saves_link);
        let word = layout.word as u32;
        let memory: Vec<_> =
            slots.map(|(slot, _)| MemoryOperand::new(access, Object::Slot(slot), word, word)).collect();
        for &inst in made {
            if self.env.target.is(self.function[inst].opcode, Traits::LOADS | Traits::STORES) {
                self.function.set_memory(inst, &memory);
            }
        }
    }

    /// Sets the frame pointer, if that is the register that was just saved.
    fn establish_frame_pointer(&mut self, layout: &Layout, saved: PhysReg) -> Result<()> {
        let rules = &self.env.target.frame;
        if let Some(depth) = layout.frame_pointer.filter(|_| saved == rules.frame_pointer) {
            self.add(saved, rules.stack_pointer, self.depth - depth)?;
            self.cfi(if depth == self.depth { Cfi::DefCfaRegister(saved) } else { Cfi::DefCfa(saved, depth) });
            self.cfa_follows_stack_pointer = false;
        }
        Ok(())
    }

    fn record_restored(&mut self, register: PhysReg, stays_saved: bool) {
        let rules = &self.env.target.frame;
        if register == rules.frame_pointer && !self.cfa_follows_stack_pointer {
            self.cfi(Cfi::DefCfa(rules.stack_pointer, self.depth));
            self.cfa_follows_stack_pointer = true;
        }
        if !stays_saved {
            numbered_parts(self.env, register).for_each(|(part, _)| self.cfi(Cfi::Restore(part)));
        }
    }

    fn access(&mut self, kind: ActionKind, register: PhysReg, slot: StackSlot) -> Result<()> {
        let object = self.function.frame.objects[slot];
        let access = if kind == ActionKind::Spill { Access::STORE } else { Access::LOAD };
        let memory = MemoryOperand::new(access, Object::Slot(slot), object.size as u32, object.alignment);
        let address = (self.env.target.frame.stack_pointer, object.offset + self.depth);
        for inst in self.act(kind, &[Operand::read(register), Operand::Frame(slot)])? {
            if self.env.target.is(self.function[inst].opcode, Traits::LOADS | Traits::STORES) {
                self.function.set_memory(inst, &[memory]);
            }
            slots::resolve(self.function, self.env, inst, |_, _| address)?;
        }
        Ok(())
    }

    pub fn add(&mut self, to: PhysReg, from: PhysReg, offset: i64) -> Result<Made> {
        match offset {
            0 => self.act(ActionKind::Copy, &[Operand::read(to), Operand::read(from)]),
            _ => self.act(ActionKind::AddOffset, &[Operand::read(to), Operand::read(from), Operand::Imm(offset)]),
        }
    }

    pub fn act(&mut self, kind: ActionKind, operands: &[Operand]) -> Result<Made> {
        let made = act(self.function, self.env, self.at, kind, operands, self.origin)?;
        made.iter().for_each(|&inst| self.function[inst].flags |= self.flags);
        Ok(made)
    }

    pub fn cfi(&mut self, directive: Cfi) {
        if self.function.options.needs_unwind_table {
            let operand = Operand::Cfi(self.function.cfi.push(directive));
            let inst = self.function.insert(self.at, Opcode::CFI_INSTRUCTION, &[operand], self.origin);
            self.function[inst].flags |= self.flags;
        }
    }
}
