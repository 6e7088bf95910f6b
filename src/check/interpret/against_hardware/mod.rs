//! Tests the meaning of every instruction against the hardware or QEMU, on seeded random operands.
//!
//! The instructions come from the description. Each runs once in the interpreter and once in a real process, from the
//! same registers and memory. All bits of all registers are compared afterwards, except those that the meaning leaves
//! undefined, so a register that an instruction writes without saying so is found too.

mod harness;

use super::steps::{Run, Transfer, Work};
use super::{Machine, OnUndefined, Settings};
use crate::check::arithmetic::{Value, float, lane, ones};
use crate::check::description::inputs::Dice;
use crate::description::{
    ActionKind, Description, ExprId, ExprKind, Features, FormKind, Instruction, Kind, Op, Opcode, PhysReg, Traits, Ty,
};
use crate::emit::{EmitOptions, Emitter, Format};
use crate::ir::{GlobalId, Module};
use crate::mir::{
    At, Block, Edge, Env, Function, FunctionOptions, InstFlags, Log, Operand, Origin, Probability, Symbol,
};
use crate::support::Source;
use crate::targets::Target;
use harness::{ARENA, BRANCHED, HARNESSES, Harness, SLOT, STATE};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;
use std::process::Command;

/// How many choices of operands an instruction gets, and how many states each of those. `MEANING_ROUNDS` multiplies
/// the states.
const CHOICES: usize = 6;
const STATES: usize = 6;
const TRIES: usize = 100;
/// Where accesses are aimed.
const MIDDLE: u64 = STATE + ARENA.start as u64 + 16;
const FALLEN_TO: Block = Block(1);
const BRANCHED_TO: Block = Block(2);

struct Subject<'a> {
    harness: &'a Harness,
    target: &'a Description,
    features: Features,
    registers: Vec<PhysReg>,
    dice: Dice,
}

/// A record for the real machine, and what the interpreter has made of it.
struct Trial {
    case: usize,
    before: Vec<u8>,
    after: Vec<u8>,
    undefined: Vec<u8>,
}

/// Every part of an instruction's meaning, with those of its defines.
fn parts_of(target: &Description, info: &Instruction) -> Vec<(ExprId, bool)> {
    let mut parts: Vec<_> = info.meaning.iter().map(|statement| (statement.value, true)).collect();
    let mut at = 0;
    while let Some(&(expr, is_own)) = parts.get(at) {
        parts.extend(target.exprs.arguments(expr).iter().map(|&argument| (argument, is_own)));
        if let ExprKind::Define(define) = target.exprs.nodes[expr].kind {
            parts.push((target[define].body, false));
        }
        at += 1;
    }
    parts
}

/// What leaves the function cannot be tried alone, nor can what reads a result of its own packet.
fn is_tested(target: &Description, info: &Instruction) -> bool {
    let leaves = |&(expr, _): &(ExprId, bool)| {
        matches!(target.exprs.nodes[expr].kind, ExprKind::Op(Op::JumpIndirect | Op::Trap | Op::DebugTrap))
    };
    !info.meaning.is_empty()
        && !info.is(Traits::CALL | Traits::RETURN)
        && info.new_values.is_empty()
        && !parts_of(target, info).iter().any(leaves)
}

impl Subject<'_> {
    /// The register of the state that has this one's bits, or some of them.
    fn holders(&self, register: PhysReg) -> impl Iterator<Item = PhysReg> {
        self.registers.iter().copied().filter(move |&held| self.target.overlap(held, register))
    }

    fn is_in_state(&self, register: PhysReg) -> bool {
        let is_held = |unit| self.holders(register).any(|held| self.target.units(held).any(|own| own == unit));
        register == self.target.zero || self.target.units(register).all(is_held)
    }

    fn operand(&mut self, info: &Instruction, at: usize) -> Option<Operand> {
        let target = self.target;
        let is_mode =
            info.variables.iter().any(|variable| usize::from(variable.slot) == at && &*variable.name == "mode");
        Some(match info.operands[at].kind {
            Kind::Register(class) => {
                let choices: Vec<_> =
                    target[class].registers.iter().filter(|&&register| self.is_in_state(register)).collect();
                Operand::read(**self.dice.random.choice(&choices)?)
            }
            // Only a conversion to an integer has a meaning in every rounding mode.
            Kind::Immediate(_) if is_mode => {
                let is_to_integer =
                    matches!(info.operands[0].kind, Kind::Register(class) if !target[class].types[0].is_float());
                Operand::Imm(
                    self.dice.random.choice(if is_to_integer { &[0, 1, 2, 3, 4, 7][..] } else { &[0, 7] }).copied()?,
                )
            }
            Kind::Immediate(range)
                if info.address.is_none()
                    && info.is(Traits::LOADS | Traits::STORES)
                    && target[range].holds(MIDDLE as i64) =>
            {
                Operand::Imm(MIDDLE as i64)
            }
            Kind::Immediate(range) => {
                let number = Some(self.dice.immediate(&target[range]));
                Operand::Imm(number.filter(|&n| target[range].holds(n) && (self.harness.allows)(&info.name, n))?)
            }
            Kind::Block => Operand::Block(BRANCHED_TO),
            _ => return None,
        })
    }

    fn operands(&mut self, info: &Instruction) -> Option<Vec<Operand>> {
        let mut operands = Vec::new();
        let address = info.address.map(|(composite, first)| (&self.target[composite], usize::from(first)));
        for (at, operand) in info.operands.iter().enumerate() {
            let field = address.and_then(|(composite, first)| {
                Some((
                    composite.address.as_ref()?,
                    at.checked_sub(first).filter(|&field| field < composite.fields.len())? as u8,
                ))
            });
            let is_stack_pointer = |operand: &Operand| *operand == Operand::read(self.target.frame.stack_pointer);
            operands.push(match (operand.tied, field) {
                (Some(first), _) if usize::from(first) < at => operands[usize::from(first)],
                (_, Some((mode, field))) if Some(field) == mode.scale => {
                    Operand::Imm(*self.dice.random.choice(&mode.scales)?)
                }
                (_, Some((mode, field))) if Some(field) == mode.index => {
                    self.operand(info, at).filter(|index| !is_stack_pointer(index))?
                }
                (_, Some((mode, field))) if field != mode.base && field != mode.offset => Operand::NO_REG,
                _ => self.operand(info, at)?,
            });
        }
        let is_shared = |at: usize| {
            operands[at] == Operand::read(self.target.zero)
                || operands.iter().filter(|&&other| other == operands[at]).count() > 1
        };
        let is_written = |operand: &Operand| info.writes.iter().any(|&register| *operand == Operand::read(register));
        let is_legal = (0..operands.len()).all(|at| !(info.operands[at].is_early && is_shared(at)));
        // What is several instructions may write its implicit registers before it reads.
        (is_legal && !operands.iter().any(is_written)).then_some(operands)
    }

    /// The instruction in a block of its own, and a block for each way on.
    fn case(&self, global: GlobalId, opcode: Opcode, operands: &[Operand]) -> Function {
        let (target, origin, mut function) = (self.target, Origin::default(), Function::default());
        function.reset(global, FunctionOptions { features: self.features, ..FunctionOptions::default() });
        function.layout = (0..3).map(|_| function.new_block()).collect();
        function[Block(0)].successors.push(Edge { to: FALLEN_TO, probability: Probability::CERTAIN });
        let [fell, branched] =
            ["fell", "branched"].map(|name| [Operand::symbol(Symbol::External(function.intern_name(name.into())), 0)]);
        let leave = target.opcodes[self.harness.leave];
        for (block, opcode, operands) in
            [(Block(0), opcode, operands), (FALLEN_TO, leave, &fell), (BRANCHED_TO, leave, &branched)]
        {
            function.build(target, At::End(block), opcode, operands, origin);
            if target[opcode].is(Traits::DELAYED) {
                let nop = function.act(target, At::End(block), ActionKind::Nop, &[], origin).unwrap();
                function[nop[0]].flags |= InstFlags::BUNDLED;
            }
        }
        function
    }

    /// The real machine runs what a pseudo-instruction expands into.
    fn expanded(&self, mut function: Function) -> Function {
        let pseudo = |function: &Function| {
            function
                .insts(Block(0))
                .find_map(|inst| Some((inst, function.find_form(self.target, inst, FormKind::Expands)?)))
        };
        while let Some((inst, recipe)) = pseudo(&function) {
            function.apply_form(self.target, inst, recipe);
        }
        function
    }

    fn in_slot(&self, register: PhysReg, bits: u128) -> [u8; SLOT] {
        let is_big_endian = self.features.has(Features::BIG_ENDIAN);
        if is_big_endian {
            (bits << (128 - self.target[register].bits.next_multiple_of(8))).to_be_bytes()
        } else {
            bits.to_le_bytes()
        }
    }

    /// The bytes of a record, and which of their bits are undefined or do not exist.
    fn record(&self, machine: &Machine, case: usize) -> [Vec<u8>; 2] {
        let mut header = [0; ARENA.start];
        header[..4].copy_from_slice(&if self.features.has(Features::BIG_ENDIAN) {
            (case as u32).to_be_bytes()
        } else {
            (case as u32).to_le_bytes()
        });
        let arena = ARENA.map(|at| machine.image.memory.load(STATE + at as u64, Ty::I8).unwrap());
        let (mut bytes, mut undefined) = (header.to_vec(), vec![0; ARENA.start]);
        bytes.extend(arena.clone().map(|byte| byte.bits as u8));
        undefined.extend(arena.map(|byte| byte.undefined as u8));
        for &register in &self.registers {
            let (value, exists) = (machine.cells.get(register), (self.harness.mask)(&self.target[register].name));
            bytes.extend(self.in_slot(register, value.bits));
            undefined.extend(self.in_slot(register, value.undefined | !exists));
        }
        [bytes, undefined]
    }

    /// Noise everywhere, and in the instruction's registers values that suit their types.
    fn shuffle(&mut self, machine: &mut Machine, function: &Function) {
        let (target, inst) = (self.target, function.first(Block(0)).unwrap());
        for &register in &self.registers {
            machine.cells.set(register, Value::known(self.dice.noise()));
        }
        for at in ARENA.step_by(16) {
            machine.image.memory.store(STATE + at as u64, Ty::int(128), Value::known(self.dice.noise()));
        }
        let parts = parts_of(target, &target[function[inst].opcode]);
        for (at, operand) in function.operands(inst).iter().enumerate() {
            let register = operand.as_reg().and_then(|operand| operand.reg.phys());
            let Some(register) = register.filter(|&register| register != target.zero && self.is_in_state(register))
            else {
                continue;
            };
            if self.harness.fills_with_ones {
                target[register].supers.iter().for_each(|&wide| machine.cells.set(wide, Value::known(u128::MAX)));
            }
            let mut nodes = parts.iter().filter(|part| part.1).map(|part| target.exprs.nodes[part.0]);
            let ty = nodes
                .find(|node| node.kind == ExprKind::Var(at as u8))
                .map_or(Ty::int(target[register].bits), |node| node.ty);
            let bits = machine.cells.get(register).bits & !ones(ty.bits()) | self.dice.value(ty);
            machine.cells.set(register, Value::known(bits));
        }
        for operand in function.registers(inst).filter(|_| self.harness.fills_with_ones) {
            let Some((narrow, &wide)) =
                operand.reg.phys().and_then(|narrow| Some((narrow, target[narrow].supers.first()?)))
            else {
                continue;
            };
            machine.cells.set(wide, Value::known(machine.cells.get(narrow).bits | !ones(target[narrow].bits)));
        }
        for &register in &self.registers {
            let exists = (self.harness.mask)(&target[register].name);
            machine.cells.set(register, Value::known(machine.cells.get(register).bits & exists));
        }
    }

    /// If a step is an access, changes a register so that it falls in the arena, aligned. Returns whether one would do.
    fn aim(&mut self, machine: &mut Machine, function: &Function, run: &Run, step: usize) -> bool {
        let (Work::Load { address: cell, ty, .. } | Work::Store { address: cell, ty, .. }) = run.steps[step].work
        else {
            return true;
        };
        let earlier = run.steps[..step].iter().filter(|step| !matches!(step.work, Work::Store { .. }));
        let (start, size) = (Run { steps: earlier.copied().collect(), ..Run::default() }, u64::from(ty.bytes()));
        let address =
            |machine: &mut Machine| machine.steps(&start).ok().map(|()| machine.cells.values[cell].bits as u64);
        let wanted = MIDDLE + self.dice.random.u64(..16) / size * size;
        let lands =
            |address: Option<u64>| address.filter(|at| (MIDDLE - 4..MIDDLE + 20).contains(at) && at % size == 0);
        if lands(address(machine)).is_some() {
            return true;
        }
        let inst = function.first(Block(0)).unwrap();
        let sources =
            function.registers(inst).filter(|operand| !operand.is_def()).filter_map(|operand| operand.reg.phys());
        let sources: Vec<_> = sources
            .filter(|&source| {
                self.registers.contains(&source) && (self.harness.mask)(&self.target[source].name) == u128::MAX
            })
            .collect();
        for (register, shift) in (0..4).flat_map(|shift| sources.iter().map(move |&register| (register, shift))) {
            let (old, Some(now)) = (machine.cells.get(register), address(machine)) else { return false };
            machine
                .cells
                .set(register, Value::known(old.bits.wrapping_add((wanted.wrapping_sub(now) >> shift).into())));
            if lands(address(machine)).is_some() {
                break;
            }
            machine.cells.set(register, old);
        }
        let value = Value::known(self.dice.value(ty));
        lands(address(machine)).and_then(|at| machine.image.memory.store(at, ty, value)).is_some()
    }

    fn trial(&mut self, machine: &mut Machine, case: usize) -> Option<Trial> {
        let function = &machine.functions[case];
        let [entry, branched_to] = [Block(0), BRANCHED_TO].map(|block| machine.code.edge(case, function, None, block));
        let run = machine.code.runs[entry].clone().unwrap_or_else(|| machine.decode(entry));
        self.shuffle(machine, function);
        if !(0..run.steps.len()).all(|step| self.aim(machine, function, &run, step)) {
            return None;
        }
        let [before, _] = self.record(machine, case);
        machine.steps(&run).ok()?;
        let exit = run.exits.iter().find(|exit| machine.cells.values[exit.when].bits != 0)?;
        let Transfer::Goto(next) = exit.transfer else { return None };
        let [mut after, mut undefined] = self.record(machine, case);
        let inexact = (self.harness.inexact)(&self.target[function[function.first(Block(0))?].opcode].name);
        for (slot, &register) in undefined[ARENA.end..].chunks_mut(SLOT).zip(&self.registers) {
            let ignored = self.in_slot(register, inexact & ones(self.target[register].bits));
            slot.iter_mut().zip(ignored).for_each(|(byte, ignored)| *byte |= ignored);
        }
        after[BRANCHED] = (next == branched_to).into();
        Some(Trial { case, before, after, undefined })
    }

    /// Each trial's record as the real machine leaves it, or `None` where the process died.
    fn really(&self, folder: &Path, object: &[u8], cases: usize, trials: &[Trial]) -> Vec<Option<Vec<u8>>> {
        let inputs: Vec<u8> = trials.iter().flat_map(|trial| &trial.before).copied().collect();
        let assembly = self.harness.assembly(self.target, cases);
        for (name, bytes) in [("cases.o", object), ("harness.s", assembly.as_bytes()), ("inputs", &inputs)] {
            std::fs::write(folder.join(name), bytes).unwrap();
        }
        let flags = format!(
            "{} -static -nostdlib -fuse-ld=lld -Wl,-e,_start,--section-start=.state={STATE:#x} harness.s cases.o -o program",
            self.harness.clang_flags
        );
        let linked =
            Command::new("clang-22").args(flags.split(' ')).current_dir(folder).output().expect("clang starts");
        assert!(linked.status.success(), "{}", String::from_utf8_lossy(&linked.stderr));
        let (inputs, mut records) = (File::open(folder.join("inputs")).unwrap(), Vec::new());
        // The next process reads on from where the last one died.
        while records.len() < trials.len() {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("ulimit -c 0; exec timeout 120 {} ./program", self.harness.emulator)]);
            let done = shell.current_dir(folder).stdin(inputs.try_clone().unwrap()).output().expect("sh starts");
            assert!(matches!(done.status.code(), None | Some(0 | 129..)), "{}", String::from_utf8_lossy(&done.stderr));
            records.extend(done.stdout.chunks(trials[0].before.len()).map(|record| Some(record.to_vec())));
            records.extend((!done.status.success()).then_some(None));
        }
        records
    }

    /// What differs. Where floats are computed, any NaN will do for another.
    fn difference(&self, trial: &Trial, found: &[u8], has_floats: bool) -> Option<String> {
        let number = |record: &[u8], at: usize| {
            let bytes = record[at..][..SLOT].try_into().unwrap();
            if self.features.has(Features::BIG_ENDIAN) {
                u128::from_be_bytes(bytes)
            } else {
                u128::from_le_bytes(bytes)
            }
        };
        let is_wrong = |&at: &usize| {
            let [expected, found, undefined] =
                [&trial.after[..], found, &trial.undefined].map(|record| number(record, at));
            let lanes = [Ty::F32, Ty::F64].into_iter().flat_map(|ty| (0..128 / ty.bits()).map(move |at| (ty, at)));
            let is_nan = |value, (ty, at): (Ty, u32)| float(lane(value, ty, at), ty.bits()).is_ok_and(f64::is_nan);
            let nans = lanes.filter(|&lane| has_floats && is_nan(expected, lane) && is_nan(found, lane));
            (expected ^ found) & !nans.fold(undefined, |all, (ty, at)| all | ones(ty.bits()) << (at * ty.bits())) != 0
        };
        // A double in a pair has its low half in one slot, and in the next what makes it a NaN.
        let is_low_half_of_nan = |at: usize| {
            let is_nan =
                |record: &[u8]| f64::from_bits((number(record, at + SLOT) << 32 | number(record, at)) as u64).is_nan();
            has_floats && at >= ARENA.end && at + SLOT < found.len() && is_nan(&trial.after) && is_nan(found)
        };
        let at = (0..found.len()).step_by(SLOT).find(|at| is_wrong(at) && !is_low_half_of_nan(*at))?;
        let name = |at: usize| match at.checked_sub(ARENA.end) {
            Some(offset) => &*self.target[self.registers[offset / SLOT]].name,
            None if at == 0 => "the branch",
            None => "memory",
        };
        let [before, expected, found] = [&trial.before[..], &trial.after, found].map(|record| number(record, at));
        Some(format!("{} was {before:#x}; the meaning gives {expected:#x}, and the machine {found:#x}", name(at)))
    }
}

fn module_of(target: &Description, functions: usize) -> Module {
    let text = (0..functions).map(|case| format!("define void @case{case}() {{\n  unreachable\n}}\n"));
    crate::ir::read_module(Source::new("cases.ll", text.collect()), |_| Ok(&target.layout)).unwrap()
}

/// Gives a line for each instruction whose meaning is wrong or could not be tried.
fn faults(harness: &Harness, target: &Target) -> Vec<String> {
    let description = &*target.description;
    let features =
        Features(u64::MAX).with(Features::PIC, false).with(Features::BIG_ENDIAN, description.layout.starts_with('E'));
    let registers = harness.registers(description);
    let mut subject = Subject { harness, target: description, features, registers, dice: Dice::new(1) };
    let is_testable = |info: &Instruction| {
        let exists =
            |&register: &PhysReg| subject.is_in_state(register) || !harness.is_scratch(&description[register].name);
        is_tested(description, info)
            && !harness.untried.contains(&&*info.name)
            && info.reads.iter().all(exists)
            && !info.operands.iter().any(|operand| operand.kind == Kind::Symbol)
    };
    let opcodes: Vec<_> = description.instructions.ids().filter(|&opcode| is_testable(&description[opcode])).collect();
    let options = EmitOptions { format: Format::Object, features, ..EmitOptions::default() };
    let module = module_of(description, CHOICES * opcodes.len());
    let emitter = Emitter::new(&module, description, target.hooks.emit, options).unwrap();
    let (mut functions, mut pieces) = (Vec::new(), Vec::new());
    for &opcode in &opcodes {
        for _ in 0..CHOICES {
            let choose = |_| {
                let operands = subject.operands(&description[opcode])?;
                let function = subject.case(GlobalId(functions.len() as u32), opcode, &operands);
                Some((emitter.function(&subject.expanded(function.clone()), &mut Default::default()).ok()?, function))
            };
            let (piece, function) =
                (0..TRIES).find_map(choose).unwrap_or_else(|| panic!("no operands suit {}", description[opcode].name));
            pieces.push(piece);
            functions.push(function);
        }
    }
    let (env, mut output, mut log) =
        (Env { target: description, module: &module, log: Log::default() }, Vec::new(), Vec::new());
    let settings = Settings { is_tracing: false, on_undefined: OnUndefined::Stop, most_instructions: 0 };
    let mut machine = Machine::new(&env, &functions, settings, &mut output, &mut log).unwrap();
    let states = STATES * std::env::var("MEANING_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let cases = (0..functions.len()).flat_map(|case| std::iter::repeat_n(case, states));
    let trials: Vec<_> = cases.filter_map(|case| subject.trial(&mut machine, case)).collect();
    let folder = tempfile::tempdir().unwrap();
    let records = subject.really(folder.path(), &emitter.finish(pieces).unwrap(), functions.len(), &trials);
    let (mut wrong, mut compared) = (BTreeMap::new(), BTreeSet::new());
    for (trial, record) in trials.iter().zip(records) {
        let (function, opcode) = (&functions[trial.case], opcodes[trial.case / CHOICES]);
        let computes_floats = |&(expr, _): &(ExprId, bool)| {
            let node = description.exprs.nodes[expr];
            node.ty.is_float()
                && matches!(node.kind, ExprKind::Op(op) if op.name().starts_with('f') && !matches!(op, Op::FNeg | Op::FAbs | Op::FCopySign))
        };
        let difference = match record {
            Some(record) if record == trial.after => None,
            Some(record) => subject.difference(
                trial,
                &record,
                parts_of(description, &description[opcode]).iter().any(computes_floats),
            ),
            None if description[opcode].is(Traits::TRAPS) => continue,
            None => Some("the machine faults".into()),
        };
        compared.insert(opcode);
        if let Some(difference) = difference {
            let text = crate::mir_text::show(function, &env, function.first(Block(0)).unwrap());
            wrong.entry(opcode).or_insert_with(|| format!("{text}: {difference}"));
        }
    }
    println!("{}: {} instructions compared in {} runs", harness.target, compared.len(), trials.len());
    let meaningless = description.instructions.iter().filter(|info| info.meaning.is_empty() && !info.syntax.is_empty());
    println!("  no meaning: {}", meaningless.map(|info| &*info.name).collect::<Vec<_>>().join(" "));
    let untried = opcodes.iter().filter(|opcode| !compared.contains(opcode));
    wrong.into_values().chain(untried.map(|&opcode| format!("{} never ran", description[opcode].name))).collect()
}

#[test]
fn meanings_are_those_of_the_machines() {
    let of_one = |harness: &Harness| faults(harness, &Target::built_in(harness.target).unwrap());
    let all: Vec<_> = HARNESSES
        .iter()
        .flat_map(|harness| of_one(harness).into_iter().map(|fault| format!("{}: {fault}", harness.target)))
        .collect();
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn a_wrong_meaning_and_an_unlisted_write_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let text = r#"lowr-target 1
        include "riscv32.target"
        instruction WRONG(def rd: gpr, a: gpr, b: gpr) { encoding R(0, b, a, 2, rd, 0x33); meaning rd = zext(ult(a, b)); manual }
        instruction SILENT(a: gpr) { encoding I(1, a, 0, 5, 0x13); meaning prefetch(a, 0); manual }"#;
    std::fs::write(folder.path().join("t.target"), text).unwrap();
    let found = faults(&HARNESSES[4], &Target::from_file(&folder.path().join("t.target")).unwrap());
    assert!(found.len() == 2 && found[0].contains("WRONG") && found[1].contains(": x5 was"), "{found:?}");
}
