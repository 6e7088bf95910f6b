//! `lowr target check`: adds to the description's own faults the operations with neither a rule nor an expansion,
//! which it finds by compiling a small function for each.
//!
//! Only the selector knows what it can expand, so it is asked rather than imitated. The probes are C's scalar
//! operations, for the default processor.

use crate::check::{TargetReport, check_description, description_fault};
use crate::compile::{Options, compile};
use crate::description::Ty;
use crate::support::Diagnostic;
use crate::targets::Target;

const INTEGERS: [Ty; 4] = [Ty::I32, Ty::I8, Ty::I16, Ty::I64];
const FLOATS: [Ty; 2] = [Ty::F32, Ty::F64];

/// How many operations a finding names before it counts the rest.
const NAMED: usize = 6;

struct Probe {
    name: String,
    /// The finding cites the class that holds this type.
    ty: Ty,
    text: String,
}

pub(crate) fn check_target(target: &Target) -> TargetReport {
    let mut report = check_description(&target.description, target.hooks.emit.is_some());
    // The probes are callable functions, and a machine that runs grids has only kernels.
    if target.hooks.run_grid.is_none() {
        report.faults.extend(missing_operations(target));
    }
    report
}

fn missing_operations(target: &Target) -> Vec<Diagnostic> {
    let options = Options { target: Some(target.clone()), threads: 1, ..Options::default() };
    // One missing rule fails many probes in the same way.
    let mut failures: Vec<(String, Vec<Probe>)> = Vec::new();
    for probe in probes() {
        let Err(errors) = compile("probe", &probe.text, &options) else { continue };
        let cause = errors.first().map_or("", Diagnostic::message);
        match failures.iter_mut().find(|(other, _)| other == cause) {
            Some((_, probes)) => probes.push(probe),
            None => failures.push((cause.to_owned(), vec![probe])),
        }
    }
    failures.into_iter().map(|(cause, probes)| report(target, cause, &probes)).collect()
}

fn report(target: &Target, cause: String, probes: &[Probe]) -> Diagnostic {
    let target = &*target.description;
    let holding = |ty| target.classes.iter().find(|class| class.types.contains(&ty));
    let place = holding(probes[0].ty).or(holding(target.pointer)).map(|class| class.place).unwrap_or_default();
    let names: Vec<_> = probes.iter().take(NAMED).map(|probe| format!("`{}`", probe.name)).collect();
    let rest = if probes.len() > NAMED { format!(" and {} more", probes.len() - NAMED) } else { String::new() };
    let message = format!("there is neither a rule nor an expansion for {}{rest}", names.join(", "));
    description_fault(target, place, "missing-operation", message).with_note(cause)
}

fn spell(ty: Ty) -> String {
    match ty {
        Ty::F32 => "float".into(),
        Ty::F64 => "double".into(),
        _ => ty.to_string(),
    }
}

/// A function of `%a` and `%b`, which have type `ty`, and `%p`. Its body leaves a `result` in `%r`.
fn probe(name: &str, ty: Ty, result: &str, body: &str) -> Probe {
    let (own, body) = (spell(ty), body.replace('T', &spell(ty)));
    let result = result.replace('T', &own);
    let text = format!(
        "@g = global i32 0\ndeclare {own} @h({own})\n\
         define {result} @f({own} %a, {own} %b, ptr %p) nounwind {{\n{body}\nret {result} %r\n}}\n"
    );
    Probe { name: format!("{name} {own}"), ty, text }
}

fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    for ty in INTEGERS.into_iter().chain(FLOATS) {
        let (operators, compare, conditions) = match ty.is_float() {
            false => (
                "add sub mul udiv sdiv urem srem and or xor shl lshr ashr",
                "icmp",
                "eq ne slt sle sgt sge ult ule ugt uge",
            ),
            true => ("fadd fsub fmul fdiv", "fcmp", "oeq une olt ole ogt oge ult uge uno"),
        };
        let mut add = |name: &str, result: &str, body: String| probes.push(probe(name, ty, result, &body));
        add("load", "T", "%r = load T, ptr %p".into());
        add("store", "T", "store T %a, ptr %p\n%r = freeze T %b".into());
        add("call", "T", "%r = call T @h(T %b)".into());
        add("indirect call", "T", "%r = call T %p(T %b)".into());
        add("alloca", "T", "%s = alloca T\nstore volatile T %a, ptr %s\n%r = load volatile T, ptr %s".into());
        add("global", "ptr", "store T %a, ptr @g\n%r = getelementptr T, ptr @g, i32 1".into());
        for operator in operators.split(' ') {
            add(operator, "T", format!("%r = {operator} T %a, %b"));
            let constant = if ty.is_float() { "5.0" } else { "5" };
            add(&format!("{operator} by a constant"), "T", format!("%r = {operator} T %a, {constant}"));
        }
        for condition in conditions.split(' ') {
            let (name, test) = (format!("{compare} {condition}"), format!("%c = {compare} {condition} T %a, %b"));
            add(&name, "i32", format!("{test}\n%r = zext i1 %c to i32"));
            add(&format!("select on {name}"), "T", format!("{test}\n%r = select i1 %c, T %b, T %a"));
            let branch = "br i1 %c, label %yes, label %no\nyes:\ncall T @h(T %a)\nbr label %no\nno:\n%r = freeze T %b";
            add(&format!("br on {name}"), "T", format!("{test}\n{branch}"));
        }
        if !ty.is_float() {
            add("constant", "T", format!("%r = add T 0, {}", 0x6789_abcd_1234_5678_u64 >> (64 - ty.bits())));
            let cases: String = (0..8).map(|n| format!("T {n}, label %case{n} ")).collect();
            let blocks: String = (0..8).map(|n| format!("case{n}:\n%r{n} = call T @h(T {n})\nret T %r{n}\n")).collect();
            add("switch", "T", format!("switch T %a, label %no [{cases}]\n{blocks}no:\n%r = freeze T %b"));
        }
        for to in INTEGERS.into_iter().chain(FLOATS).filter(|&to| to != ty) {
            for cast in casts(ty, to) {
                add(&format!("{cast} to {} from", spell(to)), &spell(to), format!("%r = {cast} T %a to {}", spell(to)));
            }
        }
    }
    probes
}

fn casts(from: Ty, to: Ty) -> &'static [&'static str] {
    match (from.is_float(), to.is_float(), from.bits() < to.bits()) {
        (false, false, true) => &["zext", "sext"],
        (false, false, false) => &["trunc"],
        (true, true, true) => &["fpext"],
        (true, true, false) => &["fptrunc"],
        (false, true, _) => &["sitofp", "uitofp"],
        (true, false, _) => &["fptosi", "fptoui"],
    }
}
