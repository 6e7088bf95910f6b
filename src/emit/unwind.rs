//! The `.eh_frame` section, from the functions' CFI directives.

use super::Emitter;
use super::exceptions::{DIRECT, INDIRECT};
use super::object::Location;
use super::sections::SectionId;
use crate::description::PhysReg;
use crate::mir::Cfi;
use crate::support::Result;
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    Writer,
};
use gimli::{DwEhPe, Encoding, Register, RunTimeEndian};

/// An offset, and the place whose 32-bit distance belongs there.
type Hole = (u64, Location);

/// One function, with the steps that unwind it at each offset.
pub(super) struct Unwinding {
    pub start: Location,
    pub size: u32,
    pub steps: Vec<(u32, CallFrameInstruction)>,
    pub handler: Option<Handler>,
}

#[derive(Clone, Copy)]
pub(super) struct Handler {
    /// The place of a pointer to the routine.
    pub personality: Location,
    pub table: Location,
}

fn address((section, offset): Location) -> Address {
    Address::Symbol { symbol: section.0 as usize, addend: offset as i64 }
}

impl Emitter<'_> {
    pub(super) fn dwarf_number(&self, register: PhysReg) -> Result<u16, String> {
        let register = &self.target[register];
        let wider = register.supers.iter().find_map(|&wide| self.target[wide].dwarf);
        register.dwarf.or(wider).ok_or_else(|| format!("the register `{}` has no DWARF number", register.name))
    }

    /// The distance from the stack pointer to the canonical frame address when a function is entered.
    fn entry_offset(&self) -> i32 {
        if self.target.frame.return_address_is_pushed { self.pointer_bytes().into() } else { 0 }
    }

    pub(super) fn unwind_steps(
        &self,
        directives: impl Iterator<Item = (u32, Cfi)>,
    ) -> Result<Vec<(u32, CallFrameInstruction)>, String> {
        use CallFrameInstruction as Step;
        let register = |register| self.dwarf_number(register).map(Register);
        let narrow = |offset: i64| i32::try_from(offset).map_err(|_| "its frame is larger than 2 GiB".to_string());
        // DWARF cannot adjust the offset, only set it.
        let (mut offset, mut remembered) = (i64::from(self.entry_offset()), Vec::new());
        let step = |(address, directive)| {
            match directive {
                Cfi::DefCfa(_, new) | Cfi::DefCfaOffset(new) => offset = new,
                Cfi::AdjustCfaOffset(change) => offset = offset.saturating_add(change),
                Cfi::RememberState => remembered.push(offset),
                Cfi::RestoreState => {
                    offset = remembered.pop().ok_or("it restores an unwind state that it never saved")?
                }
                Cfi::DefCfaRegister(_) | Cfi::Offset(..) | Cfi::Restore(_) => {}
            }
            let step = match directive {
                Cfi::DefCfa(base, _) => Step::Cfa(register(base)?, narrow(offset)?),
                Cfi::DefCfaOffset(_) | Cfi::AdjustCfaOffset(_) => Step::CfaOffset(narrow(offset)?),
                Cfi::DefCfaRegister(base) => Step::CfaRegister(register(base)?),
                Cfi::Offset(saved, at) => Step::Offset(register(saved)?, narrow(at)?),
                Cfi::Restore(saved) => Step::Restore(register(saved)?),
                Cfi::RememberState => Step::RememberState,
                Cfi::RestoreState => Step::RestoreState,
            };
            Ok((address, step))
        };
        directives.map(step).collect()
    }

    /// The section's bytes, and the holes in them.
    pub(super) fn eh_frame(&self, functions: Vec<Unwinding>) -> Result<(Vec<u8>, Vec<Hole>), String> {
        let (mut table, plain) = (FrameTable::default(), self.common_entry()?);
        let without_handler = table.add_cie(plain.clone());
        for Unwinding { start, size, steps, handler } in functions {
            let mut entry = FrameDescriptionEntry::new(address(start), size);
            steps.into_iter().for_each(|(offset, step)| entry.add_instruction(offset, step));
            entry.lsda = handler.map(|handler| address(handler.table));
            let common = handler.map_or(without_handler, |handler| {
                let mut common = plain.clone();
                (common.personality, common.lsda_encoding) =
                    (Some((INDIRECT, address(handler.personality))), Some(DIRECT));
                table.add_cie(common)
            });
            table.add_fde(common, entry);
        }
        let endian = if self.module.layout.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let mut section = EhFrame(Recorder { bytes: EndianVec::new(endian), holes: Vec::new() });
        table.write_eh_frame(&mut section).map_err(|error| error.to_string())?;
        Ok((section.0.bytes.into_vec(), section.0.holes))
    }

    fn common_entry(&self) -> Result<CommonInformationEntry, String> {
        let frame = &self.target.frame;
        let encoding = Encoding { format: gimli::Format::Dwarf32, version: 1, address_size: self.pointer_bytes() };
        let return_address = Register(self.dwarf_number(frame.return_address)?);
        // Registers narrower than a pointer may be saved, so offsets count in words of at most four bytes.
        let mut entry = CommonInformationEntry::new(encoding, 1, -(self.pointer_bytes().min(4) as i8), return_address);
        entry.fde_address_encoding = DIRECT;
        let stack_pointer = Register(self.dwarf_number(frame.stack_pointer)?);
        entry.add_instruction(CallFrameInstruction::Cfa(stack_pointer, self.entry_offset()));
        if frame.return_address_is_pushed {
            entry.add_instruction(CallFrameInstruction::Offset(return_address, -self.entry_offset()));
        }
        Ok(entry)
    }
}

/// Leaves a hole for each address.
struct Recorder {
    bytes: EndianVec<RunTimeEndian>,
    holes: Vec<(u64, Location)>,
}

impl Writer for Recorder {
    type Endian = RunTimeEndian;

    fn endian(&self) -> RunTimeEndian {
        self.bytes.endian()
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn write(&mut self, bytes: &[u8]) -> gimli::write::Result<()> {
        self.bytes.write(bytes)
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> gimli::write::Result<()> {
        self.bytes.write_at(offset, bytes)
    }

    fn write_eh_pointer(&mut self, address: Address, _: DwEhPe, _: u8) -> gimli::write::Result<()> {
        let Address::Symbol { symbol, addend } = address else { return Err(gimli::write::Error::InvalidAddress) };
        self.holes.push((self.len() as u64, (SectionId(symbol as u32), addend as u64)));
        self.write_u32(0)
    }
}
