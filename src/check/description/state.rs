//! Evaluates patterns and meanings on concrete registers and memory.
//!
//! Undefined bits are not tracked but filled. Instructions get noise there, so a result that depends on them comes out
//! wrong. A pattern is evaluated with each kind of fill, and promises only the bits that stay the same.

use super::inputs::Dice;
use crate::check::arithmetic::{Gap, Types, Value, apply, compute, from_lanes, lane, ones, plain_operator};
use crate::description::{Description, ExprId, ExprKind, Features, Op, PhysReg, Ty};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The error says why a rule cannot be checked. What follows a colon is particular to that rule.
pub(super) type Checkable<T> = Result<T, String>;

/// What an evaluation did besides giving a value.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Effects {
    pub stored: BTreeMap<u128, u8>,
    /// A jump, call, return or trap, with its destination.
    pub transfer: Option<(Op, u128)>,
}

pub(super) struct State<'a> {
    pub target: &'a Description,
    pub dice: Dice,
    /// What undefined bits hold; `None` for noise.
    pub fill: Option<u128>,
    /// Whether a scalar operation had no defined result.
    pub is_poisoned: bool,
    /// The bytes that both sides start from, chosen when they are first read.
    pub memory: BTreeMap<u128, u8>,
    pub effects: Effects,
    /// Stores wait for the end of their instruction.
    pending: Vec<(u128, u8)>,
    /// By the widest register that contains each.
    registers: BTreeMap<u16, u128>,
}

impl<'a> State<'a> {
    pub fn new(target: &'a Description, dice: Dice) -> Self {
        let (memory, effects, pending, registers) = Default::default();
        State { target, dice, fill: None, is_poisoned: false, memory, effects, pending, registers }
    }

    pub fn undefined(&mut self) -> u128 {
        self.fill.unwrap_or_else(|| self.dice.noise())
    }

    /// The low `bits` of a value, with undefined bits above them.
    pub fn padded(&mut self, value: u128, bits: u32) -> u128 {
        value & ones(bits) | self.undefined() & !ones(bits)
    }

    /// The contents of the widest register around this one, and where this one starts in them.
    fn container(&mut self, register: PhysReg) -> (&mut u128, u32) {
        let target = self.target;
        let widest =
            target[register].supers.iter().copied().rfind(|&wide| target[wide].bits <= 128).unwrap_or(register);
        let index = target[widest].subs.iter().find(|sub| sub.1 == register);
        let contents = self.registers.entry(widest.0).or_insert_with(|| self.dice.noise());
        (contents, index.map_or(0, |&(index, _)| target[index].offset))
    }

    pub fn read(&mut self, register: PhysReg) -> u128 {
        if register == PhysReg::NONE || register == self.target.zero {
            return 0;
        }
        let (&mut contents, offset) = self.container(register);
        self.padded(contents >> offset, self.target[register].bits)
    }

    pub fn write(&mut self, register: PhysReg, value: u128) {
        let mask = ones(self.target[register].bits);
        let (contents, offset) = self.container(register);
        *contents = *contents & !(mask << offset) | (value & mask) << offset;
    }

    /// Each byte's address, with the place of its bits in the value.
    fn bytes(&self, address: u128, ty: Ty) -> impl Iterator<Item = (u128, u32)> + use<> {
        let (is_big, wrap) = (self.target.layout.starts_with('E'), ones(self.target.pointer.bits()));
        let (count, size) = (ty.bytes(), ty.element().bytes());
        let place = move |at: u32| if is_big { at - at % size + size - 1 - at % size } else { at };
        (0..count).map(move |at| (address.wrapping_add(at.into()) & wrap, 8 * place(at)))
    }

    fn load(&mut self, address: u128, ty: Ty) -> u128 {
        let fresh = self.dice.value(ty);
        self.bytes(address, ty).fold(0, |value, (at, shift)| {
            let first = *self.memory.entry(at).or_insert((fresh >> shift) as u8);
            value | u128::from(self.effects.stored.get(&at).copied().unwrap_or(first)) << shift
        })
    }

    fn store(&mut self, address: u128, ty: Ty, value: u128) {
        self.pending.extend(self.bytes(address, ty).map(|(at, shift)| (at, (value >> shift) as u8)));
    }

    pub fn finish_stores(&mut self) {
        self.effects.stored.extend(self.pending.drain(..));
    }

    /// The value has no bits beyond its type's.
    pub fn evaluate(&mut self, expr: ExprId, variables: &[u128]) -> Checkable<u128> {
        let (target, node) = (self.target, self.target.exprs.nodes[expr]);
        if node.ty.bits() > 128 {
            return Err("a value has more than 128 bits".into());
        }
        let arguments = target.exprs.arguments(expr);
        let value = match node.kind {
            ExprKind::Const(number) if node.ty.is_vector() => from_lanes(node.ty, |_| number as u128),
            ExprKind::Const(number) => number as u128,
            ExprKind::Var(slot) => variables[usize::from(slot)],
            ExprKind::Register(register) => self.read(register),
            ExprKind::Feature(Features::BIG_ENDIAN) => target.layout.starts_with('E').into(),
            // Poison in the side that is not chosen does no harm.
            ExprKind::Op(Op::Select) if !target.exprs.nodes[arguments[0]].ty.is_vector() => {
                let side = if self.evaluate(arguments[0], variables)? != 0 { 1 } else { 2 };
                self.evaluate(arguments[side], variables)?
            }
            kind => {
                let values = arguments.iter().map(|&argument| self.evaluate(argument, variables));
                let values = values.collect::<Checkable<SmallVec<[u128; 5]>>>()?;
                match kind {
                    ExprKind::Define(define) => self.evaluate(target[define].body, &values)?,
                    ExprKind::Op(op) => {
                        let values = std::array::from_fn(|at| values.get(at).copied().unwrap_or(0));
                        let unknown = |_| format!("the check cannot compute an operator: {}.{}", op.name(), node.ty);
                        self.operate(op, expr, values).map_err(unknown)?
                    }
                    _ => return Err("a meaning consults a table or a feature".into()),
                }
            }
        };
        Ok(if node.ty == Ty::VOID { value } else { value & ones(node.ty.bits()) })
    }

    fn operate(&mut self, op: Op, expr: ExprId, [a, b, c]: [u128; 3]) -> Result<u128, Gap> {
        let types = Types::of(self.target, expr);
        let Types { result: ty, second, narrow, .. } = types;
        match op {
            Op::Load => return Ok(self.load(a, ty)),
            Op::LoadZExt | Op::LoadSExt => {
                let (extend, loaded) = (if op == Op::LoadZExt { Op::ZExt } else { Op::SExt }, self.load(a, narrow));
                return self.compute(extend, Types { first: narrow, ..types }, [loaded, 0, 0]);
            }
            Op::Store if narrow == Ty::VOID => self.store(a, second, b),
            Op::Store => self.store(a, narrow, from_lanes(narrow, |at| lane(b, second, at))),
            Op::Branch if a == 0 => {}
            Op::Branch => self.effects.transfer = Some((Op::Jump, b)),
            Op::JumpIndirect => self.effects.transfer = Some((Op::Jump, a)),
            Op::Jump | Op::Call | Op::TailCall | Op::Return | Op::Trap | Op::DebugTrap => {
                self.effects.transfer = Some((op, a));
            }
            Op::Fence | Op::Prefetch => {}
            _ if op.is_atomic() => return self.update(op, ty, [a, b, c]),
            _ => return self.compute(op, types, [a, b, c]),
        }
        Ok(0)
    }

    fn update(&mut self, op: Op, ty: Ty, [address, b, c]: [u128; 3]) -> Result<u128, Gap> {
        let old = self.load(address, ty);
        let new = match op {
            Op::AtomicSwap => b,
            Op::CompareSwap if old == b => c,
            Op::CompareSwap => old,
            _ => compute(plain_operator(op).ok_or(Gap::Unknown)?, ty.bits(), [old, b, 0])?,
        };
        self.store(address, ty, new);
        Ok(old)
    }

    fn compute(&mut self, op: Op, types: Types, arguments: [u128; 3]) -> Result<u128, Gap> {
        let Value { bits, undefined } = apply(op, types, arguments.map(Value::known)).ok_or(Gap::Unknown)?;
        if undefined == 0 {
            return Ok(bits);
        }
        self.is_poisoned |= !types.result.is_vector() && !matches!(op, Op::Undef | Op::AnyExt);
        Ok(bits & !undefined | self.undefined() & undefined)
    }
}
