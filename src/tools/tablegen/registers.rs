//! Sub-register indices, registers with the tuples that TableGen makes of them, and masks.

use super::draft::{Draft, quoted};
use super::records::{MOST_NESTING, Records, Value};
use super::sets;
use crate::description::Ty;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// Everything goes by the name that its record has.
#[derive(Default)]
pub(super) struct Registers<'a> {
    /// In TableGen's order.
    pub indices: Vec<(&'a str, Range<u32>)>,
    pub by_name: FxHashMap<String, Register<'a>>,
    /// Each after its parts.
    pub order: Vec<String>,
}

pub(super) struct Register<'a> {
    /// For a tuple, its first member's.
    record: Value<'a>,
    syntax: String,
    /// The indices that it lists, and the registers there.
    own_parts: Vec<(&'a str, String)>,
    /// With the parts of those.
    pub parts: BTreeMap<&'a str, String>,
    pub bits: u32,
}

/// lowr's type for a `ValueType`, if it has one.
pub(super) fn value_type(record: Value) -> Option<Ty> {
    Ty::parse(record.in_mode().name())
}

pub(super) fn class_bits(class: Value) -> u32 {
    let stated = [class.field("RegInfos").in_mode().field("RegSize"), class.field("Size")].map(Value::number);
    let of_types = class.field("RegTypes").items().map(|ty| ty.in_mode().field("Size").number());
    let bits = stated.into_iter().chain(of_types).flatten().find(|&bits| bits > 0);
    bits.and_then(|bits| bits.try_into().ok()).unwrap_or(0)
}

/// `None` for an index whose bits are not known to lie together.
fn extent(index: Value, room: u32) -> Option<Range<u32>> {
    let range = Some(index.field("SubRegRanges").in_mode()).filter(|range| range.is_set()).unwrap_or(index);
    let field = |name| u16::try_from(range.field(name).number()?).ok().filter(|&own| own < u16::MAX).map(u32::from);
    let composed = || {
        let mut starts = index.field("ComposedOf").items().map(|own| Some(extent(own, room.checked_sub(1)?)?.start));
        Some(starts.next()?? + starts.next()??)
    };
    let start = field("Offset").or_else(composed)?;
    Some(start..start + field("Size")?)
}

impl<'a> Registers<'a> {
    pub fn read(records: &'a Records, draft: &mut Draft) -> Registers<'a> {
        let mut registers = Registers::default();
        for index in records.all("SubRegIndex") {
            match extent(index, 4) {
                Some(bits) => registers.indices.push((index.name(), bits)),
                None => {
                    draft.lose("sub-register indices", "their bits are not known, so overlaps are missed", index.name())
                }
            }
        }
        let mut names = Vec::new();
        for record in records.all("Register") {
            let parts = record.field("SubRegs").items().map(|part| part.name().to_owned());
            names.push(record.name().to_owned());
            registers.add(record.name(), record, record.field("AsmName").text(), record, parts.collect());
            if record.field("Aliases").items().next().is_some() {
                draft.lose("Aliases", "only sub-registers overlap in lowr", record.name());
            }
        }
        for record in records.all("RegisterTuples") {
            let rows = sets::tuples(record).unwrap_or_else(|why| draft.lose_all(record.name(), why));
            let mut syntaxes = record.field("RegAsmNames").items().map(Value::text);
            for row in rows {
                let first = registers.by_name.get(&row[0]).map_or(records.named(&row[0]), |first| first.record);
                names.push(row.join("_"));
                registers.add(&row.join("_"), first, syntaxes.next().unwrap_or_default(), record, row);
            }
        }
        registers.find_sizes(records);
        names.iter().for_each(|name| registers.finish(name, MOST_NESTING));
        registers
    }

    fn add(&mut self, name: &str, record: Value<'a>, syntax: &str, indexed: Value<'a>, parts: Vec<String>) {
        let parts = indexed.field("SubRegIndices").items().map(Value::name).zip(parts);
        let own_parts = parts.filter(|(index, _)| self.extent_of(index).is_some()).collect();
        let register = Register { record, syntax: syntax.to_owned(), own_parts, parts: BTreeMap::new(), bits: 0 };
        self.by_name.insert(name.to_owned(), register);
    }

    fn extent_of(&self, index: &str) -> Option<Range<u32>> {
        self.indices.iter().find(|(name, _)| *name == index).map(|(_, bits)| bits.clone())
    }

    /// The index for a part of a part.
    pub fn compose(&self, outer: &str, inner: &'a str) -> Option<&'a str> {
        let (start, bits) = (self.extent_of(outer)?.start, self.extent_of(inner)?);
        let composed = self.indices.iter().find(|(_, own)| *own == (start + bits.start..start + bits.end));
        if start == 0 { Some(inner) } else { composed.map(|&(name, _)| name) }
    }

    /// A record gives a register no size. It has that of an index that names it, or else of its widest class.
    fn find_sizes(&mut self, records: &Records) {
        let mut sizes = FxHashMap::<String, u32>::default();
        for class in records.all("RegisterClass") {
            for member in sets::expand(class).unwrap_or_default() {
                let size = sizes.entry(member).or_default();
                *size = class_bits(class).max(*size);
            }
        }
        let mut parts: Vec<_> = self.by_name.values().flat_map(|register| &register.own_parts).collect();
        parts.sort();
        sizes.extend(
            parts.into_iter().filter_map(|(index, part)| Some((part.clone(), self.extent_of(index)?.len() as u32))),
        );
        self.by_name.iter_mut().for_each(|(name, register)| register.bits = sizes.get(name).copied().unwrap_or(0));
    }

    /// Puts a register in `order`, and finds an index for the parts of its parts.
    fn finish(&mut self, name: &str, room: u32) {
        let Some(mut register) = self.by_name.remove(name) else { return };
        if !self.order.iter().any(|done| done == name) && room > 0 {
            register.own_parts.iter().for_each(|(_, part)| self.finish(part, room - 1));
            register.parts.extend(register.own_parts.iter().cloned());
            for (outer, part) in &register.own_parts {
                register.bits = register.bits.max(self.extent_of(outer).unwrap_or_default().end);
                for (&inner, leaf) in self.by_name.get(part).into_iter().flat_map(|part| &part.parts) {
                    if let Some(index) = self.compose(outer, inner) {
                        register.parts.entry(index).or_insert_with(|| leaf.clone());
                    }
                }
            }
            self.order.push(name.to_owned());
        }
        self.by_name.insert(name.to_owned(), register);
    }

    /// `word` is the size of a register that nothing gives one.
    pub fn write(&self, word: u32, draft: &mut Draft) {
        draft.section("Registers");
        for (name, bits) in &self.indices {
            draft.statement(name, format!("subregister {name} = {bits:?}"));
        }
        for name in &self.order {
            let Register { record, syntax, own_parts, bits, .. } = &self.by_name[name];
            let short = |value: Value| u16::try_from(value.number()?).ok();
            let stated = [
                Some(format!("bits {}", if *bits == 0 { word } else { *bits })),
                short(record.field("HWEncoding")).map(|number| format!("number {number}")),
                (record.field("DwarfNumbers").items().next().filter(|_| record.name() == name))
                    .and_then(|first| Some(format!("dwarf {}", short(first)?))),
                (!syntax.is_empty() && *syntax != name.to_ascii_lowercase())
                    .then(|| format!("syntax {}", quoted(syntax))),
            ];
            let parts = own_parts.iter().map(|(index, part)| format!("{index} {}", part.to_ascii_lowercase()));
            let clauses: Vec<_> = stated.into_iter().flatten().chain(parts).collect();
            draft.statement(name, format!("register {} {{ {} }}", name.to_ascii_lowercase(), clauses.join("; ")));
            if record.has("isConstant") && record.name() == name {
                draft.statement(name, format!("reserved {}", record.lower_name()));
            }
        }
    }
}

/// Returns the name of the first mask.
pub(super) fn write_masks(records: &Records, draft: &mut Draft) -> String {
    let masks = records.all("CalleeSavedRegs");
    for mask in &masks {
        let members =
            sets::expand(*mask).and_then(|saved| Ok([saved, sets::expand(mask.field("OtherPreserved"))?].concat()));
        let members = members.unwrap_or_else(|why| draft.lose_all(mask.name(), why));
        draft
            .statement(mask.name(), format!("mask {} = {}", mask.lower_name(), members.join(" ").to_ascii_lowercase()));
    }
    masks.first().map(|first| first.lower_name()).unwrap_or_else(|| {
        draft.statement("masks", "mask nothing =".into());
        "nothing".into()
    })
}
