//! Compiles one function and keeps every stage of it, as far as it gets.

use super::input::Job;
use super::worker::{Buffers, Worker};
use super::{Input, Options, emitter};
use crate::check::Verdict;
use crate::emit::Listed;
use crate::mir::{Env, Log, Trail};
use crate::pipeline::{Plan, Proofs, Runner, Times, UserPass};
use crate::support::{Diagnostic, Result, Span};

pub(crate) struct Journey {
    /// Where the function stands in the input.
    pub text: Span,
    pub trail: Trail,
    /// `None` if a pass failed, or the flags stop before the end.
    pub listing: Option<Listed>,
    pub findings: Vec<Diagnostic>,
}

impl Input {
    pub fn name_of(&self, job: &Job) -> String {
        String::from_utf8_lossy(&self.module.globals[job.global].name).into_owned()
    }

    /// Without a name, the only function.
    pub fn job_named(&self, name: Option<&str>) -> Result<&Job> {
        let jobs = || self.jobs.iter().flatten();
        let is_wanted = |job: &&Job| name.map_or(self.jobs.len() == 1, |name| self.name_of(job) == name);
        jobs().find(is_wanted).ok_or_else(|| {
            let names: Vec<_> = jobs().map(|job| self.name_of(job)).collect();
            match (self.jobs.iter().find_map(|job| job.as_ref().err()), name) {
                (Some(unreadable), _) => unreadable.clone(),
                (None, Some(name)) => {
                    Diagnostic::error(format!("{} defines no function `{name}`", self.module.source.name))
                        .suggesting(name, names.iter().map(String::as_str))
                }
                (None, None) => {
                    Diagnostic::error(format!("{} defines {} functions", self.module.source.name, names.len()))
                        .with_help("choose one with --function")
                }
            }
        })
    }
}

pub(crate) fn follow(input: &Input, job: &Job, options: &Options, users: &[UserPass]) -> Result<Journey> {
    let plan = Plan::new(&options.debugging, users, &input.target, options.input_is_mir)?;
    let log = Log { trail: Some(Default::default()), ..Log::default() };
    let env = Env { target: &input.target.description, module: &input.module, log };
    let proofs = options.check_passes.then(|| Proofs::new(&env, input.ir()));
    let runner = Runner { env: &env, plan: &plan, options, times: Times::new(), proofs };
    let emitter = (!plan.stops_early).then(|| emitter(input, options)).transpose()?;
    let outcome = Worker { input, emitter: emitter.as_ref(), runner, buffers: Buffers::new(options) }.compile(job);
    let trail = env.log.trail.as_ref().map(|trail| trail.take()).unwrap_or_default();
    let last = trail.stages.last().filter(|_| outcome.product.is_ok());
    let listing = emitter.zip(last).map(|(emitter, (_, function))| emitter.listed(function)).transpose()?;
    let global = &input.module.globals[job.global];
    let text = match &job.mir {
        Some(text) => text.span(),
        None => Span { end: global.function().and_then(|own| own.body).unwrap_or(global.span).end, ..global.span },
    };
    let unknowns = outcome.report.judgements.into_iter().filter(|judgement| judgement.verdict == Verdict::Unknown);
    let findings = unknowns.filter_map(|judgement| judgement.finding).chain(outcome.product.err().unwrap_or_default());
    let findings = findings.collect();
    Ok(Journey { text, trail, listing, findings })
}
