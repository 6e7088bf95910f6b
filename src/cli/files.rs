//! Reads the input and writes the outputs.

use crate::ir::{bitcode_to_text, is_bitcode};
use crate::support::{Diagnostic, Result, Source};
use clap::ArgMatches;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Places in the input are 32-bit offsets.
const MOST_BYTES: u64 = u32::MAX as u64;

/// `None` for standard input.
pub(super) fn input_path(matches: &ArgMatches) -> Option<&Path> {
    matches.get_one::<PathBuf>("input").map(PathBuf::as_path).filter(|&path| path != "-")
}

pub(super) fn read_input(matches: &ArgMatches) -> Result<Arc<Source>> {
    let path = input_path(matches);
    let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
    let bytes = match path {
        Some(path) if path.metadata().is_ok_and(|file| file.len() > MOST_BYTES) => {
            Err(io::Error::other("it is larger than 4 GiB"))
        }
        Some(path) => std::fs::read(path),
        None => {
            let mut bytes = Vec::new();
            io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
        }
    };
    let bytes = bytes.map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    if is_bitcode(&bytes) {
        return Ok(Source::new(format!("{name} (as text)"), bitcode_to_text(&name, &bytes)?));
    }
    Source::from_bytes(name, bytes)
}

/// As llc names it: the input's name with `ending` in place of `.ll`, or standard output for standard input.
pub(super) fn default_output(input: Option<&Path>, ending: &str) -> PathBuf {
    match input {
        None => "-".into(),
        Some(path) if path.extension().is_some_and(|own| own == "ll" || own == "bc" || own == "mir") => {
            path.with_extension(ending)
        }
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
