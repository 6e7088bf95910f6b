//! `frameInfo` and the stack objects.

use super::yaml::{Node, unknown_key};
use super::{Reader, unsupported};
use crate::description::PhysReg;
use crate::mir::{CarriedSlot, Properties, SlotKind, StackObject, StackSlot};
use crate::mir_text::spelling::{SLOT_KINDS, meaning_of, yaml_string};
use crate::support::{Diagnostic, Result};

/// The printer works these out again, or llc does.
const DERIVED: &[&str] = &[
    "maxAlignment",
    "adjustsStack",
    "maxCallFrameSize",
    "hasTailCall",
    "localFrameSize",
    "cvBytesOfCalleeSavedRegisters",
];
const CARRIED: &[&str] = &["isReturnAddressTaken", "hasVAStart", "hasMustTailInVarArgFunc", "offsetAdjustment"];
const REFUSED: &[&str] = &["hasStackMap", "hasPatchPoint", "functionContext", "savePoint", "restorePoint"];
const DEBUG_KEYS: &[&str] = &["debug-info-variable", "debug-info-expression", "debug-info-location"];

/// Keeps sums of sizes and offsets from overflowing.
const SIZE_LIMIT: u64 = 1 << 40;

/// Stands for each number that the text leaves out.
const DEAD: StackObject = StackObject {
    kind: SlotKind::Dead,
    is_fixed: false,
    is_immutable: false,
    size: 0,
    alignment: 1,
    offset: 0,
    saves: PhysReg::NONE,
};

impl Reader<'_> {
    pub(super) fn read_frame_info(&mut self, info: &Node) -> Result<()> {
        for (key, span, value) in info.fields()? {
            match key {
                "isFrameAddressTaken" | "hasOpaqueSPAdjustment" => {
                    self.function.frame.is_address_taken |= value.boolean()?
                }
                "hasCalls" => self.function.frame.has_calls = value.boolean()?,
                "stackSize" => self.function.frame.size = bytes(value)?.unsigned_abs(),
                "isCalleeSavedInfoValid" => self.state_property(Properties::FRAME_LOWERED, value)?,
                "stackProtector" if value.is_default() => {}
                "stackProtector" => {
                    let number = value.string()?.strip_prefix("%stack.").and_then(|rest| rest.split('.').next());
                    let slot = number.and_then(|number| number.parse().ok()).map(StackSlot);
                    let refusal = || Diagnostic::error("expected a stack object such as `%stack.0`").at(value.span);
                    self.function.frame.protector = Some(slot.ok_or_else(refusal)?);
                }
                _ if DERIVED.contains(&key) => {}
                _ if value.is_default() && (CARRIED.contains(&key) || REFUSED.contains(&key)) => {}
                _ if CARRIED.contains(&key) => {
                    self.carried.frame_entries.push(format!("{key}: {}", yaml_string(value.string()?)));
                }
                _ if REFUSED.contains(&key) => return Err(unsupported(format_args!("`{key}`"), span)),
                _ => {
                    let interpreted = &["isFrameAddressTaken", "hasCalls", "stackSize", "isCalleeSavedInfoValid"];
                    return Err(unknown_key(key, span, [interpreted, DERIVED, CARRIED].concat()));
                }
            }
        }
        Ok(())
    }

    /// Takes the lists of `stack` and `fixedStack`, each with whether it is the latter.
    pub(super) fn read_stack_objects(&mut self, lists: &[(bool, Node)]) -> Result<()> {
        let mut items = Vec::new();
        for (is_fixed, list) in lists {
            for item in list.items()? {
                let id = item.field("id")?;
                items.push((*is_fixed, self.table_index(id.number()?, id.span)?, item));
            }
        }
        let after_others = items.iter().filter(|(is_fixed, ..)| !is_fixed).map(|(_, id, _)| id + 1).max().unwrap_or(0);
        let has_fixed = items.iter().any(|(is_fixed, ..)| *is_fixed);
        self.carried.first_fixed_slot = self.state.first_fixed_slot.unwrap_or(if has_fixed { after_others } else { 0 });
        self.function.frame.objects.resize(self.state.slots as usize, DEAD);
        for (is_fixed, id, item) in items {
            let slot = StackSlot(id + if is_fixed { self.carried.first_fixed_slot } else { 0 });
            let object = self.read_stack_object(slot, is_fixed, item)?;
            let objects = &mut self.function.frame.objects;
            objects.resize(objects.len().max(slot.0 as usize + 1), DEAD);
            if std::mem::replace(&mut objects[slot], object).kind != SlotKind::Dead {
                return Err(Diagnostic::error(format!("two stack objects have the id {id}")).at(item.field("id")?.span));
            }
            self.slots.insert((is_fixed, id), slot);
        }
        Ok(())
    }

    fn read_stack_object(&mut self, slot: StackSlot, is_fixed: bool, item: &Node) -> Result<StackObject> {
        let mut object = StackObject { kind: SlotKind::Local, is_fixed, ..DEAD };
        let mut carried = CarriedSlot::default();
        for (key, span, value) in item.fields()? {
            match key {
                "id" | "isAliased" | "local-offset" => {}
                "type" => {
                    let kind = meaning_of(SLOT_KINDS, value.string()?);
                    object.kind = kind.ok_or_else(|| unsupported("stack objects of this type", value.span))?;
                }
                "size" => object.size = value.number::<u64>().and(bytes(value))?.unsigned_abs(),
                "offset" => object.offset = bytes(value)?,
                "alignment" => object.alignment = value.alignment()?,
                "isImmutable" => object.is_immutable = value.boolean()?,
                "name" => carried.name = value.string()?.to_owned(),
                "callee-saved-register" if value.is_default() => {}
                "callee-saved-register" => object.saves = self.within(value, Self::physical_register)?,
                "callee-saved-restored" if value.boolean()? => {}
                "stack-id" if value.is_default() || value.string()? == "default" => {}
                "callee-saved-restored" | "stack-id" => {
                    return Err(unsupported(format_args!("`{key}: {}`", value.string()?), span));
                }
                _ if DEBUG_KEYS.contains(&key) && value.is_default() => {}
                _ if DEBUG_KEYS.contains(&key) => {
                    carried.entries.push(format!("{key}: {}", yaml_string(value.string()?)))
                }
                _ => return Err(unknown_key(key, span, ["id", "name", "type", "offset", "size", "alignment"])),
            }
        }
        if !carried.name.is_empty() || !carried.entries.is_empty() {
            self.carried.slots.insert(slot, carried);
        }
        Ok(object)
    }
}

fn bytes(value: &Node) -> Result<i64> {
    let bytes: i64 = value.number()?;
    if bytes.unsigned_abs() < SIZE_LIMIT { Ok(bytes) } else { Err(unsupported("a frame of 1 TiB or more", value.span)) }
}
