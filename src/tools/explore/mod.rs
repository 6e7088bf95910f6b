//! `lowr explore`: one function's way from input to assembly, as one page that needs nothing else. See
//! `docs/explore.md`.
//!
//! The page is `page.html`, `page.css` and `page.js`, with the facts as JSON. Users' text stands only in that JSON, and
//! the script sets it only as text.

mod columns;
mod graphs;
mod ranges;

use crate::compile::{Input, Journey};
use crate::mir::{Env, Log};
use crate::support::Diagnostic;
use columns::{Column, Texts};
use serde_json::{Value as Json, json};

/// `name` is that of the function.
pub(crate) fn page(input: &Input, name: &str, journey: &Journey) -> String {
    let env = Env { target: &input.target.description, module: &input.module, log: Log::default() };
    let (trail, mut texts, mut graphs) = (&journey.trail, Texts::default(), graphs::Graphs::default());
    let mut columns = vec![Column::of_input(&input.module.source, journey.text, &mut texts)];
    let (mut previous, mut passes) = (None, Vec::new());
    for (pass, function) in &trail.stages {
        let earlier = previous.map(|(at, function)| (&columns[at], function));
        let column = Column::of_stage(pass, function, &env, earlier, &columns[0], &mut texts);
        if let Some(mut column) = column {
            column.graph = graphs.of(function);
            previous = Some((columns.len(), function));
            columns.push(column);
            passes.push(json!({ "name": pass, "column": columns.len() - 1 }));
        } else {
            passes.push(json!({ "name": pass }));
        }
    }
    let ranges = ranges::of(trail, &columns, &env);
    if let Some((listing, (_, last))) = journey.listing.as_ref().zip(trail.stages.last()) {
        columns.push(Column::of_assembly(listing, last, &columns[0], &mut texts));
    }
    let rules =
        trail.rules.iter().map(|&(inst, rule)| (inst.0.to_string(), texts.number(&env.target.cite(rule)).into()));
    let rules: serde_json::Map<_, _> = rules.collect();
    let findings: Vec<_> = journey.findings.iter().map(|finding| located(finding, &columns)).collect();
    let facts = json!({
        "function": name,
        "file": input.module.source.name,
        "target": input.target.name(),
        "passes": passes,
        "columns": columns,
        "graphs": graphs.drawn,
        "ranges": ranges,
        "rules": rules,
        "findings": findings,
        "texts": texts.list,
    });
    // Within a script element, only a `<` can end the element or start a comment.
    let facts = facts.to_string().replace('<', "\\u003c");
    let frame =
        include_str!("page.html").replace("STYLE", include_str!("page.css")).replace("SCRIPT", include_str!("page.js"));
    frame.replacen("FACTS", &facts, 1)
}

/// A finding with the column and row of each place that it cites.
fn located(finding: &Diagnostic, columns: &[Column]) -> Json {
    let place = |(source, span, label)| {
        columns.iter().enumerate().rev().find_map(|(at, column)| Some(json!([at, column.row_at(source, span)?, label])))
    };
    let places: Vec<_> = finding.places().filter_map(place).collect();
    let is_error = finding.severity() == crate::support::Severity::Error;
    let code = finding.code().map(|code| format!("[{code}]")).unwrap_or_default();
    let headline = format!("{}{code}: {}", if is_error { "error" } else { "warning" }, finding.message());
    json!({ "isError": is_error, "headline": headline, "text": finding.to_string(), "places": places })
}
