//! The steps that simplify a machine function's control flow. A branch is any instruction, other than a PHI, that
//! names a block.

use super::instructions::sides;
use super::{Block, Function, Instruction};
use crate::tools::reduce::search::Pick;
use crate::tools::reduce::tokens::{pieces, rewrite, tokens, words};
use rustc_hash::{FxHashMap, FxHashSet};

/// The `%bb.3` at the start of `%bb.3.entry`.
pub(super) fn block_name(text: &str) -> Option<&str> {
    let digits = text.strip_prefix("%bb.")?.bytes().take_while(u8::is_ascii_digit).count();
    Some(&text[.."%bb.".len() + digits])
}

fn is_phi(instruction: &str) -> bool {
    words(sides(instruction).1).any(|word| word == "PHI")
}

fn targets(instruction: &str) -> impl Iterator<Item = &str> {
    tokens(instruction).filter_map(block_name).filter(|_| !is_phi(instruction))
}

impl Block {
    fn named_targets(&self) -> impl Iterator<Item = &str> {
        self.instructions.iter().flat_map(|instruction| targets(&instruction.text))
    }

    fn trim_phis(&mut self, is_predecessor: impl Fn(&str) -> bool) {
        for Instruction { text, .. } in self.instructions.iter_mut().filter(|own| is_phi(&own.text)) {
            let Some((start, inputs)) = text.split_once("PHI ") else { continue };
            let inputs = pieces(inputs);
            let kept = inputs.as_chunks().0.iter().filter(|[_, from]| block_name(from).is_some_and(&is_predecessor));
            let kept: Vec<_> = kept.flatten().copied().collect();
            *text = if kept.is_empty() {
                format!("{start}IMPLICIT_DEF")
            } else {
                format!("{start}PHI {}", kept.join(", "))
            };
        }
    }
}

impl Function {
    /// A branch that ends its block and reads nothing.
    pub fn find_jump(&self) -> Option<(String, String)> {
        self.blocks.iter().filter_map(|block| block.instructions.last()).find_map(|Instruction { text, .. }| {
            let (operands, target) = (pieces(text), targets(text).next()?);
            let is_jump = words(operands[0]).count() == 2
                && operands[1..].iter().all(|operand| operand.starts_with("implicit-def"));
            is_jump.then(|| (text.clone(), target.to_owned()))
        })
    }

    /// Where none are listed, this may be one too many: only the target knows which instructions fall through.
    fn successors(&self, at: usize) -> Vec<String> {
        let (block, next) = (&self.blocks[at], self.blocks.get(at + 1).map(|next| next.name.as_str()));
        let names: Vec<_> = match &block.successors {
            Some(listed) => listed.iter().filter_map(|own| block_name(own)).collect(),
            None => block.named_targets().chain(next).collect(),
        };
        let mut seen = FxHashSet::default();
        names.into_iter().filter(|name| seen.insert(*name)).map(str::to_owned).collect()
    }

    /// Replaces a block's branches by a jump to `target`, or by nothing.
    fn redirect(&mut self, at: usize, target: Option<&String>) {
        let falls_through = self.blocks.get(at + 1).map(|next| &next.name) == target;
        let jump = self.jump.as_ref().zip(target).filter(|_| !falls_through).map(|((jump, old), target)| {
            let text = rewrite(jump, |token| (block_name(token) == Some(old)).then_some(target.as_str()));
            Instruction { text, is_bundled: false }
        });
        let block = &mut self.blocks[at];
        block.remove(|instruction| targets(instruction).next().is_some());
        block.instructions.extend(jump);
        block.successors = Some(target.into_iter().cloned().collect());
    }

    fn trim_phis(&mut self) {
        let blocks = &self.blocks;
        let edges_from = |at: usize| self.successors(at).into_iter().map(move |to| (blocks[at].name.clone(), to));
        let edges: FxHashSet<_> = (0..self.blocks.len()).flat_map(edges_from).collect();
        for block in &mut self.blocks {
            let name = block.name.clone();
            block.trim_phis(|from| edges.contains(&(from.to_owned(), name.clone())));
        }
    }

    pub fn drop_blocks(&mut self, pick: &mut Pick) {
        let dropped: FxHashSet<_> =
            self.blocks.iter().filter(|_| pick.this()).map(|block| block.name.clone()).collect();
        let is_kept = |name: &str| block_name(name).is_none_or(|name| !dropped.contains(name));
        let survivors = (0..self.blocks.len()).filter(|&at| is_kept(&self.blocks[at].name));
        let successors: Vec<_> = survivors.map(|at| self.successors(at)).collect();
        self.removing(|function| {
            function.blocks.retain(|block| is_kept(&block.name));
            for (at, all) in successors.iter().enumerate().filter(|(_, all)| !all.iter().all(|to| is_kept(to))) {
                let block = &mut function.blocks[at];
                if block.named_targets().next().is_some() {
                    function.redirect(at, all.iter().find(|to| is_kept(to)));
                } else {
                    block.successors.iter_mut().for_each(|listed| listed.retain(|to| is_kept(to)));
                }
            }
        });
        self.trim_phis();
        for table in self.entries.iter_mut().filter(|entry| entry[0].starts_with("jumpTable")).flatten() {
            let survivor = tokens(table).find(|token| block_name(token).is_some() && is_kept(token)).map(str::to_owned);
            *table = rewrite(table, |token| survivor.as_ref().filter(|_| !is_kept(token)));
        }
    }

    /// Turns branches into jumps to the successor that `choose` gives.
    pub fn decide_branches(&mut self, choose: fn(&[String]) -> Option<&String>, pick: &mut Pick) {
        for at in 0..self.blocks.len() {
            let successors = self.successors(at);
            if successors.len() > 1 && pick.this() {
                self.redirect(at, choose(&successors));
            }
        }
        self.trim_phis();
    }

    /// Joins a block to its only predecessor, if that has no other successor.
    pub fn merge_blocks(&mut self, pick: &mut Pick) {
        let mut edges = FxHashMap::<_, usize>::default();
        (0..self.blocks.len()).flat_map(|at| self.successors(at)).for_each(|to| *edges.entry(to).or_default() += 1);
        let mut at = 0;
        while at < self.blocks.len() {
            let next = match &self.successors(at)[..] {
                [only] if edges.get(only) == Some(&1) => self.blocks.iter().position(|block| block.name == *only),
                _ => None,
            };
            let Some(next) = next.filter(|&next| next != at && next > 0 && pick.this()) else {
                at += 1;
                continue;
            };
            let mut merged = self.blocks.remove(next);
            at -= usize::from(next < at);
            for Instruction { text, .. } in merged.instructions.iter_mut().filter(|own| is_phi(&own.text)) {
                *text = pieces(text)[0].replacen("PHI ", "COPY ", 1);
            }
            self.redirect(at, None);
            let block = &mut self.blocks[at];
            block.instructions.append(&mut merged.instructions);
            block.successors = merged.successors;
            let name = block.name.clone();
            for phi in self.instructions_mut().filter(|text| text.contains("PHI ")) {
                *phi = rewrite(phi, |token| (block_name(token) == Some(&merged.name)).then_some(&name));
            }
        }
    }
}
