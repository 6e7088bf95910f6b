//! Atomic operations: the target's own, else a compare-and-swap loop, else a library call.
//!
//! A rule for a read-modify-write must be sequentially consistent. Atomic loads and stores are plain ones between
//! fences.

use super::Location;
use crate::description::{Cond, Fence, Op, Ty};
use crate::ir::{Ordering, RmwOp};
use crate::select::Builder;
use crate::select::graph::{Operation, Value};
use smallvec::smallvec;

/// `__ATOMIC_SEQ_CST`
const SEQUENTIAL: i64 = 5;

/// Takes the address of an integer of two registers, and that of the expected value followed by the new one. Leaves the
/// old value in the expected one's place.
const SWAP_PAIR: &str = "compare_swap_pair";

impl Builder<'_> {
    pub(in crate::select) fn fence(&mut self, kind: Fence) {
        let operation = Operation::new(Op::Fence, Ty::VOID, &[self.constant(self.pointer, kind as i64)]);
        if self.is_selectable(operation) {
            self.effect(operation);
        } else if kind == Fence::Compiler {
            self.effect(Operation::new(Op::Barrier, Ty::VOID, &[]));
        } else {
            self.call_routine("__sync_synchronize", Ty::VOID, &[]);
        }
    }

    /// Whether one plain access is indivisible.
    fn is_lock_free(&mut self, ty: Ty, at: Location) -> bool {
        if !ty.bits().is_power_of_two() || ty.bits() < 8 || ty.bytes() > 1 << at.access.alignment_log2 {
            self.refuse(ty, format!("an atomic {ty} must be a power of two in size, and aligned to its size"));
        }
        ty.bits() <= self.legality.widest_int.bits()
    }

    fn swaps_pairs(&self, ty: Ty) -> bool {
        ty.bits() == 2 * self.legality.widest_int.bits() && self.has_described(SWAP_PAIR)
    }

    /// Calls `__atomic_NAME_N`, whose last argument is the ordering.
    fn call_atomic(&mut self, name: &str, ty: Ty, result: Ty, arguments: &[Value]) -> Value {
        let arguments = [arguments, &[self.constant(Ty::I32, SEQUENTIAL)]].concat();
        self.call_routine(&format!("__atomic_{name}_{}", ty.bytes()), result, &arguments)
    }

    pub(in crate::select) fn atomic_load(&mut self, ty: Ty, from: Location) -> Value {
        let int = Ty::int(ty.bits());
        if !self.is_lock_free(int, from) {
            let zero = self.constant(int, 0);
            let bits = match self.swaps_pairs(int) {
                true => self.compare_swap(from, zero, zero),
                false => self.call_atomic("load", int, int, &[from.address]),
            };
            return self.convert(Op::Bitcast, ty, bits);
        }
        if from.access.ordering == Ordering::SeqCst {
            self.fence(Fence::BeforeSequentialLoad);
        }
        let bits = self.load(int, from);
        if from.access.ordering > Ordering::Monotonic {
            self.fence(Fence::Acquire);
        }
        self.convert(Op::Bitcast, ty, bits)
    }

    pub(in crate::select) fn atomic_store(&mut self, to: Location, value: Value) {
        let int = Ty::int(self[value].ty.bits());
        let bits = self.convert(Op::Bitcast, int, value);
        if !self.is_lock_free(int, to) {
            if self.swaps_pairs(int) {
                self.update(int, to, |_, _| bits);
            } else {
                self.call_atomic("store", int, Ty::VOID, &[to.address, bits]);
            }
            return;
        }
        if to.access.ordering > Ordering::Monotonic {
            self.fence(Fence::Release);
        }
        self.store(to, bits);
        if to.access.ordering == Ordering::SeqCst {
            self.fence(Fence::Sequential);
        }
    }

    fn has_compare_swap(&mut self, ty: Ty, at: Location) -> bool {
        let any = self.undefined(ty);
        let access = self.describe(crate::mir::MemoryOperand { alignment_log2: ty.bytes().ilog2() as u8, ..at.access });
        self.is_selectable(Operation::new(Op::CompareSwap, ty, &[at.address, any, any]).with(access))
    }

    /// Gives the old value.
    pub(in crate::select) fn compare_swap(&mut self, at: Location, expected: Value, new: Value) -> Value {
        let ty = self[new].ty;
        if self.is_lock_free(ty, at) {
            if let Some(old) = self.try_access(Operation::new(Op::CompareSwap, ty, &[at.address, expected, new]), at) {
                return old;
            }
            if ty.bits() < 32 && self.has_compare_swap(Ty::I32, at) {
                return self.update(ty, at, |builder, old| {
                    let is_expected = builder.compare(Cond::Eq, old, expected);
                    builder.select(is_expected, new, old)
                });
            }
        }
        if self.swaps_pairs(ty) {
            let operands = self.temporary(2 * ty.bytes(), ty.bytes());
            let second = self.immediate(Op::Add, operands, ty.bytes().into());
            self.store_aligned(operands, expected);
            self.store_aligned(second, new);
            self.described(SWAP_PAIR, Ty::VOID, &[at.address, operands]);
            return self.load_aligned(ty, operands);
        }
        let (old, on_success) = (self.temporary(ty.bytes(), ty.bytes()), self.constant(Ty::I32, SEQUENTIAL));
        self.store_aligned(old, expected);
        self.call_atomic("compare_exchange", ty, Ty::VOID, &[at.address, old, new, on_success]);
        self.load_aligned(ty, old)
    }

    /// Gives the old value.
    pub(in crate::select) fn read_modify_write(&mut self, kind: RmwOp, at: Location, operand: Value) -> Value {
        let ty = self[operand].ty;
        let (op, atomic) = match kind {
            RmwOp::Sub => {
                let negated = self.negate(operand);
                return self.read_modify_write(RmwOp::Add, at, negated);
            }
            RmwOp::Xchg => (None, Some(Op::AtomicSwap)),
            RmwOp::Add => (Some(Op::Add), Some(Op::AtomicAdd)),
            RmwOp::And => (Some(Op::And), Some(Op::AtomicAnd)),
            RmwOp::Or => (Some(Op::Or), Some(Op::AtomicOr)),
            RmwOp::Xor => (Some(Op::Xor), Some(Op::AtomicXor)),
            RmwOp::Max => (Some(Op::SMax), Some(Op::AtomicSMax)),
            RmwOp::Min => (Some(Op::SMin), Some(Op::AtomicSMin)),
            RmwOp::UMax => (Some(Op::UMax), Some(Op::AtomicUMax)),
            RmwOp::UMin => (Some(Op::UMin), Some(Op::AtomicUMin)),
            RmwOp::Nand => (Some(Op::And), None),
            RmwOp::FAdd => (Some(Op::FAdd), None),
            RmwOp::FSub => (Some(Op::FSub), None),
            RmwOp::FMax => (Some(Op::FMaxNum), None),
            RmwOp::FMin => (Some(Op::FMinNum), None),
            RmwOp::USubSat => (Some(Op::USubSat), None),
            RmwOp::FMaximum | RmwOp::FMinimum | RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => (None, None),
        };
        let int = Ty::int(ty.bits());
        let atomic = atomic.filter(|_| self.is_lock_free(int, at));
        if let Some(old) = atomic.and_then(|op| self.try_access(Operation::new(op, ty, &[at.address, operand]), at)) {
            return old;
        }
        let old = self.update(int, at, |builder, old| {
            let old = builder.convert(Op::Bitcast, ty, old);
            let new = match op {
                Some(op) => builder.binary(op, old, operand),
                None => builder.updated(kind, old, operand),
            };
            if kind == RmwOp::Nand { builder.not(new) } else { builder.convert(Op::Bitcast, int, new) }
        });
        self.convert(Op::Bitcast, ty, old)
    }

    /// The new value, for the kinds of update that are no operator.
    fn updated(&mut self, kind: RmwOp, old: Value, operand: Value) -> Value {
        let (holds, yes, no) = match kind {
            RmwOp::FMaximum => return self.float_extreme(Cond::FOgt, true, old, operand),
            RmwOp::FMinimum => return self.float_extreme(Cond::FOlt, true, old, operand),
            RmwOp::UIncWrap => {
                (self.compare(Cond::Ult, old, operand), self.immediate(Op::Add, old, 1), self.constant(self[old].ty, 0))
            }
            RmwOp::UDecWrap => {
                let less = self.immediate(Op::Add, old, -1);
                (self.compare(Cond::Ult, less, operand), less, operand)
            }
            RmwOp::USubCond => (self.compare(Cond::Uge, old, operand), self.binary(Op::Sub, old, operand), old),
            _ => return operand,
        };
        self.select(holds, yes, no)
    }

    /// Replaces an integer by `change` of it, trying until nothing has come between. Gives the old value.
    fn update(&mut self, ty: Ty, at: Location, change: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        let is_in_word = !self.has_compare_swap(ty, at) && self.has_compare_swap(Ty::I32, at);
        let word = if is_in_word { self.word_around(at, ty) } else { None };
        let (whole, at) = word.as_ref().map_or((ty, at), |word| (word.ty, word.at));
        // A stale or torn guess only costs a round.
        let first = Location { access: crate::mir::MemoryOperand { ordering: Ordering::NotAtomic, ..at.access }, ..at };
        let guess = self.load(whole, first);
        let old = self.repeat(&[guess], |builder, state| {
            let old = word.as_ref().map_or(state[0], |word| builder.field_of(word, state[0]));
            let new = change(builder, old);
            let new = word.as_ref().map_or(new, |word| builder.with_field(word, state[0], new));
            let found = builder.compare_swap(at, state[0], new);
            (builder.compare(Cond::Ne, found, state[0]), smallvec![found])
        })[0];
        word.map_or(old, |word| self.field_of(&word, old))
    }
}
