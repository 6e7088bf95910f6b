//! lowr turns LLVM IR into machine code.

mod analysis;
mod api;
mod check;
mod cli;
mod compile;
mod description;
mod emit;
mod ir;
mod mir;
mod mir_text;
mod passes;
mod pipeline;
mod regalloc;
mod select;
mod support;
mod targets;
mod tools;

pub use api::{Block, Builder, Function, Inst, Operand, Pass, Reg, verify};
pub use cli::main;
pub use compile::{Allocator, FileType, Options, Output, check, compile};
pub use pipeline::Position;
pub use support::{Diagnostic, Severity};
pub use targets::Target;
