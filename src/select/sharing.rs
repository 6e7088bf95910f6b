//! Lets nodes stand among instructions that stencils have already made, and pass values to and from them.

use super::Builder;
use super::graph::{Gap, Value};
use crate::description::Ty;
use crate::mir::VReg;

impl Builder<'_> {
    /// Makes the nodes from here on follow the instructions that the block has so far.
    #[inline]
    pub(super) fn follow_instructions(&mut self) {
        let Some(after) = self.function.last(self.block) else { return };
        if self.graph.gaps.last().is_none_or(|gap| gap.after != after) {
            self.graph.gaps.push(Gap { first: self.graph.nodes.next_id(), after });
            // They may have written memory.
            self.epoch += 1;
        }
    }

    /// A node for what an instruction has left in a register.
    pub(super) fn import(&mut self, ty: Ty, register: VReg) -> Value {
        let value = self.opaque(ty);
        self.graph.shared.insert(value, register);
        value
    }

    /// The register that a node, which stands in a block, will be selected into.
    pub(super) fn export(&mut self, value: Value) -> VReg {
        let class = self.legality.class(self[value].ty).expect("the builder leaves only legal types");
        *self.graph.shared.entry(value).or_insert_with(|| self.function.new_vreg(class))
    }
}
