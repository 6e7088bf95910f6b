//! `lowr run`: interprets a function or a whole program. See `docs/running.md`.

use super::{files, flags};
use crate::check::interpret::{Argument, Machine, OnUndefined, Settings, Stop};
use crate::compile::{Input, Options, Report, compile_input};
use crate::mir::{Env, Function, Log};
use crate::pipeline::UserPass;
use crate::support::{Diagnostic, Result, Source};
use crate::targets::Grid;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

pub(super) fn command() -> Command {
    let own = [
        Arg::new("arguments")
            .value_name("ARGUMENTS")
            .help("The program's or the function's arguments; put `--` first if any starts with a dash")
            .action(ArgAction::Append)
            .value_parser(value_parser!(OsString)),
        Arg::new("function").long("function").value_name("NAME").help("Run this function, and print its results"),
        sizes("grid", "For a kernel: how many groups run it [default: 1]"),
        sizes("group", "For a kernel: how many threads a group has [default: 1]"),
        Arg::new("trace").long("trace").action(ArgAction::SetTrue).help("Print each instruction with what it writes"),
        Arg::new("undefined")
            .long("undefined")
            .value_name("WHICH")
            .value_parser(["stop", "warn", "ignore"])
            .help("When an undefined value decides something [default: stop for MIR, warn for IR]"),
        Arg::new("max-steps")
            .long("max-steps")
            .value_name("N")
            .value_parser(value_parser!(u64))
            .help("Stop after this many instructions"),
    ];
    let compiler = flags::compile_command().mut_arg("output", |flag| flag.help("Write the MIR that runs to this file"));
    let about = "Interprets MIR, or compiles LLVM IR and interprets the result";
    compiler.name("run").about(about).args_override_self(true).next_help_heading("Running").args(own)
}

fn sizes(name: &'static str, help: &'static str) -> Arg {
    let parse = |text: &str| {
        let sizes: Option<Vec<u32>> =
            text.split(',').map(|size| size.parse().ok().filter(|size| (1..1 << 21).contains(size))).collect();
        let sizes =
            sizes.filter(|sizes| sizes.len() <= 3).ok_or("give up to three numbers from 1 to 2097151, with commas")?;
        Ok::<[u32; 3], &str>(std::array::from_fn(|at| sizes.get(at).copied().unwrap_or(1)))
    };
    Arg::new(name).long(name).value_name("X,Y,Z").value_parser(parse).help(help)
}

pub(super) fn run(matches: &ArgMatches, passes: &[UserPass]) -> Result<ExitCode, Vec<Diagnostic>> {
    let options = flags::compile_options(matches).map_err(|error| vec![error])?;
    let mut input =
        files::read_input(matches).and_then(|source| Input::open(source, &options)).map_err(|error| vec![error])?;
    let debugging = &options.debugging;
    let names_passes = !debugging.run_passes.is_empty()
        || [&debugging.start_before, &debugging.start_after, &debugging.stop_before, &debugging.stop_after]
            .iter()
            .any(|place| place.is_some());
    if !options.input_is_mir || names_passes {
        input = compiled(matches, &input, &options, passes)?;
    } else {
        super::show(&input.warnings);
    }
    interpret(matches, &input, &options).map_err(|error| vec![error])
}

/// Reports cite the lines of the MIR, so it is printed and read back.
fn compiled(
    matches: &ArgMatches,
    input: &Input,
    options: &Options,
    passes: &[UserPass],
) -> Result<Input, Vec<Diagnostic>> {
    let (mut options, mut report) =
        (Options { target: Some(input.target.clone()), ..options.clone() }, Report::default());
    options.debugging.writes_mir = true;
    let text = compile_input(input, &options, passes, &mut report);
    super::show(&report.warnings);
    super::tell(&report.log);
    let (text, output) = (text?, matches.get_one::<std::path::PathBuf>("output"));
    output.map_or(Ok(()), |path| files::write(path, &text)).map_err(|error| vec![error])?;
    let name =
        output.map_or_else(|| format!("the MIR of {}", input.module.source.name), |path| path.display().to_string());
    options.input_is_mir = true;
    Input::open(Source::new(name, String::from_utf8_lossy(&text).into_owned()), &options).map_err(|error| vec![error])
}

fn settings(matches: &ArgMatches, options: &Options) -> Settings {
    // IR may hold `undef`, and code that is right may then branch on it.
    let on_undefined = match flags::text(matches, "undefined") {
        Some("ignore") => OnUndefined::Ignore,
        Some("warn") => OnUndefined::Warn,
        None if !options.input_is_mir => OnUndefined::Warn,
        _ => OnUndefined::Stop,
    };
    let most_instructions = matches.get_one("max-steps").copied().unwrap_or(u64::MAX);
    Settings { is_tracing: matches.get_flag("trace"), on_undefined, most_instructions }
}

/// Which function starts, and whether it is a program's `main`.
fn entry(matches: &ArgMatches, env: &Env, functions: &[Function]) -> Result<(usize, bool)> {
    let names: Vec<_> =
        functions.iter().map(|function| String::from_utf8_lossy(&env.module.globals[function.global].name)).collect();
    let find = |wanted: &str| names.iter().position(|name| name == wanted);
    match (flags::text(matches, "function").map(|name| name.trim_start_matches('@')), find("main")) {
        (Some(name), _) => find(name).map(|at| (at, false)).ok_or_else(|| {
            Diagnostic::error(format!("there is no function `{name}`"))
                .suggesting(name, names.iter().map(|name| &**name))
        }),
        (None, Some(main)) => Ok((main, true)),
        (None, None) if names.len() == 1 => Ok((0, false)),
        (None, None) => Err(Diagnostic::error("there is no `main`").with_help("name a function with -function")),
    }
}

fn interpret(matches: &ArgMatches, input: &Input, options: &Options) -> Result<ExitCode> {
    let env = Env { target: &input.target.description, module: &input.module, log: Log::default() };
    let mut functions = Vec::new();
    for job in &input.jobs {
        let (job, mut function) = (job.as_ref().map_err(Diagnostic::clone)?, Function::default());
        job.mir.as_ref().expect("each function of a MIR file has its text").read(&env, job.options, &mut function)?;
        functions.push(function);
    }
    let (start, is_program) = entry(matches, &env, &functions)?;
    let words: Vec<&OsString> = matches.get_many("arguments").into_iter().flatten().collect();
    let [groups, group] = ["grid", "group"].map(|name| matches.get_one::<[u32; 3]>(name).copied());
    if let Some(run_grid) = input.target.hooks.run_grid {
        let most_steps = settings(matches, options).most_instructions;
        let grid = Grid { groups: groups.unwrap_or([1; 3]), group: group.unwrap_or([1; 3]), most_steps };
        let arguments = words.iter().map(|word| Argument::parse(env.target, env.module, &word.to_string_lossy()));
        let report = run_grid(&env, &functions[start], &grid, &arguments.collect::<Result<Vec<_>>>()?)?;
        return files::write(std::path::Path::new("-"), report.as_bytes()).map(|()| ExitCode::SUCCESS);
    } else if groups.or(group).is_some() {
        return Err(Diagnostic::error(format!("-grid and -group are for kernels, which {} lacks", env.target.name)));
    }
    let (mut output, mut log) = (BufWriter::new(io::stdout().lock()), io::stderr().lock());
    let mut machine = Machine::new(&env, &functions, settings(matches, options), &mut output, &mut log)?;
    let outcome = if is_program {
        let name = files::input_path(matches).map_or(&b"-"[..], |path| path.as_os_str().as_encoded_bytes());
        let words: Vec<_> = std::iter::once(name).chain(words.iter().map(|word| word.as_encoded_bytes())).collect();
        machine.run_program(start, &words).map(|code| (code, String::new()))
    } else {
        let arguments = words.iter().map(|word| Argument::parse(env.target, env.module, &word.to_string_lossy()));
        match machine.run_function(start, &arguments.collect::<Result<Vec<_>>>()?) {
            Ok(report) => Ok((0, report)),
            Err(Stop::Exit(code)) => Ok((code, String::new())),
            Err(Stop::Fault(fault)) => Err(fault),
        }
    };
    let instructions = machine.instructions;
    drop(machine);
    let report = outcome.as_ref().map_or("", |(_, report)| report);
    let written = output.write_all(report.as_bytes()).and_then(|()| output.flush());
    if options.debugging.stats {
        super::tell(&format!("{instructions:10} run - instructions executed\n"));
    }
    let (code, _) = outcome?;
    written
        .map(|()| ExitCode::from(code))
        .map_err(|error| Diagnostic::error(format!("cannot write the output: {error}")))
}
