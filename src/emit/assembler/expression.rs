//! Expressions, with the operators and precedence of the GNU assembler.

use super::lines::{first_word, is_word, quoted_length, unescape};
use super::{Assembler, Outcome};
use crate::description::ModifierId;
use crate::mir::Symbol;

/// `plus - minus + number`
#[derive(Clone, Copy, Default)]
pub(in crate::emit) struct Value {
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
    pub number: i64,
    pub modifier: ModifierId,
}

/// With how tightly each binds. One that starts another comes after it.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("<<", 6), (">>", 6), ("==", 3), ("!=", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", 4), ("-", 4), ("|", 5), ("&", 5), ("^", 5), ("*", 6), ("/", 6), ("%", 6),
];

impl From<i64> for Value {
    fn from(number: i64) -> Value {
        Value { number, ..Value::default() }
    }
}

impl Value {
    pub fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.number)
    }

    fn negated(self) -> Value {
        Value { plus: self.minus, minus: self.plus, number: self.number.wrapping_neg(), ..self }
    }

    fn sum(self, other: Value) -> Option<Value> {
        let one = |a: Option<Symbol>, b: Option<Symbol>| a.and(b).is_none().then_some(a.or(b));
        let (plus, minus) = (one(self.plus, other.plus)?, one(self.minus, other.minus)?);
        Some(Value {
            plus,
            minus,
            number: self.number.wrapping_add(other.number),
            modifier: self.modifier.max(other.modifier),
        })
    }

    fn apply(self, operator: &str, other: Value) -> Option<Value> {
        if let "+" | "-" = operator {
            return self.sum(if operator == "+" { other } else { other.negated() });
        }
        let (a, b) = (self.as_number()?, other.as_number()?);
        let truth = |holds: bool| -i64::from(holds);
        Some(Value::from(match operator {
            "||" => (a != 0 || b != 0).into(),
            "&&" => (a != 0 && b != 0).into(),
            "<<" => a.unbounded_shl(b.try_into().ok()?),
            ">>" => a.cast_unsigned().unbounded_shr(b.try_into().ok()?).cast_signed(),
            "==" => truth(a == b),
            "!=" => truth(a != b),
            "<=" => truth(a <= b),
            ">=" => truth(a >= b),
            "<" => truth(a < b),
            ">" => truth(a > b),
            "|" => a | b,
            "&" => a & b,
            "^" => a ^ b,
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b)?,
            _ => a.checked_rem(b)?,
        }))
    }
}

fn literal(word: &str) -> Option<i64> {
    let word = word.to_ascii_lowercase();
    let word = word.trim_end_matches(['u', 'l']);
    let prefixed = [("0x", 16), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((word.strip_prefix(prefix).filter(|digits| !digits.is_empty())?, radix)));
    let (digits, radix) = prefixed.unwrap_or((word, 10));
    u64::from_str_radix(digits, radix).ok().map(u64::cast_signed)
}

pub(super) fn strip_ignoring_case<'t>(text: &'t str, prefix: &str) -> Option<&'t str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

impl Assembler<'_> {
    /// All of `text` as one expression.
    pub(super) fn value(&mut self, mut text: &str) -> Outcome<Value> {
        let whole = text;
        let value = self.expression(&mut text, 0).filter(|_| text.trim().is_empty());
        value.ok_or_else(|| format!("`{}` is no expression that the assembler can work out", whole.trim()))
    }

    pub(super) fn number(&mut self, text: &str) -> Outcome<i64> {
        self.value(text)?.as_number().ok_or_else(|| format!("`{}` must be a number that needs no address", text.trim()))
    }

    /// Reads as much of `text` as is an expression whose operators bind more tightly than `above`.
    pub(super) fn expression(&mut self, text: &mut &str, above: u8) -> Option<Value> {
        let mut value = self.nested(|assembler| Ok(assembler.term(text))).ok()??;
        loop {
            *text = text.trim_start();
            let next = OPERATORS.iter().find(|(operator, _)| text.starts_with(operator));
            let Some(&(operator, strength)) = next.filter(|(_, strength)| *strength > above) else {
                return Some(value);
            };
            *text = &text[operator.len()..];
            value = value.apply(operator, self.expression(text, strength)?)?;
        }
    }

    fn term(&mut self, text: &mut &str) -> Option<Value> {
        *text = text.trim_start();
        for (modifier, info) in self.emitter.target.modifiers.entries() {
            if let Some(inside) = strip_ignoring_case(text, &info.syntax.0).filter(|_| !info.syntax.0.is_empty()) {
                *text = inside;
                let value = self.expression(text, 0).filter(|value| value.plus.is_some())?;
                *text = text.strip_prefix(&*info.syntax.1)?;
                return Some(Value { modifier, ..value });
            }
        }
        let first = text.chars().next()?;
        if let '(' | '-' | '+' | '~' | '!' = first {
            *text = &text[1..];
            let value = self.expression(text, if first == '(' { 0 } else { u8::MAX })?;
            return match first {
                '(' => text.strip_prefix(')').map(|rest| *text = rest).map(|()| value),
                '-' => Some(value.negated()),
                '+' => Some(value),
                _ => value.as_number().map(|number| if first == '~' { !number } else { (number == 0).into() }.into()),
            };
        }
        if let ('\'', length @ 3..) = (first, quoted_length(text)) {
            let byte = unescape(&text[1..length - 1])[0];
            *text = &text[length..];
            return Some(i64::from(byte).into());
        }
        (first == '"' || is_word(first) && first != '$').then_some(())?;
        let word;
        (word, *text) = first_word(text);
        if first.is_ascii_digit() { self.numeral(word) } else { self.symbol(word, first == '"', text) }
    }

    /// A number, or a reference such as `1b` to a numbered label.
    fn numeral(&mut self, word: &str) -> Option<Value> {
        let label = word.strip_suffix(['b', 'f']).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        let Some(label) = label else { return literal(word).map(Value::from) };
        let count = self.numbered.get(label).copied().unwrap_or(0) + u32::from(word.ends_with('f'));
        Some(Value { plus: Some(Symbol::External(self.numbered_label(label, count))), ..Value::default() })
    }

    fn symbol(&mut self, name: &str, is_quoted: bool, after: &mut &str) -> Option<Value> {
        if let Some(&number) = self.definitions.constants.get(name) {
            return Some(number.into());
        }
        let symbol = match self.operands.get(name) {
            Some(&symbol) => symbol,
            None if !is_quoted && self.catalogue.registers.contains_key(name) => return None,
            None => Symbol::External(if name == "." { self.here() } else { self.name(name) }),
        };
        let modifiers = self.emitter.target.modifiers.entries().filter(|(_, info)| info.syntax.0.is_empty());
        let endings = modifiers.filter_map(|(id, info)| Some((id, strip_ignoring_case(after, &info.syntax.1)?)));
        let (modifier, rest) = endings.min_by_key(|(_, rest)| rest.len())?;
        *after = rest;
        Some(Value { plus: Some(symbol), modifier, ..Value::default() })
    }
}
