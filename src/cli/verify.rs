//! `lowr verify`: reports all that is wrong with the functions of a MIR file. See `docs/verifier.md`.

use super::{files, flags};
use crate::check;
use crate::compile::{Input, Options};
use crate::mir::{Env, Function, Log};
use crate::support::{Diagnostic, Result, Severity};
use clap::{Arg, ArgMatches, Command};

pub(super) fn command() -> Command {
    let format = Arg::new("format").long("format").value_name("WHICH").value_parser(["text", "json"]);
    Command::new("verify")
        .about("Checks that the functions of a MIR file are well formed")
        .args_override_self(true)
        .args(flags::input_flags())
        .arg(format.help("Text goes to standard error, and JSON to standard output [default: text]"))
}

pub(super) fn run(matches: &ArgMatches) -> Result<(), Vec<Diagnostic>> {
    let findings = find_faults(matches).unwrap_or_else(|error| vec![error]);
    if flags::text(matches, "format") == Some("json") {
        let array = serde_json::Value::from_iter(findings.iter().map(Diagnostic::to_json));
        files::write("-".as_ref(), format!("{array:#}\n").as_bytes()).map_err(|error| vec![error])?;
    } else {
        super::show(&findings);
    }
    // They have been shown, so only the exit code is left to say.
    if findings.iter().any(|finding| finding.severity() == Severity::Error) { Err(Vec::new()) } else { Ok(()) }
}

fn find_faults(matches: &ArgMatches) -> Result<Vec<Diagnostic>> {
    if let Some(path) = files::input_path(matches).filter(|path| path.extension().is_some_and(|ending| ending == "ll"))
    {
        return Err(Diagnostic::error(format!("{} is LLVM IR, and `lowr verify` reads MIR", path.display()))
            .with_help("compile it with -verify-machineinstrs to verify it after every pass"));
    }
    let options = Options { input_is_mir: true, ..flags::target_options(matches)? };
    let input = Input::open(files::read_input(matches)?, &options)?;
    let env = Env { target: &input.target.description, module: &input.module, log: Log::default() };
    let (mut findings, mut function) = (input.warnings.clone(), Function::default());
    for job in &input.jobs {
        let read = job.as_ref().map_err(Diagnostic::clone).and_then(|job| {
            job.mir.as_ref().expect("each function of a MIR file has its text").read(&env, job.options, &mut function)
        });
        findings.extend(read.map_or_else(|error| vec![error], |()| check::verify(&function, &env)));
    }
    Ok(findings)
}
