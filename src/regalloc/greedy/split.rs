//! Splits a piece at the cheapest places.
//!
//! For one register, the choice of where the value is in it is a minimum cut: a use gains from the register, entering
//! it costs a reload, leaving it a store, and where it is taken the value must leave. That splits around calls, loops
//! and single instructions alike. A quick estimate for all registers at once picks the few that are worth a cut.
//!
//! If no register has room that helps, the same cut, with a rent for each instruction passed, finds the parts where
//! uses are densest. Those are heavier than the whole was, so they may evict what it could not.

use super::cut::MinCut;
use super::graph::{BEYOND, Graph, Link};
use super::{Allocator, PieceId, Server, Stage};
use crate::analysis::{Point, Segment};
use crate::description::{PhysReg, Unit};
use crate::mir::note;
use crate::mir_text::show_reg;
use crate::support::Slice;
use smallvec::SmallVec;

const MOST_SPLITS: u8 = 5;
/// Registers whose estimates are found side by side.
const BATCH: usize = 16;
const MOST_CUTS_PER_BATCH: usize = 2;
/// What it costs to save and restore one more register, in runs of the entry block. Later pieces share it.
const SAVING_COST: f32 = 1.0;
/// The rent for a register, over the weight of the piece.
const RENT: f32 = 2.0;

/// Buffers that one function's splits share.
#[derive(Default)]
pub(super) struct Splitter {
    graph: Graph,
    pub cut: MinCut,
    /// For each link and each node, the registers of the batch that are taken there.
    taken_links: Vec<u16>,
    taken_nodes: Vec<u16>,
    /// For each node, the frequency of arriving at all, and of arriving after each register was taken.
    arrivals: Vec<(f32, [f32; BATCH])>,
    trial: Plan,
    best: Plan,
    parts: Vec<(u32, Segment)>,
}

#[derive(Default)]
struct Plan {
    /// `PhysReg::NONE` for a plan that only finds the dense parts.
    register: PhysReg,
    cost: f32,
    /// For each node, whether the value is in the register there.
    is_inside: Vec<bool>,
    /// For each link, whether the value can stay in the register along it.
    is_open: Vec<bool>,
}

impl Splitter {
    fn find_taken(&mut self, allocator: &Allocator, batch: &[PhysReg]) {
        let units = |(at, &register)| allocator.target.units(register).map(move |unit| (unit, 1u16 << at));
        let marked: SmallVec<[(Unit, u16); 32]> = batch.iter().enumerate().flat_map(units).collect();
        let all = u16::MAX >> (BATCH - batch.len());
        let taken = |start: Point, end: Point| match start < end {
            true => allocator.matrix.busy_marks(Segment { start, end }, &marked, all),
            false => 0,
        };
        self.taken_nodes.clear();
        self.taken_nodes.extend(self.graph.nodes.iter().map(|node| if node.is_barred { all } else { 0 }));
        self.taken_links.clear();
        // What is taken at a label is taken at the end of each predecessor too, so a bundle is looked at only there.
        for link in &self.graph.links {
            self.taken_links.push(taken(link.start, link.site));
            self.taken_nodes[link.to as usize] |= taken(link.site, link.end);
        }
    }

    /// For each register, the cost if the value were reloaded only when a use finds that it has been lost. No
    /// placement does better. The second sweep carries losses round loops.
    fn estimate(&mut self, is_local: bool) -> [f32; BATCH] {
        let Graph { nodes, links, .. } = &self.graph;
        self.arrivals.clear();
        self.arrivals.resize(nodes.len(), (0.0, [0.0; BATCH]));
        for _ in 0..if is_local { 1 } else { 2 } {
            for (link, &taken) in links.iter().zip(&self.taken_links).filter(|(link, _)| link.cost > 0.0) {
                let taken = taken | self.taken_nodes[link.from as usize];
                let (total, lost) = self.arrivals[link.from as usize];
                let share = if nodes[link.from as usize].has_use || total == 0.0 { 0.0 } else { link.cost / total };
                let to = &mut self.arrivals[link.to as usize];
                to.0 += link.cost;
                for (at, (sum, lost)) in to.1.iter_mut().zip(lost).enumerate() {
                    *sum += if taken & 1 << at != 0 { link.cost } else { lost * share };
                }
            }
        }
        let mut costs = [0.0; BATCH];
        for ((node, (total, lost)), &taken) in nodes.iter().zip(&self.arrivals).zip(&self.taken_nodes) {
            if node.has_use {
                let share = if *total == 0.0 { 0.0 } else { node.loads / total };
                for (at, (cost, lost)) in costs.iter_mut().zip(lost).enumerate() {
                    *cost += if taken & 1 << at != 0 { node.loads + node.stores } else { lost * share };
                }
            }
        }
        costs
    }

    /// Makes `trial` the cheapest plan. `closure` says how far each link is from free, at 0, to impassable, at 1.
    #[inline]
    fn solve(&mut self, is_barred: impl Fn(&Self, u32) -> bool, closure: impl Fn(&Self, usize) -> f32) {
        let (mut cut, mut plan) = (std::mem::take(&mut self.cut), std::mem::take(&mut self.trial));
        let Graph { nodes, links, store_limit, .. } = &self.graph;
        cut.clear();
        for (at, node) in (0..).zip(nodes) {
            cut.add_node(if is_barred(self, at) { 0.0 } else { node.loads + node.stores });
        }
        plan.is_open.clear();
        for (at, link) in links.iter().enumerate() {
            let own = closure(self, at);
            plan.is_open.push(own < 1.0);
            let closed = if is_barred(self, link.from) || is_barred(self, link.to) { 1.0 } else { own };
            let (store, reload) = (link.cost.min(*store_limit), link.cost);
            if closed > 0.0 {
                cut.charge(link.from, store * closed);
                cut.charge(link.to, reload * closed);
            }
            if closed < 1.0 && link.from != link.to {
                cut.add_edge(link.from, link.to, store * (1.0 - closed), reload * (1.0 - closed));
            }
        }
        cut.solve();
        plan.is_inside.clear();
        plan.is_inside.extend((0..nodes.len() as u32).map(|node| cut.is_inside(node)));
        plan.cost = plan.evaluate(&self.graph);
        (self.cut, self.trial) = (cut, plan);
    }

    /// Leaves the cheapest plan in `best` and returns true, if any costs less than `limit`.
    fn plan_for_free_room(&mut self, allocator: &Allocator, id: PieceId, mut limit: f32, may_save: bool) -> bool {
        let hints = allocator.hints(id);
        let order = allocator.order(allocator.pieces[id].value).iter().copied();
        let order: SmallVec<[PhysReg; 32]> = order.filter(|&at| may_save || !allocator.needs_saving(at)).collect();
        let surcharge = |register: PhysReg| if allocator.needs_saving(register) { SAVING_COST } else { 0.0 };
        let bonus = |register| hints.iter().find(|&&(hint, _)| hint == register).map_or(0.0, |&(_, gain)| gain / 4.0);
        let mut is_found = false;
        for batch in order.chunks(BATCH) {
            self.find_taken(allocator, batch);
            let estimates = self.estimate(allocator.is_local(id));
            let mut ranking: SmallVec<[(usize, f32); BATCH]> =
                batch.iter().enumerate().map(|(at, &r)| (at, estimates[at] + surcharge(r) - bonus(r))).collect();
            ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
            ranking.dedup_by_key(|entry| entry.1);
            for &(at, estimate) in ranking.iter().take(MOST_CUTS_PER_BATCH) {
                if estimate >= limit {
                    break;
                }
                let is_taken = move |this: &Self, node: u32| this.taken_nodes[node as usize] & 1 << at != 0;
                self.solve(is_taken, |this, link| f32::from(this.taken_links[link] >> at & 1));
                let cost = self.trial.cost + surcharge(batch[at]);
                if cost < limit {
                    self.trial.register = batch[at];
                    std::mem::swap(&mut self.trial, &mut self.best);
                    (limit, is_found) = (cost, true);
                }
            }
        }
        is_found
    }

    /// Leaves a plan in `best`, and returns whether it both keeps and drops some link.
    fn plan_for_dense_parts(&mut self, rent: f32) -> bool {
        let closure = |this: &Self, at: usize| {
            let link = &this.graph.links[at];
            let price = rent * (link.site.0 - link.start.0) as f32 / 4.0;
            if link.cost == 0.0 { 1.0 } else { (price / (link.cost + link.cost.min(this.graph.store_limit))).min(1.0) }
        };
        self.solve(|this, node| this.graph.nodes[node as usize].is_barred, closure);
        self.trial.register = PhysReg::NONE;
        std::mem::swap(&mut self.trial, &mut self.best);
        let kept = || {
            let links = self.graph.links.iter().enumerate().filter(|(_, link)| link.cost > 0.0);
            links.map(|(at, link)| self.best.keeps(at, link))
        };
        kept().any(|is_kept| is_kept) && kept().any(|is_kept| !is_kept)
    }
}

impl Plan {
    #[inline]
    fn keeps(&self, at: usize, link: &Link) -> bool {
        self.is_open[at] && self.is_inside[link.from as usize] && self.is_inside[link.to as usize]
    }

    fn evaluate(&self, graph: &Graph) -> f32 {
        let (mut loads, mut stores) = (0.0, 0.0);
        for (node, _) in graph.nodes.iter().zip(&self.is_inside).filter(|&(_, &is_inside)| !is_inside) {
            loads += node.loads;
            stores += node.stores;
        }
        for (_, link) in graph.links.iter().enumerate().filter(|&(at, link)| !self.keeps(at, link)) {
            stores += if self.is_inside[link.from as usize] { link.cost } else { 0.0 };
            loads += if self.is_inside[link.to as usize] { link.cost } else { 0.0 };
        }
        loads + stores.min(graph.store_limit)
    }
}

impl Allocator<'_> {
    fn can_split(&self, id: PieceId) -> bool {
        let piece = &self.pieces[id];
        // Such a value must be in place at the call that unwinds, not just at the end of its block.
        let enters_landing_pad = || {
            let parts = self.segments(id).iter().flat_map(|&segment| self.live.numbering.cut_at_labels(segment));
            parts.into_iter().any(|(rank, _)| self.function[self.live.numbering.extents[rank].block].is_landing_pad)
        };
        piece.depth < MOST_SPLITS
            && piece.stage != Stage::Minimal
            && (piece.uses.length > 1 || !self.is_local(id))
            && !(self.has_landing_pads && enters_landing_pad())
    }

    /// Returns whether other pieces have taken this one's place.
    pub(super) fn split(&mut self, id: PieceId, splitter: &mut Splitter) -> bool {
        if !self.can_split(id) {
            return false;
        }
        splitter.graph.build(self, id);
        let spill_cost = splitter.graph.spill_cost();
        if splitter.plan_for_free_room(self, id, spill_cost * 0.99, true) {
            let (register, cost) = (show_reg(self.env, splitter.best.register), splitter.best.cost);
            note!(self.env, "{} is split where {register} is taken: that costs {cost:.3}, a spill {spill_cost:.3}", {
                self.describe(id)
            });
        } else if splitter.plan_for_dense_parts(RENT * self.pieces[id].weight) {
            note!(self.env, "{} is split around its densest uses: no free room helps", self.describe(id));
        } else {
            return false;
        }
        self.carve(id, splitter);
        true
    }

    /// Splits or spills a piece, and returns true, if that is cheaper than saving `register` in the prologue.
    pub(super) fn avoid_saving(&mut self, id: PieceId, register: PhysReg, splitter: &mut Splitter) -> bool {
        if !self.needs_saving(register) || !self.can_split(id) {
            return false;
        }
        splitter.graph.build(self, id);
        let spill_cost = splitter.graph.spill_cost();
        if splitter.plan_for_free_room(self, id, SAVING_COST.min(spill_cost * 0.99), false) {
            let (saved, cost) = (show_reg(self.env, register), splitter.best.cost);
            note!(self.env, "{} is split: that costs {cost:.3}, less than saving {saved}", self.describe(id));
            self.carve(id, splitter);
        } else if spill_cost < SAVING_COST {
            self.spill(id, "that is cheaper than saving another register");
        }
        self.pieces[id].stage == Stage::Replaced
    }

    /// Makes a piece of each connected part, inside the plan's register or outside it, that has a use.
    fn carve(&mut self, id: PieceId, splitter: &mut Splitter) {
        self.env.log.count("live ranges split");
        let Splitter { graph, best: plan, parts, .. } = splitter;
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
