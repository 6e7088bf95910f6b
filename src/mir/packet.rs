//! Which instructions fit in one packet, and in which slots.

use super::{At, Function, Inst, InstFlags, Operand, RegFlags, RegOperand};
use crate::description::{Description, MAX_RESOURCES, Opcode, Slot, SubIndex, Traits};
use smallvec::SmallVec;

/// What a packet needs to know of one member.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub opcode: Opcode,
    pub is_extended: bool,
}

/// A slot for each member.
pub(crate) type Seating = SmallVec<[u8; 8]>;

impl Member {
    pub fn new(target: &Description, opcode: Opcode, operands: &[Operand]) -> Member {
        Member { opcode, is_extended: extended_operand(target, opcode, operands).is_some() }
    }
}

/// The immediate that needs an extender, if one does.
pub(crate) fn extended_operand(target: &Description, opcode: Opcode, operands: &[Operand]) -> Option<Slot> {
    let mut described = operands.iter().zip(&target[opcode].operands);
    described.position(|(operand, info)| target.extends(info.kind, operand.as_imm())).map(|at| at as Slot)
}

/// Gives each member, in the order of the program, a slot; or says what the packet has too little of.
///
/// Higher slots act first. So of two accesses to memory, or two branches, the earlier has the higher slot, and the last
/// has the lowest that it can. Stores take effect last, so no load may follow one.
pub(crate) fn seat<'t>(target: &'t Description, members: &[Member]) -> Result<Seating, &'t str> {
    let Some(packets) = target.packets.as_ref().filter(|_| members.len() > 1) else {
        return Ok(members.iter().map(|_| 0).collect());
    };
    if members.len() + members.iter().filter(|member| member.is_extended).count() > packets.words.into() {
        return Err("words");
    }
    let is = |member: &Member, traits| target.is(member.opcode, traits);
    if members.iter().skip_while(|member| !is(member, Traits::STORES)).skip(1).any(|member| is(member, Traits::LOADS)) {
        return Err("time between a store and a load");
    }
    let mut taken = [0u32; MAX_RESOURCES];
    for member in members {
        taken.iter_mut().zip(target.issue(member.opcode).takes).for_each(|(sum, more)| *sum += u32::from(more));
    }
    if let Some(((name, _), _)) = packets.resources.iter().zip(taken).find(|((_, have), sum)| *sum > (*have).into()) {
        return Err(name);
    }
    // The pickiest choose first, and of equals the later.
    let mut order: SmallVec<[usize; 8]> = (0..members.len()).rev().collect();
    order.sort_by_key(|&at| target.issue(members[at].opcode).slots.count_ones());
    let mut seating = Seating::from_elem(UNSEATED, members.len());
    if seat_rest(target, members, &order, &mut seating) { Ok(seating) } else { Err("slots") }
}

const UNSEATED: u8 = u8::MAX;

/// Recurses once for each member, of which there are at most eight.
fn seat_rest(target: &Description, members: &[Member], order: &[usize], seating: &mut Seating) -> bool {
    let Some((&at, rest)) = order.split_first() else { return true };
    let own = &target[members[at].opcode];
    let is_in_order_with = |other: usize| {
        let kinds = [Traits::LOADS | Traits::STORES, Traits::BRANCH | Traits::CALL | Traits::RETURN];
        kinds.into_iter().any(|kind| own.is(kind) && target.is(members[other].opcode, kind))
    };
    for slot in (0..8).filter(|slot| target.issues[own.issue].slots >> slot & 1 != 0) {
        let allows = |(other, &theirs): (usize, &u8)| {
            theirs == UNSEATED || theirs != slot && (!is_in_order_with(other) || (other < at) == (theirs > slot))
        };
        if seating.iter().enumerate().all(allows) {
            seating[at] = slot;
            if seat_rest(target, members, rest, seating) {
                return true;
            }
            seating[at] = UNSEATED;
        }
    }
    false
}

impl Function {
    /// Makes one bundle, with a header, of `count` instructions from `first` on.
    pub fn make_bundle(&mut self, first: Inst, count: usize) -> Inst {
        let members: SmallVec<[Inst; 8]> =
            std::iter::successors(Some(first), |&inst| self.next(inst)).take(count).collect();
        members.iter().for_each(|&inst| self[inst].flags |= InstFlags::BUNDLED);
        let header = self.insert(At::Before(first), Opcode::BUNDLE, &[], self[first].origin);
        self.sum_up_bundle(header);
        header
    }

    /// The first instruction of the bundle that `inst` is in, or `inst` itself.
    #[inline]
    pub fn bundle_start(&self, mut inst: Inst) -> Inst {
        while let Some(before) = self.previous(inst).filter(|_| self[inst].flags.contains(InstFlags::BUNDLED)) {
            inst = before;
        }
        inst
    }

    /// Whether an instruction, or another in its bundle, writes a register before all have read theirs.
    pub fn writes_early(&self, inst: Inst) -> bool {
        let mut operands = self.bundle(self.bundle_start(inst)).flat_map(|member| self.registers(member));
        operands.any(|operand| operand.flags.contains(RegFlags::EARLY_CLOBBER))
    }

    /// To be called when the registers of an instruction that may be in a bundle have changed.
    #[inline]
    pub fn refresh_header(&mut self, member: Inst) {
        let first = self.bundle_start(member);
        if self[first].opcode == Opcode::BUNDLE {
            self.sum_up_bundle(first);
        }
    }

    /// Rewrites a `BUNDLE` header to name what its members write, and what they read from before the bundle.
    fn sum_up_bundle(&mut self, header: Inst) {
        let mut summary = SmallVec::<[Operand; 16]>::new();
        let all = || self.bundle(header).skip(1).flat_map(|inst| self.registers(inst));
        let writes = all().filter(|operand| operand.is_def()).map(|operand| (operand, RegFlags::DEF));
        let reads = all().filter(|operand| operand.reads()).map(|operand| (operand, RegFlags::empty()));
        for (RegOperand { reg, sub, flags }, role) in writes.chain(reads) {
            let is_part = role == RegFlags::DEF && sub != SubIndex::WHOLE;
            let kept = if is_part { flags & RegFlags::UNDEF } else { RegFlags::empty() };
            let operand = Operand::register(reg, sub, role | kept | RegFlags::IMPLICIT);
            if reg != super::Reg::NONE && !summary.contains(&operand) {
                summary.push(operand);
            }
        }
        self.set_operands(header, &summary);
    }
}
