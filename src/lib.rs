//! lowr turns LLVM IR into machine code.

mod ir;
mod support;

pub use support::{Diagnostic, Severity};
