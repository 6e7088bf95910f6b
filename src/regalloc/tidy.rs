//! Restores the rule that a virtual register is one connected live range, after a pass has merged or split some.

use super::remat::is_constant;
use crate::analysis::{Cfg, Disconnected, LiveIntervals, Point, Scope, Segment};
use crate::description::{Opcode, RegSet, SubIndex, Traits};
use crate::mir::{Access, Env, Function, Inst, Object, Operand, Reg, RegFlags, SlotKind, VReg, note};
use crate::mir_text::{show, show_reg};

/// Removing one dead copy can leave the next dead, and each round costs a pass over the function.
const MOST_ROUNDS_OF_REMOVAL: usize = 3;

/// Tidies the registers in `scope`. Returns their intervals, if it left those exact.
pub(crate) fn tidy(function: &mut Function, env: &Env, cfg: &Cfg, scope: Scope) -> Option<LiveIntervals> {
    let mut rounds = 0;
    let live = loop {
        let live = LiveIntervals::new(function, env.target, cfg, scope);
        rounds += 1;
        // The allocator leaves hardly any dead writes, and the code must be the same where it does not tidy.
        let may_remove = scope == Scope::Everything || env.target.tracks_lanes;
        let changed = env.target.tracks_lanes && mark_fresh_partial_writes(function, env, &live)
            || may_remove && rounds <= MOST_ROUNDS_OF_REMOVAL && remove_dead_writes(function, env, &live, scope);
        if !changed {
            break live;
        }
    };
    if live.disconnected.is_empty() {
        return Some(live);
    }
    live.disconnected.iter().for_each(|register| separate(function, env, &live, register));
    rename_debug_operands(function, env, &live, |register, _| {
        let is_whole = live.disconnected.binary_search_by_key(&register, |other| other.register).is_err();
        is_whole.then_some((register, SubIndex::WHOLE))
    });
    None
}

/// Makes a partial write `undef` if no other lane lives through it.
fn mark_fresh_partial_writes(function: &mut Function, env: &Env, live: &LiveIntervals) -> bool {
    let mut changed = false;
    for register in live.intervals.ids().filter(|&register| !live.lanes_of(register).is_empty()) {
        for entry in live.uses_of(register).iter().filter(|entry| entry.writes() && entry.reads()) {
            let lives_through = live.lanes_of(register).iter().any(|range| {
                let segment = Segment::find(&live.segments[range.segments.range()], entry.point);
                segment.is_some_and(|segment| segment.end > entry.point.clobber())
            });
            if lives_through {
                continue;
            }
            function.for_each_register_mut(live.numbering.inst(entry.point), |operand| {
                if operand.reg == register.into() && operand.is_def() && operand.reads() {
                    note!(env, "no other lane of {} is live at {}", show_reg(env, register), entry.point);
                    operand.flags.insert(RegFlags::UNDEF);
                    changed = true;
                }
            });
        }
    }
    changed
}

/// Removes the copies, reloads and constants that nothing reads.
fn remove_dead_writes(function: &mut Function, env: &Env, live: &LiveIntervals, scope: Scope) -> bool {
    let mut reserved = None;
    let mut changed = false;
    for interval in live.intervals.iter() {
        for segment in live.segments[interval.segments.range()].iter().filter(|segment| segment.is_dead_write()) {
            let inst = live.numbering.inst(segment.start);
            let reserved = reserved.get_or_insert_with(|| function.reserved_registers(env.target));
            let has_side_effect = match scope {
                Scope::From(_) => function.registers(inst).filter(|operand| operand.is_def()).count() > 1,
                _ => writes_live_unit(function, env, live, segment.start),
            };
            if !has_side_effect && is_removable(function, env, reserved, inst) {
                note!(env, "nothing reads {}", show(function, env, inst));
                env.log.count("dead writes removed");
                function.remove(inst);
                changed = true;
            }
        }
    }
    changed
}

fn is_removable(function: &Function, env: &Env, reserved: &RegSet, inst: Inst) -> bool {
    let is_reload = || match function.memory(inst) {
        [access] if access.access == Access::LOAD => {
            matches!(access.object, Object::Slot(slot) if function.frame.objects[slot].kind == SlotKind::Spill)
                && function.registers(inst).filter(|operand| operand.reg != Reg::NONE).count() == 1
                && !env.target.is(function[inst].opcode, Traits::TRAPS)
        }
        _ => false,
    };
    let is_alone = function.bundle(inst).nth(1).is_none();
    is_alone && (function.as_copy(inst).is_some() || function[inst].opcode == Opcode::IMPLICIT_DEF || is_reload())
        || is_constant(function, env.target, reserved, inst)
}

/// Whether something may read a physical register that the instruction at `point` writes.
pub(super) fn writes_live_unit(function: &Function, env: &Env, live: &LiveIntervals, point: Point) -> bool {
    let written = function.registers(live.numbering.inst(point)).filter(|operand| operand.is_def());
    written.filter_map(|operand| operand.reg.phys()).any(|register| {
        env.target.value_registers.contains(register)
            || env.target.units(register).any(|unit| live.is_unit_live(unit, point.next_gap()))
    })
}

/// Gives each piece but the first a register of its own, with the same class and assignment.
fn separate(function: &mut Function, env: &Env, live: &LiveIntervals, disconnected: &Disconnected) {
    let Disconnected { register, ref pieces } = *disconnected;
    let count = pieces.iter().flatten().max().copied().unwrap_or(0);
    let (data, second) = (function[register], function.vregs.next_id());
    function.vregs.resize(function.vregs.len() + count as usize, data);
    let name = |piece: u32| if piece == 0 { register } else { VReg(second.0 + piece - 1) };
    note!(env, "{} falls into {} pieces; the second is {}", show_reg(env, register), count + 1, show_reg(env, second));
    env.log.count("disconnected registers separated");
    let uses = live.uses_of(register);
    for (entry, &[read, written]) in uses.iter().zip(pieces) {
        function.for_each_register_mut(live.numbering.inst(entry.point), |operand| {
            if operand.reg == register.into() {
                let is_read = !entry.writes() || operand.reads() && !operand.is_def();
                operand.reg = name(if is_read { read } else { written }).into();
            }
        });
    }
}

/// Points each virtual operand of a `DBG_*` instruction at the part of a register where `locate` says that its value
/// is, or at no register.
pub(super) fn rename_debug_operands(
    function: &mut Function,
    env: &Env,
    live: &LiveIntervals,
    mut locate: impl FnMut(VReg, Point) -> Option<(VReg, SubIndex)>,
) {
    for &(inst, point) in &live.numbering.debug {
        for operand in function.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            let Some(register) = operand.reg.virt() else { continue };
            let place = locate(register, point);
            let place =
                place.and_then(|(register, part)| Some((register.into(), env.target.compose(part, operand.sub)?)));
            (operand.reg, operand.sub) = place.unwrap_or((Reg::NONE, SubIndex::WHOLE));
        }
    }
}
