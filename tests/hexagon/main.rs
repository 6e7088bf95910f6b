//! Seeded Hexagon MIR, compiled with the verifier on and run under QEMU. Each test interprets its own functions, so the
//! expected results owe nothing to any compiler. `HEXAGON_SEED` picks other functions.

mod bundles;
mod late_passes;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

fn seed() -> u64 {
    std::env::var("HEXAGON_SEED").map_or(1, |seed| seed.parse().expect("HEXAGON_SEED is a number"))
}

/// Where a test's files stay.
fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hexagon").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn run(folder: &Path, program: &str, arguments: &str) -> Output {
    let output = Command::new(program).args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let (status, errors) = (output.status, String::from_utf8_lossy(&output.stderr));
    assert!(status.success(), "in {folder:?}, {program} {arguments} ended with {status}\n{errors}");
    output
}

/// Returns what it prints on its standard error.
fn lowr(folder: &Path, flags: &str) -> String {
    let output = run(folder, env!("CARGO_BIN_EXE_lowr"), &format!("-mtriple=hexagon -verify-machineinstrs {flags}"));
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Links `code.o` with a driver in assembly, and returns what the program prints.
fn link_and_run(folder: &Path, driver: &str) -> Vec<u8> {
    std::fs::write(folder.join("driver.s"), driver).unwrap();
    run(folder, "llvm-mc-22", "-triple=hexagon -mcpu=hexagonv67 -filetype=obj driver.s -o driver.o");
    run(folder, "ld.lld-22", "driver.o code.o -o program");
    run(folder, "timeout", "60 qemu-hexagon program").stdout
}
