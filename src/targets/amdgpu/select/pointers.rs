//! Pointers, kept as the sums that memory instructions can take apart.

use super::Selector;
use super::code::{Bank, Pair, Word, Words, ZERO, pair};
use super::memory::LOCAL;
use crate::description::Op;
use crate::ir::{self, BinaryOp, CastOp, ConstantKind, Flags, GlobalId, GlobalKind, InstructionId};
use crate::mir::{Operand, SlotKind, StackSlot, Symbol};
use crate::support::Result;
use smallvec::smallvec;

const LOCAL_MEMORY_BYTES: u64 = 1 << 16;

/// The sum of its parts.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub slot: Option<StackSlot>,
    pub base: Pair,
    /// An unsigned word in the vector bank, beside a 64-bit base in the scalar one; otherwise 0.
    pub index: Word,
    pub offset: i64,
}

impl Address {
    pub fn at(base: Pair, offset: i64) -> Address {
        Address { slot: None, base, index: ZERO, offset }
    }

    pub fn plus(self, bytes: i64) -> Address {
        Address { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

impl Selector<'_> {
    /// Lays out the variables of local memory that the function names. Those without a size share the end, where the
    /// launch can add to it.
    pub(super) fn place_local_variables(&mut self) -> Result<()> {
        let globals = &self.env.module.globals;
        let named = self.body.constants.iter().filter_map(|constant| match constant.kind {
            ConstantKind::Address(ir::Address { symbol: ir::Symbol::Global(id), .. }) => match &globals[id].kind {
                GlobalKind::Variable(variable) if globals[id].address_space == LOCAL => {
                    Some((self.types.size(variable.ty), globals[id].align.map_or(1, |align| align.bytes()), id))
                }
                _ => None,
            },
            _ => None,
        });
        let mut named: Vec<_> = named.collect();
        named.sort_unstable_by_key(|&(size, alignment, id)| (size == 0, std::cmp::Reverse(alignment), id));
        named.dedup();
        let mut end = 0u64;
        for (size, alignment, id) in named {
            let start = end.next_multiple_of(alignment);
            end = start.saturating_add(size);
            if end > LOCAL_MEMORY_BYTES {
                return self.refuse(format_args!("more than {LOCAL_MEMORY_BYTES} bytes of local memory"));
            }
            self.local_variables.insert(id, start as u32);
        }
        self.code.function.group_memory = end as u32;
        Ok(())
    }

    pub(super) fn address(&mut self, value: ir::Value) -> Result<Address> {
        if let Some(&known) = value.instruction().and_then(|id| self.addresses.get(&id)) {
            return Ok(known);
        }
        match self.body.constant(value) {
            Some(ConstantKind::Address(ir::Address { symbol: ir::Symbol::Global(id), offset })) => {
                Ok(match self.local_variables.get(&id) {
                    Some(&start) => Address::at([ZERO; 2], offset).plus(start.into()),
                    None => Address::at(self.symbol(id)?, offset),
                })
            }
            Some(ConstantKind::Address(_)) => self.refuse("`blockaddress`"),
            _ => Ok(Address::at(super::values::as_pair(&self.value(value)?), 0)),
        }
    }

    fn symbol(&mut self, id: GlobalId) -> Result<Pair> {
        let (global, target) = (&self.env.module.globals[id], self.env.target);
        if global.function().is_some() || global.thread_local.is_some() {
            return self.refuse("the address of a function or of a thread-local variable");
        }
        let address = self.code.once("symbol", &[Word::Number(id.0)], |code| {
            let names = if global.dso_local { ["rel32_lo", "rel32_hi"] } else { ["got32_lo", "got32_hi"] };
            // Each counts from its own literal, but is added to the address that follows `s_getpc_b64`.
            let [low, high] = [(names[0], 4), (names[1], 12)].map(|(name, offset)| {
                let modifier = target.modifiers.ids().find(|&id| *target[id].name == *name).unwrap_or_default();
                Operand::Symbol { symbol: Symbol::Global(id), offset, modifier }
            });
            let register = code.function.new_vreg(code.class(Bank::Scalar, 2));
            code.build_named("SI_PC_ADD_REL_OFFSET", &[Operand::def(register), low, high]);
            let near = smallvec![Word::Part(register, 0), Word::Part(register, 1)];
            if global.dso_local { near } else { code.emit("S_LOAD_DWORDX2_IMM", &near, &[]) }
        });
        Ok([address[0], address[1]])
    }

    /// An address as a value of one or two words.
    pub(super) fn pointer(&mut self, address: Address, count: usize) -> Words {
        let code = &mut self.code;
        if count == 2 {
            let base = code.wide(Op::Add, address.base, [address.index, ZERO]);
            return code.wide(Op::Add, base, pair(address.offset as u64))[..].into();
        }
        let mut start = Word::Number(address.offset as u32);
        if let Some(slot) = address.slot {
            start = code.once("slot", &[Word::Number(slot.0), start], |code| {
                let register = code.function.new_vreg(code.class(Bank::Scalar, 1));
                let offset = Operand::Imm((address.offset as i32).into());
                code.build_named("LOWR_STACK_ADDRESS", &[Operand::def(register), Operand::Frame(slot), offset]);
                smallvec![Word::Part(register, 0)]
            })[0];
        }
        smallvec![code.binary(Op::Add, address.base[0], start)]
    }

    /// An `alloca` or a `getelementptr`.
    pub(super) fn define_pointer(&mut self, id: InstructionId) -> Result<Words> {
        let (instruction, operands) = (self.body.instructions[id], self.body.operands(id));
        let address = match instruction.op {
            _ if instruction.ty.lanes().is_some() => return self.refuse("`getelementptr` on vectors"),
            ir::Op::Gep { offset, .. } => {
                let mut address = self.address(operands[0])?.plus(offset);
                for (index, scale) in self.body.scaled_indices(id) {
                    address = self.add_index(id, address, index, scale)?;
                }
                address
            }
            ir::Op::Alloca { size, align, .. } if operands.is_empty() && instruction.block == ir::BlockId::ENTRY => {
                if instruction.ty != ir::Type::Ptr(super::memory::PRIVATE) {
                    return self.refuse("an `alloca` outside address space 5");
                } else if align.bytes() > self.env.target.frame.alignment.into() {
                    return self.refuse("an `alloca` that is aligned to more than 16 bytes");
                }
                let slot = self.code.function.frame.allocate(SlotKind::Local, size, align.bytes() as u32);
                Address { slot: Some(slot), ..Address::at([ZERO; 2], 0) }
            }
            _ => return self.refuse("a dynamic `alloca`"),
        };
        Ok(self.define_address(id, address))
    }

    pub(super) fn define_address(&mut self, id: InstructionId, address: Address) -> Words {
        self.addresses.insert(id, address);
        self.pointer(address, self.words_per_lane(self.body.instructions[id].ty))
    }

    fn add_index(&mut self, gep: InstructionId, address: Address, index: ir::Value, scale: u64) -> Result<Address> {
        let is_wide = self.bits(self.body.instructions[gep].ty) == 64;
        let (index, number) = self.split_index(self.body.instructions[gep].block, index, is_wide)?;
        let (mut address, code) = (address.plus(number.wrapping_mul(scale as i64)), &mut self.code);
        let reach = u128::from(code.largest(index[0])) * u128::from(scale) + u128::from(code.largest(address.index));
        let fits_beside_base = index[1] == ZERO
            && reach >> 32 == 0
            && code.is_vector(index[0])
            && code.bank(&address.base) == Bank::Scalar;
        if !is_wide || fits_beside_base {
            let sum = if is_wide { &mut address.index } else { &mut address.base[0] };
            let scaled = code.with_number(Op::Mul, index[0], scale as u32);
            *sum = code.binary(Op::Add, *sum, scaled);
            return Ok(address);
        }
        if code.bank(&index) == Bank::Vector {
            address.base = code.wide(Op::Add, address.base, [std::mem::replace(&mut address.index, ZERO), ZERO]);
        }
        Ok(Address { base: code.multiply_add(index, pair(scale), address.base), ..address })
    }

    /// An index as a sum of words and a number. Only the instructions of `block` are looked through, since the operands of
    /// others may have changed since.
    fn split_index(&mut self, block: ir::BlockId, index: ir::Value, is_wide: bool) -> Result<(Pair, i64)> {
        let body = self.body;
        let made_here = |value: ir::Value| value.instruction().filter(|&id| body.instructions[id].block == block);
        let (value, is_signed) = match made_here(index).map(|id| (body.instructions[id].op, body.operands(id))) {
            Some((ir::Op::Cast(op @ (CastOp::SExt | CastOp::ZExt)), &[narrow])) => (narrow, op == CastOp::SExt),
            _ => (index, true),
        };
        let bits = self.bits(body.type_of(value));
        let (mut rest, mut number) = (value, 0);
        if let Some(sum) = made_here(value)
            && let (ir::Instruction { op: ir::Op::Binary(op), flags, .. }, &[a, b]) =
                (body.instructions[sum], body.operands(sum))
            && let Some(constant) = body.bits(b)
        {
            let cannot_wrap = bits >= if is_wide { 64 } else { 32 }
                || flags.contains(if is_signed { Flags::NSW } else { Flags::NUW });
            if op == BinaryOp::Add && cannot_wrap || op == BinaryOp::Or && flags.contains(Flags::DISJOINT) {
                let spare = if is_signed { 64 - bits } else { 0 };
                (rest, number) = (a, (constant << spare) as i64 >> spare);
            }
        }
        let words = self.value(rest)?;
        Ok((self.extend(&words, bits, is_signed), number))
    }
}
