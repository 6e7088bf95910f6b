//! Turns a matched rule into instructions.
//!
//! Every leaf gets its operand before any recipe runs, so that making a constant cannot come between a comparison and
//! the instruction that reads its flags.

use super::Walk;
use super::explain::{describe_operation, nearest_rules};
use super::matcher::{Binding, Bindings, Matcher, slot_count};
use crate::description::{Input, Kind, MAX_SLOTS, Opcode, RuleId, Traits};
use crate::mir::{Access, Cook, Inst, Made, MemoryOperand, Object, Operand, Reg, Slots};
use crate::select::graph::{Detail, Value};
use crate::support::Result;
use smallvec::SmallVec;

impl<'a> Walk<'a> {
    #[inline]
    pub(super) fn matcher<'m>(&'m self, bindings: &'m mut Bindings) -> Matcher<'m> {
        Matcher::plain(self.env, self.graph, self.legality, bindings).folding(&self.buffers.usage)
    }

    #[inline]
    pub(super) fn with_bindings<T>(&mut self, work: impl FnOnce(&mut Self, &mut Bindings) -> T) -> T {
        let mut bindings = self.buffers.bindings.pop().unwrap_or_default();
        let result = work(self, &mut bindings);
        bindings.slots.clear();
        bindings.accesses.clear();
        self.buffers.bindings.push(bindings);
        result
    }

    pub(super) fn select_by_rule(&mut self, value: Value, result: Reg) -> Result<()> {
        if self.env.log.is_explaining.get() {
            self.explain(value);
        }
        self.with_bindings(|walk, bindings| walk.match_and_emit(value, result, bindings))
    }

    fn match_and_emit(&mut self, value: Value, result: Reg, bindings: &mut Bindings) -> Result<()> {
        let Some(rule) = self.matcher(bindings).best_rule(value, None) else {
            let operation = &self.graph[value];
            let message = format!("{} cannot select `{}`", self.target.name, describe_operation(self.graph, operation));
            return Err(nearest_rules(
                self.target,
                self.function.options.features,
                operation,
                self.env.error_at(self.origin, message),
            ));
        };
        self.resolve(rule, bindings, 0)?;
        let (mut slots, mut made) = ([None; MAX_SLOTS], Made::new());
        self.fill_slots(rule, bindings, 0, &mut slots, &mut made);
        self.cook_root(rule, &mut slots, result, &mut made);
        self.annotate(&made, bindings);
        if let Detail::Transfer(at) = self.graph[value].detail {
            self.add_transfer(at as usize, &made);
        }
        Ok(())
    }

    /// Replaces each value that the rule has bound by its operands.
    pub(super) fn resolve(&mut self, rule: RuleId, bindings: &mut Bindings, start: usize) -> Result<()> {
        for variable in &self.target[rule].variables {
            let at = start + usize::from(variable.slot);
            match (bindings.slots[at], variable.kind) {
                (Binding::Nested(nested, start), _) => self.resolve(nested, bindings, start)?,
                (Binding::Value(address), Kind::Composite(composite)) => {
                    self.address(composite, address, &mut bindings.slots[at..])?
                }
                (Binding::Value(value), kind) => {
                    let leaf =
                        if matches!(kind, Kind::Symbol | Kind::Frame | Kind::Block) { self.leaf(value) } else { None };
                    bindings.slots[at] = Binding::Operand(leaf.map_or_else(|| self.demand(value), Ok)?);
                }
                (Binding::Operand(_), _) => {}
            }
        }
        Ok(())
    }

    /// Runs the recipes of a resolved rule's composite operands, and fills the rule's own slots.
    fn fill_slots(&mut self, rule: RuleId, bindings: &mut Bindings, start: usize, slots: &mut Slots, made: &mut Made) {
        for (at, slot) in (start..).zip(&mut slots[..slot_count(self.target, &self.target[rule])]) {
            if let Binding::Nested(nested, nested_start) = bindings.slots[at] {
                for (field, operand) in
                    self.cook_composite(nested, bindings, nested_start, made).into_iter().enumerate()
                {
                    bindings.slots[at + field] = Binding::Operand(operand);
                }
            }
            *slot = if let Binding::Operand(operand) = bindings.slots[at] { Some(operand) } else { None };
        }
    }

    /// The fields of a composite operand, by a resolved rule of it.
    pub(super) fn cook_composite(
        &mut self,
        rule: RuleId,
        bindings: &mut Bindings,
        start: usize,
        made: &mut Made,
    ) -> SmallVec<[Operand; 5]> {
        let (recipe, mut slots) = (&self.target[rule].recipe, [None; MAX_SLOTS]);
        self.fill_slots(rule, bindings, start, &mut slots, made);
        let mut cook = Cook::new(self.function, self.target, self.at, self.origin);
        recipe.steps.iter().for_each(|step| cook.step(step, &mut slots));
        let fields = recipe.results.iter().map(|&field| cook.operand(field, &slots)).collect();
        made.extend(cook.made);
        fields
    }

    fn cook_root(&mut self, rule: RuleId, slots: &mut Slots, result: Reg, made: &mut Made) {
        let (target, recipe) = (self.target, &self.target[rule].recipe);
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
        let mut cook = Cook::new(self.function, target, self.at, self.origin);
        recipe.steps.iter().for_each(|step| cook.step(step, slots));
        if let Some(output) = output.filter(|_| !is_direct) {
            let value = cook.operand(output, slots);
            cook.emit(Opcode::COPY, &[Operand::def(result), value]);
        }
        made.extend(cook.made);
    }

    /// Gives memory operands to the instructions that access memory. A load that the pattern did not ask for fetches a
    /// symbol's address.
    pub(super) fn annotate(&mut self, made: &[Inst], bindings: &Bindings) {
        for &inst in made {
            let info = &self.target[self.function[inst].opcode];
            if !info.is(Traits::LOADS | Traits::STORES) {
                continue;
            }
            let is_done_here = |access: &MemoryOperand| {
                access.access.contains(Access::LOAD) && info.is(Traits::LOADS)
                    || access.access.contains(Access::STORE) && info.is(Traits::STORES)
            };
            let covered = bindings.accesses.iter().filter_map(|&node| self.graph.access(&self.graph[node]));
            let mut accesses: SmallVec<[MemoryOperand; 2]> = covered.filter(is_done_here).collect();
            let names_symbol =
                || self.function.operands(inst).iter().any(|operand| matches!(operand, Operand::Symbol { .. }));
            if bindings.accesses.is_empty()
                && !info.is(Traits::STORES | Traits::CALL | Traits::ORDERED)
                && names_symbol()
            {
                accesses.push(MemoryOperand::constant(
                    Object::Got,
                    self.target.pointer.bytes(),
                    self.target.pointer.bytes(),
                ));
            }
            self.function.set_memory(inst, &accesses);
        }
    }

    /// Adds the mask and the registers of arguments and results to the call or return among `made`.
    fn add_transfer(&mut self, index: usize, made: &[Inst]) {
        let (transfer, registers) = (self.graph.transfers[index], &self.graph.registers);
        let is_transfer = |&&inst: &&Inst| self.target[self.function[inst].opcode].is(Traits::CALL | Traits::RETURN);
        let Some(&inst) = made.iter().rfind(is_transfer) else { return };
        let explicit = self.target[self.function[inst].opcode].operands.len();
        let operands = &mut self.buffers.operands;
        operands.clear();
        operands.extend_from_slice(self.function.operands(inst));
        operands.splice(explicit..explicit, transfer.preserves.map(Operand::Mask));
        operands.extend(registers[transfer.reads.range()].iter().map(|&register| Operand::implicit_read(register)));
        // What the rule itself puts in registers is for the callee too.
        let written = made.iter().take_while(|&&other| other != inst).flat_map(|&other| self.function.registers(other));
        let is_new =
            |operand: &crate::mir::RegOperand| !self.function.registers(inst).any(|own| own.reg == operand.reg);
        let extra = written.filter(|operand| operand.is_def() && !operand.is_implicit()).filter(is_new);
        operands.extend(extra.filter_map(|operand| operand.reg.phys()).map(Operand::implicit_read));
        operands.extend(registers[transfer.writes.range()].iter().map(|&register| Operand::implicit_def(register)));
        self.function.set_operands(inst, operands);
    }
}
