//! A function's block: its records in order, the numbering of its values, and its attachments.
//!
//! Values are written as `%N` and blocks as `%bN`.

use super::constants::{Bare, Value};
use super::stream::{Block, Item, Record, padded};
use super::types::Type;
use super::{CONSTANTS, METADATA, Outcome, Translator};
use std::fmt::Write;

const ATTACHMENTS: u64 = 16;

/// What a record turned out to be.
pub(super) enum Effect {
    Gives(Type),
    Nothing,
    /// It ends its block, and may give a value too.
    Ends(Option<Type>),
}

pub(super) struct Body<'t, 'a> {
    pub module: &'t mut Translator<'a>,
    /// The instruction that is being written, without the name of its result.
    pub line: String,
    /// For the next call.
    pub bundles: Vec<String>,
    text: String,
    /// Where each instruction ends in `text`.
    ends: Vec<usize>,
    /// A local's name is its number among all values, less this.
    bias: u64,
    next_block: Option<u64>,
    blocks: u64,
    location: String,
}

impl<'a> Translator<'a> {
    /// The function's own attachments, and the text between its braces.
    pub(super) fn body(&mut self, parameters: &[Type], block: Block<'a>) -> Outcome<(String, String)> {
        let (mut stream, bias) = (self.info.open(block), self.values.len() as u64);
        self.values
            .extend((0..).zip(parameters).map(|(number, ty)| Value { ty: ty.clone(), bare: Bare::Local(number) }));
        let (line, bundles, text, ends, location) = Default::default();
        let mut body = Body { module: self, line, bundles, text, ends, bias, next_block: Some(0), blocks: 0, location };
        let mut own = String::new();
        while let Some(item) = stream.item()? {
            match item {
                Item::Record(record) => body.record(record)?,
                Item::Block(block) if block.kind == CONSTANTS => {
                    let before = body.next_id();
                    body.module.read_constants(block)?;
                    body.bias += body.next_id() - before;
                }
                Item::Block(block) if block.kind == METADATA => body.module.read_metadata(block)?,
                Item::Block(block) if block.kind == ATTACHMENTS => own = body.attach(block)?,
                // Names of values, and the order of their uses.
                Item::Block(_) => {}
            }
        }
        Ok((own, body.text))
    }
}

impl Body<'_, '_> {
    fn record(&mut self, record: Record) -> Outcome {
        const LOCATION_AGAIN: u64 = 33;
        const LOCATION: u64 = 35;
        const BUNDLE: u64 = 55;
        match record.code {
            // The number of blocks, the users of their addresses, and the places of variables.
            1 | 60..=66 => {}
            LOCATION | LOCATION_AGAIN => {
                if record.code == LOCATION {
                    self.location = self.module.location(padded(record.fields))?;
                }
                self.module.spend(self.location.len())?;
                self.text.extend([", !dbg ", &self.location]);
            }
            BUNDLE => self.bundle(record)?,
            _ => {
                self.line.clear();
                let effect = self.instruction(record)?;
                self.module.spend(self.line.len())?;
                self.finish(effect);
            }
        }
        Ok(())
    }

    fn finish(&mut self, effect: Effect) {
        if let Some(block) = self.next_block.take() {
            _ = write!(self.text, "\nb{block}:");
        }
        self.text += "\n  ";
        if let Effect::Ends(_) = effect {
            self.blocks += 1;
            self.next_block = Some(self.blocks);
        }
        if let Effect::Gives(ty) | Effect::Ends(Some(ty)) = effect {
            let bare = Bare::Local(self.next_id() - self.bias);
            _ = write!(self.text, "{bare} = ");
            self.module.values.push(Value { ty, bare });
        }
        self.text += &self.line;
        self.ends.push(self.text.len());
    }

    /// Puts the instructions' attachments into the text, and returns the function's.
    fn attach(&mut self, block: Block) -> Outcome<String> {
        let (mut stream, mut own) = (self.module.info.open(block), String::new());
        let (mut text, mut copied) = (String::with_capacity(self.text.len()), 0);
        while let Some(mut record) = stream.record()? {
            if record.fields.len().is_multiple_of(2) {
                own = self.module.attachments("", record.fields, true)?;
                continue;
            }
            let end = self.ends.get(record.next()? as usize).filter(|&&end| end >= copied);
            let end = *end.ok_or("metadata is attached to no instruction")?;
            text.extend([&self.text[copied..end], &self.module.attachments(",", record.fields, true)?]);
            copied = end;
        }
        self.text = text + &self.text[copied..];
        self.ends.clear();
        Ok(own)
    }

    fn next_id(&self) -> u64 {
        self.module.values.len() as u64
    }

    /// Operands count backwards from the next value, in 32 bits.
    pub fn absolute(&self, distance: u64) -> u64 {
        u64::from(self.next_id().wrapping_sub(distance) as u32)
    }

    /// An operand whose type the instruction implies.
    pub fn bare(&mut self, distance: u64) -> Outcome<Bare> {
        match self.absolute(distance) {
            id if id >= self.next_id() => Ok(Bare::Local(id - self.bias)),
            id => Ok(self.module.value(id)?.bare),
        }
    }

    /// An operand whose type follows it if it is defined further on.
    pub fn operand(&mut self, record: &mut Record) -> Outcome<Value> {
        match self.absolute(record.next()?) {
            id if id >= self.next_id() => {
                Ok(Value { ty: self.module.ty(record.next()?)?, bare: Bare::Local(id - self.bias) })
            }
            id => self.module.value(id),
        }
    }

    pub fn put(&mut self, text: std::fmt::Arguments) -> Outcome {
        _ = self.line.write_fmt(text);
        self.module.check_room(self.line.len())
    }
}
