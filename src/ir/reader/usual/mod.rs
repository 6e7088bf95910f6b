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

use super::Parser;
use super::literal::truncate;
use super::locals::{Local, Mention, Pending};
use crate::ir::{
    Access, Address, Arrays, BinaryOp, BlockId, CastOp, ConstantKind, Flags, Instruction, InstructionId, Op, Symbol,
    Type, Value,
};
use crate::support::{Result, Slice};
use rest::Rest;

const WRAPPING: Flags = Flags::NUW.union(Flags::NSW);

/// Where the instruction that is being read belongs.
#[derive(Clone, Copy, Default)]
pub(super) struct Next {
    block: BlockId,
    offset: u32,
    first_operand: u32,
}

/// Of an instruction that has been added.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Phi,
    Terminator,
    Other,
}

impl<'a> Parser<'a> {
    /// Reads instructions for as long as they are usual. Returns whether the last was a terminator.
    pub(super) fn usual_instructions(&mut self, block: BlockId, allows_phi: &mut bool) -> Result<bool> {
        let mut rest = Rest(&self.input.text[self.input.at..]);
        loop {
            let (start, first) = (self.position(rest), self.body.operands.len());
            self.next = Next { block, offset: start as u32, first_operand: first as u32 };
            let Some(kind) = self.usual_instruction(&mut rest, *allows_phi) else {
                self.body.operands.truncate(first);
                self.input.at = start;
                return Ok(false);
            };
            *allows_phi &= kind == Kind::Phi;
            if kind == Kind::Terminator {
                return self.usual_ending(rest, start).map(|_| true);
            }
            rest = match rest.after_tbaa() {
                after if after.is_at_line_end() => Rest(&after.0[3..]),
                _ => self.usual_ending(rest, start)?,
            };
        }
    }

    /// Reads any metadata after the instruction at `start`, and the blanks after that.
    #[inline(never)]
    fn usual_ending(&mut self, rest: Rest<'a>, start: usize) -> Result<Rest<'a>> {
        self.input.move_to(self.position(rest));
        if self.input.peek() == b',' {
            let last = self.body.instructions.len() - 1;
            let mut instruction = self.body.instructions[InstructionId(last as u32)];
            self.body.instructions.truncate(last);
            let successors = if matches!(instruction.op, Op::Branch) { 2 } else { 0 };
            self.attachments(&mut instruction.op, successors, start)?;
            self.body.instructions.push(instruction);
        }
        Ok(Rest(&self.input.text[self.input.at..]))
    }

    /// Each kind of instruction has its own copy of this. One that is put together in one place and then moved whole
    /// stalls the processor.
    #[inline(always)]
    fn add(&mut self, op: Op, ty: Type, flags: Flags) -> Option<Kind> {
        let Next { block, offset, first_operand } = self.next;
        let operands = Slice::since(&self.body.operands, first_operand as usize);
        let id = self.body.instructions.push(Instruction { op, ty, flags, block, uses: 0, offset, operands });
        if !matches!(ty, Type::Void) {
            self.scratch.locals.define_next(Local::Value(id.into(), ty));
        }
        Some(match op {
            Op::Phi => Kind::Phi,
            Op::Jump | Op::Branch => Kind::Terminator,
            _ => Kind::Other,
        })
    }

    #[inline(always)]
    fn position(&self, rest: Rest) -> usize {
        self.input.text.len() - rest.0.len()
    }

    /// Its operands go to the end of the body's, even if it gives up.
    #[inline(always)]
    fn usual_instruction(&mut self, rest: &mut Rest<'a>, allows_phi: bool) -> Option<Kind> {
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
        read: impl FnOnce(&mut Self, &mut Rest<'a>) -> Option<Kind>,
    ) -> Option<Kind> {
        let mut copy = *rest;
        let kind = read(self, &mut copy);
        *rest = copy;
        kind
    }

    #[inline(always)]
    fn usual_value(&mut self, rest: &mut Rest<'a>, expected: Type) -> Option<Value> {
        let mut copy = *rest;
        if copy.eat(b"%")
            && let Some(&Local::Value(value, ty)) = self.scratch.locals.numbered(copy.number()?)
        {
            *rest = copy;
            let is_expected = match (ty, expected) {
                (Type::Int(bits), Type::Int(wanted)) => bits == wanted,
                (Type::Ptr(space), Type::Ptr(wanted)) => space == wanted,
                (Type::Float(kind), Type::Float(wanted)) => kind == wanted,
                _ => false,
            };
            return is_expected.then_some(value);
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
    fn usual_load(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
        rest.skip(b"load ")?;
        let ty = rest.scalar()?;
        let access = self.usual_access(rest)?;
        self.add(Op::Load(access), ty, Flags::empty())
    }

    #[inline(always)]
    fn usual_store(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
        rest.skip(b"store ")?;
        self.usual_typed_operand(rest)?;
        let access = self.usual_access(rest)?;
        self.add(Op::Store(access), Type::Void, Flags::empty())
    }

    #[inline(always)]
    fn usual_alloca(&mut self, rest: &mut Rest) -> Option<Kind> {
        rest.skip(b"alloca ")?;
        let (ty, Access { align, .. }) = (rest.scalar()?, rest.alignment()?);
        rest.end()?;
        let op = Op::Alloca { size: self.types().size(ty), align, arrays: Arrays::None };
        self.add(op, Type::Ptr(self.module.layout.stack_space), Flags::empty())
    }

    #[inline(always)]
    fn usual_jump(&mut self, rest: &mut Rest) -> Option<Kind> {
        rest.skip(b"br")?;
        let to = self.usual_successor(rest)?;
        self.scratch.locals.successors.push(to);
        self.add(Op::Jump, Type::Void, Flags::empty())
    }

    #[inline(always)]
    fn usual_branch(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
        self.usual_operand(rest, Type::BOOL)?;
        let yes = rest.skip(b",").and_then(|()| self.usual_successor(rest))?;
        let no = rest.skip(b",").and_then(|()| self.usual_successor(rest))?;
        self.scratch.locals.successors.extend([yes, no]);
        self.add(Op::Branch, Type::Void, Flags::empty())
    }

    #[inline(always)]
    fn usual_successor(&self, rest: &mut Rest) -> Option<Mention> {
        rest.skip(b" label ")?;
        self.usual_mention(rest).filter(|_| matches!(rest.0, [b'\n' | b',', ..]))
    }

    #[inline(never)]
    fn usual_phi(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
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
        if entries().is_none() {
            self.scratch.locals.incoming.truncate(first);
            return None;
        }
        self.add(Op::Phi, ty, Flags::empty())
    }

    #[inline(never)]
    fn usual_computation(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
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
        let Type::Int(bits) = ty else { return None };
        rest.end()?;
        self.add(op, Type::Int(bits), flags)
    }

    #[inline(always)]
    fn usual_compare(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
        let flags = if rest.eat(b"samesign ") { Flags::SAMESIGN } else { Flags::empty() };
        let predicate = super::operation::integer_predicate(rest.word())?;
        rest.skip(b" ")?;
        let ty = self.usual_typed_operand(rest).filter(|ty| !matches!(ty, Type::Float(_)))?;
        rest.skip(b", ")?;
        self.usual_operand(rest, ty)?;
        rest.end()?;
        self.add(Op::ICmp(predicate), Type::BOOL, flags)
    }

    fn usual_select(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
        rest.skip(b"i1 ")?;
        self.usual_operand(rest, Type::BOOL)?;
        let mut side = || rest.skip(b", ").and_then(|()| self.usual_typed_operand(rest));
        let ty = side().filter(|&ty| side() == Some(ty))?;
        rest.end()?;
        self.add(Op::Select, ty, Flags::empty())
    }
}
