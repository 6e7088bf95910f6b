//! Inline assembly becomes one `INLINEASM` or `INLINEASM_BR`, with copies into and out of registers of its own.
//!
//! Nothing can follow a terminator in its block, so the outputs of `asm goto` are given physical registers here, and
//! each edge stores them to a stack slot, from which every use loads them.

mod stack;

use super::Translator;
use super::constraints::{Constraint, Direction, MOST_OPERANDS, Registers, registers_named};
use crate::description::{CompositeId, Kind, Op, Opcode, PhysReg, SubIndex, Ty};
use crate::ir::{self, AsmId, BlockId, CallId, ConstantKind, InstructionId};
use crate::mir::{AsmProperties, AsmRole, Block, Operand, Probability, Reg, RegFlags, Symbol};
use crate::select::builder::low_bits;
use crate::select::control::Values;
use crate::select::graph::{Detail, Operation, Placement, Value};
use smallvec::SmallVec;

/// After this many operands in registers, one that may be in memory goes there.
const ROOMY_OPERANDS: usize = 10;

#[derive(Clone, Copy)]
enum Home {
    Registers(Registers),
    /// With whether the address must be a bare register.
    Memory(CompositeId, bool),
    Immediate(Operand),
    /// This deep on the stack of registers.
    Stack(usize),
    Tied(usize),
    Nowhere,
}

/// One `$N` of the template.
struct Slot<'a> {
    constraint: Constraint<'a>,
    /// An input's value, or an indirect operand's address.
    argument: Option<ir::Value>,
    /// `Ty::VOID` if it fits no register.
    ty: Ty,
    home: Home,
    registers: SmallVec<[Reg; 2]>,
    /// The temporary of an output that passes through memory.
    temporary: Option<Value>,
}

type Outcome<T> = Result<T, String>;

impl<'a> Translator<'a> {
    pub(super) fn inline_assembly(&mut self, id: InstructionId, asm: AsmId, site: CallId) -> Value {
        let (text, ty) = (&self.body.inline_asm[asm], self.body.instructions[id].ty);
        let is_harmless =
            |constraint: &str| ["", "~{memory}", "~{dirflag}", "~{fpsr}", "~{flags}"].contains(&constraint);
        if text.template.trim().is_empty() && text.constraints.split(',').all(is_harmless) && ty == ir::Type::Void {
            return self.builder.effect(Operation::new(Op::Barrier, Ty::VOID, &[]));
        }
        match self.place_assembly(id, asm, site, None) {
            Ok(slots) => {
                let outputs = self.read_outputs(&slots);
                self.regroup(ty, &mut outputs.into_iter())
            }
            Err(fault) => self.builder.refuse(Ty::VOID, fault),
        }
    }

    pub(super) fn asm_goto(&mut self, block: BlockId, id: InstructionId, asm: AsmId, site: CallId) {
        let successors = self.body.successors(block);
        let edges: Vec<Block> = successors.iter().map(|_| self.builder.new_block()).collect();
        let slots = match self.place_assembly(id, asm, site, Some(&edges[1..])) {
            Ok(slots) => slots,
            Err(fault) => {
                self.builder.refuse(Ty::VOID, fault);
                return;
            }
        };
        edges[1..].iter().for_each(|&edge| self.builder.add_edge(edge.into(), Probability(0)));
        self.builder.jump(edges[0]);
        for (&edge, &successor) in edges.iter().zip(successors) {
            self.builder.enter(edge);
            for (value, (_, address)) in self.read_outputs(&slots).into_iter().zip(self.goto_outputs(id)) {
                self.builder.store_aligned(address, value);
            }
            let to = self.destination(block, successor);
            self.builder.jump(to);
        }
    }

    /// The result of an `asm goto`, where it is used.
    pub(super) fn reload_outputs(&mut self, id: InstructionId) -> Value {
        let outputs = self.goto_outputs(id).into_iter();
        let values: Values = outputs.map(|(ty, address)| self.builder.load_aligned(ty, address)).collect();
        self.regroup(self.body.instructions[id].ty, &mut values.into_iter())
    }

    fn goto_outputs(&mut self, id: InstructionId) -> Vec<(Ty, Value)> {
        if !self.goto_outputs.contains_key(&id) {
            let leaves = self.leaves_of(self.body.instructions[id].ty).into_iter();
            let slots = leaves.map(|(ty, _)| (ty, self.temporary_for(ty))).collect();
            self.goto_outputs.insert(id, slots);
        }
        self.goto_outputs[&id].clone()
    }

    fn temporary_for(&mut self, ty: Ty) -> Value {
        self.builder.temporary(ty.bytes().next_power_of_two(), ty.bytes().next_power_of_two())
    }

    fn place_assembly(
        &mut self,
        id: InstructionId,
        asm: AsmId,
        site: CallId,
        labels: Option<&[Block]>,
    ) -> Outcome<Vec<Slot<'a>>> {
        let text = &self.body.inline_asm[asm];
        let mut slots = self.slots(id, &text.constraints, site, labels.unwrap_or_default())?;
        let alternatives = slots.iter().map(|slot| slot.constraint.alternative_count()).max().unwrap_or(1);
        let mut attempts = (0..alternatives).map(|alternative| self.choose_homes(&mut slots, alternative));
        let first = attempts.next().unwrap_or(Ok(()));
        first.or_else(|fault| attempts.find(Result::is_ok).unwrap_or(Err(fault)))?;
        if labels.is_some() {
            self.fix_outputs(&mut slots)?;
        }
        let mut properties = AsmProperties::SIDE_EFFECTS | AsmProperties::LOADS | AsmProperties::STORES;
        properties.set(AsmProperties::ALIGNS_STACK, text.aligns_stack);
        properties.set(AsmProperties::OTHER_DIALECT, text.is_other_dialect);
        self.builder.function.frame.has_calls |= text.aligns_stack;
        let template = self.with_condition_outputs(&text.template, &slots);
        let template = stack::with_pushes_and_pops(self.builder.target, template, &slots)?;
        let template = Operand::symbol(Symbol::External(self.builder.function.intern_name(template.into())), 0);
        let (mut operands, mut inputs) = (vec![template, Operand::Imm(properties.bits())], Vec::new());
        for at in 0..slots.len() {
            self.add_group(&mut slots, at, &mut operands, &mut inputs);
        }
        // Physical registers are written last, when nothing is left that could need them.
        inputs.sort_by_key(|input| matches!(input.detail, Detail::Register(_)));
        inputs.into_iter().for_each(|input| _ = self.builder.place(input, Placement::Effect));
        let all = &mut self.builder.graph.assembly;
        all.push((if labels.is_some() { Opcode::INLINEASM_BR } else { Opcode::INLINEASM }, operands));
        let detail = Detail::Assembly(all.len() as u32 - 1);
        self.builder.effect(Operation::new(Op::Barrier, Ty::VOID, &[]).with(detail));
        Ok(slots)
    }

    /// Pairs the constraints with the call's arguments, results and labels.
    fn slots(&mut self, id: InstructionId, text: &'a str, site: CallId, labels: &[Block]) -> Outcome<Vec<Slot<'a>>> {
        let (body, mut labels, mut slots) = (self.body, labels.iter(), Vec::new());
        let mut arguments = body.operands(id).iter().zip(body.call_parameters(site));
        let mut results = self.leaves_of(body.instructions[id].ty).into_iter();
        let mismatch = || "the constraints do not match the arguments, results and labels of this assembly".to_owned();
        for constraint in text.split(',').filter(|text| !text.is_empty()).map(Constraint::parse) {
            let (mut argument, mut ty, mut home) = (None, Ty::VOID, Home::Nowhere);
            match (constraint.direction, constraint.is_indirect) {
                (Direction::Clobber, _) => {}
                (Direction::Label, _) => home = Home::Immediate(Operand::Block(*labels.next().ok_or_else(mismatch)?)),
                (Direction::Output, false) => ty = results.next().ok_or_else(mismatch)?.0,
                (_, is_indirect) => {
                    let is_right = |(_, own): &(_, &ir::Parameter)| !is_indirect || matches!(own.ty, ir::Type::Ptr(_));
                    let (&value, parameter) = arguments.next().filter(is_right).ok_or_else(mismatch)?;
                    (argument, ty) =
                        (Some(value), if is_indirect { self.pointee(parameter) } else { self.ty(parameter.ty) });
                }
            }
            slots.push(Slot { constraint, argument, ty, home, registers: SmallVec::new(), temporary: None });
        }
        if slots.len() > MOST_OPERANDS {
            return Err(format!("inline assembly may have at most {MOST_OPERANDS} constraints"));
        }
        // A clobber that names no register has no group, so it must not shift the numbers of the others.
        let is_in_order = slots.is_sorted_by_key(|slot| slot.constraint.direction == Direction::Clobber);
        let is_used_up = arguments.next().is_none() && results.next().is_none() && labels.next().is_none();
        if is_in_order && is_used_up { Ok(slots) } else { Err(mismatch()) }
    }

    fn pointee(&mut self, parameter: &ir::Parameter) -> Ty {
        match parameter.pointee {
            ir::Type::Void => Ty::VOID,
            ty @ ir::Type::Aggregate(_) => match self.types.size(ty) {
                size @ 1..=16 => Ty::int(8 * size as u32),
                _ => Ty::VOID,
            },
            ty => self.ty(ty),
        }
    }

    fn choose_homes(&mut self, slots: &mut [Slot], alternative: usize) -> Outcome<()> {
        let mut in_registers = 0;
        for at in 0..slots.len() {
            let (slot, ties) = (&slots[at], |other: &Slot| other.constraint.tie(alternative) == Some(at));
            if matches!(slot.constraint.direction, Direction::Clobber | Direction::Label) {
                continue;
            }
            let home = match slot.constraint.tie(alternative) {
                Some(output) if let Some(&Slot { home: home @ Home::Stack(_), .. }) = slots[..at].get(output) => {
                    (slot.argument.is_some() && !slot.constraint.is_indirect && slot.ty.is_float()).then_some(home)
                }
                Some(output) => {
                    let is_free = |other: &Slot| other.constraint.tie(alternative) != Some(output);
                    let holder =
                        slots[..at].get(output).filter(|other| other.constraint.direction == Direction::Output);
                    let is_valid = holder.is_some_and(|other| matches!(other.home, Home::Registers(_)))
                        && slot.constraint.direction == Direction::Input
                        && slots[..at].iter().all(is_free);
                    (is_valid && slot.ty != Ty::VOID).then_some(Home::Tied(output))
                }
                None => self.choose_home(slot, alternative, slots.iter().any(ties), in_registers > ROOMY_OPERANDS),
            };
            slots[at].home = home.ok_or_else(|| {
                let (text, name) = (slots[at].constraint.text, &self.builder.target.name);
                format!("operand {at} of this assembly cannot meet the constraint `{text}` on {name}")
            })?;
            in_registers += usize::from(matches!(slots[at].home, Home::Registers(_)));
        }
        Ok(())
    }

    fn choose_home(&mut self, slot: &Slot, alternative: usize, is_tied: bool, is_crowded: bool) -> Option<Home> {
        let (target, features) = (self.builder.target, self.builder.function.options.features);
        let (constraint, rules) = (&slot.constraint, &target.assembler);
        if let Some(depth) = stack::depth(target, slot, alternative) {
            return Some(Home::Stack(depth)).filter(|_| matches!(rules.constraint("m"), [Kind::Composite(_)]));
        }
        if let Some(name) = constraint.name(alternative) {
            let registers = match rules.condition_output.as_ref().filter(|_| name.starts_with("@cc")) {
                Some(&(class, _)) => Registers::among(target, features, &[Kind::Register(class)], Ty::I1),
                None => Registers::named(target, features, name, slot.ty),
            };
            return registers.map(Home::Registers);
        }
        let codes = constraint.codes(alternative);
        let is_direct_input = constraint.direction == Direction::Input && !constraint.is_indirect;
        let immediate = slot.argument.filter(|_| is_direct_input).and_then(|value| self.as_immediate(value, codes));
        let anywhere: Vec<Kind> = target.classes.ids().map(Kind::Register).collect();
        let kinds = |code: &str| if code == "X" { &anywhere[..] } else { rules.constraint(code) };
        let registers = codes.iter().find_map(|code| Registers::among(target, features, kinds(code), slot.ty));
        let memory = codes.iter().find_map(|&code| {
            let &[Kind::Composite(address)] = rules.constraint(if code == "X" { "m" } else { code }) else {
                return None;
            };
            let is_possible = constraint.is_indirect || is_direct_input && slot.ty != Ty::VOID;
            is_possible.then(|| Home::Memory(address, rules.bare_addresses.iter().any(|bare| **bare == *code)))
        });
        let prefers_memory = !is_tied && (constraint.is_indirect || is_crowded);
        immediate
            .map(Home::Immediate)
            .or(memory.filter(|_| prefers_memory))
            .or(registers.map(Home::Registers))
            .or(memory)
    }

    fn as_immediate(&mut self, source: ir::Value, codes: &[&str]) -> Option<Operand> {
        let target = self.builder.target;
        if let Some(ConstantKind::Address(address)) = self.body.constant(source) {
            let symbol = match address.symbol {
                ir::Symbol::Global(global) => Symbol::Global(global),
                ir::Symbol::Block(block) => Symbol::BlockAddress(block),
            };
            // Position-independent code has no immediate addresses, so any other choice is better.
            let has_choice = codes.iter().any(|code| !target.assembler.constraint(code).is_empty());
            let is_pic = self.builder.has_feature(crate::description::Features::PIC);
            let is_allowed =
                codes.iter().any(|code| ["i", "s", "S", "Ws", "X"].contains(code)) && !(has_choice && is_pic);
            return Some(Operand::symbol(symbol, address.offset.try_into().ok().filter(|_| is_allowed)?));
        }
        let value = self.value(source);
        let (ty, signed) = (self.builder[value].ty, self.builder.graph.number(value)?);
        let unsigned = signed & low_bits(ty.bits()) as i64;
        let allows = |code: &&str, number| {
            let holds = |kind: &Kind| matches!(*kind, Kind::Immediate(range) if target[range].holds(number));
            ["i", "n", "X"].contains(code) || target.assembler.constraint(code).iter().any(holds)
        };
        let spellings = [if ty == Ty::I1 { unsigned } else { signed }, unsigned].into_iter();
        spellings.filter(|_| !ty.is_vector()).find(|&n| codes.iter().any(|code| allows(code, n))).map(Operand::Imm)
    }

    fn clobbered(&self, slot: &Slot) -> Option<PhysReg> {
        let target = self.builder.target;
        let name = slot.constraint.name(0).filter(|_| slot.constraint.direction == Direction::Clobber)?;
        let widest = |register: PhysReg| {
            let is_only_part = |&wide: &PhysReg| target.units(wide).count() == target.units(register).count();
            target[register].supers.iter().copied().rfind(is_only_part).unwrap_or(register)
        };
        registers_named(target, name).max_by_key(|&register| target[register].bits).map(widest)
    }

    fn fix_outputs(&self, slots: &mut [Slot]) -> Outcome<()> {
        let target = self.builder.target;
        let fixed = |slot: &Slot| if let Home::Registers(own) = slot.home { own.fixed } else { self.clobbered(slot) };
        let mut taken: Vec<PhysReg> = slots.iter().filter_map(fixed).collect();
        taken.extend([target.frame.frame_pointer, target.frame.base_pointer]);
        for slot in slots.iter_mut().filter(|slot| slot.constraint.direction == Direction::Output) {
            let Home::Registers(Registers { class, count, fixed: None, .. }) = slot.home else { continue };
            for _ in 0..count {
                let is_free = |&&own: &&PhysReg| {
                    !target.reserved.contains(own) && taken.iter().all(|&other| !target.overlap(own, other))
                };
                let free = target[class].registers.iter().find(is_free);
                let &free = free.ok_or("this assembly needs more registers than there are")?;
                taken.push(free);
                slot.registers.push(free.into());
            }
        }
        Ok(())
    }

    fn with_condition_outputs(&self, template: &str, slots: &[Slot]) -> String {
        let Some((_, mnemonic)) = &self.builder.target.assembler.condition_output else { return template.into() };
        let line = |(at, slot): (usize, &Slot)| {
            Some(format!("\n\t{mnemonic}{} ${at}", slot.constraint.name(0)?.strip_prefix("@cc")?))
        };
        std::iter::once(template.into()).chain(slots.iter().enumerate().filter_map(line)).collect()
    }

    /// Appends a slot's operands, and the nodes that must stand just before the assembly.
    fn add_group(&mut self, slots: &mut [Slot], at: usize, operands: &mut Vec<Operand>, inputs: &mut Vec<Operation>) {
        let register = |reg: Reg, flags| Operand::register(reg, SubIndex::WHOLE, flags);
        match slots[at].home {
            Home::Nowhere => {
                let flags = RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::EARLY_CLOBBER;
                // What is also an input is read before it is overwritten.
                let is_input = |clobbered| {
                    let mut fixed = slots.iter().flat_map(|slot| &slot.registers).filter_map(|reg| reg.phys());
                    fixed.any(|other| self.builder.target.overlap(clobbered, other))
                };
                if let Some(clobbered) = self.clobbered(&slots[at]) {
                    let flags = if is_input(clobbered) { flags - RegFlags::EARLY_CLOBBER } else { flags };
                    operands.extend([AsmRole::Clobber.flag(1, None), register(clobbered.into(), flags)]);
                }
            }
            Home::Immediate(operand) => operands.extend([AsmRole::Immediate.flag(1, None), operand]),
            Home::Stack(_) => {
                let &[Kind::Composite(composite)] = self.builder.target.assembler.constraint("m") else {
                    unreachable!("choose_home checked that there are addresses")
                };
                slots[at].home = Home::Memory(composite, false);
                self.add_group(slots, at, operands, inputs);
            }
            Home::Memory(composite, is_bare) => {
                let mut address = self.address_of(&mut slots[at]);
                if is_bare {
                    address = self
                        .builder
                        .place(Operation::new(Op::Freeze, self.builder.pointer, &[address]), Placement::Pure);
                }
                let count = self.builder.target[composite].fields.len();
                operands.push(AsmRole::Memory.flag(count, None));
                let detail = Detail::AssemblyAddress(composite, operands.len() as u32);
                inputs.push(Operation::new(Op::Barrier, Ty::VOID, &[address]).with(detail));
                operands.resize(operands.len() + count, Operand::NO_REG);
            }
            Home::Registers(way) if slots[at].constraint.direction == Direction::Output => {
                if slots[at].registers.is_empty() {
                    slots[at].registers = self.new_registers(way);
                }
                let is_early = slots[at].constraint.is_early;
                operands.push(if is_early { AsmRole::EarlyDef } else { AsmRole::Def }.flag(way.count, None));
                for &reg in &slots[at].registers {
                    let mut flags = RegFlags::DEF;
                    flags.set(RegFlags::EARLY_CLOBBER, is_early);
                    flags.set(RegFlags::IMPLICIT, reg.phys().is_some());
                    operands.push(register(reg, flags));
                }
            }
            Home::Registers(way) => {
                slots[at].registers = self.new_registers(way);
                operands.push(AsmRole::Use.flag(way.count, None));
                self.pass_input(&slots[at], way, operands, inputs);
            }
            Home::Tied(output) => {
                let Home::Registers(way) = slots[output].home else { unreachable!("choose_homes checked the tie") };
                let shared = slots[output].registers.clone();
                slots[at].registers = if shared[0].phys().is_some() { shared } else { self.new_registers(way) };
                operands.push(AsmRole::Use.flag(way.count, Some(output)));
                self.pass_input(&slots[at], way, operands, inputs);
            }
        }
    }

    fn new_registers(&mut self, way: Registers) -> SmallVec<[Reg; 2]> {
        // A pair of registers has an order.
        if let [low, high] = self.builder.target[way.class].registers[..]
            && way.count == 2
        {
            return [low.into(), high.into()].into();
        }
        (0..way.count)
            .map(|_| way.fixed.map_or_else(|| self.builder.function.new_vreg(way.class).into(), Reg::from))
            .collect()
    }

    fn argument_of(&mut self, slot: &Slot) -> Value {
        self.value(slot.argument.expect("inputs and indirect operands have arguments"))
    }

    fn address_of(&mut self, slot: &mut Slot) -> Value {
        if slot.argument.is_none() {
            return *slot.temporary.insert(self.temporary_for(slot.ty));
        }
        let value = self.argument_of(slot);
        if slot.constraint.is_indirect {
            return value;
        }
        let address = self.temporary_for(slot.ty);
        self.builder.store_aligned(address, value);
        address
    }

    fn pass_input(&mut self, slot: &Slot, way: Registers, operands: &mut Vec<Operand>, inputs: &mut Vec<Operation>) {
        let mut value = self.argument_of(slot);
        if slot.constraint.is_indirect {
            value = self.builder.load(slot.ty, self.builder.location(value, 1));
        }
        for (&reg, shift) in slot.registers.iter().zip(self.shifts(way)) {
            let part = if slot.ty == way.carrier && way.count == 1 { value } else { self.part_of(value, way, shift) };
            inputs.push(Operation::new(Op::WriteRegister, Ty::VOID, &[self.builder.pin(part)]).with(detail_of(reg)));
            operands.push(Operand::read(reg));
        }
    }

    /// Where in the value the bits of each register start.
    fn shifts(&self, way: Registers) -> SmallVec<[i64; 2]> {
        let shifts = (0..way.count as i64).map(|at| at * i64::from(way.carrier.bits()));
        if self.builder.is_big_endian() { shifts.rev().collect() } else { shifts.collect() }
    }

    fn part_of(&mut self, value: Value, way: Registers, shift: i64) -> Value {
        let (builder, bits) = (&mut self.builder, way.carrier.bits());
        let extension = if builder[value].ty == Ty::I1 { Op::ZExt } else { Op::SExt };
        let number = builder.convert(Op::Bitcast, Ty::int(builder[value].ty.bits()), value);
        let whole = builder.resize(extension, Ty::int(bits * way.count as u32), number);
        let shifted = if shift == 0 { whole } else { builder.immediate(Op::LShr, whole, shift) };
        let part = builder.convert(Op::Trunc, Ty::int(bits), shifted);
        builder.convert(Op::Bitcast, way.carrier, part)
    }

    /// Gives the direct outputs, and stores the indirect ones that are in registers.
    fn read_outputs(&mut self, slots: &[Slot]) -> Values {
        let (mut found, mut results) = (Vec::new(), Values::new());
        for slot in slots.iter().filter(|slot| slot.constraint.direction == Direction::Output) {
            let carrier = if let Home::Registers(way) = slot.home { way.carrier } else { Ty::VOID };
            let read = |&reg: &Reg| Operation::new(Op::ReadRegister, carrier, &[]).with(detail_of(reg));
            let parts: Values =
                slot.registers.iter().map(|reg| self.builder.place(read(reg), Placement::Pure)).collect();
            found.push((slot, parts));
        }
        for (slot, parts) in found {
            let value = match (slot.home, slot.temporary) {
                (Home::Registers(way), _) if slot.ty == way.carrier => parts[0],
                (Home::Registers(way), _) => self.whole_of(&parts, way, slot.ty),
                (_, Some(address)) => self.builder.load_aligned(slot.ty, address),
                (_, None) => continue,
            };
            if slot.constraint.is_indirect {
                let address = self.argument_of(slot);
                self.builder.store(self.builder.location(address, 1), value);
            } else {
                results.push(value);
            }
        }
        results
    }

    fn whole_of(&mut self, parts: &[Value], way: Registers, ty: Ty) -> Value {
        let (shifts, builder, mut whole) = (self.shifts(way), &mut self.builder, None);
        for (&part, shift) in parts.iter().zip(shifts) {
            let number = builder.convert(Op::Bitcast, Ty::int(way.carrier.bits()), part);
            let wide = builder.resize(Op::ZExt, Ty::int(ty.bits()), number);
            let shifted = if shift == 0 { wide } else { builder.immediate(Op::Shl, wide, shift) };
            whole = Some(whole.map_or(shifted, |earlier| builder.binary(Op::Or, earlier, shifted)));
        }
        builder.convert(Op::Bitcast, ty, whole.expect("an output has a register"))
    }
}

fn detail_of(reg: Reg) -> Detail {
    reg.virt().map_or_else(|| Detail::Register(reg.phys().unwrap_or_default()), Detail::Virtual)
}
