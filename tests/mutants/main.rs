//! The prover's soundness: a seeded fault goes into the real output of a pass, and if the program then behaves
//! differently under `lowr run`, `lowr check` must not prove that pass. `MUTANTS` sets how many are tried on each target.

mod mutate;

use fastrand::Rng;
use mutate::{FAULTS, Fault, mutate};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

/// Each so many mutants bring one more program, from Csmith.
const MUTANTS_PER_PROGRAM: u64 = 400;
/// The sources of the programs are taken through both of these pipelines.
const LEVELS: [&str; 2] = ["-O2", "-O0"];

#[test]
fn x86_64() {
    try_mutants("x86_64-linux-gnu");
}

#[test]
fn mips() {
    try_mutants("mips-linux-gnu");
}

#[test]
fn riscv64() {
    try_mutants("riscv64-linux-gnu");
}

#[test]
fn hexagon() {
    try_mutants("hexagon-unknown-linux-musl");
}

/// A file of MIR: its IR, then its functions.
struct Stage(Vec<String>);

/// What one pass did to one program.
struct Change {
    pass: String,
    before: Stage,
    after: Stage,
    /// The functions that differ.
    functions: Vec<usize>,
    printed: Vec<u8>,
    most_steps: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Proved,
    Unknown,
    Refuted,
}

fn lowr(folder: &Path, arguments: &[&str]) -> Output {
    let lowr = env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into());
    let done = Command::new("timeout").arg("300").arg(lowr).args(arguments).current_dir(folder).output().unwrap();
    let message = String::from_utf8_lossy(&done.stderr);
    let has_ended = done.status.code().is_some_and(|code| code != 124 || arguments[0] == "run");
    assert!(has_ended && !message.contains("panicked"), "in {folder:?}, {arguments:?}: {}\n{message}", done.status);
    done
}

fn output(done: Output) -> String {
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

impl Stage {
    fn new(text: &str) -> Stage {
        Stage(text.split_inclusive("\n...\n").map(String::from).collect())
    }

    fn with(&self, at: usize, function: &str) -> String {
        self.0[..at].concat() + function + &self.0[at + 1..].concat()
    }
}

fn body(function: &str) -> Vec<&str> {
    let lines = function.lines().skip_while(|line| !line.starts_with("body:"));
    lines.filter(|line| !line.trim_start().starts_with(';')).collect()
}

/// Writes `program.ll`. Program 0 is the one beside this file.
fn emit_ir(folder: &Path, triple: &str, program: u64) {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let mut source = tests.join("mutants/program.c");
    if program > 0 {
        let flags = format!("--no-argc --max-funcs 4 --max-array-dim 2 --seed {program} -o program.c");
        output(Command::new("csmith").args(flags.split(' ')).current_dir(folder).output().unwrap());
        source = "program.c".into();
    }
    let flags = format!("--target={triple} -w -O2 -S -emit-llvm -nostdlibinc -I/usr/include/csmith -o program.ll -I");
    let mut clang = Command::new("clang-22");
    output(
        clang.args(flags.split(' ')).arg(tests.join("freestanding")).arg(source).current_dir(folder).output().unwrap(),
    );
}

/// What each pass does to `program.ll`. There is nothing for a random program that runs long or branches on `undef`.
fn changes(folder: &Path, level: &str) -> Vec<Change> {
    let plain = lowr(folder, &["run", level, "-undefined=stop", "-max-steps=300000", "-stats", "program.ll"]);
    if !plain.status.success() {
        return Vec::new();
    }
    let counts = String::from_utf8(plain.stderr).unwrap();
    let steps = counts.lines().find(|line| line.ends_with("instructions executed")).unwrap();
    let most_steps = 20 * steps.split_whitespace().next().unwrap().parse::<u64>().unwrap();
    let structure = lowr(folder, &["-debug-pass=Structure", "-filetype=null", "program.ll"]).stderr;
    let (mut changes, mut earlier, mut runs) = (Vec::new(), None::<String>, BTreeMap::new());
    for line in String::from_utf8(structure).unwrap().lines().filter(|line| line.starts_with("  ")) {
        let pass = line.split_whitespace().next().unwrap().split(',').next().unwrap();
        let run = *runs.entry(pass).and_modify(|run| *run += 1).or_insert(0);
        let text = output(lowr(folder, &[level, &format!("-stop-after={pass},{run}"), "program.ll", "-o", "-"]));
        let after = Stage::new(&text);
        let Some(before) = earlier.replace(text).map(|text| Stage::new(&text)) else { continue };
        let functions: Vec<_> = (1..after.0.len()).filter(|&at| body(&before.0[at]) != body(&after.0[at])).collect();
        if !functions.is_empty() {
            changes.push(Change {
                pass: pass.into(),
                before,
                after,
                functions,
                printed: plain.stdout.clone(),
                most_steps,
            });
        }
    }
    changes
}

impl Change {
    /// `None` if the mutant cannot be read, or is the function from before the pass.
    fn verdict(&self, folder: &Path, at: usize, mutant: &str) -> Option<Verdict> {
        fs::write(folder.join("before.mir"), self.before.0[0].clone() + &self.before.0[at]).unwrap();
        fs::write(folder.join("after.mir"), self.after.0[0].clone() + mutant).unwrap();
        let done = lowr(folder, &["check", "before.mir", "after.mir"]);
        let text = String::from_utf8_lossy(&done.stdout) + String::from_utf8_lossy(&done.stderr);
        let counts =
            [(Verdict::Proved, "1 proved, "), (Verdict::Unknown, ", 1 unknown, "), (Verdict::Refuted, ", 1 refuted")];
        counts.into_iter().find(|(_, count)| text.contains(count)).map(|(verdict, _)| verdict)
    }

    /// `None` if the program does what it did without the mutant.
    fn difference(&self, folder: &Path, at: usize, mutant: &str) -> Option<String> {
        fs::write(folder.join("whole.mir"), self.after.with(at, mutant)).unwrap();
        let done = lowr(folder, &["run", &format!("-max-steps={}", self.most_steps), "whole.mir"]);
        let is_same = done.status.success() && done.stdout == self.printed;
        let message = String::from_utf8_lossy(&done.stderr);
        (!is_same).then(|| message.lines().next().unwrap_or("it prints something else").into())
    }
}

/// Keeps the files of a mutant that should not have been proved, and says what it is.
fn keep(folder: &Path, seed: u64, original: &str, mutant: &str) -> String {
    let kept = folder.join(seed.to_string());
    fs::create_dir_all(&kept).unwrap();
    for name in ["before.mir", "after.mir", "whole.mir"] {
        fs::copy(folder.join(name), kept.join(name)).unwrap();
    }
    format!("{}\n{}", kept.display(), similar::TextDiff::from_lines(original, mutant).unified_diff().context_radius(1))
}

fn try_mutants(triple: &str) {
    let folder: PathBuf = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mutants").join(triple);
    fs::create_dir_all(&folder).unwrap();
    let wanted: u64 = env::var("MUTANTS").map_or(100, |count| count.parse().unwrap());
    let programs = (0..=wanted / MUTANTS_PER_PROGRAM).map(|program| {
        emit_ir(&folder, triple, program);
        LEVELS.iter().flat_map(|level| changes(&folder, level)).collect::<Vec<_>>()
    });
    let programs: Vec<_> = programs.collect();
    assert!(programs[0].len() > 10, "the main program does not run, or few passes change it");
    // For each fault and verdict: how many mutants behave the same, and how many differently.
    let (mut counts, mut unsound) = (BTreeMap::<(Fault, Verdict), [u64; 2]>::new(), Vec::new());
    let mut attempt = |seed: u64| {
        let mut random = Rng::with_seed(seed);
        let program = if random.u8(..4) == 0 { random.choice(&programs)? } else { &programs[0] };
        let (change, fault) = (random.choice(program)?, random.choice(FAULTS)?);
        let at = *random.choice(&change.functions)?;
        let original = &change.after.0[at];
        let mutant = mutate(original, fault, &mut random).filter(|mutant| mutant != original)?;
        let (verdict, difference) = (change.verdict(&folder, at, &mutant)?, change.difference(&folder, at, &mutant));
        counts.entry((fault, verdict)).or_default()[usize::from(difference.is_some())] += 1;
        if let Some(difference) = difference.filter(|_| verdict == Verdict::Proved) {
            unsound.push(format!("after {}, {difference}: {}", change.pass, keep(&folder, seed, original, &mutant)));
        }
        Some(())
    };
    let made = (0..10 * wanted).filter_map(&mut attempt).take(wanted as usize).count();
    let total = |verdict, side: usize| {
        counts.iter().filter(|(key, _)| key.1 == verdict).map(|(_, count)| count[side]).sum::<u64>()
    };
    for verdict in [Verdict::Proved, Verdict::Unknown, Verdict::Refuted] {
        println!("{triple}: {verdict:?}: {} behave the same, {} differently", total(verdict, 0), total(verdict, 1));
    }
    assert!(unsound.is_empty(), "these mutants were proved, but behave differently:\n{}", unsound.join("\n"));
    assert_eq!(made as u64, wanted, "too few mutants can be read");
    assert!(total(Verdict::Proved, 0) > 0 && total(Verdict::Refuted, 1) > 0, "a verdict never occurs: {counts:?}");
}
