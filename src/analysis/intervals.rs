//! Where each virtual register, each of its lanes and each physical register unit is live, once PHIs are gone.

use super::{Cfg, Numbering, Point, Rank, Role, Segment, Sweep, Tracer, Use, UseLog};
use crate::description::{Description, Lanes, MaskId, PhysReg, RegSet, Unit};
use crate::mir::{Function, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::support::{Idx, IndexVec, Slice};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub uses: Slice,
    /// Of the register as a whole: a partial write reads it, unless it is `undef`.
    pub segments: Slice,
    /// In `LiveIntervals::lanes`; empty unless the target tracks lanes and some operand names a sub-register.
    lanes: Slice,
    pub writes: u32,
}

/// Lanes that are always read and written together.
#[derive(Clone, Copy)]
pub(crate) struct LaneRange {
    pub lanes: Lanes,
    pub segments: Slice,
}

/// A register that is several connected pieces, with the piece that each use reads and the one that it writes.
pub(crate) struct Disconnected {
    pub register: VReg,
    pub pieces: Vec<[u32; 2]>,
}

#[derive(Default)]
pub(crate) struct LiveIntervals {
    pub numbering: Numbering,
    pub intervals: IndexVec<VReg, Interval>,
    pub uses: Vec<Use>,
    pub segments: Vec<Segment>,
    /// The segments of each unit that is not reserved.
    pub units: IndexVec<Unit, Slice>,
    pub masks: Vec<(Point, MaskId)>,
    /// Where the plain copies are.
    pub copies: Vec<Point>,
    pub disconnected: Vec<Disconnected>,
    lanes: Vec<LaneRange>,
}

/// What is wanted. The rest is left without segments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Everything,
    /// The units that hold no values, such as flags, the registers that `Role::MAY_MERGE`, and those that may be
    /// constants and are copied. Their pieces are not told apart.
    Copied,
    /// The registers from this one on, and no units.
    From(VReg),
}

impl LiveIntervals {
    pub fn new(function: &Function, target: &Description, cfg: &Cfg, scope: Scope) -> LiveIntervals {
        let mut live = LiveIntervals::default();
        let first = if let Scope::From(first) = scope { Some(first) } else { None };
        let expected = if first.is_some() { 0 } else { 2 * function.inst_count() };
        let mut log = UseLog::new(target.unit_count + function.vregs.len(), expected);
        live.copies.reserve(expected / 4);
        let mut ignored = function.reserved_registers(target);
        if scope == Scope::Copied {
            ignored.union(&target.value_registers);
        }
        let numbering = Numbering::new(function, target, cfg, |inst, point| match first {
            None => live.record(function, target, (inst, point), &ignored, &mut log),
            Some(first) => {
                for (at, operand) in function.operands(inst).iter().enumerate() {
                    if let Some(operand) = operand.as_reg().filter(|operand| operand.reg >= first.into()) {
                        record_virtual(function, target, (inst, point), (at, operand), Role::empty(), &mut log);
                    }
                }
            }
        });
        let (uses, slices) = log.sort();
        let (units, registers) = slices.split_at(target.unit_count);
        let mut tracer = Tracer::new(&numbering);
        live.segments.reserve(uses.len());
        // The unwinder writes the physical registers that are live into a landing pad.
        let is_pad = |rank: Rank| function[numbering.extents[rank].block].is_landing_pad;
        live.units.resize(units.len(), Slice::default());
        for (found, unit) in live.units.iter_mut().zip(units).filter(|(_, unit)| unit.length > 0) {
            *found = tracer.trace(&uses[unit.range()], &mut live.segments, is_pad);
        }
        let mut crossing = Vec::new();
        live.intervals.resize(registers.len(), Interval::default());
        for (register, &slice) in function.vregs.ids().zip(registers).filter(|(_, slice)| slice.length > 0) {
            if scope == Scope::Copied && !is_copied(function, &numbering, &uses[slice.range()]) {
                continue;
            }
            if !live.trace_register(register, slice, &uses[slice.range()], scope, &mut tracer) {
                crossing.push((register, slice));
            }
            if target.tracks_lanes {
                let operands = |point| operands_of(function, numbering.inst(point), register);
                let whole = target[function[register].class].lanes;
                live.trace_lanes(target, (register, whole), &uses[slice.range()], operands, &mut tracer);
            }
        }
        let intervals = &mut live.intervals;
        Sweep::new(&numbering).trace(&crossing, &uses, &mut live.segments, |at, found| intervals[at].segments = found);
        LiveIntervals { numbering, uses, ..live }
    }

    #[inline]
    fn record(
        &mut self,
        function: &Function,
        target: &Description,
        (inst, point): (Inst, Point),
        ignored: &RegSet,
        log: &mut UseLog,
    ) {
        let mut copies = Role::empty();
        if let Some((to, from)) = function.as_copy(inst) {
            copies = Role::COPIES;
            copies.set(Role::MAY_MERGE, to.reg.virt().is_some() && from.reg.virt().is_some());
            self.copies.push(point);
        } else if self.copies.last().is_some_and(|copy| copy.next_gap() == point) {
            copies.set(Role::MAY_MERGE, target.brief(function[inst].opcode).has_tie);
        }
        let operands = function.operands(inst);
        for (at, operand) in operands.iter().enumerate() {
            if let Operand::Reg(operand) = *operand {
                if operand.reg.virt().is_some() {
                    record_virtual(function, target, (inst, point), (at, operand), copies, log);
                } else if let Some(register) = operand.reg.phys().filter(|&register| !ignored.contains(register)) {
                    record_physical(target, register, point, role_of(operand), log);
                }
            } else if let Operand::Mask(mask) = *operand {
                self.masks.push((point, mask));
            }
        }
    }

    /// Returns false if it has left the segments to be found along with those of other registers that cross blocks.
    #[inline]
    fn trace_register(
        &mut self,
        register: VReg,
        slice: Slice,
        uses: &[Use],
        scope: Scope,
        tracer: &mut Tracer,
    ) -> bool {
        let (mut writes, mut fresh_values) = (0, 0);
        for entry in uses.iter().filter(|entry| entry.writes()) {
            writes += 1;
            fresh_values += u32::from(!entry.role.contains(Role::READS | Role::JOINS));
        }
        if fresh_values > 1 && scope != Scope::Copied {
            self.disconnected.extend(tracer.find_pieces(uses).map(|pieces| Disconnected { register, pieces }));
        }
        let segments = tracer.trace_local(uses, &mut self.segments);
        self.intervals[register] =
            Interval { uses: slice, segments: segments.unwrap_or_default(), lanes: Slice::default(), writes };
        segments.is_some()
    }

    fn trace_lanes<I: Iterator<Item = RegOperand>>(
        &mut self,
        target: &Description,
        (register, whole): (VReg, Lanes),
        uses: &[Use],
        operands: impl Fn(Point) -> I,
        tracer: &mut Tracer,
    ) {
        let mut groups: SmallVec<[Lanes; 4]> = smallvec![whole];
        for operand in uses.iter().flat_map(|entry| operands(entry.point)) {
            let named = target[operand.sub].lanes;
            groups = groups.iter().flat_map(|&all| [all & named, all & !named]).filter(|&lanes| lanes != 0).collect();
        }
        if groups.len() == 1 {
            return;
        }
        let first = self.lanes.len();
        for lanes in groups {
            let role_at = |point| operands(point).map(|operand| lane_role(target, operand, lanes));
            let own = uses.iter().map(|&Use { point, .. }| {
                let role: Role = role_at(point).filter(|role| !role.contains(Role::VOIDS)).collect();
                let voids = !role.contains(Role::WRITES) && role_at(point).any(|role| role.contains(Role::VOIDS));
                Use { point, role: if voids { role | Role::WRITES | Role::VOIDS } else { role } }
            });
            let own: Vec<Use> = own.filter(|entry| !entry.role.is_empty()).collect();
            let mut segments = Vec::new();
            tracer.trace(&own, &mut segments, |_| false);
            let role = |point: Point| own[own.partition_point(|entry| entry.point < point.gap())].role;
            segments.retain(|segment| !(segment.is_dead_write() && role(segment.start).contains(Role::VOIDS)));
            self.lanes.push(LaneRange { lanes, segments: Slice::append(&mut self.segments, segments) });
        }
        self.intervals[register].lanes = Slice::since(&self.lanes, first);
    }

    #[inline]
    pub fn uses_of(&self, register: VReg) -> &[Use] {
        &self.uses[self.intervals[register].uses.range()]
    }

    #[inline]
    pub fn segments_of(&self, register: VReg) -> &[Segment] {
        &self.segments[self.intervals[register].segments.range()]
    }

    /// Empty if the register is live or dead only as a whole.
    #[inline]
    pub fn lanes_of(&self, register: VReg) -> &[LaneRange] {
        &self.lanes[self.intervals[register].lanes.range()]
    }

    pub fn is_unit_live(&self, unit: Unit, point: Point) -> bool {
        Segment::find(&self.segments[self.units[unit].range()], point).is_some()
    }
}

/// See `Scope::Copied`.
#[inline]
fn is_copied(function: &Function, numbering: &Numbering, uses: &[Use]) -> bool {
    let roles: Role = uses.iter().map(|entry| entry.role).collect();
    let may_be_constant = |entry: &Use| {
        entry.role == Role::WRITES
            && function.registers(numbering.inst(entry.point)).skip(1).all(|source| source.reg.virt().is_none())
    };
    roles.contains(Role::MAY_MERGE) || roles.contains(Role::COPIES) && uses.iter().any(may_be_constant)
}

#[inline(never)]
fn record_physical(target: &Description, register: PhysReg, point: Point, role: Role, log: &mut UseLog) {
    if role.intersects(Role::READS | Role::WRITES) {
        for unit in target.units(register) {
            log.add(unit.index(), point, role);
        }
    }
}

#[inline(always)]
fn record_virtual(
    function: &Function,
    target: &Description,
    (inst, point): (Inst, Point),
    (at, operand): (usize, RegOperand),
    mut role: Role,
    log: &mut UseLog,
) {
    let Some(register) = operand.reg.virt() else { return };
    if operand.is_def() {
        let is_tied = || function.tied_use(target, inst, at).is_some();
        role |= role_of(operand);
        role.set(Role::JOINS, operand.reads() || is_tied());
    } else if operand.reads() {
        role |= Role::READS;
    } else {
        return;
    }
    log.add(target.unit_count + register.index(), point, role);
}

#[inline]
fn role_of(operand: RegOperand) -> Role {
    let mut role = if operand.reads() { Role::READS } else { Role::empty() };
    role.set(Role::WRITES, operand.is_def());
    role.set(Role::EARLY, operand.flags.contains(RegFlags::EARLY_CLOBBER));
    role
}

/// A partial write neither reads nor writes the other lanes, unless it is `undef`: then it voids them.
fn lane_role(target: &Description, operand: RegOperand, lanes: Lanes) -> Role {
    match (target[operand.sub].lanes & lanes != 0, operand.is_def()) {
        (true, true) => role_of(operand) - Role::READS,
        (true, false) => role_of(operand),
        (false, true) if operand.flags.contains(RegFlags::UNDEF) => Role::VOIDS,
        (false, _) => Role::empty(),
    }
}

/// The operands that name `register` in the instruction or bundle that starts at `first`.
pub(crate) fn operands_of(function: &Function, first: Inst, register: VReg) -> impl Iterator<Item = RegOperand> {
    let operands = function.bundle(first).flat_map(|inst| function.registers(inst));
    operands.filter(move |operand| operand.reg == register.into())
}
