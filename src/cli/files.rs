//! Reads the input and writes the outputs.

use crate::support::{Diagnostic, Result, Source};
use clap::ArgMatches;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// `None` for standard input.
pub(super) fn input_path(matches: &ArgMatches) -> Option<&Path> {
    matches.get_one::<PathBuf>("input").map(PathBuf::as_path).filter(|&path| path != "-")
}

pub(super) fn read_input(matches: &ArgMatches) -> Result<Arc<Source>> {
    match input_path(matches) {
        Some(path) if path.extension().is_some_and(|ending| ending == "bc") => {
            Err(Diagnostic::error("bitcode is not supported")
                .with_help("`llvm-dis` turns it into text, and `clang -S -emit-llvm` writes text"))
        }
        Some(path) => Source::read(path),
        None => match io::read_to_string(io::stdin()) {
            Ok(text) => Ok(Source::new("<stdin>", text)),
            Err(error) => Err(Diagnostic::error(format!("cannot read standard input: {error}"))),
        },
    }
}

/// As llc names it: the input's name with `ending` in place of `.ll`, or standard output for standard input.
pub(super) fn default_output(input: Option<&Path>, ending: &str) -> PathBuf {
    match input {
        None => "-".into(),
        Some(path) if path.extension().is_some_and(|own| own == "ll" || own == "mir") => path.with_extension(ending),
        Some(path) => path.with_added_extension(ending),
    }
}

/// Writes all of `bytes` or nothing: a file is replaced only once its successor is complete. `-` is standard output.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match path.canonicalize() {
        _ if path == "-" => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        _ if path.metadata().is_ok_and(|existing| !existing.is_file()) || path.starts_with("/dev") => {
            std::fs::write(path, bytes)
        }
        real => replace(real.as_deref().unwrap_or(path), bytes),
    };
    written.map_err(|error| Diagnostic::error(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
