//! lowr and llc finish each other's MIR, from after selection and after allocation, and the program that results prints
//! what clang's build of it prints.

use std::path::Path;
use std::process::Command;

const LOWR: &str = env!("CARGO_BIN_EXE_lowr");
const LLC: &str = "llc-22";
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exchange/program.c");

struct Machine {
    clang_flags: &'static [&'static str],
    /// By relocation model: position-independent, then static.
    link_flags: [&'static [&'static str]; 2],
    emulator: &'static str,
}

const X86_64: Machine = Machine { clang_flags: &[], link_flags: [&["-pie"], &["-no-pie"]], emulator: "env" };
const MIPS: Machine = Machine {
    clang_flags: &["--target=mips-linux-gnu"],
    link_flags: [&["-fuse-ld=lld", "-static", "-Wl,-z,execstack"]; 2],
    emulator: "qemu-mips",
};

#[test]
fn lowr_finishes_llcs_mir() {
    for machine in [X86_64, MIPS] {
        exchange(&machine, LLC, LOWR, &["-O2", "-g", "-fPIE", "-DSELECTED_BY_LLC"], "pic");
    }
}

#[test]
fn lowr_finishes_llcs_mir_with_absolute_addresses() {
    for machine in [X86_64, MIPS] {
        exchange(&machine, LLC, LOWR, &["-O2", "-fno-pic", "-DSELECTED_BY_LLC"], "static");
    }
}

/// Not for MIPS: there llc forgets to set up the global base when it starts from MIR, its own too.
#[test]
fn llc_finishes_lowrs_mir() {
    exchange(&X86_64, LOWR, LLC, &["-O2", "-g", "-fPIE"], "pic");
}

#[test]
fn llc_finishes_lowrs_mir_with_absolute_addresses() {
    for machine in [X86_64, MIPS] {
        exchange(&machine, LOWR, LLC, &["-O2", "-fno-pic"], "static");
    }
}

/// What lowr only carries, such as debug locations and alias metadata, means to llc what it meant before.
#[test]
fn llcs_mir_passes_through_lowr_unharmed() {
    let scratch = tempfile::tempdir().unwrap();
    let run = |tool: &str, arguments: &[&str]| run(scratch.path(), tool, arguments);
    run("clang-22", &["-O2", "-g", "-S", "-emit-llvm", SOURCE, "-o", "program.ll"]);
    for pass in ["finalize-isel", "virtregrewriter", "prologepilog"] {
        let stop = format!("-stop-after={pass}");
        run(LLC, &["-relocation-model=pic", "-enable-shrink-wrap=false", &stop, "program.ll", "-o", "llc.mir"]);
        run(LOWR, &["-run-pass=none", "llc.mir", "-o", "lowr.mir"]);
        let instructions = |file| {
            let text = run(LLC, &["-relocation-model=pic", "-run-pass=none", file, "-o", "-"]);
            let lines = text.lines().skip_while(|line| !line.starts_with("body:"));
            // lowr drops the inputs that a PHI repeats.
            let is_kept = |line: &&str| line.contains("debug-location") && !line.contains(" PHI ");
            lines.filter(is_kept).map(str::to_owned).collect::<Vec<_>>()
        };
        let (before, after) = (instructions("llc.mir"), instructions("lowr.mir"));
        assert!(before.len() > 300 && before.len() == after.len(), "after {pass}: {}, {}", before.len(), after.len());
        before.iter().zip(after).for_each(|(before, after)| assert_eq!(*before, after, "after {pass}"));
    }
}

fn exchange(machine: &Machine, starter: &str, finisher: &str, c_flags: &[&str], relocation_model: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let run = |tool: &str, arguments: &[&str]| run(scratch.path(), tool, arguments);
    let output_of = |object| {
        let link_flags = machine.link_flags[usize::from(relocation_model == "static")];
        run("clang-22", &[machine.clang_flags, link_flags, &[object, "-o", "program"]].concat());
        run(machine.emulator, &["./program"])
    };
    run("clang-22", &[machine.clang_flags, c_flags, &["-S", "-emit-llvm", SOURCE, "-o", "program.ll"]].concat());
    run("clang-22", &[machine.clang_flags, c_flags, &["-c", SOURCE, "-o", "clang.o"]].concat());
    let (expected, model) = (output_of("clang.o"), format!("-relocation-model={relocation_model}"));
    for pass in ["finalize-isel", "virtregrewriter"] {
        let (stop, start) = (format!("-stop-after={pass}"), format!("-start-after={pass}"));
        run(starter, &[&model, &stop, "program.ll", "-o", "program.mir"]);
        run(finisher, &[&model, &start, "-verify-machineinstrs", "-filetype=obj", "program.mir", "-o", "both.o"]);
        assert_eq!(output_of("both.o"), expected, "when handed over after {pass}");
    }
}

fn run(folder: &Path, tool: &str, arguments: &[&str]) -> String {
    let done = Command::new(tool).args(arguments).current_dir(folder).output().expect(tool);
    assert!(done.status.success(), "{tool} {arguments:?}: {}\n{}", done.status, String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}
