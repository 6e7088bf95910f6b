//! Spill slots, and the instructions that move values to and from them.

use crate::description::{ActionKind, ClassId, Description, Kind, Lanes, Opcode, SubIndex, Traits};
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
    /// The others hold nothing, and need not move.
    pub lanes: Lanes,
    pub slot: StackSlot,
    pub origin: Origin,
}

impl Transfer {
    pub fn of(reg: Reg, class: ClassId, slot: StackSlot, origin: Origin) -> Transfer {
        Transfer {
            register: RegOperand { reg, sub: SubIndex::WHOLE, flags: RegFlags::empty() },
            class,
            lanes: Lanes::MAX,
            slot,
            origin,
        }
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
        let Some(parts) = env.target.has_tuples.then(|| self.parts(env.target, kind)).flatten() else {
            return self.insert_at_offset(function, env, at, (kind, access), 0);
        };
        if parts.is_empty() && kind == ActionKind::Reload {
            function.insert(at, Opcode::IMPLICIT_DEF, &[Operand::def(self.register.reg)], self.origin);
        }
        for (number, (sub, class)) in parts.into_iter().enumerate() {
            let flags = if number == 0 && kind == ActionKind::Reload { RegFlags::UNDEF } else { RegFlags::empty() };
            let part = Transfer { register: RegOperand { sub, flags, ..self.register }, class, ..self };
            part.insert_at_offset(function, env, at, (kind, access), env.target[sub].offset / 8)?;
        }
        Ok(())
    }

    /// The parts to move, each with its class, if some lanes hold nothing or no action moves the whole tuple.
    fn parts(self, target: &Description, kind: ActionKind) -> Option<Vec<(SubIndex, ClassId)>> {
        let (own, actions) = (&target[self.class], &target.actions[kind as usize]);
        let class_of = |index: SubIndex| {
            let holds = |class: ClassId| {
                own.registers.iter().all(|&whole| {
                    target.sub_register(whole, index).is_some_and(|part| target[class].members.contains(part))
                })
            };
            actions.iter().find_map(|action| match action.variables[0].kind {
                Kind::Register(class) if holds(class) => Some(class),
                _ => None,
            })
        };
        let is_plain = self.register.reg.virt().is_some() && self.register.sub == SubIndex::WHOLE;
        if !is_plain || own.lanes & !self.lanes == 0 && class_of(SubIndex::WHOLE).is_some() {
            return None;
        }
        let parts = super::lanes::cover(target, self.class, self.lanes, |index| class_of(index).is_some())?;
        parts.into_iter().map(|index| Some((index, class_of(index)?))).collect()
    }

    fn insert_at_offset(
        self,
        function: &mut Function,
        env: &Env,
        at: At,
        (kind, access): (ActionKind, Access),
        offset: u32,
    ) -> Result<()> {
        let (target, registers) = (env.target, function.vregs.len());
        let operands = [Operand::Reg(self.register), Operand::Frame(self.slot)];
        let made = function.act_on_class(target, at, kind, self.class, &operands, self.origin);
        let Some(made) = made.filter(|_| function.vregs.len() == registers) else {
            let (name, class) = (show_reg(env, self.register.reg), &target[self.class].name);
            return Err(env.error_at(self.origin, format!("cannot spill {name}")).with_help(format!(
                "the description needs `spill` and `reload` actions for `{class}` that use no temporary"
            )));
        };
        let mut access = slot_access(function, self.slot, access);
        (access.size, access.offset) = (target[self.class].bits.div_ceil(8), offset as i32);
        access.alignment_log2 = access.alignment_log2.min(offset.trailing_zeros() as u8);
        for inst in made {
            if let Some((composite, first)) = target[function[inst].opcode].address.filter(|_| offset != 0)
                && let Some(mode) = &target[composite].address
            {
                function.operands_mut(inst)[usize::from(first + mode.offset)] = Operand::Imm(offset.into());
            }
            if target.is(function[inst].opcode, Traits::LOADS | Traits::STORES) {
                function.set_memory(inst, &[access]);
            }
        }
        Ok(())
    }
}
