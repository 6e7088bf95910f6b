//! What the emitter asks of a target whose instructions are too irregular for bit fields and syntax templates.

use crate::description::{CompositeId, Description, Opcode};
use crate::ir::{GlobalId, Module};
use crate::mir::{Function, Operand};

/// A field of an encoded instruction that refers to a block or a symbol.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    /// Where the field starts in the buffer.
    pub offset: u32,
    pub bytes: u8,
    /// An `Operand::Block` or `Operand::Symbol`.
    pub to: Operand,
    /// The ELF relocation type, for when only the linker knows the value.
    pub relocation: u32,
    /// Whether the value is counted from the field's own address.
    pub is_relative: bool,
    /// Added to the value, besides the operand's own offset.
    pub addend: i32,
}

/// Says why an instruction cannot have these operands together, though each is of the right kind.
pub(crate) type Limits = fn(&Description, Opcode, &[Operand]) -> Result<(), &'static str>;

/// What the program's loader must be told about one function, as numbers that only the target's hooks understand.
pub(crate) type Summary = (GlobalId, Vec<u32>);

/// Bytes for an object, which follow all else in their section.
pub(crate) struct Record {
    pub section: RecordSection,
    pub alignment: u64,
    pub bytes: Vec<u8>,
}

pub(crate) enum RecordSection {
    /// The section of this function's code.
    Code(GlobalId),
    Notes,
    /// Read-only data with a symbol like the function's, and this suffix. At `link` it has its distance to the function.
    Descriptor {
        function: GlobalId,
        suffix: &'static str,
        link: u64,
    },
}

pub(crate) trait EmitHooks: Sync {
    fn limits(&self) -> Option<Limits> {
        None
    }

    fn summarise(&self, _target: &Description, _function: &Function) -> Option<Summary> {
        None
    }

    /// Assembly text for the end of the file, which assembles to the `records`.
    fn closing_text(&self, _module: &Module, _summaries: &[Summary]) -> Result<String, String> {
        Ok(String::new())
    }

    fn records(&self, _module: &Module, _summaries: &[Summary]) -> Result<Vec<Record>, String> {
        Ok(Vec::new())
    }

    /// Appends an instruction whose encoding is `Encoding::Words`, with zeros where a fixup goes.
    fn encode(
        &self,
        target: &Description,
        opcode: Opcode,
        operands: &[Operand],
        code: &mut Vec<u8>,
        fixups: &mut Vec<Fixup>,
    );

    fn syntax(&self) -> Option<&dyn Syntax> {
        None
    }

    /// Appends `bytes` bytes of instructions that do nothing.
    fn pad(&self, bytes: usize, code: &mut Vec<u8>);

    /// Writes a composite operand that has no syntax of its own. `write` writes one field.
    fn write_composite(
        &self,
        target: &Description,
        composite: CompositeId,
        fields: &[Operand],
        out: &mut Vec<u8>,
        write: &mut dyn FnMut(&Operand, &mut Vec<u8>),
    );
}

/// What the assembler asks of such a target.
pub(crate) trait Syntax {
    /// The text of each field of a composite operand that has no syntax of its own; empty for an absent register.
    fn split_composite<'t>(&self, text: &'t str) -> Option<Vec<&'t str>>;

    /// Whether operands that each fit the instruction also fit together.
    fn can_encode(&self, target: &Description, opcode: Opcode, operands: &[Operand]) -> bool;

    /// The same instruction in words that the description may know, for a line that matched nothing.
    fn reworded(&self, line: &str) -> Option<String>;

    /// The directives that enter and leave the dialect which IR calls `inteldialect`.
    fn dialect_directives(&self) -> [&'static str; 2];

    fn operand_in_other_dialect(&self, text: &str) -> String;

    /// What a line of the other dialect may be in the description's, the likeliest first. `split` finds its operands.
    fn readings_of_other_dialect(
        &self,
        line: &str,
        split: &dyn Fn(&str) -> Vec<&str>,
        is_register: &dyn Fn(&str) -> bool,
        is_constant: &dyn Fn(&str) -> bool,
    ) -> Vec<String>;
}
