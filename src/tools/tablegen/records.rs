//! The records that `llvm-tblgen --dump-json` writes. A field that is absent, unset or of another type reads as empty.

use serde_json::Value as Json;

/// Records refer to one another, and a damaged file may do so in a circle.
pub(super) const MOST_NESTING: u32 = 64;

pub(super) struct Records {
    pub json: Json,
    /// The `HwMode` whose variants are taken, where there is one for it.
    pub mode: String,
}

/// A record, a reference to one, a dag, a list, a string or a number.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    json: &'a Json,
    records: &'a Records,
}

/// Orders `R2` before `R10`, as TableGen does.
fn numeric_order(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { usize::from(b'0') } else { run[0].into() } << 16 | run.len(), run))
        .collect()
}

impl Records {
    pub fn named(&self, name: &str) -> Value<'_> {
        Value { json: &self.json[name], records: self }
    }

    /// The records of a class, in TableGen's order.
    pub fn all(&self, class: &str) -> Vec<Value<'_>> {
        let mut names: Vec<_> = self.named("!instanceof").field(class).items().map(Value::text).collect();
        names.sort_by_cached_key(|name| numeric_order(name));
        names.into_iter().map(|name| self.named(name)).collect()
    }
}

impl<'a> Value<'a> {
    fn wrap(self, json: &'a Json) -> Value<'a> {
        json["def"].as_str().map_or(Value { json, ..self }, |name| self.records.named(name))
    }

    pub fn field(self, name: &str) -> Value<'a> {
        self.wrap(&self.json[name])
    }

    pub fn items(self) -> impl DoubleEndedIterator<Item = Value<'a>> + Clone {
        self.json.as_array().into_iter().flatten().map(move |item| self.wrap(item))
    }

    pub fn is_set(self) -> bool {
        !self.json.is_null()
    }

    pub fn text(self) -> &'a str {
        self.json.as_str().unwrap_or_default()
    }

    /// Also of `bits` that are all known.
    pub fn number(self) -> Option<i64> {
        match self.json {
            Json::Array(_) => self.items().rev().try_fold(0, |high: i64, bit| Some(high << 1 | bit.json.as_i64()?)),
            other => other.as_i64(),
        }
    }

    pub fn has(self, flag: &str) -> bool {
        self.field(flag).number() == Some(1)
    }

    /// Empty unless it is a record.
    pub fn name(self) -> &'a str {
        self.field("!name").text()
    }

    /// The name that MIR has for a register or a class.
    pub fn lower_name(self) -> String {
        self.name().to_ascii_lowercase()
    }

    pub fn is(self, class: &str) -> bool {
        self.field("!superclasses").items().any(|own| own.text() == class)
    }

    /// Of a dag.
    pub fn operator(self) -> Option<Value<'a>> {
        Some(self.field("operator")).filter(|operator| operator.is_set())
    }

    /// Of a dag, each with its name, which may be empty.
    pub fn arguments(self) -> Vec<(Value<'a>, &'a str)> {
        let argument = |pair: Value<'a>| (self.wrap(&pair.json[0]), pair.json[1].as_str().unwrap_or_default());
        self.field("args").items().map(argument).collect()
    }

    /// As TableGen spells it.
    pub fn spelling(self) -> &'a str {
        self.json["printable"].as_str().unwrap_or(self.name())
    }

    /// What a record that depends on the hardware mode stands for. Any other stands for itself.
    pub fn in_mode(self) -> Value<'a> {
        let choices = || self.field("Modes").items().zip(self.field("Objects").items());
        let chosen = |mode: &str| choices().find(|(own, _)| own.name() == mode);
        chosen(&self.records.mode)
            .or_else(|| chosen("DefaultMode"))
            .or(choices().next())
            .map_or(self, |(_, object)| object)
    }
}
