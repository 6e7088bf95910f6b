//! The intrinsics that lowr knows.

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
