//! Selects unoptimised code in one pass, by repeating what the rules did for an instruction of the same kind.
//!
//! A [`Case`] says all that selection can know of an IR instruction but the names of its registers, slots, symbol and
//! blocks, and the displacement of its address. The first time one is met, a *sample* function that does only that is
//! built and selected in the usual way. Its instructions, with holes for the names, are the case's *stencil*. So
//! stencils need nothing of a target, and are right if its rules are. A case whose sample needs more than instructions
//! has none, and goes into the graph.

mod case;
mod cut;
mod sample;
mod stamp;

pub(super) use case::{Action, Base, Case, Fall, Input, Names, Reach, Scalar, Signature};

use super::Builder;
use crate::description::{ClassId, Features, ImmediateId, Opcode, RuleId};
use crate::mir::{InstFlags, MemoryOperand, Operand, VReg};
use case::Key;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Numbers are part of a case, so there is no end to them. Past this many, all are forgotten.
const MAX_CASES: usize = 1 << 14;

/// Few instructions but calls have more operands.
const USUAL_OPERANDS: usize = 6;

/// The usual one lies in a single allocation.
struct Stencil {
    /// The displacements that it can take, if an input is open.
    range: Option<ImmediateId>,
    /// The registers that it is given, each with the class that it must be in.
    given: SmallVec<[(u8, ClassId); 4]>,
    /// The classes of those that it makes, of which the result is the first.
    made: SmallVec<[ClassId; 8]>,
    steps: SmallVec<[Step; 1]>,
}

/// One instruction of a stencil.
struct Step {
    opcode: Opcode,
    flags: InstFlags,
    /// It stands for the load that an input is, and so comes from that line.
    is_fetch: bool,
    /// It holds the displacement.
    is_displaced: bool,
    rule: Option<RuleId>,
    /// Padded to at least `USUAL_OPERANDS`.
    operands: SmallVec<[Operand; USUAL_OPERANDS]>,
    operand_count: usize,
    holes: SmallVec<[Hole; 8]>,
    /// Each with the name of its object, if that is a slot or a symbol.
    memory: SmallVec<[(MemoryOperand, u8); 1]>,
}

/// An operand that takes one of the `Names`. An immediate takes the displacement.
#[derive(Clone, Copy)]
struct Hole {
    operand: u8,
    name: u8,
}

/// What holds for one set of features. It is kept from function to function.
#[derive(Default)]
pub(super) struct Stencils {
    features: Features,
    known: FxHashMap<Key, Option<Box<Stencil>>>,
    pub names: Names,
    studio: sample::Studio,
}

impl Stencils {
    pub fn prepare(&mut self, features: Features) {
        if self.features != features || self.known.len() > MAX_CASES {
            (self.features, self.known) = (features, FxHashMap::default());
        }
    }

    /// Adds the case's instructions to the builder's block, if it has a stencil, and gives their result. `more` are the
    /// names after those of the inputs.
    #[inline(always)]
    pub fn apply(&mut self, builder: &mut Builder, case: &Case, more: &[u32]) -> Option<VReg> {
        self.names.fill(case.inputs, more);
        self.apply_known(builder, case.key()).or_else(|| self.apply_new(builder, case))
    }

    #[inline(never)]
    fn apply_known(&mut self, builder: &mut Builder, key: Key) -> Option<VReg> {
        // Rules are explained as they are chosen, so under `-debug-only` they are chosen each time.
        let stencil = self.known.get(&key)?.as_ref().filter(|_| !builder.env.log.is_explaining.get())?;
        stencil.stamp(builder, &mut self.names)
    }

    /// A displacement that its hole cannot take makes a case of its own.
    #[inline(never)]
    fn apply_new(&mut self, builder: &mut Builder, case: &Case) -> Option<VReg> {
        let key = case.key();
        if builder.env.log.is_explaining.get() || !self.known.contains_key(&key) {
            let sample = self.studio.select(builder, case, &self.names);
            self.known.insert(key, sample.and_then(|sample| sample.cut(case, &self.names)).map(Box::new));
        }
        let result = self.known[&key].as_ref().and_then(|stencil| stencil.stamp(builder, &mut self.names));
        result.or_else(|| case.open_input().and_then(|_| self.apply_new(builder, &case.closed())))
    }
}
