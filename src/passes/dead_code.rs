//! Deletes the instructions that no effect depends on, cycles of PHIs included.

use super::effects::{clobbers_nothing_at, is, is_pure};
use super::values::{forget_in_debug, inputs};
use crate::analysis::Analyses;
use crate::description::Traits;
use crate::mir::{Changed, Env, Function, Inst, VReg, note};
use crate::mir_text::show;
use crate::support::{BitSet, IndexVec, Result};

pub(crate) fn remove_dead_code(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let target = env.target;
    let mut definitions: IndexVec<VReg, Option<Inst>> = IndexVec::filled(function.vregs.len(), None);
    let (mut pending, mut removable, mut debug) = (Vec::new(), Vec::new(), Vec::new());
    for inst in function.all_insts() {
        if is(function, target, inst, Traits::DEBUG) {
            debug.push(inst);
        } else if is_pure(function, target, inst) && clobbers_nothing_at(function, target, inst, function.after(inst)) {
            let results = function.registers(inst).filter(|operand| operand.is_def());
            results.filter_map(|operand| operand.reg.virt()).for_each(|result| definitions[result] = Some(inst));
            removable.push(inst);
        } else {
            pending.push(inst);
        }
    }
    let mut needed = BitSet::default();
    while let Some(inst) = pending.pop() {
        pending.extend(
            inputs(function, inst).filter_map(|input| definitions[input]).filter(|&source| needed.insert(source)),
        );
    }
    removable.retain(|&inst| !needed.contains(inst));
    for &inst in &removable {
        note!(env, "nothing needs {}", show(function, env, inst));
        env.log.count("instructions deleted");
        function.remove(inst);
    }
    forget_in_debug(function, &debug, |register| definitions[register].is_some_and(|inst| !needed.contains(inst)));
    Ok(if removable.is_empty() { Changed::Nothing } else { Changed::Instructions })
}
