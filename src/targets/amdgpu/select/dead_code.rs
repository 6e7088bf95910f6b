//! Deletes what selection computed in case it was needed.

use crate::description::{Description, Traits};
use crate::mir::{Function, Inst, VReg};
use crate::support::{BitSet, IndexVec};
use rustc_hash::FxHashMap;

pub(super) fn remove_unused(function: &mut Function, target: &Description) {
    let [scc, vcc] = ["scc", "vcc_lo"].map(|name| crate::targets::amdgpu::register_named(target, name).into());
    let mut definitions: IndexVec<VReg, Option<Inst>> = IndexVec::filled(function.vregs.len(), None);
    // Each reader of a flag, with the instruction before it that wrote the flag.
    let (mut flag_sources, mut last_writers, mut pending) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    for inst in function.all_insts() {
        let (mut has_result, mut has_effect) = (false, function.memory(inst).iter().any(|access| access.is_ordered()));
        for operand in function.registers(inst).filter(|operand| !operand.is_def()) {
            flag_sources.extend(last_writers.get(&operand.reg).map(|&writer| (inst, writer)));
        }
        for operand in function.registers(inst).filter(|operand| operand.is_def()) {
            has_result = true;
            match operand.reg.virt() {
                Some(register) => definitions[register] = Some(inst),
                None if [scc, vcc].contains(&operand.reg) => _ = last_writers.insert(operand.reg, inst),
                None => has_effect = true,
            }
        }
        if has_effect || !has_result || target[function[inst].opcode].is(Traits::STORES | Traits::TERMINATOR) {
            pending.push(inst);
        }
    }
    let mut needed: BitSet<Inst> = pending.iter().copied().collect();
    while let Some(inst) = pending.pop() {
        let sources = function.registers(inst).filter_map(|operand| definitions[operand.reg.virt()?]);
        pending.extend(sources.chain(flag_sources.get(&inst).copied()).filter(|&source| needed.insert(source)));
    }
    function.for_each_inst(|function, inst| {
        if !needed.contains(inst) {
            function.remove(inst);
        }
    });
}
