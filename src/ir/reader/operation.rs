//! Reads the operations without effects. Outside a function's own operands they are constant expressions, which
//! differ by their parentheses and by repeating the type of a second operand.

use super::{Operation, Parser};
use crate::ir::{BinaryOp, CastOp, ConstantKind, Flags, FloatPredicate, IntPredicate, Op, Scalar, Type};
use crate::support::{Result, Slice};

const WRAPPING: Flags = Flags::NUW.union(Flags::NSW);

pub(super) fn holds_integers(ty: Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::Int(_)))
}

pub(super) fn holds_floats(ty: Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::Float(_)))
}

pub(super) fn holds_pointers(ty: Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::Ptr(_)))
}

impl Parser<'_> {
    /// Reads the rest of the operation whose `opcode` stood at `at`, but for a constant's closing parenthesis.
    /// `None` if the opcode is not one of these.
    #[inline]
    pub(super) fn pure_operation(&mut self, opcode: &[u8], at: usize) -> Result<Option<Operation>> {
        let none = Flags::empty();
        match opcode {
            b"getelementptr" => self.get_element_ptr(),
            b"icmp" => self.integer_compare(),
            b"fcmp" => self.float_compare(),
            b"add" => self.binary(BinaryOp::Add, WRAPPING),
            b"sub" => self.binary(BinaryOp::Sub, WRAPPING),
            b"mul" => self.binary(BinaryOp::Mul, WRAPPING),
            b"shl" => self.binary(BinaryOp::Shl, WRAPPING),
            b"udiv" => self.binary(BinaryOp::UDiv, Flags::EXACT),
            b"sdiv" => self.binary(BinaryOp::SDiv, Flags::EXACT),
            b"lshr" => self.binary(BinaryOp::LShr, Flags::EXACT),
            b"ashr" => self.binary(BinaryOp::AShr, Flags::EXACT),
            b"urem" => self.binary(BinaryOp::URem, none),
            b"srem" => self.binary(BinaryOp::SRem, none),
            b"and" => self.binary(BinaryOp::And, none),
            b"or" => self.binary(BinaryOp::Or, Flags::DISJOINT),
            b"xor" => self.binary(BinaryOp::Xor, none),
            b"fadd" => self.binary(BinaryOp::FAdd, Flags::FAST),
            b"fsub" => self.binary(BinaryOp::FSub, Flags::FAST),
            b"fmul" => self.binary(BinaryOp::FMul, Flags::FAST),
            b"fdiv" => self.binary(BinaryOp::FDiv, Flags::FAST),
            b"frem" => self.binary(BinaryOp::FRem, Flags::FAST),
            b"trunc" => self.cast(CastOp::Trunc, WRAPPING, at),
            b"zext" => self.cast(CastOp::ZExt, Flags::NNEG, at),
            b"sext" => self.cast(CastOp::SExt, none, at),
            b"fptrunc" => self.cast(CastOp::FpTrunc, Flags::FAST, at),
            b"fpext" => self.cast(CastOp::FpExt, Flags::FAST, at),
            b"fptoui" => self.cast(CastOp::FpToUi, none, at),
            b"fptosi" => self.cast(CastOp::FpToSi, none, at),
            b"uitofp" => self.cast(CastOp::UiToFp, Flags::NNEG, at),
            b"sitofp" => self.cast(CastOp::SiToFp, none, at),
            b"ptrtoint" | b"ptrtoaddr" => self.cast(CastOp::PtrToInt, none, at),
            b"inttoptr" => self.cast(CastOp::IntToPtr, none, at),
            b"bitcast" => self.cast(CastOp::Bitcast, none, at),
            b"addrspacecast" => self.cast(CastOp::AddrSpaceCast, none, at),
            b"fneg" => self.negate(),
            b"freeze" => self.freeze(),
            b"select" => self.select(),
            b"extractelement" => self.element_access(Op::ExtractElement),
            b"insertelement" => self.element_access(Op::InsertElement),
            b"shufflevector" => self.shuffle(),
            b"extractvalue" => self.extract_value(),
            b"insertvalue" => self.insert_value(),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// Reads the flags among `allowed` that come next.
    #[inline]
    pub(super) fn flags(&mut self, allowed: Flags) -> Flags {
        let meaning = |word: &[u8]| {
            let flag = match word {
                b"nuw" => Flags::NUW,
                b"nsw" | b"nusw" | b"inbounds" => Flags::NSW,
                b"exact" => Flags::EXACT,
                b"disjoint" => Flags::DISJOINT,
                b"nneg" => Flags::NNEG,
                b"samesign" => Flags::SAMESIGN,
                b"nnan" => Flags::NNAN,
                b"ninf" => Flags::NINF,
                b"nsz" => Flags::NSZ,
                b"arcp" => Flags::ARCP,
                b"contract" => Flags::CONTRACT,
                b"afn" => Flags::AFN,
                b"reassoc" => Flags::REASSOC,
                b"fast" => Flags::FAST,
                _ => return None,
            };
            allowed.contains(flag).then_some(flag)
        };
        let mut flags = Flags::empty();
        // Most often a type comes next.
        while !matches!(self.input.text[self.input.at..], [b'%' | b'p' | b'v', ..] | [b'i', b'0'..=b'9', ..])
            && let Some(flag) = self.input.keyword(meaning)
        {
            flags |= flag;
        }
        flags
    }

    /// Reads the parenthesis that opens a constant expression.
    #[inline]
    pub(super) fn open(&mut self) -> Result<()> {
        if self.sees_locals { Ok(()) } else { self.input.expect(b'(') }
    }

    /// Reads two operands of one type, which must be `what`.
    #[inline]
    fn pair(&mut self, what: &str, fits: fn(Type) -> bool) -> Result<Type> {
        self.open()?;
        let ty = self.operand_such_that(what, fits)?;
        self.input.expect(b',')?;
        if !self.sees_locals {
            self.expect_type(ty)?;
        }
        self.operand(ty).map(|()| ty)
    }

    fn binary(&mut self, op: BinaryOp, allowed: Flags) -> Result<Operation> {
        let flags = self.flags(allowed);
        let ty = match allowed {
            Flags::FAST => self.pair("a floating-point type", holds_floats)?,
            _ => self.pair("an integer type", holds_integers)?,
        };
        Ok(Operation { op: Op::Binary(op), ty, flags })
    }

    fn integer_compare(&mut self) -> Result<Operation> {
        let flags = if self.input.eat_word(b"samesign") { Flags::SAMESIGN } else { Flags::empty() };
        let predicate = self.input.keyword(integer_predicate).ok_or_else(|| self.input.expected("a predicate"))?;
        let ty = self.pair("an integer or pointer type", |ty| holds_integers(ty) || holds_pointers(ty))?;
        Ok(Operation { op: Op::ICmp(predicate), ty: ty.with_scalar(Scalar::Int(1)), flags })
    }

    fn float_compare(&mut self) -> Result<Operation> {
        let flags = self.flags(Flags::FAST);
        let predicate = self.input.keyword(float_predicate).ok_or_else(|| self.input.expected("a predicate"))?;
        let ty = self.pair("a floating-point type", holds_floats)?;
        Ok(Operation { op: Op::FCmp(predicate), ty: ty.with_scalar(Scalar::Int(1)), flags })
    }

    fn cast(&mut self, op: CastOp, allowed: Flags, at: usize) -> Result<Operation> {
        let flags = self.flags(allowed);
        self.open()?;
        let from = self.typed_operand()?;
        self.input.expect_word(b"to")?;
        let ty = self.value_type()?;
        if !self.can_cast(op, from, ty) {
            let predicate = format!("cannot turn {} into {}", self.quoted(from), self.quoted(ty));
            return Err(self.input.token_error(at, &predicate));
        }
        Ok(Operation { op: Op::Cast(op), ty, flags })
    }

    #[inline]
    pub(super) fn can_cast(&self, op: CastOp, from: Type, to: Type) -> bool {
        use Scalar::{Float, Int, Ptr};
        let (Some(old), Some(new)) = (from.scalar(), to.scalar()) else { return false };
        let scalars_fit = match (op, old, new) {
            (CastOp::Trunc, Int(old), Int(new)) => old > new,
            (CastOp::ZExt | CastOp::SExt, Int(old), Int(new)) => old < new,
            (CastOp::FpTrunc, Float(old), Float(new)) => old.bits() > new.bits(),
            (CastOp::FpExt, Float(old), Float(new)) => old.bits() < new.bits(),
            (CastOp::FpToUi | CastOp::FpToSi, Float(_), Int(_))
            | (CastOp::UiToFp | CastOp::SiToFp, Int(_), Float(_))
            | (CastOp::PtrToInt, Ptr(_), Int(_))
            | (CastOp::IntToPtr, Int(_), Ptr(_)) => true,
            (CastOp::AddrSpaceCast, Ptr(old), Ptr(new)) => old != new,
            (CastOp::Bitcast, ..) => {
                let keeps_pointers = old == new || !(holds_pointers(from) || holds_pointers(to));
                return keeps_pointers && self.module.layout.bits(from) == self.module.layout.bits(to);
            }
            _ => false,
        };
        scalars_fit && from.lanes() == to.lanes()
    }

    fn negate(&mut self) -> Result<Operation> {
        let flags = self.flags(Flags::FAST);
        self.open()?;
        Ok(Operation { op: Op::FNeg, ty: self.operand_such_that("a floating-point type", holds_floats)?, flags })
    }

    fn freeze(&mut self) -> Result<Operation> {
        self.open()?;
        Ok(Operation::new(Op::Freeze, self.typed_operand()?))
    }

    fn select(&mut self) -> Result<Operation> {
        let flags = self.flags(Flags::FAST);
        self.open()?;
        let condition = self.operand_such_that("`i1`", |ty| ty.scalar() == Some(Scalar::Int(1)))?;
        self.input.expect(b',')?;
        let fits = |ty: Type| condition == Type::BOOL || condition.lanes() == ty.lanes();
        let ty = self.operand_such_that("a vector as long as the condition", fits)?;
        self.input.expect(b',')?;
        self.operand_repeating(ty)?;
        Ok(Operation { op: Op::Select, ty, flags })
    }

    /// Reads a vector as the first operand, and the comma after it.
    fn leading_vector(&mut self) -> Result<(u16, Scalar)> {
        self.open()?;
        let at = self.input.at;
        match self.typed_operand()? {
            Type::Vector(lanes, scalar) => self.input.expect(b',').map(|()| (lanes, scalar)),
            other => Err(self.wrong_type(at, "a vector type", other)),
        }
    }

    fn element_access(&mut self, op: Op) -> Result<Operation> {
        let (lanes, scalar) = self.leading_vector()?;
        if op == Op::InsertElement {
            self.operand_repeating(scalar.into())?;
            self.input.expect(b',')?;
        }
        self.operand_such_that("an integer type", |ty| matches!(ty, Type::Int(_)))?;
        Ok(Operation::new(op, if op == Op::InsertElement { Type::Vector(lanes, scalar) } else { scalar.into() }))
    }

    fn shuffle(&mut self) -> Result<Operation> {
        let (lanes, scalar) = self.leading_vector()?;
        self.operand_repeating(Type::Vector(lanes, scalar))?;
        self.input.expect(b',')?;
        let at = self.input.at;
        let mask_type = self.value_type()?;
        let Type::Vector(length, Scalar::Int(32)) = mask_type else {
            return Err(self.wrong_type(at, "a vector of `i32`", mask_type));
        };
        let (mask, start) = (self.value(mask_type)?, self.body.numbers.len());
        for lane in 0..usize::from(length) {
            let choice = match self.known(mask) {
                Some(ConstantKind::Elements(elements)) => self.known(self.body.elements(elements)[lane]),
                whole => whole,
            };
            self.body.numbers.push(match choice {
                Some(ConstantKind::Zero) => 0,
                Some(ConstantKind::Undef) => Op::UNDEFINED_LANE,
                Some(ConstantKind::Bits(index)) if index < 2 * u64::from(lanes) => index as u32,
                _ => return Err(self.input.error_at(at, format!("this mask must hold constants below {}", 2 * lanes))),
            });
        }
        let mask = Slice::since(&self.body.numbers, start);
        Ok(Operation::new(Op::ShuffleVector { mask }, Type::Vector(length, scalar)))
    }

    fn extract_value(&mut self) -> Result<Operation> {
        self.open()?;
        let aggregate = self.typed_operand()?;
        let (path, ty) = self.path(aggregate)?;
        Ok(Operation::new(Op::ExtractValue { path }, ty))
    }

    fn insert_value(&mut self) -> Result<Operation> {
        self.open()?;
        let aggregate = self.typed_operand()?;
        self.input.expect(b',')?;
        let (at, found) = (self.input.at, self.typed_operand()?);
        let (path, member) = self.path(aggregate)?;
        if found != member {
            return Err(self.wrong_type(at, &self.quoted(member), found));
        }
        Ok(Operation::new(Op::InsertValue { path }, aggregate))
    }

    /// Reads `, index, ...` and gives the type of the member that it leads to.
    fn path(&mut self, mut ty: Type) -> Result<(Slice, Type)> {
        let start = self.body.numbers.len();
        self.input.expect(b',')?;
        loop {
            let (at, index) = (self.input.at, self.input.number()?);
            let field = if let Type::Aggregate(id) = ty { self.types().field(id, index) } else { None };
            ty = field.ok_or_else(|| self.input.error_at(at, format!("{} has no member {index}", self.quoted(ty))))?.ty;
            self.body.numbers.push(index as u32);
            if !self.input.more() {
                return Ok((Slice::since(&self.body.numbers, start), ty));
            }
        }
    }
}

#[inline]
pub(super) fn integer_predicate(word: &[u8]) -> Option<IntPredicate> {
    Some(match word {
        b"eq" => IntPredicate::Eq,
        b"ne" => IntPredicate::Ne,
        b"ugt" => IntPredicate::Ugt,
        b"uge" => IntPredicate::Uge,
        b"ult" => IntPredicate::Ult,
        b"ule" => IntPredicate::Ule,
        b"sgt" => IntPredicate::Sgt,
        b"sge" => IntPredicate::Sge,
        b"slt" => IntPredicate::Slt,
        b"sle" => IntPredicate::Sle,
        _ => return None,
    })
}

pub(super) fn float_predicate(word: &[u8]) -> Option<FloatPredicate> {
    Some(match word {
        b"false" => FloatPredicate::False,
        b"oeq" => FloatPredicate::Oeq,
        b"ogt" => FloatPredicate::Ogt,
        b"oge" => FloatPredicate::Oge,
        b"olt" => FloatPredicate::Olt,
        b"ole" => FloatPredicate::Ole,
        b"one" => FloatPredicate::One,
        b"ord" => FloatPredicate::Ord,
        b"uno" => FloatPredicate::Uno,
        b"ueq" => FloatPredicate::Ueq,
        b"ugt" => FloatPredicate::Ugt,
        b"uge" => FloatPredicate::Uge,
        b"ult" => FloatPredicate::Ult,
        b"ule" => FloatPredicate::Ule,
        b"une" => FloatPredicate::Une,
        b"true" => FloatPredicate::True,
        _ => return None,
    })
}
