use super::{assert_has, exits, lowr, make_ir};
use std::fmt::Write;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

pub const TESTS: &[super::Test] = &[
    ("reduce/the command that a crash prints", the_command_that_a_crash_prints),
    ("reduce/a crash in MIR", a_crash_in_mir),
    ("reduce/a verifier code on any number of threads", a_verifier_code_on_any_number_of_threads),
    ("reduce/a thousand ill-formed instructions", a_thousand_ill_formed_instructions),
    ("reduce/an interruption", an_interruption),
];

/// From the last line of progress.
fn instructions_left(progress: &str) -> usize {
    let last = progress.lines().rfind(|line| line.ends_with("done")).unwrap_or_else(|| panic!("{progress}"));
    last.split(" instructions").next().and_then(|start| start.rsplit(' ').next()?.parse().ok()).unwrap()
}

fn assert_llvm_accepts(folder: &Path, file: &str) {
    exits(0, Command::new("opt-22").current_dir(folder).args(["-passes=verify", "-disable-output", file]));
}

fn the_command_that_a_crash_prints(folder: &Path) {
    make_ir(folder, &["-g", "-o", "it's a program.ll"]);
    let crash = exits(1, &mut lowr(folder, "crash", &["-O1", "it's a program.ll", "-o", "out.s"]));
    assert_has(&crash, "error: `faulty` crashed on `@run`");
    assert_has(&crash, "a call after a PHI");
    let words = shlex::split(crash.split_once("this shrinks the input: ").unwrap().1).unwrap();
    let progress = exits(0, lowr(folder, "crash", &[]).args(&words[1..]));
    assert!(instructions_left(&progress) <= 10, "{progress}");
    assert_has(&exits(1, &mut lowr(folder, "crash", &["reduced.ll"])), "a call after a PHI");
    assert_llvm_accepts(folder, "reduced.ll");
    assert_has(&fs::read_to_string(folder.join("reduced.ll")).unwrap(), "; RUN: lowr -O1 -o /dev/null %s");
    assert!(!folder.join("out.s").exists());
}

fn a_crash_in_mir(folder: &Path) {
    make_ir(folder, &[]);
    exits(0, &mut lowr(folder, "none", &["-stop-after=finalize-isel", "program.ll", "-o", "program.mir"]));
    let progress = exits(0, &mut lowr(folder, "crash", &["reduce", "program.mir", "--", "-run-pass=faulty"]));
    assert!(instructions_left(&progress) <= 12, "{progress}");
    assert_has(&exits(1, &mut lowr(folder, "crash", &["-run-pass=faulty", "reduced.mir"])), "a call after a PHI");
    exits(0, &mut lowr(folder, "none", &["verify", "reduced.mir"]));
}

fn a_verifier_code_on_any_number_of_threads(folder: &Path) {
    make_ir(folder, &[]);
    let results = ["1", "3"].map(|threads| {
        let progress = exits(0, &mut lowr(folder, "lose", &["reduce", "program.ll", "-threads", threads]));
        assert_has(&progress, "keeping error[undefined-register] after `faulty`");
        assert!(instructions_left(&progress) <= 4, "{progress}");
        fs::read_to_string(folder.join("reduced.ll")).unwrap()
    });
    assert_eq!(results[0], results[1]);
    assert_llvm_accepts(folder, "reduced.ll");
}

/// A chain of diamonds. One sum reads a value from the side of a diamond that may not have run.
fn a_thousand_ill_formed_instructions(folder: &Path) {
    let mut text = String::from("---\nname: chain\nbody: |\n  bb.0:\n    liveins: $edi\n    %v0:gr32 = COPY $edi\n");
    for at in 0..125 {
        let (side, join, next) = (2 * at + 1, 2 * at + 2, at + 1);
        let addend = if at == 70 { "b" } else { "a" };
        write!(
            text,
            "    %a{at}:gr32 = ADD32ri %v{at}, {at}, implicit-def $eflags
    TEST32rr %a{at}, %a{at}, implicit-def $eflags
    JCC_1 %bb.{join}, 4, implicit $eflags
    JMP_1 %bb.{side}
  bb.{side}:
    %b{at}:gr32 = IMUL32rr %a{at}, %v{at}, implicit-def $eflags
    JMP_1 %bb.{join}
  bb.{join}:
    %c{at}:gr32 = PHI %a{at}, %bb.{}, %b{at}, %bb.{side}
    %v{next}:gr32 = ADD32rr %c{at}, %{addend}{at}, implicit-def $eflags\n",
            2 * at
        )
        .unwrap();
    }
    fs::write(folder.join("chain.mir"), text + "    $eax = COPY %v125\n    RET 0, $eax\n...\n").unwrap();
    let progress = exits(0, &mut lowr(folder, "none", &["reduce", "chain.mir", "--", "verify", "-mtriple=x86_64"]));
    assert_has(&progress, " 1003 instructions");
    assert!(instructions_left(&progress) <= 15, "{progress}");
    let findings = exits(1, &mut lowr(folder, "none", &["verify", "-mtriple=x86_64", "reduced.mir"]));
    assert_has(&findings, "error[use-not-dominated]");
    assert_has(&findings, "%b70");
    assert_eq!(findings.matches("error[").count(), 1, "{findings}");
}

fn an_interruption(folder: &Path) {
    make_ir(folder, &[]);
    fs::create_dir(folder.join("scratch")).unwrap();
    // It waits for ever once the other functions are gone.
    let test = "grep -q 'define.*@run' $1 && { grep -q 'define.*@crowded' $1 || grep -q '!tbaa' $1 || sleep 600; }";
    let mut command = lowr(folder, "none", &["reduce", "program.ll", "--timeout=600", "--test", test]);
    let mut child = command.env("TMPDIR", folder.join("scratch")).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.ends_with("functions")));
    exits(0, Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    assert_has(&progress.collect::<String>(), "interrupted");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_llvm_accepts(folder, "reduced.ll");
    assert!(fs::read_to_string(folder.join("reduced.ll")).unwrap().matches("define ").count() < 3);
    assert_eq!(fs::read_dir(folder.join("scratch")).unwrap().count(), 0);
}
