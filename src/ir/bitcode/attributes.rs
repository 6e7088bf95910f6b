//! Groups and lists of attributes.

use super::spelling::{self, quoted};
use super::stream::{Block, Record};
use super::{Outcome, Translator, entry};
use std::collections::BTreeMap;
use std::rc::Rc;

const NAMES: &str = "?,align,alwaysinline,byval,inlinehint,inreg,minsize,naked,nest,noalias,nobuiltin,\
    nocapture,noduplicate,noimplicitfloat,noinline,nonlazybind,noredzone,noreturn,nounwind,optsize,readnone,\
    readonly,returned,returns_twice,signext,alignstack,ssp,sspreq,sspstrong,sret,sanitize_address,sanitize_thread,\
    sanitize_memory,uwtable,zeroext,builtin,cold,optnone,inalloca,nonnull,jumptable,dereferenceable,\
    dereferenceable_or_null,convergent,safestack,argmemonly,swiftself,swifterror,norecurse,inaccessiblememonly,\
    inaccessiblemem_or_argmemonly,allocsize,writeonly,speculatable,strictfp,sanitize_hwaddress,nocf_check,\
    optforfuzzing,shadowcallstack,speculative_load_hardening,immarg,willreturn,nofree,nosync,sanitize_memtag,\
    preallocated,nomerge,null_pointer_is_valid,noundef,byref,mustprogress,nocallback,hot,noprofile,vscale_range,\
    swiftasync,nosanitize_coverage,elementtype,disable_sanitizer_instrumentation,nosanitize_bounds,allocalign,allocptr,\
    allockind,presplitcoroutine,fn_ret_thunk_extern,skipprofile,memory,nofpclass,optdebug,writable,\
    coro_only_destroy_when_complete,dead_on_unwind,range,sanitize_numerical_stability,initializes,hybrid_patchable,\
    sanitize_realtime,sanitize_realtime_blocking,coro_elide_safe,noext,nodivergencesource,sanitize_type,captures,\
    dead_on_return,sanitize_alloc_token,nocreateundeforpoison";

/// Facts for the optimiser that have encodings of their own, and are left out.
const LEFT_OUT: [&str; 6] = ["allocsize", "allockind", "vscale_range", "nofpclass", "captures", "dead_on_return"];
const OF_FUNCTION: u64 = u32::MAX as u64;

/// The text for each place of a function or a call, with a space before it.
#[derive(Default)]
pub(super) struct AttributeList(BTreeMap<u64, Rc<str>>);

impl AttributeList {
    fn at(&self, place: u64) -> &str {
        self.0.get(&place).map_or("", |text| text)
    }

    pub fn function(&self) -> &str {
        self.at(OF_FUNCTION)
    }

    pub fn result(&self) -> &str {
        self.at(0)
    }

    pub fn parameter(&self, index: usize) -> &str {
        self.at(index as u64 + 1)
    }
}

impl Translator<'_> {
    pub(super) fn attribute_list(&self, id: u64) -> Outcome<Rc<AttributeList>> {
        entry(&self.attribute_lists, id, "list of attributes").cloned()
    }

    pub(super) fn read_attribute_groups(&mut self, block: Block) -> Outcome {
        let mut stream = self.info.open(block);
        while let Some(mut record) = stream.record()? {
            let ([id, place], mut text) = (record.take()?, String::new());
            while !record.fields.is_empty() {
                let attribute = self.attribute(&mut record, place == OF_FUNCTION)?;
                self.spend(attribute.len())?;
                text.extend([spelling::word_if(attribute.len() as u64, " "), &attribute]);
            }
            if place == OF_FUNCTION && !text.is_empty() {
                self.line(format_args!("attributes #{id} = {{{text} }}"))?;
                text = format!(" #{id}");
            }
            self.attribute_groups.insert(id, (place, text.into()));
        }
        Ok(())
    }

    pub(super) fn read_attribute_lists(&mut self, block: Block) -> Outcome {
        let mut stream = self.info.open(block);
        while let Some(record) = stream.record()? {
            let groups: Option<_> = record.fields.iter().map(|id| self.attribute_groups.get(id).cloned()).collect();
            self.attribute_lists.push(Rc::new(AttributeList(groups.ok_or("a group of attributes is missing")?)));
        }
        Ok(())
    }

    fn attribute(&self, record: &mut Record, is_of_function: bool) -> Outcome<String> {
        let form = record.next()?;
        if let 3 | 4 = form {
            let name = string(record)?;
            return Ok(if form == 4 { format!("{name}={}", string(record)?) } else { name });
        }
        let name = spelling::word(NAMES, record.next()?)?;
        let text = match form {
            0 | 5 => name.into(),
            1 => with_number(name, record.next()?, is_of_function),
            6 => format!("{name}({})", self.ty(record.next()?)?),
            7 | 8 => {
                let (count, bits) = (if form == 8 { record.next()? } else { 1 }, record.next()?);
                (0..count).try_for_each(|_| skip_range(record, bits))?;
                String::new()
            }
            _ => return Err(format!("an attribute has the unknown form {form}")),
        };
        Ok(if LEFT_OUT.contains(&name) { String::new() } else { text })
    }
}

fn with_number(name: &str, number: u64, is_of_function: bool) -> String {
    // Two bits for each kind of memory, under a byte that holds a version.
    const READS: u64 = 0x55_5555_5555_5555;
    match name {
        "memory" if number & READS << 1 != 0 => "memory(readwrite)".into(),
        "memory" if number & READS != 0 => "memory(read)".into(),
        "memory" => "memory(none)".into(),
        "uwtable" => format!("uwtable{}", if number == 1 { "(sync)" } else { "" }),
        "align" | "alignstack" if is_of_function => format!("{name}={number}"),
        "align" => format!("align {number}"),
        _ => format!("{name}({number})"),
    }
}

fn string(record: &mut Record) -> Outcome<String> {
    let text = record.slice(record.fields.iter().take_while(|&&field| field != 0).count() as u64)?;
    record.next().map(|_| quoted(&spelling::bytes(text)))
}

pub(super) fn skip_range(record: &mut Record, bits: u64) -> Outcome {
    let length = if bits > 64 { record.next().map(|both| (both & 0xffff_ffff) + (both >> 32))? } else { 2 };
    record.slice(length).map(drop)
}
