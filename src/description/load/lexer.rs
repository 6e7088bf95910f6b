//! Splits a file into tokens. Brackets are known to balance afterwards, and only the line ends that end a statement
//! are left.

use super::words::{Word, Words, is_name_byte, parameter_at};
use crate::description::Place;
use crate::support::{Diagnostic, Result, Span};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Token {
    pub word: Word,
    pub start: u32,
    pub length: u16,
    pub file: u8,
    /// No space stands before it, as in the parts of `x86-64`.
    pub is_glued: bool,
}

impl Token {
    pub fn place(self) -> Place {
        Place { file: self.file.into(), span: Span { start: self.start, end: self.start + u32::from(self.length) } }
    }

    pub fn with_word(self, word: Word) -> Token {
        Token { word, ..self }
    }
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    words: &'a mut Words,
    tokens: Vec<Token>,
    open_brackets: Vec<Token>,
}

pub(super) fn lex(text: &str, file: u8, words: &mut Words) -> Result<Vec<Token>> {
    let mut lexer = Lexer { text, at: 0, words, tokens: Vec::with_capacity(text.len() / 3), open_brackets: Vec::new() };
    let mut previous_end = usize::MAX;
    while lexer.skip_space() {
        let start = lexer.at;
        let word = lexer.word()?;
        let length = u16::try_from(lexer.at - start).unwrap_or(u16::MAX);
        lexer.push(Token { word, start: start as u32, length, file, is_glued: start == previous_end })?;
        previous_end = lexer.at;
    }
    if let Some(open) = lexer.open_brackets.last() {
        let message = format!("this `{}` is never closed", lexer.words.text(open.word));
        return Err(Diagnostic::error(message).at(open.place().span));
    }
    lexer.tokens.push(Token { word: Word::NEWLINE, start: text.len() as u32, file, ..Token::default() });
    Ok(lexer.tokens)
}

impl Lexer<'_> {
    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(Span::new(self.at, self.at + 1))
    }

    /// Returns whether any text is left.
    fn skip_space(&mut self) -> bool {
        let mut is_continued = false;
        loop {
            match self.byte(0) {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'#' => self.at += self.text[self.at..].find('\n').unwrap_or(self.text.len() - self.at),
                b'\\' => (self.at, is_continued) = (self.at + 1, true),
                b'\n' if is_continued => (self.at, is_continued) = (self.at + 1, false),
                _ => return self.at < self.text.len(),
            }
        }
    }

    fn push(&mut self, token: Token) -> Result<()> {
        let previous = self.tokens.last().map_or(Word::NEWLINE, |token| token.word);
        match token.word {
            Word::NEWLINE => {
                let is_inside = self.open_brackets.last().is_some_and(|open| open.word != Word::OPEN_BRACE);
                if is_inside || matches!(previous, Word::NEWLINE | Word::ARROW | Word::COMMA | Word::IN) {
                    return Ok(());
                }
            }
            Word::ARROW if previous == Word::NEWLINE => self.tokens.truncate(self.tokens.len().saturating_sub(1)),
            Word::OPEN | Word::OPEN_BRACE | Word::OPEN_SQUARE => self.open_brackets.push(token),
            Word::CLOSE => self.close(token, Word::OPEN)?,
            Word::CLOSE_BRACE => self.close(token, Word::OPEN_BRACE)?,
            Word::CLOSE_SQUARE => self.close(token, Word::OPEN_SQUARE)?,
            _ => {}
        }
        self.tokens.push(token);
        Ok(())
    }

    fn close(&mut self, token: Token, opener: Word) -> Result<()> {
        let open = self.open_brackets.pop();
        if open.is_some_and(|open| open.word == opener) {
            return Ok(());
        }
        let message = format!("this `{}` has no `{}`", self.words.text(token.word), self.words.text(opener));
        let error = Diagnostic::error(message).at(token.place().span);
        Err(open.into_iter().fold(error, |error, open| error.with_label(open.place().span, "this is still open")))
    }

    fn word(&mut self) -> Result<Word> {
        let (word, length) = match (self.byte(0), self.byte(1)) {
            (first, _) if is_name_byte(first) || first == b'$' => return self.name(),
            (b'"', _) => return self.string(),
            (b'.', b'.') => (Word::RANGE, 2),
            (b'=', b'>') => (Word::ARROW, 2),
            (b'=', b'=') => (Word::EQUAL, 2),
            (b'!', b'=') => (Word::UNEQUAL, 2),
            (b'<', b'<') => (Word::SHIFT_LEFT, 2),
            (b'>', b'>') => (Word::SHIFT_RIGHT, 2),
            (b'<', b'=') => (Word::AT_MOST, 2),
            (b'>', b'=') => (Word::AT_LEAST, 2),
            (b'&', b'&') => (Word::AND, 2),
            (b'|', b'|') => (Word::OR, 2),
            (b'\n', _) => (Word::NEWLINE, 1),
            (b'(', _) => (Word::OPEN, 1),
            (b')', _) => (Word::CLOSE, 1),
            (b',', _) => (Word::COMMA, 1),
            (other, _) => {
                let unexpected = || self.error(format!("unexpected character {:?}", char::from(other)));
                (self.words.find(&self.text[self.at..=self.at]).ok_or_else(unexpected)?, 1)
            }
        };
        self.at += length;
        Ok(word)
    }

    fn name(&mut self) -> Result<Word> {
        let start = self.at;
        loop {
            match self.byte(0) {
                byte if is_name_byte(byte) => self.at += 1,
                b'$' => match parameter_at(&self.text[self.at..]) {
                    Some((_, rest)) => self.at = self.text.len() - rest.len(),
                    None => return Err(self.error("expected a parameter's name, as in `$W` or `${W}`")),
                },
                b'.' if self.byte(1).is_ascii_digit() && self.text[start..self.at].parse::<u64>().is_ok() => {
                    self.at += 1;
                }
                _ => return Ok(self.words.intern(&self.text[start..self.at])),
            }
        }
    }

    /// The word keeps the opening quote, which sets it apart from a name.
    fn string(&mut self) -> Result<Word> {
        let mut text = String::from('"');
        let mut characters = self.text[self.at + 1..].chars();
        loop {
            text.push(match characters.next() {
                Some('"') => break,
                None | Some('\n') => return Err(self.error("this string does not end on its line")),
                Some('\\') => match characters.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some(plain @ ('"' | '\\')) => plain,
                    _ => return Err(self.error(r#"the only escapes in a string are \n, \t, \" and \\"#)),
                },
                Some(plain) => plain,
            });
        }
        self.at = self.text.len() - characters.as_str().len();
        Ok(self.words.intern(&text))
    }
}
