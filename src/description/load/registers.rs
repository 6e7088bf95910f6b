//! Registers, classes and masks, and the units and lanes that follow from them.

use super::Loader;
use super::lexer::Token;
use super::words::Word;
use crate::description::{
    Class, ClassId, Description, Kind, Lanes, Mask, MaskId, Modifier, PhysReg, RegSet, Register, Requirement,
    SubRegister, Ty, Unit, UnitSet,
};
use crate::support::{Idx, IndexVec, Result};
use smallvec::SmallVec;
use std::ops::Range;

const MAX_BITS: u32 = 1 << 16;
const MAX_REGISTERS: usize = 8192;

impl Loader<'_> {
    pub(super) fn declare_null_entries(&mut self) {
        self.target.registers.push(Register { name: "noreg".into(), ..Register::default() });
        self.target.sub_indices.push(SubRegister { lanes: Lanes::MAX, ..SubRegister::default() });
        self.target.modifiers.push(Modifier::default());
        self.target.issues.push(Default::default());
    }

    pub(super) fn subregister(&mut self) -> Result<()> {
        let name = self.name()?;
        self.check_room(name, self.target.sub_indices.len(), 256, "sub-register indices")?;
        self.expect(Word::ASSIGN)?;
        let offset = self.number_in(0..=MAX_BITS - 1)?;
        self.expect(Word::RANGE)?;
        let bits = self.number_in(offset + 1..=MAX_BITS)? - offset;
        let clears = self.words.text(self.peek()) == "clears" && self.eat(self.peek());
        let part = SubRegister { name: self.text(name).into(), offset, bits, lanes: 0, clears };
        let index = self.target.sub_indices.push(part);
        self.declare(name, "sub-register index", |entry| &mut entry.sub_index, index)
    }

    pub(super) fn register(&mut self) -> Result<()> {
        let name = self.name()?;
        let mut register =
            Register { name: self.text(name).into(), syntax: self.text(name).into(), ..Register::default() };
        self.block(|loader, keyword| {
            match keyword.word {
                Word::BITS => register.bits = loader.number_in(1..=MAX_BITS)?,
                Word::NUMBER => register.number = loader.short_number()?,
                Word::DWARF => register.dwarf = Some(loader.short_number()?),
                Word::SYNTAX => register.syntax = loader.string()?.into(),
                _ => loader.add_part(&mut register, keyword)?,
            }
            Ok(())
        })?;
        if register.bits == 0 {
            return Err(self.error(name, "a register needs `bits`"));
        }
        if register.subs.iter().any(|&(index, _)| self.target[index].offset + self.target[index].bits > register.bits) {
            return Err(self.error(name, "a sub-register lies outside this register's bits"));
        }
        self.add_register(name, register).map(drop)
    }

    pub(super) fn add_register(&mut self, name: Token, register: Register) -> Result<PhysReg> {
        self.check_room(name, self.target.registers.len(), MAX_REGISTERS, "registers")?;
        let id = self.target.registers.next_id();
        for &(_, sub) in &register.subs {
            self.target.registers[sub].supers.push(id);
        }
        self.target.registers.push(register);
        self.declare(name, "register", |entry| &mut entry.register, id)?;
        Ok(id)
    }

    /// Adds a sub-register, and those of its own parts for which there is an index.
    fn add_part(&mut self, register: &mut Register, keyword: Token) -> Result<()> {
        let index = self.find(keyword, "clause or sub-register index", |entry| entry.sub_index)?;
        let part = self.register_name()?;
        let target = &self.target;
        if target[part].bits != target[index].bits {
            let message = format!("this index has {} bits, its register {}", target[index].bits, target[part].bits);
            return Err(self.error(keyword, message));
        }
        let compose = |inner| if target[index].offset == 0 { Some(inner) } else { target.compose(index, inner) };
        let inner = target[part].subs.iter().filter_map(|&(inner, sub)| Some((compose(inner)?, sub)));
        for (index, sub) in std::iter::once((index, part)).chain(inner) {
            match register.subs.iter().find(|(other, _)| *other == index) {
                None => register.subs.push((index, sub)),
                Some(&(_, same)) if same == sub => {}
                Some(_) => return Err(self.error(keyword, format!("two registers stand at `{}`", target[index].name))),
            }
        }
        Ok(())
    }

    fn real_register(&self, name: Token) -> Result<PhysReg> {
        self.find(name, "register", |entry| entry.register.filter(|&register| register != PhysReg::NONE))
    }

    pub(super) fn register_name(&mut self) -> Result<PhysReg> {
        let name = self.name()?;
        self.real_register(name)
    }

    /// Registers, ranges of them and whole classes, less any after `without`.
    pub(super) fn register_list(&mut self) -> Result<Vec<PhysReg>> {
        let mut registers = self.listed_registers()?;
        let mut left_out = RegSet::default();
        while self.eat(Word::WITHOUT) {
            left_out.extend(self.listed_registers()?);
        }
        registers.retain(|&register| left_out.insert(register));
        Ok(registers)
    }

    fn listed_registers(&mut self) -> Result<Vec<PhysReg>> {
        let mut registers = Vec::new();
        for name in self.long_names(&[Word::WITHOUT, Word::ALSO, Word::IF, Word::OR_WORD])? {
            match (self.words[name.word].register, self.words[name.word].kind) {
                (None, Some(Kind::Register(class))) => {
                    self.spend(name, self.target[class].registers.len())?;
                    registers.extend(&self.target[class].registers);
                }
                _ => registers.push(self.real_register(name)?),
            }
        }
        Ok(registers)
    }

    pub(super) fn class(&mut self) -> Result<()> {
        let name = self.name()?;
        self.expect(Word::COLON)?;
        let types = self.types();
        if types.is_empty() && !self.eat(Word::BLANK) {
            return Err(self.expected(self.token(), "a type or `_`"));
        }
        self.expect(Word::ASSIGN)?;
        let registers = self.register_list()?;
        let unallocated = if self.eat(Word::ALSO) { self.register_list()? } else { Vec::new() };
        let takes_constants = self.eat(Word::OR_WORD);
        if takes_constants {
            self.expect(Word::CONSTANTS)?;
        }
        let requires = self.optional_requirement()?;
        let id = self.add_class(name, types, registers, unallocated, requires)?;
        self.target.classes[id].takes_constants = takes_constants;
        Ok(())
    }

    pub(super) fn add_class(
        &mut self,
        name: Token,
        types: Vec<Ty>,
        registers: Vec<PhysReg>,
        unallocated: Vec<PhysReg>,
        requires: Requirement,
    ) -> Result<ClassId> {
        self.check_room(name, self.target.classes.len(), 1024, "classes")?;
        let Some(narrowest) = registers.iter().map(|&register| self.target[register].bits).min() else {
            return Err(self.error(name, "a class needs at least one register"));
        };
        let bits = types.iter().map(|ty| ty.bits()).max().unwrap_or(narrowest);
        if bits > narrowest {
            return Err(self.error(name, format!("a register of {narrowest} bits cannot hold values of {bits}")));
        }
        let members: RegSet = registers.iter().chain(&unallocated).copied().collect();
        if !types.iter().all(|ty| ty.is_scalar_int()) {
            self.untyped_registers.union(&members);
        }
        let (name_text, place) = (self.text(name).into(), name.place());
        let class = Class { name: name_text, place, types, bits, registers, members, requires, ..Class::default() };
        let id = self.target.classes.push(class);
        self.relate_class(id);
        self.declare(name, "kind of operand", |entry| &mut entry.kind, Kind::Register(id))?;
        Ok(id)
    }

    fn relate_class(&mut self, new: ClassId) {
        let classes = &mut self.target.classes;
        for (inner, outer) in classes.ids().flat_map(|other| [(new, other), (other, new)]) {
            let is_within = |&register: &PhysReg| classes[outer].members.contains(register);
            if classes[inner].bits == classes[outer].bits && classes[inner].registers.iter().all(is_within) {
                classes[outer].subclasses.insert(inner);
            }
        }
    }

    pub(super) fn reserve(&mut self) -> Result<()> {
        let (listed, registers, mut reserved) = (self.register_list()?, &self.target.registers, RegSet::default());
        for part in listed.into_iter().flat_map(|register| with_parts(registers, register)) {
            reserved.insert(part);
            reserved.extend(registers[part].supers.iter().copied());
        }
        if self.peek() == Word::IF {
            let requires = self.optional_requirement()?;
            self.target.reserved_by_features.push((requires, reserved));
        } else {
            self.target.reserved.union(&reserved);
        }
        Ok(())
    }

    pub(super) fn thread_mask(&mut self) -> Result<()> {
        let (name, register) = (self.token(), self.register_name()?);
        self.target.thread_mask = Some(register);
        self.target
            .reserved
            .contains(register)
            .then_some(())
            .ok_or_else(|| self.error(name, "reserve this register first"))
    }

    pub(super) fn mask(&mut self) -> Result<()> {
        let name = self.name()?;
        self.check_room(name, self.target.masks.len(), 256, "masks")?;
        if self.target.masks.iter().any(|mask| *mask.name == *self.text(name)) {
            return Err(self.twice(name, "mask"));
        }
        self.expect(Word::ASSIGN)?;
        let saved = self.register_list()?;
        let preserved = saved.iter().flat_map(|&register| with_parts(&self.target.registers, register)).collect();
        self.target.masks.push(Mask { name: self.text(name).into(), saved, preserved, ..Mask::default() });
        Ok(())
    }

    pub(super) fn mask_name(&mut self) -> Result<MaskId> {
        let name = self.name()?;
        let names = self.target.masks.iter().map(|mask| &*mask.name);
        let found = names.clone().position(|known| known == self.text(name));
        found.map(MaskId::new).ok_or_else(|| self.unknown(name, "mask", names))
    }

    pub(super) fn finish_registers(&mut self) -> Result<(), &'static str> {
        let target = &mut self.target;
        let cuts = Cuts::of(target).ok_or("the sub-register indices cut a register into more than 64 lanes")?;
        for index in target.sub_indices.iter_mut().skip(1) {
            index.lanes = cuts.lanes(index.offset..index.offset + index.bits);
        }
        assign_units(target, &cuts)?;
        for class in target.classes.iter_mut() {
            let has_parts = class.registers.iter().any(|&register| !target.registers[register].subs.is_empty());
            class.lanes = if has_parts { cuts.lanes(0..class.bits) } else { 1 };
            let units = class.registers.iter().flat_map(|&register| &target.registers[register].units);
            class.units = units.map(|&(unit, _)| unit).collect();
            if !class.types.is_empty() {
                target.value_registers.union(&class.members);
            }
        }
        for register in target.registers.ids() {
            let mut supers = std::mem::take(&mut target.registers[register].supers);
            supers.sort_by_key(|&wide| target[wide].bits);
            target.registers[register].supers = supers;
        }
        for mask in target.masks.ids() {
            let kept: UnitSet = target[mask].preserved.iter().flat_map(|register| target.units(register)).collect();
            let units = (0..target.unit_count).map(Unit::new);
            target.masks[mask].clobbered_units = units.filter(|&unit| !kept.contains(unit)).collect();
        }
        Ok(())
    }
}

fn with_parts(registers: &IndexVec<PhysReg, Register>, whole: PhysReg) -> impl Iterator<Item = PhysReg> {
    std::iter::once(whole).chain(registers[whole].subs.iter().map(|&(_, sub)| sub))
}

/// The bit at which each lane starts.
struct Cuts(Vec<u32>);

impl Cuts {
    fn of(target: &Description) -> Option<Cuts> {
        let widest = target.registers.iter().map(|register| register.bits).max().unwrap_or(0);
        let ends = target.sub_indices.iter().flat_map(|index| [index.offset, index.offset + index.bits]);
        let mut cuts: Vec<_> = ends.filter(|&bit| bit == 0 || bit < widest).collect();
        cuts.sort_unstable();
        cuts.dedup();
        (cuts.len() <= Lanes::BITS as usize).then_some(Cuts(cuts))
    }

    fn lanes(&self, bits: Range<u32>) -> Lanes {
        let first = self.0.partition_point(|&cut| cut <= bits.start) - 1;
        (first..self.0.partition_point(|&cut| cut < bits.end)).fold(0, |lanes, lane| lanes | 1 << lane)
    }
}

/// A register has the units of its parts. Bits that no part covers get a unit of their own only where lanes are
/// tracked; elsewhere a write to a part defines them too, so they go with the last part.
fn assign_units(target: &mut Description, cuts: &Cuts) -> Result<(), &'static str> {
    let mut extents = IndexVec::<PhysReg, SmallVec<[(Unit, Range<u32>); 2]>>::filled(1, SmallVec::new());
    for register in target.registers.ids().skip(1) {
        let mut own = SmallVec::<[(Unit, Range<u32>); 2]>::new();
        for &(index, sub) in &target[register].subs {
            for (unit, bits) in &extents[sub] {
                if own.iter().all(|(other, _)| other != unit) {
                    own.push((*unit, target[index].offset + bits.start..target[index].offset + bits.end));
                }
            }
        }
        own.sort_by_key(|(_, bits)| bits.start);
        let covered = own.iter().map(|(_, bits)| bits.end).max().unwrap_or(0);
        let bits = target[register].bits;
        match own.last_mut() {
            Some((_, last)) if !target.tracks_lanes => last.end = bits,
            _ if covered == bits => {}
            _ => {
                own.push((Unit::new(target.unit_count), covered..bits));
                target.unit_count += 1;
            }
        }
        if own.len() > Lanes::BITS as usize {
            return Err("a register has more than 64 separate parts");
        }
        target.registers[register].units = own.iter().map(|(unit, bits)| (*unit, cuts.lanes(bits.clone()))).collect();
        target.registers[register].unit_bits = own.iter().fold(0, |bits, (unit, _)| bits | 1 << (unit.0 % 128));
        extents.push(own);
    }
    Ok(())
}
