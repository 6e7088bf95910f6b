//! What the operators compute on concrete bits. Nothing here is shared with the selector, which it is there to check.

use crate::description::{Cond, Op, Ty};

/// Why an operator gave no value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gap {
    /// These arguments have no defined result.
    Poison,
    /// The check cannot compute this operator at this type.
    Unknown,
}

pub(super) fn ones(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits.min(128)).unwrap_or(0)
}

pub(super) fn signed(value: u128, bits: u32) -> i128 {
    let spare = 128 - bits.clamp(1, 128);
    (value << spare) as i128 >> spare
}

pub(super) fn lane(value: u128, ty: Ty, at: u32) -> u128 {
    value.checked_shr(at * ty.element_bits()).unwrap_or(0) & ones(ty.element_bits())
}

pub(super) fn from_lanes(ty: Ty, mut lane: impl FnMut(u32) -> u128) -> u128 {
    let bits = ty.element_bits();
    (0..ty.lanes()).fold(0, |all, at| all | (lane(at) & ones(bits)).checked_shl(at * bits).unwrap_or(0))
}

pub(super) fn float(value: u128, bits: u32) -> Result<f64, Gap> {
    match bits {
        32 => Ok(f32::from_bits(value as u32).into()),
        64 => Ok(f64::from_bits(value as u64)),
        _ => Err(Gap::Unknown),
    }
}

pub(super) fn float_bits(value: f64, bits: u32) -> Result<u128, Gap> {
    match bits {
        32 => Ok((value as f32).to_bits().into()),
        64 => Ok(value.to_bits().into()),
        _ => Err(Gap::Unknown),
    }
}

fn signed_range(bits: u32) -> (i128, i128) {
    (!ones(bits - 1) as i128, ones(bits - 1) as i128)
}

pub(super) fn saturate(value: i128, bits: u32) -> u128 {
    let (least, most) = signed_range(bits);
    value.clamp(least, most) as u128
}

/// One lane of an operator whose arguments have the result's type. The result may have stray high bits.
pub(super) fn compute(op: Op, bits: u32, [a, b, c]: [u128; 3]) -> Result<u128, Gap> {
    let (signed_a, signed_b, width) = (signed(a, bits), signed(b, bits), u128::from(bits));
    let funnel_left = |high: u128, low: u128, n: u128| {
        let n = (n % width) as u32;
        high << n | low.checked_shr(bits - n).unwrap_or(0)
    };
    let funnel_right =
        |high, low, n: u128| if n.is_multiple_of(width) { low } else { funnel_left(high, low, width - n % width) };
    let overflows = signed_a == signed_range(bits).0 && signed_b == -1;
    Ok(match op {
        Op::UDiv | Op::URem | Op::SDiv | Op::SRem if b == 0 => return Err(Gap::Poison),
        Op::SDiv | Op::SRem if overflows => return Err(Gap::Poison),
        Op::Shl | Op::LShr | Op::AShr if b >= width => return Err(Gap::Poison),
        Op::ClzNonzero | Op::CtzNonzero if a == 0 => return Err(Gap::Poison),
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UDiv => a / b,
        Op::URem => a % b,
        Op::SDiv => (signed_a / signed_b) as u128,
        Op::SRem => (signed_a % signed_b) as u128,
        Op::UMulHigh if bits <= 64 => (a * b) >> bits,
        Op::SMulHigh if bits <= 64 => ((signed_a * signed_b) >> bits) as u128,
        Op::MulLowHalves => (a & ones(bits / 2)) * (b & ones(bits / 2)),
        Op::UAverage => (a | b) - ((a ^ b) >> 1),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << b,
        Op::LShr => a >> b,
        Op::AShr => (signed_a >> b) as u128,
        Op::RotL => funnel_left(a, a, b),
        Op::RotR => funnel_right(a, a, b),
        Op::FunnelL => funnel_left(a, b, c),
        Op::FunnelR => funnel_right(a, b, c),
        Op::SMin => signed_a.min(signed_b) as u128,
        Op::SMax => signed_a.max(signed_b) as u128,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::UAddSat => a.saturating_add(b).min(ones(bits)),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => saturate(signed_a.saturating_add(signed_b), bits),
        Op::SSubSat => saturate(signed_a.saturating_sub(signed_b), bits),
        Op::Abs => signed_a.unsigned_abs(),
        Op::Popcount => a.count_ones().into(),
        Op::Clz | Op::ClzNonzero => (a.leading_zeros() + bits - 128).into(),
        Op::Ctz | Op::CtzNonzero => a.trailing_zeros().min(bits).into(),
        Op::Bswap => a.swap_bytes() >> (128 - bits),
        Op::BitReverse => a.reverse_bits() >> (128 - bits),
        Op::FNeg => a ^ 1 << (bits - 1),
        Op::FAbs => a & ones(bits - 1),
        Op::FCopySign => a & ones(bits - 1) | b & !ones(bits - 1),
        _ => return compute_float(op, bits, [float(a, bits)?, float(b, bits)?, float(c, bits)?]),
    })
}

/// A double has enough bits for rounding twice to be harmless to a single, except in a fused operation.
fn compute_float(op: Op, bits: u32, [a, b, c]: [f64; 3]) -> Result<u128, Gap> {
    let result = match op {
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FRem => a % b,
        Op::FSqrt => a.sqrt(),
        Op::FFloor => a.floor(),
        Op::FCeil => a.ceil(),
        Op::FTrunc => a.trunc(),
        Op::FRint => a.round_ties_even(),
        Op::FMinNum | Op::FMaxNum if a == b && a.to_bits() != b.to_bits() => return Err(Gap::Poison),
        Op::FMinNum => a.min(b),
        Op::FMaxNum => a.max(b),
        Op::Fma if bits == 32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Fma => a.mul_add(b, c),
        _ => return Err(Gap::Unknown),
    };
    float_bits(result, bits)
}

/// One lane of a conversion between widths.
pub(super) fn convert(op: Op, value: u128, from: u32, to: u32) -> Result<u128, Gap> {
    let whole = |least: f64, end: f64| {
        let whole = float(value, from)?.trunc();
        if (least..end).contains(&whole) { Ok(whole as i128 as u128) } else { Err(Gap::Poison) }
    };
    let half = f64::from(to - 1).exp2();
    match op {
        Op::ZExt | Op::Trunc => Ok(value),
        Op::SExt => Ok(signed(value, from) as u128),
        Op::FExt | Op::FNarrow => float_bits(float(value, from)?, to),
        Op::SIntToFloat if to == 32 => Ok((signed(value, from) as f32).to_bits().into()),
        Op::UIntToFloat if to == 32 => Ok((value as f32).to_bits().into()),
        Op::SIntToFloat => float_bits(signed(value, from) as f64, to),
        Op::UIntToFloat => float_bits(value as f64, to),
        Op::FloatToSInt => whole(-half, half),
        Op::FloatToUInt => whole(0.0, 2.0 * half),
        _ => Err(Gap::Unknown),
    }
}

pub(super) fn holds(cond: Cond, bits: u32, a: u128, b: u128) -> Result<bool, Gap> {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let overflows = |exact: Option<i128>| exact.is_none_or(|exact| signed(exact as u128, bits) != exact);
    let order = || Ok(float(a, bits)?.partial_cmp(&float(b, bits)?));
    Ok(match cond {
        Cond::Eq => a == b,
        Cond::Slt => signed_a < signed_b,
        Cond::Sgt => signed_a > signed_b,
        Cond::Ult => a < b,
        Cond::Ugt => a > b,
        Cond::FOeq => order()?.is_some_and(|order| order.is_eq()),
        Cond::FOne => order()?.is_some_and(|order| order.is_ne()),
        Cond::FOlt => order()?.is_some_and(|order| order.is_lt()),
        Cond::FOgt => order()?.is_some_and(|order| order.is_gt()),
        Cond::FOle => order()?.is_some_and(|order| order.is_le()),
        Cond::FOge => order()?.is_some_and(|order| order.is_ge()),
        Cond::FOrd => order()?.is_some(),
        Cond::SAddOverflows => overflows(signed_a.checked_add(signed_b)),
        Cond::SSubOverflows => overflows(signed_a.checked_sub(signed_b)),
        Cond::SMulOverflows => overflows(signed_a.checked_mul(signed_b)),
        Cond::UMulOverflows => a.checked_mul(b).is_none_or(|exact| exact > ones(bits)),
        _ => !holds(cond.inverse(), bits, a, b)?,
    })
}
