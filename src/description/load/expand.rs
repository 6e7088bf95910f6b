//! Loops, templates and includes. They work on tokens, and hand the parser one top-level line at a time, so the
//! expanded description never exists as a whole.

use super::Loader;
use super::lexer::{Token, lex};
use super::words::{Spelling, Word};
use crate::support::{Diagnostic, Result, Slice, Source};
use smallvec::SmallVec;
use std::rc::Rc;
use std::sync::Arc;

const MAX_DEPTH: u32 = 64;
const MAX_WORK: usize = 8_000_000;
const MAX_WORD: usize = 1024;
const MAX_FILE: usize = 16 << 20;
const VERSION: i64 = 1;

type Tokens = SmallVec<[Token; 2]>;

/// The arguments in force, the innermost last.
type Arguments = Vec<(Word, Tokens)>;

pub(super) struct Template {
    parameters: Vec<Word>,
    body: Vec<Token>,
    /// The arguments of the loops and templates around its declaration.
    outer: Arguments,
}

impl Loader<'_> {
    pub(super) fn read_file(&mut self, source: Arc<Source>, arguments: &mut Arguments) -> Result<()> {
        let (Ok(file), ..MAX_FILE) = (u8::try_from(self.target.files.len()), source.text.len()) else {
            return Err(Diagnostic::error("a description has at most 256 files, each under 16 MiB"));
        };
        self.target.files.push(Arc::clone(&source));
        let tokens = lex(&source.text, file, &mut self.words).map_err(|error| error.in_source(&source))?;
        let body = self.after_version(&tokens, file == 0)?;
        self.expand(body, arguments)
    }

    /// An included file need not repeat the version.
    fn after_version<'t>(&self, tokens: &'t [Token], is_required: bool) -> Result<&'t [Token]> {
        match tokens {
            [lowr, dash, target, version, rest @ ..]
                if self.text(*lowr) == "lowr" && (dash.word, target.word) == (Word::MINUS, Word::TARGET) =>
            {
                if self.words[version.word].spelling != Spelling::Number(VERSION) {
                    return Err(self.error(*version, format!("this lowr reads version {VERSION} of the language")));
                }
                Ok(rest)
            }
            _ if is_required => Err(self.error(tokens[0], format!("a description starts `lowr-target {VERSION}`"))),
            _ => Ok(tokens),
        }
    }

    fn expand(&mut self, mut tokens: &[Token], arguments: &mut Arguments) -> Result<()> {
        self.depth += 1;
        while let [first, rest @ ..] = tokens {
            if self.depth > MAX_DEPTH {
                return Err(self.error(*first, format!("templates, loops and includes nest over {MAX_DEPTH} deep")));
            }
            tokens = match first.word {
                Word::FOR => self.repeat(*first, rest, arguments)?,
                Word::WHEN | Word::UNLESS => self.choose(*first, rest, arguments)?,
                Word::TEMPLATE => self.declare_template(*first, rest, arguments)?,
                Word::INCLUDE => self.include(*first, rest, arguments)?,
                _ => self.expand_statement(tokens, arguments)?,
            };
        }
        self.depth -= 1;
        Ok(())
    }

    /// A parameter at the start of a statement can stand for a template's name, or for whole statements.
    fn expand_statement<'t>(&mut self, tokens: &'t [Token], arguments: &Arguments) -> Result<&'t [Token]> {
        let (first, rest) = tokens.split_at(1);
        let head = match self.words[first[0].word].spelling {
            Spelling::Parameter(_) | Spelling::Pasted(_) => &self.substituted(first, arguments)?,
            _ => first,
        };
        match (head, rest) {
            ([name], [open, ..]) if open.word == Word::OPEN && self.words[name.word].is_template => {
                self.call(*name, rest, arguments)
            }
            ([_, _, ..], _) => self.expand(head, &mut Arguments::new()).map(|()| rest),
            _ => self.copy_statement(tokens, arguments),
        }
    }

    /// Copies up to the next place where a statement can start.
    fn copy_statement<'t>(&mut self, tokens: &'t [Token], arguments: &Arguments) -> Result<&'t [Token]> {
        let end = tokens.iter().position(|token| token.word <= Word::OPEN_BRACE).unwrap_or(tokens.len() - 1);
        let mut line = std::mem::take(&mut self.line);
        self.substitute(&tokens[..=end], arguments, &mut line)?;
        self.line = line;
        match tokens[end].word {
            Word::OPEN_BRACE => self.open_braces += 1,
            Word::CLOSE_BRACE => self.open_braces -= 1,
            Word::NEWLINE if self.open_braces == 0 => {
                self.read_line().map_err(|error| self.with_arguments(error, arguments))?;
            }
            _ => {}
        }
        Ok(&tokens[end + 1..])
    }

    fn substituted(&mut self, tokens: &[Token], arguments: &Arguments) -> Result<Vec<Token>> {
        let mut out = Vec::with_capacity(2 * tokens.len());
        self.substitute(tokens, arguments, &mut out).map(|()| out)
    }

    fn with_arguments(&self, error: Diagnostic, arguments: &Arguments) -> Diagnostic {
        let shown = arguments.iter().map(|(name, tokens)| {
            let mut text = format!("{} = ", self.words.text(*name));
            self.write_tokens(tokens, &mut text);
            text
        });
        match shown.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => error,
            list => error.with_note(format!("with {list}")),
        }
    }

    fn expand_body(&mut self, at: Token, body: &[Token], arguments: &mut Arguments) -> Result<()> {
        self.expand(body, arguments)?;
        self.copy_statement(&[at.with_word(Word::NEWLINE)], arguments).map(drop)
    }

    /// Splits `header { body } rest`.
    fn split_block<'t>(&mut self, keyword: Token, tokens: &'t [Token]) -> Result<[&'t [Token]; 3]> {
        let mut open = 0;
        while tokens.get(open).is_some_and(|token| token.word > Word::OPEN_BRACE) {
            open += group_length(&tokens[open..]);
        }
        if tokens.get(open).is_none_or(|token| token.word != Word::OPEN_BRACE) {
            return Err(self.error(keyword, "expected `{` before the end of this statement"));
        }
        let end = open + group_length(&tokens[open..]);
        self.spend(keyword, end)?;
        Ok([&tokens[..open], &tokens[open + 1..end - 1], &tokens[end..]])
    }

    fn repeat<'t>(&mut self, keyword: Token, tokens: &'t [Token], arguments: &mut Arguments) -> Result<&'t [Token]> {
        let [header, body, rest] = self.split_block(keyword, tokens)?;
        let Some(split) = header.iter().position(|token| token.word == Word::IN) else {
            return Err(self.error(keyword, "expected `for NAME in ...` or `for (A, B) in ...`"));
        };
        let names = self.parameters(&header[..split])?;
        let list = self.substituted(&header[split + 1..], arguments)?;
        let outer = arguments.len();
        for row in self.rows(&list)? {
            let values = if row[0].word == Word::OPEN { split_arguments(&row) } else { vec![&row[..]] };
            self.bind(row[0], &names, &values, arguments)?;
            self.expand_body(keyword, body, arguments)?;
            arguments.truncate(outer);
        }
        Ok(rest)
    }

    /// `when WORD in A B { ... }` and its opposite.
    fn choose<'t>(&mut self, keyword: Token, tokens: &'t [Token], arguments: &mut Arguments) -> Result<&'t [Token]> {
        let [header, body, rest] = self.split_block(keyword, tokens)?;
        let test = self.substituted(header, arguments)?;
        let Some(split) = test.iter().position(|token| token.word == Word::IN) else {
            return Err(self.error(keyword, format!("expected `{} WORD in ...`", self.text(keyword))));
        };
        let is_subject =
            |row: &Tokens| row.iter().map(|token| token.word).eq(test[..split].iter().map(|token| token.word));
        if self.rows(&test[split + 1..])?.iter().any(is_subject) == (keyword.word == Word::WHEN) {
            self.expand_body(keyword, body, arguments)?;
        }
        Ok(rest)
    }

    /// The items of a loop: groups in parentheses, runs of tokens with no space between them, and ranges.
    fn rows(&mut self, mut list: &[Token]) -> Result<Vec<Tokens>> {
        let mut rows = Vec::new();
        while let Some(first) = list.first() {
            let mut end = group_length(list);
            let is_run = !matches!(first.word, Word::OPEN | Word::COMMA);
            while is_run && list.get(end).is_some_and(|next| next.is_glued && next.word != Word::COMMA) {
                end += group_length(&list[end..]);
            }
            match list[..end] {
                [only] if only.word == Word::COMMA => {}
                [low, dots, high] if dots.word == Word::RANGE => {
                    rows.extend(self.range(low, high)?.into_iter().map(|token| Tokens::from_slice(&[token])));
                }
                ref row => rows.push(row.into()),
            }
            list = &list[end..];
        }
        Ok(rows)
    }

    /// `r8d..r15d`, both ends included.
    pub(super) fn range(&mut self, low: Token, high: Token) -> Result<Vec<Token>> {
        let (from, to) = (Rc::clone(&self.words[low.word].text), Rc::clone(&self.words[high.word].text));
        let (prefix, numbers, suffix) = match (split_number(&from), split_number(&to)) {
            (Some(from), Some(to)) if (from.0, from.2) == (to.0, to.2) && from.1 <= to.1 => {
                (from.0, from.1..=to.1, from.2)
            }
            _ => return Err(self.error(low, "the ends of a range must differ only in one rising number")),
        };
        self.spend(low, numbers.len() * (from.len() + 16))?;
        Ok(numbers.map(|number| low.with_word(self.words.intern(&format!("{prefix}{number}{suffix}")))).collect())
    }

    fn parameters(&self, tokens: &[Token]) -> Result<Vec<Word>> {
        let names = tokens.iter().filter(|token| !matches!(token.word, Word::OPEN | Word::CLOSE | Word::COMMA));
        names.map(|&token| self.as_name(token).map(|name| name.word)).collect()
    }

    fn bind(&mut self, at: Token, names: &[Word], values: &[&[Token]], arguments: &mut Arguments) -> Result<()> {
        if names.len() != values.len() && !(names.is_empty() && matches!(values, [[]])) {
            return Err(self.error(at, format!("expected {} arguments, found {}", names.len(), values.len())));
        }
        arguments.extend(names.iter().copied().zip(values.iter().map(|&value| Tokens::from_slice(value))));
        self.spend(at, arguments.iter().map(|(_, tokens)| 1 + tokens.len()).sum())
    }

    fn declare_template<'t>(&mut self, keyword: Token, tokens: &'t [Token], outer: &Arguments) -> Result<&'t [Token]> {
        let [header, body, rest] = self.split_block(keyword, tokens)?;
        let name = self.substituted(&header[..header.len().min(1)], outer)?;
        let [name] = name[..] else { return Err(self.error(keyword, "expected the template's name")) };
        let template = Template { parameters: self.parameters(&header[1..])?, body: body.into(), outer: outer.clone() };
        if self.templates.insert(self.as_name(name)?.word, Rc::new(template)).is_some() {
            return Err(self.twice(name, "template"));
        }
        self.words[name.word].is_template = true;
        Ok(rest)
    }

    fn call<'t>(&mut self, name: Token, tokens: &'t [Token], arguments: &Arguments) -> Result<&'t [Token]> {
        let (group, rest) = tokens.split_at(group_length(tokens));
        let list = self.substituted(group, arguments)?;
        let template = Rc::clone(&self.templates[&name.word]);
        let mut inner = template.outer.clone();
        self.bind(name, &template.parameters, &split_arguments(&list), &mut inner)?;
        self.expand_body(name, &template.body, &mut inner)?;
        Ok(rest)
    }

    fn include<'t>(&mut self, keyword: Token, tokens: &'t [Token], arguments: &Arguments) -> Result<&'t [Token]> {
        let path = self.substituted(&tokens[..tokens.len().min(1)], arguments)?;
        let Some(name) = path.first().and_then(|&token| self.text(token).strip_prefix('"')) else {
            return Err(self.error(keyword, "expected a file's name in quotes after `include`"));
        };
        let result = (self.includes.0)(name).and_then(|source| self.read_file(source, &mut arguments.clone()));
        result.map_err(|error| if error.line().is_some() { error } else { self.error(keyword, error.message()) })?;
        Ok(&tokens[1..])
    }

    fn substitute(&mut self, tokens: &[Token], arguments: &Arguments, out: &mut Vec<Token>) -> Result<()> {
        let start = out.len();
        out.reserve(tokens.len());
        for &token in tokens {
            match self.words[token.word].spelling {
                Spelling::Parameter(name) => {
                    let value = argument(arguments, name).ok_or_else(|| self.unbound(token, name))?;
                    if let [first, rest @ ..] = value {
                        out.push(Token { is_glued: token.is_glued, ..*first });
                        if !rest.is_empty() {
                            self.spend(token, rest.len())?;
                            out.extend_from_slice(rest);
                        }
                    }
                }
                Spelling::Pasted(parameters) => out.extend(self.paste(token, parameters, arguments)?),
                _ => out.push(token),
            }
        }
        tokens.first().map_or(Ok(()), |&first| self.spend(first, tokens.len().max(out.len() - start)))
    }

    /// In a string, a `$` that names no parameter is text: assembly syntax is full of them.
    fn paste(&mut self, token: Token, parameters: Slice, arguments: &Arguments) -> Result<Option<Token>> {
        let mut text = std::mem::take(&mut self.pasted);
        text.clear();
        let (spelled, mut copied) = (self.text(token), 0);
        for (name, place) in &self.words.parameters[parameters.range()] {
            match argument(arguments, *name) {
                Some(value) => {
                    text.push_str(&spelled[copied..place.start]);
                    self.write_tokens(value, &mut text);
                    copied = place.end;
                }
                None if spelled.starts_with('"') => {}
                None => return Err(self.unbound(token, *name)),
            }
            if text.len() > MAX_WORD {
                return Err(self.error(token, format!("this expands to more than {MAX_WORD} bytes")));
            }
        }
        text.push_str(&spelled[copied..]);
        self.spend(token, text.len())?;
        let pasted = (!text.is_empty()).then(|| token.with_word(self.words.intern(&text)));
        self.pasted = text;
        Ok(pasted)
    }

    fn write_tokens(&self, tokens: &[Token], out: &mut String) {
        for (at, &token) in tokens.iter().enumerate() {
            if at > 0 && !token.is_glued {
                out.push(' ');
            }
            let text = self.text(token);
            out.push_str(text.strip_prefix('"').unwrap_or(text));
        }
    }

    fn unbound(&self, token: Token, name: Word) -> Diagnostic {
        self.error(token, format!("no loop or template around this has a parameter `{}`", self.words.text(name)))
            .with_help("write `${NAME}` when more letters follow the name")
    }

    /// Bounds the time and memory that any description can take.
    pub(super) fn spend(&mut self, at: Token, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(self.error(at, format!("the description expands to more than {MAX_WORK} tokens")));
        }
        Ok(())
    }
}

fn argument(arguments: &Arguments, name: Word) -> Option<&[Token]> {
    arguments.iter().rfind(|(parameter, _)| *parameter == name).map(|(_, value)| &value[..])
}

/// The length of the first token or, if that opens a bracket, of all up to its match.
fn group_length(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let last = tokens.iter().position(|token| {
        match token.word {
            Word::OPEN | Word::OPEN_BRACE | Word::OPEN_SQUARE => depth += 1,
            Word::CLOSE | Word::CLOSE_BRACE | Word::CLOSE_SQUARE => depth -= 1,
            _ => {}
        }
        depth <= 0
    });
    last.map_or(tokens.len(), |last| last + 1)
}

/// Splits `(a, b + c, ())` at its own commas; `()` is an empty argument.
fn split_arguments(group: &[Token]) -> Vec<&[Token]> {
    let mut rest = &group[1..group.len() - 1];
    let mut values = Vec::with_capacity(8);
    loop {
        let mut end = 0;
        while rest.get(end).is_some_and(|token| token.word != Word::COMMA) {
            end += group_length(&rest[end..]);
        }
        values.push(if end == 2 && rest[0].word == Word::OPEN { &[] } else { &rest[..end] });
        match rest.get(end + 1..) {
            Some(after) => rest = after,
            None => return values,
        }
    }
}

/// Splits a name around its last number.
fn split_number(name: &str) -> Option<(&str, u16, &str)> {
    let (head, suffix) = name.split_at(name.rfind(|c: char| c.is_ascii_digit())? + 1);
    let prefix = head.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((prefix, head[prefix.len()..].parse().ok()?, suffix))
}
