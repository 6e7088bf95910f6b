//! An outline of a MIR file, by lines. It knows no target, and asks nothing of a function but its YAML shape.

mod blocks;
mod instructions;

use super::ir::{self, entities};
use super::search::{Pick, Step, Subject};
use super::tokens::{pieces, tokens};
use std::fmt;

#[derive(Clone, Default)]
pub(super) struct File {
    ir: Option<ir::Module>,
    functions: Vec<Function>,
}

#[derive(Clone, Default)]
struct Function {
    /// Each entry of the YAML mapping but the body: its first line, and then its items or fields.
    entries: Vec<Vec<String>>,
    /// The `; lowr:` lines before the first block.
    settings: Vec<String>,
    blocks: Vec<Block>,
    /// An unconditional branch that the function had, and its target.
    jump: Option<(String, String)>,
}

#[derive(Clone, Default)]
struct Block {
    /// As in `%bb.3`.
    name: String,
    /// The whole line.
    label: String,
    /// `None` if the reader is left to infer them.
    successors: Option<Vec<String>>,
    live_ins: Vec<String>,
    instructions: Vec<Instruction>,
}

#[derive(Clone)]
struct Instruction {
    text: String,
    /// With the one before it.
    is_bundled: bool,
}

const SETTING: &str = "; lowr:";

impl Subject for File {
    const STEPS: &'static [Step<File>] = &[
        ("functions", File::drop_functions),
        ("annotations", |file, pick| file.edit(|function| function.drop_annotations(pick))),
        ("the IR", File::drop_ir),
        ("the IR", |file, pick| file.ir.iter_mut().for_each(|ir| entities::drop_initialisers(ir, pick))),
        ("the IR", |file, pick| file.ir.iter_mut().for_each(|ir| entities::drop_headers(ir, pick))),
        ("the IR", File::drop_unused_ir),
        ("entries", |file, pick| file.edit(|function| function.drop_entries(pick))),
        ("blocks", |file, pick| file.edit(|function| function.drop_blocks(pick))),
        ("instructions", |file, pick| file.edit(|function| function.drop_instructions(pick))),
        ("live-ins", |file, pick| file.edit(|function| function.drop_live_ins(pick))),
        ("computations", |file, pick| file.edit(|function| function.drop_computations(pick))),
        ("branches", |file, pick| file.edit(|function| function.decide_branches(<[_]>::first, pick))),
        ("branches", |file, pick| file.edit(|function| function.decide_branches(<[_]>::last, pick))),
        ("jumps", |file, pick| file.edit(|function| function.merge_blocks(pick))),
        ("items of entries", |file, pick| file.edit(|function| function.drop_items(pick))),
        ("the IR", |file, pick| file.ir.iter_mut().for_each(|ir| entities::drop_attributes(ir, pick))),
    ];

    fn instruction_count(&self) -> usize {
        self.functions.iter().map(|function| function.instructions().count()).sum()
    }
}

impl File {
    pub fn parse(text: &str) -> File {
        let mut documents = vec![(false, Vec::new())];
        for line in text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty()) {
            match (line.strip_prefix("---").or(line.strip_prefix("...")), documents.last_mut()) {
                (None, Some((_, lines))) => lines.push(line.trim_end()),
                (rest, _) => documents.push((rest.is_some_and(|rest| rest.trim_start().starts_with('|')), Vec::new())),
            }
        }
        let mut file = File::default();
        for (is_ir, lines) in documents.iter().filter(|(_, lines)| !lines.is_empty()) {
            if *is_ir {
                file.ir = Some(ir::Module::parse_keeping_numbers(&lines.join("\n")));
            } else {
                file.functions.push(Function::parse(lines));
            }
        }
        file
    }

    fn edit(&mut self, change: impl FnMut(&mut Function)) {
        self.functions.iter_mut().for_each(change);
    }

    fn machine_text(&self) -> String {
        self.functions.iter().map(Function::to_string).collect()
    }

    fn drop_functions(&mut self, pick: &mut Pick) {
        let dropped: Vec<_> = self.functions.extract_if(.., |_| pick.this()).collect();
        let names: Vec<_> = dropped.iter().filter_map(Function::name).collect();
        self.ir.iter_mut().for_each(|ir| ir.declare(|name| names.contains(&name[1..].trim_matches('"'))));
    }

    /// The whole module, or else its bodies, once nothing refers to their values and blocks.
    fn drop_ir(&mut self, pick: &mut Pick) {
        let text = self.machine_text();
        if text.contains("%ir") {
            return;
        }
        self.ir.iter_mut().for_each(|ir| ir.hollow_out(pick));
        self.ir.take_if(|_| !text.contains(['@', '!']) && pick.this());
    }

    fn drop_unused_ir(&mut self, pick: &mut Pick) {
        let text = self.machine_text();
        self.ir.iter_mut().for_each(|ir| ir.drop_unused(&text, pick));
    }
}

impl Function {
    fn parse(lines: &[&str]) -> Function {
        let (mut function, mut is_in_body, mut is_in_bundle) = (Function::default(), false, false);
        let indentation = |line: &str| line.len() - line.trim_start().len();
        for &line in lines {
            let is_key = !line.starts_with([' ', '\t', '-']);
            is_in_body = if is_key { line.starts_with("body:") } else { is_in_body };
            match function.entries.last_mut() {
                _ if is_in_body && is_key => {}
                _ if is_in_body => function.add_line(line.trim(), &mut is_in_bundle),
                Some(entry) if !is_key => match &mut entry[1..] {
                    [.., last] if indentation(line) > indentation(last) => *last += &format!("\n{line}"),
                    _ => entry.push(line.to_owned()),
                },
                _ => function.entries.push(vec![line.to_owned()]),
            }
        }
        function.jump = function.find_jump();
        function
    }

    fn add_line(&mut self, line: &str, is_in_bundle: &mut bool) {
        let is_kept = |token: &&str| !token.starts_with(';') || line.starts_with(SETTING);
        let line = tokens(line).filter(is_kept).collect::<String>().trim_end().to_owned();
        let list = |text: &str| pieces(text).into_iter().map(str::to_owned).collect::<Vec<_>>();
        match (self.blocks.last_mut(), line.split_once(':')) {
            _ if line.is_empty() => {}
            _ if line.starts_with("bb.") => {
                let name = blocks::block_name(&format!("%{line}")).unwrap_or_default().to_owned();
                self.blocks.push(Block { name, label: line, ..Block::default() });
            }
            (None, _) => self.settings.push(line),
            (Some(block), Some(("successors", rest))) => block.successors.get_or_insert_default().extend(list(rest)),
            (Some(block), Some(("liveins", rest))) => block.live_ins.extend(list(rest)),
            (Some(_), _) if line == "}" => *is_in_bundle = false,
            (Some(block), _) => {
                let text = line.trim_end_matches('{').trim_end().to_owned();
                block.instructions.push(Instruction { text, is_bundled: *is_in_bundle });
                *is_in_bundle |= line.ends_with('{');
            }
        }
    }

    fn name(&self) -> Option<&str> {
        Some(self.entries.iter().find_map(|entry| entry[0].strip_prefix("name:"))?.trim().trim_matches(['\'', '"']))
    }

    fn instructions(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().flat_map(|block| &block.instructions).map(|instruction| instruction.text.as_str())
    }

    fn instructions_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions).map(|instruction| &mut instruction.text)
    }

    /// llc checks less without `tracksRegLiveness`, so that stays.
    fn drop_entries(&mut self, pick: &mut Pick) {
        let is_needed = |entry: &[String]| entry[0].starts_with("name:") || entry[0].starts_with("tracksRegLiveness:");
        self.entries.retain(|entry| is_needed(entry) || !pick.this());
        self.settings.retain(|_| !pick.this());
    }

    fn drop_items(&mut self, pick: &mut Pick) {
        self.entries.iter_mut().for_each(|entry| entry.extract_if(1.., |_| pick.this()).for_each(drop));
    }

    fn drop_live_ins(&mut self, pick: &mut Pick) {
        self.blocks.iter_mut().for_each(|block| block.live_ins.retain(|_| !pick.this()));
    }
}

impl fmt::Display for File {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut module = String::new();
        crate::mir_text::print_module(&self.ir.as_ref().map(ir::Module::to_string).unwrap_or_default(), &mut module);
        write!(out, "{module}{}", self.machine_text())
    }
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "---")?;
        self.entries.iter().flatten().try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "body: |")?;
        self.settings.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        self.blocks.iter().try_for_each(|block| write!(out, "{block}"))?;
        writeln!(out, "...")
    }
}

impl fmt::Display for Block {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "  {}", self.label)?;
        if let Some(successors) = &self.successors {
            writeln!(out, "{}", format!("    successors: {}", successors.join(", ")).trim_end())?;
        }
        if !self.live_ins.is_empty() {
            writeln!(out, "    liveins: {}", self.live_ins.join(", "))?;
        }
        for (at, Instruction { text, is_bundled }) in self.instructions.iter().enumerate() {
            match (is_bundled, self.instructions.get(at + 1).is_some_and(|next| next.is_bundled)) {
                (false, false) => writeln!(out, "    {text}"),
                (false, true) => writeln!(out, "    {text} {{"),
                (true, true) => writeln!(out, "      {text}"),
                (true, false) => writeln!(out, "      {text}\n    }}"),
            }?;
        }
        Ok(())
    }
}
