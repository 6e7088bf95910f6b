//! Runs MIR of any stage from its instructions' meanings. See `docs/running.md`.
//!
//! Straight-line code is decoded, when it is first reached, into steps on numbered cells, with its unread flags left out.
//! Every bit of a register or of memory is defined or not. Undefined bits may be copied and computed with, and are
//! reported once they decide a branch, an address or a result. The interpreter shares no logic with the passes, and
//! takes ill-formed functions too.

#[cfg(test)]
mod against_hardware;
mod calls;
mod cells;
mod convention;
mod decode;
mod image;
mod library;
mod machine;
mod meaning;
mod memory;
mod start;
mod steps;

pub(crate) use machine::{Machine, OnUndefined, Settings, Stop};
pub(crate) use start::{Argument, Given, shown};
