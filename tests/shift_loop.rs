//! Runs code that `examples/shift_loop.rs` compiled, against Rust's own shifts.
//!
//! A user's pass lives in a program of its own, so this test is that program too, when `AS_COMPILER` is set.

#[path = "../examples/shift_loop.rs"]
mod example;

use libtest_mimic::{Arguments, Trial};
use std::fmt::Write;
use std::process::{Command, ExitCode};

const AS_COMPILER: &str = "LOWR_TEST_AS_SHIFT_LOOP";
const VALUE: u64 = 0x9e37_79b9_ff4a_fc95;

struct Machine {
    triple: &'static str,
    link_flags: &'static [&'static str],
    emulator: &'static str,
    shifts_by_variable: fn(line: &str) -> bool,
}

static MACHINES: [Machine; 2] = [
    Machine {
        triple: "x86_64-linux-gnu",
        link_flags: &[],
        emulator: "env",
        shifts_by_variable: |line| {
            ["shl", "shr", "sar"].iter().any(|name| line.contains(name)) && line.contains("%cl,")
        },
    },
    Machine {
        triple: "mips-linux-gnu",
        link_flags: &["-fuse-ld=lld", "-static", "-Wl,-z,execstack"],
        emulator: "qemu-mips",
        shifts_by_variable: |line| ["sllv", "srlv", "srav"].iter().any(|name| line.contains(name)),
    },
];

fn main() -> ExitCode {
    if std::env::var_os(AS_COMPILER).is_some() {
        return example::main();
    }
    let mut trials = Vec::new();
    for (machine, level) in MACHINES.iter().flat_map(|machine| [(machine, "-O0"), (machine, "-O2")]) {
        trials.push(Trial::test(format!("{}{level}", machine.triple), move || {
            shifts_become_loops_that_run_right(machine, level);
            Ok(())
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// For each width and kind, shifts of a register and of memory by every amount; and what the program must print.
fn program() -> (String, String) {
    let mut module = String::from("@format = constant [6 x i8] c\"%llx\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\n");
    let (mut calls, mut expected) = (String::new(), String::new());
    for (bits, op) in [8, 16, 32, 64].into_iter().flat_map(|bits| ["shl", "lshr", "ashr"].map(|op| (bits, op))) {
        let signed = (VALUE << (64 - bits)) as i64 >> (64 - bits);
        let text = SHIFTS.replace("OP", op).replace("BITS", &bits.to_string());
        module += &text.replace("WIDEN", if bits == 64 { "bitcast" } else { "zext" });
        writeln!(calls, "  call void @each_{op}{bits}(i{bits} {signed})").unwrap();
        let mask = u64::MAX >> (64 - bits);
        for amount in 0..bits {
            let result = match op {
                "shl" => VALUE << amount,
                "lshr" => (VALUE & mask) >> amount,
                _ => (signed >> amount) as u64,
            };
            writeln!(expected, "{0:x}\n{0:x}", result & mask).unwrap();
        }
    }
    (format!("{module}define i32 @main() {{\n{calls}  ret i32 0\n}}\n"), expected)
}

/// The loop makes the shift's block its own predecessor, so splitting it must repair a PHI.
const SHIFTS: &str = "
define void @memory_OPBITS(ptr %place, iBITS %amount) {
  %old = load iBITS, ptr %place
  %new = OP iBITS %old, %amount
  store iBITS %new, ptr %place
  ret void
}
define void @print_OPBITS(iBITS %value) {
  %wide = WIDEN iBITS %value to i64
  call i32 (ptr, ...) @printf(ptr @format, i64 %wide)
  ret void
}
define void @each_OPBITS(iBITS %value) {
entry:
  %place = alloca iBITS
  br label %loop
loop:
  %amount = phi iBITS [0, %entry], [%next, %loop]
  %shifted = OP iBITS %value, %amount
  call void @print_OPBITS(iBITS %shifted)
  store iBITS %value, ptr %place
  call void @memory_OPBITS(ptr %place, iBITS %amount)
  %stored = load iBITS, ptr %place
  call void @print_OPBITS(iBITS %stored)
  %next = add iBITS %amount, 1
  %more = icmp ult iBITS %next, BITS
  br i1 %more, label %loop, label %done
done:
  ret void
}
";

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn shifts_become_loops_that_run_right(machine: &Machine, level: &str) {
    let (folder, (module, expected)) = (tempfile::tempdir().unwrap(), program());
    let [input, assembly, executable] = ["shifts.ll", "shifts.s", "shifts"].map(|name| folder.path().join(name));
    std::fs::write(&input, module).unwrap();
    let flags = [level, "-mtriple", machine.triple, "-relocation-model=pic", "-verify-machineinstrs", "-o", "-"];
    let variable_shifts = |text: &str| text.lines().filter(|line| (machine.shifts_by_variable)(line)).count();
    assert!(variable_shifts(&output_of(Command::new(env!("CARGO_BIN_EXE_lowr")).args(flags).arg(&input))) >= 24);

    let text = output_of(Command::new(std::env::current_exe().unwrap()).env(AS_COMPILER, "1").args(flags).arg(&input));
    assert_eq!(variable_shifts(&text), 0, "{text}");
    std::fs::write(&assembly, text).unwrap();
    output_of(
        Command::new("clang-22")
            .args(["-target", machine.triple])
            .args(machine.link_flags)
            .arg(&assembly)
            .arg("-o")
            .arg(&executable),
    );
    assert_eq!(output_of(Command::new(machine.emulator).arg(executable)), expected);
}
