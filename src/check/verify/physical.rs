//! Physical registers have a value wherever they are read, and the text's claims about them are true.
//!
//! Values are followed by register unit. As in LLVM, a read needs only some part of its register to have a value:
//! `$eax` may be read after `$al` alone was written. Reserved registers always have one.
//!
//! Two things are tracked. What *is* there comes from a forward data-flow analysis that ignores flags. What the text
//! *claims* is there (live-ins, less what was killed or dead) is followed through one block at a time.

use super::paths::{self, Gap};
use super::{Code, Finding, Label, Place, Site, Verifier};
use crate::description::{Lanes, PhysReg, Unit, UnitSet};
use crate::mir::{Block, Inst, Operand, Properties};
use crate::support::{BitSet, IndexVec, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) fn check(v: &Verifier) {
    let always = v.function.reserved_units(v.target);
    let mut registers = Registers { v, always, effects: IndexVec::default(), suspects: FxHashMap::default() };
    registers.effects = v.function.blocks.ids().map(|block| registers.effect(block)).collect();
    let missing = registers.missing_at_starts();
    let mut state = State { missing: UnitSet::default(), claims: IndexVec::default() };
    for &block in v.cfg().reverse_post_order() {
        registers.enter(block, &missing[block], &mut state);
        for first in v.bundles(block) {
            registers.check_reads(first, &mut state);
            registers.apply(first, &mut state);
        }
        v.function.successors(block).for_each(|to| registers.check_live_ins(block, to, &state));
    }
}

struct Registers<'a> {
    v: &'a Verifier<'a>,
    always: UnitSet,
    effects: IndexVec<Block, Effect>,
    suspects: FxHashMap<PhysReg, Suspect>,
}

/// What a block does to the units: `gives` a value that lasts to its end, or `loses` it to a call.
#[derive(Default)]
struct Effect {
    gives: UnitSet,
    loses: UnitSet,
}

/// What is needed to explain the findings about one register.
struct Suspect {
    gaps: FxHashMap<Block, Gap>,
    definitions: Vec<Site>,
}

struct State {
    missing: UnitSet,
    /// Empty unless the function came from text.
    claims: IndexVec<Unit, Claim>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Live,
    Unlisted,
    /// By this `killed` or `dead` operand.
    Ended(Site),
}

impl<'a> Registers<'a> {
    fn listed(&self, block: Block) -> &'a [(PhysReg, Lanes, Span)] {
        let marks = self.v.function.marks.as_ref().and_then(|marks| marks.blocks.get(block.0 as usize));
        marks.map_or(&[], |marks| &marks.live_ins)
    }

    fn units_in(&self, register: PhysReg, lanes: Lanes) -> impl Iterator<Item = Unit> + use<'a> {
        let units = self.v.target[register].units.iter();
        units.filter(move |&&(_, held)| held & lanes != 0).map(|&(unit, _)| unit)
    }

    /// A block's live-ins are taken at their word, so a false one is reported once, at the edge that belies it.
    fn granted(&self, block: Block) -> UnitSet {
        let (function, target) = (self.v.function, self.v.target);
        let mut units = self.always.clone();
        units.extend(self.listed(block).iter().flat_map(|&(register, lanes, _)| self.units_in(register, lanes)));
        if function[block].is_landing_pad {
            units.extend(target.frame.exception_registers.iter().flat_map(|&register| target.units(register)));
        }
        if block == function.entry() {
            units.extend(function.live_ins.iter().flat_map(|&register| target.units(register)));
            if self.v.holds(Properties::FRAME_LOWERED) {
                let preserved = &target[target.conventions[usize::from(function.options.convention)].preserves].saved;
                units.extend(preserved.iter().chain([&target.frame.return_address]).flat_map(|&r| target.units(r)));
            }
        }
        units
    }

    /// The masks and then the physical definitions of a bundle: the order in which they take effect.
    fn writes(&self, first: Inst, mut write: impl FnMut(Site, Write<'a>)) {
        let v = self.v;
        for (site, operand) in v.members(first).flat_map(|inst| v.operands(inst)) {
            if let Operand::Mask(mask) = operand {
                write(site, Write::Clobber(&v.target[mask].clobbered_units));
            }
        }
        for (site, operand) in v.members(first).flat_map(|inst| v.registers(inst)) {
            if let Some(register) = operand.reg.phys().filter(|_| operand.is_def()) {
                write(site, Write::Define(register));
            }
        }
    }

    fn effect(&self, block: Block) -> Effect {
        let mut effect = Effect { gives: self.granted(block), loses: UnitSet::default() };
        for first in self.v.bundles(block) {
            self.writes(first, |_, write| match write {
                Write::Define(register) => effect.gives.extend(self.v.target.units(register)),
                Write::Clobber(units) => {
                    effect.gives.subtract(units);
                    effect.loses.union(units);
                }
            });
        }
        effect.gives.union(&self.always);
        effect.loses.subtract(&effect.gives);
        effect
    }

    /// The units that lack a value on some path to each block.
    fn missing_at_starts(&self) -> IndexVec<Block, UnitSet> {
        let function = self.v.function;
        let mut missing = IndexVec::filled(function.blocks.len(), UnitSet::default());
        missing[function.entry()] = (0..self.v.target.unit_count).map(|unit| Unit(unit as u16)).collect();
        // A block returns to the stack only when its set has grown, which it can do once for each unit.
        let mut stack: Vec<_> = self.v.cfg().reverse_post_order().iter().rev().copied().collect();
        let mut waiting: BitSet<_> = stack.iter().copied().collect();
        while let Some(block) = stack.pop() {
            waiting.remove(block);
            let mut at_end = missing[block].clone();
            at_end.subtract(&self.effects[block].gives);
            at_end.union(&self.effects[block].loses);
            stack.extend(function.successors(block).filter(|&to| missing[to].union(&at_end) && waiting.insert(to)));
        }
        missing
    }

    fn enter(&self, block: Block, missing: &UnitSet, state: &mut State) {
        let granted = self.granted(block);
        state.missing.clone_from(missing);
        state.missing.subtract(&granted);
        if let Some(marks) = &self.v.function.marks {
            state
                .claims
                .reset(self.v.target.unit_count, if marks.tracks_liveness { Claim::Unlisted } else { Claim::Live });
            granted.iter().for_each(|unit| state.claims[unit] = Claim::Live);
        }
    }

    fn check_reads(&mut self, first: Inst, state: &mut State) {
        let v = self.v;
        for (site, operand) in v.members(first).flat_map(|inst| v.registers(inst)) {
            let Some(register) = operand.reg.phys().filter(|_| !operand.is_def() && operand.reads()) else { continue };
            let units = self.units_read(site.inst, register);
            if operand.is_implicit() && self.is_written_in_slot(site.inst, register) {
                continue;
            }
            if units.iter().all(|&unit| state.missing.contains(unit)) {
                self.report_missing(site, register, first);
            } else if let Some(claim) = state.denial(&units) {
                self.report_claim(claim, site.into(), v.function.block_of(first), register, "is read");
            } else {
                continue;
            }
            // One finding is enough for all the reads that follow.
            units.iter().for_each(|&unit| state.assume_live(unit));
        }
    }

    /// A callee or a caller reads its registers after the delay slot has run.
    fn is_written_in_slot(&self, branch: Inst, register: PhysReg) -> bool {
        let (function, target) = (self.v.function, self.v.target);
        let slot = function.next(branch).filter(|&next| function.is_in_delay_slot(target, next));
        let mut written = slot.into_iter().flat_map(|slot| function.registers(slot)).filter(|operand| operand.is_def());
        written.any(|operand| operand.reg.phys().is_some_and(|other| target.overlap(other, register)))
    }

    /// An implicit read of a super-register says that it is the whole, not this part, that holds the value.
    fn units_read(&self, inst: Inst, register: PhysReg) -> SmallVec<[Unit; 8]> {
        let target = self.v.target;
        let implicit = self.v.function.registers(inst).filter(|other| other.is_implicit() && !other.is_def());
        let wider = implicit.filter_map(|other| other.reg.phys()).find(|other| target[register].supers.contains(other));
        target.units(wider.unwrap_or(register)).collect()
    }

    fn apply(&self, first: Inst, state: &mut State) {
        let (v, target) = (self.v, self.v.target);
        self.writes(first, |_, write| match write {
            Write::Define(register) => target.units(register).for_each(|unit| state.missing.remove(unit)),
            Write::Clobber(units) => {
                state.missing.union(units);
                state.missing.subtract(&self.always);
            }
        });
        if state.claims.is_empty() {
            return;
        }
        let mut changes = SmallVec::<[(u8, PhysReg, Claim); 8]>::new();
        for (site, operand) in v.members(first).flat_map(|inst| v.registers(inst)) {
            let (Some(register), marks) = (operand.reg.phys(), v.marks(site)) else { continue };
            // Where operands overlap, a write outranks a kill, and a live write a dead one.
            match operand.is_def() {
                false if marks.is_killed => changes.push((0, register, Claim::Ended(site))),
                false => {}
                true if marks.is_dead => changes.push((1, register, Claim::Ended(site))),
                true => changes.push((2, register, Claim::Live)),
            }
        }
        changes.sort_by_key(|&(rank, ..)| rank);
        for (_, register, claim) in changes {
            target
                .units(register)
                .filter(|&unit| !self.always.contains(unit))
                .for_each(|unit| state.claims[unit] = claim);
        }
    }

    fn check_live_ins(&mut self, from: Block, to: Block, state: &State) {
        let v = self.v;
        for (index, &(register, lanes, _)) in
            self.listed(to).iter().enumerate().filter(|_| !v.function[to].is_landing_pad)
        {
            let (place, units) =
                (Place::LiveIn(to, index), SmallVec::<[Unit; 8]>::from_iter(self.units_in(register, lanes)));
            if !units.is_empty() && units.iter().all(|&unit| state.missing.contains(unit)) {
                let Some(gap) = self.gap_before(from, None, register) else { continue };
                let (gap, name) = (Gap { edge: Some((from, to)), ..gap }, v.name(register));
                let message =
                    format!("{name} is live into {} but has no value when {} goes there", Label(to), Label(from));
                let finding =
                    Finding::new(Code::UndefinedOnPath, place, message).related(Place::Block(to), "paths meet here");
                self.report_gap(finding, gap, register);
            } else if let Some(claim) = state.denial(&units) {
                self.report_claim(claim, place, from, register, &format!("is live into {}", Label(to)));
            }
        }
    }

    #[cold]
    fn report_missing(&mut self, site: Site, register: PhysReg, bundle: Inst) {
        let (v, name) = (self.v, self.v.name(register));
        let Some(gap) = self.gap_before(v.function.block_of(bundle), Some(bundle), register) else { return };
        let (code, why) = match (gap.clobber, gap.edge) {
            (Some(_), _) => (Code::ClobberedByCall, "after a call has destroyed its value"),
            (None, Some(_)) => (Code::UndefinedOnPath, "but has a value on only some of the paths here"),
            (None, None) => (Code::UndefinedRegister, "but is neither live into the function nor written before"),
        };
        self.report_gap(Finding::new(code, site, format!("{name} is read {why}")), gap, register);
    }

    fn report_gap(&mut self, finding: Finding, gap: Gap, register: PhysReg) {
        let (v, name) = (self.v, self.v.name(register));
        let mut finding = gap.explain(v, &name, finding);
        if gap.clobber.is_none() && gap.edge.is_some() {
            finding = paths::show_definitions(v, finding, self.suspect(register).definitions.iter().copied());
        }
        finding.report(v, gap.help(&name));
    }

    /// `block` is where the claim was made, and `how` what belies it.
    fn report_claim(&self, claim: Claim, place: Place, block: Block, register: PhysReg, how: &str) {
        let (v, name) = (self.v, self.v.name(register));
        if let Claim::Ended(flagged) = claim {
            return paths::report_false_flag(v, flagged, place, &format!("{name} {how}"));
        }
        Finding::new(Code::MissingLiveIn, place, format!("{name} {how} but is not live into {}", Label(block)))
            .related(Place::Block(block), "its value comes from before this block")
            .report(v, format!("add {name} to the `liveins:` of {}", Label(block)));
    }

    /// Why a register has no value before a bundle, or at the end of the block. `None` if its units go missing on
    /// different paths, so that on each path some part of it has a value.
    fn gap_before(&mut self, block: Block, bundle: Option<Inst>, register: PhysReg) -> Option<Gap> {
        match self.last_write(block, bundle, register) {
            Some((mask, Write::Clobber(_))) => Some(Gap { clobber: Some(mask), edge: None }),
            Some((_, Write::Define(_))) => None,
            None if block == self.v.function.entry() => Some(Gap::default()),
            None => self.suspect(register).gaps.get(&block).copied(),
        }
    }

    fn last_write(&self, block: Block, before: Option<Inst>, register: PhysReg) -> Option<(Site, Write<'a>)> {
        let (function, target) = (self.v.function, self.v.target);
        let start = before.map_or(function.last(block), |inst| function.previous(inst));
        let mut earlier = std::iter::successors(start, |&inst| function.previous(inst));
        earlier.find_map(|inst| {
            let mut last = None;
            self.writes(inst, |site, write| match write {
                Write::Clobber(units) if !target.units(register).all(|unit| units.contains(unit)) => {}
                Write::Define(other) if !target.overlap(register, other) => {}
                _ => last = Some((site, write)),
            });
            last
        })
    }

    fn suspect(&mut self, register: PhysReg) -> &Suspect {
        if !self.suspects.contains_key(&register) {
            let suspect = self.investigate(register);
            self.suspects.insert(register, suspect);
        }
        &self.suspects[&register]
    }

    fn investigate(&self, register: PhysReg) -> Suspect {
        let (v, target) = (self.v, self.v.target);
        let gives = |block: Block| target.units(register).any(|unit| self.effects[block].gives.contains(unit));
        let loses = |block: Block| target.units(register).all(|unit| self.effects[block].loses.contains(unit));
        let starts_gap = |&&block: &&Block| loses(block) || block == v.function.entry() && !gives(block);
        let source = |&block: &Block| {
            (block, Gap { clobber: self.last_write(block, None, register).map(|(mask, _)| mask), edge: None })
        };
        let sources = v.cfg().reverse_post_order().iter().filter(starts_gap).map(source).collect();
        let gaps = paths::spread(v, sources, |_| true, |block| !gives(block) && !loses(block));
        let definitions = (v.function.all_insts().flat_map(|inst| v.registers(inst)))
            .filter(|(_, operand)| operand.is_def() && operand.reg.phys().is_some_and(|r| target.overlap(r, register)));
        Suspect { gaps, definitions: definitions.map(|(site, _)| site).collect() }
    }
}

#[derive(Clone, Copy)]
enum Write<'a> {
    Clobber(&'a UnitSet),
    Define(PhysReg),
}

impl State {
    fn assume_live(&mut self, unit: Unit) {
        self.missing.remove(unit);
        if !self.claims.is_empty() {
            self.claims[unit] = Claim::Live;
        }
    }

    /// The claim that says these units hold nothing, unless one of them is claimed to be live.
    fn denial(&self, units: &[Unit]) -> Option<Claim> {
        let claims = units.iter().filter_map(|unit| self.claims.get(usize::from(unit.0)).copied());
        let rank = |claim: &Claim| match claim {
            Claim::Live => 0,
            Claim::Ended(_) => 1,
            Claim::Unlisted => 2,
        };
        claims.min_by_key(rank).filter(|&claim| claim != Claim::Live)
    }
}
