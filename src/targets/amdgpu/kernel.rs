//! The agreement between a kernel and whatever launches it, as code object version 6 has it.

use super::{select, vector_number};
use crate::description::{Description, Features};
use crate::ir::{Global, GlobalKind, Module, Signature};
use crate::mir::Function;
use crate::support::{Diagnostic, Result};

pub(super) const PROCESSOR: &str = "gfx1100";
/// The scalar register with the group's number in the first dimension; the other two follow. This processor fails to
/// set up a wave that starts with fewer than 16 scalars.
pub(super) const FIRST_GROUP_ID: usize = 13;
pub(super) const HIDDEN_ARGUMENT_BYTES: u64 = 256;
/// clang writes each kernel's body again as a callable function with this before its name.
const TWIN_PREFIX: &[u8] = b"__clang_ocl_kern_imp_";

pub(super) fn feature(target: &Description, name: &str) -> Features {
    target.features.bit_named(name).expect("the target has this feature")
}

/// A module that names no system is taken to be for HSA if it has kernels.
pub(super) fn is_for_hsa(module: &Module) -> bool {
    match module.triple.as_deref().and_then(|triple| triple.split('-').nth(2)) {
        Some("" | "unknown") | None => module.globals.iter().any(|global| signature_of_kernel(global).is_some()),
        Some(system) => system == "amdhsa",
    }
}

pub(super) fn signature_of_kernel(global: &Global) -> Option<&Signature> {
    global.function().map(|function| &function.signature).filter(|signature| signature.convention.0 == "amdgpu_kernel")
}

pub(super) fn largest_group(kernel: &Global) -> u16 {
    kernel.function().and_then(|function| function.attributes.largest_group).unwrap_or(1024).clamp(1, 1024)
}

/// Where each argument is in the kernel's argument segment, and where the last ends.
pub(super) fn argument_offsets(module: &Module, signature: &Signature) -> (Vec<u64>, u64) {
    let (types, mut end) = (module.types(), 0);
    let place = |parameter: &crate::ir::Parameter| {
        let start = types.align(parameter.ty).round_up(end);
        end = start + types.size(parameter.ty);
        start
    };
    (signature.parameters.iter().map(place).collect(), end)
}

/// Leaves out the twins of kernels, which nothing can call, and the variables of local memory, which have no image.
pub(super) fn prepare(module: &mut Module, processor: &str) -> Result<()> {
    let foreign =
        |name: &str| Diagnostic::error(format!("amdgcn supports only the processor {PROCESSOR}, not `{name}`"));
    if !["", PROCESSOR].contains(&processor) {
        return Err(foreign(processor));
    }
    for global in module.globals.iter_mut() {
        let cite = |error: Diagnostic| error.at(global.span).in_source(&module.source);
        match &mut global.kind {
            GlobalKind::Function(function) => {
                if let Some(other) = function.attributes.target_cpu.as_deref().filter(|&cpu| cpu != PROCESSOR) {
                    return Err(cite(foreign(other)));
                }
                function.body.take_if(|_| global.name.starts_with(TWIN_PREFIX));
            }
            GlobalKind::Variable(variable) if global.address_space == select::LOCAL => {
                let text = module.source.text.get(global.span.start as usize..).and_then(|rest| rest.lines().next());
                let is_zeroed = text.is_some_and(|line| line.contains(" zeroinitializer"));
                if variable.initializer.take().is_some_and(|contents| !contents.is_zero() || is_zeroed) {
                    return Err(cite(Diagnostic::error("a variable of local memory cannot have an initial value")));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// What a finished kernel needs of a launch.
#[derive(Clone, Copy)]
pub(super) struct Resources {
    pub scalars: u32,
    pub vectors: u32,
    pub private_bytes: u32,
    pub group_bytes: u32,
    pub has_dispatch_pointer: bool,
    pub has_hidden_arguments: bool,
}

impl Resources {
    /// `None` for a shader.
    pub fn of(target: &Description, function: &Function) -> Option<Resources> {
        let convention = &target.conventions[usize::from(function.options.convention)];
        let has = |name| function.options.features.has(feature(target, name));
        let (scalars, vectors) = register_counts(target, function);
        (&*convention.names[0] == "amdgpu_kernel").then(|| Resources {
            // A frame offset that is too large for its instruction goes through the last scalar register.
            scalars: if function.frame.size > 4096 { 106 } else { scalars.max(FIRST_GROUP_ID as u32 + 3) },
            vectors: vectors.max(1),
            private_bytes: function.frame.size.try_into().unwrap_or(u32::MAX),
            group_bytes: function.group_memory,
            has_dispatch_pointer: has("dispatch_pointer"),
            has_hidden_arguments: has("hidden_arguments"),
        })
    }

    pub fn to_numbers(self) -> Vec<u32> {
        let flags = [self.has_dispatch_pointer, self.has_hidden_arguments].map(u32::from);
        vec![self.scalars, self.vectors, self.private_bytes, self.group_bytes, flags[0], flags[1]]
    }

    pub fn from_numbers(numbers: &[u32]) -> Resources {
        let [scalars, vectors, private_bytes, group_bytes, dispatch, hidden] = std::array::from_fn(|at| numbers[at]);
        let (has_dispatch_pointer, has_hidden_arguments) = (dispatch != 0, hidden != 0);
        Resources { scalars, vectors, private_bytes, group_bytes, has_dispatch_pointer, has_hidden_arguments }
    }
}

/// One more than the highest numbered scalar register that a function names, and the same for vector registers.
pub(super) fn register_counts(target: &Description, function: &Function) -> (u32, u32) {
    let (mut scalars, mut vectors) = (0, 0);
    for register in
        function.all_insts().flat_map(|inst| function.registers(inst)).filter_map(|operand| operand.reg.phys())
    {
        let words = target[register].bits / 32;
        match vector_number(target, register) {
            Some(first) => vectors = vectors.max(u32::from(first) + words),
            None if target[register].number < 106 => scalars = scalars.max(u32::from(target[register].number) + words),
            None => {}
        }
    }
    (scalars, vectors)
}
