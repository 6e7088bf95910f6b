//! Finds scalar arguments and results where the description's convention puts them, for calls between the program and
//! the interpreter.

use super::machine::{Machine, Stop};
use crate::check::arithmetic::{Value, ones, signed};
use crate::description::{Convention, Description, Passing, PhysReg, RegisterList, Ty, UnitSet};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
enum Home {
    Register(PhysReg),
    /// From the caller's stack pointer.
    Stack(u64),
}

/// Where each part of a value goes, the lowest first, and their type.
pub(super) struct Homes(SmallVec<[Home; 2]>, Ty);

/// Walks over the arguments of a call, or its results.
pub(super) struct Placer<'a> {
    target: &'a Description,
    convention: &'a Convention,
    lists: &'a [RegisterList],
    is_by_position: bool,
    is_big_endian: bool,
    used: UnitSet,
    pub stack: u64,
    /// How many floats have had float registers, until something else comes.
    leading_floats: Option<usize>,
}

impl<'a> Placer<'a> {
    fn passes(&self, how: Passing) -> bool {
        self.convention.passing.contains(how)
    }

    fn registers(&self, ty: Ty) -> &'a [PhysReg] {
        self.lists.iter().find(|list| list.types.contains(&ty)).map_or(&[], |list| &list.registers)
    }

    fn free(&self, ty: Ty) -> impl Iterator<Item = PhysReg> {
        self.registers(ty)
            .iter()
            .copied()
            .filter(|&register| !self.target.units(register).any(|unit| self.used.contains(unit)))
    }

    /// The narrowest integer with registers that holds so many bits, or else the widest, and how many it takes.
    fn integer_parts(&self, bits: u32) -> (Ty, usize) {
        let listed = || self.lists.iter().flat_map(|list| &list.types).copied().filter(|ty| ty.is_scalar_int());
        let ty =
            listed().filter(|ty| ty.bits() >= bits).min().or_else(|| listed().max()).unwrap_or(self.target.pointer);
        (ty, bits.div_ceil(ty.bits()) as usize)
    }

    fn take_stack(&mut self, ty: Ty, alignment: u32) -> u64 {
        let slot = self.convention.slot.max(1);
        let offset = self.stack.next_multiple_of(alignment.min(self.target.frame.alignment).max(slot).into());
        self.stack = offset + u64::from(ty.bytes().next_multiple_of(slot));
        offset
    }

    /// `None` for a value that is passed by its address.
    pub fn next(&mut self, ty: Ty, is_variadic: bool) -> Option<Homes> {
        if !ty.is_vector() && self.convention.widest_direct.is_some_and(|bits| ty.bits() > bits) {
            return None;
        }
        let Homes(mut homes, part) =
            if self.is_by_position { self.by_position(ty, is_variadic) } else { self.by_type(ty, is_variadic) };
        if self.is_big_endian {
            homes.reverse();
        }
        Some(Homes(homes, part))
    }

    fn by_type(&mut self, ty: Ty, is_variadic: bool) -> Homes {
        let as_integer = ty.is_scalar_int()
            || self.registers(ty).is_empty()
            || is_variadic && self.passes(Passing::VARIADIC_FLOATS_AS_INTEGERS)
            || self.passes(Passing::SPARE_FLOATS_AS_INTEGERS) && self.free(ty).next().is_none();
        let (part, count) = if as_integer { self.integer_parts(ty.bits()) } else { (ty, 1) };
        let is_pair = self.passes(Passing::PAIRS_ALIGNED) && part.bits() > self.target.pointer.bits();
        let single = if is_pair { self.target.pointer } else { part };
        let is_odd = |register: &PhysReg| self.registers(single).iter().skip(1).step_by(2).any(|odd| odd == register);
        let is_aligned = is_pair || count == 2 && is_variadic && self.passes(Passing::VARIADIC_PAIRS_ALIGNED);
        let skipped = self.free(single).next().filter(|register| is_aligned && is_odd(register));
        self.used.extend(skipped.into_iter().flat_map(|register| self.target.units(register)));
        let mut chosen: SmallVec<[PhysReg; 2]> = self.free(part).take(count).collect();
        if chosen.len() < count && !self.passes(Passing::PAIRS_STRADDLING) {
            chosen.clear();
        }
        self.used.extend(chosen.iter().flat_map(|&register| self.target.units(register)));
        let home = |at: usize| match chosen.get(at) {
            Some(&register) => Home::Register(register),
            None => Home::Stack(
                self.take_stack(part, if at == 0 { (part.bytes() * count as u32).next_power_of_two() } else { 1 }),
            ),
        };
        Homes((0..count).map(home).collect(), part)
    }

    fn by_position(&mut self, ty: Ty, is_variadic: bool) -> Homes {
        let leading = self.leading_floats.filter(|_| ty.is_float() && !is_variadic);
        let own = leading.and_then(|count| self.registers(ty).get(count));
        self.leading_floats = own.and(leading).map(|count| count + 1);
        if let Some(&register) = own {
            self.take_stack(ty, ty.bytes());
            return Homes(SmallVec::from_slice(&[Home::Register(register)]), ty);
        }
        let (part, count) = self.integer_parts(ty.bits());
        let home = |at: usize| {
            let offset = self.take_stack(part, if at == 0 { ty.bytes().next_power_of_two() } else { 1 });
            let register = self.registers(part).get((offset / u64::from(part.bytes())) as usize);
            register.map_or(Home::Stack(offset), |&register| Home::Register(register))
        };
        Homes((0..count).map(home).collect(), part)
    }
}

impl<'a> Machine<'a> {
    /// For the arguments and for the results.
    pub(super) fn placers(&self, convention: usize) -> [Placer<'a>; 2] {
        let (target, is_big_endian) = (self.env.target, self.image.memory.is_big_endian);
        let convention = &target.conventions[convention];
        let sides =
            [(&convention.arguments, convention.passing.contains(Passing::BY_POSITION)), (&convention.results, false)];
        sides.map(|(lists, is_by_position)| {
            let (used, leading_floats) = (UnitSet::default(), Some(0));
            Placer { target, convention, lists, is_by_position, is_big_endian, used, stack: 0, leading_floats }
        })
    }

    pub(super) fn homes(&self, placer: &mut Placer, ty: Ty, is_variadic: bool) -> Result<Homes, Stop> {
        placer
            .next(ty, is_variadic)
            .ok_or_else(|| self.fault("cannot-run", format!("the interpreter cannot pass {ty} by address")))
    }

    pub(super) fn receive(&self, Homes(homes, part): &Homes, ty: Ty) -> Result<Value, Stop> {
        let mut whole = Value::default();
        for (at, &home) in (0..).step_by(part.bits() as usize).zip(homes) {
            let value = match home {
                Home::Register(register) => self.cells.get(register).cut(part.bits()),
                Home::Stack(offset) => {
                    let address = self.stack_pointer().wrapping_add(offset);
                    self.image.memory.load(address, *part).ok_or_else(|| self.bad_access("call", address))?
                }
            };
            whole = Value { bits: whole.bits | value.bits << at, undefined: whole.undefined | value.undefined << at };
        }
        Ok(whole.cut(ty.bits()))
    }

    /// A narrow integer is extended by its sign, as `ty` has it.
    pub(super) fn send(&mut self, Homes(homes, part): &Homes, ty: Ty, value: Value) {
        let extended = |bits| if ty.is_scalar_int() { signed(bits, ty.bits()) as u128 } else { bits & ones(ty.bits()) };
        for (at, &home) in (0..).step_by(part.bits() as usize).zip(homes) {
            let value =
                Value { bits: extended(value.bits) >> at, undefined: extended(value.undefined) >> at }.cut(part.bits());
            match home {
                Home::Register(register) => {
                    self.cells.set(register, Value { undefined: value.undefined | !ones(part.bits()), ..value });
                }
                Home::Stack(offset) => _ = self.image.memory.store(self.stack_pointer() + offset, *part, value),
            }
        }
    }
}
