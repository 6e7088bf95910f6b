//! `lowr check`, and how it and `-check-passes` show their verdicts. See `docs/proofs.md`.

use super::{files, flags};
use crate::check::{self, Judgement, Verdict};
use crate::compile::{Options, Report, check_sources};
use crate::support::{Diagnostic, Source};
use clap::{Arg, ArgMatches, Command, value_parser};
use std::path::PathBuf;
use std::process::ExitCode;

/// Nothing is wrong, but not all is proved.
const UNKNOWN: u8 = 3;

pub(super) fn command() -> Command {
    let file = |name, placeholder, help| {
        Arg::new(name).value_name(placeholder).help(help).required(true).value_parser(value_parser!(PathBuf))
    };
    Command::new("check")
        .about("Proves that the functions of one MIR file do what those of another did")
        .args_override_self(true)
        .args([file("before", "BEFORE", "MIR from before some passes"), file("after", "AFTER", "MIR from after them")])
        .args(flags::input_flags().into_iter().filter(|flag| !flag.is_positional()))
        .args(flags::verdict_flags())
}

pub(super) fn run(matches: &ArgMatches) -> ExitCode {
    let mut report = Report::default();
    let opened = flags::target_options(matches).and_then(|options| {
        let read = |name| Source::read(matches.get_one::<PathBuf>(name).expect("both files are required"));
        Ok(([read("before")?, read("after")?], Options { pic: flags::is_pic(matches), ..options }))
    });
    let checked = opened
        .map_err(|error| vec![error])
        .and_then(|(sources, options)| check_sources(sources, &options, &mut report));
    let errors = checked.err().unwrap_or_default();
    super::show(&report.warnings);
    let has = |verdict| report.judgements.iter().any(|judgement| judgement.verdict == verdict);
    match conclude(matches, &report.judgements, &errors) {
        Ok(()) if has(Verdict::Unknown) => ExitCode::from(UNKNOWN),
        Ok(()) => ExitCode::SUCCESS,
        Err(errors) => super::fail(&errors),
    }
}

/// Shows the findings, any other errors and the closing line. Fails if there is an error or a refutation.
pub(super) fn conclude(
    matches: &ArgMatches,
    judgements: &[Judgement],
    errors: &[Diagnostic],
) -> Result<(), Vec<Diagnostic>> {
    let errors = errors.iter().filter(|error| error.code() != Some("refuted"));
    if flags::text(matches, "format") == Some("json") {
        let all = judgements.iter().map(Judgement::to_json).chain(errors.clone().map(Diagnostic::to_json));
        let array = serde_json::Value::from_iter(all);
        files::write("-".as_ref(), format!("{array:#}\n").as_bytes()).map_err(|error| vec![error])?;
    } else {
        let findings = judgements.iter().filter_map(|judgement| judgement.finding.as_ref());
        findings.chain(errors.clone()).for_each(|finding| super::tell(&format!("{finding}\n")));
    }
    if matches.get_flag("stats") {
        super::tell(&check::table(judgements));
    }
    super::tell(&check::summary(judgements));
    let is_refuted = judgements.iter().any(|judgement| judgement.verdict == Verdict::Refuted);
    // They have been shown, so only the exit code is left to say.
    if is_refuted || errors.count() > 0 { Err(Vec::new()) } else { Ok(()) }
}
