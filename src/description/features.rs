//! Target features: a bit set for each function, which rules, classes and instructions test.

use crate::support::{Diagnostic, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Features(pub u64);

impl Features {
    pub const PIC: Features = Features(1);
    pub const BIG_ENDIAN: Features = Features(2);
    pub const OPTSIZE: Features = Features(4);
    /// The names of those three, which lowr sets itself.
    pub const BUILT_IN: [&str; 3] = ["pic", "big_endian", "optsize"];

    pub fn has(self, all: Features) -> bool {
        self.0 & all.0 == all.0
    }

    pub fn with(self, more: Features, on: bool) -> Features {
        Features(if on { self.0 | more.0 } else { self.0 & !more.0 })
    }
}

/// Features that must be on and features that must be off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FeatureRole {
    /// The description tests this bit.
    Honoured(Features),
    /// The code is right whether it is on or off.
    Harmless,
    /// An error when switched on.
    Refused,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Feature {
    pub role: FeatureRole,
    /// The honoured features that come with it, directly or not.
    pub implied: Features,
}

impl Feature {
    pub fn switches_on(&self) -> Features {
        if let FeatureRole::Honoured(bit) = self.role { self.implied.with(bit, true) } else { self.implied }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Processor {
    pub name: Box<str>,
    pub features: Features,
}

/// A variant of the calling conventions, which a module names in its `target-abi` flag.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Abi {
    pub name: Box<str>,
    pub features: Features,
    /// When it serves a module that names none.
    pub default_for: Requirement,
}

/// The features and processors that a description names.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct FeatureTable {
    pub features: FxHashMap<Box<str>, Feature>,
    /// The first is the default.
    pub processors: Vec<Processor>,
    pub abis: Vec<Abi>,
    /// Whether to say nothing when a feature that is not named here is switched off.
    pub ignores_absent: bool,
}

impl FeatureTable {
    /// The built-in and the honoured features, in no order.
    fn bits(&self) -> impl Iterator<Item = (&str, Features)> {
        let built_in = Features::BUILT_IN.into_iter().zip((0..).map(|bit| Features(1 << bit)));
        built_in.chain(self.features.iter().filter_map(|(name, feature)| match feature.role {
            FeatureRole::Honoured(bit) => Some((&**name, bit)),
            _ => None,
        }))
    }

    pub fn bit_named(&self, name: &str) -> Option<Features> {
        self.bits().find(|&(other, _)| other == name).map(|(_, bit)| bit)
    }

    /// In alphabetical order.
    pub fn names(&self, features: Features) -> Vec<&str> {
        let mut names: Vec<_> = self.bits().filter(|&(_, bit)| features.has(bit)).map(|(name, _)| name).collect();
        names.sort_unstable();
        names
    }

    pub fn processor(&self, name: &str) -> Option<Features> {
        self.processors.iter().find(|processor| *processor.name == *name).map(|processor| processor.features)
    }

    /// The features of a processor (the default one if `cpu` is empty), changed by each `+a,-b` list in turn. A name
    /// that the description lacks is ignored with a warning, unless the first list, which is the IR's, switches it off.
    pub fn resolve(&self, cpu: &str, lists: &[&str], warnings: &mut Vec<Diagnostic>) -> Result<Features> {
        let mut features = self.processor(cpu).unwrap_or_else(|| {
            if !cpu.is_empty() {
                let warning = Diagnostic::warning(format!("unknown processor `{cpu}`; using the default one"));
                warnings.push(warning.suggesting(cpu, self.processors.iter().map(|processor| &*processor.name)));
            }
            self.processors.first().map(|processor| processor.features).unwrap_or_default()
        });
        let mut refused = Vec::new();
        let items =
            lists.iter().enumerate().flat_map(|(at, list)| list.split(',').map(move |item| (item.trim(), at == 0)));
        for (item, is_from_ir) in items.filter(|(item, _)| !item.is_empty()) {
            let (name, is_on) = (item.strip_prefix(['+', '-']).unwrap_or(item), !item.starts_with('-'));
            let Some(feature) = self.features.get(name) else {
                // clang lists every feature that is off, and a machine need not know what it lacks.
                if !is_on && is_from_ir {
                    continue;
                }
                if !is_on && self.ignores_absent {
                    continue;
                }
                let warning = Diagnostic::warning(format!("unknown target feature `{name}` is ignored"));
                warnings.push(warning.suggesting(name, self.features.keys().map(|name| &**name)));
                continue;
            };
            match feature.role {
                FeatureRole::Refused if is_on => refused.push(name),
                FeatureRole::Refused => refused.retain(|&other| other != name),
                _ if is_on => features = features.with(feature.switches_on(), true),
                FeatureRole::Honoured(bit) => features = features.with(self.resting_on(bit), false),
                FeatureRole::Harmless => {}
            }
        }
        match refused.first() {
            Some(name) => Err(Diagnostic::error(format!("the target feature `{name}` is not supported"))),
            None => Ok(features),
        }
    }

    /// Adds the features of the named ABI, or of the first that suits the others.
    pub fn with_abi(&self, features: Features, name: Option<&str>) -> Result<Features> {
        let suits = |abi: &&Abi| name.map_or(abi.default_for.is_met(features), |name| *abi.name == *name);
        match (self.abis.iter().find(suits), name) {
            (Some(abi), _) => Ok(features.with(abi.features, true)),
            (None, Some(name)) if !self.abis.is_empty() => {
                Err(Diagnostic::error(format!("the ABI `{name}` is not supported"))
                    .suggesting(name, self.abis.iter().map(|abi| &*abi.name)))
            }
            (None, _) => Ok(features),
        }
    }

    /// A feature and all that imply it, which go when it goes.
    fn resting_on(&self, base: Features) -> Features {
        self.features.values().fold(base, |all, feature| match feature.role {
            FeatureRole::Honoured(bit) if feature.implied.has(base) => all.with(bit, true),
            _ => all,
        })
    }
}
