//! Decides where each argument and result goes, and converts values to and from the parts that go there.

use crate::description::{Convention, Op, Passing, PhysReg, RegisterList, Ty, UnitSet};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Known, Value};
use crate::select::legalise::{Bulk, Form, is_short};
use smallvec::SmallVec;

/// One scalar or vector of a signature.
#[derive(Clone, Copy)]
pub(in crate::select) struct Passed {
    pub ty: Ty,
    /// How a narrow integer fills its register.
    pub extension: Op,
    /// For `byval`: the size and alignment of the memory that is passed in place of the pointer.
    pub copy: Option<(u64, u32)>,
    /// It stands for the `...` of a signature.
    pub is_variadic: bool,
    /// See `Passing::INREG_AS_IN_MEMORY`.
    pub is_as_in_memory: bool,
}

impl Passed {
    pub fn plain(ty: Ty) -> Passed {
        Passed { ty, extension: Op::AnyExt, copy: None, is_variadic: false, is_as_in_memory: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    AsItIs,
    /// A float travels as the integer with its bits.
    AsInteger,
    /// The caller makes a copy and passes its address.
    ByAddress,
    /// A float that has no registers of its own travels in the low bits of this type, under ones.
    Boxed(Ty),
    /// A result travels on a stack of registers, under this many earlier ones.
    Stacked(u8),
    /// Each lane of a vector travels as a scalar would.
    Lanes,
    /// A vector travels as one integer with its bits, whose parts are placed one by one.
    Packed,
    /// A narrow integer travels in the top bits of a word.
    AtTop,
}

/// The registers and stack bytes that a signature's arguments take.
#[derive(Clone, Default)]
pub(crate) struct ArgumentsUsed {
    pub units: UnitSet,
    pub stack: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    Register(PhysReg),
    Stack(u64),
}

/// Where each legal part of a signature goes, and as what type.
#[derive(Default)]
pub(super) struct Plan {
    pub homes: SmallVec<[(Home, Ty); 8]>,
    /// One for each `Passed`, a hidden pointer to the results aside.
    pub routes: SmallVec<[Route; 16]>,
    pub used: ArgumentsUsed,
    /// Registers that carry the word at an offset in a `byval` argument.
    pub mirrored: SmallVec<[(PhysReg, u64); 4]>,
    /// Integer registers that carry a second copy of a variadic float, each with the index of the float's home.
    pub doubled: Vec<(PhysReg, usize)>,
    /// Each `Passed` goes unchanged into one register.
    pub is_direct: bool,
}

impl Plan {
    pub fn registers(&self) -> impl Iterator<Item = PhysReg> {
        self.homes
            .iter()
            .filter_map(|&(home, _)| if let Home::Register(register) = home { Some(register) } else { None })
    }

    /// Whether a result is left on a stack of registers, from which the caller must take it.
    pub fn is_stacked(&self) -> bool {
        self.routes.iter().any(|route| matches!(route, Route::Stacked(_)))
    }

    pub fn take_stack(&mut self, ty: Ty, size: u64, alignment: u32, slot: u32) {
        let offset = self.used.stack.next_multiple_of(alignment.max(slot).into());
        self.used.stack = offset.saturating_add(size.next_multiple_of(slot.into()));
        self.homes.push((Home::Stack(offset), ty));
    }
}

/// The type that a value travels as: an integer is widened to the narrowest that has registers.
pub(super) fn carrier(lists: &[RegisterList], ty: Ty) -> Ty {
    if lists.iter().any(|list| list.types.contains(&ty)) {
        return ty;
    }
    let listed = lists.iter().flat_map(|list| &list.types).copied();
    listed.filter(|wide| ty.is_scalar_int() && wide.is_scalar_int() && wide.bits() >= ty.bits()).min().unwrap_or(ty)
}

fn is_packable(ty: Ty) -> bool {
    let has_narrow_lanes = ty.is_vector() && matches!(ty.element_bits(), 8 | 16 | 32) && ty.element() != Ty::F32;
    has_narrow_lanes && ty.bits() >= 32 && ty.bits().is_power_of_two()
}

pub(super) fn registers_for(lists: &[RegisterList], ty: Ty) -> &[PhysReg] {
    lists.iter().find(|list| list.types.contains(&ty)).map_or(&[], |list| &list.registers)
}

impl Builder<'_> {
    pub(super) fn register_types(&self, ty: Ty, out: &mut SmallVec<[Ty; 4]>) {
        match self.part_types(ty) {
            Some((part, count)) => (0..count).for_each(|_| self.register_types(part, out)),
            None => out.push(ty),
        }
    }

    pub(super) fn place_one(
        &mut self,
        plan: &mut Plan,
        convention: &Convention,
        lists: &[RegisterList],
        passed: Passed,
    ) {
        let next = self.free_registers(&plan.used, registers_for(lists, passed.ty)).next();
        if let Some(register) = next.filter(|_| self.is_plain(passed)) {
            plan.routes.push(Route::AsItIs);
            return self.take_register(plan, register, passed.ty);
        }
        let route = self.route(convention, lists, &plan.used, passed);
        plan.routes.push(route);
        if !passed.ty.is_scalar_int()
            && !self.is_legal(passed.ty)
            && self.place_unheld(plan, convention, lists, passed.ty)
        {
            return;
        }
        let Passed { ty, copy, .. } = self.travelling(passed, route);
        if let Some((size, alignment)) = copy {
            return match convention.passing.contains(Passing::BYVAL_UNPADDED) {
                true => plan.take_stack(ty, size.max(2 * u64::from(convention.slot)), alignment, 1),
                false => plan.take_stack(ty, size, alignment, convention.slot),
            };
        }
        let mut parts = SmallVec::new();
        self.register_types(carrier(lists, ty), &mut parts);
        if convention.passing.contains(Passing::PAIRS_ALIGNED) && ty.element() == Ty::F32 && parts.len() > 1 {
            self.skip_odd_register(plan, registers_for(lists, self.pointer));
        }
        for number in parts.chunks(if passed.ty.is_vector() { 1 } else { parts.len() }) {
            let part = carrier(lists, number[0]);
            let registers = registers_for(lists, part);
            if number.len() == 2 && passed.is_variadic && convention.passing.contains(Passing::VARIADIC_PAIRS_ALIGNED) {
                self.skip_odd_register(plan, registers);
            }
            if convention.passing.contains(Passing::PAIRS_ALIGNED) && part.bits() > self.pointer.bits() {
                self.skip_odd_register(plan, registers_for(lists, self.pointer));
            }
            self.place_number(plan, convention, registers, part, number.len());
        }
    }

    /// Looks at a float or vector that no register holds as it is, whose route is the plan's last. Says whether that
    /// has placed it.
    #[cold]
    fn place_unheld(&mut self, plan: &mut Plan, convention: &Convention, lists: &[RegisterList], ty: Ty) -> bool {
        let features = self.function.options.features;
        if convention
            .widest_vector
            .is_some_and(|(bits, when)| when.is_met(features) && ty.is_vector() && ty.bits() > bits)
        {
            self.refuse(ty, format!("with these target features, {ty} is passed in registers that lowr does not have"));
        }
        if plan.routes.last() == Some(&Route::Lanes) {
            // The parts of a wide integer lane do not stay together, as those of a scalar would.
            let (count, mut parts) = (plan.routes.len(), SmallVec::new());
            if ty.is_float() {
                parts.push(ty.element())
            } else {
                self.register_types(ty.element(), &mut parts)
            }
            for _ in 0..ty.lanes() {
                parts.iter().for_each(|&part| self.place_one(plan, convention, lists, Passed::plain(part)));
            }
            plan.routes.truncate(count);
            return true;
        }
        let Some(list) = lists.iter().find(|list| list.types.contains(&ty)) else { return false };
        match plan.routes.last() {
            Some(&Route::Stacked(depth)) => {
                plan.used.units.extend(self.target.units(list.registers[usize::from(depth)]))
            }
            Some(Route::AsItIs) if self.is_stack(list) => {
                let mut parts = SmallVec::new();
                self.register_types(ty, &mut parts);
                self.place_number(plan, convention, &[], parts[0], parts.len());
            }
            Some(Route::AsItIs) => {
                self.refuse(ty, format!("{ty} is passed in registers that this function's target features switch off"));
                return false;
            }
            _ => return false,
        }
        true
    }

    /// Whether a list has no registers that values can simply be put in.
    fn is_stack(&self, list: &RegisterList) -> bool {
        list.registers.iter().all(|&register| self.target.reserved.contains(register))
    }

    /// llc's choice for an illegal vector, on a machine that passes vectors in registers. It pads a vector whose length
    /// is no power of two only if the next power makes exactly one register, or its lanes are short floats that fit
    /// one. It widens the lanes of a mask only within one register.
    fn route_vector(&self, lists: &[RegisterList], ty: Ty) -> Option<Route> {
        lists.iter().flat_map(|list| &list.types).find(|listed| listed.is_vector())?;
        let has_lanes = |ty| self.form(ty) == Form::Lanes;
        let is_whole = match self.form(ty) {
            Form::Mask(inner) => self.is_legal(inner),
            _ if ty.lanes().is_power_of_two() => !has_lanes(ty.as_int()),
            _ if is_short(ty.element()) => matches!(self.form(ty.as_int()), Form::Padded(one) if self.is_legal(one)),
            _ => self.is_legal(ty.as_int().vector(ty.lanes().next_power_of_two())),
        };
        match is_whole {
            true => has_lanes(ty).then_some(Route::AsInteger),
            false => (ty.element() != Ty::F80).then_some(Route::Lanes),
        }
    }

    /// How each lane travels under `Route::Lanes`.
    fn lane_of(&self, lists: &[RegisterList], vector: Ty) -> (Passed, Route) {
        let ty = vector.element();
        let route = if self.is_legal(ty) { None } else { self.route_unheld(lists, &ArgumentsUsed::default(), ty) };
        (Passed::plain(ty), route.unwrap_or(Route::AsItIs))
    }

    /// The route of a float or vector that no register holds as it is.
    #[cold]
    fn route_unheld(&self, lists: &[RegisterList], used: &ArgumentsUsed, ty: Ty) -> Option<Route> {
        if ty.is_vector() {
            return self.route_vector(lists, ty);
        }
        let list = lists.iter().find(|list| list.types.contains(&ty))?;
        if self.is_stack(list) {
            let free = self.free_registers(used, &list.registers).count();
            return (free > 0).then_some(Route::Stacked((list.registers.len() - free) as u8));
        }
        // A type that some features give registers is not the same without them.
        let has_class = self.target.classes.iter().any(|class| class.types.contains(&ty));
        let boxes = list.types.iter().copied().filter(|&wide| self.is_legal(wide) && wide.bits() >= ty.bits());
        boxes.min_by_key(|wide| wide.bits()).filter(|_| !has_class).map(Route::Boxed)
    }

    pub(super) fn route(
        &self,
        convention: &Convention,
        lists: &[RegisterList],
        used: &ArgumentsUsed,
        passed: Passed,
    ) -> Route {
        let (ty, passes) = (passed.ty, |how| convention.passing.contains(how));
        let is_wide = !ty.is_vector() && convention.widest_direct.is_some_and(|bits| ty.bits() > bits);
        if is_wide || passed.copy.is_some() && passes(Passing::BYVAL_BY_ADDRESS) {
            return Route::ByAddress;
        }
        let has_no_register = || self.free_registers(used, registers_for(lists, ty)).next().is_none();
        let is_integer = ty.is_float()
            && !ty.is_vector()
            && (passed.is_variadic && passes(Passing::VARIADIC_FLOATS_AS_INTEGERS)
                || passes(Passing::SPARE_FLOATS_AS_INTEGERS) && has_no_register());
        match is_integer {
            true => Route::AsInteger,
            false if passes(Passing::PACKED_VECTORS) && is_packable(ty) => Route::Packed,
            false if !ty.is_scalar_int() && !self.is_legal(ty) => {
                self.route_unheld(lists, used, ty).unwrap_or(Route::AsItIs)
            }
            false => Route::AsItIs,
        }
    }

    /// What goes to the homes in place of `passed`.
    pub(super) fn travelling(&self, passed: Passed, route: Route) -> Passed {
        match route {
            Route::AsItIs | Route::Stacked(_) | Route::Lanes => passed,
            Route::Boxed(ty) => Passed::plain(ty),
            Route::AsInteger => Passed::plain(passed.ty.as_int()),
            Route::Packed => Passed::plain(Ty::int(passed.ty.bits())),
            Route::ByAddress | Route::AtTop => Passed::plain(self.pointer),
        }
    }

    pub(super) fn free_registers(&self, used: &ArgumentsUsed, registers: &[PhysReg]) -> impl Iterator<Item = PhysReg> {
        registers.iter().copied().filter(|&register| !self.target.units(register).any(|unit| used.units.contains(unit)))
    }

    fn skip_odd_register(&self, plan: &mut Plan, registers: &[PhysReg]) {
        let next = self.free_registers(&plan.used, registers).next();
        if let Some(odd) = next.filter(|next| registers.iter().skip(1).step_by(2).any(|odd| odd == next)) {
            plan.used.units.extend(self.target.units(odd));
        }
    }

    #[inline]
    fn take_register(&self, plan: &mut Plan, register: PhysReg, ty: Ty) {
        plan.used.units.extend(self.target.units(register));
        let view = self.legality.class(ty).and_then(|class| self.target.view(register, class));
        plan.homes.push((Home::Register(view.unwrap_or(register)), ty));
    }

    /// Whether it is a pointer or a legal integer no wider, as most arguments are.
    #[inline]
    fn is_plain(&self, Passed { ty, copy, .. }: Passed) -> bool {
        ty.is_scalar_int() && ty <= self.pointer && copy.is_none() && self.is_legal(ty)
    }

    /// Whether its one home takes it unchanged.
    #[inline]
    pub(super) fn travels_whole(&self, lists: &[RegisterList], passed: Passed, route: Route) -> bool {
        route == Route::AsItIs && self.is_plain(passed) && !registers_for(lists, passed.ty).is_empty()
    }

    /// Places the `count` parts of one number: all in registers or all on the stack, unless they may straddle the two.
    fn place_number(&self, plan: &mut Plan, convention: &Convention, registers: &[PhysReg], ty: Ty, count: usize) {
        let mut chosen: SmallVec<[PhysReg; 4]> = self.free_registers(&plan.used, registers).take(count).collect();
        if chosen.len() < count && !convention.passing.contains(Passing::PAIRS_STRADDLING) {
            chosen.clear();
        }
        for &register in &chosen {
            self.take_register(plan, register, ty);
        }
        for at in chosen.len()..count {
            let alignment = if at == 0 { self.natural_alignment(Ty::int(ty.bits() * count as u32)) } else { 1 };
            plan.take_stack(ty, ty.bytes().into(), alignment, convention.slot);
        }
    }

    /// Appends the values that go to a plan's homes for one argument or result.
    pub(super) fn take_apart(
        &mut self,
        lists: &[RegisterList],
        (passed, route): (Passed, Route),
        value: Value,
        out: &mut Values,
    ) {
        let value = match route {
            _ if self.travels_whole(lists, passed, route) => return out.push(value),
            Route::AsItIs => value,
            Route::AsInteger | Route::Packed => self.convert(Op::Bitcast, self.travelling(passed, route).ty, value),
            Route::AtTop => {
                let word = self.convert(Op::AnyExt, self.pointer, value);
                self.immediate(Op::Shl, word, (self.pointer.bits() - passed.ty.bits()).into())
            }
            Route::ByAddress => self.copy_to_temporary(passed, value),
            Route::Boxed(ty) => self.put_in_box(ty, value),
            Route::Stacked(earlier) => return self.hooks.push_result(self, value, earlier),
            Route::Lanes => {
                let each = self.lane_of(lists, passed.ty);
                return self.lanes(value).into_iter().for_each(|lane| self.take_apart(lists, each, lane, out));
            }
        };
        let passed = self.travelling(passed, route);
        let (whole, start) = (self.convert(passed.extension, carrier(lists, passed.ty), value), out.len());
        self.split_registers(whole, out);
        if self.is_big_endian() && !passed.ty.is_vector() {
            out[start..].reverse();
        }
        for part in &mut out[start..] {
            *part = self.convert(Op::AnyExt, carrier(lists, self[*part].ty), *part);
        }
    }

    fn put_in_box(&mut self, ty: Ty, value: Value) -> Value {
        let (own, whole) = (self[value].ty.as_int(), Ty::int(ty.bits()));
        let (bits, low) = (self.convert(Op::Bitcast, own, value), self.low_mask(whole, own.bits()));
        let (wide, ones) = (self.convert(Op::AnyExt, whole, bits), self.not(low));
        let filled = self.binary(Op::Or, wide, ones);
        self.convert(Op::Bitcast, ty, filled)
    }

    fn copy_to_temporary(&mut self, passed: Passed, value: Value) -> Value {
        let Some((size, alignment)) = passed.copy else {
            let size = passed.ty.bytes().next_power_of_two();
            let address = self.temporary(size, size);
            self.store_aligned(address, value);
            return address;
        };
        let slot = self.function.frame.allocate(crate::mir::SlotKind::Local, size, alignment);
        let (address, length) = (self.slot_address(slot), self.constant(self.pointer, size as i64));
        self.bulk(Bulk::Copy, self.location(address, alignment), self.location(value, alignment), length, true);
        address
    }

    /// The reverse, from the values found at a plan's homes.
    pub(super) fn put_together(
        &mut self,
        lists: &[RegisterList],
        (passed, route): (Passed, Route),
        found: &mut impl Iterator<Item = Value>,
    ) -> Value {
        if self.travels_whole(lists, passed, route) {
            return found.next().unwrap_or(Value::NONE);
        }
        match route {
            Route::Stacked(_) => self.hooks.pop_result(self, passed.ty),
            Route::Lanes => {
                let each = self.lane_of(lists, passed.ty);
                let lanes: Values = (0..passed.ty.lanes()).map(|_| self.put_together(lists, each, found)).collect();
                self.build_vector(passed.ty, &lanes)
            }
            _ => {
                let value = self.join_parts(lists, self.travelling(passed, route), found);
                self.arrive(passed, route, value)
            }
        }
    }

    /// The value of `passed`, from what travelled in its place.
    pub(super) fn arrive(&mut self, passed: Passed, route: Route, travelled: Value) -> Value {
        match route {
            Route::AsInteger | Route::Packed => self.convert(Op::Bitcast, passed.ty, travelled),
            Route::AtTop => {
                let word = self.immediate(Op::LShr, travelled, (self.pointer.bits() - passed.ty.bits()).into());
                self.convert(Op::Trunc, passed.ty, word)
            }
            Route::ByAddress if passed.copy.is_none() => {
                self.load(passed.ty, self.location(travelled, self.pointer.bytes()))
            }
            Route::Boxed(ty) => {
                let whole = self.convert(Op::Bitcast, Ty::int(ty.bits()), travelled);
                let bits = self.convert(Op::Trunc, passed.ty.as_int(), whole);
                self.convert(Op::Bitcast, passed.ty, bits)
            }
            Route::ByAddress | Route::AsItIs | Route::Stacked(_) | Route::Lanes => travelled,
        }
    }

    fn join_parts(&mut self, lists: &[RegisterList], passed: Passed, found: &mut impl Iterator<Item = Value>) -> Value {
        let (whole, mut types) = (carrier(lists, passed.ty), SmallVec::new());
        self.register_types(whole, &mut types);
        let mut parts: Values = found.take(types.len()).collect();
        if !self.is_big_endian() || passed.ty.is_vector() {
            parts.reverse();
        }
        if let [only] = parts[..]
            && whole != passed.ty
            && self[only].ty == whole
        {
            self.graph[only].known = Known::extended(passed.extension, passed.ty.bits(), whole.bits());
        }
        let value = self.join_registers(whole, &mut |builder, ty| {
            builder.convert(Op::Trunc, ty, parts.pop().unwrap_or(Value::NONE))
        });
        self.convert(Op::Trunc, passed.ty, value)
    }
}
