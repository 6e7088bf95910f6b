//! Makes instructions from a description's recipes: its rules, actions and forms.

use super::{At, Function, Inst, Operand, Origin, Reg, RegFlags, RegOperand, VReg};
use crate::description::{
    Action, ActionKind, ClassId, Description, Features, Form, FormKind, Input, Kind, MAX_SLOTS, Opcode, OperandInfo,
    PhysReg, Recipe, Scope, Slot, Step, SubIndex, Traits,
};
use crate::mir::Properties;
use smallvec::SmallVec;

/// The operand bound to each of a recipe's slots.
pub(crate) type Slots = [Option<Operand>; MAX_SLOTS];

/// The instructions that a recipe made, in order.
pub(crate) type Made = SmallVec<[Inst; 4]>;

/// Inserts recipes' instructions at one place. Temporaries are new virtual registers, even after allocation.
pub(crate) struct Cook<'a> {
    pub function: &'a mut Function,
    pub target: &'a Description,
    pub at: At,
    pub origin: Origin,
    pub made: &'a mut Made,
}

struct Bound<'a>(&'a Slots, Features);

impl Scope for Bound<'_> {
    fn features(&self) -> Features {
        self.1
    }

    fn number(&self, slot: Slot) -> Option<i64> {
        self.0[usize::from(slot)]?.as_imm()
    }

    fn register(&self, slot: Slot) -> Option<PhysReg> {
        self.0[usize::from(slot)]?.as_reg()?.reg.phys()
    }
}

/// Operands in the first slots.
pub(crate) struct Given<'a>(pub &'a [Operand], pub Features);

impl Scope for Given<'_> {
    fn features(&self) -> Features {
        self.1
    }

    fn number(&self, slot: Slot) -> Option<i64> {
        self.0.get(usize::from(slot))?.as_imm()
    }

    fn register(&self, slot: Slot) -> Option<PhysReg> {
        self.0.get(usize::from(slot))?.as_reg()?.reg.phys()
    }
}

impl Function {
    /// Does an action, such as a copy or a spill. `None` if the target has no way to do it on these operands.
    pub fn act(
        &mut self,
        target: &Description,
        at: At,
        kind: ActionKind,
        operands: &[Operand],
        origin: Origin,
    ) -> Option<Made> {
        let action = self.find_action(target, kind, operands)?;
        Some(self.cook(target, at, &action.recipe, operands, origin))
    }

    /// Like `act`, when the first operand holds a value of `class`: one register can be in classes of several sizes.
    pub fn act_on_class(
        &mut self,
        target: &Description,
        at: At,
        kind: ActionKind,
        class: ClassId,
        operands: &[Operand],
        origin: Origin,
    ) -> Option<Made> {
        let covers = |own: ClassId| {
            target.is_subclass(class, own)
                || target[own].bits == target[class].bits
                    && target[class].registers.iter().all(|&register| target[own].members.contains(register))
        };
        let action = target.actions[kind as usize].iter().find(|action| {
            matches!(action.variables[0].kind, Kind::Register(own) if covers(own))
                && self.allows(target, &action.recipe, operands)
        })?;
        Some(self.cook(target, at, &action.recipe, operands, origin))
    }

    /// Inserts a recipe's instructions, with these operands in its first slots.
    pub fn cook(
        &mut self,
        target: &Description,
        at: At,
        recipe: &Recipe,
        operands: &[Operand],
        origin: Origin,
    ) -> Made {
        if let Some(inst) =
            recipe.is_plain.then(|| self.cook_plain(target, at, &recipe.steps[0], operands, origin)).flatten()
        {
            return Made::from_buf_and_len([inst; 4], 1);
        }
        let (mut slots, mut made) = ([None; MAX_SLOTS], Made::new());
        slots.iter_mut().zip(operands).for_each(|(slot, operand)| *slot = Some(*operand));
        let mut cook = Cook::new(self, target, at, origin, &mut made);
        recipe.steps.iter().for_each(|step| cook.step(step, &mut slots));
        made
    }

    /// The usual case after allocation: one step, with no temporary and no virtual register.
    #[inline]
    fn cook_plain(
        &mut self,
        target: &Description,
        at: At,
        step: &Step,
        given: &[Operand],
        origin: Origin,
    ) -> Option<Inst> {
        let (info, start, features) = (&target[step.opcode], self.operands.len(), self.options.features);
        for (&input, declared) in step.operands.iter().zip(&info.operands) {
            let operand = match input {
                Input::Slot(slot) => given.get(usize::from(slot)).copied(),
                Input::Number(number) => Some(Operand::Imm(number)),
                Input::Register(register) => Some(Operand::read(register)),
                Input::Computed(expr) => target.evaluate(expr, &Given(given, features)).map(Operand::Imm),
                _ => None,
            };
            let Some(mut operand) = operand else { break };
            if let (Operand::Reg(register), Kind::Register(class)) = (operand, declared.kind)
                && (register.reg.virt().is_some() || !self.narrow(target, register, class))
            {
                break;
            }
            operand.mark_as(declared);
            self.operands.push(operand);
        }
        if self.operands.len() != start + step.operands.len() || step.operands.len() != info.operands.len() {
            self.operands.truncate(start);
            return None;
        }
        self.push_implicit(info);
        Some(self.insert_pooled(at, step.opcode, start, origin))
    }

    pub fn find_action<'t>(
        &self,
        target: &'t Description,
        kind: ActionKind,
        operands: &[Operand],
    ) -> Option<&'t Action> {
        target.actions[kind as usize].iter().find(|action| {
            action.variables.iter().zip(operands).all(|(variable, operand)| self.fits(target, operand, variable.kind))
                && self.allows(target, &action.recipe, operands)
        })
    }

    /// The first of an instruction's forms of this kind that applies to its operands.
    #[inline]
    pub fn find_form<'t>(&self, target: &'t Description, inst: Inst, kind: FormKind) -> Option<&'t Recipe> {
        target.brief(self[inst].opcode).has_form(kind).then_some(())?;
        let applies =
            |form: &&Form| form.kind == kind && self.allows(target, &form.recipe, self.explicit_operands(target, inst));
        target[self[inst].opcode].forms.iter().find(applies).map(|form| &form.recipe)
    }

    /// Replaces an instruction by one of its forms. The last new instruction inherits the implicit operands and masks
    /// that the description does not account for, all inherit the flags, and those that access memory its operands.
    pub fn apply_form(&mut self, target: &Description, inst: Inst, recipe: &Recipe) -> Made {
        let operands = SmallVec::<[Operand; 8]>::from_slice(self.explicit_operands(target, inst));
        let made = self.cook(target, At::Before(inst), recipe, &operands, self[inst].origin);
        self.remove(inst);
        let info = &target[self[inst].opcode];
        for &new in &made {
            let old = self[inst];
            let accesses =
                if target.is(self[new].opcode, Traits::LOADS | Traits::STORES) { old.memory_count } else { 0 };
            (self[new].flags, self[new].memory, self[new].memory_count) = (old.flags, old.memory, accesses);
        }
        let (mut writes, mut reads) = (info.writes.iter().peekable(), info.reads.iter().peekable());
        for at in info.operands.len()..self.operands(inst).len() {
            let mut operand = self.operands(inst)[at];
            let is_described = operand.as_reg().filter(|register| register.is_implicit()).is_some_and(|register| {
                let expected = if register.is_def() { &mut writes } else { &mut reads };
                expected.next_if(|&&next| Reg::from(next) == register.reg).is_some()
            });
            if let Some(&last) = made.last().filter(|_| !is_described) {
                if let Some(register) = operand.as_reg_mut()
                    && !target.is(self[last].opcode, Traits::VARIADIC)
                {
                    register.flags |= RegFlags::IMPLICIT;
                }
                self.push_operand(last, operand);
            }
        }
        made
    }

    fn explicit_operands(&self, target: &Description, inst: Inst) -> &[Operand] {
        &self.operands(inst)[..target.brief(self[inst].opcode).operands.into()]
    }

    #[inline]
    pub fn allows(&self, target: &Description, recipe: &Recipe, operands: &[Operand]) -> bool {
        let features = self.options.features;
        let holds = |guard| target.evaluate(guard, &Given(operands, features)).is_some_and(|truth| truth != 0);
        let can_view = |source: &Input| match *source {
            Input::View(slot, class) => {
                (operands.get(usize::from(slot)).and_then(|operand| operand.as_reg()?.reg.phys()))
                    .is_none_or(|register| target.view(register, class).is_some())
            }
            _ => true,
        };
        recipe.requires.is_met(features)
            && recipe.guard.is_none_or(holds)
            && (recipe.is_plain || recipe.steps.iter().flat_map(|step| &step.operands).all(can_view))
    }

    /// Whether an operand is of this kind as it stands, with no class narrowed.
    #[inline]
    pub fn fits(&self, target: &Description, operand: &Operand, kind: Kind) -> bool {
        match (*operand, kind) {
            (Operand::Reg(RegOperand { reg, sub, .. }), Kind::Register(class)) => match (reg.virt(), reg.phys()) {
                (Some(register), _) if sub == SubIndex::WHOLE => target.is_subclass(self[register].class, class),
                (Some(register), _) => {
                    let own = self[register].class;
                    target.subclass_with_part(own, sub, Some(class)) == Some(own)
                }
                (_, register) => register.is_some_and(|register| target[class].members.contains(register)),
            },
            (Operand::Imm(value), Kind::Immediate(range)) => target[range].holds(value),
            (Operand::Block(_), Kind::Block) | (Operand::Frame(_), Kind::Frame) | (_, Kind::Any) => true,
            (Operand::Symbol { .. }, Kind::Symbol) => true,
            _ => false,
        }
    }
}

impl<'a> Cook<'a> {
    #[inline]
    pub fn new(
        function: &'a mut Function,
        target: &'a Description,
        at: At,
        origin: Origin,
        made: &'a mut Made,
    ) -> Self {
        Cook { function, target, at, origin, made }
    }

    /// Makes one instruction, narrowing or copying its virtual registers to the classes that it takes.
    pub fn step(&mut self, step: &Step, slots: &mut Slots) {
        let (info, start) = (&self.target[step.opcode], self.function.operands.len());
        if step.operands.len() != info.operands.len() || self.push_operands(step, &info.operands, slots).is_none() {
            self.function.operands.truncate(start);
            return self.step_with_copies(step, slots);
        }
        self.function.push_implicit(info);
        self.made.push(self.function.insert_pooled(self.at, step.opcode, start, self.origin));
    }

    /// Writes a step's operands straight into the pool. `None` if one may need an instruction of its own.
    #[inline]
    fn push_operands(&mut self, step: &Step, infos: &[OperandInfo], slots: &mut Slots) -> Option<()> {
        for (&source, info) in step.operands.iter().zip(infos) {
            // Each arm pushes for itself: an operand that is put together and then copied whole stalls the processor.
            match source {
                Input::Slot(slot) => match &mut slots[usize::from(slot)] {
                    Some(bound) => self.function.operands.push(*bound),
                    open => {
                        let class = if let Kind::Register(class) = info.kind { class } else { step.class };
                        let temporary = self.function.new_vreg(class);
                        *open = Some(Operand::read(temporary));
                        self.function.operands.push(Operand::read(temporary));
                    }
                },
                Input::Number(number) => self.function.operands.push(Operand::Imm(number)),
                Input::Register(register) => self.function.operands.push(Operand::read(register)),
                Input::Undef(_) | Input::View(..) => return None,
                _ => {
                    let operand = self.operand(source, slots);
                    self.function.operands.push(operand);
                }
            }
            let Some(&Operand::Reg(register)) = self.function.operands.last() else { continue };
            if let Kind::Register(class) = info.kind {
                (register.reg == Reg::NONE || self.function.narrow(self.target, register, class)).then_some(())?;
            }
            if info.is_def || !register.flags.is_empty() {
                self.function.operands.last_mut()?.mark_as(info);
            }
        }
        Some(())
    }

    fn step_with_copies(&mut self, step: &Step, slots: &mut Slots) {
        let infos = &self.target[step.opcode].operands;
        let mut operands = SmallVec::<[Operand; 8]>::new();
        for (at, &source) in step.operands.iter().enumerate() {
            let kind = infos.get(at).map_or(Kind::Any, |info| info.kind);
            if let Input::Slot(slot) | Input::Undef(slot) = source
                && slots[usize::from(slot)].is_none()
            {
                let class = if let Kind::Register(class) = kind { class } else { step.class };
                slots[usize::from(slot)] = Some(Operand::read(self.function.new_vreg(class)));
            }
            operands.push(self.operand(source, slots));
        }
        self.instruction(step.opcode, &mut operands);
    }

    /// Like `step`, from the explicit operands themselves.
    #[inline]
    pub fn instruction(&mut self, opcode: Opcode, operands: &mut [Operand]) -> Inst {
        let (info, mut late_copy) = (&self.target[opcode], None);
        for (operand, declared) in operands.iter_mut().zip(&info.operands) {
            let Operand::Reg(register) = *operand else { continue };
            if let Kind::Register(class) = declared.kind
                && register.reg != Reg::NONE
                && !self.function.narrow(self.target, register, class)
            {
                let stand_in = self.function.new_vreg(class);
                if declared.is_def {
                    late_copy = Some((register, stand_in));
                } else {
                    self.emit(Opcode::COPY, &[Operand::def(stand_in), *operand]);
                }
                *operand = Operand::read(stand_in);
            }
            if declared.is_def || !register.flags.is_empty() {
                operand.mark_as(declared);
            }
        }
        let start = self.function.operands.len();
        self.function.operands.extend_from_slice(operands);
        self.function.push_implicit(info);
        let inst = self.function.insert_pooled(self.at, opcode, start, self.origin);
        self.made.push(inst);
        if let Some((destination, stand_in)) = late_copy {
            self.emit(Opcode::COPY, &[Operand::Reg(destination), Operand::read(stand_in)]);
        }
        inst
    }

    pub fn emit(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let inst = self.function.build(self.target, self.at, opcode, operands, self.origin);
        self.made.push(inst);
        inst
    }

    /// What a source stands for. The loader and the recipe's guard have ruled out every failure.
    pub fn operand(&mut self, source: Input, slots: &Slots) -> Operand {
        let bound = |slot: Slot| slots[usize::from(slot)].expect("a recipe reads only slots that are bound");
        match source {
            Input::Slot(slot) => bound(slot),
            Input::Register(register) => Operand::read(register),
            Input::Number(number) => Operand::Imm(number),
            Input::Computed(expr) => {
                let value = self.target.evaluate(expr, &Bound(slots, self.function.options.features));
                Operand::Imm(value.expect("the guard covers the recipe's numbers"))
            }
            Input::Modified(slot, modifier) => match bound(slot) {
                Operand::Symbol { symbol, offset, .. } => Operand::Symbol { symbol, offset, modifier },
                other => other,
            },
            Input::Undef(slot) | Input::Part(slot, _) | Input::View(slot, _) => {
                let Some(register) = bound(slot).as_reg() else { return bound(slot) };
                match source {
                    Input::Part(_, index) => self.part(register, index),
                    Input::View(_, class) => self.view(register, class),
                    _ => Operand::Reg(RegOperand { flags: register.flags | RegFlags::UNDEF, ..register }),
                }
            }
        }
    }

    fn part(&mut self, whole: RegOperand, index: SubIndex) -> Operand {
        const HAS_PART: &str = "a recipe names only sub-registers that its classes have";
        if let Some(register) = whole.reg.phys() {
            return Operand::register(
                self.target.sub_register(register, index).expect(HAS_PART),
                whole.sub,
                whole.flags,
            );
        }
        let sub = self.target.compose(whole.sub, index).expect(HAS_PART);
        if let Some(register) = whole.reg.virt() {
            let class = self.target.subclass_with_part(self.function[register].class, sub, None);
            self.function[register].class = class.expect(HAS_PART);
        }
        Operand::Reg(RegOperand { sub, ..whole })
    }

    fn view(&mut self, source: RegOperand, class: ClassId) -> Operand {
        let Some(register) = source.reg.virt() else {
            let viewed = source.reg.phys().and_then(|register| self.target.view(register, class));
            return Operand::register(viewed.unwrap_or(PhysReg::NONE), source.sub, source.flags);
        };
        let target = self.target;
        let own = self.function[register].class;
        let bits = if source.sub == SubIndex::WHOLE { target[own].bits } else { target[source.sub].bits };
        let low = |class: ClassId, bits| {
            target.sub_index_at(0, bits).filter(|&low| target[class].lanes & !target[low].lanes != 0)
        };
        match (low(own, target[class].bits).filter(|_| target[class].bits < bits), low(class, bits)) {
            (Some(index), _) => self.part(source, index),
            (_, Some(index)) => Operand::read(self.widen(source, index, class)),
            _ if self.function.narrow(self.target, source, class) => Operand::Reg(source),
            _ => {
                let copy = self.function.new_vreg(class);
                self.emit(Opcode::COPY, &[Operand::def(copy), Operand::Reg(source)]);
                Operand::read(copy)
            }
        }
    }

    fn widen(&mut self, source: RegOperand, index: SubIndex, class: ClassId) -> VReg {
        let wide = self.function.new_vreg(class);
        if self.function.properties.contains(Properties::SSA) {
            let rest = Operand::register(self.function.new_vreg(class), SubIndex::WHOLE, RegFlags::UNDEF);
            let operands = [Operand::def(wide), rest, Operand::Reg(source), Operand::Imm(index.0.into())];
            self.emit(Opcode::INSERT_SUBREG, &operands);
        } else {
            self.emit(Opcode::COPY, &[Operand::register(wide, index, RegFlags::UNDEF), Operand::Reg(source)]);
        }
        wide
    }
}
