//! AMD's gfx1100, with waves of 32 threads: OpenCL kernels and vertex shaders. See `docs/amdgpu.md`.

mod encode;
mod hazards;
mod kernel;
mod lower;
mod metadata;
mod run;
mod select;
mod waits;

pub(super) use run::run_grid;

use super::TargetPass;
use crate::description::{ClassId, CompositeId, Description, Opcode, PhysReg};
use crate::emit::{EmitHooks, Fixup, Limits, Record, Summary};
use crate::ir::{Body, Module};
use crate::mir::{Env, Function, Operand};
use crate::select::SelectHooks;
use crate::support::Result;

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!($name))),*] };
}

pub(crate) const FILES: &[(&str, &str)] =
    embed!("amdgpu.target" "registers.target" "scalar.target" "vector.target" "memory.target");

pub(crate) const PASSES: &[TargetPass] = &[
    TargetPass { name: "si-lower-control-flow", before: "stack-slot-coloring", run: lower::widen_masks_first },
    TargetPass { name: "si-lower-sgpr-spills", before: "prologepilog", run: lower::spill_scalars_to_lanes },
    TargetPass { name: "si-expand-copies", before: "postrapseudos", run: lower::split_tuple_copies },
    TargetPass { name: "si-optimize-exec-masking", before: "anchor", run: lower::remove_idle_widenings },
    TargetPass { name: "si-insert-waitcnts", before: "anchor", run: waits::insert_waits },
    TargetPass { name: "post-RA-hazard-rec", before: "anchor", run: hazards::avoid_hazards },
];

pub(crate) struct Hooks;

impl SelectHooks for Hooks {
    fn prepare(&self, module: &mut Module, processor: &str) -> Result<()> {
        kernel::prepare(module, processor)
    }

    fn select_function(&self, env: &Env, body: &Body, function: &mut Function) -> Option<Result<()>> {
        Some(select::select(env, body, function))
    }
}

impl EmitHooks for Hooks {
    fn limits(&self) -> Option<Limits> {
        Some(encode::check)
    }

    fn summarise(&self, target: &Description, function: &Function) -> Option<Summary> {
        kernel::Resources::of(target, function).map(|resources| (function.global, resources.to_numbers()))
    }

    fn closing_text(&self, module: &Module, summaries: &[Summary]) -> Result<String, String> {
        metadata::text(module, summaries)
    }

    fn records(&self, module: &Module, summaries: &[Summary]) -> Result<Vec<Record>, String> {
        metadata::records(module, summaries)
    }

    fn encode(
        &self,
        target: &Description,
        opcode: Opcode,
        operands: &[Operand],
        code: &mut Vec<u8>,
        fixups: &mut Vec<Fixup>,
    ) {
        encode::encode(target, opcode, operands, code, fixups);
    }

    fn pad(&self, bytes: usize, code: &mut Vec<u8>) {
        code.extend(encode::NOP.to_le_bytes().into_iter().cycle().take(bytes));
    }

    fn write_composite(
        &self,
        target: &Description,
        composite: CompositeId,
        fields: &[Operand],
        out: &mut Vec<u8>,
        write: &mut dyn FnMut(&Operand, &mut Vec<u8>),
    ) {
        encode::write_composite(target, composite, fields, out, write);
    }
}

fn register_named(target: &Description, name: &str) -> PhysReg {
    target.registers.ids().find(|&register| *target[register].name == *name).expect("the target has this register")
}

/// The number of a vector register, or of the first in a tuple.
fn vector_number(target: &Description, register: PhysReg) -> Option<u16> {
    target[register].number.checked_sub(256)
}

fn is_vector_class(target: &Description, class: ClassId) -> bool {
    vector_number(target, target[class].registers[0]).is_some()
}
