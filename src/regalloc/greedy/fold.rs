//! Lets an instruction use a value that is in no register: from its stack slot, or from the constant that it is.

use super::Allocator;
use crate::analysis::{Role, Use};
use crate::description::{ActionKind, ClassId, Features, Kind, Opcode, SubIndex, Traits};
use crate::mir::{Access, At, Inst, MemoryOperand, Operand, RegOperand, StackSlot, VReg, note};
use crate::mir_text::show;
use crate::regalloc::remat::Remat;
use crate::regalloc::slots::{Transfer, slot_access};
use crate::support::Result;
use smallvec::SmallVec;

pub(super) enum Fold {
    /// The instruction becomes `opcode`, with an address in the place of this operand.
    Operand(usize, Opcode),
    /// The copy becomes a spill or a reload of its other operand, as a value of this class.
    Transfer(RegOperand, ClassId),
    /// The copy becomes the constant, which writes this part of its destination.
    Constant(Box<Remat>, SubIndex),
}

impl Allocator<'_> {
    /// A quick guess at `plan_fold`, for an instruction that is not a copy.
    #[inline]
    pub(super) fn may_fold(&self, value: VReg, entry: Use) -> bool {
        let inst = self.live.numbering.inst(entry.point);
        !self.target[self.function[inst].opcode].folds.is_empty() && self.plan_fold(value, entry).is_some()
    }

    pub(super) fn plan_fold(&self, value: VReg, entry: Use) -> Option<Fold> {
        let (function, inst) = (&*self.function, self.live.numbering.inst(entry.point));
        let constant = self.constants.contains(value).then(|| self.first_write(value)).flatten();
        let constant = constant.map(|point| self.live.numbering.inst(point));
        if function.bundle(inst).nth(1).is_some() {
            return None;
        }
        if entry.role.contains(Role::COPIES) {
            let (to, from) = function.as_copy(inst).filter(|(to, from)| to.reg != from.reg && from.reads())?;
            let Some(constant) = constant else {
                return if entry.writes() { self.plan_transfer(to, from) } else { self.plan_transfer(from, to) };
            };
            let remat = Remat::at(function, self.target, &self.live, constant, entry.point)?;
            let written = remat.result().sub;
            let part = if from.sub == written { SubIndex::WHOLE } else { Some(written).filter(|_| from.sub.0 == 0)? };
            return remat.destination(function, self.target, to, part).map(|_| Fold::Constant(remat.into(), part));
        }
        let (at, opcode, bits) = self.foldable_operand(inst, value)?;
        let available = match constant {
            Some(constant) => self.plain_load(constant, bits).filter(|_| !entry.writes())?.size * 8,
            None => self.target[function[value].class].bits,
        };
        // A narrower write would leave the rest of the slot as it was, while the register form defines it.
        let may_be_narrower = !entry.writes() && !function.options.features.has(Features::BIG_ENDIAN);
        (bits == available || bits < available && may_be_narrower).then_some(Fold::Operand(at, opcode))
    }

    /// The operand that, with any tied to it, is all that names `value`; its memory form; and its size.
    fn foldable_operand(&self, inst: Inst, value: VReg) -> Option<(usize, Opcode, u32)> {
        let (info, operands) = (&self.target[self.function[inst].opcode], self.function.operands(inst));
        let names = |at: usize| operands[at].as_reg().filter(|operand| operand.reg == value.into());
        let &(slot, opcode) = info.folds.iter().find(|&&(slot, _)| names(slot.into()).is_some())?;
        let (at, folded) = (usize::from(slot), &self.target[opcode]);
        let is_alone = (0..operands.len()).all(|other| {
            other == at || info.operands[at].tied.map(usize::from) == Some(other) || names(other).is_none()
        });
        let Kind::Register(class) = info.operands[at].kind else { return None };
        let is_possible = is_alone
            && self.target[names(at)?.sub].offset == 0
            && folded.address.is_some()
            && folded.requires.is_met(self.function.options.features);
        is_possible.then_some((at, opcode, self.target[class].bits))
    }

    /// The access of a constant that is just a load, if it is aligned as a spill slot of `bits` would be.
    fn plain_load(&self, inst: Inst, bits: u32) -> Option<MemoryOperand> {
        let (target, opcode) = (self.target, self.function[inst].opcode);
        let is_plain = target.actions[ActionKind::Reload as usize]
            .iter()
            .any(|action| matches!(&action.recipe.steps[..], [step] if step.opcode == opcode));
        let access = *self.function.memory(inst).first()?;
        (is_plain && target[opcode].address.is_some() && 8 << access.alignment_log2 >= bits).then_some(access)
    }

    /// Plans to move `other` to or from the slot of the value that `own` names.
    fn plan_transfer(&self, own: RegOperand, other: RegOperand) -> Option<Fold> {
        let (function, target) = (&*self.function, self.target);
        let home = function[own.reg.virt()?].class;
        let bits = if own.sub == SubIndex::WHOLE { target[home].bits } else { target[own.sub].bits };
        let may_be_narrower = !own.is_def() && !function.options.features.has(Features::BIG_ENDIAN);
        if own.sub != SubIndex::WHOLE && !(may_be_narrower && target[own.sub].offset == 0) {
            return None;
        }
        // Under a thread mask, each class has a kind of slot that no other can read.
        let shares_slots = |class: ClassId| target.thread_mask.is_none() || target.is_subclass(home, class);
        let holds = |&class: &ClassId| {
            target[class].bits == bits
                && shares_slots(class)
                && function.fits(target, &Operand::Reg(other), Kind::Register(class))
        };
        let kind = if own.is_def() { ActionKind::Spill } else { ActionKind::Reload };
        let classes = target.actions[kind as usize].iter().filter_map(|action| match action.variables[0].kind {
            Kind::Register(class) => Some(class),
            _ => None,
        });
        classes.into_iter().find(holds).map(|class| Fold::Transfer(other, class))
    }

    /// Carries out a fold that `spill` counted on. `slot` is `None` for a constant.
    pub(super) fn fold(&mut self, value: VReg, entry: Use, slot: Option<StackSlot>) -> Result<()> {
        let (inst, env) = (self.live.numbering.inst(entry.point), self.env);
        note!(env, "{}: folding {} into {}", entry.point, self.name(super::PieceId(value.0)), {
            show(self.function, env, inst)
        });
        env.log.count("memory operands and constants folded");
        match (self.plan_fold(value, entry).expect("renaming keeps the classes that the plan saw"), slot) {
            (Fold::Operand(at, opcode), _) => self.fold_operand(value, entry, (at, opcode), slot),
            (Fold::Constant(remat, part), _) => _ = remat.replace_copy(self.function, self.target, inst, part),
            (Fold::Transfer(register, class), slot) => {
                let slot = slot.expect("only a constant has no slot");
                let transfer =
                    Transfer { register, ..Transfer::of(register.reg, class, slot, self.function[inst].origin) };
                let insert = if entry.writes() { Transfer::spill } else { Transfer::reload };
                insert(transfer, self.function, env, At::Before(inst))?;
                self.function.remove(inst);
            }
        }
        Ok(())
    }

    fn fold_operand(&mut self, value: VReg, entry: Use, (at, opcode): (usize, Opcode), slot: Option<StackSlot>) {
        let (target, inst) = (self.target, self.live.numbering.inst(entry.point));
        let info = &target[self.function[inst].opcode];
        let (address, mut access) = match slot {
            Some(slot) => {
                let mut access = Access::empty();
                access.set(Access::LOAD, target.is(opcode, Traits::LOADS));
                access.set(Access::STORE, entry.writes());
                (self.slot_address(opcode, slot), slot_access(self.function, slot, access))
            }
            None => self.constant_address(value),
        };
        if let Kind::Register(class) = info.operands[at].kind {
            access.size = target[class].bits.div_ceil(8);
        }
        let mut operands = SmallVec::<[Operand; 12]>::new();
        for (other, &operand) in self.function.operands(inst).iter().enumerate() {
            if other == at {
                operands.extend_from_slice(&address);
            } else if info.operands[at].tied.map(usize::from) != Some(other) {
                operands.push(operand);
            }
        }
        self.function[inst].opcode = opcode;
        self.function.set_operands(inst, &operands);
        // With no memory operand, an instruction that had other accesses goes on being taken to touch anything.
        let has_others = info.is(Traits::LOADS | Traits::STORES | Traits::CALL);
        self.function.set_memory(inst, Some(access).filter(|_| !has_others).as_slice());
    }

    fn slot_address(&self, opcode: Opcode, slot: StackSlot) -> SmallVec<[Operand; 6]> {
        let composite = &self.target[self.target[opcode].address.expect("the plan checked it").0];
        let mode = composite.address.as_ref().expect("an instruction's address has a mode");
        let field = |(at, kind): (u8, Kind)| match kind {
            _ if at == mode.base => Operand::Frame(slot),
            Kind::Register(_) => Operand::NO_REG,
            _ => Operand::Imm((Some(at) == mode.scale).into()),
        };
        (0..).zip(composite.fields.iter().map(|field| field.kind)).map(field).collect()
    }

    fn constant_address(&self, value: VReg) -> (SmallVec<[Operand; 6]>, MemoryOperand) {
        let load = self.live.numbering.inst(self.first_write(value).expect("a constant has a write"));
        let (composite, first) = self.target[self.function[load].opcode].address.expect("the plan checked it");
        let fields = &self.function.operands(load)[first.into()..][..self.target[composite].fields.len()];
        (fields.into(), self.function.memory(load)[0])
    }
}
