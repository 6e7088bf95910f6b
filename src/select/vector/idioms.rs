//! Does in narrow lanes what C's integer promotions have spread over wide ones.
//!
//! By the time a user is built, a wide operation has long become zips and rows of registers. So the graph keeps what was
//! asked for beside what was built, and an idiom starts again from the narrow sources, leaving the wide nodes unused.

use crate::description::{Op, Ty};
use crate::select::Builder;
use crate::select::builder::low_bits;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};

impl Builder<'_> {
    /// Builds an operation if it is an idiom, whether or not a rule covers it as it stands.
    pub(in crate::select) fn vector_idiom(&mut self, operation: Operation) -> Option<Value> {
        self.held_in(operation.ty).filter(|_| self.optimise)?;
        self.remembering(operation, Self::idiom)
    }

    /// Builds an operation in the given way, and notes which one the result stands for.
    pub(super) fn remembering(
        &mut self,
        operation: Operation,
        build: fn(&mut Self, Operation) -> Option<Value>,
    ) -> Option<Value> {
        use Op::*;
        let (first_new, result) = (self.graph.nodes.next_id(), build(self, operation)?);
        let is_of_interest =
            matches!(operation.op, ZExt | SExt | Add | Sub | Mul | LShr | AShr | SMin | SMax | UMin | USubSat);
        // An older node, or one built from scalars, may have values in lanes where the arguments have none.
        let is_own = result >= first_new && self[result].op != Const && !self.graph.built_from.contains_key(&result);
        if is_of_interest && is_own && self.optimise {
            self.graph.requested.insert(result, operation);
        }
        Some(result)
    }

    fn request(&self, value: Value) -> Operation {
        self.graph.requested.get(&value).copied().unwrap_or(self[value].operation)
    }

    /// `a`, if `value` is `a op number`.
    fn without(&self, value: Value, op: Op, number: i64) -> Option<Value> {
        let request = self.request(value);
        (request.op == op && self.graph.number(request.args[1]) == Some(number)).then_some(request.args[0])
    }

    fn sides(&self, value: Value, op: Op) -> Option<[Value; 2]> {
        Some(self.request(value)).filter(|request| request.op == op).map(|request| [request.args[0], request.args[1]])
    }

    /// The `narrow` vector of which `value` is this extension.
    fn unextended(&mut self, extension: Op, narrow: Ty, value: Value) -> Option<Value> {
        let (request, bits) = (self.request(value), narrow.element_bits());
        if let Some(number) = self.graph.number(value) {
            let above =
                if extension == Op::SExt { (number >> (bits - 1)) + i64::from(number < 0) } else { number >> bits };
            return (above == 0).then(|| self.constant(narrow, number));
        }
        let from = self[request.args[0]].ty.element_bits();
        let fits = request.op == extension && from <= bits || request.op == Op::ZExt && from < bits;
        (fits && from > 1).then(|| self.convert(request.op, narrow, request.args[0]))
    }

    fn both_unextended(&mut self, extension: Op, narrow: Ty, [a, b]: [Value; 2]) -> Option<[Value; 2]> {
        Some([self.unextended(extension, narrow, a)?, self.unextended(extension, narrow, b)?])
    }

    fn has_for_lanes(&mut self, op: Op, ty: Ty) -> bool {
        self.held_in(ty).is_some_and(|register| self.has(op, register))
    }

    fn idiom(&mut self, operation: Operation) -> Option<Value> {
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        match op {
            Op::Mul => self.widening_product(a, b),
            Op::Abs => self.distance(a),
            Op::Trunc => (self.high_product(ty, a))
                .or_else(|| self.average(ty, a))
                .or_else(|| self.floored_difference(ty, a))
                .or_else(|| self.saturation(ty, a)),
            _ => None,
        }
    }

    /// Zips the low and high halves of the narrow product.
    fn widening_product(&mut self, a: Value, b: Value) -> Option<Value> {
        let ty = self[a].ty;
        let narrow = ty.with_element(Ty::int(ty.element_bits() / 2));
        let wide =
            self.with_lanes_of(self.held_in(narrow)?, ty.element_bits()).filter(|_| narrow.element_bits() <= 16)?;
        let (high, [a, b]) =
            [(Op::SExt, Op::SMulHigh), (Op::ZExt, Op::UMulHigh)].into_iter().find_map(|(extension, high)| {
                self.has_for_lanes(high, narrow)
                    .then(|| Some((high, self.both_unextended(extension, narrow, [a, b])?)))?
            })?;
        let [low, high] = [Op::Mul, high].map(|op| {
            let product = self.binary(op, a, b);
            self.registers(product)
        });
        let mut registers = Values::new();
        for (low, high) in low.into_iter().zip(high) {
            for zip in [Op::ZipLow, Op::ZipHigh] {
                let zipped = self.attempt(zip, self[low].ty, &[low, high])?;
                registers.push(self.cast(wide, zipped));
            }
        }
        Some(self.row(ty, &registers))
    }

    /// `abs(zext(a) - zext(b))`: one of the two saturating differences is zero.
    fn distance(&mut self, difference: Value) -> Option<Value> {
        let sides = self.sides(difference, Op::Sub)?;
        let narrow = self[self.sides(sides[0], Op::ZExt)?[0]].ty;
        self.has_for_lanes(Op::USubSat, narrow).then_some(())?;
        let [a, b] = self.both_unextended(Op::ZExt, narrow, sides)?;
        let (up, down) = (self.binary(Op::USubSat, a, b), self.binary(Op::USubSat, b, a));
        let distance = self.binary(Op::Or, up, down);
        Some(self.convert(Op::ZExt, self[difference].ty, distance))
    }

    /// `trunc(extend(a) * extend(b) >> bits)`
    fn high_product(&mut self, to: Ty, shifted: Value) -> Option<Value> {
        let bits = to.element_bits().into();
        let product = self.without(shifted, Op::LShr, bits).or(self.without(shifted, Op::AShr, bits))?;
        let factors = self.sides(product, Op::Mul)?;
        [(Op::SExt, Op::SMulHigh), (Op::ZExt, Op::UMulHigh)].into_iter().find_map(|(extension, high)| {
            let [a, b] = self.has_for_lanes(high, to).then(|| self.both_unextended(extension, to, factors))??;
            Some(self.binary(high, a, b))
        })
    }

    /// `trunc(zext(a) + zext(b) + 1 >> 1)`, summed in any order.
    fn average(&mut self, to: Ty, halved: Value) -> Option<Value> {
        let sum = self.without(halved, Op::LShr, 1).filter(|_| self.has_for_lanes(Op::UAverage, to))?;
        let terms = match self.without(sum, Op::Add, 1) {
            Some(rest) => self.sides(rest, Op::Add)?,
            None => {
                let [a, b] = self.sides(sum, Op::Add)?;
                [[a, b], [b, a]].into_iter().find_map(|[a, b]| Some([self.without(a, Op::Add, 1)?, b]))?
            }
        };
        let [a, b] = self.both_unextended(Op::ZExt, to, terms)?;
        Some(self.binary(Op::UAverage, a, b))
    }

    /// `trunc(usub_sat(zext(a), b))`: the greatest narrow number does as well as any greater `b`.
    fn floored_difference(&mut self, to: Ty, difference: Value) -> Option<Value> {
        let [a, b] = self.sides(difference, Op::USubSat).filter(|_| self.has_for_lanes(Op::USubSat, to))?;
        let (a, b) = (self.unextended(Op::ZExt, to, a)?, self.repeated_lane(b).unwrap_or(b));
        let limited = self.immediate(Op::UMin, b, low_bits(to.element_bits()) as i64);
        let narrow = self.convert(Op::Trunc, self[b].ty.with_element(to.element()), limited);
        let b = self.convert(Op::Splat, to, narrow);
        Some(self.binary(Op::USubSat, a, b))
    }

    /// A truncation of lanes that were clamped to the narrow range is a pack.
    fn saturation(&mut self, to: Ty, clamped: Value) -> Option<Value> {
        let (register, most) = (self.held_in(to)?, low_bits(to.element_bits()) as i64);
        let between = |least: i64, upper: Op, most: i64| {
            let lower_first = self.without(clamped, upper, most).and_then(|rest| self.without(rest, Op::SMax, least));
            lower_first.or_else(|| self.without(self.without(clamped, Op::SMax, least)?, Op::SMin, most))
        };
        let unsigned =
            between(0, Op::UMin, most).or(between(0, Op::SMin, most)).map(|source| (source, Op::PackUnsigned));
        let (source, last) = unsigned.or_else(|| Some((between(!(most / 2), Op::SMin, most / 2)?, Op::PackSigned)))?;
        let mut registers = self.held_in(self[source].ty).map(|_| self.registers(source))?;
        while self[registers[0]].ty != register {
            registers = self.pack_registers(&registers, register, last)?;
        }
        Some(self.row(to, &registers))
    }
}
