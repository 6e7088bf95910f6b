//! `lowr verify` and `lowr explain`, through the command line.

use serde_json::Value;
use std::path::Path;
use std::process::{Command, Output};

fn lowr(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_lowr")).args(arguments).output().expect("lowr starts")
}

fn verify(text: &str, flags: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input.mir");
    std::fs::write(&path, text).unwrap();
    lowr(&[&["verify", "-mtriple=x86_64", path.to_str().unwrap()], flags].concat())
}

/// The line and code of each finding.
fn findings(text: &str, flags: &[&str]) -> Vec<(u64, String)> {
    let output = verify(text, &[flags, &["--format=json"]].concat());
    let stderr = String::from_utf8_lossy(&output.stderr);
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{stderr}\n{text}"));
    assert_eq!(output.status.code(), Some(i32::from(!findings.is_empty())));
    let summarise = |finding: &Value| {
        assert!(finding["code"].is_null() || finding["help"].is_string(), "no way out: {finding}");
        (finding["locations"][0]["line"].as_u64().unwrap(), finding["code"].as_str().unwrap_or("unreadable").into())
    };
    findings.iter().map(summarise).collect()
}

/// The number of each line that has `marker`, with what follows the marker.
fn marked(text: &str, marker: &str) -> Vec<(u64, String)> {
    (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once(marker)?.1.into()))).collect()
}

/// The files of `tests/verify` mark each line that must be cited with `; error: CODE`.
#[test]
fn finds_exactly_the_marked_faults() {
    let files: Vec<_> = Path::new("tests/verify").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for path in files {
        let text = std::fs::read_to_string(&path).unwrap();
        let expected = marked(&text, "; error: ");
        assert_eq!(findings(&text, &[]), expected, "{}", path.display());
        let as_windows_saves_it = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(findings(&as_windows_saves_it, &[]), expected, "{} with CRLF", path.display());
    }
}

#[test]
fn each_code_has_a_wrong_example_that_fails_at_its_line_and_a_right_one_that_passes() {
    let codes = String::from_utf8(lowr(&["explain"]).stdout).unwrap();
    let manual = std::fs::read_to_string("docs/verifier-codes.md").unwrap();
    assert_eq!(
        Vec::from_iter(codes.lines()),
        Vec::from_iter(manual.lines().filter_map(|line| line.strip_prefix("## ")))
    );
    let overview = std::fs::read_to_string("docs/verifier.md").unwrap();
    for code in codes.lines() {
        assert!(overview.contains(&format!("`{code}`")), "docs/verifier.md lacks {code}");
        let lesson = String::from_utf8(lowr(&["explain", code]).stdout).unwrap();
        let examples: Vec<_> = lesson.split("```mir\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        let [wrong, right] = examples[..] else { panic!("{code} needs two examples") };
        let [(line, _)] = marked(wrong, "; here")[..] else { panic!("{code} needs one marked line") };
        let folder = tempfile::tempdir().unwrap();
        let flag = lesson.contains("`track lanes`").then(|| target_with_lanes(folder.path()));
        let flags = Vec::from_iter(flag.as_deref());
        assert_eq!(findings(wrong, &flags), [(line, code.to_owned())], "{wrong}");
        assert_eq!(findings(right, &flags), [], "{right}");
    }
}

/// Writes x86-64's description with `track lanes` added, and returns the flag that chooses it.
fn target_with_lanes(folder: &Path) -> String {
    for entry in Path::new("src/targets/x86_64").read_dir().unwrap().map(Result::unwrap) {
        if entry.path().extension().is_some_and(|extension| extension == "target") {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let text = text.replace("target x86-64 {", "target x86-64 {\n    track lanes");
            std::fs::write(folder.join(entry.file_name()), text).unwrap();
        }
    }
    format!("--target-file={}", folder.join("x86_64.target").display())
}

#[test]
fn an_unknown_code_gets_a_suggestion() {
    let output = lowr(&["explain", "use-after-kil"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("did you mean `use-after-kill`"));
}
