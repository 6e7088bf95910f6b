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
use crate::support::Slice;
use case::Key;
use rustc_hash::FxHashMap;

/// Numbers are part of a case, so there is no end to them. Past this many, all are forgotten.
const MAX_CASES: usize = 1 << 15;

#[derive(Clone, Copy)]
struct Stencil {
    /// In `Pools::steps`.
    steps: Slice,
    /// In `Pools::registers`: those that it is given, and then those that it makes, of which the result is the first.
    given: Slice,
    made: Slice,
    /// The displacements that it can take, if an input is open.
    range: Option<ImmediateId>,
}

/// One instruction of a stencil. The slices are of the pools of the same names.
struct Step {
    opcode: Opcode,
    flags: InstFlags,
    /// It stands for the load that an input is, and so comes from that line.
    is_fetch: bool,
    /// It holds the displacement.
    is_displaced: bool,
    rule: Option<RuleId>,
    operands: Slice,
    holes: Slice,
    memory: Slice,
}

/// An operand that takes one of the `Names`. An immediate takes the displacement.
#[derive(Clone, Copy)]
struct Hole {
    operand: u8,
    name: u8,
}

#[derive(Default)]
struct Pools {
    steps: Vec<Step>,
    operands: Vec<Operand>,
    holes: Vec<Hole>,
    /// Each with the name of its object, if that is a slot or a symbol.
    memory: Vec<(MemoryOperand, u8)>,
    /// A name, and the class that its register must be in.
    registers: Vec<(u8, ClassId)>,
}

/// What holds for one set of features. It is kept from function to function.
#[derive(Default)]
pub(super) struct Stencils {
    features: Features,
    known: FxHashMap<Key, Option<Stencil>>,
    pub names: Names,
    pools: Pools,
    studio: sample::Studio,
}

impl Stencils {
    pub fn prepare(&mut self, features: Features) {
        if self.features != features || self.known.len() > MAX_CASES {
            (self.features, self.known, self.pools) = (features, FxHashMap::default(), Pools::default());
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
        self.pools.stamp(stencil, builder, &mut self.names)
    }

    /// A displacement that its hole cannot take makes a case of its own.
    #[inline(never)]
    fn apply_new(&mut self, builder: &mut Builder, case: &Case) -> Option<VReg> {
        let stencil = match self.known.get(&case.key()) {
            Some(&known) if !builder.env.log.is_explaining.get() => known,
            _ => self.learn(builder, case),
        };
        let result = stencil.and_then(|stencil| self.pools.stamp(&stencil, builder, &mut self.names));
        result.or_else(|| case.open_input().and_then(|_| self.apply_new(builder, &case.closed())))
    }

    fn learn(&mut self, builder: &mut Builder, case: &Case) -> Option<Stencil> {
        let sample = self.studio.select(builder, case, &self.names);
        let stencil = sample.and_then(|sample| self.pools.cut(&sample, case, &self.names));
        self.known.insert(case.key(), stencil);
        stencil
    }
}
