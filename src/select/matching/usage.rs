//! How each node is used, counting only users that are themselves needed.

use crate::description::Op;
use crate::mir::{Block, VReg};
use crate::select::graph::{Detail, Graph, Node, Placement, Value};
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
    sums: Vec<Value>,
}

impl Usage {
    pub fn count(&mut self, graph: &Graph, reachable: &BitSet<Block>) {
        self.uses.reset(graph.nodes.len(), Uses::default());
        for (&value, &register) in &graph.shared {
            self[value] = Uses { count: 1, escapes: true, feeds_phi: false, register: Some(register) };
        }
        // Arguments are older than their users, but for a few, so one sweep backward meets nearly all in order.
        for (value, node) in graph.nodes.entries().rev() {
            if node.op == Op::Add {
                self.sums.push(value);
            }
            let is_needed = match node.placement {
                Placement::Effect => reachable.contains(node.block),
                _ => self[value].count > 0,
            };
            if is_needed && (node.args[0] != Value::NONE || node.op == Op::Phi) {
                self.count_arguments(graph, reachable, node, value);
                while let Some(user) = self.pending.pop() {
                    self.count_arguments(graph, reachable, &graph[user], value);
                }
            }
        }
        // A sum that is computed in full needs its terms. Terms are older than their sums, so one sweep serves.
        for sum in self.sums.drain(..) {
            if self.uses[sum].escapes {
                graph[sum].args.iter().for_each(|&term| self.uses[term].escapes = true);
            }
        }
    }

    /// The sweep has come down to `passed`, and will not see a later node that is only now found to be needed.
    #[inline(always)]
    fn count_arguments(&mut self, graph: &Graph, reachable: &BitSet<Block>, node: &Node, passed: Value) {
        if node.op == Op::Phi {
            for input in graph.inputs(node).filter(|input| reachable.contains(input.from)) {
                self.add_use(graph, input.value, true, passed);
                self[input.value].feeds_phi = true;
            }
        }
        let takes_address =
            node.op.is_load() || node.op == Op::Store || matches!(node.detail, Detail::AssemblyAddress(..));
        for (at, argument) in node.args.into_iter().enumerate().take_while(|&(_, argument)| argument != Value::NONE) {
            self.add_use(graph, argument, node.op != Op::Add && !(at == 0 && takes_address), passed);
        }
    }

    #[inline(always)]
    fn add_use(&mut self, graph: &Graph, value: Value, escapes: bool, passed: Value) {
        let uses = &mut self.uses[value];
        uses.count += 1;
        uses.escapes |= escapes;
        if value > passed && uses.count == 1 && graph[value].placement != Placement::Effect {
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
