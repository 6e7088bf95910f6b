//! A function's YAML entries, apart from its frame and its body.

use super::yaml::{Entry, Node, unknown_key};
use super::{Reader, slice, unsupported};
use crate::description::PhysReg;
use crate::ir::{self, GlobalKind, Piece};
use crate::mir::{Constant, Properties};
use crate::mir_text::spelling::{PROPERTIES, meaning_of};
use crate::support::{Diagnostic, Result, Source, Span};

const INTERPRETED: &[&str] = &[
    "name",
    "body",
    "alignment",
    "exposesReturnsTwice",
    "callsUnwindInit",
    "tracksRegLiveness",
    "isSSA",
    "noPhis",
    "noVRegs",
    "registers",
    "liveins",
    "frameInfo",
    "stack",
    "fixedStack",
    "constants",
    "jumpTable",
];
/// These have no bearing on the code.
const CARRIED: &[&str] = &[
    "legalized",
    "regBankSelected",
    "selected",
    "failedISel",
    "hasFakeUses",
    "isOutlined",
    "debugInstrRef",
    "failsVerification",
    "tracksDebugUserValues",
    "entry_values",
    "debugValueSubstitutions",
    "machineMetadataNodes",
    "machineFunctionInfo",
];
/// These name instructions by their position.
const POSITIONAL: &[&str] = &["callSites", "calledGlobals"];
const REFUSED: &[&str] = &[
    "hasWinCFI",
    "callsEHReturn",
    "hasEHContTarget",
    "hasEHCatchret",
    "hasEHScopes",
    "hasEHFunclets",
    "calleeSavedRegisters",
];

/// No instruction loads more from the constant pool.
const CONSTANT_LIMIT: u64 = 1 << 16;

/// What the entries said that is settled only after the body is read.
#[derive(Default)]
pub(super) struct Stated {
    /// The properties that were said to hold or not to hold.
    pub properties: Properties,
    pub arguments: Vec<PhysReg>,
}

impl Reader<'_> {
    pub(super) fn read_header(&mut self, entries: &[Entry]) -> Result<()> {
        let mut objects = Vec::new();
        for entry in entries {
            let key = slice(self.text, entry.key);
            if matches!(key, "name" | "body") {
                continue;
            }
            let value = entry.parse(self.text)?;
            match key {
                "stack" | "fixedStack" => objects.push((key == "fixedStack", value)),
                _ if value.is_default() && [CARRIED, POSITIONAL, REFUSED].iter().any(|keys| keys.contains(&key)) => {}
                _ if CARRIED.contains(&key) => self.carried.entries.push(entry.span),
                _ if POSITIONAL.contains(&key) => self.marks.entries.push(entry.span),
                _ if REFUSED.contains(&key) => return Err(unsupported(format_args!("`{key}`"), entry.key)),
                _ => self.read_entry(key, entry.key, &value)?,
            }
        }
        self.read_stack_objects(&objects)
    }

    fn read_entry(&mut self, key: &str, span: Span, value: &Node) -> Result<()> {
        if let Some(property) = meaning_of(PROPERTIES, key) {
            return self.state_property(property, value);
        }
        match key {
            "alignment" => self.function.alignment = value.alignment()?,
            "exposesReturnsTwice" => self.function.exposes_returns_twice = value.boolean()?,
            "callsUnwindInit" => self.function.saves_every_register = value.boolean()?,
            "tracksRegLiveness" => self.marks.tracks_liveness = value.boolean()?,
            "registers" => value.items()?.iter().try_for_each(|item| self.read_register_entry(item))?,
            "liveins" => {
                for item in value.items()? {
                    let register = self.within(item.field("reg")?, Self::physical_register)?;
                    self.stated.arguments.push(register);
                }
            }
            "frameInfo" => self.read_frame_info(value)?,
            "constants" => value.items()?.iter().try_for_each(|item| self.read_constant(item))?,
            "jumpTable" if value.is_default() => {}
            "jumpTable" => self.read_jump_tables(value)?,
            _ => return Err(unknown_key(key, span, [INTERPRETED, CARRIED, POSITIONAL].concat())),
        }
        Ok(())
    }

    pub(super) fn state_property(&mut self, property: Properties, value: &Node) -> Result<()> {
        self.stated.properties |= property;
        self.function.properties.set(property, value.boolean()?);
        Ok(())
    }

    fn read_register_entry(&mut self, item: &Node) -> Result<()> {
        let id = item.field("id")?;
        let register = self.virtual_register(id.number()?, id.span)?;
        self.within(item.field("class")?, |reader| reader.read_class(register))?;
        for (key, span, value) in item.fields()? {
            match key {
                "id" | "class" => {}
                "preferred-register" | "flags" if value.is_default() => {}
                "preferred-register" => _ = self.carried.preferred.insert(register, value.inner_span(self.text)?),
                "flags" => return Err(unsupported("flags on a virtual register", value.span)),
                _ => return Err(unknown_key(key, span, ["id", "class", "preferred-register"])),
            }
        }
        Ok(())
    }

    fn read_constant(&mut self, item: &Node) -> Result<()> {
        expect_id(item, self.function.constants.len())?;
        let value = item.field("value")?;
        let mut alignment = None;
        for (key, span, field) in item.fields()? {
            match key {
                "id" | "value" => {}
                "alignment" => alignment = Some(field.alignment()?),
                "isTargetSpecific" if field.is_default() => {}
                "isTargetSpecific" => return Err(unsupported("target-specific constants", span)),
                _ => return Err(unknown_key(key, span, ["id", "value", "alignment"])),
            }
        }
        let natural = self.parse_constant(value.string()?, value.span)?;
        let id =
            self.function.constants.push(Constant { alignment: alignment.unwrap_or(natural.alignment), ..natural });
        self.carried.constants.insert(id, value.string()?.to_owned());
        Ok(())
    }

    /// The value is in the syntax of IR, so the IR reader lays it out.
    fn parse_constant(&self, value: &str, span: Span) -> Result<Constant> {
        let text = Source::new("", format!("@c = constant {value}\n"));
        let unreadable = |why: &str| Diagnostic::error(format!("cannot read this constant: {why}")).at(span);
        let module = ir::read_module(text, |_| Ok(&self.target.layout)).map_err(|error| unreadable(error.message()))?;
        let [ir::Global { kind: GlobalKind::Variable(ir::Variable { initializer: Some(data), .. }), align, .. }] =
            &*module.globals
        else {
            return Err(unreadable("expected a type and a value"));
        };
        let mut constant =
            Constant { bytes: Default::default(), alignment: align.map_or(1, |a| a.bytes() as u32).max(1) };
        for &piece in &data.pieces {
            match piece {
                Piece::Bytes(bytes) => constant.bytes.extend_from_slice(&data.bytes[bytes.range()]),
                Piece::Zeros(count) if count > CONSTANT_LIMIT => return Err(unreadable("it is larger than 64 KiB")),
                Piece::Zeros(count) => constant.bytes.extend((0..count).map(|_| 0)),
                Piece::Relocation(_) => return Err(unsupported("an address in the constant pool", span)),
            }
        }
        Ok(constant)
    }

    fn read_jump_tables(&mut self, value: &Node) -> Result<()> {
        let kind = value.field("kind")?;
        self.function.stated_relative_tables = match kind.string()? {
            kind if kind == super::super::spelling::relative_tables(self.target) => Some(true),
            "block-address" => Some(false),
            other => return Err(unsupported(format_args!("jump tables of kind `{other}`"), kind.span)),
        };
        for item in value.field("entries")?.items()? {
            expect_id(item, self.function.jump_tables.len())?;
            let blocks = item.field("blocks").map_or(Ok(&[][..]), Node::items)?;
            let blocks = blocks.iter().map(|block| self.within(block, Self::block_reference)).collect::<Result<_>>()?;
            self.function.jump_tables.push(blocks);
        }
        Ok(())
    }
}

fn expect_id(item: &Node, expected: usize) -> Result<()> {
    let id = item.field("id")?;
    if id.number::<usize>()? == expected {
        return Ok(());
    }
    Err(Diagnostic::error(format!("expected id {expected}"))
        .at(id.span)
        .with_note("these are numbered in order from 0"))
}
