//! LLVM's MIR format: its reader and its printer. See `docs/mir.md`.

mod print;
mod spelling;

pub(crate) use print::{show, show_operand, show_reg};
