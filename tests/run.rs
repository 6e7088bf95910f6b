//! Execution tests: a program compiled by lowr must print what clang's own build of it prints.
//!
//! There is a test for each target, program and build. The programs are the files under `tests/run/`, some from
//! Csmith, some of random scalar operations, and some that make calls with random signatures between lowr's code and clang's.

#[path = "generate/scalars.rs"]
mod scalars;
#[path = "generate/signatures.rs"]
mod signatures;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

struct Target {
    name: &'static str,
    triple: &'static str,
    /// Empty for the host.
    emulator: &'static str,
    clang_flags: &'static str,
    lowr_flags: &'static str,
    link_flags: &'static str,
    has_gnu_ld: bool,
    /// Without one, it runs only the programs in `FREESTANDING`.
    has_libc: bool,
    /// Only the interpreter can run its code.
    is_invented: bool,
}

const X86_64: Target = Target {
    name: "x86_64",
    triple: "x86_64-linux-gnu",
    emulator: "",
    clang_flags: "",
    lowr_flags: "",
    link_flags: "-lm -pthread",
    has_gnu_ld: true,
    has_libc: true,
    is_invented: false,
};

const MIPS: Target = Target {
    name: "mips",
    triple: "mips-linux-gnu",
    emulator: "qemu-mips",
    clang_flags: "",
    lowr_flags: "",
    // Debian's C library for MIPS asks for an executable stack.
    link_flags: "-static -lm -pthread -latomic -Wl,-z,execstack",
    has_gnu_ld: false,
    has_libc: true,
    is_invented: false,
};

const RISCV64: Target = Target {
    name: "riscv64",
    triple: "riscv64-linux-gnu",
    emulator: "qemu-riscv64",
    clang_flags: "-march=rv64gc",
    lowr_flags: "-mattr=+m,+a,+d,+c",
    link_flags: "-static -lm -pthread -latomic",
    has_gnu_ld: false,
    has_libc: true,
    is_invented: false,
};

const RISCV32: Target = Target {
    name: "riscv32",
    triple: "riscv32-unknown-elf",
    emulator: "qemu-riscv32",
    clang_flags: "-march=rv32im -nostdlibinc -Itests/freestanding",
    lowr_flags: "",
    link_flags: "-static -nostdlib -ffreestanding tests/freestanding/runtime.c",
    has_gnu_ld: false,
    has_libc: false,
    is_invented: false,
};

const TARGETS: &[Target] = &[
    X86_64,
    MIPS,
    Target {
        name: "mipsel-r1",
        triple: "mipsel-linux-gnu",
        emulator: "qemu-mipsel",
        clang_flags: "-march=mips32",
        ..MIPS
    },
    RISCV64,
    RISCV32,
    Target {
        name: "riscv32gc",
        clang_flags: "-march=rv32gc -mabi=ilp32d -nostdlibinc -Itests/freestanding",
        ..RISCV32
    },
    Target {
        name: "hexagon",
        triple: "hexagon-unknown-linux-musl",
        emulator: "qemu-hexagon",
        clang_flags: "-mcpu=hexagonv67 -nostdlibinc -Itests/freestanding",
        ..RISCV32
    },
    Target { name: "tern", lowr_flags: "-target-file=examples/tern.target", is_invented: true, ..RISCV32 },
    Target { name: "rv32im-example", lowr_flags: "-target-file=examples/rv32im.target", ..RISCV32 },
];

/// How the names of the programs begin for which `tests/freestanding/` is library enough.
const FREESTANDING: &[&str] = &["builtins.c", "control.c", "float-arithmetic.c", "integers.c", "csmith", "signatures"];

/// Likewise for the interpreter's library.
const INTERPRETED: &[&str] = &["control.c", "float-arithmetic.c", "csmith-3"];

/// One way from source to executable.
struct Build {
    name: &'static str,
    clang_flags: &'static str,
    lowr_flags: &'static str,
    through_assembly: bool,
    position_independent: bool,
    prefers_gnu_ld: bool,
    /// `lowr run` takes the place of the linker and the machine.
    is_interpreted: bool,
}

const PLAIN: Build = Build {
    name: "O2",
    clang_flags: "-O2",
    lowr_flags: "-O2",
    through_assembly: false,
    position_independent: true,
    prefers_gnu_ld: false,
    is_interpreted: false,
};

/// Both of lowr's levels meet optimised and unoptimised IR, both kinds of output and both relocation models.
const BUILDS: &[Build] = &[
    Build { lowr_flags: "-O2 -check-passes", ..PLAIN },
    Build { name: "O0", clang_flags: "-O0", lowr_flags: "-O0 -check-passes", prefers_gnu_ld: true, ..PLAIN },
    Build { name: "O1-static", clang_flags: "-O1", position_independent: false, prefers_gnu_ld: true, ..PLAIN },
    Build { name: "O3-asm", clang_flags: "-O3 -fno-omit-frame-pointer", through_assembly: true, ..PLAIN },
    Build {
        name: "O2-then-O0-asm-static",
        lowr_flags: "-O0",
        through_assembly: true,
        position_independent: false,
        ..PLAIN
    },
    Build { name: "O0-then-O2", clang_flags: "-O0 -Xclang -disable-O0-optnone -fomit-frame-pointer", ..PLAIN },
    Build {
        name: "Os-debug-sections",
        clang_flags: "-Os -g -fno-discard-value-names",
        lowr_flags: "-O2 -regalloc=fast -function-sections -data-sections",
        ..PLAIN
    },
    Build { name: "interpreted", is_interpreted: true, ..PLAIN },
    Build {
        name: "interpreted-SSA-static",
        lowr_flags: "-O2 -stop-after=finalize-isel",
        position_independent: false,
        is_interpreted: true,
        ..PLAIN
    },
];

/// Their programs finish at once, which not all of Csmith's do.
const CSMITH_SEEDS: [u64; 4] = [1, 2, 3, 4];
const SCALAR_SEEDS: [u64; 2] = [1, 2];
const SIGNATURE_SEEDS: [u64; 3] = [1, 2, 3];

#[derive(Clone)]
enum Origin {
    File(PathBuf),
    Csmith(u64),
    Signatures(u64),
    Scalars(u64),
}

impl Origin {
    /// A `TARGETS:` line names the only targets that a file is for.
    fn suits(&self, target: &Target) -> bool {
        let Origin::File(path) = self else { return true };
        let text = fs::read_to_string(path).unwrap();
        let listed = text.lines().find_map(|line| Some(line.split_once(" TARGETS:")?.1));
        listed.is_none_or(|names| names.split_whitespace().any(|name| name == target.name))
    }
}

/// A program that is ready to be built for one target.
struct Program {
    source: PathBuf,
    /// From the source's `CFLAGS:` line.
    flags: String,
    /// An object that clang compiled, to link with.
    peer: Option<PathBuf>,
    expected: String,
}

fn main() {
    let mut trials = Vec::new();
    let is_thorough = env::var_os("EVERY_BUILD").is_some();
    for (row, target) in TARGETS.iter().enumerate() {
        let can_run = |name: &str| target.has_libc || FREESTANDING.iter().any(|start| name.starts_with(start));
        for (name, origin) in origins().into_iter().filter(|(name, origin)| can_run(name) && origin.suits(target)) {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("run").join(target.name).join(&name);
            let program = Arc::new(OnceLock::new());
            let can_interpret = INTERPRETED.iter().any(|start| name.starts_with(start));
            // Besides the first, each program takes some builds in turn, so every target still meets them all.
            let (turn, period) = (row + name.bytes().map(usize::from).sum::<usize>(), if row == 0 { 2 } else { 6 });
            let is_chosen = |&(at, build): &(usize, &Build)| match build.is_interpreted {
                true => can_interpret,
                false => !target.is_invented && (is_thorough || at == 0 || (at + turn) % period == 0),
            };
            for (_, build) in BUILDS.iter().enumerate().filter(is_chosen) {
                let (origin, folder, program) = (origin.clone(), folder.clone(), Arc::clone(&program));
                trials.push(Trial::test(format!("{}/{name}/{}", target.name, build.name), move || {
                    let program = program.get_or_init(|| prepare(&origin, target, &folder));
                    check(program.as_ref().map_err(Failed::clone)?, target, build, &folder)
                }));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn origins() -> Vec<(String, Origin)> {
    let mut origins = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/run")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        if !name.ends_with(".h") && !name.ends_with(".peer.c") {
            origins.push((name, Origin::File(path)));
        }
    }
    origins.sort_by(|a, b| a.0.cmp(&b.0));
    origins.extend(CSMITH_SEEDS.map(|seed| (format!("csmith-{seed}"), Origin::Csmith(seed))));
    origins.extend(SIGNATURE_SEEDS.map(|seed| (format!("signatures-{seed}"), Origin::Signatures(seed))));
    origins.extend(SCALAR_SEEDS.map(|seed| (format!("scalars-{seed}"), Origin::Scalars(seed))));
    origins
}

fn prepare(origin: &Origin, target: &Target, folder: &Path) -> Result<Program, Failed> {
    fs::create_dir_all(folder)?;
    let source = write_source(target, origin, folder)?;
    let text = fs::read_to_string(&source)?;
    let flags = text.lines().find_map(|line| line.strip_prefix("// CFLAGS:")).unwrap_or_default().to_owned();
    let (peer_source, peer) = (source.with_extension("peer.c"), folder.join("peer.o"));
    let peer = peer_source.exists().then_some(peer);
    if let Some(peer) = &peer {
        run(clang(target, &format!("-O1 -fPIC -c {flags}")).arg(&peer_source).arg("-o").arg(peer))?;
    }
    let reference = folder.join("reference");
    let link_flags = link_flags(target, &source);
    run(clang(target, &format!("-fuse-ld=lld -DREFERENCE {flags}"))
        .arg(&source)
        .args(&peer)
        .args(link_flags)
        .arg("-o")
        .arg(&reference))?;
    let expected = run(tool(target.emulator).arg(&reference))?;
    if expected.is_empty() {
        return Err("the program prints nothing to compare".into());
    }
    Ok(Program { source, flags, peer, expected })
}

fn write_source(target: &Target, origin: &Origin, folder: &Path) -> Result<PathBuf, Failed> {
    let source = folder.join("program.c");
    match *origin {
        Origin::File(ref path) => return Ok(path.clone()),
        Origin::Csmith(seed) => {
            let text = run(tool(&format!("csmith --no-argc --seed {seed}")).current_dir(folder))?;
            fs::write(&source, format!("// CFLAGS: -I/usr/include/csmith\n{text}"))?;
        }
        Origin::Scalars(seed) => {
            fs::write(source.with_extension("peer.c"), include_str!("generate/scalars-driver.c"))?;
            fs::write(source.with_extension("ll"), scalars::module(seed, 150))?;
            return Ok(source.with_extension("ll"));
        }
        Origin::Signatures(seed) => {
            // For Hexagon, clang looks for a variadic structure or vector in another place than its own callers put it,
            // and takes a variadic argument from r5 when a fixed pair has skipped that register.
            let [ours, theirs] = signatures::both_sides(seed, target.name == "hexagon");
            fs::write(&source, ours)?;
            fs::write(source.with_extension("peer.c"), theirs)?;
        }
    }
    Ok(source)
}

fn check(program: &Program, target: &Target, build: &Build, folder: &Path) -> Result<(), Failed> {
    let executable = folder.join(build.name);
    let ir = emit_ir(program, target, build, &executable)?;
    let printed = if build.is_interpreted {
        run(lowr("run", target, build).arg(ir))?
    } else {
        link_and_run(&compile(&ir, target, build, &executable)?, program, target, build, &executable)?
    };
    if printed == program.expected {
        return Ok(());
    }
    let difference = similar::TextDiff::from_lines(&program.expected, &printed).unified_diff().to_string();
    let start: Vec<_> = difference.lines().take(30).collect();
    Err(format!("{} differs from clang's build (-):\n{}", executable.display(), start.join("\n")).into())
}

fn link_and_run(
    object: &Path,
    program: &Program,
    target: &Target,
    build: &Build,
    executable: &Path,
) -> Result<String, Failed> {
    let linker = if build.prefers_gnu_ld && target.has_gnu_ld { "bfd" } else { "lld" };
    let model = if build.position_independent { "" } else { "-no-pie" };
    let mut link = clang(target, &format!("-fuse-ld={linker} -Wl,--fatal-warnings {model}"));
    run(link.arg(object).args(&program.peer).args(link_flags(target, &program.source)).arg("-o").arg(executable))?;
    run(tool(target.emulator).arg(executable))
}

fn emit_ir(program: &Program, target: &Target, build: &Build, stem: &Path) -> Result<PathBuf, Failed> {
    if program.source.extension().is_some_and(|extension| extension == "ll") {
        return Ok(program.source.clone());
    }
    let (ir, model) = (stem.with_extension("ll"), if build.position_independent { "-fPIC" } else { "-fno-pic" });
    let flags = format!("-S -emit-llvm {model} {} {}", build.clang_flags, program.flags);
    run(clang(target, &flags).arg(&program.source).arg("-o").arg(&ir))?;
    Ok(ir)
}

fn compile(ir: &Path, target: &Target, build: &Build, stem: &Path) -> Result<PathBuf, Failed> {
    let (object, assembly) = (stem.with_extension("o"), stem.with_extension("s"));
    let (kind, output) = if build.through_assembly { ("asm", &assembly) } else { ("obj", &object) };
    run(lowr(&format!("-filetype={kind}"), target, build).arg(ir).arg("-o").arg(output))?;
    if build.through_assembly {
        run(clang(target, "-c").arg(&assembly).arg("-o").arg(&object))?;
    }
    Ok(object)
}

fn link_flags(target: &Target, source: &Path) -> impl Iterator<Item = &'static str> + use<> {
    let is_cpp = source.extension().is_some_and(|extension| extension == "cpp");
    is_cpp.then_some("-lstdc++").into_iter().chain(target.link_flags.split_whitespace())
}

fn lowr(first: &str, target: &Target, build: &Build) -> Command {
    let model = if build.position_independent { "pic" } else { "static" };
    let flags = format!(
        "{first} -mtriple={} -relocation-model={model} -verify-machineinstrs {} {}",
        target.triple, target.lowr_flags, build.lowr_flags
    );
    let mut command = tool("");
    command.arg(env::var_os("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into())).args(flags.split_whitespace());
    command
}

fn clang(target: &Target, flags: &str) -> Command {
    tool(&format!("clang-22 -w --target={} {} {flags}", target.triple, target.clang_flags))
}

/// The time limit turns a hang into a failure.
fn tool(words: &str) -> Command {
    let mut command = Command::new("timeout");
    command.arg("120").args(words.split_whitespace()).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Result<String, Failed> {
    let done = command.output()?;
    if !done.status.success() {
        let words: Vec<_> = command.get_args().skip(1).map(|word| word.to_string_lossy()).collect();
        return Err(format!("{}\n{}\n{}", words.join(" "), done.status, String::from_utf8_lossy(&done.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}
