//! A function's data: flat vectors, with each block's instructions in a doubly linked list.

use super::{Carried, Cfi, CfiId, Frame, FramePointer, Level, MemoryOperand, Operand, RegOperand, TextMarks, VReg};
use crate::description::{ClassId, Features, Opcode, PhysReg};
use crate::ir::{BlockAddressId, GlobalId};
use crate::support::{BitSet, IndexVec, Slice, index_type};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::{Index, IndexMut};

index_type!(pub(crate) Block);
index_type!(pub(crate) Inst);
index_type!(pub(crate) ConstantId);
index_type!(pub(crate) JumpTableId);
index_type!(pub(crate) NameId);

pub(super) const NO_INST: Inst = Inst(u32::MAX);

/// Where an instruction came from: a byte offset in the module's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin(pub u32);

bitflags::bitflags! {
    /// What is known to hold of a function.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Properties: u8 {
        const SSA = 1;
        const NO_PHIS = 1 << 1;
        /// Tied operands name the same register.
        const TWO_ADDRESS = 1 << 2;
        const NO_VREGS = 1 << 3;
        /// Prologue and epilogues are in place and stack slots have their offsets.
        const FRAME_LOWERED = 1 << 4;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct InstFlags: u8 {
        const FRAME_SETUP = 1;
        const FRAME_DESTROY = 1 << 1;
        /// In the same bundle as the instruction before it.
        const BUNDLED = 1 << 2;
        /// Like `Traits::PINNED`, for one instruction.
        const PINNED = 1 << 7;
    }
}

/// A share of 2^31.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Probability(pub u32);

impl Probability {
    pub const CERTAIN: Probability = Probability(1 << 31);

    pub fn ratio(part: u64, whole: u64) -> Probability {
        Probability(((u128::from(part) << 31) / u128::from(whole.max(1))) as u32)
    }

    pub fn as_f32(self) -> f32 {
        self.0 as f32 / Self::CERTAIN.0 as f32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub to: Block,
    pub probability: Probability,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BlockData {
    pub(super) first: Inst,
    pub(super) last: Inst,
    /// Each successor once.
    pub successors: SmallVec<[Edge; 2]>,
    /// In bytes.
    pub alignment: u32,
    /// The `blockaddress` that names this block. It cannot be removed, and edges into it cannot be split.
    pub address_taken: Option<BlockAddressId>,
    pub is_landing_pad: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct InstData {
    pub opcode: Opcode,
    pub flags: InstFlags,
    pub(super) memory_count: u8,
    pub origin: Origin,
    pub(super) block: Block,
    pub(super) previous: Inst,
    pub(super) next: Inst,
    pub(super) operands: Slice,
    pub(super) memory: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct VRegData {
    pub class: ClassId,
    /// Set by the allocator and consumed by the rewriter.
    pub assignment: PhysReg,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant {
    /// In the target's byte order.
    pub bytes: SmallVec<[u8; 16]>,
    pub alignment: u32,
}

/// How one function is to be compiled: its attributes joined with the module's flags and the command line.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FunctionOptions {
    /// `Level::None` for an `optnone` function.
    pub level: Level,
    pub features: Features,
    pub frame_pointer: FramePointer,
    pub may_use_red_zone: bool,
    pub may_use_jump_tables: bool,
    pub needs_unwind_table: bool,
    /// Index into `Description::conventions`.
    pub convention: u8,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub global: GlobalId,
    pub options: FunctionOptions,
    pub properties: Properties,
    /// It calls `setjmp` or the like, so stack slots cannot be shared.
    pub exposes_returns_twice: bool,
    /// Its prologue saves the callee-saved registers whether or not it writes them, for a collector to find.
    pub saves_every_register: bool,
    /// In bytes, if MIR text asks for more than the IR and the target do.
    pub alignment: u32,
    /// The blocks in output order, the entry first. A block that is not here has been deleted.
    pub layout: Vec<Block>,
    pub blocks: IndexVec<Block, BlockData>,
    pub vregs: IndexVec<VReg, VRegData>,
    /// The registers that hold arguments on entry.
    pub live_ins: Vec<PhysReg>,
    pub frame: Frame,
    pub constants: IndexVec<ConstantId, Constant>,
    pub jump_tables: IndexVec<JumpTableId, Vec<Block>>,
    /// What MIR text said; see `has_relative_jump_tables`.
    pub stated_relative_tables: Option<bool>,
    pub handlers: super::Handlers,
    pub cfi: IndexVec<CfiId, Cfi>,
    /// Bytes of the memory that a group of threads shares.
    pub group_memory: u32,
    pub names: IndexVec<NameId, Cow<'static, str>>,
    /// What the text said, if the function was read from MIR and no pass has changed it.
    pub marks: Option<Box<TextMarks>>,
    /// What the text said that only the printer reads, if the function was read from MIR.
    pub carried: Option<Box<Carried>>,
    pub(super) instructions: IndexVec<Inst, InstData>,
    pub(super) operands: Vec<Operand>,
    pub(super) memory: Vec<MemoryOperand>,
}

fn some(inst: Inst) -> Option<Inst> {
    (inst != NO_INST).then_some(inst)
}

impl Function {
    pub fn new(global: GlobalId, options: FunctionOptions) -> Function {
        Function { global, options, ..Function::default() }
    }

    /// Empties the function and keeps its largest buffers for the next one.
    pub fn reset(&mut self, global: GlobalId, options: FunctionOptions) {
        let Function { mut blocks, mut vregs, mut instructions, mut operands, mut memory, .. } = std::mem::take(self);
        blocks.clear();
        vregs.clear();
        instructions.clear();
        operands.clear();
        memory.clear();
        *self = Function { global, options, blocks, vregs, instructions, operands, memory, ..Function::default() };
    }

    /// Makes room for what this many instructions and blocks of IR usually become.
    pub fn reserve(&mut self, instructions: usize, blocks: usize) {
        let growth = if self.options.level == Level::None { 1 } else { 2 };
        self.instructions.reserve(growth * instructions + instructions / 4);
        self.operands.reserve((2 * growth + 3) * instructions);
        self.memory.reserve(instructions);
        self.vregs.reserve(growth * instructions);
        self.blocks.reserve(growth * blocks);
    }

    /// Whether nothing that it computes with has been touched since `earlier` was cloned from it.
    pub fn is_unchanged_since(&self, earlier: &Function) -> bool {
        macro_rules! same {
            ($($field:ident)*) => { $(self.$field == earlier.$field)&&* };
        }
        same!(layout instructions operands memory blocks vregs frame constants jump_tables names live_ins)
            && (self.properties ^ earlier.properties) & Properties::FRAME_LOWERED == Properties::empty()
    }

    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// Whether a jump table's entries are 32-bit distances from its start, not addresses.
    pub fn has_relative_jump_tables(&self) -> bool {
        self.stated_relative_tables.unwrap_or(self.options.features.has(Features::PIC))
    }

    /// A bound on the numbers of instructions, for tables indexed by them.
    pub fn inst_count(&self) -> usize {
        self.instructions.len()
    }

    #[inline]
    pub fn first(&self, block: Block) -> Option<Inst> {
        some(self[block].first)
    }

    #[inline]
    pub fn last(&self, block: Block) -> Option<Inst> {
        some(self[block].last)
    }

    #[inline]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        some(self[inst].next)
    }

    #[inline]
    pub fn previous(&self, inst: Inst) -> Option<Inst> {
        some(self[inst].previous)
    }

    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self[inst].block
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.first(block), |&inst| self.next(inst))
    }

    #[inline]
    pub fn insts_backward(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.last(block), |&inst| self.previous(inst))
    }

    /// An instruction and those after it in its bundle.
    #[inline]
    pub fn bundle(&self, first: Inst) -> impl Iterator<Item = Inst> {
        let is_bundled = |&inst: &Inst| self[inst].flags.contains(InstFlags::BUNDLED);
        std::iter::successors(Some(first), move |&inst| self.next(inst).filter(is_bundled))
    }

    #[inline]
    pub fn is_in_bundle(&self, inst: Inst) -> bool {
        self[inst].flags.contains(InstFlags::BUNDLED) || self.bundle(inst).nth(1).is_some()
    }

    /// Much quicker than a walk through the blocks, but it also sees the instructions that were removed.
    #[inline]
    pub fn may_have(&self, opcodes: &[Opcode]) -> bool {
        self.instructions.iter().any(|inst| opcodes.contains(&inst.opcode))
    }

    /// Like `may_have`, for each block.
    #[inline]
    pub fn blocks_that_may_have(&self, opcode: Opcode) -> BitSet<Block> {
        self.instructions.iter().filter(|inst| inst.opcode == opcode).map(|inst| inst.block).collect()
    }

    /// The instructions that are wanted, in layout order.
    #[inline]
    pub fn find_all(&self, is_wanted: impl Fn(&Inst) -> bool) -> Vec<Inst> {
        let mut found = Vec::new();
        for &block in &self.layout {
            for inst in self.insts(block) {
                if is_wanted(&inst) {
                    found.push(inst);
                }
            }
        }
        found
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.layout.iter().flat_map(|&block| self.insts(block))
    }

    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self[inst].operands.range()]
    }

    #[inline]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        let range = self[inst].operands.range();
        &mut self.operands[range]
    }

    #[inline]
    pub fn operands_and_vregs_mut(&mut self, inst: Inst) -> (&mut [Operand], &IndexVec<VReg, VRegData>) {
        (&mut self.operands[self.instructions[inst].operands.range()], &self.vregs)
    }

    #[inline]
    pub fn registers(&self, inst: Inst) -> impl Iterator<Item = RegOperand> {
        self.operands(inst).iter().filter_map(Operand::as_reg)
    }

    /// The destination and the source of a `COPY` that has no other operands and is in no bundle.
    #[inline]
    pub fn as_copy(&self, inst: Inst) -> Option<(RegOperand, RegOperand)> {
        if self[inst].opcode != Opcode::COPY || self[inst].flags.contains(InstFlags::BUNDLED) {
            return None;
        }
        if let [Operand::Reg(to), Operand::Reg(from)] = *self.operands(inst) { Some((to, from)) } else { None }
    }

    /// An instruction that loads or stores but has none of these may touch anything.
    #[inline]
    pub fn memory(&self, inst: Inst) -> &[MemoryOperand] {
        &self.memory[self[inst].memory as usize..][..self[inst].memory_count.into()]
    }

    pub fn new_vreg(&mut self, class: ClassId) -> VReg {
        self.vregs.push(VRegData { class, assignment: PhysReg::NONE })
    }

    /// A new empty block, which the caller puts into `layout`.
    pub fn new_block(&mut self) -> Block {
        let (first, last, successors) = (NO_INST, NO_INST, SmallVec::new());
        self.blocks.push(BlockData {
            first,
            last,
            successors,
            alignment: 1,
            address_taken: None,
            is_landing_pad: false,
        })
    }

    pub fn intern_name(&mut self, name: Cow<'static, str>) -> NameId {
        let known = self.names.entries().find(|(_, other)| **other == name).map(|(id, _)| id);
        known.unwrap_or_else(|| self.names.push(name))
    }
}

macro_rules! index_tables {
    ($($id:ty => $table:ident: $item:ty),*) => {$(
        impl Index<$id> for Function {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id]
            }
        }

        impl IndexMut<$id> for Function {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$table[id]
            }
        }
    )*};
}

index_tables!(Block => blocks: BlockData, Inst => instructions: InstData, VReg => vregs: VRegData);
