//! `lowr cc` and `lowr c++`, whose arguments are clang's and not clap's.

use super::{compile_source, flags};
use crate::pipeline::UserPass;
use crate::support::Diagnostic;
use crate::tools::cc;
use clap::Command;
use std::ffi::OsString;

/// Only for `--help` to list.
pub(super) fn commands() -> [Command; 2] {
    [
        Command::new("cc").about("Compiles and links C, with clang's flags and clang as the front end"),
        Command::new("c++").about("The same for C++"),
    ]
}

/// `None` if the process was started for another command.
pub(super) fn run(passes: &[UserPass]) -> Option<Result<(), Vec<Diagnostic>>> {
    let mut arguments = std::env::args_os().skip(1);
    let name = arguments.next().filter(|name| name == "cc" || name == "c++")?;
    let generate = |source, own: Vec<OsString>| {
        let command = flags::compile_command().args_override_self(true).no_binary_name(true);
        let own = flags::with_two_dashes(&command, own);
        let matches = command.try_get_matches_from(own).map_err(|error| {
            let text = error.to_string();
            let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
            vec![Diagnostic::error(format!("in `-mllvm`: {cause}")).with_help("`lowr --help` lists the flags")]
        })?;
        compile_source(&matches, passes, || Ok(source))
    };
    Some(cc::run(arguments, name == "c++", &generate))
}
