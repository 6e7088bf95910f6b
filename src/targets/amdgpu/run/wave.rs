//! One wave: its registers, and its way through the function.

use super::Launch;
use super::memory::{Bytes, Memory, PRIVATE_WINDOW};
use super::timing::Timing;
use crate::check::arithmetic::Value;
use crate::description::{Description, Opcode, PhysReg, Traits};
use crate::mir::{Block, Function, Inst, Operand, Symbol};
use crate::support::{Idx, Result};
use crate::targets::amdgpu::kernel::FIRST_GROUP_ID;
use crate::targets::amdgpu::{register_named, vector_number};

pub(super) const THREADS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pause {
    Barrier,
    End,
}

pub(super) enum Flow {
    Next,
    Goto(Block),
    Pause(Pause),
}

pub(super) struct Wave<'a> {
    launch: &'a Launch<'a>,
    pub target: &'a Description,
    pub function: &'a Function,
    group: [u32; 3],
    first_thread: u32,
    /// For each unit and thread, the bits and which of them are undefined. A scalar register uses the first thread's.
    units: Vec<[(u32, u32); THREADS]>,
    pub private: Vec<Bytes>,
    exec: PhysReg,
    timing: Timing,
    /// The place in the layout, and the next instruction of that block.
    position: usize,
    next: Option<Inst>,
}

impl<'a> Wave<'a> {
    pub fn new(launch: &'a Launch<'a>, group: [u32; 3], threads: std::ops::Range<u32>) -> Self {
        let (target, function) = (launch.env.target, launch.function);
        let mut wave = Wave {
            launch,
            target,
            function,
            group,
            first_thread: threads.start,
            units: vec![[(0, u32::MAX); THREADS]; target.unit_count],
            private: vec![Bytes::undefined(function.frame.size.min(1 << 20) as usize); THREADS],
            exec: register_named(target, "exec_lo"),
            timing: Timing::default(),
            position: 0,
            next: function.first(function.entry()),
        };
        let mut set =
            |name: &str, thread, bits: u64| wave.write(register_named(target, name), thread, Value::known(bits.into()));
        ["sgpr0_sgpr1", "sgpr2_sgpr3"].iter().zip(&launch.pointers).for_each(|(name, &pointer)| set(name, 0, pointer));
        (FIRST_GROUP_ID..).zip(group).for_each(|(number, id)| set(&format!("sgpr{number}"), 0, id.into()));
        set("exec", 0, (1 << threads.len().min(THREADS)) - 1);
        set("sp_reg", 0, PRIVATE_WINDOW + function.frame.size);
        let [width, height, _] = launch.grid.group;
        for (lane, thread) in threads.take(THREADS).enumerate() {
            set(
                "vgpr0",
                lane,
                ((thread % width) | (thread / width % height) << 10 | (thread / width / height) << 20).into(),
            );
        }
        wave
    }

    /// The words of a register. `sp_reg` is the only one whose unit is wider than a word, and it is kept in two threads.
    fn words(&self, register: PhysReg, thread: usize) -> impl Iterator<Item = (usize, usize)> + use<'a> {
        let (info, is_vector) = (&self.target[register], vector_number(self.target, register).is_some());
        (0..(info.bits as usize / 32).min(4)).map(move |at| match info.units.get(at) {
            Some(&(unit, _)) => (unit.index(), if is_vector { thread } else { 0 }),
            None => (info.units[0].0.index(), at),
        })
    }

    pub fn read(&self, register: PhysReg, thread: usize) -> Value {
        self.words(register, thread).enumerate().fold(Value::default(), |all, (at, (unit, thread))| {
            let (bits, undefined) = self.units[unit][thread];
            Value {
                bits: all.bits | u128::from(bits) << (32 * at),
                undefined: all.undefined | u128::from(undefined) << (32 * at),
            }
        })
    }

    pub fn write(&mut self, register: PhysReg, thread: usize, value: Value) {
        for (at, (unit, thread)) in self.words(register, thread).enumerate() {
            self.units[unit][thread] = ((value.bits >> (32 * at)) as u32, (value.undefined >> (32 * at)) as u32);
        }
    }

    pub fn active_threads(&self) -> Result<impl Iterator<Item = usize> + use<>, String> {
        match self.read(self.exec, 0) {
            Value { bits, undefined: 0 } => Ok((0..THREADS).filter(move |thread| bits >> thread & 1 != 0)),
            _ => Err("an undefined value decides which threads are active".into()),
        }
    }

    /// `steps` counts the instructions of all waves.
    pub fn run(&mut self, memory: &mut Memory, steps: &mut u64) -> Result<Pause> {
        let function = self.function;
        loop {
            let Some(inst) = self.next else {
                let origin = function.origin_at_end(function.layout[self.position]);
                self.position += 1;
                let block = function.layout.get(self.position);
                self.next = function
                    .first(*block.ok_or_else(|| self.launch.env.error_at(origin, "the wave runs off the end"))?);
                continue;
            };
            self.next = function.next(inst);
            *steps += 1;
            let flow = self.step(memory, inst, *steps).map_err(|(code, message)| {
                let note =
                    format!("in group {:?}, in the wave that starts with thread {}", self.group, self.first_thread);
                self.launch.env.error_at(function[inst].origin, message).with_code(code).with_note(note)
            })?;
            match flow {
                Flow::Next => {}
                Flow::Pause(pause) => return Ok(pause),
                Flow::Goto(block) => {
                    self.position = function.layout.iter().position(|&other| other == block).unwrap_or_default();
                    self.next = function.first(block);
                }
            }
        }
    }

    fn step(&mut self, memory: &mut Memory, inst: Inst, steps: u64) -> Result<Flow, (&'static str, String)> {
        let (function, info) = (self.function, &self.target[self.function[inst].opcode]);
        if steps > self.launch.grid.most_steps {
            return Err(("too-many-steps", format!("the kernel has run {} instructions", steps - 1)));
        } else if function.operands(inst).len() < info.operands.len()
            || function.registers(inst).any(|o| o.reg.virt().is_some())
        {
            return Err(("cannot-run", "a kernel can run only after all its passes".into()));
        } else if !info.is(Traits::META) {
            self.timing.issue(function, self.target, inst)?;
        }
        self.execute(memory, inst).map_err(|message| ("fault", message))
    }

    /// Does by itself what a meaning, which is about one thread, cannot say.
    fn execute(&mut self, memory: &mut Memory, inst: Inst) -> Result<Flow, String> {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let info = &self.target[opcode];
        let register = |at: usize| operands[at].as_reg().and_then(|operand| operand.reg.phys()).unwrap_or_default();
        let lane = || operands[2].as_imm().unwrap_or(0) as usize % THREADS;
        match &*info.name {
            "S_BARRIER" => return Ok(Flow::Pause(Pause::Barrier)),
            "V_READLANE_B32" => self.write(register(0), 0, self.read(register(1), lane())),
            "V_WRITELANE_B32" => self.write(register(0), lane(), self.read(register(1), 0)),
            "V_READFIRSTLANE_B32" => {
                self.write(register(0), 0, self.read(register(1), self.active_threads()?.next().unwrap_or(0)))
            }
            "SI_PC_ADD_REL_OFFSET" => {
                let Operand::Symbol { symbol: Symbol::Global(id), offset, modifier } = operands[1] else {
                    return Err("this is not the address of a variable".into());
                };
                let mut address = memory.globals[id].wrapping_add_signed(i64::from(offset) - 4);
                if self.target[modifier].name.starts_with("got") {
                    let mut entry = Bytes::undefined(8);
                    entry.write(0, 8, Value::known(address.into()));
                    address = memory.add(entry);
                }
                self.write(register(0), 0, Value::known(address.into()));
            }
            _ if opcode == Opcode::IMPLICIT_DEF => {
                self.active_threads()?.for_each(|thread| self.write(register(0), thread, Value::UNDEFINED));
            }
            name if info.is(Traits::META) || name.starts_with("S_WAITCNT") || name == "S_NOP" => {}
            name if info.meaning.is_empty() => return Err(format!("the description gives `{name}` no meaning")),
            _ => return self.apply_meaning(memory, inst),
        }
        Ok(Flow::Next)
    }
}
