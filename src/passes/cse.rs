//! Reuses the result of an equal instruction that dominates this one.
//!
//! Blocks are visited in the dominator tree's pre-order, so an entry of the table that does not dominate the current
//! block never will again and can be overwritten. A constant is as cheap to make as to keep, so it is shared only within
//! a block and between calls.

use super::effects::{clobbers_nothing_at, is, loads_only};
use super::values::{self, Renames};
use crate::analysis::Analyses;
use crate::description::{Opcode, Traits};
use crate::mir::{Access, Changed, Env, Function, Inst, note};
use crate::mir_text::show;
use crate::support::Result;
use rustc_hash::FxHashMap;

pub(crate) fn share_values(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    let (target, dominators) = (env.target, analyses.dominators(function));
    let mut renames = Renames::new(function);
    let mut known: FxHashMap<u64, (Inst, u32)> =
        FxHashMap::with_capacity_and_hasher(function.vregs.len() / 2, Default::default());
    let mut stretch = 0;
    for &block in dominators.pre_order() {
        stretch += 1;
        let mut next = function.first(block);
        while let Some(inst) = next {
            next = function.next(inst);
            stretch += u32::from(is(function, target, inst, Traits::CALL));
            if !is_candidate(function, env, inst) {
                continue;
            }
            renames.apply(function, inst);
            let entry = known.entry(values::hash(function, inst)).or_insert((inst, stretch));
            let (earlier, earlier_stretch) = *entry;
            if earlier != inst
                && (earlier_stretch == stretch || !values::is_constant(function, target, inst))
                && dominators.dominates(function.block_of(earlier), block)
                && clobbers_nothing_at(function, target, inst, function.after(inst))
                && renames.replace(function, target, inst, earlier)
            {
                note!(env, "{} repeats {}", show(function, env, inst), show(function, env, earlier));
                env.log.count("instructions shared");
            } else {
                *entry = (inst, stretch);
            }
        }
    }
    Ok(if renames.apply_everywhere(function, dominators) { Changed::Instructions } else { Changed::Nothing })
}

fn is_candidate(function: &Function, env: &Env, inst: Inst) -> bool {
    !matches!(function[inst].opcode, Opcode::COPY | Opcode::IMPLICIT_DEF)
        && loads_only(function, env.target, inst, Access::INVARIANT)
        && values::result(function, env.target, inst).is_some()
}
