//! Damages valid IR and MIR in small, seeded ways. lowr must compile the result or refuse it with a message, and
//! never panic or hang. `DAMAGE_ROUNDS` sets how many variants of each kind are tried.

use fastrand::Rng;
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
    let rounds = env::var("DAMAGE_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    let input = Path::new(env!("CARGO_TARGET_TMPDIR")).join("damaged").with_extension(extension);
    let mut refused = 0;
    for seed in 0..rounds {
        let mut random = Rng::with_seed(seed);
        let original = &originals[random.usize(..originals.len())];
        let text = fs::read_to_string(original).unwrap();
        fs::write(&input, damage(&text, &mut random)).unwrap();
        let flags = match extension {
            "mir" => first_passes(&text),
            _ => vec![if random.bool() { "-O0" } else { "-O2" }, "-filetype=obj"],
        };
        let lowr = env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into());
        let done =
            Command::new("timeout").arg("60").arg(lowr).args(&flags).args(["-o", "-"]).arg(&input).output().unwrap();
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
