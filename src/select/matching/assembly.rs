//! Emits inline assembly, and then, since the walk runs backward, fills in the addresses among its operands.

use super::Walk;
use super::matcher::Binding;
use crate::description::{CompositeId, Kind};
use crate::mir::Operand;
use crate::select::graph::Value;
use crate::support::Result;

impl Walk<'_> {
    pub(super) fn emit_assembly(&mut self, index: u32) {
        let (opcode, operands) = &self.graph.assembly[index as usize];
        self.buffers.assembly = self.function.insert(self.at, *opcode, operands, self.origin);
    }

    pub(super) fn fill_assembly_address(&mut self, composite: CompositeId, first: u32, address: Value) -> Result<()> {
        let fields = &self.target[composite].fields;
        let start = self.buffers.bindings.slots.len();
        self.buffers.bindings.slots.resize(start + fields.len(), Binding::Operand(Operand::NO_REG));
        self.address(composite, address, start)?;
        let bindings = self.buffers.bindings.slots.split_off(start);
        for ((at, field), binding) in (first as usize..).zip(fields).zip(bindings) {
            let Binding::Operand(operand) = binding else { unreachable!("an address is made of operands") };
            if let (Kind::Register(class), Some(register)) =
                (field.kind, operand.as_reg().and_then(|own| own.reg.virt()))
            {
                self.function.constrain(self.target, register, class);
            }
            self.function.operands_mut(self.buffers.assembly)[at] = operand;
        }
        Ok(())
    }
}
