//! Which passes one compilation runs: the table with users' passes in it, cut as the flags say.

use super::{ALLOCATED, ANY, Debugging, OTHER_NAMES, PLACES, PassFunction, SELECTION, TABLE, When};
use crate::api::Pass;
use crate::mir::{Changed, Properties};
use crate::support::{Diagnostic, Result};
use crate::targets::Target;
use std::ops::Range;

/// Where a user's pass runs: beside a pass of lowr's, or beside one of the user's that is listed earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// Just before the pass of this name.
    Before(&'static str),
    /// Just after the pass of this name.
    After(&'static str),
}

pub(crate) type UserPass = (Position, Box<dyn Pass>);

#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    BuiltIn(PassFunction),
    User(&'a dyn Pass),
}

#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub name: &'static str,
    pub when: When,
    pub needs: Properties,
    pub work: Work<'a>,
    pub prints_before: bool,
    pub prints_after: bool,
    pub explains: bool,
    pub verifies: bool,
}

pub(crate) struct Plan<'a> {
    /// Selection is the first, unless the flags start later.
    pub(super) steps: Vec<Step<'a>>,
    /// No flag says where to start, so a function read from MIR starts where its properties say.
    pub(super) starts_anywhere: bool,
    /// The result is MIR.
    pub stops_early: bool,
}

impl<'a> Step<'a> {
    fn new(name: &'static str, when: When, needs: Properties, work: Work<'a>) -> Self {
        Step { name, when, needs, work, prints_before: false, prints_after: false, explains: false, verifies: false }
    }
}

fn answers_to(step: &Step, name: &str) -> bool {
    step.name == name || OTHER_NAMES.iter().any(|(other, passes)| *other == name && passes.contains(&step.name))
}

fn unknown_pass(steps: &[Step], name: &str) -> Diagnostic {
    if let Some((_, next)) = PLACES.iter().find(|(names, _)| names.contains(&name)) {
        let help = format!("it can only name a place to start or stop, which is before `{next}`");
        return Diagnostic::error(format!("lowr does without llc's pass `{name}`")).with_help(help);
    }
    let names: Vec<_> = steps.iter().map(|step| step.name).collect();
    let error = Diagnostic::error(format!("there is no pass `{name}`"))
        .with_help(format!("the passes are {}", names.join(", ")));
    error.suggesting(name, names)
}

/// The step that `NAME` or `NAME,N` means, counting from 0 as llc does. For a pass that lowr does without, the range
/// is empty.
fn locate(steps: &[Step], spelled: &str) -> Result<Range<usize>> {
    let (name, instance) = spelled.split_once(',').unwrap_or((spelled, "0"));
    let (wanted, length) =
        PLACES.iter().find(|(names, _)| names.contains(&name)).map_or((name, 1), |&(_, next)| (next, 0));
    let found: Vec<usize> = (0..steps.len()).filter(|&at| answers_to(&steps[at], wanted)).collect();
    let Some(last) = found.len().checked_sub(1) else { return Err(unknown_pass(steps, name)) };
    match instance.parse().ok().and_then(|instance: usize| found.get(instance)) {
        Some(&at) => Ok(at..at + length),
        None => Err(Diagnostic::error(format!("the pass `{name}` has no run number `{instance}`"))
            .with_note(format!("runs are counted from 0, and its last is {last}"))),
    }
}

fn boundary(steps: &[Step], verb: &str, before: &Option<String>, after: &Option<String>) -> Result<Option<usize>> {
    match (before, after) {
        (Some(_), Some(_)) => Err(Diagnostic::error(format!("give only one of -{verb}-before and -{verb}-after"))),
        (Some(name), None) => Ok(Some(locate(steps, name)?.start)),
        (None, Some(name)) => Ok(Some(locate(steps, name)?.end)),
        (None, None) => Ok(None),
    }
}

fn all_steps<'a>(target: &Target, users: &'a [UserPass]) -> Result<Vec<Step<'a>>> {
    let selection = Step::new(SELECTION, When::Always, ANY, Work::BuiltIn(|_, _, _| Ok(Changed::Nothing)));
    let built_in = TABLE.iter().map(|row| Step::new(row.name, row.when, row.needs, Work::BuiltIn(row.run)));
    let mut steps: Vec<Step> = std::iter::once(selection).chain(built_in).collect();
    for pass in target.hooks.passes {
        let at = locate(&steps, pass.before)?.start;
        steps.insert(at, Step::new(pass.name, When::Always, ALLOCATED, Work::BuiltIn(pass.run)));
    }
    for (position, pass) in users {
        if steps.iter().any(|step| step.name == pass.name() && !matches!(step.work, Work::User(_))) {
            return Err(Diagnostic::error(format!("the name `{}` is taken by one of lowr's passes", pass.name())));
        }
        let at = match *position {
            Position::Before(name) => locate(&steps, name)?.start,
            Position::After(name) => locate(&steps, name)?.end,
        };
        if at == 0 {
            return Err(Diagnostic::error(format!(
                "`{}` cannot run before selection: there is no machine IR yet",
                pass.name()
            )));
        }
        steps.insert(at, Step { verifies: true, ..Step::new(pass.name(), When::Always, ANY, Work::User(&**pass)) });
    }
    Ok(steps)
}

fn mark(steps: &mut [Step], flags: &Debugging) -> Result<()> {
    let mut listed = [&flags.print_before, &flags.print_after, &flags.debug_only].into_iter().flatten();
    if let Some(name) = listed.find(|name| !steps.iter().any(|step| answers_to(step, name))) {
        return Err(unknown_pass(steps, name));
    }
    for step in steps {
        let is_in = |names: &[String]| names.iter().any(|name| answers_to(step, name));
        let is_allocation = matches!(step.name, "greedy" | "virtregrewriter" | "regallocfast");
        *step = Step {
            prints_before: flags.print_before_all || is_in(&flags.print_before),
            prints_after: flags.print_after_all || is_in(&flags.print_after),
            explains: flags.debug_all || is_in(&flags.debug_only),
            verifies: step.verifies
                || flags.verify_all
                || flags.verify_coalescing && step.name == "register-coalescer"
                || flags.verify_allocation && is_allocation,
            ..*step
        };
    }
    Ok(())
}

/// A pass that is switched off keeps its place, so that its name still serves to start or stop.
fn switch_off(steps: &mut [Step], name: &str) -> Result<()> {
    let at = steps.iter().position(|step| answers_to(step, name)).ok_or_else(|| unknown_pass(steps, name))?;
    let step = &mut steps[at];
    if step.when == When::Always && !matches!(step.work, Work::User(_))
        || matches!(step.name, "greedy" | "virtregrewriter" | "regallocfast")
    {
        return Err(Diagnostic::error(format!(
            "the pass `{name}` cannot be switched off: the code would be wrong without it"
        )));
    }
    step.when = When::Never;
    Ok(())
}

/// The steps that `-run-pass` names, which run at any level.
fn listed_steps<'a>(all: &[Step<'a>], names: &[String]) -> Result<Vec<Step<'a>>> {
    let step = |name: &String| match all.iter().find(|step| answers_to(step, name)) {
        Some(step) => Ok(Step { when: When::Always, ..*step }),
        None => Err(unknown_pass(all, name)),
    };
    names.iter().filter(|name| *name != "none").map(step).collect()
}

impl<'a> Plan<'a> {
    pub fn new(flags: &Debugging, users: &'a [UserPass], target: &Target, input_is_mir: bool) -> Result<Plan<'a>> {
        let (mut all, disabled) = (all_steps(target, users)?, &target.description.disabled_passes);
        mark(&mut all, flags)?;
        disabled.iter().chain(&flags.disabled).try_for_each(|name| switch_off(&mut all, name))?;
        let start = boundary(&all, "start", &flags.start_before, &flags.start_after)?;
        let stop = boundary(&all, "stop", &flags.stop_before, &flags.stop_after)?;
        let is_listed = !flags.run_passes.is_empty();
        // llc has selected instructions before its `finalize-isel`, so stopping there gives MIR too.
        let (first, end) = (start.unwrap_or(0), stop.unwrap_or(all.len()).max(1));
        if is_listed && (start.is_some() || stop.is_some()) {
            return Err(Diagnostic::error("-run-pass cannot be given with a place to start or stop"));
        }
        if !input_is_mir && (is_listed || first > 0) {
            return Err(
                Diagnostic::error("only MIR can start after selection").with_help("name it *.mir or give -x mir")
            );
        }
        if end < first {
            return Err(Diagnostic::error("the place to stop is before the place to start"));
        }
        let steps = if is_listed { listed_steps(&all, &flags.run_passes)? } else { all[first..end].to_vec() };
        Ok(Plan {
            steps,
            starts_anywhere: start.is_none() && !is_listed,
            stops_early: stop.is_some() || is_listed || flags.writes_mir,
        })
    }

    /// For `-debug-pass=Structure`.
    pub fn structure(&self) -> String {
        let line = |step: &Step| {
            let when = match step.when {
                When::Always => "",
                When::Never => " (switched off)",
                When::Optimising => " (when optimising)",
                When::Scheduling => " (when optimising, if the target states latencies)",
                When::NotOptimising => " (at -O0 and for optnone)",
                When::Greedy => " (with the greedy allocator)",
                When::Tuples => " (on a machine with tuples)",
                When::Fast => " (with the fast allocator)",
            };
            format!("  {}{when}\n", step.name)
        };
        std::iter::once("Passes, for each function:\n".to_owned()).chain(self.steps.iter().map(line)).collect()
    }

    /// Whether nothing can tell in what order its passes and the functions meet.
    pub fn is_quiet(&self) -> bool {
        let shows = |step: &Step| step.prints_before || step.prints_after || step.explains || step.verifies;
        self.steps.iter().all(|step| matches!(step.work, Work::BuiltIn(_)) && !shows(step))
    }
}
