//! x86-64: its description, and hooks for what a description cannot say.

mod encode;
mod intrinsics;
mod variadic;
mod x87;

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!($name))),*] };
}

/// The description's files by name, the main one first.
pub(crate) const FILES: &[(&str, &str)] = embed!(
    "x86_64.target" "features.target" "registers.target" "flags.target" "moves.target" "integer.target"
    "atomic.target" "control.target" "sse.target" "packed.target" "assembly.target" "rules.target" "vector_rules.target"
    "x87.target" "intrinsics.target" "runtime.target"
);

pub(crate) struct Hooks;
