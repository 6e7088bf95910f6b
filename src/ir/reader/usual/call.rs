//! The usual call: of a function, with scalars, and with no attribute but those that clang gives most calls.

use super::{Kind, Rest};
use crate::ir::reader::Parser;
use crate::ir::{Call, CallingConvention, Flags, FunctionFlags, Op, Parameter, ParameterFlags, Tail, Type};
use crate::support::Slice;

impl Rest<'_> {
    #[inline(always)]
    fn attributes(&mut self) -> ParameterFlags {
        _ = self.eat(b"noundef ");
        match self.0.first() {
            Some(b'n') if self.eat(b"nonnull ") => ParameterFlags::empty(),
            Some(b's') if self.eat(b"signext ") => ParameterFlags::SIGNEXT,
            Some(b'z') if self.eat(b"zeroext ") => ParameterFlags::ZEROEXT,
            _ => ParameterFlags::empty(),
        }
    }

    /// Whether the call ends here. Any other word on the next line might be one of its attributes.
    fn ends_call(&self) -> Option<()> {
        let Some(next) = self.0.strip_prefix(b"\n  ") else { return self.end() };
        (next.starts_with(b"%")
            || matches!(Rest(next).word(), b"br" | b"store" | b"call" | b"tail" | b"ret" | b"unreachable"))
        .then_some(())
    }
}

fn parameter(ty: Type, flags: ParameterFlags) -> Option<Parameter> {
    (flags.is_empty() || matches!(ty, Type::Int(_))).then_some(Parameter { ty, flags, ..Parameter::default() })
}

impl<'a> Parser<'a> {
    /// What it leaves in the pools when it gives up belongs to no call.
    #[inline(never)]
    pub(super) fn usual_call(&mut self, rest: &mut Rest<'a>, has_result: bool) -> Option<Kind> {
        let tail = if rest.eat(b"tail ") { Tail::May } else { Tail::Unmarked };
        rest.skip(b"call ")?;
        let convention = if rest.eat(b"fastcc ") { CallingConvention("fastcc") } else { CallingConvention::C };
        let flags = rest.attributes();
        let result =
            parameter(if has_result { rest.scalar()? } else { rest.skip(b"void").map(|()| Type::Void)? }, flags)?;
        rest.skip(b" ")?;
        let (callee, first) = (self.usual_value(rest, Type::Ptr(0))?, self.body.parameters.len());
        self.usual_arguments(rest)?;
        let mut flags = FunctionFlags::empty();
        if rest.eat(b" #") {
            let group = self.module.tables.attribute_groups.get(&rest.number()?.into());
            flags = group.map(|group| group.attributes.flags).unwrap_or_default();
        }
        rest.ends_call()?;
        let parameters = Slice::since(&self.body.parameters, first);
        let mut call = Call { convention, tail, flags, result, fixed_arguments: None, parameters };
        self.inherit_attributes(&mut call, callee);
        self.body.operands.push(callee);
        let call = self.body.calls.push(call);
        self.add(Op::Call(call), result.ty, Flags::empty())
    }

    #[inline(always)]
    fn usual_arguments(&mut self, rest: &mut Rest<'a>) -> Option<()> {
        rest.skip(b"(")?;
        if rest.eat(b")") {
            return Some(());
        }
        loop {
            let ty = rest.scalar()?;
            rest.skip(b" ")?;
            self.body.parameters.push(parameter(ty, rest.attributes())?);
            self.usual_operand(rest, ty)?;
            if !rest.eat(b", ") {
                return rest.skip(b")");
            }
        }
    }
}
