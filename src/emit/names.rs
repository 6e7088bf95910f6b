//! The names of symbols and labels, and how assembly text spells them.

use super::{EmitOptions, Format, error_in};
use crate::description::{Description, Features};
use crate::ir::{Global, GlobalId, Linkage, Module, Visibility};
use crate::support::{IndexVec, Result};
use rustc_hash::FxHashSet;
use std::sync::atomic::{AtomicBool, Ordering};

/// The kinds of labels that lowr makes. The assembler keeps them out of the symbol table.
#[derive(Clone, Copy)]
pub(super) enum Label {
    /// A row of the line table.
    Row,
    DebugSection,
    Block,
    Constant,
    JumpTable,
    BlockAddress,
    FunctionEnd,
    /// A second, local name of a global.
    Local,
    FunctionStart,
    ExceptionTable,
    /// The start of one of the stretches that an exception table lists.
    Site,
    /// A word that holds a global's address.
    Pointer,
}

const STEMS: [&str; 12] =
    ["row", "debug", "BB", "CPI", "JTI", "address", "func_end", "local", "func_begin", "exception", "site", "pointer"];

pub(super) struct Names {
    /// With a stem after it, it begins no name of the module's.
    prefix: Vec<u8>,
    globals: IndexVec<GlobalId, Name>,
    /// Lower case, as the assembler would take them for registers.
    registers: FxHashSet<Box<[u8]>>,
}

struct Name {
    symbol: Box<[u8]>,
    needs_quotes: bool,
    has_local_name: bool,
    is_used: AtomicBool,
    needs_pointer: AtomicBool,
}

impl Names {
    pub fn new(module: &Module, target: &Description, options: EmitOptions) -> Result<Names> {
        let spellings = target.registers.iter().flat_map(|register| [&register.name, &register.syntax]);
        let may_clash = options.format == Format::Assembly && target.quotes_register_names;
        let registers =
            spellings.filter(|_| may_clash).map(|name| name.as_bytes().to_ascii_lowercase().into()).collect();
        let mut names = Names { prefix: free_prefix(module), globals: IndexVec::default(), registers };
        let may_be_shared = options.features.has(Features::PIC) && !module.flags.pie && !target.only_internal_is_local;
        for (id, global) in module.globals.entries() {
            check_spelling(module, id, options.format)?;
            let mut symbol = global.name.to_vec();
            if global.linkage == Linkage::Private {
                symbol.splice(0..0, *b".L");
                if module.lookup(&symbol).is_some() {
                    symbol.clear();
                    names.write_label(&mut symbol, Label::Local, id.0);
                }
            }
            let needs_quotes = options.format == Format::Assembly && names.needs_quotes(&symbol);
            let has_local_name = may_be_shared && only_seems_preemptible(global);
            names.globals.push(Name {
                symbol: symbol.into(),
                needs_quotes,
                has_local_name,
                is_used: false.into(),
                needs_pointer: false.into(),
            });
        }
        Ok(names)
    }

    pub fn symbol(&self, global: GlobalId) -> &[u8] {
        &self.globals[global].symbol
    }

    /// Whether code refers to it by a `Label::Local`, so that a shared library's linker knows it stays in place.
    pub fn has_local_name(&self, global: GlobalId) -> bool {
        self.globals[global].has_local_name
    }

    pub fn mark_used(&self, global: GlobalId) {
        // Reading first keeps the workers from fighting over the cache line of a popular callee.
        if !self.is_used(global) {
            self.globals[global].is_used.store(true, Ordering::Relaxed);
        }
    }

    pub fn ask_for_pointer(&self, global: GlobalId) {
        self.mark_used(global);
        self.globals[global].needs_pointer.store(true, Ordering::Relaxed);
    }

    /// The globals that exception tables reach through a `Label::Pointer`.
    pub fn with_pointers(&self) -> impl Iterator<Item = GlobalId> {
        self.globals.ids().filter(|&global| self.globals[global].needs_pointer.load(Ordering::Relaxed))
    }

    pub fn is_used(&self, global: GlobalId) -> bool {
        self.globals[global].is_used.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn write_global(&self, out: &mut Vec<u8>, global: GlobalId) {
        let name = &self.globals[global];
        if name.needs_quotes { write_quoted(out, &name.symbol) } else { out.extend_from_slice(&name.symbol) }
    }

    pub fn write_name(&self, out: &mut Vec<u8>, name: &[u8]) {
        if self.needs_quotes(name) { write_quoted(out, name) } else { out.extend_from_slice(name) }
    }

    pub fn write_label(&self, out: &mut Vec<u8>, label: Label, number: u32) {
        out.extend_from_slice(&self.prefix);
        out.extend_from_slice(STEMS[label as usize].as_bytes());
        write_number(out, number.into());
    }

    /// A label for one of a function's blocks, constants or tables.
    pub fn write_inner_label(&self, out: &mut Vec<u8>, label: Label, function: GlobalId, number: u32) {
        self.write_label(out, label, function.0);
        out.push(b'_');
        write_number(out, number.into());
    }

    fn needs_quotes(&self, name: &[u8]) -> bool {
        let is_plain = |&byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        // A dot before a digit starts a number, and one on its own is the current address.
        let first = name.strip_prefix(b".").unwrap_or(name).first();
        first.is_none_or(|first| first.is_ascii_digit() || *first == b'$')
            || !name.iter().all(is_plain)
            || self.registers.contains(&name.to_ascii_lowercase()[..])
    }
}

/// A definition that the IR says stays in place, though its ELF symbol could be preempted.
fn only_seems_preemptible(global: &Global) -> bool {
    global.dso_local
        && global.is_definition()
        && (global.linkage, global.visibility) == (Linkage::External, Visibility::Default)
        && global.comdat.is_none()
        && global.thread_local.is_none()
}

fn free_prefix(module: &Module) -> Vec<u8> {
    let mut taken = FxHashSet::default();
    for global in module.globals.iter() {
        let name = &global.name[..];
        let Some(rest) = (global.linkage == Linkage::Private).then_some(name).or(name.strip_prefix(b".L")) else {
            continue;
        };
        let underscores = rest.iter().take_while(|&&byte| byte == b'_').count();
        if STEMS.iter().any(|stem| rest[underscores..].starts_with(stem.as_bytes())) {
            taken.insert(underscores);
        }
    }
    let underscores = (0..).take_while(|count| taken.contains(count)).count();
    [&b".L"[..], &b"_".repeat(underscores)].concat()
}

fn check_spelling(module: &Module, id: GlobalId, format: Format) -> Result<()> {
    let global = &module.globals[id];
    let comdat = global.comdat.map(|comdat| &module.comdats[comdat].name);
    let mut bytes = [Some(&global.name), global.section.as_ref(), comdat].into_iter().flatten().flatten();
    match bytes.find(|&&byte| byte == 0 || format == Format::Assembly && matches!(byte, b'\n' | b'\r')) {
        Some(0) => Err(error_in(module, id, "a name in an ELF file cannot hold a zero byte")),
        Some(_) => Err(error_in(module, id, "a name in assembly text cannot hold a line break")
            .with_help("write an object with `-filetype=obj`")),
        None => Ok(()),
    }
}

fn write_quoted(out: &mut Vec<u8>, name: &[u8]) {
    out.push(b'"');
    for &byte in name {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        out.push(byte);
    }
    out.push(b'"');
}

#[inline]
pub(super) fn write_number(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Writes `+8`, `-8`, or nothing for 0.
pub(super) fn write_offset(out: &mut Vec<u8>, offset: i64) {
    out.extend((offset > 0).then_some(b'+'));
    if offset != 0 {
        write_number(out, offset);
    }
}
