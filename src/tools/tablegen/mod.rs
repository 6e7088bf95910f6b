//! `lowr target import-tablegen`: makes a description from the records of an LLVM target. See `docs/tablegen.md`.

mod classes;
mod draft;
mod instructions;
mod operands;
mod output;
mod patterns;
mod records;
mod registers;
mod rules;
mod sets;

use crate::description::Ty;
use crate::support::{Diagnostic, Result, Source};
use draft::{Draft, Losses};
use records::{Records, Value};
use registers::{Registers, value_type};

/// The second line of each imported file, by which it is known to be safe to overwrite.
pub(crate) const NOTICE: &str =
    "# Written by `lowr target import-tablegen`, which overwrites it. Extend it in another file.";

/// The class of the copies that a target makes of LLVM's own pseudo-instructions, to give their pointers a class.
const REMAPPED: &str = "TargetSpecializedStandardPseudoInstruction";

pub(crate) struct Import {
    /// In lower case.
    pub name: String,
    pointer: Ty,
    mask: String,
    statements: String,
    losses: Losses,
}

/// `mode` is the `HwMode` to take, if not the default.
pub(crate) fn import(source: &Source, mode: Option<&str>) -> Result<Import> {
    let not_records = |why: String| {
        let error = Diagnostic::error(format!("{} does not hold the records of a target: {why}", source.name));
        error.with_help("make them with `llvm-tblgen --dump-json -I LLVM/include TARGET.td`")
    };
    let json = serde_json::from_str(&source.text).map_err(|error| not_records(error.to_string()))?;
    let records = Records { json, mode: mode.unwrap_or_default().to_owned() };
    let name = records.all("Target").first().map(|target| target.lower_name());
    let is_plain = |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let name = name.filter(is_plain).ok_or_else(|| not_records("none is a `Target`".into()))?;
    if let Some(mode) = mode.filter(|mode| !records.named(mode).is("HwMode")) {
        let modes: Vec<_> = records.all("HwMode").into_iter().map(Value::name).collect();
        return Err(Diagnostic::error(format!("there is no mode `{mode}`"))
            .with_help(format!("there are {}", modes.join(", "))));
    }
    let (mut draft, pointer) = (Draft::default(), pointer_type(&records));
    draft.statement(&name, format!("target {name} {{ imported; track lanes; {} }}", layout(pointer)));
    write_features(&records, &mut draft);
    let registers = Registers::read(&records, &mut draft);
    registers.write(pointer.bits(), &mut draft);
    classes::write(&records, &registers, &mut draft);
    draft.section("Calls");
    let mask = registers::write_masks(&records, &mut draft);
    draft.statement(&mask, format!("convention c fast cold {{ preserves {mask} }}"));
    instructions::write(&records, &mut draft);
    rules::write(&records, pointer, &mut draft);
    Ok(Import { name, pointer, mask, statements: draft.finish()?, losses: draft.losses })
}

fn layout(pointer: Ty) -> String {
    format!("pointer {pointer}; layout \"e-p:{0}:{0}\"", pointer.bits())
}

/// That of the class which the target gives to the pointers of LLVM's own pseudo-instructions, or else of its largest.
fn pointer_type(records: &Records) -> Ty {
    let remapped = records.all(REMAPPED);
    let listed = remapped.iter().flat_map(|own| own.field("OutOperandList").arguments());
    let mut classes = records.all("RegisterClass");
    classes.sort_by_cached_key(|&class| std::cmp::Reverse(sets::expand(class).map_or(0, |members| members.len())));
    let classes = listed.filter_map(|(operand, _)| operands::class_of(operand)).chain(classes);
    let mut types = classes.filter_map(|class| value_type(class.field("RegTypes").items().next()?));
    types.find(|ty| ty.is_scalar_int() && (8..=64).contains(&ty.bits())).unwrap_or(Ty::I32)
}

/// Only their names, so that a function which mentions them gets no warning.
fn write_features(records: &Records, draft: &mut Draft) {
    for (statement, class) in [("harmless features", "SubtargetFeature"), ("cpu", "Processor")] {
        let mut names: Vec<_> =
            records.all(class).iter().map(|own| own.field("Name").text()).filter(|own| !own.is_empty()).collect();
        names.sort_unstable();
        names.dedup();
        names.iter().for_each(|name| draft.statement(name, format!("{statement} {name}")));
    }
}

impl Import {
    /// A line for each thing that was not carried over, which names at most `most` of those that it concerns.
    pub fn losses(&self, most: usize) -> impl Iterator<Item = String> {
        self.losses.iter().map(move |((what, why), users)| {
            let more = users.len().checked_sub(most).filter(|&more| more > 0).map(|more| format!("{more} more"));
            let users: Vec<_> = users.iter().take(most).cloned().chain(more).collect();
            let users = if users.is_empty() { String::new() } else { format!(" ({})", users.join(", ")) };
            format!("{what}: {why}{users}").replace(['\n', '\r'], " ")
        })
    }

    pub fn description(&self) -> String {
        let losses: String = self.losses(usize::MAX).map(|line| format!("# {line}\n")).collect();
        format!("lowr-target 1\n{NOTICE}\n\n{}\n# Not carried over\n\n{losses}", self.statements)
    }

    /// The start of the file that the target's author writes, which includes the one called `imported`.
    pub fn extension(&self, imported: &str) -> String {
        let (Import { name, mask, .. }, imported) = (self, draft::quoted(imported));
        format!(
            "lowr-target 1\ninclude {imported}\n\n\
             # What LLVM keeps in C++ goes here; a new import leaves this file alone.\n\n\
             # These two are guesses. A big-endian layout starts with `E`.\n\
             target {name} {{ {} }}\n\
             convention c fast cold {{ preserves {mask} }}\n\n\
             # reserved REGISTERS\n\
             # frame {{ stack_pointer REGISTER; return_address REGISTER }}\n\
             # extend immediate NAME = signed BITS\n\
             # extend instruction NAME {{ meaning ... }}\n",
            layout(self.pointer)
        )
    }
}
