//! Makes a wave wait for each memory access before it touches that access's register.
//!
//! The machine counts unfinished accesses, and `s_waitcnt` waits until a count is at most some number. Vector loads finish
//! in order, and so do accesses to local memory, so the wait for one allows all those that were issued after it. Scalar
//! loads finish in any order and share the counter of local memory. An export reads its sources late.

use crate::analysis::Analyses;
use crate::description::{Description, Instruction, Traits, Unit};
use crate::mir::{At, Block, Changed, Env, Function, Inst, Operand};
use crate::support::{IndexVec, Result};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Counter {
    Vector,
    Export,
    /// Local memory and scalar loads.
    Local,
}

const COUNTERS: [Counter; 3] = [Counter::Vector, Counter::Export, Counter::Local];

/// How many accesses of each counter may stay unfinished.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Counts(pub [u8; 3]);

impl Counts {
    /// The largest counts, which wait for nothing.
    const ANY: Counts = Counts([63, 7, 63]);
    pub const MEMORY_DONE: Counts = Counts([0, 7, 0]);

    pub fn pack(self) -> i64 {
        i64::from(self.0[0]) << 10 | i64::from(self.0[2]) << 4 | i64::from(self.0[1])
    }

    pub fn unpack(packed: i64) -> Counts {
        Counts([packed >> 10 & 63, packed & 7, packed >> 4 & 63].map(|count| count as u8))
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = (0..3).filter(|&at| self.0[at] != Counts::ANY.0[at] || *self == Counts::ANY);
        let shown: Vec<_> = shown.map(|at| format!("{}cnt({})", ["vm", "exp", "lgkm"][at], self.0[at])).collect();
        out.write_str(&shown.join(" "))
    }
}

/// How an instruction is counted.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Counted(Counter),
    ScalarLoad,
    /// A vector store, which has a counter of its own that only fences wait for.
    Store,
}

fn event(info: &Instruction) -> Option<Event> {
    let has_result = info.operands.first().is_some_and(|operand| operand.is_def);
    Some(match info.name.split('_').next()? {
        "S" if info.name.starts_with("S_LOAD") => Event::ScalarLoad,
        "DS" => Event::Counted(Counter::Local),
        "EXP" => Event::Counted(Counter::Export),
        _ if info.name.ends_with("_INV") || info.name.starts_with("S_") => return None,
        _ if info.is(Traits::LOADS) && has_result => Event::Counted(Counter::Vector),
        _ if info.is(Traits::STORES) => Event::Store,
        _ => return None,
    })
}

/// What may be unfinished at some point.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// For each register that an access still has to write or read, the fewest accesses that were counted after that.
    pending: BTreeMap<(Unit, Counter), u8>,
    /// The most accesses on each counter.
    totals: [u8; 3],
    has_scalar_load: bool,
    has_store: bool,
}

impl State {
    /// Returns whether it changed.
    fn join(&mut self, other: &State) -> bool {
        let old = self.clone();
        for (&key, &later) in &other.pending {
            self.pending.entry(key).and_modify(|own| *own = later.min(*own)).or_insert(later);
        }
        self.totals = std::array::from_fn(|at| self.totals[at].max(other.totals[at]));
        self.has_scalar_load |= other.has_scalar_load;
        self.has_store |= other.has_store;
        *self != old
    }

    /// Whether a count above 0 says which accesses are done.
    fn is_in_order(&self, counter: Counter) -> bool {
        counter == Counter::Vector || counter == Counter::Local && !self.has_scalar_load
    }

    fn needs(&self, function: &Function, target: &Description, inst: Inst) -> Counts {
        let mut counts = Counts::ANY;
        for operand in function.registers(inst).filter(|operand| operand.is_def() || operand.reads()) {
            for unit in operand.reg.phys().into_iter().flat_map(|register| target.units(register)) {
                for counter in COUNTERS.into_iter().filter(|&counter| counter != Counter::Export || operand.is_def()) {
                    let Some(&later) = self.pending.get(&(unit, counter)) else { continue };
                    let count = &mut counts.0[counter as usize];
                    *count = (*count).min(if self.is_in_order(counter) { later } else { 0 });
                }
            }
        }
        counts
    }

    /// Gives the part of a wait that can make a difference.
    fn wait(&mut self, mut counts: Counts) -> Counts {
        for (at, counter) in COUNTERS.into_iter().enumerate() {
            let count = counts.0[at];
            if count >= self.totals[at] {
                counts.0[at] = Counts::ANY.0[at];
            } else if count == 0 || self.is_in_order(counter) {
                self.pending.retain(|key, later| key.1 != counter || *later < count);
                self.totals[at] = count;
                self.has_scalar_load &= counter != Counter::Local;
            }
        }
        counts
    }

    fn issue(&mut self, function: &Function, target: &Description, inst: Inst) {
        let counter = match event(&target[function[inst].opcode]) {
            None => return,
            Some(Event::Store) => return self.has_store = true,
            Some(Event::Counted(counter)) => counter,
            Some(Event::ScalarLoad) => {
                self.has_scalar_load = true;
                Counter::Local
            }
        };
        let most = Counts::ANY.0[counter as usize];
        self.totals[counter as usize] = (self.totals[counter as usize] + 1).min(most);
        let earlier = self.pending.iter_mut().filter(|(key, _)| key.1 == counter);
        earlier.for_each(|(_, later)| *later = (*later + 1).min(most - 1));
        let held = function.registers(inst).filter(|operand| match counter {
            Counter::Export => operand.reads() && !operand.is_implicit(),
            _ => operand.is_def(),
        });
        let units = held.filter_map(|operand| operand.reg.phys()).flat_map(|register| target.units(register));
        self.pending.extend(units.map(|unit| ((unit, counter), 0)));
    }
}

enum Edit {
    WaitBefore(Counts),
    Remove,
}

/// Takes a state through a block. The waits that are there already stay only as far as they can make a difference.
fn walk(function: &Function, target: &Description, block: Block, state: &mut State, mut edit: impl FnMut(Inst, Edit)) {
    for inst in function.insts(block) {
        let info = &target[function[inst].opcode];
        let last = function.operands(inst).last().and_then(Operand::as_imm);
        let wanted = match (&*info.name, last) {
            ("S_WAITCNT", Some(packed)) => {
                edit(inst, Edit::Remove);
                Counts::unpack(packed)
            }
            ("S_WAITCNT_VSCNT", Some(0)) if !std::mem::take(&mut state.has_store) => {
                edit(inst, Edit::Remove);
                continue;
            }
            _ if info.is(Traits::META) => continue,
            _ => state.needs(function, target, inst),
        };
        match state.wait(wanted) {
            Counts::ANY => {}
            counts => edit(inst, Edit::WaitBefore(counts)),
        }
        state.issue(function, target, inst);
    }
}

pub(super) fn insert_waits(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    let target = env.target;
    let mut entering = IndexVec::filled(function.blocks.len(), State::default());
    let mut is_stale = IndexVec::filled(function.blocks.len(), true);
    while function.layout.iter().any(|&block| is_stale[block]) {
        for &block in &function.layout {
            if std::mem::take(&mut is_stale[block]) {
                let mut state = entering[block].clone();
                walk(function, target, block, &mut state, |_, _| {});
                function.successors(block).for_each(|to| is_stale[to] |= entering[to].join(&state));
            }
        }
    }
    let mut edits = Vec::new();
    for &block in &function.layout {
        walk(function, target, block, &mut entering[block], |inst, edit| edits.push((inst, edit)));
    }
    for &(inst, ref edit) in &edits {
        if let Edit::WaitBefore(counts) = edit {
            // A terminator reads only scalars, which can be waited for before the first of them.
            let is_terminator = target[function[inst].opcode].is(Traits::TERMINATOR);
            let at = if is_terminator {
                function.before_terminators(target, function.block_of(inst))
            } else {
                At::Before(inst)
            };
            function.build(
                target,
                at,
                target.opcodes["S_WAITCNT"],
                &[Operand::Imm(counts.pack())],
                function[inst].origin,
            );
            env.log.count("waits");
        }
    }
    edits.iter().filter(|(_, edit)| matches!(edit, Edit::Remove)).for_each(|&(inst, _)| function.remove(inst));
    Ok(if edits.is_empty() { Changed::Nothing } else { Changed::Instructions })
}
