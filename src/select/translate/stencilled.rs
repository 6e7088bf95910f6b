//! Finds the case of an unoptimised instruction, so that a stencil can select it without the graph.
//!
//! A constant offset is only noted, and added by whatever uses the sum. A load that the next instruction alone uses
//! waits to be part of its case, as a comparison waits for its branch; if that has no stencil, `value` builds them.

use super::Translator;
use super::instructions::{binary_op, int_cond};
use crate::description::Op;
use crate::ir::{
    self, BlockId, CallId, CastOp, ConstantKind, Flags, FloatKind, FunctionFlags, InstructionId, Parameter,
    ParameterFlags, Type, ValueKind,
};
use crate::mir::{Block, Edge, Origin, Symbol};
use crate::select::control::complement;
use crate::select::graph::{Detail, Placement, Value};
use crate::select::matching::is_local;
use crate::select::stencil::{Action, Base, Case, Fall, Input, Reach, Scalar, Signature};

/// Each asks more of a call than its instructions.
const UNUSUAL_CALLS: FunctionFlags = FunctionFlags::MUST_NOT_BE_CALLED
    .union(FunctionFlags::NONLAZYBIND)
    .union(FunctionFlags::NOCF_CHECK)
    .union(FunctionFlags::RETURNS_TWICE)
    .union(FunctionFlags::NORETURN);

impl Translator<'_> {
    /// `None` leaves the instruction to the graph.
    #[inline]
    pub(super) fn by_stencil(&mut self, block: BlockId, id: InstructionId) -> Option<()> {
        let (instruction, operands) = (&self.body.instructions[id], self.body.operands(id));
        self.buffers.held[id] = match (instruction.op, operands) {
            (ir::Op::Store(access), &[value, address]) => {
                let (address, value) = (self.input(address)?, self.input(value)?);
                let inputs = [address.pointee(value.shape.ty, Reach::new(access)?), value];
                return self.apply(Action::Store, Scalar::Void, inputs, &[]).map(drop);
            }
            (ir::Op::Load(_), _) if self.load_waits(id) => return Some(()),
            (ir::Op::Load(_), _) => {
                let fetched = self.fetched(id)?;
                self.apply(Action::Set, fetched.shape.ty, [fetched, Input::default()], &[])?
            }
            (ir::Op::Gep { offset, .. }, &[base]) if instruction.ty == Type::Ptr(0) => self.input(base)?.plus(offset),
            (ir::Op::Gep { offset, .. }, &[base, _]) if instruction.ty == Type::Ptr(0) => {
                self.indexed(id, base)?.plus(offset)
            }
            (ir::Op::Binary(op), &[a, b]) if !instruction.flags.contains(Flags::EXACT) => {
                let inputs = self.variable_inputs(a, b)?;
                self.apply(Action::Binary(binary_op(op)), inputs[0].shape.ty, inputs, &[])?
            }
            (ir::Op::Cast(cast), &[source]) => self.converted(instruction, cast, source)?,
            (ir::Op::ICmp(_), _) => return matches!(self.sole_user(id)?.op, ir::Op::Branch).then_some(()),
            (ir::Op::Branch, &[condition]) => return self.branch_by_stencil(block, id, condition),
            (ir::Op::Jump, _) => return self.jump_by_stencil(block),
            (ir::Op::Alloca { size, align, .. }, [])
                if block == BlockId::ENTRY && self.buffers.values[id] == Value::NONE =>
            {
                Input::new(self.pointer?, Base::Slot, self.static_slot(size, align)?.0, 0)
            }
            (ir::Op::Call(site), _) => self.call_by_stencil(id, site)?,
            _ => return None,
        };
        Some(())
    }

    /// Gives the result, if `ty` says that there is one.
    #[inline(always)]
    fn apply(&mut self, action: Action, ty: Scalar, inputs: [Input; 2], more: &[u32]) -> Option<Input> {
        let result = self.buffers.stencils.apply(&mut self.builder, &Case { action, ty, inputs }, more)?;
        Some(Input::new(ty, Base::Register, result.0, 0))
    }

    #[inline]
    fn in_register(&mut self, input: Input) -> Option<Input> {
        if input.is_register() {
            return Some(input);
        }
        self.apply(Action::Set, input.shape.ty, [input, Input::default()], &[])
    }

    #[inline]
    fn scalar(&self, ty: Type) -> Option<Scalar> {
        match ty {
            Type::Ptr(0) => self.pointer,
            Type::Int(32) => Some(Scalar::I32),
            Type::Int(64) => Some(Scalar::I64),
            Type::Int(8) => Some(Scalar::I8),
            Type::Int(16) => Some(Scalar::I16),
            Type::Float(FloatKind::Double) => Some(Scalar::F64),
            Type::Float(FloatKind::Float) => Some(Scalar::F32),
            _ => None,
        }
    }

    /// The next instruction, if nothing else uses this one.
    #[inline]
    fn sole_user(&self, id: InstructionId) -> Option<&ir::Instruction> {
        let next = InstructionId(id.0 + 1);
        (self.body.instructions[id].uses == 1 && self.body.operands(next).contains(&id.into()))
            .then(|| &self.body.instructions[next])
    }

    #[inline]
    fn load_waits(&self, id: InstructionId) -> bool {
        let may_fold =
            |user: &ir::Instruction| matches!(user.op, ir::Op::Binary(_) | ir::Op::Cast(_) | ir::Op::ICmp(_));
        let may_wait = |access: ir::Access| !access.volatile && access.ordering == ir::Ordering::NotAtomic;
        self.sole_user(id).is_some_and(may_fold)
            && matches!(self.body.instructions[id].op, ir::Op::Load(access) if may_wait(access))
    }

    /// What a load that has not been selected gives.
    #[inline(always)]
    fn fetched(&mut self, id: InstructionId) -> Option<Input> {
        let load = &self.body.instructions[id];
        let ir::Op::Load(access) = load.op else { return None };
        let address = self.input(self.body.operands(id)[0])?;
        self.buffers.stencils.names.fetch_origin = Origin(load.offset);
        Some(address.pointee(self.scalar(load.ty)?, Reach::new(access)?))
    }

    #[inline(always)]
    fn input(&mut self, value: ir::Value) -> Option<Input> {
        match value.instruction().map(|id| self.buffers.held[id]) {
            Some(held) if held.shape.base != Base::Absent => Some(held),
            _ => self.other_input(value),
        }
    }

    #[inline(never)]
    fn other_input(&mut self, value: ir::Value) -> Option<Input> {
        match value.kind() {
            ValueKind::Constant(id) => {
                let ty = self.scalar(self.body.constants[id].ty)?;
                match self.body.constants[id].kind {
                    ConstantKind::Bits(bits) => Some(Input::new(ty, Base::Zero, 0, bits as i64)),
                    ConstantKind::Address(ir::Address { symbol: ir::Symbol::Global(global), offset }) => {
                        Some(self.global_input(global)?.plus(offset))
                    }
                    _ => None,
                }
            }
            ValueKind::Argument(index) => self.node_input(self.arguments[index as usize]),
            ValueKind::Instruction(id) if self.buffers.values[id] == Value::NONE => self.fetched(id),
            ValueKind::Instruction(id) => {
                self.buffers.held[id] = self.node_input(self.buffers.values[id])?;
                Some(self.buffers.held[id])
            }
        }
    }

    #[inline]
    fn global_input(&self, global: ir::GlobalId) -> Option<Input> {
        let (env, features) = (self.builder.env, self.builder.function.options.features);
        let base =
            if is_local(env, features, Symbol::Global(global)) { Base::LocalSymbol } else { Base::ForeignSymbol };
        self.pointer
            .filter(|_| env.module.globals[global].thread_local.is_none())
            .map(|ty| Input::new(ty, base, global.0, 0))
    }

    fn node_input(&mut self, value: Value) -> Option<Input> {
        let node = &self.builder[value];
        let ty = Scalar::new(node.ty)?;
        match (node.placement, node.op, node.detail) {
            (Placement::Floating, Op::Const, Detail::Number(number)) => Some(Input::new(ty, Base::Zero, 0, number)),
            (Placement::Floating, Op::Frame, Detail::Slot(slot)) => Some(Input::new(ty, Base::Slot, slot.0, 0)),
            (Placement::Floating, ..) => None,
            _ => Some(Input::new(ty, Base::Register, self.builder.export(value).0, 0)),
        }
    }

    /// What is made of constants alone must stay a constant, which inline assembly may need.
    #[inline]
    fn variable_inputs(&mut self, a: ir::Value, b: ir::Value) -> Option<[Input; 2]> {
        Some([self.input(a)?, self.input(b)?]).filter(|[a, b]| !a.is_constant() || !b.is_constant())
    }

    fn indexed(&mut self, id: InstructionId, base: ir::Value) -> Option<Input> {
        let (index, scale) = self.body.scaled_indices(id).next()?;
        let [mut base, index] = self.variable_inputs(base, index)?;
        let offset = std::mem::take(&mut base.number);
        Some(self.apply(Action::Index(scale.try_into().ok()?), base.shape.ty, [base, index], &[])?.plus(offset))
    }

    fn converted(&mut self, instruction: &ir::Instruction, cast: CastOp, source: ir::Value) -> Option<Input> {
        let (ty, input) = (self.scalar(instruction.ty)?, self.input(source)?);
        if ty == input.shape.ty && !input.is_memory() {
            return Some(input);
        }
        let action = Action::Cast(cast, instruction.flags.contains(Flags::NNEG));
        (!input.is_constant()).then(|| self.apply(action, ty, [input, Input::default()], &[]))?
    }

    /// The machine block, if the edge to it carries no values.
    #[inline]
    fn plain_destination(&self, to: BlockId) -> Option<Block> {
        Some(self.buffers.blocks[to]).filter(|&block| self.builder.graph.blocks[block].phis.length == 0)
    }

    fn jump_by_stencil(&mut self, block: BlockId) -> Option<()> {
        let successor = self.body.successors(block)[0];
        let to = self.plain_destination(successor)?;
        if successor.0 != block.0 + 1 {
            self.apply(Action::Jump, Scalar::Void, Default::default(), &[to.0])?;
        }
        self.builder.function[self.builder.block]
            .successors
            .push(Edge { to, probability: crate::mir::Probability::CERTAIN });
        Some(())
    }

    fn branch_by_stencil(&mut self, block: BlockId, id: InstructionId, condition: ir::Value) -> Option<()> {
        let test =
            condition.instruction().filter(|&test| test.0 + 1 == id.0 && self.buffers.values[test] == Value::NONE)?;
        let (ir::Op::ICmp(predicate), &[a, b], &[yes, no]) =
            (self.body.instructions[test].op, self.body.operands(test), self.body.successors(block))
        else {
            return None;
        };
        let fall = match block.0 + 1 {
            _ if yes == no => return None,
            next if next == yes.0 => Fall::Yes,
            next if next == no.0 => Fall::No,
            _ => Fall::Neither,
        };
        let (yes, no, inputs) =
            (self.plain_destination(yes)?, self.plain_destination(no)?, self.variable_inputs(a, b)?);
        self.apply(Action::Branch(int_cond(predicate), fall), Scalar::Void, inputs, &[yes.0, no.0])?;
        let probability = self.known_probability(block).unwrap_or_else(|| self.guess(condition));
        let successors = &mut self.builder.function[self.builder.block].successors;
        successors.push(Edge { to: yes, probability });
        successors.push(Edge { to: no, probability: complement(probability) });
        Some(())
    }

    /// A parameter's byte in a `Signature`.
    #[inline]
    fn encoded(&self, parameter: &Parameter, is_variadic: bool) -> Option<u8> {
        let extension = match parameter.flags - ParameterFlags::SRET {
            ParameterFlags::ZEROEXT => Op::ZExt,
            ParameterFlags::SIGNEXT => Op::SExt,
            others => others.is_empty().then_some(Op::AnyExt)?,
        };
        Signature::encode(self.scalar(parameter.ty)?, extension, is_variadic)
    }

    fn signature(&self, site: CallId) -> Option<Signature> {
        let (call, parameters, options) =
            (&self.body.calls[site], self.body.call_parameters(site), self.builder.function.options);
        let mut signature = Signature {
            convention: self.builder.target.convention_named(call.convention.0, options.features)?.try_into().ok()?,
            caller: options.convention,
            is_variadic: call.fixed_arguments.is_some(),
            result: if call.result.ty == Type::Void { 0 } else { self.encoded(&call.result, false)? },
            ..Signature::default()
        };
        for (at, parameter) in parameters.iter().enumerate() {
            *signature.arguments.get_mut(at)? = self.encoded(parameter, self.is_variadic_argument(call, at as u32))?;
        }
        (!call.flags.intersects(UNUSUAL_CALLS)).then_some(signature)
    }

    fn call_by_stencil(&mut self, id: InstructionId, site: CallId) -> Option<Input> {
        let (signature, (&callee, arguments)) = (self.signature(site)?, self.body.operands(id).split_last()?);
        let (callee, mut registers) = (self.input(callee).filter(|callee| callee.number == 0)?, [0; 12]);
        for (register, &argument) in registers.iter_mut().zip(arguments) {
            let input = self.input(argument)?;
            *register = self.in_register(input)?.name;
        }
        let ir::Instruction { ty, uses, .. } = self.body.instructions[id];
        let ty = self.scalar(ty).filter(|_| uses > 0).unwrap_or(Scalar::Void);
        let result =
            self.apply(Action::Call(signature), ty, [callee, Input::default()], &registers[..arguments.len()])?;
        self.builder.function.frame.has_calls = true;
        Some(result)
    }
}
