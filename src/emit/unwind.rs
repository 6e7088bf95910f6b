//! The `.eh_frame` section, from the functions' CFI directives.

use super::Emitter;
use crate::description::PhysReg;
use crate::mir::Cfi;
use crate::support::Result;
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    Writer,
};
use gimli::{DwEhPe, Encoding, Register, RunTimeEndian};

/// One function's size, and the steps that unwind it at each offset.
pub(super) type Unwinding = (u32, Vec<(u32, CallFrameInstruction)>);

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

    /// The section's bytes, and for each function where the 32-bit distance to it belongs.
    pub(super) fn eh_frame(&self, functions: Vec<Unwinding>) -> Result<(Vec<u8>, Vec<u64>), String> {
        let mut table = FrameTable::default();
        let common = table.add_cie(self.common_entry()?);
        for (symbol, (size, steps)) in functions.into_iter().enumerate() {
            let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, size);
            steps.into_iter().for_each(|(offset, step)| entry.add_instruction(offset, step));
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
        entry.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        let stack_pointer = Register(self.dwarf_number(frame.stack_pointer)?);
        entry.add_instruction(CallFrameInstruction::Cfa(stack_pointer, self.entry_offset()));
        if frame.return_address_is_pushed {
            entry.add_instruction(CallFrameInstruction::Offset(return_address, -self.entry_offset()));
        }
        Ok(entry)
    }
}

/// Leaves a hole for each function's address.
struct Recorder {
    bytes: EndianVec<RunTimeEndian>,
    holes: Vec<u64>,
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

    fn write_eh_pointer(&mut self, _: Address, _: DwEhPe, _: u8) -> gimli::write::Result<()> {
        self.holes.push(self.len() as u64);
        self.write_u32(0)
    }
}
