//! Encodes packets: orders their members by slot, adds extenders, and marks the last word.
//!
//! An instruction outside any bundle is a packet of its own. Distances count from a packet's first word.

use super::encode::Encoder;
use super::forms::{Forms, Machine, physical};
use super::survey::is_silent;
use crate::description::{Argument, Description, Encoding, Kind, NewValue, Opcode, Slot};
use crate::mir::{Function, Inst, Member, Operand, extended_operand, seat};
use smallvec::SmallVec;
use std::cmp::Reverse;

pub(super) type Members = SmallVec<[Machine; 4]>;

/// What the bundle that starts at `first` puts in the code, in the order of the program. The error says why that is
/// no packet.
pub(super) fn members(forms: Forms, function: &Function, first: Inst) -> Result<Members, String> {
    let target = forms.target;
    let member = |inst: Inst| {
        let opcode = function[inst].opcode;
        let operands = &function.operands(inst)[..target[opcode].operands.len()];
        forms.shortest(opcode, operands).unwrap_or_else(|| Machine { opcode, operands: operands.into() })
    };
    let all = function.bundle(first).filter(|&inst| !is_silent(target, function[inst].opcode));
    let members: Members = all.map(member).collect();
    in_slot_order(target, &members)?;
    Ok(members)
}

fn in_slot_order<'m>(target: &Description, members: &'m [Machine]) -> Result<SmallVec<[&'m Machine; 4]>, String> {
    let needs: SmallVec<[_; 4]> = members.iter().map(|one| Member::new(target, one.opcode, &one.operands)).collect();
    let seating = seat(target, &needs).map_err(|lack| format!("its members need more {lack} than a packet has"))?;
    let mut seated: SmallVec<[_; 4]> = seating.into_iter().zip(members).collect();
    seated.sort_by_key(|&(slot, _)| Reverse(slot));
    Ok(seated.into_iter().map(|(_, member)| member).collect())
}

/// The lowest bit of an operand that its instruction's word holds.
fn lowest_bit(target: &Description, opcode: Opcode, slot: Slot) -> u8 {
    let Encoding::Fields(fields) = &target[opcode].encoding else { return 0 };
    fields.iter().filter(|field| field.value == Argument::Operand(slot)).map(|field| field.low).min().unwrap_or(0)
}

impl Encoder<'_> {
    pub(super) fn encode_packet(&mut self, members: &[Machine]) -> Result<(), String> {
        let (target, start, references) = (self.forms.target, self.bytes.len(), self.references.len());
        let ordered = in_slot_order(target, members)?;
        for (at, &member) in ordered.iter().enumerate() {
            let mut operands = member.operands.clone();
            for &NewValue { slot, .. } in target[member.opcode].new_values.iter().filter(|new| new.is_by_distance) {
                let wanted = physical(&operands[usize::from(slot)]);
                let writes = |earlier: &&Machine| {
                    target[earlier.opcode].operands.first().is_some_and(|first| first.is_def)
                        && physical(&earlier.operands[0]) == wanted
                };
                let back =
                    ordered[..at].iter().rev().position(writes).ok_or("no earlier member writes its new value")?;
                operands[usize::from(slot)] = Operand::Imm(back as i64 + 1);
            }
            if let Some(slot) = extended_operand(target, member.opcode, &operands) {
                self.extend(member.opcode, slot, &mut operands[usize::from(slot)])?;
            }
            self.encode_word(member.opcode, &operands, at + 1 == ordered.len())?;
        }
        for reference in self.references[references..].iter_mut().filter(|reference| reference.is_relative) {
            reference.addend += i64::from(reference.at) - start as i64;
        }
        Ok(())
    }

    /// Appends the extender for an operand, and leaves in that the low bits, which are never scaled.
    fn extend(&mut self, opcode: Opcode, slot: Slot, operand: &mut Operand) -> Result<(), String> {
        let target = self.forms.target;
        let extender = target.packets.as_ref().and_then(|packets| packets.extender.as_ref());
        let &(extender, _) = extender.ok_or("the target has no extender")?;
        let (Operand::Imm(value), Kind::Immediate(range)) = (*operand, target[extender].operands[0].kind) else {
            return self.encode_word(extender, &[*operand], false);
        };
        let low = i64::from(target[range].alignment) - 1;
        *operand = Operand::Imm((value & low) << lowest_bit(target, opcode, slot));
        self.encode_word(extender, &[Operand::Imm(value & !low)], false)
    }

    fn encode_word(&mut self, opcode: Opcode, operands: &[Operand], is_last: bool) -> Result<(), String> {
        let (target, start) = (self.forms.target, self.bytes.len());
        let (Encoding::Fields(fields), Some(packets)) = (&target[opcode].encoding, &target.packets) else {
            return Err(format!("`{}` has no bit fields, so it cannot be in a packet", target[opcode].name));
        };
        self.encode_fields(opcode, fields, operands, start)?;
        self.mark(start, if is_last { packets.last } else { packets.more });
        Ok(())
    }
}
