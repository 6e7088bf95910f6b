//! Adding, changing, moving and removing instructions, each in constant time.

use super::{
    Block, Function, Inst, InstData, InstFlags, MemoryOperand, NO_INST, Operand, Origin, Reg, RegOperand, VReg,
};
use crate::description::{ClassId, Description, Instruction, Opcode, SubIndex};
use crate::support::Slice;

/// A place to insert. Several insertions at one place stand in the order in which they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum At {
    Before(Inst),
    End(Block),
}

impl Function {
    #[inline]
    pub fn start_of(&self, block: Block) -> At {
        self.first(block).map_or(At::End(block), At::Before)
    }

    #[inline]
    pub fn after(&self, inst: Inst) -> At {
        self.next(inst).map_or(At::End(self.block_of(inst)), At::Before)
    }

    /// The instruction just before a place.
    pub fn before(&self, at: At) -> Option<Inst> {
        match at {
            At::Before(inst) => self.previous(inst),
            At::End(block) => self.last(block),
        }
    }

    /// Visits the instructions in layout order. `visit` may remove its instruction, and may insert others next to it,
    /// which are not visited.
    #[inline]
    pub fn try_for_each_inst<E>(&mut self, mut visit: impl FnMut(&mut Self, Inst) -> Result<(), E>) -> Result<(), E> {
        for at in 0..self.layout.len() {
            let mut next = self.first(self.layout[at]);
            while let Some(inst) = next {
                next = self.next(inst);
                visit(self, inst)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn for_each_inst(&mut self, mut visit: impl FnMut(&mut Self, Inst)) {
        let Ok(()) = self.try_for_each_inst::<std::convert::Infallible>(|function, inst| {
            visit(function, inst);
            Ok(())
        });
    }

    /// Visits the register operands of the instruction or bundle that starts at `first`.
    #[inline]
    pub fn for_each_register_mut(&mut self, first: Inst, mut visit: impl FnMut(&mut RegOperand)) {
        let mut next = Some(first);
        while let Some(inst) = next {
            self.operands_mut(inst).iter_mut().filter_map(Operand::as_reg_mut).for_each(&mut visit);
            next = self.bundle(inst).nth(1);
        }
    }

    /// Like `may_have`, for a register.
    pub fn may_name(&self, register: Reg) -> bool {
        self.operands.iter().filter_map(Operand::as_reg).any(|operand| operand.reg == register)
    }

    pub fn rename_everywhere(&mut self, old: Reg, new: Reg) {
        let operands = self.operands.iter_mut().filter_map(Operand::as_reg_mut);
        operands.filter(|operand| operand.reg == old).for_each(|operand| operand.reg = new);
    }

    /// Inserts an instruction with exactly these operands.
    #[inline(always)]
    pub fn insert(&mut self, at: At, opcode: Opcode, operands: &[Operand], origin: Origin) -> Inst {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.insert_pooled(at, opcode, start, origin)
    }

    /// Like `insert`, with the first `count` of the operands. Copying them all is quicker than copying just those.
    #[inline(always)]
    pub fn insert_some<const N: usize>(
        &mut self,
        at: At,
        opcode: Opcode,
        (operands, count): (&[Operand; N], usize),
        origin: Origin,
    ) -> Inst {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.operands.truncate(start + count);
        self.insert_pooled(at, opcode, start, origin)
    }

    /// Inserts an instruction whose operands are those of the pool from `start` on.
    #[inline(always)]
    pub(super) fn insert_pooled(&mut self, at: At, opcode: Opcode, start: usize, origin: Origin) -> Inst {
        let (block, previous, next) = self.attach(self.instructions.next_id(), at);
        let (flags, operands) = (InstFlags::empty(), Slice::since(&self.operands, start));
        self.instructions.push(InstData {
            opcode,
            flags,
            memory_count: 0,
            origin,
            block,
            previous,
            next,
            operands,
            memory: 0,
        })
    }

    /// Inserts an instruction from its explicit operands. The description marks the definitions among them and adds
    /// the implicit registers.
    pub fn build(
        &mut self,
        target: &Description,
        at: At,
        opcode: Opcode,
        explicit: &[Operand],
        origin: Origin,
    ) -> Inst {
        let (info, start) = (&target[opcode], self.operands.len());
        self.operands.extend_from_slice(explicit);
        self.operands[start..].iter_mut().zip(&info.operands).for_each(|(operand, info)| operand.mark_as(info));
        self.push_implicit(info);
        self.insert_pooled(at, opcode, start, origin)
    }

    #[inline]
    pub(super) fn push_implicit(&mut self, info: &Instruction) {
        info.writes.iter().for_each(|&register| self.operands.push(Operand::implicit_def(register)));
        info.reads.iter().for_each(|&register| self.operands.push(Operand::implicit_read(register)));
    }

    /// Inserts a twin of `original`.
    pub fn duplicate(&mut self, original: Inst, at: At) -> Inst {
        let start = self.operands.len();
        self.operands.extend_from_within(self[original].operands.range());
        let inst = self.instructions.push(InstData { operands: Slice::since(&self.operands, start), ..self[original] });
        self.link(inst, at);
        inst
    }

    /// Takes an instruction out of its block. Its operands and its links to its old neighbours can still be read.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        let InstData { block, previous, next, .. } = self[inst];
        *if previous == NO_INST { &mut self[block].first } else { &mut self[previous].next } = next;
        *if next == NO_INST { &mut self[block].last } else { &mut self[next].previous } = previous;
    }

    pub fn move_to(&mut self, inst: Inst, at: At) {
        self.remove(inst);
        self.link(inst, at);
    }

    fn link(&mut self, inst: Inst, at: At) {
        let (block, previous, next) = self.attach(inst, at);
        self[inst] = InstData { block, previous, next, ..self[inst] };
    }

    /// Makes the neighbours of a place lead to `inst`, and returns its block and them.
    #[inline(always)]
    fn attach(&mut self, inst: Inst, at: At) -> (Block, Inst, Inst) {
        let (block, previous, next) = match at {
            At::Before(next) => (self[next].block, self[next].previous, next),
            At::End(block) => (block, self[block].last, NO_INST),
        };
        *if previous == NO_INST { &mut self[block].first } else { &mut self[previous].next } = inst;
        *if next == NO_INST { &mut self[block].last } else { &mut self[next].previous } = inst;
        (block, previous, next)
    }

    pub fn set_operands(&mut self, inst: Inst, operands: &[Operand]) {
        if operands.len() <= self.operands(inst).len() {
            self[inst].operands.length = operands.len() as u32;
            self.operands_mut(inst).copy_from_slice(operands);
        } else {
            self.instructions[inst].operands = Slice::append(&mut self.operands, operands.iter().copied());
        }
    }

    /// Constant time for the instruction that last gained operands; any other is first copied.
    pub fn push_operand(&mut self, inst: Inst, operand: Operand) {
        let range = self[inst].operands.range();
        if range.end != self.operands.len() {
            self.instructions[inst].operands.start = self.operands.len() as u32;
            self.operands.extend_from_within(range);
        }
        self.operands.push(operand);
        self[inst].operands.length += 1;
    }

    pub fn set_memory(&mut self, inst: Inst, accesses: &[MemoryOperand]) {
        // Having none is always safe: it means "may touch anything".
        let count = u8::try_from(accesses.len()).unwrap_or(0);
        self.instructions[inst].memory = self.memory.len() as u32;
        self.instructions[inst].memory_count = count;
        self.memory.extend_from_slice(&accesses[..count.into()]);
    }

    /// Adds to the memory operands of the instruction that has none, or that last gained any.
    #[inline]
    pub fn push_memory(&mut self, inst: Inst, access: MemoryOperand) {
        let data = &mut self.instructions[inst];
        data.memory = self.memory.len() as u32 - u32::from(data.memory_count);
        data.memory_count += 1;
        self.memory.push(access);
    }

    /// Narrows a register's class to lie within `class`, or returns false if no class would be left.
    #[inline]
    pub fn constrain(&mut self, target: &Description, register: VReg, class: ClassId) -> bool {
        target.common_subclass(self[register].class, class).map(|common| self[register].class = common).is_some()
    }

    /// Makes a register operand acceptable as `class`, if narrowing its own class can.
    #[inline]
    pub fn narrow(&mut self, target: &Description, operand: RegOperand, class: ClassId) -> bool {
        let Some(register) = operand.reg.virt() else {
            return operand.reg.phys() != Some(target.zero) || target[class].members.contains(target.zero);
        };
        if operand.sub == SubIndex::WHOLE {
            return self.constrain(target, register, class);
        }
        let narrowed = target.subclass_with_part(self[register].class, operand.sub, Some(class));
        narrowed.map(|class| self[register].class = class).is_some()
    }
}
