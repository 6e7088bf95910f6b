//! Turns a matched rule into instructions.
//!
//! Every leaf gets its operand before any recipe runs, so that making a constant cannot come between a comparison and
//! the instruction that reads its flags.

use super::Walk;
use super::explain::{describe_operation, nearest_rules};
use super::matcher::{Binding, Mark, Match, Matcher};
use crate::description::{CompositeId, Description, Input, Kind, MAX_SLOTS, Opcode, RuleId, Traits};
use crate::mir::{Access, Cook, Function, Inst, Made, MemoryOperand, Object, Operand, Reg, Slots};
use crate::select::graph::{Detail, Graph, Value};
use crate::support::Result;

impl Walk<'_> {
    #[inline]
    fn matcher(&mut self) -> Matcher<'_> {
        Matcher::plain(self.env, self.graph, self.legality, &mut self.buffers.bindings).folding(&self.buffers.usage)
    }

    pub(super) fn select_by_rule(&mut self, value: Value, result: Reg) -> Result<()> {
        if self.env.log.is_explaining.get() {
            self.explain(value);
        }
        let mark = self.buffers.bindings.mark();
        if let Detail::Rule(rule) = self.graph[value].detail {
            let Some(found) = self.matcher().match_root(rule, value) else { return Err(self.no_rule(value)) };
            return self.emit_match(found, mark, value, result);
        }
        let candidates = self.legality.shortlists.find(self.target, self.legality.features(), self.graph, value, None);
        for candidate in candidates {
            if let Some(direct) = &candidate.direct
                && direct.applies(self.target, self.graph, value, result)
            {
                return self.emit_direct(direct, value, result);
            }
            if let Some(found) = self.matcher().match_program(&candidate.program, value) {
                return self.emit_match(found, mark, value, result);
            }
        }
        Err(self.no_rule(value))
    }

    #[inline(never)]
    fn emit_match(&mut self, found: Match, mark: Mark, value: Value, result: Reg) -> Result<()> {
        self.resolve(found)?;
        let mut made = Made::new();
        self.cook_composites(found, &mut made);
        match &self.legality.shortlists.program(self.target, found.rule).casting {
            Some(casting) if casting.serves(self.target, result) => self.run_casting(casting, found, result, &mut made),
            _ => self.cook_root(found, result, &mut made),
        }
        self.finish(&made, mark);
        self.conclude(found.rule, value, &made);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn conclude(&mut self, rule: RuleId, value: Value, made: &[Inst]) {
        self.env.log.record(|trail| trail.rules.extend(made.iter().map(|&inst| (inst, rule))));
        if let Detail::Transfer(at) = self.graph[value].detail {
            self.add_transfer(at as usize, made);
        }
    }

    #[cold]
    fn no_rule(&self, value: Value) -> crate::support::Diagnostic {
        let operation = &self.graph[value];
        let message = format!("{} cannot select `{}`", self.target.name, describe_operation(self.graph, operation));
        nearest_rules(self.target, self.function.options.features, operation, self.env.error_at(self.origin, message))
    }

    /// Binds the fields of an address, from slot `first` on, if one of its composite's rules matches.
    #[inline]
    pub(super) fn address_by_rule(&mut self, composite: CompositeId, address: Value, first: usize) -> Result<bool> {
        let mark = self.buffers.bindings.mark();
        let Some(found) = self.matcher().best_rule(address, Some(composite)) else { return Ok(false) };
        let mut made = Made::new();
        self.resolve(found)?;
        self.cook_composite(found, first, &mut made);
        self.finish(&made, mark);
        Ok(true)
    }

    /// Replaces each value that the rule has bound by its operands.
    fn resolve(&mut self, found: Match) -> Result<()> {
        for &(slot, kind) in &self.legality.shortlists.program(self.target, found.rule).variables {
            let at = found.start as usize + usize::from(slot);
            match (self.buffers.bindings.slots[at], kind) {
                (Binding::Nested(nested), _) => self.resolve(nested)?,
                (Binding::Value(address), Kind::Composite(composite)) => self.address(composite, address, at)?,
                (Binding::Value(value), kind) => {
                    let leaf =
                        if matches!(kind, Kind::Symbol | Kind::Frame | Kind::Block) { self.leaf(value) } else { None };
                    self.buffers.bindings.slots[at] = match leaf {
                        Some(leaf) => Binding::Operand(leaf),
                        None => Binding::Operand(Operand::read(self.demand(value)?)),
                    };
                }
                (Binding::Operand(_), _) => {}
            }
        }
        Ok(())
    }

    /// Runs the recipes of a resolved rule's composite operands.
    #[inline]
    fn cook_composites(&mut self, found: Match, made: &mut Made) {
        for at in (found.start as usize..).take(found.slots.into()) {
            if let Binding::Nested(nested) = self.buffers.bindings.slots[at] {
                self.cook_composite(nested, at, made);
            }
        }
    }

    #[inline]
    fn fill_slots(&self, found: Match, slots: &mut Slots) {
        let own = (found.start as usize..).zip(&mut slots[..found.slots.into()]);
        own.for_each(|(at, slot)| *slot = Some(self.buffers.bindings.operand(at)));
    }

    /// Binds the fields of a composite operand, from slot `first` on, by a resolved rule of it.
    #[inline(never)]
    fn cook_composite(&mut self, found: Match, first: usize, made: &mut Made) {
        let (recipe, program) =
            (&self.target[found.rule].recipe, self.legality.shortlists.program(self.target, found.rule));
        self.cook_composites(found, made);
        if let Some(casting) = program.casting.as_ref().filter(|casting| casting.gives_fields()) {
            self.run_casting(casting, found, Reg::NONE, made);
            for (at, &source) in (first..).zip(&recipe.results) {
                self.buffers.bindings.slots[at] = Binding::Operand(self.input(found, source));
            }
            return;
        }
        let mut slots = [None; MAX_SLOTS];
        self.fill_slots(found, &mut slots);
        let mut cook = Cook::new(self.function, self.target, self.at, self.origin, made);
        recipe.steps.iter().for_each(|step| cook.step(step, &mut slots));
        for (field, &source) in self.buffers.bindings.slots[first..].iter_mut().zip(&recipe.results) {
            *field = Binding::Operand(cook.operand(source, &slots));
        }
    }

    #[inline(never)]
    fn cook_root(&mut self, found: Match, result: Reg, made: &mut Made) {
        let (target, recipe, slots) = (self.target, &self.target[found.rule].recipe, &mut [None; MAX_SLOTS]);
        self.fill_slots(found, slots);
        let output = recipe.results.first().copied().filter(|_| result != Reg::NONE);
        // The last step can write the result's register itself, unless that is a physical one that it cannot name.
        let is_direct = match (output, recipe.steps.last()) {
            (Some(Input::Slot(slot)), Some(last)) if slots[usize::from(slot)].is_none() => {
                result.phys().is_none_or(|register| {
                    let info = target[last.opcode]
                        .operands
                        .first()
                        .filter(|info| info.tied.is_none() && recipe.steps.len() == 1);
                    info.is_some_and(
                        |info| matches!(info.kind, Kind::Register(class) if target[class].members.contains(register)),
                    )
                })
            }
            _ => false,
        };
        if let (Some(Input::Slot(slot)), true) = (output, is_direct) {
            slots[usize::from(slot)] = Some(Operand::read(result));
        }
        let mut cook = Cook::new(self.function, target, self.at, self.origin, made);
        recipe.steps.iter().for_each(|step| cook.step(step, slots));
        if let Some(output) = output.filter(|_| !is_direct) {
            let value = cook.operand(output, slots);
            cook.emit(Opcode::COPY, &[Operand::def(result), value]);
        }
    }

    /// Gives memory operands to the instructions that access memory, and drops the match that began at `mark`.
    #[inline]
    fn finish(&mut self, made: &[Inst], mark: Mark) {
        let covered = &self.buffers.bindings.accesses[mark.accesses as usize..];
        made.iter().for_each(|&inst| annotate(self.function, self.target, self.graph, inst, covered));
        self.buffers.bindings.go_back(mark);
    }

    /// Adds the mask and the registers of arguments and results to the call or return among `made`.
    #[inline(never)]
    fn add_transfer(&mut self, index: usize, made: &[Inst]) {
        let (transfer, registers) = (self.graph.transfers[index], &self.graph.registers);
        let is_transfer = |&&inst: &&Inst| self.target.is(self.function[inst].opcode, Traits::CALL | Traits::RETURN);
        let Some(&inst) = made.iter().rfind(is_transfer) else { return };
        let explicit = self.target[self.function[inst].opcode].operands.len();
        let operands = &mut self.buffers.operands;
        operands.clear();
        let (declared, implicit) = self.function.operands(inst).split_at(explicit);
        declared.iter().for_each(|&operand| operands.push(operand));
        transfer.preserves.into_iter().for_each(|mask| operands.push(Operand::Mask(mask)));
        implicit.iter().for_each(|&operand| operands.push(operand));
        operands.extend(registers[transfer.reads.range()].iter().map(|&register| Operand::implicit_read(register)));
        // What the rule itself puts in registers is for the callee too.
        let written = made.iter().take_while(|&&other| other != inst).flat_map(|&other| self.function.registers(other));
        let is_new =
            |operand: &crate::mir::RegOperand| !self.function.registers(inst).any(|own| own.reg == operand.reg);
        let extra = written.filter(|operand| operand.is_def() && !operand.is_implicit()).filter(is_new);
        extra
            .filter_map(|operand| operand.reg.phys())
            .for_each(|register| operands.push(Operand::implicit_read(register)));
        operands.extend(registers[transfer.writes.range()].iter().map(|&register| Operand::implicit_def(register)));
        self.function.set_operands(inst, operands);
    }
}

/// Gives an instruction the memory operands of the accesses that its rule covers. A load that the pattern did not ask
/// for fetches a symbol's address.
#[inline(always)]
pub(super) fn annotate(function: &mut Function, target: &Description, graph: &Graph, inst: Inst, covered: &[Value]) {
    let traits = target.brief(function[inst].opcode).traits;
    // A fence orders accesses, but makes none.
    let is_fence = || traits.contains(Traits::ORDERED) && function.registers(inst).next().is_none();
    if !traits.intersects(Traits::LOADS | Traits::STORES) || is_fence() {
        return;
    }
    for access in covered.iter().filter_map(|&node| graph.access(&graph[node])) {
        if access.access.contains(Access::LOAD) && traits.contains(Traits::LOADS)
            || access.access.contains(Access::STORE) && traits.contains(Traits::STORES)
        {
            function.push_memory(inst, access);
        }
    }
    if covered.is_empty()
        && !traits.intersects(Traits::STORES | Traits::CALL | Traits::ORDERED)
        && function.operands(inst).iter().any(|operand| matches!(operand, Operand::Symbol { .. }))
    {
        let bytes = target.pointer.bytes();
        function.push_memory(inst, MemoryOperand::constant(Object::Got, bytes, bytes));
    }
}
