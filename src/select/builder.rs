//! Builds the generic form. Ask it for any operation on any type; what it adds to the graph is simplified and legal.
//!
//! An operation that cannot be built records an error and gives an undefined value, so that expansions read as the
//! formulas they are.

use super::SelectHooks;
use super::control::Values;
use super::graph::{Detail, Graph, Node, Operation, Placement, Value};
use super::legalise::{Form, Legality};
use crate::description::{Description, Features, Op, PhysReg, Ty};
use crate::mir::{Block, Constant, Env, Function, Level, MemoryOperand, Object, Origin, SlotKind, StackSlot, Symbol};
use crate::support::{Diagnostic, Result, Slice};
use std::ops::Index;

/// Expansions nest only as deep as types halve, so one that gets this far is going in circles.
const MAX_DEPTH: u32 = 150;

pub(crate) struct Builder<'a> {
    pub env: &'a Env<'a>,
    pub target: &'a Description,
    pub function: &'a mut Function,
    pub pointer: Ty,
    pub(super) hooks: &'a dyn SelectHooks,
    pub(super) graph: &'a mut Graph,
    pub(super) legality: &'a mut Legality,
    pub(super) optimise: bool,
    /// Whether vector registers may serve where the IR has no vectors.
    pub may_use_vectors: bool,
    /// Whether a `musttail` call may store its arguments over the function's own.
    pub(super) reuses_arguments: bool,
    pub(super) block: Block,
    /// The block that follows in the layout, while the jump or branch that may fall through to it is built.
    pub(super) next_block: Option<Block>,
    pub(super) epoch: u32,
    pub(super) origin: Origin,
    /// See `scratch`.
    scratch: Value,
    depth: u32,
    error: Option<Diagnostic>,
}

impl Index<Value> for Builder<'_> {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.graph[value]
    }
}

/// Copies the low `bits` of a number's sign into the rest.
#[inline]
pub(super) fn sign_extend(number: i64, bits: u32) -> i64 {
    let rest = 64 - bits.min(64);
    number << rest >> rest
}

/// The low `bits` set, for up to 64 of them.
#[inline]
pub(super) fn low_bits(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        env: &'a Env<'a>,
        hooks: &'a dyn SelectHooks,
        function: &'a mut Function,
        graph: &'a mut Graph,
        legality: &'a mut Legality,
    ) -> Self {
        let (target, optimise) = (env.target, function.options.level != Level::None);
        let (block, origin, pointer) = (Block(0), Origin::default(), target.pointer);
        Builder {
            env,
            target,
            function,
            pointer,
            hooks,
            graph,
            legality,
            optimise,
            may_use_vectors: true,
            reuses_arguments: false,
            block,
            next_block: None,
            epoch: 0,
            origin,
            scratch: Value::NONE,
            depth: 0,
            error: None,
        }
    }

    pub(super) fn has_feature(&self, feature: Features) -> bool {
        self.function.options.features.has(feature)
    }

    pub(super) fn is_big_endian(&self) -> bool {
        self.env.module.layout.big_endian
    }

    /// Records the function's first error, at the input line being translated.
    #[cold]
    pub fn refuse(&mut self, ty: Ty, message: String) -> Value {
        let error = self.env.error_at(self.origin, message);
        self.fail(ty, error)
    }

    pub fn module_triple(&self) -> Option<&str> {
        self.env.module.triple.as_deref()
    }

    #[cold]
    pub(super) fn fail(&mut self, ty: Ty, error: Diagnostic) -> Value {
        self.error.get_or_insert(error);
        self.undefined(ty)
    }

    #[inline]
    pub(super) fn check(&mut self) -> Result<()> {
        if self.error.is_none() { Ok(()) } else { self.error.take().map_or(Ok(()), Err) }
    }

    /// Runs an expansion of `operation`, unless expansions have begun to call one another without end.
    pub(super) fn expanding(&mut self, operation: Operation, expand: impl FnOnce(&mut Self) -> Option<Value>) -> Value {
        self.depth += 1;
        let may_go_on = self.depth <= MAX_DEPTH && self.error.is_none();
        let result = if may_go_on { expand(self) } else { None };
        self.depth -= 1;
        result.unwrap_or_else(|| self.cannot_select(operation))
    }

    /// Builds a pure operation.
    pub(super) fn make(&mut self, mut operation: Operation) -> Value {
        if operation.op.is_commutative() && self[operation.args[0]].op == Op::Const {
            operation.args.swap(0, 1);
        }
        if let Some(simpler) = self.simplify(operation) {
            simpler
        } else if self.is_selectable(operation) {
            self.add_pure(operation)
        } else {
            self.expanding(operation, |builder| builder.legalise(operation))
        }
    }

    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.make(Operation::new(op, self[a].ty, &[a]))
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.make(Operation::new(op, self[a].ty, &[a, b]))
    }

    pub fn ternary(&mut self, op: Op, a: Value, b: Value, c: Value) -> Value {
        self.make(Operation::new(op, self[a].ty, &[a, b, c]))
    }

    /// `a op number`
    pub fn immediate(&mut self, op: Op, a: Value, number: i64) -> Value {
        if matches!((op, number), (Op::Add, 0) | (Op::Mul, 1)) && self[a].ty.is_scalar_int() {
            return a;
        }
        let b = self.constant(self[a].ty, number);
        self.binary(op, a, b)
    }

    /// Like `immediate` for an addition to a pointer, but quick where no combine could apply.
    #[inline]
    pub(super) fn displace(&mut self, address: Value, offset: i64) -> Value {
        let pointer = self.pointer;
        if sign_extend(offset, pointer.element_bits()) == 0
            || matches!(self[address].op, Op::Const | Op::Symbol | Op::Add)
        {
            return self.immediate(Op::Add, address, offset);
        }
        let sum = Operation::new(Op::Add, pointer, &[address, self.constant(pointer, offset)]);
        if self.is_selectable(sum) { self.add_pure(sum) } else { self.make(sum) }
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.immediate(Op::Xor, a, -1)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self[a].ty, 0);
        self.binary(Op::Sub, zero, a)
    }

    pub fn convert(&mut self, op: Op, to: Ty, a: Value) -> Value {
        if self[a].ty == to { a } else { self.make(Operation::new(op, to, &[a])) }
    }

    /// Truncates to `to`, or widens with `extension`.
    pub fn resize(&mut self, extension: Op, to: Ty, a: Value) -> Value {
        self.convert(if to.bits() < self[a].ty.bits() { Op::Trunc } else { extension }, to, a)
    }

    /// Keeps the low `bits` of each lane and fills the rest as `extension` does.
    pub(super) fn extend_in(&mut self, extension: Op, a: Value, bits: u32) -> Value {
        let ty = self[a].ty;
        match extension {
            _ if bits == ty.element_bits() => a,
            Op::SExt => self.make(Operation::new(Op::SExtIn, ty, &[a]).narrowed(Ty::int(bits))),
            Op::ZExt => {
                let mask = self.low_mask(ty, bits);
                self.binary(Op::And, a, mask)
            }
            _ => a,
        }
    }

    /// An integer, the bits of a float, or a vector with one of them in every lane.
    pub fn constant(&mut self, ty: Ty, number: i64) -> Value {
        let mut operation =
            Operation::new(Op::Const, ty, &[]).with(Detail::Number(sign_extend(number, ty.element_bits())));
        if !ty.is_scalar_int() && self.form(ty) == Form::Legal && !self.is_selectable(operation) {
            if let Some(&known) = self.graph.floating.get(&operation) {
                return known;
            }
            let key = operation;
            operation.args[0] = self.load_from_pool(ty, &vec![number; ty.lanes() as usize]);
            let value = self.graph.float(operation);
            self.graph.floating.insert(key, value);
            return value;
        }
        self.add_floating(operation)
    }

    /// A scalar of any width from its words, which are zero-extended and start with the lowest.
    pub(super) fn wide_constant(&mut self, ty: Ty, words: &[u64]) -> Value {
        let first = words.first().copied().unwrap_or(0) as i64;
        let filler = |at: usize| (first >> 63) as u64 & low_bits(ty.bits().saturating_sub(64 * at as u32));
        let is_small = (1..ty.bits().div_ceil(64) as usize).all(|at| words.get(at).copied().unwrap_or(0) == filler(at));
        let Some((part, count)) = self.part_types(ty).filter(|_| !is_small) else { return self.constant(ty, first) };
        let words_of = |index: usize| words.chunks(part.bits().div_ceil(64) as usize).nth(index).unwrap_or_default();
        let parts: Values = (0..count).map(|index| self.wide_constant(part, words_of(index))).collect();
        self.assemble(ty, &parts)
    }

    /// The constant whose low `bits` are set, for a type of any width.
    pub(super) fn low_mask(&mut self, ty: Ty, bits: u32) -> Value {
        if bits < 64 || ty.element_bits() <= 64 {
            return self.constant(ty, low_bits(bits) as i64);
        }
        let ones = self.constant(ty, -1);
        self.immediate(Op::LShr, ones, (ty.element_bits() - bits).into())
    }

    /// The constant with only its top bit set.
    pub(super) fn sign_bit(&mut self, ty: Ty) -> Value {
        let rest = self.low_mask(ty, ty.element_bits() - 1);
        self.not(rest)
    }

    /// A floating load of a legal type from the constant pool.
    pub(super) fn load_from_pool(&mut self, ty: Ty, lanes: &[i64]) -> Value {
        let (size, is_big_endian) = (ty.element().bytes() as usize, self.is_big_endian());
        let byte = |lane: i64, at: usize| (lane >> (8 * if is_big_endian { size - 1 - at } else { at })) as u8;
        let bytes = lanes.iter().flat_map(|&lane| (0..size).map(move |at| byte(lane, at))).collect();
        let address = self.pool_address(Constant { bytes, alignment: ty.bytes() });
        let access = self.describe(MemoryOperand::constant(Object::ConstantPool, ty.bytes(), ty.bytes()));
        self.graph.float(Operation::new(Op::Load, ty, &[address]).with(access))
    }

    pub(super) fn pool_address(&mut self, constant: Constant) -> Value {
        let (pool, places) = (&mut self.graph.constants, &mut self.graph.constant_places);
        let place = places.entry(constant).or_insert_with_key(|constant| {
            pool.push(constant.clone());
            pool.len() as u32 - 1
        });
        let entry = Detail::Pool(*place);
        self.graph.float(Operation::new(Op::Symbol, self.pointer, &[]).with(entry))
    }

    pub fn undefined(&mut self, ty: Ty) -> Value {
        self.graph.float(Operation::new(Op::Undef, ty, &[]))
    }

    pub(super) fn symbol(&mut self, symbol: Symbol, offset: i32) -> Value {
        self.add_floating(Operation::new(Op::Symbol, self.pointer, &[]).with(Detail::Symbol(symbol, offset)))
    }

    pub fn slot_address(&mut self, slot: StackSlot) -> Value {
        self.add_floating(Operation::new(Op::Frame, self.pointer, &[]).with(Detail::Slot(slot)))
    }

    /// The address of new stack memory.
    pub fn temporary(&mut self, size: u32, alignment: u32) -> Value {
        let slot =
            self.function.frame.allocate(SlotKind::Local, size.into(), alignment.min(self.target.frame.alignment));
        self.slot_address(slot)
    }

    /// The address of 16 aligned bytes that all expansions share, each only until it ends or asks for another.
    pub fn scratch(&mut self) -> Value {
        if self.scratch == Value::NONE {
            self.scratch = self.temporary(16, 16);
        }
        self.scratch
    }

    /// What a physical register holds at this point.
    pub fn read_register(&mut self, ty: Ty, register: PhysReg) -> Value {
        self.place(Operation::new(Op::ReadRegister, ty, &[]).with(Detail::Register(register)), Placement::Pure)
    }

    pub(super) fn write_register(&mut self, register: PhysReg, value: Value) {
        let operation = Operation::new(Op::WriteRegister, Ty::VOID, &[value]).with(Detail::Register(register));
        self.place(operation, Placement::Effect);
    }

    /// A value of an illegal type, or an aggregate if the type is void.
    pub(super) fn assemble(&mut self, ty: Ty, parts: &[Value]) -> Value {
        let operation = match parts.len() {
            0..=3 => Operation::new(Op::Parts, ty, parts),
            _ => Operation::new(Op::Parts, ty, &[])
                .with(Detail::List(Slice::append(&mut self.graph.lists, parts.iter().copied()))),
        };
        self.graph.float(operation)
    }

    pub(super) fn describe(&mut self, access: MemoryOperand) -> Detail {
        self.graph.memory.push(access);
        Detail::Memory(self.graph.memory.len() as u32 - 1)
    }

    /// Adds an effect that must be selectable as it is, and that may change any memory.
    pub(super) fn effect(&mut self, operation: Operation) -> Value {
        let node = self.place(operation, Placement::Effect);
        self.epoch += 1;
        node
    }

    /// An earlier node with the same operation that is certain to dominate this point.
    pub(super) fn available(&self, operation: &Operation) -> Option<Value> {
        self.graph.local.get(operation).copied()
    }

    pub(super) fn add_pure(&mut self, operation: Operation) -> Value {
        self.numbered(operation, Placement::Pure)
    }

    pub(super) fn add_floating(&mut self, operation: Operation) -> Value {
        self.numbered(operation, Placement::Floating)
    }

    #[inline(always)]
    fn numbered(&mut self, operation: Operation, placement: Placement) -> Value {
        if self.optimise {
            let next = self.graph.nodes.next_id();
            let known = if placement == Placement::Floating { &mut self.graph.floating } else { &mut self.graph.local };
            let value = *known.entry(operation).or_insert(next);
            if value != next {
                return value;
            }
        }
        self.place(operation, placement)
    }

    #[inline(always)]
    pub(super) fn place(&mut self, operation: Operation, placement: Placement) -> Value {
        let (known, block, next) = (self.known_bits(&operation), self.block, self.graph.nodes.next_id());
        let previous = match placement {
            Placement::Floating => Value::NONE,
            _ => std::mem::replace(&mut self.graph.blocks[block].last, next),
        };
        self.graph.nodes.push(Node {
            operation,
            placement,
            known,
            block,
            previous,
            epoch: self.epoch,
            origin: self.origin,
        })
    }
}
