//! A first walk, forward: which values cross blocks, where each would like to be, and which instructions are plain.

use super::Allocator;
use super::units::Units;
use crate::description::{Opcode, SubIndex};
use crate::mir::{Block, Inst, InstFlags, Operand, RegFlags};

/// How much of the allocator an instruction needs.
#[derive(Clone, Copy, Default)]
pub(super) enum Shape {
    #[default]
    General,
    /// It stands alone and names no physical register that could be in the way. Its virtual ones are whole and have no
    /// flags. Only the first operand `writes` one, and `reads` has a bit for each that reads one.
    Plain { writes: bool, reads: u8 },
}

/// What is known of the physical registers at the current point.
struct Physicals<U> {
    /// In this block. The caller has written all for the entry.
    written: Option<U>,
    cross_blocks: bool,
}

impl<U: Units> Allocator<'_, U> {
    /// Returns whether a physical register may be live between blocks.
    pub(super) fn survey(&mut self) -> bool {
        let (entry, mut physicals) = (self.function.entry(), Physicals { written: None, cross_blocks: false });
        for at in 0..self.function.layout.len() {
            let block = self.function.layout[at];
            physicals.written = (block != entry).then(U::default);
            physicals.cross_blocks |= self.function.successors(block).any(|to| to == entry);
            let mut next = self.function.first(block);
            while let Some(inst) = next {
                next = self.function.next(inst);
                self.shapes[inst] = self.survey_instruction(block, inst, &mut physicals);
            }
        }
        physicals.cross_blocks
    }

    #[inline(always)]
    fn survey_instruction(&mut self, block: Block, inst: Inst, physicals: &mut Physicals<U>) -> Shape {
        let (data, operands) = (&self.function[inst], self.function.operands(inst));
        let mut is_plain = usize::from(data.opcode.0) >= Opcode::SHARED.len()
            && !data.flags.contains(InstFlags::BUNDLED)
            && operands.len() <= u8::BITS as usize;
        let (mut writes, mut reads) = (false, 0);
        // Definitions stand first and act last.
        for (at, operand) in operands.iter().enumerate().rev() {
            let Operand::Reg(operand) = *operand else {
                is_plain &= !matches!(operand, Operand::Mask(_));
                continue;
            };
            if let Some(register) = operand.reg.virt() {
                let value = &mut self.values[register];
                match (operand.sub, operand.flags) {
                    (SubIndex::WHOLE, flags) if flags.is_empty() => reads |= 1u8.wrapping_shl(at as u32),
                    (SubIndex::WHOLE, RegFlags::DEF) if at == 0 => writes = true,
                    _ => is_plain = false,
                }
                value.is_global |= value.home != block && operand.reads();
                value.home = if operand.is_def() { block } else { value.home };
            } else if let Some(units) = self.competing(operand) {
                is_plain = false;
                if let Some(written) = &mut physicals.written {
                    physicals.cross_blocks |= operand.reads() && !written.covers(&units);
                    if operand.is_def() {
                        written.add(&units);
                    }
                }
            }
        }
        if is_plain {
            return Shape::Plain { writes, reads };
        }
        if let Some((to, from)) = self.function.as_copy(inst)
            && let (Some(to), Some(from)) = (to.reg.virt(), from.reg.phys())
        {
            self.values[to].hint = from;
        }
        Shape::General
    }
}
