//! Puts the functions of two MIR files to the prover, pair by pair.

use super::input::{Input, Job};
use super::{Options, Report};
use crate::check::{self, Judgement, Prover, Quoted, Side};
use crate::mir::{Env, Function, Log};
use crate::mir_text;
use crate::support::{Diagnostic, Result, Severity, Source};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Proves that each function in the MIR text `after` does what its namesake in `before` does.
///
/// The result is empty only if all is proved. A refutation or bad input is an error, and an unknown is a warning.
pub fn check(before: &str, after: &str, options: &Options) -> Vec<Diagnostic> {
    let sources = [("before", before), ("after", after)].map(|(name, text)| Source::new(name, text.to_owned()));
    let mut report = Report::default();
    let errors = check_sources(sources, options, &mut report).err().unwrap_or_default();
    errors.into_iter().chain(report.judgements.into_iter().filter_map(|judgement| judgement.finding)).collect()
}

/// The errors are those of the input. The functions that they do not concern are still judged.
pub(crate) fn check_sources(
    [before, after]: [Arc<Source>; 2],
    options: &Options,
    report: &mut Report,
) -> Result<(), Vec<Diagnostic>> {
    let options = Options { input_is_mir: true, ..options.clone() };
    let open = |source| Input::open(source, &options).map_err(|error| vec![error]);
    let inputs = [open(before)?, open(after)?];
    let [first, second] = inputs.each_ref().map(|input| input.target.name());
    if first != second {
        let error = Diagnostic::error(format!("the first file is for {first}, and the second for {second}"));
        return Err(vec![error.with_help("-mtriple gives both the same target")]);
    }
    report.warnings.extend(inputs.iter().flat_map(|input| input.warnings.iter().cloned()));
    let mut errors: Vec<Diagnostic> =
        inputs.iter().flat_map(|input| &input.jobs).filter_map(|job| job.as_ref().err().cloned()).collect();
    let envs = inputs.each_ref().map(|input| Env {
        target: &input.target.description,
        module: &input.module,
        log: Log::default(),
    });
    let name = |side: usize, job: &Job| &envs[side].module.globals[job.global].name[..];
    let namesakes: FxHashMap<&[u8], &Job> = inputs[1].jobs.iter().flatten().map(|job| (name(1, job), job)).collect();
    let mut prover = Prover::new(envs[0].target);
    for job in inputs[0].jobs.iter().flatten() {
        let function = String::from_utf8_lossy(name(0, job)).into_owned();
        let untried = |reason| {
            Judgement::untried(
                function.clone(),
                reason,
                envs[0].module.globals[job.global].span,
                &envs[0].module.source,
            )
        };
        let judgement = match namesakes.get(name(0, job)).map(|&other| read_pair([job, other], &envs)) {
            None => untried("the second file has no such function"),
            Some(Err(faults)) => {
                errors.extend(faults);
                untried("its input has errors")
            }
            Some(Ok(None)) => continue,
            Some(Ok(Some(functions))) => {
                let sides = [0, 1].map(|side| Side { function: &functions[side], env: &envs[side] });
                prover.forget();
                match prover.prove(sides) {
                    Ok(()) => Judgement::proved(function, None),
                    Err(doubt) => Judgement::doubted(function, None, &doubt, &sides.map(Quoted::read)),
                }
            }
        };
        report.judgements.push(judgement);
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// `None` if the two are the same. The first must be well formed, or it would allow anything.
fn read_pair(jobs: [&Job; 2], envs: &[Env; 2]) -> Result<Option<[Function; 2]>, Vec<Diagnostic>> {
    let (mut functions, mut texts): ([Function; 2], [String; 2]) = Default::default();
    for (side, function) in functions.iter_mut().enumerate() {
        let text = jobs[side].mir.as_ref().expect("each function of a MIR file has its text");
        text.read(&envs[side], jobs[side].options, function).map_err(|error| vec![error])?;
        mir_text::print_function(function, &envs[side], &mut texts[side]);
    }
    if texts[0] == texts[1] {
        return Ok(None);
    }
    let mut faults = check::verify(&functions[0], &envs[0]);
    faults.retain(|fault| fault.severity() == Severity::Error);
    if faults.is_empty() { Ok(Some(functions)) } else { Err(faults) }
}
