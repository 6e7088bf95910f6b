//! The one place that classes each attribute and module flag: honoured, harmless to ignore, or refused.
//!
//! Whatever changes behaviour, the ABI or security if it is lost is refused until some stage honours it. A name that
//! is not listed gets a warning.

use super::{Align, ParameterFlags};
use crate::support::Diagnostic;
use std::sync::Arc;

bitflags::bitflags! {
    /// What is known of a function, or of the callee at a call site.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct FunctionFlags: u32 {
        const OPTNONE = 1 << 0;
        /// `optsize` or `minsize`.
        const OPTSIZE = 1 << 1;
        const NOREDZONE = 1 << 2;
        const NO_JUMP_TABLES = 1 << 3;
        const UWTABLE = 1 << 4;
        const NOUNWIND = 1 << 5;
        const NORETURN = 1 << 6;
        const COLD = 1 << 7;
        const RETURNS_TWICE = 1 << 8;
        /// The stack may be misaligned on entry.
        const STACKREALIGN = 1 << 9;
        const NO_TAIL_CALLS = 1 << 10;
        /// No floating-point or vector registers, unless the IR itself has such values.
        const NO_IMPLICIT_FLOAT = 1 << 11;
        /// Call it through the GOT, not the PLT.
        const NONLAZYBIND = 1 << 12;
        /// It writes no memory, not even `errno`: a call of `sqrt` may become an instruction.
        const WRITES_NO_MEMORY = 1 << 13;
        /// Assume nothing about the callee from its name.
        const NOBUILTIN = 1 << 14;
        /// A stack protector if there is a long array of characters; if any local can be overrun; and always.
        const SSP = 1 << 20;
        const SSP_STRONG = 1 << 21;
        const SSP_REQUIRED = 1 << 22;
        const ANY_SSP = 7 << 20;
        /// No prologue and no epilogue.
        const NAKED = 1 << 23;
        /// An indirect call need not land on a marked instruction.
        const NOCF_CHECK = 1 << 24;
        /// A call that the optimiser has left is an error. See `FunctionAttributes::complaint`.
        const MUST_NOT_BE_CALLED = 1 << 28;
    }
}

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FramePointer {
    #[default]
    None,
    NonLeaf,
    All,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionAttributes {
    pub flags: FunctionFlags,
    /// `None` leaves it to the command line.
    pub frame_pointer: Option<FramePointer>,
    /// `alignstack(N)`
    pub stack_align: Option<Align>,
    /// The most threads that a group which runs this kernel can have.
    pub largest_group: Option<u16>,
    pub target_cpu: Option<Arc<str>>,
    /// Like `+sse2,-avx`. The target description classes them.
    pub target_features: Option<Arc<str>>,
    /// `stack-protector-buffer-size`: the bytes from which an array counts as long.
    pub long_array: Option<u32>,
    /// `probe-stack`: `inline-asm`, or the routine to call.
    pub probe_stack: Option<Arc<str>>,
    pub probe_size: Option<u32>,
    /// `dontcall-error`: what to say of a call.
    pub complaint: Option<Arc<str>>,
    /// The profiling routines to call on entry and before returning.
    pub on_entry: Vec<Arc<str>>,
    pub on_exit: Vec<Arc<str>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ModuleFlags {
    /// The module has any flags at all, as what a compiler writes does.
    pub are_stated: bool,
    /// `PIC Level` is above 0.
    pub pic: bool,
    /// `PIE Level` is above 0.
    pub pie: bool,
    /// `RtLibUseGOT`: call library routines through the GOT, not the PLT.
    pub library_calls_use_got: bool,
    /// `Debug Info Version` is the one whose metadata lowr reads.
    pub has_debug_info: bool,
    pub target_abi: Option<String>,
    pub code_model: Option<&'static str>,
    /// The variable that holds the stack protector's value, if it is not to be where the target keeps it.
    pub stack_guard: Option<String>,
    /// Flags that the target honours by a feature of the same name, with `_` for `-`.
    pub features: Vec<String>,
}

impl ModuleFlags {
    pub fn tracks_branches(&self) -> bool {
        self.features.iter().any(|flag| flag == "cf-protection-branch")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Honoured,
    Harmless,
    Refused,
    Unknown,
}

impl FunctionAttributes {
    pub(super) fn merge(&mut self, other: &Self) {
        self.flags |= other.flags;
        self.frame_pointer = other.frame_pointer.or(self.frame_pointer);
        self.stack_align = other.stack_align.or(self.stack_align);
        self.largest_group = other.largest_group.or(self.largest_group);
        self.target_cpu = other.target_cpu.clone().or(self.target_cpu.take());
        self.target_features = other.target_features.clone().or(self.target_features.take());
        self.long_array = other.long_array.or(self.long_array);
        self.probe_stack = other.probe_stack.clone().or(self.probe_stack.take());
        self.probe_size = other.probe_size.or(self.probe_size);
        self.complaint = other.complaint.clone().or(self.complaint.take());
        self.on_entry.extend_from_slice(&other.on_entry);
        self.on_exit.extend_from_slice(&other.on_exit);
    }

    /// The bytes that the stack may grow by without being touched, if it is to be probed: a power of two.
    pub fn probe_interval(&self) -> Option<i64> {
        self.probe_stack.as_ref().map(|_| 1 << self.probe_size.unwrap_or(4096).clamp(256, 1 << 30).ilog2())
    }
}

pub(super) fn refusal(kind: &str, name: &str) -> Diagnostic {
    Diagnostic::error(format!("the {kind} `{name}` is not supported"))
        .with_note("ignoring it would change the program's behaviour or protection")
}

pub(super) fn unknown(kind: &str, name: &str) -> Diagnostic {
    Diagnostic::warning(format!("the {kind} `{name}` is unknown, and is ignored"))
}

/// Facts for the optimiser, permissions that need not be used, and settings of features that are refused anyway.
const HARMLESS_FUNCTION_ATTRIBUTES: &str = "allockind alloc-family allocsize alloc-variant-zeroed alwaysinline \
    approx-func-fp-math argmemonly builtin convergent denormal-fp-math denormal-fp-math-f32 dontcall-warn \
    disable_sanitizer_instrumentation function-inline-cost-multiplier hot inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint \
    less-precise-fpmad min-legal-vector-width modular-format mustprogress no-builtins no-infs-fp-math \
    no-inline-line-tables no-nans-fp-math no-signed-zeros-fp-math no-trapping-math nocallback thunk \
    nocreateundeforpoison nodivergencesource noduplicate nofree noinline nomerge nooutline noprofile norecurse \
    nosanitize_bounds nosanitize_coverage nosync null_pointer_is_valid optdebug optforfuzzing prefer-vector-width \
    reciprocal-estimates skipprofile speculatable tune-cpu uniform-work-group-size \
    unsafe-fp-math vscale_range warn-stack-size willreturn writeonly correctly-rounded-divide-sqrt-fp-math strictfp";

/// Requests to passes that run before code generation. What those inserted is ordinary IR.
const INSTRUMENTED_EARLIER: &str = "sanitize_address sanitize_memory sanitize_thread sanitize_type sanitize_realtime \
    sanitize_realtime_blocking sanitize_numerical_stability sanitize_alloc_token sanitize_thread_no_checking_at_run_time";

const REFUSED_FUNCTION_ATTRIBUTES: &str = "safestack shadowcallstack split-stack \
    speculative_load_hardening fn_ret_thunk_extern zero-call-used-regs patchable-function patchable-function-entry \
    patchable-function-prefix fentry-call mnop-mcount mrecord-mcount function-instrument \
    xray-instruction-threshold interrupt no_caller_saved_registers no_callee_saved_registers \
    use-soft-float no-realign-stack jumptable presplitcoroutine mips16 micromips long-call sign-return-address \
    branch-target-enforcement";

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// `value` is what follows the `=` or stands in the parentheses.
pub(super) fn apply_function_attribute(attributes: &mut FunctionAttributes, name: &str, value: &str) -> Class {
    match (name, value) {
        ("frame-pointer", "none") => attributes.frame_pointer = Some(FramePointer::None),
        ("frame-pointer", "non-leaf" | "non-leaf-no-reserve") => attributes.frame_pointer = Some(FramePointer::NonLeaf),
        ("frame-pointer", "all" | "reserved") => attributes.frame_pointer = Some(FramePointer::All),
        ("alignstack", _) if let Some(align) = value.parse().ok().and_then(Align::new) => {
            attributes.stack_align = Some(align);
        }
        ("frame-pointer" | "alignstack", _) => return Class::Refused,
        ("amdgpu-flat-work-group-size", _) => {
            attributes.largest_group = value.split_once(',').and_then(|(_, most)| most.trim().parse().ok());
        }
        _ if name.starts_with("amdgpu-no-") || name == "amdgpu-waves-per-eu" => return Class::Harmless,
        ("target-cpu", _) => attributes.target_cpu = Some(value.into()),
        ("target-features", _) => attributes.target_features = Some(value.into()),
        ("stack-protector-buffer-size", _) => attributes.long_array = value.parse().ok(),
        ("probe-stack", _) => attributes.probe_stack = Some(value.into()),
        ("dontcall-error", _) => {
            attributes.flags |= FunctionFlags::MUST_NOT_BE_CALLED;
            attributes.complaint = Some(value.into());
        }
        ("stack-probe-size", _) => attributes.probe_size = value.parse().ok(),
        ("instrument-function-entry" | "instrument-function-entry-inlined", _) => {
            attributes.on_entry.push(value.into())
        }
        ("instrument-function-exit" | "instrument-function-exit-inlined", _) => attributes.on_exit.push(value.into()),
        ("memory", _) if value.contains("write") => return Class::Harmless,
        (_, "false") => return Class::Harmless,
        ("patchable-function-entry" | "patchable-function-prefix", "0") | ("zero-call-used-regs", "skip") => {
            return Class::Harmless;
        }
        _ if let Some(flag) = function_flag(name) => attributes.flags |= flag,
        _ if is_listed(HARMLESS_FUNCTION_ATTRIBUTES, name) || name.starts_with("no-builtin-") => {
            return Class::Harmless;
        }
        _ if is_listed(INSTRUMENTED_EARLIER, name) => return Class::Harmless,
        _ if is_listed(REFUSED_FUNCTION_ATTRIBUTES, name) || name.starts_with("sanitize_") => return Class::Refused,
        _ => return Class::Unknown,
    }
    Class::Honoured
}

fn function_flag(name: &str) -> Option<FunctionFlags> {
    Some(match name {
        "optnone" => FunctionFlags::OPTNONE,
        "optsize" | "minsize" => FunctionFlags::OPTSIZE,
        "noredzone" => FunctionFlags::NOREDZONE,
        "no-jump-tables" => FunctionFlags::NO_JUMP_TABLES,
        "uwtable" => FunctionFlags::UWTABLE,
        "nounwind" => FunctionFlags::NOUNWIND,
        "noreturn" => FunctionFlags::NORETURN,
        "cold" => FunctionFlags::COLD,
        "returns_twice" => FunctionFlags::RETURNS_TWICE,
        "stackrealign" => FunctionFlags::STACKREALIGN,
        "disable-tail-calls" => FunctionFlags::NO_TAIL_CALLS,
        "noimplicitfloat" => FunctionFlags::NO_IMPLICIT_FLOAT,
        "nonlazybind" => FunctionFlags::NONLAZYBIND,
        "memory" | "readnone" | "readonly" => FunctionFlags::WRITES_NO_MEMORY,
        "nobuiltin" => FunctionFlags::NOBUILTIN,
        "ssp" => FunctionFlags::SSP,
        "sspstrong" => FunctionFlags::SSP_STRONG,
        "sspreq" => FunctionFlags::SSP_REQUIRED,
        "naked" => FunctionFlags::NAKED,
        "nocf_check" => FunctionFlags::NOCF_CHECK,
        _ => return None,
    })
}

/// Here an unknown word ends the attributes, since a type or a value follows them.
#[inline]
pub(super) fn apply_parameter_attribute(flags: &mut ParameterFlags, name: &[u8]) -> Class {
    *flags |= match name {
        b"zeroext" => ParameterFlags::ZEROEXT,
        b"signext" => ParameterFlags::SIGNEXT,
        b"byval" => ParameterFlags::BYVAL,
        b"sret" => ParameterFlags::SRET,
        b"inreg" => ParameterFlags::INREG,
        b"nest" => ParameterFlags::NEST,
        b"align" | b"elementtype" => ParameterFlags::empty(),
        b"noundef"
        | b"nonnull"
        | b"noalias"
        | b"nocapture"
        | b"captures"
        | b"readonly"
        | b"readnone"
        | b"writeonly"
        | b"writable"
        | b"returned"
        | b"dereferenceable"
        | b"dereferenceable_or_null"
        | b"range"
        | b"nofpclass"
        | b"initializes"
        | b"immarg"
        | b"nofree"
        | b"dead_on_unwind"
        | b"dead_on_return"
        | b"allocalign"
        | b"allocptr"
        | b"noext" => return Class::Harmless,
        b"inalloca" | b"preallocated" | b"byref" | b"alignstack" | b"swiftself" | b"swifterror" | b"swiftasync" => {
            return Class::Refused;
        }
        _ => return Class::Unknown,
    };
    Class::Honoured
}

/// `value` is the flag's number or string. Flags like `uwtable` repeat what each function's attributes say.
pub(super) fn apply_module_flag(flags: &mut ModuleFlags, name: &str, value: &str) -> Class {
    const HARMLESS: &str = "wchar_size,min_enum_size,uwtable,frame-pointer,Dwarf Version,DWARF64,\
        debug-info-assignment-tracking,direct-access-external-data,SemanticInterposition,SmallDataLimit,riscv-isa,\
        SkipRaxSetup,MaxTLSAlign,Large Data Threshold,EnableSplitLTOUnit,ThinLTO,UnifiedLTO,CG Profile,ProfileSummary,\
        Virtual Function Elim,openmp,nosanitize_address,nosanitize_memory,nosanitize_thread,\
        EnableValueProfiling,amdhsa_code_object_version";
    const CODE_MODELS: &[&str] = &["tiny", "small", "kernel", "medium", "large"];
    const REFUSED_UNLESS_ZERO: &str = "function_return_thunk_extern \
        indirect_branch_cs_prefix kcfi cfguard ehcontguard override-stack-alignment NumRegisterParameters \
        branch-target-enforcement sign-return-address";
    match (name, value) {
        ("PIC Level", _) => flags.pic = value != "0",
        ("PIE Level", _) => flags.pie = value != "0",
        ("RtLibUseGOT", _) => flags.library_calls_use_got = value != "0",
        ("Debug Info Version", _) => flags.has_debug_info = value == "3",
        ("target-abi", _) => flags.target_abi = Some(value.into()),
        ("cf-protection-branch" | "cf-protection-return", _) => {
            flags.features.extend((value != "0").then(|| name.into()))
        }
        ("stack-protector-guard", "global") => _ = flags.stack_guard.get_or_insert("__stack_chk_guard".into()),
        ("stack-protector-guard-symbol", _) => flags.stack_guard = Some(value.into()),
        ("stack-protector-guard", "tls") => {}
        _ if name.starts_with("stack-protector-guard") => return Class::Refused,
        ("Code Model", _) if let Some(model) = value.parse().ok().and_then(|at: usize| CODE_MODELS.get(at)) => {
            flags.code_model = Some(model)
        }
        ("Code Model", _) => return Class::Refused,
        _ if is_listed(REFUSED_UNLESS_ZERO, name) => {
            return if value == "0" { Class::Harmless } else { Class::Refused };
        }
        _ if HARMLESS.split(',').any(|listed| listed == name) => return Class::Harmless,
        _ => return Class::Unknown,
    }
    Class::Honoured
}
