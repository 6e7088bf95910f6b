//! The dominator tree, by Lengauer and Tarjan's algorithm, numbered so that a query takes constant time.

use super::Cfg;
use crate::mir::{Block, Function};
use crate::support::IndexVec;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    parent: Option<Block>,
    /// The subtree is `pre_order[start..start + size]`, and is empty for an unreachable block.
    start: u32,
    size: u32,
}

pub(crate) struct Dominators {
    nodes: IndexVec<Block, Node>,
    pre_order: Vec<Block>,
}

impl Dominators {
    pub fn new(function: &Function, cfg: &Cfg) -> Dominators {
        let mut nodes: IndexVec<Block, Node> = IndexVec::filled(function.blocks.len(), Node::default());
        for (vertex, &(block, _)) in solve(function, cfg).iter().zip(&cfg.pre_order).skip(1) {
            nodes[block].parent = Some(cfg.pre_order[vertex.dominator as usize].0);
        }
        let order = cfg.reverse_post_order();
        // Sizes first, with `start` counted back from the end of the parent's subtree.
        for &block in order.iter().rev() {
            nodes[block].size += 1;
            if let Some(parent) = nodes[block].parent {
                nodes[parent].size += nodes[block].size;
                nodes[block].start = nodes[parent].size;
            }
        }
        let mut pre_order = order.to_vec();
        for &block in order {
            if let Some(parent) = nodes[block].parent {
                nodes[block].start = nodes[parent].start + nodes[parent].size - nodes[block].start;
                pre_order[nodes[block].start as usize] = block;
            }
        }
        Dominators { nodes, pre_order }
    }

    /// The immediate dominator.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// A reachable block dominates itself. False if either block is unreachable.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (above, below) = (self.nodes[above], self.nodes[below]);
        below.size != 0 && below.start.wrapping_sub(above.start) < above.size
    }

    /// The reachable blocks, each followed by all that it dominates. Siblings stand in reverse post-order.
    pub fn pre_order(&self) -> &[Block] {
        &self.pre_order
    }

    /// The nearest block that dominates both. Takes a step for each level that `a` climbs.
    pub fn common(&self, a: Block, b: Block) -> Option<Block> {
        std::iter::successors(Some(a), |&block| self.parent(block)).find(|&above| self.dominates(above, b))
    }
}

/// All fields are positions in the depth-first pre-order.
#[derive(Clone, Copy)]
struct Vertex {
    semi: u32,
    dominator: u32,
    /// The forest of finished vertices, with the one of least `semi` on the compressed path to `ancestor`.
    ancestor: u32,
    best: u32,
    /// A linked list of the vertices whose semi-dominator this is.
    bucket: u32,
    next: u32,
}

fn solve(function: &Function, cfg: &Cfg) -> Vec<Vertex> {
    let mut numbers: IndexVec<Block, u32> = IndexVec::filled(function.blocks.len(), NONE);
    let mut vertices = Vec::with_capacity(cfg.pre_order.len());
    for (at, &(block, _)) in (0..).zip(&cfg.pre_order) {
        numbers[block] = at;
        vertices.push(Vertex { semi: at, dominator: 0, ancestor: NONE, best: at, bucket: NONE, next: NONE });
    }
    let mut path = Vec::new();
    for (at, &(block, parent)) in cfg.pre_order.iter().enumerate().skip(1).rev() {
        for from in cfg.predecessors(block).iter().map(|&from| numbers[from]).filter(|&from| from != NONE) {
            let best = least_on_path(&mut vertices, from as usize, &mut path);
            vertices[at].semi = vertices[at].semi.min(vertices[best].semi);
        }
        let (semi, parent) = (vertices[at].semi as usize, numbers[parent]);
        vertices[at].next = std::mem::replace(&mut vertices[semi].bucket, at as u32);
        vertices[at].ancestor = parent;
        let mut waiting = std::mem::replace(&mut vertices[parent as usize].bucket, NONE);
        while waiting != NONE {
            let best = least_on_path(&mut vertices, waiting as usize, &mut path);
            vertices[waiting as usize].dominator = if vertices[best].semi < parent { best as u32 } else { parent };
            waiting = vertices[waiting as usize].next;
        }
    }
    for at in 1..vertices.len() {
        if vertices[at].dominator != vertices[at].semi {
            vertices[at].dominator = vertices[vertices[at].dominator as usize].dominator;
        }
    }
    vertices
}

/// The vertex of least semi-dominator between `start` and the root of its tree, compressing the path.
fn least_on_path(vertices: &mut [Vertex], start: usize, path: &mut Vec<usize>) -> usize {
    let mut at = start;
    while vertices.get(vertices[at].ancestor as usize).is_some_and(|above| above.ancestor != NONE) {
        path.push(at);
        at = vertices[at].ancestor as usize;
    }
    while let Some(at) = path.pop() {
        let above = vertices[vertices[at].ancestor as usize];
        if vertices[above.best as usize].semi < vertices[vertices[at].best as usize].semi {
            vertices[at].best = above.best;
        }
        vertices[at].ancestor = above.ancestor;
    }
    vertices[start].best as usize
}
