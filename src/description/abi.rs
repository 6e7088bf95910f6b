//! Calling conventions and the stack frame.

use super::{MaskId, PhysReg, Ty};

#[derive(Debug, Default)]
pub(crate) struct Convention {
    /// LLVM's names without their `cc`: `c`, `fast`, `cold`.
    pub names: Vec<Box<str>>,
    pub arguments: Vec<RegisterList>,
    pub results: Vec<RegisterList>,
    /// The least size and alignment of a stack argument, in bytes.
    pub slot: u32,
    pub preserves: MaskId,
}

#[derive(Debug)]
pub(crate) struct RegisterList {
    pub types: Vec<Ty>,
    pub registers: Vec<PhysReg>,
}

impl super::Description {
    /// The index of the convention that IR calls `name`, as in `fastcc`.
    pub fn convention_named(&self, name: &str) -> Option<usize> {
        let name = name.strip_suffix("cc").unwrap_or(name);
        self.conventions.iter().position(|convention| convention.names.iter().any(|known| &**known == name))
    }
}

/// The stack grows down.
#[derive(Debug, Default)]
pub(crate) struct FrameRules {
    pub stack_pointer: PhysReg,
    pub frame_pointer: PhysReg,
    /// Addresses locals when the stack is both realigned and of variable size.
    pub base_pointer: PhysReg,
    pub return_address: PhysReg,
    /// Whether a call pushes the return address instead of leaving it in the register.
    pub return_address_is_pushed: bool,
    /// Of the stack pointer at a call, in bytes.
    pub alignment: u32,
    /// Bytes below the stack pointer that a function without calls may use.
    pub red_zone: u32,
}
