//! Masked loads and stores, gathers and scatters. Each lane gets a branch, so that no other memory is touched.

use super::Translator;
use crate::description::{Op, Ty};
use crate::ir::{CallId, Masked};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use crate::select::legalise::Location;
use smallvec::smallvec;

impl Translator<'_> {
    pub(super) fn masked(&mut self, kind: Masked, site: CallId, [a, b, c]: [Value; 3]) -> Value {
        let is_load = matches!(kind, Masked::Load | Masked::ExpandLoad);
        let (address, mask, vector) = if is_load { (a, b, c) } else { (b, c, a) };
        let align = self.body.call_parameters(site)[usize::from(!is_load)].align;
        let (builder, alignment) = (&mut self.builder, align.map_or(1, |align| align.bytes().min(1 << 30) as u32));
        let ty = builder[vector].ty;
        if !ty.element_bits().is_multiple_of(8) {
            return builder
                .refuse(ty, format!("a masked access to {ty}, whose lanes are not whole bytes, is not supported"));
        }
        match kind {
            Masked::Load | Masked::Store => builder.access_in_place(is_load, address, alignment, mask, vector),
            Masked::ExpandLoad | Masked::CompressStore => {
                builder.access_packed(is_load, address, alignment, mask, vector)
            }
            Masked::Compress => {
                let (alignment, memory) =
                    (builder.natural_alignment(ty), builder.temporary(ty.bytes(), builder.natural_alignment(ty)));
                builder.store_aligned(memory, c);
                builder.access_packed(false, memory, alignment, b, a);
                builder.load_aligned(ty, memory)
            }
        }
    }
}

impl Builder<'_> {
    /// Gives what is loaded, or else the lane as it was.
    fn access_lane(&mut self, is_load: bool, at: Location, lane: Value) -> Values {
        if is_load {
            return smallvec![self.load(self[lane].ty, at)];
        }
        self.store(at, lane);
        smallvec![]
    }

    fn when_chosen(&mut self, is_chosen: Value, otherwise: &[Value], then: impl FnOnce(&mut Self) -> Values) -> Values {
        match self.graph.number(is_chosen) {
            Some(0) => Values::from_slice(otherwise),
            Some(_) => then(self),
            None => self.when(is_chosen, otherwise, then),
        }
    }

    fn loaded_vector(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        if lanes.is_empty() { Value::NONE } else { self.build_vector(ty, lanes) }
    }

    /// `address` is that of the whole vector, or a vector with that of each lane.
    fn access_in_place(&mut self, is_load: bool, address: Value, alignment: u32, mask: Value, vector: Value) -> Value {
        let (ty, is_scattered) = (self[vector].ty, self[address].ty.is_vector());
        let (addresses, mut loaded) = (self.lanes(address), Values::new());
        for (index, (is_chosen, lane)) in self.lanes(mask).into_iter().zip(self.lanes(vector)).enumerate() {
            loaded.extend(self.when_chosen(is_chosen, &[lane][..is_load.into()], |builder| {
                let start = builder.location(addresses[index % addresses.len()], alignment);
                let offset = if is_scattered { 0 } else { index as u64 * u64::from(ty.element().bytes()) };
                let at = builder.advance(start, offset);
                builder.access_lane(is_load, at, lane)
            }));
        }
        self.loaded_vector(ty, &loaded)
    }

    fn access_packed(&mut self, is_load: bool, mut next: Value, alignment: u32, mask: Value, vector: Value) -> Value {
        let (ty, size) = (self[vector].ty, self[vector].ty.element().bytes());
        let (alignment, mut loaded) = (alignment.min(1 << size.trailing_zeros()), Values::new());
        for (is_chosen, lane) in self.lanes(mask).into_iter().zip(self.lanes(vector)) {
            let state = self.when_chosen(is_chosen, &[next, lane][..1 + usize::from(is_load)], |builder| {
                let mut state = builder.access_lane(is_load, builder.location(next, alignment), lane);
                state.insert(0, builder.immediate(Op::Add, next, size.into()));
                state
            });
            next = state[0];
            loaded.extend_from_slice(&state[1..]);
        }
        self.loaded_vector(ty, &loaded)
    }
}
