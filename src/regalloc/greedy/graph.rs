//! A piece as a graph, for splitting.
//!
//! A node is a place where the value is either in a register or not: a use, or a bundle of edges between blocks. A
//! link is the stretch of one block between two nodes. Code can be inserted only in links.

use super::{Allocator, PieceId};
use crate::analysis::{Point, Rank, Role, Segment, Use};
use crate::support::{IndexVec, UnionFind};

/// The node that stands for everything beyond the piece.
pub(super) const BEYOND: u32 = 0;

/// Added to the frequency of an instruction, for its size.
pub(super) const SIZE_COST: f32 = 0.004;
/// What a memory operand costs, as a share of a separate instruction.
const FOLDED_COST: f32 = 0.4;

/// The link from `start` to `site`, and then the room that its node takes, up to `end`.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub start: Point,
    pub site: Point,
    pub end: Point,
    pub from: u32,
    pub to: u32,
    /// Of one instruction inserted here. It is 0 if no value flows, because `to` only writes.
    pub cost: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// What its uses cost if the value is in memory.
    pub loads: f32,
    pub stores: f32,
    pub has_use: bool,
    /// No register can be checked for it: it is `BEYOND`, or nothing leads to it.
    pub is_barred: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// In program order.
    pub links: Vec<Link>,
    /// The node of each of the piece's uses.
    pub sites: Vec<u32>,
    /// The cost of a store after every write of the value, which makes all other stores needless.
    pub store_limit: f32,
    pub sets: UnionFind,
    entries: Vec<(Rank, u32)>,
    exits: IndexVec<Rank, u32>,
}

/// The points at which one use needs the register.
#[inline]
pub(super) fn room_for(entry: Use) -> Segment {
    let start = if entry.reads() { entry.point } else { entry.def() };
    Segment { start, end: if entry.writes() { entry.point.next_gap() } else { entry.point.clobber() } }
}

impl Graph {
    pub fn build(&mut self, allocator: &Allocator, id: PieceId) {
        let numbering = &allocator.live.numbering;
        self.nodes.clear();
        self.links.clear();
        self.sites.clear();
        self.entries.clear();
        self.exits.resize(numbering.extents.len(), BEYOND);
        self.nodes.push(Node { is_barred: true, ..Node::default() });
        self.store_limit = allocator.store_limit(allocator.pieces[id].value);
        let mut uses = allocator.uses(id).peekable();
        for (rank, part) in allocator.segments(id).iter().flat_map(|&segment| numbering.cut_at_labels(segment)) {
            let (extent, cost) = (numbering.extents[rank], allocator.frequencies[rank] + SIZE_COST);
            let (mut start, mut from) = (part.start, BEYOND);
            if start == extent.start {
                from = self.add_node();
                self.entries.push((rank, from));
            }
            while let Some(entry) = uses.next_if(|entry| entry.point < part.end.min(extent.exit)) {
                let (to, Segment { start: site, end }) = (self.add_node(), room_for(entry));
                self.add_use(allocator, id, to, entry, cost);
                self.links.push(Link { start, site, end, from, to, cost: if entry.reads() { cost } else { 0.0 } });
                (start, from) = (end, to);
            }
            if part.end > extent.exit {
                let to = self.add_node();
                while let Some(entry) = uses.next_if(|entry| entry.point < part.end) {
                    self.add_use(allocator, id, to, entry, cost);
                }
                self.links.push(Link { start, site: extent.exit, end: part.end, from, to, cost });
                self.exits[rank] = to;
            } else if start < part.end {
                self.links.push(Link { start, site: part.end, end: part.end, from, to: BEYOND, cost });
            }
        }
        self.bundle_edges(allocator);
    }

    #[inline]
    fn add_node(&mut self) -> u32 {
        self.nodes.push(Node::default());
        self.nodes.len() as u32 - 1
    }

    fn add_use(&mut self, allocator: &Allocator, id: PieceId, node: u32, entry: Use, cost: f32) {
        let value = allocator.pieces[id].value;
        let folds = entry.role.contains(Role::COPIES) || allocator.may_fold(value, entry);
        let cost = if folds { cost * FOLDED_COST } else { cost };
        let own = &mut self.nodes[node as usize];
        own.loads += if entry.reads() { cost } else { 0.0 };
        own.stores += if entry.writes() { cost.min(self.store_limit) } else { 0.0 };
        own.has_use = true;
        self.sites.push(node);
    }

    /// Makes one node of the two ends of each edge that the piece is live on, and closes the gaps in the numbering.
    fn bundle_edges(&mut self, allocator: &Allocator) {
        if self.entries.is_empty() {
            return;
        }
        self.sets.reset(self.nodes.len());
        for &(rank, entry) in &self.entries {
            let predecessors = allocator.live.numbering.predecessors(rank);
            predecessors.iter().for_each(|&from| self.sets.join(self.exits[from], entry));
            self.nodes[entry as usize].is_barred = predecessors.is_empty() || rank == Rank(0);
        }
        let numbers = self.sets.number_sets();
        let mut count = 0;
        for (old, &new) in numbers.iter().enumerate() {
            let node = self.nodes[old];
            if new == count {
                self.nodes[new as usize] = node;
                count += 1;
            } else {
                let bundle = &mut self.nodes[new as usize];
                bundle.loads += node.loads;
                bundle.has_use |= node.has_use;
                bundle.is_barred |= node.is_barred;
            }
        }
        self.nodes.truncate(count as usize);
        for link in &mut self.links {
            (link.from, link.to) = (numbers[link.from as usize], numbers[link.to as usize]);
        }
        self.sites.iter_mut().for_each(|site| *site = numbers[*site as usize]);
    }

    /// The cost of keeping the whole piece in memory.
    pub fn spill_cost(&self) -> f32 {
        self.nodes.iter().map(|node| node.loads + node.stores).sum()
    }
}
