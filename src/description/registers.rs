//! Registers, their overlaps and their classes.

use super::{Description, Features, Place, Requirement, Ty};
use crate::support::{BitSet, index_type};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

index_type!(pub(crate) PhysReg(u16));
index_type!(
    /// An indivisible piece of the register file. Two registers overlap when they share a unit.
    pub(crate) Unit(u16)
);
index_type!(pub(crate) SubIndex(u8));
index_type!(pub(crate) ClassId(u16));
index_type!(pub(crate) MaskId(u16));

pub(crate) type RegSet = BitSet<PhysReg>;
pub(crate) type UnitSet = BitSet<Unit>;

/// One bit for each range of a register's bits that no sub-register index divides.
pub(crate) type Lanes = u64;

impl PhysReg {
    pub const NONE: PhysReg = PhysReg(0);
}

impl SubIndex {
    pub const WHOLE: SubIndex = SubIndex(0);
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Register {
    pub name: Box<str>,
    pub syntax: Box<str>,
    pub bits: u32,
    pub number: u16,
    pub dwarf: Option<u16>,
    /// Each unit with the lanes of this register that it holds.
    pub units: Vec<(Unit, Lanes)>,
    /// A bit for each unit, modulo 128.
    pub unit_bits: u128,
    /// All sub-registers, direct or not.
    pub subs: SmallVec<[(SubIndex, PhysReg); 4]>,
    /// All super-registers, the narrowest first.
    pub supers: SmallVec<[PhysReg; 4]>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SubRegister {
    pub name: Box<str>,
    pub offset: u32,
    pub bits: u32,
    /// All ones for `SubIndex::WHOLE`.
    pub lanes: Lanes,
    /// An instruction that writes this part sets the rest of the register to zero.
    pub clears: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Class {
    pub name: Box<str>,
    pub place: Place,
    pub types: Vec<Ty>,
    /// The size of a value, which a spill saves; it can be less than the size of the registers.
    pub bits: u32,
    /// In allocation order, reserved registers included.
    pub registers: Vec<PhysReg>,
    /// Those, and any that an operand can name though they are never allocated.
    pub members: RegSet,
    /// Those of `registers`.
    pub units: UnitSet,
    /// Whether an operand of this class can also be a number or a symbol.
    pub takes_constants: bool,
    pub lanes: Lanes,
    pub requires: Requirement,
    /// The classes of the same `bits` whose registers are all in this one, itself included.
    pub subclasses: BitSet<ClassId>,
}

/// What a call leaves intact.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Mask {
    pub name: Box<str>,
    /// As written: the order in which a prologue saves them.
    pub saved: Vec<PhysReg>,
    /// Those and their sub-registers.
    pub preserved: RegSet,
    pub clobbered_units: UnitSet,
}

impl Description {
    #[inline]
    pub fn units(&self, register: PhysReg) -> impl Iterator<Item = Unit> {
        self[register].units.iter().map(|&(unit, _)| unit)
    }

    #[inline]
    pub fn overlap(&self, a: PhysReg, b: PhysReg) -> bool {
        self[a].unit_bits & self[b].unit_bits != 0 && (self.has_few_units() || self.share_a_unit(a, b))
    }

    /// Whether `Register::unit_bits` tells all units apart.
    #[inline]
    pub fn has_few_units(&self) -> bool {
        self.unit_count <= u128::BITS as usize
    }

    #[inline(never)]
    fn share_a_unit(&self, a: PhysReg, b: PhysReg) -> bool {
        self.units(a).any(|unit| self.units(b).any(|other| other == unit))
    }

    #[inline]
    pub fn sub_register(&self, register: PhysReg, index: SubIndex) -> Option<PhysReg> {
        if index == SubIndex::WHOLE {
            return Some(register);
        }
        self[register].subs.iter().find(|(at, _)| *at == index).map(|&(_, sub)| sub)
    }

    /// The register of `class` that has `register` at `index`.
    pub fn super_register(&self, register: PhysReg, index: SubIndex, class: ClassId) -> Option<PhysReg> {
        let candidates = std::iter::once(register).chain(self[register].supers.iter().copied());
        candidates.filter(|&r| self[class].members.contains(r)).find(|&r| self.sub_register(r, index) == Some(register))
    }

    /// The register of `class` whose low bits are those of `register`.
    pub fn view(&self, register: PhysReg, class: ClassId) -> Option<PhysReg> {
        if self[class].members.contains(register) {
            return Some(register);
        }
        let is_low = |&&(index, _): &&(SubIndex, PhysReg)| self[index].offset == 0;
        let subs = self[register].subs.iter().filter(is_low).map(|&(_, sub)| sub);
        let supers = self[register].supers.iter().copied();
        let supers = supers.filter(|&wide| self[wide].subs.iter().filter(is_low).any(|&(_, sub)| sub == register));
        subs.chain(supers).find(|&r| self[class].members.contains(r))
    }

    /// The index of sub-register `inner` of sub-register `outer`.
    #[inline]
    pub fn compose(&self, outer: SubIndex, inner: SubIndex) -> Option<SubIndex> {
        match (outer, inner) {
            (SubIndex::WHOLE, only) | (only, SubIndex::WHOLE) => Some(only),
            _ => self.sub_index_at(self[outer].offset + self[inner].offset, self[inner].bits),
        }
    }

    pub fn sub_index_at(&self, offset: u32, bits: u32) -> Option<SubIndex> {
        self.sub_indices.ids().skip(1).find(|&index| self[index].offset == offset && self[index].bits == bits)
    }

    #[inline]
    pub fn is_subclass(&self, class: ClassId, of: ClassId) -> bool {
        self[of].subclasses.contains(class)
    }

    /// The largest class that lies within both.
    #[inline]
    pub fn common_subclass(&self, a: ClassId, b: ClassId) -> Option<ClassId> {
        if a == b || self.is_subclass(a, b) {
            Some(a)
        } else if self.is_subclass(b, a) {
            Some(b)
        } else {
            self.largest_subclass(a, |class| self.is_subclass(class, b))
        }
    }

    /// The largest subclass whose registers all have a sub-register at `index`, in class `part` if one is given.
    pub fn subclass_with_part(&self, class: ClassId, index: SubIndex, part: Option<ClassId>) -> Option<ClassId> {
        let find = || self.find_subclass_with_part(class, index, part);
        if self.briefs.is_empty() {
            return find();
        }
        let question =
            part.map_or(0, |part| u64::from(part.0) + 1) << 24 | u64::from(index.0) << 16 | u64::from(class.0);
        self.classes_with_parts.recall(question, || find().map(|class| class.0)).map(ClassId)
    }

    #[cold]
    fn find_subclass_with_part(&self, class: ClassId, index: SubIndex, part: Option<ClassId>) -> Option<ClassId> {
        let fits = |register: PhysReg| {
            self.sub_register(register, index).is_some_and(|sub| part.is_none_or(|c| self[c].members.contains(sub)))
        };
        let all_fit = |class: ClassId| self[class].registers.iter().all(|&register| fits(register));
        if all_fit(class) { Some(class) } else { self.largest_subclass(class, all_fit) }
    }

    fn largest_subclass(&self, class: ClassId, accept: impl Fn(ClassId) -> bool) -> Option<ClassId> {
        let accepted = self[class].subclasses.iter().filter(|&sub| accept(sub));
        accepted.min_by_key(|&sub| std::cmp::Reverse(self[sub].registers.len()))
    }

    /// Where values of this type live, if it is legal.
    pub fn class_for(&self, ty: Ty, features: Features) -> Option<ClassId> {
        self.classes.ids().find(|&class| self[class].types.contains(&ty) && self[class].requires.is_met(features))
    }
}
