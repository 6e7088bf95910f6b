//! A function as a pass sees it: what it can ask, and the edits that need no builder.

use super::edges::Edits;
use super::{Block, Builder, Inst, Operand, Reg, misuse};
use crate::description::{ClassId, Instruction, Opcode, Traits};
use crate::mir::{self, At, Changed, Env, Properties, note};
use crate::mir_text;
use crate::support::Diagnostic;
use std::borrow::Cow;
use std::fmt::Display;

/// One function's machine IR, lent to a [`Pass`](super::Pass).
///
/// Lists are returned as snapshots, so a pass may edit the function while it walks one.
pub struct Function<'f> {
    pub(super) mir: &'f mut mir::Function,
    pub(super) env: &'f Env<'f>,
    pub(super) edits: Edits,
}

/// Reading.
impl<'f> Function<'f> {
    pub(super) fn new(mir: &'f mut mir::Function, env: &'f Env<'f>) -> Self {
        Function { mir, env, edits: Edits::new() }
    }

    /// The function's name, without its `@`.
    pub fn name(&self) -> Cow<'f, str> {
        String::from_utf8_lossy(&self.env.module.globals[self.mir.global].name)
    }

    /// The name of the target's description, such as `x86-64`.
    pub fn target(&self) -> &'f str {
        &self.env.target.name
    }

    /// Whether each virtual register has one definition, as it does until `phi-node-elimination`.
    pub fn is_ssa(&self) -> bool {
        self.mir.properties.contains(Properties::SSA)
    }

    /// The blocks in output order, the entry first.
    pub fn blocks(&self) -> Vec<Block<'f>> {
        self.mir.layout.iter().copied().map(Block::new).collect()
    }

    /// The blocks that control can go to from this one.
    pub fn successors(&self, block: Block) -> Vec<Block<'f>> {
        self.mir.successors(block.0).map(Block::new).collect()
    }

    /// A block's instructions, in order.
    pub fn instructions_in(&self, block: Block) -> Vec<Inst<'f>> {
        self.mir.insts(block.0).map(Inst::new).collect()
    }

    /// All instructions, in output order.
    pub fn instructions(&self) -> Vec<Inst<'f>> {
        self.mir.all_insts().map(Inst::new).collect()
    }

    /// The block that an instruction is in, or was removed from.
    pub fn block_of(&self, inst: Inst) -> Block<'f> {
        Block::new(self.mir.block_of(inst.0))
    }

    /// The opcode's name, such as `ADD32rr`.
    pub fn opcode(&self, inst: Inst) -> &'f str {
        &self.info(inst).name
    }

    /// The explicit operands, definitions first: what [`Builder::emit`] takes.
    pub fn operands(&self, inst: Inst) -> Vec<Operand<'f>> {
        self.mir.operands(inst.0).iter().copied().take_while(mir::Operand::is_explicit).map(Operand::new).collect()
    }

    /// The registers that an instruction reads or writes without naming them in its assembly text.
    pub fn implicit_operands(&self, inst: Inst) -> Vec<Operand<'f>> {
        let implicit = self.mir.registers(inst.0).filter(|operand| operand.is_implicit());
        implicit.map(|operand| Operand::new(mir::Operand::Reg(operand))).collect()
    }

    /// Whether it is one of the branches or returns that end a block.
    pub fn is_terminator(&self, inst: Inst) -> bool {
        self.info(inst).is(Traits::TERMINATOR)
    }

    /// Whether it is a call or a tail call.
    pub fn is_call(&self, inst: Inst) -> bool {
        self.info(inst).is(Traits::CALL)
    }

    /// Whether it is a return or a tail call.
    pub fn is_return(&self, inst: Inst) -> bool {
        self.info(inst).is(Traits::RETURN)
    }

    /// Whether it may read memory.
    pub fn may_load(&self, inst: Inst) -> bool {
        self.info(inst).is(Traits::LOADS)
    }

    /// Whether it may write memory.
    pub fn may_store(&self, inst: Inst) -> bool {
        self.info(inst).is(Traits::STORES)
    }

    /// The class of a virtual register, such as `gr32`.
    pub fn class_of(&self, register: Reg) -> Option<&'f str> {
        Some(&self.env.target[self.mir[register.0.virt()?].class].name)
    }

    /// The physical register of this name, which has no `$`.
    #[track_caller]
    pub fn register(&self, name: &str) -> Result<Reg<'f>, Diagnostic> {
        let registers = &self.env.target.registers;
        let found =
            self.look_up("register", name, registers.entries().skip(1).map(|(id, known)| (id, &*known.name)))?;
        Ok(Reg::new(found.into()))
    }

    pub(super) fn info(&self, inst: Inst) -> &'f Instruction {
        &self.env.target[self.mir[inst.0].opcode]
    }

    #[track_caller]
    pub(super) fn look_up<'n, Id>(
        &self,
        kind: &str,
        name: &str,
        known: impl Iterator<Item = (Id, &'n str)>,
    ) -> Result<Id, Diagnostic> {
        let mut others = Vec::new();
        for (id, other) in known {
            if other == name {
                return Ok(id);
            }
            others.push(other);
        }
        Err(misuse(format!("{} has no {kind} `{name}`", self.target())).suggesting(name, others))
    }
}

/// Reporting.
impl Function<'_> {
    /// An instruction as MIR text.
    pub fn show(&self, inst: Inst) -> String {
        mir_text::show(self.mir, self.env, inst.0).to_string()
    }

    /// Says what the pass changed or why it declined, under `-debug-only` with the pass's name.
    pub fn note(&self, message: impl Display) {
        note!(self.env, "{message}");
    }

    /// Counts one event for `-stats`. `what` should read well after a number, as in "shifts replaced".
    pub fn count(&self, what: &'static str) {
        self.env.log.count(what);
    }

    /// An error that cites the input line which an instruction came from.
    pub fn error(&self, inst: Inst, message: impl Into<String>) -> Diagnostic {
        self.env.error_at(self.mir[inst.0].origin, message)
    }
}

/// Editing.
impl<'f> Function<'f> {
    /// A new virtual register of a class such as `gr32`. In SSA form it must be defined exactly once.
    #[track_caller]
    pub fn new_register(&mut self, class: &str) -> Result<Reg<'f>, Diagnostic> {
        let classes = self.env.target.classes.entries().map(|(id, class)| (id, &*class.name));
        self.new_in(self.look_up("register class", class, classes)?)
    }

    /// A new virtual register that may be assigned many times in a function that is in SSA form. When the pass ends,
    /// each assignment gets a register of its own, with PHIs where they meet.
    #[track_caller]
    pub fn new_variable(&mut self, class: &str) -> Result<Reg<'f>, Diagnostic> {
        if !self.is_ssa() {
            return Err(misuse("a variable needs a function that is in SSA form")
                .with_help("run the pass before `phi-node-elimination`, or assign a plain register several times"));
        }
        let variable = self.new_register(class)?;
        self.edits.variables.extend(variable.0.virt());
        Ok(variable)
    }

    #[track_caller]
    pub(super) fn new_in(&mut self, class: ClassId) -> Result<Reg<'f>, Diagnostic> {
        if self.mir.properties.contains(Properties::NO_VREGS) {
            return Err(misuse("there can be no new virtual register, as registers have been allocated")
                .with_help("run the pass before the register allocator, or use physical registers"));
        }
        self.touch(Changed::Instructions);
        Ok(Reg::new(self.mir.new_vreg(class).into()))
    }

    /// A new empty block, placed after `block`. The pass must end it with a jump or a return.
    pub fn new_block_after(&mut self, block: Block) -> Block<'f> {
        if !self.edits.rewired.contains(block.0) {
            self.mir.make_jump_explicit(self.env.target, block.0);
        }
        let new = self.mir.new_block();
        self.edits.rewired.insert(new);
        self.place_after(block.0, new)
    }

    /// Moves `inst` and all after it to a new block, which the old one jumps to, and returns the new block. It takes
    /// over the successors, and its name replaces the old one in their PHIs.
    #[track_caller]
    pub fn split_before(&mut self, inst: Inst) -> Result<Block<'f>, Diagnostic> {
        self.check_place(inst)?;
        let (head, target) = (self.mir.block_of(inst.0), self.env.target);
        let is_among_terminators = self.is_terminator(inst) && self.mir.first_terminator(target, head) != Some(inst.0);
        if self.mir[inst.0].opcode == Opcode::PHI || is_among_terminators {
            return Err(misuse(format!("a block cannot be split before `{}`", self.show(inst)))
                .with_help("split it after its PHIs and no later than its first terminator"));
        } else if self.edits.is_unfinished(self.mir, target, head) {
            return Err(misuse("a block cannot be split before it has an end").with_help("give it a jump or a return"));
        }
        let tail = self.mir.split_block(target, At::Before(inst.0));
        Ok(self.place_after(head, tail))
    }

    fn place_after(&mut self, block: mir::Block, new: mir::Block) -> Block<'f> {
        self.touch(Changed::ControlFlow);
        let later = self.mir.layout.iter().rev().take_while(|&&other| other != block).count();
        self.mir.layout.insert(self.mir.layout.len() - later, new);
        Block::new(new)
    }

    /// A builder that inserts just before an instruction.
    pub fn before(&mut self, inst: Inst) -> Builder<'_, 'f> {
        Builder::beside(self, inst.0, At::Before(inst.0))
    }

    /// A builder that inserts just after an instruction or, if that is a PHI, after the block's last PHI.
    pub fn after(&mut self, inst: Inst) -> Builder<'_, 'f> {
        let mut later = std::iter::successors(self.mir.next(inst.0), |&inst| self.mir.next(inst));
        let next = later.find(|&inst| self.mir[inst].opcode != Opcode::PHI);
        let at = next.map_or(At::End(self.mir.block_of(inst.0)), At::Before);
        Builder::beside(self, inst.0, at)
    }

    /// A builder that inserts at the end of a block, but before the terminators that it has.
    pub fn at_end(&mut self, block: Block) -> Builder<'_, 'f> {
        Builder::at_end(self, block.0)
    }

    /// Takes an instruction out. If it is a branch, its edge goes too, with the PHI inputs for that edge.
    #[track_caller]
    pub fn remove(&mut self, inst: Inst) -> Result<(), Diagnostic> {
        self.check_place(inst)?;
        let remove = |function: &mut Self| {
            function.touch(Changed::Instructions);
            function.edits.removed.insert(inst.0);
            function.mir.remove(inst.0);
        };
        if self.is_terminator(inst) {
            self.rewire(self.mir.block_of(inst.0), remove)
        } else {
            remove(self)
        }
        Ok(())
    }

    /// Keeps an instruction out of delay slots. If it has a slot itself, that gets a `nop`.
    #[track_caller]
    pub fn pin(&mut self, inst: Inst) -> Result<(), Diagnostic> {
        self.check_place(inst)?;
        self.touch(Changed::Instructions);
        self.mir[inst.0].flags |= crate::mir::InstFlags::PINNED;
        Ok(())
    }

    /// Says which register a PHI takes when control comes from `from`, as a new edge into its block requires.
    #[track_caller]
    pub fn set_phi_input(&mut self, phi: Inst, from: Block, value: Reg) -> Result<(), Diagnostic> {
        self.check_place(phi)?;
        if self.mir[phi.0].opcode != Opcode::PHI {
            return Err(misuse(format!("`{}` is not a PHI", self.show(phi))));
        }
        self.touch(Changed::Instructions);
        super::edges::remove_phi_input(self.mir, phi.0, from.0);
        self.mir.push_operand(phi.0, mir::Operand::read(value.0));
        self.mir.push_operand(phi.0, mir::Operand::Block(from.0));
        Ok(())
    }

    #[track_caller]
    pub(super) fn check_place(&self, inst: Inst) -> Result<(), Diagnostic> {
        if self.edits.removed.contains(inst.0) {
            return Err(misuse(format!("`{}` has been removed", self.show(inst)))
                .with_help("build what replaces an instruction before removing it"));
        }
        Ok(())
    }

    pub(super) fn touch(&mut self, changed: Changed) {
        self.edits.changed = self.edits.changed.max(changed);
        self.mir.marks = None;
    }
}
