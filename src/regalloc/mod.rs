//! From SSA form to physical registers: PHI elimination, two-address form, coalescing and allocation.

mod coalesce;
mod commute;
mod fast;
mod greedy;
mod lanes;
mod lives;
mod phi;
mod registers;
mod remat;
mod rewrite;
mod slot_coloring;
mod slots;
mod tidy;
mod two_address;

pub(crate) use coalesce::coalesce;
pub(crate) use fast::allocate_fast;
pub(crate) use greedy::allocate_greedy;
pub(crate) use lanes::{detect_dead_lanes, rename_independent_lanes};
pub(crate) use phi::eliminate_phis;
pub(crate) use rewrite::rewrite_virtual_registers;
pub(crate) use slot_coloring::color_stack_slots;
pub(crate) use tidy::tidy;
pub(crate) use two_address::lower_ties;

use crate::analysis::LiveIntervals;
use crate::mir::{Env, Function, note};
use crate::mir_text::show;

/// Lists the function with the numbers that the notes about live ranges use.
fn explain_numbering(function: &Function, env: &Env, live: &LiveIntervals) {
    if !env.log.is_explaining.get() {
        return;
    }
    let mut insts = live.numbering.insts().peekable();
    for extent in live.numbering.extents.iter() {
        note!(env, "{:>6} bb.{}:", extent.start.step(), extent.block.0);
        while let Some((point, inst)) = insts.next_if(|&(point, _)| point < extent.end) {
            note!(env, "{:>6}   {}", point.step(), show(function, env, inst));
        }
    }
}
