//! The tokens of a function's body. Lines matter there, so only `next_line` passes a line's end.

use crate::mir_text::spelling::{ALIGN_COMMENT, PINNED_COMMENT, STATE_COMMENT, is_name_byte};
use crate::support::{Diagnostic, Result, Span};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// The file, up to the end of what is being read.
    text: &'a str,
    /// Always at a token or a line's end.
    at: usize,
    /// The end of the last token.
    last: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, span: Span) -> Cursor<'a> {
        let mut cursor = Cursor { text: &text[..span.end as usize], at: span.start as usize, last: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// From `start` to the end of the last token.
    pub fn since(&self, start: usize) -> Span {
        Span::new(start, self.last.max(start))
    }

    pub fn text_since(&self, start: usize) -> &'a str {
        &self.text[start..self.last.max(start)]
    }

    /// The first byte of the next token, or a newline at the end of a line or of the text.
    pub fn peek(&self) -> u8 {
        match self.text.as_bytes().get(self.at) {
            None | Some(b';') => b'\n',
            Some(&byte) => byte,
        }
    }

    /// Takes `length` bytes as a token, and skips the blanks after it.
    pub fn advance(&mut self, length: usize) -> &'a str {
        let token = &self.rest()[..length];
        self.at += length;
        self.last = self.at;
        loop {
            self.at += self.length_of(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
            let is_comment = self.rest().starts_with("/*")
                && ![ALIGN_COMMENT, PINNED_COMMENT].iter().any(|kept| self.rest().starts_with(kept));
            match is_comment.then(|| self.rest().find("*/")).flatten() {
                Some(end) => self.at += end + 2,
                None => return token,
            }
        }
    }

    pub fn length_of(&self, accept: impl Fn(u8) -> bool) -> usize {
        self.rest().bytes().take_while(|&byte| accept(byte)).count()
    }

    /// Whether the next token follows the last with no blank between them.
    pub fn touches(&self, byte: u8) -> bool {
        self.at == self.last && self.peek() == byte
    }

    /// Skips empty lines and comments, and returns whether anything is left.
    pub fn next_line(&mut self) -> bool {
        while matches!(self.peek(), b'\n' | b'#') && !self.rest().starts_with(STATE_COMMENT) {
            if self.rest().is_empty() {
                return false;
            }
            self.skip_line();
        }
        true
    }

    pub fn skip_line(&mut self) {
        self.advance(self.rest().find('\n').map_or(self.rest().len(), |end| end + 1));
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        if found {
            self.advance(prefix.len());
        }
        found
    }

    pub fn expect(&mut self, prefix: &str) -> Result<()> {
        if self.eat(prefix) { Ok(()) } else { Err(self.expected(&format!("`{prefix}`"))) }
    }

    pub fn expect_line_end(&self) -> Result<()> {
        if self.peek() == b'\n' { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn peek_word(&self) -> &'a str {
        &self.rest()[..self.length_of(is_name_byte)]
    }

    pub fn word(&mut self) -> &'a str {
        self.advance(self.peek_word().len())
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    /// A word that stops at a dot, as the name of a register does.
    pub fn simple_word(&mut self) -> &'a str {
        self.advance(self.length_of(|byte| is_name_byte(byte) && byte != b'.'))
    }

    /// A word, or a string with its quotes.
    pub fn name(&mut self) -> Result<&'a str> {
        let Some(inside) = self.rest().strip_prefix('"') else {
            return if self.peek_word().is_empty() { Err(self.expected("a name")) } else { Ok(self.word()) };
        };
        match inside.find(['"', '\n']).filter(|&end| inside[end..].starts_with('"')) {
            Some(end) => Ok(self.advance(end + 2)),
            None => Err(Diagnostic::error("this string does not end on its line").at(self.token_span())),
        }
    }

    /// A decimal or hexadecimal integer.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let (start, sign) = (self.at, usize::from(self.peek() == b'-'));
        let (prefix, radix) = if self.rest().starts_with("0x") { (2, 16) } else { (sign, 10) };
        let digits = self.rest()[prefix..].bytes().take_while(|&byte| char::from(byte).is_digit(radix)).count();
        if digits == 0 {
            return Err(self.expected("a number"));
        }
        let token = self.advance(prefix + digits);
        let value = i128::from_str_radix(token.trim_start_matches("0x"), radix).ok().and_then(|n| T::try_from(n).ok());
        value.ok_or_else(|| Diagnostic::error(format!("the number {token} is out of range")).at(self.since(start)))
    }

    /// Skips from an opening bracket to the one that closes it.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let (mut depth, mut is_quoted) = (0, false);
        for (at, byte) in self.rest().bytes().enumerate().take_while(|&(_, byte)| byte != b'\n') {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'(' | b'{' | b'<' if !is_quoted => depth += 1,
                b')' | b'}' | b'>' if !is_quoted => depth -= 1,
                _ => {}
            }
            if depth == 0 && byte.is_ascii() {
                self.advance(at + 1);
                return Ok(());
            }
        }
        Err(Diagnostic::error("this bracket is not closed on its line").at(self.token_span()))
    }

    pub fn token_span(&self) -> Span {
        let first = self.rest().chars().next().filter(|_| self.peek() != b'\n').map_or(0, char::len_utf8);
        let word = self.rest()[first..].bytes().take_while(|&byte| first > 0 && is_name_byte(byte)).count();
        Span::new(self.at, self.at + first + word)
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let span = self.token_span();
        let found = match super::slice(self.text, span) {
            "" => "the end of the line".to_owned(),
            token => format!("`{}`", token.escape_debug()),
        };
        Diagnostic::error(format!("expected {what}, found {found}")).at(span)
    }
}
