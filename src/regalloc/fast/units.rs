//! Sets of register units, in one number if the machine has few enough.

use crate::description::{Description, PhysReg, UnitSet};

pub(super) trait Units: Clone + Default {
    fn of(target: &Description, register: PhysReg) -> Self;
    fn from_set(units: &UnitSet) -> Self;
    fn meets(&self, other: &Self) -> bool;
    fn covers(&self, other: &Self) -> bool;
    fn add(&mut self, other: &Self);
    fn remove(&mut self, other: &Self);
}

/// Only for a target that `has_few_units`.
impl Units for u128 {
    #[inline]
    fn of(target: &Description, register: PhysReg) -> Self {
        target[register].unit_bits
    }

    fn from_set(units: &UnitSet) -> Self {
        units.low_bits()
    }

    #[inline]
    fn meets(&self, other: &Self) -> bool {
        self & other != 0
    }

    #[inline]
    fn covers(&self, other: &Self) -> bool {
        other & !self == 0
    }

    #[inline]
    fn add(&mut self, other: &Self) {
        *self |= other;
    }

    #[inline]
    fn remove(&mut self, other: &Self) {
        *self &= !other;
    }
}

impl Units for UnitSet {
    fn of(target: &Description, register: PhysReg) -> Self {
        target.units(register).collect()
    }

    fn from_set(units: &UnitSet) -> Self {
        units.clone()
    }

    fn meets(&self, other: &Self) -> bool {
        self.overlaps(other)
    }

    fn covers(&self, other: &Self) -> bool {
        other.is_subset(self)
    }

    fn add(&mut self, other: &Self) {
        self.union(other);
    }

    fn remove(&mut self, other: &Self) {
        self.subtract(other);
    }
}
