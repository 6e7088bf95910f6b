//! Each `.ll`, `.mir` or `.target` file under `tests/files/PASS/` is a test that holds its own commands and its own
//! FileCheck expectations. `docs/testing.md` has the format.

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// `not` accepts only exit code 1, so that a panic never passes for an expected failure.
const PRELUDE: &str = r#"
set -o pipefail
lowr() { timeout 60 "$LOWR" "$@"; }
FileCheck() { FileCheck-22 "$@"; }
not() { "$@"; local code=$?; [ $code = 1 ] || { echo "expected exit code 1, got $code" >&2; return 1; }; }
"#;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        Trial::test(name, move || run_file(&path))
    };
    let trials = entries(&root).iter().flat_map(|folder| entries(folder)).map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// A folder named `inputs` holds files that tests refer to.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| !path.ends_with("inputs")).collect();
    paths.sort();
    paths
}

fn run_file(path: &Path) -> Result<(), Failed> {
    let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
    let runs: Vec<_> = text.lines().filter_map(run_line).collect();
    if runs.is_empty() {
        return Err("the file has no `RUN:` line".into());
    }
    let scratch = tempfile::tempdir()?;
    let mut is_checked = false;
    let mut output = Vec::new();
    for (prefixes, command) in runs {
        let printed = shell(command, path, scratch.path())?;
        match prefixes {
            Some(prefixes) => file_check(&printed, prefixes, path, scratch.path())?,
            None if command.contains("FileCheck") => {}
            None => {
                output.extend(printed);
                continue;
            }
        }
        is_checked = true;
    }
    if is_checked && output.is_empty() { Ok(()) } else { file_check(&output, "CHECK", path, scratch.path()) }
}

/// The prefixes and command of `RUN: command` or `RUN(PREFIXES): command` in a comment.
fn run_line(line: &str) -> Option<(Option<&str>, &str)> {
    let rest = line.trim_start_matches([';', '#', '/', ' ', '\t', '\u{feff}']).strip_prefix("RUN")?;
    match rest.strip_prefix('(') {
        Some(rest) => rest.split_once("):").map(|(prefixes, command)| (Some(prefixes), command)),
        None => Some((None, rest.strip_prefix(':')?)),
    }
}

fn file_check(output: &[u8], prefixes: &str, path: &Path, scratch: &Path) -> Result<(), Failed> {
    fs::write(scratch.join("printed"), output)?;
    shell(&format!("FileCheck --allow-empty --check-prefixes={prefixes} %s < printed"), path, scratch).map(drop)
}

/// Gives what the command printed on both streams.
fn shell(command: &str, path: &Path, scratch: &Path) -> Result<Vec<u8>, Failed> {
    let command = command.replace("%s", r#""$TEST""#).replace("%S", r#""${TEST%/*}""#).replace("%t", "scratch");
    let done = Command::new("bash")
        .args(["-c", &format!("{PRELUDE}\nexec 2>&1\n{command}")])
        .env("LOWR", env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into()))
        .env("TEST", path)
        .current_dir(scratch)
        .stdin(Stdio::null())
        .output()?;
    if !done.status.success() {
        return Err(format!("{}\n{}\n{}", command.trim(), done.status, String::from_utf8_lossy(&done.stdout)).into());
    }
    Ok(done.stdout)
}
