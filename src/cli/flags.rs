//! llc's flags, and the options that they stand for.

use crate::compile::{Allocator, Debugging, FileType, Options, PrintChanged};
use crate::mir::FramePointer;
use crate::select::View;
use crate::support::Result;
use crate::targets::Target;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use std::ffi::OsString;
use std::path::PathBuf;

fn value(name: &'static str, placeholder: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(placeholder).help(help).allow_hyphen_values(true)
}

fn choice(name: &'static str, choices: &'static [&'static str], help: &'static str) -> Arg {
    value(name, "WHICH", help).value_parser(choices.to_vec())
}

/// May be repeated, or hold several names with commas.
fn list(name: &'static str, placeholder: &'static str, help: &'static str) -> Arg {
    value(name, placeholder, help).action(ArgAction::Append).value_delimiter(',')
}

/// Also takes `=true` and `=false`, as llc's do.
fn switch(name: &'static str, help: &'static str) -> Arg {
    let flag = Arg::new(name).long(name).help(help).action(ArgAction::SetTrue).num_args(0..=1).require_equals(true);
    flag.value_name("BOOL")
        .default_missing_value("true")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
}

/// The input, and the flags that say what machine it is for.
pub(super) fn input_flags() -> [Arg; 7] {
    [
        Arg::new("input")
            .value_name("FILE")
            .help("The input; - or none for standard input")
            .value_parser(value_parser!(PathBuf)),
        value("mtriple", "TRIPLE", "The target; by default the module's, or else the host's"),
        value("march", "NAME", "The target's architecture, over any triple"),
        value("mcpu", "NAME", "The processor, for functions that name none"),
        list("mattr", "+A,-B", "Features to switch on and off"),
        list("without", "NAMES", "Instructions to do without, by mnemonic or opcode name"),
        value("target-file", "FILE", "A target description to use").value_parser(value_parser!(PathBuf)),
    ]
}

fn relocation_model() -> Arg {
    choice("relocation-model", &["pic", "static"], "By default, what the module's flags say")
}

pub(super) fn is_pic(matches: &ArgMatches) -> Option<bool> {
    text(matches, "relocation-model").map(|model| model == "pic")
}

fn verdict_format() -> Arg {
    choice(
        "format",
        &["text", "json"],
        "Verdicts as text on standard error, or JSON on standard output [default: text]",
    )
}

/// What `lowr check` takes besides its files and their target.
pub(super) fn verdict_flags() -> [Arg; 3] {
    [relocation_model(), verdict_format(), switch("stats", "Count the verdicts in a table")]
}

pub(super) fn output_flag() -> Arg {
    Arg::new("output").short('o').value_name("FILE").value_parser(value_parser!(PathBuf)).allow_hyphen_values(true)
}

pub(super) fn language_flag() -> Arg {
    let flag = Arg::new("language").short('x').value_name("WHICH").value_parser(["ir", "mir"]);
    flag.help("The input's language; by default mir for *.mir")
}

fn code_flags() -> impl IntoIterator<Item = Arg> {
    [
        output_flag().help("The output; - for standard output"),
        Arg::new("level")
            .short('O')
            .value_name("0-3")
            .help("The optimisation level [default: 2]")
            .value_parser(value_parser!(u8).range(0..=3)),
        language_flag(),
        choice("filetype", &["asm", "obj", "null"], "What to write [default: asm]"),
        relocation_model(),
        choice(
            "regalloc",
            &["default", "fast", "greedy", "basic", "pbqp"],
            "The register allocator; the last two have no effect",
        ),
        value("target-abi", "NAME", "The variant of the calling conventions, such as lp64d"),
        choice("float-abi", &["default", "soft", "hard"], "Whether floats are passed in their own registers"),
        choice(
            "code-model",
            &["small", "tiny", "kernel", "medium", "large"],
            "How far apart code and data may lie [default: small]",
        ),
        switch("asm-verbose", "Comments in assembly text [default: true]").default_value("true"),
        switch("show-mc-encoding", "Show each instruction's bytes in assembly text"),
        switch("fast-isel", "At -O0, select by stencils where there are any [default: true]"),
        switch("global-isel", "No effect"),
        choice("global-isel-abort", &["0", "1", "2"], "No effect"),
        choice(
            "frame-pointer",
            &["all", "non-leaf", "reserved", "none"],
            "Which functions keep one, of those that do not say",
        ),
        value("hexagon-small-data-threshold", "BYTES", "Changes nothing: lowr uses no small data").hide(true),
        switch("function-sections", "A section for each function"),
        switch("data-sections", "A section for each variable"),
        value("threads", "N", "How many functions to compile at once [default: all cores]")
            .value_parser(value_parser!(usize)),
    ]
}

/// llc's flags that switch off one pass, each with that pass.
const PASS_SWITCHES: &[(&str, &str, &str)] = &[
    ("disable-copyprop", "machine-cp", "Keep the copies that allocation leaves"),
    ("disable-branch-fold", "branch-folder", "Share no heads or tails of blocks"),
    ("disable-early-ifcvt", "if-converter", "Keep short branches"),
    ("disable-mips-delay-filler", "delay-slot-filler", "Leave a nop in every delay slot"),
    ("disable-packetizer", "packetizer", "Give each instruction a packet of its own"),
];

fn pipeline_flags() -> impl IntoIterator<Item = Arg> {
    [
        list("run-pass", "PASSES", "Run only these on MIR, and write MIR; `none` runs nothing"),
        value("start-before", "PASS[,N]", "Start MIR here"),
        value("start-after", "PASS[,N]", "Start MIR here"),
        value("stop-before", "PASS[,N]", "Stop here and write MIR"),
        value("stop-after", "PASS[,N]", "Stop here and write MIR"),
        list("disable-pass", "PASSES", "Switch off these optimisations"),
        choice("ifcvt-limit", &["0", "-1"], "With 0, keep short branches"),
        switch("enable-misched", "With =false, keep the order of instructions before allocation"),
        switch("simplify-mir", "Leave out of MIR what a reader can infer"),
        switch("verify-machineinstrs", "Verify after every pass"),
        switch("check-passes", "Prove that each pass kept the meaning of each function"),
        verdict_format(),
        switch("verify-coalescing", "Verify after the coalescer"),
        switch("verify-regalloc", "Verify after register allocation"),
    ]
    .into_iter()
    .chain(PASS_SWITCHES.iter().map(|&(flag, _, help)| switch(flag, help)))
}

fn watching_flags() -> impl IntoIterator<Item = Arg> {
    [
        list("print-before", "PASSES", "Print MIR before these"),
        list("print-after", "PASSES", "Print MIR after these"),
        switch("print-before-all", "Print MIR before every pass"),
        switch("print-after-all", "Print MIR after every pass").visible_alias("print-machineinstrs"),
        switch("print-after-isel", "Print MIR after selection"),
        choice(
            "print-changed",
            &["quiet", "diff", "diff-quiet"],
            "Print MIR, or a diff, after each pass that changes it",
        )
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("quiet"),
        list("filter-print-funcs", "NAMES", "Print, explain and draw only these functions"),
        list("debug-only", "PASSES", "Have these say what they do and why; also `isel` and `regalloc`"),
        switch("debug", "Have every pass say what it does and why"),
        choice("debug-pass", &["Structure"], "List the passes"),
        switch("time-passes", "Report the time that each pass takes"),
        switch("stats", "Report what each pass did, in counts"),
        switch("view-legalize-types-dags", "Draw the IR's data flow in legalize-types.FUNCTION.dot"),
        switch("view-isel-dags", "Draw the legal generic form in isel.FUNCTION.dot"),
        switch("view-sched-dags", "Draw the selected instructions in sched.FUNCTION.dot"),
        switch("dot-machine-cfg", "Draw the blocks after the last pass in cfg.FUNCTION.dot"),
    ]
}

pub(super) fn compile_command() -> Command {
    Command::new("lowr")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Compiles LLVM IR or MIR to assembly, an ELF object or MIR. Flags take one dash or two.")
        .args(input_flags())
        .args(code_flags())
        .next_help_heading("Running part of the pipeline")
        .args(pipeline_flags())
        .next_help_heading("Seeing what happened")
        .args(watching_flags())
}

/// Gives long flags the two dashes that clap wants, leaving alone the values that follow them.
pub(super) fn with_two_dashes(command: &Command, arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let flags = || command.get_arguments().chain(command.get_subcommands().flat_map(Command::get_arguments));
    let (mut is_value, mut is_past_flags) = (false, false);
    let respell = |argument: OsString| {
        let can_be_flag = !std::mem::take(&mut is_value) && !is_past_flags;
        let flag = argument.to_str().filter(|_| can_be_flag).and_then(|text| text.strip_prefix('-'));
        let Some(flag) = flag.filter(|flag| !flag.is_empty()) else { return argument };
        is_past_flags = flag == "-";
        let flag = flag.strip_prefix('-').unwrap_or(flag);
        let is_short = flag.split('=').next().is_some_and(|name| name.len() == 1 || name.starts_with('O'));
        let is_named = |known: &&Arg| {
            known.get_long() == Some(flag) || known.get_short().is_some_and(|short| flag.chars().eq([short]))
        };
        is_value = flags()
            .find(is_named)
            .is_some_and(|known| known.get_action().takes_values() && !known.is_require_equals_set());
        format!("{}{flag}", if is_short { "-" } else { "--" }).into()
    };
    arguments.into_iter().map(respell).collect()
}

pub(super) fn text<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

fn names(matches: &ArgMatches, name: &str) -> Vec<String> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}

/// The options that `input_flags` set.
pub(super) fn target_options(matches: &ArgMatches) -> Result<Options> {
    let target = match matches.get_one::<PathBuf>("target-file") {
        Some(path) => Some(Target::from_file(path)?),
        None => text(matches, "march")
            .or(text(matches, "mtriple"))
            .filter(|name| !name.is_empty())
            .map(Target::built_in)
            .transpose()?,
    };
    let (cpu, features) = (text(matches, "mcpu").unwrap_or_default().to_owned(), names(matches, "mattr").join(","));
    let without = names(matches, "without");
    let target = target.map(|target| target.without(&without)).transpose()?;
    Ok(Options { target, without, cpu, features, ..Options::default() })
}

pub(super) fn input_is_mir(matches: &ArgMatches) -> bool {
    let is_named_mir =
        matches.get_one::<PathBuf>("input").is_some_and(|path| path.extension().is_some_and(|ending| ending == "mir"));
    text(matches, "language").map_or(is_named_mir, |language| language == "mir")
}

pub(super) fn compile_options(matches: &ArgMatches) -> Result<Options> {
    Ok(Options {
        abi: text(matches, "target-abi").filter(|name| !name.is_empty()).map(str::to_owned),
        code_model: text(matches, "code-model").map(str::to_owned),
        has_hard_float_abi: text(matches, "float-abi").filter(|&which| which != "default").map(|which| which == "hard"),
        is_terse: !matches.get_flag("asm-verbose"),
        show_encoding: matches.get_flag("show-mc-encoding"),
        level: matches.get_one("level").copied(),
        file_type: if text(matches, "filetype").unwrap_or("asm") == "asm" {
            FileType::Assembly
        } else {
            FileType::Object
        },
        pic: is_pic(matches),
        check_passes: matches.get_flag("check-passes"),
        allocator: match text(matches, "regalloc") {
            Some("fast") => Some(Allocator::Fast),
            Some("greedy") => Some(Allocator::Greedy),
            _ => None,
        },
        frame_pointer: text(matches, "frame-pointer").map(|which| match which {
            "all" => FramePointer::Always,
            "non-leaf" => FramePointer::NonLeaf,
            "reserved" => FramePointer::Reserved,
            _ => FramePointer::WhenNeeded,
        }),
        function_sections: matches.get_flag("function-sections"),
        data_sections: matches.get_flag("data-sections"),
        threads: matches.get_one("threads").copied().unwrap_or(0),
        input_is_mir: input_is_mir(matches),
        debugging: debugging(matches),
        ..target_options(matches)?
    })
}

/// Whether a switch was given as `=false`.
fn is_denied(matches: &ArgMatches, name: &str) -> bool {
    !matches.get_flag(name) && matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine)
}

fn debugging(matches: &ArgMatches) -> Debugging {
    let (is_on, owned) = (|name| matches.get_flag(name), |name| text(matches, name).map(str::to_owned));
    let views = [
        ("view-legalize-types-dags", View::Input),
        ("view-isel-dags", View::Generic),
        ("view-sched-dags", View::Selected),
    ];
    Debugging {
        disabled: names(matches, "disable-pass")
            .into_iter()
            .chain((text(matches, "ifcvt-limit") == Some("0")).then(|| "if-converter".into()))
            .chain(is_denied(matches, "enable-misched").then(|| "machine-scheduler".into()))
            .chain(PASS_SWITCHES.iter().filter(|(flag, ..)| is_on(flag)).map(|&(_, pass, _)| pass.into()))
            .collect(),
        run_passes: names(matches, "run-pass"),
        start_before: owned("start-before"),
        start_after: owned("start-after"),
        stop_before: owned("stop-before"),
        stop_after: owned("stop-after"),
        writes_mir: false,
        simplify_mir: is_on("simplify-mir"),
        verify_all: is_on("verify-machineinstrs"),
        verify_coalescing: is_on("verify-coalescing"),
        verify_allocation: is_on("verify-regalloc"),
        print_before: names(matches, "print-before"),
        print_after: names(matches, "print-after")
            .into_iter()
            .chain(is_on("print-after-isel").then(|| "isel".into()))
            .collect(),
        print_before_all: is_on("print-before-all"),
        print_after_all: is_on("print-after-all"),
        print_changed: text(matches, "print-changed")
            .map(|style| if style == "quiet" { PrintChanged::Whole } else { PrintChanged::Diff }),
        only_functions: names(matches, "filter-print-funcs"),
        debug_only: names(matches, "debug-only"),
        debug_all: is_on("debug"),
        print_structure: matches.contains_id("debug-pass"),
        time_passes: is_on("time-passes"),
        stats: is_on("stats"),
        builds_whole_graph: is_denied(matches, "fast-isel") || is_on("view-isel-dags"),
        views: views.into_iter().filter(|&(flag, _)| is_on(flag)).map(|(_, view)| view).collect(),
        draw_blocks: is_on("dot-machine-cfg"),
    }
}
