//! Calls and returns.
//!
//! Until a function's frame is lowered, the interpreter does a prologue's and an epilogue's work for it. Afterwards it
//! checks that the function has done that work itself.

use super::cells::Cell;
use super::decode::Prepared;
use super::image::Callee;
use super::machine::{Machine, Site, Stop, show};
use super::steps::RunId;
use crate::check::arithmetic::{Value, ones};
use crate::description::PhysReg;
use std::rc::Rc;

/// A machine whose calls need no stack would otherwise recurse until the host's memory is full.
const MOST_ACTIVATIONS: usize = 1 << 20;

/// A call that has not returned yet.
pub(super) struct Activation {
    function: usize,
    prepared: Rc<Prepared>,
    pub caller: Site,
    /// `None` if the interpreter itself is the caller.
    pub back: Option<RunId>,
    /// The stack pointer before the call.
    top: u64,
    /// What the callee-saved registers held.
    saved: Vec<Value>,
    /// The virtual registers of an earlier activation of the same function.
    shadowed: Vec<Value>,
}

impl<'a> Machine<'a> {
    pub(super) fn stack_pointer(&self) -> u64 {
        self.cells.get(self.env.target.frame.stack_pointer).bits as u64
    }

    pub(super) fn set_stack_pointer(&mut self, address: u64) {
        self.cells.set(self.env.target.frame.stack_pointer, Value::known(address.into()));
    }

    /// The bytes that a call pushes.
    fn pushed(&self) -> u64 {
        let target = self.env.target;
        if target.frame.return_address_is_pushed { target.pointer.bytes().into() } else { 0 }
    }

    /// Nothing is loaded from a return address, so any number will do that differs from call to call.
    fn return_address(&self, back: Option<RunId>) -> Value {
        let number = back.map_or(0, |back| u128::from(back.0) + 1);
        Value::known((0x7000_0000 + 4 * number) & ones(self.env.target.pointer.bits()))
    }

    fn callee_saved(&self, function: usize) -> impl Iterator<Item = PhysReg> + use<'a> {
        let target = self.env.target;
        let convention = &target.conventions[usize::from(self.functions[function].options.convention)];
        target[convention.preserves].saved.iter().copied()
    }

    /// Gives the run to go on with.
    pub(super) fn call(&mut self, callee: Value, back: Option<RunId>) -> Result<Option<RunId>, Stop> {
        self.call_from(self.site, callee, back)
    }

    fn call_from(&mut self, caller: Site, callee: Value, back: Option<RunId>) -> Result<Option<RunId>, Stop> {
        let address = self.defined(callee, "the destination of this call")? as u64;
        self.defined(self.cells.get(self.env.target.frame.stack_pointer), "the stack pointer")?;
        match self.image.callees.get(&address) {
            Some(&Callee::Own(function)) => self.enter(function, caller, back).map(Some),
            Some(Callee::Outside(name)) => self.call_library(&Rc::clone(name)).map(|()| back),
            None => Err(self.fault("bad-jump", format!("there is no function at {address:#x}"))),
        }
    }

    fn enter(&mut self, index: usize, caller: Site, back: Option<RunId>) -> Result<RunId, Stop> {
        let (target, function) = (self.env.target, &self.functions[index]);
        if function.layout.is_empty() {
            return Err(self.fault("cannot-run", format!("{} has no blocks", self.name(index))));
        }
        let prepared = self.code.prepare(target, &mut self.cells, index, function);
        let (top, link, pushed) = (self.stack_pointer(), self.return_address(back), self.pushed());
        let (locals, bottom) = self.frame_below(top, index, &prepared);
        let lowest = bottom.saturating_sub(target.frame.red_zone.into());
        if lowest < self.image.memory.stack.start || self.stack.len() == MOST_ACTIVATIONS {
            return Err(self.fault("stack-overflow", format!("the stack has no room for {}", self.name(index))));
        }
        self.image.memory.forget(lowest, top - lowest).ok_or_else(|| self.bad_access("call", top))?;
        if pushed > 0 {
            self.image.memory.store(top - pushed, target.pointer, link);
        } else {
            self.cells.set(target.frame.return_address, link);
        }
        self.set_stack_pointer(if prepared.is_lowered { top - pushed } else { bottom });
        if let Some((anchor, ..)) = target.frame.anchors.first().filter(|anchor| function.live_ins.contains(&anchor.0))
        {
            self.cells.set(*anchor, Value::known(self.image.anchor(index).into()));
        }
        let shadowed = self.fresh_registers(index, &prepared);
        self.cells.values[prepared.fixed_base()] = Value::known(top.into());
        self.cells.values[prepared.locals_base()] = Value::known(locals.into());
        let (saved, entry) =
            (self.callee_saved(index).map(|register| self.cells.get(register)).collect(), prepared.entry);
        self.stack.push(Activation { function: index, prepared, caller, back, top, saved, shadowed });
        if self.settings.is_tracing {
            self.tell(&format!("{}:\n", self.name(index)));
        }
        Ok(entry)
    }

    /// The address of the locals, and the lowest of the frame.
    fn frame_below(&self, top: u64, function: usize, prepared: &Prepared) -> (u64, u64) {
        let below = |address: u64, size: u64, alignment: u64| address.saturating_sub(size) / alignment * alignment;
        if prepared.is_lowered {
            return (top, below(top, self.functions[function].frame.size.saturating_add(self.pushed()), 1));
        }
        let start = below(top, prepared.fixed_size.max(self.pushed()), 1);
        let locals = below(start, prepared.locals_size, prepared.locals_alignment);
        (locals, below(locals, prepared.outgoing_size.unwrap_or(0), self.env.target.frame.alignment.max(1).into()))
    }

    /// Makes a function's virtual registers undefined, and gives what a caller still needs of them.
    fn fresh_registers(&mut self, function: usize, prepared: &Prepared) -> Vec<Value> {
        let cells = prepared.cells.clone().map(Cell);
        self.depths[function] += 1;
        let is_recursive = self.depths[function] > 1;
        let shadowed =
            if is_recursive { cells.clone().map(|cell| self.cells.values[cell]).collect() } else { Vec::new() };
        cells.for_each(|cell| self.cells.values[cell].undefined = ones(self.cells.widths[cell]));
        shadowed
    }

    /// Returns or, with a callee, makes a tail call.
    pub(super) fn leave(&mut self, callee: Option<Value>, link: Value) -> Result<Option<RunId>, Stop> {
        let activation = self.stack.last().expect("a function is running");
        if activation.prepared.is_lowered {
            self.check_epilogue(activation, link)?;
        }
        let Activation { function, prepared, caller, back, top, saved, shadowed } =
            self.stack.pop().expect("it is there");
        if !prepared.is_lowered {
            self.callee_saved(function).zip(saved).for_each(|(register, value)| self.cells.set(register, value));
        }
        prepared.cells.clone().zip(shadowed).for_each(|(cell, value)| self.cells.values[Cell(cell)] = value);
        self.depths[function] -= 1;
        self.set_stack_pointer(top);
        callee.map_or(Ok(back), |callee| self.call_from(caller, callee, back))
    }

    fn check_epilogue(&self, activation: &Activation, link: Value) -> Result<(), Stop> {
        let (target, pushed) = (self.env.target, self.pushed());
        let differs = |what: &str, found: Value, wanted: Value| {
            let message = format!("{what} is {} on return, but was {} on entry", show(found), show(wanted));
            Err(self.fault("broken-convention", message))
        };
        let (found, wanted) =
            (self.cells.get(target.frame.stack_pointer), Value::known((activation.top - pushed).into()));
        if found != wanted {
            return differs("the stack pointer", found, wanted);
        }
        let pushed_link =
            || self.image.memory.load(activation.top - pushed, target.pointer).unwrap_or(Value::UNDEFINED);
        let (found, wanted) = (if pushed > 0 { pushed_link() } else { link }, self.return_address(activation.back));
        if found != wanted {
            return differs("the return address", found, wanted);
        }
        for (register, &wanted) in self.callee_saved(activation.function).zip(&activation.saved) {
            let found = self.cells.get(register);
            if found != wanted && register != target.frame.return_address {
                return differs(&format!("the callee-saved ${}", target[register].name), found, wanted);
            }
        }
        Ok(())
    }
}
