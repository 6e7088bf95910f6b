//! A function's exception table, in the format that the personality routines of C, C++ and Rust share.
//!
//! The table divides the function into sites, each of which starts at a call and runs to the next site. Every call is
//! in one, as C++ ends the program when an exception passes a call that is in none. Types and personalities are reached
//! through pointers, so that the tables need no relocation at load time under any model.

use super::Emitter;
use super::assembly::Text;
use super::names::Label;
use crate::description::Traits;
use crate::ir::GlobalId;
use crate::mir::{Block, Clause, Function, Inst};
use gimli::leb128::write::Leb128;
use gimli::{
    DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_uleb128, DwEhPe,
};
use rustc_hash::FxHashMap;

/// A 32-bit distance to the thing, and one to a pointer to it.
pub(super) const DIRECT: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
pub(super) const INDIRECT: DwEhPe = DwEhPe(DIRECT.0 | DW_EH_PE_indirect.0);

/// These do nothing for a function without landing pads.
const PASSIVE_PERSONALITIES: [&[u8]; 3] = [b"__gxx_personality_v0", b"__gcc_personality_v0", b"rust_eh_personality"];

pub(super) struct Site {
    pub call: Inst,
    pub pad: Option<Block>,
    /// One more than the offset of its first action; 0 if it only cleans up.
    action: u32,
}

pub(super) struct Table {
    pub personality: GlobalId,
    /// In layout order.
    pub sites: Vec<Site>,
    actions: Vec<u8>,
    /// From the highest number down, as they are written.
    types: Vec<Option<GlobalId>>,
    filters: Vec<u8>,
}

/// A table whose function has been encoded.
pub(super) struct Encoded {
    pub personality: GlobalId,
    pub bytes: Vec<u8>,
    /// Where the distance to each type's pointer belongs.
    pub types: Vec<(u64, GlobalId)>,
}

fn unsigned(out: &mut Vec<u8>, number: usize) {
    out.extend_from_slice(Leb128::unsigned(number as u64).bytes());
}

impl Emitter<'_> {
    pub(super) fn exception_table(&self, function: &Function) -> Result<Option<Box<Table>>, &'static str> {
        let has_pads = || function.layout.iter().any(|&block| function[block].is_landing_pad);
        let Some(personality) = self.module.globals[function.global].personality else {
            return if has_pads() { Err("a function with landing pads needs a `personality`") } else { Ok(None) };
        };
        if !has_pads() && PASSIVE_PERSONALITIES.contains(&&*self.module.globals[personality].name) {
            return Ok(None);
        }
        if !function.options.needs_unwind_table {
            return Err("a function with a `personality` needs an unwind table");
        }
        let types: Vec<_> = function.handlers.types.iter().rev().copied().collect();
        types.iter().flatten().chain([&personality]).for_each(|&global| self.names.ask_for_pointer(global));
        let mut table = Table { personality, sites: Vec::new(), actions: Vec::new(), types, filters: Vec::new() };
        let mut chains: FxHashMap<&[Clause], u32> = FxHashMap::default();
        for &block in &function.layout {
            let unwinding = function.landing_pad_of(block).zip(function.last_call(self.target, block));
            let traits = |inst: Inst| self.target.brief(function[inst].opcode).traits & (Traits::CALL | Traits::RETURN);
            for call in function.insts(block).filter(|&inst| traits(inst) == Traits::CALL) {
                let pad = unwinding.filter(|&(_, last)| last == call).map(|(pad, _)| pad);
                if table.sites.last().is_none_or(|site| site.pad != pad) {
                    let clauses = pad.and_then(|pad| function.handlers.clauses.get(&pad));
                    let action = clauses.map_or(0, |all| *chains.entry(all).or_insert_with(|| table.add_actions(all)));
                    table.sites.push(Site { call, pad, action });
                }
            }
        }
        Ok(Some(table.into()))
    }
}

impl Table {
    /// An action is a type's number, 0, or the negative place of a filter; then the distance to the next action, or 0.
    fn add_actions(&mut self, clauses: &[Clause]) -> u32 {
        let first = self.actions.len() as u32 + 1;
        for (at, clause) in clauses.iter().enumerate() {
            let number = match clause {
                Clause::Catch(ty) => i64::from(*ty),
                Clause::Cleanup => 0,
                Clause::Filter(types) => {
                    let place = self.filters.len() as i64 + 1;
                    types.iter().chain([&0]).for_each(|&ty| unsigned(&mut self.filters, ty as usize));
                    -place
                }
            };
            self.actions.extend_from_slice(Leb128::signed(number).bytes());
            self.actions.push(u8::from(at + 1 < clauses.len()));
        }
        first
    }

    /// All that comes before the sites, which take `size` bytes.
    fn header(&self, encoding: DwEhPe, size: usize) -> Vec<u8> {
        let mut rest = vec![encoding.0];
        unsigned(&mut rest, size);
        let mut header = vec![DW_EH_PE_omit.0, DW_EH_PE_omit.0];
        if !self.actions.is_empty() {
            header[1] = INDIRECT.0;
            unsigned(&mut header, rest.len() + size + self.actions.len() + 4 * self.types.len());
        }
        [header, rest].concat()
    }

    /// `bounds` are where each site starts, and then where the function ends.
    pub fn encode(&self, bounds: &[u32], address: impl Fn(Block) -> u32) -> Encoded {
        let mut sites = Vec::new();
        for (site, span) in self.sites.iter().zip(bounds.windows(2)) {
            let fields = [span[0], span[1] - span[0], site.pad.map_or(0, &address), site.action];
            fields.into_iter().for_each(|field| unsigned(&mut sites, field as usize));
        }
        let mut bytes =
            [&self.header(DW_EH_PE_uleb128, sites.len()), &sites, &self.actions].map(Vec::as_slice).concat();
        let holes = (bytes.len() as u64..).step_by(4).zip(&self.types);
        let types = holes.filter_map(|(hole, &ty)| Some((hole, ty?))).collect();
        bytes.resize(bytes.len() + 4 * self.types.len(), 0);
        bytes.extend_from_slice(&self.filters);
        Encoded { personality: self.personality, bytes, types }
    }

    /// Offsets take four bytes here, since a linker that shortens code may have to change them.
    pub fn list(&self, text: &mut Text, function: GlobalId) {
        let actions: Vec<_> = self.sites.iter().map(|site| Leb128::unsigned(site.action.into())).collect();
        text.label(Label::ExceptionTable, function.0).line(":");
        text.bytes(&self.header(DW_EH_PE_udata4, actions.iter().map(|action| 12 + action.len()).sum()));
        for (at, (site, action)) in (0..).zip(self.sites.iter().zip(actions)) {
            text.word(4)
                .inner_label(Label::Site, function, at)
                .put("-")
                .label(Label::FunctionStart, function.0)
                .line("");
            match at as usize + 1 < self.sites.len() {
                true => text.word(4).inner_label(Label::Site, function, at + 1),
                false => text.word(4).label(Label::FunctionEnd, function.0),
            };
            text.put("-").inner_label(Label::Site, function, at).line("").word(4);
            match site.pad {
                Some(pad) => {
                    text.inner_label(Label::Block, function, pad.0).put("-").label(Label::FunctionStart, function.0)
                }
                None => text.number(0),
            };
            text.line("").bytes(action.bytes());
        }
        text.bytes(&self.actions);
        for ty in &self.types {
            match ty {
                Some(global) => text.word(4).label(Label::Pointer, global.0).line("-."),
                None => text.word(4).line("0"),
            };
        }
        text.bytes(&self.filters);
    }
}
