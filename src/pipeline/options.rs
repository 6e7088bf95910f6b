//! What a compilation can be asked for.

use crate::mir::{FramePointer, Level};
use crate::select::View;
use crate::targets::Target;

/// What `compile` writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileType {
    /// Assembly text.
    #[default]
    Assembly,
    /// An ELF object.
    Object,
}

/// A register allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocator {
    /// One block at a time.
    Fast,
    /// Whole live ranges, with eviction and splitting.
    Greedy,
}

/// How to compile. The defaults are those of the command line.
///
/// Later releases may add fields, so start from the default:
///
/// ```
/// let mut options = lowr::Options::default();
/// options.target = Some(lowr::Target::built_in("mipsel-linux-gnu")?);
/// options.level = Some(0);
/// options.file_type = lowr::FileType::Object;
/// let object = lowr::compile("f.ll", "define void @f() { ret void }", &options).unwrap();
/// assert!(object.bytes.starts_with(b"\x7fELF"));
/// # Ok::<(), lowr::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// `None` takes the module's triple, or else the host's.
    pub target: Option<Target>,
    /// For functions that name no processor of their own; empty for the target's default.
    pub cpu: String,
    /// Like `+popcnt,-sse2`; applied after each function's own.
    pub features: String,
    /// From 0 to 3, as in `-O2`, which `None` means.
    pub level: Option<u8>,
    /// What to write.
    pub file_type: FileType,
    /// Whether the code is position independent. `None` follows the module's flags.
    pub pic: Option<bool>,
    /// `None` takes the greedy allocator when optimising, and otherwise the fast one.
    pub allocator: Option<Allocator>,
    /// A section for each function.
    pub function_sections: bool,
    /// A section for each variable.
    pub data_sections: bool,
    /// Prove each pass on each function. A refutation is an error, and an unknown is a warning.
    pub check_passes: bool,
    /// 0 uses all cores. The output is the same for any number.
    pub threads: usize,
    /// For functions that do not say.
    pub(crate) frame_pointer: Option<FramePointer>,
    /// Instructions to remove from the built-in target that the module names.
    pub(crate) without: Vec<String>,
    /// Over the module's `target-abi` flag, with which it must agree.
    pub(crate) abi: Option<String>,
    /// Over the module's `Code Model` flag.
    pub(crate) code_model: Option<String>,
    /// Whether floats must be passed in their own registers, or must not.
    pub(crate) has_hard_float_abi: Option<bool>,
    /// No comments in assembly text.
    pub(crate) is_terse: bool,
    pub(crate) show_encoding: bool,
    pub(crate) input_is_mir: bool,
    pub(crate) debugging: Debugging,
}

impl Options {
    pub(crate) fn optimisation(&self) -> Level {
        match self.level {
            Some(0) => Level::None,
            Some(1) => Level::Less,
            Some(2) | None => Level::Default,
            Some(_) => Level::Aggressive,
        }
    }

    /// Whether it asks for something of each function besides its code.
    pub(crate) fn looks_at_functions(&self) -> bool {
        let Debugging { print_changed, stats, views, draw_blocks, .. } = &self.debugging;
        self.check_passes || print_changed.is_some() || *stats || !views.is_empty() || *draw_blocks
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PrintChanged {
    Whole,
    Diff,
}

/// The command line's flags for running part of the pipeline and watching it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Debugging {
    pub disabled: Vec<String>,
    pub run_passes: Vec<String>,
    pub start_before: Option<String>,
    pub start_after: Option<String>,
    pub stop_before: Option<String>,
    pub stop_after: Option<String>,
    /// The result is MIR even if all passes run.
    pub writes_mir: bool,
    pub simplify_mir: bool,
    pub verify_all: bool,
    pub verify_coalescing: bool,
    pub verify_allocation: bool,
    pub print_before: Vec<String>,
    pub print_after: Vec<String>,
    pub print_before_all: bool,
    pub print_after_all: bool,
    pub print_changed: Option<PrintChanged>,
    pub only_functions: Vec<String>,
    pub debug_only: Vec<String>,
    pub debug_all: bool,
    pub print_structure: bool,
    pub time_passes: bool,
    pub stats: bool,
    /// Unoptimised code is selected without stencils.
    pub builds_whole_graph: bool,
    pub views: Vec<View>,
    pub draw_blocks: bool,
}
