//! `lowr explore`. See `docs/explore.md`.

use super::{files, flags};
use crate::compile::{Input, Journey, follow};
use crate::pipeline::UserPass;
use crate::support::{Diagnostic, Result, Severity};
use crate::tools::explore;
use clap::{Arg, ArgMatches, Command};
use std::path::PathBuf;

pub(super) fn command() -> Command {
    let function = Arg::new("function").long("function").value_name("NAME").allow_hyphen_values(true);
    flags::compile_command()
        .name("explore")
        .version(None)
        .about("Writes a page that follows one function through the passes")
        .args_override_self(true)
        .mut_arg("output", |output| output.help("The page [default: x.html for x.ll]"))
        .next_help_heading(None)
        .arg(function.help("The function, unless the file has only one"))
}

pub(super) fn run(matches: &ArgMatches, passes: &[UserPass]) -> Result<(), Vec<Diagnostic>> {
    let mut errors = write_page(matches, passes).map_err(|error| vec![error])?.findings;
    errors.retain(|finding| finding.severity() == Severity::Error);
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn write_page(matches: &ArgMatches, passes: &[UserPass]) -> Result<Journey> {
    let mut options = flags::compile_options(matches)?;
    options.debugging.verify_all = true;
    options.check_passes = true;
    let input = Input::open(files::read_input(matches)?, &options)?;
    super::show(&input.warnings);
    let job = input.job_named(flags::text(matches, "function"))?;
    let journey = follow(&input, job, &options, passes)?;
    let output = matches.get_one::<PathBuf>("output").cloned();
    let output = output.unwrap_or_else(|| files::default_output(files::input_path(matches), "html"));
    files::write(&output, explore::page(&input, &input.name_of(job), &journey).as_bytes())?;
    if output != *"-" {
        super::tell(&format!("wrote {}\n", output.display()));
    }
    Ok(journey)
}
