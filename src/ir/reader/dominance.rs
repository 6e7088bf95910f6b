//! Orders the reachable blocks, and checks that in them every definition dominates its uses.
//!
//! Dominators come from Lengauer and Tarjan's algorithm with path compression, which is n log n on any graph. Each
//! subtree of the dominator tree then gets an interval of numbers, so that a query is one comparison.

use super::cursor::Cursor;
use crate::ir::{BlockId, Body, InstructionId, Op, Value};
use crate::support::{Diagnostic, IndexVec, Result, index_type};

index_type!(
    /// A reachable block's place in depth-first preorder.
    NodeId
);

const ROOT: NodeId = NodeId(0);

#[derive(Clone, Copy, Default)]
struct Node {
    block: BlockId,
    parent: NodeId,
    semidominator: NodeId,
    dominator: NodeId,
    /// A shortcut up the tree of finished nodes, and the node of least semidominator among those that it skips.
    ancestor: NodeId,
    least: NodeId,
    /// The list of nodes that have this one as their semidominator and wait for their dominator.
    first_waiting: Option<NodeId>,
    next_waiting: Option<NodeId>,
    /// The interval of the nodes that this one dominates, and how much of it is given out.
    start: u32,
    size: u32,
    used: u32,
}

#[derive(Default)]
pub(super) struct Dominance {
    nodes: IndexVec<NodeId, Node>,
    /// Meaningful for reachable blocks.
    node_of: IndexVec<BlockId, NodeId>,
    /// The search's path: each node with the number of successors that it has yet to try.
    search: Vec<(NodeId, usize)>,
    path: Vec<NodeId>,
}

impl Dominance {
    /// `is_in_order` says that the text defines every value before it names it.
    pub fn check(&mut self, body: &mut Body, input: Cursor, is_in_order: bool) -> Result<()> {
        self.search_depth_first(body);
        let (entry_end, mut has_tree) = (body.terminator(BlockId::ENTRY), false);
        for block in body.blocks.ids().filter(|&block| body.blocks[block].reachable) {
            let first = InstructionId(body.blocks[block].instructions.start);
            if is_in_order && uses_only_own_and_entry(body, block, entry_end) {
                continue;
            }
            for user in body.instructions_of(block) {
                // Nearly every value comes from the entry block or from earlier in its user's.
                let is_near = |id: InstructionId| id < user && (id < entry_end || id >= first);
                let are_all_near = !matches!(body.instructions[user].op, Op::Phi)
                    && body.operands(user).iter().all(|operand| operand.instruction().is_none_or(is_near));
                if are_all_near {
                    continue;
                } else if !std::mem::replace(&mut has_tree, true) {
                    self.find_dominators(body);
                    self.number_subtrees();
                }
                if let Some(definition) = self.unavailable_operand(body, user) {
                    return Err(not_dominated(body, input, definition, user));
                }
            }
        }
        Ok(())
    }

    fn search_depth_first(&mut self, body: &mut Body) {
        self.nodes.clear();
        self.node_of.reset(body.blocks.len(), ROOT);
        self.enter(body, BlockId::ENTRY, ROOT);
        while let Some((node, untried)) = self.search.last_mut() {
            let (node, block) = (*node, self.nodes[*node].block);
            if *untried == 0 {
                body.order.push(block);
                self.search.pop();
                continue;
            }
            // Trying the last successor first puts the first one first in reverse post-order.
            *untried -= 1;
            let successor = body.successors(block)[*untried];
            if !body.blocks[successor].reachable {
                self.enter(body, successor, node);
            }
        }
        body.order.reverse();
    }

    fn enter(&mut self, body: &mut Body, block: BlockId, parent: NodeId) {
        let id = self.nodes.next_id();
        self.nodes.push(Node {
            block,
            parent,
            semidominator: id,
            ancestor: parent,
            least: id,
            size: 1,
            ..Node::default()
        });
        self.node_of[block] = id;
        body.blocks[block].reachable = true;
        self.search.push((id, body.successors(block).len()));
    }

    fn find_dominators(&mut self, body: &Body) {
        for node in self.nodes.ids().rev() {
            self.settle_waiting(node);
            let mut semidominator = self.nodes[node].parent;
            for &predecessor in body.predecessors(self.nodes[node].block) {
                if body.blocks[predecessor].reachable {
                    let least = self.least_above(self.node_of[predecessor], node);
                    semidominator = semidominator.min(self.nodes[least].semidominator);
                }
            }
            self.nodes[node].semidominator = semidominator;
            self.nodes[node].next_waiting = self.nodes[semidominator].first_waiting.replace(node);
        }
        for node in self.nodes.ids() {
            let Node { dominator, semidominator, .. } = self.nodes[node];
            if dominator != semidominator {
                self.nodes[node].dominator = self.nodes[dominator].dominator;
            }
        }
    }

    /// Gives each node that waits for `node` its dominator, or an earlier node that has the same one.
    fn settle_waiting(&mut self, node: NodeId) {
        let mut next = self.nodes[node].first_waiting;
        while let Some(waiting) = next {
            let least = self.least_above(waiting, node);
            self.nodes[waiting].dominator = if self.nodes[least].semidominator < node { least } else { node };
            next = self.nodes[waiting].next_waiting;
        }
    }

    /// The node of least semidominator among `start` and its ancestors that come after `current`.
    fn least_above(&mut self, start: NodeId, current: NodeId) -> NodeId {
        let mut top = start;
        while self.nodes[top].ancestor > current {
            self.path.push(top);
            top = self.nodes[top].ancestor;
        }
        while let Some(node) = self.path.pop() {
            let Node { ancestor, least, .. } = self.nodes[top];
            if self.nodes[least].semidominator < self.nodes[self.nodes[node].least].semidominator {
                self.nodes[node].least = least;
            }
            self.nodes[node].ancestor = ancestor;
            top = node;
        }
        self.nodes[start].least
    }

    /// Needs no walk of the tree, since a dominator comes before the nodes that it dominates.
    fn number_subtrees(&mut self) {
        for node in self.nodes.ids().skip(1).rev() {
            let Node { dominator, size, .. } = self.nodes[node];
            self.nodes[dominator].size += size;
        }
        for node in self.nodes.ids().skip(1) {
            let Node { dominator, size, .. } = self.nodes[node];
            self.nodes[node].start = self.nodes[dominator].start + 1 + self.nodes[dominator].used;
            self.nodes[dominator].used += size;
        }
    }

    /// `b` must be reachable.
    #[inline]
    fn dominates(&self, body: &Body, a: BlockId, b: BlockId) -> bool {
        let (above, below) = (&self.nodes[self.node_of[a]], &self.nodes[self.node_of[b]]);
        body.blocks[a].reachable && below.start.wrapping_sub(above.start) < above.size
    }

    #[inline]
    fn unavailable_operand(&self, body: &Body, user: InstructionId) -> Option<InstructionId> {
        let (home, block) = (|id: InstructionId| body.instructions[id].block, body.instructions[user].block);
        if matches!(body.instructions[user].op, Op::Phi) {
            let reached = body.incoming(user).filter(|&(from, _)| body.blocks[from].reachable);
            let mut definitions = reached.filter_map(|(from, value)| Some((from, value.instruction()?)));
            let arrives = |from, id| match body.instructions[id].op {
                Op::Invoke(_) if home(id) == from => body.successors(from)[0] == block,
                _ => self.reaches(body, id, from),
            };
            return definitions.find(|&(from, id)| !arrives(from, id)).map(|(_, id)| id);
        }
        let mut definitions = body.operands(user).iter().filter_map(|operand| operand.instruction());
        definitions.find(|&id| if home(id) == block { id >= user } else { !self.reaches(body, id, block) })
    }

    /// Whether a result is there at the end of `block`. That of an `invoke` is only where the call has returned to.
    #[inline]
    fn reaches(&self, body: &Body, definition: InstructionId, block: BlockId) -> bool {
        let home = body.instructions[definition].block;
        self.dominates(body, home, block)
            && (!matches!(body.instructions[definition].op, Op::Invoke(_))
                || self.only_returns_lead_to(body, home, block))
    }

    fn only_returns_lead_to(&self, body: &Body, invoker: BlockId, block: BlockId) -> bool {
        let next = body.successors(invoker)[0];
        let comes_later = |&from: &BlockId| !body.blocks[from].reachable || self.dominates(body, next, from);
        self.dominates(body, next, block)
            && body.predecessors(next).iter().all(|from| *from == invoker || comes_later(from))
    }
}

/// A look at all the operands of a block at once, if they lie in the pool as their instructions do in the text.
fn uses_only_own_and_entry(body: &Body, block: BlockId, entry_end: InstructionId) -> bool {
    let first = InstructionId(body.blocks[block].instructions.start);
    let (start, end) = (
        body.instructions[first].operands.range().start,
        body.instructions[body.terminator(block)].operands.range().end,
    );
    let is_far = |value: &Value| value.instruction().is_some_and(|id| (entry_end..first).contains(&id));
    !matches!(body.instructions[first].op, Op::Phi)
        && !body.operands[start..end].iter().fold(false, |any, value| any | is_far(value))
}

#[cold]
fn not_dominated(body: &Body, input: Cursor, definition: InstructionId, user: InstructionId) -> Diagnostic {
    let place = |id: InstructionId| body.instructions[id].offset as usize;
    let message = format!("the definition of `{}` does not dominate this use", input.spelling(place(definition)));
    input
        .error_at(place(user), message)
        .with_label(input.token_at(place(definition)), "defined here")
        .with_note("some path from the entry reaches the use without passing the definition")
}
