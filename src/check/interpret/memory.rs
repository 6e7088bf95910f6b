//! The machine's memory: bytes whose bits may be undefined.
//!
//! From the lowest address: nothing (code has its addresses here), the stack, variables, constants and the heap. So a
//! null pointer and an overflowing stack both fault.

use crate::check::arithmetic::{Value, from_lanes, lane, ones};
use crate::description::Ty;
use std::ops::Range;

const MOST_BYTES: u64 = 1 << 30;
const STACK_BYTES: u64 = 8 << 20;
/// Room for a small program's data, so that it never has to be moved.
const SPARE_BYTES: u64 = 1 << 20;

pub(super) struct Memory {
    bytes: Vec<u8>,
    undefined: Vec<u8>,
    pub stack: Range<u64>,
    pub read_only: Range<u64>,
    /// Where the next allocation goes.
    pub end: u64,
    limit: u64,
    pub is_big_endian: bool,
}

impl Memory {
    pub fn new(start: u64, pointer_bits: u32, is_big_endian: bool) -> Memory {
        let limit = MOST_BYTES.min(ones(pointer_bits) as u64);
        let start = start.next_multiple_of(256);
        let end = start + STACK_BYTES.min(limit / 4).next_multiple_of(256);
        let [bytes, undefined] = [(); 2].map(|()| vec![0; (end + SPARE_BYTES) as usize]);
        Memory { bytes, undefined, stack: start..end, read_only: 0..0, end, limit, is_big_endian }
    }

    /// Fresh zeros, or `None` if memory is full.
    pub fn allocate(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let start = self.end.next_multiple_of(alignment.max(1));
        self.end = start.checked_add(size.max(1)).filter(|&end| end <= self.limit)?;
        if self.end as usize > self.bytes.len() {
            self.bytes.resize(self.end as usize, 0);
            self.undefined.resize(self.end as usize, 0);
        }
        Some(start)
    }

    #[inline]
    fn readable(&self, address: u64, size: u64) -> Option<Range<usize>> {
        let end = address.checked_add(size).filter(|&end| address >= self.stack.start && end <= self.end)?;
        Some(address as usize..end as usize)
    }

    #[inline]
    fn writable(&self, address: u64, size: u64) -> Option<Range<usize>> {
        self.readable(address, size).filter(|_| address >= self.read_only.end || address + size <= self.read_only.start)
    }

    /// Between a value and the little-endian number with its bytes in memory order; the same in both directions.
    #[inline]
    fn in_memory_order(&self, bits: u128, ty: Ty) -> u128 {
        match self.is_big_endian {
            false => bits,
            true if !ty.is_vector() || ty.element_bits() < 8 => bits.swap_bytes() >> (128 - 8 * ty.bytes()),
            true => from_lanes(ty, |at| lane(bits, ty, at).swap_bytes() >> (128 - ty.element_bits())),
        }
    }

    #[inline]
    pub fn load(&self, address: u64, ty: Ty) -> Option<Value> {
        let range = self.readable(address, ty.bytes().into())?;
        let read = |bytes: &[u8]| match bytes[range.start..].first_chunk() {
            Some(&chunk) => u128::from_le_bytes(chunk),
            None => bytes[range.clone()].iter().rfold(0, |all, &byte| all << 8 | u128::from(byte)),
        };
        let [bits, undefined] = [&self.bytes, &self.undefined].map(|bytes| self.in_memory_order(read(bytes), ty));
        Some(Value { bits, undefined }.cut(ty.bits()))
    }

    #[inline]
    pub fn store(&mut self, address: u64, ty: Ty, value: Value) -> Option<()> {
        let range = self.writable(address, ty.bytes().into())?;
        let [bits, undefined] = [value.bits, value.undefined].map(|bits| self.in_memory_order(bits, ty).to_le_bytes());
        self.bytes[range.clone()].copy_from_slice(&bits[..range.len()]);
        self.undefined[range.clone()].copy_from_slice(&undefined[..range.len()]);
        Some(())
    }

    /// The bytes, and whether they are all defined.
    pub fn read(&self, address: u64, size: u64) -> Option<(&[u8], bool)> {
        let range = if size == 0 { 0..0 } else { self.readable(address, size)? };
        Some((&self.bytes[range.clone()], self.undefined[range].iter().all(|&bits| bits == 0)))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let range = self.writable(address, bytes.len() as u64)?;
        self.bytes[range.clone()].copy_from_slice(bytes);
        self.undefined[range].fill(0);
        Some(())
    }

    pub fn fill(&mut self, address: u64, size: u64, byte: Value) -> Option<()> {
        let range = if size == 0 { 0..0 } else { self.writable(address, size)? };
        self.bytes[range.clone()].fill(byte.bits as u8);
        self.undefined[range].fill(byte.undefined as u8);
        Some(())
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u64) -> Option<()> {
        if size > 0 {
            let (to, from) = (self.writable(to, size)?.start, self.readable(from, size)?);
            self.bytes.copy_within(from.clone(), to);
            self.undefined.copy_within(from, to);
        }
        Some(())
    }

    /// Makes bytes undefined, and leaves in them what they held.
    pub fn forget(&mut self, address: u64, size: u64) -> Option<()> {
        let range = if size == 0 { 0..0 } else { self.writable(address, size)? };
        self.undefined[range].fill(u8::MAX);
        Some(())
    }
}
