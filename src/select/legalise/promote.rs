//! Does an integer operation in a wider type.

use crate::description::{Op, Shape, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};

/// How argument `at` of `op` must be widened for the low bits of the result to be right.
fn extension_for(op: Op, at: usize) -> Option<Op> {
    use Op::*;
    match op {
        Shl | AShr if at == 1 => Some(ZExt),
        Add | Sub | Mul | And | Or | Xor | Shl | SExtIn | CtzNonzero | Ctz | Bswap | BitReverse => Some(AnyExt),
        UDiv | URem | LShr | UMin | UMax | USubSat | Popcount | Clz | ClzNonzero => Some(ZExt),
        SDiv | SRem | AShr | SMin | SMax | Abs => Some(SExt),
        _ => None,
    }
}

impl Builder<'_> {
    /// `None` for an operation that widening does not serve.
    pub(super) fn promote(&mut self, operation: Operation, wide: Ty) -> Option<Value> {
        let Operation { op, ty, .. } = operation;
        let arguments = operation.arguments().iter().enumerate();
        let mut arguments: Values =
            arguments.map(|(at, &a)| Some(self.convert(extension_for(op, at)?, wide, a))).collect::<Option<_>>()?;
        if op == Op::Ctz {
            // A set bit above the value stops the count at its width.
            let low = self.low_mask(wide, ty.bits());
            let above = self.not(low);
            arguments[0] = self.binary(Op::Or, arguments[0], above);
        }
        let wide_op = if op == Op::Ctz { Op::CtzNonzero } else { op };
        let result = self.make(Operation::new(wide_op, wide, &arguments).narrowed(operation.narrow));
        let extra = i64::from(wide.bits() - ty.bits());
        let result = match op {
            Op::Clz | Op::ClzNonzero => self.immediate(Op::Sub, result, extra),
            Op::Bswap | Op::BitReverse => self.immediate(Op::LShr, result, extra),
            _ => result,
        };
        Some(self.convert(Op::Trunc, ty, result))
    }

    /// For a legal type: widens to the next one that has the operation.
    pub(super) fn promote_to_selectable(&mut self, operation: Operation) -> Option<Value> {
        let is_count = matches!(operation.op, Op::Clz | Op::Ctz | Op::ClzNonzero | Op::CtzNonzero | Op::Popcount);
        let wide = self.wider_ints(operation.ty).into_iter().find(|&wide| {
            matches!(operation.op.shape(), Shape::Same(_)) && self.has(operation.op, wide)
                || is_count && wide == Ty::I32
        })?;
        self.promote(operation, wide)
    }

    /// The legal integer types wider than `ty`, the narrowest first.
    pub(in crate::select) fn wider_ints(&self, ty: Ty) -> smallvec::SmallVec<[Ty; 4]> {
        self.legality.ints.iter().copied().filter(|wide| wide.bits() > ty.bits()).collect()
    }
}
