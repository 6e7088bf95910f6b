//! lowr turns LLVM IR into machine code.

mod support;

pub use support::{Diagnostic, Severity};
