//! `lowr completions`: a script that teaches a shell the commands and flags.

use super::files;
use crate::support::Result;
use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;

pub(super) fn command() -> Command {
    Command::new("completions")
        .about("Prints the script that completes lowr's commands and flags in a shell")
        .arg(Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell)))
}

pub(super) fn run(matches: &ArgMatches, whole: &mut Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(*matches.get_one::<Shell>("shell").expect("it is required"), whole, "lowr", &mut script);
    files::write("-".as_ref(), &script)
}
