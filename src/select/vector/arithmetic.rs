//! Arithmetic on one register, in terms of other vector operations.

use crate::description::{Cond, Op, Ty};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Operation, Value};

impl Builder<'_> {
    /// `None` if the operation is best done lane by lane.
    pub(super) fn on_register(&mut self, operation: Operation) -> Option<Value> {
        use Op::*;
        let Operation { op, ty, args: [a, b, _], .. } = operation;
        let whole =
            self.simplify(operation).or_else(|| self.is_selectable(operation).then(|| self.add_pure(operation)));
        whole.or_else(|| match op {
            FNeg | FAbs | FCopySign => self.is_legal(ty.as_int()).then(|| self.change_sign(op, a, b)),
            FMinNum => self.float_extreme_lanes(Cond::FOlt, a, b),
            FMaxNum => self.float_extreme_lanes(Cond::FOgt, a, b),
            Shl | LShr | AShr => self.shift_lanes(op, a, b),
            Mul => self.multiply_by_halves(a, b).or_else(|| self.in_wider_lanes(op, a, b)),
            Abs => Some(self.magnitude(a)),
            UMin | UMax if self.has(USubSat, ty) => {
                let excess = self.binary(USubSat, a, b);
                Some(if op == UMin { self.binary(Sub, a, excess) } else { self.binary(Add, b, excess) })
            }
            Bswap => self.reverse_bytes(a).or_else(|| self.expand_bits(operation)),
            RotL | RotR | FunnelL | FunnelR => {
                self.repeated_lane(*operation.arguments().last()?)?;
                self.expand_bits(operation)
            }
            SExtIn | Popcount | BitReverse => self.expand_bits(operation),
            Clz | Ctz | ClzNonzero | CtzNonzero if ty.lanes() > 2 => self.expand_bits(operation),
            SMin | SMax | UMin | UMax | UAddSat | SAddSat | USubSat | SSubSat => self.expand_arithmetic(operation),
            UMulHigh | SMulHigh if ty.lanes() > 2 => self.expand_arithmetic(operation),
            _ => None,
        })
    }

    /// The side for which `cond` holds, or the one that is a number.
    fn float_extreme_lanes(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let (is_second, is_missing) = (self.compare_registers(cond, b, a)?, self.compare_registers(Cond::FUno, a, a)?);
        let extreme = self.select_bits(is_second, b, a);
        Some(self.select_bits(is_missing, b, extreme))
    }

    fn magnitude(&mut self, a: Value) -> Value {
        if self.has(Op::SMax, self[a].ty) {
            let negated = self.negate(a);
            return self.binary(Op::SMax, a, negated);
        }
        let sign = self.sign_fill(a);
        let inverted = self.binary(Op::Xor, a, sign);
        self.binary(Op::Sub, inverted, sign)
    }

    fn reverse_bytes(&mut self, a: Value) -> Option<Value> {
        let ty = self[a].ty;
        let (bytes, last) = (self.with_lanes_of(ty, 8)?, ty.element().bytes() as usize - 1);
        let picks: Vec<_> = (0..bytes.lanes() as usize).map(|at| Some(at ^ last)).collect();
        let source = self.cast(bytes, a);
        let reversed = self.permute([source; 2], &picks);
        Some(self.cast(ty, reversed))
    }

    fn shift_lanes(&mut self, op: Op, a: Value, amounts: Value) -> Option<Value> {
        if let Some(amount) = self.repeated_lane(amounts) {
            let amount = self.resize(Op::ZExt, Ty::I32, amount);
            return self.shift_all(op, a, amount);
        }
        let ty = self[a].ty;
        if op == Op::Shl
            && self.has(Op::Mul, ty)
            && let Some(factors) = self.powers_of_two(amounts)
        {
            return Some(self.binary(Op::Mul, a, factors));
        }
        // With few lanes, shift the whole register for each.
        let place = |lane: usize| {
            let amount = self.take_lane(amounts, lane);
            let amount = self.resize(Op::ZExt, Ty::I32, amount);
            Some(Some((self.shift_all(op, a, amount)?, lane)))
        };
        let places: Vec<_> = (ty.lanes() <= 4).then_some(0..ty.lanes() as usize)?.map(place).collect::<Option<_>>()?;
        Some(self.gather_register(ty, &places))
    }

    fn powers_of_two(&mut self, powers: Value) -> Option<Value> {
        let ty = self[powers].ty;
        if let Some(powers) = self.known_lanes(powers) {
            let one = self.constant(ty.element(), 1);
            let factors: Values = powers.into_iter().map(|power| self.binary(Op::Shl, one, power)).collect();
            return Some(self.build_register(ty, &factors));
        }
        // Add each to the exponent of a float. Starting from -1 keeps the last power in the signed range.
        let floats =
            Some(ty.with_element(Ty::F32)).filter(|&floats| ty.element() == Ty::I32 && self.is_legal(floats))?;
        let exponents = self.immediate(Op::Shl, powers, (f32::MANTISSA_DIGITS - 1).into());
        let bits = self.immediate(Op::Add, exponents, (-1f32).to_bits().into());
        let negative = self.cast(floats, bits);
        let negative = self.attempt(Op::FloatToSInt, ty, &[negative])?;
        Some(self.negate(negative))
    }

    fn shift_all(&mut self, op: Op, a: Value, amount: Value) -> Option<Value> {
        let (ty, number) = (self[a].ty, self.graph.number(amount));
        let uniform = match op {
            Op::Shl if number == Some(1) => return Some(self.binary(Op::Add, a, a)),
            Op::Shl => Op::ShlAll,
            Op::LShr => Op::LShrAll,
            _ => Op::AShrAll,
        };
        if let Some(shifted) = self.attempt(uniform, ty, &[a, amount]) {
            return Some(shifted);
        }
        if op == Op::AShr {
            let is_sign = number == Some((ty.element_bits() - 1).into());
            return is_sign.then(|| self.signs_of(a)).flatten().or_else(|| self.shift_signed(a, amount));
        }
        // Shift pairs of lanes, and clear what crossed between them.
        let wide = self.with_lanes_of(ty, 2 * ty.element_bits())?;
        let pairs = self.cast(wide, a);
        let shifted = self.shift_all(op, pairs, amount)?;
        let (shifted, kept) = (self.cast(ty, shifted), self.shifted_constant(op, ty, -1, amount));
        Some(self.binary(Op::And, shifted, kept))
    }

    fn signs_of(&mut self, a: Value) -> Option<Value> {
        let ty = self[a].ty;
        let Some(narrow) = self.with_lanes_of(ty, ty.element_bits() / 2) else {
            let zero = self.constant(ty, 0);
            return self.compare_registers(Cond::Slt, a, zero);
        };
        let (halves, picks) = (self.cast(narrow, a), (0..narrow.lanes() as usize).map(|at| Some(at | 1)));
        let upper = self.permute([halves; 2], &picks.collect::<Vec<_>>());
        let signs = self.sign_fill(upper);
        Some(self.cast(ty, signs))
    }

    /// After a logical shift, flipping and then subtracting the old sign bit extends it.
    fn shift_signed(&mut self, a: Value, amount: Value) -> Option<Value> {
        let (ty, shifted) = (self[a].ty, self.shift_all(Op::LShr, a, amount)?);
        let sign = self.shifted_constant(Op::LShr, ty, 1 << (ty.element_bits() - 1), amount);
        let flipped = self.binary(Op::Xor, shifted, sign);
        Some(self.binary(Op::Sub, flipped, sign))
    }

    fn shifted_constant(&mut self, op: Op, ty: Ty, number: i64, amount: Value) -> Value {
        let (lane, amount) = (self.constant(ty.element(), number), self.resize(Op::ZExt, ty.element(), amount));
        let shifted = self.binary(op, lane, amount);
        self.convert(Op::Splat, ty, shifted)
    }

    /// Long multiplication with two digits each, less the products of digits that are known to be zero.
    fn multiply_by_halves(&mut self, a: Value, b: Value) -> Option<Value> {
        let (ty, half) = (self[a].ty, self[a].ty.element_bits() / 2);
        let (lowest, mut crossed) = (self.attempt(Op::MulLowHalves, ty, &[a, b])?, self.constant(ty, 0));
        for (factor, other) in [(a, b), (b, a)] {
            if !self.lanes_fit(factor, half) {
                let high = self.immediate(Op::LShr, factor, half.into());
                let product = self.attempt(Op::MulLowHalves, ty, &[high, other])?;
                crossed = self.binary(Op::Add, crossed, product);
            }
        }
        let raised = self.immediate(Op::Shl, crossed, half.into());
        Some(self.binary(Op::Add, lowest, raised))
    }

    /// For an operation whose low bits depend only on those of its arguments.
    fn in_wider_lanes(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ty = self[a].ty;
        let register = self.with_lanes_of(ty, 2 * ty.element_bits())?;
        self.has(op, register).then(|| {
            let [a, b] = [a, b].map(|side| self.convert(Op::AnyExt, ty.with_element(register.element()), side));
            let result = self.binary(op, a, b);
            self.convert(Op::Trunc, ty, result)
        })
    }

    /// Whether every lane of a register plainly is an unsigned number of this many bits.
    pub(super) fn lanes_fit(&self, register: Value, bits: u32) -> bool {
        let node = &self[register];
        let (width, number) = (node.ty.element_bits(), self.graph.number(node.args[1]));
        let fits = |number: i64| number >> bits == 0;
        match node.op {
            Op::Const => self.graph.number(register).is_some_and(fits),
            Op::And => number.is_some_and(fits),
            Op::LShrAll => number.is_some_and(|amount| amount >= (width - bits).into()),
            Op::Bitcast => {
                let inner = &self[node.args[0]];
                let is_extension = matches!(inner.op, Op::ZipLow | Op::ZipHigh) && 2 * inner.ty.element_bits() == width;
                is_extension && self.graph.number(inner.args[1]) == Some(0) && 2 * bits >= width
            }
            _ => false,
        }
    }
}
