//! Moves scalars into and out of vectors.
//!
//! The graph remembers the scalars that a register was built from. So a chain of `insertelement`s is built anew at each
//! link, leaving the earlier ones unused, and a lane that was put in is never taken out again.

use super::shuffle::Picks;
use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Operation, Placement, Value};
use crate::select::legalise::{Form, Location};
use crate::support::Slice;
use smallvec::smallvec;

impl Builder<'_> {
    /// Each lane of a vector as a scalar.
    pub(in crate::select) fn lanes(&mut self, vector: Value) -> Values {
        let ty = self[vector].ty;
        if !ty.is_vector() {
            return smallvec![vector];
        }
        if self.is_mask(ty) {
            let inner = self.mask_bits(vector);
            return self.lanes(inner).into_iter().map(|lane| self.convert(Op::Trunc, Ty::I1, lane)).collect();
        }
        let Some(register) = self.held_in(ty) else {
            return (0..ty.lanes() as usize).map(|lane| self.part(vector, lane, ty.element())).collect();
        };
        let (registers, each) = (self.registers(vector), register.lanes() as usize);
        (0..ty.lanes() as usize).map(|lane| self.take_lane(registers[lane / each], lane % each)).collect()
    }

    /// A register's lanes, if they are at hand as scalars.
    pub(super) fn known_lanes(&mut self, register: Value) -> Option<Values> {
        let ty = self[register].ty;
        match self[register].op {
            Op::Const | Op::Undef => Some(smallvec![self.part(register, 0, ty.element()); ty.lanes() as usize]),
            _ => Some(Values::from_slice(&self.graph.lists[self.graph.built_from.get(&register)?.range()])),
        }
    }

    /// Puts zeros in those lanes of a register that are known to be undefined.
    pub(in crate::select) fn define_lanes(&mut self, register: Value) -> Value {
        let ty = self[register].ty;
        let has_gaps = |lanes: &Values, builder: &Self| lanes.iter().any(|&lane| builder[lane].op == Op::Undef);
        let Some(lanes) = self.known_lanes(register).filter(|lanes| has_gaps(lanes, self)) else { return register };
        let zero = self.constant(ty.element(), 0);
        let lanes: Values =
            lanes.into_iter().map(|lane| if self[lane].op == Op::Undef { zero } else { lane }).collect();
        self.build_vector(ty, &lanes)
    }

    /// The scalar that is known to be in every defined lane of a vector.
    pub(super) fn repeated_lane(&mut self, vector: Value) -> Option<Value> {
        self.held_in(self[vector].ty)?;
        let registers = self.registers(vector);
        let lanes: Option<Vec<Values>> = registers.into_iter().map(|register| self.known_lanes(register)).collect();
        self.only_value(&lanes?.into_iter().flatten().collect::<Values>())
    }

    fn only_value(&self, lanes: &[Value]) -> Option<Value> {
        let mut defined = lanes.iter().copied().filter(|&lane| self[lane].op != Op::Undef);
        let first = defined.next()?;
        let is_same =
            |lane: Value| lane == first || self[lane].op == Op::Const && self[lane].operation == self[first].operation;
        defined.all(is_same).then_some(first)
    }

    pub(super) fn take_lane(&mut self, register: Value, lane: usize) -> Value {
        if let Some(lanes) = self.known_lanes(register) {
            return lanes[lane];
        }
        self.take_lane_in_registers(register, lane).unwrap_or_else(|| {
            let (element, spilled) = (self[register].ty.element(), self.spill_vector(register));
            let at = self.advance(spilled, u64::from(element.bytes()) * lane as u64);
            self.load(element, at)
        })
    }

    fn take_lane_in_registers(&mut self, register: Value, lane: usize) -> Option<Value> {
        let (ty, first, wanted) = (self[register].ty, self.ordinal(0), self.ordinal(lane));
        if let Some(scalar) = self.attempt(Op::Extract, ty.element(), &[register, wanted]) {
            return Some(scalar);
        }
        let picks: Picks = (0..ty.lanes()).map(|at| (at == 0).then_some(lane)).collect();
        if let Some(moved) = self.shuffle_by_rule([register; 2], &picks)
            && let Some(scalar) = self.attempt(Op::Extract, ty.element(), &[moved, first])
        {
            return Some(scalar);
        }
        let wide = self.with_lanes_of(ty.as_int(), 2 * ty.element_bits())?;
        let pairs = self.cast(wide, register);
        let pair = self.take_lane_in_registers(pairs, lane / 2)?;
        let lowered = self.immediate(Op::LShr, pair, (lane % 2) as i64 * i64::from(ty.element_bits()));
        let bits = self.convert(Op::Trunc, ty.element().as_int(), lowered);
        Some(self.cast(ty.element(), bits))
    }

    pub(in crate::select) fn build_vector(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        let only = self.only_value(lanes);
        match (only.and_then(|only| self.graph.number(only)), self.form(ty), self.held_in(ty)) {
            _ if lanes.iter().all(|&lane| self[lane].op == Op::Undef) => self.undefined(ty),
            (Some(number), ..) => self.constant(ty, number),
            (_, Form::Mask(inner), _) => {
                let filled: Values = lanes.iter().map(|&lane| self.convert(Op::SExt, inner.element(), lane)).collect();
                let inner = self.build_vector(inner, &filled);
                self.mask_from(inner)
            }
            (.., None) => self.assemble(ty, lanes),
            (.., Some(register)) => {
                let (mut lanes, each) = (lanes.to_vec(), register.lanes() as usize);
                lanes.resize(lanes.len().next_multiple_of(each), self.undefined(ty.element()));
                let registers: Values = lanes.chunks(each).map(|lanes| self.build_register(register, lanes)).collect();
                self.row(ty, &registers)
            }
        }
    }

    pub(super) fn build_register(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        let repeated = self.only_value(lanes).filter(|&only| self[only].op != Op::Const);
        let register = match repeated.and_then(|only| self.low_lane(ty, only)) {
            Some(low) => {
                let picks: Picks = lanes.iter().map(|&lane| (self[lane].op != Op::Undef).then_some(0)).collect();
                self.permute([low; 2], &picks)
            }
            None => self.fill_register(ty, lanes),
        };
        self.remember_lanes(register, lanes)
    }

    fn remember_lanes(&mut self, mut register: Value, lanes: &[Value]) -> Value {
        if matches!(self[register].op, Op::Const | Op::Undef) {
            return register;
        }
        // Another user of the same node may rely on the lanes that are undefined here, so they go on a copy.
        if self[register].placement == Placement::Pure && lanes.iter().any(|&lane| self[lane].op == Op::Undef) {
            register = self.place(Operation::new(Op::Bitcast, self[register].ty, &[register]), Placement::Pure);
        }
        let list = Slice::append(&mut self.graph.lists, lanes.iter().copied());
        self.graph.built_from.insert(register, list);
        register
    }

    /// Builds a register with no help from shuffles, so that they can fall back on it.
    pub(super) fn fill_register(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        self.fill_by_rules(ty, lanes).unwrap_or_else(|| {
            let address = self.temporary(ty.bytes(), ty.bytes());
            self.store_lanes(self.location(address, self.natural_alignment(ty)), lanes);
            self.load_aligned(ty, address)
        })
    }

    fn fill_by_rules(&mut self, ty: Ty, lanes: &[Value]) -> Option<Value> {
        let is_variable = |&at: &usize| !matches!(self[lanes[at]].op, Op::Const | Op::Undef);
        let variables: smallvec::SmallVec<[usize; 16]> = (0..lanes.len()).filter(is_variable).collect();
        let fixed = self.constant_lanes(ty, lanes);
        let (start, rest) = match variables[..] {
            [0, ref rest @ ..] if self[fixed].op == Op::Undef => (self.low_lane(ty, lanes[0])?, rest),
            _ => (fixed, &variables[..]),
        };
        let inserted = rest.iter().try_fold(start, |register, &at| self.insert_by_rule(register, lanes[at], at));
        inserted.or_else(|| {
            let [even, odd] = [0, 1].map(|first| lanes.iter().copied().skip(first).step_by(2).collect::<Values>());
            let halves = [self.fill_by_rules(ty, &even)?, self.fill_by_rules(ty, &odd)?];
            self.attempt(Op::ZipLow, ty, &halves)
        })
    }

    /// A register with those of `lanes` that are constants.
    fn constant_lanes(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        let mut numbers = lanes.iter().filter_map(|&lane| self.graph.number(lane));
        match numbers.next() {
            None => self.undefined(ty),
            Some(first) if numbers.all(|number| number == first) => self.constant(ty, first),
            Some(_) => {
                let mut numbers: Vec<i64> = lanes.iter().map(|&lane| self.graph.number(lane).unwrap_or(0)).collect();
                numbers.resize(ty.lanes() as usize, 0);
                self.load_from_pool(ty, &numbers)
            }
        }
    }

    fn low_lane(&mut self, ty: Ty, scalar: Value) -> Option<Value> {
        self.attempt(Op::LowLane, ty, &[scalar]).or_else(|| {
            let wide = self.with_lanes_of(ty, 32).filter(|_| ty.element_bits() < 32 && !ty.is_float())?;
            let extended = self.convert(Op::AnyExt, wide.element(), scalar);
            let low = self.attempt(Op::LowLane, wide, &[extended])?;
            Some(self.cast(ty, low))
        })
    }

    fn insert_by_rule(&mut self, register: Value, scalar: Value, lane: usize) -> Option<Value> {
        let lane = self.ordinal(lane);
        self.attempt(Op::Insert, self[register].ty, &[register, scalar, lane])
    }

    pub(super) fn put_lane(&mut self, register: Value, scalar: Value, lane: usize) -> Value {
        let (ty, count) = (self[register].ty, self[register].ty.lanes() as usize);
        // Building anew what another block built could bring work into a loop.
        let is_near = self[register].placement == Placement::Floating || self[register].block == self.block;
        if let Some(mut lanes) = self.known_lanes(register).filter(|_| is_near) {
            lanes[lane] = scalar;
            return self.build_register(ty, &lanes);
        }
        self.insert_by_rule(register, scalar, lane).unwrap_or_else(|| {
            let low = self.fill_register(ty, &[scalar]);
            let picks: Picks = (0..count).map(|at| Some(if at == lane { count } else { at })).collect();
            self.permute([register, low], &picks)
        })
    }

    pub(in crate::select) fn extract_element(&mut self, vector: Value, index: Value) -> Value {
        let ty = self[vector].ty;
        if self.is_mask(ty) {
            let inner = self.mask_bits(vector);
            let lane = self.extract_element(inner, index);
            return self.convert(Op::Trunc, Ty::I1, lane);
        }
        match (self.constant_index(index), self.held_in(ty)) {
            (Some(lane), _) if lane >= ty.lanes() as usize => self.undefined(ty.element()),
            (Some(lane), None) => self.part(vector, lane, ty.element()),
            (Some(lane), Some(register)) => {
                let (registers, each) = (self.registers(vector), register.lanes() as usize);
                self.take_lane(registers[lane / each], lane % each)
            }
            (None, Some(_)) => {
                let spilled = self.spill_vector(vector);
                let at = self.lane_in_memory(spilled, ty, index);
                self.load(ty.element(), at)
            }
            (None, None) => {
                let lanes = self.lanes(vector);
                (1..lanes.len()).fold(lanes[0], |found, lane| self.if_index_is(index, lane, lanes[lane], found))
            }
        }
    }

    pub(in crate::select) fn insert_element(&mut self, vector: Value, element: Value, index: Value) -> Value {
        let ty = self[vector].ty;
        if self.is_mask(ty) {
            let inner = self.own_mask(vector);
            let filled = self.convert(Op::SExt, self[inner].ty.element(), element);
            let inner = self.insert_element(inner, filled, index);
            return self.mask_from(inner);
        }
        match (self.constant_index(index), self.held_in(ty)) {
            (Some(lane), _) if lane >= ty.lanes() as usize => self.undefined(ty),
            (Some(lane), Some(register)) => {
                let (mut registers, each) = (self.registers(vector), register.lanes() as usize);
                registers[lane / each] = self.put_lane(registers[lane / each], element, lane % each);
                self.row(ty, &registers)
            }
            (None, Some(_)) => {
                let spilled = self.spill_vector(vector);
                let at = self.lane_in_memory(spilled, ty, index);
                self.store(at, element);
                self.load(ty, spilled)
            }
            (_, None) => {
                let lanes = self.lanes(vector).into_iter().enumerate();
                let lanes: Values = lanes.map(|(lane, old)| self.if_index_is(index, lane, element, old)).collect();
                self.build_vector(ty, &lanes)
            }
        }
    }

    /// Indices are unsigned, whatever their type.
    fn constant_index(&mut self, index: Value) -> Option<usize> {
        self.graph.number(index)?;
        let wide = self.resize(Op::ZExt, Ty::I32, index);
        self.graph.number(wide).map(|lane| lane as u32 as usize)
    }

    fn if_index_is(&mut self, index: Value, lane: usize, yes: Value, no: Value) -> Value {
        let index = self.resize(Op::ZExt, Ty::I32, index);
        let is_wanted = self.compare_with(Cond::Eq, index, lane as i64);
        self.select(is_wanted, yes, no)
    }

    /// The memory has room for a power of two of lanes.
    fn spill_vector(&mut self, vector: Value) -> Location {
        let ty = self[vector].ty;
        let address = self.temporary(ty.bytes().next_power_of_two(), ty.bytes().next_power_of_two());
        self.store_aligned(address, vector);
        self.location(address, self.natural_alignment(ty))
    }

    /// An index past the end has no defined result, but it must stay inside the memory.
    fn lane_in_memory(&mut self, spilled: Location, ty: Ty, index: Value) -> Location {
        let index = self.resize(Op::ZExt, self.pointer, index);
        let inside = self.immediate(Op::And, index, (ty.lanes().next_power_of_two() - 1).into());
        let offset = self.immediate(Op::Mul, inside, ty.element().bytes().into());
        let address = self.binary(Op::Add, spilled.address, offset);
        self.location(address, self.natural_alignment(ty.element()))
    }
}
