//! Adds a stencil's instructions to a function, and fills their holes.

use super::case::MAX_NAMES;
use super::{Names, Stencil, Step, USUAL_OPERANDS};
use crate::description::{ClassId, Opcode};
use crate::ir::GlobalId;
use crate::mir::{At, Object, Operand, Symbol, VReg};
use crate::select::Builder;

impl Stencil {
    /// Gives the result's register, or does nothing if the displacement is out of range.
    #[inline(always)]
    pub(super) fn stamp(&self, builder: &mut Builder, names: &mut Names) -> Option<VReg> {
        self.range.is_none_or(|range| builder.target[range].holds(names.displacement)).then_some(())?;
        for &(name, class) in &self.given {
            let name = &mut names.all[usize::from(name) % MAX_NAMES];
            if builder.function[VReg(*name)].class != class {
                *name = builder.in_class(VReg(*name), class).0;
            }
        }
        for (name, &class) in (names.given..).zip(&self.made) {
            names.all[name % MAX_NAMES] = builder.function.new_vreg(class).0;
        }
        for step in &self.steps {
            step.stamp(builder, names);
        }
        Some(VReg(names.all[names.given % MAX_NAMES]))
    }
}

impl Step {
    #[inline(always)]
    fn stamp(&self, builder: &mut Builder, names: &Names) {
        let (function, named) = (&mut *builder.function, |name: u8| names.all[usize::from(name) % MAX_NAMES]);
        let origin = if self.is_fetch { names.fetch_origin } else { builder.origin };
        let at = At::End(builder.block);
        let inst = match <&[Operand; USUAL_OPERANDS]>::try_from(&self.operands[..]) {
            Ok(padded) => function.insert_some(at, self.opcode, (padded, self.operand_count), origin),
            Err(_) => function.insert(at, self.opcode, &self.operands, origin),
        };
        function[inst].flags = self.flags;
        let operands = function.operands_mut(inst);
        for hole in &self.holes {
            // Tests in the order of likelihood are predicted better than a jump through a table.
            match &mut operands[usize::from(hole.operand)] {
                Operand::Reg(operand) => operand.reg = VReg(named(hole.name)).into(),
                Operand::Imm(number) => *number = names.displacement,
                Operand::Frame(slot) => slot.0 = named(hole.name),
                other => fill_destination(other, named(hole.name)),
            }
        }
        for &(mut access, name) in &self.memory {
            match &mut access.object {
                Object::Slot(slot) if self.is_displaced => {
                    (slot.0, access.offset) = (named(name), names.displacement as i32)
                }
                Object::Slot(slot) => slot.0 = named(name),
                Object::Global(global) => global.0 = named(name),
                _ => {}
            }
            function.push_memory(inst, access);
        }
        builder.env.log.record(|trail| trail.rules.extend(self.rule.map(|rule| (inst, rule))));
    }
}

#[inline(never)]
fn fill_destination(operand: &mut Operand, name: u32) {
    match operand {
        Operand::Block(block) => block.0 = name,
        Operand::Symbol { symbol, .. } => *symbol = Symbol::Global(GlobalId(name)),
        _ => unreachable!("no other operand has a hole"),
    }
}

impl Builder<'_> {
    /// The register itself, narrowed, or else a copy.
    #[inline(never)]
    fn in_class(&mut self, register: VReg, class: ClassId) -> VReg {
        if self.function.constrain(self.target, register, class) {
            return register;
        }
        let copy = self.function.new_vreg(class);
        self.function.insert(
            At::End(self.block),
            Opcode::COPY,
            &[Operand::def(copy), Operand::read(register)],
            self.origin,
        );
        copy
    }
}
