//! Instructions and their operators.

use super::{Align, AsmId, BlockId, CallId, Intrinsic, Type};
use crate::support::Slice;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    /// Of the result; `Void` if there is none.
    pub ty: Type,
    pub flags: Flags,
    pub block: BlockId,
    /// How many operands in the body, unreachable blocks included, are this instruction's result.
    pub uses: u32,
    /// The byte offset of the instruction's first token in the module's source.
    pub offset: u32,
    pub(super) operands: Slice,
}

/// What an instruction does. Each variant lists its operands, as `Body::operands` returns them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// `left, right`
    Binary(BinaryOp),
    /// `value`
    FNeg,
    /// `value`
    Cast(CastOp),
    /// `left, right`
    ICmp(IntPredicate),
    /// `left, right`
    FCmp(FloatPredicate),
    /// `condition, if_true, if_false`
    Select,
    /// `value`
    Freeze,
    /// One value for each incoming edge; see `Body::incoming`.
    Phi,
    /// `size` bytes, times the unsigned operand if there is one. A constant count is folded into `size`, so the
    /// object is static exactly if there is no operand and the instruction is in the entry block.
    Alloca {
        size: u64,
        align: Align,
        /// Looked for only in a function that asks for a stack protector.
        arrays: Arrays,
    },
    /// `address`
    Load(Access),
    /// `value, address`
    Store(Access),
    /// `address, value`
    AtomicRmw(RmwOp, Access),
    /// `address, expected, new`; gives `{ old, i1 }`.
    CmpXchg {
        access: Access,
        failure: Ordering,
    },
    Fence(Ordering, SyncScope),
    /// `base, indices...`; gives `base + offset + sum(index * scale)`, with each index sign-extended or truncated to
    /// the pointer's width; see `Body::scaled_indices`. If the result is a vector, scalar operands serve every lane.
    Gep {
        offset: i64,
        scales: u32,
    },
    /// `vector, index`
    ExtractElement,
    /// `vector, element, index`
    InsertElement,
    /// `first, second`; see `Body::numbers` and `Op::UNDEFINED_LANE`.
    ShuffleVector {
        mask: Slice,
    },
    /// `aggregate`; see `Body::numbers`.
    ExtractValue {
        path: Slice,
    },
    /// `aggregate, member`; see `Body::numbers`.
    InsertValue {
        path: Slice,
    },
    /// `arguments..., callee`
    Call(CallId),
    /// `arguments...`. The call has the parameters' alignments.
    Intrinsic(Intrinsic, CallId),
    /// `arguments...`
    InlineAsm(AsmId, CallId),
    /// `callbr`, with `arguments...`. Successor 0 is where it falls through, and the others are its labels.
    AsmGoto(AsmId, CallId),
    /// `va_list`
    VaArg,
    /// `value`, or nothing.
    Ret,
    /// Goes to the block's only successor.
    Jump,
    /// `condition`; the successors are the true and the false target.
    Branch,
    /// `value, cases...`, all distinct constants. Successor 0 is the default, and successor `n` that of operand `n`.
    Switch,
    /// `address`
    IndirectBr,
    /// `arguments..., callee`; the successors are where the call returns to, and its landing pad.
    Invoke(CallId),
    /// One constant for each clause: a pointer for `catch`, an array for `filter`.
    LandingPad {
        is_cleanup: bool,
    },
    /// `exception`
    Resume,
    Unreachable,
}

impl Op {
    /// In a shuffle's mask.
    pub const UNDEFINED_LANE: u32 = u32::MAX;

    #[inline]
    pub fn is_terminator(self) -> bool {
        matches!(self, Self::Ret | Self::Jump | Self::Branch | Self::Switch | Self::IndirectBr | Self::Unreachable)
            || matches!(self, Self::AsmGoto(..) | Self::Invoke(_) | Self::Resume)
    }
}

/// The arrays in a local, from those that are most often overrun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Arrays {
    LongOfCharacters,
    Long,
    Short,
    None,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Flags: u16 {
        const NUW = 1 << 0;
        /// On a `Gep`, `nusw` or `inbounds`.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const NNAN = 1 << 6;
        const NINF = 1 << 7;
        const NSZ = 1 << 8;
        const ARCP = 1 << 9;
        const CONTRACT = 1 << 10;
        const AFN = 1 << 11;
        const REASSOC = 1 << 12;
        const FAST = 0x7f << 6;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    /// Also `ptrtoaddr`.
    PtrToInt,
    IntToPtr,
    Bitcast,
    AddrSpaceCast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IntPredicate {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

/// As a number, the set of outcomes for which it holds: equal 1, greater 2, less 4, unordered 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatPredicate {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RmwOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
}

/// From weak to strong, though neither of `Acquire` and `Release` implies the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// Any other named scope is read as `System`, which includes them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum SyncScope {
    #[default]
    System,
    SingleThread,
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    /// The type's own, if the text states none.
    pub align: Align,
    pub ordering: Ordering,
    pub scope: SyncScope,
    pub volatile: bool,
    /// `!invariant.load`
    pub invariant: bool,
}
