//! The description as it is written, and the list of what was left out.
//!
//! The importer does not repeat the loader's rules. It writes what the records suggest, and the loader says which
//! lines it cannot take; those are dropped and listed with its reason.

use crate::description;
use crate::support::{Diagnostic, Result, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;

/// By what the records call it and why it is lost: the instructions and other things that it concerns.
pub(crate) type Losses = BTreeMap<(String, String), Vec<String>>;

#[derive(Default)]
pub(super) struct Draft {
    lines: Vec<Line>,
    /// The names of kinds of operand, which classes, immediates and composites share.
    pub kinds: FxHashSet<String>,
    pub losses: Losses,
}

struct Line {
    subject: String,
    text: String,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Statement,
    /// Stops before its braces.
    Instruction,
    /// Belongs to the instruction that is its subject, which can do without it.
    Clause,
    /// Needs instructions, but nothing needs it.
    Rule,
}

/// A string of the description language.
pub(super) fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\t', "\\t");
    format!("\"{escaped}\"")
}

/// Whether the lexer would take a line as one statement. Records can have any name, made by pasting strings.
fn is_one_statement(line: &str) -> bool {
    let plain = line.replace("\\\\", "").replace("\\\"", "");
    let bare: String = plain.split('"').step_by(2).collect();
    let is_balanced = |[open, close]: [char; 2]| bare.matches(open).count() == bare.matches(close).count();
    bare.chars().all(|c| c.is_ascii_alphanumeric() || " _-.,:;=>()[]{}".contains(c))
        && !line.contains('\n')
        && [['(', ')'], ['[', ']'], ['{', '}']].into_iter().all(is_balanced)
        && !bare.ends_with(" in")
}

impl Draft {
    pub fn lose(&mut self, what: &str, why: impl Into<String>, user: &str) {
        let users = self.losses.entry((what.to_owned(), why.into())).or_default();
        if !user.is_empty() && users.last().is_none_or(|last| last != user) {
            users.push(user.to_owned());
        }
    }

    /// For a list that could not be made.
    pub fn lose_all<T>(&mut self, what: &str, why: String) -> Vec<T> {
        self.lose(what, why, "");
        Vec::new()
    }

    fn add(&mut self, subject: &str, text: String, role: Role) {
        if !is_one_statement(&text) {
            return self.lose("names", "a description cannot spell them", subject);
        }
        if let Some((class, _)) = text.strip_prefix("class ").and_then(|rest| rest.split_once(':')) {
            self.kinds.insert(class.to_owned());
        }
        self.lines.push(Line { subject: subject.to_owned(), text, role });
    }

    pub fn section(&mut self, title: &str) {
        self.lines.push(Line { subject: String::new(), text: format!("# {title}"), role: Role::Statement });
    }

    pub fn statement(&mut self, subject: &str, text: String) {
        self.add(subject, text, Role::Statement);
    }

    pub fn instruction(&mut self, name: &str, operands: &str) {
        self.add(name, format!("instruction {name}({operands})"), Role::Instruction);
    }

    pub fn clause(&mut self, instruction: &str, text: String) {
        self.add(instruction, text, Role::Clause);
    }

    pub fn rule(&mut self, subject: &str, text: String) {
        self.add(subject, text, Role::Rule);
    }

    /// The text, which is known to load.
    pub fn finish(&mut self) -> Result<String> {
        while self.drop_refused(|role| matches!(role, Role::Statement | Role::Instruction))? {}
        while self.drop_refused(|_| true)? {}
        let mut clauses = FxHashMap::<_, String>::default();
        for line in self.lines.iter().filter(|line| line.role == Role::Clause) {
            clauses.entry(&line.subject).or_default().extend(["    ", &line.text, "\n"]);
        }
        let mut text = String::new();
        for Line { subject, text: own, role } in &self.lines {
            match role {
                Role::Statement if own.starts_with('#') => text += &format!("\n{own}\n\n"),
                Role::Statement | Role::Rule => text += &format!("{own}\n"),
                Role::Instruction => text += &format!("{own} {{\n{}}}\n", clauses.remove(subject).unwrap_or_default()),
                Role::Clause => {}
            }
        }
        let no_files = |name: &str| Err(Diagnostic::error(format!("an import includes no `{name}`")));
        description::load(source(&text), &no_files).map(|_| text)
    }

    /// Loads the lines that `is_tried`, each clause as a statement of its own. Returns whether any was refused.
    fn drop_refused(&mut self, is_tried: fn(Role) -> bool) -> Result<bool> {
        let on_its_own = |Line { subject, text, role }: &Line| match role {
            _ if !is_tried(*role) => "\n".to_owned(),
            Role::Instruction => format!("{text} {{}}\n"),
            Role::Clause => format!("extend instruction {subject} {{ {text} }}\n"),
            Role::Statement | Role::Rule => format!("{text}\n"),
        };
        let faults = description::try_statements(source(&self.lines.iter().map(on_its_own).collect::<String>()))?;
        let refused: FxHashMap<_, _> =
            faults.iter().filter_map(|fault| Some((fault.line()?.checked_sub(2)?, fault))).collect();
        let (lines, count) = (std::mem::take(&mut self.lines), refused.len());
        for (at, line) in lines.into_iter().enumerate() {
            match refused.get(&at) {
                Some(fault) => {
                    self.lose(line.text.split(' ').next().unwrap_or_default(), fault.message(), &line.subject)
                }
                None => self.lines.push(line),
            }
        }
        Ok(count > 0)
    }
}

fn source(statements: &str) -> Arc<Source> {
    Source::new("the imported description", format!("lowr-target 1\n{statements}"))
}
