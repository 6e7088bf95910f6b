//! From SSA form to physical registers: PHI elimination, two-address form, coalescing and allocation.

mod commute;
mod fast;
mod phi;
mod registers;
mod rewrite;
mod slots;
mod two_address;

pub(crate) use fast::allocate_fast;
pub(crate) use phi::eliminate_phis;
pub(crate) use rewrite::rewrite_virtual_registers;
pub(crate) use two_address::lower_ties;
