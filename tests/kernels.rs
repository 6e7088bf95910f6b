//! Runs OpenCL kernels under `lowr run`, and compares them with the same C on the host. See `docs/testing.md`.

#[path = "generate/kernels.rs"]
mod generate;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const WORDS: usize = 512;
const N: &str = "37";
const OPENCL: &[&str] = &["-xcl", "-cl-std=CL1.2", "-ffp-contract=off", "-cl-fp32-correctly-rounded-divide-sqrt", "-w"];
const DEVICE: &[&str] = &["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-S", "-emit-llvm"];

/// Gives its standard output and its standard error.
fn run(command: &mut Command) -> (String, String) {
    let ran = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [output, errors] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(ran.status.success(), "{:.300} failed:\n{errors}", format!("{command:?}"));
    (output, errors)
}

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels")
}

struct Kernel {
    name: String,
    /// The groups and their threads, each in two dimensions.
    launch: [String; 2],
    expected: Vec<String>,
}

/// Kernels that are compiled together, in a folder of their own.
struct Suite {
    folder: PathBuf,
    inputs: Vec<String>,
    kernels: Vec<Kernel>,
}

impl Suite {
    fn new(name: &str, texts: Vec<(String, String)>) -> Suite {
        let (folder, mut rng) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), fastrand::Rng::with_seed(1));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("all.cl"), texts.iter().map(|(_, text)| &**text).collect::<String>()).unwrap();
        let inputs = (0..WORDS).map(|_| rng.u32(..).to_string()).collect();
        let mut suite = Suite { folder, inputs, kernels: Vec::new() };
        run(suite.clang().args(["-O0", "-c", "-fPIC", "-o", "host.o"]));
        run(suite.tool("clang-22").arg(sources().join("host.c")).args(["host.o", "-rdynamic", "-lm", "-o", "host"]));
        for (name, text) in texts {
            let line = text.lines().find_map(|line| line.strip_prefix("// LAUNCH: ")).unwrap();
            let (output, _) =
                run(suite.tool("./host").arg(&name).args(line.split([' ', ','])).arg(N).args(&suite.inputs));
            let launch = <[&str; 2]>::from(line.split_once(' ').unwrap()).map(String::from);
            let expected: Vec<_> = output.lines().map(String::from).collect();
            assert!(expected.iter().any(|word| word != "0"), "{name} writes nothing");
            suite.kernels.push(Kernel { name, launch, expected });
        }
        suite
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(if name.starts_with("./") { self.folder.join(name) } else { name.into() });
        command.current_dir(&self.folder);
        command
    }

    fn lowr(&self) -> Command {
        self.tool(&env::var("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into()))
    }

    fn clang(&self) -> Command {
        let mut command = self.tool("clang-22");
        command.args(OPENCL).arg("-I").arg(sources()).arg("all.cl");
        command
    }

    /// Compiles `all.cl` to `LEVEL.ll`, and runs each kernel with each list of lowr's flags.
    fn check(&self, level: &str, builds: &[&[&str]]) {
        let ir = format!("{level}.ll");
        run(self.clang().args(DEVICE).args([&format!("-{level}"), "-Xclang", "-disable-O0-optnone", "-o", &ir]));
        for flags in builds {
            let checks = ["-verify-machineinstrs", "-check-passes", "-stop-after=cfi-fixup", "-o", "final.mir"];
            let (_, report) = run(self.lowr().arg(&ir).args(*flags).args(checks));
            let summary = report.lines().rfind(|line| line.contains(" proved, ")).unwrap();
            let counts: Vec<f64> = summary.split(' ').filter_map(|word| word.parse().ok()).collect();
            println!("{ir} {flags:?}: {summary}");
            assert!(counts[2] == 0.0 && counts[0] >= 0.9 * (counts[0] + counts[1]), "{report}");
            self.kernels.iter().for_each(|kernel| self.run_kernel(kernel, &format!("{ir} {flags:?}")));
        }
    }

    fn run_kernel(&self, kernel: &Kernel, build: &str) {
        let Kernel { name, launch: [grid, group], expected } = kernel;
        let arguments = [format!("[i32 {WORDS}*0]"), format!("[i32 {}]", self.inputs.join(",")), N.into()];
        let flags = ["run", "final.mir", "-function", name, "-grid", grid, "-group", group, "-max-steps=1000000"];
        let (output, _) = run(self.lowr().args(flags).args(arguments));
        let words = output.lines().next().unwrap().strip_prefix("argument 0 = [i32 ").unwrap().trim_end_matches(']');
        let words: Vec<_> = words.split(", ").collect();
        assert_eq!(words.len(), WORDS);
        for (at, (word, wanted)) in words.iter().zip(expected).enumerate() {
            assert_eq!(word, wanted, "word {at} of {name}, from {build}");
        }
    }

    /// The assembler must make of lowr's text what lowr's own object has, and the linker must take it.
    fn check_object(&self) {
        run(self.lowr().args(["O2.ll", "-o", "O2.s"]));
        run(self.lowr().args(["O2.ll", "-filetype=obj", "-o", "own.o"]));
        run(self.tool("llvm-mc-22").args([
            "-triple=amdgcn-amd-amdhsa",
            "-mcpu=gfx1100",
            "-filetype=obj",
            "O2.s",
            "-o",
            "assembled.o",
        ]));
        let [own, assembled] = ["own", "assembled"].map(|name| {
            run(self.tool("ld.lld-22").args(["-shared", &format!("{name}.o"), "-o", &format!("{name}.so")]));
            let (header, _) = run(self.tool("llvm-readelf-22").args(["-h", &format!("{name}.o")]));
            let (bytes, _) = run(self.tool("llvm-readelf-22").args(["-x.text", "-x.note", &format!("{name}.o")]));
            let symbols = self.kernels.iter().map(|kernel| format!("--disassemble-symbols={}.kd", kernel.name));
            let (descriptors, _) =
                run(self.tool("llvm-objdump-22").args(["-D", "--mcpu=gfx1100", &format!("{name}.so")]).args(symbols));
            let header = header.lines().filter(|line| line.contains("ABI") || line.contains("Flags"));
            let descriptors = descriptors.lines().filter(|line| line.contains(".amdhsa_"));
            header.chain(descriptors).chain(bytes.lines()).map(String::from).collect::<Vec<_>>()
        });
        assert_eq!(own.iter().filter(|line| line.contains(".amdhsa_kernel ")).count(), self.kernels.len());
        assert_eq!(own.iter().zip(&assembled).find(|(own, assembled)| own != assembled), None);
        assert_eq!(own.len(), assembled.len());
    }

    /// Each kernel's instructions, without those that only tune the hardware's timing, and its vector registers.
    fn sizes(&self, file: &str) -> Vec<[f64; 2]> {
        let text = fs::read_to_string(self.folder.join(file)).unwrap();
        let size = |Kernel { name, .. }: &Kernel| {
            let code = text.split_once(&format!("\n{name}:")).unwrap().1.split(".Lfunc_end").next().unwrap();
            let is_instruction =
                |line: &&str| line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            let instructions = code
                .lines()
                .filter(is_instruction)
                .filter(|line| !line.contains("s_delay_alu") && !line.contains("s_clause"));
            let descriptor =
                text.split(".amdhsa_kernel ").find(|part| part.lines().next().unwrap().trim_matches('"') == name);
            let registers = descriptor.unwrap().split_once("next_free_vgpr ").unwrap().1.lines().next().unwrap();
            [instructions.count() as f64, registers.parse().unwrap()]
        };
        self.kernels.iter().map(size).collect()
    }

    fn compare_sizes(&self) {
        run(self.tool("llc-22").args(["-O2", "-mcpu=gfx1100", "O2.ll", "-o", "llc.s"]));
        let (own, theirs) = (self.sizes("O2.s"), self.sizes("llc.s"));
        for ((kernel, own), theirs) in self.kernels.iter().zip(&own).zip(&theirs) {
            println!(
                "{:16} {:5} / {:5} instructions {:4} / {:4} vector registers",
                kernel.name, own[0], theirs[0], own[1], theirs[1]
            );
        }
        for (at, what) in ["instructions", "vector registers"].into_iter().enumerate() {
            let mean = (own.iter().zip(&theirs).map(|(own, theirs)| (own[at] / theirs[at]).ln()).sum::<f64>()
                / own.len() as f64)
                .exp();
            println!("{what}: {mean:.3} times llc's");
            assert!(mean <= 1.3);
        }
    }
}

#[test]
fn kernels_agree_with_the_host() {
    let mut paths: Vec<_> = fs::read_dir(sources()).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "cl"));
    paths.sort();
    let read =
        |path: &PathBuf| (path.file_stem().unwrap().to_string_lossy().into_owned(), fs::read_to_string(path).unwrap());
    let suite = Suite::new("kernels", paths.iter().map(read).collect());
    suite.check("O2", &[&["-O2"]]);
    suite.check("O0", &[&["-O0"]]);
    suite.check_object();
    suite.compare_sizes();
}

#[test]
fn random_kernels_agree_with_the_host() {
    let number = |name: &str, usual: u64| env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = number("KERNEL_SEED", 0);
    let kernel = |seed| (format!("random{seed}"), generate::kernel(&format!("random{seed}"), seed));
    let suite = Suite::new("random-kernels", (first..first + number("KERNEL_COUNT", 16)).map(kernel).collect());
    let few = format!("-target-file={}", sources().join("few-registers.target").display());
    suite.check("O2", &[&[], &[&few]]);
    suite.check("O0", &[&["-O0"]]);
}
