//! LLVM's MIR format: its reader and its printer. See `docs/mir.md`.
//!
//! Printing a function and reading it back gives the same function, apart from the numbers of its instructions.

mod handlers;
mod print;
mod read;
mod spelling;
mod state;

pub(crate) use print::{
    print_function, print_module, print_simplified, print_with_marks, show, show_operand, show_reg,
};
pub(crate) use read::{FunctionText, MirFile};
