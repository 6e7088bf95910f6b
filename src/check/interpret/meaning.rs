//! Decodes one of the target's own instructions, by evaluating its meaning into steps.

use super::cells::{Cell, MOST_BITS};
use super::decode::{Decoded, Decoder};
use super::steps::{Exit, Transfer, Work, Written};
use crate::check::arithmetic::{Types, Value, from_lanes, ones, plain_operator};
use crate::description::{Cond, ExprId, ExprKind, Kind, Op, PhysReg, Slot, SubIndex, Traits, Ty};
use crate::mir::{Operand, RegFlags, RegOperand};
use smallvec::SmallVec;

/// What an expression's variables are, and when its effects happen.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// Those of a `define`; otherwise variables are the instruction's operands.
    arguments: Option<&'a [Cell]>,
    when: Cell,
}

impl Decoder<'_, '_> {
    pub fn meaning(&mut self) -> Decoded<()> {
        let (target, exits) = (self.target, self.out.run.exits.len());
        let info = &target[self.function[self.inst].opcode];
        let has_effect = info.is(Traits::LOADS | Traits::STORES | Traits::ORDERED | Traits::CALL | Traits::TERMINATOR);
        let has_result = !info.writes.is_empty() || info.operands.iter().any(|operand| operand.is_def);
        if info.meaning.is_empty() && (has_effect || has_result) {
            return Err(format!("the description gives `{}` no meaning", info.name));
        }
        let context = Context { arguments: None, when: self.predicate()? };
        let values = info.meaning.iter().map(|statement| self.evaluate(statement.value, context));
        let values = values.collect::<Decoded<SmallVec<[Cell; 4]>>>()?;
        let unwritten = info.predicate.map(|_| self.values_if_skipped()).transpose()?;
        // What it writes is undefined, unless its meaning says more. A branch with a delay slot only sets a register
        // aside for its long form, and the slot may still use that.
        if !info.is(Traits::DELAYED) {
            self.clobber_implicit()?;
        }
        let mut defs = info.operands.iter().enumerate().filter(|(_, operand)| operand.is_def);
        defs.try_for_each(|(at, _)| self.undefine(at))?;
        for (statement, value) in info.meaning.iter().zip(values) {
            let bits = target.exprs.nodes[statement.value].ty.bits();
            match statement.destination.map(|to| target.exprs.nodes[to].kind) {
                Some(ExprKind::Var(slot)) => self.define(slot.into(), value, bits)?,
                Some(ExprKind::Register(register)) => self.assign(self.implicit(register), value, bits)?,
                _ => {}
            }
        }
        if let Some(unwritten) = unwritten {
            self.out.undo_unless(context.when, &unwritten);
        }
        self.note_links(exits)
    }

    /// Whether the instruction does anything.
    fn predicate(&mut self) -> Decoded<Cell> {
        let Some(predicate) = self.target[self.function[self.inst].opcode].predicate else {
            return Ok(self.out.always());
        };
        let (bit, flip) = (self.operand(predicate.slot, Ty::I1)?, self.out.number((!predicate.sense).into(), 1));
        Ok(self.out.binary(Op::Xor, 1, bit, flip))
    }

    /// An `undef` on the implicit read of a definition says that nothing needs its old value. In a bundle it says so
    /// only of the value from before the bundle.
    fn values_if_skipped(&mut self) -> Decoded<Written> {
        let (function, inst) = (self.function, self.inst);
        let is_unneeded = |def: &RegOperand| {
            let is_old =
                |read: &RegOperand| read.is_implicit() && !read.is_def() && (read.reg, read.sub) == (def.reg, def.sub);
            function.registers(inst).find(is_old).is_some_and(|read| read.flags.contains(RegFlags::UNDEF))
        };
        for (at, operand) in function.operands(inst).iter().enumerate() {
            if self.before.is_none() && operand.as_reg().is_some_and(|def| def.is_def() && is_unneeded(&def)) {
                self.undefine(at)?;
            }
        }
        Ok(self.out.written.clone())
    }

    /// A return goes where its register says once the instruction itself has written, and before a delay slot does.
    fn note_links(&mut self, first_exit: usize) -> Decoded<()> {
        for at in first_exit..self.out.run.exits.len() {
            let fields = self.fields(self.target.frame.return_address.into())?;
            let held = self.out.read(&fields, None);
            if let Transfer::Leave { link, .. } = &mut self.out.run.exits[at].transfer {
                *link = held;
            }
        }
        Ok(())
    }

    /// A register that the meaning names, with the flags that MIR gives its use.
    fn implicit(&self, register: PhysReg) -> RegOperand {
        let is_it = |operand: &RegOperand| operand.is_implicit() && !operand.is_def() && operand.reg == register.into();
        let plain = RegOperand { reg: register.into(), sub: SubIndex::WHOLE, flags: RegFlags::empty() };
        self.function.registers(self.inst).find(is_it).unwrap_or(plain)
    }

    /// The value has no bits beyond its type's.
    fn evaluate(&mut self, expr: ExprId, context: Context) -> Decoded<Cell> {
        let target = self.target;
        let (node, arguments) = (target.exprs.nodes[expr], target.exprs.arguments(expr));
        if node.ty.bits() > MOST_BITS {
            return Err(format!("its meaning has a value of more than {MOST_BITS} bits"));
        }
        match (node.kind, context.arguments) {
            (ExprKind::Const(number), _) => Ok(self.number(number, node.ty)),
            (ExprKind::Var(slot), Some(values)) => Ok(self.out.cut(values[usize::from(slot)], node.ty.bits())),
            (ExprKind::Var(slot), None) => self.variable(slot, node.ty),
            (ExprKind::Register(register), _) => self.register(self.implicit(register), node.ty),
            (ExprKind::Feature(feature), _) => {
                Ok(self.number(self.function.options.features.has(feature).into(), node.ty))
            }
            (ExprKind::Table(table), _) => {
                let key = self.evaluate(arguments[0], context)?;
                let key = self.out.number_in(key).ok_or("its meaning looks a register up in a table")?;
                let entry = target[table].numbers.iter().find(|entry| entry.0 == key as i64);
                Ok(self.number(entry.ok_or("its meaning looks up a key that the table lacks")?.1, node.ty))
            }
            (ExprKind::Define(define), _) => {
                let values = self.evaluate_all(arguments, context)?;
                self.evaluate(target[define].body, Context { arguments: Some(&values), ..context })
            }
            (ExprKind::Op(Op::Select), _) if !target.exprs.nodes[arguments[0]].ty.is_vector() => {
                self.choice(expr, context)
            }
            (ExprKind::Op(op @ (Op::Jump | Op::Branch)), _) => self.branch(op, arguments, context),
            (ExprKind::Op(op), _) => {
                let (values, zero) = (self.evaluate_all(arguments, context)?, self.out.number(0, 1));
                let values = std::array::from_fn(|at| values.get(at).copied().unwrap_or(zero));
                self.operate(op, Types::of(target, expr), values, context.when)
            }
            (ExprKind::Question(_), _) => Err("its meaning asks a guard's question".into()),
        }
    }

    fn evaluate_all(&mut self, exprs: &[ExprId], context: Context) -> Decoded<SmallVec<[Cell; 5]>> {
        exprs.iter().map(|&expr| self.evaluate(expr, context)).collect()
    }

    fn number(&mut self, number: i64, ty: Ty) -> Cell {
        let bits = if ty == Ty::VOID { number as u128 } else { from_lanes(ty, |_| number as u128) };
        self.out.cells.constant(Value::known(bits))
    }

    fn register(&mut self, operand: RegOperand, ty: Ty) -> Decoded<Cell> {
        let whole = self.read(operand)?;
        let value = self.out.cut(whole, ty.bits());
        Ok(self.out.forget(value, ones(ty.bits()) & !ones(self.bits_of(operand))))
    }

    /// An address operand stands for its sum.
    fn variable(&mut self, slot: Slot, ty: Ty) -> Decoded<Cell> {
        let target = self.target;
        let variables = &target[self.function[self.inst].opcode].variables;
        let composite = variables.iter().find_map(|variable| match variable.kind {
            Kind::Composite(composite) if variable.slot == slot => Some(&target[composite]),
            _ => None,
        });
        let Some((composite, mode)) = composite.and_then(|composite| Some((composite, composite.address.as_ref()?)))
        else {
            return self.operand(slot, ty);
        };
        let parts = [Some(mode.base), Some(mode.offset), mode.index, mode.scale];
        for (at, field) in (0..).zip(&composite.fields).filter(|(at, _)| !parts.contains(&Some(*at))) {
            if self.operand_at(usize::from(slot + at))?.as_reg().is_some_and(|other| other.reg.phys().is_some()) {
                return Err(format!("the description does not say what an address's `{}` does", field.name));
            }
        }
        let (pointer, bits) = (target.pointer, target.pointer.bits());
        let [base, offset, index, scale] = parts.map(|at| at.map(|at| self.operand(slot + at, pointer)).transpose());
        let (zero, one) = (self.out.number(0, 1), self.out.always());
        let scaled = self.out.binary(Op::Mul, bits, index?.unwrap_or(zero), scale?.unwrap_or(one));
        let start = self.out.binary(Op::Add, bits, base?.unwrap_or(zero), offset?.unwrap_or(zero));
        let sum = self.out.binary(Op::Add, bits, start, scaled);
        Ok(self.out.cut(sum, ty.bits()))
    }

    fn operand(&mut self, slot: Slot, ty: Ty) -> Decoded<Cell> {
        let (index, bits) = (self.out.run.function, self.target.pointer.bits());
        let number = match self.operand_at(slot.into())? {
            Operand::Reg(register) => return self.register(register, ty),
            Operand::Imm(number) => number,
            Operand::Block(block) => self.image.block(index, block) as i64,
            Operand::Symbol { symbol, offset, modifier } => self.image.operand(index, symbol, offset, modifier)?,
            Operand::Frame(slot) => {
                let object = self.function.frame.objects[slot];
                let (base, offset) = match object.is_fixed || self.prepared.is_lowered {
                    true => (self.prepared.fixed_base(), object.offset.into()),
                    false => (self.prepared.locals_base(), self.prepared.offsets[slot].into()),
                };
                let offset = self.out.number(offset, bits);
                let address = self.out.binary(Op::Add, bits, base, offset);
                return Ok(self.out.cut(address, ty.bits()));
            }
            _ => return Err(format!("operand {slot} has no value")),
        };
        Ok(self.number(number, ty))
    }

    /// Gives the contexts in which a condition holds and does not.
    fn split<'a>(&mut self, condition: ExprId, context: Context<'a>) -> Decoded<(Cell, [Context<'a>; 2])> {
        let (ty, value) = (self.target.exprs.nodes[condition].ty, self.evaluate(condition, context)?);
        let (zero, one, unequal) = (self.out.number(0, 1), self.out.always(), self.number(Cond::Ne as i64, Ty::I64));
        let types = Types { result: Ty::I1, first: Ty::I64, second: ty, narrow: Ty::VOID };
        let holds = if ty == Ty::I1 { value } else { self.pure(Op::Compare, types, [unequal, value, zero])? };
        let fails = self.out.binary(Op::Xor, 1, holds, one);
        Ok((
            holds,
            [holds, fails].map(|side| Context { when: self.out.binary(Op::And, 1, side, context.when), ..context }),
        ))
    }

    /// Only the side that is chosen has its effects.
    fn choice(&mut self, expr: ExprId, context: Context) -> Decoded<Cell> {
        let (arguments, types) = (self.target.exprs.arguments(expr), Types::of(self.target, expr));
        let (holds, [then, otherwise]) = self.split(arguments[0], context)?;
        if let Some(settled) = self.out.number_in(holds) {
            return self.evaluate(arguments[if settled != 0 { 1 } else { 2 }], context);
        }
        let (first, second) = (self.evaluate(arguments[1], then)?, self.evaluate(arguments[2], otherwise)?);
        if types.result == Ty::VOID {
            return Ok(holds);
        }
        self.pure(Op::Select, Types { first: Ty::I1, ..types }, [holds, first, second])
    }

    fn branch(&mut self, op: Op, arguments: &[ExprId], context: Context) -> Decoded<Cell> {
        let when = if op == Op::Branch { self.split(arguments[0], context)?.1[0].when } else { context.when };
        let to = match self.target.exprs.nodes[arguments[arguments.len() - 1]].kind {
            ExprKind::Var(slot) if context.arguments.is_none() => self.operand_at(slot.into())?.as_block(),
            _ => None,
        };
        let (from, to) = (self.function.block_of(self.inst), to.ok_or("this branch names no block")?);
        let run = self.code.edge(self.out.run.function, self.function, Some(from), to);
        Ok(self.exit(when, Transfer::Goto(run)))
    }

    fn exit(&mut self, when: Cell, transfer: Transfer) -> Cell {
        self.out.run.exits.push(Exit { when, inst: Some(self.inst), transfer });
        when
    }

    fn pure(&mut self, op: Op, types: Types, arguments: [Cell; 3]) -> Decoded<Cell> {
        let unknown = || format!("the interpreter cannot compute `{}.{}`", op.name(), types.result);
        self.out.apply(op, types, arguments).ok_or_else(unknown)
    }

    fn operate(&mut self, op: Op, types: Types, [a, b, c]: [Cell; 3], when: Cell) -> Decoded<Cell> {
        let (inst, ty) = (self.inst, types.result);
        let transfer = match op {
            Op::Load => return Ok(self.out.push(Work::Load { address: a, ty, when, inst }, ty.bits())),
            Op::Store => {
                self.stores.push(Work::Store { address: a, value: b, ty: types.second, when, inst });
                return Ok(when);
            }
            Op::Fence | Op::Prefetch => return Ok(when),
            Op::JumpIndirect => Transfer::Indirect { to: a, from: self.function.block_of(inst) },
            Op::Call => Transfer::Call { to: a, back: self.return_point() },
            Op::TailCall | Op::Return => Transfer::Leave { to: (op == Op::TailCall).then_some(a), link: when },
            Op::Trap | Op::DebugTrap => Transfer::Fault { code: "trap", message: "the program traps".into() },
            _ if op.is_atomic() => return self.update(op, ty, [a, b, c], when),
            _ => return self.pure(op, types, [a, b, c]),
        };
        Ok(self.exit(when, transfer))
    }

    /// There is one thread, so an atomic operation is a load and a store.
    fn update(&mut self, op: Op, ty: Ty, [address, b, c]: [Cell; 3], when: Cell) -> Decoded<Cell> {
        let (inst, same) = (self.inst, Types { result: ty, first: ty, second: ty, narrow: Ty::VOID });
        let old = self.out.push(Work::Load { address, ty, when, inst }, ty.bits());
        let value = match plain_operator(op) {
            Some(plain) => self.pure(plain, same, [old, b, c])?,
            None if op == Op::CompareSwap => {
                let equal = self.number(Cond::Eq as i64, Ty::I64);
                let is_expected = self.pure(Op::Compare, Types { result: Ty::I1, ..same }, [equal, old, b])?;
                self.pure(Op::Select, Types { first: Ty::I1, ..same }, [is_expected, c, old])?
            }
            None => b,
        };
        self.stores.push(Work::Store { address, value, ty, when, inst });
        Ok(old)
    }
}
