//! Finds the instruction that a line means: by its syntax, else by an alias, else with a suffix.

use super::lines::{first_word, operands};
use super::{Assembler, Outcome, Statement};
use crate::description::{Description, Kind, Opcode, PhysReg, Piece, Requirement, Traits};
use crate::emit::encode::Encoder;
use crate::emit::forms::Machine;
use crate::mir::{Block, Operand};
use rustc_hash::FxHashMap;

const UNKNOWN: &str = "the assembler does not know the instruction";
/// In an alias, all the operands.
const ALL_OPERANDS: &str = "...";

/// A description's instructions, aliases and registers by name.
#[derive(Default)]
pub(in crate::emit) struct Catalogue {
    opcodes: FxHashMap<String, Vec<Opcode>>,
    /// The operands of each pattern, and its replacement.
    aliases: FxHashMap<String, Vec<(String, String)>>,
    pub(super) registers: FxHashMap<String, Vec<PhysReg>>,
}

impl Catalogue {
    pub fn new(target: &Description) -> Self {
        let mut catalogue = Catalogue::default();
        for (opcode, info) in target.instructions.entries().filter(|(_, info)| info.requires != Requirement::NEVER) {
            for mnemonic in mnemonics(target, &info.syntax) {
                catalogue.opcodes.entry(mnemonic).or_default().push(opcode);
            }
        }
        for (pattern, replacement) in target.assembler.aliases() {
            let (mnemonic, operands) = first_word(pattern);
            catalogue.aliases.entry(mnemonic.into()).or_default().push((operands.into(), replacement.into()));
        }
        for (spelling, register) in target.register_spellings() {
            catalogue.registers.entry(spelling.into()).or_default().push(register);
        }
        catalogue
    }

    fn knows(&self, mnemonic: &str) -> bool {
        self.opcodes.contains_key(mnemonic) || self.aliases.contains_key(mnemonic)
    }
}

fn mnemonics(target: &Description, syntax: &[Piece]) -> Vec<String> {
    let mut starts = vec![String::new()];
    for piece in syntax {
        let words = match piece {
            _ if starts.iter().all(|start| start.contains(' ')) => break,
            Piece::Text(text) => vec![&**text],
            Piece::Word(table, _) => target[*table].words.iter().map(|(_, word)| &**word).collect(),
            Piece::Operand(_) | Piece::Composite(..) => break,
        };
        starts = starts.iter().flat_map(|start| words.iter().map(move |word| format!("{start}{word}"))).collect();
    }
    starts.iter().map(|start| first_word(start).0.to_ascii_lowercase()).filter(|word| !word.is_empty()).collect()
}

/// The replacement with the operands in it, if they fit the pattern.
fn replace(pattern: &str, replacement: &str, given: &str) -> Option<String> {
    if pattern == ALL_OPERANDS {
        return Some(replacement.replace(ALL_OPERANDS, given));
    }
    let (pattern, given) = (operands(pattern), operands(given));
    let bind = |text: String, (own, operand): (&&str, &&str)| {
        if own.starts_with('{') {
            Some(text.replace(own, operand))
        } else {
            own.eq_ignore_ascii_case(operand).then_some(text)
        }
    };
    pattern.iter().zip(&given).try_fold(replacement.into(), bind).filter(|_| pattern.len() == given.len())
}

impl Assembler<'_> {
    pub(super) fn instruction_in_any_dialect(&mut self, line: &str) -> Outcome {
        if self.emitter.target.packets.is_some() {
            return Err(format!("the assembler cannot put `{line}` in a packet"));
        }
        let Some(syntax) = self.emitter.syntax().filter(|_| self.is_other_dialect) else {
            return self.instruction(line);
        };
        let is_register = |name: &str| self.catalogue.registers.contains_key(name);
        let is_constant = |name: &str| self.definitions.constants.contains_key(name);
        let readings = syntax.readings_of_other_dialect(line, &operands, &is_register, &is_constant);
        self.is_other_dialect = false;
        let mut outcome = Err(format!("{UNKNOWN} `{line}`"));
        for reading in readings {
            outcome = outcome.or_else(|_| self.undoing_failure(|assembler| assembler.instruction(&reading)));
        }
        self.is_other_dialect = true;
        outcome
    }

    fn undoing_failure(&mut self, attempt: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let (part, length) = (self.place.0, self.statements().len());
        attempt(self).inspect_err(|_| self.parts[part].statements.truncate(length))
    }

    fn instruction(&mut self, line: &str) -> Outcome {
        let (word, rest) = first_word(line);
        let mnemonic = word.to_ascii_lowercase();
        if self.try_mnemonic(&mnemonic, rest)? {
            return Ok(());
        }
        let suffixes = self.emitter.target.assembler.suffixes.iter();
        let longer: Vec<_> =
            suffixes.map(|suffix| format!("{mnemonic}{suffix}")).filter(|own| self.catalogue.knows(own)).collect();
        let (start, mut fitting) = (self.statements().len(), Vec::new());
        for mnemonic in &longer {
            fitting.extend(self.try_mnemonic(mnemonic, rest)?.then_some(mnemonic));
            self.statements().truncate(start);
        }
        match fitting[..] {
            [only] => self.try_mnemonic(only, rest).map(drop),
            [first, ..] => Err(format!("`{line}` does not say how wide its operands are, as `{first}` would")),
            [] if longer.is_empty() && !self.catalogue.knows(&mnemonic) => {
                Err(format!("{UNKNOWN} `{}`", if word.is_empty() { line } else { word }))
            }
            [] if let Some(other) = self.emitter.syntax().and_then(|syntax| syntax.reworded(line)) => {
                self.nested(|assembler| assembler.instruction(&other))
            }
            [] => Err(format!("the assembler knows no form of `{word}` with the operands `{rest}`")),
        }
    }

    fn try_mnemonic(&mut self, mnemonic: &str, rest: &str) -> Outcome<bool> {
        let (catalogue, line) = (self.catalogue, format!("{mnemonic} {rest}"));
        let aliases = catalogue.aliases.get(mnemonic).map_or(&[][..], Vec::as_slice);
        // An alias for just these operands knows better than the general instruction.
        let is_special = !rest.is_empty() && aliases.iter().any(|(pattern, _)| pattern == rest);
        let opcodes = catalogue.opcodes.get(mnemonic).filter(|_| !is_special).into_iter().flatten();
        let matches: Vec<_> = opcodes.filter_map(|&opcode| self.match_syntax(opcode, &line)).collect();
        let sized = matches.into_iter().filter_map(|machine| Some((self.size_of(&machine)?, machine)));
        if let Some((_, machine)) = sized.min_by_key(|(size, _)| *size) {
            let is_delayed = self.emitter.target[machine.opcode].is(Traits::DELAYED);
            self.push(Statement::Instruction(machine, !self.settings.keeps_sizes));
            return if is_delayed && self.settings.pads_slots {
                self.instruction("nop").map(|()| true)
            } else {
                Ok(true)
            };
        }
        for (pattern, replacement) in aliases {
            // Operands that are exchanged must not be exchanged back.
            let is_open = self.open_aliases.iter().any(|&open| std::ptr::eq(open, &**replacement));
            let Some(text) = replace(pattern, replacement, rest).filter(|_| !is_open) else { continue };
            self.open_aliases.push(replacement);
            let outcome = self.undoing_failure(|assembler| assembler.nested(|assembler| assembler.assemble(&text)));
            self.open_aliases.pop();
            match outcome {
                Ok(()) => return Ok(true),
                Err(fault) if fault.starts_with(UNKNOWN) => return Err(fault),
                Err(_) => {}
            }
        }
        Ok(false)
    }

    /// `None` if it cannot be encoded.
    fn size_of(&self, machine: &Machine) -> Option<usize> {
        let (target, mut operands) = (self.emitter.target, machine.operands.clone());
        for (operand, _) in
            operands.iter_mut().zip(&target[machine.opcode].operands).filter(|(_, own)| own.kind == Kind::Block)
        {
            *operand = Operand::Block(Block::default());
        }
        self.emitter.syntax().is_none_or(|syntax| syntax.can_encode(target, machine.opcode, &operands)).then_some(())?;
        let mut encoder = Encoder::new(self.emitter, self.features);
        encoder.encode(machine.opcode, &operands).ok().map(|()| encoder.bytes.len())
    }
}
