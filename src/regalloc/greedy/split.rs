//! Splits a piece at the cheapest places.
//!
//! For one register, the choice of where the value is in it is a minimum cut: a use gains from the register, entering
//! it costs a reload, leaving it a store, and where it is taken the value must leave. That splits around calls, loops
//! and single instructions alike. A quick estimate for all registers at once picks the one to cut for.
//!
//! If no register has room that helps, the same cut, with a rent for each instruction passed, finds the parts where
//! uses are densest. Those are heavier than the whole was, so they may evict what it could not.

use super::cut::MinCut;
use super::estimate::{BATCH, Estimator};
use super::graph::{Graph, Link};
use super::{Allocator, PieceId, Stage};
use crate::analysis::{Point, Segment};
use crate::description::PhysReg;
use crate::mir::note;
use crate::mir_text::show_reg;
use smallvec::SmallVec;

const MOST_SPLITS: u8 = 2;
/// What it costs to save and restore one more register, in runs of the entry block. Later pieces share it.
const SAVING_COST: f32 = 1.0;
/// What pieces may pay in all to put off saving a register, and the least that each counts for: their code is larger.
const MOST_DEBT: f32 = 2.0;
const LEAST_DEBT: f32 = 0.3;
/// The rent for a register, over the weight of the piece.
const RENT: f32 = 2.0;
/// A piece of more instructions than this is split only if it has, for each of them, so much traffic, in runs of the
/// function's average instruction, or so many uses.
const SHORT_PIECE: u32 = 150;
const LEAST_TRAFFIC: f32 = 0.01;
const LEAST_USES: f32 = 0.02;

/// Buffers that one function's splits share.
#[derive(Default)]
pub(super) struct Splitter {
    pub graph: Graph,
    pub cut: MinCut,
    pub plan: Plan,
    pub parts: Vec<(u32, Segment)>,
    estimator: Estimator,
    /// For each node, whether the value cannot be in the register there.
    is_barred: Vec<bool>,
    /// For each link, how far it is from free, at 0, to impassable, at 1.
    closures: Vec<f32>,
    /// What pieces have paid to avoid saving another register, since one was last saved.
    debt: f32,
}

#[derive(Default)]
pub(super) struct Plan {
    /// `PhysReg::NONE` for a plan that only finds the dense parts.
    pub register: PhysReg,
    pub cost: f32,
    /// For each node, whether the value is in the register there.
    pub is_inside: Vec<bool>,
    /// For each link, whether the value can stay in the register along it.
    pub is_open: Vec<bool>,
}

impl Splitter {
    /// Makes the cheapest plan that `is_barred` and `closures` allow.
    fn solve(&mut self, register: PhysReg) {
        let Splitter { graph, cut, plan, is_barred, closures, .. } = self;
        cut.clear();
        for (node, &is_barred) in graph.nodes.iter().zip(&*is_barred) {
            cut.add_node(if is_barred { 0.0 } else { node.loads + node.stores });
        }
        for (link, &closure) in graph.links.iter().zip(&*closures) {
            let closed = if is_barred[link.from as usize] || is_barred[link.to as usize] { 1.0 } else { closure };
            let (store, reload) = (link.cost.min(graph.store_limit), link.cost);
            if closed > 0.0 {
                cut.charge(link.from, store * closed);
                cut.charge(link.to, reload * closed);
            }
            if closed < 1.0 && link.from != link.to {
                cut.add_edge(link.from, link.to, store * (1.0 - closed), reload * (1.0 - closed));
            }
        }
        cut.even_out();
        cut.solve();
        plan.is_open.clear();
        plan.is_open.extend(closures.iter().map(|&closure| closure < 1.0));
        plan.is_inside.clear();
        plan.is_inside.extend((0..graph.nodes.len() as u32).map(|node| cut.is_inside(node)));
        (plan.register, plan.cost) = (register, plan.evaluate(graph));
    }

    /// The register whose free room looks best, with the estimate of its cost.
    fn choose_register(&mut self, allocator: &Allocator, id: PieceId, may_save: bool) -> Option<(PhysReg, f32)> {
        let hints = allocator.hints(id);
        let order = allocator.order(allocator.pieces[id].value).iter().copied();
        let order: SmallVec<[PhysReg; 32]> = order.filter(|&at| may_save || !allocator.needs_saving(at)).collect();
        let bonus = |register| hints.iter().find(|&&(hint, _)| hint == register).map_or(0.0, |&(_, gain)| gain / 4.0);
        let estimates = order.chunks(BATCH).flat_map(|batch| self.estimator.estimate(allocator, &self.graph, batch));
        let costs = order.iter().zip(estimates).map(|(&at, cost)| (at, cost + allocator.saving_cost(at) - bonus(at)));
        costs.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Returns whether it made a plan that costs less than `limit`.
    fn plan_for_free_room(&mut self, allocator: &Allocator, id: PieceId, limit: f32, may_save: bool) -> bool {
        let choice = self.choose_register(allocator, id, may_save);
        let Some((register, _)) = choice.filter(|&(_, estimate)| estimate < limit) else { return false };
        let is_taken = |start: Point, end: Point| {
            let is_free = |unit| allocator.matrix.is_free(unit, &[Segment { start, end }]);
            start < end && !allocator.target.units(register).all(is_free)
        };
        self.is_barred.clear();
        self.is_barred.extend(self.graph.nodes.iter().map(|node| node.is_barred));
        self.closures.clear();
        // What is taken at a label is taken at the end of each predecessor too, so a bundle is looked at only there.
        for link in &self.graph.links {
            let is_either_taken = is_taken(link.start, link.end);
            self.closures.push(f32::from(is_either_taken && is_taken(link.start, link.site)));
            self.is_barred[link.to as usize] |= is_either_taken && is_taken(link.site, link.end);
        }
        self.solve(register);
        self.plan.cost + allocator.saving_cost(register) < limit
    }

    /// Returns whether it made a plan that keeps some links and drops others.
    fn plan_for_dense_parts(&mut self, rent: f32) -> bool {
        let graph = &self.graph;
        let closure = |link: &Link| {
            let price = rent * (link.site.0 - link.start.0) as f32 / 4.0;
            if link.cost == 0.0 { 1.0 } else { (price / (link.cost + link.cost.min(graph.store_limit))).min(1.0) }
        };
        self.is_barred.clear();
        self.is_barred.extend(graph.nodes.iter().map(|node| node.is_barred));
        self.closures.clear();
        self.closures.extend(graph.links.iter().map(closure));
        self.solve(PhysReg::NONE);
        let kept = || {
            let links = self.graph.links.iter().enumerate().filter(|(_, link)| link.cost > 0.0);
            links.map(|(at, link)| self.plan.keeps(at, link))
        };
        kept().any(|is_kept| is_kept) && kept().any(|is_kept| !is_kept)
    }
}

impl Plan {
    #[inline]
    pub fn keeps(&self, at: usize, link: &Link) -> bool {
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
        // A lone use gains only if its reload can leave a loop.
        let may_gain = piece.uses.length > 1 || piece.traffic > 2.0 && !self.is_local(id);
        piece.depth < MOST_SPLITS
            && piece.stage != Stage::Minimal
            && may_gain
            && self.is_worth_a_search(id)
            && !(self.has_landing_pads && enters_landing_pad())
    }

    fn is_short(&self, id: PieceId) -> bool {
        self.pieces[id].length < 4 * SHORT_PIECE
    }

    /// The search takes time in a piece's length, and can save at most its uses. So a long piece must have a fair share
    /// of the function's run time or of its size.
    fn is_worth_a_search(&self, id: PieceId) -> bool {
        let (piece, steps) = (&self.pieces[id], self.pieces[id].length as f32 / 4.0);
        self.is_short(id)
            || piece.traffic > LEAST_TRAFFIC * steps * self.mean_frequency
            || piece.uses.length as f32 > LEAST_USES * steps
    }

    fn saving_cost(&self, register: PhysReg) -> f32 {
        if self.needs_saving(register) { SAVING_COST } else { 0.0 }
    }

    /// Returns whether other pieces have taken this one's place.
    pub(super) fn split(&mut self, id: PieceId, splitter: &mut Splitter) -> bool {
        if !self.can_split(id) {
            return false;
        }
        splitter.graph.build(self, id);
        let spill_cost = splitter.graph.spill_cost();
        if splitter.plan_for_free_room(self, id, spill_cost * 0.99, true) {
            let (register, cost) = (show_reg(self.env, splitter.plan.register), splitter.plan.cost);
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

    /// Whether the piece crosses so frequent a call that keeping it in memory there must cost about this much.
    fn stores_cost_at_least(&self, id: PieceId, cost: f32) -> bool {
        let crosses_call = |segment: &Segment| {
            let calls = &self.live.masks[self.live.masks.partition_point(|&(call, _)| call < segment.start)..];
            let mut within = calls.iter().take_while(|(call, _)| call.clobber() < segment.end);
            within.any(|&(call, _)| self.frequency(call) >= cost)
        };
        self.segments(id).iter().any(crosses_call) && self.store_limit(self.pieces[id].value) >= cost
    }

    /// Splits or spills a short piece, and returns true, if that is cheaper than saving `register` in the prologue.
    /// For a long one the search is dear, and what it finds is mostly larger and no faster.
    pub(super) fn avoid_saving(&mut self, id: PieceId, register: PhysReg, splitter: &mut Splitter) -> bool {
        if !self.needs_saving(register) {
            return false;
        }
        let debt = std::mem::take(&mut splitter.debt);
        let limit = SAVING_COST.min(MOST_DEBT - debt);
        if limit < LEAST_DEBT || !self.is_short(id) || !self.can_split(id) || self.stores_cost_at_least(id, limit) {
            return false;
        }
        splitter.graph.build(self, id);
        let mut cost = splitter.graph.spill_cost();
        if splitter.plan_for_free_room(self, id, limit.min(cost * 0.99), false) {
            cost = splitter.plan.cost;
            let saved = show_reg(self.env, register);
            note!(self.env, "{} is split: that costs {cost:.3}, less than saving {saved}", self.describe(id));
            self.carve(id, splitter);
        } else if cost < limit {
            self.spill(id, "that is cheaper than saving another register");
        } else {
            return false;
        }
        splitter.debt = debt + cost.max(LEAST_DEBT);
        true
    }
}
