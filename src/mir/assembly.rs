//! The operands of `INLINEASM` and `INLINEASM_BR`, in LLVM's form: the template, a word of properties, and then groups,
//! each a flag word and the operands that one `$N` of the template stands for.

use super::{Function, Inst, Operand, Symbol};
use crate::description::{Description, Traits};
use std::ops::Range;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct AsmProperties: i64 {
        const SIDE_EFFECTS = 1;
        /// It may push and call.
        const ALIGNS_STACK = 1 << 1;
        const OTHER_DIALECT = 1 << 2;
        const LOADS = 1 << 3;
        const STORES = 1 << 4;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AsmRole {
    Use = 1,
    Def,
    EarlyDef,
    Clobber,
    Immediate,
    Memory,
}

#[derive(Clone, Debug)]
pub(crate) struct AsmGroup {
    pub role: AsmRole,
    pub operands: Range<usize>,
    /// The number of the group whose registers it shares.
    pub tied_to: Option<usize>,
}

const IS_TIED: i64 = 1 << 31;
/// LLVM's number for the constraint `m`.
const PLAIN_MEMORY: i64 = 4;

impl AsmRole {
    pub fn flag(self, count: usize, tied_to: Option<usize>) -> Operand {
        let detail = tied_to.map_or(if self == AsmRole::Memory { PLAIN_MEMORY } else { 0 }, |group| group as i64);
        Operand::Imm(self as i64 | (count as i64) << 3 | detail << 16 | tied_to.map_or(0, |_| IS_TIED))
    }
}

impl Function {
    pub fn asm_template(&self, inst: Inst) -> Option<&str> {
        let Operand::Symbol { symbol: Symbol::External(name), .. } = *self.operands(inst).first()? else { return None };
        Some(&self.names[name])
    }

    pub fn asm_properties(&self, inst: Inst) -> AsmProperties {
        AsmProperties::from_bits_truncate(self.operands(inst).get(1).and_then(Operand::as_imm).unwrap_or(0))
    }

    /// They end before the first that is ill-formed.
    pub fn asm_groups(&self, inst: Inst) -> impl Iterator<Item = AsmGroup> {
        use AsmRole::*;
        let (operands, mut next) = (self.operands(inst), 2);
        std::iter::from_fn(move || {
            let flag = operands.get(next)?.as_imm()?;
            let role =
                *[Use, Def, EarlyDef, Clobber, Immediate, Memory, Memory].get((flag as usize & 7).checked_sub(1)?)?;
            let own = next + 1..next + 1 + (flag as usize >> 3 & 0x1fff);
            next = own.end;
            let tied_to = (role == Use && flag & IS_TIED != 0).then_some(flag as usize >> 16 & 0x7fff);
            (!own.is_empty() && own.end <= operands.len()).then_some(AsmGroup { role, operands: own, tied_to })
        })
    }

    /// The places of each definition and of the use that is tied to it.
    pub fn asm_ties(&self, inst: Inst) -> impl Iterator<Item = (usize, usize)> {
        let pairs =
            move |group: AsmGroup| Some(self.asm_groups(inst).nth(group.tied_to?)?.operands.zip(group.operands));
        self.asm_groups(inst).filter_map(pairs).flatten()
    }

    /// The use that is tied to a definition of any instruction.
    #[inline(always)]
    pub fn tied_use(&self, target: &Description, inst: Inst, def: usize) -> Option<usize> {
        let brief = target.brief(self[inst].opcode);
        (brief.has_tie || brief.traits.contains(Traits::ASSEMBLY)).then(|| self.find_tie(target, inst, def))?
    }

    fn find_tie(&self, target: &Description, inst: Inst, def: usize) -> Option<usize> {
        let info = &target[self[inst].opcode];
        match info.operands.get(def) {
            Some(operand) => operand.tied.map(usize::from),
            None if info.is(Traits::ASSEMBLY) => self.asm_ties(inst).find(|tie| tie.0 == def).map(|tie| tie.1),
            None => None,
        }
    }
}
