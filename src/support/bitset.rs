//! A dense set of indices.

use super::Idx;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::marker::PhantomData;

/// Grows on insertion; sets of up to 256 members need no allocation.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BitSet<I> {
    words: SmallVec<[u64; 4]>,
    index: PhantomData<fn(I)>,
}

/// `SmallVec`'s own `clone` goes an element at a time.
impl<I> Clone for BitSet<I> {
    #[inline]
    fn clone(&self) -> Self {
        Self { words: SmallVec::from_slice(&self.words), index: PhantomData }
    }
}

impl<I> Default for BitSet<I> {
    fn default() -> Self {
        Self { words: SmallVec::new(), index: PhantomData }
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
        let Some(bits) = self.words.get_mut(word) else {
            self.grow(word + 1);
            self.words[word] = bit;
            return true;
        };
        std::mem::replace(bits, *bits | bit) & bit == 0
    }

    #[inline]
    pub fn remove(&mut self, id: I) {
        if let Some(word) = self.words.get_mut(id.index() / 64) {
            *word &= !(1 << (id.index() % 64));
        }
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Returns whether the set grew.
    pub fn union(&mut self, other: &Self) -> bool {
        self.grow(other.words.len());
        let mut gained = 0;
        for (ours, theirs) in self.words.iter_mut().zip(&other.words) {
            gained |= theirs & !*ours;
            *ours |= theirs;
        }
        gained != 0
    }

    pub fn subtract(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours &= !theirs);
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).any(|(ours, theirs)| ours & theirs != 0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.iter().enumerate().all(|(at, word)| word & !other.word(at) == 0)
    }

    /// The members in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = I> {
        self.words.iter().enumerate().flat_map(|(at, &word)| {
            let without_lowest = |rest: &u64| Some(rest & (rest - 1)).filter(|&rest| rest != 0);
            std::iter::successors(Some(word).filter(|&word| word != 0), without_lowest)
                .map(move |rest| I::new(at * 64 + rest.trailing_zeros() as usize))
        })
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn grow(&mut self, words: usize) {
        if self.words.len() < words {
            self.words.resize(words, 0);
        }
    }
}

impl<I: Idx> PartialEq for BitSet<I> {
    fn eq(&self, other: &Self) -> bool {
        self.is_subset(other) && other.is_subset(self)
    }
}

impl<I: Idx> Extend<I> for BitSet<I> {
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
