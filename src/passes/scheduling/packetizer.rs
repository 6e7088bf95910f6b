//! Groups instructions into packets, reordering them to fill each one.
//!
//! This is list scheduling with a packet for a cycle. Of the instructions whose predecessors are placed, the one at the
//! head of the longest chain is tried first. It joins if `pairing` lets it stand with those that it depends on and the
//! description has slots for them all. Members stay in an order in which they could also run one by one.

use super::graph::{Graph, Nodes, each};
use super::pairing::{Placed, place};
use crate::analysis::Analyses;
use crate::description::{Description, Opcode, Traits};
use crate::mir::{At, Changed, Env, Function, Inst, Member, Probability, RegFlags, note, seat};
use crate::mir_text::show;
use crate::passes::effects::is;
use crate::support::Result;
use smallvec::SmallVec;
use std::cmp::Reverse;

struct Packetizer<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    target: &'a Description,
    graph: Graph,
    /// Where the region ends, and so where each finished packet goes.
    end: At,
    /// The nodes in finished packets, and those in the open one.
    done: Nodes,
    open: Nodes,
    members: SmallVec<[(usize, Placed); 8]>,
}

pub(crate) fn form_packets(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    if env.target.packets.is_none() {
        return Ok(Changed::Nothing);
    }
    let (target, end, graph, members) = (env.target, At::End(function.entry()), Graph::default(), SmallVec::new());
    let mut packetizer = Packetizer { function, env, target, graph, end, done: 0, open: 0, members };
    for block in packetizer.function.layout.clone() {
        let mut next = packetizer.function.first(block);
        while let Some(first) = next {
            next = packetizer.graph.read(packetizer.function, env, first);
            packetizer.end = next.map_or(At::End(block), At::Before);
            packetizer.schedule_region();
        }
    }
    Ok(Changed::Instructions)
}

impl Packetizer<'_> {
    fn schedule_region(&mut self) {
        let mut waiting: SmallVec<[usize; 64]> = (0..self.graph.nodes.len()).collect();
        waiting.sort_by_key(|&at| Reverse(self.graph.nodes[at].height));
        self.done = 0;
        while !waiting.is_empty() {
            match waiting.iter().position(|&at| self.try_to_add(at)) {
                Some(added) => _ = waiting.remove(added),
                None => self.close(),
            }
        }
        self.close();
    }

    fn try_to_add(&mut self, at: usize) -> bool {
        let node = &self.graph.nodes[at];
        if node.after & !(self.done | self.open) != 0 || node.after_memory & self.open != 0 {
            return false;
        }
        // What emits nothing needs no slot, and stands before the open packet.
        if is(self.function, self.target, node.inst, Traits::META) {
            let is_free = node.after & self.open == 0;
            if is_free {
                self.function.move_to(node.inst, self.end);
                self.move_followers(at);
                self.done |= 1 << at;
            }
            return is_free;
        }
        let earlier = each(self.open & ((1 << at) - 1)).map(|other| self.graph.nodes[other].inst);
        let placed = place(self.function, self.target, node.inst, earlier).filter(|_| self.keeps_unwinding(at));
        let Some(placed) = placed.filter(|&placed| !self.changes_a_shared_predicate(placed)) else { return false };
        let first =
            self.members.iter().rposition(|&(other, _)| node.after >> other & 1 != 0).map_or(0, |last| last + 1);
        for position in (first..=self.members.len()).rev() {
            self.members.insert(position, (at, placed));
            if self.fits() {
                self.open |= 1 << at;
                return true;
            }
            self.members.remove(position);
        }
        false
    }

    /// Two members under one predicate register must see one value of it, or they could not be told to exclude each other.
    fn changes_a_shared_predicate(&self, placed: Placed) -> bool {
        let guard = |placed: Placed| {
            let slot = self.target[placed.opcode].predicate?.slot;
            Some((self.function.operands(placed.inst)[usize::from(slot)].as_reg()?.reg, placed.internal >> slot & 1))
        };
        let differs = |ours: (_, _), theirs: (_, _)| ours.0 == theirs.0 && ours.1 != theirs.1;
        guard(placed).is_some_and(|ours| {
            self.members.iter().filter_map(|&(_, other)| guard(other)).any(|theirs| differs(ours, theirs))
        })
    }

    /// Directives take effect after their packet, which is too late for a callee and lost on a branch.
    fn keeps_unwinding(&self, at: usize) -> bool {
        let info = &self.target[self.function[self.graph.nodes[at].inst].opcode];
        let is_directive = |&inst: &Inst| self.function[inst].opcode == Opcode::CFI_INSTRUCTION;
        !info.is(Traits::CALL | Traits::TERMINATOR)
            || info.is(Traits::RETURN) && info.is(Traits::BARRIER)
            || !each(self.open).any(|other| self.graph.nodes[other].followers.iter().any(is_directive))
    }

    fn fits(&self) -> bool {
        let member = |&(_, placed): &(usize, Placed)| {
            Member::new(self.target, placed.opcode, self.function.operands(placed.inst))
        };
        seat(self.target, &self.members.iter().map(member).collect::<SmallVec<[_; 8]>>()).is_ok()
    }

    fn close(&mut self) {
        let members = std::mem::take(&mut self.members);
        let (Some(&(_, first)), Some(&(_, last))) = (members.first(), members.last()) else { return };
        for &(_, Placed { inst, opcode, internal }) in &members {
            self.function.move_to(inst, self.end);
            self.function[inst].opcode = self.hinted(inst, opcode);
            for at in each(internal) {
                self.function.operands_mut(inst)[at]
                    .as_reg_mut()
                    .into_iter()
                    .for_each(|read| read.flags |= RegFlags::INTERNAL);
            }
            note!(self.env, "{} {}", if inst == first.inst { "{" } else { " " }, show(self.function, self.env, inst));
        }
        if members.len() > 1 {
            self.function.make_bundle(first.inst, members.len());
        }
        // Nothing may stand after a terminator, and after a return nothing needs to.
        let leaves = is(self.function, self.target, last.inst, Traits::TERMINATOR);
        for at in each(self.open) {
            match leaves {
                true => self.graph.nodes[at].followers.iter().for_each(|&inst| self.function.remove(inst)),
                false => self.move_followers(at),
            }
        }
        self.env.log.count("packets");
        self.done |= std::mem::take(&mut self.open);
    }

    /// The variant that expects to branch, if the branch is more often taken than not.
    fn hinted(&self, inst: Inst, opcode: Opcode) -> Opcode {
        let Some(to) = self.function.destination(inst) else { return opcode };
        let edges = &self.function[self.function.block_of(inst)].successors;
        let is_likely = edges.iter().any(|edge| edge.to == to && edge.probability > Probability::ratio(1, 2));
        self.target.variant(opcode, |variant| is_likely && variant.is(Traits::LIKELY)).unwrap_or(opcode)
    }

    fn move_followers(&mut self, at: usize) {
        self.graph.nodes[at].followers.iter().for_each(|&inst| self.function.move_to(inst, self.end));
    }
}
