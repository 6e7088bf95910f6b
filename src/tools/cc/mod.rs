//! `lowr cc` and `lowr c++`. See `docs/cc.md`.
//!
//! Each source costs one run of clang, which writes IR into a pipe; the code is generated in this process. A command
//! that generates no code becomes clang.

mod arguments;

use crate::support::{Diagnostic, Source};
use arguments::{Arguments, Goal, Input, Item};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

/// The first of these that is installed is the front end, unless `LOWR_CLANG` names one.
const CLANGS: [&str; 5] = ["clang-22", "clang-21", "clang-20", "clang-19", "clang"];

/// Empty if clang has already said what is wrong.
type Outcome<T = ()> = Result<T, Vec<Diagnostic>>;

/// Compiles IR as lowr's own command line does with these flags.
pub(crate) type Generator<'a> = &'a dyn Fn(Arc<Source>, Vec<OsString>) -> Outcome;

struct Driver<'a> {
    arguments: Arguments,
    is_cxx: bool,
    generate: Generator<'a>,
}

pub(crate) fn run(given: impl DoubleEndedIterator<Item = OsString>, is_cxx: bool, generate: Generator) -> Outcome {
    let driver = Driver { arguments: Arguments::parse(given).map_err(|error| vec![error])?, is_cxx, generate };
    if driver.arguments.goal == Goal::NoCode || !driver.arguments.inputs().any(Input::is_source) {
        return driver.clang(&driver.final_arguments(&[]), |command| Err(command.exec()));
    }
    driver.arguments.check_support().map_err(|error| vec![error])?;
    if driver.arguments.goal == Goal::Link { driver.compile_and_link() } else { driver.compile_each() }
}

fn failure(message: String) -> Vec<Diagnostic> {
    vec![Diagnostic::error(message)]
}

/// The input's name with another ending, in the current folder.
fn named_after(input: &Input, ending: &str) -> PathBuf {
    Path::new(input.path.file_name().unwrap_or_default()).with_extension(ending)
}

fn is_under_parallel_make() -> bool {
    let is_parallel = |word: &str| word.starts_with("-j") && word != "-j1" || word.starts_with("--jobserver");
    let says_so = |name| std::env::var(name).is_ok_and(|flags| flags.split(' ').any(is_parallel));
    says_so("MAKEFLAGS") || says_so("CARGO_MAKEFLAGS")
}

impl Driver<'_> {
    fn clang<T>(&self, arguments: &[OsString], start: impl Fn(&mut Command) -> io::Result<T>) -> Outcome<T> {
        let chosen = std::env::var_os("LOWR_CLANG").filter(|name| !name.is_empty());
        let names = chosen.map_or_else(|| CLANGS.map(OsString::from).to_vec(), |name| vec![name]);
        for name in &names {
            match start(Command::new(name).args(self.is_cxx.then_some("--driver-mode=g++")).args(arguments)) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => return result.map_err(|error| failure(format!("cannot run {}: {error}", name.display()))),
            }
        }
        let error = Diagnostic::error(format!("cannot find {}", names.join(", ".as_ref()).display()));
        Err(vec![error.with_help("install clang 19 to 22, or set LOWR_CLANG to its path")])
    }

    fn wait_for_clang(&self, arguments: &[OsString]) -> Outcome {
        self.clang(arguments, Command::status)?.success().then_some(()).ok_or_else(Vec::new)
    }

    /// The whole command, with `objects` in the place of as many sources.
    fn final_arguments(&self, objects: &[PathBuf]) -> Vec<OsString> {
        let (mut all, mut objects, mut has_language) = (Vec::new(), objects.iter(), false);
        for item in &self.arguments.items {
            match item {
                Item::Flag(flag) => all.push(flag.clone()),
                Item::Input(input) => {
                    let object = input.is_source().then(|| objects.next()).flatten();
                    let words = object.map_or_else(|| input.spelled(), |object| vec![object.as_ref()]);
                    if std::mem::replace(&mut has_language, words.len() > 1) && words.len() == 1 {
                        all.push("-xnone".into());
                    }
                    all.extend(words.into_iter().map(OsString::from));
                }
            }
        }
        all.extend(self.output_flag());
        all
    }

    fn output_flag(&self) -> impl Iterator<Item = OsString> {
        self.arguments.output.iter().flat_map(|output| ["-o".into(), output.into()])
    }

    /// `-c` and `-S`. Like clang, it goes on after an input that fails.
    fn compile_each(&self) -> Outcome {
        let Arguments { output, goal, .. } = &self.arguments;
        let is_assembly = |input: &Input| input.path.extension().is_some_and(|own| own.eq_ignore_ascii_case("s"));
        let makes_a_file = |input: &&Input| input.is_source() || input.language.is_some() || is_assembly(input);
        if output.is_some() && self.arguments.inputs().filter(makes_a_file).count() > 1 {
            return Err(failure("`-o` cannot name the outputs of several inputs".into()));
        }
        let compile = |input: &Input| {
            if input.is_source() {
                let own = named_after(input, if *goal == Goal::Object { "o" } else { "s" });
                return self.compile(input, output.as_ref().unwrap_or(&own));
            }
            let arguments = self.arguments.flags().cloned().chain(self.output_flag());
            self.wait_for_clang(&arguments.chain(input.spelled().into_iter().map(OsString::from)).collect::<Vec<_>>())
        };
        let failures: Vec<_> = self.arguments.inputs().filter_map(|input| compile(input).err()).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures.concat()) }
    }

    fn compile_and_link(&self) -> Outcome {
        let folder =
            tempfile::tempdir().map_err(|error| failure(format!("cannot make a temporary folder: {error}")))?;
        let mut objects = Vec::new();
        for input in self.arguments.inputs().filter(|input| input.is_source()) {
            let object = folder.path().join(format!("{}-{}", objects.len(), named_after(input, "o").display()));
            self.compile(input, &object)?;
            objects.push(object);
        }
        let mut arguments = self.final_arguments(&objects);
        arguments.push("-Qunused-arguments".into());
        self.wait_for_clang(&arguments)
    }

    fn compile(&self, input: &Input, output: &Path) -> Outcome {
        let is_goal = |flag: &&OsString| *flag == "-c" || *flag == "--compile";
        let mut arguments: Vec<_> = self.arguments.flags().filter(|flag| !is_goal(flag)).cloned().collect();
        arguments.extend((self.arguments.goal == Goal::Link).then(|| "-Qunused-arguments".into()));
        arguments.extend(self.names_of_side_files(input));
        arguments.extend(["-S", "-emit-llvm", "-o", "-"].map(OsString::from));
        arguments.extend(input.spelled().into_iter().map(OsString::from));
        let run = |command: &mut Command| command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let done = self.clang(&arguments, run)?;
        if !done.status.success() {
            return Err(Vec::new());
        }
        let source = Source::from_bytes(format!("the IR of {}", input.path.display()), done.stdout);
        (self.generate)(source.map_err(|error| vec![error])?, self.own_flags(output))
    }

    /// clang names these files after its output, which is a pipe here.
    fn names_of_side_files(&self, input: &Input) -> Vec<OsString> {
        let (arguments, mut flags) = (&self.arguments, Vec::<OsString>::new());
        let product = arguments.output.clone().unwrap_or_else(|| named_after(input, "o"));
        if arguments.has(&["-MD", "-MMD", "--write-dependencies", "-Wp,-MD", "-Wp,-MMD"]) {
            if !arguments.has(&["-MF", "-Wp,-MD,", "-Wp,-MMD,"]) {
                flags.extend(["-MF".into(), product.with_extension("d").into()]);
            }
            if !arguments.has(&["-MT", "-MQ"]) {
                flags.extend(["-MQ".into(), product.clone().into()]);
            }
        }
        let mut stem = product;
        if arguments.goal == Goal::Link {
            stem = arguments.output.clone().unwrap_or("a".into());
            stem.as_mut_os_string().extend(["-".as_ref(), named_after(input, "o").as_os_str()]);
        }
        for (kind, ending, cause) in [("notes", "gcno", "-ftest-coverage"), ("data", "gcda", "-fprofile-arcs")] {
            if arguments.has(&["--coverage", "-coverage", cause]) {
                let mut flag = OsString::from(format!("-coverage-{kind}-file="));
                flag.push(std::path::absolute(stem.with_extension(ending)).unwrap_or_default());
                flags.extend(["-Xclang".into(), flag]);
            }
        }
        flags
    }

    fn own_flags(&self, output: &Path) -> Vec<OsString> {
        let arguments = &self.arguments;
        let switches = [
            ("-filetype=obj", arguments.goal != Goal::Assembly),
            ("-function-sections", arguments.is_on("-ffunction-sections", "-fno-function-sections")),
            ("-data-sections", arguments.is_on("-fdata-sections", "-fno-data-sections")),
            ("-threads=1", is_under_parallel_make()),
        ];
        let flags = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(flag, _)| flag.into());
        let always = [format!("-O{}", arguments.level()).into(), "-o".into(), output.into()];
        flags.chain(always).chain(arguments.own.iter().cloned()).collect()
    }
}
