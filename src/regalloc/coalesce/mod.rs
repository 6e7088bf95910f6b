//! Removes copies by giving both sides one register, or by computing a constant in the copy's place.
//!
//! Two sets of registers interfere if one is written where the other is live, unless the write changes nothing: it is
//! a copy that the join would remove, or a copy of the value that is there already. Copies are tried hottest first.
//! Nothing is renamed until all are decided, so one liveness computation serves throughout.
//!
//! For `d = COPY a; d = ADD d, b`, `d` counts as live only from the `ADD`, so it can join either source. If it joins
//! `b`, the sources are exchanged.

mod constants;
mod rename;
mod sets;
mod values;

use super::commute::Commutation;
use super::tidy::tidy;
use crate::analysis::{Analyses, Frequencies, LiveIntervals, Point, Scope, Segment};
use crate::description::{ClassId, Description, Kind, Opcode, RegSet, SubIndex};
use crate::mir::{At, Changed, Env, Function, Inst, Operand, Properties, RegOperand, VReg, note};
use crate::mir_text::{show, show_reg};
use crate::support::{IndexVec, Result};
use sets::{Join, Overlap, Place, Sets};
use smallvec::SmallVec;
use std::fmt;
use values::Values;

/// A class, one of its parts, and the class that the part must be in.
type PartQuestion = (ClassId, SubIndex, ClassId);

/// What the copy for a tie is worth, beside another: commuting or an `untied` form may yet do without it.
const TIE_SHARE: f32 = 0.4;

pub(crate) fn coalesce(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let live = LiveIntervals::new(function, env.target, analyses.cfg(function), Scope::Copied);
    super::explain_numbering(function, env, &live);
    let mut coalescer = Coalescer::new(function, env, &live, analyses.frequencies(function));
    let mut affinities = coalescer.affinities();
    // The stack slot of a merged register could be overwritten between the two returns.
    if !coalescer.function.exposes_returns_twice {
        coalescer.join_all(&mut affinities);
    }
    coalescer.finish(&affinities);
    function.properties.remove(Properties::SSA);
    let Some(live) = tidy(function, env, analyses.cfg(function), Scope::Everything) else {
        return Ok(Changed::Instructions);
    };
    analyses.keep_intervals(live);
    Ok(Changed::KeepingIntervals)
}

/// A copy between virtual registers.
#[derive(Clone, Copy)]
struct Affinity {
    point: Point,
    to: RegOperand,
    from: RegOperand,
    /// The other source of the commutable instruction that the copy is for.
    other: Option<RegOperand>,
    is_constant: bool,
    is_settled: bool,
    /// Higher goes first.
    priority: f32,
}

enum Refusal {
    Parts,
    Classes,
    Narrowing(ClassId),
    Interference(Overlap),
}

struct Coalescer<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    live: &'a LiveIntervals,
    frequencies: &'a Frequencies,
    reserved: RegSet,
    sets: Sets<'a>,
    /// How many of each register's reads have been replaced by constants.
    lost_reads: IndexVec<VReg, u32>,
    /// Answers of `joined_class`, which is slow.
    wide_classes: SmallVec<[(PartQuestion, Option<ClassId>); 8]>,
    work: usize,
}

impl<'a> Coalescer<'a> {
    fn new(function: &'a mut Function, env: &'a Env, live: &'a LiveIntervals, frequencies: &'a Frequencies) -> Self {
        Coalescer {
            env,
            target: env.target,
            live,
            frequencies,
            reserved: function.reserved_registers(env.target),
            sets: Sets::new(function, env.target, live),
            lost_reads: IndexVec::filled(function.vregs.len(), 0),
            wide_classes: SmallVec::new(),
            work: 0,
            function,
        }
    }

    fn values(&self) -> Values<'_> {
        Values { function: self.function, target: self.target, live: self.live }
    }

    fn inst(&self, point: Point) -> Inst {
        self.live.numbering.inst(point)
    }

    fn frequency(&self, point: Point) -> f32 {
        self.frequencies[self.live.numbering.extent(point).block]
    }

    /// Lists the copies between virtual registers in the order to try them, and settles the others.
    fn affinities(&mut self) -> Vec<Affinity> {
        let mut affinities = Vec::with_capacity(self.live.copies.len());
        // Among equals the later copy goes first, so that a chain of ties follows its result.
        for &point in self.live.copies.iter().rev() {
            let copy = self.inst(point);
            let Some((to, from)) = self.function.as_copy(copy) else { continue };
            match (to.reg.virt(), from.reg.virt()) {
                (Some(_), _) if !from.reads() => {
                    self.function[copy].opcode = Opcode::IMPLICIT_DEF;
                    self.function.set_operands(copy, &[Operand::Reg(to)]);
                }
                (Some(_), Some(_)) => affinities.push(self.affinity(point, to, from)),
                (None, Some(_)) => _ = self.rematerialise(point),
                _ => {}
            }
        }
        // Numbers sort faster than the affinities do. A priority is positive, which leaves its sign bit free.
        let key = |(at, one): (u64, &Affinity)| {
            u64::from(one.is_constant) << 63 | u64::from(!one.priority.to_bits() << 1 >> 1) << 32 | at
        };
        let mut keys: Vec<u64> = (0..).zip(&affinities).map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| affinities[key as u32 as usize]).collect()
    }

    fn affinity(&mut self, point: Point, to: RegOperand, from: RegOperand) -> Affinity {
        let user = match self.live.numbering.place(point.next_gap()) {
            At::Before(user) if self.is_tied_to(user, to) => Some(user),
            _ => None,
        };
        let other = user.and_then(|user| self.exchangeable_source(user, point, to, from));
        let priority = self.frequency(point) * if user.is_some() { TIE_SHARE } else { 1.0 };
        let is_constant = other.is_none() && self.constant_source(point).is_some();
        Affinity { point, to, from, other, is_constant, is_settled: false, priority }
    }

    fn is_tied_to(&self, inst: Inst, to: RegOperand) -> bool {
        let is_tied = self.function.tied_use(self.target, inst, 0).is_some();
        is_tied && self.function.registers(inst).next().is_some_and(|result| result.reg == to.reg)
    }

    /// Finds the `b` of `d = COPY a; d = ADD d, b`, and makes `d` dead between the two.
    fn exchangeable_source(
        &mut self,
        user: Inst,
        point: Point,
        to: RegOperand,
        from: RegOperand,
    ) -> Option<RegOperand> {
        let (function, target) = (&*self.function, self.target);
        let commutation = Commutation::of(function, target, user).filter(|_| !target.tracks_lanes)?;
        let (tied, other) = commutation.sources(function, user)?;
        let (result, Kind::Register(class)) = (to.reg.virt()?, target[function[user].opcode].operands[0].kind) else {
            return None;
        };
        let is_plain = [to.sub, tied.sub] == [SubIndex::WHOLE; 2]
            && self.live.intervals[result].writes == 2
            && other.reads()
            && other.reg.virt().is_some_and(|other| other != result)
            && from.reg != to.reg
            && target[from.sub].offset == 0
            && target[other.sub].offset == 0
            && function.registers(user).filter(|operand| operand.reg.virt().is_some()).count() == 3
            && function.bundle(user).nth(1).is_none()
            && function.fits(target, &Operand::Reg(from), Kind::Register(class));
        is_plain.then(|| {
            self.sets.load(result, Some(point.def()));
            other
        })
    }

    fn join_all(&mut self, affinities: &mut [Affinity]) {
        for affinity in affinities.iter_mut() {
            affinity.is_settled = match affinity.is_constant {
                true if self.is_better_recomputed(affinity) => {
                    self.rematerialise(affinity.point) || self.join(affinity)
                }
                true => self.join(affinity) || self.rematerialise(affinity.point),
                false => self.join(affinity),
            };
        }
        // A later join, or a constant in a copy's place, may have made the write that was in the way harmless.
        for affinity in affinities.iter_mut().filter(|affinity| !affinity.is_settled) {
            affinity.is_settled = self.join(affinity);
        }
    }

    /// Returns whether the copy can go.
    fn join(&mut self, affinity: &Affinity) -> bool {
        let (to, from) = (self.place(affinity.to), self.place(affinity.from));
        let other = affinity.other.map(|other| self.place(other));
        from == to
            || other == Some(to)
            || self.join_places(affinity, to, from)
            || other.is_some_and(|other| self.join_places(affinity, to, other))
    }

    fn join_places(&mut self, affinity: &Affinity, to: Place, from: Place) -> bool {
        self.sets.load(to.root, None);
        self.sets.load(from.root, None);
        let outcome = self.plan(to, from).and_then(|join| {
            let mut work = self.work;
            let conflict = self.sets.find_conflict(join, &mut work, |overlap| self.is_harmless(join, overlap));
            self.work = work;
            conflict.map_or(Ok(join), |overlap| Err(Refusal::Interference(overlap)))
        });
        note!(self.env, "{}", self.explain(affinity, [to, from], &outcome));
        outcome.map(|join| self.sets.join(join)).is_ok()
    }

    #[inline]
    fn place(&self, operand: RegOperand) -> Place {
        let register = operand.reg.virt().expect("an affinity is between virtual registers");
        self.sets.within(self.sets.place(register), operand.sub)
    }

    /// Finds how two sets must lie in one register for these parts of them to coincide.
    fn plan(&mut self, a: Place, b: Place) -> Result<Join, Refusal> {
        let target = self.target;
        let bits = |place: Place| target[self.sets.class(place.root)].bits;
        let class = self.sets.class(a.root);
        if class == self.sets.class(b.root) && a.part == b.part && a.root != b.root {
            return Ok(Join { wide: a.root, narrow: b.root, part: SubIndex::WHOLE, class });
        }
        let (wide, narrow) = if bits(a) >= bits(b) { (a, b) } else { (b, a) };
        let (wide_class, narrow_class) = (self.sets.class(wide.root), self.sets.class(narrow.root));
        let part = if a.root == b.root || bits(a) == bits(b) {
            (a.root != b.root && a.part == b.part).then_some(SubIndex::WHOLE)
        } else {
            let offset = target[wide.part].offset.checked_sub(target[narrow.part].offset);
            // Without lanes, members are live together only when they hold one value, so they must start alike.
            let offset = offset.filter(|&offset| offset == 0 || target.tracks_lanes);
            let part = offset.and_then(|offset| target.sub_index_at(offset, bits(narrow)));
            part.filter(|&part| target.compose(part, narrow.part) == Some(wide.part))
        };
        let part = part.ok_or(Refusal::Parts)?;
        let class = self.joined_class(wide_class, part, narrow_class).ok_or(Refusal::Classes)?;
        let count = |class: ClassId| target[class].registers.len();
        let suffers =
            |root: VReg, own: ClassId| class != own && 4 * count(class) < 3 * count(own) && !self.sets.is_local(root);
        if suffers(wide.root, wide_class) || !target.tracks_lanes && suffers(narrow.root, narrow_class) {
            return Err(Refusal::Narrowing(class));
        }
        Ok(Join { wide: wide.root, narrow: narrow.root, part, class })
    }

    fn joined_class(&mut self, wide: ClassId, part: SubIndex, narrow: ClassId) -> Option<ClassId> {
        let (target, key) = (self.target, (wide, part, narrow));
        if part == SubIndex::WHOLE {
            return target.common_subclass(wide, narrow);
        }
        if let Some(&(_, known)) = self.wide_classes.iter().find(|(other, _)| *other == key) {
            return known;
        }
        // Each sub-register of the narrow class needs an index in the wide one.
        let inner = target[narrow].registers.iter().flat_map(|&register| &target[register].subs);
        let composes = inner.into_iter().all(|&(index, _)| target.compose(part, index).is_some());
        let class = target.subclass_with_part(wide, part, Some(narrow)).filter(|_| composes);
        self.wide_classes.push((key, class));
        class
    }

    /// Whether, after the join, the write would leave the live register's value as it is.
    fn is_harmless(&self, join: Join, overlap: Overlap) -> bool {
        let joined = |register: VReg, sub: SubIndex| {
            let place = self.sets.within(self.sets.place(register), sub);
            let home = Place { root: join.wide, part: join.part };
            if place.root == join.narrow { self.sets.within(home, place.part) } else { place }
        };
        let place = |operand: RegOperand| operand.reg.virt().map(|register| joined(register, operand.sub));
        let inst = self.inst(overlap.write);
        if self.target.tracks_lanes {
            let writes = self.function.bundle(inst).flat_map(|inst| self.function.registers(inst));
            let mut writes = writes.filter(|operand| operand.is_def()).filter_map(place);
            if !writes.any(|place| place.root == join.wide && self.target[place.part].lanes & overlap.lanes != 0) {
                return true;
            }
        }
        if overlap.is_mutual || self.function.bundle(inst).nth(1).is_some() {
            return false;
        }
        let Some((to, from)) = self.function.as_copy(inst) else {
            return self.function[inst].opcode == Opcode::IMPLICIT_DEF;
        };
        let whole = Place { root: join.wide, part: SubIndex::WHOLE };
        let (values, point) = (self.values(), overlap.write.gap());
        let is_same_value = || {
            let copied = values.whole_copy_source(inst).and_then(|source| values.origin(source, point));
            copied.is_some() && copied == values.origin(overlap.live, point)
        };
        place(to) == place(from)
            || place(to) == Some(whole) && joined(overlap.live, SubIndex::WHOLE) == whole && is_same_value()
    }

    fn explain(&self, affinity: &Affinity, places: [Place; 2], outcome: &Result<Join, Refusal>) -> impl fmt::Display {
        fmt::from_fn(move |out| {
            let (env, [to, from]) = (self.env, places.map(|place| show_reg(self.env, place.root)));
            write!(out, "{}: {}: ", affinity.point, show(self.function, env, self.inst(affinity.point)))?;
            match *outcome {
                Ok(join) => write!(out, "coalesced {to} with {from} in `{}`", self.target[join.class].name),
                Err(Refusal::Parts) => write!(out, "kept, as these parts of {to} and {from} cannot coincide"),
                Err(Refusal::Classes) => write!(out, "kept, as no class suits both {to} and {from}"),
                Err(Refusal::Narrowing(class)) => {
                    write!(out, "kept, as it would confine a long range to `{}`", self.target[class].name)
                }
                Err(Refusal::Interference(Overlap { write, live, .. })) => {
                    let (name, range) = (show_reg(env, live), Segment::show(self.live.segments_of(live)));
                    write!(out, "kept, as {to} and {from} interfere: the write at {write} is within {name} {range}")
                }
            }
        })
    }
}
