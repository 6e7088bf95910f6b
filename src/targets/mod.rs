//! The built-in targets: each is description files, and the few hooks that a description cannot replace.

pub(crate) mod amdgpu;
mod hexagon;
mod mips;
mod riscv;
pub(crate) mod x86_64;

use crate::analysis::Analyses;
use crate::check::interpret::Argument;
use crate::description::{self, Description};
use crate::emit::EmitHooks;
use crate::mir::{Changed, Env, Function};
use crate::select::SelectHooks;
use crate::support::{Diagnostic, Result, Source};
use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

pub(crate) struct BuiltIn {
    /// What `-march` and the first part of a triple call it; the first is its own name.
    pub names: &'static [&'static str],
    /// The file to load, among `files`.
    pub main: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    /// What loading `main` gives, as `build.rs` saved it.
    tables: &'static [u8],
    hooks: Hooks,
}

#[derive(Clone, Copy)]
pub(crate) struct Hooks {
    pub select: &'static dyn SelectHooks,
    pub emit: Option<&'static dyn EmitHooks>,
    pub passes: &'static [TargetPass],
    /// For a machine whose functions are kernels.
    pub run_grid: Option<RunGrid>,
}

/// Runs a kernel, and gives what `lowr run` prints.
type RunGrid = fn(&Env, &Function, &Grid, &[Argument]) -> Result<String>;

/// The threads that run a kernel.
pub(crate) struct Grid {
    /// How many groups there are in each dimension, and how many threads each group has.
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub most_steps: u64,
}

/// A pass that the target's code would be wrong without. It runs once registers are allocated.
pub(crate) struct TargetPass {
    pub name: &'static str,
    /// The shared pass that it comes just before.
    pub before: &'static str,
    pub run: fn(&mut Function, &Env, &mut Analyses) -> Result<Changed>,
}

struct Regular;

impl SelectHooks for Regular {}

const NO_HOOKS: Hooks = Hooks { select: &Regular, emit: None, passes: &[], run_grid: None };

macro_rules! tables {
    ($main:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $main))
    };
}

pub(crate) static BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        names: &["x86-64", "x86_64", "amd64"],
        main: "x86_64.target",
        tables: tables!("x86_64.target"),
        files: x86_64::FILES,
        hooks: Hooks { select: &x86_64::Hooks, emit: Some(&x86_64::Hooks), ..NO_HOOKS },
    },
    BuiltIn {
        names: &["mips"],
        main: "mips.target",
        tables: tables!("mips.target"),
        files: mips::FILES,
        hooks: NO_HOOKS,
    },
    BuiltIn {
        names: &["mipsel"],
        main: "mipsel.target",
        tables: tables!("mipsel.target"),
        files: mips::FILES,
        hooks: NO_HOOKS,
    },
    BuiltIn {
        names: &["riscv64"],
        main: "riscv64.target",
        tables: tables!("riscv64.target"),
        files: riscv::FILES_64,
        hooks: NO_HOOKS,
    },
    BuiltIn {
        names: &["riscv32"],
        main: "riscv32.target",
        tables: tables!("riscv32.target"),
        files: riscv::FILES_32,
        hooks: NO_HOOKS,
    },
    BuiltIn {
        names: &["hexagon"],
        main: "hexagon.target",
        tables: tables!("hexagon.target"),
        files: hexagon::FILES,
        hooks: Hooks { select: &hexagon::Hooks, ..NO_HOOKS },
    },
    BuiltIn {
        names: &["amdgcn"],
        main: "amdgpu.target",
        tables: tables!("amdgpu.target"),
        files: amdgpu::FILES,
        hooks: Hooks {
            select: &amdgpu::Hooks,
            emit: Some(&amdgpu::Hooks),
            passes: amdgpu::PASSES,
            run_grid: Some(amdgpu::run_grid),
        },
    },
];

/// Parts of a triple that mean another object format or ABI than those described.
const FOREIGN: &[&str] =
    &["darwin", "macos", "ios", "windows", "mingw", "cygwin", "uefi", "macho", "coff", "gnux32", "muslx32"];

/// A machine to compile for. Cloning one is cheap.
#[derive(Clone)]
pub struct Target {
    pub(crate) description: Arc<Description>,
    pub(crate) hooks: Hooks,
}

/// Finds built-in files. Targets use the same names for theirs, so those of the target last read from come first.
#[derive(Default)]
struct Embedded(Cell<Option<&'static BuiltIn>>);

impl Embedded {
    fn file(&self, name: &str) -> Option<Arc<Source>> {
        let find = |target: &'static BuiltIn| Some((target, target.files.iter().find(|(file, _)| *file == name)?));
        let (target, &(file, text)) = self.0.get().into_iter().chain(BUILT_IN).find_map(find)?;
        self.0.set(Some(target));
        Some(Source::new(file, text.to_owned()))
    }
}

impl Target {
    /// The built-in target for a triple, such as `x86_64-linux-gnu`, or for an architecture's name.
    ///
    /// ```
    /// assert_eq!(lowr::Target::built_in("x86_64-linux-gnu")?.name(), "x86-64");
    /// assert!(lowr::Target::built_in("x86_64-apple-darwin").is_err());
    /// # Ok::<(), lowr::Diagnostic>(())
    /// ```
    pub fn built_in(triple: &str) -> Result<Target> {
        let named = |name: &str| BUILT_IN.iter().find(|target| target.names.contains(&name));
        let Some(target) = named(triple).or_else(|| named(triple.split('-').next()?)) else {
            let names: Vec<_> = BUILT_IN.iter().map(|target| target.names[0]).collect();
            let help = format!("the built-in targets are {}; -target-file loads another", names.join(", "));
            return Err(Diagnostic::error(format!("there is no target for `{triple}`")).with_help(help));
        };
        if let Some(part) =
            triple.split('-').skip(1).find(|part| FOREIGN.iter().any(|foreign| part.starts_with(foreign)))
        {
            let error = Diagnostic::error(format!("`{part}` in the triple `{triple}` is not supported"));
            return Err(error.with_note("lowr writes ELF, for each machine's usual ABI"));
        }
        let description = postcard::from_bytes(target.tables).expect("this build wrote the tables");
        Ok(Target { description: Arc::new(description), hooks: target.hooks })
    }

    /// Loads a description. What it includes is looked for beside it, and then among the built-in files.
    ///
    /// ```
    /// assert_eq!(lowr::Target::from_file("examples/tern.target".as_ref())?.name(), "tern");
    /// # Ok::<(), lowr::Diagnostic>(())
    /// ```
    pub fn from_file(path: &Path) -> Result<Target> {
        let embedded = Embedded::default();
        let read = |name: &str| {
            let beside = path.with_file_name(name);
            embedded.file(name).filter(|_| !beside.exists()).map_or_else(|| Source::read(&beside), Ok)
        };
        let description = description::load(Source::read(path)?, &read)?;
        // A description that builds on a built-in one needs its hooks.
        let is_used =
            |target: &&BuiltIn| description.files.iter().any(|file| Path::new(&file.name).ends_with(target.main));
        let hooks = BUILT_IN.iter().find(is_used).map_or(NO_HOOKS, |target| target.hooks);
        Ok(Target { description: Arc::new(description), hooks })
    }

    /// Removes instructions by mnemonic or opcode name, from a target that has just been loaded.
    pub(crate) fn without(mut self, names: &[String]) -> Result<Target> {
        let description = Arc::get_mut(&mut self.description).expect("nothing shares a new target");
        let opcodes: Vec<_> = names.iter().map(|name| description.instructions_called(name)).collect::<Result<_>>()?;
        description.remove(&opcodes.concat());
        Ok(self)
    }

    /// The name that its description gives it.
    pub fn name(&self) -> &str {
        &self.description.name
    }
}

impl std::fmt::Debug for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Target").field(&self.name()).finish()
    }
}
