//! How long instructions can be, and how far they can branch, in their longest forms.

use super::{Argument, Description, Encoding, FormKind, Kind, Opcode, Traits};
use crate::support::IndexVec;
use std::sync::OnceLock;

/// Ends a description's cycle of forms.
const MOST_FORMS: u32 = 8;

/// In bytes. Only bit fields limit the reach.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    pub size: u64,
    pub reach: Option<u64>,
}

/// Filled while compiling, since `-without` may remove forms after loading.
pub(super) type Known = OnceLock<IndexVec<Opcode, OnceLock<Extent>>>;

impl Extent {
    pub fn then(self, next: Extent) -> Extent {
        Extent { size: self.size + next.size, reach: self.reach.max(next.reach) }
    }
}

impl Description {
    #[inline]
    pub fn extent(&self, opcode: Opcode) -> Extent {
        let known = self.extents.get_or_init(|| IndexVec::filled(self.instructions.len(), OnceLock::new()));
        *known[opcode].get_or_init(|| extent(self, opcode, MOST_FORMS))
    }
}

fn extent(target: &Description, opcode: Opcode, depth: u32) -> Extent {
    let info = &target[opcode];
    let longer = info.forms.iter().find(|form| matches!(form.kind, FormKind::Long | FormKind::Emits));
    if let Some(form) = longer.filter(|_| depth > 0) {
        let steps = form.recipe.steps.iter();
        let all = steps.fold(Extent::default(), |all, step| all.then(extent(target, step.opcode, depth - 1)));
        return Extent { reach: all.reach.filter(|_| info.is(Traits::BRANCH)), ..all };
    }
    let Encoding::Fields(fields) = &info.encoding else { return Extent::default() };
    let is_block =
        |value| matches!(value, Argument::Operand(slot) if info.operands[usize::from(slot)].kind == Kind::Block);
    let bits = fields.iter().filter(|field| is_block(field.value)).map(|field| field.low + field.bits).max();
    let size = fields.iter().map(|field| u64::from(field.bits)).sum::<u64>() / 8;
    let may_extend = info.operands.iter().any(|operand| target.extends(operand.kind, None));
    let size = if info.is(Traits::DELAYED) || may_extend { 2 * size } else { size };
    Extent { size, reach: bits.map(|bits| 1 << (bits - 1).min(62)) }
}
