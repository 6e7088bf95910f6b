//! The prover: does the function after a pass do what the one before did? See `docs/proofs.md`.
//!
//! `lower` turns each function into a `Program`. `walk` runs the two side by side on terms, and either closes every path
//! and loop or fails at some place. A failure proves nothing, so `witness` then looks for numbers on which the two
//! really differ. Only those make a refutation.

mod concrete;
mod execute;
mod frame;
mod liveness;
mod lower;
mod machine;
mod merge;
mod program;
mod report;
mod simplify;
mod stretch;
mod symbolic;
mod terms;
mod trial;
mod walk;
mod witness;

pub(crate) use report::{Judgement, Quoted, Verdict, summary, table};

use crate::description::{ActionKind, Description};
use crate::mir::{Env, Function, Inst, Operand, Origin, Properties, Symbol};
use frame::Frames;
use machine::Machine;
use program::{AFTER, BEFORE, BlockId, Names, Program};
use std::panic::{AssertUnwindSafe, catch_unwind};
use stretch::Alignment;
use terms::Terms;
use walk::Strategy;
use witness::Witness;

/// One of the two functions.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub function: &'a Function,
    pub env: &'a Env<'a>,
}

/// All that stays fixed while two functions are compared. Arrays are indexed by `BEFORE` and `AFTER`.
struct Pair<'a> {
    machine: &'a Machine<'a>,
    sides: [Side<'a>; 2],
    programs: [&'a Program; 2],
    names: &'a Names,
    frames: Frames,
    is_big_endian: bool,
}

/// Where a proof stopped, and why.
#[derive(Debug)]
struct Failure {
    reason: String,
    insts: [Option<Inst>; 2],
    /// Of the function before.
    block: Option<BlockId>,
}

impl Failure {
    fn new(reason: String, insts: [Option<Inst>; 2]) -> Failure {
        Failure { reason, insts, block: None }
    }

    fn near(self, block: BlockId) -> Failure {
        Failure { block: self.block.or(Some(block)), ..self }
    }
}

/// Why two functions were not proved to agree.
pub(crate) struct Doubt {
    failure: Failure,
    /// The block of the function before that the failure is in or follows.
    block: Option<crate::mir::Block>,
    witness: Option<Witness>,
}

impl Doubt {
    fn plain(reason: &str) -> Box<Doubt> {
        Box::new(Doubt { failure: Failure::new(reason.into(), [None; 2]), block: None, witness: None })
    }

    pub fn is_refutation(&self) -> bool {
        self.witness.is_some()
    }
}

/// Each thread has its own.
pub(crate) struct Prover<'a> {
    machine: Machine<'a>,
    terms: Terms,
    names: Names,
    /// The last function after, which is the next one before when passes are proved in a row.
    last: Option<Program>,
}

impl<'a> Prover<'a> {
    pub fn new(target: &'a Description) -> Self {
        Prover { machine: Machine::new(target), terms: Terms::default(), names: Names::default(), last: None }
    }

    /// Must be called unless the next function before is the last function after.
    pub fn forget(&mut self) {
        (self.names, self.last) = Default::default();
    }

    /// Neither function has to be well formed.
    pub fn prove(&mut self, sides: [Side; 2]) -> Result<(), Box<Doubt>> {
        let anchored = with_anchor(self.machine.target, sides.map(|side| side.function));
        if anchored.is_some() {
            self.forget();
        }
        let sides =
            [Side { function: anchored.as_ref().unwrap_or(sides[BEFORE].function), ..sides[BEFORE] }, sides[AFTER]];
        catch_unwind(AssertUnwindSafe(|| self.compare(sides))).unwrap_or_else(|_| {
            self.forget();
            Err(Doubt::plain("the prover crashed on this function"))
        })
    }

    fn compare(&mut self, sides: [Side; 2]) -> Result<(), Box<Doubt>> {
        let Prover { machine, terms, names, last } = self;
        let functions = sides.map(|side| side.function);
        let has_private_slots = !functions.iter().any(|own| own.properties.contains(Properties::FRAME_LOWERED));
        let kept = last.take().filter(|program| program.has_private_slots == has_private_slots);
        if machine.is_irregular {
            return Err(Doubt::plain("the target's registers overlap in a way that the prover cannot model"));
        }
        if functions[BEFORE].options.convention != functions[AFTER].options.convention {
            return Err(Doubt::plain("the two functions have different calling conventions"));
        }
        let mut lower = |side: usize| {
            lower::lower(machine, sides[side], names, has_private_slots)
                .ok_or_else(|| Doubt::plain("too many values are live in too many blocks"))
        };
        let (before, after) = (kept.map_or_else(|| lower(BEFORE), Ok)?, lower(AFTER)?);
        let programs = [&before, &*last.insert(after)];
        let (frames, is_big_endian) =
            (Frames::new(machine, functions, programs), sides[BEFORE].env.module.layout.big_endian);
        let pair = Pair { machine, sides, programs, names, frames, is_big_endian };
        let Err(failure) = try_strategies(&pair, terms) else { return Ok(()) };
        let witness = witness::search(&pair, terms, &failure);
        Err(Box::new(Doubt { block: failure.block.map(|block| before.blocks[block].origin), failure, witness }))
    }
}

/// While the anchor register counts as an argument, it stands for what the description's `anchor` action computes.
/// If only the function before has it so, this is that function with the action written out.
fn with_anchor(target: &Description, [before, after]: [&Function; 2]) -> Option<Function> {
    let (register, name, _) = target.frame.anchors.iter().find(|(register, _, requires)| {
        requires.is_met(before.options.features)
            && before.live_ins.contains(register)
            && !after.live_ins.contains(register)
    })?;
    let mut function = before.clone();
    let symbol = Operand::symbol(Symbol::External(function.intern_name(name.to_string().into())), 0);
    let at = function.start_of(*function.layout.first()?);
    function.act(target, at, ActionKind::Anchor, &[Operand::read(*register), symbol], Origin::default())?;
    Some(function)
}

/// Any one proof will do. If there is none, returns the failure of the attempt that got furthest.
fn try_strategies(pair: &Pair, terms: &mut Terms) -> Result<(), Failure> {
    if let Some(fault) = &pair.frames.fault {
        return Err(Failure::new(fault.clone(), [None; 2]));
    }
    let [before, after] = pair.programs;
    let alignments = match before.shape() == after.shape() {
        true => [Alignment::Joins, Alignment::Values],
        false => [Alignment::Values, Alignment::Joins],
    };
    let progress = |failure: &Failure| failure.block.map(|block| before.blocks[block].order);
    let mut furthest: Option<Failure> = None;
    for (believes_objects, forgets_constants) in [(false, false), (true, false), (true, true)] {
        for alignment in alignments {
            let Err(failure) = walk::prove(pair, terms, Strategy { alignment, believes_objects, forgets_constants })
            else {
                return Ok(());
            };
            furthest = furthest.filter(|known| progress(known) >= progress(&failure)).or(Some(failure));
        }
    }
    furthest.map_or(Ok(()), Err)
}
