//! Cuts a piece into the pieces that a plan calls for.

use super::graph::{BEYOND, Link};
use super::split::{Plan, Splitter};
use super::{Allocator, PieceId, Server, Stage};
use crate::analysis::{Point, Segment};
use crate::description::PhysReg;
use crate::support::Slice;

impl Allocator<'_> {
    /// Makes a piece of each connected part, inside the plan's register or outside it, that has a use.
    pub(super) fn carve(&mut self, id: PieceId, splitter: &mut Splitter) {
        self.env.log.count("live ranges split");
        let Splitter { graph, plan, parts, .. } = splitter;
        let is_inside = |node: u32| plan.is_inside[node as usize];
        graph.sets.reset(graph.nodes.len());
        for (at, link) in graph.links.iter().enumerate().filter(|(_, link)| link.from != BEYOND && link.to != BEYOND) {
            if plan.keeps(at, link) || !is_inside(link.from) && !is_inside(link.to) {
                graph.sets.join(link.from, link.to);
            }
        }
        let groups = graph.sets.number_sets();
        let mut is_wanted = vec![false; graph.nodes.len()];
        graph.sites.iter().for_each(|&node| is_wanted[groups[node as usize] as usize] = true);
        parts.clear();
        for (at, link) in graph.links.iter().enumerate() {
            self.share_link(link, plan, plan.is_open[at], |node, start, end| {
                let group = groups[node as usize];
                match parts.last_mut() {
                    _ if start == end || !is_wanted[group as usize] => {}
                    Some((last, segment)) if *last == group && segment.end == start => segment.end = end,
                    _ => parts.push((group, Segment { start, end })),
                }
            });
        }
        parts.sort_by_key(|&(group, _)| group);

        let parent = self.pieces[id];
        self.pieces[id].stage = Stage::Replaced;
        let members = graph.sites.iter().zip(&self.members[parent.uses.range()]);
        let mut members: Vec<_> = members.map(|(&node, &member)| (groups[node as usize], member, node)).collect();
        members.sort_unstable();
        for (parts, members) in parts.chunk_by(|a, b| a.0 == b.0).zip(members.chunk_by(|a, b| a.0 == b.0)) {
            let segments = Slice::append(&mut self.live.segments, parts.iter().map(|part| part.1));
            let uses = Slice::append(&mut self.members, members.iter().map(|member| member.1));
            let child = self.add_piece(parent.value, segments, uses, parent.depth + 1);
            members.iter().for_each(|member| self.servers[member.1 as usize] = Server::Piece(child));
            if plan.register != PhysReg::NONE && is_inside(members[0].2) {
                self.assign(child, plan.register, "it was split to fit");
            } else {
                self.enqueue(child);
            }
        }
    }

    /// Says which node's piece gets each part of a link. Where two pieces meet at a gap, a copy can join them.
    #[inline]
    fn share_link(&self, link: &Link, plan: &Plan, is_open: bool, mut give: impl FnMut(u32, Point, Point)) {
        let Link { start, site, end, from, to, .. } = *link;
        let [leaves, enters] = [from, to].map(|node| plan.is_inside[node as usize]);
        let is_dangling = (from == BEYOND || to == BEYOND) && plan.register != PhysReg::NONE;
        if !leaves && !enters || is_open && (leaves && enters || is_dangling) {
            return give(if to == BEYOND { from } else { to }, start, end);
        }
        let mut boundary = site;
        if leaves {
            let is_label = start == self.live.numbering.extent(start).start;
            let gap = if start.is_gap() && !is_label { start } else { start.next_gap() };
            let is_free = |unit| self.matrix.is_free(unit, &[Segment { start, end: gap }]);
            if is_label || !enters && start < gap && self.target.units(plan.register).all(is_free) {
                give(from, start, gap);
            }
            boundary = if enters { site } else { gap };
        } else {
            give(from, start, site);
        }
        give(to, boundary, end);
    }
}
