//! The live ranges of the last stage that has virtual registers, measured in rows of its column.

use super::columns::{Column, Key};
use crate::analysis::{Cfg, LiveIntervals, Point, Scope, Segment};
use crate::description::{Lanes, PhysReg, Traits};
use crate::mir::{Env, Function, Inst, Operand, Properties, SlotKind, StackSlot, Trail, VReg};
use crate::mir_text::{show_operand, show_reg};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value as Json, json};
use std::collections::{BTreeMap, BTreeSet};

/// One line of the chart: a register, some of its lanes, or a spill slot.
#[derive(Default, Serialize)]
struct Range {
    /// The virtual register that it is, or was split from.
    family: u32,
    name: String,
    /// Where it is kept, and where it came from.
    note: String,
    #[serde(rename = "isSlot")]
    is_slot: bool,
    segments: Vec<[f32; 2]>,
    /// The rows that use it, and whether each writes it.
    uses: Vec<(usize, bool)>,
}

struct Chart<'a> {
    env: &'a Env<'a>,
    trail: &'a Trail,
    function: &'a Function,
    live: LiveIntervals,
    rows: FxHashMap<Key, usize>,
    /// The row of each step of the numbering, and of the end.
    steps: Vec<usize>,
}

/// `None` if allocation was not reached, or the function is too ill formed to be analysed.
pub(super) fn of(trail: &Trail, columns: &[Column], env: &Env) -> Option<Json> {
    let column_of = |pass: &str| columns.iter().rposition(|column| column.title == pass);
    let has_ranges = |(pass, function): &(&str, Function)| {
        (function.properties & (Properties::NO_PHIS | Properties::NO_VREGS)) == Properties::NO_PHIS
            && column_of(pass).is_some()
    };
    let at = trail.stages.iter().rposition(has_ranges)?;
    let ((pass, function), later) = (&trail.stages[at], &trail.stages[at..]);
    let allocated = later.iter().map(|(_, own)| own).find(|own| own.properties.contains(Properties::NO_VREGS));
    let column = column_of(pass)?;
    let list =
        crate::compile::catch_crash(|| Chart::new(env, trail, function, &columns[column]).ranges(allocated)).ok()?;
    Some(json!({ "column": column, "list": list }))
}

impl<'a> Chart<'a> {
    fn new(env: &'a Env<'a>, trail: &'a Trail, function: &'a Function, column: &Column) -> Self {
        let (live, rows) =
            (LiveIntervals::new(function, env.target, &Cfg::new(function), Scope::Everything), column.rows_by_key());
        let mut steps = vec![0; live.numbering.end().step() + 1];
        let labels = live.numbering.extents.iter().map(|extent| (extent.start, Key::Label(extent.block)));
        let insts = live.numbering.insts().map(|(point, _)| (point, Key::Inst(live.numbering.inst(point))));
        for (point, key) in labels.chain(insts) {
            steps[point.step()] = rows.get(&key).copied().unwrap_or(0);
        }
        // The end of a block that has no terminator is no row.
        (1..steps.len())
            .for_each(|step| steps[step] = steps[step].max(steps[step - 1] + usize::from(steps[step] == 0)));
        Chart { env, trail, function, live, rows, steps }
    }

    fn ranges(&self, allocated: Option<&Function>) -> Vec<Range> {
        let parents: FxHashMap<_, _> = self.trail.pieces.iter().copied().collect();
        let mut ranges = Vec::new();
        for register in self.function.vregs.ids().filter(|&register| !self.live.uses_of(register).is_empty()) {
            let parent = parents.get(&register);
            let (family, name) = (parent.unwrap_or(&register).0, self.show(Operand::read(register)));
            let split = parent.map(|&parent| format!(", split from {}", self.show(Operand::read(parent))));
            let note = self.homes(register, allocated) + &split.unwrap_or_default();
            let uses = self.live.uses_of(register).iter().map(|entry| (self.steps[entry.point.step()], entry.writes()));
            let segments = self.measured(self.live.segments_of(register));
            ranges.push(Range { family, name: name.clone(), note, is_slot: false, segments, uses: uses.collect() });
            let own_lanes = self.env.target[self.function[register].class].lanes;
            for part in self.live.lanes_of(register).iter().filter(|part| part.lanes & own_lanes != 0) {
                let (name, segments) = (
                    format!("  {name}{}", self.lane_name(part.lanes & own_lanes)),
                    &self.live.segments[part.segments.range()],
                );
                ranges.push(Range { family, name, segments: self.measured(segments), ..Range::default() });
            }
        }
        ranges.extend(self.slots());
        ranges.sort_by_key(|range| range.family);
        ranges
    }

    fn show(&self, operand: Operand) -> String {
        show_operand(self.function, self.env, operand).to_string()
    }

    fn measured(&self, segments: &[Segment]) -> Vec<[f32; 2]> {
        let place = |point: Point| self.steps[point.step()] as f32 + (point.0 % 4) as f32 / 4.0;
        segments.iter().map(|segment| [place(segment.start), place(segment.end)]).collect()
    }

    fn lane_name(&self, lanes: Lanes) -> String {
        let index = self.env.target.sub_indices.iter().skip(1).find(|index| index.lanes == lanes);
        index.map_or_else(|| format!(" lanes {lanes:#x}"), |index| format!(".{}", index.name))
    }

    /// The fast allocator records no choice, so there it is read from the instructions that it rewrote.
    fn homes(&self, register: VReg, allocated: Option<&Function>) -> String {
        let data = self.function[register];
        let rewritten = |inst: Inst| {
            let at = self
                .function
                .operands(inst)
                .iter()
                .position(|own| own.as_reg().is_some_and(|own| own.reg == register.into()))?;
            allocated?.operands(inst).get(at)?.as_reg()?.reg.phys()
        };
        let users = self.live.uses_of(register).iter().map(|entry| self.live.numbering.inst(entry.point));
        let homes: BTreeSet<_> = if data.assignment == PhysReg::NONE {
            users.filter_map(rewritten).collect()
        } else {
            [data.assignment].into()
        };
        let names: Vec<_> = homes.into_iter().map(|home| show_reg(self.env, home).to_string()).collect();
        if names.is_empty() { self.env.target[data.class].name.to_string() } else { names.join(" ") }
    }

    fn slots(&self) -> impl Iterator<Item = Range> {
        let mut uses = BTreeMap::<StackSlot, Vec<_>>::new();
        for inst in self.function.all_insts() {
            let stores = self.env.target[self.function[inst].opcode].is(Traits::STORES);
            for operand in self.function.operands(inst) {
                if let (&Operand::Frame(slot), Some(&row)) = (operand, self.rows.get(&Key::Inst(inst)))
                    && self.function.frame.objects[slot].kind == SlotKind::Spill
                {
                    uses.entry(slot).or_default().push((row, stores));
                }
            }
        }
        let owners: FxHashMap<_, _> = self.trail.spills.iter().copied().collect();
        uses.into_iter().map(move |(slot, uses)| {
            let owner = owners.get(&slot);
            Range {
                family: owner.map_or(u32::MAX, |owner| owner.0),
                name: self.show(Operand::Frame(slot)),
                note: owner
                    .map_or("spill slot".into(), |&owner| format!("spill of {}", self.show(Operand::read(owner)))),
                is_slot: true,
                segments: vec![[uses[0].0 as f32 + 0.5, uses[uses.len() - 1].0 as f32 + 0.5]],
                uses,
            }
        })
    }
}
