//! Calls, arguments and results, placed as the description's conventions say.

mod by_position;
mod plan;
mod plans;
mod tail;
mod thread_local;

pub(crate) use plan::ArgumentsUsed;
pub(super) use plan::Passed;
pub(super) use plans::Plans;
pub(super) use tail::Inherited;

use super::Builder;
use super::control::{Destination, EXCEPTIONAL, Values};
use super::graph::{Detail, Operation, Placement, Transfer, Value};
use super::legalise::{Bulk, Location};
use crate::description::{Cond, Convention, Op, Passing, PhysReg, Ty};
use crate::mir::{Access, Object, SlotKind, Symbol};
use crate::support::Slice;
use plan::{Home, Plan, Route, carrier, registers_for};
use plans::Side;
use smallvec::SmallVec;

type SizeAndAlignment = (u64, u32);

/// A `byval` argument longer than this is copied by a call.
pub(super) const MAX_INLINE_COPY: u64 = 256;

pub(super) struct Call<'a> {
    pub callee: Value,
    pub convention: usize,
    pub arguments: &'a [(Passed, Value)],
    pub is_variadic: bool,
    pub results: &'a [Passed],
}

impl<'a> Builder<'a> {
    fn convention(&self, index: usize) -> &'a Convention {
        &self.target.conventions[index]
    }

    fn own_convention(&self) -> &'a Convention {
        self.convention(self.function.options.convention.into())
    }

    /// Whether the function's own convention says so.
    pub fn passes(&self, how: Passing) -> bool {
        self.own_convention().passing.contains(how)
    }

    /// Reads the function's arguments. If its results go through memory, their address comes first.
    pub(super) fn receive(
        &mut self,
        parameters: &[Passed],
        results: &[Passed],
    ) -> (Option<Value>, Values, ArgumentsUsed) {
        let convention = self.own_convention();
        let index = self.function.options.convention.into();
        let has_result_pointer = self.plan_results(index, results).is_none();
        let plan = self.plan(index, Side::Arguments, has_result_pointer, parameters.iter().copied());
        let found: Values = plan.homes.iter().map(|&(home, ty)| self.incoming(home, ty)).collect();
        if plan.is_direct {
            return (None, found, plan.used.clone());
        }
        self.store_home(&plan.mirrored);
        let mut found = found.into_iter().zip(plan.homes.iter().copied());
        let result_pointer = if has_result_pointer { found.next().map(|(pointer, _)| pointer) } else { None };
        let receive_one = |(&passed, route): (&Passed, Route)| match self
            .travelling(passed, route)
            .copy
            .and_then(|copy| Some((copy, found.next()?.1.0)))
        {
            Some(((size, alignment), Home::Stack(offset))) => self.stack_argument(offset, size, alignment, false),
            _ => self.put_together(&convention.arguments, (passed, route), &mut found.by_ref().map(|(value, _)| value)),
        };
        (
            result_pointer,
            parameters.iter().zip(plan.routes.iter().copied()).map(receive_one).collect(),
            plan.used.clone(),
        )
    }

    fn incoming(&mut self, home: Home, ty: Ty) -> Value {
        match home {
            Home::Register(register) => self.live_in(ty, register),
            Home::Stack(offset) => {
                let alignment = self.natural_alignment(ty);
                let address = self.stack_argument(offset, ty.bytes().into(), alignment, !self.reuses_arguments);
                let mut from = self.location(address, alignment);
                from.access.access = Access::DEREFERENCEABLE;
                from.access.access.set(Access::INVARIANT, !self.reuses_arguments);
                self.load(ty, from)
            }
        }
    }

    /// What a register holds on entry. Only for use before the entry block does anything else.
    pub fn live_in(&mut self, ty: Ty, register: PhysReg) -> Value {
        self.function.live_ins.push(register);
        self.read_register(ty, register)
    }

    /// The address of the caller's stack `offset` bytes above its first stack argument.
    pub fn stack_argument(&mut self, offset: u64, size: u64, alignment: u32, is_immutable: bool) -> Value {
        let alignment = alignment.min(self.target.frame.alignment);
        let slot = self.function.frame.allocate_fixed(offset as i64, size, alignment, is_immutable);
        self.slot_address(slot)
    }

    /// Saves the integer argument registers that are left just below the stack arguments, so that the variable
    /// arguments are contiguous. Gives the address of the first.
    pub fn save_argument_registers(&mut self, used: &ArgumentsUsed) -> Value {
        if self.passes(Passing::BY_POSITION) {
            return self.home_variadic_registers(self.own_convention(), used);
        }
        let (registers, pointer) = (registers_for(&self.own_convention().arguments, self.pointer), self.pointer);
        let free: SmallVec<[PhysReg; 8]> = self.free_registers(used, registers).collect();
        if !free.is_empty() && self.target.frame.return_address_is_pushed {
            self.refuse(
                pointer,
                "a pushed return address parts the variadic registers from the stack arguments".into(),
            );
        }
        let values: Values = free.into_iter().map(|register| self.live_in(pointer, register)).collect();
        let size = i64::from(pointer.bytes()) * values.len() as i64;
        let start = if values.is_empty() { used.stack as i64 } else { -size };
        let area = self.stack_argument(start as u64, size as u64, pointer.bytes(), false);
        for (at, value) in (0..).zip(values) {
            let address = self.immediate(Op::Add, area, at * i64::from(pointer.bytes()));
            self.store_aligned(address, value);
        }
        area
    }

    /// Reads an argument through the pointer at `cursor`, and moves that past it.
    pub fn next_stack_argument(&mut self, cursor: Value, ty: Ty) -> Value {
        let convention = self.own_convention();
        let wanted = Passed { is_variadic: true, ..Passed::plain(ty) };
        let route = self.route(convention, &convention.arguments, &ArgumentsUsed::default(), wanted);
        let ty = self.travelling(wanted, route).ty;
        let (passed, next) = (carrier(&convention.arguments, ty), self.load_aligned(self.pointer, cursor));
        let alignment = i64::from(self.natural_alignment(passed));
        let address = if alignment > convention.slot.into() { self.align_up(next, alignment) } else { next };
        let after = self.immediate(Op::Add, address, passed.bytes().next_multiple_of(convention.slot).into());
        self.store_aligned(cursor, after);
        let value = self.load_aligned(passed, address);
        let travelled = self.convert(Op::Trunc, ty, value);
        self.arrive(wanted, route, travelled)
    }

    pub(super) fn align_up(&mut self, value: Value, alignment: i64) -> Value {
        let raised = self.immediate(Op::Add, value, alignment - 1);
        self.immediate(Op::And, raised, -alignment)
    }

    /// Takes `size` bytes from the stack until the stack pointer is restored, and gives their address.
    pub(super) fn grow_stack(&mut self, size: Value, alignment: u32) -> Value {
        self.function.frame.allocate(SlotKind::VariableSized, 0, 1);
        let top = self.stack_pointer();
        let lowered = self.binary(Op::Sub, top, size);
        let aligned = self.immediate(Op::And, lowered, -i64::from(alignment.max(self.target.frame.alignment)));
        let own = self.env.module.globals[self.function.global].function();
        match own.and_then(|own| own.attributes.probe_interval()) {
            Some(interval) => self.probe_down(top, aligned, interval),
            None => self.set_stack_pointer(aligned),
        }
        aligned
    }

    /// Moves the stack pointer to `limit` in steps, reading the stack after each so that none can pass a guard page.
    fn probe_down(&mut self, top: Value, limit: Value, interval: i64) {
        let touch = |builder: &mut Self, address: Value| {
            let mut at = builder.location(address, builder.pointer.bytes());
            at.access.access = Access::VOLATILE;
            builder.load(builder.pointer, at);
        };
        touch(self, top);
        self.repeat(&[top], |builder, state| {
            let lowered = builder.immediate(Op::Add, state[0], -interval);
            let next = builder.binary(Op::UMax, lowered, limit);
            builder.set_stack_pointer(next);
            touch(builder, next);
            (builder.compare(Cond::Ne, next, limit), Values::from_slice(&[next]))
        });
    }

    pub(super) fn stack_pointer(&mut self) -> Value {
        self.read_register(self.pointer, self.target.frame.stack_pointer)
    }

    pub(super) fn set_stack_pointer(&mut self, value: Value) {
        self.function.frame.is_address_taken = true;
        self.write_register(self.target.frame.stack_pointer, value);
        self.epoch += 1;
    }

    /// Where each result lies when results go through memory, and the size of them all.
    fn result_offsets(&self, results: &[Passed]) -> (Vec<i64>, u32) {
        let mut size = 0u32;
        let place = |result: &Passed| {
            let offset = size.next_multiple_of(self.natural_alignment(result.ty));
            size = offset + result.ty.bytes();
            i64::from(offset)
        };
        (results.iter().map(place).collect(), size)
    }

    pub(super) fn leave(&mut self, results: &[Passed], values: &[Value], result_pointer: Option<Value>) {
        let (convention, mut parts) = (self.own_convention(), Values::new());
        if let Some(pointer) = result_pointer {
            for (offset, &value) in self.result_offsets(results).0.into_iter().zip(values) {
                let address = self.immediate(Op::Add, pointer, offset);
                self.store_aligned(address, value);
            }
            let returned = [Passed::plain(self.pointer)];
            return self.leave(&returned[..self.passes(Passing::SRET_BACK).into()], &[pointer], None);
        }
        let plan = self.plan_results(self.function.options.convention.into(), results).unwrap_or_default();
        for ((&passed, &route), &value) in results.iter().zip(&plan.routes).zip(values) {
            self.take_apart(&convention.results, (passed, route), value, &mut parts);
        }
        plan.registers().zip(parts).for_each(|(register, part)| self.write_register(register, part));
        let reads = Slice::append(&mut self.graph.registers, plan.registers());
        self.transfer(Op::Return, Value::NONE, Transfer { reads, writes: Slice::default(), preserves: None });
    }

    fn transfer(&mut self, op: Op, callee: Value, transfer: Transfer) {
        self.graph.transfers.push(transfer);
        self.effect(
            Operation::new(op, Ty::VOID, &[callee]).with(Detail::Transfer(self.graph.transfers.len() as u32 - 1)),
        );
    }

    /// Calls a function that the description lists among its `routines`.
    pub(super) fn call_routine(&mut self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        if !self.target.routines.contains(name) {
            return self
                .refuse(result, format!("this needs the routine `{name}`, which {} does not have", self.target.name));
        }
        let target = self.target;
        self.call_by_name(target.routine_symbols.get(name).map_or(name, |symbol| symbol), result, arguments)
    }

    pub(super) fn call_by_name(&mut self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        let passed = |ty| Passed { extension: Op::SExt, ..Passed::plain(ty) };
        let arguments: SmallVec<[_; 4]> = arguments.iter().map(|&value| (passed(self[value].ty), value)).collect();
        let helper = self.env.module.lookup(name.as_bytes()).filter(|_| name.starts_with(super::HELPER_PREFIX));
        let symbol =
            helper.map_or_else(|| Symbol::External(self.function.intern_name(name.to_owned().into())), Symbol::Global);
        let (mut callee, results) = (self.symbol(symbol, 0), [Passed::plain(result)]);
        if self.env.module.flags.library_calls_use_got && helper.is_none() {
            callee = self.without_lazy_binding(callee);
        }
        let results = &results[..usize::from(result != Ty::VOID)];
        let convention = self.target.convention_named("c", self.function.options.features).unwrap_or_default();
        let call = Call { callee, convention, arguments: &arguments, is_variadic: false, results };
        self.call(&call).first().copied().unwrap_or(Value::NONE)
    }

    /// A callee that is reached through the global offset table, and so needs no stub in the PLT.
    pub(super) fn without_lazy_binding(&mut self, callee: Value) -> Value {
        let is_foreign = match self[callee].detail {
            Detail::Symbol(Symbol::Global(global), 0) => !self.env.module.globals[global].dso_local,
            Detail::Symbol(Symbol::External(_), 0) => true,
            _ => false,
        };
        let entry = Operation::new(Op::FromGot, self.pointer, &[callee]);
        if is_foreign && self.is_selectable(entry) { self.add_floating(entry) } else { callee }
    }

    pub(super) fn call(&mut self, call: &Call) -> Values {
        self.call_unwinding(call, None)
    }

    /// With a landing pad, the call ends its block.
    pub(super) fn call_unwinding(&mut self, call: &Call, pad: Option<Destination>) -> Values {
        let convention = self.convention(call.convention);
        // An unwinder restores no more registers than C preserves.
        let usual = pad.and_then(|_| self.target.convention_named("c", self.function.options.features));
        let preserves = (usual.map(|usual| self.convention(usual).preserves))
            .filter(|&usual| self.target[usual].preserved.is_subset(&self.target[convention.preserves].preserved))
            .unwrap_or(convention.preserves);
        let results = self.plan_results(call.convention, call.results);
        let (offsets, size) = if results.is_none() { self.result_offsets(call.results) } else { (Vec::new(), 0) };
        let result_pointer = results.is_none().then(|| self.temporary(size, self.target.frame.alignment));
        let signature = call.arguments.iter().map(|argument| argument.0);
        let plan = self.plan(call.convention, Side::Outgoing, result_pointer.is_some(), signature);
        if let Some(results) = results.as_ref().filter(|results| results.is_direct && plan.is_direct)
            && pad.is_none()
            && !call.is_variadic
        {
            return self.call_directly(call, &plan, results);
        }
        let parts = self.outgoing_parts(call, &plan, result_pointer);
        let (saved_stack, mirrored) = self.pass_on_stack(&plan, &parts);
        if let Some(pad) = pad {
            self.add_edge(pad, EXCEPTIONAL);
        }
        let (reads, results) =
            (self.pass_in_registers(call, &plan, &parts, &mirrored, &[]), results.unwrap_or_default());
        let writes = Slice::append(&mut self.graph.registers, results.registers());
        self.function.frame.has_calls = true;
        self.transfer(Op::Call, call.callee, Transfer { reads, writes, preserves: Some(preserves) });
        self.bracket(Op::CallEnd, if saved_stack.is_some() { 0 } else { plan.used.stack });
        let found: Values = results
            .registers()
            .zip(&results.homes)
            .map(|(register, &(_, ty))| self.read_register(ty, register))
            .collect();
        if pad.is_some() {
            self.continue_after_unwinding_call();
        }
        if let Some(saved) = saved_stack {
            self.set_stack_pointer(saved);
        }
        let mut found = found.into_iter();
        let result = |(at, &passed): (usize, &Passed)| match result_pointer {
            Some(pointer) => {
                let address = self.immediate(Op::Add, pointer, offsets[at]);
                self.load_aligned(passed.ty, address)
            }
            None => self.put_together(&convention.results, (passed, results.routes[at]), &mut found),
        };
        call.results.iter().enumerate().map(result).collect()
    }

    /// The usual call: it cannot unwind to this function, and its plans are direct.
    fn call_directly(&mut self, call: &Call, plan: &Plan, results: &Plan) -> Values {
        self.bracket(Op::CallStart, plan.used.stack);
        for floats in [false, true] {
            for (register, &(_, value)) in plan.registers().zip(call.arguments) {
                if (self[value].placement == Placement::Floating) == floats {
                    self.write_register(register, value);
                }
            }
        }
        let [reads, writes] = [plan, results].map(|plan| {
            let start = self.graph.registers.len();
            plan.registers().for_each(|register| self.graph.registers.push(register));
            Slice::since(&self.graph.registers, start)
        });
        let preserves = Some(self.convention(call.convention).preserves);
        self.function.frame.has_calls = true;
        self.transfer(Op::Call, call.callee, Transfer { reads, writes, preserves });
        self.bracket(Op::CallEnd, plan.used.stack);
        let mut found = Values::new();
        for (register, result) in results.registers().zip(&results.homes) {
            found.push(self.read_register(result.1, register));
        }
        found
    }

    /// One value for each of the plan's homes, with what to copy if it is `byval`.
    fn outgoing_parts(
        &mut self,
        call: &Call,
        plan: &Plan,
        result_pointer: Option<Value>,
    ) -> SmallVec<[(Value, Option<SizeAndAlignment>); 8]> {
        let mut all: SmallVec<_> = result_pointer.into_iter().map(|pointer| (pointer, None)).collect();
        let mut parts = Values::new();
        for (&(passed, value), &route) in call.arguments.iter().zip(&plan.routes) {
            if self.travels_whole(&self.convention(call.convention).arguments, passed, route) {
                all.push((value, None));
                continue;
            }
            parts.clear();
            self.take_apart(&self.convention(call.convention).arguments, (passed, route), value, &mut parts);
            parts.iter().for_each(|&part| all.push((part, self.travelling(passed, route).copy)));
        }
        all
    }

    /// A call that needs no stack has no brackets.
    fn bracket(&mut self, op: Op, stack: u64) {
        if stack == 0 {
            return;
        }
        let size = stack.next_multiple_of(self.target.frame.alignment.into());
        self.place(Operation::new(op, Ty::VOID, &[]).with(Detail::Number(size as i64)), Placement::Effect);
    }

    /// Opens the call sequence and writes the stack arguments. Call sequences cannot nest, so where copying one needs a
    /// call, or more alignment than the stack has, the area is taken like an `alloca` beforehand; the stack pointer to
    /// restore is then returned. So are the words that the plan mirrors in registers.
    fn pass_on_stack(&mut self, plan: &Plan, parts: &[(Value, Option<(u64, u32)>)]) -> (Option<Value>, Values) {
        if plan.used.stack == 0 && parts.iter().all(|(_, copy)| copy.is_none()) {
            return (None, Values::new());
        }
        let copies = || parts.iter().filter_map(|&(_, copy)| copy);
        let alignment = copies().map(|(_, alignment)| alignment).fold(self.target.frame.alignment, u32::max);
        let is_dynamic = alignment > self.target.frame.alignment || copies().any(|(size, _)| size > MAX_INLINE_COPY);
        let saved = is_dynamic.then(|| self.stack_pointer());
        let area = if is_dynamic {
            let size = self.constant(self.pointer, plan.used.stack as i64);
            self.grow_stack(size, alignment)
        } else {
            self.bracket(Op::CallStart, plan.used.stack);
            self.graph.float(
                Operation::new(Op::ReadRegister, self.pointer, &[])
                    .with(Detail::Register(self.target.frame.stack_pointer)),
            )
        };
        let mut start = self.location(area, alignment);
        start.access.object = if is_dynamic { Object::Unknown } else { Object::CallStack };
        for (&(home, _), &(value, copy)) in plan.homes.iter().zip(parts) {
            let Home::Stack(offset) = home else { continue };
            let to: Location = self.advance(start, offset);
            match copy {
                Some((size, alignment)) => {
                    let length = self.constant(self.pointer, size as i64);
                    self.bulk(Bulk::Copy, to, self.location(value, alignment), length, is_dynamic);
                }
                None => self.store(to, value),
            }
        }
        let read_back = |&(_, offset): &(PhysReg, u64)| {
            let at = self.advance(start, offset);
            self.load(self.pointer, at)
        };
        let mirrored = plan.mirrored.iter().map(read_back).collect();
        (saved, mirrored)
    }

    fn pass_in_registers(
        &mut self,
        call: &Call,
        plan: &Plan,
        parts: &[(Value, Option<(u64, u32)>)],
        mirrored: &[Value],
        forwarded: &[(PhysReg, Value)],
    ) -> Slice {
        let is_marked = call.is_variadic && forwarded.is_empty();
        let marker = if is_marked { self.hooks.variadic_marker(self, &plan.used) } else { None };
        let doubled: Vec<_> = plan.doubled.iter().map(|&(word, at)| (word, self.as_word(parts[at].0))).collect();
        let others = || marker.into_iter().chain(forwarded.iter().chain(&doubled).copied());
        let in_register = |(&(home, _), &(value, _)): (&(Home, Ty), &(Value, _))| match home {
            Home::Register(register) => Some((register, value)),
            Home::Stack(_) => None,
        };
        let mirrored = plan.mirrored.iter().map(|&(register, _)| register).zip(mirrored.iter().copied());
        let moves = || plan.homes.iter().zip(parts).filter_map(in_register).chain(mirrored.clone()).chain(others());
        // Constants go last: their registers stay free for as long as the other values may need them.
        for placement_is_floating in [false, true] {
            for (register, value) in moves() {
                if (self[value].placement == Placement::Floating) == placement_is_floating {
                    self.write_register(register, value);
                }
            }
        }
        Slice::append(&mut self.graph.registers, moves().map(|(register, _)| register))
    }
}
