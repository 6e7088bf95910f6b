//! The body of one function: blocks, instructions and constants in flat vectors.

use super::types::Aggregates;
use super::{
    Address, AsmId, BlockAddressId, Call, CallId, GlobalId, InlineAsm, Instruction, Module, Op, Parameter, Type, Types,
};
use crate::support::{Idx, IndexVec, Slice, Span, index_type};

index_type!(
    /// Blocks are numbered in the order of the text.
    pub(crate) BlockId
);
index_type!(
    /// Instructions are numbered in the order of the text.
    pub(crate) InstructionId
);
index_type!(pub(crate) ConstantId);

impl BlockId {
    /// Has no predecessors.
    pub const ENTRY: Self = Self(0);
}

/// An operand: a [`ValueKind`] packed into 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Instruction(InstructionId),
    /// An index into the signature's parameters.
    Argument(u32),
    Constant(ConstantId),
}

impl Value {
    #[inline]
    pub fn kind(self) -> ValueKind {
        let index = self.0 >> 2;
        match self.0 & 3 {
            0 => ValueKind::Instruction(InstructionId(index)),
            1 => ValueKind::Argument(index),
            _ => ValueKind::Constant(ConstantId(index)),
        }
    }

    #[inline]
    pub fn argument(index: u32) -> Self {
        Self(index << 2 | 1)
    }

    #[inline]
    pub fn instruction(self) -> Option<InstructionId> {
        (self.0 & 3 == 0).then_some(InstructionId(self.0 >> 2))
    }
}

impl From<InstructionId> for Value {
    #[inline]
    fn from(id: InstructionId) -> Self {
        Self(id.0 << 2)
    }
}

impl From<ConstantId> for Value {
    #[inline]
    fn from(id: ConstantId) -> Self {
        Self(id.0 << 2 | 2)
    }
}

/// Constants are not interned: equal ones may have different ids. There are no constant expressions: the reader folds
/// what it can and turns the rest into instructions at the top of the entry block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConstantKind {
    /// The bits of an integer, float or pointer (`null` is 0) of up to 64 bits, zero-extended.
    Bits(u64),
    /// The same for a wider type; see `Body::words`.
    Wide(Slice),
    /// A pointer, or an integer as wide as one.
    Address(Address),
    /// `undef` or `poison`, of any type.
    Undef,
    /// `zeroinitializer` of a vector or aggregate.
    Zero,
    /// One constant for each lane or member; see `Body::elements`.
    Elements(Slice),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Block {
    /// The label without its colon, quotes included; empty if the block has none.
    pub name: Span,
    /// Set if some `blockaddress` names this block.
    pub address: Option<BlockAddressId>,
    pub reachable: bool,
    pub(super) instructions: Slice,
    pub(super) successors: Slice,
    pub(super) predecessors: Slice,
}

/// Definitions dominate uses only in reachable blocks, so a stage should visit no others. Calls of pure hints
/// (`assume`, `dbg.*`, `donothing`, `noalias.scope.decl`...) do not appear.
#[derive(Debug, Default)]
pub(crate) struct Body {
    pub function: GlobalId,
    pub blocks: IndexVec<BlockId, Block>,
    pub instructions: IndexVec<InstructionId, Instruction>,
    pub constants: IndexVec<ConstantId, Constant>,
    pub calls: IndexVec<CallId, Call>,
    pub inline_asm: IndexVec<AsmId, InlineAsm>,
    /// The `llvm.*` functions that it calls and that are not in the table of intrinsics. They need no declaration.
    pub other_intrinsics: Vec<Box<str>>,
    /// The reachable blocks in reverse post-order.
    pub order: Vec<BlockId>,
    /// The offset of each instruction that has a `!dbg`, and the text of that node.
    pub locations: Vec<(u32, Span)>,
    pub(super) argument_types: Vec<Type>,
    pub(super) operands: Vec<Value>,
    pub(super) elements: Vec<Value>,
    /// Successors and predecessors.
    pub(super) edges: Vec<BlockId>,
    pub(super) parameters: Vec<Parameter>,
    /// Wide constants and the scales of indices.
    pub(super) words: Vec<u64>,
    /// Shuffle masks, paths into aggregates and branch weights.
    pub(super) numbers: Vec<u32>,
    /// Sorted by instruction.
    pub(super) weights: Vec<(InstructionId, Slice)>,
    pub(super) aggregates: Aggregates,
}

impl Body {
    pub(super) fn clear(&mut self) {
        self.clear_constants();
        self.blocks.clear();
        self.instructions.clear();
        self.calls.clear();
        self.inline_asm.clear();
        self.other_intrinsics.clear();
        self.order.clear();
        self.locations.clear();
        self.argument_types.clear();
        self.edges.clear();
        self.parameters.clear();
        self.weights.clear();
        self.aggregates.list.clear();
        self.aggregates.ids.clear();
    }

    /// Makes room for a typical function of this much text. Growing by steps would leave as much again in garbage.
    pub(super) fn reserve(&mut self, bytes: usize) {
        let instructions = bytes.min(1 << 24) / 40;
        self.instructions.reserve(instructions);
        self.operands.reserve(2 * instructions);
        self.constants.reserve(instructions / 2);
        self.blocks.reserve(instructions / 6);
    }

    /// Empties the pools that constants and their expressions use.
    pub(super) fn clear_constants(&mut self) {
        self.constants.clear();
        self.operands.clear();
        self.elements.clear();
        self.words.clear();
        self.numbers.clear();
    }

    #[inline]
    pub fn types<'a>(&'a self, module: &'a Module) -> Types<'a> {
        Types { local: &self.aggregates.list, ..module.types() }
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        match value.kind() {
            ValueKind::Instruction(id) => self.instructions[id].ty,
            ValueKind::Argument(index) => self.argument_types[index as usize],
            ValueKind::Constant(id) => self.constants[id].ty,
        }
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<ConstantKind> {
        if let ValueKind::Constant(id) = value.kind() { Some(self.constants[id].kind) } else { None }
    }

    /// The zero-extended bits of a scalar constant of up to 64 bits.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        if let ConstantKind::Bits(bits) = self.constant(value)? { Some(bits) } else { None }
    }

    /// A block's instructions: the phis, the others, then the terminator.
    #[inline]
    pub fn instructions_of(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = InstructionId> + ExactSizeIterator + Clone + use<> {
        self.blocks[block].instructions.range().map(InstructionId::new)
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstructionId {
        InstructionId::new(self.blocks[block].instructions.range().end - 1)
    }

    #[inline]
    pub fn operands(&self, id: InstructionId) -> &[Value] {
        &self.operands[self.instructions[id].operands.range()]
    }

    /// One for each edge, so a block may be there twice.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.edges[self.blocks[block].successors.range()]
    }

    /// One for each edge, those from unreachable blocks included, in the order of the text.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.edges[self.blocks[block].predecessors.range()]
    }

    /// A phi's value for each edge, in the order of `predecessors`. Edges from one block carry the same value.
    #[inline]
    pub fn incoming(&self, phi: InstructionId) -> impl ExactSizeIterator<Item = (BlockId, Value)> {
        debug_assert!(self.instructions[phi].op == Op::Phi);
        self.predecessors(self.instructions[phi].block).iter().copied().zip(self.operands(phi).iter().copied())
    }

    /// The variable indices of a `Gep`, each with its scale in bytes, which is never 0.
    #[inline]
    pub fn scaled_indices(&self, gep: InstructionId) -> impl ExactSizeIterator<Item = (Value, u64)> {
        let Op::Gep { scales, .. } = self.instructions[gep].op else { unreachable!("not a getelementptr") };
        self.operands(gep)[1..].iter().copied().zip(self.words[scales as usize..].iter().copied())
    }

    /// One for each argument.
    #[inline]
    pub fn call_parameters(&self, call: CallId) -> &[Parameter] {
        &self.parameters[self.calls[call].parameters.range()]
    }

    /// `!prof` weights: one for each successor of a terminator, or two for a `select`.
    pub fn branch_weights(&self, id: InstructionId) -> Option<&[u32]> {
        let at = self.weights.binary_search_by_key(&id, |entry| entry.0).ok()?;
        Some(self.numbers(self.weights[at].1))
    }

    /// A wide constant's bits, the lowest word first, zero-extended to a whole word.
    #[inline]
    pub fn words(&self, words: Slice) -> &[u64] {
        &self.words[words.range()]
    }

    #[inline]
    pub fn elements(&self, elements: Slice) -> &[Value] {
        &self.elements[elements.range()]
    }

    #[inline]
    pub fn numbers(&self, numbers: Slice) -> &[u32] {
        &self.numbers[numbers.range()]
    }
}
