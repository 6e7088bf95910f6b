//! Cuts assembly text into statements, words and operands.

pub(super) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '.' | '$')
}

/// The length of the string or character constant that `text` starts with; 0 if it starts with neither.
pub(super) fn quoted_length(text: &str) -> usize {
    match *text.as_bytes() {
        [b'\'', b'\\', ..=0x7f, b'\'', ..] => 4,
        [b'\'', ..=0x7f, b'\'', ..] => 3,
        [b'"', ref rest @ ..] => {
            let mut is_escaped = false;
            let ends = |&byte: &u8| {
                let was_escaped = is_escaped;
                is_escaped = byte == b'\\' && !was_escaped;
                byte == b'"' && !was_escaped
            };
            rest.iter().position(ends).map_or(text.len(), |length| length + 2)
        }
        _ => 0,
    }
}

/// Without comments. Each label is a statement of its own, with its colon.
pub(super) fn statements(mut rest: &str, comment: &str) -> Vec<String> {
    let (mut all, mut line) = (Vec::new(), String::new());
    let mut finish =
        |line: &mut String| all.extend(Some(std::mem::take(line).trim().to_owned()).filter(|it| !it.is_empty()));
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("/*") {
            line.push(' ');
            rest.find("*/").map_or(rest.len(), |end| end + 2)
        } else if rest.starts_with("//") || !comment.is_empty() && rest.starts_with(comment) {
            rest.find('\n').unwrap_or(rest.len())
        } else if matches!(first, '\n' | ';') {
            finish(&mut line);
            1
        } else {
            let length = quoted_length(rest).max(first.len_utf8());
            let is_label = first == ':' && first_word(&line).1.is_empty();
            line += &rest[..length];
            if is_label {
                finish(&mut line);
            }
            length
        };
        rest = &rest[length..];
    }
    finish(&mut line);
    all
}

/// A word or a quoted name, without its quotes, and what follows the blanks after it.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let length =
        if text.starts_with('"') { quoted_length(text) } else { text.find(|c| !is_word(c)).unwrap_or(text.len()) };
    (text[..length].trim_matches('"'), text[length..].trim_start())
}

/// The text before the first comma outside brackets and quotes, and the rest from that comma on.
pub(super) fn first_operand(text: &str) -> (&str, &str) {
    let (mut at, mut depth) = (0, 0);
    while let Some(&byte) = text.as_bytes().get(at).filter(|&&byte| byte != b',' || depth > 0) {
        depth += i32::from(matches!(byte, b'(' | b'[')) - i32::from(matches!(byte, b')' | b']'));
        at += if matches!(byte, b'"' | b'\'') { quoted_length(&text[at..]).max(1) } else { 1 };
    }
    (text[..at].trim(), &text[at..])
}

pub(super) fn operands(text: &str) -> Vec<&str> {
    let mut rest = Some(text).filter(|text| !text.trim().is_empty());
    let next = || {
        let (first, after) = first_operand(rest?);
        rest = after.strip_prefix(',');
        Some(first)
    };
    std::iter::from_fn(next).collect()
}

/// The bytes that the inside of a string stands for.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    let number = |digits: &[u8], radix, most| {
        let values = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        values.fold((0u8, 0), |(byte, length), value| {
            (byte.wrapping_mul(radix as u8).wrapping_add(value as u8), length + 1)
        })
    };
    while let Some(&first) = rest.first() {
        let (byte, length) = match *rest {
            [b'\\', b'0'..=b'7', ..] => Some(number(&rest[1..], 8, 3)).map(|(byte, length)| (byte, length + 1)),
            [b'\\', b'x' | b'X', ..] => {
                Some(number(&rest[2..], 16, usize::MAX)).map(|(byte, length)| (byte, length + 2))
            }
            [b'\\', letter, ..] => {
                Some((b"btnvfr".iter().position(|&known| known == letter).map_or(letter, |at| 8 + at as u8), 2))
            }
            _ => None,
        }
        .unwrap_or((first, 1));
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}
