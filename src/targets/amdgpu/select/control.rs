//! Opens and closes guards and loops, with the exec mask where they are divergent and with scalar branches elsewhere.
//!
//! The machine's graph has both the path of the wave and the path of each of its threads: a thread that a guard shuts out
//! takes the edge past it, whether or not the wave does. Every vector instruction runs for exactly the threads whose path
//! it is on. So the shared allocator, which knows nothing of masks, keeps what inactive threads need. For that to hold of
//! its copies and spills too, the mask narrows only in terminators, and widens only at the start of a block. The mask to
//! go back to waits in a physical register, so that no reload is ever needed before it.

use super::Selector;
use super::code::{Bank, ONES, Word, Words, ZERO};
use super::structure::{Item, ScopeId, distinct_successors};
use super::variables::{Nature, TRUTH, Variable};
use crate::description::{Cond, Op, Opcode, PhysReg};
use crate::ir::{self, BlockId, InstructionId, Scalar};
use crate::mir::{Block, Edge, Inst, Operand, Probability};
use crate::support::Result;
use smallvec::smallvec;

/// Saved masks take the scalar registers from this one down.
const FIRST_SAVED_MASK: usize = 104;
const MOST_SAVED_MASKS: usize = 64;

pub(super) struct OpenScope {
    /// The block that branches past a guard, or a loop's header.
    block: Block,
    /// Where the outer exec mask waits.
    saved: Option<PhysReg>,
    outer_active: ScopeId,
    checkpoints: (usize, usize),
    /// A loop's PHIs, each with the word of a variable that goes round to it.
    phis: Vec<(Inst, Variable, usize)>,
}

impl<'a> Selector<'a> {
    fn phis(&self, block: BlockId) -> impl Iterator<Item = InstructionId> + use<'a> {
        let body = self.body;
        body.instructions_of(block).take_while(|&id| body.instructions[id].op == ir::Op::Phi)
    }

    pub(super) fn arrive_at(&mut self, block: BlockId) -> Result<()> {
        for phi in self.phis(block) {
            self.values[phi] = self.take(Variable::Entering(phi));
        }
        Ok(())
    }

    /// Assigns the variables of each edge from a block.
    pub(super) fn leave(&mut self, block: BlockId, terminator: InstructionId) -> Result<()> {
        if self.body.instructions[terminator].op == ir::Op::IndirectBr {
            return self.refuse("`indirectbr`");
        }
        for to in distinct_successors(self.body, block) {
            let (placed, goes_back) = (&self.structure.blocks[to], self.structure.is_back_edge(block, to));
            if let Some(scope) = if goes_back { Some(placed.scope) } else { placed.guard } {
                let condition = self.edge_condition(block, terminator, to)?;
                self.assign(Variable::Takes(scope), block, smallvec![condition]);
            }
            let edge = self.body.predecessors(to).iter().position(|&from| from == block).expect("an edge has two ends");
            for phi in self.phis(to) {
                self.check_type(self.body.instructions[phi].ty)?;
                let words = self.value(self.body.operands(phi)[edge])?;
                self.assign(if goes_back { Variable::Returning(phi) } else { Variable::Entering(phi) }, block, words);
            }
        }
        Ok(())
    }

    fn edge_condition(&mut self, block: BlockId, terminator: InstructionId, to: BlockId) -> Result<Word> {
        let (successors, operands) = (self.body.successors(block), self.body.operands(terminator));
        if successors.iter().all(|&other| other == to) {
            return Ok(ONES);
        }
        let value = self.value(operands[0])?;
        if self.body.instructions[terminator].op == ir::Op::Branch {
            return Ok(if successors[0] == to { value[0] } else { self.code.not(value[0]) });
        }
        // The default is taken if no case that leads elsewhere is.
        let is_default = successors[0] == to;
        let mut any = ZERO;
        for (&case, _) in operands.iter().zip(successors).skip(1).filter(|(_, other)| (**other == to) != is_default) {
            let number = self.value(case)?;
            let matches = self.compare_integers(Cond::Eq, self.bits(self.body.type_of(case)), &value, &number);
            any = self.code.logic(Op::Or, any, matches);
        }
        Ok(if is_default { self.code.not(any) } else { any })
    }

    /// `is_last` says that nothing but the end of the program follows the scope.
    pub(super) fn open(&mut self, id: ScopeId, is_last: bool) -> Result<()> {
        let (scope, is_divergent) = (self.structure.scopes[id], self.uniformity.scope_diverges(id));
        if !scope.is_loop || self.structure.blocks[scope.head].guard.is_none() {
            self.arrive_at(scope.head)?;
        }
        let depth = self.open_scopes.iter().filter(|open| open.saved.is_some()).count();
        if is_divergent && depth == MOST_SAVED_MASKS {
            return self.refuse(format_args!("divergent control flow that nests more than {MOST_SAVED_MASKS} deep"));
        }
        let saved =
            (is_divergent && !is_last).then(|| self.code.register(&format!("sgpr{}", FIRST_SAVED_MASK - depth)));
        let (outer_active, variables) = (self.code.active, self.variables.checkpoint());
        let (block, phis) =
            if scope.is_loop { self.open_loop(id, saved) } else { (self.open_guard(id, saved), Vec::new()) };
        let checkpoints = (self.code.checkpoint(), variables);
        self.open_scopes.push(OpenScope { block, saved, outer_active, checkpoints, phis });
        self.code.active = if is_divergent { id } else { outer_active };
        Ok(())
    }

    fn open_guard(&mut self, id: ScopeId, saved: Option<PhysReg>) -> Block {
        let (condition, head) = (self.take(Variable::Takes(id))[0], self.code.block);
        match saved {
            Some(saved) => {
                let mask = self.code.tuple(&[condition], Bank::Scalar);
                self.code.build_named("S_AND_SAVEEXEC_B32_term", &[Operand::def(saved), mask]);
            }
            None => self.test(id, condition),
        }
        self.code.next_block();
        head
    }

    /// Narrows the exec mask, or sets `scc`.
    fn test(&mut self, id: ScopeId, condition: Word) {
        if !self.uniformity.scope_diverges(id) {
            return self.code.set_scc(condition);
        }
        let (name, mask) = match self.code.facts(condition).made {
            Some((Op::Xor, plain, ONES)) => ("S_ANDN2_B32_term", plain),
            _ => ("S_AND_B32_term", condition),
        };
        let (exec, mask) = (self.code.register("exec_lo"), self.code.tuple(&[mask], Bank::Scalar));
        self.code.build_named(name, &[Operand::def(exec), Operand::read(exec), mask]);
    }

    /// The blocks of a loop, and the masks that gather bits over its rounds.
    fn survey_loop(&self, id: ScopeId) -> (Vec<BlockId>, Vec<Variable>) {
        let items = self.structure.items.iter().skip_while(|&&item| item != Item::Open(id));
        let items = items.take_while(|&&item| item != Item::Close(id));
        let blocks: Vec<_> =
            items.filter_map(|item| if let Item::Block(block) = *item { Some(block) } else { None }).collect();
        let mut assigned = Vec::new();
        for &block in blocks.iter().filter(|_| self.uniformity.scope_diverges(id)) {
            let leaving = self.body.instructions_of(block).filter(|&id| self.uniformity.outer_scopes[id].is_some());
            assigned.extend(leaving.map(Variable::Leaving));
            for to in distinct_successors(self.body, block) {
                let placed = &self.structure.blocks[to];
                let goes_back = self.structure.is_back_edge(block, to);
                assigned.extend(if goes_back { Some(placed.scope) } else { placed.guard }.map(Variable::Takes));
                assigned.extend(self.phis(to).map(if goes_back { Variable::Returning } else { Variable::Entering }));
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        assigned.retain(|&variable| seen.insert(variable) && !self.structure.contains(id, self.nature(variable).home));
        (blocks, assigned)
    }

    fn open_loop(&mut self, id: ScopeId, saved: Option<PhysReg>) -> (Block, Vec<(Inst, Variable, usize)>) {
        let (blocks, gathered) = self.survey_loop(id);
        self.may_have_stored |=
            blocks.iter().flat_map(|&block| self.body.instructions_of(block)).any(|id| self.may_store(id));
        let mut entering = Vec::new();
        for phi in self.phis(self.structure.scopes[id].head) {
            entering.push((Variable::Returning(phi), self.values[phi].clone()));
        }
        entering.extend(gathered.into_iter().map(|variable| (variable, self.value_of(variable))));
        let own = self.phis(self.structure.scopes[id].head).count();
        let mut inputs = Vec::new();
        for (number, (variable, words)) in entering.iter().enumerate() {
            let nature = self.nature(*variable);
            for (at, &word) in words.iter().enumerate().filter(|&(at, _)| number < own || nature.words[at] == TRUTH) {
                inputs.push((number, at, self.phi_input(word, &nature, at, bank_for(&nature, at))));
            }
        }
        if let Some(saved) = saved {
            self.code.build_named("S_MOV_B32", &[Operand::def(saved), Operand::read(self.code.register("exec_lo"))]);
        }
        let (before, mut phis) = (self.code.block, Vec::new());
        self.code.next_block();
        for (number, at, input) in inputs {
            let (variable, nature) = (entering[number].0, self.nature(entering[number].0));
            let (phi, word) = self.phi(&nature, at, &[(input, before)]);
            entering[number].1[at] = word;
            phis.push((phi, variable, at));
        }
        for (number, (variable, words)) in entering.into_iter().enumerate() {
            match variable {
                Variable::Returning(phi) if number < own => self.values[phi] = words,
                _ => self.variables.set(variable, words),
            }
        }
        (self.code.block, phis)
    }

    /// A word in the form that a PHI takes, at the end of the current block.
    fn phi_input(&mut self, word: Word, nature: &Nature, at: usize, bank: Bank) -> Word {
        match if nature.words[at] == TRUTH { self.settled_mask(word, nature.is_divergent) } else { word } {
            word @ Word::Part(..) if bank == Bank::Scalar || self.code.is_vector(word) => self.code.in_bank(word, bank),
            word => self.code.new_copy(word, bank),
        }
    }

    fn phi(&mut self, nature: &Nature, at: usize, inputs: &[(Word, Block)]) -> (Inst, Word) {
        let code = &mut self.code;
        let register = code.function.new_vreg(code.class(code.bank(&[inputs[0].0]), 1));
        let sources = inputs.iter().flat_map(|&(word, from)| [code.operand(&[word]), Operand::Block(from)]);
        let operands: Vec<_> = std::iter::once(Operand::def(register)).chain(sources).collect();
        let (phi, word) = (code.build(Opcode::PHI, &operands), Word::Part(register, 0));
        match nature.words[at] {
            TRUTH => code.facts_mut(word).is_whole = !nature.is_divergent,
            Scalar::Int(bits @ ..32) => _ = code.with_zeros(word, u32::MAX << bits),
            _ => {}
        }
        (phi, word)
    }

    pub(super) fn close(&mut self, id: ScopeId) -> Result<()> {
        let open = self.open_scopes.pop().expect("scopes nest");
        if self.structure.scopes[id].is_loop {
            self.close_loop(id, &open)
        } else {
            self.close_guard(id, &open)
        }
        self.code.forget_since(open.checkpoints.0);
        self.code.active = open.outer_active;
        if let Some(saved) = open.saved {
            self.code.build_named("S_MOV_B32", &[Operand::def(self.code.register("exec_lo")), Operand::read(saved)]);
        }
        Ok(())
    }

    /// Ends `from`, which falls through, with a branch to `to`.
    fn branch(&mut self, name: &str, from: Block, to: Block, probability: Probability) {
        let current = std::mem::replace(&mut self.code.block, from);
        self.code.build_named(name, &[Operand::Block(to)]);
        self.code.block = current;
        let edges = &mut self.code.function[from].successors;
        edges[0].probability.0 -= probability.0;
        edges.push(Edge { to, probability });
    }

    fn close_guard(&mut self, id: ScopeId, open: &OpenScope) {
        let (last, mut joined, mut inputs) =
            (self.code.block, self.variables.roll_back(open.checkpoints.1), Vec::new());
        for (number, (variable, new)) in joined.iter().enumerate() {
            let (nature, old) = (self.nature(*variable), self.value_of(*variable));
            let differs =
                |&at: &usize| old[at] != new[at] && !matches!((old[at], new[at]), (Word::Undefined, Word::Number(_)));
            for at in (0..new.len()).filter(differs) {
                let is_vector = self.code.bank(&[old[at], new[at]]) == Bank::Vector;
                let bank = if is_vector { Bank::Vector } else { bank_for(&nature, at) };
                let inside = self.phi_input(new[at], &nature, at, bank);
                self.code.block = open.block;
                let outside = self.phi_input(old[at], &nature, at, bank);
                self.code.block = last;
                inputs.push((number, at, [(outside, open.block), (inside, last)]));
            }
        }
        self.code.next_block();
        let name = if self.uniformity.scope_diverges(id) { "S_CBRANCH_EXECZ" } else { "S_CBRANCH_SCC0" };
        self.branch(name, open.block, self.code.block, Probability::ratio(1, 2));
        for (number, at, inputs) in inputs {
            joined[number].1[at] = self.phi(&self.nature(joined[number].0), at, &inputs).1;
        }
        joined.into_iter().for_each(|(variable, words)| self.variables.set(variable, words));
    }

    fn close_loop(&mut self, id: ScopeId, open: &OpenScope) {
        let (last, is_divergent) = (self.code.block, self.uniformity.scope_diverges(id));
        for &(phi, variable, at) in &open.phis {
            let nature = self.nature(variable);
            let input = self.phi_input(self.value_of(variable)[at], &nature, at, bank_for(&nature, at));
            let operand = self.code.operand(&[input]);
            self.code.function.push_operand(phi, operand);
            self.code.function.push_operand(phi, Operand::Block(last));
        }
        self.phis(self.structure.scopes[id].head).for_each(|phi| _ = self.take(Variable::Returning(phi)));
        let again = self.take(Variable::Takes(id))[0];
        for (variable, mut words) in self.variables.roll_back(open.checkpoints.1) {
            let nature = self.nature(variable);
            if is_divergent {
                words = words.iter().enumerate().map(|(at, &word)| self.as_of_last_round(word, &nature, at)).collect();
            }
            self.carry_out(id, variable, &nature, words);
        }
        self.test(id, again);
        self.code.next_block();
        let name = if is_divergent { "S_CBRANCH_EXECNZ" } else { "S_CBRANCH_SCC1" };
        self.branch(name, last, open.block, Probability::ratio(7, 8));
    }

    /// Threads leave in different rounds, so each takes its own copy, and what that was computed from goes stale.
    fn as_of_last_round(&mut self, word: Word, nature: &Nature, at: usize) -> Word {
        if !matches!(word, Word::Part(..)) {
            return word;
        }
        let word = if nature.words[at] == TRUTH { word } else { self.code.in_bank(word, Bank::Vector) };
        self.code.facts_mut(word).made = None;
        word
    }

    fn carry_out(&mut self, left: ScopeId, variable: Variable, nature: &Nature, words: Words) {
        if let Variable::Leaving(value) = variable {
            self.values[value] = words.clone();
            self.addresses.remove(&value);
            if nature.home == self.structure.scopes[left].parent {
                return;
            }
        }
        self.variables.set(variable, words);
    }
}

/// Only the vector unit has float instructions.
fn bank_for(nature: &Nature, at: usize) -> Bank {
    match nature.words[at] {
        TRUTH => Bank::Scalar,
        Scalar::Float(_) => Bank::Vector,
        _ if nature.is_divergent => Bank::Vector,
        _ => Bank::Scalar,
    }
}
