//! The stack frame's objects, and the directives that describe it to an unwinder.

use super::Function;
use crate::description::{Description, PhysReg, RegSet, UnitSet};
use crate::support::{IndexVec, index_type};

index_type!(pub(crate) StackSlot);
index_type!(pub(crate) CfiId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    Local,
    Spill,
    /// Stands for a dynamic `alloca`, which moves the stack pointer itself.
    VariableSized,
    /// Merged into another; it takes no space.
    Dead,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StackObject {
    pub kind: SlotKind,
    /// The ABI or the prologue decides where it is: MIR's `fixedStack`.
    pub is_fixed: bool,
    /// Nothing writes it, as for most incoming arguments.
    pub is_immutable: bool,
    pub size: u64,
    pub alignment: u32,
    /// From the caller's stack pointer before the call, so the first stack argument is at 0. Known from the start for
    /// a fixed object, and after frame lowering for the others.
    pub offset: i64,
    /// The callee-saved register that it holds, or `PhysReg::NONE`.
    pub saves: PhysReg,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Frame {
    pub objects: IndexVec<StackSlot, StackObject>,
    /// Tail calls do not count.
    pub has_calls: bool,
    /// The function reads its frame pointer, or sets its stack pointer.
    pub is_address_taken: bool,
    /// The slot of the stack protector's value. If there is one, locals lie below it in the order of their numbers.
    pub protector: Option<StackSlot>,
    /// Bytes that the prologue allocates; set by frame lowering.
    pub size: u64,
}

impl Frame {
    pub fn allocate(&mut self, kind: SlotKind, size: u64, alignment: u32) -> StackSlot {
        let saves = PhysReg::NONE;
        self.objects.push(StackObject { kind, is_fixed: false, is_immutable: false, size, alignment, offset: 0, saves })
    }

    pub fn allocate_fixed(&mut self, offset: i64, size: u64, alignment: u32, is_immutable: bool) -> StackSlot {
        let (kind, saves) = (SlotKind::Local, PhysReg::NONE);
        self.objects.push(StackObject { kind, is_fixed: true, is_immutable, size, alignment, offset, saves })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FramePointer {
    #[default]
    WhenNeeded,
    /// Only when needed, but the register is never allocated.
    Reserved,
    NonLeaf,
    Always,
}

/// One of the assembler's `.cfi_*` directives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cfi {
    DefCfa(PhysReg, i64),
    DefCfaOffset(i64),
    DefCfaRegister(PhysReg),
    AdjustCfaOffset(i64),
    Offset(PhysReg, i64),
    Restore(PhysReg),
    RememberState,
    RestoreState,
}

impl Function {
    pub fn has_variable_frame(&self) -> bool {
        self.frame.objects.iter().any(|object| object.kind == SlotKind::VariableSized)
    }

    /// Spill slots never ask for more than the stack's own alignment, so this is settled before allocation.
    pub fn realigns_stack(&self, target: &Description) -> bool {
        let is_overaligned = |object: &StackObject| object.alignment > target.frame.alignment;
        self.frame
            .objects
            .iter()
            .any(|object| object.kind == SlotKind::Local && !object.is_fixed && is_overaligned(object))
    }

    pub fn uses_frame_pointer(&self, target: &Description) -> bool {
        let is_asked_for = match self.options.frame_pointer {
            FramePointer::Always => true,
            FramePointer::NonLeaf => self.frame.has_calls,
            FramePointer::WhenNeeded | FramePointer::Reserved => false,
        };
        is_asked_for || self.frame.is_address_taken || self.has_variable_frame() || self.realigns_stack(target)
    }

    pub fn uses_base_pointer(&self, target: &Description) -> bool {
        self.has_variable_frame() && self.realigns_stack(target)
    }

    /// The units that are always defined. A tuple that is reserved for one member's sake lends none of the others'.
    pub fn reserved_units(&self, target: &Description) -> UnitSet {
        let reserved = self.reserved_registers(target);
        let is_whole = |&register: &PhysReg| target[register].subs.iter().all(|&(_, part)| reserved.contains(part));
        reserved.iter().filter(is_whole).flat_map(|register| target.units(register)).collect()
    }

    /// The registers that are always defined and never allocated, with all that overlap them.
    pub fn reserved_registers(&self, target: &Description) -> RegSet {
        let keeps_frame_pointer = self.options.frame_pointer != FramePointer::WhenNeeded;
        let pointers = [
            (target.frame.frame_pointer, keeps_frame_pointer || self.uses_frame_pointer(target)),
            (target.frame.base_pointer, self.uses_base_pointer(target)),
        ];
        let mut reserved = target.reserved.clone();
        for (_, more) in target.reserved_by_features.iter().filter(|(needs, _)| needs.is_met(self.options.features)) {
            reserved.union(more);
        }
        for (pointer, _) in pointers.into_iter().filter(|&(_, is_used)| is_used) {
            reserved.insert(pointer);
            reserved.extend(target[pointer].subs.iter().map(|&(_, sub)| sub));
            reserved.extend(target[pointer].supers.iter().copied());
        }
        reserved
    }
}
