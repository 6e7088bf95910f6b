//! The types of values in meanings, rules and the generic SSA form.

use serde::{Deserialize, Serialize};
use std::fmt;

/// An integer, a float, a vector of either, or nothing. Pointers are integers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Ty(u32);

const FLOAT: u32 = 1 << 15;
const LANES_SHIFT: u32 = 16;
const LANES: u32 = 0x7fff << LANES_SHIFT;
/// Tells `bfloat` from `half`.
const BRAIN: u32 = 1 << 31;

impl Ty {
    pub const VOID: Ty = Ty(0);
    pub const I1: Ty = Ty::int(1);
    pub const I8: Ty = Ty::int(8);
    pub const I16: Ty = Ty::int(16);
    pub const I32: Ty = Ty::int(32);
    pub const I64: Ty = Ty::int(64);
    pub const F16: Ty = Ty::float(16);
    pub const BF16: Ty = Ty(Ty::F16.0 | BRAIN);
    pub const F32: Ty = Ty::float(32);
    pub const F64: Ty = Ty::float(64);
    pub const F80: Ty = Ty::float(80);
    pub const F128: Ty = Ty::float(128);

    pub const fn int(bits: u32) -> Ty {
        Ty(bits)
    }

    pub const fn float(bits: u32) -> Ty {
        Ty(FLOAT | bits)
    }

    /// A vector of this type's elements.
    pub const fn vector(self, lanes: u32) -> Ty {
        Ty(self.element().0 | lanes << LANES_SHIFT)
    }

    /// A scalar is its own element.
    pub const fn element(self) -> Ty {
        Ty(self.0 & !LANES)
    }

    /// The same shape with other elements.
    pub const fn with_element(self, element: Ty) -> Ty {
        Ty(element.element().0 | self.0 & LANES)
    }

    /// The same shape with integer elements.
    pub const fn as_int(self) -> Ty {
        Ty(self.0 & !(FLOAT | BRAIN))
    }

    /// A number that no other type has.
    pub const fn code(self) -> u32 {
        self.0
    }

    pub const fn is_vector(self) -> bool {
        self.0 & LANES != 0
    }

    /// Whether the elements are floats.
    pub const fn is_float(self) -> bool {
        self.0 & FLOAT != 0
    }

    pub const fn is_scalar_int(self) -> bool {
        self.0 != 0 && self.0 < FLOAT
    }

    pub const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 & LANES) >> LANES_SHIFT } else { 1 }
    }

    pub const fn element_bits(self) -> u32 {
        self.0 & (FLOAT - 1)
    }

    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Reads `i32`, `f64`, `bf16` or `v4i32`.
    pub fn parse(name: &str) -> Option<Ty> {
        let number = |digits: &str| digits.parse::<u32>().ok().filter(|n| (1..=4096).contains(n));
        match name.split_at_checked(1)? {
            ("i", bits) => number(bits).map(Ty::int),
            ("f", bits) => number(bits).map(Ty::float),
            ("b", "f16") => Some(Ty::BF16),
            ("v", rest) => {
                let (lanes, element) = rest.split_at(rest.find(['b', 'i', 'f'])?);
                Some(Ty::parse(element)?.vector(number(lanes)?))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Ty::VOID {
            return out.write_str("void");
        }
        if self.is_vector() {
            write!(out, "v{}", self.lanes())?;
        }
        if self.element() == Ty::BF16 {
            return out.write_str("bf16");
        }
        write!(out, "{}{}", if self.is_float() { 'f' } else { 'i' }, self.element_bits())
    }
}

impl fmt::Debug for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
