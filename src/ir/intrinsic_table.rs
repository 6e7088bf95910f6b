//! The name and signature of each intrinsic.
//!
//! A signature is `result:parameters`, with one letter for each. Capitals relate to the *overloaded* type, which is
//! that of the first parameter written `T`, `I`, `W`, `F`, `Q` or `U`. `describe` says what each letter stands for.

use super::{
    BinaryOp, CastOp, FloatPredicate, Intrinsic, Masked, Math, Reduction, Scalar, Shape, Strict, Type, Types, Vector,
};
use std::cmp::Ordering;

#[derive(Debug)]
pub(super) struct Entry {
    name: &'static str,
    /// `None` for a pure hint, whose calls are dropped.
    pub intrinsic: Option<Intrinsic>,
    signature: &'static str,
}

const fn entry(name: &'static str, intrinsic: Intrinsic, signature: &'static str) -> Entry {
    Entry { name, intrinsic: Some(intrinsic), signature }
}

/// The signature leaves out `metadata` parameters.
const fn hint(name: &'static str, signature: &'static str) -> Entry {
    Entry { name, intrinsic: None, signature }
}

const fn fixed_point(name: &'static str, divides: bool, is_signed: bool, saturates: bool) -> Entry {
    entry(name, Intrinsic::FixedPoint { divides, is_signed, saturates }, "I:IIc")
}

/// The signature leaves out the rounding mode, the treatment of exceptions and the predicate.
macro_rules! strict {
    ($name:literal, $kind:expr, $signature:literal) => {
        entry(concat!("llvm.experimental.constrained.", $name), Intrinsic::Strict($kind), $signature)
    };
}

static TABLE: &[Entry] = &[
    entry("llvm.memcpy", Intrinsic::Memcpy, "v:ppib"),
    entry("llvm.memcpy.inline", Intrinsic::MemcpyInline, "v:ppib"),
    entry("llvm.memmove", Intrinsic::Memmove, "v:ppib"),
    entry("llvm.memset", Intrinsic::Memset, "v:p8ib"),
    entry("llvm.memset.inline", Intrinsic::MemsetInline, "v:p8ib"),
    entry("llvm.sadd.with.overflow", Intrinsic::SAddWithOverflow, "O:II"),
    entry("llvm.uadd.with.overflow", Intrinsic::UAddWithOverflow, "O:II"),
    entry("llvm.ssub.with.overflow", Intrinsic::SSubWithOverflow, "O:II"),
    entry("llvm.usub.with.overflow", Intrinsic::USubWithOverflow, "O:II"),
    entry("llvm.smul.with.overflow", Intrinsic::SMulWithOverflow, "O:II"),
    entry("llvm.umul.with.overflow", Intrinsic::UMulWithOverflow, "O:II"),
    entry("llvm.sadd.sat", Intrinsic::SAddSat, "I:II"),
    entry("llvm.uadd.sat", Intrinsic::UAddSat, "I:II"),
    entry("llvm.ssub.sat", Intrinsic::SSubSat, "I:II"),
    entry("llvm.usub.sat", Intrinsic::USubSat, "I:II"),
    entry("llvm.sshl.sat", Intrinsic::SShlSat, "I:II"),
    entry("llvm.ushl.sat", Intrinsic::UShlSat, "I:II"),
    entry("llvm.smin", Intrinsic::SMin, "I:II"),
    entry("llvm.umin", Intrinsic::UMin, "I:II"),
    entry("llvm.smax", Intrinsic::SMax, "I:II"),
    entry("llvm.umax", Intrinsic::UMax, "I:II"),
    entry("llvm.scmp", Intrinsic::SCmp, "K:II"),
    entry("llvm.ucmp", Intrinsic::UCmp, "K:II"),
    entry("llvm.abs", Intrinsic::Abs, "I:Ib"),
    entry("llvm.ctlz", Intrinsic::Ctlz, "I:Ib"),
    entry("llvm.cttz", Intrinsic::Cttz, "I:Ib"),
    entry("llvm.ctpop", Intrinsic::Ctpop, "I:I"),
    entry("llvm.bitreverse", Intrinsic::Bitreverse, "I:I"),
    entry("llvm.bswap", Intrinsic::Bswap, "W:W"),
    entry("llvm.fshl", Intrinsic::Fshl, "I:III"),
    entry("llvm.fshr", Intrinsic::Fshr, "I:III"),
    entry("llvm.vector.reduce.add", Intrinsic::Reduce(Reduction::Add), "e:I"),
    entry("llvm.vector.reduce.mul", Intrinsic::Reduce(Reduction::Mul), "e:I"),
    entry("llvm.vector.reduce.and", Intrinsic::Reduce(Reduction::And), "e:I"),
    entry("llvm.vector.reduce.or", Intrinsic::Reduce(Reduction::Or), "e:I"),
    entry("llvm.vector.reduce.xor", Intrinsic::Reduce(Reduction::Xor), "e:I"),
    entry("llvm.vector.reduce.smin", Intrinsic::Reduce(Reduction::SMin), "e:I"),
    entry("llvm.vector.reduce.smax", Intrinsic::Reduce(Reduction::SMax), "e:I"),
    entry("llvm.vector.reduce.umin", Intrinsic::Reduce(Reduction::UMin), "e:I"),
    entry("llvm.vector.reduce.umax", Intrinsic::Reduce(Reduction::UMax), "e:I"),
    entry("llvm.vector.reduce.fadd", Intrinsic::Reduce(Reduction::FAdd), "e:eF"),
    entry("llvm.vector.reduce.fmul", Intrinsic::Reduce(Reduction::FMul), "e:eF"),
    entry("llvm.vector.reduce.fmin", Intrinsic::Reduce(Reduction::FMin), "e:F"),
    entry("llvm.vector.reduce.fmax", Intrinsic::Reduce(Reduction::FMax), "e:F"),
    entry("llvm.vector.reduce.fminimum", Intrinsic::Reduce(Reduction::FMinimum), "e:F"),
    entry("llvm.vector.reduce.fmaximum", Intrinsic::Reduce(Reduction::FMaximum), "e:F"),
    entry("llvm.sqrt", Intrinsic::Math(Math::Sqrt), "F:F"),
    entry("llvm.fabs", Intrinsic::Math(Math::Fabs), "F:F"),
    entry("llvm.canonicalize", Intrinsic::Math(Math::Canonicalize), "F:F"),
    entry("llvm.floor", Intrinsic::Math(Math::Floor), "F:F"),
    entry("llvm.ceil", Intrinsic::Math(Math::Ceil), "F:F"),
    entry("llvm.trunc", Intrinsic::Math(Math::Trunc), "F:F"),
    entry("llvm.rint", Intrinsic::Math(Math::Rint), "F:F"),
    entry("llvm.nearbyint", Intrinsic::Math(Math::Nearbyint), "F:F"),
    entry("llvm.round", Intrinsic::Math(Math::Round), "F:F"),
    entry("llvm.roundeven", Intrinsic::Math(Math::Roundeven), "F:F"),
    entry("llvm.sin", Intrinsic::Math(Math::Sin), "F:F"),
    entry("llvm.cos", Intrinsic::Math(Math::Cos), "F:F"),
    entry("llvm.tan", Intrinsic::Math(Math::Tan), "F:F"),
    entry("llvm.asin", Intrinsic::Math(Math::Asin), "F:F"),
    entry("llvm.acos", Intrinsic::Math(Math::Acos), "F:F"),
    entry("llvm.atan", Intrinsic::Math(Math::Atan), "F:F"),
    entry("llvm.sinh", Intrinsic::Math(Math::Sinh), "F:F"),
    entry("llvm.cosh", Intrinsic::Math(Math::Cosh), "F:F"),
    entry("llvm.tanh", Intrinsic::Math(Math::Tanh), "F:F"),
    entry("llvm.exp", Intrinsic::Math(Math::Exp), "F:F"),
    entry("llvm.exp2", Intrinsic::Math(Math::Exp2), "F:F"),
    entry("llvm.exp10", Intrinsic::Math(Math::Exp10), "F:F"),
    entry("llvm.log", Intrinsic::Math(Math::Log), "F:F"),
    entry("llvm.log2", Intrinsic::Math(Math::Log2), "F:F"),
    entry("llvm.log10", Intrinsic::Math(Math::Log10), "F:F"),
    entry("llvm.copysign", Intrinsic::Math(Math::Copysign), "F:FF"),
    entry("llvm.minnum", Intrinsic::Math(Math::Minnum), "F:FF"),
    entry("llvm.maxnum", Intrinsic::Math(Math::Maxnum), "F:FF"),
    entry("llvm.minimum", Intrinsic::Math(Math::Minimum), "F:FF"),
    entry("llvm.maximum", Intrinsic::Math(Math::Maximum), "F:FF"),
    entry("llvm.minimumnum", Intrinsic::Math(Math::Minimumnum), "F:FF"),
    entry("llvm.maximumnum", Intrinsic::Math(Math::Maximumnum), "F:FF"),
    entry("llvm.atan2", Intrinsic::Math(Math::Atan2), "F:FF"),
    entry("llvm.pow", Intrinsic::Math(Math::Pow), "F:FF"),
    entry("llvm.fma", Intrinsic::Math(Math::Fma), "F:FFF"),
    entry("llvm.fmuladd", Intrinsic::Math(Math::Fmuladd), "F:FFF"),
    entry("llvm.lround", Intrinsic::Math(Math::Lround), "J:F"),
    entry("llvm.llround", Intrinsic::Math(Math::Llround), "J:F"),
    entry("llvm.lrint", Intrinsic::Math(Math::Lrint), "J:F"),
    entry("llvm.llrint", Intrinsic::Math(Math::Llrint), "J:F"),
    entry("llvm.powi", Intrinsic::Math(Math::Powi), "F:Fi"),
    entry("llvm.ldexp", Intrinsic::Math(Math::Ldexp), "F:FJ"),
    entry("llvm.frexp", Intrinsic::Math(Math::Frexp), "X:F"),
    entry("llvm.modf", Intrinsic::Math(Math::Modf), "P:F"),
    entry("llvm.sincos", Intrinsic::Math(Math::Sincos), "P:F"),
    entry("llvm.fptosi.sat", Intrinsic::FpToSiSat, "J:F"),
    entry("llvm.fptoui.sat", Intrinsic::FpToUiSat, "J:F"),
    entry("llvm.is.fpclass", Intrinsic::IsFpClass, "B:Fc"),
    entry("llvm.load.relative", Intrinsic::LoadRelative, "p:pi"),
    entry("llvm.frameaddress", Intrinsic::FrameAddress, "p:c"),
    entry("llvm.returnaddress", Intrinsic::ReturnAddress, "p:c"),
    entry("llvm.stacksave", Intrinsic::StackSave, "p:"),
    entry("llvm.stackrestore", Intrinsic::StackRestore, "v:p"),
    entry("llvm.va_start", Intrinsic::VaStart, "v:p"),
    entry("llvm.va_end", Intrinsic::VaEnd, "v:p"),
    entry("llvm.va_copy", Intrinsic::VaCopy, "v:pp"),
    entry("llvm.prefetch", Intrinsic::Prefetch, "v:pccc"),
    entry("llvm.trap", Intrinsic::Trap, "v:"),
    entry("llvm.debugtrap", Intrinsic::DebugTrap, "v:"),
    entry("llvm.ubsantrap", Intrinsic::UbsanTrap, "v:c"),
    entry("llvm.expect", Intrinsic::Expect, "I:II"),
    entry("llvm.expect.with.probability", Intrinsic::Expect, "I:II"),
    entry("llvm.annotation", Intrinsic::Identity, "T:T"),
    entry("llvm.ptr.annotation", Intrinsic::Identity, "T:T"),
    entry("llvm.launder.invariant.group", Intrinsic::Identity, "T:T"),
    entry("llvm.strip.invariant.group", Intrinsic::Identity, "T:T"),
    entry("llvm.ssa.copy", Intrinsic::Identity, "T:T"),
    entry("llvm.arithmetic.fence", Intrinsic::Identity, "F:F"),
    entry("llvm.lifetime.start", Intrinsic::LifetimeStart, "v:p"),
    entry("llvm.lifetime.end", Intrinsic::LifetimeEnd, "v:p"),
    entry("llvm.objectsize", Intrinsic::ObjectSize, "i:pbbb"),
    entry("llvm.is.constant", Intrinsic::IsConstant, "1:T"),
    entry("llvm.ptrmask", Intrinsic::PtrMask, "Q:QJ"),
    entry("llvm.threadlocal.address", Intrinsic::ThreadLocalAddress, "Q:Q"),
    entry("llvm.thread.pointer", Intrinsic::ThreadPointer, "p:"),
    entry("llvm.eh.unwind.init", Intrinsic::UnwindInit, "v:"),
    entry("llvm.eh.dwarf.cfa", Intrinsic::CallFrameAddress, "p:i"),
    entry("llvm.eh.typeid.for", Intrinsic::ExceptionTypeId, "i:p"),
    entry("llvm.masked.load", Intrinsic::Masked(Masked::Load), "U:pBU"),
    entry("llvm.masked.gather", Intrinsic::Masked(Masked::Load), "U:qBU"),
    entry("llvm.masked.store", Intrinsic::Masked(Masked::Store), "v:UpB"),
    entry("llvm.masked.scatter", Intrinsic::Masked(Masked::Store), "v:UqB"),
    entry("llvm.masked.expandload", Intrinsic::Masked(Masked::ExpandLoad), "U:pBU"),
    entry("llvm.masked.compressstore", Intrinsic::Masked(Masked::CompressStore), "v:UpB"),
    entry("llvm.experimental.vector.compress", Intrinsic::Masked(Masked::Compress), "U:UBU"),
    entry("llvm.vector.reverse", Intrinsic::Vector(Vector::Reverse), "U:U"),
    entry("llvm.experimental.vector.reverse", Intrinsic::Vector(Vector::Reverse), "U:U"),
    entry("llvm.vector.splice", Intrinsic::Vector(Vector::Splice), "U:UUc"),
    entry("llvm.vector.splice.left", Intrinsic::Vector(Vector::Splice), "U:UUc"),
    entry("llvm.vector.splice.right", Intrinsic::Vector(Vector::SpliceRight), "U:UUc"),
    entry("llvm.vector.extract", Intrinsic::Vector(Vector::Extract), "V:Uc"),
    entry("llvm.vector.insert", Intrinsic::Vector(Vector::Insert), "U:UVc"),
    entry("llvm.vector.interleave2", Intrinsic::Vector(Vector::Interleave), "2:UU"),
    entry("llvm.vector.deinterleave2", Intrinsic::Vector(Vector::Deinterleave), "H:U"),
    entry("llvm.stepvector", Intrinsic::Vector(Vector::Steps), "N:"),
    entry("llvm.get.active.lane.mask", Intrinsic::Vector(Vector::ActiveLanes), "M:II"),
    entry("llvm.experimental.cttz.elts", Intrinsic::Vector(Vector::FirstSetLane), "i:Nb"),
    entry("llvm.experimental.vector.extract.last.active", Intrinsic::Vector(Vector::LastActive), "e:UBe"),
    entry("llvm.vector.partial.reduce.add", Intrinsic::Vector(Vector::PartialSum), "I:IV"),
    entry("llvm.matrix.transpose", Intrinsic::Vector(Vector::Transpose), "U:Ucc"),
    entry("llvm.matrix.multiply", Intrinsic::Vector(Vector::Product), "V:UVccc"),
    entry("llvm.matrix.column.major.load", Intrinsic::Vector(Vector::LoadMatrix), "A:pibcc"),
    entry("llvm.matrix.column.major.store", Intrinsic::Vector(Vector::StoreMatrix), "v:Upibcc"),
    fixed_point("llvm.smul.fix", false, true, false),
    fixed_point("llvm.smul.fix.sat", false, true, true),
    fixed_point("llvm.umul.fix", false, false, false),
    fixed_point("llvm.umul.fix.sat", false, false, true),
    fixed_point("llvm.sdiv.fix", true, true, false),
    fixed_point("llvm.sdiv.fix.sat", true, true, true),
    fixed_point("llvm.udiv.fix", true, false, false),
    fixed_point("llvm.udiv.fix.sat", true, false, true),
    entry("llvm.clmul", Intrinsic::CarrylessMul, "I:II"),
    entry("llvm.convert.from.fp16", Intrinsic::FromHalfBits, "f:6"),
    entry("llvm.convert.to.fp16", Intrinsic::ToHalfBits, "6:f"),
    entry("llvm.allow.runtime.check", Intrinsic::Allow, "1:"),
    entry("llvm.allow.ubsan.check", Intrinsic::Allow, "1:c"),
    entry("llvm.experimental.widenable.condition", Intrinsic::Allow, "1:"),
    entry("llvm.readcyclecounter", Intrinsic::ReadCycleCounter, "i:"),
    entry("llvm.readsteadycounter", Intrinsic::ReadSteadyCounter, "i:"),
    entry("llvm.clear_cache", Intrinsic::ClearCache, "v:pp"),
    entry("llvm.addressofreturnaddress", Intrinsic::AddressOfReturnAddress, "p:"),
    entry("llvm.stackaddress", Intrinsic::StackSave, "p:"),
    entry("llvm.read_register", Intrinsic::ReadRegister([0; 4]), "i:"),
    entry("llvm.read_volatile_register", Intrinsic::ReadRegister([0; 4]), "i:"),
    entry("llvm.write_register", Intrinsic::WriteRegister([0; 4]), "v:i"),
    strict!("fadd", Strict::Binary(BinaryOp::FAdd), "F:FF"),
    strict!("fsub", Strict::Binary(BinaryOp::FSub), "F:FF"),
    strict!("fmul", Strict::Binary(BinaryOp::FMul), "F:FF"),
    strict!("fdiv", Strict::Binary(BinaryOp::FDiv), "F:FF"),
    strict!("frem", Strict::Binary(BinaryOp::FRem), "F:FF"),
    strict!("fptrunc", Strict::Cast(CastOp::FpTrunc), "D:F"),
    strict!("fpext", Strict::Cast(CastOp::FpExt), "E:F"),
    strict!("fptosi", Strict::Cast(CastOp::FpToSi), "J:F"),
    strict!("fptoui", Strict::Cast(CastOp::FpToUi), "J:F"),
    strict!("sitofp", Strict::Cast(CastOp::SiToFp), "G:I"),
    strict!("uitofp", Strict::Cast(CastOp::UiToFp), "G:I"),
    strict!("fcmp", Strict::Compare(FloatPredicate::False), "B:FF"),
    strict!("fcmps", Strict::CompareSignalling(FloatPredicate::False), "B:FF"),
    strict!("sqrt", Strict::Math(Math::Sqrt), "F:F"),
    strict!("floor", Strict::Math(Math::Floor), "F:F"),
    strict!("ceil", Strict::Math(Math::Ceil), "F:F"),
    strict!("trunc", Strict::Math(Math::Trunc), "F:F"),
    strict!("rint", Strict::Math(Math::Rint), "F:F"),
    strict!("nearbyint", Strict::Math(Math::Nearbyint), "F:F"),
    strict!("round", Strict::Math(Math::Round), "F:F"),
    strict!("roundeven", Strict::Math(Math::Roundeven), "F:F"),
    strict!("sin", Strict::Math(Math::Sin), "F:F"),
    strict!("cos", Strict::Math(Math::Cos), "F:F"),
    strict!("tan", Strict::Math(Math::Tan), "F:F"),
    strict!("asin", Strict::Math(Math::Asin), "F:F"),
    strict!("acos", Strict::Math(Math::Acos), "F:F"),
    strict!("atan", Strict::Math(Math::Atan), "F:F"),
    strict!("sinh", Strict::Math(Math::Sinh), "F:F"),
    strict!("cosh", Strict::Math(Math::Cosh), "F:F"),
    strict!("tanh", Strict::Math(Math::Tanh), "F:F"),
    strict!("exp", Strict::Math(Math::Exp), "F:F"),
    strict!("exp2", Strict::Math(Math::Exp2), "F:F"),
    strict!("log", Strict::Math(Math::Log), "F:F"),
    strict!("log2", Strict::Math(Math::Log2), "F:F"),
    strict!("log10", Strict::Math(Math::Log10), "F:F"),
    strict!("minnum", Strict::Math(Math::Minnum), "F:FF"),
    strict!("maxnum", Strict::Math(Math::Maxnum), "F:FF"),
    strict!("minimum", Strict::Math(Math::Minimum), "F:FF"),
    strict!("maximum", Strict::Math(Math::Maximum), "F:FF"),
    strict!("atan2", Strict::Math(Math::Atan2), "F:FF"),
    strict!("pow", Strict::Math(Math::Pow), "F:FF"),
    strict!("fma", Strict::Math(Math::Fma), "F:FFF"),
    strict!("fmuladd", Strict::Math(Math::Fmuladd), "F:FFF"),
    strict!("lround", Strict::Math(Math::Lround), "J:F"),
    strict!("llround", Strict::Math(Math::Llround), "J:F"),
    strict!("lrint", Strict::Math(Math::Lrint), "J:F"),
    strict!("llrint", Strict::Math(Math::Llrint), "J:F"),
    strict!("powi", Strict::Math(Math::Powi), "F:Fi"),
    strict!("ldexp", Strict::Math(Math::Ldexp), "F:FJ"),
    hint("llvm.assume", "v:1"),
    hint("llvm.donothing", "v:"),
    hint("llvm.sideeffect", "v:"),
    hint("llvm.experimental.noalias.scope.decl", "v:"),
    hint("llvm.dbg.declare", "v:"),
    hint("llvm.dbg.value", "v:"),
    hint("llvm.dbg.assign", "v:"),
    hint("llvm.dbg.label", "v:"),
    hint("llvm.var.annotation", "v:pppip"),
    hint("llvm.invariant.start", "p:ip"),
    hint("llvm.invariant.end", "v:pip"),
    hint("llvm.fake.use", "v:T"),
    hint("llvm.pseudoprobe", "v:iiii"),
    hint("llvm.codeview.annotation", "v:"),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|entry| entry.name)
}

/// The suffixes that spell overloaded types are passed over: the types of the call itself count.
pub(super) fn find(mut name: &[u8]) -> Option<&'static Entry> {
    while let Some(dot) = memchr::memrchr(b'.', name)
        && let [b'i' | b'p' | b'f' | b'v' | b'a', b'0'..=b'9', ..] | b"bf16" | [b's', b'l', b'_', ..] = &name[dot + 1..]
    {
        name = &name[..dot];
    }
    TABLE.iter().find(|entry| entry.name.as_bytes() == name)
}

impl Entry {
    /// Each argument is given by its type and by whether it is a number. The error completes "`@llvm.name` ...".
    pub fn check(&self, types: Types, result: Type, arguments: &[(Type, bool)]) -> Result<(), String> {
        let (result_letter, letters) = (self.signature.as_bytes()[0], &self.signature.as_bytes()[2..]);
        if letters.len() != arguments.len() {
            return Err(format!("takes {} arguments, not {}", letters.len(), arguments.len()));
        }
        let overloaded = letters.iter().position(|letter| b"TIWFQU".contains(letter));
        let overloaded = overloaded.map_or(Type::Void, |at| arguments[at].0);
        for (number, (&letter, &(ty, is_number))) in (1..).zip(letters.iter().zip(arguments)) {
            if !fits(types, letter, ty, overloaded) || (matches!(letter, b'b' | b'c') && !is_number) {
                return Err(format!("needs {} as argument {number}", describe(letter)));
            }
        }
        if !fits(types, result_letter, result, overloaded) {
            return Err(format!("gives {}, not `{}`", describe(result_letter), types.name(result)));
        }
        Ok(())
    }
}

fn fits(types: Types, letter: u8, ty: Type, overloaded: Type) -> bool {
    let (is_overloaded, has_its_lanes) = (ty == overloaded, ty.lanes() == overloaded.lanes());
    match (letter, ty.scalar()) {
        (b'v', _) => ty == Type::Void,
        (b'p', _) => matches!(ty, Type::Ptr(_)),
        (b'i' | b'c', _) => matches!(ty, Type::Int(_)),
        (b'1' | b'b', _) => ty == Type::BOOL,
        (b'8', _) => ty == Type::Int(8),
        (b'T', _) | (b'I', Some(Scalar::Int(_))) | (b'F', Some(Scalar::Float(_))) | (b'Q', Some(Scalar::Ptr(_))) => {
            is_overloaded
        }
        (b'W', Some(Scalar::Int(bits))) => is_overloaded && bits % 16 == 0,
        (b'J', Some(Scalar::Int(_))) | (b'K', Some(Scalar::Int(2..))) | (b'B', Some(Scalar::Int(1))) => has_its_lanes,
        (b'e', _) => matches!(overloaded, Type::Vector(_, lane) if ty == lane.into()),
        (b'6', _) => ty == Type::Int(16),
        (b'f', _) => matches!(ty, Type::Float(_)),
        (b'q', Some(Scalar::Ptr(_))) | (b'G', Some(Scalar::Float(_))) => has_its_lanes,
        (b'D' | b'E', Some(Scalar::Float(own))) => {
            let order = if letter == b'D' { Ordering::Less } else { Ordering::Greater };
            has_its_lanes
                && matches!(overloaded.scalar(), Some(Scalar::Float(from)) if own.bits().cmp(&from.bits()) == order)
        }
        (b'A', _) | (b'N', Some(Scalar::Int(_))) | (b'M', Some(Scalar::Int(1))) => ty.lanes().is_some(),
        (b'U', _) => is_overloaded && ty.lanes().is_some(),
        (b'V', _) => ty.lanes().is_some() && ty.scalar() == overloaded.scalar(),
        (b'2', _) => is_twice(ty, overloaded),
        (b'H', _) => {
            let Type::Aggregate(id) = ty else { return false };
            types.field(id, 0).is_some_and(|half| is_twice(overloaded, half.ty) && is_pair(types, ty, half.ty, b'T'))
        }
        (b'O', _) => is_pair(types, ty, overloaded, b'B'),
        (b'X', _) => is_pair(types, ty, overloaded, b'J'),
        (b'P', _) => is_pair(types, ty, overloaded, b'T'),
        _ => false,
    }
}

fn is_twice(whole: Type, half: Type) -> bool {
    matches!((whole, half), (Type::Vector(all, a), Type::Vector(some, b)) if a == b && all % 2 == 0 && all / 2 == some)
}

fn is_pair(types: Types, ty: Type, overloaded: Type, second_letter: u8) -> bool {
    let Type::Aggregate(id) = ty else { return false };
    let Shape::Struct { fields, .. } = types.shape(id) else { return false };
    matches!(**fields, [first, second] if first.ty == overloaded && fits(types, second_letter, second.ty, overloaded))
}

fn describe(letter: u8) -> &'static str {
    match letter {
        b'v' => "`void`",
        b'p' => "a pointer",
        b'i' => "an integer",
        b'c' => "an integer constant",
        b'1' => "an `i1`",
        b'b' => "`true` or `false`",
        b'8' => "an `i8`",
        b'I' => "an integer of the operands' type",
        b'W' => "an integer of the operand's type, with an even number of bytes",
        b'F' => "a floating-point value of the operands' type",
        b'Q' => "a pointer of the operand's type",
        b'J' => "an integer for each lane",
        b'K' => "an integer of at least 2 bits for each lane",
        b'B' => "an `i1` for each lane",
        b'e' => "an element of its vector",
        b'6' => "an `i16`",
        b'f' => "a floating-point scalar",
        b'q' => "a pointer for each lane",
        b'G' => "a floating-point value for each lane",
        b'D' => "a narrower floating-point value for each lane",
        b'E' => "a wider floating-point value for each lane",
        b'A' => "a vector",
        b'N' => "a vector of integers",
        b'M' => "a vector of `i1`",
        b'U' => "a vector of the operands' type",
        b'V' => "a vector of the same elements",
        b'2' => "a vector twice as long",
        b'H' => "two vectors half as long",
        b'O' => "`{ T, i1 }`",
        b'X' => "`{ T, integer }`",
        b'P' => "`{ T, T }`",
        _ => "a value of the operand's type",
    }
}
