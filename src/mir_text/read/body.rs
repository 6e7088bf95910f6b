//! The lines of a body: `; lowr:` comments, block labels, successors, live-ins and bundles.

use super::{Reader, unsupported};
use crate::description::Lanes;
use crate::mir::{Block, CarriedBlock, Edge, InstFlags, Probability};
use crate::mir_text::spelling::{STATE_COMMENT, is_name_byte};
use crate::support::{Diagnostic, Idx, Result, Span};
use rustc_hash::FxHashMap;

impl Reader<'_> {
    /// Reads the `; lowr:` comments that stand before the first block.
    pub(super) fn read_state(&mut self) -> Result<()> {
        while self.cursor.next_line() && self.cursor.eat(STATE_COMMENT) {
            self.state.is_present = true;
            while self.cursor.peek() != b'\n' {
                self.read_state_item()?;
            }
            self.cursor.skip_line();
        }
        for count in [self.state.blocks, self.state.slots, self.state.first_fixed_slot.unwrap_or(0)] {
            self.table_index(count.into(), Span { end: self.body.start, ..self.body })?;
        }
        self.grow_blocks(self.state.blocks as usize);
        Ok(())
    }

    fn read_state_item(&mut self) -> Result<()> {
        let start = self.cursor.position();
        if self.cursor.eat("%") {
            let number = self.cursor.integer()?;
            let register = self.virtual_register(number, self.cursor.since(start))?;
            self.cursor.expect("=")?;
            if self.cursor.eat("%") {
                self.name_register(register);
            } else {
                self.function[register].assignment = self.physical_register()?;
            }
            return Ok(());
        }
        if self.cursor.eat("type=") {
            let ty = if self.cursor.eat("null") { None } else { Some(self.global()?) };
            self.function.handlers.types.push(ty);
            return Ok(());
        }
        let item = self.cursor.advance(self.cursor.length_of(|byte| !byte.is_ascii_whitespace()).max(1));
        let (key, value) = item.split_once('=').unwrap_or((item, ""));
        self.state.set(self.target, self.function, key, value).ok_or_else(|| {
            let error = Diagnostic::error(format!("`{item}` is not a setting of lowr")).at(self.cursor.since(start));
            error.with_note("docs/mir.md lists what `; lowr:` comments can say")
        })
    }

    pub(super) fn read_blocks(&mut self) -> Result<()> {
        while self.cursor.next_line() {
            let block = self.read_label()?;
            self.read_block_lines(block)?;
        }
        if self.function.layout.is_empty() {
            return Err(Diagnostic::error("this function has no blocks").at(self.marks.name));
        }
        Ok(())
    }

    fn read_label(&mut self) -> Result<Block> {
        let start = self.cursor.position();
        if !self.cursor.eat("bb.") {
            return Err(self.cursor.expected("a block label such as `bb.0:`"));
        }
        let (block, suffix) = self.block_number(start)?;
        let (label, earlier) = (self.cursor.since(start), self.marks.blocks[block].label);
        if earlier != Span::default() {
            let error = Diagnostic::error(format!("bb.{} is defined twice", block.0));
            return Err(error.at(label).with_label(earlier, "first defined here"));
        }
        self.marks.blocks[block].label = label;
        self.function.layout.push(block);
        let mut carried = CarriedBlock { suffix, ir_block: Span::default() };
        if self.cursor.eat("(") {
            self.read_block_attribute(block, &mut carried)?;
            while self.cursor.eat(",") {
                self.read_block_attribute(block, &mut carried)?;
            }
            self.cursor.expect(")")?;
        }
        self.carried.blocks.insert(block, carried);
        self.cursor.expect(":")?;
        self.cursor.expect_line_end()?;
        Ok(block)
    }

    fn read_block_attribute(&mut self, block: Block, carried: &mut CarriedBlock) -> Result<()> {
        let (start, span) = (self.cursor.position(), self.cursor.token_span());
        if self.cursor.eat("%ir-block.") {
            self.cursor.name()?;
            carried.ir_block = self.cursor.since(start);
            return Ok(());
        }
        match self.cursor.word() {
            "" => return Err(self.cursor.expected("an attribute of a block")),
            "align" => self.function[block].alignment = 1 << self.alignment_log2()?,
            // The instruction that names the block says as much.
            "inlineasm-br-indirect-target" => {}
            "landing-pad" => self.function[block].is_landing_pad = true,
            "ir-block-address-taken" => self.function[block].address_taken = Some(self.ir_block(self.function.global)?),
            // The size of an open call sequence, which the printer works out again.
            "call-frame-size" => _ = self.cursor.integer::<u32>()?,
            other => return Err(unsupported(format_args!("the block attribute `{other}`"), span)),
        }
        Ok(())
    }

    /// What follows `bb.`: the block, and the dot and name after its number.
    fn block_number(&mut self, start: usize) -> Result<(Block, Span)> {
        let number = self.cursor.integer()?;
        let block = Block(self.table_index(number, self.cursor.since(start))?);
        self.grow_blocks(block.index() + 1);
        let suffix = self.cursor.position();
        if self.cursor.touches(b'.') {
            self.cursor.advance(self.cursor.length_of(|byte| is_name_byte(byte) || !byte.is_ascii()));
        }
        Ok((block, self.cursor.since(suffix)))
    }

    pub(super) fn block_reference(&mut self) -> Result<Block> {
        let start = self.cursor.position();
        if !self.cursor.eat("%bb.") {
            return Err(self.cursor.expected("a block such as `%bb.1`"));
        }
        let (block, _) = self.block_number(start)?;
        self.block_mentions[block].get_or_insert(self.cursor.since(start));
        Ok(block)
    }

    fn read_block_lines(&mut self, block: Block) -> Result<()> {
        let (mut weights, mut open_bundle) = (Vec::new(), None);
        while self.cursor.next_line() && !self.cursor.rest().starts_with("bb.") {
            if self.cursor.eat(STATE_COMMENT) && !self.cursor.peek().is_ascii_uppercase() {
                return Err(self.cursor.expected("an instruction").with_note("settings stand before the first block"));
            }
            let start = self.cursor.position();
            if self.cursor.eat("successors:") {
                self.read_list(|reader| reader.read_successor().map(|successor| weights.push(successor)))?;
                self.marks.blocks[block].successors = Some(self.cursor.since(start));
            } else if self.cursor.eat("liveins:") {
                self.read_list(|reader| reader.read_live_in(block))?;
            } else if open_bundle.is_some() && self.cursor.eat("}") {
                open_bundle = None;
            } else {
                let inst = self.read_instruction(block)?;
                self.function[inst].flags.set(InstFlags::BUNDLED, open_bundle.is_some());
                if open_bundle.is_none() && self.cursor.eat("{") {
                    open_bundle = Some(self.cursor.since(start));
                    continue;
                }
            }
            if open_bundle.is_none() || self.cursor.peek() != b'}' {
                self.cursor.expect_line_end()?;
            }
        }
        self.set_successors(block, &weights);
        open_bundle.map_or(Ok(()), |span| Err(Diagnostic::error("this bundle has no `}`").at(span)))
    }

    /// Reads a list that can be empty and that ends with its line.
    fn read_list(&mut self, mut read_item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut has_more = self.cursor.peek() != b'\n';
        while has_more {
            read_item(self)?;
            has_more = self.cursor.eat(",");
        }
        Ok(())
    }

    fn read_successor(&mut self) -> Result<(Block, Option<u32>)> {
        let block = self.block_reference()?;
        if !self.cursor.eat("(") {
            return Ok((block, None));
        }
        let weight = self.cursor.integer()?;
        self.cursor.expect(")")?;
        Ok((block, Some(weight)))
    }

    fn read_live_in(&mut self, block: Block) -> Result<()> {
        let start = self.cursor.position();
        let register = self.physical_register()?;
        // LLVM numbers lanes in its own way, so a mask that it wrote is taken to cover the register.
        if self.cursor.eat(":") {
            self.cursor.integer::<u64>()?;
        }
        self.marks.blocks[block].live_ins.push((register, Lanes::MAX, self.cursor.since(start)));
        Ok(())
    }

    /// Numbers that are not probabilities already are weights. A successor that is listed twice gets both shares.
    pub(super) fn set_successors(&mut self, block: Block, weights: &[(Block, Option<u32>)]) {
        let certain = u64::from(Probability::CERTAIN.0);
        let sum: u64 = weights.iter().map(|(_, weight)| u64::from(weight.unwrap_or(0))).sum();
        // Passes round down, and leave the rest alone when they delete an edge.
        let is_complete = sum.abs_diff(certain) <= weights.len() as u64 || self.state.is_present && sum <= 2 * certain;
        let is_exact = is_complete && weights.iter().all(|(_, weight)| weight.is_some());
        let mut positions = FxHashMap::default();
        let edges = &mut self.function[block].successors;
        for &(to, weight) in weights {
            let share = match weight.unwrap_or(0) {
                weight if is_exact => Probability(weight),
                _ if sum == 0 => Probability::ratio(1, weights.len() as u64),
                weight => Probability::ratio(weight.into(), sum),
            };
            let position = *positions.entry(to).or_insert(edges.len());
            if position == edges.len() {
                edges.push(Edge { to, probability: Probability(0) });
            }
            let probability = &mut edges[position].probability;
            *probability = Probability(probability.0.saturating_add(share.0)).min(Probability::CERTAIN);
        }
    }

    /// Every block that is named has a label, and every register that is named has a class.
    pub(super) fn check_mentions(&self) -> Result<()> {
        for (block, mention) in self.block_mentions.entries() {
            if let Some(span) = mention.filter(|_| self.marks.blocks[block].label == Span::default()) {
                return Err(Diagnostic::error(format!("bb.{} is not defined", block.0)).at(span));
            }
        }
        self.check_classes()
    }
}
