//! Spill slots, and the instructions that move values to and from them.

use crate::description::{ActionKind, ClassId, Description, SubIndex, Traits};
use crate::mir::{
    Access, At, Env, Function, MemoryOperand, Object, Operand, Origin, Reg, RegFlags, RegOperand, SlotKind, StackSlot,
};
use crate::mir_text::show_reg;
use crate::support::Result;

pub(super) fn new_spill_slot(function: &mut Function, target: &Description, class: ClassId) -> StackSlot {
    let size = target[class].bits.div_ceil(8);
    function.frame.allocate(SlotKind::Spill, size.into(), size.next_power_of_two().min(target.frame.alignment))
}

/// An access to the whole of a slot.
pub(super) fn slot_access(function: &Function, slot: StackSlot, access: Access) -> MemoryOperand {
    let object = &function.frame.objects[slot];
    MemoryOperand::new(access, Object::Slot(slot), object.size as u32, object.alignment)
}

/// A register on its way to or from a slot.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub register: RegOperand,
    /// Decides the instruction: a physical register can be in classes of several sizes.
    pub class: ClassId,
    pub slot: StackSlot,
    pub origin: Origin,
}

impl Transfer {
    pub fn of(reg: Reg, class: ClassId, slot: StackSlot, origin: Origin) -> Transfer {
        Transfer { register: RegOperand { reg, sub: SubIndex::WHOLE, flags: RegFlags::empty() }, class, slot, origin }
    }

    pub fn spill(self, function: &mut Function, env: &Env, at: At) -> Result<()> {
        env.log.count("spills");
        self.insert(function, env, at, ActionKind::Spill, Access::STORE)
    }

    pub fn reload(self, function: &mut Function, env: &Env, at: At) -> Result<()> {
        env.log.count("reloads");
        self.insert(function, env, at, ActionKind::Reload, Access::LOAD)
    }

    fn insert(self, function: &mut Function, env: &Env, at: At, kind: ActionKind, access: Access) -> Result<()> {
        let (target, registers) = (env.target, function.vregs.len());
        let operands = [Operand::Reg(self.register), Operand::Frame(self.slot)];
        let made = function.act_on_class(target, at, kind, self.class, &operands, self.origin);
        let Some(made) = made.filter(|_| function.vregs.len() == registers) else {
            let (name, class) = (show_reg(env, self.register.reg), &target[self.class].name);
            return Err(env.error_at(self.origin, format!("cannot spill {name}")).with_help(format!(
                "the description needs `spill` and `reload` actions for `{class}` that use no temporary"
            )));
        };
        let access =
            MemoryOperand { size: target[self.class].bits.div_ceil(8), ..slot_access(function, self.slot, access) };
        for inst in made {
            if target[function[inst].opcode].is(Traits::LOADS | Traits::STORES) {
                function.set_memory(inst, &[access]);
            }
        }
        Ok(())
    }
}
