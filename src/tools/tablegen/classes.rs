//! Register classes: those that have records, and those that TableGen infers, under the names that MIR has for them.

use super::draft::Draft;
use super::records::{Records, Value};
use super::registers::{Registers, class_bits, value_type};
use super::sets;
use crate::support::{BitSet, Idx, index_type};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A description can have no more.
const MOST_CLASSES: usize = 1024;

index_type!(Member);

struct Class<'a> {
    name: String,
    /// Its own, or that of the class that it was cut from.
    record: Value<'a>,
    /// In allocation order.
    members: Vec<Member>,
    set: BitSet<Member>,
    /// If it was inferred as the registers whose part at this index is in that class.
    narrowed_by: Option<(&'a str, usize)>,
}

struct Classes<'a> {
    registers: &'a Registers<'a>,
    /// For each sub-register index, what each register has there.
    parts: Vec<(&'a str, FxHashMap<Member, Member>)>,
    list: Vec<Class<'a>>,
}

pub(super) fn write(records: &Records, registers: &Registers, draft: &mut Draft) {
    let numbers: FxHashMap<_, _> =
        registers.order.iter().enumerate().map(|(at, name)| (name, Member::new(at))).collect();
    let parts_at = |index: &str| {
        let part = |name| numbers.get(registers.by_name[name].parts.get(index)?).copied();
        numbers.iter().filter_map(|(&name, &whole)| Some((whole, part(name)?))).collect()
    };
    let parts = registers.indices.iter().map(|&(index, _)| (index, parts_at(index))).collect();
    let mut classes = Classes { registers, parts, list: Vec::new() };
    for record in records.all("RegisterClass") {
        let names = sets::expand(record).unwrap_or_else(|why| draft.lose_all(record.name(), why));
        let members: Vec<_> = names.iter().filter_map(|name| numbers.get(name).copied()).collect();
        classes.list.push(Class {
            name: record.name().into(),
            record,
            set: members.iter().copied().collect(),
            members,
            narrowed_by: None,
        });
    }
    classes.infer();
    if classes.list.len() >= MOST_CLASSES {
        draft.lose("inferred classes", format!("those past {MOST_CLASSES} classes are left out"), "");
    }
    // A type's values live in the first class that holds it.
    classes.list.sort_by_key(|class| (class.name != class.record.name(), Reverse(class.members.len())));
    draft.section("Classes");
    classes.list.iter().for_each(|class| draft.statement(&class.name, classes.statement(class)));
}

impl<'a> Classes<'a> {
    fn statement(&self, class: &Class) -> String {
        let names: Vec<_> = class.members.iter().map(|member| &*self.registers.order[member.index()]).collect();
        let narrowest = names.iter().map(|&name| self.registers.by_name[name].bits).min().unwrap_or(0);
        let types = class.record.field("RegTypes").items().filter_map(value_type);
        let types = types.filter(|ty| ty.bits() <= narrowest && class.record.has("isAllocatable"));
        let types: Vec<_> = types.map(|ty| ty.to_string()).collect();
        let types = if types.is_empty() { "_".into() } else { types.join(" ") };
        format!("class {}: {types} = {}", class.name, names.join(" ")).to_ascii_lowercase()
    }

    /// Closes the list under the three ways to narrow a class. A class that several of them find is named for the
    /// first, so the order matters.
    fn infer(&mut self) {
        let (mut at, mut round_end) = (0, self.list.len());
        while at < self.list.len() && self.list.len() < MOST_CLASSES {
            self.by_having_parts(at);
            self.by_intersection(at);
            self.by_class_of_parts(at, 0);
            at += 1;
            if at == round_end {
                round_end = self.list.len();
                (0..at).for_each(|earlier| self.by_class_of_parts(earlier, at));
            }
        }
    }

    fn narrow(&mut self, from: usize, members: Vec<Member>, name: impl FnOnce(&Self) -> String) {
        let (record, set) = (self.list[from].record, members.iter().copied().collect());
        let is_same = |other: &Class| {
            other.members.len() == members.len()
                && other.set.is_subset(&set)
                && class_bits(other.record) == class_bits(record)
        };
        if !members.is_empty() && self.list.len() < MOST_CLASSES && !self.list.iter().any(is_same) {
            self.list.push(Class { name: name(self), record, members, set, narrowed_by: None });
        }
    }

    fn members_where(&self, class: usize, holds: impl Fn(Member) -> bool) -> Vec<Member> {
        self.list[class].members.iter().copied().filter(|&member| holds(member)).collect()
    }

    fn by_having_parts(&mut self, at: usize) {
        for index in 0..self.parts.len() {
            let members = self.members_where(at, |member| self.parts[index].1.contains_key(&member));
            self.narrow(at, members, |own| format!("{}_with_{}", own.list[at].name, own.parts[index].0));
        }
    }

    fn by_intersection(&mut self, at: usize) {
        for other in (0..self.list.len()).filter(|&other| other != at) {
            let is_wider = class_bits(self.list[other].record) > class_bits(self.list[at].record);
            let (first, second) = if is_wider { (other, at) } else { (at, other) };
            let members = self.members_where(first, |member| self.list[second].set.contains(member));
            self.narrow(first, members, |own| format!("{}_and_{}", own.list[first].name, own.list[second].name));
        }
    }

    fn by_class_of_parts(&mut self, at: usize, first_other: usize) {
        for index in 0..self.parts.len() {
            if !self.list[at].members.iter().all(|member| self.parts[index].1.contains_key(member)) {
                continue;
            }
            for other in first_other..self.list.len() {
                let members =
                    self.members_where(at, |member| self.list[other].set.contains(self.parts[index].1[&member]));
                // A part of a part is named directly, where there is an index for it.
                let (outer, count) = (self.parts[index].0, self.list.len());
                let direct = self.list[other]
                    .narrowed_by
                    .and_then(|(inner, class)| Some((self.registers.compose(outer, inner)?, class)));
                let (index, class) = direct.unwrap_or((outer, other));
                self.narrow(at, members, |own| {
                    format!("{}_with_{index}_in_{}", own.list[at].name, own.list[class].name)
                });
                self.list[count..].iter_mut().for_each(|new| new.narrowed_by = Some((index, class)));
            }
        }
    }
}
