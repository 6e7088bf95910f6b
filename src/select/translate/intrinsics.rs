//! Intrinsics, but for the floating-point ones.

use super::Translator;
use crate::description::{Cond, Op, Ty};
use crate::ir::{self, CallId, InstructionId, Intrinsic};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Detail, Operation, Value};
use crate::select::legalise::Bulk;

/// The operator that an intrinsic is, with as many of its arguments as the operator takes.
fn as_operator(intrinsic: Intrinsic, zero_is_poison: bool) -> Option<Op> {
    Some(match intrinsic {
        Intrinsic::SAddSat => Op::SAddSat,
        Intrinsic::UAddSat => Op::UAddSat,
        Intrinsic::SSubSat => Op::SSubSat,
        Intrinsic::USubSat => Op::USubSat,
        Intrinsic::SMin => Op::SMin,
        Intrinsic::SMax => Op::SMax,
        Intrinsic::UMin => Op::UMin,
        Intrinsic::UMax => Op::UMax,
        Intrinsic::Abs => Op::Abs,
        Intrinsic::Ctpop => Op::Popcount,
        Intrinsic::Ctlz if zero_is_poison => Op::ClzNonzero,
        Intrinsic::Cttz if zero_is_poison => Op::CtzNonzero,
        Intrinsic::Ctlz => Op::Clz,
        Intrinsic::Cttz => Op::Ctz,
        Intrinsic::Bswap => Op::Bswap,
        Intrinsic::Bitreverse => Op::BitReverse,
        Intrinsic::Fshl => Op::FunnelL,
        Intrinsic::Fshr => Op::FunnelR,
        Intrinsic::PtrMask => Op::And,
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn intrinsic(&mut self, id: InstructionId, intrinsic: Intrinsic, site: CallId) -> Value {
        use Intrinsic::*;
        let (sources, ty) = (self.body.operands(id), self.ty(self.body.instructions[id].ty));
        if intrinsic == ExceptionTypeId {
            let number = self.type_number(sources[0]);
            return self.builder.constant(ty, number.into());
        }
        let arguments: Values = sources.iter().map(|&source| self.value(source)).collect();
        let [a, b, c] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(Value::NONE));
        let is_set = |at: usize| sources.get(at).is_some_and(|&flag| self.body.bits(flag) == Some(1));
        if let Some(op) = as_operator(intrinsic, is_set(1)) {
            return self.builder.make(Operation::new(op, ty, &arguments[..op.arity()]));
        }
        let builder = &mut self.builder;
        match intrinsic {
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow | SMulWithOverflow
            | UMulWithOverflow => builder.with_overflow(intrinsic, a, b),
            SShlSat | UShlSat => builder.shift_saturating(intrinsic == SShlSat, a, b),
            SCmp => builder.three_way(Cond::Sgt, Cond::Slt, ty, a, b),
            UCmp => builder.three_way(Cond::Ugt, Cond::Ult, ty, a, b),
            Reduce(kind) if b == Value::NONE => builder.reduce(kind, a),
            Reduce(kind) if self.body.instructions[id].flags.contains(crate::ir::Flags::REASSOC) => {
                let rest = builder.reduce(kind, b);
                builder.reduction_step(kind, a, rest)
            }
            Reduce(kind) => builder.reduce_in_order(kind, a, b),
            Math(function) => {
                let results = self.leaves_of(self.body.instructions[id].ty);
                self.maths(function, &results, &arguments)
            }
            FpToSiSat | FpToUiSat => builder.lane_by_lane(ty, &[a], |builder, lane| {
                builder.convert_saturating(intrinsic == FpToSiSat, ty.element(), lane[0])
            }),
            IsFpClass => builder.is_in_classes(a, self.body.bits(sources[1]).unwrap_or(0)),
            LoadRelative => {
                let offset = builder.resize(Op::SExt, ty, b);
                let entry = builder.binary(Op::Add, a, offset);
                let distance = builder.load_aligned(Ty::I32, entry);
                let distance = builder.convert(Op::SExt, ty, distance);
                builder.binary(Op::Add, a, distance)
            }
            FrameAddress | ReturnAddress => self.walk_frames(intrinsic, self.body.bits(sources[0]).unwrap_or(0)),
            ThreadPointer => builder.make(Operation::new(Op::ThreadPointer, ty, &[])),
            StackSave => builder.stack_pointer(),
            Expect | Identity | ThreadLocalAddress => a,
            ObjectSize => builder.constant(ty, if is_set(1) { 0 } else { -1 }),
            IsConstant => builder.truth(builder[a].op == Op::Const),
            Allow => builder.truth(true),
            FixedPoint { divides, is_signed, saturates } => {
                builder.fixed_point(divides, is_signed, saturates, [a, b], self.body.bits(sources[2]).unwrap_or(0))
            }
            CarrylessMul => builder.carryless_product(a, b),
            FromHalfBits => {
                let half = builder.convert(Op::Bitcast, Ty::F16, a);
                builder.convert(Op::FExt, ty, half)
            }
            ToHalfBits => {
                let half = builder.convert(Op::FNarrow, Ty::F16, a);
                builder.convert(Op::Bitcast, ty, half)
            }
            Strict(kind) => self.strict(kind, ty, &arguments),
            Masked(kind) => self.masked(kind, site, [a, b, c]),
            Vector(kind) => self.rearrange(kind, id, site, &arguments),
            ReadCycleCounter
            | ReadSteadyCounter
            | ClearCache
            | AddressOfReturnAddress
            | UnwindInit
            | CallFrameAddress
            | ReadRegister(_)
            | WriteRegister(_) => builder.ask_machine(intrinsic, ty, &arguments),
            Other(index) => self.other_intrinsic(index, self.body.instructions[id].ty, &arguments),
            _ => {
                self.intrinsic_effect(intrinsic, site, [a, b, c], is_set(3));
                Value::NONE
            }
        }
    }

    fn intrinsic_effect(&mut self, intrinsic: Intrinsic, site: CallId, [a, b, c]: [Value; 3], is_volatile: bool) {
        use Intrinsic::*;
        let location = |address, at: usize| {
            let align = self.body.call_parameters(site).get(at).and_then(|parameter| parameter.align);
            self.builder.accessed(
                address,
                ir::Access { align: align.unwrap_or(ir::Align::BYTE), volatile: is_volatile, ..Default::default() },
            )
        };
        let (first, second, builder) = (location(a, 0), location(b, 1), &mut self.builder);
        match intrinsic {
            Memcpy | MemcpyInline => builder.bulk(Bulk::Copy, first, second, c, intrinsic == Memcpy),
            Memset | MemsetInline => builder.bulk(Bulk::Fill, first, second, c, intrinsic == Memset),
            Memmove => builder.bulk(Bulk::Move, first, second, c, true),
            StackRestore => builder.set_stack_pointer(a),
            VaStart => match &self.variadic {
                Some((used, saved)) => builder.hooks.va_start(builder, a, used, *saved),
                None => _ = builder.refuse(Ty::VOID, "`va_start` is used in a function that is not variadic".into()),
            },
            VaCopy => {
                let (alignment, size) = (builder.pointer.bytes(), builder.hooks.va_list_size(builder.pointer));
                let size = builder.constant(builder.pointer, size.into());
                builder.bulk(Bulk::Copy, builder.location(a, alignment), builder.location(b, alignment), size, false);
            }
            Prefetch => _ = builder.effect_if_selectable(Operation::new(Op::Prefetch, Ty::VOID, &[a, c])),
            Trap | DebugTrap | UbsanTrap => {
                let ops = [Op::DebugTrap, Op::Trap].into_iter().skip(usize::from(intrinsic != DebugTrap));
                if !ops.into_iter().any(|op| builder.effect_if_selectable(Operation::new(op, Ty::VOID, &[]))) {
                    builder.call_routine("abort", Ty::VOID, &[]);
                }
            }
            LifetimeStart | LifetimeEnd => {
                if let (Detail::Slot(slot), true) = (builder[a].detail, builder.optimise) {
                    let op = if intrinsic == LifetimeStart { Op::LifetimeStart } else { Op::LifetimeEnd };
                    builder.effect(Operation::new(op, Ty::VOID, &[]).with(Detail::Slot(slot)));
                }
            }
            VaEnd => {}
            other => unreachable!("{other:?} has a result"),
        }
    }

    /// Outer frames can be found only where each frame pointer leads to the one saved before it, under the return
    /// address.
    pub(super) fn walk_frames(&mut self, intrinsic: Intrinsic, depth: u64) -> Value {
        let (builder, wants_frame) = (&mut self.builder, intrinsic == Intrinsic::FrameAddress);
        let (frame, pointer, size) = (&builder.target.frame, builder.pointer, builder.pointer.bytes());
        if depth > 0 && !frame.return_address_is_pushed && !frame.is_chained || depth > 1024 {
            return builder.refuse(pointer, format!("{} cannot find a frame {depth} levels up", builder.target.name));
        }
        if depth == 0 && !wants_frame {
            if !frame.return_address_is_pushed {
                return self.return_address;
            }
            let slot = builder.stack_argument(u64::from(size).wrapping_neg(), size.into(), size, false);
            return builder.load_aligned(pointer, slot);
        }
        builder.function.frame.is_address_taken = true;
        let own = builder.read_register(pointer, frame.frame_pointer);
        let link = if frame.is_chained { -2 } else { 0 };
        let mut word_at = |frame: Value, index: i64| {
            let address = builder.immediate(Op::Add, frame, index * i64::from(size));
            builder.load_aligned(pointer, address)
        };
        let found = (0..depth).fold(own, |inner, _| word_at(inner, link));
        if wants_frame { found } else { word_at(found, link + 1) }
    }
}

impl Builder<'_> {
    fn effect_if_selectable(&mut self, operation: Operation) -> bool {
        self.is_selectable(operation).then(|| self.effect(operation)).is_some()
    }

    fn with_overflow(&mut self, intrinsic: Intrinsic, a: Value, b: Value) -> Value {
        let (op, cond) = match intrinsic {
            Intrinsic::SAddWithOverflow => (Op::Add, Cond::SAddOverflows),
            Intrinsic::UAddWithOverflow => (Op::Add, Cond::Ugt),
            Intrinsic::SSubWithOverflow => (Op::Sub, Cond::SSubOverflows),
            Intrinsic::USubWithOverflow => (Op::Sub, Cond::Ult),
            Intrinsic::SMulWithOverflow => (Op::Mul, Cond::SMulOverflows),
            _ => (Op::Mul, Cond::UMulOverflows),
        };
        let result = self.binary(op, a, b);
        let overflows = self.compare(cond, a, if cond == Cond::Ugt { result } else { b });
        self.assemble(Ty::VOID, &[result, overflows])
    }

    fn shift_saturating(&mut self, is_signed: bool, a: Value, amount: Value) -> Value {
        let shifted = self.binary(Op::Shl, a, amount);
        let back = self.binary(if is_signed { Op::AShr } else { Op::LShr }, shifted, amount);
        let limit = if is_signed { self.limit_toward(a) } else { self.constant(self[a].ty, -1) };
        let is_exact = self.compare(Cond::Eq, back, a);
        self.select(is_exact, shifted, limit)
    }

    /// Works in twice the width, where nothing overflows. Like a product, a quotient is rounded down.
    fn fixed_point(&mut self, divides: bool, is_signed: bool, saturates: bool, sides: [Value; 2], scale: u64) -> Value {
        let (ty, bits) = (self[sides[0]].ty, self[sides[0]].ty.element_bits());
        let (wide, scale) = (ty.with_element(Ty::int(2 * bits)), scale.min(bits.into()) as i64);
        let [a, b] = sides.map(|side| self.convert(if is_signed { Op::SExt } else { Op::ZExt }, wide, side));
        let mut result = if divides {
            let scaled = self.immediate(Op::Shl, a, scale);
            if is_signed { self.divide_down(scaled, b) } else { self.binary(Op::UDiv, scaled, b) }
        } else {
            let product = self.binary(Op::Mul, a, b);
            self.immediate(if is_signed { Op::AShr } else { Op::LShr }, product, scale)
        };
        if saturates {
            let greatest = self.low_mask(wide, bits - u32::from(is_signed));
            result = self.binary(if is_signed { Op::SMin } else { Op::UMin }, result, greatest);
            if is_signed {
                let least = self.not(greatest);
                result = self.binary(Op::SMax, result, least);
            }
        }
        self.convert(Op::Trunc, ty, result)
    }

    fn divide_down(&mut self, a: Value, b: Value) -> Value {
        let (quotient, remainder) = (self.binary(Op::SDiv, a, b), self.binary(Op::SRem, a, b));
        let (signs, is_inexact) = (self.binary(Op::Xor, a, b), self.compare_with(Cond::Ne, remainder, 0));
        let correction = self.sign_fill(signs);
        let lowered = self.binary(Op::Add, quotient, correction);
        self.select(is_inexact, lowered, quotient)
    }

    /// Takes the same time for all operands, as its users in cryptography need.
    fn carryless_product(&mut self, a: Value, b: Value) -> Value {
        let (zero, bits) = (self.constant(self[a].ty, 0), self.constant(Ty::I32, self[a].ty.element_bits().into()));
        self.repeat(&[zero, a, b, bits], |builder, state| {
            let bit = builder.immediate(Op::And, state[2], 1);
            let mask = builder.negate(bit);
            let term = builder.binary(Op::And, state[1], mask);
            let (sum, doubled) = (builder.binary(Op::Xor, state[0], term), builder.binary(Op::Add, state[1], state[1]));
            let (rest, left) = (builder.immediate(Op::LShr, state[2], 1), builder.immediate(Op::Add, state[3], -1));
            (builder.compare_with(Cond::Ne, left, 0), Values::from_slice(&[sum, doubled, rest, left]))
        })[0]
    }

    fn three_way(&mut self, greater: Cond, less: Cond, ty: Ty, a: Value, b: Value) -> Value {
        let [above, below] = [greater, less].map(|cond| {
            let holds = self.compare(cond, a, b);
            self.convert(Op::ZExt, ty, holds)
        });
        self.binary(Op::Sub, above, below)
    }
}
