//! Makes the unwind directives true in the final order of the blocks.
//!
//! Frame lowering writes directives that are true along the edges of control flow, but an unwinder reads them in address
//! order. Where a block follows one that ends in another state, such as after an epilogue, it gets the difference.

use crate::analysis::Analyses;
use crate::description::{Opcode, PhysReg};
use crate::mir::{Block, Cfi, Changed, Env, Function, Operand, note};
use crate::support::{IndexVec, Result};
use smallvec::SmallVec;

#[derive(Clone, PartialEq)]
struct State {
    register: PhysReg,
    offset: i64,
    saved: SmallVec<[(PhysReg, i64); 8]>,
}

pub(crate) fn fix_cfi(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    // Remembered states only make sense in address order, so whoever wrote them has done this job.
    if function.cfi.is_empty() || function.layout.len() == 1 || function.cfi.contains(&Cfi::RememberState) {
        return Ok(Changed::Nothing);
    }
    let (states, spans) = follow_edges(function, env);
    let (mut current, mut changed) = (0, Changed::Nothing);
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        let Some((start, end)) = spans[block] else {
            remove_directives(function, block, &mut changed);
            continue;
        };
        if start != current {
            let place = function.start_of(block);
            for directive in states[current].steps_to(&states[start]) {
                let operand = Operand::Cfi(function.cfi.push(directive));
                function.insert(place, Opcode::CFI_INSTRUCTION, &[operand], function.origin_at_end(block));
                note!(env, "bb.{} starts with {directive:?}", block.0);
                env.log.count("directives added");
                changed = Changed::Instructions;
            }
        }
        current = end;
    }
    Ok(changed)
}

/// For each reachable block, the indices of the states in which it starts and ends.
type Spans = IndexVec<Block, Option<(usize, usize)>>;

fn follow_edges(function: &Function, env: &Env) -> (Vec<State>, Spans) {
    let rules = &env.target.frame;
    let offset = if rules.return_address_is_pushed { env.target.pointer.bytes().into() } else { 0 };
    let mut states = vec![State { register: rules.stack_pointer, offset, saved: SmallVec::new() }];
    let mut spans = Spans::filled(function.blocks.len(), None);
    let has_directives = function.blocks_that_may_have(Opcode::CFI_INSTRUCTION);
    let mut pending = vec![(function.entry(), 0)];
    while let Some((block, start)) = pending.pop() {
        if spans[block].is_some() {
            continue;
        }
        let mut end = start;
        for inst in function.insts(block).take_while(|_| has_directives.contains(block)) {
            let (Opcode::CFI_INSTRUCTION, &[Operand::Cfi(id)]) = (function[inst].opcode, function.operands(inst))
            else {
                continue;
            };
            if end == start {
                end = states.len();
                states.push(states[start].clone());
            }
            states[end].apply(function.cfi[id]);
        }
        spans[block] = Some((start, end));
        pending.extend(function.successors(block).map(|next| (next, end)));
    }
    (states, spans)
}

/// Those of an unreachable block would only mislead the blocks after it.
fn remove_directives(function: &mut Function, block: Block, changed: &mut Changed) {
    let directives = function.insts(block).filter(|&inst| function[inst].opcode == Opcode::CFI_INSTRUCTION);
    for inst in directives.collect::<Vec<_>>() {
        function.remove(inst);
        *changed = Changed::Instructions;
    }
}

impl State {
    fn apply(&mut self, directive: Cfi) {
        match directive {
            Cfi::DefCfa(register, offset) => (self.register, self.offset) = (register, offset),
            Cfi::DefCfaOffset(offset) => self.offset = offset,
            Cfi::DefCfaRegister(register) => self.register = register,
            Cfi::AdjustCfaOffset(bytes) => self.offset = self.offset.wrapping_add(bytes),
            Cfi::Offset(register, offset) => {
                self.saved.retain(|(other, _)| *other != register);
                self.saved.push((register, offset));
            }
            Cfi::Restore(register) => self.saved.retain(|(other, _)| *other != register),
            Cfi::RememberState | Cfi::RestoreState => {}
        }
    }

    fn steps_to(&self, wanted: &State) -> impl Iterator<Item = Cfi> {
        let cfa = match (self.register == wanted.register, self.offset == wanted.offset) {
            (true, true) => None,
            (true, false) => Some(Cfi::DefCfaOffset(wanted.offset)),
            (false, _) => Some(Cfi::DefCfa(wanted.register, wanted.offset)),
        };
        let restored =
            self.saved.iter().filter(|(register, _)| wanted.saved.iter().all(|(other, _)| other != register));
        let saved = wanted.saved.iter().filter(|place| !self.saved.contains(place));
        (cfa.into_iter().chain(restored.map(|&(register, _)| Cfi::Restore(register))))
            .chain(saved.map(|&(register, offset)| Cfi::Offset(register, offset)))
    }
}
