//! Integer operations on constants, which are held sign-extended in 64 bits.

use crate::description::Op;
use crate::select::builder::low_bits;

pub(super) fn unary(op: Op, a: i64, bits: u32) -> Option<i64> {
    let rest = 64u32.checked_sub(bits)?;
    let unsigned = a as u64 & low_bits(bits);
    Some(match op {
        Op::Abs => a.wrapping_abs(),
        Op::Popcount => unsigned.count_ones().into(),
        Op::Clz | Op::ClzNonzero => (unsigned.leading_zeros() - rest).into(),
        Op::Ctz | Op::CtzNonzero => unsigned.trailing_zeros().min(bits).into(),
        Op::Bswap => (unsigned.swap_bytes() >> rest) as i64,
        Op::BitReverse => (unsigned.reverse_bits() >> rest) as i64,
        _ => return None,
    })
}

/// `None` where the result is undefined or might not fit.
pub(super) fn binary(op: Op, a: i64, b: i64, bits: u32) -> Option<i64> {
    let (unsigned_a, unsigned_b) = (a as u64 & low_bits(bits), b as u64 & low_bits(bits));
    let amount = u32::try_from(unsigned_b).ok().filter(|&amount| amount < bits);
    Some(match op {
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        _ if bits > 64 => return None,
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHigh => ((u128::from(unsigned_a) * u128::from(unsigned_b)) >> bits) as i64,
        Op::UDiv => unsigned_a.checked_div(unsigned_b)? as i64,
        Op::URem => unsigned_a.checked_rem(unsigned_b)? as i64,
        Op::SDiv => a.checked_div(b)?,
        Op::SRem => a.checked_rem(b)?,
        Op::Shl => a << amount?,
        Op::LShr => (unsigned_a >> amount?) as i64,
        Op::AShr => a >> amount?,
        _ => return None,
    })
}
