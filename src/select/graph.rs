//! The generic SSA form.
//!
//! Most nodes stand in a block, in a list that runs backward. Constants, addresses and comparisons *float*: they stand
//! nowhere, and each user folds them or makes them anew. A comparison is only ever an argument of a branch, a select
//! or an extension. A value of an illegal type is a floating `Parts` node, which no legal node refers to.

use crate::description::{CompositeId, Cond, MaskId, Op, Opcode, PhysReg, RuleId, Ty};
use crate::mir::{Block, Constant, Inst, MemoryOperand, Operand, Origin, StackSlot, Symbol, VReg};
use crate::support::{IndexVec, Slice, index_type};
use rustc_hash::FxHashMap;
use std::ops::{Deref, Index, IndexMut};

index_type!(pub(crate) Value);

impl Value {
    pub const NONE: Value = Value(0);
}

/// What a node has besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Detail {
    None,
    /// As in `ExprKind::Const`.
    Number(i64),
    Symbol(Symbol, i32),
    /// An index into `Graph::constants`.
    Pool(u32),
    Slot(StackSlot),
    Block(Block),
    Cond(Cond),
    Register(PhysReg),
    /// A register that inline assembly reads or writes.
    Virtual(VReg),
    /// An index into `Graph::assembly`.
    Assembly(u32),
    /// The place of an address among the operands of the next inline assembly.
    AssemblyAddress(CompositeId, u32),
    /// An index into `Graph::memory`.
    Memory(u32),
    /// An index into `Graph::transfers`.
    Transfer(u32),
    /// A phi's latest entry in `Graph::incoming`.
    Incoming(u32),
    /// What makes an intrinsic.
    Rule(RuleId),
    /// More parts than `args` can hold, in `Graph::lists`.
    List(Slice),
}

/// What a node computes. Two pure nodes with equal operations have equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operation {
    pub op: Op,
    /// Of the result, or of the value that a store is given.
    pub ty: Ty,
    /// As in `Expr::narrow`.
    pub narrow: Ty,
    /// Padded with `Value::NONE`. A constant that no rule can make has the load that fetches it here.
    pub args: [Value; 3],
    pub detail: Detail,
}

/// Every pure node is hashed, and a few words are enough to tell nearly all apart.
impl std::hash::Hash for Operation {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        let [a, b, c] = self.args.map(|argument| u64::from(argument.0));
        hasher.write_u64(a << 32 | b);
        hasher.write_u64(c << 40 ^ u64::from(self.ty.code()) << 8 ^ self.op as u64);
        if self.detail != Detail::None {
            self.detail.hash(hasher);
        }
    }
}

impl Operation {
    #[inline]
    pub fn new(op: Op, ty: Ty, given: &[Value]) -> Operation {
        let args = std::array::from_fn(|at| given.get(at).copied().unwrap_or(Value::NONE));
        Operation { op, ty, narrow: Ty::VOID, args, detail: Detail::None }
    }

    #[inline]
    pub fn with(self, detail: Detail) -> Operation {
        Operation { detail, ..self }
    }

    #[inline]
    pub fn narrowed(self, narrow: Ty) -> Operation {
        Operation { narrow, ..self }
    }

    #[inline]
    pub fn arguments(&self) -> &[Value] {
        &self.args[..self.args.iter().position(|&argument| argument == Value::NONE).unwrap_or(3)]
    }

    #[inline]
    pub fn cond(&self) -> Option<Cond> {
        if let Detail::Cond(cond) = self.detail { Some(cond) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    Floating,
    /// In a block; dropped if unused.
    Pure,
    /// In a block, and always selected.
    Effect,
}

/// What is known of a scalar integer of up to 64 bits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Known {
    /// The bits, within the type, that are zero.
    pub zeros: u64,
    /// How many bits below the top one are copies of it.
    pub signs: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub operation: Operation,
    pub placement: Placement,
    pub known: Known,
    pub block: Block,
    pub previous: Value,
    /// Changes at each block and each effect on memory: a load may move to any later node of its epoch.
    pub epoch: u32,
    pub origin: Origin,
}

impl Deref for Node {
    type Target = Operation;

    #[inline]
    fn deref(&self) -> &Operation {
        &self.operation
    }
}

/// The registers that a call or a return passes, as slices of `Graph::registers`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub reads: Slice,
    pub writes: Slice,
    pub preserves: Option<MaskId>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Incoming {
    pub from: Block,
    pub value: Value,
    pub earlier: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BlockNodes {
    /// In `Graph::lists`.
    pub phis: Slice,
    pub last: Value,
    /// Its branch probabilities come from more than a guess about its condition.
    pub is_weighted: bool,
}

/// The nodes of an instruction's block, from `first` on, are selected after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub first: Value,
    pub after: Inst,
}

/// Blocks and their edges are those of the machine function.
#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub nodes: IndexVec<Value, Node>,
    pub blocks: IndexVec<Block, BlockNodes>,
    /// Each block after those that dominate it.
    pub order: Vec<Block>,
    pub lists: Vec<Value>,
    pub incoming: Vec<Incoming>,
    pub memory: Vec<MemoryOperand>,
    pub transfers: Vec<Transfer>,
    pub assembly: Vec<(Opcode, Vec<Operand>)>,
    pub registers: Vec<PhysReg>,
    pub constants: Vec<Constant>,
    /// Each constant is there once; llc misnumbers a pool that has one twice.
    pub constant_places: FxHashMap<Constant, u32>,
    /// The node for each floating operation, and for each pure one of the current block.
    pub floating: FxHashMap<Operation, Value>,
    pub local: FxHashMap<Operation, Value>,
    /// The scalars, in `lists`, of the legal vectors that were built from them.
    pub built_from: FxHashMap<Value, Slice>,
    /// The vector operation that a node stands for, if it had to be rewritten.
    pub requested: FxHashMap<Value, Operation>,
    /// Where nodes go among the instructions that stencils made, in the order of the nodes.
    pub gaps: Vec<Gap>,
    /// The registers of the nodes that such instructions read or write.
    pub shared: FxHashMap<Value, VReg>,
}

/// Clearing a map takes time in its capacity, which one huge function must not charge to all that follow.
#[inline]
pub(super) fn clear_map<K: Eq + std::hash::Hash, V>(map: &mut FxHashMap<K, V>) {
    let is_oversized = map.capacity() > 16 * map.len().max(64);
    map.clear();
    if is_oversized {
        map.shrink_to(256);
    }
}

impl Graph {
    pub fn clear(&mut self) {
        clear_map(&mut self.floating);
        clear_map(&mut self.local);
        clear_map(&mut self.shared);
        self.gaps.clear();
        self.built_from = FxHashMap::default();
        self.requested = FxHashMap::default();
        self.nodes.clear();
        self.blocks.clear();
        self.order.clear();
        self.lists.clear();
        self.incoming.clear();
        self.memory.clear();
        self.transfers.clear();
        self.assembly.clear();
        self.registers.clear();
        self.constants.clear();
        self.constant_places = FxHashMap::default();
        self.float(Operation::new(Op::Undef, Ty::VOID, &[]));
    }

    /// Adds a node that stands in no block and of which nothing is known.
    #[inline]
    pub fn float(&mut self, operation: Operation) -> Value {
        let (placement, known, origin) = (Placement::Floating, Known::default(), Origin::default());
        self.nodes.push(Node { operation, placement, known, block: Block(0), previous: Value::NONE, epoch: 0, origin })
    }

    /// The value of a constant, or of every lane of a constant vector.
    #[inline]
    pub fn number(&self, value: Value) -> Option<i64> {
        match self[value].operation {
            Operation { op: Op::Const, detail: Detail::Number(number), .. } => Some(number),
            _ => None,
        }
    }

    #[inline]
    pub fn access(&self, operation: &Operation) -> Option<MemoryOperand> {
        if let Detail::Memory(at) = operation.detail { Some(self.memory[at as usize]) } else { None }
    }

    /// The alignment of an access, or that of its size if that is less: few rules ask for more. Otherwise 1.
    #[inline]
    pub fn useful_alignment(&self, operation: &Operation) -> u16 {
        let log2 = |access: MemoryOperand| u32::from(access.alignment_log2).min((access.size | 1).ilog2()).min(15);
        1 << self.access(operation).map_or(0, log2)
    }

    #[inline]
    pub fn accesses_memory(&self, value: Value) -> bool {
        matches!(self[value].detail, Detail::Memory(_))
    }

    /// What a `Parts` node is made of.
    pub fn parts(&self, value: Value) -> &[Value] {
        match self[value].detail {
            Detail::List(list) => &self.lists[list.range()],
            _ => self[value].arguments(),
        }
    }

    /// A phi's inputs, the latest first.
    pub fn inputs(&self, phi: &Node) -> impl Iterator<Item = &Incoming> {
        let entry = |at: u32| &self.incoming[at as usize];
        let latest = if let Detail::Incoming(at) = phi.detail { Some(entry(at)) } else { None };
        std::iter::successors(latest, move |input| input.earlier.map(entry))
    }

    pub fn phis(&self, block: Block) -> &[Value] {
        &self.lists[self.blocks[block].phis.range()]
    }

    pub fn nodes_backward(&self, block: Block) -> impl Iterator<Item = Value> {
        let nodes = std::iter::successors(Some(self.blocks[block].last), |&node| Some(self[node].previous));
        nodes.take_while(|&node| node != Value::NONE)
    }
}

impl Index<Value> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Graph {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}
