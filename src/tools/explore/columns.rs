//! The page's columns: the input, the function after each pass that changed it, and the assembly.
//!
//! An instruction keeps its number from pass to pass, so a change is found by comparing lists of numbers.

use crate::emit::Listed;
use crate::mir::{Block, Env, Function, Inst, Origin};
use crate::mir_text;
use crate::support::{Source, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use similar::{Algorithm, DiffTag};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After this, what is left of a comparison counts as moved.
const MOST_COMPARING: Duration = Duration::from_secs(2);

/// Each distinct line once: most of them stand in every column.
#[derive(Default)]
pub(super) struct Texts {
    pub list: Vec<String>,
    numbers: FxHashMap<String, usize>,
}

impl Texts {
    pub fn number(&mut self, text: &str) -> usize {
        self.numbers.get(text).copied().unwrap_or_else(|| {
            self.numbers.insert(text.to_owned(), self.list.len());
            self.list.push(text.to_owned());
            self.list.len() - 1
        })
    }
}

/// What the pass did to a row. `page.js` knows these by their numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Change {
    #[default]
    Nothing,
    Added,
    Edited,
    Moved,
    /// The row is no longer in the function.
    Removed,
}

/// What a row is, in any column.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Inst(Inst),
    Label(Block),
    /// Such as `successors:`; it goes by its first character.
    Other(Option<Block>, u8),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    text: usize,
    key: Option<Key>,
    block: Option<Block>,
    /// The row of the input that it came from.
    origin: Option<usize>,
    change: Change,
    /// Where it starts in the column's text, unless it is removed.
    offset: Option<u32>,
}

impl Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inst = if let Some(Key::Inst(inst)) = self.key { i64::from(inst.0) } else { -1 };
        let (block, origin) =
            (self.block.map_or(-1, |block| i64::from(block.0)), self.origin.map_or(-1, |row| row as i64));
        (self.text, inst, origin, block, self.change as u8).serialize(serializer)
    }
}

#[derive(Default, Serialize)]
pub(super) struct Column {
    pub title: &'static str,
    /// The number of the first row's line in its file.
    #[serde(rename = "firstLine")]
    first_line: usize,
    rows: Vec<Row>,
    /// The regions of its control-flow graph, among those drawn.
    pub graph: Vec<usize>,
    #[serde(skip)]
    source: Arc<Source>,
}

fn lines(text: &str, start: u32) -> impl Iterator<Item = (u32, &str)> {
    let mut next = start;
    text.split_inclusive('\n').map(move |line| {
        next += line.len() as u32;
        (next - line.len() as u32, line.trim_end())
    })
}

impl Column {
    /// The whole lines that `function` touches.
    pub fn of_input(source: &Arc<Source>, function: Span, texts: &mut Texts) -> Column {
        let start = source.text[..function.start as usize].rfind('\n').map_or(0, |at| at + 1);
        let text = &source.text[start..Span::rest_of_line(source, function.end).end as usize];
        let row = |(at, (offset, line))| Row {
            text: texts.number(line),
            origin: Some(at),
            offset: Some(offset),
            ..Row::default()
        };
        let rows = lines(text, start as u32).enumerate().map(row).collect();
        let first_line = source.position(start as u32).0;
        Column { title: "input", first_line, rows, graph: Vec::new(), source: Arc::clone(source) }
    }

    /// `None` if the pass changed nothing that shows.
    pub fn of_stage(
        pass: &'static str,
        function: &Function,
        env: &Env,
        earlier: Option<(&Column, &Function)>,
        input: &Column,
        texts: &mut Texts,
    ) -> Option<Column> {
        // A pass that failed may have left a function that cannot be printed.
        let (text, marks) = crate::compile::catch_crash(|| mir_text::print_with_marks(function, env)).ok()?;
        if earlier.is_some_and(|(column, _)| column.source.text == text) {
            return None;
        }
        let labels = function.layout.iter().map(|&block| (marks.blocks[block].label.start, Key::Label(block)));
        let insts = function.all_insts().map(|inst| (marks.instructions[inst].span.start, Key::Inst(inst)));
        let mut keys: Vec<_> = labels.chain(insts).collect();
        keys.sort_unstable_by_key(|&(start, _)| std::cmp::Reverse(start));
        let (mut rows, mut block) = (Vec::new(), None);
        for (offset, line) in lines(&text, 0).filter(|&(_, line)| !line.is_empty() && line != "...") {
            let key = keys.pop_if(|(start, _)| *start < offset + line.len() as u32).map(|(_, key)| key);
            block = if let Some(Key::Label(label)) = key { Some(label) } else { block };
            let origin = if let Some(Key::Inst(inst)) = key { input.row_of(function[inst].origin) } else { None };
            let key = key.or(line.trim_start().bytes().next().map(|first| Key::Other(block, first)));
            if block.is_some() {
                let text = texts.number(line.strip_prefix("  ").unwrap_or(line));
                rows.push(Row { text, key, block, origin, change: Change::Nothing, offset: Some(offset) });
            }
        }
        if let Some((column, before)) = earlier {
            rows = with_changes(column, before, rows, function);
        }
        Some(Column { title: pass, rows, source: Source::new(pass, text), ..Column::default() })
    }

    pub fn of_assembly(listed: &Listed, function: &Function, input: &Column, texts: &mut Texts) -> Column {
        let (mut rows, mut offset) = (Vec::new(), 0);
        for line in listed.text.split_inclusive(|&byte| byte == b'\n') {
            let place = listed.places.get(listed.places.partition_point(|(_, bytes)| bytes.end <= offset));
            let inst = place.filter(|(_, bytes)| bytes.contains(&offset)).map(|&(inst, _)| inst);
            rows.push(Row {
                text: texts.number(String::from_utf8_lossy(line).trim_end()),
                key: inst.map(Key::Inst),
                block: inst.map(|inst| function.block_of(inst)),
                origin: inst.and_then(|inst| input.row_of(function[inst].origin)),
                ..Row::default()
            });
            offset += line.len();
        }
        Column { title: "assembly", rows, ..Column::default() }
    }

    /// In the input, whose rows are all there.
    fn row_of(&self, Origin(offset): Origin) -> Option<usize> {
        let next = self.rows.partition_point(|row| row.offset <= Some(offset));
        let end = Span::rest_of_line(&self.source, self.rows.last()?.offset?).end;
        next.checked_sub(1).filter(|_| offset <= end)
    }

    /// The row that a finding cites, if it quotes this column's text, perhaps after a heading.
    pub fn row_at(&self, source: &Source, span: Span) -> Option<usize> {
        if self.first_line > 0 {
            return self.row_of(Origin(span.start)).filter(|_| std::ptr::eq(source, &*self.source));
        }
        let heading = source.text.strip_suffix(&self.source.text).filter(|_| !self.source.text.is_empty())?;
        let offset = span.start.checked_sub(heading.len() as u32)?;
        Some(self.rows.iter().rposition(|row| row.offset.is_some_and(|own| own <= offset)).unwrap_or(0))
    }

    /// The row of each instruction and label that is still there.
    pub fn rows_by_key(&self) -> FxHashMap<Key, usize> {
        let present = self.rows.iter().enumerate().filter(|(_, row)| row.change != Change::Removed);
        present.filter_map(|(at, row)| Some((row.key?, at))).collect()
    }
}

/// Marks `rows` against the column before, and puts among them the instructions and labels that are gone.
fn with_changes(earlier: &Column, before: &Function, rows: Vec<Row>, after: &Function) -> Vec<Row> {
    let old: Vec<_> = earlier.rows.iter().filter(|row| row.change != Change::Removed).collect();
    let (old_keys, keys): (Vec<_>, Vec<_>) =
        (old.iter().map(|row| row.key).collect(), rows.iter().map(|row| row.key).collect());
    let (was_there, is_there): (FxHashSet<_>, FxHashSet<_>) = (old_keys.iter().collect(), keys.iter().collect());
    // Kill flags and live-ins are derived from the surroundings, so they are no change of a row's own.
    let change = |row: &Row, has_moved: bool| match row.key {
        Some(Key::Other(..)) | None => Change::Nothing,
        _ if !was_there.contains(&row.key) => Change::Added,
        Some(Key::Inst(inst))
            if before[inst].opcode != after[inst].opcode || before.operands(inst) != after.operands(inst) =>
        {
            Change::Edited
        }
        _ if has_moved => Change::Moved,
        _ => Change::Nothing,
    };
    let (deadline, mut marked) = (Some(Instant::now() + MOST_COMPARING), Vec::new());
    for step in similar::capture_diff_slices_deadline(Algorithm::Patience, &old_keys, &keys, deadline) {
        let (tag, gone, kept) = step.as_tag_tuple();
        let gone =
            old[gone].iter().filter(|row| !is_there.contains(&row.key) && !matches!(row.key, Some(Key::Other(..))));
        marked.extend(gone.map(|&&row| Row { change: Change::Removed, offset: None, ..row }));
        marked.extend(rows[kept].iter().map(|row| Row { change: change(row, tag != DiffTag::Equal), ..*row }));
    }
    marked
}
