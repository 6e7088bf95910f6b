//! Runs the commands in the manual. `docs/testing.md` says which blocks count.

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A script, and the lines that it must print, in order, as parts of its own. It must succeed unless one is an error.
struct Example {
    script: String,
    expected: Vec<String>,
}

fn main() {
    let mut pages: Vec<PathBuf> =
        fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.sort();
    let trial = |page: &PathBuf| {
        let (name, examples) = (page.file_name()?.to_str()?, examples(&fs::read_to_string(page).unwrap()));
        (!examples.is_empty()).then(|| Trial::test(name, move || run(&examples)))
    };
    libtest_mimic::run(&Arguments::from_args(), pages.iter().filter_map(trial).collect()).exit();
}

fn examples(page: &str) -> Vec<Example> {
    let mut found = Vec::<Example>::new();
    for (language, block) in page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let has_lowr = |prompt: &str| block.lines().any(|line| line.starts_with(&format!("{prompt}lowr ")));
        if language == "sh" && has_lowr("") {
            found.push(Example { script: block.to_owned(), expected: Vec::new() });
        }
        for line in block.lines().filter(|line| language == "console" && !line.trim().is_empty()) {
            match line.strip_prefix("$ ") {
                Some(command) => found.push(Example { script: command.to_owned(), expected: Vec::new() }),
                None => found.last_mut().expect("a command comes first").expected.push(line.trim().to_owned()),
            }
        }
    }
    found
}

/// A page's examples share a folder, which starts with `examples/` and the files that the pages name.
fn run(examples: &[Example]) -> Result<(), Failed> {
    let (folder, programs) = (tempfile::tempdir()?, tempfile::tempdir()?);
    std::os::unix::fs::symlink(
        env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into()),
        programs.path().join("lowr"),
    )?;
    let path = format!("{}:/usr/lib/llvm-22/bin:{}", programs.path().display(), env::var("PATH")?);
    let shell = |script: &str, folder: &Path| {
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &format!("exec 2>&1\n{script}")]);
        bash.current_dir(folder).env("PATH", &path).env("ROOT", ROOT).output()
    };
    let copy = r#"cp -r "$ROOT"/{examples,examples/*.target,tests/docs/inputs/*,tests/files/tablegen/{toy.mir,inputs/Toy.td}} ."#;
    assert!(shell(copy, folder.path())?.status.success());
    for Example { script, expected } in examples {
        let done = shell(script, folder.path())?;
        let printed = String::from_utf8_lossy(&done.stdout);
        let mut lines = printed.lines();
        if let Some(missing) = expected.iter().find(|wanted| !lines.any(|line| line.contains(*wanted))) {
            return Err(format!("{script}\ndid not print `{missing}`, but:\n{printed}").into());
        }
        let must_fail = expected.iter().any(|line| line.starts_with("error"));
        if done.status.code() != Some(must_fail.into()) {
            return Err(format!("{script}\n{}\n{printed}", done.status).into());
        }
    }
    Ok(())
}
