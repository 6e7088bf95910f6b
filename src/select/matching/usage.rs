//! How each node is used, counting only users that are themselves needed.

use crate::description::Op;
use crate::mir::{Block, VReg};
use crate::select::graph::{Detail, Graph, Placement, Value};
use crate::support::{BitSet, IndexVec};
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Default)]
pub(in crate::select) struct Uses {
    pub count: u32,
    /// Something needs the value itself, and not just as part of an address.
    pub escapes: bool,
    pub feeds_phi: bool,
    /// Set by the walk once a user has asked for it.
    pub register: Option<VReg>,
}

#[derive(Default)]
pub(in crate::select) struct Usage {
    uses: IndexVec<Value, Uses>,
    pending: Vec<Value>,
}

impl Usage {
    pub fn count(&mut self, graph: &Graph, reachable: &BitSet<Block>) {
        self.uses.reset(graph.nodes.len(), Uses::default());
        let effects = graph
            .nodes
            .entries()
            .filter(|(_, node)| node.placement == Placement::Effect && reachable.contains(node.block));
        self.pending.extend(effects.map(|(value, _)| value));
        while let Some(user) = self.pending.pop() {
            let node = &graph[user];
            for input in graph.inputs(user).filter(|input| reachable.contains(input.from)) {
                self.add_use(graph, input.value, true);
                self[input.value].feeds_phi = true;
            }
            let takes_address =
                node.op.is_load() || node.op == Op::Store || matches!(node.detail, Detail::AssemblyAddress(..));
            for (at, &argument) in node.arguments().iter().enumerate() {
                self.add_use(graph, argument, node.op != Op::Add && !(at == 0 && takes_address));
            }
        }
        // A sum that is computed in full needs its terms. Terms are older than their sums, so one sweep serves.
        for (sum, node) in graph.nodes.entries().rev() {
            if node.op == Op::Add && self[sum].escapes {
                node.args.iter().for_each(|&term| self[term].escapes = true);
            }
        }
    }

    fn add_use(&mut self, graph: &Graph, value: Value, escapes: bool) {
        let uses = &mut self.uses[value];
        uses.count += 1;
        uses.escapes |= escapes;
        if uses.count == 1 && graph[value].placement != Placement::Effect {
            self.pending.push(value);
        }
    }
}

impl Index<Value> for Usage {
    type Output = Uses;

    #[inline]
    fn index(&self, value: Value) -> &Uses {
        &self.uses[value]
    }
}

impl IndexMut<Value> for Usage {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Uses {
        &mut self.uses[value]
    }
}
