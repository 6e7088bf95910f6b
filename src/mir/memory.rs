//! What an instruction is known to load or store.

use super::{NameId, StackSlot};
use crate::ir::{GlobalId, Ordering};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Access: u8 {
        const LOAD = 1;
        const STORE = 1 << 1;
        const VOLATILE = 1 << 2;
        /// The memory never changes while the function runs.
        const INVARIANT = 1 << 3;
        /// Cannot fault, so it may run speculatively.
        const DEREFERENCEABLE = 1 << 4;
        const NON_TEMPORAL = 1 << 5;
    }
}

/// The object that an access falls in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    Unknown,
    Slot(StackSlot),
    /// The outgoing arguments of a call.
    CallStack,
    Global(GlobalId),
    ConstantPool,
    Got,
    JumpTable,
    /// Unknown to lowr, and kept as its MIR text.
    Text(NameId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MemoryOperand {
    pub access: Access,
    pub ordering: Ordering,
    pub alignment_log2: u8,
    pub address_space: u32,
    /// In bytes; 0 if unknown.
    pub size: u32,
    pub object: Object,
    pub offset: i32,
}

impl MemoryOperand {
    pub fn new(access: Access, object: Object, size: u32, alignment: u32) -> MemoryOperand {
        let (alignment_log2, ordering) = (alignment.trailing_zeros() as u8, Ordering::NotAtomic);
        MemoryOperand { access, ordering, alignment_log2, address_space: 0, size, object, offset: 0 }
    }

    /// A load from memory that is always there and never changes.
    pub fn constant(object: Object, size: u32, alignment: u32) -> MemoryOperand {
        MemoryOperand::new(Access::LOAD | Access::INVARIANT | Access::DEREFERENCEABLE, object, size, alignment)
    }

    /// Whether it must happen exactly once, and in order with others like it.
    pub fn is_ordered(&self) -> bool {
        self.access.contains(Access::VOLATILE) || self.ordering != Ordering::NotAtomic
    }
}
