//! An outline of LLVM IR: entities, blocks and instructions, each as its text.

mod bodies;
pub(super) mod entities;

use super::search::{Step, Subject};
use super::tokens::{first_word, groups, nested, pieces, rewrite, tokens, words};
use crate::ir::{self, Body, BodyReader, Type};
use crate::support::Source;
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(super) struct Module {
    /// All but the defined functions.
    entities: Vec<String>,
    functions: Vec<Function>,
}

#[derive(Clone)]
struct Function {
    /// From `define` to the name.
    head: String,
    parameters: Vec<String>,
    /// What stands between the parameters and the body.
    tail: String,
    blocks: Vec<Block>,
    /// Every value that the function ever had, with its type if that is known and no aggregate.
    values: Arc<FxHashMap<String, Option<String>>>,
}

#[derive(Clone)]
struct Block {
    /// With its `%`.
    label: String,
    instructions: Vec<String>,
}

const TERMINATORS: &[&str] = &["ret", "br", "switch", "indirectbr", "unreachable", "invoke", "callbr", "resume"];

/// Words that start a line but no instruction.
const CONTINUATIONS: &[&str] = &["to", "unwind", "cleanup", "catch", "filter", "[", ","];

impl Subject for Module {
    const STEPS: &'static [Step<Module>] = &[
        ("functions", entities::drop_bodies),
        ("metadata", entities::drop_attachments),
        ("initialisers", entities::drop_initialisers),
        ("module flags", entities::drop_headers),
        ("unused globals", |module, pick| module.drop_unused("", pick)),
        ("blocks", |module, pick| module.edit(|function| function.drop_blocks(pick))),
        ("branches", |module, pick| module.edit(|function| function.decide_branches(<[_]>::first, pick))),
        ("branches", |module, pick| module.edit(|function| function.decide_branches(<[_]>::last, pick))),
        ("jumps", |module, pick| module.edit(|function| function.merge_blocks(pick))),
        ("instructions", |module, pick| module.edit(|function| function.drop_instructions(pick))),
        ("instructions", |module, pick| module.edit(|function| function.forward_operands(pick))),
        ("parameters", |module, pick| module.edit(|function| function.drop_parameters(pick))),
        ("attributes", entities::drop_attributes),
    ];

    fn instruction_count(&self) -> usize {
        self.functions.iter().flat_map(|function| &function.blocks).map(|block| block.instructions.len()).sum()
    }
}

/// The name that an instruction defines.
fn result(instruction: &str) -> Option<&str> {
    Some(first_word(instruction)).filter(|word| word.starts_with('%'))
}

fn opcode(instruction: &str) -> &str {
    words(instruction).nth(if result(instruction).is_some() { 2 } else { 0 }).unwrap_or_default()
}

fn parameter_name(parameter: &str) -> Option<&str> {
    words(parameter).skip(1).last().filter(|word| word.starts_with('%'))
}

/// Cuts text at the line ends that are in no brackets, and joins again what `continues` says belongs to the line before.
fn statements(text: &str, continues: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let ends = nested(text).filter(|&(_, depth, token)| depth == 0 && token == "\n").map(|(at, ..)| at);
    let (mut found, mut start) = (Vec::<String>::new(), 0);
    for end in ends.chain([text.len()]) {
        match (text[std::mem::replace(&mut start, end)..end].trim(), found.last_mut()) {
            ("", _) => {}
            (line, Some(last)) if continues(last, line) => *last += &format!(" {line}"),
            (line, _) => found.push(line.to_owned()),
        }
    }
    found
}

fn starts_entity(line: &str) -> bool {
    ["define", "declare", "attributes", "target", "module"].contains(&first_word(line))
        || line.starts_with('^')
        || words(line).nth(1) == Some("=")
}

/// Gives `each` the type of every named result, and says whether lowr reads the whole text.
fn read(text: &str, mut each: impl FnMut(&str, &str, String)) -> bool {
    let read_all = || {
        let module = ir::read_module(Source::new("", text.to_owned()), |_| Ok("")).ok()?;
        let (mut reader, mut body) = (BodyReader::default(), Body::default());
        for (id, global) in module.globals.entries().filter(|(_, g)| g.function().is_some_and(|f| f.body.is_some())) {
            reader.read(&module, id, &mut body).ok()?;
            let function = first_word(&text[global.span.start as usize..]);
            for instruction in body.instructions.iter().filter(|own| !matches!(own.ty, Type::Aggregate(_))) {
                if let Some(name) = result(&text[instruction.offset as usize..]) {
                    each(function, name, body.types(&module).name(instruction.ty));
                }
            }
        }
        Some(())
    };
    // The fault that is being reduced may be in the reader.
    crate::compile::catch_crash(read_all).is_ok_and(|read| read.is_some())
}

pub(super) fn is_valid(text: &str) -> bool {
    read(text, |_, _, _| ())
}

impl Module {
    /// Drops comments, and turns `%3` into `%v3`, since numbered values would have to stay in order.
    pub fn parse(text: &str) -> Module {
        let mut prefix = "%v".to_owned();
        while text.split(&prefix).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            prefix.push('_');
        }
        Module::outline(text, &prefix)
    }

    /// For the IR of a MIR file, whose machine instructions refer to the numbers.
    pub fn parse_keeping_numbers(text: &str) -> Module {
        Module::outline(text, "%")
    }

    fn outline(text: &str, prefix: &str) -> Module {
        let text = rewrite(text, |token| match token.strip_prefix('%') {
            Some(number) if number.parse::<u32>().is_ok() => Some(format!("{prefix}{number}")),
            _ => (token.starts_with(';') || token == "\r").then(String::new),
        });
        let mut module = Module::default();
        for entity in statements(&text, |_, line| !starts_entity(line)) {
            match Function::parse(&entity, prefix) {
                Some(function) => module.functions.push(function),
                None => module.entities.push(entity),
            }
        }
        module
    }

    /// Returns whether lowr reads the module.
    pub fn learn_types(&mut self) -> bool {
        let text = self.to_string();
        let mut functions: FxHashMap<_, _> =
            self.functions.iter_mut().map(|function| (function.name().to_owned(), &mut function.values)).collect();
        read(&text, |function, name, ty| {
            if let Some(values) = functions.get_mut(function) {
                Arc::make_mut(values).insert(name.to_owned(), Some(ty));
            }
        })
    }

    fn edit(&mut self, change: impl FnMut(&mut Function)) {
        self.functions.iter_mut().for_each(change);
    }
}

impl Function {
    /// Names the parameters and blocks that have only their implicit numbers.
    fn parse(entity: &str, prefix: &str) -> Option<Function> {
        let name =
            nested(entity).find(|(.., token)| token.starts_with('@')).filter(|_| entity.starts_with("define"))?.0;
        let (list, body) = (groups(entity, "(").find(|list| list.start > name)?, groups(entity, "{").last()?);
        let (mut values, mut blocks, mut next) = (FxHashMap::default(), Vec::<Block>::new(), 0);
        let mut number = |name: Option<&str>| {
            let name = name.map_or_else(|| format!("{prefix}{next}"), str::to_owned);
            next = name.strip_prefix(prefix).and_then(|own| own.parse::<u64>().ok()?.checked_add(1)).unwrap_or(next);
            name
        };
        let mut parameters: Vec<_> = pieces(&entity[list.clone()]).into_iter().map(str::to_owned).collect();
        for parameter in parameters.iter_mut().filter(|parameter| *parameter != "...") {
            let name = number(parameter_name(parameter));
            if parameter_name(parameter).is_none() {
                *parameter += &format!(" {name}");
            }
            let ty = first_word(parameter);
            values
                .insert(name, (ty.starts_with(char::is_alphabetic) && !parameter.contains('*')).then(|| ty.to_owned()));
        }
        let is_labelled = |line: &str| tokens(line).nth(1) == Some(":");
        let continues = |last: &str, line: &str| {
            last.ends_with([',', '=']) || CONTINUATIONS.contains(&first_word(line)) && !is_labelled(line)
        };
        for line in statements(&entity[body.clone()], continues) {
            let label = Some(first_word(&line)).filter(|_| is_labelled(&line));
            let is_ended =
                |block: &Block| block.instructions.last().is_some_and(|last| TERMINATORS.contains(&opcode(last)));
            if label.is_some() || blocks.last().is_none_or(is_ended) {
                let spell = |label: &str| format!("{}{label}", if label.parse::<u32>().is_ok() { prefix } else { "%" });
                blocks.push(Block { label: number(label.map(spell).as_deref()), instructions: Vec::new() });
            }
            let instruction = line[label.map_or(0, |label| label.len() + 1)..].trim();
            values.extend(result(instruction).map(|name| (number(Some(name)), None)));
            blocks.last_mut()?.instructions.extend((!instruction.is_empty()).then(|| instruction.to_owned()));
        }
        let (head, tail) =
            (entity[..list.start - 1].to_owned(), entity.get(list.end + 1..body.start - 1)?.trim().into());
        (!blocks.is_empty()).then(|| Function { head, parameters, tail, blocks, values: Arc::new(values) })
    }

    fn name(&self) -> &str {
        words(&self.head).last().unwrap_or_default()
    }

    fn instructions(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    fn instructions_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_late = |entity: &&String| ["declare", "attributes", "!"].iter().any(|start| entity.starts_with(start));
        self.entities.iter().filter(|entity| !is_late(entity)).try_for_each(|entity| writeln!(out, "{entity}"))?;
        for Function { head, parameters, tail, blocks, .. } in &self.functions {
            writeln!(out, "\n{head}({}) {}", parameters.join(", "), format!("{tail} {{").trim_start())?;
            for block in blocks {
                writeln!(out, "{}:", &block.label[1..])?;
                block.instructions.iter().try_for_each(|instruction| writeln!(out, "  {instruction}"))?;
            }
            writeln!(out, "}}")?;
        }
        self.entities.iter().filter(is_late).try_for_each(|entity| writeln!(out, "{entity}"))
    }
}
