//! Entities are small integers into flat vectors; each kind has its own type so they cannot be mixed up.

use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

pub(crate) trait Idx: Copy + Eq + 'static {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an index type over `u32`, or over the integer type given in parentheses.
macro_rules! index_type {
    ($(#[$meta:meta])* $visibility:vis $name:ident) => {
        $crate::support::index_type!($(#[$meta])* $visibility $name(u32));
    };
    ($(#[$meta:meta])* $visibility:vis $name:ident($raw:ty)) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $visibility struct $name(pub(crate) $raw);

        impl $crate::support::Idx for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(<$raw>::try_from(index).is_ok());
                Self(index as $raw)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use index_type;

/// A vector that only `I` can index. It derefs to a slice for everything else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexVec<I, T> {
    items: Vec<T>,
    index: PhantomData<fn(I)>,
}

impl<I, T> Default for IndexVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I: Idx, T> IndexVec<I, T> {
    #[inline]
    pub fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.items.push(item);
        id
    }

    #[inline]
    pub fn next_id(&self) -> I {
        I::new(self.items.len())
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.items.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.ids().zip(&self.items)
    }

    pub fn clear(&mut self) {
        self.items.clear();
    }

    pub fn reserve(&mut self, more: usize) {
        self.items.reserve(more);
    }

    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(length);
    }
}

impl<I: Idx, T: Clone> IndexVec<I, T> {
    pub fn filled(length: usize, item: T) -> Self {
        vec![item; length].into()
    }

    pub fn resize(&mut self, length: usize, item: T) {
        self.items.resize(length, item);
    }

    /// Like `filled`, but keeps the allocation.
    pub fn reset(&mut self, length: usize, item: T) {
        self.items.clear();
        self.items.resize(length, item);
    }
}

impl<I, T> From<Vec<T>> for IndexVec<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, index: PhantomData }
    }
}

impl<I, T> FromIterator<T> for IndexVec<I, T> {
    fn from_iter<It: IntoIterator<Item = T>>(items: It) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I, T> Deref for IndexVec<I, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<I, T> DerefMut for IndexVec<I, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<I: Idx, T> Index<I> for IndexVec<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Idx, T> IndexMut<I> for IndexVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}

/// A run of items in a pool that many owners share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Slice {
    pub start: u32,
    pub length: u32,
}

impl Slice {
    /// Appends `items` to `pool`.
    #[inline]
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Self::since(pool, start)
    }

    /// All that `pool` has gained since its length was `start`.
    #[inline]
    pub fn since<T>(pool: &[T], start: usize) -> Self {
        Self { start: start as u32, length: (pool.len() - start) as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}
