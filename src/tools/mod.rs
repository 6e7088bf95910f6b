//! Tools that are built on the compiler.

pub(crate) mod cc;
