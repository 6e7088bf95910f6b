//! Reads a function's blocks and instructions, in one pass over its text.

use super::cursor::Cursor;
use super::dominance::Dominance;
use super::locals::{Local, Slot};
use super::resolve::Resolver;
use super::{Operation, Parser, Scratch};
use crate::ir::{Block, BlockId, Body, ConstantKind, Function, GlobalId, Module, Op, Type, Value};
use crate::support::{Diagnostic, Result, Slice, Span};

/// Keeps every index within the bits that a `Value` has for it.
const MOST_BODY_BYTES: u32 = 1 << 28;

/// One for each worker: it keeps its buffers from one function to the next.
#[derive(Default)]
pub(crate) struct BodyReader {
    scratch: Scratch,
    resolver: Resolver,
    dominance: Dominance,
}

impl BodyReader {
    /// Replaces `body` by that of `id`, which must be a function that has one.
    pub fn read(&mut self, module: &Module, id: GlobalId, body: &mut Body) -> Result<()> {
        let Some(function @ &Function { body: Some(span), .. }) = module.globals[id].function() else {
            unreachable!("only a defined function has a body")
        };
        body.clear();
        body.reserve((span.end - span.start) as usize);
        body.function = id;
        self.scratch.stack.clear();
        self.scratch.hoisted.clear();
        let mut parser = Parser { sees_locals: true, ..Parser::new(module, body, &mut self.scratch, span) };
        parser
            .function_body(function, span)
            .and_then(|()| self.resolver.resolve(&mut parser))
            .and_then(|()| {
                let is_in_order = parser.scratch.locals.forward.is_empty() && parser.scratch.hoisted.is_empty();
                self.dominance.check(parser.body, parser.input, is_in_order)
            })
            .map_err(|error| super::outdated::explained(error, &module.source))
    }
}

impl Parser<'_> {
    fn function_body(&mut self, function: &Function, span: Span) -> Result<()> {
        if span.end - span.start > MOST_BODY_BYTES {
            return Err(self.input.error_at(self.input.at, "a function's text may be at most 256 MiB"));
        }
        // Hand-written numbers may skip, but hardly further than this.
        self.scratch
            .locals
            .reset((span.end - span.start).saturating_add(function.parameter_names.len() as u32).max(1 << 16));
        self.define_arguments(function)?;
        self.input.expect(b'{')?;
        loop {
            self.block(function.signature.result.ty)?;
            while self.input.peek() == b'u' && self.input.eat_word(b"uselistorder") {
                self.skip_use_list_order()?;
            }
            if self.input.eat(b'}') {
                return self.input.expect_end();
            }
        }
    }

    fn define_arguments(&mut self, function: &Function) -> Result<()> {
        for (index, (parameter, span)) in
            function.signature.parameters.iter().zip(&function.parameter_names).enumerate()
        {
            let mut text = Cursor::new(&self.module.source.text, *span);
            let name = if text.is_done() { None } else { Some(self.slot(text.name(b'%')?)) };
            self.define(name, Local::Value(Value::argument(index as u32), parameter.ty), span.start as usize)?;
            self.body.argument_types.push(parameter.ty);
        }
        Ok(())
    }

    fn skip_use_list_order(&mut self) -> Result<()> {
        while !self.input.is_done() && !self.input.eat(b',') {
            self.input.skip_group()?;
        }
        self.input.skip_group()
    }

    fn block(&mut self, result_type: Type) -> Result<()> {
        let (at, id) = (self.input.at, self.body.blocks.next_id());
        let (label, name) = self.label()?;
        self.define(label, Local::Block(id), at)?;
        let (first, first_successor) = (self.body.instructions.len(), self.scratch.locals.successors.len());
        let mut allows_phi = id != BlockId::ENTRY;
        while !self.usual_instructions(id, &mut allows_phi)? {
            let at = self.input.at;
            match self.instruction(id, result_type)? {
                Some(Op::Phi) if allows_phi => {}
                Some(Op::Phi) => {
                    return Err(self.input.error_at(at, "a `phi` must be at the top of a block other than the entry"));
                }
                Some(op) if op.is_terminator() => break,
                Some(_) => allows_phi = false,
                None => {}
            }
        }
        let instructions = Slice::since(&self.body.instructions, first);
        let successors = Slice::since(&self.scratch.locals.successors, first_successor);
        self.body.blocks.push(Block { name, instructions, successors, ..Block::default() });
        Ok(())
    }

    fn label(&mut self) -> Result<(Option<Slot>, Span)> {
        let (start, mut after) = (self.input.at, self.input);
        if let Some(slot) = after.small_number(start).and_then(|number| self.scratch.locals.dense(number))
            && after.peek() == b':'
            && after.byte(after.at - 1).is_ascii_digit()
        {
            self.input.move_to(after.at + 1);
            return Ok((Some(slot), Span::new(start, after.at)));
        }
        let span = self.input.token_at(start);
        if self.input.byte(span.end as usize) != b':' {
            return Ok((None, Span::default()));
        }
        let name = self.input.bare_name()?;
        self.input.expect(b':')?;
        Ok((Some(self.slot(name)), span))
    }

    /// `None` if the text stands for no instruction.
    #[inline]
    fn instruction(&mut self, block: BlockId, result_type: Type) -> Result<Option<Op>> {
        let start = self.input.at;
        let name = match self.input.peek() {
            b'%' => Some(self.result_name()?),
            b'#' => return self.debug_record().map(|()| None),
            _ => None,
        };
        let first_successor = self.scratch.locals.successors.len();
        let (mut operation, is_kept) = self.any_operation(result_type)?;
        if self.input.peek() == b',' {
            self.attachments(&mut operation.op, self.scratch.locals.successors.len() - first_successor, start)?;
        }
        let value = if is_kept {
            let instruction = self.assemble(operation, 0, block, start);
            self.body.instructions.push(instruction).into()
        } else {
            self.scratch.stack.clear();
            self.add_constant(operation.ty, ConstantKind::Undef)
        };
        if operation.ty != Type::Void {
            self.define(name, Local::Value(value, operation.ty), start)?;
        } else if name.is_some() {
            return Err(self.input.token_error(start, "names an instruction that has no result"));
        }
        Ok(is_kept.then_some(operation.op))
    }

    /// Also says whether the operation is to be kept, which a pure hint is not.
    #[inline]
    fn any_operation(&mut self, result_type: Type) -> Result<(Operation, bool)> {
        let (at, opcode) = (self.input.at, self.input.word());
        if self.input.peek() == b':' {
            return Err(self.missing_terminator(at));
        }
        let operation = match opcode {
            b"load" => self.load()?,
            b"store" => self.store()?,
            b"br" => self.branch()?,
            b"phi" => self.phi()?,
            b"call" | b"tail" | b"musttail" | b"notail" => return self.call(opcode),
            b"callbr" => self.asm_goto(at)?,
            b"alloca" => self.alloca(at)?,
            b"ret" => self.ret(result_type)?,
            b"switch" => self.switch()?,
            b"indirectbr" => self.indirect_branch()?,
            b"invoke" => self.invoke(at)?,
            b"landingpad" => self.landing_pad()?,
            b"resume" => self.resume()?,
            b"unreachable" => Operation::new(Op::Unreachable, Type::Void),
            b"atomicrmw" => self.atomic_rmw()?,
            b"cmpxchg" => self.compare_exchange()?,
            b"fence" => self.fence()?,
            b"va_arg" => self.va_arg()?,
            _ => self.pure_operation(opcode, at)?.ok_or_else(|| self.unknown_instruction(opcode, at))?,
        };
        Ok((operation, true))
    }

    #[cold]
    fn missing_terminator(&self, at: usize) -> Diagnostic {
        let error = self.input.error_at(at, "the block before this has no terminator");
        error.with_help("end it with `ret`, `br`, `switch` or `unreachable`")
    }

    #[cold]
    fn unknown_instruction(&self, opcode: &[u8], at: usize) -> Diagnostic {
        match opcode {
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => self.input.unsupported(at),
            b"" if self.input.peek() == b'}' || self.input.is_at_label() => self.missing_terminator(at),
            _ => Cursor { at, ..self.input }.expected("an instruction"),
        }
    }
}
