//! `lowr reduce`: shrinks IR or MIR while a test still finds it interesting. See `docs/reduce.md`.
//!
//! Both languages are edited as text with a light outline, never through lowr's readers and printers. So the input may
//! be ill formed or use what lowr does not support, and what survives is spelled as it was.

mod failure;
mod ir;
mod mir;
mod process;
mod search;
mod tokens;

use crate::support::{Diagnostic, Result, Source};
use failure::Failure;
use process::{Launcher, Run};
use search::{Search, Subject};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Without `--timeout`, a candidate gets this many times as long as the input took, and at least `LEAST_TIME`.
const PATIENCE: u32 = 10;
const LEAST_TIME: Duration = Duration::from_secs(10);

/// What makes a candidate interesting.
pub(crate) enum Test {
    /// This program or shell command exits with 0.
    Script(String),
    /// This process's own program, given these arguments, fails as it does for the input.
    SameFailure(Vec<String>),
}

pub(crate) struct Reduction<'a> {
    pub test: Test,
    pub is_mir: bool,
    pub threads: usize,
    pub time_limit: Option<Duration>,
    /// Is given the whole of each better result.
    pub save: &'a dyn Fn(&str) -> Result<()>,
    /// Is given lines of progress.
    pub tell: &'a dyn Fn(&str),
}

fn with_absolute_paths(arguments: &[String]) -> impl Iterator<Item = OsString> {
    let mut is_path = false;
    arguments.iter().map(move |argument| {
        let (flag, value) = argument.split_at(argument.find('=').map_or(argument.len(), |at| at + 1));
        let flag_name = flag.trim_start_matches('-');
        let (flag, path) = match std::mem::replace(&mut is_path, flag_name == "target-file") {
            true => ("", argument.as_str()),
            false if flag_name == "target-file=" => (flag, value),
            false => return argument.into(),
        };
        OsString::from_iter([flag.as_ref(), std::path::absolute(path).unwrap_or_default().as_os_str()])
    })
}

impl Test {
    fn command(&self, program: &Path, candidate: &Path) -> Command {
        let mut command;
        match self {
            Test::Script(script) if Path::new(script).is_file() => command = Command::new(Path::new(".").join(script)),
            Test::Script(script) => {
                command = Command::new("sh");
                let line = if script.contains("$1") { script.clone() } else { format!("{script} \"$1\"") };
                command.args(["-c", &line, "sh"]);
            }
            Test::SameFailure(arguments) => {
                command = Command::new(program);
                // Graphs and reproducers are written to the current folder, so that is the candidate's own.
                command.current_dir(candidate.with_file_name("")).env("RUST_BACKTRACE", "0");
                command.args(with_absolute_paths(arguments));
            }
        }
        command.arg(candidate);
        command
    }

    /// Judges the run on the input, and gives the failure that is to be kept, if it is one of lowr's.
    fn failure_to_keep(&self, run: &Run) -> Result<Option<Failure>> {
        let refuse = |message: &str, help: &str| {
            let error = Diagnostic::error(message).with_help(help);
            Err(if run.said.is_empty() { error } else { error.with_note(format!("it said:\n{}", run.said.trim_end())) })
        };
        match (self, Failure::of(run)) {
            (Test::Script(_), None) => Ok(None),
            (Test::Script(_), Some(Failure::Hang)) => {
                refuse("the test ran out of time on the input", "raise --timeout")
            }
            (Test::Script(_), Some(_)) => refuse(
                "the test does not find the input interesting",
                "it must exit with 0 for a file that has the fault",
            ),
            (Test::SameFailure(_), None) => refuse(
                "lowr does not fail on the input with these flags",
                "try `-- -verify-machineinstrs`, or say what to keep with --test",
            ),
            (Test::SameFailure(_), Some(_)) if run.said.contains("\nUsage:") || run.said.contains("try '--help'") => {
                refuse("the flags after `--` are wrong", "`lowr --help` lists the flags")
            }
            (Test::SameFailure(_), failure) => Ok(failure),
        }
    }

    /// The lines that make the result a test, which fails for as long as a fault of lowr's is there.
    fn heading(&self, failure: Option<&Failure>, comment: char) -> String {
        let (Test::SameFailure(arguments), Some(failure)) = (self, failure) else { return String::new() };
        let arguments = super::shell_line(arguments.iter().map(String::as_str));
        let lines = match failure.expected_message() {
            Some(message) => [format!("RUN: not lowr {arguments} %s 2>&1 | FileCheck %s"), format!("CHECK: {message}")],
            None => [
                format!("RUN: lowr {arguments} %s 2>&1 | FileCheck --allow-empty %s"),
                "CHECK-NOT: {{^}}error{{[:[]}}".to_owned(),
            ],
        };
        let lines = [format!("Reduced from {failure}")].into_iter().chain(lines);
        lines.map(|line| format!("{comment} {}\n", line.replace(['\n', '\r'], " "))).chain(["\n".into()]).collect()
    }
}

impl Reduction<'_> {
    pub fn run(&self, source: &Source) -> Result<()> {
        if self.is_mir {
            return self.reduce(source, mir::File::parse(&source.text), &|_| true);
        }
        let mut module = ir::Module::parse(&source.text);
        // A test written for real IR would be fooled by any other, but only IR that lowr can read can be checked.
        let is_readable = module.learn_types();
        self.reduce(source, module, &|text| !is_readable || ir::is_valid(text))
    }

    fn reduce<T: Subject>(&self, source: &Source, subject: T, is_valid: &(dyn Fn(&str) -> bool + Sync)) -> Result<()> {
        let system = |error: std::io::Error| Diagnostic::error(format!("cannot set up the tests: {error}"));
        let (start, program) = (Instant::now(), std::env::current_exe().map_err(system)?);
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&is_interrupted)).map_err(system)?;
        }
        let (test, time_limit) = (&self.test, self.time_limit.unwrap_or(Duration::MAX));
        let (file_name, comment) = if self.is_mir { ("candidate.mir", '#') } else { ("candidate.ll", ';') };
        let command = &|file: &Path| test.command(&program, file);
        let mut launcher = Launcher { command, file_name, time_limit, is_interrupted };
        let first = launcher.run(&source.text)?;
        let failure = test.failure_to_keep(&first)?;
        launcher.time_limit = self.time_limit.unwrap_or((first.time * PATIENCE).max(LEAST_TIME));
        failure.iter().for_each(|failure| (self.tell)(&format!("keeping {failure}\n")));

        let tests = AtomicUsize::new(1);
        let passes = |text: &str| {
            if !is_valid(text) {
                return Ok(false);
            }
            tests.fetch_add(1, Ordering::Relaxed);
            Ok(match (&failure, Failure::of(&launcher.run(text)?)) {
                (Some(wanted), Some(found)) => wanted.is_kept_by(&found),
                (wanted, found) => wanted.is_none() && found.is_none(),
            })
        };
        if !passes(&subject.to_string())? {
            let error = Diagnostic::error("the fault is gone once comments are dropped and values are named");
            return Err(error.with_help("check that the test gives the same answer every time"));
        }
        let heading = test.heading(failure.as_ref(), comment);
        let mut improved = |best: &T, step: &str| {
            let (text, count, time) = (format!("{heading}{best}"), best.instruction_count(), start.elapsed());
            let (seconds, tests, bytes) = (time.as_secs_f32(), tests.load(Ordering::Relaxed), text.len());
            (self.save)(&text)?;
            (self.tell)(&format!("{seconds:7.1} s {tests:6} tests {count:7} instructions {bytes:9} bytes  {step}\n"));
            Ok(())
        };
        improved(&subject, "the input")?;
        let (threads, settled) = (self.threads, Default::default());
        let mut search = Search { best: subject, threads, passes: &passes, improved: &mut improved, settled };
        search.run().map_err(|error| error.with_note("the output holds the best result so far"))?;
        let best = search.best;
        improved(&best, "done")
    }
}
