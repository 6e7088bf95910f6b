//! What the operators of meanings compute on concrete bits, for the description check, the interpreter and the prover.
//!
//! [`apply`] computes any operator that touches neither memory nor control, on values of up to 128 bits, and follows
//! undefined bits through it. Nothing here is shared with the selector or the passes, which it is there to check.

use crate::description::{Cond, Description, ExprId, Op, Shape, Ty};

/// Some bits, of which some may be undefined. Neither field has bits beyond the value's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub bits: u128,
    /// Where `bits` holds only one of the possibilities.
    pub undefined: u128,
}

impl Value {
    pub const UNDEFINED: Value = Value { bits: 0, undefined: u128::MAX };

    pub const fn known(bits: u128) -> Value {
        Value { bits, undefined: 0 }
    }

    /// The low `bits`.
    pub fn cut(self, bits: u32) -> Value {
        Value { bits: self.bits & ones(bits), undefined: self.undefined & ones(bits) }
    }
}

/// The types at which an operator is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Types {
    pub result: Ty,
    /// Of the first two arguments. A comparison's first is its condition, whose type does not matter.
    pub first: Ty,
    pub second: Ty,
    /// What `SExtIn` keeps.
    pub narrow: Ty,
}

impl Types {
    pub fn of(target: &Description, expr: ExprId) -> Types {
        let (node, arguments) = (target.exprs.nodes[expr], target.exprs.arguments(expr));
        let ty = |at: usize| arguments.get(at).map_or(Ty::VOID, |&argument| target.exprs.nodes[argument].ty);
        Types { result: node.ty, first: ty(0), second: ty(1), narrow: node.narrow }
    }
}

/// An operator's result. Arguments have no bits beyond their types, and missing ones are zero. Where the operator has
/// no defined result, as for a division by zero, that lane is undefined. `None` if the operator has an effect, or cannot
/// be computed at these types.
pub(crate) fn apply(op: Op, types: Types, arguments: [Value; 3]) -> Option<Value> {
    if types.result == Ty::VOID || types.result.bits().max(types.first.bits()).max(types.second.bits()) > 128 {
        return None;
    }
    let mut result = on_bits(op, types, arguments.map(|argument| argument.bits))?;
    if arguments.iter().any(|argument| argument.undefined != 0) {
        result.undefined |= spread(op, types, arguments);
    }
    Some(result.cut(types.result.bits()))
}

fn on_bits(op: Op, types: Types, arguments: [u128; 3]) -> Option<Value> {
    let (Types { result, first, second, .. }, [a, b, _]) = (types, arguments);
    Some(match op {
        Op::Undef => Value::UNDEFINED,
        Op::Bitcast => Value::known(a),
        Op::LowLane => Value { bits: a, undefined: !ones(first.bits()) },
        Op::AnyExt => Value {
            bits: from_lanes(result, |at| lane(a, first, at)),
            undefined: from_lanes(result, |_| !ones(first.element_bits())),
        },
        Op::Concat => Value::known(a.checked_shl(second.bits()).unwrap_or(0) | b),
        Op::SignBits => {
            Value::known(from_lanes(first.with_element(Ty::I1), |at| lane(a, first, at) >> (first.element_bits() - 1)))
        }
        _ => {
            let (mut all, bits) = (Value::default(), result.element_bits());
            for at in 0..result.lanes() {
                match one_lane(op, types, arguments, at) {
                    Ok(value) => all.bits |= (value & ones(bits)) << (at * bits),
                    Err(Gap::Poison) => all.undefined |= ones(bits) << (at * bits),
                    Err(Gap::Unknown) => return None,
                }
            }
            all
        }
    })
}

/// The bits of the result that undefined bits of the arguments may change.
fn spread(op: Op, types: Types, arguments: [Value; 3]) -> u128 {
    use Op::*;
    // An operator that only moves bits moves their undefinedness alike, if the argument that steers it is defined.
    let steering = match op {
        Bitcast | LowLane | AnyExt | ZExt | SExt | SExtIn | Trunc | Concat | SignBits | Splat | ZipLow | ZipHigh
        | Bswap | BitReverse | FAbs | FCopySign => Some(None),
        Select => Some(Some(0)),
        Shl | LShr | AShr | RotL | RotR | ShlAll | LShrAll | AShrAll | Extract | SlideDown | LookUp => Some(Some(1)),
        FunnelL | FunnelR | Insert | Shuffle => Some(Some(2)),
        _ => None,
    };
    let mut masks = arguments.map(|argument| argument.undefined);
    match steering {
        Some(Some(at)) if masks[at] != 0 && op.shape() != Shape::Select => return u128::MAX,
        Some(Some(at)) if masks[at] == 0 => masks[at] = arguments[at].bits,
        Some(None) => {}
        _ => return from_lanes(types.result, |at| spread_in_lane(op, types, arguments, at)),
    }
    on_bits(op, types, masks).map_or(u128::MAX, |moved| moved.bits)
}

fn spread_in_lane(op: Op, Types { result, first, second, .. }: Types, arguments: [Value; 3], at: u32) -> u128 {
    let part = |value: Value, ty| Value { bits: lane(value.bits, ty, at), undefined: lane(value.undefined, ty, at) };
    let whole_if = |is_undefined: bool| if is_undefined { u128::MAX } else { 0 };
    let [a, b, c] = arguments.map(|argument| part(argument, result));
    let any = a.undefined | b.undefined | c.undefined;
    match op {
        Op::And => any & (a.bits | a.undefined) & (b.bits | b.undefined),
        Op::Or => any & (!a.bits | a.undefined) & (!b.bits | b.undefined),
        Op::Xor | Op::FNeg => any,
        Op::Mul if a == Value::known(0) || b == Value::known(0) => 0,
        // Carries only go up.
        Op::Add | Op::Sub | Op::Mul => any | any.wrapping_neg(),
        Op::Select => match if first.is_vector() { part(arguments[0], first) } else { arguments[0] } {
            Value { undefined: 0, bits: 0 } => c.undefined,
            Value { undefined: 0, .. } => b.undefined,
            _ => b.undefined | c.undefined | b.bits ^ c.bits,
        },
        Op::Compare if arguments[0].undefined != 0 => u128::MAX,
        Op::Compare => {
            let (left, right) = (part(arguments[1], second), part(arguments[2], second));
            let cond = Cond::ALL.get(arguments[0].bits as usize);
            whole_if(!cond.is_some_and(|&cond| is_settled(cond, second.element_bits(), left, right)))
        }
        Op::PackSigned | Op::PackUnsigned => {
            let (source, at) = (arguments[(at / first.lanes()) as usize], at % first.lanes());
            whole_if(lane(source.undefined, first, at) != 0)
        }
        _ if op.shape() == Shape::Convert => whole_if(part(arguments[0], first).undefined != 0),
        _ => whole_if(any != 0),
    }
}

/// Whether the defined bits decide a comparison.
fn is_settled(cond: Cond, bits: u32, a: Value, b: Value) -> bool {
    let any = a.undefined | b.undefined;
    if any == 0 || cond.is_equality() {
        return any == 0 || (a.bits ^ b.bits) & !any != 0;
    }
    let (unsigned, bias) = (cond.unsigned(), u128::from(cond.is_signed()) << (bits - 1));
    let range = |value: Value| ((value.bits ^ bias) & !value.undefined, (value.bits ^ bias) | value.undefined);
    let ((least_a, most_a), (least_b, most_b)) = (range(a), range(b));
    matches!(unsigned, Cond::Ult | Cond::Uge | Cond::Ugt | Cond::Ule)
        && holds(unsigned, bits, least_a, most_b) == holds(unsigned, bits, most_a, least_b)
}

/// The operator that an atomic one applies to the old value and its argument. Swaps have none.
pub(crate) fn plain_operator(atomic: Op) -> Option<Op> {
    Op::ALL.iter().copied().find(|plain| atomic.name().strip_prefix("atomic_") == Some(plain.name()))
}

/// Why an operator gave no value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    /// These arguments have no defined result.
    Poison,
    /// This operator cannot be computed at this type.
    Unknown,
}

/// The lowest `bits` bits.
pub(crate) fn ones(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits.min(128)).unwrap_or(0)
}

pub(crate) fn signed(value: u128, bits: u32) -> i128 {
    let spare = 128 - bits.clamp(1, 128);
    (value << spare) as i128 >> spare
}

pub(crate) fn lane(value: u128, ty: Ty, at: u32) -> u128 {
    value.checked_shr(at * ty.element_bits()).unwrap_or(0) & ones(ty.element_bits())
}

pub(crate) fn from_lanes(ty: Ty, mut lane: impl FnMut(u32) -> u128) -> u128 {
    let bits = ty.element_bits();
    (0..ty.lanes()).fold(0, |all, at| all | (lane(at) & ones(bits)).checked_shl(at * bits).unwrap_or(0))
}

pub(crate) fn float(value: u128, bits: u32) -> Result<f64, Gap> {
    match bits {
        32 => Ok(f32::from_bits(value as u32).into()),
        64 => Ok(f64::from_bits(value as u64)),
        _ => Err(Gap::Unknown),
    }
}

pub(crate) fn float_bits(value: f64, bits: u32) -> Result<u128, Gap> {
    match bits {
        32 => Ok((value as f32).to_bits().into()),
        64 => Ok(value.to_bits().into()),
        _ => Err(Gap::Unknown),
    }
}

fn signed_range(bits: u32) -> (i128, i128) {
    (!ones(bits - 1) as i128, ones(bits - 1) as i128)
}

fn saturate(value: i128, bits: u32) -> u128 {
    let (least, most) = signed_range(bits);
    value.clamp(least, most) as u128
}

/// One lane of an operator whose arguments have the result's type. The result may have stray high bits.
pub(crate) fn compute(op: Op, bits: u32, [a, b, c]: [u128; 3]) -> Result<u128, Gap> {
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
fn convert(op: Op, value: u128, from: u32, to: u32) -> Result<u128, Gap> {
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

pub(crate) fn holds(cond: Cond, bits: u32, a: u128, b: u128) -> Result<bool, Gap> {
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

/// Lane `at` of a pure operator's result.
fn one_lane(
    op: Op,
    Types { result: ty, first, second, narrow }: Types,
    [a, b, c]: [u128; 3],
    at: u32,
) -> Result<u128, Gap> {
    let (bits, count) = (ty.element_bits(), first.lanes());
    let pick = |index: u128| if index < count.into() { Ok(lane(a, first, index as u32)) } else { Err(Gap::Poison) };
    let of_both = |index: u32| if index < count { lane(a, first, index) } else { lane(b, first, index - count) };
    let zipped = |start: u32| lane(if at.is_multiple_of(2) { a } else { b }, ty, start + at / 2);
    match op {
        Op::Splat => Ok(a),
        Op::SExtIn => Ok(signed(lane(a, ty, at), narrow.element_bits()) as u128),
        Op::Select => Ok(lane(if lane(a, first, at % count) != 0 { b } else { c }, ty, at)),
        Op::Compare => {
            let cond = *Cond::ALL.get(a as usize).ok_or(Gap::Poison)?;
            holds(cond, second.element_bits(), lane(b, second, at), lane(c, second, at)).map(u128::from)
        }
        Op::Extract if first.is_vector() => pick(b),
        // A scalar's lanes are as wide as the result, the lowest first.
        Op::Extract if b < (first.bits() / bits).into() => Ok(lane(a, ty, b as u32)),
        Op::Extract => Err(Gap::Poison),
        Op::Insert if c >= count.into() => Err(Gap::Poison),
        Op::Insert => Ok(if c == at.into() { b } else { lane(a, ty, at) }),
        Op::Shuffle => match c.checked_shr(4 * at).unwrap_or(0) as u32 & 15 {
            index if index < 2 * count => Ok(of_both(index)),
            _ => Err(Gap::Poison),
        },
        Op::SlideDown => pick(b.saturating_add(at.into())),
        Op::LookUp => pick(lane(b, ty, at)),
        Op::ZipLow => Ok(zipped(0)),
        Op::ZipHigh => Ok(zipped(count / 2)),
        Op::PackSigned => Ok(saturate(signed(of_both(at), 2 * bits), bits)),
        Op::PackUnsigned => Ok(signed(of_both(at), 2 * bits).clamp(0, ones(bits) as i128) as u128),
        Op::ShlAll => compute(Op::Shl, bits, [lane(a, ty, at), b, 0]),
        Op::LShrAll => compute(Op::LShr, bits, [lane(a, ty, at), b, 0]),
        Op::AShrAll => compute(Op::AShr, bits, [lane(a, ty, at), b, 0]),
        _ if op.shape() == Shape::Convert => convert(op, lane(a, first, at), first.element_bits(), bits),
        _ => compute(op, bits, [a, b, c].map(|value| lane(value, ty, at))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whatever undefined bits hold, the bits that `apply` calls defined stay the same.
    #[test]
    fn defined_bits_do_not_depend_on_undefined_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        let is_uniform = |op: &&Op| matches!(op.shape(), Shape::Same(1..) | Shape::Compare | Shape::Select);
        // These depend on where things are loaded, so they have no arithmetic.
        let finds_address = |op: &Op| {
            use Op::*;
            matches!(op, LocalExec | InitialExec | FromGot | Untracked | GeneralDynamic | LocalDynamic | WithinModule)
        };
        for &op in Op::ALL.iter().filter(is_uniform).filter(|op| !finds_address(op)) {
            for ty in [Ty::I32, Ty::I32.vector(4)].repeat(300) {
                let truth = ty.with_element(Ty::I1);
                let (result, first) = match op {
                    Op::Compare => (truth, Ty::int(5)),
                    Op::Select => (ty, truth),
                    _ => (ty, ty),
                };
                let mut draw = |ty: Ty| from_lanes(ty, |_| (random.u32(..) >> random.u32(..32) >> 1).into());
                let mut arguments = [first, ty, ty].map(|ty| Value { bits: draw(ty), undefined: draw(ty) & draw(ty) });
                arguments[random.usize(..3)].undefined = 0;
                arguments[op.arity()..].fill(Value::default());
                let filled = arguments.map(|value| Value::known(value.bits ^ value.undefined & random.u128(..)));
                let types = Types { result, first, second: ty, narrow: Ty::VOID };
                let [claimed, other] = [arguments, filled].map(|own| apply(op, types, own).unwrap());
                let changed = (claimed.bits ^ other.bits) & !other.undefined;
                assert_eq!(changed & !claimed.undefined, 0, "{op:?} on {arguments:x?}");
            }
        }
    }
}
