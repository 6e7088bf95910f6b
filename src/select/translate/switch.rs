//! Lowers `switch` to a binary search whose leaves are jump tables, bit tests or a few comparisons.
//!
//! A run of cases is split near its middle, at its widest gap, so the search stays shallow and dense runs stay whole.

use super::Translator;
use crate::description::{Cond, Features, Op, Ty};
use crate::ir::{self, BlockId, InstructionId};
use crate::mir::{Block, MemoryOperand, Object, Probability, Symbol};
use crate::select::Builder;
use crate::select::builder::{low_bits, sign_extend};
use crate::select::control::{Destination, EVEN};
use crate::select::graph::{Operation, Placement, Value};
use crate::select::legalise::Location;
use rustc_hash::FxHashMap;

const MIN_TABLE_RANGES: usize = 4;
const MAX_LINEAR_RANGES: usize = 3;
const MAX_BIT_TESTS: usize = 3;

/// Consecutive values, both ends included, that go to one place.
#[derive(Clone, Copy)]
struct Range {
    low: i128,
    high: i128,
    to: Destination,
    weight: u64,
}

/// Cases still to be told apart in the current block, where the value is known to lie within `bounds`.
#[derive(Clone, Copy)]
struct Search<'a> {
    ranges: &'a [Range],
    bounds: (i128, i128),
    default_weight: u64,
}

struct Switch<'a, 'b> {
    builder: &'a mut Builder<'b>,
    value: Value,
    is_signed: bool,
    default: Destination,
    /// The default is `unreachable`, so the value is one of the cases.
    is_exhaustive: bool,
}

fn total_weight(ranges: &[Range]) -> u64 {
    ranges.iter().map(|range| range.weight).sum()
}

impl Translator<'_> {
    pub(super) fn switch(&mut self, block: BlockId, id: InstructionId) {
        let (operands, successors) = (self.body.operands(id), self.body.successors(block));
        let value = self.value(operands[0]);
        let mut edge_blocks = Vec::new();
        let mut known = FxHashMap::default();
        let mut destination =
            |&to: &BlockId| *known.entry(to).or_insert_with(|| self.case_destination(block, to, &mut edge_blocks));
        let destinations: Vec<Destination> = successors.iter().map(&mut destination).collect();
        if self.builder[value].ty.bits() > 64 {
            self.switch_by_comparisons(value, &operands[1..], &destinations);
        } else {
            self.switch_by_search(block, value, &operands[1..], &destinations);
        }
        for (edge_block, to) in edge_blocks {
            self.builder.enter(edge_block);
            self.builder.jump(to);
        }
    }

    /// Constants for phis are made in a block of their own, not all before the switch.
    fn case_destination(
        &mut self,
        from: BlockId,
        to: BlockId,
        edge_blocks: &mut Vec<(Block, Destination)>,
    ) -> Destination {
        let direct = self.destination(from, to);
        let graph = &self.builder.graph;
        if graph.lists[direct.inputs.range()].iter().all(|&input| graph[input].placement != Placement::Floating) {
            return direct;
        }
        let block = self.builder.new_block();
        edge_blocks.push((block, direct));
        block.into()
    }

    fn switch_by_comparisons(&mut self, value: Value, cases: &[ir::Value], destinations: &[Destination]) {
        for (&case, &to) in cases.iter().zip(&destinations[1..]) {
            let (case, next) = (self.value(case), self.builder.new_block());
            let is_case = self.builder.compare(Cond::Eq, value, case);
            self.builder.branch(is_case, to, next.into(), EVEN);
            self.builder.enter(next);
        }
        self.builder.jump(destinations[0]);
    }

    fn switch_by_search(&mut self, block: BlockId, value: Value, cases: &[ir::Value], destinations: &[Destination]) {
        let (ty, weights) = (self.builder[value].ty, self.edge_weights(block));
        let weight = |edge: usize| weights.as_ref().map_or(1, |weights| weights[edge]) << 8;
        let numbers = |is_signed: bool| {
            let bits = cases.iter().map(|&case| self.body.bits(case).unwrap_or(0));
            bits.map(move |bits| if is_signed { i128::from(sign_extend(bits as i64, ty.bits())) } else { bits.into() })
        };
        let span = |is_signed| numbers(is_signed).max().unwrap_or(0) - numbers(is_signed).min().unwrap_or(0);
        let is_signed = span(true) < span(false);
        let single = |(edge, low)| Range { low, high: low, to: destinations[edge], weight: weight(edge) };
        let mut ranges: Vec<Range> = (1..).zip(numbers(is_signed)).map(single).collect();
        ranges.retain(|range| range.to.block != destinations[0].block);
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, range| {
            let continues = next.low == range.high + 1 && next.to.block == range.to.block;
            if continues {
                (range.high, range.weight) = (next.high, range.weight + next.weight);
            }
            continues
        });
        let width = self.builder.width(value);
        let bounds =
            if is_signed { (-1 << (ty.bits() - 1), (1 << (ty.bits() - 1)) - 1) } else { (0, low_bits(width).into()) };
        ranges.retain(|range| range.low <= bounds.1);
        let wide = self.builder.wider_ints(ty).into_iter().find(|wide| wide.bits() >= 32);
        let needs_width = !self.builder.is_legal(ty) || ty.bits() < 32 && ranges.len() > 1;
        let value = self.builder.convert(
            if is_signed { Op::SExt } else { Op::ZExt },
            wide.filter(|_| needs_width).unwrap_or(ty),
            value,
        );
        let mut default = self.body.instructions_of(self.body.successors(block)[0]);
        let is_exhaustive = default.next().is_some_and(|first| self.body.instructions[first].op == ir::Op::Unreachable);
        let search = Search { ranges: &ranges, bounds, default_weight: weight(0) };
        Switch { builder: &mut self.builder, value, is_signed, default: destinations[0], is_exhaustive }.search(search);
    }
}

impl Switch<'_, '_> {
    /// Recursion is logarithmic: a split leaves at most three quarters of the cases on either side.
    fn search(&mut self, search: Search) {
        let Search { ranges, bounds, default_weight } = search;
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else { return self.builder.jump(self.default) };
        let span = last.high - first.low + 1;
        if let Some(targets) = self.bit_test_targets(ranges, span) {
            return self.test_bits(search, &targets);
        } else if self.suits_table(ranges, span) {
            return self.jump_through_table(search);
        } else if ranges.len() <= MAX_LINEAR_RANGES {
            return self.compare_in_turn(search);
        }
        let gap = |at: usize| (ranges[at].low - ranges[at - 1].high, std::cmp::Reverse(at.abs_diff(ranges.len() / 2)));
        let middle = (ranges.len().div_ceil(4)..=ranges.len() * 3 / 4).max_by_key(|&at| gap(at)).unwrap_or(1);
        let ((below, above), pivot, default_weight) =
            (ranges.split_at(middle), ranges[middle].low, default_weight.div_ceil(2));
        let is_below =
            self.builder.compare_with(if self.is_signed { Cond::Slt } else { Cond::Ult }, self.value, pivot as i64);
        let blocks = [self.builder.new_block(), self.builder.new_block()];
        self.branch(
            is_below,
            (blocks[0].into(), total_weight(below) + default_weight),
            (blocks[1].into(), total_weight(above) + default_weight),
        );
        for (block, ranges, bounds) in
            [(blocks[0], below, (bounds.0, pivot - 1)), (blocks[1], above, (pivot, bounds.1))]
        {
            self.builder.enter(block);
            self.search(Search { ranges, bounds, default_weight });
        }
    }

    fn branch(&mut self, condition: Value, yes: (Destination, u64), no: (Destination, u64)) {
        self.builder.branch(condition, yes.0, no.0, Probability::ratio(yes.1, yes.1 + no.1));
    }

    /// Goes to `yes` if `condition` holds, and carries on in a new block if not.
    fn leave_if(&mut self, condition: Value, yes: (Destination, u64), other_weight: u64) {
        let next = self.builder.new_block();
        self.branch(condition, yes, (next.into(), other_weight));
        self.builder.enter(next);
    }

    fn offset_from(&mut self, low: i128) -> Value {
        self.builder.immediate(Op::Sub, self.value, low as i64)
    }

    fn compare_in_turn(&mut self, Search { ranges, bounds, default_weight }: Search) {
        let mut ranges = ranges.to_vec();
        ranges.sort_by_key(|range| std::cmp::Reverse(range.weight));
        let is_covered = ranges.iter().map(|range| range.high - range.low + 1).sum::<i128>() > bounds.1 - bounds.0
            && ranges.iter().all(|range| range.high <= bounds.1);
        for (at, range) in ranges.iter().enumerate() {
            let is_last = at + 1 == ranges.len();
            if is_last && (self.is_exhaustive || is_covered) {
                return self.builder.jump(range.to);
            }
            let is_inside = if range.low == range.high {
                self.builder.compare_with(Cond::Eq, self.value, range.low as i64)
            } else {
                let offset = self.offset_from(range.low);
                self.builder.compare_with(Cond::Ule, offset, (range.high - range.low) as i64)
            };
            match is_last {
                true => self.branch(is_inside, (range.to, range.weight), (self.default, default_weight)),
                false => {
                    self.leave_if(is_inside, (range.to, range.weight), total_weight(&ranges[at + 1..]) + default_weight)
                }
            }
        }
    }

    /// The value's offset from `low` as a pointer-sized number, after sending all outside `low..=high` to the default.
    fn checked_index(&mut self, search: Search, low: i128, high: i128) -> Value {
        let offset = self.offset_from(low);
        if !self.is_exhaustive && (search.bounds.0 < low || search.bounds.1 > high) {
            let is_outside = self.builder.compare_with(Cond::Ugt, offset, (high - low) as i64);
            self.leave_if(is_outside, (self.default, search.default_weight.div_ceil(2)), total_weight(search.ranges));
        }
        self.builder.resize(Op::ZExt, self.builder.pointer, offset)
    }

    fn suits_table(&mut self, ranges: &[Range], span: i128) -> bool {
        let sparsest = if self.builder.has_feature(Features::OPTSIZE) { 3 } else { 10 };
        ranges.len() >= MIN_TABLE_RANGES
            && span <= sparsest * ranges.iter().map(|range| range.high - range.low + 1).sum::<i128>()
            && self.builder.function.options.may_use_jump_tables
            && self.builder.has_for(Op::JumpIndirect, Ty::VOID, &[self.builder.pointer])
    }

    fn jump_through_table(&mut self, search: Search) {
        let (first, high) = (search.ranges[0].low, search.ranges[search.ranges.len() - 1].high);
        // A few more entries save the subtraction.
        let low = if (0..4).contains(&first) { 0 } else { first };
        let index = self.checked_index(search, low, high);
        let filler = if self.is_exhaustive { search.ranges[0].to } else { self.default };
        let mut table = vec![filler.block; (high - low + 1) as usize];
        search
            .ranges
            .iter()
            .for_each(|range| table[(range.low - low) as usize..=(range.high - low) as usize].fill(range.to.block));
        let has_holes = !self.is_exhaustive && table.contains(&filler.block);
        let mut edges: Vec<_> = search.ranges.iter().map(|range| (range.to, range.weight)).collect();
        edges.extend(has_holes.then_some((self.default, search.default_weight.div_ceil(2))));
        let (edges, table) = (merge_edges(edges), self.builder.function.jump_tables.push(table));
        let target = self.table_entry(Symbol::JumpTable(table), index);
        let total = edges.iter().map(|&(_, weight)| weight).sum();
        edges.into_iter().for_each(|(to, weight)| self.builder.add_edge(to, Probability::ratio(weight, total)));
        self.builder.place(Operation::new(Op::JumpIndirect, Ty::VOID, &[target]), Placement::Effect);
    }

    /// Position-independent entries are 32-bit distances from the table; others are addresses.
    fn table_entry(&mut self, table: Symbol, index: Value) -> Value {
        let builder = &mut *self.builder;
        let is_relative = builder.has_feature(Features::PIC);
        let (start, entry) = (builder.symbol(table, 0), if is_relative { Ty::I32 } else { builder.pointer });
        let start = if is_relative { builder.pin(start) } else { start };
        let offset = builder.immediate(Op::Mul, index, entry.bytes().into());
        let address = builder.binary(Op::Add, start, offset);
        let access = MemoryOperand {
            access: crate::mir::Access::INVARIANT,
            ..MemoryOperand::constant(Object::JumpTable, 0, entry.bytes())
        };
        let loaded = builder.load(entry, Location { address, access });
        let loaded = builder.convert(Op::SExt, builder.pointer, loaded);
        let origin = match builder.target.output.from_global_base {
            _ if !is_relative => return loaded,
            Some(_) => builder.read_register(builder.pointer, builder.target.frame.global_base),
            None => start,
        };
        builder.binary(Op::Add, loaded, origin)
    }

    /// The few places that many cases go to, the likeliest first, if one mask for each beats comparing.
    fn bit_test_targets(&mut self, ranges: &[Range], span: i128) -> Option<Vec<(Destination, u64)>> {
        let pointer = self.builder.pointer;
        if span > pointer.bits().into()
            || ranges.len() < 3
            || !self.builder.optimise
            || !self.builder.has(Op::LShr, pointer)
        {
            return None;
        }
        let mut targets = merge_edges(ranges.iter().map(|range| (range.to, range.weight)).collect());
        targets.sort_by_key(|&(_, weight)| std::cmp::Reverse(weight));
        (targets.len() <= MAX_BIT_TESTS && ranges.len() > 2 * targets.len()).then_some(targets)
    }

    fn test_bits(&mut self, search: Search, targets: &[(Destination, u64)]) {
        let (first, high, pointer) =
            (search.ranges[0].low, search.ranges[search.ranges.len() - 1].high, self.builder.pointer);
        let low = if first >= 0 && high < pointer.bits().into() { 0 } else { first };
        let index = self.checked_index(search, low, high);
        for (at, &target) in targets.iter().enumerate() {
            let ranges = search.ranges.iter().filter(|range| range.to.block == target.0.block);
            let mask =
                ranges.map(|range| low_bits((range.high - range.low + 1) as u32) << (range.low - low)).sum::<u64>();
            let mask = self.builder.constant(pointer, mask as i64);
            let shifted = self.builder.binary(Op::LShr, mask, index);
            let bit = self.builder.immediate(Op::And, shifted, 1);
            let is_set = self.builder.compare_with(Cond::Ne, bit, 0);
            let rest =
                targets[at + 1..].iter().map(|&(_, weight)| weight).sum::<u64>() + search.default_weight.div_ceil(2);
            if at + 1 == targets.len() {
                self.branch(is_set, target, (self.default, rest))
            } else {
                self.leave_if(is_set, target, rest)
            }
        }
    }
}

/// One edge for each block, with the weights added up.
fn merge_edges(mut edges: Vec<(Destination, u64)>) -> Vec<(Destination, u64)> {
    edges.sort_by_key(|(to, _)| to.block);
    edges.dedup_by(|next, edge| {
        let is_same = next.0.block == edge.0.block;
        edge.1 += if is_same { next.1 } else { 0 };
        is_same
    });
    edges
}
