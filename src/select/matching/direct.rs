//! A short way through selection for a rule that is one operator over variables and makes one instruction.
//!
//! Most nodes are covered by such a rule. The node's shape has settled all but the range of its numbers, so nothing is
//! bound or undone, and the arguments go straight to their places among the instruction's operands.

use super::Walk;
use super::address::may_have_rule;
use super::matcher::number_in_range;
use super::mould::Mould;
use super::program::{Program, Want};
use super::shortlist::Outline;
use crate::description::{CompositeId, Description, ImmediateId, Input, Kind, Op, RuleId, Slot};
use crate::mir::{Made, Operand, Reg};
use crate::select::graph::{Graph, Value};
use crate::support::Result;

pub(super) struct Direct {
    rule: RuleId,
    mould: Mould,
    /// What becomes of each argument, and the first operand that it fills.
    arguments: [(Argument, u8); 3],
    has_numbers: bool,
}

#[derive(Clone, Copy)]
enum Argument {
    Absent,
    Register,
    Number(ImmediateId),
    /// A block, or a stack slot that is the base of an address.
    Leaf,
    Address(CompositeId),
    /// One that a rule of its composite may match.
    RuledAddress(CompositeId),
}

impl Direct {
    /// For nodes with arguments like these, if the rule is simple enough. Its guard must hold for them all.
    pub fn new(target: &Description, program: &Program, root: Outline, arguments: [Outline; 3]) -> Option<Direct> {
        let casting = program.casting.as_ref().filter(|_| program.flat == Some(root.op))?;
        let (rule, mould) = (program.rule, casting.mould.clone()?);
        let mut direct = Direct { rule, mould, arguments: [(Argument::Absent, 0); 3], has_numbers: false };
        let mut filled = 0;
        for (number, (test, outline)) in program.tests[1..].iter().zip(arguments).enumerate() {
            let Want::Variable(name, kind) = test.want else { return None };
            let (argument, fields) = Argument::new(target, kind, outline).filter(|_| test.admits_type(outline.ty))?;
            direct.arguments[number] =
                direct.settle(target, argument, outline, place_of(&casting.holes, name.slot, fields)?);
            direct.has_numbers |= matches!(argument, Argument::Number(_));
            filled += fields;
        }
        // One too many is computed, or is a variable that is used twice.
        (filled == casting.holes.len()).then_some(direct)
    }

    /// Lays out beforehand an address that can only be a base.
    fn settle(&mut self, target: &Description, argument: Argument, given: Outline, at: u8) -> (Argument, u8) {
        let Argument::Address(id) = argument else { return (argument, at) };
        let has_terms = matches!(given.op, Op::Const | Op::Symbol | Op::Shl | Op::Add | Op::ReadRegister);
        let Some(mode) = target[id].address.as_ref().filter(|_| !has_terms) else { return (argument, at) };
        self.mould.operands[usize::from(at + mode.offset)] = Operand::Imm(0);
        mode.scale.iter().for_each(|scale| self.mould.operands[usize::from(at + scale)] = Operand::Imm(1));
        let (fields, is_slot) = (at..at + target[id].fields.len() as u8, given.op == Op::Frame);
        self.mould.registers.retain(|&mut (hole, _)| !fields.contains(&hole) || hole == at + mode.base && !is_slot);
        (if is_slot { Argument::Leaf } else { Argument::Register }, at + mode.base)
    }

    #[inline]
    pub fn applies(&self, target: &Description, graph: &Graph, value: Value, result: Reg) -> bool {
        let fits = |(&(argument, _), given): (&(Argument, u8), Value)| match argument {
            Argument::Number(range) => number_in_range(graph, given, &target[range]).is_some(),
            _ => true,
        };
        self.mould.serves(target, result)
            && (!self.has_numbers || self.arguments.iter().zip(graph[value].args).all(fits))
    }
}

impl Argument {
    /// With the number of operands that it fills.
    fn new(target: &Description, kind: Kind, given: Outline) -> Option<(Argument, usize)> {
        match kind {
            _ if given.op == Op::Compare => None,
            Kind::Register(_) | Kind::Any => Some((Argument::Register, 1)),
            Kind::Immediate(range) => Some((Argument::Number(range), 1)),
            Kind::Block if given.op == Op::Block => Some((Argument::Leaf, 1)),
            Kind::Composite(id) if target[id].address.is_some() => {
                let is_ruled = may_have_rule(target, id, given);
                Some((
                    if is_ruled { Argument::RuledAddress(id) } else { Argument::Address(id) },
                    target[id].fields.len(),
                ))
            }
            _ => None,
        }
    }
}

/// Where a variable's slots stand, side by side, among an instruction's operands.
fn place_of(holes: &[(usize, Input)], first: Slot, slots: usize) -> Option<u8> {
    let is_run = |run: &&[(usize, Input)]| {
        (run[0].0..).zip(first..).map(|(at, slot)| (at, Input::Slot(slot))).take(slots).eq(run.iter().copied())
    };
    holes.windows(slots).find(is_run).map(|run| run[0].0 as u8)
}

impl Walk<'_> {
    #[inline]
    pub(super) fn emit_direct(&mut self, direct: &Direct, value: Value, result: Reg) -> Result<()> {
        let (graph, target, mut operands) = (self.graph, self.target, direct.mould.operands);
        for (&(argument, at), &given) in direct.arguments.iter().zip(&graph[value].args) {
            let at = usize::from(at);
            match argument {
                Argument::Absent => break,
                Argument::Register => operands[at] = Operand::read(self.demand(given)?),
                Argument::Number(range) => {
                    operands[at] = number_in_range(graph, given, &target[range]).map_or(Operand::NO_REG, Operand::Imm)
                }
                Argument::Leaf => operands[at] = self.leaf(given).unwrap_or(Operand::NO_REG),
                Argument::Address(composite) => self.fill_address(composite, given, &mut operands[at..])?,
                Argument::RuledAddress(composite) => self.fill_ruled_address(composite, given, &mut operands[at..])?,
            }
        }
        let mut copied = Made::new();
        let inst = self.cast(&direct.mould, &mut operands, result, &mut copied);
        let (made, covered) = (if inst.is_some() { inst.as_slice() } else { &copied }, [value]);
        let covered = &covered[..graph.accesses_memory(value).into()];
        made.iter().for_each(|&inst| super::emit::annotate(self.function, target, graph, inst, covered));
        self.conclude(direct.rule, value, made);
        Ok(())
    }
}
