//! Runs a finished kernel over a grid, for `lowr run`.
//!
//! Groups run one after another. Within one, each wave runs until it ends or comes to a barrier. Nothing here is shared with
//! the passes that place waits, which it is there to check.

mod meaning;
mod memory;
mod timing;
mod wave;

use super::kernel::{self, HIDDEN_ARGUMENT_BYTES, Resources};
use super::metadata::HIDDEN_ARGUMENTS;
use super::select::LOCAL;
use crate::check::arithmetic::Value;
use crate::check::interpret::{Argument, Given, shown};
use crate::description::Ty;
use crate::ir::{Parameter, Type};
use crate::mir::{Env, Function, Origin};
use crate::support::Result;
use crate::targets::Grid;
use memory::{Bytes, Memory};
use wave::{Pause, THREADS, Wave};

const DISPATCH_PACKET_BYTES: usize = 64;
const LOCAL_MEMORY_BYTES: u64 = 1 << 16;

/// What all the waves of a launch start from.
struct Launch<'a> {
    env: &'a Env<'a>,
    function: &'a Function,
    grid: &'a Grid,
    /// The first scalar registers, a pair for each.
    pointers: Vec<u64>,
    local_bytes: u64,
    /// The arguments that are memory: their positions, addresses, elements and lengths.
    buffers: Vec<(usize, u64, Ty, usize)>,
}

/// Gives the final contents of the memory that the arguments gave.
pub(crate) fn run_grid(env: &Env, function: &Function, grid: &Grid, arguments: &[Argument]) -> Result<String> {
    let global = &env.module.globals[function.global];
    let fail = |message: String| env.error_at(Origin(global.span.start), message);
    let (Some(signature), Some(resources)) = (kernel::signature_of_kernel(global), Resources::of(env.target, function))
    else {
        return Err(fail("only a kernel can run: a shader needs the rest of a graphics pipeline".into()));
    };
    let (threads, most) =
        (grid.group.iter().map(|&size| u64::from(size)).product::<u64>(), kernel::largest_group(global));
    if threads > most.into() {
        return Err(fail(format!("a group of this kernel has at most {most} threads, not {threads}")));
    } else if arguments.len() != signature.parameters.len() {
        return Err(fail(format!(
            "this kernel takes {} arguments, not {}",
            signature.parameters.len(),
            arguments.len()
        )));
    }
    let (mut memory, local_bytes) = (Memory::new(env.module).map_err(fail)?, resources.group_bytes.into());
    let mut launch = Launch { env, function, grid, pointers: Vec::new(), local_bytes, buffers: Vec::new() };
    let (offsets, end) = kernel::argument_offsets(env.module, signature);
    let mut segment = Bytes::undefined((end.next_multiple_of(16) + HIDDEN_ARGUMENT_BYTES) as usize);
    for (at, (parameter, argument)) in signature.parameters.iter().zip(arguments).enumerate() {
        let bytes = launch.argument(&mut memory, at, parameter, argument.positional());
        let bytes = bytes
            .ok_or_else(|| fail(format!("argument {at} does not suit `{}`", env.module.types().name(parameter.ty))))?;
        segment.put(offsets[at] as usize, &bytes);
    }
    launch.add_hidden_arguments(&mut segment, end.next_multiple_of(8));
    launch.pointers.extend(resources.has_dispatch_pointer.then(|| memory.add(dispatch_packet(grid))));
    launch.pointers.push(memory.add(segment));
    launch.run(&mut memory)?;
    Ok(launch.report(&memory))
}

fn elements(ty: Ty, values: impl ExactSizeIterator<Item = Value>) -> Bytes {
    let (size, mut bytes) = (ty.bytes() as usize, Bytes::undefined(values.len() * ty.bytes() as usize));
    values.enumerate().for_each(|(at, value)| bytes.write(at * size, size, value));
    bytes
}

fn dispatch_packet(grid: &Grid) -> Bytes {
    let mut packet = Bytes::undefined(DISPATCH_PACKET_BYTES);
    for (at, (&size, &count)) in grid.group.iter().zip(&grid.groups).enumerate() {
        packet.write(4 + 2 * at, 2, Value::known(size.into()));
        packet.write(12 + 4 * at, 4, Value::known(u128::from(size) * u128::from(count)));
    }
    packet
}

impl Launch<'_> {
    fn argument(
        &mut self,
        memory: &mut Memory,
        at: usize,
        parameter: &Parameter,
        given: Option<&Given>,
    ) -> Option<Bytes> {
        let size = self.env.module.types().size(parameter.ty) as usize;
        let address = |address: u64| elements(Ty::int(8 * size as u32), [Value::known(address.into())].into_iter());
        Some(match (parameter.ty, given?) {
            (Type::Ptr(LOCAL), Given::Number(bytes)) => {
                let start = self.local_bytes.next_multiple_of(16);
                self.local_bytes =
                    Some(start + bytes.at(Ty::I32).bits as u64).filter(|&end| end <= LOCAL_MEMORY_BYTES)?;
                address(start)
            }
            (Type::Ptr(LOCAL), _) => return None,
            (Type::Ptr(_), Given::Global(id)) => address(memory.globals[*id]),
            (ty, Given::Memory(element, numbers)) => {
                let bytes = elements(*element, numbers.iter().map(|number| number.at(*element)));
                if !matches!(ty, Type::Ptr(_)) {
                    return (bytes.len() <= size).then_some(bytes);
                }
                let start = memory.add(bytes);
                self.buffers.push((at, start, *element, numbers.len()));
                address(start)
            }
            (ty @ (Type::Int(_) | Type::Ptr(_) | Type::Float(_)), Given::Number(number)) if size <= 8 => {
                let ty =
                    if matches!(ty, Type::Float(_)) { Ty::float(8 * size as u32) } else { Ty::int(8 * size as u32) };
                elements(ty, [number.at(ty)].into_iter())
            }
            _ => return None,
        })
    }

    fn add_hidden_arguments(&self, segment: &mut Bytes, start: u64) {
        for &(name, offset, size) in HIDDEN_ARGUMENTS {
            let dimension = || usize::from(name.as_bytes()[name.len() - 1] - b'x');
            let value = match name {
                "hidden_grid_dims" => 3,
                _ if name.contains("block_count") => self.grid.groups[dimension()],
                _ if name.contains("group_size") => self.grid.group[dimension()],
                _ => 0,
            };
            segment.write((start + offset) as usize, size as usize, Value::known(value.into()));
        }
    }

    fn run(&self, memory: &mut Memory) -> Result<()> {
        let ([width, height, depth], mut steps) = (self.grid.groups, 0);
        let threads: u32 = self.grid.group.iter().product();
        for group in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
            memory.local = Bytes::undefined(self.local_bytes as usize);
            let mut waves: Vec<_> =
                (0..threads).step_by(THREADS).map(|first| Wave::new(self, group, first..threads)).collect();
            while !waves.is_empty() {
                let mut waiting = Vec::new();
                for mut wave in waves {
                    if wave.run(memory, &mut steps)? == Pause::Barrier {
                        waiting.push(wave);
                    }
                }
                waves = waiting;
            }
        }
        Ok(())
    }

    fn report(&self, memory: &Memory) -> String {
        let line = |&(at, start, ty, count): &(usize, u64, Ty, usize)| {
            let (bytes, size) = (memory.region(start), ty.bytes() as usize);
            let elements: Vec<_> = (0..count).map(|index| shown(bytes.read(index * size, size), ty)).collect();
            format!("argument {at} = [{ty} {}]\n", elements.join(", "))
        };
        self.buffers.iter().map(line).collect()
    }
}
