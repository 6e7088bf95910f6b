//! Checks of machine IR that trust no pass.

mod verify;

pub(crate) use verify::verify;
