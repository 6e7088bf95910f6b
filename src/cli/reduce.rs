//! `lowr reduce`, and the advice to run it after a crash. See `docs/reduce.md`.

use super::{files, flags, tell};
use crate::support::{Diagnostic, Result};
use crate::tools::reduce::{Reduction, Test};
use clap::{Arg, ArgMatches, Command, value_parser};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) fn command() -> Command {
    let option = |name, placeholder, help| Arg::new(name).long(name).value_name(placeholder).help(help);
    let seconds = |text: &str| match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(time)) if !time.is_zero() => Ok(time),
        _ => Err("expected a positive number"),
    };
    Command::new("reduce").about("Shrinks IR or MIR while a fault remains").args([
        Arg::new("input").value_name("FILE").required(true).value_parser(value_parser!(PathBuf)),
        flags::output_flag().help("The result [default: reduced.ll or reduced.mir]"),
        flags::language_flag(),
        option("test", "COMMAND", "Is given each candidate's path, and exits with 0 if the fault is still there"),
        option("threads", "N", "How many candidates to test at once [default: all cores]")
            .short('j')
            .value_parser(value_parser!(u8).range(1..)),
        option("timeout", "SECONDS", "For each test [default: ten times what the input takes, and at least 10]")
            .value_parser(seconds),
        Arg::new("flags")
            .value_name("FLAGS")
            .help("Without --test: the flags with which lowr fails")
            .last(true)
            .num_args(0..)
            .conflicts_with("test"),
    ])
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let (source, is_mir) = (files::read_input(matches)?, flags::input_is_mir(matches));
    let default = Path::new(if is_mir { "reduced.mir" } else { "reduced.ll" });
    let output = matches.get_one::<PathBuf>("output").map_or(default, PathBuf::as_path);
    let input = files::input_path(matches).and_then(|input| input.canonicalize().ok());
    if output == "-" || output.canonicalize().is_ok_and(|output| Some(output) == input) {
        let error = Diagnostic::error("the result needs a file of its own, since it is rewritten as it shrinks");
        return Err(error.with_help("name another with -o"));
    }
    let test = flags::text(matches, "test").map(|script| Test::Script(script.to_owned())).unwrap_or_else(|| {
        let mut arguments = without_output(matches.get_many("flags").into_iter().flatten().cloned());
        // A subcommand writes no code.
        if arguments.first().is_none_or(|first| first.starts_with('-')) {
            arguments.extend(["-o".into(), "/dev/null".into()]);
        }
        Test::SameFailure(arguments)
    });
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = matches.get_one::<u8>("threads").map_or_else(cores, |&threads| threads.into());
    let (save, time_limit) = (&|text: &str| files::write(output, text.as_bytes()), matches.get_one("timeout").copied());
    Reduction { test, is_mir, threads, time_limit, save, tell: &tell }.run(&source)?;
    tell(&format!("wrote {}\n", output.display()));
    Ok(())
}

fn without_output(arguments: impl Iterator<Item = String>) -> Vec<String> {
    let mut is_value = false;
    let is_kept = |argument: &String| {
        !std::mem::replace(&mut is_value, argument == "-o") && argument != "-o" && !argument.starts_with("-o=")
    };
    arguments.filter(is_kept).collect()
}

/// The help for a crash of this process, which was compiling as `matches` say.
pub(super) fn advice(matches: &ArgMatches) -> String {
    let Some(input) = files::input_path(matches).map(Path::to_string_lossy) else {
        return "save the IR in a file, and shrink it with `lowr reduce FILE -- FLAGS`".to_owned();
    };
    let mut arguments = without_output(std::env::args_os().map(|own| own.to_string_lossy().into_owned()));
    let program = arguments.remove(0);
    arguments.retain(|argument| *argument != input);
    let language = flags::text(matches, "language").into_iter().flat_map(|language| ["-x", language]);
    let words = [&program, "reduce", &input].into_iter().chain(language).chain(["--"]);
    format!("this shrinks the input: {}", crate::tools::shell_line(words.chain(arguments.iter().map(String::as_str))))
}
