//! When one instruction can stand for two.

use crate::mir::{Function, Inst, Operand, RegFlags, RegOperand};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

/// What one operand may claim and its twin not.
const CLAIMS: RegFlags = RegFlags::UNDEF.union(RegFlags::RENAMABLE);

fn without_claims(operand: Operand) -> Operand {
    operand.as_reg().map_or(operand, |register| Operand::Reg(RegOperand { flags: register.flags - CLAIMS, ..register }))
}

pub(super) fn hash(function: &Function, inst: Inst) -> u64 {
    let mut hasher = FxHasher::default();
    function[inst].opcode.hash(&mut hasher);
    let operands =
        function.operands(inst).iter().filter(|operand| !matches!(operand, Operand::Cfi(_) | Operand::Symbol { .. }));
    operands.for_each(|&operand| without_claims(operand).hash(&mut hasher));
    hasher.finish()
}

pub(super) fn are_same(function: &Function, a: Inst, b: Inst) -> bool {
    let (ours, theirs) = (function.operands(a), function.operands(b));
    (function[a].opcode, function[a].flags, ours.len()) == (function[b].opcode, function[b].flags, theirs.len())
        && ours.iter().zip(theirs).all(|pair| match pair {
            (&Operand::Cfi(ours), &Operand::Cfi(theirs)) => function.cfi[ours] == function.cfi[theirs],
            (&ours, &theirs) => without_claims(ours) == without_claims(theirs),
        })
}

/// Deletes `twin`, leaving `kept` with only the claims that hold of both.
pub(super) fn absorb(function: &mut Function, kept: Inst, twin: Inst) {
    for at in 0..function.operands(kept).len() {
        if let (Some(theirs), Some(ours)) =
            (function.operands(twin)[at].as_reg(), function.operands_mut(kept)[at].as_reg_mut())
        {
            ours.flags &= theirs.flags;
        }
    }
    if function.memory(kept) != function.memory(twin) {
        function.set_memory(kept, &[]);
    }
    function.remove(twin);
}
