//! The memory of a launch. Each piece of global memory has 4 GiB of addresses to itself, so a stray access finds none.

use crate::check::arithmetic::Value;
use crate::ir::{GlobalId, GlobalKind, Module, Piece, Symbol};
use crate::support::IndexVec;

/// Where the description's meanings put local and private memory.
const LOCAL_WINDOW: u64 = 1 << 48;
pub(super) const PRIVATE_WINDOW: u64 = 2 << 48;
/// The first word of an address carries into the second early in each piece, which tests 64-bit sums.
const START: u64 = 0xffff_ff00;
const MOST_VARIABLE_BYTES: u64 = 1 << 28;

/// Each byte with its undefined bits.
#[derive(Clone, Default)]
pub(super) struct Bytes(Vec<(u8, u8)>);

impl Bytes {
    pub fn undefined(length: usize) -> Bytes {
        Bytes(vec![(0, u8::MAX); length])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn read(&self, at: usize, size: usize) -> Value {
        self.0[at..at + size].iter().rev().fold(Value::default(), |all, &(bits, undefined)| Value {
            bits: all.bits << 8 | u128::from(bits),
            undefined: all.undefined << 8 | u128::from(undefined),
        })
    }

    pub fn write(&mut self, at: usize, size: usize, value: Value) {
        let bytes = value.bits.to_le_bytes().into_iter().zip(value.undefined.to_le_bytes());
        self.0[at..at + size].iter_mut().zip(bytes).for_each(|(old, new)| *old = new);
    }

    pub fn put(&mut self, at: usize, other: &Bytes) {
        self.0[at..at + other.len()].copy_from_slice(&other.0);
    }
}

pub(super) struct Memory {
    regions: Vec<Bytes>,
    /// The address of each variable.
    pub globals: IndexVec<GlobalId, u64>,
    /// The running group's.
    pub local: Bytes,
}

fn address_of(region: usize) -> u64 {
    ((region as u64) << 33) + START
}

impl Memory {
    pub fn new(module: &Module) -> Result<Memory, String> {
        let globals: IndexVec<GlobalId, u64> = (0..module.globals.len()).map(address_of).collect();
        let mut regions = Vec::new();
        for global in module.globals.iter() {
            let mut bytes = Vec::new();
            if let GlobalKind::Variable(variable) = &global.kind
                && let Some(contents) = &variable.initializer
            {
                if module.types().size(variable.ty) > MOST_VARIABLE_BYTES {
                    return Err(format!(
                        "a variable of more than {MOST_VARIABLE_BYTES} bytes is too large to run with"
                    ));
                }
                for piece in &contents.pieces {
                    match *piece {
                        Piece::Bytes(part) => bytes.extend(&contents.bytes[part.range()]),
                        Piece::Zeros(count) => bytes.resize(bytes.len() + count as usize, 0),
                        Piece::Relocation(relocation) => {
                            let address = |symbol| if let Symbol::Global(id) = symbol { globals[id] } else { 0 };
                            let distance = address(relocation.symbol).wrapping_sub(relocation.minus.map_or(0, address));
                            bytes.extend(
                                &distance.wrapping_add_signed(relocation.addend).to_le_bytes()
                                    [..relocation.size.into()],
                            );
                        }
                    }
                }
            }
            // A scalar load takes whole words.
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            regions.push(Bytes(bytes.into_iter().map(|byte| (byte, 0)).collect()));
        }
        Ok(Memory { regions, globals, local: Bytes::default() })
    }

    pub fn add(&mut self, mut bytes: Bytes) -> u64 {
        bytes.0.resize(bytes.len().next_multiple_of(4), (0, u8::MAX));
        self.regions.push(bytes);
        address_of(self.regions.len() - 1)
    }

    /// The piece that `add` put at this address.
    pub fn region(&self, start: u64) -> &Bytes {
        &self.regions[(start >> 33) as usize]
    }

    /// The piece that holds `size` bytes at an address, and where in it they are.
    pub fn find<'a>(
        &'a mut self,
        private: &'a mut Bytes,
        address: u64,
        size: usize,
    ) -> Result<(&'a mut Bytes, usize), String> {
        let (space, bytes, at) = match address & !(LOCAL_WINDOW - 1) {
            LOCAL_WINDOW => ("local", Some(&mut self.local), address - LOCAL_WINDOW),
            PRIVATE_WINDOW => ("private", Some(private), address - PRIVATE_WINDOW),
            _ => ("global", self.regions.get_mut((address >> 33) as usize), (address % (1 << 33)).wrapping_sub(START)),
        };
        let bytes = bytes.filter(|bytes| at.saturating_add(size as u64) <= bytes.len() as u64);
        bytes
            .map(|bytes| (bytes, at as usize))
            .ok_or_else(|| format!("{size} bytes at offset {} are outside {space} memory", at as i64))
    }
}
