//! Turns a pass's variables into SSA form.
//!
//! Each assignment gets a register of its own. Every block that a variable is live into gets a candidate PHI, and
//! candidates that choose between no two different values are dropped until none is left.

use crate::analysis::Cfg;
use crate::description::Opcode;
use crate::mir::{Block, Env, Function, Inst, Operand, VReg};
use crate::mir_text;
use crate::support::{BitSet, Result};
use rustc_hash::FxHashMap;

/// What a variable holds at some point.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Assigned(VReg),
    /// Whatever enters a block: an index into `Renamer::candidates`.
    Entering(usize),
}

struct Candidate {
    variable: VReg,
    block: Block,
    /// An instruction that reads it.
    reader: Inst,
    /// One for each predecessor.
    inputs: Vec<Value>,
    /// Itself, until it is found to be another value.
    value: Value,
}

#[derive(Default)]
struct Renamer {
    last_assignments: FxHashMap<(VReg, Block), VReg>,
    entering: FxHashMap<(VReg, Block), usize>,
    candidates: Vec<Candidate>,
    /// Each operand that reads a variable.
    reads: Vec<(Inst, usize, Value)>,
}

pub(super) fn place_phis(function: &mut Function, env: &Env, variables: &BitSet<VReg>) -> Result<()> {
    if variables.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    let mut renamer = Renamer::default();
    renamer.rename_assignments(function, variables);
    renamer.connect(function, env, &cfg)?;
    while renamer.drop_trivial() {}
    renamer.materialise(function, &cfg);
    Ok(())
}

impl Renamer {
    /// The value of a variable after the assignments that have been seen in a block.
    fn current(&mut self, variable: VReg, block: Block, reader: Inst) -> Value {
        if let Some(&register) = self.last_assignments.get(&(variable, block)) {
            return Value::Assigned(register);
        }
        Value::Entering(*self.entering.entry((variable, block)).or_insert_with(|| {
            let index = self.candidates.len();
            self.candidates.push(Candidate {
                variable,
                block,
                reader,
                inputs: Vec::new(),
                value: Value::Entering(index),
            });
            index
        }))
    }

    fn rename_assignments(&mut self, function: &mut Function, variables: &BitSet<VReg>) {
        let mut phi_inputs = Vec::new();
        for inst in function.all_insts().collect::<Vec<_>>() {
            let block = function.block_of(inst);
            // Backward, so that an instruction's reads come before its definitions.
            for index in (0..function.operands(inst).len()).rev() {
                let Some(operand) = function.operands(inst)[index].as_reg() else { continue };
                let Some(variable) = operand.reg.virt().filter(|&register| variables.contains(register)) else {
                    continue;
                };
                if operand.is_def() {
                    let register = function.new_vreg(function[variable].class);
                    rename(function, inst, index, register);
                    self.last_assignments.insert((variable, block), register);
                } else if function[inst].opcode == Opcode::PHI {
                    phi_inputs.extend(
                        function.operands(inst)[index + 1].as_block().map(|from| (inst, index, variable, from)),
                    );
                } else {
                    let value = self.current(variable, block, inst);
                    self.reads.push((inst, index, value));
                }
            }
        }
        for (phi, index, variable, from) in phi_inputs {
            let value = self.current(variable, from, phi);
            self.reads.push((phi, index, value));
        }
    }

    /// Gives each candidate its inputs, which may take more candidates.
    fn connect(&mut self, function: &Function, env: &Env, cfg: &Cfg) -> Result<()> {
        let mut done = 0;
        while let Some(&Candidate { variable, block, reader, .. }) = self.candidates.get(done) {
            if block == function.entry() {
                let (name, text) = (mir_text::show_reg(env, variable), mir_text::show(function, env, reader));
                return Err(env
                    .error_at(
                        function[reader].origin,
                        format!("`{text}` can read the variable {name} before it is assigned"),
                    )
                    .with_help("assign it on every path; if any value will do, use IMPLICIT_DEF"));
            }
            let inputs = cfg.predecessors(block).iter().map(|&from| self.current(variable, from, reader)).collect();
            self.candidates[done].inputs = inputs;
            done += 1;
        }
        Ok(())
    }

    fn resolve(&mut self, start: Value) -> Value {
        let next =
            |renamer: &Self, value| if let Value::Entering(at) = value { renamer.candidates[at].value } else { value };
        let mut end = start;
        while next(self, end) != end {
            end = next(self, end);
        }
        let mut value = start;
        while let Value::Entering(at) = value
            && value != end
        {
            value = std::mem::replace(&mut self.candidates[at].value, end);
        }
        end
    }

    /// Returns whether any candidate was dropped. Later ones tend to lie nearer the assignments, so they go first.
    fn drop_trivial(&mut self) -> bool {
        let mut has_dropped = false;
        for index in (0..self.candidates.len()).rev() {
            let own = Value::Entering(index);
            if self.candidates[index].value != own {
                continue;
            }
            let mut inputs = std::mem::take(&mut self.candidates[index].inputs);
            inputs.iter_mut().for_each(|input| *input = self.resolve(*input));
            let mut others = inputs.iter().filter(|&&input| input != own);
            if let Some(&only) = others.next().filter(|&first| others.all(|other| other == first)) {
                self.candidates[index].value = only;
                has_dropped = true;
            }
            self.candidates[index].inputs = inputs;
        }
        has_dropped
    }

    fn materialise(mut self, function: &mut Function, cfg: &Cfg) {
        let is_kept = |&index: &usize| self.candidates[index].value == Value::Entering(index);
        let kept: Vec<_> = (0..self.candidates.len()).filter(is_kept).collect();
        let mut phis = Vec::new();
        for index in kept {
            let register = function.new_vreg(function[self.candidates[index].variable].class);
            self.candidates[index].value = Value::Assigned(register);
            phis.push((index, register));
        }
        for (index, register) in phis {
            let Candidate { block, reader, .. } = self.candidates[index];
            let mut operands = vec![Operand::def(register)];
            for (input, &from) in
                std::mem::take(&mut self.candidates[index].inputs).into_iter().zip(cfg.predecessors(block))
            {
                operands.extend([Operand::read(self.register(input)), Operand::Block(from)]);
            }
            function.insert(function.start_of(block), Opcode::PHI, &operands, function[reader].origin);
        }
        for (inst, index, value) in std::mem::take(&mut self.reads) {
            rename(function, inst, index, self.register(value));
        }
    }

    fn register(&mut self, value: Value) -> VReg {
        match self.resolve(value) {
            Value::Assigned(register) => register,
            Value::Entering(_) => unreachable!("each candidate was either dropped or given a register"),
        }
    }
}

fn rename(function: &mut Function, inst: Inst, index: usize, register: VReg) {
    if let Some(operand) = function.operands_mut(inst)[index].as_reg_mut() {
        operand.reg = register.into();
    }
}
