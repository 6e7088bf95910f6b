//! The machine's values, each in a numbered cell: registers, constants, and what instructions compute on the way.

use crate::check::arithmetic::{Value, ones};
use crate::description::{Description, PhysReg};
use crate::support::{IndexVec, index_type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

index_type!(pub(super) Cell);

/// The widest value that a cell holds.
pub(super) const MOST_BITS: u32 = 128;

/// Where some of a register's bits are.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub cell: Cell,
    pub in_cell: u32,
    pub in_register: u32,
    pub bits: u32,
}

pub(super) type Fields = SmallVec<[Field; 2]>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Keeps its value from one run of steps to the next.
    Register,
    Constant,
    Temporary,
}

#[derive(Default)]
pub(super) struct Cells {
    pub values: IndexVec<Cell, Value>,
    pub roles: IndexVec<Cell, Role>,
    /// A cell has no bits above so many.
    pub widths: IndexVec<Cell, u32>,
    /// Empty for a register that is too wide.
    pub homes: IndexVec<PhysReg, Fields>,
    /// The cells of physical registers, which come first.
    pub physical: u32,
    constants: FxHashMap<Value, Cell>,
    /// Every run uses the same ones.
    temporaries: Vec<Cell>,
}

/// Whether its sub-registers hold all its bits, as those of a pair do.
fn is_made_of_parts(target: &Description, register: PhysReg) -> bool {
    let covered = |all: u128, &(index, _): &(_, PhysReg)| {
        let part: &crate::description::SubRegister = &target[index];
        all | ones(part.bits).checked_shl(part.offset).unwrap_or(0)
    };
    target[register].bits > MOST_BITS || target[register].subs.iter().fold(0, covered) == ones(target[register].bits)
}

impl Cells {
    /// A pair has no cell of its own, so pairs may overlap in any way. Other registers lie in their widest one's cell.
    /// Reserved registers start as zero, and the others undefined, each with other bits.
    pub fn new(target: &Description) -> Cells {
        let mut cells = Cells { homes: IndexVec::filled(target.registers.len(), Fields::new()), ..Cells::default() };
        let is_group = |register: &PhysReg| is_made_of_parts(target, *register);
        for (root, register) in target.registers.entries().skip(1) {
            if is_group(&root) || !register.supers.iter().all(is_group) {
                continue;
            }
            let (cell, bits) = (cells.register(register.bits), register.bits);
            let pattern = 0x5eed_0000_0000_0000_5eed_0000_5eed_0000 | u128::from(cell.0) << 4;
            let unset = Value { bits: pattern, ..Value::UNDEFINED }.cut(bits);
            cells.values[cell] = if target.reserved.contains(root) { Value::known(0) } else { unset };
            cells.homes[root].push(Field { cell, in_cell: 0, in_register: 0, bits });
            for &(index, part) in &register.subs {
                let (in_cell, bits) = (target[index].offset, target[index].bits);
                cells.homes[part] = Fields::from_slice(&[Field { cell, in_cell, in_register: 0, bits }]);
            }
            for &group in register.supers.iter().filter(|&&group| target[group].bits <= MOST_BITS) {
                let in_register =
                    target[group].subs.iter().find(|sub| sub.1 == root).map_or(0, |sub| target[sub.0].offset);
                cells.homes[group].push(Field { cell, in_cell: 0, in_register, bits });
            }
        }
        cells.physical = cells.values.len() as u32;
        cells
    }

    fn add(&mut self, role: Role, bits: u32, value: Value) -> Cell {
        self.roles.push(role);
        self.widths.push(bits);
        self.values.push(value)
    }

    pub fn register(&mut self, bits: u32) -> Cell {
        self.add(Role::Register, bits, Value::UNDEFINED.cut(bits))
    }

    pub fn constant(&mut self, value: Value) -> Cell {
        if let Some(&known) = self.constants.get(&value) {
            return known;
        }
        let cell = self.add(Role::Constant, MOST_BITS - (value.bits | value.undefined).leading_zeros(), value);
        self.constants.insert(value, cell);
        cell
    }

    pub fn temporary(&mut self, number: usize, bits: u32) -> Cell {
        while self.temporaries.len() <= number {
            let cell = self.add(Role::Temporary, 0, Value::default());
            self.temporaries.push(cell);
        }
        self.widths[self.temporaries[number]] = bits;
        self.temporaries[number]
    }

    pub fn get(&self, register: PhysReg) -> Value {
        self.homes[register].iter().fold(Value::default(), |all, field| {
            let place = |bits: u128| (bits >> field.in_cell & ones(field.bits)) << field.in_register;
            let held = self.values[field.cell];
            Value { bits: all.bits | place(held.bits), undefined: all.undefined | place(held.undefined) }
        })
    }

    pub fn set(&mut self, register: PhysReg, value: Value) {
        for field in &self.homes[register] {
            let mask = ones(field.bits) << field.in_cell;
            let merge = |old: u128, new: u128| old & !mask | new >> field.in_register << field.in_cell & mask;
            let held = &mut self.values[field.cell];
            *held = Value { bits: merge(held.bits, value.bits), undefined: merge(held.undefined, value.undefined) };
        }
    }
}
