//! What a wave finds in its registers when it starts.

use super::Selector;
use super::code::{Bank, Pair, Word, Words, ZERO};
use super::memory::{CONSTANT, Place};
use super::pointers::Address;
use super::values::as_pair;
use crate::description::Op;
use crate::ir::{self, ParameterFlags, Signature, Type, ValueKind};
use crate::support::Result;
use crate::targets::amdgpu::kernel::{self, FIRST_GROUP_ID};

/// The most threads in a group that leave each of its waves all the vector registers.
const LARGEST_SMALL_GROUP: u16 = 640;
const SHADER_SCALAR_INPUTS: usize = 32;
const SHADER_VECTOR_INPUTS: usize = 136;

#[derive(Default)]
pub(super) struct Inputs {
    pub arguments: Vec<Words>,
    /// Only for a kernel.
    pub launch: Option<Launch>,
}

#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub dispatch: Pair,
    pub arguments: Pair,
    /// Where the arguments that the runtime adds begin.
    pub hidden_offset: u64,
    pub group: [Word; 3],
    /// Ten bits for each dimension.
    pub item: Word,
    pub largest_group: u16,
}

impl Selector<'_> {
    pub(super) fn receive(&mut self, signature: &Signature) -> Result<()> {
        if signature.result.ty != Type::Void || signature.variadic {
            return self.refuse("kernels or shaders that return a value or are variadic");
        }
        for parameter in &signature.parameters {
            self.check_type(parameter.ty)?;
            if parameter.flags.contains(ParameterFlags::BYVAL) {
                return self.refuse("`byval` arguments");
            }
        }
        if kernel::is_for_hsa(self.env.module) {
            self.switch_on("hsa");
        }
        if self.is_kernel { self.receive_launch(signature) } else { self.receive_registers(signature) }
    }

    fn receive_registers(&mut self, signature: &Signature) -> Result<()> {
        let (mut scalars, mut vectors) = (0..SHADER_SCALAR_INPUTS, 0..SHADER_VECTOR_INPUTS);
        for parameter in &signature.parameters {
            let (free, stem, bank) = match parameter.flags.contains(ParameterFlags::INREG) {
                true => (&mut scalars, "sgpr", Bank::Scalar),
                false => (&mut vectors, "vgpr", Bank::Vector),
            };
            let count = self.word_types(parameter.ty).len();
            if count > free.len() {
                return self.refuse("shaders with this many arguments");
            } else if !matches!(self.bits(parameter.ty), 32 | 64) {
                return self.refuse(format_args!("a shader's argument of type `{}`", self.types.name(parameter.ty)));
            }
            let words = free.take(count).map(|number| self.code.live_in(&format!("{stem}{number}"), bank)[0]).collect();
            self.inputs.arguments.push(words);
        }
        Ok(())
    }

    fn calls(&self, name: &str) -> bool {
        self.body.instructions.iter().any(|instruction| match instruction.op {
            ir::Op::Intrinsic(ir::Intrinsic::Other(at), _) => *self.body.other_intrinsics[usize::from(at)] == *name,
            _ => false,
        })
    }

    fn receive_launch(&mut self, signature: &Signature) -> Result<()> {
        let largest_group = kernel::largest_group(&self.env.module.globals[self.body.function]);
        let has_dispatch = self.calls("llvm.amdgcn.dispatch.ptr");
        let needs = [
            ("large_groups", largest_group > LARGEST_SMALL_GROUP),
            ("dispatch_pointer", has_dispatch),
            ("hidden_arguments", self.calls("llvm.amdgcn.implicitarg.ptr")),
        ];
        needs.into_iter().filter(|need| need.1).for_each(|(feature, _)| self.switch_on(feature));
        let mut pointer = |name: &str| {
            let words = self.code.live_in(name, Bank::Scalar);
            [self.code.with_zeros(words[0], 15), words[1]]
        };
        let first = pointer("sgpr0_sgpr1");
        let (dispatch, arguments) = if has_dispatch { (first, pointer("sgpr2_sgpr3")) } else { ([ZERO; 2], first) };
        let group = [0, 1, 2].map(|at| self.code.live_in(&format!("sgpr{}", FIRST_GROUP_ID + at), Bank::Scalar)[0]);
        let item = self.code.live_in("vgpr0", Bank::Vector)[0];
        let (offsets, end) = kernel::argument_offsets(self.env.module, signature);
        let hidden_offset = end.next_multiple_of(8);
        self.inputs.launch = Some(Launch { dispatch, arguments, hidden_offset, group, item, largest_group });
        self.load_arguments(signature, arguments, &offsets, end)
    }

    /// Loads, 16 aligned bytes at a time, the words of the arguments that are used.
    fn load_arguments(&mut self, signature: &Signature, base: Pair, offsets: &[u64], end: u64) -> Result<()> {
        let (body, types) = (self.body, self.types);
        let span = |at: usize| {
            let end = offsets[at] + types.store_size(signature.parameters[at].ty);
            offsets[at] as usize / 4..end.div_ceil(4) as usize
        };
        let mut is_used = vec![false; end.div_ceil(4) as usize];
        for operand in body.instructions.ids().flat_map(|id| body.operands(id)) {
            if let ValueKind::Argument(at) = operand.kind() {
                is_used[span(at as usize)].fill(true);
            }
        }
        let access = ir::Access { align: ir::Align::new(16).unwrap_or_default(), ..Default::default() };
        let start = Place { address: Address::at(base, 0), space: CONSTANT, access };
        let mut words = vec![Word::Undefined; is_used.len() + 3];
        for (row, used) in is_used.chunks(4).enumerate() {
            let (Some(first), Some(last)) = (used.iter().position(|&is| is), used.iter().rposition(|&is| is)) else {
                continue;
            };
            let count = (last + 1 - first).next_power_of_two();
            let first = 4 * row + if count == 4 { 0 } else { first };
            words[first..][..count].copy_from_slice(&self.load_bytes(start.plus(4 * first as u64), 4 * count as u64));
        }
        for (at, parameter) in signature.parameters.iter().enumerate() {
            let mut own = Words::from_slice(&words[span(at)]);
            if !offsets[at].is_multiple_of(4) {
                own[0] = self.code.with_number(Op::LShr, own[0], 8 * (offsets[at] as u32 % 4));
            }
            let value = self.unpack(parameter.ty, &own)?;
            if let (Type::Ptr(_), Some(align)) = (parameter.ty, parameter.align) {
                self.code.with_zeros(as_pair(&value)[0], (align.bytes() - 1) as u32);
            }
            self.inputs.arguments.push(value);
        }
        Ok(())
    }
}
