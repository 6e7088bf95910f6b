//! Moves a computation down the dominator tree to a rarer block that still dominates all its uses.
//!
//! One backward walk sees every use of a value, in its final place, before the definition. A load that a store could
//! change goes no further than a successor that only its own block leads to, and past no store.

use super::effects::{clobbers_nothing_at, is, is_pure, loads_only};
use super::values::{self, forget_in_debug};
use crate::analysis::{Analyses, Dominators};
use crate::description::{Opcode, Traits};
use crate::mir::{Access, At, Block, Changed, Env, Function, Inst, VReg, note};
use crate::mir_text::show;
use crate::support::{BitSet, IndexVec, Result};

/// The most levels of the dominator tree that one step climbs.
const MOST_LEVELS: usize = 24;

/// For each value, a block that dominates the uses seen so far.
struct Uses<'a> {
    dominators: &'a Dominators,
    entry: Block,
    common: IndexVec<VReg, Option<Block>>,
}

pub(crate) fn sink_values(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    if function.layout.len() == 1 {
        return Ok(Changed::Nothing);
    }
    let target = env.target;
    let mut uses = Uses::of_phis(function, analyses.dominators(function));
    let (mut sunk, mut debug) = (BitSet::default(), Vec::new());
    for &block in analyses.cfg(function).reverse_post_order().iter().rev() {
        let (mut next, mut is_before_store) = (function.last(block), false);
        while let Some(inst) = next.filter(|&inst| function[inst].opcode != Opcode::PHI) {
            next = function.previous(inst);
            if is(function, target, inst, Traits::DEBUG) {
                debug.push(inst);
                continue;
            }
            if let Some((result, at)) = destination(function, env, analyses, &uses, inst, is_before_store) {
                function.move_to(inst, at);
                note!(env, "{} moves to bb.{}", show(function, env, inst), function.block_of(inst).0);
                env.log.count("instructions sunk");
                sunk.insert(result);
            }
            is_before_store = is_before_store
                || is(function, target, inst, Traits::STORES | Traits::CALL | Traits::ORDERED)
                || is(function, target, inst, Traits::LOADS) && !is_pure(function, target, inst);
            let home = function.block_of(inst);
            for input in values::inputs(function, inst) {
                uses.add(input, home);
            }
        }
    }
    forget_in_debug(function, &debug, |register| sunk.contains(register));
    Ok(if sunk.is_empty() { Changed::Nothing } else { Changed::Instructions })
}

fn destination(
    function: &Function,
    env: &Env,
    analyses: &Analyses,
    uses: &Uses,
    inst: Inst,
    is_before_store: bool,
) -> Option<(VReg, At)> {
    let (target, home) = (env.target, function.block_of(inst));
    let result = function.operands(inst).first()?.as_reg()?.reg.virt()?;
    let lowest = uses.common[result].filter(|&lowest| lowest != home && uses.dominators.dominates(home, lowest))?;
    values::result(function, target, inst)?;
    let (cfg, loops, frequencies) = (analyses.cfg(function), analyses.loops(function), analyses.frequencies(function));
    let is_fixed = loads_only(function, target, inst, Access::INVARIANT);
    let is_allowed = |block: &Block| {
        (is_fixed || !is_before_store && cfg.predecessors(*block) == [home])
            && loops.innermost(*block).is_none_or(|id| loops.contains(id, home))
            && !function[*block].is_landing_pad
    };
    let path = uses.ancestors(lowest).take_while(|&block| block != home).filter(is_allowed);
    let best = path.reduce(|best, block| if frequencies[block] <= frequencies[best] { block } else { best })?;
    let at = function.insts(best).find(|&inst| function[inst].opcode != Opcode::PHI).map_or(At::End(best), At::Before);
    let is_safe = || {
        clobbers_nothing_at(function, target, inst, function.after(inst))
            && clobbers_nothing_at(function, target, inst, at)
    };
    (frequencies[best] < 0.9 * frequencies[home] && is_safe()).then_some((result, at))
}

impl<'a> Uses<'a> {
    /// A PHI uses each value at the end of the block that it comes from.
    fn of_phis(function: &Function, dominators: &'a Dominators) -> Self {
        let mut uses =
            Uses { dominators, entry: function.entry(), common: IndexVec::filled(function.vregs.len(), None) };
        for &block in &function.layout {
            for phi in function.insts(block).take_while(|&inst| function[inst].opcode == Opcode::PHI) {
                for pair in function.operands(phi)[1..].chunks_exact(2) {
                    if let (Some(value), Some(from)) =
                        (pair[0].as_reg().and_then(|operand| operand.reg.virt()), pair[1].as_block())
                    {
                        uses.add(value, from);
                    }
                }
            }
        }
        uses
    }

    #[inline]
    fn add(&mut self, value: VReg, block: Block) {
        self.common[value] = Some(match self.common[value] {
            Some(known) if known != block && self.dominators.dominates(known, block) => known,
            Some(known) if known != block => {
                self.ancestors(block).find(|&above| self.dominators.dominates(above, known)).unwrap_or(self.entry)
            }
            _ => block,
        });
    }

    fn ancestors(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(block), |&block| self.dominators.parent(block)).take(MOST_LEVELS)
    }
}
