//! What the prover works out once from a description: where registers lie, and what each meaning touches.
//!
//! All storage is cut into *cells* of at most a pointer's width, so that the same value is cut alike in a virtual
//! register, a physical one and a spill slot.

use crate::description::{Description, ExprId, ExprKind, Input, MaskId, Op, Opcode, PhysReg, SubIndex};
use crate::support::{BitSet, IndexVec};
use smallvec::SmallVec;
use std::cell::OnceCell;

/// A run of bits that starts in one cell and may go on into the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub cell: u32,
    pub offset: u16,
    pub bits: u16,
}

impl Place {
    /// `word` is the size of a cell.
    pub fn part(self, offset: u32, bits: u32, word: u32) -> Place {
        let start = u32::from(self.offset) + offset;
        Place { cell: self.cell + start / word, offset: (start % word) as u16, bits: bits as u16 }
    }

    pub fn cut(self, bits: u32) -> Place {
        Place { bits: u32::from(self.bits).min(bits) as u16, ..self }
    }

    #[inline]
    pub fn end(self) -> u32 {
        u32::from(self.offset) + u32::from(self.bits)
    }

    /// Its part in each cell, the lowest first.
    #[inline]
    pub fn pieces(self, word: u32) -> impl Iterator<Item = Place> {
        let mut rest = self;
        std::iter::from_fn(move || {
            let piece = rest.cut(word - u32::from(rest.offset));
            rest = Place { cell: rest.cell + 1, offset: 0, bits: rest.bits - piece.bits };
            (piece.bits > 0).then_some(piece)
        })
    }

    fn span(self, word: u32) -> (u64, u64) {
        let start = u64::from(self.cell) * u64::from(word) + u64::from(self.offset);
        (start, start + u64::from(self.bits))
    }

    pub fn overlaps(self, other: Place, word: u32) -> bool {
        self.span(word).0 < other.span(word).1 && other.span(word).0 < self.span(word).1
    }

    pub fn covers(self, other: Place, word: u32) -> bool {
        self.span(word).0 <= other.span(word).0 && other.span(word).1 <= self.span(word).1
    }
}

/// Where a register is, and what a write to it does to the rest of its cell.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seat {
    pub place: Place,
    /// No register has bits above it in its last cell.
    pub is_top: bool,
    /// An instruction that writes it clears the rest of its cell.
    pub clears: bool,
}

/// What an instruction's meaning touches.
#[derive(Default)]
pub(super) struct Summary {
    /// The statement that moves control.
    pub control: Option<(Op, ExprId)>,
    /// It has any other statement.
    pub computes: bool,
    /// One bit for each explicit operand that it reads.
    pub used: u64,
    pub registers: SmallVec<[PhysReg; 2]>,
    /// The bits that it loads and stores at its address operand.
    pub loaded: u32,
    pub stored: u32,
    /// It uses that address in some other way too.
    pub shows_address: bool,
    /// It only cuts the address to this many bits.
    pub address_bits: Option<u32>,
    /// One bit for each statement that sets an implicit register to a `define` of its arguments alone.
    pub deferrable: u32,
}

pub(super) struct Machine<'a> {
    pub target: &'a Description,
    /// The size of a cell, and of a pointer.
    pub word: u32,
    pub seats: IndexVec<PhysReg, Seat>,
    /// How many cells the physical registers take.
    pub cells: u32,
    /// Registers overlap in a way that no single row of bits can show.
    pub is_irregular: bool,
    /// The cells that each mask does not preserve whole, with the bits that it does preserve at their bottom.
    pub clobbers: IndexVec<MaskId, Vec<(u32, u16)>>,
    clearing: BitSet<SubIndex>,
    summaries: IndexVec<Opcode, OnceCell<Summary>>,
}

impl<'a> Machine<'a> {
    pub fn new(target: &'a Description) -> Self {
        let mut machine = Machine {
            target,
            word: target.pointer.bits().clamp(8, 64),
            seats: IndexVec::filled(target.registers.len(), Seat::default()),
            cells: 0,
            is_irregular: false,
            clobbers: IndexVec::default(),
            clearing: clearing_indices(target),
            summaries: target.instructions.iter().map(|_| OnceCell::new()).collect(),
        };
        let mut seated = BitSet::default();
        for register in target.registers.ids().skip(1) {
            if !seated.contains(register) {
                machine.seat_family(register, &mut seated);
            }
        }
        machine.clobbers = target.masks.ids().map(|mask| machine.clobbered_by(mask)).collect();
        machine
    }

    /// Lays out all the registers that overlap this one, directly or not.
    fn seat_family(&mut self, first: PhysReg, seated: &mut BitSet<PhysReg>) {
        let (target, word) = (self.target, self.word);
        let (mut family, mut next) = (vec![(first, 0i64)], 0);
        seated.insert(first);
        while let Some(&(register, start)) = family.get(next) {
            next += 1;
            let offset = |index: SubIndex| i64::from(target[index].offset);
            let below = target[register].subs.iter().map(|&(index, sub)| (sub, start + offset(index)));
            let above = target[register].supers.iter().filter_map(|&wide| {
                Some((wide, start - offset(target[wide].subs.iter().find(|sub| sub.1 == register)?.0)))
            });
            for relative in below.chain(above) {
                if seated.insert(relative.0) {
                    family.push(relative);
                } else {
                    self.is_irregular |= !family.contains(&relative);
                }
            }
        }
        let lowest = family.iter().map(|member| member.1).min().unwrap_or(0);
        let end = |&(register, start): &(PhysReg, i64)| (start - lowest) as u32 + target[register].bits;
        let (origin, extent) = (Place { cell: self.cells, ..Place::default() }, family.iter().map(end).max());
        for member @ &(register, start) in &family {
            let is_cleared_at = |&(index, sub): &(SubIndex, PhysReg)| sub == register && self.clears(index);
            let clears = target[register].supers.iter().any(|&wide| target[wide].subs.iter().any(is_cleared_at));
            let place = origin.part((start - lowest) as u32, target[register].bits, word);
            let is_top = Some(end(member)) == extent || end(member).is_multiple_of(word);
            self.seats[register] = Seat { place, is_top, clears };
        }
        self.cells += extent.unwrap_or(0).div_ceil(word);
    }

    fn clobbered_by(&self, mask: MaskId) -> Vec<(u32, u16)> {
        let (target, mut kept) = (self.target, vec![0; self.cells as usize]);
        for register in target[mask].preserved.iter().chain(target.reserved.iter()) {
            let seat = self.seats[register];
            for piece in seat.place.pieces(self.word).filter(|piece| piece.offset == 0) {
                let own = &mut kept[piece.cell as usize];
                *own = (*own).max(if seat.is_top { self.word as u16 } else { piece.bits });
            }
        }
        (0..self.cells).zip(kept).filter(|&(_, bits)| u32::from(bits) < self.word).collect()
    }

    /// Whether an instruction that writes this sub-register clears the bits above it.
    pub fn clears(&self, index: SubIndex) -> bool {
        self.clearing.contains(index)
    }

    #[inline]
    pub fn summary(&self, opcode: Opcode) -> &Summary {
        self.summaries[opcode].get_or_init(|| summarise(self.target, opcode))
    }
}

/// A rule that widens by `SUBREG_TO_REG` is the description's statement that such a write clears the rest.
fn clearing_indices(target: &Description) -> BitSet<SubIndex> {
    let steps = target.rules.iter().flat_map(|rule| &rule.recipe.steps);
    let indices =
        steps.filter(|step| step.opcode == Opcode::SUBREG_TO_REG).filter_map(|step| match step.operands.last() {
            Some(&Input::Number(index)) => Some(SubIndex(index as u8)),
            _ => None,
        });
    indices.filter(|&index| target[index].offset == 0 && target[index].bits < target.pointer.bits()).collect()
}

fn summarise(target: &Description, opcode: Opcode) -> Summary {
    let (info, nodes, mut summary) = (&target[opcode], &target.exprs.nodes, Summary::default());
    for (at, statement) in info.meaning.iter().enumerate() {
        match nodes[statement.value].kind {
            ExprKind::Op(op @ (Op::Jump | Op::Branch | Op::JumpIndirect | Op::Call | Op::TailCall | Op::Return)) => {
                summary.control = Some((op, statement.value));
            }
            _ => summary.computes = true,
        }
        summary.visit(target, opcode, statement.value, true);
        if let ExprKind::Define(define) = nodes[statement.value].kind {
            let mut body = Summary::default();
            body.visit(target, opcode, target[define].body, false);
            let is_implicit = statement.destination.is_some_and(|to| matches!(nodes[to].kind, ExprKind::Register(_)));
            let is_plain = body.registers.is_empty() && !body.computes;
            if is_implicit && is_plain && target.exprs.arguments(statement.value).len() <= 3 && at < 32 {
                summary.deferrable |= 1 << at;
            }
        }
    }
    if let Some((composite, first)) = info.address.filter(|&(_, first)| summary.used >> first & 1 != 0) {
        summary.used |= ((1 << target[composite].fields.len()) - 1) << first;
    }
    if summary.shows_address || summary.loaded + summary.stored > 0 {
        summary.shows_address |= summary.address_bits.take().is_some();
    }
    summary
}

impl Summary {
    /// Inside a `define`, where `is_top` is false, variables are its parameters, and `computes` notes any effect.
    fn visit(&mut self, target: &Description, opcode: Opcode, expr: ExprId, is_top: bool) {
        let (nodes, mut arguments) = (&target.exprs.nodes, target.exprs.arguments(expr));
        let address = target[opcode].address.filter(|_| is_top);
        let starts_with_address =
            address.zip(arguments.first()).is_some_and(|((_, first), &own)| nodes[own].kind == ExprKind::Var(first));
        let size = match nodes[expr].kind {
            ExprKind::Var(slot) if is_top => {
                self.used |= 1 << slot;
                self.shows_address |= address.is_some_and(|(composite, first)| {
                    (first..first + target[composite].fields.len() as u8).contains(&slot)
                });
                None
            }
            ExprKind::Register(register) if !self.registers.contains(&register) => {
                self.registers.push(register);
                None
            }
            ExprKind::Define(define) => {
                self.visit(target, opcode, target[define].body, false);
                None
            }
            ExprKind::Op(Op::Load) if starts_with_address => Some((&mut self.loaded, expr)),
            ExprKind::Op(Op::Store) if starts_with_address => Some((&mut self.stored, arguments[1])),
            ExprKind::Op(Op::Trunc) if starts_with_address => Some((self.address_bits.get_or_insert(0), expr)),
            ExprKind::Op(op) if !is_top => {
                self.computes |= op.is_atomic() || matches!(op, Op::Load | Op::UDiv | Op::SDiv | Op::URem | Op::SRem);
                None
            }
            _ => None,
        };
        if let (Some((bits, value)), Some((_, first))) = (size, address) {
            let known = std::mem::replace(bits, nodes[value].ty.bits());
            self.shows_address |= known != 0 && known != nodes[value].ty.bits();
            self.used |= 1 << first;
            arguments = &arguments[1..];
        }
        arguments.iter().for_each(|&argument| self.visit(target, opcode, argument, is_top));
    }
}
