//! Tells from what lowr said whether it failed in the same way as before.

use super::process::Run;
use std::collections::BTreeSet;
use std::fmt;
use std::os::unix::process::ExitStatusExt;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    Hang,
    Signal(i32),
    /// A panic, with its place in the Rust source. Outside a pass there is no name.
    Crash {
        pass: Option<String>,
        place: String,
    },
    /// A pass made a function ill formed, or changed its meaning.
    Broken {
        pass: String,
        code: String,
    },
    /// The input is ill formed. `codes` are those of all its findings, and `findings` their headlines.
    IllFormed {
        codes: BTreeSet<String>,
        findings: Vec<String>,
    },
    /// Any other error, by its headline.
    Refused(String),
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn code_of(headline: &str) -> Option<&str> {
    between(headline.split(' ').next()?, "error[", "]")
}

/// Blocks merge as a function shrinks, so their numbers say nothing.
fn without_block_numbers(headline: &str) -> String {
    let rests = headline.split("bb.").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    rests.collect::<Vec<_>>().join("bb.N")
}

impl Failure {
    /// `None` if the run succeeded.
    pub fn of(run: &Run) -> Option<Failure> {
        let Some(status) = run.status else { return Some(Failure::Hang) };
        if let Some(signal) = status.signal() {
            return Some(Failure::Signal(signal));
        }
        let headlines = || run.said.lines().filter(|line| line.starts_with("error"));
        let notes = || run.said.lines().filter_map(|line| line.trim_start().strip_prefix("= note: "));
        let first = headlines().next();
        if status.success() {
            return None;
        }
        if let Some(place) = between(&run.said, "panicked at ", "\n") {
            let pass = first.and_then(|headline| between(headline, "`", "` crashed")).map(str::to_owned);
            let place = place.split(": ").next().unwrap_or(place).trim_end_matches(':').to_owned();
            return Some(Failure::Crash { pass, place });
        }
        let first = first.unwrap_or_default();
        let blamed = headlines().chain(notes()).find_map(|line| between(line, "the pass `", "`"));
        Some(match (code_of(first), blamed) {
            (Some(code), Some(pass)) => Failure::Broken { pass: pass.to_owned(), code: code.to_owned() },
            (Some(_), None) => Failure::IllFormed {
                codes: headlines().map(|line| code_of(line).unwrap_or_default().to_owned()).collect(),
                findings: headlines().map(without_block_numbers).collect(),
            },
            (None, _) => Failure::Refused(first.to_owned()),
        })
    }

    /// Deleting almost anything makes MIR ill formed. So the first finding must stay, word for word, and no new code
    /// may join it.
    pub fn is_kept_by(&self, other: &Failure) -> bool {
        match (self, other) {
            (Failure::IllFormed { codes, findings }, Failure::IllFormed { codes: new_codes, findings: new }) => {
                new.contains(&findings[0]) && new_codes.is_subset(codes) && new.len() <= findings.len()
            }
            _ => self == other,
        }
    }

    /// What lowr is right to say of the input, unless the fault is lowr's own.
    pub fn expected_message(&self) -> Option<String> {
        let Failure::IllFormed { findings, .. } = self else { return None };
        Some(format!("error[{}]", code_of(&findings[0])?))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Hang => write!(out, "a run that outlasts the time limit"),
            Failure::Signal(signal) => write!(out, "death by signal {signal}"),
            Failure::Crash { pass: Some(pass), place } => write!(out, "a crash of `{pass}` at {place}"),
            Failure::Crash { pass: None, place } => write!(out, "a crash at {place}"),
            Failure::Broken { pass, code } => write!(out, "error[{code}] after `{pass}`"),
            Failure::IllFormed { findings, .. } => out.write_str(&findings[0]),
            Failure::Refused(headline) => out.write_str(headline),
        }
    }
}
