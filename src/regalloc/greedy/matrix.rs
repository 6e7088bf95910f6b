//! Who holds each register unit at each point.
//!
//! There is one bit for each unit and point, so sixteen instructions are tested at a time. Beside each word is a short
//! list of the pieces that own its bits.

use super::PieceId;
use crate::analysis::{LiveIntervals, Segment};
use crate::description::{Description, Unit};
use crate::support::Idx;
use std::cell::Cell;

/// The bits of one word that one piece holds. Entry 0 of `Matrix::claims` ends every list.
#[derive(Clone, Copy, Default)]
struct Claim {
    bits: u64,
    piece: PieceId,
    next: u32,
}

/// Each table has the units of one word side by side.
pub(super) struct Matrix {
    units: usize,
    busy: Vec<u64>,
    /// The busy bits that belong to physical operands and calls.
    fixed: Vec<u64>,
    heads: Vec<u32>,
    claims: Vec<Claim>,
    spare_claim: u32,
    /// Words visited so far.
    work: Cell<usize>,
}

/// Each word that a segment touches, with its bits there.
#[inline]
fn words(segment: Segment) -> impl Iterator<Item = (usize, u64)> {
    let (start, last) = (segment.start.0 as usize, segment.end.0 as usize - 1);
    (start / 64..last / 64 + 1).map(move |word| {
        let from = if word == start / 64 { u64::MAX << (start % 64) } else { u64::MAX };
        (word, if word == last / 64 { from & u64::MAX >> (63 - last % 64) } else { from })
    })
}

impl Matrix {
    /// It covers only the first `units`.
    pub fn new(target: &Description, live: &LiveIntervals, units: usize) -> Matrix {
        let length = (live.numbering.end().0 as usize).div_ceil(64);
        let mut fixed = vec![0; units * length];
        for (unit, segments) in live.units.entries().take(units) {
            for &segment in &live.segments[segments.range()] {
                words(segment).for_each(|(word, bits)| fixed[word * units + unit.index()] |= bits);
            }
        }
        for calls in live.masks.chunk_by(|a, b| a.1 == b.1 && a.0.0 / 64 == b.0.0 / 64) {
            let bits = calls.iter().fold(0, |bits, (point, _)| bits | 1 << (point.clobber().0 % 64));
            let row = &mut fixed[calls[0].0.0 as usize / 64 * units..];
            let clobbered = target[calls[0].1].clobbered_units.iter().take_while(|unit| unit.index() < units);
            clobbered.for_each(|unit| row[unit.index()] |= bits);
        }
        let mut claims = Vec::with_capacity(live.segments.len());
        claims.push(Claim::default());
        let heads = vec![0; fixed.len()];
        Matrix { units, busy: fixed.clone(), fixed, heads, claims, spare_claim: 0, work: Cell::new(0) }
    }

    pub fn work(&self) -> usize {
        self.work.get()
    }

    #[inline]
    fn is_clear(&self, table: &[u64], unit: Unit, segments: &[Segment]) -> bool {
        let mut work = 0;
        let is_clear = segments.iter().filter(|segment| segment.start < segment.end).all(|segment| {
            let (start, last) = (segment.start.0 as usize, segment.end.0 as usize - 1);
            let (mut at, end) = (start / 64 * self.units + unit.index(), last / 64 * self.units + unit.index());
            let mut bits = u64::MAX << (start % 64);
            loop {
                work += 1;
                if at >= end {
                    return table[at] & bits & u64::MAX >> (63 - last % 64) == 0;
                } else if table[at] & bits != 0 {
                    return false;
                }
                (at, bits) = (at + self.units, u64::MAX);
            }
        });
        self.work.set(self.work.get() + work);
        is_clear
    }

    /// A quick test that rules out most registers: whether a unit is free in the first word of a segment.
    #[inline]
    pub fn starts_free(&self, segment: Segment) -> impl Fn(Unit) -> bool {
        let (word, bits) = words(segment).next().unwrap_or_default();
        let row = &self.busy[word * self.units..][..self.units];
        move |unit| {
            let is_free = row[unit.index()] & bits == 0;
            self.work.set(self.work.get() + usize::from(!is_free));
            is_free
        }
    }

    #[inline]
    pub fn is_free(&self, unit: Unit, segments: &[Segment]) -> bool {
        self.is_clear(&self.busy, unit, segments)
    }

    /// Whether only pieces, which can be evicted, hold the unit there.
    #[inline]
    pub fn can_be_freed(&self, unit: Unit, segments: &[Segment]) -> bool {
        self.is_clear(&self.fixed, unit, segments)
    }

    /// For each segment, a bit for each group of units that is busy anywhere in it. The bits from `groups` on are set.
    #[inline]
    pub fn busy_groups(
        &self,
        segments: impl Iterator<Item = Segment>,
        (units, groups): (&[(Unit, u8)], usize),
        mut found: impl FnMut(u16),
    ) {
        // Neighbouring segments share a word, so its groups are gathered once.
        let (mut gathered, mut busy) = (usize::MAX, [0; u16::BITS as usize]);
        for segment in segments {
            let mut marks = (u32::MAX << groups) as u16;
            for (word, bits) in words(segment) {
                if std::mem::replace(&mut gathered, word) != word {
                    let row = &self.busy[word * self.units..][..self.units];
                    busy = [0; _];
                    units.iter().for_each(|&(unit, group)| busy[usize::from(group) % busy.len()] |= row[unit.index()]);
                }
                marks |= busy.iter().rev().fold(0, |marks, &group| marks << 1 | u16::from(group & bits != 0));
                self.work.set(self.work.get() + units.len());
                if marks == u16::MAX {
                    break;
                }
            }
            found(marks);
        }
    }

    /// Whether `accept` accepts every piece that holds the unit there. It may be shown one piece many times.
    #[inline]
    pub fn all_holders(&self, unit: Unit, segments: &[Segment], mut accept: impl FnMut(PieceId) -> bool) -> bool {
        segments.iter().flat_map(|&segment| words(segment)).all(|(word, bits)| {
            self.work.set(self.work.get() + 1);
            self.all_claims(word * self.units + unit.index(), bits, &mut accept)
        })
    }

    /// `can_be_freed` and `all_holders` in one walk, which ends at the first obstacle of either kind.
    #[inline]
    pub fn can_be_evicted(&self, unit: Unit, segments: &[Segment], mut accept: impl FnMut(PieceId) -> bool) -> bool {
        segments.iter().all(|&segment| {
            words(segment).all(|(word, bits)| {
                let at = word * self.units + unit.index();
                self.work.set(self.work.get() + 1);
                self.busy[at] & bits == 0 || self.fixed[at] & bits == 0 && self.all_claims(at, bits, &mut accept)
            })
        })
    }

    #[inline]
    fn all_claims(&self, at: usize, bits: u64, mut accept: impl FnMut(PieceId) -> bool) -> bool {
        let mut next = self.heads[at];
        while next != 0 {
            let claim = self.claims[next as usize];
            if claim.bits & bits != 0 && !accept(claim.piece) {
                return false;
            }
            next = claim.next;
        }
        true
    }

    #[inline]
    pub fn claim(&mut self, unit: Unit, segments: &[Segment], piece: PieceId) {
        for &segment in segments {
            for (word, bits) in words(segment) {
                let at = word * self.units + unit.index();
                *self.work.get_mut() += 1;
                self.busy[at] |= bits;
                let next = self.heads[at];
                if next != 0 && self.claims[next as usize].piece == piece {
                    self.claims[next as usize].bits |= bits;
                } else {
                    self.heads[at] = self.add_claim(Claim { bits, piece, next });
                }
            }
        }
    }

    #[inline]
    fn add_claim(&mut self, claim: Claim) -> u32 {
        let spare = self.spare_claim;
        if spare == 0 {
            self.claims.push(claim);
            return self.claims.len() as u32 - 1;
        }
        self.spare_claim = std::mem::replace(&mut self.claims[spare as usize], claim).next;
        spare
    }

    pub fn release(&mut self, unit: Unit, segments: &[Segment], piece: PieceId) {
        for (word, _) in segments.iter().flat_map(|&segment| words(segment)) {
            let at = word * self.units + unit.index();
            let (mut previous, mut own) = (0, self.heads[at]);
            while own != 0 && self.claims[own as usize].piece != piece {
                (previous, own) = (own, self.claims[own as usize].next);
            }
            if own != 0 {
                let Claim { bits, next, .. } = self.claims[own as usize];
                self.busy[at] &= !bits;
                *if previous == 0 { &mut self.heads[at] } else { &mut self.claims[previous as usize].next } = next;
                self.claims[own as usize].next = std::mem::replace(&mut self.spare_claim, own);
            }
        }
    }
}
