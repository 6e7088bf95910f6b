//! A part of a built-in target's tables that stays encoded until it is first used.
//!
//! A module needs few of a machine's instructions and rules, and decoding them all takes longer than compiling a small one.

use crate::support::Idx;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::sync::OnceLock;

pub(crate) struct Lazy<T> {
    value: OnceLock<Box<T>>,
    encoded: &'static [u8],
}

impl<T> From<T> for Lazy<T> {
    fn from(value: T) -> Self {
        Lazy { value: Box::new(value).into(), encoded: &[] }
    }
}

impl<T: Default> Default for Lazy<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T: Deserialize<'static>> Lazy<T> {
    #[cold]
    #[inline(never)]
    fn decode(&self) -> &T {
        self.value.get_or_init(|| postcard::from_bytes(self.encoded).expect("this build wrote the tables"))
    }
}

impl<T: Deserialize<'static>> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self.value.get() {
            Some(value) => value,
            None => self.decode(),
        }
    }
}

impl<T: Deserialize<'static>> DerefMut for Lazy<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.decode();
        self.value.get_mut().expect("it has just been decoded")
    }
}

impl<T: Deserialize<'static> + fmt::Debug> fmt::Debug for Lazy<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        T::fmt(self, out)
    }
}

impl<T: Deserialize<'static> + Serialize> Serialize for Lazy<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&postcard::to_stdvec::<T>(self).map_err(S::Error::custom)?)
    }
}

impl<'de: 'static, T> Deserialize<'de> for Lazy<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Lazy { value: OnceLock::new(), encoded: Deserialize::deserialize(input)? })
    }
}

const PAGE: usize = 16;

/// A vector of items too small to be lazy one by one.
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "T: Deserialize<'static> + Serialize", deserialize = "'de: 'static"))]
pub(crate) struct LazyVec<I, T> {
    pages: Vec<Lazy<[T; PAGE]>>,
    length: usize,
    index: PhantomData<fn(I)>,
}

impl<I, T> Default for LazyVec<I, T> {
    fn default() -> Self {
        LazyVec { pages: Vec::new(), length: 0, index: PhantomData }
    }
}

impl<I: Idx, T: Copy + Deserialize<'static>> LazyVec<I, T> {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, item: T) -> I {
        let id = I::new(self.length);
        if self.length == self.pages.len() * PAGE {
            self.pages.push([item; PAGE].into());
        }
        self.length += 1;
        self[id] = item;
        id
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }
}

impl<I: Idx, T: Deserialize<'static>> Index<I> for LazyVec<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.pages[id.index() / PAGE][id.index() % PAGE]
    }
}

impl<I: Idx, T: Deserialize<'static>> IndexMut<I> for LazyVec<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.pages[id.index() / PAGE][id.index() % PAGE]
    }
}

impl<I: Idx, T: Deserialize<'static> + fmt::Debug> fmt::Debug for LazyVec<I, T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries((0..self.length).map(|at| &self[I::new(at)])).finish()
    }
}
