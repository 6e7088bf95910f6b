//! Vectors of any length and element type, on whatever vector registers and rules the target has.
//!
//! A vector whose elements some legal vector shares is a row of such *registers*, the last perhaps partly unused. A
//! vector of `i1` is a *mask*: see `mask`. Any other vector is one scalar for each lane.
//!
//! Each operation is tried on whole registers, first as it is and then through other vector operations. When that
//! gives `None` it is done lane by lane, which always works, so a target can have as few vector rules as it likes.

mod arithmetic;
mod convert;
mod idioms;
mod lanes;
mod mask;
mod memory;
mod reduce;
mod shuffle;

pub(crate) use reduce::reducing_operator;

use super::Builder;
use super::control::Values;
use super::graph::{Operation, Value};
use super::legalise::Form;
use crate::description::{Op, Shape, Ty};

impl Builder<'_> {
    /// How an illegal vector type is held. It also decides how one is passed to a function.
    pub(super) fn vector_form(&self, ty: Ty) -> Form {
        let lanes = ty.lanes();
        match self.register_of(ty.element()) {
            _ if lanes == 1 => Form::Lanes,
            None if ty.element() == Ty::I1 => self.usual_mask(lanes).map_or(Form::Lanes, Form::Mask),
            None => Form::Lanes,
            Some(register) if lanes < register.lanes() => Form::Padded(register),
            Some(_) if lanes.is_power_of_two() => Form::Halves(ty.vector(lanes / 2)),
            Some(_) => Form::Padded(ty.vector(lanes.next_power_of_two())),
        }
    }

    /// Builds an operation that takes or gives a vector and is not selectable as it stands.
    pub(super) fn legalise_vector(&mut self, operation: Operation) -> Value {
        let result = self.remembering(operation, Self::on_registers);
        result.unwrap_or_else(|| self.scalarise(operation))
    }

    fn on_registers(&mut self, operation: Operation) -> Option<Value> {
        let Operation { op, ty, args: [a, b, c], .. } = operation;
        match (op, operation.cond()) {
            (Op::Bitcast, _) => Some(self.bitcast_vector(ty, a)),
            (Op::Splat, _) => Some(self.build_vector(ty, &vec![a; ty.lanes() as usize])),
            (Op::Select, _) => self.select_lanes(a, b, c),
            (_, Some(cond)) => self.compare_lanes(cond, a, b),
            _ if op.shape() == Shape::Convert => self.convert_lanes(op, ty, a),
            _ if self.is_mask(ty) => self.combine_masks(op, a, b),
            _ => self.map_registers(ty, operation.arguments(), |builder, row| {
                builder.on_register(Operation::new(op, builder[row[0]].ty, row).narrowed(operation.narrow))
            }),
        }
    }

    fn scalarise(&mut self, operation: Operation) -> Value {
        let Operation { op, ty, narrow, .. } = operation;
        self.lane_by_lane(ty, operation.arguments(), |builder, lanes| match operation.cond() {
            Some(cond) => builder.compare(cond, lanes[0], lanes[1]),
            None if op == Op::Select => builder.select(lanes[0], lanes[1], lanes[2]),
            None => builder.make(Operation::new(op, ty.element(), lanes).narrowed(narrow)),
        })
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

    /// The legal vectors, those with the fewest lanes first.
    fn legal_vectors(&self) -> impl Iterator<Item = Ty> {
        self.legality.types.iter().map(|&(legal, _)| legal).filter(|legal| legal.is_vector())
    }

    /// The legal vector of these elements.
    fn register_of(&self, element: Ty) -> Option<Ty> {
        self.legal_vectors().find(|legal| legal.element() == element)
    }

    /// The type of the registers that hold a vector, if it is a row of them.
    fn held_in(&self, ty: Ty) -> Option<Ty> {
        if self.is_legal(ty) { Some(ty) } else { self.register_of(ty.element()).filter(|_| ty.lanes() > 1) }
            .filter(|register| register.is_vector())
    }

    /// The same register with lanes of another size. The first narrow lanes must be the low end of the first wide one.
    fn with_lanes_of(&self, register: Ty, bits: u32) -> Option<Ty> {
        let alike = if register.is_float() { self.register_of(Ty::float(bits)) } else { None };
        let other = alike.or_else(|| self.register_of(Ty::int(bits)))?;
        (other.bits() == register.bits() && !self.is_big_endian()).then_some(other)
    }

    /// The registers that hold a vector's lanes.
    fn registers(&mut self, vector: Value) -> Values {
        let mut registers = Values::new();
        self.split_registers(vector, &mut registers);
        registers.truncate(self[vector].ty.lanes().div_ceil(self[registers[0]].ty.lanes()) as usize);
        registers
    }

    /// The reverse. Registers past the vector's end are ignored.
    fn row(&mut self, ty: Ty, registers: &[Value]) -> Value {
        let mut rest = registers.iter().copied();
        self.join_registers(ty, &mut |builder, register| rest.next().unwrap_or_else(|| builder.undefined(register)))
    }

    /// Makes each register of a `ty` from those of `arguments`, whose lanes are all of its size.
    fn map_registers(
        &mut self,
        ty: Ty,
        arguments: &[Value],
        mut make: impl FnMut(&mut Self, &[Value]) -> Option<Value>,
    ) -> Option<Value> {
        let lanes = self.held_in(ty)?.lanes();
        let is_alike = |&argument: &Value| self.held_in(self[argument].ty).is_some_and(|own| own.lanes() == lanes);
        if !arguments.iter().all(is_alike) {
            return None;
        }
        let columns: smallvec::SmallVec<[Values; 3]> = arguments.iter().map(|&a| self.registers(a)).collect();
        let across = |at: usize| -> Values { columns.iter().map(|column| column[at]).collect() };
        let results: Values = (0..columns[0].len()).map(|at| make(self, &across(at))).collect::<Option<_>>()?;
        Some(self.row(ty, &results))
    }

    /// Builds an operation only if a rule covers it.
    pub(super) fn attempt(&mut self, op: Op, ty: Ty, arguments: &[Value]) -> Option<Value> {
        let operation = Operation::new(op, ty, arguments);
        self.is_selectable(operation).then(|| self.add_pure(operation))
    }

    fn cast(&mut self, to: Ty, value: Value) -> Value {
        self.convert(Op::Bitcast, to, value)
    }

    /// A lane's number or a count of lanes, as an argument.
    fn ordinal(&mut self, number: usize) -> Value {
        self.constant(Ty::I32, number as i64)
    }
}
