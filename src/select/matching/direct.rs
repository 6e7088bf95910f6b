//! A short way through selection for a rule that is one operator over variables and makes one instruction.
//!
//! Most nodes are covered by such a rule. The node's shape has settled all but the range of its numbers, so nothing is
//! bound or undone, and the arguments go straight to their places among the instruction's operands.

use super::Walk;
use super::address::may_have_rule;
use super::matcher::number_in_range;
use super::program::{Program, Want};
use super::shortlist::Outline;
use crate::description::{CompositeId, Description, ImmediateId, Input, Kind, Op, Opcode, RuleId, Slot, Step};
use crate::mir::{Cook, Made, Operand, Reg};
use crate::select::graph::{Graph, Value};
use crate::support::Result;

const MOST_OPERANDS: usize = 8;

pub(super) struct Direct {
    rule: RuleId,
    opcode: Opcode,
    /// Those that no argument fills are as the rule states them.
    operands: [Operand; MOST_OPERANDS],
    count: usize,
    /// It is the first operand.
    has_result: bool,
    /// What becomes of each argument, and the first operand that it fills.
    arguments: Vec<(Argument, usize)>,
}

#[derive(Clone, Copy)]
enum Argument {
    Register,
    Number(ImmediateId),
    Block,
    Address(CompositeId),
}

impl Direct {
    /// For nodes with arguments like these, if the rule is simple enough.
    pub fn new(target: &Description, program: &Program, root: Outline, arguments: [Outline; 3]) -> Option<Direct> {
        let recipe = &target[program.rule].recipe;
        let [step] = &recipe.steps[..] else { return None };
        let (infos, count) = (&target[step.opcode].operands, step.operands.len());
        let has_result = !recipe.results.is_empty();
        let is_simple = program.flat == Some(root.op)
            && program.guard.is_none()
            && count == infos.len()
            && count <= MOST_OPERANDS
            && (!has_result || recipe.results.first() == step.operands.first());
        is_simple.then_some(())?;
        let (rule, opcode, operands) = (program.rule, step.opcode, [Operand::NO_REG; MOST_OPERANDS]);
        let mut direct = Direct { rule, opcode, operands, count, has_result, arguments: Vec::new() };
        let mut open = usize::from(has_result);
        for (test, outline) in program.tests[1..].iter().zip(arguments) {
            let Want::Variable(name, kind) = test.want else { return None };
            let (argument, fields) = Argument::new(target, kind, outline).filter(|_| test.admits_type(outline.ty))?;
            let at = place_of(step, name.slot, fields).filter(|&at| at >= usize::from(has_result))?;
            direct.arguments.push((argument, at));
            open += fields;
        }
        for (operand, input) in direct.operands.iter_mut().zip(&step.operands) {
            match *input {
                Input::Number(number) => *operand = Operand::Imm(number),
                Input::Register(register) => *operand = Operand::read(register),
                // One too many is a temporary, or a variable that is used twice.
                Input::Slot(_) => open = open.checked_sub(1)?,
                _ => return None,
            }
        }
        (open == 0).then_some(direct)
    }

    #[inline]
    pub fn applies(&self, target: &Description, graph: &Graph, value: Value, result: Reg) -> bool {
        let fits = |(&(argument, _), given): (&(Argument, usize), Value)| match argument {
            Argument::Number(range) => number_in_range(graph, given, &target[range]).is_some(),
            _ => true,
        };
        (if self.has_result { result.virt().is_some() } else { result == Reg::NONE })
            && self.arguments.iter().zip(graph[value].args).all(fits)
    }
}

impl Argument {
    /// With the number of operands that it fills.
    fn new(target: &Description, kind: Kind, given: Outline) -> Option<(Argument, usize)> {
        match kind {
            _ if given.op == Op::Compare => None,
            Kind::Register(_) | Kind::Any => Some((Argument::Register, 1)),
            Kind::Immediate(range) => Some((Argument::Number(range), 1)),
            Kind::Block if given.op == Op::Block => Some((Argument::Block, 1)),
            Kind::Composite(id) if target[id].address.is_some() && !may_have_rule(target, id, given) => {
                Some((Argument::Address(id), target[id].fields.len()))
            }
            _ => None,
        }
    }
}

/// Where a variable's slots stand, side by side, among a step's operands.
fn place_of(step: &Step, first: Slot, slots: usize) -> Option<usize> {
    step.operands
        .windows(slots)
        .position(|run| run.iter().zip(first..).all(|(&input, slot)| input == Input::Slot(slot)))
}

impl Walk<'_> {
    #[inline]
    pub(super) fn emit_direct(&mut self, direct: &Direct, value: Value, result: Reg) -> Result<()> {
        let (graph, target, mut operands) = (self.graph, self.target, direct.operands);
        for (&(argument, at), given) in direct.arguments.iter().zip(graph[value].args) {
            match argument {
                Argument::Register => operands[at] = Operand::read(self.demand(given)?),
                Argument::Number(range) => {
                    operands[at] = number_in_range(graph, given, &target[range]).map_or(Operand::NO_REG, Operand::Imm)
                }
                Argument::Block => operands[at] = self.leaf(given).unwrap_or(Operand::NO_REG),
                Argument::Address(composite) => self.fill_address(composite, given, &mut operands[at..])?,
            }
        }
        if direct.has_result {
            operands[0] = Operand::read(result);
        }
        let mut made = Made::new();
        let mut cook = Cook::new(self.function, target, self.at, self.origin, &mut made);
        let inst = cook.instruction(direct.opcode, &mut operands[..direct.count]);
        let covered = [value];
        super::emit::annotate(self.function, target, graph, inst, &covered[..graph.accesses_memory(value).into()]);
        self.conclude(direct.rule, value, &made);
        Ok(())
    }
}
