use panics::{DROPS, Noisy, descend};

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for numbers in [[1, 2, 0], [1, 2, 3]] {
        let outcome = std::panic::catch_unwind(|| {
            let _noisy = Noisy(9);
            descend(&numbers, 0)
        });
        println!("{:?} {}", outcome.map_err(|cause| cause.downcast::<String>().ok()), DROPS.get());
    }
    let thread = std::thread::spawn(|| descend(&[1], 0));
    println!("{} {}", thread.join().is_err(), DROPS.get());
}
