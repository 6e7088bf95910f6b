//! Makes the code say what the allocator decided: a register for each piece, and instructions between pieces.

use super::cut::MinCut;
use super::stores::StorePlacer;
use super::{Allocator, PieceId, Server};
use crate::analysis::{LaneRange, Point, Segment, Use};
use crate::description::{Lanes, Opcode, PhysReg, SubIndex};
use crate::mir::{At, Operand, Origin, RegFlags, RegOperand, StackSlot, VReg, VRegData};
use crate::regalloc::lanes::cover;
use crate::regalloc::remat::Remat;
use crate::regalloc::slots::{Transfer, new_spill_slot};
use crate::regalloc::tidy::rename_debug_operands;
use crate::support::{Result, Slice};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// One segment that a value spends in one register.
#[derive(Clone, Copy)]
pub(super) struct Stay {
    pub segment: Segment,
    pub name: VReg,
    /// The register that it is copied from, if it starts at the gap where another stay ends.
    pub source: Option<VReg>,
    /// The value lives on after it, in no register.
    pub exits: bool,
}

/// An instruction for a gap. Those of one gap happen at once, so they are inserted in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fix {
    Store(VReg, StackSlot),
    Copy {
        to: VReg,
        from: VReg,
    },
    Reload(VReg, StackSlot),
    /// Repeats the instruction at that point.
    Recompute(VReg, Point),
}

/// Each destination with its source and the lanes to copy.
type Copies = SmallVec<[(VReg, VReg, Lanes); 4]>;

/// All that is left to do once the pieces have their names.
#[derive(Default)]
struct Edits {
    stays: Vec<Stay>,
    stays_of: FxHashMap<VReg, Slice>,
    fixes: Vec<(Point, Fix)>,
    /// On a machine with tuples, the value that each piece's register holds.
    values: FxHashMap<VReg, VReg>,
    folds: Vec<(VReg, Use, Option<StackSlot>)>,
    /// The writes of constants that are now computed only where they are needed.
    needless: Vec<Point>,
}

impl Allocator<'_> {
    pub(super) fn rewrite(&mut self, cut: &mut MinCut) -> Result<()> {
        let values = self.function.vregs.ids();
        let is_placed = |&id: &PieceId| self.pieces[id].register != PhysReg::NONE;
        let mut pieces: Vec<PieceId> = self.pieces.ids().skip(values.len()).filter(is_placed).collect();
        pieces.sort_by_key(|&id| self.pieces[id].value);

        let (mut edits, mut placer, mut rest) = (Edits::default(), StorePlacer::new(cut), &pieces[..]);
        for value in values {
            // An `undef` operand needs some register, but no particular one.
            self.function[value].assignment = match self.pieces[PieceId(value.0)].register {
                PhysReg::NONE => self.order(value).first().copied().unwrap_or_default(),
                register => register,
            };
            if self.is_split(value) {
                let own;
                (own, rest) = rest.split_at(rest.partition_point(|&id| self.pieces[id].value == value));
                self.name_pieces(value, own, &mut edits);
                self.plan_fixes(value, &mut edits, &mut placer);
            }
        }
        self.follow_with_debug_operands(&edits);

        edits.fixes.sort_unstable();
        for fixes in edits.fixes.chunk_by(|a, b| a.0 == b.0) {
            self.fill_gap(fixes, &edits.values)?;
        }
        edits.folds.iter().try_for_each(|&(value, entry, slot)| self.fold(value, entry, slot))?;
        edits.needless.iter().for_each(|&point| self.function.remove(self.live.numbering.inst(point)));
        Ok(())
    }

    /// Gives each piece a new register, and lists the value's stays.
    fn name_pieces(&mut self, value: VReg, pieces: &[PieceId], edits: &mut Edits) {
        let first = edits.stays.len();
        for &id in pieces {
            let piece = self.pieces[id];
            let name = self.function.vregs.push(VRegData { assignment: piece.register, ..self.function[value] });
            edits.values.extend(self.target.has_tuples.then_some((name, value)));
            self.env.log.record(|trail| trail.pieces.push((name, value)));
            for &member in &self.members[piece.uses.range()] {
                let inst = self.live.numbering.inst(self.live.uses[member as usize].point);
                self.function.for_each_register_mut(inst, |operand| {
                    if operand.reg == value.into() {
                        operand.reg = name.into();
                    }
                });
            }
            edits.stays.extend(self.segments(id).iter().map(|&segment| Stay {
                segment,
                name,
                source: None,
                exits: false,
            }));
        }
        edits.stays_of.insert(value, Slice::since(&edits.stays, first));
        let stays = &mut edits.stays[first..];
        stays.sort_unstable_by_key(|stay| stay.segment.start);
        for at in 0..stays.len() {
            let Stay { segment: Segment { end, .. }, name, .. } = stays[at];
            if end == self.live.numbering.extent(Point(end.0 - 1)).end {
                continue;
            }
            match stays.get_mut(at + 1).filter(|next| next.segment.start == end) {
                Some(next) => next.source = Some(name),
                None => stays[at].exits = Segment::find(self.live.segments_of(value), end).is_some(),
            }
        }
    }

    fn plan_fixes(&mut self, value: VReg, edits: &mut Edits, placer: &mut StorePlacer) {
        let Edits { stays, stays_of, fixes, folds, needless, .. } = edits;
        let stays = &stays[stays_of[&value].range()];
        let members = self.live.intervals[value].uses.range();
        let in_memory = || members.clone().filter(|&member| self.servers[member] == Server::Memory);
        let is_inside_block = |start: Point| start.is_gap() && start != self.live.numbering.extent(start).start;
        let entries = || stays.iter().filter(|stay| is_inside_block(stay.segment.start));
        let needs_slot = !self.constants.contains(value)
            && (in_memory().next().is_some() || entries().any(|stay| stay.source.is_none()));
        let slot = needs_slot.then(|| new_spill_slot(self.function, self.target, self.function[value].class));
        self.env.log.record(|trail| trail.spills.extend(slot.map(|slot| (slot, value))));
        let write = self.first_write(value).unwrap_or_default();
        fixes.extend(entries().map(|stay| match (stay.source, slot) {
            (Some(from), _) => (stay.segment.start, Fix::Copy { to: stay.name, from }),
            (None, Some(slot)) => (stay.segment.start, Fix::Reload(stay.name, slot)),
            (None, None) => (stay.segment.start, Fix::Recompute(stay.name, write)),
        }));
        for entry in in_memory().map(|member| self.live.uses[member]) {
            match slot {
                None if entry.writes() => needless.push(entry.point),
                _ => folds.push((value, entry, slot)),
            }
        }
        if let Some(slot) = slot {
            placer.place(self, value, stays, |store| fixes.push((store.gap, Fix::Store(store.from, slot))));
        }
    }

    fn follow_with_debug_operands(&mut self, edits: &Edits) {
        let (live, pieces) = (&self.live, &self.pieces);
        rename_debug_operands(self.function, self.env, live, |value, gap| {
            let point = Point(gap.0 - 1);
            let name = match edits.stays_of.get(&value) {
                Some(stays) => {
                    let stays = &edits.stays[stays.range()];
                    let stay = stays.get(stays.partition_point(|stay| stay.segment.end <= point));
                    stay.filter(|stay| stay.segment.start <= point)?.name
                }
                None => {
                    Segment::find(&live.segments[pieces[PieceId(value.0)].segments.range()], point).map(|_| value)?
                }
            };
            Some((name, SubIndex::WHOLE))
        });
    }

    /// The lanes of a value that hold something at a gap.
    fn live_lanes(&self, value: Option<&VReg>, gap: Point) -> Lanes {
        let Some(ranges) = value.map(|&value| self.live.lanes_of(value)).filter(|ranges| !ranges.is_empty()) else {
            return Lanes::MAX;
        };
        let is_live = |range: &&LaneRange| Segment::find(&self.live.segments[range.segments.range()], gap).is_some();
        ranges.iter().filter(is_live).fold(0, |lanes, range| lanes | range.lanes)
    }

    fn fill_gap(&mut self, fixes: &[(Point, Fix)], values: &FxHashMap<VReg, VReg>) -> Result<()> {
        let gap = fixes[0].0;
        let at = self.live.numbering.place(gap);
        let origin = match at {
            At::Before(inst) => self.function[inst].origin,
            At::End(block) => self.function.origin_at_end(block),
        };
        let mut copies = Copies::new();
        for (number, &(_, fix)) in fixes.iter().enumerate() {
            let (Fix::Store(name, _) | Fix::Copy { to: name, .. } | Fix::Reload(name, _) | Fix::Recompute(name, _)) =
                fix;
            let lanes = self.live_lanes(values.get(&name), gap);
            match fix {
                Fix::Store(from, slot) => {
                    self.transfer(from, slot, lanes, origin).spill(self.function, self.env, at)?
                }
                Fix::Copy { to, from } => {
                    copies.push((to, from, lanes));
                    if !matches!(fixes.get(number + 1), Some((_, Fix::Copy { .. }))) {
                        self.copy_in_parallel(&mut copies, at, origin)?;
                    }
                }
                Fix::Reload(to, slot) => self.transfer(to, slot, lanes, origin).reload(self.function, self.env, at)?,
                Fix::Recompute(to, write) => {
                    let original = self.live.numbering.inst(write);
                    let remat = Remat::at(self.function, self.target, &self.live, original, gap);
                    let remat = remat.expect("a constant has a form that writes nothing else");
                    let inst = self.function.insert(at, remat.opcode, &[], origin);
                    remat.overwrite(self.function, inst, RegOperand { reg: to.into(), ..remat.result() });
                    self.env.log.count("values rematerialised");
                }
            }
        }
        Ok(())
    }

    fn transfer(&self, name: VReg, slot: StackSlot, lanes: Lanes, origin: Origin) -> Transfer {
        Transfer { lanes, ..Transfer::of(name.into(), self.function[name].class, slot, origin) }
    }

    /// Copies only the live lanes, in an order that suits two tuples which overlap.
    fn copy(&mut self, (to, from, lanes): (VReg, VReg, Lanes), at: At, origin: Origin) {
        let (target, class) = (self.target, self.function[to].class);
        let is_in_all = |index| target.subclass_with_part(class, index, None) == Some(class);
        let parts = (target[class].lanes & !lanes != 0).then(|| cover(target, class, lanes, is_in_all)).flatten();
        let mut parts = parts.unwrap_or_else(|| [SubIndex::WHOLE][..].into());
        if parts.is_empty() {
            self.function.insert(at, Opcode::IMPLICIT_DEF, &[Operand::def(to)], origin);
        } else if self.function[to].assignment > self.function[from].assignment {
            parts.reverse();
        }
        for (number, sub) in parts.into_iter().enumerate() {
            let fresh = if number == 0 && sub != SubIndex::WHOLE { RegFlags::UNDEF } else { RegFlags::empty() };
            let operands =
                [Operand::register(to, sub, RegFlags::DEF | fresh), Operand::register(from, sub, RegFlags::empty())];
            self.function.insert(at, Opcode::COPY, &operands, origin);
        }
    }

    /// Orders the copies so that none overwrites a source still to be read. A cycle goes through a stack slot.
    fn copy_in_parallel(&mut self, copies: &mut Copies, at: At, origin: Origin) -> Result<()> {
        let mut parked = SmallVec::<[Transfer; 1]>::new();
        while !copies.is_empty() {
            let overwrites = |to: VReg, from: VReg| {
                self.target.overlap(self.function[to].assignment, self.function[from].assignment)
            };
            let is_ready = |&(to, ..): &(VReg, VReg, Lanes)| {
                copies.iter().all(|&(other, from, _)| other == to || !overwrites(to, from))
            };
            let ready = copies.iter().position(is_ready);
            let (to, from, lanes) = copies.remove(ready.unwrap_or(0));
            if ready.is_some() {
                self.copy((to, from, lanes), at, origin);
                self.env.log.count("copies made between pieces");
            } else {
                let slot = new_spill_slot(self.function, self.target, self.function[from].class);
                self.transfer(from, slot, lanes, origin).spill(self.function, self.env, at)?;
                parked.push(self.transfer(to, slot, lanes, origin));
            }
        }
        parked.iter().try_for_each(|transfer| transfer.reload(self.function, self.env, at))
    }
}
