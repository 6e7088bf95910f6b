//! Kernel descriptors and the metadata note, as assembler directives and as bytes.

use super::kernel::{self, FIRST_GROUP_ID, HIDDEN_ARGUMENT_BYTES, PROCESSOR, Resources};
use crate::emit::{Record, RecordSection, Summary};
use crate::ir::{GlobalId, Module, Type};
use std::fmt::Write;

/// The instruction cache reads up to three lines past the last instruction, which must find `s_code_end` there.
const CODE_END: u32 = 0xbf9f_0000;
const CACHE_LINE: usize = 128;
const NT_AMDGPU_METADATA: u32 = 32;
/// 8,191 units of 256 bytes for a wave of 32 threads.
const MOST_PRIVATE_BYTES: u32 = 8191 * 256 / 32;

/// The arguments that the runtime adds, each with its offset among them and its size.
pub(super) const HIDDEN_ARGUMENTS: &[(&str, u64, u64)] = &[
    ("hidden_block_count_x", 0, 4),
    ("hidden_block_count_y", 4, 4),
    ("hidden_block_count_z", 8, 4),
    ("hidden_group_size_x", 12, 2),
    ("hidden_group_size_y", 14, 2),
    ("hidden_group_size_z", 16, 2),
    ("hidden_remainder_x", 18, 2),
    ("hidden_remainder_y", 20, 2),
    ("hidden_remainder_z", 22, 2),
    ("hidden_global_offset_x", 40, 8),
    ("hidden_global_offset_y", 48, 8),
    ("hidden_global_offset_z", 56, 8),
    ("hidden_grid_dims", 64, 2),
];

/// A value of the metadata, which is YAML in assembly text and MessagePack in an object. Keys are sorted.
enum Node {
    Number(u64),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(&'static str, Node)>),
}

struct Kernel<'a> {
    module: &'a Module,
    id: GlobalId,
    name: &'a str,
    resources: Resources,
    offsets: Vec<u64>,
    /// Where its own arguments end.
    end: u64,
}

fn kernels<'a>(module: &'a Module, summaries: &[Summary]) -> Result<Vec<Kernel<'a>>, String> {
    let kernel = |&(id, ref numbers): &Summary| {
        let (global, resources) = (&module.globals[id], Resources::from_numbers(numbers));
        let name = String::from_utf8_lossy(&global.name);
        let is_plain = |name: &&str| !name.contains(|letter: char| letter.is_control() || "\"\\".contains(letter));
        let (Some(plain), Some(signature)) =
            (str::from_utf8(&global.name).ok().filter(is_plain), kernel::signature_of_kernel(global))
        else {
            return Err(format!("`{}` cannot be the name of a kernel", name.escape_debug()));
        };
        if resources.private_bytes > MOST_PRIVATE_BYTES || global.linkage == crate::ir::Linkage::Private {
            return Err(format!(
                "the kernel `{name}` is `private`, or needs more than {MOST_PRIVATE_BYTES} bytes of private memory"
            ));
        }
        let (offsets, end) = kernel::argument_offsets(module, signature);
        Ok(Kernel { module, id, name: plain, resources, offsets, end })
    };
    summaries.iter().map(kernel).collect()
}

impl Kernel<'_> {
    fn argument_bytes(&self) -> u64 {
        match self.resources.has_hidden_arguments {
            true => self.end.next_multiple_of(8) + HIDDEN_ARGUMENT_BYTES,
            false => self.end.next_multiple_of(4),
        }
    }

    /// Each directive with its value, the bit of the descriptor where it goes, and what goes there.
    fn settings(&self) -> Vec<(&'static str, u64, usize, u64)> {
        let [rsrc1, rsrc2, properties] = [48 * 8, 52 * 8, 56 * 8];
        let plain = |name, value: u64, bit: usize| (name, value, bit, value);
        let Resources { scalars, vectors, private_bytes, group_bytes, has_dispatch_pointer, .. } = self.resources;
        vec![
            plain("group_segment_fixed_size", group_bytes.into(), 0),
            plain("private_segment_fixed_size", private_bytes.into(), 32),
            plain("kernarg_size", self.argument_bytes(), 64),
            plain("user_sgpr_count", FIRST_GROUP_ID as u64, rsrc2 + 1),
            plain("user_sgpr_dispatch_ptr", has_dispatch_pointer.into(), properties + 1),
            plain("user_sgpr_kernarg_segment_ptr", 1, properties + 3),
            plain("wavefront_size32", 1, properties + 10),
            plain("enable_private_segment", (private_bytes > 0).into(), rsrc2),
            plain("system_sgpr_workgroup_id_x", 1, rsrc2 + 7),
            plain("system_sgpr_workgroup_id_y", 1, rsrc2 + 8),
            plain("system_sgpr_workgroup_id_z", 1, rsrc2 + 9),
            plain("system_vgpr_workitem_id", 2, rsrc2 + 11),
            ("next_free_vgpr", vectors.into(), rsrc1, u64::from(vectors.div_ceil(8) - 1)),
            ("next_free_sgpr", scalars.into(), rsrc1, 0),
            plain("float_denorm_mode_32", 3, rsrc1 + 16),
            plain("float_denorm_mode_16_64", 3, rsrc1 + 18),
            plain("dx10_clamp", 1, rsrc1 + 21),
            plain("ieee_mode", 1, rsrc1 + 23),
            plain("workgroup_processor_mode", 1, rsrc1 + 29),
            plain("memory_ordered", 1, rsrc1 + 30),
            plain("forward_progress", 1, rsrc1 + 31),
        ]
    }

    fn descriptor(&self) -> Vec<u8> {
        let mut words = [0u32; 16];
        self.settings().into_iter().for_each(|(_, _, bit, field)| words[bit / 32] |= (field as u32) << (bit % 32));
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn arguments(&self) -> Vec<Node> {
        let argument = |mut entries: Vec<_>, offset, size, kind: &str| {
            entries.extend([
                (".offset", Node::Number(offset)),
                (".size", Node::Number(size)),
                (".value_kind", Node::Text(kind.into())),
            ]);
            entries.sort_by_key(|entry| entry.0);
            Node::Map(entries)
        };
        let parameters =
            kernel::signature_of_kernel(&self.module.globals[self.id]).map_or(&[][..], |own| &own.parameters);
        let own = parameters.iter().zip(&self.offsets).map(|(parameter, &offset)| {
            let space = |name: &str| (".address_space", Node::Text(name.into()));
            let alignment = (".pointee_align", Node::Number(parameter.align.map_or(1, |align| align.bytes())));
            let (entries, kind) = match parameter.ty {
                Type::Ptr(0) => (vec![space("generic")], "global_buffer"),
                Type::Ptr(1) => (vec![space("global")], "global_buffer"),
                Type::Ptr(4) => (vec![space("constant")], "global_buffer"),
                Type::Ptr(3) => (vec![space("local"), alignment], "dynamic_shared_pointer"),
                _ => (Vec::new(), "by_value"),
            };
            argument(entries, offset, self.module.types().size(parameter.ty), kind)
        });
        let hidden = HIDDEN_ARGUMENTS.iter().filter(|_| self.resources.has_hidden_arguments);
        own.chain(hidden.map(|&(kind, at, size)| argument(Vec::new(), self.end.next_multiple_of(8) + at, size, kind)))
            .collect()
    }

    fn node(&self) -> Node {
        let (resources, number) = (self.resources, |number: u32| Node::Number(number.into()));
        let parameters =
            kernel::signature_of_kernel(&self.module.globals[self.id]).into_iter().flat_map(|own| &own.parameters);
        let alignment = parameters.map(|parameter| self.module.types().align(parameter.ty).bytes()).fold(16, u64::max);
        Node::Map(vec![
            (".args", Node::List(self.arguments())),
            (".group_segment_fixed_size", number(resources.group_bytes)),
            (".kernarg_segment_align", Node::Number(alignment)),
            (".kernarg_segment_size", Node::Number(self.argument_bytes())),
            (".max_flat_workgroup_size", number(kernel::largest_group(&self.module.globals[self.id]).into())),
            (".name", Node::Text(self.name.into())),
            (".private_segment_fixed_size", number(resources.private_bytes)),
            // `vcc` counts too.
            (".sgpr_count", number(resources.scalars + 2)),
            (".symbol", Node::Text(format!("{}.kd", self.name))),
            (".vgpr_count", number(resources.vectors)),
            (".wavefront_size", number(32)),
            (".workgroup_processor_mode", number(1)),
        ])
    }
}

fn document(kernels: &[Kernel]) -> Node {
    Node::Map(vec![
        ("amdhsa.kernels", Node::List(kernels.iter().map(Kernel::node).collect())),
        ("amdhsa.target", Node::Text(format!("amdgcn-amd-amdhsa--{PROCESSOR}"))),
        ("amdhsa.version", Node::List(vec![Node::Number(1), Node::Number(2)])),
    ])
}

impl Node {
    /// What follows a key or a dash. A list or a map starts on a new line.
    fn write_yaml(&self, out: &mut String, depth: usize) {
        let indent = "  ".repeat(depth);
        match self {
            Node::Number(number) => *out += &format!(" {number}"),
            Node::Text(text) => *out += &format!(" !str \"{text}\""),
            Node::List(items) if items.is_empty() => *out += " []",
            Node::List(items) => items.iter().for_each(|item| {
                *out += &format!("\n{indent}-");
                item.write_yaml(out, depth + 1);
            }),
            Node::Map(entries) => entries.iter().for_each(|(key, value)| {
                *out += &format!("\n{indent}{key}:");
                value.write_yaml(out, depth + 1);
            }),
        }
    }

    fn pack(&self, out: &mut Vec<u8>) -> Result<(), rmp::encode::ValueWriteError> {
        match self {
            Node::Number(number) => _ = rmp::encode::write_uint(out, *number)?,
            Node::Text(text) => rmp::encode::write_str(out, text)?,
            Node::List(items) => {
                rmp::encode::write_array_len(out, items.len() as u32)?;
                items.iter().try_for_each(|item| item.pack(out))?;
            }
            Node::Map(entries) => {
                rmp::encode::write_map_len(out, entries.len() as u32)?;
                entries
                    .iter()
                    .try_for_each(|(key, value)| rmp::encode::write_str(out, key).and_then(|()| value.pack(out)))?;
            }
        }
        Ok(())
    }
}

pub(super) fn text(module: &Module, summaries: &[Summary]) -> Result<String, String> {
    let (kernels, mut out) = (kernels(module, summaries)?, String::new());
    if kernels.is_empty() {
        return Ok(out);
    }
    _ = writeln!(out, "\t.p2align\t{}\n\t.fill\t{}, 4, {CODE_END:#x}", CACHE_LINE.ilog2(), 3 * CACHE_LINE / 4);
    _ = writeln!(out, "\n\t.amdgcn_target \"amdgcn-amd-amdhsa--{PROCESSOR}\"\n\t.amdhsa_code_object_version 6");
    for kernel in &kernels {
        _ = writeln!(out, "\t.section\t.rodata,\"a\",@progbits\n\t.p2align\t6\n\t.amdhsa_kernel \"{}\"", kernel.name);
        kernel.settings().into_iter().for_each(|(name, value, ..)| _ = writeln!(out, "\t\t.amdhsa_{name} {value}"));
        out += "\t.end_amdhsa_kernel\n";
    }
    out += "\t.amdgpu_metadata\n---";
    document(&kernels).write_yaml(&mut out, 0);
    Ok(out + "\n...\n\t.end_amdgpu_metadata\n")
}

pub(super) fn records(module: &Module, summaries: &[Summary]) -> Result<Vec<Record>, String> {
    let (kernels, mut packed) = (kernels(module, summaries)?, Vec::new());
    let Some(last) = kernels.last() else { return Ok(Vec::new()) };
    document(&kernels).pack(&mut packed).map_err(|error| error.to_string())?;
    let header = [7, packed.len() as u32, NT_AMDGPU_METADATA].map(u32::to_le_bytes).concat();
    packed.resize(packed.len().next_multiple_of(4), 0);
    let ending = CODE_END.to_le_bytes().repeat(3 * CACHE_LINE / 4);
    let mut records = vec![
        Record { section: RecordSection::Code(last.id), alignment: CACHE_LINE as u64, bytes: ending },
        Record { section: RecordSection::Notes, alignment: 4, bytes: [&header[..], b"AMDGPU\0\0", &packed].concat() },
    ];
    for kernel in &kernels {
        let section = RecordSection::Descriptor { function: kernel.id, suffix: ".kd", link: 16 };
        records.push(Record { section, alignment: 64, bytes: kernel.descriptor() });
    }
    Ok(records)
}
