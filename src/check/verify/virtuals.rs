//! Virtual registers: each has a value wherever it is read, is one connected live range, and in SSA form is defined once.
//!
//! A register with one definition that dominates its reads is done with at once. For any other, a walk back from the
//! reads to the definitions finds its live range, in time proportional to that range.

use super::paths::{self, Gap};
use super::{Code, Finding, Label, Site, Verifier, phis};
use crate::description::{Lanes, Opcode, SubIndex};
use crate::mir::{Block, Properties, RegFlags, RegOperand, VReg};
use crate::support::IndexVec;

/// One read or write. They sort by register and block, and then in the order in which they happen.
#[derive(Clone, Copy)]
struct Event {
    register: VReg,
    /// For a PHI's input, the predecessor.
    block: Block,
    /// The number of its bundle in the block, or `AT_END`.
    step: u32,
    is_write: bool,
    site: Site,
    operand: RegOperand,
}

const AT_END: u32 = u32::MAX;

pub(super) fn check(v: &Verifier) {
    let events = collect_events(v);
    let mut blocks = IndexVec::filled(v.function.blocks.len(), Boundary::default());
    for events in events.chunk_by(|a, b| a.register == b.register) {
        if v.holds(Properties::SSA) && !check_single_definition(v, events) {
            continue;
        }
        let is_flagged = |event: &Event| v.marks(event.site).is_killed || v.marks(event.site).is_dead;
        if is_dominated(v, events) && !events.iter().any(is_flagged) {
            continue;
        }
        let mut range = Range { v, events, blocks: &mut blocks, live_in: Vec::new(), parents: Vec::new() };
        range.trace();
        if range.check_defined() {
            range.check_connected();
            range.check_lanes();
            range.check_flags();
        }
        range.clear();
    }
}

/// Code that cannot be reached has no paths to be wrong on.
fn collect_events(v: &Verifier) -> Vec<Event> {
    let mut events = Vec::new();
    let mut add = |block, step, is_write, site, operand: RegOperand| {
        events.extend(operand.reg.virt().map(|register| Event { register, block, step, is_write, site, operand }));
    };
    for &block in v.cfg().reverse_post_order() {
        for (step, inst) in
            (0..).zip(v.bundles(block)).flat_map(|(step, first)| v.members(first).map(move |inst| (step, inst)))
        {
            let is_phi = v.function[inst].opcode == Opcode::PHI;
            for (site, operand) in v.registers(inst) {
                if operand.reads() && !is_phi {
                    add(block, step, false, site, operand);
                }
                if operand.is_def() {
                    add(block, step, true, site, operand);
                }
            }
            let inputs = phis::pairs(if is_phi { v.function.operands(inst) } else { &[] }, inst);
            for (site, operand, from) in
                inputs.filter(|&(_, operand, from)| operand.reads() && v.cfg().is_reachable(from))
            {
                add(from, AT_END, false, site, operand);
            }
        }
    }
    events.sort_by_key(|event| (event.register, event.block, event.step, event.is_write));
    events
}

fn writes(events: &[Event]) -> impl Iterator<Item = &Event> {
    events.iter().filter(|event| event.is_write)
}

fn check_single_definition(v: &Verifier, events: &[Event]) -> bool {
    let Some(first) = writes(events).next() else { return true };
    if first.operand.sub != SubIndex::WHOLE {
        let message =
            format!("only part of {} is defined here, but the function is in SSA form", v.name(first.register));
        Finding::new(Code::MultipleDefinitions, first.site, message)
            .report(v, "build the whole register with INSERT_SUBREG or REG_SEQUENCE");
    }
    for again in writes(events).skip(1) {
        let message = format!("{} is defined again, but the function is in SSA form", v.name(first.register));
        Finding::new(Code::MultipleDefinitions, again.site, message)
            .related(first.site, "first defined here")
            .report(v, "define a new register, with a PHI where the two values meet");
    }
    first.operand.sub == SubIndex::WHOLE && writes(events).count() == 1
}

/// Whether there is one definition, of the whole register, and it comes before every read.
fn is_dominated(v: &Verifier, events: &[Event]) -> bool {
    let mut definitions = writes(events);
    let (Some(def), None) = (definitions.next(), definitions.next()) else { return false };
    let follows = |read: &Event| match read.block == def.block {
        true => def.step < read.step,
        false => v.analyses.dominators(v.function).dominates(def.block, read.block),
    };
    def.operand.sub == SubIndex::WHOLE && events.iter().filter(|event| !event.is_write).all(follows)
}

/// A value is a write, numbered as its event, or what is live into a block, numbered after the events.
type Value = usize;

/// What the register under examination does at a block's two ends.
#[derive(Clone, Copy, Default)]
struct Boundary {
    incoming: Option<Value>,
    last_write: Option<Value>,
    /// An event that reads the value which leaves the block.
    later_read: Option<usize>,
    incoming_lanes: Lanes,
}

struct Range<'a> {
    v: &'a Verifier<'a>,
    events: &'a [Event],
    blocks: &'a mut IndexVec<Block, Boundary>,
    /// Each block that the register is live into, with an event that reads that value.
    live_in: Vec<(Block, usize)>,
    /// The connected values, as a union-find forest.
    parents: Vec<Value>,
}

impl<'a> Range<'a> {
    fn name(&self) -> String {
        self.v.name(self.events[0].register)
    }

    fn by_block(&self) -> impl Iterator<Item = &'a [Event]> + use<'a> {
        self.events.chunk_by(|a, b| a.block == b.block)
    }

    fn trace(&mut self) {
        self.parents.extend(0..self.events.len());
        for (index, event) in self.events.iter().enumerate() {
            let last_write = self.blocks[event.block].last_write;
            if !event.is_write {
                if last_write.is_none() {
                    self.make_live_in(event.block, index);
                }
                continue;
            }
            let is_simultaneous = last_write.is_some_and(|write| self.events[write].step == event.step);
            let old = last_write.or(self.blocks[event.block].incoming);
            if let Some(old) = old.filter(|_| is_simultaneous || self.continues_value(event)) {
                self.join(index, old);
            }
            self.blocks[event.block].last_write = Some(index);
        }
        let (cfg, mut done) = (self.v.cfg(), 0);
        while let Some(&(block, read)) = self.live_in.get(done) {
            for &from in cfg.predecessors(block).iter().filter(|&&from| cfg.is_reachable(from)) {
                self.blocks[from].later_read.get_or_insert(read);
                let leaving = self.blocks[from].last_write.unwrap_or_else(|| self.make_live_in(from, read));
                self.join(self.events.len() + done, leaving);
            }
            done += 1;
        }
    }

    fn make_live_in(&mut self, block: Block, read: usize) -> Value {
        *self.blocks[block].incoming.get_or_insert_with(|| {
            self.live_in.push((block, read));
            self.parents.push(self.parents.len());
            self.parents.len() - 1
        })
    }

    /// Whether a write must go to the register that held the old value: it is tied to a read of it, keeps part of it,
    /// or is predicated, which shows as an implicit read.
    fn continues_value(&self, write: &Event) -> bool {
        let (v, inst) = (self.v, write.site.inst);
        let tied = v.function.tied_use(v.target, inst, write.site.index);
        let is_old_value = |(site, read): (Site, RegOperand)| {
            read.reg == write.operand.reg && read.reads() && (read.is_implicit() || Some(site.index) == tied)
        };
        write.operand.reads() || v.registers(inst).any(is_old_value)
    }

    fn root(&mut self, mut value: Value) -> Value {
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        value
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }

    fn clear(self) {
        let cfg = self.v.cfg();
        let around = self.live_in.iter().flat_map(|&(block, _)| cfg.predecessors(block).iter().copied().chain([block]));
        around
            .chain(self.events.iter().map(|event| event.block))
            .for_each(|block| self.blocks[block] = Boundary::default());
    }

    /// A register that is live into the entry block is read on some path before anything writes it.
    fn check_defined(&self) -> bool {
        let (v, entry) = (self.v, self.v.function.entry());
        if self.blocks[entry].incoming.is_none() {
            return true;
        }
        let keeps = |block: Block| self.blocks[block].last_write.is_none();
        let sources = Vec::from_iter(keeps(entry).then_some((entry, Gap::default())));
        let mut gaps = paths::spread(v, sources, |block| self.blocks[block].incoming.is_some(), keeps);
        gaps.insert(entry, Gap::default());
        for read in self.by_block().map(|events| &events[0]).filter(|event| !event.is_write) {
            gaps.get(&read.block).into_iter().for_each(|&gap| self.report_undefined(read, gap));
        }
        false
    }

    fn report_undefined(&self, read: &Event, mut gap: Gap) {
        let (v, name) = (self.v, self.name());
        if read.step == AT_END {
            gap.edge.get_or_insert((read.block, v.function.block_of(read.site.inst)));
        }
        let is_ssa = v.holds(Properties::SSA);
        let (code, why) = match (writes(self.events).next(), gap.edge) {
            (None, _) => (Code::UndefinedRegister, "but never defined"),
            (Some(def), _) if is_ssa && def.site.inst == read.site.inst => {
                (Code::UseNotDominated, "by the instruction that defines it")
            }
            (_, Some(_)) if is_ssa => (Code::UseNotDominated, "on a path that does not pass its definition"),
            (_, None) if is_ssa => (Code::UseNotDominated, "before its definition"),
            (_, Some(_)) => (Code::UndefinedOnPath, "but has a value on only some of the paths here"),
            (_, None) => (Code::UndefinedRegister, "before anything writes it"),
        };
        let help = match gap.edge {
            _ if read.operand.is_def() => {
                "a write to a part keeps the rest; if there is no rest yet, mark it `undef`".into()
            }
            Some((_, to)) if code == Code::UseNotDominated && read.step != AT_END => {
                format!("define {name} before the paths part, or choose a value with a PHI in {}", Label(to))
            }
            _ if is_ssa => Gap::default().help(&name),
            _ => gap.help(&name),
        };
        let finding = gap.explain(v, &name, Finding::new(code, read.site, format!("{name} is read {why}")));
        let definitions = writes(self.events).map(|write| write.site).filter(|&site| site != read.site);
        paths::show_definitions(v, finding, definitions).report(v, help);
    }

    fn check_connected(&mut self) {
        let Some(first) = writes(self.events).next() else { return };
        // The least value is the root, so each component is met at its first write.
        let roots = (0..self.events.len()).filter(|&value| self.events[value].is_write && self.parents[value] == value);
        for write in roots.skip(1).map(|value| &self.events[value]) {
            let name = self.name();
            Finding::new(Code::DisconnectedLiveRange, write.site, format!("{name} holds two unrelated values"))
                .related(first.site, "no read can see both this value and that one")
                .note("only a tied operand, or a sub-register write without `undef`, carries a value on".into())
                .report(self.v, "give this value and its reads a register of their own");
        }
    }

    /// An `undef` write deliberately leaves the other lanes undefined, so a read is wrong only if no path at all
    /// brings any of its lanes.
    fn check_lanes(&mut self) {
        let v = self.v;
        if !v.target.tracks_lanes || writes(self.events).all(|write| write.operand.sub == SubIndex::WHOLE) {
            return;
        }
        let mut stack: Vec<_> = self.by_block().map(|events| events[0].block).collect();
        while let Some(block) = stack.pop() {
            let start = self.events.partition_point(|event| event.block < block);
            let events = &self.events[start..self.events.partition_point(|event| event.block <= block)];
            let leaving = self.follow_lanes(block, events, |_, _| {});
            for to in v.function.successors(block) {
                let boundary = &mut self.blocks[to];
                if boundary.incoming.is_some() && leaving & !boundary.incoming_lanes != 0 {
                    boundary.incoming_lanes |= leaving;
                    stack.push(to);
                }
            }
        }
        for events in self.by_block() {
            self.follow_lanes(events[0].block, events, |read, lanes| {
                if !read.operand.is_def() && lanes & v.target[read.operand.sub].lanes == 0 {
                    let (name, part) = (self.name(), &v.target[read.operand.sub].name);
                    let finding = Finding::new(
                        Code::UndefinedLane,
                        read.site,
                        format!("{part} of {name} is read but has no value"),
                    );
                    paths::show_definitions(v, finding, writes(self.events).map(|write| write.site)).report(
                        v,
                        format!("write {name}.{part} first or, if any value will do, mark the operand `undef`"),
                    );
                }
            });
        }
    }

    /// Shows `on_read` the lanes that may have a value at each read, and returns those at the block's end.
    fn follow_lanes(&self, block: Block, events: &[Event], mut on_read: impl FnMut(&Event, Lanes)) -> Lanes {
        let mut lanes = self.blocks[block].incoming_lanes;
        for step in events.chunk_by(|a, b| a.step == b.step) {
            step.iter().filter(|event| !event.is_write).for_each(|read| on_read(read, lanes));
            if writes(step).any(|write| write.operand.flags.contains(RegFlags::UNDEF)) {
                lanes = 0;
            }
            writes(step).for_each(|write| lanes |= self.v.target[write.operand.sub].lanes);
        }
        lanes
    }

    /// Walks each block backward, knowing the next read of the value at hand.
    fn check_flags(&self) {
        let v = self.v;
        for events in self.by_block() {
            let mut next_read = self.blocks[events[0].block].later_read.map(|index| &self.events[index]);
            for same in events.chunk_by(|a, b| (a.step, a.is_write) == (b.step, b.is_write)).rev() {
                let is_false = |event: &&Event| match event.is_write {
                    true => {
                        v.marks(event.site).is_dead && (event.operand.sub == SubIndex::WHOLE || !v.target.tracks_lanes)
                    }
                    false => v.marks(event.site).is_killed && event.step != AT_END,
                };
                if let Some((flagged, read)) = same.iter().find(is_false).zip(next_read) {
                    paths::report_false_flag(v, flagged.site, read.site.into(), &format!("{} is read", self.name()));
                }
                next_read = same.first().filter(|event| !event.is_write);
            }
        }
    }
}
