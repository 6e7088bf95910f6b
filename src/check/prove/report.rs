//! Verdicts as diagnostics, counts and JSON.

use super::program::{AFTER, BEFORE};
use super::witness::Witness;
use super::{Doubt, Side};
use crate::mir::{Block, Inst, TextMarks};
use crate::mir_text;
use crate::support::{Diagnostic, Source, Span};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// How many blocks of a path, and how many inputs, are shown.
const MOST_SHOWN: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Proved,
    Unknown,
    Refuted,
}

/// The verdict on one function, and on one pass if it is known which made the change.
pub(crate) struct Judgement {
    pub function: String,
    pub pass: Option<&'static str>,
    pub verdict: Verdict,
    /// `None` if it is proved.
    pub finding: Option<Diagnostic>,
}

/// A function's text, for findings to point into.
pub(crate) struct Quoted<'a> {
    pub source: Arc<Source>,
    marks: Cow<'a, TextMarks>,
    /// Where the spans of the marks count from.
    start: u32,
}

impl<'a> Quoted<'a> {
    /// The text that a function was read from.
    pub fn read(side: Side<'a>) -> Self {
        let marks = side.function.marks.as_deref().map_or_else(Cow::default, Cow::Borrowed);
        Quoted { source: side.env.module.source.clone(), marks, start: 0 }
    }

    /// The function as it prints, at the end of a file that begins with `heading`.
    pub fn printed(side: Side, name: String, heading: &str) -> Self {
        let (text, marks) = mir_text::print_with_marks(side.function, side.env);
        Quoted {
            source: Source::new(name, format!("{heading}{text}")),
            marks: Cow::Owned(marks),
            start: heading.len() as u32,
        }
    }

    fn place(&self, inst: Option<Inst>, block: Option<Block>) -> Span {
        let own = inst.and_then(|inst| self.marks.instructions.get(inst.0 as usize)).map(|marks| marks.span);
        let enclosing = block.and_then(|block| self.marks.blocks.get(block.0 as usize)).map(|marks| marks.label);
        let span = own.into_iter().chain(enclosing).find(|&span| span != Span::default()).unwrap_or(self.marks.name);
        Span { start: span.start + self.start, end: span.end + self.start }
    }
}

impl Judgement {
    pub fn proved(function: String, pass: Option<&'static str>) -> Judgement {
        Judgement { function, pass, verdict: Verdict::Proved, finding: None }
    }

    /// For a function that could not be put to the prover.
    pub fn untried(function: String, reason: &str, span: Span, source: &Arc<Source>) -> Judgement {
        let finding = unknown(&function, None, reason).at(span).in_source(source);
        Judgement { function, pass: None, verdict: Verdict::Unknown, finding: Some(finding) }
    }

    pub fn doubted(function: String, pass: Option<&'static str>, doubt: &Doubt, texts: &[Quoted; 2]) -> Judgement {
        let ([before, after], insts) = (texts, doubt.failure.insts);
        let (verdict, finding) = match &doubt.witness {
            Some(witness) => (Verdict::Refuted, refutation(&function, pass, doubt, witness, texts)),
            None => {
                let finding = unknown(&function, pass, &doubt.failure.reason);
                let finding = finding.with_label(after.place(insts[AFTER], None), "after").in_source(&after.source);
                (
                    Verdict::Unknown,
                    finding.with_other_label(&before.source, before.place(insts[BEFORE], doubt.block), "before"),
                )
            }
        };
        Judgement { function, pass, verdict, finding: Some(finding) }
    }

    /// The form that `docs/proofs.md` describes.
    pub fn to_json(&self) -> serde_json::Value {
        let mut json = self.finding.as_ref().map_or_else(|| serde_json::json!({}), Diagnostic::to_json);
        json["function"] = self.function.as_str().into();
        json["pass"] = self.pass.into();
        json["verdict"] = ["proved", "unknown", "refuted"][self.verdict as usize].into();
        json
    }
}

fn unknown(function: &str, pass: Option<&str>, reason: &str) -> Diagnostic {
    let (function, across) =
        (function.escape_debug(), pass.map(|pass| format!(" across `{pass}`")).unwrap_or_default());
    Diagnostic::warning(format!("`@{function}` is not proved{across}: {reason}")).with_code("unknown")
}

fn refutation(function: &str, pass: Option<&str>, doubt: &Doubt, witness: &Witness, texts: &[Quoted; 2]) -> Diagnostic {
    let ([before, after], difference, function) = (texts, &witness.difference, function.escape_debug());
    let (what, expected, insts) = (&difference.what, &difference.expected, difference.insts);
    let found = match witness.is_undefined {
        true => format!("undefined (it can be {})", difference.found),
        false => difference.found.clone(),
    };
    let headline = match pass {
        Some(pass) => format!("the pass `{pass}` changed what `@{function}` does"),
        None => format!("`@{function}` does not do what it did"),
    };
    let last = witness.paths.each_ref().map(|path| path.last().copied());
    let mut error = Diagnostic::error(format!("{headline}: {what} is {found}, not {expected}"))
        .with_code("refuted")
        .with_label(after.place(insts[AFTER], last[AFTER]), format!("found {found}"))
        .in_source(&after.source)
        .with_other_label(&before.source, before.place(insts[BEFORE], last[BEFORE]), format!("expected {expected}"));
    // If no computation on the way is new, it is the proof that knows where they part.
    let parting = witness.parting.or(doubt.failure.insts[AFTER]).or(insts[AFTER]);
    error = error.with_label(after.place(parting, last[AFTER]), "the two part here");
    for (side, path) in ["before", "after"].into_iter().zip(&witness.paths) {
        let blocks: Vec<String> = path.iter().map(|block| format!("bb.{}", block.0)).collect();
        error = error.with_note(format!("the path {side}: {}", abridged(&blocks, " -> ")));
    }
    error.with_note(match witness.inputs.as_slice() {
        [] => "it takes no particular values".into(),
        inputs => format!("with {}", abridged(inputs, ", ")),
    })
}

/// Keeps both ends of a long list.
fn abridged(items: &[String], separator: &str) -> String {
    match items.len().checked_sub(MOST_SHOWN).filter(|&more| more > 0) {
        Some(more) => {
            let (first, last) =
                (items[..MOST_SHOWN / 2].join(separator), items[MOST_SHOWN / 2 + more..].join(separator));
            format!("{first}{separator}({more} more){separator}{last}")
        }
        None => items.join(separator),
    }
}

fn counts<'a>(judgements: impl IntoIterator<Item = &'a Judgement>) -> [usize; 3] {
    let mut counts = [0; 3];
    judgements.into_iter().for_each(|judgement| counts[judgement.verdict as usize] += 1);
    counts
}

/// The closing line.
pub(crate) fn summary(judgements: &[Judgement]) -> String {
    let [proved, unknown, refuted] = counts(judgements);
    format!("{proved} proved, {unknown} unknown, {refuted} refuted\n")
}

/// The counts for each pass.
pub(crate) fn table(judgements: &[Judgement]) -> String {
    let mut passes = BTreeMap::<_, Vec<_>>::new();
    judgements
        .iter()
        .for_each(|judgement| passes.entry(judgement.pass.unwrap_or("check")).or_default().push(judgement));
    let row = |(pass, judgements): (&str, Vec<&Judgement>)| {
        let [proved, unknown, refuted] = counts(judgements);
        format!("{proved:10} {unknown:8} {refuted:8}  {pass}\n")
    };
    std::iter::once("    proved  unknown  refuted\n".to_owned()).chain(passes.into_iter().map(row)).collect()
}
