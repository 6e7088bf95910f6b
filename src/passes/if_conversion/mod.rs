//! Replaces short branches by predicated instructions.
//!
//! A side is a block that only one conditional branch leads to, and that then jumps on. Its instructions move up before
//! the branch, which then goes straight to where the side went. If the branch's other way leads there too, it is gone:
//! a triangle is one side, and a diamond two in turn.
//!
//! An instruction moves as its predicated variant, or unchanged if it cannot fault and the other way needs nothing that
//! it writes. A predicated write reads the old value where the other way needs it, and is `undef` where not. So what is
//! live into each remaining block stays as it was, and liveness is computed once.

mod hoisting;
mod moves;

use super::{branch_folding, expand_pseudos, use_fall_through};
use crate::analysis::Analyses;
use crate::description::{Description, Traits};
use crate::mir::{At, Block, Changed, Env, Function, Inst, note};
use crate::passes::effects::is;
use crate::support::{IndexVec, Result};
use hoisting::{Guard, Plan};
use smallvec::SmallVec;

/// The most instructions in a side.
const LONGEST_SIDE: usize = 12;
/// In cycles: what a branch costs, what a wrong prediction adds, and what a jump costs.
const BRANCH: f32 = 1.0;
const MISPREDICTION: f32 = 4.0;
const JUMP: f32 = 1.5;

#[derive(Clone, Copy)]
struct Side {
    block: Block,
    onward: Block,
    /// Whether the branch is taken to reach it.
    is_taken: bool,
    chance: f32,
    size: usize,
}

struct Converter<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    analyses: &'a Analyses,
    /// How many edges enter each block; none once it is gone.
    entries: IndexVec<Block, u32>,
}

pub(crate) fn convert_ifs(function: &mut Function, env: &Env, analyses: &mut Analyses) -> Result<Changed> {
    if function.layout.len() < 3 {
        return Ok(Changed::Nothing);
    }
    if !env.target.has_predicates {
        return Ok(moves::convert_to_moves(function, env, analyses));
    }
    // Only real instructions have predicated variants.
    let expanded = expand_pseudos(function, env, analyses)?;
    analyses.invalidate(expanded);
    let (target, cfg) = (env.target, analyses.cfg(function));
    analyses.live_units(function, target);
    let mut entries: IndexVec<Block, u32> = function.blocks.ids().map(|id| cfg.predecessors(id).len() as u32).collect();
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        entries[block] +=
            u32::from(at == 0 || function[block].address_taken.is_some() || function[block].is_landing_pad);
        entries[block] = entries[block].max(1);
        function.make_jump_explicit(target, block);
    }
    let mut converter = Converter { function, env, target, analyses, entries };
    for &head in cfg.reverse_post_order().iter().rev() {
        while converter.entries[head] > 0 && converter.convert(head).is_some() {}
    }
    let entries = converter.entries;
    function.layout.retain(|&block| entries[block] > 0);
    branch_folding::simplify(function, env);
    use_fall_through(function, env, analyses)?;
    Ok(Changed::ControlFlow)
}

impl Converter<'_> {
    /// `None` if nothing changed.
    fn convert(&mut self, head: Block) -> Option<()> {
        let branches = self.function.branches(self.target, head)?;
        let (&[(branch, taken)], Some((_, untaken))) = (&branches.conditional[..], branches.jump) else { return None };
        let guard =
            Guard::of(self.function, self.target, branch).filter(|_| self.function[head].successors.len() == 2)?;
        let sides = [(taken, untaken, true), (untaken, taken, false)].map(|(block, other, is_taken)| {
            let side = self.side(head, block, is_taken)?;
            Some((side, other, self.plan(guard, side, other)?))
        });
        if let [Some((first, _, plan)), Some((second, ..))] = &sides
            && first.onward == second.onward
            && self.pays(head, &[*first, *second], true)
            && let Some(second_plan) = self.plan(guard, *second, first.onward)
        {
            self.absorb(head, branch, *first, plan);
            self.absorb(head, branch, *second, &second_plan);
            self.env.log.count("diamonds converted");
            return Some(());
        }
        let mut candidates = sides.into_iter().flatten();
        let (side, other, plan) =
            candidates.find(|(side, other, _)| self.pays(head, &[*side], side.onward == *other))?;
        self.absorb(head, branch, side, &plan);
        self.env.log.count(if side.onward == other { "triangles converted" } else { "blocks before jumps converted" });
        Some(())
    }

    fn side(&self, head: Block, block: Block, is_taken: bool) -> Option<Side> {
        let (function, target) = (&*self.function, self.target);
        let &[edge] = &function[block].successors[..] else { return None };
        let size = self.size(block);
        let is_short = self.entries[block] == 1 && block != head && size <= LONGEST_SIDE;
        let only_jumps = is_short && function.branches(target, block).is_some_and(|exits| exits.conditional.is_empty());
        let chance = function[head].successors.iter().find(|edge| edge.to == block)?.probability.as_f32();
        (only_jumps && !function[edge.to].is_landing_pad).then_some(Side {
            block,
            onward: edge.to,
            is_taken,
            chance,
            size,
        })
    }

    fn body(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.function.insts(block).take_while(|&inst| !is(self.function, self.target, inst, Traits::TERMINATOR))
    }

    /// Stops counting once the block is too long for a side.
    fn size(&self, block: Block) -> usize {
        let is_real = |&inst: &Inst| !is(self.function, self.target, inst, Traits::META);
        self.body(block).filter(is_real).take(LONGEST_SIDE + 1).count()
    }

    /// `other` is where control goes when it does not take this side.
    fn plan(&self, guard: Guard, side: Side, other: Block) -> Option<SmallVec<[Plan; 4]>> {
        let liveness = self.analyses.live_units(self.function, self.target);
        let plan = |inst| {
            let plan = guard.plan(self.function, self.target, inst, side.is_taken, liveness, other);
            if plan.is_none() {
                note!(
                    self.env,
                    "bb.{} stays because of {}",
                    side.block.0,
                    crate::mir_text::show(self.function, self.env, inst)
                );
            }
            plan
        };
        self.body(side.block).map(plan).collect()
    }

    /// Weighs the instructions that would run in vain against the branch, or against the jump if the branch stays.
    fn pays(&self, head: Block, sides: &[Side], removes_branch: bool) -> bool {
        let per_cycle = self.target.packets.as_ref().map_or(1.0, |packets| f32::from(packets.words + 1) / 2.0);
        let wasted: f32 = sides.iter().map(|side| side.size as f32 * (1.0 - side.chance) / per_cycle).sum();
        let chance = sides[0].chance;
        let jumps = if removes_branch { (sides.len() - 1) as f32 * chance.min(1.0 - chance) } else { chance };
        let branch = if removes_branch { BRANCH + MISPREDICTION * chance.min(1.0 - chance) } else { 0.0 };
        let saved = branch + JUMP * jumps;
        note!(self.env, "converting after bb.{} wastes {wasted:.1} cycles and saves {saved:.1}", head.0);
        wasted <= saved
    }

    fn absorb(&mut self, head: Block, branch: Inst, side: Side, plans: &[Plan]) {
        let (function, target) = (&mut *self.function, self.target);
        plans.iter().for_each(|plan| plan.apply(function, At::Before(branch)));
        function.retarget(target, head, |to| if to == side.block { side.onward } else { to });
        self.entries[side.block] = 0;
        if function[head].successors.len() == 1 {
            function.remove(branch);
            self.entries[side.onward] -= 1;
            self.join(head, side.onward);
        }
    }

    /// Joining lets the result be a side of an outer branch. A block that is too long for that waits until the end, or
    /// each branch of a long chain would move all that follows it.
    fn join(&mut self, head: Block, next: Block) {
        if self.entries[next] == 1 && next != head && self.size(next) <= LONGEST_SIDE {
            branch_folding::join(self.function, self.env, head, next);
            self.entries[next] = 0;
        }
    }
}
