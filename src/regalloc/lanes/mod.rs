//! What only a machine with `tuples` needs: passes that look at the lanes of a register one by one.

mod dead;
mod independent;

pub(crate) use dead::detect_dead_lanes;
pub(crate) use independent::rename_independent_lanes;

use crate::description::{ClassId, Description, Lanes, SubIndex};
use smallvec::SmallVec;

/// A few parts of a class's registers that `accept` accepts and that together are these lanes, the lowest first.
pub(super) fn cover(
    target: &Description,
    class: ClassId,
    lanes: Lanes,
    accept: impl Fn(SubIndex) -> bool,
) -> Option<SmallVec<[SubIndex; 4]>> {
    let (mut rest, mut parts) = (lanes & target[class].lanes, SmallVec::new());
    while rest != 0 {
        let fits = |index: &SubIndex| {
            target[*index].lanes & !rest == 0 && target[*index].lanes & rest & rest.wrapping_neg() != 0
        };
        let own = target[target[class].registers[0]].subs.iter().map(|&(index, _)| index);
        let widest = own.filter(fits).filter(|&index| accept(index)).max_by_key(|&index| target[index].bits)?;
        rest &= !target[widest].lanes;
        parts.push(widest);
    }
    Some(parts)
}
