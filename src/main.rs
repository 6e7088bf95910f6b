//! The `lowr` command.

mod heap;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

fn main() -> std::process::ExitCode {
    lowr::main(Vec::new())
}
