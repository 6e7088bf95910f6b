//! `tuples`: the runs of adjacent registers of a class, with their sub-register indices.

use super::Loader;
use super::lexer::Token;
use super::words::Word;
use crate::description::{Kind, PhysReg, Register, SubIndex, SubRegister};
use crate::support::Result;

impl Loader<'_> {
    /// Reads `NAME: TYPES = COUNT of CLASS [aligned STEP] "SYNTAX"`.
    pub(super) fn tuples(&mut self) -> Result<()> {
        let name = self.name()?;
        self.expect(Word::COLON)?;
        let types = self.types();
        self.expect(Word::ASSIGN)?;
        let count = self.number_in(2..=64)? as usize;
        self.expect(Word::OF)?;
        let class = self.name()?;
        let Kind::Register(class) = self.kind_named(class)? else { return Err(self.expected(class, "a class")) };
        let step = if self.eat(Word::ALIGNED) { self.power_of_two()? as usize } else { 1 };
        let syntax = self.string()?.to_owned();
        if !self.target.tracks_lanes {
            return Err(self.error(name, "tuples need `track lanes` in the `target` block"));
        }
        self.target.has_tuples = true;
        let (singles, mut registers) = (self.target[class].registers.clone(), Vec::new());
        for (first, parts) in singles.windows(count).enumerate().step_by(step) {
            let syntax =
                syntax.replacen("{}", &first.to_string(), 1).replacen("{}", &(first + count - 1).to_string(), 1);
            registers.push(self.tuple(name, parts, syntax)?);
        }
        self.add_class(name, types, registers, Vec::new(), Default::default()).map(drop)
    }

    /// A tuple has its parts, and the shorter tuples that lie within it.
    fn tuple(&mut self, at: Token, parts: &[PhysReg], syntax: String) -> Result<PhysReg> {
        let (bits, number) = (self.target[parts[0]].bits, self.target[parts[0]].number);
        let names: Vec<&str> = parts.iter().map(|&part| &*self.target[part].name).collect();
        let (name, mut subs) = (names.join("_"), smallvec::SmallVec::new());
        for (first, &part) in parts.iter().enumerate() {
            let starts_here = |tuple: &PhysReg| self.target[*tuple].number == self.target[part].number;
            let runs = self.target[part].supers.iter().copied().filter(starts_here);
            for sub in std::iter::once(part).chain(runs).collect::<Vec<_>>() {
                let length = (self.target[sub].bits / bits) as usize;
                if first + length <= parts.len() && length < parts.len() {
                    subs.push((self.index_of_run(at, bits, first as u32, length as u32)?, sub));
                }
            }
        }
        let word = self.words.intern(&name);
        let bits = bits * parts.len() as u32;
        let register = Register { name: name.into(), syntax: syntax.into(), bits, number, subs, ..Register::default() };
        self.add_register(at.with_word(word), register)
    }

    /// The index of several lanes is named for those of each.
    fn index_of_run(&mut self, at: Token, bits: u32, first: u32, length: u32) -> Result<SubIndex> {
        let target = &self.target;
        if let Some(known) = target.sub_index_at(first * bits, length * bits) {
            return Ok(known);
        }
        let names = (first..first + length).map(|lane| Some(&*target[target.sub_index_at(lane * bits, bits)?].name));
        let names: Option<Vec<&str>> = names.collect();
        let name = names.ok_or_else(|| self.error(at, "each part of a tuple needs a sub-register index"))?.join("_");
        self.check_room(at, target.sub_indices.len(), 256, "sub-register indices")?;
        let word = self.words.intern(&name);
        let index =
            SubRegister { name: name.into(), offset: first * bits, bits: length * bits, ..SubRegister::default() };
        let index = self.target.sub_indices.push(index);
        self.declare(at.with_word(word), "sub-register index", |entry| &mut entry.sub_index, index)?;
        Ok(index)
    }
}
