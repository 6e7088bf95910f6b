//! Loads, stores, atomics and fences.

use super::Selector;
use super::code::{Bank, Word, Words, ZERO, pair};
use super::pointers::Address;
use super::values::as_pair;
use crate::description::{Cond, Op};
use crate::ir::{self, AddressSpace, InstructionId, Intrinsic, Ordering, RmwOp, SyncScope, Type};
use crate::mir::{Access, MemoryOperand, Object, Operand};
use crate::support::Result;
use crate::targets::amdgpu::waits::Counts;
use smallvec::smallvec;

pub(super) const GLOBAL: AddressSpace = 1;
pub(in crate::targets::amdgpu) const LOCAL: AddressSpace = 3;
pub(super) const CONSTANT: AddressSpace = 4;
pub(super) const PRIVATE: AddressSpace = 5;

/// Where an access goes, and how.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub address: Address,
    pub space: AddressSpace,
    pub access: ir::Access,
}

impl Place {
    pub fn plus(self, bytes: u64) -> Place {
        let alignment = self.access.align.bytes().min(if bytes == 0 { u64::MAX } else { 1 << bytes.trailing_zeros() });
        let access = ir::Access { align: ir::Align::new(alignment).unwrap_or_default(), ..self.access };
        Place { address: self.address.plus(bytes as i64), access, ..self }
    }

    /// The most of `bytes` that one vector instruction can move.
    fn chunk(self, bytes: u64) -> u64 {
        match self.access.align.bytes().min(bytes) {
            small @ ..4 => small.min(2),
            _ if self.space == LOCAL && self.access.align.bytes() < 16 => (bytes & !3).min(self.access.align.bytes()),
            _ => (bytes & !3).min(16),
        }
    }
}

/// As the names of global and scratch instructions say it.
pub(super) fn size_name(bytes: u64, is_load: bool) -> &'static str {
    match (bytes, is_load) {
        (1, true) => "UBYTE",
        (2, true) => "USHORT",
        (1, false) => "BYTE",
        (2, false) => "SHORT",
        _ => ["DWORD", "DWORDX2", "DWORDX3", "DWORDX4"][bytes as usize / 4 - 1],
    }
}

impl Selector<'_> {
    pub(super) fn may_store(&self, id: InstructionId) -> bool {
        let is_global = |at: usize| self.body.type_of(self.body.operands(id)[at]) == Type::Ptr(GLOBAL);
        match self.body.instructions[id].op {
            ir::Op::Store(_) => is_global(1),
            ir::Op::Load(access) => access.ordering > Ordering::Monotonic,
            ir::Op::AtomicRmw(..) | ir::Op::CmpXchg { .. } | ir::Op::Fence(..) => true,
            ir::Op::Intrinsic(Intrinsic::Other(at), _) => {
                self.body.other_intrinsics[usize::from(at)].ends_with("barrier")
            }
            ir::Op::Intrinsic(..) => !self.body.operands(id).is_empty() && is_global(0),
            _ => false,
        }
    }

    pub(super) fn place(&mut self, pointer: ir::Value, access: ir::Access) -> Result<Place> {
        match self.body.type_of(pointer) {
            Type::Ptr(space @ (GLOBAL | LOCAL | CONSTANT | PRIVATE)) => {
                Ok(Place { address: self.address(pointer)?, space, access })
            }
            Type::Ptr(0) => self.refuse("generic pointers"),
            ty => self.refuse(format_args!("memory behind `{}`", self.types.name(ty))),
        }
    }

    pub(super) fn load(&mut self, ty: Type, pointer: ir::Value, access: ir::Access) -> Result<Words> {
        let place = self.place(pointer, access)?;
        self.check_atomic(ty, place)?;
        if access.ordering == Ordering::SeqCst {
            self.fence(Ordering::Release, access.scope);
        }
        let words = self.load_value(ty, place)?;
        self.fence(
            if access.ordering > Ordering::Monotonic { Ordering::Acquire } else { Ordering::NotAtomic },
            access.scope,
        );
        Ok(words)
    }

    pub(super) fn load_value(&mut self, ty: Type, place: Place) -> Result<Words> {
        if ty.scalar().is_none() {
            let fields = self.fields(ty).into_iter().map(|field| self.load_value(field.ty, place.plus(field.offset)));
            return Ok(fields.collect::<Result<Vec<_>>>()?.concat().into());
        }
        let packed = self.load_bytes(place, self.types.store_size(ty));
        self.unpack(ty, &packed)
    }

    pub(super) fn store(&mut self, value: ir::Value, pointer: ir::Value, access: ir::Access) -> Result<()> {
        let (place, words, ty) = (self.place(pointer, access)?, self.value(value)?, self.body.type_of(value));
        self.check_atomic(ty, place)?;
        self.fence(
            if access.ordering > Ordering::Monotonic { Ordering::Release } else { Ordering::NotAtomic },
            access.scope,
        );
        self.store_value(ty, &words, place)
    }

    fn store_value(&mut self, ty: Type, mut words: &[Word], place: Place) -> Result<()> {
        if ty.scalar().is_some() {
            let packed = self.pack(ty, words)?;
            self.store_bytes(place, self.types.store_size(ty), &packed);
        }
        for field in self.fields(ty) {
            let own = words.split_off(..self.word_types(field.ty).len()).unwrap_or_default();
            self.store_value(field.ty, own, place.plus(field.offset))?;
        }
        Ok(())
    }

    fn check_atomic(&self, ty: Type, place: Place) -> Result<()> {
        let is_torn =
            place.access.ordering != Ordering::NotAtomic && place.access.align.bytes() < self.types.store_size(ty);
        if is_torn { self.refuse("atomic accesses that are not aligned") } else { Ok(()) }
    }

    /// Bits past the last byte may hold anything.
    pub(super) fn load_bytes(&mut self, place: Place, bytes: u64) -> Words {
        if let Some(words) = self.load_with_scalar_unit(place, bytes) {
            return words;
        }
        let (mut words, mut done): (Words, _) = (smallvec![ZERO; bytes.div_ceil(4) as usize], 0);
        while done < bytes {
            let (here, at) = (place.plus(done), done as usize / 4);
            let size = here.chunk(bytes - done);
            let loaded = self.transfer(here, size, &[]);
            if size < 4 {
                let part = self.code.with_zeros(loaded[0], u32::MAX << (8 * size));
                let part = self.code.with_number(Op::Shl, part, 8 * (done as u32 % 4));
                words[at] = self.code.binary(Op::Or, words[at], part);
            } else {
                words[at..][..loaded.len()].copy_from_slice(&loaded);
            }
            done += size;
        }
        words
    }

    pub(super) fn store_bytes(&mut self, place: Place, bytes: u64, words: &[Word]) {
        let mut done = 0;
        while done < bytes {
            let (here, at) = (place.plus(done), done as usize / 4);
            let size = here.chunk(bytes - done);
            let mut data = Words::from_slice(&words[at..][..size.div_ceil(4) as usize]);
            if size < 4 {
                let part = self.code.with_number(Op::LShr, data[0], 8 * (done as u32 % 4));
                data[0] = self.code.uncut(part, 8 * size as u32);
            }
            self.transfer(here, size, &data);
            done += size;
        }
    }

    /// The scalar unit loads whole aligned words, through a cache that never sees the kernel's own stores.
    fn load_with_scalar_unit(&mut self, place: Place, bytes: u64) -> Option<Words> {
        let Place { address, space, access } = place;
        let never_changes = space == CONSTANT || space == GLOBAL && (access.invariant || !self.may_have_stored);
        let is_plain = !access.volatile && access.ordering == Ordering::NotAtomic;
        let skipped = match access.align.bytes() {
            4.. => 0,
            _ if self.code.largest(address.base[0]).is_multiple_of(4) && (address.offset & 3) as u64 + bytes <= 4 => {
                address.offset & 3
            }
            _ => return None,
        };
        if !never_changes || !is_plain || address.index != ZERO || self.code.bank(&address.base) == Bank::Vector {
            return None;
        }
        let mut address = address.plus(-skipped);
        if !(0..1 << 19).contains(&address.offset) || address.offset % 4 != 0 {
            address = Address::at(as_pair(&self.pointer(address, 2)), 0);
        }
        let (mut words, count) = (Words::new(), bytes.div_ceil(4) as usize);
        while words.len() < count {
            let size = 4 << (count - words.len()).min(4).ilog2();
            let name = format!("S_LOAD_{}_IMM", size_name(size, true));
            let loaded = self.code.emit(&name, &address.base, &[address.offset + 4 * words.len() as i64]);
            self.describe_access(place.plus(4 * words.len() as u64), size, Access::LOAD);
            words.extend(loaded);
        }
        words[0] = self.code.with_number(Op::LShr, words[0], 8 * skipped as u32);
        Some(words)
    }

    /// Gives the last instruction its memory operand.
    pub(super) fn describe_access(&mut self, place: Place, size: u64, mut access: Access) {
        access.set(Access::VOLATILE, place.access.volatile);
        access.set(Access::INVARIANT, access == Access::LOAD && (place.space == CONSTANT || place.access.invariant));
        let mut memory =
            MemoryOperand::new(access, Object::Unknown, size as u32, place.access.align.bytes().min(16) as u32);
        (memory.ordering, memory.address_space) = (place.access.ordering, place.space.into());
        let last = self.code.function.last(self.code.block).expect("an access was just added");
        self.code.function.set_memory(last, &[memory]);
    }

    /// One vector instruction, which stores `data` or, if there is none, loads.
    fn transfer(&mut self, place: Place, size: u64, data: &[Word]) -> Words {
        let is_load = data.is_empty();
        let (verb, size_name) = (if is_load { "LOAD" } else { "STORE" }, size_name(size, is_load));
        let loaded = match place.space {
            LOCAL => {
                let (at, offset) = self.local_address(place.address);
                let kind = if is_load && size < 4 {
                    "READ_U"
                } else if is_load {
                    "READ_B"
                } else {
                    "WRITE_B"
                };
                self.code.emit(&format!("DS_{kind}{}_gfx9", 8 * size), &[&[at], data].concat(), &[offset])
            }
            PRIVATE => self.transfer_private(place.address, &format!("{verb}_{size_name}"), size, data),
            _ => {
                // `glc` makes a load miss the nearest cache, which other groups do not share.
                let glc = i64::from(is_load && (place.access.volatile || place.access.ordering >= Ordering::Monotonic));
                let (Address { base, index, offset, .. }, name) =
                    (self.global_address(place.address), format!("GLOBAL_{verb}_{size_name}"));
                match self.code.bank(&base) {
                    Bank::Vector => self.code.emit(&name, &[&base, data].concat(), &[offset, glc]),
                    Bank::Scalar if is_load => {
                        self.code.emit(&(name + "_SADDR"), &[base[0], base[1], index], &[offset, glc])
                    }
                    Bank::Scalar => {
                        self.code.emit(&(name + "_SADDR"), &[&[index], data, &base].concat(), &[offset, glc])
                    }
                }
            }
        };
        self.describe_access(place, size, if is_load { Access::LOAD } else { Access::STORE });
        loaded
    }

    fn local_address(&mut self, address: Address) -> (Word, i64) {
        let offset = if (0..1 << 16).contains(&address.offset) { address.offset } else { 0 };
        (self.pointer(address.plus(-offset), 1)[0], offset)
    }

    /// Moves into the base what the instruction's offset cannot hold.
    fn global_address(&mut self, address: Address) -> Address {
        let offset = if (-4096..4096).contains(&address.offset) { address.offset } else { address.offset & 4095 };
        let base = self.code.wide(Op::Add, address.base, pair(address.offset.wrapping_sub(offset) as u64));
        Address { base, offset, ..address }
    }

    /// The machine checks a private address before it adds the offset, so a computed address takes all of it.
    fn transfer_private(&mut self, address: Address, name: &str, size: u64, data: &[Word]) -> Words {
        let (Some(slot), ZERO) = (address.slot, address.base[0]) else {
            let at = self.pointer(address, 1)[0];
            let at = self.code.in_bank(at, Bank::Vector);
            return self.code.emit(&format!("SCRATCH_{name}"), &[data, &[at]].concat(), &[]);
        };
        let count = size.div_ceil(4) as u8;
        let result = data.is_empty().then(|| self.code.function.new_vreg(self.code.class(Bank::Vector, count.into())));
        let first = result.map_or_else(|| self.code.tuple(data, Bank::Vector), Operand::def);
        let operands = [first, Operand::Frame(slot), Operand::Imm((address.offset as i32).into())];
        self.code.build_named(&format!("LOWR_STACK_{name}"), &operands);
        result.into_iter().flat_map(|register| (0..count).map(move |part| Word::Part(register, part))).collect()
    }

    /// The reader takes every scope but the thread's own as the whole system's.
    pub(super) fn fence(&mut self, ordering: Ordering, scope: SyncScope) -> Words {
        if ordering > Ordering::Monotonic && scope != SyncScope::SingleThread {
            self.code.emit("S_WAITCNT", &[], &[Counts::MEMORY_DONE.pack()]);
            self.code
                .build_named("S_WAITCNT_VSCNT", &[Operand::read(self.code.register("sgpr_null")), Operand::Imm(0)]);
            if ordering != Ordering::Release {
                self.code.emit("BUFFER_GL1_INV", &[], &[]);
                self.code.emit("BUFFER_GL0_INV", &[], &[]);
            }
        }
        Words::new()
    }

    /// An `atomicrmw`, or without an operator a `cmpxchg`.
    pub(super) fn atomic(&mut self, id: InstructionId, op: Option<RmwOp>, access: ir::Access) -> Result<Words> {
        let operands = self.body.operands(id);
        let (place, ty) = (self.place(operands[0], access)?, self.body.type_of(operands[1]));
        let bits = self.bits(ty);
        self.check_atomic(ty, place)?;
        if !matches!((bits, ty.lanes(), place.space), (32 | 64, None, GLOBAL | LOCAL)) {
            return self.refuse("atomics other than those of 32 or 64 bits in global or local memory");
        }
        let Some((global, local, kind)) = atomic_names(op) else { return self.refuse("this atomic operation") };
        let (expected, mut data) = (self.value(operands[1])?, self.value(operands[operands.len() - 1])?);
        match op {
            Some(RmwOp::Sub) => data = self.arithmetic(Op::Sub, bits, &[ZERO; 2][..data.len()], &data),
            None => data.extend_from_slice(&expected),
            _ => {}
        }
        let returns = self.body.instructions[id].uses > 0 || matches!(op, None | Some(RmwOp::Xchg));
        let (suffix, ordering) = (if returns { "_RTN" } else { "" }, access.ordering);
        self.fence(if ordering >= Ordering::Release { Ordering::Release } else { Ordering::NotAtomic }, access.scope);
        let mut old = if place.space == LOCAL {
            let (at, offset) = self.local_address(place.address);
            self.code.emit(&format!("DS_{local}{suffix}_{kind}{bits}_gfx9"), &[&[at], &data[..]].concat(), &[offset])
        } else {
            let address = self.global_address(place.address);
            let at = self.pointer(Address { offset: 0, ..address }, 2);
            let name = format!("GLOBAL_ATOMIC_{global}{}{suffix}", if bits == 64 { "_X2" } else { "" });
            self.code.emit(&name, &[at, data].concat(), &[address.offset, returns.into()])
        };
        self.describe_access(place, (bits / 8).into(), Access::LOAD | Access::STORE);
        if ordering >= Ordering::Acquire && ordering != Ordering::Release {
            self.fence(Ordering::Acquire, access.scope);
        }
        if op.is_none() {
            old.push(self.code.compare(Cond::Eq, &old, &expected));
        }
        Ok(old)
    }
}

/// An operation's name for global memory, and for local memory with the letter of its type.
fn atomic_names(op: Option<RmwOp>) -> Option<(&'static str, &'static str, char)> {
    Some(match op {
        None => ("CMPSWAP", "CMPSTORE", 'B'),
        Some(RmwOp::Xchg) => ("SWAP", "WRXCHG", 'B'),
        Some(RmwOp::Add | RmwOp::Sub) => ("ADD", "ADD", 'U'),
        Some(RmwOp::And) => ("AND", "AND", 'B'),
        Some(RmwOp::Or) => ("OR", "OR", 'B'),
        Some(RmwOp::Xor) => ("XOR", "XOR", 'B'),
        Some(RmwOp::Min) => ("SMIN", "MIN", 'I'),
        Some(RmwOp::Max) => ("SMAX", "MAX", 'I'),
        Some(RmwOp::UMin) => ("UMIN", "MIN", 'U'),
        Some(RmwOp::UMax) => ("UMAX", "MAX", 'U'),
        _ => return None,
    })
}
