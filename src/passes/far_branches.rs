//! Leads branches that cannot reach their blocks, even in their longest form, through jumps that can.
//!
//! A far conditional branch goes to a jump just after its block. A function that one jump cannot span is cut into
//! stretches of a quarter of a jump's reach, with an island of jumps after each, and a far jump hops from island to
//! island. That needs no register and no stack, so it is safe anywhere. Sizes are upper bounds: the emitter settles them.

use crate::analysis::Analyses;
use crate::description::{ActionKind, Description, Extent, Opcode, Traits};
use crate::mir::{At, Block, Changed, Env, Function, Inst, InstFlags, note};
use crate::support::{IndexVec, Result};
use rustc_hash::FxHashMap;

/// In bytes, for a line of inline assembly. If a directive makes more, a branch across it may be refused.
const LONGEST_STATEMENT: u64 = 32;

struct Extents<'a> {
    target: &'a Description,
    /// The shortest reach of the opcodes that have been asked about.
    shortest: u64,
    jump: Extent,
}

/// Where a block can begin and end at the latest.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u64,
    end: u64,
    stretch: usize,
}

pub(crate) fn relax_branches(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let Some((mut extents, reach)) = Extents::new(env.target) else { return Ok(Changed::Nothing) };
    let size: u64 = function.layout.iter().map(|&block| extents.of_block(function, block)).sum();
    if size < extents.shortest {
        return Ok(Changed::Nothing);
    }
    let (blocks, stretch) = (function.layout.len(), if size < reach { size } else { reach / 4 });
    split_long_blocks(function, &mut extents, stretch);
    let spans = measure(function, &mut extents, stretch);
    let mut detours = Detours { function, env, spans, after: FxHashMap::default(), hops: FxHashMap::default() };
    detours.reroute(&mut extents);
    Ok(if function.layout.len() == blocks { Changed::Nothing } else { Changed::ControlFlow })
}

impl<'a> Extents<'a> {
    /// With the reach of a jump, unless that has no limit.
    fn new(target: &'a Description) -> Option<(Self, u64)> {
        let steps = &target.actions[ActionKind::Jump as usize].first()?.recipe.steps;
        let jump = steps.iter().fold(Extent::default(), |all, step| all.then(target.extent(step.opcode)));
        let reach = jump.reach?;
        Some((Extents { target, shortest: u64::MAX, jump }, reach))
    }

    fn of(&mut self, opcode: Opcode) -> Extent {
        let extent = self.target.extent(opcode);
        self.shortest = self.shortest.min(extent.reach.unwrap_or(u64::MAX));
        extent
    }

    fn size(&mut self, function: &Function, inst: Inst) -> u64 {
        let is_assembly = self.target.is(function[inst].opcode, Traits::ASSEMBLY);
        match is_assembly.then(|| function.asm_template(inst)).flatten() {
            Some(template) => template.split(['\n', ';']).count() as u64 * LONGEST_STATEMENT,
            None => self.of(function[inst].opcode).size,
        }
    }

    /// With its padding and the jumps that this pass may add to it.
    fn of_block(&mut self, function: &Function, block: Block) -> u64 {
        let own: u64 = function.insts(block).map(|inst| self.size(function, inst)).sum();
        let jumps = 1 + function.terminators(self.target, block).count() as u64;
        own + u64::from(function[block].alignment) + jumps * self.jump.size
    }
}

fn split_long_blocks(function: &mut Function, extents: &mut Extents, stretch: u64) {
    let (target, mut layout) = (extents.target, Vec::new());
    for block in function.layout.clone() {
        let (mut size, mut cuts) = (0, Vec::new());
        for inst in function.insts(block).take_while(|&inst| !target.is(function[inst].opcode, Traits::TERMINATOR)) {
            if size > stretch && !function[inst].flags.contains(InstFlags::BUNDLED) {
                cuts.push(inst);
                size = 0;
            }
            size += extents.size(function, inst);
        }
        // From the back, so that no instruction moves twice.
        let tails: Vec<Block> = cuts.iter().rev().map(|&cut| function.split_block(target, At::Before(cut))).collect();
        layout.push(block);
        layout.extend(tails.into_iter().rev());
    }
    function.layout = layout;
}

fn measure(function: &Function, extents: &mut Extents, longest: u64) -> IndexVec<Block, Span> {
    let mut spans = IndexVec::filled(function.blocks.len(), Span::default());
    let (mut start, mut stretch, mut stretch_start) = (0, 0, 0);
    for &block in &function.layout {
        let end = start + extents.of_block(function, block);
        if end - stretch_start > longest && start > stretch_start {
            (stretch, stretch_start) = (stretch + 1, start);
        }
        spans[block] = Span { start, end, stretch };
        start = end;
    }
    spans
}

struct Detours<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    spans: IndexVec<Block, Span>,
    /// The new blocks that follow each old one.
    after: FxHashMap<Block, Vec<Block>>,
    /// The jump toward a block on the island after a stretch.
    hops: FxHashMap<(usize, Block), Block>,
}

impl Detours<'_> {
    fn reroute(&mut self, extents: &mut Extents) {
        let (target, layout) = (self.env.target, self.function.layout.clone());
        let stretches = layout.chunk_by(|&a, &b| self.spans[a].stretch == self.spans[b].stretch);
        let islands: Vec<Block> = stretches.filter_map(|blocks| blocks.last().copied()).collect();
        for &block in &layout {
            let branches = self.function.terminators(target, block).filter_map(|inst| {
                Some((self.function.destination(inst)?, extents.of(self.function[inst].opcode).reach?))
            });
            // The branches to one block move together, so the one that reaches least decides.
            let mut branches: Vec<(Block, u64)> = branches.collect();
            branches.sort_unstable();
            branches.dedup_by_key(|&mut (to, _)| to);
            for (to, reach) in branches {
                self.lead(&islands, block, to, Some(reach).filter(|&own| Some(own) < extents.jump.reach));
            }
        }
        let mut longer = Vec::new();
        for block in layout {
            longer.push(block);
            if let Some(added) = self.after.remove(&block) {
                self.function.make_jump_explicit(target, block);
                longer.extend(added);
            }
        }
        self.function.layout = longer;
    }

    /// `short_reach` is that of a branch which does not reach as far as a jump.
    fn lead(&mut self, islands: &[Block], block: Block, to: Block, short_reach: Option<u64>) {
        let (from, there) = (self.spans[block], self.spans[to]);
        let mut next = self.first_hop(islands, from.stretch, to);
        let distance = from.end.max(there.start) - from.start.min(there.start);
        if short_reach.is_some_and(|reach| from.stretch != there.stretch || distance >= reach) {
            next = self.add_jump(block, next, true);
        }
        if next != to {
            note!(self.env, "bb.{} reaches bb.{} through bb.{}", block.0, to.0, next.0);
            self.env.log.count("far branches led through jumps");
            self.function.retarget(self.env.target, block, |old| if old == to { next } else { old });
        }
    }

    /// Where a jump in stretch `from` goes to get to `to`. `islands` has the last block of each stretch.
    fn first_hop(&mut self, islands: &[Block], from: usize, to: Block) -> Block {
        let there = self.spans[to].stretch;
        if from.abs_diff(there) <= 1 {
            return to;
        }
        // From the destination outward, since each hop names the next.
        let crossed: Vec<usize> = if there < from { (there..from).collect() } else { (from..there).rev().collect() };
        crossed.into_iter().fold(to, |next, island| {
            let known = self.hops.get(&(island, to)).copied();
            let hop = known.unwrap_or_else(|| self.add_jump(islands[island], next, false));
            *self.hops.entry((island, to)).or_insert(hop)
        })
    }

    fn add_jump(&mut self, after: Block, to: Block, must_be_near: bool) -> Block {
        let (hop, origin) = (self.function.new_block(), self.function.origin_at_end(after));
        self.function.end_with_jump(self.env.target, hop, to, origin);
        let added = self.after.entry(after).or_default();
        added.insert(if must_be_near { 0 } else { added.len() }, hop);
        hop
    }
}
