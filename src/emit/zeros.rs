//! Keeps long runs of zeros from costing memory. The system backs zeroed memory only once it is written to.

use object::write::WritableBuffer;

/// Below this, zeros are simply written.
const LONG: usize = 1 << 20;

/// Like `resize`, for a length that is no smaller.
pub(super) fn grow(bytes: &mut Vec<u8>, length: usize) {
    if length - bytes.len() < LONG && length <= bytes.capacity().max(LONG) {
        return bytes.resize(length, 0);
    }
    let mut longer = vec![0; length + length / 2];
    copy_into_zeros(bytes, &mut longer);
    longer.truncate(length);
    *bytes = longer;
}

fn copy_into_zeros(from: &[u8], to: &mut [u8]) {
    static PAGE: [u8; 4096] = [0; _];
    for (from, to) in from.chunks(PAGE.len()).zip(to.chunks_mut(PAGE.len())).filter(|(from, _)| **from != PAGE) {
        to[..from.len()].copy_from_slice(from);
    }
}

/// An object file, whose size is known before it is written.
#[derive(Default)]
pub(super) struct File {
    pub bytes: Vec<u8>,
    written: usize,
}

impl WritableBuffer for File {
    fn reserve(&mut self, size: u64) -> Result<(), ()> {
        self.bytes = vec![0; size as usize];
        Ok(())
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        copy_into_zeros(bytes, &mut self.bytes[self.written..][..bytes.len()]);
        self.written += bytes.len();
    }
}
