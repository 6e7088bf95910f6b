//! Macros, repetitions and conditions: the directives that hold other statements.

use super::lines::{first_word, is_word, operands};
use super::{Assembler, Outcome};
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Macro {
    /// Each with its default.
    parameters: Vec<(String, String)>,
    body: Arc<str>,
}

/// The directive that closes a block which this one opens.
fn closer(word: &str) -> Option<&'static str> {
    match word {
        ".macro" => Some(".endm"),
        ".rept" | ".irp" | ".irpc" => Some(".endr"),
        _ => word.starts_with(".if").then_some(".endif"),
    }
}

/// Where the first statement outside inner blocks stands whose directive is one of `wanted`.
fn find_outside_blocks(lines: &[String], wanted: &[&str]) -> Option<usize> {
    let mut depth = 0usize;
    lines.iter().map(|line| first_word(line).0).position(|word| {
        let is_found = depth == 0 && wanted.contains(&word);
        depth += usize::from(closer(word).is_some());
        depth = depth.saturating_sub([".endm", ".endr", ".endif"].contains(&word).into());
        is_found
    })
}

/// Commas separate arguments, and so do blanks if there are no commas.
fn arguments(text: &str) -> Vec<&str> {
    match operands(text)[..] {
        [only] if !only.contains(['"', '(', '+', '-', '*', '/']) => only.split_whitespace().collect(),
        ref all => all.to_vec(),
    }
}

impl Assembler<'_> {
    pub(super) fn run(&mut self, mut lines: &[String]) -> Outcome {
        while let [line, rest @ ..] = lines {
            lines = rest;
            let (word, operands) = first_word(line);
            if operands == ":" {
                self.define_label(word)?;
            } else if let Some(closer) = closer(word) {
                let end = find_outside_blocks(lines, &[closer]).ok_or_else(|| format!("`{word}` has no `{closer}`"))?;
                self.nested(|assembler| assembler.block(word, operands, &lines[..end]))?;
                lines = &lines[end + 1..];
            } else {
                self.statement(line)?;
            }
        }
        Ok(())
    }

    fn block(&mut self, word: &str, rest: &str, body: &[String]) -> Outcome {
        let (name, others) = first_word(rest);
        let (others, text) = (others.trim_start_matches(',').trim(), || body.join("\n"));
        match word {
            ".macro" => {
                let parameter =
                    |text: &str| (first_word(text).0.into(), text.split_once('=').unwrap_or_default().1.trim().into());
                let parameters = arguments(others).into_iter().map(parameter).collect();
                self.definitions.macros.insert(name.into(), Macro { parameters, body: text().into() });
                Ok(())
            }
            ".rept" => {
                let (count, size) = (self.number(rest)?.max(0) as usize, body.iter().map(String::len).sum::<usize>());
                self.spend(count.saturating_mul(size + 1))?;
                (0..count).try_for_each(|_| self.run(body))
            }
            ".irp" => arguments(others).into_iter().try_for_each(|value| self.run_with(&text(), &[(name, value)])),
            ".irpc" => others.chars().try_for_each(|value| self.run_with(&text(), &[(name, &value.to_string())])),
            _ => self.conditional(word, rest, body),
        }
    }

    fn conditional<'t>(&mut self, mut word: &'t str, mut test: &'t str, mut body: &'t [String]) -> Outcome {
        loop {
            let end = find_outside_blocks(body, &[".else", ".elseif"]).unwrap_or(body.len());
            if self.holds(word, test)? {
                return self.run(&body[..end]);
            }
            let Some(next) = body.get(end) else { return Ok(()) };
            ((word, test), body) = (first_word(next), &body[end + 1..]);
        }
    }

    fn holds(&mut self, word: &str, test: &str) -> Outcome<bool> {
        let definitions = &self.definitions;
        Ok(match word {
            ".else" => true,
            ".if" | ".ifne" | ".elseif" => self.number(test)? != 0,
            ".ifeq" => self.number(test)? == 0,
            ".ifgt" => self.number(test)? > 0,
            ".ifge" => self.number(test)? >= 0,
            ".iflt" => self.number(test)? < 0,
            ".ifle" => self.number(test)? <= 0,
            ".ifb" | ".ifnb" => test.is_empty() == (word == ".ifb"),
            ".ifc" | ".ifnc" => matches!(operands(test)[..], [a, b] if a == b) == (word == ".ifc"),
            ".ifdef" | ".ifndef" => {
                (definitions.constants.contains_key(test) || definitions.labels.contains(test)) == (word == ".ifdef")
            }
            _ => return Err(format!("the assembler does not know the directive `{word}`")),
        })
    }

    pub(super) fn call_macro(&mut self, definition: &Macro, rest: &str) -> Outcome {
        let mut values: Vec<_> = definition.parameters.iter().map(|(name, default)| (&**name, &**default)).collect();
        for (position, argument) in arguments(rest).into_iter().enumerate().filter(|(_, text)| !text.is_empty()) {
            let place_of = |name: &str| values.iter().position(|(own, _)| *own == name.trim());
            let named = argument.split_once('=').and_then(|(name, value)| Some((place_of(name)?, value.trim())));
            let (at, value) = named.unwrap_or((position, argument));
            values.get_mut(at).ok_or("a macro is given too many arguments")?.1 = value.trim_matches('"');
        }
        self.nested(|assembler| assembler.run_with(&definition.body, &values))
    }

    /// Assembles `body` with each `\name` replaced.
    fn run_with(&mut self, body: &str, values: &[(&str, &str)]) -> Outcome {
        self.serial += 1;
        let (serial, mut pieces) = (format!("{}{:06}", self.unit + 1, self.serial), body.split('\\'));
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let name = &piece[..piece.find(|letter| !is_word(letter)).unwrap_or(piece.len())];
            let (value, length) = match values.iter().find(|(own, _)| *own == name) {
                Some((_, value)) => (*value, name.len()),
                None if piece.starts_with("()") => ("", 2),
                None if piece.starts_with('@') => (&*serial, 1),
                None => ("\\", 0),
            };
            self.spend(value.len())?;
            text.extend([value, &piece[length..]]);
        }
        self.assemble(&text)
    }
}
