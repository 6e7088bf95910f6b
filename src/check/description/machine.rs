//! Runs both sides of a rule on a sample: its pattern, and its recipe under the instructions' meanings.

use super::inputs::{Bound, NEEDS_LINKER, Sample};
use super::state::{Checkable, State};
use crate::check::arithmetic::{from_lanes, ones};
use crate::description::{Description, ExprKind, Input, Kind, Opcode, Step, SubIndex, Variable};

/// Why a recipe did not run to its end.
pub(super) enum Stop {
    Unchecked(String),
    /// The rule is wrong, for this reason.
    Fault(String),
}

impl From<String> for Stop {
    fn from(reason: String) -> Stop {
        Stop::Unchecked(reason)
    }
}

/// The values of `variables` in an expression, where an address operand stands for its sum.
fn values(target: &Description, variables: &[Variable], slots: &[Bound]) -> Vec<u128> {
    let mut values: Vec<_> = slots.iter().map(|bound| bound.bits).collect();
    for variable in variables {
        let Kind::Composite(composite) = variable.kind else { continue };
        let Some(mode) = &target[composite].address else { continue };
        let field = |at| slots[usize::from(variable.slot + at)].bits;
        let scaled = mode.index.map_or(0, field).wrapping_mul(mode.scale.map_or(1, field));
        values[usize::from(variable.slot)] = field(mode.base).wrapping_add(field(mode.offset)).wrapping_add(scaled);
    }
    values
}

impl State<'_> {
    pub fn run_pattern(&mut self, sample: &Sample) -> Checkable<u128> {
        let rule = &self.target[sample.rule];
        let mut values = values(self.target, &rule.variables, &sample.slots);
        for (value, bound) in values.iter_mut().zip(&sample.slots) {
            if bound.number.is_some() && bound.ty.is_vector() {
                *value = from_lanes(bound.ty, |_| bound.bits);
            }
        }
        for (slot, nested) in &sample.nested {
            values[usize::from(*slot)] = self.run_pattern(nested)?;
        }
        self.evaluate(rule.pattern, &values)
    }

    /// Gives the rule's value, or a composite's fields. Composite operands run first, as they do in the selector.
    pub fn run_recipe(&mut self, sample: &Sample) -> Result<Vec<Bound>, Stop> {
        let recipe = &self.target[sample.rule].recipe;
        let mut scope = Sample { nested: Vec::new(), ..*sample };
        for (slot, nested) in &sample.nested {
            let fields = self.run_recipe(nested)?;
            scope.slots[usize::from(*slot)..][..fields.len()].copy_from_slice(&fields);
        }
        for step in &recipe.steps {
            if self.effects.transfer.is_none() {
                self.run_step(step, &mut scope)?;
            }
        }
        recipe.results.iter().map(|&result| self.input(result, &scope)).collect()
    }

    fn input(&mut self, input: Input, scope: &Sample) -> Result<Bound, Stop> {
        let (target, slot) = (self.target, |slot| scope.slots[usize::from(slot)]);
        let bits = match input {
            Input::Slot(at) => return Ok(slot(at)),
            Input::Number(number) => return Ok(Bound::number(number)),
            Input::Computed(expr) => {
                let failed = || Stop::Fault("one of its immediates cannot be computed".into());
                return target.evaluate(expr, scope).map(Bound::number).ok_or_else(failed);
            }
            Input::Modified(..) => return Err(Stop::Unchecked(NEEDS_LINKER.into())),
            Input::Undef(_) => self.undefined(),
            Input::Part(at, index) => self.padded(slot(at).bits >> target[index].offset.min(127), target[index].bits),
            Input::View(at, class) => self.padded(slot(at).bits, target[class].bits),
            Input::Register(register) => self.read(register),
        };
        Ok(Bound { bits, ..Bound::default() })
    }

    fn assign(&mut self, to: Input, bits: u128, scope: &mut Sample) {
        match to {
            Input::Register(register) => self.write(register, bits),
            Input::Slot(slot) => scope.slots[usize::from(slot)] = Bound { bits, ..Bound::default() },
            _ => {}
        }
    }

    fn run_step(&mut self, step: &Step, scope: &mut Sample) -> Result<(), Stop> {
        let (target, instruction) = (self.target, &self.target[step.opcode]);
        let operands = step.operands.iter().map(|&input| self.input(input, scope)).collect::<Result<Vec<_>, _>>()?;
        if let Some(bits) = self.run_shared(step.opcode, &operands) {
            self.assign(step.operands[0], bits, scope);
            return Ok(());
        }
        if instruction.meaning.is_empty() {
            return Err(Stop::Unchecked(format!("an instruction has no meaning: {}", instruction.name)));
        }
        for (info, operand) in instruction.operands.iter().zip(&operands) {
            if let (Kind::Immediate(range), Some(number)) = (info.kind, operand.number)
                && !target[range].holds(number)
            {
                return Err(Stop::Fault(format!(
                    "{} gets {number}, which is no {}",
                    instruction.name, target[range].name
                )));
            }
        }
        let values = values(target, &instruction.variables, &operands);
        let results = instruction.meaning.iter().map(|statement| self.evaluate(statement.value, &values));
        let results = results.collect::<Checkable<Vec<_>>>()?;
        self.finish_stores();
        // What it writes is undefined, unless its meaning says more.
        let defs = instruction.operands.iter().zip(&step.operands).filter(|(info, _)| info.is_def).map(|(_, &to)| to);
        for to in defs.chain(instruction.writes.iter().map(|&register| Input::Register(register))) {
            let noise = self.undefined();
            self.assign(to, noise, scope);
        }
        for (statement, result) in instruction.meaning.iter().zip(results) {
            let to = match statement.destination.map(|to| target.exprs.nodes[to].kind) {
                Some(ExprKind::Var(slot)) => step.operands[usize::from(slot)],
                Some(ExprKind::Register(register)) => Input::Register(register),
                _ => continue,
            };
            let bits = self.padded(result, target.exprs.nodes[statement.value].ty.bits());
            self.assign(to, bits, scope);
        }
        Ok(())
    }

    /// The result of an opcode that all targets share.
    fn run_shared(&mut self, opcode: Opcode, operands: &[Bound]) -> Option<u128> {
        let target = self.target;
        let part = |index: Bound| &target[SubIndex(index.bits as u8)];
        let insert = |whole: u128, value: Bound, index: Bound| {
            let (mask, offset) = (ones(part(index).bits), part(index).offset.min(127));
            whole & !(mask << offset) | (value.bits & mask) << offset
        };
        Some(match (opcode, operands) {
            (Opcode::COPY, &[_, from]) => from.bits,
            (Opcode::IMPLICIT_DEF, _) => self.undefined(),
            (Opcode::INSERT_SUBREG, &[_, whole, value, index]) => insert(whole.bits, value, index),
            // It is the description's own claim that the other bits are zero.
            (Opcode::SUBREG_TO_REG, &[_, _, value, index]) => insert(0, value, index),
            (Opcode::EXTRACT_SUBREG, &[_, whole, index]) => {
                self.padded(whole.bits >> part(index).offset.min(127), part(index).bits)
            }
            (Opcode::REG_SEQUENCE, [_, parts @ ..]) => {
                parts.chunks_exact(2).fold(self.undefined(), |whole, pair| insert(whole, pair[0], pair[1]))
            }
            _ => return None,
        })
    }
}
