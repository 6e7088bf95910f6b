//! Floats as fields of bits: constants of every format, and conversions with integers too wide for any library.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::graph::Value;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// The widths of a format's fields. The x87 also stores the bit before the fraction, which `sign_and_magnitude` drops.
#[derive(Clone, Copy)]
pub(in crate::select) struct Format {
    pub exponent: u32,
    pub fraction: u32,
}

impl Format {
    pub fn of(ty: Ty) -> Format {
        let (exponent, fraction) = match ty.element() {
            Ty::F16 => (5, 10),
            Ty::BF16 => (8, 7),
            Ty::F32 => (8, 23),
            Ty::F64 => (11, 52),
            Ty::F80 => (15, 63),
            _ => (15, 112),
        };
        Format { exponent, fraction }
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent - 1)) - 1
    }

    pub fn infinity(self) -> u128 {
        ((1 << self.exponent) - 1) << self.fraction
    }
}

fn scaled_bits<T: Float>(number: f64, power: u32) -> u128
where
    Double: FloatConvert<T>,
{
    let converted: T = Double::from_bits(number.to_bits().into()).convert(&mut false).value;
    converted.scalbn(power as i32).to_bits()
}

impl Builder<'_> {
    pub(in crate::select) fn float_constant(&mut self, ty: Ty, number: f64) -> Value {
        self.scaled_constant(ty, number, 0)
    }

    /// `number` times two to the `power`, which may be an infinity.
    pub fn scaled_constant(&mut self, ty: Ty, number: f64, power: u32) -> Value {
        let bits = match ty.element() {
            Ty::F16 => scaled_bits::<Half>(number, power),
            Ty::BF16 => scaled_bits::<BFloat>(number, power),
            Ty::F32 => scaled_bits::<Single>(number, power),
            Ty::F64 => u128::from((number * 2f64.powi(power as i32)).to_bits()),
            Ty::F80 => scaled_bits::<X87DoubleExtended>(number, power),
            _ => scaled_bits::<Quad>(number, power),
        };
        self.constant_bits(ty, bits)
    }

    /// A scalar with these bits, or a vector with them in every lane.
    pub(in crate::select) fn constant_bits(&mut self, ty: Ty, bits: u128) -> Value {
        if ty.element_bits() <= 64 {
            return self.constant(ty, bits as i64);
        }
        let lane = self.wide_constant(ty.element(), &[bits as u64, (bits >> 64) as u64]);
        self.convert(Op::Splat, ty, lane)
    }

    /// Whether a float's sign is set, and an integer of its size with its exponent just above its fraction.
    pub(in crate::select) fn sign_and_magnitude(&mut self, a: Value) -> (Value, Value) {
        let (ty, format) = (self[a].ty, Format::of(self[a].ty));
        let bits = self.convert(Op::Bitcast, ty.as_int(), a);
        let (is_negative, mut magnitude) =
            (self.compare_with(Cond::Slt, bits, 0), self.extend_in(Op::ZExt, bits, ty.element_bits() - 1));
        if ty.element() == Ty::F80 {
            let (lowered, fraction) =
                (self.immediate(Op::LShr, magnitude, 1), self.low_mask(ty.as_int(), format.fraction));
            magnitude = self.blend(fraction, magnitude, lowered);
        }
        (is_negative, magnitude)
    }

    /// The reverse, for a magnitude that is not subnormal, in an integer at least as wide as the float.
    fn float_from(&mut self, ty: Ty, is_negative: Value, magnitude: Value) -> Value {
        let mut bits = self.convert(Op::Trunc, ty.as_int(), magnitude);
        if ty == Ty::F80 {
            let (raised, fraction) = (self.immediate(Op::Shl, bits, 1), self.low_mask(ty.as_int(), 63));
            let (spread, is_normal) = (self.blend(fraction, bits, raised), self.compare_with(Cond::Ne, bits, 0));
            let leading = self.constant_bits(ty.as_int(), 1 << 63);
            let whole = self.binary(Op::Or, spread, leading);
            bits = self.select(is_normal, whole, bits);
        }
        let sign = self.convert(Op::ZExt, ty.as_int(), is_negative);
        let sign = self.immediate(Op::Shl, sign, (ty.bits() - 1).into());
        let signed = self.binary(Op::Or, bits, sign);
        self.convert(Op::Bitcast, ty, signed)
    }

    /// An integer type with room for a value of either type.
    fn common_int(int: Ty, float: Ty) -> Ty {
        Ty::int(int.bits().max(float.bits()).next_power_of_two().max(32))
    }

    /// Rounds to the nearest, and to even on a tie.
    pub(super) fn integer_to_float_by_bits(&mut self, is_signed: bool, to: Ty, a: Value) -> Value {
        let (format, wide) = (Format::of(to), Self::common_int(self[a].ty, to));
        let a = self.convert(if is_signed { Op::SExt } else { Op::ZExt }, wide, a);
        let is_negative = if is_signed { self.compare_with(Cond::Slt, a, 0) } else { self.truth(false) };
        let size = if is_signed { self.unary(Op::Abs, a) } else { a };
        let zeros = self.unary(Op::ClzNonzero, size);
        let (normal, precision) = (self.binary(Op::Shl, size, zeros), i64::from(format.fraction + 1));
        let (kept, rest) = (
            self.immediate(Op::LShr, normal, i64::from(wide.bits()) - precision),
            self.immediate(Op::Shl, normal, precision),
        );
        let (odd, half) = (self.immediate(Op::And, kept, 1), self.sign_bit(wide));
        let rest = self.binary(Op::Or, rest, odd);
        let rounds_up = self.compare(Cond::Ugt, rest, half);

        // The leading bit, and a carry out of the fraction, each add one to the exponent.
        let int = Ty::int(to.bits().next_power_of_two().max(32));
        let (zeros, highest) = (
            self.convert(Op::Trunc, Ty::I32, zeros),
            self.constant(Ty::I32, format.bias() + i64::from(wide.bits()) - 2),
        );
        let (exponent, most) = (self.binary(Op::Sub, highest, zeros), self.constant(Ty::I32, 2 * format.bias()));
        let exponent = self.binary(Op::UMin, exponent, most);
        let exponent = self.convert(Op::ZExt, int, exponent);
        let field = self.immediate(Op::Shl, exponent, format.fraction.into());
        let terms = [self.convert(Op::Trunc, int, kept), self.convert(Op::ZExt, int, rounds_up)];
        let sum = terms.into_iter().fold(field, |sum, term| self.binary(Op::Add, sum, term));
        let (infinity, zero) = (self.constant_bits(int, format.infinity()), self.constant(int, 0));
        let (magnitude, is_zero) = (self.binary(Op::UMin, sum, infinity), self.compare_with(Cond::Eq, size, 0));
        let magnitude = self.select(is_zero, zero, magnitude);
        self.float_from(to, is_negative, magnitude)
    }

    pub(super) fn float_to_integer_by_bits(&mut self, is_signed: bool, to: Ty, a: Value) -> Value {
        let (format, wide) = (Format::of(self[a].ty), Self::common_int(to, self[a].ty));
        let (is_negative, magnitude) = self.sign_and_magnitude(a);
        let exponent = self.immediate(Op::LShr, magnitude, format.fraction.into());
        let exponent = self.convert(Op::Trunc, Ty::I32, exponent);

        // With the leading bit at the top, every number in range is a shift to the right.
        let (widened, leading) = (self.convert(Op::ZExt, wide, magnitude), self.sign_bit(wide));
        let fraction = self.immediate(Op::Shl, widened, (wide.bits() - 1 - format.fraction).into());
        let (normal, highest) = (
            self.binary(Op::Or, fraction, leading),
            self.constant(Ty::I32, format.bias() + i64::from(wide.bits()) - 1),
        );
        let amount = self.binary(Op::Sub, highest, exponent);
        let amount = self.convert(Op::ZExt, wide, amount);
        let (size, zero) = (self.binary(Op::LShr, normal, amount), self.constant(wide, 0));
        let is_below_one = self.compare_with(Cond::Ult, exponent, format.bias());
        let mut result = self.select(is_below_one, zero, size);
        if is_signed {
            let negated = self.negate(result);
            result = self.select(is_negative, negated, result);
        }
        self.convert(Op::Trunc, to, result)
    }
}
