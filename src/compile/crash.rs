//! Turns a panic into a value, so that a crash can be reported with its pass and function.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Where the last panic that is being caught was raised.
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps the panics that `catch_crash` reports off standard error, unless `RUST_BACKTRACE` asks for them. The hook is
/// the whole process's, so only the command line sets it.
pub(crate) fn quieten_crashes() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PLACE.set(panic.location().map(ToString::to_string));
        if !IS_CATCHING.get() || std::env::var_os("RUST_BACKTRACE").is_some_and(|setting| setting != "0") {
            usual(panic);
        }
    }));
}

/// The error says where `work` panicked, and with what message.
pub(crate) fn catch_crash<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let place = PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
        format!("it panicked{place}: {}", message.unwrap_or("no message"))
    })
}
