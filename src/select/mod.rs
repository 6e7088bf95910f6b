//! Instruction selection: LLVM IR in, machine IR in SSA form out.
//!
//! `translate` walks the IR once and asks the [`Builder`] for generic operations. The builder simplifies each one
//! (`combine`) and rewrites it until the target has a rule for it (`legalise`, `vector`, `calls`), so the graph is
//! legal at all times and nothing is ever revisited. `matching` then walks the graph backward, covering it with rules.
//! Unoptimised code takes a shorter way for most instructions (`stencil`), and uses the graph for the rest.

mod builder;
mod calls;
mod combine;
mod control;
mod described;
mod graph;
mod hooks;
mod legalise;
mod matching;
mod probabilities;
mod sharing;
mod stencil;
mod translate;
mod vector;
mod views;

pub(crate) use builder::Builder;
pub(crate) use calls::ArgumentsUsed;
pub(crate) use control::Values;
pub(crate) use graph::Value;
pub(crate) use hooks::SelectHooks;
pub(crate) use vector::reducing_operator;
pub(crate) use views::View;

use crate::analysis::Analyses;
use crate::ir::Body;
use crate::mir::{Env, Function, Level, Origin, Properties};
use crate::support::Result;

/// Starts the name of a function that lowr writes to multiply or divide: `__lowr_udiv_i64`.
pub(crate) const HELPER_PREFIX: &str = "__lowr_";

/// The buffers that one worker reuses from function to function.
#[derive(Default)]
pub(crate) struct Selector {
    graph: graph::Graph,
    legality: legalise::Legality,
    translation: translate::Buffers,
    walk: matching::Buffers,
}

impl Selector {
    pub fn new(may_use_stencils: bool) -> Selector {
        let mut selector = Selector::default();
        selector.translation.may_use_stencils = may_use_stencils;
        selector
    }

    /// Fills `function`, which is empty but for its options, from `body`. What it learns is left in `analyses`.
    pub fn select(
        &mut self,
        env: &Env,
        hooks: &dyn SelectHooks,
        body: &Body,
        function: &mut Function,
        analyses: &mut Analyses,
    ) -> Result<()> {
        function.properties = Properties::SSA;
        if !body.locations.is_empty() {
            let locations = body.locations.iter().map(|&(offset, node)| (Origin(offset), node));
            function.carried.get_or_insert_default().debug_locations.extend(locations);
        }
        self.graph.clear();
        if let Some(outcome) = hooks.select_function(env, body, function) {
            return outcome;
        }
        function.reserve(body.instructions.len(), body.blocks.len());
        self.graph
            .nodes
            .reserve(body.instructions.len() + body.constants.len() + 3 * body.blocks.len() + 3 * body.calls.len());
        self.graph.memory.reserve(body.instructions.len());
        self.legality.prepare(env.target, function.options.features);
        let builder = Builder::new(env, hooks, function, &mut self.graph, &mut self.legality);
        translate::translate(builder, body, &mut self.translation)?;
        matching::cover(env, &self.graph, &self.legality, function, &mut self.walk)?;
        if function.options.level != Level::None && function.layout.len() > 1 {
            probabilities::favour_loops(function, &self.graph, analyses);
        }
        Ok(())
    }
}
