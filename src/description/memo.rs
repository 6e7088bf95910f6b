//! Recent answers to a slow question about a description, which all threads share.

use crate::support::place_among;
use std::sync::atomic::{AtomicU64, Ordering};

const PLACES: usize = 256;

/// Each word holds a question with its answer, so no thread can see one without the other.
#[derive(Debug)]
pub(super) struct Memo([AtomicU64; PLACES]);

impl Default for Memo {
    fn default() -> Self {
        Memo([const { AtomicU64::new(u64::MAX) }; PLACES])
    }
}

impl Memo {
    /// A question has at most 46 bits.
    #[inline]
    pub fn recall(&self, question: u64, answer: impl FnOnce() -> Option<u16>) -> Option<u16> {
        let place = &self.0[place_among(PLACES, question)];
        let mut word = place.load(Ordering::Relaxed);
        if word >> 17 != question {
            word = question << 17 | answer().map_or(0, |found| 1 << 16 | u64::from(found));
            place.store(word, Ordering::Relaxed);
        }
        (word >> 16 & 1 != 0).then_some(word as u16)
    }
}
