//! Messages that show the place, the cause and the way out.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::fmt;
use std::sync::Arc;

pub(crate) type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A named text that diagnostics can quote.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// A byte-order mark is dropped and lines that end in CR alone are mended, so that no reader has to know of them.
    pub fn new(name: impl Into<String>, mut text: String) -> Arc<Self> {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if !text.contains('\n') {
            text = text.replace('\r', "\n");
        }
        Arc::new(Self { name: name.into(), text })
    }

    pub fn read(path: &std::path::Path) -> Result<Arc<Self>> {
        let name = path.display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => Self::from_bytes(name, bytes),
            Err(error) => Err(Diagnostic::error(format!("cannot read {name}: {error}"))),
        }
    }

    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Arc<Self>> {
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count() + 1;
            Diagnostic::error(format!("cannot read {name}: line {line} is not UTF-8"))
        });
        Ok(Self::new(name, text?))
    }

    /// The line and column of a byte offset, both from 1.
    pub fn position(&self, offset: u32) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(offset as usize)];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        (memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1, before[line_start..].chars().count() + 1)
    }
}

/// A range of bytes in a `Source`. Inputs are limited to 4 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// From `offset` to the end of its line.
    pub fn rest_of_line(source: &Source, offset: u32) -> Self {
        let start = source.text.floor_char_boundary(offset as usize);
        let line = source.text[start..].lines().next().unwrap_or_default();
        Self::new(start, start + line.len())
    }
}

/// Whether a diagnostic stops the compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// No output is written.
    Error,
    /// The output is still correct.
    Warning,
}

/// An error or warning. `Display` renders it with the lines that it cites.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Parts>);

type Labels = Vec<(Span, String)>;

#[derive(Clone, Debug)]
struct Parts {
    severity: Severity,
    code: Option<&'static str>,
    message: String,
    source: Option<Arc<Source>>,
    /// The first is the place of the fault; the others are related to it.
    labels: Labels,
    /// Related places in a second text.
    other: Option<(Arc<Source>, Labels)>,
    notes: Vec<String>,
    help: Option<String>,
}

impl Diagnostic {
    /// An error that cites no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        let (message, labels, notes) = (message.into(), Vec::new(), Vec::new());
        Self(Box::new(Parts {
            severity: Severity::Error,
            code: None,
            message,
            source: None,
            labels,
            other: None,
            notes,
            help: None,
        }))
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        let mut warning = Self::error(message);
        warning.0.severity = Severity::Warning;
        warning
    }

    pub(crate) fn with_code(mut self, code: &'static str) -> Self {
        self.0.code = Some(code);
        self
    }

    pub(crate) fn at(self, span: Span) -> Self {
        self.with_label(span, "")
    }

    pub(crate) fn with_label(mut self, span: Span, label: impl Into<String>) -> Self {
        self.0.labels.push((span, label.into()));
        self
    }

    /// Labels a place in a second text, which is the same for all such labels.
    pub(crate) fn with_other_label(mut self, source: &Arc<Source>, span: Span, label: impl Into<String>) -> Self {
        self.0.other.get_or_insert_with(|| (Arc::clone(source), Vec::new())).1.push((span, label.into()));
        self
    }

    /// Says which text the spans are in, unless that is known already.
    pub(crate) fn in_source(mut self, source: &Arc<Source>) -> Self {
        self.0.source.get_or_insert_with(|| Arc::clone(source));
        self
    }

    /// Adds a fact that explains the cause.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Sets the way out.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Offers the candidates that `name` may be a misspelling of, if there are any.
    pub(crate) fn suggesting<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, candidates).as_slice() {
            [] => self,
            names => self.with_help(format!("did you mean `{}`?", names.join("`, `"))),
        }
    }

    /// Whether this stops the compilation.
    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    /// The stable code that `lowr explain` takes.
    pub fn code(&self) -> Option<&str> {
        self.0.code
    }

    /// The headline.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line of the fault, from 1.
    pub fn line(&self) -> Option<usize> {
        Some(self.0.source.as_ref()?.position(self.0.labels.first()?.0.start).0)
    }

    /// Each place that it cites, with its label.
    pub(crate) fn places(&self) -> impl Iterator<Item = (&Source, Span, &str)> {
        self.0
            .source
            .iter()
            .flat_map(|source| self.0.labels.iter().map(move |(span, label)| (&**source, *span, label.as_str())))
    }

    /// The form that `docs/verifier.md` describes.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let locate = |source: &Source, (span, label): &(Span, String)| {
            let ((line, column), (end_line, end_column)) = (source.position(span.start), source.position(span.end));
            json!({ "file": source.name, "line": line, "column": column, "end_line": end_line, "end_column": end_column, "label": label })
        };
        let locations = self.texts().flat_map(|(source, labels)| labels.iter().map(move |label| locate(source, label)));
        json!({
            "severity": if self.0.severity == Severity::Error { "error" } else { "warning" },
            "code": self.0.code,
            "message": self.0.message,
            "file": self.0.source.as_ref().map(|source| &source.name),
            "locations": locations.collect::<Vec<_>>(),
            "notes": self.0.notes,
            "help": self.0.help,
        })
    }

    /// Each text that it cites, with its labels.
    fn texts(&self) -> impl Iterator<Item = (&Source, &[(Span, String)])> {
        let own = self.0.source.iter().map(|source| (&**source, &self.0.labels[..]));
        own.chain(self.0.other.iter().map(|(source, labels)| (&**source, &labels[..])))
    }

    fn snippet<'a>(
        (source, labels): (&'a Source, &'a [(Span, String)]),
    ) -> Option<Snippet<'a, annotate_snippets::Annotation<'a>>> {
        let boundary = |offset: u32| source.text.floor_char_boundary(offset as usize);
        // The renderer indexes all the lines that it is given, which is slow for many findings in a large file.
        let offsets = || labels.iter().flat_map(|(span, _)| [boundary(span.start), boundary(span.end)]);
        let (first, last) = (offsets().min()?, offsets().max()?);
        let start = source.text[..first].rfind('\n').map_or(0, |at| at + 1);
        let end = source.text[last..].find('\n').map_or(source.text.len(), |at| last + at + 1);
        let annotations = labels.iter().enumerate().map(|(at, (span, label))| {
            let kind = if at == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let range = boundary(span.start) - start..boundary(span.end.max(span.start)) - start;
            kind.span(range).label(Some(label.as_str()).filter(|label| !label.is_empty()))
        });
        let snippet = Snippet::source(&source.text[start..end]).line_start(source.position(start as u32).0);
        Some(snippet.path(&source.name).annotations(annotations))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.0.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut title = level.primary_title(&self.0.message);
        if let Some(code) = self.0.code {
            title = title.id(code);
        }
        let group = Group::with_title(title)
            .elements(self.texts().filter_map(Self::snippet))
            .elements(self.0.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.0.help.iter().map(|help| Level::HELP.message(help)));
        out.write_str(&Renderer::plain().render(&[group]))
    }
}

impl std::error::Error for Diagnostic {}

/// Up to three candidates that are spelled like `name`, the closest first.
fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut scored: Vec<_> = candidates.into_iter().map(|other| (strsim::jaro_winkler(name, other), other)).collect();
    scored.retain(|(score, _)| *score > 0.8);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, other)| other).collect()
}
