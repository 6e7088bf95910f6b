//! Makes instructions from words: puts each source in a bank that its operand takes, keeps to the limits on literals and
//! on the constant bus, and reuses what is already computed.

use super::logic::Test;
use super::structure::ScopeId;
use crate::description::{ClassId, Description, Kind, Op, Opcode, PhysReg, SubIndex};
use crate::mir::{At, Block, Edge, Function, Inst, Operand, Origin, Probability, RegFlags, VReg};
use crate::targets::amdgpu::encode::{inline_constant, scalar_limit};
use crate::targets::amdgpu::{is_vector_class, register_named};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// 32 bits of a value, or one truth value. A narrower integer has zeros above it. A truth value is a mask with a bit for
/// each thread, of which only those of active threads mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    Undefined,
    Number(u32),
    /// One word of a register.
    Part(VReg, u8),
    /// A comparison in `Code::tests`, which each user makes in the form that it needs.
    Test(u32),
    /// The exec mask, as it is in this scope.
    Active(ScopeId),
}

pub(super) const ZERO: Word = Word::Number(0);
pub(super) const ONES: Word = Word::Number(u32::MAX);

pub(super) type Words = SmallVec<[Word; 4]>;
pub(super) type Pair = [Word; 2];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Bank {
    Scalar,
    Vector,
}

/// What is known of a word.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub zeros: u32,
    /// What computed it.
    pub made: Option<(Op, Word, Word)>,
    /// It has several users, so folding its computation into one saves nothing.
    pub is_shared: bool,
    /// A mask whose bits are all alike, those of inactive threads too.
    pub is_whole: bool,
    /// A mask with no bits outside the exec mask of this scope.
    pub within: Option<ScopeId>,
}

type Key = (&'static str, Words);

pub(super) struct Code<'a> {
    pub target: &'a Description,
    pub function: &'a mut Function,
    pub block: Block,
    pub origin: Origin,
    /// The innermost scope that has an exec mask of its own.
    pub active: ScopeId,
    pub tests: Vec<Test>,
    facts: FxHashMap<Word, Facts>,
    known: FxHashMap<Key, Words>,
    /// The keys of `known`, the oldest first.
    history: Vec<Key>,
}

/// What one instruction's sources have used up so far.
struct Bus {
    room: usize,
    literal: Option<Word>,
    scalars: SmallVec<[Words; 2]>,
}

impl Bus {
    fn carries(&mut self, words: &[Word]) -> bool {
        let is_there = self.scalars.iter().any(|other| other[..] == *words);
        let has_room = self.scalars.len() < self.room;
        self.scalars.extend((!is_there && has_room).then(|| words.into()));
        is_there || has_room
    }
}

impl<'a> Code<'a> {
    pub fn new(target: &'a Description, function: &'a mut Function, origin: Origin) -> Self {
        let block = function.new_block();
        function.layout.push(block);
        let (active, tests, facts, known, history) = Default::default();
        Code { target, function, block, origin, active, tests, facts, known, history }
    }

    /// Starts a block that the current one falls through to.
    pub fn next_block(&mut self) {
        let to = self.function.new_block();
        self.function.layout.push(to);
        self.function[self.block].successors.push(Edge { to, probability: Probability::CERTAIN });
        self.block = to;
    }

    pub fn facts(&self, word: Word) -> Facts {
        match word {
            Word::Number(number) => {
                Facts { zeros: !number, is_whole: word == ZERO || word == ONES, ..Facts::default() }
            }
            Word::Active(scope) => Facts { within: Some(scope), ..Facts::default() },
            _ => self.facts.get(&word).copied().unwrap_or_default(),
        }
    }

    pub fn facts_mut(&mut self, word: Word) -> &mut Facts {
        self.facts.entry(word).or_default()
    }

    pub fn with_zeros(&mut self, word: Word, zeros: u32) -> Word {
        if matches!(word, Word::Part(..)) {
            self.facts_mut(word).zeros |= zeros;
        }
        word
    }

    /// No value of the word is above this.
    pub fn largest(&self, word: Word) -> u32 {
        !self.facts(word).zeros
    }

    pub fn is_vector(&self, word: Word) -> bool {
        matches!(word, Word::Part(register, _) if is_vector_class(self.target, self.function[register].class))
    }

    pub fn bank(&self, words: &[Word]) -> Bank {
        if words.iter().any(|&word| self.is_vector(word)) { Bank::Vector } else { Bank::Scalar }
    }

    pub fn class(&self, bank: Bank, count: usize) -> ClassId {
        let name = match (bank, count) {
            (Bank::Scalar, 1) => "sreg_32",
            (Bank::Scalar, 2) => "sreg_64",
            (Bank::Scalar, _) => "sgpr_128",
            (Bank::Vector, _) => ["vgpr_32", "vreg_64", "vreg_96", "vreg_128"][count - 1],
        };
        self.target.classes.ids().find(|&class| *self.target[class].name == *name).expect("the target has this class")
    }

    pub fn register(&self, name: &str) -> PhysReg {
        register_named(self.target, name)
    }

    /// Runs `make` unless it has run with this key, at a place that dominates this one.
    pub fn once(&mut self, name: &'static str, words: &[Word], make: impl FnOnce(&mut Self) -> Words) -> Words {
        let key = (name, Words::from_slice(words));
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let made = make(self);
        self.history.push(key.clone());
        self.known.insert(key, made.clone());
        made
    }

    pub fn checkpoint(&self) -> usize {
        self.history.len()
    }

    pub fn forget_since(&mut self, checkpoint: usize) {
        self.history.drain(checkpoint..).for_each(|key| _ = self.known.remove(&key));
    }

    /// The first word of an instruction that depends on nothing but its sources.
    pub fn compute(&mut self, name: &'static str, sources: &[Word]) -> Word {
        self.compute_all(name, sources)[0]
    }

    pub fn compute_all(&mut self, name: &'static str, sources: &[Word]) -> Words {
        self.once(name, sources, |code| code.emit(name, sources, &[]))
    }

    /// Adds an instruction, and gives the words of its results. Each register operand takes as many of `sources` as it is
    /// wide, and each immediate the next of `numbers`, or 0.
    pub fn emit(&mut self, name: &str, mut sources: &[Word], numbers: &[i64]) -> Words {
        let (target, opcode) = (self.target, self.target.opcodes[name]);
        let (infos, mut numbers) = (&target[opcode].operands, numbers.iter());
        let is_mask = |kind| matches!(kind, Kind::Register(class) if &*target[class].name == "sreg_1");
        let masks = infos.iter().filter(|info| !info.is_def && is_mask(info.kind)).count();
        let mut bus = Bus { room: scalar_limit(target, opcode) - masks, literal: None, scalars: SmallVec::new() };
        let (mut operands, mut results) = (SmallVec::<[Operand; 10]>::new(), Words::new());
        for (at, info) in infos.iter().enumerate() {
            let Kind::Register(class) = info.kind else {
                operands.push(Operand::Imm(numbers.next().copied().unwrap_or(0)));
                continue;
            };
            let count = target[class].bits as usize / 32;
            if info.is_def {
                let bank = if is_vector_class(target, class) { Bank::Vector } else { Bank::Scalar };
                let register = self.function.new_vreg(self.class(bank, count));
                results.extend((0..count as u8).map(|part| Word::Part(register, part)));
                operands.push(Operand::def(register));
                continue;
            }
            let mut words = Words::from_slice(sources.split_off(..count).expect("a word for each part of each source"));
            if at > 0 && matches!(infos[at - 1].kind, Kind::Immediate(range) if &*target[range].name == "mods") {
                operands[at - 1] = Operand::Imm(self.take_modifiers(&mut words[0]));
            }
            operands.push(self.source(&words, class, &mut bus));
        }
        self.build(opcode, &operands);
        results
    }

    pub fn build(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let is_terminator = self.target[opcode].is(crate::description::Traits::TERMINATOR);
        let end = At::End(self.block);
        let at = if is_terminator { end } else { self.function.before_terminators(self.target, self.block) };
        self.function.build(self.target, at, opcode, operands, self.origin)
    }

    pub fn build_named(&mut self, name: &str, operands: &[Operand]) -> Inst {
        self.build(self.target.opcodes[name], operands)
    }

    fn take_modifiers(&self, word: &mut Word) -> i64 {
        let mut modifiers = 0;
        for (bit, op, mask) in [(1, Op::Xor, 1 << 31), (2, Op::And, u32::MAX >> 1)] {
            if let Some((_, plain, _)) =
                self.facts(*word).made.filter(|made| (made.0, made.2) == (op, Word::Number(mask)))
            {
                (*word, modifiers) = (plain, modifiers | bit);
            }
        }
        modifiers
    }

    fn source(&mut self, words: &[Word], class: ClassId, bus: &mut Bus) -> Operand {
        let info = &self.target[class];
        if let Some(number) = constant(words).filter(|_| info.takes_constants) {
            let is_literal = || words.len() == 1 && bus.literal.is_none_or(|other| other == words[0]);
            if inline_constant(number, info.bits).is_some() {
                return Operand::Imm(number);
            } else if is_literal() && bus.carries(words) {
                bus.literal = Some(words[0]);
                return Operand::Imm(number);
            }
        }
        // The same number can be both a literal and a register's value, and then takes two places on the bus.
        let key: Words = words.iter().copied().chain([Word::Undefined]).collect();
        let is_scalar = match &info.name[..2] {
            "vs" => self.bank(words) == Bank::Scalar && bus.carries(&key),
            _ => !is_vector_class(self.target, class),
        };
        self.tuple(words, if is_scalar { Bank::Scalar } else { Bank::Vector })
    }

    /// The word in a register of this bank. Only a uniform word can move to the scalar bank.
    pub fn in_bank(&mut self, word: Word, bank: Bank) -> Word {
        let moved = match (word, bank) {
            (Word::Test(_), _) => return self.mask(word),
            (Word::Part(..), _) if self.bank(&[word]) == bank => return word,
            (Word::Part(..), Bank::Scalar) => self.compute("V_READFIRSTLANE_B32", &[word]),
            (_, Bank::Scalar) => self.once("scalar", &[word], |code| smallvec![code.new_copy(word, bank)])[0],
            (_, Bank::Vector) => self.once("vector", &[word], |code| smallvec![code.new_copy(word, bank)])[0],
        };
        self.with_zeros(moved, self.facts(word).zeros)
    }

    /// A new register with a word that is not a comparison, and not a vector register for the scalar bank.
    pub fn new_copy(&mut self, word: Word, bank: Bank) -> Word {
        match (word, bank) {
            (Word::Undefined, _) => {
                let register = self.function.new_vreg(self.class(bank, 1));
                self.build(Opcode::IMPLICIT_DEF, &[Operand::def(register)]);
                Word::Part(register, 0)
            }
            (Word::Active(_), _) => {
                let register = self.function.new_vreg(self.class(bank, 1));
                self.build_named("S_MOV_B32", &[Operand::def(register), self.operand(&[word])]);
                Word::Part(register, 0)
            }
            (_, Bank::Scalar) => self.emit("S_MOV_B32", &[word], &[])[0],
            (_, Bank::Vector) => self.emit("V_MOV_B32_e32", &[word], &[])[0],
        }
    }

    /// Adjacent words of one register, or the exec mask.
    pub fn operand(&self, words: &[Word]) -> Operand {
        let Word::Part(register, first) = words[0] else { return Operand::read(self.register("exec_lo")) };
        let is_whole = self.target[self.function[register].class].bits as usize == 32 * words.len();
        let sub = if is_whole { SubIndex::WHOLE } else { self.index(first.into(), words.len()) };
        Operand::register(register, sub, RegFlags::empty())
    }

    fn index(&self, first: usize, count: usize) -> SubIndex {
        self.target.sub_index_at(32 * first as u32, 32 * count as u32).expect("tuples have all their parts")
    }

    pub fn tuple(&mut self, words: &[Word], bank: Bank) -> Operand {
        let is_in_place = match words[0] {
            Word::Part(register, first) => {
                self.bank(words) == bank
                    && (bank == Bank::Vector || usize::from(first).is_multiple_of(words.len()))
                    && (first..).zip(words).all(|(part, &word)| word == Word::Part(register, part))
            }
            word => matches!(word, Word::Active(_)),
        };
        if is_in_place {
            return self.operand(words);
        }
        let parts: Words = words.iter().map(|&word| self.in_bank(word, bank)).collect();
        if parts.len() == 1 {
            return self.operand(&parts);
        }
        let whole = self.once("tuple", &parts, |code| {
            let register = code.function.new_vreg(code.class(bank, parts.len()));
            let mut operands = vec![Operand::def(register)];
            for (at, &part) in parts.iter().enumerate() {
                operands.extend([code.operand(&[part]), Operand::Imm(code.index(at, 1).0.into())]);
            }
            code.build(Opcode::REG_SEQUENCE, &operands);
            (0..parts.len() as u8).map(|part| Word::Part(register, part)).collect()
        });
        self.operand(&whole)
    }

    /// What a register holds on entry.
    pub fn live_in(&mut self, name: &str, bank: Bank) -> Words {
        let physical = self.register(name);
        let count = self.target[physical].bits as usize / 32;
        let register = self.function.new_vreg(self.class(bank, count));
        self.function.live_ins.push(physical);
        self.build(Opcode::COPY, &[Operand::def(register), Operand::read(physical)]);
        (0..count as u8).map(|part| Word::Part(register, part)).collect()
    }
}

/// The number that one or two words make, sign-extended.
pub(super) fn constant(words: &[Word]) -> Option<i64> {
    let number = |word: Word| match word {
        Word::Number(number) => Some(number),
        Word::Undefined => Some(0),
        _ => None,
    };
    match *words {
        [only] => Some((number(only)? as i32).into()),
        [low, high] => Some((u64::from(number(high)?) << 32 | u64::from(number(low)?)) as i64),
        _ => None,
    }
}

pub(super) fn pair(number: u64) -> Pair {
    [Word::Number(number as u32), Word::Number((number >> 32) as u32)]
}
