//! Finds classes whose values the register allocator could not copy, spill or reload.

use super::fault;
use crate::description::{Action, ActionKind, Class, Description, Kind, PhysReg};
use crate::support::Diagnostic;

pub(super) fn check(target: &Description) -> Vec<Diagnostic> {
    // No value lives in a class of sources, and a tuple moves a part at a time.
    let is_tuple = |class: &Class| target.has_tuples && !target[class.registers[0]].subs.is_empty();
    let holding =
        target.classes.iter().filter(|class| !class.types.is_empty() && !class.takes_constants && !is_tuple(class));
    holding.flat_map(|class| [check_copies(target, class), check_spills(target, class)]).flatten().collect()
}

fn allocatable<'a>(target: &'a Description, class: &'a Class) -> impl Iterator<Item = PhysReg> + 'a {
    class.registers.iter().copied().filter(|&register| !target.reserved.contains(register))
}

fn actions(target: &Description, kind: ActionKind) -> impl Iterator<Item = &Action> {
    target.actions[kind as usize].iter().filter(|action| action.recipe.requires.is_met(action.recipe.requires.on))
}

fn takes(target: &Description, action: &Action, operand: usize, register: PhysReg) -> bool {
    match action.variables.get(operand).map(|variable| variable.kind) {
        Some(Kind::Register(class)) => target[class].members.contains(register),
        kind => kind == Some(Kind::Any),
    }
}

fn check_copies(target: &Description, class: &Class) -> Option<Diagnostic> {
    let can_copy = |to, from| {
        actions(target, ActionKind::Copy).any(|action| takes(target, action, 0, to) && takes(target, action, 1, from))
    };
    let mut pairs = allocatable(target, class).flat_map(|to| allocatable(target, class).map(move |from| (to, from)));
    let (to, from) = pairs.find(|&(to, from)| to != from && !can_copy(to, from))?;
    let (name, to, from) = (&class.name, &target[to].name, &target[from].name);
    let found = fault(target, class.place, "cannot-copy", format!("no action copies {from} to {to} in class `{name}`"));
    Some(found.with_help(format!("add `action copy(to: {name}, from: {name}) => ...`")))
}

fn check_spills(target: &Description, class: &Class) -> Option<Diagnostic> {
    let serves = |action: &Action| {
        matches!(action.variables[0].kind, Kind::Register(own) if target[own].bits == class.bits)
            && class.registers.iter().all(|&register| takes(target, action, 0, register))
    };
    allocatable(target, class).next()?;
    let (kind, operand) = [(ActionKind::Spill, "from"), (ActionKind::Reload, "to")]
        .into_iter()
        .find(|&(kind, _)| !actions(target, kind).any(serves))?;
    let (name, kind) = (&class.name, kind.name());
    let found = fault(target, class.place, "cannot-spill", format!("no action can {kind} class `{name}`"));
    Some(found.with_help(format!("add `action {kind}({operand}: {name}, slot: frame) => ...`")))
}
