//! Makes instructions for a pass, filling in all that the target's description knows.

use super::{Block, Function, Inst, Operand, Reg, edges, misuse};
use crate::description::{Instruction, Kind, Opcode, SubIndex, Traits};
use crate::mir::{self, At, Changed, Origin, RegFlags};
use crate::mir_text;
use crate::support::Diagnostic;

/// Inserts instructions at one place, in the order in which they are made.
///
/// [`Function::before`], [`Function::after`] and [`Function::at_end`] give one.
///
/// ```
/// # use lowr::{Diagnostic, Function, Inst};
/// /// Replaces MIPS's `rd = SUBu a, b` by `a + ~b + 1`.
/// fn expand<'f>(function: &mut Function<'f>, difference: Inst<'f>) -> Result<(), Diagnostic> {
///     let operands = function.operands(difference);
///     let mut builder = function.before(difference);
///     let inverse = builder.compute("NOR", &[operands[2], operands[2]])?;
///     let sum = builder.compute("ADDu", &[operands[1], inverse.into()])?;
///     builder.emit("ADDiu", &[operands[0], sum.into(), 1.into()])?;
///     function.remove(difference)
/// }
/// ```
pub struct Builder<'b, 'f> {
    function: &'b mut Function<'f>,
    at: At,
    /// The instruction that the pass placed it by, if any.
    beside: Option<mir::Inst>,
    origin: Origin,
}

impl<'b, 'f> Builder<'b, 'f> {
    pub(super) fn beside(function: &'b mut Function<'f>, inst: mir::Inst, at: At) -> Self {
        Builder { origin: function.mir[inst].origin, function, at, beside: Some(inst) }
    }

    pub(super) fn at_end(function: &'b mut Function<'f>, block: mir::Block) -> Self {
        let mir = &*function.mir;
        let earlier =
            || mir.layout.iter().rev().skip_while(|&&other| other != block).find_map(|&other| mir.last(other));
        let origin = mir.last(block).or_else(earlier).map_or(Origin::default(), |inst| mir[inst].origin);
        Builder { at: mir.before_terminators(function.env.target, block), function, beside: None, origin }
    }

    /// Inserts an instruction, given its explicit operands in MIR's order: definitions first.
    ///
    /// The description says which operands are definitions and adds the implicit registers. Virtual registers are
    /// narrowed to the classes that the instruction takes. A branch adds its edge; an instruction that always leaves
    /// the block replaces the jump that the block ended with.
    #[track_caller]
    pub fn emit(&mut self, opcode: &str, operands: &[Operand]) -> Result<Inst<'f>, Diagnostic> {
        let opcode = self.opcode(opcode)?;
        let (target, block) = (self.function.env.target, self.block());
        let info = &target[opcode];
        check_operand_count(info, operands.len())?;
        self.check_place(info)?;
        let operands: Vec<_> = operands.iter().map(|operand| plain(operand.0)).collect();
        self.narrow_classes(info, &operands)?;
        let (at, origin) = (self.at, self.origin);
        self.function.touch(Changed::Instructions);
        if !info.is(Traits::TERMINATOR) {
            return Ok(Inst::new(self.function.mir.build(target, at, opcode, &operands, origin)));
        }
        let inst = self.function.rewire(block, |function| {
            let at = match at {
                _ if info.is(Traits::BARRIER) => function.reopen(block),
                // A block that fell through has only now been given its jump.
                At::End(_) => edges::barrier(function.mir, target, block).map_or(at, At::Before),
                At::Before(_) => at,
            };
            function.mir.build(target, at, opcode, &operands, origin)
        });
        self.at = self.function.mir.after(inst);
        Ok(Inst::new(inst))
    }

    /// Inserts an instruction that has one result, given its other operands, and returns a new register for the result.
    #[track_caller]
    pub fn compute(&mut self, opcode: &str, sources: &[Operand]) -> Result<Reg<'f>, Diagnostic> {
        let info = &self.function.env.target[self.opcode(opcode)?];
        let mut results = info.operands.iter().filter(|operand| operand.is_def).map(|operand| operand.kind);
        let (Some(Kind::Register(class)), None) = (results.next(), results.next()) else {
            return Err(misuse(format!("{opcode} does not have exactly one result of a known class"))
                .with_help("make the registers that it needs, and use `emit`"));
        };
        let result = self.function.new_in(class)?;
        self.emit(opcode, &[&[result.into()], sources].concat())?;
        Ok(result)
    }

    /// Inserts `to = COPY from`.
    #[track_caller]
    pub fn copy<'o>(
        &mut self,
        to: impl Into<Operand<'o>>,
        from: impl Into<Operand<'o>>,
    ) -> Result<Inst<'f>, Diagnostic> {
        self.emit("COPY", &[to.into(), from.into()])
    }

    /// Ends the block with the target's jump, in place of any jump that it ended with.
    #[track_caller]
    pub fn jump(&mut self, to: Block) -> Result<(), Diagnostic> {
        self.check_leaving()?;
        let (target, block, origin) = (self.function.env.target, self.block(), self.origin);
        self.function.rewire(block, |function| {
            function.reopen(block);
            function.mir.append_jump(target, block, to.0, origin);
        });
        self.at = At::End(block);
        Ok(())
    }

    fn block(&self) -> mir::Block {
        match self.at {
            At::Before(inst) => self.function.mir.block_of(inst),
            At::End(block) => block,
        }
    }

    #[track_caller]
    fn opcode(&self, name: &str) -> Result<Opcode, Diagnostic> {
        let target = self.function.env.target;
        let opcode = match target.opcodes.get(name) {
            Some(&opcode) => opcode,
            None => {
                self.function.look_up("opcode", name, target.instructions.entries().map(|(id, i)| (id, &*i.name)))?
            }
        };
        if opcode == Opcode::PHI {
            Err(misuse("the builder places PHIs itself")
                .with_help("assign a register from `new_variable` on each path"))
        } else if target[opcode].is(Traits::CALL) {
            Err(misuse(format!("the builder cannot make calls, and {name} is one")))
        } else if !target[opcode].requires.is_met(self.function.mir.options.features) {
            Err(misuse(format!("{name} is not available with the features of `{}`", self.function.name())))
        } else {
            Ok(opcode)
        }
    }

    #[track_caller]
    fn check_place(&self, info: &Instruction) -> Result<(), Diagnostic> {
        if info.is(Traits::BARRIER) && info.is(Traits::TERMINATOR) {
            return self.check_leaving();
        }
        self.check_anchor()?;
        let (function, name) = (&*self.function, &info.name);
        let blocked_by = if info.is(Traits::TERMINATOR) { Traits::BARRIER } else { Traits::TERMINATOR };
        let previous = function.mir.before(self.at).map(Inst::new);
        if let Some(previous) =
            previous.filter(|&inst| function.is_terminator(inst) && function.info(inst).is(blocked_by))
        {
            return Err(misuse(format!("{name} cannot follow `{}`", function.show(previous)))
                .with_help("build a block's branches last, and its jump after those"));
        }
        match self.at {
            At::Before(next) if function.mir[next].opcode == Opcode::PHI => {
                Err(misuse(format!("{name} cannot stand before a PHI")).with_help("use `after`, which skips the PHIs"))
            }
            _ if info.is(Traits::TERMINATOR) => self.check_at_end(),
            At::Before(first) if self.beside.is_none() => self.check_clobbers(info, first),
            _ => Ok(()),
        }
    }

    #[track_caller]
    fn check_anchor(&self) -> Result<(), Diagnostic> {
        match (self.beside, self.at) {
            // The builder's own jump may have replaced the one that it was placed by.
            (Some(_), At::End(block)) if self.function.edits.rewired.contains(block) => Ok(()),
            (Some(inst), _) => self.function.check_place(Inst::new(inst)),
            (None, _) => Ok(()),
        }
    }

    #[track_caller]
    fn check_at_end(&self) -> Result<(), Diagnostic> {
        match self.at {
            At::Before(next) if !self.function.is_terminator(Inst::new(next)) => {
                Err(misuse(format!("a branch or return cannot stand before `{}`", self.function.show(Inst::new(next))))
                    .with_help("end the block there first, with `split_before`"))
            }
            _ => Ok(()),
        }
    }

    /// Only a plain jump is replaced without being asked: a return or an indirect branch does more than name an edge.
    #[track_caller]
    fn check_leaving(&self) -> Result<(), Diagnostic> {
        self.check_anchor()?;
        self.check_at_end()?;
        let function = &*self.function;
        match edges::barrier(function.mir, function.env.target, self.block()) {
            Some(old) if function.mir.destination(old).is_none() => {
                Err(misuse(format!("the block already ends with `{}`", function.show(Inst::new(old))))
                    .with_help("remove that first, if it is to be replaced"))
            }
            _ => Ok(()),
        }
    }

    /// The end of a block may lie between a comparison and its branch, where no verifier could see the damage.
    #[track_caller]
    fn check_clobbers(&self, info: &Instruction, first: mir::Inst) -> Result<(), Diagnostic> {
        let (function, env) = (&*self.function, self.function.env);
        for terminator in std::iter::successors(Some(first), |&inst| function.mir.next(inst)) {
            let mut reads = function.mir.registers(terminator).filter(|operand| operand.reads());
            let is_clobbered = |read| info.writes.iter().any(|&written| env.target.overlap(read, written));
            if let Some(read) = reads.find(|operand| operand.reg.phys().is_some_and(is_clobbered)) {
                let (register, terminator) = (mir_text::show_reg(env, read.reg), function.show(Inst::new(terminator)));
                return Err(misuse(format!("{} would overwrite {register}, which `{terminator}` reads", info.name))
                    .with_help(
                        "build `before` the instruction that sets it or, if that is the aim, `before` the terminator",
                    ));
            }
        }
        Ok(())
    }

    #[track_caller]
    fn narrow_classes(&mut self, info: &Instruction, operands: &[mir::Operand]) -> Result<(), Diagnostic> {
        let (mir, env) = (&mut *self.function.mir, self.function.env);
        for (index, (operand, wanted)) in operands.iter().zip(&info.operands).enumerate() {
            let (Some(operand), Kind::Register(class)) = (operand.as_reg(), wanted.kind) else { continue };
            let Some(register) = operand.reg.virt() else { continue };
            let (target, own) = (env.target, mir[register].class);
            let narrowed = match operand.sub {
                SubIndex::WHOLE => target.common_subclass(own, class),
                sub => target.subclass_with_part(own, sub, Some(class)),
            };
            let Some(narrowed) = narrowed else {
                let (name, wanted, own) = (mir_text::show_reg(env, register), &target[class].name, &target[own].name);
                return Err(misuse(format!(
                    "operand {index} of {} must be in {wanted}, but {name} is in {own}",
                    info.name
                )));
            };
            mir[register].class = narrowed;
        }
        Ok(())
    }
}

#[track_caller]
fn check_operand_count(info: &Instruction, given: usize) -> Result<(), Diagnostic> {
    let wanted = info.operands.len();
    if given == wanted || given > wanted && info.is(Traits::VARIADIC) {
        return Ok(());
    }
    let names: Vec<_> = info.variables.iter().map(|variable| &*variable.name).collect();
    let error = misuse(format!("{} takes {wanted} operands, counting its results, but was given {given}", info.name));
    Err(if names.is_empty() { error } else { error.with_help(format!("they are: {}", names.join(", "))) })
}

/// An operand without the role that it had in the instruction it was taken from.
fn plain(mut operand: mir::Operand) -> mir::Operand {
    if let Some(register) = operand.as_reg_mut() {
        register.flags &= if register.is_def() { RegFlags::empty() } else { RegFlags::UNDEF };
    }
    operand
}
