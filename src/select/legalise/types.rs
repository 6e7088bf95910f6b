//! How a value of an illegal type is held, and the conversions that take such values apart and put them together.

use crate::description::{Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::select) enum Form {
    Legal,
    /// In the low bits of a wider integer, whose other bits are anything.
    Promoted(Ty),
    /// As a low and a high half.
    Halves(Ty),
    /// A float, as the integer with its bits.
    Soft(Ty),
    /// In the first lanes of a longer vector.
    Padded(Ty),
    /// A vector of `i1`, in the lanes of a vector of wider integers.
    Mask(Ty),
    /// As one scalar for each lane.
    Lanes,
}

impl Builder<'_> {
    #[inline]
    pub(in crate::select) fn form(&self, ty: Ty) -> Form {
        match ty.bits() {
            _ if self.is_legal(ty) => Form::Legal,
            _ if ty.is_vector() => self.vector_form(ty),
            _ if ty.is_float() => Form::Soft(ty.as_int()),
            bits => match self.legality.ints.iter().find(|wide| wide.bits() > bits) {
                Some(&wide) => Form::Promoted(wide),
                None if bits.is_power_of_two() => Form::Halves(Ty::int(bits / 2)),
                None => Form::Promoted(Ty::int(bits.next_power_of_two())),
            },
        }
    }

    /// Part `index` of a value of an illegal type; `ty` is the part's type.
    pub(in crate::select) fn part(&mut self, value: Value, index: usize, ty: Ty) -> Value {
        match (self[value].op, self.graph.number(value)) {
            _ if ty.is_vector() && self[value].ty.element() == Ty::I1 => self.mask_as(ty, value),
            (Op::Parts, _) => self.graph.parts(value)[index],
            (Op::Compare, _) => self.comparison_as_integer(value, ty),
            (_, Some(number)) if self[value].ty == Ty::I1 => self.constant(ty, number & 1),
            (_, Some(number)) if index == 0 || self[value].ty.is_vector() => self.constant(ty, number),
            (_, Some(number)) => self.constant(ty, number >> ty.bits().min(63)),
            _ => self.undefined(ty),
        }
    }

    pub(in crate::select) fn halves(&mut self, value: Value, half: Ty) -> (Value, Value) {
        (self.part(value, 0, half), self.part(value, 1, half))
    }

    /// The type and number of the parts that a value of this type is made of, unless it is legal.
    pub(in crate::select) fn part_types(&self, ty: Ty) -> Option<(Ty, usize)> {
        match self.form(ty) {
            Form::Legal => None,
            Form::Promoted(part) | Form::Soft(part) | Form::Padded(part) | Form::Mask(part) => Some((part, 1)),
            Form::Halves(half) => Some((half, 2)),
            Form::Lanes => Some((ty.element(), ty.lanes() as usize)),
        }
    }

    /// Appends the legal values that `value` is made of, the lowest first.
    pub(in crate::select) fn split_registers(&mut self, value: Value, out: &mut Values) {
        let Some((ty, count)) = self.part_types(self[value].ty) else { return out.push(value) };
        for index in 0..count {
            let part = self.part(value, index, ty);
            self.split_registers(part, out);
        }
    }

    /// The reverse: a value of type `ty` from the legal values that `next` gives.
    pub(in crate::select) fn join_registers(&mut self, ty: Ty, next: &mut dyn FnMut(&mut Self, Ty) -> Value) -> Value {
        let Some((part, count)) = self.part_types(ty) else { return next(self, ty) };
        let parts: Values = (0..count).map(|_| self.join_registers(part, next)).collect();
        self.assemble(ty, &parts)
    }

    /// An extension or truncation of a scalar integer.
    pub(super) fn legalise_resize(&mut self, op: Op, to: Ty, a: Value) -> Option<Value> {
        let from = self[a].ty;
        Some(match (self.form(from), self.form(to)) {
            (_, Form::Legal) if self[a].op == Op::Compare => {
                let truth = self.comparison_as_integer(a, to);
                if op == Op::SExt { self.negate(truth) } else { truth }
            }
            (Form::Promoted(wide), _) if self[a].op != Op::Compare => {
                let inner = self.part(a, 0, wide);
                let extended = self.extend_in(op, inner, from.bits());
                self.resize(op, to, extended)
            }
            (_, Form::Promoted(wide)) => {
                let inner = self.resize(op, wide, a);
                self.assemble(to, &[inner])
            }
            (Form::Halves(half), _) if op == Op::Trunc => {
                let low = self.part(a, 0, half);
                self.convert(Op::Trunc, to, low)
            }
            (_, Form::Halves(half)) => {
                let low = self.convert(op, half, a);
                let high = match op {
                    Op::SExt => self.immediate(Op::AShr, low, (half.bits() - 1).into()),
                    Op::ZExt => self.constant(half, 0),
                    _ => self.undefined(half),
                };
                self.assemble(to, &[low, high])
            }
            _ if op == Op::AnyExt => {
                let mut extensions = [Op::ZExt, Op::SExt].into_iter().map(|op| Operation::new(op, to, &[a]));
                let extension = extensions.find(|&extension| self.is_selectable(extension))?;
                self.add_pure(extension)
            }
            _ if op == Op::Trunc => return None,
            _ => {
                let wide = self.convert(Op::AnyExt, to, a);
                self.extend_in(op, wide, from.bits())
            }
        })
    }

    pub(super) fn legalise_bitcast(&mut self, to: Ty, a: Value) -> Value {
        match (self.form(self[a].ty), self.form(to)) {
            (Form::Soft(int), _) => self.part(a, 0, int),
            (_, Form::Soft(_)) => self.assemble(to, &[a]),
            _ => self.bitcast_by_halves(to, a).unwrap_or_else(|| self.bitcast_through_memory(to, a)),
        }
    }

    /// Between a float and an integer that takes two registers.
    fn bitcast_by_halves(&mut self, to: Ty, a: Value) -> Option<Value> {
        if let Form::Halves(half) = self.form(self[a].ty) {
            let (low, high) = self.halves(a, half);
            return self.attempt(Op::Concat, to, &[high, low]);
        }
        let Form::Halves(half) = self.form(to) else { return None };
        let [low, high] = [0, 1].map(|index| self.constant(self.pointer, index));
        let halves = [self.attempt(Op::Extract, half, &[a, low])?, self.attempt(Op::Extract, half, &[a, high])?];
        Some(self.assemble(to, &halves))
    }

    pub(in crate::select) fn bitcast_through_memory(&mut self, to: Ty, a: Value) -> Value {
        let address = self.temporary(to.bytes(), to.bytes().next_power_of_two());
        self.store_aligned(address, a);
        self.load_aligned(to, address)
    }
}
