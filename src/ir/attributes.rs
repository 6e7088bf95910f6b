//! Function attributes and module flags.

use super::Align;
use std::sync::Arc;

bitflags::bitflags! {
    /// What is known of a function, or of the callee at a call site.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct FunctionFlags: u16 {
        const OPTNONE = 1 << 0;
        /// `optsize` or `minsize`.
        const OPTSIZE = 1 << 1;
        const NOREDZONE = 1 << 2;
        const NO_JUMP_TABLES = 1 << 3;
        const UWTABLE = 1 << 4;
        const NOUNWIND = 1 << 5;
        const NORETURN = 1 << 6;
        const COLD = 1 << 7;
        const RETURNS_TWICE = 1 << 8;
        /// The stack may be misaligned on entry.
        const STACKREALIGN = 1 << 9;
        const NO_TAIL_CALLS = 1 << 10;
        /// No floating-point or vector registers, unless the IR itself has such values.
        const NO_IMPLICIT_FLOAT = 1 << 11;
        /// Call it through the GOT, not the PLT.
        const NONLAZYBIND = 1 << 12;
        /// It writes no memory, not even `errno`: a call of `sqrt` may become an instruction.
        const WRITES_NO_MEMORY = 1 << 13;
        /// Assume nothing about the callee from its name.
        const NOBUILTIN = 1 << 14;
    }
}

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FramePointer {
    #[default]
    None,
    NonLeaf,
    All,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionAttributes {
    pub flags: FunctionFlags,
    /// `None` leaves it to the command line.
    pub frame_pointer: Option<FramePointer>,
    /// `alignstack(N)`
    pub stack_align: Option<Align>,
    pub target_cpu: Option<Arc<str>>,
    /// Like `+sse2,-avx`. The target description classes them.
    pub target_features: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ModuleFlags {
    /// `PIC Level` is above 0.
    pub pic: bool,
    /// `PIE Level` is above 0.
    pub pie: bool,
    /// `RtLibUseGOT`: call library routines through the GOT, not the PLT.
    pub library_calls_use_got: bool,
    pub target_abi: Option<String>,
}
