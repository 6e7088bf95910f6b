//! What `lowr explore` keeps of one function's compilation.

use super::{Function, Inst, StackSlot, VReg};
use crate::description::RuleId;

#[derive(Debug, Default)]
pub(crate) struct Trail {
    /// The function as it was selected or read, and then as each pass left it.
    pub stages: Vec<(&'static str, Function)>,
    /// The rule that selected each instruction that one did.
    pub rules: Vec<(Inst, RuleId)>,
    /// Each register that the allocator made, and the one that it is a piece of.
    pub pieces: Vec<(VReg, VReg)>,
    /// Each spill slot, and the register whose value it holds.
    pub spills: Vec<(StackSlot, VReg)>,
}
