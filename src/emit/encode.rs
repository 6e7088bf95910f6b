//! Encodes single instructions, and fills in the fields that refer to blocks and symbols.

use super::forms::{Forms, MOST_REWRITES, Machine, physical};
use super::{EmitHooks, Emitter, Fixup};
use crate::description::{
    ActionKind, Argument, Base, Description, Encoding, Features, Field, FieldRelocation, FormKind, Kind, ModifierId,
    Opcode, Slot,
};
use crate::mir::{Block, Operand, Symbol};
use crate::support::Result;

/// A place in the code whose value depends on an address.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reference {
    pub at: u32,
    pub hole: Hole,
    pub to: Referent,
    pub addend: i64,
    /// Whether the value is counted from `at`.
    pub is_relative: bool,
    pub relocation: u32,
    pub low_part: Option<(u8, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Referent {
    Block(Block),
    Symbol(Symbol),
    /// The function's first byte.
    Start,
    /// A label this many bytes before the reference.
    Behind(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Hole {
    Bytes(u8),
    /// The bit fields of one operand, in the instruction that starts here.
    Operand(Opcode, Slot),
}

fn fields_of(target: &Description, opcode: Opcode) -> &[Field] {
    if let Encoding::Fields(fields) = &target[opcode].encoding { fields } else { &[] }
}

/// The word that the fields make and its size in bytes.
#[inline]
fn pack(fields: &[Field], value_of: impl Fn(Argument) -> i64) -> (u128, usize) {
    let (word, bits) = fields.iter().fold((0_u128, 0), |(word, bits), field| {
        let part = (value_of(field.value) >> field.low) as u64 & u64::MAX >> (64 - field.bits);
        (word << field.bits | u128::from(part), bits + usize::from(field.bits))
    });
    (word, bits / 8)
}

/// Sets the bits of `word` in the first `size` bytes.
#[inline]
fn merge(bytes: &mut [u8], word: u128, size: usize, is_big_endian: bool) {
    for (at, byte) in word.to_le_bytes().into_iter().take(size).enumerate() {
        bytes[if is_big_endian { size - 1 - at } else { at }] |= byte;
    }
}

impl Hole {
    /// How many bits the signed values that it can hold have.
    #[inline]
    pub fn bits(self, target: &Description) -> u32 {
        match self {
            Hole::Bytes(bytes) => u32::from(bytes) * 8,
            Hole::Operand(opcode, slot) => {
                let own = fields_of(target, opcode).iter().filter(|field| field.value == Argument::Operand(slot));
                own.map(|field| u32::from(field.low + field.bits)).max().unwrap_or(1)
            }
        }
    }

    /// Writes a value into a hole that holds zeros.
    #[inline]
    pub fn fill(self, target: &Description, is_big_endian: bool, bytes: &mut [u8], value: i64) {
        let (word, size) = match self {
            Hole::Bytes(size) => (value as u128, size.into()),
            Hole::Operand(opcode, slot) => {
                pack(fields_of(target, opcode), |argument| if argument == Argument::Operand(slot) { value } else { 0 })
            }
        };
        merge(bytes, word, size, is_big_endian);
    }
}

pub(super) fn fits_signed(value: i64, bits: u32) -> bool {
    matches!(value >> (bits.min(64) - 1), 0 | -1)
}

/// Bytes, and the references in them in ascending order.
pub(super) struct Encoder<'a> {
    pub forms: Forms<'a>,
    hooks: Option<&'a dyn EmitHooks>,
    is_big_endian: bool,
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
    fixups: Vec<Fixup>,
}

impl<'a> Encoder<'a> {
    pub fn new(emitter: &Emitter<'a>, features: Features) -> Self {
        Encoder {
            forms: Forms { target: emitter.target, features },
            hooks: emitter.hooks,
            is_big_endian: emitter.module.layout.big_endian,
            bytes: Vec::new(),
            references: Vec::new(),
            fixups: Vec::new(),
        }
    }

    /// Appends exactly this instruction, with no search for a shorter one. The error says why it cannot.
    #[inline]
    pub fn encode(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<(), String> {
        self.encode_step(opcode, operands, self.bytes.len(), MOST_REWRITES)
    }

    /// `first` is where the first step of the instruction in the function begins.
    fn encode_step(&mut self, opcode: Opcode, operands: &[Operand], first: usize, depth: usize) -> Result<(), String> {
        let target = self.forms.target;
        match (&target[opcode].encoding, self.hooks) {
            (Encoding::Fields(_), _) if target.packets.is_some() => {
                self.encode_packet(&[Machine { opcode, operands: operands.into() }])
            }
            (Encoding::Fields(fields), _) => self.encode_fields(opcode, fields, operands, first),
            (Encoding::Words(_), Some(hooks)) => {
                hooks.encode(target, opcode, operands, &mut self.bytes, &mut self.fixups);
                if !self.fixups.is_empty() {
                    self.references.extend(self.fixups.drain(..).map(Reference::from));
                }
                Ok(())
            }
            (Encoding::Words(_), None) => Err("its encoding names no format, and the target has no encoder".into()),
            (Encoding::None, _) => {
                let steps = self.forms.steps(FormKind::Emits, opcode, operands).filter(|_| depth > 0);
                let steps = steps.ok_or("it is a pseudo-instruction")?;
                steps.iter().try_for_each(|step| self.encode_step(step.opcode, &step.operands, first, depth - 1))
            }
        }
    }

    /// Sets bits in the instruction that runs from `start` to the end.
    pub fn mark(&mut self, start: usize, bits: u32) {
        let word = &mut self.bytes[start..];
        merge(word, bits.into(), word.len(), self.is_big_endian);
    }

    pub fn encode_fields(
        &mut self,
        opcode: Opcode,
        fields: &[Field],
        all: &[Operand],
        first: usize,
    ) -> Result<(), String> {
        let (target, start) = (self.forms.target, self.bytes.len());
        for (slot, (&operand, info)) in all.iter().zip(&target[opcode].operands).enumerate() {
            match (operand, info.kind) {
                (Operand::Imm(value), Kind::Immediate(range)) if !target[range].holds(value) => {
                    return Err(format!("{value} is out of the range of `{}`", target[range].name));
                }
                (Operand::Block(_) | Operand::Symbol { .. }, _) => self.refer(opcode, slot as Slot, operand, first)?,
                _ => {}
            }
        }
        let (word, size) = pack(fields, |argument| match argument {
            Argument::Number(number) => number,
            Argument::Operand(slot) => {
                let operand = &all[usize::from(slot)];
                physical(operand).map_or(operand.as_imm().unwrap_or(0), |register| target[register].number.into())
            }
        });
        // Copying all sixteen bytes takes no loop.
        let bytes = if self.is_big_endian { (word << (128 - 8 * size)).to_be_bytes() } else { word.to_le_bytes() };
        self.bytes.extend_from_slice(&bytes);
        self.bytes.truncate(start + size);
        Ok(())
    }

    fn refer(&mut self, opcode: Opcode, slot: Slot, operand: Operand, first: usize) -> Result<(), String> {
        let target = self.forms.target;
        let (to, offset, modifier) = referent(operand);
        let stated = target[opcode].relocations.iter().find(|relocation| relocation.modifier == modifier).copied();
        let implied = operand.as_block().map(|_| FieldRelocation { base: Base::Relative, ..Default::default() });
        let Some(FieldRelocation { number, base, addend, low_part, .. }) = stated.or(implied) else {
            let how = if modifier == ModifierId::NONE { "no modifier" } else { &target[modifier].name };
            return Err(format!("its format has no relocation for a symbol with {how}"));
        };
        let at = self.bytes.len() as u32;
        let (to, offset) = if base == Base::Paired { (Referent::Behind(at - first as u32), 0) } else { (to, offset) };
        self.references.push(Reference {
            at,
            hole: Hole::Operand(opcode, slot),
            to,
            addend: offset + i64::from(addend),
            is_relative: base == Base::Relative,
            relocation: number,
            low_part,
        });
        Ok(())
    }

    /// Appends `size` bytes of instructions that do nothing, to end at an aligned address.
    pub fn pad(&mut self, size: usize) -> Result<(), String> {
        if let Some(hooks) = self.hooks {
            hooks.pad(size, &mut self.bytes);
            return Ok(());
        }
        let (forms, end) = (self.forms, self.bytes.len() + size);
        let actions = forms.target.actions[ActionKind::Nop as usize].iter().map(|action| &action.recipe);
        let steps = actions.filter(|recipe| recipe.requires.is_met(forms.features)).flat_map(|recipe| &recipe.steps);
        let nop = steps.into_iter().find_map(|step| forms.make(step, &[])).ok_or("the target has no `nop` action")?;
        let short = forms.shortest(nop.opcode, &nop.operands);
        for nop in std::iter::once(nop).chain(short) {
            while self.bytes.len() < end {
                let before = self.bytes.len();
                self.encode(nop.opcode, &nop.operands)?;
                if self.bytes.len() > end || self.bytes.len() == before {
                    self.bytes.truncate(before);
                    break;
                }
            }
        }
        // Only a gap after data or after code for other features is left, and control never enters one.
        self.bytes.resize(end, 0);
        Ok(())
    }
}

fn referent(operand: Operand) -> (Referent, i64, ModifierId) {
    match operand {
        Operand::Block(block) => (Referent::Block(block), 0, ModifierId::NONE),
        Operand::Symbol { symbol, offset, modifier } => (Referent::Symbol(symbol), offset.into(), modifier),
        _ => unreachable!("only blocks and symbols have addresses"),
    }
}

impl From<Fixup> for Reference {
    fn from(fixup: Fixup) -> Self {
        let (to, offset, _) = referent(fixup.to);
        Reference {
            at: fixup.offset,
            hole: Hole::Bytes(fixup.bytes),
            to,
            addend: offset + i64::from(fixup.addend),
            is_relative: fixup.is_relative,
            relocation: fixup.relocation,
            low_part: None,
        }
    }
}
