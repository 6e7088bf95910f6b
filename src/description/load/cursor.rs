//! Reading the current line token by token, and saying what is wrong with it.

use super::Loader;
use super::lexer::Token;
use super::words::{Entry, Spelling, Word};
use crate::description::{Place, Ty};
use crate::support::{Diagnostic, Result};
use std::ops::RangeInclusive;

impl Loader<'_> {
    pub(super) fn text(&self, token: Token) -> &str {
        self.words.text(token.word)
    }

    pub(super) fn token(&self) -> Token {
        let past_end = || self.line.last().copied().unwrap_or_default().with_word(Word::END);
        self.line.get(self.at).copied().unwrap_or_else(past_end)
    }

    pub(super) fn peek(&self) -> Word {
        self.peek_past(0)
    }

    pub(super) fn peek_past(&self, tokens: usize) -> Word {
        self.line.get(self.at + tokens).map_or(Word::END, |token| token.word)
    }

    pub(super) fn next(&mut self) -> Token {
        let token = self.token();
        self.at += 1;
        token
    }

    pub(super) fn eat(&mut self, word: Word) -> bool {
        let is_there = self.peek() == word;
        self.at += usize::from(is_there);
        is_there
    }

    pub(super) fn expect(&mut self, word: Word) -> Result<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(self.token(), &format!("`{}`", self.words.text(word)))) }
    }

    /// Skips commas, which an empty argument can leave over, and says whether a list goes on.
    pub(super) fn has_more(&mut self) -> bool {
        while self.eat(Word::COMMA) {}
        !self.peek().ends_statement()
    }

    /// Whether a list of words goes on before a mark or one of these keywords.
    pub(super) fn has_word_before(&mut self, keywords: &[Word]) -> bool {
        self.has_more() && self.words[self.peek()].spelling != Spelling::Mark && !keywords.contains(&self.peek())
    }

    pub(super) fn as_name(&self, token: Token) -> Result<Token> {
        match self.words[token.word].spelling {
            Spelling::Name | Spelling::Type(_) => Ok(token),
            _ => Err(self.expected(token, "a name")),
        }
    }

    pub(super) fn name(&mut self) -> Result<Token> {
        let token = self.next();
        self.as_name(token)
    }

    /// A name that may have dashes and dots in it, such as `x86-64` or `sse4.1`.
    pub(super) fn long_name(&mut self) -> Result<Token> {
        let is_part = |loader: &Self| {
            let spelling = loader.words[loader.peek()].spelling;
            matches!(spelling, Spelling::Name | Spelling::Type(_) | Spelling::Number(_) | Spelling::Float(_))
        };
        if !is_part(self) {
            return Err(self.expected(self.token(), "a name"));
        }
        let first = self.next();
        let goes_on = |loader: &Self| {
            loader.token().is_glued && (is_part(loader) || matches!(loader.peek(), Word::MINUS | Word::DOT))
        };
        if !goes_on(self) {
            return Ok(first);
        }
        let mut text = self.text(first).to_owned();
        while goes_on(self) {
            let part = self.next();
            text.push_str(self.text(part));
        }
        Ok(first.with_word(self.words.intern(&text)))
    }

    pub(super) fn long_names(&mut self, keywords: &[Word]) -> Result<Vec<Token>> {
        let mut names = Vec::new();
        while self.has_word_before(keywords) {
            let first = self.long_name()?;
            if self.eat(Word::RANGE) {
                let last = self.long_name()?;
                names.extend(self.range(first, last)?);
            } else {
                names.push(first);
            }
        }
        Ok(names)
    }

    pub(super) fn string(&mut self) -> Result<&str> {
        let token = self.next();
        self.text(token).strip_prefix('"').ok_or_else(|| self.expected(token, "a string"))
    }

    /// A sum of literals, as a template may write: `$N + 4`.
    pub(super) fn number(&mut self) -> Result<i64> {
        let mut sum = self.literal()?;
        while self.eat(Word::PLUS) {
            sum = sum.wrapping_add(self.literal()?);
        }
        Ok(sum)
    }

    /// A number, or the name of a condition or a fence.
    fn literal(&mut self) -> Result<i64> {
        let is_negative = self.eat(Word::MINUS);
        let token = self.next();
        let number = self.words.constant(token.word).ok_or_else(|| self.expected(token, "a number"))?;
        Ok(if is_negative { number.wrapping_neg() } else { number })
    }

    pub(super) fn number_in(&mut self, range: RangeInclusive<u32>) -> Result<u32> {
        let token = self.token();
        let number = u32::try_from(self.number()?).ok().filter(|number| range.contains(number));
        number.ok_or_else(|| self.expected(token, &format!("a number from {} to {}", range.start(), range.end())))
    }

    pub(super) fn short_number(&mut self) -> Result<u16> {
        Ok(self.number_in(0..=u16::MAX.into())? as u16)
    }

    pub(super) fn power_of_two(&mut self) -> Result<u32> {
        let token = self.token();
        let number = self.number_in(1..=1 << 16)?;
        if number.is_power_of_two() { Ok(number) } else { Err(self.expected(token, "a power of two")) }
    }

    pub(super) fn type_of(&self, word: Word) -> Option<Ty> {
        if let Spelling::Type(ty) = self.words[word].spelling { Some(ty) } else { None }
    }

    pub(super) fn types(&mut self) -> Vec<Ty> {
        let mut types = Vec::new();
        while let (true, Some(ty)) = (self.has_more(), self.type_of(self.peek())) {
            types.push(ty);
            self.at += 1;
        }
        types
    }

    /// Reads `(item, item)`.
    pub(super) fn parenthesised(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(Word::OPEN)?;
        while self.has_more() && self.peek() != Word::CLOSE {
            item(self)?;
            if !matches!(self.peek(), Word::COMMA | Word::CLOSE) {
                return Err(self.expected(self.token(), "`,` or `)`"));
            }
        }
        self.expect(Word::CLOSE)
    }

    /// Reads statements up to `end`.
    pub(super) fn statements(&mut self, end: Word, mut statement: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.eat(end) {
            if !self.eat(Word::NEWLINE) && !self.eat(Word::SEMICOLON) {
                statement(self)?;
                self.end_statement()?;
            }
        }
        Ok(())
    }

    pub(super) fn end_statement(&self) -> Result<()> {
        if self.peek().ends_statement() { Ok(()) } else { Err(self.expected(self.token(), "the end of the statement")) }
    }

    /// Reads `{ keyword ...; keyword ... }`, if there is one.
    pub(super) fn block(&mut self, mut clause: impl FnMut(&mut Self, Token) -> Result<()>) -> Result<()> {
        if !self.eat(Word::OPEN_BRACE) {
            return Ok(());
        }
        self.statements(Word::CLOSE_BRACE, |loader| {
            let keyword = loader.name()?;
            clause(loader, keyword)
        })
    }

    /// What a name has been declared to be, among things of one sort.
    pub(super) fn find<T>(&self, name: Token, sort: &str, get: impl Fn(&Entry) -> Option<T>) -> Result<T> {
        get(&self.words[name.word]).ok_or_else(|| self.unknown(name, sort, self.words.all(|e| get(e).is_some())))
    }

    /// Gives a name its meaning, unless it has one of this sort already.
    pub(super) fn declare<T>(
        &mut self,
        name: Token,
        sort: &str,
        field: impl Fn(&mut Entry) -> &mut Option<T>,
        value: T,
    ) -> Result<()> {
        if field(&mut self.words[name.word]).replace(value).is_some() { Err(self.twice(name, sort)) } else { Ok(()) }
    }

    pub(super) fn check_room(&self, at: Token, count: usize, limit: usize, things: &str) -> Result<()> {
        if count < limit { Ok(()) } else { Err(self.error(at, format!("there can be at most {limit} {things}"))) }
    }

    #[cold]
    pub(super) fn error(&self, at: Token, message: impl Into<String>) -> Diagnostic {
        let Place { file, span } = at.place();
        Diagnostic::error(message).at(span).in_source(&self.target.files[usize::from(file)])
    }

    #[cold]
    pub(super) fn expected(&self, found: Token, what: &str) -> Diagnostic {
        let shown = match self.text(found) {
            "" | "\n" => "the end of the line".to_owned(),
            text if text.starts_with('"') => "a string".to_owned(),
            text => format!("`{text}`"),
        };
        self.error(found, format!("expected {what}, found {shown}"))
    }

    #[cold]
    pub(super) fn unknown<'n>(&self, name: Token, sort: &str, known: impl IntoIterator<Item = &'n str>) -> Diagnostic {
        self.error(name, format!("unknown {sort} `{}`", self.text(name))).suggesting(self.text(name), known)
    }

    #[cold]
    pub(super) fn twice(&self, name: Token, sort: &str) -> Diagnostic {
        self.error(name, format!("there is already a {sort} named `{}`", self.text(name)))
    }
}
