//! Follows what the machine may not have finished yet. The interpreter finishes everything at once, and this reports the
//! code that only works because of that.

use crate::description::{Description, Traits, Unit};
use crate::mir::{Function, Inst};
use smallvec::SmallVec;
use std::collections::VecDeque;

type Units = SmallVec<[Unit; 4]>;

/// The registers of each unfinished access, the oldest first.
#[derive(Default)]
pub(super) struct Timing {
    vector: VecDeque<Units>,
    local: VecDeque<Units>,
    scalar: Vec<Units>,
    /// What the last six vector instructions wrote through the transcendental unit.
    slow_results: VecDeque<Units>,
}

fn keep_latest(queue: &mut VecDeque<Units>, count: usize) {
    queue.drain(..queue.len().saturating_sub(count));
}

impl Timing {
    /// The error has a code and a message.
    pub fn issue(
        &mut self,
        function: &Function,
        target: &Description,
        inst: Inst,
    ) -> Result<(), (&'static str, String)> {
        let info = &target[function[inst].opcode];
        let (mut written, is_alu) = (Units::new(), info.name.starts_with("V_"));
        for operand in function.registers(inst).filter(|operand| operand.is_def() || operand.reads()) {
            let Some(register) = operand.reg.phys() else { continue };
            let holds = |units: &Units| target.units(register).any(|unit| units.contains(&unit));
            let (name, verb) = (&target[register].name, if operand.is_def() { "written" } else { "read" });
            if self.vector.iter().chain(&self.local).chain(&self.scalar).any(holds) {
                return Err(("missing-wait", format!("${name} is {verb}, but no wait covers the load that writes it")));
            } else if is_alu && !operand.is_def() && self.slow_results.iter().any(holds) {
                return Err(("hazard", format!("${name} is read too soon after the transcendental unit wrote it")));
            }
            written.extend(target.units(register).filter(|_| operand.is_def()));
        }
        let number = || function.operands(inst).first().and_then(|operand| operand.as_imm()).unwrap_or(0) as usize;
        match &*info.name {
            "S_WAITCNT" => {
                keep_latest(&mut self.vector, number() >> 10 & 63);
                keep_latest(&mut self.local, number() >> 4 & 63);
                self.scalar.retain(|_| number() >> 4 & 63 != 0);
            }
            "S_WAITCNT_DEPCTR" if number() >> 12 == 0 => self.slow_results.clear(),
            name if name.starts_with("S_LOAD") => self.scalar.push(written),
            name if name.starts_with("DS_") => self.local.push_back(written),
            name if is_alu => {
                let is_slow = name.contains("RCP") || name.contains("SQRT");
                self.slow_results.push_back(if is_slow { written } else { Units::new() });
                keep_latest(&mut self.slow_results, 6);
            }
            _ if info.is(Traits::LOADS) && !written.is_empty() => self.vector.push_back(written),
            _ => {}
        }
        // The machine stalls when a counter is full.
        keep_latest(&mut self.vector, 63);
        keep_latest(&mut self.local, 63);
        Ok(())
    }
}
