//! Finds the faults of a target description that loading it does not. See `docs/target-check.md`.

mod classes;
mod encodings;
pub(super) mod inputs;
mod machine;
mod reachability;
mod results;
mod state;

use crate::description::{Description, Place};
use crate::support::Diagnostic;
use std::collections::BTreeMap;

/// What the check found, and how far it could see.
#[derive(Default)]
pub(crate) struct TargetReport {
    pub faults: Vec<Diagnostic>,
    /// How many rules were compared with their instructions' meanings.
    pub compared: usize,
    /// Where the other rules stand, by the reason why they were not.
    pub unchecked: BTreeMap<String, Vec<String>>,
}

pub(crate) fn check_description(description: &Description, has_own_encoder: bool) -> TargetReport {
    let mut report = TargetReport::default();
    report.faults.extend(encodings::check(description, has_own_encoder));
    report.faults.extend(classes::check(description));
    report.faults.extend(reachability::check(description));
    results::check(description, &mut report);
    report
}

pub(crate) fn fault(target: &Description, place: Place, code: &'static str, message: String) -> Diagnostic {
    Diagnostic::error(message).with_code(code).at(place.span).in_source(&target.files[usize::from(place.file)])
}

/// `file:line`
fn cite(target: &Description, place: Place) -> String {
    let file = &target.files[usize::from(place.file)];
    format!("{}:{}", file.name, file.position(place.span.start).0)
}
