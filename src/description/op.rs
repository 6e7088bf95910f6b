//! The operators that meanings, patterns and the generic SSA form share.
//!
//! They mean what LLVM's instructions and intrinsics of the same names mean, lane by lane on vectors. So a shift by
//! the width or more has no defined result, and a meaning says how the machine cuts the amount: `a << (b & 31)`.

use serde::{Deserialize, Serialize};

/// How an operator's types relate, and so how many arguments it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// This many arguments, all of the result's type.
    Same(u8),
    /// One argument of another type.
    Convert,
    /// Two arguments of one type; the result has `i1` elements.
    Compare,
    /// A comparison and two arguments of the result's type.
    Select,
    /// An address, then this many arguments of the result's type.
    Access(u8),
    /// This many arguments, each of a type of its own.
    Mixed(u8),
    /// Like `Mixed`, with no result.
    Effect(u8),
    /// Only the generic form has these; a description cannot spell them.
    Internal,
}

macro_rules! operators {
    ($($shape:expr => { $($(#[$doc:meta])* $op:ident $name:literal)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub(crate) enum Op { $($($(#[$doc])* $op,)*)* }

        impl Op {
            pub const ALL: &[Op] = &[$($(Op::$op,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Op::$op => $name,)*)* }
            }

            #[inline]
            pub fn shape(self) -> Shape {
                use Shape::*;
                match self { $($(Op::$op)|* => $shape,)* }
            }
        }
    };
}

operators! {
    Same(0) => {
        Undef "undefined" ThreadPointer "thread_pointer"
        /// The value that a stack protector checks for.
        StackGuard "stack_guard"
    }
    Same(1) => {
        Abs "abs" Popcount "popcount" Clz "clz" Ctz "ctz" ClzNonzero "clz_nonzero" CtzNonzero "ctz_nonzero"
        Bswap "bswap" BitReverse "bitreverse"
        /// The address of a thread-local symbol, by the model of that name.
        LocalExec "local_exec" InitialExec "initial_exec"
        /// A symbol's address, from the global offset table.
        FromGot "from_got"
        /// An address to call, at which no `branch_target` need stand.
        Untracked "untracked"
        FNeg "fneg" FAbs "fabs" FSqrt "fsqrt" FFloor "ffloor" FCeil "fceil" FTrunc "ftrunc" FRint "frint"
    }
    Same(2) => {
        Add "add" Sub "sub" Mul "mul" UDiv "udiv" SDiv "sdiv" URem "urem" SRem "srem"
        /// The high half of the double-width product.
        UMulHigh "umulh" SMulHigh "smulh"
        And "and" Or "or" Xor "xor" Shl "shl" LShr "lshr" AShr "ashr"
        /// Rotations and funnel shifts take their amount modulo the width.
        RotL "rotl" RotR "rotr"
        SMin "smin" SMax "smax" UMin "umin" UMax "umax"
        UAddSat "uadd_sat" SAddSat "sadd_sat" USubSat "usub_sat" SSubSat "ssub_sat"
        FAdd "fadd" FSub "fsub" FMul "fmul" FDiv "fdiv" FRem "frem" FCopySign "fcopysign"
        FMinNum "fminnum" FMaxNum "fmaxnum"
        /// Takes lanes from the two vectors in turn, from their first halves or from their second.
        ZipLow "zip_low" ZipHigh "zip_high"
        /// The whole unsigned product of the lower halves of two lanes.
        MulLowHalves "mul_low_halves"
        /// Half the unsigned sum, rounded up.
        UAverage "uaverage"
        /// `look_up(table, indices)`
        LookUp "look_up"
        /// `general_dynamic(symbol, routine)`: the argument for which the routine finds a thread-local symbol, or the
        /// storage of its module.
        GeneralDynamic "general_dynamic" LocalDynamic "local_dynamic"
        /// `within_module(storage, symbol)`: the address of a thread-local symbol in that storage.
        WithinModule "within_module"
    }
    Same(3) => { FunnelL "fshl" FunnelR "fshr" Fma "fma" }
    Convert => {
        ZExt "zext" SExt "sext"
        /// Widens with undefined bits.
        AnyExt "anyext" Trunc "trunc" Bitcast "bitcast" FExt "fpext" FNarrow "fptrunc"
        SIntToFloat "sitofp" UIntToFloat "uitofp" FloatToSInt "fptosi" FloatToUInt "fptoui"
        Splat "splat"
        /// A vector with the argument in lane 0 and the other lanes undefined.
        LowLane "low_lane"
        /// An integer with the top bit of each lane, the first lane's lowest.
        SignBits "sign_bits"
    }
    Compare => { Compare "compare" }
    Select => { Select "select" }
    Access(0) => { Load "load" }
    Access(1) => {
        /// Atomic operations give the old value.
        AtomicSwap "atomic_swap" AtomicAdd "atomic_add" AtomicAnd "atomic_and" AtomicOr "atomic_or"
        AtomicXor "atomic_xor" AtomicSMin "atomic_smin" AtomicSMax "atomic_smax" AtomicUMin "atomic_umin"
        AtomicUMax "atomic_umax"
    }
    Access(2) => {
        /// `compare_swap(address, expected, new)`
        CompareSwap "compare_swap"
    }
    Mixed(2) => {
        /// `extract(vector, lane)`
        Extract "extract"
        /// `concat(high, low)`, for meanings.
        Concat "concat"
        /// Shifts every lane by one `i32`.
        ShlAll "shl_all" LShrAll "lshr_all" AShrAll "ashr_all"
        /// `slide_down(vector, count)` drops the first lanes, and leaves as many undefined at the end.
        SlideDown "slide_down"
        /// The signed lanes of two vectors, each saturated to a signed or unsigned lane of half the width.
        PackSigned "pack_signed" PackUnsigned "pack_unsigned"
    }
    Mixed(3) => {
        /// `insert(vector, element, lane)`
        Insert "insert"
        /// `shuffle(a, b, mask)`. Each hexadecimal digit of the `i32`, from the lowest, picks a lane of `a` or, past
        /// those, of `b`.
        Shuffle "shuffle"
    }
    Effect(0) => { Return "return" Trap "trap" DebugTrap "debug_trap" }
    Effect(1) => {
        Jump "jump" JumpIndirect "jump_indirect" Call "call" TailCall "tail_call"
        /// `fence(kind)`, where the kind is one of `Fence`.
        Fence "fence"
    }
    Effect(2) => {
        /// `store(address, value)`. In patterns and the generic form it keeps only its `narrow` type's bits.
        Store "store"
        /// `branch(comparison, to)`
        Branch "branch"
        /// `prefetch(address, locality)`
        Prefetch "prefetch"
    }
    Internal => {
        /// `zext(load(a))` and `sext(load(a))`, reading a `narrow` type.
        LoadZExt "load_zext" LoadSExt "load_sext"
        /// `sext(trunc(a))` back to the type of `a`, through a `narrow` type.
        SExtIn "sext_in"
        Const "const" Symbol "symbol" Frame "frame" Block "block" Phi "phi"
        /// Any one value, the same at each use.
        Freeze "freeze"
        /// Keeps memory accesses on their side of it, and emits nothing.
        Barrier "barrier" LifetimeStart "lifetime_start" LifetimeEnd "lifetime_end"
        ReadRegister "read_register" WriteRegister "write_register" CallStart "call_start" CallEnd "call_end"
        /// Whatever the description's `intrinsic` statement makes.
        Intrinsic "intrinsic"
        /// A value of an illegal type, made of values of simpler types.
        Parts "parts"
    }
}

impl Op {
    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | FAdd | FMul | FMinNum | FMaxNum)
            || matches!(self, SMin | SMax | UMin | UMax | UAddSat | SAddSat | MulLowHalves | UAverage)
    }

    /// How many arguments it takes in a description.
    pub fn arity(self) -> usize {
        match self.shape() {
            Shape::Same(count) | Shape::Mixed(count) | Shape::Effect(count) => count.into(),
            Shape::Access(count) => usize::from(count) + 1,
            Shape::Convert => 1,
            Shape::Compare | Shape::Select => 3,
            Shape::Internal => 0,
        }
    }

    pub fn is_load(self) -> bool {
        matches!(self, Op::Load | Op::LoadZExt | Op::LoadSExt)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self.shape(), Shape::Access(1..))
    }
}

macro_rules! named_constants {
    ($(#[$doc:meta])* $type:ident { $($(#[$item_doc:meta])* $item:ident $name:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub(crate) enum $type { $($(#[$item_doc])* $item,)* }

        impl $type {
            pub const ALL: &[$type] = &[$($type::$item,)*];

            pub fn name(self) -> &'static str {
                match self { $($type::$item => $name,)* }
            }
        }
    };
}
pub(super) use named_constants;

named_constants! {
    /// What a comparison asks. In a description each is a number and an operator: `slt`, `slt(a, b)`.
    Cond {
        Eq "eq" Ne "ne" Slt "slt" Sge "sge" Sgt "sgt" Sle "sle" Ult "ult" Uge "uge" Ugt "ugt" Ule "ule"
        FOeq "foeq" FUne "fune" FOne "fone" FUeq "fueq" FOrd "ford" FUno "funo"
        FOlt "folt" FUge "fuge" FOgt "fogt" FUle "fule" FOle "fole" FUgt "fugt" FOge "foge" FUlt "fult"
        SAddOverflows "sadd_overflows" SAddFits "sadd_fits" SSubOverflows "ssub_overflows" SSubFits "ssub_fits"
        SMulOverflows "smul_overflows" SMulFits "smul_fits" UMulOverflows "umul_overflows" UMulFits "umul_fits"
    }
}

impl Cond {
    /// For integers of any width that are held sign-extended, which keeps both orders. `None` for other conditions.
    pub fn holds(self, a: i64, b: i64) -> Option<bool> {
        Some(match self {
            Cond::Eq => a == b,
            Cond::Slt => a < b,
            Cond::Sgt => a > b,
            Cond::Ult => (a as u64) < b as u64,
            Cond::Ugt => a as u64 > b as u64,
            Cond::Ne | Cond::Sge | Cond::Sle | Cond::Uge | Cond::Ule => !self.inverse().holds(a, b)?,
            _ => return None,
        })
    }

    /// True exactly when `self` is false. Opposites are declared in pairs.
    pub fn inverse(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// The same question with its sides exchanged, if there is one.
    pub fn swapped(self) -> Option<Cond> {
        use Cond::*;
        Some(match self {
            Slt => Sgt,
            Sgt => Slt,
            Ult => Ugt,
            Ugt => Ult,
            FOlt => FOgt,
            FOgt => FOlt,
            FOle => FOge,
            FOge => FOle,
            Sge | Sle | Uge | Ule | FUge | FUle | FUgt | FUlt => self.inverse().swapped()?.inverse(),
            SSubOverflows | SSubFits => return None,
            symmetric => symmetric,
        })
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Cond::Slt | Cond::Sge | Cond::Sgt | Cond::Sle)
    }

    /// The same order on unsigned numbers.
    pub fn unsigned(self) -> Cond {
        if self.is_signed() { Cond::ALL[self as usize + Cond::Ult as usize - Cond::Slt as usize] } else { self }
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Cond::Eq | Cond::Ne)
    }

    pub fn is_about_overflow(self) -> bool {
        self as u8 >= Cond::SAddOverflows as u8
    }
}

named_constants! {
    /// The argument of `fence`. Atomic loads and stores are plain ones between fences.
    Fence {
        /// Orders only the compiler's own moves.
        Compiler "compiler_only"
        Acquire "acquire" Release "release" AcquireRelease "acq_rel" Sequential "seq_cst"
        /// Precedes a sequentially consistent load; such a store is always followed by `seq_cst`.
        BeforeSequentialLoad "before_seq_cst_load"
    }
}
