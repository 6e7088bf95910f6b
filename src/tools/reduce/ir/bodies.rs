//! The steps that simplify a function's body. Each leaves valid IR: they only ever take edges away, which keeps
//! definitions dominating their uses, and a value that loses its definition becomes a parameter or a constant.

use super::{Block, Function, opcode, parameter_name, result};
use crate::tools::reduce::search::Pick;
use crate::tools::reduce::tokens::{groups, pieces, rewrite, words};
use rustc_hash::{FxHashMap, FxHashSet};

/// The blocks that an instruction may go to, once for each edge.
fn targets(instruction: &str) -> Vec<&str> {
    words(instruction).zip(words(instruction).skip(1)).filter(|(word, _)| *word == "label").map(|(_, to)| to).collect()
}

/// A terminator that goes only to those of its targets that `is_kept`.
fn narrowed(terminator: &str, is_kept: impl Fn(&str) -> bool) -> String {
    let kept: Vec<_> = targets(terminator).into_iter().filter(|target| is_kept(target)).collect();
    let list = groups(terminator, "[").last().map_or("", |list| &terminator[list]);
    let subject = pieces(terminator)[0];
    match (opcode(terminator), &kept[..]) {
        _ if kept.len() == targets(terminator).len() => terminator.to_owned(),
        (_, []) => "unreachable".to_owned(),
        ("switch", [default, _, ..]) => {
            let words: Vec<_> = words(list).collect();
            let cases = words.as_chunks().0.iter().filter(|[_, _, _, _, to]| is_kept(to));
            let cases: String = cases.map(|[ty, value, _, _, to]| format!("    {ty} {value}, label {to}\n")).collect();
            format!("{subject}, label {default} [\n{cases}  ]")
        }
        ("indirectbr", _) => format!("{subject}, [label {}]", kept.join(", label ")),
        (_, [first, ..]) => format!("br label {first}"),
    }
}

/// The text before a phi's inputs, and each input's value and block.
fn phi_parts(phi: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    let start = groups(pieces(phi).first().filter(|_| opcode(phi) == "phi")?, "[").last()?.start - 1;
    let input = |inside| match pieces(&phi[start..][inside])[..] {
        [value, block] => Some((value, block)),
        _ => None,
    };
    Some((&phi[..start], groups(&phi[start..], "[").map(input).collect::<Option<_>>()?))
}

impl Block {
    fn successors(&self) -> Vec<&str> {
        self.instructions.last().map_or_else(Vec::new, |last| targets(last))
    }

    /// Gives each phi one input for each edge that `edges` counts from a block.
    fn trim_phis(&mut self, edges: &FxHashMap<String, usize>) {
        for phi in &mut self.instructions {
            let Some((start, inputs)) = phi_parts(phi) else { return };
            let mut left = edges.clone();
            let mut has_edge =
                |from: &str| left.get_mut(from).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
            let inputs = inputs.iter().filter(|(_, from)| has_edge(from));
            let inputs: Vec<_> = inputs.map(|(value, from)| format!("[ {value}, {from} ]")).collect();
            *phi = format!("{start}{}", inputs.join(", "));
        }
    }
}

impl Function {
    pub fn drop_blocks(&mut self, pick: &mut Pick) {
        let dropped: FxHashSet<_> =
            self.blocks[1..].iter().filter(|_| pick.this()).map(|own| own.label.clone()).collect();
        for terminator in self.blocks.iter_mut().filter_map(|block| block.instructions.last_mut()) {
            *terminator = narrowed(terminator, |target| !dropped.contains(target));
        }
        self.repair_control_flow();
    }

    /// Turns branches into jumps to the target that `choose` gives.
    pub fn decide_branches(&mut self, choose: fn(&[String]) -> Option<&String>, pick: &mut Pick) {
        for terminator in self.blocks.iter_mut().filter_map(|block| block.instructions.last_mut()) {
            let targets: Vec<_> = targets(terminator).into_iter().map(str::to_owned).collect();
            if let Some(target) = choose(&targets) {
                pick.replace(terminator, format!("br label {target}"));
            }
        }
        self.repair_control_flow();
    }

    /// Joins a block to its only predecessor, if that jumps to it.
    pub fn merge_blocks(&mut self, pick: &mut Pick) {
        let edges = self.incoming_edges();
        let has_one_edge = |label: &str| edges.get(label).is_some_and(|from| from.values().sum::<usize>() == 1);
        let (mut replacements, mut at) = (FxHashMap::default(), 0);
        while let Some(block) = self.blocks.get(at) {
            let target = block.instructions.last().and_then(|last| last.strip_prefix("br label "));
            let next = target.and_then(|target| self.blocks.iter().position(|other| other.label == target));
            let Some(next) = next.filter(|&next| next != at && has_one_edge(&self.blocks[next].label) && pick.this())
            else {
                at += 1;
                continue;
            };
            let merged = self.blocks.remove(next);
            at -= usize::from(next < at);
            let block = &mut self.blocks[at];
            block.instructions.pop();
            replacements.insert(merged.label, block.label.clone());
            for instruction in merged.instructions {
                match result(&instruction).zip(phi_parts(&instruction).and_then(|(_, all)| all.first().copied())) {
                    Some((name, (value, _))) => _ = replacements.insert(name.to_owned(), value.to_owned()),
                    None => block.instructions.push(instruction),
                }
            }
        }
        self.substitute(&replacements);
    }

    pub fn drop_instructions(&mut self, pick: &mut Pick) {
        for block in &mut self.blocks {
            let terminator = block.instructions.pop();
            block.instructions.retain(|_| !pick.this());
            block.instructions.extend(terminator);
        }
        self.replace_lost_values(true);
    }

    /// Replaces a result by the instruction's first operand of the same type.
    pub fn forward_operands(&mut self, pick: &mut Pick) {
        let mut replacements = FxHashMap::default();
        let type_of = |name: &str| self.values.get(name).and_then(Option::as_ref);
        let mut is_replaced = |instruction: &str| {
            let name = result(instruction).filter(|_| !matches!(opcode(instruction), "phi" | "invoke" | "callbr"))?;
            let ty = type_of(name)?;
            let operand = words(instruction).skip(1).find(|word| type_of(word) == Some(ty))?;
            pick.this().then(|| replacements.insert(name.to_owned(), operand.to_owned()))
        };
        self.blocks.iter_mut().for_each(|block| block.instructions.retain(|own| is_replaced(own).is_none()));
        self.substitute(&replacements);
    }

    pub fn drop_parameters(&mut self, pick: &mut Pick) {
        self.parameters.retain(|_| !pick.this());
        self.replace_lost_values(false);
    }

    /// For each block, how many edges come from each other.
    fn incoming_edges(&self) -> FxHashMap<String, FxHashMap<String, usize>> {
        let mut edges = FxHashMap::<_, FxHashMap<_, _>>::default();
        for (block, to) in
            self.blocks.iter().flat_map(|block| block.successors().into_iter().map(move |to| (block, to)))
        {
            *edges.entry(to.to_owned()).or_default().entry(block.label.clone()).or_default() += 1;
        }
        edges
    }

    fn repair_control_flow(&mut self) {
        let mut unreached: FxHashMap<_, _> =
            self.blocks[1..].iter().map(|block| (block.label.as_str(), block)).collect();
        let mut pending = vec![&self.blocks[0]];
        while let Some(block) = pending.pop() {
            pending.extend(block.successors().into_iter().filter_map(|label| unreached.remove(label)));
        }
        let unreached: FxHashSet<_> = unreached.into_keys().map(str::to_owned).collect();
        self.blocks.retain(|block| !unreached.contains(&block.label));
        let edges = self.incoming_edges();
        for block in &mut self.blocks {
            edges.get(&block.label).into_iter().for_each(|edges| block.trim_phis(edges));
        }
        self.replace_lost_values(true);
    }

    /// A parameter keeps the code around a value from being folded away, as a constant would not.
    fn replace_lost_values(&mut self, may_add_parameters: bool) {
        let results = self.instructions().filter_map(|instruction| result(instruction));
        let mut known: FxHashSet<_> =
            self.parameters.iter().filter_map(|own| parameter_name(own)).chain(results).collect();
        let names = self.instructions().flat_map(|instruction| words(instruction)).filter(|word| word.starts_with('%'));
        let (mut parameters, mut constants) = (Vec::new(), FxHashMap::default());
        for (name, ty) in names.filter(|name| known.insert(name)).filter_map(|name| self.values.get_key_value(name)) {
            let zero = match ty.as_deref() {
                Some(ty) if may_add_parameters => {
                    parameters.push(format!("{ty} {name}"));
                    continue;
                }
                Some("ptr") => "null",
                Some(ty) if ty.starts_with('i') => "0",
                _ => "zeroinitializer",
            };
            constants.insert(name.clone(), zero.to_owned());
        }
        let end = self.parameters.iter().take_while(|parameter| *parameter != "...").count();
        self.parameters.splice(end..end, parameters);
        self.substitute(&constants);
    }

    /// A replacement may be replaced in its turn; in unreachable code, even by itself.
    fn substitute(&mut self, replacements: &FxHashMap<String, String>) {
        let last = |name: &str| {
            std::iter::successors(replacements.get(name), |next| replacements.get(*next))
                .take(replacements.len())
                .last()
        };
        self.instructions_mut().filter(|_| !replacements.is_empty()).for_each(|own| *own = rewrite(own, last));
    }
}
