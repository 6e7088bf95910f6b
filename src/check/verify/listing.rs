//! Text to cite for a function that was not read from any: its body as MIR, with the place of each part.
//!
//! It leaves out live-ins and kill flags, which are derived by analyses that need a well-formed function.

use super::Label;
use crate::mir::{BlockMarks, Env, Function, Inst, InstFlags, InstMarks, OperandMarks, TextMarks};
use crate::mir_text;
use crate::support::Span;

pub(super) fn list(function: &Function, env: &Env, name: &str) -> (String, TextMarks) {
    let (mut text, mut marks) = (String::new(), TextMarks::default());
    marks.blocks.resize(function.blocks.len(), BlockMarks::default());
    marks.instructions.resize(function.inst_count(), InstMarks::default());
    marks.name = add_line(&mut text, "name: ", name, "\nbody: |");
    for &block in &function.layout {
        marks.blocks[block].label = add_line(&mut text, "  ", &Label(block).to_string(), ":");
        let successors: Vec<_> = function.successors(block).map(|to| format!("%{}", Label(to))).collect();
        if !successors.is_empty() {
            marks.blocks[block].successors = Some(add_line(&mut text, "    successors: ", &successors.join(", "), ""));
        }
        for inst in function.insts(block) {
            let is_bundled = |inst: Inst| function[inst].flags.contains(InstFlags::BUNDLED);
            let (indent, end) = match (is_bundled(inst), function.next(inst).is_some_and(is_bundled)) {
                (false, false) => ("    ", ""),
                (false, true) => ("    ", " {"),
                (true, true) => ("      ", ""),
                (true, false) => ("      ", "\n    }"),
            };
            let line = mir_text::show(function, env, inst).to_string();
            let span = add_line(&mut text, indent, &line, end);
            let operands = find_operands(function, env, inst, &line, span.start as usize);
            marks.instructions[inst] = InstMarks { span, operands, ..InstMarks::default() };
        }
    }
    (text, marks)
}

fn add_line(text: &mut String, before: &str, subject: &str, after: &str) -> Span {
    let start = text.len() + before.len();
    text.extend([before, subject, after, "\n"]);
    Span::new(start, start + subject.len())
}

/// Each operand is the next word of the line that starts with its spelling.
fn find_operands(function: &Function, env: &Env, inst: Inst, line: &str, offset: usize) -> Vec<OperandMarks> {
    let mut position = 0;
    let find = |&operand| {
        let spelling = mir_text::show_operand(function, env, operand).to_string();
        let mut starts = line[position..].match_indices(&spelling).map(|(at, _)| position + at);
        let Some(start) = starts.find(|&at| at == 0 || line[..at].ends_with(' ')) else {
            return OperandMarks::default();
        };
        position = start + spelling.len();
        OperandMarks { span: Span::new(offset + start, offset + position), ..OperandMarks::default() }
    };
    function.operands(inst).iter().map(find).collect()
}
