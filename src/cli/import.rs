//! `lowr target import-tablegen`. See `docs/tablegen.md`.

use super::{files, flags};
use crate::support::{Diagnostic, Result};
use crate::tools::tablegen;
use clap::{Arg, ArgMatches, Command, value_parser};
use std::path::PathBuf;

/// How many of the instructions that a loss concerns are named on the terminal. The file names them all.
const MOST_NAMED: usize = 6;

pub(super) fn command() -> Command {
    Command::new("import-tablegen").about("Makes a description from what `llvm-tblgen --dump-json` writes").args([
        Arg::new("input").value_name("RECORDS.json").required(true).value_parser(value_parser!(PathBuf)),
        flags::output_flag().help("The description [default: NAME.imported.target, and NAME.target if there is none]"),
        Arg::new("mode").long("mode").value_name("NAME").help("The HwMode to take [default: DefaultMode]"),
    ])
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let import = tablegen::import(&*files::read_input(matches)?, flags::text(matches, "mode"))?;
    let (stated, default) = (matches.get_one::<PathBuf>("output"), format!("{}.imported.target", import.name));
    let output = stated.cloned().unwrap_or_else(|| default.clone().into());
    if output.is_file()
        && std::fs::read_to_string(&output).is_ok_and(|old| !old.is_empty() && !old.contains(tablegen::NOTICE))
    {
        let error =
            Diagnostic::error(format!("{} was not written by an import, so it is left alone", output.display()));
        return Err(error.with_help("name another file with -o, and `include` that in this one"));
    }
    files::write(&output, import.description().as_bytes())?;
    let mut report = format!("wrote {}\n", output.display());
    let own = PathBuf::from(format!("{}.target", import.name));
    if stated.is_none() && !own.exists() {
        files::write(&own, import.extension(&default).as_bytes())?;
        report +=
            &format!("wrote {0}; add to it what LLVM keeps in C++, and use it with -target-file={0}\n", own.display());
    }
    let losses: String = import.losses(MOST_NAMED).map(|line| format!("  {line}\n")).collect();
    super::tell(&if losses.is_empty() { report } else { format!("{report}not carried over:\n{losses}") });
    Ok(())
}
