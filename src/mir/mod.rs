//! Machine IR: the one form that serves from selection to emission. It can hold an ill-formed function.
//!
//! Text round trips keep the numbers of blocks, virtual registers and stack slots, but not those of instructions, so
//! no decision may depend on an `Inst`'s number. Predecessors, kill and dead flags and live-ins are derived.

mod assembly;
mod carried;
mod control;
mod edit;
mod env;
mod exceptions;
mod frame;
mod function;
mod marks;
mod memory;
mod operand;
mod packet;
mod recipe;
mod trail;

pub(crate) use assembly::*;
pub(crate) use carried::*;
pub(crate) use edit::*;
pub(crate) use env::*;
pub(crate) use exceptions::*;
pub(crate) use frame::*;
pub(crate) use function::*;
pub(crate) use marks::*;
pub(crate) use memory::*;
pub(crate) use operand::*;
pub(crate) use packet::*;
pub(crate) use recipe::*;
pub(crate) use trail::Trail;
