//! Assembly text, encoding, ELF and unwind tables.

mod hooks;

pub(crate) use hooks::{EmitHooks, Fixup};
