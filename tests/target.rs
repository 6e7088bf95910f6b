//! `lowr target`, the example machine and its tutorial, through the command line.

use std::process::{Command, Output};
use tempfile::TempDir;

const TERN: &str = include_str!("../examples/tern.target");

fn lowr(folder: &TempDir, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_lowr")).current_dir(folder).args(arguments).output().expect("lowr starts")
}

fn succeeds(folder: &TempDir, arguments: &[&str]) -> String {
    let output = lowr(folder, arguments);
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Checks Tern with `old` replaced by `new`. The finding `code` must cite the first line that has `cited`.
fn finds(old: &str, new: &str, code: &str, cited: &str) -> String {
    assert!(TERN.contains(old), "Tern has no `{old}`");
    let text = TERN.replace(old, new);
    let output = lowr(&folder_with(&[("t.target", &text)]), &["target", "check", "t.target"]);
    let shown = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{shown}");
    let place = format!("t.target:{}:", 1 + text.lines().position(|line| line.contains(cited)).unwrap());
    let is_it = |finding: &&str| finding.starts_with(&format!("{code}]")) && finding.contains(&format!("--> {place}"));
    shown.split("error[").find(is_it).unwrap_or_else(|| panic!("no {code} at {place}\n{shown}")).to_owned()
}

fn finds_added(line: &str, code: &str) -> String {
    finds("# Calls\n", &format!("{line}\n"), code, line)
}

#[test]
fn built_in_targets_pass_the_check() {
    let folder = folder_with(&[]);
    let list = succeeds(&folder, &["target", "list"]);
    assert!(list.contains("x86-64") && list.contains("riscv64"));
    for name in list.lines().filter_map(|line| line.split(' ').next()) {
        assert!(succeeds(&folder, &["target", "check", name]).contains(": 0 faults;"));
        assert!(succeeds(&folder, &["target", "show", name]).contains("lowr-target 1"));
    }
}

#[test]
fn the_rv32im_example_passes_the_check() {
    succeeds(
        &folder_with(&[("t.target", include_str!("../examples/rv32im.target"))]),
        &["target", "check", "t.target"],
    );
}

#[test]
fn a_new_description_works_and_replaces_no_file() {
    let folder = folder_with(&[("old.target", "precious")]);
    succeeds(&folder, &["target", "new", "mine"]);
    assert!(succeeds(&folder, &["target", "check", "mine.target"]).starts_with("mine: 0 faults;"));
    for refused in ["old", "../outside", "two words"] {
        assert_eq!(lowr(&folder, &["target", "new", refused]).status.code(), Some(1));
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("old.target")).unwrap(), "precious");
}

/// Makes `c.ll`.
fn add_module(folder: &TempDir) {
    let flags = "--target=riscv32-unknown-elf -march=rv32im -nostdlibinc -Itests/freestanding -O2 -S -emit-llvm";
    let mut clang = Command::new("clang-22");
    clang.args(flags.split(' ')).args(["tests/run/control.c", "-o"]).arg(folder.path().join("c.ll"));
    assert!(clang.status().expect("clang starts").success());
}

/// Up to 128 register units fit in one number, and more take other paths.
#[test]
fn unused_registers_change_no_code() {
    let few = include_str!("../examples/rv32im.target");
    let unused: String = (0..250).map(|number| format!("register unused{number} {{ bits 32 }}\n")).collect();
    let many = few.replace("# Registers\n", &unused);
    assert_ne!(few, many);
    let folder = folder_with(&[("few.target", few), ("many.target", &many)]);
    add_module(&folder);
    for level in ["-O0", "-O2"] {
        let [few, many] = ["-target-file=few.target", "-target-file=many.target"]
            .map(|file| succeeds(&folder, &[file, level, "-verify-machineinstrs", "c.ll", "-o", "-"]));
        assert!(few == many, "the code differs at {level}");
    }
}

#[test]
fn c_compiles_for_tern_and_for_a_new_description() {
    let folder = folder_with(&[("tern.target", TERN)]);
    succeeds(&folder, &["target", "new", "mine"]);
    add_module(&folder);
    for (target, level) in [("tern", "-O0"), ("tern", "-O2"), ("mine", "-O2")] {
        let file = format!("-target-file={target}.target");
        let output = lowr(&folder, &[&file, level, "-verify-machineinstrs", "-filetype=obj", "c.ll", "-o", "-"]);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(output.stdout.starts_with(b"\x7fELF"));
    }
}

#[test]
fn tern_passes_and_the_rules_left_out_are_counted() {
    let summary = succeeds(&folder_with(&[("t.target", TERN)]), &["target", "check", "--verbose", "t.target"]);
    let line = 1 + TERN.lines().position(|line| line.starts_with("rule s: symbol")).unwrap();
    assert!(summary.contains("2 not compared: the linker supplies"), "{summary}");
    assert!(summary.contains(&format!("t.target:{line}\n")), "{summary}");
}

#[test]
fn a_rule_that_turns_add_into_a_move_is_shown_wrong() {
    let finding = finds_added("rule add(a: i32, b) => MOV(a)", "wrong-rule");
    let number_after = |text: &str| {
        let digits = finding.split_once(text).unwrap().1.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap();
        u32::from_str_radix(digits, 16).unwrap()
    };
    let (a, b) = (number_after("a = 0x"), number_after("b = 0x"));
    assert_eq!((number_after("pattern gives 0x"), number_after("recipe gives 0x")), (a.wrapping_add(b), a));
    assert_ne!(b, 0);
}

#[test]
fn wrong_carries_conditions_stores_and_undefined_bits_are_found() {
    finds("(add, ADD, ADC)", "(add, ADD, ADD)", "wrong-rule", "rule $OP(a: i64, b)");
    finds("slt 4, sge 5", "slt 2, sge 3", "wrong-rule", "rule branch(compare(c, a: i32");
    finds("CMPC(a.high, b.high)", "CMP(a.high, b.high)", "wrong-rule", "rule branch(compare(c, a: i64");
    finds("REG_SEQUENCE(a, low, MOVI(0), high)", "a as pair", "wrong-rule", "rule zext.i64");
    finds_added("rule store(m: mem, trunc.i8(a: i32)) => ST16(a, m)", "wrong-rule");
    finds_added("rule sext.i32(load.i8(m: mem)) => LD8(m)", "wrong-rule");
    finds_added("rule ashr(a: i32, 1) if unsigned(a, 32) => SHR1(a)", "wrong-rule");
}

#[test]
fn a_rule_may_rely_on_its_guard_or_poison_or_be_a_fallback() {
    let text = format!(
        "{TERN}rule ashr(a: i32, 1) if unsigned(a, 31) => SHR1(a)\n\
         rule shl(a: i32, 40) => MOV(a)\n\
         fallback rule f: frame => MOV(LEA(f, 0))\n\
         rule anyext.i64(a: i32) => a as pair\n"
    );
    succeeds(&folder_with(&[("t.target", &text)]), &["target", "check", "t.target"]);
}

#[test]
fn faulty_encodings_are_found() {
    finds("Short(0x44, to, 0)", "Short(0x42, to, 0)", "overlapping-encodings", "instruction CALLR");
    finds("Short(0x01, dst, a)", "Short(0x01, dst, 0)", "incomplete-encoding", "instruction MOV(");
    finds("immediate code = unsigned 4", "immediate code = unsigned 5", "incomplete-encoding", "instruction BR(");
    finds("; encoding Short(0x05, 0, 0)", "", "incomplete-encoding", "instruction NOP");
}

#[test]
fn unreachable_rules_are_found() {
    finds_added("rule other: frame => LEA(other, 0)", "unreachable-rule");
    finds_added("rule add(a: i16, b) => ADD(a, b)", "unreachable-rule");
}

#[test]
fn classes_that_cannot_be_copied_or_spilled_are_found() {
    finds("action copy(to: pair, from: pair)", "action copy(to: alu_pair, from: pair)", "cannot-copy", "class pair");
    finds("action reload(to: any", "action reload(to: loaded", "cannot-spill", "class any");
}

#[test]
fn a_missing_operation_is_named() {
    let finding = finds(" __div${F}3", "", "missing-operation", "class any");
    assert!(finding.contains("`fdiv float`"), "{finding}");
}

fn statements(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

/// Each function is compiled with the `target` blocks before it, and gives the `asm` block after it. The `sh` block
/// prints the `text` block.
#[test]
fn the_tutorial_builds_tern() {
    let (mut description, mut listing, mut steps) = (String::new(), String::new(), 0);
    let mut program = "";
    for block in include_str!("../docs/tutorial.md").split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("target", text) => description += text,
            ("llvm", text) => {
                let folder = folder_with(&[("tern.target", &description), ("step.ll", text)]);
                listing =
                    succeeds(&folder, &["-target-file=tern.target", "-verify-machineinstrs", "step.ll", "-o", "-"]);
            }
            ("asm", text) => {
                let instructions = listing.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
                let plain =
                    |line: &str| line.split('#').next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
                assert_eq!(instructions.map(plain).collect::<Vec<_>>(), statements(text));
                steps += 1;
            }
            ("c", text) => program = text,
            ("sh", text) => {
                let folder = folder_with(&[("tern.target", &description), ("program.c", program)]);
                let script = format!("lowr() {{ \"$0\" \"$@\"; }}\n{}", text.replace("clang ", "clang-22 "));
                let mut shell = Command::new("sh");
                let done =
                    shell.current_dir(&folder).args(["-ec", &script, env!("CARGO_BIN_EXE_lowr")]).output().unwrap();
                assert_eq!(String::from_utf8_lossy(&done.stderr), "");
                listing = String::from_utf8(done.stdout).unwrap();
            }
            ("text", text) => assert_eq!(listing, text),
            _ => {}
        }
    }
    assert!(steps > 0);
    assert_eq!(statements(&description), statements(TERN));
}
