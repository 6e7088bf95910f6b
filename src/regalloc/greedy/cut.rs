//! Minimum cuts: the cheapest way to put each node of a graph inside or outside.
//!
//! Each node that gains by being inside sends its gain along augmenting paths to the nearest nodes that lose. What can
//! still be reached from a node with gain left over is inside. So the search stays near those nodes, and of all the
//! cheapest answers it gives the one with the least inside.

/// The work allowed for each node and edge. Past it the answer is valid but may not be the cheapest.
const PATIENCE: usize = 48;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// What it costs more outside than inside, less the flow that it has sent.
    gain: f32,
    first_edge: u32,
    /// The last search that reached it, and by which edge.
    search: u32,
    reached_by: u32,
    is_inside: bool,
}

/// Edges `2n` and `2n + 1` are each other's reverse.
#[derive(Clone, Copy)]
struct Edge {
    to: u32,
    next: u32,
    capacity: f32,
}

#[derive(Default)]
pub(super) struct MinCut {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    queue: Vec<u32>,
    searches: u32,
    work: usize,
}

impl MinCut {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.edges.clear();
    }

    #[inline]
    pub fn add_node(&mut self, gain: f32) -> u32 {
        self.nodes.push(Node { gain, first_edge: NONE, search: 0, reached_by: NONE, is_inside: false });
        self.nodes.len() as u32 - 1
    }

    /// Makes a node dearer inside.
    #[inline]
    pub fn charge(&mut self, node: u32, cost: f32) {
        self.nodes[node as usize].gain -= cost;
    }

    /// `forward` is the cost if only `from` is inside, and `backward` if only `to` is.
    #[inline]
    pub fn add_edge(&mut self, from: u32, to: u32, forward: f32, backward: f32) {
        for (from, to, capacity) in [(from, to, forward), (to, from, backward)] {
            let next = std::mem::replace(&mut self.nodes[from as usize].first_edge, self.edges.len() as u32);
            self.edges.push(Edge { to, next, capacity });
        }
    }

    #[inline]
    pub fn is_inside(&self, node: u32) -> bool {
        self.nodes[node as usize].is_inside
    }

    /// Moves gains and losses back along the edges, as far as those allow, which changes no cut's rank. If the edges
    /// are in program order, most cancel on the way, and `solve` has less than half the work.
    pub fn even_out(&mut self) {
        for [forward, backward] in self.edges.as_chunks_mut().0.iter_mut().rev() {
            let (from, to) = (backward.to as usize, forward.to as usize);
            let flow = (-self.nodes[to].gain).min(forward.capacity).max(-backward.capacity);
            self.nodes[from].gain -= flow;
            self.nodes[to].gain += flow;
            forward.capacity -= flow;
            backward.capacity += flow;
        }
    }

    pub fn solve(&mut self) {
        let limit = PATIENCE * (self.nodes.len() + self.edges.len());
        self.work = 0;
        for source in 0..self.nodes.len() {
            while self.nodes[source].gain > 0.0 && !self.nodes[source].is_inside && self.work < limit {
                if !self.search(source as u32) {
                    self.queue.iter().for_each(|&node| self.nodes[node as usize].is_inside = true);
                }
            }
        }
        self.nodes.iter_mut().for_each(|node| node.is_inside |= node.gain > 0.0);
    }

    /// Sends flow until the source or an edge is used up. Returns false, with all that it reached in `queue`, if
    /// neither happened.
    fn search(&mut self, source: u32) -> bool {
        self.searches += 1;
        self.nodes[source as usize].search = self.searches;
        self.queue.clear();
        self.queue.push(source);
        let mut at = 0;
        while let Some(&from) = self.queue.get(at) {
            at += 1;
            let mut next = self.nodes[from as usize].first_edge;
            while let Some(&edge) = self.edges.get(next as usize) {
                self.work += 1;
                let node = &mut self.nodes[edge.to as usize];
                if edge.capacity > 0.0 && node.search != self.searches && !node.is_inside {
                    (node.search, node.reached_by) = (self.searches, next);
                    self.queue.push(edge.to);
                    if node.gain < 0.0 && !self.fill(source, edge.to) {
                        return true;
                    }
                }
                next = edge.next;
            }
        }
        false
    }

    /// Sends what the path to `sink` can take. Returns whether the source and the path could take more.
    fn fill(&mut self, source: u32, sink: u32) -> bool {
        let mut room = self.nodes[source as usize].gain;
        let mut node = sink;
        while node != source {
            let edge = self.nodes[node as usize].reached_by as usize;
            room = room.min(self.edges[edge].capacity);
            node = self.edges[edge ^ 1].to;
            self.work += 1;
        }
        let flow = room.min(-self.nodes[sink as usize].gain);
        self.nodes[source as usize].gain -= flow;
        self.nodes[sink as usize].gain += flow;
        node = sink;
        while node != source {
            let edge = self.nodes[node as usize].reached_by as usize;
            self.edges[edge].capacity -= flow;
            self.edges[edge ^ 1].capacity += flow;
            node = self.edges[edge ^ 1].to;
        }
        flow < room
    }
}

#[cfg(test)]
mod tests {
    use super::MinCut;

    #[test]
    fn no_choice_is_cheaper() {
        let (mut random, mut cut) = (fastrand::Rng::with_seed(1), MinCut::default());
        for _ in 0..500 {
            let count = random.u32(1..9);
            let gains: Vec<f32> = (0..count).map(|_| random.i8(-9..10).into()).collect();
            let edge = |_| (random.u32(..count), random.u32(..count), random.u8(..7).into(), random.u8(..7).into());
            let edges: Vec<(u32, u32, f32, f32)> = (0..2 * count).map(edge).collect();
            let cost = |inside: u32| {
                let has = |node: u32| inside >> node & 1 != 0;
                let crossings = edges.iter().map(|&(from, to, forward, backward)| match (has(from), has(to)) {
                    (true, false) => forward,
                    (false, true) => backward,
                    _ => 0.0,
                });
                crossings.chain((0..count).filter(|&node| !has(node)).map(|node| gains[node as usize])).sum::<f32>()
            };

            cut.clear();
            gains.iter().for_each(|&gain| _ = cut.add_node(gain));
            edges.iter().for_each(|&(from, to, forward, backward)| cut.add_edge(from, to, forward, backward));
            if random.bool() {
                cut.even_out();
            }
            cut.solve();
            let chosen = (0..count).filter(|&node| cut.is_inside(node)).fold(0, |set, node| set | 1 << node);
            for other in 0..1 << count {
                let is_no_better = cost(other) > cost(chosen) || cost(other) == cost(chosen) && chosen & !other == 0;
                assert!(is_no_better, "{other:b} beats {chosen:b} with {gains:?} and {edges:?}");
            }
        }
    }
}
