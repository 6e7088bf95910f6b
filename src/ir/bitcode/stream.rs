//! The bitstream: nested blocks of records, which are lists of numbers that abbreviations pack.
//!
//! No length is trusted: nothing is allocated for more items than the bits that are left can hold.

use super::Outcome;
use rustc_hash::FxHashMap;
use std::rc::Rc;

const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
/// Its literals take no bits in a record, so a long abbreviation would multiply the work. LLVM's have about twenty.
const MOST_ABBREVIATED_FIELDS: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Character,
    /// Of the field after it.
    Array,
    Blob,
}

type Abbreviations = Vec<Rc<[Field]>>;

/// The abbreviations that every block of each kind starts with.
#[derive(Default)]
pub(super) struct BlockInfo(FxHashMap<u64, Abbreviations>);

/// One that has not been read.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub kind: u64,
    width: u32,
    bytes: &'a [u8],
}

pub(super) struct Record<'r, 'a> {
    pub code: u64,
    /// Those that have not been taken.
    pub fields: &'r [u64],
    pub blob: &'a [u8],
}

pub(super) enum Item<'r, 'a> {
    Block(Block<'a>),
    Record(Record<'r, 'a>),
}

pub(super) struct Stream<'a> {
    bits: Bits<'a>,
    width: u32,
    abbreviations: Abbreviations,
    buffer: Vec<u64>,
}

fn ends_early() -> String {
    "it is cut short or damaged".into()
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Bits { bytes, at: 0 }
    }

    fn left(&self) -> usize {
        self.bytes.len() * 8 - self.at
    }

    /// Of up to 32 bits.
    #[inline]
    fn fixed(&mut self, width: u32) -> Outcome<u64> {
        let rest = &self.bytes[self.at / 8..];
        let word = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None if width as usize > self.left() => return Err(ends_early()),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let value = word >> (self.at % 8) & ((1 << width) - 1);
        self.at += width as usize;
        Ok(value)
    }

    #[inline]
    pub fn variable(&mut self, width: u32) -> Outcome<u64> {
        let (mut value, mut shift, more) = (0, 0, 1 << (width - 1));
        while shift < u64::BITS {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
        }
        Err("a number has more than 64 bits".into())
    }

    fn count(&mut self) -> Outcome<usize> {
        Some(self.variable(6)? as usize).filter(|&count| count <= self.left()).ok_or_else(ends_early)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32).min(self.bytes.len() * 8);
    }

    fn aligned_bytes(&mut self, length: usize) -> Outcome<&'a [u8]> {
        self.align();
        let bytes = self.bytes[self.at / 8..].get(..length).ok_or_else(ends_early)?;
        self.at += length * 8;
        self.align();
        Ok(bytes)
    }

    fn block(&mut self) -> Outcome<Block<'a>> {
        let (kind, width) = (self.variable(8)?, self.variable(4)?);
        self.align();
        let length = self.fixed(32)? as usize * 4;
        let block = Block { kind, width: width as u32, bytes: self.aligned_bytes(length)? };
        if (2..=32).contains(&width) { Ok(block) } else { Err("a block's header is damaged".into()) }
    }

    fn abbreviation(&mut self) -> Outcome<Rc<[Field]>> {
        let damaged = || "an abbreviation is damaged".to_string();
        let count = Some(self.variable(5)?).filter(|&count| count <= MOST_ABBREVIATED_FIELDS).ok_or_else(damaged)?;
        let field = |_| {
            if self.fixed(1)? == 1 {
                return self.variable(8).map(Field::Literal);
            }
            let kind = self.fixed(3)?;
            Ok(match (kind, if kind <= 2 { self.variable(5)? } else { 0 }) {
                (1 | 2, 0) => Field::Literal(0),
                (1, width @ 1..=32) => Field::Fixed(width as u32),
                (2, width @ 2..=32) => Field::Variable(width as u32),
                (3, _) => Field::Array,
                (4, _) => Field::Character,
                (5, _) => Field::Blob,
                _ => return Err(damaged()),
            })
        };
        (0..count).map(field).collect()
    }

    #[inline]
    fn scalar(&mut self, field: Field) -> Outcome<u64> {
        match field {
            Field::Literal(value) => Ok(value),
            Field::Fixed(width) => self.fixed(width),
            Field::Variable(width) => self.variable(width),
            Field::Character => Ok(CHARACTERS[self.fixed(6)? as usize].into()),
            Field::Array | Field::Blob => Err("an abbreviation is damaged".into()),
        }
    }

    fn unabbreviated(&mut self, numbers: &mut Vec<u64>) -> Outcome {
        numbers.push(self.variable(6)?);
        (0..self.count()?).try_for_each(|_| self.variable(6).map(|number| numbers.push(number)))
    }

    /// Returns the blob.
    fn abbreviated(&mut self, mut fields: &[Field], numbers: &mut Vec<u64>) -> Outcome<&'a [u8]> {
        loop {
            match *fields {
                [] => return Ok(&[]),
                [Field::Blob] => return self.count().and_then(|length| self.aligned_bytes(length)),
                [Field::Array, element] => {
                    for _ in 0..self.count()? {
                        numbers.push(self.scalar(element)?);
                    }
                    return Ok(&[]);
                }
                [first, ref rest @ ..] => {
                    numbers.push(self.scalar(first)?);
                    fields = rest;
                }
            }
        }
    }
}

/// The blocks of a file, after its magic number. Padding may follow them.
pub(super) fn top_level(bytes: &[u8]) -> Outcome<Vec<Block<'_>>> {
    let (mut bits, mut blocks) = (Bits::new(bytes), Vec::new());
    while bits.left() > 0 && bits.fixed(2)? == 1 {
        blocks.push(bits.block()?);
    }
    Ok(blocks)
}

impl BlockInfo {
    pub fn read(&mut self, block: Block) -> Outcome {
        const SET_KIND: u64 = 1;
        let (mut bits, mut kind, mut numbers) = (Bits::new(block.bytes), 0, Vec::new());
        loop {
            match bits.fixed(block.width)? {
                0 => return Ok(()),
                2 => self.0.entry(kind).or_default().push(bits.abbreviation()?),
                3 => {
                    numbers.clear();
                    bits.unabbreviated(&mut numbers)?;
                    kind = if let [SET_KIND, new] = numbers[..] { new } else { kind };
                }
                _ => return Err("the block of abbreviations is damaged".into()),
            }
        }
    }

    pub fn open<'a>(&self, block: Block<'a>) -> Stream<'a> {
        let abbreviations = self.0.get(&block.kind).cloned().unwrap_or_default();
        Stream { bits: Bits::new(block.bytes), width: block.width, abbreviations, buffer: Vec::new() }
    }
}

impl<'a> Stream<'a> {
    pub fn item(&mut self) -> Outcome<Option<Item<'_, 'a>>> {
        self.buffer.clear();
        let blob = loop {
            match self.bits.fixed(self.width)? {
                0 => return Ok(None),
                1 => return Ok(Some(Item::Block(self.bits.block()?))),
                2 => self.abbreviations.push(self.bits.abbreviation()?),
                3 => break self.bits.unabbreviated(&mut self.buffer).map(|()| &[][..])?,
                number => {
                    let fields = self.abbreviations.get(number as usize - 4).ok_or("an abbreviation is missing")?;
                    break self.bits.abbreviated(fields, &mut self.buffer)?;
                }
            }
        };
        let (&code, fields) = self.buffer.split_first().ok_or("a record is empty")?;
        Ok(Some(Item::Record(Record { code, fields, blob })))
    }

    /// For blocks that hold no others.
    pub fn record(&mut self) -> Outcome<Option<Record<'_, 'a>>> {
        match self.item()? {
            Some(Item::Record(record)) => Ok(Some(record)),
            Some(Item::Block(block)) => Err(format!("a block of kind {} is out of place", block.kind)),
            None => Ok(None),
        }
    }
}

impl<'r> Record<'r, '_> {
    pub fn next(&mut self) -> Outcome<u64> {
        self.fields.split_off_first().copied().ok_or_else(|| format!("a record of kind {} is too short", self.code))
    }

    pub fn take<const N: usize>(&mut self) -> Outcome<[u64; N]> {
        self.slice(N as u64).map(padded)
    }

    pub fn slice(&mut self, length: u64) -> Outcome<&'r [u64]> {
        self.fields.split_off(..length as usize).ok_or_else(|| format!("a record of kind {} is too short", self.code))
    }

    /// A field that is left out when it is zero.
    pub fn optional(&mut self) -> u64 {
        self.fields.split_off_first().copied().unwrap_or(0)
    }
}

/// The first fields, with zeros for those that older versions or short forms leave out.
pub(super) fn padded<const N: usize>(fields: &[u64]) -> [u64; N] {
    std::array::from_fn(|at| fields.get(at).copied().unwrap_or(0))
}

/// A number whose sign is in its lowest bit.
pub(super) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}
