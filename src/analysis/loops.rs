//! Natural loops and their nesting. A cycle with several entries is not a loop.

use super::{Cfg, Dominators};
use crate::mir::{Block, Function};
use crate::support::{IndexVec, Slice, index_type};
use std::ops::Index;

index_type!(
    /// A loop's number is less than those of the loops around it.
    pub(crate) LoopId
);

pub(crate) struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    blocks: Slice,
}

pub(crate) struct Loops {
    loops: IndexVec<LoopId, Loop>,
    innermost: IndexVec<Block, Option<LoopId>>,
    /// The blocks of all loops, arranged so that those of each loop are adjacent.
    blocks: Vec<Block>,
}

impl Loops {
    /// Dominators are needed only if a cycle has several entries. Otherwise every edge that leads back closes a loop.
    pub fn new<'a>(function: &Function, cfg: &Cfg, dominators: impl FnOnce() -> &'a Dominators) -> Loops {
        let leads_back = |from, header| cfg.position(from) >= cfg.position(header) && cfg.is_reachable(from);
        let mut loops = Loops::discover(function, cfg, leads_back).unwrap_or_else(|| {
            let dominators = dominators();
            let loops = Loops::discover(function, cfg, |from, header| dominators.dominates(header, from));
            loops.expect("a header comes before all that it dominates")
        });
        if !loops.loops.is_empty() {
            loops.arrange(cfg);
        }
        loops
    }

    /// Inner loops before those around them.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        self.loops.ids()
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost[block]
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self[id].header == block)
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.innermost[block].is_some_and(|inner| self[id].blocks.range().contains(&self[inner].blocks.range().start))
    }

    /// Those of inner loops too. The header is first, and each block follows its dominators.
    pub fn blocks(&self, id: LoopId) -> &[Block] {
        &self.blocks[self[id].blocks.range()]
    }

    /// Walks back from each header's latches, inner loops first, stepping over a finished loop at once.
    /// `None` if a walk gets past its header.
    fn discover(function: &Function, cfg: &Cfg, is_latch: impl Fn(Block, Block) -> bool) -> Option<Loops> {
        let innermost = IndexVec::filled(function.blocks.len(), None);
        let mut found = Loops { loops: IndexVec::default(), innermost, blocks: Vec::new() };
        let mut outermost = IndexVec::<LoopId, LoopId>::default();
        let mut pending = Vec::new();
        for &header in cfg.reverse_post_order().iter().rev() {
            pending.extend(cfg.predecessors(header).iter().copied().filter(|&from| is_latch(from, header)));
            if pending.is_empty() {
                continue;
            }
            let id = found.loops.push(Loop { header, parent: None, blocks: Slice { start: 0, length: 1 } });
            outermost.push(id);
            found.innermost[header] = Some(id);
            while let Some(block) = pending.pop() {
                (cfg.position(block) >= cfg.position(header)).then_some(())?;
                let (top, size) = match found.innermost[block].map(|inner| find_root(&mut outermost, inner)) {
                    Some(inner) if inner == id => continue,
                    Some(inner) => {
                        (found.loops[inner].parent, outermost[inner]) = (Some(id), id);
                        (found[inner].header, found[inner].blocks.length)
                    }
                    None => {
                        found.innermost[block] = Some(id);
                        (block, 1)
                    }
                };
                found.loops[id].blocks.length += size;
                pending.extend(cfg.predecessors(top).iter().copied().filter(|&from| cfg.is_reachable(from)));
            }
        }
        Some(found)
    }

    fn arrange(&mut self, cfg: &Cfg) {
        let mut next_free: IndexVec<LoopId, u32> = IndexVec::filled(self.loops.len(), 0);
        for &block in cfg.reverse_post_order() {
            let Some(id) = self.innermost[block] else { continue };
            if self[id].header == block {
                let size = self[id].blocks.length;
                if let Some(parent) = self[id].parent {
                    next_free[id] = next_free[parent];
                    next_free[parent] += size;
                } else {
                    next_free[id] = self.blocks.len() as u32;
                    self.blocks.resize(self.blocks.len() + size as usize, block);
                }
                self.loops[id].blocks.start = next_free[id];
            }
            self.blocks[next_free[id] as usize] = block;
            next_free[id] += 1;
        }
    }
}

fn find_root(parents: &mut IndexVec<LoopId, LoopId>, mut id: LoopId) -> LoopId {
    while parents[id] != id {
        parents[id] = parents[parents[id]];
        id = parents[id];
    }
    id
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    #[inline]
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}
