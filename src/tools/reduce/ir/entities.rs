//! The steps that simplify a module's globals, attributes and metadata.

use super::{Block, Function, Module};
use crate::tools::reduce::search::Pick;
use crate::tools::reduce::tokens::{first_word, nested, pieces, without, words};
use rustc_hash::{FxHashMap, FxHashSet};

/// Those that a declaration cannot have.
#[rustfmt::skip]
const LINKAGES: &[&str] = &[
    "private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr", "common",
];

/// Single words that text is as valid without.
#[rustfmt::skip]
const OPTIONAL_WORDS: &[&str] = &[
    "dso_local", "hidden", "internal", "unnamed_addr", "local_unnamed_addr", "fastcc", "tail", "volatile", "noundef",
    "nonnull", "noalias", "nocapture", "readonly", "writeonly", "readnone", "signext", "zeroext", "nsw", "nuw", "nusw",
    "inbounds", "exact", "disjoint", "nneg", "samesign", "fast", "nnan", "ninf", "nsz", "contract",
];

impl Function {
    fn declaration(&self) -> String {
        let head = without(&self.head["define".len()..], |word| LINKAGES.contains(&word));
        format!("declare{head}({})", self.parameters.join(", "))
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.head, &self.tail].into_iter().chain(&self.parameters).chain(self.instructions())
    }
}

/// Whether an entity counts although nothing names it.
fn is_header(entity: &str) -> bool {
    match entity.strip_prefix('!') {
        Some(name) => !name.starts_with(|c: char| c.is_ascii_digit()),
        None => !entity.starts_with(['@', '%', '$']) && !matches!(first_word(entity), "declare" | "attributes"),
    }
}

fn defined_name(entity: &str) -> Option<&str> {
    let sigils: &[char] = if entity.starts_with("declare") { &['@'] } else { &['@', '%', '$', '#', '!'] };
    words(entity).find(|word| word.starts_with(sigils)).filter(|_| !is_header(entity))
}

impl Module {
    /// Leaves only a declaration of the functions that `is_dropped` picks by their `@name`.
    pub fn declare(&mut self, mut is_dropped: impl FnMut(&str) -> bool) {
        let dropped = self.functions.extract_if(.., |function| is_dropped(function.name()));
        self.entities.extend(dropped.map(|function| function.declaration()));
    }

    /// For the IR of a MIR file, where a function has to be defined but its body is not compiled.
    pub fn hollow_out(&mut self, pick: &mut Pick) {
        for function in self.functions.iter_mut().filter(|own| own.instructions().ne(["unreachable"]) && pick.this()) {
            function.blocks = vec![Block { label: "%entry".into(), instructions: vec!["unreachable".into()] }];
        }
    }

    /// Removes entities that neither the module nor the text `outside` it needs.
    pub fn drop_unused(&mut self, outside: &str, pick: &mut Pick) {
        let headers = (0..self.entities.len()).filter(|&at| is_header(&self.entities[at]));
        let needed = self.reachable(outside, headers.collect());
        let spared = (0..self.entities.len()).filter(|at| needed.contains(at) || !pick.this());
        let (kept, mut numbers) = (self.reachable(outside, spared.collect()), 0..);
        self.entities.retain(|_| numbers.next().is_some_and(|at| kept.contains(&at)));
    }

    fn reachable(&self, outside: &str, mut found: FxHashSet<usize>) -> FxHashSet<usize> {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (at, name) in self.entities.iter().enumerate().filter_map(|(at, own)| Some((at, defined_name(own)?))) {
            // A bare `comdat` means the one that has the global's name.
            by_name.entry(name.trim_start_matches(['@', '$'])).or_default().push(at);
        }
        let bodies = self.functions.iter().flat_map(Function::texts);
        let roots = found.iter().map(|&at| &self.entities[at]).chain(bodies).map(String::as_str);
        let mut pending: Vec<_> = roots.chain([outside]).collect();
        while let Some(text) = pending.pop() {
            let names = words(text).filter(|word| word.starts_with(['@', '%', '$', '#', '!']));
            let named = names.filter_map(|name| by_name.remove(name.trim_start_matches(['@', '$']))).flatten();
            pending.extend(named.filter(|&at| found.insert(at)).map(|at| self.entities[at].as_str()));
        }
        found
    }
}

pub(super) fn drop_bodies(module: &mut Module, pick: &mut Pick) {
    module.declare(|_| pick.this());
}

/// The triple stays, so that the result means the same on any host.
pub(in crate::tools::reduce) fn drop_headers(module: &mut Module, pick: &mut Pick) {
    module.entities.retain(|entity| !is_header(entity) || entity.starts_with("target triple") || !pick.this());
}

/// `@g = external global TYPE` for a variable that has a value, or an alias.
fn without_initialiser(entity: &str) -> Option<String> {
    let first = *pieces(entity).first().filter(|_| entity.starts_with('@'))?;
    let (at, _, keyword) = nested(first).find(|(.., token)| matches!(*token, "global" | "constant" | "alias"))?;
    let rest = first[at + keyword.len()..].trim_start();
    let mut blanks = nested(rest).filter(|&(_, depth, token)| depth == 0 && token == " ").map(|(at, ..)| at);
    let end = blanks.find(|&at| first_word(&rest[at..]) != "addrspace");
    let (prefix, ty) = if keyword == "alias" { ("", "i8") } else { (&first[..at], &rest[..end?]) };
    let kept: String =
        nested(prefix).skip_while(|(.., token)| !matches!(*token, "thread_local" | "addrspace")).map(|t| t.2).collect();
    Some(format!("{} = external {kept}global {ty}", first_word(entity)))
}

pub(in crate::tools::reduce) fn drop_initialisers(module: &mut Module, pick: &mut Pick) {
    for entity in module.entities.iter_mut().filter(|entity| !entity.starts_with("@llvm.")) {
        if let Some(simpler) = without_initialiser(entity) {
            pick.replace(entity, simpler);
        }
    }
}

/// Metadata on instructions and functions, and debug records.
pub(super) fn drop_attachments(module: &mut Module, pick: &mut Pick) {
    for function in &mut module.functions {
        let bare = without(&function.tail, |word| word.starts_with('!'));
        pick.replace(&mut function.tail, bare);
        for block in &mut function.blocks {
            block.instructions.retain(|instruction| !instruction.starts_with("#dbg") || !pick.this());
        }
        for instruction in function.instructions_mut().filter(|instruction| instruction.contains('!')) {
            let kept: Vec<_> = pieces(instruction).into_iter().filter(|piece| !piece.starts_with('!')).collect();
            let bare = kept.join(", ");
            pick.replace(instruction, bare);
        }
    }
}

pub(in crate::tools::reduce) fn drop_attributes(module: &mut Module, pick: &mut Pick) {
    let mut strip = |text: &mut String| {
        let is_group = |word: &str| word.strip_prefix('#').is_some_and(|number| number.parse::<u32>().is_ok());
        *text = without(text, |word| (OPTIONAL_WORDS.contains(&word) || is_group(word)) && pick.this());
    };
    module.entities.iter_mut().filter(|entity| entity.starts_with("declare")).for_each(&mut strip);
    for function in &mut module.functions {
        [&mut function.head, &mut function.tail].into_iter().chain(&mut function.parameters).for_each(&mut strip);
        function.instructions_mut().for_each(&mut strip);
    }
    for group in module.entities.iter_mut().filter(|entity| entity.starts_with("attributes")) {
        let Some((start, inside)) = group.strip_suffix('}').and_then(|rest| rest.split_once('{')) else { continue };
        let mut attributes = vec![String::new()];
        for (_, depth, token) in nested(inside.trim()) {
            match attributes.last_mut() {
                Some(last) if depth > 0 || token != " " => *last += token,
                _ => attributes.push(String::new()),
            }
        }
        // LLVM refuses an empty group.
        let first = attributes[0].clone();
        attributes.retain(|_| !pick.this());
        *group = format!("{start}{{ {} }}", if attributes.is_empty() { first } else { attributes.join(" ") });
    }
}
