//! How many registers are in use as the instructions of a region are put in some order.

use super::graph::{Graph, Nodes};
use crate::analysis::{LiveIntervals, Point, Segment};
use crate::description::{ClassId, Description};
use crate::mir::{Function, Inst, VReg};
use crate::support::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Classes whose registers overlap share a bank. Any past this many share the last.
const BANKS: usize = 4;

/// Register units in use, in each bank.
pub(super) type Load = [i32; BANKS];

pub(super) struct Pressure {
    /// Each class's bank, and the units that a value takes.
    weights: IndexVec<ClassId, (usize, i32)>,
    /// What a schedule may use of each bank without causing spills or saves.
    pub room: Load,
    points: IndexVec<Inst, Point>,
    /// Before each step, in the order that the function came in.
    loads: Vec<Load>,
    /// For each node of the region, the values that it starts.
    births: Vec<Load>,
    /// The values that end in the region, each with its readers.
    deaths: Vec<(Nodes, usize, i32)>,
    readers: FxHashMap<VReg, Nodes>,
}

impl Pressure {
    pub fn new(function: &Function, target: &Description, live: &LiveIntervals) -> Pressure {
        let (weights, room) = banks(function, target);
        let mut points = IndexVec::filled(function.inst_count(), Point::default());
        live.numbering.insts().for_each(|(point, inst)| points[inst] = point);
        let mut loads = vec![Load::default(); live.numbering.end().step() + 2];
        for register in function.vregs.ids() {
            let (bank, weight) = weights[function[register].class];
            for segment in live.segments_of(register) {
                loads[segment.start.step() + 1][bank] += weight;
                loads[segment.end.step() + 1][bank] -= weight;
            }
        }
        (1..loads.len()).for_each(|step| loads[step] = sum(loads[step], loads[step - 1]));
        Pressure { weights, room, points, loads, births: Vec::new(), deaths: Vec::new(), readers: FxHashMap::default() }
    }

    /// Returns the load at the region's start.
    pub fn enter(&mut self, function: &Function, live: &LiveIntervals, graph: &Graph) -> Load {
        self.births.clear();
        self.deaths.clear();
        self.readers.clear();
        for (at, node) in graph.nodes.iter().enumerate() {
            let (point, mut born) = (self.points[node.inst], Load::default());
            let mut named: SmallVec<[VReg; 4]> =
                function.registers(node.inst).filter_map(|operand| operand.reg.virt()).collect();
            named.sort_unstable();
            named.dedup();
            for register in named {
                let (bank, weight) = self.weights[function[register].class];
                let is_live = |point| Segment::find(live.segments_of(register), point).is_some();
                let readers = self.readers.entry(register).or_default();
                *readers |= 1 << at;
                match (is_live(point.gap()), is_live(point.next_gap())) {
                    (false, true) => born[bank] += weight,
                    (true, false) => self.deaths.push((std::mem::take(readers), bank, weight)),
                    _ => {}
                }
            }
            self.births.push(born);
        }
        self.loads[self.points[graph.nodes[0].inst].step()]
    }

    /// The load once a node follows those that are `done`.
    pub fn after(&self, load: Load, done: Nodes, at: usize) -> Load {
        let mut load = sum(load, self.births[at]);
        for &(_, bank, weight) in self.deaths.iter().filter(|&&(readers, ..)| readers & !done == 1 << at) {
            load[bank] -= weight;
        }
        load
    }

    /// The most of each bank that an order uses.
    pub fn peak(&self, mut load: Load, order: impl Iterator<Item = usize>) -> Load {
        let (mut peak, mut done) = (load, 0);
        for at in order {
            (load, done) = (self.after(load, done, at), done | 1 << at);
            peak = std::array::from_fn(|bank| peak[bank].max(load[bank]));
        }
        peak
    }
}

fn sum(a: Load, b: Load) -> Load {
    std::array::from_fn(|bank| a[bank] + b[bank])
}

/// Only registers that calls destroy count as room, since the first use of another costs a save.
fn banks(function: &Function, target: &Description) -> (IndexVec<ClassId, (usize, i32)>, Load) {
    let saved = &target[target.conventions[usize::from(function.options.convention)].preserves].preserved;
    let (mut firsts, mut room) = (Vec::<ClassId>::new(), Load::default());
    let mut weigh = |id: ClassId| {
        let (class, own) = (&target[id], target[id].registers[0]);
        let shares = |&other: &ClassId| target[other].registers.iter().any(|&register| target.overlap(register, own));
        let bank = firsts.iter().position(shares).unwrap_or(firsts.len()).min(BANKS - 1);
        firsts.extend((bank == firsts.len()).then_some(id));
        let weight = target[own].units.len() as i32;
        let free = class
            .registers
            .iter()
            .filter(|&&register| !saved.contains(register) && !target.reserved.contains(register));
        room[bank] = room[bank].max(weight * free.count() as i32);
        (bank, weight)
    };
    (target.classes.ids().map(&mut weigh).collect(), room)
}
