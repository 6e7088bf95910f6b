//! Tools that are built on the compiler.

pub(crate) mod cc;
pub(crate) mod explore;
pub(crate) mod reduce;
pub(crate) mod tablegen;
pub(crate) mod target_check;

/// A command as one would type it. Flags such as `-a=b,c` need no quotes, though `shlex` would give them some.
pub(crate) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain =
        |word: &str| word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,+./".contains(c));
    let quote = |word| if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
