//! Prints one instruction: its operands and its memory operands.

use super::register;
use crate::description::{Description, ModifierId, PhysReg, SubIndex, Traits};
use crate::ir::{BlockAddressId, Module};
use crate::mir::{
    Access, Carried, Cfi, Env, Function, Inst, MemoryOperand, Object, Operand, OperandMarks, RegFlags, RegOperand,
    StackSlot, Symbol, TextMarks,
};
use crate::mir_text::spelling::{self, text_at, word_for};
use crate::support::Span;
use std::cell::RefCell;
use std::fmt::{self, Display, Write};

#[derive(Clone, Copy)]
pub(super) struct Printer<'a> {
    pub function: &'a Function,
    pub target: &'a Description,
    pub module: &'a Module,
    pub carried: Option<&'a Carried>,
    /// Where to note the span of each thing that is printed.
    pub places: Option<&'a RefCell<TextMarks>>,
}

/// What text says of an instruction besides what the function holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Hints<'a> {
    pub operands: &'a [OperandMarks],
    pub promises: u32,
    /// If not empty, this stands for the memory operands.
    pub memory: &'a str,
    pub with_debug_info: bool,
}

impl<'a> Printer<'a> {
    pub fn new(function: &'a Function, env: &'a Env) -> Self {
        Printer { function, target: env.target, module: env.module, carried: function.carried.as_deref(), places: None }
    }

    /// Notes the span of what was printed since `start`.
    pub fn place(self, out: &str, start: usize, note: impl FnOnce(&mut TextMarks, Span)) {
        if let Some(places) = self.places {
            note(&mut places.borrow_mut(), Span::new(start, out.len()));
        }
    }

    pub fn instruction(self, out: &mut String, inst: Inst, hints: Hints) -> fmt::Result {
        let (data, operands) = (&self.function[inst], self.function.operands(inst));
        let is_result = |operand: &&Operand| operand.as_reg().is_some_and(|r| r.is_def() && !r.is_implicit());
        let results = operands.iter().take_while(is_result).count();
        for position in 0..results {
            self.operand(out, inst, position, true, hints)?;
            out.write_str(if position + 1 == results { " = " } else { ", " })?;
        }
        let flags = spelling::INST_FLAGS.iter().filter(|(_, flag)| data.flags.contains(*flag)).map(|(word, _)| word);
        let promises = spelling::PROMISES.iter().enumerate().filter(|(bit, _)| hints.promises >> bit & 1 != 0);
        flags.chain(promises.map(|(_, word)| word)).try_for_each(|word| write!(out, "{word} "))?;
        out.write_str(&self.target[data.opcode].name)?;
        let mut separator = " ";
        for position in results..operands.len() {
            out.write_str(std::mem::replace(&mut separator, ", "))?;
            self.operand(out, inst, position, false, hints)?;
        }
        if let Some(carried) = self.carried.filter(|_| hints.with_debug_info) {
            if let Some((_, number)) = carried.debug_numbers.get(&inst).filter(|(opcode, _)| *opcode == data.opcode) {
                write!(out, "{}debug-instr-number {number}", std::mem::replace(&mut separator, ", "))?;
            }
            if let Some(&location) = carried.debug_locations.get(&data.origin) {
                write!(out, "{separator}debug-location {}", text_at(self.module, location))?;
            }
        }
        if !hints.memory.is_empty() {
            return write!(out, " :: {}", hints.memory);
        }
        for (position, access) in self.function.memory(inst).iter().enumerate() {
            out.write_str(if position == 0 { " :: " } else { ", " })?;
            self.memory_operand(out, access)?;
        }
        Ok(())
    }

    fn operand(self, out: &mut String, inst: Inst, position: usize, is_result: bool, hints: Hints) -> fmt::Result {
        let start = out.len();
        match self.function.operands(inst)[position] {
            Operand::Reg(operand) => {
                let marks = hints.operands.get(position).copied().unwrap_or_default();
                self.register_operand(out, operand, is_result, marks)
            }
            Operand::Imm(index)
                if spelling::is_sub_index(self.function[inst].opcode, position)
                    && (1..self.target.sub_indices.len() as i64).contains(&index) =>
            {
                write!(out, "%subreg.{}", self.target[SubIndex(index as u8)].name)
            }
            other => self.value(out, other),
        }?;
        if self.target[self.function[inst].opcode].is(Traits::ASSEMBLY)
            && let Some((def, _)) = self.function.asm_ties(inst).find(|&(_, tied)| tied == position)
        {
            write!(out, "(tied-def {def})")?;
        }
        self.place(out, start, |marks, span| {
            marks.instructions[inst].operands.push(OperandMarks { span, ..OperandMarks::default() });
        });
        Ok(())
    }

    fn register_operand(
        self,
        out: &mut String,
        operand: RegOperand,
        is_result: bool,
        marks: OperandMarks,
    ) -> fmt::Result {
        let has = |flag| operand.flags.contains(flag);
        let words = [
            ("implicit-def ", operand.is_implicit() && operand.is_def()),
            ("implicit ", operand.is_implicit() && !operand.is_def()),
            ("def ", !operand.is_implicit() && operand.is_def() && !is_result),
            ("internal ", has(RegFlags::INTERNAL)),
            ("dead ", marks.is_dead),
            ("killed ", marks.is_killed),
            ("undef ", has(RegFlags::UNDEF)),
            ("early-clobber ", has(RegFlags::EARLY_CLOBBER)),
            ("renamable ", has(RegFlags::RENAMABLE) && operand.reg.phys().is_some()),
        ];
        words.iter().filter(|(_, holds)| *holds).try_for_each(|(word, _)| out.write_str(word))?;
        self.value(out, Operand::Reg(operand))?;
        // A register that is only ever `undef` has no definition to state its class.
        let typed = operand.reg.virt().filter(|_| operand.is_def() || has(RegFlags::UNDEF));
        match typed.and_then(|register| self.function.vregs.get(register.0 as usize)) {
            Some(data) => write!(out, ":{}", self.target[data.class].name),
            None => Ok(()),
        }
    }

    pub fn value(self, out: &mut String, operand: Operand) -> fmt::Result {
        match operand {
            Operand::Reg(RegOperand { reg, sub, .. }) => {
                match reg.virt().and_then(|register| self.carried?.register_names.get(&register)) {
                    Some(&name) => write!(out, "%{}", text_at(self.module, name))?,
                    None => write!(out, "{}", register(self.target, reg))?,
                }
                if sub == SubIndex::WHOLE { Ok(()) } else { write!(out, ".{}", self.target[sub].name) }
            }
            Operand::Imm(value) => write!(out, "{value}"),
            Operand::Block(block) => write!(out, "%bb.{}", block.0),
            Operand::Frame(slot) => self.slot(out, slot),
            Operand::Symbol { symbol, offset, modifier } => {
                if modifier != ModifierId::NONE && !self.target[modifier].mir_name.is_empty() {
                    write!(out, "target-flags({}) ", self.target[modifier].mir_name)?;
                }
                self.symbol(out, symbol)?;
                write_offset(out, offset)
            }
            Operand::Mask(mask) => out.write_str(&self.target[mask].name),
            Operand::Cfi(id) => self.cfi(out, self.function.cfi[id]),
            Operand::Text(name) => out.write_str(&self.function.names[name]),
        }
    }

    fn symbol(self, out: &mut String, symbol: Symbol) -> fmt::Result {
        match symbol {
            Symbol::Global(global) => write!(out, "@{}", spelling::ir_name(self.module, global)),
            Symbol::External(name) => write!(out, "&{}", spelling::quoted(self.function.names[name].as_bytes())),
            Symbol::Constant(constant) => write!(out, "%const.{}", constant.0),
            Symbol::JumpTable(table) => write!(out, "%jump-table.{}", table.0),
            Symbol::BlockAddress(address) => {
                let function = spelling::ir_name(self.module, self.module.block_addresses[address].function);
                write!(out, "blockaddress(@{function}, {})", self.ir_block(address))
            }
        }
    }

    pub fn ir_block(self, address: BlockAddressId) -> impl Display {
        let label = text_at(self.module, self.module.block_addresses[address].label);
        fmt::from_fn(move |out| write!(out, "%ir-block.{}", label.get(1..).unwrap_or_default()))
    }

    /// The `id` of a slot among the `stack` or the `fixedStack` objects.
    pub fn slot_number(self, slot: StackSlot, is_fixed: bool) -> u32 {
        slot.0.saturating_sub(self.carried.filter(|_| is_fixed).map_or(0, |carried| carried.first_fixed_slot))
    }

    fn slot(self, out: &mut String, slot: StackSlot) -> fmt::Result {
        let is_fixed = self.function.frame.objects.get(slot.0 as usize).is_some_and(|object| object.is_fixed);
        write!(out, "%{}.{}", if is_fixed { "fixed-stack" } else { "stack" }, self.slot_number(slot, is_fixed))?;
        match self.carried.and_then(|carried| carried.slots.get(&slot)).map(|slot| &slot.name) {
            Some(name) if !name.is_empty() && name.bytes().all(spelling::is_name_byte) => write!(out, ".{name}"),
            _ => Ok(()),
        }
    }

    fn cfi(self, out: &mut String, cfi: Cfi) -> fmt::Result {
        let name = |physical: PhysReg| register(self.target, physical.into());
        match cfi {
            Cfi::DefCfa(base, offset) => write!(out, "def_cfa {}, {offset}", name(base)),
            Cfi::DefCfaOffset(offset) => write!(out, "def_cfa_offset {offset}"),
            Cfi::DefCfaRegister(base) => write!(out, "def_cfa_register {}", name(base)),
            Cfi::AdjustCfaOffset(offset) => write!(out, "adjust_cfa_offset {offset}"),
            Cfi::Offset(saved, offset) => write!(out, "offset {}, {offset}", name(saved)),
            Cfi::Restore(saved) => write!(out, "restore {}", name(saved)),
            Cfi::RememberState => out.write_str("remember_state"),
            Cfi::RestoreState => out.write_str("restore_state"),
        }
    }

    fn memory_operand(self, out: &mut String, memory: &MemoryOperand) -> fmt::Result {
        out.write_str("(")?;
        let accesses = spelling::ACCESSES.iter().filter(|(_, flag)| memory.access.contains(*flag));
        let mut words = accesses.map(|&(word, _)| word).chain(word_for(spelling::ORDERINGS, memory.ordering));
        words.try_for_each(|word| write!(out, "{word} "))?;
        match memory.size {
            0 => out.write_str("unknown-size")?,
            size => write!(out, "(s{})", u64::from(size) * 8)?,
        }
        if memory.object != Object::Unknown || memory.offset != 0 {
            out.write_str(match (memory.access.contains(Access::LOAD), memory.access.contains(Access::STORE)) {
                (true, true) => " on ",
                (true, false) => " from ",
                (false, _) => " into ",
            })?;
            match memory.object {
                Object::Slot(slot) => self.slot(out, slot)?,
                Object::Global(global) => self.symbol(out, Symbol::Global(global))?,
                Object::Text(name) => out.write_str(&self.function.names[name])?,
                other => out.write_str(word_for(spelling::OBJECTS, other).unwrap_or_default())?,
            }
            write_offset(out, memory.offset)?;
        }
        // LLVM cannot say that an access is better aligned than its offset.
        let alignment = 1 << memory.alignment_log2;
        let expressible = spelling::alignment_at(alignment, memory.offset);
        if expressible != spelling::alignment_at(spelling::natural_alignment(memory.size), memory.offset) {
            write!(out, ", align {expressible}")?;
        }
        if memory.address_space != 0 {
            write!(out, ", addrspace {}", memory.address_space)?;
        }
        if expressible != alignment {
            write!(out, " {} {alignment} */", spelling::ALIGN_COMMENT)?;
        }
        out.write_str(")")
    }
}

fn write_offset(out: &mut String, offset: i32) -> fmt::Result {
    match offset {
        0 => Ok(()),
        1.. => write!(out, " + {offset}"),
        _ => write!(out, " - {}", offset.unsigned_abs()),
    }
}
