//! Bitcode, which is turned into text for the one reader.
//!
//! So the two formats are checked by the same rules and cannot drift apart, a diagnostic can quote the instruction that
//! it is about, and MIR can embed the module. This stage only checks what it needs to write well-bracketed text.

mod attributes;
mod body;
mod calls;
mod constants;
mod globals;
mod instructions;
mod metadata;
mod spelling;
mod stream;
mod types;

use super::reader::MOST_NESTING;
use crate::support::{Diagnostic, Result};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::fmt::{Arguments, Display, Write};
use std::ops::RangeInclusive;
use std::rc::Rc;
use stream::{Block, BlockInfo, Item};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Darwin's tools put a header before it.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const VERSIONS: RangeInclusive<u32> = 15..=22;

/// Constants and types share their parts, so a small file can stand for a huge text. This many bytes of it may be made,
/// and as many again for each byte of the file.
const ROOM: (usize, usize) = (256 << 20, 200);

const BLOCK_INFO: u64 = 0;
const MODULE: u64 = 8;
const ATTRIBUTE_LISTS: u64 = 9;
const ATTRIBUTE_GROUPS: u64 = 10;
const CONSTANTS: u64 = 11;
const FUNCTION: u64 = 12;
const IDENTIFICATION: u64 = 13;
const METADATA: u64 = 15;
const TYPES: u64 = 17;
const BUNDLE_TAGS: u64 = 21;
const METADATA_KINDS: u64 = 22;
const STRINGS: u64 = 23;
const SCOPES: u64 = 26;

type Outcome<T = ()> = std::result::Result<T, String>;

#[derive(Default)]
struct Translator<'a> {
    info: BlockInfo,
    types: Vec<types::Type>,
    types_by_text: FxHashMap<String, types::Type>,
    /// Each with the place that it is for.
    attribute_groups: FxHashMap<u64, (u64, Rc<str>)>,
    attribute_lists: Vec<Rc<attributes::AttributeList>>,
    globals: globals::Globals<'a>,
    /// The globals, the module's constants, and then the values of the present function.
    values: Vec<constants::Value>,
    metadata: metadata::Metadata<'a>,
    bundle_tags: Vec<String>,
    scopes: Vec<String>,
    /// The address space of an `alloca` that states none.
    stack_space: u64,
    /// Of the constant that is being written.
    depth: u32,
    room: Cell<usize>,
    text: String,
}

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// `name` is what a diagnostic calls the file.
pub(crate) fn bitcode_to_text(name: &str, bytes: &[u8]) -> Result<String> {
    let error = |fault: String| Diagnostic::error(format!("cannot read the bitcode in {name}: {fault}"));
    let blocks = unwrapped(bytes).and_then(stream::top_level).map_err(error)?;
    if let Some(version) = producer_version(&blocks).map_err(error)?.filter(|version| !VERSIONS.contains(version)) {
        let (first, last) = VERSIONS.into_inner();
        let help = match version < first {
            true => format!("upgrade it with `opt-{last} OLD.bc -o NEW.bc`"),
            false => "turn it into text with that version's `llvm-dis`; lowr may be able to read that".into(),
        };
        return Err(error(format!("it is from LLVM {version}, and lowr reads {first} to {last}")).with_help(help));
    }
    let mut translator = Translator { room: Cell::new(ROOM.0 + ROOM.1 * bytes.len()), ..Translator::default() };
    translator.file(&blocks).map_err(error)?;
    Ok(translator.text)
}

/// What follows the magic number.
fn unwrapped(bytes: &[u8]) -> Outcome<&[u8]> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at * 4..)?.first_chunk()?) as usize);
    let inner = || bytes.get(word(2)?..)?.get(..word(3)?)?.strip_prefix(MAGIC);
    bytes.strip_prefix(MAGIC).or_else(inner).ok_or_else(|| "its header is damaged".into())
}

/// `None` if the producer does not call itself LLVM.
fn producer_version(blocks: &[Block]) -> Outcome<Option<u32>> {
    let Some(&block) = blocks.iter().find(|block| block.kind == IDENTIFICATION) else { return Ok(None) };
    let producer = BlockInfo::default().open(block).record()?.map(|record| spelling::bytes(record.fields));
    let version = |text: &[u8]| str::from_utf8(text).ok()?.strip_prefix("LLVM")?.split('.').next()?.parse().ok();
    Ok(producer.as_deref().and_then(version))
}

fn entry<'t, T>(table: &'t [T], id: u64, what: &str) -> Outcome<&'t T> {
    table.get(id as usize).ok_or_else(|| format!("it refers to {what} {id}, which does not exist"))
}

fn check_nesting(depth: u32) -> Outcome {
    if depth <= MOST_NESTING {
        Ok(())
    } else {
        Err(format!("types and constants may nest at most {MOST_NESTING} deep"))
    }
}

impl<'a> Translator<'a> {
    fn file(&mut self, blocks: &[Block<'a>]) -> Outcome {
        let of_kind = |kind| blocks.iter().copied().filter(move |block| block.kind == kind);
        let (Some(module), Some(strings)) = (of_kind(MODULE).next(), of_kind(STRINGS).next()) else {
            return Err("it lacks its module or its table of strings, so it is cut short or from before LLVM 5".into());
        };
        if of_kind(MODULE).count() > 1 {
            return Err("it holds several modules; `llvm-modextract` separates them".into());
        }
        self.globals.strings = self.info.open(strings).record()?.map_or(&[], |record| record.blob);
        self.module(module)
    }

    fn module(&mut self, block: Block<'a>) -> Outcome {
        let (mut stream, mut blocks) = (self.info.open(block), Vec::new());
        while let Some(item) = stream.item()? {
            match item {
                Item::Record(record) => self.module_record(record)?,
                Item::Block(block) => blocks.push(block),
            }
        }
        let of_kind = |kind| blocks.iter().copied().filter(move |block| block.kind == kind);
        of_kind(BLOCK_INFO).try_for_each(|block| self.info.read(block))?;
        of_kind(TYPES).try_for_each(|block| self.read_types(block))?;
        of_kind(ATTRIBUTE_GROUPS).try_for_each(|block| self.read_attribute_groups(block))?;
        self.attribute_lists.push(Rc::default());
        of_kind(ATTRIBUTE_LISTS).try_for_each(|block| self.read_attribute_lists(block))?;
        self.name_globals()?;
        of_kind(CONSTANTS).try_for_each(|block| self.read_constants(block))?;
        of_kind(METADATA_KINDS).chain(of_kind(METADATA)).try_for_each(|block| self.read_metadata(block))?;
        (self.bundle_tags, self.scopes) = (self.strings(of_kind(BUNDLE_TAGS))?, self.strings(of_kind(SCOPES))?);
        self.write_named_metadata()?;
        self.write_globals(of_kind(FUNCTION).collect())?;
        self.write_pending_nodes()
    }

    /// Each record as a quoted string.
    fn strings(&self, blocks: impl Iterator<Item = Block<'a>>) -> Outcome<Vec<String>> {
        let mut strings = Vec::new();
        for mut stream in blocks.map(|block| self.info.open(block)) {
            while let Some(record) = stream.record()? {
                strings.push(spelling::quoted(&spelling::bytes(record.fields)));
            }
        }
        Ok(strings)
    }

    fn check_room(&self, bytes: usize) -> Outcome {
        let fault = || format!("as text it would take more than {} MiB plus {} times its size", ROOM.0 >> 20, ROOM.1);
        if bytes <= self.room.get() { Ok(()) } else { Err(fault()) }
    }

    fn spend(&self, bytes: usize) -> Outcome {
        self.check_room(bytes).map(|()| self.room.set(self.room.get() - bytes))
    }

    fn line(&mut self, text: Arguments) -> Outcome {
        let before = self.text.len();
        _ = writeln!(self.text, "{text}");
        self.spend(self.text.len() - before)
    }

    /// With commas between them.
    fn joined(&self, items: impl Iterator<Item = Outcome<impl Display>>) -> Outcome<String> {
        let mut text = String::new();
        for (index, item) in (0..).zip(items) {
            _ = write!(text, "{}{}", spelling::word_if(index, ", "), item?);
            self.check_room(text.len())?;
        }
        Ok(text)
    }
}
