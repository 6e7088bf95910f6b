//! Calls in the IR, and which of them can be tail calls.

use super::Translator;
use crate::description::{Op, Passing, Ty};
use crate::ir::{self, BlockId, CallId, FunctionFlags, InstructionId, Intrinsic, Parameter, ParameterFlags, Tail};
use crate::mir::Symbol;
use crate::select::calls::{Call, Passed};
use crate::select::control::Values;
use crate::select::graph::{Detail, Value};
use smallvec::SmallVec;

const EXTENSIONS: ParameterFlags = ParameterFlags::ZEROEXT.union(ParameterFlags::SIGNEXT);

/// Whether it is one integer or pointer, with no attribute that changes how it is passed.
#[inline]
fn is_plain(parameter: &Parameter) -> bool {
    let special = EXTENSIONS | ParameterFlags::INREG | ParameterFlags::NEST | ParameterFlags::BYVAL;
    matches!(parameter.ty, ir::Type::Int(_) | ir::Type::Ptr(0)) && !parameter.flags.intersects(special)
}

impl Translator<'_> {
    /// How each leaf of a parameter is passed.
    pub(super) fn passed(&mut self, parameter: &Parameter) -> SmallVec<[Passed; 2]> {
        if is_plain(parameter) {
            return SmallVec::from_buf_and_len([Passed::plain(self.ty(parameter.ty)); 2], 1);
        } else if parameter.ty == ir::Type::Void {
            return SmallVec::new();
        }
        let is_inreg = parameter.flags.contains(ParameterFlags::INREG);
        let is_as_in_memory = is_inreg && self.builder.passes(Passing::INREG_AS_IN_MEMORY);
        let is_unknown = is_inreg && !is_as_in_memory && !self.builder.passes(Passing::INREG_AS_USUAL);
        if is_unknown || parameter.flags.contains(ParameterFlags::NEST) {
            self.builder.refuse(Ty::VOID, "the attributes `nest` and `inreg` are not supported".into());
        }
        let extension = match parameter.flags {
            flags if flags.contains(ParameterFlags::ZEROEXT) => Op::ZExt,
            flags if flags.contains(ParameterFlags::SIGNEXT) => Op::SExt,
            _ => Op::AnyExt,
        };
        let alignment = parameter.align.map_or(1, |align| align.bytes().min(1 << 30) as u32);
        let copy =
            parameter.flags.contains(ParameterFlags::BYVAL).then(|| (self.types.size(parameter.pointee), alignment));
        let passed = |ty| Passed { extension, copy, is_as_in_memory, ..Passed::plain(ty) };
        match self.ty(parameter.ty) {
            Ty::VOID => self.leaves_of(parameter.ty).into_iter().map(|(ty, _)| passed(ty)).collect(),
            ty => SmallVec::from_buf_and_len([passed(ty); 2], 1),
        }
    }

    #[inline]
    pub(super) fn is_variadic_argument(&self, call: &ir::Call, at: u32) -> bool {
        call.fixed_arguments.is_some_and(|fixed| at >= fixed || self.builder.passes(Passing::BY_POSITION))
    }

    pub(super) fn with_call<T>(
        &mut self,
        id: InstructionId,
        site: CallId,
        lower: impl FnOnce(&mut Self, &Call) -> T,
    ) -> T {
        let (body, details) = (self.body, &self.body.calls[site]);
        let mut arguments = SmallVec::<[(Passed, Value); 8]>::new();
        for (at, (parameter, &argument)) in (0..).zip(body.call_parameters(site).iter().zip(body.operands(id))) {
            let is_variadic = self.is_variadic_argument(details, at);
            if is_plain(parameter) {
                let value = self.value(argument);
                arguments.push((Passed { is_variadic, ..Passed::plain(self.builder[value].ty) }, value));
                continue;
            }
            let mut leaves = Values::new();
            self.flatten(argument, &mut leaves);
            for (&passed, &leaf) in self.passed(parameter).iter().zip(&leaves) {
                arguments.push((Passed { is_variadic, ..passed }, leaf));
            }
        }
        let mut callee = body.operands(id).last().map_or(Value::NONE, |&callee| self.value(callee));
        if details.flags.contains(FunctionFlags::MUST_NOT_BE_CALLED) {
            self.refuse_forbidden_call(callee);
        }
        if details.flags.contains(FunctionFlags::NONLAZYBIND) {
            callee = self.builder.without_lazy_binding(callee);
        }
        if details.flags.contains(FunctionFlags::NOCF_CHECK) {
            callee = self.untracked(callee);
        }
        let convention = self
            .builder
            .target
            .convention_named(details.convention.0, self.builder.function.options.features)
            .unwrap_or_else(|| {
                let message =
                    format!("{} has no calling convention `{}`", self.builder.target.name, details.convention.0);
                self.builder.refuse(Ty::VOID, message);
                0
            });
        let results = self.passed(&details.result);
        lower(
            self,
            &Call {
                callee,
                convention,
                arguments: &arguments,
                is_variadic: details.fixed_arguments.is_some(),
                results: &results,
            },
        )
    }

    /// C's `error` attribute, by which a header checks at compile time what only the optimiser can tell.
    #[cold]
    fn refuse_forbidden_call(&mut self, callee: Value) {
        let Detail::Symbol(Symbol::Global(id), _) = self.builder[callee].detail else { return };
        let global = &self.builder.env.module.globals[id];
        if let Some(complaint) = global.function().and_then(|callee| callee.attributes.complaint.as_ref()) {
            let name = String::from_utf8_lossy(&global.name);
            self.builder.refuse(Ty::VOID, format!("`@{name}` must not be called: {complaint}"));
        }
    }

    pub(super) fn call(&mut self, id: InstructionId, site: CallId) -> Value {
        let details = &self.body.calls[site];
        if details.tail == Tail::Must {
            self.builder.refuse(Ty::VOID, "this `musttail` call cannot reuse its caller's frame".into());
        }
        if details.flags & (FunctionFlags::NORETURN | FunctionFlags::NOUNWIND) == FunctionFlags::NORETURN {
            self.check_stack();
        }
        self.builder.function.exposes_returns_twice |= details.flags.contains(FunctionFlags::RETURNS_TWICE);
        let results = self.with_call(id, site, |translator, call| translator.builder.call(call));
        self.regroup(details.result.ty, &mut results.into_iter())
    }

    pub(super) fn try_tail_call(&mut self, id: InstructionId) -> bool {
        let ir::Op::Call(site) = self.body.instructions[id].op else { return false };
        let is_required = self.body.calls[site].tail == Tail::Must;
        if is_required {
            self.protect_exit();
        }
        self.with_call(id, site, |translator, call| {
            translator.builder.try_tail_call(call, translator.inherited.as_ref().filter(|_| is_required))
        })
    }

    /// The call after which the block does nothing but return its result, directly or through a block that only returns.
    pub(super) fn tail_call_in(&self, block: BlockId) -> Option<InstructionId> {
        if !self.builder.optimise && !self.builder.reuses_arguments {
            return None;
        }
        let (body, signature) = (self.body, &self.definition.signature);
        let is_work = |&id: &InstructionId| {
            !matches!(body.instructions[id].op, ir::Op::Intrinsic(Intrinsic::LifetimeEnd, _) | ir::Op::Phi)
        };
        let last_work = |block| body.instructions_of(block).rev().skip(1).take(16).find(is_work);
        let exit = match body.instructions[body.terminator(block)].op {
            ir::Op::Ret => block,
            ir::Op::Jump => Some(body.successors(block)[0])
                .filter(|&next| body.instructions_of(next).len() <= 16 && last_work(next).is_none())?,
            _ => return None,
        };
        let (ret, id) = (body.terminator(exit), last_work(block)?);
        let (ir::Op::Ret, ir::Op::Call(site)) = (body.instructions[ret].op, body.instructions[id].op) else {
            return None;
        };
        let call = &body.calls[site];
        let is_returned = body.operands(ret).first().is_none_or(|&returned| {
            let phi = returned.instruction().filter(|&phi| exit != block && body.instructions[phi].block == exit);
            phi.map_or(returned, |phi| body.operands(phi)[self.edge_index(block, exit)]) == id.into()
                && call.result.flags.contains(signature.result.flags & EXTENSIONS)
        });
        let has_sret = signature.parameters.iter().any(|parameter| parameter.flags.contains(ParameterFlags::SRET));
        let is_wanted = call.tail == Tail::May
            && self.builder.optimise
            && !has_sret
            && !self.definition.attributes.flags.contains(FunctionFlags::NO_TAIL_CALLS)
            && !self.builder.function.exposes_returns_twice
            && !call.flags.intersects(FunctionFlags::RETURNS_TWICE | FunctionFlags::NOCF_CHECK)
            && !self.has_work_at_exit();
        (is_returned && (is_wanted || call.tail == Tail::Must)).then_some(id)
    }
}
