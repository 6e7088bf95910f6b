//! `lowr reduce` and `lowr explore`, on a compiler with a fault that was put there for the purpose.
//!
//! A user's pass lives in a program of its own, so this test is that program too, when `FAULT` names its fault.

mod explore;
mod reduce;

use libtest_mimic::{Arguments, Trial};
use lowr::{Diagnostic, Function, Inst, Pass, Position};
use std::path::Path;
use std::process::{Command, ExitCode, Output};

/// A name, and what to do in an empty folder.
type Test = (&'static str, fn(&Path));

const FAULT: &str = "LOWR_TEST_FAULT";

struct Faulty(String);

impl Pass for Faulty {
    fn name(&self) -> &'static str {
        "faulty"
    }

    fn run(&self, function: &mut Function<'_>) -> Result<(), Diagnostic> {
        let is = |inst: Inst, name: &str| function.opcode(inst).starts_with(name);
        let first = |name: &str| function.instructions().into_iter().find(|&inst| is(inst, name));
        match (&*self.0, first("IMUL"), first("SUB32rr")) {
            ("crash", Some(_), _) => {
                let blocks = function.blocks().into_iter().map(|block| function.instructions_in(block));
                for insts in blocks.filter(|insts| insts.iter().any(|&inst| is(inst, "PHI"))) {
                    assert!(!insts.iter().any(|&inst| function.is_call(inst)), "a call after a PHI");
                }
                Ok(())
            }
            ("lose", Some(product), _) => function.remove(product),
            ("swap", _, Some(difference)) => {
                let operands = function.operands(difference);
                function.before(difference).emit("SUB32rr", &[operands[0], operands[2], operands[1]])?;
                function.remove(difference)
            }
            _ => Ok(()),
        }
    }
}

fn main() -> ExitCode {
    if let Ok(fault) = std::env::var(FAULT) {
        return lowr::main(vec![(Position::After("finalize-isel"), Box::new(Faulty(fault)))]);
    }
    let trial = |&(name, test): &(&str, fn(&Path))| {
        Trial::test(name, move || {
            test(tempfile::tempdir()?.path());
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), reduce::TESTS.iter().chain(explore::TESTS).map(trial).collect())
        .exit_code()
}

/// lowr with a fault, or with `none`.
fn lowr(folder: &Path, fault: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.current_dir(folder).env(FAULT, fault).env("RUST_BACKTRACE", "0").args(arguments);
    command
}

/// What it printed on both streams.
#[track_caller]
fn exits(code: i32, command: &mut Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let printed = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(status.code(), Some(code), "{command:?}: {printed}");
    printed
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// Compiles `program.c` to `program.ll`.
fn make_ir(folder: &Path, flags: &[&str]) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/program.c");
    let mut clang = Command::new("clang-22");
    exits(
        0,
        clang.current_dir(folder).args(["--target=x86_64-linux-gnu", "-O2", "-S", "-emit-llvm", source]).args(flags),
    );
}
