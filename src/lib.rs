//! lowr turns LLVM IR into machine code.

mod analysis;
mod description;
mod emit;
mod ir;
mod mir;
mod mir_text;
mod passes;
mod support;

pub use support::{Diagnostic, Severity};
