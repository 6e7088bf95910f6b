//! What a pass can see besides its function, and how it reports what it did.

use super::{Function, Origin, Trail};
use crate::description::Description;
use crate::ir::Module;
use crate::support::{Diagnostic, Span};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    None,
    Less,
    #[default]
    Default,
    Aggressive,
}

/// What a pass changed, and so which analyses are stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Changed {
    Nothing,
    /// Instructions, with the cached live intervals kept exact.
    KeepingIntervals,
    Instructions,
    /// Blocks, their order or their edges.
    ControlFlow,
}

/// Each worker thread has its own.
pub(crate) struct Env<'a> {
    pub target: &'a Description,
    pub module: &'a Module,
    pub log: Log,
}

impl Env<'_> {
    /// A function's name in that of a file. One that is not plain, or is long, is cut down and gets its number.
    pub fn file_stem(&self, function: &Function) -> String {
        let name = &self.module.globals[function.global].name;
        let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
        let plain: String = name.iter().filter(is_plain).take(100).map(|&byte| char::from(byte)).collect();
        if plain.len() == name.len() { plain } else { format!("{plain}-{}", function.global.0) }
    }

    /// An error that cites the input line an instruction came from.
    pub fn error_at(&self, origin: Origin, message: impl Into<String>) -> Diagnostic {
        let source = &self.module.source;
        Diagnostic::error(message).at(Span::rest_of_line(source, origin.0)).in_source(source)
    }
}

/// Collects `-debug-only` text and `-stats` counts. The pipeline says which pass is running.
#[derive(Debug, Default)]
pub(crate) struct Log {
    pub pass: Cell<&'static str>,
    pub is_explaining: Cell<bool>,
    pub is_counting: bool,
    /// Nothing but the built-in passes will see a function before it is emitted.
    pub is_unseen: bool,
    pub text: RefCell<String>,
    /// Keyed by pass and description.
    pub counts: RefCell<BTreeMap<(&'static str, &'static str), u64>>,
    /// Only `lowr explore` keeps one.
    pub trail: Option<RefCell<Trail>>,
}

impl Log {
    #[inline]
    pub fn record(&self, add: impl FnOnce(&mut Trail)) {
        if let Some(trail) = &self.trail {
            add(&mut trail.borrow_mut());
        }
    }

    /// Counts one event for `-stats`; `what` reads well after a number, as in "copies coalesced".
    #[inline]
    pub fn count(&self, what: &'static str) {
        if self.is_counting {
            *self.counts.borrow_mut().entry((self.pass.get(), what)).or_default() += 1;
        }
    }

    #[cold]
    pub fn write_line(&self, line: std::fmt::Arguments<'_>) {
        let line = format!("{line}\n");
        self.text.borrow_mut().push_str(&line);
    }
}

/// Says what the running pass changed or why it declined. The arguments are evaluated only under `-debug-only`.
macro_rules! note {
    ($env:expr, $($format:tt)*) => {
        if $env.log.is_explaining.get() {
            $env.log.write_line(format_args!($($format)*));
        }
    };
}
pub(crate) use note;
