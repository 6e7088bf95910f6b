//! What an instruction reads and writes, as the optimisers ask it.

use crate::description::{Description, Opcode, PhysReg, Traits, Unit};
use crate::mir::{Access, At, Block, Function, Inst, InstFlags, Operand, Properties, Reg};
use smallvec::{SmallVec, smallvec};

/// How many instructions and blocks a search for the readers of a register visits.
const SEARCH_LIMIT: u32 = 96;

#[inline]
pub(super) fn is(function: &Function, target: &Description, inst: Inst, traits: Traits) -> bool {
    target.is(function[inst].opcode, traits)
}

#[inline]
pub(super) fn is_in_bundle(function: &Function, inst: Inst) -> bool {
    let is_bundled = |inst: Inst| function[inst].flags.contains(InstFlags::BUNDLED);
    is_bundled(inst) || function.next(inst).is_some_and(is_bundled)
}

/// Whether it does nothing but compute its registers from other registers and from memory.
#[inline]
pub(super) fn is_pure(function: &Function, target: &Description, inst: Inst) -> bool {
    const EFFECTS: Traits = (Traits::STORES.union(Traits::ORDERED).union(Traits::CALL).union(Traits::TERMINATOR))
        .union(Traits::DEBUG.union(Traits::CALL_START).union(Traits::CALL_END));
    let (opcode, memory) = (function[inst].opcode, function.memory(inst));
    !target.is(opcode, EFFECTS)
        && function.operands(inst).iter().any(|operand| operand.as_reg().is_some_and(|register| register.is_def()))
        && (!target.is(opcode, Traits::LOADS) || !memory.is_empty() && memory.iter().all(|access| !access.is_ordered()))
        && !is_in_bundle(function, inst)
}

/// Whether every load that it makes has all of these properties.
#[inline]
pub(super) fn loads_only(function: &Function, target: &Description, inst: Inst, wanted: Access) -> bool {
    !is(function, target, inst, Traits::LOADS)
        || function.memory(inst).iter().all(|memory| memory.access.contains(wanted))
}

/// Whether it is a reserved register that never changes, such as a zero register.
#[inline]
pub(super) fn never_changes(target: &Description, register: PhysReg) -> bool {
    target.reserved.contains(register) && !target.overlap(register, target.frame.stack_pointer)
}

/// The opcodes that only name or rearrange values, which the coalescer removes.
#[inline]
pub(super) fn is_copy_like(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::COPY | Opcode::INSERT_SUBREG | Opcode::EXTRACT_SUBREG | Opcode::SUBREG_TO_REG | Opcode::REG_SEQUENCE
    )
}

#[inline]
pub(super) fn overlap(target: &Description, a: Reg, b: Reg) -> bool {
    match (a.phys(), b.phys()) {
        (Some(a), Some(b)) => a == b || target.overlap(a, b),
        _ => a == b && a != Reg::NONE,
    }
}

#[inline]
pub(super) fn reads(function: &Function, target: &Description, inst: Inst, reg: Reg) -> bool {
    function.registers(inst).any(|operand| operand.reads() && overlap(target, operand.reg, reg))
}

#[inline]
pub(super) fn writes(function: &Function, target: &Description, inst: Inst, reg: Reg) -> bool {
    function.operands(inst).iter().any(|operand| match *operand {
        Operand::Reg(operand) => operand.is_def() && overlap(target, operand.reg, reg),
        Operand::Mask(mask) => reg.phys().is_some_and(|register| !target[mask].preserved.contains(register)),
        _ => false,
    })
}

/// What an instruction does to a physical register.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub reads: bool,
    /// Any part of it.
    pub writes: bool,
}

/// `reads` and `writes` in one look at the operands.
#[inline]
pub(super) fn touch(function: &Function, target: &Description, inst: Inst, register: PhysReg) -> Touch {
    let (bits, mut touch) = (target[register].unit_bits, Touch { reads: false, writes: false });
    for operand in function.operands(inst) {
        if let Operand::Reg(operand) = *operand {
            if operand.reg.phys().is_some_and(|own| target[own].unit_bits & bits != 0 && target.overlap(own, register))
            {
                touch.reads |= operand.reads();
                touch.writes |= operand.is_def();
            }
        } else if let Operand::Mask(mask) = *operand {
            touch.writes |= !target[mask].preserved.contains(register);
        }
    }
    touch
}

/// Has the `Register::unit_bits` of all that an instruction may write.
#[inline]
pub(super) fn written_bits(function: &Function, target: &Description, inst: Inst) -> u128 {
    function.operands(inst).iter().fold(0, |bits, operand| match *operand {
        Operand::Reg(operand) if operand.is_def() => bits | operand.reg.phys().map_or(0, |own| target[own].unit_bits),
        Operand::Mask(_) => u128::MAX,
        _ => bits,
    })
}

/// Whether the registers of two instructions let them change places. `moved` has no mask.
pub(super) fn commute(function: &Function, target: &Description, moved: Inst, other: Inst) -> bool {
    !function.registers(moved).any(|operand| match operand.reg.phys() {
        Some(register) => {
            let Touch { reads, writes } = touch(function, target, other, register);
            writes || reads && operand.is_def()
        }
        None if operand.reg == Reg::NONE => false,
        None => {
            writes(function, target, other, operand.reg)
                || operand.is_def() && reads(function, target, other, operand.reg)
        }
    })
}

/// The instruction just before a block's terminators, if it sets a register that they read. Machines fuse such pairs.
pub(super) fn compare_before_branch(function: &Function, target: &Description, block: Block) -> Option<Inst> {
    let branch = function.first_terminator(target, block)?;
    let compare = real_before(function, target, branch)?;
    let feeds = function
        .registers(branch)
        .any(|read| read.is_implicit() && read.reads() && writes(function, target, compare, read.reg));
    (feeds && is_pure(function, target, compare)).then_some(compare)
}

/// The nearest earlier instruction of the block that is not debug information.
#[inline]
pub(super) fn real_before(function: &Function, target: &Description, inst: Inst) -> Option<Inst> {
    std::iter::successors(function.previous(inst), |&inst| function.previous(inst))
        .find(|&inst| !is(function, target, inst, Traits::DEBUG))
}

/// Whether nothing reads the value that a register has at `start`. `None` if a short search cannot tell.
/// It is far cheaper than liveness for a register that, like the flags, is soon written again.
pub(super) fn is_dead(function: &Function, target: &Description, start: At, register: PhysReg) -> Option<bool> {
    let mut budget = SEARCH_LIMIT;
    let mut seen = SmallVec::<[Block; 8]>::new();
    let mut pending: SmallVec<[At; 8]> = smallvec![start];
    'paths: while let Some(at) = pending.pop() {
        let (block, first) = match at {
            At::Before(inst) => (function.block_of(inst), Some(inst)),
            At::End(block) => (block, None),
        };
        for inst in std::iter::successors(first, |&inst| function.next(inst)) {
            budget = budget.checked_sub((!is(function, target, inst, Traits::DEBUG)).into())?;
            let Touch { reads, writes } = touch(function, target, inst, register);
            if reads || returns_it(function, target, inst, register) {
                return Some(false);
            }
            if writes
                && target.units(register).all(|unit| writes_unit(function, target, inst, unit))
                && !is_in_bundle(function, inst)
            {
                continue 'paths;
            }
        }
        budget = budget.checked_sub(function.successors(block).len() as u32)?;
        for next in function.successors(block) {
            if !seen.contains(&next) {
                seen.push(next);
                pending.push(function.start_of(next));
            }
        }
    }
    Some(true)
}

/// Once the frame is lowered, a return hands the callee-saved registers back to the caller.
#[inline]
fn returns_it(function: &Function, target: &Description, inst: Inst, register: PhysReg) -> bool {
    let mask = || target.conventions[usize::from(function.options.convention)].preserves;
    is(function, target, inst, Traits::RETURN)
        && function.properties.contains(Properties::FRAME_LOWERED)
        && target[mask()].preserved.contains(register)
}

fn writes_unit(function: &Function, target: &Description, inst: Inst, unit: Unit) -> bool {
    function.operands(inst).iter().any(|operand| match *operand {
        Operand::Reg(operand) if operand.is_def() => {
            operand.reg.phys().is_some_and(|register| target.units(register).any(|other| other == unit))
        }
        Operand::Mask(mask) => target[mask].clobbered_units.contains(unit),
        _ => false,
    })
}

/// Whether nothing reads the values at `at` of the physical registers that `inst` writes.
pub(super) fn clobbers_nothing_at(function: &Function, target: &Description, inst: Inst, at: At) -> bool {
    let mut written =
        function.registers(inst).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys());
    written.all(|register| !target.reserved.contains(register) && is_dead(function, target, at, register) == Some(true))
}
