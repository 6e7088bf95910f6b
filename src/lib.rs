//! lowr turns LLVM IR into machine code.

mod analysis;
mod api;
mod check;
mod description;
mod emit;
mod ir;
mod mir;
mod mir_text;
mod passes;
mod regalloc;
mod select;
mod support;

pub use api::{Block, Builder, Function, Inst, Operand, Pass, Reg, verify};
pub use support::{Diagnostic, Severity};
