//! Evaluates an instruction's meaning: once for a scalar instruction, and for each active thread in turn for any other.

use super::memory::Memory;
use super::wave::{Flow, Pause, Wave};
use crate::check::arithmetic::{Types, Value, apply, plain_operator};
use crate::description::{ExprId, ExprKind, Instruction, Kind, Op, PhysReg, Slot, Ty};
use crate::mir::{Inst, Operand};
use smallvec::SmallVec;

struct Thread<'a, 'w> {
    wave: &'a mut Wave<'w>,
    memory: &'a mut Memory,
    info: &'a Instruction,
    operands: &'a [Operand],
    number: usize,
    flow: Flow,
}

impl Wave<'_> {
    pub(super) fn apply_meaning(&mut self, memory: &mut Memory, inst: Inst) -> Result<Flow, String> {
        let (target, operands) = (self.target, self.function.operands(inst));
        let info = &target[self.function[inst].opcode];
        let is_vector = info.reads.iter().any(|&read| Some(read) == target.thread_mask) && !info.name.starts_with("S_");
        let threads: SmallVec<[usize; 32]> = if is_vector { self.active_threads()?.collect() } else { [0][..].into() };
        let mut thread = Thread { wave: self, memory, info, operands, number: 0, flow: Flow::Next };
        // The bits of a mask are gathered, since a source may be the same register.
        let mask_slot = (0..info.operands.len() as Slot)
            .find(|&slot| info.operands[usize::from(slot)].is_def && thread.is_mask(slot));
        let mut mask = Value::default();
        for number in threads {
            thread.number = number;
            let values = info.meaning.iter().map(|statement| thread.evaluate(statement.value, &[]));
            let values = values.collect::<Result<SmallVec<[Value; 2]>, _>>()?;
            info.writes.iter().filter(|&&written| Some(written) != target.thread_mask).for_each(|&written| {
                thread.wave.write(written, 0, Value::UNDEFINED);
            });
            for (statement, value) in info.meaning.iter().zip(values) {
                match statement.destination.map(|to| target.exprs.nodes[to].kind) {
                    Some(ExprKind::Var(slot)) if Some(slot) == mask_slot => {
                        mask.bits |= (value.bits & 1) << number;
                        mask.undefined |= (value.undefined & 1) << number;
                    }
                    Some(ExprKind::Var(slot)) => thread.wave.write(register(operands, slot), number, value),
                    Some(ExprKind::Register(register)) => thread.wave.write(register, number, value),
                    _ => {}
                }
            }
        }
        mask_slot.into_iter().for_each(|slot| thread.wave.write(register(operands, slot), 0, mask));
        Ok(thread.flow)
    }
}

fn register(operands: &[Operand], slot: Slot) -> PhysReg {
    operands[usize::from(slot)].as_reg().and_then(|operand| operand.reg.phys()).unwrap_or_default()
}

impl Thread<'_, '_> {
    fn is_mask(&self, slot: Slot) -> bool {
        matches!(self.info.operands[usize::from(slot)].kind, Kind::Register(class) if &*self.wave.target[class].name == "sreg_1")
    }

    fn operand(&self, slot: Slot) -> Value {
        let value = match self.operands[usize::from(slot)] {
            Operand::Imm(number) => return Value::known(number as u128),
            Operand::Reg(operand) if !operand.reads() => return Value::UNDEFINED,
            Operand::Reg(_) if &*self.wave.target[register(self.operands, slot)].name == "sgpr_null" => Value::known(0),
            Operand::Reg(_) => self.wave.read(register(self.operands, slot), self.number),
            _ => return Value::UNDEFINED,
        };
        match self.info.address {
            Some((_, first)) if first == slot => {
                Value { bits: value.bits.wrapping_add(self.operand(slot + 1).bits), ..value }
            }
            _ if self.is_mask(slot) => {
                Value { bits: value.bits >> self.number & 1, undefined: value.undefined >> self.number & 1 }
            }
            _ => value,
        }
    }

    /// Within a `define`, variables are its `arguments`.
    fn evaluate(&mut self, expr: ExprId, arguments: &[Value]) -> Result<Value, String> {
        let target = self.wave.target;
        let (node, children) = (target.exprs.nodes[expr], target.exprs.arguments(expr));
        if node.ty.bits() > 128 {
            return Err("the interpreter has no values of more than 128 bits".into());
        }
        let mut values = [Value::default(); 3];
        for (value, &child) in values.iter_mut().zip(children) {
            *value = self.evaluate(child, arguments)?;
        }
        let value = match node.kind {
            ExprKind::Const(number) => Value::known(number as u128),
            ExprKind::Var(slot) => arguments.get(usize::from(slot)).copied().unwrap_or_else(|| self.operand(slot)),
            ExprKind::Register(register) => self.wave.read(register, self.number),
            ExprKind::Define(define) => self.evaluate(target[define].body, &values)?,
            ExprKind::Op(op) => self.operate(op, Types::of(target, expr), values)?,
            _ => return Err("its meaning cannot be computed".into()),
        };
        Ok(if node.ty == Ty::VOID { value } else { value.cut(node.ty.bits()) })
    }

    fn operate(&mut self, op: Op, types: Types, values: [Value; 3]) -> Result<Value, String> {
        match op {
            Op::Branch if values[0].undefined != 0 => return Err("an undefined value decides this branch".into()),
            Op::Branch if values[0].bits == 0 => {}
            Op::Jump | Op::Branch => {
                self.flow = Flow::Goto(self.operands[0].as_block().ok_or("this branch names no block")?)
            }
            Op::Return => self.flow = Flow::Pause(Pause::End),
            Op::Trap => return Err("the kernel traps".into()),
            Op::Fence => {}
            _ if matches!(op, Op::Load | Op::Store) || op.is_atomic() => {
                return self
                    .access(op, types, values)
                    .map_err(|fault| format!("for thread {} of the wave, {fault}", self.number));
            }
            _ => {
                return apply(op, types, values)
                    .ok_or_else(|| format!("the interpreter cannot compute `{}`", op.name()));
            }
        }
        Ok(Value::default())
    }

    fn access(&mut self, op: Op, types: Types, [address, given, new]: [Value; 3]) -> Result<Value, String> {
        let ty = if op == Op::Store { types.second } else { types.result };
        if address.undefined != 0 {
            return Err("the address is undefined".into());
        }
        let size = ty.bytes() as usize;
        let (bytes, at) = self.memory.find(&mut self.wave.private[self.number], address.bits as u64, size)?;
        let (old, same) = (bytes.read(at, size), Types { result: ty, first: ty, second: ty, narrow: Ty::VOID });
        let stored = match op {
            Op::Load => return Ok(old),
            Op::CompareSwap if old.undefined | given.undefined != 0 => Value::UNDEFINED,
            Op::CompareSwap if old == given => new,
            Op::CompareSwap => old,
            _ => plain_operator(op).and_then(|plain| apply(plain, same, [old, given, new])).unwrap_or(given),
        };
        bytes.write(at, size, stored);
        Ok(old)
    }
}
