//! The IR instructions that compute values or touch memory.

use super::Translator;
use crate::description::{Cond, Fence, Op, Ty};
use crate::ir::{
    self, BinaryOp, BlockId, CastOp, Flags, FloatPredicate, InstructionId, IntPredicate, Ordering, SyncScope,
};
use crate::mir::{Access, SlotKind, StackSlot};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use crate::select::legalise::Location;

pub(super) fn binary_op(op: BinaryOp) -> Op {
    macro_rules! same_names {
        ($($name:ident)*) => { match op { $(BinaryOp::$name => Op::$name,)* } };
    }
    same_names!(Add Sub Mul UDiv SDiv URem SRem Shl LShr AShr And Or Xor FAdd FSub FMul FDiv FRem)
}

pub(super) fn int_cond(predicate: IntPredicate) -> Cond {
    macro_rules! same_names {
        ($($name:ident)*) => { match predicate { $(IntPredicate::$name => Cond::$name,)* } };
    }
    same_names!(Eq Ne Ugt Uge Ult Ule Sgt Sge Slt Sle)
}

/// `None` for the two that are constant.
pub(super) fn float_cond(predicate: FloatPredicate) -> Option<Cond> {
    use Cond::*;
    let in_predicate_order = [FOeq, FOgt, FOge, FOlt, FOle, FOne, FOrd, FUno, FUeq, FUgt, FUge, FUlt, FUle, FUne];
    in_predicate_order.get((predicate as usize).checked_sub(1)?).copied()
}

impl Translator<'_> {
    pub(super) fn instruction(&mut self, id: InstructionId) -> Value {
        let instruction = &self.body.instructions[id];
        let (ty, sources) = (self.ty(instruction.ty), self.body.operands(id));
        match instruction.op {
            ir::Op::Load(access) => {
                let address = self.value(sources[0]);
                return self.load(instruction.ty, ty, self.builder.accessed(address, access));
            }
            ir::Op::Store(access) => {
                let (value, address) = (self.value(sources[0]), self.value(sources[1]));
                self.store(sources[0], self.builder.accessed(address, access), value);
                return Value::NONE;
            }
            ir::Op::Call(call) => return self.call(id, call),
            ir::Op::Intrinsic(intrinsic, call) => return self.intrinsic(id, intrinsic, call),
            ir::Op::LandingPad { is_cleanup } => return self.landing_pad(id, is_cleanup),
            ir::Op::Gep { offset, .. } => return self.element_address(id, ty, offset),
            ir::Op::InlineAsm(asm, call) => return self.inline_assembly(id, asm, call),
            _ => {}
        }
        let [a, b, c] = std::array::from_fn(|at| sources.get(at).map_or(Value::NONE, |&source| self.value(source)));
        let builder = &mut self.builder;
        match instruction.op {
            // As a sum, it can be part of an address.
            ir::Op::Binary(BinaryOp::Or)
                if instruction.flags.contains(Flags::DISJOINT) && builder[b].op == Op::Const =>
            {
                builder.binary(Op::Add, a, b)
            }
            ir::Op::Binary(BinaryOp::SDiv | BinaryOp::UDiv) if instruction.flags.contains(Flags::EXACT) => {
                builder.divide_exactly(instruction.op == ir::Op::Binary(BinaryOp::SDiv), a, b)
            }
            ir::Op::Binary(op) => builder.binary(binary_op(op), a, b),
            ir::Op::FNeg => builder.unary(Op::FNeg, a),
            ir::Op::Cast(cast) => builder.apply_cast(cast, instruction.flags.contains(Flags::NNEG), ty, a),
            ir::Op::ICmp(predicate) => builder.compare(int_cond(predicate), a, b),
            ir::Op::FCmp(predicate) => match float_cond(predicate) {
                Some(cond) => builder.compare(cond, a, b),
                None => builder.constant(ty, (predicate == FloatPredicate::True).into()),
            },
            ir::Op::Select if ty == Ty::VOID => {
                let pairs: Vec<_> =
                    builder.graph.parts(b).iter().copied().zip(builder.graph.parts(c).iter().copied()).collect();
                let members: Values = pairs.into_iter().map(|(yes, no)| builder.select(a, yes, no)).collect();
                builder.assemble(ty, &members)
            }
            ir::Op::Select => builder.select(a, b, c),
            ir::Op::Freeze => self.freeze(a),
            ir::Op::ExtractElement => builder.extract_element(a, b),
            ir::Op::InsertElement => builder.insert_element(a, b, c),
            ir::Op::ShuffleVector { mask } => builder.shuffle(ty, a, b, self.body.numbers(mask)),
            ir::Op::ExtractValue { path } => {
                let range = self.member_range(self.body.type_of(sources[0]), self.body.numbers(path));
                let members = Values::from_slice(self.builder.graph.parts(a).get(range).unwrap_or_default());
                self.regroup(instruction.ty, &mut members.into_iter())
            }
            ir::Op::InsertValue { path } => {
                let (range, mut member) = (self.member_range(instruction.ty, self.body.numbers(path)), Values::new());
                self.flatten(sources[1], &mut member);
                let mut members = Values::from_slice(self.builder.graph.parts(a));
                members.iter_mut().skip(range.start).zip(member).for_each(|(old, new)| *old = new);
                self.builder.assemble(ty, &members)
            }
            ir::Op::VaArg if ty != Ty::VOID => builder.hooks.va_arg(builder, a, ty),
            ir::Op::VaArg => builder.refuse(ty, "`va_arg` of an aggregate is not supported".into()),
            _ => self.memory_instruction(id, [a, b, c]),
        }
    }

    fn memory_instruction(&mut self, id: InstructionId, [a, b, c]: [Value; 3]) -> Value {
        let instruction = &self.body.instructions[id];
        match instruction.op {
            ir::Op::Alloca { .. } if self.buffers.values[id] != Value::NONE => return self.buffers.values[id],
            ir::Op::Alloca { size, align, .. } => return self.alloca(instruction.block, size, align, a),
            ir::Op::AtomicRmw(kind, access) => {
                return self.builder.read_modify_write(kind, self.builder.accessed(a, access), b);
            }
            ir::Op::CmpXchg { access, failure } => {
                let at = self.builder.accessed(a, ir::Access { ordering: access.ordering.max(failure), ..access });
                let old = self.builder.compare_swap(at, b, c);
                let has_swapped = self.builder.compare(Cond::Eq, old, b);
                return self.builder.assemble(Ty::VOID, &[old, has_swapped]);
            }
            ir::Op::Fence(_, SyncScope::SingleThread) => self.builder.fence(Fence::Compiler),
            ir::Op::Fence(Ordering::Acquire, _) => self.builder.fence(Fence::Acquire),
            ir::Op::Fence(Ordering::Release, _) => self.builder.fence(Fence::Release),
            ir::Op::Fence(Ordering::AcqRel, _) => self.builder.fence(Fence::AcquireRelease),
            ir::Op::Fence(..) => self.builder.fence(Fence::Sequential),
            other => unreachable!("{other:?} is translated elsewhere"),
        }
        Value::NONE
    }

    /// Registers hold real bits, so only what is undefined outright needs a value.
    fn freeze(&mut self, value: Value) -> Value {
        let ty = self.builder[value].ty;
        match self.builder[value].op {
            Op::Undef => self.builder.constant(ty, 0),
            Op::Parts => {
                let parts: Values = Values::from_slice(self.builder.graph.parts(value))
                    .into_iter()
                    .map(|part| self.freeze(part))
                    .collect();
                self.builder.assemble(ty, &parts)
            }
            _ if ty.is_vector() => self.builder.define_lanes(value),
            _ => value,
        }
    }

    fn element_address(&mut self, id: InstructionId, ty: Ty, offset: i64) -> Value {
        let base = self.value(self.body.operands(id)[0]);
        if self.body.operands(id).len() == 1 && ty == self.builder.pointer {
            return self.builder.displace(base, offset);
        }
        let mut address = self.builder.convert(Op::Splat, ty, base);
        // On a symbol the offset is free; elsewhere it goes last, where an addressing mode can take it.
        let early_offset = if self.builder[address].op == Op::Symbol { offset.max(0) } else { 0 };
        address = self.builder.immediate(Op::Add, address, early_offset);
        for (index, scale) in self.body.scaled_indices(id) {
            let index = self.value(index);
            address = self.builder.add_scaled(address, index, scale);
        }
        self.builder.immediate(Op::Add, address, offset - early_offset)
    }

    /// `None` if no stack could hold such an object.
    fn stack_alignment(&self, size: u64, align: ir::Align) -> Option<u32> {
        u32::try_from(align.bytes()).ok().filter(|_| size >> (self.builder.pointer.bits() - 1).min(47) == 0)
    }

    pub(super) fn static_slot(&mut self, size: u64, align: ir::Align) -> Option<StackSlot> {
        let alignment = self.stack_alignment(size, align)?;
        Some(self.builder.function.frame.allocate(SlotKind::Local, size.max(1), alignment))
    }

    pub(super) fn alloca(&mut self, block: BlockId, size: u64, align: ir::Align, count: Value) -> Value {
        let is_static = count == Value::NONE && block == BlockId::ENTRY;
        if is_static && let Some(slot) = self.static_slot(size, align) {
            return self.builder.slot_address(slot);
        }
        let (alignment, pointer, builder) =
            (self.stack_alignment(size, align), self.builder.pointer, &mut self.builder);
        let Some(alignment) = alignment else {
            return builder.refuse(pointer, "this `alloca` is too large, or too aligned, for any stack".into());
        };
        let count =
            if count == Value::NONE { builder.constant(pointer, 1) } else { builder.resize(Op::ZExt, pointer, count) };
        let bytes = builder.immediate(Op::Mul, count, size as i64);
        builder.grow_stack(bytes, alignment)
    }

    #[inline]
    fn load(&mut self, source: ir::Type, ty: Ty, from: Location) -> Value {
        match ty {
            Ty::VOID => {
                let leaves = self.leaves_of(source).into_iter();
                let load_leaf = |(ty, offset)| {
                    let at = self.builder.advance(from, offset);
                    self.builder.load(ty, at)
                };
                let members: Values = leaves.map(load_leaf).collect();
                self.builder.assemble(ty, &members)
            }
            _ if from.access.ordering == Ordering::NotAtomic => self.builder.load(ty, from),
            _ => self.builder.atomic_load(ty, from),
        }
    }

    #[inline]
    fn store(&mut self, source: ir::Value, to: Location, value: Value) {
        match self.builder[value].ty {
            Ty::VOID => {
                let members = Values::from_slice(self.builder.graph.parts(value));
                for ((_, offset), member) in self.leaves_of(self.body.type_of(source)).into_iter().zip(members) {
                    let at = self.builder.advance(to, offset);
                    self.builder.store(at, member);
                }
            }
            _ if to.access.ordering == Ordering::NotAtomic => self.builder.store(to, value),
            _ => self.builder.atomic_store(to, value),
        }
    }
}

/// The steps that samples for stencils take too.
impl Builder<'_> {
    /// `is_natural` says that `a` is not negative.
    pub(in crate::select) fn apply_cast(&mut self, cast: CastOp, is_natural: bool, to: Ty, a: Value) -> Value {
        let op = match cast {
            CastOp::PtrToInt | CastOp::IntToPtr | CastOp::AddrSpaceCast => return self.resize(Op::ZExt, to, a),
            CastOp::Trunc => Op::Trunc,
            CastOp::ZExt if is_natural && !self.is_cheap_to_zero_extend(to, a) => Op::SExt,
            CastOp::ZExt => Op::ZExt,
            CastOp::SExt => Op::SExt,
            CastOp::FpTrunc => Op::FNarrow,
            CastOp::FpExt => Op::FExt,
            CastOp::FpToUi => Op::FloatToUInt,
            CastOp::FpToSi => Op::FloatToSInt,
            CastOp::UiToFp if !is_natural => Op::UIntToFloat,
            CastOp::UiToFp | CastOp::SiToFp => Op::SIntToFloat,
            CastOp::Bitcast => Op::Bitcast,
        };
        self.convert(op, to, a)
    }

    #[inline]
    pub(in crate::select) fn accessed(&self, address: Value, access: ir::Access) -> Location {
        let mut location = self.location(address, access.align.bytes().min(1 << 30) as u32);
        location.access.ordering = access.ordering;
        location.access.access.set(Access::VOLATILE, access.volatile);
        location.access.access.set(Access::INVARIANT, access.invariant);
        location
    }

    pub(in crate::select) fn add_scaled(&mut self, address: Value, index: Value, scale: u64) -> Value {
        let ty = self[address].ty;
        let index = self.resize(Op::SExt, self[index].ty.with_element(ty.element()), index);
        let index = self.convert(Op::Splat, ty, index);
        let scaled = self.immediate(Op::Mul, index, scale as i64);
        self.binary(Op::Add, address, scaled)
    }
}
