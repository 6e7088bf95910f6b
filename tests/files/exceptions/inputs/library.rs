use std::cell::Cell;

thread_local!(pub static DROPS: Cell<u32> = const { Cell::new(0) });

pub struct Noisy(pub usize);

impl Drop for Noisy {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() + 1);
        print!("~{} ", self.0);
    }
}

/// The array makes each frame large enough to be probed.
#[inline(never)]
pub fn descend(numbers: &[u8], depth: usize) -> u8 {
    let (_noisy, large) = (Noisy(depth), std::hint::black_box([numbers[depth]; 10_000]));
    if large[depth] == 0 { 0 } else { descend(numbers, depth + 1) + large[1] }
}
