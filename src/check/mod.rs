//! Checks of machine IR that trust no pass, and of the descriptions that it is made from.

mod arithmetic;
mod description;
pub(crate) mod interpret;
mod verify;

pub(crate) use description::{TargetReport, check_target};
pub(crate) use verify::{CODES, explain, verify};
