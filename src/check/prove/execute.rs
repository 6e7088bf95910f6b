//! Runs steps on cells of terms. All that lies outside the registers is asked of a `World`, so the same code serves the
//! proof, where inputs are symbols, and the search for a witness, where they are numbers.

use super::machine::{Machine, Place, Summary};
use super::program::{Above, Action, Input, Name, Output, Program, Source, Step};
use super::terms::{Kind, Term, Terms};
use crate::check::arithmetic::{Types, from_lanes};
use crate::description::{self, CompositeId, ExprId, ExprKind, ModifierId, Op, PhysReg, Slot, Traits, Ty};
use crate::mir::StackSlot;
use smallvec::{SmallVec, smallvec};

const NONE: Term = Term::NONE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EffectKind {
    /// A plain store: its operands are the address and the value.
    Store,
    /// A volatile or atomic access, a fence, a trap or a prefetch.
    Ordered(Op),
    Call,
    TailCall,
    Return,
    /// An instruction without a meaning.
    Opaque,
    Bracket,
    Lifetime,
}

impl EffectKind {
    /// Whether the program may end in it.
    pub fn can_end(self) -> bool {
        matches!(self, EffectKind::Call | EffectKind::Opaque | EffectKind::Ordered(Op::Trap | Op::DebugTrap))
    }
}

pub(super) type Operands = SmallVec<[(PhysReg, Term); 4]>;

/// Something that the world outside the function can see.
#[derive(Clone, Debug)]
pub(super) struct Effect<'a> {
    pub kind: EffectKind,
    /// What else must be alike: a mask, an opcode or a size.
    pub tag: u32,
    pub step: &'a Step,
    /// The condition under which it happens, or `NONE`.
    pub guard: Term,
    /// Those that go by position have no register, and come first.
    pub operands: Operands,
}

pub(super) trait World<'a> {
    /// A value as it is used, with its undefined bits perhaps filled.
    fn settle(&mut self, _: &mut Terms, value: Term) -> Term {
        value
    }
    /// Whether a condition is known to hold or to fail.
    fn decide(&mut self, terms: &Terms, condition: Term, is_guard: bool) -> Option<bool>;
    fn slot(&mut self, terms: &mut Terms, slot: StackSlot) -> Term;
    fn symbol(&mut self, terms: &mut Terms, name: Name, offset: i32, modifier: ModifierId) -> Term;
    fn load(&mut self, terms: &mut Terms, step: &'a Step, address: Term, bits: u32, guard: Term) -> Term;
    /// Returns a term that names this occurrence of the effect.
    fn effect(&mut self, terms: &mut Terms, effect: Effect<'a>) -> Term;
    /// What an effect, or the latest one if `event` is `NONE`, leaves in its result of this number.
    fn result(&mut self, terms: &mut Terms, event: Term, number: u32, bits: u32) -> Term;
    /// Notes a computation that can trap.
    fn risk(&mut self, terms: &mut Terms, step: &'a Step, result: Term, guard: Term);
}

/// One step being run.
pub(super) struct Run<'a, 'r, W> {
    machine: &'a Machine<'a>,
    program: &'a Program,
    step: &'a Step,
    inputs: &'a [Input],
    summary: &'a Summary,
    terms: &'r mut Terms,
    cells: &'r mut [Term],
    world: &'r mut W,
    guard: Term,
    /// The value of the register that it reads twice.
    twin: Term,
    /// Its last load, which several statements may share: the address and the value.
    loaded: (Term, Term),
    has_risked: bool,
}

impl<'a, 'r, W: World<'a>> Run<'a, 'r, W> {
    #[inline]
    pub fn new(
        machine: &'a Machine<'a>,
        program: &'a Program,
        step: &'a Step,
        (terms, cells, world): (&'r mut Terms, &'r mut [Term], &'r mut W),
    ) -> Self {
        let (inputs, summary) = (program.inputs(step), machine.summary(step.opcode));
        terms.pinned = NONE;
        let (guard, twin, loaded) = Default::default();
        Run { machine, program, step, inputs, summary, terms, cells, world, guard, twin, loaded, has_risked: false }
    }

    /// Runs any step but one that decides a branch or an indirect jump. Returns its first result, if it has one.
    #[inline]
    pub fn execute(mut self) -> Term {
        let first = match self.step.action {
            Action::Move => self.move_all(),
            Action::Compute => self.compute(),
            Action::Opaque => self.opaque(),
            Action::Control | Action::Guard => self.transfer(),
            Action::Bracket => self.bracket(),
            Action::Lifetime => {
                let slot = self.input(0, self.machine.word);
                self.effect(EffectKind::Lifetime, self.step.opcode.0.into(), &[slot]);
                NONE
            }
            Action::Land => self.take_results(NONE),
        };
        self.terms.pinned = NONE;
        first
    }

    /// The condition of a branch, or the destination of an indirect jump.
    pub fn decision(&mut self) -> Term {
        let guard = self.predicate();
        let decision = match self.summary.control.filter(|_| self.step.action == Action::Control) {
            Some((op, expr)) => {
                let value = self.evaluate(self.machine.target.exprs.arguments(expr)[0], None);
                if op == Op::Branch && guard != NONE && guard != value {
                    self.terms.bitwise(Kind::And, guard, value)
                } else {
                    value
                }
            }
            None => guard,
        };
        self.terms.pinned = NONE;
        decision
    }

    /// What a decision is made from, without working it out.
    pub fn raw_inputs(&mut self) -> SmallVec<[Term; 4]> {
        let count = self.inputs.len();
        let raw = |at: usize| match self.inputs[at] {
            Input::Read(place) | Input::Spilled(place) => self.read_raw(place),
            Input::Absent => NONE,
            _ => self.input(at, self.machine.word),
        };
        (0..count).map(raw).collect()
    }

    /// Undefines what a deciding step writes.
    pub fn leave(mut self) {
        self.write_all(&[]);
    }

    /// May be narrower than the place, whose other bits are then undefined.
    #[inline]
    fn read_raw(&mut self, place: Place) -> Term {
        let cell = self.cells[place.cell as usize];
        if place.end() > self.machine.word {
            let parts = place.pieces(self.machine.word);
            parts.fold(NONE, |low, piece| {
                let part = self.terms.part(self.cells[piece.cell as usize], piece.offset.into(), piece.bits.into());
                if low == NONE { part } else { self.terms.concat(part, low) }
            })
        } else if place.offset == 0 && self.terms.bits(cell) <= place.bits.into() {
            cell
        } else {
            self.terms.part(cell, place.offset.into(), place.bits.into())
        }
    }

    /// An input at the width of its use.
    #[inline]
    fn input(&mut self, at: usize, bits: u32) -> Term {
        let input = self.inputs[at];
        let is_twin = self.step.twin.is_some_and(|twin| self.inputs[usize::from(twin)] == input);
        if is_twin && self.terms.bits(self.twin) == bits {
            return self.twin;
        }
        let value = match input {
            Input::Absent | Input::Spilling => return self.terms.constant(bits, 0),
            Input::Number(number) | Input::Displacement(number, _) => return self.terms.constant(bits, number as u128),
            Input::Read(place) | Input::Spilled(place) => {
                let raw = self.read_raw(place.cut(bits));
                let raw = if self.terms.node(raw).kind == Kind::Deferred { self.write_out(raw) } else { raw };
                self.terms.part(raw, 0, bits)
            }
            Input::Undefined(_) => self.terms.undefined(bits),
            Input::Symbol(name, offset, modifier) => {
                let address = self.symbol(at, name, offset, modifier);
                self.terms.zero_extend(address, bits)
            }
            Input::Frame(slot) => {
                let address = self.world.slot(self.terms, slot);
                self.terms.part(address, 0, bits)
            }
        };
        let value = self.world.settle(self.terms, value);
        if is_twin {
            (self.twin, self.terms.pinned) = (value, value);
        }
        value
    }

    /// The linker sees to it that an address fits the unsigned field that holds it.
    fn symbol(&mut self, at: usize, name: Name, offset: i32, modifier: ModifierId) -> Term {
        let (target, address) = (self.machine.target, self.world.symbol(self.terms, name, offset, modifier));
        match target[self.step.opcode].operands.get(at).map(|operand| operand.kind) {
            Some(description::Kind::Immediate(range)) if !target[range].is_signed && target[range].bits == 32 => {
                self.terms.extract(address, 0, self.machine.word.min(32))
            }
            _ => address,
        }
    }

    fn write_out(&mut self, deferred: Term) -> Term {
        let (node, pinned) = (self.terms.node(deferred), std::mem::take(&mut self.terms.pinned));
        let value = self.evaluate(ExprId(node.extra), Some(&node.arguments));
        self.terms.pinned = pinned;
        value
    }

    #[inline]
    fn write(&mut self, output: &Output, value: Term) {
        let (Output { place, above, .. }, own, word) = (*output, self.terms.bits(value), self.machine.word);
        if above == Above::Undefined && place.offset == 0 && own <= place.bits.into() && place.end() <= word {
            return self.cells[place.cell as usize] = value;
        }
        let mut done = 0;
        for piece in place.pieces(word) {
            let (bits, offset, cell) =
                (u32::from(piece.bits), u32::from(piece.offset), self.cells[piece.cell as usize]);
            let is_alone = offset == 0 && (above == Above::Undefined || bits == word);
            self.cells[piece.cell as usize] = match own.saturating_sub(done).min(bits) {
                0 if is_alone => NONE,
                held if is_alone => self.terms.extract(value, done, held),
                _ => {
                    let part = self.terms.part(value, done, bits);
                    let rest = if above == Above::Kept {
                        cell
                    } else if offset == 0 {
                        NONE
                    } else {
                        self.terms.part(cell, 0, offset)
                    };
                    let whole = self.terms.insert(rest, offset, part);
                    if above == Above::Zero { self.terms.zero_extend(whole, word) } else { whole }
                }
            };
            done += bits;
        }
    }

    #[inline]
    fn write_all(&mut self, values: &[Term]) -> Term {
        for output in self.program.outputs(self.step) {
            match output.source {
                Source::Value(at) => self.write(output, values[usize::from(at)]),
                Source::Undefined => self.write(output, NONE),
                Source::Dead => {}
            }
        }
        values.first().copied().unwrap_or(NONE)
    }

    fn move_all(&mut self) -> Term {
        let mut values = SmallVec::<[Term; 8]>::new();
        for &input in self.inputs {
            values.push(match input {
                Input::Read(place) => self.read_raw(place),
                Input::Absent | Input::Number(_) => self.terms.constant(128, 0),
                _ => NONE,
            });
        }
        self.write_all(&values)
    }

    fn predicate(&mut self) -> Term {
        let Some(predicate) = self.machine.target[self.step.opcode].predicate else { return NONE };
        let bit = self.input(predicate.slot.into(), 1);
        if predicate.sense { bit } else { self.terms.not(bit) }
    }

    fn decide(&mut self, condition: Term, is_guard: bool) -> Option<bool> {
        self.terms.value(condition).map(|bit| bit != 0).or_else(|| self.world.decide(self.terms, condition, is_guard))
    }

    fn compute(&mut self) -> Term {
        let (target, outputs) = (self.machine.target, self.program.outputs(self.step));
        let info = &target[self.step.opcode];
        if info.predicate.is_some() {
            let guard = self.predicate();
            match self.decide(guard, true) {
                Some(false) => return NONE,
                Some(true) => {}
                None => self.guard = guard,
            }
        }
        let mut values: SmallVec<[Term; 4]> = smallvec![NONE; info.meaning.len()];
        let mut stores = SmallVec::<[(Term, Term); 1]>::new();
        for (at, statement) in info.meaning.iter().enumerate() {
            let is_wanted = || outputs.iter().any(|output| output.source == Source::Value(at as u16));
            let arguments = target.exprs.arguments(statement.value);
            match target.exprs.nodes[statement.value].kind {
                _ if self.summary.control.is_some_and(|control| control.1 == statement.value) => {}
                ExprKind::Op(Op::Store) if self.is_spill(arguments[0]) => {
                    values[at] = self.evaluate(arguments[1], None)
                }
                ExprKind::Op(Op::Store) => {
                    stores.push((self.evaluate(arguments[0], None), self.evaluate(arguments[1], None)));
                }
                _ if statement.destination.is_some() && !info.is(Traits::LOADS | Traits::TRAPS) && !is_wanted() => {}
                ExprKind::Define(define) if self.summary.deferrable >> at & 1 != 0 => {
                    values[at] = self.defer(statement.value, target[define].body);
                }
                _ => values[at] = self.evaluate(statement.value, None),
            }
        }
        if info.is(Traits::TRAPS) && !self.has_risked {
            let trap = self.function_of_inputs();
            self.world.risk(self.terms, self.step, trap, self.guard);
        }
        for (address, value) in stores {
            let kind = if self.step.promises.is_ordered { EffectKind::Ordered(Op::Store) } else { EffectKind::Store };
            self.effect(kind, self.terms.bits(value), &[address, value]);
        }
        if info.is(Traits::ORDERED) && !info.is(Traits::LOADS | Traits::STORES) && info.meaning[0].destination.is_some()
        {
            let inputs = self.function_of_inputs();
            self.effect(EffectKind::Opaque, self.step.opcode.0.into(), &[inputs]);
        }
        if self.guard == NONE { self.write_all(&values) } else { self.write_guarded(&values) }
    }

    fn write_guarded(&mut self, values: &[Term]) -> Term {
        let mut first = NONE;
        for (at, output) in self.program.outputs(self.step).iter().enumerate() {
            let (bits, old) = (output.place.bits.into(), usize::from(self.step.old_values) + at);
            let new = match output.source {
                Source::Value(at) => values[usize::from(at)],
                Source::Undefined => NONE,
                Source::Dead => continue,
            };
            let (new, old) = (self.terms.part(new, 0, bits), self.input(old, bits));
            first = self.terms.select(self.guard, new, old);
            self.write(output, first);
        }
        first
    }

    fn defer(&mut self, call: ExprId, body: ExprId) -> Term {
        let (exprs, mut arguments) = (&self.machine.target.exprs, [NONE; 3]);
        for (value, &argument) in arguments.iter_mut().zip(exprs.arguments(call)) {
            *value = self.evaluate(argument, None);
        }
        // Later it would no longer be known that two mentions of a loose term are one.
        if self.terms.pinned != NONE && self.terms.is_loose(self.terms.pinned) {
            return self.evaluate(body, Some(&arguments));
        }
        self.terms.make(Kind::Deferred, exprs.nodes[call].ty.bits(), body.0, arguments)
    }

    fn is_spill(&self, address: ExprId) -> bool {
        matches!(self.machine.target.exprs.nodes[address].kind, ExprKind::Var(slot)
            if matches!(self.inputs[usize::from(slot)], Input::Spilled(_) | Input::Spilling))
    }

    /// `bound` holds the arguments of the `define` that the expression is in.
    fn evaluate(&mut self, expr: ExprId, bound: Option<&[Term]>) -> Term {
        let target = self.machine.target;
        let (node, arguments) = (target.exprs.nodes[expr], target.exprs.arguments(expr));
        let bits = if node.ty == Ty::VOID { self.machine.word } else { node.ty.bits() };
        match node.kind {
            ExprKind::Var(slot) => bound.map_or_else(|| self.variable(slot, bits), |bound| bound[usize::from(slot)]),
            ExprKind::Const(number) if bits > 128 => {
                let lane = self.terms.constant(64, number as u128);
                self.terms.make(Kind::Opaque, bits, node.ty.code() | 1 << 31, [lane, NONE, NONE])
            }
            ExprKind::Const(number) if node.ty.is_vector() => {
                self.terms.constant(bits, from_lanes(node.ty, |_| number as u128))
            }
            ExprKind::Const(number) => self.terms.constant(bits, number as u128),
            ExprKind::Register(register) => {
                let at = self.summary.registers.iter().position(|&own| own == register).unwrap_or(0);
                self.input(target[self.step.opcode].operands.len() + at, bits)
            }
            ExprKind::Op(op) => self.operate(op, expr, bound),
            ExprKind::Feature(feature) => self.terms.constant(bits, self.program.features.has(feature).into()),
            ExprKind::Define(define) => {
                let values: SmallVec<[Term; 6]> = arguments.iter().map(|&own| self.evaluate(own, bound)).collect();
                self.evaluate(target[define].body, Some(&values))
            }
            ExprKind::Table(_) | ExprKind::Question(_) => {
                let key = arguments.first().map_or(NONE, |&key| self.evaluate(key, bound));
                let entries = if let ExprKind::Table(table) = node.kind { &target[table].numbers[..] } else { &[] };
                match entries.iter().find(|entry| self.terms.value(key) == Some(entry.0 as u128)) {
                    Some(entry) => self.terms.constant(bits, entry.1 as u128),
                    None => self.terms.make(Kind::Opaque, bits, expr.0 | 3 << 30, [key, NONE, NONE]),
                }
            }
        }
    }

    #[inline]
    fn variable(&mut self, slot: Slot, bits: u32) -> Term {
        match self.machine.target[self.step.opcode].address {
            Some((composite, first)) if first == slot && bits <= self.machine.word => {
                self.address(composite, first, bits)
            }
            _ => self.input(slot.into(), bits),
        }
    }

    fn address(&mut self, composite: CompositeId, first: Slot, bits: u32) -> Term {
        let (composite, first) = (&self.machine.target[composite], usize::from(first));
        let Some(mode) = &composite.address else { return self.input(first, bits) };
        let (mut sum, mut offset) = (NONE, 0i64);
        for field in 0..composite.fields.len() as Slot {
            let at = first + usize::from(field);
            let part = match self.inputs[at] {
                Input::Absent => continue,
                _ if Some(field) == mode.scale => continue,
                Input::Number(number) if field == mode.offset => {
                    offset = number;
                    continue;
                }
                _ if field == mode.base || field == mode.offset => self.input(at, bits),
                _ if Some(field) == mode.index => {
                    let index = self.input(at, bits);
                    match mode.scale.map(|scale| self.inputs[first + usize::from(scale)]) {
                        Some(Input::Number(scale)) => self.terms.scale(index, scale as u64),
                        _ => index,
                    }
                }
                // A segment, say, adds something that only its register knows.
                Input::Read(place) => {
                    let register = self.read_raw(place);
                    self.terms.make(Kind::Opaque, bits, u32::MAX, [register, NONE, NONE])
                }
                _ => self.input(at, bits),
            };
            sum = if sum == NONE { part } else { self.terms.add(sum, part) };
        }
        if sum == NONE { self.terms.constant(bits, offset as u128) } else { self.terms.offset(sum, offset) }
    }

    fn operate(&mut self, op: Op, expr: ExprId, bound: Option<&[Term]>) -> Term {
        let target = self.machine.target;
        let (ty, arguments) = (target.exprs.nodes[expr].ty, target.exprs.arguments(expr));
        let first = arguments.first().map(|&first| target.exprs.nodes[first]);
        match (op, first.map(|first| first.kind)) {
            (Op::Undef, _) => {
                let undefined = self.terms.undefined(ty.bits());
                return self.world.settle(self.terms, undefined);
            }
            (Op::Load, Some(ExprKind::Var(slot))) if bound.is_none() && self.is_spill(arguments[0]) => {
                return self.input(slot.into(), ty.bits());
            }
            (Op::Trunc, Some(ExprKind::Var(slot)))
                if bound.is_none()
                    && self.summary.address_bits.is_some()
                    && target[self.step.opcode].address.is_some_and(|address| address.1 == slot) =>
            {
                return self.variable(slot, ty.bits());
            }
            // A load happens whichever way the choice goes.
            (Op::Select, _) if first.is_some_and(|first| !first.ty.is_vector()) => {
                let condition = self.evaluate(arguments[0], bound);
                let is_lazy = bound.is_some() || !target[self.step.opcode].is(Traits::LOADS);
                let known = self.decide(condition, false);
                let mut arm = |at: usize, wanted: bool| {
                    if is_lazy && known == Some(!wanted) { NONE } else { self.evaluate(arguments[at], bound) }
                };
                let (a, b) = (arm(1, true), arm(2, false));
                return known.map_or_else(|| self.terms.select(condition, a, b), |holds| if holds { a } else { b });
            }
            _ => {}
        }
        let mut values = [NONE; 3];
        for (value, &argument) in values.iter_mut().zip(arguments) {
            *value = self.evaluate(argument, bound);
        }
        match op {
            Op::Load => self.load(values[0], ty.bits()),
            Op::LowLane | Op::AnyExt if op == Op::LowLane || !ty.is_vector() => {
                let padded = self.terms.part(values[0], 0, ty.bits());
                self.world.settle(self.terms, padded)
            }
            _ if op.is_atomic() || ty == Ty::VOID => {
                let event = self.effect(EffectKind::Ordered(op), ty.bits(), &values[..arguments.len().min(3)]);
                if ty == Ty::VOID { NONE } else { self.world.result(self.terms, event, 0, ty.bits()) }
            }
            _ => {
                let result = self.terms.apply(op, Types::of(target, expr), values);
                if matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
                    self.has_risked = true;
                    self.world.risk(self.terms, self.step, result, self.guard);
                }
                result
            }
        }
    }

    fn load(&mut self, address: Term, bits: u32) -> Term {
        if self.loaded.0 != address || self.terms.bits(self.loaded.1) != bits {
            let value = if self.step.promises.is_ordered {
                let event = self.effect(EffectKind::Ordered(Op::Load), bits, &[address]);
                self.world.result(self.terms, event, 0, bits)
            } else {
                self.world.load(self.terms, self.step, address, bits, self.guard)
            };
            self.loaded = (address, self.world.settle(self.terms, value));
        }
        self.loaded.1
    }

    fn effect(&mut self, kind: EffectKind, tag: u32, values: &[Term]) -> Term {
        let mut operands: Operands = values.iter().map(|&value| (PhysReg::NONE, value)).collect();
        for &(register, input) in &self.program.arguments[self.step.arguments.range()] {
            let value = match input {
                Input::Read(place) => {
                    let raw = self.read_raw(place);
                    self.terms.part(raw, 0, place.bits.into())
                }
                Input::Undefined(place) => self.terms.undefined(place.bits.into()),
                _ => self.terms.constant(self.machine.word, 0),
            };
            operands.push((register, self.world.settle(self.terms, value)));
        }
        self.world.effect(self.terms, Effect { kind, tag, step: self.step, guard: self.guard, operands })
    }

    /// Each input at its own width, with an address as its sum.
    fn plain_inputs(&mut self) -> SmallVec<[Term; 8]> {
        let (target, word, mut at) = (self.machine.target, self.machine.word, 0);
        let mut values = SmallVec::<[Term; 8]>::new();
        let address = target[self.step.opcode].address;
        while let Some(&input) = self.inputs.get(at) {
            if let Some((composite, first)) = address.filter(|address| usize::from(address.1) == at) {
                values.push(self.address(composite, first, word));
                at += target[composite].fields.len();
                continue;
            }
            let value = match input {
                Input::Read(place) | Input::Undefined(place) => self.input(at, place.bits.into()),
                Input::Number(_) => self.input(at, 64),
                Input::Displacement(bytes, back) => {
                    let base = values.len() - usize::from(back);
                    values[base] = self.terms.offset(values[base], bytes);
                    self.terms.constant(64, 0)
                }
                _ => self.input(at, word),
            };
            values.push(value);
            at += 1;
        }
        values
    }

    fn function_of_inputs(&mut self) -> Term {
        let (word, inputs) = (self.machine.word, self.plain_inputs());
        let opcode = self.terms.leaf(Kind::Opaque, word, self.step.opcode.0.into());
        inputs.into_iter().fold(opcode, |list, input| self.terms.make(Kind::Opaque, word, 0, [list, input, NONE]))
    }

    fn opaque(&mut self) -> Term {
        let (info, word) = (&self.machine.target[self.step.opcode], self.machine.word);
        let is_effect =
            info.is(Traits::STORES | Traits::ORDERED | Traits::CALL | Traits::TERMINATOR | Traits::VARIADIC)
                || self.step.promises.is_ordered;
        let outputs = self.program.outputs(self.step);
        if !is_effect && outputs.is_empty() && !info.is(Traits::LOADS | Traits::TRAPS) {
            return NONE;
        }
        let source = if is_effect {
            let inputs = self.plain_inputs();
            self.effect(EffectKind::Opaque, self.step.opcode.0.into(), &inputs)
        } else {
            let inputs = self.function_of_inputs();
            if info.is(Traits::TRAPS) {
                self.world.risk(self.terms, self.step, inputs, NONE);
            }
            if info.is(Traits::LOADS) { self.world.load(self.terms, self.step, inputs, word, NONE) } else { inputs }
        };
        let mut values = SmallVec::<[Term; 4]>::new();
        for output in outputs.iter().filter(|output| output.source != Source::Undefined) {
            let (number, bits) = (values.len() as u32, u32::from(output.place.bits).max(1));
            values.push(if is_effect {
                self.world.result(self.terms, source, number, bits)
            } else {
                self.terms.make(Kind::Opaque, bits, number + 1, [source, NONE, NONE])
            });
        }
        self.clobber();
        self.write_all(&values)
    }

    fn clobber(&mut self) {
        for &(cell, kept) in self.step.mask.iter().flat_map(|&mask| &self.machine.clobbers[mask]) {
            let cell = &mut self.cells[cell as usize];
            *cell = if kept == 0 { NONE } else { self.terms.part(*cell, 0, kept.into()) };
        }
    }

    /// A call or a return.
    fn transfer(&mut self) -> Term {
        let (target, word) = (self.machine.target, self.machine.word);
        let Some((op, expr)) = self.summary.control else { return NONE };
        let mut values = SmallVec::<[Term; 4]>::new();
        values.extend(target.exprs.arguments(expr).iter().map(|&callee| self.evaluate(callee, None)));
        // A number that the meaning leaves out, such as how much to pop, matters unless it is zero.
        for at in (0..target[self.step.opcode].operands.len()).filter(|at| self.summary.used >> at & 1 == 0) {
            values
                .extend(matches!(self.inputs[at], Input::Number(number) if number != 0).then(|| self.input(at, word)));
        }
        if op == Op::Call {
            let event = self.effect(EffectKind::Call, self.step.mask.map_or(u32::MAX, |mask| mask.0.into()), &values);
            self.clobber();
            return self.take_results(event);
        }
        let last = self.inputs.len() - 1;
        let link = (self.inputs[last] != Input::Absent).then(|| self.input(last, word));
        values.push(link.unwrap_or(NONE));
        self.effect(if op == Op::Return { EffectKind::Return } else { EffectKind::TailCall }, 0, &values);
        NONE
    }

    /// Results go by cell, so that it does not matter how a list of registers names them.
    fn take_results(&mut self, event: Term) -> Term {
        let word = self.machine.word;
        for output in self.program.outputs(self.step) {
            let value =
                output.place.pieces(word).filter(|_| output.source != Source::Undefined).fold(NONE, |low, piece| {
                    let whole = self.world.result(self.terms, event, piece.cell, word);
                    let part = self.terms.extract(whole, piece.offset.into(), piece.bits.into());
                    if low == NONE { part } else { self.terms.concat(part, low) }
                });
            self.write(output, value);
        }
        NONE
    }

    fn bracket(&mut self) -> Term {
        let (word, Input::Number(distance)) = (self.machine.word, self.inputs[1]) else { return NONE };
        let (pointer, bytes) = (self.input(0, word), self.input(2, word));
        self.effect(EffectKind::Bracket, self.step.opcode.0.into(), &[bytes]);
        let moved = self.terms.offset(pointer, distance);
        self.write_all(&[moved]);
        NONE
    }
}
