//! Sorts a C compiler's command line into inputs, flags for clang and flags for lowr.

use crate::support::{Diagnostic, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// clang's flags whose value is the next argument, which is therefore no input.
const TAKE_A_VALUE: &str = "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -U -Xanalyzer -Xassembler -Xclang -Xclangas \
    -Xlinker -Xpreprocessor --config --define-macro --include --include-directory --library-directory --param \
    --serialize-diagnostics --sysroot -arch -b -cxx-isystem -dependency-dot -dependency-file -dumpdir -e -idirafter \
    -iframework -imacros -imultilib -include -include-pch -iprefix -iquote -isysroot -isystem -isystem-after \
    -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -mthread-model -resource-dir -rpath \
    -serialize-diagnostics -specs -stdlib++-isystem -target -u -vfsoverlay -z";

/// With these, clang generates no code.
const WITHOUT_CODE: &str = "-E -M -MM -fsyntax-only -emit-llvm -emit-ast -### --analyze --precompile --help --version \
    -dumpmachine -dumpversion";

/// Flags that leave no trace in IR and that lowr cannot apply, each with any flag that takes it back.
const REFUSED: [(&str, &str); 17] = [
    ("-flto", "-fno-lto"),
    ("-fembed-bitcode", "-fembed-bitcode=off"),
    ("-femulated-tls", "-fno-emulated-tls"),
    ("-fbasic-block-sections", "-fbasic-block-sections=none"),
    ("-fbasic-block-address-map", "-fno-basic-block-address-map"),
    ("-fsplit-machine-functions", "-fno-split-machine-functions"),
    ("-fstack-size-section", "-fno-stack-size-section"),
    ("-fstack-usage", ""),
    ("-fno-unique-section-names", "-funique-section-names"),
    ("-fno-use-init-array", "-fuse-init-array"),
    ("-fno-zero-initialized-in-bss", "-fzero-initialized-in-bss"),
    ("-gsplit-dwarf", "-gno-split-dwarf"),
    ("-masm=intel", "-masm=att"),
    ("-mtls-dialect=gnu2", "-mtls-dialect=gnu"),
    ("-mtls-dialect=desc", "-mtls-dialect=trad"),
    ("-save-temps", ""),
    ("-working-directory", ""),
];

const SOURCE_ENDINGS: &str = "c i C cc CC cp cpp CPP cxx CXX c++ C++ cppm ii m mi M mm mii cl ll bc pcm";

/// Response files can name one another.
const MOST_RESPONSE_FILES: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    #[default]
    Link,
    Object,
    Assembly,
    NoCode,
}

pub(super) struct Input {
    pub path: PathBuf,
    /// From `-x`.
    pub language: Option<OsString>,
}

/// One argument for clang. The linker cares about their order.
pub(super) enum Item {
    Flag(OsString),
    Input(Input),
}

#[derive(Default)]
pub(super) struct Arguments {
    pub goal: Goal,
    pub output: Option<PathBuf>,
    /// All but `-o`, `-x` and `-mllvm`.
    pub items: Vec<Item>,
    /// The values of `-mllvm`.
    pub own: Vec<OsString>,
    /// The flags among `items`, without the values that follow some of them.
    names: Vec<String>,
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

impl Input {
    /// Whether code is generated from it, as opposed to assembly, a header or a file for the linker.
    pub fn is_source(&self) -> bool {
        match self.language.as_deref().map(OsStr::to_string_lossy) {
            Some(language) => !language.starts_with("assembler") && !language.contains("-header"),
            None => {
                self.path == Path::new("-")
                    || self.path.extension().and_then(OsStr::to_str).is_some_and(|own| lists(SOURCE_ENDINGS, own))
            }
        }
    }

    pub fn spelled(&self) -> Vec<&OsStr> {
        match &self.language {
            Some(language) => vec!["-x".as_ref(), language, self.path.as_ref()],
            None => vec![self.path.as_ref()],
        }
    }
}

impl Arguments {
    pub fn parse(given: impl DoubleEndedIterator<Item = OsString>) -> Result<Arguments> {
        let (mut parsed, mut language) = (Arguments::default(), None);
        let mut given = expand_response_files(given)?.into_iter();
        while let Some(argument) = given.next() {
            let name = argument.to_string_lossy().into_owned();
            let mut value = |joined: &str| match joined {
                "" => given.next().ok_or_else(|| Diagnostic::error(format!("`{name}` needs a value"))),
                joined => Ok(joined.into()),
            };
            if name == "-" || !name.starts_with('-') {
                parsed.items.push(Item::Input(Input { path: argument.into(), language: language.clone() }));
            } else if let Some(joined) = name.strip_prefix("-o").or(name.strip_prefix("--output")) {
                parsed.output = Some(value(joined.trim_start_matches('='))?.into());
            } else if let Some(joined) = name.strip_prefix("-x") {
                language = Some(value(joined)?).filter(|language| language != "none");
            } else if let Some(joined) = name.strip_prefix("-mllvm") {
                parsed.own.push(value(joined.trim_start_matches('='))?);
            } else {
                let value = lists(TAKE_A_VALUE, &name).then(|| value("")).transpose()?;
                parsed.items.extend([argument].into_iter().chain(value).map(Item::Flag));
                parsed.goal = parsed.goal.max(goal_of(&name));
                parsed.names.push(name);
            }
        }
        Ok(parsed)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.items.iter().filter_map(|item| if let Item::Input(input) = item { Some(input) } else { None })
    }

    pub fn flags(&self) -> impl Iterator<Item = &OsString> {
        self.items.iter().filter_map(|item| if let Item::Flag(flag) = item { Some(flag) } else { None })
    }

    /// Whether some flag starts with one of these.
    pub fn has(&self, starts: &[&str]) -> bool {
        self.names.iter().any(|name| starts.iter().any(|start| name.starts_with(start)))
    }

    /// Whether `on`, with or without `=VALUE`, comes after the last `off`.
    pub fn is_on(&self, on: &str, off: &str) -> bool {
        let is_on = |name: &str| name.strip_prefix(on).is_some_and(|rest| rest.is_empty() || rest.starts_with('='));
        self.names.iter().rfind(|name| *name == off || is_on(name)).is_some_and(|name| name != off)
    }

    pub fn check_support(&self) -> Result<()> {
        match REFUSED.iter().find(|(on, off)| self.is_on(on, off)) {
            Some((flag, _)) => Err(Diagnostic::error(format!("`{flag}` is not supported"))
                .with_note("it asks for something of the code generator that lowr does not do")),
            None => Ok(()),
        }
    }

    /// The level for the code generator, as clang chooses it.
    pub fn level(&self) -> u8 {
        match self.names.iter().rev().find_map(|name| name.strip_prefix("-O")) {
            None | Some("0") => 0,
            Some("" | "1" | "g") => 1,
            Some("2" | "s" | "z") => 2,
            Some(_) => 3,
        }
    }
}

fn goal_of(flag: &str) -> Goal {
    match flag {
        "-c" | "--compile" => Goal::Object,
        "-S" | "--assemble" => Goal::Assembly,
        _ if lists(WITHOUT_CODE, flag) || flag.starts_with("-print-") || flag.starts_with("--print-") => Goal::NoCode,
        _ => Goal::Link,
    }
}

/// Replaces each `@FILE` by the words in it. As with clang, one that names no file stays as it is.
fn expand_response_files(given: impl DoubleEndedIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let (mut pending, mut expanded, mut files) = (given.rev().collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        let path = argument.to_str().and_then(|text| text.strip_prefix('@')).map(Path::new);
        let Some(path) = path.filter(|path| path.is_file()) else {
            expanded.push(argument);
            continue;
        };
        files += 1;
        if files > MOST_RESPONSE_FILES {
            return Err(Diagnostic::error(format!("the response file {} leads back to itself", path.display())));
        }
        let words = shlex::split(&crate::support::Source::read(path)?.text.replace('\r', ""));
        let words = words.ok_or_else(|| Diagnostic::error(format!("a quote in {} is never closed", path.display())))?;
        pending.extend(words.into_iter().rev().map(OsString::from));
    }
    Ok(expanded)
}
