//! A set of blocks that gives up its last member at once, however far apart they lie.

use super::Rank;

#[derive(Default)]
pub(super) struct RankSet {
    words: Vec<u64>,
    /// A bit for each of `words` that may not be zero.
    summary: Vec<u64>,
    /// All of `words` after this one are zero.
    top: usize,
}

impl RankSet {
    pub fn new(blocks: usize) -> RankSet {
        RankSet { words: vec![0; blocks / 64 + 1], summary: vec![0; blocks / (64 * 64) + 1], top: 0 }
    }

    #[inline]
    pub fn insert(&mut self, rank: Rank) {
        let word = rank.0 as usize / 64;
        if self.words[word] == 0 {
            self.summary[word / 64] |= 1 << (word % 64);
            self.top = self.top.max(word);
        }
        self.words[word] |= 1 << (rank.0 % 64);
    }

    #[inline]
    pub fn pop_last(&mut self) -> Option<Rank> {
        while self.words[self.top] == 0 {
            self.lower_top()?;
        }
        let bit = self.words[self.top].ilog2();
        self.words[self.top] ^= 1 << bit;
        Some(Rank(self.top as u32 * 64 + bit))
    }

    fn lower_top(&mut self) -> Option<()> {
        self.summary[self.top / 64] &= !(1 << (self.top % 64));
        let group = self.summary[..=self.top / 64].iter().rposition(|&words| words != 0);
        self.top = group.map_or(0, |group| group * 64 + self.summary[group].ilog2() as usize);
        group.map(drop)
    }
}
