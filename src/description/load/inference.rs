//! Settles the types that equality leaves open, checks them, and writes the terms out as expressions.
//!
//! Lanes, halves and comparisons pass types on first. Then registers fall back on their classes, and last of all
//! numbers on 64 bits. A define is generic: each set of types that it is used at gets a body of its own.

use super::Loader;
use super::instructions::Footprint;
use super::lexer::Token;
use super::operands::Local;
use super::terms::{Fallback, Head, TermId, TermIds};
use crate::description::evaluate::sign_extend;
use crate::description::{Define, DefineId, ExprId, ExprKind, Kind, Op, Shape, Slot, Ty};
use crate::support::Result;
use smallvec::SmallVec;

type Signature = SmallVec<[(usize, Option<Ty>); 6]>;

type Types = SmallVec<[Option<Ty>; 6]>;

#[derive(Default)]
pub(super) struct Instances {
    /// For each parameter and then the result: the first of them that has the same type, and that type if it is known.
    signature: Option<Signature>,
    /// The types that were known at a use, and what they led to.
    made: Vec<(Types, Instance)>,
}

#[derive(Clone)]
struct Instance {
    id: DefineId,
    types: Types,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Resort {
    Relations,
    Classes,
    Defines,
    Numbers,
}

fn converts(op: Op, from: Ty, to: Ty) -> bool {
    let kinds = |is_from_float, is_to_float| {
        // Between whole registers, a conversion of floats is of as many lanes as both have.
        let is_of_first_lanes = (is_from_float || is_to_float) && from.is_vector() && from.bits() == to.bits();
        (from.is_float(), to.is_float()) == (is_from_float, is_to_float)
            && (from.lanes() == to.lanes() || is_of_first_lanes && to.is_vector())
    };
    let fits_lane = |lane: Ty, vector: Ty| !lane.is_vector() && lane.bits() >= vector.element_bits();
    match op {
        _ if from == Ty::VOID => true,
        Op::ZExt | Op::SExt | Op::AnyExt => kinds(false, false) && from.bits() <= to.bits(),
        Op::Trunc => kinds(false, false) && from.bits() >= to.bits(),
        Op::FExt => kinds(true, true) && from.element_bits() < to.element_bits(),
        Op::FNarrow => kinds(true, true) && from.element_bits() > to.element_bits(),
        Op::SIntToFloat | Op::UIntToFloat => kinds(false, true),
        Op::FloatToSInt | Op::FloatToUInt => kinds(true, false),
        Op::Splat | Op::LowLane => to.is_vector() && fits_lane(from, to),
        Op::SignBits => from.is_vector() && to.is_scalar_int() && to.bits() >= from.lanes(),
        _ => from.bits() == to.bits(),
    }
}

impl Loader<'_> {
    pub(super) fn solve(&mut self) -> Result<()> {
        for resort in [Resort::Relations, Resort::Classes, Resort::Defines, Resort::Numbers] {
            while !self.terms.is_settled() && self.sweep(resort)? {}
        }
        self.terms.list.ids().try_for_each(|term| self.check(term))
    }

    /// Returns whether it learned anything.
    fn sweep(&mut self, resort: Resort) -> Result<bool> {
        let mut has_learned = false;
        for term in self.terms.list.ids() {
            has_learned |= self.relate(term, resort)?;
            has_learned |= self.fall_back(term, resort);
        }
        self.spend(self.terms.list[TermId(0)].token, self.terms.list.len())?;
        Ok(has_learned)
    }

    fn relate(&mut self, term: TermId, resort: Resort) -> Result<bool> {
        if let (Head::Definition(index), Resort::Defines | Resort::Numbers) = (self.terms.list[term].head, resort) {
            return self.use_definition(term, index).map(|()| true);
        }
        let Some(op) = self.terms.op(term) else { return Ok(false) };
        let terms = &self.terms;
        let found = match (op, terms.ty(term), terms.arguments(term)) {
            (Op::Compare, None, &[_, side, _]) => terms.ty(side).map(|side| (term, side.with_element(Ty::I1))),
            (Op::Extract, None, &[vector, _]) => terms.ty(vector).map(|vector| (term, vector.element())),
            (Op::Splat | Op::LowLane, Some(vector), &[lane]) | (Op::Insert, Some(vector), &[_, lane, _]) => {
                Some((lane, vector.element()))
            }
            (Op::Concat, whole, &[high, low]) => match (whole, terms.ty(high), terms.ty(low)) {
                (None, Some(high), Some(low)) => Some((term, high.bits() + low.bits())),
                (Some(whole), Some(high), None) => Some((low, whole.bits().saturating_sub(high.bits()))),
                (Some(whole), None, Some(low)) => Some((high, whole.bits().saturating_sub(low.bits()))),
                _ => None,
            }
            .map(|(term, bits)| (term, Ty::int(bits.clamp(1, 4096)))),
            (_, to, &[from]) if op.shape() == Shape::Convert => self.across_conversion(op, from, term, to, resort),
            _ => None,
        };
        Ok(found.is_some_and(|(term, ty)| self.terms.suggest(term, ty)))
    }

    /// The type that one side of a conversion gives the other.
    fn across_conversion(
        &self,
        op: Op,
        from: TermId,
        to: TermId,
        result: Option<Ty>,
        resort: Resort,
    ) -> Option<(TermId, Ty)> {
        let terms = &self.terms;
        let held =
            |term: TermId| terms.list[terms.root(term)].class.into_iter().flat_map(|class| &self.target[class].types);
        match (terms.ty(from), result, terms.list[from].head) {
            (Some(known), None, _) => held(to).find(|&&ty| converts(op, known, ty)).map(|&ty| (to, ty)),
            (None, _, Head::Plain(ExprKind::Var(slot)))
                if resort >= Resort::Classes
                    && !matches!(op, Op::Trunc | Op::Bitcast)
                    && let Some(Kind::Immediate(range)) = self.kind_at(slot) =>
            {
                Some((from, Ty::int(self.target[range].bits)))
            }
            (None, Some(known), Head::Plain(ExprKind::Const(_))) => Some((from, known.as_int())),
            (None, Some(known), _) => held(from).find(|&&ty| converts(op, ty, known)).map(|&ty| (from, ty)),
            _ => None,
        }
    }

    pub(super) fn kind_at(&self, slot: Slot) -> Option<Kind> {
        let local = self.locals.iter().rfind(|local| local.slot <= slot)?;
        self.slot_kinds(local.kind).nth(usize::from(slot - local.slot))
    }

    fn fall_back(&mut self, term: TermId, resort: Resort) -> bool {
        let ty = match (self.terms.list[term].fallback, resort) {
            (Fallback::Class(class), Resort::Classes | Resort::Defines | Resort::Numbers) => {
                self.target[class].types.first().copied().unwrap_or(Ty::int(self.target[class].bits.min(4096)))
            }
            (Fallback::Type(ty), Resort::Classes | Resort::Defines | Resort::Numbers) => ty,
            (Fallback::Number, Resort::Numbers) if !self.terms.is_pattern => {
                if self.terms.list[self.terms.root(term)].must_be_stated {
                    return false;
                }
                Ty::I64
            }
            _ => return false,
        };
        self.terms.suggest(term, ty)
    }

    fn check(&mut self, term: TermId) -> Result<()> {
        let token = self.terms.list[term].token;
        if let Head::Definition(index) = self.terms.list[term].head {
            self.use_definition(term, index)?;
        }
        let Some(ty) = self.terms.ty(term) else {
            let error = self.error(token, "nothing says what type this has");
            return Err(error.with_help("give one, as in `load.i32(m)`, `a: i32` or `0 as i64`"));
        };
        let argument = |at: usize| self.terms.ty(self.terms.arguments(term)[at]).unwrap_or_default();
        let fault = match (self.terms.list[term].head, self.terms.list[term].fallback) {
            (Head::Plain(ExprKind::Var(_)), Fallback::Class(class)) => {
                let class = &self.target[class];
                let is_held = class.types.is_empty() || class.types.contains(&ty);
                (!is_held).then(|| format!("the class `{}` does not hold {ty}", class.name))
            }
            (Head::Float(_), _) if ![Ty::F32, Ty::F64].contains(&ty.element()) => {
                Some(format!("a fraction cannot be {ty}"))
            }
            (Head::Plain(ExprKind::Op(Op::Compare)), _) if ty != argument(1).with_element(Ty::I1) => {
                Some(format!("a comparison of {} does not give {ty}; extend it", argument(1)))
            }
            (Head::Plain(ExprKind::Op(Op::Concat)), _) if ty.bits() != argument(0).bits() + argument(1).bits() => {
                Some(format!("{} and {} do not make up {ty}", argument(0), argument(1)))
            }
            (Head::Plain(ExprKind::Op(op)), _) if op.shape() == Shape::Convert && !converts(op, argument(0), ty) => {
                Some(format!("`{}` cannot turn {} into {ty}", op.name(), argument(0)))
            }
            _ => None,
        };
        fault.map_or(Ok(()), |message| Err(self.error(token, message)))
    }

    pub(super) fn emit(&mut self, term: TermId) -> ExprId {
        let ty = self.terms.ty(term).unwrap_or_default();
        let mut arguments = SmallVec::<[_; 4]>::new();
        for at in 0..self.terms.arguments(term).len() {
            arguments.push(self.emit(self.terms.arguments(term)[at]));
        }
        let kind = match self.terms.list[term].head {
            Head::Plain(ExprKind::Op(op)) if self.terms.is_pattern => return self.normalised(op, ty, &mut arguments),
            Head::Plain(ExprKind::Const(number)) if ty != Ty::VOID => {
                ExprKind::Const(sign_extend(number, ty.element_bits()))
            }
            Head::Float(number) if ty.element() == Ty::F32 => {
                ExprKind::Const(((number as f32).to_bits() as i32).into())
            }
            Head::Float(number) => ExprKind::Const(number.to_bits() as i64),
            Head::Plain(kind) => kind,
            Head::Definition(_) => unreachable!("solving instantiates every define"),
        };
        self.target.exprs.push(kind, ty, &arguments)
    }

    /// The signature only offers types to the arguments. Where they disagree, the body decides whether that matters.
    pub(super) fn definition_term(&mut self, token: Token, index: usize, arguments: &[TermId]) -> Result<TermId> {
        let term = self.terms.push(Head::Definition(index), token, arguments);
        let signature = match &self.definitions[index].instances.signature {
            Some(signature) => signature.clone(),
            None => self.in_definition(token, index, &[], Self::signature)?,
        };
        let part = |at: usize| arguments.get(at).copied().unwrap_or(term);
        for (at, &(first, ty)) in signature.iter().enumerate() {
            match ty {
                Some(ty) => drop(self.terms.suggest(part(at), ty)),
                None => drop(self.terms.try_join(part(at), part(first))),
            }
        }
        self.definitions[index].instances.signature = Some(signature);
        Ok(term)
    }

    fn signature(&mut self, parts: &[TermId]) -> Result<Signature> {
        while self.sweep(Resort::Relations)? {}
        let first = |part| parts.iter().position(|&other| self.terms.root(other) == self.terms.root(part)).unwrap_or(0);
        Ok(parts.iter().map(|&part| (first(part), self.terms.ty(part))).collect())
    }

    fn use_definition(&mut self, term: TermId, index: usize) -> Result<()> {
        let mut parts = TermIds::from_slice(self.terms.arguments(term));
        parts.push(term);
        let known: Types = parts.iter().map(|&part| self.terms.ty(part)).collect();
        let instance = match self.definitions[index].instances.made.iter().find(|(types, _)| *types == known) {
            Some((_, instance)) => instance.clone(),
            None => self.new_instance(self.terms.list[term].token, index, known)?,
        };
        self.terms.list[term].head = Head::Plain(ExprKind::Define(instance.id));
        parts.iter().zip(instance.types.iter().flatten()).try_for_each(|(&part, &ty)| self.fix(part, ty))
    }

    fn new_instance(&mut self, name: Token, index: usize, known: Types) -> Result<Instance> {
        self.check_room(name, self.target.defines.len(), 4096, "uses of defines at different types")?;
        let (body, types) = self.in_definition(name, index, &known, |loader, parts| {
            loader.solve()?;
            Ok((loader.emit(parts[parts.len() - 1]), parts.iter().map(|&part| loader.terms.ty(part)).collect()))
        })?;
        let mut footprint = Footprint::default();
        self.trace(body, &mut footprint);
        self.footprints.push(footprint);
        let instance = Instance { id: self.target.defines.push(Define { body }), types };
        self.definitions[index].instances.made.push((known, instance.clone()));
        Ok(instance)
    }

    /// Builds a define's body as terms of its own, and gives `finish` those of the parameters and the result.
    fn in_definition<T>(
        &mut self,
        name: Token,
        index: usize,
        known: &[Option<Ty>],
        finish: impl FnOnce(&mut Self, &[TermId]) -> Result<T>,
    ) -> Result<T> {
        let known = |at: usize| known.get(at).copied().flatten();
        let parameters = self.definitions[index].parameters.iter().zip(0..);
        let local = |(&word, slot): (_, Slot)| Local {
            word,
            kind: Kind::Any,
            slot,
            ty: known(slot.into()).unwrap_or_default(),
        };
        let outer =
            (std::mem::replace(&mut self.locals, parameters.map(local).collect()), std::mem::take(&mut self.terms));
        let build = || {
            let mut parts = Vec::new();
            for parameter in self.locals.clone() {
                parts.push(self.variable_term(name, parameter)?);
                self.terms.list[parts[parts.len() - 1]].fallback = Fallback::Number;
            }
            let body = self.term_of(self.definitions[index].body)?;
            known(parts.len()).map_or(Ok(()), |ty| self.fix(body, ty))?;
            parts.push(body);
            finish(self, &parts)
        };
        let result = { build }();
        (self.locals, self.terms) = outer;
        result.map_err(|error| {
            let place = name.place();
            let (file, span) = (&self.target.files[usize::from(place.file)], place.span);
            error.with_note(format!(
                "in `{}`, as {}:{} uses it",
                self.text(name),
                file.name,
                file.position(span.start).0
            ))
        })
    }
}
