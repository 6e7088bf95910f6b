//! Compares what each rule's instructions compute with what its pattern promises, on sampled inputs.
//!
//! A composite operand's rules are checked inside the rules that use it. Sampling can miss a fault, but each one that
//! it reports comes with inputs that show it.

use super::inputs::{Bound, Dice, NEEDS_LINKER, Sample, held_bits, names_symbol};
use super::machine::Stop;
use super::state::{Checkable, Effects, State};
use super::{TargetReport, cite, fault};
use crate::check::arithmetic::{float, from_lanes, lane, ones, signed};
use crate::description::{Cond, Description, ExprId, ExprKind, Features, Kind, Op, Question, RuleId, Ty};
use crate::support::{BitSet, Diagnostic};

/// How many inputs a rule gets, and how many more for each rule of its composite operands.
const SAMPLES: usize = 200;
const SAMPLES_PER_CHOICE: usize = 16;
/// How many inputs are drawn, at most, for each that is wanted.
const ATTEMPTS: usize = 16;

enum Verdict {
    /// The pattern has no defined result on these inputs.
    Moot,
    Same,
    Differs(String),
}

pub(super) fn check(target: &Description, report: &mut TargetReport) {
    let mut rules: Vec<_> =
        target.rules_by_root.values().flat_map(|rivals| rivals.iter().map(move |&rule| (rule, rivals))).collect();
    rules.sort_unstable_by_key(|&(rule, _)| rule);
    let (mut compared, mut reasons, mut faulty_places) = (BitSet::default(), Vec::new(), Vec::new());
    for (rule, rivals) in rules {
        let mut outcome = check_rule(target, rule, rivals, &mut compared);
        // A rule that earlier ones hide is chosen once their instructions are removed.
        if outcome.is_ok() && !compared.contains(rule) {
            outcome = check_rule(target, rule, &[], &mut compared);
        }
        match outcome {
            // One line of a template makes many rules.
            Ok(Some(found)) if !faulty_places.contains(&target[rule].place) => {
                faulty_places.push(target[rule].place);
                report.faults.push(found);
            }
            Ok(_) => {}
            Err(reason) => reasons.push((rule, reason)),
        }
    }
    for rule in target.rules.ids() {
        let requires = target[rule].recipe.requires;
        let reason = match reasons.iter().find(|(other, _)| *other == rule) {
            Some((_, reason)) => reason,
            None if compared.contains(rule) => {
                report.compared += 1;
                continue;
            }
            None if !requires.is_met(requires.on) => "it uses an instruction that is never available",
            None if target.exprs.nodes[target[rule].pattern].kind == ExprKind::Op(Op::Intrinsic) => {
                "an intrinsic has no meaning to compare with"
            }
            None if names_symbol(target, rule) => NEEDS_LINKER,
            None => "no input was found that selects it",
        };
        let (kind, detail) = reason.split_at(reason.find(':').unwrap_or(reason.len()));
        report.unchecked.entry(kind.to_owned()).or_default().push(cite(target, target[rule].place) + detail);
    }
}

fn check_rule(
    target: &Description,
    id: RuleId,
    rivals: &[RuleId],
    compared: &mut BitSet<RuleId>,
) -> Checkable<Option<Diagnostic>> {
    let (rule, mut dice) = (&target[id], Dice::new(1));
    if matches!(target.exprs.nodes[rule.pattern].kind, ExprKind::Op(Op::Fence | Op::Prefetch)) {
        return Err("a fence or a prefetch has no result to compare".into());
    }
    let (requires, is_big_endian) = (rule.recipe.requires, target.layout.starts_with('E'));
    if (if is_big_endian { requires.off } else { requires.on }).has(Features::BIG_ENDIAN) {
        return Err("it is for the other byte order".into());
    }
    let choices = |kind| if let Kind::Composite(composite) = kind { target[composite].rules.len() } else { 0 };
    let wanted = SAMPLES + SAMPLES_PER_CHOICE * rule.variables.iter().map(|one| choices(one.kind)).sum::<usize>();
    let (mut done, mut obstacle) = (0, None);
    for _ in 0..wanted * ATTEMPTS {
        let features = Features(dice.random.u64(..)).with(Features::BIG_ENDIAN, is_big_endian);
        let features = features.with(requires.on, true).with(requires.off, false);
        let mut state = State::new(target, Dice::new(dice.random.u64(..)));
        let Some(sample) = state.sample(id, rivals, Ty::VOID, features)? else { continue };
        let difference = match compare(&mut state, &sample) {
            Ok(Verdict::Moot) => continue,
            Ok(Verdict::Same) => None,
            Ok(Verdict::Differs(difference)) | Err(Stop::Fault(difference)) => Some(difference),
            Err(Stop::Unchecked(reason)) if sample.nested.is_empty() => return Err(reason),
            Err(Stop::Unchecked(reason)) => {
                obstacle = Some(reason);
                continue;
            }
        };
        mark(&sample, compared);
        done += 1;
        if difference.is_some() || done == wanted {
            return Ok(difference.map(|difference| explain(&state, &sample, difference)));
        }
    }
    obstacle.filter(|_| done == 0).map_or(Ok(None), Err)
}

fn mark(sample: &Sample, compared: &mut BitSet<RuleId>) {
    compared.insert(sample.rule);
    sample.nested.iter().for_each(|(_, nested)| mark(nested, compared));
}

fn run_pattern(state: &mut State, sample: &Sample, fill: u128) -> Checkable<(u128, Effects)> {
    state.fill = Some(fill);
    let value = state.run_pattern(sample)?;
    state.finish_stores();
    state.fill = None;
    Ok((value, std::mem::take(&mut state.effects)))
}

fn compare(state: &mut State, sample: &Sample) -> Result<Verdict, Stop> {
    let (target, ty) = (state.target, state.target.exprs.nodes[state.target[sample.rule].pattern].ty);
    let (expected, effects) = run_pattern(state, sample, 0)?;
    let (other, other_effects) = run_pattern(state, sample, u128::MAX)?;
    if state.is_poisoned || effects != other_effects {
        return Ok(Verdict::Moot);
    }
    let result = state.run_recipe(sample)?.first().map(|result| result.bits);
    if state.effects != effects {
        let (expected, found) = (show_effects(&effects), show_effects(&state.effects));
        return Ok(Verdict::Differs(format!("the pattern {expected}, but the recipe {found}")));
    }
    let is_unused = target[sample.rule].recipe.guard.is_some_and(|guard| requires_unused(target, guard));
    let Some(found) = result.filter(|_| !is_unused) else { return Ok(Verdict::Same) };
    let held = ones(held_bits(target, ty, sample.features));
    let extended = |value| signed(value, ty.bits()) as u128 & held;
    let promised = held & !extended(expected ^ other) & !lanes_of_nans(ty, expected, found);
    Ok(match (extended(expected) ^ found) & promised {
        0 => Verdict::Same,
        _ => Verdict::Differs(format!(
            "the pattern gives {:#x}, but the recipe gives {:#x}",
            extended(expected),
            found & held
        )),
    })
}

/// Whether a guard holds only if nothing reads the rule's result.
fn requires_unused(target: &Description, guard: ExprId) -> bool {
    match target.exprs.nodes[guard].kind {
        ExprKind::Op(Op::And) => target.exprs.arguments(guard).iter().any(|&part| requires_unused(target, part)),
        kind => kind == ExprKind::Question(Question::Unused),
    }
}

/// Any NaN will do for another.
fn lanes_of_nans(ty: Ty, a: u128, b: u128) -> u128 {
    let is_nan = |value, at| ty.is_float() && float(lane(value, ty, at), ty.element_bits()).is_ok_and(f64::is_nan);
    from_lanes(ty, |at| if is_nan(a, at) && is_nan(b, at) { u128::MAX } else { 0 })
}

fn show_bytes(bytes: &std::collections::BTreeMap<u128, u8>) -> String {
    let show = |(&at, byte): (&u128, &u8)| match at.checked_sub(1).filter(|before| bytes.contains_key(before)) {
        Some(_) => format!(" {byte:02x}"),
        None => format!(" at {at:#x}: {byte:02x}"),
    };
    bytes.iter().map(show).collect()
}

fn show_effects(effects: &Effects) -> String {
    let stores = (!effects.stored.is_empty()).then(|| format!("stores{}", show_bytes(&effects.stored)));
    let transfer = effects.transfer.map(|(op, to)| format!("does {}({to:#x})", op.name()));
    stores.into_iter().chain(transfer).reduce(|a, b| format!("{a} and {b}")).unwrap_or_else(|| "has no effect".into())
}

fn explain(state: &State, sample: &Sample, difference: String) -> Diagnostic {
    let message = "this rule's result differs from its pattern".to_owned();
    let found = fault(state.target, state.target[sample.rule].place, "wrong-rule", message);
    let found = found.with_note(format!("with {}", show_inputs(state.target, sample)));
    let memory = (!state.memory.is_empty()).then(|| format!("and memory{}", show_bytes(&state.memory)));
    memory.into_iter().chain([difference]).fold(found, Diagnostic::with_note)
}

fn show_inputs(target: &Description, sample: &Sample) -> String {
    let show = |bound: &Bound| match bound.number {
        Some(number) => number.to_string(),
        None => format!("{:#x}", bound.bits & ones(bound.ty.bits().max(if bound.ty == Ty::VOID { 64 } else { 0 }))),
    };
    let inputs = target[sample.rule].variables.iter().map(|variable| {
        let slots = &sample.slots[usize::from(variable.slot)..];
        let value =
            match (sample.nested.iter().find(|(slot, _)| *slot == variable.slot), variable.kind, slots[0].number) {
                (Some((_, nested)), ..) => {
                    format!("the rule at {} ({})", cite(target, target[nested.rule].place), show_inputs(target, nested))
                }
                (_, Kind::Composite(composite), _) => {
                    format!(
                        "({})",
                        slots[..target[composite].fields.len()].iter().map(show).collect::<Vec<_>>().join(", ")
                    )
                }
                (_, Kind::Any, Some(cond)) => Cond::ALL[cond as usize].name().to_owned(),
                _ => show(&slots[0]),
            };
        format!("{} = {value}", variable.name)
    });
    inputs.reduce(|a, b| format!("{a}, {b}")).unwrap_or_else(|| "no inputs".into())
}
