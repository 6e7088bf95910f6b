//! The lesson for each code: its section of the manual.

use super::Code;
use crate::support::{Diagnostic, Result};

const MANUAL: &str = include_str!("../../../docs/verifier-codes.md");
const PROOFS: &str = include_str!("../../../docs/proofs.md");

pub(crate) const CODES: &[&str] = Code::NAMES;

/// The rule, with a wrong and a right example, in Markdown.
pub(crate) fn explain(code: &str) -> Result<&'static str> {
    let manual = if matches!(code, "refuted" | "unknown") { PROOFS } else { MANUAL };
    let section = manual.split("\n## ").skip(1).find(|section| section.lines().next() == Some(code));
    section.ok_or_else(|| {
        Diagnostic::error(format!("the verifier has no code `{code}`"))
            .with_help("`lowr explain` lists the codes")
            .suggesting(code, CODES.iter().copied())
    })
}
