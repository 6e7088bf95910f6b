//! A dense set of indices.

use super::Idx;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

const NEAR: usize = 4;

/// Grows on insertion. The first 256 members, which are all the registers of most machines, have a fixed place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BitSet<I> {
    near: [u64; NEAR],
    far: Vec<u64>,
    index: PhantomData<fn(I)>,
}

impl<I> Default for BitSet<I> {
    #[inline]
    fn default() -> Self {
        Self { near: [0; NEAR], far: Vec::new(), index: PhantomData }
    }
}

impl<I: Idx> BitSet<I> {
    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.word(id.index() / 64) >> (id.index() % 64) & 1 != 0
    }

    /// Returns whether `id` is new to the set.
    #[inline]
    pub fn insert(&mut self, id: I) -> bool {
        let (word, bit) = (id.index() / 64, 1 << (id.index() % 64));
        let bits = if word < NEAR { &mut self.near[word] } else { self.far_word(word - NEAR) };
        std::mem::replace(bits, *bits | bit) & bit == 0
    }

    #[inline]
    pub fn remove(&mut self, id: I) {
        let at = id.index() / 64;
        if let Some(word) = if at < NEAR { Some(&mut self.near[at]) } else { self.far.get_mut(at - NEAR) } {
            *word &= !(1 << (id.index() % 64));
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.near = [0; NEAR];
        self.far.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.near == [0; NEAR] && self.far.iter().all(|&word| word == 0)
    }

    pub fn len(&self) -> usize {
        self.near.iter().chain(&self.far).map(|word| word.count_ones() as usize).sum()
    }

    /// The members below 128, a bit for each.
    #[inline]
    pub fn low_bits(&self) -> u128 {
        u128::from(self.near[0]) | u128::from(self.near[1]) << 64
    }

    /// Returns whether the set grew.
    #[inline]
    pub fn union(&mut self, other: &Self) -> bool {
        if self.far.len() < other.far.len() {
            self.far.resize(other.far.len(), 0);
        }
        let mut gained = 0;
        self.update(other, |ours, theirs| {
            gained |= theirs & !*ours;
            *ours |= theirs;
        });
        gained != 0
    }

    #[inline]
    pub fn subtract(&mut self, other: &Self) {
        self.update(other, |ours, theirs| *ours &= !theirs);
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |(ours, theirs): (&u64, &u64)| ours & theirs != 0;
        self.near.iter().zip(&other.near).any(meet) || self.far.iter().zip(&other.far).any(meet)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.near.iter().chain(&self.far).enumerate().all(|(at, word)| word & !other.word(at) == 0)
    }

    /// The members in ascending order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = I> {
        let (mut at, mut rest) = (0, self.near[0]);
        std::iter::from_fn(move || {
            while rest == 0 {
                at += 1;
                rest = if at < NEAR { self.near[at] } else { *self.far.get(at - NEAR)? };
            }
            let lowest = rest.trailing_zeros() as usize;
            rest &= rest - 1;
            Some(I::new(at * 64 + lowest))
        })
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        if at < NEAR { self.near[at] } else { self.far.get(at - NEAR).copied().unwrap_or(0) }
    }

    #[inline(never)]
    fn far_word(&mut self, at: usize) -> &mut u64 {
        if self.far.len() <= at {
            self.far.resize(at + 1, 0);
        }
        &mut self.far[at]
    }

    /// Visits the words that both sets have.
    #[inline]
    fn update(&mut self, other: &Self, mut change: impl FnMut(&mut u64, u64)) {
        self.near.iter_mut().zip(other.near).for_each(|(ours, theirs)| change(ours, theirs));
        self.far.iter_mut().zip(&other.far).for_each(|(ours, &theirs)| change(ours, theirs));
    }
}

impl<I: Idx> PartialEq for BitSet<I> {
    fn eq(&self, other: &Self) -> bool {
        self.is_subset(other) && other.is_subset(self)
    }
}

impl<I: Idx> Extend<I> for BitSet<I> {
    #[inline]
    fn extend<It: IntoIterator<Item = I>>(&mut self, ids: It) {
        for id in ids {
            self.insert(id);
        }
    }
}

impl<I: Idx> FromIterator<I> for BitSet<I> {
    fn from_iter<It: IntoIterator<Item = I>>(ids: It) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}
