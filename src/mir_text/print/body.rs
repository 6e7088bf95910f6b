//! Prints a function's blocks.

use super::instruction::{Hints, Printer};
use super::liveness::Derived;
use super::register;
use crate::description::{Opcode, PhysReg, Traits};
use crate::mir::{Block, Inst, InstFlags, Probability};
use crate::mir_text::spelling::{STATE_COMMENT, guess_successors, text_at};
use crate::mir_text::state::write_state;
use crate::support::{IndexVec, Span};
use std::fmt::{self, Display, Write};

impl Printer<'_> {
    pub fn body(self, out: &mut String, simplify: bool) -> fmt::Result {
        writeln!(out, "body:             |")?;
        write_state(out, self.function, self.target, self.module)?;
        let derived = self.function.marks.is_none().then(|| Derived::new(self.function, self.target));
        let call_frames = self.open_call_frames();
        for (position, &block) in self.function.layout.iter().enumerate() {
            if position > 0 {
                writeln!(out)?;
            }
            self.label(out, block, call_frames[block])?;
            let has_successors = self.successors(out, position, simplify)?;
            let live_ins = derived.as_ref().map_or_else(|| self.written_live_ins(block), |d| d.live_ins(block));
            if !live_ins.is_empty() {
                writeln!(out, "    liveins: {}", separated(live_ins.iter().map(|&r| register(self.target, r.into()))))?;
            }
            if (has_successors || !live_ins.is_empty()) && self.function.first(block).is_some() {
                writeln!(out)?;
            }
            self.function.insts(block).try_for_each(|inst| self.line(out, inst, derived.as_ref()))?;
        }
        Ok(())
    }

    fn label(self, out: &mut String, block: Block, call_frame: Option<i64>) -> fmt::Result {
        let data = &self.function[block];
        let carried = self.carried.and_then(|carried| carried.blocks.get(&block)).copied().unwrap_or_default();
        let start = out.len() + 2;
        write!(out, "  bb.{}{}", block.0, text_at(self.module, carried.suffix))?;
        self.place(out, start, |marks, span| marks.blocks[block].label = span);
        let attributes = [
            Some(text_at(self.module, carried.ir_block).to_owned()).filter(|name| !name.is_empty()),
            data.address_taken.map(|address| format!("ir-block-address-taken {}", self.ir_block(address))),
            data.is_landing_pad.then(|| "landing-pad".to_owned()),
            (data.alignment > 1).then(|| format!("align {}", data.alignment)),
            call_frame.filter(|&size| size > 0).map(|size| format!("call-frame-size {size}")),
        ];
        if attributes.iter().any(Option::is_some) {
            write!(out, " ({})", separated(attributes.iter().flatten()))?;
        }
        writeln!(out, ":")
    }

    /// For each reachable block, the size of the call sequence that is open at its start, or 0.
    fn open_call_frames(self) -> IndexVec<Block, Option<i64>> {
        let function = self.function;
        let mut sizes = IndexVec::filled(function.blocks.len(), None);
        let mut pending: Vec<_> = function.layout.iter().take(1).map(|&entry| (entry, 0)).collect();
        while let Some((block, at_start)) = pending.pop() {
            if sizes[block].is_some() {
                continue;
            }
            sizes[block] = Some(at_start);
            let at_end = function.insts(block).fold(at_start, |size, inst| match &self.target[function[inst].opcode] {
                info if info.is(Traits::CALL_START) => {
                    function.operands(inst).first().and_then(|size| size.as_imm()).unwrap_or(0)
                }
                info if info.is(Traits::CALL_END) => 0,
                _ => size,
            });
            pending.extend(function.successors(block).map(|next| (next, at_end)));
        }
        sizes
    }

    /// Returns whether it wrote a line.
    fn successors(self, out: &mut String, position: usize, simplify: bool) -> Result<bool, fmt::Error> {
        let block = self.function.layout[position];
        let edges = &self.function[block].successors;
        let even = Probability::ratio(1, edges.len() as u64);
        let omits_shares = edges.is_empty() || simplify && edges.iter().all(|edge| edge.probability == even);
        if omits_shares && edges.iter().map(|edge| edge.to).eq(guess_successors(self.function, self.target, position)) {
            return Ok(false);
        }
        let start = out.len() + 4;
        out.write_str("    successors:")?;
        for (at, edge) in edges.iter().enumerate() {
            write!(out, "{} %bb.{}", if at > 0 { "," } else { "" }, edge.to.0)?;
            if !omits_shares {
                write!(out, "({:#010x})", edge.probability.0)?;
            }
        }
        self.place(out, start, |marks, span| marks.blocks[block].successors = Some(span));
        writeln!(out).map(|()| true)
    }

    fn written_live_ins(self, block: Block) -> Vec<PhysReg> {
        let marks = self.function.marks.as_ref().and_then(|marks| marks.blocks.get(block.0 as usize));
        marks.iter().flat_map(|marks| &marks.live_ins).map(|&(register, ..)| register).collect()
    }

    /// llc crashes when it merges stack objects that name no `alloca`, as lowr's do not. So their lifetimes go in
    /// comments, unless they were read from text that had them in the open.
    fn is_hidden_from_llc(self, inst: Inst) -> bool {
        let is_marker = matches!(self.function[inst].opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END);
        let before = || text_at(self.module, Span { start: 0, end: self.function[inst].origin.0 });
        is_marker && (self.carried.is_none() || before().trim_end().ends_with(STATE_COMMENT))
    }

    fn line(self, out: &mut String, inst: Inst, derived: Option<&Derived>) -> fmt::Result {
        let is_bundled = |inst: Inst| self.function[inst].flags.contains(InstFlags::BUNDLED);
        let mut hints = Hints { with_debug_info: true, ..Hints::default() };
        if let Some(derived) = derived {
            hints.operands = derived.flags(inst);
        } else if let Some(marks) = self.function.marks.as_ref().and_then(|m| m.instructions.get(inst.0 as usize)) {
            hints = Hints {
                operands: &marks.operands,
                promises: marks.promises,
                memory: text_at(self.module, marks.memory),
                ..hints
            };
        }
        out.write_str(if is_bundled(inst) { "      " } else { "    " })?;
        if self.is_hidden_from_llc(inst) {
            write!(out, "{STATE_COMMENT} ")?;
        }
        let start = out.len();
        self.instruction(out, inst, hints)?;
        self.place(out, start, |marks, span| marks.instructions[inst].span = span);
        out.write_str(match (is_bundled(inst), self.function.next(inst).is_some_and(is_bundled)) {
            (false, true) => " {\n",
            (true, false) => "\n    }\n",
            _ => "\n",
        })
    }
}

fn separated(items: impl Iterator<Item = impl Display> + Clone) -> impl Display {
    fmt::from_fn(move |out| {
        items.clone().enumerate().try_for_each(|(at, item)| write!(out, "{}{item}", if at > 0 { ", " } else { "" }))
    })
}
