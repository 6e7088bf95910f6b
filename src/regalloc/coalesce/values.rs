//! Follows a register's value back through copies to the instruction that computed it.

use crate::analysis::{LiveIntervals, Point, Segment};
use crate::description::{Description, SubIndex};
use crate::mir::{Function, Inst, RegOperand, VReg};

/// Copies to look through. Chains are short, except in unreachable code, where they can be cycles.
const LONGEST_CHAIN: usize = 8;
/// Uses to search for a register's writes.
const MOST_USES: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub function: &'a Function,
    pub target: &'a Description,
    pub live: &'a LiveIntervals,
}

impl Values<'_> {
    /// The write whose value a register holds at the gap `point`, if it is the same on every path.
    fn reaching_write(&self, register: VReg, point: Point) -> Option<Point> {
        let (segments, numbering) = (self.live.segments_of(register), &self.live.numbering);
        if let [only] = segments {
            return Some(only.start).filter(|&start| !start.is_gap() && start < point && point < only.end);
        }
        let start = Segment::find(segments, point)?.start;
        if start > numbering.extent(point).start {
            return Some(start);
        }
        if segments[0].start == Point(0) {
            return None;
        }
        // Only the last write can leave a block that has all of them.
        let count = self.live.intervals[register].writes as usize;
        let uses = self.live.uses_of(register).iter().take(MOST_USES);
        let mut writes = uses.filter(|entry| entry.writes()).map(|entry| entry.def());
        let first = writes.next()?;
        let last = if count == 1 { first } else { writes.nth(count - 2)? };
        (numbering.rank(first) == numbering.rank(last)).then_some(last)
    }

    /// Equal results mean equal contents: both hold what the write last wrote to the register.
    pub fn origin(&self, mut register: VReg, point: Point) -> Option<(VReg, Point)> {
        let mut write = self.reaching_write(register, point)?;
        for _ in 0..LONGEST_CHAIN {
            let source = self.whole_copy_source(self.live.numbering.inst(write));
            let earlier = source.and_then(|source| Some((source, self.reaching_write(source, write.gap())?)));
            let Some(earlier) = earlier else { break };
            (register, write) = earlier;
        }
        Some((register, write))
    }

    /// The source of a copy that moves all of one virtual register to another of its size.
    pub fn whole_copy_source(&self, inst: Inst) -> Option<VReg> {
        let (to, from) = self.function.as_copy(inst)?;
        let bits = |operand: RegOperand| {
            let register = operand.reg.virt().filter(|_| operand.sub == SubIndex::WHOLE)?;
            Some(self.target[self.function[register].class].bits)
        };
        from.reg.virt().filter(|_| from.reads() && bits(to).is_some() && bits(to) == bits(from))
    }

    /// The instruction other than a copy that computed what `source` reads at `point`, and the part of that value
    /// which it wrote.
    pub fn producer(&self, mut source: RegOperand, mut point: Point) -> Option<(Point, SubIndex)> {
        let mut part = SubIndex::WHOLE;
        for _ in 0..LONGEST_CHAIN {
            point = self.reaching_write(source.reg.virt()?, point)?.gap();
            let inst = self.live.numbering.inst(point);
            let result = self.function.operands(inst).first()?.as_reg()?;
            if result.reg != source.reg || result.reads() {
                return None;
            }
            if result.sub != source.sub {
                if source.sub != SubIndex::WHOLE || part != SubIndex::WHOLE {
                    return None;
                }
                part = result.sub;
            }
            match self.function.as_copy(inst) {
                Some((_, from)) => source = from,
                None => return Some((point, part)),
            }
        }
        None
    }
}
