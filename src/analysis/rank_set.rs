//! A set of blocks that gives up its last member at once, however far apart they lie.

use super::Rank;

#[derive(Default)]
pub(super) struct RankSet {
    words: Vec<u64>,
    /// A bit for each of `words` that is not zero.
    summary: Vec<u64>,
    /// All of `summary` from here on is zero.
    end: usize,
}

impl RankSet {
    pub fn new(blocks: usize) -> RankSet {
        RankSet { words: vec![0; blocks.div_ceil(64)], summary: vec![0; blocks.div_ceil(64 * 64)], end: 0 }
    }

    #[inline]
    pub fn insert(&mut self, rank: Rank) {
        let word = rank.0 as usize / 64;
        self.words[word] |= 1 << (rank.0 % 64);
        self.summary[word / 64] |= 1 << (word % 64);
        self.end = self.end.max(word / 64 + 1);
    }

    #[inline]
    pub fn pop_last(&mut self) -> Option<Rank> {
        while self.summary[self.end.checked_sub(1)?] == 0 {
            self.end -= 1;
        }
        let summary = &mut self.summary[self.end - 1];
        let word = (self.end - 1) * 64 + summary.ilog2() as usize;
        let bit = self.words[word].ilog2();
        self.words[word] &= !(1 << bit);
        *summary &= !(u64::from(self.words[word] == 0) << (word % 64));
        Some(Rank(word as u32 * 64 + bit))
    }
}
