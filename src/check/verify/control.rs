//! Terminators and successors: a block's list of successors says exactly where its instructions can go.

use super::{Code, Finding, Label, Place, Verifier};
use crate::description::{Opcode, Traits};
use crate::mir::{Block, Inst, Operand, Properties, Symbol};
use crate::support::BitSet;
use rustc_hash::FxHashSet;

pub(super) fn check(v: &Verifier) {
    let mut indirect_targets = BitSet::default();
    for (position, &block) in v.function.layout.iter().enumerate() {
        let ending = check_terminators(v, block);
        check_successors(v, block, &ending, v.function.layout.get(position + 1).copied());
        if ending.is_indirect {
            indirect_targets.extend(v.function.successors(block));
        }
    }
    check_jump_tables(v, &indirect_targets);
    check_entry(v);
}

#[derive(Default)]
struct Ending {
    terminator: Option<Inst>,
    barrier: Option<Inst>,
    is_indirect: bool,
}

fn check_terminators(v: &Verifier, block: Block) -> Ending {
    let mut ending = Ending::default();
    for first in v.bundles(block) {
        let Some(inst) = v.members(first).next() else { continue };
        let terminator = v.member_with(first, Traits::TERMINATOR);
        let misplaced = |how: &str| Finding::new(Code::AfterTerminator, inst, format!("{} {how}", v.info(inst).name));
        match (terminator, ending.terminator, ending.barrier) {
            (None, Some(earlier), _) => misplaced("stands after a terminator but is not one")
                .related(earlier, "the block's terminators start here")
                .report(v, "move it before the first terminator, or start a new block with it"),
            (Some(_), _, Some(barrier)) => misplaced("can never run")
                .related(barrier, "control does not pass this")
                .report(v, "remove it, or put it before the instruction that always leaves"),
            _ => {}
        }
        ending.terminator = ending.terminator.or(terminator);
        ending.barrier = ending.barrier.or(terminator.and(v.member_with(first, Traits::BARRIER)));
        let names_block = |inst| v.function.operands(inst).iter().any(|operand| operand.as_block().is_some());
        ending.is_indirect |= v.members(first).any(|inst| v.info(inst).is(Traits::BRANCH) && !names_block(inst));
    }
    ending
}

fn check_successors(v: &Verifier, block: Block, ending: &Ending, next: Option<Block>) {
    let function = v.function;
    let wrong = |message: String| Finding::new(Code::WrongSuccessors, Place::Successors(block), message);
    let mut listed = FxHashSet::default();
    for twice in function.successors(block).filter(|&to| !listed.insert(to)) {
        wrong(format!("{} lists {} twice", Label(block), Label(twice)))
            .report(v, "list it once, with both probabilities");
    }
    let mut reached = FxHashSet::default();
    let others = function.insts(block).filter(|&inst| function[inst].opcode != Opcode::PHI);
    for (site, operand) in others.flat_map(|inst| v.operands(inst)) {
        if let Some(to) = operand.as_block().filter(|&to| reached.insert(to) && !listed.contains(&to)) {
            wrong(format!("{} branches to {}, which is not among its successors", Label(block), Label(to)))
                .related(Place::Block(block), "in this block")
                .related(site, "the branch")
                .report(v, format!("add `%{}` to the block's `successors:`", Label(to)));
        }
    }
    // A block with no terminator and no successor ends in a call that never returns, or in `unreachable`.
    let goes_on = ending.terminator.is_some() || function.successors(block).any(|to| !function[to].is_landing_pad);
    if ending.barrier.is_none() && goes_on {
        let Some(next) = next else {
            let message = format!("control runs past the end of {}, the last block", Label(block));
            return Finding::new(Code::FallsOffEnd, end_of(v, block), message)
                .report(v, "end it with a jump or a return");
        };
        if reached.insert(next) && !listed.contains(&next) {
            wrong(format!("{} falls through to {}, which is not among its successors", Label(block), Label(next)))
                .related(Place::Block(next), "the next block")
                .report(v, format!("add `%{}` to `successors:`, or end the block with a jump", Label(next)));
        }
    }
    let mut pads = function.successors(block).filter(|&to| function[to].is_landing_pad);
    match (pads.next(), pads.next()) {
        (Some(_), Some(_)) => wrong(format!("{} has more than one landing pad", Label(block)))
            .report(v, "give each call that unwinds a block of its own"),
        (Some(pad), _) if reached.contains(&pad) => {
            wrong(format!("{} goes to the landing pad {} without unwinding", Label(block), Label(pad)))
                .report(v, "go to a block that follows the pad, or move the pad out of the way");
        }
        (Some(pad), _) if function.last_call(v.target, block).is_none() => {
            wrong(format!("{} unwinds to {} but makes no call", Label(block), Label(pad)))
                .report(v, "list the pad as a successor of the block whose last call unwinds to it");
        }
        _ => {}
    }
    let is_spurious = |to: &Block| !ending.is_indirect && !reached.contains(to) && !function[*to].is_landing_pad;
    for to in function.successors(block).filter(is_spurious) {
        wrong(format!("{} lists the successor {} but never goes there", Label(block), Label(to)))
            .related(end_of(v, block), "the block ends here")
            .report(v, format!("remove `%{}` from `successors:`, or add a branch to it", Label(to)));
    }
}

fn end_of(v: &Verifier, block: Block) -> Place {
    v.function.last(block).map_or(Place::Block(block), Place::Inst)
}

/// The table's address may be taken far from the branch, so any indirect branch can account for an entry.
fn check_jump_tables(v: &Verifier, indirect_targets: &BitSet<Block>) {
    if v.function.jump_tables.is_empty() {
        return;
    }
    let mut seen = BitSet::default();
    for (site, operand) in v.function.all_insts().flat_map(|inst| v.operands(inst)) {
        let Operand::Symbol { symbol: Symbol::JumpTable(table), .. } = operand else { continue };
        let entries = if seen.insert(table) { &v.function.jump_tables[table][..] } else { &[] };
        if let Some(&to) = entries.iter().find(|&&to| !indirect_targets.contains(to)) {
            let message = format!("this jump table holds {}, which is no successor of an indirect branch", Label(to));
            Finding::new(Code::WrongSuccessors, site, message)
                .report(v, "list each of the table's blocks as a successor of the block that jumps through it");
        }
    }
}

fn check_entry(v: &Verifier) {
    let entry = v.function.entry();
    for &from in v.cfg().predecessors(entry).iter().filter(|_| !v.holds(Properties::FRAME_LOWERED)) {
        let message = format!("{} goes back to the entry block, where the prologue will be", Label(from));
        Finding::new(Code::BranchToEntry, v.edge(from, entry), message)
            .report(v, "put a new entry block in front of the loop");
    }
}

impl Verifier<'_> {
    /// The operand that takes an edge or, if none does, the end of its block.
    pub(super) fn edge(&self, from: Block, to: Block) -> Place {
        let terminators = self.function.insts_backward(from).filter(|&inst| self.info(inst).is(Traits::TERMINATOR));
        let branch =
            terminators.flat_map(|inst| self.operands(inst)).find(|&(_, operand)| operand == Operand::Block(to));
        branch.map_or(end_of(self, from), |(site, _)| site.into())
    }
}
