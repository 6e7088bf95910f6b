//! Successors and terminators.

use super::{At, Block, Function, Inst};
use crate::description::{Description, Traits};

impl Function {
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self[block].successors.iter().map(|edge| edge.to)
    }

    pub fn first_terminator(&self, target: &Description, block: Block) -> Option<Inst> {
        let is = |inst: Inst, traits| target[self[inst].opcode].is(traits);
        let tail = self.insts_backward(block).take_while(|&inst| is(inst, Traits::TERMINATOR | Traits::DEBUG));
        tail.filter(|&inst| is(inst, Traits::TERMINATOR)).last()
    }

    pub fn before_terminators(&self, target: &Description, block: Block) -> At {
        self.first_terminator(target, block).map_or(At::End(block), At::Before)
    }
}
