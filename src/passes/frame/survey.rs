//! One walk over a function that finds all it needs of its frame.

use super::slots::count_pushes;
use crate::description::{Description, ImmediateId, Kind, MaskId, RegSet, Traits, UnitSet};
use crate::mir::{AsmProperties, AsmRole, Block, Function, Inst, Operand, StackSlot};
use crate::support::{BitSet, IndexVec};

#[derive(Default)]
pub(super) struct Survey {
    pub written: UnitSet,
    /// Tail calls do not count.
    pub has_calls: bool,
    /// The most bytes of arguments that a call stores into the frame, and that one pushes below it.
    pub outgoing: i64,
    pub pushed: i64,
    pub references: IndexVec<StackSlot, u32>,
    /// The largest frame whose slots every instruction can reach by its own offset.
    pub reach: i64,
    /// The instructions that name a slot or bracket a call, in layout order.
    pub sites: Vec<Site>,
    /// The blocks that call or use a slot.
    pub users: BitSet<Block>,
    pub returns: Vec<Block>,
    /// What `written` is made from, once the walk is over.
    defined: RegSet,
    masks: BitSet<MaskId>,
}

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub inst: Inst,
    /// If the instruction names one slot, as most do: the places of the slot and of its offset, and the offset's range.
    pub address: Option<(u8, u8, ImmediateId)>,
}

impl Survey {
    pub fn new(function: &Function, target: &Description) -> Survey {
        let references = IndexVec::filled(function.frame.objects.len(), 0);
        let mut survey = Survey {
            references,
            reach: i64::MAX,
            sites: Vec::with_capacity(function.inst_count() / 2),
            ..Survey::default()
        };
        for &block in &function.layout {
            let mut uses_slots = false;
            function.insts(block).for_each(|inst| uses_slots |= survey.visit(function, target, inst));
            if uses_slots {
                survey.users.insert(block);
            }
        }
        survey.written.extend(survey.defined.iter().flat_map(|register| target.units(register)));
        for mask in survey.masks.iter() {
            survey.written.union(&target[mask].clobbered_units);
        }
        if function.saves_every_register {
            let mask = target.conventions[usize::from(function.options.convention)].preserves;
            survey.written.extend(target[mask].saved.iter().flat_map(|&register| target.units(register)));
        }
        survey
    }

    /// Returns whether the instruction uses a slot.
    #[inline]
    fn visit(&mut self, function: &Function, target: &Description, inst: Inst) -> bool {
        let traits = target.brief(function[inst].opcode).traits;
        if traits.intersects(Traits::RETURN | Traits::CALL | Traits::ASSEMBLY | Traits::CALL_START) {
            self.note_control(function, target, inst);
        }
        let (mut slots, mut address, goes_on) = (0, None, !traits.contains(Traits::RETURN));
        for (at, operand) in function.operands(inst).iter().enumerate() {
            if let Operand::Reg(written) = operand {
                if written.is_def()
                    && goes_on
                    && let Some(register) = written.reg.phys()
                {
                    self.defined.insert(register);
                }
            } else if let Operand::Frame(slot) = *operand {
                slots += 1;
                if !traits.contains(Traits::META) {
                    address = self.note_slot(function, target, inst, at, slot);
                }
            } else if let Operand::Mask(mask) = *operand
                && goes_on
            {
                self.masks.insert(mask);
            }
        }
        let is_bracket = traits.intersects(Traits::CALL_START | Traits::CALL_END);
        if slots > 0 || is_bracket {
            let is_usual = slots == 1 && !is_bracket && !traits.intersects(Traits::DEBUG | Traits::ASSEMBLY);
            self.sites.push(Site { inst, address: address.filter(|_| is_usual) });
        }
        slots > 0 && !traits.contains(Traits::META)
    }

    fn note_control(&mut self, function: &Function, target: &Description, inst: Inst) {
        let info = &target[function[inst].opcode];
        let may_push = || function.asm_properties(inst).contains(AsmProperties::ALIGNS_STACK);
        if info.is(Traits::RETURN) {
            self.returns.push(function.block_of(inst));
        } else if info.is(Traits::CALL) || info.is(Traits::ASSEMBLY) && may_push() {
            self.has_calls = true;
            self.users.insert(function.block_of(inst));
        }
        let bytes = if info.is(Traits::CALL_START) { argument_bytes(function, inst) } else { 0 };
        if bytes > 0 && count_pushes(function, target, inst).is_some() {
            self.pushed = self.pushed.max(bytes);
        } else {
            self.outgoing = self.outgoing.max(bytes);
        }
    }

    #[inline]
    fn note_slot(
        &mut self,
        function: &Function,
        target: &Description,
        inst: Inst,
        at: usize,
        slot: StackSlot,
    ) -> Option<(u8, u8, ImmediateId)> {
        self.references[slot] += 1;
        let field = offset_field(function, target, inst, at);
        let reach = field.as_ref().map_or(0, |field| {
            ((1 << (target[field.range].bits - 1).min(62)) - 1i64).saturating_sub(field.value.saturating_abs())
        });
        self.reach = self.reach.min(reach);
        field.map(|field| (at as u8, field.at as u8, field.range))
    }
}

pub(super) fn argument_bytes(function: &Function, bracket: Inst) -> i64 {
    function.operands(bracket).first().and_then(Operand::as_imm).unwrap_or(0)
}

pub(super) struct OffsetField {
    pub at: usize,
    pub value: i64,
    pub range: ImmediateId,
}

/// The number that an instruction adds to the slot at operand `base`: its address's offset, or else the next operand.
#[inline(always)]
pub(super) fn offset_field(function: &Function, target: &Description, inst: Inst, base: usize) -> Option<OffsetField> {
    if let Some(address) = target.brief(function[inst].opcode).address {
        let (at, range) = (usize::from(address.offset), address.range);
        let value = function.operands(inst)[at].as_imm().filter(|_| usize::from(address.base) == base)?;
        return Some(OffsetField { at, value, range });
    }
    let info = &target[function[inst].opcode];
    if info.is(Traits::ASSEMBLY) {
        return assembly_offset_field(function, target, inst, base);
    }
    let at = base + 1;
    let Kind::Immediate(range) = info.operands.get(at).filter(|_| info.address.is_none())?.kind else { return None };
    Some(OffsetField { at, value: function.operands(inst)[at].as_imm()?, range })
}

#[cold]
fn assembly_offset_field(function: &Function, target: &Description, inst: Inst, base: usize) -> Option<OffsetField> {
    let group =
        function.asm_groups(inst).find(|group| group.role == AsmRole::Memory && group.operands.contains(&base))?;
    let &[Kind::Composite(address)] = target.assembler.constraint("m") else { return None };
    let offset = usize::from(target[address].address.as_ref()?.offset);
    let Kind::Immediate(range) = target[address].fields[offset].kind else { return None };
    let at = group.operands.start + offset;
    Some(OffsetField { at, value: function.operands(inst).get(at)?.as_imm()?, range })
}
