//! The `lowr` command.

mod heap;

use std::io::Write;
use std::process::ExitCode;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

fn main() -> ExitCode {
    let code = lowr::main(Vec::new());
    if code == ExitCode::SUCCESS && std::io::stdout().flush().is_ok() {
        // On the usual way out, mimalloc gives its pages back piece by piece.
        signal_hook::low_level::exit(0);
    }
    code
}
