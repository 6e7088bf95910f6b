//! Turns numeric literals into bits.

use super::Parser;
use super::cursor::decimal;
use crate::ir::{ConstantKind, FloatKind, Type};
use crate::support::{Result, Slice};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// The low `bits` of `value`, for `bits` from 1 up.
#[inline]
pub(super) fn truncate(value: u64, bits: u32) -> u64 {
    value & (u64::MAX >> 64u32.saturating_sub(bits))
}

#[inline]
pub(super) fn sign_extend(value: u64, bits: u32) -> i64 {
    let spare = 64u32.saturating_sub(bits);
    (value << spare) as i64 >> spare
}

impl Parser<'_> {
    /// Reads a number of type `ty`.
    #[inline]
    pub(super) fn literal(&mut self, ty: Type) -> Result<ConstantKind> {
        match ty {
            Type::Int(bits) => self.integer(bits.into()),
            Type::Float(kind) => self.float(kind),
            _ => Err(self.not_a_value_of(self.input.at, ty)),
        }
    }

    /// As in LLVM, a number too large for its type wraps.
    #[inline]
    fn integer(&mut self, bits: u32) -> Result<ConstantKind> {
        if bits <= 64
            && let Some(value) = self.input.small_number(self.input.at)
        {
            return Ok(ConstantKind::Bits(truncate(value.into(), bits)));
        }
        let (at, word) = (self.input.at, self.input.word());
        let (negative, digits) = word.strip_prefix(b"-").map_or((false, word), |digits| (true, digits));
        if let Some(value) = decimal(digits).filter(|_| bits <= 64) {
            return Ok(ConstantKind::Bits(truncate(if negative { value.wrapping_neg() } else { value }, bits)));
        }
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err(self.not_a_value_of(at, Type::Int(bits as u16)));
        }
        Ok(self.scalar_constant(bits, |words| {
            for digit in digits {
                multiply_add(words, 10, u64::from(digit - b'0'));
            }
            if negative {
                words.iter_mut().for_each(|word| *word = !*word);
                multiply_add(words, 1, 1);
            }
        }))
    }

    /// A scalar whose words, zero at first, are set by `fill`.
    pub(super) fn scalar_constant(&mut self, bits: u32, fill: impl FnOnce(&mut [u64])) -> ConstantKind {
        if bits <= 64 {
            let mut word = [0];
            fill(&mut word);
            return ConstantKind::Bits(truncate(word[0], bits));
        }
        let slice = Slice::append(&mut self.body.words, std::iter::repeat_n(0, bits.div_ceil(64) as usize));
        let words = &mut self.body.words[slice.range()];
        fill(words);
        let top = words.len() - 1;
        words[top] = truncate(words[top], bits - 64 * top as u32);
        ConstantKind::Wide(slice)
    }

    fn float(&mut self, kind: FloatKind) -> Result<ConstantKind> {
        let at = self.input.at;
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
        let word = &self.input.text[at..at + self.input.text[at..].iter().take_while(is_part).count()];
        self.input.pass(word);
        let Some(bits) = str::from_utf8(word).ok().and_then(|text| float_bits(text, kind)) else {
            return Err(self.input.token_error(at, &format!("is not an exact `{}`", kind.name())));
        };
        Ok(self.scalar_constant(kind.bits(), |words| {
            words.iter_mut().zip([bits as u64, (bits >> 64) as u64]).for_each(|(word, part)| *word = part);
        }))
    }
}

fn multiply_add(words: &mut [u64], factor: u64, mut carry: u64) {
    for word in words {
        (*word, carry) = word.carrying_mul(factor, carry);
    }
}

fn float_bits(text: &str, kind: FloatKind) -> Option<u128> {
    let Some(digits) = text.strip_prefix("0x") else { return from_double(text.parse::<f64>().ok()?.to_bits(), kind) };
    let hex = |digits| u128::from_str_radix(digits, 16).ok();
    let bits = match (digits.split_at_checked(1)?, kind) {
        (("H", digits), FloatKind::Half) | (("R", digits), FloatKind::BFloat) | (("K", digits), FloatKind::X86Fp80) => {
            hex(digits)?
        }
        // The low half is written first.
        (("L", digits), FloatKind::Fp128) if digits.len() == 32 => hex(digits)?.rotate_left(64),
        _ => from_double(hex(digits)?.try_into().ok()?, kind)?,
    };
    (bits.unbounded_shr(kind.bits()) == 0).then_some(bits)
}

/// Any type's constant may be written as the `double` of the same value.
fn from_double(bits: u64, kind: FloatKind) -> Option<u128> {
    match kind {
        FloatKind::Double => Some(bits.into()),
        FloatKind::Half => convert::<Half>(bits),
        FloatKind::BFloat => convert::<BFloat>(bits),
        FloatKind::Float => convert::<Single>(bits),
        FloatKind::X86Fp80 => convert::<X87DoubleExtended>(bits),
        FloatKind::Fp128 => convert::<Quad>(bits),
    }
}

fn convert<T: Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<T>,
{
    let (double, mut is_inexact) = (Double::from_bits(bits.into()), false);
    let converted: T = double.convert(&mut is_inexact).value;
    // Conversion makes a signalling NaN quiet, but the text means the same payload.
    let quiet_bit = u128::from(double.is_signaling()) << (T::PRECISION - 2);
    (!is_inexact).then(|| converted.to_bits() & !quiet_bit)
}
