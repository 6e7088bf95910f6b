//! The usual `getelementptr`: from one pointer, through structures and arrays.

use super::{Kind, Rest};
use crate::ir::reader::Parser;
use crate::ir::reader::literal::sign_extend;
use crate::ir::{Flags, Op, Scalar, Shape, Type};

impl<'a> Parser<'a> {
    #[inline(never)]
    pub(super) fn usual_element_address(&mut self, rest: &mut Rest<'a>) -> Option<Kind> {
        rest.skip(b"getelementptr ")?;
        let mut flags = if rest.eat(b"inbounds ") { Flags::NSW } else { Flags::empty() };
        flags.set(Flags::NUW, rest.eat(b"nuw "));
        let pointee = self.usual_pointee(rest)?;
        rest.skip(b", ptr ")?;
        self.usual_operand(rest, Type::Ptr(0))?;
        let scales = self.body.words.len();
        let offset = sign_extend(self.usual_indices(rest, pointee)?, self.module.layout.scalar_bits(Scalar::Ptr(0)));
        self.add(Op::Gep { offset, scales: scales as u32 }, Type::Ptr(0), flags)
    }

    #[inline(always)]
    fn usual_pointee(&mut self, rest: &mut Rest<'a>) -> Option<Type> {
        if rest.eat(b"%") {
            return self.module.tables.types.get(rest.word()).copied().filter(|&ty| self.is_sized(ty));
        } else if !rest.0.starts_with(b"[") {
            return rest.scalar();
        }
        self.input.at = self.position(*rest);
        let array = self.sized_type().ok()?;
        rest.0 = &self.input.text[self.input.at..];
        Some(array)
    }

    /// Gives the sum of the constant ones.
    #[inline(always)]
    fn usual_indices(&mut self, rest: &mut Rest<'a>, mut pointee: Type) -> Option<u64> {
        let (mut offset, mut is_first) = (0u64, true);
        loop {
            let Some(bits) = rest.skip(b", i32 ").map(|()| 32).or_else(|| rest.skip(b", i64 ").map(|()| 64)) else {
                return rest.end().map(|()| offset);
            };
            let number = if rest.0.starts_with(b"%") {
                None
            } else {
                Some(sign_extend(rest.integer()? as u64, bits.into()) as u64)
            };
            if !std::mem::take(&mut is_first) {
                let Type::Aggregate(id) = pointee else { return None };
                match *self.types().shape(id) {
                    Shape::Array { element, .. } => pointee = element,
                    _ => {
                        let field = self.types().field(id, number?)?;
                        (pointee, offset) = (field.ty, offset.wrapping_add(field.offset));
                        continue;
                    }
                }
            }
            match number {
                Some(0) => {}
                Some(index) => offset = offset.wrapping_add(self.types().size(pointee).wrapping_mul(index)),
                None => {
                    let scale = Some(self.types().size(pointee)).filter(|&scale| scale != 0)?;
                    self.usual_operand(rest, Type::Int(bits))?;
                    self.body.words.push(scale);
                }
            }
        }
    }
}
