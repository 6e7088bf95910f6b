//! Says which rules were tried on an operation, and why they failed.

use super::Walk;
use crate::description::{CompositeId, Description, Features, Ty};
use crate::mir::note;
use crate::select::graph::{Detail, Graph, Operation, Placement, Value};
use crate::support::Diagnostic;

/// Why a pattern does not match.
#[derive(Clone, Copy)]
pub(super) enum Mismatch {
    Features,
    Guard,
    Repeat,
    Shape(Value),
    Type(Value, Ty),
    Constant(Value),
    Unfoldable(Value),
    Composite(Value, CompositeId),
}

/// An operation as a pattern would spell it, with its floating arguments in line.
pub(in crate::select) fn describe_operation(graph: &Graph, operation: &Operation) -> String {
    let name = operation.cond().map_or(operation.op.name(), |cond| cond.name());
    let arguments = operation.arguments().iter().map(|&argument| describe_value(graph, argument));
    let inside = match operation.detail {
        Detail::Number(number) => number.to_string(),
        Detail::Block(block) => return format!("bb.{}", block.0),
        Detail::Slot(slot) => format!("slot {}", slot.0),
        _ => arguments.collect::<Vec<_>>().join(", "),
    };
    let types: String =
        [operation.ty, operation.narrow].iter().filter(|&&ty| ty != Ty::VOID).map(|ty| format!(".{ty}")).collect();
    format!("{name}{types}({inside})")
}

fn describe_value(graph: &Graph, value: Value) -> String {
    match graph[value].placement {
        Placement::Floating => describe_operation(graph, &graph[value]),
        _ => format!("v{}: {}", value.0, graph[value].ty),
    }
}

/// Adds to `error` the rules for the same operator, those for the same type first.
pub(in crate::select) fn nearest_rules(
    target: &Description,
    features: Features,
    operation: &Operation,
    error: Diagnostic,
) -> Diagnostic {
    let same_operator = target.rules_by_root.iter().filter(|((op, _), _)| *op == operation.op);
    let mut rules: Vec<_> =
        same_operator.flat_map(|(&(_, ty), rules)| rules.iter().map(move |&rule| (ty != operation.ty, rule))).collect();
    rules.sort_unstable();
    let with_rules = rules.iter().take(4).fold(error, |error, &(_, rule)| {
        let state = if target[rule].recipe.requires.is_met(features) {
            ""
        } else {
            " (needs a feature or an instruction that is off)"
        };
        error.with_note(format!("nearest rule: {}{state}", target.cite(rule)))
    });
    with_rules.with_help(format!("give the description a rule or an instruction for `{}`", operation.op.name()))
}

impl Walk<'_> {
    #[cold]
    pub(super) fn explain(&self, value: Value) {
        let line = self.env.module.source.position(self.origin.0).0;
        note!(self.env, "v{} = {} (input line {line})", value.0, describe_operation(self.graph, &self.graph[value]));
        let mut bindings = super::Bindings::default();
        let mut matcher =
            super::Matcher::plain(self.env, self.graph, self.legality, &mut bindings).folding(&self.buffers.usage);
        for &rule in super::shortlist::all_rules(self.target, self.graph, value, None) {
            if matcher.match_root(rule, value).is_some() {
                return note!(self.env, "  won     {}", self.target.cite(rule));
            }
            let reason = matcher.mismatch.map(|mismatch| self.reason(mismatch)).unwrap_or_default();
            note!(self.env, "  failed  {}\n            {reason}", self.target.cite(rule));
        }
    }

    fn reason(&self, mismatch: Mismatch) -> String {
        let show = |value: Value| describe_operation(self.graph, &self.graph[value]);
        match mismatch {
            Mismatch::Features => "it needs a feature or an instruction that is off".into(),
            Mismatch::Guard => "its guard is false".into(),
            Mismatch::Repeat => "a name that stands twice would be two different values".into(),
            Mismatch::Shape(value) => format!("{} has another shape", show(value)),
            Mismatch::Type(value, ty) => format!("{} is not of type {ty}", show(value)),
            Mismatch::Constant(value) => format!("{} is not a constant that it takes", show(value)),
            Mismatch::Unfoldable(value) => {
                format!("{} has another user, is in another block, or cannot pass an effect", show(value))
            }
            Mismatch::Composite(value, operand) => {
                format!("no rule of `{}` matches {}", self.target[operand].name, show(value))
            }
        }
    }
}
