//! Reads the commonest instructions in one step, if they are spelled as LLVM prints them.
//!
//! Nothing is consumed until all of an instruction has been recognised and found sound. Any other spelling, and every
//! error, is left to the general code, which gives the same result for these.

use super::literal::sign_extend;
use super::locals::{Local, Mention, Slot};
use super::{Operation, Parser};
use crate::ir::{Access, Align, Arrays, CastOp, Flags, Op, Scalar, Shape, Type, Value};

/// The text that is left.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    #[inline(always)]
    fn skip<const N: usize>(&mut self, expected: &[u8; N]) -> Option<()> {
        let (found, rest) = self.0.split_first_chunk::<N>()?;
        (found == expected).then(|| self.0 = rest)
    }

    /// Of up to nine digits, without leading zeros.
    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let digits = self.0.first_chunk::<10>()?;
        let (mut value, mut length) = (u32::from(digits[0].wrapping_sub(b'0')), 1);
        (value < 10).then_some(())?;
        while value != 0 && length < 9 && digits[length].is_ascii_digit() {
            (value, length) = (value * 10 + u32::from(digits[length] - b'0'), length + 1);
        }
        self.0 = &self.0[length..];
        Some(value)
    }

    /// The caller must see that the word ends here.
    #[inline(always)]
    fn scalar(&mut self) -> Option<Type> {
        let (ty, length) = match self.0.first_chunk()? {
            b"ptr" => (Type::Ptr(0), 3),
            b"i32" => (Type::Int(32), 3),
            b"i64" => (Type::Int(64), 3),
            b"i16" => (Type::Int(16), 3),
            [b'i', b'8', _] => (Type::Int(8), 2),
            _ => return None,
        };
        self.0 = &self.0[length..];
        Some(ty)
    }

    /// Whether the operands end here, at the next instruction or at metadata.
    #[inline(always)]
    fn end(&self) -> Option<()> {
        matches!(self.0, [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] | [b',', b' ', b'!', ..]).then_some(())
    }

    #[inline(always)]
    fn alignment(&mut self) -> Option<Access> {
        self.skip(b", align ")?;
        Some(Access { align: Align::new(self.number()?.into())?, ..Access::default() })
    }

    /// `name,` without the comma. A name in quotes may hold a comma or an escape.
    fn type_name(&mut self) -> Option<&'a [u8]> {
        let (name, rest) = self.0.split_at(memchr::memchr(b',', self.0)?);
        self.0 = rest;
        name.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_')).then_some(name)
    }
}

impl Parser<'_> {
    #[inline]
    pub(super) fn usual_operation(&mut self) -> Option<Operation> {
        let mut rest = Rest(&self.input.text[self.input.at..]);
        let operation = match rest.0.first()? {
            b'l' => self.usual_load(&mut rest),
            b's' if rest.skip(b"sext ").is_some() => self.usual_extension(CastOp::SExt, &mut rest),
            b'z' if rest.skip(b"zext ").is_some() => self.usual_extension(CastOp::ZExt, &mut rest),
            b's' => self.usual_store(&mut rest),
            b'a' => self.usual_alloca(&mut rest),
            b'g' => self.usual_member(&mut rest),
            b'b' if rest.skip(b"br i1 %").is_some() => self.usual_branch(&mut rest),
            b'b' => self.usual_jump(&mut rest),
            _ => None,
        }?;
        self.input.at = self.input.text.len() - rest.0.len();
        self.input.move_to(self.input.at);
        Some(operation)
    }

    /// After the `%`: a numbered value that has been defined, with this type.
    #[inline(always)]
    fn earlier_value(&self, rest: &mut Rest, expected: Type) -> Option<Value> {
        match self.scratch.locals.get(self.scratch.locals.dense(rest.number()?)?) {
            Local::Value(value, ty) if ty == expected => Some(value),
            _ => None,
        }
    }

    #[inline(always)]
    fn usual_address(&self, rest: &mut Rest) -> Option<Value> {
        rest.skip(b", ptr %")?;
        self.earlier_value(rest, Type::Ptr(0))
    }

    #[inline]
    fn usual_load(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"load ")?;
        let (ty, address, access) = (rest.scalar()?, self.usual_address(rest)?, rest.alignment()?);
        rest.end()?;
        self.scratch.stack.push(address);
        Some(Operation::new(Op::Load(access), ty))
    }

    #[inline]
    fn usual_store(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"store ")?;
        let ty = rest.scalar()?;
        rest.skip(b" %")?;
        let (value, address, access) = (self.earlier_value(rest, ty)?, self.usual_address(rest)?, rest.alignment()?);
        rest.end()?;
        self.scratch.stack.extend([value, address]);
        Some(Operation::new(Op::Store(access), Type::Void))
    }

    /// The address of a member, by its index in a named struct or by its offset.
    #[inline]
    fn usual_member(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"getelementptr inbounds nuw ")?;
        let (base, offset) = if rest.skip(b"i8").is_some() {
            let base = self.usual_address(rest)?;
            rest.skip(b", i64 ").or_else(|| rest.skip(b", i32 "))?;
            (base, rest.number()?.into())
        } else {
            rest.skip(b"%")?;
            let &Type::Aggregate(id) = self.module.tables.types.get(rest.type_name()?)? else { return None };
            let (base, types) = (self.usual_address(rest)?, self.types());
            rest.skip(b", i32 0, i32 ").filter(|()| matches!(types.shape(id), Shape::Struct { .. }))?;
            (base, types.field(id, rest.number()?.into())?.offset)
        };
        rest.end()?;
        self.scratch.stack.push(base);
        let offset = sign_extend(offset, self.module.layout.scalar_bits(Scalar::Ptr(0)));
        let op = Op::Gep { offset, scales: self.body.words.len() as u32 };
        Some(Operation { op, ty: Type::Ptr(0), flags: Flags::NSW | Flags::NUW })
    }

    #[inline]
    fn usual_jump(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"br")?;
        let to = self.usual_successor(rest)?;
        self.scratch.locals.successors.push(to);
        Some(Operation::new(Op::Jump, Type::Void))
    }

    #[inline]
    fn usual_branch(&mut self, rest: &mut Rest) -> Option<Operation> {
        let condition = self.earlier_value(rest, Type::BOOL)?;
        let yes = rest.skip(b",").and_then(|()| self.usual_successor(rest))?;
        let no = rest.skip(b",").and_then(|()| self.usual_successor(rest))?;
        self.scratch.stack.push(condition);
        self.scratch.locals.successors.extend([yes, no]);
        Some(Operation::new(Op::Branch, Type::Void))
    }

    #[inline(always)]
    fn usual_successor(&self, rest: &mut Rest) -> Option<Mention> {
        rest.skip(b" label %")?;
        let at = (self.input.text.len() - rest.0.len() - 1) as u32;
        let slot = self.scratch.locals.dense(rest.number()?)?;
        matches!(rest.0, [b'\n' | b',', ..]).then_some(Mention { slot, at })
    }

    #[inline]
    fn usual_extension(&mut self, op: CastOp, rest: &mut Rest) -> Option<Operation> {
        let from = rest.scalar()?;
        let value = rest.skip(b" %").and_then(|()| self.earlier_value(rest, from))?;
        let to = rest.skip(b" to ").and_then(|()| rest.scalar())?;
        rest.end().filter(|()| matches!((from, to), (Type::Int(narrow), Type::Int(wide)) if narrow < wide))?;
        self.scratch.stack.push(value);
        Some(Operation::new(Op::Cast(op), to))
    }

    #[inline]
    fn usual_alloca(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"alloca ")?;
        let (ty, Access { align, .. }) = (rest.scalar()?, rest.alignment()?);
        rest.end()?;
        let op = Op::Alloca { size: self.types().size(ty), align, arrays: Arrays::None };
        Some(Operation::new(op, Type::Ptr(self.module.layout.stack_space)))
    }

    /// The `%7 = ` before an instruction.
    #[inline(always)]
    pub(super) fn usual_result(&mut self) -> Option<Slot> {
        let mut rest = Rest(&self.input.text[self.input.at + 1..]);
        let slot = self.scratch.locals.dense(rest.number()?)?;
        rest.skip(b" = ")?;
        rest.0.first()?.is_ascii_lowercase().then(|| self.input.at = self.input.text.len() - rest.0.len())?;
        Some(slot)
    }
}
