//! What MIR text said that lowr does not interpret but prints again. Unlike `TextMarks`, all of it stays true when a
//! pass changes the function. Spans are in the module's source.

use super::{Block, ConstantId, Inst, Origin, StackSlot, VReg};
use crate::description::Opcode;
use crate::support::Span;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub(crate) struct Carried {
    /// Whole entries of the function's YAML mapping.
    pub entries: Vec<Span>,
    /// Entries of `frameInfo`, each as `key: value`.
    pub frame_entries: Vec<String>,
    /// The name of a virtual register that has one, without its `%`.
    pub register_names: FxHashMap<VReg, Span>,
    /// `preferred-register`. The allocators take their hints from copies.
    pub preferred: FxHashMap<VReg, Span>,
    pub blocks: FxHashMap<Block, CarriedBlock>,
    pub slots: FxHashMap<StackSlot, CarriedSlot>,
    /// The slot that is `%fixed-stack.0`. Text numbers fixed and other objects separately; lowr numbers them together.
    pub first_fixed_slot: u32,
    /// Constants as they were spelled.
    pub constants: FxHashMap<ConstantId, String>,
    /// The metadata after `debug-location`, or after `!dbg` in IR. An instruction that is made from another inherits it with the origin.
    pub debug_locations: FxHashMap<Origin, Span>,
    /// `debug-instr-number`, which holds while the instruction keeps this opcode.
    pub debug_numbers: FxHashMap<Inst, (Opcode, u32)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CarriedBlock {
    /// The `.entry` of `bb.0.entry`.
    pub suffix: Span,
    /// The `%ir-block.3` of `bb.0 (%ir-block.3)`.
    pub ir_block: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CarriedSlot {
    /// The name of its `alloca`.
    pub name: String,
    /// Other entries, each as `key: value`.
    pub entries: Vec<String>,
}
