//! The words and the quoting that the reader and the printer share.

use crate::description::{Description, Opcode, Traits};
use crate::ir::{GlobalId, Module, Ordering};
use crate::mir::{Access, Block, Function, InstFlags, Object, Operand, Properties, SlotKind};
use crate::support::Span;
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::fmt::{self, Display};

/// Comments that start with one of these are read, not skipped.
pub(super) const STATE_COMMENT: &str = "; lowr:";
pub(super) const PINNED_COMMENT: &str = "/* lowr: pinned */";
pub(super) const ALIGN_COMMENT: &str = "/* lowr: align";

pub(super) const PROPERTIES: &[(&str, Properties)] =
    &[("noPhis", Properties::NO_PHIS), ("isSSA", Properties::SSA), ("noVRegs", Properties::NO_VREGS)];

pub(super) const SLOT_KINDS: &[(&str, SlotKind)] =
    &[("default", SlotKind::Local), ("spill-slot", SlotKind::Spill), ("variable-sized", SlotKind::VariableSized)];

pub(super) const INST_FLAGS: &[(&str, InstFlags)] = &[
    (PINNED_COMMENT, InstFlags::PINNED),
    ("frame-setup", InstFlags::FRAME_SETUP),
    ("frame-destroy", InstFlags::FRAME_DESTROY),
];

/// Instruction flags that only permit or hint, so that code is right without them.
pub(super) const PROMISES: &[&str] = &[
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "reassoc",
    "nuw",
    "nsw",
    "exact",
    "nofpexcept",
    "nomerge",
    "unpredictable",
    "noconvergent",
    "nneg",
    "disjoint",
    "nusw",
    "samesign",
    "inbounds",
];

pub(super) const ACCESSES: &[(&str, Access)] = &[
    ("volatile", Access::VOLATILE),
    ("non-temporal", Access::NON_TEMPORAL),
    ("dereferenceable", Access::DEREFERENCEABLE),
    ("invariant", Access::INVARIANT),
    ("load", Access::LOAD),
    ("store", Access::STORE),
];

pub(super) const ORDERINGS: &[(&str, Ordering)] = &[
    ("unordered", Ordering::Unordered),
    ("monotonic", Ordering::Monotonic),
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcqRel),
    ("seq_cst", Ordering::SeqCst),
];

pub(super) const OBJECTS: &[(&str, Object)] = &[
    ("unknown-address", Object::Unknown),
    ("stack", Object::CallStack),
    ("constant-pool", Object::ConstantPool),
    ("got", Object::Got),
    ("jump-table", Object::JumpTable),
];

pub(super) fn word_for<T: PartialEq>(table: &[(&'static str, T)], value: T) -> Option<&'static str> {
    table.iter().find(|(_, other)| *other == value).map(|&(word, _)| word)
}

pub(super) fn meaning_of<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(other, _)| *other == word).map(|&(_, value)| value)
}

/// Whether the operand at `position` is a sub-register index, which text spells by name.
pub(super) fn is_sub_index(opcode: Opcode, position: usize) -> bool {
    match opcode {
        Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG => position == 3,
        Opcode::EXTRACT_SUBREG => position == 2,
        Opcode::REG_SEQUENCE => position > 0 && position.is_multiple_of(2),
        _ => false,
    }
}

/// The successors of the block at `position` in the layout when its text lists none: the blocks that it names, and the
/// next one unless it ends in a barrier.
pub(super) fn guess_successors(function: &Function, target: &Description, position: usize) -> Vec<Block> {
    let block = function.layout[position];
    let insts = function.insts(block).filter(|&inst| function[inst].opcode != Opcode::PHI);
    let named = insts.flat_map(|inst| function.operands(inst)).filter_map(Operand::as_block);
    let mut infos = function.insts_backward(block).map(|inst| &target[function[inst].opcode]);
    let falls_through = infos.find(|info| !info.is(Traits::DEBUG)).is_none_or(|last| !last.is(Traits::BARRIER));
    let mut seen = FxHashSet::default();
    let next = function.layout.get(position + 1).filter(|_| falls_through);
    named.chain(next.copied()).filter(|&to| seen.insert(to)).collect()
}

/// The alignment of a memory operand that states none.
pub(super) fn natural_alignment(size: u32) -> u64 {
    u64::from(size).next_power_of_two()
}

/// The alignment that is left `offset` bytes into an object.
pub(super) fn alignment_at(alignment: u64, offset: i32) -> u64 {
    1 << (alignment | offset as u64).trailing_zeros()
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'$')
}

pub(super) fn text_at(module: &Module, span: Span) -> &str {
    module.source.text.get(span.start as usize..span.end as usize).unwrap_or_default()
}

/// A name as it stands after `@` or `&`.
pub(super) fn quoted(name: &[u8]) -> impl Display {
    fmt::from_fn(move |out| {
        let is_plain =
            name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(|&b| is_name_byte(b));
        let quote = if is_plain { "" } else { "\"" };
        out.write_str(quote)?;
        for &byte in name {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => write!(out, "{}", char::from(byte))?,
                _ => write!(out, "\\{byte:02X}")?,
            }
        }
        out.write_str(quote)
    })
}

/// Undoes `quoted`.
pub(super) fn unquoted(name: &str) -> Cow<'_, [u8]> {
    let Some(mut rest) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.as_bytes().into();
    };
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        let code = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([code.unwrap_or(b'\\')]));
        rest = if code.is_some() { &escape[2..] } else { escape.strip_prefix('\\').unwrap_or(escape) };
    }
    bytes.extend(rest.bytes());
    bytes.into()
}

/// A global's name as the IR spells it, without the `@`. It can differ from the name of its symbol.
pub(super) fn ir_name(module: &Module, global: GlobalId) -> Cow<'_, str> {
    let global = &module.globals[global];
    text_at(module, global.span).strip_prefix('@').map_or_else(|| quoted(&global.name).to_string().into(), Cow::from)
}

/// A YAML scalar with this value.
pub(super) fn yaml_string(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().all(is_name_byte) && !matches!(text, "" | "-") && !text.starts_with("...");
    if is_plain {
        text.into()
    } else if text.contains(char::is_control) {
        let escape =
            |c: char| if c.is_control() || c == '"' || c == '\\' { format!("\\x{:02X}", c as u32) } else { c.into() };
        format!("\"{}\"", text.chars().map(escape).collect::<String>()).into()
    } else {
        format!("'{}'", text.replace('\'', "''")).into()
    }
}

/// The kind of a target's position-independent jump tables.
pub(super) fn relative_tables(target: &crate::description::Description) -> &'static str {
    if target.output.from_global_base.is_some() { "gp-rel32-block-address" } else { "label-difference32" }
}
