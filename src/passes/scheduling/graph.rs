//! Which instructions of a region must keep their order.
//!
//! A region is at most 64 instructions of one block, so that a set of them is one word and the work is linear in the
//! function. It ends with anything that nothing may pass: a call, an ordered instruction, or the block's terminators.

use super::aliasing::{Based, are_disjoint};
use crate::description::{Description, Opcode, Traits, Unit};
use crate::mir::{Access, Env, Function, Inst, Reg};
use crate::passes::effects::is;
use crate::support::Idx;
use smallvec::SmallVec;

/// One bit for each node.
pub(super) type Nodes = u64;

pub(super) fn each(mut nodes: Nodes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (nodes != 0).then_some(nodes.trailing_zeros() as usize)?;
        nodes &= nodes - 1;
        Some(at)
    })
}

pub(super) struct Node {
    pub inst: Inst,
    /// The unwind directives and debug values that follow it, and move with it.
    pub followers: SmallVec<[Inst; 2]>,
    /// The nodes that it must not precede.
    pub after: Nodes,
    /// Those of them whose results it reads.
    pub sources: Nodes,
    /// Those of them that may store what it loads, or whose accesses are ordered with its own.
    pub after_memory: Nodes,
    /// The cycles from its start to the end of the region, along the longest chain of results.
    pub height: u32,
}

/// What the region so far does with one register unit or virtual register.
#[derive(Clone, Copy, Default)]
struct Usage {
    writer: Nodes,
    readers: Nodes,
}

struct Accessor {
    node: usize,
    stores: bool,
    moves_stack: bool,
    is_ordered: bool,
    /// With the writer of its base.
    based: Option<(Based, Nodes)>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// The units, and then the virtual registers.
    usages: Vec<Usage>,
    used: Vec<usize>,
    accessors: Vec<Accessor>,
}

const FENCES: Traits =
    (Traits::CALL.union(Traits::TERMINATOR).union(Traits::ORDERED)).union(Traits::CALL_START.union(Traits::CALL_END));

fn follows(function: &Function, target: &Description, inst: Inst) -> bool {
    function[inst].opcode == Opcode::CFI_INSTRUCTION || is(function, target, inst, Traits::DEBUG)
}

fn keys(target: &Description, reg: Reg) -> impl Iterator<Item = usize> {
    let units = reg.phys().into_iter().flat_map(|register| target.units(register)).map(Unit::index);
    units.chain(reg.virt().map(|register| target.unit_count + register.index()))
}

impl Graph {
    /// Reads the region that starts at `first`, and returns the instruction after it. Existing bundles, and what
    /// follows nothing, stay where they are and give an empty region.
    pub fn read(&mut self, function: &Function, env: &Env, first: Inst) -> Option<Inst> {
        let (target, mut next) = (env.target, Some(first));
        self.nodes.clear();
        self.accessors.clear();
        self.used.drain(..).for_each(|key| self.usages[key] = Usage::default());
        self.usages.resize(target.unit_count + function.vregs.len(), Usage::default());
        if follows(function, target, first) || function.is_in_bundle(first) {
            return function.next(first);
        }
        while let Some(inst) = next.filter(|&inst| !function.is_in_bundle(inst)) {
            let (count, is_terminator) = (self.nodes.len(), is(function, target, inst, Traits::TERMINATOR));
            match self.nodes.last_mut() {
                Some(last) if follows(function, target, inst) => last.followers.push(inst),
                Some(last) if is(function, target, last.inst, FENCES) && !is_terminator => break,
                Some(last) if is(function, target, last.inst, FENCES - Traits::TERMINATOR) => break,
                _ if count == Nodes::BITS as usize => break,
                _ => self.add(function, env, inst),
            }
            next = function.next(inst);
        }
        self.measure(function, target);
        next
    }

    pub fn all(&self) -> Nodes {
        Nodes::MAX.checked_shr(Nodes::BITS - self.nodes.len() as u32).unwrap_or(0)
    }

    fn add(&mut self, function: &Function, env: &Env, inst: Inst) {
        let (target, own) = (env.target, 1 << self.nodes.len());
        let after = if is(function, target, inst, FENCES) { self.all() } else { 0 };
        let mut node = Node { inst, followers: SmallVec::new(), after, sources: 0, after_memory: 0, height: 0 };
        self.order_memory(function, env, &mut node);
        for read in function.registers(inst).filter(|operand| operand.reads()) {
            for key in keys(target, read.reg) {
                node.sources |= self.usages[key].writer;
                self.usages[key].readers |= own;
                self.used.push(key);
            }
        }
        for written in function.registers(inst).filter(|operand| operand.is_def()) {
            for key in keys(target, written.reg) {
                let old = std::mem::replace(&mut self.usages[key], Usage { writer: own, readers: 0 });
                node.after |= (old.writer | old.readers) & !own;
                self.used.push(key);
            }
        }
        node.after |= node.sources | node.after_memory;
        self.nodes.push(node);
    }

    /// Moving the stack pointer counts as a store to anywhere, since it decides which memory exists.
    fn order_memory(&mut self, function: &Function, env: &Env, node: &mut Node) {
        let (target, inst, memory) = (env.target, node.inst, function.memory(node.inst));
        let moves_stack = function
            .registers(inst)
            .any(|operand| operand.is_def() && operand.reg == target.frame.stack_pointer.into());
        let stores = moves_stack || is(function, target, inst, Traits::STORES);
        let is_constant = !memory.is_empty() && memory.iter().all(|access| access.access.contains(Access::INVARIANT));
        if !stores && (is_constant || !is(function, target, inst, Traits::LOADS)) {
            return;
        }
        let is_ordered = memory.iter().any(|access| access.is_ordered())
            || memory.is_empty() && is(function, target, inst, Traits::LOADS | Traits::STORES);
        let writers = |based: &Based| keys(target, based.base).fold(0, |all, key| all | self.usages[key].writer);
        let based = Based::of(function, target, inst).map(|based| (based, writers(&based)));
        for earlier in &self.accessors {
            let other = self.nodes[earlier.node].inst;
            let is_apart = || {
                based.zip(earlier.based).is_some_and(|(ours, theirs)| ours.1 == theirs.1 && ours.0.misses(theirs.0))
                    || !moves_stack && !earlier.moves_stack && are_disjoint(function, env, other, inst)
            };
            if is_ordered && earlier.is_ordered {
                node.after_memory |= 1 << earlier.node;
            } else if (stores || earlier.stores) && !is_apart() {
                let is_read_back =
                    is(function, target, other, Traits::STORES) && is(function, target, inst, Traits::LOADS);
                *if is_read_back { &mut node.after_memory } else { &mut node.after } |= 1 << earlier.node;
            }
        }
        self.accessors.push(Accessor { node: self.nodes.len(), stores, moves_stack, is_ordered, based });
    }

    fn measure(&mut self, function: &Function, target: &Description) {
        for at in (0..self.nodes.len()).rev() {
            let Node { after, sources, after_memory, height, .. } = self.nodes[at];
            for earlier in each(after) {
                let node = &mut self.nodes[earlier];
                let waits = (sources | after_memory) >> earlier & 1 != 0;
                let delay = if waits { target.issue(function[node.inst].opcode).latency } else { 0 };
                node.height = node.height.max(height + u32::from(delay));
            }
        }
    }
}
