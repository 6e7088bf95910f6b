//! Orders each region before allocation, so that long chains start early and results have time to arrive.
//!
//! This is list scheduling from the top, a cycle at a time, with the description's latencies and slots. It also leaves
//! independent chains in different registers, which a packetizer needs in order to overlap them. No instruction goes
//! early if that takes more registers than are free, or than the region took before. If the new order still needs more,
//! the old one stays.

use super::graph::{Graph, Nodes, each};
use super::pressure::{Load, Pressure};
use crate::analysis::Analyses;
use crate::description::{Description, Opcode, Traits};
use crate::mir::{At, Changed, Env, Function, Inst, Member, note, seat};
use crate::mir_text::show;
use crate::support::Result;
use smallvec::SmallVec;
use std::cmp::Reverse;

type Order = SmallVec<[usize; 64]>;

pub(crate) fn schedule(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let live = analyses.take_intervals(function, env.target);
    let (mut pressure, mut graph) = (Pressure::new(function, env.target, &live), Graph::default());
    let mut changed = Changed::Nothing;
    for block in function.layout.clone() {
        let mut next = function.first(block);
        while let Some(first) = next {
            next = graph.read(function, env, first);
            if graph.nodes.len() < 3 {
                continue;
            }
            let start = pressure.enter(function, &live, &graph);
            let old_peak = pressure.peak(start, 0..graph.nodes.len());
            let limit = std::array::from_fn(|bank| old_peak[bank].max(pressure.room[bank]));
            let order = Scheduler::new(function, env.target, &graph, &pressure, start, limit).run();
            if !is_within(pressure.peak(start, order.iter().copied()), limit) {
                note!(env, "the region at {} keeps its order, to save registers", show(function, env, first));
            } else if !order.is_sorted() {
                let end = next.map_or(At::End(block), At::Before);
                for node in order.into_iter().map(|at| &graph.nodes[at]) {
                    std::iter::once(&node.inst).chain(&node.followers).for_each(|&inst| function.move_to(inst, end));
                }
                env.log.count("regions reordered");
                changed = Changed::Instructions;
            }
        }
    }
    analyses.keep_intervals(live);
    Ok(changed)
}

fn is_within(load: Load, limit: Load) -> bool {
    load.iter().zip(limit).all(|(&used, limit)| used <= limit)
}

struct Scheduler<'a> {
    function: &'a Function,
    target: &'a Description,
    graph: &'a Graph,
    pressure: &'a Pressure,
    load: Load,
    limit: Load,
    done: Nodes,
    cycle: u32,
    /// What has started in this cycle.
    started: SmallVec<[Member; 8]>,
    /// When the results of each node that is done arrive.
    arrivals: [u32; Nodes::BITS as usize],
}

impl<'a> Scheduler<'a> {
    fn new(
        function: &'a Function,
        target: &'a Description,
        graph: &'a Graph,
        pressure: &'a Pressure,
        load: Load,
        limit: Load,
    ) -> Self {
        let (started, arrivals) = (SmallVec::new(), [0; Nodes::BITS as usize]);
        Scheduler { function, target, graph, pressure, load, limit, done: 0, cycle: 0, started, arrivals }
    }

    fn run(mut self) -> Order {
        let mut order = Order::new();
        while let Some(at) = self.choose() {
            let (inst, start) = (self.graph.nodes[at].inst, self.start_of(at));
            if start > self.cycle {
                self.started.clear();
            }
            self.started.extend(self.member(inst));
            let latency = self.member(inst).map_or(0, |member| self.target.issue(member.opcode).latency);
            (self.cycle, self.arrivals[at]) = (start, start + u32::from(latency));
            (self.load, self.done) = (self.pressure.after(self.load, self.done, at), self.done | 1 << at);
            order.push(at);
        }
        order
    }

    /// The first that is left is always ready, and is taken when every choice would need too many registers.
    fn choose(&self) -> Option<usize> {
        let left = self.graph.all() & !self.done;
        let ready = each(left).filter(|&at| self.graph.nodes[at].after & left == 0);
        let affordable = ready.filter(|&at| is_within(self.pressure.after(self.load, self.done, at), self.limit));
        let rank = |&at: &usize| {
            (self.urgency(self.graph.nodes[at].inst), self.start_of(at), Reverse(self.graph.nodes[at].height))
        };
        affordable.min_by_key(rank).or(each(left).next())
    }

    /// A physical register is in the allocator's way while it holds a value, so its reader goes first and its writer last.
    fn urgency(&self, inst: Inst) -> i8 {
        let is_fixed =
            |reg: crate::mir::Reg| reg.phys().is_some_and(|register| !self.target.reserved.contains(register));
        let mut fixed = self.function.registers(inst).filter(|operand| is_fixed(operand.reg) && !operand.is_implicit());
        fixed.next().map_or(0, |operand| if operand.is_def() { 1 } else { -1 })
    }

    /// The first cycle in which a node has its sources and a slot.
    fn start_of(&self, at: usize) -> u32 {
        let node = &self.graph.nodes[at];
        let ready = each(node.sources | node.after_memory).map(|source| self.arrivals[source]).max().unwrap_or(0);
        if ready > self.cycle {
            return ready;
        }
        let mut members = self.started.clone();
        members.extend(self.member(node.inst));
        let has_slot = members.len() <= 1 || self.target.packets.is_some() && seat(self.target, &members).is_ok();
        self.cycle + u32::from(!has_slot)
    }

    /// `None` for what will probably take no slot.
    fn member(&self, inst: Inst) -> Option<Member> {
        let opcode = self.function[inst].opcode;
        let is_free =
            opcode == Opcode::COPY || self.target.is(opcode, Traits::META | Traits::CALL_START | Traits::CALL_END);
        (!is_free).then(|| Member::new(self.target, opcode, self.function.operands(inst)))
    }
}
