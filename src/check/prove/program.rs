//! A function as the prover runs it: blocks of steps that read and write cells, each block with one way to end.
//!
//! Control flow comes from the instructions and the layout, not from the successor lists, and nothing here uses the
//! analyses that the passes use.

use super::machine::Place;
use crate::description::{Features, MaskId, ModifierId, Opcode, PhysReg, RegSet};
use crate::mir::{self, Inst, Object, StackSlot};
use crate::support::{BitSet, IndexVec, Slice, index_type};
use rustc_hash::FxHashMap;

index_type!(pub(super) BlockId);
index_type!(
    /// A symbol, a constant or a text, numbered alike in both functions.
    pub(super) Name
);

pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Named {
    Symbol(Box<[u8]>),
    Constant(Box<[u8]>),
    JumpTable(u32),
    Label(u32),
}

#[derive(Default)]
pub(super) struct Names {
    pub list: IndexVec<Name, Named>,
    symbols: FxHashMap<Box<[u8]>, Name>,
    others: FxHashMap<Named, Name>,
}

impl Names {
    pub fn symbol(&mut self, text: &[u8]) -> Name {
        if let Some(&known) = self.symbols.get(text) {
            return known;
        }
        let name = self.list.push(Named::Symbol(text.into()));
        self.symbols.insert(text.into(), name);
        name
    }

    pub fn other(&mut self, named: Named) -> Name {
        *self.others.entry(named).or_insert_with_key(|named| self.list.push(named.clone()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    /// No register, or an operand that is not read. It counts as zero.
    Absent,
    Number(i64),
    Read(Place),
    /// An `undef` operand.
    Undefined(Place),
    Symbol(Name, i32, ModifierId),
    Frame(StackSlot),
    /// In place of an address: the spill slot that is loaded there.
    Spilled(Place),
    /// The number that an address of inline assembly adds to its base, which is this many inputs earlier.
    Displacement(i64, u8),
    /// In place of an address: a spill slot that is only stored to.
    Spilling,
}

impl Input {
    #[inline]
    pub fn read(self) -> Option<Place> {
        if let Input::Read(place) | Input::Spilled(place) = self { Some(place) } else { None }
    }
}

/// What a write leaves in the rest of its last cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Above {
    Kept,
    Undefined,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Undefined,
    /// The input, statement or result of this number.
    Value(u16),
    /// Nothing reads it before it is written again.
    Dead,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Output {
    pub place: Place,
    pub above: Above,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Copies its inputs to its outputs, all at once.
    Move,
    /// Runs the statements of a meaning. The inputs are the explicit operands, then the registers that it names.
    Compute,
    /// Has no meaning, so its results are some function of its inputs.
    Opaque,
    /// Runs the statement that moves control.
    Control,
    /// The test of a predicated instruction that moves control.
    Guard,
    /// Opens or closes a call sequence. The inputs are the stack pointer, how far it moves, and the arguments' size.
    Bracket,
    /// The start or end of a stack object's lifetime.
    Lifetime,
    /// Sets the registers of a landing pad.
    Land,
}

/// What an instruction's memory operands promise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Promises {
    pub is_ordered: bool,
    pub is_invariant: bool,
    pub cannot_fault: bool,
    pub object: Object,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub opcode: Opcode,
    pub inst: Option<Inst>,
    pub inputs: Slice,
    pub outputs: Slice,
    /// The registers that a call or a return hands over.
    pub arguments: Slice,
    pub mask: Option<MaskId>,
    /// An input whose register is read twice.
    pub twin: Option<u8>,
    /// For a predicated instruction: where the old values of its outputs start among its inputs.
    pub old_values: u8,
    pub promises: Promises,
}

/// An exit that decides anything does so by the block's last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Jump(BlockId),
    Branch {
        taken: BlockId,
        other: BlockId,
    },
    /// Its destinations are in `Program::destinations`.
    Indirect(Slice),
    /// The block ends with a call that can unwind.
    Unwind {
        normal: BlockId,
        pad: BlockId,
    },
    Return,
    /// The function promises that control never gets here.
    Unreachable,
    Unsupported(Inst, &'static str),
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub start: u32,
    /// Where the steps end, without one that decides the exit.
    pub end: u32,
    pub exit: Exit,
    pub origin: mir::Block,
    /// More than one of the function's blocks leads here.
    pub is_join: bool,
    /// Its place in reverse post-order.
    pub order: u32,
    pub live: Slice,
}

impl Block {
    pub fn all_steps(&self) -> std::ops::Range<usize> {
        let decides = matches!(self.exit, Exit::Branch { .. } | Exit::Indirect(_) | Exit::Return);
        self.start as usize..self.end as usize + usize::from(decides)
    }
}

/// A cell of which the lowest `bits` may still be read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Live {
    pub cell: u32,
    pub bits: u16,
}

#[derive(Default)]
pub(super) struct Program {
    pub blocks: IndexVec<BlockId, Block>,
    /// The reachable blocks in reverse post-order.
    pub order: Vec<BlockId>,
    pub steps: Vec<Step>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub arguments: Vec<(PhysReg, Input)>,
    /// Sorted within each indirect exit.
    pub destinations: Vec<(mir::Block, BlockId)>,
    pub live: Vec<Live>,
    pub cells: u32,
    pub features: Features,
    /// The reserved registers that it writes, which callers and callees can see.
    pub reserved_writes: RegSet,
    /// The stack objects that it names, and those of them whose address is used for more than a plain load or store.
    pub named_slots: BitSet<StackSlot>,
    pub exposed_slots: BitSet<StackSlot>,
    /// Whether spill slots are cells, rather than memory.
    pub has_private_slots: bool,
    /// The most bytes of arguments that a call finds above a stack pointer which does not move for it.
    pub outgoing: Option<i64>,
}

impl Program {
    pub const ENTRY: BlockId = BlockId(0);

    #[inline]
    pub fn inputs(&self, step: &Step) -> &[Input] {
        &self.inputs[step.inputs.range()]
    }

    #[inline]
    pub fn outputs(&self, step: &Step) -> &[Output] {
        &self.outputs[step.outputs.range()]
    }

    #[inline]
    pub fn reads(&self, step: &Step) -> impl Iterator<Item = Place> {
        let arguments = self.arguments[step.arguments.range()].iter().map(|argument| &argument.1);
        self.inputs(step).iter().chain(arguments).filter_map(|input| input.read())
    }

    #[inline]
    pub fn live_in(&self, block: BlockId) -> &[Live] {
        &self.live[self.blocks[block].live.range()]
    }

    pub fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        let (direct, indirect) = match self.blocks[block].exit {
            Exit::Jump(to) => ([Some(to), None], Slice::default()),
            Exit::Branch { taken: a, other: b } | Exit::Unwind { normal: b, pad: a } => {
                ([Some(a), Some(b)], Slice::default())
            }
            Exit::Indirect(destinations) => ([None; 2], destinations),
            _ => ([None; 2], Slice::default()),
        };
        direct.into_iter().flatten().chain(self.destinations[indirect.range()].iter().map(|entry| entry.1))
    }

    /// Where an indirect exit goes for one of the function's blocks.
    pub fn destination(&self, destinations: Slice, block: mir::Block) -> Option<BlockId> {
        let list = &self.destinations[destinations.range()];
        list.binary_search_by_key(&block, |entry| entry.0).ok().map(|at| list[at].1)
    }

    /// Finds the reachable blocks, their order and the joins.
    pub fn arrange(&mut self) {
        let (mut seen, mut finished) = (BitSet::default(), Vec::new());
        let mut stack = vec![(Program::ENTRY, false)];
        while let Some((block, is_done)) = stack.pop() {
            if is_done {
                finished.push(block);
            } else if seen.insert(block) {
                stack.push((block, true));
                stack.extend(self.successors(block).filter(|&next| !seen.contains(next)).map(|next| (next, false)));
            }
        }
        finished.reverse();
        let mut sources: IndexVec<BlockId, Option<Option<mir::Block>>> = IndexVec::filled(self.blocks.len(), None);
        let mut joins = Vec::new();
        for (order, &block) in finished.iter().enumerate() {
            self.blocks[block].order = order as u32;
            let origin = (block != Program::ENTRY).then_some(self.blocks[block].origin);
            joins.extend(self.successors(block).filter(|&next| *sources[next].get_or_insert(origin) != origin));
        }
        joins.into_iter().for_each(|block| self.blocks[block].is_join = true);
        self.order = finished;
    }

    /// How many joins and decisions it has. A pass that keeps both has most likely kept the control flow.
    pub fn shape(&self) -> (usize, usize) {
        let blocks = || self.order.iter().map(|&block| &self.blocks[block]);
        (blocks().filter(|block| block.is_join).count(), blocks().filter(|b| !matches!(b.exit, Exit::Jump(_))).count())
    }

    /// For each reachable block, those that lead to it.
    pub fn predecessors(&self) -> Buckets<BlockId> {
        let edges = self.order.iter().flat_map(|&block| self.successors(block).map(move |next| (next.0, block)));
        Buckets::new(self.blocks.len(), &edges.collect::<Vec<_>>())
    }
}

/// Items grouped by a small number, each group in the order in which its items came.
pub(super) struct Buckets<T> {
    starts: Vec<u32>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Buckets<T> {
    pub fn new(count: usize, entries: &[(u32, T)]) -> Self {
        let mut starts = vec![0; count + 2];
        entries.iter().for_each(|entry| starts[entry.0 as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut items = vec![T::default(); entries.len()];
        for &(key, item) in entries {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        Buckets { starts, items }
    }

    #[inline]
    pub fn slice(&self, key: u32) -> Slice {
        let start = self.starts[key as usize];
        Slice { start, length: self.starts[key as usize + 1] - start }
    }

    #[inline]
    pub fn get(&self, key: u32) -> &[T] {
        &self.items[self.slice(key).range()]
    }
}
