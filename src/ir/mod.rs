//! LLVM IR: its data, the data layout, and the readers of text and bitcode.
//!
//! [`read_module`] reads all but the function bodies into a [`Module`], which is immutable from then on. Each worker
//! then reads one [`Body`] at a time with its own [`BodyReader`]. What the reader returns is well formed: operands have
//! the right types, phis match their predecessors, and definitions dominate their uses in reachable code.

mod attributes;
mod bitcode;
mod body;
mod call;
mod instruction;
mod intrinsic;
mod intrinsic_table;
mod layout;
mod module;
mod reader;
mod types;

pub(crate) use attributes::{FramePointer, FunctionAttributes, FunctionFlags, ModuleFlags};
pub(crate) use bitcode::{bitcode_to_text, is_bitcode};
pub(crate) use body::{Block, BlockId, Body, Constant, ConstantKind, InstructionId, Value, ValueKind};
pub(crate) use call::{AsmId, Call, CallId, CallingConvention, InlineAsm, Parameter, ParameterFlags, Signature, Tail};
pub(crate) use instruction::{
    Access, Arrays, BinaryOp, CastOp, Flags, FloatPredicate, Instruction, IntPredicate, Op, Ordering, RmwOp, SyncScope,
};
pub(crate) use intrinsic::{Intrinsic, Masked, Math, Reduction, Strict, Vector};
pub(crate) use intrinsic_table::names as intrinsic_names;
pub(crate) use layout::{Align, DataLayout};
pub(crate) use module::{
    Address, BlockAddress, BlockAddressId, Comdat, ComdatId, Function, Global, GlobalId, GlobalKind, Initializer,
    Linkage, Module, Piece, Relocation, Structor, Symbol, TlsModel, UnnamedAddr, Variable, Visibility,
};
pub(crate) use reader::{BodyReader, DebugInfo, DebugLocation, DebugNode, DebugScope, read_module};
pub(crate) use types::{AddressSpace, AggregateId, Field, FloatKind, Scalar, Shape, Type, Types};
