//! An IR instruction in two parts: what decides how it is selected, and the names that do not.

use crate::description::{Cond, Op, Ty};
use crate::ir::{self, CastOp};
use crate::mir::Origin;
use crate::select::calls::Passed;

const EXTENSIONS: [Op; 3] = [Op::AnyExt, Op::ZExt, Op::SExt];

/// The most names in a stencil, given and made.
pub(super) const MAX_NAMES: usize = 32;

/// The types that stencils deal in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::select) enum Scalar {
    #[default]
    Void,
    I64,
    I32,
    I8,
    I16,
    F64,
    F32,
}

impl Scalar {
    const ALL: [Scalar; 7] = [Self::Void, Self::I64, Self::I32, Self::I8, Self::I16, Self::F64, Self::F32];

    #[inline]
    pub fn new(ty: Ty) -> Option<Scalar> {
        Scalar::ALL[1..].iter().copied().find(|scalar| scalar.ty() == ty)
    }

    #[inline]
    pub fn ty(self) -> Ty {
        [Ty::VOID, Ty::I64, Ty::I32, Ty::I8, Ty::I16, Ty::F64, Ty::F32][self as usize]
    }
}

/// What an input adds its number to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::select) enum Base {
    /// There is no such input.
    #[default]
    Absent,
    Zero,
    Register,
    Slot,
    LocalSymbol,
    ForeignSymbol,
}

/// How memory is accessed: the logarithm of the alignment, and three marks. The default is no access.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::select) struct Reach(u8);

impl Reach {
    const PRESENT: u8 = 1 << 5;
    const VOLATILE: u8 = 1 << 6;
    const INVARIANT: u8 = 1 << 7;

    /// `None` for an atomic access.
    #[inline]
    pub fn new(access: ir::Access) -> Option<Reach> {
        let marks = (u8::from(access.volatile) * Reach::VOLATILE) | (u8::from(access.invariant) * Reach::INVARIANT);
        let alignment = access.align.bytes().trailing_zeros().min(30) as u8;
        (access.ordering == ir::Ordering::NotAtomic).then_some(Reach(alignment | Reach::PRESENT | marks))
    }

    pub(super) fn access(self) -> Option<ir::Access> {
        let align = ir::Align::new(1 << (self.0 % Reach::PRESENT)).filter(|_| self != Reach::default())?;
        let (volatile, invariant) = (self.0 & Reach::VOLATILE != 0, self.0 & Reach::INVARIANT != 0);
        Some(ir::Access { align, volatile, invariant, ..ir::Access::default() })
    }
}

/// All that a case says of an input but its number.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, align(4))]
pub(in crate::select) struct Shape {
    pub ty: Scalar,
    pub base: Base,
    /// How the sum is loaded from, or stored to, if it is an address.
    pub reach: Reach,
    /// The number is no part of the case, but goes into a hole.
    pub is_open: bool,
}

impl Shape {
    #[inline]
    fn code(self) -> u32 {
        u32::from_le_bytes([self.ty as u8, self.base as u8, self.reach.0, self.is_open.into()])
    }
}

/// `base + number`, or with a `reach`, the memory there.
#[derive(Clone, Copy, Default)]
pub(in crate::select) struct Input {
    pub number: i64,
    pub shape: Shape,
    /// The number of the base's register, slot or global.
    pub name: u32,
}

impl Input {
    #[inline]
    pub fn new(ty: Scalar, base: Base, name: u32, number: i64) -> Input {
        Input { number, shape: Shape { ty, base, ..Shape::default() }, name }
    }

    #[inline]
    pub fn plus(self, offset: i64) -> Input {
        Input { number: self.number.wrapping_add(offset), ..self }
    }

    /// The memory that it points to.
    #[inline]
    pub fn pointee(self, ty: Scalar, reach: Reach) -> Input {
        let is_open = matches!(self.shape.base, Base::Register | Base::Slot);
        Input { shape: Shape { ty, reach, is_open, ..self.shape }, ..self }
    }

    #[inline]
    pub fn is_memory(self) -> bool {
        self.shape.reach != Reach::default()
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        self.shape.base != Base::Register && !self.is_memory()
    }

    #[inline]
    pub fn is_register(self) -> bool {
        self.shape.base == Base::Register && self.number == 0 && !self.is_memory()
    }

    #[inline]
    pub fn is_symbol(self) -> bool {
        matches!(self.shape.base, Base::LocalSymbol | Base::ForeignSymbol)
    }
}

/// Which of a branch's blocks follows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::select) enum Fall {
    Yes,
    No,
    Neither,
}

/// How a call's result and arguments are passed, a byte for each, and 0 for none.
#[derive(Clone, Copy, Default)]
pub(in crate::select) struct Signature {
    pub convention: u8,
    /// The convention of the function that makes the call.
    pub caller: u8,
    pub is_variadic: bool,
    pub result: u8,
    pub arguments: [u8; 12],
}

impl Signature {
    #[inline]
    pub fn encode(ty: Scalar, extension: Op, is_variadic: bool) -> Option<u8> {
        let extension = EXTENSIONS.iter().position(|&known| known == extension)? as u8;
        Some(ty as u8 | extension << 3 | u8::from(is_variadic) << 5)
    }

    pub(super) fn decode(code: u8) -> Option<Passed> {
        let (ty, extension) = (Scalar::ALL[usize::from(code & 7)].ty(), EXTENSIONS[usize::from(code >> 3 & 3)]);
        (code != 0).then(|| Passed { extension, is_variadic: code >> 5 != 0, ..Passed::plain(ty) })
    }

    #[inline]
    fn code(self) -> [i64; 2] {
        let mut bytes = [0; 16];
        bytes[..4].copy_from_slice(&[self.convention, self.caller, self.is_variadic.into(), self.result]);
        bytes[4..].copy_from_slice(&self.arguments);
        let all = i128::from_le_bytes(bytes);
        [all as i64, (all >> 64) as i64]
    }
}

#[derive(Clone, Copy)]
pub(in crate::select) enum Action {
    /// Puts the input in a register.
    Set,
    /// Stores the second input in the first.
    Store,
    Binary(Op),
    /// With whether the input is known not to be negative.
    Cast(CastOp, bool),
    /// Adds the second input, times this, to the first.
    Index(u32),
    /// The block is the third name.
    Jump,
    /// Compares the inputs. The blocks are the third and fourth names.
    Branch(Cond, Fall),
    /// Calls the input, whose number is 0. The arguments are registers, from the third name on.
    Call(Signature),
}

#[derive(Clone, Copy)]
pub(in crate::select) struct Case {
    pub action: Action,
    /// Of the result.
    pub ty: Scalar,
    /// At most one is memory, and at most one has a symbol.
    pub inputs: [Input; 2],
}

/// A case without its names, in a few words, since nearly every instruction is looked up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64, u64, i64, i64);

impl Case {
    #[inline(always)]
    pub(super) fn key(&self) -> Key {
        let [a, b] = self.inputs;
        let mut numbers = [a, b].map(|input| if input.shape.is_open { 0 } else { input.number });
        let (kind, detail) = match self.action {
            Action::Set => (0, 0),
            Action::Store => (1, 0),
            Action::Binary(op) => (2, op as u32),
            Action::Cast(cast, is_natural) => (3, (cast as u32) << 1 | u32::from(is_natural)),
            Action::Index(scale) => (4, scale),
            Action::Jump => (5, 0),
            Action::Branch(cond, fall) => (6, (cond as u32) << 2 | fall as u32),
            Action::Call(signature) => {
                numbers = signature.code();
                (7, 0)
            }
        };
        let shapes = u64::from(a.shape.code()) << 32 | u64::from(b.shape.code());
        Key(u64::from(detail) << 16 | (self.ty as u64) << 8 | kind, shapes, numbers[0], numbers[1])
    }

    pub(super) fn fetches(&self) -> bool {
        !matches!(self.action, Action::Store) && self.inputs.iter().any(|input| input.is_memory())
    }

    /// The place of the input whose number goes into a hole.
    pub(super) fn open_input(&self) -> Option<usize> {
        self.inputs.iter().position(|input| input.shape.is_open)
    }

    /// The same, with every number a part of the case.
    pub(super) fn closed(mut self) -> Case {
        self.inputs.iter_mut().for_each(|input| input.shape.is_open = false);
        self
    }
}

/// What fills a stencil's holes: the names of the two inputs, those that the action asks for, and then new registers.
#[derive(Default)]
pub(in crate::select) struct Names {
    pub(super) all: [u32; MAX_NAMES],
    pub(super) given: usize,
    /// The number of the open input.
    pub(super) displacement: i64,
    /// That of the latest load that became an input.
    pub fetch_origin: Origin,
}

impl Names {
    #[inline(always)]
    pub(super) fn fill(&mut self, [a, b]: [Input; 2], more: &[u32]) {
        (self.all[0], self.all[1], self.given) = (a.name, b.name, 2 + more.len());
        self.all[2..].iter_mut().zip(more).for_each(|(slot, &name)| *slot = name);
        self.displacement = if a.shape.is_open { a.number } else { b.number };
    }
}
