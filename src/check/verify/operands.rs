//! Each instruction's operands, against its description.

use super::shapes::{Shape, Signature};
use super::{Code, Finding, Site, Verifier};
use crate::description::{ClassId, Immediate, Input, Op, PhysReg, Rule, SubIndex, Traits};
use crate::mir::{Inst, Operand, Properties, Reg, RegFlags, RegOperand};

pub(super) fn check(v: &Verifier) {
    for inst in v.function.all_insts().filter(|&inst| !v.info(inst).is(Traits::DEBUG)) {
        let signature = Signature::of(v.target, v.function[inst].opcode);
        // With an operand missing or added, each one after it would be reported too.
        if let Some(count) = count_explicit(v, inst, signature) {
            v.operands(inst).take(count).for_each(|(site, operand)| check_explicit(v, site, operand, signature));
            check_scale(v, inst);
            check_ties(v, inst);
        }
        if v.info(inst).is(Traits::ASSEMBLY) {
            check_assembly(v, inst);
        }
        v.registers(inst).for_each(|(site, register)| check_register(v, site, register));
        check_implicit(v, inst);
        super::copies::check(v, inst);
    }
}

/// The number of explicit operands, if it is right.
fn count_explicit(v: &Verifier, inst: Inst, signature: Signature) -> Option<usize> {
    let (name, operands) = (&v.info(inst).name, v.function.operands(inst));
    let count = operands.iter().take_while(|operand| operand.is_explicit()).count();
    let (least, group) = signature.counts();
    let stray = operands[count..].iter().position(Operand::is_explicit).filter(|_| group != 1);
    if let Some(after) = stray {
        let message = format!("an explicit operand of {name} follows an implicit one");
        Finding::new(Code::OperandCount, Site { inst, index: count + after }, message)
            .report(v, "put masks and `implicit` operands last");
    } else if count.checked_sub(least).is_none_or(|more| !more.is_multiple_of(group)) {
        let wanted = match group {
            0 => least.to_string(),
            1 => format!("at least {least}"),
            _ => format!("{least}, {}, {} or more", least + group, least + 2 * group),
        };
        let shapes: Vec<_> =
            (0..least + group).map(|at| signature.operand(v.target, at).0.describe(v.target)).collect();
        let help = match shapes.as_slice() {
            [] => "remove them, or mark them `implicit`".into(),
            shapes => format!("with definitions first, they are: {}", shapes.join("; ")),
        };
        Finding::new(Code::OperandCount, inst, format!("{name} takes {wanted} explicit operands but has {count}"))
            .report(v, help);
    } else {
        return Some(count);
    }
    None
}

/// Such as "operand 2 of ADD32rr".
fn role(v: &Verifier, site: Site) -> String {
    format!("operand {} of {}", site.index, v.info(site.inst).name)
}

fn check_explicit(v: &Verifier, site: Site, operand: Operand, signature: Signature) {
    let (shape, is_def) = signature.operand(v.target, site.index);
    if !has_shape(v, operand, shape) && !is_slot_address(v, site, operand) {
        let wanted = shape.describe(v.target);
        let help = match (operand, shape) {
            (Operand::Imm(_) | Operand::Symbol { .. } | Operand::Frame(_), Shape::Register(_) | Shape::Virtual) => {
                "put the value in a register first, or use an opcode that takes it directly".into()
            }
            _ => format!("write {wanted} here, or use another opcode"),
        };
        return Finding::new(Code::OperandKind, site, format!("{} must be {wanted}", role(v, site))).report(v, help);
    }
    match (operand, shape) {
        (Operand::Imm(value), Shape::Immediate(range)) => check_range(v, site, value, &v.target[range]),
        (Operand::Reg(register), _) if shape != Shape::Any => {
            check_direction(v, site, register, is_def);
            if let Some(class) = shape.class() {
                check_class(v, site, register, class);
            }
        }
        _ => {}
    }
}

/// Whether it is a stack object where the target's own rule for the address of one puts it.
fn is_slot_address(v: &Verifier, site: Site, operand: Operand) -> bool {
    let puts_it_here = |rule: &Rule| {
        let mut steps = rule.recipe.steps.iter().filter(|step| step.opcode == v.function[site.inst].opcode);
        steps.any(|step| step.operands.get(site.index) == Some(&Input::Slot(0)))
    };
    let rules = || v.target.rules_by_root.get(&(Op::Frame, v.target.pointer)).into_iter().flatten();
    matches!(operand, Operand::Frame(_)) && rules().any(|&rule| puts_it_here(&v.target[rule]))
}

fn has_shape(v: &Verifier, operand: Operand, shape: Shape) -> bool {
    match (operand, shape) {
        (Operand::Reg(register), Shape::Register(class)) => {
            register.reg != Reg::NONE || v.target.is_imported && class.is_some()
        }
        (Operand::Imm(_) | Operand::Symbol { .. }, Shape::Register(Some(class))) => v.target[class].takes_constants,
        (Operand::Reg(register), Shape::Virtual) => register.reg.virt().is_some(),
        (Operand::Imm(index), Shape::SubIndex) => (1..v.target.sub_indices.len() as i64).contains(&index),
        (Operand::Reg(_), Shape::OptionalRegister(_) | Shape::Base(_))
        | (Operand::Frame(_), Shape::Base(_) | Shape::Frame)
        | (Operand::Imm(_), Shape::Immediate(_) | Shape::Number)
        | (Operand::Symbol { .. }, Shape::Immediate(_) | Shape::Symbol)
        | (Operand::Block(_), Shape::Block)
        | (Operand::Cfi(_), Shape::Cfi)
        | (_, Shape::Any) => true,
        // TableGen's records do not say where these may stand, and LLVM's own verifier does not ask.
        (Operand::Frame(_), Shape::Register(_) | Shape::Immediate(_))
        | (Operand::Block(_) | Operand::Text(_), Shape::Immediate(_)) => v.target.is_imported,
        _ => false,
    }
}

fn check_direction(v: &Verifier, site: Site, register: RegOperand, is_def: bool) {
    if register.is_def() == is_def {
        return;
    }
    let (name, role) = (v.name(register.reg), role(v, site));
    let (message, help) = if is_def {
        (
            format!("{role} is its result, but {name} is written as a use"),
            format!("write `{name} = ` before the opcode"),
        )
    } else {
        (format!("{role} is a source, but {name} is written as a definition"), "move it after the opcode".into())
    };
    Finding::new(Code::OperandRole, site, message).report(v, help);
}

fn check_range(v: &Verifier, site: Site, value: i64, range: &Immediate) {
    if range.holds(value) {
        return;
    }
    let span = 1i128 << range.bits;
    let low = if range.is_signed { -span / 2 } else { 0 };
    let high = if range.is_either { span - 1 } else { low + span - 1 };
    let steps = if range.alignment > 1 { format!(" in steps of {}", range.alignment) } else { String::new() };
    Finding::new(Code::ImmediateRange, site, format!("{value} does not fit {}", role(v, site)))
        .note(format!("{} holds {low} to {high}{steps}", range.name))
        .report(v, "use an opcode with a wider immediate, or put the value in a register");
}

fn check_scale(v: &Verifier, inst: Inst) {
    let Some((composite, first)) = v.info(inst).address else { return };
    let Some((mode, scale)) = v.target[composite].address.as_ref().and_then(|mode| Some((mode, mode.scale?))) else {
        return;
    };
    let site = Site { inst, index: usize::from(first + scale) };
    if v.function.operands(inst)[site.index].as_imm().is_none_or(|scale| !mode.scales.contains(&scale)) {
        Finding::new(Code::ImmediateRange, site, format!("{} is not a scale that an address can have", role(v, site)))
            .report(v, format!("use one of {:?}, and scale the index beforehand if need be", mode.scales));
    }
}

fn check_class(v: &Verifier, site: Site, operand: RegOperand, class: ClassId) {
    let (target, wanted) = (v.target, &v.target[class].name);
    let message = |found: String| format!("{} must be in {wanted}, but {found}", role(v, site));
    if let Some(register) = operand.reg.phys().filter(|&register| !target[class].members.contains(register)) {
        let help = match target.view(register, class) {
            Some(view) => format!("the {wanted} register that overlaps it is {}", v.name(view)),
            None => format!("copy it to a {wanted} register first"),
        };
        Finding::new(Code::RegisterClass, site, message(format!("{} is not", v.name(register)))).report(v, help);
    }
    let Some(register) = operand.reg.virt() else { return };
    let own = v.function[register].class;
    let narrowed = match operand.sub {
        // llc keeps a scalar in a class of vectors once it has coalesced a copy between the two.
        SubIndex::WHOLE
            if target[own].bits > target[class].bits && target[own].members.is_subset(&target[class].members) =>
        {
            return;
        }
        SubIndex::WHOLE => target.common_subclass(own, class),
        sub if target.subclass_with_part(own, sub, None) != Some(own) => return,
        sub => target.subclass_with_part(own, sub, Some(class)),
    };
    if narrowed != Some(own) {
        let name = v.name(register);
        let found = match operand.sub {
            SubIndex::WHOLE => format!("{name} is in {}", target[own].name),
            sub => format!("{name} is in {}, whose {} is not", target[own].name, target[sub].name),
        };
        let help = match narrowed {
            Some(narrowed) => format!("narrow the class of {name} to {}", target[narrowed].name),
            None => format!("use a new {wanted} register here, with a COPY between it and {name}"),
        };
        Finding::new(Code::RegisterClass, site, message(found)).report(v, help);
    }
}

/// What holds of any register operand, explicit or not.
fn check_register(v: &Verifier, site: Site, operand: RegOperand) {
    let misplaced = if operand.is_def() { RegFlags::INTERNAL } else { RegFlags::EARLY_CLOBBER } | RegFlags::DEBUG;
    if operand.flags.intersects(misplaced) {
        Finding::new(Code::OperandRole, site, format!("{} has a flag that does not apply to it", role(v, site)))
            .report(v, "`early-clobber` is for definitions, `internal` for uses, and `debug-use` for DBG instructions");
    } else if operand.flags.contains(RegFlags::EARLY_CLOBBER) {
        check_early_clobber(v, site, operand);
    }
    if operand.sub != SubIndex::WHOLE {
        check_has_part(v, site, operand.reg, operand.sub);
    }
}

pub(super) fn check_has_part(v: &Verifier, site: Site, reg: Reg, sub: SubIndex) {
    let (target, part) = (v.target, &v.target[sub].name);
    let Some(register) = reg.virt() else {
        let help = match reg.phys().and_then(|register| target.sub_register(register, sub)) {
            Some(sub) => format!("write {}", v.name(sub)),
            None => format!("remove `.{part}`"),
        };
        let message = format!("{} is not virtual, so it takes no sub-register index", v.name(reg));
        return Finding::new(Code::SubRegister, site, message).report(v, help);
    };
    let own = v.function[register].class;
    let narrowed = target.subclass_with_part(own, sub, None);
    if narrowed != Some(own) {
        let name = v.name(reg);
        let (which, help) = match narrowed {
            Some(class) => ("not every", format!("narrow the class of {name} to {}", target[class].name)),
            None => ("no", "name a part that the class has, or the whole register".into()),
        };
        let message = format!("{name} is in {}, and {which} register there has a {part}", target[own].name);
        Finding::new(Code::SubRegister, site, message).report(v, help);
    }
}

pub(super) fn overlap(v: &Verifier, a: RegOperand, b: RegOperand) -> bool {
    match (a.reg.phys(), b.reg.phys()) {
        (Some(a), Some(b)) => v.target.overlap(a, b),
        _ => a.reg == b.reg && a.reg != Reg::NONE && v.target[a.sub].lanes & v.target[b.sub].lanes != 0,
    }
}

fn check_early_clobber(v: &Verifier, def: Site, written: RegOperand) {
    let tied = v.function.tied_use(v.target, def.inst, def.index);
    let is_source = |&(site, read): &(Site, RegOperand)| {
        !read.is_def() && !read.is_implicit() && read.reads() && Some(site.index) != tied
    };
    for (site, read) in v.registers(def.inst).filter(is_source).filter(|&(_, read)| overlap(v, written, read)) {
        let message = format!("{} is overwritten before {} reads it", v.name(read.reg), v.info(def.inst).name);
        Finding::new(Code::EarlyClobber, site, message)
            .related(def, "written early")
            .report(v, "give the result a register that no source uses");
    }
}

fn check_ties(v: &Verifier, inst: Inst) {
    let register = |index: usize| v.function.operands(inst).get(index).and_then(Operand::as_reg);
    let described = v.info(inst).operands.iter().enumerate().filter(|(_, info)| info.is_def);
    for (index, info) in described {
        let (def, Some(result)) = (Site { inst, index }, register(index)) else { continue };
        if info.is_early && result.is_def() && !result.flags.contains(RegFlags::EARLY_CLOBBER) {
            let message = format!("{} is written before the sources are read, but is not marked so", role(v, def));
            Finding::new(Code::EarlyClobber, def, message).report(v, "put `early-clobber` before it");
        }
        info.tied.into_iter().for_each(|tied| check_tie(v, def, tied.into()));
    }
}

fn check_assembly(v: &Verifier, inst: Inst) {
    let operands = v.function.operands(inst);
    let end = v.function.asm_groups(inst).last().map_or(2, |group| group.operands.end);
    let is_headed = v.function.asm_template(inst).is_some() && operands.get(1).and_then(Operand::as_imm).is_some();
    if !is_headed || operands[end..].iter().any(Operand::is_explicit) {
        Finding::new(Code::OperandCount, inst, format!("the operands of {} do not form groups", v.info(inst).name))
            .report(v, "write the template, a number, and then each flag word with as many operands as it counts");
    }
    v.function.asm_ties(inst).for_each(|(index, tied)| check_tie(v, Site { inst, index }, tied));
}

fn check_tie(v: &Verifier, def @ Site { inst, index }: Site, tied: usize) {
    let register = |index: usize| v.function.operands(inst).get(index).and_then(Operand::as_reg);
    if let (Some(result), Some(source)) = (register(index), register(tied)) {
        let must_match = v.holds(Properties::TWO_ADDRESS) || result.reg.phys().and(source.reg.phys()).is_some();
        if must_match && (result.reg, result.sub) != (source.reg, source.sub) {
            let (to, from, name) = (v.name(result.reg), v.name(source.reg), &v.info(inst).name);
            let message = format!("{name} writes its result over operand {tied}, so {to} and {from} must be the same");
            Finding::new(Code::TiedOperands, def, message)
                .related(Site { inst, index: tied }, "tied to the result")
                .report(v, format!("add `{to} = COPY {from}` before it, and read {to} here"));
        }
    }
}

/// Passes learn what an instruction reads and writes from its operands alone. Reserved registers are not tracked.
fn check_implicit(v: &Verifier, inst: Inst) {
    let (target, info) = (v.target, v.info(inst));
    for (registers, is_def, verb, flag) in
        [(&info.writes, true, "writes", "implicit-def"), (&info.reads, false, "reads", "implicit")]
    {
        for &register in registers.iter().filter(|&&register| !target.reserved.contains(register)) {
            let covers = |other: PhysReg| other == register || target[register].supers.contains(&other);
            let is_it = |operand: RegOperand| {
                operand.is_implicit() && operand.is_def() == is_def && operand.reg.phys().is_some_and(covers)
            };
            if !v.function.registers(inst).any(is_it) {
                let name = v.name(register);
                Finding::new(
                    Code::MissingImplicit,
                    inst,
                    format!("{} {verb} {name}, but no operand says so", info.name),
                )
                .report(v, format!("add `{flag} {name}`"));
            }
        }
    }
}
