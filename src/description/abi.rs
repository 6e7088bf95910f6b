//! Calling conventions and the stack frame.

use super::{Features, MaskId, PhysReg, Requirement, Ty};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Convention {
    /// LLVM's names without their `cc`: `c`, `fast`, `cold`.
    pub names: Vec<Box<str>>,
    pub requires: Requirement,
    pub arguments: Vec<RegisterList>,
    pub results: Vec<RegisterList>,
    /// The least size and alignment of a stack argument, in bytes.
    pub slot: u32,
    pub preserves: MaskId,
    pub passing: Passing,
    /// A scalar of more bits is passed as the address of a copy.
    pub widest_direct: Option<u32>,
    /// With these features, a vector of more bits travels in registers that the description lacks.
    pub widest_vector: Option<(u32, Requirement)>,
}

bitflags::bitflags! {
    /// The words of a convention's `passes` clause, which has them in lower case.
    #[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
    pub(crate) struct Passing: u16 {
        /// A float for which no register is free travels as an integer.
        const SPARE_FLOATS_AS_INTEGERS = 1;
        const VARIADIC_FLOATS_AS_INTEGERS = 1 << 1;
        /// A number may begin in the last register and go on in memory.
        const PAIRS_STRADDLING = 1 << 2;
        /// A variadic number of two parts begins at an even place in its list.
        const VARIADIC_PAIRS_ALIGNED = 1 << 3;
        const BYVAL_BY_ADDRESS = 1 << 4;
        /// A number in a register twice as wide as a pointer's skips an odd register, which then stays unused.
        const PAIRS_ALIGNED = 1 << 9;
        /// Arguments are laid out as on the stack, and the integer registers carry the first words of that.
        const BY_POSITION = 1 << 10;
        /// `inreg` changes nothing.
        const INREG_AS_USUAL = 1 << 11;
        /// A function with an `sret` argument also returns that pointer.
        const SRET_BACK = 1 << 12;
        /// With `BY_POSITION`: a float takes the float register of its position, and what is no integer and wider than a
        /// slot travels by address.
        const ONE_SLOT_EACH = 1 << 5;
        /// A narrow `inreg` integer holds the last bytes of a structure, and lies in its word as they would in memory.
        const INREG_AS_IN_MEMORY = 1 << 6;
        /// A vector of narrow lanes that fills whole registers travels as the integers with its bits.
        const PACKED_VECTORS = 1 << 7;
        /// A `byval` copy takes at least two slots, but is not rounded or aligned to whole ones.
        const BYVAL_UNPADDED = 1 << 13;
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RegisterList {
    pub types: Vec<Ty>,
    pub registers: Vec<PhysReg>,
}

impl super::Description {
    /// The index of the first available convention that IR calls `name`, as in `fastcc`.
    pub fn convention_named(&self, name: &str, features: Features) -> Option<usize> {
        let name = name.strip_suffix("cc").unwrap_or(name);
        self.conventions.iter().position(|convention| {
            convention.requires.is_met(features) && convention.names.iter().any(|known| &**known == name)
        })
    }
}

/// The stack grows down.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct FrameRules {
    pub stack_pointer: PhysReg,
    pub frame_pointer: PhysReg,
    /// Addresses locals when the stack is both realigned and of variable size.
    pub base_pointer: PhysReg,
    pub return_address: PhysReg,
    /// Whether a call pushes the return address instead of leaving it in the register.
    pub return_address_is_pushed: bool,
    /// Whether all code keeps the return address, and under it the caller's frame pointer, just below its own.
    pub is_chained: bool,
    /// Of the stack pointer at a call, in bytes.
    pub alignment: u32,
    /// Bytes below the stack pointer that a function without calls may use.
    pub red_zone: u32,
    /// Stands in recipes for the virtual register that the action `global_base` sets on entry.
    pub global_base: PhysReg,
    /// Where a function expects its own address.
    pub callee: PhysReg,
    /// The register that the action `anchor` sets from this symbol, in a function's very first instructions.
    pub anchors: Vec<(PhysReg, Box<str>, Requirement)>,
    /// Where a landing pad finds the exception, and the number of its type. Empty if the machine has no exceptions.
    pub exception_registers: Vec<PhysReg>,
    /// Holds no argument, so that the prologue can keep in it how far to probe the stack.
    pub probe_limit: PhysReg,
}

impl FrameRules {
    /// Whether a call leaves the return address in a register. A machine that has only kernels makes no calls.
    pub fn has_link_register(&self) -> bool {
        !self.return_address_is_pushed && self.return_address != PhysReg::NONE
    }
}
