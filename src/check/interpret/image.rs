//! Does a linker's job: gives addresses to functions, blocks, variables, constants and jump tables.
//!
//! The global base and the instruction pointer both count as 0, so a distance from either is the address itself.

use super::library;
use super::memory::Memory;
use crate::check::arithmetic::Value;
use crate::description::{Features, ModifierId, PhysReg, Question, Scope, Slot, Ty};
use crate::ir::{self, GlobalId, GlobalKind, Initializer, Linkage, Piece};
use crate::mir::{Block, ConstantId, Env, Function, JumpTableId, Operand, Symbol};
use crate::support::{Diagnostic, IndexVec, Result};
use rustc_hash::FxHashMap;
use std::rc::Rc;

const FIRST_ADDRESS: u64 = 0x1000;
/// How far apart the addresses of a function's blocks are.
const BLOCK_STEP: u64 = 4;

#[derive(Clone)]
pub(super) enum Callee {
    /// An index into the program's functions.
    Own(usize),
    /// Any symbol that the program does not define.
    Outside(Rc<str>),
}

#[derive(Default)]
struct Placed {
    address: u64,
    constants: IndexVec<ConstantId, u64>,
    tables: IndexVec<JumpTableId, u64>,
}

pub(super) struct Image<'a> {
    env: &'a Env<'a>,
    functions: &'a [Function],
    pub memory: Memory,
    pub globals: IndexVec<GlobalId, u64>,
    pub callees: FxHashMap<u64, Callee>,
    placed: Vec<Placed>,
    outside: FxHashMap<Rc<str>, u64>,
    /// The GOT's entries, by what they hold.
    entries: FxHashMap<i64, u64>,
}

/// What a modifier's `value` can see.
struct Linked {
    address: u64,
    features: Features,
    is_local: bool,
}

impl Scope for Linked {
    fn features(&self) -> Features {
        self.features
    }

    fn number(&self, _: Slot) -> Option<i64> {
        Some(self.address as i64)
    }

    fn answer(&self, question: Question, _: Slot, _: i64) -> bool {
        question == Question::Local && self.is_local
    }
}

fn full() -> Diagnostic {
    Diagnostic::error("the program's data does not fit in the interpreter's memory")
}

impl<'a> Image<'a> {
    pub fn new(env: &'a Env<'a>, functions: &'a [Function]) -> Result<Image<'a>> {
        let (module, mut end) = (env.module, FIRST_ADDRESS);
        let mut take = |size: u64, alignment: u64| {
            let start = end.next_multiple_of(alignment.max(16));
            end = start + size;
            start
        };
        let (mut globals, mut callees) = (IndexVec::filled(module.globals.len(), 0), FxHashMap::default());
        let mut placed = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            let alignment = module.globals[function.global].align.map_or(1, |align| align.bytes().min(4096));
            let address = take(BLOCK_STEP * (function.blocks.len() as u64 + 1), alignment);
            globals[function.global] = address;
            callees.insert(address, Callee::Own(index));
            placed.push(Placed { address, ..Placed::default() });
        }
        let mut outside = FxHashMap::default();
        let mut address_outside = |name: &str| {
            let address = *outside.entry(Rc::from(name)).or_insert_with(|| take(16, 16));
            callees.entry(address).or_insert_with(|| Callee::Outside(name.into()));
            address
        };
        for (id, global) in module.globals.entries() {
            let name = String::from_utf8_lossy(&global.name);
            let is_missing = globals[id] == 0 && (global.function().is_some() || !global.is_definition());
            if is_missing && (global.linkage != Linkage::ExternWeak || library::has(&name)) {
                globals[id] = address_outside(&name);
            }
        }
        for function in functions {
            for operand in function.all_insts().flat_map(|inst| function.operands(inst)) {
                if let Operand::Symbol { symbol: Symbol::External(name), .. } = *operand {
                    address_outside(&function.names[name]);
                }
            }
        }
        let memory = Memory::new(end, env.target.pointer.bits(), module.layout.big_endian);
        let entries = FxHashMap::default();
        let mut image = Image { env, functions, memory, globals, callees, placed, outside, entries };
        image.place_data().ok_or_else(full)?;
        Ok(image)
    }

    fn place_data(&mut self) -> Option<()> {
        let (module, pointer) = (self.env.module, self.env.target.pointer);
        for (name, descriptor) in library::STREAMS {
            if let Some(id) = module.lookup(name.as_bytes()).filter(|&id| !module.globals[id].is_definition()) {
                self.globals[id] = self.memory.allocate(pointer.bytes().into(), 16)?;
                self.memory.store(self.globals[id], pointer, Value::known(descriptor.into()))?;
            }
        }
        self.place_variables(false)?;
        let constants_start = self.memory.end;
        self.place_variables(true)?;
        (0..self.functions.len()).try_for_each(|function| self.place_pools(function))?;
        for (id, global) in module.globals.entries() {
            if let GlobalKind::Alias { target, offset, .. } = global.kind {
                self.globals[id] = self.globals[target].wrapping_add_signed(offset);
            }
        }
        for (id, global) in module.globals.entries() {
            if let GlobalKind::Variable(ir::Variable { initializer: Some(initializer), .. }) = &global.kind
                && global.is_definition()
            {
                self.initialise(self.globals[id], initializer)?;
            }
        }
        self.memory.read_only = constants_start..self.memory.end;
        // A word that is loaded whole may reach past the last object.
        self.memory.allocate(16, 16).map(drop)
    }

    fn place_variables(&mut self, are_constant: bool) -> Option<()> {
        let module = self.env.module;
        for (id, global) in module.globals.entries().filter(|(_, global)| global.is_definition()) {
            if let GlobalKind::Variable(variable) = &global.kind
                && variable.constant == are_constant
            {
                let alignment = global.align.map_or(1, |align| align.bytes());
                self.globals[id] = self.memory.allocate(module.types().size(variable.ty), alignment)?;
            }
        }
        Some(())
    }

    fn place_pools(&mut self, index: usize) -> Option<()> {
        let (function, target) = (&self.functions[index], self.env.target);
        for constant in function.constants.iter() {
            let address = self.memory.allocate(constant.bytes.len() as u64, constant.alignment.into())?;
            self.memory.write(address, &constant.bytes)?;
            self.placed[index].constants.push(address);
        }
        let is_relative = function.has_relative_jump_tables();
        let ty = if is_relative { Ty::I32 } else { target.pointer };
        for table in function.jump_tables.iter() {
            let start = self.memory.allocate(u64::from(ty.bytes()) * table.len() as u64, ty.bytes().into())?;
            let origin = if is_relative && target.output.from_global_base.is_none() { start } else { 0 };
            for (at, &block) in (start..).step_by(ty.bytes() as usize).zip(table) {
                self.memory.store(at, ty, Value::known(self.block(index, block).wrapping_sub(origin).into()))?;
            }
            self.placed[index].tables.push(start);
        }
        Some(())
    }

    fn initialise(&mut self, mut at: u64, initializer: &Initializer) -> Option<()> {
        for &piece in &initializer.pieces {
            at += match piece {
                Piece::Zeros(count) => count,
                Piece::Bytes(slice) => {
                    self.memory.write(at, &initializer.bytes[slice.range()])?;
                    slice.range().len() as u64
                }
                Piece::Relocation(ir::Relocation { symbol, minus, addend, size }) => {
                    let minus = minus.map_or(0, |minus| self.in_data(minus));
                    let value = self.in_data(symbol).wrapping_sub(minus).wrapping_add_signed(addend);
                    self.memory.store(at, Ty::int(8 * u32::from(size)), Value::known(value.into()))?;
                    size.into()
                }
            };
        }
        Some(())
    }

    fn in_data(&self, symbol: ir::Symbol) -> u64 {
        match symbol {
            ir::Symbol::Global(id) => self.globals[id],
            ir::Symbol::Block(id) => {
                let owner = self.globals[self.env.module.block_addresses[id].function];
                let Some(&Callee::Own(index)) = self.callees.get(&owner) else { return owner };
                let function = &self.functions[index];
                let block = function.layout.iter().find(|&&block| function[block].address_taken == Some(id));
                block.map_or(owner, |&block| self.block(index, block))
            }
        }
    }

    pub fn function(&self, function: usize) -> u64 {
        self.placed[function].address
    }

    /// The value of the anchor's symbol: the global base, or the distance to it from the function.
    pub fn anchor(&self, function: usize) -> u64 {
        if self.env.target.frame.callee == PhysReg::NONE { 0 } else { self.function(function).wrapping_neg() }
    }

    pub fn block(&self, function: usize, block: Block) -> u64 {
        self.function(function) + BLOCK_STEP * (u64::from(block.0) + 1)
    }

    pub fn block_at(&self, function: usize, address: u64) -> Option<Block> {
        let number = (address.checked_sub(self.function(function))? / BLOCK_STEP).checked_sub(1)?;
        let block = Block(u32::try_from(number).ok()?);
        (number < self.functions[function].blocks.len() as u64 && self.block(function, block) == address)
            .then_some(block)
    }

    fn address(&self, function: usize, symbol: Symbol) -> Option<u64> {
        let placed = &self.placed[function];
        match symbol {
            Symbol::Global(id) => Some(self.globals[id]),
            Symbol::Constant(id) => placed.constants.get(id.0 as usize).copied(),
            Symbol::JumpTable(id) => placed.tables.get(id.0 as usize).copied(),
            Symbol::BlockAddress(id) => Some(self.in_data(ir::Symbol::Block(id))),
            Symbol::External(name) => {
                let name = &*self.functions[function].names[name];
                if self.env.target.frame.anchors.first().is_some_and(|anchor| &*anchor.1 == name) {
                    return Some(self.anchor(function));
                }
                let own = self.env.module.lookup(name.as_bytes());
                own.map(|id| self.globals[id]).or_else(|| self.outside.get(name).copied())
            }
        }
    }

    fn is_local(&self, symbol: Symbol) -> bool {
        match symbol {
            Symbol::Global(id) if self.env.target.only_internal_is_local => {
                self.env.module.globals[id].linkage.is_local()
            }
            Symbol::Global(id) => self.env.module.globals[id].dso_local,
            Symbol::External(_) => false,
            _ => true,
        }
    }

    /// The number that a linker would put into an operand.
    pub fn operand(
        &mut self,
        function: usize,
        symbol: Symbol,
        offset: i32,
        modifier: ModifierId,
    ) -> Result<i64, String> {
        let target = self.env.target;
        let address = self.address(function, symbol).ok_or("this symbol is not defined")?;
        let address = address.wrapping_add_signed(offset.into());
        if modifier == ModifierId::NONE {
            return Ok(address as i64);
        }
        let features = self.functions[function].options.features;
        let scope = Linked { address, features, is_local: self.is_local(symbol) };
        let value = target[modifier].value.and_then(|value| target.evaluate(value, &scope));
        let value =
            value.ok_or_else(|| format!("the description gives the modifier `{}` no value", target[modifier].name))?;
        if !target[modifier].is_entry {
            return Ok(value);
        }
        if !self.entries.contains_key(&value) {
            let size = target.pointer.bytes().into();
            let entry = self.memory.allocate(size, size).ok_or("memory is full")?;
            self.memory.store(entry, target.pointer, Value::known(value as u128));
            self.entries.insert(value, entry);
        }
        Ok(self.entries[&value] as i64)
    }

    /// Why an access to this address has failed.
    pub fn explain(&self, address: u64) -> String {
        match self.callees.get(&(address & !15)) {
            Some(Callee::Outside(name)) => format!("{address:#x} is in `{name}`, which the program does not define"),
            _ if self.memory.read_only.contains(&address) => format!("the memory at {address:#x} is constant"),
            _ => format!("there is no memory at {address:#x}"),
        }
    }
}
