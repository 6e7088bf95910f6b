//! The data layout: byte order, and the sizes and alignments of scalars and vectors.

use super::{AddressSpace, Scalar, Type};

/// A power of two of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Align(u8);

impl Align {
    pub const BYTE: Self = Self(0);

    /// `None` unless `bytes` is a power of two up to 4 GiB.
    #[inline]
    pub fn new(bytes: u64) -> Option<Self> {
        (bytes.is_power_of_two() && bytes <= 1 << 32).then_some(Self(bytes.trailing_zeros() as u8))
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    #[inline]
    pub fn round_up(self, size: u64) -> u64 {
        (size + (self.bytes() - 1)) & !(self.bytes() - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Alignments {
    pub abi: Align,
    pub preferred: Align,
}

impl Alignments {
    fn natural(bits: u32) -> Self {
        let align = Align(bits.div_ceil(8).next_power_of_two().ilog2() as u8);
        Self { abi: align, preferred: align }
    }

    /// Reads `ABI[:PREFERRED]`, both in bits.
    fn parse(numbers: &[u32]) -> Option<Self> {
        let align = |&bits: &u32| Align::new(u64::from(bits / 8).max(1)).filter(|_| bits % 8 == 0);
        let abi = align(numbers.first()?)?;
        Some(Self { abi, preferred: numbers.get(1).map_or(Some(abi), align)?.max(abi) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Pointer {
    bits: u32,
    alignments: Alignments,
}

/// Entries sorted by their key, which is a width or an address space.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Table<T>(Vec<(u32, T)>);

impl<T: Copy> Table<T> {
    #[inline]
    fn get(&self, key: u32) -> Option<T> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    fn set(&mut self, key: u32, value: T) {
        match self.0.binary_search_by_key(&key, |entry| entry.0) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DataLayout {
    pub big_endian: bool,
    /// The address space of `alloca`'s result.
    pub stack_space: AddressSpace,
    pointers: Table<Pointer>,
    integers: Table<Alignments>,
    floats: Table<Alignments>,
    vectors: Table<Alignments>,
    aggregates: Alignments,
}

impl Default for DataLayout {
    /// What the empty layout string means.
    fn default() -> Self {
        let mut integers = Table([1, 8, 16, 32].map(|bits| (bits, Alignments::natural(bits))).into());
        integers.set(64, Alignments { abi: Align(2), preferred: Align(3) });
        Self {
            big_endian: false,
            stack_space: 0,
            pointers: Table(vec![(0, Pointer { bits: 64, alignments: Alignments::natural(64) })]),
            integers,
            floats: Table(Vec::new()),
            vectors: Table(Vec::new()),
            aggregates: Alignments { abi: Align::BYTE, preferred: Align(3) },
        }
    }
}

impl DataLayout {
    /// Reads a layout string. The error is the part of it that makes no sense.
    pub fn parse(text: &str) -> Result<Self, &str> {
        let mut layout = Self::default();
        for part in text.split('-').filter(|_| !text.is_empty()) {
            layout.apply(part).ok_or(part)?;
        }
        Ok(layout)
    }

    fn apply(&mut self, part: &str) -> Option<()> {
        let (letter, rest) = part.split_at_checked(1)?;
        // Mangling, native widths and the stack's and functions' alignment are the target description's to say.
        if matches!(letter, "m" | "n" | "S" | "F" | "G" | "P") {
            return Some(());
        }
        let number = |text: &str| if text.is_empty() { Some(0) } else { text.parse().ok() };
        let numbers: Vec<u32> = rest.split(':').map(number).collect::<Option<_>>()?;
        match (letter, numbers.as_slice()) {
            ("e" | "E", [0]) => self.big_endian = letter == "E",
            ("A", &[space]) => self.stack_space = space.try_into().ok()?,
            ("p", &[space, bits @ 8..=256, ref rest @ ..]) if bits % 8 == 0 => {
                self.pointers.set(space, Pointer { bits, alignments: Alignments::parse(rest)? });
            }
            ("i", &[bits @ 1..=4096, ref rest @ ..]) => self.integers.set(bits, Alignments::parse(rest)?),
            ("f", &[bits @ 1..=128, ref rest @ ..]) => self.floats.set(bits, Alignments::parse(rest)?),
            ("v", &[bits @ 1..=65536, ref rest @ ..]) => self.vectors.set(bits, Alignments::parse(rest)?),
            ("a", [0, rest @ ..]) => self.aggregates = Alignments::parse(rest)?,
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn pointer(&self, space: AddressSpace) -> Pointer {
        self.pointers.get(space.into()).unwrap_or(self.pointers.0[0].1)
    }

    #[inline]
    pub fn pointer_bits(&self, space: AddressSpace) -> u32 {
        self.pointer(space).bits
    }

    #[inline]
    pub fn scalar_bits(&self, scalar: Scalar) -> u32 {
        match scalar {
            Scalar::Int(bits) => bits.into(),
            Scalar::Float(kind) => kind.bits(),
            Scalar::Ptr(space) => self.pointer_bits(space),
        }
    }

    /// The width of a scalar or vector; 0 for other types.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        ty.scalar().map_or(0, |scalar| self.scalar_bits(scalar) * u32::from(ty.lanes().unwrap_or(1)))
    }

    /// For an aggregate, the least alignments that any has.
    #[inline]
    pub(super) fn alignments(&self, ty: Type) -> Alignments {
        let listed_or_natural =
            |table: &Table<Alignments>, bits| table.get(bits).unwrap_or_else(|| Alignments::natural(bits));
        match ty {
            Type::Int(bits) => {
                let entries = &self.integers.0;
                entries.iter().find(|entry| entry.0 >= bits.into()).unwrap_or(&entries[entries.len() - 1]).1
            }
            Type::Float(kind) => listed_or_natural(&self.floats, kind.bits()),
            Type::Ptr(space) => self.pointer(space).alignments,
            Type::Vector(..) => listed_or_natural(&self.vectors, self.bits(ty)),
            Type::Void | Type::Aggregate(_) => self.aggregates,
        }
    }
}
