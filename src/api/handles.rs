//! Small `Copy` names for the parts of a function. Their lifetime keeps them from outliving the run of a pass, so one
//! cannot be used on another function.

use crate::mir;
use std::marker::PhantomData;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name<'f>(pub(super) mir::$name, PhantomData<&'f ()>);

        impl $name<'_> {
            pub(super) fn new(raw: mir::$name) -> Self {
                Self(raw, PhantomData)
            }
        }
    )*};
}

handles! {
    /// A basic block.
    Block
    /// An instruction.
    Inst
    /// A virtual or physical register.
    Reg
    /// What an instruction names: a register, a number, a block, or something that can only be passed on, such as a
    /// symbol or a stack object. `into()` makes one from a [`Reg`], an `i64` or a [`Block`].
    Operand
}

impl Reg<'_> {
    /// Whether the register allocator has yet to choose it.
    pub fn is_virtual(self) -> bool {
        self.0.virt().is_some()
    }
}

impl<'f> Operand<'f> {
    /// `$noreg`, for the parts of an address that are not used.
    pub fn none() -> Self {
        Operand::new(mir::Operand::NO_REG)
    }

    /// The register that it names, whole or in part.
    pub fn register(self) -> Option<Reg<'f>> {
        self.0.as_reg().map(|operand| operand.reg).filter(|&reg| reg != mir::Reg::NONE).map(Reg::new)
    }

    /// Its value, if it is a number.
    pub fn immediate(self) -> Option<i64> {
        self.0.as_imm()
    }

    /// The block that it names.
    pub fn block(self) -> Option<Block<'f>> {
        self.0.as_block().map(Block::new)
    }

    /// Whether it is a register that the instruction writes.
    pub fn is_definition(self) -> bool {
        self.0.as_reg().is_some_and(mir::RegOperand::is_def)
    }
}

impl<'f> From<Reg<'f>> for Operand<'f> {
    fn from(register: Reg<'f>) -> Self {
        Operand::new(mir::Operand::read(register.0))
    }
}

impl From<i64> for Operand<'_> {
    fn from(value: i64) -> Self {
        Operand::new(mir::Operand::Imm(value))
    }
}

impl<'f> From<Block<'f>> for Operand<'f> {
    fn from(block: Block<'f>) -> Self {
        Operand::new(mir::Operand::Block(block.0))
    }
}
