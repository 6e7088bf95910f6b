//! Stack objects, and the sequences that set aside stack space for a call.

use super::{Code, Finding, Label, Place, Verifier};
use crate::description::{Opcode, Traits};
use crate::mir::{Block, Inst, Object, Operand, SlotKind};
use crate::support::IndexVec;

pub(super) fn check_objects(v: &Verifier) {
    let objects = &v.function.frame.objects;
    for object in objects.iter().filter(|object| !object.alignment.is_power_of_two()) {
        let message = format!("a stack object of {} bytes has the alignment {}", object.size, object.alignment);
        Finding::new(Code::StackObject, Place::Function, message).report(v, "make it a power of two");
    }
    for inst in v.function.all_insts().filter(|&inst| !v.info(inst).is(Traits::DEBUG)) {
        if matches!(v.function[inst].opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END) {
            continue;
        }
        for (site, operand) in v.operands(inst) {
            let Operand::Frame(slot) = operand else { continue };
            let (what, help) = match objects[slot].kind {
                SlotKind::Dead => ("was deleted", "name the object that it was merged into"),
                SlotKind::VariableSized => ("has no fixed place", "use the pointer that its allocation gave"),
                SlotKind::Local | SlotKind::Spill => continue,
            };
            Finding::new(Code::StackObject, site, format!("this stack object {what}")).report(v, help);
        }
        check_spill_bounds(v, inst);
    }
}

/// A program may overrun its own variables on a path that never runs, but only the compiler touches a spill slot.
fn check_spill_bounds(v: &Verifier, inst: Inst) {
    for access in v.function.memory(inst) {
        let Object::Slot(slot) = access.object else { continue };
        let Some(object) = v.function.frame.objects.get(slot.0 as usize) else { continue };
        let end = i64::from(access.offset) + i64::from(access.size);
        if object.kind == SlotKind::Spill && (access.offset < 0 || end as u64 > object.size) {
            let message = format!("bytes {}..{end} are outside a spill slot of {} bytes", access.offset, object.size);
            Finding::new(Code::StackObject, inst, message).report(v, "make the slot as large as what is spilled to it");
        }
    }
}

/// The instruction that started the call sequence that control is in, if any.
type Open = Option<Inst>;

pub(super) fn check_call_sequences(v: &Verifier) {
    // For each block, its state on entry and the predecessor that gave it.
    let mut entering: IndexVec<Block, Option<(Open, Block)>> = IndexVec::filled(v.function.blocks.len(), None);
    entering[v.function.entry()] = Some((None, v.function.entry()));
    for &block in v.cfg().reverse_post_order() {
        let open = entering[block].and_then(|(open, _)| open);
        let open = v.function.insts(block).fold(open, |open, inst| step(v, open, inst));
        for to in v.function.successors(block) {
            let (other, from) = *entering[to].get_or_insert((open, block));
            if let Some(start) =
                open.or(other).filter(|_| open.map(|inst| size(v, inst)) != other.map(|inst| size(v, inst)))
            {
                let message = format!(
                    "{} and {} reach {} with different call sequences open",
                    Label(from),
                    Label(block),
                    Label(to)
                );
                Finding::new(Code::CallSequence, Place::Block(to), message)
                    .related(start, "this one is open on only some paths")
                    .report(v, "end the sequence before the paths join");
            }
        }
    }
}

fn size(v: &Verifier, bracket: Inst) -> Option<i64> {
    v.function.operands(bracket).first()?.as_imm()
}

fn step(v: &Verifier, open: Open, inst: Inst) -> Open {
    let info = v.info(inst);
    let report = |message: &str, help: &str| {
        let finding = Finding::new(Code::CallSequence, inst, message.into());
        open.into_iter().fold(finding, |finding, start| finding.related(start, "started here")).report(v, help);
    };
    if info.is(Traits::CALL_START) {
        if open.is_some() {
            report("a call sequence starts inside another", "end the first one before this");
        } else if size(v, inst).is_none_or(|size| size < 0) {
            report("the size of a call sequence cannot be negative or symbolic", "give the bytes of stack arguments");
        }
        return Some(inst);
    }
    match open {
        None if info.is(Traits::CALL_END) => report("no call sequence is open here", "start one before the call"),
        Some(start) if info.is(Traits::CALL_END) && size(v, start) != size(v, inst) => {
            report(
                "this call sequence ends with another size than it started with",
                "give both the same first operand",
            );
        }
        Some(_) if info.is(Traits::RETURN) => {
            report("the function returns inside a call sequence", "end it after the call")
        }
        _ => {}
    }
    open.filter(|_| !info.is(Traits::CALL_END | Traits::RETURN))
}
