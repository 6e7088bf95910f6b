//! lowr turns LLVM IR into machine code, as LLVM's `llc` does.
//!
//! ```
//! let ir = "define i32 @twice(i32 %n) {\n  %sum = add i32 %n, %n\n  ret i32 %sum\n}";
//! let mut options = lowr::Options::default();
//! options.target = Some(lowr::Target::built_in("riscv64")?);
//! let output = lowr::compile("twice.ll", ir, &options).expect("the IR is valid");
//! assert!(String::from_utf8_lossy(&output.bytes).contains("twice:"));
//! # Ok::<(), lowr::Diagnostic>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Compile a module in memory | [`compile()`], with [`Options`] and a [`Target`] |
//! | Add a pass of your own, with all of the command line's flags and tools | [`Pass`], and [`main`] |
//! | Read and edit machine IR in a pass | [`Function`] and [`Builder`], and [`verify`] |
//! | Report an error with the lines that it cites | [`Diagnostic`] |

#![warn(missing_docs)]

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
