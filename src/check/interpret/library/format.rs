//! `printf`'s conversions, on arguments that lie in the machine's registers and stack.

use super::{Call, Done};
use crate::check::arithmetic::{ones, signed};
use crate::description::Ty;

/// No width or precision is larger.
const MOST_DIGITS: usize = 1 << 15;

#[derive(Default)]
struct Specification {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
}

fn take<'a>(rest: &mut &'a [u8], accept: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, others) = rest.split_at(rest.iter().take_while(|byte| accept(byte)).count());
    *rest = others;
    taken
}

impl Specification {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn padded(&self, prefix: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let (prefix, missing) = (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        match self.has(b'-') {
            true => [prefix, body, &vec![b' '; missing]].concat(),
            false if takes_zeros && self.has(b'0') => [prefix, &vec![b'0'; missing], body].concat(),
            false => [&vec![b' '; missing], prefix, body].concat(),
        }
    }

    fn integer(&self, conversion: u8, value: u128, bits: u32) -> Vec<u8> {
        let (number, is_marked) = (signed(value, bits), self.has(b'#') && value != 0);
        let (prefix, digits) = match conversion {
            b'd' | b'i' => (self.sign(number < 0), number.unsigned_abs().to_string()),
            b'o' => ("", format!("{}{value:o}", if is_marked { "0" } else { "" })),
            b'x' => (if is_marked { "0x" } else { "" }, format!("{value:x}")),
            b'X' => (if is_marked { "0X" } else { "" }, format!("{value:X}")),
            b'p' => ("0x", format!("{value:x}")),
            _ => ("", value.to_string()),
        };
        let digits = if value == 0 { "" } else { &digits };
        let least = self.precision.unwrap_or(1);
        self.padded(prefix, format!("{digits:0>least$}").as_bytes(), self.precision.is_none())
    }

    fn float(&self, conversion: u8, value: f64) -> Vec<u8> {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{size:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let (mut digits, exponent) = match (conversion.to_ascii_lowercase(), precision.max(1)) {
            _ if !value.is_finite() => (if value.is_nan() { "nan" } else { "inf" }.to_owned(), None),
            (b'f', _) => (format!("{size:.precision$}"), None),
            (b'e', _) => (scientific(precision).0, Some(scientific(precision).1)),
            (_, significant) => match scientific(significant - 1) {
                (digits, exponent) if exponent < -4 || exponent >= significant as i32 => (digits, Some(exponent)),
                (_, exponent) => (format!("{size:.*}", (significant as i32 - 1 - exponent) as usize), None),
            },
        };
        if conversion.eq_ignore_ascii_case(&b'g') && digits.contains('.') && !self.has(b'#') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        } else if self.has(b'#') && value.is_finite() && !digits.contains('.') {
            digits.push('.');
        }
        digits.extend(exponent.map(|exponent| format!("e{exponent:+03}")));
        if conversion.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        self.padded(self.sign(value.is_sign_negative()), digits.as_bytes(), value.is_finite())
    }
}

impl Call<'_, '_> {
    pub(super) fn formatted(&mut self, mut format: &[u8]) -> Done<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            text.extend(take(&mut format, |&byte| byte != b'%'));
            if format.split_off_first().is_none() {
                return Ok(text);
            }
            let specification = self.specification(&mut format)?;
            let length = take(&mut format, |byte| b"hlzjtL".contains(byte));
            text.extend(self.converted(&specification, length, format.split_off_first().copied().unwrap_or(b' '))?);
        }
    }

    fn specification(&mut self, format: &mut &[u8]) -> Done<Specification> {
        let mut flags = take(format, |byte| b"-+ #0".contains(byte)).to_vec();
        let width = self.count(format)?;
        flags.extend((width < 0).then_some(b'-'));
        let precision = if take(format, |&byte| byte == b'.').is_empty() { -1 } else { self.count(format)? };
        if width.abs().max(precision) > MOST_DIGITS as i64 {
            return Err(self.fault("cannot-run", &format!("takes no width or precision above {MOST_DIGITS}")));
        }
        Ok(Specification { flags, width: width.unsigned_abs() as usize, precision: precision.try_into().ok() })
    }

    fn count(&mut self, format: &mut &[u8]) -> Done<i64> {
        if !take(format, |&byte| byte == b'*').is_empty() {
            return self.variadic_int();
        }
        let digits = take(format, u8::is_ascii_digit).iter();
        Ok(digits.fold(0i64, |count, digit| count.saturating_mul(10).saturating_add((digit - b'0').into())))
    }

    fn converted(&mut self, specification: &Specification, length: &[u8], conversion: u8) -> Done<Vec<u8>> {
        let bits = match (conversion, length) {
            (b'p' | b's', _) | (_, b"l" | b"z" | b"t") => self.pointer().bits(),
            (b'c', _) | (_, b"hh") => 8,
            (_, b"h") => 16,
            (_, b"") => 32,
            _ => 64,
        };
        let is_known = b"%cspdiuoxX".contains(&conversion) || b"fFeEgG".contains(&conversion) && length != b"L";
        if !is_known {
            let spelled = String::from_utf8_lossy(&[length, &[conversion]].concat()).into_owned();
            return Err(self.fault("cannot-run", &format!("does not know `%{spelled}` in the interpreter")));
        }
        Ok(match conversion {
            b'%' => vec![b'%'],
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' => {
                specification.float(conversion, f64::from_bits(self.number(Ty::F64, true)? as u64))
            }
            _ => {
                let value = self.value(Ty::int(bits.max(self.pointer().bits().min(32))), true)?.cut(bits);
                let value = self.machine.defined(value, "a value that this call prints")? & ones(bits);
                match conversion {
                    b'c' => specification.padded("", &[value as u8], false),
                    b's' => {
                        let text =
                            self.string_at(value as u64, specification.precision.map_or(u64::MAX, |most| most as u64))?;
                        specification.padded("", &text, false)
                    }
                    _ => specification.integer(conversion, value, bits),
                }
            }
        })
    }
}
