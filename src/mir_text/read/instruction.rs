//! One instruction: its results, flags, opcode, operands and what follows them.

use super::{Reader, unsupported};
use crate::description::{Opcode, Traits};
use crate::mir::{At, Block, Cfi, Inst, InstFlags, InstMarks, Operand, OperandMarks, Origin, RegFlags};
use crate::mir_text::spelling::{INST_FLAGS, PINNED_COMMENT, PROMISES, is_sub_index, meaning_of};
use crate::support::{Diagnostic, Result};
use rustc_hash::FxHashSet;

/// These put symbols or sections into the output.
const REFUSED: &[&str] = &[
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "cfi-type",
    "deactivation-symbol",
    "mmra",
];

type Operands = Vec<(Operand, OperandMarks)>;

impl Reader<'_> {
    pub(super) fn read_instruction(&mut self, block: Block) -> Result<Inst> {
        let start = self.cursor.position();
        let mut operands = self.read_results()?;
        let (flags, promises) = self.read_flags();
        let opcode = self.read_opcode()?;
        self.read_operands(opcode, &mut operands)?;
        if opcode == Opcode::PHI {
            drop_repeated_inputs(&mut operands);
        }
        let (values, marks): (Vec<_>, _) = operands.into_iter().unzip();
        let inst = self.function.insert(At::End(block), opcode, &values, Origin(start as u32));
        self.function[inst].flags = flags;
        self.read_annotations(inst)?;
        let memory = self.read_memory_operands(inst)?;
        self.marks.instructions.push(InstMarks { span: self.cursor.since(start), operands: marks, promises, memory });
        Ok(inst)
    }

    fn read_results(&mut self) -> Result<Operands> {
        let mut results = Vec::new();
        while self.is_at_register() {
            results.push(self.register_operand(RegFlags::DEF)?);
            if !self.cursor.eat(",") {
                break;
            }
        }
        if !results.is_empty() {
            self.cursor.expect("=")?;
        }
        Ok(results)
    }

    fn read_flags(&mut self) -> (InstFlags, u32) {
        let (mut flags, mut promises) = (InstFlags::empty(), 0);
        flags.set(InstFlags::PINNED, self.cursor.eat(PINNED_COMMENT));
        while self.cursor.peek().is_ascii_lowercase() {
            let word = self.cursor.peek_word();
            match (meaning_of(INST_FLAGS, word), PROMISES.iter().position(|&promise| promise == word)) {
                (Some(flag), _) => flags |= flag,
                (_, Some(bit)) => promises |= 1 << bit,
                _ => break,
            }
            self.cursor.word();
        }
        (flags, promises)
    }

    fn read_opcode(&mut self) -> Result<Opcode> {
        let (start, name) = (self.cursor.position(), self.cursor.word());
        if name.is_empty() {
            return Err(self.cursor.expected("an instruction"));
        }
        self.target.opcodes.get(name).copied().ok_or_else(|| {
            let error = Diagnostic::error(format!("{} has no instruction `{name}`", self.target.name));
            error.at(self.cursor.since(start)).suggesting(name, self.target.instructions.iter().map(|info| &*info.name))
        })
    }

    fn read_operands(&mut self, opcode: Opcode, operands: &mut Operands) -> Result<()> {
        let is_debug = self.target[opcode].is(Traits::DEBUG);
        while !matches!(self.cursor.peek(), b'\n' | b':' | b'{' | b'}') && !self.is_at_annotation() {
            if self.target[opcode].is(Traits::CALL) && self.skip_callee_hint() {
                continue;
            }
            // The place of inline assembly in its source file.
            if self.target[opcode].is(Traits::ASSEMBLY) && self.cursor.peek() == b'!' {
                self.metadata()?;
                self.cursor.eat(",");
                continue;
            }
            let start = self.cursor.position();
            let (operand, marks) = if opcode == Opcode::CFI_INSTRUCTION {
                let cfi = self.read_cfi()?;
                (Operand::Cfi(self.function.cfi.push(cfi)), OperandMarks::default())
            } else if self.is_at_register() {
                self.register_operand(if is_debug { RegFlags::DEBUG } else { RegFlags::empty() })?
            } else if is_sub_index(opcode, operands.len()) && self.cursor.peek().is_ascii_digit() {
                let error = unsupported("a sub-register index given by LLVM's number", self.cursor.token_span());
                return Err(error.with_help("name it, as in `%subreg.NAME`"));
            } else {
                (self.other_operand(is_debug)?, OperandMarks::default())
            };
            operands.push((operand, OperandMarks { span: self.cursor.since(start), ..marks }));
            if !self.cursor.eat(",") {
                break;
            }
        }
        Ok(())
    }

    /// llc names the callee of an indirect call so that a linker may make the call direct. It is right without that.
    fn skip_callee_hint(&mut self) -> bool {
        let mut ahead = self.cursor;
        let is_hint = ahead.eat_word("target-flags")
            && ahead.skip_brackets().is_ok()
            && ahead.eat("<mcsymbol")
            && ahead.name().is_ok()
            && ahead.eat(">");
        if is_hint {
            ahead.eat(",");
            self.cursor = ahead;
        }
        is_hint
    }

    fn is_at_annotation(&self) -> bool {
        let word = self.cursor.peek_word();
        matches!(word, "debug-location" | "debug-instr-number") || REFUSED.contains(&word)
    }

    fn read_annotations(&mut self, inst: Inst) -> Result<()> {
        while self.is_at_annotation() {
            let span = self.cursor.token_span();
            match self.cursor.word() {
                "debug-location" => {
                    let location = self.metadata()?;
                    self.carried.debug_locations.insert(self.function[inst].origin, location);
                }
                "debug-instr-number" => {
                    self.carried.debug_numbers.insert(inst, (self.function[inst].opcode, self.cursor.integer()?));
                }
                other => return Err(unsupported(format_args!("`{other}`"), span)),
            }
            self.cursor.eat(",");
        }
        Ok(())
    }

    fn read_cfi(&mut self) -> Result<Cfi> {
        let span = self.cursor.token_span();
        let offset = |reader: &mut Self| reader.cursor.integer::<i32>().map(i64::from);
        let second_offset = |reader: &mut Self| reader.cursor.expect(",").and_then(|()| offset(reader));
        Ok(match self.cursor.word() {
            "def_cfa" => Cfi::DefCfa(self.physical_register()?, second_offset(self)?),
            "def_cfa_offset" => Cfi::DefCfaOffset(offset(self)?),
            "def_cfa_register" => Cfi::DefCfaRegister(self.physical_register()?),
            "adjust_cfa_offset" => Cfi::AdjustCfaOffset(offset(self)?),
            "offset" => Cfi::Offset(self.physical_register()?, second_offset(self)?),
            "restore" => Cfi::Restore(self.physical_register()?),
            "remember_state" => Cfi::RememberState,
            "restore_state" => Cfi::RestoreState,
            "" => return Err(self.cursor.expected("a CFI directive")),
            other => return Err(unsupported(format_args!("the CFI directive `{other}`"), span)),
        })
    }
}

/// llc repeats an input of a PHI when several cases of a `switch` lead to its block.
fn drop_repeated_inputs(operands: &mut Operands) {
    let Some((&result, inputs)) = operands.split_first() else { return };
    let mut seen = FxHashSet::default();
    let kept = inputs.chunks(2).filter(|pair| pair.len() < 2 || seen.insert((pair[0].0, pair[1].0)));
    *operands = std::iter::once(result).chain(kept.flatten().copied()).collect();
}
