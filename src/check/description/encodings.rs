//! Finds encodings that lose part of an instruction, and bit patterns that stand for two instructions.
//!
//! An encoding that fixes all the bits of another, and more, is a special case of it, and no fault. Neither is one
//! mnemonic described twice, for other classes or flags.

use super::{cite, fault};
use crate::check::arithmetic::{ones, signed};
use crate::description::{
    Argument, Description, Encoding, ExprId, ExprKind, Extension, Field, FormKind, ImmediateId, Input, Instruction,
    Kind, Opcode, Piece, Slot, Traits,
};
use crate::support::Diagnostic;

pub(super) fn check(target: &Description, has_encoder: bool) -> Vec<Diagnostic> {
    let own = target.instructions.iter().skip(Opcode::SHARED.len());
    let own: Vec<_> = own.filter(|one| one.requires.is_met(one.requires.on)).collect();
    let mut faults = Vec::new();
    for (at, &one) in own.iter().enumerate() {
        if let Some(lack) = lack(target, one, has_encoder) {
            faults.push(fault(target, one.place, "incomplete-encoding", format!("{} {lack}", one.name)));
        }
        if let Some((other, how)) = own[..at].iter().find_map(|&other| Some((other, overlap(target, one, other)?))) {
            let message = format!("the encodings of {} and {} overlap", one.name, other.name);
            let found = fault(target, one.place, "overlapping-encodings", message).with_note(how);
            faults.push(found.with_note(format!("{} is at {}", other.name, cite(target, other.place))));
        }
    }
    faults
}

fn lack(target: &Description, instruction: &Instruction, has_encoder: bool) -> Option<String> {
    let is_replaced = instruction.forms.iter().any(|form| matches!(form.kind, FormKind::Expands | FormKind::Emits));
    match &instruction.encoding {
        Encoding::Fields(fields) => (0..instruction.operands.len() as Slot).find_map(|slot| {
            let (missing, declared) = (lost_bits(target, instruction, fields, slot), &instruction.variables);
            let name = &declared.iter().rfind(|variable| variable.slot <= slot)?.name;
            (missing != 0).then(|| format!("does not encode the bits {missing:#x} of `{name}`"))
        }),
        Encoding::Words(_) if !has_encoder => Some("names no format, and this target has no encoder of its own".into()),
        // A target's own code may expand a pseudo-instruction that has no syntax.
        Encoding::None if !is_replaced && !instruction.syntax.is_empty() && !instruction.is(Traits::META) => {
            Some("has no `encoding`, `expands` or `emits`".into())
        }
        _ => None,
    }
}

/// The bits of an operand that the fields hold.
fn kept_bits(fields: &[Field], slot: Slot) -> u128 {
    let own = fields.iter().filter(|field| field.value == Argument::Operand(slot));
    own.fold(0, |kept, field| kept | ones(field.bits.into()) << field.low)
}

/// The bits that tell an operand's values apart, but are in no field.
fn lost_bits(target: &Description, instruction: &Instruction, fields: &[Field], slot: Slot) -> u128 {
    let info = instruction.operands[usize::from(slot)];
    let kept = kept_bits(fields, slot) | info.tied.map_or(0, |other| kept_bits(fields, other));
    let needed = match info.kind {
        Kind::Immediate(_) if kept != 0 && is_narrowed(target, instruction, slot) => 0,
        Kind::Immediate(range) => own_bits(target, range),
        Kind::Register(_) if instruction.new_values.iter().any(|new| new.slot == slot && new.is_by_distance) => {
            target.packets.as_ref().map_or(0, |packets| u128::from(packets.words).next_power_of_two() - 1)
        }
        Kind::Register(class) => {
            let numbers = || target[class].registers.iter().map(|&register| u128::from(target[register].number));
            let confused =
                numbers().flat_map(|a| numbers().map(move |b| a ^ b)).filter(|differing| differing & kept == 0);
            confused.fold(0, |all, differing| all | differing)
        }
        _ if kept == 0 => ones(target.pointer.bits()),
        _ => 0,
    };
    needed & !kept
}

/// The bits of an immediate that its own instruction must hold, since no extender does.
fn own_bits(target: &Description, range: ImmediateId) -> u128 {
    let extender = target.packets.as_ref().and_then(|packets| packets.extender.as_ref());
    match (target[range].extension, extender.map(|&(opcode, _)| target[opcode].operands[0].kind)) {
        (Extension::Beyond(plain), _) => own_bits(target, plain),
        (Extension::Always, Some(Kind::Immediate(upper))) => u128::from(target[upper].alignment - 1),
        _ => ones(target[range].bits) & !u128::from(target[range].alignment - 1),
    }
}

/// Whether the guard of a `short` form says which values an immediate gets, as no range can for scattered ones.
fn is_narrowed(target: &Description, instruction: &Instruction, slot: Slot) -> bool {
    let mut forms = target.instructions.iter().flat_map(|long| &long.forms).filter(|form| form.kind == FormKind::Short);
    forms.any(|form| match (&form.recipe.steps[..], form.recipe.guard) {
        ([step], Some(guard)) if target[step.opcode].name == instruction.name => {
            matches!(step.operands[usize::from(slot)], Input::Slot(source) if reads(target, guard, source))
        }
        _ => false,
    })
}

fn reads(target: &Description, expr: ExprId, slot: Slot) -> bool {
    target.exprs.nodes[expr].kind == ExprKind::Var(slot)
        || target.exprs.arguments(expr).iter().any(|&argument| reads(target, argument, slot))
}

fn mnemonic(instruction: &Instruction) -> Option<&str> {
    if let Some(Piece::Text(text)) = instruction.syntax.first() { text.split_whitespace().next() } else { None }
}

fn overlap(target: &Description, a: &Instruction, b: &Instruction) -> Option<String> {
    let both = a.requires.and(b.requires);
    let how = match (&a.encoding, &b.encoding) {
        _ if !both.is_met(both.on) => return None,
        (Encoding::Fields(own), Encoding::Fields(other)) => {
            format!("{:#x} could be either", shared_word(target, [(a, own), (b, other)])?)
        }
        (Encoding::Words(own), Encoding::Words(other)) if own == other => {
            let kinds = |one: &Instruction| one.operands.iter().map(|operand| operand.kind).collect::<Vec<_>>();
            (kinds(a) == kinds(b)).then(|| "they have the same words and operands".to_owned())?
        }
        _ => return None,
    };
    (mnemonic(a) != mnemonic(b) || mnemonic(a).is_none()).then_some(how)
}

/// The length of an encoding, which bits it fixes, and their values.
fn fixed_bits(fields: &[Field]) -> (u32, u128, u128) {
    fields.iter().fold((0, 0, 0), |(length, mask, word), field| {
        let (bits, all) = (u32::from(field.bits), ones(field.bits.into()));
        match field.value {
            Argument::Number(number) => {
                (length + bits, mask << bits | all, word << bits | (number >> field.low) as u128 & all)
            }
            Argument::Operand(_) => (length + bits, mask << bits, word << bits),
        }
    })
}

/// A word that is both instructions, each with operands that it allows.
fn shared_word(target: &Description, both: [(&Instruction, &[Field]); 2]) -> Option<u128> {
    let [(length, mask, word), (other_length, other_mask, other_word)] = both.map(|(_, fields)| fixed_bits(fields));
    let is_special_case = mask != other_mask && [mask, other_mask].contains(&(mask & other_mask));
    if length != other_length || (word ^ other_word) & mask & other_mask != 0 || is_special_case {
        return None;
    }
    let (mut random, free) = (fastrand::Rng::with_seed(1), ones(length) & !(mask | other_mask));
    let mut words =
        std::iter::once(0).chain((0..4096).map(|_| random.u128(..) & free)).map(|rest| word | other_word | rest);
    words.find(|&word| both.iter().all(|&(instruction, fields)| decodes(target, instruction, fields, word)))
}

fn decodes(target: &Description, instruction: &Instruction, fields: &[Field], mut word: u128) -> bool {
    let mut values = vec![0; instruction.operands.len()];
    for field in fields.iter().rev() {
        if let Argument::Operand(slot) = field.value {
            values[usize::from(slot)] |= (word & ones(field.bits.into())) << field.low;
        }
        word >>= field.bits;
    }
    (0..).zip(&instruction.operands).zip(values).all(|((slot, info), value)| {
        match (info.kind, kept_bits(fields, slot)) {
            (Kind::Register(class), kept) => {
                target[class].members.iter().any(|register| u128::from(target[register].number) & kept == value)
            }
            (Kind::Immediate(range), _) => {
                target[range].holds(value as i64) || target[range].holds(signed(value, target[range].bits) as i64)
            }
            _ => true,
        }
    })
}
