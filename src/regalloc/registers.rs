//! The physical registers that one function may be given.

use crate::description::{ClassId, Description, MaskId, PhysReg, RegSet, UnitSet};
use crate::mir::{Env, Function, Inst};
use crate::mir_text::show;
use crate::support::{Diagnostic, IndexVec, Slice};
use smallvec::SmallVec;

pub(super) struct Allocatable<'t> {
    target: &'t Description,
    pub reserved: RegSet,
    /// What the function must preserve for its caller.
    preserves: MaskId,
    orders: IndexVec<ClassId, Option<Slice>>,
    pool: Vec<PhysReg>,
    /// Those of the classes in `orders`.
    pub units: UnitSet,
}

impl<'t> Allocatable<'t> {
    /// Covers the classes that the function's registers have now.
    pub fn new(function: &Function, target: &'t Description) -> Self {
        let mut allocatable = Allocatable {
            target,
            reserved: function.reserved_registers(target),
            preserves: target.conventions[usize::from(function.options.convention)].preserves,
            orders: IndexVec::filled(target.classes.len(), None),
            pool: Vec::with_capacity(64),
            units: UnitSet::default(),
        };
        for register in function.vregs.iter() {
            if allocatable.orders[register.class].is_none() {
                allocatable.add_class(register.class);
            }
        }
        allocatable
    }

    fn add_class(&mut self, class: ClassId) {
        let (target, start) = (self.target, self.pool.len());
        let mut saved = SmallVec::<[PhysReg; 32]>::new();
        for &register in target[class].registers.iter().filter(|&&register| !self.reserved.contains(register)) {
            let is_saved = target[self.preserves].preserved.contains(register);
            if is_saved { saved.push(register) } else { self.pool.push(register) }
        }
        self.pool.extend_from_slice(&saved);
        self.units.union(&target[class].units);
        self.orders[class] = Some(Slice::since(&self.pool, start));
    }

    /// One more than the last unit of any register that it `allows`.
    pub fn unit_bound(&self) -> usize {
        let classes = self.orders.entries().filter(|(_, order)| order.is_some()).map(|(class, _)| &self.target[class]);
        let named =
            classes.filter(|class| class.members.len() > class.registers.len()).flat_map(|class| class.members.iter());
        let last = named.flat_map(|register| self.target.units(register)).chain(self.units.iter()).max();
        last.map_or(0, |unit| usize::from(unit.0) + 1)
    }

    /// The registers to try, with the callee-saved ones last.
    #[inline]
    pub fn order(&self, class: ClassId) -> &[PhysReg] {
        &self.pool[self.orders[class].unwrap_or_default().range()]
    }

    #[inline]
    pub fn allows(&self, class: ClassId, register: PhysReg) -> bool {
        self.target[class].members.contains(register) && !self.reserved.contains(register)
    }

    #[inline]
    pub fn is_callee_saved(&self, register: PhysReg) -> bool {
        self.target[self.preserves].preserved.contains(register)
    }
}

pub(super) fn out_of_registers(function: &Function, env: &Env, inst: Inst, class: ClassId) -> Diagnostic {
    env.error_at(function[inst].origin, format!("ran out of registers of class `{}`", env.target[class].name))
        .with_note(format!("`{}` needs more of them at once than are free", show(function, env, inst)))
}
