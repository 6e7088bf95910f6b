//! The `; lowr:` comments at the top of a body, which hold what LLVM's format cannot. Each is a list of `key=value`.

use super::spelling::{meaning_of, text_at, word_for};
use crate::description::{Description, Features, PhysReg};
use crate::ir::Module;
use crate::mir::{FramePointer, Function, FunctionOptions, Level, Properties, SlotKind};
use std::fmt::{self, Write};

const LEVELS: &[(&str, Level)] =
    &[("O0", Level::None), ("O1", Level::Less), ("O2", Level::Default), ("O3", Level::Aggressive)];

const FRAME_POINTERS: &[(&str, FramePointer)] = &[
    ("none", FramePointer::WhenNeeded),
    ("reserved", FramePointer::Reserved),
    ("non-leaf", FramePointer::NonLeaf),
    ("all", FramePointer::Always),
];

/// What the comments said that the reader applies itself.
#[derive(Default)]
pub(super) struct State {
    pub is_present: bool,
    pub is_two_address: Option<bool>,
    /// How many numbers blocks and stack objects have used, those of deleted ones included.
    pub blocks: u32,
    pub slots: u32,
    pub first_fixed_slot: Option<u32>,
}

impl State {
    /// Returns `None` for an unknown key or value.
    pub fn set(&mut self, target: &Description, function: &mut Function, key: &str, value: &str) -> Option<()> {
        let options = &mut function.options;
        match key {
            "level" => options.level = meaning_of(LEVELS, value)?,
            "features" => options.features = parse_features(target, value)?,
            "convention" => options.convention = target.convention_named(value, options.features)? as u8,
            "frame-pointer" => options.frame_pointer = meaning_of(FRAME_POINTERS, value)?,
            "red-zone" => options.may_use_red_zone = value.parse().ok()?,
            "jump-tables" => options.may_use_jump_tables = value.parse().ok()?,
            "unwind-table" => options.needs_unwind_table = value.parse().ok()?,
            "group-memory" => function.group_memory = value.parse().ok()?,
            "two-address" => self.is_two_address = Some(value.parse().ok()?),
            "blocks" => self.blocks = value.parse().ok()?,
            "slots" => self.slots = value.parse().ok()?,
            "first-fixed-slot" => self.first_fixed_slot = Some(value.parse().ok()?),
            _ => super::handlers::read_pad(&mut function.handlers, key.strip_prefix("pad.")?, value)?,
        }
        Some(())
    }
}

fn parse_features(target: &Description, list: &str) -> Option<Features> {
    let add = |all: Features, name| Some(all.with(target.features.bit_named(name)?, true));
    list.split_terminator(',').try_fold(Features::default(), add)
}

pub(super) fn write_state(out: &mut String, function: &Function, target: &Description, module: &Module) -> fmt::Result {
    write_options(out, function.options, target)?;
    write_shape(out, function)?;
    super::handlers::write_handlers(out, function, module)?;
    let assigned = function.vregs.entries().filter(|(_, data)| data.assignment != PhysReg::NONE);
    let assigned = assigned.map(|(register, data)| format!("%{}=${}", register.0, target[data.assignment].name));
    // Read as they were written, named registers would get the same numbers again.
    let carried = function.carried.as_deref().filter(|_| function.marks.is_none());
    let named = function.vregs.ids().filter_map(|register| {
        Some(format!("%{}=%{}", register.0, text_at(module, *carried?.register_names.get(&register)?)))
    });
    let items: Vec<_> = named.chain(assigned).collect();
    items.chunks(8).try_for_each(|line| writeln!(out, "  ; lowr: {}", line.join(" ")))
}

fn write_options(out: &mut String, options: FunctionOptions, target: &Description) -> fmt::Result {
    let FunctionOptions {
        level,
        features,
        frame_pointer,
        may_use_red_zone,
        may_use_jump_tables,
        needs_unwind_table,
        convention,
    } = options;
    let level = word_for(LEVELS, level).unwrap_or_default();
    let convention = &target.conventions[usize::from(convention)].names[0];
    writeln!(
        out,
        "  ; lowr: level={level} convention={convention} features={}",
        target.features.names(features).join(",")
    )?;
    write!(out, "  ; lowr: frame-pointer={}", word_for(FRAME_POINTERS, frame_pointer).unwrap_or_default())?;
    writeln!(out, " red-zone={may_use_red_zone} jump-tables={may_use_jump_tables} unwind-table={needs_unwind_table}")
}

fn write_shape(out: &mut String, function: &Function) -> fmt::Result {
    write!(out, "  ; lowr: two-address={}", function.properties.contains(Properties::TWO_ADDRESS))?;
    if function.layout.len() < function.blocks.len() {
        write!(out, " blocks={}", function.blocks.len())?;
    }
    if function.group_memory > 0 {
        write!(out, " group-memory={}", function.group_memory)?;
    }
    let objects = &function.frame.objects;
    if objects.last().is_some_and(|last| last.kind == SlotKind::Dead) {
        write!(out, " slots={}", objects.len())?;
    }
    let first_fixed_slot = function.carried.as_ref().map_or(0, |carried| carried.first_fixed_slot);
    if first_fixed_slot > 0 || objects.iter().any(|object| object.is_fixed) {
        write!(out, " first-fixed-slot={first_fixed_slot}")?;
    }
    writeln!(out)
}
