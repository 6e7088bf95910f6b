//! The IR's instructions, lane by lane.

use super::Selector;
use super::code::{ONES, Word, Words, ZERO, constant};
use super::values::as_pair;
use super::variables::TRUTH;
use crate::description::{Cond, Op};
use crate::ir::{self, BinaryOp, CastOp, Flags, FloatKind, InstructionId, Scalar, Type};
use crate::support::Result;
use smallvec::{SmallVec, smallvec};

/// In the order of `ir::IntPredicate`.
const INTEGER_CONDITIONS: [Cond; 10] = {
    use Cond::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
};
/// In the order of `ir::FloatPredicate`, without its first and last.
const FLOAT_CONDITIONS: [Cond; 14] = {
    use Cond::*;
    [FOeq, FOgt, FOge, FOlt, FOle, FOne, FOrd, FUno, FUeq, FUgt, FUge, FUlt, FUle, FUne]
};

impl Selector<'_> {
    pub(super) fn instruction(&mut self, id: InstructionId) -> Result<Words> {
        let (ir::Instruction { op, ty, flags, .. }, operands) = (self.body.instructions[id], self.body.operands(id));
        let first = operands.first().map_or(Type::Void, |&operand| self.body.type_of(operand));
        self.may_have_stored |= self.may_store(id);
        match op {
            ir::Op::Binary(op) => self.each_lane(operands, |this, lane| this.binary(op, flags, ty, lane[0], lane[1])),
            ir::Op::FNeg => self.float_lanes(ty, operands, |this, lane| this.code.negate(lane[0])),
            ir::Op::Cast(CastOp::Bitcast) => {
                let words = self.value(operands[0])?;
                let packed = self.pack(first, &words)?;
                self.unpack(ty, &packed)
            }
            ir::Op::Cast(op) => self.each_lane(operands, |this, lane| this.cast(op, first, ty, lane[0])),
            ir::Op::ICmp(predicate) => self.each_lane(operands, |this, lane| {
                let cond = INTEGER_CONDITIONS[predicate as usize];
                Ok(smallvec![this.compare_integers(cond, this.bits(first), lane[0], lane[1])])
            }),
            ir::Op::FCmp(predicate) => self.float_lanes(first, operands, |this, lane| match predicate as usize {
                0 => ZERO,
                15 => ONES,
                at => this.code.compare(FLOAT_CONDITIONS[at - 1], &lane[..1], &lane[1..]),
            }),
            ir::Op::Select => self.select(ty, operands),
            ir::Op::Freeze => Ok(self
                .value(operands[0])?
                .iter()
                .map(|&word| if word == Word::Undefined { ZERO } else { word })
                .collect()),
            ir::Op::ExtractElement | ir::Op::InsertElement => self.element(first, operands),
            ir::Op::ShuffleVector { mask } => {
                let (both, size) =
                    ([self.value(operands[0])?, self.value(operands[1])?].concat(), self.words_per_lane(ty));
                let lane = |&at: &u32| both.chunks(size).nth(at as usize).unwrap_or(&[Word::Undefined; 2][..size]);
                Ok(self.body.numbers(mask).iter().flat_map(lane).copied().collect())
            }
            ir::Op::ExtractValue { path } => {
                Ok(self.value(operands[0])?[self.member(first, self.body.numbers(path))].into())
            }
            ir::Op::InsertValue { path } => {
                let (mut whole, part) = (self.value(operands[0])?, self.value(operands[1])?);
                whole[self.member(first, self.body.numbers(path))].copy_from_slice(&part);
                Ok(whole)
            }
            ir::Op::Alloca { .. } | ir::Op::Gep { .. } => self.define_pointer(id),
            ir::Op::Load(access) => self.load(ty, operands[0], access),
            ir::Op::Store(access) => self.store(operands[0], operands[1], access).map(|()| Words::new()),
            ir::Op::AtomicRmw(op, access) => self.atomic(id, Some(op), access),
            ir::Op::CmpXchg { access, failure } => {
                let ordering = if failure > ir::Ordering::Monotonic { ir::Ordering::SeqCst } else { access.ordering };
                self.atomic(id, None, ir::Access { ordering, ..access })
            }
            ir::Op::Fence(ordering, scope) => Ok(self.fence(ordering, scope)),
            ir::Op::Intrinsic(intrinsic, _) => self.intrinsic(id, intrinsic),
            ir::Op::Call(_) => self.refuse("calls"),
            ir::Op::InlineAsm(..) => self.refuse("inline assembly"),
            _ => self.refuse("this instruction"),
        }
    }

    /// Applies an operation to the words of each lane of the operands. A scalar operand serves every lane.
    pub(super) fn each_lane(
        &mut self,
        operands: &[ir::Value],
        mut apply: impl FnMut(&mut Self, &[&[Word]]) -> Result<Words>,
    ) -> Result<Words> {
        let values = operands.iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>>>()?;
        let types: Vec<_> = operands.iter().map(|&operand| self.body.type_of(operand)).collect();
        let mut result = Words::new();
        for at in 0..types.iter().find_map(|ty| ty.lanes()).map_or(1, usize::from) {
            let lanes = values.iter().zip(&types).map(|(words, &ty)| match (ty.lanes(), self.words_per_lane(ty)) {
                (Some(_), size) => &words[at * size..][..size],
                (None, _) => &words[..],
            });
            let lane: SmallVec<[&[Word]; 3]> = lanes.collect();
            result.extend(apply(self, &lane)?);
        }
        Ok(result)
    }

    fn check_float(&self, ty: Type) -> Result<()> {
        match ty.scalar() {
            Some(Scalar::Float(kind)) if kind.bits() != 32 => {
                self.refuse(format_args!("arithmetic on `{}`", FloatKind::name(kind)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn float_lanes(
        &mut self,
        ty: Type,
        operands: &[ir::Value],
        mut apply: impl FnMut(&mut Self, &[Word]) -> Word,
    ) -> Result<Words> {
        self.check_float(ty)?;
        self.each_lane(operands, |this, lane| Ok(smallvec![apply(this, &lane.concat())]))
    }

    fn binary(&mut self, op: BinaryOp, flags: Flags, ty: Type, a: &[Word], b: &[Word]) -> Result<Words> {
        self.check_float(ty)?;
        let sources = [a[0], b[0]];
        let op = match op {
            BinaryOp::FAdd => return Ok(smallvec![self.code.compute("V_ADD_F32_e64", &sources)]),
            BinaryOp::FSub => return Ok(smallvec![self.code.compute("V_SUB_F32_e64", &sources)]),
            BinaryOp::FMul => return Ok(smallvec![self.code.multiply_floats(a[0], b[0])]),
            BinaryOp::FDiv if flags.contains(Flags::AFN) => {
                let inverse = self.code.compute("V_RCP_F32_e64", b);
                return Ok(smallvec![self.code.multiply_floats(a[0], inverse)]);
            }
            BinaryOp::FDiv => return Ok(smallvec![self.code.divide_floats(a[0], b[0])]),
            BinaryOp::FRem => return self.refuse("`frem`"),
            BinaryOp::Or if flags.contains(Flags::DISJOINT) && a.len() == 1 && constant(b).is_some() => Op::Add,
            BinaryOp::Add => Op::Add,
            BinaryOp::Sub => Op::Sub,
            BinaryOp::Mul => Op::Mul,
            BinaryOp::UDiv => Op::UDiv,
            BinaryOp::SDiv => Op::SDiv,
            BinaryOp::URem => Op::URem,
            BinaryOp::SRem => Op::SRem,
            BinaryOp::Shl => Op::Shl,
            BinaryOp::LShr => Op::LShr,
            BinaryOp::AShr => Op::AShr,
            BinaryOp::And => Op::And,
            BinaryOp::Or => Op::Or,
            BinaryOp::Xor => Op::Xor,
        };
        Ok(self.arithmetic(op, self.bits(ty), a, b))
    }

    /// An operation on integers of any width up to 64 bits.
    pub(super) fn arithmetic(&mut self, op: Op, bits: u32, a: &[Word], b: &[Word]) -> Words {
        if bits == 1 && matches!(op, Op::And | Op::Or | Op::Xor) {
            return smallvec![self.code.logic(op, a[0], b[0])];
        }
        let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::AShr | Op::SMin | Op::SMax);
        let [mut a, mut b] = [a, b].map(|side| self.extend(side, bits, is_signed));
        if bits < 32 && matches!(op, Op::Add | Op::Sub) {
            (a[0], b[0]) = (self.code.uncut(a[0], bits), self.code.uncut(b[0], bits));
        }
        let result = match op {
            Op::UDiv | Op::SDiv => self.code.divide(is_signed, bits > 32, a, b).0,
            Op::URem | Op::SRem => self.code.divide(is_signed, bits > 32, a, b).1,
            _ if bits > 32 => self.code.wide(op, a, b),
            _ => [self.code.binary(op, a[0], b[0]), ZERO],
        };
        self.truncate(result, bits)
    }

    pub(super) fn compare_integers(&mut self, cond: Cond, bits: u32, a: &[Word], b: &[Word]) -> Word {
        let [a, b] = [a, b].map(|side| self.extend(side, bits, cond.is_signed()));
        let count = bits.div_ceil(32) as usize;
        self.code.compare(cond, &a[..count], &b[..count])
    }

    fn cast(&mut self, op: CastOp, from: Type, to: Type, words: &[Word]) -> Result<Words> {
        self.check_float(from).and(self.check_float(to))?;
        let (from_bits, to_bits) = (self.bits(from), self.bits(to));
        let value = match op {
            CastOp::AddrSpaceCast => {
                let is_global = |ty: Type| {
                    matches!(ty.scalar(), Some(Scalar::Ptr(super::memory::GLOBAL | super::memory::CONSTANT)))
                };
                if !is_global(from) || !is_global(to) {
                    return self.refuse("generic pointers, or other casts between address spaces");
                }
                as_pair(words)
            }
            CastOp::UiToFp | CastOp::SiToFp => {
                return Ok(smallvec![self.integer_to_float(words, from_bits, op == CastOp::SiToFp)]);
            }
            CastOp::FpToUi if to_bits <= 32 => [self.code.compute("V_CVT_U32_F32_e64", words), ZERO],
            CastOp::FpToSi if to_bits <= 32 => [self.code.compute("V_CVT_I32_F32_e64", words), ZERO],
            CastOp::FpToUi | CastOp::FpToSi => {
                let magnitude = self.code.magnitude(words[0]);
                let sign = if op == CastOp::FpToSi { self.code.sign(words[0]) } else { ZERO };
                let whole = self.code.float_to_pair(magnitude);
                self.code.with_sign(whole, sign)
            }
            _ => self.extend(words, from_bits, op == CastOp::SExt),
        };
        Ok(self.truncate(value, to_bits))
    }

    fn integer_to_float(&mut self, words: &[Word], bits: u32, is_signed: bool) -> Word {
        let value = self.extend(words, bits, is_signed);
        if bits <= 32 {
            return self.code.compute(if is_signed { "V_CVT_F32_I32_e32" } else { "V_CVT_F32_U32_e32" }, &value[..1]);
        }
        let sign = if is_signed { self.code.sign(value[1]) } else { ZERO };
        let magnitude = self.code.with_sign(value, sign);
        let (float, sign) = (self.code.pair_to_float(magnitude), self.code.with_number(Op::And, sign, 1 << 31));
        self.code.binary(Op::Or, float, sign)
    }

    fn select(&mut self, ty: Type, operands: &[ir::Value]) -> Result<Words> {
        let types = self.word_types(ty);
        self.each_lane(operands, |this, lane| Ok(this.choose(lane[0][0], &types, lane[1], lane[2])))
    }

    pub(super) fn choose(&mut self, condition: Word, types: &[Scalar], a: &[Word], b: &[Word]) -> Words {
        let choose = |at: usize| match types[at] {
            TRUTH => self.code.select_truth(condition, a[at], b[at]),
            _ => self.code.select(condition, a[at], b[at]),
        };
        (0..a.len()).map(choose).collect()
    }

    /// `extractelement` or `insertelement`. An index that is not constant is compared with each lane's number.
    fn element(&mut self, vector: Type, operands: &[ir::Value]) -> Result<Words> {
        let (size, types, index) = (self.words_per_lane(vector), self.word_types(vector), operands[operands.len() - 1]);
        let (mut whole, number) = (self.value(operands[0])?, self.value(index)?);
        let number = self.extend(&number, self.bits(self.body.type_of(index)), false)[0];
        let inserted = if operands.len() == 3 { Some(self.value(operands[1])?) } else { None };
        let mut extracted: Words = smallvec![Word::Undefined; size];
        for (at, lane) in (0..).zip(whole.chunks_mut(size)) {
            let is_this = self.code.compare(Cond::Eq, &[number], &[Word::Number(at)]);
            match &inserted {
                _ if is_this == ZERO => {}
                Some(new) => {
                    let chosen = self.choose(is_this, &types, new, lane);
                    lane.copy_from_slice(&chosen);
                }
                None => extracted = self.choose(is_this, &types, lane, &extracted),
            }
        }
        Ok(if inserted.is_some() { whole } else { extracted })
    }

    /// Which words of an aggregate belong to the member at `path`.
    fn member(&self, mut ty: Type, path: &[u32]) -> std::ops::Range<usize> {
        let mut start = 0;
        for &index in path {
            let fields = self.fields(ty);
            start += fields[..index as usize].iter().map(|field| self.word_types(field.ty).len()).sum::<usize>();
            ty = fields[index as usize].ty;
        }
        start..start + self.word_types(ty).len()
    }
}
