//! Computing a value again where it is needed, instead of keeping it.

use crate::analysis::{LiveIntervals, Point};
use crate::description::{Description, FormKind, Input, Opcode, RegSet, SubIndex, Traits};
use crate::mir::{Access, Function, Inst, InstFlags, MemoryOperand, Object, Operand, RegFlags, RegOperand};
use smallvec::SmallVec;

/// An instruction that gives the same result wherever it runs.
#[derive(Clone)]
pub(super) struct Remat {
    pub opcode: Opcode,
    pub operands: SmallVec<[Operand; 6]>,
    pub memory: Option<MemoryOperand>,
}

/// Whether an instruction writes one virtual register from nothing but constants, reserved registers and memory that
/// never changes. It may also write physical registers, such as flags.
pub(super) fn is_constant(function: &Function, target: &Description, reserved: &RegSet, inst: Inst) -> bool {
    let (data, operands) = (&function[inst], function.operands(inst));
    let is = |traits| target.is(data.opcode, traits);
    let has_effect = is(Traits::STORES | Traits::ORDERED | Traits::CALL | Traits::TERMINATOR | Traits::TRAPS);
    let Some((Operand::Reg(result), sources)) = operands.split_first() else { return false };
    // The stack pointer moves, and a reserved register that an instruction reads unasked is a mode that may change.
    let is_steady = |source: &Operand| match *source {
        Operand::Reg(source) if source.reg.virt().is_some() => false,
        Operand::Reg(source) => source.reg.phys().is_none_or(|register| match source.is_def() {
            true => source.is_implicit() && !reserved.contains(register),
            false if target.thread_mask.is_some_and(|mask| target.overlap(register, mask)) => {
                source.is_implicit() && is(Traits::CHEAP)
            }
            false => {
                reserved.contains(register)
                    && !source.is_implicit()
                    && !target.overlap(register, target.frame.stack_pointer)
            }
        }),
        Operand::Mask(_) => false,
        _ => true,
    };
    let is_fixed = |access: &MemoryOperand| {
        access.access.contains(Access::INVARIANT | Access::DEREFERENCEABLE) && !access.is_ordered()
            || matches!(access.object, Object::Slot(slot) if function.frame.objects[slot].is_immutable)
    };
    !has_effect
        && usize::from(data.opcode.0) >= Opcode::SHARED.len()
        && result.is_def()
        && !result.reads()
        && result.reg.virt().is_some()
        && sources.iter().all(is_steady)
        && (!is(Traits::LOADS) || matches!(function.memory(inst), [access] if is_fixed(access)))
        && !data.flags.contains(InstFlags::BUNDLED)
        && function.bundle(inst).nth(1).is_none()
}

impl Remat {
    /// `inst` must be constant.
    pub fn of(function: &Function, inst: Inst) -> Remat {
        let memory = function.memory(inst).first().copied();
        Remat { opcode: function[inst].opcode, operands: function.operands(inst).into(), memory }
    }

    /// The same value from an instruction that writes no physical register, if there is one.
    pub fn without_side_writes(function: &Function, target: &Description, inst: Inst) -> Option<Remat> {
        let own = Remat::of(function, inst);
        if own.side_writes().all(|written| written.reg.phys().is_none()) {
            return Some(own);
        }
        let [step] = &function.find_form(target, inst, FormKind::Untied)?.steps[..] else { return None };
        let info = &target[step.opcode];
        let operand = |input: &Input| match *input {
            Input::Slot(slot) => own.operands.get(usize::from(slot)).copied(),
            Input::Number(number) => Some(Operand::Imm(number)),
            Input::Register(register) => Some(Operand::read(register)),
            _ => None,
        };
        let operands = step.operands.iter().map(operand).collect::<Option<_>>()?;
        let is_alike = info.operands[0].kind == target[own.opcode].operands[0].kind;
        (is_alike && info.writes.is_empty() && info.reads.is_empty()).then_some(Remat {
            opcode: step.opcode,
            operands,
            ..own
        })
    }

    /// The best way to compute the value of the constant instruction `inst` in the gap at `point`.
    pub fn at(
        function: &Function,
        target: &Description,
        live: &LiveIntervals,
        inst: Inst,
        point: Point,
    ) -> Option<Remat> {
        let own = Remat::of(function, inst);
        if own.is_harmless_at(target, live, point) {
            Some(own)
        } else {
            Remat::without_side_writes(function, target, inst)
        }
    }

    /// Whether the physical registers that it also writes hold nothing at `point`, and never hold a virtual register.
    pub fn is_harmless_at(&self, target: &Description, live: &LiveIntervals, point: Point) -> bool {
        self.side_writes().filter_map(|written| written.reg.phys()).all(|register| {
            target.units(register).all(|unit| !live.is_unit_live(unit, point))
                && !target.value_registers.contains(register)
        })
    }

    fn side_writes(&self) -> impl Iterator<Item = RegOperand> {
        self.operands[1..].iter().filter_map(Operand::as_reg).filter(|operand| operand.is_def())
    }

    pub fn result(&self) -> RegOperand {
        self.operands[0].as_reg().expect("a constant instruction starts with its result")
    }

    /// What it would write in the place of a copy to `whole`, if it can. If it writes only `part` of what is copied,
    /// the machine's way of filling the rest may matter, so the same part of the destination is written.
    pub fn destination(
        &self,
        function: &Function,
        target: &Description,
        whole: RegOperand,
        part: SubIndex,
    ) -> Option<RegOperand> {
        let to = match (part, whole.reg.phys(), whole.sub) {
            (SubIndex::WHOLE, ..) => whole,
            (_, Some(register), _) => RegOperand { reg: target.sub_register(register, part)?.into(), ..whole },
            (_, None, SubIndex::WHOLE) => RegOperand { sub: part, flags: whole.flags | RegFlags::UNDEF, ..whole },
            _ => return None,
        };
        function.fits(target, &Operand::Reg(to), target[self.opcode].operands[0].kind).then_some(to)
    }

    /// Turns `inst` into this instruction, with `to` as its result.
    pub fn overwrite(&self, function: &mut Function, inst: Inst, to: RegOperand) {
        function[inst].opcode = self.opcode;
        function.set_operands(inst, &self.operands);
        function.set_memory(inst, self.memory.as_slice());
        let early = self.result().flags & RegFlags::EARLY_CLOBBER;
        function.operands_mut(inst)[0] = Operand::Reg(RegOperand { flags: to.flags | RegFlags::DEF | early, ..to });
    }

    /// Turns a copy of its result into this instruction. Returns false, having changed nothing, if it has no
    /// `destination` there.
    pub fn replace_copy(&self, function: &mut Function, target: &Description, copy: Inst, part: SubIndex) -> bool {
        let Some((whole, _)) = function.as_copy(copy) else { return false };
        let Some(to) = self.destination(function, target, whole, part) else { return false };
        self.overwrite(function, copy, to);
        if to.reg != whole.reg {
            function.push_operand(copy, Operand::implicit_def(whole.reg));
        }
        true
    }
}
