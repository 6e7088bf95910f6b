//! Reads operands and constants.
//!
//! A constant expression is read by the code that reads the instruction of the same name. It folds if it comes to a
//! number, or to a symbol plus a number; otherwise it is *hoisted*, to become an instruction in the entry block.

use super::literal::{sign_extend, truncate};
use super::locals::Pending;
use super::{Operation, Parser};
use crate::ir::{
    Address, AggregateId, BinaryOp, BlockId, CastOp, Constant, ConstantKind, Field, GlobalId, Instruction, Op, Shape,
    Symbol, Type, Value,
};
use crate::support::{Diagnostic, Result, Slice};
use std::borrow::Cow;

impl<'a> Parser<'a> {
    /// Reads a value of type `ty` onto the stack.
    #[inline]
    pub(super) fn operand(&mut self, ty: Type) -> Result<()> {
        let value = self.value(ty)?;
        self.scratch.stack.push(value);
        Ok(())
    }

    /// Reads a type, and a value of it onto the stack.
    #[inline]
    pub(super) fn typed_operand(&mut self) -> Result<Type> {
        let ty = self.value_type()?;
        self.operand(ty).map(|()| ty)
    }

    /// Like `typed_operand`, for an operand whose type must be `what`.
    #[inline]
    pub(super) fn operand_such_that(&mut self, what: &str, fits: impl FnOnce(Type) -> bool) -> Result<Type> {
        let at = self.input.at;
        let ty = self.value_type()?;
        if !fits(ty) {
            return Err(self.wrong_type(at, what, ty));
        }
        self.operand(ty).map(|()| ty)
    }

    /// Like `typed_operand`, for an operand whose type is known.
    pub(super) fn operand_repeating(&mut self, ty: Type) -> Result<()> {
        self.expect_type(ty)?;
        self.operand(ty)
    }

    #[inline]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        let kind = match self.input.peek() {
            b'%' if self.sees_locals => return self.local_value(ty),
            b'0'..=b'9' | b'-' | b'+' => self.literal(ty)?,
            _ => return self.symbolic_constant(ty),
        };
        Ok(self.add_constant(ty, kind))
    }

    #[inline]
    pub(super) fn add_constant(&mut self, ty: Type, kind: ConstantKind) -> Value {
        self.body.constants.push(Constant { ty, kind }).into()
    }

    /// Like `Body::constant`, but safe for the values that are still pending.
    #[inline]
    pub(super) fn known(&self, value: Value) -> Option<ConstantKind> {
        if Pending::of(value).is_some() { None } else { self.body.constant(value) }
    }

    #[cold]
    pub(super) fn not_a_value_of(&self, at: usize, ty: Type) -> Diagnostic {
        let what = if self.sees_locals { "value" } else { "constant" };
        super::Cursor { at, ..self.input }.expected(&format!("a {what} of type {}", self.quoted(ty)))
    }

    fn symbolic_constant(&mut self, ty: Type) -> Result<Value> {
        let at = self.input.at;
        let kind = match (self.input.word(), ty) {
            (b"", _) if self.input.peek() == b'@' => self.global_address(ty)?,
            (b"null", Type::Ptr(_)) | (b"false", Type::BOOL) | (b"zeroinitializer", _) => self.zero(ty),
            (b"true", Type::BOOL) => ConstantKind::Bits(1),
            (b"undef" | b"poison", _) => ConstantKind::Undef,
            (b"blockaddress", Type::Ptr(_)) => self.block_address()?,
            (b"dso_local_equivalent" | b"no_cfi" | b"ptrauth", _) => return Err(self.input.unsupported(at)),
            (word, _) => {
                let saw_locals = std::mem::replace(&mut self.sees_locals, false);
                let value = self.nested(|parser| parser.compound_constant(word, ty, at))?;
                self.sees_locals = saw_locals;
                return value.ok_or_else(|| self.not_a_value_of(at, ty));
            }
        };
        Ok(self.add_constant(ty, kind))
    }

    fn zero(&mut self, ty: Type) -> ConstantKind {
        match ty {
            Type::Vector(..) | Type::Aggregate(_) => ConstantKind::Zero,
            _ => self.scalar_constant(self.module.layout.bits(ty), |_| {}),
        }
    }

    pub(super) fn global_id(&mut self) -> Result<GlobalId> {
        let at = self.input.at;
        let name = self.input.name(b'@')?.text;
        self.module.lookup(&name).ok_or_else(|| match name.starts_with(b"llvm.") {
            true => self.input.token_error(at, "has no address"),
            false => self.input.token_error(at, "is neither defined nor declared"),
        })
    }

    fn global_address(&mut self, ty: Type) -> Result<ConstantKind> {
        let at = self.input.at;
        let id = self.global_id()?;
        let actual = Type::Ptr(self.module.globals[id].address_space);
        if actual != ty {
            return Err(self.used_as(at, actual, ty));
        }
        Ok(ConstantKind::Address(Address { symbol: Symbol::Global(id), offset: 0 }))
    }

    #[cold]
    pub(super) fn used_as(&self, at: usize, actual: Type, expected: Type) -> Diagnostic {
        let predicate = format!("has type {}, but is used as {}", self.quoted(actual), self.quoted(expected));
        self.input.token_error(at, &predicate)
    }

    /// Reads the `(@function, %label)` after `blockaddress`. Also gives the offset of the label.
    pub(super) fn block_reference(&mut self) -> Result<(GlobalId, Cow<'a, [u8]>, usize)> {
        self.input.expect(b'(')?;
        let function = self.global_id()?;
        self.input.expect(b',')?;
        let (at, label) = (self.input.at, self.input.name(b'%')?.text);
        self.input.expect(b')')?;
        Ok((function, label, at))
    }

    fn block_address(&mut self) -> Result<ConstantKind> {
        let (function, label, at) = self.block_reference()?;
        let id = self.module.tables.block_addresses.get(&function).and_then(|labels| labels.get(&*label));
        let id = id.ok_or_else(|| self.input.token_error(at, "cannot have its address taken here"))?;
        Ok(ConstantKind::Address(Address { symbol: Symbol::Block(*id), offset: 0 }))
    }

    /// `None` if what stands at `at` is no constant of type `ty`. Its first `word`, if any, has been read.
    fn compound_constant(&mut self, word: &[u8], ty: Type, at: usize) -> Result<Option<Value>> {
        let base = self.scratch.stack.len();
        match (word, ty) {
            (b"", Type::Aggregate(id)) => self.members(id, |parser, field| parser.operand(field.ty))?,
            (b"c", Type::Aggregate(id)) => {
                for &byte in self.string_of(id, at)?.iter() {
                    let value = self.add_constant(Type::Int(8), ConstantKind::Bits(byte.into()));
                    self.scratch.stack.push(value);
                }
            }
            (b"", Type::Vector(lanes, scalar)) if self.input.eat(b'<') => {
                self.list(b'>', |parser| parser.operand_repeating(scalar.into()))?;
                self.check_count(ty, lanes.into(), (self.scratch.stack.len() - base) as u64, at)?;
            }
            (b"splat", Type::Vector(lanes, scalar)) => {
                self.input.expect(b'(')?;
                self.operand_repeating(scalar.into())?;
                self.input.expect(b')')?;
                self.scratch.stack.resize(base + usize::from(lanes), self.scratch.stack[base]);
            }
            _ => return self.expression(word, ty, at),
        }
        Ok(Some(self.gather(ty, base, at)))
    }

    /// Reads an array or structure constant. `member` reads each value, whose type has been read already.
    pub(super) fn members(
        &mut self,
        id: AggregateId,
        mut member: impl FnMut(&mut Self, Field) -> Result<()>,
    ) -> Result<()> {
        let (at, ty) = (self.input.at, Type::Aggregate(id));
        let (open, close, packed) = match *self.types().shape(id) {
            Shape::Struct { packed, .. } => (b'{', b'}', packed),
            _ => (b'[', b']', false),
        };
        if (packed && !self.input.eat(b'<')) || !self.input.eat(open) {
            return Err(self.not_a_value_of(at, ty));
        }
        let mut count = 0;
        self.list(close, |parser| {
            let Some(field) = parser.types().field(id, count) else {
                return Err(parser.input.error_at(parser.input.at, format!("{} ends before this", parser.quoted(ty))));
            };
            count += 1;
            parser.expect_type(field.ty)?;
            member(parser, field)
        })?;
        if packed {
            self.input.expect(b'>')?;
        }
        self.check_count(ty, self.types().field_count(id), count, at)
    }

    /// Reads the string after the `c` at `at`.
    pub(super) fn string_of(&mut self, id: AggregateId, at: usize) -> Result<Cow<'a, [u8]>> {
        let Shape::Array { length, element: Type::Int(8) } = *self.types().shape(id) else {
            return Err(self.not_a_value_of(at, Type::Aggregate(id)));
        };
        let bytes = self.input.string()?;
        self.check_count(Type::Aggregate(id), length, bytes.len() as u64, at).map(|()| bytes)
    }

    fn check_count(&self, ty: Type, expected: u64, found: u64, at: usize) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        Err(self.input.error_at(at, format!("{} has {expected} elements, but this has {found}", self.quoted(ty))))
    }

    /// Makes a vector or aggregate of the stack's top. Hoisted members are inserted by more hoisted instructions.
    fn gather(&mut self, ty: Type, base: usize, at: usize) -> Value {
        let elements = Slice::append(&mut self.body.elements, self.scratch.stack.drain(base..));
        let mut whole = self.add_constant(ty, ConstantKind::Elements(elements));
        for (index, place) in elements.range().enumerate() {
            let element = self.body.elements[place];
            let Some(Pending::Hoisted(hoisted)) = Pending::of(element) else { continue };
            self.body.elements[place] = self.add_constant(self.scratch.hoisted[hoisted].ty, ConstantKind::Undef);
            self.scratch.stack.extend([whole, element]);
            let op = if ty.lanes().is_some() {
                let lane = self.add_constant(Type::Int(32), ConstantKind::Bits(index as u64));
                self.scratch.stack.push(lane);
                Op::InsertElement
            } else {
                Op::InsertValue { path: Slice::append(&mut self.body.numbers, [index as u32]) }
            };
            whole = self.hoist(Operation::new(op, ty), base, at);
        }
        whole
    }

    fn expression(&mut self, word: &[u8], ty: Type, at: usize) -> Result<Option<Value>> {
        let base = self.scratch.stack.len();
        let Some(operation) = self.pure_operation(word, at)? else { return Ok(None) };
        self.input.expect(b')')?;
        if operation.ty != ty {
            return Err(self.used_as(at, operation.ty, ty));
        }
        let Some(kind) = self.fold(operation, &self.scratch.stack[base..]) else {
            return Ok(Some(self.hoist(operation, base, at)));
        };
        self.scratch.stack.truncate(base);
        Ok(Some(self.add_constant(ty, kind)))
    }

    fn fold(&self, operation: Operation, operands: &[Value]) -> Option<ConstantKind> {
        let layout = &self.module.layout;
        let bits = layout.bits(operation.ty);
        let first = self.known(operands[0]).filter(|_| operation.ty.lanes().is_none() && bits <= 64)?;
        let second = || match self.known(operands[1])? {
            ConstantKind::Bits(value) => Some(sign_extend(value, bits)),
            _ => None,
        };
        let addend = match operation.op {
            Op::Gep { offset, .. } if operands.len() == 1 => offset,
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Bitcast | CastOp::Trunc | CastOp::ZExt) => 0,
            Op::Binary(BinaryOp::Add) => second()?,
            Op::Binary(BinaryOp::Sub) => second()?.wrapping_neg(),
            _ => return None,
        };
        match first {
            ConstantKind::Bits(value) => Some(ConstantKind::Bits(truncate(value.wrapping_add_signed(addend), bits))),
            ConstantKind::Address(Address { symbol, offset })
                if bits == layout.bits(self.body.type_of(operands[0])) && !matches!(operation.ty, Type::Float(_)) =>
            {
                let offset = sign_extend(offset.wrapping_add(addend) as u64, bits);
                Some(ConstantKind::Address(Address { symbol, offset }))
            }
            _ => None,
        }
    }

    fn hoist(&mut self, operation: Operation, base: usize, at: usize) -> Value {
        let instruction = self.assemble(operation, base, BlockId::ENTRY, at);
        self.scratch.hoisted.push(instruction);
        Pending::Hoisted(self.scratch.hoisted.len() - 1).into()
    }

    /// Makes an instruction whose operands are the stack from `base` up.
    #[inline]
    pub(super) fn assemble(&mut self, operation: Operation, base: usize, block: BlockId, at: usize) -> Instruction {
        let Operation { op, ty, flags } = operation;
        let operands = Slice::append(&mut self.body.operands, self.scratch.stack[base..].iter().copied());
        self.scratch.stack.truncate(base);
        Instruction { op, ty, flags, block, uses: 0, offset: at as u32, operands }
    }
}
