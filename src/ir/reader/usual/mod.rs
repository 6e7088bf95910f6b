//! Reads the commonest instructions in one step, if they are spelled as LLVM prints them.
//!
//! Nothing is consumed until all of an instruction has been recognised and found sound. Any other spelling, and every
//! error, is left to the general code, which gives the same result for these.

mod address;
mod call;
mod rest;
mod table;
#[cfg(test)]
mod tests;

use super::literal::truncate;
use super::locals::{Local, Mention, Pending};
use super::{Operation, Parser};
use crate::ir::{
    Access, Address, Arrays, BinaryOp, BlockId, CastOp, ConstantKind, Flags, Instruction, Op, Symbol, Type, Value,
};
use crate::support::{Result, Slice};
use rest::Rest;

const WRAPPING: Flags = Flags::NUW.union(Flags::NSW);

impl<'a> Parser<'a> {
    /// Reads instructions for as long as they are usual. Returns whether the last was a terminator.
    pub(super) fn usual_instructions(&mut self, block: BlockId, allows_phi: &mut bool) -> Result<bool> {
        let text = self.input.text;
        let mut rest = Rest(&text[self.input.at..]);
        loop {
            let (start, first) = (text.len() - rest.0.len(), self.body.operands.len());
            let Some(mut operation) = self.usual_instruction(&mut rest, *allows_phi) else {
                self.body.operands.truncate(first);
                self.input.at = start;
                return Ok(false);
            };
            if !rest.is_at_line_end() || operation.op.is_terminator() {
                rest = self.usual_ending(rest, &mut operation.op, start)?;
            } else {
                rest.0 = &rest.0[3..];
            }
            let (Operation { op, ty, flags }, operands) = (operation, Slice::since(&self.body.operands, first));
            let id = self.body.instructions.push(Instruction {
                op,
                ty,
                flags,
                block,
                uses: 0,
                offset: start as u32,
                operands,
            });
            *allows_phi &= matches!(op, Op::Phi);
            if !matches!(ty, Type::Void) {
                self.scratch.locals.define_next(Local::Value(id.into(), ty));
            } else if op.is_terminator() {
                return Ok(true);
            }
        }
    }

    /// Reads any metadata after the instruction at `start`, and the blanks after that.
    #[inline(never)]
    fn usual_ending(&mut self, rest: Rest<'a>, op: &mut Op, start: usize) -> Result<Rest<'a>> {
        let mut after = rest;
        if after.eat(b", !tbaa !") && after.number().is_some() && after.is_at_line_end() && !op.is_terminator() {
            return Ok(Rest(&after.0[3..]));
        }
        self.input.move_to(self.position(rest));
        if self.input.peek() == b',' {
            self.attachments(op, if *op == Op::Branch { 2 } else { 0 }, start)?;
        }
        Ok(Rest(&self.input.text[self.input.at..]))
    }

    #[inline(always)]
    fn position(&self, rest: Rest) -> usize {
        self.input.text.len() - rest.0.len()
    }

    /// Its operands go to the end of the body's, even if it gives up.
    #[inline(always)]
    fn usual_instruction(&mut self, rest: &mut Rest<'a>, allows_phi: bool) -> Option<Operation> {
        if !rest.eat(b"%") {
            return match rest.0.first()? {
                b's' => self.usual_store(rest),
                b'b' if rest.eat(b"br i1 ") => self.usual_branch(rest),
                b'b' => self.usual_jump(rest),
                _ => self.apart(rest, |parser, rest| parser.usual_call(rest, false)),
            };
        }
        self.scratch.locals.is_next(rest.number()?).then_some(())?;
        rest.skip(b" = ")?;
        match rest.0.first_chunk()? {
            b"lo" => self.usual_load(rest),
            b"al" => self.usual_alloca(rest),
            b"ge" => self.apart(rest, Self::usual_element_address),
            b"ca" | b"ta" => self.apart(rest, |parser, rest| parser.usual_call(rest, true)),
            b"ph" if allows_phi => self.apart(rest, Self::usual_phi),
            _ => self.apart(rest, Self::usual_computation),
        }
    }

    /// Lends a function that is not inlined a copy of `rest`, so that the original can stay in registers.
    #[inline(always)]
    fn apart(
        &mut self,
        rest: &mut Rest<'a>,
        read: impl FnOnce(&mut Self, &mut Rest<'a>) -> Option<Operation>,
    ) -> Option<Operation> {
        let mut copy = *rest;
        let operation = read(self, &mut copy);
        *rest = copy;
        operation
    }

    #[inline(always)]
    fn usual_value(&mut self, rest: &mut Rest<'a>, expected: Type) -> Option<Value> {
        let mut copy = *rest;
        if copy.eat(b"%")
            && let Some(&Local::Value(value, ty)) = self.scratch.locals.numbered(copy.number()?)
        {
            *rest = copy;
            return (ty == expected).then_some(value);
        }
        let value;
        (value, *rest) = self.other_value(*rest, expected)?;
        Some(value)
    }

    /// A constant, or a value that is defined later.
    #[inline(never)]
    fn other_value(&mut self, mut rest: Rest<'a>, ty: Type) -> Option<(Value, Rest<'a>)> {
        let kind = match (rest.0.first()?, ty) {
            (b'0'..=b'9' | b'-', Type::Int(bits)) => ConstantKind::Bits(truncate(rest.integer()? as u64, bits.into())),
            (b'@', Type::Ptr(0)) => {
                rest.skip(b"@")?;
                let id = self.module.lookup(rest.word()).filter(|&id| self.module.globals[id].address_space == 0)?;
                ConstantKind::Address(Address { symbol: Symbol::Global(id), offset: 0 })
            }
            (b'%', _) => {
                let mention = self.usual_mention(&mut rest)?;
                let locals = &mut self.scratch.locals;
                matches!((locals.get(mention.slot), rest.0), (Local::Undefined, [b',' | b')' | b'\n', ..]))
                    .then_some(())?;
                locals.forward.push((mention, ty));
                return Some((Pending::Forward(locals.forward.len() - 1).into(), rest));
            }
            (_, Type::Ptr(0)) if rest.eat(b"null") && self.module.layout.pointer_bits(0) <= 64 => ConstantKind::Bits(0),
            (_, Type::BOOL) if rest.eat(b"true") => ConstantKind::Bits(1),
            (_, Type::BOOL) if rest.eat(b"false") => ConstantKind::Bits(0),
            _ => return None,
        };
        Some((self.add_constant(ty, kind), rest))
    }

    #[inline(always)]
    fn usual_operand(&mut self, rest: &mut Rest<'a>, ty: Type) -> Option<()> {
        self.usual_value(rest, ty).map(|value| self.body.operands.push(value))
    }

    #[inline(always)]
    fn usual_typed_operand(&mut self, rest: &mut Rest<'a>) -> Option<Type> {
        let ty = rest.scalar()?;
        rest.skip(b" ")?;
        self.usual_operand(rest, ty).map(|()| ty)
    }

    #[inline(always)]
    fn usual_mention(&self, rest: &mut Rest) -> Option<Mention> {
        let at = self.position(*rest) as u32;
        rest.skip(b"%")?;
        Some(Mention { slot: self.scratch.locals.dense(rest.number()?)?, at })
    }

    /// What ends a load or a store.
    #[inline(always)]
    fn usual_access(&mut self, rest: &mut Rest<'a>) -> Option<Access> {
        rest.skip(b", ptr ")?;
        self.usual_operand(rest, Type::Ptr(0))?;
        let access = rest.alignment()?;
        rest.end().map(|()| access)
    }

    #[inline(always)]
    fn usual_load(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        rest.skip(b"load ")?;
        let ty = rest.scalar()?;
        Some(Operation::new(Op::Load(self.usual_access(rest)?), ty))
    }

    #[inline(always)]
    fn usual_store(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        rest.skip(b"store ")?;
        self.usual_typed_operand(rest)?;
        Some(Operation::new(Op::Store(self.usual_access(rest)?), Type::Void))
    }

    #[inline(always)]
    fn usual_alloca(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"alloca ")?;
        let (ty, Access { align, .. }) = (rest.scalar()?, rest.alignment()?);
        rest.end()?;
        let op = Op::Alloca { size: self.types().size(ty), align, arrays: Arrays::None };
        Some(Operation::new(op, Type::Ptr(self.module.layout.stack_space)))
    }

    #[inline(always)]
    fn usual_jump(&mut self, rest: &mut Rest) -> Option<Operation> {
        rest.skip(b"br")?;
        let to = self.usual_successor(rest)?;
        self.scratch.locals.successors.push(to);
        Some(Operation::new(Op::Jump, Type::Void))
    }

    #[inline(always)]
    fn usual_branch(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        self.usual_operand(rest, Type::BOOL)?;
        let yes = rest.skip(b",").and_then(|()| self.usual_successor(rest))?;
        let no = rest.skip(b",").and_then(|()| self.usual_successor(rest))?;
        self.scratch.locals.successors.extend([yes, no]);
        Some(Operation::new(Op::Branch, Type::Void))
    }

    #[inline(always)]
    fn usual_successor(&self, rest: &mut Rest) -> Option<Mention> {
        rest.skip(b" label ")?;
        self.usual_mention(rest).filter(|_| matches!(rest.0, [b'\n' | b',', ..]))
    }

    #[inline(never)]
    fn usual_phi(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        rest.skip(b"phi ")?;
        let (ty, first) = (rest.scalar()?, self.scratch.locals.incoming.len());
        let mut entries = || {
            rest.skip(b" [ ")?;
            loop {
                self.usual_operand(rest, ty)?;
                let from = rest.skip(b", ").and_then(|()| self.usual_mention(rest))?;
                self.scratch.locals.incoming.push(from);
                if !rest.eat(b" ], [ ") {
                    return rest.skip(b" ]").and_then(|()| rest.end());
                }
            }
        };
        let outcome = entries().map(|()| Operation::new(Op::Phi, ty));
        if outcome.is_none() {
            self.scratch.locals.incoming.truncate(first);
        }
        outcome
    }

    #[inline(never)]
    fn usual_computation(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        let (word, none) = (rest.word(), Flags::empty());
        rest.skip(b" ")?;
        let (op, allowed) = match word {
            b"icmp" => return self.usual_compare(rest),
            b"select" => return self.usual_select(rest),
            b"zext" => (Op::Cast(CastOp::ZExt), Flags::NNEG),
            b"sext" => (Op::Cast(CastOp::SExt), none),
            b"trunc" => (Op::Cast(CastOp::Trunc), WRAPPING),
            b"ptrtoint" => (Op::Cast(CastOp::PtrToInt), none),
            b"add" => (Op::Binary(BinaryOp::Add), WRAPPING),
            b"sub" => (Op::Binary(BinaryOp::Sub), WRAPPING),
            b"mul" => (Op::Binary(BinaryOp::Mul), WRAPPING),
            b"shl" => (Op::Binary(BinaryOp::Shl), WRAPPING),
            b"lshr" => (Op::Binary(BinaryOp::LShr), Flags::EXACT),
            b"ashr" => (Op::Binary(BinaryOp::AShr), Flags::EXACT),
            b"and" => (Op::Binary(BinaryOp::And), none),
            b"or" => (Op::Binary(BinaryOp::Or), Flags::DISJOINT),
            b"xor" => (Op::Binary(BinaryOp::Xor), none),
            _ => return None,
        };
        let (flags, from) = (rest.flags(allowed), self.usual_typed_operand(rest)?);
        let ty = match op {
            Op::Cast(cast) => {
                rest.skip(b" to ").and_then(|()| rest.scalar()).filter(|&to| self.can_cast(cast, from, to))?
            }
            _ => rest.skip(b", ").and_then(|()| self.usual_operand(rest, from)).map(|()| from)?,
        };
        rest.end().filter(|()| matches!(ty, Type::Int(_))).map(|()| Operation { op, ty, flags })
    }

    #[inline(always)]
    fn usual_compare(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        let flags = if rest.eat(b"samesign ") { Flags::SAMESIGN } else { Flags::empty() };
        let predicate = super::operation::integer_predicate(rest.word())?;
        rest.skip(b" ")?;
        let ty = self.usual_typed_operand(rest).filter(|ty| !matches!(ty, Type::Float(_)))?;
        rest.skip(b", ")?;
        self.usual_operand(rest, ty)?;
        rest.end().map(|()| Operation { op: Op::ICmp(predicate), ty: Type::BOOL, flags })
    }

    fn usual_select(&mut self, rest: &mut Rest<'a>) -> Option<Operation> {
        rest.skip(b"i1 ")?;
        self.usual_operand(rest, Type::BOOL)?;
        let mut side = || rest.skip(b", ").and_then(|()| self.usual_typed_operand(rest));
        let ty = side().filter(|&ty| side() == Some(ty))?;
        rest.end().map(|()| Operation::new(Op::Select, ty))
    }
}
