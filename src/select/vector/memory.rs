//! Loads, stores and bitcasts of vectors: all that depends on how lanes lie in memory.

use crate::description::{Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use crate::select::legalise::Location;

/// Part of a row of registers that one access moves: a whole register, or one lane of it seen as `ty`.
struct Piece {
    offset: u32,
    register: usize,
    ty: Ty,
    lane: Option<usize>,
}

impl Builder<'_> {
    /// The fewest accesses that touch exactly the bytes of an illegal vector.
    fn pieces_of(&self, ty: Ty) -> Option<Vec<Piece>> {
        let register = self.held_in(ty).filter(|&register| register != ty)?;
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < ty.bytes() {
            let (rest, index) = (ty.bytes() - offset, (offset / register.bytes()) as usize);
            let widest = (1 << rest.ilog2()).min(self.legality.widest_int.bytes()).max(ty.element().bytes());
            let view = if rest < register.bytes() { self.with_lanes_of(register, 8 * widest) } else { None };
            let view = view.unwrap_or(register);
            let lane = (rest < register.bytes()).then(|| (offset % register.bytes() / view.element().bytes()) as usize);
            pieces.push(Piece { offset, register: index, ty: view, lane });
            offset += if lane.is_some() { view.element() } else { view }.bytes();
        }
        Some(pieces)
    }

    pub(in crate::select) fn load_vector(&mut self, ty: Ty, from: Location) -> Value {
        if !ty.element_bits().is_multiple_of(8) {
            let packed = self.load(Ty::int(ty.bits()), from);
            return self.cast(ty, packed);
        }
        let (Some(pieces), Some(register)) = (self.pieces_of(ty), self.held_in(ty)) else {
            let load_lane = |lane: u32| {
                let at = self.advance(from, (lane * ty.element().bytes()).into());
                self.load(ty.element(), at)
            };
            let lanes: Values = (0..ty.lanes()).map(load_lane).collect();
            return self.build_vector(ty, &lanes);
        };
        let mut registers = vec![self.undefined(register); ty.lanes().div_ceil(register.lanes()) as usize];
        for piece in pieces {
            let at = self.advance(from, piece.offset.into());
            registers[piece.register] = match piece.lane {
                None => self.load(register, at),
                Some(lane) => {
                    let (view, scalar) =
                        (self.cast(piece.ty, registers[piece.register]), self.load(piece.ty.element(), at));
                    let filled = self.put_lane(view, scalar, lane);
                    self.cast(register, filled)
                }
            };
        }
        self.row(ty, &registers)
    }

    pub(in crate::select) fn store_vector(&mut self, to: Location, vector: Value) {
        let ty = self[vector].ty;
        if !ty.element_bits().is_multiple_of(8) {
            let packed = self.cast(Ty::int(ty.bits()), vector);
            return self.store(to, packed);
        }
        let Some(pieces) = self.pieces_of(ty) else {
            let lanes = self.lanes(vector);
            return self.store_lanes(to, &lanes);
        };
        let registers = self.registers(vector);
        for piece in pieces {
            let (at, view) = (self.advance(to, piece.offset.into()), self.recast(piece.ty, registers[piece.register]));
            let value = piece.lane.map_or(view, |lane| self.take_lane(view, lane));
            self.store(at, value);
        }
    }

    pub(super) fn store_lanes(&mut self, to: Location, lanes: &[Value]) {
        for (index, &lane) in (0..).zip(lanes) {
            if self[lane].op != Op::Undef {
                let at = self.advance(to, (index * self[lane].ty.bytes()).into());
                self.store(at, lane);
            }
        }
    }

    /// A register as one with wider lanes, which stay known if they are constants.
    fn recast(&mut self, to: Ty, register: Value) -> Value {
        let (from, lanes) = (self[register].ty, self.known_lanes(register));
        let is_constant = |lanes: &Values| lanes.iter().all(|&lane| matches!(self[lane].op, Op::Const | Op::Undef));
        let Some(lanes) = lanes.filter(|lanes| from != to && is_constant(lanes)) else {
            return self.cast(to, register);
        };
        let join = |narrow: &[Value]| {
            let bits = narrow.iter().rev().map(|&lane| self.graph.number(lane).unwrap_or(0) as u64);
            let own = |bits: u64| bits & crate::select::builder::low_bits(from.element_bits());
            let joined = bits.fold(0u64, |high, low| high.wrapping_shl(from.element_bits()) | own(low));
            self.constant(to.element(), joined as i64)
        };
        let wide: Values = lanes.chunks((from.lanes() / to.lanes()) as usize).map(join).collect();
        self.build_register(to, &wide)
    }

    pub(super) fn bitcast_vector(&mut self, to: Ty, a: Value) -> Value {
        let from = self[a].ty;
        let in_registers = match (self.held_in(from), self.held_in(to)) {
            (Some(old), Some(new)) if self.has_for(Op::Bitcast, new, &[old]) => {
                let registers: Values =
                    self.registers(a).into_iter().map(|register| self.cast(new, register)).collect();
                Some(self.row(to, &registers))
            }
            (Some(register), None) if !to.is_vector() => self.registers_to_scalar(to, a, register),
            (None, Some(register)) if !from.is_vector() => self.scalar_to_registers(to, a, register),
            _ if self.is_mask(from) => self.mask_to_integer(a).map(|bits| self.cast(to, bits)),
            _ => None,
        };
        let is_in_bytes = [from, to].iter().all(|ty| ty.lanes() > 1 && ty.element_bits().is_multiple_of(8));
        in_registers
            .unwrap_or_else(|| if is_in_bytes { self.bitcast_through_memory(to, a) } else { self.repack(to, a) })
    }

    /// The register whose lanes are the words in which a scalar enters or leaves one like `register`.
    fn words_of(&self, scalar: Ty, register: Ty) -> Option<Ty> {
        let bits = scalar.bits().next_power_of_two().max(32).min(self.legality.widest_int.bits());
        let words = self.with_lanes_of(
            if scalar.is_float() { scalar.vector(register.bits() / bits) } else { register.as_int() },
            bits,
        )?;
        (scalar.bits() <= register.bits() && (!scalar.is_float() || words.element() == scalar)).then_some(words)
    }

    fn registers_to_scalar(&mut self, to: Ty, a: Value, register: Ty) -> Option<Value> {
        let (words, source) = (self.words_of(to, register)?, self.registers(a)[0]);
        let source = self.cast(words, source);
        let count = to.bits().div_ceil(words.element_bits()) as usize;
        let lanes: Values = (0..count).map(|lane| self.take_lane(source, lane)).collect();
        Some(if to.is_float() { lanes[0] } else { self.pack(to, &lanes) })
    }

    fn scalar_to_registers(&mut self, to: Ty, a: Value, register: Ty) -> Option<Value> {
        let words = self.words_of(self[a].ty, register)?;
        let mut lanes = self.unpack(words.element(), to.bits().div_ceil(words.element_bits()), a);
        lanes.resize(words.lanes() as usize, self.undefined(words.element()));
        let built = self.build_register(words, &lanes);
        let built = self.cast(register, built);
        Some(self.row(to, &[built]))
    }

    /// Goes through one wide integer, whose low end is the first lane on a little-endian machine.
    fn repack(&mut self, to: Ty, a: Value) -> Value {
        let is_big_endian = self.is_big_endian();
        let lowest_first = |lanes: Values| if is_big_endian { lanes.into_iter().rev().collect() } else { lanes };
        let lanes = lowest_first(self.lanes(a));
        let packed = self.pack(Ty::int(to.bits()), &lanes);
        let lanes = lowest_first(self.unpack(to.element(), to.lanes(), packed));
        if to.is_vector() { self.build_vector(to, &lanes) } else { lanes[0] }
    }

    /// An integer made of `parts`, the lowest first.
    fn pack(&mut self, int: Ty, parts: &[Value]) -> Value {
        (0..).zip(parts).fold(self.constant(int, 0), |packed, (at, &part)| {
            let bits = self.cast(self[part].ty.as_int(), part);
            let wide = self.resize(Op::ZExt, int, bits);
            let placed = self.immediate(Op::Shl, wide, at * i64::from(self[part].ty.bits()));
            self.binary(Op::Or, packed, placed)
        })
    }

    fn unpack(&mut self, part: Ty, count: u32, scalar: Value) -> Values {
        let packed = self.cast(self[scalar].ty.as_int(), scalar);
        let take = |at: u32| {
            let lowered = self.immediate(Op::LShr, packed, (at * part.bits()).into());
            let bits = self.resize(Op::AnyExt, part.as_int(), lowered);
            self.cast(part, bits)
        };
        (0..count).map(take).collect()
    }
}
