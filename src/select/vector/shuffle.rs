//! Shuffles, from the few that a machine has.
//!
//! The strategies run from the cheapest to the most general. Each either ends in a rule or leaves simpler shuffles:
//! of wider lanes, or of one source instead of two.

use crate::description::{Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use smallvec::SmallVec;

/// For each lane of a result, the lane that it takes, counted through both sources; `None` if any value will do.
pub(super) type Picks = SmallVec<[Option<usize>; 16]>;

/// A register and one of its lanes.
pub(super) type Place = Option<(Value, usize)>;

/// A rule's mask has a hexadecimal digit for each lane, in 32 bits.
const MOST_RULE_LANES: usize = 8;

fn map(picks: &[Option<usize>], change: impl Fn(usize, usize) -> Option<usize>) -> Picks {
    picks.iter().enumerate().map(|(at, pick)| change(at, (*pick)?)).collect()
}

fn follows(picks: &[Option<usize>], wanted: impl Fn(usize) -> usize) -> bool {
    picks.iter().enumerate().all(|(at, pick)| pick.is_none_or(|pick| pick == wanted(at)))
}

/// The same shuffle with its sources exchanged.
fn exchanged(picks: &[Option<usize>]) -> Picks {
    map(picks, |_, pick| Some(pick ^ picks.len()))
}

/// The picks of one source, with the others left open.
fn from_side(picks: &[Option<usize>], side: usize) -> Picks {
    map(picks, |_, pick| (pick / picks.len() == side).then_some(pick % picks.len()))
}

/// One pick for each two lanes, if `merge` gives the same for both.
fn in_pairs(picks: &[Option<usize>], merge: impl Fn(usize, usize) -> Option<usize>) -> Option<Picks> {
    let pair = |pair: &[Option<usize>]| match [0, 1].map(|at| pair[at].map(|pick| merge(at, pick))) {
        [None, None] => Some(None),
        [Some(only), None] | [None, Some(only)] => only.map(Some),
        [Some(first), Some(second)] => first.filter(|_| first == second).map(Some),
    };
    picks.chunks_exact(2).map(pair).collect()
}

/// The distinct items, in the order of their first appearance.
fn distinct<T: Copy + PartialEq>(items: impl Iterator<Item = T>) -> SmallVec<[T; 16]> {
    let mut seen = SmallVec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

fn position<T: PartialEq>(items: &[T], wanted: T) -> Option<usize> {
    items.iter().position(|item| *item == wanted)
}

impl Builder<'_> {
    /// A mask entry past both vectors leaves its lane undefined.
    pub(in crate::select) fn shuffle(&mut self, ty: Ty, a: Value, b: Value, mask: &[u32]) -> Value {
        if self.is_mask(ty) && self.is_mask(self[a].ty) {
            let [a, b] = self.alike_masks([a, b]);
            let inner = self.shuffle(ty.with_element(self[a].ty.element()), a, b, mask);
            return self.mask_from(inner);
        }
        if self.held_in(ty).is_none() || self.held_in(ty) != self.held_in(self[a].ty) {
            let (mut source, undefined) = (self.lanes(a), self.undefined(ty.element()));
            source.extend(self.lanes(b));
            let lanes: Values = mask.iter().map(|&at| source.get(at as usize).copied().unwrap_or(undefined)).collect();
            return self.build_vector(ty, &lanes);
        }
        let mut source = self.places(a);
        source.extend(self.places(b));
        let places: Vec<Place> = mask.iter().map(|&at| source.get(at as usize).copied().flatten()).collect();
        self.gather(ty, &places)
    }

    /// Where each lane of a row of registers is.
    pub(super) fn places(&mut self, vector: Value) -> Vec<Place> {
        let registers = self.registers(vector);
        let each = self[registers[0]].ty.lanes() as usize;
        (0..self[vector].ty.lanes() as usize).map(|lane| Some((registers[lane / each], lane % each))).collect()
    }

    /// A row of registers with these lanes.
    pub(super) fn gather(&mut self, ty: Ty, places: &[Place]) -> Value {
        let register = self.held_in(ty).unwrap_or(ty);
        let chunks = places.chunks(register.lanes() as usize);
        let registers: Values = chunks.map(|places| self.gather_register(register, places)).collect();
        self.row(ty, &registers)
    }

    pub(super) fn gather_register(&mut self, ty: Ty, places: &[Place]) -> Value {
        let count = ty.lanes() as usize;
        let place = |at: usize| places.get(at).copied().flatten();
        if let Some(scalars) = self.repeated_or_constant(ty, places) {
            return self.build_register(ty, &scalars);
        }
        let sources = distinct(places.iter().flatten().map(|&(source, _)| source));
        let (first, second) = sources.split_at(sources.len().div_ceil(2));
        let side = |source: Value| usize::from(!first.contains(&source));
        if sources.len() <= 2 {
            let picks: Picks =
                (0..count).map(|at| place(at).map(|(source, lane)| side(source) * count + lane)).collect();
            return self.permute([sources[0], sources[sources.len() - 1]], &picks);
        }
        let halves = [first, second].map(|half| {
            let own: Vec<Place> =
                places.iter().map(|place| place.filter(|(source, _)| half.contains(source))).collect();
            self.gather_register(ty, &own)
        });
        let picks: Picks = (0..count).map(|at| place(at).map(|(source, _)| side(source) * count + at)).collect();
        self.permute(halves, &picks)
    }

    /// The scalars at these places, if they are all constants or all one.
    fn repeated_or_constant(&mut self, ty: Ty, places: &[Place]) -> Option<Values> {
        let undefined = self.undefined(ty.element());
        let scalar = |at| {
            places
                .get(at)
                .copied()
                .flatten()
                .map_or(Some(undefined), |(source, lane): (Value, usize)| Some(self.known_lanes(source)?[lane]))
        };
        let scalars: Values = (0..ty.lanes() as usize).map(scalar).collect::<Option<_>>()?;
        let defined = distinct(scalars.iter().copied().filter(|&scalar| self[scalar].op != Op::Undef));
        (defined.len() <= 1 || defined.iter().all(|&scalar| self[scalar].op == Op::Const)).then_some(scalars)
    }

    /// A shuffle of two registers into one of the same type.
    pub(super) fn permute(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Value {
        let (count, is_one) = (picks.len(), sources[0] == sources[1]);
        let is_defined = sources.map(|source| self[source].op != Op::Undef);
        let picks = map(picks, |_, pick| is_defined[pick / count].then_some(if is_one { pick % count } else { pick }));
        match [0, 1].map(|side| picks.iter().flatten().any(|pick| pick / count == side)) {
            [false, false] => self.undefined(self[sources[0]].ty),
            [true, false] => self.permute_one(sources[0], &picks),
            [false, true] => self.permute_one(sources[1], &exchanged(&picks)),
            [true, true] => self.permute_two(sources, &picks),
        }
    }

    fn permute_one(&mut self, a: Value, picks: &[Option<usize>]) -> Value {
        if self[a].op == Op::Const || follows(picks, |at| at) {
            return a;
        }
        (self.with_wider_lanes([a; 2], picks))
            .or_else(|| self.zip([a; 2], picks))
            .or_else(|| self.slide(a, picks))
            .or_else(|| self.shuffle_by_rule([a; 2], picks))
            .or_else(|| self.look_up_bytes(a, picks))
            .or_else(|| self.zip_then_permute(a, picks))
            .or_else(|| self.unzip([a; 2], picks))
            .or_else(|| self.pairs_then_lanes(a, picks))
            .or_else(|| self.extend_then_permute(a, picks))
            .unwrap_or_else(|| {
                let (ty, undefined) = (self[a].ty, self.undefined(self[a].ty.element()));
                let lanes: Values =
                    picks.iter().map(|pick| pick.map_or(undefined, |at| self.take_lane(a, at))).collect();
                self.fill_register(ty, &lanes)
            })
    }

    fn permute_two(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Value {
        let ([a, b], reverse) = (sources, exchanged(picks));
        (self.zip(sources, picks).or_else(|| self.zip([b, a], &reverse)))
            .or_else(|| self.with_wider_lanes(sources, picks))
            .or_else(|| self.shuffle_by_rule(sources, picks).or_else(|| self.shuffle_by_rule([b, a], &reverse)))
            .or_else(|| self.unzip(sources, picks))
            .or_else(|| self.permute_then_zip(sources, picks).or_else(|| self.permute_then_zip([b, a], &reverse)))
            .or_else(|| self.join_then_permute(sources, picks))
            .unwrap_or_else(|| self.permute_then_blend(sources, picks))
    }

    fn with_wider_lanes(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Option<Value> {
        let ty = self[sources[0]].ty;
        let wide = self.with_lanes_of(ty, 2 * ty.element_bits())?;
        let pairs = in_pairs(picks, |at, pick| (pick % 2 == at).then_some(pick / 2))?;
        let sources = sources.map(|source| self.cast(wide, source));
        let result = self.permute(sources, &pairs);
        Some(self.cast(ty, result))
    }

    fn zip(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Option<Value> {
        let (count, second) = (picks.len(), if sources[0] == sources[1] { 0 } else { picks.len() });
        let is_constant = sources.map(|source| self[source].op == Op::Const);
        let (op, _) = [(Op::ZipLow, 0), (Op::ZipHigh, count / 2)].into_iter().find(|&(_, first)| {
            let wanted = |at: usize| at % 2 * second + first + at / 2;
            let is_alike = |at, pick: usize| is_constant[pick / count] && pick / count == wanted(at) / count;
            follows(&map(picks, |at, pick| (!is_alike(at, pick)).then_some(pick)), wanted)
        })?;
        // A zip overwrites its source on most machines, so of one source it is only the second choice.
        let by_rule = if second == 0 && count <= 4 { self.shuffle_by_rule(sources, picks) } else { None };
        by_rule.or_else(|| self.attempt(op, self[sources[0]].ty, &sources))
    }

    fn slide(&mut self, a: Value, picks: &[Option<usize>]) -> Option<Value> {
        let distance = picks.iter().enumerate().find_map(|(at, pick)| Some((*pick)?.checked_sub(at)))??;
        let count = self.ordinal(distance);
        follows(picks, |at| at + distance).then(|| self.attempt(Op::SlideDown, self[a].ty, &[a, count]))?
    }

    /// Asks for the exact mask, with the open lanes left in place or else like their neighbours.
    pub(super) fn shuffle_by_rule(&mut self, [a, b]: [Value; 2], picks: &[Option<usize>]) -> Option<Value> {
        let count = Some(picks.len()).filter(|&count| count <= MOST_RULE_LANES)?;
        let by_half = |at: usize| if a != b && at >= count / 2 { at + count } else { at };
        let fillers: [&dyn Fn(usize) -> usize; 2] = [&|at| at, &|at| picks[at ^ 1].unwrap_or(by_half(at))];
        fillers.into_iter().find_map(|filler| {
            let digits = (0..count).map(|at| picks[at].unwrap_or_else(|| filler(at)) << (4 * at));
            let mask = self.ordinal(digits.sum());
            self.attempt(Op::Shuffle, self[a].ty, &[a, b, mask])
        })
    }

    fn look_up_bytes(&mut self, a: Value, picks: &[Option<usize>]) -> Option<Value> {
        let (ty, size) = (self[a].ty, self[a].ty.element().bytes() as usize);
        let bytes = self.with_lanes_of(ty, 8)?;
        self.has(Op::LookUp, bytes).then_some(())?;
        let indices = picks.iter().flat_map(|pick| (0..size).map(move |byte| (pick.unwrap_or(0) * size + byte) as i64));
        let (table, indices) = (self.cast(bytes, a), self.load_from_pool(bytes, &indices.collect::<Vec<_>>()));
        let result = self.attempt(Op::LookUp, bytes, &[table, indices])?;
        Some(self.cast(ty, result))
    }

    /// For a result in which each two lanes are the same, as in a splat.
    fn zip_then_permute(&mut self, a: Value, picks: &[Option<usize>]) -> Option<Value> {
        let (ty, pairs) = (self[a].ty, in_pairs(picks, |_, pick| Some(pick))?);
        let wide = self.with_lanes_of(ty, 2 * ty.element_bits())?;
        let halves = [self.attempt(Op::ZipLow, ty, &[a, a])?, self.attempt(Op::ZipHigh, ty, &[a, a])?];
        let halves = halves.map(|half| self.cast(wide, half));
        let result = self.permute(halves, &pairs);
        Some(self.cast(ty, result))
    }

    /// Every other lane is a truncation of lanes twice as wide.
    fn unzip(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Option<Value> {
        let (ty, bits) = (self[sources[0]].ty, self[sources[0]].ty.element_bits());
        let first = (0..2).find(|first| follows(picks, |at| first + 2 * at))?;
        let wide = self.with_lanes_of(ty.as_int(), 2 * bits).filter(|_| !ty.is_float())?;
        let lowered = sources.map(|source| {
            let pairs = self.cast(wide, source);
            self.immediate(Op::LShr, pairs, first as i64 * i64::from(bits))
        });
        Some(self.truncate_registers(ty, &lowered, false)?[0])
    }

    /// Brings the pairs of lanes that each half of the result needs into that half, then shuffles within the halves.
    fn pairs_then_lanes(&mut self, a: Value, picks: &[Option<usize>]) -> Option<Value> {
        let (ty, half) = (self[a].ty, picks.len() / 2);
        let wide = self.with_lanes_of(ty, 2 * ty.element_bits()).filter(|_| picks.len() <= MOST_RULE_LANES)?;
        let needed = [0, half].map(|first| distinct(picks[first..][..half].iter().flatten().map(|pick| pick / 2)));
        if needed.iter().any(|pairs| 2 * pairs.len() > half) {
            return None;
        }
        let pairs: Picks = needed.iter().flat_map(|pairs| (0..half / 2).map(|at| pairs.get(at).copied())).collect();
        let source = self.cast(wide, a);
        let moved = self.permute([source; 2], &pairs);
        let moved = self.cast(ty, moved);
        let within =
            |at: usize, pick: usize| Some(at / half * half + 2 * position(&needed[at / half], pick / 2)? + pick % 2);
        self.shuffle_by_rule([moved; 2], &map(picks, within))
    }

    /// For bytes, which few machines shuffle.
    fn extend_then_permute(&mut self, a: Value, picks: &[Option<usize>]) -> Option<Value> {
        let (ty, zero) = (self[a].ty, self.constant(self[a].ty, 0));
        let wide = self.with_lanes_of(ty, 16).filter(|_| ty.element() == Ty::I8)?;
        let halves = [self.attempt(Op::ZipLow, ty, &[a, zero])?, self.attempt(Op::ZipHigh, ty, &[a, zero])?];
        let halves = halves.map(|half| self.cast(wide, half));
        let results: Values = picks.chunks(picks.len() / 2).map(|picks| self.permute(halves, picks)).collect();
        self.attempt(Op::PackUnsigned, ty, &results)
    }

    /// For a result that takes from its sources in turn.
    fn permute_then_zip(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Option<Value> {
        let count = picks.len();
        follows(&map(picks, |_, pick| Some(pick / count)), |at| at % 2).then_some(())?;
        let halves = [0, 1].map(|side| {
            let own: Picks = (0..count).map(|at| Some((*picks.get(2 * at + side)?)? % count)).collect();
            self.permute([sources[side]; 2], &own)
        });
        self.attempt(Op::ZipLow, self[sources[0]].ty, &halves)
    }

    /// For a result that needs at most half of each source: brings those lanes into one register.
    fn join_then_permute(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Option<Value> {
        let (count, half) = (picks.len(), picks.len() / 2);
        let needed = [0, 1].map(|side| distinct(picks.iter().flatten().copied().filter(|pick| pick / count == side)));
        if needed.iter().any(|lanes| lanes.len() > half) || sources.iter().any(|&source| self[source].op == Op::Const) {
            return None;
        }
        let both: Picks = needed.iter().flat_map(|lanes| (0..half).map(|at| lanes.get(at).copied())).collect();
        let joined = self.shuffle_by_rule(sources, &both)?;
        Some(self.permute([joined; 2], &map(picks, |_, pick| position(&both, Some(pick)))))
    }

    fn permute_then_blend(&mut self, sources: [Value; 2], picks: &[Option<usize>]) -> Value {
        let [a, b] = [0, 1].map(|side| self.permute([sources[side]; 2], &from_side(picks, side)));
        let is_first = picks.iter().map(|pick| -i64::from(pick.is_some_and(|pick| pick < picks.len())));
        let mask = self.load_from_pool(self[a].ty.as_int(), &is_first.collect::<Vec<_>>());
        self.select_bits(mask, a, b)
    }
}
