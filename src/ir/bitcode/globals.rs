//! The module's own records: its headers, comdats, variables, aliases and the headers of its functions.
//!
//! They are written in the order in which LLVM prints them, so that bitcode and text give the same object.

use super::constants::{Bare, Value};
use super::spelling::{self, address_space, alignment, quoted, word, word_if};
use super::stream::{Block, Record, padded};
use super::types::{Shape, Type};
use super::{Outcome, Translator, entry};

const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;
const IFUNC: u64 = 18;

const LINKAGES: &str = ",?, appending, internal,?,?,?, extern_weak, common, private,?,?, available_externally,?,?,?,\
    \x20weak, weak_odr, linkonce, linkonce_odr";
const TLS_MODELS: &str =
    ", thread_local, thread_local(localdynamic), thread_local(initialexec), thread_local(localexec)";
const UNNAMED_ADDRESSES: &str = ", unnamed_addr, local_unnamed_addr";

#[derive(Default)]
pub(super) struct Globals<'a> {
    pub strings: &'a [u8],
    /// In the order of their values.
    all: Vec<Global<'a>>,
    /// Each with its kind.
    comdats: Vec<(String, &'static str)>,
    sections: Vec<String>,
    collectors: Vec<String>,
}

#[derive(Clone)]
struct Global<'a> {
    code: u64,
    name: &'a [u8],
    /// Those after the name.
    fields: [u64; 20],
}

impl Global<'_> {
    /// It counts from 1.
    fn comdat(&self) -> u64 {
        match self.code {
            VARIABLE => self.fields[11],
            FUNCTION => self.fields[12],
            _ => 0,
        }
    }

    fn address_space(&self) -> u64 {
        match self.code {
            VARIABLE => self.fields[1] >> 2,
            FUNCTION => self.fields[16],
            _ => self.fields[1],
        }
    }
}

fn binding(linkage: u64, is_local: u64, visibility: u64, storage: u64) -> Outcome<String> {
    let (visibility, storage) = (word(", hidden, protected", visibility)?, word(", dllimport, dllexport", storage)?);
    Ok([word(LINKAGES, linkage)?, word_if(is_local, " dso_local"), visibility, storage].concat())
}

impl<'a> Globals<'a> {
    fn name(&self, [start, length]: [u64; 2]) -> Outcome<&'a [u8]> {
        let name = self.strings.get(start as usize..).and_then(|rest| rest.get(..length as usize));
        name.ok_or_else(|| "a name lies outside its table of strings".into())
    }

    /// Each clause starts with `before`.
    fn placement(&self, before: &str, section: u64, partition: [u64; 2], comdat: u64, align: u64) -> Outcome<String> {
        let mut text = String::new();
        if section != 0 {
            text += &format!("{before} section {}", entry(&self.sections, section - 1, "section")?);
        }
        if partition[1] != 0 {
            text += &format!("{before} partition {}", quoted(self.name(partition)?));
        }
        if comdat != 0 {
            text += &format!("{before} comdat({})", entry(&self.comdats, comdat - 1, "comdat")?.0);
        }
        Ok(text + &alignment(before, align)?)
    }
}

impl<'a> Translator<'a> {
    pub(super) fn module_record(&mut self, mut record: Record) -> Outcome {
        let text = || spelling::bytes(record.fields);
        match record.code {
            1 if record.fields != [2] => return Err("it is in a format from before LLVM 5".into()),
            2 => self.line(format_args!("target triple = {}", quoted(&text())))?,
            3 => {
                let space = |part: &str| part.strip_prefix('A')?.parse().ok();
                self.stack_space = String::from_utf8_lossy(&text()).split('-').find_map(space).unwrap_or(0);
                self.line(format_args!("target datalayout = {}", quoted(&text())))?;
            }
            4 => {
                for line in text().split_inclusive(|&byte| byte == b'\n') {
                    self.line(format_args!("module asm {}", quoted(line.strip_suffix(b"\n").unwrap_or(line))))?;
                }
            }
            5 => self.globals.sections.push(quoted(&text())),
            11 => self.globals.collectors.push(quoted(&text())),
            16 => self.line(format_args!("source_filename = {}", quoted(&text())))?,
            12 => {
                let name = spelling::name('$', self.globals.name(record.take()?)?);
                self.spend(name.len())?;
                let kind = word("?,any,exactmatch,largest,nodeduplicate,samesize", record.next()?)?;
                self.globals.comdats.push((name, kind));
            }
            code @ (VARIABLE | FUNCTION | ALIAS | IFUNC) => {
                let name = self.globals.name(record.take()?)?;
                self.globals.all.push(Global { code, name, fields: padded(record.fields) });
            }
            _ => {}
        }
        Ok(())
    }

    /// The values of the globals of these kinds.
    fn in_order(&self, kinds: &[u64]) -> Vec<usize> {
        let all = &self.globals.all;
        kinds.iter().flat_map(|&kind| (0..all.len()).filter(move |&id| all[id].code == kind)).collect()
    }

    pub(super) fn name_globals(&mut self) -> Outcome {
        let (mut numbers, mut order) =
            (vec![0; self.globals.all.len()], self.in_order(&[VARIABLE, ALIAS, IFUNC, FUNCTION]));
        order.retain(|&id| self.globals.all[id].name.is_empty());
        order.into_iter().enumerate().for_each(|(number, id)| numbers[id] = number);
        for (global, number) in self.globals.all.iter().zip(numbers) {
            let name = if global.name.is_empty() { format!("@{number}") } else { spelling::name('@', global.name) };
            self.spend(name.len())?;
            self.values.push(Value { ty: self.pointer(global.address_space())?, bare: Bare::Text(name.into()) });
        }
        Ok(())
    }

    pub(super) fn write_globals(&mut self, bodies: Vec<Block<'a>>) -> Outcome {
        let mut is_written = vec![false; self.globals.comdats.len()];
        for id in self.in_order(&[FUNCTION, VARIABLE]) {
            let comdat = (self.globals.all[id].comdat() as usize).wrapping_sub(1);
            if is_written.get_mut(comdat).is_some_and(|is_written| !std::mem::replace(is_written, true)) {
                let (name, kind) = self.globals.comdats[comdat].clone();
                self.line(format_args!("{name} = comdat {kind}"))?;
            }
        }
        let mut bodies = bodies.into_iter();
        for id in self.in_order(&[VARIABLE, ALIAS, IFUNC, FUNCTION]) {
            let (global, id) = (self.globals.all[id].clone(), id as u64);
            let attachments = self.metadata.of_globals.remove(&id).unwrap_or_default();
            let name = self.value(id)?.bare;
            let written = match global.code {
                VARIABLE => self.variable(&name, &global, &attachments),
                FUNCTION if global.fields[2] != 0 => self.declaration(&name, &global, &attachments),
                FUNCTION => self.definition(&name, &global, bodies.next().ok_or("a function's body is missing")?),
                _ => self.alias(&name, &global),
            };
            written.map_err(|fault| format!("in `{name}`, {fault}"))?;
        }
        if bodies.next().is_some() { Err("a body belongs to no function".into()) } else { Ok(()) }
    }

    fn variable(&mut self, name: &Bare, global: &Global, attachments: &[u64]) -> Outcome {
        let [ty, kind, initializer, linkage, align, section, visibility, tls, unnamed, is_set_outside, rest @ ..] =
            global.fields;
        let [storage, comdat, attributes, is_local, partition @ .., sanitizers, model, _, _] = rest;
        let qualifiers = [
            if initializer == 0 && linkage == 0 { " external" } else { "" },
            &binding(linkage, is_local, visibility, storage)?,
            word(TLS_MODELS, tls)?,
            word(UNNAMED_ADDRESSES, unnamed)?,
            &address_space(global.address_space()),
            word_if(is_set_outside, " externally_initialized"),
            if kind & 1 == 1 { " constant" } else { " global" },
        ]
        .concat();
        let contents = match initializer.checked_sub(1) {
            Some(id) => self.value(id)?.to_string(),
            None => self.ty(ty)?.to_string(),
        };
        let sanitizing =
            [", no_sanitize_address", ", no_sanitize_hwaddress", ", sanitize_memtag", ", sanitize_address_dyninit"];
        let clauses = [
            self.globals.placement(",", section, partition, comdat, align)?,
            match model.checked_sub(1) {
                Some(model) => format!(", code_model \"{}\"", word("tiny,small,kernel,medium,large", model)?),
                None => String::new(),
            },
            spelling::flags(&sanitizing, sanitizers),
            self.attachments(",", attachments, false)?,
            self.attribute_list(attributes)?.function().into(),
        ];
        self.line(format_args!("{name} ={qualifiers} {contents}{}", clauses.concat()))
    }

    fn alias(&mut self, name: &Bare, global: &Global) -> Outcome {
        let [ty, _, target, linkage, visibility, storage, tls, unnamed, is_local, ..] = global.fields;
        let qualifiers = if global.code == IFUNC {
            let is_local = storage;
            binding(linkage, is_local, visibility, 0)? + " ifunc"
        } else {
            binding(linkage, is_local, visibility, storage)?
                + word(TLS_MODELS, tls)?
                + word(UNNAMED_ADDRESSES, unnamed)?
                + " alias"
        };
        let (ty, target) = (self.ty(ty)?, self.value(target)?);
        // Text gives an expression no type here.
        let is_expression = !target.bare.to_string().starts_with('@');
        let target: &dyn std::fmt::Display = if is_expression { &target.bare } else { &target };
        self.line(format_args!("{name} ={qualifiers} {ty}, {target}"))
    }

    fn declaration(&mut self, name: &Bare, global: &Global, attachments: &[u64]) -> Outcome {
        let (attachments, (header, _)) = (self.attachments("", attachments, false)?, self.header(name, global)?);
        self.line(format_args!("declare{attachments}{header}"))
    }

    fn definition(&mut self, name: &Bare, global: &Global, block: Block<'a>) -> Outcome {
        let (values, nodes, (header, parameters)) =
            (self.values.len(), self.metadata.entries.len(), self.header(name, global)?);
        let (attachments, body) = self.body(&parameters, block)?;
        self.line(format_args!("\ndefine{header}{attachments} {{{body}\n}}"))?;
        self.write_pending_nodes()?;
        self.values.truncate(values);
        self.metadata.entries.truncate(nodes);
        Ok(())
    }

    /// With the types of the parameters.
    fn header(&mut self, name: &Bare, global: &Global) -> Outcome<(String, Vec<Type>)> {
        let [
            ty,
            convention,
            is_declared,
            linkage,
            attributes,
            align,
            section,
            visibility,
            collector,
            unnamed,
            rest @ ..,
        ] = global.fields;
        let [prologue, storage, comdat, prefix, personality, is_local, space, partition @ .., _] = rest;
        let (ty, attributes) = (self.ty(ty)?, self.attribute_list(attributes)?);
        let Shape::Function { variadic, result, parameters } = &ty.shape else {
            return Err(format!("`{ty}` is not the type of a function"));
        };
        let parameter = |(index, ty)| match is_declared {
            0 => format!("{ty}{} %{index}", attributes.parameter(index)),
            _ => format!("{ty}{}", attributes.parameter(index)),
        };
        let list = parameters.iter().enumerate().map(parameter).chain(variadic.then(|| "...".into()));
        let mut text = format!(
            "{}{}{} {result} {name}({}){}{}{}{}",
            binding(linkage, is_local, visibility, storage)?,
            spelling::convention(convention),
            attributes.result(),
            self.joined(list.map(Ok))?,
            word(UNNAMED_ADDRESSES, unnamed)?,
            address_space(space),
            attributes.function(),
            self.globals.placement("", section, partition, comdat, align)?,
        );
        if collector != 0 {
            text += &format!(" gc {}", entry(&self.globals.collectors, collector - 1, "garbage collector")?);
        }
        for (keyword, value) in [("prefix", prefix), ("prologue", prologue), ("personality", personality)] {
            if value != 0 {
                text += &format!(" {keyword} {}", self.value(value - 1)?);
            }
        }
        Ok((text, parameters.clone()))
    }
}
