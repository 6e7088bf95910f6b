//! Extensions and truncations that cancel, or that a load can do.

use crate::description::{Op, Ty};
use crate::select::Builder;
use crate::select::builder::low_bits;
use crate::select::graph::{Node, Operation, Placement, Value};

impl Builder<'_> {
    pub(super) fn simplify_conversion(&mut self, op: Op, to: Ty, a: Value) -> Option<Value> {
        use Op::*;
        let (node, from) = (self[a].operation, self[a].ty);
        let inner = node.args[0];
        match (op, node.op) {
            (AnyExt | Trunc | Bitcast, Undef) => Some(self.undefined(to)),
            (ZExt, Const) => {
                let number = self.graph.number(a)?;
                let fits = number >= 0 || from.element_bits() < 64;
                fits.then(|| self.constant(to, number & low_bits(from.element_bits()) as i64))
            }
            (SExt | AnyExt | Trunc | Splat, Const) => Some(self.constant(to, self.graph.number(a)?)),
            (Bitcast, Const) if to.lanes() == from.lanes() => Some(self.constant(to, self.graph.number(a)?)),
            (Bitcast, Bitcast) => Some(self.convert(Bitcast, to, inner)),
            _ if to.is_vector() || from.is_vector() => None,
            (ZExt | SExt | AnyExt, ZExt) | (SExt | AnyExt, SExt) | (AnyExt, AnyExt) if self[inner].op != Compare => {
                Some(self.convert(node.op, to, inner))
            }
            (Trunc, ZExt | SExt | AnyExt | Trunc) if self[inner].op != Compare => Some(self.resize(node.op, to, inner)),
            (AnyExt, Trunc) => Some(self.resize(AnyExt, to, inner)),
            (ZExt, Trunc) if self.width(inner) <= from.bits() => Some(self.resize(ZExt, to, inner)),
            (SExt, Trunc) if self.fits_signed(inner, from.bits()) => Some(self.resize(SExt, to, inner)),
            (ZExt | AnyExt, Load | LoadZExt) => self.widen_load(a, LoadZExt, to),
            (SExt, LoadZExt) => self.widen_load(a, LoadZExt, to),
            (SExt, Load) | (SExt | AnyExt, LoadSExt) => self.widen_load(a, LoadSExt, to),
            _ => None,
        }
    }

    /// Whether zero extension is one step, for a value that sign extension would serve as well.
    pub(in crate::select) fn is_cheap_to_zero_extend(&mut self, to: Ty, a: Value) -> bool {
        let from = self[a].ty;
        !from.is_scalar_int() || !self.is_legal(from) || !self.is_legal(to) || self.has_for(Op::ZExt, to, &[from])
    }

    pub(in crate::select) fn fits_signed(&self, value: Value, bits: u32) -> bool {
        self[value].ty.bits() - u32::from(self[value].known.signs) <= bits
    }

    pub(super) fn simplify_sign_extension(&mut self, a: Value, narrow: Ty) -> Option<Value> {
        let node = self[a].operation;
        if let Some(number) = self.graph.number(a) {
            return Some(self.constant(node.ty, crate::select::builder::sign_extend(number, narrow.bits())));
        }
        if node.ty.is_vector() {
            return None;
        }
        if self.fits_signed(a, narrow.bits()) {
            return Some(a);
        }
        if node.op != Op::LoadZExt || node.narrow != narrow {
            return None;
        }
        let mask = self.low_mask(node.ty, narrow.bits());
        self.replace_load(a, Operation { op: Op::LoadSExt, ..node }, Operation::new(Op::And, node.ty, &[a, mask]))
    }

    fn widen_load(&mut self, load: Value, op: Op, to: Ty) -> Option<Value> {
        let old = self[load].operation;
        let narrow = if old.op == Op::Load { old.ty } else { old.narrow };
        self.replace_load(load, Operation { op, ty: to, narrow, ..old }, Operation::new(Op::Trunc, old.ty, &[load]))
    }

    /// Puts the load `new` where `old` stood, and turns `old` into `recover` of it, for its other users.
    fn replace_load(&mut self, old: Value, new: Operation, mut recover: Operation) -> Option<Value> {
        if self[old].placement != Placement::Pure || !self.is_selectable(new) {
            return None;
        }
        let node = Node { operation: new, known: self.known_bits(&new), ..self[old] };
        let load = self.graph.nodes.push(node);
        recover.args[0] = load;
        self.is_selectable(recover).then(|| {
            self.graph[old] = Node { operation: recover, previous: load, ..self[old] };
            load
        })
    }
}
