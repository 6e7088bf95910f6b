//! Reads calls of functions, intrinsics and inline assembly.

use super::cursor::{Cursor, shown};
use super::signature::AttributeSet;
use super::{Operation, Parser};
use crate::ir::attributes::{self, Class};
use crate::ir::intrinsic_table::{self, Entry};
use crate::ir::{
    Address, AsmId, Call, ConstantKind, Flags, FunctionAttributes, FunctionFlags, InlineAsm, Intrinsic, Masked, Op,
    Parameter, ParameterFlags, Strict, Symbol, Tail, Type, Value,
};
use crate::support::{Result, Slice};
use smallvec::SmallVec;

const MOST_OTHER_INTRINSICS: usize = 1024;

#[derive(Clone, Copy)]
enum Callee {
    Value(Value),
    Intrinsic(&'static Entry),
    OtherIntrinsic(u16),
    Asm(AsmId),
}

/// The parameter list of a call that spells out its function type.
struct StatedParameters {
    types: SmallVec<[Type; 8]>,
    variadic: bool,
}

impl Parser<'_> {
    /// Reads a call after its first word, and says whether it is to be kept.
    pub(super) fn call(&mut self, first_word: &[u8]) -> Result<(Operation, bool)> {
        let tail = self.tail_marker(first_word)?;
        let flags = self.flags(Flags::FAST);
        let (convention, result) = (self.input.calling_convention()?, self.result()?);
        let stated = if self.input.eat(b'(') { Some(self.stated_parameters()?) } else { None };
        let (at, callee) = (self.input.at, self.callee()?);
        let is_hint = matches!(callee, Callee::Intrinsic(entry) if entry.intrinsic.is_none());
        let (parameters, metadata) = self.arguments(matches!(callee, Callee::Intrinsic(_)), tail)?;
        let fixed_arguments = stated.map_or(Ok(None), |stated| self.fixed_arguments(&stated, parameters, at))?;
        let mut call = Call { convention, tail, flags: self.call_attributes()?, result, fixed_arguments, parameters };
        if self.input.peek() == b'[' {
            if !is_hint {
                return Err(self.input.error_at(self.input.at, "operand bundles are not supported"));
            }
            self.input.skip_group()?;
        }
        let id = self.body.calls.next_id();
        let op = match callee {
            Callee::Value(value) => {
                self.inherit_attributes(&mut call, value);
                self.scratch.stack.push(value);
                Op::Call(id)
            }
            Callee::Asm(asm) => Op::InlineAsm(asm, id),
            Callee::OtherIntrinsic(index) => Op::Intrinsic(Intrinsic::Other(index), id),
            Callee::Intrinsic(entry) => match self.intrinsic_call(entry, &mut call, at)? {
                Some(intrinsic) => Op::Intrinsic(self.with_metadata(intrinsic, metadata, at)?, id),
                None => return Ok((Operation::new(Op::Call(id), result.ty), false)),
            },
        };
        self.body.calls.push(call);
        Ok((Operation { op, ty: result.ty, flags }, true))
    }

    fn tail_marker(&mut self, word: &[u8]) -> Result<Tail> {
        let tail = match word {
            b"tail" => Tail::May,
            b"musttail" => Tail::Must,
            b"notail" => Tail::Never,
            _ => return Ok(Tail::Unmarked),
        };
        self.input.expect_word(b"call").map(|()| tail)
    }

    fn stated_parameters(&mut self) -> Result<StatedParameters> {
        let mut stated = StatedParameters { types: SmallVec::new(), variadic: false };
        self.list(b')', |parser| {
            if stated.variadic {
                return Err(parser.input.expected("`)`"));
            }
            stated.variadic = parser.input.eat_word(b"...");
            if !stated.variadic {
                stated.types.push(parser.value_type()?);
            }
            Ok(())
        })?;
        Ok(stated)
    }

    fn fixed_arguments(&self, stated: &StatedParameters, arguments: Slice, at: usize) -> Result<Option<u32>> {
        let (arguments, fixed) = (&self.body.parameters[arguments.range()], stated.types.len());
        let compared = if stated.variadic { fixed } else { arguments.len() };
        if !arguments.iter().take(compared).map(|argument| argument.ty).eq(stated.types.iter().copied()) {
            return Err(self.input.error_at(at, "the arguments do not match the function type of this call"));
        }
        Ok(stated.variadic.then_some(fixed as u32))
    }

    fn callee(&mut self) -> Result<Callee> {
        if self.input.eat_word(b"asm") {
            return self.inline_asm().map(Callee::Asm);
        }
        let (at, mut after) = (self.input.at, self.input);
        if let [b'@', b'l', b'l', ..] | [b'@', b'"', ..] = self.input.text[at..]
            && let name = after.name(b'@')?.text
            && name.starts_with(b"llvm.")
        {
            self.input = after;
            let entry = self.module.tables.intrinsics.get(&*name).copied().or_else(|| intrinsic_table::find(&name));
            return entry.map_or_else(|| self.other_intrinsic(&name, at), |entry| Ok(Callee::Intrinsic(entry)));
        }
        self.value(Type::Ptr(0)).map(Callee::Value)
    }

    fn other_intrinsic(&mut self, name: &[u8], at: usize) -> Result<Callee> {
        let (name, known) = (String::from_utf8_lossy(name), &mut self.body.other_intrinsics);
        let index = known.iter().position(|known| **known == name).unwrap_or(known.len());
        if index == MOST_OTHER_INTRINSICS {
            return Err(self.input.error_at(at, "a function may call at most 1024 different intrinsics of a target"));
        }
        if index == known.len() {
            known.push(name.into());
        }
        Ok(Callee::OtherIntrinsic(index as u16))
    }

    fn inline_asm(&mut self) -> Result<AsmId> {
        // All inline assembly is taken to have side effects.
        let [_, aligns_stack, is_other_dialect] =
            [&b"sideeffect"[..], b"alignstack", b"inteldialect"].map(|word| self.input.eat_word(word));
        if self.input.peek_word() == b"unwind" {
            return Err(self.input.unsupported(self.input.at));
        }
        let template = self.input.assembly()?.into();
        self.input.expect(b',')?;
        let constraints = self.input.assembly()?.into();
        Ok(self.body.inline_asm.push(InlineAsm { template, constraints, aligns_stack, is_other_dialect }))
    }

    pub(super) fn asm_goto(&mut self, at: usize) -> Result<Operation> {
        let (operation @ Operation { op: Op::InlineAsm(asm, call), .. }, _) = self.call(b"call")? else {
            return Err(self.input.token_error(at, "can only call inline assembly"));
        };
        self.input.expect_word(b"to")?;
        self.successor()?;
        self.input.expect(b'[')?;
        self.list(b']', Self::successor)?;
        Ok(Operation { op: Op::AsmGoto(asm, call), ..operation })
    }

    /// Also gives the place of the first metadata argument.
    fn arguments(&mut self, allows_metadata: bool, tail: Tail) -> Result<(Slice, Option<usize>)> {
        let (start, mut metadata) = (self.body.parameters.len(), None);
        self.input.expect(b'(')?;
        self.list(b')', |parser| {
            if allows_metadata && parser.input.eat_word(b"metadata") {
                metadata.get_or_insert(parser.input.at);
                return parser.input.skip_item();
            }
            if parser.input.peek() == b'.' {
                return match tail {
                    Tail::Must => parser.input.expect_word(b"..."),
                    _ => Err(parser.input.error_at(parser.input.at, "only a `musttail` call can forward `...`")),
                };
            }
            let parameter = parser.parameter()?;
            parser.body.parameters.push(parameter);
            parser.operand(parameter.ty)
        })?;
        Ok((Slice::since(&self.body.parameters, start), metadata))
    }

    fn call_attributes(&mut self) -> Result<FunctionFlags> {
        let mut flags = FunctionFlags::empty();
        loop {
            if self.input.peek() == b'#' && self.input.byte(self.input.at + 1) != b'd' {
                flags |= self.attribute_group()?.map(|group| group.attributes.flags).unwrap_or_default();
            } else if is_at_attribute(self.input) {
                let mut set = AttributeSet::default();
                self.input.function_attribute(&mut set)?;
                // A body has no way to warn.
                if let Some((name, place)) = set.unknown.pop() {
                    let error = self.input.error_at(place.start as usize, format!("unknown attribute `{name}`"));
                    return Err(error.with_help("in an `attributes` group it would be ignored with a warning"));
                }
                flags |= set.attributes.flags;
            } else {
                return Ok(flags);
            }
        }
    }

    /// A directly called function's attributes hold for the call too.
    pub(super) fn inherit_attributes(&mut self, call: &mut Call, callee: Value) {
        let Some(ConstantKind::Address(Address { symbol: Symbol::Global(id), offset: 0 })) = self.known(callee) else {
            return;
        };
        let Some(function) = self.module.globals[id].function() else { return };
        call.flags |= function.attributes.flags;
        let (signature, arguments) = (&function.signature, &mut self.body.parameters[call.parameters.range()]);
        let fixed = call.fixed_arguments.map_or(arguments.len(), |fixed| fixed as usize);
        let types_match =
            || arguments[..fixed].iter().map(|own| own.ty).eq(signature.parameters.iter().map(|own| own.ty));
        let has_flags =
            signature.parameters.iter().any(|own| !own.flags.is_empty()) || !signature.result.flags.is_empty();
        if has_flags && types_match() && call.result.ty == signature.result.ty {
            inherit(&mut call.result, &signature.result);
            arguments.iter_mut().zip(&signature.parameters).for_each(|(own, declared)| inherit(own, declared));
        }
    }

    /// Fills in the predicate or the register that an intrinsic's first metadata argument names.
    fn with_metadata(&self, intrinsic: Intrinsic, metadata: Option<usize>, at: usize) -> Result<Intrinsic> {
        let text = || self.metadata_string(metadata?);
        let predicate = || {
            let found = text().and_then(|word| super::operation::float_predicate(&word));
            found.ok_or_else(|| self.input.token_error(at, "needs a predicate, such as `metadata !\"oeq\"`"))
        };
        let register = || {
            let name = text().filter(|name| name.len() <= 4);
            let padded = name.map(|name| std::array::from_fn(|at| name.get(at).copied().unwrap_or(0)));
            padded.ok_or_else(|| self.input.token_error(at, "needs the name of a register"))
        };
        Ok(match intrinsic {
            Intrinsic::Strict(Strict::Compare(_)) => Intrinsic::Strict(Strict::Compare(predicate()?)),
            Intrinsic::Strict(Strict::CompareSignalling(_)) => {
                Intrinsic::Strict(Strict::CompareSignalling(predicate()?))
            }
            Intrinsic::ReadRegister(_) => Intrinsic::ReadRegister(register()?),
            Intrinsic::WriteRegister(_) => Intrinsic::WriteRegister(register()?),
            other => other,
        })
    }

    /// Checks the call against the intrinsic's signature and drops the arguments that mean nothing to a back end.
    fn intrinsic_call(&mut self, entry: &Entry, call: &mut Call, at: usize) -> Result<Option<Intrinsic>> {
        let stack = &mut self.scratch.stack;
        match entry.intrinsic {
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) if stack.len() == 2 => {
                stack.remove(0);
                call.parameters.start += 1;
            }
            // Older IR has the alignment as an argument. Assuming none is always right.
            Some(Intrinsic::Masked(kind @ (Masked::Load | Masked::Store))) if stack.len() == 4 => {
                let at = if kind == Masked::Load { 1 } else { 2 };
                stack.remove(at);
                self.body.parameters[call.parameters.range()][at..].rotate_left(1);
            }
            Some(Intrinsic::Identity) => stack.truncate(1),
            Some(Intrinsic::Expect) => stack.truncate(2),
            Some(Intrinsic::Trap | Intrinsic::UbsanTrap) => call.flags |= FunctionFlags::NORETURN | FunctionFlags::COLD,
            _ => {}
        }
        call.parameters.length = stack.len() as u32;
        let is_number = |&value: &Value| matches!(self.known(value), Some(ConstantKind::Bits(_)));
        let types = self.body.parameters[call.parameters.range()].iter().map(|parameter| parameter.ty);
        let arguments: SmallVec<[_; 4]> = types.zip(self.scratch.stack.iter().map(is_number)).collect();
        match entry.check(self.types(), call.result.ty, &arguments) {
            Ok(()) => Ok(entry.intrinsic),
            Err(fault) => Err(self.input.token_error(at, &fault)),
        }
    }
}

/// Whether an attribute comes next, and not the following instruction or label.
fn is_at_attribute(input: Cursor) -> bool {
    let is_known = |word: &[u8]| {
        attributes::apply_function_attribute(&mut FunctionAttributes::default(), &shown(word), "") != Class::Unknown
    };
    match input.peek_word() {
        b"" => input.peek() == b'"' && !input.is_at_label(),
        b"br" | b"store" | b"call" | b"tail" | b"ret" | b"switch" | b"unreachable" => false,
        word => !input.is_at_label() && is_known(word),
    }
}

fn inherit(own: &mut Parameter, declared: &Parameter) {
    if own.flags.is_empty() && declared.flags.contains(ParameterFlags::BYVAL) {
        (own.pointee, own.align) = (declared.pointee, own.align.or(declared.align));
    }
    if own.flags.is_empty() {
        own.flags = declared.flags;
    }
}
