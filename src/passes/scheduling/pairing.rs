//! Whether an instruction can share a packet with earlier ones that it depends on, and as which of its variants.
//!
//! All members read before any writes, so an instruction may overwrite what an earlier member reads. It may read an
//! earlier member's result only in three ways, which MIR marks `internal`: as the new value of a variant; as what a
//! callee or caller receives, since they run after the packet; and as the old value that a predicated write keeps.

use crate::description::{Description, Instruction, Opcode, Slot, Traits};
use crate::mir::{Function, Inst, Reg, RegOperand};
use crate::passes::effects::overlap;

const CONTROL: Traits = Traits::CALL.union(Traits::RETURN).union(Traits::BRANCH);

/// An instruction as it would stand in a packet.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub inst: Inst,
    pub opcode: Opcode,
    /// One bit for each operand that reads an earlier member's result.
    pub internal: u64,
}

/// `earlier` are the members that came before `inst` in the block.
pub(super) fn place(
    function: &Function,
    target: &Description,
    inst: Inst,
    earlier: impl Iterator<Item = Inst>,
) -> Option<Placed> {
    let mut placed = Placed { inst, opcode: function[inst].opcode, internal: 0 };
    let info = &target[placed.opcode];
    for member in earlier {
        let is_either = are_exclusive(function, target, member, inst);
        let operands = function.operands(inst).iter().enumerate();
        for (at, operand) in operands.filter_map(|(at, operand)| Some((at, operand.as_reg()?))) {
            let is_met = |written: &RegOperand| written.is_def() && overlap(target, written.reg, operand.reg);
            let Some(written) = function.registers(member).find(is_met) else { continue };
            if operand.is_def() {
                let both_leave = info.is(CONTROL) && target.is(function[member].opcode, CONTROL);
                (is_either || both_leave || is_callees(info, operand)).then_some(())?;
            } else if operand.reads() && (operand.is_implicit() || !is_either) {
                covers(target, written.reg, operand.reg).then_some(())?;
                if !operand.is_implicit() {
                    placed.opcode = forwarding(function, target, member, placed, at as Slot)?;
                } else if !is_either {
                    is_callees(info, operand).then_some(())?;
                }
                placed.internal |= 1u64.checked_shl(at as u32)?;
            }
        }
    }
    Some(placed)
}

/// Whether an operand is one that the convention adds to a call or a return, and not the instruction's own.
fn is_callees(info: &Instruction, operand: RegOperand) -> bool {
    let own = if operand.is_def() { &info.writes } else { &info.reads };
    info.is(Traits::CALL | Traits::RETURN) && operand.is_implicit() && !own.iter().any(|&own| operand.reg == own.into())
}

fn covers(target: &Description, written: Reg, read: Reg) -> bool {
    written == read || written.phys().zip(read.phys()).is_some_and(|(whole, part)| target[part].supers.contains(&whole))
}

/// Whether opposite senses of one predicate guard them. The packetizer sees to it that both read one value of it.
fn are_exclusive(function: &Function, target: &Description, a: Inst, b: Inst) -> bool {
    let guard = |inst: Inst| {
        let predicate = target[function[inst].opcode].predicate?;
        Some((function.operands(inst)[usize::from(predicate.slot)].as_reg()?.reg, predicate.sense))
    };
    guard(a).zip(guard(b)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
}

/// The variant that reads an operand from `writer`, which must surely write it, and no more than it.
fn forwarding(function: &Function, target: &Description, writer: Inst, reader: Placed, slot: Slot) -> Option<Opcode> {
    let (info, wanted) =
        (&target[function[writer].opcode], function.operands(reader.inst)[usize::from(slot)].as_reg()?);
    let result = function.operands(writer).first()?.as_reg()?;
    let is_sure = info.predicate.is_none() && !target.issues[info.issue].is_late && result.reg == wanted.reg;
    is_sure.then(|| target.variant(reader.opcode, |variant| variant.new_values.iter().any(|new| new.slot == slot)))?
}
