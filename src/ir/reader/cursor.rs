//! Scans the text. There are no token objects: the parser looks at the next byte and asks for what it expects.

use crate::support::{Diagnostic, Result, Span};
use std::borrow::Cow;

/// Always stands at the start of a token or at the end: whatever consumes a token also skips the blanks after it.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// The source from its first byte to the end of what is being read.
    pub text: &'a [u8],
    pub at: usize,
}

/// A name without its sigil, quotes or escapes.
pub(super) struct Name<'a> {
    pub text: Cow<'a, [u8]>,
    /// For an unnamed entity, like `%7`.
    pub number: Option<u32>,
}

const IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

const STARTS_TOKEN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b'!';
    while byte < 128 {
        table[byte as usize] = byte != b';' && byte != b'/';
        byte += 1;
    }
    table
};

/// Of the keyword, number or name that `text` starts with.
#[inline]
pub(super) fn word_length(text: &[u8]) -> usize {
    text.iter().position(|&byte| !IS_WORD_BYTE[usize::from(byte)]).unwrap_or(text.len())
}

/// Bytes from the input, for a message.
pub(super) fn shown(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(200)])
}

/// The value of up to 19 decimal digits.
#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() || digits.len() > 19 {
        return None;
    }
    digits.iter().try_fold(0, |value, digit| digit.is_ascii_digit().then(|| value * 10 + u64::from(digit - b'0')))
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, span: Span) -> Self {
        let mut cursor = Self { text: &source.as_bytes()[..span.end as usize], at: 0 };
        cursor.move_to(span.start as usize);
        cursor
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// Goes to the first token at or after `at`.
    #[inline(always)]
    pub fn move_to(&mut self, at: usize) {
        // Nearly always there is one space or none.
        let at = at + usize::from(self.byte(at) == b' ');
        if STARTS_TOKEN[usize::from(self.byte(at))] { self.at = at } else { self.skip_blanks(at) }
    }

    #[inline]
    fn skip_blanks(&mut self, at: usize) {
        // The next instruction of a block, or the next label, as LLVM prints it.
        if let Some([b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..]) = self.text.get(at..) {
            self.at = at + 3;
        } else if let Some([b'\n', b'\n', b'0'..=b'9', ..]) = self.text.get(at..) {
            self.at = at + 2;
        } else {
            self.skip_any_blanks(at);
        }
    }

    #[inline(never)]
    fn skip_any_blanks(&mut self, mut at: usize) {
        loop {
            match self.byte(at) {
                b' ' if let Some(&next) = self.text[at..].first_chunk() => {
                    let others = u128::from_le_bytes(next) ^ u128::from_le_bytes([b' '; 16]);
                    at += others.trailing_zeros() as usize / 8;
                }
                b' ' | b'\n' | b'\t' | b'\r' => at += 1,
                b';' => at = self.end_of_comment(at),
                b'/' if self.byte(at + 1) == b'*' => at = self.end_of_comment(at),
                _ => break,
            }
        }
        self.at = at;
    }

    #[inline(never)]
    fn end_of_comment(&self, start: usize) -> usize {
        let end = match self.text[start..] {
            [b'/', b'*', ref rest @ ..] => memchr::memmem::find(rest, b"*/").map(|length| length + 4),
            ref rest => memchr::memchr(b'\n', rest),
        };
        end.map_or(self.text.len(), |length| start + length)
    }

    /// The end of the string or comment at `start`; the next offset if neither starts there.
    pub fn end_of_string_or_comment(&self, start: usize) -> Result<usize> {
        match self.text[start..] {
            [b'"', ref rest @ ..] => memchr::memchr(b'"', rest)
                .map(|length| start + length + 2)
                .ok_or_else(|| Diagnostic::error("this string is never closed").at(Span::new(start, start + 1))),
            [b';', ..] | [b'/', b'*', ..] => Ok(self.end_of_comment(start)),
            _ => Ok(start + 1),
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.move_to(self.at + 1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_word(&[byte])) }
    }

    /// Eats a comma, unless it starts the metadata at the end of an instruction.
    #[inline]
    pub fn more(&mut self) -> bool {
        let mut after = *self;
        let more = after.eat(b',') && after.peek() != b'!';
        if more {
            *self = after;
        }
        more
    }

    #[inline]
    fn word_at(&self, start: usize) -> &'a [u8] {
        let rest = self.text.get(start..).unwrap_or_default();
        &rest[..word_length(rest)]
    }

    /// The keyword, number or label that comes next; empty if something else does.
    #[inline]
    pub fn peek_word(&self) -> &'a [u8] {
        self.word_at(self.at)
    }

    /// Consumes what `peek_word` returned.
    #[inline]
    pub fn pass(&mut self, word: &[u8]) {
        self.move_to(self.at + word.len());
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.pass(word);
        word
    }

    #[inline]
    pub fn eat_word(&mut self, word: &[u8]) -> bool {
        let end = self.at + word.len();
        let found = self.text.get(self.at..end) == Some(word) && !IS_WORD_BYTE[usize::from(self.byte(end))];
        if found {
            self.move_to(end);
        }
        found
    }

    #[inline]
    pub fn expect_word(&mut self, word: &[u8]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    /// Consumes the next word if `meaning` knows it.
    #[inline]
    pub fn keyword<T>(&mut self, meaning: impl FnOnce(&'a [u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        meaning(word).inspect(|_| self.pass(word))
    }

    /// Consumes the word at `start` if it is a number of up to nine digits without leading zeros. Most names and
    /// constants are, and this reads them in one pass.
    #[inline(always)]
    pub fn small_number(&mut self, start: usize) -> Option<u32> {
        let (mut end, mut value) = (start, 0u32);
        while let digit @ b'0'..=b'9' = self.byte(end) {
            (end, value) = (end + 1, value.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')));
        }
        let is_plain = end - start == 1 || ((2..=9).contains(&(end - start)) && self.byte(start) != b'0');
        if !is_plain || IS_WORD_BYTE[usize::from(self.byte(end))] {
            return None;
        }
        self.move_to(end);
        Some(value)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let small = self.small_number(self.at).map(u64::from);
        small.or_else(|| self.keyword(decimal)).ok_or_else(|| self.expected("a number"))
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let end = self.end_of_string_or_comment(self.at)?;
        let contents = &self.text[self.at + 1..end - 1];
        self.move_to(end);
        Ok(unescape(contents))
    }

    pub fn utf8_string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    pub fn assembly(&mut self) -> Result<String> {
        let at = self.at;
        String::from_utf8(self.string()?.into()).map_err(|_| self.error_at(at, "inline assembly must be UTF-8"))
    }

    /// Reads the name after `sigil`.
    #[inline]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", char::from(sigil))));
        }
        self.at += 1;
        self.bare_name()
    }

    pub fn bare_name(&mut self) -> Result<Name<'a>> {
        let word = self.peek_word();
        if word.is_empty() {
            return self.quoted_name();
        }
        let number = self.small_number(self.at);
        if number.is_none() {
            self.pass(word);
        }
        Ok(Name { text: word.into(), number })
    }

    #[cold]
    fn quoted_name(&mut self) -> Result<Name<'a>> {
        let start = self.at;
        if self.peek() != b'"' {
            return Err(self.expected("a name"));
        }
        let mut text = self.string()?;
        if text.is_empty() || text.contains(&0) {
            return Err(self.error_at(start, "a name cannot be empty or hold a zero byte"));
        }
        // `@"7"` is not `@7`. The mark is the one that IR itself puts before a literal symbol name.
        if text.iter().all(u8::is_ascii_digit) {
            text.to_mut().insert(0, 1);
        }
        Ok(Name { text, number: None })
    }

    /// Whether `name:` comes next.
    pub fn is_at_label(&self) -> bool {
        self.byte(self.token_at(self.at).end as usize) == b':'
    }

    pub fn skip_token(&mut self) {
        self.move_to(self.token_at(self.at).end as usize);
    }

    /// Skips one token, or a bracket with all that it holds.
    pub fn skip_group(&mut self) -> Result<()> {
        let (start, mut at, mut depth) = (self.at, self.at, 0usize);
        if !matches!(self.peek(), b'(' | b'[' | b'{' | b'<') {
            self.skip_token();
            return Ok(());
        }
        while let Some(byte) = self.text.get(at) {
            match byte {
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth -= 1,
                b'"' | b';' | b'/' => at = self.end_of_string_or_comment(at)? - 1,
                _ => {}
            }
            at += 1;
            if depth == 0 {
                self.move_to(at);
                return Ok(());
            }
        }
        Err(self.error_at(start, "this bracket is never closed"))
    }

    /// Skips the `(...)` of an attribute, if it has any.
    #[inline]
    pub fn skip_arguments(&mut self) -> Result<()> {
        if self.peek() == b'(' { self.skip_group() } else { Ok(()) }
    }

    /// The token that starts at `start`, with its sigil.
    pub fn token_at(&self, start: usize) -> Span {
        let name = start + usize::from(matches!(self.byte(start), b'%' | b'@' | b'!' | b'#' | b'$'));
        let end = match self.byte(name) {
            b'"' => self.end_of_string_or_comment(name).unwrap_or(name + 1),
            _ => name + self.word_at(name).len(),
        };
        let continuation = self.text.iter().skip(start + 1).take_while(|&&byte| byte & 0xc0 == 0x80).count();
        Span::new(start.min(self.text.len()), end.max(start + 1 + continuation).min(self.text.len()))
    }

    /// The text of the token that starts at `start`, for a message.
    pub fn spelling(&self, start: usize) -> Cow<'a, str> {
        let token = self.token_at(start);
        shown(&self.text[token.start as usize..token.end as usize])
    }

    #[cold]
    pub fn error_at(&self, start: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.token_at(start))
    }

    /// An error of the form "`token` `predicate`".
    #[cold]
    pub fn token_error(&self, start: usize, predicate: &str) -> Diagnostic {
        self.error_at(start, format!("`{}` {predicate}", self.spelling(start)))
    }

    /// Refuses, by name, the construct that the token at `start` stands for.
    #[cold]
    pub fn unsupported(&self, start: usize) -> Diagnostic {
        self.token_error(start, "is not supported")
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        if self.is_done() {
            let end = self.text.trim_ascii_end().len();
            return Diagnostic::error(format!("expected {what}, but nothing follows")).at(Span::new(end, end));
        }
        self.error_at(self.at, format!("expected {what}, found `{}`", self.spelling(self.at)))
    }

    #[cold]
    fn expected_word(&self, word: &[u8]) -> Diagnostic {
        self.expected(&format!("`{}`", shown(word)))
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }
}

/// Replaces `\\` and `\XX`. Any other backslash stands for itself.
fn unescape(mut rest: &[u8]) -> Cow<'_, [u8]> {
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (first, 2),
            [b'\\', high, low, ..] => {
                digit(high).zip(digit(low)).map_or((first, 1), |(high, low)| ((high << 4 | low) as u8, 3))
            }
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes.into()
}
