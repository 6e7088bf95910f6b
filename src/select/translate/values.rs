//! The generic form's types and values for those of the IR.

use super::Translator;
use crate::description::{Op, Ty};
use crate::ir::{self, BlockId, ConstantKind, FloatKind, InstructionId, Scalar, Type, ValueKind};
use crate::mir::Symbol;
use crate::select::control::Values;
use crate::select::graph::Value;
use crate::select::stencil::{Base, Input};
use smallvec::SmallVec;

/// Each leaf costs a register, so an aggregate past this belongs in memory.
const MAX_LEAVES: usize = 4096;

/// The scalars and vectors in a type, each with its offset in memory.
pub(super) type Leaves = SmallVec<[(Ty, u64); 2]>;

impl<'a> Translator<'a> {
    /// `Ty::VOID` for an aggregate.
    #[inline(always)]
    pub(super) fn ty(&mut self, ty: Type) -> Ty {
        match ty {
            Type::Ptr(0) => self.builder.pointer,
            Type::Int(bits) => Ty::int(bits.into()),
            Type::Void => Ty::VOID,
            _ => self.other_ty(ty),
        }
    }

    fn other_ty(&mut self, ty: Type) -> Ty {
        let element = match ty.scalar() {
            None => return Ty::VOID,
            Some(Scalar::Int(bits)) => Ty::int(bits.into()),
            Some(Scalar::Ptr(0)) => self.builder.pointer,
            Some(Scalar::Float(FloatKind::BFloat)) => Ty::BF16,
            Some(Scalar::Float(kind)) => Ty::float(kind.bits()),
            Some(scalar) => {
                self.builder
                    .refuse(Ty::VOID, format!("values of type `{}` are not supported", self.types.name(scalar.into())));
                self.builder.pointer
            }
        };
        ty.lanes().map_or(element, |lanes| element.vector(lanes.into()))
    }

    pub(super) fn leaves(&mut self, ty: Type, offset: u64, out: &mut Leaves) {
        match ty {
            Type::Void => {}
            Type::Aggregate(_) if self.types.size(ty) == 0 => {}
            Type::Aggregate(id) => {
                let (types, start) = (self.types, out.len());
                for field in (0..types.field_count(id)).filter_map(|index| types.field(id, index)) {
                    if out.len() - start >= MAX_LEAVES {
                        let message =
                            format!("a value of type `{}` has more than {MAX_LEAVES} members", types.name(ty));
                        self.builder.refuse(Ty::VOID, message);
                        return;
                    }
                    self.leaves(field.ty, offset + field.offset, out);
                }
            }
            _ => out.push((self.ty(ty), offset)),
        }
    }

    pub(super) fn leaves_of(&mut self, ty: Type) -> Leaves {
        let mut leaves = Leaves::new();
        self.leaves(ty, 0, &mut leaves);
        leaves
    }

    /// Appends a value's leaves.
    pub(super) fn flatten(&mut self, value: ir::Value, out: &mut Values) {
        let value = self.value(value);
        if self.builder[value].ty == Ty::VOID {
            out.extend_from_slice(self.builder.graph.parts(value))
        } else {
            out.push(value)
        }
    }

    /// The reverse: takes the leaves of one value of type `ty`.
    pub(super) fn regroup(&mut self, ty: Type, leaves: &mut impl Iterator<Item = Value>) -> Value {
        if ty.scalar().is_some() {
            return leaves.next().unwrap_or(Value::NONE);
        }
        let members: Values = leaves.take(self.leaves_of(ty).len()).collect();
        self.builder.assemble(Ty::VOID, &members)
    }

    /// Which of an aggregate's leaves belong to the member at `path`.
    pub(super) fn member_range(&mut self, aggregate: Type, path: &[u32]) -> std::ops::Range<usize> {
        let (mut ty, mut offset) = (aggregate, 0);
        for &index in path {
            if let Type::Aggregate(id) = ty
                && let Some(field) = self.types.field(id, index.into())
            {
                (ty, offset) = (field.ty, offset + field.offset);
            }
        }
        let start = self.leaves_of(aggregate).partition_point(|&(_, at)| at < offset);
        start..start + self.leaves_of(ty).len()
    }

    /// The phis that are used, and so need values.
    pub(super) fn phis(&self, block: BlockId) -> impl Iterator<Item = InstructionId> + use<'a> {
        let body = self.body;
        let phis = body.instructions_of(block).take_while(|&id| matches!(body.instructions[id].op, ir::Op::Phi));
        phis.filter(|&id| body.instructions[id].uses > 0)
    }

    #[inline]
    pub(super) fn value(&mut self, value: ir::Value) -> Value {
        match value.kind() {
            ValueKind::Instruction(id) if self.buffers.values[id] != Value::NONE => self.buffers.values[id],
            ValueKind::Instruction(id) => self.translate_deferred(id),
            ValueKind::Argument(index) => self.arguments[index as usize],
            ValueKind::Constant(id) => self.constant(self.body.constants[id].ty, self.body.constants[id].kind),
        }
    }

    fn translate_deferred(&mut self, id: InstructionId) -> Value {
        if let ir::Op::AsmGoto(..) = self.body.instructions[id].op {
            return self.reload_outputs(id);
        }
        if let Some(&Input { shape, name, number }) =
            self.buffers.held.get(id.0 as usize).filter(|held| held.shape.base != Base::Absent)
        {
            return self.builder.sum(shape.ty.ty(), shape.base, name, number);
        }
        let own = crate::mir::Origin(self.body.instructions[id].offset);
        let user = std::mem::replace(&mut self.builder.origin, own);
        self.buffers.values[id] = self.instruction(id);
        self.builder.origin = user;
        self.buffers.values[id]
    }

    fn constant(&mut self, source: Type, kind: ConstantKind) -> Value {
        let ty = self.ty(source);
        match kind {
            ConstantKind::Bits(bits) => self.builder.constant(ty, bits as i64),
            ConstantKind::Wide(words) => self.builder.wide_constant(ty, self.body.words(words)),
            ConstantKind::Address(address) => self.address(address),
            ConstantKind::Elements(elements) => {
                let mut members = Values::new();
                self.body.elements(elements).iter().for_each(|&element| self.flatten(element, &mut members));
                if ty.is_vector() {
                    self.builder.build_vector(ty, &members)
                } else {
                    self.builder.assemble(ty, &members)
                }
            }
            ConstantKind::Undef | ConstantKind::Zero => {
                let leaves = self.leaves_of(source).into_iter();
                let leaf = |(ty, _)| {
                    if kind == ConstantKind::Zero { self.builder.constant(ty, 0) } else { self.builder.undefined(ty) }
                };
                let members: Values = leaves.map(leaf).collect();
                self.regroup(source, &mut members.into_iter())
            }
        }
    }

    fn address(&mut self, address: ir::Address) -> Value {
        let symbol = match address.symbol {
            ir::Symbol::Block(block) => Symbol::BlockAddress(block),
            ir::Symbol::Global(id) if let Some(model) = self.builder.env.module.globals[id].thread_local => {
                let start = self.builder.thread_local_address(id, model);
                return self.builder.immediate(Op::Add, start, address.offset);
            }
            ir::Symbol::Global(id) => Symbol::Global(id),
        };
        let start = self.builder.symbol(symbol, 0);
        self.builder.immediate(Op::Add, start, address.offset)
    }
}
