//! Merges identical instruction tails of blocks that jump to the same place, or that leave the function.
//!
//! The blocks of a group step backward together and part where their instructions differ, so each instruction is looked
//! at once. A merged operand is `undef` only if it was in every tail. A path that reaches the merged tail without
//! defining such a register gets an `IMPLICIT_DEF`.

use super::sameness::{self, absorb, are_same};
use crate::analysis::Cfg;
use crate::description::{ActionKind, Description, Opcode, PhysReg, Traits};
use crate::mir::{At, Block, Env, Function, Inst, Operand, note};
use crate::passes::effects::{is, is_dead, is_in_bundle, real_before};
use crate::support::IndexVec;
use smallvec::SmallVec;

/// The shortest tail that is worth a block of its own, and the shortest that is worth a new jump.
const LEAST_BEFORE_JUMP: u32 = 3;
const LEAST_BEFORE_EXIT: u32 = 6;

#[derive(Clone, Copy)]
struct Member {
    block: Block,
    /// The tail lies after this instruction, or is the whole block.
    before: Option<Inst>,
}

struct Group {
    members: Vec<Member>,
    /// Instructions in the common tail: all of them, and those that take space.
    length: u32,
    size: u32,
    leaves_function: bool,
}

struct Merger<'a> {
    function: &'a mut Function,
    env: &'a Env<'a>,
    pending: Vec<Group>,
    /// Each new block with the one that it was split from.
    splits: Vec<(Block, Block)>,
}

pub(super) fn merge_tails(function: &mut Function, env: &Env, cfg: &Cfg) {
    let pending = initial_groups(function, env.target, cfg);
    let mut merger = Merger { function, env, pending, splits: Vec::new() };
    while let Some(mut group) = merger.pending.pop() {
        merger.extend(&mut group);
        if let Some(rest) = merger.merge(&group) {
            group = rest;
        }
        merger.divide(group);
    }
    place_new_blocks(merger.function, &merger.splits);
}

fn initial_groups(function: &Function, target: &Description, cfg: &Cfg) -> Vec<Group> {
    let member = |block: Block, before| Member { block, before };
    let jumping = |&block: &Block| {
        let branches = (function.successors(block).len() == 1).then(|| function.branches(target, block))??;
        branches.jump.map(|(jump, _)| member(block, real_before(function, target, jump)))
    };
    // After a return or a call the state of the frame is known, so equal tails start in equal states.
    let leaving = |&block: &Block| {
        let last = function.insts_backward(block).find(|&inst| !is(function, target, inst, Traits::DEBUG))?;
        let leaves = function.successors(block).len() == 0 && is(function, target, last, Traits::RETURN | Traits::CALL);
        leaves.then(|| member(block, Some(last)))
    };
    let group = |members, leaves_function| Group { members, length: 0, size: 0, leaves_function };
    let joins = function.layout.iter().map(|&block| cfg.predecessors(block)).filter(|sources| sources.len() > 1);
    let joins = joins.map(|sources| group(sources.iter().filter_map(jumping).collect(), false));
    let exits = group(function.layout.iter().filter_map(leaving).collect(), true);
    joins.chain([exits]).filter(|group| group.members.len() > 1).collect()
}

impl Merger<'_> {
    /// Lengthens the tail for as long as all members agree.
    fn extend(&self, group: &mut Group) {
        let (function, target) = (&*self.function, self.env.target);
        while let Some(model) = group.members[0].before.filter(|&inst| self.can_merge(inst))
            && group
                .members
                .iter()
                .all(|member| member.before.is_some_and(|inst| are_same(function, model, inst) && self.can_merge(inst)))
        {
            group.length += 1;
            group.size += u32::from(!is(function, target, model, Traits::META));
            for member in &mut group.members {
                member.before = member.before.and_then(|inst| real_before(function, target, inst));
            }
        }
    }

    fn can_merge(&self, inst: Inst) -> bool {
        !is_in_bundle(self.function, inst) && !is(self.function, self.env.target, inst, Traits::BRANCH)
    }

    /// Queues the subgroups whose members agree on one more instruction.
    fn divide(&mut self, group: Group) {
        if group.members.len() == 2 {
            return;
        }
        let function = &*self.function;
        let key = |member: &Member| Some((sameness::hash(function, member.before?), member.before?, *member));
        let mut keyed: Vec<_> =
            group.members.iter().filter_map(key).filter(|&(_, inst, _)| self.can_merge(inst)).collect();
        keyed.sort_by_key(|&(hash, ..)| hash);
        for run in keyed.chunk_by(|a, b| are_same(function, a.1, b.1)).filter(|run| run.len() > 1) {
            self.pending.push(Group { members: run.iter().map(|&(.., member)| member).collect(), ..group });
        }
    }

    /// Returns the group of what is left of the members.
    fn merge(&mut self, group: &Group) -> Option<Group> {
        self.choose_keeper(group)?;
        let group = &self.clear_of_jump(group);
        let keeper = self.choose_keeper(group)?;
        let (target, kept) = (self.env.target, self.tail(&keeper, group));
        let definitions = self.missing_definitions(group, &kept)?;
        let mut tail = keeper.block;
        if keeper.before.is_some() || definitions.iter().any(|&(block, _)| block == keeper.block) {
            tail = self.function.split_block(target, At::Before(kept[0]));
            self.splits.push((tail, keeper.block));
        }
        for member in group.members.iter().filter(|member| member.block != keeper.block) {
            let origin = self.function.origin_at_end(member.block);
            for (twin, &kept) in self.tail(member, group).into_iter().zip(&kept) {
                absorb(self.function, kept, twin);
            }
            while let Some(last) = self.function.last(member.block).filter(|&last| Some(last) != member.before) {
                self.function.remove(last);
            }
            self.function.end_with_jump(target, member.block, tail, origin);
            note!(self.env, "bb.{} shares the {} instructions of bb.{}", member.block.0, group.size, tail.0);
            self.env.log.count("tails merged");
        }
        let members =
            group.members.iter().copied().filter(|member| definitions.iter().all(|&(block, _)| block != member.block));
        let rest = Group { members: members.collect(), length: 0, size: 0, leaves_function: false };
        for (block, register) in definitions {
            let (at, origin) = (self.function.before_terminators(target, block), self.function.origin_at_end(block));
            self.function.insert(at, Opcode::IMPLICIT_DEF, &[Operand::def(register)], origin);
            self.env.log.count("missing values defined");
        }
        Some(rest)
    }

    /// Shortens the tail until it needs no register that a jump to it would overwrite.
    fn clear_of_jump(&self, group: &Group) -> Group {
        let (function, target) = (&*self.function, self.env.target);
        let jump = function.find_action(target, ActionKind::Jump, &[Operand::Block(function.entry())]);
        let writes = || jump.iter().flat_map(|jump| &jump.recipe.steps).flat_map(|step| &target[step.opcode].writes);
        let is_needed = |member: &Member, group: &Group| {
            let mut scratch = writes().filter(|&&register| !target.reserved.contains(register));
            scratch.any(|&own| is_dead(function, target, At::Before(self.tail(member, group)[0]), own) != Some(true))
        };
        let mut group = Group { members: group.members.clone(), ..*group };
        while group.length > 0 && group.members.iter().any(|member| is_needed(member, &group)) {
            let firsts: Vec<Inst> = group.members.iter().map(|member| self.tail(member, &group)[0]).collect();
            group.length -= 1;
            group.size -= u32::from(!is(function, target, firsts[0], Traits::META));
            group.members.iter_mut().zip(firsts).for_each(|(member, first)| member.before = Some(first));
        }
        group
    }

    /// The member whose tail the others will jump to, if merging pays.
    fn choose_keeper(&self, group: &Group) -> Option<Member> {
        let is_whole = |member: &&Member| member.before.is_none();
        let is_pinned =
            |member: &Member| member.block == self.function.entry() || self.function[member.block].is_landing_pad;
        let wholes = group.members.iter().filter(is_whole).count();
        let least = match group.leaves_function {
            _ if wholes == group.members.len() => 1,
            true => LEAST_BEFORE_EXIT,
            false if wholes > 0 => 1,
            false => LEAST_BEFORE_JUMP,
        };
        if group.size < least || group.members.iter().filter(is_whole).any(is_pinned) {
            return None;
        }
        group.members.iter().find(is_whole).or(group.members.last()).copied()
    }

    fn tail(&self, member: &Member, group: &Group) -> SmallVec<[Inst; 8]> {
        let function = &*self.function;
        let first = member.before.map_or(function.first(member.block), |inst| function.next(inst));
        let insts = std::iter::successors(first, |&inst| function.next(inst));
        insts.filter(|&inst| !is(function, self.env.target, inst, Traits::DEBUG)).take(group.length as usize).collect()
    }

    /// The registers that the merged tail will read and a member leaves undefined. `None` if that is hard to tell.
    fn missing_definitions(&self, group: &Group, kept: &[Inst]) -> Option<Vec<(Block, PhysReg)>> {
        let (function, target) = (&*self.function, self.env.target);
        let tails: Vec<_> = group.members.iter().map(|member| self.tail(member, group)).collect();
        let mut missing = Vec::new();
        for (row, &model) in kept.iter().enumerate() {
            for (at, operand) in function.operands(model).iter().enumerate() {
                let Some(register) = operand.as_reg().and_then(|operand| operand.reg.phys()) else { continue };
                let reads =
                    |tail: &[Inst]| function.operands(tail[row])[at].as_reg().is_some_and(|operand| operand.reads());
                if !tails.iter().any(|tail| reads(tail)) {
                    continue;
                }
                for (member, tail) in group.members.iter().zip(&tails).filter(|(_, tail)| !reads(tail)) {
                    let lacks = |register| is_dead(function, target, At::Before(tail[0]), register);
                    if lacks(register)? {
                        missing.push((member.block, register));
                        continue;
                    }
                    for &(_, part) in target[register].subs.iter().filter(|_| target.tracks_lanes) {
                        missing.extend(lacks(part)?.then_some((member.block, part)));
                    }
                }
            }
        }
        Some(missing)
    }
}

/// Puts each new block after the one that it came from; of several, the later split is the earlier part.
fn place_new_blocks(function: &mut Function, splits: &[(Block, Block)]) {
    if splits.is_empty() {
        return;
    }
    let mut positions: IndexVec<Block, usize> = IndexVec::filled(function.blocks.len(), 0);
    function.layout.iter().enumerate().for_each(|(at, &block)| positions[block] = at);
    splits.iter().for_each(|&(new, old)| positions[new] = positions[old]);
    function.layout.extend(splits.iter().rev().map(|&(new, _)| new));
    function.layout.sort_by_key(|&block| positions[block]);
}
