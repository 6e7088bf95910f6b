//! Steps through compiled code one instruction at a time, and has the system's unwinder recover the caller at each.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::process::Command;

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

#[test]
fn every_instruction_unwinds_to_its_caller() {
    let inputs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/unwind");
    let scratch = tempfile::tempdir().unwrap();
    let [module, object, program] = ["frames.ll", "frames.o", "stepper"].map(|name| scratch.path().join(name));
    let clang = |output| {
        let mut command = Command::new("clang-22");
        command.current_dir(inputs).arg("-o").arg(output);
        command
    };
    run(clang(&program).args(["-O2", "frames.c", "stepper.c"]));
    let expected = run(&mut Command::new(&program));
    for level in ["-O0", "-O2"] {
        for pointer in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
            run(clang(&module).args([level, pointer, "-S", "-emit-llvm", "frames.c"]));
            run(Command::new(env!("CARGO_BIN_EXE_lowr")).args([level, "-filetype=obj", "-o"]).args([&object, &module]));
            run(clang(&program).args(["-O2", "stepper.c"]).arg(&object));
            assert_eq!(run(&mut Command::new(&program)), expected, "{level} {pointer}");
        }
    }
}
