//! The public face of machine IR, for users' passes. See `docs/writing-a-pass.md`.
//!
//! Nothing here may break, so every type is an opaque handle with methods, and opcodes, registers and classes go by
//! the names that MIR text uses.

mod builder;
mod edges;
mod function;
mod handles;
#[cfg(test)]
mod tests;
mod variables;

pub use builder::Builder;
pub use function::Function;
pub use handles::{Block, Inst, Operand, Reg};

use crate::mir::{self, Changed, Env};
use crate::support::Diagnostic;

/// A transformation or an analysis of machine IR that runs among lowr's own passes.
///
/// Functions are compiled on several threads, in no fixed order. lowr notices what a pass changes, and verifies the
/// function afterwards.
///
/// This one refuses any function that makes a call:
///
/// ```no_run
/// use lowr::{Diagnostic, Function, Pass, Position};
///
/// struct OnlyLeaves;
///
/// impl Pass for OnlyLeaves {
///     fn name(&self) -> &'static str {
///         "only-leaves"
///     }
///
///     fn run(&self, function: &mut Function<'_>) -> Result<(), Diagnostic> {
///         match function.instructions().into_iter().find(|&inst| function.is_call(inst)) {
///             Some(call) => Err(function.error(call, "this machine has no stack").with_help("inline the callee")),
///             None => Ok(()),
///         }
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     lowr::main(vec![(Position::After("finalize-isel"), Box::new(OnlyLeaves))])
/// }
/// ```
pub trait Pass: Send + Sync {
    /// The name by which flags such as `-run-pass`, `-print-after` and `-debug-only` know the pass.
    fn name(&self) -> &'static str;

    /// Runs on one function. An error stops the compilation.
    fn run(&self, function: &mut Function<'_>) -> Result<(), Diagnostic>;
}

/// Everything that would be wrong with the function if the pass ended now. `lowr explain` teaches each code.
pub fn verify(function: &Function<'_>) -> Vec<Diagnostic> {
    let mut finished = function.mir.clone();
    match function.edits.finish(&mut finished, function.env) {
        Ok(()) => crate::check::verify(&finished, function.env),
        Err(misuse) => vec![misuse],
    }
}

/// Runs a user's pass as if it were one of lowr's. The caller verifies the result.
pub(crate) fn run_pass(pass: &dyn Pass, function: &mut mir::Function, env: &Env) -> Result<Changed, Diagnostic> {
    let mut function = Function::new(function, env);
    pass.run(&mut function)?;
    function.edits.finish(function.mir, env)?;
    Ok(function.edits.changed)
}

/// An error in a pass's use of this API, which cites the call.
#[track_caller]
fn misuse(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).with_note(format!("asked for at {}", std::panic::Location::caller()))
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-a-pass.md")]
struct Manual;
