//! Checks of machine IR that trust no pass.

mod verify;

pub(crate) use verify::{CODES, explain, verify};
