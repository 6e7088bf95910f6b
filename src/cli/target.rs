//! `lowr target`: lists, shows, starts and checks descriptions. See `docs/target-check.md`.

use super::files;
use crate::check::TargetReport;
use crate::support::{Diagnostic, Result};
use crate::targets::{BUILT_IN, Target};
use crate::tools::target_check::check_target;
use clap::{Arg, ArgAction, ArgMatches, Command};
use std::io::Write;
use std::path::Path;

/// A whole machine, called `NAME`.
const STARTER: &str = include_str!("starter.target");

pub(super) fn command() -> Command {
    let which = |name| Arg::new("name").value_name(name).required(true);
    let verbose = Arg::new("verbose").long("verbose").action(ArgAction::SetTrue);
    Command::new("target").about("Works with target descriptions").subcommand_required(true).subcommands([
        Command::new("list").about("Lists the built-in targets"),
        Command::new("show").about("Prints the files of a built-in target or a description").arg(which("NAME")),
        Command::new("new").about("Writes a small working description to NAME.target").arg(which("NAME")),
        Command::new("check")
            .about("Looks for faults in a description or a built-in target")
            .args([which("FILE"), verbose.help("Says where each rule stands that could not be checked")]),
        super::import::command(),
    ])
}

pub(super) fn run(matches: &ArgMatches) -> Result<(), Vec<Diagnostic>> {
    let (command, matches) = matches.subcommand().expect("a subcommand is required");
    if command == "import-tablegen" {
        return super::import::run(matches).map_err(|error| vec![error]);
    }
    let name = || matches.get_one::<String>("name").expect("it is required").as_str();
    let mut faults = Vec::new();
    let text = match command {
        "list" => list(),
        "show" => open(name()).map(|target| show(&target)),
        "new" => create(name()),
        _ => open(name()).map(|target| {
            let report = check_target(&target);
            let text = summary(&target, &report, matches.get_flag("verbose"));
            faults = report.faults;
            text
        }),
    };
    super::show(&faults);
    text.and_then(|text| files::write("-".as_ref(), text.as_bytes())).map_err(|error| vec![error])?;
    // They have been shown, so only the exit code is left to say.
    if faults.is_empty() { Ok(()) } else { Err(Vec::new()) }
}

fn open(name: &str) -> Result<Target> {
    let path = Path::new(name);
    if path.is_file() || path.extension().is_some() { Target::from_file(path) } else { Target::built_in(name) }
}

fn list() -> Result<String> {
    let line = |name: &str| {
        let description = Target::built_in(name)?.description;
        let processors: Vec<_> = description.features.processors.iter().map(|processor| &*processor.name).collect();
        Ok(format!("{name:10} -mcpu: {}\n", processors.join(" ")))
    };
    BUILT_IN.iter().map(|target| line(target.names[0])).collect()
}

fn show(target: &Target) -> String {
    let files = target.description.files.iter().map(|file| format!("# ==== {} ====\n{}", file.name, file.text));
    files.collect::<Vec<_>>().join("\n")
}

fn create(name: &str) -> Result<String> {
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err(Diagnostic::error(format!("`{name}` cannot name a target"))
            .with_help("use an ASCII letter, and then letters, digits and `_`"));
    }
    let path = format!("{name}.target");
    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(STARTER.replace("NAME", name).as_bytes()))
        .map_err(|error| Diagnostic::error(format!("cannot create {path}: {error}")))?;
    Ok(format!("wrote {path}; compile with `lowr -target-file={path}`, and test it with `lowr target check {path}`\n"))
}

fn summary(target: &Target, report: &TargetReport, is_verbose: bool) -> String {
    let (name, total, faults) = (target.name(), target.description.rules.len(), report.faults.len());
    let plural = if faults == 1 { "" } else { "s" };
    let mut text =
        format!("{name}: {faults} fault{plural}; {} of {total} rules compared with their meanings\n", report.compared);
    for (reason, places) in &report.unchecked {
        text += &format!("{:6} not compared: {reason}\n", places.len());
        text.extend(places.iter().filter(|_| is_verbose).map(|place| format!("         {place}\n")));
    }
    text
}
