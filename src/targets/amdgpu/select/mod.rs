//! Selects a kernel or a shader, straight from its IR.
//!
//! The generic selector knows one bank for each type and one thread of control, so it cannot serve here. `structure`
//! nests the blocks in guards and loops, `uniformity` finds which of those need the exec mask, and one walk over them then
//! makes the instructions. Every value is a list of 32-bit words, and an operation runs on the scalar unit if all its
//! words are there. Tuples are put together only where an instruction takes one.

mod arguments;
mod code;
mod control;
mod dead_code;
mod division;
mod float;
mod instructions;
mod integer;
mod intrinsics;
mod logic;
mod memory;
mod pointers;
mod structure;
mod uniformity;
mod values;
mod variables;
mod wide;

pub(super) use memory::LOCAL;

use super::kernel;
use crate::ir::{self, Body, InstructionId, Types};
use crate::mir::{Env, FramePointer, Function, Origin};
use crate::support::{IndexVec, Result};
use code::{Code, Words};
use rustc_hash::FxHashMap;
use structure::{Item, Structure};
use uniformity::Uniformity;

struct Selector<'a> {
    env: &'a Env<'a>,
    body: &'a Body,
    types: Types<'a>,
    structure: &'a Structure,
    uniformity: &'a Uniformity<'a>,
    is_kernel: bool,
    code: Code<'a>,
    values: IndexVec<InstructionId, Words>,
    inputs: arguments::Inputs,
    /// The parts of the pointers that are sums.
    addresses: FxHashMap<InstructionId, pointers::Address>,
    /// Where each variable of local memory is.
    local_variables: FxHashMap<ir::GlobalId, u32>,
    variables: variables::Variables,
    open_scopes: Vec<control::OpenScope>,
    /// Whether global memory may have changed since the kernel began, which the scalar cache would not see.
    may_have_stored: bool,
}

pub(super) fn select(env: &Env, body: &Body, function: &mut Function) -> Result<()> {
    let global = &env.module.globals[body.function];
    let signature = &global.function().expect("only functions have bodies").signature;
    let (start, is_kernel) = (Origin(global.span.start), signature.convention.0 == "amdgpu_kernel");
    if signature.convention == ir::CallingConvention::C {
        let error = env.error_at(start, "amdgcn does not support calls, so it cannot compile a callable function");
        return Err(error.with_help("make it `static` and `always_inline`, so that clang puts it into its kernels"));
    }
    if is_kernel && !kernel::is_for_hsa(env.module) {
        return Err(env.error_at(start, "kernels are supported only for the triple `amdgcn-amd-amdhsa`"));
    }
    let structure = Structure::new(body).map_err(|block| {
        let origin = Origin(body.instructions[body.terminator(block)].offset);
        env.error_at(origin, "amdgcn does not support irreducible control flow: this cycle has several entries")
    })?;
    let uniformity = Uniformity::new(env.module, body, &structure, is_kernel);
    (function.options.frame_pointer, function.options.needs_unwind_table) = (FramePointer::WhenNeeded, false);
    let mut selector = Selector {
        env,
        body,
        types: body.types(env.module),
        structure: &structure,
        uniformity: &uniformity,
        is_kernel,
        code: Code::new(env.target, function, start),
        values: IndexVec::filled(body.instructions.len(), Words::new()),
        inputs: Default::default(),
        addresses: FxHashMap::default(),
        local_variables: FxHashMap::default(),
        variables: Default::default(),
        open_scopes: Vec::new(),
        may_have_stored: !is_kernel,
    };
    selector.run(signature)?;
    dead_code::remove_unused(function, env.target);
    Ok(())
}

impl Selector<'_> {
    fn run(&mut self, signature: &ir::Signature) -> Result<()> {
        self.place_local_variables()?;
        self.receive(signature)?;
        let items = &self.structure.items;
        let last_block = items.iter().rposition(|item| matches!(item, Item::Block(_))).unwrap_or(0);
        let closing = |item: &Item| if let Item::Close(scope) = *item { Some(scope) } else { None };
        let last_scopes: Vec<_> = items[last_block..].iter().filter_map(closing).collect();
        for &item in items {
            match item {
                Item::Open(scope) => self.open(scope, last_scopes.contains(&scope))?,
                Item::Block(block) => self.block(block)?,
                Item::Close(scope) => self.close(scope)?,
            }
        }
        self.code.emit("S_ENDPGM", &[], &[]);
        Ok(())
    }

    fn block(&mut self, block: ir::BlockId) -> Result<()> {
        let placed = &self.structure.blocks[block];
        if placed.guard.is_none() && !placed.is_header {
            self.arrive_at(block)?;
        }
        for id in self.body.instructions_of(block) {
            let instruction = &self.body.instructions[id];
            self.code.origin = Origin(instruction.offset);
            if instruction.op.is_terminator() {
                return self.leave(block, id);
            }
            if instruction.op != ir::Op::Phi {
                self.check_type(instruction.ty)?;
                self.values[id] = self.instruction(id)?;
            }
            if instruction.uses > 1 {
                self.values[id].iter().for_each(|&word| self.code.facts_mut(word).is_shared = true);
            }
            if self.uniformity.outer_scopes[id].is_some() {
                self.assign(variables::Variable::Leaving(id), block, self.values[id].clone());
            }
        }
        Ok(())
    }

    fn refuse<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        Err(self.env.error_at(self.code.origin, format!("amdgcn does not support {what}")))
    }

    fn switch_on(&mut self, feature: &str) {
        let options = &mut self.code.function.options;
        options.features = options.features.with(kernel::feature(self.env.target, feature), true);
    }
}
