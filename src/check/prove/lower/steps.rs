//! Makes the steps of single instructions.

use super::Lowerer;
use crate::check::prove::machine::{Place, Seat};
use crate::check::prove::program::{Above, Action, Input, Output, Promises, Source, Step};
use crate::description::{ExprKind, Kind, Op, Opcode, PhysReg, SubIndex, Traits};
use crate::mir::{AsmRole, Inst, Object, Operand, Properties, RegFlags, RegOperand};
use crate::support::Slice;
use smallvec::SmallVec;

const MALFORMED: &str = "this instruction does not have the operands that it takes";

impl Lowerer<'_> {
    /// Makes a step of the inputs and outputs that have been pushed since the last one.
    pub(super) fn push_step(&mut self, action: Action, inst: Option<Inst>) -> &mut Step {
        let (inputs, outputs) = (&self.program.inputs, &self.program.outputs);
        let (inputs, outputs) = (Slice::since(inputs, self.marks.0), Slice::since(outputs, self.marks.1));
        self.marks = (inputs.range().end, outputs.range().end);
        let opcode = inst.map_or(Opcode::COPY, |inst| self.function[inst].opcode);
        let promises = match inst {
            Some(inst) if self.target[opcode].is(Traits::LOADS | Traits::STORES) => self.promises(inst),
            _ => Promises { is_ordered: false, is_invariant: false, cannot_fault: false, object: Object::Unknown },
        };
        let (arguments, mask, twin) = Default::default();
        self.program.steps.push_mut(Step {
            action,
            opcode,
            inst,
            inputs,
            outputs,
            arguments,
            mask,
            twin,
            old_values: 0,
            promises,
        })
    }

    /// Lowers all that an instruction does besides moving control. Returns false if it cannot.
    pub(super) fn lower_computation(&mut self, inst: Inst) -> bool {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let (info, summary) = (&self.target[opcode], self.machine.summary(opcode));
        let is_shaped = || {
            operands.len() >= info.operands.len()
                && operands.iter().zip(&info.operands).all(|(operand, declared)| {
                    operand.is_explicit() && operand.as_reg().is_some_and(RegOperand::is_def) == declared.is_def
                })
        };
        match opcode {
            Opcode::PHI => return self.refuse(inst, "this PHI is not at the start of its block"),
            Opcode::LIFETIME_START | Opcode::LIFETIME_END => {
                let slot = operands.first().map_or(Input::Absent, |&slot| self.input(inst, slot, None));
                self.program.inputs.push(slot);
                self.push_step(Action::Lifetime, Some(inst));
            }
            Opcode::COPY
            | Opcode::KILL
            | Opcode::IMPLICIT_DEF
            | Opcode::INSERT_SUBREG
            | Opcode::EXTRACT_SUBREG
            | Opcode::SUBREG_TO_REG
            | Opcode::REG_SEQUENCE => {
                let is_whole = self.rearrange(inst).is_some();
                self.push_step(Action::Move, Some(inst));
                return is_whole || self.refuse(inst, MALFORMED);
            }
            _ if !is_shaped() => return self.refuse(inst, MALFORMED),
            _ if info.is(Traits::CALL_START | Traits::CALL_END) => self.bracket(inst),
            _ if summary.computes => self.compute(inst),
            _ if summary.control.is_some() => {}
            _ if info.is(Traits::BRANCH | Traits::RETURN) || operands.iter().any(|o| o.as_block().is_some()) => {
                return self.refuse(inst, "this instruction moves control, but has no meaning");
            }
            _ if info.predicate.is_some() => return self.refuse(inst, "this predicated instruction has no meaning"),
            _ => self.opaque(inst),
        }
        true
    }

    /// The opcodes that all targets share, and that only move bits.
    fn rearrange(&mut self, inst: Inst) -> Option<()> {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let (to, rest) = operands.split_first()?;
        let (to, target) = (to.as_reg().filter(|to| to.is_def())?, self.target);
        let part = |operand: RegOperand, index: &Operand| {
            let index = index.as_imm().filter(|&index| (0..target.sub_indices.len() as i64).contains(&index))?;
            Some(RegOperand { sub: target.compose(operand.sub, SubIndex(index as u8))?, ..operand })
        };
        let kept = RegOperand { flags: to.flags - RegFlags::UNDEF, ..to };
        match (opcode, rest) {
            (Opcode::KILL, _) if to.reg.phys().is_some() => self.relabel(inst),
            (Opcode::COPY | Opcode::KILL, [Operand::Reg(from), ..]) => {
                let places = [to, *from].map(|operand| self.seats(operand).map(|seats| seats.0.place));
                if places[0] == places[1] && places[0].is_some_and(|place| place.cell < self.machine.cells) {
                    self.relabel(inst);
                } else if let Some(seat) = self.widening_seat(to).filter(|_| self.has_just_cleared(inst, *from)) {
                    let source = self.register_input(*from, seat.place.bits.into());
                    self.undefine_rest(to);
                    self.move_into(seat, source);
                } else {
                    self.clobber_extras(inst);
                    self.copy(to, Some(*from));
                }
            }
            (Opcode::IMPLICIT_DEF | Opcode::KILL, _) => {
                self.clobber_extras(inst);
                self.copy(to, None);
            }
            (Opcode::EXTRACT_SUBREG, [Operand::Reg(whole), index, ..]) => self.copy(to, Some(part(*whole, index)?)),
            (Opcode::INSERT_SUBREG, [Operand::Reg(whole), Operand::Reg(value), index, ..]) => {
                self.copy(to, Some(*whole));
                self.copy(part(kept, index)?, Some(*value));
            }
            (Opcode::SUBREG_TO_REG, [_, Operand::Reg(value), index, ..]) => {
                let (seat, _) = self.seats(to)?;
                self.move_into(seat, Input::Number(0));
                self.copy(part(kept, index)?, Some(*value));
            }
            (Opcode::REG_SEQUENCE, parts) => {
                self.copy(to, None);
                for pair in parts.chunks_exact(2) {
                    self.copy(part(kept, &pair[1])?, Some(pair[0].as_reg()?));
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Where a definition goes, if it is of an unassigned register that something takes to have zeros above it.
    fn widening_seat(&mut self, to: RegOperand) -> Option<Seat> {
        let is_fresh = to.sub == SubIndex::WHOLE || to.flags.contains(RegFlags::UNDEF);
        self.seats(to).map(|seats| seats.0).filter(|seat| seat.clears && is_fresh && self.is_unassigned(to))
    }

    /// Whether the instruction before a copy wrote its source and cleared the bits above. They are then zero in the
    /// copy's result too, whether or not it becomes an instruction.
    fn has_just_cleared(&self, copy: Inst, from: RegOperand) -> bool {
        let Some((writer, register)) = self.function.previous(copy).zip(from.reg.phys()) else { return false };
        let (opcode, is_source) = (self.function[writer].opcode, |own: RegOperand| own.is_def() && own.reg == from.reg);
        from.reads()
            && self.machine.seats[register].clears
            && self.machine.summary(opcode).computes
            && self.target[opcode].predicate.is_none()
            && self.function.registers(writer).any(is_source)
    }

    /// A `KILL`, or a copy of a register to itself, is no instruction. What it defines beyond its sources is undefined,
    /// unless whatever wrote a source also wrote those bits.
    fn relabel(&mut self, inst: Inst) {
        let (function, word) = (self.function, self.machine.word);
        let mut sources = SmallVec::<[Seat; 2]>::new();
        for operand in function.registers(inst).filter(|operand| !operand.is_def() && operand.reads()) {
            sources.extend(self.seats(operand).map(|seats| seats.0));
        }
        let filled =
            |source: &Seat| if source.clears { Place { bits: word as u16, ..source.place } } else { source.place };
        for def in function.registers(inst).filter(|operand| operand.is_def()) {
            let Some((part, whole)) = self.seats(def) else { continue };
            let seat = if def.flags.contains(RegFlags::UNDEF) && !self.target.tracks_lanes { whole } else { part };
            if !sources.iter().any(|source| filled(source).covers(seat.place, word)) {
                self.undefine(seat);
            }
        }
        if self.program.outputs.len() > self.marks.1 {
            for source in sources {
                self.move_into(Seat { clears: false, ..source }, Input::Read(source.place));
            }
        }
    }

    /// Undefines the implicit results that the description does not know of, unless they only say that a larger
    /// register lives on.
    fn clobber_extras(&mut self, inst: Inst) {
        let (function, target) = (self.function, self.target);
        let info = &target[function[inst].opcode];
        let extras = function.operands(inst).iter().skip(info.operands.len()).filter_map(Operand::as_reg);
        for def in extras.filter(|operand| operand.is_def() && operand.is_implicit()) {
            let is_known = def.reg.phys().is_some_and(|r| info.writes.contains(&r) || target.reserved.contains(r));
            let lives_on =
                || function.registers(inst).any(|o| !o.is_def() && o.is_implicit() && o.reads() && o.reg == def.reg);
            if let Some((seat, _)) = self.seats(def).filter(|_| !is_known && !lives_on() && info.predicate.is_none()) {
                self.undefine(seat);
            }
        }
    }

    /// Undefines what a call, a branch or a bracket says it writes. Reserved registers keep their values.
    pub(super) fn clobber_writes(&mut self, inst: Inst) {
        let (target, info) = (self.target, &self.target[self.function[inst].opcode]);
        for &register in &info.writes {
            if !target.reserved.contains(register) || register == target.frame.return_address && info.is(Traits::CALL) {
                self.undefine(self.machine.seats[register]);
            }
        }
    }

    /// The same for a branch, whose delay slot has the last word.
    pub(super) fn clobber_scratch(&mut self, inst: Inst) {
        let (function, writes) = (self.function, &self.target[self.function[inst].opcode].writes);
        let mut later = function.bundle(inst).skip(1).flat_map(|slot| function.registers(slot));
        if !later.any(|operand| operand.is_def() && operand.reg.phys().is_some_and(|own| writes.contains(&own))) {
            self.clobber_writes(inst);
        }
    }

    /// Pushes the inputs of a meaning. Returns the private slot that it accesses, and an input that it reads twice.
    fn meaning_inputs(&mut self, inst: Inst) -> (Option<Place>, Option<u8>) {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let (info, summary) = (&self.target[opcode], self.machine.summary(opcode));
        let used = summary.used | info.predicate.map_or(0, |predicate| 1 << predicate.slot);
        let fields = info.address.map_or(0..0, |(composite, first)| {
            usize::from(first)..usize::from(first) + self.target[composite].fields.len()
        });
        let (mut twin, mut has_slot) = (None, false);
        for (slot, (&operand, declared)) in operands.iter().zip(&info.operands).enumerate() {
            let input = match (operand, summary.address_bits) {
                (Operand::Reg(_), _) if used >> slot & 1 == 0 => Input::Absent,
                (Operand::Reg(register), Some(bits)) if fields.contains(&slot) => self.register_input(register, bits),
                _ => self.input(inst, operand, Some(declared.kind)),
            };
            has_slot |= matches!(input, Input::Frame(_));
            if matches!(input, Input::Read(_) | Input::Undefined(_))
                && self.program.inputs[self.marks.0..].contains(&input)
            {
                twin = Some(slot as u8);
            }
            self.program.inputs.push(input);
        }
        for &register in &summary.registers {
            let input = self.implicit_input(inst, register);
            self.program.inputs.push(input);
        }
        let slot = if has_slot { self.spill_place(inst) } else { None };
        if let Some(place) = slot {
            let input = if summary.loaded > 0 { Input::Spilled(place) } else { Input::Spilling };
            self.program.inputs[self.marks.0 + fields.start] = input;
        }
        (slot, twin)
    }

    fn compute(&mut self, inst: Inst) {
        let (function, target) = (self.function, self.target);
        let (info, operands) = (&target[function[inst].opcode], function.operands(inst));
        let ((slot, twin), nodes) = (self.meaning_inputs(inst), &target.exprs.nodes);
        let destination = |at: usize| info.meaning[at].destination.map(|to| nodes[to].kind);
        let is_set = |kind: ExprKind| (0..info.meaning.len()).any(|at| destination(at) == Some(kind));
        self.clobber_extras(inst);
        for &register in info.writes.iter().filter(|&&register| !is_set(ExprKind::Register(register))) {
            if !target.reserved.contains(register) || self.program.reserved_writes.contains(register) {
                self.undefine(self.machine.seats[register]);
            }
        }
        for (at, def) in
            operands.iter().map_while(Operand::as_reg).take_while(|o| o.is_def() && !o.is_implicit()).enumerate()
        {
            if info.predicate.is_none() {
                self.undefine_rest(def);
            }
            if let Some((seat, _)) = self.seats(def).filter(|_| !is_set(ExprKind::Var(at as u8))) {
                self.undefine(seat);
            }
        }
        for (at, statement) in info.meaning.iter().enumerate() {
            let seat = match destination(at) {
                Some(ExprKind::Var(def)) => {
                    operands[usize::from(def)].as_reg().and_then(|def| self.seats(def)).map(|s| s.0)
                }
                Some(ExprKind::Register(register)) => Some(self.machine.seats[register]),
                _ => None,
            };
            if let Some(seat) = seat {
                self.write(seat, at);
            } else if let (Some(place), ExprKind::Op(Op::Store)) = (slot, nodes[statement.value].kind) {
                self.program.outputs.push(Output { place, above: Above::Kept, source: Source::Value(at as u16) });
            }
        }
        let old_values = info.predicate.map_or(0, |_| self.push_old_values(inst));
        let step = self.push_step(Action::Compute, Some(inst));
        (step.twin, step.old_values) = (twin, old_values);
    }

    /// One input for each output. The value is undefined only if an `undef` operand says so.
    fn push_old_values(&mut self, inst: Inst) -> u8 {
        let (function, first) = (self.function, self.program.inputs.len() - self.marks.0);
        for at in self.marks.1..self.program.outputs.len() {
            let place = self.program.outputs[at].place;
            let mut waivers = function.registers(inst).filter(|o| o.is_implicit() && !o.is_def() && !o.reads());
            let is_waived = waivers.any(|waiver| {
                waiver.flags.contains(RegFlags::UNDEF) && self.seats(waiver).is_some_and(|seats| seats.0.place == place)
            });
            self.program.inputs.push(if is_waived { Input::Undefined(place) } else { Input::Read(place) });
        }
        first as u8
    }

    fn opaque(&mut self, inst: Inst) {
        let (function, target) = (self.function, self.target);
        let (info, operands) = (&target[function[inst].opcode], function.operands(inst));
        let is_open = info.is(Traits::CALL | Traits::VARIADIC);
        let mut results = SmallVec::<[Seat; 4]>::new();
        self.clobber_extras(inst);
        for (slot, &operand) in operands.iter().enumerate().filter(|(_, operand)| operand.is_explicit()) {
            let input = match operand {
                Operand::Reg(def) if def.is_def() => {
                    self.undefine_rest(def);
                    // One that is discarded still takes its number.
                    results.push(self.seats(def).map_or(Seat::default(), |seats| seats.0));
                    Input::Absent
                }
                Operand::Imm(bytes) if let Some(back) = self.distance_from_base(inst, slot) => {
                    Input::Displacement(bytes, back)
                }
                _ => self.input(inst, operand, info.operands.get(slot).map(|declared| declared.kind)),
            };
            self.program.inputs.push(input);
        }
        for &register in &info.reads {
            let input = self.implicit_input(inst, register);
            self.program.inputs.push(input);
        }
        let is_written = |&&register: &&PhysReg| !info.is(Traits::CALL) || !target.reserved.contains(register);
        results.extend(info.writes.iter().filter(is_written).map(|&register| self.machine.seats[register]));
        if is_open {
            results.extend(self.handed_back(inst));
        }
        if info.is(Traits::CALL) {
            self.clobber_link();
        }
        results.into_iter().enumerate().for_each(|(at, seat)| self.write(seat, at));
        let arguments =
            if is_open { self.arguments(inst, info.is(Traits::CALL).then_some(Op::Call)) } else { Slice::default() };
        let step = self.push_step(Action::Opaque, Some(inst));
        (step.arguments, step.mask) = (arguments, mask_of(operands));
    }

    /// If an operand is the offset of an address in inline assembly: how many operands earlier the base is.
    fn distance_from_base(&self, inst: Inst, at: usize) -> Option<u8> {
        let (function, target) = (self.function, self.target);
        target[function[inst].opcode].is(Traits::ASSEMBLY).then_some(())?;
        let &[Kind::Composite(address)] = target.assembler.constraint("m") else { return None };
        let mode = target[address].address.as_ref()?;
        let mut addresses = function.asm_groups(inst).filter(|group| group.role == AsmRole::Memory);
        addresses.find(|group| group.operands.len() > 1 && group.operands.start + usize::from(mode.offset) == at)?;
        let base = function.operands(inst).get(at - usize::from(mode.offset) + usize::from(mode.base))?;
        mode.offset.checked_sub(mode.base).filter(|&back| back > 0 && base.is_explicit())
    }

    /// The registers in which a callee leaves its results. Those that only widen another do not count.
    fn handed_back(&self, inst: Inst) -> SmallVec<[Seat; 4]> {
        let (function, target) = (self.function, self.target);
        let is_result = |register: &PhysReg| {
            let is_explicit = |own: RegOperand| own.reg.phys().is_some_and(|own| target.overlap(own, *register));
            !target.reserved.contains(*register)
                && !target[function[inst].opcode].writes.contains(register)
                && !function.registers(inst).any(|own| own.is_def() && !own.is_implicit() && is_explicit(own))
        };
        let defs = function.registers(inst).filter(|operand| operand.is_def() && operand.is_implicit());
        let seats =
            defs.filter_map(|def| def.reg.phys()).filter(is_result).map(|register| self.machine.seats[register]);
        seats.map(|seat| Seat { is_top: seat.is_top || seat.clears, clears: false, ..seat }).collect()
    }

    fn clobber_link(&mut self) {
        let rules = &self.target.frame;
        if !rules.return_address_is_pushed && rules.return_address != PhysReg::NONE {
            self.undefine(self.machine.seats[rules.return_address]);
        }
    }

    pub(super) fn control_step(&mut self, inst: Inst, action: Action) {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let op = self.machine.summary(opcode).control.map(|control| control.0).filter(|_| action == Action::Control);
        let (_, twin) = self.meaning_inputs(inst);
        let (mut arguments, mut mask) = Default::default();
        match op {
            Some(Op::Call) => {
                self.clobber_writes(inst);
                self.clobber_link();
                for def in function.registers(inst).filter(|operand| operand.is_def() && !operand.is_implicit()) {
                    self.copy(def, None);
                }
                self.handed_back(inst).into_iter().for_each(|seat| self.write(seat, 0));
                (arguments, mask) = (self.arguments(inst, op), mask_of(function.operands(inst)));
            }
            Some(Op::Return | Op::TailCall) => {
                arguments = self.arguments(inst, op);
                self.push_return_address(inst, op == Some(Op::Return));
            }
            Some(_) => self.clobber_scratch(inst),
            None => {}
        }
        let step = self.push_step(action, Some(inst));
        (step.arguments, step.mask, step.twin) = (arguments, mask, twin);
    }

    /// Adds a last input for where a return goes, if that is the function's business yet.
    fn push_return_address(&mut self, inst: Inst, is_return: bool) {
        let (opcode, rules) = (self.function[inst].opcode, &self.target.frame);
        let is_lowered = self.function.properties.contains(Properties::FRAME_LOWERED);
        let named =
            self.function.operands(inst).iter().take(self.target[opcode].operands.len()).find_map(Operand::as_reg);
        let input = match named.filter(|_| is_return && !self.machine.summary(opcode).computes) {
            Some(operand) if is_lowered || operand.reg != rules.return_address.into() => {
                self.register_input(operand, u32::MAX)
            }
            _ if is_lowered && rules.has_link_register() => Input::Read(self.machine.seats[rules.return_address].place),
            _ => Input::Absent,
        };
        self.program.inputs.push(input);
    }

    /// The registers that a callee or the caller gets to see.
    fn arguments(&mut self, inst: Inst, op: Option<Op>) -> Slice {
        let (function, target, start) = (self.function, self.target, self.program.arguments.len());
        let (info, rules) = (&target[function[inst].opcode], &target.frame);
        for operand in function.operands(inst).iter().skip(info.operands.len()).filter_map(Operand::as_reg) {
            let register = operand.reg.phys().unwrap_or(PhysReg::NONE);
            let is_listed = op.is_some() || operand.is_implicit();
            if !operand.is_def() && is_listed && !target.reserved.contains(register) {
                let input = self.register_input(operand, u32::MAX);
                self.program.arguments.push((register, input));
            }
        }
        let is_lowered = function.properties.contains(Properties::FRAME_LOWERED);
        let mut seen: SmallVec<[PhysReg; 24]> = self.program.reserved_writes.iter().collect();
        match op {
            Some(Op::Call) => seen.push(rules.stack_pointer),
            Some(_) if is_lowered => seen.extend(super::super::frame::preserved(target, function)),
            _ => {}
        }
        let seen = seen.into_iter().map(|register| (register, Input::Read(self.machine.seats[register].place)));
        self.program.arguments.extend(seen);
        Slice::since(&self.program.arguments, start)
    }

    fn bracket(&mut self, inst: Inst) {
        let (function, rules) = (self.function, &self.target.frame);
        let number = |at: usize| function.operands(inst).get(at).and_then(Operand::as_imm).unwrap_or(0);
        let is_start = self.target[function[inst].opcode].is(Traits::CALL_START);
        let bytes = number(0).clamp(0, 1 << 40);
        let room = (bytes as u64).next_multiple_of(rules.alignment.max(1).into()) as i64;
        if is_start {
            self.is_pushing = number(1) > 0;
        }
        let moves = self.is_pushing || function.has_variable_frame();
        let distance = match moves {
            true if is_start => number(1).wrapping_sub(room),
            true => room,
            false => 0,
        };
        self.program.outgoing = self.program.outgoing.max(Some(if moves { 0 } else { bytes }));
        let seat = self.machine.seats[rules.stack_pointer];
        self.program.inputs.extend([Input::Read(seat.place), Input::Number(distance), Input::Number(bytes)]);
        self.clobber_writes(inst);
        self.write(seat, 0);
        self.push_step(Action::Bracket, Some(inst));
    }

    /// The unwinder may leave something in any register that calls do not preserve.
    pub(super) fn land(&mut self) {
        let (target, word) = (self.target, self.machine.word as u16);
        let mask = target.conventions[usize::from(self.function.options.convention)].preserves;
        for &(cell, _) in self.machine.clobbers[mask].iter().filter(|entry| entry.1 == 0) {
            self.write(Seat { place: Place { cell, offset: 0, bits: word }, is_top: true, clears: false }, 0);
        }
        self.push_step(Action::Land, None);
    }
}

fn mask_of(operands: &[Operand]) -> Option<crate::description::MaskId> {
    operands.iter().find_map(|operand| if let Operand::Mask(mask) = *operand { Some(mask) } else { None })
}
