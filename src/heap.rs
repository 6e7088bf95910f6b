//! The binary's allocator: stacks of spare blocks in front of mimalloc.
//!
//! Every pass makes and drops a few tables for each function. mimalloc goes round a whole page before it hands out a
//! freed block again, by when the block has left the processor's cache, and gives each size a region of its own, which
//! the kernel clears a huge page at a time. Here a thread reuses the block that it freed last, and cuts new ones of all
//! sizes from one chunk. That saves about 8% of the time.

use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_zalloc_aligned};
use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::Mutex;

pub(crate) struct Heap;

/// The sizes of the classes are multiples of this, as are the addresses of mimalloc's chunks.
const ALIGNMENT: usize = 16;
/// A larger block is mimalloc's.
const LARGE: usize = 512 << 10;
const CHUNK: usize = 2 * LARGE;
/// A spare block of this size serves as a chunk, so that what a huge function has left does not lie idle.
const LEAST_CHUNK: usize = 64 << 10;
const CLASSES: usize = class_of(LARGE) + 1;

/// The sizes are 16, 32, 48, 64, 96, 128, 192 and so on.
const fn class_of(size: usize) -> usize {
    let shift = ((size - 1) | (2 * ALIGNMENT)).ilog2() - 1;
    2 * (shift - ALIGNMENT.ilog2()) as usize + ((size - 1) >> shift)
}

const fn size_of_class(class: usize) -> usize {
    if class < 2 { (class + 1) * ALIGNMENT } else { (3 + class % 2) * (ALIGNMENT << (class / 2 - 1)) }
}

#[inline]
fn class_for(layout: Layout) -> Option<usize> {
    (layout.size() <= LARGE && layout.align() <= ALIGNMENT).then(|| class_of(layout.size()))
}

/// Every block on a stack is unused, has the size of its class, and starts with the address of the next.
struct Spares {
    stacks: [Cell<*mut u8>; CLASSES],
    /// The start and the size of the unused part of the chunk.
    rest: Cell<(*mut u8, usize)>,
}

// SAFETY: it owns the blocks that it points to.
unsafe impl Send for Spares {}

/// The blocks of the threads that have ended.
static LEFT: Mutex<Spares> = Mutex::new(Spares::new());

/// Leaves the thread's blocks to the others when it is dropped.
struct Will;

thread_local! {
    static SPARES: Spares = const { Spares::new() };
    static WILL: Will = const { Will };
}

impl Drop for Will {
    fn drop(&mut self) {
        let Ok(left) = LEFT.lock() else { return };
        SPARES.with(|own| own.give_all(&left));
    }
}

impl Spares {
    const fn new() -> Spares {
        Spares { stacks: [const { Cell::new(null_mut()) }; CLASSES], rest: Cell::new((null_mut(), 0)) }
    }

    /// # Safety
    ///
    /// The block must be unused, and of the class's size.
    #[inline]
    unsafe fn push(&self, class: usize, block: *mut u8) {
        unsafe { block.cast::<*mut u8>().write(self.stacks[class].replace(block)) }
    }

    #[inline]
    fn pop(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.stacks[class].get()).filter(|block| !block.is_null())?;
        // SAFETY: it was on the stack.
        self.stacks[class].set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    fn give_all(&self, heir: &Spares) {
        self.split_rest();
        for class in 0..CLASSES {
            // SAFETY: each comes from a stack of the same class.
            std::iter::from_fn(|| self.pop(class)).for_each(|block| unsafe { heir.push(class, block) });
        }
    }

    /// A block from the chunk, or null if memory has run out.
    #[inline(never)]
    fn cut(&self, class: usize) -> *mut u8 {
        if self.rest.get().1 < size_of_class(class) {
            self.renew_chunk(class);
        }
        let (block, size) = self.rest.get();
        let Some(left) = size.checked_sub(size_of_class(class)) else { return null_mut() };
        self.rest.set((block.wrapping_add(size - left), left));
        block
    }

    /// Puts what is left of the chunk on the stacks.
    fn split_rest(&self) {
        for class in (0..CLASSES).rev() {
            while self.rest.get().1 >= size_of_class(class) {
                // SAFETY: it has just been cut for this class.
                unsafe { self.push(class, self.cut(class)) }
            }
        }
    }

    fn renew_chunk(&self, class: usize) {
        self.split_rest();
        if let (Ok(()), Ok(left)) = (WILL.try_with(|_| ()), LEFT.lock()) {
            left.give_all(self);
        }
        let mut large_enough = class.max(class_of(LEAST_CHUNK))..CLASSES;
        let spare = large_enough.find_map(|class| Some((self.pop(class)?, size_of_class(class))));
        // SAFETY: it takes any size.
        let (start, size) = spare.unwrap_or_else(|| (unsafe { mi_malloc(CHUNK) }.cast(), CHUNK));
        self.rest.set((start, if start.is_null() { 0 } else { size }));
    }
}

// SAFETY: a block's class depends only on its layout, so each goes back to where such blocks come from. Chunks are
// never freed, so any thread may keep any block.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class_for(layout) {
            Some(class) => SPARES.with(|own| own.pop(class).unwrap_or_else(|| own.cut(class))),
            None => unsafe { mi_malloc_aligned(layout.size(), layout.align()).cast() },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_for(layout) {
            Some(class) => SPARES.with(|own| unsafe { own.push(class, block) }),
            None => unsafe { mi_free(block.cast()) },
        }
    }

    /// Memory that is fresh from the kernel needs no clearing, and costs nothing until it is touched.
    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if class_for(layout).is_none() {
            return unsafe { mi_zalloc_aligned(layout.size(), layout.align()).cast() };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        if class_for(layout).is_some() && class_for(layout) == class_for(wanted) {
            return old;
        }
        let new = unsafe { self.alloc(wanted) };
        if !new.is_null() {
            unsafe { old.copy_to_nonoverlapping(new, size.min(layout.size())) };
            unsafe { self.dealloc(old, layout) };
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_has_the_least_class_that_holds_it() {
        for size in 1..=LARGE {
            let class = class_of(size);
            assert!(size <= size_of_class(class) && (class == 0 || size > size_of_class(class - 1)), "{size}");
            assert!(size_of_class(class).is_multiple_of(ALIGNMENT));
        }
    }

    #[test]
    fn blocks_keep_their_contents_as_threads_come_and_go() {
        let (mut random, mut blocks) = (fastrand::Rng::with_seed(1), Vec::<Vec<u8>>::new());
        let mut churn = || {
            for _ in 0..400 {
                let size = 1 + (random.usize(..2 * LARGE) >> random.u32(..20));
                blocks.push(vec![random.u8(..3); size]);
                let mut block = blocks.swap_remove(random.usize(..blocks.len()));
                assert!(block == vec![block[0]; block.len()] && block.as_ptr().addr().is_multiple_of(ALIGNMENT));
                block.resize(size, block[0]);
                block.shrink_to_fit();
                blocks.extend(std::iter::repeat_n(block, random.usize(..4)));
            }
        };
        (0..6).for_each(|_| std::thread::scope(|scope| _ = scope.spawn(&mut churn)));
    }
}
