//! The printer. It accepts ill-formed functions, since those are the ones that people most need to see.

mod body;
mod header;
mod instruction;
mod liveness;

use crate::description::Description;
use crate::mir::{Env, Function, Inst, Operand, Reg, TextMarks};
use crate::support::IndexVec;
use instruction::{Hints, Printer};
use std::cell::RefCell;
use std::fmt::{self, Display};

/// Appends the document that holds a module's IR, unless `ir` is empty.
pub(crate) fn print_module(ir: &str, out: &mut String) {
    if ir.is_empty() {
        return;
    }
    out.push_str("--- |\n");
    let mut is_in_string = false;
    // YAML takes the document's indentation from its first line.
    for line in ir.trim_start().split_inclusive('\n') {
        if !is_in_string && !line.trim().is_empty() {
            out.push_str("  ");
        }
        for byte in line.bytes() {
            match byte {
                b'"' => is_in_string = !is_in_string,
                b';' if !is_in_string => break,
                _ => {}
            }
        }
        // Indenting the next line would change a string that goes on there.
        match is_in_string {
            true => out.push_str(&line.replace('\r', "\\0D").replace('\n', "\\0A")),
            false => out.extend([line.trim_end(), "\n"]),
        }
    }
    out.push_str("...\n");
}

/// Appends a function's document. While it has its `marks`, its flags and live-ins are those that its text had.
pub(crate) fn print_function(function: &Function, env: &Env, out: &mut String) {
    print(Printer::new(function, env), false, out);
}

/// For `-simplify-mir`: leaves out defaults, and successors that the reader would infer.
pub(crate) fn print_simplified(function: &Function, env: &Env, out: &mut String) {
    print(Printer::new(function, env), true, out);
}

/// A function's document, and where its blocks, instructions and operands stand in it.
pub(crate) fn print_with_marks(function: &Function, env: &Env) -> (String, TextMarks) {
    let places = RefCell::new(TextMarks {
        blocks: IndexVec::filled(function.blocks.len(), Default::default()),
        instructions: IndexVec::filled(function.inst_count(), Default::default()),
        ..TextMarks::default()
    });
    let mut text = String::new();
    print(Printer { places: Some(&places), ..Printer::new(function, env) }, false, &mut text);
    (text, places.into_inner())
}

fn print(printer: Printer, simplify: bool, out: &mut String) {
    out.push_str("---\n");
    printer.header(out, simplify).and_then(|()| printer.body(out, simplify)).expect("a string takes any text");
    out.push_str("...\n");
}

/// One instruction, without the flags that are derived from its surroundings.
pub(crate) fn show(function: &Function, env: &Env, inst: Inst) -> impl Display {
    lazily(move |out| Printer::new(function, env).instruction(out, inst, Hints::default()))
}

/// One operand without its flags, such as `%3.sub_8bit` or `%stack.0`.
pub(crate) fn show_operand(function: &Function, env: &Env, operand: Operand) -> impl Display {
    lazily(move |out| Printer::new(function, env).value(out, operand))
}

fn lazily(write: impl Fn(&mut String) -> fmt::Result) -> impl Display {
    fmt::from_fn(move |out| {
        let mut text = String::new();
        write(&mut text).and_then(|()| out.pad(&text))
    })
}

/// `%3`, `$eax` or `$noreg`.
pub(crate) fn show_reg(env: &Env, reg: impl Into<Reg>) -> impl Display {
    register(env.target, reg.into())
}

fn register(target: &Description, reg: Reg) -> impl Display {
    fmt::from_fn(move |out| match (reg.virt(), reg.phys()) {
        (Some(register), _) => write!(out, "%{}", register.0),
        (_, Some(register)) => write!(out, "${}", target[register].name),
        _ => out.write_str("$noreg"),
    })
}
