//! Target features: a bit set for each function, which rules, classes and instructions test.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Features(pub u64);

impl Features {
    pub const PIC: Features = Features(1);
    pub const BIG_ENDIAN: Features = Features(2);
    pub const OPTSIZE: Features = Features(4);

    pub fn has(self, all: Features) -> bool {
        self.0 & all.0 == all.0
    }

    pub fn with(self, more: Features, on: bool) -> Features {
        Features(if on { self.0 | more.0 } else { self.0 & !more.0 })
    }
}

/// Features that must be on and features that must be off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Requirement {
    pub on: Features,
    pub off: Features,
}

impl Requirement {
    /// What a removed instruction requires.
    pub const NEVER: Requirement = Requirement { on: Features::PIC, off: Features::PIC };

    #[inline]
    pub fn is_met(self, features: Features) -> bool {
        features.has(self.on) && features.0 & self.off.0 == 0
    }

    pub fn and(self, other: Requirement) -> Requirement {
        Requirement { on: self.on.with(other.on, true), off: self.off.with(other.off, true) }
    }
}

/// The features and processors that a description names.
#[derive(Debug, Default)]
pub(crate) struct FeatureTable {}
