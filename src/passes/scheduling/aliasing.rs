//! When two accesses to memory are known to touch different bytes.

use crate::description::Description;
use crate::ir::GlobalKind;
use crate::mir::{Env, Function, Inst, MemoryOperand, Object, Reg, SlotKind};

/// An access at a constant distance from a register.
#[derive(Clone, Copy)]
pub(super) struct Based {
    pub base: Reg,
    offset: i64,
    size: u32,
}

impl Based {
    pub fn of(function: &Function, target: &Description, inst: Inst) -> Option<Based> {
        let (composite, first) = target[function[inst].opcode].address?;
        let (mode, fields) = (target[composite].address.as_ref()?, &function.operands(inst)[first.into()..]);
        let base = fields[usize::from(mode.base)].as_reg()?;
        let registers = fields[..target[composite].fields.len()].iter().filter_map(|field| field.as_reg());
        let is_plain = registers.filter(|field| field.reg != Reg::NONE).eq([base]) && base.sub == Default::default();
        let (offset, size) = (fields[usize::from(mode.offset)].as_imm()?, function.memory(inst).first()?.size);
        is_plain.then_some(Based { base: base.reg, offset, size })
    }

    /// The caller knows that the base has one value for both.
    pub fn misses(self, other: Based) -> bool {
        self.base == other.base && are_apart((self.offset, self.size), (other.offset, other.size))
    }
}

/// A size of 0 is unknown.
fn are_apart(a: (i64, u32), b: (i64, u32)) -> bool {
    let ends_before = |a: (i64, u32), b: (i64, u32)| a.0.saturating_add(a.1.into()) <= b.0;
    a.1 != 0 && b.1 != 0 && (ends_before(a, b) || ends_before(b, a))
}

/// Whether the memory operands of two instructions show that they cannot meet.
pub(super) fn are_disjoint(function: &Function, env: &Env, a: Inst, b: Inst) -> bool {
    let (ours, theirs) = (function.memory(a), function.memory(b));
    !ours.is_empty()
        && !theirs.is_empty()
        && ours.iter().all(|ours| theirs.iter().all(|theirs| misses(function, env, ours, theirs)))
}

fn misses(function: &Function, env: &Env, a: &MemoryOperand, b: &MemoryOperand) -> bool {
    let objects = &function.frame.objects;
    let place = |access: &MemoryOperand, start: i64| (start.saturating_add(access.offset.into()), access.size);
    let is_variable = |global| matches!(env.module.globals[global].kind, GlobalKind::Variable(_));
    match (a.object, b.object) {
        (Object::Slot(x), Object::Slot(y)) if objects[x].is_fixed && objects[y].is_fixed => {
            are_apart(place(a, objects[x].offset), place(b, objects[y].offset))
        }
        (x @ (Object::Slot(_) | Object::Global(_) | Object::CallStack), y) if x == y => {
            are_apart(place(a, 0), place(b, 0))
        }
        // Another module can define two declared names as one variable.
        (Object::Global(x), Object::Global(y)) => {
            [x, y].into_iter().all(is_variable) && [x, y].iter().any(|&id| env.module.globals[id].linkage.is_local())
        }
        (Object::Slot(_), Object::Slot(_) | Object::Global(_) | Object::CallStack)
        | (Object::Global(_) | Object::CallStack, Object::Slot(_)) => true,
        // No pointer leads to a spill.
        (Object::Slot(slot), Object::Unknown) | (Object::Unknown, Object::Slot(slot)) => {
            objects[slot].kind == SlotKind::Spill && !function.frame.is_address_taken
        }
        _ => false,
    }
}
