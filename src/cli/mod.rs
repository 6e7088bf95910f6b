//! The command line. See `docs/command-line.md`.

mod cc;
mod check;
mod completions;
mod explain;
mod explore;
mod files;
mod flags;
mod import;
mod reduce;
mod run;
mod target;
mod verify;

use crate::api::Pass;
use crate::compile::{FileType, Input, Report, compile_input};
use crate::pipeline::{Position, UserPass};
use crate::support::{Diagnostic, Source};
use clap::ArgMatches;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

/// Runs the whole `lowr` command line on the process's arguments, with `passes` added to the pipeline.
///
/// The exit code is 0 on success and 1 on any error.
pub fn main(passes: Vec<(Position, Box<dyn Pass>)>) -> ExitCode {
    crate::compile::quieten_crashes();
    if let Some(outcome) = cc::run(&passes) {
        return outcome.map_or_else(|errors| fail(&errors), |()| ExitCode::SUCCESS);
    }
    let command = flags::compile_command().args_override_self(true).args_conflicts_with_subcommands(true);
    let command = command.subcommands([verify::command(), explain::command(), run::command(), target::command()]);
    let mut command = command
        .subcommands([check::command(), explore::command(), reduce::command(), completions::command()])
        .subcommands(cc::commands());
    let arguments = flags::with_two_dashes(&command, std::env::args_os());
    let outcome = match command.try_get_matches_from_mut(arguments) {
        Ok(matches) => match matches.subcommand() {
            Some(("target", matches)) => target::run(matches),
            Some(("run", matches)) => return run::run(matches, &passes).unwrap_or_else(|errors| fail(&errors)),
            Some(("check", matches)) => return check::run(matches),
            Some(("explore", matches)) => explore::run(matches, &passes),
            Some(("reduce", matches)) => reduce::run(matches).map_err(|error| vec![error]),
            Some(("completions", matches)) => completions::run(matches, &mut command).map_err(|error| vec![error]),
            Some(("verify", matches)) => verify::run(matches),
            Some(("explain", matches)) => explain::run(matches).map_err(|error| vec![error]),
            _ => compile_source(&matches, &passes, || files::read_input(&matches)),
        },
        Err(message) => return ExitCode::from(u8::from(message.print().is_err() || message.use_stderr())),
    };
    outcome.map_or_else(|errors| fail(&errors), |()| ExitCode::SUCCESS)
}

fn fail(errors: &[Diagnostic]) -> ExitCode {
    show(errors);
    ExitCode::FAILURE
}

fn show(diagnostics: &[Diagnostic]) {
    diagnostics.iter().for_each(|diagnostic| tell(&format!("{diagnostic}\n")));
}

/// If standard error is closed there is nobody left to tell.
fn tell(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

fn compile_source(
    matches: &ArgMatches,
    passes: &[UserPass],
    read: impl FnOnce() -> Result<Arc<Source>, Diagnostic>,
) -> Result<(), Vec<Diagnostic>> {
    let options = flags::compile_options(matches).map_err(|error| vec![error])?;
    let input = read().and_then(|source| Input::open(source, &options)).map_err(|error| vec![error])?;
    let mut report = Report::default();
    let mut result = compile_input(&input, &options, passes, &mut report);
    // The process is about to end, which frees it all at once.
    std::mem::forget(input);
    show(&report.warnings);
    tell(&report.log);
    for (name, text) in &report.files {
        match files::write(name.as_ref(), text.as_bytes()) {
            Ok(()) => tell(&format!("wrote {name}\n")),
            Err(error) => result = Err(result.err().into_iter().flatten().chain([error]).collect()),
        }
    }
    if options.check_passes {
        check::conclude(matches, &report.judgements, result.as_ref().err().map_or(&[], Vec::as_slice))?;
    }
    let advise = |error: Diagnostic| if report.has_crashed { error.with_help(reduce::advice(matches)) } else { error };
    let result = result.map_err(|errors| errors.into_iter().map(advise).collect::<Vec<_>>());
    let (bytes, ending) = (result?, if options.file_type == FileType::Object { "o" } else { "s" });
    if flags::text(matches, "filetype") == Some("null") {
        return Ok(());
    }
    let output = matches.get_one::<PathBuf>("output").cloned();
    files::write(&output.unwrap_or_else(|| files::default_output(files::input_path(matches), ending)), &bytes)
        .map_err(|error| vec![error])
}
