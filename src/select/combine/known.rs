//! Known bits, worked out once for each node from those of its arguments.

use crate::description::Op;
use crate::select::Builder;
use crate::select::builder::{low_bits, sign_extend};
use crate::select::graph::{Detail, Known, Operation, Value};

impl Known {
    /// Of a value that `extension` widened from `from` bits to `bits`.
    pub fn extended(extension: Op, from: u32, bits: u32) -> Known {
        match extension {
            Op::ZExt => Known { zeros: !low_bits(from), signs: 0 },
            Op::SExt => Known { zeros: 0, signs: (bits - from) as u8 },
            _ => Known::default(),
        }
        .within(bits)
    }

    /// The number of bits above which all are zero.
    pub fn width(self, bits: u32) -> u32 {
        if bits > 64 { bits } else { 64 - (!self.zeros & low_bits(bits)).leading_zeros() }
    }

    fn within(self, bits: u32) -> Known {
        let zero_signs = (bits - self.width(bits)).saturating_sub(1);
        Known { zeros: self.zeros & low_bits(bits), signs: u32::from(self.signs).max(zero_signs).min(bits - 1) as u8 }
    }
}

impl Builder<'_> {
    /// The number of bits above which `value` is known to be zero.
    pub(in crate::select) fn width(&self, value: Value) -> u32 {
        self[value].known.width(self[value].ty.element_bits())
    }

    pub(in crate::select) fn is_non_negative(&self, value: Value) -> bool {
        self.width(value) < self[value].ty.element_bits()
    }

    #[inline(always)]
    pub(in crate::select) fn known_bits(&self, operation: &Operation) -> Known {
        let bits = if operation.ty.is_scalar_int() { operation.ty.element_bits() } else { 0 };
        let is_opaque = matches!(operation.op, Op::Load | Op::Store | Op::ReadRegister | Op::Symbol | Op::Compare);
        match operation.detail {
            _ if is_opaque || !(1..=64).contains(&bits) => Known::default(),
            Detail::Number(number) if operation.op == Op::Const => Known {
                zeros: !number as u64 & low_bits(bits),
                signs: ((number ^ number >> 63).leading_zeros() + bits - 65) as u8,
            },
            _ => self.derive(operation, bits).within(bits),
        }
    }

    fn derive(&self, operation: &Operation, bits: u32) -> Known {
        let [first, second, third] = operation.args;
        let (a, b) = (self[first].known, self[second].known);
        let zeros = |zeros: u64| Known { zeros, signs: 0 };
        let between = |low: u32, high: u32| zeros(low_bits(low) | !low_bits(high));
        let amount = || self.graph.number(second).and_then(|amount| u32::try_from(amount).ok()).filter(|&n| n < bits);
        let (low_a, low_b) = (a.zeros.trailing_ones(), b.zeros.trailing_ones());
        match (operation.op, operation.detail) {
            (Op::Frame, Detail::Slot(slot)) => zeros(u64::from(self.function.frame.objects[slot].alignment) - 1),
            (Op::And, _) => Known { zeros: a.zeros | b.zeros, signs: a.signs.min(b.signs) },
            (Op::Or | Op::Xor | Op::UMax | Op::UMin | Op::SMax | Op::SMin, _) => {
                Known { zeros: a.zeros & b.zeros, signs: a.signs.min(b.signs) }
            }
            (Op::Select, _) => {
                Known { zeros: b.zeros & self[third].known.zeros, signs: b.signs.min(self[third].known.signs) }
            }
            (Op::Add, _) => Known {
                signs: a.signs.min(b.signs).saturating_sub(1),
                ..between(low_a.min(low_b), a.width(bits).max(b.width(bits)) + 1)
            },
            (Op::Sub, _) => Known { signs: a.signs.min(b.signs).saturating_sub(1), ..between(low_a.min(low_b), 64) },
            (Op::Mul, _) => between(low_a + low_b, a.width(bits) + b.width(bits)),
            (Op::UDiv, _) => between(0, a.width(bits)),
            (Op::URem, _) => between(0, b.width(bits)),
            (Op::Shl, _) => amount().map_or(between(low_a, 64), |n| Known {
                zeros: a.zeros << n | low_bits(n),
                signs: a.signs.saturating_sub(n as u8),
            }),
            (Op::LShr, _) => amount().map_or(between(0, a.width(bits)), |n| zeros(a.zeros >> n | !low_bits(bits - n))),
            (Op::AShr, _) => amount().map_or(Known { zeros: 0, signs: a.signs }, |n| Known {
                zeros: (sign_extend(a.zeros as i64, bits) >> n) as u64,
                signs: a.signs + n as u8,
            }),
            (Op::Popcount | Op::Clz | Op::Ctz, _) => between(0, bits.ilog2() + 1),
            (Op::ZExt, _) => zeros(a.zeros | !low_bits(self[first].ty.bits())),
            (Op::SExt, _) => Known {
                zeros: sign_extend(a.zeros as i64, self[first].ty.bits()) as u64,
                signs: a.signs + (bits - self[first].ty.bits()) as u8,
            },
            (Op::Trunc, _) => {
                Known { zeros: a.zeros, signs: a.signs.saturating_sub((self[first].ty.bits() - bits) as u8) }
            }
            (Op::Freeze, _) => a,
            (Op::LoadZExt, _) => Known::extended(Op::ZExt, operation.narrow.bits(), bits),
            (Op::LoadSExt | Op::SExtIn, _) => Known::extended(Op::SExt, operation.narrow.bits(), bits),
            _ => Known::default(),
        }
    }
}
