//! Finds the cells that operands name, and says what a write does to those around them.

use super::Lowerer;
use crate::check::prove::machine::{Place, Seat};
use crate::check::prove::program::{Above, Input, Named, Output, Promises, Source};
use crate::description::{Kind, Opcode, PhysReg, Slot, SubIndex, Traits};
use crate::mir::{Access, Inst, Object, Operand, Reg, RegFlags, RegOperand, SlotKind, StackSlot, Symbol};

/// A larger spill slot is taken as memory.
const LARGEST_PRIVATE_SLOT: u64 = 512;

impl Lowerer<'_> {
    /// Notes what must be known of the whole function before any of it is lowered.
    pub(super) fn survey(&mut self) {
        let (function, target, rules) = (self.function, self.target, &self.target.frame);
        let own = [rules.stack_pointer, rules.frame_pointer, rules.base_pointer, rules.return_address, target.zero];
        for inst in function.all_insts() {
            let (opcode, operands) = (function[inst].opcode, function.operands(inst));
            if target[opcode].is(Traits::DEBUG) || matches!(opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END) {
                continue;
            }
            let is_control =
                target[opcode].is(Traits::CALL | Traits::TERMINATOR | Traits::CALL_START | Traits::CALL_END);
            for operand in operands {
                match *operand {
                    Operand::Frame(slot) => {
                        self.program.named_slots.insert(slot);
                        let is_alone = operands.iter().filter(|other| matches!(other, Operand::Frame(_))).count() == 1;
                        if !is_alone || self.plain_access(inst).is_none() {
                            self.program.exposed_slots.insert(slot);
                        }
                    }
                    Operand::Reg(def) if def.is_def() && !is_control && opcode != Opcode::BUNDLE => {
                        let reserved = def.reg.phys().filter(|&register| target.reserved.contains(register));
                        let shared = reserved.filter(|&r| !own.iter().any(|&other| target.overlap(r, other)));
                        self.program.reserved_writes.extend(shared);
                    }
                    _ => {}
                }
            }
            if let (Opcode::COPY, &[Operand::Reg(to), Operand::Reg(from), ..]) = (opcode, operands)
                && self.widens(to, from)
            {
                self.widened.extend(from.reg.virt().filter(|_| from.sub == SubIndex::WHOLE));
            }
        }
    }

    /// Whether a copy makes a wide virtual register of a narrow one, with the bits that lie above that in the machine.
    fn widens(&self, to: RegOperand, from: RegOperand) -> bool {
        to.flags.contains(RegFlags::UNDEF)
            && self.machine.clears(to.sub)
            && self.is_unassigned(to)
            && self.is_unassigned(from)
            && (from.sub == SubIndex::WHOLE || from.sub == to.sub)
    }

    pub(super) fn is_unassigned(&self, operand: RegOperand) -> bool {
        operand.reg.virt().is_some_and(|register| self.function[register].assignment == PhysReg::NONE)
    }

    /// The slot, offset and size in bytes, if the instruction only loads or stores at a fixed place in a stack object.
    fn plain_access(&self, inst: Inst) -> Option<(StackSlot, u64, u64)> {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let (info, summary) = (&self.target[opcode], self.machine.summary(opcode));
        let (composite, first) = info.address?;
        let (mode, count) = (self.target[composite].address.as_ref()?, self.target[composite].fields.len());
        let fields = operands.get(usize::from(first)..usize::from(first) + count)?;
        let Operand::Frame(slot) = fields[usize::from(mode.base)] else { return None };
        let offset = u64::try_from(fields[usize::from(mode.offset)].as_imm()?).ok()?;
        let bits = summary.loaded.max(summary.stored);
        let is_plain = !summary.shows_address
            && info.predicate.is_none()
            && bits > 0
            && bits.is_multiple_of(8)
            && [summary.loaded, summary.stored].iter().all(|&own| own == 0 || own == bits)
            && fields.iter().filter_map(Operand::as_reg).all(|field| field.reg == Reg::NONE)
            && offset + u64::from(bits / 8) <= self.function.frame.objects.get(slot.0 as usize)?.size;
        is_plain.then_some((slot, offset, (bits / 8).into()))
    }

    /// The bits of a private spill slot that an instruction loads or stores.
    pub(super) fn spill_place(&mut self, inst: Inst) -> Option<Place> {
        let (slot, offset, bytes) = self.plain_access(inst).filter(|_| self.program.has_private_slots)?;
        let object = self.function.frame.objects[slot];
        let is_private = object.kind == SlotKind::Spill && !object.is_fixed && object.size <= LARGEST_PRIVATE_SLOT;
        if !is_private || self.program.exposed_slots.contains(slot) {
            return None;
        }
        if self.slot_cells[slot] == 0 {
            self.slot_cells[slot] = self.new_cells(8 * object.size as u32).cell;
        }
        let start = if self.module.layout.big_endian { object.size - offset - bytes } else { offset };
        let origin = Place { cell: self.slot_cells[slot], ..Place::default() };
        Some(origin.part(8 * start as u32, 8 * bytes as u32, self.machine.word))
    }

    pub(super) fn new_cells(&mut self, bits: u32) -> Place {
        let cell = self.program.cells;
        self.program.cells += bits.div_ceil(self.machine.word);
        Place { cell, offset: 0, bits: bits as u16 }
    }

    /// The register that an operand names, and the whole of which that is a sub-register. A virtual register that has
    /// been assigned is in its physical one. `None` for no register and for the one that is always zero.
    pub(super) fn seats(&mut self, operand: RegOperand) -> Option<(Seat, Seat)> {
        let (target, word) = (self.target, self.machine.word);
        let (physical, class) = match operand.reg.virt() {
            Some(register) => (self.function[register].assignment, Some((register, self.function[register].class))),
            None => (operand.reg.phys().filter(|&register| register != target.zero)?, None),
        };
        let whole = match class {
            Some((register, class)) if physical == PhysReg::NONE => {
                let bits = target[class].bits.max(1);
                if self.vreg_cells[register] == 0 {
                    self.vreg_cells[register] = self.new_cells(bits).cell;
                }
                let place = Place { cell: self.vreg_cells[register], offset: 0, bits: bits as u16 };
                Seat { place, is_top: true, clears: self.widened.contains(register) }
            }
            _ => self.machine.seats[physical],
        };
        if operand.sub == SubIndex::WHOLE {
            return Some((whole, whole));
        }
        if let Some(part) = target.sub_register(physical, operand.sub) {
            return Some((self.machine.seats[part], whole));
        }
        let (index, room) = (&target[operand.sub], u32::from(whole.place.bits));
        let offset = index.offset.min(room - 1);
        let place = whole.place.part(offset, index.bits.min(room - offset), word);
        let is_top = whole.is_top && offset + index.bits >= room;
        Some((Seat { place, is_top, clears: self.machine.clears(operand.sub) }, whole))
    }

    /// At most `bits` of a register.
    pub(super) fn register_input(&mut self, operand: RegOperand, bits: u32) -> Input {
        match self.seats(operand) {
            Some((seat, _)) if operand.flags.contains(RegFlags::UNDEF) => Input::Undefined(seat.place.cut(bits)),
            Some((seat, _)) => Input::Read(seat.place.cut(bits)),
            None => Input::Absent,
        }
    }

    /// A register that an instruction reads whether or not its operands say so.
    pub(super) fn implicit_input(&self, inst: Inst, register: PhysReg) -> Input {
        let mut uses = self.function.registers(inst).filter(|o| !o.is_def() && o.reg == register.into()).peekable();
        let is_undefined = uses.peek().is_some() && uses.all(|operand| operand.flags.contains(RegFlags::UNDEF));
        match self.machine.seats[register].place {
            _ if register == self.target.zero => Input::Absent,
            place if is_undefined => Input::Undefined(place),
            place => Input::Read(place),
        }
    }

    /// Where the program counter can be a base, it only says how a plain symbol or a label is reached, and so counts
    /// as no base. A GOT entry is reached in no other way, so there the lack of a base is what counts.
    fn relative_base(&self, inst: Inst, register: RegOperand) -> Option<Input> {
        let (target, operands) = (self.target, self.function.operands(inst));
        let counter = Some(target.frame.return_address).filter(|_| target.frame.return_address_is_pushed)?;
        let (composite, first) = target[self.function[inst].opcode].address?;
        let mode = target[composite].address.as_ref()?;
        let field = |slot: Slot| operands.get(usize::from(first + slot));
        let base = field(mode.base)?.as_reg().filter(|base| base.reg == register.reg)?;
        let is_entry = match *field(mode.offset)? {
            Operand::Symbol { modifier, .. } if target[modifier].is_entry => true,
            Operand::Symbol { modifier, .. } if modifier == Default::default() => false,
            Operand::Block(_) => false,
            _ => return None,
        };
        if base.reg == counter.into() && !base.flags.contains(RegFlags::UNDEF) {
            return Some(Input::Absent);
        }
        (is_entry && base.reg == Reg::NONE).then(|| Input::Read(self.machine.seats[counter].place))
    }

    pub(super) fn input(&mut self, inst: Inst, operand: Operand, kind: Option<Kind>) -> Input {
        let function = self.function;
        match operand {
            Operand::Reg(register) if let Some(input) = self.relative_base(inst, register) => input,
            Operand::Reg(register) => match kind {
                Some(Kind::Register(class)) => self.register_input(register, self.target[class].bits.max(1)),
                _ => self.register_input(register, u32::MAX),
            },
            Operand::Imm(number) => Input::Number(number),
            Operand::Frame(slot) => Input::Frame(slot),
            Operand::Symbol { symbol, offset, modifier } => {
                let name = match symbol {
                    Symbol::Global(global) => self.names.symbol(&self.module.globals[global].name),
                    Symbol::External(name) => self.names.symbol(function.names[name].as_bytes()),
                    Symbol::Constant(id) => self.names.other(Named::Constant(function.constants[id].bytes[..].into())),
                    Symbol::JumpTable(table) => self.names.other(Named::JumpTable(table.0)),
                    Symbol::BlockAddress(label) => self.names.other(Named::Label(label.0)),
                };
                Input::Symbol(name, offset, modifier)
            }
            Operand::Text(text) => {
                Input::Symbol(self.names.symbol(function.names[text].as_bytes()), 0, Default::default())
            }
            _ => Input::Absent,
        }
    }

    pub(super) fn undefine(&mut self, seat: Seat) {
        let above = if seat.is_top || seat.clears { Above::Undefined } else { Above::Kept };
        self.program.outputs.push(Output { place: seat.place, above, source: Source::Undefined });
    }

    /// Undefines the rest of a register if this operand writes a part of it and says that the rest need not be kept.
    pub(super) fn undefine_rest(&mut self, def: RegOperand) {
        // Where lanes are tracked, the other lanes of an assigned register can hold other values.
        let owns_whole = self.is_unassigned(def) || !self.target.tracks_lanes;
        if def.flags.contains(RegFlags::UNDEF)
            && def.sub != SubIndex::WHOLE
            && let Some((_, whole)) = self.seats(def).filter(|_| owns_whole)
        {
            self.undefine(whole);
        }
    }

    /// Writes a value into a register as an instruction does. Any bits that the value lacks become undefined.
    pub(super) fn write(&mut self, seat: Seat, value: usize) {
        let above = match seat {
            Seat { clears: true, .. } => Above::Zero,
            Seat { is_top: true, .. } => Above::Undefined,
            _ => Above::Kept,
        };
        self.program.outputs.push(Output { place: seat.place, above, source: Source::Value(value as u16) });
    }

    /// Adds a copy to the move that is being made.
    pub(super) fn copy(&mut self, to: RegOperand, from: Option<RegOperand>) {
        let Some((seat, whole)) = self.seats(to) else { return };
        self.undefine_rest(to);
        let Some(from) = from.filter(|from| !from.flags.contains(RegFlags::UNDEF)) else { return self.undefine(seat) };
        let source = self.register_input(from, seat.place.bits.into());
        match source {
            Input::Read(place) if self.widens(to, from) => self
                .move_into(whole, Input::Read(Place { bits: whole.place.bits.min(self.machine.word as u16), ..place })),
            // Only a copy between two physical registers is sure to become an instruction.
            _ if self.is_unassigned(to) || self.is_unassigned(from) => {
                let is_top = seat.is_top || seat.clears && !self.is_unassigned(to);
                self.move_into(Seat { is_top, clears: false, ..seat }, source)
            }
            _ => self.move_into(seat, source),
        }
    }

    /// Goes cell by cell where it can, so that a wide value is not put together only to be cut again.
    pub(super) fn move_into(&mut self, seat: Seat, source: Input) {
        let word = self.machine.word;
        match source {
            Input::Read(from) if from.offset == 0 && seat.place.offset == 0 && seat.place.end() > word => {
                let mut sources = from.pieces(word);
                for place in seat.place.pieces(word) {
                    let part = Seat { place, is_top: seat.is_top || place.end() == word, clears: false };
                    match sources.next() {
                        Some(from) => self.move_into(part, Input::Read(from)),
                        None => self.undefine(part),
                    }
                }
            }
            _ => {
                self.write(seat, self.program.inputs.len() - self.marks.0);
                self.program.inputs.push(source);
            }
        }
    }

    pub(super) fn promises(&self, inst: Inst) -> Promises {
        let (memory, objects) = (self.function.memory(inst), &self.function.frame.objects);
        let is_table = |object| matches!(object, Object::ConstantPool | Object::Got);
        let mut promises =
            Promises { is_ordered: false, is_invariant: true, cannot_fault: true, object: Object::Unknown };
        for access in memory {
            let is_immutable = matches!(access.object, Object::Slot(slot) if objects.get(slot.0 as usize).is_some_and(|o| o.is_immutable));
            promises.is_ordered |= access.is_ordered();
            promises.is_invariant &= access.access.contains(Access::INVARIANT)
                || is_table(access.object)
                || access.object == Object::JumpTable
                || is_immutable;
            promises.cannot_fault &= access.access.contains(Access::DEREFERENCEABLE) || is_table(access.object);
        }
        match memory {
            [] => Promises { is_invariant: false, cannot_fault: false, ..promises },
            [first, ..] if memory.iter().all(|other| other.object == first.object) => {
                Promises { object: first.object, ..promises }
            }
            _ => promises,
        }
    }
}
