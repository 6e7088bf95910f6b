//! Finds the rows of one function's line table, and the stretches of its code that were inlined from others.

use crate::description::{Description, Opcode};
use crate::emit::survey::is_silent;
use crate::ir::{DebugInfo, DebugLocation, DebugNode, DebugScope, GlobalId};
use crate::mir::{Function, Inst, InstFlags};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Code that was inlined deeper counts as part of the code before it.
const MOST_DEPTH: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::emit) struct Point {
    pub file: u32,
    pub line: u32,
    pub column: u16,
}

#[derive(Clone, Copy)]
pub(in crate::emit) struct Row {
    /// The first instruction that it covers.
    pub inst: Inst,
    pub point: Point,
    /// It starts a line, so a debugger should stop here.
    pub is_statement: bool,
    pub ends_prologue: bool,
}

/// The function itself, or one inlined call.
#[derive(Clone)]
pub(super) struct Frame {
    pub function: DebugNode,
    pub depth: usize,
    /// It comes before this frame.
    pub caller: usize,
    pub call: Point,
    pub rows: Vec<Range<usize>>,
}

#[derive(Clone)]
pub(in crate::emit) struct Lines {
    pub global: GlobalId,
    /// The first stands at the function's start.
    pub rows: Vec<Row>,
    /// In an object, the offset of each row and then the function's size. In assembly, labels stand for them.
    pub offsets: Vec<u32>,
    pub(super) frames: Vec<Frame>,
}

struct Finder<'a> {
    info: &'a DebugInfo<'a>,
    lines: Lines,
    scopes: FxHashMap<DebugNode, Option<DebugScope>>,
    /// The frame of each inlined call, by its location and its callee.
    calls: FxHashMap<(Option<DebugNode>, DebugNode), usize>,
    /// The frame of the last row.
    open: usize,
}

impl Lines {
    pub fn at(self, offsets: Vec<u32>) -> Lines {
        Lines { offsets, ..self }
    }

    /// `None` if no instruction has a location.
    pub fn of(info: &DebugInfo, target: &Description, function: &Function) -> Option<Lines> {
        let locations = &function.carried.as_ref()?.debug_locations;
        // A row inside a packet or a delay slot would give a return address the wrong line.
        let starts_code = |&inst: &Inst| {
            let data = &function[inst];
            !data.flags.contains(InstFlags::BUNDLED)
                && (data.opcode == Opcode::BUNDLE || !is_silent(target, data.opcode))
        };
        let location = |inst: Inst| {
            locations.get(&function[inst].origin).filter(|_| !function[inst].flags.contains(InstFlags::FRAME_SETUP))
        };
        let lines = Lines { global: function.global, rows: Vec::new(), offsets: Vec::new(), frames: Vec::new() };
        let mut finder = Finder { info, lines, scopes: FxHashMap::default(), calls: FxHashMap::default(), open: 0 };
        let (entry, mut last) = (function.all_insts().find(starts_code)?, None);
        for &block in &function.layout {
            // What a block begins with belongs to its own first line, not to the block that happens to lie before it.
            let mut start = function.insts(block).find(starts_code).filter(|&first| first != entry);
            for inst in function.insts(block).filter(starts_code) {
                if let Some(&reference) = location(inst) {
                    let from = start.take().unwrap_or(inst);
                    if last.replace(reference) != Some(reference) {
                        finder.add(entry, from, info.node(reference));
                    }
                }
            }
        }
        finder.enter(0);
        Some(finder.lines).filter(|lines| !lines.rows.is_empty())
    }
}

impl Finder<'_> {
    fn add(&mut self, entry: Inst, inst: Inst, node: Option<DebugNode>) -> Option<()> {
        let location = self.info.location(node?).filter(|location| location.line != 0)?;
        let (point, frame) = (self.point(location)?, self.frame(location, 0)?);
        let ends_prologue = self.lines.rows.is_empty();
        if ends_prologue {
            let own = self.info.function(self.lines.frames[0].function);
            let point = Point { file: own.file, line: own.body_line, column: 0 };
            self.lines.rows.push(Row { inst: entry, point, is_statement: true, ends_prologue: false });
        }
        let before = self.lines.rows.last()?.point;
        if ends_prologue || point != before || frame != self.open {
            self.enter(frame);
            let is_statement = ends_prologue || (point.file, point.line) != (before.file, before.line);
            self.lines.rows.push(Row { inst, point, is_statement, ends_prologue });
        }
        Some(())
    }

    fn scope(&mut self, location: DebugLocation) -> Option<DebugScope> {
        *self.scopes.entry(location.scope).or_insert_with(|| self.info.scope(location.scope))
    }

    fn point(&mut self, location: DebugLocation) -> Option<Point> {
        Some(Point { file: self.scope(location)?.file, line: location.line, column: location.column })
    }

    fn frame(&mut self, location: DebugLocation, nesting: usize) -> Option<usize> {
        let function = self.scope(location)?.function;
        if let Some(&known) = self.calls.get(&(location.inlined_at, function)) {
            return Some(known);
        }
        let (caller, call) = match location.inlined_at {
            Some(node) => {
                let call = self.info.location(node).filter(|_| nesting < MOST_DEPTH)?;
                (self.frame(call, nesting + 1)?, self.point(call)?)
            }
            None if self.lines.frames.is_empty() => (0, self.point(location)?),
            None => return Some(0),
        };
        let depth = self.lines.frames.get(caller).map_or(0, |caller| caller.depth + 1);
        (depth <= MOST_DEPTH).then_some(())?;
        self.lines.frames.push(Frame { function, depth, caller, call, rows: Vec::new() });
        self.calls.insert((location.inlined_at, function), self.lines.frames.len() - 1);
        Some(self.lines.frames.len() - 1)
    }

    /// Ends the stretches of the frames that the next row leaves, and begins those of the frames that it enters.
    fn enter(&mut self, frame: usize) {
        let (frames, next) = (&mut self.lines.frames, self.lines.rows.len());
        let (mut left, mut entered) = (std::mem::replace(&mut self.open, frame), frame);
        while left != entered {
            if frames[left].depth >= frames[entered].depth {
                frames[left].rows.last_mut().expect("an open frame has a stretch").end = next;
                left = frames[left].caller;
            } else {
                frames[entered].rows.push(next..next);
                entered = frames[entered].caller;
            }
        }
    }
}
