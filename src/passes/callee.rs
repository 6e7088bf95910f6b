//! Moves the address that an indirect call goes to into the register where the callee expects it.
//!
//! lowr's own rules do that as they select. llc leaves it to a later pass, so its MIR from after selection calls
//! through virtual registers.

use crate::analysis::Analyses;
use crate::description::{Opcode, PhysReg, Traits};
use crate::mir::{At, Changed, Env, Function, Operand, note};
use crate::support::Result;

pub(crate) fn fix_callee_register(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let (register, mut changed) = (env.target.frame.callee, Changed::Nothing);
    if register == PhysReg::NONE {
        return Ok(changed);
    }
    function.for_each_inst(|function, inst| {
        if !env.target.is(function[inst].opcode, Traits::CALL) {
            return;
        }
        let Some(&address) = function.operands(inst).first() else { return };
        if address.as_reg().is_some_and(|address| address.reg.virt().is_some() && !address.is_def()) {
            let (operands, origin) = ([Operand::def(register), address], function[inst].origin);
            function.insert(At::Before(inst), Opcode::COPY, &operands, origin);
            function.operands_mut(inst)[0] = Operand::read(register);
            note!(env, "a call now goes through ${}", env.target[register].name);
            changed = Changed::Instructions;
        }
    });
    Ok(changed)
}
