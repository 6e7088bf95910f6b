//! What a function claims of itself. Passes skip their work on the strength of these claims.

use super::{Code, Finding, Place, Verifier};
use crate::description::{Opcode, PhysReg, Traits};
use crate::mir::{Inst, Operand, Properties};
use crate::support::BitSet;

pub(super) fn check(v: &Verifier) {
    let mut seen = BitSet::default();
    for inst in v.function.all_insts().filter(|&inst| !v.info(inst).is(Traits::DEBUG)) {
        check_opcode(v, inst);
        for (site, operand) in v.operands(inst) {
            if matches!(operand, Operand::Frame(_)) && v.holds(Properties::FRAME_LOWERED) {
                let help = "address the object from the stack or frame pointer";
                report(v, site.into(), "a stack object is named after the frame was lowered".into(), help);
            }
            let register = operand.as_reg().and_then(|operand| operand.reg.virt());
            let Some(register) = register.filter(|&register| seen.insert(register)) else { continue };
            let (class, assignment) = (&v.target[v.function[register].class], v.function[register].assignment);
            if v.holds(Properties::NO_VREGS) {
                let message = format!("{} is virtual, but registers have been allocated", v.name(register));
                report(v, site.into(), message, "use a physical register, or do this before allocation");
            } else if assignment != PhysReg::NONE && !class.members.contains(assignment) {
                let (name, assigned) = (v.name(register), v.name(assignment));
                Finding::new(
                    Code::RegisterClass,
                    site,
                    format!("{name} is assigned {assigned}, which is not in its class"),
                )
                .report(v, format!("assign it a {} register", class.name));
            }
        }
    }
}

fn check_opcode(v: &Verifier, inst: Inst) {
    let info = v.info(inst);
    let (claim, help) = match v.function[inst].opcode {
        Opcode::PHI if v.holds(Properties::NO_PHIS) => {
            ("has had its PHIs eliminated", "copy the value at the end of each predecessor instead")
        }
        Opcode::PHI if !v.holds(Properties::SSA) => {
            ("is not in SSA form", "define each register once, or replace the PHI by copies in the predecessors")
        }
        Opcode::INSERT_SUBREG | Opcode::REG_SEQUENCE if v.holds(Properties::TWO_ADDRESS) => {
            ("is in two-address form", "write each part with a COPY to a sub-register")
        }
        _ if info.is(Traits::CALL_START | Traits::CALL_END) && v.holds(Properties::FRAME_LOWERED) => {
            ("has had its frame lowered", "adjust the stack pointer with real instructions")
        }
        _ if info.is(Traits::CALL) && !info.is(Traits::RETURN) && !v.function.frame.has_calls => {
            ("claims to make no calls", "set `hasCalls: true`, so that the stack is aligned and the red zone unused")
        }
        _ => return,
    };
    report(v, inst.into(), format!("{} stands in a function that {claim}", info.name), help);
}

fn report(v: &Verifier, place: Place, message: String, help: &str) {
    Finding::new(Code::FalseProperty, place, message).report(v, help);
}
