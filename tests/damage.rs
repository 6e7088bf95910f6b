//! Damages valid IR, bitcode, MIR and descriptions in small, seeded ways. lowr must compile the result or refuse it with
//! a message, and never panic or hang. `DAMAGE_ROUNDS` sets how many variants of each kind are tried.

use fastrand::Rng;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[test]
fn damaged_ir_is_compiled_or_refused() {
    try_variants("ll", &files(Path::new("tests/run"), "ll"));
}

#[test]
fn damaged_mir_is_compiled_or_refused() {
    try_variants("mir", &files(Path::new("tests/files"), "mir"));
}

#[test]
fn damaged_bitcode_is_compiled_or_refused() {
    let scratch = tempfile::tempdir().unwrap();
    for name in ["atomics.c", "inline-assembly.c", "symbols.c", "aggregates-and-constants.ll", "vector-intrinsics.ll"] {
        let mut clang = Command::new("clang-22");
        clang.args(["-O1", "-g", "-w", "-c", "-emit-llvm", "-fdebug-compilation-dir=.", "-o"]);
        let output = scratch.path().join(name).with_extension("bc");
        assert!(clang.arg(output).arg(Path::new("tests/run").join(name)).status().unwrap().success());
    }
    try_variants("bc", &files(scratch.path(), "bc"));
}

#[test]
fn damaged_descriptions_are_used_or_refused() {
    try_variants("target", &files(Path::new("examples"), "target"));
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn try_variants(extension: &str, originals: &[PathBuf]) {
    assert!(!originals.is_empty(), "there are no .{extension} files to damage");
    let usual = if matches!(extension, "ll" | "mir") { 500 } else { 200 };
    let rounds = env::var("DAMAGE_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap());
    let input = Path::new(env!("CARGO_TARGET_TMPDIR")).join("damaged").with_extension(extension);
    let mut refused = 0;
    for seed in 0..rounds {
        let mut random = Rng::with_seed(seed);
        let original = &originals[random.usize(..originals.len())];
        let bytes = fs::read(original).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let variant =
            if extension == "bc" { damage_bits(&bytes, &mut random) } else { damage(&text, &mut random).into() };
        fs::write(&input, variant).unwrap();
        let flags = match extension {
            "mir" => first_passes(&text),
            "target" => vec!["examples/collatz.ll", "-filetype=obj"],
            _ => vec![if random.bool() { "-O0" } else { "-O2" }, "-filetype=obj"],
        };
        let lowr = env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into());
        let mut command = Command::new("timeout");
        command.arg("60").arg(lowr).args(&flags).args(["-o", "-"]);
        let done = command.args((extension == "target").then_some("-target-file")).arg(&input).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        let is_refused = done.status.code() == Some(1) && message.contains("error") && !message.contains("panicked");
        assert!(
            done.status.success() || is_refused,
            "seed {seed} made {input:?} from {original:?}; with {flags:?}, {}\n{message}",
            done.status
        );
        refused += u64::from(is_refused);
    }
    assert!(0 < refused && refused < rounds, "{refused} of {rounds} were refused, so one outcome is never tried");
}

/// Most changes upset all the bits after them, so a single flipped bit is the likeliest to get far.
fn damage_bits(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), random.usize(4..bytes.len()));
    match random.u8(..16) {
        0 => bytes.truncate(at),
        1 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
        2 => bytes[at] = random.u8(..),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
    bytes
}

/// The flags with which a file test chooses its target and passes.
fn first_passes(text: &str) -> Vec<&str> {
    let command = text.lines().find(|line| line.contains("RUN")).unwrap_or_default();
    let chooses = |word: &&str| ["-mtriple=", "-run-pass=", "-start-"].iter().any(|flag| word.starts_with(flag));
    command.split_whitespace().filter(chooses).collect()
}

fn damage(text: &str, random: &mut Rng) -> String {
    const ODDITIES: [&str; 16] = [
        "0",
        "-1",
        "4294967296",
        "99999999999999999999",
        "undef",
        "poison",
        "void",
        "i1",
        "i129",
        "<",
        "{",
        "}",
        "\"",
        "é",
        "\0",
        "zeroinitializer",
    ];
    let is_separator = |c: char| c.is_whitespace() || ",()[]<>".contains(c);
    let mut pieces: Vec<&str> = match random.u8(..4) {
        0 => text.split_inclusive('\n').collect(),
        _ => text.split_inclusive(is_separator).flat_map(|piece| split_last(piece, is_separator)).collect(),
    };
    let (at, other) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
    // A word of the same kind, such as another value, type or number, often gets past the syntax.
    let first = pieces[at].chars().next();
    let alike: Vec<_> = pieces.iter().copied().filter(|piece| piece.chars().next() == first).collect();
    match random.u8(..8) {
        0 => _ = pieces.remove(at),
        1 => pieces.insert(at, pieces[other]),
        2 => pieces.swap(at, other),
        3 => pieces[at] = ODDITIES[random.usize(..ODDITIES.len())],
        4 if random.bool() => pieces.truncate(at),
        _ => pieces[at] = alike[random.usize(..alike.len())],
    }
    pieces.concat()
}

/// A word and the separator after it. Blanks stay with the word before them, so that few draws are wasted on them.
fn split_last(piece: &str, is_separator: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let word = piece.strip_suffix(|c: char| is_separator(c) && c != ' ').unwrap_or(piece);
    [word, &piece[word.len()..]].into_iter().filter(|part| !part.is_empty())
}

/// Whole functions of a real program, from several stages. Many variants share a file, since `verify` judges each
/// function by itself; those that it accepts must then go through the rest of the pipeline.
#[test]
fn damaged_functions_are_verified_and_then_compiled_or_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let (originals, input) = (functions_at_several_stages(scratch.path()), scratch.path().join("variants.mir"));
    let rounds = env::var("DAMAGE_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    let variant = |seed| {
        let mut random = Rng::with_seed(seed);
        let text = damage(&originals[random.usize(..originals.len())], &mut random);
        format!("---\nname: seed{seed}\n{}\n", text.replace("\n---", "\n").replace("\n...", "\n"))
    };
    let variants: Vec<_> = (0..rounds).map(variant).collect();
    let faulty = faulty_functions(&variants, &input, &["verify"]);
    let accepted: Vec<_> =
        (0..variants.len()).filter(|at| !faulty.contains(at)).map(|at| variants[at].clone()).collect();
    assert!(!faulty.is_empty() && !accepted.is_empty(), "{} of {rounds} were refused", faulty.len());
    let mut rest = &accepted[..];
    while let Some(&refused) = faulty_functions(rest, &input, &["-filetype=obj", "-o", "-"]).first() {
        rest = &rest[refused + 1..];
    }
}

/// Each without its name.
fn functions_at_several_stages(scratch: &Path) -> Vec<String> {
    let (ir, lowr) = (scratch.join("program.ll"), env!("CARGO_BIN_EXE_lowr"));
    let output = |command: &mut Command| {
        let done = command.output().unwrap();
        assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout).unwrap()
    };
    output(Command::new("clang-22").args(["-O2", "-S", "-emit-llvm", "tests/exchange/program.c", "-o"]).arg(&ir));
    let ours = ["finalize-isel", "twoaddressinstruction", "greedy", "virtregrewriter", "prologepilog"];
    let stages = ours.map(|pass| (lowr, pass)).into_iter().chain([ours[0], ours[3]].map(|pass| ("llc-22", pass)));
    let mut functions = Vec::new();
    for (tool, pass) in stages {
        let flags = ["-relocation-model=pic", "-simplify-mir", &format!("-stop-after={pass}"), "-o", "-"];
        let text = output(Command::new(tool).args(flags).arg(&ir));
        let documents = text.split("\n---\nname:").skip(1).filter(|document| document.len() < 6000);
        functions.extend(documents.map(|text| text.split_once('\n').unwrap().1.trim_end_matches(['.', '\n']).into()));
    }
    functions
}

/// The positions of the functions that lowr's errors cite.
fn faulty_functions(functions: &[String], input: &Path, arguments: &[&str]) -> BTreeSet<usize> {
    fs::write(input, functions.concat()).unwrap();
    let lowr = env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into());
    let done = Command::new("timeout").arg("300").arg(lowr).args(arguments).arg("-mtriple=x86_64").arg(input).output();
    let (status, message) = done.map(|done| (done.status, String::from_utf8_lossy(&done.stderr).into_owned())).unwrap();
    let owners: Vec<_> = functions.iter().enumerate().flat_map(|(at, text)| text.lines().map(move |_| at)).collect();
    let cited_line = |rest: &str| rest.split(':').next()?.parse::<usize>().ok();
    let faulty: BTreeSet<_> = message.split(".mir:").filter_map(cited_line).map(|line| owners[line - 1]).collect();
    let is_refused = status.code() == Some(1) && !faulty.is_empty() && !message.contains("panicked");
    let crash = &message[message.find("panicked").unwrap_or(0)..];
    assert!(status.success() || is_refused, "{arguments:?}: {status}\n{crash:.3000}");
    faulty
}
