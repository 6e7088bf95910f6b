//! Cuts IR or MIR into tokens without understanding it, so that the reducer can edit text that no reader accepts.

use std::ops::Range;

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-$._".contains(c)
}

/// All of the text: words, names with their sigils, strings, comments, and any other character on its own.
pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let sigil = usize::from("%@$!#&".contains(first));
        let until =
            |from: usize, ends: &dyn Fn(char) -> bool| text[from..].find(ends).map_or(text.len(), |at| from + at);
        let length = match first {
            ';' => until(0, &|c| c == '\n'),
            _ if text[sigil..].starts_with('"') => text.len().min(until(sigil + 1, &|c| c == '"') + 1),
            _ => until(sigil, &|c| !is_word_character(c)).max(first.len_utf8()),
        };
        let token;
        (token, text) = text.split_at(length);
        Some(token)
    })
}

/// The tokens other than blanks.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|token| !token.trim().is_empty())
}

pub(super) fn first_word(text: &str) -> &str {
    words(text).next().unwrap_or_default()
}

/// Each token with its offset and the number of brackets around it. A bracket is not inside its own pair.
pub(super) fn nested(text: &str) -> impl Iterator<Item = (usize, usize, &str)> {
    let (mut offset, mut depth) = (0, 0usize);
    tokens(text).map(move |token| {
        depth = depth.saturating_sub(matches!(token, ")" | "]" | "}" | ">").into());
        let item = (offset, depth, token);
        depth += usize::from(matches!(token, "(" | "[" | "{" | "<"));
        offset += token.len();
        item
    })
}

/// The pieces between the commas that are in no brackets, trimmed.
pub(super) fn pieces(text: &str) -> Vec<&str> {
    let commas = nested(text).filter(|&(_, depth, token)| depth == 0 && token == ",").map(|(at, ..)| at);
    let mut start = 0;
    let cut = |end: usize| text[std::mem::replace(&mut start, end + 1)..end].trim();
    commas.chain([text.len()]).map(cut).filter(|piece| !piece.is_empty()).collect()
}

/// The insides of the outermost pairs of brackets that open with `open`.
pub(super) fn groups<'a>(text: &'a str, open: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut outer = nested(text).filter(|&(_, depth, _)| depth == 0);
    std::iter::from_fn(move || Some(outer.find(|&(.., token)| token == open)?.0 + 1..outer.next()?.0))
}

/// The text with those tokens replaced for which `replace` has something.
pub(super) fn rewrite<T: AsRef<str>>(text: &str, mut replace: impl FnMut(&str) -> Option<T>) -> String {
    let mut result = String::with_capacity(text.len());
    tokens(text).for_each(|token| result += replace(token).as_ref().map_or(token, T::as_ref));
    result
}

/// The text without the words that `is_dropped` picks, or the blank after each.
pub(super) fn without(text: &str, mut is_dropped: impl FnMut(&str) -> bool) -> String {
    let mut after_dropped = false;
    let is_kept = |token: &&str| {
        let is_its_blank = after_dropped && *token == " ";
        after_dropped = !token.trim().is_empty() && is_dropped(token);
        !after_dropped && !is_its_blank
    };
    tokens(text).filter(is_kept).collect::<String>().trim_end().to_owned()
}
