//! Signatures and call sites.

use super::{Align, FunctionFlags, Type};
use crate::support::{Slice, index_type};

index_type!(pub(crate) CallId);
index_type!(pub(crate) AsmId);

/// The name as IR spells it: `ccc`, `fastcc`, `coldcc`, `preserve_mostcc`... The target says which ones it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallingConvention(pub &'static str);

impl CallingConvention {
    pub const C: Self = Self("ccc");
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct ParameterFlags: u8 {
        const ZEROEXT = 1 << 0;
        const SIGNEXT = 1 << 1;
        const BYVAL = 1 << 2;
        const SRET = 1 << 3;
        const INREG = 1 << 4;
        const NEST = 1 << 5;
    }
}

/// A parameter, an argument or a result, with the attributes that bear on how it is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub ty: Type,
    pub flags: ParameterFlags,
    /// Of what a pointer points to. With `BYVAL` it is always there: the type's own if the text states none.
    pub align: Option<Align>,
    /// The type in `byval(...)` or `elementtype(...)`; otherwise `Void`.
    pub pointee: Type,
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub convention: CallingConvention,
    pub result: Parameter,
    pub parameters: Box<[Parameter]>,
    pub variadic: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tail {
    #[default]
    Unmarked,
    /// `tail`: the callee does not touch the caller's stack.
    May,
    Must,
    Never,
}

/// A call site. The attributes of a directly called function of the same signature are merged into it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub convention: CallingConvention,
    pub tail: Tail,
    pub flags: FunctionFlags,
    pub result: Parameter,
    /// For a variadic call, the number of arguments before the `...`.
    pub fixed_arguments: Option<u32>,
    /// See `Body::call_parameters`.
    pub(super) parameters: Slice,
}

#[derive(Clone, Debug)]
pub(crate) struct InlineAsm {
    pub template: Box<str>,
    pub constraints: Box<str>,
    pub aligns_stack: bool,
    /// `inteldialect`
    pub is_other_dialect: bool,
}
