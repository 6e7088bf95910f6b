//! Says where the stack objects of both functions are.
//!
//! The function before a pass may put its objects anywhere, so long as those that are alive at once do not overlap. So
//! this file reads a placement off the function after the pass, checks that it is one of those, and gives it to both.

use super::Pair;
use super::execute::Effect;
use super::machine::Machine;
use super::program::{AFTER, Action, BEFORE, BlockId, Input, Program};
use super::terms::{Term, Terms};
use crate::description::{Description, Opcode, PhysReg};
use crate::mir::{Function, Properties, SlotKind, StackObject, StackSlot};
use crate::support::{BitSet, IndexVec};

/// How many words under the frame's top count as places to save registers, even if no stack object names them.
const UNNAMED_SAVES: i64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// It has no offset yet, and goes by this slot of the function after the pass.
    Slot(StackSlot),
    /// So many bytes from the caller's stack pointer.
    Top(i64),
    /// So many bytes from the realigned stack pointer.
    Aligned(i64),
}

/// The frame that a pass has just made.
pub(super) struct Lowering {
    /// Where the stack pointer is in the body, before any realignment.
    pub depth: i64,
    pub realignment: Option<i64>,
    /// The words that belong to no object of the function before. They are cells, which no pointer reaches.
    pub saves: Vec<Home>,
    pub frame_pointer: Option<Home>,
    /// The lowest offset of a local whose address is taken.
    pub lowest_exposed: Option<i64>,
    /// The blocks of the function before in which such an address can be about.
    pub exposed_in: BitSet<BlockId>,
    /// The stack pointer moves by amounts that are not known.
    pub is_variable: bool,
}

pub(super) struct Frames {
    pub homes: [IndexVec<StackSlot, Home>; 2],
    pub is_lowered: [bool; 2],
    pub lowering: Option<Lowering>,
    /// How far below the caller's the stack pointer is on entry.
    pub entry_depth: i64,
    pub red_zone: i64,
    /// The function after still has its lifetime markers.
    pub keeps_lifetimes: bool,
    /// Why the placement is not one that the function before allows. Each side then has its own.
    pub fault: Option<String>,
}

/// The registers that a function with a frame must leave as it found them.
pub(super) fn preserved(target: &Description, function: &Function) -> impl Iterator<Item = PhysReg> {
    let (rules, mask) = (&target.frame, target.conventions[usize::from(function.options.convention)].preserves);
    let saved = &target[mask].saved;
    let pointers = [rules.stack_pointer, rules.frame_pointer].into_iter().filter(|own| !saved.contains(own));
    saved
        .iter()
        .copied()
        .chain(pointers)
        .filter(|&register| register != rules.return_address && register != PhysReg::NONE)
}

/// A return of a function without a frame promises what only one with a frame has to see to.
pub(super) fn add_promises(pair: &Pair, effect: &mut Effect, mut entry_value: impl FnMut(PhysReg) -> Term) {
    let (target, function) = (pair.machine.target, pair.sides[BEFORE].function);
    let link = effect.operands.iter().take_while(|own| own.0 == PhysReg::NONE).count() - 1;
    if target.frame.has_link_register() && effect.operands[link].1 == Term::NONE {
        effect.operands[link].1 = entry_value(target.frame.return_address);
    }
    for register in preserved(target, function) {
        if !effect.operands.iter().any(|own| own.0 != PhysReg::NONE && target.overlap(own.0, register)) {
            effect.operands.push((register, entry_value(register)));
        }
    }
}

impl Frames {
    pub fn new(machine: &Machine, functions: [&Function; 2], programs: [&Program; 2]) -> Frames {
        let rules = &machine.target.frame;
        let is_lowered = functions.map(|function| function.properties.contains(Properties::FRAME_LOWERED));
        let home = |(slot, object): (StackSlot, &StackObject)| {
            if object.is_fixed { Home::Top(object.offset) } else { Home::Slot(slot) }
        };
        let mut frames = Frames {
            homes: functions.map(|function| function.frame.objects.entries().map(home).collect()),
            is_lowered,
            lowering: None,
            entry_depth: if rules.return_address_is_pushed { (machine.word / 8).into() } else { 0 },
            red_zone: if functions[BEFORE].options.may_use_red_zone { rules.red_zone.into() } else { 0 },
            keeps_lifetimes: programs[AFTER].steps.iter().any(|step| step.action == Action::Lifetime),
            fault: None,
        };
        frames.fault = match is_lowered {
            [false, false] => frames.share(functions, programs).err(),
            [false, true] => frames.lay_out(machine, functions, programs[BEFORE]).err(),
            [true, false] => Some("the frame was lowered before, and is not after".into()),
            [true, true] => None,
        };
        frames
    }

    /// The address of a home that has an offset. `top` is the caller's stack pointer.
    pub fn address(&self, terms: &mut Terms, top: Term, home: Home) -> Option<Term> {
        match (home, &self.lowering) {
            (Home::Top(offset), _) => Some(terms.offset(top, offset)),
            (Home::Aligned(offset), Some(Lowering { depth, realignment: Some(alignment), .. })) => {
                let (pointer, mask) = (terms.offset(top, -depth), terms.constant(terms.bits(top), -alignment as u128));
                let aligned = terms.bitwise(super::terms::Kind::And, pointer, mask);
                Some(terms.offset(aligned, offset))
            }
            _ => None,
        }
    }

    /// Where a side's stack pointer starts, unless its frame is yet to be made by some later pass.
    pub fn stack_pointer(&self, side: usize) -> Option<Home> {
        match &self.lowering {
            _ if self.is_lowered[side] => Some(Home::Top(-self.entry_depth)),
            Some(lowering) if lowering.realignment.is_some() => Some(Home::Aligned(0)),
            Some(lowering) => Some(Home::Top(-lowering.depth)),
            None => None,
        }
    }

    /// Neither function has a frame, but objects may have been merged.
    fn share(&mut self, [before, after]: [&Function; 2], programs: [&Program; 2]) -> Result<(), String> {
        let is_placed = |slot: &StackSlot| !before.frame.objects[*slot].is_fixed;
        let in_memory = |side: usize, function: &Function| {
            let program = programs[side];
            let slots = program.steps.iter().filter(|step| step.action != Action::Lifetime);
            let slots = slots.flat_map(|step| program.inputs(step)).filter_map(|input| match *input {
                Input::Frame(slot) if !function.frame.objects[slot].is_fixed => Some(slot),
                _ => None,
            });
            slots.collect::<Vec<_>>()
        };
        if !programs[BEFORE].named_slots.iter().any(|slot| is_placed(&slot)) {
            return Ok(());
        }
        let (mentions, others) = (in_memory(BEFORE, before), in_memory(AFTER, after));
        let (named, still_named) =
            (BitSet::from_iter(mentions.iter().copied()), BitSet::from_iter(others.iter().copied()));
        let mut hosts: IndexVec<StackSlot, StackSlot> = before.frame.objects.ids().collect();
        // If some object has gone, the mentions in order say where to.
        if mentions.len() == others.len() && !named.is_subset(&still_named) {
            mentions.iter().zip(&others).rev().for_each(|(&own, &host)| hosts[own] = host);
        }
        for slot in named.iter().filter(|&slot| still_named.contains(hosts[slot])) {
            let (own, host) = (&before.frame.objects[slot], &after.frame.objects[hosts[slot]]);
            if host.size < own.size || host.alignment < own.alignment || host.kind == SlotKind::Dead {
                return Err(format!("%stack.{} has become smaller or less aligned", slot.0));
            }
        }
        if named.iter().any(|slot| hosts[slot] != slot) {
            check_lifetimes(programs[BEFORE], &named, &hosts)?;
        }
        named.iter().for_each(|slot| self.homes[BEFORE][slot] = Home::Slot(hosts[slot]));
        Ok(())
    }

    /// The function after has a frame, in which the objects of the one before must have room.
    fn lay_out(&mut self, machine: &Machine, [before, after]: [&Function; 2], program: &Program) -> Result<(), String> {
        let (rules, word) = (&machine.target.frame, i64::from(machine.word / 8));
        let depth = after.frame.size as i64 + self.entry_depth;
        let alignments = after.frame.objects.iter().map(|object| i64::from(object.alignment));
        let realignment = alignments.max().filter(|_| after.realigns_stack(machine.target));
        let home = |object: &StackObject| match realignment {
            Some(_) if !object.is_fixed => Home::Aligned(object.offset + depth),
            _ => Home::Top(object.offset),
        };
        let is_own = |slot: StackSlot| {
            before.frame.objects.get(slot.0 as usize).is_some_and(|own| own.kind != SlotKind::Dead && !own.is_fixed)
        };
        let mut taken: Vec<(i64, i64, Option<StackSlot>)> = vec![(-self.entry_depth, 0, None)];
        taken.extend(
            before.frame.objects.iter().filter(|o| o.is_fixed).map(|o| (o.offset, o.offset + o.size as i64, None)),
        );
        let (mut homes, mut fault) = (self.homes[BEFORE].clone(), None);
        for slot in program.named_slots.iter().filter(|&slot| is_own(slot)) {
            let own = &before.frame.objects[slot];
            let Some(placed) =
                after.frame.objects.get(slot.0 as usize).filter(|o| !o.is_fixed && o.kind != SlotKind::Dead)
            else {
                fault = Some(format!("%stack.{} has no place in the frame", slot.0));
                continue;
            };
            let (Home::Top(offset) | Home::Aligned(offset)) = home(placed) else { continue };
            let (alignment, reach) = (i64::from(own.alignment.max(1)), realignment.unwrap_or(rules.alignment.into()));
            if offset % alignment != 0 || alignment > reach {
                fault = Some(format!("%stack.{} is not aligned to {alignment} bytes", slot.0));
            }
            homes[slot] = home(placed);
            taken.push((placed.offset, placed.offset + own.size as i64, Some(slot)));
        }
        let is_free = |offset: i64| !taken.iter().any(|&(start, end, _)| start < offset + word && offset < end);
        let is_variable = before.has_variable_frame() || before.frame.is_address_taken;
        let floor = match program.outgoing.or(before.frame.has_calls.then_some(0)) {
            Some(outgoing) => outgoing - depth,
            None if is_variable || realignment.is_some() => -depth,
            None => -depth - self.red_zone,
        };
        let extras = after
            .frame
            .objects
            .entries()
            .filter(|&(slot, o)| o.kind == SlotKind::Spill && (o.is_fixed || !is_own(slot)));
        let named = extras.flat_map(|(_, object)| {
            (0..object.size.min(512) as i64)
                .step_by(word as usize)
                .map(move |at| StackObject { offset: object.offset + at, ..*object })
        });
        let mut saves: Vec<(i64, Home)> = named.map(|object| (object.offset, home(&object))).collect();
        if saves.is_empty() && realignment.is_none() {
            saves.extend((1..=UNNAMED_SAVES).map(|at| (-at * word, Home::Top(-at * word))));
        }
        saves.retain(|&(offset, _)| is_free(offset) && (floor..0).contains(&offset));
        saves.sort_by_key(|save| save.0);
        saves.dedup_by(|later, kept| later.0 < kept.0 + word);
        let exposed = taken.iter().filter(|entry| entry.2.is_some_and(|slot| program.exposed_slots.contains(slot)));
        let saved_pointer = after.frame.objects.iter().find(|object| object.saves == rules.frame_pointer);
        let is_linked = rules.return_address_is_pushed || machine.target.reserved.contains(rules.frame_pointer);
        let fixed_depth = taken.iter().filter(|entry| entry.2.is_none()).map(|entry| entry.0).min().unwrap_or(0);
        let lowest_fixed =
            saves.iter().filter(|save| matches!(save.1, Home::Top(_))).fold(fixed_depth, |low, save| low.min(save.0));
        self.lowering = Some(Lowering {
            depth,
            realignment,
            saves: saves.iter().map(|save| save.1).collect(),
            frame_pointer: saved_pointer.map(|saved| Home::Top(if is_linked { saved.offset } else { fixed_depth })),
            lowest_exposed: exposed.map(|entry| entry.0).min(),
            exposed_in: exposure(program),
            is_variable,
        });
        fault.map_or(Ok(()), Err)?;
        if program.outgoing.is_some() && realignment.is_none() && depth % i64::from(rules.alignment.max(1)) != 0 {
            return Err(format!("the stack is not aligned to {} bytes at calls", rules.alignment));
        }
        // A realigned stack pointer can lie anywhere below its place, so its objects must be under all the others.
        check_room(taken, floor, if realignment.is_some() { lowest_fixed } else { 0 })?;
        self.homes[BEFORE] = homes;
        Ok(())
    }
}

fn check_room(mut taken: Vec<(i64, i64, Option<StackSlot>)>, floor: i64, ceiling: i64) -> Result<(), String> {
    taken.retain(|entry| entry.0 < entry.1);
    taken.sort_unstable();
    let mut highest: Option<(i64, Option<StackSlot>)> = None;
    for (start, end, slot) in taken {
        if let Some(slot) = slot.filter(|_| start < floor || end > ceiling) {
            return Err(format!("%stack.{} lies outside the part of the frame that is safe for it", slot.0));
        }
        if let Some(culprit) = highest.filter(|highest| highest.0 > start).and_then(|highest| slot.or(highest.1)) {
            return Err(format!("%stack.{} overlaps another stack object", culprit.0));
        }
        highest = highest.max(Some((end, slot)));
    }
    Ok(())
}

/// The blocks that can run once the address of a local has been taken.
fn exposure(program: &Program) -> BitSet<BlockId> {
    let exposes = |&block: &BlockId| {
        let steps =
            program.steps[program.blocks[block].all_steps()].iter().filter(|step| step.action != Action::Lifetime);
        steps
            .flat_map(|step| program.inputs(step))
            .any(|input| matches!(*input, Input::Frame(slot) if program.exposed_slots.contains(slot)))
    };
    let mut pending: Vec<BlockId> = program.order.iter().copied().filter(exposes).collect();
    let mut reached: BitSet<BlockId> = pending.iter().copied().collect();
    while let Some(block) = pending.pop() {
        pending.extend(program.successors(block).filter(|&next| reached.insert(next)));
    }
    reached
}

/// Objects with one host must never be alive at once. One that is never started is alive throughout.
fn check_lifetimes(
    program: &Program,
    named: &BitSet<StackSlot>,
    hosts: &IndexVec<StackSlot, StackSlot>,
) -> Result<(), String> {
    let marker = |step: &super::program::Step| match (step.action, program.inputs(step)) {
        (Action::Lifetime, &[Input::Frame(slot)]) if named.contains(slot) => {
            Some((slot, step.opcode == Opcode::LIFETIME_START))
        }
        _ => None,
    };
    let clash = |alive: &BitSet<StackSlot>, slot: StackSlot| match alive
        .iter()
        .find(|&o| o != slot && hosts[o] == hosts[slot])
    {
        Some(other) => Err(format!("%stack.{} and %stack.{} share a place while both can be alive", other.0, slot.0)),
        None => Ok(()),
    };
    let mut always = named.clone();
    program.steps.iter().filter_map(marker).filter(|marker| marker.1).for_each(|marker| always.remove(marker.0));
    always.iter().try_for_each(|slot| clash(&always, slot))?;
    let mut alive_in: IndexVec<BlockId, BitSet<StackSlot>> = IndexVec::filled(program.blocks.len(), always.clone());
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for &block in &program.order {
            let mut alive = alive_in[block].clone();
            for (slot, starts) in program.steps[program.blocks[block].all_steps()].iter().filter_map(marker) {
                if starts {
                    clash(&alive, slot)?;
                    alive.insert(slot);
                } else if !always.contains(slot) {
                    alive.remove(slot);
                }
            }
            for next in program.successors(block) {
                is_settled &=
                    !(alive_in[next].union(&alive) && program.blocks[next].order <= program.blocks[block].order);
            }
        }
    }
    Ok(())
}
