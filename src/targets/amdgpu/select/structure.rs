//! Arranges a reducible control-flow graph as nested guards and loops, which a wave can run from top to bottom.
//!
//! A block is followed by those that it dominates, in reverse post-order, and those outside a loop follow that loop. A
//! block that not every thread of its scope reaches gets a guard, which lets in those that took an edge to it. A loop
//! repeats for the threads that took an edge back to its header. So no block is copied, and threads always reconverge.

use crate::analysis::{Cfg, Dominators, Loops};
use crate::ir::{BlockId, Body, Op};
use crate::mir::{Block, Edge, Function, Probability};
use crate::support::{IndexVec, index_type};
use smallvec::SmallVec;

index_type!(
    /// The whole function, a guard or a loop. Scopes are numbered in the order in which they open.
    pub(super) ScopeId
);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    Block(BlockId),
    Open(ScopeId),
    Close(ScopeId),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    pub parent: ScopeId,
    /// Its first block.
    pub head: BlockId,
    pub is_loop: bool,
    /// The first scope after it that is not within it.
    end: u32,
}

#[derive(Clone, Default)]
pub(super) struct Placed {
    /// Where its instructions stand.
    pub scope: ScopeId,
    /// The scope outside its own guard and loop, where the edges to it meet.
    pub arrival: ScopeId,
    pub guard: Option<ScopeId>,
    pub is_header: bool,
    /// Its predecessors, each once.
    pub forward: SmallVec<[BlockId; 2]>,
    pub backward: SmallVec<[BlockId; 2]>,
}

pub(super) struct Structure {
    pub items: Vec<Item>,
    pub scopes: IndexVec<ScopeId, Scope>,
    pub blocks: IndexVec<BlockId, Placed>,
}

/// The blocks that come after one: within the loop that it heads, if any, and after that loop.
#[derive(Clone, Default)]
struct Followers {
    inside: Vec<BlockId>,
    after_loop: Vec<BlockId>,
}

pub(super) fn distinct_successors(body: &Body, block: BlockId) -> SmallVec<[BlockId; 2]> {
    let mut successors = SmallVec::from_slice(body.successors(block));
    successors.sort_unstable();
    successors.dedup();
    successors
}

/// A machine function with the body's blocks and edges, for the shared analyses.
fn skeleton(body: &Body) -> Function {
    let mut function = Function::default();
    for id in body.blocks.ids() {
        let block = function.new_block();
        let edge = |to: BlockId| Edge { to: Block(to.0), probability: Probability::default() };
        function[block].successors = distinct_successors(body, id).into_iter().map(edge).collect();
    }
    function.layout = body.order.iter().map(|block| Block(block.0)).collect();
    function
}

impl Structure {
    /// The error is a block that jumps into a cycle with several entries.
    pub fn new(body: &Body) -> Result<Structure, BlockId> {
        let graph = skeleton(body);
        let cfg = Cfg::new(&graph);
        let dominators = Dominators::new(&graph, &cfg);
        let loops = Loops::new(&graph, &cfg, || &dominators);
        let mut blocks = IndexVec::filled(body.blocks.len(), Placed::default());
        let mut followers = IndexVec::filled(body.blocks.len(), Followers::default());
        for &block in cfg.reverse_post_order() {
            let placed = &mut blocks[BlockId(block.0)];
            for &from in cfg.predecessors(block) {
                match cfg.position(from) < cfg.position(block) {
                    true => placed.forward.push(BlockId(from.0)),
                    false if dominators.dominates(block, from) => placed.backward.push(BlockId(from.0)),
                    false => return Err(BlockId(from.0)),
                }
            }
            placed.is_header = !placed.backward.is_empty();
            let Some(parent) = dominators.parent(block).filter(|&parent| parent != block) else { continue };
            let around = std::iter::successors(loops.innermost(parent), |&inner| loops[inner].parent);
            match around.take_while(|&id| !loops.contains(id, block)).last() {
                Some(left) => followers[BlockId(loops[left].header.0)].after_loop.push(BlockId(block.0)),
                None => followers[BlockId(parent.0)].inside.push(BlockId(block.0)),
            }
        }
        let mut structure = Structure { items: Vec::new(), scopes: IndexVec::default(), blocks };
        structure.arrange(body, &followers);
        Ok(structure)
    }

    /// Counts the edges whose sources are placed and whose destinations are not. A return is one that never ends. If all
    /// those from within the current scope lead to a block, it needs no guard.
    fn arrange(&mut self, body: &Body, followers: &IndexVec<BlockId, Followers>) {
        let mut current = self.scopes.push(Scope { end: u32::MAX, ..Scope::default() });
        let (mut open_edges, mut edges_on_entry) = (0, vec![0]);
        let mut work = vec![Item::Block(BlockId::ENTRY)];
        while let Some(item) = work.pop() {
            let block = match item {
                Item::Block(block) => block,
                Item::Open(id) | Item::Close(id) => {
                    self.scopes[id].end = self.scopes.len() as u32;
                    let scope = self.scopes[id];
                    open_edges -= if scope.is_loop { self.blocks[scope.head].backward.len() } else { 0 };
                    current = scope.parent;
                    edges_on_entry.pop();
                    self.items.push(item);
                    continue;
                }
            };
            open_edges -= self.blocks[block].forward.len();
            self.blocks[block].arrival = current;
            let is_guarded = edges_on_entry.last() != Some(&open_edges);
            for (is_loop, is_needed) in [(false, is_guarded), (true, self.blocks[block].is_header)] {
                if is_needed {
                    current = self.scopes.push(Scope { parent: current, head: block, is_loop, end: 0 });
                    edges_on_entry.push(open_edges);
                    self.items.push(Item::Open(current));
                    work.push(Item::Close(current));
                }
                let next = if is_loop { &followers[block].inside } else { &followers[block].after_loop };
                work.extend(next.iter().rev().copied().map(Item::Block));
                self.blocks[block].guard = self.blocks[block].guard.or((is_guarded && !is_loop).then_some(current));
            }
            self.blocks[block].scope = current;
            self.items.push(Item::Block(block));
            let returns = body.instructions[body.terminator(block)].op == Op::Ret;
            open_edges += distinct_successors(body, block).len() + usize::from(returns);
        }
    }

    pub fn contains(&self, outer: ScopeId, inner: ScopeId) -> bool {
        (outer.0..self.scopes[outer].end).contains(&inner.0)
    }

    /// The scopes that close on the way from one to another, the innermost first.
    pub fn left_between(&self, from: ScopeId, to: ScopeId) -> impl Iterator<Item = ScopeId> {
        let outward = std::iter::successors(Some(from), |&scope| Some(self.scopes[scope].parent));
        outward.take_while(move |&scope| !self.contains(scope, to))
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.blocks[to].is_header && self.contains(self.blocks[to].scope, self.blocks[from].scope)
    }
}
