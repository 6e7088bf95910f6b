//! `Pat` records, which become selection rules where no C++ has a say in them.

use super::draft::Draft;
use super::operands::{predicate, variable_name};
use super::patterns::{self, Expr, Obstacle, no_counterpart};
use super::records::{Records, Value};
use crate::description::Ty;
use std::collections::BTreeSet;

/// Declared for rules that match any constant.
const CONSTANT: &str = "any_constant";

pub(super) fn write(records: &Records, pointer: Ty, draft: &mut Draft) {
    draft.section("Rules");
    draft.statement(CONSTANT, format!("immediate {CONSTANT} = either 64"));
    for record in records.all("Pattern") {
        let result = record.field("ResultInstrs").items().next().unwrap_or(record);
        let subject = format!("Pat for {}", result.operator().unwrap_or(result).spelling());
        match rule(record, pointer) {
            Ok(text) => draft.rule(&subject, text),
            Err((what, why)) => draft.lose(&what, why, &subject),
        }
    }
}

/// The first of the features that C++ tests before it uses an instruction or a pattern.
pub(super) fn requirement(record: Value) -> Option<Obstacle> {
    let tested = record.field("Predicates").items().find(|own| !own.field("CondString").text().is_empty())?;
    Some((tested.name().to_owned(), "C++ tests this feature, so no rule depends on it".into()))
}

fn rule(record: Value, pointer: Ty) -> Result<String, Obstacle> {
    requirement(record).map_or(Ok(()), Err)?;
    let mut declared = BTreeSet::new();
    let mut variable = |name, leaf: Value, expr: &Expr| {
        let (is_new, name) = (declared.insert(name), variable_name(name));
        match (leaf.name(), expr.ty()) {
            _ if leaf.is("ComplexPattern") => Err(complex(leaf)),
            _ if let Some(why) = predicate(leaf) => Err((leaf.name().to_owned(), why)),
            _ if !is_new => Ok(name),
            ("bb", _) => Ok(format!("{name}: block")),
            ("imm" | "timm", ty) => {
                Ok(format!("{name}: {CONSTANT}{}", ty.map(|ty| format!(" as {ty}")).unwrap_or_default()))
            }
            ("iPTR", _) => Ok(format!("{name}: {pointer}")),
            _ if leaf.is("SDPatternOperator") => Err(no_counterpart(leaf)),
            (_, Some(ty)) => Ok(format!("{name}: {ty}")),
            (_, None) => Ok(name),
        }
    };
    let pattern = patterns::translate(record.field("PatternToMatch"), "")?.spell(&mut variable)?;
    let steps: Result<Vec<_>, _> = record.field("ResultInstrs").items().map(|dag| recipe(dag, "")).collect();
    Ok(format!("rule {pattern} => {}", steps?.join("; ")))
}

pub(super) fn complex(leaf: Value) -> Obstacle {
    (leaf.field("SelectFunc").text().to_owned(), "C++ that matches an operand".into())
}

fn recipe(value: Value, name: &str) -> Result<String, Obstacle> {
    let Some(operator) = value.operator() else {
        return match value.number() {
            _ if !name.is_empty() => Ok(variable_name(name)),
            Some(number) => Ok(number.to_string()),
            None if value.is("Register") || value.is("RegisterClass") => Ok(value.lower_name()),
            None if value.is("SubRegIndex") => Ok(value.name().to_owned()),
            None if value.name() == "zero_reg" => Ok("none".into()),
            None => Err(no_counterpart(value)),
        };
    };
    if operator.is("SDNodeXForm") {
        return Err((operator.name().to_owned(), "C++ that computes an immediate".into()));
    }
    let arguments: Vec<_> =
        value.arguments().into_iter().map(|(own, name)| recipe(own, name)).collect::<Result<_, _>>()?;
    match (operator.name(), &arguments[..]) {
        (_, [only]) if operator.is("ValueType") => Ok(only.clone()),
        ("EXTRACT_SUBREG", [whole, index]) => Ok(format!("{whole}.{index}")),
        ("COPY_TO_REGCLASS", [value, class]) => Ok(format!("{value} as {class}")),
        (name, _) if operator.is("Instruction") => Ok(format!("{name}({})", arguments.join(", "))),
        _ => Err(no_counterpart(operator)),
    }
}
