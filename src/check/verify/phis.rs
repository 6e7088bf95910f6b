//! PHIs stand first in their block and have one value for each predecessor.

use super::{Code, Finding, Label, Site, Verifier};
use crate::description::{Opcode, Traits};
use crate::mir::{Block, Inst, Operand, RegOperand};
use crate::support::IndexVec;

#[derive(Clone, Copy)]
enum Input {
    NotAPredecessor,
    Missing,
    Given(Site, RegOperand),
}

pub(super) fn check(v: &Verifier) {
    let mut inputs = IndexVec::filled(v.function.blocks.len(), Input::NotAPredecessor);
    for &block in &v.function.layout {
        let mut first_other = None;
        for inst in v.function.insts(block) {
            if v.function[inst].opcode != Opcode::PHI {
                first_other.get_or_insert(inst);
                continue;
            }
            if let Some(other) = first_other {
                let kind = if v.info(other).is(Traits::DEBUG) { "debug instruction" } else { "instruction" };
                Finding::new(Code::MisplacedPhi, inst, format!("this PHI is not at the start of {}", Label(block)))
                    .related(other, format!("this {kind} comes before it"))
                    .report(v, "move the PHI above all other instructions of its block");
            } else if block == v.function.entry() {
                Finding::new(Code::MisplacedPhi, inst, "a PHI in the entry block has no value on entry".into())
                    .report(v, "put a new entry block in front, and give the PHI an input from it");
            }
            check_inputs(v, inst, &mut inputs);
        }
    }
}

/// A PHI's well-formed pairs: the value's place, the value, and the block it comes from.
pub(super) fn pairs(operands: &[Operand], inst: Inst) -> impl Iterator<Item = (Site, RegOperand, Block)> {
    (1..operands.len()).step_by(2).filter_map(move |index| {
        Some((Site { inst, index }, operands[index].as_reg()?, operands.get(index + 1)?.as_block()?))
    })
}

/// `inputs` is scratch space, left as it was found.
fn check_inputs(v: &Verifier, phi: Inst, inputs: &mut IndexVec<Block, Input>) {
    let block = v.function.block_of(phi);
    let predecessors = v.cfg().predecessors(block);
    predecessors.iter().for_each(|&from| inputs[from] = Input::Missing);
    for (site, value, from) in pairs(v.function.operands(phi), phi) {
        match inputs[from] {
            Input::Missing => inputs[from] = Input::Given(site, value),
            // llc repeats an input for each case of a switch that shares the edge.
            Input::Given(_, first) if (first.reg, first.sub) == (value.reg, value.sub) => {}
            Input::Given(first, _) => {
                Finding::new(Code::PhiInputs, site, format!("this PHI has two different values for {}", Label(from)))
                    .related(first, "the first")
                    .report(v, "keep one of them");
            }
            Input::NotAPredecessor => {
                let message = format!("{} is not a predecessor of {}", Label(from), Label(block));
                Finding::new(Code::PhiInputs, Site { index: site.index + 1, ..site }, message)
                    .report(v, "name the block that the edge now comes from, or remove the pair");
            }
        }
    }
    for &from in predecessors {
        if let Input::Missing = std::mem::replace(&mut inputs[from], Input::NotAPredecessor) {
            Finding::new(Code::PhiInputs, phi, format!("this PHI has no value for the predecessor {}", Label(from)))
                .related(v.edge(from, block), format!("{} goes to {} here", Label(from), Label(block)))
                .report(v, format!("add a value and `%{}`; if any will do, make it an IMPLICIT_DEF", Label(from)));
        }
    }
}
