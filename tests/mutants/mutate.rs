//! Small faults of the kinds that passes make, put into the text of a function. Nothing here knows a target.

use fastrand::Rng;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Register,
    Dropped,
    Swapped,
    Slot,
    Offset,
    Condition,
    Target,
    Undef,
    Opcode,
}

pub const FAULTS: [Fault; 9] = {
    use Fault::*;
    [Register, Dropped, Swapped, Slot, Offset, Condition, Target, Undef, Opcode]
};

/// A register, number, block, slot or opcode of an instruction.
#[derive(Clone)]
struct Word<'a> {
    line: usize,
    range: Range<usize>,
    text: &'a str,
    /// The instruction's opcode, and which of its words this is.
    role: (&'a str, usize),
    is_read: bool,
}

struct Body<'a> {
    lines: Vec<&'a str>,
    /// The lines of instructions, and of the ends of bundles.
    code: Vec<usize>,
    words: Vec<Word<'a>>,
}

fn is_register(word: &str) -> bool {
    word.starts_with('$') && word != "$noreg"
        || word.strip_prefix('%').is_some_and(|rest| rest.starts_with(char::is_numeric))
}

fn is_opcode(word: &str) -> bool {
    word.starts_with(char::is_uppercase) || word.starts_with("Pseudo")
}

fn words_of(line: usize, text: &str) -> Vec<Word<'_>> {
    let operands = text.split(" :: ").next().unwrap();
    let pieces: Vec<_> = operands.split([' ', ',']).filter(|piece| !piece.is_empty()).collect();
    let Some(opcode) = pieces.iter().position(|piece| is_opcode(piece)) else { return Vec::new() };
    let mut words = Vec::new();
    for (at, &piece) in pieces.iter().enumerate() {
        if at == opcode || piece.starts_with(['$', '%']) || piece.parse::<i64>().is_ok() {
            let start = piece.as_ptr().addr() - text.as_ptr().addr();
            let is_read = at > opcode && !["implicit-def", "def", "dead", "undef"].contains(&pieces[at - 1]);
            let role = (pieces[opcode], words.len());
            words.push(Word { line, range: start..start + piece.len(), text: piece, role, is_read });
        }
    }
    words
}

impl<'a> Body<'a> {
    fn new(function: &'a str) -> Body<'a> {
        let lines: Vec<_> = function.lines().collect();
        let start = lines.iter().position(|line| line.starts_with("body:")).unwrap();
        let is_code = |&at: &usize| {
            let others = ["successors:", "liveins:", ";", "CFI_INSTRUCTION", "frame-setup CFI", "frame-destroy CFI"];
            lines[at].starts_with("    ") && !others.iter().any(|other| lines[at].trim_start().starts_with(other))
        };
        let code: Vec<_> = (start..lines.len()).filter(is_code).collect();
        let words =
            code.iter().flat_map(|&at| words_of(at, lines[at])).filter(|word| word.role.0 != "BUNDLE").collect();
        Body { lines, code, words }
    }

    fn pick(&self, random: &mut Rng, suits: impl Fn(&Word) -> bool) -> Option<&Word<'a>> {
        random.choice(self.words.iter().filter(|word| suits(word)).collect::<Vec<_>>())
    }

    fn is_branch(&self, word: &Word) -> bool {
        self.lines[word.line].contains("%bb.") && word.role.0 != "PHI"
    }

    /// The kinds of an instruction's explicit operands.
    fn shape(&self, line: usize) -> String {
        let end = self.lines[line].find("implicit").unwrap_or(usize::MAX);
        let words = self.words.iter().filter(|word| word.line == line && word.range.start < end);
        words
            .map(|word| {
                if is_register(word.text) {
                    'r'
                } else if is_opcode(word.text) {
                    'o'
                } else if word.text.starts_with("%bb.") {
                    'b'
                } else {
                    'n'
                }
            })
            .collect()
    }

    /// A word, and what takes its place.
    fn replacement(&self, fault: Fault, random: &mut Rng) -> Option<(&Word<'a>, String)> {
        let word = self.pick(random, |word| match fault {
            Fault::Register => is_register(word.text),
            Fault::Undef => is_register(word.text) && word.is_read,
            Fault::Slot => word.text.contains("stack."),
            Fault::Target => word.text.starts_with("%bb."),
            Fault::Offset => word.text.parse::<i64>().is_ok() && !self.is_branch(word),
            Fault::Condition => self.is_branch(word) && (word.text.parse::<i64>().is_ok() || is_opcode(word.text)),
            _ => is_opcode(word.text),
        })?;
        let new = match (fault, word.text.parse::<i64>()) {
            (Fault::Undef, _) => format!("undef {}", word.text),
            (Fault::Condition, Ok(code)) => (code ^ 1 << random.u8(..4)).to_string(),
            (_, Ok(number)) => number.wrapping_add(random.choice([-8, -4, -1, 1, 4, 8])?).to_string(),
            _ => {
                let shape = self.shape(word.line);
                let is_alike = |other: &Word| match fault {
                    Fault::Register => is_register(other.text) && other.role == word.role,
                    Fault::Slot => other.text.contains("stack."),
                    Fault::Target => other.text.starts_with("%bb."),
                    _ => is_opcode(other.text) && other.role.1 == word.role.1 && self.shape(other.line) == shape,
                };
                self.pick(random, |other| other.text != word.text && is_alike(other))?.text.into()
            }
        };
        Some((word, new))
    }
}

/// Replaces a word wherever it stands whole.
fn replace_all(line: &str, old: &str, new: &str) -> String {
    let is_separator = |c: char| " ,()".contains(c);
    let one =
        |piece: &str| if piece.trim_end_matches(is_separator) == old { piece.replace(old, new) } else { piece.into() };
    line.split_inclusive(is_separator).map(one).collect()
}

/// `None` if the function offers no place for this fault.
pub fn mutate(function: &str, fault: Fault, random: &mut Rng) -> Option<String> {
    let body = Body::new(function);
    let mut lines: Vec<_> = body.lines.iter().map(|&line| line.to_owned()).collect();
    match fault {
        Fault::Dropped => _ = lines.remove(body.pick(random, |word| is_opcode(word.text))?.line),
        Fault::Swapped => {
            let first = *random.choice(&body.code)?;
            let second = body.code.iter().find(|&&other| other == first + 1)?;
            lines.swap(first, *second);
        }
        _ => {
            let (word, new) = body.replacement(fault, random)?;
            // A pass may be consistent in its mistake: tied operands, memory operands and successors then agree.
            if random.bool() && matches!(fault, Fault::Register | Fault::Slot | Fault::Target) {
                let successors = (0..word.line).rev().find(|&at| lines[at].contains("successors:"));
                for at in successors.filter(|_| fault == Fault::Target).into_iter().chain([word.line]) {
                    lines[at] = replace_all(&lines[at], word.text, &new);
                }
            } else {
                lines[word.line].replace_range(word.range.clone(), &new);
            }
        }
    }
    Some(lines.join("\n") + "\n")
}
