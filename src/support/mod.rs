//! Typed indices, bit sets and diagnostics: what every other module builds on.

mod bitset;
mod diagnostic;
mod dot;
mod index;
mod spread;
mod union_find;

pub(crate) use bitset::BitSet;
pub use diagnostic::{Diagnostic, Severity};
pub(crate) use diagnostic::{Result, Source, Span};
pub(crate) use dot::Dot;
pub(crate) use index::{Idx, IndexVec, Slice, index_type};
pub(crate) use spread::{place_among, spread};
pub(crate) use union_find::UnionFind;
