//! A module: everything but the bodies of its functions.

use super::reader::Tables;
use super::types::Aggregates;
use super::{AddressSpace, Align, DataLayout, FunctionAttributes, ModuleFlags, Signature, Type, Types};
use crate::support::{Diagnostic, IndexVec, Slice, Source, Span, index_type};
use rustc_hash::FxHashMap;
use std::sync::Arc;

index_type!(
    /// A function, variable or alias, numbered in the order of the text.
    pub(crate) GlobalId
);
index_type!(pub(crate) ComdatId);
index_type!(
    /// A block that some `blockaddress` names. Its body marks it with `Block::address`.
    pub(crate) BlockAddressId
);

#[derive(Debug, Default)]
pub(crate) struct Module {
    pub source: Arc<Source>,
    pub source_filename: Option<Box<[u8]>>,
    pub triple: Option<String>,
    pub layout: DataLayout,
    /// Real symbols only: intrinsics and the `llvm.*` variables are not among them.
    pub globals: IndexVec<GlobalId, Global>,
    pub comdats: IndexVec<ComdatId, Comdat>,
    pub block_addresses: IndexVec<BlockAddressId, BlockAddress>,
    /// `llvm.global_ctors`, in the order of the text.
    pub constructors: Vec<Structor>,
    /// `llvm.global_dtors`, in the order of the text.
    pub destructors: Vec<Structor>,
    /// The lines of `module asm`, each with its place.
    pub assembly: Vec<(String, Span)>,
    pub flags: ModuleFlags,
    /// For the caller to show.
    pub warnings: Vec<Diagnostic>,
    pub(super) aggregates: Aggregates,
    pub(super) tables: Tables,
    pub(super) names: FxHashMap<Box<[u8]>, GlobalId>,
}

impl Module {
    #[inline]
    pub fn types(&self) -> Types<'_> {
        Types { layout: &self.layout, shared: &self.aggregates.list, local: &[] }
    }

    /// Finds a global by its name in the IR, without `@`, quotes or escapes.
    #[inline]
    pub fn lookup(&self, name: &[u8]) -> Option<GlobalId> {
        self.names.get(name).copied()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Global {
    /// The symbol's name: without a leading `\01`, and `__unnamed_N` for a numbered global. Has no private prefix.
    pub name: Box<[u8]>,
    /// The `@name` where it is defined or declared.
    pub span: Span,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Stated, or implied by the linkage or visibility.
    pub dso_local: bool,
    pub unnamed_addr: UnnamedAddr,
    pub thread_local: Option<TlsModel>,
    pub address_space: AddressSpace,
    pub section: Option<Box<[u8]>>,
    /// For a variable it is always there: the type's preferred one if the text states none.
    pub align: Option<Align>,
    pub comdat: Option<ComdatId>,
    /// Listed in `llvm.used`, so the linker must keep it.
    pub retained: bool,
    /// An alias that stands for what its target returns when the program is loaded.
    pub is_ifunc: bool,
    /// `!associated`: the linker keeps it only with that global.
    pub associated: Option<GlobalId>,
    /// For a function with landing pads: the routine that reads its exception table.
    pub personality: Option<GlobalId>,
    /// `!func_sanitize`: the two words that stand just before a function.
    pub prefix: Option<[u32; 2]>,
}

impl Global {
    #[inline]
    pub fn function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    /// Whether this module emits it. An `available_externally` global counts as a declaration.
    pub fn is_definition(&self) -> bool {
        self.linkage != Linkage::AvailableExternally
            && match &self.kind {
                GlobalKind::Function(function) => function.body.is_some(),
                GlobalKind::Variable(variable) => variable.initializer.is_some(),
                GlobalKind::Alias { .. } => true,
            }
    }
}

#[derive(Debug)]
pub(crate) enum GlobalKind {
    Function(Function),
    Variable(Variable),
    /// `target` is a defined function or variable, never an alias. `size` is that of the alias's type, if it has one.
    Alias {
        target: GlobalId,
        offset: i64,
        size: Option<u64>,
    },
}

impl Default for GlobalKind {
    fn default() -> Self {
        Self::Variable(Variable::default())
    }
}

#[derive(Debug)]
pub(crate) struct Function {
    pub signature: Signature,
    pub attributes: FunctionAttributes,
    /// From `{` to `}`; `None` for a declaration.
    pub body: Option<Span>,
    /// As written, `%` included; empty for a parameter without a name.
    pub(super) parameter_names: Box<[Span]>,
}

#[derive(Debug, Default)]
pub(crate) struct Variable {
    pub ty: Type,
    pub constant: bool,
    /// `None` for a declaration.
    pub initializer: Option<Initializer>,
}

/// `linkonce_odr` and `weak_odr` are read as `LinkOnce` and `Weak`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Linkage {
    #[default]
    External,
    Private,
    Internal,
    AvailableExternally,
    LinkOnce,
    Weak,
    Common,
    ExternWeak,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum UnnamedAddr {
    #[default]
    No,
    Local,
    /// The address means nothing, so equal constants may be merged.
    Global,
}

/// From the most general to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Debug)]
pub(crate) struct Comdat {
    pub name: Box<[u8]>,
    /// `any`; otherwise `nodeduplicate`, a plain section group.
    pub deduplicate: bool,
}

#[derive(Debug)]
pub(crate) struct BlockAddress {
    pub function: GlobalId,
    /// The `%label` of its first mention.
    pub label: Span,
}

/// A constructor or destructor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Structor {
    /// 65535 is the default.
    pub priority: u16,
    pub function: GlobalId,
    /// The entry belongs in this global's comdat.
    pub key: Option<GlobalId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Global(GlobalId),
    Block(BlockAddressId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub symbol: Symbol,
    pub offset: i64,
}

/// A variable's contents, flat. The pieces add up to the type's size, padding included; `undef` is zero.
#[derive(Debug, Default)]
pub(crate) struct Initializer {
    pub pieces: Vec<Piece>,
    /// The pool of `Piece::Bytes`, in the layout's byte order.
    pub bytes: Vec<u8>,
}

impl Initializer {
    pub fn is_zero(&self) -> bool {
        matches!(self.pieces[..], [] | [Piece::Zeros(_)])
    }
}

/// Neighbours are never both `Bytes` or both `Zeros`, and none is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Bytes(Slice),
    Zeros(u64),
    Relocation(Relocation),
}

/// `symbol - minus + addend`, in `size` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relocation {
    pub symbol: Symbol,
    pub minus: Option<Symbol>,
    pub addend: i64,
    /// 1, 2, 4 or 8.
    pub size: u8,
}
