//! The text that is left, read strictly as LLVM prints it.

use crate::ir::reader::cursor::word_length;
use crate::ir::{Access, Align, Flags, FloatKind, Type};

/// A step that gives `None` may have consumed anything. None looks at what follows its token: the next one must.
#[derive(Clone, Copy)]
pub(super) struct Rest<'a>(pub &'a [u8]);

impl<'a> Rest<'a> {
    #[inline(always)]
    pub fn eat<const N: usize>(&mut self, expected: &[u8; N]) -> bool {
        self.0.split_first_chunk::<N>().is_some_and(|(found, rest)| {
            found == expected && {
                self.0 = rest;
                true
            }
        })
    }

    #[inline(always)]
    pub fn skip<const N: usize>(&mut self, expected: &[u8; N]) -> Option<()> {
        self.eat(expected).then_some(())
    }

    /// Of up to nine digits, without leading zeros.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u32> {
        let digits = self.0.first_chunk::<10>()?;
        let (mut value, mut length) = (u32::from(digits[0].wrapping_sub(b'0')), 1);
        (value < 10).then_some(())?;
        if value != 0 {
            while length < 9 && digits[length].is_ascii_digit() {
                (value, length) = (value * 10 + u32::from(digits[length] - b'0'), length + 1);
            }
        }
        self.0 = &self.0[length..];
        Some(value)
    }

    /// Of up to nineteen digits, in 64 bits.
    #[inline(always)]
    pub fn integer(&mut self) -> Option<i64> {
        let (is_negative, mut value, mut length) = (self.eat(b"-"), 0_u64, 0);
        while let Some(&digit @ b'0'..=b'9') = self.0.get(length).filter(|_| length < 19) {
            (value, length) = (value * 10 + u64::from(digit - b'0'), length + 1);
        }
        self.0 = &self.0[length..];
        (length > 0).then_some(if is_negative { value.wrapping_neg() } else { value } as i64)
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        let word;
        (word, self.0) = self.0.split_at(word_length(self.0));
        word
    }

    #[inline(always)]
    pub fn scalar(&mut self) -> Option<Type> {
        let (ty, length) = match self.0.first_chunk()? {
            b"ptr" => (Type::Ptr(0), 3),
            b"i32" => (Type::Int(32), 3),
            b"i64" => (Type::Int(64), 3),
            b"i16" => (Type::Int(16), 3),
            [b'i', b'8', _] => (Type::Int(8), 2),
            [b'i', b'1', _] => (Type::BOOL, 2),
            _ => return self.skip(b"double").map(|()| Type::Float(FloatKind::Double)),
        };
        self.0 = &self.0[length..];
        Some(ty)
    }

    /// Reads those among `allowed` that come next, in LLVM's order.
    #[inline(always)]
    pub fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        if !matches!(self.0, [b'i' | b'p', ..]) {
            flags.set(Flags::NUW, allowed.contains(Flags::NUW) && self.eat(b"nuw "));
            flags.set(Flags::NSW, allowed.contains(Flags::NSW) && self.eat(b"nsw "));
            flags.set(Flags::NNEG, allowed.contains(Flags::NNEG) && self.eat(b"nneg "));
            flags.set(Flags::EXACT, allowed.contains(Flags::EXACT) && self.eat(b"exact "));
            flags.set(Flags::DISJOINT, allowed.contains(Flags::DISJOINT) && self.eat(b"disjoint "));
        }
        flags
    }

    #[inline(always)]
    pub fn alignment(&mut self) -> Option<Access> {
        self.skip(b", align ")?;
        Some(Access { align: Align::new(self.number()?.into())?, ..Access::default() })
    }

    /// Past the metadata that most loads and stores have, if it comes next.
    #[inline(always)]
    pub fn after_tbaa(self) -> Rest<'a> {
        let mut after = self;
        if after.eat(b", !tbaa !") && after.number().is_some() { after } else { self }
    }

    /// Whether the next instruction of the block starts on the next line.
    #[inline(always)]
    pub fn is_at_line_end(&self) -> bool {
        matches!(self.0, [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..])
    }

    /// Whether the operands end here, at the next instruction or at metadata.
    #[inline(always)]
    pub fn end(&self) -> Option<()> {
        (self.is_at_line_end() || self.0.starts_with(b", !")).then_some(())
    }
}
