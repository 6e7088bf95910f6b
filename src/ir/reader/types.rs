//! Reads types, lays out aggregates and interns them.

use super::cursor::{Cursor, decimal};
use super::{MOST_NESTING, Parser};
use crate::ir::types::Aggregate;
use crate::ir::{AddressSpace, AggregateId, Align, Field, FloatKind, Scalar, Shape, Type};
use crate::support::{Diagnostic, Idx, Result, Span};

const MOST_INTEGER_BITS: u64 = 4096;
const MOST_LANES: u64 = 1024;
const MOST_VECTOR_BITS: u64 = 1 << 17;
/// Leaves room to add and round sizes without overflow.
pub(super) const MOST_BYTES: u64 = 1 << 61;
/// In an aggregate that is used as a value, which later stages take apart.
const MOST_SCALARS: u64 = 1 << 16;

/// The state of `%name = type ...`. Definitions may come in any order, so each is read when it is first needed.
#[derive(Clone, Copy)]
pub(super) enum Definition {
    Unread(Span),
    Reading,
    Read(Type),
}

impl Cursor<'_> {
    /// Reads `addrspace(N)`, if it is there.
    #[inline]
    pub fn address_space(&mut self) -> Result<Option<AddressSpace>> {
        if !self.eat_word(b"addrspace") {
            return Ok(None);
        }
        self.expect(b'(')?;
        let at = self.at;
        let space = self.number()?.try_into().map_err(|_| self.error_at(at, "address spaces end at 65535"))?;
        self.expect(b')')?;
        Ok(Some(space))
    }

    /// Reads `, align N` in one step, if it is spelled as usual and `N` is one digit.
    #[inline]
    pub fn small_alignment(&mut self) -> Option<Align> {
        let [digit @ b'1'..=b'8', b'\n' | b',', ..] = *self.text[self.at..].strip_prefix(b", align ")? else {
            return None;
        };
        Align::new((digit - b'0').into()).inspect(|_| self.move_to(self.at + 9))
    }

    /// Reads the number after `align`.
    #[inline]
    pub fn alignment(&mut self) -> Result<Align> {
        let at = self.at;
        Align::new(self.number()?).ok_or_else(|| self.error_at(at, "an alignment is a power of two, at most 2^32"))
    }
}

impl Parser<'_> {
    /// Any type. Of a function type it reads only the result, and leaves the `(`.
    #[inline(always)]
    pub(super) fn any_type(&mut self) -> Result<Type> {
        // Most types are one of these, followed by a comma or a local.
        let (ty, length) = match self.input.text[self.input.at..] {
            [b'p', b't', b'r', b' ', b'%' | b'@' | b'n', ..] => (Type::Ptr(0), 4),
            [b'p', b't', b'r', b',', ..] => (Type::Ptr(0), 3),
            [b'i', b'3', b'2', b' ', b'%' | b'@' | b'n' | b'0'..=b'9', ..] => (Type::Int(32), 4),
            [b'i', b'3', b'2', b',', ..] => (Type::Int(32), 3),
            [b'i', b'6', b'4', b' ', b'%' | b'@' | b'n' | b'0'..=b'9', ..] => (Type::Int(64), 4),
            [b'i', b'6', b'4', b',', ..] => (Type::Int(64), 3),
            [b'i', b'8', b' ', b'%' | b'0'..=b'9', ..] => (Type::Int(8), 3),
            [b'i', b'8', b',', ..] => (Type::Int(8), 2),
            [b'i', b'1', b' ', b'%', ..] => (Type::BOOL, 3),
            _ => return self.type_by_word(),
        };
        self.input.at += length;
        Ok(ty)
    }

    #[inline(never)]
    fn type_by_word(&mut self) -> Result<Type> {
        let (at, word) = (self.input.at, self.input.word());
        let ty = self.base_type(word, at)?;
        if matches!(self.input.peek(), b'*' | b'(' | b'a') { self.typed_pointer(ty) } else { Ok(ty) }
    }

    /// A type that memory can hold.
    #[inline]
    pub(super) fn sized_type(&mut self) -> Result<Type> {
        let at = self.input.at;
        let ty = self.any_type()?;
        if self.is_sized(ty) { Ok(ty) } else { Err(self.has_no_size(at)) }
    }

    /// A type that an operand can have.
    #[inline]
    pub(super) fn value_type(&mut self) -> Result<Type> {
        let at = self.input.at;
        let ty = self.any_type()?;
        if matches!(ty, Type::Void | Type::Aggregate(_)) {
            self.check_value_type(ty, at)?;
        }
        Ok(ty)
    }

    /// A value's type or `void`.
    pub(super) fn result_type(&mut self) -> Result<Type> {
        let at = self.input.at;
        let ty = self.any_type()?;
        if let Type::Aggregate(_) = ty {
            self.check_value_type(ty, at)?;
        }
        Ok(ty)
    }

    fn check_value_type(&self, ty: Type, at: usize) -> Result<()> {
        if !self.is_sized(ty) {
            return Err(self.has_no_size(at));
        }
        if self.extent(ty).0 > MOST_SCALARS {
            let message = format!("an aggregate used as a value may have at most {MOST_SCALARS} members");
            return Err(self.input.error_at(at, message).with_help("copy it with `llvm.memcpy`"));
        }
        Ok(())
    }

    /// Reads a type that can only be `expected`.
    pub(super) fn expect_type(&mut self, expected: Type) -> Result<()> {
        let at = self.input.at;
        let found = self.any_type()?;
        if found == expected { Ok(()) } else { Err(self.wrong_type(at, &self.quoted(expected), found)) }
    }

    pub(super) fn quoted(&self, ty: Type) -> String {
        format!("`{}`", self.types().name(ty))
    }

    #[cold]
    pub(super) fn wrong_type(&self, at: usize, expected: &str, found: Type) -> Diagnostic {
        self.input.error_at(at, format!("expected {expected}, found {}", self.quoted(found)))
    }

    pub(super) fn has_no_size(&self, at: usize) -> Diagnostic {
        self.input.error_at(at, "this type has no size").with_note("it is `void`, opaque, or contains itself")
    }

    #[inline]
    pub(super) fn is_sized(&self, ty: Type) -> bool {
        match ty {
            Type::Void => false,
            Type::Aggregate(id) => !matches!(self.types().shape(id), Shape::Opaque),
            _ => true,
        }
    }

    fn base_type(&mut self, word: &[u8], at: usize) -> Result<Type> {
        Ok(match word {
            b"ptr" => Type::Ptr(self.input.address_space()?.unwrap_or(0)),
            b"void" => Type::Void,
            b"double" => Type::Float(FloatKind::Double),
            b"float" => Type::Float(FloatKind::Float),
            b"half" => Type::Float(FloatKind::Half),
            b"bfloat" => Type::Float(FloatKind::BFloat),
            b"x86_fp80" => Type::Float(FloatKind::X86Fp80),
            b"fp128" => Type::Float(FloatKind::Fp128),
            b"ppc_fp128" | b"x86_amx" | b"x86_mmx" | b"token" | b"target" | b"metadata" | b"label" => {
                return Err(self.input.unsupported(at));
            }
            [b'i', digits @ ..] if let Some(bits) = decimal(digits) => {
                if !(1..=MOST_INTEGER_BITS).contains(&bits) {
                    return Err(self.input.error_at(at, format!("an integer has 1 to {MOST_INTEGER_BITS} bits")));
                }
                Type::Int(bits as u16)
            }
            [] if self.input.peek() == b'%' => self.named_type()?,
            [] if matches!(self.input.peek(), b'[' | b'{' | b'<') => self.nested(Self::bracketed_type)?,
            _ => return Err(Cursor { at, ..self.input }.expected("a type")),
        })
    }

    /// Older IR spells pointers `T*`, `T addrspace(1)*` and `T (U)*`.
    fn typed_pointer(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            let mut after = self.input;
            after.skip_arguments()?;
            let space = after.address_space()?;
            if !after.eat(b'*') {
                return Ok(ty);
            }
            (self.input, ty) = (after, Type::Ptr(space.unwrap_or(0)));
        }
    }

    pub(super) fn named_type(&mut self) -> Result<Type> {
        let at = self.input.at;
        let name = self.input.name(b'%')?.text;
        if let Some(&ty) = self.module.tables.types.get(&*name) {
            return Ok(ty);
        }
        // A typed pointer needs nothing of its pointee, which may be the very type being defined.
        if let pointer @ Type::Ptr(_) = self.typed_pointer(Type::Void)? {
            return Ok(pointer);
        }
        let Some(definition) = self.scratch.type_definitions.get_mut(&*name) else {
            return Err(self.input.token_error(at, "is not a defined type"));
        };
        match *definition {
            Definition::Read(ty) => Ok(ty),
            Definition::Reading => Ok(self.opaque()),
            Definition::Unread(span) => {
                *definition = Definition::Reading;
                let resume = std::mem::replace(&mut self.input, Cursor::new(&self.module.source.text, span));
                let ty = if self.input.eat_word(b"opaque") { self.opaque() } else { self.any_type()? };
                self.input.expect_end()?;
                self.input = resume;
                self.scratch.type_definitions.insert(name.into(), Definition::Read(ty));
                Ok(ty)
            }
        }
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let at = self.input.at;
        if self.input.eat(b'[') {
            let length = self.input.number()?;
            self.input.expect_word(b"x")?;
            let element = self.any_type()?;
            self.input.expect(b']')?;
            return self.array_of(length, element, at);
        }
        let angled = self.input.eat(b'<');
        let ty = if self.input.eat(b'{') {
            let mut members = Vec::new();
            self.list(b'}', |parser| parser.any_type().map(|ty| members.push(ty)))?;
            self.struct_of(&members, angled, at)?
        } else {
            self.vector_type()?
        };
        if angled {
            self.input.expect(b'>')?;
        }
        Ok(ty)
    }

    fn vector_type(&mut self) -> Result<Type> {
        let at = self.input.at;
        if self.input.eat_word(b"vscale") {
            return Err(self.input.error_at(at, "scalable vectors are not supported"));
        }
        let lanes = self.input.number()?;
        if !(1..=MOST_LANES).contains(&lanes) {
            return Err(self.input.error_at(at, format!("a vector has 1 to {MOST_LANES} elements")));
        }
        self.input.expect_word(b"x")?;
        let at = self.input.at;
        let element = self.any_type()?;
        match element.scalar() {
            Some(Scalar::Int(bits)) if lanes * u64::from(bits) > MOST_VECTOR_BITS => {
                Err(self.input.error_at(at, format!("a vector may have at most {MOST_VECTOR_BITS} bits")))
            }
            Some(scalar) if element.lanes().is_none() => Ok(Type::Vector(lanes as u16, scalar)),
            _ => Err(self.wrong_type(at, "an integer, floating-point or pointer type", element)),
        }
    }

    /// How many scalars a type holds, and how deep it nests.
    fn extent(&self, ty: Type) -> (u64, u32) {
        let Type::Aggregate(id) = ty else { return (1, 0) };
        let aggregate = self.types().aggregate(id);
        (aggregate.scalars, aggregate.depth)
    }

    fn opaque(&mut self) -> Type {
        self.intern(Aggregate { shape: Shape::Opaque, size: 0, align: Align::BYTE, scalars: 1, depth: 0 })
    }

    fn array_of(&mut self, length: u64, element: Type, at: usize) -> Result<Type> {
        if !self.is_sized(element) {
            return Ok(self.opaque());
        }
        let (scalars, depth) = self.extent(element);
        let aggregate = Aggregate {
            shape: Shape::Array { length, element },
            size: self.types().size(element).saturating_mul(length),
            align: self.types().align(element),
            scalars: scalars.saturating_mul(length).max(1),
            depth: depth + 1,
        };
        self.intern_within_limits(aggregate, at)
    }

    pub(super) fn struct_of(&mut self, members: &[Type], packed: bool, at: usize) -> Result<Type> {
        if !members.iter().all(|&ty| self.is_sized(ty)) {
            return Ok(self.opaque());
        }
        let types = self.types();
        let mut align = if packed { Align::BYTE } else { types.layout.alignments(Type::Void).abi };
        let (mut size, mut scalars, mut depth) = (0, 0u64, 0);
        let place = |&ty: &Type| {
            let member_align = if packed { Align::BYTE } else { types.align(ty) };
            let offset = member_align.round_up(size);
            size = (offset + types.size(ty)).min(MOST_BYTES + 1);
            align = align.max(member_align);
            scalars = scalars.saturating_add(self.extent(ty).0);
            depth = depth.max(self.extent(ty).1);
            Field { ty, offset }
        };
        let shape = Shape::Struct { fields: members.iter().map(place).collect(), packed };
        let size = align.round_up(size);
        self.intern_within_limits(Aggregate { shape, size, align, scalars: scalars.max(1), depth: depth + 1 }, at)
    }

    fn intern_within_limits(&mut self, aggregate: Aggregate, at: usize) -> Result<Type> {
        if aggregate.size > MOST_BYTES {
            return Err(self.input.error_at(at, "this type is larger than 2^61 bytes"));
        }
        if aggregate.depth > MOST_NESTING {
            return Err(self.too_deep(at));
        }
        Ok(self.intern(aggregate))
    }

    fn intern(&mut self, aggregate: Aggregate) -> Type {
        let (shared, local) = (&self.module.aggregates, &mut self.body.aggregates);
        if let Some(&id) = shared.ids.get(&aggregate.shape).or_else(|| local.ids.get(&aggregate.shape)) {
            return Type::Aggregate(id);
        }
        let id = AggregateId::new(shared.list.len() + local.list.len());
        local.ids.insert(aggregate.shape.clone(), id);
        local.list.push(aggregate);
        Type::Aggregate(id)
    }
}
