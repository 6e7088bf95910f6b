//! The steps that remove machine instructions. They try to add no fault of their own: a virtual register that loses
//! its last definition is read as `undef`.

use super::{Block, Function};
use crate::tools::reduce::search::Pick;
use crate::tools::reduce::tokens::{nested, pieces, tokens, words};
use rustc_hash::{FxHashMap, FxHashSet};

/// The text before an instruction's `=`, and after it.
pub(super) fn sides(instruction: &str) -> (&str, &str) {
    let sign = nested(instruction).find(|&(_, depth, token)| depth == 0 && token == "=");
    sign.map_or(("", instruction), |(at, ..)| (instruction[..at].trim_end(), instruction[at + 1..].trim_start()))
}

/// The register in a token such as `%3.sub_8bit` or `$eax`.
fn register(token: &str) -> Option<&str> {
    let name = token.split('.').next().filter(|name| name.starts_with(['%', '$']))?;
    let is_other = ["%bb", "%stack", "%fixed-stack", "%const", "%jump-table", "%subreg", "%ir", "%ir-block"];
    (name == token || !is_other.contains(&name)).then_some(name)
}

/// The operands that an instruction writes, each from its flags on.
fn definitions(instruction: &str) -> Vec<&str> {
    let (results, rest) = sides(instruction);
    let later = pieces(rest)
        .into_iter()
        .filter_map(|own| own.split_once("implicit-def ").or(own.split_once("def ")))
        .filter(|(before, _)| !before.ends_with("un"))
        .map(|(_, operand)| operand.split(" ::").next().unwrap_or(operand));
    pieces(results).into_iter().chain(later).collect()
}

impl Block {
    /// The next member of a bundle takes the place of a first one that goes.
    pub fn remove(&mut self, mut is_removed: impl FnMut(&str) -> bool) {
        let mut lost_first = false;
        self.instructions.retain_mut(|instruction| {
            instruction.is_bundled &= !lost_first;
            let is_removed = is_removed(&instruction.text);
            lost_first = is_removed && !instruction.is_bundled;
            !is_removed
        });
    }
}

impl Function {
    /// The virtual registers that are defined, each with the class that is stated there, if any.
    fn virtual_registers(&self) -> FxHashMap<String, String> {
        let mut classes = FxHashMap::<_, String>::default();
        for operand in self.instructions().flat_map(definitions) {
            if let Some(name) = words(operand).find_map(register).filter(|name| name.starts_with('%')) {
                let class = classes.entry(name.to_owned()).or_default();
                operand.find(':').into_iter().for_each(|at| operand[at..].clone_into(class));
            }
        }
        classes
    }

    /// Runs `remove`, and marks the uses of what it left undefined.
    pub fn removing(&mut self, remove: impl FnOnce(&mut Function)) {
        let mut lost = self.virtual_registers();
        remove(self);
        let kept: FxHashSet<_> = self.virtual_registers().into_keys().collect();
        lost.retain(|name, _| !kept.contains(name));
        for instruction in self.instructions_mut().filter(|_| !lost.is_empty()) {
            let (mut marked, mut rest) = (String::new(), tokens(instruction).peekable());
            while let Some(token) = rest.next() {
                let Some(class) = register(token).and_then(|name| lost.get(name)) else {
                    marked += token;
                    continue;
                };
                marked.truncate(marked.trim_end_matches("killed ").trim_end_matches("undef ").len());
                marked.extend(["undef ", token, if rest.peek() == Some(&":") { "" } else { class }]);
            }
            drop(rest);
            *instruction = marked;
        }
    }

    pub fn drop_instructions(&mut self, pick: &mut Pick) {
        self.removing(|function| function.blocks.iter_mut().for_each(|block| block.remove(|_| pick.this())));
    }

    /// Puts an `IMPLICIT_DEF` in the place of an instruction whose one result has to stay, which frees its sources.
    pub fn drop_computations(&mut self, pick: &mut Pick) {
        for instruction in self.instructions_mut() {
            let live: Vec<_> = definitions(instruction).into_iter().filter(|own| !own.contains("dead ")).collect();
            if let [result, ..] = live[..]
                && (live.len() == 1 || !sides(instruction).0.is_empty())
                && !instruction.contains("IMPLICIT_DEF")
            {
                let simpler = format!("{} = IMPLICIT_DEF", result.replace("early-clobber ", ""));
                pick.replace(instruction, simpler);
            }
        }
    }

    /// Memory operands, debug locations, and the names of blocks in the IR.
    pub fn drop_annotations(&mut self, pick: &mut Pick) {
        for block in &mut self.blocks {
            let attributes = block.label.split_once('(').map_or("", |(_, rest)| rest.trim_end_matches([')', ':']));
            let kept: Vec<_> = pieces(attributes).into_iter().filter(|own| !own.starts_with("%ir-block")).collect();
            let attributes = if kept.is_empty() { String::new() } else { format!(" ({})", kept.join(", ")) };
            pick.replace(&mut block.label, format!("{}{attributes}:", block.name.trim_start_matches('%')));
        }
        for instruction in self.instructions_mut() {
            let start = [" :: ", " debug-instr-number ", " debug-location "]
                .iter()
                .filter_map(|own| instruction.find(own))
                .min();
            let bare =
                start.map_or(instruction.as_str(), |start| instruction[..start].trim_end_matches(',')).to_owned();
            pick.replace(instruction, bare);
        }
    }
}
