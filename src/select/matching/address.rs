//! Fills an address operand from a sum: `base + index * scale + symbol + offset`.
//!
//! A sum is taken apart, whichever block it is in, when that saves computing it. That never adds an instruction.

use super::Walk;
use super::matcher::{Binding, is_local};
use super::shortlist::{Outline, admits};
use crate::description::{AddressMode, Composite, CompositeId, Description, Kind, MAX_SLOTS, Op};
use crate::mir::{Operand, Reg};
use crate::select::graph::{Detail, Placement, Value};
use crate::support::Result;

const MAX_DEPTH: u32 = 4;

/// How far from its symbol an offset may lead without risking a relocation's range.
const MAX_SYMBOL_OFFSET: i64 = 1 << 24;

#[derive(Clone, Copy, Default)]
struct Terms {
    base: Option<Value>,
    index: Option<(Value, i64)>,
    symbol: Option<Value>,
    offset: i64,
}

/// Most addresses are told from the few rules of their composite by their operator alone.
#[inline]
pub(super) fn may_have_rule(target: &Description, composite: CompositeId, address: Outline) -> bool {
    target[composite].rules.iter().any(|&id| admits(target, &target[id], target[id].pattern, address))
}

impl Walk<'_> {
    /// Binds the fields of `composite` for `address`, from slot `first` on.
    pub(super) fn address(&mut self, id: CompositeId, address: Value, first: usize) -> Result<()> {
        let mut fields = [Operand::NO_REG; MAX_SLOTS];
        match may_have_rule(self.target, id, Outline::of(&self.graph[address])) {
            true => self.fill_ruled_address(id, address, &mut fields)?,
            false => self.fill_address(id, address, &mut fields)?,
        }
        let slots = &mut self.buffers.bindings.slots[first..][..self.target[id].fields.len()];
        slots.iter_mut().zip(&fields).for_each(|(slot, &field)| *slot = Binding::Operand(field));
        Ok(())
    }

    /// `fill_address`, unless one of the composite's rules matches.
    pub(super) fn fill_ruled_address(&mut self, id: CompositeId, address: Value, fields: &mut [Operand]) -> Result<()> {
        let (mark, first) = (self.buffers.bindings.mark(), self.buffers.bindings.slots.len());
        let end = first + self.target[id].fields.len();
        self.buffers.bindings.slots.resize(end, Binding::Value(Value::NONE));
        match self.address_by_rule(id, address, first)? {
            true => {
                fields.iter_mut().zip(first..end).for_each(|(field, at)| *field = self.buffers.bindings.operand(at))
            }
            false => self.fill_address(id, address, fields)?,
        }
        self.buffers.bindings.go_back(mark);
        Ok(())
    }

    /// Sets those of `fields`, which hold no register so far, that have a part in `address`.
    #[inline]
    pub(super) fn fill_address(&mut self, id: CompositeId, address: Value, fields: &mut [Operand]) -> Result<()> {
        let composite = &self.target[id];
        let mode = composite.address.as_ref().expect("other composites are bound while matching");
        fields[usize::from(mode.offset)] = Operand::Imm(0);
        if let Some(scale) = mode.scale {
            fields[usize::from(scale)] = Operand::Imm(1);
        }
        if matches!(self.graph[address].op, Op::Const | Op::Symbol | Op::Shl | Op::Add) {
            return self.fill_from_terms(composite, mode, address, fields);
        }
        self.fill_base(address, &mut fields[usize::from(mode.base)])
    }

    fn fill_from_terms(
        &mut self,
        composite: &Composite,
        mode: &AddressMode,
        address: Value,
        fields: &mut [Operand],
    ) -> Result<()> {
        let whole = Terms { base: Some(address), ..Terms::default() };
        let terms = self.add_term(composite, mode, Terms::default(), address, MAX_DEPTH);
        let terms = terms
            .filter(|terms| terms.base.is_some() || mode.index.is_some() || terms.symbol.is_some())
            .unwrap_or(whole);
        if let Some(base) = terms.base {
            self.fill_base(base, &mut fields[usize::from(mode.base)])?;
        }
        let index = Operand::read(terms.index.map_or(Ok(Reg::NONE), |(index, _)| self.demand(index))?);
        let offset = match terms.symbol.and_then(|symbol| self.leaf(symbol)) {
            Some(Operand::Symbol { symbol, offset, .. }) => Operand::symbol(symbol, offset + terms.offset as i32),
            _ => Operand::Imm(terms.offset),
        };
        let mut set = |slot: Option<u8>, operand| slot.map(|slot| fields[usize::from(slot)] = operand);
        set(mode.index, index);
        set(mode.scale, Operand::Imm(terms.index.map_or(1, |(_, scale)| scale)));
        set(Some(mode.offset), offset);
        Ok(())
    }

    #[inline]
    fn fill_base(&mut self, base: Value, field: &mut Operand) -> Result<()> {
        match (self.graph[base].placement, self.graph[base].detail) {
            (Placement::Floating, Detail::Slot(slot)) => *field = Operand::Frame(slot),
            (Placement::Floating, Detail::Register(register)) => *field = Operand::read(register),
            _ => *field = Operand::read(self.demand(base)?),
        }
        Ok(())
    }

    /// `terms` plus `value`, if the mode has room for it.
    fn add_term(
        &self,
        composite: &Composite,
        mode: &AddressMode,
        terms: Terms,
        value: Value,
        depth: u32,
    ) -> Option<Terms> {
        let (node, features) = (&self.graph[value], self.function.options.features);
        let [a, b, _] = node.args;
        let holds = |terms: &Terms| {
            matches!(composite.fields[usize::from(mode.offset)].kind, Kind::Immediate(range) if self.target[range].holds(terms.offset))
                && (terms.symbol.is_none() || terms.offset.abs() < MAX_SYMBOL_OFFSET)
        };
        let taken_apart = match (node.op, node.detail) {
            (Op::Const, Detail::Number(number)) => {
                terms.offset.checked_add(number).map(|offset| Terms { offset, ..terms })
            }
            (Op::Symbol, Detail::Symbol(symbol, _))
                if terms.symbol.is_none() && is_local(self.env, features, symbol) =>
            {
                mode.symbols.filter(|symbols| symbols.is_met(features)).map(|_| Terms { symbol: Some(value), ..terms })
            }
            (Op::Shl, _) if terms.index.is_none() && mode.index.is_some() => {
                let scale = self.graph.number(b).and_then(|amount| 1i64.checked_shl(amount as u32));
                scale
                    .filter(|scale| mode.scales.contains(scale))
                    .map(|scale| Terms { index: Some((a, scale)), ..terms })
            }
            (Op::Add, _) if depth > 0 && self.is_worth_splitting(value) => {
                // The side that may itself be a sum goes last, to be taken whole if there is no room for its terms.
                let (first, second) = if self.graph[a].op == Op::Add { (b, a) } else { (a, b) };
                let terms = self.add_term(composite, mode, terms, first, depth - 1);
                terms.and_then(|terms| self.add_term(composite, mode, terms, second, depth - 1))
            }
            _ => None,
        };
        taken_apart.filter(holds).or_else(|| match (terms.base, terms.index) {
            (None, _) => Some(Terms { base: Some(value), ..terms }),
            (Some(base), None) if mode.index.is_some() => {
                let (base, index) = if node.op == Op::Frame { (value, base) } else { (base, value) };
                Some(Terms { base: Some(base), index: Some((index, 1)), ..terms })
            }
            _ => None,
        })
    }

    /// A sum that is computed anyway is used as it is, unless taking it apart keeps no more values alive.
    fn is_worth_splitting(&self, sum: Value) -> bool {
        let (usage, [a, b, _]) = (&self.buffers.usage, self.graph[sum].args);
        let is_step = usage[sum].feeds_phi && self.graph[a].op == Op::Phi;
        !usage[sum].escapes
            || self.graph[b].op == Op::Const
                && (self.graph[a].placement == Placement::Floating || usage[a].count > 1 && !is_step)
    }
}
