//! Remembers how instructions were encoded.
//!
//! A program repeats few instructions many times, but for the blocks and symbols that they name. So an instruction is
//! checked, shortened and encoded once, and after that costs one look-up and a copy.

use super::encode::{Encoder, Reference, Referent};
use super::forms::Machine;
use crate::description::{Features, FormKind, Opcode};
use crate::mir::Operand;
use crate::support::{IndexVec, Slice, index_type, place_among, spread};

index_type!(pub(super) TemplateId);

const ENTRIES: usize = 4096;
const SHORT: usize = 11;

/// One for each worker.
#[derive(Default)]
pub(crate) struct Templates {
    features: Features,
    /// The latest instruction whose key leads to each place.
    recent: Vec<Entry>,
    all: IndexVec<TemplateId, Template>,
    bytes: Vec<u8>,
    /// Each counts from the start of its template.
    references: Vec<Reference>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    key: [u64; 2],
    /// All of a short instruction that names nothing. Any other has a `length` of 0, and a template.
    bytes: [u8; SHORT],
    length: u8,
    pub template: TemplateId,
}

impl Entry {
    /// Returns false if it has a template instead.
    #[inline]
    pub fn append_to(&self, code: &mut Vec<u8>) -> bool {
        // Copying all the bytes takes no loop.
        let end = code.len() + usize::from(self.length);
        code.extend_from_slice(&self.bytes);
        code.truncate(end);
        self.length > 0
    }
}

struct Template {
    bytes: Slice,
    references: Slice,
    /// Only for a branch that has a `long` form.
    growth: Option<Box<Growth>>,
}

struct Growth {
    machine: Machine,
    longer: Option<TemplateId>,
}

/// A template with the block or symbol that stands in for those that it was made with, if any does.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub template: TemplateId,
    pub to: Option<Referent>,
}

/// All of an instruction that decides its encoding, sixteen bits for each part.
pub(super) struct Key {
    bits: [u64; 2],
    pub to: Option<Referent>,
}

impl Key {
    /// `None` if the instruction is unusual.
    #[inline(always)]
    pub fn new(opcode: Opcode, operands: &[Operand]) -> Option<Key> {
        (operands.len() < 8).then_some(())?;
        let (mut bits, mut to) = ([0; 2], None);
        // The words take parts in turn, since a shift across both is slow.
        let with = |[first, second]: [u64; 2], part: u16| [second, first << 16 | u64::from(part)];
        for operand in operands {
            // Tests in the order of likelihood are predicted better than a jump through a table.
            let part = match *operand {
                Operand::Reg(register) => Some(register.reg.code()).filter(|&code| code < 0x4000)? as u16,
                Operand::Imm(number @ -0x4000..0x4000) => 0x8000 | number as u16,
                _ => Key::name(operand, &mut to)?,
            };
            bits = with(bits, part);
        }
        // No key is zero, as that of an empty entry is.
        Some(Key { bits: with(bits, !opcode.0), to })
    }

    #[inline(never)]
    fn name(operand: &Operand, to: &mut Option<Referent>) -> Option<u16> {
        let (referent, part) = match *operand {
            Operand::Block(block) => (Referent::Block(block), 0x4000),
            Operand::Symbol { symbol, offset: 0, modifier } => {
                (Referent::Symbol(symbol), 0x5000 | u16::from(modifier.0))
            }
            _ => return None,
        };
        to.replace(referent).is_none().then_some(part)
    }

    #[inline]
    fn place(&self) -> usize {
        let [low, high] = self.bits;
        let mixed = spread(low) ^ spread(high).rotate_left(32);
        place_among(ENTRIES, mixed)
    }
}

impl Templates {
    pub(super) fn prepare(&mut self, features: Features) {
        if self.features != features || self.recent.is_empty() {
            *self = Templates { features, recent: vec![Entry::default(); ENTRIES], ..Templates::default() };
        }
    }

    #[inline]
    pub(super) fn find(&self, key: &Key) -> Option<&Entry> {
        Some(&self.recent[key.place()]).filter(|entry| entry.key[0] == key.bits[0] && entry.key[1] == key.bits[1])
    }

    pub(super) fn remember(&mut self, key: &Key, template: TemplateId) {
        self.recent[key.place()] = Entry { key: key.bits, template, ..Entry::default() };
    }

    /// For an instruction that names nothing. A long one is not worth a template.
    pub(super) fn remember_bytes(&mut self, key: &Key, code: &[u8]) {
        let mut entry = Entry { key: key.bits, length: code.len() as u8, ..Entry::default() };
        if (1..=SHORT).contains(&code.len()) {
            entry.bytes[..code.len()].copy_from_slice(code);
            self.recent[key.place()] = entry;
        }
    }

    /// Encodes steps at the end of `scratch`, which is left as it was. One step that `may_grow` keeps its `long` form.
    pub(super) fn make(
        &mut self,
        scratch: &mut Encoder,
        steps: &[Machine],
        may_grow: bool,
    ) -> Result<TemplateId, String> {
        let (start, first) = (scratch.bytes.len(), scratch.references.len());
        steps.iter().try_for_each(|step| scratch.encode(step.opcode, &step.operands))?;
        let from_start = |one: Reference| Reference { at: one.at - start as u32, ..one };
        let references = Slice::append(&mut self.references, scratch.references.drain(first..).map(from_start));
        let bytes = Slice::append(&mut self.bytes, scratch.bytes.drain(start..));
        let growth = match steps {
            [only] if may_grow && scratch.forms.find(FormKind::Long, only.opcode, &only.operands).is_some() => {
                Some(Box::new(Growth { machine: only.clone(), longer: None }))
            }
            _ => None,
        };
        Ok(self.all.push(Template { bytes, references, growth }))
    }

    #[inline]
    pub(super) fn can_grow(&self, id: TemplateId) -> bool {
        self.all[id].growth.is_some()
    }

    /// Of a template that can grow.
    pub(super) fn longer(&mut self, scratch: &mut Encoder, id: TemplateId) -> Result<TemplateId, String> {
        let Some(growth) = &self.all[id].growth else { return Ok(id) };
        if let Some(longer) = growth.longer {
            return Ok(longer);
        }
        let steps = scratch.forms.steps(FormKind::Long, growth.machine.opcode, &growth.machine.operands);
        let longer = self.make(scratch, &steps.ok_or("a `long` form needs a register")?, true)?;
        self.all[id].growth.iter_mut().for_each(|growth| growth.longer = Some(longer));
        Ok(longer)
    }

    #[inline]
    pub(super) fn size(&self, id: TemplateId) -> u32 {
        self.all[id].bytes.length
    }

    /// Its references, were it at `start`.
    #[inline]
    pub(super) fn references(&self, stamp: Stamp, start: u32) -> impl Iterator<Item = Reference> {
        self.references[self.all[stamp.template].references.range()].iter().map(move |one| {
            let is_named = matches!(one.to, Referent::Block(_) | Referent::Symbol(_));
            Reference { at: start + one.at, to: stamp.to.filter(|_| is_named).unwrap_or(one.to), ..*one }
        })
    }

    #[inline]
    pub(super) fn press(&self, stamp: Stamp, out: &mut Encoder) {
        let template = &self.all[stamp.template];
        if template.references.length > 0 {
            self.references(stamp, out.bytes.len() as u32).for_each(|one| out.references.push(one));
        }
        out.bytes.extend_from_slice(&self.bytes[template.bytes.range()]);
    }
}
