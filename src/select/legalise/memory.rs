//! Loads and stores of any type and alignment, from those that the target has.

use super::Form;
use crate::description::{Op, Ty};
use crate::mir::{Access, MemoryOperand, Object, Symbol};
use crate::select::Builder;
use crate::select::graph::{Detail, Operation, Placement, Value};

/// An address with what is known of accesses through it. Each access fills in its own size and direction.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub address: Value,
    pub access: MemoryOperand,
}

impl Builder<'_> {
    #[inline]
    pub(in crate::select) fn location(&self, address: Value, alignment: u32) -> Location {
        let node = &self[address];
        let added = if node.op == Op::Add { self.graph.number(node.args[1]) } else { None };
        let (base, offset) = match added.and_then(|offset| i32::try_from(offset).ok()) {
            Some(offset) => (&self[node.args[0]], offset),
            None => (node, 0),
        };
        let (object, offset) = match base.detail {
            Detail::Slot(slot) => (Object::Slot(slot), offset),
            Detail::Symbol(Symbol::Global(global), start) => (Object::Global(global), start.wrapping_add(offset)),
            _ => (Object::Unknown, 0),
        };
        Location {
            address,
            access: MemoryOperand { offset, ..MemoryOperand::new(Access::empty(), object, 0, alignment) },
        }
    }

    pub(in crate::select) fn advance(&mut self, from: Location, bytes: u64) -> Location {
        let mut access = from.access;
        access.alignment_log2 = access.alignment_log2.min(bytes.trailing_zeros() as u8);
        match i32::try_from(bytes).ok().and_then(|bytes| access.offset.checked_add(bytes)) {
            Some(offset) if access.object != Object::Unknown => access.offset = offset,
            _ => (access.object, access.offset) = (Object::Unknown, 0),
        }
        Location { address: self.immediate(Op::Add, from.address, bytes as i64), access }
    }

    /// At an address that is aligned as the stack would align the type.
    pub fn load_aligned(&mut self, ty: Ty, address: Value) -> Value {
        self.load(ty, self.location(address, self.natural_alignment(ty)))
    }

    pub fn store_aligned(&mut self, address: Value, value: Value) {
        self.store(self.location(address, self.natural_alignment(self[value].ty)), value);
    }

    pub(in crate::select) fn natural_alignment(&self, ty: Ty) -> u32 {
        ty.bytes().next_power_of_two().min(self.target.frame.alignment)
    }

    /// Adds a load or store as it is, if the target has it.
    pub(in crate::select) fn try_access(&mut self, operation: Operation, at: Location) -> Option<Value> {
        self.try_access_inline(operation, at)
    }

    /// For the two callers through which nearly all accesses come.
    #[inline(always)]
    fn try_access_inline(&mut self, operation: Operation, at: Location) -> Option<Value> {
        let size = if operation.narrow == Ty::VOID { operation.ty } else { operation.narrow }.bytes();
        let mut access = MemoryOperand { size, ..at.access };
        access.access.set(Access::LOAD, operation.op != Op::Store);
        access.access.set(Access::STORE, !operation.op.is_load());
        let operation = operation.with(self.describe(access));
        let is_pure = operation.op.is_load() && !access.is_ordered();
        self.is_selectable(operation)
            .then(|| if is_pure { self.place(operation, Placement::Pure) } else { self.effect(operation) })
    }

    #[inline]
    pub(in crate::select) fn load(&mut self, ty: Ty, from: Location) -> Value {
        let operation = Operation::new(Op::Load, ty, &[from.address]);
        self.try_access_inline(operation, from).unwrap_or_else(|| self.expand_load(ty, from))
    }

    #[cold]
    fn expand_load(&mut self, ty: Ty, from: Location) -> Value {
        let operation = Operation::new(Op::Load, ty, &[from.address]);
        self.expanding(operation, |builder| match builder.form(ty) {
            _ if ty.is_vector() => Some(builder.load_vector(ty, from)),
            _ if ty.is_float() => {
                let bits = builder.load(ty.as_int(), from);
                Some(builder.convert(Op::Bitcast, ty, bits))
            }
            Form::Promoted(wide) => {
                let inner = builder.load_bytes(wide, ty.bytes(), from)?;
                Some(builder.assemble(ty, &[inner]))
            }
            Form::Halves(half) => {
                let halves = builder.pieces(from, half.bytes(), ty.bytes()).map(|piece| builder.load(half, piece));
                Some(builder.assemble(ty, &halves))
            }
            _ => builder.load_in_pieces(ty, ty.bytes(), from),
        })
    }

    /// Where the `low` least significant bytes of an integer of `bytes` bytes are, and where the rest are.
    fn pieces(&mut self, at: Location, low: u32, bytes: u32) -> [Location; 2] {
        if self.is_big_endian() {
            [self.advance(at, (bytes - low).into()), at]
        } else {
            [at, self.advance(at, low.into())]
        }
    }

    /// Zero-extends `bytes` bytes to `ty`.
    fn load_bytes(&mut self, ty: Ty, bytes: u32, from: Location) -> Option<Value> {
        let narrow = Ty::int(8 * bytes);
        let extending = |op| Operation::new(op, ty, &[from.address]).narrowed(narrow);
        if narrow != ty
            && let Some(loaded) = self.try_access(extending(Op::LoadZExt), from)
        {
            return Some(loaded);
        }
        // Pieces of a misaligned value are joined in the wide type, which saves extending each half.
        let is_one_register = self.is_legal(ty) && ty.bits() <= self.pointer.bits();
        if narrow != ty && is_one_register && bytes > 1 << from.access.alignment_log2 {
            let whole = self.try_access(Operation::new(Op::Load, narrow, &[from.address]), from);
            return whole
                .map(|loaded| self.convert(Op::ZExt, ty, loaded))
                .or_else(|| self.load_in_pieces(ty, bytes, from));
        }
        if narrow == ty || !matches!(self.form(narrow), Form::Promoted(wide) if wide == ty) {
            let loaded = self.load(narrow, from);
            return Some(self.convert(Op::ZExt, ty, loaded));
        }
        match self.try_access(extending(Op::LoadSExt), from) {
            Some(loaded) => Some(self.extend_in(Op::ZExt, loaded, narrow.bits())),
            None => self.load_in_pieces(ty, bytes, from),
        }
    }

    fn load_in_pieces(&mut self, ty: Ty, bytes: u32, from: Location) -> Option<Value> {
        if bytes == 1 {
            let word = self.word_around(from, Ty::I8)?;
            let loaded = self.try_access(Operation::new(Op::Load, word.ty, &[word.at.address]), word.at)?;
            let byte = self.field_of(&word, loaded);
            return Some(self.convert(Op::ZExt, ty, byte));
        }
        let low_bytes = bytes.next_power_of_two() / 2;
        let [low, high] = self.pieces(from, low_bytes, bytes);
        let (low, high) = (self.load_bytes(ty, low_bytes, low)?, self.load_bytes(ty, bytes - low_bytes, high)?);
        let high = self.immediate(Op::Shl, high, (8 * low_bytes).into());
        Some(self.binary(Op::Or, low, high))
    }

    pub(in crate::select) fn store(&mut self, to: Location, value: Value) {
        let ty = self[value].ty;
        let operation = Operation::new(Op::Store, ty, &[to.address, value]);
        let is_float_constant =
            self[value].op == Op::Const && ty.is_float() && self.is_legal(ty.as_int()) && !ty.is_vector();
        if !is_float_constant && self.try_access_inline(operation, to).is_some() {
            return;
        }
        self.expanding(operation, |builder| {
            match builder.form(ty) {
                _ if ty.is_vector() => builder.store_vector(to, value),
                _ if ty.is_float() => {
                    let bits = builder.convert(Op::Bitcast, ty.as_int(), value);
                    builder.store(to, bits);
                }
                Form::Promoted(wide) => {
                    let inner =
                        builder.convert(if ty.bits().is_multiple_of(8) { Op::AnyExt } else { Op::ZExt }, wide, value);
                    builder.store_bytes(to, inner, ty.bytes())?;
                }
                Form::Halves(half) => {
                    for (index, piece) in builder.pieces(to, half.bytes(), ty.bytes()).into_iter().enumerate() {
                        let part = builder.part(value, index, half);
                        builder.store(piece, part);
                    }
                }
                _ => builder.store_in_pieces(to, value, ty.bytes())?,
            }
            Some(Value::NONE)
        });
    }

    /// Stores the low `bytes` bytes of an integer.
    fn store_bytes(&mut self, to: Location, value: Value, bytes: u32) -> Option<()> {
        let (ty, narrow) = (self[value].ty, Ty::int(8 * bytes));
        if narrow == ty || !matches!(self.form(narrow), Form::Promoted(wide) if wide == ty) {
            let value = self.convert(Op::Trunc, narrow, value);
            self.store(to, value);
        } else if self.try_access(Operation::new(Op::Store, ty, &[to.address, value]).narrowed(narrow), to).is_none() {
            self.store_in_pieces(to, value, bytes)?;
        }
        Some(())
    }

    fn store_in_pieces(&mut self, to: Location, value: Value, bytes: u32) -> Option<()> {
        if bytes == 1 {
            // The neighbouring bytes are written back as they were, which is all that such a machine can do.
            let (word, byte) = (self.word_around(to, Ty::I8)?, self.convert(Op::Trunc, Ty::I8, value));
            let old = self.try_access(Operation::new(Op::Load, word.ty, &[word.at.address]), word.at)?;
            let new = self.with_field(&word, old, byte);
            return self.try_access(Operation::new(Op::Store, word.ty, &[word.at.address, new]), word.at).map(drop);
        }
        let low_bytes = bytes.next_power_of_two() / 2;
        let ([low, high], rest) =
            (self.pieces(to, low_bytes, bytes), self.immediate(Op::LShr, value, (8 * low_bytes).into()));
        self.store_bytes(low, value, low_bytes)?;
        self.store_bytes(high, rest, bytes - low_bytes)
    }

    /// The aligned 32-bit word that holds the aligned, narrower `field` at `at`.
    pub(super) fn word_around(&mut self, at: Location, field: Ty) -> Option<Word> {
        let ty = Some(Ty::I32).filter(|&ty| field.bits() < ty.bits())?;
        let (address, within) = (self.immediate(Op::And, at.address, -4), self.immediate(Op::And, at.address, 3));
        let within = self.resize(Op::ZExt, ty, within);
        let position =
            if self.is_big_endian() { self.immediate(Op::Xor, within, (4 - field.bytes()).into()) } else { within };
        let access = MemoryOperand { alignment_log2: 2, object: Object::Unknown, offset: 0, ..at.access };
        Some(Word { at: Location { address, access }, ty, field, shift: self.immediate(Op::Shl, position, 3) })
    }

    pub(super) fn field_of(&mut self, word: &Word, contents: Value) -> Value {
        let lowered = self.binary(Op::LShr, contents, word.shift);
        self.convert(Op::Trunc, word.field, lowered)
    }

    pub(super) fn with_field(&mut self, word: &Word, contents: Value, field: Value) -> Value {
        let (mask, field) = (self.low_mask(word.ty, word.field.bits()), self.convert(Op::AnyExt, word.ty, field));
        let (mask, field) = (self.binary(Op::Shl, mask, word.shift), self.binary(Op::Shl, field, word.shift));
        self.blend(mask, field, contents)
    }
}

/// A word of memory, and where in it a narrower field lies.
pub(super) struct Word {
    pub at: Location,
    pub ty: Ty,
    field: Ty,
    shift: Value,
}
