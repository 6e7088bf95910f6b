//! The `assembler` statement.

use super::Loader;
use super::lexer::Token;
use crate::description::{ClassId, Kind, Letter, RegisterStack, Setting, Sort};
use crate::support::Result;

const CLAUSES: &str = "constraint bare_address condition_output view prints suffixes setting around alias fixed prefix \
    spelling stack";

impl Loader<'_> {
    pub(super) fn assembler(&mut self) -> Result<()> {
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "constraint" => loader.constraint()?,
                "bare_address" => {
                    let code = loader.owned_string()?;
                    loader.target.assembler.bare_addresses.push(code);
                }
                "condition_output" => {
                    loader.target.assembler.condition_output = Some((loader.class_name()?, loader.owned_string()?));
                }
                "stack" => loader.register_stack()?,
                "view" => loader.register_view()?,
                "prints" => {
                    let (letter, sort) = (loader.owned_string()?, loader.one_of("sort", Sort::ALL, Sort::name)?);
                    let text = loader.owned_string()?;
                    loader.target.assembler.letters.push((letter, Letter::Prints(sort, text)));
                }
                "suffixes" => loader.target.assembler.suffixes = loader.owned_strings()?,
                "setting" => {
                    let setting = loader.one_of("setting", Setting::ALL, Setting::name)?;
                    let directives = loader.owned_strings()?.into_iter();
                    loader.target.assembler.settings.extend(directives.map(|directive| (directive, setting)));
                }
                "around" => loader.target.assembler.around = [loader.owned_string()?, loader.owned_string()?],
                "alias" => {
                    let (pattern, replacement) = (loader.owned_string()?, loader.owned_string()?);
                    loader.target.assembler.aliases += &format!("{pattern}\0{replacement}\n");
                }
                "fixed" => loader.fixed_bytes("", "")?,
                "prefix" => loader.fixed_bytes(" ...", "; ...")?,
                "spelling" => {
                    let register = loader.register_name()?;
                    for name in loader.owned_strings()? {
                        loader.target.assembler.register_names += &format!("{name}\0{}\n", register.0);
                    }
                }
                _ => return Err(loader.unknown(keyword, "clause", CLAUSES.split_whitespace())),
            }
            Ok(())
        })
    }

    fn owned_string(&mut self) -> Result<Box<str>> {
        self.string().map(Box::from)
    }

    fn owned_strings(&mut self) -> Result<Vec<Box<str>>> {
        std::iter::from_fn(|| self.has_more().then(|| self.owned_string())).collect()
    }

    fn one_of<T: Copy>(&mut self, sort: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
        let token = self.name()?;
        let found = all.iter().copied().find(|&one| name(one) == self.text(token));
        found.ok_or_else(|| self.unknown(token, sort, all.iter().copied().map(name)))
    }

    fn class_named(&self, name: Token) -> Result<ClassId> {
        self.find(name, "class", |entry| if let Some(Kind::Register(class)) = entry.kind { Some(class) } else { None })
    }

    fn class_name(&mut self) -> Result<ClassId> {
        let name = self.name()?;
        self.class_named(name)
    }

    fn constraint(&mut self) -> Result<()> {
        let (code, mut kinds) = (self.owned_string()?, Vec::new());
        while self.has_more() {
            let name = self.name()?;
            kinds.push(match self.kind_named(name)? {
                kind @ Kind::Immediate(_) => kind,
                kind @ Kind::Register(class) if !self.target[class].types.is_empty() => kind,
                kind @ Kind::Composite(composite) if self.target[composite].address.is_some() => kind,
                _ => return Err(self.expected(name, "a class that holds values, an immediate or an address")),
            });
        }
        self.target.assembler.constraints.push((code, kinds));
        Ok(())
    }

    fn register_stack(&mut self) -> Result<()> {
        let (code, class, drop) = (self.owned_string()?, self.class_name()?, self.owned_string()?);
        let mut accesses = Vec::new();
        while self.has_more() {
            accesses.push((self.number()? as u32, [self.owned_string()?, self.owned_string()?]));
        }
        self.target.assembler.stack = Some(RegisterStack { code, class, drop, accesses });
        Ok(())
    }

    fn register_view(&mut self) -> Result<()> {
        let (letter, name) = (self.owned_string()?, self.name()?);
        let part = self.words[name.word].sub_index.map(Letter::Part);
        let view = part.map_or_else(|| self.class_named(name).map(Letter::View), Ok)?;
        self.target.assembler.letters.push((letter, view));
        Ok(())
    }

    /// Reads `mnemonic number, ...`. Each stands for the number's bytes from the highest that is not zero.
    fn fixed_bytes(&mut self, after_mnemonic: &str, after_bytes: &str) -> Result<()> {
        while self.has_more() {
            let (name, number) = (self.long_name()?, self.number()?);
            let bytes: Vec<_> = number.to_be_bytes().iter().skip_while(|&&byte| byte == 0).map(u8::to_string).collect();
            let line = format!("{}{after_mnemonic}\0.byte {}{after_bytes}\n", self.text(name), bytes.join(","));
            self.target.assembler.aliases += &line;
        }
        Ok(())
    }
}
