//! Vector operations that the target lacks: on halves, on a padded vector, or lane by lane.

use super::Builder;
use super::control::Values;
use super::graph::{Operation, Value};
use super::legalise::{Form, Location};
use crate::description::{Cond, Op, Shape, Ty};
use crate::ir::Reduction;

impl Builder<'_> {
    /// How an illegal vector type is held. It also decides how one is passed to a function.
    pub(super) fn vector_form(&self, ty: Ty) -> Form {
        let legal = self.legality.types.iter().map(|&(legal, _)| legal);
        match legal.into_iter().find(|legal| legal.is_vector() && legal.element() == ty.element()) {
            Some(legal) if ty.lanes() > 1 && ty.lanes() < legal.lanes() => Form::Padded(legal),
            Some(_) if ty.lanes() > 1 && ty.lanes().is_power_of_two() => Form::Halves(ty.vector(ty.lanes() / 2)),
            _ => Form::Lanes,
        }
    }

    /// Builds an operation that takes or gives a vector and is not selectable as it stands.
    pub(super) fn legalise_vector(&mut self, operation: Operation) -> Option<Value> {
        let Operation { op, ty, args: [a, ..], .. } = operation;
        let is_uniform = matches!(op.shape(), Shape::Same(_));
        let can_trap = matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem);
        Some(match (op, self.form(ty)) {
            (Op::Bitcast, _) => self.bitcast_vector(ty, a),
            (Op::Splat | Op::LowLane, _) => self.build_vector(ty, &vec![a; ty.lanes() as usize]),
            (_, Form::Halves(part)) if is_uniform => self.on_parts(operation, part, 2),
            (_, Form::Padded(part)) if is_uniform && !can_trap && self.has(op, part) => {
                self.on_parts(operation, part, 1)
            }
            _ => self.lane_by_lane(ty, operation.arguments(), |builder, lanes| match operation.cond() {
                Some(cond) => builder.compare(cond, lanes[0], lanes[1]),
                None if op == Op::Select => builder.select(lanes[0], lanes[1], lanes[2]),
                None => builder.make(Operation::new(op, ty.element(), lanes).narrowed(operation.narrow)),
            }),
        })
    }

    fn on_parts(&mut self, operation: Operation, part: Ty, count: usize) -> Value {
        let on_part = |index| {
            let arguments: Values = operation.arguments().iter().map(|&a| self.part(a, index, part)).collect();
            self.make(Operation::new(operation.op, part, &arguments))
        };
        let parts: Values = (0..count).map(on_part).collect();
        self.assemble(operation.ty, &parts)
    }

    /// Applies `scalar` to each lane of `arguments`, of which any that is no vector serves every lane.
    pub(super) fn lane_by_lane(
        &mut self,
        ty: Ty,
        arguments: &[Value],
        mut scalar: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        if !ty.is_vector() {
            return scalar(self, arguments);
        }
        let columns: Vec<Values> = arguments.iter().map(|&argument| self.lanes(argument)).collect();
        let row = |lane: usize| -> Values { columns.iter().map(|column| column[lane % column.len()]).collect() };
        let results: Values = (0..ty.lanes() as usize).map(|lane| scalar(self, &row(lane))).collect();
        self.build_vector(ty, &results)
    }

    /// Each lane of a vector as a scalar.
    pub(super) fn lanes(&mut self, vector: Value) -> Values {
        let ty = self[vector].ty;
        if !ty.is_vector() {
            return smallvec::smallvec![vector];
        }
        match self.part_types(ty) {
            Some((part, count)) => {
                let parts: Values = (0..count).map(|index| self.part(vector, index, part)).collect();
                parts.into_iter().flat_map(|part| self.lanes(part)).take(ty.lanes() as usize).collect()
            }
            None if matches!(self[vector].op, Op::Const | Op::Undef) => {
                smallvec::smallvec![self.part(vector, 0, ty.element()); ty.lanes() as usize]
            }
            None => {
                let spilled = self.spill_vector(vector);
                self.load_lanes(ty, spilled)
            }
        }
    }

    fn spill_vector(&mut self, vector: Value) -> Location {
        let ty = self[vector].ty;
        let address = self.temporary(ty.bytes(), ty.bytes().next_power_of_two());
        self.store_aligned(address, vector);
        self.location(address, self.natural_alignment(ty))
    }

    pub(super) fn build_vector(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        let defined = || lanes.iter().filter(|&&lane| self[lane].op != Op::Undef);
        let numbers: Option<Vec<i64>> = defined().map(|&lane| self.graph.number(lane)).collect();
        match (numbers.as_deref(), self.part_types(ty)) {
            (Some([]), _) => self.undefined(ty),
            (Some(&[first, ref rest @ ..]), _) if rest.iter().all(|&number| number == first) => {
                self.constant(ty, first)
            }
            (_, Some((part, _))) if part.is_vector() => {
                let mut padded = lanes.to_vec();
                padded.resize(lanes.len().max(part.lanes() as usize), self.undefined(ty.element()));
                let parts: Values =
                    padded.chunks(part.lanes() as usize).map(|lanes| self.build_vector(part, lanes)).collect();
                self.assemble(ty, &parts)
            }
            (_, Some(_)) => self.assemble(ty, lanes),
            (Some(_), None) => {
                let numbers: Vec<i64> = lanes.iter().map(|&lane| self.graph.number(lane).unwrap_or(0)).collect();
                self.load_from_pool(ty, &numbers)
            }
            (None, None) => {
                let address = self.temporary(ty.bytes(), ty.bytes());
                self.store_lanes(self.location(address, self.natural_alignment(ty)), lanes);
                self.load_aligned(ty, address)
            }
        }
    }

    pub(super) fn extract_element(&mut self, vector: Value, index: Value) -> Value {
        let lanes = self.lanes(vector);
        if let Some(lane) = self.graph.number(index) {
            return lanes.get(lane as usize).copied().unwrap_or_else(|| self.undefined(self[vector].ty.element()));
        }
        (1..lanes.len()).fold(lanes[0], |found, lane| {
            let is_wanted = self.compare_with(Cond::Eq, index, lane as i64);
            self.select(is_wanted, lanes[lane], found)
        })
    }

    pub(super) fn insert_element(&mut self, vector: Value, element: Value, index: Value) -> Value {
        let mut lanes = self.lanes(vector);
        for (at, lane) in lanes.iter_mut().enumerate() {
            let is_wanted = self.compare_with(Cond::Eq, index, at as i64);
            *lane = self.select(is_wanted, element, *lane);
        }
        self.build_vector(self[vector].ty, &lanes)
    }

    /// A mask entry past both vectors leaves its lane undefined.
    pub(super) fn shuffle(&mut self, ty: Ty, a: Value, b: Value, mask: &[u32]) -> Value {
        let (mut source, undefined) = (self.lanes(a), self.undefined(ty.element()));
        source.extend(self.lanes(b));
        let lanes: Values = mask.iter().map(|&lane| source.get(lane as usize).copied().unwrap_or(undefined)).collect();
        self.build_vector(ty, &lanes)
    }

    /// `start` is the first operand of an ordered floating-point sum or product.
    pub(super) fn reduce(&mut self, kind: Reduction, start: Option<Value>, vector: Value) -> Value {
        let mut lanes = self.lanes(vector);
        lanes.insert_many(0, start);
        lanes[1..].iter().fold(lanes[0], |result, &lane| self.reduction_step(kind, result, lane))
    }

    fn reduction_step(&mut self, kind: Reduction, a: Value, b: Value) -> Value {
        let op = match kind {
            Reduction::Add => Op::Add,
            Reduction::Mul => Op::Mul,
            Reduction::And => Op::And,
            Reduction::Or => Op::Or,
            Reduction::Xor => Op::Xor,
            Reduction::SMin => Op::SMin,
            Reduction::SMax => Op::SMax,
            Reduction::UMin => Op::UMin,
            Reduction::UMax => Op::UMax,
            Reduction::FAdd => Op::FAdd,
            Reduction::FMul => Op::FMul,
            Reduction::FMin => Op::FMinNum,
            Reduction::FMax => Op::FMaxNum,
            Reduction::FMinimum => return self.float_extreme(Cond::FOlt, true, a, b),
            Reduction::FMaximum => return self.float_extreme(Cond::FOgt, true, a, b),
        };
        self.binary(op, a, b)
    }

    fn bitcast_vector(&mut self, to: Ty, a: Value) -> Value {
        let from = self[a].ty;
        if from.element_bits().is_multiple_of(8) && to.element_bits().is_multiple_of(8) {
            return self.bitcast_through_memory(to, a);
        }
        // Lanes of odd sizes are packed bit by bit, the first at the low end on a little-endian machine.
        let (int, is_big_endian) = (Ty::int(to.bits()), self.is_big_endian());
        let position =
            |ty: Ty, lane: u32| i64::from(ty.element_bits() * if is_big_endian { ty.lanes() - 1 - lane } else { lane });
        let mut packed = self.constant(int, 0);
        for (lane, value) in (0..).zip(self.lanes(a)) {
            let bits = self.convert(Op::Bitcast, from.element().as_int(), value);
            let wide = self.convert(Op::ZExt, int, bits);
            let placed = self.immediate(Op::Shl, wide, position(from, lane));
            packed = self.binary(Op::Or, packed, placed);
        }
        let unpack = |lane| {
            let lowered = self.immediate(Op::LShr, packed, position(to, lane));
            let bits = self.convert(Op::Trunc, to.element().as_int(), lowered);
            self.convert(Op::Bitcast, to.element(), bits)
        };
        let lanes: Values = (0..to.lanes()).map(unpack).collect();
        if to.is_vector() { self.build_vector(to, &lanes) } else { lanes[0] }
    }

    pub(super) fn load_vector(&mut self, ty: Ty, from: Location) -> Value {
        if !ty.element_bits().is_multiple_of(8) {
            let packed = self.load(Ty::int(ty.bits()), from);
            return self.convert(Op::Bitcast, ty, packed);
        }
        if let Form::Halves(half) = self.form(ty) {
            let halves = [from, self.advance(from, half.bytes().into())].map(|at| self.load(half, at));
            return self.assemble(ty, &halves);
        }
        let lanes = self.load_lanes(ty, from);
        self.build_vector(ty, &lanes)
    }

    fn load_lanes(&mut self, ty: Ty, from: Location) -> Values {
        let load_lane = |lane: u32| {
            let at = self.advance(from, (lane * ty.element().bytes()).into());
            self.load(ty.element(), at)
        };
        (0..ty.lanes()).map(load_lane).collect()
    }

    pub(super) fn store_vector(&mut self, to: Location, vector: Value) {
        let ty = self[vector].ty;
        if !ty.element_bits().is_multiple_of(8) {
            let packed = self.convert(Op::Bitcast, Ty::int(ty.bits()), vector);
            return self.store(to, packed);
        }
        let pieces = match self.form(ty) {
            Form::Halves(half) => (0..2).map(|index| self.part(vector, index, half)).collect(),
            _ => self.lanes(vector),
        };
        self.store_lanes(to, &pieces);
    }

    fn store_lanes(&mut self, to: Location, lanes: &[Value]) {
        for (index, &lane) in (0..).zip(lanes) {
            if self[lane].op != Op::Undef {
                let at = self.advance(to, (index * self[lane].ty.bytes()).into());
                self.store(at, lane);
            }
        }
    }
}
