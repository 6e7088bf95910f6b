//! Takes one function through a plan, printing, timing and verifying as asked.

use super::plan::{Plan, Step, Work};
use super::{ALLOCATED, Allocator, Options, PrintChanged, Proofs, SELECTION, TIED, When};
use crate::analysis::Analyses;
use crate::mir::{Changed, Env, Function, Level, Properties, note};
use crate::support::{Diagnostic, Result};
use crate::{api, check, mir_text};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The time spent in each pass, for `-time-passes`.
pub(crate) type Times = BTreeMap<&'static str, Duration>;

/// How much of a diff goes into an error.
const MAX_DIFF_LINES: usize = 120;

pub(crate) struct Runner<'a> {
    pub env: &'a Env<'a>,
    pub plan: &'a Plan<'a>,
    pub options: &'a Options,
    pub times: Times,
    /// For `-check-passes`.
    pub proofs: Option<Proofs<'a>>,
}

/// The pass that a function read from MIR has come to, going by what holds of it.
fn next_pass(properties: Properties) -> &'static str {
    match properties {
        _ if properties.contains(Properties::FRAME_LOWERED) => "branch-folder",
        _ if properties.contains(ALLOCATED) => "stack-slot-coloring",
        _ if properties.contains(Properties::SSA) => SELECTION,
        _ if properties.contains(TIED) => "register-coalescer",
        _ => "phi-node-elimination",
    }
}

fn diff(before: &str, after: &str) -> String {
    let changes = similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
    changes.unified_diff().context_radius(2).to_string()
}

impl Runner<'_> {
    /// Runs `work` as the stage `name`, which need not be a pass.
    #[inline]
    pub fn timed<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.env.log.pass.set(name);
        let start = self.options.debugging.time_passes.then(Instant::now);
        let result = work();
        if let Some(start) = start {
            *self.times.entry(name).or_default() += start.elapsed();
        }
        result
    }

    /// Selects a function by `select`, and runs the rest of the plan on it.
    pub fn run_from_ir(
        &mut self,
        function: &mut Function,
        select: impl FnOnce(&mut Function, &mut Analyses) -> Result<()>,
    ) -> Result<(), Vec<Diagnostic>> {
        let (selection, is_watched) = (&self.plan.steps[0], self.is_watched(function));
        self.start_explaining(selection, function, is_watched);
        let mut analyses = Analyses::default();
        self.timed(SELECTION, || select(function, &mut analyses)).map_err(|error| vec![error])?;
        self.record(SELECTION, function);
        if is_watched && (selection.prints_after || self.options.debugging.print_changed.is_some()) {
            self.dump("After", selection, &self.text(function));
        }
        self.verify_after(selection, None, function)?;
        self.run_steps(function, 1, analyses)
    }

    /// Like `run_from_ir` on each function, but a pass at a time. Only for a quiet plan.
    pub fn run_together(
        &mut self,
        functions: &mut [Function],
        mut select: impl FnMut(usize, &mut Function, &mut Analyses) -> Result<()>,
    ) -> Result<(), Vec<Diagnostic>> {
        let mut analyses: Vec<Analyses> = functions.iter().map(|_| Analyses::default()).collect();
        for (at, (function, analyses)) in functions.iter_mut().zip(&mut analyses).enumerate() {
            self.timed(SELECTION, || select(at, function, analyses)).map_err(|error| vec![error])?;
        }
        for step in &self.plan.steps[1..] {
            for (function, analyses) in functions.iter_mut().zip(&mut analyses) {
                if self.applies(step, function)? {
                    self.run_pass(step, function, analyses)?;
                }
            }
        }
        Ok(())
    }

    pub fn run_from_mir(&mut self, function: &mut Function) -> Result<(), Vec<Diagnostic>> {
        self.record("as read", function);
        let findings = self.timed("verify", || check::verify(function, self.env));
        if !findings.is_empty() {
            return Err(findings);
        }
        let (steps, next) = (&self.plan.steps, next_pass(function.properties));
        let first = if self.plan.starts_anywhere {
            steps.iter().position(|step| step.name == next).unwrap_or(steps.len())
        } else {
            0
        };
        self.run_steps(function, first, Analyses::default())
    }

    fn run_steps(
        &mut self,
        function: &mut Function,
        first: usize,
        mut analyses: Analyses,
    ) -> Result<(), Vec<Diagnostic>> {
        let is_watched = self.is_watched(function);
        if let Some(proofs) = &mut self.proofs {
            proofs.begin(function);
        }
        for step in &self.plan.steps[first..] {
            if self.applies(step, function)? {
                self.run_step(step, function, &mut analyses, is_watched)?;
            }
        }
        self.env.log.is_explaining.set(false);
        Ok(())
    }

    #[inline]
    fn applies(&self, step: &Step, function: &Function) -> Result<bool, Vec<Diagnostic>> {
        let is_optimising = function.options.level != Level::None;
        // The fast allocator does not tell lanes apart.
        let is_greedy = self.env.target.has_tuples
            || self.options.allocator.map_or(is_optimising, |allocator| allocator == Allocator::Greedy);
        let is_wanted = match step.when {
            When::Always => true,
            When::Never => false,
            When::Optimising => is_optimising && function.properties.contains(step.needs & Properties::SSA),
            When::Scheduling => is_optimising && is_greedy && self.env.target.issues.len() > 1,
            When::NotOptimising => !is_optimising,
            When::Tuples => self.env.target.has_tuples && function.properties.contains(step.needs & Properties::SSA),
            When::Greedy => is_greedy,
            When::Fast => !is_greedy,
        };
        if is_wanted && !function.properties.contains(step.needs) {
            Err(self.unready(step, function))
        } else {
            Ok(is_wanted)
        }
    }

    #[cold]
    fn unready(&self, step: &Step, function: &Function) -> Vec<Diagnostic> {
        let (missing, maker) = match step.needs - function.properties {
            missing if missing.contains(Properties::SSA) => ("to be in SSA form", SELECTION),
            missing if missing.contains(Properties::NO_PHIS) => ("to have no PHIs", "phi-node-elimination"),
            missing if missing.contains(Properties::TWO_ADDRESS) => {
                ("to have its tied operands equal", "twoaddressinstruction")
            }
            _ => ("to have no virtual registers", "virtregrewriter"),
        };
        let error = Diagnostic::error(format!("`{}` needs `@{}` {missing}", step.name, self.name(function)));
        let error = error.at(self.env.module.globals[function.global].span).in_source(&self.env.module.source);
        vec![error.with_help(format!("that holds after `{maker}`"))]
    }

    #[inline]
    fn run_pass(
        &mut self,
        step: &Step,
        function: &mut Function,
        analyses: &mut Analyses,
    ) -> Result<Changed, Vec<Diagnostic>> {
        let env = self.env;
        let changed = self.timed(step.name, || match step.work {
            Work::BuiltIn(run) => run(function, env, analyses),
            Work::User(pass) => api::run_pass(pass, function, env),
        });
        let changed = changed.map_err(|error| vec![error])?;
        analyses.invalidate(changed);
        if changed != Changed::Nothing {
            function.marks = None;
        }
        Ok(changed)
    }

    fn run_step(
        &mut self,
        step: &Step,
        function: &mut Function,
        analyses: &mut Analyses,
        is_watched: bool,
    ) -> Result<(), Vec<Diagnostic>> {
        let print_changed = self.options.debugging.print_changed.filter(|_| is_watched);
        if step.prints_before && is_watched {
            self.dump("Before", step, &self.text(function));
        }
        let before = (step.verifies || print_changed.is_some()).then(|| function.clone());
        self.start_explaining(step, function, is_watched);
        let changed = self.run_pass(step, function, analyses)?;
        self.record(step.name, function);
        if step.prints_after && is_watched {
            self.dump("After", step, &self.text(function));
        }
        if let (Some(style), Some(before)) = (print_changed, &before) {
            self.dump_change(style, step, before, function);
        }
        let verified = if changed == Changed::Nothing { Ok(()) } else { self.verify_after(step, before, function) };
        self.prove(step, function, verified)
    }

    /// An ill-formed function is judged too, since a refutation says more than the verifier can.
    fn prove(
        &mut self,
        step: &Step,
        function: &Function,
        verified: Result<(), Vec<Diagnostic>>,
    ) -> Result<(), Vec<Diagnostic>> {
        let Some(mut proofs) = self.proofs.take() else { return verified };
        let judged = self.timed("check", || proofs.judge(step.name, function));
        self.proofs = Some(proofs);
        let errors: Vec<_> = verified.err().into_iter().flatten().chain(judged.err()).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn verify_after(
        &mut self,
        step: &Step,
        before: Option<Function>,
        function: &Function,
    ) -> Result<(), Vec<Diagnostic>> {
        let mut findings =
            if step.verifies { self.timed("verify", || check::verify(function, self.env)) } else { Vec::new() };
        let Some(last) = findings.pop() else { return Ok(()) };
        let mut blame = format!("the pass `{}` broke `@{}`", step.name, self.name(function));
        if let Some(mut before) = before {
            before.marks = None;
            let changes = diff(&self.text(&before), &self.text(function));
            let shown: Vec<_> = changes.lines().take(MAX_DIFF_LINES).collect();
            let rest =
                if shown.len() < changes.lines().count() { "\n... -print-changed=diff shows the rest" } else { "" };
            blame = format!("{blame}; it made these changes:\n{}{rest}", shown.join("\n"));
        }
        findings.push(last.with_note(blame));
        Err(findings)
    }

    fn record(&self, stage: &'static str, function: &Function) {
        self.env.log.record(|trail| trail.stages.push((stage, function.clone())));
    }

    fn name(&self, function: &Function) -> String {
        String::from_utf8_lossy(&self.env.module.globals[function.global].name).into_owned()
    }

    /// Whether `-filter-print-funcs` lets it through.
    pub fn is_watched(&self, function: &Function) -> bool {
        let wanted = &self.options.debugging.only_functions;
        wanted.is_empty() || wanted.contains(&self.name(function))
    }

    fn start_explaining(&self, step: &Step, function: &Function, is_watched: bool) {
        self.env.log.is_explaining.set(step.explains && is_watched);
        note!(self.env, "*** {} on @{} ***", step.name, self.name(function).escape_debug());
    }

    fn text(&self, function: &Function) -> String {
        let mut text = String::new();
        mir_text::print_function(function, self.env, &mut text);
        text
    }

    /// The heading is a comment, so that the dump reads back as MIR.
    fn dump(&self, when: &str, step: &Step, text: &str) {
        self.env.log.write_line(format_args!("# *** IR Dump {when} {} ***\n{}", step.name, text.trim_end()));
    }

    fn dump_change(&self, style: PrintChanged, step: &Step, before: &Function, function: &Function) {
        match (self.text(before), self.text(function), style) {
            (before, after, _) if before == after => {}
            (_, after, PrintChanged::Whole) => self.dump("After", step, &after),
            (before, after, PrintChanged::Diff) => {
                self.dump(
                    "After",
                    step,
                    &format!("# @{}\n{}", self.name(function).escape_debug(), diff(&before, &after)),
                );
            }
        }
    }
}
