//! The binary's allocator: mimalloc, kept from spreading a few buffers over many huge pages.
//!
//! mimalloc gives each size class of each thread a region of its own, up to 4 MiB, and the kernel clears a huge page at
//! the first touch of one. A growing vector passes through every class. So middling sizes are rounded to a few classes,
//! and the largest classes go to the system. That halves the peak memory for a small module, and saves about 5% of the
//! time at `-O0`.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout, System};

pub(crate) struct Heap;

const SMALL: usize = 8 << 10;
const MIDDLING: usize = 64 << 10;
/// Above this mimalloc has no classes.
const LARGE: usize = 512 << 10;

#[inline]
fn goes_to_system(size: usize) -> bool {
    size > MIDDLING && size <= LARGE
}

#[inline]
fn rounded(layout: Layout) -> Layout {
    match layout.size() {
        size @ SMALL..MIDDLING => Layout::from_size_align(size.next_power_of_two(), layout.align()).unwrap_or(layout),
        _ => layout,
    }
}

// SAFETY: the allocator and the size that it is asked for depend only on the layout, so each block goes back to the
// allocator that gave it, with the layout that it was given for. Rounding only makes a block larger.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if goes_to_system(layout.size()) { System.alloc(layout) } else { MiMalloc.alloc(rounded(layout)) } }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match goes_to_system(layout.size()) {
            true => unsafe { System.dealloc(block, layout) },
            false => unsafe { MiMalloc.dealloc(block, rounded(layout)) },
        }
    }

    /// Memory that is fresh from the kernel needs no clearing, and costs nothing until it is touched.
    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match goes_to_system(layout.size()) {
            true => unsafe { System.alloc_zeroed(layout) },
            false => unsafe { MiMalloc.alloc_zeroed(rounded(layout)) },
        }
    }
}
