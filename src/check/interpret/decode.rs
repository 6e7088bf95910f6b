//! Decodes straight-line MIR into a run of steps: bundles, delay slots, PHIs, register operands and shared opcodes.

use super::cells::{Cell, Cells, Field, Fields, MOST_BITS};
use super::image::Image;
use super::steps::{Exit, Run, RunId, Step, TraceLine, Transfer, Work, Writer, Written};
use crate::check::arithmetic::{Value, ones};
use crate::description::{Description, Op, Opcode, PhysReg, SubIndex, Traits};
use crate::mir::{Block, Env, Function, Inst, InstFlags, Operand, Properties, Reg, RegFlags, RegOperand, StackSlot};
use crate::mir_text;
use crate::support::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::rc::Rc;

/// Bounds the temporaries, and the time between two looks at the limit of steps.
const MOST_INSTRUCTIONS: u64 = 128;

/// Why an instruction cannot be run.
pub(super) type Decoded<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Start {
    /// With the predecessor, if the block has PHIs.
    Block(Block, Option<Block>),
    At(Inst),
    /// Where this call returns to.
    After(Inst),
}

/// What a function's runs share.
pub(super) struct Prepared {
    /// The cells of its virtual registers, then those with the addresses of its fixed slots and of its locals.
    pub cells: Range<u32>,
    /// Each local's distance from the lowest, until the frame is lowered.
    pub offsets: IndexVec<StackSlot, u64>,
    pub locals_size: u64,
    pub locals_alignment: u64,
    /// The bytes below the caller's stack pointer that fixed objects take.
    pub fixed_size: u64,
    /// The room for all calls' stack arguments, unless each call makes its own.
    pub outgoing_size: Option<u64>,
    pub is_lowered: bool,
    pub entry: RunId,
    following: IndexVec<Block, Option<Block>>,
}

impl Prepared {
    pub fn fixed_base(&self) -> Cell {
        Cell(self.cells.end - 2)
    }

    pub fn locals_base(&self) -> Cell {
        Cell(self.cells.end - 1)
    }
}

/// The program's runs, each decoded when it is first reached.
#[derive(Default)]
pub(super) struct Code {
    pub runs: IndexVec<RunId, Option<Rc<Run>>>,
    starts: IndexVec<RunId, (usize, Start)>,
    numbers: FxHashMap<(usize, Start), RunId>,
    prepared: FxHashMap<usize, Rc<Prepared>>,
}

fn bracket_bytes(function: &Function, inst: Inst, at: usize) -> u64 {
    function.operands(inst).get(at).and_then(Operand::as_imm).map_or(0, |bytes| bytes.clamp(0, u32::MAX.into()) as u64)
}

impl Code {
    fn run_at(&mut self, function: usize, start: Start) -> RunId {
        *self.numbers.entry((function, start)).or_insert_with(|| {
            self.runs.push(None);
            self.starts.push((function, start))
        })
    }

    pub fn edge(&mut self, index: usize, function: &Function, from: Option<Block>, to: Block) -> RunId {
        let has_phis = function.first(to).is_some_and(|inst| function[inst].opcode == Opcode::PHI);
        self.run_at(index, Start::Block(to, from.filter(|_| has_phis)))
    }

    pub fn prepare(
        &mut self,
        target: &Description,
        cells: &mut Cells,
        index: usize,
        function: &Function,
    ) -> Rc<Prepared> {
        if let Some(known) = self.prepared.get(&index) {
            return Rc::clone(known);
        }
        let first = cells.values.len() as u32;
        let widths = function.vregs.iter().map(|vreg| target[vreg.class].bits.min(MOST_BITS));
        widths.chain([target.pointer.bits(); 2]).for_each(|bits| _ = cells.register(bits));
        let (mut offsets, mut locals_size, mut locals_alignment) = (IndexVec::default(), 0u64, 1);
        for object in function.frame.objects.iter() {
            let alignment = u64::from(object.alignment.max(1));
            let offset = locals_size.next_multiple_of(alignment);
            offsets.push(offset);
            if !object.is_fixed {
                (locals_size, locals_alignment) = (offset + object.size.min(1 << 40), locals_alignment.max(alignment));
            }
        }
        let fixed = function.frame.objects.iter().filter(|object| object.is_fixed);
        let starts = || function.all_insts().filter(|&inst| target[function[inst].opcode].is(Traits::CALL_START));
        let is_moving = function.has_variable_frame() || starts().any(|inst| bracket_bytes(function, inst, 1) > 0);
        let mut following = IndexVec::filled(function.blocks.len(), None);
        function.layout.windows(2).for_each(|pair| following[pair[0]] = Some(pair[1]));
        let prepared = Rc::new(Prepared {
            cells: first..cells.values.len() as u32,
            offsets,
            locals_size,
            locals_alignment,
            fixed_size: fixed.map(|object| object.offset.min(0).unsigned_abs()).max().unwrap_or(0),
            outgoing_size: (!is_moving)
                .then(|| starts().map(|inst| bracket_bytes(function, inst, 0)).max().unwrap_or(0)),
            is_lowered: function.properties.contains(Properties::FRAME_LOWERED),
            entry: self.edge(index, function, None, function.entry()),
            following,
        });
        self.prepared.insert(index, Rc::clone(&prepared));
        prepared
    }
}

pub(super) struct Decoder<'a, 'b> {
    pub env: &'a Env<'a>,
    pub target: &'a Description,
    pub function: &'a Function,
    pub image: &'b mut Image<'a>,
    pub code: &'b mut Code,
    pub out: Writer<'b>,
    pub prepared: Rc<Prepared>,
    pub inst: Inst,
    /// The registers as they were before this bundle, if it has several instructions that run at once.
    pub before: Option<Written>,
    /// They wait for the end of the bundle.
    pub stores: Vec<Work>,
    trace: Option<Vec<TraceLine>>,
}

impl<'a> super::Machine<'a> {
    pub(super) fn decode(&mut self, id: RunId) -> Rc<Run> {
        let ((index, start), env) = (self.code.starts[id], self.env);
        let function = &self.functions[index];
        let prepared = self.code.prepare(env.target, &mut self.cells, index, function);
        let mut decoder = Decoder {
            env,
            target: env.target,
            function,
            image: &mut self.image,
            code: &mut self.code,
            out: Writer::new(&mut self.cells, index),
            prepared,
            inst: Inst(0),
            before: None,
            stores: Vec::new(),
            trace: self.settings.is_tracing.then(Vec::new),
        };
        if let Err(message) = decoder.straight_line(start) {
            let (when, transfer) = (decoder.out.always(), Transfer::Fault { code: "cannot-run", message });
            decoder.out.run.exits = vec![Exit { when, inst: Some(decoder.inst), transfer }];
        }
        let run = Rc::new(decoder.out.finish());
        Rc::clone(self.code.runs[id].insert(run))
    }
}

impl Decoder<'_, '_> {
    fn straight_line(&mut self, start: Start) -> Decoded<()> {
        let function = self.function;
        let after_bundle = |inst| function.bundle(inst).last().and_then(|last| function.next(last));
        let (block, mut next) = match start {
            Start::Block(block, from) => (block, self.phis(block, from)?),
            Start::At(inst) => (function.block_of(inst), Some(inst)),
            Start::After(call) => {
                self.forget_clobbered(call);
                (function.block_of(call), after_bundle(call))
            }
        };
        while let Some(first) = next
            && self.out.run.exits.is_empty()
            && self.out.run.instructions < MOST_INSTRUCTIONS
        {
            self.bundle(first)?;
            next = after_bundle(first);
        }
        let (index, when) = (self.out.run.function, self.out.always());
        let transfer = match (next, self.prepared.following[block].filter(|_| !function[block].successors.is_empty())) {
            (Some(inst), _) => Transfer::Goto(self.code.run_at(index, Start::At(inst))),
            (None, Some(to)) => Transfer::Goto(self.code.edge(index, function, Some(block), to)),
            (None, None) => {
                Transfer::Fault { code: "bad-jump", message: format!("control runs off the end of bb.{}", block.0) }
            }
        };
        self.out.run.exits.push(Exit { when, inst: function.last(block), transfer });
        Ok(())
    }

    pub fn return_point(&mut self) -> RunId {
        self.code.run_at(self.out.run.function, Start::After(self.inst))
    }

    /// Gives the first instruction after them.
    fn phis(&mut self, block: Block, from: Option<Block>) -> Decoded<Option<Inst>> {
        let function = self.function;
        let is_phi = |inst: &Inst| function[*inst].opcode == Opcode::PHI;
        self.before = Some(Written::default());
        for phi in function.insts(block).take_while(is_phi) {
            self.inst = phi;
            let operands = function.operands(phi);
            let at = operands.iter().position(|operand| from.is_some() && operand.as_block() == from);
            let value =
                self.source(at.filter(|&at| at > 0).ok_or("this PHI has no value for the edge that was taken")? - 1)?;
            self.define(0, value, MOST_BITS)?;
            self.note_trace(0)?;
        }
        self.end_bundle();
        Ok(function.insts(block).find(|inst| !is_phi(inst)))
    }

    /// A bundle's instructions all read before any writes. A delay slot runs after its branch has read and written.
    fn bundle(&mut self, first: Inst) -> Decoded<()> {
        let (function, target) = (self.function, self.target);
        let is_parallel = function.bundle(first).nth(1).is_some();
        self.before = is_parallel.then(|| self.out.written.clone());
        for inst in function.bundle(first) {
            let (traits, stores) = (target[function[inst].opcode].traits, self.stores.len());
            self.inst = inst;
            self.instruction()?;
            if !traits.contains(Traits::META) && function[inst].opcode != Opcode::BUNDLE {
                self.out.run.instructions += 1;
                self.note_trace(stores)?;
            }
            if traits.contains(Traits::DELAYED) {
                self.end_bundle();
            }
        }
        self.end_bundle();
        Ok(())
    }

    fn end_bundle(&mut self) {
        self.before = None;
        for store in std::mem::take(&mut self.stores) {
            self.out.push(store, 0);
        }
        for line in self.trace.iter_mut().flat_map(std::mem::take) {
            self.out.push(Work::Trace(self.out.run.trace.len() as u32), 0);
            self.out.run.trace.push(line);
        }
    }

    fn note_trace(&mut self, first_store: usize) -> Decoded<()> {
        if self.trace.is_none() {
            return Ok(());
        }
        let (function, env, inst) = (self.function, self.env, self.inst);
        let is_control = self.target[function[inst].opcode].is(Traits::CALL | Traits::TERMINATOR);
        let mut results = Vec::new();
        for operand in function.registers(inst).filter(|operand| operand.is_def() && !is_control) {
            let fields = self.fields(operand.reg)?;
            results.push((mir_text::show_reg(env, operand.reg).to_string(), self.out.read(&fields, None)));
        }
        let parts = |store: &Work| match *store {
            Work::Store { address, value, when, .. } => Some([when, address, value]),
            _ => None,
        };
        let (line, _) = env.module.source.position(function[inst].origin.0);
        let text = format!("{line:5}: {}", mir_text::show(function, env, inst));
        let stores = self.stores[first_store..].iter().filter_map(parts).collect();
        self.trace.get_or_insert_default().push(TraceLine { text, results, stores });
        Ok(())
    }

    /// All that a call neither preserves nor defines is undefined after it.
    fn forget_clobbered(&mut self, call: Inst) {
        let (function, target) = (self.function, self.target);
        let mask = function.operands(call).iter().find_map(|operand| match *operand {
            Operand::Mask(mask) => Some(&target[mask]),
            _ => None,
        });
        let Some(mask) = mask else { return };
        let defined =
            function.registers(call).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys());
        let kept: FxHashSet<PhysReg> = mask.preserved.iter().chain(target.reserved.iter()).chain(defined).collect();
        let cells = &*self.out.cells;
        let mut lost: Vec<u128> = (0..cells.physical).map(|cell| ones(cells.widths[Cell(cell)])).collect();
        for field in kept.into_iter().flat_map(|register| &cells.homes[register]) {
            lost[field.cell.0 as usize] &= !(ones(field.bits) << field.in_cell);
        }
        for (to, mask) in (0..).map(Cell).zip(lost).filter(|&(_, mask)| mask != 0) {
            self.out.run.steps.push(Step { to, work: Work::Forget { from: to, mask } });
        }
    }

    fn instruction(&mut self) -> Decoded<()> {
        let (function, inst) = (self.function, self.inst);
        let (opcode, count) = (function[inst].opcode, function.operands(inst).len());
        match opcode {
            Opcode::PHI => Err("a PHI stands after other instructions".into()),
            Opcode::COPY | Opcode::KILL => self.copy(),
            Opcode::IMPLICIT_DEF => self.undefine(0),
            Opcode::EXTRACT_SUBREG => {
                let (whole, (offset, bits)) = (self.source(1)?, self.part_at(2)?);
                let part = self.out.slice(whole, offset, 0, ones(bits));
                self.define(0, part, bits)
            }
            Opcode::INSERT_SUBREG => {
                let whole = self.source(1)?;
                self.assemble(whole, 2..4)
            }
            Opcode::SUBREG_TO_REG => {
                let zero = self.out.number(0, 1);
                self.assemble(zero, 2..4)
            }
            Opcode::REG_SEQUENCE => {
                let nothing = self.out.cells.constant(Value::UNDEFINED);
                self.assemble(nothing, 1..count)
            }
            _ if self.target[opcode].is(Traits::META) || opcode == Opcode::BUNDLE => Ok(()),
            _ if self.target[opcode].is(Traits::CALL_START | Traits::CALL_END) => self.bracket(),
            _ => self.meaning(),
        }
    }

    fn copy(&mut self) -> Decoded<()> {
        let is_kill = self.function[self.inst].opcode == Opcode::KILL;
        let (to, from) = match (self.register_at(0), self.register_at(1)) {
            (Ok(to), Ok(from)) if to.is_def() && !from.is_def() => (to, from),
            _ if is_kill => return Ok(()),
            _ => return Err("a COPY takes two registers".into()),
        };
        // Neither becomes an instruction, so neither clears the rest of a register.
        let is_in_place = (to.reg, to.sub) == (from.reg, from.sub) || is_kill && to.reg.phys().is_some();
        if is_in_place && !from.flags.contains(RegFlags::UNDEF) {
            return Ok(());
        }
        let (value, bits) = (self.source(1)?, self.bits_of(from));
        self.define(0, value, bits)
    }

    /// Defines operand 0 as `whole` with the parts that these pairs of operands give.
    fn assemble(&mut self, mut whole: Cell, pairs: Range<usize>) -> Decoded<()> {
        for at in pairs.step_by(2) {
            let (part, (offset, bits)) = (self.source(at)?, self.part_at(at + 1)?);
            whole = self.out.insert(whole, part, offset, bits);
        }
        self.define(0, whole, MOST_BITS)
    }

    fn bracket(&mut self) -> Decoded<()> {
        let (function, target, inst) = (self.function, self.target, self.inst);
        let info = &target[function[inst].opcode];
        if self.prepared.outgoing_size.is_none() {
            let bytes = bracket_bytes(function, inst, 0).next_multiple_of(target.frame.alignment.max(1).into());
            let own = i128::from(bytes) - i128::from(bracket_bytes(function, inst, 1));
            let (bits, fields) = (target.pointer.bits(), self.fields(target.frame.stack_pointer.into())?);
            let step = self.out.number(if info.is(Traits::CALL_START) { -own } else { own }, bits);
            let old = self.out.read(&fields, None);
            let new = self.out.binary(Op::Add, bits, old, step);
            self.out.write(&fields, new);
        }
        self.clobber_implicit()
    }

    /// Makes undefined the registers that the description says it writes. Reserved ones always have a value.
    pub fn clobber_implicit(&mut self) -> Decoded<()> {
        let target = self.target;
        let writes = &target[self.function[self.inst].opcode].writes;
        for &register in writes.iter().filter(|&&register| !target.reserved.contains(register)) {
            let (fields, nothing) = (self.fields(register.into())?, self.out.cells.constant(Value::UNDEFINED));
            self.out.write(&fields, nothing);
        }
        Ok(())
    }

    pub fn operand_at(&self, at: usize) -> Decoded<Operand> {
        self.function.operands(self.inst).get(at).copied().ok_or_else(|| "this instruction has too few operands".into())
    }

    fn register_at(&self, at: usize) -> Decoded<RegOperand> {
        self.operand_at(at)?.as_reg().ok_or_else(|| format!("operand {at} is not a register"))
    }

    /// The offset and size of the sub-register that an operand names.
    fn part_at(&self, at: usize) -> Decoded<(u32, u32)> {
        let index =
            self.operand_at(at)?.as_imm().and_then(|index| self.target.sub_indices.get(usize::try_from(index).ok()?));
        index.map(|part| (part.offset, part.bits)).ok_or_else(|| format!("operand {at} is not a sub-register index"))
    }

    fn whole_bits(&self, reg: Reg) -> u32 {
        match (reg.virt(), reg.phys()) {
            (Some(vreg), _) => self.target[self.function.vregs[vreg].class].bits,
            (_, Some(register)) => self.target[register].bits,
            _ => MOST_BITS,
        }
    }

    pub fn bits_of(&self, operand: RegOperand) -> u32 {
        if operand.sub == SubIndex::WHOLE { self.whole_bits(operand.reg) } else { self.target[operand.sub].bits }
    }

    /// None for no register and for the zero register, which read as 0 and ignore writes.
    pub fn fields(&self, reg: Reg) -> Decoded<Fields> {
        // Between allocation and rewriting, a virtual register is a name for the one that it was given.
        let assigned = reg.virt().map(|vreg| self.function[vreg].assignment).filter(|&own| own != PhysReg::NONE);
        let (bits, reg) = (self.whole_bits(reg), assigned.map_or(reg, Reg::from));
        match (reg.virt(), reg.phys()) {
            _ if bits > MOST_BITS => {
                Err(format!("{} has more than {MOST_BITS} bits", mir_text::show_reg(self.env, reg)))
            }
            (Some(vreg), _) => {
                let cell = Cell(self.prepared.cells.start + vreg.0);
                Ok(Fields::from_slice(&[Field { cell, in_cell: 0, in_register: 0, bits }]))
            }
            (_, Some(register)) if register != self.target.zero => Ok(self.out.cells.homes[register].clone()),
            _ => Ok(Fields::new()),
        }
    }

    /// A definition reads as what its register holds by now, so that predicated writes in one bundle add up.
    pub fn read(&mut self, operand: RegOperand) -> Decoded<Cell> {
        let (fields, bits) = (self.fields(operand.reg)?, self.bits_of(operand));
        let is_in_bundle = self.function[self.inst].flags.contains(InstFlags::BUNDLED);
        let is_new = operand.is_def() || is_in_bundle && operand.flags.contains(RegFlags::INTERNAL);
        let whole = self.out.read(&fields, self.before.as_ref().filter(|_| !is_new));
        let value = self.out.slice(whole, self.target[operand.sub].offset, 0, ones(bits));
        let is_undefined = operand.flags.contains(RegFlags::UNDEF) && !operand.is_def() && !fields.is_empty();
        Ok(self.out.forget(value, if is_undefined { ones(bits) } else { 0 }))
    }

    fn source(&mut self, at: usize) -> Decoded<Cell> {
        self.read(self.register_at(at)?)
    }

    pub fn undefine(&mut self, at: usize) -> Decoded<()> {
        let operand = self.register_at(at)?;
        let old = self.read(RegOperand { flags: operand.flags | RegFlags::DEF, ..operand })?;
        let value = self.out.forget(old, ones(self.bits_of(operand)));
        self.write_part(operand, value)
    }

    pub fn define(&mut self, at: usize, value: Cell, bits: u32) -> Decoded<()> {
        self.assign(self.register_at(at)?, value, bits)
    }

    /// Writes a value of `bits` bits. The rest of a wider operand becomes undefined.
    pub fn assign(&mut self, operand: RegOperand, value: Cell, bits: u32) -> Decoded<()> {
        let (target, room) = (self.target, self.bits_of(operand));
        let value = self.out.cut(value, room);
        let value = self.out.forget(value, ones(room) & !ones(bits));
        let cleared = |register: PhysReg| {
            let clears = |wide: &&PhysReg| {
                target[**wide].subs.iter().any(|&(index, sub)| sub == register && target[index].clears)
            };
            target[register].supers.iter().find(clears).map(|&wide| Reg::from(wide))
        };
        match operand.reg.phys().and_then(cleared).or(target[operand.sub].clears.then_some(operand.reg)) {
            Some(wide) => self.write_part(RegOperand { reg: wide, sub: SubIndex::WHOLE, ..operand }, value),
            None => self.write_part(operand, value),
        }
    }

    fn write_part(&mut self, operand: RegOperand, mut value: Cell) -> Decoded<()> {
        let fields = self.fields(operand.reg)?;
        if operand.sub != SubIndex::WHOLE {
            let lost = if operand.flags.contains(RegFlags::UNDEF) { ones(self.whole_bits(operand.reg)) } else { 0 };
            let old = self.out.read(&fields, None);
            let (old, part) = (self.out.forget(old, lost), &self.target[operand.sub]);
            value = self.out.insert(old, value, part.offset, part.bits);
        }
        self.out.write(&fields, value);
        Ok(())
    }
}
