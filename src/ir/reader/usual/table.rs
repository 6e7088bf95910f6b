//! The usual table in an initialiser: an array or structure of integers.

use super::Rest;
use crate::ir::reader::Parser;
use crate::ir::{AggregateId, Shape, Type};
use smallvec::SmallVec;

/// The offset, the width and the value of each.
type Members = SmallVec<[(u64, u16, u64); 4]>;

impl Parser<'_> {
    pub(in crate::ir::reader) fn usual_members(&mut self, id: AggregateId) -> Option<Members> {
        let (types, mut rest) = (self.types(), Rest(&self.input.text[self.input.at..]));
        let stride = match *types.shape(id) {
            Shape::Array { element, .. } if rest.eat(b"[") => Some((element, types.size(element))),
            Shape::Struct { packed: false, .. } if rest.eat(b"{ ") => None,
            _ => return None,
        };
        let mut members = Members::new();
        for index in 0..types.field_count(id) {
            let field = || types.field(id, index).map(|field| (field.ty, field.offset));
            let (ty, offset) = stride.map(|(element, size)| (element, index * size)).or_else(field)?;
            let Type::Int(bits @ (8 | 16 | 32 | 64)) = ty else { return None };
            ((index == 0 || rest.eat(b", ")) && rest.scalar() == Some(ty) && rest.eat(b" ")).then_some(())?;
            members.push((offset, bits, rest.integer()? as u64));
        }
        if stride.is_some() { rest.skip(b"]") } else { rest.skip(b" }") }?;
        self.input.move_to(self.position(rest));
        Some(members)
    }
}
