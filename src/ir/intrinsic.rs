//! The intrinsics that lowr knows.

use super::{BinaryOp, CastOp, FloatPredicate};

/// Arguments are those of LLVM's language reference. Those that it requires to be constants are `ConstantKind::Bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Intrinsic {
    /// `to, from, length, volatile`
    Memcpy,
    /// As `Memcpy`, but never a call.
    MemcpyInline,
    Memmove,
    /// `to, byte, length, volatile`
    Memset,
    /// As `Memset`, but never a call.
    MemsetInline,
    SAddWithOverflow,
    UAddWithOverflow,
    SSubWithOverflow,
    USubWithOverflow,
    SMulWithOverflow,
    UMulWithOverflow,
    SAddSat,
    UAddSat,
    SSubSat,
    USubSat,
    SShlSat,
    UShlSat,
    SMin,
    SMax,
    UMin,
    UMax,
    SCmp,
    UCmp,
    /// `value, minimum_is_poison`
    Abs,
    Ctpop,
    /// `value, zero_is_poison`
    Ctlz,
    /// `value, zero_is_poison`
    Cttz,
    Bswap,
    Bitreverse,
    Fshl,
    Fshr,
    /// `vector`, or `start, vector` for `FAdd` and `FMul`.
    Reduce(Reduction),
    Math(Math),
    FpToSiSat,
    FpToUiSat,
    /// `value, classes`
    IsFpClass,
    /// `base, offset`
    LoadRelative,
    /// `depth`
    FrameAddress,
    /// `depth`
    ReturnAddress,
    StackSave,
    StackRestore,
    VaStart,
    VaEnd,
    /// `to, from`
    VaCopy,
    /// `address, is_write, locality, is_data`
    Prefetch,
    Trap,
    DebugTrap,
    /// `kind`
    UbsanTrap,
    /// `value, expected`; gives `value`.
    Expect,
    /// Gives its only operand: annotations, `launder.invariant.group`, `arithmetic.fence`...
    Identity,
    /// `address`; the size that older IR has before it is dropped.
    LifetimeStart,
    /// `address`
    LifetimeEnd,
    /// `address, minimum, null_is_unknown, dynamic`; when unknown, gives 0 if `minimum` and -1 otherwise.
    ObjectSize,
    /// `value`
    IsConstant,
    /// `address, mask`
    PtrMask,
    /// `variable`
    ThreadLocalAddress,
    ThreadPointer,
    /// `type_info`; gives the number that a landing pad gets for an exception of that type.
    ExceptionTypeId,
    /// A constrained intrinsic, without its metadata.
    Strict(Strict),
    Masked(Masked),
    Vector(Vector),
    /// `left, right, scale`
    FixedPoint {
        divides: bool,
        is_signed: bool,
        saturates: bool,
    },
    CarrylessMul,
    /// Between a float and an `i16` with the bits of a `half`.
    FromHalfBits,
    ToHalfBits,
    /// Asks whether a check is to stay; gives true.
    Allow,
    ReadCycleCounter,
    ReadSteadyCounter,
    /// `start, end`
    ClearCache,
    AddressOfReturnAddress,
    /// Has the prologue save every callee-saved register.
    UnwindInit,
    /// `offset`, from the caller's stack pointer.
    CallFrameAddress,
    /// The register's name is padded with zeros.
    ReadRegister([u8; 4]),
    /// `value`
    WriteRegister([u8; 4]),
    /// One that only a target can know: an index into `Body::other_intrinsics`.
    Other(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Add,
    Mul,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FMul,
    FMin,
    FMax,
    FMinimum,
    FMaximum,
}

/// Floating-point functions, on scalars or lane by lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Math {
    Sqrt,
    Fabs,
    Copysign,
    Canonicalize,
    Floor,
    Ceil,
    Trunc,
    Rint,
    Nearbyint,
    Round,
    Roundeven,
    Lround,
    Llround,
    Lrint,
    Llrint,
    Fma,
    Fmuladd,
    Minnum,
    Maxnum,
    Minimum,
    Maximum,
    Minimumnum,
    Maximumnum,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Pow,
    /// `value, integer exponent`; the exponent is a scalar even for a vector.
    Powi,
    /// `value, integer exponent`
    Ldexp,
    /// Gives `{ fraction, integer exponent }`.
    Frexp,
    /// Gives `{ fractional part, integral part }`.
    Modf,
    /// Gives `{ sine, cosine }`.
    Sincos,
}

/// What a constrained intrinsic computes. It does so where it stands, in the rounding mode of that moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Strict {
    Binary(BinaryOp),
    Cast(CastOp),
    Math(Math),
    Compare(FloatPredicate),
    /// Raises the invalid exception for a quiet NaN too.
    CompareSignalling(FloatPredicate),
}

/// Accesses to the lanes that a mask chooses. The alignment is that of the pointer parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Masked {
    /// `address, mask, otherwise`; with a vector of addresses, a gather.
    Load,
    /// `value, address, mask`; with a vector of addresses, a scatter.
    Store,
    /// As `Load` and `Store`, with the chosen lanes side by side in memory.
    ExpandLoad,
    CompressStore,
    /// `value, mask, otherwise`
    Compress,
}

/// Operations that rearrange lanes. A matrix is a vector of its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Vector {
    Reverse,
    /// `first, second, start`; a negative start counts from the end of `first`.
    Splice,
    /// `first, second, count`
    SpliceRight,
    /// `vector, start`
    Extract,
    /// `vector, part, start`
    Insert,
    Interleave,
    Deinterleave,
    /// Gives the lanes' numbers.
    Steps,
    /// `first, end`; gives whether `first` plus each lane's number is below `end`.
    ActiveLanes,
    /// `vector, zero_is_poison`
    FirstSetLane,
    /// `vector, mask, otherwise`
    LastActive,
    /// `sums, terms`
    PartialSum,
    /// `matrix, rows, columns`
    Transpose,
    /// `left, right, rows, inner, columns`
    Product,
    /// `address, stride, volatile, rows, columns`
    LoadMatrix,
    /// `matrix, address, stride, volatile, rows, columns`
    StoreMatrix,
}
