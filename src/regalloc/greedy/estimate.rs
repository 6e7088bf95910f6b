//! Estimates, for many registers side by side, what it would cost to keep a piece in each wherever that one is free.

use super::Allocator;
use super::graph::Graph;
use crate::analysis::Segment;
use crate::description::{PhysReg, Unit};
use smallvec::SmallVec;

pub(super) const BATCH: usize = 16;

/// For four bits, 1 in the lanes whose bit is set. It lets the sweep run on vectors.
const LANES: [[f32; 4]; 16] = {
    let (mut table, mut at) = ([[0.0; 4]; 16], 0);
    while at < 64 {
        table[at / 4][at % 4] = ((at / 4) >> (at % 4) & 1) as f32;
        at += 1;
    }
    table
};

#[derive(Clone, Copy, Default)]
struct Arrivals {
    /// For each register, the frequency of arriving after it was taken, with no use since.
    lost: [[f32; 4]; BATCH / 4],
    total: f32,
    /// A link has left the node in this sweep.
    is_passed: bool,
}

#[derive(Default)]
pub(super) struct Estimator {
    /// For each link, the registers that are taken along it or at its end.
    taken: Vec<u16>,
    arrivals: Vec<Arrivals>,
}

impl Estimator {
    /// The cost for each register if the value were reloaded only when a use finds that it has been lost.
    pub fn estimate(&mut self, allocator: &Allocator, graph: &Graph, batch: &[PhysReg]) -> [f32; BATCH] {
        let mut marked = SmallVec::<[(Unit, u8); 32]>::new();
        for (at, &register) in batch.iter().enumerate() {
            // Without lanes, nearly all that takes a part of a register takes its lowest.
            let units =
                allocator.target.units(register).take(if allocator.target.tracks_lanes { usize::MAX } else { 1 });
            units.for_each(|unit| marked.push((unit, at as u8)));
        }
        let segments = graph.links.iter().map(|link| Segment { start: link.start, end: link.end });
        self.taken.clear();
        allocator.matrix.busy_groups(segments, (&marked, batch.len()), |taken| self.taken.push(taken));

        self.arrivals.clear();
        self.arrivals.resize(graph.nodes.len(), Arrivals::default());
        if self.sweep(graph) {
            self.sweep(graph);
        }
        let mut costs = [0.0; BATCH];
        for (node, arrivals) in graph.nodes.iter().zip(&self.arrivals).filter(|(node, _)| node.has_use) {
            let share = if arrivals.total == 0.0 { 0.0 } else { node.loads / arrivals.total };
            costs.iter_mut().zip(arrivals.lost.as_flattened()).for_each(|(cost, lost)| *cost += lost * share);
        }
        costs
    }

    /// Returns whether a link led back to a node already passed, as in a loop.
    fn sweep(&mut self, graph: &Graph) -> bool {
        let mut leads_back = false;
        for (link, &taken) in graph.links.iter().zip(&self.taken).filter(|(link, _)| link.cost > 0.0) {
            let node = &graph.nodes[link.from as usize];
            self.arrivals[link.from as usize].is_passed = !node.has_use && !node.is_barred;
            let from = self.arrivals[link.from as usize];
            let share = if node.has_use || from.total == 0.0 { 0.0 } else { link.cost / from.total };
            let taken = if node.is_barred { u16::MAX } else { taken };
            let to = &mut self.arrivals[link.to as usize];
            to.total += link.cost;
            leads_back |= to.is_passed;
            for quarter in 0..BATCH / 4 {
                let is_taken = &LANES[usize::from(taken >> (4 * quarter) & 15)];
                for ((sum, lost), is_taken) in to.lost[quarter].iter_mut().zip(from.lost[quarter]).zip(is_taken) {
                    let (here, before) = (is_taken * link.cost, lost * share);
                    *sum += if here > before { here } else { before };
                }
            }
        }
        leads_back
    }
}
