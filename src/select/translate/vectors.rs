//! The intrinsics that rearrange the lanes of vectors, and those on matrices.

use super::Translator;
use crate::description::{Cond, Op, Ty};
use crate::ir::{self, CallId, InstructionId, Vector};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::Value;
use crate::select::legalise::Location;

impl Translator<'_> {
    pub(super) fn rearrange(&mut self, kind: Vector, id: InstructionId, site: CallId, arguments: &[Value]) -> Value {
        let ty = self.ty(self.body.instructions[id].ty);
        let result = match kind {
            Vector::LoadMatrix | Vector::StoreMatrix => self.access_matrix(ty, site, arguments),
            _ => self.builder.rearranged(kind, ty, arguments),
        };
        result.unwrap_or_else(|| self.builder.refuse(ty, "this intrinsic's numbers do not fit its vectors".into()))
    }

    fn access_matrix(&mut self, result: Ty, site: CallId, arguments: &[Value]) -> Option<Value> {
        let is_store = result == Ty::VOID;
        let &[address, stride, is_volatile, rows, columns] = &arguments[is_store.into()..] else { return None };
        let ty = if is_store { self.builder[arguments[0]].ty } else { result };
        let (rows, columns) = (self.builder.count(rows)?, self.builder.count(columns)?);
        (rows * columns == ty.lanes() && ty.element_bits().is_multiple_of(8)).then_some(())?;

        let (size, volatile) =
            (ty.element().bytes().next_power_of_two(), self.builder.graph.number(is_volatile) != Some(0));
        let stated = self.body.call_parameters(site)[usize::from(is_store)].align.unwrap_or(ir::Align::BYTE);
        let access =
            self.builder.accessed(address, ir::Access { align: stated, volatile, ..Default::default() }).access;
        let builder = &mut self.builder;
        let stride = builder.resize(Op::ZExt, builder.pointer, stride);
        let (step, mut column) = (builder.immediate(Op::Mul, stride, size.into()), address);
        let mut places = Vec::<Location>::new();
        for _ in 0..columns {
            let mut start = builder.location(column, size.min(1 << access.alignment_log2));
            start.access.access = access.access;
            places.extend((0..rows).map(|row| builder.advance(start, (row * size).into())));
            column = builder.binary(Op::Add, column, step);
        }
        if is_store {
            places.into_iter().zip(builder.lanes(arguments[0])).for_each(|(at, lane)| builder.store(at, lane));
            return Some(Value::NONE);
        }
        let lanes: Values = places.into_iter().map(|at| builder.load(ty.element(), at)).collect();
        Some(builder.build_vector(ty, &lanes))
    }
}

impl Builder<'_> {
    /// A constant argument that could be a number of lanes.
    fn count(&self, argument: Value) -> Option<u32> {
        u16::try_from(self.graph.number(argument)?).ok().map(u32::from)
    }

    /// The vector whose lane `n` is lane `pick(n)` of `a` followed by `b`.
    fn picking(&mut self, ty: Ty, [a, b]: [Value; 2], pick: impl Fn(u32) -> u32) -> Value {
        self.shuffle(ty, a, b, &(0..ty.lanes()).map(pick).collect::<Vec<_>>())
    }

    /// `None` if a constant argument is out of range.
    fn rearranged(&mut self, kind: Vector, ty: Ty, arguments: &[Value]) -> Option<Value> {
        let [a, b, c] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(Value::NONE));
        let (from, lanes) = (self[a].ty, self[a].ty.lanes());
        Some(match kind {
            Vector::Reverse => self.picking(ty, [a; 2], |lane| lanes - 1 - lane),
            Vector::Splice | Vector::SpliceRight => {
                let offset = self.graph.number(c).filter(|offset| offset.unsigned_abs() <= lanes.into())?;
                let (count, is_from_end) = (offset.unsigned_abs() as u32, offset < 0 || kind == Vector::SpliceRight);
                self.picking(ty, [a, b], |lane| lane + if is_from_end { lanes - count } else { count })
            }
            Vector::Extract => {
                let start = self.count(b).filter(|start| start + ty.lanes() <= lanes)?;
                self.picking(ty, [a; 2], |lane| start + lane)
            }
            Vector::Insert => {
                let count = self[b].ty.lanes();
                let start = self.count(c).filter(|start| start + count <= lanes)?;
                let part = self.picking(ty, [b; 2], |lane| if lane < count { lane } else { ir::Op::UNDEFINED_LANE });
                self.picking(ty, [a, part], |lane| {
                    if (start..start + count).contains(&lane) { lanes + lane - start } else { lane }
                })
            }
            Vector::Interleave => self.picking(ty, [a, b], |lane| lane / 2 + lane % 2 * lanes),
            Vector::Deinterleave => {
                let halves = [0, 1].map(|first| self.picking(from.vector(lanes / 2), [a; 2], |lane| 2 * lane + first));
                self.assemble(Ty::VOID, &halves)
            }
            Vector::Steps => self.steps(ty),
            Vector::ActiveLanes => {
                let counters = Some(from.vector(ty.lanes())).filter(|_| !from.is_vector())?;
                let (left, steps) = (self.binary(Op::USubSat, b, a), self.steps(counters));
                let left = self.convert(Op::Splat, counters, left);
                self.compare(Cond::Ult, steps, left)
            }
            Vector::FirstSetLane => {
                let (is_set, none) = (self.compare_with(Cond::Ne, a, 0), self.constant(ty, lanes.into()));
                self.lanes(is_set).into_iter().enumerate().rfold(none, |later, (lane, is_set)| {
                    let number = self.constant(ty, lane as i64);
                    self.select(is_set, number, later)
                })
            }
            Vector::LastActive => {
                let pairs = self.lanes(b).into_iter().zip(self.lanes(a));
                pairs.fold(c, |earlier, (is_active, lane)| self.select(is_active, lane, earlier))
            }
            Vector::PartialSum => {
                let terms = Some(self[b].ty.lanes()).filter(|terms| ty.is_vector() && terms.is_multiple_of(lanes))?;
                (0..terms / lanes).fold(a, |sums, part| {
                    let part = self.picking(ty, [b; 2], |lane| part * lanes + lane);
                    self.binary(Op::Add, sums, part)
                })
            }
            Vector::Transpose => {
                let (rows, columns) = (self.count(b)?, self.count(c)?);
                (rows * columns == lanes)
                    .then(|| self.picking(ty, [a; 2], |lane| lane / columns + lane % columns * rows))?
            }
            _ => {
                self.matrix_product(ty, [a, b], [self.count(c)?, self.count(arguments[3])?, self.count(arguments[4])?])?
            }
        })
    }

    fn steps(&mut self, ty: Ty) -> Value {
        let numbers: Values = (0..ty.lanes()).map(|lane| self.constant(ty.element(), lane.into())).collect();
        self.build_vector(ty, &numbers)
    }

    /// Each step adds one term to every element of the product.
    fn matrix_product(&mut self, ty: Ty, [a, b]: [Value; 2], [rows, inner, columns]: [u32; 3]) -> Option<Value> {
        let sizes = [self[a].ty, self[b].ty, ty].map(Ty::lanes);
        (sizes == [rows * inner, inner * columns, rows * columns]).then_some(())?;
        let (multiply, add) = if ty.is_float() { (Op::FMul, Op::FAdd) } else { (Op::Mul, Op::Add) };
        (0..inner).fold(None, |sum, step| {
            let left = self.picking(ty, [a; 2], |lane| step * rows + lane % rows);
            let right = self.picking(ty, [b; 2], |lane| lane / rows * inner + step);
            let term = self.binary(multiply, left, right);
            Some(sum.map_or(term, |sum| self.binary(add, sum, term)))
        })
    }
}
