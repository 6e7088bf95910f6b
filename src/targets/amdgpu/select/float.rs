//! Operations on `float` that take several instructions. All are correctly rounded, and keep denormals.

use super::code::{Code, Pair, Word, ZERO};
use crate::description::Opcode;
use crate::description::{Cond, Op};
use crate::mir::Operand;

const SIGN: u32 = 1 << 31;

pub(super) fn number(value: f32) -> Word {
    Word::Number(value.to_bits())
}

impl Code<'_> {
    pub fn negate(&mut self, a: Word) -> Word {
        self.with_number(Op::Xor, a, SIGN)
    }

    pub fn magnitude(&mut self, a: Word) -> Word {
        self.with_number(Op::And, a, !SIGN)
    }

    pub fn copy_sign(&mut self, magnitude: Word, sign: Word) -> Word {
        self.compute("V_BFI_B32_e64", &[Word::Number(!SIGN), magnitude, sign])
    }

    pub fn fma(&mut self, a: Word, b: Word, c: Word) -> Word {
        self.compute("V_FMA_F32_e64", &[a, b, c])
    }

    pub fn multiply_floats(&mut self, a: Word, b: Word) -> Word {
        self.compute("V_MUL_F32_e64", &[a, b])
    }

    /// The sequence that the machine's division instructions are made for.
    pub fn divide_floats(&mut self, a: Word, b: Word) -> Word {
        // An operand and the one that it must equal have to be one register.
        let [a, b] = [a, b].map(|word| self.in_bank(word, super::code::Bank::Vector));
        let below = self.compute("V_DIV_SCALE_F32_e64", &[b, b, a]);
        let scaled = self.compute_all("V_DIV_SCALE_F32_e64", &[a, b, a]);
        let (above, negated) = (scaled[0], self.negate(below));
        let rough = self.compute("V_RCP_F32_e64", &[below]);
        let error = self.fma(negated, rough, number(1.0));
        let inverse = self.fma(error, rough, rough);
        let first = self.multiply_floats(above, inverse);
        let rest = self.fma(negated, first, above);
        let second = self.fma(rest, inverse, first);
        let rest = self.fma(negated, second, above);
        let operands = [Operand::def(self.register("vcc_lo")), self.operand(&scaled[1..])];
        self.build(Opcode::COPY, &operands);
        let quotient = self.emit("V_DIV_FMAS_F32_e64", &[rest, inverse, second], &[])[0];
        self.compute("V_DIV_FIXUP_F32_e64", &[quotient, b, a])
    }

    /// The machine's root may be off by one unit, and takes a denormal as 0. So a small operand is scaled, and exact
    /// residues choose among the root and its two neighbours.
    pub fn square_root(&mut self, a: Word) -> Word {
        let is_small = self.compare(Cond::FOlt, &[a], &[number(2f32.powi(-96))]);
        let larger = self.multiply_floats(a, number(2f32.powi(32)));
        let a = self.select(is_small, larger, a);
        let rough = self.compute("V_SQRT_F32_e64", &[a]);
        let mut root = rough;
        for (step, cond) in [(u32::MAX, Cond::FOle), (1, Cond::FOgt)] {
            let neighbour = self.with_number(Op::Add, rough, step);
            let negated = self.negate(neighbour);
            let residue = self.fma(negated, rough, a);
            let is_nearer = self.compare(cond, &[residue], &[ZERO]);
            root = self.select(is_nearer, neighbour, root);
        }
        let smaller = self.multiply_floats(root, number(2f32.powi(-16)));
        self.select(is_small, smaller, root)
    }

    /// To the nearest integer, and halves away from 0.
    pub fn round(&mut self, a: Word) -> Word {
        let whole = self.compute("V_TRUNC_F32_e64", &[a]);
        let fraction = self.compute("V_SUB_F32_e64", &[a, whole]);
        let fraction = self.magnitude(fraction);
        let is_far = self.compare(Cond::FOge, &[fraction], &[number(0.5)]);
        let step = self.select(is_far, number(1.0), ZERO);
        let step = self.copy_sign(step, a);
        self.compute("V_ADD_F32_e64", &[whole, step])
    }

    /// Of a float that is not negative.
    pub fn float_to_pair(&mut self, a: Word) -> Pair {
        let scaled = self.multiply_floats(a, number(2f32.powi(-32)));
        let high = self.compute("V_TRUNC_F32_e64", &[scaled]);
        let low = self.fma(high, number(-(2f32.powi(32))), a);
        [low, high].map(|part| self.compute("V_CVT_U32_F32_e64", &[part]))
    }

    /// Converts the top 32 bits, of which the last stands for all below it, and scales the result.
    pub fn pair_to_float(&mut self, a: Pair) -> Word {
        let spare = self.count_zeros(Op::Clz, a[1]);
        let [low, high] = self.shift(Op::Shl, a, spare);
        let sticky = self.with_number(Op::UMin, low, 1);
        let top = self.binary(Op::Or, high, sticky);
        let float = self.compute("V_CVT_F32_U32_e32", &[top]);
        let exponent = self.binary(Op::Sub, Word::Number(127 + 32), spare);
        let scale = self.with_number(Op::Shl, exponent, 23);
        self.multiply_floats(float, scale)
    }
}
