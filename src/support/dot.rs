//! Writes Graphviz graphs in which labels stay text.

use std::fmt::Display;

pub(crate) struct Dot(String);

/// A quoted label whose lines are set flush left.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\l");
    // Graphviz cannot read a longer string in one piece.
    let characters: Vec<char> = escaped.replace(char::is_control, " ").chars().collect();
    let mut pieces = vec![String::new()];
    for (at, &character) in characters.iter().enumerate() {
        if pieces.last().is_some_and(|piece| piece.len() > 8000) && characters[at - 1] != '\\' {
            pieces.push(String::new());
        }
        pieces.last_mut().into_iter().for_each(|piece| piece.push(character));
    }
    format!("\"{}\\l\"", pieces.join("\" + \""))
}

impl Dot {
    pub fn new(title: &str) -> Dot {
        Dot(format!("digraph {{\nlabel={}; labelloc=t;\nnode [shape=box, fontname=monospace];\n", quoted(title)))
    }

    /// `id` is an identifier of lowr's own making.
    pub fn node(&mut self, id: impl Display, label: &str) {
        self.0 += &format!("{id} [label={}];\n", quoted(label));
    }

    pub fn edge(&mut self, from: impl Display, to: impl Display, label: &str) {
        self.0 += &format!("{from} -> {to} [label={}];\n", quoted(label));
    }

    /// Draws a box around the nodes that `fill` adds.
    pub fn group(&mut self, label: &str, fill: impl FnOnce(&mut Dot)) {
        self.0 += &format!("subgraph cluster{} {{\nlabel={};\n", self.0.len(), quoted(label));
        fill(self);
        self.0 += "}\n";
    }

    pub fn finish(self) -> String {
        self.0 + "}\n"
    }
}
