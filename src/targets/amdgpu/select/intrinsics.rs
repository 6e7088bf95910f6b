//! LLVM's intrinsics, and the machine's own.

use super::Selector;
use super::code::{Bank, Word, Words, ZERO, constant, pair};
use super::integer::low_bits;
use super::memory::{Place, size_name};
use super::pointers::Address;
use super::values::as_pair;
use crate::description::{Cond, Op};
use crate::ir::{self, Flags, InstructionId, Intrinsic, Math};
use crate::mir::{Access, Operand, RegFlags};
use crate::select::reducing_operator;
use crate::support::Result;
use crate::targets::amdgpu::encode::export_name;
use smallvec::smallvec;

/// Copies and fills are unrolled.
const MOST_BULK_BYTES: u64 = 16 << 10;
const BUFFER_SPACE: ir::AddressSpace = 8;

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, id: InstructionId, intrinsic: Intrinsic) -> Result<Words> {
        use Intrinsic::*;
        let (ty, operands) = (self.body.instructions[id].ty, self.body.operands(id));
        let bits = operands.first().map_or(0, |&first| self.bits(self.body.type_of(first)));
        match intrinsic {
            Other(at) => self.machine_intrinsic(id, &self.body.other_intrinsics[usize::from(at)]),
            Math(function) => self.math(id, function),
            LifetimeStart | LifetimeEnd | Prefetch => Ok(Words::new()),
            Expect | Identity => self.value(operands[0]),
            Trap | UbsanTrap => Ok(self.code.emit("S_TRAP", &[], &[2])),
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => self.bulk(id, intrinsic).map(|()| Words::new()),
            Reduce(reduction)
                if let Some(op) = reducing_operator(reduction).filter(|_| matches!(ty, ir::Type::Int(_))) =>
            {
                let (words, size) = (self.value(operands[0])?, self.words_per_lane(ty));
                Ok(words[size..]
                    .chunks(size)
                    .fold(words[..size].into(), |all: Words, lane| self.arithmetic(op, bits, &all, lane)))
            }
            UAddWithOverflow | USubWithOverflow | SAddWithOverflow | SSubWithOverflow | UMulWithOverflow
                if self.body.type_of(operands[0]).lanes().is_none() && matches!(bits, 32 | 64) =>
            {
                self.each_lane(operands, |this, lane| Ok(this.with_overflow(intrinsic, bits, lane[0], lane[1])))
            }
            _ if bits > 1 => {
                self.each_lane(operands, |this, lane| match this.integer_intrinsic(intrinsic, bits, lane) {
                    Some(words) => Ok(words),
                    None => this.refuse_intrinsic(),
                })
            }
            _ => self.refuse_intrinsic(),
        }
    }

    fn refuse_intrinsic<T>(&self) -> Result<T> {
        let line = self.env.module.source.text.get(self.code.origin.0 as usize..).and_then(|rest| rest.lines().next());
        let name = line.and_then(|line| line[line.find("@llvm.")?..].split('(').next());
        self.refuse(name.map_or("this intrinsic".into(), |name| format!("`{name}`")))
    }

    fn integer_intrinsic(&mut self, intrinsic: Intrinsic, bits: u32, lane: &[&[Word]]) -> Option<Words> {
        use Intrinsic::*;
        let (a, b, count) = (lane[0], lane.get(1).copied().unwrap_or_default(), lane[0].len());
        let (whole, spare) = (as_pair(a), 32 * count as u32 - bits);
        let result = match intrinsic {
            SMin => return Some(self.arithmetic(Op::SMin, bits, a, b)),
            SMax => return Some(self.arithmetic(Op::SMax, bits, a, b)),
            UMin => return Some(self.arithmetic(Op::UMin, bits, a, b)),
            UMax => return Some(self.arithmetic(Op::UMax, bits, a, b)),
            Abs => {
                let negated = self.arithmetic(Op::Sub, bits, &[ZERO; 2][..count], a);
                return Some(self.arithmetic(Op::SMax, bits, a, &negated));
            }
            USubSat => {
                let larger = self.arithmetic(Op::UMax, bits, a, b);
                return Some(self.arithmetic(Op::Sub, bits, &larger, b));
            }
            UAddSat => {
                let room = self.arithmetic(Op::Xor, bits, b, &pair(u64::MAX >> (64 - bits))[..count]);
                let part = self.arithmetic(Op::UMin, bits, a, &room);
                return Some(self.arithmetic(Op::Add, bits, &part, b));
            }
            SAddSat | SSubSat if bits <= 32 => {
                let [a, b] = [a, b].map(|side| self.extend(side, bits, true));
                let exact = self.code.wide(if intrinsic == SAddSat { Op::Add } else { Op::Sub }, a, b);
                let most = u64::from(low_bits(bits - 1));
                let below = self.code.wide(Op::SMin, exact, pair(most));
                self.code.wide(Op::SMax, below, pair(!most))
            }
            Ctpop => {
                let counts: Words = a.iter().map(|&word| self.code.unary(Op::Popcount, word)).collect();
                [self.code.binary(Op::Add, counts[0], as_pair(&counts)[1]), ZERO]
            }
            Ctlz | Cttz => {
                let op = if intrinsic == Ctlz { Op::Clz } else { Op::Ctz };
                let found =
                    if count == 1 { self.code.count_zeros(op, a[0]) } else { self.code.count_wide_zeros(op, whole) };
                let (fix, number) = if op == Op::Clz || spare == 0 { (Op::Sub, spare) } else { (Op::UMin, bits) };
                [self.code.with_number(fix, found, number), ZERO]
            }
            Bitreverse | Bswap => {
                let [low, high] = whole.map(|word| self.reverse(word, intrinsic == Bswap));
                self.code.shift(Op::LShr, if count == 1 { [low, ZERO] } else { [high, low] }, Word::Number(spare))
            }
            Fshl | Fshr if bits.is_power_of_two() => {
                return Some(self.funnel(intrinsic == Fshl, bits, a, b, lane[2][0]));
            }
            _ => return None,
        };
        Some(self.cut(result, bits))
    }

    fn reverse(&mut self, word: Word, by_bytes: bool) -> Word {
        if !by_bytes {
            return self.code.unary(Op::BitReverse, word);
        }
        let [odd, even] = [8, 24].map(|amount| self.code.funnel_right(word, word, Word::Number(amount)));
        self.code.compute("V_BFI_B32_e64", &[Word::Number(0xff00_ff00), odd, even])
    }

    fn funnel(&mut self, is_left: bool, bits: u32, high: &[Word], low: &[Word], amount: Word) -> Words {
        if bits == 32 && (!is_left || high == low || matches!(amount, Word::Number(1..32))) {
            let amount = if is_left { self.code.binary(Op::Sub, ZERO, amount) } else { amount };
            return smallvec![self.code.funnel_right(high[0], low[0], amount)];
        }
        // The far side moves by one and then by the rest, so that no shift is by the whole width.
        let near_amount = self.code.cut(amount, bits.ilog2());
        let far_amount = self.code.with_number(Op::Xor, near_amount, bits - 1);
        let ((near, toward), (far, away)) =
            if is_left { ((high, Op::Shl), (low, Op::LShr)) } else { ((low, Op::LShr), (high, Op::Shl)) };
        let near = self.arithmetic(toward, bits, near, &[near_amount]);
        let far = self.arithmetic(away, bits, far, &[Word::Number(1)]);
        let far = self.arithmetic(away, bits, &far, &[far_amount]);
        self.arithmetic(Op::Or, bits, &near, &far)
    }

    fn with_overflow(&mut self, intrinsic: Intrinsic, bits: u32, a: &[Word], b: &[Word]) -> Words {
        use Intrinsic::*;
        let op = match intrinsic {
            UAddWithOverflow | SAddWithOverflow => Op::Add,
            USubWithOverflow | SSubWithOverflow => Op::Sub,
            _ => Op::Mul,
        };
        let (mut result, zero) = (self.arithmetic(op, bits, a, b), &[ZERO; 2][..a.len()]);
        let overflows = match intrinsic {
            UAddWithOverflow => self.code.compare(Cond::Ult, &result, a),
            USubWithOverflow => self.code.compare(Cond::Ult, a, b),
            UMulWithOverflow => {
                let high = self.arithmetic(Op::UMulHigh, bits, a, b);
                self.code.compare(Cond::Ne, &high, zero)
            }
            _ => {
                let should_fall = self.code.compare(if op == Op::Add { Cond::Slt } else { Cond::Sgt }, b, zero);
                let falls = self.code.compare(Cond::Slt, &result, a);
                self.code.logic(Op::Xor, should_fall, falls)
            }
        };
        result.push(overflows);
        result
    }

    fn math(&mut self, id: InstructionId, function: Math) -> Result<Words> {
        let (ir::Instruction { ty, flags, .. }, operands) = (self.body.instructions[id], self.body.operands(id));
        let name = match function {
            Math::Sqrt if flags.contains(Flags::AFN) => "V_SQRT_F32_e64",
            Math::Sqrt => return self.float_lanes(ty, operands, |this, lane| this.code.square_root(lane[0])),
            Math::Round => return self.float_lanes(ty, operands, |this, lane| this.code.round(lane[0])),
            Math::Fabs => return self.float_lanes(ty, operands, |this, lane| this.code.magnitude(lane[0])),
            Math::Copysign => {
                return self.float_lanes(ty, operands, |this, lane| this.code.copy_sign(lane[0], lane[1]));
            }
            Math::Floor => "V_FLOOR_F32_e64",
            Math::Ceil => "V_CEIL_F32_e64",
            Math::Trunc => "V_TRUNC_F32_e64",
            Math::Rint | Math::Nearbyint | Math::Roundeven => "V_RNDNE_F32_e64",
            Math::Fma | Math::Fmuladd => "V_FMA_F32_e64",
            Math::Minnum => "V_MIN_F32_e64",
            Math::Maxnum => "V_MAX_F32_e64",
            _ => return self.refuse_intrinsic(),
        };
        self.float_lanes(ty, operands, |this, lane| this.code.compute(name, lane))
    }

    fn bulk(&mut self, id: InstructionId, intrinsic: Intrinsic) -> Result<()> {
        let (ir::Op::Intrinsic(_, call), operands) = (self.body.instructions[id].op, self.body.operands(id)) else {
            return Ok(());
        };
        let Some(bytes) = self.body.bits(operands[2]).filter(|&bytes| bytes <= MOST_BULK_BYTES) else {
            return self
                .refuse(format_args!("copying or filling other than a constant {MOST_BULK_BYTES} bytes or fewer"));
        };
        let (body, volatile) = (self.body, self.body.bits(operands[3]) != Some(0));
        let access = |at: usize| ir::Access {
            align: body.call_parameters(call)[at].align.unwrap_or_default(),
            volatile,
            ..Default::default()
        };
        let to = self.place(operands[0], access(0))?;
        if matches!(intrinsic, Intrinsic::Memset | Intrinsic::MemsetInline) {
            let byte = self.value(operands[1])?[0];
            let word = self.code.with_number(Op::Mul, byte, 0x0101_0101);
            self.store_bytes(to, bytes, &vec![word; bytes.div_ceil(4) as usize]);
            return Ok(());
        }
        let (from, step) =
            (self.place(operands[1], access(1))?, if intrinsic == Intrinsic::Memmove { bytes.max(1) } else { 64 });
        for done in (0..bytes).step_by(step as usize) {
            let size = step.min(bytes - done);
            let words = self.load_bytes(from.plus(done), size);
            self.store_bytes(to.plus(done), size, &words);
        }
        Ok(())
    }

    fn machine_intrinsic(&mut self, id: InstructionId, full_name: &str) -> Result<Words> {
        let (name, operands) = (full_name.strip_prefix("llvm.amdgcn.").unwrap_or_default(), self.body.operands(id));
        let ty = self.body.instructions[id].ty;
        let values = operands.iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>>>()?;
        let (stem, last) = name.rsplit_once('.').unwrap_or_default();
        let dimension = ["x", "y", "z"].iter().position(|&letter| letter == last);
        let words = match (name, self.inputs.launch, &values[..]) {
            (_, Some(launch), []) if let ("workgroup.id", Some(at)) = (stem, dimension) => smallvec![launch.group[at]],
            (_, Some(launch), []) if let ("workitem.id", Some(at)) = (stem, dimension) => {
                let shifted = self.code.with_number(Op::LShr, launch.item, 10 * at as u32);
                let number = self.code.cut(shifted, 10);
                smallvec![self.code.with_zeros(number, !(u32::from(launch.largest_group).next_power_of_two() - 1))]
            }
            ("dispatch.ptr", Some(launch), []) => launch.dispatch[..].into(),
            ("kernarg.segment.ptr", Some(launch), []) => launch.arguments[..].into(),
            ("implicitarg.ptr", Some(launch), []) => {
                self.define_address(id, Address::at(launch.arguments, launch.hidden_offset as i64))
            }
            ("s.barrier", Some(_), []) => self.code.emit("S_BARRIER", &[], &[]),
            ("wave.barrier", ..) => Words::new(),
            ("rcp.f32", _, [a]) => smallvec![self.code.compute("V_RCP_F32_e64", a)],
            ("sqrt.f32", _, [a]) => smallvec![self.code.compute("V_SQRT_F32_e64", a)],
            ("exp.f32", None, [_, _, _, _, _, _, _, _]) => self.export(&values.concat())?,
            (_, _, [resource, rest @ ..]) if resource.len() == 4 && rest.iter().all(|words| words.len() == 1) => {
                match (stem.strip_suffix(".format").unwrap_or(stem), &rest.concat()[..]) {
                    ("raw.buffer.load", &[offset, extra, policy]) => {
                        self.buffer_load(id, stem, resource, None, [offset, extra, policy])?
                    }
                    ("struct.buffer.load", &[index, offset, extra, policy]) => {
                        self.buffer_load(id, stem, resource, Some(index), [offset, extra, policy])?
                    }
                    _ => return self.refuse(format_args!("`@{full_name}`")),
                }
            }
            _ => return self.refuse(format_args!("`@{full_name}`")),
        };
        if words.len() == self.word_types(ty).len() {
            Ok(words)
        } else {
            self.refuse(format_args!("`@{full_name}` with this type"))
        }
    }

    fn buffer_load(
        &mut self,
        id: InstructionId,
        name: &str,
        resource: &[Word],
        index: Option<Word>,
        rest: [Word; 3],
    ) -> Result<Words> {
        let (instruction, operands, [offset, extra, policy]) =
            (self.body.instructions[id], self.body.operands(id), rest);
        let count = self.word_types(instruction.ty).len();
        if [operands[0], operands[operands.len() - 2]]
            .iter()
            .any(|&value| self.uniformity.is_divergent(value, instruction.block))
        {
            return self.refuse("a buffer load whose resource or scalar offset differs between threads");
        }
        let (Word::Number(policy @ 0..=1), 32, 1..=4) = (policy, self.bits(instruction.ty), count) else {
            return self.refuse("buffer loads other than of up to four words, with no flag but `glc`");
        };
        let fixed = constant(&[offset]).filter(|offset| (0..4096).contains(offset));
        let (mode, at): (_, Words) = match (index, fixed) {
            (Some(index), Some(_)) => ("IDXEN", smallvec![index]),
            (Some(index), None) => ("BOTHEN", smallvec![index, offset]),
            (None, _) => ("OFFEN", smallvec![if fixed.is_some() { ZERO } else { offset }]),
        };
        let size =
            if name.ends_with(".format") { &"FORMAT_XYZW"[..7 + count] } else { size_name(4 * count as u64, true) };
        let sources = [&at[..], resource, &[extra]].concat();
        let words =
            self.code.emit(&format!("BUFFER_LOAD_{size}_{mode}"), &sources, &[fixed.unwrap_or(0), policy.into()]);
        let place = Place { address: Address::at([ZERO; 2], 0), space: BUFFER_SPACE, access: Default::default() };
        self.describe_access(place, 4 * count as u64, Access::LOAD | Access::DEREFERENCEABLE);
        Ok(words)
    }

    /// From the target, the enabled sources, the four sources, `done`, and a flag that this processor lacks.
    fn export(&mut self, words: &[Word]) -> Result<Words> {
        let &[Word::Number(to), Word::Number(enabled @ 0..16), x, y, z, w, done @ Word::Number(_), _] = words else {
            return self.refuse("an export with these operands");
        };
        if export_name(to.into()).is_none() {
            return self.refuse(format_args!("exports to target {to}, which gfx1100 lacks"));
        }
        let mut operands = vec![Operand::Imm(to.into())];
        for (at, word) in [x, y, z, w].into_iter().enumerate() {
            operands.push(match word {
                _ if word != Word::Undefined && enabled >> at & 1 != 0 => self.code.tuple(&[word], Bank::Vector),
                _ => Operand::register(self.code.register("vgpr0"), Default::default(), RegFlags::UNDEF),
            });
        }
        operands.extend([0, 0, enabled.into()].map(Operand::Imm));
        self.code.build_named(if done == ZERO { "EXP" } else { "EXP_DONE" }, &operands);
        Ok(Words::new())
    }
}
