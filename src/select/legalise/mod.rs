//! Rewrites operations that the target has no rule for into ones that it has. Written once, for all targets.
//!
//! Legality is not declared: it is found by asking the rules, so removing an instruction is always safe.

mod arithmetic;
mod atomic;
mod bits;
mod bulk;
mod condition;
mod float;
mod float_bits;
mod legality;
mod memory;
mod promote;
mod short_floats;
mod split;
mod types;

pub(super) use bulk::Bulk;
pub(super) use float::mode_name;
pub(super) use float_bits::Format;
pub(super) use legality::Legality;
pub(super) use memory::Location;
pub(super) use short_floats::is_short;
pub(super) use types::Form;

use super::Builder;
use super::graph::{Operation, Value};
use crate::description::{Op, Shape};

impl Builder<'_> {
    /// Builds a pure operation that is not selectable as it stands. `None` if there is no way.
    pub(super) fn legalise(&mut self, operation: Operation) -> Option<Value> {
        let Operation { op, ty, args: [a, ..], .. } = operation;
        let from = self[a].ty;
        match op {
            _ if ty.is_vector() || from.is_vector() => Some(self.legalise_vector(operation)),
            Op::Bitcast => Some(self.legalise_bitcast(ty, a)),
            _ if ty.is_float() || from.is_float() => self.expand_float(operation),
            _ if op.shape() == Shape::Convert => self.legalise_resize(op, ty, a),
            _ => match self.form(ty) {
                Form::Promoted(wide) => self.promote(operation, wide),
                Form::Halves(_) => self.split(operation),
                _ => self.promote_to_selectable(operation),
            }
            .or_else(|| self.expand_bits(operation))
            .or_else(|| self.expand_arithmetic(operation)),
        }
    }
}
