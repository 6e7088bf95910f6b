//! Instructions: their properties and implicit registers, and a meaning where the record has a pattern.

use super::draft::Draft;
use super::operands::{Kinds, Operands, predicate};
use super::output::{Formats, syntax};
use super::patterns::{self, Expr, Obstacle, has_property, no_counterpart};
use super::records::{Records, Value};
use super::rules::{complex, requirement};
use rustc_hash::FxHashMap;

/// How deep to look into fragments for what a pattern does.
const DEPTH: u32 = 16;

const FLAGS: &[(&str, &str)] = &[
    ("isCall", "call"),
    ("isReturn", "return"),
    ("isBranch", "branch"),
    ("isIndirectBranch", "branch"),
    ("isBarrier", "barrier"),
    ("isTerminator", "terminator"),
    ("hasDelaySlot", "delayed"),
    ("isAsCheapAsAMove", "cheap"),
    ("mayRaiseFPException", "traps"),
];

/// Fields that may be left unset, for the instruction's patterns to decide.
const INFERRED: &[(&str, &str, &str)] = &[
    ("mayLoad", "SDNPMayLoad", "loads"),
    ("mayStore", "SDNPMayStore", "stores"),
    ("hasSideEffects", "SDNPSideEffect", "ordered"),
];

pub(super) fn write(records: &Records, draft: &mut Draft) {
    let mut matched = FxHashMap::<_, Vec<_>>::default();
    for pattern in records.all("Pattern") {
        let roots = pattern.field("ResultInstrs").items().filter_map(Value::operator);
        roots.for_each(|root| matched.entry(root.name()).or_default().push(pattern.field("PatternToMatch")));
    }
    draft.section("Operands and instructions");
    let (mut kinds, mut formats) = (Kinds::default(), Formats::default());
    let is_shared = |record: &Value| record.field("Namespace").text() == "TargetOpcode" || record.is(super::REMAPPED);
    for record in records.all("Instruction").into_iter().filter(|record| !is_shared(record)) {
        let (name, operands) = (record.name(), Operands::read(record, &mut kinds, draft));
        let own: Vec<_> = record.field("Pattern").items().filter(|dag| !is_null(*dag, DEPTH)).collect();
        let outputs = [syntax(record, &operands), formats.encoding(record, &operands, draft)];
        draft.instruction(name, &operands.declaration());
        for output in outputs {
            match output {
                Ok(clause) => clause.into_iter().for_each(|clause| draft.clause(name, clause)),
                Err((what, why)) => draft.lose(matcher_of(&own, &operands, &what).unwrap_or(&what), why, name),
            }
        }
        for (clause, field) in [("writes", "Defs"), ("reads", "Uses")] {
            let registers: Vec<_> = record.field(field).items().map(Value::lower_name).collect();
            if !registers.is_empty() {
                draft.clause(name, format!("{clause} {}", registers.join(" ")));
            }
        }
        let all = [&own[..], matched.get(name).map_or(&[], Vec::as_slice)].concat();
        properties(record, &operands, &all).into_iter().for_each(|clause| draft.clause(name, clause));
        match own.is_empty() {
            true => draft.lose("no pattern", "these have effects but no meaning", name),
            false => write_meaning(record, &own, &operands, draft),
        }
    }
}

/// Whether a pattern is one of those that a template switches off.
fn is_null(dag: Value, room: u32) -> bool {
    dag.operator().unwrap_or(dag).name() == "null_frag"
        || room > 0 && dag.arguments().iter().any(|&(inner, _)| is_null(inner, room - 1))
}

/// The C++ function that fills the composite operand whose record is called `kind`.
fn matcher_of<'a>(patterns: &[Value<'a>], operands: &Operands, kind: &str) -> Option<&'a str> {
    patterns.iter().flat_map(|dag| dag.arguments()).find_map(|(inner, name)| match operands.find(name) {
        Some((operand, _)) if operand.record.name() == kind && inner.is("ComplexPattern") => {
            Some(inner.field("SelectFunc").text())
        }
        _ => matcher_of(&[inner], operands, kind),
    })
}

fn properties(record: Value, operands: &Operands, patterns: &[Value]) -> Option<String> {
    let mut words: Vec<_> = FLAGS.iter().filter(|(flag, _)| record.has(flag)).map(|&(_, word)| word).collect();
    for &(field, property, word) in INFERRED {
        // With no pattern to go by, TableGen assumes side effects and no more.
        let inferred = || {
            patterns.iter().any(|&dag| has_property(dag, property, DEPTH)) || patterns.is_empty() && word == "ordered"
        };
        words.extend(record.field(field).number().map_or_else(inferred, |stated| stated == 1).then_some(word));
    }
    words.extend(operands.is_variadic.then_some("variadic"));
    words.dedup();
    (!words.is_empty()).then(|| format!("is {}", words.join(" ")))
}

fn write_meaning(record: Value, patterns: &[Value], operands: &Operands, draft: &mut Draft) {
    let (name, mut conditions) = (record.name(), Vec::new());
    let statements = patterns.iter().filter(|dag| dag.operator().is_none_or(|operator| operator.name() != "implicit"));
    let statements: Result<Vec<_>, _> = statements.map(|&dag| statement(dag, operands, &mut conditions)).collect();
    let meaning = match statements {
        Ok(statements) => statements.join(", "),
        Err((what, why)) => return draft.lose(&what, why, name),
    };
    conditions.extend(requirement(record));
    // A rule derived from the meaning would apply where the C++ says no.
    let manual = if conditions.is_empty() { "" } else { "; manual" };
    conditions.into_iter().for_each(|(what, why)| draft.lose(&what, why, name));
    draft.clause(name, format!("meaning {meaning}{manual}"));
    if let [result, left, right] = &operands.list[..]
        && let (d, a, b) = (&result.name, &left.name, &right.name)
        && ["add", "mul", "and", "or", "xor"].iter().any(|op| meaning == format!("{d} = {op}({a}, {b})"))
        && record.has("isCommutable")
        && left.kind.name == right.kind.name
    {
        draft.clause(name, format!("commuted => {d} = {name}({b}, {a})"));
    }
}

/// `conditions` gets the C++ that decides where the pattern applies, without changing what it does there.
fn statement(dag: Value, operands: &Operands, conditions: &mut Vec<Obstacle>) -> Result<String, Obstacle> {
    let mut variable = |name: &str, leaf: Value, expr: &Expr| {
        let (operand, spelled) = operands.find(name).ok_or_else(|| no_counterpart(leaf))?;
        let transform = leaf.field("OperandTransform").name();
        if leaf.is("ComplexPattern") && operand.kind.is_address {
            conditions
                .push((complex(leaf).0, "C++ that matches an address, which is taken to be base + offset".into()));
            return Ok(spelled);
        } else if leaf.is("ComplexPattern") {
            return Err(complex(leaf));
        } else if !matches!(transform, "" | "NOOP_SDNodeXForm") {
            return Err((transform.to_owned(), "C++ that computes an immediate".into()));
        }
        conditions.extend(predicate(leaf).map(|why| (leaf.name().to_owned(), why)));
        Ok(if let Expr::Variable(.., Some(ty)) = expr { format!("{spelled} as {ty}") } else { spelled })
    };
    match (dag.operator().map(Value::name), &dag.arguments()[..]) {
        (Some("set"), &[(to, to_name), (value, value_name)]) => {
            let value = patterns::translate(value, value_name)?.spell(&mut variable)?;
            let to = operands.find(to_name).map_or_else(|| to.lower_name(), |(_, spelled)| spelled);
            Ok(format!("{to} = {value}"))
        }
        (Some("set"), [.., (value, _)]) => Err(no_counterpart(value.operator().unwrap_or(*value))),
        _ => patterns::translate(dag, "")?.spell(&mut variable),
    }
}
