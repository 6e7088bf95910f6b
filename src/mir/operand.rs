//! Operands: small `Copy` values.

use super::{Block, CfiId, ConstantId, JumpTableId, NameId, StackSlot};
use crate::description::{MaskId, ModifierId, OperandInfo, PhysReg, SubIndex};
use crate::ir::{BlockAddressId, GlobalId};
use crate::support::index_type;

index_type!(pub(crate) VReg);

/// A virtual register, a physical register, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Reg(u32);

const VIRTUAL: u32 = 1 << 31;

impl Reg {
    pub const NONE: Reg = Reg(0);

    /// A number that no other register has. That of a physical one is its own.
    #[inline]
    pub fn code(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn virt(self) -> Option<VReg> {
        (self.0 >= VIRTUAL).then_some(VReg(self.0 & !VIRTUAL))
    }

    #[inline]
    pub fn phys(self) -> Option<PhysReg> {
        (self.0 as i32 > 0).then_some(PhysReg(self.0 as u16))
    }
}

impl From<VReg> for Reg {
    #[inline]
    fn from(register: VReg) -> Reg {
        Reg(register.0 | VIRTUAL)
    }
}

impl From<PhysReg> for Reg {
    #[inline]
    fn from(register: PhysReg) -> Reg {
        Reg(register.0.into())
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct RegFlags: u8 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        /// On a use, any value will do. On a write to a sub-register, the rest need not be kept.
        const UNDEF = 1 << 2;
        const EARLY_CLOBBER = 1 << 3;
        /// The allocator chose this physical register, so a later pass may choose another.
        const RENAMABLE = 1 << 4;
        /// Reads a value written earlier in the same bundle.
        const INTERNAL = 1 << 5;
        /// An operand of a `DBG_*` instruction: never a read.
        const DEBUG = 1 << 6;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegOperand {
    pub reg: Reg,
    pub sub: SubIndex,
    pub flags: RegFlags,
}

impl RegOperand {
    #[inline]
    pub fn is_def(self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    #[inline]
    pub fn is_implicit(self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    /// Whether the register must hold a value beforehand: a real use, or a partial write that keeps the rest.
    #[inline]
    pub fn reads(self) -> bool {
        let whole_write = if self.sub == SubIndex::WHOLE { RegFlags::DEF } else { RegFlags::empty() };
        !self.flags.intersects(RegFlags::UNDEF | RegFlags::DEBUG | RegFlags::INTERNAL | whole_write)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Global(GlobalId),
    /// A routine that the module need not declare, such as `memcpy`.
    External(NameId),
    Constant(ConstantId),
    JumpTable(JumpTableId),
    BlockAddress(BlockAddressId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// A tag of its own is quicker to test than one that is hidden in `Symbol`'s.
#[repr(u8)]
pub(crate) enum Operand {
    Reg(RegOperand),
    Imm(i64),
    Block(Block),
    Frame(StackSlot),
    /// Larger offsets are added by instructions.
    Symbol {
        modifier: ModifierId,
        offset: i32,
        symbol: Symbol,
    },
    /// Clobbers all that the mask does not preserve.
    Mask(MaskId),
    Cfi(CfiId),
    /// Kept as its MIR text and never interpreted: the metadata of a `DBG_*` instruction, say.
    Text(NameId),
}

const _: () = assert!(size_of::<Operand>() == 16);

impl Operand {
    pub const NO_REG: Operand =
        Operand::Reg(RegOperand { reg: Reg::NONE, sub: SubIndex::WHOLE, flags: RegFlags::empty() });

    #[inline]
    pub fn register(reg: impl Into<Reg>, sub: SubIndex, flags: RegFlags) -> Operand {
        Operand::Reg(RegOperand { reg: reg.into(), sub, flags })
    }

    #[inline]
    pub fn read(reg: impl Into<Reg>) -> Operand {
        Operand::register(reg, SubIndex::WHOLE, RegFlags::empty())
    }

    #[inline]
    pub fn def(reg: impl Into<Reg>) -> Operand {
        Operand::register(reg, SubIndex::WHOLE, RegFlags::DEF)
    }

    #[inline]
    pub fn implicit_read(reg: impl Into<Reg>) -> Operand {
        Operand::register(reg, SubIndex::WHOLE, RegFlags::IMPLICIT)
    }

    #[inline]
    pub fn implicit_def(reg: impl Into<Reg>) -> Operand {
        Operand::register(reg, SubIndex::WHOLE, RegFlags::IMPLICIT | RegFlags::DEF)
    }

    pub fn symbol(symbol: Symbol, offset: i32) -> Operand {
        Operand::Symbol { symbol, offset, modifier: ModifierId::NONE }
    }

    /// Makes a register a definition or a use, as the instruction declares it.
    #[inline]
    pub fn mark_as(&mut self, info: &OperandInfo) {
        if let Operand::Reg(register) = self {
            register.flags.set(RegFlags::DEF, info.is_def);
            register.flags.set(RegFlags::EARLY_CLOBBER, info.is_early);
        }
    }

    /// Whether it is one that the instruction declares: neither a mask nor an implicit register.
    pub fn is_explicit(&self) -> bool {
        !matches!(self, Operand::Mask(_)) && self.as_reg().is_none_or(|register| !register.is_implicit())
    }

    #[inline]
    pub fn as_reg(&self) -> Option<RegOperand> {
        if let Operand::Reg(register) = *self { Some(register) } else { None }
    }

    #[inline]
    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Operand::Reg(register) = self { Some(register) } else { None }
    }

    #[inline]
    pub fn as_imm(&self) -> Option<i64> {
        if let Operand::Imm(value) = *self { Some(value) } else { None }
    }

    #[inline]
    pub fn as_block(&self) -> Option<Block> {
        if let Operand::Block(block) = *self { Some(block) } else { None }
    }
}
