//! Compiles a module: its functions on several threads, and then their outputs joined in order.

mod batches;
mod crash;
mod helpers;
mod input;
mod journey;
mod pairs;
mod worker;

pub use crate::pipeline::{Allocator, FileType, Options};
pub(crate) use crate::pipeline::{Debugging, PrintChanged};
pub(crate) use crash::{catch_crash, quieten_crashes};
pub(crate) use input::Input;
pub(crate) use journey::{Journey, follow};
pub use pairs::check;
pub(crate) use pairs::check_sources;

use crate::check::Judgement;
use crate::emit::{EmitOptions, Emitter, Format};
use crate::mir::{Env, Log};
use crate::mir_text;
use crate::pipeline::{Plan, Proofs, Runner, Times, UserPass};
use crate::support::{Diagnostic, Source};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use worker::{Buffers, Outcome, Product, Worker};

/// The result of a compilation.
#[derive(Debug)]
#[non_exhaustive]
pub struct Output {
    /// The assembly text or the object file.
    pub bytes: Vec<u8>,
    /// What was ignored on the way.
    pub warnings: Vec<Diagnostic>,
}

/// What a compilation has to show besides its result, even if it fails.
#[derive(Default)]
pub(crate) struct Report {
    pub warnings: Vec<Diagnostic>,
    /// Dumps, notes, times and counts.
    pub log: String,
    /// Graphviz files and reproducers, by name.
    pub files: Vec<(String, String)>,
    pub judgements: Vec<Judgement>,
    /// The error is a panic.
    pub has_crashed: bool,
}

#[derive(Default)]
struct Totals {
    times: Times,
    counts: BTreeMap<(&'static str, &'static str), u64>,
}

/// Compiles LLVM IR text. `name` is what diagnostics call it. The errors are those of the first function that has any.
///
/// ```
/// let errors = lowr::compile("f.ll", "define i32 @f() {\n  ret i32 %x\n}", &Default::default()).unwrap_err();
/// assert_eq!(errors[0].line(), Some(2));
/// eprintln!("{}", errors[0]);
/// ```
pub fn compile(name: &str, text: &str, options: &Options) -> Result<Output, Vec<Diagnostic>> {
    let input = Input::open(Source::new(name, text.to_owned()), options).map_err(|error| vec![error])?;
    let mut report = Report::default();
    let bytes = compile_input(&input, options, &[], &mut report)?;
    report.warnings.extend(report.judgements.into_iter().filter_map(|judgement| judgement.finding));
    Ok(Output { bytes, warnings: report.warnings })
}

pub(crate) fn compile_input(
    input: &Input,
    options: &Options,
    users: &[UserPass],
    report: &mut Report,
) -> Result<Vec<u8>, Vec<Diagnostic>> {
    report.warnings.extend_from_slice(&input.warnings);
    let plan =
        Plan::new(&options.debugging, users, &input.target, options.input_is_mir).map_err(|error| vec![error])?;
    if options.debugging.print_structure {
        report.log += &plan.structure();
    }
    let emitter = (!plan.stops_early).then(|| emitter(input, options)).transpose().map_err(|error| vec![error])?;
    let (outcomes, mut totals) = compile_functions(input, options, &plan, emitter.as_ref());
    let missing: helpers::Missing = outcomes.iter().flat_map(|outcome| outcome.missing.clone()).collect();
    if !missing.is_empty() {
        let source = &input.module.source;
        let longer =
            Source::new(&source.name, missing.values().fold(source.text.clone(), |text, helper| text + helper));
        let options = Options { target: Some(input.target.clone()), ..options.clone() };
        *report = Report::default();
        return compile_input(&Input::open(longer, &options).map_err(|error| vec![error])?, &options, users, report);
    }
    let (mut pieces, mut mir) = (Vec::new(), String::new());
    if plan.stops_early {
        mir_text::print_module(input.ir(), &mut mir);
    }
    for outcome in outcomes {
        report.log += &outcome.report.log;
        report.files.extend(outcome.report.files);
        report.judgements.extend(outcome.report.judgements);
        report.has_crashed = outcome.report.has_crashed;
        match outcome.product? {
            Product::Code(piece) => pieces.push(piece),
            Product::Mir(text) => mir += &text,
        }
    }
    let start = Instant::now();
    let bytes = emitter.map_or(Ok(mir.into_bytes()), |emitter| emitter.finish(pieces)).map_err(|error| vec![error])?;
    if options.debugging.time_passes {
        totals.times.extend([("open", input.opening_time), ("join", start.elapsed())]);
    }
    report.log += &totals.table();
    Ok(bytes)
}

fn emitter<'a>(input: &'a Input, options: &Options) -> Result<Emitter<'a>, Diagnostic> {
    input.check_complete()?;
    let format = if options.file_type == FileType::Object { Format::Object } else { Format::Assembly };
    let Options { function_sections, data_sections, is_terse, show_encoding, .. } = *options;
    let options =
        EmitOptions { format, features: input.features, function_sections, data_sections, is_terse, show_encoding };
    Emitter::new(&input.module, &input.target.description, input.target.hooks.emit, options)
}

/// The input that makes about a tenth of a second of work. A thread fills buffers and shortlists of its own, which on
/// less costs a fifth more processor time, and a build that compiles many small files has no idle core to give it.
fn bytes_per_thread(options: &Options) -> usize {
    match options.level {
        _ if options.check_passes => 128 << 10,
        Some(0) => 3 << 20,
        _ => 3 << 19,
    }
}

/// The outcomes in order, at least up to the first that failed.
fn compile_functions(
    input: &Input,
    options: &Options,
    plan: &Plan,
    emitter: Option<&Emitter>,
) -> (Vec<Outcome>, Totals) {
    let may_group = emitter.is_some() && plan.is_quiet() && !options.looks_at_functions();
    let (batches, next) = (batches::batches(input, may_group), AtomicUsize::new(0));
    let first_failure = AtomicUsize::new(usize::MAX);
    let work = || {
        let log = Log {
            is_counting: options.debugging.stats,
            is_unseen: may_group && !options.input_is_mir,
            ..Log::default()
        };
        let env = Env { target: &input.target.description, module: &input.module, log };
        let proofs = options.check_passes.then(|| Proofs::new(&env, input.ir()));
        let runner = Runner { env: &env, plan, options, times: Times::new(), proofs };
        let (mut worker, mut outcomes) =
            (Worker { input, emitter, runner, buffers: Buffers::new(options) }, Vec::new());
        while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
            if batch[0] > first_failure.load(Ordering::Relaxed) {
                continue;
            }
            let own = worker.compile_batch(batch);
            for (&at, _) in batch.iter().zip(&own).filter(|(_, outcome)| outcome.product.is_err()) {
                first_failure.fetch_min(at, Ordering::Relaxed);
            }
            outcomes.extend(batch.iter().copied().zip(own));
        }
        (outcomes, Totals { times: worker.runner.times, counts: env.log.counts.take() })
    };
    let threads = match (options.threads, input.module.source.text.len() / bytes_per_thread(options)) {
        (0, ..2) => 1,
        (0, useful) => std::thread::available_parallelism().map_or(1, usize::from).min(useful),
        (asked, _) => asked,
    };
    let (mut outcomes, mut totals) = (Vec::new(), Totals::default());
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads.min(batches.len()).min(256)).map(|_| scope.spawn(work)).collect();
        let joined = others.into_iter().map(|thread| thread.join().expect("workers catch their panics"));
        for (own, more) in std::iter::once(work()).chain(joined) {
            outcomes.extend(own);
            totals.add(more);
        }
    });
    outcomes.sort_unstable_by_key(|&(at, _)| at);
    (outcomes.into_iter().map(|(_, outcome)| outcome).collect(), totals)
}

impl Totals {
    fn add(&mut self, more: Totals) {
        more.times.into_iter().for_each(|(pass, time)| *self.times.entry(pass).or_default() += time);
        more.counts.into_iter().for_each(|(what, count)| *self.counts.entry(what).or_default() += count);
    }

    /// Empty unless `-time-passes` or `-stats` was given.
    fn table(&self) -> String {
        let (mut times, total): (Vec<_>, Duration) = (self.times.iter().collect(), self.times.values().sum());
        times.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        let timed = |(pass, time): (&&str, &Duration)| {
            format!("{:10.2} ms {:5.1}%  {pass}\n", 1e3 * time.as_secs_f64(), 100.0 * time.div_duration_f64(total))
        };
        let footer = (!times.is_empty()).then(|| timed((&"total, over all threads", &total)));
        let counts = self.counts.iter().map(|((pass, what), count)| format!("{count:10} {pass} - {what}\n"));
        times.into_iter().map(timed).chain(footer).chain(counts).collect()
    }
}
