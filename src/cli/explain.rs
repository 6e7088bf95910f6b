//! `lowr explain`: teaches one of the verifier's rules, or lists them.

use super::{files, flags};
use crate::check;
use crate::support::Result;
use clap::{Arg, ArgMatches, Command};

pub(super) fn command() -> Command {
    Command::new("explain")
        .about("Explains one of the verifier's codes, with a wrong and a right example")
        .arg(Arg::new("code").value_name("CODE").help("As in error[CODE]; without one, all are listed"))
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let text = match flags::text(matches, "code") {
        Some(code) => check::explain(code)?.to_owned(),
        None => check::CODES.join("\n") + "\n",
    };
    files::write("-".as_ref(), text.as_bytes())
}
