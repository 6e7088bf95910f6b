//! Copying and filling memory: in line when short, otherwise by a call or a loop.

use super::Location;
use crate::description::{Cond, Features, Op, Ty};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};
use smallvec::{SmallVec, smallvec};

/// The offset and type of each access.
type Chunks = SmallVec<[(u64, Ty); 8]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::select) enum Bulk {
    Copy,
    /// The two areas may overlap.
    Move,
    Fill,
}

impl Builder<'_> {
    /// `source` is where to copy from or, for a fill, has the byte as its address.
    pub(in crate::select) fn bulk(
        &mut self,
        kind: Bulk,
        to: Location,
        source: Location,
        length: Value,
        may_call: bool,
    ) {
        let most = match (may_call, self.has_feature(Features::OPTSIZE)) {
            (false, _) => 256,
            (true, false) => 8,
            (true, true) => 4,
        };
        let alignment_log2 =
            to.access.alignment_log2.min(if kind == Bulk::Fill { u8::MAX } else { source.access.alignment_log2 });
        let wants_vectors = kind != Bulk::Fill || self[source.address].op == Op::Const;
        let known_length = self.graph.number(length).and_then(|length| u64::try_from(length).ok());
        match known_length.and_then(|length| {
            self.chunks(
                length,
                Location { access: crate::mir::MemoryOperand { alignment_log2, ..to.access }, ..to },
                wants_vectors,
                most,
            )
        }) {
            Some(chunks) => self.bulk_in_line(kind, to, source, &chunks),
            None if may_call => {
                let routine = ["memcpy", "memmove", "memset"][kind as usize];
                let source =
                    if kind == Bulk::Fill { self.convert(Op::ZExt, Ty::I32, source.address) } else { source.address };
                let length = self.resize(Op::ZExt, self.pointer, length);
                self.call_routine(routine, Ty::VOID, &[to.address, source, length]);
            }
            None => self.bulk_by_loop(kind, to, source, length),
        }
    }

    /// At most `most` accesses that cover `length` bytes aligned like `at`.
    fn chunks(&mut self, length: u64, at: Location, wants_vectors: bool, most: usize) -> Option<Chunks> {
        let is_byte_vector = |ty: &Ty| ty.is_vector() && ty.element() == Ty::I8;
        let vector = self
            .legality
            .types
            .iter()
            .map(|&(ty, _)| ty)
            .rfind(is_byte_vector)
            .filter(|_| wants_vectors && self.may_use_vectors);
        let ints = (0..=self.legality.widest_int.bytes().ilog2()).rev().map(|power| Ty::int(8 << power));
        let (mut chunks, mut done) = (Chunks::new(), 0);
        for ty in vector.into_iter().chain(ints) {
            let size = u64::from(ty.bytes());
            let works_unaligned = self.can_load_unaligned(ty, at);
            if !works_unaligned && size > 1 << at.access.alignment_log2 {
                continue;
            }
            while length - done >= size && chunks.len() <= most {
                chunks.push((done, ty));
                done += size;
            }
            // One access that overlaps the last is better than several small ones.
            if done > 0
                && (length - done).count_ones() > 1
                && length - done < size
                && works_unaligned
                && !at.access.is_ordered()
            {
                chunks.push((length - size, ty));
                done = length;
            }
        }
        (chunks.len() <= most).then_some(chunks)
    }

    fn can_load_unaligned(&mut self, ty: Ty, at: Location) -> bool {
        let access = self.describe(crate::mir::MemoryOperand { alignment_log2: 0, ..at.access });
        self.is_selectable(Operation::new(Op::Load, ty, &[at.address]).with(access))
    }

    fn bulk_in_line(&mut self, kind: Bulk, to: Location, source: Location, chunks: &[(u64, Ty)]) {
        // A move reads everything before it writes anything.
        for batch in chunks.chunks(if kind == Bulk::Move { usize::MAX } else { 2 }) {
            let fetch = |&(offset, ty): &(u64, Ty)| match kind {
                Bulk::Fill => self.repeat_byte(ty, source.address),
                _ => {
                    let from = self.advance(source, offset);
                    self.load(ty, from)
                }
            };
            let values: SmallVec<[Value; 8]> = batch.iter().map(fetch).collect();
            for (&(offset, _), value) in batch.iter().zip(values) {
                let at = self.advance(to, offset);
                self.store(at, value);
            }
        }
    }

    fn repeat_byte(&mut self, ty: Ty, byte: Value) -> Value {
        const ONES: i64 = 0x0101_0101_0101_0101;
        match self.graph.number(byte) {
            Some(byte) => self.constant(ty, (byte & 0xff).wrapping_mul(ONES)),
            None => {
                let wide = self.convert(Op::ZExt, ty, byte);
                self.immediate(Op::Mul, wide, ONES)
            }
        }
    }

    fn bulk_by_loop(&mut self, kind: Bulk, to: Location, source: Location, length: Value) {
        let (length, zero) = (self.resize(Op::ZExt, self.pointer, length), self.constant(self.pointer, 0));
        let is_needed = self.compare_with(Cond::Ne, length, 0);
        self.when(is_needed, &[], |builder| {
            builder.repeat(&[zero], |builder, state| {
                let at = |builder: &mut Self, start: Location| {
                    let address = builder.binary(Op::Add, start.address, state[0]);
                    let mut location = builder.location(address, 1);
                    location.access.access = start.access.access;
                    location
                };
                let (to, source) = (at(builder, to), if kind == Bulk::Fill { source } else { at(builder, source) });
                builder.bulk_in_line(kind, to, source, &[(0, Ty::I8)]);
                let next = builder.immediate(Op::Add, state[0], 1);
                (builder.compare(Cond::Ne, next, length), smallvec![next])
            });
            smallvec![]
        });
    }
}
