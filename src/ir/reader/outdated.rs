//! Recognises, once reading has failed, text that is too old.

use crate::support::{Diagnostic, Source};
use std::sync::Arc;

/// Adds the source to an error, and the way to upgrade the text if the line that it cites is of an older LLVM.
#[cold]
pub(super) fn explained(error: Diagnostic, source: &Arc<Source>) -> Diagnostic {
    let error = error.in_source(source);
    let line = error.line().and_then(|number| source.text.lines().nth(number - 1)).unwrap_or_default();
    // Strings and comments may hold anything.
    let code: String = line.split('"').step_by(2).collect();
    let code = code.split([';', '/']).next().unwrap_or_default();
    if !code.contains('*') {
        return error;
    }
    error
        .with_note("this line has typed pointers, so it may be in the syntax of LLVM 14 or older; lowr reads 15 to 22")
        .with_help("upgrade it: run the `llvm-as` of the LLVM that wrote it, and then `opt-22 -S` on that bitcode")
}
