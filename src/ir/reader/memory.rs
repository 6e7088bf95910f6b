//! Reads the instructions that compute addresses or touch memory.

use super::literal::sign_extend;
use super::operation::{holds_floats, holds_integers, holds_pointers};
use super::types::MOST_BYTES;
use super::{Operation, Parser};
use crate::ir::{
    Access, Align, Arrays, ConstantKind, Field, Flags, FunctionFlags, Op, Ordering, RmwOp, Scalar, Shape, SyncScope,
    Type, Value,
};
use crate::support::Result;
use smallvec::SmallVec;

/// What an index of `getelementptr` does.
enum Step {
    Scale { element: Type },
    Member(Field),
}

impl Parser<'_> {
    pub(super) fn get_element_ptr(&mut self) -> Result<Operation> {
        let flags = self.flags(Flags::NUW | Flags::NSW);
        if self.input.eat_word(b"inrange") {
            self.input.skip_arguments()?;
        }
        self.open()?;
        let mut pointee = self.sized_type()?;
        self.input.expect(b',')?;
        let mut ty = self.operand_such_that("a pointer type", holds_pointers)?;
        let (mut offset, mut scales, mut is_first) = (0u64, SmallVec::<[u64; 4]>::new(), true);
        while self.input.more() {
            let (at, index_type) = (self.input.at, self.value_type()?);
            ty = self.indexed_type(ty, index_type, at)?;
            let index = self.value(index_type)?;
            let step = if is_first { Step::Scale { element: pointee } } else { self.step(pointee, index, at)? };
            is_first = false;
            match step {
                Step::Member(field) => (pointee, offset) = (field.ty, offset.wrapping_add(field.offset)),
                Step::Scale { element } => {
                    pointee = element;
                    let scale = self.types().size(element);
                    if let Some(index) = self.constant_index(index) {
                        offset = offset.wrapping_add(scale.wrapping_mul(index as u64));
                    } else if scale != 0 {
                        self.scratch.stack.push(index);
                        scales.push(scale);
                    }
                }
            }
        }
        let pointer_bits = ty.scalar().map_or(64, |pointer| self.module.layout.scalar_bits(pointer));
        let op = Op::Gep { offset: sign_extend(offset, pointer_bits), scales: self.body.words.len() as u32 };
        self.body.words.extend_from_slice(&scales);
        Ok(Operation { op, ty, flags })
    }

    /// The type of an address after an index: a vector if either is one.
    #[inline]
    fn indexed_type(&self, address: Type, index: Type, at: usize) -> Result<Type> {
        match (address, index) {
            (_, Type::Int(_)) => Ok(address),
            (Type::Ptr(space), _) if holds_integers(index) => Ok(index.with_scalar(Scalar::Ptr(space))),
            _ if holds_integers(index) && address.lanes() == index.lanes() => Ok(address),
            _ => Err(self.wrong_type(at, "an integer, or a vector of them as long as the other operands", index)),
        }
    }

    fn step(&self, into: Type, index: Value, at: usize) -> Result<Step> {
        let id = match into {
            Type::Aggregate(id) => id,
            Type::Vector(_, scalar) => return Ok(Step::Scale { element: scalar.into() }),
            _ => return Err(self.input.error_at(at, format!("{} has no members to index", self.quoted(into)))),
        };
        if let Shape::Array { element, .. } = *self.types().shape(id) {
            return Ok(Step::Scale { element });
        }
        let field = self.constant_index(index).and_then(|index| self.types().field(id, index as u64));
        field.map(Step::Member).ok_or_else(|| {
            let count = self.types().field_count(id);
            self.input.error_at(at, format!("an index into {} must be a constant below {count}", self.quoted(into)))
        })
    }

    /// The value of a constant index, or of one that is the same in every lane.
    #[inline]
    fn constant_index(&self, index: Value) -> Option<i64> {
        let scalar = match self.known(index)? {
            ConstantKind::Zero => return Some(0),
            ConstantKind::Elements(lanes) => {
                let lanes = self.body.elements(lanes);
                Some(lanes[0]).filter(|&first| lanes.iter().all(|&lane| self.known(lane) == self.known(first)))?
            }
            _ => index,
        };
        Some(sign_extend(self.body.bits(scalar)?, self.module.layout.bits(self.body.type_of(scalar))))
    }

    pub(super) fn alloca(&mut self, at: usize) -> Result<Operation> {
        if matches!(self.input.peek_word(), b"inalloca" | b"swifterror") {
            return Err(self.input.unsupported(self.input.at));
        }
        let ty = self.sized_type()?;
        let (mut size, mut align) = (self.types().size(ty), self.types().preferred_align(ty));
        let (mut space, mut has_count) = (self.module.layout.stack_space, false);
        while self.input.more() {
            if self.input.eat_word(b"align") {
                align = self.input.alignment()?;
            } else if let Some(stated) = self.input.address_space()? {
                space = stated;
            } else if std::mem::replace(&mut has_count, true) {
                return Err(self.input.expected("`align`"));
            } else {
                self.operand_such_that("an integer type", |ty| matches!(ty, Type::Int(_)))?;
                if let Some(ConstantKind::Bits(count)) = self.scratch.stack.last().and_then(|&top| self.known(top)) {
                    self.scratch.stack.pop();
                    size = size.saturating_mul(count);
                }
            }
        }
        if size > MOST_BYTES {
            return Err(self.input.error_at(at, "this object is larger than 2^61 bytes"));
        }
        let attributes = self.module.globals[self.body.function].function().map(|function| &function.attributes);
        let guarded = attributes.filter(|attributes| attributes.flags.intersects(FunctionFlags::ANY_SSP));
        let arrays = match guarded.map(|attributes| attributes.long_array.unwrap_or(8).into()) {
            Some(long) if size > self.types().size(ty) => {
                if size >= long {
                    Arrays::LongOfCharacters
                } else {
                    Arrays::Short
                }
            }
            Some(long) => self.arrays_in(ty, long),
            None => Arrays::None,
        };
        Ok(Operation::new(Op::Alloca { size, align, arrays }, Type::Ptr(space)))
    }

    fn arrays_in(&self, ty: Type, long: u64) -> Arrays {
        let (types, mut pending, mut seen) = (self.types(), vec![ty], rustc_hash::FxHashSet::default());
        let mut worst = Arrays::None;
        while let Some(ty) = pending.pop() {
            let Type::Aggregate(id) = ty else { continue };
            match types.shape(id) {
                Shape::Array { .. } if types.size(ty) < long => worst = worst.min(Arrays::Short),
                Shape::Array { element: Type::Int(8), .. } => return Arrays::LongOfCharacters,
                Shape::Array { .. } => worst = Arrays::Long,
                Shape::Struct { fields, .. } if seen.insert(id) => pending.extend(fields.iter().map(|field| field.ty)),
                Shape::Struct { .. } | Shape::Opaque => {}
            }
        }
        worst
    }

    #[inline]
    pub(super) fn load(&mut self) -> Result<Operation> {
        let (atomic, volatile) = (self.input.eat_word(b"atomic"), self.input.eat_word(b"volatile"));
        let (at, ty) = (self.input.at, self.value_type()?);
        self.input.expect(b',')?;
        self.address()?;
        let mut access = Access { volatile, ..Access::default() };
        if atomic {
            self.atomic_access(&mut access, ty, at, &[Ordering::Release, Ordering::AcqRel])?;
        }
        access.align = self.access_align(ty, atomic)?;
        Ok(Operation::new(Op::Load(access), ty))
    }

    #[inline]
    pub(super) fn store(&mut self) -> Result<Operation> {
        let (atomic, volatile) = (self.input.eat_word(b"atomic"), self.input.eat_word(b"volatile"));
        let (at, ty) = (self.input.at, self.typed_operand()?);
        self.input.expect(b',')?;
        self.address()?;
        let mut access = Access { volatile, ..Access::default() };
        if atomic {
            self.atomic_access(&mut access, ty, at, &[Ordering::Acquire, Ordering::AcqRel])?;
        }
        access.align = self.access_align(ty, atomic)?;
        Ok(Operation::new(Op::Store(access), Type::Void))
    }

    pub(super) fn atomic_rmw(&mut self) -> Result<Operation> {
        let mut access = Access { volatile: self.input.eat_word(b"volatile"), ..Access::default() };
        let Some(op) = self.input.keyword(rmw_op) else { return Err(self.input.unsupported(self.input.at)) };
        self.address()?;
        self.input.expect(b',')?;
        let at = self.input.at;
        let ty = match op {
            RmwOp::Xchg => self.typed_operand()?,
            RmwOp::FAdd | RmwOp::FSub | RmwOp::FMax | RmwOp::FMin | RmwOp::FMaximum | RmwOp::FMinimum => {
                self.operand_such_that("a floating-point type", holds_floats)?
            }
            _ => self.operand_such_that("an integer type", holds_integers)?,
        };
        self.atomic_access(&mut access, ty, at, &[Ordering::Unordered])?;
        access.align = self.access_align(ty, true)?;
        Ok(Operation::new(Op::AtomicRmw(op, access), ty))
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Operation> {
        // A strong exchange is a valid weak one.
        self.input.eat_word(b"weak");
        let mut access = Access { volatile: self.input.eat_word(b"volatile"), ..Access::default() };
        self.address()?;
        self.input.expect(b',')?;
        let at = self.input.at;
        let ty = self.operand_such_that("an integer or pointer type", |ty| !holds_floats(ty))?;
        self.input.expect(b',')?;
        self.operand_repeating(ty)?;
        self.atomic_access(&mut access, ty, at, &[Ordering::Unordered])?;
        let failure = self.ordering(&[Ordering::Unordered, Ordering::Release, Ordering::AcqRel])?;
        access.align = self.access_align(ty, true)?;
        Ok(Operation::new(Op::CmpXchg { access, failure }, self.struct_of(&[ty, Type::BOOL], false, at)?))
    }

    pub(super) fn fence(&mut self) -> Result<Operation> {
        let scope = self.sync_scope()?;
        Ok(Operation::new(Op::Fence(self.ordering(&[Ordering::Unordered, Ordering::Monotonic])?, scope), Type::Void))
    }

    pub(super) fn va_arg(&mut self) -> Result<Operation> {
        self.address()?;
        self.input.expect(b',')?;
        Ok(Operation::new(Op::VaArg, self.value_type()?))
    }

    #[inline]
    pub(super) fn address(&mut self) -> Result<()> {
        self.operand_such_that("a pointer type", |ty| matches!(ty, Type::Ptr(_))).map(drop)
    }

    #[inline]
    fn access_align(&mut self, ty: Type, atomic: bool) -> Result<Align> {
        if let Some(align) = self.input.small_alignment() {
            return Ok(align);
        }
        if self.input.more() {
            self.input.expect_word(b"align")?;
            return self.input.alignment();
        }
        let whole = Align::new(self.types().store_size(ty)).filter(|_| atomic);
        Ok(whole.unwrap_or_else(|| self.types().align(ty)))
    }

    /// Reads the scope and ordering of an atomic access to the type that stood at `at`.
    fn atomic_access(&mut self, access: &mut Access, ty: Type, at: usize, invalid: &[Ordering]) -> Result<()> {
        let bits = self.module.layout.bits(ty);
        if ty.lanes().is_some() || bits < 8 || !bits.is_power_of_two() {
            return Err(self.wrong_type(at, "a scalar whose size is a power of two of bytes", ty));
        }
        access.scope = self.sync_scope()?;
        access.ordering = self.ordering(invalid)?;
        Ok(())
    }

    fn sync_scope(&mut self) -> Result<SyncScope> {
        if !self.input.eat_word(b"syncscope") {
            return Ok(SyncScope::System);
        }
        self.input.expect(b'(')?;
        let name = self.input.string()?;
        self.input.expect(b')')?;
        Ok(if *name == *b"singlethread" { SyncScope::SingleThread } else { SyncScope::System })
    }

    fn ordering(&mut self, invalid: &[Ordering]) -> Result<Ordering> {
        let at = self.input.at;
        let ordering = self.input.keyword(ordering).ok_or_else(|| self.input.expected("an atomic ordering"))?;
        if invalid.contains(&ordering) {
            return Err(self.input.token_error(at, "is not a valid ordering here"));
        }
        Ok(ordering)
    }
}

fn ordering(word: &[u8]) -> Option<Ordering> {
    Some(match word {
        b"unordered" => Ordering::Unordered,
        b"monotonic" => Ordering::Monotonic,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcqRel,
        b"seq_cst" => Ordering::SeqCst,
        _ => return None,
    })
}

fn rmw_op(word: &[u8]) -> Option<RmwOp> {
    Some(match word {
        b"xchg" => RmwOp::Xchg,
        b"add" => RmwOp::Add,
        b"sub" => RmwOp::Sub,
        b"and" => RmwOp::And,
        b"nand" => RmwOp::Nand,
        b"or" => RmwOp::Or,
        b"xor" => RmwOp::Xor,
        b"max" => RmwOp::Max,
        b"min" => RmwOp::Min,
        b"umax" => RmwOp::UMax,
        b"umin" => RmwOp::UMin,
        b"fadd" => RmwOp::FAdd,
        b"fsub" => RmwOp::FSub,
        b"fmax" => RmwOp::FMax,
        b"fmin" => RmwOp::FMin,
        b"fmaximum" => RmwOp::FMaximum,
        b"fminimum" => RmwOp::FMinimum,
        b"uinc_wrap" => RmwOp::UIncWrap,
        b"udec_wrap" => RmwOp::UDecWrap,
        b"usub_cond" => RmwOp::USubCond,
        b"usub_sat" => RmwOp::USubSat,
        _ => return None,
    })
}
