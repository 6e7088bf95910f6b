//! Successors and terminators: reading them, and changing them together.

use super::{At, Block, Edge, Function, Inst, Operand, Origin, Probability};
use crate::description::{ActionKind, Description, FormKind, Opcode, Traits};
use crate::support::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// The terminators of a block that only branches to named blocks, or falls through.
#[derive(Clone, Debug, Default)]
pub(crate) struct Branches {
    /// In order, each with its destination.
    pub conditional: SmallVec<[(Inst, Block); 2]>,
    pub jump: Option<(Inst, Block)>,
}

impl Function {
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self[block].successors.iter().map(|edge| edge.to)
    }

    /// From the last to the first.
    #[inline]
    pub fn terminators(&self, target: &Description, block: Block) -> impl Iterator<Item = Inst> {
        let mut next = self.last(block);
        std::iter::from_fn(move || {
            loop {
                let inst = next?;
                let traits = target.brief(self[inst].opcode).traits;
                traits.intersects(Traits::TERMINATOR | Traits::DEBUG).then_some(())?;
                next = self.previous(inst);
                if traits.contains(Traits::TERMINATOR) {
                    return Some(inst);
                }
            }
        })
    }

    pub fn first_terminator(&self, target: &Description, block: Block) -> Option<Inst> {
        self.terminators(target, block).last()
    }

    pub fn is_in_delay_slot(&self, target: &Description, inst: Inst) -> bool {
        self[inst].flags.contains(super::InstFlags::BUNDLED)
            && self.previous(inst).is_some_and(|branch| target.is(self[branch].opcode, Traits::DELAYED))
    }

    pub fn before_terminators(&self, target: &Description, block: Block) -> At {
        self.first_terminator(target, block).map_or(At::End(block), At::Before)
    }

    /// `None` if the block returns, branches indirectly or has any other terminator.
    #[inline]
    pub fn branches(&self, target: &Description, block: Block) -> Option<Branches> {
        let mut branches = Branches::default();
        for inst in self.terminators(target, block) {
            let traits = target.brief(self[inst].opcode).traits;
            let to = traits.contains(Traits::BRANCH).then(|| self.destination(inst))??;
            if !traits.contains(Traits::BARRIER) {
                branches.conditional.push((inst, to));
            } else if branches.jump.replace((inst, to)).is_some() || !branches.conditional.is_empty() {
                return None;
            }
        }
        branches.conditional.reverse();
        Some(branches)
    }

    /// The block that a direct branch names.
    #[inline]
    pub fn destination(&self, inst: Inst) -> Option<Block> {
        self.operands(inst).iter().find_map(Operand::as_block)
    }

    pub fn branches_indirectly(&self, target: &Description, block: Block) -> bool {
        self.terminators(target, block)
            .any(|inst| target.is(self[inst].opcode, Traits::BRANCH) && self.destination(inst).is_none())
    }

    /// The successor that control reaches by running off the end of a block.
    pub fn fall_through(&self, target: &Description, block: Block) -> Option<Block> {
        if self.terminators(target, block).any(|inst| target.is(self[inst].opcode, Traits::BARRIER)) {
            return None;
        }
        let is_named = |to: Block| self.terminators(target, block).any(|inst| self.destination(inst) == Some(to));
        let ordinary = || self.successors(block).filter(|&to| !self[to].is_landing_pad);
        // The search of the layout is only for a block whose conditional branches name all its successors.
        let next = || self.layout.iter().copied().skip_while(|&other| other != block).nth(1);
        match ordinary().count() {
            0 | 1 => ordinary().next(),
            _ => ordinary().find(|&to| !is_named(to)).or_else(next).filter(|&to| ordinary().any(|other| other == to)),
        }
    }

    /// Appends a jump, leaving the successors as they are.
    pub fn append_jump(&mut self, target: &Description, block: Block, to: Block, origin: Origin) {
        self.act(target, At::End(block), ActionKind::Jump, &[Operand::Block(to)], origin)
            .expect("every description has a `jump` action");
    }

    /// Appends a jump, and makes its destination the only successor.
    pub fn end_with_jump(&mut self, target: &Description, block: Block, to: Block, origin: Origin) {
        self.append_jump(target, block, to, origin);
        self[block].successors = smallvec![Edge { to, probability: Probability::CERTAIN }];
    }

    /// Lets a block stand anywhere in the layout. Returns whether it needed a jump for that.
    pub fn make_jump_explicit(&mut self, target: &Description, block: Block) -> bool {
        let next = self.fall_through(target, block);
        next.inspect(|&to| self.append_jump(target, block, to, self.origin_at_end(block))).is_some()
    }

    /// The origin for code that is added at the end of a block.
    pub fn origin_at_end(&self, block: Block) -> Origin {
        self.last(block).map_or(Origin::default(), |inst| self[inst].origin)
    }

    /// Replaces a conditional branch by one that goes to `to` in the opposite case, leaving the successors as they
    /// are. Returns false, having changed nothing, if it has no `inverse` form.
    pub fn invert_branch(&mut self, target: &Description, inst: Inst, to: Block) -> bool {
        let Some(recipe) = self.find_form(target, inst, FormKind::Inverse) else { return false };
        self.rename_blocks(inst, |_| to);
        self.apply_form(target, inst, recipe);
        true
    }

    /// Maps a block's successors and the destinations of its branches, joining edges that come to coincide.
    /// Fall-through, jump tables and PHIs are left to the caller.
    pub fn retarget(&mut self, target: &Description, block: Block, map: impl Fn(Block) -> Block) {
        if self.successors(block).all(|to| map(to) == to) {
            return;
        }
        for inst in self.terminators(target, block).collect::<SmallVec<[Inst; 4]>>() {
            self.rename_blocks(inst, &map);
        }
        let edges = &mut self[block].successors;
        edges.iter_mut().for_each(|edge| edge.to = map(edge.to));
        if edges.len() > 2 {
            edges.sort_by_key(|edge| edge.to);
        }
        edges.dedup_by(|later, kept| {
            let is_same = later.to == kept.to;
            kept.probability.0 = kept.probability.0.saturating_add(if is_same { later.probability.0 } else { 0 });
            is_same
        });
    }

    /// Moves the instructions from `at` on, and the successors, to a new block that the old one jumps to. The caller
    /// puts it into `layout`.
    pub fn split_block(&mut self, target: &Description, at: At) -> Block {
        let (head, mut next) = match at {
            At::Before(inst) => (self.block_of(inst), Some(inst)),
            At::End(block) => (block, None),
        };
        let origin = next.map_or(self.origin_at_end(head), |inst| self[inst].origin);
        let (falls_to, tail) = (self.fall_through(target, head), self.new_block());
        while let Some(inst) = next {
            next = self.next(inst);
            self.move_to(inst, At::End(tail));
        }
        if let Some(to) = falls_to {
            self.append_jump(target, tail, to, origin);
        }
        let mut edges = std::mem::take(&mut self[head].successors);
        let to_pad = edges.iter().position(|edge| self[edge.to].is_landing_pad);
        let to_pad = to_pad.filter(|_| self.last_call(target, tail).is_none()).map(|at| edges.remove(at));
        edges.iter().for_each(|edge| self.rename_phi_sources(edge.to, |from| if from == head { tail } else { from }));
        self[tail].successors = edges;
        self.end_with_jump(target, head, tail, origin);
        self[head].successors.extend(to_pad);
        tail
    }

    /// Puts a new block on each of these edges, just after its source in the layout, and returns them in order.
    ///
    /// An edge cannot be split, and gives `None`, if it unwinds, or if it is indirect and its destination has its
    /// address taken or is shared with another indirect branch. The work is linear in the function, so split all the
    /// edges in one call.
    pub fn split_edges(&mut self, target: &Description, edges: &[(Block, Block)]) -> Vec<Option<Block>> {
        let mut indirect_sources: IndexVec<Block, u32> = IndexVec::filled(self.blocks.len(), 0);
        for &block in self.layout.iter().filter(|&&block| self.branches_indirectly(target, block)) {
            self.successors(block).for_each(|to| indirect_sources[to] += 1);
        }
        let mut middles = FxHashMap::default();
        let mut in_tables: IndexVec<Block, Block> = self.blocks.ids().collect();
        let mut split = |(from, to): (Block, Block)| {
            let is_indirect = self.branches_indirectly(target, from);
            if self[to].is_landing_pad || is_indirect && (self[to].address_taken.is_some() || indirect_sources[to] > 1)
            {
                return None;
            }
            let middle = *middles.entry((from, to)).or_insert_with(|| {
                let middle = self.new_block();
                self.end_with_jump(target, middle, to, self.origin_at_end(from));
                middle
            });
            if is_indirect {
                in_tables[to] = middle;
            }
            Some(middle)
        };
        let made = edges.iter().map(|&edge| split(edge)).collect();
        if !middles.is_empty() {
            self.jump_tables.iter_mut().flatten().for_each(|to| *to = in_tables[*to]);
            self.route_through(target, &middles);
        }
        made
    }

    fn route_through(&mut self, target: &Description, middles: &FxHashMap<(Block, Block), Block>) {
        let mut layout = Vec::with_capacity(self.layout.len() + middles.len());
        for block in self.layout.clone() {
            self.rename_phi_sources(block, |from| middles.get(&(from, block)).copied().unwrap_or(from));
            layout.push(block);
            layout.extend(self.successors(block).filter_map(|to| middles.get(&(block, to))));
            if layout.last() != Some(&block) {
                self.make_jump_explicit(target, block);
                self.retarget(target, block, |to| middles.get(&(block, to)).copied().unwrap_or(to));
            }
        }
        self.layout = layout;
    }

    fn rename_phi_sources(&mut self, block: Block, map: impl Fn(Block) -> Block) {
        let mut next = self.first(block);
        while let Some(phi) = next.filter(|&inst| self[inst].opcode == Opcode::PHI) {
            self.rename_blocks(phi, &map);
            next = self.next(phi);
        }
    }

    fn rename_blocks(&mut self, inst: Inst, map: impl Fn(Block) -> Block) {
        for operand in self.operands_mut(inst) {
            if let Operand::Block(block) = operand {
                *block = map(*block);
            }
        }
    }
}
