//! The functions that multiply and divide for a machine that cannot, and whose library cannot either.
//!
//! A helper is one line of IR, added to the module and compiled like the rest of it. Which ones a module needs is only
//! known once it has been selected, so it is then compiled again with them.

use crate::ir::{Function, Module};
use crate::mir;
use crate::select::HELPER_PREFIX;
use std::collections::BTreeMap;

/// The text of each helper that is called but not defined, by name.
pub(super) type Missing = BTreeMap<String, String>;

pub(super) fn missing_from(module: &Module, caller: &mir::Function) -> Missing {
    let undefined =
        caller.names.iter().filter(|name| name.starts_with(HELPER_PREFIX) && module.lookup(name.as_bytes()).is_none());
    undefined
        .filter_map(|name| Some((name.to_string(), definition(name, module.globals[caller.global].function()?)?)))
        .collect()
}

/// It gets its caller's processor and features.
fn definition(name: &str, caller: &Function) -> Option<String> {
    let (op, ty) = name.strip_prefix(HELPER_PREFIX)?.split_once('_')?;
    let escaped = |text: &str| text.replace('\\', "\\5C").replace('"', "\\22");
    let stated =
        [("target-cpu", &caller.attributes.target_cpu), ("target-features", &caller.attributes.target_features)];
    let attributes: String =
        stated.iter().filter_map(|(key, value)| Some(format!(" \"{key}\"=\"{}\"", escaped(value.as_ref()?)))).collect();
    Some(format!(
        "\ndefine internal {ty} @{name}({ty} %a, {ty} %b) nounwind{attributes} {{\n  %r = {op} {ty} %a, %b\n  ret {ty} %r\n}}\n"
    ))
}
