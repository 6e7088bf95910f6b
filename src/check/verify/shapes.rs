//! What each explicit operand of an instruction must be: from the description, or for shared opcodes from LLVM's rules.

use crate::description::{ClassId, Description, ImmediateId, Instruction, Kind, Opcode, Traits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// In this class, if one is given.
    Register(Option<ClassId>),
    /// The index or segment of an address, which may be `$noreg`.
    OptionalRegister(ClassId),
    /// The base of an address, which may be `$noreg` or a stack object.
    Base(ClassId),
    Virtual,
    /// Or a symbol.
    Immediate(ImmediateId),
    Number,
    SubIndex,
    Block,
    Frame,
    Symbol,
    Cfi,
    Any,
}

impl Shape {
    pub fn class(self) -> Option<ClassId> {
        match self {
            Shape::Register(class) => class,
            Shape::OptionalRegister(class) | Shape::Base(class) => Some(class),
            _ => None,
        }
    }

    pub fn describe(self, target: &Description) -> String {
        let plain = match self {
            Shape::Register(Some(class)) => return format!("a {} register", target[class].name),
            Shape::OptionalRegister(class) => return format!("a {} register or $noreg", target[class].name),
            Shape::Base(class) => return format!("a {} register, a stack object or $noreg", target[class].name),
            Shape::Register(None) => "a register",
            Shape::Virtual => "a virtual register",
            Shape::Immediate(_) | Shape::Number => "an immediate",
            Shape::SubIndex => "a sub-register index",
            Shape::Block => "a block",
            Shape::Frame => "a stack object",
            Shape::Symbol => "a symbol",
            Shape::Cfi => "a CFI directive",
            Shape::Any => "an operand",
        };
        plain.into()
    }
}

/// The explicit operands of one opcode.
#[derive(Clone, Copy)]
pub(super) enum Signature<'a> {
    Described(&'a Instruction),
    /// Some operands, then any number of a repeated group. A first operand that is a register is the definition.
    Shared(&'static [Shape], &'static [Shape]),
}

impl<'a> Signature<'a> {
    pub fn of(target: &'a Description, opcode: Opcode) -> Self {
        const REGISTER: Shape = Shape::Register(None);
        let (first, repeated): (&[Shape], &[Shape]) = match opcode {
            Opcode::PHI => (&[Shape::Virtual], &[Shape::Virtual, Shape::Block]),
            Opcode::COPY => (&[REGISTER, REGISTER], &[]),
            Opcode::IMPLICIT_DEF => (&[REGISTER], &[]),
            Opcode::INSERT_SUBREG => (&[REGISTER, REGISTER, REGISTER, Shape::SubIndex], &[]),
            Opcode::EXTRACT_SUBREG => (&[REGISTER, REGISTER, Shape::SubIndex], &[]),
            Opcode::SUBREG_TO_REG => (&[REGISTER, Shape::Number, REGISTER, Shape::SubIndex], &[]),
            Opcode::REG_SEQUENCE => (&[REGISTER, REGISTER, Shape::SubIndex], &[REGISTER, Shape::SubIndex]),
            Opcode::CFI_INSTRUCTION => (&[Shape::Cfi], &[]),
            Opcode::LIFETIME_START | Opcode::LIFETIME_END => (&[Shape::Frame], &[]),
            Opcode::MEMBARRIER | Opcode::BUNDLE => (&[], &[]),
            _ if usize::from(opcode.0) < Opcode::SHARED.len() => (&[], &[Shape::Any]),
            _ => return Signature::Described(&target[opcode]),
        };
        Signature::Shared(first, repeated)
    }

    /// How many operands it must have, and the size of the groups that may follow; 0 if none may.
    pub fn counts(self) -> (usize, usize) {
        match self {
            Signature::Described(info) => (info.operands.len(), info.is(Traits::VARIADIC).into()),
            Signature::Shared(first, repeated) => (first.len(), repeated.len()),
        }
    }

    /// The shape of an operand, and whether it is a definition.
    pub fn operand(self, target: &Description, index: usize) -> (Shape, bool) {
        match self {
            Signature::Described(info) => match info.operands.get(index) {
                Some(operand) => (described(target, info, index), operand.is_def),
                None => (Shape::Any, false),
            },
            Signature::Shared(first, repeated) => {
                let repeat = || repeated.get((index - first.len()).checked_rem(repeated.len())?);
                let shape = first.get(index).or_else(repeat).copied().unwrap_or(Shape::Any);
                (shape, index == 0 && matches!(shape, Shape::Register(_) | Shape::Virtual))
            }
        }
    }
}

fn described(target: &Description, info: &Instruction, index: usize) -> Shape {
    let field = info.address.and_then(|(composite, first)| {
        let field = index.checked_sub(first.into()).filter(|&field| field < target[composite].fields.len())?;
        Some((field, target[composite].address.as_ref()?))
    });
    match (info.operands[index].kind, field) {
        (Kind::Register(class), Some((field, mode))) if field == usize::from(mode.base) => Shape::Base(class),
        (Kind::Register(class), Some(_)) => Shape::OptionalRegister(class),
        (Kind::Register(class), None) => Shape::Register(Some(class)),
        (Kind::Immediate(range), _) => Shape::Immediate(range),
        (Kind::Block, _) => Shape::Block,
        (Kind::Symbol, _) => Shape::Symbol,
        (Kind::Frame, _) => Shape::Frame,
        (Kind::Any | Kind::Composite(_), _) => Shape::Any,
    }
}
