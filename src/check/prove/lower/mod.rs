//! Turns a function, well formed or not, into a `Program`.
//!
//! This file makes the blocks. PHIs become moves on the edges, and a bundle becomes a sequence in which what must be read
//! before the bundle writes it is first set aside.

mod operands;
mod steps;

use super::machine::{Machine, Place};
use super::program::{Above, Action, Block, BlockId, Exit, Input, Names, Output, Program, Source, Step};
use super::{Side, liveness};
use crate::description::{Description, Op, Opcode, Traits};
use crate::mir::{self, Function, Inst, InstFlags, Operand, StackSlot, VReg};
use crate::support::{BitSet, IndexVec, Slice};
use smallvec::SmallVec;

struct Lowerer<'a> {
    machine: &'a Machine<'a>,
    target: &'a Description,
    function: &'a Function,
    module: &'a crate::ir::Module,
    names: &'a mut Names,
    program: Program,
    /// The first cell of each virtual register and private slot, or 0 if it has none yet.
    vreg_cells: IndexVec<VReg, u32>,
    slot_cells: IndexVec<StackSlot, u32>,
    /// Registers whose value is widened by a copy, which relies on how their last writer filled the bits above.
    widened: BitSet<VReg>,
    starts: IndexVec<mir::Block, Option<BlockId>>,
    /// The blocks that stand on an edge: where it goes, where it comes from, and the block.
    edges: Vec<(mir::Block, mir::Block, BlockId)>,
    current: BlockId,
    /// The first input and output of the step that is being made.
    marks: (usize, usize),
    /// The open call sequence pushes its arguments.
    is_pushing: bool,
}

/// `None` if the function is too large to follow.
pub(super) fn lower(machine: &Machine, side: Side, names: &mut Names, has_private_slots: bool) -> Option<Program> {
    let function = side.function;
    let (cells, features) = (machine.cells.max(1), function.options.features);
    let mut program = Program { cells, features, has_private_slots, ..Program::default() };
    program.steps.reserve(function.inst_count());
    program.inputs.reserve(3 * function.inst_count());
    program.outputs.reserve(2 * function.inst_count());
    let mut lowerer = Lowerer {
        machine,
        target: machine.target,
        function,
        module: side.env.module,
        names,
        program,
        vreg_cells: IndexVec::filled(function.vregs.len(), 0),
        slot_cells: IndexVec::filled(function.frame.objects.len(), 0),
        widened: BitSet::default(),
        starts: IndexVec::filled(function.blocks.len(), None),
        edges: Vec::new(),
        current: Program::ENTRY,
        marks: (0, 0),
        is_pushing: false,
    };
    lowerer.survey();
    lowerer.lower_blocks();
    let mut program = lowerer.program;
    program.arrange();
    liveness::compute(&mut program, machine)?;
    Some(program)
}

impl Lowerer<'_> {
    fn lower_blocks(&mut self) {
        let layout = &self.function.layout;
        self.new_block(layout.first().copied().unwrap_or_default());
        layout.iter().for_each(|&block| self.starts[block] = Some(self.new_block(block)));
        if let Some(entry) = layout.first().and_then(|&entry| self.starts[entry]) {
            self.finish(Exit::Jump(entry));
        }
        for (at, &block) in layout.iter().enumerate() {
            self.begin(BlockId(at as u32 + 1));
            self.lower_block(block, layout.get(at + 1).copied());
        }
        let mut edges = std::mem::take(&mut self.edges);
        edges.sort_unstable();
        edges.chunk_by(|a, b| a.0 == b.0).for_each(|edges| self.lower_edges(edges));
    }

    fn new_block(&mut self, origin: mir::Block) -> BlockId {
        let (exit, live) = (Exit::Unreachable, Slice::default());
        self.program.blocks.push(Block { start: 0, end: 0, exit, origin, is_join: false, order: u32::MAX, live })
    }

    fn begin(&mut self, block: BlockId) {
        self.current = block;
        self.program.blocks[block].start = self.program.steps.len() as u32;
    }

    fn finish(&mut self, exit: Exit) {
        let decides = matches!(exit, Exit::Branch { .. } | Exit::Indirect(_) | Exit::Return);
        let end = self.program.steps.len() as u32 - u32::from(decides);
        let block = &mut self.program.blocks[self.current];
        (block.end, block.exit) = (end, exit);
    }

    /// Ends the block with an exit that can go on to a new one, and begins that.
    fn fork(&mut self, exit: impl FnOnce(BlockId) -> Exit) {
        let rest = self.new_block(self.origin());
        self.finish(exit(rest));
        self.begin(rest);
    }

    fn origin(&self) -> mir::Block {
        self.program.blocks[self.current].origin
    }

    /// Where the current block goes on its way to one of the function's.
    fn edge(&mut self, to: mir::Block) -> BlockId {
        let (function, from) = (self.function, self.origin());
        let Some(start) = self.starts.get(to.0 as usize).copied().flatten() else { return self.new_block(from) };
        if !function[to].is_landing_pad && self.phis(to).next().is_none() {
            return start;
        }
        let block = self.new_block(from);
        self.edges.push((to, from, block));
        block
    }

    fn phis(&self, block: mir::Block) -> impl Iterator<Item = Inst> + use<'_> {
        let (function, target) = (self.function, self.target);
        let real = function.insts(block).filter(move |&inst| !target[function[inst].opcode].is(Traits::DEBUG));
        real.take_while(move |&inst| function[inst].opcode == Opcode::PHI)
    }

    fn lower_edges(&mut self, edges: &[(mir::Block, mir::Block, BlockId)]) {
        let (function, to) = (self.function, edges[0].0);
        let phis: Vec<Inst> = self.phis(to).collect();
        let mut incoming = Vec::new();
        for (at, &phi) in phis.iter().enumerate() {
            let pairs = function.operands(phi).get(1..).unwrap_or_default().chunks_exact(2);
            incoming.extend(pairs.filter_map(|pair| Some((pair[1].as_block()?, at, pair[0].as_reg()?))));
        }
        incoming.sort_by_key(|&(from, at, _)| (from, at));
        for &(_, from, block) in edges {
            self.begin(block);
            if function[to].is_landing_pad {
                self.land();
            }
            for (at, &phi) in phis.iter().enumerate() {
                let source = incoming.binary_search_by_key(&(from, at), |entry| (entry.0, entry.1));
                if let Some(result) = function.operands(phi).first().and_then(Operand::as_reg) {
                    self.copy(result, source.ok().map(|found| incoming[found].2));
                }
            }
            self.push_step(Action::Move, phis.first().copied());
            self.finish(self.starts[to].map_or(Exit::Unreachable, Exit::Jump));
        }
    }

    fn lower_block(&mut self, block: mir::Block, following: Option<mir::Block>) {
        let (function, target) = (self.function, self.target);
        let pad = function.successors(block).find(|&to| function[to].is_landing_pad);
        let is_call = |&inst: &Inst| target[function[inst].opcode].is(Traits::CALL);
        let unwinding = pad.and_then(|pad| Some((function.insts_backward(block).find(is_call)?, pad)));
        let mut next = function.first(block);
        while next.is_some_and(|inst| self.is_skipped(inst) || function[inst].opcode == Opcode::PHI) {
            next = next.and_then(|inst| function.next(inst));
        }
        while let Some(first) = next {
            next = function.next(first);
            let is_alone = next.is_none_or(|next| !function[next].flags.contains(InstFlags::BUNDLED));
            let goes_on = if is_alone {
                self.is_skipped(first) || self.lower_computation(first) && self.lower_control(first, unwinding)
            } else {
                let members: SmallVec<[Inst; 4]> = function.bundle(first).collect();
                next = members.last().and_then(|&last| function.next(last));
                self.lower_bundle(members, unwinding)
            };
            if !goes_on {
                return;
            }
        }
        match following.filter(|&following| function.successors(block).any(|to| to == following && Some(to) != pad)) {
            Some(following) => {
                let to = self.edge(following);
                self.finish(Exit::Jump(to));
            }
            None => self.finish(Exit::Unreachable),
        }
    }

    fn is_skipped(&self, inst: Inst) -> bool {
        let opcode = self.function[inst].opcode;
        matches!(opcode, Opcode::BUNDLE | Opcode::CFI_INSTRUCTION) || self.target[opcode].is(Traits::DEBUG)
    }

    /// Like the functions that it calls, returns whether control can reach the next instruction.
    fn lower_bundle(&mut self, mut members: SmallVec<[Inst; 4]>, unwinding: Option<(Inst, mir::Block)>) -> bool {
        let (function, target) = (self.function, self.target);
        members.retain(|inst| !self.is_skipped(*inst));
        if let Some(reason) = self.bundle_fault(&members) {
            return self.refuse(members[0], reason);
        }
        let delayed = members.first().copied().filter(|&first| target[function[first].opcode].is(Traits::DELAYED));
        // Loads see memory as it was before the bundle, and all see the stack as it was.
        let mut ordered = members.clone();
        ordered.sort_by_key(|&inst| {
            let info = &target[function[inst].opcode];
            let moves_stack =
                function.registers(inst).any(|o| o.is_def() && o.reg == target.frame.stack_pointer.into());
            (info.is(Traits::STORES), moves_stack)
        });
        let aside = self.program.steps.len();
        self.push_step(Action::Move, members.first().copied());
        if let Some(call) = delayed.filter(|&inst| target[function[inst].opcode].is(Traits::CALL)) {
            self.clobber_writes(call);
            self.push_step(Action::Move, Some(call));
        }
        let goes_on = ordered.iter().all(|&inst| self.lower_computation(inst))
            && members.iter().all(|&inst| self.lower_control(inst, unwinding));
        self.set_aside(aside, delayed);
        goes_on
    }

    fn bundle_fault(&self, members: &[Inst]) -> Option<&'static str> {
        let (function, target) = (self.function, self.target);
        let info = |inst: Inst| &target[function[inst].opcode];
        let defs = |inst: Inst| function.registers(inst).filter(|operand| operand.is_def());
        let (&first, rest) = members.split_first()?;
        if info(first).is(Traits::DELAYED) {
            let link = target.frame.return_address.into();
            let is_odd = |&slot: &Inst| {
                info(slot).is(Traits::DELAYED | Traits::TERMINATOR | Traits::CALL)
                    || info(first).is(Traits::PINNED) && defs(slot).any(|def| def.reg != target.zero.into())
                    || info(first).is(Traits::PINNED) && info(slot).is(Traits::STORES)
                    || info(first).writes.contains(&target.frame.return_address) && defs(slot).any(|d| d.reg == link)
            };
            return (rest.len() > 1 || rest.iter().any(is_odd)).then_some("this delay slot has no settled meaning");
        }
        let written = |inst: Inst| defs(inst).filter(|def| !def.is_implicit());
        let collide = |a: Inst, b: Inst| {
            (info(a).predicate.is_none() || info(b).predicate.is_none())
                && written(a).any(|x| {
                    written(b).any(|y| match (x.reg.phys(), y.reg.phys()) {
                        (Some(x), Some(y)) => target.overlap(x, y),
                        _ => (x.reg, x.sub) == (y.reg, y.sub),
                    })
                })
        };
        let clash = members.iter().enumerate().any(|(at, &a)| members[..at].iter().any(|&b| collide(a, b)));
        (members.len() > 64 || clash).then_some("two members of this bundle write one register")
    }

    /// Makes the step `aside` save each register that a later step of its bundle must see unchanged.
    fn set_aside(&mut self, aside: usize, delayed: Option<Inst>) {
        let (word, mut saved) = (self.machine.word, SmallVec::<[(Place, Place); 4]>::new());
        let mut written = SmallVec::<[Place; 8]>::new();
        for at in aside + 1..self.program.steps.len() {
            let step = self.program.steps[at];
            for (slot, input) in step.inputs.range().enumerate() {
                let Input::Read(place) = self.program.inputs[input] else { continue };
                let is_written = written.iter().any(|other| other.overlaps(place, word));
                let sees_bundle = match delayed {
                    _ if step.action == Action::Control && self.is_return_address(&step, slot, place) => true,
                    Some(branch) => step.inst != Some(branch),
                    None => self.reads_new_value(&step, slot),
                };
                if is_written && !sees_bundle {
                    let known = saved.iter().find(|entry| entry.0 == place).map(|entry| entry.1);
                    let copy = known.unwrap_or_else(|| self.new_cells(place.bits.into()));
                    saved.extend(known.is_none().then_some((place, copy)));
                    self.program.inputs[input] = Input::Read(copy);
                }
            }
            written.extend(self.program.outputs(&step).iter().map(|output| output.place));
        }
        let program = &mut self.program;
        let output = |(at, entry): (usize, &(Place, Place))| Output {
            place: entry.1,
            above: Above::Undefined,
            source: Source::Value(at as u16),
        };
        program.steps[aside].inputs = Slice::append(&mut program.inputs, saved.iter().map(|e| Input::Read(e.0)));
        program.steps[aside].outputs = Slice::append(&mut program.outputs, saved.iter().enumerate().map(output));
        self.marks = (program.inputs.len(), program.outputs.len());
    }

    /// Whether an input is the return address that a callee will use, or that the returning instruction itself restores.
    fn is_return_address(&self, step: &Step, slot: usize, place: Place) -> bool {
        let summary = self.machine.summary(step.opcode);
        let is_late = summary.computes || summary.control.is_some_and(|control| control.0 == Op::TailCall);
        let register = self.machine.seats[self.target.frame.return_address].place;
        is_late && slot + 1 == step.inputs.length as usize && place == register
    }

    /// On a machine with packets the opcode says so, whatever the operand's flag claims.
    fn reads_new_value(&self, step: &Step, slot: usize) -> bool {
        let (info, Some(inst)) = (&self.target[step.opcode], step.inst) else { return false };
        let is_marked = |operand: &Operand| operand.as_reg().is_some_and(|o| o.flags.contains(mir::RegFlags::INTERNAL));
        let operands = self.function.operands(inst);
        match step.action {
            _ if step.old_values > 0 && slot >= step.old_values.into() => true,
            Action::Move => operands.iter().any(is_marked),
            _ if self.target.packets.is_some() => info.new_values.iter().any(|new| usize::from(new.slot) == slot),
            _ if slot < info.operands.len() => operands.get(slot).is_some_and(is_marked),
            _ => operands.iter().skip(info.operands.len()).any(is_marked),
        }
    }

    fn refuse(&mut self, inst: Inst, reason: &'static str) -> bool {
        self.finish(Exit::Unsupported(inst, reason));
        false
    }

    fn lower_control(&mut self, inst: Inst, unwinding: Option<(Inst, mir::Block)>) -> bool {
        let opcode = self.function[inst].opcode;
        let (info, control) = (&self.target[opcode], self.machine.summary(opcode).control);
        let mut goes_on = !info.is(Traits::BARRIER) || info.predicate.is_some();
        if let Some((op, _)) = control {
            // Its test comes first, as a branch around it.
            let skipped = info.predicate.filter(|_| op != Op::Branch).map(|_| {
                self.control_step(inst, Action::Guard);
                let other = self.new_block(self.origin());
                self.fork(|taken| Exit::Branch { taken, other });
                other
            });
            goes_on = self.lower_transfer(inst, op);
            if let Some(other) = skipped {
                if goes_on {
                    return self.refuse(inst, "a predicated call is not modelled");
                }
                self.begin(other);
                goes_on = true;
            }
        } else if !goes_on {
            self.finish(Exit::Unreachable);
        }
        if let Some((_, pad)) = unwinding.filter(|&(call, _)| goes_on && call == inst) {
            let pad = self.edge(pad);
            self.fork(|normal| Exit::Unwind { normal, pad });
        }
        goes_on
    }

    fn lower_transfer(&mut self, inst: Inst, op: Op) -> bool {
        let function = self.function;
        match (op, function.operands(inst).iter().find_map(Operand::as_block)) {
            (Op::Jump, Some(to)) => {
                self.clobber_scratch(inst);
                self.push_step(Action::Move, Some(inst));
                self.drop_idle_step();
                let to = self.edge(to);
                self.finish(Exit::Jump(to));
            }
            (Op::Branch, Some(to)) => {
                self.control_step(inst, Action::Control);
                let taken = self.edge(to);
                self.fork(|other| Exit::Branch { taken, other });
            }
            (Op::Jump | Op::Branch, None) => return self.refuse(inst, "this branch names no block"),
            (Op::JumpIndirect, _) => {
                self.control_step(inst, Action::Control);
                let ordinary = function.successors(self.origin()).filter(|&to| !function[to].is_landing_pad);
                let mut destinations: Vec<_> = ordinary.map(|to| (to, self.edge(to))).collect();
                destinations.sort_unstable();
                let destinations = Slice::append(&mut self.program.destinations, destinations);
                self.finish(Exit::Indirect(destinations));
            }
            (Op::Call, _) => self.control_step(inst, Action::Control),
            _ => {
                self.control_step(inst, Action::Control);
                self.finish(Exit::Return);
            }
        }
        matches!(op, Op::Branch | Op::Call)
    }

    fn drop_idle_step(&mut self) {
        self.program.steps.pop_if(|step| step.outputs.length == 0);
    }
}
