//! Which cells may still be read at the start of each block, and how many of their bits.
//!
//! Each cell is followed backward from its reads, so the work is that of the answer.

use super::machine::{Machine, Place};
use super::program::{Above, Action, BlockId, Buckets, Live, Output, Program, Source};
use rustc_hash::FxHashMap;

/// The most entries in all the blocks' lists.
const MOST_LIVE: usize = 1 << 25;
const ALL: u16 = u16::MAX;

/// How many of its cell's lowest bits a piece of a write replaces.
#[inline]
fn replaced(output: &Output, piece: Place) -> u16 {
    match piece.offset {
        0 if output.above == Above::Kept => piece.bits,
        0 => ALL,
        _ => 0,
    }
}

/// What one block does to one cell.
#[derive(Clone, Copy, Default)]
struct Touch {
    block: BlockId,
    read: u16,
    written: u16,
}

/// Fills in the lists, and marks results that their own block overwrites unread. Fails if they are too long.
pub(super) fn compute(program: &mut Program, machine: &Machine) -> Option<()> {
    let (touches, predecessors) = (touches(program, machine), program.predecessors());
    let mut written = vec![(u32::MAX, 0); program.blocks.len()];
    let mut live = vec![(u32::MAX, 0); program.blocks.len()];
    let (mut found, mut pending, mut reached) = (Vec::new(), Vec::new(), Vec::new());
    for cell in 0..program.cells {
        for touch in touches.get(cell) {
            written[touch.block.0 as usize] = (cell, touch.written);
            pending.extend((touch.read > 0).then_some((touch.block, touch.read)));
        }
        while let Some((block, bits)) = pending.pop() {
            let known = &mut live[block.0 as usize];
            if known.0 == cell && known.1 >= bits {
                continue;
            }
            reached.extend((std::mem::replace(known, (cell, bits)).0 != cell).then_some(block));
            for &earlier in predecessors.get(block.0) {
                let (owner, width) = written[earlier.0 as usize];
                if owner != cell || width < bits {
                    pending.push((earlier, bits));
                }
            }
        }
        found.extend(reached.drain(..).map(|block| (block.0, Live { cell, bits: live[block.0 as usize].1 })));
        (found.len() < MOST_LIVE).then_some(())?;
    }
    let lists = Buckets::new(program.blocks.len(), &found);
    program.blocks.ids().for_each(|block| program.blocks[block].live = lists.slice(block.0));
    program.live = lists.items;
    Some(())
}

/// For each cell that some block reads before writing it, all the blocks that touch it.
fn touches(program: &mut Program, machine: &Machine) -> Buckets<Touch> {
    let (word, mut list) = (machine.word, Vec::<(u32, Touch)>::new());
    // For each cell: its entry in the list, and the output that wrote it last if nothing has read that yet.
    let mut latest = vec![(usize::MAX, None::<u32>); program.cells as usize];
    let mut dead = Vec::new();
    for &block in &program.order {
        let first = list.len();
        let mut touch = |cell: u32, read: u16, written: u16, output: Option<u32>| {
            let (entry, unread) = &mut latest[cell as usize];
            if !(first..list.len()).contains(entry) {
                (*entry, *unread) = (list.len(), None);
                list.push((cell, Touch { block, read: 0, written: 0 }));
            }
            let own = &mut list[*entry].1;
            own.read = own.read.max(if read > own.written { read } else { 0 });
            own.written = own.written.max(written);
            dead.extend(std::mem::replace(unread, output).filter(|_| written == ALL));
        };
        for step in &program.steps[program.blocks[block].all_steps()] {
            for place in program.reads(step) {
                place.pieces(word).for_each(|piece| touch(piece.cell, piece.end() as u16, 0, None));
            }
            for &(cell, _) in step.mask.iter().flat_map(|&mask| &machine.clobbers[mask]).filter(|entry| entry.1 == 0) {
                touch(cell, 0, ALL, None);
            }
            for (at, output) in step.outputs.range().zip(program.outputs(step)) {
                let can_skip = step.action == Action::Compute && output.place.end() <= word;
                for piece in output.place.pieces(word) {
                    touch(piece.cell, 0, replaced(output, piece), can_skip.then_some(at as u32));
                }
            }
        }
    }
    dead.into_iter().for_each(|at| program.outputs[at as usize].source = Source::Dead);
    let mut is_read = vec![false; program.cells as usize];
    list.iter().for_each(|(cell, touch)| is_read[*cell as usize] |= touch.read > 0);
    list.retain(|entry| is_read[entry.0 as usize]);
    Buckets::new(program.cells as usize, &list)
}

/// The list for a place in the middle of a block.
pub(super) fn live_at(program: &Program, machine: &Machine, block: BlockId, step: u32) -> Vec<Live> {
    let mut live = FxHashMap::<u32, u16>::default();
    let read = |live: &mut FxHashMap<u32, u16>, cell, bits| {
        _ = live.insert(cell, live.get(&cell).map_or(bits, |&own| own.max(bits)))
    };
    let write = |live: &mut FxHashMap<u32, u16>, cell, bits| {
        if live.get(&cell).is_some_and(|&own| own <= bits) {
            live.remove(&cell);
        }
    };
    for entry in program.successors(block).flat_map(|next| program.live_in(next)) {
        read(&mut live, entry.cell, entry.bits);
    }
    for step in program.steps[step as usize..program.blocks[block].all_steps().end].iter().rev() {
        for output in program.outputs(step) {
            output.place.pieces(machine.word).for_each(|piece| write(&mut live, piece.cell, replaced(output, piece)));
        }
        for &(cell, _) in step.mask.iter().flat_map(|&mask| &machine.clobbers[mask]).filter(|entry| entry.1 == 0) {
            live.remove(&cell);
        }
        for piece in program.reads(step).flat_map(|place| place.pieces(machine.word)) {
            read(&mut live, piece.cell, piece.end() as u16);
        }
    }
    let mut list: Vec<_> = live.into_iter().map(|(cell, bits)| Live { cell, bits }).collect();
    list.sort_unstable_by_key(|entry| entry.cell);
    list
}
