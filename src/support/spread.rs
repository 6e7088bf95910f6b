//! Finds a key's place in a table of fixed size, for the caches that are too hot for a hash map.

/// Every bit of `word` has a say in the high bits of the result.
#[inline]
pub(crate) fn spread(word: u64) -> u64 {
    word.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// `places` is a power of two, and at least 2.
#[inline]
pub(crate) fn place_among(places: usize, word: u64) -> usize {
    (spread(word) >> (u64::BITS - places.ilog2())) as usize
}
