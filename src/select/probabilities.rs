//! Makes the edges that leave loops unlikely, where nothing better than a guess about the condition is known.

use super::graph::Graph;
use crate::analysis::Analyses;
use crate::mir::{Function, Probability};

/// How many times a loop is taken to go round for each time it is left.
const TRIPS: u64 = 31;

pub(super) fn favour_loops(function: &mut Function, graph: &Graph, analyses: &mut Analyses) {
    let loops = analyses.loops(function);
    if loops.ids().len() == 0 {
        return;
    }
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        let Some(inside) = loops.innermost(block).filter(|_| !graph.blocks[block].is_weighted) else { continue };
        let edges = &mut function[block].successors;
        let staying = edges.iter().filter(|edge| loops.contains(inside, edge.to));
        let staying: u64 = staying.map(|edge| u64::from(edge.probability.0)).sum();
        let leaving = edges.iter().map(|edge| u64::from(edge.probability.0)).sum::<u64>() - staying;
        // An exit that is rarer already, such as one case among many, stays as it is.
        if staying == 0 || leaving * TRIPS <= staying {
            continue;
        }
        for edge in edges {
            let (share, of) = if loops.contains(inside, edge.to) { (TRIPS, staying) } else { (1, leaving) };
            edge.probability = Probability::ratio(u64::from(edge.probability.0) * share, of * (TRIPS + 1));
        }
    }
    analyses.reweigh(function);
}
