//! Checks of machine IR that trust no pass, and of the descriptions that it is made from.

pub(crate) mod arithmetic;
mod description;
pub(crate) mod interpret;
mod prove;
mod verify;

pub(crate) use description::{TargetReport, check_description, fault as description_fault};
pub(crate) use prove::{Judgement, Prover, Quoted, Side, Verdict, summary, table};
pub(crate) use verify::{CODES, explain, verify};
